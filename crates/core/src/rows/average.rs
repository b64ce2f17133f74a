//! The mean over rows of a function of the linear predictors, with its gradient.

use super::equations::BoundEquations;
use crate::{
    error::{Error, Result},
    kernel::{Block, axpy, dot, map_items, split_into_blocks, split_into_chunks, sum, zeros},
    vectorised,
};

/// The approximate operation count of one row's prediction, which decides whether to use threads.
const ROW_COST: usize = 200;

/// The rows over which to average a prediction.
#[derive(Debug, Clone, Copy)]
pub struct AveragedRows<'a> {
    /// The number of rows.
    pub row_count: usize,
    /// The weight of each row, unless all are 1.
    pub weights: Option<&'a [f64]>,
    /// Whether to compute [`RowAverage::gradient`].
    pub has_gradient: bool,
}

/// A prediction for each row, and its weighted mean.
#[derive(Clone)]
pub struct RowAverage {
    /// The prediction of each row. It is 0 in a row of weight 0.
    pub values: Vec<f64>,
    /// The weighted mean of `values`.
    pub mean: f64,
    /// The derivative of `mean` by each coefficient, or zeros if it was not requested.
    pub gradient: Vec<f64>,
}

impl BoundEquations<'_> {
    /// Averages a prediction over `rows`, in one blocked and parallel pass. Each task calls
    /// `create_evaluator` once. For a block, `evaluate(eta, values, derivatives)` must write each
    /// row's prediction, and its derivative by each linear predictor.
    ///
    /// # Errors
    /// If no row has a positive weight.
    ///
    /// # Panics
    /// If `rows` has more rows than the design, or fewer weights than rows.
    pub fn average_prediction<E: FnMut(&Block, &mut [f64], &mut Block)>(
        &self,
        rows: AveragedRows,
        create_evaluator: impl Fn() -> E + Sync,
    ) -> Result<RowAverage> {
        let AveragedRows { row_count, weights, has_gradient } = rows;
        let total_weight = weights.map_or(row_count as f64, sum);
        if total_weight == 0.0 {
            return Err(Error::data("a mean prediction requires a row of positive weight"));
        }
        let predictor_count = self.equations.predictor_count();
        let coefficient_count = self.equations.estimate().values.len();
        let mut values = zeros(row_count);
        let chunks = split_into_chunks(row_count, 0);
        let outputs = values.chunks_mut(chunks[0].len());
        let partial_sums =
            map_items(chunks.into_iter().zip(outputs), ROW_COST * row_count, |(chunk, values)| {
                let mut evaluate = create_evaluator();
                let mut eta = Block::new(predictor_count);
                let mut derivatives = Block::new(predictor_count);
                let mut total = 0.0;
                let mut gradient = vec![0.0; coefficient_count];
                for block in split_into_blocks(chunk.clone()) {
                    let values = &mut values[block.start - chunk.start..][..block.len()];
                    self.fill_block(block.clone(), &mut eta);
                    derivatives.resize(block.len());
                    evaluate(&eta, values, &mut derivatives);
                    total += match weights {
                        Some(weights) => {
                            apply_weights(&weights[block.clone()], values, &mut derivatives)
                        }
                        None => sum(values),
                    };
                    if has_gradient {
                        self.add_block_gradient(block, &derivatives, &mut gradient);
                    }
                }
                (total, gradient)
            });
        let mean = partial_sums.iter().map(|(total, _)| total).sum::<f64>() / total_weight;
        let mut gradient = vec![if mean.is_nan() { f64::NAN } else { 0.0 }; coefficient_count];
        for (_, partial_gradient) in &partial_sums {
            axpy(1.0 / total_weight, partial_gradient, &mut gradient);
        }
        Ok(RowAverage { values, mean, gradient })
    }

    /// Adds to `gradient` the sum over `rows` of `derivatives` times those of the predictors.
    fn add_block_gradient(
        &self,
        rows: std::ops::Range<usize>,
        derivatives: &Block,
        gradient: &mut [f64],
    ) {
        vectorised!(for (k, terms) in self.equations.predictors.iter().enumerate() {
            for term in terms {
                gradient[term.coefficient] += match term.column {
                    Some(j) => {
                        self.equations.sign * dot(&self.columns[j][rows.clone()], &derivatives[k])
                    }
                    None => sum(&derivatives[k]),
                };
            }
        });
    }
}

/// Multiplies `derivatives` by `weights`, and returns the weighted sum of `values`. A row of
/// weight 0 is cleared, because its prediction may be NaN.
fn apply_weights(weights: &[f64], values: &mut [f64], derivatives: &mut Block) -> f64 {
    for k in 0..derivatives.column_count() {
        for (derivative, &weight) in derivatives[k].iter_mut().zip(weights) {
            *derivative = if weight > 0.0 { *derivative * weight } else { 0.0 };
        }
    }
    for (value, &weight) in values.iter_mut().zip(weights) {
        *value = if weight > 0.0 { *value } else { 0.0 };
    }
    dot(values, weights)
}
