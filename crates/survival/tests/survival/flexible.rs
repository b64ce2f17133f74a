//! Every parametric distribution against its definition, its special cases and closed forms.

use clinfit_core::distribution::{normal_cdf, normal_quantile};
use clinfit_survival::{
    Design, ErrorKind, Fit, Groups, IntervalSurv, Lifetime, OptionName, Parametric, ParametricFit,
    ParametricPredictor, Patient, SplineScale, Surv, TimeDistribution, WarningKind,
};
use clinfit_testing::{
    assert_close, assert_close_relative, assert_error_contains, assert_error_kind, assert_has_hint,
    assert_score_and_information, compute_central_difference, create_rng, draw_uniforms,
};

use TimeDistribution::*;

const ROW_COUNT: usize = 120;

/// Every distribution, with a spline model on each scale.
pub(crate) fn list_models() -> Vec<Parametric> {
    let mut models = Vec::from_iter(
        TimeDistribution::ALL
            .iter()
            .map(|&distribution| Parametric::new().distribution(distribution)),
    );
    let spline = Parametric::new().distribution(Spline);
    models.push(spline.clone().scale(SplineScale::Odds).knots(1));
    models.push(spline.scale(SplineScale::Normal).knots(3));
    models
}

/// Simulated Weibull times, of which about a quarter are censored.
pub(crate) struct Sample {
    pub(crate) x: Vec<f64>,
    pub(crate) time: Vec<f64>,
    pub(crate) status: Vec<f64>,
}

impl Sample {
    pub(crate) fn simulate(seed: u64) -> Self {
        let mut rng = create_rng(seed);
        let [x, event_draws, censoring_draws] =
            [(); 3].map(|()| draw_uniforms(&mut rng, ROW_COUNT));
        let mut time = Vec::new();
        let mut status = Vec::new();
        for row in 0..ROW_COUNT {
            let event_time = (-event_draws[row].ln()).powf(0.7) * x[row].exp();
            let censoring_time = 6.0 * censoring_draws[row];
            time.push(event_time.min(censoring_time));
            status.push(f64::from(event_time < censoring_time));
        }
        Self { x, time, status }
    }

    pub(crate) fn build_design(&self) -> Design {
        Design::from_columns([("x", &self.x)]).unwrap()
    }

    pub(crate) fn fit_model(&self, model: &Parametric) -> ParametricFit {
        model.fit(&Surv::right(&self.time, &self.status).unwrap(), &self.build_design()).unwrap()
    }
}

/// The predictor of `fit` with other coefficients.
fn replace_coefficients(fit: &ParametricFit, coefficients: &[f64]) -> ParametricPredictor {
    let mut json = serde_json::to_value(fit.predictor()).unwrap();
    json["equations"]["estimate"]["values"] = coefficients.into();
    serde_json::from_value(json).unwrap()
}

/// Asserts that `fit` maximises the sum of `compute_row` over the rows, with its information.
fn assert_maximum(
    fit: &ParametricFit,
    design: &Design,
    compute_row: impl Fn(usize, &Lifetime) -> f64,
) {
    let compute_log_likelihood = |coefficients: &[f64]| {
        let lifetimes = replace_coefficients(fit, coefficients).predict_lifetimes(design).unwrap();
        lifetimes.iter().enumerate().map(|(row, lifetime)| compute_row(row, lifetime)).sum::<f64>()
    };
    let estimate = fit.estimate();
    assert_close(fit.log_likelihood(), compute_log_likelihood(&estimate.values), 1e-11);
    // Finite differences are taken in units of each coefficient's conditional standard error.
    let information = estimate.covariance.cholesky().unwrap().inverse();
    let units = Vec::from_iter(information.diagonal().iter().map(|entry| 10.0 / entry.sqrt()));
    let count = units.len();
    assert_score_and_information(
        |steps: &[f64]| {
            compute_log_likelihood(&Vec::from_iter(
                (0..count).map(|j| estimate.values[j] + units[j] * steps[j]),
            ))
        },
        &vec![0.0; count],
        &clinfit_survival::Matrix::from_fn(count, count, |i, j| {
            information[(i, j)] * units[i] * units[j]
        }),
    );
}

