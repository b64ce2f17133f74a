//! Tables of unrounded values, with a format for each column.

use std::borrow::Cow;

use serde::{Serialize, Serializer, ser::SerializeSeq};

use super::{
    interval_method::IntervalMethod,
    precision::Precision,
    rows::{DeferredRows, Rows},
    value::Value,
};
use crate::{error::Result, kernel::with_capacity, number_format::Format};

/// A column of a [`Table`].
#[derive(Debug, Clone, PartialEq)]
pub struct Field {
    /// Its key in JSON and CSV, such as `std_error`.
    pub key: String,
    /// Its display heading. A column with none is omitted from text, Markdown and HTML.
    pub heading: Option<String>,
    /// The display format of its values.
    pub format: Format,
}

impl Field {
    /// A column in every output format.
    pub fn visible(key: &str, heading: &str, format: Format) -> Self {
        Self { key: key.to_owned(), heading: Some(heading.to_owned()), format }
    }

    /// A column that is only in JSON and CSV.
    pub fn hidden(key: &str) -> Self {
        Self { key: key.to_owned(), heading: None, format: Format::Plain }
    }
}

/// The output formats that include a table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    /// Every output.
    Everyone,
    /// Text, Markdown and HTML: a layout of values that other tables hold unrounded.
    Reader,
    /// JSON and CSV: too long or too detailed to read.
    Program,
    /// A page report only, unless it is requested.
    Page,
}

/// A named table whose first column names the row. It serialises as an array of records.
#[derive(Debug, Clone, PartialEq)]
pub struct Table {
    /// Its key in JSON and CSV, such as `coefficients`.
    pub key: String,
    /// Its display title.
    pub title: String,
    /// The output formats that include it.
    pub audience: Audience,
    /// The method of its limits, if it has any.
    pub interval_method: Option<IntervalMethod>,
    /// The columns.
    pub fields: Vec<Field>,
    /// The rows, each with a value for every column.
    pub rows: Rows,
    /// Further rows, which are computed in batches as the table is written.
    pub deferred: Option<DeferredRows>,
    /// The decimals of its values when it is shown to readers.
    pub precision: Precision,
}

impl Table {
    /// A table with no columns, for every output format.
    pub fn new(key: &str, title: impl Into<String>) -> Self {
        let key = key.to_owned();
        let title = title.into();
        Self {
            key,
            title,
            audience: Audience::Everyone,
            interval_method: None,
            fields: Vec::new(),
            rows: Rows::default(),
            deferred: None,
            precision: Precision::default(),
        }
    }

    /// A table for JSON and CSV, with a column `row` that counts from 1, then the named `columns`.
    pub fn from_numbered_columns(
        key: &str,
        row_count: usize,
        columns: &[(String, Vec<f64>)],
    ) -> Self {
        let names: Vec<&str> = columns.iter().map(|(name, _)| name.as_str()).collect();
        let table = Self::new(key, key)
            .with_audience(Audience::Program)
            .with_hidden_fields(&["row"])
            .with_hidden_fields(&names);
        Self {
            rows: Rows::from_numbered_values(row_count, columns.len(), |row, j| columns[j].1[row]),
            ..table
        }
    }

    /// Sets the output formats that include the table.
    #[must_use]
    pub fn with_audience(mut self, audience: Audience) -> Self {
        self.audience = audience;
        self
    }

    /// States the method of the table's limits.
    #[must_use]
    pub fn with_interval_method(mut self, method: impl Into<IntervalMethod>) -> Self {
        self.interval_method = Some(method.into());
        self
    }

    /// Includes a table of [`Audience::Program`] in every output format, with its keys as headings
    /// if it has none.
    pub fn make_visible(&mut self) {
        if self.fields.iter().all(|field| field.heading.is_none()) {
            let fields = self.fields.iter_mut().enumerate();
            for (j, field) in fields.filter(|(_, field)| field.key != "key") {
                field.heading = Some(field.key.clone());
                let is_fractional =
                    |row: &[Value]| matches!(row[j], Value::Number(x) if x.fract().abs() > 0.0);
                // A time names its row, so it is not rounded like an estimate.
                if field.format == Format::Plain
                    && field.key != "time"
                    && self.rows.iter().any(is_fractional)
                {
                    field.format = Format::Decimals(4);
                }
            }
        }
        if self.audience == Audience::Program {
            self.audience = Audience::Everyone;
        }
    }

    /// Adds a column.
    #[must_use]
    pub fn field(mut self, key: &str, heading: &str, format: Format) -> Self {
        self.fields.push(Field::visible(key, heading, format));
        self
    }

    /// Adds the columns `ratio`, `ratio_low` and `ratio_high`, with limits by `method`.
    #[must_use]
    pub fn with_ratio_fields(self, heading: &str, method: IntervalMethod) -> Self {
        self.with_interval_method(method)
            .field("ratio", heading, Format::Ratio)
            .field("ratio_low", "Lower", Format::Ratio)
            .field("ratio_high", "Upper", Format::Ratio)
    }

    /// Adds the columns `std_error`, `conf_low` and `conf_high`, with limits by `method`.
    #[must_use]
    pub fn with_error_fields(self, format: Format, method: IntervalMethod) -> Self {
        self.with_interval_method(method)
            .field("std_error", "Std. error", format)
            .field("conf_low", "Lower", format)
            .field("conf_high", "Upper", format)
    }

    /// Adds columns that are only in JSON and CSV.
    #[must_use]
    pub fn with_hidden_fields(mut self, keys: &[&str]) -> Self {
        self.fields.extend(keys.iter().map(|key| Field::hidden(key)));
        self
    }

