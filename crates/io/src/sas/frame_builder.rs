//! Builds a frame from the fixed-width rows of a SAS file.

use clinfit_core::Result;
use clinfit_formula::{Column, Frame};

use super::variable::{Variable, VariableType};
use crate::{
    cells::{ColumnBuilder, Dictionary},
    error::create_corruption_error,
    options::{OptionUsage, ReadOptions},
    stored::Strings,
    text_encoding::TextEncoding,
};

/// The days from the SAS epoch, 1960-01-01, to the Unix epoch.
const DAYS_TO_1970: f64 = 3_653.0;
const SECONDS_PER_DAY: f64 = 86_400.0;

enum ColumnBuffer {
    Skipped,
    Numbers(Vec<f64>),
    Text(Dictionary<Vec<u8>>, Vec<u32>),
}

/// Collects rows into columns.
pub(super) struct FrameBuilder<'a> {
    columns: Vec<(Variable, ColumnBuffer)>,
    /// Decodes a number from its bytes, of which a variable may store fewer than 8.
    decode_number: fn(&[u8]) -> f64,
    options: &'a ReadOptions,
}

impl<'a> FrameBuilder<'a> {
    pub(super) fn new(
        variables: Vec<Variable>,
        row_length: usize,
        decode_number: fn(&[u8]) -> f64,
        options: &'a ReadOptions,
    ) -> Result<Self> {
        let fits_in_row = |variable: &Variable| {
            let max_length = if variable.kind == VariableType::Text { row_length } else { 8 };
            variable.bytes.end <= row_length && (1..=max_length).contains(&variable.bytes.len())
        };
        let total_length: usize = variables.iter().map(|variable| variable.bytes.len()).sum();
        if total_length > row_length || !variables.iter().all(fits_in_row) {
            return Err(create_corruption_error("the variables do not fit in a row"));
        }
        let names: Vec<_> = variables.iter().map(|variable| variable.name.clone()).collect();
        let columns = variables.into_iter().zip(options.compute_column_mask(&names)).map(
            |(variable, is_requested)| {
                let buffer = match variable.kind {
                    _ if !is_requested => ColumnBuffer::Skipped,
                    VariableType::Text => ColumnBuffer::Text(Dictionary::default(), Vec::new()),
                    _ => ColumnBuffer::Numbers(Vec::new()),
                };
                (variable, buffer)
            },
        );
        Ok(Self { columns: columns.collect(), decode_number, options })
    }

    /// Appends `row`, which must have at least `row_length` bytes.
    pub(super) fn push_row(&mut self, row: &[u8]) {
        for (variable, buffer) in &mut self.columns {
            let bytes = &row[variable.bytes.clone()];
            match buffer {
                ColumnBuffer::Skipped => {}
                ColumnBuffer::Numbers(values) => values.push((self.decode_number)(bytes)),
                ColumnBuffer::Text(dictionary, codes) => {
                    codes.push(dictionary.encode_cell(bytes.trim_ascii_end().to_vec()));
                }
            }
        }
    }

    pub(super) fn into_frame(self, encoding: TextEncoding) -> Result<Frame> {
        let labels = Vec::from_iter(
            self.columns
                .iter()
                .map(|(variable, _)| (variable.name.clone(), variable.label.clone())),
        );
        let frame =
            Frame::new(self.columns.into_iter().map(|(Variable { name, kind, .. }, buffer)| {
                let builder = ColumnBuilder::new(&name, self.options);
                let column = match buffer {
                    ColumnBuffer::Skipped => Column::Skipped,
                    ColumnBuffer::Numbers(values) if kind == VariableType::Number => {
                        builder.build_numbers(values)
                    }
                    ColumnBuffer::Numbers(values) => {
                        let units_per_day =
                            if kind == VariableType::Date { 1.0 } else { SECONDS_PER_DAY };
                        let to_epoch_days =
                            |value: f64| (value - DAYS_TO_1970 * units_per_day) / units_per_day;
                        builder.build_dates(values.into_iter().map(to_epoch_days).collect())
                    }
                    ColumnBuffer::Text(dictionary, codes) => {
                        match Strings::decode_cells(&dictionary.into_cells(), codes, encoding) {
                            Ok(strings) => builder.build_text(&strings.cells, strings.codes),
                            Err(error) => Column::Unreadable(error.in_column(&name)),
                        }
                    }
                };
                (name, column)
            }))?;
        let has_dates = frame.columns().any(|(_, column)| matches!(column, Column::Dates(_)));
        let usage = OptionUsage { uses_encoding: true, has_strings: false, has_dates };
        Ok(frame
            .with_variable_labels(labels)
            .with_warnings(self.options.list_ignored_options(usage)))
    }
}
