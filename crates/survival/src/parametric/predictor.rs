//! Predictions of a parametric model, with intervals by the delta method.

use std::sync::Arc;

use clinfit_core::{
    Design, Error, Estimate, Interval, Matrix, OptionName, Result, check_confidence,
    kernel::map_rows,
    message,
    rows::{BoundEquations, Equations},
};
use serde::{Deserialize, Serialize};

use super::{
    distribution::{SplineScale, TimeDistribution},
    form::Form,
    lifetime::{Baseline, Gradient, Lifetime},
    spline::TimeSpline,
};
use crate::{
    outcome::check_query_times,
    patient::Patient,
    prediction::{Quantile, SurvivalPrediction},
};

/// The approximate operation count of one prediction, which determines whether to use threads.
const PREDICTION_COST: usize = 1000;

/// The serialisable state from which a parametric model predicts.
///
/// It contains no patient data, except that the knots of a spline model are event times.
/// [`build_shareable_predictor`](crate::ParametricFit::build_shareable_predictor) rounds them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ParametricPredictor {
    pub(super) distribution: TimeDistribution,
    pub(super) equations: Equations,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) spline: Option<TimeSpline>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) survival_error: Option<f64>,
}

/// A predicted value with its confidence interval. A value that is not estimable is NaN.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PointEstimate {
    /// The value.
    pub estimate: f64,
    /// Its standard error.
    pub std_error: f64,
    /// Its confidence interval.
    pub limits: Interval,
}

/// A predictor with its columns found in a design.
pub(super) struct BoundPredictor<'a> {
    pub(super) equations: BoundEquations<'a>,
    pub(super) baseline: Arc<Baseline>,
}

impl BoundPredictor<'_> {
    pub(super) fn create_lifetime(&self, row: usize) -> Lifetime {
        let linear_predictor = self.equations.compute_predictors(row)[0];
        Lifetime { baseline: self.baseline.clone(), linear_predictor }
    }
}

/// One row's distribution, with the uncertainty of its predictors.
struct RowPredictor {
    lifetime: Lifetime,
    covariance: Matrix,
    critical_value: f64,
}

impl RowPredictor {
    fn compute_std_error(&self, gradient: &Gradient) -> f64 {
        let variance = self.covariance.quadratic_form(&gradient[..self.covariance.row_count()]);
        if variance < 0.0 { 0.0 } else { variance.sqrt() }
    }

    fn predict_survival(&self, time: f64) -> SurvivalPrediction {
        if time == 0.0 {
            let limits = Interval::from_margin(1.0, 0.0);
            return SurvivalPrediction {
                time,
                survival: 1.0,
                limits,
                cumulative_hazard: 0.0,
                std_error: 0.0,
            };
        }
        let (terms, z) = self.lifetime.differentiate_survival(time.ln());
        let std_error = self.compute_std_error(&z.gradient);
        SurvivalPrediction {
            time,
            survival: terms.value.exp(),
            limits: Interval::from_margin(z.value, self.critical_value * std_error)
                .map(|z| self.lifetime.compute_standard_log_survival(z).exp()),
            cumulative_hazard: -terms.value,
            std_error: -terms.derivative * std_error,
        }
    }

    /// The interval that is symmetric on the log scale, from the gradient of `log(estimate)`.
    fn build_log_interval(&self, estimate: f64, log_gradient: &Gradient) -> PointEstimate {
        let log_std_error = self.compute_std_error(log_gradient);
        let limits = Interval::from_margin(estimate.ln(), self.critical_value * log_std_error);
        PointEstimate {
            estimate,
            std_error: estimate * log_std_error,
            limits: limits.map(f64::exp),
        }
    }

    fn predict_hazard(&self, time: f64) -> PointEstimate {
        let hazard = self.lifetime.differentiate_hazard(time);
        let estimate = if hazard.value < 0.0 { f64::NAN } else { hazard.value };
        self.build_log_interval(estimate, &hazard.gradient)
    }

    fn predict_quantile(&self, probability: f64) -> PointEstimate {
        let log_time = self.lifetime.differentiate_log_quantile(probability);
        self.build_log_interval(log_time.value.exp(), &log_time.gradient)
    }

