//! Kaplan-Meier curves and rank tests, and Turnbull's estimate for interval-censored times.

use clinfit_core::{
    Adjustment, Error, Message, OptionName, Result, Variance, message, report::Audience,
};
use clinfit_formula::ResponseKind;
use clinfit_survival::{Band, KaplanMeier, RankWeight, Turnbull};
use serde::{Deserialize, Serialize};

use crate::{
    context::Context,
    procedures::runner::{Input, ProcedureRunner},
    request::{
        data::{DEFAULT_CONFIDENCE, DataRequest},
        output::OutputRequest,
    },
    steps::fitting::fit_formula,
};

crate::request::choice::impl_choice!(Adjustment { "none" => None, "holm" => Holm });

/// The maximum number of steps for which the table `curves` is added without being requested.
pub(super) const MAX_DEFAULT_STEP_COUNT: usize = 10_000;

/// Kaplan-Meier and Nelson-Aalen curves, with log-rank tests. For an interval-censored outcome, it
/// gives Turnbull's estimate.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KaplanMeierRequest {
    /// The formula and the coding of the data.
    pub data: DataRequest,
    /// The times at which to give survival and the numbers at risk.
    pub times: Vec<f64>,
    /// The scale of the intervals. The default is the preset's.
    #[serde(with = "crate::request::choice")]
    pub band: Option<Band>,
    /// The end of the restricted mean. The default is the shortest follow-up of any group.
    pub horizon: Option<f64>,
    /// The `rho` and `gamma` of each Fleming-Harrington test to add.
    pub fleming_harrington: Vec<(f64, f64)>,
    /// `Model`, `Robust` or `Corrected`. With `None`, the preset's rule selects one.
    #[serde(with = "crate::request::choice")]
    pub variance: Option<Variance>,
    /// The column of the curves, to compare every pair of its levels. Crossed columns are named as in
    /// the table `groups`.
    pub pairwise: Option<String>,
    /// The adjustment of the p-values of `pairwise`.
    #[serde(with = "crate::request::choice")]
    pub adjustment: Option<Adjustment>,
}

impl KaplanMeierRequest {
    fn run_turnbull(&self, context: &mut Context) -> Result<()> {
        if !self.fleming_harrington.is_empty() || self.pairwise.is_some() {
            return Err(Error::option("Turnbull's estimate has no rank tests")
                .remedy("Compare the groups in a parametric model"));
        }
        let model = Turnbull::new().times(self.times.iter().copied());
        let analysis = fit_formula(&model, &self.data, &[], context)?;
        context.output.report = analysis.annotate(analysis.fit.report());
        context.add_optional_figures(|| [analysis.fit.figure()]);
        let options: [(bool, Message); 5] = [
            (self.band.is_some(), OptionName::Band.into()),
            (self.variance.is_some(), OptionName::Variance.into()),
            (self.horizon.is_some(), OptionName::Horizon.into()),
            (self.data.like.is_some(), OptionName::Preset.into()),
            (self.data.confidence != DEFAULT_CONFIDENCE, "The confidence level".into()),
        ];
        for (_, option) in options.into_iter().filter(|(is_set, _)| *is_set) {
            let condition = "on Turnbull's estimate, which has no limits or restricted mean";
            context.warn_ignored_option(option, condition);
        }
        Ok(())
    }
}

impl ProcedureRunner for KaplanMeierRequest {
    fn describe_input(&self) -> Input<'_> {
        Input::Formula { data: &self.data, extra_columns: &[] }
    }

    fn validate(&self, _output: &OutputRequest) -> Result<()> {
        if self.adjustment.is_some() && self.pairwise.is_none() {
            return Err(Error::option(message!(
                "{} needs {}",
                OptionName::Adjust,
                OptionName::Pairwise
            )));
        }
        Ok(())
    }

    fn run(&self, context: &mut Context) -> Result<()> {
        if self.data.parse_formula()?.response_kind() == ResponseKind::Interval {
            return self.run_turnbull(context);
        }
        let mut model = self.data.select_preset(KaplanMeier::like);
        model.band = self.band.unwrap_or(model.band);
        model.variance = self.variance.unwrap_or(model.variance);
        model.confidence = self.data.confidence;
        model.times = self.times.clone();
        model.horizon = self.horizon;
        model.pairwise = self.pairwise.as_ref().map(|_| self.adjustment.unwrap_or_default());
        for &(rho, gamma) in &self.fleming_harrington {
            model.tests.push(RankWeight::FlemingHarrington { rho, gamma });
        }
        let analysis = fit_formula(&model, &self.data, &[], context)?;
        let fit = &analysis.fit;
        if let Some((name, group_name)) = self.pairwise.as_deref().zip(fit.group_name())
            && name != group_name
        {
            return Err(Error::option(format!(
                "the curves are by `{group_name}`, not by this column"
            ))
            .in_column(name)
            .remedy(message!(
                "Use {}, or move the other columns into strata()",
                OptionName::Pairwise.with_value(group_name)
            )));
        }
        context.output.report = analysis.annotate(fit.report());
        let tabulate_curves = || fit.build_curve_table().with_audience(Audience::Program);
        let step_count: usize = fit.curves().iter().map(|curve| curve.steps().len()).sum();
        if step_count <= MAX_DEFAULT_STEP_COUNT {
            context.output.report.tables.push(tabulate_curves());
        }
        context.add_optional_table("curves", || Ok(tabulate_curves()))?;
        context.add_optional_table("log_minus_log", || Ok(fit.to_log_minus_log().table()))?;
        context.add_optional_figures(|| [fit.figure(), fit.to_log_minus_log().figure()]);
        Ok(())
    }
}
