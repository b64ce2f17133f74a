//! Builds a column from a reader's decoded values, applying the declared missing-value codes.

use clinfit_formula::{Column, Text, parse_flag, parse_iso_date};

use super::numbers::parse_number;
use crate::options::{Decimal, ReadOptions};

/// The last step of every reader, so that a missing-value code has one meaning in all formats.
pub(crate) struct ColumnBuilder<'a> {
    missing_codes: Vec<&'a str>,
}

impl<'a> ColumnBuilder<'a> {
    /// The builder for the column `name` of a format that stores types.
    pub(crate) fn new(name: &str, options: &'a ReadOptions) -> Self {
        Self { missing_codes: options.list_missing_codes(name) }
    }

    /// The builder for the column `name` of text cells, where `NA` and the like are missing too.
    pub(crate) fn for_text_cells(name: &str, options: &'a ReadOptions) -> Self {
        Self { missing_codes: options.list_missing_cells(name) }
    }

    pub(crate) fn is_missing(&self, cell: &str) -> bool {
        self.missing_codes.contains(&cell)
    }

    /// Whether any missing-value code is a number.
    pub(crate) fn has_numeric_codes(&self) -> bool {
        self.missing_codes.iter().any(|code| parse_number(code, Decimal::Point).is_some())
    }

    /// Whether `value` is numerically equal to a missing-value code.
    pub(crate) fn is_missing_number(&self, value: f64) -> bool {
        self.missing_codes.iter().any(|code| parse_number(code, Decimal::Point) == Some(value))
    }

    /// Sets to NaN each of `values` that is numerically equal to a missing-value code.
    pub(super) fn mask_numbers(&self, values: &mut [f64]) {
        let codes = self.missing_codes.iter().filter_map(|code| parse_number(code, Decimal::Point));
        for code in codes {
            for value in values.iter_mut().filter(|value| **value == code) {
                *value = f64::NAN;
            }
        }
    }

    /// As [`mask_numbers`](Self::mask_numbers), for ISO 8601 dates. A date also matches any time
    /// on that day.
    pub(super) fn mask_dates(&self, values: &mut [f64]) {
        for day in self.missing_codes.iter().filter_map(|code| parse_iso_date(code)) {
            for value in values.iter_mut().filter(|value| **value == day || value.floor() == day) {
                *value = f64::NAN;
            }
        }
    }

    pub(crate) fn build_numbers(&self, mut values: Vec<f64>) -> Column {
        self.mask_numbers(&mut values);
        Column::numbers(values)
    }

    /// `flags` are 0, 1 or NaN. As in a text file, `false` is a code for them, but 0 is not.
    pub(crate) fn build_flags(&self, mut flags: Vec<f64>) -> Column {
        for code in self.missing_codes.iter().filter_map(|code| parse_flag(code)) {
            for flag in flags.iter_mut().filter(|flag| **flag == f64::from(code)) {
                *flag = f64::NAN;
            }
        }
        Column::Flags(flags.into())
    }

    /// `days` are counted from 1970-01-01.
    pub(crate) fn build_dates(&self, mut days: Vec<f64>) -> Column {
        self.mask_dates(&mut days);
        Column::Dates(days.into())
    }

    /// The column whose row `i` is `labels[codes[i]]`, stored as text. `NA` and `1` stay text, and
    /// only a blank or a missing-value code is missing.
    pub(crate) fn build_text(&self, labels: &[String], codes: Vec<u32>) -> Column {
        let is_present = |label: &&str| !label.is_empty() && !self.is_missing(label);
        let blank_mask = codes
            .iter()
            .map(|&code| labels.get(code as usize).is_some_and(String::is_empty))
            .collect();
        let text =
            Text::from_codes(labels.iter().map(|label| Some(&**label).filter(is_present)), codes);
        // An empty missing-value code makes a blank missing in comparisons too.
        Column::Text(if self.is_missing("") { text } else { text.with_blanks(blank_mask) })
    }
}
