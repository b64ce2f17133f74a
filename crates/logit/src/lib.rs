#![doc = include_str!("../README.md")]

mod association;
mod binary;
mod categories;
mod goodness_of_fit;
mod link;
#[doc(hidden)]
pub mod partition;
mod patterns;
mod probability;
mod source_rows;

pub use association::Association;
pub use binary::{
    Auc, Binary, BinaryPredictor, BinaryScorer, Calibration, CalibrationGroup, Classification,
    Estimation, Influence, Logistic, LogisticFit, Ranking, Validation,
};
pub use categories::{
    CategoryPrediction, CategoryPredictor, MAX_CATEGORIES, Method, Multinomial, MultinomialFit,
    Ordinal, OrdinalFit, OrdinalModel, ParallelSlopes, ReferenceCategory, Sign, Slopes,
};
pub use clinfit_core::prelude::*;
pub use clinfit_core::validation::{
    Bootstrap, CalibrationCurve, CorrectedMeasure, MAX_RESAMPLES, Measure, NetBenefit, Optimism,
};
pub use goodness_of_fit::GoodnessOfFit;
pub use link::{Information, Link, Moments};
pub use probability::{Probability, Proportion};
