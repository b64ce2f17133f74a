//! Decompresses the pages of a column chunk. The `parquet` crate's own zstd codec needs a C
//! compiler, so the crate is told that no page is compressed.

use std::{collections::VecDeque, io::Read, sync::Arc};

use bytes::Bytes;
use clinfit_core::Result;
use flate2::bufread::MultiGzDecoder;
use parquet::{
    basic::{CompressionCodec, Encoding},
    column::page::{Page, PageMetadata, PageReader},
    errors::{ParquetError, Result as ParquetResult},
    file::{metadata::ColumnChunkMetaData, serialized_reader::SerializedPageReader},
};

pub(super) use crate::error::ParseResult;
use crate::error::create_file_error;

const SIZE_MISMATCH: &str = "a page is larger than its column declares";

/// Decompresses a page. It fails or stops early if the result exceeds the given number of bytes.
type Codec = fn(&[u8], usize) -> ParseResult<Vec<u8>>;

/// The function that decompresses `codec`, or `None` if the pages are not compressed.
pub(super) fn select_codec(codec: CompressionCodec) -> Result<Option<Codec>> {
    match codec {
        CompressionCodec::UNCOMPRESSED => Ok(None),
        CompressionCodec::SNAPPY => Ok(Some(decompress_snappy)),
        CompressionCodec::GZIP => Ok(Some(decompress_gzip)),
        CompressionCodec::ZSTD => Ok(Some(decompress_zstd)),
        CompressionCodec::LZ4_RAW => Ok(Some(decompress_lz4)),
        CompressionCodec::BROTLI | CompressionCodec::LZO | CompressionCodec::LZ4 => {
            Err(create_file_error(
                format!("the Parquet compression {codec:?} is not supported"),
                "Write the file with snappy, zstd or gzip",
            ))
        }
    }
}

fn decompress_snappy(input: &[u8], max_length: usize) -> ParseResult<Vec<u8>> {
    if snap::raw::decompress_len(input)? > max_length {
        return Err(SIZE_MISMATCH.into());
    }
    Ok(snap::raw::Decoder::new().decompress_vec(input)?)
}

fn decompress_gzip(input: &[u8], max_length: usize) -> ParseResult<Vec<u8>> {
    let mut output = Vec::new();
    MultiGzDecoder::new(input).take(max_length as u64 + 1).read_to_end(&mut output)?;
    Ok(output)
}

fn decompress_zstd(mut input: &[u8], max_length: usize) -> ParseResult<Vec<u8>> {
    let mut output = Vec::new();
    while !input.is_empty() && output.len() <= max_length {
        let remaining_length = (max_length - output.len()) as u64;
        let decoder = ruzstd::decoding::StreamingDecoder::new(&mut input)?;
        decoder.take(remaining_length + 1).read_to_end(&mut output)?;
    }
    Ok(output)
}

/// An LZ4 block does not record its length, so the buffer grows until the block fits.
fn decompress_lz4(input: &[u8], max_length: usize) -> ParseResult<Vec<u8>> {
    let mut capacity = input.len();
    loop {
        capacity = (4 * capacity).min(max_length);
        let mut output = vec![0; capacity];
        match lz4_flex::block::decompress_into(input, &mut output) {
            Ok(length) => {
                output.truncate(length);
                return Ok(output);
            }
            Err(lz4_flex::block::DecompressError::OutputTooSmall { .. })
                if capacity < max_length => {}
            Err(cause) => return Err(cause.into()),
        }
    }
}

/// The decompressed pages of a column chunk.
pub(super) struct Pages(VecDeque<Page>);

impl Pages {
    /// Splits `bytes`, which are those of `chunk`, into pages with `row_count` values in all.
    pub(super) fn parse(
        bytes: Vec<u8>,
        chunk: &ColumnChunkMetaData,
        row_count: usize,
        codec: Option<Codec>,
    ) -> ParseResult<Self> {
        let rebased_chunk = (chunk.clone().into_builder())
            .set_compression_codec(CompressionCodec::UNCOMPRESSED)
            .set_dictionary_page_offset(None)
            .set_data_page_offset(0)
            .build()?;
        let bytes = Arc::new(Bytes::from(bytes));
        let mut remaining_length = usize::try_from(chunk.uncompressed_size())?;
        let mut pages = VecDeque::new();
        let mut value_count = 0;
        for page in SerializedPageReader::new(bytes, &rebased_chunk, row_count, None)? {
            let mut page = page?;
            if let Some(codec) = codec {
                decompress_page(&mut page, codec, remaining_length)?;
                remaining_length =
                    remaining_length.checked_sub(page.buffer().len()).ok_or(SIZE_MISMATCH)?;
            }
            // The decoder allocates a dictionary of the declared length.
            if !page.is_dictionary_page() {
                value_count += page.num_values() as usize;
            } else if page.num_values() as usize > page.buffer().len() {
                return Err("a dictionary has more values than bytes".into());
            }
            pages.push_back(page);
        }
        if value_count != row_count {
            return Err(format!("expected {row_count} values, got {value_count}").into());
        }
        Ok(Self(pages))
    }

    /// The dictionary as a data page without nulls, and the number of its values.
    pub(super) fn extract_dictionary(&self) -> Option<(Self, usize)> {
        let Page::DictionaryPage { buf, num_values, .. } = self.0.front()? else { return None };
        let page = Page::DataPage {
            buf: buf.clone(),
            num_values: *num_values,
            encoding: Encoding::PLAIN,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        Some((Self([page].into()), *num_values as usize))
    }
}

fn decompress_page(page: &mut Page, codec: Codec, max_length: usize) -> ParseResult<()> {
    // In version 2, the levels before the values are not compressed.
    let (buffer, level_length) = match page {
        Page::DataPageV2 { is_compressed: false, .. } => return Ok(()),
        Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } => {
            (buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize)
        }
        Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, 0),
    };
    let (levels, input) = buffer.split_at_checked(level_length).ok_or("a page is too short")?;
    if !input.is_empty() {
        let values = codec(input, max_length)?;
        *buffer = if levels.is_empty() { values } else { [levels, &values].concat() }.into();
    }
    Ok(())
}

impl Iterator for Pages {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.pop_front().map(Ok)
    }
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        Ok(self.0.pop_front())
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        Ok(self.0.front().map(|page| PageMetadata {
            num_rows: None,
            num_levels: Some(page.num_values() as usize),
            is_dict: page.is_dictionary_page(),
        }))
    }

    fn skip_next_page(&mut self) -> Result<(), ParquetError> {
        self.0.pop_front();
        Ok(())
    }
}
