//! Converts Arrow record batches to a frame.

mod columns;
mod numbers;

use arrow_array::{Array, RecordBatch, RecordBatchReader};
use arrow_schema::Schema;
use clinfit_core::{Error, Result, kernel::map_items};
use clinfit_formula::Frame;

use crate::{
    options::ReadOptions,
    stored::{StoredColumn, build_frame, is_unnamed_index},
};

/// Reads every batch of `reader`, as [`read_record_batches`] does.
///
/// # Errors
/// If `reader` fails, or as [`read_record_batches`].
pub fn read_arrow(reader: impl RecordBatchReader, options: &ReadOptions) -> Result<Frame> {
    let schema = reader.schema();
    let batches = reader
        .collect::<Result<Vec<_>, _>>()
        .map_err(|cause| Error::data(format!("cannot read the record batches: {cause}")))?;
    read_record_batches(&schema, &batches, options)
}

/// Converts the columns of `batches` that `options` requests, in parallel. A column of an
/// unsupported type is an error only when it is used.
///
/// A `Float64` column in a single batch shares its buffer with the frame, unless a null or a
/// missing-value code must be replaced by NaN.
///
/// ```
/// use std::sync::Arc;
///
/// use clinfit_io::arrow_array::{ArrayRef, Int32Array, RecordBatch};
///
/// let ages: ArrayRef = Arc::new(Int32Array::from(vec![Some(61), None]));
/// let batch = RecordBatch::try_from_iter([("age", ages)])?;
/// let frame = clinfit_io::read_record_batches(&batch.schema(), &[batch], &Default::default())?;
/// assert_eq!(frame.column("age")?.show(0).as_deref(), Some("61"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If a batch does not match `schema`, or if `options` names a sheet or an unknown column.
pub fn read_record_batches(
    schema: &Schema,
    batches: &[RecordBatch],
    options: &ReadOptions,
) -> Result<Frame> {
    options.reject_sheet("a data frame")?;
    let matches_schema = |batch: &RecordBatch| {
        let types = batch.columns().iter().map(|array| array.data_type());
        types.eq(schema.fields().iter().map(|field| field.data_type()))
    };
    if let Some(index) = batches.iter().position(|batch| !matches_schema(batch)) {
        let problem = format!("the types of record batch {} differ from the schema", index + 1);
        return Err(Error::data(problem).remedy("Cast every batch to one schema"));
    }
    let fields = schema.fields().iter().enumerate();
    let fields = Vec::from_iter(fields.filter(|(_, field)| !is_unnamed_index(field.name())));
    let names = Vec::from_iter(fields.iter().map(|(_, field)| field.name().clone()));
    let row_count: usize = batches.iter().map(RecordBatch::num_rows).sum();
    let tasks = fields.into_iter().zip(options.compute_column_mask(&names));
    let columns = map_items(tasks, row_count * names.len(), |((index, field), is_requested)| {
        if !is_requested {
            return StoredColumn::Skipped;
        }
        let arrays = Vec::from_iter(batches.iter().map(|batch| batch.column(index).as_ref()));
        columns::convert_column(field, &arrays)
    });
    let frame = build_frame(names.into_iter().zip(columns).collect(), row_count, false, options)?;
    options.finish_frame(frame)
}
