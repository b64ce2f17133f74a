//! Pools a baseline hazard onto a coarse grid, so that a saved model discloses no patient.
//!
//! An exact baseline has one step for each event time. A step is `1 / S0` and its slope is
//! `S1 / S0²`, where `S0` and `S1` sum the risk and the risk times `x` over the risk set, so the
//! difference between consecutive steps reveals the covariates of the patient who exited.

use std::ops::Range;

use clinfit_core::{
    Design, Error, Result, Values, check_length, check_shareable_count,
    kernel::{dot, map_tasks, sort_by_group, sum},
};

use super::{
    baseline::{BaselineHazard, evaluate_ramp},
    fit::CoxFit,
    predictor::CoxPredictor,
};
use crate::outcome::{Surv, are_tied};

/// The minimum number of events in a step, and of subjects behind a stored covariate mean.
pub const MIN_POOLED_COUNT: f64 = 10.0;
/// The baseline of a stratum with fewer subjects than this discloses their outcomes, and is omitted.
pub const MIN_STRATUM_SIZE: f64 = 3.0;
/// A ramp starts and ends at multiples of this fraction of its step, never at an event time.
const RAMP_DIVISION_COUNT: usize = 16;
/// Log hazards are rounded to this fraction of their standard error, and covariate means to this
/// fraction of the standard deviation. At full precision, a step determines the order in which a
/// binary covariate's values left the risk set.
const ROUNDING_FRACTION: f64 = 0.05;

/// The counts of one stratum that determine its grid. They include frequencies, not case weights.
pub(super) struct StratumCounts {
    /// The number of events at each event time.
    pub(super) event_counts: Vec<f64>,
    /// The size of the risk set at each event time.
    pub(super) at_risk_counts: Vec<f64>,
    /// The maximum number at risk at once, which is a lower bound on the number of subjects.
    pub(super) subject_count: f64,
    /// The number of observations that end at the last time of follow-up.
    pub(super) last_time_count: f64,
    /// The earliest entry time.
    pub(super) first_time: f64,
}

impl StratumCounts {
    fn new(baseline: &BaselineHazard, outcome: &Surv, design: &Design, rows: &[u32]) -> Self {
        let time_count = baseline.times.len();
        let mut event_counts = vec![0.0; time_count];
        let mut at_risk_counts = vec![0.0; time_count + 1];
        let mut size_changes = Vec::with_capacity(2 * rows.len());
        let mut last_time_count = 0.0;
        let mut first_time = f64::INFINITY;
        for row in rows.iter().map(|&row| row as usize) {
            let frequency = design.frequencies().map_or(1.0, |frequencies| frequencies[row]);
            let start = outcome.start().map(|start| start[row]);
            let stop = outcome.stop()[row];
            let end_index = baseline.count_times_through(stop);
            at_risk_counts[start.map_or(0, |start| baseline.count_times_through(start))] +=
                frequency;
            at_risk_counts[end_index] -= frequency;
            if let Some(index) = end_index.checked_sub(1) {
                event_counts[index] += frequency * outcome.status()[row];
            }
            if are_tied(stop, baseline.last_time) {
                last_time_count += frequency;
            }
            first_time = first_time.min(start.unwrap_or(0.0));
            size_changes.extend([(start.unwrap_or(-1.0), frequency), (stop, -frequency)]);
        }
        for index in 1..time_count {
            at_risk_counts[index] += at_risk_counts[index - 1];
        }
        // At equal times a removal sorts first, so a subject's adjacent intervals count once.
        size_changes.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let sizes = size_changes.iter().scan(0.0, |size, (_, change)| {
            *size += change;
            Some(*size)
        });
        let identified_count = design.count_subjects(rows.iter().map(|&row| row as usize));
        let subject_count = sizes.fold(0.0, f64::max).min(identified_count);
        Self { event_counts, at_risk_counts, subject_count, last_time_count, first_time }
    }

    /// The event times of each step. The partition starts from the last event, where the
    /// increments are largest, so that the remainder joins the first step. A step also has a
    /// risk set of [`MIN_POOLED_COUNT`], since its events may all be one subject's.
    fn partition_event_times(&self) -> Vec<Range<usize>> {
        let mut steps: Vec<Range<usize>> = Vec::new();
        let mut end = self.event_counts.len();
        let mut event_count = 0.0;
        let mut has_large_risk_set = false;
        for index in (0..end).rev() {
            event_count += self.event_counts[index];
            has_large_risk_set |= self.at_risk_counts[index] >= MIN_POOLED_COUNT;
            if event_count >= MIN_POOLED_COUNT && has_large_risk_set {
                steps.push(index..end);
                end = index;
                event_count = 0.0;
                has_large_risk_set = false;
            }
        }
        match steps.last_mut() {
            Some(first_step) => first_step.start = 0,
            None if end > 0 => steps.push(0..end),
            None => {}
        }
        steps.reverse();
        steps
    }
}

