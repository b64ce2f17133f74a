//! Bootstrap correction of apparent performance for optimism (Harrell and others, 1996).

use std::{
    ops::ControlFlow,
    sync::atomic::{AtomicUsize, Ordering},
};

use rand::{SeedableRng, rngs::ChaCha8Rng};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{
    calibration_design::PREDICTOR_NAME,
    optimism::{CorrectedMeasure, Optimism},
    resample::draw_resample,
};
use crate::{
    data::{Design, SamplingDesign, Variance},
    error::{Error, ErrorKind, Result},
    fit::Fit,
    message,
    number_format::format_number,
};

/// The maximum number of bootstrap resamples.
pub const MAX_RESAMPLES: usize = 100_000;

/// If the optimism has a larger standard deviation over resamples, its mean is not reported. Only a
/// calibration slope can vary this much: it is unbounded as a penalty shrinks the predictor to 0.
const MAX_OPTIMISM_SD: f64 = 2.0;

/// Receives the number of completed resamples. `Break` cancels the validation.
pub type BootstrapProgress<'a> = dyn Fn(usize) -> ControlFlow<()> + Sync + 'a;

/// The options of a bootstrap validation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bootstrap {
    /// The number of resamples.
    pub resample_count: usize,
    /// The seed. Resample `k` uses its stream `k`, so results do not depend on the thread count.
    pub seed: u64,
}

/// A model that was developed on one resample.
#[derive(Debug, Clone)]
pub struct Refit {
    /// Its score of every original row, usually the linear predictor.
    pub scores: Vec<f64>,
    /// The indices of the design's terms that it kept.
    pub terms: Vec<usize>,
}

struct ResampleResult {
    /// For each measure, its value on the resample minus its value on the original rows.
    optimism: Vec<f64>,
    terms: Vec<usize>,
}

impl Bootstrap {
    /// A validation by `resample_count` resamples.
    pub fn new(resample_count: usize, seed: u64) -> Self {
        Self { resample_count, seed }
    }

    /// Checks the options.
    ///
    /// # Errors
    /// If `resample_count` is 0 or exceeds [`MAX_RESAMPLES`].
    pub fn check_options(&self) -> Result<()> {
        let resample_count = self.resample_count;
        if (1..=MAX_RESAMPLES).contains(&resample_count) {
            return Ok(());
        }
        let problem = format!(
            "the number of resamples must be from 1 to {MAX_RESAMPLES}, got {resample_count}"
        );
        Err(Error::option(problem).remedy("A typical number is 200"))
    }

