//! Builds columns for every reader, and infers the type of text cells.

mod builder;
mod column;
mod conventions;
mod date_column;
mod dates;
mod dictionary;
mod inference_error;
mod number_column;
mod numbers;
mod spreadsheet_errors;

pub(crate) use builder::ColumnBuilder;
pub(crate) use column::{TypedColumn, assemble_frame, infer_column};
pub(crate) use conventions::Conventions;
pub(crate) use dates::is_date;
pub(crate) use dictionary::Dictionary;
pub(crate) use numbers::{has_unit, is_long_integer, is_number, parse_number};
