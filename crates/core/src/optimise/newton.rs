//! The Newton iteration: step control, convergence tests and the detection of divergence.

use serde::{Deserialize, Serialize};

use super::evaluation::{Curvature, Evaluation};
use crate::{
    kernel::dot,
    matrix::Matrix,
    vector::{add_scaled, max_norm},
};

/// A step of at least this maximum norm means that the iterate is not near a maximum.
const LONG_STEP_NORM: f64 = 0.02;
/// A step of a smaller relative norm can be dominated by rounding error.
const SHORT_STEP_NORM: f64 = 1e-4;
/// The largest error of a log-likelihood that is attributed to cancellation in its terms.
const MAX_VALUE_NOISE: f64 = 1e-5;
/// The number of halvings after which a short step's failure is attributed to that error.
const MAX_SHORT_STEP_HALVINGS: i32 = 12;
/// The iteration has converged if no `|step| / (1 + |theta|)` exceeds this.
const RELATIVE_STEP_TOLERANCE: f64 = 4e-9;
/// The bound on the Newton decrement for [`ConvergenceCriterion::Value`].
const VALUE_TOLERANCE: f64 = 1e-7;
/// SAS's bound on the Newton decrement, relative to `|log L| + SAS_VALUE_OFFSET`.
const SAS_RELATIVE_TOLERANCE: f64 = 1e-8;
const SAS_VALUE_OFFSET: f64 = 1e-6;
/// The rounding error of a log-likelihood, relative to its magnitude.
const RELATIVE_ROUNDING_ERROR: f64 = 1e-13;
/// A long step is probed for divergence if its decrement is below this fraction of the magnitude.
const DIVERGENCE_PROBE_TOLERANCE: f64 = 1e-12;
/// The multiple of the step at which the divergence probe evaluates.
const DIVERGENCE_PROBE_FACTOR: f64 = 30.0;
/// An unconverged iterate has diverged if its maximum norm exceeds `DIVERGED_THETA_NORM` and its
/// last decrement is below `DIVERGED_RELATIVE_DECREMENT` times the magnitude.
const DIVERGED_THETA_NORM: f64 = 25.0;
const DIVERGED_RELATIVE_DECREMENT: f64 = 1e-6;
/// The bound on the maximum norm of a step from `theta = 0`.
const BASE_MAX_STEP_NORM: f64 = 20.0;
const MAX_STEP_HALVINGS: i32 = 40;

/// The convergence criterion.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ConvergenceCriterion {
    /// When the next step would change neither estimates nor errors in their ninth digit.
    #[default]
    Full,
    /// SAS's rule: at the first iterate with `g' I⁻¹ g / (|log L| + 1e-6) < 1e-8`.
    Sas,
    /// When the maximum value is known, though the information is not yet that of the maximum.
    Value,
}

/// The reason why the iteration terminated.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TerminationReason {
    /// At a maximum.
    Converged,
    /// The value increases towards an asymptote along this direction, so no finite maximum exists.
    Diverged(Vec<f64>),
    /// The iteration reached `max_iterations`.
    IterationLimit,
    /// No step increases the value, although the convergence criterion is not met.
    Stalled,
}

/// The final iterate.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Solution<C = Matrix> {
    /// The parameters.
    pub theta: Vec<f64>,
    /// The last evaluation. If the iteration converged, its value is that of `theta`.
    pub evaluation: Evaluation<C>,
    /// The number of steps taken.
    pub iterations: usize,
    /// The reason for termination.
    pub termination_reason: TerminationReason,
}

/// Newton's method with step halving, for parameters that are scaled to a magnitude of about 1.
///
/// ```
/// use clinfit_core::{Evaluation, Matrix, Newton, TerminationReason};
///
/// // The log rate of 6 events in 2 years.
/// let poisson = |theta: &[f64]| {
///     let mean = 2.0 * theta[0].exp();
///     Evaluation::new(6.0 * theta[0] - mean, vec![6.0 - mean], Matrix::from_fn(1, 1, |_, _| mean))
/// };
/// let solution = Newton::default().maximise(poisson, vec![0.0], poisson(&[0.0]));
/// assert_eq!(solution.termination_reason, TerminationReason::Converged);
/// assert!((solution.theta[0] - 3f64.ln()).abs() < 1e-12);
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Newton {
    /// The convergence criterion.
    pub convergence_criterion: ConvergenceCriterion,
    /// The maximum number of steps. With 0, the solution is the starting point.
    pub max_iterations: usize,
}

