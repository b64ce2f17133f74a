//! The command line.

mod bayes;
mod command;
mod competing;
mod data;
mod describe;
mod effects;
mod figure;
mod files;
mod frailty;
mod grouped;
mod imputation;
mod kaplan_meier;
mod models;
mod output;
mod parametric;
mod parsers;
mod penalty;
mod regression;
mod trial;
mod validate;
mod validation;

use clap::{Parser, Subcommand};
use clinfit::{Error, Result};

pub use self::files::read_model;
use self::{
    bayes::BayesArgs,
    competing::{CumincArgs, FinegrayArgs},
    describe::DescribeArgs,
    files::{CollapseArgs, PredictArgs},
    frailty::FrailtyArgs,
    kaplan_meier::KmArgs,
    models::{CoxArgs, LogisticArgs, MultinomialArgs, OrdinalArgs},
    parametric::ParametricArgs,
    trial::TrialArgs,
    validate::ValidateArgs,
};
pub(crate) use self::{
    command::{AnalysisArgs, CommandIo},
    output::OutputArgs,
    parsers::{LITERAL_MARKER, format_literal_pair},
};

/// Regression models for clinical research, with the same numbers as SAS and R.
#[derive(Debug, Parser)]
#[command(
    name = "clinfit",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  clinfit cox example:kidney 'Surv(time, status) ~ sex'
  clinfit logistic example:birthwt 'low ~ age + race + smoke'
  clinfit describe trial.xlsx
  clinfit cox --help"
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    /// Threads to use; results do not depend on it [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024), help_heading = "Output")]
    pub(crate) threads: Option<u16>,
}

#[derive(Debug, Subcommand)]
#[allow(clippy::large_enum_variant, reason = "a run has one value of this type")]
pub(crate) enum Command {
    #[command(flatten)]
    Analysis(AnalysisCommand),
    /// List the built-in data sets, or print one as CSV
    Example {
        /// The data set to print
        name: Option<String>,
    },
    /// Print completions for a shell
    #[command(
        after_help = "Example:\n  clinfit completions bash > ~/.local/share/bash-completion/completions/clinfit"
    )]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

// Not a doc comment, which clap would make the description of the program.
#[derive(Debug, Subcommand)]
#[allow(clippy::large_enum_variant, reason = "a run has one value of this type")]
pub(crate) enum AnalysisCommand {
    Logistic(LogisticArgs),
    Multinomial(MultinomialArgs),
    Ordinal(OrdinalArgs),
    Km(KmArgs),
    Cox(CoxArgs),
    Parametric(ParametricArgs),
    Cuminc(CumincArgs),
    Finegray(FinegrayArgs),
    Frailty(FrailtyArgs),
    Bayes(BayesArgs),
    Trial(TrialArgs),
    Predict(PredictArgs),
    Validate(ValidateArgs),
    Describe(DescribeArgs),
    Collapse(CollapseArgs),
}

impl Command {
    pub(crate) fn into_analysis_args(self) -> Result<Box<dyn AnalysisArgs>> {
        match self {
            Self::Analysis(command) => Ok(command.into_args()),
            Self::Example { .. } | Self::Completions { .. } => {
                Err(Error::option("the command runs no analysis"))
            }
        }
    }
}

impl AnalysisCommand {
    pub(crate) fn into_args(self) -> Box<dyn AnalysisArgs> {
        match self {
            Self::Logistic(args) => Box::new(args),
            Self::Multinomial(args) => Box::new(args),
            Self::Ordinal(args) => Box::new(args),
            Self::Km(args) => Box::new(args),
            Self::Cox(args) => Box::new(args),
            Self::Parametric(args) => Box::new(args),
            Self::Cuminc(args) => Box::new(args),
            Self::Finegray(args) => Box::new(args),
            Self::Frailty(args) => Box::new(args),
            Self::Bayes(args) => Box::new(args),
            Self::Trial(args) => Box::new(args),
            Self::Predict(args) => Box::new(args),
            Self::Validate(args) => Box::new(args),
            Self::Describe(args) => Box::new(args),
            Self::Collapse(args) => Box::new(args),
        }
    }
}
