//! SAS data sets, generated as 32-bit little-endian files with one metadata page and one data page.

use crate::{assert_error_contains, format_frame, read_file};

/// The label of a variable called `dose`, in the code page for simplified Chinese.
const DOSE_LABEL: &[u8] = b"\xbc\xc1\xc1\xbf (mg)";
const PAGE_BYTES: usize = 4_096;
const MAGIC: &[u8] =
    b"\xc2\xea\x81\x60\xb3\x14\x11\xcf\xbd\x92\x08\0\x09\xc7\x31\x8c\x18\x1f\x10\x11";

/// A zeroed buffer of `length` bytes, with each of `parts` copied to its offset.
fn build_block(length: usize, parts: &[(usize, &[u8])]) -> Vec<u8> {
    let mut bytes = vec![0; length];
    for (offset, part) in parts {
        bytes[*offset..offset + part.len()].copy_from_slice(part);
    }
    bytes
}

fn encode_u32(value: usize) -> [u8; 4] {
    (value as u32).to_le_bytes()
}

fn encode_u16(value: usize) -> [u8; 2] {
    (value as u16).to_le_bytes()
}

/// A subheader with `signature`, a length field and `entries`.
fn build_subheader(signature: &[u8], entries: &[u8]) -> Vec<u8> {
    build_block(
        entries.len() + 20,
        &[(0, signature), (4, &encode_u16(entries.len() + 8)), (12, entries)],
    )
}

/// Each variable has a name, a width and a format, which for text is `$`.
fn build_data_set(encoding: u8, variables: &[(&[u8], usize, &str)], rows: &[Vec<u8>]) -> Vec<u8> {
    let mut text = vec![b' '; 20];
    let mut names = Vec::new();
    let mut attributes = Vec::new();
    let mut formats = Vec::new();
    let mut append_text = |bytes: &[u8]| {
        let reference =
            [encode_u16(0), encode_u16(text.len() + 8), encode_u16(bytes.len())].concat();
        text.extend(bytes);
        text.resize(text.len().next_multiple_of(4), b' ');
        reference
    };
    let mut row_length = 0;
    for &(name, width, format) in variables {
        names.extend(build_block(8, &[(0, &append_text(name))]));
        attributes.extend(build_block(
            12,
            &[
                (0, &encode_u32(row_length)),
                (4, &encode_u32(width)),
                (10, &[1 + u8::from(format == "$")]),
            ],
        ));
        formats.push(build_block(
            52,
            &[
                (0, b"\xfe\xfb\xff\xff"),
                (34, &append_text(format.as_bytes())),
                (40, &append_text(if name == b"dose" { DOSE_LABEL } else { b"" })),
            ],
        ));
        row_length += width;
    }
    let mut subheaders = vec![
        build_block(
            480,
            &[
                (0, &[0xf7; 4]),
                (20, &encode_u32(row_length)),
                (24, &encode_u32(rows.len())),
                (60, &encode_u32(99)),
            ],
        ),
        build_block(12, &[(0, &[0xf6; 4]), (4, &encode_u32(variables.len()))]),
        build_subheader(b"\xfd\xff\xff\xff", &text),
        build_subheader(b"\xff\xff\xff\xff", &names),
        build_subheader(b"\xfc\xff\xff\xff", &attributes),
    ];
    subheaders.extend(formats);
    let mut pointers = Vec::new();
    let mut offset = 1_024;
    for subheader in &subheaders {
        pointers.extend([encode_u32(offset), encode_u32(subheader.len()), encode_u32(0)].concat());
        offset += subheader.len();
    }
    let subheader_count = encode_u16(subheaders.len());
    let sizes = [encode_u32(1_024), encode_u32(PAGE_BYTES), encode_u32(2)].concat();
    [
        build_block(
            1_024,
            &[
                (12, MAGIC),
                (37, b"\x01\x021"),
                (70, &[encoding]),
                (196, &sizes),
                (216, b"9.0401M0"),
            ],
        ),
        build_block(
            PAGE_BYTES,
            &[
                (18, &subheader_count),
                (20, &subheader_count),
                (24, &pointers),
                (1_024, &subheaders.concat()),
            ],
        ),
        build_block(
            PAGE_BYTES,
            &[(16, &encode_u16(256)), (18, &encode_u16(rows.len())), (24, &rows.concat())],
        ),
    ]
    .concat()
}

/// Two rows in the code page for simplified Chinese.
fn build_sample_file() -> Vec<u8> {
    let encode_row = |datetime: f64, dose: f64, sex: &[u8]| {
        [&datetime.to_le_bytes(), &dose.to_le_bytes()[5..], sex].concat()
    };
    let variables: [(&[u8], _, _); 3] =
        [(b"seen", 8, "DATETIME"), (b"dose", 3, "BEST"), (b"\xd0\xd4\xb1\xf0", 5, "$")];
    build_data_set(
        126,
        &variables,
        &[encode_row(-21_600.0, -2.5, b"\xc4\xd0   "), encode_row(86_400.0, f64::NAN, b"     ")],
    )
}

#[test]
fn reads_truncated_numbers_dates_and_gbk_text() {
    let expected =
        "seen dates: 1959-12-31 18:00:00|1960-01-02; dose numbers: -2.5|; 性别 text: 男|";
    assert_eq!(format_frame(read_file(build_sample_file())), expected);
}

#[test]
fn reads_variable_labels_in_the_encoding_of_the_file() {
    let only_dose = build_data_set(126, &[(b"dose", 8, "BEST")], &[vec![0; 8]]);
    for file in [build_sample_file(), only_dose] {
        let frame = read_file(file).unwrap();
        assert_eq!(frame.get_variable_label("dose"), Some("剂量 (mg)"));
        assert_eq!(frame.get_variable_label("seen"), None);
    }
}

#[test]
fn rejects_truncated_file() {
    for length in [100, 2_000, 1_024 + PAGE_BYTES, 1_060 + PAGE_BYTES] {
        assert_error_contains(read_file(&build_sample_file()[..length]), &["truncated"]);
    }
}

#[test]
fn rejects_non_ascii_text_in_unsupported_encoding() {
    const CP850: u8 = 42;
    let read_value =
        |value: &[u8]| read_file(build_data_set(CP850, &[(b"site", 8, "$")], &[value.to_vec()]));
    // These bytes are also valid UTF-8, for other characters.
    assert_error_contains(read_value(b"Li\xc3\xa8ge  "), &["`site`", "CP850", "cannot be decoded"]);
    assert_eq!(format_frame(read_value(b"Leeds   ")), "site text: Leeds");
}

#[test]
fn warns_of_text_options() {
    assert_eq!(crate::count_ignored_options(build_sample_file()), 5);
}
