//! The risk-set index: rows sorted so that each risk set is an update of the previous one.

use std::{ops::Range, sync::OnceLock};

use clinfit_core::{
    Design, Result, Values, check_length,
    kernel::{SortedRow, map_tasks, sort_by_group, split_into_chunks, with_capacity, zeros},
};

use crate::outcome::{Surv, are_tied};

/// The number of event times whose sums are computed together, chosen to fit in cache.
pub(super) const CHUNK_SIZE: usize = 4096;
/// The number of positions in one parallel task.
pub(super) const POSITIONS_PER_TASK: usize = 1 << 14;

/// The positions that enter the risk set at one event time: the censored, then the events.
#[derive(Debug, Clone, Copy)]
pub(crate) struct EventTimeGroup {
    pub(crate) first: u32,
    pub(crate) first_event: u32,
    pub(crate) end: u32,
    /// Whether no row of a previous group is still at risk, so that cumulative sums restart at 0.
    pub(crate) starts_run: bool,
}

impl EventTimeGroup {
    #[inline(always)]
    pub(crate) fn censored(self) -> Range<usize> {
        self.first as usize..self.first_event as usize
    }

    #[inline(always)]
    pub(crate) fn events(self) -> Range<usize> {
        self.first_event as usize..self.end as usize
    }
}

/// The event times at which rows with a start time are removed from the risk set.
#[derive(Debug, Clone)]
pub(crate) struct RemovalIndex {
    /// For each position, the index of the first event time that excludes it, or the number of
    /// event times if its run ends first.
    pub(crate) time_indices: Vec<u32>,
    /// The positions removed in each chunk, ascending, so that columns are read sequentially.
    pub(super) by_chunk: PositionBuckets,
    /// The positions removed at each event time, computed lazily.
    by_event_time: OnceLock<PositionBuckets>,
}

/// Lists of positions in compressed sparse row format.
#[derive(Debug, Clone)]
pub(super) struct PositionBuckets {
    positions: Vec<u32>,
    bounds: Vec<u32>,
}

impl PositionBuckets {
    /// Buckets the positions whose removal index is below `time_count` by `index / bucket_width`.
    fn new(removal_indices: &[u32], time_count: usize, bucket_width: usize) -> Self {
        let removed_positions = (0..removal_indices.len() as u32)
            .filter(|&position| (removal_indices[position as usize] as usize) < time_count);
        let get_bucket_index =
            |position: u32| (removal_indices[position as usize] / bucket_width as u32) as usize;
        let (positions, bounds) = sort_by_group(
            &Vec::from_iter(removed_positions),
            time_count.div_ceil(bucket_width),
            get_bucket_index,
        );
        Self { positions, bounds }
    }

    #[inline(always)]
    pub(super) fn get_bucket(&self, index: usize) -> &[u32] {
        &self.positions[self.bounds[index] as usize..self.bounds[index + 1] as usize]
    }
}

/// Rows sorted by stratum, then by descending stop time.
///
/// A *position* is an index into that order; a row that is in no risk set has none. An *event time*
/// is a distinct time with events in one stratum, indexed in the same order. A *run* is a maximal
/// range of event times whose risk sets overlap.
#[derive(Debug, Clone)]
pub struct RiskSets {
    order: Vec<u32>,
    pub(crate) time_groups: Vec<EventTimeGroup>,
    /// For each position, the index of the event time at which it enters.
    pub(crate) entry_indices: Vec<u32>,
    pub(crate) runs: Vec<Range<usize>>,
    pub(crate) removals: Option<RemovalIndex>,
    /// For each position, its case weight times its frequency.
    pub(crate) weights: Option<Values>,
    /// For each position, its weight if it is an event, else 0.
    pub(crate) observed_events: Vec<f64>,
    /// For each event time, the sum of `observed_events`.
    pub(crate) event_weights: Vec<f64>,
    /// The index and the event count of each event time with more than one event.
    pub(crate) tied_groups: Vec<(usize, f64)>,
    times: Vec<f64>,
    /// The range of event time indices of each stratum.
    strata: Vec<Range<usize>>,
}

