//! Each row's influence on the scores, with the term for the estimated censoring curve.

use std::ops::Range;

use clinfit_core::{
    Matrix, SamplingDesign,
    kernel::{Block, map_items, zeros},
    vectorised,
};

use super::{
    derivatives::RiskSetMeans,
    segments::{Carry, MAX_SEGMENT_SLOTS},
    sweep::{RiskSumBuffer, SubdistributionSweep, WeightedHazard, accumulate_increments},
    tile::{Lanes, TILE_WIDTH, add_scaled, scale_lanes, write_lanes},
};

/// Each position's weighted influence on the scores of several tiles.
#[derive(Debug)]
pub(super) struct ScoreTiles {
    /// Each tile's lanes for each position. One allocation is large enough for huge pages.
    values: Vec<f64>,
    position_count: usize,
    column_count: usize,
}

impl ScoreTiles {
    /// The scores under `hazard` of the tiles of `means` at `tile_indices`.
    pub(super) fn new(
        means: &RiskSetMeans,
        hazard: &WeightedHazard,
        tile_indices: Range<usize>,
    ) -> Self {
        let sweep = means.sweep;
        let position_count = sweep.risks.len();
        let mut values = zeros(TILE_WIDTH * position_count * tile_indices.len());
        let step_length = 2 * sweep.index.censoring.steps.len();
        let mut terms = zeros(TILE_WIDTH * step_length * tile_indices.len());
        let cost = 16 * values.len();
        let tiles = values.as_chunks_mut().0.chunks_mut(position_count);
        let tiles = tiles.zip(terms.as_chunks_mut().0.chunks_mut(step_length)).zip(tile_indices);
        let column_counts = map_items(tiles, cost, |((scores, terms), tile_index)| {
            let terms = terms.as_chunks_mut().0;
            let carries = vectorised!(compute_increment_carries(means, tile_index, hazard));
            vectorised!(write_residuals(means, tile_index, hazard, &carries, scores, terms));
            vectorised!(add_censoring_terms(sweep, terms, scores));
            means.tiles[tile_index].column_count
        });
        Self { values, position_count, column_count: column_counts.iter().sum() }
    }

    /// The scores under `hazard` of every column of `means`.
    pub(super) fn from_all_columns(means: &RiskSetMeans, hazard: &WeightedHazard) -> Self {
        Self::new(means, hazard, 0..means.tiles.len())
    }

    pub(super) fn column_count(&self) -> usize {
        self.column_count
    }

    /// The scores of `column`.
    pub(super) fn iter_column(&self, column: usize) -> impl Iterator<Item = f64> {
        let tile_start = column / TILE_WIDTH * self.position_count;
        let tile = &self.values.as_chunks::<TILE_WIDTH>().0[tile_start..][..self.position_count];
        tile.iter().map(move |lanes| lanes[column % TILE_WIDTH])
    }

    /// The cross products of the unit totals of the columns of all `parts`, which have equal column
    /// counts. `sampling` is that of the sorted rows.
    pub(super) fn compute_cross_products(parts: &[&Self], sampling: &SamplingDesign) -> Matrix {
        let column_count = parts[0].column_count;
        sampling.compute_row_products(parts.len() * column_count, |positions, block| {
            vectorised!(for (part, first_column) in parts.iter().zip((0..).step_by(column_count)) {
                part.load_block(positions.clone(), first_column, block);
            })
        })
    }

    /// Writes the scores of `positions` to the columns of `block` from `first_column`.
    #[inline(always)]
    fn load_block(&self, positions: Range<usize>, first_column: usize, block: &mut Block) {
        let tiles = self.values.as_chunks::<TILE_WIDTH>().0.chunks(self.position_count);
        for (tile, column) in tiles.zip((0..).step_by(TILE_WIDTH)) {
            let lane_count = TILE_WIDTH.min(self.column_count - column);
            write_lanes(&tile[positions.clone()], lane_count, first_column + column, 0, block);
        }
    }
}

