//! Sums between the rows of a partition and the event times at which they are at risk.
//!
//! A row is at risk in a range of times. A range that starts with its stratum is a prefix. Any other
//! is split at its most aligned index, as in a disjoint sparse table, into two segments that each
//! extend from an anchor. The segments of one anchor nest, so every sum is a running sum with no
//! subtraction, and a large risk that leaves a risk set costs no precision.

use std::ops::Range;

use clinfit_core::partition::ScaledSums;

use super::grid::TimeGrid;
use crate::outcome::Surv;

const NO_BUCKET: u32 = u32::MAX;

/// The times from `anchor` to `distance` indices before or after it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Segment {
    anchor: u32,
    is_backward: bool,
    distance: u32,
}

impl Segment {
    /// The one or two segments that make up the non-empty `range`.
    fn split_range(range: Range<usize>) -> [Option<Self>; 2] {
        let first = range.start as u32;
        let last = range.end as u32 - 1;
        let level = (first ^ last).checked_ilog2().unwrap_or(0);
        let middle = last >> level << level;
        let forward = Self { anchor: middle, is_backward: false, distance: last - middle };
        let backward = (first < middle).then(|| Self {
            anchor: middle - 1,
            is_backward: true,
            distance: middle - 1 - first,
        });
        [Some(forward), backward]
    }

    /// The index of the time at `distance` from the anchor.
    fn get_time_index(self, distance: u32) -> usize {
        (if self.is_backward { self.anchor - distance } else { self.anchor + distance }) as usize
    }
}

pub(super) fn get_stratum(outcome: &Surv, row: usize) -> usize {
    outcome.strata().map_or(0, |strata| strata.codes()[row] as usize)
}

/// The indices of the times of `stratum` at which `row` is at risk.
pub(super) fn find_risk_range(
    grid: &TimeGrid,
    outcome: &Surv,
    stratum: usize,
    row: usize,
) -> Range<usize> {
    let end = grid.find_end(stratum, outcome.stop()[row]);
    let Some(start_times) = outcome.start() else {
        return grid.get_stratum_range(stratum).start..end;
    };
    // An event is always in its own risk set, even if merging near ties moved its time.
    let max_start = end.saturating_sub(usize::from(outcome.status()[row] != 0.0));
    grid.find_end(stratum, start_times[row]).min(max_start)..end
}

/// The buckets of each row. A bucket is a prefix, the events of a tied time, or a segment, numbered
/// in that order.
pub(super) struct RowIndex {
    pub(super) grid: TimeGrid,
    /// For each row, the times at which it is at risk. An event is at the last of them.
    ranges: Vec<Range<u32>>,
    buckets: Vec<[u32; 3]>,
    /// The distinct segments, ascending.
    segments: Vec<Segment>,
}

impl RowIndex {
    pub(super) fn new(grid: TimeGrid, outcome: &Surv) -> Self {
        let mut ranges = Vec::with_capacity(outcome.row_count());
        let mut buckets = vec![[NO_BUCKET; 3]; outcome.row_count()];
        let mut row_segments = Vec::new();
        for (row, row_buckets) in buckets.iter_mut().enumerate() {
            let stratum = get_stratum(outcome, row);
            let mut range = find_risk_range(&grid, outcome, stratum, row);
            ranges.push(range.start as u32..range.end as u32);
            let is_event = outcome.status()[row] != 0.0 && !range.is_empty();
            if let Some(event_row) = is_event.then(|| grid.find_event_row(range.end - 1)).flatten()
            {
                row_buckets[2] = event_row as u32;
                range.end -= 1;
            }
            if range.is_empty() {
                continue;
            }
            if range.start == grid.get_stratum_range(stratum).start {
                row_buckets[0] = range.end as u32 - 1;
                continue;
            }
            for (slot, segment) in Segment::split_range(range).into_iter().flatten().enumerate() {
                row_segments.push((segment, row as u32, slot as u8));
            }
        }
        row_segments.sort_unstable();
        let mut segments = Vec::new();
        for (segment, row, slot) in row_segments {
            if segments.last() != Some(&segment) {
                segments.push(segment);
            }
            buckets[row as usize][usize::from(slot)] =
                (grid.count_table_rows() + segments.len() - 1) as u32;
        }
        Self { grid, ranges, buckets, segments }
    }

