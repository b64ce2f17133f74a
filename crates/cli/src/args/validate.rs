//! The command that scores a saved model against new outcomes.

use std::path::PathBuf;

use clap::Args;
use clinfit::{
    Result, SavedModel,
    analysis::{Procedure, ValidateRequest},
};

use super::{
    command::{AnalysisArgs, CommandIo},
    data::{ReadArgs, split_list},
    files::resolve_model,
    output::OutputArgs,
};

/// Measure a saved model's calibration, discrimination and net benefit on new outcomes
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  clinfit cox example:colon 'Surv(time, status) ~ age + nodes' --where 'sex == 0' --save model.json
  clinfit validate model.json example:colon --where 'sex == 1' --times 1825 --plots figures
  clinfit validate model.json new.csv --compare old.json --outcome 'Surv(days, died)'")]
pub(crate) struct ValidateArgs {
    /// A file that --save wrote
    model: PathBuf,
    #[arg(skip)]
    loaded_model: Option<SavedModel>,
    #[arg(skip)]
    loaded_compared_model: Option<SavedModel>,
    #[command(flatten)]
    read: ReadArgs,
    /// For a survival model, the times at which to score the predicted risk
    #[arg(long, value_name = "T,...", value_delimiter = ',')]
    times: Vec<f64>,
    /// A second model to score on the same rows, with the paired differences
    #[arg(long, value_name = "MODEL.json")]
    compare: Option<PathBuf>,
    /// The level of the intervals
    #[arg(long, value_name = "LEVEL", default_value_t = 0.95)]
    confidence: f64,
    /// The outcome, as on the left of a formula [default: the model's]
    #[arg(long, value_name = "EXPR", help_heading = "Data")]
    outcome: Option<String>,
    /// The value of the response or status that is the event [default: the model's]
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true, help_heading = "Data")]
    event: Option<String>,
    /// The values that mean censored, or no event; any further status is a competing cause [default: the model's]
    #[arg(long, value_name = "A,B", allow_hyphen_values = true, help_heading = "Data")]
    censor: Vec<String>,
    /// The column that counts repeats of each row
    #[arg(long, value_name = "COL", help_heading = "Data")]
    freq: Option<String>,
    /// The column of case weights, such as inverse probabilities
    #[arg(long, value_name = "COL", help_heading = "Data")]
    weights: Option<String>,
    /// The column that names each cluster of dependent rows
    #[arg(long, value_name = "COL", help_heading = "Data")]
    cluster: Option<String>,
    /// The column that names each subject; errors then allow for a subject's several rows
    #[arg(long, value_name = "COL", help_heading = "Data")]
    id: Option<String>,
    /// Use only the rows that meet a condition, such as 'site == "b"'
    #[arg(long = "where", value_name = "EXPR", help_heading = "Data")]
    filter: Option<String>,
    #[command(flatten)]
    output: OutputArgs,
}

impl AnalysisArgs for ValidateArgs {
    fn set_models(&mut self, model: Option<SavedModel>, compared_model: Option<SavedModel>) {
        self.loaded_model = model;
        self.loaded_compared_model = compared_model;
    }

    fn describe_io(&self) -> CommandIo<'_> {
        CommandIo {
            model_path: Some(&self.model),
            compared_model_path: self.compare.as_deref(),
            ..CommandIo::new(Some(&self.read), &self.output)
        }
    }

    fn to_procedure(&self) -> Result<Procedure> {
        Ok(Procedure::Validate(ValidateRequest {
            model: resolve_model(&self.loaded_model, &self.model)?,
            compare: (self.compare.as_deref())
                .map(|path| resolve_model(&self.loaded_compared_model, path))
                .transpose()?,
            times: self.times.clone(),
            outcome: self.outcome.clone(),
            event: self.event.clone(),
            censor: self.censor.iter().flat_map(|values| split_list(values)).collect(),
            freq: self.freq.clone(),
            weights: self.weights.clone(),
            cluster: self.cluster.clone(),
            id: self.id.clone(),
            filter: self.filter.clone(),
            confidence: self.confidence,
        }))
    }
}
