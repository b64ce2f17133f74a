//! Sums over the survivors of each event time, with no subtraction.

use std::ops::Range;

use clinfit_survival::{
    Surv,
    risk::{RiskSets, are_tied},
};

/// The event times that each position survives. Positions and times are those of [`RiskSets`].
#[derive(Debug)]
pub(super) struct SurvivorIndex {
    /// For each position, the indices of the times at which it is at risk and has no event.
    time_ranges: Vec<Range<u32>>,
    /// For each event time, the positions of its events.
    pub(super) event_positions: Vec<Range<usize>>,
    strata: Vec<Range<usize>>,
    /// Whether a range can end before its stratum does. Sums then use a segment tree.
    has_start_times: bool,
}

impl SurvivorIndex {
    pub(super) fn new(risk_sets: &RiskSets, outcome: &Surv) -> Self {
        let mut time_ranges = Vec::with_capacity(risk_sets.order().len());
        let mut event_positions = Vec::with_capacity(risk_sets.times().len());
        for stratum in risk_sets.strata() {
            let times = &risk_sets.times()[stratum.clone()];
            for time_index in stratum.clone() {
                let positions = risk_sets.get_positions(time_index..time_index + 1);
                let mut event_count = 0;
                for &row in &risk_sets.order()[positions.clone()] {
                    let is_event = outcome.status()[row as usize] > 0.0;
                    event_count += usize::from(is_event);
                    let first = time_index + usize::from(is_event);
                    let end = outcome.start().map_or(stratum.end, |start| {
                        let start = start[row as usize];
                        stratum.start + times.partition_point(|&time| !are_tied(start, time))
                    });
                    time_ranges.push(first as u32..end.max(first) as u32);
                }
                event_positions.push(positions.end - event_count..positions.end);
            }
        }
        let strata = risk_sets.strata().to_vec();
        Self { time_ranges, event_positions, strata, has_start_times: outcome.start().is_some() }
    }

    /// Calls `visit` with each node of the segment tree that covers part of `range`. The leaf of
    /// event time `k` is node `time_count + k`, and the parent of node `j` is `j / 2`.
    fn visit_nodes(&self, range: &Range<u32>, mut visit: impl FnMut(usize)) {
        let mut low = range.start as usize + self.event_positions.len();
        let mut high = range.end as usize + self.event_positions.len();
        while low < high {
            if low % 2 == 1 {
                visit(low);
            }
            if high % 2 == 1 {
                visit(high - 1);
            }
            low = low.div_ceil(2);
            high /= 2;
        }
    }

    /// For each event time, the sum of `values` over its survivors.
    pub(super) fn sum_by_time(&self, values: &[f64]) -> Vec<f64> {
        let time_count = self.event_positions.len();
        if self.has_start_times {
            let mut tree = vec![0.0; 2 * time_count];
            for (range, value) in self.time_ranges.iter().zip(values) {
                self.visit_nodes(range, |node| tree[node] += value);
            }
            for node in 2..tree.len() {
                tree[node] += tree[node / 2];
            }
            return tree.split_off(time_count);
        }
        let mut sums = vec![0.0; time_count];
        for (range, value) in self.time_ranges.iter().zip(values) {
            if !range.is_empty() {
                sums[range.start as usize] += value;
            }
        }
        for stratum in &self.strata {
            accumulate_values(sums[stratum.clone()].iter_mut());
        }
        sums
    }

    /// For each position, the sum of `jumps` over the event times that it survives.
    pub(super) fn sum_by_position(&self, mut jumps: Vec<f64>) -> Vec<f64> {
        if self.has_start_times {
            let mut tree = jumps.repeat(2);
            for node in (1..jumps.len()).rev() {
                tree[node] = tree[2 * node] + tree[2 * node + 1];
            }
            let sum_range = |range| {
                let mut total = 0.0;
                self.visit_nodes(range, |node| total += tree[node]);
                total
            };
            return self.time_ranges.iter().map(sum_range).collect();
        }
        for stratum in &self.strata {
            accumulate_values(jumps[stratum.clone()].iter_mut().rev());
        }
        let get_sum =
            |range: &Range<u32>| if range.is_empty() { 0.0 } else { jumps[range.start as usize] };
        self.time_ranges.iter().map(get_sum).collect()
    }
}

/// Replaces `values` by their cumulative sums.
fn accumulate_values<'a>(values: impl Iterator<Item = &'a mut f64>) {
    let mut total = 0.0;
    for value in values {
        total += *value;
        *value = total;
    }
}
