//! Word documents, read back with independent ZIP and XML parsers.

use std::{
    collections::BTreeMap,
    io::{Cursor, Read, Write},
};

use clinfit_core::{
    ErrorKind, Report, Table,
    report::{Axis, Figure, Format, Layer, Mark, Panel, Value},
    row,
};
use clinfit_report::{MAX_WORD_ROWS, WordDocument};
use roxmltree::{Document, Node};
use zip::{ZipArchive, ZipWriter, write::SimpleFileOptions};

use crate::{MARKUP_SAMPLES, samples};

type Parts = BTreeMap<String, Vec<u8>>;

fn write_document(reports: &[Report]) -> Vec<u8> {
    let mut document = WordDocument::new();
    for report in reports {
        document.add_report(report).unwrap();
    }
    document.to_bytes()
}

fn unzip_parts(bytes: &[u8]) -> Parts {
    let mut archive = ZipArchive::new(Cursor::new(bytes)).unwrap();
    let mut parts = Parts::new();
    for index in 0..archive.len() {
        let mut file = archive.by_index(index).unwrap();
        let name = String::from_utf8(file.name_raw().to_vec()).unwrap();
        file.read_to_end(parts.entry(name).or_default()).unwrap();
    }
    parts
}

fn zip_parts(parts: &Parts) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, contents) in parts {
        writer.start_file(name, SimpleFileOptions::default()).unwrap();
        writer.write_all(contents).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn parse_part<'a>(parts: &'a Parts, name: &str) -> Document<'a> {
    Document::parse(str::from_utf8(&parts[name]).unwrap()).unwrap()
}

fn find_elements<'a, 'input>(node: Node<'a, 'input>, name: &str) -> Vec<Node<'a, 'input>> {
    node.descendants().filter(|node| node.tag_name().name() == name).collect()
}

fn get_attribute<'a>(node: Node<'a, '_>, name: &str) -> &'a str {
    node.attributes().find(|attribute| attribute.name() == name).unwrap().value()
}

/// The text of each element called `name` under `node`.
fn list_texts(node: Node, name: &str) -> Vec<String> {
    let join_runs = |element| find_elements(element, "t").iter().filter_map(Node::text).collect();
    find_elements(node, name).into_iter().map(join_runs).collect()
}

