//! Reads the table in decoded text: finds its header and its extent, then parses its columns.

use std::borrow::Cow;

use clinfit_core::{Error, ErrorKind, Result, Warning, WarningKind};
use clinfit_formula::Frame;
use foldhash::HashSet;

use super::{
    body::Body,
    columns::read_columns,
    scanner::{MAX_FIELD_COUNT, Scanner},
    syntax_error::UnclosedQuote,
};
use crate::{
    cells::Conventions,
    layout::{
        HEAD_ROW_COUNT, SkipReason, SummaryRowFinder, TAIL_ROW_COUNT, classify_label,
        count_annotation_rows, find_header, report_skipped_lines,
    },
    options::{Decimal, ReadOptions},
    record::Record,
};

/// A body up to this size may have been edited manually, so every line is checked for a label such
/// as `Total`. In a larger one, only an atypical first or last row triggers that search.
const MAX_EDITED_BYTES: usize = 4 << 20;

/// A position in the text.
#[derive(Debug, Clone, Copy)]
struct Position {
    offset: usize,
    line: usize,
}

/// The source of the text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TextSource {
    Delimited,
    /// A sheet of a workbook.
    Workbook,
}

/// Text that contains a table, and possibly titles and notes.
pub(crate) struct TextTable<'a> {
    pub(crate) text: &'a str,
    /// The number of the text's first line.
    pub(crate) first_line: usize,
    pub(crate) delimiter: u8,
    pub(crate) origin: TextSource,
}

