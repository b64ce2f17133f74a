//! A parsed formula: its response, its terms, and the checks that need no data.

use std::{borrow::Cow, collections::BTreeSet, fmt, str::FromStr, sync::Arc};

use clinfit_core::{Error, ErrorKind, Result};

use crate::{
    coding::Coding,
    expr::Expr,
    frame::Frame,
    syntax::{Function, Node, NodeKind, Operator, SyntaxError, parse_formula},
    terms::{Terms, VariableRole},
};

/// A model formula in R's notation. It prints as canonical text.
///
/// ```
/// let formula = clinfit_formula::Formula::parse("Surv(time,status)~age*factor(arm)")?;
/// assert_eq!(formula.to_string(), "Surv(time, status) ~ age * factor(arm)");
/// assert_eq!(formula.variables().unwrap().len(), 4);
/// # Ok::<(), clinfit_core::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Formula {
    source: Arc<str>,
    left: Arc<Node>,
    right: Arc<Node>,
    pub(crate) response: Arc<Response<Expr>>,
    /// If `has_dot`, the terms without the columns that `.` expands to.
    pub(crate) terms: Arc<Terms>,
    has_dot: bool,
}

/// The components of a response, as expressions or as evaluated expressions.
#[derive(Debug, Clone)]
pub(crate) enum Response<T> {
    Single(T),
    Counts { events: T, failures: T },
    Survival { start: Option<T>, stop: T, status: T },
    Interval { left: T, right: T },
}

impl<T> Response<T> {
    pub(crate) fn kind(&self) -> ResponseKind {
        match self {
            Response::Single(_) => ResponseKind::Single,
            Response::Counts { .. } => ResponseKind::Counts,
            Response::Survival { .. } => ResponseKind::Survival,
            Response::Interval { .. } => ResponseKind::Interval,
        }
    }

    pub(crate) fn iter_components(&self) -> impl Iterator<Item = &T> + Clone {
        let components = match self {
            Self::Single(outcome) => [Some(outcome), None, None],
            Self::Counts { events, failures } => [Some(events), Some(failures), None],
            Self::Survival { start, stop, status } => [start.as_ref(), Some(stop), Some(status)],
            Self::Interval { left, right } => [Some(left), Some(right), None],
        };
        components.into_iter().flatten()
    }

    pub(crate) fn try_map<U>(
        &self,
        mut convert: impl FnMut(&T) -> Result<U>,
    ) -> Result<Response<U>> {
        Ok(match self {
            Self::Single(outcome) => Response::Single(convert(outcome)?),
            Self::Counts { events, failures } => {
                Response::Counts { events: convert(events)?, failures: convert(failures)? }
            }
            Self::Survival { start, stop, status } => Response::Survival {
                start: start.as_ref().map(&mut convert).transpose()?,
                stop: convert(stop)?,
                status: convert(status)?,
            },
            Self::Interval { left, right } => {
                Response::Interval { left: convert(left)?, right: convert(right)? }
            }
        })
    }
}

/// The shape of a formula's left-hand side.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ResponseKind {
    /// One column or expression.
    Single,
    /// `cbind(events, failures)`.
    Counts,
    /// `Surv(time, status)` or `Surv(start, stop, status)`.
    Survival,
    /// `Surv(left, right, type = "interval2")`.
    Interval,
}

impl Formula {
    /// Parses a formula.
    ///
    /// # Errors
    /// If `source` has a syntax error, which is reported with its position; exceeds a limit; or
    /// uses the outcome as a covariate.
    pub fn parse(source: &str) -> Result<Self> {
        let formula = Self::parse_source(source).map_err(|error| error.into_error(source))?;
        formula.check_outcome_leakage()?;
        Ok(formula)
    }

