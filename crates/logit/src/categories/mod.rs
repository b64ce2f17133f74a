//! Regression of a nominal or ordinal outcome.

mod cumulative;
mod data;
mod effects;
mod equation;
mod fit;
mod imputation;
mod least_squares;
mod multinomial;
mod ordinal;
mod ordinal_report;
mod parallel_slopes;
mod penalised;
mod predict;
mod scheme;
mod traits;
mod validation;

pub use data::MAX_CATEGORIES;
pub use multinomial::{Multinomial, MultinomialFit, ReferenceCategory};
pub use ordinal::{Method, Ordinal, OrdinalFit, OrdinalModel, Sign, Slopes};
pub use parallel_slopes::ParallelSlopes;
pub use predict::{CategoryPrediction, CategoryPredictor};

pub(crate) use scheme::{Categorical, Scheme};
