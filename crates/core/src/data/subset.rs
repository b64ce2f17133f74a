//! Selects rows and terms of a design.

use std::sync::Arc;

use super::design::{Design, MAX_ROWS, check_column_count};
use crate::{
    error::{Error, ErrorKind, Result, check_indices, check_length},
    kernel::Values,
    warning::{Warning, WarningKind},
};

impl Design {
    /// The design of `rows`, in that order. A row may be repeated.
    ///
    /// # Errors
    /// If a row index is out of range.
    pub fn select_rows(&self, rows: &[u32]) -> Result<Self> {
        check_indices("row", rows.iter().map(|&row| row as usize), self.row_count)?;
        Ok(self.select_rows_unchecked(rows))
    }

    /// As [`select_rows`](Self::select_rows), with the column statistics of `rows` alone.
    pub(crate) fn select_rows_for_fit(&self, rows: &[u32]) -> Result<Self> {
        let mut design = self.select_rows(rows)?;
        if !rows.is_empty() {
            let columns = design.columns.iter();
            design.column_statistics = columns.filter_map(Values::compute_statistics).collect();
        }
        Ok(design)
    }

    /// The design with only the terms at `term_indices`, on the same rows.
    ///
    /// # Errors
    /// If a term index is out of range or repeated.
    pub fn select_terms(&self, term_indices: &[usize]) -> Result<Self> {
        check_indices("term", term_indices.iter().copied(), self.terms.len())?;
        let mut is_selected = vec![false; self.terms.len()];
        for &index in term_indices {
            if std::mem::replace(&mut is_selected[index], true) {
                return Err(Error::option(format!("term index {index} is repeated")));
            }
        }
        Ok(self.select_terms_unchecked(term_indices))
    }

    /// The design of `rows`, in that order. The column statistics remain those of all rows.
    ///
    /// # Panics
    /// If a row is out of range.
    #[doc(hidden)]
    pub fn select_rows_unchecked(&self, rows: &[u32]) -> Self {
        let select = |values: &Option<Values>| {
            values.as_ref().map(|values| values.select_rows_unchecked(rows))
        };
        Self {
            row_count: rows.len(),
            columns: Values::select_rows_in_columns(&self.columns, rows),
            frequencies: select(&self.frequencies),
            weights: select(&self.weights),
            offset: select(&self.offset),
            clusters: self.clusters.as_ref().map(|clusters| clusters.select_rows_unchecked(rows)),
            subjects: self.subjects.as_ref().map(|subjects| subjects.select_rows_unchecked(rows)),
            ..self.clone()
        }
    }

    /// The design with only the terms at `term_indices`, on the same rows.
    ///
    /// # Panics
    /// If an index is out of range.
    #[doc(hidden)]
    pub fn select_terms_unchecked(&self, term_indices: &[usize]) -> Self {
        let mut subset = self.clone();
        (subset.names, subset.columns, subset.column_statistics, subset.terms) = Default::default();
        for (term, columns) in term_indices.iter().map(|&term| &self.terms[term]) {
            let start = subset.columns.len();
            Arc::make_mut(&mut subset.terms).push((term.clone(), start..start + columns.len()));
            Arc::make_mut(&mut subset.names).extend_from_slice(&self.names[columns.clone()]);
            subset.columns.extend_from_slice(&self.columns[columns.clone()]);
            subset.column_statistics.extend_from_slice(&self.column_statistics[columns.clone()]);
        }
        subset
    }

    /// The design that a model fits to an outcome of `outcome_count` rows: without the rows of
    /// weight or frequency 0. If there were any, also the indices of the rows that remain.
    ///
    /// # Errors
    /// If the lengths differ, no row remains, or there are too many columns.
    pub fn for_outcome(&self, outcome_count: usize) -> Result<(Self, Option<Vec<u32>>)> {
        check_column_count(self.columns.len())?;
        self.drop_zero_weights(outcome_count)
    }

    /// As [`for_outcome`](Self::for_outcome), without the column limit of an unpenalised model.
    #[doc(hidden)]
    pub fn drop_zero_weights(&self, outcome_count: usize) -> Result<(Self, Option<Vec<u32>>)> {
        if self.is_partitioned() {
            // The partitions have dropped theirs. The outcome only supplies names and labels.
            return Ok((self.clone(), Some(Vec::new())));
        }
        check_length("outcome", outcome_count, self.row_count)?;
        if self.row_count > MAX_ROWS {
            return Err(Error::new(
                ErrorKind::Limit,
                format!("the row count exceeds the limit of {MAX_ROWS}"),
            ));
        }
        let kept_rows =
            self.compute_total_weights().filter(|weights| weights.contains(&0.0)).map(|weights| {
                (0..self.row_count as u32)
                    .filter(|&row| weights[row as usize] > 0.0)
                    .collect::<Vec<_>>()
            });
        if kept_rows.as_ref().map_or(self.row_count, Vec::len) == 0 {
            return Err(Error::data("there are no rows to analyse")
                .remedy("Check for missing values, weights of 0 and the row filter"));
        }
        let Some(kept_rows) = kept_rows else { return Ok((self.clone(), None)) };
        let mut design = self.select_rows_unchecked(&kept_rows);
        design.column_statistics =
            design.columns.iter().filter_map(Values::compute_statistics).collect();
        let zero_weight_count =
            self.weights.iter().flat_map(|w| w.iter()).filter(|&&w| w == 0.0).count();
        if zero_weight_count > 0 {
            let message = format!("Rows with a weight of 0 were left out ({zero_weight_count}).");
            design = design
                .with_history(zero_weight_count, vec![Warning::new(WarningKind::Data, message)]);
        }
        Ok((design, Some(kept_rows)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selects_valid_indices_and_rejects_the_others() {
        let design = Design::from_columns([("age", [61, 48]), ("dose", [5, 10])]).unwrap();
        assert_eq!(*design.select_rows(&[1, 1, 0]).unwrap().columns()[0], [48.0, 48.0, 61.0]);
        assert_eq!(design.select_terms(&[1]).unwrap().names(), ["dose"]);
        for result in
            [design.select_rows(&[2]), design.select_terms(&[2]), design.select_terms(&[0, 0])]
        {
            assert_eq!(result.unwrap_err().kind(), ErrorKind::Option);
        }
    }
}
