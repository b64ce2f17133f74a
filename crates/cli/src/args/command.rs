//! The interface between a command's arguments and the code that runs every analysis.

use std::path::Path;

use clinfit::{AnalysisRequest, Result, SavedModel, analysis::Procedure};

use super::{data::ReadArgs, output::OutputArgs};

/// The inputs and outputs of a command.
pub(crate) struct CommandIo<'a> {
    /// The data file, if the command reads one.
    pub(crate) read: Option<&'a ReadArgs>,
    /// The saved model that the command reads.
    pub(crate) model_path: Option<&'a Path>,
    /// The saved model that it is compared with.
    pub(crate) compared_model_path: Option<&'a Path>,
    pub(crate) output: &'a OutputArgs,
    pub(crate) predictions_path: Option<&'a Path>,
    pub(crate) saved_model_path: Option<&'a Path>,
    pub(crate) exact_model_path: Option<&'a Path>,
    pub(crate) residuals_path: Option<&'a Path>,
    pub(crate) draws_path: Option<&'a Path>,
}

impl<'a> CommandIo<'a> {
    pub(super) fn new(read: Option<&'a ReadArgs>, output: &'a OutputArgs) -> Self {
        Self {
            read,
            model_path: None,
            compared_model_path: None,
            output,
            predictions_path: None,
            saved_model_path: None,
            exact_model_path: None,
            residuals_path: None,
            draws_path: None,
        }
    }

    pub(crate) fn list_input_paths(&self) -> Vec<&'a Path> {
        let paths = [self.model_path, self.compared_model_path, self.read.map(|read| &*read.file)];
        paths.into_iter().flatten().collect()
    }

    /// The output files, except the figures, whose names depend on the result.
    pub(crate) fn list_output_paths(&self) -> Vec<&'a Path> {
        let paths = [
            self.predictions_path,
            self.saved_model_path,
            self.exact_model_path,
            self.residuals_path,
            self.draws_path,
            self.output.report.as_deref(),
        ];
        paths.into_iter().flatten().collect()
    }
}

/// The arguments of a command that runs an analysis.
pub(crate) trait AnalysisArgs: Send + Sync {
    /// Supplies the models that replace the files of `model_path` and `compared_model_path`.
    fn set_models(&mut self, _model: Option<SavedModel>, _compared_model: Option<SavedModel>) {}

    fn describe_io(&self) -> CommandIo<'_>;

    fn to_procedure(&self) -> Result<Procedure>;

    fn to_request(&self) -> Result<AnalysisRequest> {
        let io = self.describe_io();
        let mut request = AnalysisRequest::new(self.to_procedure()?);
        request.missing = io.read.map(|read| read.missing.clone()).unwrap_or_default();
        request.output = io.output.to_request();
        Ok(request)
    }
}
