//! The maximum of the marginal likelihood at a fixed dependence parameter.
//!
//! An unspecified baseline starts with EM steps. Those converge slowly when the groups are large,
//! so Newton steps accelerate them, by conjugate gradients with the complete-data information as
//! the preconditioner. Other baselines use dense Newton steps, with an active set for the bounds.

use clinfit_core::{
    ConvergenceCriterion, Curvature, Evaluation, Matrix, Newton, TerminationReason,
    kernel::{axpy, dot, map_tasks},
    solve_by_conjugate_gradients,
};

use super::model::{MarginalInformation, MarginalLikelihood};

/// The relative residual of a Newton step, whose error the next iteration corrects.
const NEWTON_STEP_TOLERANCE: f64 = 1e-3;
/// The relative residual of the linear systems behind a covariance.
const COVARIANCE_TOLERANCE: f64 = 1e-8;
/// EM steps continue while one changes a log jump by more than this.
const EM_STEP_THRESHOLD: f64 = 0.3;
const MAX_EM_ITERATIONS: usize = 8;
const MAX_DENSE_ITERATIONS: usize = 500;
const MAX_STEP_HALVINGS: i32 = 40;
/// The Newton decrement below which one more step reaches the maximum to rounding error.
const DECREMENT_TOLERANCE: f64 = 1e-9;
/// The rounding error of a log-likelihood, relative to its largest summand.
const RELATIVE_ROUNDING_ERROR: f64 = 1e-12;

/// The maximum at one value of `theta`.
#[derive(Debug)]
pub(super) struct MarginalMode<'a> {
    pub(super) theta: f64,
    pub(super) parameters: Vec<f64>,
    /// The log-likelihood minus any penalty.
    pub(super) value: f64,
    pub(super) information: MarginalInformation<'a>,
    pub(super) iteration_count: usize,
}

impl MarginalLikelihood {
    /// The mode at `theta`, or `None` if the iteration from `start` does not converge.
    pub(super) fn find_mode(
        &self,
        theta: f64,
        start: Vec<f64>,
        stopping: ConvergenceCriterion,
    ) -> Option<MarginalMode<'_>> {
        match self.preconditioner {
            Some(_) => self.run_accelerated_em(theta, start, stopping),
            None => self.run_bounded_newton(theta, start),
        }
    }

    fn run_accelerated_em(
        &self,
        theta: f64,
        mut parameters: Vec<f64>,
        stopping: ConvergenceCriterion,
    ) -> Option<MarginalMode<'_>> {
        let frailty = &self.create_group_likelihood(theta);
        let evaluate = |parameters: &[f64]| self.compute_derivatives(frailty, parameters);
        let mut evaluation = evaluate(&parameters);
        let mut em_count = 0;
        // Under truncation the update is not an EM step, and can decrease the likelihood.
        while em_count < MAX_EM_ITERATIONS && !self.segments.is_truncated() {
            let information = &evaluation.information;
            let counts =
                information.baseline.event_gradient.iter().zip(&information.weighted_gradient);
            let step =
                Vec::from_iter(counts.map(|(observed, expected)| (observed / expected).ln()));
            if !step.iter().any(|change| change.abs() > EM_STEP_THRESHOLD) {
                break;
            }
            axpy(1.0, &step, &mut parameters[self.coefficient_count()..]);
            evaluation = evaluate(&parameters);
            em_count += 1;
        }
        let solver = Newton { convergence_criterion: stopping, ..Newton::default() };
        let solution = solver.maximise(evaluate, parameters, evaluation);
        // Under truncation the supremum can be at an infinite level, with the rest finite.
        let is_at_limit = self.segments.is_truncated()
            && matches!(solution.termination_reason, TerminationReason::Diverged(_));
        (solution.termination_reason == TerminationReason::Converged || is_at_limit).then_some(
            MarginalMode {
                theta,
                parameters: solution.theta,
                value: solution.evaluation.value,
                information: solution.evaluation.information,
                iteration_count: em_count + solution.iterations,
            },
        )
    }

    /// Whether the parameter at `index` must not be negative.
    fn is_bounded(&self, index: usize) -> bool {
        self.roughness.is_some() && index >= self.coefficient_count()
    }

    fn run_bounded_newton(&self, theta: f64, mut parameters: Vec<f64>) -> Option<MarginalMode<'_>> {
        let frailty = &self.create_group_likelihood(theta);
        let mut evaluation = self.compute_derivatives(frailty, &parameters);
        for iteration_count in 1..=MAX_DENSE_ITERATIONS {
            let (step, has_ridge) = self.compute_feasible_step(&parameters, &evaluation)?;
            let has_converged =
                !has_ridge && dot(&step, &evaluation.gradient) < DECREMENT_TOLERANCE;
            // The fraction of `step` at which each parameter reaches its bound.
            let limits = Vec::from_iter(step.iter().enumerate().map(|(index, &change)| {
                let can_reach = self.is_bounded(index) && change < 0.0;
                if can_reach { -parameters[index] / change } else { f64::INFINITY }
            }));
            let max_fraction = limits.iter().copied().fold(1.0, f64::min);
            let min_value = evaluation.value - RELATIVE_ROUNDING_ERROR * evaluation.magnitude[0];
            (parameters, evaluation) = (0..MAX_STEP_HALVINGS).find_map(|halving_count| {
                let fraction = max_fraction / 2_f64.powi(halving_count);
                let trial = Vec::from_iter((0..step.len()).map(|j| {
                    if fraction >= limits[j] { 0.0 } else { parameters[j] + fraction * step[j] }
                }));
                let next = self.compute_derivatives(frailty, &trial);
                let is_accepted = next.value.is_finite() && next.value >= min_value;
                is_accepted.then_some((trial, next))
            })?;
            if has_converged {
                let Evaluation { value, information, .. } = evaluation;
                return Some(MarginalMode {
                    theta,
                    parameters,
                    value,
                    information,
                    iteration_count,
                });
            }
        }
        None
    }

    /// The Newton step that moves no parameter out of its bound, and whether it needed a ridge.
    fn compute_feasible_step(
        &self,
        parameters: &[f64],
        evaluation: &Evaluation<MarginalInformation>,
    ) -> Option<(Vec<f64>, bool)> {
        let gradient = &evaluation.gradient;
        let information = evaluation.information.to_matrix();
        let is_at_bound = |j: usize| self.is_bounded(j) && parameters[j] <= 0.0;
        let mut free_indices =
            Vec::from_iter((0..gradient.len()).filter(|&j| !is_at_bound(j) || gradient[j] > 0.0));
        loop {
            let mut ridges = [0.0].into_iter().chain((-12..8).map(|power| 10_f64.powi(power)));
            let (step, ridge) = ridges.find_map(|ridge| {
                let mut steps = solve_dense(&information, &free_indices, ridge, &[gradient])?;
                Some((steps.pop()?, ridge))
            })?;
            let free_count = free_indices.len();
            free_indices.retain(|&j| !(is_at_bound(j) && step[j] < 0.0));
            if free_indices.len() == free_count {
                return Some((step, ridge > 0.0));
            }
        }
    }
}

