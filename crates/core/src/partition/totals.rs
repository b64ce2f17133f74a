//! The result of a query on one partition, or on several.

use super::scaled_sums::ScaledSums;
use crate::{matrix::Matrix, vector::axpy};

/// The maximum length of [`Totals::distinct`]. A longer list is truncated to one more entry.
pub const MAX_DISTINCT_COUNT: usize = 1_000_000;

/// Statistics of some rows. Each field has its own associative merge, and is neutral if empty.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Totals {
    /// Merged by addition.
    pub sums: Vec<f64>,
    /// Merged by the maximum. A minimum is stored negated.
    pub maxima: Vec<f64>,
    /// Ascending pairs without duplicates, merged by union.
    pub distinct: Vec<[f64; 2]>,
    /// Merged by keeping the vector whose first entry is largest.
    pub dominant: Vec<f64>,
    /// Merged by addition.
    pub scaled: ScaledSums,
}

impl Totals {
    /// Totals that have only `sums`.
    pub fn from_sums(sums: Vec<f64>) -> Self {
        Self { sums, ..Self::default() }
    }

    /// Totals that have only `maxima`.
    pub fn from_maxima(maxima: Vec<f64>) -> Self {
        Self { maxima, ..Self::default() }
    }

    /// Appends to `sums` the lower triangle of the symmetric `matrix`.
    #[must_use]
    pub fn with_symmetric_matrix(mut self, matrix: &Matrix) -> Self {
        for i in 0..matrix.row_count() {
            self.sums.extend_from_slice(&matrix.row(i)[..=i]);
        }
        self
    }

    /// The symmetric matrix of `dimension` rows whose lower triangle ends `sums`.
    pub fn get_symmetric_matrix(&self, dimension: usize) -> Matrix {
        let triangle = &self.sums[self.sums.len() - dimension * (dimension + 1) / 2..];
        Matrix::from_fn(dimension, dimension, |i, j| {
            triangle[i.max(j) * (i.max(j) + 1) / 2 + i.min(j)]
        })
    }

    /// Adds `pairs` to `distinct`.
    pub fn insert_distinct(&mut self, pairs: impl IntoIterator<Item = [f64; 2]>) {
        self.distinct.extend(pairs);
        // The stable sort merges two ascending runs in linear time.
        self.distinct.sort_by(|a, b| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1])));
        self.distinct.dedup();
        self.distinct.truncate(MAX_DISTINCT_COUNT + 1);
    }

    /// Merges `other`, which answers the same query on other rows.
    pub fn merge(&mut self, other: Self) {
        if self.sums.is_empty() {
            self.sums = other.sums;
        } else if !other.sums.is_empty() {
            axpy(1.0, &other.sums, &mut self.sums);
        }
        self.maxima.resize(self.maxima.len().max(other.maxima.len()), f64::NEG_INFINITY);
        for (maximum, value) in self.maxima.iter_mut().zip(other.maxima) {
            *maximum = maximum.max(value);
        }
        self.insert_distinct(other.distinct);
        if other.dominant.first() > self.dominant.first() {
            self.dominant = other.dominant;
        }
        if self.scaled.row_count() == 0 {
            self.scaled = other.scaled;
        } else {
            for index in 0..other.scaled.row_count() {
                self.scaled.add_to_row(index, other.scaled.get_row(index));
            }
        }
    }
}
