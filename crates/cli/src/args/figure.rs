//! The options of figures.

use clap::Args;
use clinfit::{analysis::FigureRequest, core::report::AxisOptions};

use super::parsers::parse_number_pair;

#[derive(Debug, Args)]
#[command(next_help_heading = "Figures")]
pub(crate) struct FigureArgs {
    /// The limits of the horizontal axis
    #[arg(long, value_name = "LOW,HIGH", value_parser = parse_number_pair, allow_hyphen_values = true)]
    x_limits: Option<(f64, f64)>,
    /// The limits of the vertical axis
    #[arg(long, value_name = "LOW,HIGH", value_parser = parse_number_pair, allow_hyphen_values = true)]
    y_limits: Option<(f64, f64)>,
    /// The ticks of the horizontal axis, at which any numbers at risk are given
    #[arg(long, value_name = "X,...", value_delimiter = ',', allow_hyphen_values = true)]
    x_ticks: Vec<f64>,
    /// The ticks of the vertical axis
    #[arg(long, value_name = "Y,...", value_delimiter = ',', allow_hyphen_values = true)]
    y_ticks: Vec<f64>,
    /// The figure to which limits and ticks apply, such as predicted [default: subgroups, marginal, or else the first]
    #[arg(long, value_name = "KEY")]
    figure: Option<String>,
    /// Draw cumulative incidence, one minus survival, in place of survival
    #[arg(long)]
    cumulative: bool,
    /// In km and cuminc, state the hazard ratios and the rank test's p-value on the curves
    #[arg(long)]
    annotate: bool,
}

impl FigureArgs {
    pub(super) fn to_request(&self) -> FigureRequest {
        FigureRequest {
            key: self.figure.clone(),
            x: AxisOptions { limits: self.x_limits, ticks: self.x_ticks.clone() },
            y: AxisOptions { limits: self.y_limits, ticks: self.y_ticks.clone() },
            cumulative: self.cumulative,
            annotate: self.annotate,
        }
    }
}