    /// The interval is symmetric in the logit of the fraction of `horizon`, so it stays within it.
    fn predict_restricted_mean(&self, horizon: f64) -> PointEstimate {
        let mean = self.lifetime.differentiate_restricted_mean(horizon);
        let estimate = if mean.value > horizon { horizon } else { mean.value };
        let std_error = self.compute_std_error(&mean.gradient);
        let time_lost = horizon - estimate;
        let margin = self.critical_value * std_error;
        let limits = if time_lost > 0.0 && estimate > 0.0 {
            Interval::from_margin(0.0, margin * (estimate.recip() + time_lost.recip()))
                .map(|shift| horizon / (1.0 + time_lost / estimate * shift.exp()))
        } else {
            Interval::from_margin(estimate, 0.0 * margin)
        };
        PointEstimate { estimate, std_error, limits }
    }
}

/// Checks the probabilities at which quantiles are to be predicted.
///
/// # Errors
/// If one is not strictly between 0 and 1.
pub fn check_quantile_probabilities(probabilities: &[f64]) -> Result<()> {
    match probabilities.iter().find(|&&probability| !(probability > 0.0 && probability < 1.0)) {
        Some(probability) => Err(Error::option(format!(
            "`probability` must be in the open interval (0, 1), got {probability}"
        ))
        .remedy(message!(
            "For the quartiles, use {}",
            OptionName::Quantiles.with_value("0.25,0.5,0.75")
        ))),
        None => Ok(()),
    }
}

impl ParametricPredictor {
    pub(super) fn new(
        distribution: TimeDistribution,
        equations: Equations,
        spline: Option<TimeSpline>,
    ) -> Self {
        Self { distribution, equations, spline, survival_error: None }
    }

    /// The coefficients and their covariance.
    pub fn estimate(&self) -> &Estimate {
        self.equations.estimate()
    }

    /// The linear predictor's coefficients and columns, then those of each ancillary parameter.
    pub fn equations(&self) -> &Equations {
        &self.equations
    }

    /// The distribution of time.
    pub fn distribution(&self) -> TimeDistribution {
        self.distribution
    }

    /// The scale of a spline model.
    pub fn spline_scale(&self) -> Option<SplineScale> {
        self.spline.as_ref().map(|spline| spline.scale)
    }

    /// The log times of a spline model's knots, with both boundaries. Other models have none.
    pub fn knots(&self) -> &[f64] {
        self.spline.as_ref().map_or(&[], |spline| &spline.knots)
    }

    /// If the knots were rounded for sharing, the largest difference from the fit's survival.
    pub fn max_survival_error(&self) -> Option<f64> {
        self.survival_error
    }

    pub(super) fn bind_design<'a>(&'a self, design: &'a Design) -> Result<BoundPredictor<'a>> {
        let form = Form::new(self.distribution, self.spline.as_ref())?;
        let equations = self.equations.bind(design, form.count_predictors())?;
        let baseline = Baseline::new(form, self.equations.compute_ancillary_predictors());
        Ok(BoundPredictor { equations, baseline })
    }

    /// `predict_at` for each row of `design` and each of `arguments`.
    fn predict_grid<T: Send>(
        &self,
        design: &Design,
        arguments: &[f64],
        confidence: f64,
        predict_at: impl Fn(&RowPredictor, f64) -> T + Sync,
    ) -> Result<Vec<Vec<T>>> {
        check_confidence(confidence)?;
        let bound = self.bind_design(design)?;
        let critical_value = self.equations.critical_value(confidence);
        Ok(map_rows(design.row_count(), PREDICTION_COST * arguments.len(), |row| {
            let lifetime = bound.create_lifetime(row);
            let covariance = bound.equations.compute_covariance(row);
            let predictor = RowPredictor { lifetime, covariance, critical_value };
            arguments.iter().map(|&argument| predict_at(&predictor, argument)).collect()
        }))
    }

    /// The distribution of time for each row of `design`.
    ///
    /// # Errors
    /// If a column is missing.
    pub fn predict_lifetimes(&self, design: &Design) -> Result<Vec<Lifetime>> {
        let bound = self.bind_design(design)?;
        Ok(map_rows(design.row_count(), 100, |row| bound.create_lifetime(row)))
    }

