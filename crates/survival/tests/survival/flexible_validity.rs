//! Flexible models in their tails, with sparse visits, with delayed entry and when shared.

use clinfit_core::report::Plot;
use clinfit_survival::{
    Design, ErrorKind, IntervalSurv, OptionName, Parametric, Surv, TimeDistribution,
};
use clinfit_testing::{assert_close, assert_error_contains, assert_error_kind, assert_has_hint};

use crate::flexible::Sample;

const NAN: f64 = f64::NAN;

fn create_spline_model() -> Parametric {
    Parametric::new().distribution(TimeDistribution::Spline)
}

#[test]
fn shared_spline_bounds_its_error_in_both_tails() {
    let mut sample = Sample::simulate(8);
    // Early censoring leaves most of the distribution to extrapolation.
    for (time, status) in sample.time.iter_mut().zip(&mut sample.status) {
        *status *= f64::from(*time < 0.8);
        *time = time.min(0.8);
    }
    let fit = sample.fit_model(&create_spline_model());
    let shared = fit.build_shareable_predictor().unwrap();
    let max_error = shared.max_survival_error().unwrap();
    let [exact, shared] = [fit.predictor(), &shared]
        .map(|predictor| predictor.predict_lifetimes(&sample.build_design()).unwrap());
    for time in (-100..100).map(|step| (0.1 * f64::from(step)).exp()) {
        for (exact, shared) in exact.iter().zip(&shared) {
            assert!((exact.survival(time) - shared.survival(time)).abs() <= max_error);
        }
    }
}

#[test]
fn shared_boundary_knots_are_coarse_when_interior_knots_are_close() {
    let times = (0..60).map(|row| match row {
        ..15 => 27.0 + 20.0 * f64::from(row),
        15..45 => 350.0 + f64::from(row - 15),
        _ => 400.0 + 20.0 * f64::from(row - 45),
    });
    let outcome = Surv::right(Vec::from_iter(times), [1.0; 60]).unwrap();
    let fit = create_spline_model().fit(&outcome, &Design::new(60)).unwrap();
    let shared = fit.build_shareable_predictor().unwrap();
    assert_eq!([shared.knots()[0], shared.knots()[3]], [3.25, 6.625]);
}

#[test]
fn interval_knots_match_flexsurv() {
    let left = [1.0, 2.0, 3.0, 5.0, 7.0, 11.0, 13.0, 17.0, 19.0, 23.0];
    let right = [4.0, 6.0, 8.0, 9.0, 14.0, 18.0, 21.0, 29.0, NAN, 40.0];
    let outcome = IntervalSurv::new(left, right).unwrap();
    let fit = create_spline_model().fit_intervals(&outcome, &Design::new(10)).unwrap();
    for (knot, expected) in fit.predictor().knots().iter().zip([1.0, 6.459312, 15.28956, 40.0]) {
        assert_close(knot.exp(), expected, 1e-6);
    }
}

#[test]
fn rejects_spline_whose_survival_rises() {
    // Two clusters of events, between which the maximum has a negative hazard.
    let times =
        (0..40).map(|row| if row < 20 { 1.0 } else { 100.0 } * (1.0 + 0.01 * f64::from(row)));
    let outcome = Surv::right(Vec::from_iter(times), [1.0; 40]).unwrap();
    let fit_spline = || create_spline_model().fit(&outcome, &Design::new(40));
    assert_error_contains(fit_spline(), &["hazard is negative"]);
    assert_has_hint(&assert_error_kind(fit_spline(), ErrorKind::Convergence), OptionName::Knots);
}

#[test]
fn one_visit_identifies_only_the_exponential() {
    let outcome = IntervalSurv::new([NAN, 8.0, 8.0], [8.0, NAN, NAN]).unwrap();
    let design = Design::new(3);
    assert_error_contains(Parametric::new().fit_intervals(&outcome, &design), &["1 distinct time"]);
    let comparison = Parametric::new().compare_distributions(&outcome.into(), &design, None);
    assert_eq!(comparison.unwrap().iter_fits().count(), 1);
}

#[test]
fn comparison_table_and_figures_condition_on_the_first_entry() {
    let Sample { time, status, .. } = Sample::simulate(9);
    let rate = status.iter().sum::<f64>() / time.iter().sum::<f64>();
    // The exponential survival to this entry is below 1e-16.
    let entry = 100.0;
    let stop = Vec::from_iter(time.iter().map(|time| time + entry));
    let outcome = Surv::start_stop(vec![entry; time.len()], stop, status).unwrap().into();
    let compare_until = |horizon| {
        Parametric::new().compare_distributions(&outcome, &Design::new(time.len()), Some(horizon))
    };
    assert_error_contains(compare_until(entry), &["first entry"]);
    let comparison = compare_until(entry + 3.0).unwrap();
    let report = comparison.report();
    let table = report.table("comparison").unwrap();
    assert!(table.title.ends_with("given survival to 100"));
    let survival = (-3.0 * rate).exp();
    assert_close(table.number("exponential", "survival").unwrap(), survival, 1e-8);
    let mean = table.number("exponential", "restricted_mean").unwrap();
    assert_close(mean, (1.0 - survival) / rate, 1e-8);
    for (figure, expected) in
        [(comparison.plot_extrapolation(None), survival), (comparison.plot_hazard(None), rate)]
    {
        let Plot::Panels(panels) = figure.unwrap().plot else { panic!("expected panels") };
        assert_close(*panels[0].layers[0].y.last().unwrap(), expected, 1e-8);
    }
}
