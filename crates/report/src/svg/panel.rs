//! The layout of panels, alone or in a grid.

use clinfit_core::report::{Layer, Mark, Panel, format_number};

use super::{
    annotation::Annotation,
    axis::{AxisScale, TICK_LENGTH, Tick, X_TICKS_HEIGHT, is_plottable},
    canvas::{Canvas, PADDING, Path, Rectangle, StrokeStyle, TextAnchor, TextStyle},
    discrete_axis::find_integer_codes,
    guides::Guides,
    legend::Legend,
    marks::PlotArea,
    risk_table,
    text::{self, BOLD_WIDTH_FACTOR, LINE_HEIGHT},
};

/// The padding between the frame and the axis limits, so that an axis does not hide a curve at a
/// limit.
const INSET: f64 = 8.0;

/// Draws `panels` in row-major order with aligned frames. Returns the total width and height.
pub(super) fn draw_grid(canvas: &mut Canvas, panels: &[Panel]) -> (f64, f64) {
    let unit_range = Some((0.0, 1.0));
    let is_square = !panels.is_empty()
        && panels.iter().all(|panel| panel.x.range == unit_range && panel.y.range == unit_range);
    let (column_count, width, height) = match (panels.len(), is_square) {
        (..=1, false) => (1, 560.0, 330.0),
        (..=1, true) => (1, 380.0, 380.0),
        (..=8, false) => (2, 300.0, 200.0),
        (..=8, true) => (2, 280.0, 280.0),
        (_, false) => (3, 230.0, 160.0),
        (_, true) => (3, 220.0, 220.0),
    };
    let mut layouts: Vec<_> =
        panels.iter().map(|panel| PanelLayout::new(panel, width, height)).collect();
    let left =
        layouts.iter().map(PanelLayout::measure_left_margin).fold(PADDING, f64::max).ceil() + 0.5;
    let right =
        layouts.iter().map(PanelLayout::measure_right_margin).fold(PADDING, f64::max).ceil() + 0.5;
    let cell_width = left + width + right;
    let total_width = cell_width * column_count as f64;

    let mut y = PADDING;
    if layouts.len() > 1 && layouts.iter().all(|layout| layout.legend == layouts[0].legend) {
        y += layouts[0].legend.draw_entries(canvas, (left, y), total_width - left - PADDING);
        for layout in &mut layouts {
            layout.legend = Legend::default();
        }
    }
    for row in layouts.chunks(column_count) {
        // The half-pixel offset aligns the 1-pixel axis lines with the pixel grid.
        let top =
            (y + row.iter().map(PanelLayout::measure_top_margin).fold(0.0, f64::max)).ceil() + 0.5;
        for (column, layout) in row.iter().enumerate() {
            let cell_left = column as f64 * cell_width;
            let frame = Rectangle {
                left: cell_left + left,
                right: cell_left + left + width,
                top,
                bottom: top + height,
            };
            y = y.max(layout.draw_panel(canvas, frame, cell_left + PADDING) + PADDING);
        }
    }
    (total_width, y)
}

/// The plottable points of `panel`, each as its layer and its index in that layer.
fn iter_plottable_points(panel: &Panel) -> impl Iterator<Item = (&Layer, usize)> {
    panel.layers.iter().flat_map(|layer| {
        let is_point_plottable = |(x, y): (&f64, &f64)| {
            is_plottable(panel.x.scale, *x) && is_plottable(panel.y.scale, *y)
        };
        let points = layer.x.iter().zip(&layer.y).map(is_point_plottable).enumerate();
        points.filter_map(move |(index, is_visible)| is_visible.then_some((layer, index)))
    })
}

/// The scales, ticks and wrapped text of a panel, which do not depend on its position.
struct PanelLayout<'a> {
    panel: &'a Panel,
    width: f64,
    x: AxisScale,
    y: AxisScale,
    x_ticks: Vec<Tick>,
    y_ticks: Vec<Tick>,
    title: Vec<String>,
    y_label: Vec<String>,
    legend: Legend<'a>,
    annotation: Annotation,
}

impl<'a> PanelLayout<'a> {
    fn new(panel: &'a Panel, width: f64, height: f64) -> Self {
        let times = panel.at_risk.iter().flat_map(|table| &table.times).copied();
        let x_values = iter_plottable_points(panel).flat_map(|(layer, index)| {
            layer.x[index..].iter().take(if layer.mark == Mark::Step { 2 } else { 1 }).copied()
        });
        let y_values = iter_plottable_points(panel).flat_map(|(layer, index)| {
            let limits =
                layer.band.iter().flat_map(move |(low, high)| [low.get(index), high.get(index)]);
            limits.flatten().copied().chain([layer.y[index]])
        });
        let codes = find_integer_codes(panel);
        let padded_codes = codes.iter().flatten().flat_map(|code| [code - 0.4, code + 0.4]);
        let x = AxisScale::new(&panel.x, x_values.chain(times).chain(padded_codes));
        let y = AxisScale::new(&panel.y, y_values);
        let x = x.with_pixel_range(INSET, width - INSET);
        let y = y.with_pixel_range(height - INSET, INSET);
        let explicit_ticks = x
            .create_ticks(&panel.x.ticks)
            .or_else(|| panel.at_risk.as_ref().map(|table| risk_table::create_ticks(table, &x)));
        let explicit_ticks = explicit_ticks.or_else(|| {
            Some(
                codes?
                    .into_iter()
                    .map(|value| Tick { value, label: format_number(value) })
                    .collect(),
            )
        });
        Self {
            panel,
            width,
            x_ticks: explicit_ticks
                .filter(|ticks| !ticks.is_empty())
                .unwrap_or_else(|| x.select_x_ticks()),
            y_ticks: y.create_ticks(&panel.y.ticks).unwrap_or_else(|| y.select_y_ticks()),
            annotation: Annotation::new(panel, &x, &y, (width, height)),
            x,
            y,
            title: text::wrap_text(&panel.title, width / BOLD_WIDTH_FACTOR, 3),
            y_label: text::wrap_text(&panel.y.label, height, 3),
            legend: Legend::from_panel(panel),
        }
    }

