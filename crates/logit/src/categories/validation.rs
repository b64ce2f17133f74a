//! Bootstrap validation and uniform shrinkage of an ordinal regression.

use clinfit_core::{
    Design, Error, Fit, Limits, OptionName, Result, Variance, message,
    validation::{
        Bootstrap, BootstrapProgress, Optimism, Refit, check_shrinkage, extract_calibration_slope,
    },
};

use super::{
    ordinal::{Ordinal, OrdinalFit, Slopes, compute_rank_association},
    predict::CategoryPredictor,
};

impl OrdinalFit {
    /// Refits the model on bootstrap resamples of the independent units, repeating any selection of
    /// terms or of unequal slopes. The measures are `concordance` and, if the slopes must be
    /// parallel so that there is one linear predictor, `calibration_slope`.
    ///
    /// # Errors
    /// As [`Bootstrap::estimate_optimism`].
    pub fn estimate_optimism(
        &self,
        bootstrap: Bootstrap,
        progress: &BootstrapProgress,
    ) -> Result<Optimism> {
        let design = self.regression().design();
        let outcome = self.outcome();
        let is_parallel = self.options.slopes == Slopes::Parallel;
        // A score rises with the category.
        let compute_scores = |predictor: &CategoryPredictor| {
            if !is_parallel {
                return predictor.predict_mean_categories(design);
            }
            let equations = predictor.bind_design(design)?;
            Ok(negate_values(&equations.compute_first_predictor(design.row_count())))
        };
        let options = self.options.clone().limits(Limits::Wald);
        let refit = |resample: &Design| {
            let fit = options.fit(outcome, resample)?;
            let terms = fit.regression().terms().to_vec();
            Ok(Refit { scores: compute_scores(fit.predictor())?, terms })
        };
        let measure = |scores: &[f64], design: &Design| {
            let association =
                compute_rank_association(scores, outcome, design).ok_or_else(|| {
                    Error::data("the cumulative curves cross, so some rows have no prediction")
                })?;
            let mut measures = vec![("concordance", association.concordance())];
            if is_parallel {
                let slope_design = design.with_unclustered_predictor(&negate_values(scores))?;
                let slope_fit = self.create_calibration_model().fit(outcome, &slope_design);
                measures.push(("calibration_slope", extract_calibration_slope(slope_fit)?));
            }
            Ok(measures)
        };
        let apparent_scores = compute_scores(self.predictor())?;
        bootstrap.estimate_optimism(design, &apparent_scores, refit, measure, progress)
    }

    /// The predictor with each slope multiplied by `factor`, usually the corrected calibration
    /// slope, and the intercepts estimated again. Its predictions have no limits.
    ///
    /// # Errors
    /// If `factor` is negative or not finite, or the model has an offset or unequal slopes.
    pub fn build_shrunk_predictor(&self, factor: f64) -> Result<CategoryPredictor> {
        let design = self.regression().design();
        check_shrinkage(factor, design)?;
        if !self.unequal_terms.is_empty() {
            return Err(Error::option("a model with unequal slopes cannot be shrunk uniformly")
                .remedy(message!("Leave out {}", OptionName::Partial)));
        }
        let predictor = self.predictor();
        let mut offset = predictor.equations.sum_slope_terms(design)?;
        for value in &mut offset {
            *value *= factor;
        }
        let options = self.create_calibration_model().sign(self.options.sign);
        let constants = options.fit(self.outcome(), &design.with_offset_only(&offset)?)?;
        let equations = predictor.equations.shrink_slopes(factor, constants.estimate())?;
        Ok(CategoryPredictor { equations, ..predictor.clone() })
    }

    fn create_calibration_model(&self) -> Ordinal {
        Ordinal::new().model(self.options.model).link(self.options.link).variance(Variance::Model)
    }
}

fn negate_values(values: &[f64]) -> Vec<f64> {
    values.iter().map(|value| -value).collect()
}
