//! One Kaplan-Meier and Nelson-Aalen curve, and its summary statistics.

use std::sync::{Arc, OnceLock};

use clinfit_core::{
    Contrast, Interval, RunningVariance, SamplingDesign,
    distribution::t_critical_value,
    kernel::{with_capacity, zeros},
};
use serde::Serialize;

use super::{
    difference::InfluencedEstimate,
    options::{KaplanMeier, QuantileTieRule},
    timeline::{RiskSetSize, Timeline, TimelineEntry},
};
use crate::{
    band::Band,
    outcome::{are_equal_times, are_tied, is_valid_time},
    prediction::Quantile,
};

/// The absolute tolerance within which a curve equals the survival level of a quantile.
const LEVEL_TOLERANCE: f64 = 1e-10;

/// The estimates just after one exit time. Counts are weighted.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CurvePoint {
    /// The time.
    pub time: f64,
    /// The number at risk just before.
    pub at_risk: f64,
    /// The number of events.
    pub events: f64,
    /// The number of censored rows.
    pub censored: f64,
    /// The Kaplan-Meier estimate of survival.
    pub survival: f64,
    /// The variance of `ln(survival)`: Greenwood's, or else robust.
    pub log_variance: f64,
    /// The Nelson-Aalen estimate of the cumulative hazard.
    pub cumulative_hazard: f64,
    /// The variance of `cumulative_hazard`.
    pub hazard_variance: f64,
}

impl CurvePoint {
    const START: Self = Self {
        time: 0.0,
        at_risk: 0.0,
        events: 0.0,
        censored: 0.0,
        survival: 1.0,
        log_variance: 0.0,
        cumulative_hazard: 0.0,
        hazard_variance: 0.0,
    };

    /// The standard error of the survival.
    pub fn std_error(&self) -> f64 {
        self.survival * self.log_variance.sqrt()
    }

    /// The first-order decrease in log survival for one event, or 0 if there are no survivors.
    fn compute_leverage(&self) -> f64 {
        if self.at_risk > self.events { 1.0 / (self.at_risk - self.events) } else { 0.0 }
    }
}

/// The survival curve of one group. If the group has no rows, every estimate is NaN.
#[derive(Debug, Clone)]
pub struct Curve {
    label: String,
    steps: Vec<CurvePoint>,
    /// The rows, retained only for robust errors, delayed entry or case weights.
    pub(super) timeline: Option<Timeline>,
    /// The cumulative frequency and weight of the rows' entries and of their exits.
    cumulative_sizes: OnceLock<[Vec<[f64; 2]>; 2]>,
    /// The number of subjects, or of observations if subjects are not known.
    pub(super) subject_count: f64,
    event_count: f64,
    band: Band,
    z: f64,
    quantile_tie_rule: QuantileTieRule,
    /// The independent units, if the errors are robust.
    sampling: Option<Arc<SamplingDesign>>,
    /// The number of independent units in this group, if the errors are robust.
    pub(super) unit_count: f64,
    /// The median follow-up, if it cannot be computed from `steps`.
    pub(super) follow_up: Option<f64>,
    /// The first time at which the risk set became empty before a later entry.
    pub(super) first_gap_time: Option<f64>,
}

impl Curve {
    /// The curve of a group with no rows.
    pub(super) fn new_empty(label: String, options: &KaplanMeier) -> Self {
        Self {
            label,
            steps: Vec::new(),
            timeline: None,
            cumulative_sizes: OnceLock::new(),
            subject_count: 0.0,
            event_count: 0.0,
            band: options.band,
            z: f64::NAN,
            quantile_tie_rule: options.quantile_tie_rule,
            sampling: None,
            unit_count: f64::NAN,
            follow_up: None,
            first_gap_time: None,
        }
    }

