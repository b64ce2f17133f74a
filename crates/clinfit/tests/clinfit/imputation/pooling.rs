//! Pooling of stacked imputations.

use std::sync::atomic::{AtomicUsize, Ordering};

use clinfit::{
    FitFormula, FittedModel, Frame, PooledFit, PredictOptions, Report, SavedModel,
    core::reduce_imputations, logit::Logistic,
};
use clinfit_testing::assert_close;
use serde_json::{Value, json};

use super::{Cohort, read_number, request_stacked, serialise_coefficients};

const PATIENT: &str = "x=0.5,z=-1,arm=1,site=2";

/// Three data sets that differ in a third of the values of `x`.
fn create_imputations() -> Vec<Cohort> {
    let impute = |seed: u64| {
        let draws = Cohort::simulate(120, seed);
        Cohort::simulate(120, 1)
            .map_column("x", |row, x| if row % 3 == 0 { draws.get_column("x")[row] } else { x })
    };
    (2..5).map(impute).collect()
}

/// Every model, as its procedure, formula and options, with the field of its prediction.
fn list_models() -> Vec<(&'static str, &'static str, Value, &'static str)> {
    let causes = json!({"event": "1", "censor": ["0"]});
    vec![
        ("logistic", "y ~ x + z", json!({}), "probability"),
        ("logistic", "y ~ x + z + strata(set)", json!({}), "ratio"),
        ("multinomial", "grade ~ x + z", json!({}), "probability"),
        ("ordinal", "grade ~ x + z", json!({"partial": ["z"]}), "probability"),
        ("cox", "Surv(time, status) ~ x + z + strata(site)", json!({"times": [1]}), "survival"),
        (
            "cox",
            "Surv(time, status) ~ x + offset(z) + cluster(set)",
            json!({"times": [1]}),
            "survival",
        ),
        ("cox", "Surv(time, cause) ~ x + z", json!({"times": [1], "data": causes}), "incidence"),
        (
            "fine_gray",
            "Surv(time, cause) ~ x + z",
            json!({"times": [1], "data": causes}),
            "incidence",
        ),
        ("parametric", "Surv(time, status) ~ x + z", json!({"times": [1]}), "survival"),
        (
            "parametric",
            "Surv(time, status) ~ x + z",
            json!({"times": [1], "distribution": "spline", "knots": 1}),
            "survival",
        ),
    ]
}

/// Rubin's estimate and standard error of one row of `table` in `reports`.
fn apply_rubins_rules(reports: &[Report], table: &str, row: &str) -> [f64; 2] {
    let count = reports.len() as f64;
    let iter_field =
        |field| reports.iter().map(move |report| read_number(report, table, row, field));
    let mean = iter_field("estimate").sum::<f64>() / count;
    let within = iter_field("std_error").map(|error| error * error).sum::<f64>() / count;
    let between = iter_field("estimate").map(|x| (x - mean).powi(2)).sum::<f64>() / (count - 1.0);
    [mean, (within + (1.0 + 1.0 / count) * between).sqrt()]
}

/// Checks every row of each of `tables` against Rubin's rules on separate analyses.
fn check_pooled_tables(procedure: &str, formula: &str, options: &Value, tables: &[&str]) {
    let imputations = create_imputations();
    let analyse =
        |cohort: &Cohort| cohort.analyse(procedure, formula, options.clone()).unwrap().report;
    let reports = Vec::from_iter(imputations.iter().map(analyse));
    let stacked = Cohort::stack(&imputations, 1);
    let pooled =
        stacked.analyse(procedure, formula, request_stacked(options.clone())).unwrap().report;
    for table in tables {
        let rows = &reports[0].table(table).unwrap().rows;
        assert!(!rows.is_empty(), "{table}");
        for cells in rows {
            let row = clinfit::Format::Plain.format_value(&cells[0]);
            let [estimate, std_error] = apply_rubins_rules(&reports, table, &row);
            assert_close(read_number(&pooled, table, &row, "estimate"), estimate, 1e-10);
            assert_close(read_number(&pooled, table, &row, "std_error"), std_error, 1e-10);
        }
    }
}

#[test]
fn coefficients_of_every_model_follow_rubins_rules() {
    for (procedure, formula, options, _) in list_models() {
        let has_causes = procedure == "cox" && formula.contains("cause");
        let tables = if has_causes { &["coefficients", "causes"][..] } else { &["coefficients"] };
        check_pooled_tables(procedure, formula, &options, tables);
    }
    check_pooled_tables("multinomial", "grade ~ x", &json!({}), &["pairs"]);
    check_pooled_tables("cox", "Surv(time, status) ~ x + tt(x, t)", &json!({}), &["coefficients"]);
}

