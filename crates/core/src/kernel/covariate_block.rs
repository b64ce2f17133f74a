//! Products with one block of rows of a matrix whose factors stay as codes.

use std::{borrow::Cow, ops::Range};

use super::{
    block::Block,
    covariates::Covariates,
    cross_product::{add_cross_product, add_gram, add_weighted_cross_product},
    parallel::BLOCK_SIZE,
};
use crate::{
    matrix::Matrix,
    vector::{axpy, dot},
    vectorised,
};

/// With more columns, prefetched rows would evict the current ones from L2 cache.
const MAX_PREFETCHED_COLUMNS: usize = 64;

/// Up to [`BLOCK_SIZE`] rows of [`Covariates`], called `X` below.
#[derive(Debug)]
pub struct CovariateBlock<'a> {
    x: &'a Covariates,
    rows: Range<usize>,
    /// The values of [`Covariates::dense_columns`].
    dense: Block,
}

impl<'a> CovariateBlock<'a> {
    /// A block of no rows.
    pub fn new(x: &'a Covariates) -> Self {
        Self { x, rows: 0..0, dense: Block::new(x.dense_columns().len()) }
    }

    /// The number of columns.
    pub fn column_count(&self) -> usize {
        self.x.column_count()
    }

    /// Replaces the rows by `rows`.
    pub fn load_rows(&mut self, rows: Range<usize>) {
        self.dense.resize(rows.len());
        if self.dense.column_count() > 0 {
            self.x.load_dense_columns(rows.clone(), true, &mut self.dense);
        }
        self.rows = rows;
    }

