//! The options of Kaplan-Meier curves and of Turnbull's estimate.

use clap::Args;
use clinfit::{
    Adjustment, Result, Variance,
    analysis::{KaplanMeierRequest, Procedure},
    survival::Band,
};

use super::{
    command::{AnalysisArgs, CommandIo},
    data::DataArgs,
    output::OutputArgs,
    parsers::{create_choice_parser, parse_number_pair},
};

/// Kaplan-Meier and Nelson-Aalen curves, with log-rank tests; Turnbull's estimate for intervals
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  clinfit km example:colon 'Surv(time, status) ~ rx' --times 365,1825 --plots figures
  clinfit km example:colon 'Surv(time, status) ~ rx + strata(sex)'
  clinfit km example:colon 'Surv(time, status) ~ 1' --table curves --format csv
  clinfit km example:screening 'Surv(left, right, type = \"interval2\") ~ arm'")]
pub(crate) struct KmArgs {
    /// Give survival and the numbers at risk at these times
    #[arg(long, value_name = "T,...", value_delimiter = ',')]
    pub(crate) times: Vec<f64>,
    /// The scale of the intervals [default: log-log]
    #[arg(long, alias = "ci", value_name = "SCALE", value_parser = create_choice_parser::<Band>())]
    pub(crate) band: Option<Band>,
    /// The end of the restricted mean [default: the shortest follow-up of any group]
    #[arg(long, value_name = "T")]
    pub(crate) horizon: Option<f64>,
    /// Add a Fleming-Harrington test; may be repeated
    #[arg(long, value_name = "RHO,GAMMA", value_parser = parse_number_pair)]
    pub(crate) fleming: Vec<(f64, f64)>,
    /// Greenwood's errors (model) or robust ones [default: as for a regression]
    #[arg(long, value_name = "KIND", value_parser = create_choice_parser::<Variance>())]
    pub(crate) variance: Option<Variance>,
    /// Compare every pair of curves: rank tests, survival at --times, and restricted means
    #[arg(long, value_name = "COL")]
    pub(crate) pairwise: Option<String>,
    /// The adjustment of the pairwise p-values [default: none]
    #[arg(long, value_name = "METHOD", value_parser = create_choice_parser::<Adjustment>(), requires = "pairwise")]
    pub(crate) adjust: Option<Adjustment>,
    #[command(flatten)]
    pub(crate) data: DataArgs,
    #[command(flatten)]
    pub(crate) output: OutputArgs,
}

impl AnalysisArgs for KmArgs {
    fn describe_io(&self) -> CommandIo<'_> {
        CommandIo::new(Some(&self.data.read), &self.output)
    }

    fn to_procedure(&self) -> Result<Procedure> {
        Ok(Procedure::KaplanMeier(KaplanMeierRequest {
            data: self.data.to_request()?,
            times: self.times.clone(),
            band: self.band,
            horizon: self.horizon,
            fleming_harrington: self.fleming.clone(),
            variance: self.variance,
            pairwise: self.pairwise.clone(),
            adjustment: self.adjust,
        }))
    }
}
