//! Predictions as numbers, for any model.

use crate::{
    data::{Design, Groups},
    error::{Error, Result},
    estimate::Interval,
    kernel::{Values, sum},
    matrix::Matrix,
    rows::{AveragedRows, RowAverage},
};

/// The rows to predict, and for a survival model the times.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct PredictionInput<'a> {
    /// The covariates and offset. Its weights and frequencies apply only to means.
    pub design: &'a Design,
    /// The stratum of each row, for a model with several baseline hazards.
    pub strata: Option<&'a Groups>,
    /// Each row's index among a frailty model's groups. A row with none gets marginal survival.
    pub group_indices: Option<&'a [Option<usize>]>,
    /// The times at which a survival model predicts. It must be empty for any other model.
    pub times: &'a [f64],
}

impl<'a> PredictionInput<'a> {
    /// The rows of `design`, with no strata, groups or times.
    pub fn new(design: &'a Design) -> Self {
        Self { design, strata: None, group_indices: None, times: &[] }
    }

    /// Sets the stratum of each row.
    #[must_use]
    pub fn with_strata(self, strata: &'a Groups) -> Self {
        Self { strata: Some(strata), ..self }
    }

    /// Sets each row's index among a frailty model's groups.
    #[must_use]
    pub fn with_group_indices(self, group_indices: &'a [Option<usize>]) -> Self {
        Self { group_indices: Some(group_indices), ..self }
    }

    /// Sets the times at which to predict survival.
    #[must_use]
    pub fn with_times(self, times: &'a [f64]) -> Self {
        Self { times, ..self }
    }

    /// The group index of each row, which is `None` for all if no groups were set.
    pub fn resolve_group_indices(&self) -> Vec<Option<usize>> {
        self.group_indices.map_or_else(|| vec![None; self.design.row_count()], <[_]>::to_vec)
    }

    /// [`Predict::predict_means`] of a model with `output_count` outputs, each of which
    /// `average(output_index, rows)` averages.
    ///
    /// # Errors
    /// As `average`.
    #[doc(hidden)]
    pub fn average_outputs(
        &self,
        output_count: usize,
        average: impl Fn(usize, AveragedRows) -> Result<RowAverage>,
    ) -> Result<Vec<MeanPrediction>> {
        let weights = self.design.compute_total_weights();
        let row_count = self.design.row_count();
        let rows = AveragedRows { row_count, weights: weights.as_deref(), has_gradient: true };
        let compute_mean = |output_index| {
            let RowAverage { mean, gradient, .. } = average(output_index, rows)?;
            Ok(MeanPrediction { value: mean, gradient: Some(gradient) })
        };
        (0..output_count).map(compute_mean).collect()
    }

    /// Validates the input of a survival model.
    ///
    /// # Errors
    /// If `times` is empty.
    pub fn require_times(&self) -> Result<()> {
        if self.times.is_empty() {
            return Err(Error::option("`times` must not be empty for a survival model"));
        }
        Ok(())
    }

    /// Validates the input of a model that does not predict survival.
    ///
    /// # Errors
    /// If `times` is not empty.
    pub fn require_no_times(&self) -> Result<()> {
        if !self.times.is_empty() {
            return Err(Error::option(
                "`times` must be empty: the model does not predict survival",
            ));
        }
        Ok(())
    }
}

/// Predicted probabilities, with one row for each input row and one column for each output.
#[derive(Debug, Clone, PartialEq)]
pub struct Predictions {
    /// The probabilities. One that is not estimable is NaN.
    pub values: Matrix,
    /// Their lower and upper limits, if the model has intervals.
    pub limits: Option<[Matrix; 2]>,
}

impl Predictions {
    /// The predictions whose value and limits are `get_prediction(row, output_index)`.
    pub fn from_fn(
        row_count: usize,
        output_count: usize,
        get_prediction: impl Fn(usize, usize) -> (f64, Interval),
    ) -> Self {
        let values = Matrix::from_fn(row_count, output_count, |i, j| get_prediction(i, j).0);
        let low = Matrix::from_fn(row_count, output_count, |i, j| get_prediction(i, j).1.low);
        let high = Matrix::from_fn(row_count, output_count, |i, j| get_prediction(i, j).1.high);
        Self { values, limits: Some([low, high]) }
    }
}