/// Solves for each of `right_sides`, holding every parameter outside `free_indices` at 0. The
/// `ridge` is relative to the diagonal, because spline coefficients have no common scale.
pub(super) fn solve_dense(
    information: &Matrix,
    free_indices: &[usize],
    ridge: f64,
    right_sides: &[&[f64]],
) -> Option<Vec<Vec<f64>>> {
    let mut submatrix = information.select_submatrix_unchecked(free_indices);
    for j in 0..free_indices.len() {
        submatrix[(j, j)] += ridge * submatrix[(j, j)].abs();
    }
    let factor = submatrix.cholesky()?;
    let solve = |right_side: &&[f64]| {
        let values = factor.solve(&Vec::from_iter(free_indices.iter().map(|&j| right_side[j])));
        let mut solution = vec![0.0; right_side.len()];
        for (&j, value) in free_indices.iter().zip(values) {
            solution[j] = value;
        }
        solution
    };
    Some(right_sides.iter().map(solve).collect())
}

impl MarginalInformation<'_> {
    fn solve_iteratively(
        &self,
        right_side: &[f64],
        ridge: f64,
        tolerance: f64,
    ) -> Option<Vec<f64>> {
        let preconditioner = self.model.preconditioner.as_ref()?;
        let multiply = |direction: &[f64]| {
            let mut product = self.multiply_vector(direction);
            axpy(ridge, direction, &mut product);
            product
        };
        let precondition = |residual: &[f64]| {
            let (beta_part, jump_part) = residual.split_at(self.model.coefficient_count());
            let mut solution = preconditioner.solve(beta_part);
            let counts = &self.baseline.event_gradient;
            solution.extend(jump_part.iter().zip(counts).map(|(value, count)| value / count));
            solution
        };
        solve_by_conjugate_gradients(right_side, tolerance, multiply, precondition)
    }
}

impl Curvature for MarginalInformation<'_> {
    fn compute_step(&self, gradient: &[f64], ridge: f64) -> Option<Vec<f64>> {
        self.solve_iteratively(gradient, ridge, NEWTON_STEP_TOLERANCE)
    }
}

impl MarginalMode<'_> {
    /// The log-likelihood without the penalty.
    pub(super) fn log_likelihood(&self) -> f64 {
        self.value + self.information.penalty.as_ref().map_or(0.0, |penalty| penalty.value)
    }

    /// The indices of the parameters that are not at their bound.
    pub(super) fn list_free_indices(&self) -> Vec<usize> {
        let is_free =
            |&j: &usize| !self.information.model.is_bounded(j) || self.parameters[j] > 0.0;
        (0..self.parameters.len()).filter(is_free).collect()
    }

    /// The inverse of the information times each of `right_sides`. Parameters at their bound are
    /// held fixed.
    pub(super) fn solve_systems(&self, right_sides: &[Vec<f64>]) -> Option<Vec<Vec<f64>>> {
        let information = &self.information;
        if information.model.preconditioner.is_none() {
            let right_sides = Vec::from_iter(right_sides.iter().map(Vec::as_slice));
            let matrix = information.to_matrix();
            return solve_dense(&matrix, &self.list_free_indices(), 0.0, &right_sides);
        }
        let cost = 200 * information.model.segments.items.len();
        let solutions = map_tasks(right_sides.len(), cost, |index| {
            information.solve_iteratively(&right_sides[index], 0.0, COVARIANCE_TOLERANCE)
        });
        solutions.into_iter().collect()
    }
}
