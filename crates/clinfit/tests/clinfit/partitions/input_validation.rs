//! Invalid data get the error of the fit in memory, located by partition and row.

use clinfit::{
    Column, ErrorKind, Frame,
    analysis::ignore_progress,
    formula::{LabelOrder, Text},
    run_analysis,
};
use clinfit_testing::assert_error_kind;
use serde_json::{Value, json};

use super::{
    comparison::{build_request, run_on_frames},
    data::Data,
};

const PARTITION_LENGTH: usize = 100;

#[track_caller]
fn assert_same_error(data: &Data, procedure: &str, formula: &str, options: Value) {
    let request = build_request(procedure, formula, options);
    let expected = run_analysis(&request, &data.build_whole_frame(), &ignore_progress).unwrap_err();
    let actual = run_on_frames(&request, data.split_at(&[100, 200, 300])).unwrap_err();
    let expected = match expected.places().first() {
        Some(&place) => expected
            .renumber_rows(|row| row % PARTITION_LENGTH)
            .in_partition(place.row / PARTITION_LENGTH),
        None => expected,
    };
    assert_eq!(actual, expected);
}

fn replace_number(name: &str, row: usize, value: f64) -> Data {
    let mut data = Data::simulate();
    data.numbers.get_mut(name).unwrap()[row] = value;
    data
}

fn replace_label(name: &str, row: usize, label: &'static str) -> Data {
    let mut data = Data::simulate();
    data.texts.get_mut(name).unwrap()[row] = Some(label);
    data
}

#[test]
fn locates_invalid_numbers() {
    let survival = "Surv(entry, time, status) ~ age + log(age_months)";
    for (name, value) in
        [("age", 999.0), ("age_months", 0.0), ("time", -2.0), ("entry", 90.0), ("status", 2.0)]
    {
        assert_same_error(&replace_number(name, 207, value), "cox", survival, json!({}));
    }
    for (option, name, value) in [("weights", "weight", -0.5), ("freq", "count", 1.5)] {
        assert_same_error(
            &replace_number(name, 333, value),
            "logistic",
            "y ~ crp",
            json!({"data": {option: name}}),
        );
    }
    assert_same_error(
        &replace_number("time", 150, 0.0),
        "parametric",
        "Surv(time, status) ~ age",
        json!({}),
    );
}

#[test]
fn finds_missing_value_codes_from_all_partitions() {
    // Alone in its partition, 999 is no outlier.
    let request = build_request("logistic", "y ~ age", json!({}));
    let frames = replace_number("age", 399, 999.0).split_at(&[399]);
    let error = assert_error_kind(run_on_frames(&request, frames), ErrorKind::Data);
    assert_eq!(
        (error.column(), error.partition(), error.places()[0].row),
        (Some("age"), Some(1), 0)
    );
    // It is an outlier in the first partition, but not in the whole column.
    let mut data = replace_number("age", 0, 999.0);
    for age in &mut data.numbers.get_mut("age").unwrap()[200..] {
        *age *= 12.0;
    }
    run_on_frames(&request, data.split_at(&[200])).unwrap();
}

#[test]
fn locates_invalid_labels() {
    assert_same_error(&replace_label("sex", 250, "M"), "logistic", "y ~ sex", json!({}));
    assert_same_error(
        &replace_label("sex", 250, "M"),
        "logistic",
        "y ~ I(sex == \"m\")",
        json!({}),
    );
    assert_same_error(
        &replace_label("stage", 311, "#N/A"),
        "cox",
        "Surv(day, status) ~ strata(stage)",
        json!({}),
    );
    assert_same_error(
        &replace_label("vital", 120, "unknown"),
        "logistic",
        "I(vital == \"dead\") ~ age",
        json!({}),
    );
    let levels = json!({"data": {"levels": [["stage", ["I", "II", "III"]]]}});
    assert_same_error(&replace_label("stage", 399, "V"), "logistic", "y ~ stage", levels);
}

