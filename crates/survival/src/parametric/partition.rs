//! A parametric outcome in partitions: what each computes, and what the fit derives from the totals.

use clinfit_core::{
    Design, Result,
    partition::{Totals, count_in_bins, find_order_statistics},
};

pub use super::partition_query::ParametricQuery;
use super::{
    distribution::SplineScale,
    family::{CensoredFamily, LogTimes},
    form::MAX_PREDICTOR_COUNT,
    initial_values::{PointSample, SampleMoments},
    outcome::ParametricOutcome,
    partition_query::QueryKind,
    sharing::compute_sharing_error,
    spline::{TimeSpline, collect_midpoints, find_event_span},
};
use crate::{interval::IntervalSurv, outcome::check_event_count};

/// The outcome of one partition.
pub struct ParametricPartition {
    outcome: ParametricOutcome,
    times: LogTimes,
    sample: PointSample,
}

impl ParametricPartition {
    /// Validates `outcome`.
    ///
    /// # Errors
    /// If a time is 0.
    pub fn new(outcome: ParametricOutcome) -> Result<Self> {
        outcome.check_support(|row| row)?;
        let times = LogTimes::new(&outcome);
        Ok(Self { sample: PointSample::new(&outcome, &times), outcome, times })
    }

    /// [`Design::summarise_partition`] with the events of this outcome.
    pub fn summarise_design(&self, design: &Design) -> Totals {
        design.summarise_partition(&self.outcome.compute_status(), None)
    }

    /// The totals of `query`.
    ///
    /// # Errors
    /// If `query` does not match `design`.
    pub fn evaluate(
        &self,
        query: &ParametricQuery,
        design: &Design,
        values: &[f64],
    ) -> Result<Totals> {
        Ok(match &query.0 {
            QueryKind::OutcomeTotals => self.summarise_outcome(design),
            QueryKind::Squares => Totals::from_sums(vec![self.sample.sum_squares(values[0])]),
            QueryKind::Exposure => {
                Totals::from_sums(vec![self.sample.sum_exposure(values[0], values[1])])
            }
            &QueryKind::KnotHistogram { includes_left_censored } => {
                let (log_times, frequencies) = match &self.outcome {
                    ParametricOutcome::RightCensored(_) => self.sample.select_events(design),
                    ParametricOutcome::IntervalCensored(outcome) => {
                        collect_midpoints(outcome, design, includes_left_censored)
                    }
                };
                count_in_bins(&log_times, frequencies.as_deref(), values)
            }
            QueryKind::Rows(form, transform, query) => {
                let family =
                    CensoredFamily::new(form.clone(), transform.clone(), self.times.clone());
                query.evaluate(family, design, values)?
            }
            QueryKind::SharingError(predictors) => {
                Totals::from_maxima(vec![compute_sharing_error(
                    predictors.each_ref(),
                    design,
                    values,
                )?])
            }
        })
    }

    /// The totals that [`OutcomeTotals::reduce`] reads.
    fn summarise_outcome(&self, design: &Design) -> Totals {
        let SampleMoments { count, log_sum, event_count, max_log_time } = self.sample.moments;
        let log_jacobian =
            self.times.compute_log_jacobian(design.compute_total_weights().as_deref());
        let mut totals = Totals {
            sums: vec![count, log_sum, event_count, log_jacobian],
            maxima: vec![if count > 0.0 { max_log_time } else { f64::NEG_INFINITY }],
            ..Totals::default()
        };
        if let ParametricOutcome::IntervalCensored(outcome) = &self.outcome {
            totals.sums.extend(outcome.count_censoring_kinds(design));
            let [first, last] = find_event_span(outcome);
            totals.maxima.extend([
                -first,
                last,
                outcome.left().iter().any(|&left| left > 0.0).into(),
            ]);
            // Only whether there are as many distinct ends as parameters matters.
            let [ends, exact_times] = self.outcome.list_distinct_ends(MAX_PREDICTOR_COUNT);
            match ends.len() + exact_times.len() >= MAX_PREDICTOR_COUNT {
                true => totals.maxima.push(1.0),
                false => {
                    totals.maxima.push(0.0);
                    totals.insert_distinct(ends.iter().map(|&end| [end, f64::INFINITY]));
                    totals.insert_distinct(exact_times.iter().map(|&time| [time; 2]));
                }
            }
        }
        totals
    }
}

