//! Reads Stata data sets. The `dta` crate parses the file, and its text is decoded here, so that
//! one undecodable value fails only its own column.

mod cursor;
mod dates;

use clinfit_core::{Error, OptionName, Result, Warning, WarningKind, message};
use clinfit_formula::Frame;
use dta::stata::dta::{
    dta_reader::DtaReader, release::Release, value::Value, variable::Variable,
    variable_type::VariableType,
};
use encoding_rs::{UTF_8, WINDOWS_1252};
use foldhash::HashMap;

use self::cursor::SharedCursor;
use crate::{
    cells::Dictionary,
    error::{ParseResult, catch_decoder_panic, create_corruption_error},
    options::ReadOptions,
    stored::{Labelled, StoredColumn, Strings, build_frame, widen_float},
    text_encoding::{TextEncoding, decode_name},
};

/// The bytes of each strL, by its variable and observation numbers.
type LongStrings = HashMap<(u32, u64), Vec<u8>>;

/// The values of a variable, before its text is decoded.
enum ColumnBuffer {
    Skipped,
    Numbers(Vec<f64>),
    Text(Dictionary<Vec<u8>>, Vec<u32>),
}

/// The contents of a file. Each character of a string stands for one byte of the file.
struct DataSet {
    encoding: TextEncoding<'static>,
    names: Vec<String>,
    variables: Vec<Variable>,
    buffers: Vec<ColumnBuffer>,
    row_count: usize,
    labels_by_set: HashMap<String, Vec<(i32, String)>>,
}

pub(crate) fn read_frame(bytes: &[u8], options: &ReadOptions) -> Result<Frame> {
    let requested_encoding = options.resolve_encoding()?.map(TextEncoding::Supported);
    let DataSet { encoding, names, variables, buffers, row_count, labels_by_set } =
        catch_decoder_panic(|| parse_data_set(bytes, requested_encoding, options)).map_err(
            |cause| cause.downcast::<Error>().map_or_else(create_corruption_error, |error| *error),
        )?;
    let mut warnings = Vec::new();
    let mut columns = Vec::new();
    for ((name, variable), buffer) in names.iter().zip(&variables).zip(buffers) {
        let column = match buffer {
            ColumnBuffer::Skipped => Ok(StoredColumn::Skipped),
            ColumnBuffer::Text(dictionary, codes) => {
                Strings::decode_cells(&dictionary.into_cells(), codes, encoding)
                    .map(StoredColumn::Text)
            }
            ColumnBuffer::Numbers(values) => match dates::select_conversion(variable.format()) {
                Some(convert) => Ok(StoredColumn::Dates(values.into_iter().map(convert).collect())),
                None => {
                    let labels = labels_by_set.get(variable.value_label_name());
                    if labels.is_none() && !variable.value_label_name().is_empty() {
                        let text = format!(
                            "`{name}` is read as numbers, because the file lacks its value labels."
                        );
                        warnings.push(Warning::new(WarningKind::Data, text));
                    }
                    decode_labels(labels.map_or(&[], Vec::as_slice), encoding).map(|labels| {
                        warnings.extend(create_kept_missing_warning(name, &labels, options));
                        Labelled::from_numbers(values, labels)
                    })
                }
            },
        };
        columns.push((name.clone(), column.unwrap_or_else(StoredColumn::Unreadable)));
    }
    let labels = variables
        .iter()
        .map(|variable| encoding.decode_text(&recover_bytes(variable.label())).unwrap_or_default());
    let frame = build_frame(columns, row_count, true, options)?;
    Ok(frame.with_variable_labels(names.into_iter().zip(labels)).with_warnings(warnings))
}

/// The warning that `options` keeps one of `.a` to `.z`, by name or by label.
fn create_kept_missing_warning(
    name: &str,
    labels: &[(f64, String)],
    options: &ReadOptions,
) -> Option<Warning> {
    /// In a set of value labels, greater codes stand for missing values.
    const MAX_CODE: f64 = 2_147_483_620.0;
    let is_missing_value = |value: &str| {
        matches!(value.as_bytes(), [b'.', b'a'..=b'z'])
            || labels.iter().any(|(code, label)| *code > MAX_CODE && label == value)
    };
    let mut kept_values = options.kept_values.iter();
    let (_, value) =
        kept_values.find(|(column, value)| column == name && is_missing_value(value))?;
    let text = message!(
        "{} has no effect: `.a` to `.z` are always missing. Recode them as numbers in Stata.",
        OptionName::KeepValue.with_value(format!("{name}={value}"))
    );
    Some(Warning::new(WarningKind::Skipped, text))
}

fn decode_labels(labels: &[(i32, String)], encoding: TextEncoding) -> Result<Vec<(f64, String)>> {
    let decode_label = |(code, label): &(i32, String)| {
        let label = encoding.decode_text(&recover_bytes(label));
        Ok((f64::from(*code), label.ok_or_else(|| encoding.create_error("a value label"))?))
    };
    labels.iter().map(decode_label).collect()
}

