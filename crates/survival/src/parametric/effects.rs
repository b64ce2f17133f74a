//! The contrasts and standardised survival of a parametric model.

use clinfit_core::{
    Design, Fit, Regression, Result, Style, Warning, WarningKind,
    effects::{
        Effects, MarginalCurves, MarginalMeans, MarginalVariance, MeanEstimator, Measure,
        Standardisation,
    },
    kernel::Block,
    report::{Mark, format_number},
    rows::{AveragedRows, RowAverage},
};

use super::{
    fit::ParametricFit,
    lifetime::{Differentiated, Lifetime},
    outcome::ParametricOutcome,
    predictor::ParametricPredictor,
};
use crate::{outcome::check_query_times, standardisation::Population};

/// The number of equal intervals of follow-up on which a curve is drawn.
const CURVE_INTERVAL_COUNT: u32 = 60;

impl ParametricPredictor {
    /// The mean of `evaluate` over the distributions of `rows` of `design`.
    fn average_lifetimes(
        &self,
        design: &Design,
        rows: AveragedRows,
        evaluate: impl Fn(&Lifetime) -> Differentiated + Sync,
    ) -> Result<RowAverage> {
        let bound = self.bind_design(design)?;
        let evaluate = &evaluate;
        bound.equations.average_prediction(rows, || {
            let mut lifetime = Lifetime { baseline: bound.baseline.clone(), linear_predictor: 0.0 };
            move |eta: &Block, values: &mut [f64], derivatives: &mut Block| {
                for (row, value) in values.iter_mut().enumerate() {
                    lifetime.linear_predictor = eta[0][row];
                    let result = evaluate(&lifetime);
                    *value = result.value;
                    for k in 0..derivatives.column_count() {
                        derivatives[k][row] = result.gradient[k];
                    }
                }
            }
        })
    }

    /// Survival to `time`, averaged over `rows` of `design`.
    pub(super) fn average_survival(
        &self,
        design: &Design,
        time: f64,
        rows: AveragedRows,
    ) -> Result<RowAverage> {
        let log_time = time.ln();
        self.average_lifetimes(design, rows, |lifetime| {
            let (terms, z) = lifetime.differentiate_survival(log_time);
            let value = if time == 0.0 { 1.0 } else { terms.value.exp() };
            // The gradient is 0 in both limits, where `z` or the hazard is infinite.
            if time == 0.0 || value == 0.0 {
                return Differentiated { value, ..Differentiated::default() };
            }
            Differentiated {
                value,
                gradient: z.gradient.map(|slope| value * terms.derivative * slope),
            }
        })
    }
}

impl Effects for ParametricFit {
    fn base_regression(&self) -> &Regression {
        self.regression()
    }

    fn build_effect_style(&self) -> Style {
        self.build_style()
    }

    /// The measures are survival and the restricted mean at each time.
    fn standardise(&self, standardisation: &Standardisation) -> Result<MarginalMeans> {
        let regression = self.regression();
        standardisation.check_dimensions(regression, true)?;
        let times = standardisation.times;
        check_query_times(times)?;
        let variance = standardisation
            .resolve_variance(&[MarginalVariance::Sandwich, MarginalVariance::Delta])?;
        let outcome = match self.outcome() {
            ParametricOutcome::RightCensored(outcome) => Some(outcome),
            ParametricOutcome::IntervalCensored(_) => None,
        };
        let Population { weights, mut warnings } = Population::new(regression, outcome)?;
        let last_time = self.outcome().compute_last_time();
        if times.iter().any(|&time| time > last_time) {
            let message = format!(
                "Follow-up ends at {}, so the marginal means at later times are extrapolated.",
                format_number(last_time)
            );
            warnings.push(Warning::new(WarningKind::Assumption, message));
        }
        let estimator = MeanEstimator::new(regression, variance, true)?;
        let predictor = self.predictor();
        let estimate_survival = |times: &[f64]| {
            let measures = Vec::from_iter(times.iter().copied().map(Measure::Survival));
            estimator.standardise_rows(
                standardisation,
                &measures,
                weights.as_deref(),
                |design, index, rows| predictor.average_survival(design, times[index], rows),
            )
        };
        let mut means = MarginalMeans::new(estimate_survival(times)?, variance);
        let measures = Vec::from_iter(times.iter().copied().map(Measure::RestrictedMean));
        means.means.extend(estimator.standardise_rows(
            standardisation,
            &measures,
            weights.as_deref(),
            |design, index, rows| {
                predictor.average_lifetimes(design, rows, |lifetime| {
                    lifetime.differentiate_restricted_mean(times[index])
                })
            },
        )?);
        if standardisation.has_curves {
            let get_time = |index| last_time * f64::from(index) / f64::from(CURVE_INTERVAL_COUNT);
            means.curves = Some(MarginalCurves {
                points: estimate_survival(&Vec::from_iter(
                    (0..=CURVE_INTERVAL_COUNT).map(get_time),
                ))?,
                mark: Mark::Line,
                time_name: self.outcome().time_name().to_owned(),
            });
        }
        means.warnings = warnings;
        Ok(means)
    }
}
