//! A measure of performance with its standard error, and the rows that it is computed from.

use std::{borrow::Cow, sync::Arc};

use super::calibration_design::PREDICTOR_NAME;
use crate::{
    data::{Design, MIN_PREDICTION_CLUSTER_COUNT, SamplingDesign, Variance},
    error::{Error, Result, check_length},
    estimate::{Contrast, Interval},
    fit::Fit,
    kernel::Values,
    number_format::format_number,
};

/// The scale of a measure's standard error and interval.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum MeasureScale {
    /// The measure's own.
    Linear,
    /// The measure's own, with limits truncated to `[0, 1]`.
    Proportion,
    /// That of its logarithm.
    Log,
}

/// A measure of a model's performance on validation data. A value that is not estimable is NaN.
///
/// It keeps each independent unit's influence, so that two models can be compared on the same rows.
#[derive(Debug, Clone)]
pub struct Measure {
    /// The estimate.
    pub estimate: f64,
    /// The standard error, on `scale`.
    pub std_error: f64,
    /// The scale of `std_error`.
    pub scale: MeasureScale,
    unit_influences: Values,
    sampling: Arc<SamplingDesign>,
}

impl Measure {
    /// The confidence interval.
    ///
    /// # Errors
    /// If `confidence` is not between 0 and 1.
    pub fn compute_interval(&self, confidence: f64) -> Result<Interval> {
        let compute_limits = |centre| self.to_contrast(centre, self.std_error).interval(confidence);
        Ok(match self.scale {
            MeasureScale::Linear => compute_limits(self.estimate)?,
            MeasureScale::Proportion => {
                compute_limits(self.estimate)?.map(|limit| limit.clamp(0.0, 1.0))
            }
            MeasureScale::Log => compute_limits(self.estimate.ln())?.map(f64::exp),
        })
    }

    /// This measure minus `other`, which must come from the same rows, with the standard error of
    /// the paired difference. On [`MeasureScale::Log`], it is the difference of the logarithms.
    ///
    /// # Errors
    /// If the two differ in scale or in their number of units.
    pub fn compute_difference(&self, other: &Self) -> Result<Contrast> {
        check_length("other", other.unit_influences.len(), self.unit_influences.len())?;
        if self.scale != other.scale {
            return Err(Error::option("`other` must be a measure on the same scale"));
        }
        let difference = match self.scale {
            MeasureScale::Linear | MeasureScale::Proportion => self.estimate - other.estimate,
            MeasureScale::Log => (self.estimate / other.estimate).ln(),
        };
        let pairs = self.unit_influences.iter().zip(other.unit_influences.iter());
        let std_error = compute_std_error(&self.sampling, pairs.map(|(own, other)| own - other));
        Ok(self.to_contrast(difference, std_error))
    }

    /// Replaces the standard error by one that assumes independent, unweighted observations, if the
    /// sampling design has those.
    #[must_use]
    #[doc(hidden)]
    pub fn with_model_error(self, std_error: f64) -> Self {
        if self.sampling.is_robust() { self } else { Self { std_error, ..self } }
    }

    fn to_contrast(&self, estimate: f64, std_error: f64) -> Contrast {
        let reference_df = self.sampling.reference_df(self.sampling.independent_count());
        // An error of 0, as under perfect discrimination, gives no valid interval.
        let std_error = if std_error > 0.0 { std_error } else { f64::NAN };
        Contrast { estimate, std_error, reference_df }
    }
}

fn has_too_few_clusters(sampling: &SamplingDesign) -> bool {
    let unit_count = sampling.independent_count();
    sampling.reference_df(unit_count).is_some() && unit_count < MIN_PREDICTION_CLUSTER_COUNT as f64
}

fn compute_std_error(sampling: &SamplingDesign, influences: impl Iterator<Item = f64>) -> f64 {
    if has_too_few_clusters(sampling) {
        return f64::NAN;
    }
    sampling.compute_unit_variance(influences).sqrt()
}

/// The rows of a validation that have a positive weight, with their sampling design.
#[derive(Debug, Clone)]
#[doc(hidden)]
pub struct ScoredRows {
    design: Design,
    /// The input index of each row, unless all input rows are scored.
    kept_rows: Option<Vec<u32>>,
    input_row_count: usize,
    sampling: Arc<SamplingDesign>,
}