#[test]
fn effects_follow_rubins_rules() {
    let effects = json!({"effects": {
        "contrasts": {"pairwise": "site"}, "marginal": "arm", "treatment": "arm", "subgroups": ["site"],
    }});
    let tables = ["contrasts", "marginal_means", "marginal_effects", "subgroups"];
    check_pooled_tables(
        "logistic",
        "y ~ x + arm + factor(site)",
        &json!({"regression": effects}),
        &tables,
    );
    let options = json!({"regression": effects, "times": [0.5, 1], "output": {"plots": true}});
    check_pooled_tables("cox", "Surv(time, status) ~ x + arm + factor(site)", &options, &tables);
}

#[test]
fn subgroup_interaction_is_the_d1_test_of_its_term() {
    let stacked = Cohort::stack(&create_imputations(), 1);
    // With infinite complete-data df, the two models' numbers of parameters do not matter.
    let options = request_stacked(json!({"data": {"like": "sas"}}));
    let full = stacked.analyse("logistic", "y ~ x + arm * factor(site)", options.clone()).unwrap();
    let mut options = options;
    options["regression"]["effects"] = json!({"treatment": "arm", "subgroups": ["site"]});
    let report = stacked.analyse("logistic", "y ~ x + arm", options).unwrap().report;
    assert_close(
        read_number(&report, "subgroups", "site=1", "interaction_p_value"),
        read_number(&full.report, "terms", "arm:site", "p_value"),
        1e-7,
    );
}

fn predict_patient(model: &SavedModel, options: &Value, field: &str) -> f64 {
    let model = SavedModel::from_json(model.to_json().unwrap().as_bytes()).unwrap();
    let times = serde_json::from_value(options["times"].clone()).unwrap_or_default();
    let options = PredictOptions { times, ..Default::default() };
    let report = model.predict(&Frame::from_pairs(&[PATIENT]).unwrap(), &options).unwrap();
    read_number(&report, "predictions", "1", field)
}

#[test]
fn saved_models_predict_from_all_imputations() {
    let mut imputations = create_imputations();
    let stacked = Cohort::stack(&imputations, 1);
    imputations.reverse();
    let reversed = Cohort::stack(&imputations, 1);
    for (procedure, formula, mut options, field) in list_models() {
        options["prediction"] = json!({"patients": [PATIENT], "save": true, "save_exact": true});
        let [output, reversed_output] = [&stacked, &reversed].map(|cohort| {
            cohort.analyse(procedure, formula, request_stacked(options.clone())).unwrap()
        });
        let expected = read_number(&output.report, "predictions", "1", field);
        assert_eq!(
            predict_patient(output.exact_model.as_ref().unwrap(), &options, field),
            expected
        );
        assert_close(
            read_number(&reversed_output.report, "predictions", "1", field),
            expected,
            1e-10,
        );
        let shared = output.saved_model.unwrap();
        let tolerance = shared.predictor.survival_error().unwrap_or(0.0);
        assert_close(predict_patient(&shared, &options, field), expected, tolerance);
        if !shared.predictor.has_baseline() {
            let other = predict_patient(&reversed_output.saved_model.unwrap(), &options, field);
            assert_close(predict_patient(&shared, &options, field), other, 1e-10);
        }
    }
}

#[test]
fn identical_imputations_give_the_errors_of_one_data_set() {
    let cohort = Cohort::simulate(120, 1);
    let stacked = Cohort::stack(&[cohort.clone(), cohort.clone()], 1);
    for (procedure, formula, mut options, field) in list_models() {
        options["prediction"] = json!({"patients": [PATIENT]});
        let single = cohort.analyse(procedure, formula, options.clone()).unwrap().report;
        let pooled = stacked.analyse(procedure, formula, request_stacked(options)).unwrap().report;
        let error_field =
            if field == "survival" { "cumulative_hazard_std_error" } else { "std_error" };
        let has_limits = !(procedure == "cox" && field == "incidence");
        for field in [field].into_iter().chain(has_limits.then_some(error_field)) {
            let expected = read_number(&single, "predictions", "1", field);
            assert_close(read_number(&pooled, "predictions", "1", field), expected, 1e-10);
        }
    }
}

