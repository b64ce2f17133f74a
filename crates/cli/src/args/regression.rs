//! The options that every regression command has.

use std::path::PathBuf;

use clap::Args;
use clinfit::{
    Criterion, Direction, Limits, Variance,
    analysis::{PredictionRequest, RegressionRequest, SelectionRequest},
};

use super::{
    command::CommandIo,
    data::DataArgs,
    imputation::ImputationArgs,
    output::OutputArgs,
    parsers::{create_choice_parser, parse_units},
    validation::ValidationArgs,
};

#[derive(Debug, Args)]
pub(crate) struct RegressionArgs {
    #[command(flatten)]
    pub(crate) data: DataArgs,
    /// The kind of interval for coefficients
    #[arg(long, value_name = "KIND", value_parser = create_choice_parser::<Limits>(), default_value = "wald")]
    ci: Limits,
    /// Reduce bias by Firth's penalty, which also gives finite estimates under separation
    #[arg(long)]
    pub(crate) firth: bool,
    /// The kind of standard error [default: corrected with under 50 clusters, robust with more or with --weights, else model]
    #[arg(long, value_name = "KIND", value_parser = create_choice_parser::<Variance>())]
    variance: Option<Variance>,
    /// Report a column's ratio for this many units; may be repeated
    #[arg(long, value_name = "COL=UNITS", value_parser = parse_units)]
    pub(crate) per: Vec<(String, f64)>,
    /// Show each term's crude ratio beside its adjusted one
    #[arg(long)]
    pub(crate) crude: bool,
    /// The seed of every random draw [default: 1]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Select among the terms
    #[arg(long, value_name = "DIRECTION", value_parser = create_choice_parser::<Direction>(), group = "term_choice", help_heading = "Selection")]
    select: Option<Direction>,
    /// A term enters if its p-value is at most this [default: 0.05]
    #[arg(long, value_name = "P", requires = "select", help_heading = "Selection")]
    enter: Option<f64>,
    /// A term leaves if its p-value is above this [default: 0.05]
    #[arg(long, value_name = "P", requires = "select", help_heading = "Selection")]
    stay: Option<f64>,
    /// A term that is in every model, and is not penalised; may be repeated
    #[arg(long, value_name = "TERM", requires = "term_choice", help_heading = "Selection")]
    pub(super) keep: Vec<String>,
    /// The tests: lr is the likelihood ratio; score is SAS's score to enter and Wald to leave
    #[arg(long, value_name = "TEST", value_parser = create_choice_parser::<Criterion>(), requires = "select", help_heading = "Selection")]
    criterion: Option<Criterion>,
    #[command(flatten)]
    validation: ValidationArgs,
    #[command(flatten)]
    imputation: ImputationArgs,
    #[command(flatten)]
    effects: super::effects::EffectsArgs,
    #[command(flatten)]
    pub(crate) prediction: PredictionArgs,
    /// Write the residuals of each row as CSV
    #[arg(long, value_name = "FILE.csv", help_heading = "Prediction")]
    pub(crate) residuals: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) output: OutputArgs,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Prediction")]
pub(crate) struct PredictionArgs {
    /// Predict for one patient, such as 'age=60,sex=m'; may be repeated
    #[arg(long, value_name = "COL=VALUE,...")]
    pub(crate) predict: Vec<String>,
    /// Write a prediction for each row as CSV
    #[arg(long, value_name = "FILE.csv")]
    pub(crate) predictions: Option<PathBuf>,
    /// Save the model for `clinfit predict`, in a form from which no single patient can be recovered
    #[arg(long, value_name = "FILE.json")]
    pub(crate) save: Option<PathBuf>,
    /// Save the model with its exact baseline and group labels; the file is patient data
    #[arg(long, value_name = "FILE.json")]
    pub(crate) save_exact: Option<PathBuf>,
}

impl PredictionArgs {
    /// The inputs and outputs of a command with these predictions.
    pub(super) fn describe_io<'a>(
        &'a self,
        data: &'a DataArgs,
        output: &'a OutputArgs,
    ) -> CommandIo<'a> {
        CommandIo {
            predictions_path: self.predictions.as_deref(),
            saved_model_path: self.save.as_deref(),
            exact_model_path: self.save_exact.as_deref(),
            ..CommandIo::new(Some(&data.read), output)
        }
    }

    pub(super) fn to_request(&self) -> PredictionRequest {
        PredictionRequest {
            patients: self.predict.clone(),
            rows: self.predictions.is_some(),
            save: self.save.is_some(),
            save_exact: self.save_exact.is_some(),
        }
    }
}

impl RegressionArgs {
    pub(super) fn describe_io(&self) -> CommandIo<'_> {
        CommandIo {
            residuals_path: self.residuals.as_deref(),
            ..self.prediction.describe_io(&self.data, &self.output)
        }
    }

    pub(super) fn to_request(&self) -> RegressionRequest {
        RegressionRequest {
            limits: self.ci,
            firth: self.firth,
            variance: self.variance,
            per: self.per.clone(),
            crude: self.crude,
            selection: self.select.map(|direction| SelectionRequest {
                direction,
                criterion: self.criterion,
                enter: self.enter,
                stay: self.stay,
                keep: self.keep.clone(),
            }),
            residuals: self.residuals.is_some(),
            penalty: None,
            validation: self.validation.to_request(),
            imputation: self.imputation.to_request(),
            seed: self.seed,
            effects: self.effects.to_request(),
        }
    }
}
