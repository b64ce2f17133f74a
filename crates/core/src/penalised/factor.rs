//! A Cholesky factor that is updated as coefficients enter and leave the active set.

use crate::{
    kernel::{axpy, dot},
    matrix::Matrix,
    vectorised,
};

/// The fraction of each diagonal entry that is added to it, so that aliased columns have a factor.
/// It changes the steps and not the solution.
const RELATIVE_DAMPING: f64 = 1e-9;
/// The damping of a coefficient that has no information.
const MIN_DAMPING: f64 = 1e-14;
/// The factor is recomputed if more than one in this many of its indices would be updated.
const MAX_UPDATE_RATIO: usize = 4;
/// The number of new columns that stay in L1 cache during one pass over the factor.
const ADDITIONS_PER_PASS: usize = 8;
/// The number of indices that a new factor can gain before its rows are reallocated.
const SPARE_CAPACITY: usize = 64;

/// A symmetric matrix by rows, with a value to add to each diagonal entry.
#[derive(Clone, Copy)]
pub(super) struct ShiftedMatrix<'a> {
    pub(super) rows: &'a [Vec<f64>],
    pub(super) shifts: &'a [f64],
}

impl ShiftedMatrix<'_> {
    fn compute_damping(self, index: usize) -> f64 {
        RELATIVE_DAMPING * self.rows[index][index].abs() + MIN_DAMPING
    }

    fn compute_diagonal_entry(self, index: usize) -> f64 {
        self.rows[index][index] + self.shifts[index] + self.compute_damping(index)
    }
}

/// The upper triangular `U` for which `U'U` is a principal submatrix.
#[derive(Debug, Clone, Default)]
pub(super) struct ActiveFactor {
    /// The submatrix's indices into the matrix, in the order of the factor.
    indices: Vec<usize>,
    /// Each row of `U`, from its diagonal entry.
    rows: Vec<Vec<f64>>,
}

impl ActiveFactor {
    pub(super) fn indices(&self) -> &[usize] {
        &self.indices
    }

    /// As `clone_from`, but reuses the allocation of each row.
    pub(super) fn copy_from(&mut self, other: &Self) {
        self.indices.clone_from(&other.indices);
        self.rows.clone_from(&other.rows);
    }

    /// Makes this the factor of the indices that are `is_active`. `matrix` must be the one that was
    /// used for the present indices, or an extension of it.
    pub(super) fn select_indices(&mut self, matrix: ShiftedMatrix, is_active: &[bool]) {
        let mut is_absent = is_active.to_vec();
        for &index in &self.indices {
            is_absent[index] = false;
        }
        let additions = Vec::from_iter((0..is_active.len()).filter(|&index| is_absent[index]));
        let removal_count = self.indices.iter().filter(|&&index| !is_active[index]).count();
        if MAX_UPDATE_RATIO * (additions.len() + removal_count) > self.indices.len()
            && let Some(factor) = Self::factorise(matrix, is_active)
        {
            *self = factor;
            return;
        }
        for position in (0..self.indices.len()).rev() {
            if !is_active[self.indices[position]] {
                self.remove_position(position);
            }
        }
        for additions in additions.chunks(ADDITIONS_PER_PASS) {
            self.append_indices(matrix, additions);
        }
    }

    /// The blocked factorisation, which fails if rounding makes the submatrix indefinite.
    fn factorise(matrix: ShiftedMatrix, is_active: &[bool]) -> Option<Self> {
        let indices = Vec::from_iter((0..is_active.len()).filter(|&index| is_active[index]));
        let size = indices.len();
        // The factorisation reads only the upper triangle.
        let mut submatrix = Matrix::zeros(size, size);
        for (i, &index) in indices.iter().enumerate() {
            let source = &matrix.rows[index][..];
            for (entry, &j) in submatrix.row_mut(i)[i..].iter_mut().zip(&indices[i..]) {
                *entry = source[j];
            }
            submatrix[(i, i)] = matrix.compute_diagonal_entry(index);
        }
        let cholesky = submatrix.cholesky()?;
        let copy_row = |i: usize| {
            let mut row = Vec::with_capacity(size - i + SPARE_CAPACITY);
            row.extend_from_slice(cholesky.get_lower_column(i));
            row
        };
        Some(Self { indices, rows: (0..size).map(copy_row).collect() })
    }

