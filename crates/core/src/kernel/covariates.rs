//! Columns that are centred and scaled on read, and the matrix kernels over all of their rows.

use std::{ops::Range, sync::Arc};

use super::{
    block::Block,
    factor::CodedColumns,
    memory::{CACHE_LINE_LENGTH, prefetch},
    parallel::{MAX_RUN_LENGTH, map_items, split_into_chunks},
    values::Values,
};
use crate::{
    vector::{sum_lanes, sum_pairwise_terms},
    vectorised,
};

/// Standardised columns, `(x - centre) * scale`, with values in `[-1, 1]`.
///
/// No fit then depends on a column's unit or origin, and a step in a coefficient bounds the step
/// in the linear predictor. The columns themselves are shared, never copied.
#[derive(Debug, Clone)]
pub struct Covariates {
    row_count: usize,
    columns: Vec<Values>,
    centres: Vec<f64>,
    scales: Vec<f64>,
    /// The columns that the kernels read as numbers. Any other is in `factors`, or is constant.
    dense_columns: Vec<usize>,
    factors: Vec<CodedColumns>,
}

impl Covariates {
    /// Columns of `row_count` values each, with a centre and a scale for each column.
    pub(crate) fn from_parts(
        row_count: usize,
        columns: Vec<Values>,
        centres: Vec<f64>,
        scales: Vec<f64>,
    ) -> Self {
        let mut dense_columns = Vec::with_capacity(columns.len());
        let mut factors: Vec<CodedColumns> = Vec::new();
        for (j, column) in columns.iter().enumerate() {
            let Some((factor, level)) = column.as_level() else {
                dense_columns.push(j);
                continue;
            };
            if scales[j] == 0.0 {
                continue;
            }
            // A level that most rows have is centred at 1, which its codes cannot represent.
            if (centres[j], scales[j]) != (0.0, 1.0) {
                dense_columns.push(j);
                continue;
            }
            let has_free_level = |coded: &CodedColumns| {
                Arc::ptr_eq(&coded.factor, factor)
                    && coded.column_by_level[level as usize].is_none()
            };
            let index = factors.iter().position(has_free_level).unwrap_or_else(|| {
                let column_by_level = vec![None; factor.level_count()];
                factors.push(CodedColumns { factor: factor.clone(), column_by_level });
                factors.len() - 1
            });
            factors[index].column_by_level[level as usize] = Some(j as u32);
        }
        Self { row_count, columns, centres, scales, dense_columns, factors }
    }

    /// Columns of `row_count` values each, with centre 0 and scale 1.
    pub fn unscaled(row_count: usize, columns: Vec<Values>) -> Self {
        let column_count = columns.len();
        Self::from_parts(row_count, columns, vec![0.0; column_count], vec![1.0; column_count])
    }

    /// The same columns, centred at `centres`.
    #[must_use]
    pub fn with_centres(self, centres: Vec<f64>) -> Self {
        Self::from_parts(self.row_count, self.columns, centres, self.scales)
    }

    /// The same columns after a column of ones.
    #[must_use]
    pub fn with_constant(mut self) -> Self {
        self.columns.insert(0, vec![1.0; self.row_count].into());
        self.centres.insert(0, 0.0);
        self.scales.insert(0, 1.0);
        Self::from_parts(self.row_count, self.columns, self.centres, self.scales)
    }

    /// The same columns at `rows`, in that order.
    pub fn select_rows_unchecked(&self, rows: &[u32]) -> Self {
        let columns = Values::select_rows_in_columns(&self.columns, rows);
        Self::from_parts(rows.len(), columns, self.centres.clone(), self.scales.clone())
    }

    /// The columns at `indices`, in that order.
    ///
    /// # Panics
    /// If an index is out of range.
    pub fn select_columns(&self, indices: &[usize]) -> Self {
        let select = |values: &[f64]| indices.iter().map(|&j| values[j]).collect();
        let columns = indices.iter().map(|&j| self.columns[j].clone()).collect();
        Self::from_parts(self.row_count, columns, select(&self.centres), select(&self.scales))
    }

    /// The indices of the columns that are not among the [`factors`](Self::factors), and not
    /// constant indicators.
    pub fn dense_columns(&self) -> &[usize] {
        &self.dense_columns
    }

    /// The columns that are read as codes, by factor.
    pub fn factors(&self) -> &[CodedColumns] {
        &self.factors
    }

    /// Whether every column is read as numbers.
    pub fn is_dense(&self) -> bool {
        self.dense_columns.len() == self.columns.len()
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.row_count
    }

    /// The number of columns.
    pub fn column_count(&self) -> usize {
        self.columns.len()
    }