pub(crate) fn assert_same_fit(actual: &ParametricFit, expected: &ParametricFit) {
    assert_close(actual.log_likelihood(), expected.log_likelihood(), 1e-10);
    for index in 0..expected.estimate().values.len() {
        let [actual, expected] = [actual, expected].map(|fit| fit.estimate().at(index));
        assert_close(actual.estimate, expected.estimate, 1e-7);
        assert_close(actual.std_error, expected.std_error, 1e-7);
    }
}

#[test]
fn maximises_likelihood_with_delayed_entry_and_with_intervals() {
    let sample = Sample::simulate(1);
    let Sample { time, status, .. } = &sample;
    let design = sample.build_design();
    let start = Vec::from_iter((0..ROW_COUNT).map(|row| time[row] * (row % 3) as f64 / 5.0));
    let (left, right): (Vec<f64>, Vec<f64>) = (0..ROW_COUNT)
        .map(|row| match row % 4 {
            _ if status[row] == 0.0 => (time[row], f64::INFINITY),
            0 => (time[row], time[row]),
            _ => ((2.0 * time[row]).floor() / 2.0, (2.0 * time[row]).ceil() / 2.0),
        })
        .unzip();
    for model in list_models() {
        let fit = model.fit(&Surv::start_stop(&start, time, status).unwrap(), &design).unwrap();
        assert_maximum(&fit, &design, |row, lifetime| {
            let log_hazard = if status[row] == 1.0 { lifetime.hazard(time[row]).ln() } else { 0.0 };
            log_hazard - lifetime.cumulative_hazard(time[row])
                + lifetime.cumulative_hazard(start[row])
        });
        let fit = model.fit_intervals(&IntervalSurv::new(&left, &right).unwrap(), &design).unwrap();
        assert_maximum(&fit, &design, |row, lifetime| match right[row] {
            f64::INFINITY => lifetime.survival(left[row]).ln(),
            end if end == left[row] => lifetime.density(end).ln(),
            end => (lifetime.survival(left[row]) - lifetime.survival(end)).ln(),
        });
    }
}

#[test]
fn generalised_gamma_reduces_to_weibull_log_normal_and_gamma() {
    let log_scale = 0.7f64.ln();
    for (shape, special_case) in [
        (1.0, Lifetime::new(Weibull, 1.2, &[log_scale])),
        (0.0, Lifetime::new(LogNormal, 1.2, &[log_scale])),
        (0.7, Lifetime::new(Gamma, -2.0 * log_scale - 1.2, &[-2.0 * log_scale])),
    ] {
        let actual = Lifetime::new(GeneralisedGamma, 1.2, &[log_scale, shape]).unwrap();
        let expected = special_case.unwrap();
        for time in [0.01, 1.0, 4.0, 30.0, 200.0] {
            assert_close_relative(
                actual.cumulative_hazard(time),
                expected.cumulative_hazard(time),
                1e-11,
            );
            assert_close_relative(actual.hazard(time), expected.hazard(time), 1e-11);
            assert_close_relative(
                actual.restricted_mean(time),
                expected.restricted_mean(time),
                1e-9,
            );
        }
        for probability in [1e-9, 0.5, 0.999_999] {
            assert_close_relative(
                actual.quantile(probability),
                expected.quantile(probability),
                1e-9,
            );
        }
    }
}

#[test]
fn spline_without_knots_reduces_to_location_scale_model() {
    let sample = Sample::simulate(2);
    let patient = Patient::new().with_value("x", 0.3);
    for (scale, distribution) in [
        (SplineScale::Hazard, Weibull),
        (SplineScale::Odds, LogLogistic),
        (SplineScale::Normal, LogNormal),
    ] {
        let spline =
            sample.fit_model(&Parametric::new().distribution(Spline).scale(scale).knots(0));
        let expected = sample.fit_model(&Parametric::new().distribution(distribution));
        assert_close(spline.log_likelihood(), expected.log_likelihood(), 1e-12);
        assert_close(
            spline.coefficient("gamma1").unwrap().estimate,
            expected.scale().recip(),
            1e-8,
        );
        let [actual, expected] = [spline, expected]
            .map(|fit| fit.predictor().predict_patient(&patient, 2.0, 0.95).unwrap());
        assert_close(actual.limits.low, expected.limits.low, 1e-8);
    }
}

