//! A design whose rows are in partitions elsewhere. It has no rows of its own, only their summary
//! and a means to query them.

use std::{any::Any, collections::HashMap, sync::Arc};

use serde::{Deserialize, Serialize};

use super::design::{Design, DesignSummary, MAX_ROWS, Reducer};
use crate::{
    error::{Error, ErrorKind, Result},
    kernel::{ColumnStatistics, compute_min_max, dot, sum, weighted_sum},
    partition::{Totals, count_in_bins, find_order_statistics},
};

/// A query that needs only the design of a partition.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum DesignQuery {
    /// [`count_in_bins`] of a column.
    Histogram(usize),
    /// The numbers of a column's values whose distance from its centre is positive, and of those
    /// whose distance is also below the argument.
    Distances(usize),
}

impl DesignQuery {
    /// The totals of the rows of `design`.
    pub fn evaluate(&self, design: &Design, values: &[f64]) -> Totals {
        match *self {
            Self::Histogram(column) => {
                let frequencies = design.frequencies().map(|counts| &counts[..]);
                count_in_bins(&design.columns()[column], frequencies, values)
            }
            Self::Distances(column) => {
                let centre = design.column_statistics()[column].centre;
                let values_by_row =
                    (0..design.row_count()).map(design.columns()[column].create_accessor());
                let distances = values_by_row.map(|x| (x - centre).abs());
                let distances = distances.filter(|&distance| distance > 0.0);
                let near_count = distances.clone().filter(|&distance| distance < values[0]).count();
                Totals::from_sums(vec![distances.count() as f64, near_count as f64])
            }
        }
    }
}

impl Design {
    /// The totals of one partition that [`into_partitioned`](Self::into_partitioned) needs. Each
    /// row has `events` out of `trials`, or out of 1.
    #[doc(hidden)]
    pub fn summarise_partition(&self, events: &[f64], trials: Option<&[f64]>) -> Totals {
        let get_frequency = |row: usize| self.frequencies().map_or(1.0, |counts| counts[row]);
        let rows = 0..self.row_count;
        let events = Vec::from_iter(rows.clone().map(|row| events[row] * get_frequency(row)));
        let trials = Vec::from_iter(
            rows.map(|row| trials.map_or(1.0, |trials| trials[row]) * get_frequency(row)),
        );
        let weights = self.weights().map_or(&[][..], |weights| weights);
        let [min_offset, _, max_offset] = self.summarise_offset();
        let mut totals = Totals {
            sums: vec![
                self.row_count as f64,
                self.count_observations(),
                sum(&events),
                sum(&trials),
                self.offset().map_or(0.0, |offset| weighted_sum(offset, None)),
            ],
            maxima: vec![
                weights.iter().any(|&weight| weight != 1.0).into(),
                weights.iter().any(|weight| weight.fract() != 0.0).into(),
                -min_offset,
                max_offset,
            ],
            dominant: vec![self.row_count as f64],
            ..Totals::default()
        };
        for (column, x) in self.columns.iter().enumerate() {
            let ColumnStatistics { min, centre, max } = self.column_statistics[column];
            let is_indicator = self.is_indicator(column);
            totals.sums.extend(if is_indicator {
                [dot(x, &events), dot(x, &trials)]
            } else {
                [0.0; 2]
            });
            totals.maxima.extend([-min, max, f64::from(!is_indicator)]);
            totals.dominant.push(centre);
        }
        totals
    }