    pub(super) fn new(
        label: String,
        timeline: Timeline,
        options: &KaplanMeier,
        sampling: Option<Arc<SamplingDesign>>,
    ) -> Self {
        let unit_count = sampling.as_ref().map_or(f64::NAN, |units| count_units(&timeline, units));
        let reference_df = sampling.as_ref().and_then(|units| units.reference_df(unit_count));
        let mut curve = Self {
            steps: with_capacity(timeline.exits.len()),
            z: t_critical_value(options.confidence, reference_df),
            unit_count,
            ..Self::new_empty(label, options)
        };
        if timeline.is_weighted() {
            curve.compute_steps::<true>(&timeline)
        } else {
            curve.compute_steps::<false>(&timeline)
        }
        if let Some(sampling) = &sampling {
            curve.set_robust_variances(&timeline, sampling);
        }
        let needs_timeline =
            sampling.is_some() || timeline.entries.is_some() || timeline.is_weighted();
        Self { timeline: needs_timeline.then_some(timeline), sampling, ..curve }
    }

    /// Replaces the variances of each step by infinitesimal-jackknife estimates.
    fn set_robust_variances(&mut self, timeline: &Timeline, sampling: &SamplingDesign) {
        let compute_variances = |get_effect: fn(&CurvePoint) -> f64| {
            accumulate_influence(timeline, &self.steps, sampling, |k| get_effect(&self.steps[k])).0
        };
        let log_variances = compute_variances(CurvePoint::compute_leverage);
        let hazard_variances = compute_variances(|step| 1.0 / step.at_risk);
        let factor = sampling.compute_correction_factor(self.unit_count);
        for (index, step) in self.steps.iter_mut().enumerate() {
            let log_variance = if step.survival > 0.0 { log_variances[index] } else { f64::NAN };
            step.log_variance = factor * log_variance;
            step.hazard_variance = factor * hazard_variances[index];
        }
    }

    fn compute_steps<const WEIGHTED: bool>(&mut self, timeline: &Timeline) {
        let mut at_risk = RiskSetSize::default();
        let mut previous = CurvePoint::START;
        // The previous exit time, if any row survived it.
        let mut last_survivor_exit = None;
        for (entering, exits) in timeline.iter_exit_times() {
            if at_risk.count == 0.0 && !self.steps.is_empty() {
                let first_entry = entering.first().map(|entry| entry.time);
                if !last_survivor_exit.zip(first_entry).is_some_and(|(a, b)| are_equal_times(a, b))
                {
                    self.first_gap_time.get_or_insert(previous.time);
                }
            }
            for (count, weight) in
                entering.iter().map(|&entry| timeline.get_frequency_and_weight(entry))
            {
                at_risk.add::<WEIGHTED>(count, weight);
                self.subject_count += count;
            }
            let weight_at_risk = at_risk.total_weight::<WEIGHTED>();
            let mut events = 0.0;
            let mut censored = 0.0;
            let mut continued = 0.0;
            for &exit in exits {
                let (count, weight) = timeline.get_frequency_and_weight(exit);
                let event = f64::from(exit.is_event());
                at_risk.add::<WEIGHTED>(-count, weight);
                if timeline.is_continued(exit) {
                    continued += count * weight;
                    continue;
                }
                events += event * count * weight;
                censored += (1.0 - event) * count * weight;
                self.event_count += event * count;
            }
            let survivors = at_risk.total_weight::<WEIGHTED>() + censored + continued;
            let inverse = 1.0 / weight_at_risk;
            last_survivor_exit = (survivors > 0.0).then_some(exits[0].time);
            if events == 0.0 && censored == 0.0 {
                continue;
            }
            previous = CurvePoint {
                time: exits[0].time,
                at_risk: if survivors > 0.0 { weight_at_risk } else { events },
                events,
                censored,
                survival: if events > 0.0 {
                    previous.survival * (survivors / weight_at_risk)
                } else {
                    previous.survival
                },
                log_variance: previous.log_variance + events * inverse / survivors,
                cumulative_hazard: previous.cumulative_hazard + events * inverse,
                hazard_variance: previous.hazard_variance + events * inverse * inverse,
            };
            self.steps.push(previous);
        }
    }

