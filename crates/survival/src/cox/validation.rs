//! Bootstrap validation and uniform shrinkage of a Cox regression, and the predictions that a
//! validation needs.

use clinfit_core::{
    Design, Error, Estimate, Fit, Groups, Limits, Result, Variance, check_length,
    kernel::{Covariates, axpy, dot, map_rows},
    validation::{
        Bootstrap, BootstrapProgress, Optimism, Refit, check_shrinkage, extract_calibration_slope,
    },
};

use super::{baseline::BaselineHazard, fit::CoxFit, options::Cox, predictor::CoxPredictor};
use crate::{
    outcome::{Surv, are_tied, check_query_times},
    scoring::differentiate_harrell_c,
    ties::Ties,
};

impl Cox {
    /// The optimism of the concordance and calibration slope of `estimate`, which was developed on
    /// `outcome` and `design`. `develop` repeats that development on a resample, and returns the
    /// coefficients with the indices of the terms that it kept. Of the options, only `ties` applies.
    ///
    /// # Errors
    /// As [`Bootstrap::estimate_optimism`], or if `design` lacks a column of `estimate`.
    pub fn estimate_optimism(
        &self,
        estimate: &Estimate,
        outcome: &Surv,
        design: &Design,
        develop: impl Fn(&Surv, &Design) -> Result<(Estimate, Vec<usize>)> + Sync,
        bootstrap: Bootstrap,
        progress: &BootstrapProgress,
    ) -> Result<Optimism> {
        let (design, kept_rows) = design.drop_zero_weights(outcome.row_count())?;
        let outcome = outcome.select_rows(kept_rows.as_deref());
        let refit = |resample: &Design| {
            let (estimate, terms) = develop(&outcome, resample)?;
            Ok(Refit { scores: estimate.score_rows(&design)?, terms })
        };
        let slope_model = create_calibration_model(self.ties);
        let measure = |eta: &[f64], design: &Design| {
            let slope_design = design.with_unclustered_predictor(eta)?;
            let (slope_design, kept_rows) = slope_design.for_outcome(eta.len())?;
            let outcome = outcome.select_rows(kept_rows.as_deref());
            let eta = &slope_design.columns()[0];
            let concordance = differentiate_harrell_c(&outcome, &slope_design, eta).value;
            let slope = extract_calibration_slope(slope_model.fit(&outcome, &slope_design))?;
            Ok(vec![("concordance", concordance), ("calibration_slope", slope)])
        };
        let apparent_scores = estimate.score_rows(&design)?;
        bootstrap.estimate_optimism(&design, &apparent_scores, refit, measure, progress)
    }
}

fn create_calibration_model(ties: Ties) -> Cox {
    Cox::new().ties(ties).variance(Variance::Model)
}

impl CoxFit {
    /// Refits the model, including any term selection, on bootstrap resamples of the clusters, or
    /// else of the subjects or rows. The measures are `concordance` and `calibration_slope`.
    ///
    /// # Errors
    /// As [`Bootstrap::estimate_optimism`], or if the model has time-dependent terms.
    pub fn estimate_optimism(
        &self,
        bootstrap: Bootstrap,
        progress: &BootstrapProgress,
    ) -> Result<Optimism> {
        self.require_no_time_terms("linear predictor to validate")?;
        let options = self.options.clone().limits(Limits::Wald);
        let develop = |outcome: &Surv, resample: &Design| {
            let fit = options.fit(outcome, resample)?;
            Ok((fit.estimate().clone(), fit.regression.terms().to_vec()))
        };
        let design = self.regression.design();
        options.estimate_optimism(
            self.estimate(),
            &self.outcome,
            design,
            develop,
            bootstrap,
            progress,
        )
    }

    /// The predictor with each coefficient multiplied by `factor`, usually the corrected
    /// calibration slope, and the baseline hazards estimated again. Its predictions have no limits.
    ///
    /// # Errors
    /// If `factor` is negative or not finite, or the model has an offset or time-dependent terms.
    pub fn build_shrunk_predictor(&self, factor: f64) -> Result<CoxPredictor> {
        check_shrinkage(factor, self.regression.design())?;
        let predictor = self.predictor()?;
        let shrink_values = |values: &[f64]| {
            let mut shrunk_values = vec![0.0; values.len()];
            axpy(factor, values, &mut shrunk_values);
            shrunk_values
        };
        let sweep = self.model.build_approximate_sweep(&shrink_values(self.regression.theta()));
        // The derivatives of the baseline serve only for limits, so none are stored.
        let no_columns = Covariates::unscaled(self.model.x.row_count(), Vec::new());
        let Estimate { names, values, .. } = predictor.estimate;
        Ok(CoxPredictor {
            estimate: Estimate::without_covariance(names, shrink_values(&values)),
            baselines: BaselineHazard::from_sweep(&sweep, &no_columns, &self.outcome),
            ..predictor
        })
    }
}

impl CoxPredictor {
    /// The log hazard ratio of each row of `design` against the centres, with its offset.
    ///
    /// # Errors
    /// If a column or the offset is missing, or a level is unknown.
    pub fn compute_linear_predictor(&self, design: &Design) -> Result<Vec<f64>> {
        if !self.estimate.is_consistent() || self.centres.len() != self.estimate.values.len() {
            return Err(Error::damaged_model());
        }
        self.schema.check_design(design)?;
        let centre = dot(&self.centres, &self.estimate.values);
        let eta = self.estimate.score_rows(design)?;
        Ok(eta.into_iter().map(|eta| eta - centre).collect())
    }

    /// For each stratum, the survival at each of `times` where the linear predictor is 0. It is NaN
    /// past the end of follow-up.
    ///
    /// # Errors
    /// If the model has no baseline, or a time is negative.
    pub fn compute_baseline_survival(&self, times: &[f64]) -> Result<Vec<Vec<f64>>> {
        self.check_consistency()?;
        check_query_times(times)?;
        let compute_curve = |baseline: &BaselineHazard| {
            times.iter().map(|&time| (-evaluate_baseline(baseline, time)).exp()).collect()
        };
        Ok(self.baselines.iter().map(compute_curve).collect())
    }

    /// The cumulative hazard of each row of `design` at its own one of `times`. It is NaN past the
    /// end of follow-up.
    ///
    /// # Errors
    /// As [`predict`](Self::predict), or if there is not one time for each row.
    pub fn predict_cumulative_hazards(
        &self,
        design: &Design,
        strata: Option<&Groups>,
        times: &[f64],
    ) -> Result<Vec<f64>> {
        self.check_consistency()?;
        check_length("times", times.len(), design.row_count())?;
        check_query_times(times)?;
        let eta = self.compute_linear_predictor(design)?;
        let baselines = self.find_baselines(strata, design.row_count())?;
        Ok(map_rows(times.len(), 100, |row| {
            match evaluate_baseline(baselines[row], times[row]) {
                // An infinite relative risk times a hazard of 0 would be NaN.
                0.0 => 0.0,
                hazard => hazard * eta[row].exp(),
            }
        }))
    }
}

/// The cumulative hazard of `baseline` at `time`, or NaN past the end of its follow-up.
fn evaluate_baseline(baseline: &BaselineHazard, time: f64) -> f64 {
    match are_tied(baseline.last_time, time) {
        true => baseline.interpolate_at(time)(&baseline.hazard),
        false => f64::NAN,
    }
}
