//! `cargo xtask calibrate`: checks inference on simulated data whose true parameters are known.

mod bayesian;
mod error_rates;

use std::process::ExitCode;

use crate::Result;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    /// The error rates of the default tests and intervals
    Rates,
    /// Simulation-based calibration of the Bayesian models
    Bayes,
}

#[derive(clap::Args)]
pub(crate) struct Calibrate {
    /// The part to run [default: both]
    part: Option<Part>,
    /// The number of simulated studies for each result [default: 1000 for rates, 500 for bayes]
    #[arg(long, value_parser = clap::value_parser!(u32).range(50..))]
    count: Option<u32>,
    /// The seed of the studies and the chains
    #[arg(long, default_value_t = 1)]
    seed: u32,
    /// Give the rates of only these models, such as cox,km
    #[arg(long, value_delimiter = ',')]
    model: Vec<String>,
    /// Calibrate only the Bayesian lines that have all these words, such as piecewise,nuts
    #[arg(long, value_delimiter = ',', value_name = "WORD,...")]
    filter: Vec<String>,
}

impl Calibrate {
    pub(crate) fn run(self) -> Result<ExitCode> {
        if !self.model.is_empty() && self.part != Some(Part::Rates) {
            return Err("--model requires the part `rates`".into());
        }
        if !self.filter.is_empty() && self.part != Some(Part::Bayes) {
            return Err("--filter requires the part `bayes`".into());
        }
        let mut has_passed = true;
        if self.part != Some(Part::Bayes) {
            let study_count = self.count.unwrap_or(1000);
            has_passed &= error_rates::check_rates(study_count, self.seed, &self.model)?;
        }
        if self.part != Some(Part::Rates) {
            has_passed &=
                bayesian::check_ranks(self.count.unwrap_or(500), self.seed, &self.filter)?;
        }
        Ok(if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
