//! One group's cumulative incidence of one cause, with its variance.

use std::{fmt, sync::Arc};

use clinfit_core::{
    Contrast, Interval, RunningMoments, SamplingDesign,
    distribution::t_critical_value,
    kernel::{sum, with_capacity},
    vectorised,
};
use serde::Serialize;

use super::{
    options::CumulativeIncidence,
    steps::{Column, IncidenceStep, IncidenceSteps, STEP_COUNT, divide_or_zero, has_cause},
};
use crate::{
    band::Band,
    curves::{Timeline, TimelineEntry, count_units},
    outcome::{are_tied, is_valid_time},
};

/// The rows of one group, which the curves of all its causes share.
pub(super) struct GroupRows {
    pub(super) label: String,
    pub(super) timeline: Timeline,
    pub(super) sampling: Arc<SamplingDesign>,
    /// The number of independent units, under robust errors.
    pub(super) unit_count: f64,
}

impl GroupRows {
    pub(super) fn new(label: String, timeline: Timeline, sampling: Arc<SamplingDesign>) -> Self {
        let unit_count =
            if sampling.is_robust() { count_units(&timeline, &sampling) } else { f64::NAN };
        Self { label, timeline, sampling, unit_count }
    }

    pub(super) fn last_time(&self) -> f64 {
        self.timeline.exits.last().map_or(0.0, |exit| exit.time)
    }
}

/// The cumulative incidence at one time.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct IncidencePoint {
    /// The time.
    pub time: f64,
    /// The probability of a failure of the cause by `time`.
    pub estimate: f64,
    /// The variance of `estimate`.
    pub variance: f64,
}

/// A linear functional of the incidence up to a time.
#[derive(Debug, Clone, Copy)]
pub(super) enum Functional {
    /// The incidence at this time.
    Incidence(f64),
    /// The integral of the incidence up to this time.
    TimeLost(f64),
}

impl Functional {
    fn horizon(self) -> f64 {
        let (Self::Incidence(horizon) | Self::TimeLost(horizon)) = self;
        horizon
    }

    /// The derivative by the mass that fails at `time`.
    #[inline(always)]
    fn weigh_time(self, time: f64) -> f64 {
        match self {
            Self::Incidence(horizon) => f64::from(are_tied(horizon, time)),
            Self::TimeLost(horizon) => (horizon - time).max(0.0),
        }
    }

    /// The weight of each time of a block, and the part of the functional that accrues after it, which
    /// is 0 past the horizon. `remainder` is that part before the block, and is updated.
    fn weigh_block(self, steps: &IncidenceSteps, remainder: &mut f64) -> [Column; 2] {
        let group = &steps.groups[0];
        let mut time_weights = [0.0; STEP_COUNT];
        let mut remainders = [0.0; STEP_COUNT];
        vectorised!({
            for i in 0..steps.time_count() {
                let step = group.get_step(i);
                time_weights[i] = self.weigh_time(steps.times[i]);
                remainders[i] = (step.incidence - step.previous_incidence) * time_weights[i];
            }
            let mut total = *remainder;
            for value in &mut remainders[..steps.time_count()] {
                total -= *value;
                *value = total;
            }
            *remainder = total;
            for (value, &time_weight) in remainders.iter_mut().zip(&time_weights) {
                *value *= f64::from(time_weight > 0.0);
            }
        });
        [time_weights, remainders]
    }
}

/// The Aalen-Johansen estimate of one cause's cumulative incidence in one group.
#[derive(Clone)]
pub struct IncidenceCurve {
    pub(super) rows: Arc<GroupRows>,
    pub(super) cause_index: usize,
    cause: String,
    points: Vec<IncidencePoint>,
    /// Whether every subject has failed by the last time, so that the curve is known after it.
    is_complete: bool,
    /// The first time after which nobody is at risk, if others enter later.
    pub(super) gap_time: Option<f64>,
    band: Band,
    critical_value: f64,
}

// The steps of a curve are patients' times, so `Debug` omits them.
impl fmt::Debug for IncidenceCurve {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug_struct = formatter.debug_struct("IncidenceCurve");
        debug_struct
            .field("group", &self.group())
            .field("cause", &self.cause)
            .finish_non_exhaustive()
    }
}

