//! The data and the options with which imputation would be invalid.

use clinfit::{ErrorKind, OptionName};
use clinfit_testing::{
    assert_data_error, assert_error_contains, assert_error_kind, assert_has_hint,
};
use serde_json::json;

use super::{Cohort, request_chained, request_stacked};

fn create_incomplete_cohort() -> Cohort {
    Cohort::simulate(120, 1).delete_values("x", |row| row % 4 == 2)
}

#[test]
fn rejects_column_with_no_or_too_few_observed_values() {
    for (observed_count, fragment) in [(0, "no value is observed"), (3, "too few")] {
        let cohort = Cohort::simulate(60, 1).delete_values("x", |row| row >= observed_count);
        let result = cohort.analyse("logistic", "y ~ x + z + arm", request_chained(2, json!({})));
        assert_data_error(result, "x", &[], fragment);
    }
}

#[test]
fn rejects_incomplete_column_in_a_nonlinear_or_nonadditive_term() {
    for (terms, column, fragment) in [
        ("x * arm", "x", "`x:arm`"),
        ("rcs(x, 3)", "x", "`rcs(x, 3)`"),
        ("x + I(x^2)", "x", "both"),
        ("x + tt(x, t)", "x", "tt(x, t)"),
        ("x + strata(is.na(x))", "x", "both"),
        ("I(x * z)", "I(x * z)", "one column"),
    ] {
        let formula = format!("Surv(time, status) ~ {terms}");
        let result =
            create_incomplete_cohort().analyse("cox", &formula, request_chained(2, json!({})));
        assert_has_hint(result.as_ref().unwrap_err(), OptionName::ImputationColumn);
        assert_data_error(result, column, &[2], fragment);
    }
}

#[test]
fn rejects_filter_on_an_incomplete_column() {
    let analyse = |filter: &str| {
        let options = request_chained(2, json!({"data": {"filter": filter}}));
        create_incomplete_cohort().analyse("logistic", "y ~ x", options)
    };
    for filter in ["x > -1", "is.na(x) | x > -1"] {
        assert_has_hint(&assert_error_kind(analyse(filter), ErrorKind::Data), OptionName::Filter);
    }
    assert!(analyse("x > -1 & !is.na(x)").is_ok());
}

#[test]
fn rejects_designs_that_need_another_imputation_model() {
    let cohort = create_incomplete_cohort().map_column("start", |_, _| 2.0);
    let subgroups = json!({"effects": {"treatment": "arm", "subgroups": ["site"]}});
    for (formula, options, column) in [
        ("y ~ x + cluster(set)", json!({}), "x"),
        ("y ~ x", json!({"data": {"id": "set"}}), "x"),
        ("y ~ x", json!({"data": {"freq": "start"}}), "start"),
        ("y ~ x + strata(set)", json!({}), "set"),
        ("y ~ arm + factor(site)", json!({"regression": subgroups}), "site"),
    ] {
        let cohort = cohort.clone().delete_values("site", |row| row == 5);
        let error = cohort.analyse("logistic", formula, request_chained(2, options)).unwrap_err();
        assert_eq!(error.column(), Some(column), "{error}");
        assert_has_hint(&error, OptionName::ImputationColumn);
    }
}

#[test]
fn rejects_options_that_cannot_be_pooled() {
    for (procedure, options) in [
        ("logistic", json!({"regression": {"selection": {"direction": "backward"}}})),
        ("logistic", json!({"regression": {"limits": "profile"}})),
        ("logistic", json!({"regression": {"residuals": true}})),
        ("logistic", json!({"regression": {"validation": {"resample_count": 10}}})),
        ("logistic", json!({"cutoffs": [0.3]})),
        ("logistic", json!({"output": {"show": ["roc"]}})),
        ("ordinal", json!({"partial_failing": true})),
        ("cox", json!({"log_minus_log": ["arm"]})),
        ("cox", json!({"time_scale": "rank"})),
        ("parametric", json!({"distribution": "all"})),
    ] {
        // The formula has no such column, so only a check before the fit can give the hint.
        for (options, option) in [
            (request_chained(2, options.clone()), OptionName::ImputationCount),
            (request_stacked(options), OptionName::ImputationColumn),
        ] {
            let result = Cohort::simulate(5, 1).analyse(procedure, "absent ~ x", options);
            assert_has_hint(&assert_error_kind(result, ErrorKind::Option), option);
        }
    }
}

#[test]
fn rejects_invalid_requests() {
    for imputation in [
        json!({"count": 1}),
        json!({"count": 10_001}),
        json!({"count": 2, "column": "site"}),
        json!({"count": 2, "iteration_count": 0}),
        json!({"count": 2, "auxiliary": ["z"]}),
        json!({"count": 2, "auxiliary": ["proxy", "proxy"]}),
        json!({"auxiliary": ["proxy"]}),
        json!({"column": "z"}),
    ] {
        let options = json!({"regression": {"imputation": imputation}});
        let result = create_incomplete_cohort().analyse("logistic", "y ~ x + z", options);
        assert_error_kind(result, ErrorKind::Option);
    }
}

#[test]
fn rejects_imputations_with_different_rows() {
    let first = Cohort::simulate(60, 1);
    for (second, data, fragment) in [
        (Cohort::simulate(59, 1), json!({}), "59 rows against 60"),
        (first.clone().delete_values("x", |row| row == 0), json!({}), "59 rows in use against 60"),
        (first.clone().map_column("x", |_, x| x + 1.0), json!({"filter": "x > -1"}), "rows in use"),
        (
            first.clone().map_column("id", |_, id| id + 1.0),
            json!({"id": "id"}),
            "other values of `id`",
        ),
    ] {
        let stacked = Cohort::stack(&[first.clone(), second], 1);
        let result = stacked.analyse("logistic", "y ~ x", request_stacked(json!({"data": data})));
        assert_data_error(result, "imputation", &[], fragment);
    }
    let result =
        Cohort::stack(&[first], 1).analyse("logistic", "y ~ x", request_stacked(json!({})));
    assert_data_error(result, "imputation", &[], "got 1");
}

#[test]
fn names_the_imputation_and_the_file_row_of_an_error() {
    let first = Cohort::simulate(60, 1);
    let analyse = |second: Cohort, formula: &str| {
        let options = request_stacked(json!({}));
        Cohort::stack(&[first.clone(), second], 1).analyse("cox", formula, options)
    };
    let negative = first.clone().map_column("time", |row, time| if row == 3 { -1.0 } else { time });
    assert_data_error(analyse(negative, "Surv(time, status) ~ x"), "time", &[63], "imputation 2");
    let merged = first.clone().map_column("site", |_, site| site.min(1.0));
    assert_data_error(analyse(merged, "Surv(time, status) ~ factor(site)"), "site", &[], "`2`");
    let constant = first.clone().map_column("arm", |_, _| 1.0);
    assert_error_contains(
        analyse(constant, "Surv(time, status) ~ x + arm"),
        &["imputation 2", "`arm`"],
    );
}

#[test]
fn imputed_event_times_prevent_only_predictions() {
    let first = Cohort::simulate(60, 1);
    let stacked =
        Cohort::stack(&[first.clone(), first.map_column("time", |_, time| 1.1 * time)], 1);
    let analyse =
        |options| stacked.analyse("cox", "Surv(time, status) ~ x", request_stacked(options));
    let notes = analyse(json!({})).unwrap().report.notes;
    assert!(notes.iter().any(|note| note.severity == clinfit::Severity::Alert));
    assert_error_contains(analyse(json!({"prediction": {"save": true}})), &["event times"]);
}
