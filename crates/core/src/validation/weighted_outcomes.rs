//! The AUC and Brier score of predicted risks, for weighted events and non-events.
//!
//! The weights are case weights for a binary outcome. For a time to an event, they include the
//! inverse probability of remaining uncensored.

use crate::kernel::{SortedRow, sort_rows, sum};

/// A statistic with its derivative by the logarithm of each row's weight.
#[derive(Debug, Clone)]
#[doc(hidden)]
pub struct Differentiated {
    /// The statistic.
    pub value: f64,
    /// The derivatives, which are the rows' influence if the weights are fixed.
    pub derivatives: Vec<f64>,
}

/// The AUC of `sorted_rows`, which ascend in score. `get_weights` gives a row's weight as a
/// non-event and as an event. The derivatives are DeLong's placement values, centred and weighted.
#[doc(hidden)]
pub fn differentiate_auc(
    sorted_rows: &[SortedRow],
    get_weights: impl Fn(&SortedRow) -> [f64; 2],
) -> Differentiated {
    let add_pairs = |a: [f64; 2], b: [f64; 2]| [a[0] + b[0], a[1] + b[1]];
    let weights = Vec::from_iter(sorted_rows.iter().map(get_weights));
    let totals = weights.iter().copied().fold([0.0; 2], add_pairs);
    let mut placements = Vec::with_capacity(weights.len());
    let mut weights_below = [0.0; 2];
    let mut concordant_weight = 0.0;
    for tied_rows in sorted_rows.chunk_by(|a, b| a.value == b.value) {
        let range = placements.len()..placements.len() + tied_rows.len();
        let tied_weights = weights[range.clone()].iter().copied().fold([0.0; 2], add_pairs);
        let fractions = [0, 1].map(|k| (weights_below[k] + 0.5 * tied_weights[k]) / totals[k]);
        placements.resize(range.end, [1.0 - fractions[1], fractions[0]]);
        concordant_weight += tied_weights[1] * fractions[0];
        weights_below = add_pairs(weights_below, tied_weights);
    }
    let value = concordant_weight / totals[1];
    let mut derivatives = vec![0.0; weights.len()];
    for ((item, weights), placements) in sorted_rows.iter().zip(weights).zip(placements) {
        derivatives[item.row as usize] =
            (0..2).map(|k| weights[k] * (placements[k] - value) / totals[k]).sum();
    }
    Differentiated { value, derivatives }
}

/// Each row's predicted risk, weight and outcome. A row whose outcome is unknown has weight 0.
#[derive(Clone)]
#[doc(hidden)]
pub struct WeightedOutcomes {
    /// The predicted risks.
    pub risks: Vec<f64>,
    /// The weights.
    pub weights: Vec<f64>,
    /// Whether each row has the event.
    pub is_event: Vec<bool>,
}

impl WeightedOutcomes {
    /// The area under the ROC curve, with tied risks counted as half.
    pub fn differentiate_auc(&self) -> Differentiated {
        let sorted_rows = sort_rows(&self.risks, |row| u32::from(self.is_event[row]));
        differentiate_auc(&sorted_rows, |item| {
            let weight = self.weights[item.row as usize];
            if item.tag == 0 { [weight, 0.0] } else { [0.0, weight] }
        })
    }

    /// The weighted mean squared difference between outcome and risk.
    pub fn differentiate_brier_score(&self) -> Differentiated {
        let compute_loss = |row: usize| (f64::from(self.is_event[row]) - self.risks[row]).powi(2);
        Differentiated::from_mean(&self.weights, compute_loss)
    }
}

impl Differentiated {
    /// The mean of `get_value(row)` under `weights`.
    pub fn from_mean(weights: &[f64], get_value: impl Fn(usize) -> f64) -> Self {
        let total_weight = sum(weights);
        let weigh_value = |(row, weight): (usize, &f64)| weight * get_value(row);
        let mut derivatives = Vec::from_iter(weights.iter().enumerate().map(weigh_value));
        let value = sum(&derivatives) / total_weight;
        for (derivative, weight) in derivatives.iter_mut().zip(weights) {
            *derivative = (*derivative - weight * value) / total_weight;
        }
        Self { value, derivatives }
    }

    /// The ratio of `self` to `denominator`, with the derivatives of its logarithm.
    #[must_use]
    pub fn divide_on_log_scale(mut self, denominator: &Self) -> Self {
        for (own, other) in self.derivatives.iter_mut().zip(&denominator.derivatives) {
            *own = *own / self.value - other / denominator.value;
        }
        Self { value: self.value / denominator.value, ..self }
    }
}
