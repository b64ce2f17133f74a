//! Reads Parquet files, and directories of them. The `parquet` crate parses the metadata and
//! decodes the pages, and only the requested columns are loaded.

mod arrow_schema;
mod column_type;
mod concatenation;
mod directory;
mod pages;
mod part;
mod range_index;
mod values;

use std::{fs::File, io::Read, path::Path};

use clinfit_core::{Error, ErrorKind, Result, kernel::map_items};
use clinfit_formula::Frame;
pub(crate) use directory::list_part_files;

use self::part::{Part, Source};
use crate::{
    cells::Dictionary,
    error::create_empty_error,
    format::PARQUET_SIGNATURE,
    options::ReadOptions,
    stored::{StoredColumn, build_frame, is_unnamed_index},
};

/// The maximum unpacked size of the columns that are read from Parquet, in bytes.
pub const MAX_PARQUET_BYTES: u64 = 8_000_000_000;

/// Whether `path` is a regular file with Parquet's signature.
pub(crate) fn is_parquet_file(path: &Path) -> bool {
    let mut signature = [0; PARQUET_SIGNATURE.len()];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut signature)).is_ok()
        && signature == PARQUET_SIGNATURE
}

pub(crate) fn read_frame(bytes: &[u8], options: &ReadOptions) -> Result<Frame> {
    read_parts(&[Part::open(Source::Memory(bytes), Vec::new())?], options)
}

/// Reads a file, or a directory of them.
pub(crate) fn read_path(root: &Path, options: &ReadOptions) -> Result<Frame> {
    let paths = if root.is_dir() { list_part_files(root)? } else { vec![root.to_owned()] };
    let parts = paths
        .iter()
        .map(|path| Part::open(Source::File(path), directory::parse_partition_keys(root, path)));
    read_parts(&parts.collect::<Result<Vec<_>>>()?, options)
}

/// Concatenates the rows of `parts`, matching their columns by name.
fn read_parts(parts: &[Part], options: &ReadOptions) -> Result<Frame> {
    let mut names = Dictionary::default();
    for name in parts.iter().flat_map(Part::iter_names).filter(|name| !is_unnamed_index(name)) {
        names.encode_cell(name);
    }
    let names = Vec::from_iter(names.into_cells().into_iter().map(str::to_owned));
    if names.is_empty() {
        return Err(create_empty_error());
    }
    let mask = options.compute_column_mask(&names);
    let requested_names = names.iter().zip(&mask).filter(|(_, is_requested)| **is_requested);
    let sizes =
        requested_names.flat_map(|(name, _)| parts.iter().map(|part| part.measure_column(name)));
    let byte_count = sizes.fold(0, u64::saturating_add);
    if byte_count > MAX_PARQUET_BYTES {
        let problem = format!(
            "the columns unpack to {byte_count} bytes, which is over the limit of {MAX_PARQUET_BYTES}"
        );
        return Err(Error::new(ErrorKind::Limit, problem).remedy("Read fewer rows or columns"));
    }
    let columns =
        map_items(names.into_iter().zip(mask), byte_count as usize, |(name, is_requested)| {
            let column =
                if is_requested { read_column(parts, &name)? } else { StoredColumn::Skipped };
            Ok((name, column))
        });
    let row_count = parts.iter().map(Part::row_count).sum();
    build_frame(columns.into_iter().collect::<Result<_>>()?, row_count, false, options)
}

fn read_column(parts: &[Part], name: &str) -> Result<StoredColumn> {
    let mut chunks = Vec::new();
    for part in parts {
        chunks.extend(part.read_chunks(name)?);
    }
    Ok(concatenation::concatenate_chunks(chunks))
}