impl IncidenceCurve {
    pub(super) fn new(
        rows: Arc<GroupRows>,
        cause_index: usize,
        cause: String,
        options: &CumulativeIncidence,
    ) -> Self {
        let max_point_count =
            rows.timeline.exits.iter().filter(|&&exit| has_cause(exit, cause_index)).count();
        let mut points = with_capacity(max_point_count);
        let mut is_complete = false;
        let mut gap_time = None;
        let mut compute_variances: VarianceFunction = match rows.sampling.is_robust() {
            true => create_robust_variances(&rows, cause_index),
            false => create_aalen_variances(),
        };
        let mut steps = IncidenceSteps::new(&rows.timeline, 1, cause_index);
        let mut block = [IncidencePoint { time: 0.0, estimate: 0.0, variance: 0.0 }; STEP_COUNT];
        while steps.advance_block() {
            let group = &steps.groups[0];
            let variances = compute_variances(&steps);
            let mut point_count = 0;
            for i in 0..steps.time_count() {
                // Only the cause changes the estimate or its variance. The next time overwrites any
                // other point, which avoids a branch.
                let step = group.get_step(i);
                block[point_count] = IncidencePoint {
                    time: steps.times[i],
                    estimate: step.incidence,
                    variance: variances[i],
                };
                point_count += usize::from(step.cause_events > 0.0);
            }
            points.extend(
                block[..point_count]
                    .iter()
                    .map(|point| IncidencePoint { estimate: point.estimate.min(1.0), ..*point }),
            );
            is_complete = group.get_step(steps.time_count() - 1).survival == 0.0;
            if rows.timeline.entries.is_some() && gap_time.is_none() {
                let index = (0..steps.time_count()).find(|&i| group.is_exhausted(i));
                gap_time = index.map(|i| steps.times[i]).filter(|&time| time < rows.last_time());
            }
        }
        drop(compute_variances);
        let critical_value =
            t_critical_value(options.confidence, rows.sampling.reference_df(rows.unit_count));
        Self {
            rows,
            cause_index,
            cause,
            points,
            is_complete,
            gap_time,
            band: options.band,
            critical_value,
        }
    }

    /// The label of the group, or `all`.
    pub fn group(&self) -> &str {
        &self.rows.label
    }

    /// The label of the cause.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// The estimate at each time at which the cause occurs.
    pub fn points(&self) -> &[IncidencePoint] {
        &self.points
    }

    /// The end of the group's follow-up.
    pub fn last_time(&self) -> f64 {
        self.rows.last_time()
    }

    fn is_estimable(&self, time: f64) -> bool {
        is_valid_time(time) && (self.is_complete || are_tied(self.last_time(), time))
    }

    /// The estimate at `time`. It is NaN if `time` is negative, or is after a censored last time.
    pub fn evaluate_at(&self, time: f64) -> IncidencePoint {
        let point_count = self.points.partition_point(|point| are_tied(time, point.time));
        match self.points[..point_count].last() {
            _ if !self.is_estimable(time) => {
                IncidencePoint { time, estimate: f64::NAN, variance: f64::NAN }
            }
            Some(&point) => IncidencePoint { time, ..point },
            None => IncidencePoint { time, estimate: 0.0, variance: 0.0 },
        }
    }

    /// The confidence limits of `point`. They are NaN where the incidence is 0.
    pub fn compute_limits(&self, point: &IncidencePoint) -> Interval {
        let log_std_error = point.variance.sqrt() / point.estimate;
        self.band.compute_limits(point.estimate, log_std_error, self.critical_value)
    }

    /// The mean time lost to the cause before `horizon`: the area under the curve. It is NaN where
    /// [`evaluate_at`](Self::evaluate_at) is.
    pub fn compute_time_lost(&self, horizon: f64) -> Contrast {
        self.estimate_functional(Functional::TimeLost(horizon)).0
    }

    /// The estimate of `functional`, and under robust errors each unit's influence on it.
    pub(super) fn estimate_functional(&self, functional: Functional) -> (Contrast, Vec<f64>) {
        if !self.is_estimable(functional.horizon()) {
            return (Contrast::new(f64::NAN, f64::NAN), Vec::new());
        }
        let mut estimate = 0.0;
        let mut previous_incidence = 0.0;
        for point in &self.points {
            estimate += (point.estimate - previous_incidence) * functional.weigh_time(point.time);
            previous_incidence = point.estimate;
        }
        let GroupRows { timeline, sampling, unit_count, .. } = &*self.rows;
        let mut steps = IncidenceSteps::new(timeline, 1, self.cause_index);
        let mut remainder = estimate;
        if !sampling.is_robust() {
            let mut variance = 0.0;
            while steps.advance_block() && functional.weigh_time(steps.times[0]) > 0.0 {
                let [time_weights, remainders] = functional.weigh_block(&steps, &mut remainder);
                let group = &steps.groups[0];
                let mut terms = [0.0; STEP_COUNT];
                variance += vectorised!({
                    for i in 0..steps.time_count() {
                        let step = group.get_step(i);
                        let displaced = divide_or_zero(remainders[i], step.survival);
                        let [cause_variance, other_variance] = step.compute_mass_variances();
                        terms[i] = cause_variance * (time_weights[i] - displaced).powi(2)
                            + other_variance * displaced.powi(2);
                    }
                    sum(&terms)
                });
            }
            return (Contrast::new(estimate, variance.sqrt()), Vec::new());
        }
        let mut influences = vec![0.0; sampling.unit_count()];
        let mut compensator = 0.0;
        while steps.advance_block() {
            let [time_weights, remainders] = functional.weigh_block(&steps, &mut remainder);
            for i in 0..steps.time_count() {
                let step = steps.groups[0].get_step(i);
                let [entries, exits] = steps.get_rows(i);
                for &entry in entries {
                    influences[sampling.unit_index(entry.row as usize)] +=
                        timeline.get_total_weight(entry) * compensator;
                }
                let gain = step.previous_survival * time_weights[i] / step.at_risk;
                let loss = divide_or_zero(remainders[i], step.survivors);
                compensator +=
                    ((gain - loss) * step.cause_events - loss * step.other_events) / step.at_risk;
                for &exit in exits {
                    let jump = gain * f64::from(has_cause(exit, self.cause_index))
                        - loss * f64::from(exit.is_event());
                    influences[sampling.unit_index(exit.row as usize)] +=
                        timeline.get_total_weight(exit) * (jump - compensator);
                }
            }
        }
        let factor = sampling.compute_correction_factor(*unit_count).sqrt();
        let mut variance = 0.0;
        for (unit, influence) in influences.iter_mut().enumerate() {
            *influence *= factor;
            variance += influence.powi(2) / sampling.multiplicity(unit);
        }
        let reference_df = sampling.reference_df(*unit_count);
        (Contrast { estimate, std_error: variance.sqrt(), reference_df }, influences)
    }
}

