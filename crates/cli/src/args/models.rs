//! The options of each model that is fitted by likelihood.

use clap::Args;
use clinfit::{
    Result,
    analysis::{CoxRequest, LogisticRequest, MultinomialRequest, OrdinalRequest, Procedure},
    logit::{Information, Link, Method, OrdinalModel},
    survival::{Band, Ties, TimeScale},
};

use super::{
    command::{AnalysisArgs, CommandIo},
    parsers::{create_choice_parser, create_ties_parser},
    penalty::PenaltyArgs,
    regression::RegressionArgs,
};

/// Logistic regression of a binary outcome; with strata(), conditional on matched sets
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  clinfit logistic example:birthwt 'low ~ age + race + smoke' --per age=5 --ref race=white
  clinfit logistic example:birthwt 'low ~ .' --select forward --validate 200
  clinfit logistic doses.csv 'cbind(dead, n - dead) ~ log(dose)' --link probit
  clinfit logistic pairs.csv 'case ~ exposed + strata(pair)'")]
pub(crate) struct LogisticArgs {
    /// The link
    #[arg(long, value_parser = create_choice_parser::<Link>(), default_value = "logit")]
    pub(crate) link: Link,
    /// The information behind the errors, for links other than the logit [default: observed]
    #[arg(long, value_name = "KIND", value_parser = create_choice_parser::<Information>())]
    pub(crate) information: Option<Information>,
    /// Classify as positive a probability strictly above this; give several for a table [default: 0.5]
    #[arg(long, alias = "cutoffs", value_name = "P,...", value_delimiter = ',')]
    pub(crate) cutoff: Vec<f64>,
    #[command(flatten)]
    pub(crate) regression: RegressionArgs,
    #[command(flatten)]
    pub(crate) penalty: PenaltyArgs,
}

/// Baseline-category logits of an unordered outcome
#[derive(Debug, Args)]
#[command(after_help = "\
Example:
  clinfit multinomial example:payment 'payment ~ level' --freq count --ref payment=other --show pairs")]
pub(crate) struct MultinomialArgs {
    #[command(flatten)]
    pub(crate) regression: RegressionArgs,
    #[command(flatten)]
    pub(crate) penalty: PenaltyArgs,
}

/// Cumulative, continuation-ratio or adjacent-category regression of an ordered outcome
#[derive(Debug, Args)]
#[command(after_help = "\
Example:
  clinfit ordinal example:conjunctivitis 'outcome ~ bacterial + treated' --freq count \\
      --levels outcome=cured,improved,failed")]
pub(crate) struct OrdinalArgs {
    /// The model
    #[arg(long, value_parser = create_choice_parser::<OrdinalModel>(), default_value = "cumulative")]
    pub(crate) model: OrdinalModel,
    /// The link
    #[arg(long, value_parser = create_choice_parser::<Link>(), default_value = "logit")]
    pub(crate) link: Link,
    /// The information behind the errors [default: observed]
    #[arg(long, value_name = "KIND", value_parser = create_choice_parser::<Information>())]
    pub(crate) information: Option<Information>,
    /// Maximum likelihood, or weighted least squares for the adjacent model
    #[arg(long, value_parser = create_choice_parser::<Method>(), default_value = "ml")]
    pub(crate) method: Method,
    /// Give a term its own slope at each cut; may be repeated
    #[arg(long, value_name = "TERM")]
    pub(crate) partial: Vec<String>,
    /// Do that for every term that fails the score test at 0.05
    #[arg(long, conflicts_with = "partial")]
    pub(crate) partial_failing: bool,
    #[command(flatten)]
    pub(crate) regression: RegressionArgs,
}

/// Cox's proportional-hazards regression
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  clinfit cox example:kidney 'Surv(time, status) ~ sex'
  clinfit cox example:colon 'Surv(time, status) ~ rx + age + strata(sex)' --per age=10
  clinfit cox example:bladder 'Surv(start, stop, event) ~ arm + number' --id id
  clinfit cox example:kidney 'Surv(time, status) ~ sex + tt(sex, log(t))' --times 30,180")]
pub(crate) struct CoxArgs {
    /// How tied events are treated [default: efron]
    #[arg(long, value_name = "METHOD", value_parser = create_ties_parser())]
    pub(crate) ties: Option<Ties>,
    /// The times of predicted survival, and of the hazard ratios of tt() terms
    #[arg(long, value_name = "T,...", value_delimiter = ',')]
    pub(crate) times: Vec<f64>,
    /// The scale of time in the test of proportional hazards [default: km]
    #[arg(long, value_name = "SCALE", value_parser = create_choice_parser::<TimeScale>())]
    pub(crate) ph_scale: Option<TimeScale>,
    /// Add log-minus-log curves by one column or two crossed, adjusted for the other terms
    #[arg(long, value_name = "COL,...", value_delimiter = ',')]
    pub(crate) loglog: Vec<String>,
    /// The scale of intervals for predicted survival [default: log-log]
    #[arg(long, value_name = "SCALE", value_parser = create_choice_parser::<Band>())]
    pub(crate) band: Option<Band>,
    #[command(flatten)]
    pub(crate) regression: RegressionArgs,
    #[command(flatten)]
    pub(crate) penalty: PenaltyArgs,
}

impl AnalysisArgs for LogisticArgs {
    fn describe_io(&self) -> CommandIo<'_> {
        self.regression.describe_io()
    }

    fn to_procedure(&self) -> Result<Procedure> {
        Ok(Procedure::Logistic(LogisticRequest {
            data: self.regression.data.to_request()?,
            regression: self.penalty.to_request(&self.regression),
            prediction: self.regression.prediction.to_request(),
            link: self.link,
            information: self.information,
            cutoffs: self.cutoff.clone(),
        }))
    }
}

impl AnalysisArgs for MultinomialArgs {
    fn describe_io(&self) -> CommandIo<'_> {
        self.regression.describe_io()
    }

    fn to_procedure(&self) -> Result<Procedure> {
        Ok(Procedure::Multinomial(MultinomialRequest {
            data: self.regression.data.to_request()?,
            regression: self.penalty.to_request(&self.regression),
            prediction: self.regression.prediction.to_request(),
        }))
    }
}

impl AnalysisArgs for OrdinalArgs {
    fn describe_io(&self) -> CommandIo<'_> {
        self.regression.describe_io()
    }

    fn to_procedure(&self) -> Result<Procedure> {
        Ok(Procedure::Ordinal(OrdinalRequest {
            data: self.regression.data.to_request()?,
            regression: self.regression.to_request(),
            prediction: self.regression.prediction.to_request(),
            model: self.model,
            link: self.link,
            information: self.information,
            method: self.method,
            partial: self.partial.clone(),
            partial_failing: self.partial_failing,
        }))
    }
}

impl AnalysisArgs for CoxArgs {
    fn describe_io(&self) -> CommandIo<'_> {
        self.regression.describe_io()
    }

    fn to_procedure(&self) -> Result<Procedure> {
        Ok(Procedure::Cox(CoxRequest {
            data: self.regression.data.to_request()?,
            regression: self.penalty.to_request(&self.regression),
            prediction: self.regression.prediction.to_request(),
            ties: self.ties,
            times: self.times.clone(),
            time_scale: self.ph_scale,
            log_minus_log: self.loglog.clone(),
            band: self.band,
        }))
    }
}
