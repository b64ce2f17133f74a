//! Validates the length of each strL and label set before the `dta` crate reads it. The crate
//! allocates that many bytes first, so a corrupt length could exhaust the memory.

use std::{
    cell::RefCell,
    io::{self, Cursor, Read, Seek, SeekFrom},
};

use dta::stata::dta::{byte_order::ByteOrder, header::Header, release::Release};

use crate::error::ParseResult;

/// A cursor that can be examined while the crate reads from it.
pub(super) struct SharedCursor<'a>(RefCell<Cursor<&'a [u8]>>);

impl<'a> SharedCursor<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self(RefCell::new(Cursor::new(bytes)))
    }

    /// The unread bytes, after the tag `section_tag` if they start with it.
    fn peek_after(&self, section_tag: &[u8]) -> &'a [u8] {
        let cursor = self.0.borrow();
        let bytes = cursor.get_ref().get(cursor.position() as usize..).unwrap_or_default();
        bytes.strip_prefix(section_tag).unwrap_or(bytes)
    }

    pub(super) fn check_long_string(&self, header: &Header) -> ParseResult<()> {
        // The variable, the observation and the type precede the length.
        let offset = if header.release() >= Release::V118 { 13 } else { 9 };
        let entry = self.peek_after(b"<strls>").strip_prefix(b"GSO");
        check_length(entry.and_then(|entry| entry.get(offset..)), header)
    }

    pub(super) fn check_label_set(&self, header: &Header) -> ParseResult<()> {
        let bytes = self.peek_after(b"<value_labels>");
        let entry = match header.release() >= Release::V117 {
            true => bytes.strip_prefix(b"<lbl>"),
            // Earlier releases have 16-bit lengths.
            false => Some(bytes).filter(|_| header.release() >= Release::V108),
        };
        check_length(entry, header)
    }
}

/// Rejects `bytes` if they start with a 32-bit length that exceeds theirs.
fn check_length(bytes: Option<&[u8]>, header: &Header) -> ParseResult<()> {
    let Some((&word, remainder)) = bytes.and_then(<[u8]>::split_first_chunk) else { return Ok(()) };
    let length = match header.byte_order() {
        ByteOrder::BigEndian => u32::from_be_bytes(word),
        ByteOrder::LittleEndian => u32::from_le_bytes(word),
    };
    if length as usize > remainder.len() {
        return Err("a long string or a set of value labels extends past its end".into());
    }
    Ok(())
}

impl Read for &SharedCursor<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.borrow_mut().read(buffer)
    }
}

impl Seek for &SharedCursor<'_> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.0.borrow_mut().seek(position)
    }
}
