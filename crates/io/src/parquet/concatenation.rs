//! Concatenates the chunks of a column, which can come from files with different types.

use std::mem::discriminant;

use clinfit_core::{Error, Result, kernel::with_capacity};
use clinfit_formula::{LabelOrder, Text};

use crate::stored::{StoredColumn, Strings, merge_dictionaries};

pub(super) fn concatenate_chunks(mut chunks: Vec<StoredColumn>) -> StoredColumn {
    if chunks.len() <= 1 {
        return chunks.pop().unwrap_or(StoredColumn::Numbers(Vec::new()));
    }
    try_concatenate(chunks).unwrap_or_else(StoredColumn::Unreadable)
}

fn try_concatenate(chunks: Vec<StoredColumn>) -> Result<StoredColumn> {
    use StoredColumn::{Categories, Cells, Dates, Flags, Numbers, Unreadable};
    // A file in which the column has only nulls can give it any type.
    let typed_chunks = Vec::from_iter(chunks.iter().filter(|chunk| !is_all_null(chunk)));
    if let Some(Unreadable(error)) = chunks.iter().find(|chunk| matches!(chunk, Unreadable(_))) {
        return Err(error.clone());
    }
    let first_chunk = typed_chunks.first().copied().unwrap_or(&chunks[0]);
    let are_all = |predicate: fn(&StoredColumn) -> bool| typed_chunks.iter().all(|c| predicate(c));
    let has_one_type = typed_chunks.iter().all(|c| discriminant(*c) == discriminant(first_chunk));
    match first_chunk {
        Numbers(_) if has_one_type => Ok(Numbers(concatenate_numbers(chunks))),
        Flags(_) if has_one_type => Ok(Flags(concatenate_numbers(chunks))),
        Dates(_) if has_one_type => Ok(Dates(concatenate_numbers(chunks))),
        Categories(categories) if has_one_type => {
            let is_sorted = |chunk: &&StoredColumn| matches!(chunk, Categories(other) if other.order == LabelOrder::Sorted);
            let order = if typed_chunks.iter().any(is_sorted) {
                LabelOrder::Sorted
            } else {
                categories.order
            };
            Ok(merge_dictionaries(convert_to_strings(chunks)?, order))
        }
        _ if are_all(|chunk| matches!(chunk, StoredColumn::Strings(_) | Categories(_))) => {
            Ok(StoredColumn::Strings(concatenate_strings(convert_to_strings(chunks)?)))
        }
        _ if are_all(|chunk| matches!(chunk, Numbers(_) | Cells(_))) => {
            Ok(Cells(concatenate_strings(convert_to_strings(chunks)?)))
        }
        _ => Err(Error::data("the column has different types in the directory's files")
            .remedy("Write every file with the same types")),
    }
}

fn is_all_null(chunk: &StoredColumn) -> bool {
    match chunk {
        StoredColumn::Numbers(values) => values.iter().all(|value| value.is_nan()),
        StoredColumn::Strings(strings) => strings.cells.is_empty(),
        StoredColumn::Categories(categories) => categories.strings.cells.is_empty(),
        _ => false,
    }
}

fn concatenate_numbers(chunks: Vec<StoredColumn>) -> Vec<f64> {
    let chunks = Vec::from_iter(chunks.into_iter().map(|chunk| match chunk {
        StoredColumn::Numbers(values)
        | StoredColumn::Flags(values)
        | StoredColumn::Dates(values) => values,
        nulls => vec![f64::NAN; nulls.into_strings().map_or(0, |strings| strings.codes.len())],
    }));
    let mut values = with_capacity(chunks.iter().map(Vec::len).sum());
    for chunk in chunks {
        values.extend(chunk);
    }
    values
}

fn convert_to_strings(chunks: Vec<StoredColumn>) -> Result<Vec<Strings>> {
    chunks.into_iter().map(StoredColumn::into_strings).collect()
}

fn concatenate_strings(chunks: Vec<Strings>) -> Strings {
    let mut result = Strings::default();
    for Strings { cells, codes } in chunks {
        let offset = result.cells.len() as u32;
        let shift_code = |code| if code == Text::MISSING { code } else { code + offset };
        result.codes.extend(codes.into_iter().map(shift_code));
        result.cells.extend(cells);
    }
    result
}
