//! Dense matrices.

use std::{
    ops::{Index, IndexMut},
    slice::{ChunksExact, ChunksExactMut},
};

use serde::{Deserialize, Serialize};

use crate::{
    error::{Result, check_indices},
    vector::{axpy, dot},
};

/// The number of rows that are transposed together.
const STRIP_HEIGHT: usize = 16;

/// A dense matrix, stored by rows. It serialises as an array of rows.
///
/// `matrix[(i, j)]` and the arithmetic methods require valid indices and matching shapes.
/// [`get`](Self::get), [`get_row`](Self::get_row) and [`get_column`](Self::get_column) check them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Vec<f64>>", into = "Vec<Vec<f64>>")]
pub struct Matrix {
    row_count: usize,
    column_count: usize,
    values: Vec<f64>,
}

impl Matrix {
    /// A matrix of zeros.
    pub fn zeros(row_count: usize, column_count: usize) -> Self {
        Self { row_count, column_count, values: vec![0.0; row_count * column_count] }
    }

    /// The matrix whose entry in row `i` and column `j` is `entry(i, j)`.
    pub fn from_fn(
        row_count: usize,
        column_count: usize,
        mut entry: impl FnMut(usize, usize) -> f64,
    ) -> Self {
        let mut values = Vec::with_capacity(row_count * column_count);
        for i in 0..row_count {
            values.extend((0..column_count).map(|j| entry(i, j)));
        }
        Self { row_count, column_count, values }
    }

    /// The identity matrix of `dimension` rows and columns.
    pub fn identity(dimension: usize) -> Self {
        Self::from_fn(dimension, dimension, |i, j| f64::from(i == j))
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.row_count
    }

    /// The number of columns.
    pub fn column_count(&self) -> usize {
        self.column_count
    }

    /// The entry in row `i` and column `j`.
    ///
    /// # Errors
    /// If `i` or `j` is out of range.
    pub fn get(&self, i: usize, j: usize) -> Result<f64> {
        check_indices("column", [j], self.column_count)?;
        Ok(self.get_row(i)?[j])
    }

    /// Row `i`.
    ///
    /// # Errors
    /// If `i` is out of range.
    pub fn get_row(&self, i: usize) -> Result<&[f64]> {
        check_indices("row", [i], self.row_count)?;
        Ok(self.row(i))
    }

    /// A copy of column `j`.
    ///
    /// # Errors
    /// If `j` is out of range.
    pub fn get_column(&self, j: usize) -> Result<Vec<f64>> {
        check_indices("column", [j], self.column_count)?;
        Ok(self.get_column_unchecked(j))
    }

    /// Row `i`.
    ///
    /// # Panics
    /// If `i` is out of range. [`get_row`](Self::get_row) returns an error instead.
    #[inline]
    pub fn row(&self, i: usize) -> &[f64] {
        &self.values[i * self.column_count..][..self.column_count]
    }

    /// Row `i`, mutably. It panics as [`row`](Self::row) does.
    #[inline]
    pub fn row_mut(&mut self, i: usize) -> &mut [f64] {
        &mut self.values[i * self.column_count..][..self.column_count]
    }

    /// A copy of column `j`, which must be in range.
    #[doc(hidden)]
    pub fn get_column_unchecked(&self, j: usize) -> Vec<f64> {
        (0..self.row_count).map(|i| self[(i, j)]).collect()
    }

    /// A copy of the diagonal.
    pub fn diagonal(&self) -> Vec<f64> {
        (0..self.row_count).map(|i| self[(i, i)]).collect()
    }

    /// Whether every entry is finite.
    pub fn is_finite(&self) -> bool {
        self.values.iter().all(|value| value.is_finite())
    }

    /// Adds `factor` times another matrix of the same shape.
    pub fn add_scaled(&mut self, factor: f64, other: &Self) {
        axpy(factor, &other.values, &mut self.values);
    }

    /// Adds `factor` times `v v'`.
    pub fn add_outer_product(&mut self, factor: f64, v: &[f64]) {
        for i in 0..self.row_count {
            axpy(factor * v[i], v, self.row_mut(i));
        }
    }

