//! The independent units whose values are imputed: rows, subjects or clusters.

use clinfit_core::{Error, Groups, OptionName, Result, Values, message};
use clinfit_formula::{IncompleteColumn, ModelData};

/// The units of imputation. The rows of one unit share each imputed value.
pub(super) struct ImputationUnits {
    /// The clusters or subjects, if any has several rows.
    groups: Option<Groups>,
    /// The first used row of each unit.
    first_rows: Vec<u32>,
}

impl ImputationUnits {
    pub(super) fn new(data: &ModelData) -> Self {
        let row_count = data.design.row_count();
        let groups = (data.design.clusters().into_iter().chain(&data.id))
            .map(|groups| groups.remove_empty_groups().0)
            .find(|groups| groups.group_count() < row_count);
        let mut first_rows = Vec::from_iter(0..row_count as u32);
        if let Some(groups) = &groups {
            first_rows.truncate(groups.group_count());
            for (row, &unit) in groups.codes().iter().enumerate().rev() {
                first_rows[unit as usize] = row as u32;
            }
        }
        Self { groups, first_rows }
    }

    /// The name of the column of units, unless each row is one.
    pub(super) fn name(&self) -> Option<&str> {
        self.groups.as_ref().map(Groups::name)
    }

    pub(super) fn find_unit(&self, row: usize) -> usize {
        self.groups.as_ref().map_or(row, |groups| groups.codes()[row] as usize)
    }

    pub(super) fn get_first_row(&self, unit: usize) -> usize {
        self.first_rows[unit] as usize
    }

    /// The sum of `values` in each unit.
    pub(super) fn compute_sums(&self, values: &Values) -> Values {
        self.groups.as_ref().map_or_else(
            || values.clone(),
            |groups| groups.compute_totals_unchecked(Some(values)).into(),
        )
    }

    /// The mean of `values` in each unit. It is exact where they are constant.
    pub(super) fn compute_means(&self, values: &Values) -> Values {
        let Some(groups) = &self.groups else { return values.clone() };
        let get_first = |unit: usize| values[self.get_first_row(unit)];
        let deviations = (0..values.len()).map(|row| values[row] - get_first(self.find_unit(row)));
        let sums = self.compute_sums(&deviations.collect());
        let counts = groups.compute_totals_unchecked(None);
        (0..counts.len()).map(|unit| get_first(unit) + sums[unit] / counts[unit]).collect()
    }

    /// Each unit's entry of `values`, which are those of `column` with NaN where it is missing. A
    /// column that varies within a unit is an error.
    pub(super) fn extract_values(
        &self,
        column: &IncompleteColumn,
        values: Vec<f64>,
        data: &ModelData,
    ) -> Result<Vec<f64>> {
        let Some(groups) = &self.groups else { return Ok(values) };
        let unit_values = Vec::from_iter(self.first_rows.iter().map(|&row| values[row as usize]));
        let differs_from_unit = |&row: &usize| {
            let [value, unit_value] = [values[row], unit_values[self.find_unit(row)]];
            value != unit_value && !(value.is_nan() && unit_value.is_nan())
        };
        let Some(row) = (0..values.len()).find(differs_from_unit) else { return Ok(unit_values) };
        let error = Error::data(format!(
            "the column is incomplete and differs among the rows of `{}` = {}, which these chained \
             equations would take to be independent",
            groups.name(),
            groups.labels()[self.find_unit(row)]
        ));
        Err(data.locate_error(error.at_row(row)).in_column(&column.name).remedy(message!(
            "If it is fixed for each, repeat it in all of their rows. Otherwise impute with a \
             multilevel model in another program, and use {}",
            OptionName::ImputationColumn
        )))
    }
}
