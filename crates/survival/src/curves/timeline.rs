//! Entries and exits sorted by time, and the size of the risk set between them.

use std::sync::Arc;

use clinfit_core::{
    Design, Groups, Values,
    kernel::{SortedRow, add_compensated, sort_rows, with_capacity},
};

use crate::outcome::{Surv, are_tied};

/// A row at its stop or start time.
#[derive(Debug, Clone, Copy)]
pub(crate) struct TimelineEntry {
    pub(crate) time: f64,
    pub(crate) row: u32,
    /// The group index shifted left by one bit, with the status in the lowest bit.
    tag: u32,
}

impl TimelineEntry {
    #[inline(always)]
    pub(crate) fn group(self) -> usize {
        (self.tag >> 1) as usize
    }

    #[inline(always)]
    pub(crate) fn is_event(self) -> bool {
        self.tag & 1 == 1
    }
}

/// Every row's exit, and its entry if entry is delayed, each in order of time.
#[derive(Debug, Clone)]
pub(crate) struct Timeline {
    pub(crate) exits: Vec<TimelineEntry>,
    pub(crate) entries: Option<Vec<TimelineEntry>>,
    frequencies: Option<Values>,
    weights: Option<Values>,
    /// For each row, whether its subject's next row continues it.
    is_continued: Option<Arc<Vec<bool>>>,
}

/// The count and weight of a risk set. The sums are compensated, because removing a dominant
/// weight would otherwise cause catastrophic cancellation.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct RiskSetSize {
    /// The number of rows, with frequencies.
    pub(crate) count: f64,
    weight_sum: [f64; 2],
    squared_weight_sum: [f64; 2],
}

impl RiskSetSize {
    pub(crate) const EMPTY: Self =
        Self { count: 0.0, weight_sum: [0.0; 2], squared_weight_sum: [0.0; 2] };

    /// The total weight.
    #[inline(always)]
    pub(crate) fn total_weight<const WEIGHTED: bool>(&self) -> f64 {
        if WEIGHTED && self.count > 0.0 {
            self.weight_sum[0] + self.weight_sum[1]
        } else {
            self.count
        }
    }

    /// The total squared weight.
    #[inline(always)]
    pub(crate) fn total_squared_weight<const WEIGHTED: bool>(&self) -> f64 {
        if WEIGHTED && self.count > 0.0 {
            self.squared_weight_sum[0] + self.squared_weight_sum[1]
        } else {
            self.count
        }
    }

    /// Adds `count` rows of this `weight`. A negative `count` removes them.
    #[inline(always)]
    pub(crate) fn add<const WEIGHTED: bool>(&mut self, count: f64, weight: f64) {
        self.count += count;
        if WEIGHTED {
            add_compensated(&mut self.weight_sum, count * weight);
            add_compensated(&mut self.squared_weight_sum, count * weight * weight);
        }
    }
}

impl Timeline {
    pub(crate) fn new(outcome: &Surv, design: &Design, groups: Option<&Groups>) -> Self {
        let codes = groups.map(Groups::codes);
        let is_continued = design
            .subjects()
            .map(|subjects| Arc::new(outcome.find_continued_rows(subjects, groups)));
        Self {
            is_continued,
            ..Self::from_codes(outcome, design, |row| codes.map_or(0, |codes| codes[row]))
        }
    }

    /// The timeline in which `get_code(row)` is each row's [`group`](TimelineEntry::group), and no
    /// row is marked as continued.
    pub(crate) fn from_codes(
        outcome: &Surv,
        design: &Design,
        get_code: impl Fn(usize) -> u32 + Sync,
    ) -> Self {
        let status = &outcome.status()[..];
        let pack_tag = |row: usize| 2 * get_code(row) + u32::from(status[row] != 0.0);
        let sort_entries = |times: &Values| -> Vec<TimelineEntry> {
            let create_entry =
                |SortedRow { value, row, tag }| TimelineEntry { time: value, row, tag };
            sort_rows(times, pack_tag).into_iter().map(create_entry).collect()
        };
        // Times that differ only by rounding error are set to the earliest of them.
        let mut exits: Vec<TimelineEntry> = sort_entries(outcome.stop());
        let mut anchor = exits.first().map_or(0.0, |first| first.time);
        for exit in &mut exits {
            anchor = if are_tied(anchor, exit.time) { anchor } else { exit.time };
            exit.time = anchor;
        }
        Self {
            exits,
            entries: outcome.start().map(sort_entries),
            frequencies: design.frequencies().cloned(),
            weights: design.weights().cloned(),
            is_continued: None,
        }
    }

    pub(crate) fn is_weighted(&self) -> bool {
        self.weights.is_some()
    }

    /// Whether there are neither frequencies nor case weights.
    pub(crate) fn has_unit_weights(&self) -> bool {
        self.frequencies.is_none() && self.weights.is_none()
    }

