//! Stata and SPSS files, compared with what pyreadstat reads from them.

use clinfit_core::OptionName;
use clinfit_io::{ReadOptions, read};

use crate::{
    assert_error_contains, format_column, format_frame, load_fixture, locate_fixture, read_file,
    read_with_options,
};

const FILES: [&str; 12] = [
    "foreign-6.dta",
    "haven-10.dta",
    "haven-14.dta",
    "pandas-114.dta",
    "pandas-117.dta",
    "pandas-118.dta",
    "pandas-119.dta",
    "pyreadstat-8.dta",
    "pyreadstat-15.dta",
    "haven.sav",
    "pyreadstat.sav",
    "pyreadstat.zsav",
];

#[test]
fn matches_pyreadstat() {
    for name in FILES {
        let options = ReadOptions { header_line: Some(1), ..ReadOptions::default() };
        let expected = read(locate_fixture(&format!("{name}.expected.csv")), &options).unwrap();
        let actual = read_file(load_fixture(name)).unwrap();
        assert_eq!(actual.names(), expected.names(), "{name}");
        assert!(actual.warnings().is_empty(), "{name}: {:?}", actual.warnings());
        for column in actual.names() {
            let [actual, expected] = [&actual, &expected].map(|frame| {
                let column = frame.column(column).unwrap_or_else(|error| panic!("{name}: {error}"));
                Vec::from_iter((0..frame.row_count()).map(|row| column.show(row)))
            });
            assert_eq!(actual, expected, "{name}, {column}");
        }
    }
}

#[test]
fn reads_variable_labels_and_only_the_requested_columns() {
    for name in ["pandas-114.dta", "pandas-118.dta", "pyreadstat.sav"] {
        let frame = read_with_options(load_fixture(name), |options| {
            options.columns = Some(["age".into()].into());
        });
        let frame = frame.unwrap();
        assert_eq!(frame.get_variable_label("age"), Some("Âge (years)"), "{name}");
        assert_eq!(frame.column("age").unwrap().type_name(), "numbers");
        assert!(frame.column("arm").is_err());
    }
}

#[test]
fn undecodable_text_fails_only_its_column() {
    let frame = read_with_options(load_fixture("pandas-114.dta"), |options| {
        options.encoding = Some("utf-8".into());
    });
    assert!(frame.as_ref().unwrap().column("arm").is_ok());
    assert_error_contains(frame, &["site", "not UTF-8", "--encoding"]);
}

#[test]
fn partly_labelled_measurement_stays_numeric() {
    let file = load_fixture("labels.sav");
    let frame = read_file(&file).unwrap();
    assert_eq!(format_column(&frame, "age"), "numbers: 61|72|55|48|999|66");
    let [warning] = frame.warnings() else { panic!("expected one warning") };
    assert!(warning.message.contains("999 (`Unknown`)"), "{warning:?}");
    for code in ["age=999", "Unknown"] {
        let frame =
            read_with_options(&file, |options| options.missing = vec![code.into()]).unwrap();
        assert_eq!(format_column(&frame, "age"), "numbers: 61|72|55|48||66");
        assert!(frame.warnings().is_empty());
    }
}

#[test]
fn distinct_codes_stay_distinct() {
    let frame = read_file(load_fixture("labels.sav")).unwrap();
    assert_eq!(format_column(&frame, "cause"), "text: Cancer|Other (8)|Other (9)|Cancer|5|Cancer");
    assert_eq!(format_column(&frame, "region"), "text: NE|SW|not stated|NE|SW|not stated");
}

#[test]
fn numeric_label_takes_precedence_over_code() {
    let configure = |options: &mut ReadOptions| options.missing = vec!["grade=1".into()];
    let frame = read_with_options(load_fixture("labels.sav"), configure).unwrap();
    assert_eq!(format_column(&frame, "grade"), "text: |2|3||2|3");
}

#[test]
fn kept_value_overrides_declared_missing_value() {
    let frame = read_with_options(load_fixture("haven.sav"), |options| {
        options.kept_values = vec![("score".into(), "-8".into())];
    });
    assert_eq!(format_column(&frame.unwrap(), "score"), "numbers: 1.5||-8|-3");
}

#[test]
fn warns_of_spss_weight() {
    const WEIGHT_INDEX_OFFSET: usize = 76;
    let mut file = load_fixture("haven.sav");
    file[WEIGHT_INDEX_OFFSET] = 1;
    let frame = read_file(file).unwrap();
    assert!(frame.warnings()[0].message.contains("by `id`"));
}

#[test]
fn rejects_sheet() {
    let frame = read_with_options(load_fixture("haven.sav"), |o| o.sheet = Some("1".into()));
    crate::assert_error_hint(frame, OptionName::Sheet, None);
}

/// A cut that removes no data may go unnoticed. One that removes whole label sets gets a warning.
#[test]
fn truncated_file_is_never_read_silently() {
    for name in FILES {
        let file = load_fixture(name);
        let complete = format_frame(read_file(&file));
        for length in (12..file.len()).rev().step_by(file.len() / 150 + 1) {
            if let Ok(frame) = read_file(&file[..length]) {
                let has_warning = !frame.warnings().is_empty();
                assert!(has_warning || format_frame(Ok(frame)) == complete, "{name}, {length}");
            }
        }
    }
}

#[test]
fn corrupt_file_does_not_panic() {
    let error_count: usize = FILES.into_iter().map(crate::count_corruption_errors).sum();
    assert!(error_count > 0);
}

/// Old versions of SPSS wrote big-endian files that give neither a row count nor an encoding.
#[test]
fn reads_big_endian_spss_file() {
    let encode_integers =
        |values: &[i32]| Vec::from_iter(values.iter().flat_map(|x| x.to_be_bytes()));
    let file = [
        format!("{:64}", "$FL2").into_bytes(),
        encode_integers(&[2, 2, 1, 0, -1]),
        100.0_f64.to_be_bytes().into(),
        vec![b' '; 84],
        encode_integers(&[2, 0, 0, 0, 0x05_08_02, 0x05_08_02]),
        b"DOSE    ".into(),
        encode_integers(&[2, 8, 0, 0, 0x01_08_00, 0x01_08_00]),
        b"SITE    ".into(),
        encode_integers(&[999, 0]),
        vec![107, 254, 253, 253, 255, 254, 252, 0],
        2.5_f64.to_be_bytes().into(),
        b"Z\xfcrich  ".into(),
    ];
    assert_eq!(format_frame(read_file(file.concat())), "DOSE numbers: 7|2.5|; SITE text: |Zürich|");
}

#[test]
fn declared_missing_string_is_kept_by_code_or_label() {
    for value in ["X", "Unknown"] {
        let frame = read_with_options(load_fixture("string-labels.sav"), |options| {
            options.kept_values = vec![("sex".into(), value.into())];
        });
        assert_eq!(format_frame(frame), "sex text: Female|Unknown");
    }
}

#[test]
fn warns_that_extended_missing_value_cannot_be_kept() {
    for value in [".a", "Refused"] {
        let frame = read_with_options(load_fixture("pyreadstat-15.dta"), |options| {
            options.kept_values = vec![("age".into(), value.into())];
        });
        let frame = frame.unwrap();
        let [warning] = frame.warnings() else { panic!("expected one warning for {value}") };
        assert!(warning.message.contains("always missing"), "{warning:?}");
    }
}

#[test]
fn warns_of_text_options() {
    for name in ["haven.sav", "haven-14.dta"] {
        assert_eq!(crate::count_ignored_options(load_fixture(name)), 5, "{name}");
    }
}