impl CoxFit {
    /// As [`predictor`](Self::predictor), with pooled baselines that disclose no patient.
    ///
    /// # Errors
    /// If the model has time-dependent terms.
    pub fn build_pooled_predictor(&self) -> Result<CoxPredictor> {
        let predictor = self.predictor()?;
        let Some(model) = &self.partitioned else {
            return predictor.pool_baselines(&self.outcome, self.regression.design());
        };
        predictor.check_event_count(&self.outcome, self.event_count)?;
        model.pool_baselines(&predictor, self.regression.theta())
    }
}

impl CoxPredictor {
    /// The predictor with each baseline on a grid whose every step pools at least
    /// [`MIN_POOLED_COUNT`] events. A stratum with fewer events is one step with rounded values,
    /// and one with fewer than [`MIN_STRATUM_SIZE`] subjects is omitted.
    ///
    /// `outcome` and `design` are those of the fit that gave this exact predictor.
    ///
    /// # Errors
    /// If `design` lacks a column of the estimate, or if the row count or the strata of `outcome` do
    /// not match; or if there are covariates and a single event, whose covariates the estimates disclose.
    pub fn pool_baselines(&self, outcome: &Surv, design: &Design) -> Result<Self> {
        check_length("outcome", outcome.row_count(), design.row_count())?;
        if !self.estimate.names.is_empty() {
            self.check_event_count(outcome, outcome.count_events(design.frequencies())?)?;
        }
        // The exact centres are sample medians, which are values of individual rows.
        let columns = design.find_columns(&self.estimate.names)?;
        let centres: Vec<f64> = columns.iter().map(|x| sum(x) / x.len() as f64).collect();
        let compute_deviation = |(x, centre): (&&Values, &f64)| {
            (x.iter().map(|value| (value - centre).powi(2)).sum::<f64>() / x.len() as f64).sqrt()
        };
        let deviations = columns.iter().zip(&centres).map(compute_deviation).collect();
        let compute_risk = |&row: &u32| {
            let terms = columns.iter().zip(&centres).zip(&self.estimate.values);
            let eta: f64 = terms.map(|((x, centre), b)| b * (x[row as usize] - centre)).sum();
            (eta + design.offset().map_or(0.0, |offset| offset[row as usize])).exp()
        };

        let strata = outcome.strata();
        let (rows, bounds) = sort_by_group(
            &Vec::from_iter(0..outcome.row_count() as u32),
            strata.map_or(1, |strata| strata.group_count()),
            |row| strata.map_or(0, |strata| strata.codes()[row as usize] as usize),
        );
        // Empty strata have no baseline.
        let rows_by_stratum: Vec<&[u32]> = bounds
            .windows(2)
            .map(|bound| &rows[bound[0] as usize..bound[1] as usize])
            .filter(|rows| !rows.is_empty())
            .collect();
        if rows_by_stratum.len() < self.baselines.len() {
            return Err(Error::data(format!(
                "`outcome` has {} strata, but the predictor has {} baselines",
                rows_by_stratum.len(),
                self.baselines.len()
            )));
        }
        Ok(self.pool_described_baselines(&centres, deviations, 256 * rows.len(), |index| {
            let rows = rows_by_stratum[index];
            let risks = rows.iter().map(compute_risk);
            let range = risks.fold([f64::MAX, 0.0], |[a, b], risk| [risk.min(a), risk.max(b)]);
            (StratumCounts::new(&self.baselines[index], outcome, design, rows), range)
        }))
    }

    fn check_event_count(&self, outcome: &Surv, event_count: f64) -> Result<()> {
        if self.estimate.names.is_empty() {
            return Ok(());
        }
        check_shareable_count(outcome.event_name(), event_count)
    }

    /// Pools the baselines at the column `means`. `describe_stratum` gives the counts of the
    /// baseline at an index, and the range of its rows' risks relative to `means`.
    pub(super) fn pool_described_baselines(
        &self,
        means: &[f64],
        deviations: Vec<f64>,
        cost: usize,
        describe_stratum: impl Fn(usize) -> (StratumCounts, [f64; 2]) + Sync,
    ) -> Self {
        let shifts: Vec<f64> = means.iter().zip(&self.centres).map(|(a, b)| a - b).collect();
        let centring =
            Centring { risk: dot(&shifts, &self.estimate.values).exp(), shifts, deviations };
        let baselines = map_tasks(self.baselines.len(), cost, |index| {
            let exact = &self.baselines[index];
            let (counts, risk_range) = describe_stratum(index);
            (counts.subject_count >= MIN_STRATUM_SIZE).then(|| {
                let mut pooled = pool_baseline(exact, &counts, &centring);
                if self.estimate.imputation.is_some() {
                    // Covariances between imputations may come from a single incomplete patient.
                    pooled.covariances.clear();
                }
                let error = compute_survival_error(exact, centring.risk, &pooled, risk_range);
                BaselineHazard { survival_error: Some((100.0 * error).ceil() / 100.0), ..pooled }
            })
        });
        Self {
            estimate: self.estimate.clone(),
            centres: means.to_vec(),
            baselines: baselines.into_iter().flatten().collect(),
            band: self.band,
            schema: self.schema.clone(),
        }
    }
}

