//! The `X'WX` and `X'r` kernel for one block.
//!
//! A block's columns are contiguous along the summed dimension, so register tiles of inner products
//! read directly from cache. A general matrix product would repack them first, which for tens of
//! columns costs more than the arithmetic.

use pulp::{Arch, Simd, WithSimd};

use super::{block::Block, memory::prefetch, parallel::BLOCK_SIZE};
use crate::matrix::Matrix;

const TILE_SIZE: usize = 4;

/// Adds `left' right` to `out`.
pub fn add_cross_product(left: &Block, right: &Block, out: &mut Matrix) {
    Arch::new().dispatch(CrossProductKernel { left, right, weights: None, upcoming: &[], out });
}

/// Adds `left' diag(weights) right` to `out`. Weights may be negative.
///
/// If `left` and `right` are the same block, only the lower triangle of `out` is valid. Complete it
/// with [`Matrix::copy_lower_to_upper`].
pub fn add_weighted_cross_product(left: &Block, weights: &[f64], right: &Block, out: &mut Matrix) {
    Arch::new().dispatch(CrossProductKernel {
        left,
        right,
        weights: Some(weights),
        upcoming: &[],
        out,
    });
}

/// As [`add_weighted_cross_product`] of `x` with itself. Meanwhile it prefetches the first block of
/// each of `upcoming`, so that the wait for memory overlaps the arithmetic.
pub(super) fn add_gram(x: &Block, weights: &[f64], upcoming: &[&[f64]], out: &mut Matrix) {
    let weights = Some(weights);
    Arch::new().dispatch(CrossProductKernel { left: x, right: x, weights, upcoming, out });
}

struct CrossProductKernel<'a> {
    left: &'a Block,
    right: &'a Block,
    weights: Option<&'a [f64]>,
    /// Columns to prefetch, one in each tile.
    upcoming: &'a [&'a [f64]],
    out: &'a mut Matrix,
}

#[repr(align(64))]
struct WeightedTile([[f64; BLOCK_SIZE]; TILE_SIZE]);

impl WithSimd for CrossProductKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { left, right, weights, upcoming, out } = self;
        let mut upcoming = upcoming.iter().copied();
        let is_symmetric = std::ptr::eq(left, right);
        let mut buffer;
        let mut weighted = None;
        if let Some(weights) = weights {
            buffer = WeightedTile([[0.0; BLOCK_SIZE]; TILE_SIZE]);
            weighted = Some((weights, &mut buffer.0));
        }
        // A tile's accumulators and operands must all fit in registers.
        let tile_step = if S::REGISTER_COUNT >= 32 { TILE_SIZE } else { TILE_SIZE - 1 };
        for j in (0..right.column_count()).step_by(tile_step) {
            let width = tile_step.min(right.column_count() - j);
            let mut b: [&[f64]; TILE_SIZE] = [right.padded_column(j); TILE_SIZE];
            (1..width).for_each(|k| b[k] = right.padded_column(j + k));
            if let Some((weights, buffer)) = &mut weighted {
                for (k, scaled) in buffer.iter_mut().enumerate().take(width) {
                    for ((scaled, x), w) in scaled.iter_mut().zip(&right[j + k]).zip(*weights) {
                        *scaled = x * w;
                    }
                    b[k] = &scaled[..b[k].len()];
                }
            }
            for i in (if is_symmetric { j } else { 0 }..left.column_count()).step_by(TILE_SIZE) {
                let next = upcoming.next().unwrap_or(b[0]);
                match width {
                    1 => add_tile(simd, left, i, [b[0]], j, next, out),
                    2 => add_tile(simd, left, i, [b[0], b[1]], j, next, out),
                    3 => add_tile(simd, left, i, [b[0], b[1], b[2]], j, next, out),
                    _ => add_tile(simd, left, i, b, j, next, out),
                }
            }
        }
    }
}

