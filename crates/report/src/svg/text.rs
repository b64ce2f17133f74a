//! Measures and wraps text with approximate font metrics.

use clinfit_core::report::replace_control_characters;
use unicode_width::UnicodeWidthChar;

/// The font size of all text, in pixels.
pub(crate) const FONT_SIZE: f64 = 13.0;
/// The distance between baselines, in pixels.
pub(super) const LINE_HEIGHT: f64 = 16.0;
/// The ratio of the width of bold text to that of regular text.
pub(crate) const BOLD_WIDTH_FACTOR: f64 = 1.1;

/// Absorbs the rounding error of a sum of advance widths, in pixels.
const WIDTH_TOLERANCE: f64 = 1e-6;
fn get_advance_width(c: char) -> f64 {
    // Classes of Arial's widths, rounded up.
    FONT_SIZE
        * match c {
            'i' | 'j' | 'l' | 'f' | 't' | 'I' | ' ' | '.' | ',' | ':' | ';' | '/' | '[' | ']' => {
                0.29
            }
            'r' | '(' | ')' | '-' => 0.34,
            'm' | 'M' | 'W' | '%' | '@' | '…' => 0.95,
            'A'..='Z' | 'w' | '&' => 0.73,
            _ if c.is_ascii() => 0.57,
            _ => match c.width() {
                Some(0) => 0.0,
                Some(2) => 1.02,
                _ if c.is_uppercase() => 0.78,
                _ => 0.64,
            },
        }
}

/// An upper estimate of the width of `text`, in pixels.
pub(crate) fn measure_width(text: &str) -> f64 {
    text.chars().map(get_advance_width).sum()
}

/// The maximum width of `texts`.
pub(super) fn measure_max_width<S: AsRef<str>>(texts: impl IntoIterator<Item = S>) -> f64 {
    texts.into_iter().map(|text| measure_width(text.as_ref())).fold(0.0, f64::max)
}

/// The height of wrapped text.
pub(super) fn measure_height(lines: &[String]) -> f64 {
    lines.len() as f64 * LINE_HEIGHT
}

/// The byte length of the longest prefix of `characters` that fits in `max_width`, and at least
/// that of one character.
fn count_fitting_bytes(characters: impl Iterator<Item = char>, max_width: f64) -> usize {
    let mut total_width = 0.0;
    let mut byte_count = 0;
    for c in characters {
        total_width += get_advance_width(c);
        if total_width > max_width + WIDTH_TOLERANCE && byte_count > 0 {
            break;
        }
        byte_count += c.len_utf8();
    }
    byte_count
}

/// Wraps `text` into at most `max_line_count` lines of `max_width`, at word boundaries if possible.
/// On overflow the middle of the last line is elided, because labels often differ only in their
/// suffix.
pub(super) fn wrap_text(text: &str, max_width: f64, max_line_count: usize) -> Vec<String> {
    let text = replace_control_characters(text);
    let mut remainder = text.trim();
    let mut lines = Vec::new();
    while !remainder.is_empty() {
        let fitting_length = count_fitting_bytes(remainder.chars(), max_width);
        if fitting_length < remainder.len() && lines.len() + 1 >= max_line_count {
            let half_width = 0.5 * (max_width - get_advance_width('…'));
            let prefix_length = count_fitting_bytes(remainder.chars(), half_width);
            let suffix_length = count_fitting_bytes(remainder.chars().rev(), half_width);
            lines.push(format!(
                "{}…{}",
                &remainder[..prefix_length],
                &remainder[remainder.len() - suffix_length..]
            ));
            break;
        }
        let break_offset = match remainder[..fitting_length].rfind([' ', '_', ':', '/']) {
            Some(separator_offset)
                if fitting_length < remainder.len() && separator_offset > fitting_length / 3 =>
            {
                separator_offset + 1
            }
            _ => fitting_length,
        };
        lines.push(remainder[..break_offset].trim_end().to_owned());
        remainder = remainder[break_offset..].trim_start();
    }
    lines
}
