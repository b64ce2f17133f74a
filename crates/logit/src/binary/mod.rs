//! Regression of a binary outcome.

mod boundary;
mod calibration;
mod classification;
mod confusion_matrix;
mod effects;
mod imputation;
mod influence;
mod leave_one_out;
mod likelihood;
mod model;
mod outcome;
mod penalised;
mod predict;
mod ranking;
mod report;
mod scoring;
mod tie_groups;
mod traits;
mod validation;

pub use calibration::{Calibration, CalibrationGroup};
pub use classification::{Classification, Estimation};
pub use influence::Influence;
pub use model::{Logistic, LogisticFit};
pub use outcome::Binary;
pub use predict::BinaryPredictor;
pub use ranking::{Auc, Ranking};
pub use scoring::BinaryScorer;
pub use validation::Validation;

pub(crate) use self::{likelihood::Binomial, model::sum_events_and_trials};
