//! Renders figures as SVG paths and text with no style sheet, which vector editors import
//! unchanged.

mod annotation;
mod axis;
mod canvas;
mod decimation;
mod discrete_axis;
mod fonts;
mod forest;
mod guides;
mod legend;
mod marks;
mod panel;
mod png;
mod raster;
mod risk_table;
mod style;
mod text;

use clinfit_core::report::{Figure, Plot};

use self::canvas::Canvas;
pub use self::fonts::has_system_fonts;
pub(crate) use self::text::{BOLD_WIDTH_FACTOR, FONT_SIZE, measure_width};

/// A figure as an SVG document.
///
/// The caption is the document's `<title>` and is not drawn, because journals typeset their own.
/// Large data is decimated to the display resolution.
pub fn svg(figure: &Figure) -> String {
    draw_figure(figure, "figure").into_svg()
}

/// A figure that has been laid out, with its size in pixels.
pub(crate) struct Drawing<'a> {
    canvas: Canvas,
    title: &'a str,
    pub(crate) width: f64,
    pub(crate) height: f64,
}

impl Drawing<'_> {
    pub(crate) fn to_png(&self) -> Vec<u8> {
        raster::rasterise_shapes(self.canvas.shapes(), self.width, self.height)
    }

    pub(crate) fn into_svg(self) -> String {
        self.canvas.into_document(self.title, self.width, self.height)
    }
}

/// Draws `figure`. `id_prefix` makes its element identifiers unique within a page.
pub(crate) fn draw_figure<'a>(figure: &'a Figure, id_prefix: &str) -> Drawing<'a> {
    let mut canvas = Canvas::new(id_prefix);
    let (width, height) = match &figure.plot {
        Plot::Panels(panels) => panel::draw_grid(&mut canvas, panels),
        Plot::Forest(forest) => forest::draw_forest(&mut canvas, forest),
    };
    Drawing { canvas, title: &figure.title, width: width.ceil(), height: height.ceil() }
}
