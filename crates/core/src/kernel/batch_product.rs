//! `X·B` and `X'R` for a few vectors at once, on any subset of columns.
//!
//! One product with a tall matrix is limited by memory bandwidth. These kernels read each column
//! once for all the vectors, and so approach the arithmetic limit instead.

use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};

use super::{
    memory::prefetch,
    parallel::{map_items, map_tasks, split_into_chunks, split_range},
};
use crate::matrix::Matrix;

/// The number of columns in a register tile, which has one or two vectors.
const TILE_WIDTH: usize = 4;
/// The number of rows of a tile's columns that stay in L1 cache while every vector is visited.
const RUN_LENGTH: usize = 512;
/// The number of columns in one task of `X'R`.
const COLUMNS_PER_TASK: usize = 128;
/// The cost of reading a value that is not in cache, in multiplications.
const LOAD_COST: usize = 8;

/// Adds `X·b` to `outputs[v]`, where `b` is row `v` of `coefficients` and `X` has `columns`.
pub(crate) fn add_batch_products(
    columns: &[&[f64]],
    coefficients: &Matrix,
    outputs: Vec<&mut [f64]>,
) {
    let row_count = outputs.first().map_or(0, |output| output.len());
    let cost = row_count * columns.len() * (outputs.len() + LOAD_COST);
    let row_chunks = split_into_chunks(row_count, 0);
    let mut tasks = Vec::from_iter(row_chunks.into_iter().map(|rows| (rows, Vec::new())));
    for mut output in outputs {
        for (rows, chunk_outputs) in &mut tasks {
            chunk_outputs.extend(output.split_off_mut(..rows.len()));
        }
    }
    map_items(tasks, cost, |(rows, outputs)| {
        Arch::new().dispatch(ProductKernel { columns, coefficients, rows, outputs });
    });
}

/// The matrix whose entry `(v, j)` is the inner product of `vectors[v]` and `columns[j]`.
pub(crate) fn compute_inner_products(columns: &[&[f64]], vectors: &[&[f64]]) -> Matrix {
    let row_count = vectors.first().map_or(0, |vector| vector.len());
    let row_chunks = split_into_chunks(row_count, columns.len() * vectors.len());
    let column_groups = Vec::from_iter(split_range(0..columns.len(), COLUMNS_PER_TASK));
    let get_columns = |task: usize| column_groups[task % column_groups.len()].clone();
    let partial_sums = map_tasks(
        row_chunks.len() * column_groups.len(),
        row_count * columns.len() * (vectors.len() + LOAD_COST),
        |task| {
            let rows = row_chunks[task / column_groups.len()].clone();
            let columns = &columns[get_columns(task)];
            Arch::new().dispatch(InnerProductKernel { columns, vectors, rows })
        },
    );
    let mut products = Matrix::zeros(vectors.len(), columns.len());
    for (task, sums) in partial_sums.iter().enumerate() {
        for v in 0..vectors.len() {
            for (product, sum) in products.row_mut(v)[get_columns(task)].iter_mut().zip(sums.row(v))
            {
                *product += sum;
            }
        }
    }
    products
}

