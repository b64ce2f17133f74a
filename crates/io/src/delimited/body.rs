//! Parses the rows after the header in parallel, directly into column buffers.
//!
//! The text is split into chunks at line terminators, and each chunk gets one buffer element per
//! line. If a split is inside a quoted field, the preceding chunk ends with an unclosed quote, and
//! the text is parsed again as one chunk.

use std::borrow::Cow;

use clinfit_core::{
    Result,
    kernel::{map_items, map_tasks, zeros},
};
use clinfit_formula::LineMap;

use super::{
    scanner::{Scanner, count_lines},
    spelling::SpellingFlags,
    syntax_error::SyntaxError,
};
use crate::{
    cells::{Dictionary, is_long_integer, parse_number},
    options::Decimal,
};

/// The approximate size of a chunk.
const CHUNK_BYTES: usize = 256 << 10;
/// The minimum size of a chunk for each column, because a chunk has a buffer for every column.
const MIN_CHUNK_BYTES_PER_COLUMN: usize = 512;

/// How to parse the fields of a column.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum ColumnPlan<'a> {
    Skip,
    /// Parse plain numbers, and treat these cell texts as missing.
    Numbers(Vec<&'a str>),
    Cells,
    /// The column is after the header's last field, so its fields must be empty.
    RequireEmpty,
}

/// A parsed column.
pub(super) enum ParsedColumn<'a> {
    Skipped,
    Numbers(Vec<f64>, SpellingFlags),
    /// A field was not a plain number, so the column must be parsed again as text.
    NonNumeric,
    /// The concatenated dictionaries of the chunks, and each row's index into them.
    Cells(Vec<Cow<'a, str>>, Vec<u32>),
}

pub(super) struct Body<'a> {
    pub(super) text: &'a str,
    pub(super) first_line: usize,
    pub(super) delimiter: u8,
    pub(super) decimal: Option<Decimal>,
}

pub(super) struct ParsedTable<'a> {
    pub(super) columns: Vec<ParsedColumn<'a>>,
    pub(super) lines: LineMap,
}

