//! Vectors of sums whose magnitudes can exceed the range of `f64`.

use crate::vector::axpy;

/// A table in which each row is a shift and a vector, and stands for `exp(shift) * vector`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ScaledSums {
    width: usize,
    /// Each row's shift, followed by its `width` values.
    values: Vec<f64>,
}

impl ScaledSums {
    /// `row_count` vectors of `width` zeros.
    pub fn new(row_count: usize, width: usize) -> Self {
        let mut values = vec![0.0; row_count * (width + 1)];
        for shift in values.iter_mut().step_by(width + 1) {
            *shift = f64::NEG_INFINITY;
        }
        Self { width, values }
    }

    /// The table whose [`as_slice`](Self::as_slice) is `values`.
    pub fn from_values(width: usize, values: Vec<f64>) -> Self {
        Self { width, values }
    }

    /// Each row's shift, followed by its vector.
    pub fn as_slice(&self) -> &[f64] {
        &self.values
    }

    /// The length of each vector.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.values.len() / (self.width + 1)
    }

    /// Removes the rows from `row_count` on.
    pub fn truncate(&mut self, row_count: usize) {
        self.values.truncate(row_count * (self.width + 1));
    }

    /// The shift and the vector of the row at `index`. The shift of an empty sum is -∞.
    #[inline]
    pub fn get_row(&self, index: usize) -> (f64, &[f64]) {
        let row = &self.values[index * (self.width + 1)..][..self.width + 1];
        (row[0], &row[1..])
    }

    /// Adds `exp(shift) * vector` to the row at `index`, which keeps the larger shift.
    #[inline]
    pub fn add_to_row(&mut self, index: usize, (shift, vector): (f64, &[f64])) {
        if shift == f64::NEG_INFINITY {
            return;
        }
        let (row_shift, sums) =
            self.values[index * (self.width + 1)..][..self.width + 1].split_at_mut(1);
        if shift > row_shift[0] {
            let factor = (row_shift[0] - shift).exp();
            for sum in sums.iter_mut() {
                *sum *= factor;
            }
            row_shift[0] = shift;
        }
        axpy(if shift == row_shift[0] { 1.0 } else { (shift - row_shift[0]).exp() }, vector, sums);
    }
}
