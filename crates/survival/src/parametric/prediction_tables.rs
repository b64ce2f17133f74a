//! The tables of a parametric model's predictions.

use clinfit_core::{
    Design, Result, Table,
    report::{Field, Format, IntervalMethod, Rows, Value},
    row,
};

use super::predictor::{ParametricPredictor, PointEstimate};
use crate::prediction::SurvivalPrediction;

/// A table with the column `row`, whose limits are Wald's.
fn create_row_table(key: &str, title: &str) -> Table {
    Table::new(key, title).with_interval_method(IntervalMethod::Wald).field(
        "row",
        "Row",
        Format::Plain,
    )
}

/// Adds to `table` the error fields, and a line for each row of `grid` and each of `arguments`.
fn fill_grid_table(table: Table, arguments: &[f64], grid: &[Vec<PointEstimate>]) -> Table {
    let mut table = table.with_error_fields(Format::Estimate, IntervalMethod::Wald);
    for (row_number, points) in (1usize..).zip(grid) {
        for (&argument, point) in arguments.iter().zip(points) {
            let PointEstimate { estimate, std_error, limits } = *point;
            table.push(row![row_number, argument, estimate, std_error, limits.low, limits.high]);
        }
    }
    table
}

impl ParametricPredictor {
    /// The table `predictions`: survival, hazard, density and restricted mean at `times`, or with
    /// none, the median.
    ///
    /// # Errors
    /// If a column is missing or a time is negative.
    pub fn build_table(&self, design: &Design, times: &[f64], confidence: f64) -> Result<Table> {
        if times.is_empty() {
            return self.build_median_table(design, confidence);
        }
        let mut table = SurvivalPrediction::build_table(&self.predict(design, times, confidence)?);
        let hazards = self.predict_hazards(design, times, confidence)?;
        let means = self.predict_restricted_means(design, times, confidence)?;
        let lifetimes = self.predict_lifetimes(design)?;
        table.fields.extend([
            Field::visible("hazard", "Hazard", Format::Decimals(6)),
            Field::hidden("density"),
            Field::hidden("hazard_low"),
            Field::hidden("hazard_high"),
            Field::visible("restricted_mean", "Restricted mean", Format::Estimate),
            Field::hidden("restricted_mean_std_error"),
            Field::visible("restricted_mean_low", "Lower", Format::Estimate),
            Field::visible("restricted_mean_high", "Upper", Format::Estimate),
        ]);
        let mut cells = Vec::with_capacity(table.rows.len() * table.fields.len());
        for (index, line) in table.rows.iter().enumerate() {
            let row = index / times.len();
            let time_index = index % times.len();
            let hazard = hazards[row][time_index];
            let mean = means[row][time_index];
            let added_values = [
                hazard.estimate,
                lifetimes[row].density(times[time_index]),
                hazard.limits.low,
                hazard.limits.high,
                mean.estimate,
                mean.std_error,
                mean.limits.low,
                mean.limits.high,
            ];
            cells.extend_from_slice(line);
            cells.extend(added_values.map(Value::from));
        }
        table.rows = Rows::from_cells(table.fields.len(), cells);
        Ok(table)
    }

    fn build_median_table(&self, design: &Design, confidence: f64) -> Result<Table> {
        let mut table = create_row_table("predictions", "Predicted median time")
            .field("median", "Median", Format::Estimate)
            .field("conf_low", "Lower", Format::Estimate)
            .field("conf_high", "Upper", Format::Estimate);
        let medians = self.predict_quantiles(design, 0.5, confidence)?;
        for (row_number, (time, limits)) in (1usize..).zip(medians) {
            table.push(row![row_number, time, limits.low, limits.high]);
        }
        Ok(table)
    }

    /// The table `quantiles`: for each row, the time by which the event has each of
    /// `probabilities`.
    ///
    /// # Errors
    /// If a column is missing, or a probability is not in `(0, 1)`.
    pub fn build_quantile_table(
        &self,
        design: &Design,
        probabilities: &[f64],
        confidence: f64,
    ) -> Result<Table> {
        let table = create_row_table("quantiles", "Predicted quantiles of time")
            .field("probability", "Probability", Format::Plain)
            .field("estimate", "Time", Format::Estimate);
        let grid = self.predict_quantile_grid(design, probabilities, confidence)?;
        Ok(fill_grid_table(table, probabilities, &grid))
    }

    /// The table `restricted_means`: for each row, its mean time without the event up to `horizon`.
    ///
    /// # Errors
    /// If a column is missing or `horizon` is negative.
    pub fn build_restricted_mean_table(
        &self,
        design: &Design,
        horizon: f64,
        confidence: f64,
    ) -> Result<Table> {
        let table = create_row_table("restricted_means", "Predicted restricted mean time")
            .field("time", "Up to", Format::Plain)
            .field("estimate", "Mean", Format::Estimate);
        let grid = self.predict_restricted_means(design, &[horizon], confidence)?;
        Ok(fill_grid_table(table, &[horizon], &grid))
    }
}