/// Writes each position's score residual under `hazard` to `scores`.
///
/// A *sensitivity* is the derivative of a score by the censoring hazard just after a position's time.
/// Its change between each censoring step and the next is added to the first of that step's `terms`.
#[inline(always)]
fn write_residuals(
    means: &RiskSetMeans,
    tile_index: usize,
    hazard: &WeightedHazard,
    carries: &[Carry<TILE_WIDTH>],
    scores: &mut [Lanes],
    terms: &mut [[Lanes; 2]],
) {
    let sweep = means.sweep;
    let index = sweep.index;
    let mut buffer = RiskSumBuffer::new();
    let mut mean_sums = [Carry::ZERO; MAX_SEGMENT_SLOTS];
    let mut hazard_sums = [Carry::ZERO; MAX_SEGMENT_SLOTS];
    let mut slot_means = [[0.0; TILE_WIDTH]; MAX_SEGMENT_SLOTS];
    let mut time_weights = [1.0; MAX_SEGMENT_SLOTS];
    let mut extended_risk_sum = 0.0;
    let mut extended_sums = [0.0; TILE_WIDTH];
    let mut previous_sensitivities = [0.0; TILE_WIDTH];
    for (segment_index, (segment, &carry)) in
        index.partition.segments.iter().zip(carries).enumerate()
    {
        let first_slot = segment.slots.start;
        if first_slot == index.strata[segment.stratum_index].slots.start {
            extended_risk_sum = 0.0;
            extended_sums = [0.0; TILE_WIDTH];
        }
        // Arrays of a fixed length need no bounds checks or pointer registers in the loop over rows.
        let slot_count = segment.slots.len();
        slot_means[..slot_count].copy_from_slice(means.compute_segment_means(
            tile_index,
            segment_index,
            &mut buffer,
        ));
        hazard_sums[..slot_count].copy_from_slice(&hazard.cumulative_sums[segment.slots.clone()]);
        if let Some(weights) = hazard.time_weights {
            time_weights[..slot_count].copy_from_slice(&weights[segment.slots.clone()]);
        }
        let increments = &hazard.increments[first_slot..][..slot_count];
        accumulate_increments(
            &index.uncensored_fractions[first_slot..][..slot_count],
            carry,
            #[inline(always)]
            |k| scale_lanes(increments[k], slot_means[k]),
            &mut mean_sums,
        );

        let first = segment.positions.start;
        let length = segment.positions.len();
        let tile = means.tiles[tile_index].select_positions(segment.positions.clone());
        let slots = &index.slots[first..][..length];
        let steps = &index.censoring_steps[first..][..length];
        let risks = &sweep.risks[first..][..length];
        let extensions = &index.extensions[first..][..length];
        let observed_events = &index.observed_events[first..][..length];
        let scores = &mut scores[first..][..length];
        for k in 0..length {
            let x = tile.get_values(k);
            let offset = (slots[k] as usize - first_slot) % MAX_SEGMENT_SLOTS;
            let Carry { earlier: [earlier_hazard], later: [later_hazard] } = hazard_sums[offset];
            let Carry { earlier: earlier_means, later: later_means } = mean_sums[offset];
            let extended_risk = risks[k] * extensions[k];
            let observed = time_weights[offset] * observed_events[k];
            let residual = observed - risks[k] * earlier_hazard - extended_risk * later_hazard;
            let mut values = add_scaled(scale_lanes(residual, x), -observed, slot_means[offset]);
            values = add_scaled(values, risks[k], earlier_means);
            scores[k] = add_scaled(values, extended_risk, later_means);

            extended_risk_sum += extended_risk;
            extended_sums = add_scaled(extended_sums, extended_risk, x);
            let sensitivities = add_scaled(
                scale_lanes(later_hazard, extended_sums),
                -extended_risk_sum,
                later_means,
            );
            let changes = &mut terms[steps[k] as usize][0];
            *changes =
                add_scaled(*changes, 1.0, add_scaled(sensitivities, -1.0, previous_sensitivities));
            previous_sensitivities = sensitivities;
        }
    }
}

/// For each segment, the carry of the increments of `hazard` times the means of a tile.
#[inline(always)]
fn compute_increment_carries(
    means: &RiskSetMeans,
    tile_index: usize,
    hazard: &WeightedHazard,
) -> Vec<Carry<TILE_WIDTH>> {
    let sweep = means.sweep;
    let partition = &sweep.index.partition;
    let mut buffer = RiskSumBuffer::new();
    let mut carries = Vec::with_capacity(partition.segments.len());
    for (segment_index, segment) in partition.segments.iter().enumerate() {
        let mut earlier = [0.0; TILE_WIDTH];
        let mut later = [0.0; TILE_WIDTH];
        let means = means.compute_segment_means(tile_index, segment_index, &mut buffer);
        let fractions = &sweep.index.uncensored_fractions[segment.slots.clone()];
        let factors = hazard.increments[segment.slots.clone()].iter().zip(fractions);
        for (&means, (&increment, &fraction)) in means.iter().zip(factors) {
            let increments = scale_lanes(increment, means);
            earlier = add_scaled(earlier, 1.0, increments);
            later = add_scaled(later, fraction, increments);
        }
        carries.push(Carry { earlier, later });
    }
    partition.accumulate_totals(&mut carries);
    carries
}

/// Adds to `scores` each position's influence through the censoring curve. `terms` are those of
/// [`write_residuals`], and become the influence of a row that fails before the next step and that of
/// one that is censored.
#[inline(always)]
fn add_censoring_terms(
    sweep: &SubdistributionSweep,
    terms: &mut [[Lanes; 2]],
    scores: &mut [Lanes],
) {
    let index = sweep.index;
    let censoring = &index.censoring;
    for curve in &censoring.curves {
        let mut sensitivities = [0.0; TILE_WIDTH];
        let mut failure_terms = [0.0; TILE_WIDTH];
        for (terms, step) in terms[curve.clone()].iter_mut().zip(&censoring.steps[curve.clone()]) {
            failure_terms =
                add_scaled(failure_terms, -step.inverse_at_risk * step.hazard, sensitivities);
            let censored_terms = add_scaled(failure_terms, step.inverse_at_risk, sensitivities);
            sensitivities = add_scaled(sensitivities, 1.0, terms[0]);
            *terms = [failure_terms, censored_terms];
        }
    }
    let locations = index.censoring_steps.iter().zip(&index.is_censored);
    for ((scores, weight), (&step, &is_censored)) in
        scores.iter_mut().zip(index.weights.iter()).zip(locations)
    {
        *scores = add_scaled(*scores, *weight, terms[step as usize][usize::from(is_censored)]);
    }
}
