//! The frailties and the baseline hazard of a fit by marginal likelihood.

use clinfit_core::{
    Contrast, Interval, Matrix, Result,
    kernel::{axpy, dot},
};
use clinfit_survival::BaselineHazard;
use serde::Serialize;

use super::{
    baseline::{BaselineCurve, CurveFamily},
    estimation::MarginalFit,
};
use crate::likelihood::{interval::ProfileMaximum, profile::create_convergence_error};

/// The number of times in a [`HazardCurve`].
const CURVE_POINT_COUNT: usize = 200;

/// One stratum's hazard at a frailty of 1 and at the mean of each covariate.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct HazardCurve {
    /// The label of the stratum, or `all`.
    pub stratum: String,
    /// Equally spaced times, up to the end of follow-up.
    pub times: Vec<f64>,
    /// The hazard at each time.
    pub hazards: Vec<f64>,
    /// The pointwise confidence limits at each time.
    pub limits: Vec<Interval>,
}

/// One stratum's `H(t) = rate · t^shape` at covariates of 0.
pub(in crate::likelihood) struct WeibullEstimate {
    pub(in crate::likelihood) stratum: String,
    pub(in crate::likelihood) log_shape: Contrast,
    pub(in crate::likelihood) log_rate: Contrast,
}

impl MarginalFit {
    /// The number of events in each group.
    pub(in crate::likelihood) fn event_counts(&self) -> &[f64] {
        self.model.event_counts()
    }

    /// The covariates at which the baseline is evaluated.
    pub(in crate::likelihood) fn centres(&self) -> &[f64] {
        self.model.segments.rows.x.centres()
    }

    /// The logarithm of each group's posterior mean frailty, with the posterior coefficient of
    /// variation as its error. Both are NaN if that mean is infinite.
    pub(in crate::likelihood) fn estimate_log_frailties(
        &self,
        maximum: &ProfileMaximum,
    ) -> Vec<Contrast> {
        let group_count = self.model.segments.group_count;
        if maximum.variance == 0.0 {
            return vec![Contrast::new(0.0, 0.0); group_count];
        }
        let frailty = self.model.create_group_likelihood(maximum.variance);
        let information = self.model.compute_derivatives(&frailty, &maximum.theta).information;
        let summarise = |group: usize| {
            let integral = information.integrals[group];
            let mean = if integral.frailty_mean > 0.0 { integral.frailty_mean } else { f64::NAN };
            Contrast::new(mean.ln(), integral.frailty_variance.sqrt() / mean)
        };
        (0..group_count).map(summarise).collect()
    }

    /// The given or selected smoothing of a spline baseline.
    pub(in crate::likelihood) fn smoothing(&self) -> Option<f64> {
        self.model.roughness.as_ref().map(|roughness| roughness.smoothing)
    }

    /// Each group's summed cumulative hazard at a frailty of 1.
    pub(in crate::likelihood) fn compute_exposures(&self, maximum: &ProfileMaximum) -> Vec<f64> {
        let (beta, baseline_parameters) = maximum.theta.split_at(self.model.coefficient_count());
        let risks = self.model.compute_risks(beta).0;
        let hazards = self.model.baseline.evaluate_hazards(baseline_parameters).hazards;
        let terms = Vec::from_iter(risks.iter().zip(&hazards).map(|(risk, hazard)| risk * hazard));
        let mut exposures = self.model.segments.rows.sum_by_group(&terms);
        exposures.truncate(self.model.segments.group_count);
        exposures
    }

    /// Writes the estimate to `baselines`, which are the Cox model's, and returns any curves.
    pub(in crate::likelihood) fn write_baselines(
        &self,
        maximum: &ProfileMaximum,
        baselines: &mut [BaselineHazard],
    ) -> Result<Vec<BaselineCurve>> {
        let mode = self.model.recompute_mode(maximum)?;
        let coefficient_count = self.model.coefficient_count();
        let columns = mode.compute_inverse_columns(coefficient_count);
        let columns = columns.ok_or_else(create_convergence_error)?;
        let information =
            Matrix::from_fn(coefficient_count, coefficient_count, |i, j| columns[i][j]).invert();
        // The derivative of the baseline's estimate by a coefficient is its regression on it.
        let regress_baseline = |(j, scale): (usize, &f64)| {
            let mut slopes = vec![0.0; mode.information.weighted_gradient.len()];
            for (i, column) in columns.iter().enumerate() {
                axpy(information[(i, j)] / scale, &column[coefficient_count..], &mut slopes);
            }
            slopes
        };
        let scales = self.model.segments.rows.x.scales();
        let sensitivities = Vec::from_iter(scales.iter().enumerate().map(regress_baseline));
        let mut curves = Vec::new();
        let ranges = self.model.baseline.list_ranges().into_iter().enumerate();
        for ((stratum, range), baseline) in ranges.zip(baselines) {
            let parameters = &maximum.theta[coefficient_count..][range.clone()];
            let sensitivities =
                Vec::from_iter(sensitivities.iter().map(|row| row[range.clone()].to_vec()));
            let relative_variances = Vec::from_iter(
                baseline.variance.iter().zip(&baseline.hazard).map(|(v, h)| v / (h * h)),
            );
            match self.model.baseline.get_family(stratum) {
                Some(family) => {
                    let parameters = parameters.to_vec();
                    let curve = BaselineCurve { family, parameters, sensitivities };
                    curve.write_grid(baseline.times.clone(), baseline);
                    curves.push(curve);
                }
                None => write_jumps(parameters, &sensitivities, baseline),
            }
            // Predictions have no limits, but pooling needs a variance of the right order.
            baseline.variance = Vec::from_iter(
                relative_variances.iter().zip(&baseline.hazard).map(|(v, h)| v * h * h),
            );
        }
        Ok(curves)
    }

