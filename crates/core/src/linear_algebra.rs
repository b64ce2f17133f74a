//! Matrix products, the Cholesky factor, inverses and linear dependence.
//!
//! The work is in the kernels of `batch_product`. A general library of linear algebra takes half of
//! the build time of a model crate, and has a high fixed cost on the small matrices of a typical fit.

use std::ops::Range;

use crate::{
    kernel::{add_batch_products, compute_inner_products},
    matrix::Matrix,
    vector::{axpy, dot},
    vectorised,
};

/// A column is linearly dependent if its pivot is below this fraction of its magnitude.
const DEPENDENCE_TOLERANCE: f64 = 1e-11;
/// A squared Cholesky pivot below this fraction of its diagonal entry is rounding error.
const PIVOT_TOLERANCE: f64 = 1e-15;
/// The number of rows that are updated in one pass over the earlier rows.
const PANEL_HEIGHT: usize = 16;

fn iter_panels(row_count: usize) -> impl Iterator<Item = Range<usize>> {
    (0..row_count)
        .step_by(PANEL_HEIGHT)
        .map(move |start| start..row_count.min(start + PANEL_HEIGHT))
}

/// Adds to `columns` of each row `i` of `panel` the sum of `get_factor(i, k)` times each earlier row
/// `k`.
fn add_earlier_rows(
    matrix: &mut Matrix,
    panel: Range<usize>,
    columns: Range<usize>,
    get_factor: impl Fn(&Matrix, usize, usize) -> f64,
) {
    if panel.start == 0 {
        return;
    }
    let mut factors = Matrix::zeros(panel.len(), panel.start);
    for k in 0..panel.start {
        for i in panel.clone() {
            factors[(i - panel.start, k)] = get_factor(matrix, i, k);
        }
    }
    let (earlier_rows, later_rows) = matrix.split_rows(panel.start);
    let sources = Vec::from_iter(earlier_rows.map(|row| &row[columns.clone()]));
    let outputs = later_rows.take(panel.len()).map(|row| &mut row[columns.clone()]);
    add_batch_products(&sources, &factors, outputs.collect());
}

/// Replaces the upper triangle of a symmetric `matrix` by the `U` of `U' diag(signs) U`, and returns
/// the signs. A pivot within `tolerance * magnitude[j]` of 0 gets a sign of 0, which omits its column.
fn factorise_in_place(matrix: &mut Matrix, tolerance: f64, magnitude: &[f64]) -> Vec<f64> {
    let dimension = matrix.row_count();
    let mut signs = vec![0.0; dimension];
    for panel in iter_panels(dimension) {
        add_earlier_rows(matrix, panel.clone(), panel.start..dimension, |matrix, i, k| {
            -signs[k] * matrix[(k, i)]
        });
        vectorised!(for j in panel.clone() {
            let mut rows = matrix.split_rows(j).1;
            let Some(row) = rows.next() else { break };
            let pivot = row[j];
            if pivot.abs() > tolerance * magnitude[j].abs() {
                signs[j] = pivot.signum();
                let root = pivot.abs().sqrt();
                let scale = signs[j] / root;
                for entry in &mut row[j + 1..] {
                    *entry *= scale;
                }
                row[j] = root;
                for (i, later_row) in (j + 1..panel.end).zip(rows) {
                    axpy(-signs[j] * row[i], &row[i..], &mut later_row[i..]);
                }
            } else {
                row.fill(0.0);
            }
        });
    }
    signs
}

/// Replaces `values` by the solution of `U'x = values`, which is 0 for an omitted column.
fn solve_transposed(upper: &Matrix, values: &mut [f64]) {
    vectorised!(for j in 0..upper.row_count() {
        let row = &upper.row(j)[j..];
        values[j] = if row[0] == 0.0 { 0.0 } else { values[j] / row[0] };
        axpy(-values[j], &row[1..], &mut values[j + 1..]);
    });
}

impl Matrix {
    /// `self · other'`.
    pub fn multiply_transposed(&self, other: &Self) -> Self {
        let [vectors, columns] = [self, other]
            .map(|matrix| Vec::from_iter((0..matrix.row_count()).map(|i| matrix.row(i))));
        compute_inner_products(&columns, &vectors)
    }

    /// `self · middle · self'` for a symmetric `middle`: the covariance of `self` times a vector.
    pub fn compute_sandwich(&self, middle: &Self) -> Self {
        let mut product = self.multiply_transposed(middle).multiply_transposed(self);
        product.copy_lower_to_upper();
        product
    }

    /// The Cholesky factor of a symmetric matrix, if it is positive definite beyond rounding error.
    /// It reads only the upper triangle.
    pub fn cholesky(&self) -> Option<Cholesky> {
        let mut factor = self.clone();
        let signs = factorise_in_place(&mut factor, PIVOT_TOLERANCE, &self.diagonal());
        signs.iter().all(|&sign| sign == 1.0).then_some(Cholesky(factor))
    }

