//! The distinct values of a column with their counts, or only those at each end of its range.

use clinfit_core::partition::CountedValue;
use serde::{Deserialize, Serialize};

/// A sorted sample, run-length encoded.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ValueRuns {
    /// Distinct values, ascending.
    pub(crate) runs: Vec<CountedValue>,
    /// The number of observations whose values were removed from the interior of `runs`.
    pub(crate) omitted_count: f64,
}

impl ValueRuns {
    /// The finite `values`, each repeated by its count.
    pub(crate) fn new(values: &[f64], counts: Option<&[f64]>) -> Self {
        let Some(counts) = counts else {
            // Plain numbers sort faster than runs.
            let mut values = Vec::from_iter(values.iter().copied().filter(|x| x.is_finite()));
            values.sort_unstable_by(f64::total_cmp);
            let create_run = |run: &[f64]| CountedValue { value: run[0], count: run.len() as f64 };
            let runs = values.chunk_by(|a, b| a == b).map(create_run);
            return Self { runs: runs.collect(), omitted_count: 0.0 };
        };
        let runs = values.iter().zip(counts).map(|(&value, &count)| CountedValue { value, count });
        let runs = runs.filter(|run| run.value.is_finite());
        let mut sample = Self { runs: runs.collect(), omitted_count: 0.0 };
        sample.combine_equal_values();
        sample
    }

    fn combine_equal_values(&mut self) {
        self.runs.sort_unstable_by(|a, b| a.value.total_cmp(&b.value));
        self.runs.dedup_by(|later, earlier| {
            let is_equal = later.value == earlier.value;
            if is_equal {
                earlier.count += later.count;
            }
            is_equal
        });
    }

    /// Adds the observations of `other`. Follow it with the [`truncate`](Self::truncate) that both
    /// samples had: the runs that remain then have their exact counts.
    pub(crate) fn merge(&mut self, other: Self) {
        self.runs.extend(other.runs);
        self.omitted_count += other.omitted_count;
        self.combine_equal_values();
    }

    /// Keeps the values that are `is_retained`, and of the others, `end_length` at each end.
    pub(crate) fn truncate(&mut self, end_length: usize, is_retained: impl Fn(f64) -> bool) {
        let indices = (0..self.runs.len()).filter(|&index| !is_retained(self.runs[index].value));
        let indices = Vec::from_iter(indices);
        let interior = indices.get(end_length..indices.len().saturating_sub(end_length));
        let mut omitted_indices = interior.unwrap_or_default().iter().peekable();
        let mut kept_runs = Vec::new();
        for (index, run) in self.runs.iter().enumerate() {
            match omitted_indices.next_if_eq(&&index) {
                Some(_) => self.omitted_count += run.count,
                None => kept_runs.push(*run),
            }
        }
        self.runs = kept_runs;
    }

    /// The number of observations.
    pub(crate) fn count_observations(&self) -> f64 {
        sum_counts(&self.runs) + self.omitted_count
    }

    /// The run that holds the zero-based `rank`, in a sample that is not truncated or empty.
    pub(crate) fn find_order_statistic(&self, rank: f64) -> CountedValue {
        let mut cumulative_count = 0.0;
        let exceeds_rank = |run: &&CountedValue| {
            cumulative_count += run.count;
            cumulative_count > rank
        };
        *self.runs.iter().find(exceeds_rank).unwrap_or(&self.runs[self.runs.len() - 1])
    }
}

pub(crate) fn sum_counts(runs: &[CountedValue]) -> f64 {
    runs.iter().map(|run| run.count).sum()
}
