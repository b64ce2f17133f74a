//! Reads SAS transport files, versions 5 and 8, as specified in SAS's technical note TS-140.
//!
//! The file is a sequence of 80-byte records. Each data set has header records, a descriptor for
//! each variable, and then its contiguous rows, padded with spaces to a multiple of the record
//! size.

use clinfit_core::Result;
use clinfit_formula::Frame;
use encoding_rs::UTF_8;

use super::{
    frame_builder::FrameBuilder,
    variable::{Variable, VariableType},
};
use crate::{
    error::create_corruption_error,
    options::ReadOptions,
    table_selection::select_table,
    text_encoding::{TextEncoding, decode_name},
};

const RECORD_BYTES: usize = 80;

/// The name in a header record, such as `MEMBER`.
fn parse_header_name(record: &[u8]) -> Option<&[u8]> {
    let remainder = record.strip_prefix(b"HEADER RECORD*******")?;
    remainder
        .get(8..)?
        .starts_with(b"HEADER RECORD!!!!!!!")
        .then(|| remainder[..8].trim_ascii_end())
}

/// The offset of each header record whose name is in `names`.
fn find_headers<'a>(bytes: &'a [u8], names: [&'a [u8]; 2]) -> impl Iterator<Item = usize> + 'a {
    let has_name = move |offset: &usize| {
        parse_header_name(&bytes[*offset..]).is_some_and(|name| names.contains(&name))
    };
    (0..bytes.len()).step_by(RECORD_BYTES).filter(has_name)
}

fn parse_integer(digits: &[u8]) -> Option<usize> {
    str::from_utf8(digits).ok()?.trim().parse().ok()
}

pub(crate) fn read_frame(bytes: &[u8], options: &ReadOptions) -> Result<Frame> {
    if !bytes.len().is_multiple_of(RECORD_BYTES) {
        return Err(create_corruption_error(
            "its length is not a multiple of the 80-byte record size",
        ));
    }
    let encoding = TextEncoding::Supported(options.resolve_encoding()?.unwrap_or(UTF_8));
    let mut member_offsets: Vec<_> = find_headers(bytes, [b"MEMBER", b"MEMBV8"]).collect();
    member_offsets.push(bytes.len());
    let members = member_offsets
        .windows(2)
        .map(|offsets| Member::new(&bytes[offsets[0]..offsets[1]], encoding));
    let members: Vec<_> = members.collect::<Result<_>>()?;
    if members.is_empty() {
        return Err(create_corruption_error("it contains no data set"));
    }
    let names: Vec<_> = members.iter().map(|member| member.name.clone()).collect();
    select_table(options, &names, |index| members[index].read_frame(encoding, options).map(Some))
}

/// The label and the format of a variable, if either is too long for its descriptor.
struct LongTexts<'a> {
    variable_number: usize,
    label: &'a [u8],
    format: &'a [u8],
}

/// Reads any `LABELV8` or `LABELV9` section of a data set's headers. An entry starts with 16-bit
/// integers: the variable's number, the lengths of its name and label, and in `LABELV9` those of its
/// format and informat. Those texts follow.
fn read_long_texts(headers: &[u8]) -> Option<Vec<LongTexts<'_>>> {
    let Some(start) = find_headers(headers, [b"LABELV8", b"LABELV9"]).next() else {
        return Some(Vec::new());
    };
    let integer_count = if parse_header_name(&headers[start..])? == b"LABELV9" { 5 } else { 3 };
    let count_field = str::from_utf8(headers.get(start + 48..start + RECORD_BYTES)?).ok()?;
    let entry_count: usize = count_field.split_whitespace().next()?.parse().ok()?;
    let mut remainder = &headers[start + RECORD_BYTES..];
    let mut entries = Vec::new();
    for _ in 0..entry_count {
        let (integers, _) = remainder.split_off(..2 * integer_count)?.as_chunks();
        let [variable_number, name_length, label_length, format_length, informat_length] =
            std::array::from_fn(|index| {
                integers.get(index).map_or(0, |&bytes| usize::from(u16::from_be_bytes(bytes)))
            });
        remainder.split_off(..name_length)?;
        let label = remainder.split_off(..label_length)?;
        let format = remainder.split_off(..format_length)?;
        remainder.split_off(..informat_length)?;
        entries.push(LongTexts { variable_number, label, format });
    }
    Some(entries)
}

/// One data set.
struct Member<'a> {
    name: String,
    is_version_8: bool,
    descriptors: Vec<&'a [u8]>,
    long_texts: Vec<LongTexts<'a>>,
    data: &'a [u8],
    /// The number of rows, which only some writers of version 8 record.
    declared_row_count: Option<usize>,
}