/// One run of rows of [`TILE_WIDTH`] columns.
struct Tile<'a> {
    /// A partial tile repeats its last column.
    columns: [&'a [f64]; TILE_WIDTH],
    /// The data of the next tile, which the hardware prefetcher does not predict.
    next_columns: [&'a [f64]; TILE_WIDTH],
}

impl<'a> Tile<'a> {
    #[inline(always)]
    fn new(columns: &[&'a [f64]], first_column: usize, rows: &Range<usize>) -> Self {
        let (next_column, next_row) = if first_column + TILE_WIDTH < columns.len() {
            (first_column + TILE_WIDTH, rows.start)
        } else {
            (0, rows.end)
        };
        let mut tile = Self { columns: [&[]; TILE_WIDTH], next_columns: [&[]; TILE_WIDTH] };
        for k in 0..TILE_WIDTH {
            tile.columns[k] = &columns[(first_column + k).min(columns.len() - 1)][rows.clone()];
            tile.next_columns[k] = &columns[(next_column + k).min(columns.len() - 1)][next_row..];
        }
        tile
    }

    /// The columns as `length` SIMD vectors each.
    #[inline(always)]
    fn to_simd<S: Simd>(&self, length: usize) -> [&'a [S::f64s]; TILE_WIDTH] {
        let mut columns: [&[S::f64s]; TILE_WIDTH] = [&[]; TILE_WIDTH];
        for k in 0..TILE_WIDTH {
            columns[k] = &S::as_simd_f64s(self.columns[k]).0[..length];
        }
        columns
    }

    /// Adds the columns times `coefficients[v]` to `outputs[v]`, in the tile's `pass`th visit.
    #[inline(always)]
    fn add_products<S: Simd, const N: usize>(
        &self,
        simd: S,
        pass: usize,
        coefficients: [[f64; TILE_WIDTH]; N],
        outputs: [&mut [f64]; N],
    ) {
        let length = self.columns[0].len() / S::F64_LANES;
        let columns = self.to_simd::<S>(length);
        let next_column = self.next_columns[pass % TILE_WIDTH];
        let mut factors = [[simd.splat_f64s(0.0); TILE_WIDTH]; N];
        let mut simd_outputs: [&mut [S::f64s]; N] = std::array::from_fn(|_| Default::default());
        for (v, output) in outputs.into_iter().enumerate() {
            let (vectors, remainder) = S::as_mut_simd_f64s(output);
            for k in 0..TILE_WIDTH {
                factors[v][k] = simd.splat_f64s(coefficients[v][k]);
                for (sum, x) in remainder.iter_mut().zip(&self.columns[k][length * S::F64_LANES..])
                {
                    *sum += coefficients[v][k] * x;
                }
            }
            simd_outputs[v] = &mut vectors[..length];
        }
        for i in 0..length {
            prefetch(next_column, i * S::F64_LANES);
            let x = [columns[0][i], columns[1][i], columns[2][i], columns[3][i]];
            for v in 0..N {
                let mut sum = simd_outputs[v][i];
                for k in 0..TILE_WIDTH {
                    sum = simd.mul_add_e_f64s(x[k], factors[v][k], sum);
                }
                simd_outputs[v][i] = sum;
            }
        }
    }

    /// The inner products of the columns with each of `vectors`, in the tile's `pass`th visit.
    #[inline(always)]
    fn compute_inner_products<S: Simd, const N: usize>(
        &self,
        simd: S,
        pass: usize,
        vectors: [&[f64]; N],
    ) -> [[f64; TILE_WIDTH]; N] {
        let length = self.columns[0].len() / S::F64_LANES;
        let columns = self.to_simd::<S>(length);
        let next_column = self.next_columns[pass % TILE_WIDTH];
        let mut simd_vectors: [&[S::f64s]; N] = [&[]; N];
        for v in 0..N {
            simd_vectors[v] = &S::as_simd_f64s(vectors[v]).0[..length];
        }
        let mut sums = [[simd.splat_f64s(0.0); TILE_WIDTH]; N];
        for i in 0..length {
            prefetch(next_column, i * S::F64_LANES);
            for k in 0..TILE_WIDTH {
                for v in 0..N {
                    sums[v][k] = simd.mul_add_e_f64s(columns[k][i], simd_vectors[v][i], sums[v][k]);
                }
            }
        }
        let mut totals = [[0.0; TILE_WIDTH]; N];
        for v in 0..N {
            for k in 0..TILE_WIDTH {
                totals[v][k] = simd.reduce_sum_f64s(sums[v][k]);
                for row in length * S::F64_LANES..vectors[v].len() {
                    totals[v][k] += self.columns[k][row] * vectors[v][row];
                }
            }
        }
        totals
    }
}

struct ProductKernel<'a> {
    columns: &'a [&'a [f64]],
    coefficients: &'a Matrix,
    rows: Range<usize>,
    /// The part of each output that belongs to `rows`.
    outputs: Vec<&'a mut [f64]>,
}

