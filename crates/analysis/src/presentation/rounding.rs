//! Detects a requested precision that no output shows.

use clinfit_core::{
    Message, OptionName, Report, Table, message,
    report::{Format, MAX_DIGITS, Plot, Precision, Value},
};

use super::figures::has_annotation;
use crate::request::output::OutputRequest;

/// The table whose cells are text that its procedure has rounded to the requested digits.
const BASELINE_TABLE_KEY: &str = "baseline_table";

/// A warning for each number of decimals in `request` that rounds nothing that is written.
pub(super) fn list_rounding_warnings(report: &Report, request: &OutputRequest) -> Vec<Message> {
    let is_shown = |table: &&Table| {
        request.page
            || (request.format.is_rounded()
                && request.table.as_ref().is_none_or(|key| *key == table.key))
    };
    let figures = if request.requests_figures() { &report.figures[..] } else { &[] };
    let mut formats =
        Vec::from_iter(report.iter_reader_tables().filter(is_shown).flat_map(iter_formats));
    if report.table(BASELINE_TABLE_KEY).is_some_and(|table| is_shown(&table))
        && has_baseline_estimates(report)
    {
        formats.push(Format::Estimate);
    }
    if figures.iter().any(|figure| !matches!(figure.plot, Plot::Panels(_))) {
        formats.push(Format::Ratio);
    }
    if figures.iter().any(has_annotation) {
        formats.extend([Format::Ratio, Format::P]);
    }
    let shows_notes = request.page || (request.format.is_rounded() && request.table.is_none());
    if shows_notes && !report.cited_p_values.is_empty() {
        formats.push(Format::P);
    }
    // No format has this many decimals by default, so each probe changes every format that it rounds.
    let probe_digits = Some(MAX_DIGITS);
    let options = [
        (
            OptionName::Digits,
            request.precision.digits,
            Precision { digits: probe_digits, p_digits: None },
        ),
        (
            OptionName::PDigits,
            request.precision.p_digits,
            Precision { digits: None, p_digits: probe_digits },
        ),
    ];
    let reason = match request.format.is_rounded() || request.page {
        true => "it has no such value",
        false => "JSON and CSV keep full precision",
    };
    let is_ignored = |(_, digits, probe): &(OptionName, Option<usize>, Precision)| {
        let is_unchanged = |&format: &Format| {
            probe.resolve_format(format, []) == Precision::default().resolve_format(format, [])
        };
        digits.is_some() && formats.iter().all(is_unchanged)
    };
    let ignored_options = options.into_iter().filter(is_ignored);
    ignored_options
        .map(|(option, ..)| message!("{} has no effect on this output: {reason}.", option))
        .collect()
}

/// Whether the baseline table shows anything but counts and percentages.
fn has_baseline_estimates(report: &Report) -> bool {
    let has_number = |table: &Table, index: usize| {
        table.rows.iter().any(|row| matches!(row[index], Value::Number(_)))
    };
    report.table("standardised_differences").is_some()
        || report.table("characteristics").is_some_and(|table| {
            table.find_field("mean").is_some_and(|index| has_number(table, index))
        })
}

/// The format of each visible column of `table` that has a number or an interval.
fn iter_formats(table: &Table) -> impl Iterator<Item = Format> {
    let fields = table.fields.iter().enumerate().filter(|(_, field)| field.heading.is_some());
    fields.filter_map(|(index, field)| {
        table.rows.iter().find_map(|row| match &row[index] {
            Value::Number(_) => Some(field.format),
            Value::Interval(cell) => Some(cell.format),
            Value::Empty | Value::Integer(_) | Value::Text(_) | Value::Flag(_) => None,
        })
    })
}
