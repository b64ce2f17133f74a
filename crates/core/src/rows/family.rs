//! The two parts of a row model: its outcome distribution, and the structure of its predictors.

use std::{any::Any, ops::Range};

use serde::{Deserialize, Serialize};

use crate::{kernel::Block, matrix::Matrix};

/// The unweighted likelihood contributions that a [`Family`] computes for a block of rows.
#[derive(Debug)]
pub struct RowTerms {
    /// One column: each row's log-likelihood.
    pub value: Block,
    /// Its derivative by each predictor.
    pub score: Block,
    /// Minus its second derivative, or the expectation of that, for each of [`Family::pairs`].
    pub information: Block,
    /// [`Family::count_scratch_columns`] columns for the family's own use.
    pub scratch: Block,
}

impl RowTerms {
    /// Empty blocks for a family with these numbers of predictors, pairs and scratch columns.
    pub fn new(predictor_count: usize, pair_count: usize, scratch_column_count: usize) -> Self {
        Self {
            value: Block::new(1),
            score: Block::new(predictor_count),
            information: Block::new(pair_count),
            scratch: Block::new(scratch_column_count),
        }
    }

    /// Sets the number of rows.
    pub fn resize(&mut self, row_count: usize) {
        for block in [&mut self.value, &mut self.score, &mut self.information, &mut self.scratch] {
            block.resize(row_count);
        }
    }
}

/// The distribution of a row's outcome, given its linear predictors.
pub trait Family: Send + Sync {
    /// The pairs `(k, l)` of predictors, with `k >= l`, whose information is not always 0.
    fn pairs(&self) -> Vec<(usize, usize)>;

    /// Fills `out` for `rows`, whose predictors are the columns of `eta`.
    fn evaluate(&self, rows: Range<usize>, eta: &Block, out: &mut RowTerms);

    /// As [`evaluate`](Self::evaluate), for a caller that will read only the scores.
    fn evaluate_scores(&self, rows: Range<usize>, eta: &Block, out: &mut RowTerms) {
        self.evaluate(rows, eta, out);
    }

    /// The number of scratch columns that it needs.
    fn count_scratch_columns(&self) -> usize {
        0
    }

    /// Whether the information is minus the second derivative, and not just its expectation.
    fn is_information_observed(&self) -> bool {
        true
    }

    /// Whether a factor can be replaced by strata, which the error for separation then suggests.
    fn accepts_strata(&self) -> bool {
        false
    }

    /// The matrix that maps the intercepts of the predictors that this family receives to those
    /// that are reported, if it rescales or orthogonalises them for the solver. The column of a
    /// predictor that has slopes must be that of the identity.
    fn get_intercept_transform(&self) -> Option<&Matrix> {
        None
    }

    /// In a family of one predictor, the derivative of each row's information by it, if known.
    fn compute_information_slopes(&self, _eta: &[f64]) -> Option<Vec<f64>> {
        None
    }

    /// The query that makes a partition evaluate `query` with this family, if it can.
    #[doc(hidden)]
    fn wrap_query(&self, _query: RowQuery) -> Option<Box<dyn Any>> {
        None
    }
}

/// The mapping from parameters to linear predictors.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Structure {
    /// The name of each predictor's intercept.
    pub intercepts: Vec<String>,
    /// A label for each of the leading predictors, which covariates and the offset enter. Any
    /// further predictors are constants, such as a log scale.
    pub equations: Vec<String>,
    /// Which columns have their own slope in each equation.
    pub separate: Separate,
    /// 1 if a predictor is its intercept plus `x'b`, -1 if minus.
    pub sign: f64,
    /// Each predictor's starting value.
    pub start: Vec<f64>,
    /// Whether those are the estimates of the model with no slopes or offset.
    pub start_is_exact: bool,
}

/// A request for one statistic of a row model. Its arguments start with `theta`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RowQuery {
    pub(super) structure: Structure,
    pub(super) columns: Vec<usize>,
    pub(super) statistic: RowStatistic,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) enum RowStatistic {
    Evaluation,
    ScoreProducts,
    /// The arguments continue with the rows of the inverse information.
    LnDeterminantGradient,
    PredictorExtremes,
}

/// The columns that have their own slope in each equation; the others share one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Separate {
    /// All of them. Parameters are then listed equation by equation.
    All,
    /// The columns at these indices.
    Columns(Vec<usize>),
}

impl Structure {
    /// One predictor, with an intercept called `(Intercept)`.
    pub fn single(start: f64) -> Self {
        Self {
            intercepts: vec!["(Intercept)".to_owned()],
            equations: vec![String::new()],
            separate: Separate::Columns(Vec::new()),
            sign: 1.0,
            start: vec![start],
            start_is_exact: true,
        }
    }
}

/// Every pair `(k, l)` with `l <= k < predictor_count`, for [`Family::pairs`].
pub fn list_all_pairs(predictor_count: usize) -> Vec<(usize, usize)> {
    (0..predictor_count).flat_map(|k| (0..=k).map(move |l| (k, l))).collect()
}
