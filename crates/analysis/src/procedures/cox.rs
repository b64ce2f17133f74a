//! Cox regression.

use clinfit_core::effects::MarginalVariance;
use clinfit_core::{Error, Fit, OptionName, Result, message};
use clinfit_survival::{Band, CauseSpecificCox, Cox, CoxFit, Ties, TimeScale, check_query_times};
use serde::{Deserialize, Serialize};

use crate::{
    context::Context,
    deferred::{FitFunction, create_fit_function},
    fit_formula::Analysis,
    procedures::runner::{Input, ProcedureRunner},
    request::effects::{EffectSupport, EffectsRequest},
    request::{
        choice::impl_choice, data::DataRequest, output::OutputRequest,
        prediction::PredictionRequest, regression::RegressionRequest,
    },
    saved::Retainable,
    steps::effects::add_effects,
    steps::{
        fitting::{add_residuals, fit_regression},
        ignored_options::warn_ignored_band,
        penalised::PenalisedRun,
        prediction::add_predictions,
        validation::{add_cause_specific_validation, add_validation},
    },
};

impl_choice!(TimeScale {
    "km" => KaplanMeier,
    "rank" => Rank,
    "log" => Log,
    "identity" => Identity,
});

/// Cox's proportional-hazards regression. If the censored values are declared and the status has
/// further values, each of those is a competing cause with a model of its own.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CoxRequest {
    /// The formula and the coding of the data.
    pub data: DataRequest,
    /// The options that every regression has.
    pub regression: RegressionRequest,
    /// The predictions and saved models to return.
    pub prediction: PredictionRequest,
    /// The method for tied events. The default is the preset's.
    #[serde(with = "crate::request::choice")]
    pub ties: Option<Ties>,
    /// The times of predicted survival, or of the hazard ratios of `tt()` terms.
    pub times: Vec<f64>,
    /// The scale of time in the test of proportional hazards. The default is the preset's.
    #[serde(with = "crate::request::choice")]
    pub time_scale: Option<TimeScale>,
    /// The columns, crossed, by which to add adjusted log-minus-log curves.
    pub log_minus_log: Vec<String>,
    /// The scale of the intervals of predicted survival. The default is the preset's.
    #[serde(with = "crate::request::choice")]
    pub band: Option<Band>,
}

impl ProcedureRunner for CoxRequest {
    fn describe_input(&self) -> Input<'_> {
        let extra_columns = match self.regression.penalty {
            Some(_) => self.regression.list_fold_columns(),
            None => &self.log_minus_log,
        };
        Input::Formula { data: &self.data, extra_columns }
    }

    fn describe_effects(&self) -> Option<(&EffectsRequest, EffectSupport<'_>)> {
        let create_support = |model_name| EffectSupport::new(model_name, Some(&self.times));
        let support = if self.data.parse_formula().is_ok_and(|formula| formula.has_time_terms()) {
            create_support("a model with tt() terms").with_variances(&[])
        } else if self.ties.is_some_and(Ties::is_exact) {
            create_support("a Cox model with exact ties").with_variances(&[])
        } else {
            create_support("a Cox model").with_variances(&[MarginalVariance::Sandwich])
        };
        Some((&self.regression.effects, support))
    }

    fn validate(&self, output: &OutputRequest) -> Result<()> {
        if let Some(penalty) = &self.regression.penalty {
            check_query_times(&self.times)?;
            let options = [
                (self.time_scale.is_some(), OptionName::PhScale),
                (!self.log_minus_log.is_empty(), OptionName::LogMinusLog),
                (self.band.is_some(), OptionName::Band),
            ];
            return penalty.validate(
                &self.data,
                &self.regression,
                &self.prediction,
                output,
                &options,
            );
        }
        let has_time_terms = self.data.parse_formula()?.has_time_terms();
        check_query_times(&self.times)?;
        let needs_baseline = self.prediction.requests_predictions(output)
            || self.prediction.requests_saved_model()
            || self.regression.residuals
            || ["residuals", "baseline"].iter().any(|key| output.requests_table(key));
        if has_time_terms && needs_baseline {
            return Err(Error::option(
                "a model with tt() terms has no residuals or predictions, and cannot be saved",
            )
            .remedy("Use strata(), or split follow-up into start-stop rows, instead of tt()"));
        }
        if self.regression.requests_shrinkage() && self.band.is_some() {
            let problem = message!("a shrunk model has no limits for {}", OptionName::Band);
            return Err(Error::option(problem).remedy("Leave out that option"));
        }
        if has_time_terms {
            self.regression.reject_validation("a model with tt() terms")?;
        }
        self.regression.validate()
    }

    fn prepare_fit(&self) -> Result<Option<FitFunction>> {
        let regression = self.regression.select_fit_options();
        let data = DataRequest { censor: Vec::new(), ..self.data.clone() };
        if *self != (Self { data, regression, ties: self.ties, ..Self::default() }) {
            return Ok(None);
        }
        let mut model = self.build_model();
        self.regression.override_options(&self.data, &mut model.common);
        create_fit_function(model, &self.data).map(Some)
    }

    fn run(&self, context: &mut Context) -> Result<()> {
        let mut model = self.build_model();
        if let Some(penalty) = &self.regression.penalty {
            let Self { data, regression, prediction, .. } = self;
            let run = PenalisedRun { penalty, data, regression, prediction, times: &self.times };
            let Some(Analysis { fit, .. }) = run.run(&model, context)? else { return Ok(()) };
            return context
                .add_optional_table("baseline", || Ok(fit.predictor().build_baseline_table()));
        }
        // Partitioned data are known to have no competing causes.
        if self.data.censor.is_empty() || context.partitioned_data.is_some() {
            let analysis = fit_regression(
                &mut model,
                &self.data,
                &self.regression,
                &self.log_minus_log,
                context,
            )?;
            self.add_event_outputs(&analysis, &model, context)?;
            let validated = add_validation(&analysis, &self.regression, context)?;
            return self.add_predictions(&validated, context);
        }
        let mut model = CauseSpecificCox(model);
        let analysis =
            fit_regression(&mut model, &self.data, &self.regression, &self.log_minus_log, context)?;
        if self.regression.effects.marginal.is_some() && analysis.fit.outcome().causes().len() > 1 {
            let problem =
                message!("a model of cause-specific hazards has no {}", OptionName::Marginal);
            return Err(Error::option(problem).remedy("For standardised incidence, use finegray"));
        }
        let event = analysis.to_event_analysis();
        self.add_event_outputs(&event, &model.0, context)?;
        match analysis.fit.outcome().causes() {
            [_] => {
                self.add_predictions(&add_validation(&event, &self.regression, context)?, context)
            }
            _ => {
                add_cause_specific_validation(&event, &self.regression, context)?;
                self.add_predictions(&analysis, context)
            }
        }
    }
}

