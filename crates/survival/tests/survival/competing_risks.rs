//! Competing risks: reductions to one cause, invariances and invalid input.

use clinfit_survival::{
    CompetingRisks, Cox, CumulativeIncidence, Design, ErrorKind, FineGray, Fit, Groups,
    IncidenceFit, IncidencePredictor, KaplanMeier, Limits, OptionName, Patient, Surv, Ties,
    TimeScale, Variance,
};
use clinfit_testing::{
    assert_close, assert_data_error, assert_error_kind, assert_has_hint, create_rng, draw_uniforms,
};

const TIMES: [f64; 2] = [2.0, 6.5];

/// Simulated rows with tied times.
#[derive(Clone)]
struct Cohort {
    time: Vec<f64>,
    status: Vec<u32>,
    x: Vec<f64>,
    arm: Vec<f64>,
}

impl Cohort {
    fn simulate(seed: u64, cause_count: u32) -> Self {
        let mut rng = create_rng(seed);
        let [x, failures, causes] = [(); 3].map(|()| draw_uniforms(&mut rng, 120));
        let time = failures.iter().zip(&x).map(|(u, x)| (-20.0 * u.ln() / x.exp()).ceil() / 2.0);
        let status = causes.iter().map(|u| (u * f64::from(1 + cause_count)) as u32).collect();
        let arm = (0..120).map(|row| f64::from(row % 2)).collect();
        Self { time: time.collect(), status, x, arm }
    }

    fn select_rows(&self, rows: &[usize]) -> Self {
        let select = |values: &[f64]| rows.iter().map(|&row| values[row]).collect();
        let status = rows.iter().map(|&row| self.status[row]).collect();
        Self { time: select(&self.time), status, x: select(&self.x), arm: select(&self.arm) }
    }

    fn build_outcome(&self) -> CompetingRisks {
        CompetingRisks::right(&self.time, &Groups::new("status", &self.status), "1", &["0"])
            .unwrap()
    }

    fn build_design(&self) -> Design {
        Design::from_columns([("x", &self.x), ("arm", &self.arm)]).unwrap()
    }

    fn build_arms(&self) -> Groups {
        Groups::new("arm", self.arm.iter().map(|&arm| arm as u32))
    }
}

fn list_curve_figures(fit: &IncidenceFit) -> Vec<f64> {
    let mut figures = vec![fit.find_gray_test("1").unwrap().statistic];
    for time in TIMES {
        let point = fit.find_curve("1", "1").unwrap().evaluate_at(time);
        let difference = fit.compare_time_lost("1", "0", "2", time).unwrap();
        figures.extend([point.estimate, point.variance, difference.estimate, difference.std_error]);
    }
    figures
}

fn list_predictions(predictor: &IncidencePredictor) -> Vec<f64> {
    let patient = Design::from_columns([("x", [0.3]), ("arm", [1.0])]).unwrap();
    let curves = predictor.predict(&patient, None, &TIMES, 0.95).unwrap();
    curves[0].iter().flat_map(|point| [point.incidence, point.std_error]).collect()
}

/// The figures of all three analyses. `extend_design` adds weights or frequencies.
fn list_all_figures(
    cohort: &Cohort,
    variance: Variance,
    extend_design: impl Fn(Design) -> Design,
) -> Vec<f64> {
    let outcome = cohort.build_outcome();
    let rows = extend_design(Design::new(cohort.time.len()));
    let curves = CumulativeIncidence::new().variance(variance).fit_weighted(
        &outcome,
        Some(&cohort.build_arms()),
        &rows,
    );
    let mut figures = list_curve_figures(&curves.unwrap());
    let design = extend_design(cohort.build_design());
    let fit = FineGray::new().fit(&outcome, &design).unwrap();
    figures.extend([fit.estimate().values[0], fit.estimate().at(1).std_error]);
    figures.push(fit.ph_test(TimeScale::Log).unwrap().global.statistic);
    figures.extend(list_predictions(&fit.predictor().unwrap()));
    let causes = Cox::new().ties(Ties::Breslow).fit_causes(&outcome, &design).unwrap();
    figures.extend(
        list_predictions(&causes.predictor().unwrap()).into_iter().filter(|value| !value.is_nan()),
    );
    figures
}

#[track_caller]
fn assert_figures_close(actual: &[f64], expected: &[f64]) {
    assert_eq!(actual.len(), expected.len());
    for (&actual, &expected) in actual.iter().zip(expected) {
        assert_close(actual, expected, 1e-8);
    }
}

