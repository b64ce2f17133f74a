//! The subdistribution risk sets, in which a row stays after a competing failure with a decreasing
//! weight.

use std::ops::Range;

use clinfit_core::{
    Design, Values,
    kernel::{SortedRow, mask_value, sort_by_group, sort_rows, to_indicator, zeros},
};

use super::{
    censoring::{CensoringCurves, CurveLocations},
    segments::{Partition, Segment},
};
use crate::{competing::outcome::CompetingRisks, outcome::are_tied};

/// With a mean stratum size below this, one censoring curve serves all strata, because a small
/// stratum's own curve would bias the estimates (Zhou and others, 2011).
const MIN_MEAN_STRATUM_SIZE: f64 = 20.0;

const EVENT_TAG: u32 = 1;
const COMPETING_TAG: u32 = 2;

/// One stratum's ranges in a [`SubdistributionIndex`].
#[derive(Debug)]
pub(super) struct Stratum {
    pub(super) code: usize,
    pub(super) positions: Range<usize>,
    pub(super) slots: Range<usize>,
    pub(super) last_time: f64,
}

/// A position with a competing failure, with its slot and its extension.
#[derive(Debug, Clone, Default)]
pub(super) struct CompetingFailure {
    pub(super) position: u32,
    pub(super) slot: u32,
    pub(super) extension: f64,
}

/// Rows sorted by stratum, then by ascending time.
///
/// A *position* is an index into that order. A stratum has one *slot* for each of its event times,
/// after an initial slot that has no events.
#[derive(Debug)]
pub(super) struct SubdistributionIndex {
    /// The row at each position.
    pub(super) order: Vec<u32>,
    pub(super) strata: Vec<Stratum>,
    pub(super) partition: Partition,
    /// For each position, the slot of the last event time up to its own time.
    pub(super) slots: Vec<u32>,
    /// For each position, its case weight times its frequency.
    pub(super) weights: Values,
    /// For each position, its weight if it is an event, else 0.
    pub(super) observed_events: Vec<f64>,
    /// For each position with a competing failure at `T`, `1 / G(T-)`, else 0. `G` is the censoring curve.
    pub(super) extensions: Vec<f64>,
    /// In position order.
    pub(super) competing_failures: Vec<CompetingFailure>,
    pub(super) is_censored: Vec<bool>,
    /// For each position, the index of the last step of `censoring` up to its time.
    pub(super) censoring_steps: Vec<u32>,
    pub(super) censoring: CensoringCurves,
    /// Whether several strata share one censoring curve.
    pub(super) pools_censoring: bool,
    /// For each slot, its time. An initial slot has 1, which every scale of time can transform.
    pub(super) times: Vec<f64>,
    /// For each slot, the sum of `observed_events`.
    pub(super) event_weights: Vec<f64>,
    /// For each slot at `t`, `G(t-)`.
    pub(super) uncensored_fractions: Vec<f64>,
}

/// The rows in ascending order of time. Times that differ only by rounding error are set to the earliest
/// of them.
pub(super) struct SortedOutcome {
    pub(super) rows_by_time: Vec<SortedRow>,
    /// With strata, the rows by stratum and then by time, and each stratum's bounds.
    stratified_rows: Option<(Vec<SortedRow>, Vec<u32>)>,
}

impl SortedOutcome {
    pub(super) fn new(outcome: &CompetingRisks) -> Self {
        let codes = outcome.codes();
        let mut rows_by_time =
            sort_rows(outcome.any_cause().stop(), |row| u32::from(codes[row]).min(COMPETING_TAG));
        let mut anchor = rows_by_time.first().map_or(0.0, |first| first.value);
        for item in &mut rows_by_time {
            anchor = if are_tied(anchor, item.value) { anchor } else { item.value };
            item.value = anchor;
        }
        let stratified_rows = outcome.any_cause().strata().map(|strata| {
            sort_by_group(&rows_by_time, strata.group_count(), |item| {
                strata.codes()[item.row as usize] as usize
            })
        });
        Self { rows_by_time, stratified_rows }
    }

    /// The row at each position.
    pub(super) fn list_rows(&self) -> Vec<u32> {
        let rows = self.stratified_rows.as_ref().map_or(&self.rows_by_time, |(rows, _)| rows);
        rows.iter().map(|item| item.row).collect()
    }
}

