//! The options and the fit of a parametric model.

use clinfit_core::{
    Contrast, Design, Error, FitOptions, Like, OptionName, Penalty, Regression, Result, Role,
    common_setters, message, rows::Equations,
};
use serde::{Deserialize, Serialize};

use super::{
    distribution::{SplineScale, TimeDistribution},
    family::LogTimes,
    form::Form,
    initial_values::PointSample,
    maximisation::LikelihoodProblem,
    outcome::ParametricOutcome,
    partition::OutcomeTotals,
    predictor::ParametricPredictor,
    spline::{DEFAULT_TIME_KNOTS, TimeSpline, check_knot_count},
};
use crate::{interval::IntervalSurv, outcome::Surv, row_map::RowMap};

/// The options of a parametric survival model.
///
/// ```
/// use clinfit_survival::{Design, TimeDistribution, Fit, Parametric, Surv};
///
/// // Two events in 10 months untreated, and two in 30 months treated.
/// let outcome = Surv::right([4.0, 6.0, 9.0, 11.0, 10.0], [1.0, 1.0, 1.0, 1.0, 0.0])?;
/// let design = Design::from_columns([("treated", [0.0, 0.0, 1.0, 1.0, 1.0])])?;
/// let fit = Parametric::new().distribution(TimeDistribution::Exponential).fit(&outcome, &design)?;
/// assert!((fit.coefficient("treated")?.ratio() - 3.0).abs() < 1e-9);
/// # Ok::<(), clinfit_survival::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Parametric {
    /// The options that all regressions share.
    pub common: FitOptions,
    /// The distribution of time.
    pub distribution: TimeDistribution,
    /// The number of interior knots of a spline model; by default [`DEFAULT_TIME_KNOTS`].
    pub knots: Option<usize>,
    /// The scale of a spline model; by default the hazard scale.
    pub scale: Option<SplineScale>,
}

common_setters!(Parametric);

impl Parametric {
    /// The conventions of SAS's LIFEREG or of R's `survreg`, both of which converge fully.
    pub fn like(_program: Like) -> Self {
        Self { common: FitOptions::like(Like::R), ..Self::default() }
    }

    /// Sets the distribution of time.
    #[must_use]
    pub fn distribution(mut self, distribution: TimeDistribution) -> Self {
        self.distribution = distribution;
        self
    }

    /// Sets the number of interior knots of a spline model.
    #[must_use]
    pub fn knots(mut self, interior_count: usize) -> Self {
        self.knots = Some(interior_count);
        self
    }

    /// Sets the scale of a spline model.
    #[must_use]
    pub fn scale(mut self, scale: SplineScale) -> Self {
        self.scale = Some(scale);
        self
    }

    /// Checks the options that need no data.
    ///
    /// # Errors
    /// With Firth's penalty, too many knots, or a spline's options for another distribution.
    pub fn check_options(&self) -> Result<()> {
        if self.common.penalty != Penalty::None {
            return Err(Error::option("a parametric model has no Firth correction")
                .remedy(message!("Omit {}, or fit a Cox model", OptionName::Firth)));
        }
        let spline_option =
            self.knots.map(|_| OptionName::Knots).or(self.scale.map(|_| OptionName::Scale));
        if let Some(option) = spline_option
            && self.distribution != TimeDistribution::Spline
        {
            let hint = OptionName::Distribution.with_value("spline");
            return Err(Error::option(message!("{} applies only to a spline model", option))
                .remedy(message!("Add {}, or remove the option", hint)));
        }
        self.knots.map_or(Ok(()), check_knot_count)
    }

    /// Fits the model to right-censored times, with any delayed entry.
    ///
    /// # Errors
    /// If a time is 0, there are no events, knots coincide or the likelihood has no maximum; if a
    /// spline's survival is not monotone; with strata; or as [`check_options`](Self::check_options).
    pub fn fit(&self, outcome: &Surv, design: &Design) -> Result<ParametricFit> {
        self.fit_outcome(&outcome.clone().into(), design)
    }

    /// Fits the model to interval-censored times.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), or if the distribution has more parameters than there are distinct
    /// interval ends.
    pub fn fit_intervals(&self, outcome: &IntervalSurv, design: &Design) -> Result<ParametricFit> {
        self.fit_outcome(&outcome.clone().into(), design)
    }

    /// Fits the model to either kind of outcome.
    ///
    /// # Errors
    /// As [`fit`](Self::fit).
    pub fn fit_outcome(
        &self,
        outcome: &ParametricOutcome,
        design: &Design,
    ) -> Result<ParametricFit> {
        self.fit_with_spline(outcome, design, None)
    }