    fn parse_source(source: &str) -> Result<Self, SyntaxError> {
        let (left, right) = parse_formula(source)?;
        let parse_component = |node: &Node| match &node.kind {
            NodeKind::Call(Function::Factor, inner) => Expr::from_node(&inner[0]),
            NodeKind::Text(_) => {
                let remedy = "Put a column's name in `backticks`, not quotes";
                Err(SyntaxError::new(node.offset, "text cannot be an outcome", remedy))
            }
            _ => Expr::from_node(node),
        };
        let response = match &left.strip_parentheses().kind {
            NodeKind::Call(Function::Counts, arguments) => Response::Counts {
                events: parse_component(&arguments[0])?,
                failures: parse_component(&arguments[1])?,
            },
            NodeKind::Call(Function::Surv, arguments) => Response::Survival {
                start: (arguments.len() == 3)
                    .then(|| parse_component(&arguments[0]))
                    .transpose()?,
                stop: parse_component(&arguments[arguments.len() - 2])?,
                status: parse_component(&arguments[arguments.len() - 1])?,
            },
            NodeKind::Call(Function::IntervalSurv, arguments) => Response::Interval {
                left: parse_component(&arguments[0])?,
                right: parse_component(&arguments[1])?,
            },
            _ => Response::Single(parse_component(&left)?),
        };
        let has_dot = right.any_node(&|node| matches!(node.kind, NodeKind::Dot));
        let terms = Terms::from_node(&right, has_dot.then_some(&[]))?;
        Ok(Self {
            source: source.into(),
            left: left.into(),
            right: right.into(),
            response: response.into(),
            terms: terms.into(),
            has_dot,
        })
    }

    /// The columns that the formula uses, or `None` if it has a `.` and so may use any.
    pub fn variables(&self) -> Option<BTreeSet<String>> {
        let mut names = BTreeSet::new();
        self.left.collect_columns(&mut names);
        self.right.collect_columns(&mut names);
        (!self.has_dot).then_some(names)
    }

    /// The columns that label rows: subjects, strata, clusters, frailty groups and factors.
    pub fn label_variables(&self, coding: &Coding) -> BTreeSet<String> {
        let declared = coding.levels.keys().chain(coding.reference.keys());
        let mut names: BTreeSet<String> =
            declared.chain(&coding.id).chain(&coding.extra_columns).cloned().collect();
        for variable in &self.terms.variables {
            if matches!(
                variable.role,
                VariableRole::Cluster
                    | VariableRole::Frailty
                    | VariableRole::Strata
                    | VariableRole::Factor
            ) {
                names.extend(variable.expression.node().as_column().map(str::to_owned));
            }
        }
        names
    }

    /// The left-hand side as canonical text, such as `Surv(time, status)`.
    pub fn response_text(&self) -> String {
        self.left.to_string()
    }

    /// The shape of the response.
    pub fn response_kind(&self) -> ResponseKind {
        self.response.kind()
    }

    /// Whether the formula has a `strata()` term.
    pub fn has_strata(&self) -> bool {
        self.terms.variables.iter().any(|variable| matches!(variable.role, VariableRole::Strata))
    }

    /// Whether the formula has a `tt()` term.
    pub fn has_time_terms(&self) -> bool {
        self.terms.variables.iter().any(|variable| matches!(variable.role, VariableRole::Time(..)))
    }

