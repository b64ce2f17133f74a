//! SAS transport files, generated from the specification in SAS's technical note TS-140.

use clinfit_formula::Expr;
use proptest::prelude::*;

use crate::{
    assert_error_contains, create_seeded_config, format_frame, read_file, read_with_options,
};

/// A name, a length, and a format, which for text is `$`.
type Variable = (&'static str, u16, &'static str);

fn pad_record(bytes: impl Into<Vec<u8>>) -> Vec<u8> {
    let mut bytes = bytes.into();
    bytes.resize(bytes.len().next_multiple_of(80), b' ');
    bytes
}

fn build_header(name: &str, numbers: &str) -> Vec<u8> {
    pad_record(format!("HEADER RECORD*******{name:8}HEADER RECORD!!!!!!!{numbers:0<30}"))
}

/// A data set of version 8 if `row_count` is given, and otherwise of version 5.
fn build_member(
    name: &str,
    variables: &[Variable],
    data: &[u8],
    row_count: Option<usize>,
) -> Vec<u8> {
    let select_by_version =
        |version_5, version_8| if row_count.is_some() { version_8 } else { version_5 };
    let build_descriptor = |&(name, length, format): &Variable| {
        let kind = 1 + u16::from(format == "$");
        let mut bytes = [kind, 0, length, 0].map(u16::to_be_bytes).concat();
        bytes.extend(format!("{name:8.8}{:40}{format:8}", "").bytes());
        // The position field stays 0, because in SAS's files it is not the value's offset in the
        // row.
        bytes.resize(88, 0);
        bytes.extend(format!("{:32}", select_by_version("", name)).bytes());
        bytes.resize(140, 0);
        bytes
    };
    [
        build_header(select_by_version("MEMBER", "MEMBV8"), "000000000000000001600000000140"),
        build_header(select_by_version("DSCRPTR", "DSCPTV8"), ""),
        pad_record(format!("SAS     {name:152}")),
        build_header(select_by_version("NAMESTR", "NAMSTV8"), &format!("{:010}", variables.len())),
        pad_record(Vec::from_iter(variables.iter().flat_map(build_descriptor))),
        build_header(
            select_by_version("OBS", "OBSV8"),
            &row_count.map_or(String::new(), |row_count| format!("{row_count:15} ")),
        ),
        pad_record(data),
    ]
    .concat()
}

fn build_library(members: &[Vec<u8>]) -> Vec<u8> {
    [build_header("LIBRARY", ""), vec![b' '; 160], members.concat()].concat()
}

fn build_sample_file(row_count: Option<usize>) -> Vec<u8> {
    let variables =
        [("region", 2, "$"), ("dose_in_mg", 8, ""), ("n", 3, "DAYGRP"), ("seen", 4, "YYMMDDD")];
    // 0x42 0x76A is 118.625, with the sign bit set; 0x44 0x5B6D is 23,405 days from 1960.
    let data = b"NA\xc2\x76\xa0\0\0\0\0\0\x41\x10\0\x44\x5b\x6d\0\
                 \x20\x20\x40\x19\x99\x99\x99\x99\x99\x9aA\0\0.\0\0\0\
                 1 \0\0\0\0\0\0\0\0_\0\0\0\0\0\0";
    build_library(&[build_member("ADSL", &variables, data, row_count)])
}

#[test]
fn reads_versions_5_and_8() {
    let expected = "region text: NA||1; dose_in_mg numbers: -118.625|0.1|0; n numbers: 1||; \
                    seen dates: 2024-01-30||1960-01-01";
    assert_eq!(format_frame(read_file(build_sample_file(Some(3)))), expected);
    assert_eq!(
        format_frame(read_file(build_sample_file(None))),
        expected.replace("dose_in_mg", "dose_in_")
    );
}

#[test]
fn rejects_truncated_file() {
    let long_row_file =
        build_library(&[build_member("A", &[("note", 70, "$")], &[b'x'; 210], None)]);
    for file in [
        &long_row_file[..long_row_file.len() - 80],
        &long_row_file[..long_row_file.len() - 7],
        &long_row_file[..480],
        &build_sample_file(Some(9)),
    ] {
        assert_error_contains(read_file(file), &["truncated"]);
    }
}

#[test]
fn options_select_data_set_and_encoding() {
    let build_data_set = |name, data: &[u8]| build_member(name, &[("sex", 2, "$")], data, None);
    let file = build_library(&[build_data_set("DM", b"f m "), build_data_set("AE", b"\xc4\xd0")]);
    assert_error_contains(read_file(&file), &["`DM`, `AE`", "--sheet"]);
    assert_eq!(
        format_frame(read_with_options(&file, |options| options.sheet = Some("dm".into()))),
        "sex text: f|m"
    );
    assert_error_contains(
        read_with_options(&file, |options| options.sheet = Some("AE".into())),
        &["`sex`, row 1", "--encoding"],
    );
    let gbk_frame = read_with_options(&file, |options| {
        options.sheet = Some("AE".into());
        options.encoding = Some("gbk".into());
    });
    assert_eq!(format_frame(gbk_frame), "sex text: 男");
}

