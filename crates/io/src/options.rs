//! Options that select what to read from a file, and resolve its ambiguities.

use std::collections::BTreeSet;

use clinfit_core::{Error, OptionName, Result, Warning, WarningKind, message};
use clinfit_formula::{Coding, Formula, Frame};
use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};

use crate::encoding::{create_encoding_remedy, find_encoding};
/// The cell texts that are missing unless [`ReadOptions::kept_values`] lists them.
pub(crate) const DEFAULT_MISSING: [&str; 4] = ["", "NA", ".", "#N/A"];

/// The decimal separator.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Decimal {
    /// `1,234.5`.
    Point,
    /// `1.234,5`.
    Comma,
}

/// The order of day, month and year in a numeric date.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum DateOrder {
    /// `31/01/2024`.
    Dmy,
    /// `01/31/2024`.
    Mdy,
    /// `24/01/31`.
    Ymd,
}

/// Options for reading. The default reads every column, and treats an ambiguous value as an error.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReadOptions {
    /// The columns to convert, if not all. The others keep only their names.
    pub columns: Option<BTreeSet<String>>,
    /// The identifier columns. Their numbers always keep a spelling such as `007` or `1.10`. Any
    /// other column keeps it if it has leading zeros or if two labels could otherwise merge.
    pub identifiers: BTreeSet<String>,
    /// Whether every column is treated as one of [`identifiers`](Self::identifiers).
    pub keep_all_spellings: bool,
    /// The encoding of text that is not UTF-8 and has no byte-order mark.
    pub encoding: Option<String>,
    /// The sheet of a workbook, or the data set of a transport file, by name or 1-based number.
    pub sheet: Option<String>,
    /// The ASCII character between fields.
    pub delimiter: Option<char>,
    /// The 1-based number of the line that contains the column names.
    pub header_line: Option<usize>,
    /// The decimal mark.
    pub decimal: Option<Decimal>,
    /// The order of day, month and year.
    pub date_order: Option<DateOrder>,
    /// The first year of the 100-year window for two-digit years.
    pub year_cutoff: Option<i16>,
    /// Additional missing-value codes: `n/a` for every column, or `crp=-99` for one.
    pub missing: Vec<String>,
    /// Pairs of a column and a value that is data though it resembles a missing-value code, such as
    /// 999 or `NA`.
    pub kept_values: Vec<(String, String)>,
    /// Whether the rows are one partition of a table. The order of day and month is then not
    /// inferred, because another partition could imply a different one.
    pub is_partition: bool,
}

/// The properties of a binary file that decide which options have an effect.
#[derive(Clone, Copy)]
pub(crate) struct OptionUsage {
    pub(crate) uses_encoding: bool,
    /// Whether numbers and dates are parsed from the strings of any column.
    pub(crate) has_strings: bool,
    /// Whether any column is stored as dates.
    pub(crate) has_dates: bool,
}

impl ReadOptions {
    /// Restricts the options to the columns that `formula` and `coding` use. It keeps the spelling
    /// of their labels, and any declared level that would otherwise be missing, such as `NA`.
    #[must_use]
    pub fn for_model(mut self, formula: &Formula, coding: &Coding) -> Self {
        self.columns = formula.variables().map(|names| &names | &coding.variables());
        self.identifiers.extend(formula.label_variables(coding));
        self.keep_declared_levels(coding)
    }

    /// Keeps each level that `coding` declares although it means missing by default, such as `NA`.
    #[must_use]
    pub fn keep_declared_levels(mut self, coding: &Coding) -> Self {
        let levels = coding
            .levels
            .iter()
            .flat_map(|(name, levels)| levels.iter().map(move |level| (name, level)));
        for (name, level) in levels.chain(&coding.reference) {
            if !level.is_empty() && DEFAULT_MISSING.contains(&level.as_str()) {
                self.kept_values.push((name.clone(), level.clone()));
            }
        }
        self
    }

