//! Positions a panel's annotation where it covers no data.

use clinfit_core::report::{Layer, Mark, Panel};

use super::{
    axis::AxisScale,
    canvas::{Canvas, Point, Rectangle, TextAnchor, TextStyle},
    text,
};

/// The distance between the text and the frame or the data, in pixels.
const MARGIN: f64 = 10.0;
/// The maximum number of lines into which one line of an annotation is wrapped.
const MAX_WRAPPED_LINE_COUNT: usize = 4;

/// The wrapped lines of an annotation, and their position.
pub(super) struct Annotation {
    lines: Vec<String>,
    /// The top left corner relative to the frame's, or `None` if no corner of the frame is empty.
    offset: Option<Point>,
}

impl Annotation {
    /// `x` and `y` map values to pixels relative to a frame of `width` and `height`.
    pub(super) fn new(panel: &Panel, x: &AxisScale, y: &AxisScale, (width, height): Point) -> Self {
        let wrap_line =
            |line: &String| text::wrap_text(line, width - 2.0 * MARGIN, MAX_WRAPPED_LINE_COUNT);
        let lines = Vec::from_iter(panel.annotation.iter().flat_map(wrap_line));
        let box_width = text::measure_max_width(&lines) + 2.0 * MARGIN;
        let box_height = text::measure_height(&lines) + 2.0 * MARGIN;
        let max_left = width - box_width;
        let max_top = height - box_height;
        let is_empty = |&(left, top): &Point| {
            let area = Rectangle { left, right: left + box_width, top, bottom: top + box_height };
            !panel.layers.iter().any(|layer| intersects_layer(area, layer, x, y))
        };
        let corners = [(0.0, max_top), (max_left, 0.0), (0.0, 0.0), (max_left, max_top)];
        let corner =
            corners.into_iter().filter(|_| max_top >= 0.0 && !lines.is_empty()).find(is_empty);
        Self { lines, offset: corner.map(|(left, top)| (left + MARGIN, top + MARGIN)) }
    }

    /// The margin that it needs above the frame.
    pub(super) fn measure_top_margin(&self) -> f64 {
        if self.offset.is_some() || self.lines.is_empty() {
            0.0
        } else {
            text::measure_height(&self.lines) + 6.0
        }
    }

    /// Draws it inside `frame`, or else from the y coordinate `margin_top`.
    pub(super) fn draw_lines(&self, canvas: &mut Canvas, frame: Rectangle, margin_top: f64) {
        let position =
            self.offset.map_or((frame.left, margin_top), |(x, y)| (frame.left + x, frame.top + y));
        canvas.draw_text_lines(position, &self.lines, TextAnchor::Start, TextStyle::Regular);
    }
}

/// Whether `area` intersects the bounding box of any point of `layer`, with its band and with the
/// next point of a curve.
fn intersects_layer(area: Rectangle, layer: &Layer, x: &AxisScale, y: &AxisScale) -> bool {
    let point_count = layer.x.len().min(layer.y.len());
    let is_curve = !matches!(layer.mark, Mark::Points | Mark::Ticks);
    (0..point_count).any(|index| {
        let next_index = (index + usize::from(is_curve)).min(point_count - 1);
        let limits = layer.band.iter().flat_map(|(low, high)| [low.get(index), high.get(index)]);
        let values = limits.flatten().chain([&layer.y[index], &layer.y[next_index]]);
        let pixels = values.map(|&value| y.map_to_pixel(value));
        x.map_to_pixel(layer.x[index]) <= area.right
            && x.map_to_pixel(layer.x[next_index]) >= area.left
            && pixels.clone().any(|pixel| pixel >= area.top)
            && pixels.clone().any(|pixel| pixel <= area.bottom)
    })
}
