//! A cache-sized block of rows in aligned column-major layout, and its `X·b` kernel.

use std::ops::{Index, IndexMut};

use super::parallel::BLOCK_SIZE;
use crate::vector::axpy;

/// The `f64` lanes of the widest SIMD vector. Columns are aligned and zero-padded to a multiple.
const MAX_LANE_COUNT: usize = 8;
/// One vector longer than a block, so that the values of a row map to different cache sets.
const COLUMN_STRIDE: usize = BLOCK_SIZE + MAX_LANE_COUNT;

/// Scratch space for up to [`BLOCK_SIZE`] rows. `block[j]` is column `j`.
#[derive(Debug)]
pub struct Block {
    storage: Vec<f64>,
    aligned_offset: usize,
    column_count: usize,
    row_count: usize,
}

impl Block {
    /// An empty block of `column_count` columns.
    pub fn new(column_count: usize) -> Self {
        let padding = if column_count == 0 { 0 } else { MAX_LANE_COUNT };
        let storage = vec![0.0; column_count * COLUMN_STRIDE + padding];
        let aligned_offset = storage.as_ptr().addr().wrapping_neg() % (8 * MAX_LANE_COUNT) / 8;
        Self { storage, aligned_offset, column_count, row_count: 0 }
    }

    /// The number of columns.
    #[inline(always)]
    pub fn column_count(&self) -> usize {
        self.column_count
    }

    /// The number of rows.
    #[inline(always)]
    pub fn row_count(&self) -> usize {
        self.row_count
    }

    /// Sets the number of rows. The values of any added rows are unspecified.
    ///
    /// # Panics
    /// If `row_count` exceeds [`BLOCK_SIZE`].
    #[inline(always)]
    pub fn resize(&mut self, row_count: usize) {
        assert!(row_count <= BLOCK_SIZE, "a block holds at most {BLOCK_SIZE} rows");
        self.row_count = row_count;
        if !row_count.is_multiple_of(MAX_LANE_COUNT) {
            for column in 0..self.column_count {
                self.padded_column_mut(column)[row_count..].fill(0.0);
            }
        }
    }

    /// Sets every value to 0.
    #[inline(always)]
    pub fn clear(&mut self) {
        for column in 0..self.column_count {
            self[column].fill(0.0);
        }
    }

    /// Mutable slices of the distinct `columns`.
    ///
    /// # Panics
    /// If a column index is repeated.
    #[inline(always)]
    pub fn get_columns_mut<const N: usize>(&mut self, columns: [usize; N]) -> [&mut [f64]; N] {
        let ranges = columns.map(|j| {
            self.aligned_offset + j * COLUMN_STRIDE
                ..self.aligned_offset + j * COLUMN_STRIDE + self.row_count
        });
        self.storage.get_disjoint_mut(ranges).expect("the columns are different")
    }

    #[inline(always)]
    pub(super) fn padded_column(&self, column: usize) -> &[f64] {
        &self.storage[self.aligned_offset + column * COLUMN_STRIDE..]
            [..self.row_count.next_multiple_of(MAX_LANE_COUNT)]
    }

    #[inline(always)]
    fn padded_column_mut(&mut self, column: usize) -> &mut [f64] {
        &mut self.storage[self.aligned_offset + column * COLUMN_STRIDE..]
            [..self.row_count.next_multiple_of(MAX_LANE_COUNT)]
    }

    /// Adds `X·b` to `out`, using as many leading columns as `b` has values.
    ///
    /// Each row is summed in the same order, so equal rows give bitwise equal results.
    #[inline(always)]
    pub fn add_product(&self, b: &[f64], out: &mut [f64]) {
        let out = &mut out[..self.row_count];
        let (quads, remainder) = b.as_chunks::<4>();
        for (j, b) in (0..).step_by(4).zip(quads) {
            let columns = self[j].iter().zip(&self[j + 1]).zip(&self[j + 2]).zip(&self[j + 3]);
            for (out, (((x0, x1), x2), x3)) in out.iter_mut().zip(columns) {
                *out += (b[0] * x0 + b[1] * x1) + (b[2] * x2 + b[3] * x3);
            }
        }
        for (j, &b) in (4 * quads.len()..).zip(remainder) {
            axpy(b, &self[j], out);
        }
    }
}

impl Index<usize> for Block {
    type Output = [f64];

    #[inline(always)]
    fn index(&self, column: usize) -> &[f64] {
        &self.storage[self.aligned_offset + column * COLUMN_STRIDE..][..self.row_count]
    }
}

impl IndexMut<usize> for Block {
    #[inline(always)]
    fn index_mut(&mut self, column: usize) -> &mut [f64] {
        &mut self.storage[self.aligned_offset + column * COLUMN_STRIDE..][..self.row_count]
    }
}
