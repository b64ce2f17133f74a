//! Shared frailty by the marginal likelihood, in which each group's frailty is integrated out and
//! the baseline hazard is a parameter.

mod baseline;
mod covariance;
mod diagnostics;
mod estimation;
mod model;
mod profile;
mod results;
mod roughness;
mod segments;
mod smoothing;
mod solver;
#[cfg(test)]
mod tests;

pub use self::{baseline::BaselineCurve, results::HazardCurve};
pub(super) use self::{
    estimation::{MarginalFit, MarginalMaximum},
    profile::MarginalPath,
};