    /// The label of the group, or `all`.
    pub fn label(&self) -> &str {
        &self.label
    }

    /// The estimates at each time at which a row has the event or is censored.
    pub fn steps(&self) -> &[CurvePoint] {
        &self.steps
    }

    /// Whether the group has no rows of positive weight.
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// The number of subjects, or of observations if the subjects are not known.
    pub fn subject_count(&self) -> f64 {
        self.subject_count
    }

    /// The number of events.
    pub fn event_count(&self) -> f64 {
        self.event_count
    }

    /// The last time of follow-up.
    pub fn last_time(&self) -> f64 {
        self.steps.last().map_or(0.0, |step| step.time)
    }

    /// The confidence interval of the survival at `step`.
    pub fn compute_limits(&self, step: &CurvePoint) -> Interval {
        self.band.compute_limits(step.survival, step.log_variance.sqrt(), self.z)
    }

    /// The number at risk at `time`, with case weights. It is NaN if `time` is negative or
    /// not finite.
    pub fn sum_weights_at_risk(&self, time: f64) -> f64 {
        if !is_valid_time(time) {
            return f64::NAN;
        }
        match self.timeline.as_ref().filter(|timeline| timeline.entries.is_some()) {
            Some(timeline) => self.sum_risk_set(timeline, time)[1],
            None => {
                let next_index = self.steps.partition_point(|step| !are_tied(step.time, time));
                self.steps.get(next_index).map_or(0.0, |step| step.at_risk)
            }
        }
    }

    /// The number at risk at `time`, without case weights. It is NaN if `time` is negative
    /// or not finite.
    pub fn count_at_risk(&self, time: f64) -> f64 {
        let timeline = self.timeline.as_ref().filter(|_| is_valid_time(time));
        timeline.map_or_else(
            || self.sum_weights_at_risk(time),
            |timeline| self.sum_risk_set(timeline, time)[0],
        )
    }

    /// The total frequency and weight at risk at `time`. Entries at time 0 are at risk at time 0.
    fn sum_risk_set(&self, timeline: &Timeline, time: f64) -> [f64; 2] {
        let entries = timeline.entries.as_ref().unwrap_or(&timeline.exits);
        let accumulate = |entries: &Vec<TimelineEntry>| {
            let add_entry = |sums: &mut [f64; 2], &entry: &TimelineEntry| {
                *sums = [
                    sums[0] + timeline.get_frequency_and_weight(entry).0,
                    sums[1] + timeline.get_total_weight(entry),
                ];
                Some(*sums)
            };
            [[0.0; 2]].into_iter().chain(entries.iter().scan([0.0; 2], add_entry)).collect()
        };
        let [entered, exited] =
            self.cumulative_sizes.get_or_init(|| [entries, &timeline.exits].map(accumulate));
        let has_entered = |entry: &TimelineEntry| {
            timeline.entries.is_none() || entry.time == 0.0 || !are_tied(entry.time, time)
        };
        let entered = entered[entries.partition_point(has_entered)];
        let exited = exited[timeline.exits.partition_point(|exit| !are_tied(exit.time, time))];
        if entered[0] == exited[0] { [0.0; 2] } else { [0, 1].map(|k| entered[k] - exited[k]) }
    }

    /// The estimates at `time`, with the cumulative numbers of events and censored rows. They are
    /// NaN if `time` is negative, or is after the end of follow-up while survival is above 0.
    pub fn evaluate_at(&self, time: f64) -> CurvePoint {
        let past_steps =
            &self.steps[..self.steps.partition_point(|step| are_tied(time, step.time))];
        let mut point = *past_steps.last().unwrap_or(&CurvePoint::START);
        let is_extrapolated = !are_tied(self.last_time(), time) && point.survival > 0.0;
        if is_extrapolated || !is_valid_time(time) || self.is_empty() {
            point.survival = f64::NAN;
            point.log_variance = f64::NAN;
            point.cumulative_hazard = f64::NAN;
            point.hazard_variance = f64::NAN;
        }
        let (events, censored) = past_steps.iter().fold((0.0, 0.0), |(events, censored), step| {
            (events + step.events, censored + step.censored)
        });
        CurvePoint { time, at_risk: self.sum_weights_at_risk(time), events, censored, ..point }
    }