    /// Appends `additions`, with one pass over the factor for all of them.
    fn append_indices(&mut self, matrix: ShiftedMatrix, additions: &[usize]) {
        let old_count = self.indices.len();
        self.indices.extend(additions);
        let gather_column = |(k, &index): (usize, &usize)| {
            let source = &matrix.rows[index][..];
            Vec::from_iter(self.indices[..old_count + k].iter().map(|&j| source[j]))
        };
        let mut columns = Vec::from_iter(additions.iter().enumerate().map(gather_column));
        self.substitute_forward(&mut Vec::from_iter(
            columns.iter_mut().map(|column| &mut column[..old_count]),
        ));
        vectorised!(for (k, &index) in additions.iter().enumerate() {
            let Some((column, later_columns)) = columns[k..].split_first_mut() else { break };
            let square = matrix.compute_diagonal_entry(index) - dot(column, column);
            let pivot = square.max(matrix.compute_damping(index)).sqrt();
            for later_column in later_columns {
                later_column[column.len()] =
                    (later_column[column.len()] - dot(column, later_column)) / pivot;
            }
            column.push(pivot);
        });
        self.rows.resize_with(self.indices.len(), || Vec::with_capacity(SPARE_CAPACITY));
        for (i, row) in self.rows.iter_mut().enumerate() {
            row.extend(columns[i.saturating_sub(old_count)..].iter().map(|column| column[i]));
        }
    }

    /// Replaces each of `vectors` by the solution of `U'x = vector`.
    fn substitute_forward(&self, vectors: &mut [&mut [f64]]) {
        let (quads, remainder) = self.rows.as_chunks::<4>();
        vectorised!(for (start, [a, b, c, d]) in (0..).step_by(4).zip(quads) {
            let inverse_pivots = [1.0 / a[0], 1.0 / b[0], 1.0 / c[0], 1.0 / d[0]];
            for vector in vectors.iter_mut() {
                let (head, tail) = vector[start..].split_at_mut(4);
                let x0 = head[0] * inverse_pivots[0];
                let x1 = (head[1] - x0 * a[1]) * inverse_pivots[1];
                let x2 = (head[2] - x0 * a[2] - x1 * b[1]) * inverse_pivots[2];
                let x3 = (head[3] - x0 * a[3] - x1 * b[2] - x2 * c[1]) * inverse_pivots[3];
                head.copy_from_slice(&[x0, x1, x2, x3]);
                if [x0, x1, x2, x3] == [0.0; 4] {
                    continue;
                }
                let entries = a[4..].iter().zip(&b[3..]).zip(c[2..].iter().zip(&d[1..]));
                for (value, ((a, b), (c, d))) in tail.iter_mut().zip(entries) {
                    *value -= (x0 * a + x1 * b) + (x2 * c + x3 * d);
                }
            }
        });
        for (i, row) in (4 * quads.len()..).zip(remainder) {
            for vector in vectors.iter_mut() {
                vector[i] /= row[0];
                axpy(-vector[i], &row[1..], &mut vector[i + 1..]);
            }
        }
    }

    /// Removes one index, and merges its row into the later ones by Givens rotations.
    pub(super) fn remove_position(&mut self, position: usize) {
        self.indices.remove(position);
        let mut removed_row = self.rows.remove(position);
        let (earlier_rows, later_rows) = self.rows.split_at_mut(position);
        for (i, row) in earlier_rows.iter_mut().enumerate() {
            row.remove(position - i);
        }
        vectorised!(for (i, row) in later_rows.iter_mut().enumerate() {
            let tail = &mut removed_row[i + 1..];
            let inverse_norm = 1.0 / (row[0] * row[0] + tail[0] * tail[0]).sqrt();
            let cosine = row[0] * inverse_norm;
            let sine = tail[0] * inverse_norm;
            for (a, b) in row.iter_mut().zip(tail) {
                (*a, *b) = (cosine * *a + sine * *b, cosine * *b - sine * *a);
            }
        });
    }

