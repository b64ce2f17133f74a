//! The contrasts and standardised probabilities of multinomial and ordinal regression.

use clinfit_core::{
    Error, Fit, Regression, Result, Style,
    effects::{
        Effects, MarginalMeans, MarginalVariance, MeanEstimator, Measure, OutcomeBound,
        Standardisation,
    },
};

use super::{multinomial::MultinomialFit, ordinal::OrdinalFit, predict::CategoryPredictor};

impl Effects for MultinomialFit {
    fn base_regression(&self) -> &Regression {
        self.regression()
    }

    fn build_effect_style(&self) -> Style {
        self.build_style()
    }

    fn standardise(&self, standardisation: &Standardisation) -> Result<MarginalMeans> {
        standardise_categories(self.regression(), self.predictor(), standardisation)
    }
}

impl Effects for OrdinalFit {
    fn base_regression(&self) -> &Regression {
        self.regression()
    }

    fn build_effect_style(&self) -> Style {
        self.build_style()
    }

    fn list_outcome_bounds(&self) -> Vec<OutcomeBound> {
        let last_code = self.outcome().group_count() as u32 - 1;
        let classify = |&code: &u32| match code {
            0 => OutcomeBound::Lower,
            _ if code == last_code => OutcomeBound::Upper,
            _ => OutcomeBound::Interior,
        };
        self.outcome().codes().iter().map(classify).collect()
    }

    fn standardise(&self, standardisation: &Standardisation) -> Result<MarginalMeans> {
        standardise_categories(self.regression(), self.predictor(), standardisation)
    }
}

fn standardise_categories(
    regression: &Regression,
    predictor: &CategoryPredictor,
    standardisation: &Standardisation,
) -> Result<MarginalMeans> {
    standardisation.check_dimensions(regression, false)?;
    // The rows of a fit by least squares are not the subjects, so it has no sandwich.
    let supported: &[_] = match regression.criteria().log_likelihood.is_nan() {
        true => &[MarginalVariance::Delta],
        false => &[MarginalVariance::Sandwich, MarginalVariance::Delta],
    };
    let variance = standardisation.resolve_variance(supported)?;
    let measures = Vec::from_iter(predictor.categories().iter().cloned().map(Measure::Category));
    let weights = regression.design().compute_total_weights();
    let means = MeanEstimator::new(regression, variance, true)?.standardise_rows(
        standardisation,
        &measures,
        weights.as_deref(),
        |design, category, rows| predictor.average_probability(design, category, rows),
    )?;
    if means.iter().any(|(_, estimate)| estimate.values.iter().any(|value| value.is_nan())) {
        return Err(Error::data(
            "the marginal means are not estimable: unequal slopes give a row a negative probability",
        )
        .in_column(standardisation.observed.name())
        .remedy("Use equal slopes, or a multinomial model"));
    }
    Ok(MarginalMeans::new(means, variance))
}