    /// The terms, with any `.` expanded to the columns of `frame` that have no other role.
    pub(crate) fn expand_terms(&self, frame: &Frame, coding: &Coding) -> Result<Cow<'_, Terms>> {
        let mut removed =
            self.terms.removed.iter().flat_map(|variable| variable.expression.variables());
        if let Some(name) = removed.find(|name| !frame.has_column(name)) {
            return Err(Error::unknown_name("column", &name, frame.names()));
        }
        if !self.has_dot {
            return Ok(Cow::Borrowed(&self.terms));
        }
        let mut excluded_columns = BTreeSet::new();
        self.left.collect_columns(&mut excluded_columns);
        excluded_columns
            .extend([&coding.freq, &coding.weights, &coding.id].into_iter().flatten().cloned());
        excluded_columns.extend(coding.fold_column.clone());
        for variable in &self.terms.variables {
            let node = variable.expression.node();
            match variable.role {
                VariableRole::Plain | VariableRole::Time(..) => {}
                VariableRole::Factor | VariableRole::Spline(_) => {
                    excluded_columns.extend(node.as_column().map(str::to_owned))
                }
                _ => node.collect_columns(&mut excluded_columns),
            }
        }
        // A column with no name holds the row numbers that R and pandas write.
        let names = frame.names().iter().map(String::as_str);
        let dot_columns: Vec<&str> =
            names.filter(|name| !name.is_empty() && !excluded_columns.contains(*name)).collect();
        let terms = Terms::from_node(&self.right, Some(&dot_columns));
        terms.map(Cow::Owned).map_err(|error| error.into_error(&self.source))
    }

    /// Rejects a covariate computed from the outcome or from the row's follow-up time.
    fn check_outcome_leakage(&self) -> Result<()> {
        let (outcome, mut entry_columns, mut follow_up_columns) = match &*self.response {
            Response::Single(outcome) | Response::Counts { events: outcome, .. } => {
                (outcome, BTreeSet::new(), BTreeSet::new())
            }
            Response::Survival { start, stop, status } => {
                let entry_columns = start.as_ref().map(Expr::variables).unwrap_or_default();
                (status, entry_columns, stop.variables())
            }
            Response::Interval { left, right } => {
                let mut entry_columns = BTreeSet::new();
                collect_subtracted_columns(left.node(), &mut entry_columns);
                collect_subtracted_columns(right.node(), &mut entry_columns);
                (right, entry_columns, &left.variables() | &right.variables())
            }
        };
        if let Response::Survival { stop, .. } = &*self.response {
            collect_subtracted_columns(stop.node(), &mut entry_columns);
        }
        follow_up_columns.retain(|name| !entry_columns.contains(name));
        // `I(after > before) ~ before` is valid: leakage requires every column of the outcome.
        let mut unused_outcome_columns = &outcome.variables() - &entry_columns;
        let is_explanatory =
            |role: &VariableRole| !matches!(role, VariableRole::Cluster | VariableRole::Frailty);
        for variable in
            self.terms.variables.iter().filter(|variable| is_explanatory(&variable.role))
        {
            for name in variable.expression.variables() {
                let (description, remedy) = if follow_up_columns.contains(&name) {
                    (
                        "the row's own follow-up time, which is not known at the start",
                        "For an effect that changes over time, write tt(x, log(t))",
                    )
                } else if unused_outcome_columns.remove(&name) && unused_outcome_columns.is_empty()
                {
                    match *self.response {
                        Response::Survival { .. } => (
                            "the outcome",
                            "Remove it; for an effect that changes over time, write tt(x, log(t))",
                        ),
                        _ => ("the outcome", "Remove it from the right of the ~"),
                    }
                } else {
                    continue;
                };
                let problem = format!("the term `{}` uses `{name}`, {description}", variable.name);
                return Err(Error::new(ErrorKind::Formula, problem).remedy(remedy));
            }
        }
        Ok(())
    }
}

/// Inserts into `names` the columns that the duration `node` subtracts, which are known at entry.
fn collect_subtracted_columns(node: &Node, names: &mut BTreeSet<String>) {
    if let NodeKind::Chain(_, rest) = &node.kind {
        for (operator, operand) in rest {
            if *operator == Operator::Subtract {
                operand.collect_columns(names);
            }
        }
    }
    for child in node.children() {
        collect_subtracted_columns(child, names);
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ~ {}", self.left, self.right)
    }
}

impl FromStr for Formula {
    type Err = Error;

    fn from_str(source: &str) -> Result<Self> {
        Self::parse(source)
    }
}
