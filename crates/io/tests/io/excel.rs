//! Workbooks, generated as minimal xlsx and ods archives.

use std::io::{Cursor, Write};

use zip::{ZipWriter, write::SimpleFileOptions};

use crate::{assert_error_contains, format_frame, read_file, read_with_options};

/// A workbook whose sheets list cells as `B3=1.5`. A value is a number, or a date after `@`, a flag
/// after `?`, an error after `!`, or text after `'`. After `~` is a formula with no value, and after
/// `_` one whose value is empty text. After `%` is a duration, and after `*` the stored result of
/// a formula. `merge=A2:A3` merges cells, and `recalculate=1` sets `fullCalcOnLoad`.
fn build_workbook(sheets: &[(&str, &str)]) -> Vec<u8> {
    const SCHEMA: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let mut add_entry = |path: &str, xml: &str| {
        zip.start_file(path, SimpleFileOptions::default()).unwrap();
        zip.write_all(xml.as_bytes()).unwrap();
    };
    let format_relationship = |id: &str, kind: &str, target: &str| {
        format!(r#"<Relationship Id="{id}" Type="{SCHEMA}/{kind}" Target="{target}"/>"#)
    };
    let mut sheet_elements = String::new();
    let mut relationships = String::new();
    for (name, cells) in sheets {
        sheet_elements += &format!(r#"<sheet name="{name}" r:id="{name}"/>"#);
        relationships += &format_relationship(name, "worksheet", &format!("worksheets/{name}.xml"));
        let format_cell = |(address, value): (&str, &str)| match value.split_at(1) {
            ("@", serial) => format!(r#"<c r="{address}" s="1"><v>{serial}</v></c>"#),
            ("%", days) => format!(r#"<c r="{address}" s="2"><v>{days}</v></c>"#),
            ("*", result) => format!(r#"<c r="{address}"><f>1/2</f><v>{result}</v></c>"#),
            ("?", flag) => format!(r#"<c r="{address}" t="b"><v>{flag}</v></c>"#),
            ("!", error) => format!(r#"<c r="{address}" t="e"><v>{error}</v></c>"#),
            ("'", text) => format!(r#"<c r="{address}" t="inlineStr"><is><t>{text}</t></is></c>"#),
            ("~", formula) => format!(r#"<c r="{address}"><f>{formula}</f><v></v></c>"#),
            ("_", formula) => format!(r#"<c r="{address}" t="str"><f>{formula}</f><v></v></c>"#),
            _ => format!(r#"<c r="{address}"><v>{value}</v></c>"#),
        };
        let iter_entries = || cells.split(' ').filter_map(|entry| entry.split_once('='));
        let format_merge = |(_, range)| format!(r#"<mergeCell ref="{range}"/>"#);
        let merges: String =
            iter_entries().filter(|(key, _)| *key == "merge").map(format_merge).collect();
        let cells: String = iter_entries()
            .filter(|(key, _)| key.starts_with(char::is_uppercase))
            .map(format_cell)
            .collect();
        let xml = format!(
            "<worksheet><sheetData><row>{cells}</row></sheetData><mergeCells>{merges}</mergeCells></worksheet>"
        );
        add_entry(&format!("xl/worksheets/{name}.xml"), &xml);
    }
    let root_relationship = format_relationship("book", "officeDocument", "xl/workbook.xml");
    add_entry("_rels/.rels", &format!("<Relationships>{root_relationship}</Relationships>"));
    add_entry(
        "xl/_rels/workbook.xml.rels",
        &format!("<Relationships>{relationships}</Relationships>"),
    );
    let flag = u8::from(sheets.iter().any(|(_, cells)| cells.contains("recalculate=1")));
    add_entry(
        "xl/workbook.xml",
        &format!(
            r#"<workbook xmlns:r="{SCHEMA}"><sheets>{sheet_elements}</sheets><calcPr fullCalcOnLoad="{flag}"/></workbook>"#
        ),
    );
    let formats = r#"<xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="46"/>"#;
    add_entry("xl/styles.xml", &format!("<styleSheet><cellXfs>{formats}</cellXfs></styleSheet>"));
    zip.finish().unwrap().into_inner()
}

#[test]
fn finds_table_at_any_sheet_offset() {
    let cells = "B1='Ward B3='kg C3='seen D3='died B4=1.234 C4=@45322 D4=?1 B6='80 C6=@45322.75 \
                 D6=?0 B7=!#N/A C7='2024-02-01 XFD1048576='stray";
    let frame = read_file(build_workbook(&[("empty", ""), ("data", cells)]));
    assert_eq!(frame.as_ref().unwrap().place(1).line, Some(6));
    let expected = "kg numbers: 1.234|80|; seen dates: 2024-01-31|2024-01-31 18:00:00|2024-02-01; \
                    died true/false: TRUE|FALSE|";
    assert_eq!(format_frame(frame), expected);
}

#[test]
fn reports_invalid_cells() {
    let read_sheet = |cells| read_file(build_workbook(&[("data", cells)]));
    assert_eq!(format_frame(read_sheet("A1='x A2=1 A3=!#DIV/0!")), "x numbers: 1|");
    assert_error_contains(read_sheet("A1='x A2=1 A3=@45322"), &["`x`", "not a date"]);
    assert_error_contains(
        read_sheet("A1='id B1='x A2=1 B2=5 A3='Total B3=5"),
        &["line 3", "Total"],
    );
}

#[test]
fn rejects_formula_without_cached_value() {
    let file = build_workbook(&[("data", "A1='x B1='y A2=1 B2=5 A3=2 B3=~A3*2")]);
    assert_error_contains(read_file(&file), &["`y`", "line 3", "without its value"]);
    let frame_without_y =
        read_with_options(&file, |options| options.columns = Some(["x".into()].into()));
    assert!(format_frame(frame_without_y).starts_with("x numbers: 1|2"));
    let blank = build_workbook(&[("data", "A1='x B1='y A2=1 B2=5 A3=2 B3=_T(A3)")]);
    assert_eq!(format_frame(read_file(blank)), "x numbers: 1|2; y numbers: 5|");
}

#[test]
fn requires_sheet_option_when_ambiguous() {
    let file =
        build_workbook(&[("first", "A1='x B1='z A2=1 B2=4"), ("second", "A1='x B1='y A2=2 B2=3")]);
    assert_error_contains(read_file(&file), &["`first`, `second`", "--sheet"]);
    assert_error_contains(
        read_with_options(&file, |options| options.columns = Some(["x".into()].into())),
        &["--sheet"],
    );
    assert!(
        format_frame(
            read_with_options(&file, |options| options.columns = Some(["y".into()].into()))
        )
        .ends_with("y numbers: 3")
    );
    for sheet in ["First", "1"] {
        assert_eq!(
            format_frame(read_with_options(&file, |options| options.sheet = Some(sheet.into()))),
            "x numbers: 1; z numbers: 4"
        );
    }
    assert_error_contains(
        read_with_options(&file, |options| options.sheet = Some("third".into())),
        &["no sheet `third`"],
    );
    let with_notes =
        build_workbook(&[("notes", "A1='About A2='Simulated"), ("data", "A1='x B1='y A2=2 B2=3")]);
    assert_eq!(format_frame(read_file(with_notes)), "x numbers: 2; y numbers: 3");
}

#[test]
fn rejects_truncated_or_oversized_workbook() {
    let mut file = build_workbook(&[("data", "A1='x A2=1")]);
    assert_error_contains(read_file(&file[..file.len() / 2]), &["truncated"]);
    // The uncompressed size is at offset 24 of a central directory entry.
    let entry = file.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
    file[entry + 24..entry + 28].copy_from_slice(&3_000_000_000_u32.to_le_bytes());
    assert_error_contains(read_file(&file), &["over the limit"]);
}

#[test]
fn rejects_formula_stored_as_zero_only_if_uncalculated() {
    let read_sheet =
        |cells: &str| read_file(build_workbook(&[("data", &format!("A1='x B1='y {cells}"))]));
    assert_error_contains(
        read_sheet("A2=1 B2=5 A3=2 B3=*0 recalculate=1"),
        &["`y`", "line 3", "formula"],
    );
    assert_eq!(format_frame(read_sheet("A2=1 B2=5 A3=2 B3=*0")), "x numbers: 1|2; y numbers: 5|0");
    let with_results = read_sheet("A2=1 B2=*5 A3=2 B3=*0 recalculate=1");
    assert_eq!(format_frame(with_results), "x numbers: 1|2; y numbers: 5|0");
}

#[test]
fn fills_merged_rows_and_reads_durations_as_days() {
    let cells = "A1='Ward A2='arm B2='stay A3='a B3=%1.5 B4=%0.25 A5='hidden B5=%30 A6='b B6=%2 \
                 merge=A1:B1 merge=A3:A5 merge=A6:A99";
    let expected = "arm text: a|a|a|b; stay numbers: 1.5|0.25|30|2";
    assert_eq!(format_frame(read_file(build_workbook(&[("data", cells)]))), expected);
}

#[test]
fn reads_ods_errors_merges_and_durations() {
    let format_text_cell = |value: &str, attributes: &str| {
        format!(
            r#"<table:table-cell office:value-type="string" {attributes}><text:p>{value}</text:p></table:table-cell>"#
        )
    };
    let rows = [
        format_text_cell("arm", "") + &format_text_cell("stay", ""),
        format_text_cell("a", r#"table:number-rows-spanned="2""#)
            + r#"<table:table-cell office:value-type="time" office:time-value="PT36H00M00S"/>"#,
        format_text_cell("hidden", "").replace("table:table-cell", "table:covered-table-cell")
            + r#"<table:table-cell office:value-type="float" office:value="0" table:formula="of:=1/0"><text:p>#DIV/0!</text:p></table:table-cell>"#,
    ];
    let rows = rows.map(|cells| format!("<table:table-row>{cells}</table:table-row>")).concat();
    let content = format!(
        r#"<office:document-content><table:table table:name="data">{rows}</table:table></office:document-content>"#
    );
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (path, contents) in [
        ("mimetype", "application/vnd.oasis.opendocument.spreadsheet"),
        ("META-INF/manifest.xml", "<manifest:manifest/>"),
        ("content.xml", &content),
    ] {
        zip.start_file(path, SimpleFileOptions::default()).unwrap();
        zip.write_all(contents.as_bytes()).unwrap();
    }
    let frame = read_file(zip.finish().unwrap().into_inner());
    assert_eq!(format_frame(frame), "arm text: a|a; stay numbers: 1.5|");
}

#[test]
fn warns_of_delimiter_and_encoding() {
    let file = build_workbook(&[("data", "A1='age B1='died A2=61 B2=1")]);
    assert_eq!(crate::count_ignored_options(&file), 1);
    let frame = read_with_options(&file, |options| options.encoding = Some("gbk".into())).unwrap();
    assert!(frame.warnings()[0].message.contains("no effect on a workbook"));
}
