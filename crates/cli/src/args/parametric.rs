//! The options of parametric survival models.

use clap::Args;
use clinfit::{
    Result,
    analysis::{DistributionChoice, ParametricRequest, Procedure},
    survival::SplineScale,
};

use super::{
    command::{AnalysisArgs, CommandIo},
    parsers::create_choice_parser,
    regression::RegressionArgs,
};

/// Parametric and spline survival regression, also of interval-censored times
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  clinfit parametric example:colon 'Surv(time, status) ~ rx + node4' --dist weibull \\
      --predict rx=Obs,node4=1 --times 365,1825
  clinfit parametric example:colon 'Surv(time, status) ~ rx' --dist all --horizon 7300 --plots figures
  clinfit parametric example:screening 'Surv(left, right, type = \"interval2\") ~ arm + age'")]
pub(crate) struct ParametricArgs {
    /// The distribution of time, or all to compare them
    #[arg(long, value_name = "NAME", value_parser = create_choice_parser::<DistributionChoice>(), default_value = "weibull")]
    pub(crate) dist: DistributionChoice,
    /// The number of interior knots of a spline model [default: 2]
    #[arg(long, value_name = "K")]
    pub(crate) knots: Option<usize>,
    /// The scale of a spline model [default: hazard; with --dist all, each]
    #[arg(long, value_parser = create_choice_parser::<SplineScale>())]
    pub(crate) scale: Option<SplineScale>,
    /// The times of predicted survival, hazard and restricted mean [default: predict the median time]
    #[arg(long, value_name = "T,...", value_delimiter = ',')]
    pub(crate) times: Vec<f64>,
    /// Predict the times by which the event has these probabilities
    #[arg(long, value_name = "P,...", value_delimiter = ',')]
    pub(crate) quantiles: Vec<f64>,
    /// Extrapolate the figures and the restricted mean to this time
    #[arg(long, value_name = "T")]
    pub(crate) horizon: Option<f64>,
    #[command(flatten)]
    pub(crate) regression: RegressionArgs,
}

impl AnalysisArgs for ParametricArgs {
    fn describe_io(&self) -> CommandIo<'_> {
        self.regression.describe_io()
    }

    fn to_procedure(&self) -> Result<Procedure> {
        Ok(Procedure::Parametric(ParametricRequest {
            data: self.regression.data.to_request()?,
            regression: self.regression.to_request(),
            prediction: self.regression.prediction.to_request(),
            distribution: self.dist,
            knots: self.knots,
            scale: self.scale,
            times: self.times.clone(),
            quantiles: self.quantiles.clone(),
            horizon: self.horizon,
        }))
    }
}
