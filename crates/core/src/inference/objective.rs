//! A model's penalised log-likelihood, and its maximisation under linear equality constraints.

use crate::{
    kernel::{axpy, dot},
    matrix::Matrix,
    model::Model,
    optimise::{
        ConvergenceCriterion, Curvature, Evaluation, Newton, Solution, factorise_with_ridge,
    },
    options::Penalty,
    vector::add_scaled,
};

/// A longer step does not measure the local curvature, and resets the secant correction.
const MAX_SECANT_STEP_NORM: f64 = 0.5;
/// The SR1 update is skipped below this cosine between the step and the secant residual.
const MIN_SECANT_COSINE: f64 = 1e-2;

/// The objective function: a log-likelihood plus any penalty.
#[derive(Clone, Copy)]
pub(super) struct Objective<'a> {
    pub(super) model: &'a dyn Model,
    pub(super) penalty: Penalty,
}

impl Objective<'_> {
    pub(super) fn evaluate(&self, theta: &[f64]) -> Evaluation {
        self.add_penalty(theta, self.model.evaluate(theta))
    }

    /// Adds the penalty to the value and gradient of `evaluation`. The information is unchanged.
    pub(super) fn add_penalty(&self, theta: &[f64], mut evaluation: Evaluation) -> Evaluation {
        if self.penalty == Penalty::None || !evaluation.value.is_finite() {
            return evaluation;
        }
        let Some(factor) = evaluation.information.cholesky() else {
            return Evaluation { value: f64::NEG_INFINITY, ..evaluation };
        };
        // The penalty is stated in the user's units, as other programs print it.
        let parameters = self.model.parameters().iter().enumerate();
        let diagonal_factors =
            parameters.flat_map(|(i, p)| p.combination.iter().filter(move |(j, _)| *j == i));
        evaluation.value += 0.5 * factor.ln_determinant()
            - diagonal_factors.map(|(_, factor)| factor.abs().ln()).sum::<f64>();
        axpy(
            0.5,
            &self.model.compute_ln_determinant_gradient(theta, &factor.inverse()),
            &mut evaluation.gradient,
        );
        evaluation
    }

    /// Maximises from `start`, keeping `constraints · theta` at its initial value.
    pub(super) fn maximise(
        &self,
        newton: Newton,
        constraints: Option<&Matrix>,
        start: Vec<f64>,
        start_evaluation: Evaluation,
    ) -> Solution {
        let is_hessian_exact =
            self.penalty == Penalty::None && self.model.is_information_observed();
        // SAS's iterates are those of plain scoring.
        let mut secant = (!is_hessian_exact
            && newton.convergence_criterion != ConvergenceCriterion::Sas)
            .then(|| SecantCorrection::new(&start, &start_evaluation));
        let evaluate = |theta: &[f64]| {
            let evaluation = self.evaluate(theta);
            let correction =
                secant.as_mut().and_then(|secant| secant.update_correction(theta, &evaluation));
            evaluation.map_information(|information| ConstrainedInformation {
                information,
                correction,
                constraints,
            })
        };
        let start_evaluation = start_evaluation.map_information(|information| {
            ConstrainedInformation { information, correction: None, constraints }
        });
        let Solution { theta, evaluation, iterations, termination_reason: stop } =
            newton.maximise(evaluate, start, start_evaluation);
        Solution {
            theta,
            evaluation: evaluation.map_information(|constrained| constrained.information),
            iterations,
            termination_reason: stop,
        }
    }
}

/// A symmetric rank-one (SR1) estimate of the negative Hessian minus the information.
///
/// Without it, Fisher scoring and Firth's iteration converge only linearly.
struct SecantCorrection {
    theta: Vec<f64>,
    gradient: Vec<f64>,
    information: Matrix,
    correction: Matrix,
}

impl SecantCorrection {
    fn new(theta: &[f64], evaluation: &Evaluation) -> Self {
        let gradient = evaluation.gradient.clone();
        let information = evaluation.information.clone();
        Self {
            theta: theta.to_vec(),
            gradient,
            information,
            correction: Matrix::zeros(theta.len(), theta.len()),
        }
    }

