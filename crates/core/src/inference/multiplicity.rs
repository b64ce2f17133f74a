//! Adjusts p-values for multiple comparisons.

use serde::{Deserialize, Serialize};

/// The adjustment of a family of p-values.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Adjustment {
    /// Each p-value is for its own comparison.
    #[default]
    None,
    /// Holm's step-down method: see [`adjust_holm`].
    Holm,
}

/// Holm's (1979) adjusted p-values, in the order of `p_values`. They control the family-wise error
/// rate under any dependence. A NaN stays NaN, and does not count towards the size of the family.
///
/// ```
/// assert_eq!(clinfit_core::adjust_holm(&[0.04, 0.01, 0.03]), [0.06, 0.03, 0.06]);
/// ```
pub fn adjust_holm(p_values: &[f64]) -> Vec<f64> {
    let mut order = Vec::from_iter((0..p_values.len()).filter(|&index| !p_values[index].is_nan()));
    order.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let mut adjusted = vec![f64::NAN; p_values.len()];
    let mut running_max = 0.0_f64;
    for (rank, &index) in order.iter().enumerate() {
        running_max = running_max.max((order.len() - rank) as f64 * p_values[index]);
        adjusted[index] = running_max.min(1.0);
    }
    adjusted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holm_is_monotone_capped_at_one_and_skips_nan() {
        let adjusted = adjust_holm(&[0.75, f64::NAN, 0.125, 0.625, 0.125]);
        assert!(adjusted[1].is_nan());
        assert_eq!([0, 2, 3, 4].map(|index| adjusted[index]), [1.0, 0.5, 1.0, 0.5]);
        assert!(adjust_holm(&[]).is_empty());
    }
}
