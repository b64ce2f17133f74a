//! Builds a typed column from dictionary-encoded text cells.

use clinfit_core::{Error, Result, Warning};
use clinfit_formula::{Column, Frame, Text, parse_flag};

use super::{
    builder::ColumnBuilder, conventions::Conventions, date_column::parse_date_labels,
    inference_error::TypeInferenceError, number_column::parse_number_labels,
    spreadsheet_errors::mask_spreadsheet_errors,
};
use crate::normalisation::normalise_cell;

/// A column, with the by-products of its type inference.
pub(crate) struct TypedColumn {
    pub(crate) column: Column,
    /// The source text of a numeric column.
    pub(crate) spelling: Option<Text>,
    pub(crate) warning: Option<Warning>,
}

impl From<Column> for TypedColumn {
    fn from(column: Column) -> Self {
        Self { column, spelling: None, warning: None }
    }
}

/// The frame of the named `columns`, with their spellings and warnings.
pub(crate) fn assemble_frame(columns: Vec<(String, TypedColumn)>) -> Result<Frame> {
    let mut frame =
        Frame::new(columns.iter().map(|(name, typed_column)| (name, typed_column.column.clone())))?;
    for (name, TypedColumn { spelling, warning, .. }) in columns {
        frame = frame.with_warnings(warning);
        if let Some(text) = spelling {
            frame = frame.with_spelling(&name, text);
        }
    }
    Ok(frame)
}

/// Infers the type of the column `name`, whose row `i` contains `cells[codes[i]]`.
pub(crate) fn infer_column<S: AsRef<str>>(
    name: &str,
    cells: &[S],
    codes: Vec<u32>,
    conventions: &Conventions,
) -> TypedColumn {
    let builder = ColumnBuilder::for_text_cells(name, conventions.options);
    let cells: Vec<_> = cells.iter().map(|cell| normalise_cell(cell.as_ref())).collect();
    let mut labels: Vec<Option<&str>> =
        cells.iter().map(|cell| Some(&**cell).filter(|cell| !builder.is_missing(cell))).collect();
    let warning = mask_spreadsheet_errors(name, &mut labels, &codes);
    let text = Text::from_codes(labels, codes);
    let labels = text.labels();
    let to_invalid_column = |TypeInferenceError { label_index, problem, remedy }| {
        let error = Error::data(problem).in_column(name).at_row(text.find_first_row(label_index));
        Column::Ambiguous(text.clone(), error.remedy(remedy))
    };
    let mut spelling = None;
    let column = if let Some(result) = parse_number_labels(labels, name, conventions) {
        result.map_or_else(to_invalid_column, |mut values| {
            builder.mask_numbers(&mut values);
            let pairs = labels.iter().zip(&values);
            let present_labels = pairs.map(|(label, value)| (!value.is_nan()).then_some(&**label));
            spelling = Some(Text::from_codes(present_labels, text.codes().to_vec()));
            Column::Numbers(text.map_to_values(&values))
        })
    } else if let Some(result) = parse_date_labels(labels, conventions) {
        result.map_or_else(to_invalid_column, |mut values| {
            builder.mask_dates(&mut values);
            Column::Dates(text.map_to_values(&values))
        })
    } else if let Some(values) = parse_boolean_labels(labels) {
        Column::Flags(text.map_to_values(&values))
    } else {
        Column::Text(text)
    };
    TypedColumn { column, spelling, warning }
}

fn parse_boolean_labels(labels: &[String]) -> Option<Vec<f64>> {
    labels.iter().map(|label| parse_flag(label).map(f64::from)).collect()
}
