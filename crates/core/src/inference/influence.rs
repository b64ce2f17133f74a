//! Each independent unit's influence on a function of the coefficients.

use super::{regression::Regression, sandwich::compute_adjusted_scores};
use crate::{error::Result, kernel::Covariates};

/// The units' scores in one fit. An influence is one product with them, so no matrix of influences
/// on the coefficients is formed.
pub(crate) struct UnitScores<'a> {
    fit: &'a Regression,
    scores: Covariates,
}

impl<'a> UnitScores<'a> {
    pub(crate) fn new(fit: &'a Regression) -> Result<Self> {
        let scores = compute_adjusted_scores(&*fit.model, fit.sampling(), fit.theta())?;
        Ok(Self { fit, scores: Covariates::unscaled(fit.sampling().unit_count(), scores) })
    }

    /// Writes to `out` each unit's `offset` plus its influence through the coefficients, on a
    /// function with this `gradient` in the user's units.
    pub(crate) fn write_influence(&self, gradient: &[f64], offset: &[f64], out: &mut [f64]) {
        let mut solver_gradient = vec![0.0; gradient.len()];
        for (parameter, derivative) in self.fit.parameters().iter().zip(gradient) {
            for &(j, factor) in &parameter.combination {
                solver_gradient[j] += derivative * factor;
            }
        }
        let direction = self.fit.inverse_information().multiply_vector(&solver_gradient);
        self.scores.compute_linear_predictor(&direction, Some(offset), out);
    }
}
