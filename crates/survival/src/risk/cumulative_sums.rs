//! Cumulative sums over the risk sets, and the transpose of that operation.

use std::ops::Range;

use clinfit_core::kernel::map_items;

use super::index::{CHUNK_SIZE, POSITIONS_PER_TASK, RiskSets};

/// With this many positions for each event time, each time's rows are summed in a loop of their own.
/// With fewer, the ends of those loops are mispredicted too often.
const MIN_MEAN_GROUP_SIZE: usize = 24;

/// For one event time, the sums of `N` values over its survivors and over its events.
pub(crate) type EventTimeSums<const N: usize> = [[f64; N]; 2];

impl RiskSets {
    /// The event time indices in consecutive ranges of at most [`CHUNK_SIZE`].
    pub(super) fn iter_chunks(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let time_count = self.time_groups.len();
        (0..time_count)
            .step_by(CHUNK_SIZE)
            .map(move |first| first..time_count.min(first + CHUNK_SIZE))
    }

    /// Fills `sums` with the sums of `get_value` at each event time of the chunk `time_indices`.
    ///
    /// `carry` holds the sums over the previous risk set, and is updated for the next chunk.
    /// `sum_values` is the sum of `get_value` over a range of positions.
    #[inline(always)]
    pub(super) fn compute_cumulative_sums<const N: usize>(
        &self,
        time_indices: Range<usize>,
        carry: &mut [f64; N],
        get_value: impl Fn(usize) -> [f64; N],
        sum_values: impl Fn(Range<usize>) -> [f64; N],
        sums: &mut Vec<EventTimeSums<N>>,
    ) {
        sums.clear();
        sums.resize(time_indices.len(), [[0.0; N]; 2]);
        // Summing each event time's changes separately reduces rounding error.
        let positions = self.get_positions(time_indices.clone());
        if positions.len() >= MIN_MEAN_GROUP_SIZE * time_indices.len() {
            for (cells, group) in sums.iter_mut().zip(&self.time_groups[time_indices.clone()]) {
                for (cell, positions) in cells.iter_mut().zip([group.censored(), group.events()]) {
                    *cell = sum_values(positions);
                }
            }
        } else {
            let cells = sums.as_flattened_mut();
            let rows = self.entry_indices[positions.clone()]
                .iter()
                .zip(&self.observed_events[positions.clone()]);
            for (position, (&entry_index, &observed)) in positions.zip(rows) {
                let cell = &mut cells
                    [2 * (entry_index as usize - time_indices.start) + usize::from(observed > 0.0)];
                let values = get_value(position);
                for k in 0..N {
                    cell[k] += values[k];
                }
            }
        }
        if let Some(removals) = &self.removals {
            for &position in removals.by_chunk.get_bucket(time_indices.start / CHUNK_SIZE) {
                let event_time_index = removals.time_indices[position as usize] as usize;
                let values = get_value(position as usize);
                let delta = &mut sums[event_time_index - time_indices.start][0];
                (0..N).for_each(|k| delta[k] -= values[k]);
            }
        }
        let mut at_risk = *carry;
        for ([survivors, events], time_group) in
            sums.iter_mut().zip(&self.time_groups[time_indices])
        {
            if time_group.starts_run {
                at_risk = [0.0; N];
            }
            for k in 0..N {
                let change = survivors[k] + events[k];
                survivors[k] += at_risk[k];
                at_risk[k] += change;
            }
        }
        *carry = at_risk;
    }

    /// Passes the cumulative sums of one value to `visit_chunk`, for each chunk in order.
    #[inline(always)]
    pub(crate) fn visit_cumulative_sums(
        &self,
        get_value: impl Fn(usize) -> f64,
        mut visit_chunk: impl FnMut(Range<usize>, &[EventTimeSums<1>]),
    ) {
        let mut carry = [0.0];
        let mut sums = Vec::new();
        for time_indices in self.iter_chunks() {
            self.compute_cumulative_sums(
                time_indices.clone(),
                &mut carry,
                |position| [get_value(position)],
                |positions| {
                    let mut lanes = [0.0; 4];
                    let quad_end = positions.end - positions.len() % 4;
                    for first in (positions.start..quad_end).step_by(4) {
                        for (lane, sum) in lanes.iter_mut().enumerate() {
                            *sum += get_value(first + lane);
                        }
                    }
                    [lanes.into_iter().chain((quad_end..positions.end).map(&get_value)).sum()]
                },
                &mut sums,
            );
            visit_chunk(time_indices, &sums);
        }
    }

    /// Writes each position's risk times the sum of `increments` over its at-risk event times.
    ///
    /// At its own time, a tied event has `get_event_term(index into tied_groups, position)` instead.
    /// `increments` has one extra element, and is overwritten by its sums from the earliest time.
    pub(crate) fn scatter_cumulative_sums(
        &self,
        risk: &[f64],
        increments: &mut [f64],
        get_event_term: impl Fn(usize, usize) -> f64 + Sync,
        output: &mut [f64],
    ) {
        increments[self.time_groups.len()] = 0.0;
        for run in &self.runs {
            let mut total = 0.0;
            for value in increments[run.clone()].iter_mut().rev() {
                total += *value;
                *value = total;
            }
        }
        let increments = &*increments;
        let chunks = (0..).step_by(POSITIONS_PER_TASK).zip(output.chunks_mut(POSITIONS_PER_TASK));
        map_items(chunks, 8 * risk.len(), |(first, output)| {
            self.scatter_chunk(first, &risk[first..], increments, &get_event_term, output)
        });
    }

    /// The part of [`scatter_cumulative_sums`](Self::scatter_cumulative_sums) that writes the positions
    /// from `first`, at which `risk` and `output` start.
    fn scatter_chunk(
        &self,
        first: usize,
        risk: &[f64],
        sums: &[f64],
        get_event_term: impl Fn(usize, usize) -> f64,
        output: &mut [f64],
    ) {
        let end = first + output.len();
        let removal_indices =
            self.removals.as_ref().map(|removals| &removals.time_indices[first..]);
        let rows = output.iter_mut().zip(risk).zip(&self.entry_indices[first..]);
        match removal_indices {
            None => {
                for ((output, risk), &entry_index) in rows {
                    *output = risk * sums[entry_index as usize];
                }
            }
            Some(removal_indices) => {
                for (((output, risk), &entry_index), &removal_index) in rows.zip(removal_indices) {
                    *output = risk * (sums[entry_index as usize] - sums[removal_index as usize]);
                }
            }
        }
        let is_earlier = |&(index, _): &(usize, f64)| self.time_groups[index].end as usize <= first;
        for index in self.tied_groups.partition_point(is_earlier)..self.tied_groups.len() {
            let event_time_index = self.tied_groups[index].0;
            let events = self.time_groups[event_time_index].events();
            if events.start >= end {
                break;
            }
            let next_group = self.time_groups.get(event_time_index + 1);
            let is_continued = next_group.is_some_and(|next| !next.starts_run);
            let earlier_time_sum = if is_continued { sums[event_time_index + 1] } else { 0.0 };
            for offset in events.start.saturating_sub(first)..events.end.min(end) - first {
                let sum_before_start =
                    removal_indices.map_or(0.0, |indices| sums[indices[offset] as usize]);
                output[offset] = risk[offset] * (earlier_time_sum - sum_before_start)
                    + get_event_term(index, first + offset);
            }
        }
    }
}
