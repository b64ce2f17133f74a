//! Multiple imputation: chained equations, and the pooling of one fit from each imputation.

mod categories;
mod chained;
mod draw;
mod matching;
mod pooled_fit;

pub use chained::{
    ChainedEquations, DEFAULT_IMPUTATION_ITERATIONS, ImputationMethod, IncompleteVariable,
    MAX_IMPUTATION_ITERATIONS, MAX_IMPUTED_LEVELS,
};
pub use pooled_fit::{FitAccumulator, MAX_IMPUTATIONS, Poolable, PooledFit, reduce_imputations};
