//! A quasi-Newton warm start for many rows or columns. It evaluates only gradients, because the
//! information costs several times as much.

use crate::{
    kernel::{axpy, dot},
    linear_algebra::Cholesky,
    matrix::Matrix,
    model::Model,
    optimise::{ConvergenceCriterion, Evaluation, Newton, Solution, TerminationReason},
    vector::{add_scaled, max_norm},
};

/// With fewer parameters and no subsample, the extra steps cost as much as they save.
const MIN_PARAMETER_COUNT: usize = 40;
const MAX_ITERATIONS: usize = 20;
/// The warm start ends when the ratio of successive step norms exceeds this.
const MAX_CONTRACTION_RATIO: f64 = 0.6;
/// One step that exceeds it is tolerated for each this many parameters, up to a limit, because the
/// information is then so costly.
const PARAMETERS_PER_SLOW_STEP: usize = 150;
const MAX_SLOW_STEP_COUNT: usize = 3;
const MAX_STEP_NORM: f64 = 20.0;
/// The warm start has converged when the extrapolated norm of the next step is below this.
const STEP_TOLERANCE: f64 = 2e-9;

/// A starting point for Newton's method.
pub(super) struct WarmStart {
    pub(super) theta: Vec<f64>,
    pub(super) evaluation: Evaluation,
    /// The number of quasi-Newton steps to `theta`.
    pub(super) iterations: usize,
}

/// One BFGS update: a step, and the decrease of the gradient over it.
struct SecantPair {
    step: Vec<f64>,
    gradient_difference: Vec<f64>,
}

/// Takes BFGS steps from `start` while they contract quickly. Returns `None` unless they increase
/// the log-likelihood. Newton's method must still be run from the result.
pub(super) fn compute_warm_start(
    model: &dyn Model,
    start: &[f64],
    start_evaluation: &Evaluation,
) -> Option<WarmStart> {
    let subsample_maximum = maximise_subsample(model, start, start_evaluation);
    let is_information_current = subsample_maximum.is_some();
    let (mut gradient, factor, mut theta) = match subsample_maximum {
        Some((theta, factor)) => (model.compute_gradient(&theta)?, factor, theta),
        None if start.len() >= MIN_PARAMETER_COUNT => (
            start_evaluation.gradient.clone(),
            start_evaluation.information.cholesky()?,
            start.to_vec(),
        ),
        None => return None,
    };
    let mut pairs = Vec::new();
    let mut previous_norm = f64::INFINITY;
    let max_slow_step_count = MAX_SLOW_STEP_COUNT.min(start.len() / PARAMETERS_PER_SLOW_STEP);
    let mut slow_step_count = 0;
    let mut iterations = 0;
    while iterations < MAX_ITERATIONS {
        let step = compute_bfgs_step(&factor, is_information_current, &pairs, &gradient);
        let step_norm = max_norm(&step);
        let contraction_ratio = step_norm / previous_norm;
        slow_step_count += usize::from(contraction_ratio > MAX_CONTRACTION_RATIO);
        if slow_step_count > max_slow_step_count || step_norm > MAX_STEP_NORM {
            break;
        }
        theta = add_scaled(&theta, &step, 1.0);
        iterations += 1;
        if iterations > 1 && step_norm * contraction_ratio < STEP_TOLERANCE {
            break;
        }
        let next_gradient = model.compute_gradient(&theta)?;
        let gradient_difference = add_scaled(&gradient, &next_gradient, -1.0);
        let has_positive_curvature = dot(&step, &gradient_difference) > 0.0;
        if !has_positive_curvature {
            return None;
        }
        pairs.push(SecantPair { step, gradient_difference });
        gradient = next_gradient;
        previous_norm = step_norm;
    }
    let evaluation = (theta != start).then(|| model.evaluate(&theta))?;
    let is_improved = evaluation.value > start_evaluation.value && evaluation.is_finite();
    is_improved.then_some(WarmStart { theta, evaluation, iterations })
}