    /// Adds a row, usually built by [`row!`](crate::row). A short row is padded with empty cells.
    pub fn push(&mut self, mut row: Vec<Value>) {
        row.resize(self.fields.len(), Value::Empty);
        self.rows.column_count = row.len();
        self.rows.cells.append(&mut row);
    }

    /// Adds a column to a table that has its rows, making each value from the row.
    pub fn append_field(&mut self, field: Field, mut compute_value: impl FnMut(&[Value]) -> Value) {
        self.fields.push(field);
        let mut cells = with_capacity(self.rows.len() * self.fields.len());
        for row in &self.rows {
            cells.extend_from_slice(row);
            cells.push(compute_value(row));
        }
        self.rows = Rows::from_cells(self.fields.len(), cells);
    }

    /// As [`append_field`](Self::append_field), making each value from the row's cell under `source_key`.
    pub fn append_derived(
        &mut self,
        field: Field,
        source_key: &str,
        mut derive: impl FnMut(&Value) -> Value,
    ) {
        let source_index = self.find_field(source_key);
        self.append_field(field, |row| {
            source_index.map_or(Value::Empty, |index| derive(&row[index]))
        });
    }

    /// Removes each column for which `is_kept` is false.
    pub fn retain_fields(&mut self, is_kept: impl Fn(&Field) -> bool) {
        let cells = self.rows.iter().flat_map(|row| row.iter().zip(&self.fields));
        let cells =
            cells.filter(|(_, field)| is_kept(field)).map(|(cell, _)| cell.clone()).collect();
        self.fields.retain(is_kept);
        self.rows = Rows::from_cells(self.fields.len(), cells);
    }

    /// The index of the field with this key.
    pub fn find_field(&self, key: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.key == key)
    }

    /// The number in the first row named `row_label`, under the column `key`.
    pub fn number(&self, row_label: &str, key: &str) -> Option<f64> {
        let column = self.find_field(key)?;
        let has_label = |cells: &&[Value]| Format::Plain.format_value(&cells[0]) == row_label;
        self.rows.iter().find(has_label)?[column].as_f64()
    }

    /// The number of rows, including the deferred ones.
    pub fn row_count(&self) -> usize {
        self.rows.len() + self.deferred.as_ref().map_or(0, DeferredRows::row_count)
    }

    /// [`rows`](Self::rows), then each batch of the deferred rows.
    pub fn iter_batches(&self) -> impl Iterator<Item = Cow<'_, Rows>> {
        let deferred = self.deferred.iter().flat_map(DeferredRows::iter_batches);
        std::iter::once(Cow::Borrowed(&self.rows)).chain(deferred.map(Cow::Owned))
    }

    /// The columns that have a heading, each with its cells in `batch` as rounded text. Columns of
    /// one format have one number of decimals, in every batch.
    pub fn format_columns(&self, batch: &Rows) -> Vec<(&Field, Vec<String>)> {
        let mut resolved_formats: Vec<(Format, Format)> = Vec::new();
        let mut resolve_format = |format: Format| {
            let cached = resolved_formats.iter().find(|(original, _)| *original == format);
            cached.map(|&(_, resolved)| resolved).unwrap_or_else(|| {
                let resolved = self.precision.resolve_format(format, self.iter_estimates(format));
                resolved_formats.push((format, resolved));
                resolved
            })
        };
        let format_column = |(j, field): (usize, &Field)| {
            let column_format = resolve_format(field.format);
            let format_cell = |row: &[Value]| match &row[j] {
                Value::Interval(cell) => cell.format_as(resolve_format(cell.format)),
                value => column_format.format_value(value),
            };
            Vec::from_iter(batch.iter().map(format_cell))
        };
        let fields = self.iter_visible_fields().map(|(_, field)| field);
        fields.zip(self.iter_visible_fields().map(format_column)).collect()
    }

    fn iter_visible_fields(&self) -> impl Iterator<Item = (usize, &Field)> {
        self.fields.iter().enumerate().filter(|(_, field)| field.heading.is_some())
    }

    /// The visible numbers of `format` in [`rows`](Self::rows) that set its decimals. The limits of
    /// a ratio do not, since one of many is likely to be near 1.
    fn iter_estimates(&self, format: Format) -> impl Iterator<Item = f64> {
        self.iter_visible_fields().flat_map(move |(j, field)| {
            let is_limit = field.key.ends_with("_low") || field.key.ends_with("_high");
            let is_included = field.format == format && (!is_limit || format == Format::Estimate);
            let select_numbers = move |row: &[Value]| match &row[j] {
                Value::Number(number) if is_included => [Some(*number), None, None],
                Value::Interval(cell) if cell.format == format => {
                    let include_limit = |limit| (format == Format::Estimate).then_some(limit);
                    [cell.estimate, include_limit(cell.limits.low), include_limit(cell.limits.high)]
                }
                _ => [None; 3],
            };
            self.rows.iter().flat_map(select_numbers).flatten()
        })
    }
}

impl Serialize for Table {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        struct Row<'a>(&'a [Field], &'a [Value]);
        impl Serialize for Row<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_map(self.0.iter().map(|field| &field.key).zip(self.1))
            }
        }
        let mut sequence = serializer.serialize_seq(Some(self.row_count()))?;
        for batch in self.iter_batches() {
            for row in batch.iter() {
                sequence.serialize_element(&Row(&self.fields, row))?;
            }
        }
        sequence.end()
    }
}
