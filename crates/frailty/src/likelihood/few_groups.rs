//! Inference that allows for the uncertainty of a frailty variance estimated from few groups.

use clinfit_core::{
    Error, Matrix, OptionName, Result, Warning, WarningKind, distribution::chi_square_sf,
    kernel::dot, message,
};

/// With fewer groups than this, errors, intervals and tests are corrected by default.
pub(super) const MIN_UNCORRECTED_GROUP_COUNT: usize = 30;
/// With fewer groups than this, a fit without the correction has a warning.
const MIN_UNWARNED_GROUP_COUNT: usize = 20;
/// The fewest degrees of freedom between groups from which the variance is estimated.
const MIN_RESIDUAL_DF: f64 = 0.5;
/// The step of a forward difference, relative to the total variance of a typical group's estimate.
const DIFFERENCE_STEP: f64 = 1e-3;

/// The `covariance_deviation` of coefficients that have `covariance` at the restricted estimate
/// `variance`. `compute_covariance` gives their covariance at another variance.
///
/// The information on the variance is that of a normal random-effects model in which a group with
/// `d` events estimates its log frailty with variance `1 / d`.
pub(super) fn compute_covariance_deviation(
    column: &str,
    event_counts: &[f64],
    variance: f64,
    covariance: &Matrix,
    compute_covariance: impl FnOnce(f64) -> Result<Matrix>,
) -> Result<Matrix> {
    let precisions = event_counts.iter().map(|count| count / (1.0 + count * variance));
    let [total, squares, cubes] =
        [1, 2, 3].map(|power| precisions.clone().map(|value| value.powi(power)).sum::<f64>());
    let typical_precision = squares / total;
    let step = DIFFERENCE_STEP / typical_precision;
    let mut difference = compute_covariance(variance + step)?;
    difference.add_scaled(-1.0, covariance);

    // A coefficient that is estimated between groups uses one of their degrees of freedom.
    let information = covariance.invert();
    let trace = (0..covariance.row_count()).map(|i| dot(information.row(i), difference.row(i)));
    let between_df = event_counts.len() as f64 - 1.0;
    let residual_df = between_df - trace.sum::<f64>() / DIFFERENCE_STEP;
    if residual_df < MIN_RESIDUAL_DF {
        let problem = format!(
            "{} groups are too few to separate the frailty from the terms that are constant within groups",
            event_counts.len()
        );
        return Err(Error::data(problem).in_column(column).remedy(message!(
            "Remove those terms, or use {} for errors that treat the frailty variance as known",
            OptionName::Variance.with_value("model")
        )));
    }
    let centred_information = 0.5 * (squares - 2.0 * cubes / total + typical_precision.powi(2));
    let std_error = (centred_information * residual_df / between_df).sqrt().recip();
    let factor = std_error / step;
    Ok(Matrix::from_fn(covariance.row_count(), covariance.row_count(), |i, j| {
        factor * difference[(i, j)]
    }))
}

/// The p-value of a positive restricted likelihood-ratio `statistic` against no frailty.
///
/// In a balanced normal random-effects model, the statistic is `df (F - 1 - ln F)` if the ratio `F` of
/// mean squares exceeds 1, and `df F` is chi-square on `df = group_count - 1`.
pub(super) fn compute_boundary_p_value(statistic: f64, group_count: usize) -> f64 {
    const MAX_ITERATIONS: usize = 100;
    let df = group_count as f64 - 1.0;
    let target = statistic / df;
    // The function is convex, so Newton's method for `F - 1` descends from this upper bound.
    let mut excess = target + (target * (2.0 + target)).sqrt();
    for _ in 0..MAX_ITERATIONS {
        let step = (excess - excess.ln_1p() - target) * (1.0 + excess) / excess;
        if step <= f64::EPSILON * (1.0 + excess) {
            break;
        }
        excess -= step;
    }
    chi_square_sf(df * (1.0 + excess), df)
}

/// A warning if `group_count` is too small for intervals that treat the variance as known.
pub(super) fn warn_of_few_groups(column: &str, group_count: usize) -> Option<Warning> {
    (group_count < MIN_UNWARNED_GROUP_COUNT).then(|| {
        let message = message!(
            "`{}` has only {} groups: intervals tend to be too narrow for the frailty variance \
             and for terms that are constant within groups. Use {}.",
            column,
            group_count.to_string(),
            OptionName::Variance.with_value("corrected")
        );
        Warning::new(WarningKind::Approximation, message)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The degrees of freedom of the difference between two equal arms of equal groups.
    fn compute_arm_df(group_count: usize) -> Result<f64> {
        let compute_covariance = |variance: f64| {
            Matrix::from_fn(1, 1, |_, _| 4.0 * (variance + 0.1) / group_count as f64)
        };
        let covariance = compute_covariance(0.5);
        let event_counts = vec![10.0; group_count];
        let deviation =
            compute_covariance_deviation("ward", &event_counts, 0.5, &covariance, |variance| {
                Ok(compute_covariance(variance))
            })?;
        Ok(2.0 * (covariance[(0, 0)] / deviation[(0, 0)]).powi(2))
    }

    #[test]
    fn boundary_p_value_inverts_the_ratio_of_mean_squares() {
        // On 2 degrees of freedom, the probability of a ratio above 3 is `exp(-3)`.
        let statistic = 2.0 * (3.0 - 1.0 - 3.0_f64.ln());
        assert!((compute_boundary_p_value(statistic, 3) - (-3.0_f64).exp()).abs() < 1e-12);
    }

    #[test]
    fn balanced_design_has_the_df_of_a_two_sample_t_test() {
        assert!((compute_arm_df(6).unwrap() - 4.0).abs() < 1e-9);
        assert_eq!(compute_arm_df(2).unwrap_err().column(), Some("ward"));
    }
}
