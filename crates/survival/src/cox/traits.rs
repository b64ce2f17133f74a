//! The model traits of Cox regression.

use clinfit_core::{
    Design, Estimator, MeanAccumulator, MeanPrediction, Predict, PredictionInput, Predictions,
    Result,
};

use super::{fit::CoxFit, options::Cox, predictor::CoxPredictor};
use crate::outcome::{Surv, are_tied, check_query_times};

impl Estimator for Cox {
    type Outcome = Surv;
    type Fitted = CoxFit;

    fn fit_all_rows(&self, outcome: &Surv, design: &Design) -> Result<CoxFit> {
        self.fit(outcome, design)
    }
}

impl CoxPredictor {
    /// As [`Predict::predict_means`], for any function of the cumulative hazard.
    /// `transform(row, hazard)` returns its value and its derivative by `hazard`.
    #[doc(hidden)]
    pub fn average_hazard_transform(
        &self,
        input: &PredictionInput,
        transform: impl Fn(usize, f64) -> (f64, f64),
    ) -> Result<Vec<MeanPrediction>> {
        let design = input.design;
        input.require_times()?;
        self.check_consistency()?;
        check_query_times(input.times)?;
        let columns = design.find_columns(&self.estimate.names)?;
        let baselines = self.find_baselines(input.strata, design.row_count())?;
        self.schema.check_design(design)?;
        let mut accumulator = MeanAccumulator::new(design, input.times.len(), columns.len())?;
        let mut x = Vec::with_capacity(columns.len());
        for (row, baseline) in baselines.into_iter().enumerate() {
            let risk = self.compute_row_risk(design, &columns, row, &mut x);
            for (time_index, &time) in input.times.iter().enumerate() {
                let interpolate = baseline.interpolate_at(time);
                let hazard = if are_tied(baseline.last_time, time) {
                    interpolate(&baseline.hazard)
                } else {
                    f64::NAN
                };
                // An infinite `risk` times a `hazard` or `derivative` of 0 would be NaN.
                let risk = if hazard == 0.0 { 1.0 } else { risk };
                let (value, derivative) = transform(row, risk * hazard);
                let factor = if derivative == 0.0 { 0.0 } else { derivative * risk };
                accumulator.add_prediction(row, time_index, value, |weight, sums| {
                    // A penalised fit stores no derivatives of its baseline.
                    sums[baseline.slopes.len()..].fill(f64::NAN);
                    for ((sum, x), slopes) in sums.iter_mut().zip(&x).zip(&baseline.slopes) {
                        *sum += weight * factor * (hazard * x - interpolate(slopes));
                    }
                });
            }
        }
        Ok(accumulator.into_means())
    }
}

impl Predict for CoxPredictor {
    fn predict_values(&self, input: &PredictionInput, confidence: f64) -> Result<Predictions> {
        input.require_times()?;
        let curves = self.predict(input.design, input.strata, input.times, confidence)?;
        Ok(Predictions::from_fn(curves.len(), input.times.len(), |row, time_index| {
            let point = &curves[row][time_index];
            (point.survival, point.limits)
        }))
    }

    fn predict_means(&self, input: &PredictionInput) -> Result<Vec<MeanPrediction>> {
        self.average_hazard_transform(input, |_, hazard| {
            let survival = (-hazard).exp();
            (survival, -survival)
        })
    }
}
