//! Expressions: a row filter, the inside of `I()`, a response, or a function of time.

use std::{collections::BTreeSet, fmt, str::FromStr, sync::Arc};

use clinfit_core::{Error, ErrorKind, Result, Values};
use serde::{Deserialize, Serialize};

use crate::{
    column::Column,
    evaluate::{EvaluationMode, evaluate_expression},
    frame::Frame,
    syntax::{Function, Node, NodeKind, Operator, SyntaxError, parse_expression},
};

/// An expression in R's notation, such as `age >= 18 & arm != "none"`.
/// It prints, and serialises, as canonical text.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Expr(Arc<Node>);

impl Expr {
    /// Parses an expression.
    ///
    /// # Errors
    /// If `source` has a syntax error, which is reported with its position, or exceeds a limit.
    pub fn parse(source: &str) -> Result<Self> {
        parse_expression(source)
            .and_then(|node| Self::from_node(&node))
            .map_err(|error| error.into_error(source))
    }

    /// A reference to the column `name`.
    pub fn column(name: impl Into<String>) -> Self {
        Self(Arc::new(Node { kind: NodeKind::Name(name.into()), offset: 0 }))
    }

    pub(crate) fn from_node(node: &Node) -> Result<Self, SyntaxError> {
        validate_node(node)?;
        Ok(Self(Arc::new(node.strip_parentheses().clone())))
    }

    /// The names of the referenced columns.
    pub fn variables(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        self.0.collect_columns(&mut names);
        names
    }

    /// Evaluates the expression for each row of `frame`. An undefined result, such as `log(0)`, is
    /// infinite.
    ///
    /// # Errors
    /// If a column is unknown or of the wrong type, or is compared with text that it never holds.
    pub fn evaluate(&self, frame: &Frame) -> Result<Column> {
        evaluate_expression(&self.0, frame, EvaluationMode::Fit)
            .map(|(column, _)| column)
            .map_err(|error| frame.locate_error(error))
    }

    pub(crate) fn node(&self) -> &Node {
        &self.0
    }

    pub(crate) fn display_name(&self) -> String {
        self.0.display_name()
    }
}

/// Rejects syntax in `node` that is valid only among a formula's terms.
fn validate_node(node: &Node) -> Result<(), SyntaxError> {
    let reject_node =
        |problem: &str, remedy: &str| Err(SyntaxError::new(node.offset, problem, remedy));
    match &node.kind {
        NodeKind::Dot => reject_node(
            "`.` cannot be used inside an expression",
            "Name a column, or use is.na(x) to find missing values",
        ),
        NodeKind::Call(function, _) if function.is_special() => reject_node(
            &format!("{}() cannot be used inside an expression", function.name()),
            "Use it on its own",
        ),
        NodeKind::Call(Function::List, _) => {
            reject_node("a list cannot be used here", "Write it as x %in% c(1, 2)")
        }
        NodeKind::Chain(_, rest) if rest[0].0 == Operator::Interact => reject_node(
            "a colon cannot be used inside an expression",
            "Multiply with *, or list c(1, 2)",
        ),
        NodeKind::Chain(first, rest) if rest[0].0 == Operator::In => {
            validate_node(first)?;
            let is_column = |node: &Node| matches!(node.kind, NodeKind::Name(_));
            if rest.len() > 1 || rest[0].1.any_node(&is_column) {
                return reject_node(
                    "%in% needs a list of values",
                    "Put text in quotes: arm %in% c(\"a\", \"b\")",
                );
            }
            rest[0].1.list_items().iter().try_for_each(validate_node)
        }
        _ => node.children().into_iter().try_for_each(validate_node),
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        self.to_string() == other.to_string()
    }
}

impl FromStr for Expr {
    type Err = Error;

    fn from_str(source: &str) -> Result<Self> {
        Self::parse(source)
    }
}

impl TryFrom<String> for Expr {
    type Error = Error;

    fn try_from(source: String) -> Result<Self> {
        Self::parse(&source)
    }
}

impl From<Expr> for String {
    fn from(expression: Expr) -> Self {
        expression.to_string()
    }
}

/// The function of analysis time `t` in a `tt()` term.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Expr", into = "Expr")]
pub struct TimeFunction(Expr);

impl TimeFunction {
    /// The value at `time`: NaN where it is undefined, as `log(t)` is at 0.
    pub fn evaluate_at(&self, time: f64) -> f64 {
        self.evaluate_at_times(&[time])[0]
    }

    /// The value at each of `times`, in one vectorised evaluation.
    pub fn evaluate_at_times(&self, times: &[f64]) -> Vec<f64> {
        match self.compute_values(times) {
            Ok(values) => values
                .iter()
                .map(|&value| if value.is_finite() { value } else { f64::NAN })
                .collect(),
            Err(_) => vec![f64::NAN; times.len()],
        }
    }

    /// The name of the `tt()` term or column that multiplies `covariate_name` by this function.
    pub(crate) fn format_term_name(&self, covariate_name: &str) -> String {
        format!("tt({covariate_name}, {self})")
    }

    fn compute_values(&self, times: &[f64]) -> Result<Values> {
        let frame = Frame::new([("t", Column::numbers(times))])?;
        self.0.evaluate(&frame)?.require_values(&self.0.display_name()).cloned()
    }
}

impl TryFrom<Expr> for TimeFunction {
    type Error = Error;

    fn try_from(expression: Expr) -> Result<Self> {
        if !expression.variables().iter().eq(["t"]) {
            let problem = format!("`{expression}` must use the time `t` and no column");
            return Err(Error::new(ErrorKind::Formula, problem));
        }
        let function = Self(expression);
        function.compute_values(&[1.0])?;
        Ok(function)
    }
}

impl From<TimeFunction> for Expr {
    fn from(function: TimeFunction) -> Self {
        function.0
    }
}

impl fmt::Display for TimeFunction {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
