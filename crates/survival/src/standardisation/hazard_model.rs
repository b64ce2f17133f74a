//! Standardises any proportional-hazards model whose baseline is a step function.
//!
//! A row moves a mean in three ways: through its own prediction, through the baseline hazard, and
//! through the coefficients. Each takes one pass over the rows.

use clinfit_core::{
    Design, Estimate, Matrix, Regression, Result, Warning, WarningKind,
    effects::{
        MarginalCurves, MarginalMeans, MarginalVariance, MeanEstimator, MeanInfluence, Measure,
        Standardisation,
    },
    kernel::{Covariates, axpy, compute_min_max, dot, exp, map_items, sum, zeros},
    report::{Mark, format_number},
    rows::RowAverage,
};

use super::{
    population::Population,
    restricted_mean::compute_restricted_means,
    steps::{CurveFunction, HazardSteps, LevelRows},
};
use crate::outcome::{Surv, are_tied, check_query_times};

/// The number of equal intervals of follow-up, in each of which a curve is evaluated once.
const CURVE_INTERVAL_COUNT: usize = 200;
/// Within this bound on `eta`, a risk times a hazard is finite.
const MAX_ETA: f64 = 300.0;

/// Each row's influence, at fixed coefficients, on a weighted sum of the hazard's increments.
pub(crate) struct HazardInfluence {
    /// The increase through the row's event.
    pub(crate) observed: Vec<f64>,
    /// The decrease through the row's risk, which is also minus the derivative by its `eta`.
    pub(crate) expected: Vec<f64>,
}

/// The parts of a Cox or Fine-Gray fit that standardisation needs.
pub(crate) struct HazardModel<'a> {
    pub(crate) regression: &'a Regression,
    pub(crate) outcome: &'a Surv,
    /// The value of each fitted column at which `steps` is the hazard.
    pub(crate) centres: &'a [f64],
    pub(crate) steps: HazardSteps,
    /// The influence on the sum of the increments of `steps`, each times its given weight.
    pub(crate) compute_influence: &'a (dyn Fn(&[f64]) -> HazardInfluence + Sync),
    /// Whether the hazard is a subdistribution hazard, so that the measures are of incidence.
    pub(crate) is_subdistribution: bool,
}

/// The state that every measure of one standardisation shares.
struct Standardiser<'a> {
    model: &'a HazardModel<'a>,
    standardisation: &'a Standardisation<'a>,
    estimator: MeanEstimator<'a>,
    fitted_x: Covariates,
    /// For each level, the centred covariates and each row's `eta`.
    levels: Vec<(Covariates, Vec<f64>)>,
    fractions: Vec<f64>,
    rows_by_stratum: Vec<Vec<u32>>,
    /// The earliest end of follow-up among the strata.
    last_time: f64,
}

impl HazardModel<'_> {
    pub(crate) fn standardise(&self, standardisation: &Standardisation) -> Result<MarginalMeans> {
        standardisation.check_dimensions(self.regression, true)?;
        check_query_times(standardisation.times)?;
        let variance = standardisation.resolve_variance(&[MarginalVariance::Sandwich])?;
        let Population { weights, mut warnings } =
            Population::new(self.regression, Some(self.outcome))?;
        let standardiser = Standardiser::new(self, standardisation, weights.as_deref())?;
        let last_time = standardiser.last_time;
        if standardisation.times.iter().any(|&time| !are_tied(last_time, time)) {
            let scope = if self.outcome.strata().is_some() { " in one stratum" } else { "" };
            let message = format!(
                "Follow-up ends at {}{scope}, so the marginal means at later times are NE.",
                format_number(last_time)
            );
            warnings.push(Warning::new(WarningKind::Data, message));
        }
        let [create_probability, create_duration]: [fn(f64) -> Measure; 2] =
            match self.is_subdistribution {
                true => [Measure::Incidence, Measure::TimeLost],
                false => [Measure::Survival, Measure::RestrictedMean],
            };
        let estimate_survival = |&time: &f64| {
            (create_probability(time), standardiser.estimate_mean(time, 1.0, compute_survival))
        };
        let estimate_duration = |&time: &f64| {
            (
                create_duration(time),
                standardiser.estimate_mean(time, time, compute_restricted_means),
            )
        };
        let times = standardisation.times.iter();
        let estimates = times.clone().map(estimate_survival).chain(times.map(estimate_duration));
        let mut means = MarginalMeans::new(estimates.collect(), variance);
        means.warnings = warnings;
        means.curves = standardisation.has_curves.then(|| MarginalCurves {
            points: self.list_curve_times(last_time).iter().map(estimate_survival).collect(),
            mark: Mark::Step,
            time_name: self.outcome.time_name().to_owned(),
        });
        Ok(means)
    }

    /// 0, the last event time in each equal interval of follow-up, and `last_time`. A step curve
    /// through them is exact except within the width of one interval.
    fn list_curve_times(&self, last_time: f64) -> Vec<f64> {
        let mut last_events = [0.0_f64; CURVE_INTERVAL_COUNT];
        for &time in self.steps.times.iter().filter(|&&time| time < last_time) {
            let index = (CURVE_INTERVAL_COUNT as f64 * time / last_time) as usize;
            let last_event = &mut last_events[index.min(CURVE_INTERVAL_COUNT - 1)];
            *last_event = last_event.max(time);
        }
        let event_times = last_events.into_iter().filter(|&time| time > 0.0);
        [0.0].into_iter().chain(event_times).chain([last_time]).collect()
    }

    fn centre_columns(&self, design: &Design) -> Covariates {
        let columns = self.regression.columns().iter().map(|&j| design.columns()[j].clone());
        Covariates::unscaled(design.row_count(), columns.collect())
            .with_centres(self.centres.to_vec())
    }
}

