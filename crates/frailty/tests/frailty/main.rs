//! Tests of `clinfit-frailty` against closed forms, dense linear algebra and simulation.

mod determinant;
mod diagnostics;
mod input_validation;
mod marginal;
mod options;
mod posteriors;
mod prediction;
mod samplers;
mod simulation;
mod small_risk_sets;
mod spline;
mod zero_variance;