    /// The time at which the non-increasing `points` cross `level`. If they equal `level` over an
    /// interval, this is its midpoint.
    fn find_crossing_time(&self, level: f64, mut points: impl Iterator<Item = (f64, f64)>) -> f64 {
        match points.find(|&(_, value)| value <= level + LEVEL_TOLERANCE) {
            None => f64::NAN,
            Some((time, value)) if value < level - LEVEL_TOLERANCE => time,
            Some((time, _)) => {
                let final_end = if self.quantile_tie_rule == QuantileTieRule::Midpoint {
                    self.last_time()
                } else {
                    f64::NAN
                };
                0.5 * (time
                    + points
                        .find(|&(_, value)| value < level - LEVEL_TOLERANCE)
                        .map_or(final_end, |(end, _)| end))
            }
        }
    }

    /// The time by which the event has this `probability`: 0.5 for the median. The limits are those
    /// of Brookmeyer and Crowley (1982). The result is NaN unless `probability` is in `(0, 1]`.
    pub fn quantile(&self, probability: f64) -> Quantile {
        if !(probability > 0.0 && probability <= 1.0) {
            return Quantile { time: f64::NAN, limits: Interval::UNKNOWN };
        }
        let level = 1.0 - probability;
        let iter_event_steps =
            |from: usize| self.steps[from..].iter().filter(|step| step.events > 0.0);
        // This bound skips the logarithm for steps whose lower limit cannot reach `level`.
        let is_near_level = |step: &&CurvePoint| {
            step.survival * (1.0 - 8.0 * self.z * step.log_variance.sqrt()) <= level
                || step.survival > 0.99 && step.log_variance > 1e-6
        };
        let first_crossing_index =
            self.steps.partition_point(|step| step.survival > level + LEVEL_TOLERANCE);
        let low = self.find_crossing_time(
            level,
            iter_event_steps(0)
                .filter(is_near_level)
                .map(|step| (step.time, self.compute_limits(step).low)),
        );
        let high = self.find_crossing_time(
            level,
            iter_event_steps(first_crossing_index)
                .map(|step| (step.time, self.compute_limits(step).high)),
        );
        Quantile {
            time: self.find_crossing_time(
                level,
                iter_event_steps(first_crossing_index).map(|step| (step.time, step.survival)),
            ),
            limits: Interval { low, high },
        }
    }

    /// The restricted mean survival time: the area under the curve from 0 to `horizon`. It is NaN if
    /// `horizon` is negative, or is after the end of follow-up while survival is above 0.
    pub fn restricted_mean(&self, horizon: f64) -> Contrast {
        self.compute_restricted_mean(horizon).0
    }

    /// The restricted mean, and under robust errors each unit's influence on it.
    pub(super) fn compute_restricted_mean(&self, horizon: f64) -> InfluencedEstimate {
        if self.evaluate_at(horizon).survival.is_nan() {
            return (Contrast::new(f64::NAN, f64::NAN), Vec::new());
        }
        // `effects` holds the decrease in the subsequent area for one event at each step.
        let mut effects = zeros(self.steps.len());
        let mut area = 0.0;
        let mut interval_end = horizon;
        for (step, effect) in
            self.steps.iter().zip(&mut effects).rev().filter(|(step, _)| step.time < horizon)
        {
            area += step.survival * (interval_end - step.time);
            (*effect, interval_end) = (area * step.compute_leverage(), step.time);
        }
        let compute_greenwood_term = |(step, effect): (&CurvePoint, &f64)| {
            effect * effect * step.events * (1.0 - step.events / step.at_risk)
        };
        self.attach_robust_error(area + interval_end, |k| effects[k]).unwrap_or_else(|| {
            let variance: f64 = self.steps.iter().zip(&effects).map(compute_greenwood_term).sum();
            (Contrast::new(area + interval_end, variance.sqrt()), Vec::new())
        })
    }

