//! The log-likelihood kernels of each parameterisation of `K` categories by `K - 1` linear
//! predictors.

use std::{any::Any, ops::Range};

use clinfit_core::{
    Values,
    kernel::{BLOCK_SIZE, Block, axpy, exp_in_place, ln_in_place, mask_value},
    rows::{Family, RowQuery, RowTerms, list_all_pairs},
    vectorised,
};
use serde::{Deserialize, Serialize};

use super::cumulative::{compute_cumulative_expected_information, evaluate_cumulative};
use crate::{
    link::{Information, Link, TailTerms, specialise_link},
    partition::{Query, QueryKind},
};

/// The definition of the linear predictors in terms of the category probabilities.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Scheme {
    /// `log(P(Y = j) / P(Y = baseline))`, for each other category.
    Baseline(usize),
    /// The link of `P(Y <= j)`.
    Cumulative(Link),
    /// The link of `P(Y = j | Y >= j)`.
    Continuation(Link),
    /// `log(P(Y = j) / P(Y = j + 1))`.
    Adjacent,
}

impl Scheme {
    /// The index pairs of the predictors whose information can be nonzero.
    pub(super) fn list_information_pairs(self, predictor_count: usize) -> Vec<(usize, usize)> {
        let diagonal = (0..predictor_count).map(|k| (k, k));
        match self {
            Self::Baseline(_) | Self::Adjacent => list_all_pairs(predictor_count),
            Self::Cumulative(_) => {
                diagonal.chain((1..predictor_count).map(|k| (k, k - 1))).collect()
            }
            Self::Continuation(_) => diagonal.collect(),
        }
    }

    pub(super) fn count_scratch_columns(self, predictor_count: usize) -> usize {
        if matches!(self, Self::Baseline(_) | Self::Adjacent) { 2 * predictor_count + 1 } else { 0 }
    }

    /// The linear predictors of the intercept-only model, from the total weight of each category.
    pub(super) fn compute_null_predictors(self, category_weights: &[f64]) -> Vec<f64> {
        let sum_from = |first: usize| category_weights[first..].iter().sum::<f64>();
        let compute_predictor = |k: usize| match self {
            Self::Baseline(baseline) => {
                (category_weights[k + usize::from(k >= baseline)] / category_weights[baseline]).ln()
            }
            Self::Cumulative(link) => {
                link.quantile(category_weights[..=k].iter().sum::<f64>() / sum_from(0))
            }
            Self::Continuation(link) => link.quantile(category_weights[k] / sum_from(k)),
            Self::Adjacent => (category_weights[k] / category_weights[k + 1]).ln(),
        };
        (0..category_weights.len() - 1).map(compute_predictor).collect()
    }

    /// Writes the log-likelihood, scores and information to `out`, for rows with the categories
    /// `y`.
    pub(super) fn evaluate(
        self,
        y: &[f64],
        information: Information,
        eta: &Block,
        out: &mut RowTerms,
    ) {
        match self {
            Self::Baseline(baseline) => vectorised!(evaluate_baseline(baseline, y, eta, out)),
            Self::Adjacent => vectorised!(evaluate_adjacent(y, eta, out)),
            Self::Continuation(link) => {
                specialise_link!(link = link, evaluate_continuation(link, information, y, eta, out))
            }
            Self::Cumulative(link) => {
                evaluate_cumulative(link, y, eta, true, out);
                if information == Information::Expected {
                    specialise_link!(
                        link = link,
                        compute_cumulative_expected_information(link, eta, &mut out.information)
                    );
                }
            }
        }
    }
}

/// Converts the first `category_count` columns of `scratch` from log weights to probabilities, and
/// writes the log probability of `y` to `value`. `get_category` maps a column index to its
/// category.
#[inline(always)]
fn apply_softmax(
    category_count: usize,
    get_category: impl Fn(usize) -> f64,
    y: &[f64],
    scratch: &mut Block,
    value: &mut [f64],
) {
    let mut max_log_weight = [f64::NEG_INFINITY; BLOCK_SIZE];
    let mut total = [0.0; BLOCK_SIZE];
    for j in 0..category_count {
        // A comparison would compile to a masked store, which is slow under AVX2.
        for (max_log_weight, &log_weight) in max_log_weight.iter_mut().zip(&scratch[j]) {
            *max_log_weight = max_log_weight.max(log_weight);
        }
    }
    value.fill(0.0);
    for j in 0..category_count {
        let category = get_category(j);
        let rows = scratch[j].iter_mut().zip(&max_log_weight).zip(value.iter_mut().zip(y));
        for ((weight, max_log_weight), (value, &y)) in rows {
            *weight -= max_log_weight;
            *value += mask_value(y == category, *weight);
        }
        exp_in_place(&mut scratch[j]);
        axpy(1.0, &scratch[j], &mut total);
    }
    let mut ln_total = total;
    ln_in_place(&mut ln_total[..value.len()]);
    for ((value, total), ln_total) in value.iter_mut().zip(&mut total).zip(&ln_total) {
        *value -= ln_total;
        *total = 1.0 / *total;
    }
    for j in 0..category_count {
        scratch[j].iter_mut().zip(&total).for_each(|(weight, reciprocal)| *weight *= reciprocal);
    }
}

