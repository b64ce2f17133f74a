//! One report as a section of a Word document.

use clinfit_core::{
    Report, Table,
    report::{Figure, Severity},
};
use minijinja::{Environment, Value, context};

use super::{
    package::{Image, Package},
    table_layout::{
        INDENT_WIDTH, TEXT_WIDTH, TablePart, break_interval, format_columns, lay_out_table,
    },
};
use crate::{
    indentation::split_indentation, provenance::list_provenance, svg::draw_figure, xml::escape_xml,
};

/// English Metric Units in a twip.
const EMU_PER_TWIP: f64 = 635.0;
/// The maximum size of an SVG pixel, in twips, which gives the text of a figure about 9 points.
const MAX_TWIPS_PER_PIXEL: f64 = 14.0;
/// The maximum height of a figure, in twips, which leaves room for its caption on US Letter.
const MAX_FIGURE_HEIGHT: f64 = 12_000.0;
/// A table of at most this many rows is kept on one page.
const MAX_UNBROKEN_ROW_COUNT: usize = 25;
/// Markup that occurs once for each section, and once for each numbered table. Text is escaped, so
/// it cannot contain either.
const SECTION_MARKER: &str = r#"<w:pStyle w:val="Heading1"/>"#;
const TABLE_MARKER: &str = r#"<w:fldSimple w:instr=" SEQ Table "#;

pub(super) fn count_sections(body: &str) -> usize {
    body.matches(SECTION_MARKER).count()
}

/// Appends the XML and the images of `report` to `package`.
pub(super) fn append_section(package: &mut Package, report: &Report) {
    let first_table_number = package.body.matches(TABLE_MARKER).count() + 1;
    let is_visible = |table: &&Table| table.fields.iter().any(|field| field.heading.is_some());
    let tables = report.iter_page_tables().filter(is_visible).zip(first_table_number..);
    let notes = report.list_notes().into_iter().map(|note| {
        context! { text => escape_xml(&note.text), is_alert => note.severity == Severity::Alert }
    });
    let provenance = list_provenance(report).into_iter();
    let values = context! {
        starts_page => !package.body.is_empty(),
        title => escape_xml(&report.title),
        lead => Vec::from_iter(report.lead.iter().map(|line| escape_xml(line))),
        warnings => Vec::from_iter(report.warnings.iter().map(|warning| escape_xml(&warning.message))),
        tables => Vec::from_iter(tables.map(|(table, number)| to_table_value(table, number))),
        notes => Vec::from_iter(notes),
        figures => Vec::from_iter(report.figures.iter().map(|figure| add_figure(&mut package.images, figure))),
        methods => escape_xml(&report.methods.join(" ")),
        provenance => Vec::from_iter(provenance.map(|(name, text)| context! { name, text => escape_xml(&text) })),
    };
    // Every text is escaped above, which also removes the characters that XML forbids.
    let xml = Environment::new()
        .render_str(include_str!("parts/section.xml"), values)
        .expect("the built-in template renders any text");
    // Text has no line breaks, so each of these, and the indentation after it, is the template's.
    package.body.extend(xml.lines().map(str::trim_start));
}

fn to_table_value(table: &Table, number: usize) -> Value {
    let columns = format_columns(table);
    let row_count = table.row_count();
    let to_part_value = |TablePart { columns: widths, font_size }: TablePart| {
        let to_row_value = |row: Option<usize>| {
            let cells = widths.iter().map(|&(index, width)| {
                let column = &columns[index];
                let (text, depth) = split_indentation(row.map_or(&column.heading, |row| &column.cells[row]));
                let line_width = if column.is_label { f64::INFINITY } else { width as f64 };
                let lines = Vec::from_iter(break_interval(text, line_width, font_size).into_iter().map(escape_xml));
                context! { lines, indent => depth * INDENT_WIDTH, width, is_label => column.is_label }
            });
            let next_row = row.map_or(0, |row| row + 1);
            let measure_depth = |row: usize| split_indentation(&columns[0].cells[row]).1;
            // A heading stays on the page of the first row under it.
            let keeps_next = next_row < row_count
                && (row_count <= MAX_UNBROKEN_ROW_COUNT
                    || row.is_none_or(|row| measure_depth(next_row) > measure_depth(row)));
            context! { cells => Vec::from_iter(cells), is_header => row.is_none(), keeps_next }
        };
        let rows = [None].into_iter().chain((0..row_count).map(Some)).map(to_row_value);
        let widths = Vec::from_iter(widths.iter().map(|&(_, width)| width));
        context! { rows => Vec::from_iter(rows), font_size, width => widths.iter().sum::<usize>(), widths }
    };
    let parts = Vec::from_iter(lay_out_table(&columns).into_iter().map(to_part_value));
    context! { title => escape_xml(&table.title), number, parts }
}

/// Adds the image of `figure` to `images`, and returns the values of its paragraphs.
fn add_figure(images: &mut Vec<Image>, figure: &Figure) -> Value {
    let drawing = draw_figure(figure, "figure");
    let twips_per_pixel =
        MAX_TWIPS_PER_PIXEL.min(TEXT_WIDTH / drawing.width).min(MAX_FIGURE_HEIGHT / drawing.height);
    let [width, height] = [drawing.width, drawing.height]
        .map(|length| (length * twips_per_pixel * EMU_PER_TWIP) as u64);
    images.push(Image { png: drawing.to_png(), svg: drawing.into_svg().into_bytes() });
    let title = escape_xml(&figure.title);
    context! { description => title.replace('"', "&quot;"), title, number => images.len(), width, height }
}
