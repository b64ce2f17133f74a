//! The distinct event times of each stratum, over all partitions.

use std::ops::Range;

use clinfit_core::{Error, ErrorKind, Result, partition::MAX_DISTINCT_COUNT};

use crate::outcome::are_tied;

/// The maximum number of distinct event times, summed over the strata.
pub const MAX_EVENT_TIMES: usize = MAX_DISTINCT_COUNT;
/// The maximum number of distinct event times, multiplied by one plus the number of columns.
pub const MAX_RISK_SUMS: usize = 10_000_000;

/// Rejects more event times than the limit for a model of `column_count` columns.
pub(super) fn check_time_count(time_count: usize, column_count: usize) -> Result<()> {
    let limit = MAX_EVENT_TIMES.min(MAX_RISK_SUMS / (column_count + 1));
    if time_count <= limit {
        return Ok(());
    }
    let problem = format!(
        "the number of distinct event times, summed over strata, is over the limit of {limit} for \
         partitioned data and {column_count} columns"
    );
    Err(Error::new(ErrorKind::Limit, problem)
        .remedy("Round the times, as in Surv(ceiling(time), status), or fit a parametric model"))
}

/// Reads consecutive slices of a query's arguments.
pub(super) struct ArgumentReader<'a>(pub(super) &'a [f64]);

impl<'a> ArgumentReader<'a> {
    pub(super) fn read_slice(&mut self, length: usize) -> &'a [f64] {
        let (slice, remainder) = self.0.split_at(length);
        self.0 = remainder;
        slice
    }

    fn read_list(&mut self) -> &'a [f64] {
        let length = self.read_slice(1)[0] as usize;
        self.read_slice(length)
    }
}

/// Event times, by stratum and then ascending.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct TimeGrid {
    /// The latest of each group of times that differ only by rounding error.
    pub(super) times: Vec<f64>,
    /// The index of each stratum's first time, and then the number of times.
    bounds: Vec<usize>,
    /// The ascending indices of the times whose events are summed apart from the survivors, as
    /// Efron's method needs.
    pub(super) tied_indices: Vec<usize>,
}

impl TimeGrid {
    /// The grid of the ascending `[stratum, time]` in `pairs`, and the earliest time of each group.
    pub(super) fn new(pairs: &[[f64; 2]], stratum_count: usize) -> (Self, Vec<f64>) {
        // Groups extend downwards from the latest time, as in `RiskSets`.
        let mut groups: Vec<(usize, [f64; 2])> = Vec::new();
        for &[stratum, time] in pairs.iter().rev() {
            match groups.last_mut() {
                Some((other, [earliest, latest]))
                    if *other == stratum as usize && are_tied(time, *latest) =>
                {
                    *earliest = time;
                }
                _ => groups.push((stratum as usize, [time; 2])),
            }
        }
        groups.reverse();
        let bounds =
            (0..=stratum_count).map(|stratum| groups.partition_point(|group| group.0 < stratum));
        let (earliest_times, times) =
            groups.iter().map(|&(_, [earliest, latest])| (earliest, latest)).unzip();
        (Self { times, bounds: bounds.collect(), tied_indices: Vec::new() }, earliest_times)
    }

    /// The grid as the leading arguments of a query.
    pub(super) fn to_arguments(&self) -> Vec<f64> {
        let mut arguments = vec![self.times.len() as f64];
        arguments.extend(&self.times);
        for indices in [&self.bounds, &self.tied_indices] {
            arguments.push(indices.len() as f64);
            arguments.extend(indices.iter().map(|&index| index as f64));
        }
        arguments
    }

    pub(super) fn from_arguments(arguments: &mut ArgumentReader) -> Self {
        let times = arguments.read_list().to_vec();
        let [bounds, tied_indices] =
            [(); 2].map(|()| arguments.read_list().iter().map(|&index| index as usize).collect());
        Self { times, bounds, tied_indices }
    }

    pub(super) fn stratum_count(&self) -> usize {
        self.bounds.len() - 1
    }

    /// The indices of the times of `stratum`.
    pub(super) fn get_stratum_range(&self, stratum: usize) -> Range<usize> {
        self.bounds[stratum]..self.bounds[stratum + 1]
    }

    /// The number of rows in a table of sums: one for each time, then one for each tied time.
    pub(super) fn count_table_rows(&self) -> usize {
        self.times.len() + self.tied_indices.len()
    }

    /// The row of a table that holds the events at `time_index`, if they are apart.
    pub(super) fn find_event_row(&self, time_index: usize) -> Option<usize> {
        self.tied_indices.binary_search(&time_index).ok().map(|index| self.times.len() + index)
    }

    /// The index after that of the last time of `stratum` that is not later than `time`.
    pub(super) fn find_end(&self, stratum: usize, time: f64) -> usize {
        let range = self.get_stratum_range(stratum);
        range.start + self.times[range].partition_point(|&event_time| are_tied(time, event_time))
    }
}
