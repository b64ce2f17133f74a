//! Turnbull's estimate for one group.

use clinfit_core::{
    Result,
    kernel::{sort_rows, with_capacity},
    report::{Layer, Mark},
};
use serde::Serialize;

use super::{
    masses::{WeightedRange, maximise_masses},
    outcome::IntervalSurv,
};
use crate::outcome::{are_tied, is_valid_time};

/// A survival within this of a quantile's level has reached it.
const QUANTILE_TOLERANCE: f64 = 1e-8;
/// The kinds of end, in the order in which they sort at one time. The left end of an exact time is
/// closed, and so is a left end of 0.
const CLOSED_LEFT_END: u32 = 0;
const RIGHT_END: u32 = 1;
const OPEN_LEFT_END: u32 = 2;

/// An interval `(left, right]` with positive probability, or a single time if its ends are equal.
/// The data do not determine how the probability is spread within it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TurnbullInterval {
    /// The left end.
    pub left: f64,
    /// The right end, which is infinite for the probability beyond follow-up.
    pub right: f64,
    /// The probability that the event occurs in it.
    pub probability: f64,
    /// The probability of no event by `right`.
    pub survival: f64,
}

/// The nonparametric maximum-likelihood estimate of survival from interval-censored times.
#[derive(Clone)]
pub struct TurnbullCurve {
    label: String,
    intervals: Vec<TurnbullInterval>,
    log_likelihood: f64,
    pub(super) observation_count: f64,
    pub(super) event_count: f64,
}

// The ends of the intervals are patients' times, so `Debug` omits them.
impl std::fmt::Debug for TurnbullCurve {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let interval_count = self.intervals.len();
        formatter
            .debug_struct("TurnbullCurve")
            .field("interval_count", &interval_count)
            .finish_non_exhaustive()
    }
}

/// The ends of each innermost interval, a left end directly followed by a right end, and the range
/// of those that each row covers.
fn find_innermost_intervals(
    outcome: &IntervalSurv,
    weights: Option<&[f64]>,
) -> (Vec<(f64, f64)>, Vec<WeightedRange>) {
    let row_count = outcome.row_count();
    let left = &outcome.left()[..];
    let right = &outcome.right()[..];
    let mut times = with_capacity(2 * row_count);
    times.extend(left.iter().chain(right));
    let ends = sort_rows(&times, |index| match index {
        _ if index >= row_count => RIGHT_END,
        _ if left[index] == right[index] || left[index] == 0.0 => CLOSED_LEFT_END,
        _ => OPEN_LEFT_END,
    });
    let mut ranges = Vec::from_iter((0..row_count).map(|row| WeightedRange {
        weight: weights.map_or(1.0, |weights| weights[row]),
        ..WeightedRange::default()
    }));
    let mut intervals = Vec::new();
    let mut pending_left = None;
    let mut remaining = &ends[..];
    while let Some(first) = remaining.first() {
        let time = first.value;
        let tied_count = remaining
            .iter()
            .take_while(|end| end.value == time || are_tied(time, end.value))
            .count();
        let (tied_ends, later_ends) = remaining.split_at(tied_count);
        remaining = later_ends;
        for kind in [CLOSED_LEFT_END, RIGHT_END, OPEN_LEFT_END] {
            for end in tied_ends.iter().filter(|end| end.tag == kind) {
                if kind == RIGHT_END {
                    intervals.extend(pending_left.take().map(|left| (left, time)));
                    ranges[end.row as usize - row_count].end = intervals.len() as u32;
                } else {
                    pending_left = Some(time);
                    ranges[end.row as usize].start = intervals.len() as u32;
                }
            }
        }
    }
    (intervals, ranges)
}

impl TurnbullCurve {
    /// The estimate from the non-empty `outcome`. `weights` includes the `frequencies`.
    pub(super) fn new(
        label: String,
        outcome: &IntervalSurv,
        weights: Option<&[f64]>,
        frequencies: Option<&[f64]>,
    ) -> Result<Self> {
        let (ends, ranges) = find_innermost_intervals(outcome, weights);
        let (masses, log_likelihood) = maximise_masses(ranges, ends.len())?;
        let total: f64 = masses.iter().sum();
        let mut intervals = Vec::new();
        let mut survival = 0.0;
        for ((left, right), mass) in ends.into_iter().zip(masses).rev() {
            if mass > 0.0 {
                intervals.push(TurnbullInterval {
                    left,
                    right,
                    probability: mass / total,
                    survival,
                });
                survival += mass / total;
            }
        }
        intervals.reverse();
        let mut observation_count = 0.0;
        let mut event_count = 0.0;
        for (row, right) in outcome.right().iter().enumerate() {
            let frequency = frequencies.map_or(1.0, |frequencies| frequencies[row]);
            observation_count += frequency;
            event_count += frequency * f64::from(right.is_finite());
        }
        Ok(Self { label, intervals, log_likelihood, observation_count, event_count })
    }

    /// The label of the group.
    pub fn label(&self) -> &str {
        &self.label
    }

    /// The intervals with positive probability, in order of time.
    pub fn intervals(&self) -> &[TurnbullInterval] {
        &self.intervals
    }

    /// The maximum log-likelihood.
    pub fn log_likelihood(&self) -> f64 {
        self.log_likelihood
    }

    /// The probability of no event by `time`. It is NaN strictly inside an interval with positive
    /// probability, and for a negative time.
    pub fn survival(&self, time: f64) -> f64 {
        let passed_count =
            self.intervals.partition_point(|interval| are_tied(time, interval.right));
        let is_inside =
            self.intervals.get(passed_count).is_some_and(|next| !are_tied(next.left, time));
        if is_inside || !is_valid_time(time) {
            return f64::NAN;
        }
        passed_count.checked_sub(1).map_or(1.0, |index| self.intervals[index].survival)
    }

    /// The interval in which the probability of the event reaches `probability`: 0.5 for the
    /// median. It is `None` unless `probability` is in `(0, 1)`.
    pub fn find_quantile_interval(&self, probability: f64) -> Option<&TurnbullInterval> {
        let level = 1.0 - probability + QUANTILE_TOLERANCE;
        let interval = self.intervals.iter().find(|interval| interval.survival <= level);
        interval.filter(|_| probability > 0.0 && probability < 1.0)
    }

    /// The curve, drawn as a diagonal through a shaded rectangle wherever it is not determined.
    pub(crate) fn build_layer(&self) -> Layer {
        // Each vertex is a time, the curve, and the lower and upper edges of the shading.
        let mut vertices = vec![[0.0, 1.0, 1.0, 1.0]];
        let mut before = 1.0;
        for &TurnbullInterval { left, right, survival: after, .. } in &self.intervals {
            vertices.push([left, before, before, before]);
            if right.is_finite() {
                vertices.push([left, before, after, before]);
                vertices.push([right, after, after, before]);
                vertices.push([right, after, after, after]);
            }
            before = after;
        }
        let [x, y, low, high] =
            [0, 1, 2, 3].map(|index| vertices.iter().map(|vertex| vertex[index]).collect());
        Layer::new(Mark::Line, x, y).band(low, high)
    }
}