/// Windows-1252 maps every byte to a character, so encoding `text` again gives the file's bytes.
fn recover_bytes(text: &str) -> Vec<u8> {
    WINDOWS_1252.encode(text).0.into_owned()
}

fn parse_data_set(
    bytes: &[u8],
    requested_encoding: Option<TextEncoding<'static>>,
    options: &ReadOptions,
) -> ParseResult<DataSet> {
    let cursor = SharedCursor::new(bytes);
    let reader = DtaReader::new().encoding(WINDOWS_1252).from_reader(&cursor);
    let reader = reader.read_header()?;
    let header = reader.header().clone();
    // The crate allocates from these counts.
    let value_count = header.observation_count().max(1).checked_mul(header.variable_count().into());
    if value_count.is_none_or(|count| count == 0 || count > bytes.len() as u64) {
        return Err("its size does not match its numbers of variables and rows".into());
    }
    if bytes.starts_with(b"<") && memchr::memmem::rfind(bytes, b"</stata_dta>").is_none() {
        return Err("it has no closing tag".into());
    }
    // Stata 14 introduced UTF-8. Earlier files do not name their encoding.
    let default_encoding = if header.release() >= Release::V118 {
        TextEncoding::Supported(UTF_8)
    } else {
        TextEncoding::Undeclared
    };
    let encoding = requested_encoding.unwrap_or(default_encoding);
    let mut reader = reader.read_schema()?;
    reader.skip_to_end()?;
    let reader = reader.into_record_reader()?;
    let variables = reader.schema().variables().to_vec();
    let names =
        variables.iter().map(|variable| decode_name(&recover_bytes(variable.name()), encoding));
    let names = names.collect::<Result<Vec<_>>>()?;
    let create_buffer = |(variable, is_requested): (&Variable, bool)| match variable.variable_type()
    {
        _ if !is_requested => ColumnBuffer::Skipped,
        VariableType::FixedString(_) | VariableType::LongString => {
            ColumnBuffer::Text(Dictionary::default(), Vec::new())
        }
        _ => ColumnBuffer::Numbers(Vec::new()),
    };
    let mut buffers = Vec::from_iter(
        variables.iter().zip(options.compute_column_mask(&names)).map(create_buffer),
    );

    let mut reader = reader.seek_long_strings()?;
    let mut long_strings = LongStrings::default();
    while let Some(text) = {
        cursor.check_long_string(&header)?;
        reader.read_long_string()?
    } {
        long_strings.insert((text.variable(), text.observation()), text.data().to_vec());
    }
    let mut reader = reader.seek_records()?;
    let mut requested_buffers = Vec::from_iter(
        buffers
            .iter_mut()
            .enumerate()
            .filter(|(_, buffer)| !matches!(buffer, ColumnBuffer::Skipped)),
    );
    let mut row_count = 0;
    while let Some(record) = reader.read_lazy_record()? {
        for (index, buffer) in &mut requested_buffers {
            buffer.push_value(record.value(*index)?, &long_strings)?;
        }
        row_count += 1;
    }

    let mut reader = reader.seek_value_labels()?;
    let mut labels_by_set = HashMap::default();
    while let Some(set) = {
        cursor.check_label_set(&header)?;
        reader.read_value_label_set()?
    } {
        let labels = set.entries().iter().map(|entry| (entry.value(), entry.label().to_owned()));
        labels_by_set.insert(set.name().to_owned(), labels.collect());
    }
    labels_by_set.remove("");
    Ok(DataSet { encoding, names, variables, buffers, row_count, labels_by_set })
}

impl ColumnBuffer {
    /// Appends `value`. The missing values `.` and `.a` to `.z` become NaN.
    fn push_value(&mut self, value: Value, long_strings: &LongStrings) -> ParseResult<()> {
        match (self, value) {
            (Self::Numbers(values), value) => {
                let number = match value {
                    Value::Byte(byte) => byte.present().map(f64::from),
                    Value::Int(integer) => integer.present().map(f64::from),
                    Value::Long(integer) => integer.present().map(f64::from),
                    Value::Float(float) => float.present().map(widen_float),
                    Value::Double(double) => double.present(),
                    Value::String(_) | Value::LongStringRef(_) => None,
                };
                values.push(number.unwrap_or(f64::NAN));
            }
            (Self::Text(dictionary, codes), Value::String(text)) => {
                codes.push(dictionary.encode_cell(recover_bytes(&text)));
            }
            (Self::Text(dictionary, codes), Value::LongStringRef(reference)) => {
                let key = (reference.variable(), reference.observation());
                let bytes = match long_strings.get(&key) {
                    Some(bytes) => bytes.clone(),
                    None if key == (0, 0) => Vec::new(),
                    None => return Err("a long string is absent".into()),
                };
                codes.push(dictionary.encode_cell(bytes));
            }
            (Self::Text(..) | Self::Skipped, _) => return Err("a value has the wrong type".into()),
        }
        Ok(())
    }
}
