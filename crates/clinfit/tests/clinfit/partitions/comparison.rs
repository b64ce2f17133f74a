//! Runs a request both ways, and compares every figure of the outputs.

use std::sync::Arc;

use clinfit::{
    AnalysisOutput, AnalysisRequest, Frame, PredictOptions, Result,
    analysis::{
        ignore_progress,
        partition::{LocalPartitions, run_partitioned_analysis},
    },
    run_analysis,
};
use serde_json::{Value, json};

use super::data::Data;

const TOLERANCE: f64 = 1e-9;
/// The values that are NaN or empty for partitions, or that count steps.
const WITHHELD_KEYS: [&str; 18] = [
    "auc",
    "auc_high",
    "auc_low",
    "auc_std_error",
    "calibration",
    "classification",
    "concordance",
    "concordance_std_error",
    "gamma",
    "iterations",
    "notes",
    "pairs",
    "percent_concordant",
    "percent_discordant",
    "percent_tied",
    "somers_d",
    "tau_a",
    "survival_error",
];

/// The request for `procedure`, with `formula` added to its `options`.
pub(super) fn build_request(procedure: &str, formula: &str, mut options: Value) -> AnalysisRequest {
    options["data"]["formula"] = formula.into();
    serde_json::from_value(json!({"procedure": {procedure: options}})).unwrap()
}

pub(super) fn run_on_frames(
    request: &AnalysisRequest,
    frames: Vec<Frame>,
) -> Result<AnalysisOutput> {
    run_partitioned_analysis(request, Arc::new(LocalPartitions::new(frames)), &ignore_progress)
}

/// Appends to `differences` the path of each value in which `actual` is not `expected`.
fn compare_values(path: &str, actual: &Value, expected: &Value, differences: &mut Vec<String>) {
    match (actual, expected) {
        (Value::Object(actual), Value::Object(expected)) if actual.keys().eq(expected.keys()) => {
            for (key, value) in expected {
                // The table `pairs` of a multinomial model is not withheld.
                if !WITHHELD_KEYS.contains(&key.as_str()) || (key == "pairs" && path.is_empty()) {
                    compare_values(&format!("{path}/{key}"), &actual[key], value, differences);
                }
            }
        }
        (Value::Object(actual), Value::Object(expected)) => differences.push(format!(
            "{path}: keys {:?}, expected {:?}",
            Vec::from_iter(actual.keys()),
            Vec::from_iter(expected.keys())
        )),
        (Value::Array(actual), Value::Array(expected)) if actual.len() == expected.len() => {
            for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
                compare_values(&format!("{path}/{index}"), actual, expected, differences);
            }
        }
        _ => {
            let numbers = actual.as_f64().zip(expected.as_f64());
            let is_close = |(a, b): (f64, f64)| (a - b).abs() <= TOLERANCE * b.abs().max(1.0);
            if !numbers.map_or(actual == expected, is_close) {
                differences.push(format!("{path}: {actual}, expected {expected}"));
            }
        }
    }
}

/// The report without the tests that are withheld, and the predictions of both saved models.
fn describe_output(output: &AnalysisOutput, patients: &Frame) -> Value {
    let mut description = json!(output.report);
    description.as_object_mut().unwrap().shift_remove("fitted");
    description["tests"].as_array_mut().unwrap().retain(|test| {
        !["hosmer_lemeshow", "deviance", "pearson"].iter().any(|&name| test["test"] == name)
    });
    let journal = output.report.table("journal").unwrap();
    let event_index = journal.find_field("events").unwrap();
    description["event_counts"] =
        json!(Vec::from_iter(journal.rows.iter().map(|row| &row[event_index])));
    description["lead"] = json!(output.report.lead);
    let retained = output.retained_model.as_ref().unwrap();
    let models = [
        ("exact", retained.build_exact()),
        ("shared", retained.build_shareable().map(|model| model.0)),
    ];
    for (key, model) in models {
        let model = model.unwrap();
        let is_survival = model.formula.starts_with("Surv");
        let times = if is_survival { vec![2.0, 7.5, 15.0, 150.0] } else { Vec::new() };
        let options = PredictOptions { times, ..PredictOptions::default() };
        let prediction = model
            .predict(patients, &options)
            .unwrap_or_else(|error| panic!("{key} model of {}: {error}", model.formula));
        description[key] = json!({
            "predictions": prediction.table("predictions"),
            "recipe": model.recipe,
            "domain": model.domain,
            "response": model.response,
        });
    }
    description
}

/// Asserts that two partitionings of `data` both give the output of the fit in memory.
#[track_caller]
pub(super) fn assert_same_output(data: &Data, procedure: &str, formula: &str, options: Value) {
    let mut request = build_request(procedure, formula, options.clone());
    request.output.retain_model = true;
    let is_patient = |&row: &usize| !data.numbers["crp"][row].is_nan();
    let patients = data.build_frame(&Vec::from_iter((1..400).step_by(45).filter(is_patient)));
    let output = run_analysis(&request, &data.build_whole_frame(), &ignore_progress).unwrap();
    let expected = describe_output(&output, &patients);
    // The first has empty partitions, and a single row in which `site` is missing.
    for frames in [data.split_at(&[0, 1, 130, 130, 399]), data.split_by_level()] {
        let actual = describe_output(&run_on_frames(&request, frames).unwrap(), &patients);
        let mut differences = Vec::new();
        compare_values("", &actual, &expected, &mut differences);
        differences.truncate(5);
        assert!(
            differences.is_empty(),
            "{procedure} {formula} {options}\n{}",
            differences.join("\n")
        );
    }
}