    /// For each row, its survival at `times`, with limits from the scale of standardised time.
    ///
    /// # Errors
    /// If a column is missing or a time is negative.
    pub fn predict(
        &self,
        design: &Design,
        times: &[f64],
        confidence: f64,
    ) -> Result<Vec<Vec<SurvivalPrediction>>> {
        check_query_times(times)?;
        self.predict_grid(design, times, confidence, RowPredictor::predict_survival)
    }

    /// For each row, its hazard at `times`, with limits from the log scale. It is NaN at time 0.
    ///
    /// # Errors
    /// As [`predict`](Self::predict).
    pub fn predict_hazards(
        &self,
        design: &Design,
        times: &[f64],
        confidence: f64,
    ) -> Result<Vec<Vec<PointEstimate>>> {
        check_query_times(times)?;
        self.predict_grid(design, times, confidence, RowPredictor::predict_hazard)
    }

    /// For each row, its mean time without the event up to each of `horizons`, with limits from
    /// the logit of its fraction of the horizon.
    ///
    /// # Errors
    /// As [`predict`](Self::predict).
    pub fn predict_restricted_means(
        &self,
        design: &Design,
        horizons: &[f64],
        confidence: f64,
    ) -> Result<Vec<Vec<PointEstimate>>> {
        check_query_times(horizons)?;
        self.predict_grid(design, horizons, confidence, RowPredictor::predict_restricted_mean)
    }

    /// For each row, its quantile at each of `probabilities`, with limits from the log scale.
    pub(super) fn predict_quantile_grid(
        &self,
        design: &Design,
        probabilities: &[f64],
        confidence: f64,
    ) -> Result<Vec<Vec<PointEstimate>>> {
        check_quantile_probabilities(probabilities)?;
        self.predict_grid(design, probabilities, confidence, RowPredictor::predict_quantile)
    }

    /// The one-row design of `patient`.
    fn encode_patient(&self, patient: &Patient) -> Result<Design> {
        patient
            .expand_splines(self.equations.schema())?
            .encode_design(self.equations.columns(), |design| self.bind_design(design).map(drop))
    }

    /// The survival of `patient` at `time`, with an interval at the level `confidence`.
    ///
    /// # Errors
    /// As [`predict_patient_curve`](Self::predict_patient_curve).
    pub fn predict_patient(
        &self,
        patient: &Patient,
        time: f64,
        confidence: f64,
    ) -> Result<SurvivalPrediction> {
        Ok(self.predict_patient_curve(patient, &[time], confidence)?[0])
    }

    /// The survival of `patient` at each of `times`.
    ///
    /// # Errors
    /// If `patient` lacks a covariate or the offset of the model, a label is unknown, or a time is
    /// negative.
    pub fn predict_patient_curve(
        &self,
        patient: &Patient,
        times: &[f64],
        confidence: f64,
    ) -> Result<Vec<SurvivalPrediction>> {
        Ok(self.predict(&self.encode_patient(patient)?, times, confidence)?.remove(0))
    }

    /// The time by which `patient` has the event with this `probability`: 0.5 for the median.
    ///
    /// # Errors
    /// If `patient` lacks a covariate or the offset of the model, a label is unknown, or
    /// `probability` is not in `(0, 1)`.
    pub fn predict_patient_quantile(
        &self,
        patient: &Patient,
        probability: f64,
        confidence: f64,
    ) -> Result<Quantile> {
        let (time, limits) =
            self.predict_quantiles(&self.encode_patient(patient)?, probability, confidence)?[0];
        Ok(Quantile { time, limits })
    }

    /// For each row, the time by which the event has this `probability`, with its interval. It is
    /// NaN if the probability is never reached.
    ///
    /// # Errors
    /// If a column is missing, or `probability` is not in `(0, 1)`.
    pub fn predict_quantiles(
        &self,
        design: &Design,
        probability: f64,
        confidence: f64,
    ) -> Result<Vec<(f64, Interval)>> {
        let grid = self.predict_quantile_grid(design, &[probability], confidence)?;
        Ok(grid.iter().map(|row| (row[0].estimate, row[0].limits)).collect())
    }
}
