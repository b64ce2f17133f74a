//! The input of standardisation, and the covariance of standardised means.

use super::marginal_means::{MarginalVariance, Measure};
use crate::{
    data::{Design, Groups, VarianceKind},
    error::{Error, Result, check_argument_length},
    estimate::Estimate,
    inference::{Regression, UnitScores},
    kernel::{Values, sum, zeros},
    matrix::Matrix,
    message,
    option_hint::OptionName,
    options::Penalty,
    rows::{AveragedRows, RowAverage},
};

/// The levels to which every fitted row is set in turn.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Standardisation<'a> {
    /// The level that each fitted row has.
    pub observed: &'a Groups,
    /// For each level, the fitted design with every row at that level. Its columns are in the
    /// fit's order: see [`Design::with_replaced_column`].
    pub designs: &'a [Design],
    /// The times at which a survival model predicts. It must be empty for any other model.
    pub times: &'a [f64],
    /// The variance estimator. The default is the model's.
    pub variance: Option<MarginalVariance>,
    /// Whether a survival model also computes whole curves.
    pub has_curves: bool,
}

impl<'a> Standardisation<'a> {
    /// One of `designs` for each level of `observed`, with no times and the default variance.
    pub fn new(observed: &'a Groups, designs: &'a [Design]) -> Self {
        Self { observed, designs, times: &[], variance: None, has_curves: false }
    }

    /// Checks the dimensions against `fit`, and that there are times only if `accepts_times`.
    ///
    /// # Errors
    /// If they do not suit it.
    pub fn check_dimensions(&self, fit: &Regression, accepts_times: bool) -> Result<()> {
        let fitted = fit.design();
        check_argument_length("observed", self.observed.codes().len(), fitted.row_count())?;
        check_argument_length("designs", self.designs.len(), self.observed.group_count())?;
        for design in self.designs {
            check_argument_length("designs", design.row_count(), fitted.row_count())?;
            if design.names() != fitted.names() {
                return Err(Error::option("each of `designs` must have the fitted columns"));
            }
        }
        if !accepts_times && !self.times.is_empty() {
            return Err(Error::option(
                "`times` must be empty: the model does not predict survival",
            ));
        }
        Ok(())
    }

    /// The requested variance, or else the first of `supported`.
    ///
    /// # Errors
    /// If the requested one is not in `supported`.
    ///
    /// # Panics
    /// If `supported` is empty.
    pub fn resolve_variance(&self, supported: &[MarginalVariance]) -> Result<MarginalVariance> {
        let variance = self.variance.unwrap_or(supported[0]);
        if supported.contains(&variance) {
            return Ok(variance);
        }
        let option = OptionName::MarginalVariance;
        Err(Error::option(message!(
            "{} requires {}",
            option.with_value(variance.name()),
            variance.describe_requirement()
        ))
        .remedy(message!("Use {}", option.with_value(supported[0].name()))))
    }
}

/// One level's standardised mean, with the two sources of its error.
#[doc(hidden)]
pub struct MeanInfluence {
    /// The mean.
    pub value: f64,
    /// Its derivative by each coefficient.
    pub gradient: Vec<f64>,
    /// Each row's weighted influence on it at fixed coefficients.
    pub rows: Vec<f64>,
}

impl MeanInfluence {
    /// The influence on `average` of sampling its rows, which have these `weights`.
    pub fn from_average(average: RowAverage, weights: Option<&[f64]>) -> Self {
        let RowAverage { mut values, mean, gradient } = average;
        let scale = 1.0 / weights.map_or(values.len() as f64, sum);
        for (row, value) in values.iter_mut().enumerate() {
            *value = (*value - mean) * scale * weights.map_or(1.0, |weights| weights[row]);
        }
        Self { value: mean, gradient, rows: values }
    }
}

/// Forms the covariance of the levels' means, for one fit.
#[doc(hidden)]
pub struct MeanEstimator<'a> {
    fit: &'a Regression,
    variance: MarginalVariance,
    /// `None` if the coefficients' part of the variance comes from the fit's covariance.
    scores: Option<UnitScores<'a>>,
    /// The factor of the variance for the finite number of units.
    correction: f64,
}

