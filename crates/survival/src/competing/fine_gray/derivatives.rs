//! The risk-weighted means of the covariates, and the derivatives that follow from them.

use clinfit_core::{
    Evaluation, Matrix,
    kernel::{
        BLOCK_SIZE, Block, CovariateBlock, Covariates, add_weighted_cross_product, axpy, map_items,
        map_tasks, split_into_blocks, zeros,
    },
    vectorised,
};

use super::{
    segments::{Carry, Chunk},
    sweep::{RiskSumBuffer, SubdistributionSweep, WeightedHazard},
    tile::{ColumnTile, Lanes, TILE_WIDTH, write_lanes},
};

/// The means of every tile at every slot.
#[derive(Debug)]
pub(super) struct MeanTable {
    values: Vec<f64>,
    slot_count: usize,
}

impl MeanTable {
    /// The means of one tile, for each slot.
    #[inline(always)]
    pub(super) fn get_tile(&self, tile_index: usize) -> &[Lanes] {
        &self.values.as_chunks().0[tile_index * self.slot_count..][..self.slot_count]
    }
}

enum MeanSource {
    /// For each tile, the carry of each segment, from which one pass computes the means in cache.
    Carries(Vec<Vec<Carry<TILE_WIDTH>>>),
    /// For several passes, reading the means is faster.
    Table(MeanTable),
}

/// The risk-weighted means of the columns of `x`.
pub(super) struct RiskSetMeans<'a> {
    pub(super) sweep: &'a SubdistributionSweep<'a>,
    pub(super) tiles: Vec<ColumnTile<'a>>,
    x: &'a Covariates,
    source: MeanSource,
}

/// The sums over some positions that make up an [`Evaluation`]. Only lower triangles are valid.
struct DerivativeSums {
    gradient: Vec<f64>,
    /// Of the covariates, weighted by the expected events.
    row_products: Matrix,
    /// Of the means, weighted by the observed events.
    mean_products: Matrix,
}

impl DerivativeSums {
    fn new(column_count: usize) -> Self {
        let zeros = Matrix::zeros(column_count, column_count);
        Self {
            gradient: vec![0.0; column_count],
            row_products: zeros.clone(),
            mean_products: zeros,
        }
    }
}

impl<'a> RiskSetMeans<'a> {
    pub(super) fn new(sweep: &'a SubdistributionSweep<'a>, x: &'a Covariates) -> Self {
        let tiles = ColumnTile::list_tiles(x);
        let carries = map_tasks(tiles.len(), 8 * x.column_count() * x.row_count(), |k| {
            let tile = tiles[k];
            sweep.compute_carries(
                #[inline(always)]
                move |position| tile.get_values(position),
                #[inline(always)]
                |first_position, risks| tile.multiply_transposed(first_position, risks),
            )
        });
        Self { sweep, tiles, x, source: MeanSource::Carries(carries) }
    }

    /// As [`new`](Self::new), for several passes over the means.
    pub(super) fn tabulate(sweep: &'a SubdistributionSweep<'a>, x: &'a Covariates) -> Self {
        Self::from_table(sweep, x, Self::new(sweep, x).into_table())
    }

    /// The means in `table`, which are those of `sweep` and `x`.
    pub(super) fn from_table(
        sweep: &'a SubdistributionSweep<'a>,
        x: &'a Covariates,
        table: MeanTable,
    ) -> Self {
        Self { sweep, tiles: ColumnTile::list_tiles(x), x, source: MeanSource::Table(table) }
    }

