// The README's example needs this feature.
#![cfg_attr(feature = "delimited", doc = include_str!("../README.md"))]
#![cfg_attr(not(feature = "delimited"), doc = "Reads clinical data files into a [`Frame`].")]
// A build with a subset of the format features leaves some shared helpers unused.
#![cfg_attr(
    not(all(
        feature = "arrow",
        feature = "delimited",
        feature = "excel",
        feature = "parquet",
        feature = "sas7bdat",
        feature = "spss",
        feature = "stata",
        feature = "xpt"
    )),
    allow(dead_code, unused_imports, unused_variables)
)]

#[cfg(feature = "arrow")]
mod arrow;
mod cells;
#[cfg(feature = "delimited")]
mod delimited;
mod encoding;
mod error;
#[cfg(feature = "excel")]
mod excel;
mod file;
mod format;
#[cfg(feature = "delimited")]
mod layout;
mod normalisation;
mod options;
#[cfg(feature = "parquet")]
mod parquet;
mod record;
mod sas;
#[cfg(feature = "spss")]
mod spss;
#[cfg(feature = "stata")]
mod stata;
mod stored;
mod table_selection;
mod text_encoding;

use std::path::Path;

#[cfg(feature = "parquet")]
pub use self::parquet::MAX_PARQUET_BYTES;
#[cfg(feature = "arrow")]
pub use arrow::{read_arrow, read_record_batches};
use clinfit_core::Result;
pub use clinfit_formula::Frame;
#[cfg(feature = "delimited")]
pub use delimited::{MAX_FIELD_COUNT, MAX_LINE_BYTES};
#[cfg(feature = "excel")]
pub use excel::MAX_SHEET_CELLS;
pub use file::MAX_UNPACKED_BYTES;
pub use options::{DateOrder, Decimal, ReadOptions};
#[cfg(feature = "arrow")]
pub use {arrow_array, arrow_schema};

/// Reads the file, or the directory of Parquet files, at `path`. Of a Parquet file it loads only the
/// requested columns.
///
/// # Errors
/// If `path` cannot be opened, or as [`read_bytes`].
pub fn read(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Frame> {
    let path = path.as_ref();
    #[cfg(feature = "parquet")]
    if path.is_dir() || parquet::is_parquet_file(path) {
        options.reject_sheet("the file")?;
        return options.finish_frame(parquet::read_path(path, options)?);
    }
    read_bytes(file::load_file(path)?.as_bytes(), options)
}

/// As [`read`], and calls `inspect` with all the bytes of the file, as for a checksum. Those of a
/// directory are its part files, concatenated in the order of their rows.
///
/// # Errors
/// As [`read`].
pub fn read_and_inspect(
    path: impl AsRef<Path>,
    options: &ReadOptions,
    inspect: impl FnOnce(&[u8]),
) -> Result<Frame> {
    let path = path.as_ref();
    #[cfg(feature = "parquet")]
    if path.is_dir() {
        let frame = read(path, options)?;
        let mut bytes = Vec::new();
        for part in parquet::list_part_files(path)? {
            bytes.extend_from_slice(file::load_file(&part)?.as_bytes());
        }
        inspect(&bytes);
        return Ok(frame);
    }
    let contents = file::load_file(path)?;
    inspect(contents.as_bytes());
    read_bytes(contents.as_bytes(), options)
}

/// Reads the contents of a file, which may be compressed with gzip.
///
/// # Errors
/// If the file is empty, corrupt, truncated or in an unknown format, exceeds a size limit, has rows
/// of unequal length or text that does not decode, or if `options` names a column or sheet that it
/// lacks.
pub fn read_bytes(bytes: &[u8], options: &ReadOptions) -> Result<Frame> {
    let decompressed = bytes
        .starts_with(format::GZIP_SIGNATURE)
        .then(|| file::decompress_gzip(bytes))
        .transpose()?;
    let bytes = decompressed.as_deref().unwrap_or(bytes);
    let frame = format::detect_format(bytes)?.read_frame(bytes, options)?;
    options.finish_frame(frame)
}