    /// Estimates the optimism of a development procedure, whose model of all rows gave
    /// `apparent_scores`. It resamples the clusters of `design`, or else its subjects or rows.
    ///
    /// A resample is `design` with other frequencies, some of them 0. `refit` repeats the whole
    /// procedure on it. `measure(scores, design)` returns named measures, always in one order,
    /// under the weights of `design`.
    ///
    /// # Errors
    /// As [`check_options`](Self::check_options); if `measure` fails on `apparent_scores`; if
    /// more than half of the resamples fail; or if `progress` cancels.
    pub fn estimate_optimism(
        &self,
        design: &Design,
        apparent_scores: &[f64],
        refit: impl Fn(&Design) -> Result<Refit> + Sync,
        measure: impl Fn(&[f64], &Design) -> Result<Vec<(&'static str, f64)>> + Sync,
        progress: &BootstrapProgress,
    ) -> Result<Optimism> {
        self.check_options()?;
        let apparent = measure(apparent_scores, design)?;
        if let Some((name, _)) = apparent.iter().find(|(_, value)| !value.is_finite()) {
            return Err(Error::data(format!("`{name}` is not estimable on the fitted rows")));
        }
        let sampling = SamplingDesign::new(design, Variance::Model);
        let evaluate_resample = |index: usize| {
            let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
            rng.set_stream(index as u64);
            let resample = draw_resample(design, &sampling, &mut rng)?;
            let Refit { scores, terms } = refit(&resample)?;
            let pairs = measure(&scores, &resample)?.into_iter().zip(measure(&scores, design)?);
            let optimism = Vec::from_iter(pairs.map(|((_, training), (_, test))| training - test));
            if optimism.iter().any(|value| !value.is_finite()) {
                return Err(Error::data("a measure of performance is not estimable"));
            }
            Ok(ResampleResult { optimism, terms })
        };
        let completed_count = AtomicUsize::new(0);
        let run_resample = |index: usize| {
            let result = evaluate_resample(index);
            match progress(completed_count.fetch_add(1, Ordering::Relaxed) + 1) {
                ControlFlow::Continue(()) => Ok(result),
                ControlFlow::Break(()) => {
                    Err(Error::new(ErrorKind::Cancelled, "the validation was cancelled"))
                }
            }
        };
        let results =
            (0..self.resample_count).into_par_iter().map(run_resample).collect::<Result<_>>()?;
        self.summarise_resamples(design, &apparent, results)
    }

    fn summarise_resamples(
        &self,
        design: &Design,
        apparent: &[(&str, f64)],
        results: Vec<Result<ResampleResult>>,
    ) -> Result<Optimism> {
        let first_error = results.iter().find_map(|result| result.as_ref().err()).cloned();
        let results = Vec::from_iter(results.into_iter().flatten());
        let success_count = results.len();
        if let Some(error) = &first_error
            && 2 * success_count < self.resample_count
        {
            let problem = message!(
                "only {success_count} of {} resamples could be fitted; validation requires at \
                 least half. In the first that failed, {}",
                self.resample_count.to_string(),
                error.problem()
            );
            return Err(Error::new(ErrorKind::Separation, problem)
                .remedy("Use fewer terms, or merge sparse levels"));
        }
        let correct_measure = |(index, &(name, apparent)): (usize, &(&str, f64))| {
            let values = Vec::from_iter(results.iter().map(|result| result.optimism[index]));
            (name.to_owned(), CorrectedMeasure { apparent, optimism: compute_stable_mean(&values) })
        };
        let mut selection_counts = vec![0.0; design.terms().len()];
        for &term in results.iter().flat_map(|result| &result.terms) {
            selection_counts[term] += 1.0;
        }
        let selection_fractions = (design.terms().iter().zip(selection_counts))
            .map(|((term, _), count)| (term.name.clone(), count / success_count as f64));
        Ok(Optimism {
            measures: apparent.iter().enumerate().map(correct_measure).collect(),
            selection_fractions: selection_fractions.collect(),
            resample_count: success_count,
            failure_count: self.resample_count - success_count,
            failure_advice: first_error
                .map(|error| message!("In the first, {}.", error.problem()))
                .unwrap_or_default(),
            seed: self.seed,
        })
    }
}

/// The mean of `values`, or NaN if their standard deviation exceeds `MAX_OPTIMISM_SD`.
fn compute_stable_mean(values: &[f64]) -> f64 {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count;
    if variance.sqrt() <= MAX_OPTIMISM_SD { mean } else { f64::NAN }
}

/// The slope of a `fit` to a design from [`Design::with_predictor_only`], for the bootstrap.
///
/// # Errors
/// The error of `fit`, unless it is separation.
#[doc(hidden)]
pub fn extract_calibration_slope(fit: Result<impl Fit>) -> Result<f64> {
    match fit {
        // A constant predictor is aliased, so its slope is defined as 1.
        Ok(fit) => {
            let estimate = fit.estimate();
            Ok(estimate.find_coefficient(PREDICTOR_NAME).map_or(1.0, |j| estimate.values[j]))
        }
        // The predictor of a penalised fit can separate the outcome. The slope has no finite
        // estimate, and is defined as 1.
        Err(error) if error.kind() == ErrorKind::Separation => Ok(1.0),
        Err(error) => Err(error),
    }
}

/// Checks that the slopes of a fit to `design` can be multiplied by `factor`.
///
/// # Errors
/// If `factor` is negative or not finite, or `design` has an offset.
pub fn check_shrinkage(factor: f64, design: &Design) -> Result<()> {
    if design.offset().is_some() {
        return Err(Error::option("a model with an offset cannot be shrunk uniformly")
            .remedy("The calibration slope includes the offset; enter it as a term instead"));
    }
    if (0.0..f64::INFINITY).contains(&factor) {
        return Ok(());
    }
    let problem = format!(
        "the shrinkage factor must be finite and at least 0, got {}",
        format_number(factor)
    );
    Err(Error::data(problem).remedy("A negative slope means that the model predicts nothing"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn withholds_a_mean_that_one_resample_dominates() {
        assert_eq!(compute_stable_mean(&[0.25, -0.5, 1.0]), 0.25);
        assert!(compute_stable_mean(&[0.25, -0.5, 1.0, 140.0]).is_nan());
    }
}
