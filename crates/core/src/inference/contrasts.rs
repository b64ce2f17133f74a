//! Intervals and tests of functions of the estimates, by the method that the options choose.

use super::{
    objective::{Objective, compute_constrained_shift},
    profile::ProfileLikelihood,
    regression::Regression,
};
use crate::{
    distribution::critical_value,
    error::{Error, Result, check_argument_length},
    estimate::{Interval, Test},
    kernel::axpy,
    matrix::Matrix,
    model::{Model, Parameter},
    optimise::{ConvergenceCriterion, Evaluation},
    options::Limits,
    vector::add_scaled,
};

impl Regression {
    /// The same linear combinations, one in each row, of the solver's parameters.
    fn to_solver_units(&self, weights: &Matrix) -> Matrix {
        let mut converted = Matrix::zeros(weights.row_count(), weights.column_count());
        for row in 0..weights.row_count() {
            for (parameter, weight) in self.parameters().iter().zip(weights.row(row)) {
                for &(j, factor) in &parameter.combination {
                    converted[(row, j)] += weight * factor;
                }
            }
        }
        converted
    }

    /// The interval of the linear combination of the estimates with these `weights`, of the kind
    /// and level in the options.
    ///
    /// # Errors
    /// If there is not one finite weight for each estimate.
    pub fn compute_interval(&self, weights: &[f64]) -> Result<Interval> {
        self.estimate().check_weights(weights)?;
        Ok(self.compute_interval_unchecked(weights))
    }

    /// The Wald and likelihood-ratio tests of `constraints · estimates = 0`. The rows of
    /// `constraints` must be independent. The second test is NaN if it would not be valid.
    ///
    /// # Errors
    /// If a row does not have one finite weight for each estimate.
    pub fn test_hypothesis(&self, constraints: &Matrix) -> Result<[Test; 2]> {
        check_argument_length("constraints", constraints.column_count(), self.theta().len())?;
        for row in 0..constraints.row_count() {
            self.estimate().check_weights(constraints.row(row))?;
        }
        Ok(self.test_hypothesis_unchecked(constraints))
    }

    /// The interval of the sum of the estimates, each times its weight, of the kind and level in
    /// the options.
    #[doc(hidden)]
    pub fn compute_interval_unchecked(&self, weights: &[f64]) -> Interval {
        let contrast = self.estimate().compute_contrast_unchecked(weights);
        if self.options.limits == Limits::Wald || contrast.std_error == 0.0 {
            return contrast.interval(self.options.confidence).unwrap_or(Interval::UNKNOWN);
        }
        let constraints =
            self.to_solver_units(&Matrix::from_fn(1, weights.len(), |_, j| weights[j]));
        self.profile_likelihood()
            .compute_combination_interval(&constraints, critical_value(self.options.confidence))
    }

    /// The Wald and likelihood-ratio tests that the linear combinations of the estimates in the
    /// independent rows of `constraints` are 0. The second is NaN if it would not be valid.
    #[doc(hidden)]
    pub fn test_hypothesis_unchecked(&self, constraints: &Matrix) -> [Test; 2] {
        let estimate = self.estimate();
        let values = constraints.multiply_vector(&estimate.values);
        let compute_statistic = || {
            self.require_likelihood().ok()?;
            let profile = self.profile_likelihood();
            let solver_constraints = self.to_solver_units(constraints);
            let shift =
                compute_constrained_shift(profile.covariance, &solver_constraints, &values)?;
            let solution = profile.maximise_constrained(
                &solver_constraints,
                add_scaled(profile.theta, &shift, -1.0),
                ConvergenceCriterion::Value,
            );
            Some(2.0 * (profile.value - solution.ok()?.evaluation.value))
        };
        [
            estimate
                .test_combinations(&values, |covariance| constraints.compute_sandwich(covariance)),
            Test::new(compute_statistic().unwrap_or(f64::NAN), constraints.row_count()),
        ]
    }

    /// The profile interval of `slope / exp(log_scale)`, for the parameters at these indices.
    #[doc(hidden)]
    pub fn profile_scaled_slope(&self, slope: usize, log_scale: usize) -> Interval {
        let model = ScaledSlopeModel { inner: &*self.model, slope, log_scale };
        let mut theta = self.theta().to_vec();
        theta[slope] *= (-theta[log_scale]).exp();
        let Some(factor) = model.evaluate(&theta).information.cholesky() else {
            return Interval::UNKNOWN;
        };
        let profile = ProfileLikelihood {
            objective: Objective { model: &model, penalty: self.options.penalty },
            theta: &theta,
            value: self.criteria().log_likelihood,
            covariance: &factor.inverse(),
        };
        profile.compute_parameter_interval(slope, critical_value(self.options.confidence))
    }
}

/// `inner` with `theta[slope] / exp(theta[log_scale])` as a parameter in place of `theta[slope]`.
struct ScaledSlopeModel<'a> {
    inner: &'a dyn Model,
    slope: usize,
    log_scale: usize,
}

impl ScaledSlopeModel<'_> {
    fn to_inner_theta(&self, theta: &[f64]) -> Vec<f64> {
        let mut inner_theta = theta.to_vec();
        inner_theta[self.slope] *= theta[self.log_scale].exp();
        inner_theta
    }
}

impl Model for ScaledSlopeModel<'_> {
    fn parameters(&self) -> &[Parameter] {
        self.inner.parameters()
    }

    fn evaluate(&self, theta: &[f64]) -> Evaluation {
        let Self { slope, log_scale, .. } = *self;
        let inner_theta = self.to_inner_theta(theta);
        let evaluation = self.inner.evaluate(&inner_theta);
        let scale = theta[log_scale].exp();
        let mut jacobian = Matrix::identity(theta.len());
        jacobian[(slope, slope)] = scale;
        jacobian[(log_scale, slope)] = inner_theta[slope];
        let mut information = jacobian.compute_sandwich(&evaluation.information);
        // The second derivatives of the transformation, times the gradient.
        let mut curvature = vec![0.0; theta.len()];
        curvature[slope] = scale;
        curvature[log_scale] = inner_theta[slope];
        axpy(-evaluation.gradient[slope], &curvature, information.row_mut(log_scale));
        information[(slope, log_scale)] = information[(log_scale, slope)];
        Evaluation::new(
            evaluation.value,
            jacobian.multiply_vector(&evaluation.gradient),
            information,
        )
    }

    fn with_columns(&self, columns: &[usize]) -> Box<dyn Model> {
        self.inner.with_columns(columns)
    }

    fn compute_initial_values(&self) -> (Vec<f64>, bool) {
        self.inner.compute_initial_values()
    }

    fn visit_row_scores(&self, _theta: &[f64], _visit: &mut dyn FnMut(&[f64])) -> Result<()> {
        Err(Error::option("a profile likelihood has no robust form"))
    }
}
