//! Parses the records before the data of an SPSS system file.

use clinfit_core::Result;
use foldhash::HashMap;

use super::cursor::Cursor;
use crate::error::create_corruption_error;

/// A row is a sequence of slots of this many bytes.
pub(super) const SLOT_BYTES: usize = 8;
/// The width of each segment but the last of a string of over 255 bytes.
pub(super) const SEGMENT_WIDTH: usize = 255;
/// The number of segments is the width divided by this, rounded up.
const SEGMENT_COUNT_DIVISOR: usize = 252;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Compression {
    None,
    Bytecode,
    /// Bytecode in zlib blocks.
    Zlib,
}

/// A variable, with its text and its values still as the file's bytes.
#[derive(Default)]
pub(super) struct Variable<'a> {
    pub(super) name: &'a [u8],
    pub(super) label: &'a [u8],
    /// The index of its first slot in a row.
    pub(super) slot: usize,
    /// The bytes of a string, or 0 for a number.
    pub(super) width: usize,
    /// The type code of its print format.
    pub(super) format: u8,
    pub(super) missing_values: Vec<&'a [u8]>,
    pub(super) missing_range: Option<(f64, f64)>,
    /// An index into [`FileDictionary::label_sets`].
    pub(super) label_set: Option<usize>,
}

/// Pairs of a value and its label.
type LabelSet<'a> = Vec<(&'a [u8], &'a [u8])>;

pub(super) struct FileDictionary<'a> {
    pub(super) compression: Compression,
    /// What bytecode compression adds to a small integer.
    pub(super) bias: f64,
    pub(super) row_count: Option<usize>,
    pub(super) slot_count: usize,
    /// The slot of the variable that SPSS weights the rows by.
    pub(super) weight_slot: Option<usize>,
    pub(super) system_missing: f64,
    pub(super) encoding_name: Option<&'a [u8]>,
    pub(super) code_page: Option<i32>,
    pub(super) variables: Vec<Variable<'a>>,
    pub(super) label_sets: Vec<LabelSet<'a>>,
}

impl<'a> FileDictionary<'a> {
    /// Parses the dictionary, and returns it with a cursor at the start of the data.
    pub(super) fn parse(bytes: &'a [u8]) -> Result<(Self, Cursor<'a>)> {
        let mut cursor = Cursor { bytes, is_big_endian: false };
        let mut dictionary = Self::parse_header(&mut cursor)?;
        let mut extensions = Vec::new();
        loop {
            match cursor.read_integer()? {
                2 => dictionary.parse_variable(&mut cursor)?,
                3 => dictionary.parse_value_labels(&mut cursor)?,
                // Documents, in lines of 80 bytes.
                6 => {
                    let line_count = cursor.read_count()?;
                    cursor.read_bytes(line_count.saturating_mul(80))?;
                }
                7 => {
                    let subtype = cursor.read_integer()?;
                    let length = cursor.read_count()?.saturating_mul(cursor.read_count()?);
                    extensions
                        .push((subtype, Cursor { bytes: cursor.read_bytes(length)?, ..cursor }));
                }
                999 => break,
                other => {
                    return Err(create_corruption_error(format!(
                        "it has a record of type {other}"
                    )));
                }
            }
        }
        cursor.read_integer()?;
        dictionary.check_slots()?;
        // Record 14 uses the short names, 13 replaces them, and 21 and 22 use the long ones.
        extensions.sort_by_key(|&(subtype, _)| (subtype != 14, subtype));
        for (subtype, extension) in extensions {
            dictionary.parse_extension(subtype, extension)?;
        }
        Ok((dictionary, cursor))
    }

    fn parse_header(cursor: &mut Cursor<'a>) -> Result<Self> {
        // The signature and the product's name.
        cursor.read_bytes(64)?;
        // The layout code is 2 or 3.
        cursor.is_big_endian = !matches!(cursor.read_integer()?, 2 | 3);
        // The number of slots, which some writers get wrong.
        cursor.read_integer()?;
        let compression = match cursor.read_integer()? {
            0 => Compression::None,
            1 => Compression::Bytecode,
            2 => Compression::Zlib,
            _ => return Err(create_corruption_error("its compression is unknown")),
        };
        let weight_slot = cursor.read_count()?.checked_sub(1);
        let row_count = usize::try_from(cursor.read_integer()?).ok();
        let bias = cursor.read_number()?;
        // The date, the time and the file's label.
        cursor.read_bytes(84)?;
        Ok(Self {
            compression,
            bias,
            row_count,
            slot_count: 0,
            weight_slot,
            system_missing: f64::MIN,
            encoding_name: None,
            code_page: None,
            variables: Vec::new(),
            label_sets: Vec::new(),
        })
    }

    fn parse_variable(&mut self, cursor: &mut Cursor<'a>) -> Result<()> {
        let width = cursor.read_integer()?;
        let has_label = cursor.read_integer()? != 0;
        let missing_count = cursor.read_integer()?;
        let [_, format, ..] = cursor.read_integer()?.to_be_bytes();
        // The write format.
        cursor.read_integer()?;
        let name = cursor.read_bytes(SLOT_BYTES)?.trim_ascii_end();
        let mut variable = Variable { name, format, slot: self.slot_count, ..Variable::default() };
        if has_label {
            variable.label = cursor.read_string()?;
            cursor.read_bytes(variable.label.len().wrapping_neg() % 4)?;
        }
        let value_count = match missing_count {
            0..=3 => missing_count,
            -3 | -2 => {
                variable.missing_range = Some((cursor.read_number()?, cursor.read_number()?));
                -2 - missing_count
            }
            _ => return Err(create_corruption_error("a variable has over 3 missing values")),
        };
        for _ in 0..value_count {
            variable.missing_values.push(cursor.read_bytes(SLOT_BYTES)?);
        }
        self.slot_count += 1;
        // A width of -1 continues the previous string.
        if let Ok(width) = usize::try_from(width) {
            self.variables.push(Variable { width, ..variable });
        }
        Ok(())
    }

