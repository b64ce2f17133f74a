//! Predictions after one Newton step towards the fit without a trial or a cluster.

use std::ops::Range;

use clinfit_core::{Matrix, kernel::Covariates};

use super::model::LogisticFit;
use crate::link::{Link, TailTerms, specialise_link};

/// The lower bound of `1 - leverage` in the Newton step.
const MIN_LEVERAGE_COMPLEMENT: f64 = 1e-12;
/// A step of `eta` below `1 / MAX_DENSITY` changes a probability by less than this multiple of it,
/// under every link.
const MAX_DENSITY: f64 = 2.0;
/// The bound on the rounding error of a probability.
const PROBABILITY_TOLERANCE: f64 = 1e-12;

/// For each of some rows, the probabilities by which its failures and its events are classified.
pub(super) type TrialPredictions = [Vec<f64>; 2];

/// The decrease of `eta` when one event of a row is omitted, and its increase when one failure is.
/// Both grow with `variance`, the variance of `eta`.
#[inline(always)]
fn compute_steps(link: Link, eta: f64, weight: f64, variance: f64) -> [f64; 2] {
    let TailTerms { event, failure } = link.compute_tail_terms(eta);
    let leverage = weight * event.rate * failure.rate * variance;
    let step_scale = weight * variance / (1.0 - leverage).max(MIN_LEVERAGE_COMPLEMENT);
    [step_scale * event.rate, step_scale * failure.rate]
}

/// Omits each trial of a fit in turn.
pub(super) struct LeaveOneOut<'a> {
    fit: &'a LogisticFit,
    x: Covariates,
    covariance: Matrix,
    /// An upper bound on the variance of any row's `eta`, since `x` is within `[-1, 1]`.
    max_variance: f64,
}

impl<'a> LeaveOneOut<'a> {
    pub(super) fn new(fit: &'a LogisticFit) -> Self {
        let covariance = fit.compute_expected_covariance();
        let entries = (0..covariance.row_count()).flat_map(|j| covariance.row(j));
        let max_variance = entries.map(|entry| entry.abs()).sum();
        Self { fit, x: fit.model.to_covariates(), covariance, max_variance }
    }

    /// The fitted probabilities of `rows`, and their predictions. Those are equal if no step can cross
    /// one of `thresholds`. In a large data set, few rows then need their leverage.
    pub(super) fn predict_rows(
        &self,
        rows: Range<usize>,
        thresholds: &[f64],
    ) -> (Vec<f64>, TrialPredictions) {
        let link = self.fit.options.link;
        let eta = &self.fit.get_eta()[rows.clone()];
        let weights = self.fit.regression.design().weights();
        let weights = weights.map_or_else(|| vec![1.0; rows.len()], |w| w[rows.clone()].to_vec());
        let mut probabilities = vec![0.0; rows.len()];
        let mut max_changes = vec![0.0; rows.len()];
        let mut is_near = vec![false; rows.len()];
        let max_variance = self.max_variance;
        specialise_link!(link = link, {
            let outputs = probabilities.iter_mut().zip(&mut max_changes);
            for ((probability, max_change), (&eta, &weight)) in
                outputs.zip(eta.iter().zip(&weights))
            {
                let [decrease, increase] = compute_steps(link, eta, weight, max_variance);
                *probability = link.evaluate_distribution(eta).cdf;
                *max_change = MAX_DENSITY * decrease.max(increase) + PROBABILITY_TOLERANCE;
            }
            for threshold in thresholds {
                for (is_near, (probability, max_change)) in
                    is_near.iter_mut().zip(probabilities.iter().zip(&max_changes))
                {
                    let is_far = (probability - threshold).abs() > *max_change;
                    *is_near |= !is_far;
                }
            }
        });
        let near_rows =
            (rows.start as u32..).zip(is_near).filter_map(|(row, is_near)| is_near.then_some(row));
        let near_rows = Vec::from_iter(near_rows);
        let variances =
            self.x.select_rows_unchecked(&near_rows).compute_quadratic_forms(&self.covariance);
        let offsets = Vec::from_iter(near_rows.iter().map(|&row| row as usize - rows.start));
        let [mut after_failure, mut after_event] =
            [eta, &weights].map(|values| Vec::from_iter(offsets.iter().map(|&k| values[k])));
        // Until they are overwritten, these hold the near rows' `eta` and weights.
        specialise_link!(
            link = link,
            for ((failure, event), &variance) in
                after_failure.iter_mut().zip(&mut after_event).zip(&variances)
            {
                let eta = *failure;
                let [decrease, increase] = compute_steps(link, eta, *event, variance);
                *failure = link.evaluate_distribution(eta + increase).cdf;
                *event = link.evaluate_distribution(eta - decrease).cdf;
            }
        );
        let predictions = [after_failure, after_event].map(|near_predictions| {
            let mut predictions = probabilities.clone();
            for (&k, prediction) in offsets.iter().zip(near_predictions) {
                predictions[k] = prediction;
            }
            predictions
        });
        (probabilities, predictions)
    }
}

impl LogisticFit {
    /// Each row's `eta` without the row's cluster.
    pub(super) fn predict_left_out_clusters(&self) -> Vec<f64> {
        let mut eta = self.linear_predictor();
        let sampling = self.regression.sampling();
        let columns = self.regression.design().columns();
        // A robust fit always has `influences`. `factor` cancels their jackknife scaling.
        let influences = self.regression.compute_unit_influences().unwrap_or_default();
        let factor = sampling.compute_correction_factor(sampling.independent_count()).sqrt();
        for (parameter, influence) in self.regression.parameters().iter().zip(&influences) {
            let x = parameter.column().map(|column| &columns[column]);
            for (row, eta) in eta.iter_mut().enumerate() {
                *eta -= factor
                    * influence[sampling.unit_index(row)]
                    * x.map_or(1.0, |x| x.get_value(row));
            }
        }
        eta
    }
}
