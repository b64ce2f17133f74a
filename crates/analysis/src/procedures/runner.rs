//! The interface that every procedure implements.

use clinfit_core::Result;
use clinfit_formula::Characteristics;

use crate::{
    context::Context,
    request::{data::DataRequest, output::OutputRequest},
};

#[cfg(any(feature = "logit", feature = "survival"))]
use crate::{
    deferred::FitFunction,
    request::effects::{EffectSupport, EffectsRequest},
    saved::SavedModel,
};

/// The columns that a procedure reads.
pub(crate) enum Input<'a> {
    /// Every column, or none if the procedure takes no frame.
    AllColumns { keep_all_spellings: bool },
    /// Those of a formula and its coding, and `extra_columns`.
    Formula { data: &'a DataRequest, extra_columns: &'a [String] },
    /// Those of a table of baseline characteristics.
    Characteristics(Box<Characteristics>),
    /// Those that a saved model needs, and any identifier.
    #[cfg(any(feature = "logit", feature = "survival"))]
    SavedModel { model: &'a SavedModel, id: Option<&'a String> },
    /// Those of a formula and its coding, and those that `models` need.
    #[cfg(any(feature = "logit", feature = "survival"))]
    ScoredModels { data: Box<DataRequest>, models: Vec<&'a SavedModel> },
}

/// The request of one procedure.
pub(crate) trait ProcedureRunner {
    fn describe_input(&self) -> Input<'_>;

    /// Checks the options that are specific to this procedure, without any data.
    fn validate(&self, _output: &OutputRequest) -> Result<()> {
        Ok(())
    }

    /// The requested effects, with those that the model has, if it is a regression.
    #[cfg(any(feature = "logit", feature = "survival"))]
    fn describe_effects(&self) -> Option<(&EffectsRequest, EffectSupport<'_>)> {
        None
    }

    /// The function that fits the model as `run` does, if the request has only options of the fit.
    #[cfg(any(feature = "logit", feature = "survival"))]
    fn prepare_fit(&self) -> Result<Option<FitFunction>> {
        Ok(None)
    }

    /// Fills `context.output`. The request has been validated.
    fn run(&self, context: &mut Context) -> Result<()>;
}
