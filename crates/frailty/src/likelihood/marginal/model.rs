//! The marginal log-likelihood, with its gradient and its information as a linear operator.
//!
//! It is `Σ d (η + ln h0) + Σ ±ln E[Z^d exp(−sZ)]`, over the events and over the units of
//! [`Segments`]. The *parameters* are the scaled coefficients, followed by those of the baseline.

use clinfit_core::{
    Cholesky, Evaluation, Matrix,
    kernel::{axpy, dot, map_rows, map_tasks, sum, zeros},
};

use super::{
    baseline::{Baseline, BaselineValues},
    roughness::{Roughness, RoughnessPoint},
    segments::Segments,
};
use crate::distribution::{EventCounts, FrailtyDistribution, GroupIntegral, GroupLikelihood};

/// The approximate operation count of one unit's integral.
const INTEGRAL_COST: usize = 100;

/// The likelihood of a frailty model, as a function of its parameters and its dependence `theta`.
#[derive(Debug)]
pub(super) struct MarginalLikelihood {
    pub(super) distribution: FrailtyDistribution,
    pub(super) segments: Segments,
    pub(super) baseline: Box<dyn Baseline>,
    /// The penalty of a spline baseline, whose parameters are also bounded below by 0.
    pub(super) roughness: Option<Roughness>,
    /// With an unspecified baseline, the Cox information, which preconditions the coefficients.
    /// Every other baseline has few parameters, and uses a dense matrix.
    pub(super) preconditioner: Option<Cholesky>,
    /// The number of events in each segment, and in each unit.
    segment_events: Vec<f64>,
    unit_events: Vec<f64>,
    distinct_counts: EventCounts,
}

/// The information at one point, and the terms that it shares with the value.
#[derive(Debug)]
pub(super) struct MarginalInformation<'a> {
    pub(super) model: &'a MarginalLikelihood,
    pub(super) baseline: BaselineValues,
    /// Each unit's integral, negated for a unit that divides the likelihood.
    pub(super) integrals: Vec<GroupIntegral>,
    pub(super) penalty: Option<RoughnessPoint<'a>>,
    /// The derivative of the log-likelihood by `theta`.
    pub(super) theta_score: f64,
    /// Each segment's frequency times its relative risk.
    risks: Vec<f64>,
    /// `risks` times the posterior mean of the frailty.
    weights: Vec<f64>,
    /// The gradient of the expected number of events by the baseline's parameters.
    pub(super) weighted_gradient: Vec<f64>,
}

impl MarginalLikelihood {
    /// The likelihood with no penalty and no preconditioner.
    pub(super) fn new(
        distribution: FrailtyDistribution,
        segments: Segments,
        baseline: Box<dyn Baseline>,
    ) -> Self {
        let segment_events = Vec::from_iter(segments.items.iter().map(|item| item.event_count));
        let unit_events = segments.rows.sum_by_group(&segment_events);
        Self {
            distribution,
            segments,
            baseline,
            roughness: None,
            preconditioner: None,
            distinct_counts: EventCounts::new(&unit_events),
            segment_events,
            unit_events,
        }
    }

    pub(super) fn coefficient_count(&self) -> usize {
        self.segments.rows.x.column_count()
    }

    /// The number of events in each group.
    pub(super) fn event_counts(&self) -> &[f64] {
        &self.unit_events[..self.segments.group_count]
    }

    pub(super) fn create_group_likelihood(&self, theta: f64) -> GroupLikelihood {
        GroupLikelihood::new(self.distribution, theta, &self.distinct_counts)
    }

    /// Each segment's frequency times its relative risk, and the sum of `η` over the events.
    pub(super) fn compute_risks(&self, beta: &[f64]) -> (Vec<f64>, f64) {
        let mut risks = zeros(self.segments.items.len());
        let rows = &self.segments.rows;
        rows.x.compute_linear_predictor(beta, rows.offset.as_deref(), &mut risks);
        let event_sum = dot(&risks, &self.segment_events);
        for (risk, segment) in risks.iter_mut().zip(&self.segments.items) {
            *risk = segment.frequency * risk.exp();
        }
        (risks, event_sum)
    }

