//! Computes the weighted confusion matrix at each cut-off, and the proportions derived from it.

use std::ops::Range;

use clinfit_core::{
    Interval, Like, SamplingDesign, Values,
    kernel::{axpy, map_items, split_into_chunks, sum_pairwise_terms},
    vectorised,
};

use super::{
    classification::{Classification, Estimation},
    leave_one_out::LeaveOneOut,
    model::LogisticFit,
};
use crate::{
    link::{Link, specialise_link},
    probability::Proportion,
};

/// Under SAS's preset, a probability at most this far below the cut-off is positive.
const CUTOFF_TOLERANCE: f64 = 1e-12;
/// The number of rows whose predictions are classified together, so that they stay in cache.
const RUN_LENGTH: usize = 1024;

// Indices of the cells of a confusion matrix, each `2 * is_event + is_correct`.
const FALSE_POSITIVE: usize = 0;
const TRUE_NEGATIVE: usize = 1;
const FALSE_NEGATIVE: usize = 2;
const TRUE_POSITIVE: usize = 3;

/// The weighted confusion matrix of a range of rows at one cut-off.
#[derive(Clone, Default)]
struct ConfusionMatrix {
    weights: [f64; 4],
    squared_weights: [f64; 4],
    /// Each row's weight in each cell. It is empty unless the rows are in clusters.
    row_weights: Vec<[f64; 4]>,
}

impl ConfusionMatrix {
    /// Adds the rows of `other`, which follow those of `self`.
    fn merge(&mut self, other: &Self) {
        axpy(1.0, &other.weights, &mut self.weights);
        axpy(1.0, &other.squared_weights, &mut self.squared_weights);
        self.row_weights.extend_from_slice(&other.row_weights);
    }

    /// Adds the rows of `trials`. `predictions` classify their failures and their events.
    fn add_trials(&mut self, trials: &TrialWeights, predictions: [&[f64]; 2], threshold: f64) {
        let first_row = self.row_weights.len();
        if trials.is_clustered {
            self.row_weights.resize(first_row + predictions[0].len(), [0.0; 4]);
        }
        let cells = [
            (FALSE_POSITIVE, 0, true),
            (TRUE_NEGATIVE, 0, false),
            (FALSE_NEGATIVE, 1, false),
            (TRUE_POSITIVE, 1, true),
        ];
        for (cell, outcome, is_positive) in cells {
            let select = |probability: f64, weight: f64| {
                if (probability > threshold) == is_positive { weight } else { 0.0 }
            };
            let sum_cell = |weights: &[Vec<f64>; 2]| {
                vectorised!(sum_pairwise_terms(predictions[outcome], &weights[outcome], select))
            };
            let total = sum_cell(&trials.weights);
            self.weights[cell] += total;
            self.squared_weights[cell] += trials.squared_weights.as_ref().map_or(total, sum_cell);
            let inputs = predictions[outcome].iter().zip(&trials.weights[outcome]);
            for (row_weights, (&probability, &weight)) in
                self.row_weights[first_row..].iter_mut().zip(inputs)
            {
                row_weights[cell] = select(probability, weight);
            }
        }
    }
}

/// For each of some rows, the weight of its failures and that of its events.
struct TrialWeights {
    weights: [Vec<f64>; 2],
    /// With case weights, the same times the case weight.
    squared_weights: Option<[Vec<f64>; 2]>,
    is_clustered: bool,
}

impl TrialWeights {
    fn new(fit: &LogisticFit, rows: Range<usize>) -> Self {
        let design = fit.regression.design();
        let multiply = |mut counts: Vec<f64>, factors: Option<&Values>| {
            let factors = factors.map_or(&[][..], |factors| &factors[rows.clone()]);
            for (count, factor) in counts.iter_mut().zip(factors) {
                *count *= factor;
            }
            counts
        };
        let event_counts = fit.outcome.events[rows.clone()].to_vec();
        let mut failure_counts = multiply(vec![1.0; rows.len()], fit.outcome.trials.as_ref());
        axpy(-1.0, &event_counts, &mut failure_counts);
        let weigh = |counts| multiply(counts, design.weights());
        let weights = [failure_counts, event_counts]
            .map(|counts| weigh(multiply(counts, design.frequencies())));
        Self {
            squared_weights: design.weights().map(|_| weights.clone().map(weigh)),
            weights,
            is_clustered: design.clusters().is_some(),
        }
    }
}

