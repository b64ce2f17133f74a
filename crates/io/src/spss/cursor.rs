//! Reads the integers, numbers and strings of an SPSS file in its byte order.

use clinfit_core::Result;

use crate::error::create_corruption_error;

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    /// The bytes that are not yet read.
    pub(super) bytes: &'a [u8],
    pub(super) is_big_endian: bool,
}

impl<'a> Cursor<'a> {
    pub(super) fn read_bytes(&mut self, length: usize) -> Result<&'a [u8]> {
        (self.bytes.split_off(..length))
            .ok_or_else(|| create_corruption_error("an SPSS record ends early"))
    }

    pub(super) fn read_array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut array = [0; N];
        array.copy_from_slice(self.read_bytes(N)?);
        Ok(array)
    }

    pub(super) fn read_integer(&mut self) -> Result<i32> {
        let bytes = self.read_array()?;
        Ok(if self.is_big_endian { i32::from_be_bytes(bytes) } else { i32::from_le_bytes(bytes) })
    }

    pub(super) fn read_count(&mut self) -> Result<usize> {
        usize::try_from(self.read_integer()?)
            .map_err(|_| create_corruption_error("a count is negative"))
    }

    /// Reads a length, and that many bytes.
    pub(super) fn read_string(&mut self) -> Result<&'a [u8]> {
        let length = self.read_count()?;
        self.read_bytes(length)
    }

    pub(super) fn read_offset(&mut self) -> Result<u64> {
        Ok(self.read_number()?.to_bits())
    }

    pub(super) fn read_number(&mut self) -> Result<f64> {
        let bytes = self.read_array()?;
        Ok(self.decode_number(bytes))
    }

    pub(super) fn decode_number(&self, bytes: [u8; 8]) -> f64 {
        if self.is_big_endian { f64::from_be_bytes(bytes) } else { f64::from_le_bytes(bytes) }
    }

    pub(super) fn encode_number(&self, number: f64) -> [u8; 8] {
        if self.is_big_endian { number.to_be_bytes() } else { number.to_le_bytes() }
    }
}