#[test]
fn one_cause_reduces_to_breslow_cox_and_kaplan_meier() {
    let cohort = Cohort::simulate(1, 1);
    let survival = Surv::right_from_iter(&cohort.time, &cohort.status).unwrap();
    let design = cohort.build_design();
    let cox =
        Cox::new().ties(Ties::Breslow).variance(Variance::Robust).fit(&survival, &design).unwrap();
    let fit = FineGray::new().fit(&cohort.build_outcome(), &design).unwrap();
    assert_figures_close(&fit.estimate().values, &cox.estimate().values);
    assert_figures_close(
        &fit.estimate().covariance.diagonal(),
        &cox.estimate().covariance.diagonal(),
    );

    for variance in [Variance::Model, Variance::Robust] {
        let curves = KaplanMeier::new().variance(variance).fit(&survival, None).unwrap();
        let incidence = CumulativeIncidence::new()
            .variance(variance)
            .fit(&cohort.build_outcome(), None)
            .unwrap();
        let [curve] = incidence.curves() else { panic!("expected one curve") };
        for time in TIMES {
            let expected = curves.curves()[0].evaluate_at(time);
            let mean = curves.curves()[0].restricted_mean(time);
            assert_close(curve.evaluate_at(time).estimate, 1.0 - expected.survival, 1e-12);
            assert_close(curve.compute_time_lost(time).estimate, time - mean.estimate, 1e-12);
            if variance == Variance::Robust {
                assert_close(curve.evaluate_at(time).variance.sqrt(), expected.std_error(), 1e-10);
                assert_close(curve.compute_time_lost(time).std_error, mean.std_error, 1e-10);
            }
        }
    }
}

#[test]
fn cause_specific_models_without_covariates_give_the_aalen_johansen_curve() {
    let outcome = Cohort::simulate(2, 3).build_outcome();
    let fit = Cox::new().ties(Ties::Breslow).fit_causes(&outcome, &Design::new(120)).unwrap();
    let predictions =
        fit.predictor().unwrap().predict_patient_curve(&Patient::new(), &TIMES, 0.95).unwrap();
    let curves = CumulativeIncidence::new().fit(&outcome, None).unwrap();
    for point in predictions {
        assert_close(point.incidence, curves.curves()[0].evaluate_at(point.time).estimate, 1e-12);
    }
}

#[test]
fn aalen_error_of_time_lost_is_the_point_error_times_the_width_of_a_single_step() {
    let status = Groups::new("status", [1, 1, 2, 0, 0, 0]);
    let outcome =
        CompetingRisks::right([1.0, 1.0, 1.0, 4.0, 4.0, 4.0], &status, "1", &["0"]).unwrap();
    let fit = CumulativeIncidence::new().fit(&outcome, None).unwrap();
    // The unbiased variance of a proportion of 2 in 6.
    let std_error = (1.0 / 3.0 * (2.0 / 3.0) / 5.0_f64).sqrt();
    assert_close(fit.curves()[0].compute_time_lost(4.0).std_error, 3.0 * std_error, 1e-12);
    assert!(fit.curves()[0].evaluate_at(4.5).estimate.is_nan());
}

#[test]
fn frequencies_equal_repeated_rows_in_any_order() {
    let cohort = Cohort::simulate(3, 2);
    let frequencies = Vec::from_iter((0..120).map(|row| f64::from(row % 3)));
    let rows = Vec::from_iter((0..120).rev().flat_map(|row| std::iter::repeat_n(row, row % 3)));
    for variance in [Variance::Model, Variance::Robust] {
        assert_figures_close(
            &list_all_figures(&cohort, variance, |design| {
                design.with_frequencies(&frequencies).unwrap()
            }),
            &list_all_figures(&cohort.select_rows(&rows), variance, |design| design),
        );
    }
}

#[test]
fn figures_do_not_depend_on_the_scale_of_the_weights() {
    let cohort = Cohort::simulate(4, 2);
    let [small, large] = [1e-3, 50.0].map(|scale| {
        let weights = Vec::from_iter((0..120).map(|row| scale * f64::from(1 + row % 5)));
        list_all_figures(&cohort, Variance::Automatic, |design| {
            design.with_weights(&weights).unwrap()
        })
    });
    assert_figures_close(&small, &large);
}

#[test]
fn splitting_follow_up_changes_no_curve() {
    let cohort = Cohort::simulate(5, 2);
    let mut split = cohort.select_rows(&Vec::from_iter((0..120).chain(0..120)));
    let mut start = vec![0.0; 240];
    for row in 0..120 {
        split.time[row] *= 0.4;
        split.status[row] = 0;
        start[120 + row] = split.time[row];
    }
    let status = Groups::new("status", &split.status);
    let outcome = CompetingRisks::start_stop(start, &split.time, &status, "1", &["0"]).unwrap();
    let subjects =
        Design::new(240).with_subjects(Groups::new("id", (0..240).map(|row| row % 120))).unwrap();
    for variance in [Variance::Model, Variance::Robust] {
        let options = CumulativeIncidence::new().variance(variance);
        let expected = options.fit(&cohort.build_outcome(), Some(&cohort.build_arms())).unwrap();
        let actual = options.fit_weighted(&outcome, Some(&split.build_arms()), &subjects).unwrap();
        assert_figures_close(&list_curve_figures(&actual), &list_curve_figures(&expected));
        assert_eq!(actual.report().table("groups"), expected.report().table("groups"));
    }
}

