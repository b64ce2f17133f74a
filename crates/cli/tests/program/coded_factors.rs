//! A factor with many levels is stored as codes, and must give the results of its indicator columns.

use std::fmt::Write;

use clinfit_testing::{compute_exponential_time, create_lehmer_generator};
use serde_json::Value;

use crate::{parse_json, run_command};

const ROW_COUNT: usize = 1500;
/// The level counts of the factors `h` and `k`. The first exceeds one strip of the Cox products.
const LEVEL_COUNTS: [usize; 2] = [35, 11];
const TOLERANCE: f64 = 1e-7;

/// Simulated rows, with the factors `h` and `k`, and the indicators `h1`, `h2`, ... and `k1`, ....
fn simulate_file() -> String {
    let mut draw_uniform = create_lehmer_generator(5);
    let mut text = "x,z,w,f,s,cl,start,time,day,dead,cause,y,grade,h,k".to_owned();
    text += &list_indicators(",");
    for row in 0..ROW_COUNT {
        let levels = LEVEL_COUNTS.map(|count| (draw_uniform() * count as f64) as usize);
        let x = 2.0 * draw_uniform() - 1.0;
        let eta = 0.6 * x + 0.02 * levels[0] as f64 - 0.05 * levels[1] as f64;
        let time = compute_exponential_time(draw_uniform(), eta.exp());
        let cause = [0, 1, 1, 1, 2][(5.0 * draw_uniform()) as usize];
        let latent = eta + (1.0 / draw_uniform() - 1.0).ln();
        let values = [
            x,
            draw_uniform(),
            0.5 + draw_uniform(),
            (1 + row % 3) as f64,
            (row % 4) as f64,
            (row % 97) as f64,
            0.7 * time * draw_uniform(),
            time,
            (40.0 * time).ceil(),
            f64::from(cause == 1),
            f64::from(cause),
            f64::from(latent > 0.0),
            f64::from(latent > -0.7) + f64::from(latent > 0.7),
        ];
        text.push('\n');
        for value in values {
            write!(text, "{value},").unwrap();
        }
        write!(text, "{},{}", levels[0], levels[1]).unwrap();
        for (level, count) in levels.into_iter().zip(LEVEL_COUNTS) {
            text.extend((1..count).map(|column| if column == level { ",1" } else { ",0" }));
        }
    }
    text
}

/// The name of each indicator, after `separator`.
fn list_indicators(separator: &str) -> String {
    let factors = ["h", "k"].into_iter().zip(LEVEL_COUNTS);
    factors
        .flat_map(|(name, count)| (1..count).map(move |level| format!("{separator}{name}{level}")))
        .collect()
}

/// Every number in `value`, except iteration counts.
fn collect_numbers(value: &Value) -> Vec<f64> {
    match value {
        Value::Number(number) => Vec::from_iter(number.as_f64()),
        Value::Array(items) => items.iter().flat_map(collect_numbers).collect(),
        Value::Object(fields) => (fields.iter().filter(|(key, _)| *key != "iterations"))
            .flat_map(|(_, field)| collect_numbers(field))
            .collect(),
        Value::Null | Value::Bool(_) | Value::String(_) => Vec::new(),
    }
}

fn assert_same_numbers(actual: &Value, expected: &Value, label: &str) {
    let [actual, expected] = [actual, expected].map(collect_numbers);
    assert_eq!(actual.len(), expected.len(), "{label}");
    for (a, b) in actual.into_iter().zip(expected) {
        assert!((a - b).abs() <= TOLERANCE * b.abs().max(1.0), "{label}: {a} is not {b}");
    }
}

/// Runs each of `commands`, in which `@` is the factors, and compares the two codings.
fn compare_codings(commands: &[&str]) {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("rows.csv"), simulate_file()).unwrap();
    for command in commands {
        let [coded, dense] =
            ["+factor(h)+factor(k)".to_owned(), list_indicators("+")].map(|terms| {
                let line = command.replacen(' ', " rows.csv ", 1).replace('@', &terms);
                parse_json(&run_command(directory.path(), &format!("{line} --format json")))
            });
        assert!(coded["coefficients"].as_array().unwrap().len() > 40, "{command}");
        for key in
            ["coefficients", "summary", "tests", "residuals", "predictions", "marginal_effects"]
        {
            assert_same_numbers(&coded[key], &dense[key], &format!("{command}: {key}"));
        }
        let get_global_test = |result: &Value| result["ph_test"].as_array()?.last().cloned();
        let [coded_test, dense_test] = [&coded, &dense].map(get_global_test);
        assert_eq!(coded_test.is_some(), coded.get("ph_test").is_some());
        assert_same_numbers(&coded_test.into(), &dense_test.into(), command);
    }
}

#[test]
fn codes_match_indicators_in_row_models() {
    compare_codings(&[
        "logistic y~x@+z --show residuals,predictions",
        "logistic y~x@+offset(z) --weights w",
        "logistic y~x@+cluster(cl) --freq f --link probit",
        "logistic y~x@+factor(s) --marginal s --firth",
        "logistic y~x@+strata(cl)",
        "multinomial grade~x@",
        "ordinal grade~x@ --weights w",
        "parametric Surv(time,dead)~x@ --freq f",
        "parametric Surv(start,time,dead)~x@+cluster(cl) --dist lognormal",
    ]);
}

#[test]
fn codes_match_indicators_in_risk_set_models() {
    compare_codings(&[
        "cox Surv(time,dead)~x@+z --show residuals,predictions --times 0.5",
        "cox Surv(day,dead)~x@+strata(s)",
        "cox Surv(day,dead)~1@ --ties breslow --freq f",
        "cox Surv(day,dead)~x@ --weights w --ph-scale rank",
        "cox Surv(day,dead)~x@ --ties marginal",
        "cox Surv(start,time,dead)~x@+strata(s)+cluster(cl)",
        "finegray Surv(day,cause)~x@ --event 1 --censor 0",
        "frailty Surv(day,dead)~x@+frailty(cl) --dist gamma",
    ]);
}

#[test]
fn saved_model_with_codes_predicts_the_fitted_values() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("rows.csv"), simulate_file()).unwrap();
    let run_json =
        |line: String| parse_json(&run_command(directory.path(), &format!("{line} --format json")));
    for (model, times) in
        [("logistic rows.csv y", ""), ("cox rows.csv Surv(day,dead)", " --times 9")]
    {
        let indicators = list_indicators("+");
        let expected = run_json(format!("{model}~x{indicators} --show predictions{times}"));
        run_json(format!("{model}~x+factor(h)+factor(k) --save-exact model.json"));
        let actual = run_json(format!("predict model.json rows.csv{times}"));
        assert_eq!(actual["predictions"].as_array().unwrap().len(), ROW_COUNT);
        assert_same_numbers(&actual["predictions"], &expected["predictions"], model);
    }
}
