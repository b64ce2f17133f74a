//! Interval-censored outcomes, and Turnbull's nonparametric estimate of their survival.

mod curve;
mod masses;
mod outcome;
mod report;
mod turnbull;

pub use curve::{TurnbullCurve, TurnbullInterval};
pub use outcome::IntervalSurv;
pub use turnbull::{Turnbull, TurnbullFit};
