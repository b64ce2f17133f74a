//! The likelihood of a censored row, from the log density or log survival at up to two times.

use std::{any::Any, ops::Range};

use clinfit_core::{
    Matrix, Values,
    kernel::{BLOCK_SIZE, Block, exp_m1, ln, zeros},
    rows::{Family, RowQuery, RowTerms, list_all_pairs},
    vectorised,
};

use super::{
    form::Form,
    kernels::{TimeBlock, fill_terms},
    outcome::ParametricOutcome,
    partition_query::{ParametricQuery, QueryKind},
};

/// An interval narrower than this fraction of its right end contributes its width times the density
/// at its midpoint. That is more accurate than the difference of two survivals.
const MIN_RELATIVE_WIDTH: f64 = 1e-6;

/// The role of a row's second time.
#[derive(Clone, Copy)]
enum SecondTime {
    /// The row's likelihood is divided by the survival to it.
    Entry,
    /// The survival to it is subtracted from the survival to the first time.
    RightEnd,
}

/// The log times of an outcome. An infinite one marks a time that the row does not have.
#[derive(Clone)]
pub(super) struct LogTimes {
    /// The stop time, or the left end.
    pub(super) first: Values,
    /// 1 if the row contributes the density at its first time.
    pub(super) events: Values,
    second: Option<(SecondTime, Values)>,
    /// The row and the log width of each narrow interval, in order of the rows.
    narrow_intervals: Vec<(usize, f64)>,
}

/// The logarithm of each of `times`.
pub(super) fn compute_logs(times: &[f64]) -> Vec<f64> {
    let mut logs = zeros(times.len());
    vectorised!(for (log, &time) in logs.iter_mut().zip(times) {
        *log = ln(time);
    });
    logs
}

impl LogTimes {
    pub(super) fn new(outcome: &ParametricOutcome) -> Self {
        match outcome {
            ParametricOutcome::RightCensored(outcome) => Self {
                first: compute_logs(outcome.stop()).into(),
                events: outcome.status().clone(),
                second: outcome
                    .start()
                    .map(|start| (SecondTime::Entry, compute_logs(start).into())),
                narrow_intervals: Vec::new(),
            },
            ParametricOutcome::IntervalCensored(outcome) => {
                let mut log_left = compute_logs(outcome.left());
                let mut narrow_intervals = Vec::new();
                let mut log_right = compute_logs(outcome.right());
                let mut events = zeros(log_right.len());
                for (row, (left, right)) in outcome.iter_ends().enumerate() {
                    if left > (1.0 - MIN_RELATIVE_WIDTH) * right {
                        log_left[row] = ln(left.midpoint(right));
                        narrow_intervals.extend((left < right).then(|| (row, (right - left).ln())));
                        events[row] = 1.0;
                        log_right[row] = f64::INFINITY;
                    }
                }
                Self {
                    first: log_left.into(),
                    narrow_intervals,
                    events: events.into(),
                    second: Some((SecondTime::RightEnd, log_right.into())),
                }
            }
        }
    }

    /// The weighted sum of the exact events' log times: the log-likelihood of log time minus that
    /// of time.
    pub(super) fn compute_log_jacobian(&self, weights: Option<&[f64]>) -> f64 {
        let get_weight = |row: usize| weights.map_or(1.0, |weights| weights[row]);
        let narrow_terms =
            self.narrow_intervals.iter().map(|&(row, _)| self.first[row] * get_weight(row));
        let terms = self.first.iter().zip(self.events.iter()).enumerate();
        terms
            .map(|(row, (log, event))| {
                // A left end of 0 has an infinite logarithm, and no event.
                log.max(f64::MIN) * event * get_weight(row)
            })
            .sum::<f64>()
            - narrow_terms.sum::<f64>()
    }
}

pub(super) struct CensoredFamily {
    form: Form,
    /// The map from the solver's predictors, which are of order 1, to those of `form`.
    transform: Matrix,
    times: LogTimes,
    pairs: Vec<(usize, usize)>,
}

impl CensoredFamily {
    pub(super) fn new(form: Form, transform: Matrix, times: LogTimes) -> Self {
        let pairs = list_all_pairs(form.count_predictors());
        Self { form, transform, times, pairs }
    }

    fn fill_row_terms(
        &self,
        rows: Range<usize>,
        eta: &Block,
        needs_information: bool,
        output: &mut RowTerms,
    ) {
        let log_first = &self.times.first[rows.clone()];
        let events = &self.times.events[rows.clone()];
        let block = TimeBlock { log_times: log_first, events, eta, needs_information };
        fill_terms(&self.form, &self.transform, block, output);
        let narrow_intervals = &self.times.narrow_intervals;
        let count_before = |end: usize| narrow_intervals.partition_point(|&(row, _)| row < end);
        for &(row, log_width) in &narrow_intervals[count_before(rows.start)..count_before(rows.end)]
        {
            output.value[0][row - rows.start] += log_width;
        }
        let Some((role, log_second)) = &self.times.second else { return };

        let log_second = &log_second[rows.clone()];
        let mut second = RowTerms::new(eta.column_count(), self.pairs.len(), 0);
        second.resize(rows.len());
        let block = TimeBlock { log_times: log_second, events: &[0.0; BLOCK_SIZE], ..block };
        fill_terms(&self.form, &self.transform, block, &mut second);
        let pairs = if needs_information { &self.pairs[..] } else { &[] };
        match role {
            SecondTime::Entry => vectorised!(subtract_entry_terms(log_second, &second, output)),
            SecondTime::RightEnd => vectorised!(combine_interval_terms(
                log_first,
                log_second,
                pairs,
                &mut second,
                output
            )),
        }
    }
}

