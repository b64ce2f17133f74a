//! Penalised fits through the program: saved models, folds and incompatible options.

use serde_json::Value;

use crate::{parse_json, run_command};

const COX: &str =
    "cox example:colon Surv(time,status)~rx+age+nodes+differ+strata(sex) --penalty lasso";

fn collect_field(result: &Value, table: &str, field: &str) -> Vec<Value> {
    result[table].as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

#[test]
fn saved_models_predict_without_limits() {
    let directory = tempfile::tempdir().unwrap();
    let run_json =
        |line: &str| parse_json(&run_command(directory.path(), &format!("{line} --format json")));
    let models = [
        ("logistic example:birthwt low~. --penalty ridge", "birthwt", "probability"),
        ("multinomial example:birthwt race~. --penalty lasso", "birthwt", "probability"),
        (COX, "colon --times 365", "survival"),
    ];
    for (command, data, field) in models {
        let times = data.split_once(' ').map_or(String::new(), |(_, times)| format!(" {times}"));
        let outputs = "--show predictions --save shared.json --save-exact exact.json";
        let fit = run_json(&format!("{command} --lambda 0.04{times} {outputs}"));
        assert!(fit["coefficients"][0].get("std_error").is_none());
        let fitted_values = collect_field(&fit, "predictions", field);
        for (file, tolerance) in [("exact.json", 0.0), ("shared.json", 0.02)] {
            let result = run_json(&format!("predict {file} example:{data}"));
            let pairs =
                collect_field(&result, "predictions", field).into_iter().zip(&fitted_values);
            let differences = pairs.filter_map(|(a, b)| Some((a.as_f64()? - b.as_f64()?).abs()));
            assert!(differences.reduce(f64::max).unwrap() <= tolerance, "{command}");
            assert!(collect_field(&result, "predictions", "conf_low").iter().all(Value::is_null));
        }
    }
}

#[test]
fn model_without_coefficients_predicts_the_event_rate() {
    let line = "logistic example:birthwt low~age --penalty lasso --lambda 9 --show predictions --format json";
    let result = parse_json(&run_command(".".as_ref(), line));
    assert_eq!(result["summary"]["nonzero"], 0);
    let probability = result["predictions"][0]["probability"].as_f64().unwrap();
    assert!((probability - 59.0 / 189.0).abs() < 1e-9);
}

#[test]
fn dot_leaves_out_the_fold_column() {
    let line = "logistic example:birthwt low~. --penalty ridge --fold-column race --format json";
    let result = parse_json(&run_command(".".as_ref(), line));
    assert_eq!(result["settings"]["folds"], 3);
    let terms = collect_field(&result, "coefficients", "term");
    assert!(terms.iter().all(|term| !term.as_str().unwrap().starts_with("race")));
}

#[test]
fn zero_folds_give_the_path_alone() {
    let result = parse_json(&run_command(".".as_ref(), &format!("{COX} --folds 0 --format json")));
    assert!(result.get("coefficients").is_none());
    let deviances = collect_field(&result, "path", "cv_deviance");
    assert!(deviances.len() == 100 && deviances.iter().all(Value::is_null));
}

#[test]
fn rejects_options_that_have_no_penalised_form() {
    let options = [
        ("--firth", "--firth"),
        ("--ci profile", "--ci"),
        ("--variance robust", "--variance"),
        ("--confidence 0.9", "--confidence"),
        ("--ties discrete", "--ties efron"),
        ("--alpha 0.5", "--penalty elastic-net"),
        ("--lambda 0.1 --folds 5", "--lambda and --folds"),
        ("--folds 1", "--folds"),
        ("--folds 0 --predict age=60", "--folds 0"),
    ];
    for (option, expected_fragment) in options {
        let result = run_command(".".as_ref(), &format!("{COX} {option}"));
        assert_ne!(result.status, 0, "{option}");
        assert!(result.stderr.contains(expected_fragment), "{option}: {}", result.stderr);
    }
}

#[test]
fn rejects_mixed_options_of_selection_and_penalties() {
    for (options, ignored_option) in [
        ("--penalty lasso --enter 0.1", "--enter"),
        ("--penalty lasso --stay 0.1", "--stay"),
        ("--penalty lasso --criterion wald", "--criterion"),
        ("--select backward --alpha 0.5", "--alpha"),
        ("--select backward --lambda 0.1", "--lambda"),
        ("--select backward --folds 5", "--folds"),
        ("--select backward --fold-column race", "--fold-column"),
    ] {
        let line = format!("logistic example:birthwt low~age+smoke {options}");
        let result = run_command(".".as_ref(), &line);
        assert_ne!(result.status, 0, "{options}");
        assert!(result.stderr.contains(ignored_option), "{options}: {}", result.stderr);
    }
}

#[test]
fn per_scales_an_estimate_that_has_no_ratio() {
    for (model, term) in [
        ("logistic example:birthwt low~weight --link probit", "weight"),
        ("multinomial example:birthwt race~weight", "white:weight"),
    ] {
        let line = format!("{model} --penalty ridge --lambda 0.01 --per weight=10");
        let result = parse_json(&run_command(".".as_ref(), &format!("{line} --format json")));
        assert!(result["warnings"].to_string().contains("--per"), "{model}");
        let mut rows = result["coefficients"].as_array().unwrap().iter();
        let slope = rows.find(|row| row["term"] == term).unwrap()["estimate"].as_f64().unwrap();
        let text = run_command(".".as_ref(), &line).stdout;
        let row = text.lines().find(|row| row.starts_with(&format!("{term}, per 10"))).unwrap();
        assert!(row.ends_with(&format!("{:.5}", 10.0 * slope)), "{row}");
    }
}

#[test]
fn labels_apply_to_a_factor_and_its_levels() {
    let line = "logistic example:birthwt low~race --penalty ridge --lambda 0.01 \
                --label race=Ethnicity --label race=white=European";
    let result = run_command(".".as_ref(), line);
    assert!(result.stdout.contains("Ethnicity[European]"), "{}", result.stdout);
    assert_eq!(result.stderr, "");
}
