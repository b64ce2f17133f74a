//! The products of the risk-set means for indicators that are stored as codes.
//!
//! A level's risk sum changes only when one of its rows enters or leaves. Summation by parts over the
//! event times therefore costs one vector operation for each row, not a matrix for each time: a change
//! is multiplied by the current sums, and by the total weight of the times that remain.

use std::ops::Range;

use clinfit_core::{
    Matrix,
    kernel::{Covariates, join, map_items},
    vectorised,
};

use super::{cumulative_sums::EventTimeSums, sweep::Sweep};
use crate::ties::DenominatorSums;

/// The number of dense columns summed together, for instruction-level parallelism.
pub(super) const TILE_WIDTH: usize = 4;
/// The number of levels whose products with all levels stay in L2 cache together.
const STRIP_WIDTH: usize = 24;
/// The number of changes that are buffered before they are applied. They share that cache.
const MAX_CHANGE_COUNT: usize = 1 << 12;
/// The remaining weight restarts when the total risk has decreased by this factor. The weights of
/// small risk sets would otherwise multiply the sums of large ones, and cancel.
const MAX_RISK_DECREASE: f64 = 16.0;

/// For one chunk of event times, the sums of risk times a tile of dense columns.
#[derive(Clone, Default)]
pub(super) struct TileSums {
    pub(super) carry: [f64; TILE_WIDTH],
    pub(super) sums: Vec<EventTimeSums<TILE_WIDTH>>,
}

/// The weights of one event time. A *segment* is a range of times that share a remaining weight.
#[derive(Clone, Copy)]
struct TimeWeights {
    /// The weights of the products of two survivor sums, of one of each, and of two event sums.
    squares: [f64; 3],
    /// The total weight of the survivor sums at the later times of the segment.
    remainder: f64,
    starts_segment: bool,
}

/// A change of one level's risk sum.
#[derive(Clone, Copy)]
struct Change {
    level: u32,
    /// Twice the index of its event time in the chunk, plus 1 for an event.
    cell: u32,
    /// Whether it is the first of its segment, before which every sum is 0.
    is_first: bool,
    increment: f64,
    /// The multiple of the current sums that is added to the level's products.
    weight: f64,
}

/// A value for each level of a strip, in whole cache lines.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct StripValues([f64; STRIP_WIDTH]);

/// The risk sums of [`STRIP_WIDTH`] levels, and half of their products with each level.
#[derive(Clone)]
struct Strip {
    sums: StripValues,
    products: Vec<StripValues>,
}

impl Strip {
    #[inline(always)]
    fn apply_changes(&mut self, first_level: usize, changes: &[Change]) {
        let products = &mut self.products[..];
        let mut sums = self.sums.0;
        for &Change { level, is_first, increment, weight, .. } in changes {
            if is_first {
                sums = [0.0; STRIP_WIDTH];
            }
            let products = &mut products[level as usize].0;
            let mut updated = *products;
            for (product, sum) in updated.iter_mut().zip(&sums) {
                *product += weight * sum;
            }
            *products = updated;
            let offset = (level as usize).wrapping_sub(first_level);
            if offset < STRIP_WIDTH {
                products[offset] += 0.5 * weight * increment;
                // Only this copy has a variable index, so `sums` can stay in registers.
                let mut copy = StripValues(sums);
                std::hint::black_box(&mut copy).0[offset] += increment;
                sums = copy.0;
            }
        }
        self.sums.0 = sums;
    }
}

/// Accumulates the products of each coded column's mean with every column's. The coded columns of all
/// factors are numbered together, and called levels.
pub(super) struct FactorProducts<'a> {
    sweep: &'a Sweep,
    x: &'a Covariates,
    time_weights: Option<&'a [f64]>,
    column_by_level: Vec<usize>,
    level_by_column: Vec<u32>,
    /// Each level's number of rows at risk, and the sum of their risks.
    risk_sums: Vec<(i64, f64)>,
    changes: Vec<Change>,
    is_segment_empty: bool,
    strips: Vec<Strip>,
    /// For each tile of dense columns, its products with each level.
    mixed_products: Vec<Vec<[f64; TILE_WIDTH]>>,
}