/// Rows grouped by stratum and event time. The fields are those of [`RiskSets`].
struct GroupedRows {
    order: Vec<u32>,
    time_groups: Vec<EventTimeGroup>,
    times: Vec<f64>,
    strata: Vec<Range<usize>>,
}

impl GroupedRows {
    /// Groups `rows_by_time`, which are in ascending order of stop time and tagged by status.
    fn new(outcome: &Surv, rows_by_time: Vec<SortedRow>) -> Self {
        let (sorted_rows, bounds) = match outcome.strata() {
            Some(strata) => sort_by_group(&rows_by_time, strata.group_count(), |item| {
                strata.codes()[item.row as usize] as usize
            }),
            None => {
                let bounds = vec![0, rows_by_time.len() as u32];
                (rows_by_time, bounds)
            }
        };
        let mut order = with_capacity(sorted_rows.len());
        let mut time_groups = with_capacity(sorted_rows.len());
        let mut times = with_capacity(sorted_rows.len());
        let mut strata = Vec::with_capacity(bounds.len());
        for stratum in bounds.windows(2) {
            let first_time_index = time_groups.len();
            let mut first = order.len() as u32;
            let mut remaining = &sorted_rows[stratum[0] as usize..stratum[1] as usize];
            while let Some(latest) = remaining.last() {
                let (row_count, event_count) = (remaining.iter().rev())
                    .take_while(|item| are_tied(item.value, latest.value))
                    .fold((0, 0), |(rows, events), item| (rows + 1, events + item.tag));
                let (earlier_rows, tied_rows) = remaining.split_at(remaining.len() - row_count);
                let end = order.len() + row_count;
                let mut next_by_status = [order.len(), end - event_count as usize];
                order.resize(end, 0);
                for item in tied_rows.iter().rev() {
                    order[next_by_status[item.tag as usize]] = item.row;
                    next_by_status[item.tag as usize] += 1;
                }
                if event_count > 0 {
                    let end = end as u32;
                    let starts_run = time_groups.len() == first_time_index;
                    let first_event = end - event_count;
                    time_groups.push(EventTimeGroup { first, first_event, end, starts_run });
                    times.push(tied_rows[0].value);
                    first = end;
                }
                remaining = earlier_rows;
            }
            order.truncate(first as usize);
            strata.push(first_time_index..time_groups.len());
        }
        Self { order, time_groups, times, strata }
    }

    /// For each position, binary-searches the first event time at or before its start time.
    fn find_removal_indices(&self, outcome: &Surv, start_times: &Values) -> Vec<u32> {
        let get_stratum =
            |row: usize| outcome.strata().map_or(0, |strata| strata.codes()[row] as usize);
        let find_removal_index = |(&row, &start): (&u32, &f64)| {
            let time_indices = &self.strata[get_stratum(row as usize)];
            let times = &self.times[time_indices.clone()];
            (time_indices.start + times.partition_point(|&time| !are_tied(start, time))) as u32
        };
        let ranges = split_into_chunks(self.order.len(), 0);
        let indices_by_task = map_tasks(ranges.len(), 32 * self.order.len(), |task_index| {
            let rows = &self.order[ranges[task_index].clone()];
            Vec::from_iter(
                rows.iter()
                    .zip(start_times.select_rows_unchecked(rows).iter())
                    .map(find_removal_index),
            )
        });
        indices_by_task.concat()
    }

