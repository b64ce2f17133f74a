//! The model traits of multinomial and ordinal regression.

use clinfit_core::{
    Design, Estimator, Groups, MeanPrediction, Predict, PredictionInput, Predictions, Result,
};

use super::{
    multinomial::{Multinomial, MultinomialFit},
    ordinal::{Ordinal, OrdinalFit},
    predict::CategoryPredictor,
};

impl Estimator for Multinomial {
    type Outcome = Groups;
    type Fitted = MultinomialFit;

    fn fit_all_rows(&self, outcome: &Groups, design: &Design) -> Result<MultinomialFit> {
        self.fit(outcome, design)
    }
}

impl Estimator for Ordinal {
    type Outcome = Groups;
    type Fitted = OrdinalFit;

    fn fit_all_rows(&self, outcome: &Groups, design: &Design) -> Result<OrdinalFit> {
        self.fit(outcome, design)
    }
}

impl Predict for CategoryPredictor {
    fn predict_values(&self, input: &PredictionInput, confidence: f64) -> Result<Predictions> {
        input.require_no_times()?;
        let rows = self.predict(input.design, confidence)?;
        Ok(Predictions::from_fn(rows.len(), self.categories.len(), |row, category| {
            let probability = rows[row][category].probability;
            (probability.estimate, probability.limits)
        }))
    }

    fn predict_means(&self, input: &PredictionInput) -> Result<Vec<MeanPrediction>> {
        input.require_no_times()?;
        input
            .average_outputs(self.categories.len(), |category, rows| {
                self.average_probability(input.design, category, rows)
            })
            .map(|mut means| {
                // A negative probability for one category invalidates every category of its row.
                if let Some(unknown) = means.iter().find(|mean| mean.value.is_nan()).cloned() {
                    means.fill(unknown);
                }
                means
            })
    }
}