impl<'a> Member<'a> {
    fn new(bytes: &'a [u8], encoding: TextEncoding) -> Result<Self> {
        let is_version_8 = parse_header_name(bytes) == Some(b"MEMBV8");
        let parse_headers = || {
            let descriptor_size = parse_integer(bytes.get(74..78)?)
                .filter(|descriptor_size| matches!(descriptor_size, 136 | 140))?;
            let name =
                bytes.get(2 * RECORD_BYTES + 8..)?.get(..if is_version_8 { 32 } else { 8 })?;
            let descriptor_header_offset = find_headers(bytes, [b"NAMESTR", b"NAMSTV8"]).next()?;
            let variable_count =
                parse_integer(&bytes[descriptor_header_offset + 53..descriptor_header_offset + 58])
                    .filter(|&variable_count| variable_count > 0)?;
            let data_header_offset = find_headers(bytes, [b"OBS", b"OBSV8"]).next()?;
            let descriptors = bytes
                .get(descriptor_header_offset + RECORD_BYTES..data_header_offset)?
                .get(..variable_count * descriptor_size)?;
            let count_field =
                parse_integer(&bytes[data_header_offset + 48..data_header_offset + 63]);
            let declared_row_count = count_field.filter(|&row_count| is_version_8 && row_count > 0);
            Some((
                name,
                descriptors.chunks(descriptor_size),
                &bytes[data_header_offset + RECORD_BYTES..],
                declared_row_count,
            ))
        };
        let (name, descriptors, data, declared_row_count) = parse_headers()
            .ok_or_else(|| create_corruption_error("a data set's headers are incomplete"))?;
        let name = decode_name(name, encoding)?;
        let descriptors = descriptors.collect();
        let headers = &bytes[..bytes.len() - data.len()];
        // Only a lost format can change a value, so a malformed list of labels alone is ignored.
        let has_long_formats = find_headers(headers, [b"LABELV9"; 2]).next().is_some();
        let long_texts = read_long_texts(headers)
            .or_else(|| (!has_long_formats).then(Vec::new))
            .ok_or_else(|| create_corruption_error("the list of long formats is incomplete"))?;
        Ok(Self { name, is_version_8, descriptors, long_texts, data, declared_row_count })
    }

    /// Parses the `descriptor` of the variable at row offset `start`. The descriptor's position
    /// field is ignored: SAS stores its in-memory offset there, where numbers precede text.
    fn parse_variable(
        &self,
        descriptor: &[u8],
        start: usize,
        encoding: TextEncoding,
    ) -> Result<Variable> {
        let read_u16 =
            |offset: usize| u16::from_be_bytes([descriptor[offset], descriptor[offset + 1]]);
        let long_texts =
            self.long_texts.iter().find(|texts| texts.variable_number == usize::from(read_u16(6)));
        let long_format = long_texts.map(|texts| texts.format).filter(|text| !text.is_empty());
        let format = long_format.unwrap_or(&descriptor[56..64]);
        let long_label = long_texts.map(|texts| texts.label).filter(|text| !text.is_empty());
        let label =
            encoding.decode_text(long_label.unwrap_or(&descriptor[16..56])).unwrap_or_default();
        let kind = match read_u16(0) {
            1 => VariableType::from_format(&String::from_utf8_lossy(format)),
            2 => VariableType::Text,
            _ => return Err(create_corruption_error("a variable is of an unknown type")),
        };
        let long_name = self.is_version_8.then(|| decode_name(&descriptor[88..120], encoding));
        let long_name = long_name.transpose()?.filter(|name| !name.is_empty());
        let name = long_name.map_or_else(|| decode_name(&descriptor[8..16], encoding), Ok)?;
        Ok(Variable { name, label, kind, bytes: start..start + usize::from(read_u16(4)) })
    }

    fn read_frame(&self, encoding: TextEncoding, options: &ReadOptions) -> Result<Frame> {
        let mut variables = Vec::new();
        let mut row_length = 0;
        for descriptor in &self.descriptors {
            let variable = self.parse_variable(descriptor, row_length, encoding)?;
            row_length = variable.bytes.end;
            variables.push(variable);
        }
        let mut builder = FrameBuilder::new(variables, row_length, decode_ibm_float, options)?;
        // The padding is shorter than `RECORD_BYTES`, but can be longer than several rows.
        let unpadded_length =
            self.data.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1);
        let min_row_count = unpadded_length
            .max(self.data.len().saturating_sub(RECORD_BYTES - 1))
            .div_ceil(row_length);
        let row_count = self.declared_row_count.unwrap_or(min_row_count);
        if row_count > self.data.len() / row_length {
            return Err(create_corruption_error(format!(
                "the data ends before the end of row {row_count}"
            )));
        }
        if row_count < min_row_count {
            return Err(create_corruption_error(format!(
                "expected {row_count} rows, got at least {min_row_count}"
            )));
        }
        for row in self.data.chunks(row_length).take(row_count) {
            builder.push_row(row);
        }
        builder.into_frame(encoding)
    }
}

/// Decodes an IBM hexadecimal float, truncated to `bytes`: a sign, a base-16 exponent and a
/// fraction.
fn decode_ibm_float(bytes: &[u8]) -> f64 {
    let mut padded = [0; 8];
    padded[..bytes.len()].copy_from_slice(bytes);
    let fraction = u64::from_be_bytes(padded) & ((1 << 56) - 1);
    if fraction == 0 {
        return if matches!(padded[0], b'.' | b'_' | b'A'..=b'Z') { f64::NAN } else { 0.0 };
    }
    let exponent = 4 * (i64::from(padded[0] & 0x7f) - 64) - 56;
    let magnitude = fraction as f64 * f64::from_bits(((exponent + 1023) as u64) << 52);
    if padded[0] & 0x80 == 0 { magnitude } else { -magnitude }
}
