//! The penalised partial likelihood at a fixed variance, maximised by matrix-free Newton steps.

use std::sync::Arc;

use clinfit_core::{
    Cholesky, ConvergenceCriterion, Curvature, Evaluation, Matrix, Newton, TerminationReason,
    kernel::{axpy, dot, map_tasks, zeros},
    solve_by_conjugate_gradients,
};
use clinfit_survival::{
    Ties,
    risk::{Hessian, RiskSets, Sweep},
};

use super::options::FrailtyBlock;
use crate::{distribution::FrailtyDistribution, ordered_rows::OrderedRows};

/// The relative residual of a Newton step, whose error the next iteration corrects.
const NEWTON_STEP_TOLERANCE: f64 = 1e-3;
/// The relative residual of the linear systems in the Schur complement.
const SCHUR_COMPLEMENT_TOLERANCE: f64 = 1e-8;

/// The penalised partial likelihood of a frailty model, with its rows in risk-set order.
#[derive(Debug)]
pub(super) struct PenalisedLikelihood {
    pub(super) risk_sets: Arc<RiskSets>,
    pub(super) rows: OrderedRows,
    pub(super) ties: Ties,
    pub(super) distribution: FrailtyDistribution,
    /// Whether the likelihood of the variance includes the determinant of the information.
    pub(super) uses_determinant: bool,
    /// The Cox information without frailty, which preconditions the coefficients' block.
    pub(super) preconditioner: Cholesky,
}

/// The penalised information at given coefficients and log frailties, as a linear operator.
#[derive(Debug)]
pub(super) struct PenalisedInformation<'a> {
    pub(super) model: &'a PenalisedLikelihood,
    pub(super) sweep: Sweep,
    /// The second derivative of each group's penalty.
    pub(super) penalty_curvatures: Vec<f64>,
    /// The expected number of events in each group.
    pub(super) expected_events: Vec<f64>,
}

/// The maximum of the penalised likelihood at one variance.
#[derive(Debug)]
pub(super) struct Mode<'a> {
    pub(super) variance: f64,
    /// The scaled coefficients, followed by the log frailties.
    pub(super) theta: Vec<f64>,
    pub(super) log_likelihood: f64,
    pub(super) iteration_count: usize,
    pub(super) information: PenalisedInformation<'a>,
}

impl Mode<'_> {
    pub(super) fn coefficients(&self) -> &[f64] {
        &self.theta[..self.information.model.rows.x.column_count()]
    }

    pub(super) fn log_frailties(&self) -> &[f64] {
        &self.theta[self.information.model.rows.x.column_count()..]
    }
}

impl PenalisedLikelihood {
    fn compute_derivatives(
        &self,
        theta: &[f64],
        variance: f64,
    ) -> Evaluation<PenalisedInformation<'_>> {
        let (beta, log_frailties) = theta.split_at(self.rows.x.column_count());
        let mut eta = zeros(self.rows.x.row_count());
        let mut sweep = Sweep::new(self.risk_sets.clone(), self.ties);
        self.rows.compute_linear_predictor(beta, log_frailties, true, &mut eta);
        let mut value = sweep.update(&eta);
        let mut residuals = eta;
        let event_counts = self.risk_sets.observed_events().iter().zip(sweep.expected_events());
        for (residual, (observed, expected)) in residuals.iter_mut().zip(event_counts) {
            *residual = observed - expected;
        }
        let mut gradient = self.rows.x.multiply_transposed(&residuals);
        let mut penalty_curvatures = Vec::with_capacity(log_frailties.len());
        for (residual, &w) in self.rows.sum_by_group(&residuals).into_iter().zip(log_frailties) {
            let penalty = self.distribution.compute_penalty(w);
            value -= penalty.value / variance;
            gradient.push(residual - penalty.derivative / variance);
            penalty_curvatures.push(penalty.curvature / variance);
        }
        let expected_events = self.rows.sum_by_group(sweep.expected_events());
        let information =
            PenalisedInformation { model: self, sweep, penalty_curvatures, expected_events };
        Evaluation { value, gradient, magnitude: Vec::new(), information }
    }

    /// The mode at a positive `variance`, or `None` if Newton's method does not converge.
    pub(super) fn find_mode(
        &self,
        variance: f64,
        initial_theta: Vec<f64>,
        stopping: ConvergenceCriterion,
    ) -> Option<Mode<'_>> {
        let evaluate = |theta: &[f64]| self.compute_derivatives(theta, variance);
        let initial_evaluation = evaluate(&initial_theta);
        let solver = Newton { convergence_criterion: stopping, ..Newton::default() };
        let solution = solver.maximise(evaluate, initial_theta, initial_evaluation);
        // Finite differences of the Laplace determinant need the information at the final `theta`.
        let is_differenced = self.uses_determinant && stopping == ConvergenceCriterion::Full;
        let evaluation =
            if is_differenced { evaluate(&solution.theta) } else { solution.evaluation };
        (solution.termination_reason == TerminationReason::Converged).then_some(Mode {
            variance,
            theta: solution.theta,
            log_likelihood: evaluation.value,
            iteration_count: solution.iterations,
            information: evaluation.information,
        })
    }
}

