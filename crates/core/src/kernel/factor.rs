//! The indicator columns of a factor with many levels, stored as one code for each row.

use std::{
    fmt,
    ops::Range,
    sync::{Arc, OnceLock},
};

use super::memory::with_capacity;

/// The level of each row, which all the indicators of one factor share.
pub struct FactorCodes {
    codes: Arc<Vec<u32>>,
    level_count: usize,
    row_counts: OnceLock<Vec<usize>>,
}

impl FactorCodes {
    /// The factor with `codes`, which must be below `level_count`.
    pub(crate) fn new(codes: Arc<Vec<u32>>, level_count: usize) -> Arc<Self> {
        Arc::new(Self { codes, level_count, row_counts: OnceLock::new() })
    }

    /// The level of each row.
    #[inline]
    pub fn codes(&self) -> &[u32] {
        &self.codes
    }

    /// The number of levels.
    pub fn level_count(&self) -> usize {
        self.level_count
    }

    /// The number of rows at `level`.
    pub fn count_rows(&self, level: u32) -> usize {
        self.row_counts.get_or_init(|| {
            let mut row_counts = vec![0; self.level_count];
            for &code in self.codes() {
                row_counts[code as usize] += 1;
            }
            row_counts
        })[level as usize]
    }

    /// For each level, the sum of `values` over its rows.
    pub fn sum_by_level(&self, values: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.level_count];
        for (&code, value) in self.codes().iter().zip(values) {
            sums[code as usize] += value;
        }
        sums
    }

    pub(super) fn select_rows(&self, rows: &[u32]) -> Arc<Self> {
        let codes = self.codes();
        let mut selected = with_capacity(rows.len());
        selected.extend(rows.iter().map(|&row| codes[row as usize]));
        Self::new(Arc::new(selected), self.level_count)
    }
}

// The codes are patient data.
impl fmt::Debug for FactorCodes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug_struct = formatter.debug_struct("FactorCodes");
        debug_struct.field("level_count", &self.level_count).finish_non_exhaustive()
    }
}

/// The columns of a matrix that are the indicators of one factor, with centre 0 and scale 1.
#[derive(Debug, Clone)]
pub struct CodedColumns {
    pub(super) factor: Arc<FactorCodes>,
    /// The index of each level's column, if it has one.
    pub(super) column_by_level: Vec<Option<u32>>,
}

impl CodedColumns {
    /// The column that is 1 in `row`, if any is.
    #[inline(always)]
    pub fn find_column(&self, row: usize) -> Option<usize> {
        self.column_by_level[self.factor.codes()[row] as usize].map(|column| column as usize)
    }

    /// Each of `rows` in which a column is 1, relative to `rows.start`, with that column.
    #[inline(always)]
    pub(super) fn iter_entries(&self, rows: Range<usize>) -> impl Iterator<Item = (usize, usize)> {
        let column_by_level = &self.column_by_level[..];
        let codes = self.factor.codes()[rows].iter().enumerate();
        codes.filter_map(move |(offset, &code)| {
            Some((offset, column_by_level[code as usize]? as usize))
        })
    }

    /// Adds these columns' part of `X·b` to `out`, for `out.len()` rows from `first_row`.
    pub(super) fn add_product(&self, first_row: usize, b: &[f64], out: &mut [f64]) {
        for (offset, column) in self.iter_entries(first_row..first_row + out.len()) {
            out[offset] += b[column];
        }
    }

    /// Adds these columns' part of `X'r` to `out`, over `r.len()` rows from `first_row`.
    pub(super) fn add_transposed_product(&self, first_row: usize, r: &[f64], out: &mut [f64]) {
        for (offset, column) in self.iter_entries(first_row..first_row + r.len()) {
            out[column] += r[offset];
        }
    }
}