fn compute_probabilities(link: Link, eta: &[f64]) -> Vec<f64> {
    let mut probabilities = eta.to_vec();
    specialise_link!(
        link = link,
        for value in &mut probabilities {
            *value = link.evaluate_distribution(*value).cdf;
        }
    );
    probabilities
}

fn sum_cells(values: &[f64; 4], cells: &[usize]) -> f64 {
    cells.iter().map(|&cell| values[cell]).sum()
}

impl LogisticFit {
    /// The classification at each of `cutoffs`. Under case weights the counts are weighted. With
    /// weights or clusters, the intervals use effective sample sizes. Under the corrected variance
    /// with fewer than 10 clusters, the limits are NaN.
    pub fn classify(&self, cutoffs: &[f64], estimation: Estimation) -> Vec<Classification> {
        self.classify_by_each(cutoffs, &[estimation])
    }

    /// The classifications by each of `estimations` in turn, from one pass over the rows.
    pub(super) fn classify_by_each(
        &self,
        cutoffs: &[f64],
        estimations: &[Estimation],
    ) -> Vec<Classification> {
        let link = self.options.link;
        let eta = self.get_eta();
        let leaves_out = estimations.contains(&Estimation::LeaveOneOut);
        let has_clusters = self.regression.design().clusters().is_some()
            && self.regression.withholds_naive_statistics();
        let cluster_eta = (leaves_out && has_clusters).then(|| self.predict_left_out_clusters());
        let leave_one_out = (leaves_out && !has_clusters).then(|| LeaveOneOut::new(self));
        let is_inclusive = self.options.common.preset == Some(Like::Sas);
        let thresholds = Vec::from_iter(
            cutoffs
                .iter()
                .map(|&cutoff| if is_inclusive { cutoff - CUTOFF_TOLERANCE } else { cutoff }),
        );
        let cases = Vec::from_iter(
            estimations
                .iter()
                .flat_map(|&estimation| (0..cutoffs.len()).map(move |k| (estimation, k))),
        );
        let add_run = |run: Range<usize>, matrices: &mut [ConfusionMatrix]| {
            let (fitted, left_out) = match &leave_one_out {
                Some(leave_one_out) => {
                    let (fitted, left_out) = leave_one_out.predict_rows(run.clone(), &thresholds);
                    (fitted, Some(left_out))
                }
                None => (
                    compute_probabilities(link, &eta[run.clone()]),
                    cluster_eta.as_ref().map(|eta| {
                        [(); 2].map(|()| compute_probabilities(link, &eta[run.clone()]))
                    }),
                ),
            };
            let trials = TrialWeights::new(self, run);
            for (matrix, &(estimation, k)) in matrices.iter_mut().zip(&cases) {
                let predictions = match (estimation, &left_out) {
                    (Estimation::LeaveOneOut, Some([failures, events])) => [&failures[..], events],
                    _ => [&fitted[..]; 2],
                };
                matrix.add_trials(&trials, predictions, thresholds[k]);
            }
        };
        let chunk_matrices = map_items(split_into_chunks(eta.len(), 0), 40 * eta.len(), |rows| {
            let mut matrices = vec![ConfusionMatrix::default(); cases.len()];
            for start in rows.clone().step_by(RUN_LENGTH) {
                add_run(start..rows.end.min(start + RUN_LENGTH), &mut matrices);
            }
            matrices
        });
        let classify_case = |(index, &(estimation, k)): (usize, &(Estimation, usize))| {
            let mut matrix = ConfusionMatrix::default();
            for matrices in &chunk_matrices {
                matrix.merge(&matrices[index]);
            }
            self.build_classification(&matrix, cutoffs[k], estimation)
        };
        cases.iter().enumerate().map(classify_case).collect()
    }