impl Default for Newton {
    fn default() -> Self {
        Self { convergence_criterion: ConvergenceCriterion::Full, max_iterations: 200 }
    }
}

impl Newton {
    /// Maximises `evaluate` from `start`, whose evaluation is `start_evaluation`.
    pub fn maximise<C: Curvature>(
        &self,
        mut evaluate: impl FnMut(&[f64]) -> Evaluation<C>,
        start: Vec<f64>,
        start_evaluation: Evaluation<C>,
    ) -> Solution<C> {
        // Tolerances are relative to the largest summand of the value or the information.
        let magnitude =
            start_evaluation.magnitude.iter().copied().fold(start_evaluation.value.abs(), f64::max);
        let mut current = Solution {
            theta: start,
            evaluation: start_evaluation,
            iterations: 0,
            termination_reason: TerminationReason::Stalled,
        };
        // The first iterate that met SAS's criterion on a long step. It is the result only if the
        // iteration then converges, which rules out divergence.
        let mut sas_iterate: Option<Solution<C>> = None;
        let mut previous_decrement = f64::INFINITY;
        while current.evaluation.is_finite() {
            let Some(step) = compute_ascent_direction(&current, magnitude) else { break };
            let value = current.evaluation.value;
            let sas_tolerance = SAS_RELATIVE_TOLERANCE * (value.abs() + SAS_VALUE_OFFSET);
            let meets_sas_criterion = self.convergence_criterion == ConvergenceCriterion::Sas
                && sas_iterate.is_none()
                && !step.has_ridge
                && step.decrement < sas_tolerance;
            if meets_sas_criterion && step.norm < LONG_STEP_NORM {
                current.termination_reason = TerminationReason::Converged;
                return current;
            }
            if self.has_converged(&step, previous_decrement, magnitude) {
                if self.max_iterations > 0 {
                    current.theta = add_scaled(&current.theta, &step.direction, 1.0);
                    current.evaluation.value += 0.5 * step.decrement;
                }
                current.termination_reason = TerminationReason::Converged;
                return sas_iterate
                    .filter(|iterate| value - iterate.evaluation.value < 10.0 * sas_tolerance)
                    .unwrap_or(current);
            }
            if current.iterations == self.max_iterations {
                current.termination_reason = TerminationReason::IterationLimit;
                break;
            }
            let accepted_point = match probe_divergence(&mut evaluate, &current, &step, magnitude) {
                ProbeResult::Diverged => {
                    current.termination_reason = TerminationReason::Diverged(step.direction);
                    break;
                }
                ProbeResult::Improved(theta, evaluation) => Some((theta, evaluation)),
                ProbeResult::Inconclusive => {
                    backtrack_step(&mut evaluate, &current, &step, magnitude)
                }
            };
            let Some((theta, evaluation)) = accepted_point else { break };
            let next = Solution {
                theta,
                evaluation,
                iterations: current.iterations + 1,
                termination_reason: TerminationReason::Stalled,
            };
            let previous = std::mem::replace(&mut current, next);
            if meets_sas_criterion {
                sas_iterate =
                    Some(Solution { termination_reason: TerminationReason::Converged, ..previous });
            }
            previous_decrement = step.decrement;
        }
        // The information can fall below rounding error before `probe_divergence` applies.
        if !matches!(current.termination_reason, TerminationReason::Diverged(_))
            && max_norm(&current.theta) > DIVERGED_THETA_NORM
            && previous_decrement < DIVERGED_RELATIVE_DECREMENT * magnitude
        {
            current.termination_reason = TerminationReason::Diverged(current.theta.clone());
        }
        current
    }

    /// Whether `step` is negligible under the convergence criterion.
    fn has_converged(&self, step: &NewtonStep, previous_decrement: f64, magnitude: f64) -> bool {
        // An ill-conditioned problem reaches rounding error while its steps are still long. Fisher
        // scoring converges linearly, so a decrement that still decreases is not rounding error.
        let is_rounding_error = step.decrement <= RELATIVE_ROUNDING_ERROR * magnitude
            && step.decrement > 0.9 * previous_decrement
            && step.relative_norm < SHORT_STEP_NORM;
        let has_value_converged = self.convergence_criterion == ConvergenceCriterion::Value
            && step.decrement < VALUE_TOLERANCE
            && step.norm < LONG_STEP_NORM / 4.0;
        !step.has_ridge
            && (step.relative_norm <= RELATIVE_STEP_TOLERANCE
                || is_rounding_error
                || has_value_converged)
    }
}

