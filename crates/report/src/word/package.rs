//! The ZIP package of a Word document, with a checksum that detects any later edit.

use std::{
    collections::BTreeMap,
    io::{Cursor, Read, Write},
};

use minijinja::{Environment, context};
use zip::{
    CompressionMethod, DateTime, ZipArchive, ZipWriter, result::ZipResult, write::SimpleFileOptions,
};

use crate::provenance::compute_sha256;

const DOCUMENT_PART: &str = "word/document.xml";
/// The part with the custom property that holds the checksum of all other parts.
const CHECKSUM_PART: &str = "docProps/custom.xml";
/// The body is between these markers. Text is escaped, so it cannot contain either.
const BODY_START: &str = "<w:body>";
const BODY_END: &str = "<w:sectPr>";
/// The maximum unpacked size of a document that is read, in bytes.
const MAX_UNPACKED_BYTES: u64 = 500_000_000;
/// The name and template of each XML part, except the checksum's.
const PART_TEMPLATES: [(&str, &str); 7] = [
    ("[Content_Types].xml", include_str!("parts/content_types.xml")),
    ("_rels/.rels", include_str!("parts/package_relationships.xml")),
    (DOCUMENT_PART, include_str!("parts/document.xml")),
    ("word/_rels/document.xml.rels", include_str!("parts/document_relationships.xml")),
    ("word/footer.xml", include_str!("parts/footer.xml")),
    ("word/settings.xml", include_str!("parts/settings.xml")),
    ("word/styles.xml", include_str!("parts/styles.xml")),
];

/// The contents of each part, by its name.
type Parts = BTreeMap<String, Vec<u8>>;

/// A figure in both formats.
#[derive(Debug, Clone)]
pub(super) struct Image {
    pub(super) svg: Vec<u8>,
    pub(super) png: Vec<u8>,
}

/// The parts of a document that vary.
#[derive(Debug, Clone, Default)]
pub(super) struct Package {
    /// The XML of the paragraphs and tables.
    pub(super) body: String,
    /// The image of each figure. Their relationship IDs are `svgN` and `pngN`, counting from 1.
    pub(super) images: Vec<Image>,
}

impl Package {
    /// `None` unless `bytes` is a package whose checksum matches its parts.
    pub(super) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let mut archive = ZipArchive::new(Cursor::new(bytes)).ok()?;
        let mut parts = Parts::new();
        let mut remaining_bytes = MAX_UNPACKED_BYTES;
        for index in 0..archive.len() {
            let file = archive.by_index(index).ok()?;
            let name = String::from_utf8(file.name_raw().to_vec()).ok()?;
            let mut contents = Vec::new();
            let length = file.take(remaining_bytes + 1).read_to_end(&mut contents).ok()?;
            remaining_bytes = remaining_bytes.checked_sub(length as u64)?;
            parts.insert(name, contents);
        }
        if parts.remove(CHECKSUM_PART)? != render_checksum_part(&parts) {
            return None;
        }
        let document = String::from_utf8(parts.remove(DOCUMENT_PART)?).ok()?;
        let (body, _) = document.split_once(BODY_START)?.1.rsplit_once(BODY_END)?;
        let images = (1..).map_while(|number| {
            let mut take_part = |extension| parts.remove(&format_image_name(number, extension));
            Some(Image { svg: take_part("svg")?, png: take_part("png")? })
        });
        Some(Self { body: body.to_owned(), images: images.collect() })
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let values = context! { body => &self.body, image_count => self.images.len() };
        let mut parts = Parts::new();
        for (name, template) in PART_TEMPLATES {
            parts.insert(name.to_owned(), render_part(template, &values));
        }
        for (number, Image { svg, png }) in (1..).zip(&self.images) {
            parts.insert(format_image_name(number, "svg"), svg.clone());
            parts.insert(format_image_name(number, "png"), png.clone());
        }
        parts.insert(CHECKSUM_PART.to_owned(), render_checksum_part(&parts));
        write_archive(&parts).expect("writing to a vector cannot fail")
    }
}

fn format_image_name(number: usize, extension: &str) -> String {
    format!("word/media/figure{number}.{extension}")
}

/// Renders `template` without escaping.
fn render_part(template: &str, values: &minijinja::Value) -> Vec<u8> {
    Environment::new()
        .render_str(template, values)
        .expect("a built-in template renders")
        .into_bytes()
}

/// The contents of [`CHECKSUM_PART`]. A change to its template would make every existing document
/// appear edited.
fn render_checksum_part(parts: &Parts) -> Vec<u8> {
    let lines = parts
        .iter()
        .map(|(name, contents)| format!("{} {name}\n", compute_sha256([&contents[..]])));
    let checksum = compute_sha256([String::from_iter(lines).as_bytes()]);
    // A checkout may have converted the template's line endings.
    let template = include_str!("parts/custom_properties.xml").replace('\r', "");
    render_part(&template, &context! { checksum })
}

fn write_archive(parts: &Parts) -> ZipResult<Vec<u8>> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    // The names sort so that `[Content_Types].xml` is first, where file-type detectors expect it.
    for (name, contents) in parts {
        let method = if name.ends_with(".png") {
            CompressionMethod::Stored
        } else {
            CompressionMethod::Deflated
        };
        let options = SimpleFileOptions::default()
            .compression_method(method)
            .last_modified_time(DateTime::default());
        writer.start_file(name, options)?;
        writer.write_all(contents)?;
    }
    Ok(writer.finish()?.into_inner())
}
