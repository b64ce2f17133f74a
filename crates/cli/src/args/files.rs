//! The commands that read a file and fit nothing.

use std::path::{Path, PathBuf};

use clap::Args;
use clinfit::{
    Error, ErrorKind, Result, SavedModel,
    analysis::{CollapseRequest, PredictRequest, Procedure},
};

use super::{
    command::{AnalysisArgs, CommandIo},
    data::{ReadArgs, join_conditions},
    output::OutputArgs,
};

/// Score new rows with a saved model
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  clinfit cox example:colon 'Surv(time, status) ~ rx + age' --save model.json
  clinfit predict model.json new.csv --times 365,1825 --format csv")]
pub(crate) struct PredictArgs {
    /// A file that --save wrote
    pub(crate) model: PathBuf,
    #[arg(skip)]
    loaded_model: Option<SavedModel>,
    #[command(flatten)]
    pub(crate) read: ReadArgs,
    /// For a survival model, the times at which to give survival
    #[arg(long, value_name = "T,...", value_delimiter = ',')]
    pub(crate) times: Vec<f64>,
    /// For a parametric model, the times by which the event has these probabilities
    #[arg(long, value_name = "P,...", value_delimiter = ',')]
    pub(crate) quantiles: Vec<f64>,
    /// The level of the intervals
    #[arg(long, value_name = "LEVEL", default_value_t = 0.95)]
    pub(crate) confidence: f64,
    /// A column to copy beside each prediction
    #[arg(long, value_name = "COL")]
    pub(crate) id: Option<String>,
    #[command(flatten)]
    pub(crate) output: OutputArgs,
}

/// Turn repeated measurements into one row for each patient, as CSV
#[derive(Debug, Args)]
#[command(mut_arg("format", |format| format.default_value("csv")), after_help = "\
Example:
  clinfit collapse example:ecmo --by id --of heart_rate,temperature > patients.csv")]
pub(crate) struct CollapseArgs {
    #[command(flatten)]
    pub(crate) read: ReadArgs,
    /// The column that names the patient
    #[arg(long, value_name = "COL")]
    pub(crate) by: String,
    /// The measurements, each of which gives NAME_mean and NAME_sd
    #[arg(long, value_name = "COL,...", value_delimiter = ',', required = true)]
    pub(crate) of: Vec<String>,
    /// Use only the rows that meet a condition, such as 'hour <= 8'; may be repeated
    #[arg(long = "where", value_name = "EXPR")]
    pub(crate) filters: Vec<String>,
    #[command(flatten)]
    pub(crate) output: OutputArgs,
}

/// `loaded_model`, or else the model in the file at `path`.
pub(super) fn resolve_model(loaded_model: &Option<SavedModel>, path: &Path) -> Result<SavedModel> {
    loaded_model.clone().map_or_else(|| read_model(path), Ok)
}

/// Reads the saved model at `path`.
///
/// # Errors
/// If the file cannot be read, or as [`SavedModel::from_json`].
pub fn read_model(path: &Path) -> Result<SavedModel> {
    let bytes = std::fs::read(path).map_err(|cause| {
        Error::new(ErrorKind::File, format!("cannot read `{}`: {cause}", path.display()))
    })?;
    SavedModel::from_json(&bytes)
}

impl AnalysisArgs for PredictArgs {
    fn set_models(&mut self, model: Option<SavedModel>, _: Option<SavedModel>) {
        self.loaded_model = model;
    }

    fn describe_io(&self) -> CommandIo<'_> {
        CommandIo {
            model_path: Some(&self.model),
            ..CommandIo::new(Some(&self.read), &self.output)
        }
    }

    fn to_procedure(&self) -> Result<Procedure> {
        Ok(Procedure::Predict(PredictRequest {
            model: resolve_model(&self.loaded_model, &self.model)?,
            times: self.times.clone(),
            quantiles: self.quantiles.clone(),
            confidence: self.confidence,
            id: self.id.clone(),
        }))
    }
}

impl AnalysisArgs for CollapseArgs {
    fn describe_io(&self) -> CommandIo<'_> {
        CommandIo::new(Some(&self.read), &self.output)
    }

    fn to_procedure(&self) -> Result<Procedure> {
        Ok(Procedure::Collapse(CollapseRequest {
            by: self.by.clone(),
            columns: self.of.clone(),
            filter: join_conditions(&self.filters)?,
        }))
    }
}
