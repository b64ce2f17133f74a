//! Baseline-category logistic regression.

use clinfit_core::Result;
use clinfit_logit::{Multinomial, MultinomialFit};
use serde::{Deserialize, Serialize};

use crate::{
    context::Context,
    procedures::runner::{Input, ProcedureRunner},
    request::effects::{EffectSupport, EffectsRequest},
    request::{
        data::DataRequest, output::OutputRequest, prediction::PredictionRequest,
        regression::RegressionRequest,
    },
    steps::effects::add_effects,
    steps::{
        fitting::{add_residuals, fit_regression},
        ignored_options::{requests_row_table, warn_overridden_id},
        penalised::PenalisedRun,
        prediction::add_predictions,
    },
};

/// Baseline-category logits of an unordered outcome.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MultinomialRequest {
    /// The formula and the coding of the data.
    pub data: DataRequest,
    /// The options that every regression has.
    pub regression: RegressionRequest,
    /// The predictions and saved models to return.
    pub prediction: PredictionRequest,
}

impl ProcedureRunner for MultinomialRequest {
    fn describe_input(&self) -> Input<'_> {
        Input::Formula { data: &self.data, extra_columns: self.regression.list_fold_columns() }
    }

    fn describe_effects(&self) -> Option<(&EffectsRequest, EffectSupport<'_>)> {
        let support = EffectSupport {
            has_subgroups: false,
            ..EffectSupport::new("a multinomial model", None)
        };
        Some((&self.regression.effects, support))
    }

    fn validate(&self, output: &OutputRequest) -> Result<()> {
        if let Some(penalty) = &self.regression.penalty {
            return penalty.validate(&self.data, &self.regression, &self.prediction, output, &[]);
        }
        self.regression.reject_validation("a multinomial model")?;
        self.regression.validate()
    }

    fn run(&self, context: &mut Context) -> Result<()> {
        let mut model = self.data.select_preset(Multinomial::like);
        if let Some(penalty) = &self.regression.penalty {
            let Self { data, regression, prediction, .. } = self;
            let run = PenalisedRun { penalty, data, regression, prediction, times: &[] };
            return run.run(&model, context).map(drop);
        }
        let analysis = fit_regression(&mut model, &self.data, &self.regression, &[], context)?;
        add_effects(&analysis, &model, &self.regression.effects, &[], context)?;
        if !requests_row_table(&self.regression, &self.prediction, context) {
            warn_overridden_id(&analysis.data, context);
        }
        context.add_optional_table("pairs", || Ok(analysis.fit.build_pair_table()))?;
        context.add_optional_figures(|| analysis.plot_probabilities());
        add_residuals(&analysis, &self.regression, MultinomialFit::build_residual_table, context)?;
        add_predictions(&analysis, &self.prediction, &[], self.data.confidence, context)
    }
}
