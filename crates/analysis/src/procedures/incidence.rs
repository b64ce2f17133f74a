//! Curves of cumulative incidence, and Gray's test.

use clinfit_core::{OptionName, Result, Variance, report::Audience};
use clinfit_survival::{Band, CumulativeIncidence, FineGray, IncidenceFit};
use serde::{Deserialize, Serialize};

use crate::{
    context::Context,
    fit_formula::Analysis,
    procedures::{
        kaplan_meier::MAX_DEFAULT_STEP_COUNT,
        runner::{Input, ProcedureRunner},
    },
    progress::{Stage, run_stage},
    request::data::DataRequest,
    steps::{
        annotation::{CurveComparison, annotate_curves},
        fitting::fit_formula,
    },
};

/// Aalen-Johansen curves of every cause, with Gray's tests.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct IncidenceRequest {
    /// The formula and the coding of the data.
    pub data: DataRequest,
    /// The times at which to give the incidence and its differences between groups.
    pub times: Vec<f64>,
    /// The scale of the intervals. The default is the preset's.
    #[serde(with = "crate::request::choice")]
    pub band: Option<Band>,
    /// The end of the period in which time lost is measured. The default is the shortest follow-up of
    /// any group.
    pub horizon: Option<f64>,
    /// `Model`, `Robust` or `Corrected`. With `None`, the preset's rule selects one.
    #[serde(with = "crate::request::choice")]
    pub variance: Option<Variance>,
}

impl IncidenceRequest {
    fn add_figures(&self, analysis: &Analysis<IncidenceFit>, context: &mut Context) -> Result<()> {
        let request = context.output_request;
        if !request.requests_figures() {
            return Ok(());
        }
        let fit = &analysis.fit;
        let mut figure =
            fit.build_figure_with_axis(&request.figure.get_first_x_axis("incidence"))?;
        if request.figure.annotate
            && let Some(Ok(test)) =
                fit.curves().first().map(|curve| fit.find_gray_test(curve.cause()))
        {
            let mut model = self.data.select_preset(FineGray::like);
            // A Fine-Gray model has only robust errors.
            let variance = self.variance.filter(|&variance| variance != Variance::Model);
            model.common.variance = variance.unwrap_or(model.common.variance);
            let comparison = CurveComparison {
                ratio_name: "sHR",
                model: "a Fine-Gray model of the subdistribution hazard".to_owned(),
                ratios: fit.estimate_hazard_ratios(&model),
                test_name: "Gray's test",
                test,
                strata: analysis.data.strata.as_ref().map(|strata| strata.name().to_owned()),
                confidence: self.data.confidence,
            };
            annotate_curves(&mut figure, comparison, context);
        }
        context.add_optional_figures(|| [figure].into_iter().chain(fit.build_cause_figure()));
        Ok(())
    }
}

impl ProcedureRunner for IncidenceRequest {
    fn describe_input(&self) -> Input<'_> {
        Input::Formula { data: &self.data, extra_columns: &[] }
    }

    fn run(&self, context: &mut Context) -> Result<()> {
        let preset = self.data.select_preset(CumulativeIncidence::like);
        let model = CumulativeIncidence {
            confidence: self.data.confidence,
            band: self.band.unwrap_or(preset.band),
            variance: self.variance.unwrap_or(preset.variance),
            times: self.times.clone(),
            horizon: self.horizon,
        };
        let analysis = fit_formula(&model, &self.data, &[], context)?;
        let fit = &analysis.fit;
        context.output.report =
            run_stage(
                context.progress,
                Stage::CheckingFit,
                || Ok(analysis.annotate(fit.report())),
            )?;
        if self.variance == Some(Variance::Model) && analysis.data.design.clusters().is_some() {
            context.warn_ignored_option(OptionName::Variance.with_value("model"), "with cluster()");
        }
        let tabulate_curves = || fit.build_curve_table().with_audience(Audience::Program);
        if fit.curves().iter().map(|curve| curve.points().len()).sum::<usize>()
            <= MAX_DEFAULT_STEP_COUNT
        {
            context.output.report.tables.push(tabulate_curves());
        }
        context.add_optional_table("curves", || Ok(tabulate_curves()))?;
        self.add_figures(&analysis, context)
    }
}