impl Curvature for PenalisedInformation<'_> {
    fn compute_step(&self, gradient: &[f64], ridge: f64) -> Option<Vec<f64>> {
        let rows = &self.model.rows;
        let hessian = self.sweep.compute_hessian();
        let coefficient_count = rows.x.column_count();
        let mut eta_direction = zeros(rows.x.row_count());
        let mut row_product = zeros(rows.x.row_count());
        let multiply = |vector: &[f64]| {
            let (beta, log_frailties) = vector.split_at(coefficient_count);
            rows.compute_linear_predictor(beta, log_frailties, false, &mut eta_direction);
            hessian.multiply_vector(&eta_direction, &mut row_product);
            let mut product =
                [rows.x.multiply_transposed(&row_product), rows.sum_by_group(&row_product)]
                    .concat();
            self.add_penalty_product(log_frailties, &mut product[coefficient_count..]);
            axpy(ridge, vector, &mut product);
            product
        };
        let precondition = |residual: &[f64]| {
            let (coefficient_part, frailty_part) = residual.split_at(coefficient_count);
            let coefficient_part = self.model.preconditioner.solve(coefficient_part);
            [coefficient_part, self.precondition_frailties(frailty_part)].concat()
        };
        solve_by_conjugate_gradients(gradient, NEWTON_STEP_TOLERANCE, multiply, precondition)
    }
}

/// The Schur complement of the frailty block in the penalised information.
pub(super) struct SchurComplement {
    /// The Cholesky factor of the coefficients' information, adjusted for the log frailties.
    pub(super) factor: Cholesky,
    /// Row `j` is the negative derivative of the log frailties' mode in coefficient `j`.
    pub(super) frailty_sensitivities: Matrix,
}

/// One coefficient's terms in the Schur complement.
struct CrossColumn {
    /// The cross information of the coefficient with each log frailty.
    cross_information: Vec<f64>,
    /// The inverse of the frailty block times `cross_information`.
    sensitivities: Vec<f64>,
}

impl PenalisedInformation<'_> {
    /// Divides `residual` by the diagonal approximation to the frailty block.
    fn precondition_frailties(&self, residual: &[f64]) -> Vec<f64> {
        self.divide_by_penalised_diagonal(residual, &self.expected_events)
    }

    fn divide_by_penalised_diagonal(&self, vector: &[f64], diagonal: &[f64]) -> Vec<f64> {
        let terms = vector.iter().zip(diagonal).zip(&self.penalty_curvatures);
        terms.map(|((value, entry), curvature)| value / (entry + curvature)).collect()
    }

    /// Adds the Hessian of the penalty times `vector` to `product`.
    fn add_penalty_product(&self, vector: &[f64], product: &mut [f64]) {
        for ((sum, curvature), value) in
            product.iter_mut().zip(&self.penalty_curvatures).zip(vector)
        {
            *sum += curvature * value;
        }
    }

    /// The unpenalised information of the log frailties times `vector`.
    pub(super) fn multiply_frailty_block(&self, hessian: &Hessian, vector: &[f64]) -> Vec<f64> {
        let rows = &self.model.rows;
        let by_row = Vec::from_iter(rows.group_indices.iter().map(|&group| vector[group as usize]));
        let mut row_product = zeros(rows.x.row_count());
        hessian.multiply_vector(&by_row, &mut row_product);
        rows.sum_by_group(&row_product)
    }

    pub(super) fn compute_schur_complement(&self, block: FrailtyBlock) -> Option<SchurComplement> {
        let rows = &self.model.rows;
        let hessian = self.sweep.compute_hessian();
        let coefficient_count = rows.x.column_count();
        let diagonal = match block {
            FrailtyBlock::Full => None,
            FrailtyBlock::Diagonal => {
                Some(hessian.compute_group_diagonal(&rows.group_indices, rows.group_count))
            }
        };
        let columns = map_tasks(coefficient_count, 200 * rows.x.row_count(), |column| {
            self.solve_cross_column(column, &hessian, diagonal.as_deref())
        });
        let columns: Vec<CrossColumn> = columns.into_iter().collect::<Option<_>>()?;
        let adjustment = Matrix::from_fn(coefficient_count, coefficient_count, |i, j| {
            dot(&columns[i].cross_information, &columns[j].sensitivities)
        });
        let mut information = self.sweep.compute_derivatives(0.0, &rows.x, None).information;
        information.add_scaled(-1.0, &adjustment);
        information.copy_lower_to_upper();
        Some(SchurComplement {
            factor: information.cholesky()?,
            frailty_sensitivities: Matrix::from_fn(
                coefficient_count,
                rows.group_count,
                |j, group| columns[j].sensitivities[group],
            ),
        })
    }

    /// Solves for one covariate `column`. A `diagonal` replaces the unpenalised frailty block.
    fn solve_cross_column(
        &self,
        column: usize,
        hessian: &Hessian,
        diagonal: Option<&[f64]>,
    ) -> Option<CrossColumn> {
        let rows = &self.model.rows;
        let covariate =
            Vec::from_iter((0..rows.x.row_count()).map(rows.x.create_column_accessor(column)));
        let mut row_product = zeros(rows.x.row_count());
        hessian.multiply_vector(&covariate, &mut row_product);
        let cross_information = rows.sum_by_group(&row_product);
        let multiply = |vector: &[f64]| {
            let mut product = self.multiply_frailty_block(hessian, vector);
            self.add_penalty_product(vector, &mut product);
            product
        };
        let precondition = |residual: &[f64]| self.precondition_frailties(residual);
        let sensitivities = match diagonal {
            Some(diagonal) => self.divide_by_penalised_diagonal(&cross_information, diagonal),
            None => solve_by_conjugate_gradients(
                &cross_information,
                SCHUR_COMPLEMENT_TOLERANCE,
                multiply,
                precondition,
            )?,
        };
        Some(CrossColumn { cross_information, sensitivities })
    }
}
