//! Bootstrap validation and uniform shrinkage of a parametric survival regression.

use clinfit_core::{
    Design, Error, Fit, Limits, Result, Variance,
    validation::{
        Bootstrap, BootstrapProgress, Optimism, Refit, check_shrinkage, extract_calibration_slope,
    },
};

use super::{
    distribution::TimeDistribution,
    fit::{Parametric, ParametricFit},
    form::Form,
    outcome::ParametricOutcome,
    predictor::ParametricPredictor,
};
use crate::scoring::differentiate_harrell_c;

impl Parametric {
    /// The default options with the distribution, scale and number of knots of `predictor`.
    pub(crate) fn from_predictor(predictor: &ParametricPredictor) -> Self {
        let spline = predictor.spline.as_ref();
        Self {
            distribution: predictor.distribution,
            knots: spline.map(|spline| spline.knots.len().saturating_sub(2)),
            scale: predictor.spline_scale(),
            ..Self::default()
        }
    }
}

impl ParametricPredictor {
    /// Checks that the parameters and knots suit the distribution.
    ///
    /// # Errors
    /// If they do not, as in a damaged file.
    pub fn check_consistency(&self) -> Result<()> {
        let form = Form::new(self.distribution, self.spline.as_ref())?;
        match form.count_predictors() == self.equations.predictor_count() {
            true => Ok(()),
            false => Err(Error::damaged_model()),
        }
    }

    /// The linear predictor of each row of `design`, with its intercept and offset.
    ///
    /// # Errors
    /// If a column is missing.
    pub fn compute_linear_predictor(&self, design: &Design) -> Result<Vec<f64>> {
        Ok(self.bind_design(design)?.equations.compute_first_predictor(design.row_count()))
    }

    /// The linear predictor `eta`, negated if a higher value means a later event.
    pub fn convert_to_risk_scores(&self, eta: &[f64]) -> Vec<f64> {
        use TimeDistribution::*;
        let sign = match self.distribution {
            Exponential | Weibull | LogNormal | LogLogistic | GeneralisedGamma => -1.0,
            Gompertz | Gamma | Spline => 1.0,
        };
        eta.iter().map(|eta| sign * eta).collect()
    }
}

impl ParametricFit {
    /// Refits the model, including any term selection and the placement of knots, on bootstrap
    /// resamples of the clusters, or else of the subjects or rows. The measures are `concordance`,
    /// unless the times are interval-censored, and `calibration_slope`.
    ///
    /// # Errors
    /// As [`Bootstrap::estimate_optimism`].
    pub fn estimate_optimism(
        &self,
        bootstrap: Bootstrap,
        progress: &BootstrapProgress,
    ) -> Result<Optimism> {
        let design = self.regression.design();
        let slope_model = Parametric::from_predictor(&self.predictor).variance(Variance::Model);
        let common = self.regression.options().clone();
        let options = Parametric { common, ..slope_model.clone() }.limits(Limits::Wald);
        let refit = |resample: &Design| {
            let fit = options.fit_outcome(&self.outcome, resample)?;
            let terms = fit.regression.terms().to_vec();
            Ok(Refit { scores: fit.predictor.compute_linear_predictor(design)?, terms })
        };
        let measure = |eta: &[f64], design: &Design| {
            let slope_design = design.with_unclustered_predictor(eta)?;
            let (slope_design, kept_rows) = slope_design.for_outcome(eta.len())?;
            let outcome = self.outcome.select_rows(kept_rows.as_deref());
            let mut measures = Vec::new();
            match &outcome {
                ParametricOutcome::RightCensored(outcome) => {
                    let scores = self.predictor.convert_to_risk_scores(&slope_design.columns()[0]);
                    let concordance = differentiate_harrell_c(outcome, &slope_design, &scores);
                    measures.push(("concordance", concordance.value));
                }
                ParametricOutcome::IntervalCensored(_) => {}
            }
            let slope_fit = slope_model.fit_outcome(&outcome, &slope_design);
            measures.push(("calibration_slope", extract_calibration_slope(slope_fit)?));
            Ok(measures)
        };
        let apparent_scores = self.predictor.compute_linear_predictor(design)?;
        bootstrap.estimate_optimism(design, &apparent_scores, refit, measure, progress)
    }

    /// The predictor with each slope multiplied by `factor`, usually the corrected calibration
    /// slope, and every other parameter estimated again. Its predictions have no limits.
    ///
    /// # Errors
    /// If `factor` is negative or not finite, the model has an offset, or the refit fails.
    pub fn build_shrunk_predictor(&self, factor: f64) -> Result<ParametricPredictor> {
        let design = self.regression.design();
        check_shrinkage(factor, design)?;
        let predictor = &self.predictor;
        let mut offset = predictor.equations.sum_slope_terms(design)?;
        for value in &mut offset {
            *value *= factor;
        }
        let constants =
            Parametric::from_predictor(predictor).variance(Variance::Model).fit_with_spline(
                &self.outcome,
                &design.with_offset_only(&offset)?,
                predictor.spline.clone(),
            )?;
        let equations = predictor.equations.shrink_slopes(factor, constants.estimate())?;
        Ok(ParametricPredictor { equations, ..predictor.clone() })
    }

    /// As [`build_shrunk_predictor`](Self::build_shrunk_predictor), in the form of
    /// [`build_shareable_predictor`](Self::build_shareable_predictor).
    ///
    /// # Errors
    /// As those.
    pub fn build_shareable_shrunk_predictor(&self, factor: f64) -> Result<ParametricPredictor> {
        self.share_predictor(|fit| fit.build_shrunk_predictor(factor))
    }
}
