//! Decompresses the rows of an SPSS system file.

use std::io::Read;

use clinfit_core::{Error, ErrorKind, Result};
use flate2::bufread::ZlibDecoder;

use super::{
    cursor::Cursor,
    dictionary::{Compression, FileDictionary, SLOT_BYTES},
};
use crate::{error::create_corruption_error, file::MAX_UNPACKED_BYTES};

type Slot = [u8; SLOT_BYTES];

/// Calls `visit_row` with each row of `data`, and returns their number.
pub(super) fn visit_rows(
    dictionary: &FileDictionary,
    data: Cursor,
    mut visit_row: impl FnMut(&[Slot]),
) -> Result<usize> {
    let mut row = Vec::with_capacity(dictionary.slot_count);
    let mut row_count = 0;
    let mut push_slot = |slot: Slot| {
        row.push(slot);
        if row.len() == dictionary.slot_count {
            visit_row(&row);
            row.clear();
            row_count += 1;
        }
    };
    match dictionary.compression {
        Compression::None => {
            for &slot in data.bytes.as_chunks().0 {
                push_slot(slot);
            }
        }
        Compression::Bytecode => expand_bytecode(dictionary, data, push_slot)?,
        Compression::Zlib => {
            let bytes = &inflate_blocks(data)?;
            expand_bytecode(dictionary, Cursor { bytes, ..data }, push_slot)?;
        }
    }
    match dictionary.row_count {
        Some(expected) if expected != row_count => {
            Err(create_corruption_error(format!("expected {expected} rows, got {row_count}")))
        }
        None if !row.is_empty() => Err(create_corruption_error("the last row is incomplete")),
        _ => Ok(row_count),
    }
}

/// The data are blocks of 8 commands, each followed by the slots that its commands copy.
fn expand_bytecode(
    dictionary: &FileDictionary,
    mut data: Cursor,
    mut push_slot: impl FnMut(Slot),
) -> Result<()> {
    while !data.bytes.is_empty() {
        for &command in data.read_bytes(SLOT_BYTES.min(data.bytes.len()))? {
            match command {
                0 => {}
                1..=251 => push_slot(data.encode_number(f64::from(command) - dictionary.bias)),
                252 => return Ok(()),
                253 => push_slot(data.read_array()?),
                254 => push_slot([b' '; SLOT_BYTES]),
                255 => push_slot(data.encode_number(dictionary.system_missing)),
            }
        }
    }
    Ok(())
}

/// Inflates the consecutive zlib streams between the header and the trailer of a zsav file.
fn inflate_blocks(mut data: Cursor) -> Result<Vec<u8>> {
    const HEADER_BYTES: u64 = 24;
    let blocks_offset = data.read_offset()?.saturating_add(HEADER_BYTES);
    let trailer_offset = data.read_offset()?;
    let trailer_length = data.read_offset()?;
    let mut blocks = data.read_bytes(trailer_offset.wrapping_sub(blocks_offset) as usize)?;
    data.read_bytes(trailer_length as usize)?;
    let mut output = Vec::new();
    while !blocks.is_empty() {
        let remaining_length = MAX_UNPACKED_BYTES - output.len() as u64;
        let mut decoder = ZlibDecoder::new(&mut blocks).take(remaining_length + 1);
        if decoder.read_to_end(&mut output).map_err(create_corruption_error)? as u64
            > remaining_length
        {
            let problem =
                format!("the file decompresses to over the limit of {MAX_UNPACKED_BYTES} bytes");
            return Err(Error::new(ErrorKind::Limit, problem).remedy("Save it as sav, not zsav"));
        }
    }
    Ok(output)
}