    /// The inverse of a square matrix that need not be symmetric, by Gauss-Jordan elimination with
    /// partial pivoting. It is not finite if the matrix is singular.
    pub fn invert(&self) -> Self {
        let dimension = self.row_count();
        let mut rows: Vec<Vec<f64>> = self.clone().into();
        let mut pivot_indices = Vec::with_capacity(dimension);
        vectorised!(for j in 0..dimension {
            let compare_rows =
                |&a: &usize, &b: &usize| rows[a][j].abs().total_cmp(&rows[b][j].abs());
            pivot_indices.push((j..dimension).max_by(compare_rows).unwrap_or(j));
            rows.swap(j, pivot_indices[j]);
            let mut pivot_row = std::mem::take(&mut rows[j]);
            let pivot = std::mem::replace(&mut pivot_row[j], 1.0);
            for entry in &mut pivot_row {
                *entry /= pivot;
            }
            for row in rows.iter_mut().filter(|row| !row.is_empty()) {
                axpy(-std::mem::take(&mut row[j]), &pivot_row, row);
            }
            rows[j] = pivot_row;
        });
        for row in &mut rows {
            for (j, &pivot_index) in pivot_indices.iter().enumerate().rev() {
                row.swap(j, pivot_index);
            }
        }
        Self::from_fn(dimension, dimension, |i, j| rows[i][j])
    }

    /// The columns in `order` that are linearly independent of those that precede them.
    ///
    /// `magnitude` holds, for each column, the magnitude of the summands of its diagonal entry,
    /// which bounds that entry's rounding error. Pivots can be negative, as those of the observed
    /// information are away from a maximum.
    #[doc(hidden)]
    pub fn find_independent_columns(&self, order: &[usize], magnitude: &[f64]) -> Vec<usize> {
        let mut factor = self.select_submatrix_unchecked(order);
        let magnitude = Vec::from_iter(order.iter().map(|&j| magnitude[j]));
        let signs = factorise_in_place(&mut factor, DEPENDENCE_TOLERANCE, &magnitude);
        order.iter().zip(signs).filter_map(|(&j, sign)| (sign != 0.0).then_some(j)).collect()
    }

    /// `v' self⁻ v` with a generalised inverse, and the rank: a chi-square statistic and its
    /// degrees of freedom. Directions with no variance are left out, and a negative one gives NaN.
    #[doc(hidden)]
    pub fn compute_inverse_quadratic_form(&self, v: &[f64]) -> (f64, usize) {
        let mut factor = self.clone();
        let signs = factorise_in_place(&mut factor, DEPENDENCE_TOLERANCE, &self.diagonal());
        let mut solution = v[..self.row_count()].to_vec();
        solve_transposed(&factor, &mut solution);
        let statistic = if signs.contains(&-1.0) { f64::NAN } else { dot(&solution, &solution) };
        (statistic, signs.iter().filter(|&&sign| sign != 0.0).count())
    }
}

/// The factor `L` of a positive definite matrix `L L'`.
#[derive(Debug, Clone)]
pub struct Cholesky(Matrix);

impl Cholesky {
    /// The solution `x` of `L L' x = right_side`.
    pub fn solve(&self, right_side: &[f64]) -> Vec<f64> {
        let mut solution = right_side.to_vec();
        solve_transposed(&self.0, &mut solution);
        vectorised!(for j in (0..solution.len()).rev() {
            let column = self.get_lower_column(j);
            solution[j] = (solution[j] - dot(&column[1..], &solution[j + 1..])) / column[0];
        });
        solution
    }

    fn invert_factor(&self) -> Matrix {
        let upper = &self.0;
        let mut inverse = Matrix::identity(upper.row_count());
        for panel in iter_panels(upper.row_count()) {
            add_earlier_rows(&mut inverse, panel.clone(), 0..panel.start, |_, i, k| -upper[(k, i)]);
            vectorised!(for j in panel.clone() {
                let mut rows = inverse.split_rows(j).1;
                let Some(row) = rows.next() else { break };
                let scale = 1.0 / upper[(j, j)];
                for entry in &mut row[..=j] {
                    *entry *= scale;
                }
                for (i, later_row) in (j + 1..panel.end).zip(rows) {
                    axpy(-upper[(j, i)], &row[..=j], later_row);
                }
            });
        }
        inverse
    }

    /// The inverse of the matrix.
    pub fn inverse(&self) -> Matrix {
        let dimension = self.0.row_count();
        let root = self.invert_factor();
        let mut inverse = Matrix::zeros(dimension, dimension);
        for panel in iter_panels(dimension) {
            let sources =
                Vec::from_iter((panel.start..dimension).map(|k| &root.row(k)[..panel.end]));
            let factors =
                Matrix::from_fn(panel.len(), sources.len(), |i, k| sources[k][panel.start + i]);
            let outputs = inverse.split_rows(panel.start).1.take(panel.len());
            add_batch_products(
                &sources,
                &factors,
                outputs.map(|row| &mut row[..panel.end]).collect(),
            );
        }
        inverse.copy_lower_to_upper();
        inverse
    }

