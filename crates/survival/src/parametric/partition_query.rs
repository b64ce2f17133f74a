//! The queries that a parametric fit sends to partitions.

use clinfit_core::{Design, Matrix, Result, partition::Totals, rows::RowQuery};
use serde::{Deserialize, Serialize};

use super::{form::Form, predictor::ParametricPredictor};

/// A query on the outcome and the design of a partition.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ParametricQuery(pub(super) QueryKind);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum QueryKind {
    /// The fields of `OutcomeTotals`.
    OutcomeTotals,
    /// The sum of squared deviations of log time from the argument.
    Squares,
    /// The sum of `exp((log time - a) / b)`, for the arguments `a` and `b`.
    Exposure,
    /// The histogram of the log times that locate knots.
    KnotHistogram { includes_left_censored: bool },
    /// A statistic of the model with this form and transform.
    Rows(Form, Matrix, Box<RowQuery>),
    /// The largest difference in survival between two predictors. The arguments are log times.
    SharingError(Box<[ParametricPredictor; 2]>),
}

impl QueryKind {
    pub(super) fn reduce(self, design: &Design, values: &[f64]) -> Result<Totals> {
        design.reduce(&ParametricQuery(self), values)
    }
}
