//! Parametric survival models, by the full censored likelihood.
//!
//! Every distribution has the survival function `S(t) = P(W > z(t))`, for a standard variable `W`
//! and an increasing function `z` of time and the predictors.

mod comparison;
mod distribution;
mod effects;
mod extrapolation;
mod family;
mod fit;
mod form;
mod imputation;
mod initial_values;
mod jet;
mod kernels;
mod lifetime;
mod log_gamma;
mod maximisation;
mod outcome;
pub(crate) mod partition;
mod partition_query;
mod prediction_tables;
mod predictor;
mod report;
mod residuals;
mod restricted_mean;
mod sharing;
mod spline;
mod standard;
mod traits;
mod validation;

pub use comparison::{Candidate, ParametricComparison};
pub use distribution::{SplineScale, TimeDistribution};
pub use extrapolation::check_horizon;
pub use fit::{Parametric, ParametricFit};
pub use lifetime::Lifetime;
pub use outcome::ParametricOutcome;
pub use predictor::{ParametricPredictor, PointEstimate, check_quantile_probabilities};
pub use spline::{DEFAULT_TIME_KNOTS, MAX_TIME_KNOTS};