#[test]
fn reports_errors_of_the_whole_data() {
    let data = Data::simulate();
    assert_same_error(&data, "logistic", "y ~ agee", json!({}));
    assert_same_error(&data, "logistic", "y ~ I(site == \"nort\")", json!({}));
    assert_same_error(&data, "logistic", "y ~ age", json!({"data": {"filter": "age > 200"}}));
    assert_same_error(&data, "logistic", "y ~ sex", json!({"data": {"filter": "sex == \"m\""}}));
    assert_same_error(&data, "logistic", "y ~ age", json!({"data": {"filter": "y == 1"}}));
    assert_same_error(&data, "logistic", "y ~ age + I(grade > 2)", json!({}));
    assert_same_error(&data, "ordinal", "stage ~ age", json!({}));
    assert_same_error(&data, "cox", "y ~ age", json!({}));
    assert_same_error(
        &data,
        "cox",
        "Surv(day, status) ~ age",
        json!({"data": {"filter": "status == 0"}}),
    );
    assert_same_error(&data, "cox", "Surv(day, rare) ~ age + I(grade > 2)", json!({}));
    assert_same_error(&data, "parametric", "Surv(time, status) ~ strata(sex)", json!({}));
    let options = json!({"distribution": "spline", "knots": 9});
    assert_same_error(&data, "parametric", "Surv(left, right, type = \"interval2\") ~ 1", options);
}

#[test]
fn rejects_blank_non_events() {
    let mut data = Data::simulate();
    for outcome in data.numbers.get_mut("y").unwrap().iter_mut().filter(|outcome| **outcome == 0.0)
    {
        *outcome = f64::NAN;
    }
    assert_same_error(&data, "logistic", "y ~ age", json!({}));
}

#[test]
fn rejects_column_whose_type_differs_between_partitions() {
    let create_frame =
        |x: Column| Frame::new([("y", Column::numbers([0.0, 1.0])), ("x", x)]).unwrap();
    let frames =
        vec![create_frame(Column::numbers([1.0, 2.0])), create_frame(Column::text(["a", "b"]))];
    let error = assert_error_kind(
        run_on_frames(&build_request("logistic", "y ~ x", json!({})), frames),
        ErrorKind::Data,
    );
    assert_eq!((error.column(), error.partition()), (Some("x"), Some(1)));
}

#[test]
fn keeps_category_order_only_if_partitions_agree() {
    let create_frame = |labels: &[&'static str]| {
        let text = Text::from_codes(
            labels.iter().copied().map(Some),
            Vec::from_iter(0..labels.len() as u32),
        );
        Frame::new([("pain", Column::Text(text.with_order(LabelOrder::Ranked)))]).unwrap()
    };
    let request = build_request("ordinal", "pain ~ 1", json!({}));
    let frames = vec![create_frame(&["mild", "bad"]), create_frame(&["none", "mild", "bad"])];
    let report = json!(run_on_frames(&request, frames).unwrap().report);
    assert_eq!(
        [0, 1].map(|index| &report["coefficients"][index]["term"]),
        ["none|mild", "mild|bad"]
    );
    let frames = vec![create_frame(&["bad", "mild"]), create_frame(&["none", "mild", "bad"])];
    assert_eq!(
        assert_error_kind(run_on_frames(&request, frames), ErrorKind::Data).column(),
        Some("pain")
    );
}

#[test]
fn rejects_too_many_event_times() {
    // With 999 columns the limit is 10,000 times, and each partition has fewer.
    let create_frame = |rows: std::ops::Range<u32>| {
        let times = Column::numbers(Vec::from_iter(rows.clone().map(|row| 0.5 + f64::from(row))));
        let groups =
            Column::numbers(Vec::from_iter(rows.clone().map(|row| f64::from(1000 + row % 1000))));
        Frame::new([
            ("time", times),
            ("status", Column::numbers(vec![1.0; rows.len()])),
            ("group", groups),
        ])
        .unwrap()
    };
    let request = build_request("cox", "Surv(time, status) ~ factor(group)", json!({}));
    assert_error_kind(
        run_on_frames(&request, vec![create_frame(0..5000), create_frame(5000..10_001)]),
        ErrorKind::Limit,
    );
}

#[test]
fn rejects_contrasts_that_need_numeric_values() {
    for (formula, contrasts) in [
        ("y ~ stage * age", json!({"pairwise": "stage"})),
        ("y ~ visits", json!({"pairwise": "visits"})),
        ("y ~ I(sex == \"m\")", json!({"pairwise": "sex"})),
    ] {
        let request = build_request(
            "logistic",
            formula,
            json!({"regression": {"effects": {"contrasts": contrasts}}}),
        );
        let error = assert_error_kind(
            run_on_frames(&request, Data::simulate().split_at(&[200])),
            ErrorKind::Option,
        );
        assert!(error.problem().contains("partitioned data"), "{formula}");
    }
}