    /// The penalised log-likelihood and its derivatives, at the `theta` of `frailty`.
    pub(super) fn compute_derivatives(
        &self,
        frailty: &GroupLikelihood,
        parameters: &[f64],
    ) -> Evaluation<MarginalInformation<'_>> {
        let rows = &self.segments.rows;
        let (beta, baseline_parameters) = parameters.split_at(self.coefficient_count());
        let (risks, eta_sum) = self.compute_risks(beta);
        let baseline = self.baseline.evaluate_hazards(baseline_parameters);
        let mut terms = Vec::from_iter(risks.iter().zip(&baseline.hazards).map(|(r, h)| r * h));
        let unit_hazards = rows.sum_by_group(&terms);
        let integrals = map_rows(rows.group_count, INTEGRAL_COST, |unit| {
            let integral = frailty.integrate_frailty(self.unit_events[unit], unit_hazards[unit]);
            integral.scale_terms(if unit < self.segments.group_count { 1.0 } else { -1.0 })
        });
        let mut weights = risks.clone();
        for (index, &unit) in rows.group_indices.iter().enumerate() {
            let mean = integrals[unit as usize].frailty_mean;
            weights[index] *= mean;
            terms[index] = self.segment_events[index] - mean * terms[index];
        }
        let weighted_gradient = self.baseline.multiply_transposed(&baseline, &weights);
        let mut gradient = rows.x.multiply_transposed(&terms);
        gradient.extend(baseline.event_gradient.iter().zip(&weighted_gradient).map(|(a, b)| a - b));
        let integral_sum = sum(&Vec::from_iter(integrals.iter().map(|item| item.log_value)));
        let mut value = eta_sum + baseline.event_sum + integral_sum;
        let penalty = self.roughness.as_ref().map(|item| item.evaluate_penalty(parameters));
        if let Some(penalty) = &penalty {
            value -= penalty.value;
            axpy(-1.0, &penalty.gradient, &mut gradient);
        }
        let magnitude = vec![baseline.event_sum.abs() + integral_sum.abs()];
        let information = MarginalInformation {
            model: self,
            baseline,
            theta_score: integrals.iter().map(|item| item.theta_derivative).sum(),
            integrals,
            penalty,
            risks,
            weights,
            weighted_gradient,
        };
        Evaluation { value, gradient, information, magnitude }
    }
}

impl MarginalInformation<'_> {
    /// The penalised observed information times `direction`.
    pub(super) fn multiply_vector(&self, direction: &[f64]) -> Vec<f64> {
        let model = self.model;
        let rows = &model.segments.rows;
        let hazards = &self.baseline.hazards;
        let (beta_direction, baseline_direction) = direction.split_at(model.coefficient_count());
        let mut eta_changes = zeros(hazards.len());
        rows.x.compute_linear_predictor(beta_direction, None, &mut eta_changes);
        let mut hazard_changes =
            model.baseline.multiply_jacobian(&self.baseline, baseline_direction);
        let mut unit_changes = zeros(rows.group_count);
        for (index, &unit) in rows.group_indices.iter().enumerate() {
            unit_changes[unit as usize] +=
                self.risks[index] * (hazards[index] * eta_changes[index] + hazard_changes[index]);
        }
        let mut mean_changes = unit_changes;
        for (change, integral) in mean_changes.iter_mut().zip(&self.integrals) {
            *change *= -integral.frailty_variance;
        }
        // Both buffers are reused: for the changes of `weights`, and of the expected events.
        for (index, &unit) in rows.group_indices.iter().enumerate() {
            let mean_change = mean_changes[unit as usize];
            let weight = self.weights[index];
            let weight_change = weight * eta_changes[index] + self.risks[index] * mean_change;
            eta_changes[index] = weight_change;
            hazard_changes[index] = weight_change * hazards[index] + weight * hazard_changes[index];
        }
        let mut baseline_product = model.baseline.multiply_hessian(
            &self.baseline,
            &self.weights,
            &self.weighted_gradient,
            baseline_direction,
        );
        let cross_product = model.baseline.multiply_transposed(&self.baseline, &eta_changes);
        axpy(1.0, &cross_product, &mut baseline_product);
        let mut product = [rows.x.multiply_transposed(&hazard_changes), baseline_product].concat();
        if let Some(penalty) = &self.penalty {
            axpy(1.0, &penalty.multiply_hessian(direction), &mut product);
        }
        product
    }

    /// The information as a dense matrix, for a baseline with few parameters.
    pub(super) fn to_matrix(&self) -> Matrix {
        let dimension = self.model.coefficient_count() + self.weighted_gradient.len();
        let identity = Matrix::identity(dimension);
        let cost = 40 * dimension * self.risks.len();
        let columns = map_tasks(dimension, cost, |j| self.multiply_vector(identity.row(j)));
        Matrix::from_fn(dimension, dimension, |i, j| columns[i][j].midpoint(columns[j][i]))
    }
}
