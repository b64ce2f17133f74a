//! The risk-set index, and the sweep that evaluates the partial likelihood over it.
//!
//! Other models build on this layer: [`Sweep`] takes any linear predictor, and computes the log
//! partial likelihood with its derivatives.

mod cumulative_sums;
mod factor_products;
mod hessian;
mod index;
mod information;
mod rescaling;
mod sweep;

#[doc(hidden)]
pub use crate::outcome::are_tied;
pub use hessian::Hessian;
pub use index::RiskSets;
pub use sweep::Sweep;