/// The translation from the centres of the exact baselines to the column means.
struct Centring {
    shifts: Vec<f64>,
    /// The relative risk at the means.
    risk: f64,
    /// The standard deviation of each column.
    deviations: Vec<f64>,
}

/// The maximum difference in survival between `pooled` and `exact`, whose hazard is multiplied by
/// `factor`, over all times and over the relative risks from `min_risk` to `max_risk`.
fn compute_survival_error(
    exact: &BaselineHazard,
    factor: f64,
    pooled: &BaselineHazard,
    [min_risk, max_risk]: [f64; 2],
) -> f64 {
    let compute_error = |a: f64, b: f64| {
        // The difference of two exponentials peaks at this risk, which is infinite if one is 0.
        let risk = ((b / a).ln() / (b - a)).max(min_risk).min(max_risk);
        ((-risk * a).exp() - (-risk * b).exp()).abs()
    };
    let mut max_error: f64 = 0.0;
    let mut previous_hazard = 0.0;
    for (&time, hazard) in exact.times.iter().zip(&exact.hazard) {
        let hazard = factor * hazard;
        let approximation = pooled.interpolate_at(time)(&pooled.hazard);
        max_error = max_error.max(compute_error(approximation, hazard));
        if !pooled.ramps.contains(&[time; 2]) {
            max_error = max_error.max(compute_error(approximation, previous_hazard));
        }
        previous_hazard = hazard;
    }
    max_error
}

/// Pools one stratum's baseline, and recentres it at the column means.
fn pool_baseline(
    exact: &BaselineHazard,
    counts: &StratumCounts,
    centring: &Centring,
) -> BaselineHazard {
    let Centring { ref shifts, risk, ref deviations } = *centring;
    let event_count = sum(&counts.event_counts);
    let digit_count = if counts.subject_count < MIN_POOLED_COUNT { 1 } else { 2 };
    let unit = find_rounding_unit(exact.last_time - counts.first_time, digit_count);
    let round_up = |time: f64| ((time / unit).ceil() * unit).max(time);
    let is_last_time_shared = counts.last_time_count >= MIN_POOLED_COUNT;
    let last_time = if is_last_time_shared { exact.last_time } else { round_up(exact.last_time) };
    let mut pooled = BaselineHazard {
        stratum: exact.stratum.clone(),
        times: Vec::new(),
        hazard: Vec::new(),
        variance: Vec::new(),
        slopes: vec![Vec::new(); exact.slopes.len()],
        last_time,
        ramps: Vec::new(),
        covariances: Vec::new(),
        survival_error: None,
    };
    let steps = counts.partition_event_times();
    // The standard error of a log cumulative hazard is about one over the root of its event count.
    let mut cumulative_count = 0.0;
    let spacings = Vec::from_iter(steps.iter().map(|step| {
        cumulative_count += sum(&counts.event_counts[step.clone()]);
        ROUNDING_FRACTION / cumulative_count.sqrt()
    }));
    let is_small = event_count < MIN_POOLED_COUNT || counts.subject_count < MIN_POOLED_COUNT;
    let mut start = ((counts.first_time / unit).floor() * unit).min(counts.first_time);
    for (step, &spacing) in steps.iter().zip(&spacings) {
        let last_index = step.end - 1;
        let mut hazard = risk * exact.hazard[last_index];
        let mut relative_variance = exact.variance[last_index] / exact.hazard[last_index].powi(2);
        let (end, ramp) = if is_small {
            // The hazard and variance of a few subjects determine their risk scores. The spacing is
            // half the standard error of the log hazard.
            let spacing = 0.5 / event_count.min(MIN_POOLED_COUNT).sqrt();
            hazard = round_logarithm(hazard, spacing);
            relative_variance = round_logarithm(relative_variance, spacing);
            (last_time, [start, last_time])
        } else {
            let previous_hazard = pooled.hazard.last().copied().unwrap_or(0.0);
            hazard = round_logarithm(hazard, spacing).max(previous_hazard);
            relative_variance = round_logarithm(relative_variance, ROUNDING_FRACTION);
            let end = match exact.times.get(step.end) {
                Some(next_time) => exact.times[last_index].midpoint(*next_time),
                None => round_up(exact.times[last_index]).min(last_time),
            };
            (end, fit_ramp(exact, counts, step.clone(), [start, end]))
        };
        pooled.times.push(end);
        pooled.ramps.push(ramp);
        pooled.hazard.push(hazard);
        pooled.variance.push(relative_variance * hazard * hazard);
        start = end;
    }
    for (column, &shift) in shifts.iter().enumerate().take(exact.slopes.len()) {
        let means = compute_cumulative_means(exact, counts, column, shift);
        let unit = (ROUNDING_FRACTION * deviations[column]).max(f64::MIN_POSITIVE);
        let round_mean = |step: &Range<usize>| (means[step.end - 1] / unit).round() * unit;
        let slopes = steps.iter().zip(&pooled.hazard).map(|(step, h)| h * round_mean(step));
        pooled.slopes[column] = slopes.collect();
    }
    // The covariances of a few events would disclose their score residuals.
    if !is_small {
        let round = |value: f64| round_logarithm(value.abs(), ROUNDING_FRACTION).copysign(value);
        let pool = |values: &Vec<f64>| {
            steps.iter().map(|step| round(risk * values[step.end - 1])).collect()
        };
        pooled.covariances = exact.covariances.iter().map(pool).collect();
    }
    pooled
}

