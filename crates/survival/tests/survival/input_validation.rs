//! Invalid input gives an error with its location, or NaN where there is no `Result`.

use std::sync::Arc;

use clinfit_core::{OptionName, Term};
use clinfit_survival::{
    Cox, Design, ErrorKind, Groups, KaplanMeier, Lifetime, Parametric, Surv, Ties,
    TimeDistribution, TimeTerm,
    risk::{RiskSets, Sweep},
};
use clinfit_testing::{assert_close, assert_data_error, assert_error_kind, assert_has_hint};

use crate::ALL_TIES;

#[test]
fn reports_row_of_invalid_outcome() {
    assert_data_error(Surv::right([1.0, -2.0], [1.0, 0.0]), "time", &[1], "negative");
    assert_data_error(Surv::right([f64::INFINITY], [1.0]), "time", &[0], "not finite");
    assert_data_error(Surv::right([1.0, 2.0], [1.0, 2.0]), "status", &[1], "not 0 or 1");
    assert_data_error(Surv::right([1.0, 2.0], [1.0]), "status", &[], "1");
    assert_data_error(Surv::right_from_iter([1, -2], [true, false]), "time", &[1], "negative");
    assert_data_error(Surv::right_from_iter([1, 2], [1, 2]), "status", &[1], "not 0 or 1");
    assert_data_error(Surv::start_stop_from_iter([3], [3], [true]), "start", &[0], "not before");
    let outcome = Surv::start_stop([0.0, 0.3], [1.0, 0.1 + 0.2], [1.0, 1.0]);
    assert_data_error(outcome, "start", &[1], "not before");
    let outcome = Surv::right([1.0, 0.0], [1.0, 1.0]).unwrap();
    assert_data_error(Parametric::new().fit(&outcome, &Design::new(2)), "time", &[1], "logarithm");
}

#[test]
fn returns_nan_for_invalid_time_or_probability() {
    let outcome = Surv::right_from_iter([1, 2, 3], [true; 3]).unwrap();
    let fit = KaplanMeier::new().fit(&outcome, None).unwrap();
    let curve = fit.find_curve("all").unwrap();
    let distributions =
        [TimeDistribution::Weibull, TimeDistribution::LogNormal, TimeDistribution::LogLogistic];
    let lifetimes =
        distributions.map(|distribution| Lifetime::new(distribution, 0.0, &[0.0]).unwrap());
    for time in [-5.0, f64::NAN] {
        assert!(curve.restricted_mean(time).estimate.is_nan());
        assert!(curve.evaluate_at(time).survival.is_nan());
        assert!(curve.count_at_risk(time).is_nan());
        assert!(lifetimes.iter().all(|lifetime| lifetime.survival(time).is_nan()));
    }
    let parametric = Parametric::new().fit(&outcome, &Design::new(3)).unwrap();
    for probability in [-0.5, 1.5, f64::NAN] {
        assert!(curve.quantile(probability).time.is_nan());
        assert!(lifetimes.iter().all(|lifetime| lifetime.quantile(probability).is_nan()));
        assert!(
            parametric.predictor().predict_quantiles(&Design::new(1), probability, 0.95).is_err()
        );
    }
}

#[test]
fn rejects_invalid_length_or_index() {
    let outcome = Surv::right_from_iter([1, 2, 3], [true; 3]).unwrap();
    assert!(outcome.try_select_rows(&[3]).is_err());
    assert_eq!(outcome.try_select_rows(&[2, 2]).unwrap().stop()[..], [3.0, 3.0]);
    assert!(RiskSets::try_new(&outcome, &Design::new(2)).is_err());
    let risk_sets = Arc::new(RiskSets::try_new(&outcome, &Design::new(3)).unwrap());
    assert!(risk_sets.get_positions(2..9).is_empty());
    assert!(risk_sets.sum_by_row(1, &[1.0; 3])[0].is_nan());
    let mut sweep = Sweep::new(risk_sets, Ties::Efron);
    for length in [0, 2, 4] {
        assert!(sweep.update(&vec![0.0; length]).is_nan());
        assert_data_error(sweep.try_update(&vec![0.0; length]), "eta", &[], "3");
    }
    assert_close(sweep.update(&[0.0; 3]), -6f64.ln(), 1e-14);
    let mut product = [0.0; 3];
    sweep.compute_hessian().multiply_vector(&[1.0], &mut product);
    assert!(product[0].is_nan());
    assert!(sweep.compute_hessian().compute_group_diagonal(&[0, 1, 2], 2)[0].is_nan());
    let term =
        TimeTerm::from_columns(Term::new("x"), Vec::new(), vec!["x".into()], <[f64]>::to_vec);
    assert!(Cox::new().fit_with_time_terms(&outcome, &Design::new(3), &[term]).is_err());
}

