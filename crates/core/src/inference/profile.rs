//! The likelihood with linear constraints on its parameters: profile limits, and tests of terms.

use super::{
    fit_problem::create_convergence_error,
    objective::{Objective, compute_constrained_shift},
};
use crate::{
    error::Result,
    estimate::{Interval, Test},
    kernel::dot,
    matrix::Matrix,
    optimise::{ConvergenceCriterion, Evaluation, Newton, Solution, TerminationReason},
    vector::add_scaled,
};

const MAX_ITERATIONS: usize = 100;
/// The tolerance of the root deviance, relative to `z`.
const ROOT_TOLERANCE: f64 = 1e-5;
/// The search fails beyond this multiple of the initial distance.
const MAX_DISTANCE_FACTOR: f64 = 1e9;

/// The distance from the estimate at which a profile log-likelihood has decreased by `z² / 2`, or
/// `None` if it never does.
///
/// `compute_decrease` returns the decrease at a distance and its derivative if known, or `None`
/// outside the parameter space. The search starts at `initial_distance`.
#[doc(hidden)]
pub fn find_profile_limit(
    z: f64,
    initial_distance: f64,
    mut compute_decrease: impl FnMut(f64) -> Option<(f64, Option<f64>)>,
) -> Option<f64> {
    // Newton or secant steps on `root_deviance`, which is nearly linear in `distance`, safeguarded
    // by bisection.
    let mut lower_bound = 0.0;
    let mut upper_bound = f64::INFINITY;
    let mut distance = initial_distance;
    let mut previous_distance = 0.0;
    let mut previous_root = 0.0;
    for _ in 0..MAX_ITERATIONS {
        let mut next_distance = f64::NAN;
        if let Some((decrease, slope)) = compute_decrease(distance) {
            let root_deviance = (2.0 * decrease.max(0.0)).sqrt();
            let root_slope = slope.map_or(
                (root_deviance - previous_root) / (distance - previous_distance),
                |slope| slope / root_deviance,
            );
            next_distance = distance + (z - root_deviance) / root_slope;
            if (z - root_deviance).abs() < ROOT_TOLERANCE * z && root_slope > 0.0 {
                return Some(next_distance);
            }
            *(if root_deviance < z { &mut lower_bound } else { &mut upper_bound }) = distance;
            previous_distance = distance;
            previous_root = root_deviance;
        } else {
            upper_bound = distance;
        }
        distance = if next_distance > lower_bound && next_distance < upper_bound {
            next_distance.min(4.0 * distance)
        } else {
            (0.5 * (lower_bound + upper_bound)).min(2.0 * distance)
        };
        if distance > MAX_DISTANCE_FACTOR * initial_distance {
            break;
        }
    }
    None
}

/// An objective with its maximum, from which constrained maxima are computed.
pub(super) struct ProfileLikelihood<'a> {
    pub(super) objective: Objective<'a>,
    pub(super) theta: &'a [f64],
    pub(super) value: f64,
    /// The inverse of the information.
    pub(super) covariance: &'a Matrix,
}

impl ProfileLikelihood<'_> {
    /// The profile interval of the parameter at `index`, in the user's units.
    pub(super) fn compute_parameter_interval(&self, index: usize, z: f64) -> Interval {
        let mut constraints = Matrix::zeros(1, self.theta.len());
        for &(j, factor) in &self.objective.model.parameters()[index].combination {
            constraints[(0, j)] = factor;
        }
        self.compute_combination_interval(&constraints, z)
    }

    /// The profile interval of the linear combination of the solver's parameters in the single row
    /// of `constraints`.
    pub(super) fn compute_combination_interval(&self, constraints: &Matrix, z: f64) -> Interval {
        let estimate = constraints.row(0).iter().zip(self.theta).map(|(a, b)| a * b).sum::<f64>();
        let variance = self.covariance.quadratic_form(constraints.row(0));
        let profile_direction: Vec<f64> = self
            .covariance
            .multiply_vector(constraints.row(0))
            .iter()
            .map(|v| v / variance)
            .collect();
        let find_limit = |sign: f64| {
            let mut previous_distance = 0.0;
            let mut previous_theta = self.theta.to_vec();
            let distance = find_profile_limit(z, z * variance.sqrt(), |distance| {
                let start = add_scaled(
                    &previous_theta,
                    &profile_direction,
                    sign * (distance - previous_distance),
                );
                let solution = self
                    .maximise_constrained(constraints, start, ConvergenceCriterion::Value)
                    .ok()?;
                // By the envelope theorem, the slope of the profile is the gradient along
                // `tangent`.
                let tangent = solution
                    .evaluation
                    .information
                    .cholesky()
                    .map(|factor| factor.solve(constraints.row(0)));
                let slope = tangent.map(|tangent| {
                    -sign * dot(&tangent, &solution.evaluation.gradient)
                        / dot(&tangent, constraints.row(0))
                });
                previous_distance = distance;
                previous_theta = solution.theta;
                Some((self.value - solution.evaluation.value, slope))
            });
            distance.map_or(f64::NAN, |distance| estimate + sign * distance)
        };
        Interval { low: find_limit(-1.0), high: find_limit(1.0) }
    }

    pub(super) fn maximise_constrained(
        &self,
        constraints: &Matrix,
        start: Vec<f64>,
        stopping: ConvergenceCriterion,
    ) -> Result<Solution> {
        let start_evaluation = self.objective.evaluate(&start);
        let solution = self.objective.maximise(
            Newton { convergence_criterion: stopping, ..Newton::default() },
            Some(constraints),
            start,
            start_evaluation,
        );
        if solution.termination_reason == TerminationReason::Converged {
            Ok(solution)
        } else {
            Err(create_convergence_error(solution.iterations))
        }
    }

    /// The maximum with the parameters at the indices `slopes` fixed at 0.
    pub(super) fn maximise_without_slopes(
        &self,
        slopes: &[usize],
        stopping: ConvergenceCriterion,
    ) -> Result<Solution> {
        let constraints =
            Matrix::from_fn(slopes.len(), self.theta.len(), |k, j| f64::from(slopes[k] == j));
        let quadratic_start = compute_constrained_shift(
            self.covariance,
            &constraints,
            &constraints.multiply_vector(self.theta),
        )
        .map(|shift| {
            let mut start = add_scaled(self.theta, &shift, -1.0);
            for &j in slopes {
                start[j] = 0.0;
            }
            start
        });
        let solution = quadratic_start
            .and_then(|start| self.maximise_constrained(&constraints, start, stopping).ok());
        solution.map_or_else(
            || {
                self.maximise_constrained(
                    &constraints,
                    self.objective.model.compute_initial_values().0,
                    stopping,
                )
            },
            Ok,
        )
    }

    /// The likelihood-ratio test that these slopes are 0.
    pub(super) fn test_likelihood_ratio(&self, slopes: &[usize]) -> Result<Test> {
        let restricted = self.maximise_without_slopes(slopes, ConvergenceCriterion::Value)?;
        Ok(Test::new(2.0 * (self.value - restricted.evaluation.value), slopes.len()))
    }
}

/// The score test, on `df` degrees of freedom, from an evaluation at the restricted model's
/// maximum.
pub(super) fn compute_score_test(evaluation: &Evaluation, df: usize) -> Test {
    let statistic = evaluation
        .information
        .cholesky()
        .map_or(f64::NAN, |factor| dot(&evaluation.gradient, &factor.solve(&evaluation.gradient)));
    Test::new(statistic, df)
}
