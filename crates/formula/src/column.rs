//! A typed column of a frame.

use clinfit_core::{Error, Result, Values};

use crate::{date::format_date, text::Text, value_format::format_number};

/// The values of one column. Cloning shares them.
#[derive(Debug, Clone, PartialEq)]
pub enum Column {
    /// Numbers. NaN is missing.
    Numbers(Values),
    /// False as 0 and true as 1. NaN is missing.
    Flags(Values),
    /// Days since 1 January 1970, with the time of day as a fraction. NaN is missing.
    Dates(Values),
    /// Text.
    Text(Text),
    /// Text that may be mistyped numbers or dates, such as `0, 1, 2, 3+`. It is valid as a factor;
    /// any other use returns the error.
    Ambiguous(Text, Error),
    /// A column whose every use returns the error.
    Unreadable(Error),
    /// A column that was not requested from the reader. Only its name is known.
    Skipped,
}

/// The completeness and range of a column, computed in one scan.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct ColumnSummary {
    /// Whether every value is present and finite.
    pub(crate) is_complete: bool,
    /// The minimum and maximum of the numbers that are present.
    pub(crate) range: Option<(f64, f64)>,
}

impl Column {
    /// A column of numbers, in which NaN is missing.
    pub fn numbers(values: impl Into<Values>) -> Self {
        Self::Numbers(values.into())
    }

    /// A true/false column, from `bool` or `Option<bool>`.
    pub fn flags<T: Into<Option<bool>>>(values: impl IntoIterator<Item = T>) -> Self {
        Self::Flags(
            values.into_iter().map(|value| value.into().map_or(f64::NAN, f64::from)).collect(),
        )
    }

    /// A text column, from `&str` or `Option<&str>`.
    pub fn text<'a, T: Into<Option<&'a str>>>(values: impl IntoIterator<Item = T>) -> Self {
        Self::Text(values.into_iter().map(Into::into).collect())
    }

    /// The numbers, for a column of numbers, flags or dates.
    pub fn values(&self) -> Option<&Values> {
        match self {
            Self::Numbers(values) | Self::Flags(values) | Self::Dates(values) => Some(values),
            _ => None,
        }
    }

    /// The name of the column's type, such as `numbers` or `dates`.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Numbers(_) => "numbers",
            Self::Flags(_) => "true/false",
            Self::Dates(_) => "dates",
            Self::Text(_) => "text",
            Self::Ambiguous(..) => "doubtful",
            Self::Unreadable(_) => "unreadable",
            Self::Skipped => "not read",
        }
    }

    /// The unrounded value of `row` as text, or `None` if it is missing.
    pub fn show(&self, row: usize) -> Option<String> {
        match self.as_text() {
            Some(text) => text.get(row).map(str::to_owned),
            None => self
                .values()?
                .get(row)
                .filter(|value| !value.is_nan())
                .map(|&value| self.format_value(value)),
        }
    }

    pub(crate) fn format_value(&self, value: f64) -> String {
        match self {
            Self::Flags(_) => if value == 0.0 { "FALSE" } else { "TRUE" }.to_owned(),
            Self::Dates(_) => format_date(value),
            _ => format_number(value),
        }
    }

    pub(crate) fn as_text(&self) -> Option<&Text> {
        match self {
            Self::Text(text) | Self::Ambiguous(text, _) => Some(text),
            _ => None,
        }
    }

    /// The column with every distinct value as a label.
    pub(crate) fn to_text(&self) -> Text {
        let encode_numbers =
            || Some(Text::from_numbers(self.values()?, |value| self.format_value(value)));
        self.as_text().cloned().or_else(encode_numbers).unwrap_or_default()
    }

    /// The numeric values, or a type error for the column `name`.
    pub(crate) fn require_values(&self, name: &str) -> Result<&Values> {
        self.values().ok_or_else(|| match self {
            Self::Ambiguous(_, error) => error.clone(),
            _ if self.to_stored_numbers().is_some() => Error::data(
                "expected numbers, got a factor with value labels",
            )
            .in_column(name)
            .remedy(format!(
                "In a formula, write as.numeric({name}) for its codes, or compare it with ==. \
                         For frequencies or weights, save the column without value labels"
            )),
            _ => {
                let mut rows = 0..self.row_count().unwrap_or(0);
                let row = rows.find(|&row| self.show(row).is_some()).unwrap_or_default();
                let value = self.show(row).unwrap_or_default();
                let is_number = |label: &String| crate::value_format::parse_number(label).is_some();
                let remedy = match self.as_text() {
                    Some(text) if text.labels().iter().all(is_number) => {
                        format!("In a formula, write as.numeric({name}), or compare it with ==")
                    }
                    _ => "Use a column of numbers, or compare the text with ==".to_owned(),
                };
                Error::data(format!("expected numbers, got text such as `{value}`"))
                    .in_column(name)
                    .at_row(row)
                    .remedy(remedy)
            }
        })
    }

    pub(crate) fn row_count(&self) -> Option<usize> {
        let count_text_rows = || self.as_text().map(|text| text.codes.len());
        self.values().map(|values| values.len()).or_else(count_text_rows)
    }

    pub(crate) fn compute_summary(&self) -> ColumnSummary {
        let Some(values) = self.values() else {
            let is_complete = |text: &Text| !text.codes.contains(&Text::MISSING);
            return ColumnSummary {
                is_complete: self.as_text().is_some_and(is_complete),
                range: None,
            };
        };
        if let range @ Some(_) = values.record_range() {
            return ColumnSummary { is_complete: true, range };
        }
        // A comparison with NaN is false, so missing values are skipped.
        let extend_range = |(min, max): (f64, f64), &x: &f64| {
            (if x < min { x } else { min }, if x > max { x } else { max })
        };
        let (min, max) = values.iter().fold((f64::INFINITY, f64::NEG_INFINITY), extend_range);
        ColumnSummary { is_complete: values.is_empty(), range: (min <= max).then_some((min, max)) }
    }

    /// Calls `visit_row` with each row whose value is missing.
    pub(crate) fn for_each_missing(&self, mut visit_row: impl FnMut(usize)) {
        for (row, &code) in self.as_text().map_or(&[][..], Text::codes).iter().enumerate() {
            if code == Text::MISSING {
                visit_row(row);
            }
        }
        for (row, value) in self.values().map_or(&[][..], |values| values).iter().enumerate() {
            if value.is_nan() {
                visit_row(row);
            }
        }
    }

    /// The values at `rows`.
    pub(crate) fn select_rows(&self, rows: &[u32]) -> Self {
        match self {
            Self::Numbers(values) => Self::Numbers(values.select_rows_unchecked(rows)),
            Self::Flags(values) => Self::Flags(values.select_rows_unchecked(rows)),
            Self::Dates(values) => Self::Dates(values.select_rows_unchecked(rows)),
            Self::Text(text) => Self::Text(text.select_rows(rows)),
            Self::Ambiguous(text, error) => Self::Ambiguous(text.select_rows(rows), error.clone()),
            Self::Unreadable(_) | Self::Skipped => self.clone(),
        }
    }
}
