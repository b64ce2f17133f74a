//! The table of baseline characteristics.

use clinfit_core::{ErrorKind, Like};
use clinfit_formula::{Characteristics, Column, Frame, SummaryKind};
use clinfit_testing::{assert_close, assert_data_error, assert_error_kind};

fn create_visit_frame() -> Frame {
    Frame::new([
        ("id", Column::numbers([1.0, 1.0, 1.0, 2.0, 3.0, 4.0, 5.0])),
        (
            "arm",
            Column::text([Some("a"), Some("a"), Some("a"), Some("a"), Some("b"), Some("b"), None]),
        ),
        ("age", Column::numbers([50.5, 50.5, 50.5, 60.5, 70.5, f64::NAN, 40.0])),
        ("grade", Column::numbers([1.0, 1.0, 1.0, 1.0, 2.0, 2.0, 2.0])),
        ("pulse", Column::numbers([61.5, 72.0, 80.0, 66.0, 75.0, 90.0, 58.0])),
    ])
    .unwrap()
}

fn create_options(columns: &[&str]) -> Characteristics {
    let columns = columns.iter().map(|&name| name.to_owned()).collect();
    let mut options = Characteristics { by: Some("arm".into()), columns, ..Default::default() };
    options.coding.id = Some("id".into());
    options
}

#[test]
fn counts_each_subject_once_and_each_column_on_its_own_values() {
    let table = create_options(&["age"]).summarise(&create_visit_frame()).unwrap();
    assert_eq!(table.sizes, [[2.0; 2], [2.0; 2], [4.0; 2]]);
    let overall = &table.columns[0].summaries[2];
    assert_eq!([overall.count, overall.missing_count], [3.0, 1.0]);
    assert_close(overall.numeric.unwrap().mean, 60.5, 1e-14);
    assert_close(overall.numeric.unwrap().sd, 10.0, 1e-14);
    // Group `b` has one value, and so no variance.
    assert!(table.columns[0].standardised_difference.is_nan());
}

#[test]
fn rejects_a_column_that_varies_within_a_subject() {
    let result = create_options(&["pulse"]).summarise(&create_visit_frame());
    assert_data_error(result, "pulse", &[0, 1], "one subject");
}

#[test]
fn shows_a_declared_level_that_never_occurs() {
    let mut options = create_options(&["grade"]);
    options.coding.levels.insert("grade".into(), ["3", "2", "1"].map(String::from).to_vec());
    let table = options.summarise(&create_visit_frame()).unwrap();
    let grade = &table.columns[0];
    assert_eq!(grade.kind, SummaryKind::Counts);
    assert_eq!(grade.summaries[0].level_counts, [0.0, 0.0, 2.0]);
    // The groups share no level.
    assert_eq!(grade.standardised_difference, f64::INFINITY);
}

#[test]
fn rejects_an_option_for_a_column_outside_the_table() {
    let mut options = create_options(&["age"]);
    options.kinds.push(("pulse".into(), SummaryKind::Median));
    assert!(options.summarise(&create_visit_frame()).unwrap_err().to_string().contains("`pulse`"));
    assert_error_kind(
        create_options(&["age", "age"]).summarise(&create_visit_frame()),
        ErrorKind::Option,
    );
}

#[test]
fn sas_preset_rounds_ties_away_from_zero() {
    // One of 16 is 6.25%, and the mean is -0.25.
    let frame = Frame::new([
        ("sex", Column::text((0..16).map(|row| if row == 0 { "f" } else { "m" }))),
        ("x", Column::numbers(Vec::from_iter((0..16).map(|row| f64::from(row) - 7.75)))),
    ])
    .unwrap();
    for (preset, expected_cells) in
        [(None, ["1 (6.2%)", "-0.2 (4.8)"]), (Some(Like::Sas), ["1 (6.3%)", "-0.3 (4.8)"])]
    {
        let table = Characteristics { preset, ..Default::default() }.summarise(&frame).unwrap();
        let text = table.report(None).to_string();
        assert!(expected_cells.iter().all(|cell| text.contains(cell)), "{text}");
    }
}

#[test]
fn report_distinguishes_a_group_named_overall_and_keeps_two_decimals_of_a_difference() {
    let frame = Frame::new([
        ("arm", Column::text(["Overall", "Overall", "b", "b"])),
        ("age", Column::numbers([60.5, 62.5, 61.5, 63.5])),
    ])
    .unwrap();
    let options = Characteristics { by: Some("arm".into()), ..Default::default() };
    let text = options.summarise(&frame).unwrap().report(Some(0)).to_string();
    // The difference is 1 / sqrt(2).
    assert!(text.contains("All groups") && text.contains(" 0.71"), "{text}");
}

#[test]
fn report_names_the_columns_that_can_drop_a_row() {
    let mut options = create_options(&["grade"]);
    options.coding.filter = Some("age > 0".parse().unwrap());
    let report = options.summarise(&create_visit_frame()).unwrap().report(None);
    assert!(report.lead[0].ends_with("2 dropped for a missing value of age or arm or id"));
}

#[test]
fn standard_deviation_of_dates_states_its_unit() {
    let frame = Frame::new([("entry", Column::Dates(vec![0.0, 2.0, 4.0].into()))]).unwrap();
    let kinds = vec![("entry".into(), SummaryKind::Mean)];
    let table = Characteristics { kinds, ..Default::default() }.summarise(&frame).unwrap();
    assert!(table.report(None).to_string().contains("1970-01-03 (2.0 days)"));
}
