//! Imputation by chained equations.

use clinfit::{
    Estimate, Report, WarningKind,
    core::{ChainedEquations, IncompleteVariable},
};
use clinfit_testing::{assert_close, assert_close_absolute};
use serde_json::{Value, json};

use super::{Cohort, read_number, request_chained, serialise_coefficients};

const COX_FORMULA: &str = "Surv(start, time, status) ~ x + z + arm + factor(site)";

/// A cohort with missing values in a number, a binary column and a factor.
fn create_incomplete_cohort() -> Cohort {
    (Cohort::simulate(120, 1).delete_values("x", |row| row % 4 == 0))
        .delete_values("arm", |row| row % 7 == 0)
        .delete_values("site", |row| row % 11 == 0)
}

fn report_cox(cohort: &Cohort, formula: &str, options: Value) -> Report {
    cohort.analyse("cox", formula, request_chained(3, options)).unwrap().report
}

fn read_slope(report: &Report, term: &str) -> f64 {
    read_number(report, "coefficients", term, "estimate")
}

#[test]
fn result_depends_on_the_seed_and_not_on_the_thread_count() {
    let cohort = create_incomplete_cohort();
    let run_with = |thread_count: usize, seed: u64| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
        let options = json!({"regression": {"seed": seed}});
        pool.install(|| report_cox(&cohort, COX_FORMULA, options))
    };
    let [expected, actual] =
        [1, 4].map(|count| serde_json::to_string(&run_with(count, 1)).unwrap());
    assert_eq!(actual, expected);
    assert_ne!(read_slope(&run_with(1, 2), "x"), read_slope(&run_with(1, 1), "x"));
}

#[test]
fn recovers_slopes_that_the_complete_rows_bias() {
    let complete = Cohort::simulate(3000, 2);
    let z = complete.get_column("z");
    for (procedure, formula, outcome) in
        [("logistic", "y ~ x + z", "y"), ("cox", "Surv(time, status) ~ x + z", "status")]
    {
        let events = complete.get_column(outcome);
        let cohort = (complete.clone())
            .delete_values("x", |row| row % 4 > 0 && (z[row] > 0.0) == (events[row] == 1.0));
        let analyse =
            |cohort: &Cohort, options| cohort.analyse(procedure, formula, options).unwrap().report;
        let expected = analyse(&complete, json!({}));
        let actual = analyse(&cohort, request_chained(5, json!({})));
        for term in ["x", "z"] {
            let tolerance = 2.0 * read_number(&actual, "coefficients", term, "std_error");
            assert_close_absolute(
                read_slope(&actual, term),
                read_slope(&expected, term),
                tolerance,
            );
        }
        let bias = read_slope(&analyse(&cohort, json!({})), "z") - read_slope(&expected, "z");
        assert!(bias.abs() > 0.3, "{bias}");
    }
}

#[test]
fn auxiliary_column_restores_information() {
    let cohort = (Cohort::simulate(300, 1).delete_values("x", |row| row % 2 == 0))
        .delete_values("proxy", |row| row % 50 == 1);
    let read_fraction = |options| {
        let output = cohort.analyse("logistic", "y ~ x + z", request_chained(10, options)).unwrap();
        assert_eq!(output.report.summary.get("n"), Some(&300.into()));
        read_number(&output.report, "coefficients", "x", "fraction_missing_information")
    };
    assert!(read_fraction(json!({})) > 0.25);
    assert!(read_fraction(json!({"regression": {"imputation": {"auxiliary": ["proxy"]}}})) < 0.06);
}

#[test]
fn result_does_not_depend_on_units_or_on_where_a_column_is_transformed() {
    let cohort = create_incomplete_cohort();
    let expected = read_slope(&report_cox(&cohort, COX_FORMULA, json!({})), "x");
    let rescaled =
        cohort.clone().map_column("x", |_, x| 1e4 * x + 3e5).map_column("z", |_, z| z / 70.0);
    assert_close(
        1e4 * read_slope(&report_cox(&rescaled, COX_FORMULA, json!({})), "x"),
        expected,
        1e-8,
    );
    let exponentiated = cohort.map_column("x", |_, x| x.exp());
    let report = report_cox(&exponentiated, &COX_FORMULA.replace("~ x", "~ log(x)"), json!({}));
    assert_close(read_slope(&report, "log(x)"), expected, 1e-8);
}