#[test]
fn rejects_overlapping_subject_intervals() {
    let outcome =
        Surv::start_stop([0.0, 0.0, 5.0, 8.0], [5.0, 9.0, 9.0, 12.0], [0.0, 1.0, 1.0, 1.0])
            .unwrap();
    let subjects = Groups::new("id", ["a", "b", "a", "a"]);
    assert_data_error(outcome.check_subjects(&subjects), "id", &[2, 3], "`a` overlap");
    assert!(outcome.check_subjects(&Groups::new("id", ["a", "b", "a", "c"])).is_ok());
}

#[test]
fn reports_term_of_monotone_likelihood() {
    for rows in [8, 60, 3000] {
        let time: Vec<f64> = (0..rows).map(|row| f64::from(1 + row / 2)).collect();
        let noise: Vec<f64> = (0..rows).map(|row| f64::from(row * row % 7)).collect();
        let outcome =
            Surv::right(&time, Vec::from_iter((0..rows).map(|row| f64::from(row % 8 != 7))))
                .unwrap();
        let early: Vec<f64> = time.iter().map(|&time| f64::from(time < 2.0)).collect();
        let censored: Vec<f64> = (0..rows).map(|row| f64::from(row % 8 == 7)).collect();
        for (marker, ties) in [&early, &censored, &time]
            .into_iter()
            .flat_map(|marker| ALL_TIES.map(|ties| (marker, ties)))
        {
            if rows > 100 && ties.is_exact() {
                continue;
            }
            let design = Design::from_columns([("noise", &noise), ("marker", marker)]).unwrap();
            let error = Cox::new().ties(ties).fit(&outcome, &design).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Separation, "{rows} {ties:?}: {error}");
            assert!(error.to_string().contains("`marker`"), "{error}");
        }
    }
}

#[test]
fn rejects_weights_and_clusters_with_exact_ties() {
    let outcome = Surv::right([1.0, 2.0], [1.0, 1.0]).unwrap();
    let design = Design::new(2);
    let exact = Cox::new().ties(Ties::Marginal);
    let weighted = design.clone().with_weights([1.0, 2.0]).unwrap();
    let clustered = design.with_clusters(Groups::new("id", [1, 2])).unwrap();
    for (design, feature) in [(weighted, "case weights"), (clustered, "robust")] {
        let error = assert_error_kind(exact.fit(&outcome, &design), ErrorKind::Option);
        assert!(error.problem().contains(feature), "{error}");
        assert_has_hint(&error, OptionName::Frequencies);
    }
}

#[test]
fn reports_outlier_in_separation_error() {
    let time = Vec::from_iter((1..=40).map(f64::from));
    let mut x = Vec::from_iter(time.iter().map(|time| (time * 12.9898).sin() - time / 40.0));
    x[0] = 999_999_999_999.0;
    let design = Design::from_columns([("x", x)]).unwrap();
    let fit = Cox::new().fit(&Surv::right(time, [1.0; 40]).unwrap(), &design);
    let error = fit.unwrap_err();
    assert!(error.to_string().contains("999999999999"), "{error}");
    assert!(error.to_string().contains("`x`"), "{error}");
    let formatted = error.format_options(|hint| hint.name.key().to_owned());
    assert!(formatted.to_string().contains("missing"), "{formatted}");
}
