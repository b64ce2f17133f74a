//! The interfaces against which code is written once for every model.

mod estimator;
mod fitted_model;
mod likelihood;
mod predict;

pub use estimator::{Estimator, Outcome};
pub use fitted_model::FittedModel;
pub use likelihood::{
    FamilyLikelihood, InformationOperator, LinearPredictorLikelihood, RowDerivatives,
};
pub use predict::{MeanAccumulator, MeanPrediction, Predict, PredictionInput, Predictions};