#[test]
fn distinguishes_user_defined_and_long_formats_from_date_formats() {
    let encoded_one = b"\x41\x10\0\0\0\0\0\0";
    let read_kind = |short_format: &'static str, long_format: &str| {
        let mut member = build_member("A", &[("x", 8, short_format)], encoded_one, Some(1));
        if !long_format.is_empty() {
            let lengths = [0, 1, 0, long_format.len() as u16, 0].map(u16::to_be_bytes).concat();
            let entry = pad_record([&lengths, &b"x"[..], long_format.as_bytes()].concat());
            let offset = member.len() - 160;
            member.splice(offset..offset, [build_header("LABELV9", "1 "), entry].concat());
        }
        read_file(build_library(&[member])).unwrap().column("x").unwrap().type_name()
    };
    for (short_format, long_format, expected) in [
        ("MONTH", "", "dates"),
        ("MONTH_", "", "numbers"),
        ("DAY30_", "", "numbers"),
        ("DATETIME", "DATETIME_GROUP.", "numbers"),
        ("", "NLDATEYMW20.", "dates"),
    ] {
        assert_eq!(read_kind(short_format, long_format), expected, "{short_format} {long_format}");
    }
}

#[test]
fn reads_short_and_long_variable_labels() {
    let read_label = |short_label: &[u8], section: &[u8]| {
        let mut member = build_member("A", &[("x", 8, "")], b"\x41\x10\0\0\0\0\0\0", Some(1));
        let label_offset = 5 * 80 + 16;
        member[label_offset..][..short_label.len()].copy_from_slice(short_label);
        let offset = member.len() - 160;
        member.splice(offset..offset, section.iter().copied());
        read_file(build_library(&[member])).unwrap().get_variable_label("x").map(str::to_owned)
    };
    assert_eq!(read_label(b"Age (years)", b"").as_deref(), Some("Age (years)"));
    assert_eq!(read_label(b"", b""), None);
    // A label that is not UTF-8 does not make the data unreadable.
    assert_eq!(read_label(b"\xc2ge", b""), None);
    let long_label = "A label that is longer than the forty bytes of a descriptor";
    for (header, integer_count) in [("LABELV8", 3), ("LABELV9", 5)] {
        let integers = [0, 1, long_label.len() as u16, 0, 0].map(u16::to_be_bytes);
        let entry =
            [&integers[..integer_count].concat(), &b"x"[..], long_label.as_bytes()].concat();
        let section = [build_header(header, "1 "), pad_record(entry)].concat();
        assert_eq!(read_label(b"A label", &section).as_deref(), Some(long_label));
    }
}

#[test]
fn blank_text_compares_as_in_sas() {
    let frame = read_file(build_library(&[build_member(
        "A",
        &[("flag", 80, "$")],
        &pad_record(format!("{:160}N", "Y")),
        None,
    )]));
    let frame = frame.unwrap();
    let evaluate = |source: &str| {
        let column = Expr::parse(source).unwrap().evaluate(&frame).unwrap();
        column.values().unwrap().to_vec()
    };
    assert_eq!(evaluate("flag == \"Y\""), [1.0, 0.0, 0.0]);
    assert_eq!(evaluate("flag != \"Y\""), [0.0, 1.0, 1.0]);
    assert_eq!(evaluate("flag == \"\""), [0.0, 1.0, 0.0]);
    assert_eq!(evaluate("is.na(flag)"), [0.0, 1.0, 0.0]);
}

proptest! {
    #![proptest_config(create_seeded_config(5_000))]

    #[test]
    fn corrupt_file_does_not_panic(
        row_count in prop::option::of(Just(3)),
        edits in prop::collection::vec((240..1_360_usize, prop_oneof![any::<u8>(), b'0'..=b'9']), 0..8),
        record_count in 1..40_usize,
    ) {
        let mut file = build_sample_file(row_count);
        for (offset, byte) in edits {
            file[offset] = byte;
        }
        file.truncate(80 * record_count);
        if let Ok(frame) = read_file(&file) {
            prop_assert!(frame.row_count() * frame.names().len() <= 80);
        }
    }

    #[test]
    fn decodes_ibm_float_as_fraction_times_power_of_16(exponent in 50..80_u8, fraction in 1..1_u32 << 24) {
        let data = (u32::from(exponent) << 24 | fraction).to_be_bytes();
        let frame = read_file(build_library(&[build_member("A", &[("x", 4, "")], &data, Some(1))])).unwrap();
        let expected = f64::from(fraction) * 16_f64.powi(i32::from(exponent) - 64 - 6);
        prop_assert_eq!(frame.column("x").unwrap().values().unwrap()[0], expected);
    }
}

#[test]
fn warns_of_text_options() {
    assert_eq!(crate::count_ignored_options(build_sample_file(Some(3))), 5);
}
