//! The options of the Bayesian survival models.

use std::path::PathBuf;

use clap::Args;
use clinfit::{
    Result,
    analysis::{BaselineKind, BayesRequest, Procedure},
    frailty::{FrailtyDistribution, Prior, Sampler, Sampling},
};

use super::{
    command::{AnalysisArgs, CommandIo},
    grouped::GroupedArgs,
    parsers::{create_choice_parser, split_literal_pair},
};
use crate::diagnostics::format_flag;

/// Bayesian Cox regression, with or without frailty, by MCMC
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  clinfit bayes example:kidney 'Surv(time, status) ~ sex + frailty(id)' --below 1,2
  clinfit bayes example:kidney 'Surv(time, status) ~ sex + frailty(id)' --sampler metropolis \\
      --draws 5000 --prior 'frailty_variance=inverse-gamma(2, 1)' --prior 'sex=normal(0, 1)'")]
pub(crate) struct BayesArgs {
    /// The distribution of the frailty [default: lognormal]
    #[arg(long, value_name = "NAME", value_parser = create_choice_parser::<FrailtyDistribution>())]
    pub(crate) dist: Option<FrailtyDistribution>,
    /// The baseline hazard: left out by the partial likelihood, or modelled
    #[arg(long, value_parser = create_choice_parser::<BaselineKind>(), default_value = "partial")]
    pub(crate) baseline: BaselineKind,
    /// The number of pieces of a piecewise baseline [default: 5]
    #[arg(long, value_name = "N")]
    pub(crate) pieces: Option<usize>,
    /// The times at which a piecewise baseline changes [default: quantiles of the event times]
    #[arg(long, value_name = "T,...", value_delimiter = ',', conflicts_with = "pieces")]
    pub(crate) cuts: Vec<f64>,
    /// The prior of a coefficient, a term, frailty_sd, frailty_variance, stable_index, log_rate, shape or baseline; may be repeated
    #[arg(long, value_name = "NAME=PRIOR", value_parser = parse_prior)]
    pub(crate) prior: Vec<(String, String)>,
    /// Give the probability that each hazard ratio is below each of these
    #[arg(long, value_name = "RATIO,...", value_delimiter = ',', default_value = "1")]
    pub(crate) below: Vec<f64>,
    /// The sampler
    #[arg(long, value_parser = create_choice_parser::<Sampler>(), default_value = "nuts", help_heading = "Sampling")]
    sampler: Sampler,
    /// The number of chains
    #[arg(long, value_name = "N", default_value_t = Sampling::default().chains, help_heading = "Sampling")]
    chains: usize,
    /// The iterations of each chain that tune the sampler and are thrown away
    #[arg(long, value_name = "N", default_value_t = Sampling::default().warmup, help_heading = "Sampling")]
    warmup: usize,
    /// The draws kept from each chain [default: 1000, doubled until the checks pass, up to 16000]
    #[arg(long, value_name = "N", help_heading = "Sampling")]
    draws: Option<usize>,
    /// The seed
    #[arg(long, value_name = "N", default_value_t = Sampling::default().seed, help_heading = "Sampling")]
    seed: u64,
    /// The target acceptance of NUTS; nearer 1 takes smaller steps [default: 0.8, raised after a divergence unless --draws is given]
    #[arg(long, value_name = "P", help_heading = "Sampling")]
    target_acceptance: Option<f64>,
    /// Print chains that failed to converge, for diagnosis; they cannot predict or be saved
    #[arg(long, help_heading = "Sampling")]
    pub(crate) keep_unconverged: bool,
    /// Write the draws as CSV, for R's posterior or ArviZ
    #[arg(long, value_name = "FILE.csv", help_heading = "Sampling")]
    pub(crate) save_draws: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) grouped: GroupedArgs,
}

/// Splits at the last `=`, since a name such as `I(x == 1)` may hold others, and checks the prior.
fn parse_prior(text: &str) -> Result<(String, String), String> {
    let split_text = || {
        let (name, prior) = text.rsplit_once(['=', '~'])?;
        Some((name.trim().to_owned(), prior.to_owned()))
    };
    let (name, prior) = split_literal_pair(text)
        .or_else(split_text)
        .ok_or("write it as NAME=PRIOR, such as 'age=normal(0, 0.1)'")?;
    prior.parse::<Prior>().map_err(|error| error.format_options(format_flag).to_string())?;
    Ok((name, prior))
}

impl AnalysisArgs for BayesArgs {
    fn describe_io(&self) -> CommandIo<'_> {
        CommandIo { draws_path: self.save_draws.as_deref(), ..self.grouped.describe_io() }
    }

    fn to_procedure(&self) -> Result<Procedure> {
        Ok(Procedure::Bayes(BayesRequest {
            data: self.grouped.data.to_request()?,
            prediction: self.grouped.prediction.to_request(),
            ties: self.grouped.ties,
            truncation: self.grouped.truncation,
            per: self.grouped.per.clone(),
            times: self.grouped.times.clone(),
            distribution: self.dist,
            baseline: self.baseline,
            pieces: self.pieces,
            cut_points: self.cuts.clone(),
            priors: self.prior.clone(),
            thresholds: self.below.clone(),
            sampler: self.sampler,
            chains: self.chains,
            warmup: self.warmup,
            draws: self.draws,
            seed: self.seed,
            target_acceptance: self.target_acceptance,
            keep_unconverged: self.keep_unconverged,
            save_draws: self.save_draws.is_some(),
        }))
    }
}