/// Subtracts from `output` the `entry` terms of the rows that enter after time 0.
#[inline(always)]
fn subtract_entry_terms(log_entry: &[f64], entry: &RowTerms, output: &mut RowTerms) {
    for (target, source) in [
        (&mut output.value, &entry.value),
        (&mut output.score, &entry.score),
        (&mut output.information, &entry.information),
    ] {
        for k in 0..target.column_count() {
            for ((total, &term), log) in target[k].iter_mut().zip(&source[k]).zip(log_entry) {
                *total -= if log.is_finite() { term } else { 0.0 };
            }
        }
    }
}

/// Converts `output` from `log S(left)` to `log(S(left) - S(right))`, and overwrites `right`.
///
/// That is `log S(left) + log(1 - exp(Δ))`, for the difference `Δ` of the log survivals. A log
/// survival near 0 keeps its relative accuracy, so neither tail loses digits. With no `pairs`, only
/// the scores are converted.
#[inline(always)]
fn combine_interval_terms(
    log_left: &[f64],
    log_right: &[f64],
    pairs: &[(usize, usize)],
    right: &mut RowTerms,
    output: &mut RowTerms,
) {
    let row_count = log_right.len().min(BLOCK_SIZE);
    let log_left = &log_left[..row_count];
    let values = &mut output.value[0][..row_count];
    let right_values = &right.value[0][..row_count];
    // Each loop has one long dependency chain, so that its iterations overlap in the processor.
    let mut probabilities = [0.0; BLOCK_SIZE];
    for i in 0..row_count {
        let probability = -exp_m1(right_values[i] - select_left_term(log_left[i], values[i]));
        probabilities[i] = if log_right[i] < f64::INFINITY { probability } else { 1.0 };
    }
    // `S(right) / (S(left) - S(right))`. Where it is 0, the terms in `right` need not be finite.
    let mut odds = [0.0; BLOCK_SIZE];
    for i in 0..row_count {
        odds[i] = (1.0 - probabilities[i]) / probabilities[i];
    }
    if !pairs.is_empty() {
        for i in 0..row_count {
            values[i] = select_left_term(log_left[i], values[i]) + ln(probabilities[i]);
        }
    }
    for k in 0..output.score.column_count() {
        let scores = &mut output.score[k][..row_count];
        let differences = &mut right.score[k][..row_count];
        for i in 0..row_count {
            let left_score = select_left_term(log_left[i], scores[i]);
            let difference = differences[i] - left_score;
            let difference = if odds[i] > 0.0 { difference } else { 0.0 };
            differences[i] = difference;
            scores[i] = left_score - odds[i] * difference;
        }
    }
    for (pair, &(k, l)) in pairs.iter().enumerate() {
        let information = &mut output.information[pair][..row_count];
        let right_information = &right.information[pair][..row_count];
        let first = &right.score[k][..row_count];
        let second = &right.score[l][..row_count];
        for i in 0..row_count {
            let left_information = select_left_term(log_left[i], information[i]);
            let increment = odds[i] * (left_information - right_information[i])
                + (odds[i] * first[i]) * ((1.0 + odds[i]) * second[i]);
            information[i] = left_information + if odds[i] > 0.0 { increment } else { 0.0 };
        }
    }
}

/// A `term` of the log survival at a left end, which is 0 if that end is time 0.
#[inline(always)]
fn select_left_term(log_left: f64, term: f64) -> f64 {
    if log_left > f64::NEG_INFINITY { term } else { 0.0 }
}

impl Family for CensoredFamily {
    fn wrap_query(&self, query: RowQuery) -> Option<Box<dyn Any>> {
        Some(Box::new(ParametricQuery(QueryKind::Rows(
            self.form.clone(),
            self.transform.clone(),
            Box::new(query),
        ))))
    }

    fn pairs(&self) -> Vec<(usize, usize)> {
        self.pairs.clone()
    }

    fn evaluate(&self, rows: Range<usize>, eta: &Block, output: &mut RowTerms) {
        self.fill_row_terms(rows, eta, true, output);
    }

    fn evaluate_scores(&self, rows: Range<usize>, eta: &Block, output: &mut RowTerms) {
        self.fill_row_terms(rows, eta, false, output);
    }

    fn get_intercept_transform(&self) -> Option<&Matrix> {
        Some(&self.transform)
    }
}