    /// The survival at `time`, and under robust errors each unit's influence on it.
    pub(super) fn compute_survival(&self, time: f64) -> InfluencedEstimate {
        let point = self.evaluate_at(time);
        let get_effect = |k: usize| {
            f64::from(are_tied(time, self.steps[k].time))
                * point.survival
                * self.steps[k].compute_leverage()
        };
        let robust =
            (point.survival > 0.0).then(|| self.attach_robust_error(point.survival, get_effect));
        robust
            .flatten()
            .unwrap_or_else(|| (Contrast::new(point.survival, point.std_error()), Vec::new()))
    }

    /// Under robust errors, `estimate` with its error and influences. One event at step `k` decreases it
    /// by `get_effect(k)`.
    fn attach_robust_error(
        &self,
        estimate: f64,
        get_effect: impl Fn(usize) -> f64,
    ) -> Option<InfluencedEstimate> {
        let (timeline, sampling) = self.timeline.as_ref().zip(self.sampling.as_ref())?;
        let (variances, running) =
            accumulate_influence(timeline, &self.steps, sampling, get_effect);
        let factor = sampling.compute_correction_factor(self.unit_count);
        let contrast = Contrast {
            estimate,
            std_error: (factor * variances.last().copied().unwrap_or(0.0)).sqrt(),
            reference_df: sampling.reference_df(self.unit_count),
        };
        Some((
            contrast,
            running.iter_influences().map(|influence| factor.sqrt() * influence).collect(),
        ))
    }

    /// The median time from entry to the end of follow-up, from the curve with censoring as the
    /// event (Schemper and Smith, 1996). It is NaN if start-stop rows have no subjects.
    pub fn median_follow_up(&self) -> f64 {
        if let Some(follow_up) = self.follow_up {
            return follow_up;
        }
        let update_fraction = |uncensored_fraction: &mut f64, step: &CurvePoint| {
            *uncensored_fraction *= 1.0 - step.censored / step.at_risk;
            Some((step.time, *uncensored_fraction))
        };
        self.find_crossing_time(0.5, self.steps.iter().scan(1.0, update_fraction))
    }
}

/// The number of independent units that have a row in `timeline`.
pub(crate) fn count_units(timeline: &Timeline, sampling: &SamplingDesign) -> f64 {
    let mut is_counted = vec![false; sampling.unit_count()];
    let units = timeline.exits.iter().map(|exit| sampling.unit_index(exit.row as usize));
    let new_units = units.filter(|&unit| !std::mem::replace(&mut is_counted[unit], true));
    new_units.map(|unit| sampling.multiplicity(unit)).sum()
}

/// The infinitesimal-jackknife variance, after each step, of the cumulative sum of `effect` times
/// observed minus expected events. Also returns the final influence of each unit.
fn accumulate_influence<'a>(
    timeline: &Timeline,
    steps: &[CurvePoint],
    sampling: &'a SamplingDesign,
    effect: impl Fn(usize) -> f64,
) -> (Vec<f64>, RunningVariance<'a>) {
    let mut running = RunningVariance::new(sampling);
    let mut variances = Vec::with_capacity(steps.len());
    for (entering, exits) in timeline.iter_exit_times() {
        for &entry in entering {
            running.update_row(entry.row as usize, 0.0, timeline.get_total_weight(entry));
        }
        // A time that only splits follow-up has no step.
        let step = steps.get(variances.len()).filter(|step| step.time == exits[0].time);
        let effect = step.map_or(0.0, |_| effect(variances.len()));
        running.add_expected(step.map_or(0.0, |step| effect * step.events / step.at_risk));
        for &exit in exits {
            let weight = timeline.get_total_weight(exit);
            let observed = f64::from(exit.is_event()) * weight * effect;
            running.update_row(exit.row as usize, observed, -weight);
        }
        variances.extend(step.map(|_| running.compute_variance()));
    }
    (variances, running)
}
