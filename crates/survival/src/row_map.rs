//! The mapping from the rows of a fit back to the rows of its input.

/// The input index of each fitted row. A fit omits the rows of weight or frequency 0.
#[derive(Clone)]
pub(crate) struct RowMap {
    /// The input indices of the fitted rows, or `None` if no row was omitted.
    kept_rows: Option<Vec<u32>>,
    input_row_count: usize,
}

impl RowMap {
    pub(crate) fn new(kept_rows: Option<Vec<u32>>, input_row_count: usize) -> Self {
        Self { kept_rows, input_row_count }
    }

    pub(crate) fn kept_rows(&self) -> Option<&[u32]> {
        self.kept_rows.as_deref()
    }

    pub(crate) fn input_row_count(&self) -> usize {
        self.input_row_count
    }

    /// The input index of the fitted row `row`.
    pub(crate) fn get_input_row(&self, row: usize) -> usize {
        self.kept_rows.as_ref().map_or(row, |kept_rows| kept_rows[row] as usize)
    }

    /// Expands `values`, one for each fitted row, to the input rows, with NaN for the omitted ones.
    pub(crate) fn expand_values(&self, values: Vec<f64>) -> Vec<f64> {
        let Some(kept_rows) = &self.kept_rows else { return values };
        let mut expanded = vec![f64::NAN; self.input_row_count];
        for (&row, value) in kept_rows.iter().zip(values) {
            expanded[row as usize] = value;
        }
        expanded
    }
}
