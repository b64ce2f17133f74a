//! Bootstrap validation and uniform shrinkage of a binary regression.

use std::ops::ControlFlow;

use clinfit_core::{
    Design, Error, ErrorKind, Limits, Message, OptionName, Report, Result, Variance, message,
    validation::{
        Bootstrap, BootstrapProgress, CorrectedMeasure, Optimism, Refit, check_shrinkage,
        extract_calibration_slope,
    },
};
use serde::{Deserialize, Serialize};

use super::{
    model::{Logistic, LogisticFit},
    outcome::Binary,
    predict::BinaryPredictor,
    ranking::Ranking,
};
use crate::link::Link;

const MEASURE_NAMES: [&str; 3] = ["auc", "calibration_slope", "brier_score"];

/// The result of [`LogisticFit::validate`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Validation {
    /// The area under the ROC curve.
    pub auc: CorrectedMeasure,
    /// The slope of the outcome on the linear predictor; below 1, predictions are too extreme.
    pub calibration_slope: CorrectedMeasure,
    /// The Brier score.
    pub brier_score: CorrectedMeasure,
    /// Each term's name, and the fraction of resamples in which it was selected.
    pub selection_fractions: Vec<(String, f64)>,
    /// The number of resamples whose fit succeeded.
    pub resample_count: usize,
    /// The number of resamples whose fit failed, as under separation.
    pub failure_count: usize,
    /// The seed.
    pub seed: u64,
}

impl Validation {
    /// Adds the tables `validation` and `chosen`, a methods sentence and any warning to `report`.
    pub fn add_to_report(&self, report: &mut Report) {
        let measures = [self.auc, self.calibration_slope, self.brier_score];
        let optimism = Optimism {
            measures: MEASURE_NAMES.map(str::to_owned).into_iter().zip(measures).collect(),
            selection_fractions: self.selection_fractions.clone(),
            resample_count: self.resample_count,
            failure_count: self.failure_count,
            failure_advice: recommend_firth(),
            seed: self.seed,
        };
        optimism.add_to_report(report);
    }
}

fn recommend_firth() -> Message {
    message!("{} avoids this.", OptionName::Firth)
}

impl LogisticFit {
    /// Refits the model, including any term selection, on `resample_count` bootstrap resamples of
    /// the observations, or of the clusters if there are any. The result is deterministic given
    /// `seed`.
    ///
    /// # Errors
    /// If `resample_count` is 0 or exceeds [`MAX_RESAMPLES`](crate::MAX_RESAMPLES), or more than
    /// half of the fits fail.
    pub fn validate(&self, resample_count: usize, seed: u64) -> Result<Validation> {
        self.validate_with(resample_count, seed, &|_| ControlFlow::Continue(()))
    }

    /// As [`validate`](Self::validate), calling `progress` with the number of completed resamples.
    /// Returning `Break` cancels the validation.
    ///
    /// # Errors
    /// As [`validate`](Self::validate), or if cancelled.
    pub fn validate_with(
        &self,
        resample_count: usize,
        seed: u64,
        progress: &BootstrapProgress,
    ) -> Result<Validation> {
        let optimism = self.estimate_optimism(Bootstrap::new(resample_count, seed), progress)?;
        let [auc, calibration_slope, brier_score] = [0, 1, 2].map(|k| optimism.measures[k].1);
        Ok(Validation {
            auc,
            calibration_slope,
            brier_score,
            selection_fractions: optimism.selection_fractions,
            resample_count: optimism.resample_count,
            failure_count: optimism.failure_count,
            seed,
        })
    }

    /// As [`validate_with`](Self::validate_with), in the form that every model shares.
    ///
    /// # Errors
    /// As [`validate_with`](Self::validate_with).
    pub fn estimate_optimism(
        &self,
        bootstrap: Bootstrap,
        progress: &BootstrapProgress,
    ) -> Result<Optimism> {
        let options = self.options.clone().limits(Limits::Wald);
        let develop = |outcome: &Binary, resample: &Design| {
            let fit = options.fit(outcome, resample)?;
            Ok((fit.predictor, fit.regression.terms().to_vec()))
        };
        let design = self.regression.design();
        let optimism = (self.predictor)
            .estimate_optimism(&self.outcome, design, develop, bootstrap, progress)
            .map_err(|error: Error| match error.kind() {
                ErrorKind::Separation => {
                    error.remedy(message!("Use {}, or fewer terms", OptionName::Firth))
                }
                _ => error,
            })?;
        Ok(Optimism { failure_advice: recommend_firth(), ..optimism })
    }

