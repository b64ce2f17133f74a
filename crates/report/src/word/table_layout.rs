//! Fits a table to the width of a page. Lengths are in twips, twentieths of a point.

use clinfit_core::{Table, report::Format};

use crate::{
    indentation::split_indentation,
    svg::{BOLD_WIDTH_FACTOR, FONT_SIZE, measure_width},
    test_names::format_page_columns,
};

/// The width between the margins of an A4 page, which also fits US Letter.
pub(super) const TEXT_WIDTH: f64 = 9026.0;
/// The indentation of each level of nesting.
pub(super) const INDENT_WIDTH: usize = 180;
/// The left and right margins of a cell together, as in `styles.xml`, and an allowance for rounding.
const CELL_PADDING: f64 = 2.0 * 70.0 + 20.0;
/// The font sizes to try, in half-points.
const FONT_SIZES: [usize; 3] = [18, 16, 14];
/// A column of labels is not wrapped to less than this width.
const MIN_WRAPPED_WIDTH: f64 = 2000.0;
/// A cell of any kind that is wider than this is wrapped.
const MAX_UNWRAPPED_WIDTH: f64 = 3000.0;
/// The maximum number of leading label columns that each part of a split table repeats.
const MAX_REPEATED_COLUMN_COUNT: usize = 2;

/// A visible column, as rounded text.
pub(super) struct Column {
    pub(super) heading: String,
    pub(super) cells: Vec<String>,
    pub(super) is_label: bool,
}

/// Some columns of a table that fit the page together.
pub(super) struct TablePart {
    /// The index and width of each column.
    pub(super) columns: Vec<(usize, usize)>,
    /// The font size, in half-points.
    pub(super) font_size: usize,
}

/// The widths of a column when it is wrapped as far as is acceptable, and when it is not wrapped.
#[derive(Clone, Copy)]
struct WidthRange {
    min: f64,
    max: f64,
}

pub(super) fn format_columns(table: &Table) -> Vec<Column> {
    let mut columns: Vec<Column> = Vec::new();
    for batch in table.iter_batches() {
        for (index, (field, cells)) in format_page_columns(table, &batch).into_iter().enumerate() {
            match columns.get_mut(index) {
                Some(column) => column.cells.extend(cells),
                None => columns.push(Column {
                    heading: field.heading.clone().unwrap_or_default(),
                    cells,
                    is_label: field.format == Format::Label,
                }),
            }
        }
    }
    // One level of indentation separates left-aligned text from the right-aligned numbers before it.
    for index in 1..columns.len() {
        if columns[index].is_label && !columns[index - 1].is_label {
            let Column { heading, cells, .. } = &mut columns[index];
            for text in cells.iter_mut().chain([heading]) {
                text.insert_str(0, "  ");
            }
        }
    }
    columns
}

fn measure_text_width(text: &str, font_size: usize) -> f64 {
    measure_width(text) / FONT_SIZE * 10.0 * font_size as f64
}

/// The lines of `text` in a cell of `width`. Only `ESTIMATE (LOW to HIGH)` is broken: before its
/// parenthesis, and if that is not enough, before `HIGH`. Word would also break it at a minus sign
/// or inside a date.
pub(super) fn break_interval(text: &str, width: f64, font_size: usize) -> Vec<&str> {
    const LIMIT_SEPARATOR: &str = " to ";
    // `distribute_width` rounds each width down, by under 1.
    let fits = |line: &str| measure_text_width(line, font_size) + CELL_PADDING <= width + 1.0;
    let Some(start) = text.find(" (").filter(|_| text.ends_with(')')) else { return vec![text] };
    let (estimate, limits) = (&text[..start], &text[start + 1..]);
    match limits.find(LIMIT_SEPARATOR).map(|offset| offset + LIMIT_SEPARATOR.len()) {
        Some(_) if fits(text) => vec![text],
        Some(_) if fits(limits) => vec![estimate, limits],
        Some(end) => vec![estimate, limits[..end].trim_end(), &limits[end..]],
        None => vec![text],
    }
}

