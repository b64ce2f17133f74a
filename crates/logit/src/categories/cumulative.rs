//! The log-likelihood kernel of the cumulative model.

use clinfit_core::{
    kernel::{BLOCK_SIZE, Block, ln_in_place, mask_value},
    rows::RowTerms,
    vectorised,
};

use crate::link::{Link, specialise_link};

/// A finite substitute for an infinite threshold: its tail probability is 0 under every link.
const INFINITE_THRESHOLD: f64 = 1e4;
/// The lower bound of a category probability in the denominator of the expected information.
const MIN_PROBABILITY: f64 = 1e-300;

/// The probability between two thresholds, in a form that avoids cancellation in both tails.
#[inline(always)]
fn compute_interval_probability(
    (lower_cdf, lower_sf): (f64, f64),
    (upper_cdf, upper_sf): (f64, f64),
) -> f64 {
    upper_cdf * lower_sf - lower_cdf * upper_sf
}

/// For each row, the predictor `y - offset`, or `default` if there is none.
#[inline(always)]
fn select_thresholds(y: &[f64], eta: &Block, offset: usize, default: f64) -> [f64; BLOCK_SIZE] {
    // Sums of masked values vectorise without a masked store, which is slow under AVX2.
    let mut thresholds = [0.0; BLOCK_SIZE];
    let unbounded_category = if offset == 0 { eta.column_count() as f64 } else { 0.0 };
    for (threshold, &y) in thresholds.iter_mut().zip(y) {
        *threshold = mask_value(y == unbounded_category, default);
    }
    for k in 0..eta.column_count() {
        let category = (k + offset) as f64;
        for ((threshold, &eta), &y) in thresholds.iter_mut().zip(&eta[k]).zip(y) {
            *threshold += mask_value(y == category, eta);
        }
    }
    thresholds
}

/// The terms of each row by the two thresholds that bound its category, on which alone its
/// likelihood depends.
struct ThresholdTerms {
    /// The upper and the lower threshold, which are then replaced by the scores for them.
    scores: [[f64; BLOCK_SIZE]; 2],
    curvatures: [[f64; BLOCK_SIZE]; 2],
}

impl ThresholdTerms {
    fn new(y: &[f64], eta: &Block) -> Self {
        let scores = vectorised!([
            select_thresholds(y, eta, 0, INFINITE_THRESHOLD),
            select_thresholds(y, eta, 1, -INFINITE_THRESHOLD)
        ]);
        Self { scores, curvatures: [[0.0; BLOCK_SIZE]; 2] }
    }

    /// Computes the derivatives, and writes each row's probability to `probabilities`.
    #[inline(always)]
    fn differentiate_rows(&mut self, link: Link, probabilities: &mut [f64]) {
        let row_count = probabilities.len().min(BLOCK_SIZE);
        let Self { scores: [upper, lower], curvatures: [upper_curvature, lower_curvature] } = self;
        let upper_block = link.prepare_block(&upper[..row_count], false);
        let lower_block = link.prepare_block(&lower[..row_count], false);
        for i in 0..row_count {
            let upper_values = link.complete_distribution(upper[i], upper_block.odds[i]);
            let lower_values = link.complete_distribution(lower[i], lower_block.odds[i]);
            let probability = compute_interval_probability(
                (lower_values.cdf, lower_values.sf),
                (upper_values.cdf, upper_values.sf),
            );
            probabilities[i] = probability;
            upper[i] = upper_values.density / probability;
            lower[i] = -lower_values.density / probability;
            upper_curvature[i] = upper[i] * (upper[i] - upper_values.log_density_slope);
            lower_curvature[i] = lower[i] * (lower[i] - lower_values.log_density_slope);
        }
    }

    /// Writes the scores by predictor and, if `needs_information`, the information.
    fn scatter_terms(&self, y: &[f64], needs_information: bool, out: &mut RowTerms) {
        let predictor_count = out.score.column_count();
        for k in 0..predictor_count {
            select_by_category(y, k, &self.scores, &mut out.score[k]);
            if !needs_information {
                continue;
            }
            select_by_category(y, k, &self.curvatures, &mut out.information[k]);
            if k > 0 {
                let [upper, lower] = &self.scores;
                let rows = out.information[predictor_count + k - 1].iter_mut().zip(y);
                vectorised!(for ((out, &y), (upper, lower)) in rows.zip(upper.iter().zip(lower)) {
                    *out = mask_value(y == k as f64, upper * lower);
                });
            }
        }
    }
}