/// The output buffer of one column for one chunk.
enum ColumnBuffer<'a, 'b> {
    Skip,
    RequireEmpty,
    Numbers(&'b mut [f64], &'b [&'b str], SpellingFlags),
    NonNumeric,
    Cells(&'b mut [u32], Dictionary<Cow<'a, str>>),
}

/// The result of parsing one chunk. Its row and line numbers are relative to its start.
struct ParsedChunk<'a> {
    row_count: usize,
    line_count: usize,
    lines: LineMap,
    spelling_flags: Vec<SpellingFlags>,
    /// Each column's distinct cells, or `None` if a numeric column had another kind of field.
    cells: Vec<Option<Vec<Cow<'a, str>>>>,
}

fn split_into_chunks(text: &str, min_length: usize) -> Vec<&str> {
    let mut chunks = Vec::new();
    let mut remainder = text;
    while let Some(end) =
        remainder.as_bytes().get(min_length..).and_then(|tail| memchr::memchr(b'\n', tail))
    {
        let (chunk, suffix) = remainder.split_at(min_length + end + 1);
        chunks.push(chunk);
        remainder = suffix;
    }
    chunks.push(remainder);
    chunks
}

/// Removes the unused elements of each chunk whose `row_count` is less than its capacity.
fn compact_column<T: Copy>(values: &mut Vec<T>, capacities: &[usize], chunks: &[ParsedChunk]) {
    let mut source_index = 0;
    let mut target_index = 0;
    for (capacity, chunk) in capacities.iter().zip(chunks) {
        if source_index != target_index {
            values.copy_within(source_index..source_index + chunk.row_count, target_index);
        }
        source_index += capacity;
        target_index += chunk.row_count;
    }
    values.truncate(target_index);
}

/// Makes each of `columns` contiguous, and concatenates the dictionaries of its `chunks`.
fn merge_chunks<'a>(
    columns: &mut [ParsedColumn<'a>],
    capacities: &[usize],
    chunks: &mut [ParsedChunk<'a>],
) {
    for (index, column) in columns.iter_mut().enumerate() {
        match column {
            _ if chunks.iter().any(|chunk| chunk.cells[index].is_none()) => {
                *column = ParsedColumn::NonNumeric
            }
            ParsedColumn::Numbers(values, flags) => {
                compact_column(values, capacities, chunks);
                *flags = chunks
                    .iter()
                    .fold(*flags, |merged, chunk| merged.merge(chunk.spelling_flags[index]));
            }
            ParsedColumn::Cells(cells, codes) => {
                compact_column(codes, capacities, chunks);
                let mut remaining_codes = codes.iter_mut();
                for chunk in chunks.iter_mut() {
                    remaining_codes
                        .by_ref()
                        .take(chunk.row_count)
                        .for_each(|code| *code += cells.len() as u32);
                    cells.extend(chunk.cells[index].take().into_iter().flatten());
                }
            }
            _ => {}
        }
    }
}

impl<'a> Body<'a> {
    /// Parses the text, in which each row must have one field for each of `plans`.
    pub(super) fn parse(&self, plans: &[ColumnPlan]) -> Result<ParsedTable<'a>> {
        let chunk_bytes = CHUNK_BYTES.max(MIN_CHUNK_BYTES_PER_COLUMN * plans.len());
        self.parse_chunks(&split_into_chunks(self.text, chunk_bytes), plans)
    }

    fn parse_chunks(
        &self,
        chunk_texts: &[&'a str],
        plans: &[ColumnPlan],
    ) -> Result<ParsedTable<'a>> {
        let capacities = map_tasks(chunk_texts.len(), self.text.len(), |chunk_index| {
            let line_count = count_lines(chunk_texts[chunk_index].as_bytes())
                + usize::from(!chunk_texts[chunk_index].ends_with('\n'));
            // A row has at least one byte per field, which bounds the allocation for blank lines.
            line_count.min(chunk_texts[chunk_index].len() / plans.len() + 2)
        });
        let capacity = capacities.iter().sum();
        let allocate_column = |plan: &ColumnPlan| match plan {
            ColumnPlan::Skip | ColumnPlan::RequireEmpty => ParsedColumn::Skipped,
            ColumnPlan::Numbers(_) => {
                ParsedColumn::Numbers(zeros(capacity), SpellingFlags::default())
            }
            ColumnPlan::Cells => ParsedColumn::Cells(Vec::new(), vec![0; capacity]),
        };
        let mut columns: Vec<_> = plans.iter().map(allocate_column).collect();
        let buffers_by_chunk = partition_buffers(&mut columns, plans, &capacities);
        let tasks = chunk_texts.iter().zip(buffers_by_chunk);
        let results =
            map_items(tasks, self.text.len(), |(text, buffers)| self.parse_chunk(text, buffers));

        let mut chunks = Vec::new();
        let mut lines = LineMap::default();
        let mut row = 0;
        let mut line = self.first_line;
        for (chunk_index, result) in results.into_iter().enumerate() {
            let chunk = match result {
                Ok(chunk) => chunk,
                Err(SyntaxError::UnclosedQuote { .. }) if chunk_index + 1 < chunk_texts.len() => {
                    drop(columns);
                    return self.parse_chunks(&[self.text], plans);
                }
                Err(error) => return Err(error.into_error(line, plans.len())),
            };
            lines.append(&chunk.lines, row, line);
            row += chunk.row_count;
            line += chunk.line_count;
            chunks.push(chunk);
        }
        merge_chunks(&mut columns, &capacities, &mut chunks);
        Ok(ParsedTable { columns, lines })
    }

    fn parse_chunk(
        &self,
        text: &'a str,
        mut buffers: Vec<ColumnBuffer<'a, '_>>,
    ) -> Result<ParsedChunk<'a>, SyntaxError> {
        let mut scanner = Scanner::new(text, self.delimiter, 0);
        let mut row_count = 0;
        let mut lines = LineMap::default();
        while scanner.advance_to_record() {
            let line = scanner.line;
            let mut field_count = 0;
            let mut has_next_field = true;
            for buffer in &mut buffers {
                if let ColumnBuffer::Numbers(values, _, flags) = buffer
                    && let Some(value) = scanner.scan_number(self.decimal, flags)
                {
                    values[row_count] = value;
                } else {
                    self.store_field(scanner.scan_field()?, buffer, row_count, line)?;
                }
                field_count += 1;
                has_next_field = scanner.advance_field();
                if !has_next_field {
                    break;
                }
            }
            while has_next_field {
                scanner.scan_field()?;
                field_count += 1;
                has_next_field = scanner.advance_field();
            }
            if field_count != buffers.len() {
                let is_at_end = scanner.offset > text.len();
                return Err(SyntaxError::FieldCountMismatch { line, field_count, is_at_end });
            }
            lines.record_line(row_count, line);
            row_count += 1;
        }
        let into_cells = |buffer| match buffer {
            ColumnBuffer::NonNumeric => None,
            ColumnBuffer::Cells(_, dictionary) => Some(Dictionary::into_cells(dictionary)),
            _ => Some(Vec::new()),
        };
        let get_flags = |buffer: &ColumnBuffer| match buffer {
            ColumnBuffer::Numbers(.., flags) => *flags,
            _ => SpellingFlags::default(),
        };
        let spelling_flags = buffers.iter().map(get_flags).collect();
        let cells = buffers.into_iter().map(into_cells).collect();
        Ok(ParsedChunk { row_count, line_count: scanner.line, lines, spelling_flags, cells })
    }