    pub(super) fn get_range(&self, row: usize) -> Range<usize> {
        self.ranges[row].start as usize..self.ranges[row].end as usize
    }

    /// The buckets that together cover the times at which `row` is at risk.
    pub(super) fn iter_buckets(&self, row: usize) -> impl Iterator<Item = usize> {
        self.buckets[row]
            .into_iter()
            .filter(|&bucket| bucket != NO_BUCKET)
            .map(|bucket| bucket as usize)
    }

    /// Each list of nested segments, shortest first, with the bucket of its first.
    fn iter_chains(&self) -> impl Iterator<Item = (usize, &[Segment])> {
        let chains =
            self.segments.chunk_by(|a, b| (a.anchor, a.is_backward) == (b.anchor, b.is_backward));
        chains.scan(self.grid.count_table_rows(), |bucket, chain| {
            *bucket += chain.len();
            Some((*bucket - chain.len(), chain))
        })
    }

    /// For each time, the sum over its risk set of the vectors that `fill` writes for a row. `fill`
    /// returns the vector's shift. The events of a tied time are in their own row of the result.
    pub(super) fn sum_by_time(
        &self,
        width: usize,
        fill: impl Fn(usize, &mut [f64]) -> f64,
    ) -> ScaledSums {
        let mut table = ScaledSums::new(self.grid.count_table_rows() + self.segments.len(), width);
        let mut vector = vec![0.0; width];
        for row in 0..self.buckets.len() {
            let shift = fill(row, &mut vector);
            for bucket in self.iter_buckets(row) {
                table.add_to_row(bucket, (shift, &vector));
            }
        }
        for stratum in 0..self.grid.stratum_count() {
            for time_index in self.grid.get_stratum_range(stratum).skip(1).rev() {
                let (shift, later_sums) = table.get_row(time_index);
                vector.copy_from_slice(later_sums);
                table.add_to_row(time_index - 1, (shift, &vector));
            }
        }
        for (first_bucket, chain) in self.iter_chains() {
            let mut running_sum = ScaledSums::new(1, width);
            let mut segments = chain.iter().enumerate().rev().peekable();
            for distance in (0..=chain[chain.len() - 1].distance).rev() {
                if let Some((index, _)) =
                    segments.next_if(|(_, segment)| segment.distance == distance)
                {
                    running_sum.add_to_row(0, table.get_row(first_bucket + index));
                }
                table.add_to_row(chain[0].get_time_index(distance), running_sum.get_row(0));
            }
        }
        table.truncate(self.grid.count_table_rows());
        table
    }

    /// For each bucket, the sum of `increments` over its times. This is the transpose of
    /// [`sum_by_time`](Self::sum_by_time).
    pub(super) fn sum_by_bucket(&self, increments: &ScaledSums) -> ScaledSums {
        let width = increments.width();
        let mut table = ScaledSums::new(self.grid.count_table_rows() + self.segments.len(), width);
        for stratum in 0..self.grid.stratum_count() {
            let mut running_sum = ScaledSums::new(1, width);
            for time_index in self.grid.get_stratum_range(stratum) {
                running_sum.add_to_row(0, increments.get_row(time_index));
                table.add_to_row(time_index, running_sum.get_row(0));
            }
        }
        for event_row in self.grid.times.len()..self.grid.count_table_rows() {
            table.add_to_row(event_row, increments.get_row(event_row));
        }
        for (first_bucket, chain) in self.iter_chains() {
            let mut running_sum = ScaledSums::new(1, width);
            let mut next_distance = 0;
            for (bucket, segment) in (first_bucket..).zip(chain) {
                for distance in next_distance..=segment.distance {
                    running_sum.add_to_row(0, increments.get_row(segment.get_time_index(distance)));
                }
                next_distance = segment.distance + 1;
                table.add_to_row(bucket, running_sum.get_row(0));
            }
        }
        table
    }
}