impl WithSimd for ProductKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        for rows in split_range(self.rows.clone(), RUN_LENGTH) {
            let range = rows.start - self.rows.start..rows.end - self.rows.start;
            for j in (0..self.columns.len()).step_by(TILE_WIDTH) {
                let tile = Tile::new(self.columns, j, &rows);
                let get_coefficients = |v: usize| {
                    let row = self.coefficients.row(v);
                    std::array::from_fn(|k| row.get(j + k).copied().unwrap_or(0.0))
                };
                let (pairs, remainder) = self.outputs.as_chunks_mut::<2>();
                for (pass, [first, second]) in pairs.iter_mut().enumerate() {
                    let coefficients = [get_coefficients(2 * pass), get_coefficients(2 * pass + 1)];
                    let outputs = [&mut first[range.clone()], &mut second[range.clone()]];
                    tile.add_products(simd, pass, coefficients, outputs);
                }
                for last in remainder {
                    let coefficients = [get_coefficients(2 * pairs.len())];
                    tile.add_products(simd, pairs.len(), coefficients, [&mut last[range.clone()]]);
                }
            }
        }
    }
}

struct InnerProductKernel<'a> {
    columns: &'a [&'a [f64]],
    vectors: &'a [&'a [f64]],
    rows: Range<usize>,
}

impl WithSimd for InnerProductKernel<'_> {
    type Output = Matrix;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Matrix {
        let mut products = Matrix::zeros(self.vectors.len(), self.columns.len());
        let (pairs, remainder) = self.vectors.as_chunks::<2>();
        for rows in split_range(self.rows, RUN_LENGTH) {
            for j in (0..self.columns.len()).step_by(TILE_WIDTH) {
                let tile = Tile::new(self.columns, j, &rows);
                let mut add_totals = |v: usize, totals: [f64; TILE_WIDTH]| {
                    for (product, total) in products.row_mut(v)[j..].iter_mut().zip(totals) {
                        *product += total;
                    }
                };
                for (pass, [first, second]) in pairs.iter().enumerate() {
                    let vectors = [&first[rows.clone()], &second[rows.clone()]];
                    let totals = tile.compute_inner_products(simd, pass, vectors);
                    add_totals(2 * pass, totals[0]);
                    add_totals(2 * pass + 1, totals[1]);
                }
                for last in remainder {
                    let totals =
                        tile.compute_inner_products(simd, pairs.len(), [&last[rows.clone()]]);
                    add_totals(2 * pairs.len(), totals[0]);
                }
            }
        }
        products
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_match_direct_sums_for_partial_tiles() {
        for (row_count, column_count, vector_count) in [(3, 1, 1), (2563, 6, 3), (21, 259, 2)] {
            // Small integers make every sum exact.
            let create_matrix = |count: usize, length: usize, modulus: usize| {
                Matrix::from_fn(count, length, |i, j| ((3 * i + j * j) % modulus) as f64 - 2.0)
            };
            let x = create_matrix(column_count, row_count, 7);
            let columns = Vec::from_iter((0..column_count).map(|j| x.row(j)));
            let coefficients = create_matrix(vector_count, column_count, 5);
            let mut outputs = vec![vec![1.0; row_count]; vector_count];
            let slices = outputs.iter_mut().map(Vec::as_mut_slice).collect();
            add_batch_products(&columns, &coefficients, slices);
            let vectors = Vec::from_iter(outputs.iter().map(Vec::as_slice));
            let products = compute_inner_products(&columns, &vectors);
            for v in 0..vector_count {
                for i in 0..row_count {
                    let terms = (0..column_count).map(|j| x[(j, i)] * coefficients[(v, j)]);
                    assert_eq!(outputs[v][i], 1.0 + terms.sum::<f64>());
                }
                for j in 0..column_count {
                    assert_eq!(products[(v, j)], crate::vector::dot(columns[j], vectors[v]));
                }
            }
        }
    }
}