    fn store_field(
        &self,
        field: Cow<'a, str>,
        buffer: &mut ColumnBuffer<'a, '_>,
        row: usize,
        line: usize,
    ) -> Result<(), SyntaxError> {
        match buffer {
            ColumnBuffer::Cells(codes, dictionary) => codes[row] = dictionary.encode_cell(field),
            ColumnBuffer::Numbers(values, missing_cells, flags) => {
                flags.add_field(field.trim());
                match parse_plain_number(&field, missing_cells, self.decimal) {
                    Some(value) => values[row] = value,
                    None => *buffer = ColumnBuffer::NonNumeric,
                }
            }
            ColumnBuffer::RequireEmpty if !field.trim().is_empty() => {
                return Err(SyntaxError::UnnamedField { line, value: field.into_owned() });
            }
            _ => {}
        }
        Ok(())
    }
}

/// The value of `field`, if it is missing or is a number that is unambiguous under `decimal`.
pub(super) fn parse_plain_number(
    field: &str,
    missing_cells: &[&str],
    decimal: Option<Decimal>,
) -> Option<f64> {
    let field = field.trim();
    if missing_cells.contains(&field) {
        return Some(f64::NAN);
    }
    let ambiguous_marks: &[char] = match decimal {
        Some(Decimal::Point) => &[','],
        Some(Decimal::Comma) => &['.'],
        None => &[',', '.'],
    };
    let is_plain = field.is_ascii() && !field.contains(ambiguous_marks) && !is_long_integer(field);
    is_plain.then(|| parse_number(field, decimal.unwrap_or(Decimal::Point)))?
}

/// Splits each of `columns` into one buffer per chunk. The result is indexed by chunk, then column.
fn partition_buffers<'a, 'b>(
    columns: &'b mut [ParsedColumn<'a>],
    plans: &'b [ColumnPlan<'b>],
    capacities: &[usize],
) -> Vec<Vec<ColumnBuffer<'a, 'b>>> {
    let mut buffers_by_chunk: Vec<Vec<ColumnBuffer>> =
        capacities.iter().map(|_| Vec::new()).collect();
    for (column, plan) in columns.iter_mut().zip(plans) {
        let (mut values, mut codes): (&mut [f64], &mut [u32]) = match column {
            ParsedColumn::Numbers(values, _) => (values, &mut []),
            ParsedColumn::Cells(_, codes) => (&mut [], codes),
            _ => (&mut [], &mut []),
        };
        for (chunk_buffers, &capacity) in buffers_by_chunk.iter_mut().zip(capacities) {
            chunk_buffers.push(match plan {
                ColumnPlan::Skip => ColumnBuffer::Skip,
                ColumnPlan::RequireEmpty => ColumnBuffer::RequireEmpty,
                ColumnPlan::Numbers(missing_cells) => {
                    let values = values.split_off_mut(..capacity).unwrap_or_default();
                    ColumnBuffer::Numbers(values, missing_cells, SpellingFlags::default())
                }
                ColumnPlan::Cells => {
                    let codes = codes.split_off_mut(..capacity).unwrap_or_default();
                    ColumnBuffer::Cells(codes, Dictionary::default())
                }
            });
        }
    }
    buffers_by_chunk
}
