//! The baseline hazards of the marginal likelihood.

mod curve;
mod jumps;
mod spline;
mod spline_basis;
mod weibull;

use std::{fmt::Debug, ops::Range};

pub use self::curve::BaselineCurve;
pub(super) use self::{
    curve::CurveFamily,
    jumps::JumpBaseline,
    spline::SplineBaseline,
    spline_basis::{SPLINE_ORDER, compute_roughness_root},
    weibull::WeibullBaseline,
};
use super::segments::Segments;

/// A baseline hazard at given parameters.
#[derive(Debug)]
pub(super) struct BaselineValues {
    /// The cumulative hazard over each segment.
    pub(super) hazards: Vec<f64>,
    /// The sum of the log hazards at the events.
    pub(super) event_sum: f64,
    /// The gradient of `event_sum`.
    pub(super) event_gradient: Vec<f64>,
    /// Intermediate values, which only the baseline that computed them interprets.
    cache: Vec<f64>,
}

/// One hazard function for each stratum. `J` is the Jacobian of [`BaselineValues::hazards`].
pub(super) trait Baseline: Debug + Send + Sync {
    /// The range of each stratum's parameters.
    fn list_ranges(&self) -> Vec<Range<usize>>;

    /// Starting values, given each segment's relative risk.
    fn initialise_parameters(&self, segments: &Segments, risks: &[f64]) -> Vec<f64>;

    fn evaluate_hazards(&self, parameters: &[f64]) -> BaselineValues;

    /// `J · direction`.
    fn multiply_jacobian(&self, values: &BaselineValues, direction: &[f64]) -> Vec<f64>;

    /// `J' · weights`.
    fn multiply_transposed(&self, values: &BaselineValues, weights: &[f64]) -> Vec<f64>;

    /// The Hessian of `weights · hazards − event_sum`, times `direction`. `weighted_gradient` is
    /// `J' · weights`.
    fn multiply_hessian(
        &self,
        values: &BaselineValues,
        weights: &[f64],
        weighted_gradient: &[f64],
        direction: &[f64],
    ) -> Vec<f64>;

    /// The family of a stratum's hazard, or `None` if it is a step function.
    fn get_family(&self, stratum: usize) -> Option<CurveFamily>;
}

/// The ranges of `stratum_count` strata with `width` parameters each.
fn list_equal_ranges(stratum_count: usize, width: usize) -> Vec<Range<usize>> {
    (0..stratum_count).map(|stratum| stratum * width..(stratum + 1) * width).collect()
}
