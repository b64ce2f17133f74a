//! The starting point and the scaling of the predictors, and the times that locate a spline's
//! knots.

use clinfit_core::{
    Design, Matrix, Result, Values,
    kernel::{ColumnStatistics, exp, sum, sum_pairwise_terms, with_capacity},
    rows::Structure,
    vectorised,
};

use super::{
    distribution::SplineScale,
    family::{LogTimes, compute_logs},
    form::Form,
    outcome::ParametricOutcome,
    partition_query::QueryKind,
    spline::TimeSpline,
    standard::Standard,
};

/// A smaller standard deviation of log time is replaced by 1 as the initial scale.
const MIN_INITIAL_SCALE: f64 = 1e-8;

/// A right-censored approximation of an outcome, in which an interval is an event at its midpoint.
#[derive(Clone)]
pub(super) struct PointSample {
    /// Finite log times. A row with no information is left out.
    log_times: Values,
    status: Values,
    pub(super) moments: SampleMoments,
    /// The design, if the times are in its partitions.
    partitioned_design: Option<Design>,
}

/// The statistics of a [`PointSample`] that need no parameter.
#[derive(Clone, Copy)]
pub(super) struct SampleMoments {
    pub(super) count: f64,
    pub(super) log_sum: f64,
    pub(super) event_count: f64,
    pub(super) max_log_time: f64,
}

impl PointSample {
    pub(super) fn new(outcome: &ParametricOutcome, times: &LogTimes) -> Self {
        let ParametricOutcome::IntervalCensored(outcome) = outcome else {
            return Self::from_log_times(times.first.clone(), times.events.clone());
        };
        let mut midpoints = with_capacity(outcome.row_count());
        let mut status = with_capacity(outcome.row_count());
        for (left, right) in outcome.iter_ends() {
            let time = if right.is_finite() { 0.5 * left + 0.5 * right } else { left };
            if time >= f64::MIN_POSITIVE || right.is_finite() {
                midpoints.push(time.max(f64::MIN_POSITIVE));
                status.push(f64::from(right.is_finite()));
            }
        }
        Self::from_log_times(compute_logs(&midpoints).into(), status.into())
    }

    fn from_log_times(log_times: Values, status: Values) -> Self {
        let moments = SampleMoments {
            count: log_times.len() as f64,
            log_sum: vectorised!(sum(&log_times)),
            event_count: vectorised!(sum(&status)),
            max_log_time: ColumnStatistics::from_values(&log_times)
                .map_or(0.0, |statistics| statistics.max),
        };
        Self { log_times, status, moments, partitioned_design: None }
    }

    /// The sample in the partitions of `design`, which has these `moments`.
    pub(super) fn from_partitions(moments: SampleMoments, design: &Design) -> Self {
        let partitioned_design = Some(design.clone());
        Self {
            log_times: Values::default(),
            status: Values::default(),
            moments,
            partitioned_design,
        }
    }

    /// The sum of `query` over the partitions, if there are any.
    fn reduce_sum(&self, query: QueryKind, arguments: &[f64]) -> Option<f64> {
        let totals = query.reduce(self.partitioned_design.as_ref()?, arguments);
        Some(totals.map_or(f64::NAN, |totals| totals.sums[0]))
    }

    /// The sum of the squared deviations of log time from `mean`.
    pub(super) fn sum_squares(&self, mean: f64) -> f64 {
        let logs = &self.log_times[..];
        self.reduce_sum(QueryKind::Squares, &[mean]).unwrap_or_else(|| {
            vectorised!(sum_pairwise_terms(logs, logs, |log, _| (log - mean).powi(2)))
        })
    }

    /// The sum of `exp((log time - shift) / scale)`.
    pub(super) fn sum_exposure(&self, shift: f64, scale: f64) -> f64 {
        let logs = &self.log_times[..];
        self.reduce_sum(QueryKind::Exposure, &[shift, scale]).unwrap_or_else(|| {
            vectorised!(sum_pairwise_terms(
                logs,
                logs,
                #[inline(always)]
                |log, _| exp((log - shift) / scale)
            ))
        })
    }

    /// The log time of each event, and any frequencies of those rows.
    pub(super) fn select_events(&self, design: &Design) -> (Vec<f64>, Option<Vec<f64>>) {
        let select_events = |values: &Values| {
            let rows = values.iter().zip(self.status.iter());
            Vec::from_iter(rows.filter(|(_, status)| **status == 1.0).map(|(&value, _)| value))
        };
        (select_events(&self.log_times), design.frequencies().map(select_events))
    }

    /// The spline whose knots are quantiles of the log times of a right-censored outcome's events.
    pub(super) fn locate_knots(
        &self,
        scale: SplineScale,
        interior_count: usize,
        design: &Design,
    ) -> Result<TimeSpline> {
        let (log_times, frequencies) = self.select_events(design);
        TimeSpline::from_quantiles(scale, interior_count, &log_times, frequencies.as_deref())
    }

    /// A location and a scale of log time for `standard`, from its moments.
    fn estimate_location_scale(&self, standard: Standard, has_scale: bool) -> (f64, f64) {
        let SampleMoments { count, log_sum, event_count, max_log_time } = self.moments;
        let mean = log_sum / count;
        let deviation = if has_scale { (self.sum_squares(mean) / count).sqrt() } else { 1.0 };
        let scale = if deviation >= MIN_INITIAL_SCALE { deviation } else { 1.0 };
        if standard != Standard::ExtremeValue {
            return (mean, scale);
        }
        // The maximum-likelihood location for `scale`, by log-sum-exp to avoid overflow.
        (max_log_time + scale * (self.sum_exposure(max_log_time, scale) / event_count).ln(), scale)
    }

    /// The upper triangular map from the solver's predictors to those of `form`.
    pub(super) fn compute_transform(&self, form: &Form, has_intercept: bool) -> Matrix {
        let mut transform = Matrix::identity(form.count_predictors());
        match form {
            Form::LocationScale { .. } | Form::GeneralisedGamma | Form::Gamma => {}
            Form::Gompertz => transform[(1, 1)] = (-self.moments.max_log_time).exp(),
            Form::Spline(spline) => transform = spline.compute_orthonormal_transform(has_intercept),
        }
        transform
    }

    /// The predictors of `form`, which start from a simpler distribution that it contains. A
    /// generalised gamma starts from the shape `initial_shape`.
    pub(super) fn build_structure(
        &self,
        form: &Form,
        transform: &Matrix,
        initial_shape: f64,
    ) -> Structure {
        let mut start = match form {
            Form::LocationScale { standard, has_scale } => {
                let (location, scale) = self.estimate_location_scale(*standard, *has_scale);
                vec![location, scale.ln()]
            }
            Form::GeneralisedGamma => {
                let (location, scale) = self.estimate_location_scale(Standard::ExtremeValue, true);
                vec![location, scale.ln(), initial_shape]
            }
            Form::Gamma | Form::Gompertz => {
                vec![-self.estimate_location_scale(Standard::ExtremeValue, false).0]
            }
            Form::Spline(spline) => {
                let (location, scale) = self.estimate_location_scale(spline.get_standard(), true);
                let slope = scale.recip() / transform[(1, 1)];
                vec![-location / scale - transform[(0, 1)] * slope, slope]
            }
        };
        let intercepts = form.list_predictor_names();
        start.resize(intercepts.len(), 0.0);
        Structure { intercepts, start, start_is_exact: false, ..Structure::single(0.0) }
    }
}