impl SubdistributionIndex {
    /// `order` is [`SortedOutcome::list_rows`].
    pub(super) fn new(sorted: &SortedOutcome, order: Vec<u32>, design: &Design) -> Self {
        let SortedOutcome { rows_by_time, stratified_rows } = sorted;
        let row_sets: Vec<&[SortedRow]> = match stratified_rows {
            Some((rows, bounds)) => {
                bounds.windows(2).map(|bound| &rows[bound[0] as usize..bound[1] as usize]).collect()
            }
            None => vec![rows_by_time],
        };
        let stratum_count = row_sets.iter().filter(|rows| !rows.is_empty()).count();
        let pools_censoring = stratum_count > 1
            && design.count_observations() < MIN_MEAN_STRATUM_SIZE * stratum_count as f64;
        let row_weights = design.compute_total_weights();
        let pooled_rows = [&rows_by_time[..]];
        let (censoring, mut locations) = CensoringCurves::new(
            if pools_censoring { &pooled_rows } else { &row_sets },
            row_weights.as_ref(),
        );

        if pools_censoring {
            let mut ranks = vec![0; order.len()];
            for (rank, item) in rows_by_time.iter().enumerate() {
                ranks[item.row as usize] = rank;
            }
            let iter_ranks = || order.iter().map(|&row| ranks[row as usize]);
            locations = CurveLocations {
                steps: iter_ranks().map(|rank| locations.steps[rank]).collect(),
                previous_survivals: iter_ranks()
                    .map(|rank| locations.previous_survivals[rank])
                    .collect(),
            };
        }
        let weights = row_weights.map_or_else(
            || vec![1.0; order.len()].into(),
            |weights| weights.select_rows_unchecked(&order),
        );
        let count_rows = |tag: u32| rows_by_time.iter().filter(|item| item.tag == tag).count();
        // Each list has a spare entry, which `append_stratum` overwrites.
        let slot_capacity = count_rows(EVENT_TAG) + stratum_count + 1;
        let mut index = Self {
            strata: Vec::new(),
            partition: Partition::default(),
            slots: vec![0; order.len()],
            observed_events: zeros(order.len()),
            extensions: locations.previous_survivals,
            is_censored: Vec::with_capacity(order.len()),
            censoring_steps: locations.steps,
            competing_failures: vec![CompetingFailure::default(); count_rows(COMPETING_TAG) + 1],
            times: zeros(slot_capacity),
            event_weights: zeros(slot_capacity),
            uncensored_fractions: zeros(slot_capacity),
            order,
            weights,
            censoring,
            pools_censoring,
        };
        let mut segments = Vec::new();
        for (code, rows) in row_sets.iter().enumerate().filter(|(_, rows)| !rows.is_empty()) {
            index.is_censored.extend(rows.iter().map(|item| item.tag == 0));
            index.append_stratum(code, rows, &mut segments);
        }
        let last = segments.last().map_or_else(Segment::default, Segment::clone);
        index.competing_failures.truncate(last.competing.end);
        for values in [&mut index.times, &mut index.event_weights, &mut index.uncensored_fractions]
        {
            values.truncate(last.slots.end);
        }
        index.partition = Partition::new(segments);
        index
    }

    #[inline(always)]
    fn write_slot(&mut self, slot: usize, time: f64, event_weight: f64, uncensored_fraction: f64) {
        self.times[slot] = time;
        self.event_weights[slot] = event_weight;
        self.uncensored_fractions[slot] = uncensored_fraction;
    }

    /// Indexes `rows` after `segments`. Until then, `extensions` holds their uncensored fractions.
    ///
    /// Each time writes a slot and each row a competing failure, and a list grows only if its entry
    /// belongs there. That avoids branches on the status, which are unpredictable.
    fn append_stratum(&mut self, code: usize, rows: &[SortedRow], segments: &mut Vec<Segment>) {
        let stratum_index = self.strata.len();
        let mut segment =
            segments.last().map_or_else(Segment::default, |last| last.start_next(stratum_index));
        let first_position = segment.positions.start;
        let first_slot = segment.slots.start;
        self.write_slot(first_slot, 1.0, 0.0, 0.0);
        segment.slots.end += 1;
        let weights = self.weights.clone();
        for tied_rows in rows.chunk_by(|a, b| a.value == b.value) {
            let start = segment.positions.end;
            let uncensored_fraction = self.extensions[start];
            let mut event_weight = 0.0;
            for (position, item) in (start..).zip(tied_rows) {
                let observed = weights[position] * to_indicator(item.tag == EVENT_TAG);
                self.observed_events[position] = observed;
                event_weight += observed;
            }
            if segment.is_full() && event_weight > 0.0 {
                let next_segment = segment.start_next(stratum_index);
                segments.push(std::mem::replace(&mut segment, next_segment));
            }
            self.write_slot(
                segment.slots.end,
                tied_rows[0].value,
                event_weight,
                uncensored_fraction,
            );
            segment.slots.end += usize::from(event_weight > 0.0);
            let slot = segment.slots.end as u32 - 1;
            let extension = 1.0 / uncensored_fraction;
            for (position, item) in (start..).zip(tied_rows) {
                let is_competing = item.tag == COMPETING_TAG;
                self.slots[position] = slot;
                self.extensions[position] = mask_value(is_competing, extension);
                self.competing_failures[segment.competing.end] =
                    CompetingFailure { position: position as u32, slot, extension };
                segment.competing.end += usize::from(is_competing);
            }
            segment.positions.end += tied_rows.len();
        }
        self.strata.push(Stratum {
            code,
            positions: first_position..segment.positions.end,
            slots: first_slot..segment.slots.end,
            last_time: rows.last().map_or(0.0, |item| item.value),
        });
        segments.push(segment);
    }

    /// `values`, one for each position, in the order of the rows.
    pub(super) fn restore_row_order(&self, values: impl IntoIterator<Item = f64>) -> Vec<f64> {
        let mut by_row = zeros(self.order.len());
        for (&row, value) in self.order.iter().zip(values) {
            by_row[row as usize] = value;
        }
        by_row
    }
}