    /// Copies the lower triangle over the upper.
    pub fn copy_lower_to_upper(&mut self) {
        // Strips of rows keep the strided reads of a large matrix in cache.
        for start in (0..self.row_count).step_by(STRIP_HEIGHT) {
            let end = self.row_count.min(start + STRIP_HEIGHT);
            for j in 0..end {
                for i in start.max(j + 1)..end {
                    self[(j, i)] = self[(i, j)];
                }
            }
        }
    }

    /// The principal submatrix with rows and columns `indices`, which must be in range.
    #[doc(hidden)]
    pub fn select_submatrix_unchecked(&self, indices: &[usize]) -> Self {
        let mut values = Vec::with_capacity(indices.len().pow(2));
        for &i in indices {
            let row = self.row(i);
            values.extend(indices.iter().map(|&j| row[j]));
        }
        Self { row_count: indices.len(), column_count: indices.len(), values }
    }

    /// The principal submatrix with rows and columns `indices`.
    ///
    /// # Errors
    /// If an index is out of range.
    pub fn select_submatrix(&self, indices: &[usize]) -> Result<Self> {
        check_indices("row", indices.iter().copied(), self.row_count)?;
        check_indices("column", indices.iter().copied(), self.column_count)?;
        Ok(self.select_submatrix_unchecked(indices))
    }

    /// `self · v`, where `v` has one value for each column. With any other length it is NaN.
    pub fn multiply_vector(&self, v: &[f64]) -> Vec<f64> {
        if v.len() != self.column_count {
            return vec![f64::NAN; self.row_count];
        }
        (0..self.row_count).map(|i| dot(self.row(i), v)).collect()
    }

    /// `v' self v`. It is NaN unless `v` has one value for each row and each column.
    pub fn quadratic_form(&self, v: &[f64]) -> f64 {
        if [self.row_count, self.column_count] != [v.len(); 2] {
            return f64::NAN;
        }
        (0..self.row_count).map(|i| v[i] * dot(self.row(i), v)).sum()
    }

    /// The rows before `index`, and the others mutably.
    pub(crate) fn split_rows(
        &mut self,
        index: usize,
    ) -> (ChunksExact<'_, f64>, ChunksExactMut<'_, f64>) {
        let (head, tail) = self.values.split_at_mut(index * self.column_count);
        let row_length = self.column_count.max(1);
        (head.chunks_exact(row_length), tail.chunks_exact_mut(row_length))
    }
}

impl Index<(usize, usize)> for Matrix {
    type Output = f64;

    #[inline]
    fn index(&self, (i, j): (usize, usize)) -> &f64 {
        debug_assert!(j < self.column_count, "column index {j} is out of range");
        &self.values[i * self.column_count + j]
    }
}

impl IndexMut<(usize, usize)> for Matrix {
    #[inline]
    fn index_mut(&mut self, (i, j): (usize, usize)) -> &mut f64 {
        debug_assert!(j < self.column_count, "column index {j} is out of range");
        &mut self.values[i * self.column_count + j]
    }
}

impl TryFrom<Vec<Vec<f64>>> for Matrix {
    type Error = &'static str;

    fn try_from(rows: Vec<Vec<f64>>) -> Result<Self, Self::Error> {
        let column_count = rows.first().map_or(0, Vec::len);
        if rows.iter().any(|row| row.len() != column_count) {
            return Err("the rows of a matrix differ in length");
        }
        Ok(Self { row_count: rows.len(), column_count, values: rows.concat() })
    }
}

impl From<Matrix> for Vec<Vec<f64>> {
    fn from(matrix: Matrix) -> Self {
        (0..matrix.row_count).map(|i| matrix.row(i).to_vec()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_matrix<const N: usize>(rows: &[[f64; N]]) -> Matrix {
        Matrix::from_fn(rows.len(), N, |i, j| rows[i][j])
    }

    #[test]
    fn rejects_out_of_range_indices_and_ragged_rows() {
        let matrix = create_matrix(&[[1.0, 2.0], [3.0, 4.0]]);
        assert_eq!(matrix.get(1, 0), Ok(3.0));
        assert_eq!(matrix.get_column(1), Ok(vec![2.0, 4.0]));
        assert!(matrix.get(0, 2).is_err() && matrix.get(2, 0).is_err());
        assert!(matrix.get_row(2).is_err() && matrix.get_column(2).is_err());
        assert!(matrix.select_submatrix(&[0, 2]).is_err());
        assert!(Matrix::try_from(vec![vec![1.0], vec![]]).is_err());
    }
}
