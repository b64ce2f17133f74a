//! The response `Surv(left, right, type = "interval2")`.

use clinfit_core::{ErrorKind, Result};
use clinfit_formula::{Coding, Column, Formula, Frame, ModelData, ResponseKind};
use clinfit_testing::{assert_data_error, assert_error_kind};

use crate::NA;

fn bind_response(ends: &str, coding: &Coding) -> Result<ModelData> {
    let frame = Frame::new([
        ("left", Column::numbers([NA, 0.0, 3.0, NA, 2.0])),
        ("right", Column::numbers([4.0, 5.0, NA, NA, f64::INFINITY])),
        ("entry", Column::Dates([100.0, 110.0, NA, 120.0, 130.0].into())),
        ("negative", Column::Dates([NA, 115.0, 140.0, 125.0, NA].into())),
        ("positive", Column::Dates([107.0, 119.0, NA, NA, NA].into())),
    ])?;
    Formula::parse(&format!("Surv({ends}, type = \"interval2\") ~ 1"))?.bind(&frame, coding)
}

fn format_ends(data: &ModelData) -> String {
    let intervals = data.intervals().unwrap();
    format!("{:?} {:?}", &intervals.left[..], &intervals.right[..])
}

#[test]
fn prints_canonical_text_and_rejects_other_types() {
    let formula = Formula::parse("Surv(type='interval2',time2=b,time=a)~x").unwrap();
    assert_eq!(formula.response_kind(), ResponseKind::Interval);
    assert_eq!(formula.to_string(), "Surv(a, b, type = \"interval2\") ~ x");
    assert_eq!(
        Formula::parse("Surv(t, d, type = 'right') ~ x").unwrap().to_string(),
        "Surv(t, d) ~ x"
    );
    for source in [
        "Surv(a, b, type = 'left') ~ x",
        "Surv(a, b, d, type = 'interval') ~ x",
        "Surv(a, b, d, type = 'interval2') ~ x",
        "Surv(a, b, type = 'interval2') ~ a",
    ] {
        assert_error_kind(Formula::parse(source), ErrorKind::Formula);
    }
    assert!(Formula::parse("Surv(a - entry, b - entry, type = 'interval2') ~ entry").is_ok());
}

#[test]
fn drops_only_rows_with_both_ends_empty() {
    let data = bind_response("left, right * 2", &Coding::default()).unwrap();
    assert_eq!(data.design.dropped(), 1);
    assert_eq!(format_ends(&data), "[NaN, 0.0, 3.0, 2.0] [8.0, 10.0, NaN, inf]");
    // An undefined value is not censoring.
    assert_data_error(
        bind_response("left, right / left", &Coding::default()),
        "right/left",
        &[1],
        "finite",
    );
}

#[test]
fn dates_need_an_origin() {
    let data = bind_response("negative - entry, positive - entry", &Coding::default()).unwrap();
    assert_eq!(format_ends(&data), "[NaN, 5.0, 5.0] [7.0, 9.0, NaN]");
    let data = bind_response("negative, positive", &Coding::default()).unwrap();
    assert_data_error(data.intervals(), "negative", &[], "date");
}

#[test]
fn other_responses_and_event_options_reject_intervals() {
    let data = bind_response("left, right", &Coding::default()).unwrap();
    assert_error_kind(data.survival(), ErrorKind::Formula);
    assert_error_kind(data.binary(), ErrorKind::Formula);
    let coding = Coding { event: Some("1".into()), ..Coding::default() };
    assert_error_kind(
        bind_response("left, right", &coding).unwrap().intervals(),
        ErrorKind::Option,
    );
}
