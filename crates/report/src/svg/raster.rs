//! Rasterises the shapes of a canvas, for programs that cannot show SVG.

use zeno::{Cap, Fill, Join, Mask, PathBuilder, PathData, Stroke, Style, Transform};

use super::{
    canvas::{Rectangle, Shape},
    fonts::outline_text,
    png::encode_png,
};

/// Image pixels for each SVG pixel. A figure that fills the width of a page then has about 250 dpi.
const MAX_SCALE: f64 = 2.5;
/// The scale of a very large figure is reduced to keep it within this many pixels.
const MAX_PIXEL_COUNT: f64 = 8e6;

/// An opaque RGB image under construction.
struct Image {
    width: usize,
    height: usize,
    /// Three bytes for each pixel, in row-major order.
    pixels: Vec<u8>,
    scale: f32,
    clip: Option<Rectangle>,
}

/// `shapes` as a PNG image of a canvas of `width` by `height`.
pub(super) fn rasterise_shapes(shapes: &[Shape], width: f64, height: f64) -> Vec<u8> {
    let scale = MAX_SCALE.min((MAX_PIXEL_COUNT / (width * height)).sqrt());
    let [width, height] = [width, height].map(|length| ((length * scale).round() as usize).max(1));
    let pixels = vec![u8::MAX; 3 * width * height];
    let mut image = Image { width, height, pixels, scale: scale as f32, clip: None };
    for shape in shapes {
        image.draw_shape(shape);
    }
    encode_png(&image.pixels, width, height)
}

impl Image {
    fn draw_shape(&mut self, shape: &Shape) {
        let fill = Style::Fill(Fill::NonZero);
        let mut outline: Vec<zeno::Command> = Vec::new();
        match shape {
            Shape::Clip(frame) => self.clip = *frame,
            Shape::Fill { data, colour, opacity } => {
                self.paint_path(data.as_str(), fill, colour, *opacity)
            }
            Shape::Stroke { data, style } => {
                let dashes = style.dash_pattern.split(' ').filter_map(|length| length.parse().ok());
                let dashes: Vec<f32> = dashes.collect();
                let mut stroke = Stroke::new(style.width as f32);
                stroke.join(Join::Round).dash(&dashes, 0.0);
                stroke.cap(if style.has_round_caps { Cap::Round } else { Cap::Butt });
                self.paint_path(data.as_str(), stroke.into(), style.colour, style.opacity);
            }
            Shape::Circle { centre: (x, y), radius, colour, opacity } => {
                outline.add_circle((*x as f32, *y as f32), *radius as f32);
                self.paint_path(&outline, fill, colour, *opacity);
            }
            Shape::Text { origin, text, anchor, style } => {
                self.paint_path(&outline_text(text, *origin, *anchor, *style), fill, "#000", 1.0);
            }
        }
    }

    /// Blends `colour` into the pixels that `path` covers within the clip rectangle.
    fn paint_path(&mut self, path: impl PathData + Copy, style: Style, colour: &str, opacity: f64) {
        let transform = Transform::scale(self.scale, self.scale);
        // Only the visible part is rasterised, since a path can extend far outside its frame.
        let bounds = zeno::bounds(path, style, Some(transform));
        let clip = self.clip.unwrap_or(Rectangle {
            left: 0.0,
            right: f64::MAX,
            top: 0.0,
            bottom: f64::MAX,
        });
        let scale = f64::from(self.scale);
        let left = f64::from(bounds.min.x - 1.0).max(clip.left * scale) as usize;
        let top = f64::from(bounds.min.y - 1.0).max(clip.top * scale) as usize;
        let right =
            (f64::from(bounds.max.x + 2.0).min(clip.right * scale) as usize).min(self.width);
        let bottom =
            (f64::from(bounds.max.y + 2.0).min(clip.bottom * scale) as usize).min(self.height);
        if left >= right || top >= bottom {
            return;
        }
        let (coverage, _) = Mask::new(path)
            .style(style)
            .transform(Some(transform.then_translate(-(left as f32), -(top as f32))))
            .size((right - left) as u32, (bottom - top) as u32)
            .render();
        let colour = parse_colour(colour);
        for (row, coverage) in (top..bottom).zip(coverage.chunks(right - left)) {
            let pixels = self.pixels[3 * (row * self.width + left)..].chunks_mut(3);
            for (pixel, &coverage) in pixels.zip(coverage).filter(|(_, coverage)| **coverage > 0) {
                let alpha = opacity * f64::from(coverage) / 255.0;
                for (channel, target) in pixel.iter_mut().zip(colour) {
                    *channel = (f64::from(*channel) * (1.0 - alpha)
                        + f64::from(target) * alpha
                        + 0.5) as u8;
                }
            }
        }
    }
}

/// The channels of `#rgb` or `#rrggbb`.
fn parse_colour(colour: &str) -> [u8; 3] {
    let digits = Vec::from_iter(
        colour.chars().filter_map(|digit| digit.to_digit(16)).map(|digit| digit as u8),
    );
    match digits[..] {
        [red, green, blue] => [red, green, blue].map(|digit| 17 * digit),
        [_, _, _, _, _, _] => {
            std::array::from_fn(|index| 16 * digits[2 * index] + digits[2 * index + 1])
        }
        _ => [0; 3],
    }
}
