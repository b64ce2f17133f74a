//! Forest plots: labels, intervals on a logarithmic axis, and the numbers beside them.

use clinfit_core::report::{
    Axis, Forest, ForestColumn, ForestRow, ForestStyle, Format, Precision, Scale, format_interval,
};

use super::{
    axis::{AxisScale, X_TICKS_HEIGHT, compute_min_max},
    canvas::{AXIS_COLOUR, Canvas, PADDING, Path, StrokeStyle, TextAnchor, TextStyle},
    text::{self, BOLD_WIDTH_FACTOR, LINE_HEIGHT},
};

const PLOT_WIDTH: f64 = 300.0;
const LABEL_WIDTH: f64 = 250.0;
const HEADING_WIDTH: f64 = 110.0;
const COLUMN_GAP: f64 = 24.0;
const NESTED_INDENT: f64 = 14.0;
/// An interval that extends beyond the range of the ratios by this factor is truncated, with an
/// arrowhead.
const MAX_LIMIT_FACTOR: f64 = 20.0;

/// A row with its label wrapped and its numbers formatted.
struct RowLayout {
    label: Vec<String>,
    indent: f64,
    /// The ratio and its limits.
    values: [f64; 3],
    numbers: String,
}

impl RowLayout {
    fn new(row: &ForestRow, format: Format) -> Self {
        let (label, nested, values, numbers) = match *row {
            ForestRow::Heading(ref label) => (label, false, [f64::NAN; 3], String::new()),
            ForestRow::Reference(ref label) => (label, true, [f64::NAN; 3], "Reference".to_owned()),
            ForestRow::Ratio { ref label, nested, ratio, low, high } => {
                let estimate = format.format_number(ratio);
                let limits = format_interval(low, high, format);
                let has_limits = !(low.is_nan() && high.is_nan());
                let numbers = if has_limits { format!("{estimate} ({limits})") } else { estimate };
                (label, nested, [ratio, low, high], numbers)
            }
        };
        let indent = if nested { NESTED_INDENT } else { 0.0 };
        Self { label: text::wrap_text(label, LABEL_WIDTH - indent, 4), indent, values, numbers }
    }
}

/// A column of text with its heading wrapped and its cells formatted.
struct ColumnLayout {
    heading: Vec<String>,
    cells: Vec<String>,
    width: f64,
    anchor: TextAnchor,
    /// The horizontal position of `anchor`.
    x: f64,
}

impl ColumnLayout {
    fn new(heading: Vec<String>, cells: Vec<String>, anchor: TextAnchor) -> Self {
        let heading_width = BOLD_WIDTH_FACTOR * text::measure_max_width(&heading);
        let width = text::measure_max_width(&cells).max(heading_width);
        Self { heading, cells, width, anchor, x: 0.0 }
    }

    fn from_column(column: &ForestColumn, precision: Precision) -> Self {
        let lines = column.heading.iter().flat_map(|part| text::wrap_text(part, HEADING_WIDTH, 3));
        let format = precision.resolve_format(column.format, []);
        let cells = column.cells.iter().map(|cell| format.format_value(cell));
        Self::new(lines.collect(), cells.collect(), TextAnchor::Middle)
    }
}

/// Positions `columns` from `start`, each after a gap, and returns the end of the last.
fn position_columns(columns: &mut [ColumnLayout], start: f64) -> f64 {
    let mut end = start;
    for column in columns {
        let is_centred = matches!(column.anchor, TextAnchor::Middle);
        column.x = end + COLUMN_GAP + if is_centred { 0.5 * column.width } else { 0.0 };
        end = end + COLUMN_GAP + column.width;
    }
    end
}

