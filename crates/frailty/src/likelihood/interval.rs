//! The profile-likelihood interval of the frailty variance.

use clinfit_core::{Interval, find_profile_limit, kernel::map_tasks};

use super::{
    path::ProfilePath,
    profile::{MAX_VARIANCE, NEGLIGIBLE_VARIANCE},
    warm_start::SearchHistory,
};

/// The maximum of a profile likelihood.
#[derive(Clone)]
pub(super) struct ProfileMaximum {
    /// The variance, or for a positive-stable frailty the dependence parameter.
    pub(super) variance: f64,
    /// The scaled coefficients, followed by the log frailties or by the baseline's parameters.
    pub(super) theta: Vec<f64>,
    pub(super) objective: f64,
    /// `objective` minus its value at a variance of 0.
    pub(super) log_likelihood_ratio: f64,
}

#[derive(Clone, Copy)]
enum Side {
    Lower,
    Upper,
}

impl ProfileMaximum {
    pub(super) fn at_boundary(theta: Vec<f64>, objective: f64) -> Self {
        Self { variance: 0.0, theta, objective, log_likelihood_ratio: 0.0 }
    }

    /// The interval of the variances whose objective is within `z² / 2` of the maximum.
    pub(super) fn compute_interval<P: ProfilePath>(
        &self,
        create_path: impl Fn(SearchHistory) -> P + Sync,
        row_count: usize,
        z: f64,
    ) -> Interval {
        let sides = [Side::Lower, Side::Upper];
        let limits = map_tasks(sides.len(), 1000 * row_count, |index| match sides[index] {
            Side::Lower if 2.0 * self.log_likelihood_ratio <= z * z => 0.0,
            side => self.find_limit(
                create_path(SearchHistory::new(self.variance, self.theta.clone())),
                z,
                side,
            ),
        });
        Interval { low: limits[0], high: limits[1] }
    }

    fn find_limit(&self, mut path: impl ProfilePath, z: f64, side: Side) -> f64 {
        let variance = self.variance;
        // The lower limit is searched on the log scale, so that it stays positive.
        let to_variance = |distance: f64| match side {
            Side::Lower => variance * (-distance).exp(),
            Side::Upper => variance + distance,
        };
        let precisions = path.event_counts().iter().map(|count| count / (1.0 + count * variance));
        let std_error = (2.0 / precisions.map(|precision| precision.powi(2)).sum::<f64>()).sqrt();
        let initial_distance = match side {
            Side::Lower => (z * std_error / variance).min(2.0),
            Side::Upper => z * std_error,
        };
        let compute_decrease = |distance: f64| {
            let variance = to_variance(distance).clamp(NEGLIGIBLE_VARIANCE, MAX_VARIANCE);
            Some((self.objective - path.evaluate_objective(variance)?, None))
        };
        find_profile_limit(z, initial_distance, compute_decrease).map_or(f64::NAN, to_variance)
    }
}
