//! The options of a penalised fit.

use serde::{Deserialize, Serialize};

use crate::{
    error::{Error, Result},
    message,
    number_format::format_number,
    option_hint::OptionName,
};

/// The number of folds of cross-validation, unless another is given.
pub const DEFAULT_FOLD_COUNT: usize = 10;
/// The maximum number of folds.
pub const MAX_FOLD_COUNT: usize = 1_000;
/// The range of `lambda`. Below it, the penalty is within the solver's tolerance of 0.
const LAMBDA_RANGE: std::ops::RangeInclusive<f64> = 1e-10..=1e10;

/// How the strength of the penalty is chosen.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Tuning {
    /// This value of `lambda`.
    Lambda(f64),
    /// The value with the least deviance in cross-validation with this many random folds.
    Folds(usize),
}

/// The penalty `lambda·Σ(alpha·|β| + (1 - alpha)·β²/2)` on the coefficients of standardised
/// columns, which is added to minus the mean log-likelihood, as in glmnet.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ElasticNet {
    /// The mixing parameter: 0 for ridge, 1 for the lasso.
    pub alpha: f64,
    /// How `lambda` is chosen.
    pub tuning: Tuning,
    /// The seed of the random folds.
    pub seed: u64,
    /// The terms that are not penalised, along with the terms that they contain.
    pub keep: Vec<String>,
}

impl Default for ElasticNet {
    fn default() -> Self {
        Self::lasso()
    }
}

impl ElasticNet {
    /// The penalty with mixing parameter `alpha`, tuned by ten-fold cross-validation with seed 1.
    pub fn new(alpha: f64) -> Self {
        Self { alpha, tuning: Tuning::Folds(DEFAULT_FOLD_COUNT), seed: 1, keep: Vec::new() }
    }

    /// The lasso, which sets some coefficients to exactly 0.
    pub fn lasso() -> Self {
        Self::new(1.0)
    }

    /// The ridge penalty, which shrinks every coefficient.
    pub fn ridge() -> Self {
        Self::new(0.0)
    }

    /// Fits one value of `lambda`, without cross-validation.
    #[must_use]
    pub fn lambda(mut self, lambda: f64) -> Self {
        self.tuning = Tuning::Lambda(lambda);
        self
    }

    /// Chooses `lambda` by cross-validation with `fold_count` random folds.
    #[must_use]
    pub fn folds(mut self, fold_count: usize) -> Self {
        self.tuning = Tuning::Folds(fold_count);
        self
    }

    /// Sets the seed of the random folds.
    #[must_use]
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// Leaves the term called `term` unpenalised.
    #[must_use]
    pub fn keep(mut self, term: impl Into<String>) -> Self {
        self.keep.push(term.into());
        self
    }

    /// The name in a report's settings: `ridge`, `lasso` or `elastic-net`.
    pub fn name(&self) -> &'static str {
        match self.alpha {
            0.0 => "ridge",
            1.0 => "lasso",
            _ => "elastic-net",
        }
    }

    /// Checks the values that do not depend on the data.
    ///
    /// # Errors
    /// If `alpha`, `lambda` or the number of folds is out of range.
    pub fn validate(&self) -> Result<()> {
        if !(0.0..=1.0).contains(&self.alpha) {
            let alpha = format_number(self.alpha);
            let problem = message!("{} must be in [0, 1], got {alpha}", OptionName::Alpha);
            return Err(Error::option(problem).remedy("Use 0 for ridge and 1 for the lasso"));
        }
        match self.tuning {
            Tuning::Lambda(lambda) if !LAMBDA_RANGE.contains(&lambda) => {
                let [min, max, lambda] =
                    [*LAMBDA_RANGE.start(), *LAMBDA_RANGE.end(), lambda].map(format_number);
                let problem =
                    message!("{} must be from {min} to {max}, got {lambda}", OptionName::Lambda);
                Err(Error::option(problem).remedy(message!(
                    "For a fit without a penalty, leave out {}",
                    OptionName::Penalty
                )))
            }
            Tuning::Folds(count) if !(2..=MAX_FOLD_COUNT).contains(&count) => Err(Error::option(
                message!("{} must be from 2 to {MAX_FOLD_COUNT}, got {count}", OptionName::Folds),
            )),
            Tuning::Lambda(_) | Tuning::Folds(_) => Ok(()),
        }
    }
}