    /// The logarithm of the determinant of the matrix.
    pub fn ln_determinant(&self) -> f64 {
        2.0 * self.0.diagonal().iter().map(|pivot| pivot.ln()).sum::<f64>()
    }

    /// Column `j` of `L`, from its diagonal entry.
    pub(crate) fn get_lower_column(&self, j: usize) -> &[f64] {
        &self.0.row(j)[j..]
    }

    /// The entry of `L` in row `i` and column `j`.
    pub fn get_entry(&self, i: usize, j: usize) -> f64 {
        if i < j { 0.0 } else { self.0[(j, i)] }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_matrix<const N: usize>(rows: &[[f64; N]]) -> Matrix {
        Matrix::from_fn(rows.len(), N, |i, j| rows[i][j])
    }

    fn assert_close(actual: &Matrix, expected: &Matrix) {
        for i in 0..expected.row_count() {
            let difference = crate::vector::add_scaled(actual.row(i), expected.row(i), -1.0);
            assert!(difference.iter().all(|x| x.abs() < 1e-14), "row {i}: {difference:?}");
        }
    }

    #[test]
    fn cholesky_factor_matches_closed_form() {
        // L = [[2, 0], [1, 3]], so the determinant is 36.
        let factor = create_matrix(&[[4.0, 2.0], [2.0, 10.0]]).cholesky().unwrap();
        let lower = Matrix::from_fn(2, 2, |i, j| factor.get_entry(i, j));
        assert_close(&lower, &create_matrix(&[[2.0, 0.0], [1.0, 3.0]]));
        assert_close(
            &create_matrix(&[[1.0, 2.0]]),
            &vec![factor.solve(&[8.0, 22.0])].try_into().unwrap(),
        );
        let expected_inverse =
            create_matrix(&[[10.0 / 36.0, -2.0 / 36.0], [-2.0 / 36.0, 4.0 / 36.0]]);
        assert_close(&factor.inverse(), &expected_inverse);
        assert!((factor.ln_determinant() - 36f64.ln()).abs() < 1e-14);
    }

    #[test]
    fn cholesky_rejects_indefinite_and_numerically_singular_matrices() {
        assert!(create_matrix(&[[1.0, 2.0], [2.0, 1.0]]).cholesky().is_none());
        assert!(create_matrix(&[[1.0, 1.0], [1.0, 1.0 + f64::EPSILON]]).cholesky().is_none());
    }

    #[test]
    fn inverts_asymmetric_matrix() {
        let inverse = create_matrix(&[[1.0, 2.0], [3.0, 4.0]]).invert();
        assert_close(&inverse, &create_matrix(&[[-2.0, 1.0], [1.5, -0.5]]));
    }

    #[test]
    fn drops_the_last_dependent_column_in_the_given_order() {
        // The cross products of the columns x, y and x + y, for orthonormal x and y.
        let gram = create_matrix(&[[1.0, 0.0, 1.0], [0.0, 1.0, 1.0], [1.0, 1.0, 2.0]]);
        assert_eq!(gram.find_independent_columns(&[0, 1, 2], &gram.diagonal()), [0, 1]);
        assert_eq!(gram.find_independent_columns(&[2, 1, 0], &gram.diagonal()), [2, 1]);
        assert_eq!(gram.compute_inverse_quadratic_form(&[3.0, 4.0, 7.0]), (25.0, 2));
    }

    #[test]
    fn autoregressive_correlation_has_tridiagonal_inverse() {
        for dimension in [2, PANEL_HEIGHT, 3 * PANEL_HEIGHT + 5] {
            let correlation =
                Matrix::from_fn(dimension, dimension, |i, j| 0.5_f64.powi(i.abs_diff(j) as i32));
            let expected = Matrix::from_fn(dimension, dimension, |i, j| match i.abs_diff(j) {
                0 if i == 0 || i + 1 == dimension => 1.0 / 0.75,
                0 => 1.25 / 0.75,
                1 => -0.5 / 0.75,
                _ => 0.0,
            });
            assert_close(&correlation.cholesky().unwrap().inverse(), &expected);
            assert_close(&correlation.invert(), &expected);
            assert_close(&expected.compute_sandwich(&correlation), &expected);
        }
    }

    #[test]
    fn finds_dependent_columns_of_an_indefinite_matrix_in_later_panels() {
        // Column `j` repeats column `j % 20` of a matrix whose diagonal alternates in sign.
        let matrix = Matrix::from_fn(45, 45, |i, j| match (i % 20, j % 20) {
            (i, j) if i == j => [30.0, -30.0][i % 2],
            (i, j) => ((i * j) as f64).sin(),
        });
        let order = Vec::from_iter(0..45);
        assert_eq!(matrix.find_independent_columns(&order, &matrix.diagonal()), order[..20]);
        assert!(matrix.compute_inverse_quadratic_form(&[1.0; 45]).0.is_nan());
    }
}