    /// The total width of the y axis: its ticks, tick labels and title.
    fn measure_y_axis_width(&self) -> f64 {
        let tick_label_width = text::measure_max_width(self.y_ticks.iter().map(|tick| &tick.label));
        text::measure_height(&self.y_label) + 6.0 + tick_label_width + 3.0 + TICK_LENGTH
    }

    /// The distance by which the text below the frame can extend beyond its left or right edge.
    fn measure_overflow(&self) -> f64 {
        let tick_label_width = text::measure_max_width(self.x_ticks.iter().map(|tick| &tick.label));
        0.5 * self
            .panel
            .at_risk
            .as_ref()
            .map_or(0.0, risk_table::measure_column_width)
            .max(tick_label_width)
            - INSET
    }

    fn measure_left_margin(&self) -> f64 {
        let table_margin = self
            .panel
            .at_risk
            .as_ref()
            .map_or(0.0, |table| risk_table::measure_left_margin(table) - INSET);
        PADDING + self.measure_y_axis_width().max(table_margin).max(self.measure_overflow())
    }

    fn measure_right_margin(&self) -> f64 {
        PADDING
            + Guides::new(&self.panel.y, &self.y).measure_side_margin().max(self.measure_overflow())
    }

    fn measure_top_margin(&self) -> f64 {
        let guide_margin = Guides::new(&self.panel.x, &self.x).measure_top_margin(self.width);
        text::measure_height(&self.title)
            + 4.0
            + self.legend.measure_height(self.width)
            + self.annotation.measure_top_margin()
            + guide_margin
    }

    /// Draws the panel in the grid cell that starts at `cell_left`. Returns its bottom y
    /// coordinate.
    fn draw_panel(&self, canvas: &mut Canvas, frame: Rectangle, cell_left: f64) -> f64 {
        let Rectangle { left, right, bottom, .. } = frame;
        let x = self.x.with_pixel_range(left + INSET, right - INSET);
        let y = self.y.with_pixel_range(bottom - INSET, frame.top + INSET);
        let top = frame.top - self.measure_top_margin();
        let title_height =
            canvas.draw_text_lines((left, top), &self.title, TextAnchor::Start, TextStyle::Bold);
        let legend_top = top + title_height + 2.0;
        let legend_height = self.legend.draw_entries(canvas, (left, legend_top), self.width);
        self.annotation.draw_lines(canvas, frame, legend_top + legend_height);

        Guides::new(&self.panel.x, &x).draw_vertical_lines(canvas, frame);
        Guides::new(&self.panel.y, &y).draw_horizontal_lines(canvas, frame);
        canvas
            .draw_clipped(frame, |canvas| PlotArea { frame, x, y }.draw_layers(canvas, self.panel));
        let centre_x = 0.5 * (left + right);
        let centre_y = 0.5 * (frame.top + bottom);
        if iter_plottable_points(self.panel).next().is_none() {
            canvas.draw_text(
                (centre_x, centre_y - LINE_HEIGHT),
                "No data",
                TextAnchor::Middle,
                TextStyle::Regular,
            );
        }

        canvas.stroke_path(
            &Path::from_points([(left, frame.top), (left, bottom), (right, bottom)]),
            StrokeStyle::AXIS,
        );
        x.draw_x_ticks(canvas, bottom, &self.x_ticks);
        y.draw_y_ticks(canvas, left, &self.y_ticks);
        let position = (left - self.measure_y_axis_width(), centre_y);
        canvas.draw_text_lines(position, &self.y_label, TextAnchor::Middle, TextStyle::Rotated);
        let mut bottom_y = bottom + X_TICKS_HEIGHT + 2.0;
        let label = text::wrap_text(&self.panel.x.label, self.width, 3);
        bottom_y += canvas.draw_text_lines(
            (centre_x, bottom_y),
            &label,
            TextAnchor::Middle,
            TextStyle::Regular,
        );
        if let Some(table) = &self.panel.at_risk {
            bottom_y += 4.0
                + risk_table::draw_table(
                    canvas,
                    table,
                    &x,
                    (cell_left, bottom_y + 4.0),
                    right - cell_left,
                );
        }
        bottom_y
    }
}
