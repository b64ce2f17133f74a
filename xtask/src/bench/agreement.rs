//! Compares the results of two runs. Both have the layout of the program's JSON.

use serde_json::{Map, Value};

use crate::Result;

/// The tolerance: in standard errors for an estimate, and relative for other values. The peers'
/// convergence criteria cause differences of about a tenth of this.
const TOLERANCE: f64 = 1e-3;
/// The maximum difference of two posterior means, in Monte Carlo standard errors of that
/// difference.
const MAX_MONTE_CARLO_Z_SCORE: f64 = 4.5;

/// The largest difference between `actual` and any value in `reference`, or `None` if `reference`
/// has no values.
///
/// # Errors
/// If a value is missing from `actual` or differs by more than the tolerance.
pub(super) fn check_agreement(
    actual: &Value,
    reference: &Value,
    tolerance: Option<f64>,
) -> Result<Option<f64>> {
    let mut differences = Vec::new();
    let mut compare_record =
        |path: String, actual: &Value, reference: &Map<String, Value>| -> Result<()> {
            let effective_sizes =
                actual["ess_bulk"].as_f64().zip(reference.get("ess_bulk").and_then(Value::as_f64));
            let tolerance = match effective_sizes {
                Some((a, b)) => MAX_MONTE_CARLO_Z_SCORE * (1.0 / a + 1.0 / b).sqrt(),
                None => tolerance.unwrap_or(TOLERANCE),
            };
            for (field, expected) in reference {
                if expected.is_string() || matches!(field.as_str(), "ess_bulk" | "iterations") {
                    continue;
                }
                let to_number = |value: &Value| value.as_f64().unwrap_or(f64::NAN);
                let unit = if field == "estimate" { &actual["std_error"] } else { expected };
                let excess = to_number(&actual[field]) - to_number(expected);
                // Equal values agree even if `unit` is 0.
                let difference = if excess == 0.0 { 0.0 } else { (excess / to_number(unit)).abs() };
                if difference.is_nan() || difference > tolerance {
                    let actual_value = &actual[field];
                    return Err(
                        format!("{path}/{field}: expected {expected}, got {actual_value}").into()
                    );
                }
                differences.push(difference);
            }
            Ok(())
        };
    for (key, section) in reference.as_object().into_iter().flatten() {
        if let Some(fields) = section.as_object() {
            compare_record(key.clone(), &actual[key], fields)?;
        }
        let records = section.as_array().into_iter().flatten().filter_map(Value::as_object);
        for (index, record) in records.enumerate() {
            // The points of a penalised path have no name.
            if key == "path" {
                compare_record(format!("path/#{}", index + 1), &actual[key][index], record)?;
                continue;
            }
            // The first field of `record` is its key.
            let (field, name) = record.iter().next().ok_or("a record is empty")?;
            let actual_record =
                actual[key].as_array().into_iter().flatten().find(|row| row[field] == *name);
            compare_record(format!("{key}/{name}"), actual_record.unwrap_or(&Value::Null), record)?;
        }
    }
    Ok(differences.into_iter().reduce(f64::max))
}

/// The minimum effective sample size of the coefficients and the frailty SD.
pub(super) fn find_min_effective_size(results: &Value) -> Result<f64> {
    let rows = results["coefficients"].as_array().into_iter().flatten();
    let min_size = rows.filter_map(|row| row["ess_bulk"].as_f64()).reduce(f64::min);
    Ok(min_size.ok_or("the result has no effective sample sizes")?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn build_result(term: &str, estimate: f64, std_error: f64) -> Value {
        json!({"coefficients": [{"term": term, "estimate": estimate, "std_error": std_error}]})
    }

    #[test]
    fn rejects_mismatched_or_missing_value() {
        let actual = build_result("x1", 1.0, 0.5);
        let max_difference =
            check_agreement(&actual, &build_result("x1", 1.0001, 0.5), None).unwrap().unwrap();
        assert!((max_difference - 2e-4).abs() < 1e-12);
        let mismatches =
            [("x1", 1.001, 0.5), ("x1", 1.0, 0.51), ("x2", 1.0, 0.5), ("x1", f64::NAN, 0.5)];
        for (term, estimate, std_error) in mismatches {
            assert!(
                check_agreement(&actual, &build_result(term, estimate, std_error), None).is_err()
            );
        }
    }

    #[test]
    fn accepts_posterior_means_within_monte_carlo_error() {
        let build_posterior_result = |mean: f64| {
            let mut results = build_result("x1", mean, 1.0);
            results["coefficients"][0]["ess_bulk"] = 200.into();
            results
        };
        assert!(
            check_agreement(&build_posterior_result(0.0), &build_posterior_result(0.4), None)
                .is_ok()
        );
        assert!(
            check_agreement(&build_posterior_result(0.0), &build_posterior_result(0.5), None)
                .is_err()
        );
    }
}
