//! SVG drawing primitives. All elements are written, and all text is escaped, in this module.

use super::text::{FONT_SIZE, LINE_HEIGHT, measure_height};
use crate::xml::escape_xml;

/// A position in pixels, from the top left.
pub(super) type Point = (f64, f64);

/// The padding around a plot, in pixels.
pub(super) const PADDING: f64 = 12.0;
/// The colour of axes.
pub(super) const AXIS_COLOUR: &str = "#000";
/// The colour of reference lines.
pub(super) const REFERENCE_COLOUR: &str = "#666";

/// A rectangle in pixels.
#[derive(Debug, Clone, Copy)]
pub(super) struct Rectangle {
    pub(super) left: f64,
    pub(super) right: f64,
    pub(super) top: f64,
    pub(super) bottom: f64,
}

impl Rectangle {
    pub(super) fn contains(&self, (x, y): Point) -> bool {
        (self.left..=self.right).contains(&x) && (self.top..=self.bottom).contains(&y)
    }
}

/// The stroke attributes of a path.
#[derive(Debug, Clone, Copy)]
pub(super) struct StrokeStyle {
    pub(super) colour: &'static str,
    pub(super) width: f64,
    pub(super) dash_pattern: &'static str,
    pub(super) opacity: f64,
    pub(super) has_round_caps: bool,
}

impl StrokeStyle {
    pub(super) const AXIS: Self = Self::new_solid(AXIS_COLOUR, 1.0);
    pub(super) const GUIDE: Self =
        Self { dash_pattern: "4 3", ..Self::new_solid(REFERENCE_COLOUR, 1.0) };

    pub(super) const fn new_solid(colour: &'static str, width: f64) -> Self {
        Self { colour, width, dash_pattern: "", opacity: 1.0, has_round_caps: false }
    }
}

/// SVG path data, rounded to 0.1 pixel.
#[derive(Debug, Default)]
pub(super) struct Path(String);

impl Path {
    /// A path of one polyline through `points`.
    pub(super) fn from_points(points: impl IntoIterator<Item = Point>) -> Self {
        let mut path = Self::default();
        path.add_polyline(points);
        path
    }

    /// Appends a subpath through `points`.
    pub(super) fn add_polyline(&mut self, points: impl IntoIterator<Item = Point>) {
        let mut previous_point = None;
        for (x, y) in points {
            let x = round_to_tenth(x);
            let y = round_to_tenth(y);
            self.0 += &match previous_point.replace((x, y)) {
                None => format!("M{x} {y}"),
                Some(previous) if previous == (x, y) => continue,
                Some((_, previous_y)) if previous_y == y => format!("H{x}"),
                Some((previous_x, _)) if previous_x == x => format!("V{y}"),
                Some(_) => format!("L{x} {y}"),
            };
        }
    }
}

fn round_to_tenth(x: f64) -> f64 {
    (x * 10.0).round() / 10.0 + 0.0
}

/// The value of the `text-anchor` attribute.
#[derive(Debug, Clone, Copy)]
pub(super) enum TextAnchor {
    Start,
    Middle,
    End,
}

/// The weight and orientation of text.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum TextStyle {
    Regular,
    Bold,
    /// Rotated by 90 degrees, to read from bottom to top.
    Rotated,
}

/// One drawing operation, as the rasteriser repeats it.
pub(super) enum Shape {
    Stroke {
        data: String,
        style: StrokeStyle,
    },
    Fill {
        data: String,
        colour: String,
        opacity: f64,
    },
    Circle {
        centre: Point,
        radius: f64,
        colour: String,
        opacity: f64,
    },
    /// `origin` is on the baseline.
    Text {
        origin: Point,
        text: String,
        anchor: TextAnchor,
        style: TextStyle,
    },
    /// Clips the later shapes to a rectangle, or ends that.
    Clip(Option<Rectangle>),
}

/// An SVG document under construction.
pub(super) struct Canvas {
    body: String,
    shapes: Vec<Shape>,
    id_prefix: String,
    clip_count: usize,
}

impl Canvas {
    pub(super) fn new(id_prefix: &str) -> Self {
        Self {
            body: String::new(),
            shapes: Vec::new(),
            id_prefix: id_prefix.to_owned(),
            clip_count: 0,
        }
    }

    pub(super) fn shapes(&self) -> &[Shape] {
        &self.shapes
    }