    /// Updates the correction from the step to `theta`, and returns it unless that step is too
    /// long.
    fn update_correction(&mut self, theta: &[f64], evaluation: &Evaluation) -> Option<Matrix> {
        if !evaluation.value.is_finite() {
            return None;
        }
        let previous = std::mem::replace(self, Self::new(theta, evaluation));
        let step = add_scaled(theta, &previous.theta, -1.0);
        if step.iter().any(|s| s.abs() > MAX_SECANT_STEP_NORM) {
            return None;
        }
        let mut secant_residual = add_scaled(&previous.gradient, &evaluation.gradient, -1.0);
        for (weight, matrix) in [
            (0.5, &previous.information),
            (0.5, &evaluation.information),
            (1.0, &previous.correction),
        ] {
            axpy(-weight, &matrix.multiply_vector(&step), &mut secant_residual);
        }
        self.correction = previous.correction;
        let denominator = dot(&secant_residual, &step);
        if denominator.abs()
            > MIN_SECANT_COSINE
                * (dot(&secant_residual, &secant_residual) * dot(&step, &step)).sqrt()
        {
            self.correction.add_outer_product(1.0 / denominator, &secant_residual);
        }
        Some(self.correction.clone())
    }
}

/// The information, with the secant correction and the constraints that modify the Newton step.
struct ConstrainedInformation<'a> {
    information: Matrix,
    correction: Option<Matrix>,
    constraints: Option<&'a Matrix>,
}

impl ConstrainedInformation<'_> {
    fn solve_constrained(
        &self,
        curvature: &Matrix,
        gradient: &[f64],
        ridge: f64,
    ) -> Option<Vec<f64>> {
        let Some(constraints) = self.constraints else {
            return curvature.compute_step(gradient, ridge);
        };
        // Adding curvature along each constraint row leaves the constrained step unchanged, so
        // `curvature` need be positive definite only on the null space of `constraints`.
        let mut augmented = curvature.clone();
        for direction in (0..constraints.row_count()).map(|k| constraints.row(k)) {
            let squared_norm = dot(direction, direction);
            let curvature_scale = direction
                .iter()
                .enumerate()
                .map(|(j, c)| c * c * curvature[(j, j)].abs())
                .sum::<f64>();
            let gradient_scale = dot(direction, gradient).abs() * squared_norm.sqrt();
            augmented.add_outer_product(
                10.0 * (curvature_scale + gradient_scale) / (squared_norm * squared_norm),
                direction,
            );
        }
        let inverse = factorise_with_ridge(&augmented, ridge)?.inverse();
        let unconstrained_step = inverse.multiply_vector(gradient);
        Some(add_scaled(
            &unconstrained_step,
            &compute_constrained_shift(
                &inverse,
                constraints,
                &constraints.multiply_vector(&unconstrained_step),
            )?,
            -1.0,
        ))
    }
}

impl Curvature for ConstrainedInformation<'_> {
    fn compute_step(&self, gradient: &[f64], ridge: f64) -> Option<Vec<f64>> {
        let corrected_step = self.correction.as_ref().and_then(|correction| {
            // Reject a `correction` that removes over 80% of the information in any direction.
            let mut curvature = self.information.clone();
            curvature.add_scaled(1.25, correction);
            curvature.cholesky()?;
            curvature.add_scaled(-0.25, correction);
            self.solve_constrained(&curvature, gradient, ridge)
        });
        corrected_step.or_else(|| self.solve_constrained(&self.information, gradient, ridge))
    }
}

/// The shift of `theta` that changes `constraints · theta` by `change` with the smallest decrease
/// of a quadratic log-likelihood, by Lagrange multipliers.
pub(super) fn compute_constrained_shift(
    covariance: &Matrix,
    constraints: &Matrix,
    change: &[f64],
) -> Option<Vec<f64>> {
    let multipliers = constraints.compute_sandwich(covariance).cholesky()?.solve(change);
    Some(covariance.multiply_transposed(constraints).multiply_vector(&multipliers))
}