    /// Each stratum's hazard with limits of `z` errors. It is empty for an unspecified baseline.
    pub(in crate::likelihood) fn estimate_hazards(
        &self,
        maximum: &ProfileMaximum,
        z: f64,
    ) -> Vec<HazardCurve> {
        let offset = self.model.coefficient_count();
        let mut curves = Vec::new();
        for (index, range) in self.model.baseline.list_ranges().into_iter().enumerate() {
            let Some(family) = self.model.baseline.get_family(index) else { continue };
            let stratum = &self.model.segments.strata[index];
            let indices = Vec::from_iter(offset + range.start..offset + range.end);
            let covariance = self.covariance.select_submatrix_unchecked(&indices);
            let times = Vec::from_iter(
                (1..=CURVE_POINT_COUNT)
                    .map(|step| stratum.last_time * (step as f64 / CURVE_POINT_COUNT as f64)),
            );
            let estimate_hazard = |&time: &f64| {
                let parameters = &maximum.theta[offset..][range.clone()];
                let (hazard, gradient) = family.evaluate_hazard(parameters, time);
                let variance = covariance.quadratic_form(&gradient);
                let margin = z * variance.max(0.0).sqrt();
                let limits = match family {
                    _ if variance.is_nan() => Interval::UNKNOWN,
                    CurveFamily::Weibull { .. } => {
                        Interval::from_margin(hazard.ln(), margin / hazard).map(f64::exp)
                    }
                    // A spline can reach 0, where limits on the log scale are unbounded.
                    CurveFamily::Spline { .. } => {
                        Interval::from_margin(hazard, margin).map(|limit| limit.max(0.0))
                    }
                };
                (hazard, limits)
            };
            let (hazards, limits) = times.iter().map(estimate_hazard).unzip();
            curves.push(HazardCurve { stratum: stratum.label.clone(), times, hazards, limits });
        }
        curves
    }

    /// The shape and rate of each stratum. It is empty unless the baseline is Weibull.
    pub(in crate::likelihood) fn estimate_weibull(
        &self,
        maximum: &ProfileMaximum,
    ) -> Vec<WeibullEstimate> {
        let x = &self.model.segments.rows.x;
        let parameters = &maximum.theta;
        let mut estimates = Vec::new();
        for (index, stratum) in self.model.segments.strata.iter().enumerate() {
            let Some(CurveFamily::Weibull { log_time_centre }) =
                self.model.baseline.get_family(index)
            else {
                break;
            };
            let shape_index = x.column_count() + 2 * index + 1;
            let mut weights =
                Vec::from_iter(x.centres().iter().zip(x.scales()).map(|(c, s)| -c * s));
            weights.resize(parameters.len(), 0.0);
            weights[shape_index - 1] = 1.0;
            weights[shape_index] = -log_time_centre;
            let shape = parameters[shape_index];
            let shape_error = self.covariance[(shape_index, shape_index)].sqrt();
            let rate_error = self.covariance.quadratic_form(&weights).sqrt();
            estimates.push(WeibullEstimate {
                stratum: stratum.label.clone(),
                log_shape: Contrast::new(shape.ln(), shape_error / shape),
                log_rate: Contrast::new(dot(&weights, parameters), rate_error),
            });
        }
        estimates
    }
}

/// Writes the cumulative sums of the jumps, and of minus their derivatives, to `baseline`.
fn write_jumps(log_jumps: &[f64], sensitivities: &[Vec<f64>], baseline: &mut BaselineHazard) {
    let accumulate = |get_factor: &dyn Fn(usize) -> f64| {
        let add_jump = |total: &mut f64, (index, log_jump): (usize, &f64)| {
            *total += get_factor(index) * log_jump.exp();
            Some(*total)
        };
        Vec::from_iter(log_jumps.iter().enumerate().scan(0.0, add_jump))
    };
    baseline.hazard = accumulate(&|_| 1.0);
    baseline.slopes = sensitivities.iter().map(|row| accumulate(&|index| -row[index])).collect();
}