    /// Drops the positions whose interval contains no event time, sets `starts_run` where the risk
    /// set becomes empty, and returns the remaining `removal_indices`.
    fn drop_unused_positions(&mut self, mut removal_indices: Vec<u32>) -> Vec<u32> {
        let order = &mut self.order;
        let mut kept_count = 0;
        let mut max_removal_index = 0;
        for (index, group) in self.time_groups.iter_mut().enumerate() {
            let first = kept_count as u32;
            let starts_run = max_removal_index as usize <= index;
            let event_count = group.end - group.first_event;
            for position in group.first as usize..group.end as usize {
                // An event is always in its own risk set, even if merging near ties moved its time.
                let is_event = position >= group.first_event as usize;
                let removal_index =
                    removal_indices[position].max(index as u32 + u32::from(is_event));
                order[kept_count] = order[position];
                removal_indices[kept_count] = removal_index;
                kept_count += usize::from(removal_index as usize > index);
                max_removal_index = max_removal_index.max(removal_index);
            }
            let end = kept_count as u32;
            *group = EventTimeGroup { first, first_event: end - event_count, end, starts_run };
        }
        order.truncate(kept_count);
        removal_indices.truncate(kept_count);
        removal_indices
    }

    /// The index and the event count, with `frequencies`, of each time with more than one event.
    fn find_tied_groups(&self, frequencies: Option<&Values>) -> Vec<(usize, f64)> {
        let count_events = |group: &EventTimeGroup| match frequencies {
            Some(frequencies) => {
                self.order[group.events()].iter().map(|&row| frequencies[row as usize]).sum()
            }
            None => group.events().len() as f64,
        };
        let event_counts = self.time_groups.iter().map(count_events);
        event_counts.enumerate().filter(|(_, count)| *count > 1.0).collect()
    }
}

impl RiskSets {
    /// The risk sets of `outcome`, with the weights and frequencies of `design`.
    ///
    /// # Errors
    /// If the row counts of `outcome` and `design` differ.
    pub fn try_new(outcome: &Surv, design: &Design) -> Result<Self> {
        check_length("outcome", outcome.row_count(), design.row_count())?;
        Ok(Self::new(outcome, design))
    }

    /// As [`try_new`](Self::try_new), for a caller that has checked the row counts.
    ///
    /// # Panics
    /// If `design` has weights or frequencies, and fewer rows than `outcome`.
    #[doc(hidden)]
    pub fn new(outcome: &Surv, design: &Design) -> Self {
        Self::from_sorted_rows(outcome, design, outcome.sort_by_time())
    }

    /// As [`new`](Self::new), with one position for each repeat of a row, as exact ties require.
    pub(crate) fn with_repeats(outcome: &Surv, frequencies: &[f64]) -> Self {
        let repeat_row =
            |item: SortedRow| std::iter::repeat_n(item, frequencies[item.row as usize] as usize);
        let rows_by_time = outcome.sort_by_time().into_iter().flat_map(repeat_row).collect();
        Self::from_sorted_rows(outcome, &Design::new(outcome.row_count()), rows_by_time)
    }

    /// As [`new`](Self::new), with only the rows that are `is_included`.
    pub(crate) fn from_subset(outcome: &Surv, design: &Design, is_included: &[bool]) -> Self {
        let mut rows_by_time = outcome.sort_by_time();
        rows_by_time.retain(|item| is_included[item.row as usize]);
        Self::from_sorted_rows(outcome, design, rows_by_time)
    }

    fn from_sorted_rows(outcome: &Surv, design: &Design, rows_by_time: Vec<SortedRow>) -> Self {
        let mut grouped = GroupedRows::new(outcome, rows_by_time);
        let removal_indices = outcome.start().map(|start_times| {
            let removal_indices = grouped.find_removal_indices(outcome, start_times);
            grouped.drop_unused_positions(removal_indices)
        });
        let weights = design
            .compute_total_weights()
            .map(|weights| weights.select_rows_unchecked(&grouped.order));
        let tied_groups = grouped.find_tied_groups(design.frequencies());
        let GroupedRows { order, time_groups, times, strata } = grouped;
        let index =
            Self::from_time_groups(order, time_groups, removal_indices, weights, tied_groups);
        Self { times, strata, ..index }
    }