    /// Replaces `values` by the solution of `U'Ux = values`.
    pub(super) fn solve(&self, values: &mut [f64]) {
        self.substitute_forward(&mut [values]);
        let (quads, remainder) = self.rows.as_chunks::<4>();
        for (k, row) in remainder.iter().enumerate().rev() {
            let i = 4 * quads.len() + k;
            values[i] = (values[i] - dot(&row[1..], &values[i + 1..])) / row[0];
        }
        vectorised!(for (index, [a, b, c, d]) in quads.iter().enumerate().rev() {
            let (head, tail) = values[4 * index..].split_at_mut(4);
            let sums = dot_quad([&a[4..], &b[3..], &c[2..], &d[1..]], tail);
            let x3 = (head[3] - sums[3]) * (1.0 / d[0]);
            let x2 = (head[2] - sums[2] - c[1] * x3) * (1.0 / c[0]);
            let x1 = (head[1] - sums[1] - b[2] * x3 - b[1] * x2) * (1.0 / b[0]);
            let x0 = (head[0] - sums[0] - a[3] * x3 - a[2] * x2 - a[1] * x1) * (1.0 / a[0]);
            head.copy_from_slice(&[x0, x1, x2, x3]);
        });
    }
}

/// The inner product of each of `rows` with `vector`, which has their length.
#[inline(always)]
fn dot_quad(rows: [&[f64]; 4], vector: &[f64]) -> [f64; 4] {
    let (chunks, remainder) = vector.as_chunks::<4>();
    let [a, b, c, d] = rows;
    let left = a.as_chunks::<4>().0.iter().zip(b.as_chunks::<4>().0);
    let right = c.as_chunks::<4>().0.iter().zip(d.as_chunks::<4>().0);
    let mut lanes = [[0.0; 4]; 4];
    for (x, ((a, b), (c, d))) in chunks.iter().zip(left.zip(right)) {
        for (lanes, row) in lanes.iter_mut().zip([a, b, c, d]) {
            for k in 0..4 {
                lanes[k] += row[k] * x[k];
            }
        }
    }
    // Without `black_box`, the compiler narrows the loop's vectors to match this reduction.
    let lanes = std::hint::black_box(lanes);
    let mut sums = [0.0; 4];
    for (j, [s0, s1, s2, s3]) in lanes.into_iter().enumerate() {
        sums[j] = (s0 + s2) + (s1 + s3) + dot(&rows[j][4 * chunks.len()..], remainder);
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn updated_factor_solves_the_selected_system() {
        let size = 24_usize;
        let create_row = |i: usize| (0..size).map(|j| 0.6_f64.powi(i.abs_diff(j) as i32)).collect();
        let rows: Vec<Vec<f64>> = (0..size).map(create_row).collect();
        let matrix = ShiftedMatrix { rows: &rows, shifts: &vec![0.25; size] };
        let mut factor = ActiveFactor::default();
        for inactive_indices in [[3, 7], [0, 7], [0, 23], [11, 12]] {
            let is_active = Vec::from_iter((0..size).map(|i| !inactive_indices.contains(&i)));
            factor.select_indices(matrix, &is_active);
            let indices = factor.indices();
            assert!(indices.len() == size - 2 && indices.iter().all(|&index| is_active[index]));
            let mut solution = Vec::from_iter(indices.iter().map(|&index| index as f64));
            factor.solve(&mut solution);
            for (&i, own_value) in indices.iter().zip(&solution) {
                let product: f64 =
                    indices.iter().zip(&solution).map(|(&j, x)| rows[i][j] * x).sum();
                assert!((product + 0.25 * own_value - i as f64).abs() < 1e-7);
            }
        }
    }
}