#[test]
fn an_outlier_that_fails_first_leaves_the_other_risk_sets_exact() {
    let mut cohort = Cohort::simulate(6, 2);
    let expected = FineGray::new().fit(&cohort.build_outcome(), &cohort.build_design()).unwrap();
    let slope = expected.estimate().values[0];
    cohort.time.push(0.01);
    cohort.status.push(1);
    cohort.x.push(900.0 / slope);
    cohort.arm.push(0.0);
    let actual = FineGray::new().fit(&cohort.build_outcome(), &cohort.build_design()).unwrap();
    assert_close(actual.estimate().values[0], slope, 1e-7);
}

#[test]
fn pooled_predictions_are_within_their_stated_error() {
    let cohort = Cohort::simulate(7, 2);
    let outcome = cohort.build_outcome();
    let fine_gray = FineGray::new().fit(&outcome, &cohort.build_design()).unwrap();
    let causes = Cox::new().fit_causes(&outcome, &cohort.build_design()).unwrap();
    for (exact, pooled) in [
        (fine_gray.predictor(), fine_gray.build_pooled_predictor()),
        (causes.predictor(), causes.build_pooled_predictor()),
    ] {
        let pooled: IncidencePredictor =
            serde_json::from_str(&serde_json::to_string(&pooled.unwrap()).unwrap()).unwrap();
        let max_error = pooled.max_pooling_error().unwrap().min(0.05);
        for (exact, pooled) in
            list_predictions(&exact.unwrap()).into_iter().zip(list_predictions(&pooled))
        {
            assert!((exact - pooled).abs() <= max_error, "{exact} against {pooled}");
        }
    }
}

#[test]
fn rejects_invalid_outcomes_and_options() {
    let status = Groups::new("status", [2, 1, 0]);
    let stop = [1.0, 2.0, 3.0];
    assert_data_error(
        CompetingRisks::right(stop, &status, "3", &["0"]),
        "status",
        &[],
        "never occurs",
    );
    let intervals =
        CompetingRisks::start_stop([0.0, 1.0, 0.0], stop, &status, "1", &["0"]).unwrap();
    let error =
        assert_error_kind(FineGray::new().fit(&intervals, &Design::new(3)), ErrorKind::Option);
    assert_eq!(error.column(), Some("start"));
    let subjects = Design::new(3).with_subjects(Groups::new("id", [7, 7, 8])).unwrap();
    let curves = CumulativeIncidence::new().fit_weighted(&intervals, None, &subjects);
    assert_data_error(curves, "id", &[0], "after a failure");
    for (options, name) in [
        (FineGray::new().firth(), OptionName::Firth),
        (FineGray::new().limits(Limits::Profile), OptionName::Limits),
        (FineGray::new().variance(Variance::Model), OptionName::Variance),
    ] {
        assert_has_hint(&options.check_options().unwrap_err(), name);
    }
}

#[test]
fn a_competing_cause_without_an_estimate_prevents_only_predictions() {
    let mut cohort = Cohort::simulate(8, 2);
    for (status, &arm) in cohort.status.iter_mut().zip(&cohort.arm) {
        *status = if *status == 2 && arm == 1.0 { 0 } else { *status };
    }
    let fit = Cox::new().fit_causes(&cohort.build_outcome(), &cohort.build_design()).unwrap();
    assert_eq!(fit.report().warnings.len(), 1);
    assert_error_kind(fit.predictor(), ErrorKind::Separation);
}

#[test]
fn a_cause_with_one_failure_cannot_be_shared() {
    let mut cohort = Cohort::simulate(9, 2);
    let median_row =
        (0..120).find(|&row| (cohort.x[row] - 0.5).abs() < 0.1 && cohort.time[row] < 4.0).unwrap();
    cohort.status[median_row] = 3;
    let design = Design::from_columns([("x", &cohort.x)]).unwrap();
    let fit = Cox::new().fit_causes(&cohort.build_outcome(), &design).unwrap();
    assert!(fit.predictor().is_ok());
    assert_has_hint(&fit.build_pooled_predictor().unwrap_err(), OptionName::SaveExact);
}

#[test]
fn warns_of_a_failure_before_most_subjects_enter() {
    let start = Vec::from_iter((0..30).map(|row| f64::from(row >= 2)));
    let stop = Vec::from_iter((0..30).map(|row| 0.5 + 2.0 * f64::from(row)));
    let status = Groups::new("status", (0..30).map(|row| 1 + row % 2));
    let outcome = CompetingRisks::start_stop(start, stop, &status, "1", &[]).unwrap();
    let curves = CumulativeIncidence::new().fit(&outcome, None).unwrap();
    let causes = Cox::new().fit_causes(&outcome, &Design::new(30)).unwrap().report();
    for warnings in [curves.warnings(), &causes.warnings] {
        assert!(warnings[0].message.contains("only 2 at risk"), "{warnings:?}");
    }
}
