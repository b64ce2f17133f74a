//! Covariances, and the adjustment of the profile likelihood, from the information at a mode.

use std::ops::Range;

use clinfit_core::{Cholesky, Matrix, kernel::dot};

use super::{
    model::MarginalLikelihood,
    solver::{MarginalMode, solve_dense},
};

/// The step of the central differences in `theta`, relative to it.
const DIFFERENCE_STEP: f64 = 1e-4;
/// With more strata than this, the adjusted likelihood integrates out only their common level.
const MAX_LEVEL_COUNT: usize = 30;
/// Keeps the approximate adjustment finite if the covariates are collinear among the events.
const ADJUSTMENT_RIDGE: f64 = 1e-6;

/// The dependence of the estimates on `theta`, and the variance of its own estimate.
#[derive(Debug, Clone)]
pub(super) struct ThetaSensitivity {
    /// The derivative of each parameter's estimate by `theta`.
    pub(super) derivatives: Vec<f64>,
    /// The inverse of the profile information.
    pub(super) variance: f64,
}

impl MarginalMode<'_> {
    fn create_unit_vectors(&self, count: usize) -> Vec<Vec<f64>> {
        let dimension = self.parameters.len();
        (0..count).map(|i| (0..dimension).map(|j| f64::from(i == j)).collect()).collect()
    }

    /// The first `count` columns of the inverse information, with `theta` known.
    pub(super) fn compute_inverse_columns(&self, count: usize) -> Option<Vec<Vec<f64>>> {
        self.solve_systems(&self.create_unit_vectors(count))
    }

    /// The covariance of the first `count` parameters, with `theta` known.
    pub(super) fn compute_covariance(&self, count: usize) -> Option<Matrix> {
        let columns = self.compute_inverse_columns(count)?;
        Some(Matrix::from_fn(count, count, |i, j| columns[i][j].midpoint(columns[j][i])))
    }

    /// `None` if `theta` is 0, or if the profile likelihood is not concave there.
    pub(super) fn compute_theta_sensitivity(&self) -> Option<ThetaSensitivity> {
        if self.theta == 0.0 {
            return None;
        }
        let model = self.information.model;
        let step = DIFFERENCE_STEP * self.theta;
        let [upper, lower] = [self.theta + step, self.theta - step].map(|theta| {
            model.compute_derivatives(&model.create_group_likelihood(theta), &self.parameters)
        });
        let gradients = upper.gradient.iter().zip(&lower.gradient);
        let cross = [Vec::from_iter(gradients.map(|(upper, lower)| 0.5 * (upper - lower) / step))];
        let derivatives = self.solve_systems(&cross)?.pop()?;
        let curvature =
            0.5 * (lower.information.theta_score - upper.information.theta_score) / step;
        let information = curvature - dot(&cross[0], &derivatives);
        (information > 0.0).then(|| ThetaSensitivity { derivatives, variance: information.recip() })
    }

    /// Half the log determinant of the covariance of the coefficients and of each baseline's level,
    /// up to a constant. A level is the mean log hazard at the events of its stratum.
    pub(super) fn compute_adjustment(&self) -> Option<f64> {
        let model = self.information.model;
        if model.segments.is_truncated() {
            let variance = model.distribution.to_log_frailty_variance(self.theta);
            return Some(-0.5 * model.approximate_information(variance)?.ln_determinant());
        }
        let coefficient_count = model.coefficient_count();
        let event_gradient = &self.information.baseline.event_gradient;
        let create_level = |range: Range<usize>| {
            let mut contrast = vec![0.0; self.parameters.len()];
            contrast[coefficient_count..][range.clone()].copy_from_slice(&event_gradient[range]);
            contrast
        };
        let mut contrasts = self.create_unit_vectors(coefficient_count);
        let mut ranges = model.baseline.list_ranges();
        ranges.retain(|range| !range.is_empty());
        if ranges.len() > MAX_LEVEL_COUNT {
            contrasts.push(create_level(0..event_gradient.len()));
        } else {
            contrasts.extend(ranges.into_iter().map(create_level));
        }
        let solutions = self.solve_systems(&contrasts)?;
        let count = contrasts.len();
        let covariance = Matrix::from_fn(count, count, |i, j| dot(&contrasts[i], &solutions[j]));
        Some(0.5 * covariance.cholesky()?.ln_determinant())
    }

    /// The information of every parameter, including the spline coefficients at their bound.
    ///
    /// The likelihood decreases from a bound with slope `g`, and need not be concave there. Each
    /// such coefficient gains the information `g²` of an exponential distribution with that rate.
    fn compute_relaxed_information(&self) -> Matrix {
        let information = &self.information;
        let mut matrix = information.to_matrix();
        let Some(penalty) = &information.penalty else { return matrix };
        let offset = information.model.coefficient_count();
        for j in (offset..self.parameters.len()).filter(|&j| self.parameters[j] <= 0.0) {
            let slope = information.baseline.event_gradient[j - offset]
                - information.weighted_gradient[j - offset]
                - penalty.gradient[j];
            matrix[(j, j)] += slope * slope;
        }
        matrix
    }

    /// The covariance of every parameter, with `theta` known and no parameter held at its bound.
    /// It is NaN if that information is not positive definite.
    pub(super) fn compute_relaxed_covariance(&self) -> Matrix {
        let dimension = self.parameters.len();
        self.compute_relaxed_information().cholesky().map_or_else(
            || Matrix::from_fn(dimension, dimension, |_, _| f64::NAN),
            |factor| factor.inverse(),
        )
    }

    /// The effective number of parameters other than `theta`: `trace(I_penalised⁻¹ I)`.
    ///
    /// Spline coefficients at their bound count too, or cross-validation would favour a hazard that
    /// oscillates down to 0. If the information is not positive definite with them, each counts 1.
    pub(super) fn count_effective_parameters(&self) -> Option<f64> {
        let dimension = self.parameters.len();
        let Some(penalty) = &self.information.penalty else { return Some(dimension as f64) };
        let unit_vectors = self.create_unit_vectors(dimension);
        let columns =
            Vec::from_iter(unit_vectors.iter().map(|unit| penalty.multiply_hessian(unit)));
        let columns = Vec::from_iter(columns.iter().map(Vec::as_slice));
        let information = self.compute_relaxed_information();
        let solutions = solve_dense(&information, &Vec::from_iter(0..dimension), 0.0, &columns)
            .or_else(|| solve_dense(&information, &self.list_free_indices(), 0.0, &columns))?;
        Some((0..dimension).map(|j| 1.0 - solutions[j][j]).sum())
    }
}

impl MarginalLikelihood {
    /// The information on a constant and the coefficients in a normal random-effects model, whose
    /// groups have this `variance` and whose events have variance 1.
    ///
    /// Under truncation the likelihood tends to a limit as the baseline's level grows. The exact
    /// covariance then increases without bound, so the correction for few groups uses this.
    pub(super) fn approximate_information(&self, variance: f64) -> Option<Cholesky> {
        let rows = &self.segments.rows;
        let x = rows.x.clone().with_constant();
        let events = Vec::from_iter(self.segments.items.iter().map(|item| item.event_count));
        let sum_column = |column: usize| {
            let get_value = x.create_column_accessor(column);
            rows.sum_by_group(&Vec::from_iter((0..events.len()).map(|i| events[i] * get_value(i))))
        };
        let sums = Vec::from_iter((0..x.column_count()).map(sum_column));
        let mut information = x.compute_gram(&events);
        for (group, count) in self.event_counts().iter().enumerate() {
            let totals = Vec::from_iter(sums.iter().map(|column| column[group]));
            information.add_outer_product(-variance / (1.0 + count * variance), &totals);
        }
        information.add_scaled(ADJUSTMENT_RIDGE, &Matrix::identity(x.column_count()));
        information.cholesky()
    }
}
