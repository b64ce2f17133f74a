//! One Parquet file: its metadata, and the chunks of its columns.

use std::{
    fmt::Display,
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::Path,
};

use clinfit_core::{Error, Result, kernel::map_items};
use foldhash::HashMap;
use parquet::file::metadata::{
    ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData,
};

use super::{
    arrow_schema::{ArrowField, parse_arrow_fields},
    column_type::ColumnType,
    pages::{Pages, ParseResult},
    range_index::RangeIndex,
    values::decode_chunk,
};
use crate::{
    error::{catch_decoder_panic, create_corruption_error, create_read_error},
    stored::{StoredColumn, Strings},
};

/// The length of the metadata, and the closing signature.
const FOOTER_BYTES: u64 = 8;

#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    Memory(&'a [u8]),
    File(&'a Path),
}

impl Source<'_> {
    fn measure_length(self) -> Result<u64> {
        match self {
            Self::Memory(bytes) => Ok(bytes.len() as u64),
            Self::File(path) => {
                Ok(path.metadata().map_err(|cause| create_read_error(path, cause))?.len())
            }
        }
    }

    /// The range must be within the source.
    fn read_range(self, start: u64, length: u64) -> ParseResult<Vec<u8>> {
        match self {
            Self::Memory(bytes) => Ok(bytes[start as usize..][..length as usize].to_vec()),
            Self::File(path) => {
                let mut bytes = vec![0; length as usize];
                let mut file = File::open(path)?;
                file.seek(SeekFrom::Start(start))?;
                file.read_exact(&mut bytes)?;
                Ok(bytes)
            }
        }
    }

    fn create_corruption_error(self, cause: impl Display) -> Error {
        match self {
            Self::Memory(_) => create_corruption_error(cause),
            Self::File(path) => create_corruption_error(format!("`{}`: {cause}", path.display())),
        }
    }
}

/// Where the values of a column are.
enum Location {
    /// The leaf column at this index.
    Leaf(usize, ColumnType),
    /// The name of a directory, which gives every row this value.
    PartitionKey(String),
    RangeIndex(RangeIndex),
    Unreadable(Error),
}

pub(super) struct Part<'a> {
    source: Source<'a>,
    length: u64,
    metadata: ParquetMetaData,
    names: Vec<String>,
    location_by_name: HashMap<String, Location>,
}

impl<'a> Part<'a> {
    /// Reads the metadata. Each of `partition_keys` is a further column, with one value.
    pub(super) fn open(source: Source<'a>, partition_keys: Vec<(String, String)>) -> Result<Self> {
        let length = source.measure_length()?;
        let (metadata, arrow_fields) = catch_decoder_panic(|| read_metadata(source, length))
            .map_err(|cause| source.create_corruption_error(cause))?;
        let schema = metadata.file_metadata().schema_descr();
        let leaf_by_root: HashMap<usize, usize> = (0..schema.num_columns())
            .map(|leaf| (schema.get_column_root_idx(leaf), leaf))
            .collect();
        let writer = metadata.file_metadata().created_by().unwrap_or_default();
        let mut names = Vec::new();
        let mut location_by_name = HashMap::default();
        for (root, field) in schema.root_schema().get_fields().iter().enumerate() {
            let leaf = leaf_by_root.get(&root).filter(|_| field.is_primitive());
            let location = match leaf {
                _ if location_by_name.contains_key(field.name()) => Location::Unreadable(
                    Error::data("the name is used twice").remedy("Rename one of the columns"),
                ),
                Some(&leaf) => {
                    ColumnType::new(&schema.column(leaf), arrow_fields.get(field.name()), writer)
                        .map_or_else(Location::Unreadable, |kind| Location::Leaf(leaf, kind))
                }
                None => {
                    Location::Unreadable(StoredColumn::create_type_error("list, map or struct"))
                }
            };
            names.push(field.name().to_owned());
            location_by_name.insert(field.name().to_owned(), location);
        }
        if let Some((name, index)) = RangeIndex::parse(metadata.file_metadata()) {
            names.push(name.clone());
            location_by_name.entry(name).or_insert(Location::RangeIndex(index));
        }
        for (name, value) in partition_keys {
            names.push(name.clone());
            location_by_name.entry(name).or_insert(Location::PartitionKey(value));
        }
        Ok(Self { source, length, metadata, names, location_by_name })
    }

