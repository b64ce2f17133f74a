//! Operands, their type checks and their conversions.

use clinfit_core::{Error, ErrorKind, Result, Values};

use crate::{
    column::Column,
    date::parse_iso_date,
    syntax::{Node, NodeKind},
    text::Text,
    value_format::{parse_flag, parse_number},
};

pub(super) const DATE_LITERAL_REMEDY: &str = "Write a date in quotes, as \"2020-01-31\"";

/// An evaluated `column`, with the `node` that error messages name.
#[derive(Clone, Copy)]
pub(super) struct Operand<'a> {
    pub(super) column: &'a Column,
    pub(super) node: &'a Node,
}

impl<'a> Operand<'a> {
    pub(super) fn new(column: &'a Column, node: &'a Node) -> Self {
        Self { column, node }
    }

    pub(super) fn is_date(self) -> bool {
        matches!(self.column, Column::Dates(_))
    }

    /// Whether the operand references no column.
    pub(super) fn is_constant(self) -> bool {
        !self.node.any_node(&|node| matches!(node.kind, NodeKind::Name(_)))
    }

    /// The numeric values, or a type error that names `node`.
    pub(super) fn require_values(self) -> Result<&'a Values> {
        self.column
            .values()
            .map_or_else(|| self.column.require_values(&self.node.display_name()), Ok)
    }

    /// Parses a string literal as the type of `target`. Any other operand is returned unchanged.
    pub(super) fn coerce_literal(self, target: Operand) -> Result<Column> {
        let (NodeKind::Text(text), Column::Text(_)) =
            (&self.node.strip_parentheses().kind, self.column)
        else {
            return Ok(self.column.clone());
        };
        let (parsed, remedy) = match target.column {
            Column::Dates(_) => {
                (parse_iso_date(text).map(|days| Column::Dates([days].into())), DATE_LITERAL_REMEDY)
            }
            Column::Flags(_) => {
                (parse_flag(text).map(|flag| Column::flags([flag])), "Use TRUE or FALSE")
            }
            Column::Numbers(_) => {
                (parse_number(text).map(|number| Column::numbers([number])), "Use a number")
            }
            _ => return Ok(self.column.clone()),
        };
        let is_all_missing =
            || target.column.values().is_some_and(|values| values.iter().all(|x| x.is_nan()));
        parsed.or_else(|| is_all_missing().then(|| Column::numbers([f64::NAN]))).ok_or_else(|| {
            let type_name = target.column.type_name();
            let problem = format!(
                "cannot convert {} to the type of `{}`, which holds {type_name}",
                self.node, target.node
            );
            create_type_error(problem, remedy)
        })
    }
}

pub(super) fn create_type_error(problem: String, remedy: &str) -> Error {
    Error::new(ErrorKind::Formula, problem).remedy(remedy)
}

/// Wraps `values` in the type that `a` and `b` share, or as numbers if their types differ.
pub(super) fn wrap_in_common_type(a: &Column, b: &Column, values: Values) -> Column {
    match (a, b) {
        (Column::Dates(_), Column::Dates(_)) => Column::Dates(values),
        (Column::Flags(_), Column::Flags(_)) => Column::Flags(values),
        _ => Column::Numbers(values),
    }
}

/// Converts `text` with `parse_label`, calling it once for each distinct label.
pub(super) fn parse_labels(
    text: &Text,
    node: &Node,
    expected_type: &str,
    parse_label: fn(&str) -> Option<f64>,
) -> Result<Values> {
    let convert_label = |(code, label): (usize, &String)| {
        parse_label(label).ok_or_else(|| {
            Error::data(format!("`{label}` is not {expected_type}"))
                .in_column(node.display_name())
                .at_row(text.find_first_row(code))
                .remedy("Write numbers as 12.5 and dates as 2020-01-31")
        })
    };
    Ok(text.map_to_values(
        &text.labels.iter().enumerate().map(convert_label).collect::<Result<Vec<_>>>()?,
    ))
}
