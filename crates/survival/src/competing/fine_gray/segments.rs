//! Partitions the sorted rows, so that running sums over time can be computed in parallel.
//!
//! A first pass totals each segment. A second pass starts each segment from the totals of the other
//! segments of its stratum. The bounds depend only on the data.

use std::ops::Range;

use clinfit_core::kernel::{BLOCK_SIZE, map_tasks};

use super::tile::add_scaled;

/// The largest number of slots in a segment.
pub(super) const MAX_SEGMENT_SLOTS: usize = BLOCK_SIZE;
/// A segment ends at the first slot boundary after this many positions.
const SEGMENT_LENGTH: usize = 2048;
/// The number of chunks, unless that would make them shorter than `SEGMENT_LENGTH`.
const CHUNK_COUNT: usize = 16;

/// For one segment, sums over the earlier and over the later segments of its stratum.
#[derive(Debug, Clone, Copy)]
pub(super) struct Carry<const N: usize> {
    pub(super) earlier: [f64; N],
    pub(super) later: [f64; N],
}

impl<const N: usize> Carry<N> {
    pub(super) const ZERO: Self = Self { earlier: [0.0; N], later: [0.0; N] };
}

/// Consecutive slots of one stratum, with their positions.
#[derive(Debug, Clone, Default)]
pub(super) struct Segment {
    pub(super) stratum_index: usize,
    pub(super) positions: Range<usize>,
    pub(super) slots: Range<usize>,
    /// Its range in the list of competing failures.
    pub(super) competing: Range<usize>,
}

impl Segment {
    /// The empty segment that follows this one.
    pub(super) fn start_next(&self, stratum_index: usize) -> Self {
        let [positions, slots, competing] =
            [&self.positions, &self.slots, &self.competing].map(|range| range.end..range.end);
        Self { stratum_index, positions, slots, competing }
    }

    /// Whether the next slot must start another segment.
    pub(super) fn is_full(&self) -> bool {
        self.slots.len() == MAX_SEGMENT_SLOTS || self.positions.len() >= SEGMENT_LENGTH
    }
}

/// Consecutive segments that one task processes.
#[derive(Debug)]
pub(super) struct Chunk {
    pub(super) segments: Range<usize>,
    pub(super) positions: Range<usize>,
    pub(super) slots: Range<usize>,
}

/// Every segment in position order, and the chunks that group them.
#[derive(Debug, Default)]
pub(super) struct Partition {
    pub(super) segments: Vec<Segment>,
    pub(super) chunks: Vec<Chunk>,
}

impl Partition {
    pub(super) fn new(segments: Vec<Segment>) -> Self {
        let position_count = segments.last().map_or(0, |segment| segment.positions.end);
        let chunk_length = position_count.div_ceil(CHUNK_COUNT).max(SEGMENT_LENGTH);
        let mut chunks: Vec<Chunk> = Vec::new();
        for (index, segment) in segments.iter().enumerate() {
            match chunks.last_mut().filter(|chunk| chunk.positions.len() < chunk_length) {
                Some(chunk) => {
                    chunk.segments.end = index + 1;
                    chunk.positions.end = segment.positions.end;
                    chunk.slots.end = segment.slots.end;
                }
                None => chunks.push(Chunk {
                    segments: index..index + 1,
                    positions: segment.positions.clone(),
                    slots: segment.slots.clone(),
                }),
            }
        }
        Self { segments, chunks }
    }

    /// The segments of `chunk`, with their indices.
    pub(super) fn iter_segments(&self, chunk: &Chunk) -> impl Iterator<Item = (usize, &Segment)> {
        chunk.segments.clone().zip(&self.segments[chunk.segments.clone()])
    }

    /// Splits the segments of `chunk` into ranges with at most `MAX_SEGMENT_SLOTS` slots in total, so
    /// that small strata share one block.
    pub(super) fn split_into_batches(&self, chunk: &Chunk) -> impl Iterator<Item = Range<usize>> {
        let mut remaining = chunk.segments.clone();
        std::iter::from_fn(move || {
            let segments = &self.segments[remaining.clone()];
            let slot_limit = segments.first()?.slots.start + MAX_SEGMENT_SLOTS;
            let start = remaining.start;
            remaining.start += segments.partition_point(|segment| segment.slots.end <= slot_limit);
            Some(start..remaining.start)
        })
    }

    /// The result of `task` for each chunk. `position_cost` estimates its operations for one position.
    pub(super) fn map_chunks<T: Send>(
        &self,
        position_cost: usize,
        task: impl Fn(&Chunk) -> T + Sync,
    ) -> Vec<T> {
        let position_count = self.chunks.last().map_or(0, |chunk| chunk.positions.end);
        map_tasks(self.chunks.len(), position_cost * position_count, |k| task(&self.chunks[k]))
    }

    /// Each chunk with its part of `values`, whose length `get_length` gives.
    pub(super) fn split_by_chunk<'a, T>(
        &'a self,
        mut values: &'a mut [T],
        get_length: impl Fn(&Chunk) -> usize,
    ) -> impl Iterator<Item = (&'a Chunk, &'a mut [T])> {
        self.chunks.iter().map(move |chunk| {
            let (head, tail) = std::mem::take(&mut values).split_at_mut(get_length(chunk));
            values = tail;
            (chunk, head)
        })
    }

    /// Replaces each segment's own totals with its [`Carry`].
    pub(super) fn accumulate_totals<const N: usize>(&self, totals: &mut [Carry<N>]) {
        let mut remaining_totals = totals;
        for stratum in self.segments.chunk_by(|a, b| a.stratum_index == b.stratum_index) {
            let (totals, tail) = remaining_totals.split_at_mut(stratum.len());
            remaining_totals = tail;
            let mut sums = Carry::ZERO;
            for (early, late) in (0..totals.len()).zip((0..totals.len()).rev()) {
                let own_total = std::mem::replace(&mut totals[early].earlier, sums.earlier);
                sums.earlier = add_scaled(sums.earlier, 1.0, own_total);
                let own_total = std::mem::replace(&mut totals[late].later, sums.later);
                sums.later = add_scaled(sums.later, 1.0, own_total);
            }
        }
    }
}
