//! The interface through which a fit gives contrasts, marginal effects and subgroup effects.

use super::{marginal_means::MarginalMeans, standardisation::Standardisation};
use crate::{
    error::{Error, Result},
    inference::Regression,
    regression_report::{Counts, Style},
    traits::FittedModel,
};

/// Whether an outcome is an extreme one. If all the rows of a cell have the same bound, the cell's
/// linear predictor has no finite estimate.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OutcomeBound {
    /// No event, or the first ordered category.
    Lower,
    /// Neither bound.
    Interior,
    /// An event in every trial, or the last ordered category.
    Upper,
}

impl OutcomeBound {
    /// The bound of each row of a binomial outcome.
    pub fn from_counts(counts: &Counts) -> Vec<Self> {
        let classify = |(row, &events): (usize, &f64)| {
            if events == 0.0 {
                Self::Lower
            } else if events == counts.trials.as_ref().map_or(1.0, |trials| trials[row]) {
                Self::Upper
            } else {
                Self::Interior
            }
        };
        counts.events.iter().enumerate().map(classify).collect()
    }
}

/// A fit whose slopes multiply the columns of a design.
pub trait Effects: FittedModel {
    /// The regression whose design, terms and parameters the estimate has. For a frailty model, it
    /// is the fit without frailty.
    fn base_regression(&self) -> &Regression;

    /// Whether the estimate is that of [`base_regression`](Self::base_regression), so that its
    /// likelihood gives profile limits and tests.
    fn has_base_estimate(&self) -> bool {
        true
    }

    /// The name of the ratio, the equations, and the events of each fitted row.
    fn build_effect_style(&self) -> Style;

    /// The bound of each fitted row's outcome. It is empty if the outcomes have no order.
    fn list_outcome_bounds(&self) -> Vec<OutcomeBound> {
        let classify = |&events: &f64| match events == 0.0 {
            true => OutcomeBound::Lower,
            false => OutcomeBound::Interior,
        };
        let counts = self.build_effect_style().counts;
        counts.map_or_else(Vec::new, |counts| counts.events.iter().map(classify).collect())
    }

    /// Whether a cell whose outcomes are all at `bound` has an infinite linear predictor, at which
    /// its rows add nothing to the likelihood. If not, its maximum is on the link's boundary.
    fn has_infinite_predictor(&self, _bound: OutcomeBound) -> bool {
        true
    }

    /// The mean prediction over the fitted rows, with every row set to each level in turn.
    ///
    /// # Errors
    /// If the model has no marginal means, or `standardisation` does not suit the fit.
    fn standardise(&self, _standardisation: &Standardisation) -> Result<MarginalMeans> {
        Err(Error::option("this model has no marginal means"))
    }
}