/// Adds the inner products of columns `i..i + TILE_SIZE` of `left` with `b` to `out` from `(i, j)`,
/// and prefetches `next`.
#[inline(always)]
fn add_tile<S: Simd, const N: usize>(
    simd: S,
    left: &Block,
    i: usize,
    b: [&[f64]; N],
    j: usize,
    next: &[f64],
    out: &mut Matrix,
) {
    let length = S::as_simd_f64s(b[0]).0.len();
    // A partial tile repeats the last column of `left`. The duplicate sums are discarded.
    let mut a: [&[S::f64s]; TILE_SIZE] = [&[]; TILE_SIZE];
    for row in 0..TILE_SIZE {
        a[row] = &S::as_simd_f64s(left.padded_column((i + row).min(left.column_count() - 1))).0
            [..length];
    }
    let mut vectors: [&[S::f64s]; N] = [&[]; N];
    for column in 0..N {
        vectors[column] = &S::as_simd_f64s(b[column]).0[..length];
    }
    let mut sums = [[simd.splat_f64s(0.0); N]; TILE_SIZE];
    for k in 0..length {
        prefetch(next, k * S::F64_LANES);
        for row in 0..TILE_SIZE {
            for column in 0..N {
                sums[row][column] =
                    simd.mul_add_e_f64s(a[row][k], vectors[column][k], sums[row][column]);
            }
        }
    }
    let mut totals = [[0.0; N]; TILE_SIZE];
    for row in 0..TILE_SIZE {
        for column in 0..N {
            totals[row][column] = simd.reduce_sum_f64s(sums[row][column]);
        }
    }
    for row in i..left.column_count().min(i + TILE_SIZE) {
        for (out, total) in out.row_mut(row)[j..].iter_mut().zip(totals[row - i]) {
            *out += total;
        }
    }
}

/// A sum of weighted outer products `w v v'`, buffered in blocks for the cross-product kernel.
#[derive(Debug)]
pub struct OuterProductSum {
    vectors: Block,
    weights: Vec<f64>,
    sum: Matrix,
}

impl OuterProductSum {
    /// An empty sum of outer products of vectors with `length` entries.
    pub fn new(length: usize) -> Self {
        let mut vectors = Block::new(length);
        vectors.resize(BLOCK_SIZE);
        Self {
            vectors,
            weights: Vec::with_capacity(BLOCK_SIZE),
            sum: Matrix::zeros(length, length),
        }
    }

    /// The length of the vectors.
    pub fn vector_length(&self) -> usize {
        self.vectors.column_count()
    }

    /// Adds `weight` times the outer product of the vector whose entries `entry` gives.
    #[inline(always)]
    pub fn add_vector(&mut self, weight: f64, entry: impl Fn(usize) -> f64) {
        let row = self.weights.len();
        for j in 0..self.vectors.column_count() {
            self.vectors[j][row] = entry(j);
        }
        self.weights.push(weight);
        if row + 1 == BLOCK_SIZE {
            self.flush();
        }
    }

    /// Adds up to [`BLOCK_SIZE`] vectors, whose entries `fill` writes for each index in turn.
    #[inline(always)]
    pub fn add_block(&mut self, weights: &[f64], fill: impl Fn(usize, &mut [f64])) {
        if self.weights.len() + weights.len() > BLOCK_SIZE {
            self.flush();
        }
        let rows = self.weights.len()..self.weights.len() + weights.len();
        for j in 0..self.vectors.column_count() {
            fill(j, &mut self.vectors[j][rows.clone()]);
        }
        self.weights.extend_from_slice(weights);
        if rows.end == BLOCK_SIZE {
            self.flush();
        }
    }

    fn flush(&mut self) {
        self.vectors.resize(self.weights.len());
        add_weighted_cross_product(&self.vectors, &self.weights, &self.vectors, &mut self.sum);
        self.vectors.resize(BLOCK_SIZE);
        self.weights.clear();
    }

    /// Flushes the buffer and returns the symmetric sum.
    pub fn into_matrix(mut self) -> Matrix {
        self.flush();
        self.sum.copy_lower_to_upper();
        self.sum
    }
}
