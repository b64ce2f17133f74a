//! The options of the frailty models that are fitted by likelihood.

use clap::Args;
use clinfit::{
    Result, Variance,
    analysis::{FrailtyBaselineKind, FrailtyRequest, Procedure},
    frailty::{FrailtyBlock, FrailtyDistribution, VarianceMethod},
};

use super::{
    command::{AnalysisArgs, CommandIo},
    grouped::GroupedArgs,
    parsers::create_choice_parser,
};

/// Cox regression with a frailty that each group's rows share
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  clinfit frailty example:kidney 'Surv(time, status) ~ sex + frailty(id)' --show frailties
  clinfit frailty example:kidney 'Surv(time, status) ~ sex + frailty(id)' --dist lognormal \\
      --predict sex=1 --predict sex=1,id=21 --times 30,180
  clinfit frailty example:kidney 'Surv(time, status) ~ sex + frailty(id)' --baseline weibull --compare")]
pub(crate) struct FrailtyArgs {
    /// The distribution of the frailty [default: gamma; lognormal under --like sas]
    #[arg(long, value_name = "NAME", value_parser = create_choice_parser::<FrailtyDistribution>())]
    pub(crate) dist: Option<FrailtyDistribution>,
    /// The baseline hazard: unspecified as in a Cox model, Weibull, or a penalised spline
    #[arg(long, value_parser = create_choice_parser::<FrailtyBaselineKind>(), default_value = "partial")]
    pub(crate) baseline: FrailtyBaselineKind,
    /// The number of interior knots of a spline baseline [default: 8]
    #[arg(long, value_name = "K")]
    pub(crate) knots: Option<usize>,
    /// The weight of a spline baseline's roughness penalty [default: by cross-validation]
    #[arg(long, value_name = "KAPPA")]
    pub(crate) smoothing: Option<f64>,
    /// Add a table that compares the frailty distributions on the same data
    #[arg(long)]
    pub(crate) compare: bool,
    /// The estimator of the variance; reml is for a log-normal frailty [default: ml; reml under --like sas]
    #[arg(long, value_parser = create_choice_parser::<VarianceMethod>())]
    pub(crate) method: Option<VarianceMethod>,
    /// The frailties' information behind the errors [default: full]
    #[arg(long, value_name = "KIND", value_parser = create_choice_parser::<FrailtyBlock>())]
    pub(crate) information: Option<FrailtyBlock>,
    /// The kind of standard error: model or corrected [default: corrected with under 30 groups, else model]
    #[arg(long, value_name = "KIND", value_parser = create_choice_parser::<Variance>(), hide_possible_values = true)]
    pub(crate) variance: Option<Variance>,
    #[command(flatten)]
    pub(crate) grouped: GroupedArgs,
    #[command(flatten)]
    effects: super::effects::EffectsArgs,
}

impl AnalysisArgs for FrailtyArgs {
    fn describe_io(&self) -> CommandIo<'_> {
        self.grouped.describe_io()
    }

    fn to_procedure(&self) -> Result<Procedure> {
        Ok(Procedure::Frailty(FrailtyRequest {
            data: self.grouped.data.to_request()?,
            prediction: self.grouped.prediction.to_request(),
            ties: self.grouped.ties,
            truncation: self.grouped.truncation,
            per: self.grouped.per.clone(),
            times: self.grouped.times.clone(),
            distribution: self.dist,
            baseline: self.baseline,
            knots: self.knots,
            smoothing: self.smoothing,
            compare: self.compare,
            method: self.method,
            information: self.information,
            variance: self.variance,
            effects: self.effects.to_request(),
        }))
    }
}
