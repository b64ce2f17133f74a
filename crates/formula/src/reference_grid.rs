//! Reference grids for plotting a fitted curve: one variable varies and the others are fixed.

use std::collections::BTreeSet;

use clinfit_core::kernel::argsort;

use crate::{column::Column, frame::Frame, model_data::ModelData};

/// A column with more distinct values than this gets this many evenly spaced points, plus its
/// median.
const GRID_POINT_COUNT: usize = 101;

impl ModelData {
    /// The frame row and the frequency of each used row.
    fn iter_row_frequencies(&self) -> impl Iterator<Item = (usize, f64)> {
        let get_frequency =
            |index: usize| self.design.frequencies().map_or(1.0, |frequencies| frequencies[index]);
        self.source_rows().enumerate().map(move |(index, row)| (row, get_frequency(index)))
    }

    /// The frame row and the frequency of each used row that is not NaN, sorted by `values`.
    fn sort_used_rows(&self, values: &[f64]) -> Vec<(usize, f64)> {
        let rows =
            Vec::from_iter(self.iter_row_frequencies().filter(|&(row, _)| !values[row].is_nan()));
        let order = argsort(&Vec::from_iter(rows.iter().map(|&(row, _)| values[row])));
        order.iter().map(|&index| rows[index as usize]).collect()
    }

    /// A row that holds the median of a numeric `column`, or the mode of a text one.
    fn find_reference_row(&self, column: &Column) -> Option<usize> {
        if let Some(values) = column.values() {
            let sorted_rows = self.sort_used_rows(values);
            let mut remaining_count = 0.5 * sorted_rows.iter().map(|(_, count)| count).sum::<f64>();
            return sorted_rows.into_iter().find_map(|(row, count)| {
                remaining_count -= count;
                (remaining_count < 0.0).then_some(row)
            });
        }
        let text = column.to_text();
        let mut counts = vec![0.0; text.labels().len()];
        for (row, count) in self.iter_row_frequencies() {
            if let Some(sum) = counts.get_mut(text.codes()[row] as usize) {
                *sum += count;
            }
        }
        let mode_index = (0..counts.len()).max_by(|&a, &b| f64::total_cmp(&counts[a], &counts[b]));
        mode_index.map(|label_index| text.find_first_row(label_index))
    }

    /// The median of the numeric column `name` in the used rows: the upper one, if there are two.
    pub fn compute_median(&self, name: &str) -> Option<f64> {
        let column = self.frame.column(name).ok()?;
        Some(column.values()?[self.find_reference_row(column)?])
    }

    /// The distinct used values of the numeric column `name`, or an even grid over their range.
    fn compute_grid_points(&self, name: &str) -> Option<Vec<f64>> {
        let Ok(Column::Numbers(values)) = self.frame.column(name) else { return None };
        let mut grid: Vec<f64> =
            self.sort_used_rows(values).iter().map(|&(row, _)| values[row]).collect();
        grid.dedup();
        if grid.len() > GRID_POINT_COUNT {
            let min = grid[0];
            let max = grid[grid.len() - 1];
            let compute_point =
                |index: usize| min + (max - min) * index as f64 / (GRID_POINT_COUNT - 1) as f64;
            grid = (0..GRID_POINT_COUNT).map(compute_point).collect();
            // The median is the reference value of the plotted ratios.
            let median = self.compute_median(name)?;
            if let Err(index) = grid.binary_search_by(|point| point.total_cmp(&median)) {
                grid.insert(index, median);
            }
        }
        Some(grid)
    }

    /// A frame of `variables` in which `varied_name` spans its observed range and every other
    /// column is fixed at its median or mode; and the values of `varied_name`. `None` unless that
    /// column is numeric and has at least two distinct values.
    pub fn build_reference_grid(
        &self,
        variables: &BTreeSet<String>,
        varied_name: &str,
    ) -> Option<(Frame, Vec<f64>)> {
        self.design.require_rows("medians").ok()?;
        let grid = self.compute_grid_points(varied_name)?;
        let build_column = |name: &String| {
            let column = self.frame.column(name).ok()?;
            let row = self.find_reference_row(column)?;
            let repeat_value = |values: &[f64]| vec![values[row]; grid.len()].into();
            let grid_column = match column {
                _ if name == varied_name => Column::numbers(&grid),
                Column::Numbers(values) => Column::Numbers(repeat_value(values)),
                Column::Flags(values) => Column::Flags(repeat_value(values)),
                Column::Dates(values) => Column::Dates(repeat_value(values)),
                Column::Text(_) => column.select_rows(&vec![row as u32; grid.len()]),
                _ => Column::text(vec![column.show(row).as_deref(); grid.len()]),
            };
            Some((name.clone(), grid_column))
        };
        let frame =
            Frame::new(variables.iter().map(build_column).collect::<Option<Vec<_>>>()?).ok()?;
        (grid.len() > 1).then_some((frame, grid))
    }
}