/// Writes to `out` each row's term by predictor `k`, from its terms by its two thresholds.
fn select_by_category(
    y: &[f64],
    k: usize,
    [upper, lower]: &[[f64; BLOCK_SIZE]; 2],
    out: &mut [f64],
) {
    let rows = out.iter_mut().zip(y).zip(upper.iter().zip(lower));
    vectorised!(for ((out, &y), (&upper, &lower)) in rows {
        *out = mask_value(y == k as f64, upper) + mask_value(y == (k + 1) as f64, lower);
    });
}

/// The cumulative terms with the observed information. Unless `needs_information`, only the scores
/// are valid.
pub(super) fn evaluate_cumulative(
    link: Link,
    y: &[f64],
    eta: &Block,
    needs_information: bool,
    out: &mut RowTerms,
) {
    let mut terms = ThresholdTerms::new(y, eta);
    specialise_link!(link = link, terms.differentiate_rows(link, &mut out.value[0]));
    if needs_information {
        ln_in_place(&mut out.value[0]);
    }
    terms.scatter_terms(y, needs_information, out);
}

/// Replaces the observed information of the cumulative model by its expectation.
#[inline(always)]
pub(super) fn compute_cumulative_expected_information(
    link: Link,
    eta: &Block,
    information: &mut Block,
) {
    let predictor_count = eta.column_count();
    let row_count = eta.row_count().min(BLOCK_SIZE);
    // The distribution at the lower threshold of `category`.
    let mut lower_cdf = [0.0; BLOCK_SIZE];
    let mut lower_sf = [1.0; BLOCK_SIZE];
    let mut lower_density = [0.0; BLOCK_SIZE];
    // The diagonal element of the upper threshold lacks the term of the next category.
    let mut upper_diagonal = [0.0; BLOCK_SIZE];
    let mut lower_diagonal = [0.0; BLOCK_SIZE];
    let mut off_diagonal = [0.0; BLOCK_SIZE];
    let last_threshold = [INFINITE_THRESHOLD; BLOCK_SIZE];
    for category in 0..=predictor_count {
        let thresholds =
            &if category < predictor_count { &eta[category] } else { &last_threshold[..] }
                [..row_count];
        for i in 0..row_count {
            let upper = link.evaluate_distribution(thresholds[i]);
            let reciprocal = 1.0
                / compute_interval_probability((lower_cdf[i], lower_sf[i]), (upper.cdf, upper.sf))
                    .max(MIN_PROBABILITY);
            lower_diagonal[i] =
                upper_diagonal[i] + lower_density[i] * lower_density[i] * reciprocal;
            upper_diagonal[i] = upper.density * upper.density * reciprocal;
            off_diagonal[i] = -upper.density * lower_density[i] * reciprocal;
            lower_cdf[i] = upper.cdf;
            lower_sf[i] = upper.sf;
            lower_density[i] = upper.density;
        }
        if category > 0 {
            information[category - 1].copy_from_slice(&lower_diagonal[..row_count]);
        }
        if category > 0 && category < predictor_count {
            information[predictor_count + category - 1].copy_from_slice(&off_diagonal[..row_count]);
        }
    }
}

/// Adds each row's mean category index, the sum of its upper tails, to `means`. It is NaN if a
/// category has a negative probability.
pub(super) fn add_upper_tails(link: Link, eta: &Block, means: &mut [f64]) {
    specialise_link!(
        link = link,
        for k in 0..eta.column_count() {
            let block = link.prepare_block(&eta[k], false);
            let thresholds = eta[k].iter().zip(&eta[k.saturating_sub(1)]);
            for ((mean, &odds), (&threshold, &previous)) in
                means.iter_mut().zip(&block.odds).zip(thresholds)
            {
                *mean += link.complete_distribution(threshold, odds).sf
                    + mask_value(threshold < previous, f64::NAN);
            }
        }
    );
}