    #[inline(always)]
    pub(crate) fn is_continued(&self, entry: TimelineEntry) -> bool {
        self.is_continued.as_ref().is_some_and(|flags| flags[entry.row as usize])
    }

    /// A row's frequency times its case weight.
    #[inline(always)]
    pub(crate) fn get_total_weight(&self, entry: TimelineEntry) -> f64 {
        let (frequency, weight) = self.get_frequency_and_weight(entry);
        frequency * weight
    }

    /// A row's frequency and case weight.
    #[inline(always)]
    pub(crate) fn get_frequency_and_weight(&self, entry: TimelineEntry) -> (f64, f64) {
        let get_value = |values: &Option<Values>| {
            values.as_ref().map_or(1.0, |values| values[entry.row as usize])
        };
        (get_value(&self.frequencies), get_value(&self.weights))
    }

    /// The frequency and the total weight at risk at each of `times`, in one pass. Entries at time 0
    /// are at risk at time 0.
    pub(crate) fn measure_risk_sets(&self, times: &[f64]) -> Vec<[f64; 2]> {
        if self.has_unit_weights() && self.entries.is_none() {
            let count_exits = |time| self.exits.partition_point(|exit| !are_tied(exit.time, time));
            return times
                .iter()
                .map(|&time| [(self.exits.len() - count_exits(time)) as f64; 2])
                .collect();
        }
        let mut entries = self.entries.as_ref().unwrap_or(&self.exits).iter().peekable();
        let mut exits = self.exits.iter().peekable();
        let mut size = RiskSetSize::EMPTY;
        let mut sizes = vec![[0.0; 2]; times.len()];
        for SortedRow { value: time, row: index, .. } in sort_rows(times, |_| 0) {
            let has_entered = |entry: &&TimelineEntry| {
                self.entries.is_none() || entry.time == 0.0 || !are_tied(entry.time, time)
            };
            let has_exited = |exit: &&TimelineEntry| !are_tied(exit.time, time);
            let entering =
                std::iter::from_fn(|| entries.next_if(has_entered).map(|entry| (entry, 1.0)));
            let exiting = std::iter::from_fn(|| exits.next_if(has_exited).map(|exit| (exit, -1.0)));
            for (&entry, sign) in entering.chain(exiting) {
                match self.get_frequency_and_weight(entry) {
                    (frequency, weight) if self.is_weighted() => {
                        size.add::<true>(sign * frequency, weight)
                    }
                    (frequency, weight) => size.add::<false>(sign * frequency, weight),
                }
            }
            let weight = if self.is_weighted() { size.total_weight::<true>() } else { size.count };
            sizes[index as usize] = [size.count, weight];
        }
        sizes
    }

    /// One timeline for each of `strata`.
    pub(crate) fn split_by_stratum(&self, strata: &Groups) -> Vec<Self> {
        self.split(strata.group_count(), |entry| strata.codes()[entry.row as usize] as usize)
    }

    /// One timeline for each of `count` partitions, where `get_partition` gives a row's index.
    pub(crate) fn split(
        &self,
        count: usize,
        get_partition: impl Fn(TimelineEntry) -> usize + Sync,
    ) -> Vec<Self> {
        let partition_entries = |entries: &Vec<TimelineEntry>| {
            let mut sizes = vec![0; count];
            for &entry in entries {
                sizes[get_partition(entry)] += 1;
            }
            let mut partitions: Vec<Vec<TimelineEntry>> =
                sizes.into_iter().map(with_capacity).collect();
            for &entry in entries {
                partitions[get_partition(entry)].push(entry);
            }
            partitions
        };
        let mut entries =
            self.entries.as_ref().map(|entries| partition_entries(entries).into_iter());
        let create_timeline = |exits| Self {
            exits,
            entries: entries.as_mut().and_then(Iterator::next),
            frequencies: self.frequencies.clone(),
            weights: self.weights.clone(),
            is_continued: self.is_continued.clone(),
        };
        partition_entries(&self.exits).into_iter().map(create_timeline).collect()
    }

    /// For each distinct exit time, the entries since the previous one, and the exits.
    #[inline(always)]
    pub(crate) fn iter_exit_times(
        &self,
    ) -> impl Iterator<Item = (&[TimelineEntry], &[TimelineEntry])> {
        let mut pending_entries = self.entries.as_deref().unwrap_or(&self.exits);
        self.exits.chunk_by(|a, b| a.time == b.time).map(move |exits| {
            let entering_count = match self.entries {
                Some(_) => pending_entries
                    .iter()
                    .take_while(|entry| !are_tied(entry.time, exits[0].time))
                    .count(),
                None => pending_entries.len(),
            };
            let (entering, rest) = pending_entries.split_at(entering_count);
            pending_entries = rest;
            (entering, exits)
        })
    }
}
