//! Columns that are standardised with one fold's weights, without being copied.

use crate::{
    data::Design,
    kernel::{
        Values, add_batch_products, compute_inner_products, map_rows, sum, sum_pairwise_terms,
    },
    matrix::Matrix,
    vectorised,
};

/// Products are centred after summation, which loses digits in proportion to a column's distance
/// from 0. A column is therefore copied and shifted if that exceeds this multiple of its range.
const MAX_ORIGIN_DISTANCE: f64 = 4.0;
/// A column whose standard deviation is below this fraction of its mean varies only by rounding.
const CONSTANT_TOLERANCE: f64 = 1e-14;

/// The columns of a design, which all folds share. Any intercept is a last column of ones.
pub(super) struct SharedColumns {
    values: Vec<Values>,
    /// The value that was subtracted from each column.
    shifts: Vec<f64>,
    /// The range of each column of the design.
    ranges: Vec<f64>,
}

impl SharedColumns {
    pub(super) fn new(design: &Design, has_intercept: bool) -> Self {
        let mut shared = Self { values: Vec::new(), shifts: Vec::new(), ranges: Vec::new() };
        for (column, statistics) in design.columns().iter().zip(design.column_statistics()) {
            let range = statistics.max - statistics.min;
            if statistics.centre.abs() > MAX_ORIGIN_DISTANCE * range {
                shared.values.push(column.iter().map(|x| x - statistics.centre).collect());
                shared.shifts.push(statistics.centre);
            } else {
                shared.values.push(column.clone());
                shared.shifts.push(0.0);
            }
            shared.ranges.push(range);
        }
        if has_intercept {
            shared.values.push(vec![1.0; design.row_count()].into());
            shared.shifts.push(0.0);
        }
        shared
    }

    /// The centre and the scale of `column`, whose scale is 0 if it is constant where `weights`,
    /// which sum to `total_weight`, are positive.
    fn compute_centre_and_scale(
        &self,
        column: usize,
        weights: &[f64],
        total_weight: f64,
    ) -> (f64, f64) {
        let Some(range) = self.ranges.get(column) else { return (0.0, 1.0) };
        let values = &self.values[column][..];
        // Deviations from an included value are exactly 0 in a constant column, and their squares
        // cannot overflow in units of the range.
        let origin = values[weights.iter().position(|&weight| weight > 0.0).unwrap_or_default()];
        let inverse_range = 1.0 / range;
        let centre = origin
            + vectorised!(sum_pairwise_terms(values, weights, |x, w| w * (x - origin)))
                / total_weight;
        let square_sum = vectorised!(sum_pairwise_terms(values, weights, |x, w| {
            let deviation = (x - centre) * inverse_range;
            w * deviation * deviation
        }));
        let deviation = range * (square_sum / total_weight).sqrt();
        let is_varying = deviation.is_normal()
            && deviation > CONSTANT_TOLERANCE * (centre + self.shifts[column]).abs();
        (centre, if is_varying { 1.0 / deviation } else { 0.0 })
    }
}

/// Columns with a weighted mean of 0 and a weighted variance of 1, except for the intercept's.
pub(super) struct StandardisedColumns<'a> {
    shared: &'a SharedColumns,
    /// The slices of `shared`, which cost a cache miss each to look up there.
    values: Vec<&'a [f64]>,
    centres: Vec<f64>,
    scales: Vec<f64>,
    pub(super) row_count: usize,
    /// The sum of the weights: `n` in the objective.
    pub(super) total_weight: f64,
    /// The smallest positive weight.
    pub(super) min_weight: f64,
}

impl<'a> StandardisedColumns<'a> {
    /// The columns standardised with `weights`, in which a held-out row has 0.
    pub(super) fn new(shared: &'a SharedColumns, weights: &[f64]) -> Self {
        let total_weight = sum(weights);
        let moments = map_rows(shared.values.len(), 4 * weights.len(), |column| {
            shared.compute_centre_and_scale(column, weights, total_weight)
        });
        let (centres, scales) = moments.into_iter().unzip();
        let positive_weights = weights.iter().copied().filter(|&weight| weight > 0.0);
        let min_weight = positive_weights.fold(f64::INFINITY, f64::min);
        let values = shared.values.iter().map(|values| &values[..]).collect();
        Self { shared, values, centres, scales, row_count: weights.len(), total_weight, min_weight }
    }

    /// The number of columns, with the intercept's.
    pub(super) fn column_count(&self) -> usize {
        self.scales.len()
    }

    /// The reciprocal of the standard deviation of `column`, or 0 if it is constant.
    pub(super) fn get_scale(&self, column: usize) -> f64 {
        self.scales[column]
    }

    /// The mean of `column` in the design's units, or 0 for the intercept's.
    pub(super) fn get_mean(&self, column: usize) -> f64 {
        self.centres[column] + self.shared.shifts[column]
    }

    /// The stored values of `column`, and the function that standardises one.
    #[inline(always)]
    pub(super) fn get_column(&self, column: usize) -> (&[f64], impl Fn(f64) -> f64 + Copy) {
        let centre = self.centres[column];
        let scale = self.scales[column];
        (self.values[column], move |x| (x - centre) * scale)
    }

    fn select_values(&self, columns: &[usize]) -> Vec<&[f64]> {
        columns.iter().map(|&column| self.values[column]).collect()
    }

    /// Sets `outputs[v]` to any `offset` plus `columns` times row `v` of `coefficients`.
    pub(super) fn write_products(
        &self,
        columns: &[usize],
        mut coefficients: Matrix,
        offset: Option<&[f64]>,
        mut outputs: Vec<&mut [f64]>,
    ) {
        for (v, output) in outputs.iter_mut().enumerate() {
            let mut constant = 0.0;
            for (coefficient, &column) in coefficients.row_mut(v).iter_mut().zip(columns) {
                *coefficient *= self.scales[column];
                constant -= *coefficient * self.centres[column];
            }
            output.fill(constant);
            for (value, offset) in output.iter_mut().zip(offset.unwrap_or_default()) {
                *value += offset;
            }
        }
        add_batch_products(&self.select_values(columns), &coefficients, outputs);
    }

    /// The inner product of each of `vectors` (by row of the result) with each of `columns`,
    /// divided by the total weight.
    pub(super) fn compute_mean_products(&self, columns: &[usize], vectors: &[&[f64]]) -> Matrix {
        let mut products = compute_inner_products(&self.select_values(columns), vectors);
        let inverse_weight = 1.0 / self.total_weight;
        for (v, vector) in vectors.iter().enumerate() {
            let total = vectorised!(sum(vector));
            for (product, &column) in products.row_mut(v).iter_mut().zip(columns) {
                *product = (*product - self.centres[column] * total)
                    * (self.scales[column] * inverse_weight);
            }
        }
        products
    }
}