    /// The centre of each column, which is subtracted first.
    pub fn centres(&self) -> &[f64] {
        &self.centres
    }

    /// The scale of each column, which multiplies the centred values.
    pub fn scales(&self) -> &[f64] {
        &self.scales
    }

    /// A column before it is centred and scaled. This expands an indicator that is stored as codes.
    pub fn raw_column(&self, column: usize) -> &[f64] {
        &self.columns[column]
    }

    /// A function from a row to its value in `column`.
    #[inline(always)]
    pub fn create_column_accessor(&self, column: usize) -> impl Fn(usize) -> f64 + Copy + Sync {
        let get_value = self.columns[column].create_accessor();
        let centre = self.centres[column];
        let scale = self.scales[column];
        move |row| (get_value(row) - centre) * scale
    }

    /// The indices of four dense columns from the one at `position`, clamped to the last.
    #[inline(always)]
    fn get_column_quad(&self, position: usize) -> [usize; 4] {
        [0, 1, 2, 3].map(|k| self.dense_columns[(position + k).min(self.dense_columns.len() - 1)])
    }

    /// Calls `visit` with each cache line of `rows`: its range relative to `rows.start`, and the
    /// centred values of the four dense columns from `position`.
    ///
    /// The hardware prefetcher does not predict a change of columns, so this prefetches the same
    /// rows of the next four columns, or after the last column, the next rows of the first four.
    #[inline(always)]
    fn visit_column_quad(
        &self,
        position: usize,
        rows: Range<usize>,
        mut visit: impl FnMut(Range<usize>, [[f64; CACHE_LINE_LENGTH]; 4]),
    ) {
        let (next_position, prefetch_row) = if position + 4 < self.dense_columns.len() {
            (position + 4, rows.start)
        } else {
            (0, rows.end)
        };
        let prefetch_columns =
            self.get_column_quad(next_position).map(|j| &self.columns[j][prefetch_row..]);
        let centres = self.get_column_quad(position).map(|j| self.centres[j]);
        let [a, b, c, d] = self
            .get_column_quad(position)
            .map(|j| self.columns[j][rows.clone()].as_chunks::<CACHE_LINE_LENGTH>());
        let lines = a.0.iter().zip(b.0).zip(c.0.iter().zip(d.0));
        for (line, ((a, b), (c, d))) in lines.enumerate() {
            let mut values = [*a, *b, *c, *d];
            for k in 0..4 {
                prefetch(prefetch_columns[k], CACHE_LINE_LENGTH * line);
                values[k].iter_mut().for_each(|x| *x -= centres[k]);
            }
            visit(CACHE_LINE_LENGTH * line..CACHE_LINE_LENGTH * line + CACHE_LINE_LENGTH, values);
        }
        if !a.1.is_empty() {
            let mut values = [[0.0; CACHE_LINE_LENGTH]; 4];
            for (k, remainder) in [a.1, b.1, c.1, d.1].into_iter().enumerate() {
                values[k].iter_mut().zip(remainder).for_each(|(value, x)| *value = x - centres[k]);
            }
            visit(rows.len() - a.1.len()..rows.len(), values);
        }
    }

    /// The maximum number of values that the kernels read for one row.
    pub fn count_row_entries(&self) -> usize {
        self.dense_columns.len() + self.factors.len()
    }

    /// Fills `block` with `rows` of every column.
    pub fn load_block(&self, rows: Range<usize>, block: &mut Block) {
        block.resize(rows.len());
        if !self.is_dense() {
            block.clear();
        }
        self.load_dense_columns(rows.clone(), false, block);
        for (offset, column) in
            self.factors.iter().flat_map(|coded| coded.iter_entries(rows.clone()))
        {
            block[column][offset] = 1.0;
        }
    }

    /// Writes `rows` of each dense column to `block`: at its index, or consecutively if `is_packed`.
    pub(super) fn load_dense_columns(
        &self,
        rows: Range<usize>,
        is_packed: bool,
        block: &mut Block,
    ) {
        vectorised!(self.standardise_rows(rows, is_packed, block));
    }

    #[inline(always)]
    fn standardise_rows(&self, rows: Range<usize>, is_packed: bool, block: &mut Block) {
        let get_target = |position| if is_packed { position } else { self.dense_columns[position] };
        let quad_end = self.dense_columns.len() / 4 * 4;
        for j in (0..quad_end).step_by(4) {
            let outputs = block.get_columns_mut([j, j + 1, j + 2, j + 3].map(get_target));
            let mut outputs = outputs.map(|column| &mut column[..rows.len()]);
            let scales = self.get_column_quad(j).map(|column| self.scales[column]);
            self.visit_column_quad(
                j,
                rows.clone(),
                #[inline(always)]
                |line_range, values| {
                    for k in 0..4 {
                        let mut scaled = values[k];
                        for value in &mut scaled {
                            *value *= scales[k];
                        }
                        outputs[k][line_range.clone()].copy_from_slice(&scaled[..line_range.len()]);
                    }
                },
            );
        }
        for (position, &j) in self.dense_columns.iter().enumerate().skip(quad_end) {
            let centre = self.centres[j];
            let scale = self.scales[j];
            for (out, x) in
                block[get_target(position)].iter_mut().zip(&self.columns[j][rows.clone()])
            {
                *out = (x - centre) * scale;
            }
        }
    }