    /// As [`fit_outcome`](Self::fit_outcome), with the knots of `spline` if it is given.
    pub(super) fn fit_with_spline(
        &self,
        outcome: &ParametricOutcome,
        design: &Design,
        mut spline: Option<TimeSpline>,
    ) -> Result<ParametricFit> {
        self.check_options()?;
        let input_row_count = outcome.row_count();
        let (design, kept_rows) = design.for_outcome(input_row_count)?;
        let outcome = outcome.select_rows(kept_rows.as_deref());
        let row_map = RowMap::new(kept_rows, input_row_count);
        outcome.check_support(|row| row_map.get_input_row(row))?;
        let times = LogTimes::new(&outcome);
        let totals = OutcomeTotals::reduce(&design)?;
        let (event_count, log_jacobian, sample) = match &totals {
            Some(totals) => (totals.event_count, totals.log_jacobian, totals.sample.clone()),
            None => (
                outcome.count_events(&design)?,
                times.compute_log_jacobian(design.compute_total_weights().as_deref()),
                PointSample::new(&outcome, &times),
            ),
        };
        let interval_totals = totals.as_ref().and_then(|totals| totals.intervals.as_ref());
        let check_distinct_ends = |parameter_count: usize| {
            let ends = interval_totals.map_or(Some(&outcome), |totals| totals.few_ends.as_ref());
            ends.map_or(Ok(()), |ends| ends.check_distinct_ends(self.distribution, parameter_count))
        };
        if self.distribution == TimeDistribution::Spline && spline.is_none() {
            let interior_count = self.knots.unwrap_or(DEFAULT_TIME_KNOTS);
            check_distinct_ends(interior_count + 2)?;
            let scale = self.scale.unwrap_or_default();
            spline = Some(match (&totals, &outcome) {
                (Some(totals), _) => totals.locate_knots(scale, interior_count, &design)?,
                (None, ParametricOutcome::RightCensored(_)) => {
                    sample.locate_knots(scale, interior_count, &design)?
                }
                (None, ParametricOutcome::IntervalCensored(outcome)) => {
                    TimeSpline::from_intervals(scale, interior_count, outcome, &design)?
                }
            });
        }
        let form = Form::new(self.distribution, spline.as_ref())?;
        check_distinct_ends(form.count_predictors())?;
        let partitioned_censoring_counts = interval_totals.map(|totals| totals.censoring_counts);
        let is_interval_censored = matches!(outcome, ParametricOutcome::IntervalCensored(_));
        let problem = LikelihoodProblem {
            options: &self.common,
            design,
            times,
            sample,
            is_interval_censored,
        };
        let (regression, structure) = problem.maximise_or_diagnose(&form)?;
        let equations = Equations::new(&regression, &structure);
        if let Some(spline) = &spline {
            spline.check_monotonicity(&equations.compute_ancillary_predictors())?;
        }
        let predictor = ParametricPredictor::new(self.distribution, equations, spline);
        Ok(ParametricFit {
            regression,
            predictor,
            outcome,
            event_count,
            log_jacobian,
            row_map,
            imputed_rounded_estimate: None,
            partitioned_censoring_counts,
        })
    }
}

/// The index among the estimates of the ancillary parameter that is predictor `predictor_index`.
pub(super) fn find_ancillary(regression: &Regression, predictor_index: usize) -> Option<usize> {
    let mut parameters = regression.parameters().iter();
    parameters.position(|parameter| parameter.role == Role::Ancillary(predictor_index))
}

/// A fitted parametric survival model.
///
/// Its slopes are log time ratios, except in three distributions. They are log hazard ratios in
/// the Gompertz, minus log time ratios in the gamma, and on the [`SplineScale`] in a spline model.
#[derive(Clone)]
pub struct ParametricFit {
    pub(super) regression: Regression,
    pub(super) predictor: ParametricPredictor,
    pub(super) outcome: ParametricOutcome,
    pub(super) event_count: f64,
    pub(super) log_jacobian: f64,
    pub(super) row_map: RowMap,
    /// If a spline model is pooled over imputations, its estimate with the knots rounded for sharing.
    pub(super) imputed_rounded_estimate: Option<Result<clinfit_core::Estimate>>,
    /// For intervals in partitions, the number of observations with each kind of censoring.
    pub(super) partitioned_censoring_counts: Option<[f64; 4]>,
}

impl ParametricFit {
    /// The outcome, without the rows of weight or frequency 0.
    pub fn outcome(&self) -> &ParametricOutcome {
        &self.outcome
    }

    /// The serialisable predictor of survival, hazards, quantiles and restricted means.
    pub fn predictor(&self) -> &ParametricPredictor {
        &self.predictor
    }

    /// The scale of log time, or NaN for a Gompertz, gamma or spline model, which has none. For a
    /// Weibull model, its inverse is the shape.
    pub fn scale(&self) -> f64 {
        use TimeDistribution::*;
        match self.predictor.distribution {
            Exponential | Weibull | LogNormal | LogLogistic | GeneralisedGamma => {
                find_ancillary(&self.regression, 1)
                    .map_or(1.0, |index| self.regression.estimate().values[index].exp())
            }
            Gompertz | Gamma | Spline => f64::NAN,
        }
    }

    /// Whether the slopes are log hazard ratios, as they are in a Cox model.
    pub(super) fn has_hazard_slopes(&self) -> bool {
        self.predictor.distribution == TimeDistribution::Gompertz
            || self.predictor.spline_scale() == Some(SplineScale::Hazard)
    }

    /// The log hazard ratio of the coefficient `name`. In a Weibull model it is `-b / scale`.
    ///
    /// # Errors
    /// If `name` is unknown, or the hazards of this distribution are not proportional.
    pub fn estimate_log_hazard_ratio(&self, name: &str) -> Result<Contrast> {
        let estimate = self.regression.estimate();
        let index = estimate.find_coefficient(name)?;
        if self.has_hazard_slopes() {
            return Ok(estimate.at(index));
        }
        let distribution = self.predictor.distribution;
        if !matches!(distribution, TimeDistribution::Exponential | TimeDistribution::Weibull) {
            return Err(Error::option(
                "only exponential, Weibull, Gompertz and hazard-scale spline models have hazard \
                 ratios",
            ));
        }
        let log_ratio = -estimate.values[index] / self.scale();
        let mut gradient = vec![0.0; estimate.values.len()];
        gradient[index] = -1.0 / self.scale();
        if let Some(scale_index) = find_ancillary(&self.regression, 1) {
            gradient[scale_index] = -log_ratio;
        }
        Ok(Contrast { estimate: log_ratio, ..estimate.compute_contrast_unchecked(&gradient) })
    }
}
