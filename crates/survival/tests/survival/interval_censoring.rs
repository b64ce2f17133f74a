//! Interval-censored outcomes: their validation, parametric fits and Turnbull's estimate.

use clinfit_survival::{
    Design, Fit, IntervalSurv, KaplanMeier, Parametric, Surv, TimeDistribution, Turnbull,
};
use clinfit_testing::{assert_close, assert_data_error, create_rng, draw_uniforms};

use crate::flexible::{Sample, assert_same_fit, list_models};

const INFINITY: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

/// The intervals of `sample`, in which each event is known to within a relative `width`.
fn build_intervals(sample: &Sample, width: f64) -> IntervalSurv {
    let rows = sample.time.iter().zip(&sample.status);
    let right = rows.map(|(time, &status)| if status == 1.0 { time * (1.0 + width) } else { NAN });
    IntervalSurv::new(&sample.time, Vec::from_iter(right)).unwrap()
}

#[test]
fn rejects_invalid_intervals_by_row() {
    assert_data_error(
        IntervalSurv::new([1.0, 5.0], [2.0, 4.0]),
        "left",
        &[1],
        "after the right end",
    );
    assert_data_error(IntervalSurv::new([1.0, NAN], [2.0, NAN]), "left", &[1], "both ends");
    assert_data_error(IntervalSurv::new([-1.0], [2.0]), "left", &[0], "negative");
    assert_data_error(IntervalSurv::new([NAN], [-2.0]), "right", &[0], "negative");
    assert_data_error(IntervalSurv::new([INFINITY], [NAN]), "left", &[0], "infinite");
    for (left, right, column, rows, fragment) in [
        ([1.0, NAN], [2.0, 0.0], "right", &[1][..], "logarithm"),
        ([1.0, 2.0], [NAN, NAN], "right", &[], "no events"),
        ([NAN, 0.0], [1.0, 2.0], "left", &[], "every left end"),
    ] {
        let outcome = IntervalSurv::new(left, right).unwrap();
        assert_data_error(
            Parametric::new().fit_intervals(&outcome, &Design::new(2)),
            column,
            rows,
            fragment,
        );
    }
}

#[test]
fn exact_and_very_narrow_intervals_give_the_right_censored_fit() {
    let sample = Sample::simulate(10);
    let design = sample.build_design();
    for model in list_models() {
        let expected = sample.fit_model(&model);
        assert_same_fit(
            &model.fit_intervals(&build_intervals(&sample, 0.0), &design).unwrap(),
            &expected,
        );
        for width in [5e-6, 3e-6, 2e-6, 1.5e-6, 1e-7, 1e-9] {
            let fit = model.fit_intervals(&build_intervals(&sample, width), &design);
            let fit = fit.unwrap_or_else(|error| panic!("{model:?} at width {width}: {error}"));
            let events = sample.time.iter().zip(&sample.status);
            let log_widths: f64 = events.map(|(time, status)| status * (time * width).ln()).sum();
            assert_close(fit.log_likelihood(), expected.log_likelihood() + log_widths, 1e-5);
            let [actual, expected] = [&fit, &expected].map(|fit| fit.coefficient("x").unwrap());
            assert_close(actual.estimate, expected.estimate, 1e-4);
            assert_close(actual.std_error, expected.std_error, 1e-4);
        }
    }
}

#[test]
fn exponential_fit_to_one_visit_matches_closed_form() {
    // One of four has the event by time 2. The last row has no information.
    let outcome = IntervalSurv::new([NAN, 2.0, 2.0, 2.0, 0.0], [2.0, NAN, NAN, NAN, NAN]).unwrap();
    let model = Parametric::new().distribution(TimeDistribution::Exponential);
    let fit = model.fit_intervals(&outcome, &Design::new(5)).unwrap();
    assert_close(fit.estimate().values[0], (-2.0 / 0.75f64.ln()).ln(), 1e-10);
    // The martingale residuals are the scores of the log rate, which sum to 0.
    let residuals = fit.build_residual_table().unwrap();
    assert_close(residuals.number("1", "martingale").unwrap(), -3.0 * 0.75f64.ln(), 1e-9);
    assert_close(residuals.number("2", "martingale").unwrap(), 0.75f64.ln(), 1e-9);
}

#[test]
fn turnbull_equals_kaplan_meier_without_intervals() {
    let sample = Sample::simulate(11);
    let turnbull = Turnbull::new().fit(&build_intervals(&sample, 0.0), None).unwrap();
    let outcome = Surv::right(&sample.time, &sample.status).unwrap();
    let kaplan_meier = KaplanMeier::new().fit(&outcome, None).unwrap();
    for step in kaplan_meier.curves()[0].steps() {
        assert_close(turnbull.curves()[0].survival(step.time), step.survival, 1e-8);
    }
}

#[test]
fn turnbull_orders_tied_ends() {
    // (0, 1] holds the time 0; the exact time 2 lies in (1, 2] and not in (2, ∞).
    let outcome =
        IntervalSurv::new([0.0, NAN, 1.0, 2.0, 2.0 + 1e-12], [0.0, 1.0, 2.0, 2.0, NAN]).unwrap();
    let fit = Turnbull::new().fit(&outcome, None).unwrap();
    let curve = &fit.curves()[0];
    let expected = [(0.0, 0.0, 0.4), (2.0, 2.0, 0.4), (2.0, INFINITY, 0.2)];
    assert_eq!(curve.intervals().len(), expected.len());
    for (interval, (left, right, probability)) in curve.intervals().iter().zip(expected) {
        assert_eq!((interval.left, interval.right), (left, right));
        assert_close(interval.probability, probability, 1e-9);
    }
    assert_close(curve.survival(1.5), 0.6, 1e-9);
    assert!(curve.survival(3.0).is_nan() && curve.survival(-1.0).is_nan());
    assert_eq!(curve.find_quantile_interval(0.5).unwrap().right, 2.0);
}

#[test]
fn turnbull_satisfies_kuhn_tucker_conditions() {
    for seed in 0..40 {
        let row_count = 1 + 8 * seed as usize;
        let mut rng = create_rng(seed);
        let [left, widths, draws] = [(); 3].map(|()| draw_uniforms(&mut rng, row_count));
        let max_width = [0.02, 0.3, 2.0][seed as usize % 3];
        let right = Vec::from_iter((0..row_count).map(|row| left[row] + max_width * widths[row]));
        let weights = Vec::from_iter(draws.iter().map(|draw| (draw * (seed % 5 * 3) as f64).exp()));
        let design = Design::new(row_count).with_weights(&weights).unwrap();
        let outcome = IntervalSurv::new(&left, &right).unwrap();
        let fit = Turnbull::new().fit_weighted(&outcome, None, &design).unwrap();
        let covers = |row: usize, time: f64| left[row] < time && time <= right[row];
        let probabilities = Vec::from_iter((0..row_count).map(|row| {
            let covered =
                fit.curves()[0].intervals().iter().filter(|interval| covers(row, interval.right));
            covered.map(|interval| interval.probability).sum::<f64>()
        }));
        let total_weight: f64 = weights.iter().sum();
        for &time in &right {
            let rows = (0..row_count).filter(|&row| covers(row, time));
            let gradient: f64 = rows.map(|row| weights[row] / probabilities[row]).sum();
            assert!(gradient <= total_weight * (1.0 + 1e-9), "seed {seed}");
        }
    }
}
