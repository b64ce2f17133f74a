//! The model traits of a binary regression.

use clinfit_core::{
    Design, Estimator, FamilyLikelihood, LinearPredictorLikelihood, MeanPrediction, Outcome,
    Predict, PredictionInput, Predictions, Result, check_length,
};

use super::{
    likelihood::Binomial,
    model::{Logistic, LogisticFit},
    outcome::Binary,
    predict::BinaryPredictor,
};

impl Outcome for Binary {
    fn count_rows(&self) -> usize {
        self.row_count()
    }

    fn extract_rows(&self, rows: &[u32]) -> Result<Self> {
        Ok(Self {
            events: self.events.select_rows(rows)?,
            trials: self.trials.as_ref().map(|trials| trials.select_rows(rows)).transpose()?,
            event_name: self.event_name.clone(),
        })
    }
}

impl Estimator for Logistic {
    type Outcome = Binary;
    type Fitted = LogisticFit;

    fn fit_all_rows(&self, outcome: &Binary, design: &Design) -> Result<LogisticFit> {
        self.fit(outcome, design)
    }
}

impl Logistic {
    /// The unpenalised likelihood of `outcome` as a function of the linear predictor, with the
    /// weights and frequencies of `design`.
    ///
    /// # Errors
    /// If `outcome` and `design` differ in length.
    pub fn build_likelihood(
        &self,
        outcome: &Binary,
        design: &Design,
    ) -> Result<impl LinearPredictorLikelihood + use<>> {
        check_length("outcome", outcome.row_count(), design.row_count())?;
        let family =
            Binomial { outcome: outcome.clone(), link: self.link, information: self.information };
        FamilyLikelihood::new(family, design)
    }
}

impl Predict for BinaryPredictor {
    fn predict_values(&self, input: &PredictionInput, confidence: f64) -> Result<Predictions> {
        input.require_no_times()?;
        let rows = self.predict(input.design, confidence)?;
        Ok(Predictions::from_fn(rows.len(), 1, |row, _| (rows[row].estimate, rows[row].limits)))
    }

    fn predict_means(&self, input: &PredictionInput) -> Result<Vec<MeanPrediction>> {
        input.require_no_times()?;
        input.average_outputs(1, |_, rows| {
            let mut average = self.average_risk(&self.equations.bind(input.design, 1)?, rows)?;
            // A bounded link has no prediction for a row whose risk is outside `[0, 1]`.
            if average.values.iter().any(|risk| !(0.0..=1.0).contains(risk)) {
                average.mean = f64::NAN;
                average.gradient.fill(f64::NAN);
            }
            Ok(average)
        })
    }
}
