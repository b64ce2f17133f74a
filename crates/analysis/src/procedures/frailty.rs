//! Shared frailty models, by likelihood.

use clinfit_core::{Error, OptionName, Result, Variance, message};
use clinfit_frailty::{
    Frailty, FrailtyBaseline, FrailtyBlock, FrailtyDistribution, FrailtyFit, Truncation,
    VarianceMethod,
};
use clinfit_survival::{Ties, check_query_times};
use serde::{Deserialize, Serialize};

use crate::{
    context::Context,
    procedures::runner::{Input, ProcedureRunner},
    progress::{Stage, run_stage},
    request::effects::{EffectSupport, EffectsRequest},
    request::{
        choice::impl_choice,
        data::{DataRequest, check_unique_names},
        output::OutputRequest,
        prediction::PredictionRequest,
    },
    steps::effects::add_effects,
    steps::{
        fitting::fit_checked_formula, ignored_options::warn_ignored_truncation,
        prediction::add_predictions,
    },
};

impl_choice!(VarianceMethod { "ml" => MaximumLikelihood, "reml" => Reml });
impl_choice!(FrailtyBlock { "full" => Full, "diagonal" => Diagonal });
impl_choice!(FrailtyBaselineKind { "partial" => Partial, "weibull" => Weibull, "spline" => Spline });

/// The kind of a frailty model's baseline hazard.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FrailtyBaselineKind {
    /// Unspecified, as in a Cox model.
    #[default]
    Partial,
    /// Weibull.
    Weibull,
    /// A penalised M-spline.
    Spline,
}

/// Hazard regression with a frailty that each group's rows share.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FrailtyRequest {
    /// The formula and the coding of the data.
    pub data: DataRequest,
    /// The predictions and saved models to return.
    pub prediction: PredictionRequest,
    /// The distribution of the frailty. The default is the preset's.
    #[serde(with = "crate::request::choice")]
    pub distribution: Option<FrailtyDistribution>,
    /// The baseline hazard.
    #[serde(with = "crate::request::choice")]
    pub baseline: FrailtyBaselineKind,
    /// The number of interior knots of a spline baseline. The default is 8.
    pub knots: Option<usize>,
    /// The weight of a spline baseline's roughness penalty. The default is by cross-validation.
    pub smoothing: Option<f64>,
    /// Whether to add the table that compares the frailty distributions.
    pub compare: bool,
    /// The estimator of the frailty variance. The default depends on the preset and distribution.
    #[serde(with = "crate::request::choice")]
    pub method: Option<VarianceMethod>,
    /// The frailties' block of the information matrix. The default is the full block.
    #[serde(with = "crate::request::choice")]
    pub information: Option<FrailtyBlock>,
    /// `Model` or `Corrected`. The default is `Corrected` with fewer than 30 groups and no preset.
    #[serde(with = "crate::request::choice")]
    pub variance: Option<Variance>,
    /// The method for tied events. The default is the preset's.
    #[serde(with = "crate::request::choice")]
    pub ties: Option<Ties>,
    /// How groups that enter after time 0 were sampled. It is required if there are any.
    #[serde(with = "crate::request::choice")]
    pub truncation: Option<Truncation>,
    /// Columns with the number of units for which their ratio is reported.
    pub per: Vec<(String, f64)>,
    /// The times of predicted survival.
    pub times: Vec<f64>,
    /// The contrasts and subgroups to add.
    pub effects: EffectsRequest,
}

impl FrailtyRequest {
    fn resolve_baseline(&self) -> FrailtyBaseline {
        match self.baseline {
            FrailtyBaselineKind::Partial => FrailtyBaseline::Partial,
            FrailtyBaselineKind::Weibull => FrailtyBaseline::Weibull,
            FrailtyBaselineKind::Spline => FrailtyBaseline::Spline {
                knot_count: self.knots.unwrap_or(FrailtyBaseline::DEFAULT_KNOT_COUNT),
                smoothing: self.smoothing,
            },
        }
    }

    /// Rejects Efron's ties where an unspecified baseline has only a marginal likelihood.
    fn check_ties(&self) -> Result<()> {
        let option = match (self.distribution, self.truncation) {
            (
                Some(
                    distribution @ (FrailtyDistribution::InverseGaussian
                    | FrailtyDistribution::PositiveStable),
                ),
                _,
            ) => OptionName::Distribution.with_value(distribution.name()),
            (_, Some(Truncation::Group)) => OptionName::Truncation.with_value("group"),
            _ => return Ok(()),
        };
        if self.ties == Some(Ties::Efron) && self.baseline == FrailtyBaselineKind::Partial {
            return Err(Error::option(message!("{} is defined only for Breslow's ties", option))
                .remedy(message!("Leave out {}", OptionName::Ties)));
        }
        Ok(())
    }

    fn warn_ignored_options(&self, fit: &FrailtyFit, context: &mut Context) {
        warn_ignored_truncation(self.truncation, fit.truncation(), context);
        if self.ties.is_some() && fit.ties().is_none() {
            context.warn_ignored_option(OptionName::Ties, "with a Weibull or spline baseline");
        }
        let spline_options = [
            (OptionName::Knots, self.knots.is_some()),
            (OptionName::Smoothing, self.smoothing.is_some()),
        ];
        for (option, is_given) in spline_options {
            if is_given && self.baseline != FrailtyBaselineKind::Spline {
                let condition = message!("without {}", OptionName::Baseline.with_value("spline"));
                context.warn_ignored_option(option, condition);
            }
        }
    }
}

impl ProcedureRunner for FrailtyRequest {
    fn describe_input(&self) -> Input<'_> {
        Input::Formula { data: &self.data, extra_columns: &[] }
    }

    fn describe_effects(&self) -> Option<(&EffectsRequest, EffectSupport<'_>)> {
        let support = EffectSupport::new("a frailty model", None).with_variances(&[]);
        Some((&self.effects, support))
    }

    fn validate(&self, _output: &OutputRequest) -> Result<()> {
        check_query_times(&self.times)?;
        self.check_ties()?;
        check_unique_names(OptionName::Per, &self.per)
    }

    fn run(&self, context: &mut Context) -> Result<()> {
        let mut model = self.data.select_preset(Frailty::like);
        model.distribution = self.distribution.unwrap_or(model.distribution);
        model.baseline = self.resolve_baseline();
        model.method = self.method;
        model.ties = self.ties.unwrap_or(model.ties);
        model.block = self.information;
        model.variance = self.variance.unwrap_or_default();
        model.truncation = self.truncation;
        model.confidence = self.data.confidence;
        model.per = self.per.clone();
        let check_data =
            |data: &_| crate::effects::check_effects(&self.effects, data, &Default::default());
        let analysis =
            fit_checked_formula(&model, &self.data, &self.effects.subgroups, check_data, context)?;
        self.warn_ignored_options(&analysis.fit, context);
        context.output.report = run_stage(context.progress, Stage::ProfilingVariance, || {
            let mut report = analysis.fit.report();
            if self.compare {
                analysis.fit.add_comparison(&mut report);
            }
            Ok(analysis.annotate(report))
        })?;
        add_effects(&analysis, &model, &self.effects, &[], context)?;
        add_predictions(&analysis, &self.prediction, &self.times, self.data.confidence, context)
    }
}