impl CoxRequest {
    fn build_model(&self) -> Cox {
        let mut model = self.data.select_preset(Cox::like);
        model.ties = self.ties.unwrap_or(model.ties);
        model.band = self.band.unwrap_or(model.band);
        model.time_scale = self.time_scale.unwrap_or(model.time_scale);
        model
    }

    /// Adds the optional tables and figures of the event's model.
    fn add_event_outputs(
        &self,
        analysis: &Analysis<CoxFit>,
        model: &Cox,
        context: &mut Context,
    ) -> Result<()> {
        add_effects(analysis, model, &self.regression.effects, &self.times, context)?;
        self.warn_ignored_options(context);
        let fit = &analysis.fit;
        if !self.times.is_empty()
            && let Some(table) = context.output.report.table_mut("time_ratios")
        {
            *table = fit.build_time_ratio_table(&self.times)?;
        }
        context.add_optional_table("baseline", || Ok(fit.predictor()?.build_baseline_table()))?;
        context.add_optional_figures(|| {
            fit.build_schoenfeld_figure().ok().filter(|_| !fit.estimate().values.is_empty())
        });
        context.add_optional_figures(|| analysis.plot_splines());
        if !self.log_minus_log.is_empty() {
            self.add_log_minus_log(analysis, model, context)?;
        }
        add_residuals(analysis, &self.regression, CoxFit::build_residual_table, context)
    }

    fn add_predictions<F: Retainable>(
        &self,
        analysis: &Analysis<F>,
        context: &mut Context,
    ) -> Result<()> {
        // With `tt()` terms, `times` belongs to the table `time_ratios`.
        let times = if analysis.formula.has_time_terms() { &[] } else { &self.times[..] };
        add_predictions(analysis, &self.prediction, times, self.data.confidence, context)
    }

    fn warn_ignored_options(&self, context: &mut Context) {
        if self.time_scale.is_some() && context.output.report.table("ph_test").is_none() {
            context.warn_ignored_option(
                OptionName::PhScale,
                "without a test of proportional hazards, as with tt() terms",
            );
        }
        warn_ignored_band(self.band, &self.prediction, &self.times, context);
    }

    fn add_log_minus_log(
        &self,
        analysis: &Analysis<CoxFit>,
        model: &Cox,
        context: &mut Context,
    ) -> Result<()> {
        let curves = analysis.compute_log_minus_log(model, &self.log_minus_log)?;
        context.output.report.tables.push(curves.table());
        let output = context.output_request;
        if !output.requests_figures() && !output.requests_table("log_minus_log") {
            context.output.report.add_note(message!(
                "To see the log-minus-log curves, add {}, {} or {}.",
                OptionName::Plots.with_value("DIR"),
                OptionName::Page.with_value("FILE.html"),
                OptionName::Show.with_value("log_minus_log")
            ));
        }
        context.add_optional_figures(|| [curves.figure()]);
        Ok(())
    }
}