impl<'a> FactorProducts<'a> {
    /// `x` has the rows of the sweep's active index.
    pub(super) fn new(
        sweep: &'a Sweep,
        x: &'a Covariates,
        time_weights: Option<&'a [f64]>,
    ) -> Self {
        let is_coded = |column: &usize| x.dense_columns().binary_search(column).is_err();
        let column_by_level = Vec::from_iter((0..x.column_count()).filter(is_coded));
        let level_count = column_by_level.len();
        let mut level_by_column = vec![0; x.column_count()];
        for (level, &column) in (0..).zip(&column_by_level) {
            level_by_column[column] = level;
        }
        let sums = StripValues::default();
        let strip = Strip { sums, products: vec![sums; level_count] };
        let tile_count = x.dense_columns().len().div_ceil(TILE_WIDTH);
        Self {
            sweep,
            x,
            time_weights,
            column_by_level,
            level_by_column,
            risk_sums: vec![(0, 0.0); level_count],
            changes: Vec::new(),
            is_segment_empty: true,
            strips: vec![strip; level_count.div_ceil(STRIP_WIDTH)],
            mixed_products: vec![vec![[0.0; TILE_WIDTH]; level_count]; tile_count],
        }
    }

    fn compute_weights(&self, time_indices: Range<usize>) -> Vec<TimeWeights> {
        let sweep = self.sweep;
        let risk_sets = sweep.active_index();
        let first_tied =
            risk_sets.tied_groups.partition_point(|&(index, _)| index < time_indices.start);
        let mut tied_groups = risk_sets.tied_groups[first_tied..].iter().peekable();
        let mut weights = Vec::with_capacity(time_indices.len());
        let mut max_risk = f64::INFINITY;
        for index in time_indices {
            let tied_group = tied_groups.next_if(|&&(tied_index, _)| tied_index == index);
            let survivor_sum = sweep.survivor_sums[index];
            let event_sum = sweep.event_sums[index];
            let denominators = DenominatorSums::new::<true>(
                sweep.ties,
                survivor_sum,
                event_sum,
                tied_group.map_or(1.0, |&(_, count)| count),
                risk_sets.event_weights[index],
            );
            let time_weight = self.time_weights.map_or(1.0, |weights| weights[index]);
            let squares = match tied_group {
                Some(_) if sweep.is_deferring_ties => [0.0; 3],
                _ => denominators.squares.map(|square| square * time_weight),
            };
            let risk = survivor_sum + event_sum;
            let starts_segment =
                risk_sets.time_groups[index].starts_run || MAX_RISK_DECREASE * risk < max_risk;
            max_risk = if starts_segment { risk } else { max_risk.max(risk) };
            weights.push(TimeWeights { squares, remainder: 0.0, starts_segment });
        }
        let mut remainder = 0.0;
        for time in weights.iter_mut().rev() {
            time.remainder = remainder;
            remainder = if time.starts_segment { 0.0 } else { remainder + time.squares[0] };
        }
        weights
    }

    /// Adds the products at `time_indices`. It overwrites the sums of `tiles`, but not their carries.
    pub(super) fn add_chunk(&mut self, time_indices: Range<usize>, tiles: &mut [TileSums]) {
        let risk_sets = self.sweep.active_index();
        let weights = self.compute_weights(time_indices.clone());
        for tile in tiles.iter_mut() {
            accumulate_remainders(&weights, &mut tile.sums);
        }
        let tiles = &*tiles;
        for ((index, time), cell) in time_indices.zip(weights).zip((0..).step_by(2)) {
            let group = risk_sets.time_groups[index];
            let [survivor_weight, mixed_weight, event_weight] = time.squares;
            if group.starts_run {
                self.risk_sums.fill((0, 0.0));
            }
            let removals = risk_sets.find_removed_positions(index).iter();
            let removals = removals.map(|&position| (position as usize, -1));
            let survivor_weight = time.remainder + survivor_weight;
            // A new segment takes the survivors' totals, in which the removals have already cancelled.
            let is_carried = time.starts_segment && !group.starts_run;
            self.is_segment_empty |= time.starts_segment;
            for (position, sign) in removals.chain(group.censored().map(|position| (position, 1))) {
                self.add_position(
                    position,
                    sign,
                    (!is_carried).then_some((cell, survivor_weight)),
                    tiles,
                );
            }
            for level in (0..self.risk_sums.len()).take_while(|_| is_carried) {
                if let (1.., sum) = self.risk_sums[level] {
                    self.push_change(level as u32, cell, [sum, sum * survivor_weight], tiles);
                }
            }
            // Efron's method weights a survivor's product with an event more than that of two events.
            for position in group.events().take_while(|_| mixed_weight != event_weight) {
                let weight = (mixed_weight - event_weight) * self.sweep.risk[position];
                self.add_position(position, 0, Some((cell, weight)), tiles);
            }
            for position in group.events() {
                self.add_position(
                    position,
                    1,
                    Some((cell + 1, time.remainder + event_weight)),
                    tiles,
                );
            }
        }
        self.apply_changes(tiles);
    }