    fn build_classification(
        &self,
        matrix: &ConfusionMatrix,
        cutoff: f64,
        estimation: Estimation,
    ) -> Classification {
        let z = self.regression.estimate().critical_value(self.options.common.confidence);
        let estimate_proportion = |success_cells: &[usize], failure_cells: &[usize]| {
            self.estimate_proportion(matrix, success_cells, failure_cells, z)
        };
        Classification {
            cutoff,
            estimation,
            true_positives: matrix.weights[TRUE_POSITIVE],
            false_positives: matrix.weights[FALSE_POSITIVE],
            true_negatives: matrix.weights[TRUE_NEGATIVE],
            false_negatives: matrix.weights[FALSE_NEGATIVE],
            sensitivity: estimate_proportion(&[TRUE_POSITIVE], &[FALSE_NEGATIVE]),
            specificity: estimate_proportion(&[TRUE_NEGATIVE], &[FALSE_POSITIVE]),
            accuracy: estimate_proportion(
                &[TRUE_POSITIVE, TRUE_NEGATIVE],
                &[FALSE_POSITIVE, FALSE_NEGATIVE],
            ),
            precision: estimate_proportion(&[TRUE_POSITIVE], &[FALSE_POSITIVE]),
            negative_predictive_value: estimate_proportion(&[TRUE_NEGATIVE], &[FALSE_NEGATIVE]),
        }
    }

    /// The weight in `success_cells` as a fraction of that in `success_cells` and `failure_cells`,
    /// with Wilson's interval at the critical value `z`.
    fn estimate_proportion(
        &self,
        matrix: &ConfusionMatrix,
        success_cells: &[usize],
        failure_cells: &[usize],
        z: f64,
    ) -> Proportion {
        let design = self.regression.design();
        let sum_by_class = |values: &[f64; 4]| {
            [sum_cells(values, success_cells), sum_cells(values, failure_cells)]
        };
        let [success_weight, failure_weight] = sum_by_class(&matrix.weights);
        let total_weight = success_weight + failure_weight;
        let estimate = success_weight / total_weight;
        if !self.regression.estimate().has_prediction_limits() {
            return Proportion { estimate, limits: Interval::UNKNOWN };
        }
        // Case weights may depend on the outcome, so the linearised variance uses each cell's
        // squared weights. If `estimate` is 0 or 1, that variance is 0 and Kish's size is used.
        let [success_squares, failure_squares] = sum_by_class(&matrix.squared_weights);
        let squared_weight = if estimate > 0.0 && estimate < 1.0 && design.weights().is_some() {
            let odds = estimate / (1.0 - estimate);
            success_squares / odds + failure_squares * odds
        } else {
            success_squares + failure_squares
        };
        let mut effective_size = total_weight * total_weight / squared_weight;
        if design.clusters().is_some() {
            let row_totals = matrix.row_weights.iter().map(sum_by_class);
            let sampling = self.regression.sampling();
            effective_size = effective_size.min(compute_effective_size(
                sampling,
                row_totals,
                estimate,
                total_weight,
            ));
        }
        Proportion::new(estimate, effective_size, z)
    }
}

/// The number of independent observations whose proportion has the same variance as `estimate`, a
/// fraction of `total`. `row_totals` gives each row's weight of successes and of failures.
fn compute_effective_size(
    sampling: &SamplingDesign,
    row_totals: impl Iterator<Item = [f64; 2]>,
    estimate: f64,
    total: f64,
) -> f64 {
    // If `estimate` is 0 or 1, its variance is 0 at any correlation, so each cluster counts once.
    let is_degenerate = estimate == 0.0 || estimate == 1.0;
    let compute_influence = |[successes, failures]: [f64; 2]| match is_degenerate {
        true => (successes + failures) / total,
        false => (successes - estimate * (successes + failures)) / total,
    };
    let variance = sampling.compute_variance(&Vec::from_iter(row_totals.map(compute_influence)));
    if is_degenerate { 1.0 / variance } else { estimate * (1.0 - estimate) / variance }
}