#[test]
fn text_from_the_data_stays_text() {
    let word_markup = ["</w:t><w:sectPr>", "<w:body>", r#"<w:pStyle w:val="Heading1"/>"#];
    let unchanged = MARKUP_SAMPLES.into_iter().chain(word_markup).map(|text| (text, text));
    for (text, expected) in unchanged.chain([("a\0b\u{1b}c\nd\u{ffff}", "a b c d\u{fffd}")]) {
        let bytes =
            write_document(&[Report { figures: Vec::new(), ..samples::build_report(text) }]);
        let parts = unzip_parts(&bytes);
        let document = parse_part(&parts, "word/document.xml");
        assert_eq!(list_texts(document.root(), "p")[0], expected);
        assert_eq!(
            list_texts(document.root(), "tc")[..7],
            ["", expected, "p", expected, "", "", expected]
        );
        assert_eq!(WordDocument::from_bytes(&bytes).unwrap().section_count(), 1);
    }
}

#[test]
fn appending_equals_writing_at_once_and_resolves_every_reference() {
    let reports = ["\"a\" <b>", "c\u{1}"].map(samples::build_report);
    let mut document = WordDocument::from_bytes(&write_document(&reports[..1])).unwrap();
    document.add_report(&reports[1]).unwrap();
    let bytes = document.to_bytes();
    assert!(bytes == write_document(&reports));

    let parts = unzip_parts(&bytes);
    for name in parts.keys().filter(|name| !name.ends_with(".png")) {
        parse_part(&parts, name);
    }
    let document = parse_part(&parts, "word/document.xml");
    assert_eq!(list_texts(document.root(), "fldSimple"), ["1", "2", "1", "2", "3", "4", "3", "4"]);
    let relationships = parse_part(&parts, "word/_rels/document.xml.rels");
    let relationships = find_elements(relationships.root(), "Relationship");
    for (element, signature) in [("blip", &b"\x89PNG"[..]), ("svgBlip", b"<svg")] {
        let images = find_elements(document.root(), element);
        assert_eq!(images.len(), 4);
        for image in images {
            let id = get_attribute(image, "embed");
            let relationship = relationships.iter().find(|node| get_attribute(**node, "Id") == id);
            let target = get_attribute(*relationship.unwrap(), "Target");
            assert!(parts[&format!("word/{target}")].starts_with(signature));
        }
    }
}

#[test]
fn rejects_document_with_any_changed_added_or_removed_part() {
    let bytes = write_document(&[Report::new("Title")]);
    let parts = unzip_parts(&bytes);
    assert!(WordDocument::from_bytes(&zip_parts(&parts)).is_ok());
    let mut variants = vec![bytes[..bytes.len() / 2].to_vec(), b"<html>".to_vec()];
    for name in parts.keys().map(String::as_str).chain(["word/comments.xml"]) {
        let mut edited = parts.clone();
        edited.entry(name.to_owned()).or_default().push(b' ');
        variants.push(zip_parts(&edited));
        edited.remove(name);
        variants.extend((edited != parts).then(|| zip_parts(&edited)));
    }
    for variant in variants {
        assert_eq!(WordDocument::from_bytes(&variant).unwrap_err().kind(), ErrorKind::File);
    }
}

#[test]
fn wide_table_is_split_within_the_margins_and_keeps_every_cell() {
    const TEXT_WIDTH: usize = 11_906 - 2 * 1_440;
    for column_count in [1, 9, 70] {
        let mut table = Table::new("wide", "Wide").field("label", "Group", Format::Label);
        for index in 0..column_count {
            table = table.field(&format!("x{index}"), "Long heading", Format::Fixed(4));
        }
        let label = "A long label ".repeat(20);
        table.push(
            row![&label]
                .into_iter()
                .chain((0..column_count).map(|j| Value::from(f64::from(j))))
                .collect(),
        );
        let parts =
            unzip_parts(&write_document(&[Report { tables: vec![table], ..Report::default() }]));
        let document = parse_part(&parts, "word/document.xml");
        let tables = find_elements(document.root(), "tbl");
        assert_eq!(tables.len() > 1, column_count == 70);
        let mut cells = Vec::new();
        for table in tables {
            let widths =
                find_elements(table, "gridCol").into_iter().map(|node| get_attribute(node, "w"));
            assert!(
                widths.map(|width| width.parse::<usize>().unwrap()).sum::<usize>() <= TEXT_WIDTH
            );
            let rows = find_elements(table, "tr");
            assert_eq!(
                Vec::from_iter(rows.iter().map(|&row| find_elements(row, "tblHeader").len())),
                [1, 0]
            );
            let row = list_texts(rows[1], "tc");
            assert_eq!(row[0], label);
            cells.extend_from_slice(&row[1..]);
        }
        assert_eq!(cells, Vec::from_iter((0..column_count).map(|j| format!("{j}.0000"))));
    }
}

#[test]
fn intervals_are_broken_into_lines_before_a_table_is_split() {
    const INTERVAL: &str = "2013-07-12 (2013-02-05 to 2013-12-07)";
    for (group_count, expected_lines) in [
        (2, &[INTERVAL][..]),
        (3, &["2013-07-12", "(2013-02-05 to 2013-12-07)"]),
        (5, &["2013-07-12", "(2013-02-05 to", "2013-12-07)"]),
    ] {
        let mut table = Table::new("dates", "Dates").field("label", "", Format::Label);
        let mut cells = row!["Date"];
        for index in 0..group_count {
            table = table.field(&format!("x{index}"), "Group", Format::Plain);
            cells.push(INTERVAL.into());
        }
        table.push(cells);
        let parts =
            unzip_parts(&write_document(&[Report { tables: vec![table], ..Report::default() }]));
        let document = parse_part(&parts, "word/document.xml");
        assert_eq!(find_elements(document.root(), "tbl").len(), 1);
        let cell = find_elements(document.root(), "tc").pop().unwrap();
        assert_eq!(list_texts(cell, "t"), expected_lines);
        assert_eq!(find_elements(cell, "br").len(), expected_lines.len() - 1);
    }
}

#[test]
fn word_and_html_show_the_names_of_tests() {
    let mut table = Table::new("tests", "Tests").field("test", "", Format::Label);
    table.push(row!["log_rank"]);
    table.push(row!["fleming_harrington(0, 1)"]);
    let report = Report { tables: vec![table], ..Report::default() };
    assert!(clinfit_report::html(&report).contains(">Log-rank<"));
    let parts = unzip_parts(&write_document(&[report]));
    let cells = list_texts(parse_part(&parts, "word/document.xml").root(), "tc");
    assert_eq!(cells, ["", "Log-rank", "Fleming-Harrington(0, 1)"]);
}

#[test]
fn rejects_table_over_the_row_limit() {
    let mut table = Table::new("long", "").field("row", "Row", Format::Plain);
    for row in 0..=MAX_WORD_ROWS {
        table.push(row![row]);
    }
    let error =
        WordDocument::new().add_report(&Report { tables: vec![table], ..Report::default() });
    assert_eq!(error.unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn raster_copy_shows_a_line_and_a_dense_scatter() {
    const CURVE_COLOUR: [u8; 3] = [0x00, 0x72, 0xb2];
    for (mark, point_count) in [(Mark::Line, 2), (Mark::Points, 3), (Mark::Points, 3_000)] {
        let x = Vec::from_iter((0..point_count).map(f64::from));
        let panel =
            Panel::new(Axis::new("x"), Axis::new("y"), vec![Layer::new(mark, x.clone(), x)]);
        let figures = vec![Figure::from_panels("f", "", vec![panel])];
        let parts = unzip_parts(&write_document(&[Report { figures, ..Report::default() }]));
        let png = &parts["word/media/figure1.png"];
        let [width, height] = [16, 20]
            .map(|offset| u32::from_be_bytes(png[offset..offset + 4].try_into().unwrap()) as usize);
        let mut data = Vec::new();
        // The data of the first chunk after the header starts at byte 41.
        flate2::read::ZlibDecoder::new(&png[41..]).read_to_end(&mut data).unwrap();
        assert_eq!(data.len(), (3 * width + 1) * height);
        // The diagonal rises, so its mean column decreases from the top half to the bottom half.
        let is_curve = |pixel: &[u8]| {
            pixel
                .iter()
                .zip(CURVE_COLOUR)
                .all(|(&actual, expected)| actual.abs_diff(expected) < 110)
        };
        let mean_columns =
            Vec::from_iter(data.chunks((3 * width + 1) * height.div_ceil(2)).map(|half| {
                let pixels =
                    half.chunks(3 * width + 1).flat_map(|row| row[1..].chunks(3).enumerate());
                let columns = Vec::from_iter(
                    pixels
                        .filter(|(_, pixel)| pixel[2] > pixel[0] && is_curve(pixel))
                        .map(|(column, _)| column),
                );
                assert!(columns.len() > 50, "{mark:?} {point_count}");
                columns.iter().sum::<usize>() / columns.len()
            }));
        assert!(mean_columns[0] > mean_columns[1] + width / 4, "{mean_columns:?}");
    }
}
