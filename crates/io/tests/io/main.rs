//! Tests of the readers, on files that the tests write and on those in `tests/files`.

#[cfg(feature = "arrow")]
mod arrow;
mod delimited;
mod excel;
mod layout;
mod option_hints;
mod parquet;
mod sas7bdat;
mod stata_spss;
mod type_inference;
mod xpt;

use std::path::{Path, PathBuf};

use clinfit_core::{OptionHint, OptionName, Result};
use clinfit_formula::Column;
use clinfit_io::{Frame, ReadOptions, read_bytes};
use clinfit_testing::assert_hints;
use proptest::test_runner::{Config, RngSeed};

fn read_with_options(
    file: impl AsRef<[u8]>,
    configure: impl FnOnce(&mut ReadOptions),
) -> Result<Frame> {
    let mut options = ReadOptions::default();
    configure(&mut options);
    read_bytes(file.as_ref(), &options)
}

fn read_file(file: impl AsRef<[u8]>) -> Result<Frame> {
    read_with_options(file, |_| {})
}

/// Each column as `name kind: value|value`, or the error of the file or of its first invalid column.
fn format_columns(frame: Result<Frame>) -> Result<String> {
    let frame = frame?;
    let format_column = |(name, column): (&str, &Column)| match column {
        Column::Ambiguous(_, error) | Column::Unreadable(error) => {
            Err(frame.locate_error(error.clone()))
        }
        _ => {
            let cells = (0..frame.row_count()).map(|row| column.show(row).unwrap_or_default());
            Ok(format!("{name} {}: {}", column.type_name(), Vec::from_iter(cells).join("|")))
        }
    };
    Ok(frame.columns().map(format_column).collect::<Result<Vec<_>>>()?.join("; "))
}

fn format_flag(hint: &OptionHint) -> String {
    let flag = format!("--{}", hint.name.key().replace('_', "-"));
    match &hint.value {
        Some(value) => format!("{flag} '{value}'"),
        None => flag,
    }
}

/// As [`format_columns`], with an error as text whose options are in flag syntax.
fn format_frame(frame: Result<Frame>) -> String {
    format_columns(frame)
        .unwrap_or_else(|error| format!("error: {}", error.format_options(format_flag)))
}

#[track_caller]
fn assert_error_contains(frame: Result<Frame>, fragments: &[&str]) {
    let actual = format_frame(frame);
    let is_match =
        actual.starts_with("error") && fragments.iter().all(|fragment| actual.contains(fragment));
    assert!(is_match, "expected an error with all of {fragments:?}, got: {actual}");
}

/// Asserts that the error's only typed hint is the option `name` with `value`.
#[track_caller]
fn assert_error_hint(frame: Result<Frame>, name: OptionName, value: Option<&str>) {
    let expected = OptionHint { name, value: value.map(String::from) };
    let error = assert_hints(format_columns(frame), &[expected]);
    assert!(!error.to_string().contains("--"), "{error}");
}

fn create_seeded_config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// The path of a simulated file that another program wrote.
fn locate_fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files").join(name)
}

fn load_fixture(name: &str) -> Vec<u8> {
    std::fs::read(locate_fixture(name)).unwrap()
}

/// The column `name` as `kind: value|value`.
fn format_column(frame: &Frame, name: &str) -> String {
    let column = frame.column(name).unwrap();
    let cells = (0..frame.row_count()).map(|row| column.show(row).unwrap_or_default());
    format!("{}: {}", column.type_name(), Vec::from_iter(cells).join("|"))
}

/// Reads copies of the fixture `name` that each have one byte changed, and counts the errors.
fn count_corruption_errors(name: &str) -> usize {
    const COPY_COUNT: usize = 150;
    let file = load_fixture(name);
    let is_rejected = |&index: &usize| {
        let mut copy = file.clone();
        copy[index] ^= [0xff, 0x01, 0x40][index % 3];
        read_file(copy).is_err()
    };
    (0..file.len()).step_by(file.len() / COPY_COUNT + 1).filter(is_rejected).count()
}

/// Reads `file` with the five options that parse text, and counts the warnings of no effect.
fn count_ignored_options(file: impl AsRef<[u8]>) -> usize {
    let frame = read_with_options(file, |options| {
        options.delimiter = Some(';');
        options.header_line = Some(1);
        options.decimal = Some(clinfit_io::Decimal::Comma);
        options.date_order = Some(clinfit_io::DateOrder::Dmy);
        options.year_cutoff = Some(1950);
    });
    frame.unwrap().warnings().iter().filter(|warning| warning.message.contains("no effect")).count()
}
