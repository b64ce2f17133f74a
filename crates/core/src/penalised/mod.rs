//! Ridge, lasso and elastic-net fits, with cross-validation of the penalty.
//!
//! A model crate supplies its likelihood through [`PenalisedModel`]. The solver, the folds and the
//! report are written once, here.

mod columns;
mod cross_validation;
mod estimation;
mod factor;
mod figures;
mod fit;
mod folds;
mod iterate;
mod options;
mod path;
mod problem;
mod solver;
mod subproblem;
mod tables;
mod training;
mod working_set;

pub use cross_validation::FoldProgress;
pub use estimation::Penalised;
pub use fit::PenalisedFit;
pub use options::{DEFAULT_FOLD_COUNT, ElasticNet, MAX_FOLD_COUNT, Tuning};
pub use path::{CrossValidation, PathPoint, PenalisedPath};
pub use problem::{
    OutcomeDescription, PenalisedModel, PenalisedProblem, clamp_probability, list_coefficient_names,
};
