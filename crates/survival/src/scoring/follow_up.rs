//! Rows in order of time, with the inverse probabilities of remaining uncensored.

use std::ops::Range;

use crate::outcome::{Surv, are_tied};

/// How a row's follow-up ends. Tied rows are in this order, so failures leave the risk set before
/// tied censorings do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Exit {
    Competing,
    Event,
    Censored,
}

/// A maximal range of positions with one time and one kind of exit.
#[derive(Clone)]
pub(super) struct Segment {
    pub(super) positions: Range<usize>,
    pub(super) time: f64,
    pub(super) exit: Exit,
    /// The total weight of its rows.
    weight: f64,
    /// The total weight of the later segments.
    later_weight: f64,
    /// The inverse of the reverse Kaplan-Meier curve just before it.
    pub(super) censoring_weight: f64,
}

/// Right-censored follow-up. A *position* is an index into the rows in order of time and exit.
#[derive(Clone)]
pub(super) struct FollowUp {
    /// The row at each position.
    pub(super) order: Vec<u32>,
    /// The weight at each position.
    pub(super) weights: Vec<f64>,
    pub(super) segments: Vec<Segment>,
}

impl FollowUp {
    /// `any_cause` has an event for a failure of any cause, and `event_status` is 1 for the event of
    /// interest. Every one of `weights` must be positive.
    pub(super) fn new(any_cause: &Surv, event_status: &[f64], weights: &[f64]) -> Self {
        let mut sorted_rows = any_cause.sort_by_time();
        for item in sorted_rows.iter_mut() {
            let exit = match item.tag {
                0 => Exit::Censored,
                _ if event_status[item.row as usize] != 0.0 => Exit::Event,
                _ => Exit::Competing,
            };
            item.tag = exit as u32;
        }
        let mut segments = Vec::new();
        let mut sorted_weights = Vec::with_capacity(weights.len());
        for tied_rows in sorted_rows.chunk_by_mut(|a, b| are_tied(a.value, b.value)) {
            let time = tied_rows[0].value;
            tied_rows.sort_by_key(|item| item.tag);
            for rows in tied_rows.chunk_by(|a, b| a.tag == b.tag) {
                let start = sorted_weights.len();
                sorted_weights.extend(rows.iter().map(|item| weights[item.row as usize]));
                segments.push(Segment {
                    positions: start..sorted_weights.len(),
                    time,
                    exit: [Exit::Competing, Exit::Event, Exit::Censored][rows[0].tag as usize],
                    weight: sorted_weights[start..].iter().sum(),
                    later_weight: 0.0,
                    censoring_weight: 1.0,
                });
            }
        }
        let mut later_weight = 0.0;
        for segment in segments.iter_mut().rev() {
            segment.later_weight = later_weight;
            later_weight += segment.weight;
        }
        let mut censoring_weight = 1.0;
        for segment in &mut segments {
            segment.censoring_weight = censoring_weight;
            if segment.exit == Exit::Censored {
                censoring_weight *= (segment.weight + segment.later_weight) / segment.later_weight;
            }
        }
        let order = sorted_rows.iter().map(|item| item.row).collect();
        Self { order, weights: sorted_weights, segments }
    }

    /// The number of segments up to and including `time`.
    pub(super) fn count_segments_through(&self, time: f64) -> usize {
        self.segments.partition_point(|segment| are_tied(time, segment.time))
    }

    /// Adds to each position's `influence` its effect through the reverse Kaplan-Meier curve.
    ///
    /// `derivatives` are those of the statistic by the logarithm of each position's censoring
    /// weight. That weight depends on the censorings before the position, among the first
    /// `segment_count` segments.
    pub(super) fn add_censoring_influence(
        &self,
        segment_count: usize,
        derivatives: &[f64],
        influence: &mut [f64],
    ) {
        let mut later_derivative = 0.0;
        let mut sensitivities = vec![0.0; self.segments.len()];
        for (index, segment) in self.segments.iter().enumerate().rev() {
            if index < segment_count && segment.exit == Exit::Censored && segment.later_weight > 0.0
            {
                sensitivities[index] = later_derivative / segment.later_weight;
            }
            later_derivative += derivatives[segment.positions.clone()].iter().sum::<f64>();
        }
        let mut compensator = 0.0;
        for (segment, sensitivity) in self.segments.iter().zip(sensitivities) {
            compensator += sensitivity * segment.weight / (segment.weight + segment.later_weight);
            for position in segment.positions.clone() {
                influence[position] += self.weights[position] * (sensitivity - compensator);
            }
        }
    }

    /// `values`, which are by position, in the order of the rows.
    pub(super) fn scatter_to_rows(&self, values: &[f64]) -> Vec<f64> {
        let mut by_row = vec![0.0; values.len()];
        for (&row, &value) in self.order.iter().zip(values) {
            by_row[row as usize] = value;
        }
        by_row
    }
}
