//! Tests and intervals under case weights and clusters.

use clinfit_logit::{Binary, Design, Estimation, Fit, Groups, Logistic, Ordinal, Variance};
use clinfit_testing::{assert_close_absolute, assert_close_relative};

/// The robust and the model-based statistic of equal slopes, for two arms with these counts.
fn compute_equal_slopes_statistics(counts: [f64; 6]) -> [f64; 2] {
    let grades = Groups::from_codes("grade", ["1", "2", "3"], vec![0, 1, 2, 0, 1, 2]).unwrap();
    let design = Design::from_columns([("arm", [0.0, 0.0, 0.0, 1.0, 1.0, 1.0])]).unwrap();
    let design = design.with_frequencies(counts).unwrap();
    [Variance::Robust, Variance::Model].map(|variance| {
        let mut model = Ordinal::new();
        model.common.variance = variance;
        model.fit(&grades, &design).unwrap().test_parallel_slopes().unwrap().global.statistic
    })
}

#[test]
fn robust_equal_slopes_test_is_invariant_to_reversal_and_matches_the_model_near_the_null() {
    // With 10,000 in the middle cells, the odds ratio is 3 at both cuts.
    let [robust, model] = compute_equal_slopes_statistics([1e4, 10_300.0, 2e4, 2e4, 9_700.0, 1e4]);
    let [reversed, _] = compute_equal_slopes_statistics([2e4, 10_300.0, 1e4, 1e4, 9_700.0, 2e4]);
    assert_close_relative(robust, reversed, 1e-8);
    assert_close_relative(robust, model, 0.01);
}

#[test]
fn weighted_precision_has_the_effective_size_of_its_linearised_variance() {
    // The positives are 24 events of weight 1 and 2 non-events of weight 4.
    let design = Design::from_columns([("x", [1.0, 1.0, 0.0, 0.0])]).unwrap();
    let design = design.with_frequencies([24.0, 2.0, 4.0, 4.0]).unwrap();
    let design = design.with_weights([1.0, 4.0, 1.0, 4.0]).unwrap();
    let fit = Logistic::new().fit(&Binary::new([1.0, 0.0, 1.0, 0.0]).unwrap(), &design).unwrap();
    let precision = fit.classify(&[0.5], Estimation::Apparent)[0].precision;
    let variance = (24.0 * 0.25f64.powi(2) + 2.0 * (4.0 * 0.75f64).powi(2)) / 32f64.powi(2);
    let effective_size = 0.75 * 0.25 / variance;
    // Wilson's limits are where the score statistic equals the normal quantile.
    for limit in [precision.limits.low, precision.limits.high] {
        let statistic = (limit - 0.75).abs() / (limit * (1.0 - limit) / effective_size).sqrt();
        assert_close_absolute(statistic, 1.959963984540054, 1e-9);
    }
}

#[test]
fn classification_limits_are_withheld_below_ten_clusters() {
    for (cluster_count, is_withheld) in [(9, true), (10, false)] {
        let x = Vec::from_iter((0..60).map(|row| f64::from(row % 7)));
        let y = Vec::from_iter((0..60).map(|row| f64::from(row % 7 + row % 4 > 4)));
        let clusters = Groups::new("ward", (0..60).map(|row| row % cluster_count));
        let design = Design::from_columns([("x", x)]).unwrap().with_clusters(clusters).unwrap();
        let fit = Logistic::new().fit(&Binary::new(y).unwrap(), &design).unwrap();
        let accuracy = fit.classify(&[0.5], Estimation::Apparent)[0].accuracy;
        assert_eq!(accuracy.limits.low.is_nan(), is_withheld);
    }
}

#[test]
fn robust_error_of_a_separated_term_is_at_least_the_model_based_one() {
    // The treated arm has no events in 30 rows, and the other arm 12.
    let treated = Vec::from_iter((0..60).map(|row| row >= 30));
    let outcome = Binary::new(Vec::from_iter((0..60).map(|row| f64::from(row < 12)))).unwrap();
    let design = Design::from_columns([("treated", treated)]).unwrap();
    let fit = Logistic::new().firth().variance(Variance::Robust).fit(&outcome, &design).unwrap();
    // Firth's penalty adds a half to each cell, and the information has the original counts.
    let compute_variance = |risk: f64| 1.0 / (30.0 * risk * (1.0 - risk));
    let model_error = (compute_variance(0.5 / 31.0) + compute_variance(12.5 / 31.0)).sqrt();
    let ratio = fit.coefficient("treated").unwrap().std_error / model_error;
    assert!((1.0..1.1).contains(&ratio), "{ratio}");
}