    /// Calls `fill` for each chunk of rows, with its first row and its slice of `out`.
    pub(super) fn fill_chunks(
        &self,
        out: &mut [f64],
        row_cost: usize,
        fill: &(dyn Fn(usize, &mut [f64]) + Sync),
    ) {
        let length = split_into_chunks(self.row_count, 0).first().map_or(1, Range::len);
        let output_chunks = (0..).step_by(length).zip(out.chunks_mut(length));
        map_items(output_chunks, self.row_count * row_cost, |(first_row, out)| {
            fill(first_row, out)
        });
    }

    /// Adds `X·b` to `out`, for `out.len()` rows from `first_row`. Equal rows give bitwise equal
    /// results.
    pub fn add_product(&self, first_row: usize, b: &[f64], out: &mut [f64]) {
        // Every fit starts at `b = 0`, where the columns need not be read.
        if b.iter().all(|&b| b == 0.0) {
            return;
        }
        for coded in &self.factors {
            coded.add_product(first_row, b, out);
        }
        vectorised!(for position in (0..self.dense_columns.len()).step_by(4) {
            let mut factors = self.get_column_quad(position).map(|j| b[j] * self.scales[j]);
            // A repeated last column gets a coefficient of 0.
            for k in 0..4 {
                factors[k] *= f64::from(position + k < self.dense_columns.len());
            }
            let [b0, b1, b2, b3] = std::hint::black_box(factors);
            self.visit_column_quad(
                position,
                first_row..first_row + out.len(),
                #[inline(always)]
                |line_range, [x0, x1, x2, x3]| {
                    for (k, out) in out[line_range].iter_mut().enumerate() {
                        *out += (b0 * x0[k] + b1 * x1[k]) + (b2 * x2[k] + b3 * x3[k]);
                    }
                },
            );
        });
    }

    /// One entry of `X'r`, over `r.len()` rows from `first_row`.
    #[inline(always)]
    pub(super) fn compute_column_product(&self, column: usize, first_row: usize, r: &[f64]) -> f64 {
        let centre = self.centres[column];
        self.scales[column]
            * sum_pairwise_terms(&self.columns[column][first_row..], r, |x, r| (x - centre) * r)
    }

    /// Adds `X'r` to `out`, over `r.len()` rows from `first_row`. Meanwhile it prefetches every other
    /// cache line of the next as many rows, which halves the wait for memory in their `X·b`.
    pub(crate) fn add_transposed_product(&self, first_row: usize, r: &[f64], out: &mut [f64]) {
        for coded in &self.factors {
            coded.add_transposed_product(first_row, r, out);
        }
        let (pairs, remainder) = r.as_chunks::<{ 2 * CACHE_LINE_LENGTH }>();
        vectorised!(for &j in &self.dense_columns {
            let centre = self.centres[j];
            let column = &self.columns[j][first_row..];
            let mut lanes = [0.0; 2 * CACHE_LINE_LENGTH];
            let values = column.as_chunks::<{ 2 * CACHE_LINE_LENGTH }>().0;
            for (k, (x, factors)) in values.iter().zip(pairs).enumerate() {
                prefetch(column, r.len() + lanes.len() * k);
                for lane in 0..lanes.len() {
                    lanes[lane] += (x[lane] - centre) * factors[lane];
                }
            }
            out[j] += self.scales[j] * sum_lanes(lanes)
                + self.compute_column_product(j, first_row + r.len() - remainder.len(), remainder);
        });
    }

    /// Writes `X·b`, plus any offset, to `out`.
    pub fn compute_linear_predictor(&self, b: &[f64], offset: Option<&[f64]>, out: &mut [f64]) {
        self.fill_chunks(out, 4 * self.count_row_entries(), &|first_row, out| {
            for (first_row, out) in
                (first_row..).step_by(MAX_RUN_LENGTH).zip(out.chunks_mut(MAX_RUN_LENGTH))
            {
                match offset {
                    Some(offset) => out.copy_from_slice(&offset[first_row..][..out.len()]),
                    None => out.fill(0.0),
                }
                self.add_product(first_row, b, out);
            }
        });
    }
}
