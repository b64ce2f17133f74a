//! The machine-readable formats: JSON and CSV.

use std::{
    borrow::Cow,
    io::{self, Write},
};

use clinfit_core::{Error, Report, Result, Table, format_name_list, report::Value};

/// Writes a report as one indented JSON object and a line break.
pub fn write_json(report: &Report, output: impl Write) -> io::Result<()> {
    let mut output = io::BufWriter::new(output);
    serde_json::to_writer_pretty(&mut output, report)?;
    output.write_all(b"\n")?;
    output.flush()
}

/// The table of `report` to write as CSV: the one with `key`, or else `coefficients`, or else the
/// first machine-readable table.
pub fn choose_table<'a>(report: &'a Report, key: Option<&str>) -> Result<&'a Table> {
    let Some(key) = key else {
        let table = report.table("coefficients").or_else(|| report.iter_program_tables().next());
        return table.ok_or_else(|| Error::option("this result has no table to write as CSV"));
    };
    report.table(key).ok_or_else(|| {
        let keys = format_name_list(report.tables.iter().map(|table| &table.key));
        Error::option(format!("this result has no table `{key}`"))
            .remedy(format!("Choose from {keys}"))
    })
}

/// Writes a table as CSV, with every column under its key and numbers unrounded.
///
/// An empty or non-estimable value is an empty cell, infinities are `Inf` and `-Inf`, and booleans
/// are `TRUE` and `FALSE`. Text that a spreadsheet would evaluate as a formula is prefixed with an
/// apostrophe.
pub fn write_csv(table: &Table, output: impl Write) -> io::Result<()> {
    let mut writer = csv::WriterBuilder::new().buffer_capacity(1 << 16).from_writer(output);
    let mut record = csv::ByteRecord::new();
    record.extend(
        table.fields.iter().map(|field| escape_spreadsheet_formula(&field.key).into_owned()),
    );
    writer.write_byte_record(&record).map_err(to_io_error)?;
    let mut integer_buffer = itoa::Buffer::new();
    let mut float_buffer = zmij::Buffer::new();
    for batch in table.iter_batches() {
        for row in batch.iter() {
            record.clear();
            for value in row {
                let cell = match value {
                    Value::Integer(number) => integer_buffer.format(*number).into(),
                    Value::Number(number) if number.is_finite() => {
                        float_buffer.format_finite(*number).into()
                    }
                    Value::Number(f64::INFINITY) => "Inf".into(),
                    Value::Number(f64::NEG_INFINITY) => "-Inf".into(),
                    Value::Number(_) | Value::Empty => "".into(),
                    Value::Flag(flag) => if *flag { "TRUE" } else { "FALSE" }.into(),
                    Value::Interval(cell) => {
                        escape_spreadsheet_formula(&cell.format_as(cell.format)).into_owned().into()
                    }
                    Value::Text(text) => escape_spreadsheet_formula(text),
                };
                record.push_field(cell.as_bytes());
            }
            writer.write_byte_record(&record).map_err(to_io_error)?;
        }
    }
    writer.flush()
}

/// Converts `error` and preserves its `io::ErrorKind`, so that a caller can detect a broken pipe.
/// The `From` implementation of `csv` discards it.
fn to_io_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}

/// Replaces the control characters in `text`, and prefixes an apostrophe if a spreadsheet would
/// evaluate it as a formula.
fn escape_spreadsheet_formula(text: &str) -> Cow<'_, str> {
    let is_unsafe_control = |c: char| c.is_control() && !matches!(c, '\t' | '\n' | '\r');
    let text: Cow<_> = if text.contains(is_unsafe_control) {
        text.replace(is_unsafe_control, " ").into()
    } else {
        text.into()
    };
    // East Asian editions of Excel also start a formula at the full-width signs.
    let has_formula_prefix =
        text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    // Grades such as `-` and `++` have no operand to evaluate, and must round-trip unchanged.
    let is_grade = text.chars().all(|c| matches!(c, '+' | '-' | '/'));
    if has_formula_prefix && !is_grade && !text.parse().is_ok_and(f64::is_finite) {
        format!("'{text}").into()
    } else {
        text
    }
}