#[test]
fn restricted_mean_matches_closed_forms_at_any_horizon() {
    for horizon in [1e-6f64, 0.5, 3.0, 40.0, 1e9] {
        let exponential = Lifetime::new(Exponential, 2f64.ln(), &[]).unwrap();
        assert_close_relative(
            exponential.restricted_mean(horizon),
            -2.0 * (-horizon / 2.0).exp_m1(),
            1e-9,
        );
        let log_logistic = Lifetime::new(LogLogistic, 0.0, &[0.0]).unwrap();
        assert_close_relative(log_logistic.restricted_mean(horizon), horizon.ln_1p(), 1e-9);
        for scale in [1e-4f64, 0.3, 5.0] {
            let z = horizon.ln() / scale;
            let expected =
                (0.5 * scale * scale).exp() * normal_cdf(z - scale) + horizon * normal_cdf(-z);
            let log_normal = Lifetime::new(LogNormal, 0.0, &[scale.ln()]).unwrap();
            assert_close_relative(log_normal.restricted_mean(horizon), expected, 1e-9);
        }
    }
    // The mean of a gamma distribution is its shape over its rate.
    for shape in [0.05f64, 3.0, 900.0] {
        let gamma = Lifetime::new(Gamma, 2f64.ln(), &[shape.ln()]).unwrap();
        assert_close_relative(gamma.restricted_mean(1e6), shape / 2.0, 1e-9);
    }
}

#[test]
fn negative_gompertz_shape_leaves_a_cured_fraction() {
    let lifetime = Lifetime::new(Gompertz, 0.25f64.ln(), &[-0.5]).unwrap();
    assert_close(lifetime.survival(1e6), (-0.5f64).exp(), 1e-13);
    assert!(lifetime.quantile(0.5).is_nan());
    assert_close(lifetime.survival(lifetime.quantile(0.3)), 0.7, 1e-13);
    let growth = lifetime.restricted_mean(300.0) - lifetime.restricted_mean(200.0);
    assert_close_relative(growth, 100.0 * (-0.5f64).exp(), 1e-9);
}

#[test]
fn prediction_errors_match_numerical_delta_method() {
    let sample = Sample::simulate(3);
    let patient = Design::from_columns([("x", [0.4])]).unwrap();
    for model in list_models() {
        let fit = sample.fit_model(&model);
        let estimate = fit.estimate();
        let compute_std_error = |evaluate: &dyn Fn(&Lifetime) -> f64| {
            let gradient = Vec::from_iter((0..estimate.values.len()).map(|index| {
                let evaluate_offset = |step: f64| {
                    let mut values = estimate.values.clone();
                    values[index] += step;
                    evaluate(
                        &replace_coefficients(&fit, &values).predict_lifetimes(&patient).unwrap()
                            [0],
                    )
                };
                compute_central_difference(evaluate_offset, 1e-6)
            }));
            estimate.covariance.quadratic_form(&gradient).sqrt()
        };
        let predictor = fit.predictor();
        let (time, limits) = predictor.predict_quantiles(&patient, 0.3, 0.95).unwrap()[0];
        assert_close(predictor.predict_lifetimes(&patient).unwrap()[0].survival(time), 0.7, 1e-12);
        for (actual, expected) in [
            (
                predictor.predict(&patient, &[7.0], 0.95).unwrap()[0][0].std_error,
                compute_std_error(&|lifetime| lifetime.cumulative_hazard(7.0)),
            ),
            (
                predictor.predict_hazards(&patient, &[1.5], 0.95).unwrap()[0][0].std_error,
                compute_std_error(&|lifetime| lifetime.hazard(1.5)),
            ),
            (
                predictor.predict_restricted_means(&patient, &[9.0], 0.95).unwrap()[0][0].std_error,
                compute_std_error(&|lifetime| lifetime.restricted_mean(9.0)),
            ),
            (
                (limits.high / time).ln() / normal_quantile(0.975),
                compute_std_error(&|lifetime| lifetime.quantile(0.3).ln()),
            ),
        ] {
            assert_close_relative(actual, expected, 1e-4);
        }
    }
}