#[test]
fn split_follow_up_is_imputed_once_for_each_subject() {
    let cohort = create_incomplete_cohort();
    let times = cohort.get_column("time");
    let early =
        (cohort.clone().map_column("time", |_, time| time / 2.0)).map_column("status", |_, _| 0.0);
    let late = cohort.clone().map_column("start", |row, _| times[row] / 2.0);
    let split = Cohort::stack(&[early, late], 1);
    let [actual, expected] = [&split, &cohort]
        .map(|cohort| report_cox(cohort, COX_FORMULA, json!({"data": {"id": "id"}})));
    for field in ["estimate", "std_error", "df"] {
        let [actual, expected] =
            [&actual, &expected].map(|r| read_number(r, "coefficients", "x", field));
        assert_close(actual, expected, 1e-8);
    }
    let warnings = report_cox(&split, COX_FORMULA, json!({})).warnings;
    assert!(warnings.iter().any(|warning| warning.kind == WarningKind::Assumption));
}

#[test]
fn filter_equals_a_file_of_the_selected_rows() {
    let cohort = create_incomplete_cohort();
    let others =
        Cohort::simulate(40, 2).map_column("site", |_, _| 5.0).delete_values("z", |row| row == 3);
    let combined = Cohort::stack(&[others, cohort.clone()], 1);
    let actual = report_cox(&combined, COX_FORMULA, json!({"data": {"filter": "imputation == 2"}}));
    let expected = report_cox(&cohort, COX_FORMULA, json!({}));
    assert_eq!(serialise_coefficients(&actual), serialise_coefficients(&expected));
}

#[test]
fn drops_rows_without_an_outcome_and_predicts_only_complete_rows() {
    let cohort = create_incomplete_cohort().delete_values("y", |row| row == 1 || row == 4);
    let options = request_chained(2, json!({"prediction": {"rows": true}}));
    let output = cohort.analyse("logistic", "y ~ x + z", options).unwrap();
    assert_eq!(output.report.summary.get("n"), Some(&118.into()));
    assert_eq!(output.report.summary.get("n_dropped"), Some(&2.into()));
    assert_eq!(output.report.summary.get("n_imputed"), Some(&29.into()));
    let predictions = output.predictions.unwrap();
    let has_prediction =
        ["1", "2", "3"].map(|row| predictions.number(row, "probability").is_some());
    assert_eq!(has_prediction, [false, false, true]);
}

#[test]
fn imputes_for_every_kind_of_outcome_and_design() {
    let cohort = create_incomplete_cohort();
    let causes = json!({"event": "1", "censor": ["0"]});
    let intervals = "Surv(time / 2, 1.2 * time, type = \"interval2\") ~ x + arm";
    for (procedure, formula, data) in [
        ("multinomial", "grade ~ x + arm", json!({})),
        ("ordinal", "grade ~ x + arm", json!({})),
        ("logistic", "cbind(grade, 2 - grade) ~ x + arm + offset(z)", json!({})),
        ("logistic", "y ~ 0 + x + factor(site)", json!({"weights": "time", "like": "sas"})),
        ("cox", "Surv(time, cause) ~ x + rcs(z, 3) + strata(grade)", causes.clone()),
        ("cox", "Surv(time, status) ~ x + z + tt(z, t)", json!({})),
        ("fine_gray", "Surv(time, cause) ~ x + arm", causes),
        ("parametric", intervals, json!({})),
    ] {
        let options = request_chained(2, json!({"data": data, "output": {"plots": true}}));
        let report = cohort.analyse(procedure, formula, options).unwrap().report;
        assert_eq!(report.summary.get("n"), Some(&120.into()), "{formula}");
        assert_eq!(read_number(&report, "imputed", "x", "missing"), 30.0);
        assert!(report.figures.iter().any(|figure| figure.key == "imputed"));
    }
}