impl<'a> Standardiser<'a> {
    fn new(
        model: &'a HazardModel,
        standardisation: &'a Standardisation,
        weights: Option<&[f64]>,
    ) -> Result<Self> {
        let HazardModel { regression, outcome, .. } = *model;
        let row_count = outcome.row_count();
        let code_level = |design: &Design| {
            let x = model.centre_columns(design);
            let mut eta = zeros(row_count);
            let offset = design.offset().map(|offset| &offset[..]);
            x.compute_linear_predictor(&regression.estimate().values, offset, &mut eta);
            for value in &mut eta {
                *value = value.clamp(-MAX_ETA, MAX_ETA);
            }
            (x, eta)
        };
        let mut rows_by_stratum = vec![Vec::new(); model.steps.strata.len()];
        let mut last_times = vec![f64::NEG_INFINITY; rows_by_stratum.len()];
        for (row, &stop) in outcome.stop().iter().enumerate() {
            let stratum = outcome.strata().map_or(0, |strata| strata.codes()[row] as usize);
            rows_by_stratum[stratum].push(row as u32);
            last_times[stratum] = last_times[stratum].max(stop);
        }
        last_times.retain(|time| time.is_finite());
        let total_weight = weights.map_or(row_count as f64, sum);
        let get_fraction = |row: usize| weights.map_or(1.0, |weights| weights[row]) / total_weight;
        Ok(Self {
            model,
            standardisation,
            estimator: MeanEstimator::new(regression, MarginalVariance::Sandwich, false)?,
            fitted_x: model.centre_columns(regression.design()),
            levels: standardisation.designs.iter().map(code_level).collect(),
            fractions: (0..row_count).map(get_fraction).collect(),
            rows_by_stratum,
            last_time: compute_min_max(&last_times).map_or(0.0, |(min, _)| min),
        })
    }

    /// The levels' means of `evaluate` at `time`. Under a subdistribution hazard, they are
    /// subtracted from `maximum`, which is their value with no events.
    fn estimate_mean(
        &self,
        time: f64,
        maximum: f64,
        evaluate: fn(&HazardSteps, LevelRows, f64) -> CurveFunction,
    ) -> Estimate {
        let observed = self.standardisation.observed;
        if !are_tied(self.last_time, time) {
            let count = observed.group_count();
            let covariance = Matrix::from_fn(count, count, |_, _| f64::NAN);
            return Estimate::new(observed.labels().to_vec(), vec![f64::NAN; count], covariance);
        }
        let fractions = &self.fractions[..];
        let means = map_items(&self.levels, 200 * fractions.len(), |(x, eta)| {
            let rows = LevelRows { eta, fractions, rows_by_stratum: &self.rows_by_stratum };
            let function = evaluate(&self.model.steps, rows, time);
            let hazard = (self.model.compute_influence)(&function.hazard_gradient);
            let mut gradient = x.multiply_transposed(&function.eta_gradient);
            axpy(-1.0, &self.fitted_x.multiply_transposed(&hazard.expected), &mut gradient);
            // With no event by `time`, rounding in the weighted sum would leave a tiny error.
            let has_events = function.hazard_gradient.iter().any(|&slope| slope != 0.0);
            let mean = if has_events { dot(&function.values, fractions) } else { maximum };
            let average = RowAverage { values: function.values, mean, gradient };
            let mut influence = MeanInfluence::from_average(average, Some(fractions));
            axpy(1.0, &hazard.observed, &mut influence.rows);
            axpy(-1.0, &hazard.expected, &mut influence.rows);
            influence
        });
        let mut estimate = self.estimator.combine_means(observed, means);
        if self.model.is_subdistribution {
            for value in &mut estimate.values {
                *value = maximum - *value;
            }
        }
        estimate
    }
}

/// Each row's survival to `time`.
fn compute_survival(steps: &HazardSteps, level: LevelRows, time: f64) -> CurveFunction {
    let mut function = CurveFunction::new(level.eta.len(), steps);
    for (stratum, rows) in level.rows_by_stratum.iter().enumerate() {
        let indices = steps.find_steps(stratum, time);
        let hazard = steps.hazards[indices.clone()].last().copied().unwrap_or(0.0);
        let mut hazard_slope = 0.0;
        for row in rows.iter().map(|&row| row as usize) {
            let risk = exp(level.eta[row]);
            let survival = exp(-hazard * risk);
            let slope = -level.fractions[row] * risk * survival;
            function.values[row] = survival;
            function.eta_gradient[row] = hazard * slope;
            hazard_slope += slope;
        }
        function.hazard_gradient[indices].fill(hazard_slope);
    }
    function
}
