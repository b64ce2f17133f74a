//! Builds a frame from the columns of a format that stores their types, so that a type and an
//! option have one meaning in Arrow, Parquet, Stata and SPSS.

mod categories;
mod labelled;
mod scalars;
mod strings;

pub(crate) use categories::{Categories, merge_dictionaries, select_dictionary_order};
use clinfit_core::{Error, Result, Values, kernel::map_items};
use clinfit_formula::{Column, Frame};
pub(crate) use labelled::Labelled;
pub(crate) use scalars::{
    TimeUnit, convert_decimal, format_decimal, format_uuid, has_long_number, widen_float,
};
pub(crate) use strings::Strings;

use crate::{
    cells::{ColumnBuilder, Conventions, TypedColumn, assemble_frame, infer_column},
    options::{OptionUsage, ReadOptions},
};

/// The decoded values of a column, before the options are applied. NaN is missing.
pub(crate) enum StoredColumn {
    Skipped,
    /// A column whose every use returns the error.
    Unreadable(Error),
    Numbers(Vec<f64>),
    /// Numbers in a buffer that the source owns.
    SharedNumbers(Values),
    /// Cells whose type is inferred as in a text file, such as integers that are too long for `f64`.
    Cells(Strings),
    Flags(Vec<f64>),
    /// Days since 1970-01-01.
    Dates(Vec<f64>),
    /// The strings of a data frame, which are often unparsed dates.
    Strings(Strings),
    /// The strings of a statistical package, which stay text. A blank compares as a value.
    Text(Strings),
    Categories(Categories),
    Labelled(Labelled),
}

impl StoredColumn {
    /// A column of `type_name`, which no model can use.
    pub(crate) fn unsupported(type_name: impl std::fmt::Display) -> Self {
        Self::Unreadable(Self::create_type_error(type_name))
    }

    pub(crate) fn create_type_error(type_name: impl std::fmt::Display) -> Error {
        Error::data(format!("the type {type_name} is not supported"))
            .remedy("Convert the column to numbers, text or dates")
    }

    /// The values as text, or the error of an unreadable column.
    pub(crate) fn into_strings(self) -> Result<Strings> {
        let column = match self {
            Self::Strings(strings) | Self::Text(strings) | Self::Cells(strings) => {
                return Ok(strings);
            }
            Self::Categories(categories) => return Ok(categories.strings),
            Self::Unreadable(error) => return Err(error),
            Self::Skipped | Self::Labelled(_) => {
                return Err(Self::create_type_error("of this dictionary"));
            }
            Self::Numbers(values) => Column::numbers(values),
            Self::SharedNumbers(values) => Column::Numbers(values),
            Self::Flags(values) => Column::Flags(values.into()),
            Self::Dates(values) => Column::Dates(values.into()),
        };
        Ok(Strings::from_column(&column))
    }

    /// The text of each value of a dictionary, which is empty for a null.
    pub(crate) fn into_levels(self) -> Result<Vec<String>> {
        let Strings { cells, codes } = self.into_strings()?;
        Ok(codes
            .iter()
            .map(|&code| cells.get(code as usize).cloned().unwrap_or_default())
            .collect())
    }

    fn build_column(self, name: &str, options: &ReadOptions) -> TypedColumn {
        let builder = ColumnBuilder::new(name, options);
        match self {
            Self::Skipped => Column::Skipped.into(),
            Self::Unreadable(error) => Column::Unreadable(error.in_column(name)).into(),
            Self::Numbers(values) => builder.build_numbers(values).into(),
            Self::SharedNumbers(values) if builder.has_numeric_codes() => {
                builder.build_numbers(values.to_vec()).into()
            }
            Self::SharedNumbers(values) => Column::Numbers(values).into(),
            Self::Cells(Strings { cells, codes }) => {
                let options = ReadOptions { decimal: None, ..options.clone() };
                infer_column(name, &cells, codes, &Conventions::from_workbook(&[], &options))
            }
            Self::Flags(values) => builder.build_flags(values).into(),
            Self::Dates(days) => builder.build_dates(days).into(),
            Self::Strings(strings) => strings.build_column(name, options),
            Self::Text(Strings { cells, codes }) => builder.build_text(&cells, codes).into(),
            Self::Labelled(labelled) => labelled.build_column(name, options),
            Self::Categories(categories) => categories.build_column(name, options).into(),
        }
    }
}

/// Whether `name` is the one that pandas or Dask gives to an unnamed index. Such a column is
/// omitted, so that `.` in a formula does not include it.
pub(crate) fn is_unnamed_index(name: &str) -> bool {
    name == "__null_dask_index__" || (name.starts_with("__index_level_") && name.ends_with("__"))
}

/// The frame of the named `columns`, which have `row_count` rows. It has a warning for each of
/// `options` that had no effect; `uses_encoding` is whether the encoding had one.
pub(crate) fn build_frame(
    columns: Vec<(String, StoredColumn)>,
    row_count: usize,
    uses_encoding: bool,
    options: &ReadOptions,
) -> Result<Frame> {
    let has_type =
        |predicate: fn(&StoredColumn) -> bool| columns.iter().any(|(_, column)| predicate(column));
    let has_strings = has_type(|column| matches!(column, StoredColumn::Strings(_)));
    let has_dates = has_type(|column| matches!(column, StoredColumn::Dates(_)));
    let warnings =
        options.list_ignored_options(OptionUsage { uses_encoding, has_strings, has_dates });
    let cost = row_count * columns.len();
    let columns = map_items(columns, cost, |(name, column)| {
        let column = column.build_column(&name, options);
        (name, column)
    });
    Ok(assemble_frame(columns)?.with_warnings(warnings))
}