    fn parse_value_labels(&mut self, cursor: &mut Cursor<'a>) -> Result<()> {
        let mut labels = Vec::new();
        for _ in 0..cursor.read_count()? {
            let value = cursor.read_bytes(SLOT_BYTES)?;
            let length = usize::from(cursor.read_array::<1>()?[0]);
            labels.push((value, cursor.read_bytes(length)?));
            cursor.read_bytes((length + 1).wrapping_neg() % SLOT_BYTES)?;
        }
        if cursor.read_integer()? != 4 {
            return Err(create_corruption_error("value labels have no list of variables"));
        }
        for _ in 0..cursor.read_count()? {
            let slot_number = cursor.read_count()?;
            let index = (self.variables.binary_search_by_key(&slot_number, |v| v.slot + 1))
                .map_err(|_| create_corruption_error("value labels belong to no variable"))?;
            self.variables[index].label_set = Some(self.label_sets.len());
        }
        self.label_sets.push(labels);
        Ok(())
    }

    /// Rejects variables that do not fill the slots of a row exactly.
    fn check_slots(&self) -> Result<()> {
        let end_slot = self.variables.iter().try_fold(0, |slot, variable| {
            let is_valid = variable.slot == slot && variable.width <= SEGMENT_WIDTH;
            is_valid.then(|| slot + variable.width.div_ceil(SLOT_BYTES).max(1))
        });
        if end_slot == Some(self.slot_count) && self.slot_count > 0 {
            return Ok(());
        }
        Err(create_corruption_error("the variables do not fit in a row"))
    }

    fn parse_extension(&mut self, subtype: i32, mut cursor: Cursor<'a>) -> Result<()> {
        match subtype {
            3 => {
                cursor.read_bytes(7 * size_of::<i32>())?;
                self.code_page = Some(cursor.read_integer()?);
            }
            4 => self.system_missing = cursor.read_number()?,
            13 => {
                let long_names = parse_assignments(cursor.bytes);
                for variable in &mut self.variables {
                    let long_name = long_names.get(&variable.name.to_ascii_uppercase());
                    variable.name = long_name.unwrap_or(&variable.name);
                }
            }
            14 => self.join_segments(&parse_assignments(cursor.bytes))?,
            20 => self.encoding_name = Some(cursor.bytes),
            21 | 22 => {
                while !cursor.bytes.is_empty() {
                    self.parse_long_string_values(subtype, &mut cursor)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Replaces the segments of each string of over 255 bytes with one variable.
    fn join_segments(&mut self, width_by_name: &HashMap<Vec<u8>, &[u8]>) -> Result<()> {
        let create_error = || create_corruption_error("a long string does not match its segments");
        let mut segments = std::mem::take(&mut self.variables).into_iter();
        while let Some(mut variable) = segments.next() {
            if let Some(digits) = width_by_name.get(&variable.name.to_ascii_uppercase()) {
                let width: usize =
                    String::from_utf8_lossy(digits).parse().map_err(|_| create_error())?;
                let mut capacity = variable.width;
                for index in 1..width.div_ceil(SEGMENT_COUNT_DIVISOR) {
                    let segment = segments.next().filter(|_| capacity == index * SEGMENT_WIDTH);
                    capacity += segment.ok_or_else(create_error)?.width;
                }
                variable.width = width.min(capacity);
            }
            self.variables.push(variable);
        }
        Ok(())
    }

    /// Parses the value labels (record 21) or the missing values (22) of one string of over 8 bytes.
    fn parse_long_string_values(&mut self, subtype: i32, cursor: &mut Cursor<'a>) -> Result<()> {
        let name = cursor.read_string()?;
        let variable = (self.variables.iter_mut())
            .find(|variable| variable.width > 0 && variable.name.eq_ignore_ascii_case(name))
            .ok_or_else(|| create_corruption_error("a record names an unknown string variable"))?;
        if subtype == 21 {
            // The variable's width.
            cursor.read_integer()?;
            let labels = (0..cursor.read_count()?)
                .map(|_| Ok((cursor.read_string()?, cursor.read_string()?)));
            variable.label_set = Some(self.label_sets.len());
            self.label_sets.push(labels.collect::<Result<_>>()?);
            return Ok(());
        }
        let [count] = cursor.read_array()?;
        let length = cursor.read_count()?;
        for index in 0..count {
            // Some writers repeat the length before each value.
            let mut lookahead = *cursor;
            if index > 0 && lookahead.read_count().is_ok_and(|next| next == length) {
                *cursor = lookahead;
            }
            variable.missing_values.push(cursor.read_bytes(length)?);
        }
        Ok(())
    }
}

/// Parses tab-separated `NAME=VALUE` pairs. The names are converted to upper case.
fn parse_assignments(bytes: &[u8]) -> HashMap<Vec<u8>, &[u8]> {
    let pairs = bytes.split(|byte| matches!(byte, b'\t' | 0)).filter_map(|pair| {
        let (name, value) = pair.split_at(pair.iter().position(|&byte| byte == b'=')?);
        Some((name.to_ascii_uppercase(), &value[1..]))
    });
    pairs.collect()
}