#[test]
fn frequencies_equal_repeated_rows_and_split_rows_equal_whole_rows() {
    let sample = Sample::simulate(4);
    let frequencies = Vec::from_iter((0..ROW_COUNT).map(|row| (row % 3) as f64));
    let rows = Vec::from_iter((0..ROW_COUNT).rev().flat_map(|row| vec![row; row % 3]));
    let repeat = |values: &[f64]| Vec::from_iter(rows.iter().map(|&row| values[row]));
    let repeated =
        Sample { x: repeat(&sample.x), time: repeat(&sample.time), status: repeat(&sample.status) };
    let outcome = Surv::right(&sample.time, &sample.status).unwrap();
    let design = sample.build_design().with_frequencies(&frequencies).unwrap();

    let halves = Vec::from_iter(sample.time.iter().map(|time| time / 2.0));
    let zeros = vec![0.0; ROW_COUNT];
    let join = |first: &[f64], second: &[f64]| [first, second].concat();
    let split_outcome = Surv::start_stop(
        join(&zeros, &halves),
        join(&halves, &sample.time),
        join(&zeros, &sample.status),
    )
    .unwrap();
    let split_design = Design::from_columns([("x", join(&sample.x, &sample.x))]).unwrap();
    for model in list_models() {
        assert_same_fit(&model.fit(&outcome, &design).unwrap(), &repeated.fit_model(&model));
        assert_same_fit(
            &model.fit(&split_outcome, &split_design).unwrap(),
            &sample.fit_model(&model),
        );
    }
}

#[test]
fn fit_is_invariant_to_unit_of_time_and_absorbs_an_offset() {
    let sample = Sample::simulate(5);
    for model in list_models() {
        let expected = sample.fit_model(&model).coefficient("x").unwrap();
        for unit in [1e-9, 1e9] {
            let time = Vec::from_iter(sample.time.iter().map(|time| unit * time));
            let design = sample.build_design().with_offset(&sample.x).unwrap();
            let fit = model.fit(&Surv::right(time, &sample.status).unwrap(), &design).unwrap();
            assert_close(fit.coefficient("x").unwrap().estimate + 1.0, expected.estimate, 1e-7);
            assert_close(fit.coefficient("x").unwrap().std_error, expected.std_error, 1e-7);
        }
    }
}

#[test]
fn generalised_gamma_converges_where_only_the_null_model_diverges() {
    // With a large effect of a skewed covariate, log time is more skewed than any finite `Q`
    // allows.
    let mut sample = Sample::simulate(6);
    for (time, x) in sample.time.iter_mut().zip(&mut sample.x) {
        *x = x.powi(3);
        *time *= (600.0 * *x).exp();
    }
    sample.status.fill(1.0);
    let model = Parametric::new().distribution(GeneralisedGamma);
    let outcome = Surv::right(&sample.time, &sample.status).unwrap();
    assert_error_kind(model.fit(&outcome, &Design::new(ROW_COUNT)), ErrorKind::Convergence);
    let fit = sample.fit_model(&model);
    assert!(fit.regression().criteria().null_log_likelihood.is_nan());
    assert!(fit.report().table("tests").unwrap().number("score", "statistic").unwrap().is_nan());
    let unshifted = Sample { time: Sample::simulate(6).time, ..sample }.fit_model(&model);
    assert_close(
        fit.coefficient("Q").unwrap().estimate,
        unshifted.coefficient("Q").unwrap().estimate,
        1e-6,
    );
}