/// Draws `forest`, and returns its width and height.
pub(super) fn draw_forest(canvas: &mut Canvas, forest: &Forest) -> (f64, f64) {
    let layout = &forest.layout;
    let format = forest.resolve_ratio_format();
    let lay_out_column = |column| ColumnLayout::from_column(column, forest.style.precision);
    let rows: Vec<_> = forest.rows.iter().map(|row| RowLayout::new(row, format)).collect();
    let label_widths = rows.iter().map(|row| row.indent + text::measure_max_width(&row.label));
    let mut columns = Vec::from_iter(layout.leading_columns.iter().map(lay_out_column));
    let labels_end = PADDING + label_widths.fold(0.0, f64::max);
    let left = (position_columns(&mut columns, labels_end) + COLUMN_GAP).ceil();
    let right = left + PLOT_WIDTH;
    let (axis_scale, null_value) = match layout.is_linear {
        true => (create_linear_scale(&rows, &forest.style), 0.0),
        false => (create_axis_scale(&rows, &forest.style), 1.0),
    };
    let axis_scale = axis_scale.with_pixel_range(left, right);
    let numbers = Vec::from_iter(rows.iter().map(|row| row.numbers.clone()));
    let heading = text::wrap_text(&forest.label, text::measure_max_width(&numbers).max(170.0), 3);
    columns.push(ColumnLayout::new(heading, numbers, TextAnchor::Start));
    columns.extend(layout.trailing_columns.iter().map(lay_out_column));
    let end = position_columns(&mut columns[layout.leading_columns.len()..], right);

    let heading_heights = columns.iter().map(|column| text::measure_height(&column.heading));
    let heading_end = PADDING + heading_heights.fold(0.0, f64::max);
    for ColumnLayout { heading, anchor, x, .. } in &columns {
        let y = heading_end - text::measure_height(heading);
        canvas.draw_text_lines((*x, y), heading, *anchor, TextStyle::Bold);
    }
    let top = heading_end.ceil() + 4.5;
    canvas.draw_line((PADDING, top), (end, top), StrokeStyle::AXIS);
    let measure_row_height =
        |row: &RowLayout| text::measure_height(&row.label).max(LINE_HEIGHT) + 6.0;
    let bottom = top + 10.0 + rows.iter().map(measure_row_height).sum::<f64>();
    if axis_scale.contains(null_value) {
        let x = axis_scale.map_to_pixel(null_value);
        canvas.draw_line((x, top), (x, bottom), StrokeStyle::GUIDE);
    }
    let mut y = top + 8.0;
    for (index, row) in rows.iter().enumerate() {
        canvas.draw_text_lines(
            (PADDING + row.indent, y),
            &row.label,
            TextAnchor::Start,
            TextStyle::Regular,
        );
        let centre_y = y + 0.5 * (measure_row_height(row) - 6.0);
        if layout.summary_row == Some(index) && row.values.iter().all(|&x| axis_scale.contains(x)) {
            let [centre, low, high] = row.values.map(|value| axis_scale.map_to_pixel(value));
            let corners = [(low, 0.0), (centre, -6.0), (high, 0.0), (centre, 6.0)];
            let diamond = Path::from_points(corners.map(|(x, dy)| (x, centre_y + dy)));
            canvas.fill_path(&diamond, AXIS_COLOUR, 1.0);
        } else {
            draw_interval(canvas, &axis_scale, row.values, (left, right), centre_y);
        }
        for column in &columns {
            if let Some(cell) = column.cells.get(index).filter(|cell| !cell.is_empty()) {
                canvas.draw_text((column.x, centre_y), cell, column.anchor, TextStyle::Regular);
            }
        }
        y += measure_row_height(row);
    }
    canvas.draw_line((left, bottom), (right, bottom), StrokeStyle::AXIS);
    let ticks =
        axis_scale.create_ticks(&forest.style.ticks).unwrap_or_else(|| axis_scale.select_x_ticks());
    axis_scale.draw_x_ticks(canvas, bottom, &ticks);
    let label = text::wrap_text(&forest.label, PLOT_WIDTH, 3);
    let y = bottom + X_TICKS_HEIGHT + 2.0;
    let label_height = canvas.draw_text_lines(
        (0.5 * (left + right), y),
        &label,
        TextAnchor::Middle,
        TextStyle::Regular,
    );
    (end + PADDING, y + label_height + PADDING)
}

/// A linear scale that includes 0 and every finite value.
fn create_linear_scale(rows: &[RowLayout], style: &ForestStyle) -> AxisScale {
    let values = rows.iter().flat_map(|row| row.values).chain([0.0]);
    let (low, high) = compute_min_max(Scale::Linear, values).unwrap_or((0.0, 0.0));
    let margin = 0.05 * (high - low);
    let axis = Axis { range: style.limits, ticks: style.ticks.clone(), ..Axis::new("") };
    AxisScale::new(&axis, [low - margin, high + margin].into_iter())
}

/// A logarithmic scale that includes 1, every ratio, and the limits up to `MAX_LIMIT_FACTOR`.
fn create_axis_scale(rows: &[RowLayout], style: &ForestStyle) -> AxisScale {
    let ratios = rows.iter().map(|row| row.values[0]).chain([1.0]);
    let (min_ratio, max_ratio) = compute_min_max(Scale::Log, ratios).unwrap_or((1.0, 1.0));
    let values = rows.iter().flat_map(|row| row.values).chain([1.0]);
    // An unbounded interval needs only the space for its arrowhead.
    let values = values.map(|x| match x {
        0.0 => min_ratio / 2.0,
        f64::INFINITY => max_ratio * 2.0,
        _ => x.clamp(min_ratio / MAX_LIMIT_FACTOR, max_ratio * MAX_LIMIT_FACTOR),
    });
    let (low, high) = compute_min_max(Scale::Log, values).unwrap_or((1.0, 1.0));
    let margin = (0.05 * (high.ln() - low.ln())).exp();
    let axis = Axis { range: style.limits, ticks: style.ticks.clone(), ..Axis::log("") };
    AxisScale::new(&axis, [low / margin, low, high, high * margin].into_iter())
}

fn draw_interval(
    canvas: &mut Canvas,
    axis_scale: &AxisScale,
    values: [f64; 3],
    (left, right): (f64, f64),
    y: f64,
) {
    let [ratio, low, high] = values;
    let to_clamped_pixel = |value: f64| axis_scale.map_to_pixel(value).clamp(left, right);
    // For a limit that is not estimable, that side of the interval is omitted.
    let [start, end] = [low, high].map(|limit| if limit.is_nan() { ratio } else { limit });
    if !(start.is_nan() || end.is_nan()) {
        canvas.draw_line(
            (to_clamped_pixel(start), y),
            (to_clamped_pixel(end), y),
            StrokeStyle::new_solid(AXIS_COLOUR, 1.2),
        );
    }
    for (limit, arrow_length) in [(low, 7.0), (high, -7.0)] {
        if !limit.is_nan() && !axis_scale.contains(limit) {
            let x = to_clamped_pixel(limit);
            let arrowhead = Path::from_points([
                (x, y),
                (x + arrow_length, y - 3.5),
                (x + arrow_length, y + 3.5),
            ]);
            canvas.fill_path(&arrowhead, AXIS_COLOUR, 1.0);
        }
    }
    if axis_scale.contains(ratio) {
        let corners = [(-3.5, -3.5), (3.5, -3.5), (3.5, 3.5), (-3.5, 3.5)];
        canvas.fill_path(
            &Path::from_points(corners.map(|(dx, dy)| (to_clamped_pixel(ratio) + dx, y + dy))),
            AXIS_COLOUR,
            1.0,
        );
    }
}