/// The weighted mean of one output over the rows.
#[derive(Debug, Clone, PartialEq)]
pub struct MeanPrediction {
    /// The mean. It is NaN if a row of positive weight is not estimable.
    pub value: f64,
    /// Its derivative by each coefficient, or `None` for a model that predicts from posterior draws.
    ///
    /// For a Cox or frailty model, it includes the dependence of the baseline hazard on the
    /// coefficients. The delta method then still omits the variance of the baseline itself.
    pub gradient: Option<Vec<f64>>,
}

/// A model that predicts probabilities. Its outputs are the event of a binary model, each category
/// of a multinomial or ordinal model, or survival at each of the input's times.
pub trait Predict {
    /// Each output for each row, with limits at the level `confidence`.
    ///
    /// # Errors
    /// If a column or stratum is missing or unknown, `input.times` does not suit the model, or
    /// `confidence` is not in `(0, 1)`.
    fn predict_values(&self, input: &PredictionInput, confidence: f64) -> Result<Predictions>;

    /// For each output, its mean over the rows, weighted by the design's weights and frequencies.
    ///
    /// # Errors
    /// If `input` is invalid for the model, or no row has a positive weight.
    fn predict_means(&self, input: &PredictionInput) -> Result<Vec<MeanPrediction>>;

    /// For each row, whether every output is estimable. One is not after the end of follow-up, or
    /// where cumulative curves cross.
    ///
    /// A bare predictor does not record aliased columns. A saved model does, and also rejects the
    /// rows that violate their linear relations.
    ///
    /// # Errors
    /// If `input` is invalid for the model.
    fn compute_estimability(&self, input: &PredictionInput) -> Result<Vec<bool>> {
        // The values do not depend on the confidence level.
        let values = self.predict_values(input, 0.95)?.values;
        let is_estimable = |row| values.row(row).iter().all(|value| !value.is_nan());
        Ok((0..values.row_count()).map(is_estimable).collect())
    }
}

/// The weighted sums from which a model implements [`Predict::predict_means`].
#[derive(Debug)]
pub struct MeanAccumulator {
    weights: Option<Values>,
    total_weight: f64,
    sums: Vec<f64>,
    gradient_sums: Matrix,
}

impl MeanAccumulator {
    /// Zero sums over the rows of `design`.
    ///
    /// # Errors
    /// If no row has a positive weight.
    pub fn new(design: &Design, output_count: usize, coefficient_count: usize) -> Result<Self> {
        let weights = design.compute_total_weights();
        let total_weight = weights.as_deref().map_or(design.row_count() as f64, sum);
        if total_weight == 0.0 {
            return Err(Error::data("a mean prediction requires a row of positive weight"));
        }
        let gradient_sums = Matrix::zeros(output_count, coefficient_count);
        Ok(Self { weights, total_weight, sums: vec![0.0; output_count], gradient_sums })
    }

    /// Adds one output of `row`. `add_gradient(weight, sums)` must add `weight` times the gradient
    /// of `value` to `sums`.
    ///
    /// # Panics
    /// If `row` or `output_index` is out of range.
    pub fn add_prediction(
        &mut self,
        row: usize,
        output_index: usize,
        value: f64,
        add_gradient: impl FnOnce(f64, &mut [f64]),
    ) {
        let weight = self.weights.as_ref().map_or(1.0, |weights| weights[row]);
        if weight > 0.0 {
            self.sums[output_index] += weight * value;
            add_gradient(weight, self.gradient_sums.row_mut(output_index));
        }
    }

    /// The mean of each output. The gradient of a mean that is NaN is NaN.
    pub fn into_means(self) -> Vec<MeanPrediction> {
        let compute_mean = |(output_index, sum): (usize, &f64)| {
            let divisor = if sum.is_nan() { f64::NAN } else { self.total_weight };
            let gradient = self.gradient_sums.row(output_index).iter().map(|sum| sum / divisor);
            MeanPrediction { value: sum / divisor, gradient: Some(gradient.collect()) }
        };
        self.sums.iter().enumerate().map(compute_mean).collect()
    }
}
