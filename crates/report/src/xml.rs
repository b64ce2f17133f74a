//! Escapes text for SVG and Word documents.

use clinfit_core::report::replace_control_characters;

/// Escapes `text` as element content. XML forbids control characters, U+FFFE and U+FFFF.
pub(crate) fn escape_xml(text: &str) -> String {
    let text = replace_control_characters(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