    /// The cell texts that are missing in `column`: the declared codes, and the defaults that are
    /// not in `kept_values`.
    pub(crate) fn list_missing_cells<'a>(&'a self, column: &str) -> Vec<&'a str> {
        let defaults = DEFAULT_MISSING.into_iter();
        defaults
            .filter(|cell| cell.is_empty() || !self.is_kept_value(column, cell))
            .chain(self.list_missing_codes(column))
            .collect()
    }

    pub(crate) fn is_kept_value(&self, column: &str, cell: &str) -> bool {
        self.kept_values.iter().any(|(name, value)| name == column && value == cell)
    }

    /// Whether to convert each of `names`. At least one is `true`, so that the row count is known.
    pub(crate) fn compute_column_mask(&self, names: &[String]) -> Vec<bool> {
        let is_requested =
            |name| self.columns.as_ref().is_none_or(|columns| columns.contains(name));
        let mut mask: Vec<bool> = names.iter().map(is_requested).collect();
        if let (false, Some(first)) = (mask.contains(&true), mask.first_mut()) {
            *first = true;
        }
        mask
    }

    /// The missing-value codes that are declared for `column`.
    pub(crate) fn list_missing_codes<'a>(&'a self, column: &str) -> Vec<&'a str> {
        self.missing
            .iter()
            .map(|entry| strip_column_prefix(entry, column).unwrap_or(entry).trim())
            .collect()
    }

    /// The entries of [`missing`](Self::missing) that apply to any of `columns` in `frame`.
    pub fn select_missing_codes(&self, frame: &Frame, columns: &BTreeSet<String>) -> Vec<String> {
        let is_applicable = |entry: &&String| {
            find_entry_column(entry, frame).is_none_or(|name| columns.contains(name))
        };
        self.missing.iter().filter(is_applicable).cloned().collect()
    }

    /// The last step of reading: validates the column names of the options, and records the kept
    /// values.
    pub(crate) fn finish_frame(&self, frame: Frame) -> Result<Frame> {
        self.check_column_names(&frame)?;
        Ok(frame.with_kept_values(self.kept_values.clone()))
    }

    /// A warning for each option that has no effect on a format that stores its types.
    pub(crate) fn list_ignored_options(&self, usage: OptionUsage) -> Vec<Warning> {
        // `AnalysisRequest::read_frame` warns of the date options if no column has dates.
        let ignores_dates = usage.has_dates && !usage.has_strings;
        let options = [
            (OptionName::Delimiter, self.delimiter.is_some()),
            (OptionName::HeaderLine, self.header_line.is_some()),
            (OptionName::Encoding, self.encoding.is_some() && !usage.uses_encoding),
            (OptionName::Decimal, self.decimal.is_some() && !usage.has_strings),
            (OptionName::DateOrder, self.date_order.is_some() && ignores_dates),
            (OptionName::YearCutoff, self.year_cutoff.is_some() && ignores_dates),
        ];
        create_ignored_warnings(&options, ": the data store their own types")
    }

    /// A warning for each option that has no effect on a workbook.
    pub(crate) fn list_ignored_workbook_options(&self) -> Vec<Warning> {
        let options = [
            (OptionName::Delimiter, self.delimiter.is_some()),
            (OptionName::Encoding, self.encoding.is_some()),
        ];
        create_ignored_warnings(&options, " on a workbook")
    }

    /// Rejects [`sheet`](Self::sheet), for a `source` that has one table.
    pub(crate) fn reject_sheet(&self, source: &str) -> Result<()> {
        match self.sheet {
            Some(_) => Err(Error::option(format!("{source} has no sheets"))
                .remedy(message!("Omit {}", OptionName::Sheet))),
            None => Ok(()),
        }
    }

    /// Rejects `COL=VALUE` for an unknown column, which would leave a code such as -99 as data, and
    /// a value that is in both `missing` and `kept_values`.
    fn check_column_names(&self, frame: &Frame) -> Result<()> {
        for (name, value) in &self.kept_values {
            if !frame.names().contains(name) {
                return Err(Error::unknown_name("column", name, frame.names()));
            }
            if self.list_missing_codes(name).contains(&value.as_str()) {
                return Err(Error::option(format!("`{value}` is declared both missing and real"))
                    .in_column(name)
                    .remedy(message!(
                        "Remove it from {}, or from {} and {}",
                        OptionName::Missing,
                        OptionName::KeepValue,
                        OptionName::Levels
                    )));
            }
        }
        let unmatched_entries =
            self.missing.iter().filter(|entry| find_entry_column(entry, frame).is_none());
        // A value such as `<=5` names no column.
        let mut names = unmatched_entries.filter_map(|entry| Some(entry.split_once('=')?.0));
        match names.find(|name| name.contains(char::is_alphabetic)) {
            Some(name) => Err(Error::unknown_name("column", name.trim(), frame.names())),
            None => Ok(()),
        }
    }

    pub(crate) fn resolve_encoding(&self) -> Result<Option<&'static Encoding>> {
        let resolve_label = |label: &String| {
            find_encoding(label).ok_or_else(|| {
                Error::option(format!("there is no encoding `{label}`"))
                    .remedy(create_encoding_remedy())
            })
        };
        self.encoding.as_ref().map(resolve_label).transpose()
    }
}

/// A warning for each of `options` that is paired with `true`. `condition` includes its leading
/// space or colon.
fn create_ignored_warnings(options: &[(OptionName, bool)], condition: &str) -> Vec<Warning> {
    let create_warning = |&(option, _): &(OptionName, bool)| {
        Warning::new(WarningKind::Skipped, message!("{} has no effect{condition}.", option))
    };
    options.iter().filter(|(_, is_ignored)| *is_ignored).map(create_warning).collect()
}

/// The `VALUE` of an `entry` of the form `COL=VALUE`, if `COL` is `column`.
fn strip_column_prefix<'a>(entry: &'a str, column: &str) -> Option<&'a str> {
    entry.strip_prefix(column)?.trim_start().strip_prefix('=')
}

fn find_entry_column<'a>(entry: &str, frame: &'a Frame) -> Option<&'a String> {
    frame.names().iter().find(|name| strip_column_prefix(entry, name).is_some())
}