impl ScoredRows {
    /// The rows of `design`, whose terms and offset are ignored.
    ///
    /// # Errors
    /// If `design` does not have `outcome_count` rows, or none has a positive weight.
    pub fn new(design: &Design, outcome_count: usize) -> Result<Self> {
        let (design, kept_rows) = design.copy_sampling_design()?.for_outcome(outcome_count)?;
        let sampling = Arc::new(SamplingDesign::new(&design, Variance::Automatic));
        Ok(Self { design, kept_rows, input_row_count: outcome_count, sampling })
    }

    /// The design of the scored rows.
    pub fn design(&self) -> &Design {
        &self.design
    }

    /// The input index of each scored row, unless all input rows are scored.
    pub fn kept_rows(&self) -> Option<&[u32]> {
        self.kept_rows.as_deref()
    }

    /// The independent units.
    pub fn sampling(&self) -> &SamplingDesign {
        &self.sampling
    }

    /// Whether standard errors are withheld, because there are too few clusters.
    pub fn has_too_few_clusters(&self) -> bool {
        has_too_few_clusters(&self.sampling)
    }

    /// Each scored row's frequency times its case weight.
    pub fn list_weights(&self) -> Vec<f64> {
        let weights = self.design.compute_total_weights();
        weights.map_or_else(|| vec![1.0; self.design.row_count()], |weights| weights.to_vec())
    }

    /// Checks `values`, the argument called `name`.
    ///
    /// # Errors
    /// If one is not in `[min, max]`.
    pub fn check_values(name: &str, values: &[f64], [min, max]: [f64; 2]) -> Result<()> {
        let Some(row) = values.iter().position(|value| !(min..=max).contains(value)) else {
            return Ok(());
        };
        let requirement = match max {
            f64::MAX if min < 0.0 => "finite".to_owned(),
            f64::MAX => format!("finite and at least {min}"),
            _ => format!("from {min} to {max}"),
        };
        let actual = format_number(values[row]);
        Err(Error::data(format!("`{name}` must be {requirement}, got {actual}")).at_row(row))
    }

    /// The scored rows of `values`, the argument called `name`.
    ///
    /// # Errors
    /// If `values` does not have a value within `bounds` for each input row.
    pub fn select_values<'a>(
        &self,
        name: &str,
        values: &'a [f64],
        bounds: [f64; 2],
    ) -> Result<Cow<'a, [f64]>> {
        check_length(name, values.len(), self.input_row_count)?;
        Self::check_values(name, values, bounds)?;
        Ok(match &self.kept_rows {
            Some(rows) => rows.iter().map(|&row| values[row as usize]).collect(),
            None => values.into(),
        })
    }

    /// The measure on which each scored row has the weighted `influence`.
    pub fn create_measure(
        &self,
        estimate: f64,
        scale: MeasureScale,
        influence: Vec<f64>,
    ) -> Measure {
        let unit_influences = self.sampling.collect_unit_totals(influence);
        let std_error = match estimate.is_nan() {
            true => f64::NAN,
            false => compute_std_error(&self.sampling, unit_influences.iter().copied()),
        };
        Measure { estimate, std_error, scale, unit_influences, sampling: self.sampling.clone() }
    }

    /// The coefficient at `index` of a `fit` to the scored rows, as a measure.
    ///
    /// # Errors
    /// If `index` is out of range, or the fit has no influence by row.
    pub fn extract_coefficient(&self, fit: &impl Fit, index: usize) -> Result<Measure> {
        let Contrast { estimate, std_error, .. } = fit.estimate().get_coefficient(index)?;
        Ok(Measure {
            estimate,
            std_error: if self.has_too_few_clusters() { f64::NAN } else { std_error },
            scale: MeasureScale::Linear,
            unit_influences: fit.regression().compute_unit_influences()?.swap_remove(index),
            sampling: self.sampling.clone(),
        })
    }

    /// The slope of a `fit` to a design from [`Design::with_predictor_only`], as a measure.
    ///
    /// # Errors
    /// If the predictor is constant.
    pub fn extract_slope(&self, fit: &impl Fit) -> Result<Measure> {
        let index = fit.estimate().find_coefficient(PREDICTOR_NAME);
        let index = index.map_err(|_| Error::data("the linear predictor is constant"))?;
        self.extract_coefficient(fit, index)
    }
}
