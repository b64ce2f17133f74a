//! Vectorised evaluation of expressions, with R's rules for missing values.
//!
//! A constant is a column of length 1. An undefined result such as `log(0)` becomes [`UNDEFINED`]
//! and propagates as a missing value does, so `ifelse(x > 0, log(x), 0)` is valid. An undefined
//! value in a used row is an error; the row is not dropped.

mod arithmetic;
mod compare;
mod context;
mod elementwise;
mod operand;

use clinfit_core::{Error, Result, Values, Warning};

pub(crate) use self::context::EvaluationMode;
use self::{
    arithmetic::apply_arithmetic,
    context::Evaluator,
    elementwise::{
        UNDEFINED, compute_broadcast_length, generate_values, get_broadcast, map_values,
        zip_raw_values, zip_values,
    },
    operand::{Operand, parse_labels, wrap_in_common_type},
};
use crate::{
    column::Column,
    date::{parse_iso_date, parse_packed_date},
    frame::Frame,
    syntax::{Function, Node, NodeKind, Operator},
    text::Text,
    value_format::parse_number,
};

/// The value of `root` in each row of `frame`, and the warnings about it.
pub(crate) fn evaluate_expression(
    root: &Node,
    frame: &Frame,
    mode: EvaluationMode,
) -> Result<(Column, Vec<Warning>)> {
    let evaluator = Evaluator { frame, mode, root, warnings: Default::default() };
    let mut column = evaluator.evaluate_node(root)?;
    if column.row_count() != Some(frame.row_count()) {
        column = column.select_rows(&vec![0; frame.row_count()]);
    }
    Ok((column, evaluator.warnings.into_inner()))
}

