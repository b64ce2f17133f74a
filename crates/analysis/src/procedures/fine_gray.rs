//! Fine-Gray regression.

use clinfit_core::effects::MarginalVariance;
use clinfit_core::{OptionName, Result};
use clinfit_survival::{Band, FineGray, FineGrayFit, TimeScale, check_query_times};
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
        ignored_options::warn_ignored_band,
        prediction::add_predictions,
    },
};

/// Fine and Gray's regression on the subdistribution hazard of the event.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FineGrayRequest {
    /// The formula and the coding of the data.
    pub data: DataRequest,
    /// The options that every regression has.
    pub regression: RegressionRequest,
    /// The predictions and saved models to return.
    pub prediction: PredictionRequest,
    /// The times of predicted incidence.
    pub times: Vec<f64>,
    /// The scale of time in the test of proportional subdistribution hazards.
    #[serde(with = "crate::request::choice")]
    pub time_scale: Option<TimeScale>,
    /// The scale of the intervals of predicted incidence.
    #[serde(with = "crate::request::choice")]
    pub band: Option<Band>,
}

impl FineGrayRequest {
    fn build_model(&self) -> FineGray {
        let mut model = self.data.select_preset(FineGray::like);
        model.band = self.band.unwrap_or(model.band);
        model.time_scale = self.time_scale.unwrap_or(model.time_scale);
        model
    }
}

impl ProcedureRunner for FineGrayRequest {
    fn describe_input(&self) -> Input<'_> {
        Input::Formula { data: &self.data, extra_columns: &[] }
    }

    fn describe_effects(&self) -> Option<(&EffectsRequest, EffectSupport<'_>)> {
        let support = EffectSupport::new("a Fine-Gray model", Some(&self.times))
            .with_variances(&[MarginalVariance::Sandwich]);
        Some((&self.regression.effects, support))
    }

    fn validate(&self, _output: &OutputRequest) -> Result<()> {
        check_query_times(&self.times)?;
        self.regression.reject_validation("a Fine-Gray model")?;
        self.regression.validate()?;
        let mut model = self.build_model();
        self.regression.override_options(&self.data, &mut model.common);
        model.check_options()
    }

    fn run(&self, context: &mut Context) -> Result<()> {
        let mut model = self.build_model();
        let analysis = fit_regression(&mut model, &self.data, &self.regression, &[], context)?;
        add_effects(&analysis, &model, &self.regression.effects, &self.times, context)?;
        if self.time_scale.is_some() && context.output.report.table("ph_test").is_none() {
            context
                .warn_ignored_option(OptionName::PhScale, "without a test of proportional hazards");
        }
        warn_ignored_band(self.band, &self.prediction, &self.times, context);
        context.add_optional_table("baseline", || {
            let mut table = analysis.fit.predictor()?.get_event_model()?.build_baseline_table();
            table.retain_fields(|field| field.key != "survival");
            Ok(table)
        })?;
        context
            .add_optional_figures(|| analysis.plot_spline_ratios("Subdistribution hazard ratio"));
        add_residuals(&analysis, &self.regression, FineGrayFit::build_residual_table, context)?;
        add_predictions(&analysis, &self.prediction, &self.times, self.data.confidence, context)
    }
}
