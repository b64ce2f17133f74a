//! Ordinal regression.

use clinfit_core::{Error, OptionName, Result, message};
use clinfit_logit::{Information, Link, Method, Ordinal, OrdinalFit, OrdinalModel, Slopes};
use serde::{Deserialize, Serialize};

use crate::{
    context::Context,
    procedures::runner::{Input, ProcedureRunner},
    request::effects::{EffectSupport, EffectsRequest},
    request::{
        choice::impl_choice, data::DataRequest, output::OutputRequest,
        prediction::PredictionRequest, regression::RegressionRequest,
    },
    steps::effects::add_effects,
    steps::{
        fitting::{add_residuals, fit_regression},
        ignored_options::{requests_row_table, warn_ignored_information, warn_overridden_id},
        prediction::add_predictions,
    },
};

impl_choice!(OrdinalModel {
    "cumulative" => Cumulative,
    "continuation" => Continuation,
    "adjacent" => Adjacent,
});
impl_choice!(Method { "ml" => MaximumLikelihood, "wls" => LeastSquares });

/// Cumulative, continuation-ratio or adjacent-category regression of an ordered outcome.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OrdinalRequest {
    /// The formula and the coding of the data.
    pub data: DataRequest,
    /// The options that every regression has.
    pub regression: RegressionRequest,
    /// The predictions and saved models to return.
    pub prediction: PredictionRequest,
    /// The kind of logit.
    #[serde(with = "crate::request::choice")]
    pub model: OrdinalModel,
    /// The link function.
    #[serde(with = "crate::request::choice")]
    pub link: Link,
    /// The information matrix behind the standard errors. The default is the preset's.
    #[serde(with = "crate::request::choice")]
    pub information: Option<Information>,
    /// The estimator.
    #[serde(with = "crate::request::choice")]
    pub method: Method,
    /// The terms that have a separate slope at each cut point.
    pub partial: Vec<String>,
    /// Whether those terms are instead the ones that fail the score test at 0.05.
    pub partial_failing: bool,
}

impl ProcedureRunner for OrdinalRequest {
    fn describe_input(&self) -> Input<'_> {
        Input::Formula { data: &self.data, extra_columns: &[] }
    }

    fn describe_effects(&self) -> Option<(&EffectsRequest, EffectSupport<'_>)> {
        let support = EffectSupport::new("an ordinal model", None);
        Some((&self.regression.effects, support))
    }

    fn validate(&self, _output: &OutputRequest) -> Result<()> {
        if self.partial_failing && !self.partial.is_empty() {
            let problem = message!(
                "{} cannot be used with {}",
                OptionName::PartialFailing,
                OptionName::Partial
            );
            return Err(Error::option(problem).remedy("Give one of them"));
        }
        self.regression.reject_validation("an ordinal model")?;
        self.regression.validate()
    }

    fn run(&self, context: &mut Context) -> Result<()> {
        let slopes = if self.partial_failing {
            Slopes::UnequalWhereFailing
        } else if self.partial.is_empty() {
            Slopes::Parallel
        } else {
            Slopes::Unequal(self.partial.clone())
        };
        let mut model =
            self.data.select_preset(Ordinal::like).model(self.model).link(self.link).slopes(slopes);
        model.information = self.information.unwrap_or(model.information);
        model.method = self.method;
        let analysis = fit_regression(&mut model, &self.data, &self.regression, &[], context)?;
        add_effects(&analysis, &model, &self.regression.effects, &[], context)?;
        if !requests_row_table(&self.regression, &self.prediction, context) {
            warn_overridden_id(&analysis.data, context);
        }
        let equality_condition =
            (self.model == OrdinalModel::Adjacent).then_some("in the adjacent-category model");
        warn_ignored_information(self.information, &self.regression, equality_condition, context);
        context.add_optional_figures(|| analysis.plot_probabilities());
        add_residuals(&analysis, &self.regression, OrdinalFit::build_residual_table, context)?;
        add_predictions(&analysis, &self.prediction, &[], self.data.confidence, context)
    }
}
