//! A report as one self-contained page.

use clinfit_core::{
    Report, Table,
    report::{Format, Severity, replace_control_characters},
};
use minijinja::{Environment, Value, context};

use crate::{
    indentation::split_indentation, provenance::list_provenance, svg::draw_figure,
    test_names::format_page_columns,
};

/// A report as an HTML page that loads nothing and runs no script: the warnings, tables, notes,
/// figures, methods paragraph, settings and provenance.
pub fn html(report: &Report) -> String {
    render_report(report, false)
}

/// The warnings, tables, notes and figures of a report, as HTML to embed in another page. It has no
/// style sheet.
pub fn html_fragment(report: &Report) -> String {
    render_report(report, true)
}

fn render_report(report: &Report, is_fragment: bool) -> String {
    let notes = report.list_notes().into_iter().map(|note| {
        context! { text => to_text_value(&note.text), is_alert => note.severity == Severity::Alert }
    });
    let figures = report.figures.iter().enumerate().map(|(index, figure)| {
        let image =
            Value::from_safe_string(draw_figure(figure, &format!("figure{index}")).into_svg());
        context! { title => to_text_value(&figure.title), image }
    });
    let settings = report.settings.iter().map(|(key, value)| {
        context! { name => to_text_value(&key.replace('_', " ")), value => to_text_value(&Format::Plain.format_value(value)) }
    });
    let provenance = list_provenance(report).into_iter().map(|(name, value)| {
        context! { name, value => to_text_value(&value) }
    });
    let page = context! {
        is_fragment,
        title => to_text_value(&report.title),
        lead => to_list_value(report.lead.iter().map(|line| to_text_value(line))),
        warnings => to_list_value(report.warnings.iter().map(|warning| to_text_value(&warning.message))),
        tables => to_list_value(report.iter_page_tables().map(to_table_value)),
        notes => to_list_value(notes),
        figures => to_list_value(figures),
        methods => to_text_value(&report.methods.join(" ")),
        settings => to_list_value(settings),
        provenance => to_list_value(provenance),
    };
    // The `.html` extension of the template name enables auto-escaping.
    Environment::new()
        .render_named_str("page.html", include_str!("page.html"), page)
        .expect("the built-in template renders any text")
}

fn to_text_value(text: &str) -> Value {
    replace_control_characters(text).into_owned().into()
}

fn to_list_value(items: impl Iterator<Item = Value>) -> Value {
    items.collect::<Vec<_>>().into()
}

fn to_table_value(table: &Table) -> Value {
    let to_cell_value = |format: Format, cell: &str| {
        let (cell, indent) = split_indentation(cell);
        context! { text => to_text_value(cell), indent, is_label => format == Format::Label }
    };
    let headings = (table.fields.iter())
        .filter_map(|field| Some(to_cell_value(field.format, field.heading.as_deref()?)));
    let mut rows = Vec::new();
    for batch in table.iter_batches() {
        let columns = format_page_columns(table, &batch);
        rows.extend((0..batch.len()).map(|index| {
            to_list_value(
                columns.iter().map(|(field, cells)| to_cell_value(field.format, &cells[index])),
            )
        }));
    }
    context! {
        title => to_text_value(&table.title),
        headings => to_list_value(headings),
        rows => to_list_value(rows.into_iter()),
    }
}