/// The statistics of an outcome over all partitions.
pub(super) struct OutcomeTotals {
    pub(super) sample: PointSample,
    pub(super) event_count: f64,
    pub(super) log_jacobian: f64,
    pub(super) intervals: Option<IntervalTotals>,
}

pub(super) struct IntervalTotals {
    /// As [`IntervalSurv::count_censoring_kinds`].
    pub(super) censoring_counts: [f64; 4],
    event_span: [f64; 2],
    /// An outcome with the same distinct ends, if those may be too few for a distribution.
    pub(super) few_ends: Option<ParametricOutcome>,
}

impl OutcomeTotals {
    /// The totals over the partitions of `design`, if it has any.
    pub(super) fn reduce(design: &Design) -> Result<Option<Self>> {
        let Some(summary) = design.partition_summary() else { return Ok(None) };
        let [event_count, _] = summary.outcome_counts;
        let Totals { sums, maxima, distinct, .. } = QueryKind::OutcomeTotals.reduce(design, &[])?;
        let intervals = match maxima[1..] {
            [negated_first, last, has_positive_left, has_many_ends] => {
                IntervalSurv::check_event_count(event_count, has_positive_left > 0.0)?;
                let (left, right): (Vec<f64>, Vec<f64>) =
                    distinct.iter().map(|&[left, right]| (left, right)).unzip();
                let few_ends =
                    (has_many_ends == 0.0).then(|| IntervalSurv::new(left, right)).transpose()?;
                Some(IntervalTotals {
                    censoring_counts: [sums[4], sums[5], sums[6], sums[7]],
                    event_span: [-negated_first, last],
                    few_ends: few_ends.map(ParametricOutcome::from),
                })
            }
            _ => None,
        };
        let moments = SampleMoments {
            count: sums[0],
            log_sum: sums[1],
            event_count: sums[2],
            max_log_time: maxima[0],
        };
        Ok(Some(Self {
            sample: PointSample::from_partitions(moments, design),
            event_count: check_event_count(event_count)?,
            log_jacobian: sums[3],
            intervals,
        }))
    }

    /// The spline whose knots are exact quantiles over the partitions of `design`.
    pub(super) fn locate_knots(
        &self,
        scale: SplineScale,
        interior_count: usize,
        design: &Design,
    ) -> Result<TimeSpline> {
        let compute_quantiles = |total_count: f64, includes_left_censored: bool| {
            let ranks = TimeSpline::list_quantile_ranks(interior_count, total_count);
            let neighbour_ranks =
                Vec::from_iter(ranks.iter().flat_map(|rank| [rank.floor(), rank.floor() + 1.0]));
            let neighbours = find_order_statistics(&neighbour_ranks, |bounds| {
                QueryKind::KnotHistogram { includes_left_censored }.reduce(design, bounds)
            })?;
            let pairs = ranks.iter().zip(neighbours.as_chunks().0);
            Ok(pairs
                .map(|(rank, [below, above])| {
                    below.value + rank.fract() * (above.value - below.value)
                })
                .collect())
        };
        let Some(intervals) = &self.intervals else {
            return TimeSpline::from_knots(scale, compute_quantiles(self.event_count, false)?);
        };
        let bounded_count = self.event_count - intervals.censoring_counts[1];
        TimeSpline::from_midpoint_quantiles(
            scale,
            intervals.event_span,
            bounded_count > 0.0,
            |includes_left_censored| {
                let total_count =
                    if includes_left_censored { self.event_count } else { bounded_count };
                compute_quantiles(total_count, includes_left_censored)
            },
        )
    }
}