#[test]
fn complete_data_get_the_ordinary_analysis_and_a_warning() {
    let cohort = Cohort::simulate(60, 1);
    let expected = cohort.analyse("logistic", "y ~ x", json!({})).unwrap().report;
    let actual = cohort.analyse("logistic", "y ~ x", request_chained(5, json!({}))).unwrap().report;
    assert_eq!(serialise_coefficients(&actual), serialise_coefficients(&expected));
    assert_eq!(Vec::from_iter(actual.warnings.iter().map(|w| w.kind)), [WarningKind::Skipped]);
}

#[test]
fn shared_model_holds_no_direction_of_a_single_incomplete_patient() {
    let cohort = Cohort::simulate(120, 1).delete_values("x", |row| row == 7);
    for (procedure, formula, path) in [
        ("logistic", "y ~ x + z + arm", "/binary/equations/estimate"),
        ("cox", "Surv(time, status) ~ x + z + arm", "/cox/estimate"),
    ] {
        let options = request_chained(5, json!({"prediction": {"save": true}}));
        let model = cohort.analyse(procedure, formula, options).unwrap().saved_model.unwrap();
        let predictor = serde_json::to_value(model.predictor).unwrap();
        assert!(predictor.pointer("/cox/baselines/0/covariances").is_none());
        let estimate: Estimate =
            serde_json::from_value(predictor.pointer(path).unwrap().clone()).unwrap();
        let added = &estimate.imputation.as_ref().unwrap().covariance;
        let get_fraction = |cell: (usize, usize)| added[cell] / estimate.covariance[cell];
        for cell in [(0, 1), (1, 1), (1, 2), (2, 2)] {
            assert_close(get_fraction(cell), get_fraction((0, 0)), 1e-12);
        }
    }
}

#[test]
fn separated_category_is_imputed_from_its_predictor() {
    let predictor = Vec::from_iter((0..200).map(|row| f64::from(row % 2)));
    let values =
        Vec::from_iter((0..200).map(|row| if row < 100 { predictor[row] } else { f64::NAN }));
    let variable = IncompleteVariable::from_numbers("flag", &values).unwrap();
    let equations = ChainedEquations::new(vec![variable], &[predictor.clone().into()]).unwrap();
    let mut match_count = 0;
    for index in 0..20 {
        let donors = equations.draw_donors(1, index).unwrap().remove(0);
        match_count += (100..)
            .zip(donors)
            .filter(|&(row, donor)| values[donor as usize] == predictor[row])
            .count();
    }
    // The pseudo-observations give the other category a weight of 0.5 against 50.5.
    assert!((1900..2000).contains(&match_count), "{match_count}");
}

#[test]
fn tied_donors_give_the_posterior_variance_of_a_mean() {
    let values =
        Vec::from_iter((0..200).map(|row| if row < 100 { f64::from(row) } else { f64::NAN }));
    let variable = IncompleteVariable::from_numbers("x", &values).unwrap();
    let equations = ChainedEquations::new(vec![variable], &[]).unwrap();
    let compute_squared_deviation = |index: usize| {
        let donors = equations.draw_donors(1, index).unwrap().remove(0);
        (donors.iter().map(|&donor| values[donor as usize]).sum::<f64>() / 100.0 - 49.5).powi(2)
    };
    let actual = (0..500).map(compute_squared_deviation).sum::<f64>() / 500.0;
    // The mean of 100 draws from a Pólya urn of 100 values with variance 833.25.
    assert_close(actual, 833.25 / 100.0 * 200.0 / 101.0, 0.2);
}

#[test]
fn warns_of_a_missing_outcome_but_not_of_a_missing_covariate_with_weight_zero() {
    // `site` is 0 in every third row.
    let cohort = Cohort::simulate(120, 1).delete_values("x", |row| row % 4 == 2);
    let has_warning = |cohort: &Cohort| {
        let options = request_chained(2, json!({"data": {"weights": "site"}}));
        let warnings = cohort.analyse("logistic", "y ~ x + z", options).unwrap().report.warnings;
        warnings.iter().any(|warning| warning.message.to_string().contains("missing outcome"))
    };
    assert!(!has_warning(&cohort));
    assert!(has_warning(&cohort.delete_values("y", |row| row == 1)));
}
