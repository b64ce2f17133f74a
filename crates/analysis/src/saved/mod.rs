//! Saved models: the estimates, with the recipe that codes new rows.

pub(crate) mod alias_query;
mod assembly;
mod batches;
#[cfg(feature = "survival")]
mod curves;
mod domain;
mod equation;
mod file;
mod model;
mod options;
#[cfg(feature = "survival")]
mod parametric;
mod penalised;
mod prediction;
mod predictor;
mod retained;
mod saveable;
mod selected_rows;
mod shrinkage;
mod traits;

pub use batches::MAX_PREDICTION_LINES;
pub use domain::CovariateDomain;
pub use file::FORMAT_VERSION;
pub use model::{SavedModel, SavedResponse};
pub use options::PredictOptions;
pub use predictor::Predictor;
pub use retained::RetainedModel;
pub(crate) use retained::{Retainable, build_exact_model, build_shareable_model};
pub use saveable::Saveable;
pub(crate) use shrinkage::{Shrunk, Validatable};
