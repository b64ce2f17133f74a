//! Properties that every model must have, and saved models, through formulas.

#![cfg(all(feature = "frailty", feature = "io", feature = "logit"))]

mod coded_factors;
mod effects;
mod figures;
mod imputation;
mod invariance;
mod model_equation;
mod model_traits;
mod option_serialisation;
mod partitions;
mod penalised;
mod privacy;
mod saved_models;
mod sparse_effects;
mod subjects;
mod value_labels;
