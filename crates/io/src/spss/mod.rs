//! Reads SPSS system files, sav and zsav, following the description of the format in the GNU PSPP
//! developers' guide. The `ambers` crate would add a second version of Arrow to the build.

mod cursor;
mod dictionary;
mod rows;

use clinfit_core::{OptionName, Result, Warning, WarningKind, message};
use clinfit_formula::Frame;

use self::{
    cursor::Cursor,
    dictionary::{FileDictionary, SEGMENT_WIDTH, SLOT_BYTES, Variable},
};
use crate::{
    cells::Dictionary,
    encoding::find_encoding,
    options::ReadOptions,
    stored::{Labelled, StoredColumn, Strings, build_frame},
    text_encoding::{TextEncoding, decode_name},
};

/// The seconds from SPSS's epoch, 1582-10-14, to the Unix epoch.
const SECONDS_TO_1970: f64 = 12_219_379_200.0;
const SECONDS_PER_DAY: f64 = 86_400.0;
/// The codes of DATE, DATETIME, ADATE, JDATE, MOYR, QYR, WKYR, EDATE, SDATE and YMDHMS.
const DATE_FORMATS: [u8; 10] = [20, 22, 23, 24, 28, 29, 30, 38, 39, 41];

enum ColumnBuffer {
    Numbers(Vec<f64>),
    Text(Dictionary<Vec<u8>>, Vec<u32>),
}

pub(crate) fn read_frame(bytes: &[u8], options: &ReadOptions) -> Result<Frame> {
    let (dictionary, data) = FileDictionary::parse(bytes)?;
    let encoding_name = find_encoding_name(&dictionary);
    let encoding = match (options.resolve_encoding()?, &encoding_name) {
        (Some(encoding), _) => TextEncoding::Supported(encoding),
        (None, Some(name)) => {
            find_encoding(name).map_or(TextEncoding::Unsupported(name), TextEncoding::Supported)
        }
        (None, None) => TextEncoding::Undeclared,
    };
    let variables = &dictionary.variables;
    let names = variables.iter().map(|variable| decode_name(variable.name, encoding));
    let names = names.collect::<Result<Vec<_>>>()?;
    let mask = options.compute_column_mask(&names);
    let mut buffers =
        Vec::from_iter((0..variables.len()).filter(|&index| mask[index]).map(|index| {
            match variables[index].width {
                0 => (index, ColumnBuffer::Numbers(Vec::new())),
                _ => (index, ColumnBuffer::Text(Dictionary::default(), Vec::new())),
            }
        }));
    let row_count = rows::visit_rows(&dictionary, data, |row| {
        for (index, buffer) in &mut buffers {
            let Variable { slot, width, .. } = variables[*index];
            match buffer {
                ColumnBuffer::Numbers(values) => values.push(data.decode_number(row[slot])),
                ColumnBuffer::Text(cells, codes) => {
                    codes.push(cells.encode_cell(join_segments(row[slot..].as_flattened(), width)));
                }
            }
        }
    })?;
    let mut columns =
        Vec::from_iter(names.iter().map(|name| (name.clone(), StoredColumn::Skipped)));
    for (index, buffer) in buffers {
        let variable = &variables[index];
        let decoder = ColumnDecoder {
            dictionary: &dictionary,
            variable,
            name: &names[index],
            data,
            encoding,
            options,
        };
        let column = match buffer {
            ColumnBuffer::Numbers(values) => decoder.decode_numbers(values),
            ColumnBuffer::Text(cells, codes) => decoder.decode_strings(&cells.into_cells(), codes),
        };
        columns[index].1 = column.unwrap_or_else(StoredColumn::Unreadable);
    }
    let weight_index = variables.iter().position(|v| Some(v.slot) == dictionary.weight_slot);
    // A weight that the analysis requests needs no warning.
    let weight_name = weight_index.filter(|&index| options.columns.is_none() || !mask[index]);
    let warning = weight_name.map(|index| create_weight_warning(&names[index]));
    let labels =
        variables.iter().map(|variable| encoding.decode_text(variable.label).unwrap_or_default());
    let frame = build_frame(columns, row_count, true, options)?;
    Ok(frame.with_variable_labels(names.into_iter().zip(labels)).with_warnings(warning))
}

fn create_weight_warning(name: &str) -> Warning {
    let text = message!(
        "SPSS weights the rows of this file by `{name}`. To do so here, use {} or {}.",
        OptionName::Frequencies.with_value(name),
        OptionName::Weights.with_value(name)
    );
    Warning::new(WarningKind::Data, text)
}