    pub(super) fn stroke_path(&mut self, Path(data): &Path, stroke_style: StrokeStyle) {
        if data.is_empty() {
            return;
        }
        self.shapes.push(Shape::Stroke { data: data.clone(), style: stroke_style });
        let StrokeStyle { colour, width, dash_pattern, opacity, has_round_caps } = stroke_style;
        self.body += &format!(r#"<path fill="none" stroke="{colour}" stroke-width="{width}""#);
        if !dash_pattern.is_empty() {
            self.body += &format!(r#" stroke-dasharray="{dash_pattern}""#);
        }
        if opacity < 1.0 {
            self.body += &format!(r#" stroke-opacity="{opacity}""#);
        }
        if has_round_caps {
            self.body += r#" stroke-linecap="round""#;
        }
        self.body += &format!(" d=\"{data}\"/>\n");
    }

    pub(super) fn draw_line(&mut self, start: Point, end: Point, stroke_style: StrokeStyle) {
        self.stroke_path(&Path::from_points([start, end]), stroke_style);
    }

    pub(super) fn fill_path(&mut self, Path(data): &Path, colour: &str, opacity: f64) {
        if !data.is_empty() {
            self.shapes.push(Shape::Fill {
                data: data.clone(),
                colour: colour.to_owned(),
                opacity,
            });
            self.body +=
                &format!("<path {} d=\"{data}\"/>\n", format_fill_attributes(colour, opacity));
        }
    }

    pub(super) fn draw_circle(&mut self, (x, y): Point, radius: f64, colour: &str, opacity: f64) {
        let x = round_to_tenth(x);
        let y = round_to_tenth(y);
        self.shapes.push(Shape::Circle {
            centre: (x, y),
            radius,
            colour: colour.to_owned(),
            opacity,
        });
        let fill_attributes = format_fill_attributes(colour, opacity);
        self.body += &format!("<circle cx=\"{x}\" cy=\"{y}\" r=\"{radius}\" {fill_attributes}/>\n");
    }

    /// Draws one line of `text`, vertically centred on `y`.
    pub(super) fn draw_text(
        &mut self,
        (x, y): Point,
        text: &str,
        anchor: TextAnchor,
        text_style: TextStyle,
    ) {
        // Vector editors ignore `dominant-baseline`, so the baseline offset is explicit.
        let baseline_offset = 0.35 * FONT_SIZE;
        let is_rotated = text_style == TextStyle::Rotated;
        let origin = if is_rotated { (x + baseline_offset, y) } else { (x, y + baseline_offset) };
        self.shapes.push(Shape::Text { origin, text: text.to_owned(), anchor, style: text_style });
        let position_attributes = match text_style {
            TextStyle::Rotated => {
                format!(
                    r#"transform="translate({} {}) rotate(-90)""#,
                    round_to_tenth(x + baseline_offset),
                    round_to_tenth(y)
                )
            }
            _ => {
                format!(r#"x="{}" y="{}""#, round_to_tenth(x), round_to_tenth(y + baseline_offset))
            }
        };
        let anchor = match anchor {
            TextAnchor::Start => "",
            TextAnchor::Middle => r#" text-anchor="middle""#,
            TextAnchor::End => r#" text-anchor="end""#,
        };
        let weight = if text_style == TextStyle::Bold { r#" font-weight="bold""# } else { "" };
        self.body +=
            &format!("<text {position_attributes}{anchor}{weight}>{}</text>\n", escape_xml(text));
    }

    /// Draws `lines` downward from `(x, y)`, or rightward if they are rotated. Returns the height
    /// of the text block.
    pub(super) fn draw_text_lines(
        &mut self,
        (x, y): Point,
        lines: &[String],
        anchor: TextAnchor,
        text_style: TextStyle,
    ) -> f64 {
        for (index, line) in lines.iter().enumerate() {
            let offset = (index as f64 + 0.5) * LINE_HEIGHT;
            let position =
                if text_style == TextStyle::Rotated { (x + offset, y) } else { (x, y + offset) };
            self.draw_text(position, line, anchor, text_style);
        }
        measure_height(lines)
    }

    /// Calls `draw` with its output clipped to `frame`.
    pub(super) fn draw_clipped(&mut self, frame: Rectangle, draw: impl FnOnce(&mut Self)) {
        self.clip_count += 1;
        let id = format!("{}-clip{}", self.id_prefix, self.clip_count);
        let Rectangle { left, right, top, bottom } = frame;
        let Path(data) =
            Path::from_points([(left, top), (right, top), (right, bottom), (left, bottom)]);
        self.body += &format!("<clipPath id=\"{id}\"><path d=\"{data}Z\"/></clipPath>\n");
        self.body += &format!("<g clip-path=\"url(#{id})\">\n");
        self.shapes.push(Shape::Clip(Some(frame)));
        draw(self);
        self.shapes.push(Shape::Clip(None));
        self.body += "</g>\n";
    }

    pub(super) fn into_document(self, title: &str, width: f64, height: f64) -> String {
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
             viewBox=\"0 0 {width} {height}\" role=\"img\" font-size=\"{FONT_SIZE}\" \
             font-family=\"Arial, Helvetica, 'Liberation Sans', sans-serif\" \
             stroke-linejoin=\"round\">\n<title>{}</title>\n\
             <rect width=\"{width}\" height=\"{height}\" fill=\"#fff\"/>\n{}</svg>\n",
            escape_xml(title),
            self.body
        )
    }
}

fn format_fill_attributes(colour: &str, opacity: f64) -> String {
    if opacity < 1.0 {
        format!(r#"fill="{colour}" fill-opacity="{opacity}""#)
    } else {
        format!(r#"fill="{colour}""#)
    }
}