    /// Adds `sign` times the risk of `position` to its levels. With a cell and a weight, it records that
    /// change. With a `sign` of 0, that weight already includes the risk.
    #[inline(always)]
    fn add_position(
        &mut self,
        position: usize,
        sign: i64,
        change: Option<(u32, f64)>,
        tiles: &[TileSums],
    ) {
        let increment = sign as f64 * self.sweep.risk[position];
        for column in self.x.factors().iter().filter_map(|factor| factor.find_column(position)) {
            let level = self.level_by_column[column];
            let (row_count, sum) = &mut self.risk_sums[level as usize];
            *row_count += sign;
            *sum = if *row_count == 0 { 0.0 } else { *sum + increment };
            if let Some((cell, weight)) = change {
                let weight = if sign == 0 { weight } else { weight * increment };
                self.push_change(level, cell, [increment, weight], tiles);
            }
        }
    }

    #[inline(always)]
    fn push_change(
        &mut self,
        level: u32,
        cell: u32,
        [increment, weight]: [f64; 2],
        tiles: &[TileSums],
    ) {
        let is_first = std::mem::take(&mut self.is_segment_empty);
        self.changes.push(Change { level, cell, is_first, increment, weight });
        if self.changes.len() == MAX_CHANGE_COUNT {
            self.apply_changes(tiles);
        }
    }

    fn apply_changes(&mut self, tiles: &[TileSums]) {
        let Self { changes, strips, mixed_products, column_by_level, .. } = self;
        let cost = changes.len() * (column_by_level.len() + 8 * tiles.len());
        let update_strips = || {
            map_items((0..).step_by(STRIP_WIDTH).zip(strips), cost, |(first_level, strip)| {
                vectorised!(strip.apply_changes(first_level, changes))
            })
        };
        let update_tiles = || {
            for (products, tile) in mixed_products.iter_mut().zip(tiles) {
                let cells = tile.sums.as_flattened();
                for change in changes.iter() {
                    let sums = cells[change.cell as usize];
                    for (product, sum) in products[change.level as usize].iter_mut().zip(sums) {
                        *product += change.increment * sum;
                    }
                }
            }
        };
        join(cost, update_strips, update_tiles);
        changes.clear();
    }

    /// The products of all columns, given those of the dense columns with each other.
    pub(super) fn into_matrix(self, dense_products: &Matrix) -> Matrix {
        let mut products = Matrix::zeros(self.x.column_count(), self.x.column_count());
        for (position, &i) in self.x.dense_columns().iter().enumerate() {
            for (&j, &product) in self.x.dense_columns().iter().zip(dense_products.row(position)) {
                products[(i, j)] = product;
            }
            for (&j, tile) in
                self.column_by_level.iter().zip(&self.mixed_products[position / TILE_WIDTH])
            {
                products[(i, j)] = tile[position % TILE_WIDTH];
                products[(j, i)] = tile[position % TILE_WIDTH];
            }
        }
        for (strip, columns) in self.strips.iter().zip(self.column_by_level.chunks(STRIP_WIDTH)) {
            for (&i, halves) in self.column_by_level.iter().zip(&strip.products) {
                for (&j, half) in columns.iter().zip(&halves.0) {
                    products[(i, j)] += half;
                    products[(j, i)] += half;
                }
            }
        }
        products
    }
}

/// Replaces each time's sums over survivors and over events by the factors of a unit of risk that
/// enters there with that status: the weighted sums at that time and the later ones of its segment.
fn accumulate_remainders(weights: &[TimeWeights], sums: &mut [EventTimeSums<TILE_WIDTH>]) {
    let mut remainder = [0.0; TILE_WIDTH];
    for ([survivors, events], time) in sums.iter_mut().zip(weights).rev() {
        let [survivor_weight, mixed_weight, event_weight] = time.squares;
        for k in 0..TILE_WIDTH {
            let event_term = mixed_weight * survivors[k] + event_weight * events[k];
            survivors[k] = remainder[k] + survivor_weight * survivors[k] + mixed_weight * events[k];
            events[k] = remainder[k] + event_term;
        }
        remainder = if time.starts_segment { [0.0; TILE_WIDTH] } else { *survivors };
    }
}
