//! The predictions of a saved model as numbers.

use clinfit_core::{
    Error, MeanPrediction, Predict, PredictionInput, Predictions, Result, check_length,
};

use super::{model::SavedModel, predictor::Predictor};

impl Predictor {
    /// The model's own predictor, or an error if it predicts only ratios.
    fn get_probability_predictor(&self) -> Result<&dyn Predict> {
        match self {
            #[cfg(feature = "logit")]
            Self::Binary(model) => Ok(model),
            #[cfg(feature = "logit")]
            Self::Categories(model) => Ok(model),
            #[cfg(feature = "survival")]
            Self::Cox(model) => Ok(model),
            #[cfg(feature = "survival")]
            Self::Incidence(model) => Ok(model),
            #[cfg(feature = "survival")]
            Self::Parametric(model) => Ok(model),
            #[cfg(feature = "frailty")]
            Self::Frailty(model) => Ok(model),
            #[cfg(feature = "frailty")]
            Self::Posterior(model) => Ok(model),
            #[allow(unreachable_patterns, reason = "the variants depend on the features")]
            _ => Err(Error::option("this model predicts only ratios, not probabilities")),
        }
    }
}

impl SavedModel {
    /// The rows that violate the linear relation of an aliased column.
    fn find_inestimable_rows(&self, input: &PredictionInput) -> Result<Vec<usize>> {
        if let Some(strata) = input.strata {
            check_length(strata.name(), strata.codes().len(), input.design.row_count())?;
        }
        let notes = self.domain.annotate_rows(input.design, input.strata, false)?;
        Ok(notes.into_iter().filter(|(_, note)| note.is_blank).map(|(row, _)| row).collect())
    }
}

/// As the model's own predictor, with NaN for each row that an aliased column makes inestimable.
impl Predict for SavedModel {
    fn predict_values(&self, input: &PredictionInput, confidence: f64) -> Result<Predictions> {
        let predictor = self.predictor.get_probability_predictor()?;
        let mut predictions = predictor.predict_values(input, confidence)?;
        for row in self.find_inestimable_rows(input)? {
            predictions.values.row_mut(row).fill(f64::NAN);
            for limits in predictions.limits.iter_mut().flatten() {
                limits.row_mut(row).fill(f64::NAN);
            }
        }
        Ok(predictions)
    }

    fn predict_means(&self, input: &PredictionInput) -> Result<Vec<MeanPrediction>> {
        let mut means = self.predictor.get_probability_predictor()?.predict_means(input)?;
        let weights = input.design.compute_total_weights();
        let has_weight = |&row: &usize| weights.as_ref().is_none_or(|weights| weights[row] > 0.0);
        if self.find_inestimable_rows(input)?.iter().any(has_weight) {
            for mean in &mut means {
                mean.value = f64::NAN;
                if let Some(gradient) = &mut mean.gradient {
                    gradient.fill(f64::NAN);
                }
            }
        }
        Ok(means)
    }
}
