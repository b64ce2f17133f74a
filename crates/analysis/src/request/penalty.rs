//! The request for a ridge, lasso or elastic-net fit, and its compatibility with other options.

use clinfit_core::{
    Error, Limits, Message, OptionName, Result, message,
    penalised::{DEFAULT_FOLD_COUNT, ElasticNet, Tuning},
};
use serde::{Deserialize, Serialize};

use crate::request::{
    choice::impl_choice,
    data::{DEFAULT_CONFIDENCE, DataRequest, check_unique_names},
    output::OutputRequest,
    prediction::PredictionRequest,
    regression::RegressionRequest,
};

/// The mixing parameter of an elastic net that gives none.
const DEFAULT_ALPHA: f64 = 0.5;

/// The form of a penalty.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum PenaltyKind {
    /// The sum of squares, which shrinks every coefficient.
    Ridge,
    /// The sum of absolute values, which sets some coefficients to 0.
    Lasso,
    /// A mixture of the two.
    ElasticNet,
}

impl_choice!(PenaltyKind { "ridge" => Ridge, "lasso" => Lasso, "elastic-net" => ElasticNet });

/// A penalised fit of a logistic, multinomial or Cox model. At most one of `lambda`, `fold_count`
/// and `fold_column` may be given.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PenaltyRequest {
    /// The form of the penalty.
    #[serde(with = "crate::request::choice")]
    pub kind: PenaltyKind,
    /// The lasso's share of an elastic net. The default is 0.5.
    pub alpha: Option<f64>,
    /// The strength of the penalty. By default, cross-validation chooses it.
    pub lambda: Option<f64>,
    /// The number of random folds, or 0 for the path alone. The default is 10.
    pub fold_count: Option<usize>,
    /// The column that gives each row's fold.
    pub fold_column: Option<String>,
    /// The terms that are not penalised.
    #[serde(default)]
    pub keep: Vec<String>,
}

impl PenaltyRequest {
    /// The penalty of this `kind`, with its strength chosen by ten-fold cross-validation.
    pub fn new(kind: PenaltyKind) -> Self {
        Self { kind, alpha: None, lambda: None, fold_count: None, fold_column: None, keep: vec![] }
    }

    /// Whether the result is the path, with no chosen model.
    pub(crate) fn is_path_only(&self) -> bool {
        self.fold_count == Some(0)
    }

    pub(crate) fn uses_random_folds(&self) -> bool {
        self.lambda.is_none() && self.fold_column.is_none() && !self.is_path_only()
    }

    pub(crate) fn to_penalty(&self, seed: u64) -> ElasticNet {
        let alpha = match self.kind {
            PenaltyKind::Ridge => 0.0,
            PenaltyKind::Lasso => 1.0,
            PenaltyKind::ElasticNet => self.alpha.unwrap_or(DEFAULT_ALPHA),
        };
        let fold_count = self.fold_count.filter(|&count| count > 0).unwrap_or(DEFAULT_FOLD_COUNT);
        let tuning = self.lambda.map_or(Tuning::Folds(fold_count), Tuning::Lambda);
        ElasticNet { alpha, tuning, seed, keep: self.keep.clone() }
    }

    /// Rejects each option that has no meaning in this fit. `model_options` are the model's own
    /// such options, each with whether it was given.
    pub(crate) fn validate(
        &self,
        data: &DataRequest,
        regression: &RegressionRequest,
        prediction: &PredictionRequest,
        output: &OutputRequest,
        model_options: &[(bool, OptionName)],
    ) -> Result<()> {
        self.validate_tuning()?;
        // The pattern is exhaustive, so that a new option must be allowed or rejected here.
        let RegressionRequest {
            limits,
            firth,
            variance,
            per,
            crude,
            selection,
            residuals,
            effects,
            validation,
            seed: _,
            penalty: _,
        } = regression;
        check_unique_names(OptionName::Per, per)?;
        let shared_options = [
            (*limits != Limits::Wald, OptionName::Limits),
            (*firth, OptionName::Firth),
            (variance.is_some(), OptionName::Variance),
            (*crude, OptionName::Crude),
            (selection.is_some(), OptionName::Select),
            (*residuals || output.requests_table("residuals"), OptionName::Residuals),
            (effects.contrasts.pairwise.is_some(), OptionName::Pairwise),
            (effects.contrasts.effect.is_some(), OptionName::Effect),
            (effects.marginal.is_some(), OptionName::Marginal),
            (!effects.subgroups.is_empty(), OptionName::Subgroups),
            (validation.is_some(), OptionName::Resamples),
            (data.confidence != DEFAULT_CONFIDENCE, OptionName::Confidence),
        ];
        if let Some(option) = find_given_option(shared_options.iter().chain(model_options)) {
            return Err(Error::option(message!("a penalised fit does not take {}", option))
                .remedy(message!("Leave out that option, or {}", OptionName::Penalty)));
        }
        let coefficient_options = [
            (!per.is_empty(), OptionName::Per),
            (!prediction.patients.is_empty(), OptionName::PredictPatients),
            (prediction.requests_predictions(output), OptionName::PredictRows),
            (prediction.save, OptionName::Save),
            (prediction.save_exact, OptionName::SaveExact),
        ];
        match find_given_option(&coefficient_options).filter(|_| self.is_path_only()) {
            Some(option) => Err(create_path_only_error(option.into())),
            None => Ok(()),
        }
    }

    fn validate_tuning(&self) -> Result<()> {
        if self.alpha.is_some() && self.kind != PenaltyKind::ElasticNet {
            let problem = message!("ridge and the lasso have a fixed {}", OptionName::Alpha);
            return Err(Error::option(problem)
                .remedy(message!("Use {}", OptionName::Penalty.with_value("elastic-net"))));
        }
        let sources = [
            (self.lambda.is_some(), OptionName::Lambda),
            (self.fold_count.is_some(), OptionName::Folds),
            (self.fold_column.is_some(), OptionName::FoldColumn),
        ];
        let mut given_options = sources.iter().filter(|(is_given, _)| *is_given);
        if let Some((first, second)) = given_options.next().zip(given_options.next()) {
            let problem = message!("{} and {} both determine the penalty", first.1, second.1);
            return Err(Error::option(problem).remedy("Give one of them"));
        }
        self.to_penalty(0).validate()
    }
}

fn find_given_option<'a>(
    options: impl IntoIterator<Item = &'a (bool, OptionName)>,
) -> Option<OptionName> {
    options.into_iter().find(|(is_given, _)| *is_given).map(|&(_, option)| option)
}

/// The error for a `feature` that needs a chosen model.
pub(crate) fn create_path_only_error(feature: Message) -> Error {
    let path_option = OptionName::Folds.with_value("0");
    Error::option(message!("{} chooses no model for {}", path_option, feature))
        .remedy(message!("Cross-validate, or give {}", OptionName::Lambda))
}

impl RegressionRequest {
    /// The column of folds, if there is one.
    pub(crate) fn list_fold_columns(&self) -> &[String] {
        self.penalty.as_ref().map_or(&[], |penalty| penalty.fold_column.as_slice())
    }

    /// Rejects a penalty, in a model that has no penalised form.
    pub(crate) fn reject_penalty(&self) -> Result<()> {
        match self.penalty {
            Some(_) => Err(Error::option(message!("this model has no {}", OptionName::Penalty))
                .remedy("Fit an unconditional logistic, a multinomial or a Cox model")),
            None => Ok(()),
        }
    }
}
