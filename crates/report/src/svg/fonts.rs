//! Converts text to outlines with the system's fonts.

use std::{
    collections::HashMap,
    sync::{LazyLock, Mutex, PoisonError},
};

use fontdb::{Database, Family, ID, Query, Weight};
use ttf_parser::{Face, OutlineBuilder};
use zeno::{Command, PathBuilder, Transform};

use super::{
    canvas::{Point, TextAnchor, TextStyle},
    text::FONT_SIZE,
};

/// The families to try first. The layout assumes the widths of the first four.
const FAMILIES: [Family; 5] = [
    Family::Name("Arial"),
    Family::Name("Helvetica"),
    Family::Name("Liberation Sans"),
    Family::Name("Arimo"),
    Family::Name("DejaVu Sans"),
];
/// The advance of a character that no font has, in ems.
const MISSING_GLYPH_ADVANCE: f32 = 0.6;

static SYSTEM_FONTS: LazyLock<Database> = LazyLock::new(|| {
    let mut database = Database::new();
    database.load_system_fonts();
    database
});
/// The glyph of each character and weight that has been drawn.
static GLYPH_CACHE: LazyLock<Mutex<HashMap<(char, Weight), Glyph>>> = LazyLock::new(Mutex::default);

/// Whether this machine has a font. Without one, the raster copies of the figures in a Word
/// document have no text. Word 2016 and later show the SVG, which does not depend on it.
pub fn has_system_fonts() -> bool {
    !SYSTEM_FONTS.is_empty()
}

/// An outline and its advance width, in ems, with y upward.
struct Glyph {
    outline: Vec<Command>,
    advance: f32,
}

/// Collects an outline in font units.
struct OutlineCollector(Vec<Command>);

impl OutlineBuilder for OutlineCollector {
    fn move_to(&mut self, x: f32, y: f32) {
        self.0.move_to((x, y));
    }

    fn line_to(&mut self, x: f32, y: f32) {
        self.0.line_to((x, y));
    }

    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        self.0.quad_to((x1, y1), (x, y));
    }

    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        self.0.curve_to((x1, y1), (x2, y2), (x, y));
    }

    fn close(&mut self) {
        self.0.close();
    }
}

/// The glyph of `character` in the first font that has one.
fn load_glyph(character: char, weight: Weight) -> Glyph {
    let read_glyph = |id: ID| {
        SYSTEM_FONTS.with_face_data(id, |data, face_index| {
            let face = Face::parse(data, face_index).ok()?;
            let glyph = face.glyph_index(character)?;
            let mut collector = OutlineCollector(Vec::new());
            face.outline_glyph(glyph, &mut collector);
            let scale = 1.0 / f32::from(face.units_per_em());
            let transform = Transform::scale(scale, scale);
            Some(Glyph {
                outline: collector.0.iter().map(|command| command.transform(&transform)).collect(),
                advance: scale * f32::from(face.glyph_hor_advance(glyph)?),
            })
        })?
    };
    let preferred = SYSTEM_FONTS.query(&Query { families: &FAMILIES, weight, ..Query::default() });
    let mut ids = preferred.into_iter().chain(SYSTEM_FONTS.faces().map(|face| face.id));
    ids.find_map(read_glyph)
        .unwrap_or(Glyph { outline: Vec::new(), advance: MISSING_GLYPH_ADVANCE })
}

/// The outline of one line of `text`, whose `anchor` is at the point `(x, y)` of its baseline.
pub(super) fn outline_text(
    text: &str,
    (x, y): Point,
    anchor: TextAnchor,
    style: TextStyle,
) -> Vec<Command> {
    let weight = if style == TextStyle::Bold { Weight::BOLD } else { Weight::NORMAL };
    let mut cache = GLYPH_CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    let mut outline = Vec::new();
    let mut width = 0.0;
    for character in text.chars() {
        let glyph =
            cache.entry((character, weight)).or_insert_with(|| load_glyph(character, weight));
        let translation = Transform::translation(width, 0.0);
        outline.extend(glyph.outline.iter().map(|command| command.transform(&translation)));
        width += glyph.advance;
    }
    let size = FONT_SIZE as f32;
    let offset = size
        * match anchor {
            TextAnchor::Start => 0.0,
            TextAnchor::Middle => 0.5 * width,
            TextAnchor::End => width,
        };
    let transform = match style {
        TextStyle::Rotated => Transform::new(0.0, -size, -size, 0.0, x as f32, y as f32 + offset),
        TextStyle::Regular | TextStyle::Bold => {
            Transform::new(size, 0.0, 0.0, -size, x as f32 - offset, y as f32)
        }
    };
    outline.iter().map(|command| command.transform(&transform)).collect()
}
