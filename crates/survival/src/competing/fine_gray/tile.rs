//! Several columns that are swept together, as the lanes of one vector.

use std::ops::Range;

use clinfit_core::kernel::{Block, Covariates, sum_pairwise_terms};

/// The number of columns in a tile.
pub(super) const TILE_WIDTH: usize = 4;

/// One value for each column of a tile.
pub(super) type Lanes = [f64; TILE_WIDTH];

/// `factor * values`, in each lane.
#[inline(always)]
pub(super) fn scale_lanes<const N: usize>(factor: f64, mut values: [f64; N]) -> [f64; N] {
    for lane in 0..N {
        values[lane] *= factor;
    }
    values
}

/// `sums + factor * values`, in each lane.
#[inline(always)]
pub(super) fn add_scaled<const N: usize>(
    mut sums: [f64; N],
    factor: f64,
    values: [f64; N],
) -> [f64; N] {
    for lane in 0..N {
        sums[lane] += factor * values[lane];
    }
    sums
}

/// Transposes the first `lane_count` lanes of `values` into `block`, from `first_column` and `first_row`.
#[inline(always)]
pub(super) fn write_lanes(
    values: &[Lanes],
    lane_count: usize,
    first_column: usize,
    first_row: usize,
    block: &mut Block,
) {
    if lane_count == TILE_WIDTH {
        let [a, b, c, d] = block.get_columns_mut([0, 1, 2, 3].map(|lane| first_column + lane));
        let first = a[first_row..].iter_mut().zip(&mut b[first_row..]);
        let second = c[first_row..].iter_mut().zip(&mut d[first_row..]);
        for (((a, b), (c, d)), lanes) in first.zip(second).zip(values) {
            [*a, *b, *c, *d] = *lanes;
        }
        return;
    }
    for lane in 0..lane_count {
        for (output, lanes) in block[first_column + lane][first_row..].iter_mut().zip(values) {
            *output = lanes[lane];
        }
    }
}

/// Consecutive columns of a [`Covariates`]. The last tile repeats its last column in any spare lanes.
#[derive(Clone, Copy)]
pub(super) struct ColumnTile<'a> {
    /// The number of lanes that are not spare.
    pub(super) column_count: usize,
    columns: [&'a [f64]; TILE_WIDTH],
    centres: [f64; TILE_WIDTH],
    scales: [f64; TILE_WIDTH],
}

impl<'a> ColumnTile<'a> {
    pub(super) fn list_tiles(x: &'a Covariates) -> Vec<Self> {
        (0..x.column_count().div_ceil(TILE_WIDTH)).map(|k| Self::new(x, k)).collect()
    }

    fn new(x: &'a Covariates, tile_index: usize) -> Self {
        let first = TILE_WIDTH * tile_index;
        let indices: [usize; TILE_WIDTH] =
            std::array::from_fn(|lane| (first + lane).min(x.column_count() - 1));
        Self {
            column_count: TILE_WIDTH.min(x.column_count() - first),
            columns: indices.map(|column| x.raw_column(column)),
            centres: indices.map(|column| x.centres()[column]),
            scales: indices.map(|column| x.scales()[column]),
        }
    }

    /// The inner product of each centred and scaled column, from `first_position`, with `weights`.
    #[inline(always)]
    pub(super) fn multiply_transposed(
        &self,
        first_position: usize,
        weights: &[f64],
    ) -> [f64; TILE_WIDTH] {
        let mut products = [0.0; TILE_WIDTH];
        for lane in 0..self.column_count {
            let centre = self.centres[lane];
            let values = &self.columns[lane][first_position..];
            products[lane] = self.scales[lane]
                * sum_pairwise_terms(values, weights, |x, weight| (x - centre) * weight);
        }
        products
    }

    /// The tile of `positions`, which are then indexed from 0.
    #[inline(always)]
    pub(super) fn select_positions(mut self, positions: Range<usize>) -> Self {
        for column in &mut self.columns {
            *column = &column[positions.start..][..positions.len()];
        }
        self
    }

    /// The centred and scaled values at `position`.
    #[inline(always)]
    pub(super) fn get_values(&self, position: usize) -> Lanes {
        let [a, b, c, d] = self.columns;
        standardise_lanes(
            [a[position], b[position], c[position], d[position]],
            self.centres,
            self.scales,
        )
    }
}

#[inline(always)]
fn standardise_lanes(mut values: Lanes, centres: Lanes, scales: Lanes) -> Lanes {
    for lane in 0..TILE_WIDTH {
        values[lane] = (values[lane] - centres[lane]) * scales[lane];
    }
    values
}