/// A function from each block of one group in turn to the variance of the incidence at its times.
type VarianceFunction<'a> = Box<dyn FnMut(&IncidenceSteps) -> Column + 'a>;

/// Aalen's variance. A mass that fails at time `s` changes the incidence `F(t)` by
/// `offset - slope * F(t)`, so three running sums give the variance at every `t`.
fn create_aalen_variances<'a>() -> VarianceFunction<'a> {
    let mut totals = [0.0; 3];
    Box::new(move |steps| {
        let group = &steps.groups[0];
        let mut sums = [[0.0; STEP_COUNT]; 3];
        let mut variances = [0.0; STEP_COUNT];
        vectorised!({
            for i in 0..steps.time_count() {
                let step = group.get_step(i);
                let slope = divide_or_zero(1.0, step.survival);
                let other_offset = step.incidence * slope;
                let cause_offset = 1.0 + other_offset;
                let [cause_variance, other_variance] = step.compute_mass_variances();
                let cause_term = cause_variance * cause_offset;
                let other_term = other_variance * other_offset;
                sums[0][i] = cause_term * cause_offset + other_term * other_offset;
                sums[1][i] = (cause_term + other_term) * slope;
                sums[2][i] = (cause_variance + other_variance) * slope * slope;
            }
            let mut running_sums = totals;
            for i in 0..steps.time_count() {
                for k in 0..3 {
                    running_sums[k] += sums[k][i];
                    sums[k][i] = running_sums[k];
                }
            }
            totals = running_sums;
            for i in 0..steps.time_count() {
                let incidence = group.get_step(i).incidence;
                variances[i] =
                    (sums[0][i] - incidence * (2.0 * sums[1][i] - incidence * sums[2][i])).max(0.0);
            }
        });
        variances
    })
}

/// The variance from the influence of each unit.
///
/// A unit's influence on `F(t)` is `A - F(t) B`, where `A` and `B` are integrals over its martingale
/// residuals. Its state is their values at its last entry or exit, and its weight at risk.
fn create_robust_variances(rows: &GroupRows, cause: usize) -> VarianceFunction<'_> {
    let timeline = &rows.timeline;
    let factor = rows.sampling.compute_correction_factor(rows.unit_count);
    let mut moments = RunningMoments::new(&rows.sampling);
    // The compensators of `A` and `B`, for a weight of 1.
    let mut expected = [0.0; 2];
    let mut add_step = move |step: IncidenceStep, [entries, exits]: [&[TimelineEntry]; 2]| {
        for &entry in entries {
            let weight = timeline.get_total_weight(entry);
            moments.update_row(
                entry.row as usize,
                [weight * expected[0], weight * expected[1], weight],
            );
        }
        let gain = step.previous_survival / step.at_risk;
        let loss = divide_or_zero(1.0, step.survivors);
        let expected_loss = loss * (step.cause_events + step.other_events) / step.at_risk;
        expected[0] += gain * step.cause_events / step.at_risk + step.incidence * expected_loss;
        expected[1] += expected_loss;
        for &exit in exits {
            let loss = loss * f64::from(exit.is_event());
            let jump = gain * f64::from(has_cause(exit, cause)) + step.incidence * loss;
            let change = [jump - expected[0], loss - expected[1], -1.0];
            moments.update_row(
                exit.row as usize,
                change.map(|value| value * timeline.get_total_weight(exit)),
            );
        }
        let coefficients = [1.0, -step.incidence, step.incidence * expected[1] - expected[0]];
        factor * moments.compute_variance(coefficients)
    };
    Box::new(move |steps| {
        let mut variances = [0.0; STEP_COUNT];
        for i in 0..steps.time_count() {
            variances[i] = add_step(steps.groups[0].get_step(i), steps.get_rows(i));
        }
        variances
    })
}