fn measure_column(column: &Column, font_size: usize, breaks_intervals: bool) -> WidthRange {
    let measure_text = |text: &str| measure_text_width(text, font_size);
    let measure_cells = |line_width: f64| {
        let widths = column.cells.iter().map(|cell| {
            let (text, depth) = split_indentation(cell);
            let lines = break_interval(text, line_width, font_size);
            lines.into_iter().map(measure_text).fold(0.0, f64::max) + (depth * INDENT_WIDTH) as f64
        });
        widths.fold(0.0, f64::max)
    };
    let cell_width = measure_cells(f64::INFINITY);
    let line_width = if breaks_intervals { measure_cells(0.0) } else { cell_width };
    let word_width = column.heading.split(' ').map(measure_text).fold(0.0, f64::max);
    let wrap_limit = if column.is_label { MIN_WRAPPED_WIDTH } else { MAX_UNWRAPPED_WIDTH };
    let min =
        line_width.min(wrap_limit).max((BOLD_WIDTH_FACTOR * word_width).min(MIN_WRAPPED_WIDTH));
    let max = cell_width.max(BOLD_WIDTH_FACTOR * measure_text(&column.heading)).min(TEXT_WIDTH);
    WidthRange { min: min + CELL_PADDING, max: max + CELL_PADDING }
}

/// Lays out `columns` at the largest font size at which they fit, if necessary with their intervals
/// on several lines. If there is none, they are split into several parts, each of which repeats the
/// columns that name the rows.
pub(super) fn lay_out_table(columns: &[Column]) -> Vec<TablePart> {
    let measure_columns = |font_size, breaks_intervals| {
        let ranges =
            columns.iter().map(|column| measure_column(column, font_size, breaks_intervals));
        Vec::from_iter(ranges)
    };
    let all_indices = Vec::from_iter(0..columns.len());
    for font_size in FONT_SIZES {
        for breaks_intervals in [false, true] {
            let ranges = measure_columns(font_size, breaks_intervals);
            if ranges.iter().map(|range| range.min).sum::<f64>() <= TEXT_WIDTH {
                return vec![distribute_width(&all_indices, &ranges, font_size)];
            }
        }
    }
    let font_size = FONT_SIZES[1];
    let ranges = measure_columns(font_size, true);
    let label_count = columns.iter().take_while(|column| column.is_label).count();
    let repeated_indices = &all_indices[..label_count.clamp(1, MAX_REPEATED_COLUMN_COUNT)];
    let mut parts = Vec::new();
    let mut indices = repeated_indices.to_vec();
    for index in repeated_indices.len()..columns.len() {
        let width: f64 = indices.iter().chain([&index]).map(|&index| ranges[index].min).sum();
        if width > TEXT_WIDTH {
            parts.push(distribute_width(&indices, &ranges, font_size));
            indices.truncate(repeated_indices.len());
        }
        indices.push(index);
    }
    parts.push(distribute_width(&indices, &ranges, font_size));
    parts
}

/// Gives each column at `indices` its minimum width. The remaining width first unwraps the columns,
/// in proportion to their need, and is then shared equally.
fn distribute_width(indices: &[usize], ranges: &[WidthRange], font_size: usize) -> TablePart {
    let iter_ranges = || indices.iter().map(|&index| ranges[index]);
    let spare_width = TEXT_WIDTH - iter_ranges().map(|range| range.min).sum::<f64>();
    let needed_width: f64 = iter_ranges().map(|range| range.max - range.min).sum();
    let fraction = if needed_width > spare_width { spare_width / needed_width } else { 1.0 };
    let extra_width = (spare_width - needed_width).max(0.0) / indices.len() as f64;
    let widths = iter_ranges()
        .map(|range| (range.min + fraction * (range.max - range.min) + extra_width) as usize);
    TablePart { columns: indices.iter().copied().zip(widths).collect(), font_size }
}
