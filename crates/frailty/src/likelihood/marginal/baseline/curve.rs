//! A fitted Weibull or spline baseline, as a function of time.

use clinfit_core::kernel::dot;
use clinfit_survival::BaselineHazard;
use serde::{Deserialize, Serialize};

use super::spline_basis::{BasisRow, SPLINE_ORDER, integrate_coefficients, transpose_integration};

/// The meaning of a curve's parameters.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::likelihood::marginal) enum CurveFamily {
    /// `H(t) = exp(level + shape · (ln t − log_time_centre))`.
    Weibull { log_time_centre: f64 },
    /// `h(t)` is `1 / last_time` times a combination of cubic B-splines of `t / last_time`.
    Spline { last_time: f64 },
}

impl CurveFamily {
    /// The hazard at a positive `time`, and its gradient by the `parameters`.
    pub(in crate::likelihood::marginal) fn evaluate_hazard(
        self,
        parameters: &[f64],
        time: f64,
    ) -> (f64, Vec<f64>) {
        match self {
            Self::Weibull { log_time_centre } => {
                let shape = parameters[1];
                let hazard = self.evaluate_cumulative_hazard(parameters, time).0 * shape / time;
                (hazard, vec![hazard, hazard * (time.ln() - log_time_centre + shape.recip())])
            }
            Self::Spline { last_time } => {
                let mut gradient = vec![0.0; parameters.len()];
                BasisRow::new(parameters.len() - SPLINE_ORDER, SPLINE_ORDER, time / last_time)
                    .add_scaled(last_time.recip(), &mut gradient);
                (dot(&gradient, parameters), gradient)
            }
        }
    }

    /// The cumulative hazard at `time`, and its gradient by the `parameters`.
    fn evaluate_cumulative_hazard(self, parameters: &[f64], time: f64) -> (f64, Vec<f64>) {
        match self {
            Self::Weibull { .. } if time == 0.0 => (0.0, vec![0.0; 2]),
            Self::Weibull { log_time_centre } => {
                let log_time = time.ln() - log_time_centre;
                let hazard = (parameters[0] + parameters[1] * log_time).exp();
                (hazard, vec![hazard, hazard * log_time])
            }
            Self::Spline { last_time } => {
                let knot_count = parameters.len() - SPLINE_ORDER;
                let basis =
                    BasisRow::new(knot_count, SPLINE_ORDER + 1, (time / last_time).min(1.0));
                let mut gradient = vec![0.0; parameters.len() + 1];
                basis.add_scaled(1.0, &mut gradient);
                let hazard = basis.evaluate_spline(&integrate_coefficients(parameters));
                (hazard, transpose_integration(&gradient))
            }
        }
    }
}

/// One stratum's Weibull or spline hazard, at a frailty of 1 and at the centre of the covariates.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BaselineCurve {
    pub(in crate::likelihood::marginal) family: CurveFamily,
    pub(in crate::likelihood::marginal) parameters: Vec<f64>,
    /// For each coefficient, the derivative of the estimate of `parameters` by it.
    pub(in crate::likelihood::marginal) sensitivities: Vec<Vec<f64>>,
}

impl BaselineCurve {
    /// Whether the lengths match the family and `coefficient_count`, and the hazard is not negative.
    pub(in crate::likelihood) fn is_consistent(&self, coefficient_count: usize) -> bool {
        let parameters = &self.parameters;
        let is_valid = match self.family {
            CurveFamily::Weibull { .. } => parameters.len() == 2 && parameters[1] > 0.0,
            CurveFamily::Spline { last_time } => {
                last_time > 0.0
                    && parameters.len() >= SPLINE_ORDER
                    && parameters.iter().all(|&coefficient| coefficient >= 0.0)
            }
        };
        is_valid
            && self.sensitivities.len() == coefficient_count
            && self.sensitivities.iter().all(|row| row.len() == parameters.len())
    }

    /// Whether the curve is defined past the end of follow-up.
    pub(in crate::likelihood) fn can_extrapolate(&self) -> bool {
        match self.family {
            CurveFamily::Weibull { .. } => true,
            CurveFamily::Spline { .. } => false,
        }
    }

    /// Replaces the grid of `baseline` with this curve at `times`, which must ascend.
    pub(in crate::likelihood) fn write_grid(&self, times: Vec<f64>, baseline: &mut BaselineHazard) {
        baseline.hazard.clear();
        baseline.ramps.clear();
        baseline.covariances.clear();
        baseline.slopes = vec![Vec::new(); self.sensitivities.len()];
        baseline.variance.resize(times.len(), 0.0);
        for &time in &times {
            let (hazard, gradient) = self.family.evaluate_cumulative_hazard(&self.parameters, time);
            baseline.hazard.push(hazard);
            for (slopes, sensitivities) in baseline.slopes.iter_mut().zip(&self.sensitivities) {
                slopes.push(-dot(&gradient, sensitivities));
            }
        }
        baseline.times = times;
    }

    /// The curve at centres that are greater by `shifts`, if it is Weibull. The knots of a spline
    /// would disclose the longest follow-up.
    pub(in crate::likelihood) fn to_shareable(
        &self,
        shifts: &[f64],
        coefficients: &[f64],
    ) -> Option<Self> {
        match self.family {
            CurveFamily::Spline { .. } => None,
            CurveFamily::Weibull { .. } => {
                let mut curve = self.clone();
                curve.parameters[0] += dot(shifts, coefficients);
                for (sensitivities, shift) in curve.sensitivities.iter_mut().zip(shifts) {
                    sensitivities[0] += shift;
                }
                Some(curve)
            }
        }
    }
}
