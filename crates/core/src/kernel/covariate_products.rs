//! Gram matrices, transposed products and quadratic forms over all rows of [`Covariates`].

use std::ops::Range;

use super::{
    covariate_block::CovariateBlock,
    covariates::Covariates,
    memory::zeros,
    parallel::{BLOCK_SIZE, MAX_RUN_LENGTH, map_tasks, split_into_chunks, split_range},
};
use crate::{matrix::Matrix, vector::axpy, vectorised};

impl Covariates {
    /// `x' form x` for each row `x`, where `form` is symmetric.
    pub fn compute_quadratic_forms(&self, form: &Matrix) -> Vec<f64> {
        let mut out = zeros(self.row_count());
        self.fill_chunks(&mut out, self.count_row_entries().pow(2), &|first_row, out| {
            let mut block = CovariateBlock::new(self);
            for (first_row, out) in
                (first_row..).step_by(BLOCK_SIZE).zip(out.chunks_mut(BLOCK_SIZE))
            {
                block.load_rows(first_row..first_row + out.len());
                block.add_quadratic_forms(form, out);
            }
        });
        out
    }

    /// `X' diag(weights) X`, and `X'r` for the `r` whose rows `fill` writes.
    pub fn compute_gram_and_product(
        &self,
        weights: &[f64],
        fill: impl Fn(Range<usize>, &mut [f64]) + Sync,
    ) -> (Matrix, Vec<f64>) {
        self.accumulate_products(Some(weights), &fill)
    }

    /// `X' diag(weights) X`.
    pub fn compute_gram(&self, weights: &[f64]) -> Matrix {
        self.compute_gram_and_product(weights, |_, _| {}).0
    }

    /// `X'r`.
    pub fn multiply_transposed(&self, r: &[f64]) -> Vec<f64> {
        self.multiply_transposed_with(|rows, out| out.copy_from_slice(&r[rows]))
    }

    /// `X'r` for the `r` whose rows `fill` writes.
    pub fn multiply_transposed_with(
        &self,
        fill: impl Fn(Range<usize>, &mut [f64]) + Sync,
    ) -> Vec<f64> {
        self.accumulate_products(None, &fill).1
    }

    fn accumulate_products(
        &self,
        weights: Option<&[f64]>,
        fill: &(dyn Fn(Range<usize>, &mut [f64]) + Sync),
    ) -> (Matrix, Vec<f64>) {
        let column_count = self.column_count();
        let (dimension, run_length) =
            if weights.is_some() { (column_count, BLOCK_SIZE) } else { (0, 2 * MAX_RUN_LENGTH) };
        let create_zero_sums = || (Matrix::zeros(dimension, dimension), vec![0.0; column_count]);
        let row_chunks = split_into_chunks(self.row_count(), dimension * dimension);
        let partial_sums = map_tasks(
            row_chunks.len(),
            self.row_count() * column_count * (dimension / 4 + 4),
            |chunk_index| {
                let mut block = weights.map(|weights| (CovariateBlock::new(self), weights));
                let mut r = vec![0.0; run_length.min(self.row_count())];
                let (mut gram, mut products) = create_zero_sums();
                for rows in split_range(row_chunks[chunk_index].clone(), run_length) {
                    if let Some((block, weights)) = &mut block {
                        block.load_rows(rows.clone());
                        block.add_gram(&weights[rows.clone()], rows.end, &mut gram);
                    }
                    let r = &mut r[..rows.len()];
                    fill(rows.clone(), r);
                    for coded in self.factors() {
                        coded.add_transposed_product(rows.start, r, &mut products);
                    }
                    vectorised!(for &j in self.dense_columns() {
                        products[j] += self.compute_column_product(j, rows.start, r);
                    });
                }
                (gram, products)
            },
        );
        let add_partial =
            |(mut gram, mut products): (Matrix, Vec<f64>),
             (chunk_gram, chunk_products): (Matrix, Vec<f64>)| {
                gram.add_scaled(1.0, &chunk_gram);
                axpy(1.0, &chunk_products, &mut products);
                (gram, products)
            };
        let (mut gram, products) =
            partial_sums.into_iter().reduce(add_partial).unwrap_or_else(create_zero_sums);
        gram.copy_lower_to_upper();
        (gram, products)
    }
}
