//! Simulated cohorts and the fits that the benchmarks time. `cargo xtask bench` uses them through
//! the `timer` program, and `cargo bench` through Criterion.

mod cohort;
mod effects;
mod lasso;
mod model;

pub use cohort::{Cohort, Outcome, Recipe, Shape};
pub use model::{FitResult, Model};
