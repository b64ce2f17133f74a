//! Imports a Python data frame as record batches, which `clinfit-io` converts to a frame.

use std::{
    collections::BTreeSet,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use arrow_array::{
    Array, ArrayRef, Float64Array, NullArray, RecordBatch, RecordBatchReader, cast::AsArray,
    ffi_stream::RecordBatchStreamReader, types::Float64Type,
};
use arrow_pyarrow::FromPyArrow;
use arrow_schema::{ArrowError, Field, FieldRef, Schema};
use clinfit::{
    Error, Frame, Result,
    core::check_length,
    io::{ReadOptions, read_record_batches},
};
use pyo3::{
    prelude::*,
    types::{PyList, PyTuple},
};

use crate::{
    arrays::{build_dictionary, convert_list, copy_buffer},
    errors::to_exception,
};

/// A checksum reads this many consecutive values, in up to this many blocks of each column.
const CHECKSUM_BLOCK_LENGTH: usize = 256;
const MAX_CHECKSUM_BLOCK_COUNT: usize = 32;

/// The names, entries and tables of `clinfit._input.ExportedColumns`, which describes them.
type ExportedColumns<'py> = (Option<Vec<String>>, Vec<Bound<'py, PyAny>>, Vec<Bound<'py, PyAny>>);

/// The values of one column, in consecutive arrays.
#[derive(Clone)]
struct ChunkedColumn {
    field: FieldRef,
    chunks: Vec<ArrayRef>,
}

impl ChunkedColumn {
    fn from_array(name: &str, array: ArrayRef, is_ordered: bool) -> Self {
        let field =
            Field::new(name, array.data_type().clone(), true).with_dict_is_ordered(is_ordered);
        Self { field: Arc::new(field), chunks: vec![array] }
    }

    fn iter_chunk_ends(&self) -> impl Iterator<Item = usize> {
        self.chunks.iter().scan(0, |end, chunk| {
            *end += chunk.len();
            Some(*end)
        })
    }

    /// The values between consecutive `ends`, which include the end of every chunk.
    fn split_at_ends(&self, ends: &BTreeSet<usize>) -> Vec<ArrayRef> {
        let mut slices = Vec::new();
        for (chunk, chunk_end) in self.chunks.iter().zip(self.iter_chunk_ends()) {
            let chunk_start = chunk_end - chunk.len();
            let mut start = chunk_start;
            for &end in ends.range(chunk_start + 1..).take_while(|&&end| end <= chunk_end) {
                slices.push(chunk.slice(start - chunk_start, end - start));
                start = end;
            }
        }
        slices
    }
}

/// The columns of a Python data frame. It is converted without the GIL.
pub(crate) struct ImportedColumns {
    /// Each name with its values, unless it was not requested or cannot be converted.
    columns: Vec<(String, Option<ChunkedColumn>)>,
    /// The columns that cannot be converted, which is an error only if they are used.
    errors: Vec<(String, Error)>,
    /// Whether the values are still in the caller's memory.
    pub(crate) is_shared: bool,
}

impl ImportedColumns {
    /// Calls `export` with the names that `options` requests.
    pub(crate) fn new(export: &Bound<'_, PyAny>, options: &ReadOptions) -> PyResult<Self> {
        let (names, entries, streams): ExportedColumns =
            export.call1((options.columns.as_ref(),))?.extract()?;
        let streams = streams.iter().map(read_stream).collect::<PyResult<Vec<_>>>()?;
        let mut imported =
            Self { columns: Vec::new(), errors: Vec::new(), is_shared: !streams.is_empty() };
        let Some(names) = names else {
            let columns = streams.into_iter().flatten();
            imported
                .columns
                .extend(columns.map(|column| (column.field.name().clone(), Some(column))));
            return Ok(imported);
        };
        for (name, entry) in names.into_iter().zip(entries) {
            let column = match import_entry(&name, &entry, &streams)? {
                Some(Err(error)) => {
                    imported.errors.push((name.clone(), error.in_column(&name)));
                    None
                }
                column => column.and_then(Result::ok),
            };
            imported.columns.push((name, column));
        }
        Ok(imported)
    }

    fn iter_columns(&self) -> impl Iterator<Item = &ChunkedColumn> {
        self.columns.iter().filter_map(|(_, column)| column.as_ref())
    }

    /// The number of values, in all columns.
    pub(crate) fn count_cells(&self) -> usize {
        self.iter_columns().flat_map(|column| &column.chunks).map(|chunk| chunk.len()).sum()
    }

    /// The same columns, without any numbers that a frame would share with the caller.
    pub(crate) fn into_owned(mut self) -> Self {
        let columns = self.columns.iter_mut().filter_map(|(_, column)| column.as_mut());
        for chunk in columns.filter(|_| self.is_shared).flat_map(|column| &mut column.chunks) {
            if let Some(numbers) = chunk.as_primitive_opt::<Float64Type>() {
                let values = numbers.values().to_vec().into();
                *chunk = Arc::new(Float64Array::new(values, numbers.nulls().cloned()));
            }
        }
        Self { is_shared: false, ..self }
    }

    pub(crate) fn into_frame(self, options: &ReadOptions) -> Result<Frame> {
        let count_rows = |column: &ChunkedColumn| column.iter_chunk_ends().last().unwrap_or(0);
        let row_count = self.iter_columns().next().map_or(0, count_rows);
        for column in self.iter_columns() {
            check_length(column.field.name(), count_rows(column), row_count)?;
        }
        let ends =
            BTreeSet::from_iter(self.iter_columns().flat_map(ChunkedColumn::iter_chunk_ends));
        let mut fields = Vec::new();
        let mut slices_by_column = Vec::new();
        for (name, column) in self.columns {
            let column = column.unwrap_or_else(|| {
                ChunkedColumn::from_array(&name, Arc::new(NullArray::new(row_count)), false)
            });
            slices_by_column.push(column.split_at_ends(&ends));
            fields.push(column.field);
        }
        let schema = Arc::new(Schema::new(fields));
        let build_batch = |index: usize| {
            let arrays = slices_by_column.iter().map(|slices| slices[index].clone()).collect();
            RecordBatch::try_new(schema.clone(), arrays).map_err(create_import_error)
        };
        let batches = (0..ends.range(1..).count()).map(build_batch).collect::<Result<Vec<_>>>()?;
        let mut frame = read_record_batches(&schema, &batches, options)?;
        for (name, error) in self.errors {
            frame = frame.with_unreadable_column(&name, error);
        }
        Ok(frame)
    }
}

fn create_import_error(cause: impl std::fmt::Display) -> Error {
    Error::data(format!("cannot read the data frame: {cause}"))
}

/// The column that `entry` describes, or `None` if it was not requested.
fn import_entry(
    name: &str,
    entry: &Bound<'_, PyAny>,
    streams: &[Vec<ChunkedColumn>],
) -> PyResult<Option<Result<ChunkedColumn>>> {
    let mut is_ordered = false;
    let array = if entry.is_none() {
        return Ok(None);
    } else if let Ok(items) = entry.cast::<PyList>() {
        convert_list(items)?
    } else if let Ok(tuple) = entry.cast::<PyTuple>() {
        if tuple.len() == 2 {
            let (stream_index, index): (usize, usize) = tuple.extract()?;
            let ChunkedColumn { field, chunks } = streams[stream_index][index].clone();
            let field = Arc::new(Field::clone(&field).with_name(name));
            return Ok(Some(Ok(ChunkedColumn { field, chunks })));
        }
        is_ordered = tuple.get_item(2)?.is_truthy()?;
        match convert_list(tuple.get_item(1)?.cast()?)? {
            Ok(categories) => build_dictionary(&tuple.get_item(0)?, categories)?,
            Err(error) => Err(error),
        }
    } else {
        Ok(copy_buffer(entry)?)
    };
    Ok(Some(array.map(|array| ChunkedColumn::from_array(name, array, is_ordered))))
}

/// The columns of `table`, which has the Arrow C stream interface.
fn read_stream(table: &Bound<'_, PyAny>) -> PyResult<Vec<ChunkedColumn>> {
    let reader = RecordBatchStreamReader::from_pyarrow_bound(table)?;
    let schema = reader.schema();
    // The producer may compute its batches on threads that need the GIL.
    let batches = (table.py().detach(|| reader.collect::<Result<Vec<_>, ArrowError>>()))
        .map_err(|cause| to_exception(create_import_error(cause)))?;
    let collect_column = |(index, field): (usize, &FieldRef)| ChunkedColumn {
        field: field.clone(),
        chunks: batches.iter().map(|batch| batch.column(index).clone()).collect(),
    };
    Ok(schema.fields().iter().enumerate().map(collect_column).collect())
}

/// A checksum of the numbers of `frame`, which detects a change to memory that the caller shares with
/// it. It reads a sample of a long column, because a whole pass would add a fifth to a fit's time. That
/// detects a refilled, shuffled or rescaled array, and can miss a change to a few values.
pub(crate) fn compute_checksum(frame: &Frame) -> u64 {
    let mut hasher = DefaultHasher::new();
    let block_count = frame.row_count().div_ceil(CHECKSUM_BLOCK_LENGTH);
    let block_step = block_count.div_ceil(MAX_CHECKSUM_BLOCK_COUNT).max(1);
    for values in frame.columns().filter_map(|(_, column)| column.values()) {
        let sample = values.chunks(CHECKSUM_BLOCK_LENGTH).step_by(block_step);
        // Fletcher's two sums, so that the order matters. A small whole number has only high bits,
        // which the sums would lose by overflow.
        let mut sums = [0_u64; 2];
        for block in sample {
            for value in block {
                sums[0] = sums[0].wrapping_add(value.to_bits() ^ (value.to_bits() >> 32));
                sums[1] = sums[1].wrapping_add(sums[0]);
            }
        }
        sums.hash(&mut hasher);
    }
    hasher.finish()
}