/// The power of ten that rounds `span` to `digit_count` significant digits.
fn find_rounding_unit(span: f64, digit_count: i32) -> f64 {
    if span > 0.0 { 10_f64.powi(span.log10().floor() as i32 + 1 - digit_count) } else { 1.0 }
}

/// Rounds the logarithm of `value` to a multiple of `spacing`.
fn round_logarithm(value: f64, spacing: f64) -> f64 {
    ((value.ln() / spacing).round() * spacing).exp()
}

/// At each event time, the cumulative hazard-weighted average of a column's risk-set means, minus
/// `shift`. A small risk set uses the mean of the latest large one, or else the overall mean.
fn compute_cumulative_means(
    exact: &BaselineHazard,
    counts: &StratumCounts,
    column: usize,
    shift: f64,
) -> Vec<f64> {
    let get_increment = |values: &[f64], index: usize| {
        values[index] - index.checked_sub(1).map_or(0.0, |previous| values[previous])
    };
    let mut mean = 0.0;
    let mut total = 0.0;
    let compute_average = |index: usize| {
        let increment = get_increment(&exact.hazard, index);
        if counts.at_risk_counts[index] >= MIN_POOLED_COUNT && increment > 0.0 {
            mean = get_increment(&exact.slopes[column], index) / increment - shift;
        }
        total += increment * mean;
        total / exact.hazard[index]
    };
    (0..exact.times.len()).map(compute_average).collect()
}

/// The ramp within `[start, end]` that minimises the maximum error against the exact step function.
fn fit_ramp(
    exact: &BaselineHazard,
    counts: &StratumCounts,
    step: Range<usize>,
    [start, end]: [f64; 2],
) -> [f64; 2] {
    let initial = step.start.checked_sub(1).map_or(0.0, |previous| exact.hazard[previous]);
    let increment = exact.hazard[step.end - 1] - initial;
    // The error in survival depends on the relative error of the hazard. Adding half of
    // `increment` to the denominator keeps that finite where the hazard is 0.
    let compute_error = |fraction: f64, hazard: f64| {
        let approximation = initial + fraction * increment;
        (approximation - hazard).abs() / (approximation + hazard + 0.5 * increment)
    };
    let compute_max_error = |ramp: [f64; 2]| {
        let mut max_error: f64 = 0.0;
        let mut previous_hazard = initial;
        for index in step.clone() {
            let time = exact.times[index];
            let fraction = evaluate_ramp(ramp, time);
            let left_limit = if time <= ramp[0] { 0.0 } else { fraction };
            max_error = max_error
                .max(compute_error(left_limit, previous_hazard))
                .max(compute_error(fraction, exact.hazard[index]));
            previous_hazard = exact.hazard[index];
        }
        max_error
    };
    let get_point = |division: usize| {
        (start + (end - start) * division as f64 / RAMP_DIVISION_COUNT as f64).min(end)
    };
    let slopes = (1..=RAMP_DIVISION_COUNT)
        .flat_map(|last| (0..last).map(move |first| [get_point(first), get_point(last)]));
    // A time with at least `MIN_POOLED_COUNT` events, such as a scheduled visit, discloses
    // no patient.
    let jumps = (step.clone())
        .filter(|&index| counts.event_counts[index] >= MIN_POOLED_COUNT)
        .map(|index| [exact.times[index]; 2]);
    let candidates = jumps.chain(slopes).map(|ramp| (compute_max_error(ramp), ramp));
    candidates.min_by(|a, b| a.0.total_cmp(&b.0)).map_or([start, end], |(_, ramp)| ramp)
}
