//! The model traits of parametric survival regression.

use clinfit_core::{
    Design, Estimator, MeanPrediction, Predict, PredictionInput, Predictions, Result,
};

use super::{
    fit::{Parametric, ParametricFit},
    predictor::ParametricPredictor,
};
use crate::outcome::{Surv, check_query_times};

impl Estimator for Parametric {
    type Outcome = Surv;
    type Fitted = ParametricFit;

    fn fit_all_rows(&self, outcome: &Surv, design: &Design) -> Result<ParametricFit> {
        self.fit(outcome, design)
    }
}

impl Predict for ParametricPredictor {
    fn predict_values(&self, input: &PredictionInput, confidence: f64) -> Result<Predictions> {
        input.require_times()?;
        let curves = self.predict(input.design, input.times, confidence)?;
        Ok(Predictions::from_fn(curves.len(), input.times.len(), |row, time_index| {
            let point = &curves[row][time_index];
            (point.survival, point.limits)
        }))
    }

    fn predict_means(&self, input: &PredictionInput) -> Result<Vec<MeanPrediction>> {
        input.require_times()?;
        check_query_times(input.times)?;
        input.average_outputs(input.times.len(), |time_index, rows| {
            self.average_survival(input.design, input.times[time_index], rows)
        })
    }
}
