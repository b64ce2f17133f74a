// The README's example needs these features.
#![cfg_attr(all(feature = "io", feature = "survival"), doc = include_str!("../README.md"))]
#![cfg_attr(
    not(all(feature = "io", feature = "survival")),
    doc = "Regression models for clinical research, from a formula and a data frame."
)]

#[cfg(feature = "io")]
mod examples;

pub use clinfit_analysis as analysis;
pub use clinfit_analysis::{
    Analysis, AnalysisOutput, AnalysisRequest, FitFormula, Regressor, run_analysis,
};
#[cfg(feature = "frailty")]
pub use clinfit_analysis::{BayesWithProgress, BayesWithProgress as Watched};
#[cfg(any(feature = "logit", feature = "survival"))]
pub use clinfit_analysis::{
    CovariateDomain, FORMAT_VERSION, MAX_PREDICTION_LINES, PredictOptions, Predictor, Saveable,
    SavedModel, SavedResponse,
};
#[cfg(feature = "bayes")]
pub use clinfit_bayes as bayes;
pub use clinfit_core as core;
pub use clinfit_core::prelude::*;
pub use clinfit_formula as formula;
pub use clinfit_formula::{Coding, Column, Formula, Frame};
#[cfg(feature = "frailty")]
pub use clinfit_frailty as frailty;
#[cfg(feature = "io")]
pub use clinfit_io as io;
#[cfg(feature = "logit")]
pub use clinfit_logit as logit;
#[cfg(feature = "report")]
pub use clinfit_report as report;
#[cfg(feature = "survival")]
pub use clinfit_survival as survival;
#[cfg(feature = "io")]
pub use examples::{EXAMPLES, Example, example};