impl Evaluator<'_> {
    fn evaluate_node(&self, node: &Node) -> Result<Column> {
        Ok(match &node.kind {
            NodeKind::Number(number) => Column::numbers([*number]),
            NodeKind::Text(text) => Column::text([text.as_str()]),
            NodeKind::Flag(flag) => Column::flags([*flag]),
            NodeKind::Missing | NodeKind::Dot => Column::flags([None]),
            NodeKind::Name(name) => self.frame.column(name)?.clone(),
            NodeKind::Group(inner) => self.evaluate_node(inner)?,
            NodeKind::Negate(inner) => {
                Column::Numbers(map_values(&self.evaluate_numeric_node(inner)?, |x| -x))
            }
            NodeKind::Not(inner) => {
                Column::Flags(map_values(&self.evaluate_numeric_node(inner)?, |x| {
                    (x == 0.0).into()
                }))
            }
            NodeKind::Chain(first, rest) => {
                rest.iter().try_fold(self.evaluate_node(first)?, |left, (operator, right)| {
                    self.apply_operator(*operator, Operand::new(&left, first), right)
                })?
            }
            NodeKind::Call(function, arguments) => self.evaluate_call(*function, arguments)?,
        })
    }

    fn evaluate_numeric_node(&self, node: &Node) -> Result<Values> {
        Operand::new(&self.evaluate_node(node)?, node).require_values().cloned()
    }

    fn apply_operator(
        &self,
        operator: Operator,
        left: Operand,
        right_node: &Node,
    ) -> Result<Column> {
        if operator == Operator::In {
            return self.evaluate_membership(left, right_node).map(Column::Flags);
        }
        let right_column = self
            .evaluate_node(right_node)
            .map_err(|error| self.add_quoting_remedy(error, left.column, right_node))?;
        let right = Operand::new(&right_column, right_node);
        if operator.precedence() == Operator::COMPARISON {
            return self.compare_operands(operator, left, right).map(Column::Flags);
        }
        apply_arithmetic(operator, left, right, self.frame)
    }

    /// Evaluates `left %in% list`. As in R, a missing value matches only `NA`.
    fn evaluate_membership(&self, left: Operand, list: &Node) -> Result<Values> {
        let mut is_member = Values::from([0.0]);
        for item in list.list_items() {
            let is_equal = match item.kind {
                NodeKind::Missing => find_missing_values(left.column)?,
                _ => {
                    let column = self.evaluate_node(item)?;
                    self.compare_operands(Operator::In, left, Operand::new(&column, item))?
                }
            };
            is_member = zip_raw_values(&is_member, &is_equal, f64::max);
        }
        Ok(is_member)
    }

    /// Suggests quotes if `right` is an unknown column but a label of `left`. A shell often strips
    /// the quotes from `arm == "drug"`.
    fn add_quoting_remedy(&self, error: Error, left: &Column, right: &Node) -> Error {
        match (left.as_text(), right.as_column()) {
            (Some(text), Some(name))
                if !self.frame.has_column(name)
                    && text.labels.iter().any(|label| label == name) =>
            {
                error.remedy(format!("To compare with text, put it in quotes: \"{name}\""))
            }
            _ => error,
        }
    }

    fn evaluate_call(&self, function: Function, arguments: &[Node]) -> Result<Column> {
        let node = &arguments[0];
        let column = self.evaluate_node(node)?;
        let operand = Operand::new(&column, node);
        let map_numbers = |operation: fn(f64) -> f64| {
            Ok(Column::Numbers(map_values(operand.require_values()?, operation)))
        };
        match function {
            Function::Log if arguments.len() == 2 => {
                let base = self.evaluate_numeric_node(&arguments[1])?;
                Ok(Column::Numbers(zip_values(operand.require_values()?, &base, f64::log)))
            }
            Function::Log => map_numbers(f64::ln),
            Function::Log2 => map_numbers(f64::log2),
            Function::Log10 => map_numbers(f64::log10),
            Function::Log1p => map_numbers(f64::ln_1p),
            Function::Exp => map_numbers(f64::exp),
            Function::Sqrt => map_numbers(f64::sqrt),
            Function::Abs => map_numbers(f64::abs),
            Function::Floor => map_numbers(f64::floor),
            Function::Ceiling => map_numbers(f64::ceil),
            Function::IsMissing => find_missing_values(&column).map(Column::Flags),
            Function::AsNumber => match &column {
                _ if let Some(values) = column.to_stored_numbers() => Ok(values),
                Column::Text(text) => parse_labels(text, node, "a number", parse_number),
                _ => operand.require_values().cloned(),
            }
            .map(Column::Numbers),
            Function::AsDate => match &column {
                Column::Text(_) | Column::Numbers(_) | Column::Flags(_) => {
                    let parse_date = |text: &str| {
                        parse_iso_date(text).or_else(|| parse_packed_date(parse_number(text)?))
                    };
                    parse_labels(&column.to_text(), node, "a date", parse_date)
                }
                _ => operand.require_values().map(|days| map_values(days, f64::floor)),
            }
            .map(Column::Dates),
            Function::Min | Function::Max => {
                let select_extreme = if function == Function::Min { f64::min } else { f64::max };
                arguments[1..].iter().try_fold(column, |extremes, argument| {
                    let left = Operand::new(&extremes, node);
                    let right_column = Operand::new(&self.evaluate_node(argument)?, argument)
                        .coerce_literal(left)?;
                    let right = Operand::new(&right_column, argument);
                    let values =
                        zip_values(left.require_values()?, right.require_values()?, select_extreme);
                    Ok(wrap_in_common_type(left.column, right.column, values))
                })
            }
            Function::IfElse => {
                self.evaluate_conditional(operand.require_values()?, &arguments[1], &arguments[2])
            }
            _ => Ok(column),
        }
    }

    /// Evaluates `ifelse(condition, true_node, false_node)`.
    fn evaluate_conditional(
        &self,
        condition: &[f64],
        true_node: &Node,
        false_node: &Node,
    ) -> Result<Column> {
        let true_column = self.evaluate_node(true_node)?;
        let false_column = self.evaluate_node(false_node)?;
        let row_count = compute_broadcast_length(&[
            condition.len(),
            true_column.row_count().unwrap_or(1),
            false_column.row_count().unwrap_or(1),
        ]);
        let true_branch = Operand::new(&true_column, true_node);
        let false_branch = Operand::new(&false_column, false_node);
        let is_missing = |node: &Node| matches!(node.kind, NodeKind::Missing);
        let is_text =
            |branch: Operand| matches!(branch.column, Column::Text(_)) || is_missing(branch.node);
        if is_text(true_branch) && is_text(false_branch) {
            return select_text(condition, &true_column, &false_column, row_count);
        }
        let true_column = true_branch.coerce_literal(false_branch)?;
        let false_column = false_branch.coerce_literal(true_branch)?;
        let true_values = Operand::new(&true_column, true_node).require_values()?;
        let false_values = Operand::new(&false_column, false_node).require_values()?;
        let values = generate_values(row_count, |row| match get_broadcast(condition, row) {
            0.0 => get_broadcast(false_values, row),
            value if value.is_finite() => get_broadcast(true_values, row),
            non_finite => non_finite,
        });
        // An `NA` branch takes the type of the other branch.
        Ok(wrap_in_common_type(
            if is_missing(true_node) { &false_column } else { &true_column },
            if is_missing(false_node) { &true_column } else { &false_column },
            values,
        ))
    }
}

/// Evaluates `ifelse()` for text branches. A row with a missing `condition` is missing.
fn select_text(
    condition: &[f64],
    true_column: &Column,
    false_column: &Column,
    row_count: usize,
) -> Result<Column> {
    if let Some(row) = condition.iter().position(|value| value.is_infinite()) {
        return Err(Error::data("the condition of ifelse() is undefined")
            .at_row(row)
            .remedy("Check for a logarithm of 0 or a division by 0"));
    }
    let branches = [false_column.to_text(), true_column.to_text()];
    Ok(Column::text((0..row_count).map(|row| {
        let value = get_broadcast(condition, row);
        let text = &branches[usize::from(value != 0.0)];
        let label = text.labels.get(get_broadcast(&text.codes, row) as usize);
        label.filter(|_| !value.is_nan()).map(String::as_str)
    })))
}

/// Evaluates `is.na()`. An undefined value stays undefined.
fn find_missing_values(column: &Column) -> Result<Values> {
    match column {
        // The non-numeric labels may be missing-value markers, so the result is ambiguous.
        Column::Ambiguous(_, error) => Err(error.clone()),
        Column::Text(text) => {
            Ok(text.codes.iter().map(|&code| f64::from(code == Text::MISSING)).collect())
        }
        _ => {
            let encode_missing =
                |&x: &f64| if x.is_infinite() { UNDEFINED } else { x.is_nan().into() };
            Ok(column
                .values()
                .iter()
                .flat_map(|values| values.iter())
                .map(encode_missing)
                .collect())
        }
    }
}
