//! The model traits of a shared frailty model.

use std::borrow::Cow;

use clinfit_core::{
    Estimate, FittedModel, Matrix, MeanPrediction, Predict, PredictionInput, Predictions,
    Regression, Report, Result, Style, Term, Warning, check_confidence, effects::Effects,
};

use super::{fit::FrailtyFit, predict::FrailtyPredictor};
use crate::data::check_group_indices;

impl FittedModel for FrailtyFit {
    fn to_estimate(&self) -> Cow<'_, Estimate> {
        Cow::Borrowed(self.estimate())
    }

    fn list_terms(&self) -> Vec<&Term> {
        self.cox.list_terms()
    }

    fn list_warnings(&self) -> Cow<'_, [Warning]> {
        Cow::Borrowed(self.warnings())
    }

    fn to_report(&self) -> Report {
        self.report()
    }
}

/// The ratios are within a group. There are no marginal means, because the covariance of the
/// frailty variance with the coefficients and the baseline hazard is not estimated.
impl Effects for FrailtyFit {
    fn base_regression(&self) -> &Regression {
        self.cox.base_regression()
    }

    fn has_base_estimate(&self) -> bool {
        false
    }

    fn build_effect_style(&self) -> Style {
        self.cox.build_effect_style()
    }
}

/// Survival is in the row's group if that is known, and else marginal. It has no limits. Gradients
/// hold the frailties, or their conditional distributions, and their variance fixed.
impl Predict for FrailtyPredictor {
    fn predict_values(&self, input: &PredictionInput, confidence: f64) -> Result<Predictions> {
        input.require_times()?;
        check_confidence(confidence)?;
        let group_indices = input.resolve_group_indices();
        let curves = self.predict(input.design, input.strata, &group_indices, input.times)?;
        let values = Matrix::from_fn(curves.len(), input.times.len(), |row, time_index| {
            let point = &curves[row][time_index];
            point.in_group.unwrap_or(point.marginal)
        });
        Ok(Predictions { values, limits: None })
    }

    fn predict_means(&self, input: &PredictionInput) -> Result<Vec<MeanPrediction>> {
        let within = self.resolve_within(input.times)?;
        let group_indices = input.resolve_group_indices();
        check_group_indices(&group_indices, input.design.row_count(), self.groups.len())?;
        let compute_group_survival = self.create_group_survival();
        within.average_hazard_transform(input, |row, hazard| match group_indices[row] {
            Some(group_index) => compute_group_survival(group_index, hazard),
            None => (
                self.distribution.compute_marginal_survival(self.variance, hazard),
                self.distribution.differentiate_marginal_survival(self.variance, hazard),
            ),
        })
    }
}
