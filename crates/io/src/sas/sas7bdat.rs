//! Reads SAS data sets. The `sas7bdat` crate locates the rows. Their bytes are decoded here,
//! because that crate decodes the Chinese and Japanese code pages incorrectly.

use std::ops::ControlFlow;

use clinfit_core::Result;
use clinfit_formula::Frame;
use encoding_rs::WINDOWS_1252;
use sas7bdat::{Dataset, Endianness};

use super::{
    frame_builder::FrameBuilder,
    variable::{Variable, VariableType},
};
use crate::{
    encoding::find_encoding,
    error::create_corruption_error,
    options::ReadOptions,
    text_encoding::{TextEncoding, decode_name},
};

/// The offset of the header byte that identifies the encoding.
const ENCODING_OFFSET: usize = 70;
/// SAS's code for the Windows-1252 encoding.
const WINDOWS_1252_CODE: u8 = 62;

pub(crate) fn read_frame(bytes: &[u8], options: &ReadOptions) -> Result<Frame> {
    let mut dataset = Dataset::from_bytes(bytes.to_vec()).map_err(create_corruption_error)?;
    let metadata = dataset.metadata().clone();
    let declared_encoding = metadata.encoding.as_deref().unwrap_or("UTF-8");
    let encoding = options.resolve_encoding()?.or_else(|| find_encoding(declared_encoding));
    let encoding =
        encoding.map_or(TextEncoding::Unsupported(declared_encoding), TextEncoding::Supported);
    let has_ascii_texts = dataset
        .columns()
        .iter()
        .flat_map(|column| column.label.iter().chain([&column.name]))
        .all(|text| text.is_ascii());
    if !has_ascii_texts {
        // Windows-1252 maps every byte to a character, so encoding the names again recovers their
        // bytes.
        let mut patched_bytes = bytes.to_vec();
        patched_bytes[ENCODING_OFFSET] = WINDOWS_1252_CODE;
        dataset = Dataset::from_bytes(patched_bytes).map_err(create_corruption_error)?;
    }
    let variables = dataset.columns().iter().map(|column| {
        let kind = match column.logical_type.is_numeric() {
            true => VariableType::from_format(column.format.as_deref().unwrap_or_default()),
            false => VariableType::Text,
        };
        let start = column.offset as usize;
        let width = column.physical_width as usize;
        let name = decode_name(&WINDOWS_1252.encode(&column.name).0, encoding)?;
        let label = WINDOWS_1252.encode(column.label.as_deref().unwrap_or_default()).0;
        let label = encoding.decode_text(&label).unwrap_or_default();
        Ok(Variable { name, label, kind, bytes: start..start + width })
    });
    let decode_number = if metadata.endianness == Endianness::Big {
        decode_big_endian
    } else {
        decode_little_endian
    };
    let row_length = metadata.row_len as usize;
    let mut builder =
        FrameBuilder::new(variables.collect::<Result<_>>()?, row_length, decode_number, options)?;
    let mut row_count = 0;
    let scan_result = dataset.visit_raw_rows(|row| {
        if row.bytes.len() < row_length {
            return Ok(ControlFlow::Break(()));
        }
        builder.push_row(row.bytes);
        row_count += 1;
        Ok(ControlFlow::Continue(()))
    });
    scan_result.map_err(create_corruption_error)?;
    let expected_row_count = metadata.row_count.saturating_sub(metadata.deleted_row_count);
    if row_count != expected_row_count {
        return Err(create_corruption_error(format!(
            "expected {expected_row_count} rows, got {row_count}"
        )));
    }
    builder.into_frame(encoding)
}

/// Zero-extends a number that stores only its most significant bytes. SAS's missing values are NaNs
/// with a payload, and all become `f64::NAN`.
fn decode_truncated_float<'a>(most_significant_first: impl Iterator<Item = &'a u8>) -> f64 {
    let mut bytes = [0; 8];
    for (target, source) in bytes.iter_mut().zip(most_significant_first) {
        *target = *source;
    }
    Some(f64::from_be_bytes(bytes)).filter(|value| !value.is_nan()).unwrap_or(f64::NAN)
}

fn decode_big_endian(bytes: &[u8]) -> f64 {
    decode_truncated_float(bytes.iter())
}

fn decode_little_endian(bytes: &[u8]) -> f64 {
    decode_truncated_float(bytes.iter().rev())
}