/// Maximises a subsample's likelihood plus a quadratic correction, which gives it the gradient and
/// information of all the rows at `start`. Only terms above second order then have sampling error.
///
/// Returns the maximum, and the factor of the information there.
fn maximise_subsample(
    model: &dyn Model,
    start: &[f64],
    start_evaluation: &Evaluation,
) -> Option<(Vec<f64>, Cholesky)> {
    let (sample_start, weight) = model.evaluate_sample(start)?;
    let gradient_correction =
        add_scaled(&start_evaluation.gradient, &sample_start.gradient, -weight);
    let mut information_correction = start_evaluation.information.clone();
    information_correction.add_scaled(-weight, &sample_start.information);
    let evaluate_corrected = |theta: &[f64]| {
        let (sample, _) =
            model.evaluate_sample(theta).unwrap_or_else(|| (sample_start.clone(), weight));
        let step = add_scaled(theta, start, -1.0);
        let hessian_step_product = information_correction.multiply_vector(&step);
        let mut information = information_correction.clone();
        information.add_scaled(weight, &sample.information);
        let increase = weight * (sample.value - sample_start.value)
            + dot(&gradient_correction, &step)
            - 0.5 * dot(&step, &hessian_step_product);
        let correction = add_scaled(&gradient_correction, &hessian_step_product, -1.0);
        let gradient = add_scaled(&correction, &sample.gradient, weight);
        Evaluation::new(start_evaluation.value + increase, gradient, information)
    };
    let newton = Newton { convergence_criterion: ConvergenceCriterion::Value, max_iterations: 8 };
    let Solution { theta, evaluation, termination_reason, .. } =
        newton.maximise(evaluate_corrected, start.to_vec(), start_evaluation.clone());
    (termination_reason == TerminationReason::Converged).then_some(())?;
    // The sampling error of the information changes in proportion to the information, so the
    // correction does too. Its mean over the path from `start` applies to the gradient.
    let compute_trace = |matrix: &Matrix| matrix.diagonal().iter().sum::<f64>();
    let mut information = evaluation.information;
    let growth = (compute_trace(&information) - compute_trace(&start_evaluation.information))
        / (weight * compute_trace(&sample_start.information));
    information.add_scaled(growth, &information_correction);
    let factor = information.cholesky()?;
    let gradient_change = information_correction.multiply_vector(&add_scaled(&theta, start, -1.0));
    Some((add_scaled(&theta, &factor.solve(&gradient_change), -0.5 * growth), factor))
}

/// The BFGS step by Nocedal's two-loop recursion. `factor` is that of the initial information,
/// which is rescaled unless it `is_current`: evaluated near the maximum.
fn compute_bfgs_step(
    factor: &Cholesky,
    is_current: bool,
    pairs: &[SecantPair],
    gradient: &[f64],
) -> Vec<f64> {
    let mut residual = gradient.to_vec();
    let mut alphas = Vec::new();
    for SecantPair { step, gradient_difference } in pairs.iter().rev() {
        let alpha = dot(step, &residual) / dot(step, gradient_difference);
        axpy(-alpha, gradient_difference, &mut residual);
        alphas.push(alpha);
    }
    // The information changes mostly by a scalar factor, which the last pair estimates.
    let scale = pairs.last().filter(|_| !is_current).map_or(
        1.0,
        |SecantPair { step, gradient_difference }| {
            dot(step, gradient_difference)
                / dot(gradient_difference, &factor.solve(gradient_difference))
        },
    );
    let mut direction: Vec<f64> = factor.solve(&residual).iter().map(|x| scale * x).collect();
    for (SecantPair { step, gradient_difference }, alpha) in
        pairs.iter().zip(alphas.into_iter().rev())
    {
        let beta = dot(gradient_difference, &direction) / dot(step, gradient_difference);
        axpy(alpha - beta, step, &mut direction);
    }
    direction
}