impl<'a> MeanEstimator<'a> {
    /// The delta method if `variance` is that, and else the sandwich estimator. The variance is
    /// multiplied by `n / (n - 1)` for `n` units if `is_unbiased`, or if the fit's is corrected.
    ///
    /// # Errors
    /// If the fit has no scores by row.
    pub fn new(fit: &'a Regression, variance: MarginalVariance, is_unbiased: bool) -> Result<Self> {
        // Under a penalty a level can have no events. Its scores are then near 0, although its
        // coefficient has a large variance, so the model's covariance replaces them.
        let has_scores = variance != MarginalVariance::Delta
            && (fit.options().penalty == Penalty::None || fit.is_robust());
        let scores = has_scores.then(|| UnitScores::new(fit));
        let unit_count = fit.sampling().independent_count();
        let correction = match is_unbiased {
            true => unit_count / (unit_count - 1.0),
            false => fit.sampling().compute_correction_factor(unit_count),
        };
        Ok(Self { fit, variance, scores: scores.transpose()?, correction })
    }

    /// The `means` of the levels of `observed`, with their covariance. That is NaN if there are too
    /// few clusters for the limits of a prediction.
    pub fn combine_means(&self, observed: &Groups, means: Vec<MeanInfluence>) -> Estimate {
        let estimate = self.fit.estimate();
        let values = Vec::from_iter(means.iter().map(|mean| mean.value));
        let covariance = match &self.scores {
            _ if !estimate.has_prediction_limits() => {
                Matrix::from_fn(means.len(), means.len(), |_, _| f64::NAN)
            }
            Some(scores) => self.compute_sandwich(scores, means),
            None => self.compute_model_covariance(means),
        };
        let names = observed.labels().to_vec();
        Estimate { reference_df: estimate.reference_df, ..Estimate::new(names, values, covariance) }
    }

    /// The delta method's covariance, plus for the sandwich that of the rows at fixed coefficients.
    fn compute_model_covariance(&self, means: Vec<MeanInfluence>) -> Matrix {
        let estimate = self.fit.estimate();
        let mut covariance =
            Matrix::from_fn(means.len(), estimate.values.len(), |i, j| means[i].gradient[j])
                .compute_sandwich(&estimate.covariance);
        if self.variance != MarginalVariance::Delta {
            let sampling = self.fit.sampling();
            let totals = means.into_iter().map(|mean| sampling.collect_unit_totals(mean.rows));
            covariance
                .add_scaled(self.correction, &sampling.compute_cross_products(totals.collect()));
        }
        covariance
    }

    fn compute_sandwich(&self, scores: &UnitScores, means: Vec<MeanInfluence>) -> Matrix {
        let sampling = self.fit.sampling();
        // Corrected scores already have the jackknife's factor, so `correction` is cancelled.
        let score_factor =
            if sampling.kind() == VarianceKind::Corrected { self.correction.sqrt() } else { 1.0 };
        let compute_total = |mean: MeanInfluence| {
            let gradient = Vec::from_iter(mean.gradient.iter().map(|slope| slope / score_factor));
            let mut total = zeros(sampling.unit_count());
            scores.write_influence(&gradient, &sampling.collect_unit_totals(mean.rows), &mut total);
            Values::from(total)
        };
        let products =
            sampling.compute_cross_products(means.into_iter().map(compute_total).collect());
        Matrix::from_fn(products.row_count(), products.row_count(), |i, j| {
            self.correction * products[(i, j)]
        })
    }

    /// The means of each of `measures`, in a model whose prediction for a row is a function of its
    /// linear predictors. `average(design, measure_index, rows)` averages that prediction.
    ///
    /// # Errors
    /// As `average`.
    pub fn standardise_rows(
        &self,
        standardisation: &Standardisation,
        measures: &[Measure],
        weights: Option<&[f64]>,
        average: impl Fn(&Design, usize, AveragedRows) -> Result<RowAverage>,
    ) -> Result<Vec<(Measure, Estimate)>> {
        let row_count = self.fit.design().row_count();
        let rows = AveragedRows { row_count, weights, has_gradient: true };
        let estimate_measure = |(index, measure): (usize, &Measure)| {
            let compute_mean =
                |design| Ok(MeanInfluence::from_average(average(design, index, rows)?, weights));
            let means = standardisation.designs.iter().map(compute_mean).collect::<Result<_>>()?;
            Ok((measure.clone(), self.combine_means(standardisation.observed, means)))
        };
        measures.iter().enumerate().map(estimate_measure).collect()
    }
}
