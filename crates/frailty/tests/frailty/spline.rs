//! The smoothing and the confidence band of a spline baseline.

use clinfit_frailty::*;
use clinfit_testing::assert_close;

use crate::simulation::simulate_study;

fn create_model(smoothing: Option<f64>) -> Frailty {
    Frailty::new().baseline(FrailtyBaseline::Spline { knot_count: 3, smoothing })
}

#[test]
fn band_has_width_where_coefficients_are_at_their_bound() {
    let (outcome, design, groups) = simulate_study(30, 1, 0.5);
    let status = outcome.stop().iter().map(|&time| f64::from(time <= 20.0));
    let stop = Vec::from_iter(outcome.stop().iter().map(|time| time.min(50.0)));
    let outcome = Surv::right(stop, Vec::from_iter(status)).unwrap();
    let fit = create_model(Some(1.0)).fit(&outcome, &design, &groups).unwrap();
    let curve = fit.estimate_baseline_hazards(0.95).unwrap().remove(0);
    assert_eq!(curve.hazards.last(), Some(&0.0));
    assert!(curve.limits.iter().all(|limits| limits.high - limits.low > 1e-3));
}

#[test]
fn selected_smoothing_reproduces_the_fit_with_centred_covariates() {
    let (outcome, design, groups) = simulate_study(30, 1, 0.8);
    let x = &design.columns()[0];
    let shift_design = |shift: f64| {
        Design::from_columns([("x", Vec::from_iter(x.iter().map(|x| x + shift)))]).unwrap()
    };
    let remote = shift_design(2000.0);
    let expected = create_model(None).fit(&outcome, &remote, &groups).unwrap();
    let centred = shift_design(-x.iter().sum::<f64>() / 90.0);
    let actual = create_model(expected.smoothing()).fit(&outcome, &centred, &groups).unwrap();
    assert_close(actual.log_likelihood(), expected.log_likelihood(), 1e-7);
    assert_close(actual.dependence(), expected.dependence(), 1e-5);

    let has_warning = |fit: &FrailtyFit| {
        fit.warnings().iter().any(|warning| warning.message.to_string().contains("Centre the"))
    };
    assert!(!has_warning(&actual) && !has_warning(&expected));
    let shifted = create_model(expected.smoothing()).fit(&outcome, &shift_design(5.0), &groups);
    assert!(has_warning(&shifted.unwrap()));
}
