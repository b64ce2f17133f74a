//! The options of the commands for competing risks.

use clap::Args;
use clinfit::{
    Result, Variance,
    analysis::{FineGrayRequest, IncidenceRequest, Procedure},
    survival::{Band, TimeScale},
};

use super::{
    command::{AnalysisArgs, CommandIo},
    data::DataArgs,
    output::OutputArgs,
    parsers::create_choice_parser,
    regression::RegressionArgs,
};

/// Cumulative incidence of competing causes, with Gray's test
#[derive(Debug, Args)]
#[command(after_help = "\
Example:
  clinfit cuminc example:mgus 'Surv(months, outcome) ~ sex' --event progression --censor alive \\
      --times 120,240 --plots figures")]
pub(crate) struct CumincArgs {
    /// Give the incidence, and its differences between groups, at these times
    #[arg(long, value_name = "T,...", value_delimiter = ',')]
    times: Vec<f64>,
    /// The scale on which intervals are symmetric [default: log-log]
    #[arg(long, value_name = "SCALE", value_parser = create_choice_parser::<Band>())]
    band: Option<Band>,
    /// Measure the time lost to each cause up to this time [default: the shortest follow-up of any group]
    #[arg(long, value_name = "T")]
    horizon: Option<f64>,
    /// Aalen's errors (model) or robust ones [default: as for a regression]
    #[arg(long, value_name = "KIND", value_parser = create_choice_parser::<Variance>())]
    variance: Option<Variance>,
    #[command(flatten)]
    data: DataArgs,
    #[command(flatten)]
    output: OutputArgs,
}

/// Fine-Gray regression on the cumulative incidence of one of several causes
#[derive(Debug, Args)]
#[command(after_help = "\
The errors are always robust: --firth, --ci profile and --variance model are errors.

Example:
  clinfit finegray example:mgus 'Surv(months, outcome) ~ age + sex + mspike' \\
      --event progression --censor alive --predict age=70,sex=F,mspike=2 --times 120,240")]
pub(crate) struct FinegrayArgs {
    /// The times of predicted incidence
    #[arg(long, value_name = "T,...", value_delimiter = ',')]
    times: Vec<f64>,
    /// The scale of time in the test of proportional subdistribution hazards [default: km]
    #[arg(long, value_name = "SCALE", value_parser = create_choice_parser::<TimeScale>())]
    ph_scale: Option<TimeScale>,
    /// The scale of intervals for one minus the predicted incidence [default: log-log]
    #[arg(long, value_name = "SCALE", value_parser = create_choice_parser::<Band>())]
    band: Option<Band>,
    #[command(flatten)]
    regression: RegressionArgs,
}

impl AnalysisArgs for CumincArgs {
    fn describe_io(&self) -> CommandIo<'_> {
        CommandIo::new(Some(&self.data.read), &self.output)
    }

    fn to_procedure(&self) -> Result<Procedure> {
        Ok(Procedure::Incidence(IncidenceRequest {
            data: self.data.to_request()?,
            times: self.times.clone(),
            band: self.band,
            horizon: self.horizon,
            variance: self.variance,
        }))
    }
}

impl AnalysisArgs for FinegrayArgs {
    fn describe_io(&self) -> CommandIo<'_> {
        self.regression.describe_io()
    }

    fn to_procedure(&self) -> Result<Procedure> {
        Ok(Procedure::FineGray(FineGrayRequest {
            data: self.regression.data.to_request()?,
            regression: self.regression.to_request(),
            prediction: self.regression.prediction.to_request(),
            times: self.times.clone(),
            time_scale: self.ph_scale,
            band: self.band,
        }))
    }
}