    /// The predictor with each slope multiplied by `factor`, usually the corrected calibration
    /// slope, and the intercept estimated again. Its predictions have no limits.
    ///
    /// # Errors
    /// If `factor` is negative or not finite, or the model has an offset.
    pub fn build_shrunk_predictor(&self, factor: f64) -> Result<BinaryPredictor> {
        let design = self.regression.design();
        check_shrinkage(factor, design)?;
        let mut offset = self.predictor.equations.sum_slope_terms(design)?;
        for value in &mut offset {
            *value *= factor;
        }
        let options = create_calibration_model(self.options.link);
        let constants = match design.has_intercept() {
            true => options.fit(&self.outcome, &design.with_offset_only(&offset)?)?.regression,
            false => self.regression.clone(),
        };
        let equations = self.predictor.equations.shrink_slopes(factor, constants.estimate())?;
        Ok(BinaryPredictor { equations, ..self.predictor.clone() })
    }
}

impl BinaryPredictor {
    /// The optimism of the AUC, calibration slope and Brier score of this predictor, which was
    /// developed on `outcome` and `design`. `develop` repeats that development on a resample, and
    /// returns the predictor with the indices of the terms that it kept.
    ///
    /// # Errors
    /// As [`Bootstrap::estimate_optimism`], or if `design` does not suit the predictor.
    pub fn estimate_optimism(
        &self,
        outcome: &Binary,
        design: &Design,
        develop: impl Fn(&Binary, &Design) -> Result<(Self, Vec<usize>)> + Sync,
        bootstrap: Bootstrap,
        progress: &BootstrapProgress,
    ) -> Result<Optimism> {
        let (outcome, design, _) = expand_trials(outcome, design)?;
        let refit = |resample: &Design| {
            let (predictor, terms) = develop(&outcome, resample)?;
            Ok(Refit { scores: predictor.compute_linear_predictor(&design)?, terms })
        };
        let measure = |eta: &[f64], design: &Design| {
            let ranking = Ranking::new(eta, self.link, &outcome, design, None);
            let options = create_calibration_model(self.link);
            let slope_fit = options.fit(&outcome, &design.with_unclustered_predictor(eta)?);
            let values = [
                ranking.compute_association().concordance(),
                extract_calibration_slope(slope_fit)?,
                ranking.compute_brier_score(),
            ];
            Ok(MEASURE_NAMES.into_iter().zip(values).collect())
        };
        let apparent_scores = self.compute_linear_predictor(&design)?;
        bootstrap.estimate_optimism(&design, &apparent_scores, refit, measure, progress)
    }
}

fn create_calibration_model(link: Link) -> Logistic {
    Logistic::new().link(link).variance(Variance::Model)
}

/// Splits each binomial row into an event row and a failure row with frequencies, so that each
/// trial is an observation, and omits the rows of weight 0. Also returns each row's input index.
pub(super) fn expand_trials(
    outcome: &Binary,
    design: &Design,
) -> Result<(Binary, Design, Option<Vec<u32>>)> {
    let (design, kept_rows) = design.drop_zero_weights(outcome.row_count())?;
    let outcome = outcome.select_rows(kept_rows.as_deref());
    if outcome.trials.is_none() {
        return Ok((outcome, design, kept_rows));
    }
    let mut rows = Vec::new();
    let mut events = Vec::new();
    let mut frequencies = Vec::new();
    for row in 0..design.row_count() {
        let frequency = design.frequencies().map_or(1.0, |frequencies| frequencies[row]);
        let counts = outcome.get_counts(row).into_iter().zip([1.0, 0.0]);
        for (count, event) in counts.filter(|&(count, _)| count > 0.0) {
            rows.push(row as u32);
            events.push(event);
            frequencies.push(count * frequency);
        }
    }
    let design = design.select_rows_unchecked(&rows).with_frequencies(frequencies)?;
    if let Some(kept_rows) = kept_rows {
        rows = rows.iter().map(|&row| kept_rows[row as usize]).collect();
    }
    Ok((Binary::new(events)?.with_event_name(outcome.event_name), design, Some(rows)))
}
