//! The population values of discrimination and classification, by quadrature over `arm` and `x`.

use std::sync::LazyLock;

use clinfit::core::distribution::normal_quantile;

use super::simulate::{
    ARM_SLOPE, BASELINE_RATE, CENSORING_RATE, FOLLOW_UP, INTERCEPT, X_SLOPE, expit,
};

/// The number of equally probable values of `x`.
const NODE_COUNT: usize = 1000;

/// Equally probable covariates, each as `[arm, x, eta]`.
pub(super) static NODES: LazyLock<Vec<[f64; 3]>> = LazyLock::new(|| {
    let values = (0..NODE_COUNT).map(|k| normal_quantile((k as f64 + 0.5) / NODE_COUNT as f64));
    values.flat_map(|x| [0.0, 1.0].map(|arm| [arm, x, ARM_SLOPE * arm + X_SLOPE * x])).collect()
});

/// The fraction of ordered pairs in which the first has the higher linear predictor, where
/// `weigh_pair` gives the probability that such a pair is comparable.
pub(super) fn compute_concordant_fraction(weigh_pair: impl Fn(f64, f64) -> f64) -> f64 {
    let mut concordant_weight = 0.0;
    let mut total_weight = 0.0;
    for &[.., first] in NODES.iter() {
        for &[.., second] in NODES.iter() {
            let weight = weigh_pair(first, second);
            concordant_weight +=
                weight * if first == second { 0.5 } else { f64::from(first > second) };
            total_weight += weight;
        }
    }
    concordant_weight / total_weight
}

/// The AUC of the true linear predictor.
pub(super) fn compute_auc() -> f64 {
    compute_concordant_fraction(|case, control| {
        expit(INTERCEPT + case) * (1.0 - expit(INTERCEPT + control))
    })
}

/// Harrell's concordance of the true linear predictor, for the first event.
pub(super) fn compute_concordance() -> f64 {
    compute_concordant_fraction(|first, second| {
        let exit_rate = BASELINE_RATE * (first.exp() + second.exp()) + 2.0 * CENSORING_RATE;
        first.exp() * -(-exit_rate * FOLLOW_UP).exp_m1() / exit_rate
    })
}

/// The concordance for recurrent events, where an event does not end the time at risk.
pub(super) fn compute_recurrent_concordance() -> f64 {
    compute_concordant_fraction(|first, _| first.exp())
}

/// The population probabilities of each prediction and outcome.
#[derive(Default)]
pub(super) struct ConfusionMatrix {
    pub(super) true_positive: f64,
    pub(super) false_positive: f64,
    pub(super) true_negative: f64,
    pub(super) false_negative: f64,
}

/// The performance at the cut-off 0.5 of the rule with this intercept and slopes of `arm` and `x`.
pub(super) fn compute_confusion_matrix(coefficients: [f64; 3]) -> ConfusionMatrix {
    let mut matrix = ConfusionMatrix::default();
    let mass = 1.0 / NODES.len() as f64;
    for &[arm, x, eta] in NODES.iter() {
        let event_mass = mass * expit(INTERCEPT + eta);
        if coefficients[0] + coefficients[1] * arm + coefficients[2] * x > 0.0 {
            matrix.true_positive += event_mass;
            matrix.false_positive += mass - event_mass;
        } else {
            matrix.false_negative += event_mass;
            matrix.true_negative += mass - event_mass;
        }
    }
    matrix
}