#[test]
fn rejects_diverging_shape_and_coincident_knots() {
    // Uniform times are the limit of the generalised gamma as `Q` becomes infinite.
    let uniform = Surv::right_from_iter(1..=40, [true; 40]).unwrap();
    let fit_uniform =
        || Parametric::new().distribution(GeneralisedGamma).fit(&uniform, &Design::new(40));
    assert_has_hint(
        &assert_error_kind(fit_uniform(), ErrorKind::Convergence),
        OptionName::Distribution,
    );
    assert_error_contains(fit_uniform(), &["`Q` diverges"]);

    let equal = Surv::right([2.0; 5], [1.0; 5]).unwrap();
    for distribution in [Gamma, Gompertz] {
        let result = Parametric::new().distribution(distribution).fit(&equal, &Design::new(5));
        assert_error_contains(result, &["shape diverges"]);
    }
    let tied = Surv::right_from_iter([1, 2, 2, 2, 2, 2, 3], [true; 7]).unwrap();
    let spline = Parametric::new().distribution(Spline);
    assert_has_hint(
        &assert_error_kind(spline.fit(&tied, &Design::new(7)), ErrorKind::Option),
        OptionName::Knots,
    );
    assert_error_kind(spline.knots(11).fit(&tied, &Design::new(7)), ErrorKind::Limit);
    assert_error_kind(Parametric::new().knots(1).fit(&tied, &Design::new(7)), ErrorKind::Option);
}

#[test]
fn separation_names_the_term_under_every_distribution() {
    let sample = Sample::simulate(7);
    let is_rare =
        Vec::from_iter((0..ROW_COUNT).map(|row| f64::from(row < 30 && sample.status[row] == 0.0)));
    let design = Design::from_columns([("rare", is_rare)]).unwrap();
    for model in list_models() {
        let result = model.fit(&Surv::right(&sample.time, &sample.status).unwrap(), &design);
        assert!(assert_error_kind(result, ErrorKind::Separation).to_string().contains("`rare`"));
    }
}

#[test]
fn shareable_spline_has_no_event_time_and_bounds_its_error() {
    let sample = Sample::simulate(8);
    let fit = sample.fit_model(&Parametric::new().distribution(Spline));
    let shared = fit.build_shareable_predictor().unwrap();
    assert!(shared.knots().iter().all(|knot| (8.0 * knot).fract() == 0.0));
    let [exact_lifetimes, shared_lifetimes] = [fit.predictor(), &shared]
        .map(|predictor| predictor.predict_lifetimes(&sample.build_design()).unwrap());
    let max_error = shared.max_survival_error().unwrap();
    assert!(max_error < 0.01);
    for (exact, shared) in exact_lifetimes.iter().zip(&shared_lifetimes) {
        assert!(
            sample
                .time
                .iter()
                .all(|&time| (exact.survival(time) - shared.survival(time)).abs() <= max_error)
        );
    }
}

#[test]
fn comparison_averages_each_fit_and_reports_failures() {
    let sample = Sample::simulate(9);
    let outcome = Surv::right(&sample.time, &sample.status).unwrap().into();
    let design = sample.build_design();
    let comparison =
        Parametric::new().compare_distributions(&outcome, &design, Some(20.0)).unwrap();
    let report = comparison.report();
    let table = report.table("comparison").unwrap();
    assert_eq!(table.rows.len(), 10);
    for (candidate, fit) in comparison.iter_fits() {
        let lifetimes = fit.predictor().predict_lifetimes(&design).unwrap();
        let total: f64 = lifetimes.iter().map(|lifetime| lifetime.restricted_mean(20.0)).sum();
        let get_number = |key| table.number(&candidate.name, key).unwrap();
        assert_close(get_number("restricted_mean"), total / ROW_COUNT as f64, 1e-8);
        let parameter_count = fit.estimate().values.len() as f64;
        assert_close(
            get_number("bic"),
            parameter_count * (ROW_COUNT as f64).ln() - 2.0 * fit.log_likelihood(),
            1e-12,
        );
    }
    assert!(comparison.plot_extrapolation(Some(&Groups::new("arm", [1, 2]))).is_err());

    let uniform = Surv::right_from_iter(1..=40, [true; 40]).unwrap().into();
    let report =
        Parametric::new().compare_distributions(&uniform, &Design::new(40), None).unwrap().report();
    assert_eq!(report.table("comparison").unwrap().number("gengamma", "aic"), None);
    assert_eq!(report.warnings[0].kind, WarningKind::Skipped);
}
