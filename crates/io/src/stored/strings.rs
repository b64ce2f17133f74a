//! Columns that are stored as strings.

use std::convert::Infallible;

use clinfit_core::{Error, OptionName, message};
use clinfit_formula::{Column, Text};
use foldhash::HashMap;

use crate::{
    cells::{ColumnBuilder, Conventions, TypedColumn, infer_column, is_number},
    normalisation::normalise_cell,
    options::ReadOptions,
    text_encoding::TextEncoding,
};

/// Numbers stored as strings are a factor if they have at most this many distinct values.
const MAX_CATEGORY_COUNT: usize = 10;

/// Dictionary-encoded strings: row `i` is `cells[codes[i]]`, or null for [`Text::MISSING`].
#[derive(Default)]
pub(crate) struct Strings {
    pub(crate) cells: Vec<String>,
    pub(crate) codes: Vec<u32>,
}

impl Strings {
    /// Encodes `rows`, calling `decode_cell` once for each distinct value.
    pub(crate) fn encode_rows<K: Eq + std::hash::Hash, E>(
        rows: impl Iterator<Item = Option<K>>,
        mut decode_cell: impl FnMut(&K, usize) -> Result<String, E>,
    ) -> Result<Self, E> {
        let mut strings = Self::default();
        let mut code_by_key = HashMap::default();
        for (row, key) in rows.enumerate() {
            let code = match key {
                None => Text::MISSING,
                Some(key) if let Some(&code) = code_by_key.get(&key) => code,
                Some(key) => {
                    let code = strings.cells.len() as u32;
                    strings.cells.push(decode_cell(&key, row)?);
                    code_by_key.insert(key, code);
                    code
                }
            };
            strings.codes.push(code);
        }
        Ok(strings)
    }

    /// As [`encode_rows`](Self::encode_rows), for values that `format_cell` always converts.
    pub(crate) fn format_rows<K: Eq + std::hash::Hash>(
        rows: impl Iterator<Item = Option<K>>,
        format_cell: impl Fn(&K) -> String,
    ) -> Self {
        let Ok(strings) = Self::encode_rows(rows, |key, _| Ok::<_, Infallible>(format_cell(key)));
        strings
    }

    /// The numbers, flags or dates of `column` as text.
    pub(crate) fn from_column(column: &Column) -> Self {
        let values = column.values().map_or(&[][..], |values| values);
        // Adding 0.0 maps -0.0 to 0.0.
        let rows = values.iter().map(|value| (!value.is_nan()).then(|| (value + 0.0).to_bits()));
        let format_row = |_: &u64, row| Ok::<_, Infallible>(column.show(row).unwrap_or_default());
        let Ok(strings) = Self::encode_rows(rows, format_row);
        strings
    }

    /// Decodes `cells`, or returns an error for the first row whose cell does not decode.
    pub(crate) fn decode_cells(
        cells: &[Vec<u8>],
        codes: Vec<u32>,
        encoding: TextEncoding,
    ) -> Result<Self, Error> {
        let cells = Vec::from_iter(cells.iter().map(|cell| encoding.decode_text(cell)));
        match codes.iter().position(|&code| cells[code as usize].is_none()) {
            Some(row) => Err(encoding.create_error("the value").at_row(row)),
            None => Ok(Self {
                cells: cells.into_iter().map(Option::unwrap_or_default).collect(),
                codes,
            }),
        }
    }

    /// Makes null each row whose cell `is_missing`, and blanks that cell.
    pub(crate) fn mask_cells(&mut self, is_missing: impl Fn(&str) -> bool) {
        let mask = Vec::from_iter(self.cells.iter().map(|cell| is_missing(cell)));
        for code in self.codes.iter_mut().filter(|code| mask.get(**code as usize) == Some(&true)) {
            self.cells[*code as usize].clear();
            *code = Text::MISSING;
        }
    }

    /// Infers the type as for the cells of a text file, except for numbers. Those may be stored as
    /// strings in order to be categories, which is how R and pandas treat them.
    pub(super) fn build_column(self, name: &str, options: &ReadOptions) -> TypedColumn {
        let builder = ColumnBuilder::for_text_cells(name, options);
        // A program that does not recognise a marker such as `NA` leaves its column as strings.
        let is_marker = |cell: &String| {
            let cell = normalise_cell(cell);
            !cell.is_empty() && builder.is_missing(&cell) && !is_number(&cell)
        };
        let expects_numbers = options.decimal.is_some() || self.cells.iter().any(is_marker);
        let conventions = Conventions::from_workbook(&[], options);
        let typed_column = infer_column(name, &self.cells, self.codes, &conventions);
        let has_labels = |text: &&Text| !expects_numbers && !text.labels().is_empty();
        let Some(text) = typed_column.spelling.as_ref().filter(has_labels).cloned() else {
            return typed_column;
        };
        let column = if text.labels().len() <= MAX_CATEGORY_COUNT {
            Column::Text(text)
        } else {
            let error = Error::data(format!("`{}` is a number stored as text", text.labels()[0]))
                .in_column(name)
                .at_row(text.find_first_row(0))
                .remedy(message!(
                    "Use {} to read such columns as numbers, or factor({name}) for categories",
                    OptionName::Decimal.with_value("point")
                ));
            Column::Ambiguous(text, error)
        };
        TypedColumn { column, spelling: None, ..typed_column }
    }
}