    /// For each slot of a segment, the means of a tile, or 0 for an initial slot.
    #[inline(always)]
    pub(super) fn compute_segment_means<'b>(
        &'b self,
        tile_index: usize,
        segment_index: usize,
        buffer: &'b mut RiskSumBuffer<TILE_WIDTH>,
    ) -> &'b [Lanes] {
        let segment = &self.sweep.index.partition.segments[segment_index];
        let carries = match &self.source {
            MeanSource::Carries(carries) => &carries[tile_index],
            MeanSource::Table(table) => return &table.get_tile(tile_index)[segment.slots.clone()],
        };
        let tile = self.tiles[tile_index].select_positions(segment.positions.clone());
        buffer.compute_sums(
            self.sweep,
            segment,
            carries[segment_index],
            #[inline(always)]
            move |offset| tile.get_values(offset),
            self.sweep.inverse_sums[segment.slots.clone()].iter().copied(),
        )
    }

    /// The means at every slot.
    pub(super) fn into_table(self) -> MeanTable {
        if let MeanSource::Table(table) = self.source {
            return table;
        }
        let partition = &self.sweep.index.partition;
        let slot_count = self.sweep.inverse_sums.len();
        let mut values = zeros(TILE_WIDTH * slot_count * self.tiles.len());
        let tiles = values.as_chunks_mut().0.chunks_mut(slot_count).enumerate();
        let tasks = tiles.flat_map(|(tile_index, means)| {
            partition
                .split_by_chunk(means, |chunk| chunk.slots.len())
                .map(move |part| (tile_index, part))
        });
        let cost = 8 * self.x.column_count() * self.x.row_count();
        map_items(tasks, cost, |(tile_index, (chunk, output))| {
            let mut buffer = RiskSumBuffer::new();
            vectorised!(for (segment_index, segment) in partition.iter_segments(chunk) {
                let means = self.compute_segment_means(tile_index, segment_index, &mut buffer);
                output[segment.slots.start - chunk.slots.start..][..means.len()]
                    .copy_from_slice(means);
            });
        });
        MeanTable { values, slot_count }
    }

    /// For each of `hazards`, the derivatives with respect to the coefficients of `x`.
    pub(super) fn compute_derivatives<const N: usize>(
        &self,
        hazards: [&WeightedHazard; N],
    ) -> [Evaluation; N] {
        let column_count = self.x.column_count();
        let value = self.sweep.log_likelihood;
        let chunk_sums = match value.is_finite() {
            true => self
                .sweep
                .index
                .partition
                .map_chunks(16 * column_count, |chunk| self.sum_chunk(chunk, &hazards)),
            false => Vec::new(),
        };
        std::array::from_fn(|k| {
            let DerivativeSums { mut gradient, row_products: mut information, mut mean_products } =
                DerivativeSums::new(column_count);
            for sums in chunk_sums.iter().map(|sums| &sums[k]) {
                axpy(1.0, &sums.gradient, &mut gradient);
                information.add_scaled(1.0, &sums.row_products);
                mean_products.add_scaled(1.0, &sums.mean_products);
            }
            let magnitude = information.diagonal();
            information.add_scaled(-1.0, &mean_products);
            information.copy_lower_to_upper();
            Evaluation { value, gradient, information, magnitude }
        })
    }

    /// The sums of `chunk` under each of `hazards`. Both kinds of product are formed while a batch of
    /// segments is in cache, because reading the columns takes longer than the arithmetic.
    fn sum_chunk(&self, chunk: &Chunk, hazards: &[&WeightedHazard]) -> Vec<DerivativeSums> {
        let index = self.sweep.index;
        let segments = &index.partition.segments;
        let column_count = self.x.column_count();
        let mut all_sums =
            Vec::from_iter(hazards.iter().map(|_| DerivativeSums::new(column_count)));
        let mut buffer = RiskSumBuffer::new();
        let mut rows = CovariateBlock::new(self.x);
        let mut block = Block::new(column_count);
        let mut weights = [0.0; BLOCK_SIZE];
        let mut residuals = [0.0; BLOCK_SIZE];
        for batch in index.partition.split_into_batches(chunk) {
            let first = &segments[batch.start];
            let last = &segments[batch.end - 1];
            for positions in split_into_blocks(first.positions.start..last.positions.end) {
                rows.load_rows(positions.clone());
                for (sums, hazard) in all_sums.iter_mut().zip(hazards) {
                    vectorised!({
                        let residuals = &mut residuals[..positions.len()];
                        self.sweep.write_observed_events(hazard, positions.clone(), residuals);
                        let expected_events =
                            self.sweep.iter_expected_events(hazard, positions.clone());
                        for (weight, expected) in weights.iter_mut().zip(expected_events) {
                            *weight = expected;
                        }
                        axpy(-1.0, &weights, residuals);
                    });
                    rows.add_transposed_product(&residuals[..positions.len()], &mut sums.gradient);
                    rows.add_gram(
                        &weights[..positions.len()],
                        positions.end,
                        &mut sums.row_products,
                    );
                }
            }
            let slots = first.slots.start..last.slots.end;
            block.resize(slots.len());
            vectorised!(for (tile_index, tile) in self.tiles.iter().enumerate() {
                for segment_index in batch.clone() {
                    let offset = segments[segment_index].slots.start - slots.start;
                    let means = self.compute_segment_means(tile_index, segment_index, &mut buffer);
                    write_lanes(
                        means,
                        tile.column_count,
                        TILE_WIDTH * tile_index,
                        offset,
                        &mut block,
                    );
                }
            });
            for (sums, hazard) in all_sums.iter_mut().zip(hazards) {
                weights[..slots.len()].copy_from_slice(&index.event_weights[slots.clone()]);
                if let Some(time_weights) = hazard.time_weights {
                    for (weight, time_weight) in
                        weights.iter_mut().zip(&time_weights[slots.clone()])
                    {
                        *weight *= time_weight;
                    }
                }
                add_weighted_cross_product(
                    &block,
                    &weights[..slots.len()],
                    &block,
                    &mut sums.mean_products,
                );
            }
        }
        all_sums
    }
}