    pub(super) fn iter_names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(String::as_str)
    }

    pub(super) fn row_count(&self) -> usize {
        self.metadata.file_metadata().num_rows() as usize
    }

    /// The number of bytes that the column `name` takes in memory.
    pub(super) fn measure_column(&self, name: &str) -> u64 {
        let value_bytes = (self.row_count() as u64).saturating_mul(size_of::<f64>() as u64);
        let Some(&Location::Leaf(leaf, _)) = self.location_by_name.get(name) else {
            return value_bytes;
        };
        let groups = self.metadata.row_groups().iter();
        let sizes = groups.map(|group| group.column(leaf).uncompressed_size() as u64);
        sizes.fold(0, u64::saturating_add).max(value_bytes)
    }

    /// The values of the column `name` in each row group.
    pub(super) fn read_chunks(&self, name: &str) -> Result<Vec<StoredColumn>> {
        let chunk = match self.location_by_name.get(name) {
            // Spark writes a file without rows for an empty partition.
            _ if self.row_count() == 0 => return Ok(Vec::new()),
            None => StoredColumn::Unreadable(
                Error::data("the column is in only some of the directory's files")
                    .remedy("Give every file the same columns"),
            ),
            Some(Location::Unreadable(error)) => StoredColumn::Unreadable(error.clone()),
            Some(Location::PartitionKey(value)) => StoredColumn::Cells(Strings {
                cells: vec![value.clone()],
                codes: vec![0; self.row_count()],
            }),
            Some(Location::RangeIndex(index)) => {
                StoredColumn::Numbers(index.list_values(self.row_count()))
            }
            Some(Location::Leaf(leaf, column_type)) => {
                let groups = self.metadata.row_groups().iter().filter(|group| group.num_rows() > 0);
                let chunks = map_items(groups, self.row_count(), |group| {
                    self.read_chunk(group, *leaf, column_type)
                });
                return chunks.into_iter().collect();
            }
        };
        Ok(vec![chunk])
    }

    fn read_chunk(
        &self,
        group: &RowGroupMetaData,
        leaf: usize,
        column_type: &ColumnType,
    ) -> Result<StoredColumn> {
        let chunk = group.column(leaf);
        let decompress = super::pages::select_codec(chunk.compression_codec())?;
        let row_count = group.num_rows() as usize;
        catch_decoder_panic(|| {
            let pages = Pages::parse(self.load_chunk(chunk)?, chunk, row_count, decompress)?;
            decode_chunk(pages, chunk.column_descr_ptr(), column_type, row_count)
        })
        .map_err(|cause| self.source.create_corruption_error(cause))
    }

    fn load_chunk(&self, chunk: &ColumnChunkMetaData) -> ParseResult<Vec<u8>> {
        // Some writers give an absent dictionary the offset 0.
        let dictionary_offset = chunk.dictionary_page_offset().filter(|&offset| offset > 0);
        let start = u64::try_from(dictionary_offset.unwrap_or(chunk.data_page_offset()))?;
        let length = u64::try_from(chunk.compressed_size())?;
        if start + length > self.length || chunk.file_path().is_some() {
            return Err("a column is outside the file".into());
        }
        self.source.read_range(start, length)
    }
}

fn read_metadata(
    source: Source,
    length: u64,
) -> ParseResult<(ParquetMetaData, HashMap<String, ArrowField>)> {
    const NO_FOOTER: &str = "it has no Parquet footer";
    let footer_start = length.checked_sub(FOOTER_BYTES).ok_or(NO_FOOTER)?;
    let footer = source.read_range(footer_start, FOOTER_BYTES)?;
    let metadata_length = footer.strip_suffix(b"PAR1").ok_or(NO_FOOTER)?;
    let metadata_length = u32::from_le_bytes(metadata_length.try_into()?).into();
    let start = footer_start.checked_sub(metadata_length).ok_or(NO_FOOTER)?;
    let metadata =
        ParquetMetaDataReader::decode_metadata(&source.read_range(start, metadata_length)?)?;
    let file = metadata.file_metadata();
    let add_rows = |sum: i64, group: &RowGroupMetaData| {
        let is_valid =
            group.num_rows() >= 0 && group.num_columns() == file.schema_descr().num_columns();
        sum.checked_add(group.num_rows()).filter(|_| is_valid)
    };
    if metadata.row_groups().iter().try_fold(0, add_rows) != Some(file.num_rows()) {
        return Err("its row groups do not match its schema and row count".into());
    }
    let mut entries = file.key_value_metadata().into_iter().flatten();
    let encoded_schema = entries.find(|entry| entry.key == "ARROW:schema");
    let arrow_fields = match encoded_schema.and_then(|entry| entry.value.as_deref()) {
        Some(text) => parse_arrow_fields(text).ok_or("its Arrow schema is invalid")?,
        None => HashMap::default(),
    };
    Ok((metadata, arrow_fields))
}