    /// The entries of `values` that belong to the dense columns.
    fn select_dense<'b>(&self, values: &'b [f64]) -> Cow<'b, [f64]> {
        match self.x.is_dense() {
            true => values.into(),
            false => self.x.dense_columns().iter().map(|&j| values[j]).collect(),
        }
    }

    /// Calls `visit` with the row, relative to the block, and the column of each coded 1.
    #[inline(always)]
    fn visit_entries(&self, mut visit: impl FnMut(usize, usize)) {
        for coded in self.x.factors() {
            for (offset, column) in coded.iter_entries(self.rows.clone()) {
                visit(offset, column);
            }
        }
    }

    /// Adds `X·b` to `out`.
    #[inline(always)]
    pub fn add_product(&self, b: &[f64], out: &mut [f64]) {
        self.dense.add_product(&self.select_dense(b), out);
        for coded in self.x.factors() {
            coded.add_product(self.rows.start, b, &mut out[..self.rows.len()]);
        }
    }

    /// Adds `X'r` to `out`.
    pub fn add_transposed_product(&self, r: &[f64], out: &mut [f64]) {
        vectorised!(for (position, &column) in self.x.dense_columns().iter().enumerate() {
            out[column] += dot(&self.dense[position], r);
        });
        self.visit_entries(|offset, column| out[column] += r[offset]);
    }

    /// Adds `X' right` to `out`.
    pub fn add_cross_product(&self, right: &Block, out: &mut Matrix) {
        if self.x.is_dense() {
            return add_cross_product(&self.dense, right, out);
        }
        let mut products = Matrix::zeros(self.dense.column_count(), right.column_count());
        add_cross_product(&self.dense, right, &mut products);
        for (position, &column) in self.x.dense_columns().iter().enumerate() {
            axpy(1.0, products.row(position), out.row_mut(column));
        }
        for k in 0..right.column_count() {
            let values = &right[k];
            self.visit_entries(|offset, column| out[(column, k)] += values[offset]);
        }
    }

    /// Calls `add` with each coded 1's column, each dense column of `other`, and the weighted product
    /// of their values in that row.
    #[inline(always)]
    fn visit_mixed_products(
        &self,
        weights: &[f64],
        other: &CovariateBlock,
        mut add: impl FnMut(usize, usize, f64),
    ) {
        self.visit_entries(|offset, column| {
            for (position, &other_column) in other.x.dense_columns().iter().enumerate() {
                add(column, other_column, weights[offset] * other.dense[position][offset]);
            }
        });
    }

    /// Calls `visit` with the row and the two columns of each pair of a coded 1 and one of `other`.
    #[inline(always)]
    fn visit_entry_pairs(
        &self,
        other: &CovariateBlock,
        mut visit: impl FnMut(usize, usize, usize),
    ) {
        for coded in other.x.factors() {
            self.visit_entries(|offset, column| {
                if let Some(other_column) = coded.find_column(self.rows.start + offset) {
                    visit(offset, column, other_column);
                }
            });
        }
    }

    /// Adds `X' diag(weights) right` to `out`. `right` must have the same rows.
    pub fn add_weighted_cross_product(&self, weights: &[f64], right: &Self, out: &mut Matrix) {
        let mut products = Matrix::zeros(self.dense.column_count(), right.dense.column_count());
        add_weighted_cross_product(&self.dense, weights, &right.dense, &mut products);
        for (position, &i) in self.x.dense_columns().iter().enumerate() {
            for (&j, product) in right.x.dense_columns().iter().zip(products.row(position)) {
                out[(i, j)] += product;
            }
        }
        self.visit_mixed_products(weights, right, |i, j, product| out[(i, j)] += product);
        right.visit_mixed_products(weights, self, |j, i, product| out[(i, j)] += product);
        self.visit_entry_pairs(right, |offset, i, j| out[(i, j)] += weights[offset]);
    }

    /// Adds the lower triangle of `X' diag(weights) X` to `out`, and prefetches the block of rows at
    /// `prefetch_row`.
    pub fn add_gram(&self, weights: &[f64], prefetch_row: usize, out: &mut Matrix) {
        let dense_columns = self.x.dense_columns();
        let mut upcoming: [&[f64]; MAX_PREFETCHED_COLUMNS] = [&[]; _];
        let is_prefetched =
            prefetch_row < self.x.row_count() && dense_columns.len() <= upcoming.len();
        let upcoming = &mut upcoming[..if is_prefetched { dense_columns.len() } else { 0 }];
        for (rows, &column) in upcoming.iter_mut().zip(dense_columns) {
            *rows = &self.x.raw_column(column)[prefetch_row..];
        }
        if self.x.is_dense() {
            return add_gram(&self.dense, weights, upcoming, out);
        }
        let mut products = Matrix::zeros(dense_columns.len(), dense_columns.len());
        add_gram(&self.dense, weights, upcoming, &mut products);
        for (position, &i) in dense_columns.iter().enumerate() {
            for (&j, product) in dense_columns[..=position].iter().zip(products.row(position)) {
                out[(i, j)] += product;
            }
        }
        self.visit_mixed_products(weights, self, |i, j, product| {
            out[(i.max(j), i.min(j))] += product
        });
        self.visit_entry_pairs(self, |offset, i, j| {
            if i >= j {
                out[(i, j)] += weights[offset];
            }
        });
    }

    /// Adds `x' form x` for each row `x` to `out`, where `form` is symmetric.
    pub(super) fn add_quadratic_forms(&self, form: &Matrix, out: &mut [f64]) {
        let mut partial = [0.0; BLOCK_SIZE];
        vectorised!(for (position, &j) in self.x.dense_columns().iter().enumerate() {
            partial.fill(0.0);
            let coefficients = form.row(j);
            self.dense.add_product(&self.select_dense(coefficients)[..position], &mut partial);
            self.visit_entries(|offset, column| partial[offset] += coefficients[column]);
            let values = &self.dense[position];
            axpy(0.5 * coefficients[j], values, &mut partial);
            for ((out, partial), x) in out.iter_mut().zip(&partial).zip(values) {
                *out += 2.0 * partial * x;
            }
        });
        self.visit_entry_pairs(self, |offset, i, j| out[offset] += form[(i, j)]);
    }
}