/// A Newton step, with the measures that the convergence tests use.
struct NewtonStep {
    direction: Vec<f64>,
    /// Whether the information needed a ridge to be positive definite.
    has_ridge: bool,
    /// The squared Newton decrement `g' I⁻¹ g`: twice the predicted increase of the value.
    decrement: f64,
    /// The maximum norm of `direction`.
    norm: f64,
    /// The largest `|direction| / (1 + |theta|)`.
    relative_norm: f64,
}

/// The Newton step from `current`, with the smallest ridge that makes it a finite ascent direction.
fn compute_ascent_direction<C: Curvature>(
    current: &Solution<C>,
    magnitude: f64,
) -> Option<NewtonStep> {
    let Evaluation { gradient, information, .. } = &current.evaluation;
    let mut ridges = [0.0].into_iter().chain((-14..8).map(|power| magnitude * 10f64.powi(power)));
    ridges.find_map(|ridge| {
        let direction = information.compute_step(gradient, ridge)?;
        let relative_changes = direction
            .iter()
            .zip(&current.theta)
            .map(|(change, theta)| change.abs() / (1.0 + theta.abs()));
        let relative_norm = relative_changes.fold(0.0, f64::max);
        direction.iter().all(|change| change.is_finite()).then(|| NewtonStep {
            has_ridge: ridge > 0.0,
            decrement: dot(&direction, gradient),
            norm: max_norm(&direction),
            relative_norm,
            direction,
        })
    })
}

/// The result of [`probe_divergence`].
enum ProbeResult<C> {
    /// The probe was not needed, or the value decreased at the probe point.
    Inconclusive,
    /// The value is much higher at this point, from which the iteration continues.
    Improved(Vec<f64>, Evaluation<C>),
    /// The value did not decrease, so the likelihood is monotone along the step.
    Diverged,
}

/// A long `step` with a negligible decrement suggests a monotone likelihood. If a finite maximum
/// exists, the log-likelihood decreases at `DIVERGENCE_PROBE_FACTOR * step`.
fn probe_divergence<C>(
    evaluate: &mut impl FnMut(&[f64]) -> Evaluation<C>,
    current: &Solution<C>,
    step: &NewtonStep,
    magnitude: f64,
) -> ProbeResult<C> {
    let needs_probe =
        step.decrement <= DIVERGENCE_PROBE_TOLERANCE * magnitude && step.norm >= LONG_STEP_NORM;
    if !needs_probe {
        return ProbeResult::Inconclusive;
    }
    let probe_theta = add_scaled(&current.theta, &step.direction, DIVERGENCE_PROBE_FACTOR);
    let probe_evaluation = evaluate(&probe_theta);
    let actual_increase = probe_evaluation.value - current.evaluation.value;
    if actual_increase > 100.0 * step.decrement + RELATIVE_ROUNDING_ERROR * magnitude
        && probe_evaluation.is_finite()
    {
        ProbeResult::Improved(probe_theta, probe_evaluation)
    } else if actual_increase >= -1e-14 * magnitude || actual_increase.is_nan() {
        ProbeResult::Diverged
    } else {
        ProbeResult::Inconclusive
    }
}

