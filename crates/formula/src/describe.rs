//! A summary of how each column of a frame was read.

use clinfit_core::{
    Error, OptionName, Report, Table, Warning, WarningKind, message,
    report::{Format, Value, format_count, format_number},
    row,
};

use crate::{
    column::Column,
    frame::Frame,
    spelling::{create_variant_error, find_variant_pair},
    text::Text,
};

/// The maximum number of distinct values listed for a column.
const MAX_LISTED_COUNT: usize = 8;

/// Reports each column's type, missing count and levels or range, in the table `columns`.
///
/// An error that a model would raise for a column is in its `problem` field, and is repeated with
/// its remedy among the warnings.
pub fn describe_frame(frame: &Frame) -> Report {
    let mut report = Report::new("Columns as they were read");
    let mut table = Table::new("columns", "Columns")
        .field("column", "Column", Format::Label)
        .field("type", "Type", Format::Label)
        .field("missing", "Missing", Format::Plain)
        .field("values", "Values", Format::Label)
        .with_hidden_fields(&["levels", "minimum", "maximum", "problem", "missing_codes"]);
    report.warnings.extend_from_slice(frame.warnings());
    for (name, column) in frame.columns().filter(|(_, column)| **column != Column::Skipped) {
        let error = find_column_error(frame, name, column).map(|error| frame.locate_error(error));
        let warning =
            error.as_ref().map(|error| Warning::new(WarningKind::Data, error.to_message()));
        report.warnings.extend(warning.filter(|warning| !report.warnings.contains(warning)));
        table.push(build_table_row(frame, name, column, error.as_ref()));
    }
    let row_count = frame.row_count();
    let column_count = table.rows.len();
    report.lead.push(format!(
        "{}, {}",
        format_count(row_count as f64, "row", "rows"),
        format_count(column_count as f64, "column", "columns")
    ));
    report.summary.set("n", row_count).set("n_columns", column_count);
    report.tables.push(table);
    report
}

/// The error that a model would raise for `column`, if any.
fn find_column_error(frame: &Frame, name: &str, column: &Column) -> Option<Error> {
    match column {
        Column::Ambiguous(_, error) | Column::Unreadable(error) => Some(error.clone()),
        Column::Text(text) => {
            let Some((code, variant_code)) = find_variant_pair(&text.labels, 0..text.labels.len())
            else {
                return frame.check_stored_codes(name, |_| true, |_, label| label.is_some()).err();
            };
            let error = create_variant_error(name, &text.labels[code], &text.labels[variant_code]);
            let remedy =
                message!("Spell them alike, or list every level with {}", OptionName::Levels);
            Some(error.at_row(text.find_first_row(code)).remedy(remedy))
        }
        _ => frame.check_missing_codes(name, |_| true, |_| false).err(),
    }
}

/// Formats `error` without its remedy: a table cell is plain text, so it cannot hold option hints.
fn format_problem(error: &Error) -> String {
    let problem = Error::new(error.kind(), error.problem());
    let problem = error.column().into_iter().fold(problem, Error::in_column);
    error.places().iter().copied().fold(problem, Error::at_location).to_string()
}

fn build_table_row(
    frame: &Frame,
    name: &str,
    column: &Column,
    error: Option<&Error>,
) -> Vec<Value> {
    let mut missing_count = 0_usize;
    column.for_each_missing(|_| missing_count += 1);
    let iter_present = || {
        column
            .values()
            .into_iter()
            .flat_map(|values| values.iter().copied())
            .filter(|value| !value.is_nan())
    };
    let range = iter_present().reduce(f64::min).zip(iter_present().reduce(f64::max));
    let mut distinct_values = Vec::new();
    let has_many_values = iter_present().any(|value| {
        distinct_values.extend(Some(value).filter(|value| !distinct_values.contains(value)));
        distinct_values.len() > MAX_LISTED_COUNT
    });
    let to_text = || frame.get_spelling(name).cloned().unwrap_or_else(|| column.to_text());
    let text = (!has_many_values).then(to_text);
    let mut summary = match (&text, range, column) {
        (Some(text), ..) => format_level_counts(text),
        (_, Some((min, max)), Column::Numbers(_)) => {
            format!("{} to {}", format_number(min), format_number(max))
        }
        (_, Some((min, max)), _) => {
            format!("{} to {}", column.format_value(min), column.format_value(max))
        }
        _ => String::new(),
    };
    let codes = frame.find_missing_codes(name).into_iter().take(MAX_LISTED_COUNT);
    let codes = codes.map(|code| column.format_value(code)).reduce(|a, b| format!("{a}, {b}"));
    if let Some(codes) = &codes {
        summary += &format!("; likely missing: {codes}");
    }
    let is_empty = column.row_count() == Some(missing_count);
    let range = range.filter(|_| matches!(column, Column::Numbers(_)));
    row![
        name,
        if is_empty { "empty" } else { column.type_name() },
        column.row_count().map(|_| missing_count),
        summary,
        column.row_count().and(text).map(|text| text.labels.len()),
        range.map(|(min, _)| min),
        range.map(|(_, max)| max),
        error.map(format_problem),
        codes,
    ]
}

/// The first levels of `text` with their counts, truncated after about `MAX_WIDTH` characters.
fn format_level_counts(text: &Text) -> String {
    const MAX_WIDTH: usize = 60;
    let mut counts = vec![0_usize; text.labels.len()];
    for &code in text.codes.iter().filter(|&&code| code != Text::MISSING) {
        counts[code as usize] += 1;
    }
    let mut line = String::new();
    let sorted_codes =
        text.sort_codes((0..counts.len()).filter(|&code| counts[code] > 0).collect());
    for (index, code) in sorted_codes.into_iter().enumerate() {
        if index == MAX_LISTED_COUNT || line.chars().count() > MAX_WIDTH {
            return format!("{line}, ... {} levels", counts.len());
        }
        let label = &text.labels[code];
        let prefix = &label[..label.floor_char_boundary(MAX_WIDTH)];
        let separator = if index == 0 { "" } else { ", " };
        let ellipsis = if prefix == label { "" } else { "..." };
        line += &format!("{separator}{prefix}{ellipsis} ({})", counts[code]);
    }
    line
}