fn find_encoding_name(dictionary: &FileDictionary) -> Option<String> {
    if let Some(name) = dictionary.encoding_name {
        return Some(String::from_utf8_lossy(name).trim_matches(['\0', ' ']).to_owned());
    }
    match dictionary.code_page? {
        // Old versions write 2 or 3, for ASCII, whatever the encoding is.
        ..=4 => None,
        65_001 => Some("utf-8".to_owned()),
        20_127 => Some("us-ascii".to_owned()),
        51_949 => Some("euc-kr".to_owned()),
        page @ 28_591..=28_605 => Some(format!("iso-8859-{}", page - 28_590)),
        page => Some(format!("cp{page}")),
    }
}

/// The string of `width` bytes at the start of `slots`, without its padding.
fn join_segments(slots: &[u8], width: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    for segment in slots.chunks(SEGMENT_WIDTH.next_multiple_of(SLOT_BYTES)) {
        let length = (width - bytes.len()).min(SEGMENT_WIDTH).min(segment.len());
        bytes.extend_from_slice(&segment[..length]);
        if bytes.len() == width {
            break;
        }
    }
    bytes.trim_ascii_end().to_vec()
}

/// Applies the missing values, the format and the value labels of one variable. A declared missing
/// value is data if `options` keeps it.
struct ColumnDecoder<'a> {
    dictionary: &'a FileDictionary<'a>,
    variable: &'a Variable<'a>,
    name: &'a str,
    data: Cursor<'a>,
    encoding: TextEncoding<'a>,
    options: &'a ReadOptions,
}

impl ColumnDecoder<'_> {
    fn decode_numbers(&self, mut values: Vec<f64>) -> Result<StoredColumn> {
        let decode_number = |bytes: &[u8]| Cursor { bytes, ..self.data }.read_number();
        let missing_values = self.variable.missing_values.iter().map(|bytes| decode_number(bytes));
        let missing_values = missing_values.collect::<Result<Vec<_>>>()?;
        let labels = self.decode_labels(decode_number)?;
        let is_kept = |value: f64| {
            let is_label_kept = |(code, label): &(f64, String)| {
                *code == value && self.options.is_kept_value(self.name, label)
            };
            !self.options.kept_values.is_empty()
                && (self.options.is_kept_value(self.name, &value.to_string())
                    || labels.iter().any(is_label_kept))
        };
        for value in &mut values {
            let is_declared = missing_values.contains(value)
                || self
                    .variable
                    .missing_range
                    .is_some_and(|(low, high)| (low..=high).contains(value));
            if *value == self.dictionary.system_missing || (is_declared && !is_kept(*value)) {
                *value = f64::NAN;
            }
        }
        if DATE_FORMATS.contains(&self.variable.format) {
            let to_epoch_days = |seconds: f64| (seconds - SECONDS_TO_1970) / SECONDS_PER_DAY;
            return Ok(StoredColumn::Dates(values.into_iter().map(to_epoch_days).collect()));
        }
        Ok(Labelled::from_numbers(values, labels))
    }

    fn decode_strings(&self, cells: &[Vec<u8>], codes: Vec<u32>) -> Result<StoredColumn> {
        let mut strings = Strings::decode_cells(cells, codes, self.encoding)?;
        let decode_value = |bytes: &[u8]| self.decode_text(bytes, "a declared value");
        let missing_values = self.variable.missing_values.iter().map(|bytes| decode_value(bytes));
        let missing_values = missing_values.collect::<Result<Vec<_>>>()?;
        let labels = self.decode_labels(decode_value)?;
        let is_kept = |value: &str| self.options.is_kept_value(self.name, value);
        strings.mask_cells(|cell| {
            missing_values.iter().any(|value| value == cell)
                && !is_kept(cell)
                && !labels.iter().any(|(code, label)| code == cell && is_kept(label))
        });
        Ok(Labelled::from_text(strings, labels))
    }

    fn decode_labels<T>(
        &self,
        decode_value: impl Fn(&[u8]) -> Result<T>,
    ) -> Result<Vec<(T, String)>> {
        let labels =
            self.variable.label_set.iter().flat_map(|&set| &self.dictionary.label_sets[set]);
        labels
            .map(|(value, label)| {
                Ok((decode_value(value)?, self.decode_text(label, "a value label")?))
            })
            .collect()
    }

    fn decode_text(&self, bytes: &[u8], subject: &str) -> Result<String> {
        self.encoding.decode_text(bytes).ok_or_else(|| self.encoding.create_error(subject))
    }
}
