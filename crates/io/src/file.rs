//! Loads a file into memory, and decompresses gzip.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::Path,
};

use crate::error::{create_corruption_error, create_read_error};
use clinfit_core::{
    Error, ErrorKind, Result,
    kernel::{map_items, zeros},
};
use flate2::bufread::MultiGzDecoder;

/// The maximum decompressed size of a workbook, a zsav file or a gzip file, in bytes.
pub const MAX_UNPACKED_BYTES: u64 = 2_000_000_000;

/// A file of at least this many bytes is read in parallel, in chunks of this size.
const CHUNK_BYTES: usize = 2 << 20;

pub(crate) enum FileContents {
    Small(Vec<u8>),
    /// The first `length` bytes of a buffer from core's `zeros`, whose page faults are cheaper.
    Large {
        storage: Vec<f64>,
        length: usize,
    },
}

impl FileContents {
    pub(crate) fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Small(bytes) => bytes,
            Self::Large { storage, length } => &bytemuck::cast_slice(storage)[..*length],
        }
    }
}

pub(crate) fn load_file(path: &Path) -> Result<FileContents> {
    read_contents(path).map_err(|cause| create_read_error(path, cause))
}

fn read_contents(path: &Path) -> io::Result<FileContents> {
    let length = usize::try_from(path.metadata()?.len()).unwrap_or_default();
    if length < CHUNK_BYTES {
        return std::fs::read(path).map(FileContents::Small);
    }
    // `try_reserve_exact` turns an allocation failure into an error, where `zeros` would abort.
    Vec::<u8>::new().try_reserve_exact(length)?;
    let mut storage = zeros(length.div_ceil(size_of::<f64>()));
    let chunks =
        bytemuck::cast_slice_mut(&mut storage)[..length].chunks_mut(CHUNK_BYTES).enumerate();
    let results = map_items(chunks, length, |(index, chunk): (usize, &mut [u8])| {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start((index * CHUNK_BYTES) as u64))?;
        file.read_exact(chunk)
    });
    results.into_iter().collect::<io::Result<()>>()?;
    Ok(FileContents::Large { storage, length })
}

/// Decompresses every member of a gzip file.
pub(crate) fn decompress_gzip(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut decompressed = Vec::new();
    let mut decoder = MultiGzDecoder::new(bytes).take(MAX_UNPACKED_BYTES + 1);
    if decoder.read_to_end(&mut decompressed).map_err(create_corruption_error)? as u64
        > MAX_UNPACKED_BYTES
    {
        let problem =
            format!("the file decompresses to over the limit of {MAX_UNPACKED_BYTES} bytes");
        return Err(Error::new(ErrorKind::Limit, problem).remedy("Decompress it with gzip first"));
    }
    Ok(decompressed)
}
