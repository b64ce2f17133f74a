//! The options that the frailty and Bayesian models share.

use clap::Args;
use clinfit::{frailty::Truncation, survival::Ties};

use super::{
    command::CommandIo,
    data::DataArgs,
    output::OutputArgs,
    parsers::{create_choice_parser, create_ties_parser, parse_units},
    regression::PredictionArgs,
};

/// The options that both commands take.
#[derive(Debug, Args)]
pub(crate) struct GroupedArgs {
    #[command(flatten)]
    pub(crate) data: DataArgs,
    /// How tied events are treated: efron or breslow [default: efron]
    #[arg(long, value_name = "METHOD", value_parser = create_ties_parser(), hide_possible_values = true)]
    pub(crate) ties: Option<Ties>,
    /// For groups or members that enter after time 0: group if they were sampled on survival to entry, else none
    #[arg(long, value_name = "KIND", value_parser = create_choice_parser::<Truncation>(), hide_possible_values = true)]
    pub(crate) truncation: Option<Truncation>,
    /// Report a column's ratio for this many units; may be repeated
    #[arg(long, value_name = "COL=UNITS", value_parser = parse_units)]
    pub(crate) per: Vec<(String, f64)>,
    /// The times of predicted survival
    #[arg(long, value_name = "T,...", value_delimiter = ',')]
    pub(crate) times: Vec<f64>,
    #[command(flatten)]
    pub(crate) prediction: PredictionArgs,
    #[command(flatten)]
    pub(crate) output: OutputArgs,
}

impl GroupedArgs {
    pub(super) fn describe_io(&self) -> CommandIo<'_> {
        self.prediction.describe_io(&self.data, &self.output)
    }
}