impl TextTable<'_> {
    pub(crate) fn read_frame(&self, options: &ReadOptions) -> Result<Frame> {
        let (mut head, end_positions) = self.scan_head(options)?;
        let header_index = find_header(&head, options)?;
        let body_index = header_index + 1 + count_annotation_rows(&head[header_index + 1..]);
        let get_reason =
            |index| if index < header_index { SkipReason::Title } else { SkipReason::Annotation };
        let preamble = (0..body_index).filter(|&index| index != header_index);
        let mut skipped =
            Vec::from_iter(preamble.map(|index| (head[index].line, get_reason(index))));
        let mut names = head[header_index].to_names();
        let mut sample = head.split_off(body_index);
        let Position { offset: start, line: first_line } = end_positions[body_index - 1];
        let body = TextTable { text: &self.text[start..], first_line, ..*self };

        let conventions = match self.origin {
            TextSource::Workbook => Conventions::from_workbook(&sample, options),
            _ => Conventions::new(&sample, self.delimiter == b',', options),
        };
        let decimal = conventions.resolve_decimal();
        let mut warnings = Vec::new();
        if body.has_row_names(names.len(), &sample) {
            names.insert(0, String::new());
            let message = "The header has one field fewer than the rows, so their first field is \
                           read as a row name, as R's write.table writes it.";
            warnings.push(Warning::new(WarningKind::Data, message));
        }
        let non_data_rows = body.find_non_data_rows(&sample, decimal.unwrap_or(Decimal::Point))?;
        let is_skipped =
            |line: usize| non_data_rows.binary_search_by_key(&line, |&(line, _)| line).is_ok();
        sample.retain(|record| !is_skipped(record.line));
        let text =
            if non_data_rows.is_empty() { body.text.into() } else { body.erase_rows(is_skipped) };
        skipped.extend(&non_data_rows);
        warnings.extend(report_skipped_lines(&skipped));

        let body = Body { text: &text, first_line, delimiter: self.delimiter, decimal };
        Ok(read_columns(&body, names, &sample, &conventions)?.with_warnings(warnings))
    }

    /// The leading records, each with the offset and the line at which the next one starts.
    fn scan_head(&self, options: &ReadOptions) -> Result<(Vec<Record>, Vec<Position>)> {
        let mut scanner = self.create_scanner();
        let mut head = Vec::new();
        let mut end_positions = Vec::new();
        while head.len() < HEAD_ROW_COUNT.saturating_add(options.header_line.unwrap_or_default())
            && let Some(record) = scanner.scan_record().map_err(UnclosedQuote::into_error)?
        {
            if record.cells.len() > MAX_FIELD_COUNT {
                let problem =
                    format!("line {} has over the limit of {MAX_FIELD_COUNT} fields", record.line);
                return Err(Error::new(ErrorKind::Limit, problem)
                    .remedy("Save the data with one line for each row, or with fewer columns"));
            }
            head.push(record);
            end_positions
                .push(Position { offset: scanner.offset.min(self.text.len()), line: scanner.line });
        }
        Ok((head, end_positions))
    }

    fn create_scanner(&self) -> Scanner<'_> {
        Scanner::new(self.text, self.delimiter, self.first_line)
    }

    /// Whether each row starts with a row name that has no header field. An unquoted decimal comma
    /// or a missing column name also adds a field, so the row names must be in the format of R's
    /// `write.table`.
    fn has_row_names(&self, name_count: usize, sample: &[Record]) -> bool {
        let has_extra_field = |record: &Record| record.cells.len() == name_count + 1;
        let rows = &sample[..sample.iter().take_while(|record| has_extra_field(record)).count()];
        let iter_row_names = || rows.iter().map(|record| record.get_cell(0));
        let are_row_numbers = || {
            let numbers: Option<Vec<u64>> =
                iter_row_names().map(|name| name.parse().ok()).collect();
            numbers.is_some() && self.delimiter != b','
        };
        2 * rows.len() > sample.len()
            && rows.iter().any(|record| !record.get_cell(name_count).is_empty())
            && HashSet::from_iter(iter_row_names()).len() == rows.len()
            && (self.text.trim_start().starts_with('"') || are_row_numbers())
    }

    /// The summaries and notes of this body, whose first rows are `sample`.
    fn find_non_data_rows(
        &self,
        sample: &[Record],
        decimal: Decimal,
    ) -> Result<Vec<(usize, SkipReason)>> {
        let Some(first) = sample.first() else { return Ok(Vec::new()) };
        let finder = SummaryRowFinder::new(sample, first.cells.len(), decimal);
        let has_label = |line: &str| {
            let is_padding = |c: char| c == char::from(self.delimiter) || c == '"';
            let mut cells = line.trim_start_matches(is_padding).split(is_padding);
            cells.next().and_then(classify_label).is_some()
        };
        // The tail must not overlap the sample, where each of its rows would match itself.
        let is_short = self.text.lines().nth(HEAD_ROW_COUNT + TAIL_ROW_COUNT).is_none();
        if is_short
            || finder.has_atypical_end(&self.scan_tail())
            || (self.text.len() <= MAX_EDITED_BYTES && self.text.lines().any(has_label))
        {
            return finder.find_rows(|| self.create_scanner().into_records());
        }
        Ok(Vec::new())
    }

    /// The records on the last lines. They are invalid if those lines start inside a quoted field,
    /// which at worst causes an unnecessary scan.
    fn scan_tail(&self) -> Vec<Record> {
        let is_blank = |c: char| c.is_whitespace() || c == char::from(self.delimiter);
        let end = self.text.trim_end_matches(is_blank).len();
        let line_ends = memchr::memrchr2_iter(b'\n', b'\r', &self.text.as_bytes()[..end]);
        let start = line_ends.take(TAIL_ROW_COUNT).last().map_or(0, |offset| offset + 1);
        // A line of 0 matches no record of the head.
        let records = Scanner::new(&self.text[start..], self.delimiter, 0).into_records();
        records.map(|record| Record { line: 0, ..record }).collect()
    }

    /// The text with each record whose line satisfies `is_skipped` replaced by blank lines.
    fn erase_rows(&self, is_skipped: impl Fn(usize) -> bool) -> Cow<'_, str> {
        let mut text = String::with_capacity(self.text.len());
        let mut scanner = self.create_scanner();
        let mut copied_length = 0;
        while scanner.advance_to_record() {
            let start = scanner.offset;
            let line = scanner.line;
            if scanner.skip_record().is_none() {
                break;
            }
            if is_skipped(line) {
                text += &self.text[copied_length..start];
                text.extend(std::iter::repeat_n(" \n", scanner.line - line));
                copied_length = scanner.offset.min(self.text.len());
            }
        }
        (text + &self.text[copied_length..]).into()
    }
}