    /// Derives the entry indices, runs and event weights. `times` and `strata` are left empty.
    pub(super) fn from_time_groups(
        order: Vec<u32>,
        time_groups: Vec<EventTimeGroup>,
        removal_indices: Option<Vec<u32>>,
        weights: Option<Values>,
        tied_groups: Vec<(usize, f64)>,
    ) -> Self {
        let mut entry_indices = with_capacity(order.len());
        let mut observed_events = zeros(order.len());
        let mut event_weights = zeros(time_groups.len());
        let mut runs: Vec<Range<usize>> = Vec::new();
        for (index, group) in time_groups.iter().enumerate() {
            entry_indices.resize(group.end as usize, index as u32);
            for position in group.events() {
                observed_events[position] =
                    weights.as_ref().map_or(1.0, |weights| weights[position]);
                event_weights[index] += observed_events[position];
            }
            match runs.last_mut() {
                Some(run) if !group.starts_run => run.end += 1,
                _ => runs.push(index..index + 1),
            }
        }
        let removals = removal_indices.and_then(|mut time_indices| {
            for index in &mut time_indices {
                if time_groups.get(*index as usize).is_none_or(|next| next.starts_run) {
                    *index = time_groups.len() as u32;
                }
            }
            let by_chunk = PositionBuckets::new(&time_indices, time_groups.len(), CHUNK_SIZE);
            (!by_chunk.positions.is_empty()).then_some(RemovalIndex {
                time_indices,
                by_chunk,
                by_event_time: OnceLock::new(),
            })
        });
        Self {
            order,
            time_groups,
            entry_indices,
            runs,
            removals,
            weights,
            observed_events,
            event_weights,
            tied_groups,
            times: Vec::new(),
            strata: Vec::new(),
        }
    }

    /// The row at each position.
    pub fn order(&self) -> &[u32] {
        &self.order
    }

    /// The event times, descending within each stratum.
    pub fn times(&self) -> &[f64] {
        &self.times
    }

    /// For each stratum, its range of indices into [`times`](Self::times).
    pub fn strata(&self) -> &[Range<usize>] {
        &self.strata
    }

    /// For each position, its weight if it is an event, else 0.
    pub fn observed_events(&self) -> &[f64] {
        &self.observed_events
    }

    /// The positions that enter the risk set at the event times `time_indices`. The result is empty
    /// if that range is empty or out of bounds.
    pub fn get_positions(&self, time_indices: Range<usize>) -> Range<usize> {
        let groups = self.time_groups.get(time_indices).unwrap_or_default();
        let bounds = groups.first().zip(groups.last());
        bounds.map_or(0..0, |(first, last)| first.first as usize..last.end as usize)
    }

    /// The positions that are at risk at `event_time_index - 1` and not at `event_time_index`.
    #[inline(always)]
    pub(crate) fn find_removed_positions(&self, event_time_index: usize) -> &[u32] {
        self.removals.as_ref().map_or(&[], |removals| {
            let build_buckets =
                || PositionBuckets::new(&removals.time_indices, self.time_groups.len(), 1);
            removals.by_event_time.get_or_init(build_buckets).get_bucket(event_time_index)
        })
    }

    /// Sums `values`, one for each position, by row. A row with no position gets 0. The result is
    /// NaN if `values` has another length, or if a row is not below `row_count`.
    pub fn sum_by_row(&self, row_count: usize, values: &[f64]) -> Vec<f64> {
        if values.len() != self.order.len() {
            return vec![f64::NAN; row_count];
        }
        let mut sums = zeros(row_count);
        for (&row, value) in self.order.iter().zip(values) {
            let Some(sum) = sums.get_mut(row as usize) else { return vec![f64::NAN; row_count] };
            *sum += value;
        }
        sums
    }
}