#[test]
fn withholds_statistics_and_figures_of_one_data_set() {
    let stacked = Cohort::stack(&create_imputations(), 1);
    for (procedure, formula, mut options, _) in list_models() {
        options["output"] = json!({"plots": true});
        let report = stacked.analyse(procedure, formula, request_stacked(options)).unwrap().report;
        for key in ["log_likelihood", "null_log_likelihood", "aic", "bic", "auc", "concordance"] {
            let value = report.summary.get(key).and_then(|value| value.as_f64());
            assert!(value.is_none_or(f64::is_nan), "{key} of {formula}");
        }
        assert_eq!(report.table("tests").unwrap().rows.len(), 1, "{formula}");
        assert!(report.table("ph_test").is_none());
        let mut keys = report.figures.iter().map(|figure| figure.key.as_str());
        assert!(keys.all(|key| matches!(key, "forest" | "probabilities")), "{formula}");
    }
}

#[test]
fn every_imputation_has_the_knots_of_the_first() {
    let imputations = create_imputations();
    let options = json!({"prediction": {"save_exact": true}});
    let first = imputations[0].analyse("logistic", "y ~ rcs(x, 3)", options).unwrap();
    let recipe = serde_json::to_value(first.exact_model.unwrap().recipe).unwrap();
    let knots: Vec<f64> =
        serde_json::from_value(recipe["covariates"][0]["coding"]["knots"].clone()).unwrap();
    let fixed_formula = format!("y ~ rcs(x, c({}, {}, {}))", knots[0], knots[1], knots[2]);
    let stacked = Cohort::stack(&imputations, 1);
    let [actual, expected] = ["y ~ rcs(x, 3)", &fixed_formula].map(|formula| {
        let report =
            stacked.analyse("logistic", formula, request_stacked(json!({}))).unwrap().report;
        read_number(&report, "coefficients", "(Intercept)", "estimate")
    });
    assert_close(actual, expected, 1e-10);
}

#[test]
fn ignores_imputation_zero_and_imputations_that_the_filter_excludes() {
    let mut imputations = create_imputations();
    let read_slope = |cohorts: &[Cohort], first_number, options| {
        let stacked = Cohort::stack(cohorts, first_number);
        let report = stacked.analyse("logistic", "y ~ x", request_stacked(options)).unwrap().report;
        read_number(&report, "coefficients", "x", "std_error")
    };
    let expected = read_slope(&imputations[..2], 1, json!({}));
    imputations.insert(0, Cohort::simulate(120, 1).delete_values("x", |row| row % 3 == 0));
    assert_eq!(read_slope(&imputations[..3], 0, json!({})), expected);
    assert_eq!(
        read_slope(&imputations, 0, json!({"data": {"filter": "imputation < 3"}})),
        expected
    );
}

#[test]
fn dot_excludes_the_imputation_column() {
    let mut stacked = Cohort::stack(&create_imputations(), 1);
    stacked.0.retain(|(name, _)| ["y", "x", "imputation"].contains(name));
    let report = stacked.analyse("logistic", "y ~ .", request_stacked(json!({}))).unwrap().report;
    assert_eq!(report.table("coefficients").unwrap().rows.len(), 2);
}

#[test]
fn pooled_fit_of_the_library_matches_the_request() {
    let imputations = create_imputations();
    let fit_cohort =
        |cohort: &Cohort| Logistic::new().fit_formula("y ~ x", &cohort.to_frame()).unwrap();
    let pooled = PooledFit::from_fits(imputations.iter().map(fit_cohort)).unwrap();
    let stacked = Cohort::stack(&imputations, 1);
    let report = stacked.analyse("logistic", "y ~ x", request_stacked(json!({}))).unwrap().report;
    assert_eq!(serialise_coefficients(&pooled.to_report()), serialise_coefficients(&report));
    assert!(PooledFit::from_fits([fit_cohort(&imputations[0])]).is_err());
}

#[test]
fn holds_at_most_one_result_for_each_thread() {
    let held_count = AtomicUsize::new(0);
    let mut indices = Vec::new();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    let compute = |_| Ok(held_count.fetch_add(1, Ordering::SeqCst) + 1);
    let reduce = |index, count_at_creation: usize| {
        assert!(count_at_creation <= 3);
        held_count.fetch_sub(1, Ordering::SeqCst);
        indices.push(index);
        Ok(())
    };
    pool.install(|| reduce_imputations(50, compute, reduce)).unwrap();
    assert_eq!(indices, Vec::from_iter(0..50));
}