    /// The design with these terms whose rows are those of `reducer`. `totals` is the merged
    /// [`summarise_partition`](Self::summarise_partition). The centres are the largest partition's.
    ///
    /// # Errors
    /// If the observations exceed [`MAX_ROWS`].
    #[doc(hidden)]
    pub fn into_partitioned(self, reducer: Arc<dyn Reducer>, totals: &Totals) -> Result<Self> {
        let (sums, column_sums) = totals.sums.split_at(5);
        let (maxima, column_maxima) = totals.maxima.split_at(4);
        if sums[1] > MAX_ROWS as f64 {
            let problem = format!("{} observations is over the limit of {MAX_ROWS}", sums[1]);
            return Err(Error::new(ErrorKind::Limit, problem));
        }
        let mut design = self.select_rows_unchecked(&[]);
        let mut indicator_counts = HashMap::new();
        for (j, &[negated_min, max, non_indicator]) in
            column_maxima.as_chunks().0.iter().enumerate()
        {
            let centre = totals.dominant[1 + j];
            design.column_statistics[j] = ColumnStatistics { min: -negated_min, centre, max };
            if non_indicator == 0.0 {
                indicator_counts.insert(self.names[j].clone(), column_sums.as_chunks().0[j]);
            }
        }
        design.summary = Some(Arc::new(DesignSummary {
            reducer,
            row_count: sums[0] as usize,
            observation_count: sums[1],
            outcome_counts: [sums[2], sums[3]],
            has_non_unit_weight: maxima[0] > 0.0,
            has_fractional_weight: maxima[1] > 0.0,
            offset_statistics: [-maxima[2], sums[4] / sums[0], maxima[3]],
            indicator_counts,
        }));
        Ok(design)
    }

    /// The design of one partition, with the column statistics of all of them, so that every
    /// partition has the same centres and scales.
    #[doc(hidden)]
    #[must_use]
    pub fn with_column_statistics(self, column_statistics: Vec<ColumnStatistics>) -> Self {
        Self { column_statistics, ..self }
    }

    /// The summary of the rows, if they are in partitions.
    #[doc(hidden)]
    pub fn partition_summary(&self) -> Option<&DesignSummary> {
        self.summary.as_deref()
    }

    /// Whether the rows are in partitions.
    #[doc(hidden)]
    pub fn is_partitioned(&self) -> bool {
        self.summary.is_some()
    }

    /// Rejects `quantity` if the rows are in partitions.
    ///
    /// # Errors
    /// If they are.
    #[doc(hidden)]
    pub fn require_rows(&self, quantity: &str) -> Result<()> {
        match self.summary {
            Some(_) => Err(Error::option(format!("a fit to partitioned data has no {quantity}"))
                .remedy("Fit the rows in memory")),
            None => Ok(()),
        }
    }

    /// The totals of `query` over the partitions.
    ///
    /// # Errors
    /// If the design is not partitioned, or as [`Reducer::reduce`].
    #[doc(hidden)]
    pub fn reduce(&self, query: &dyn Any, values: &[f64]) -> Result<Totals> {
        let summary = self.partition_summary();
        let summary = summary.ok_or_else(|| Error::option("the design is not partitioned"))?;
        summary.reducer.reduce(self, query, values)
    }

    /// The totals of `query` over the rows, whether or not they are in partitions.
    pub(crate) fn evaluate_query(&self, query: &DesignQuery, values: &[f64]) -> Result<Totals> {
        match self.summary {
            Some(_) => self.reduce(query, values),
            None => Ok(query.evaluate(self, values)),
        }
    }

    /// The values of `column` at the zero-based `ranks`, with each row repeated by its frequency.
    pub(crate) fn find_order_statistics(&self, column: usize, ranks: &[f64]) -> Result<Vec<f64>> {
        let query = DesignQuery::Histogram(column);
        let statistics =
            find_order_statistics(ranks, |bounds| self.evaluate_query(&query, bounds))?;
        Ok(statistics.iter().map(|statistic| statistic.value).collect())
    }

    /// Whether `column` has only zeros and ones.
    #[doc(hidden)]
    pub fn is_indicator(&self, column: usize) -> bool {
        match &self.summary {
            Some(summary) => summary.indicator_counts.contains_key(&self.names[column]),
            None => {
                let values = &self.columns[column];
                values.as_level().is_some() || values.iter().all(|&x| x == 0.0 || x == 1.0)
            }
        }
    }

    /// The minimum, mean and maximum of the offset, which are 0 if there is none.
    #[doc(hidden)]
    pub fn summarise_offset(&self) -> [f64; 3] {
        if let Some(summary) = &self.summary {
            return summary.offset_statistics;
        }
        let offset = self.offset().map_or(&[0.0][..], |offset| offset);
        let (min, max) = compute_min_max(offset).unwrap_or((0.0, 0.0));
        [min, sum(offset) / offset.len() as f64, max]
    }
}
