//! A design with some of its columns replaced, which shares the others.

use super::design::Design;
use crate::{
    error::{Error, Result, check_indices, check_length},
    kernel::{ColumnStatistics, Values},
};

impl Design {
    /// The same design with `values` in the column at `index`. No other column is copied.
    ///
    /// # Errors
    /// If `index` is out of range, or `values` has the wrong length or a value that is not finite.
    pub fn with_replaced_column(mut self, index: usize, values: impl Into<Values>) -> Result<Self> {
        let values = values.into();
        check_indices("column", [index], self.columns.len())?;
        let name = &self.names[index];
        check_length(name, values.len(), self.row_count)?;
        self.column_statistics[index] = ColumnStatistics::from_values(&values)
            .ok_or_else(|| Error::data("a value is not a finite number").in_column(name))?;
        self.columns[index] = values;
        Ok(self)
    }
}