/// Step halving: the first point along `step` at which the value does not decrease beyond rounding
/// error, with its evaluation.
fn backtrack_step<C>(
    evaluate: &mut impl FnMut(&[f64]) -> Evaluation<C>,
    current: &Solution<C>,
    step: &NewtonStep,
    magnitude: f64,
) -> Option<(Vec<f64>, Evaluation<C>)> {
    // Where the curvature is near 0 the Newton step is unbounded, so its norm is capped.
    let max_step_norm = BASE_MAX_STEP_NORM + 2.0 * max_norm(&current.theta);
    let initial_fraction = (max_step_norm / step.norm).min(1.0);
    let value = current.evaluation.value;
    let min_value = value - RELATIVE_ROUNDING_ERROR * value.abs() - 1e-15 * magnitude;
    let mut try_step = |halving_count: i32, min_value: f64| {
        let fraction = initial_fraction / 2f64.powi(halving_count);
        let theta = add_scaled(&current.theta, &step.direction, fraction);
        let evaluation = evaluate(&theta);
        (evaluation.is_finite() && evaluation.value >= min_value).then_some((theta, evaluation))
    };
    // Cancellation can give the value more noise than a short step gains. The whole step is then
    // taken if no part of it increases the value, and the gradient still decides convergence.
    let is_short =
        !step.has_ridge && step.relative_norm < SHORT_STEP_NORM && step.decrement < MAX_VALUE_NOISE;
    let max_halvings = if is_short { MAX_SHORT_STEP_HALVINGS } else { MAX_STEP_HALVINGS };
    (0..max_halvings)
        .find_map(|halving_count| try_step(halving_count, min_value))
        .or_else(|| is_short.then(|| try_step(0, value - MAX_VALUE_NOISE))?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::Matrix;

    /// Maximises a function of one parameter, which returns its value, gradient and information.
    fn maximise_scalar(newton: Newton, start: f64, function: impl Fn(f64) -> [f64; 3]) -> Solution {
        let evaluate = |theta: &[f64]| {
            let [value, gradient, information] = function(theta[0]);
            Evaluation::new(value, vec![gradient], Matrix::from_fn(1, 1, |_, _| information))
        };
        newton.maximise(evaluate, vec![start], evaluate(&[start]))
    }

    /// The log-likelihood of the log rate of 6 events in 2 years, whose maximum is at `ln 3`.
    fn evaluate_poisson(theta: f64) -> [f64; 3] {
        let mean = 2.0 * theta.exp();
        [6.0 * theta - mean, 6.0 - mean, mean]
    }

    #[test]
    fn converges_from_distant_starting_points() {
        for start in [-15.0, 0.0, 10.0] {
            let solution = maximise_scalar(Newton::default(), start, evaluate_poisson);
            assert_eq!(solution.termination_reason, TerminationReason::Converged);
            assert!((solution.theta[0] - 3f64.ln()).abs() < 1e-12, "start {start}");
        }
    }

    #[test]
    fn converges_if_noise_in_the_value_exceeds_the_last_gain() {
        let start = 3f64.ln() + 1e-5;
        let solution = maximise_scalar(Newton::default(), start, |theta| {
            let [value, gradient, information] = evaluate_poisson(theta);
            [value + 1e-8 * f64::from(theta == start), gradient, information]
        });
        assert_eq!(solution.termination_reason, TerminationReason::Converged);
        assert!((solution.theta[0] - 3f64.ln()).abs() < 1e-12);
    }

    #[test]
    fn adds_ridge_where_information_is_negative() {
        // cos θ is convex at 2.5, and is 1 at every maximum.
        let solution = maximise_scalar(Newton::default(), 2.5, |x| [x.cos(), -x.sin(), x.cos()]);
        assert_eq!(solution.termination_reason, TerminationReason::Converged);
        assert!((solution.evaluation.value - 1.0).abs() < 1e-12);
    }

    #[test]
    fn reports_direction_of_monotone_likelihood() {
        // With no events, the log rate has no finite estimate.
        let solution = maximise_scalar(Newton::default(), 0.0, |x| [-x.exp(), -x.exp(), x.exp()]);
        assert!(
            matches!(solution.termination_reason, TerminationReason::Diverged(direction) if direction[0] < 0.0)
        );
    }

    #[test]
    fn stops_at_iteration_limit() {
        // The first Newton step from 1 is (6 - 2e) / 2e.
        for (max_iterations, expected) in [(0, 1.0), (1, 3.0 / 1f64.exp())] {
            let newton = Newton { max_iterations, ..Newton::default() };
            let solution = maximise_scalar(newton, 1.0, evaluate_poisson);
            assert_eq!(solution.termination_reason, TerminationReason::IterationLimit);
            assert_eq!(solution.iterations, max_iterations);
            assert!((solution.theta[0] - expected).abs() < 1e-15);
        }
    }

    #[test]
    fn sas_criterion_stops_at_first_iterate_within_tolerance() {
        let newton =
            Newton { convergence_criterion: ConvergenceCriterion::Sas, ..Newton::default() };
        let start = 3f64.ln() + 1e-5;
        let solution = maximise_scalar(newton, start, evaluate_poisson);
        assert_eq!(solution.termination_reason, TerminationReason::Converged);
        assert_eq!(solution.theta, [start]);
    }

    #[test]
    fn stalls_at_non_finite_start() {
        let solution = maximise_scalar(Newton::default(), 0.0, |_| [f64::NAN, 1.0, 1.0]);
        assert_eq!(solution.termination_reason, TerminationReason::Stalled);
    }
}