/// The baseline-category terms: a softmax of `eta`, with a log weight of 0 for `baseline`.
#[inline(always)]
fn evaluate_baseline(baseline: usize, y: &[f64], eta: &Block, out: &mut RowTerms) {
    let predictor_count = eta.column_count();
    let get_category = |k: usize| {
        let code = if k == predictor_count { baseline } else { k + usize::from(k >= baseline) };
        code as f64
    };
    (0..predictor_count).for_each(|k| out.scratch[k].copy_from_slice(&eta[k]));
    out.scratch[predictor_count].fill(0.0);
    apply_softmax(predictor_count + 1, get_category, y, &mut out.scratch, &mut out.value[0]);
    for k in 0..predictor_count {
        let category = get_category(k);
        let probabilities = &out.scratch[k];
        out.score[k]
            .iter_mut()
            .zip(y)
            .zip(probabilities)
            .for_each(|((score, &y), p)| *score = f64::from(y == category) - p);
        for l in 0..=k {
            let kronecker_delta = f64::from(k == l);
            let information = &mut out.information[k * (k + 1) / 2 + l];
            information
                .iter_mut()
                .zip(probabilities)
                .zip(&out.scratch[l])
                .for_each(|((out, p), q)| *out = p * (kronecker_delta - q));
        }
    }
}

/// The adjacent-category terms: a softmax of the suffix sums of `eta`.
#[inline(always)]
fn evaluate_adjacent(y: &[f64], eta: &Block, out: &mut RowTerms) {
    let predictor_count = eta.column_count();
    let add_columns = |total: &mut [f64], a: &[f64], b: &[f64]| {
        total.iter_mut().zip(a).zip(b).for_each(|((total, a), b)| *total = a + b)
    };
    out.scratch[predictor_count].fill(0.0);
    for k in (0..predictor_count).rev() {
        let [log_weight, next] = out.scratch.get_columns_mut([k, k + 1]);
        add_columns(log_weight, &eta[k], next);
    }
    apply_softmax(predictor_count + 1, |j| j as f64, y, &mut out.scratch, &mut out.value[0]);
    // Store `P(Y > k)` after the category probabilities in `out.spare`, then convert those in place
    // to `P(Y <= k)`.
    let get_upper_tail_index =
        |k: usize| if k + 1 == predictor_count { predictor_count } else { predictor_count + 1 + k };
    for k in (0..predictor_count - 1).rev() {
        let [total, next, probabilities] = out.scratch.get_columns_mut([
            get_upper_tail_index(k),
            get_upper_tail_index(k + 1),
            k + 1,
        ]);
        add_columns(total, next, probabilities);
    }
    for k in 0..predictor_count {
        if k > 0 {
            let [total, previous] = out.scratch.get_columns_mut([k, k - 1]);
            axpy(1.0, previous, total);
        }
        let tails = out.scratch[k].iter().zip(&out.scratch[get_upper_tail_index(k)]);
        out.score[k].iter_mut().zip(y).zip(tails).for_each(
            |((score, &y), (lower_tail, upper_tail))| {
                *score = if y <= k as f64 { *upper_tail } else { -lower_tail }
            },
        );
        for l in 0..=k {
            let information = out.information[k * (k + 1) / 2 + l].iter_mut();
            information
                .zip(&out.scratch[l])
                .zip(&out.scratch[get_upper_tail_index(k)])
                .for_each(|((out, lower_tail), upper_tail)| *out = lower_tail * upper_tail);
        }
    }
}

/// The continuation-ratio terms: one Bernoulli trial for each predictor, conditional on `Y >= k`.
#[inline(always)]
fn evaluate_continuation(
    link: Link,
    information_kind: Information,
    y: &[f64],
    eta: &Block,
    out: &mut RowTerms,
) {
    let mut survival_probability = [1.0; BLOCK_SIZE];
    out.value[0].fill(0.0);
    for k in 0..eta.column_count() {
        let outputs = out.value[0].iter_mut().zip(&mut out.score[k]).zip(&mut out.information[k]);
        for (((value, score), information), ((&eta, &y), survival_probability)) in
            outputs.zip(eta[k].iter().zip(y).zip(&mut survival_probability))
        {
            let tail_terms = link.compute_tail_terms(eta);
            let TailTerms { event, failure } = &tail_terms;
            let terms = tail_terms.compute_binomial_terms(
                f64::from(y == k as f64),
                f64::from(y > k as f64),
                Information::Observed,
            );
            *value += terms.log_likelihood;
            *score = terms.score;
            *information = if information_kind == Information::Observed {
                terms.information
            } else {
                *survival_probability * event.rate * failure.rate
            };
            *survival_probability *= event.rate / (event.rate + failure.rate);
        }
    }
}

/// The [`Family`] of a [`Scheme`] and the category code of each row.
#[derive(Debug, Clone)]
pub(crate) struct Categorical {
    pub(crate) scheme: Scheme,
    pub(crate) information: Information,
    pub(crate) predictor_count: usize,
    pub(crate) categories: Values,
}

impl Family for Categorical {
    fn wrap_query(&self, query: RowQuery) -> Option<Box<dyn Any>> {
        Some(Box::new(Query(QueryKind::Categorical(self.scheme, self.information, query))))
    }

    fn pairs(&self) -> Vec<(usize, usize)> {
        self.scheme.list_information_pairs(self.predictor_count)
    }

    fn count_scratch_columns(&self) -> usize {
        self.scheme.count_scratch_columns(self.predictor_count)
    }

    fn evaluate(&self, rows: Range<usize>, eta: &Block, out: &mut RowTerms) {
        self.scheme.evaluate(&self.categories[rows], self.information, eta, out);
    }

    fn evaluate_scores(&self, rows: Range<usize>, eta: &Block, out: &mut RowTerms) {
        match self.scheme {
            Scheme::Cumulative(link) => {
                evaluate_cumulative(link, &self.categories[rows], eta, false, out)
            }
            _ => self.evaluate(rows, eta, out),
        }
    }

    fn is_information_observed(&self) -> bool {
        self.information == Information::Observed
            || matches!(self.scheme, Scheme::Baseline(_) | Scheme::Adjacent)
    }
}
