//! The options that every regression by likelihood has.

use clinfit_core::{
    Criterion, Direction, Error, FitOptions, Like, Limits, OptionName, Penalty, Result, Selection,
    Variance, message, validation::Bootstrap,
};
use serde::{Deserialize, Serialize};

use crate::request::{
    data::{DataRequest, check_unique_names},
    imputation::ImputationRequest,
    penalty::PenaltyRequest,
    validation::ValidationRequest,
};

/// The default p-value at which a term enters or leaves.
const DEFAULT_SELECTION_LEVEL: f64 = 0.05;
const DEFAULT_SEED: u64 = 1;

/// The options that every regression by likelihood has.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RegressionRequest {
    /// The kind of interval for coefficients.
    #[serde(with = "crate::request::choice")]
    pub limits: Limits,
    /// Whether to apply Firth's penalty.
    pub firth: bool,
    /// `Model`, `Robust` or `Corrected`. With `None`, the preset's rule selects one.
    #[serde(with = "crate::request::choice")]
    pub variance: Option<Variance>,
    /// Columns with the number of units for which their ratio is reported.
    pub per: Vec<(String, f64)>,
    /// Whether to add each term's crude estimate.
    pub crude: bool,
    /// Any selection among the terms.
    pub selection: Option<SelectionRequest>,
    /// Whether to return [`AnalysisOutput::residuals`](crate::AnalysisOutput::residuals).
    pub residuals: bool,
    /// Any ridge, lasso or elastic-net penalty.
    pub penalty: Option<PenaltyRequest>,
    /// Any bootstrap validation.
    pub validation: Option<ValidationRequest>,
    /// Any multiple imputation.
    pub imputation: ImputationRequest,
    /// The seed of every random draw. The default is 1.
    pub seed: Option<u64>,
    /// The contrasts, marginal effects and subgroups to add.
    pub effects: super::effects::EffectsRequest,
}

/// Stepwise selection among the terms of a formula.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SelectionRequest {
    /// The direction of the search.
    #[serde(with = "crate::request::choice")]
    pub direction: Direction,
    /// The tests. The default is the likelihood ratio or, like SAS, score and Wald tests.
    #[serde(default, with = "crate::request::choice")]
    pub criterion: Option<Criterion>,
    /// A term enters if its p-value is at most this. The default is 0.05.
    pub enter: Option<f64>,
    /// A term leaves if its p-value is above this. The default is 0.05.
    pub stay: Option<f64>,
    /// The terms that are in every model.
    #[serde(default)]
    pub keep: Vec<String>,
}

impl SelectionRequest {
    /// The default selection in `direction`.
    pub fn new(direction: Direction) -> Self {
        Self { direction, criterion: None, enter: None, stay: None, keep: Vec::new() }
    }

    fn to_selection(&self, like: Option<Like>) -> Selection {
        let default_criterion = if like == Some(Like::Sas) {
            Criterion::ScoreAndWald
        } else {
            Criterion::LikelihoodRatio
        };
        let mut selection = Selection::new(self.direction);
        selection.criterion = self.criterion.unwrap_or(default_criterion);
        selection.enter = self.enter.unwrap_or(DEFAULT_SELECTION_LEVEL);
        selection.stay = self.stay.unwrap_or(DEFAULT_SELECTION_LEVEL);
        selection.keep = self.keep.clone();
        selection
    }
}

impl RegressionRequest {
    /// The options of this request that change the fit and nothing else, and never warn.
    pub(crate) fn select_fit_options(&self) -> Self {
        Self { limits: self.limits, firth: self.firth, ..Self::default() }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        self.reject_penalty()?;
        if let Some(validation) = &self.validation {
            Bootstrap::new(validation.resample_count, self.resolve_seed()).check_options()?;
        }
        check_unique_names(OptionName::Per, &self.per)
    }

    /// The seed, or its default.
    pub(crate) fn resolve_seed(&self) -> u64 {
        self.seed.unwrap_or(DEFAULT_SEED)
    }

    /// The options that draw random numbers, each with whether it does so in this request.
    pub(crate) fn list_seed_consumers(&self) -> Vec<(OptionName, bool)> {
        let mut consumers = vec![
            (OptionName::Resamples, self.validation.is_some()),
            (OptionName::ImputationCount, self.imputation.count.is_some()),
        ];
        consumers.extend(self.penalty.iter().map(|p| (OptionName::Folds, p.uses_random_folds())));
        consumers
    }

    /// Whether predictions and saved models are to be shrunk.
    pub(crate) fn requests_shrinkage(&self) -> bool {
        self.validation.as_ref().is_some_and(|request| request.shrink)
    }

    /// Rejects bootstrap validation, which `model_name` does not have.
    pub(crate) fn reject_validation(&self, model_name: &str) -> Result<()> {
        match self.validation {
            Some(_) => {
                Err(Error::option(message!("{model_name} has no {}", OptionName::Resamples))
                    .remedy("Leave out the option"))
            }
            None => Ok(()),
        }
    }

    /// Overrides the preset `options` with the requested values.
    pub(crate) fn override_options(&self, data: &DataRequest, options: &mut FitOptions) {
        options.selection = self.selection.as_ref().map(|request| request.to_selection(data.like));
        options.confidence = data.confidence;
        options.limits = self.limits;
        options.penalty = if self.firth { Penalty::Firth } else { Penalty::None };
        options.variance = self.variance.unwrap_or(options.variance);
        options.per = self.per.clone();
    }
}
