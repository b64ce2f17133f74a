//! Parquet files and directories, compared with the CSV of the same data.

use std::fs;

use clinfit_formula::{Column, LabelOrder};
use clinfit_io::{Frame, ReadOptions, read, read_and_inspect};

use crate::{
    assert_error_contains, format_column, format_frame, load_fixture, locate_fixture, read_file,
};

const FILES: [&str; 5] =
    ["pandas.parquet", "polars.parquet", "gzip.parquet", "lz4.parquet", "duckdb.parquet"];

fn read_fixture(name: &str) -> Frame {
    read(locate_fixture(name), &ReadOptions::default()).unwrap()
}

fn get_levels<'a>(frame: &'a Frame, name: &str) -> (&'a [String], LabelOrder) {
    let Ok(Column::Text(text)) = frame.column(name) else { panic!("`{name}` is not text") };
    (text.labels(), text.order())
}

#[test]
fn matches_csv_from_each_writer() {
    let expected = read_fixture("trial.csv");
    for name in FILES {
        for actual in [read_fixture(name), read_file(load_fixture(name)).unwrap()] {
            assert_eq!(actual.names(), expected.names(), "{name}");
            // DuckDB stores the duration as days and milliseconds, which round differently.
            for column in actual.names().iter().filter(|column| *column != "delay") {
                assert_eq!(
                    format_column(&actual, column),
                    format_column(&expected, column),
                    "{name}"
                );
            }
            let [a, b] = [&actual, &expected].map(|f| f.column("delay").unwrap().values().unwrap());
            assert!(a.iter().zip(b.iter()).all(|(a, b)| (a - b).abs() < 1e-12), "{name}");
        }
    }
}

#[test]
fn keeps_order_of_categories() {
    for name in ["pandas.parquet", "polars.parquet", "gzip.parquet"] {
        let frame = read_fixture(name);
        let (levels, order) = get_levels(&frame, "stage");
        assert_eq!(levels, ["mild", "moderate", "severe", "critical"], "{name}");
        assert_eq!(order, LabelOrder::Ranked, "{name}");
    }
    let frame = read_fixture("pandas.parquet");
    assert_eq!(
        get_levels(&frame, "arm"),
        (&["Placebo".into(), "Drug".into()][..], LabelOrder::Listed)
    );
    assert_eq!(get_levels(&read_fixture("polars.parquet"), "arm").1, LabelOrder::Sorted);
}

#[test]
fn reads_other_types() {
    let frame = read_fixture("types.parquet");
    for (name, expected) in [
        ("long", "doubtful: 18446744073709551615|18446744073709551614"),
        ("unsigned", "numbers: 4294967295|"),
        ("half", "numbers: 1.5|-2"),
        ("single", "numbers: 0.7|"),
        ("decimal", "numbers: -1.25|"),
        ("date", "dates: 2020-01-31|"),
        ("int96", "dates: 2020-01-31 12:00:00|"),
        ("time", "numbers: 90|"),
        ("nulls", "numbers: |"),
        ("uuid", "text: 00000000-0000-0000-0000-000000000001|"),
        ("rank", "text: 1|3"),
    ] {
        assert_eq!(format_column(&frame, name), expected);
    }
    // The file does not record the order of categories that are numbers.
    assert_eq!(get_levels(&frame, "rank").1, LabelOrder::Sorted);
    assert!(frame.column("list").is_err() && frame.column("struct").is_err());
    assert_error_contains(read_file(load_fixture("brotli.parquet")), &["BROTLI", "zstd"]);
}

#[test]
fn reads_partitioned_directory() {
    let mut inspected_length = 0;
    let inspect = |bytes: &[u8]| inspected_length = bytes.len();
    let frame = read_and_inspect(locate_fixture("parts"), &Default::default(), inspect).unwrap();
    let expected = read_fixture("trial.csv");
    for name in ["id", "arm", "site"] {
        assert_eq!(format_column(&frame, name), format_column(&expected, name));
    }
    assert_eq!(frame.column("year").unwrap().values().unwrap()[39..41], [2020.0, 2021.0]);
    let measure_part = |year| load_fixture(&format!("parts/year={year}/part-0.parquet")).len();
    assert_eq!(inspected_length, measure_part(2020) + measure_part(2021));
}

#[test]
fn directory_is_read_in_natural_order_or_rejected() {
    let directory = tempfile::tempdir().unwrap();
    let read_directory = || read(directory.path(), &ReadOptions::default());
    let write_file = |name, bytes| fs::write(directory.path().join(name), bytes).unwrap();
    assert_error_contains(read_directory(), &["no Parquet files"]);
    write_file("part.10.parquet", load_fixture("parts/year=2020/part-0.parquet"));
    write_file("part.2.parquet", load_fixture("parts/year=2021/part-0.parquet"));
    assert!(format_frame(read_directory()).starts_with("id numbers: 41|42"));
    write_file("part.11.parquet", load_fixture("pandas.parquet"));
    assert_error_contains(read_directory(), &["stage", "only some"]);
    write_file("part.12.parquet", Vec::new());
    assert_error_contains(read_directory(), &["part.12.parquet"]);
    fs::create_dir(directory.path().join("_delta_log")).unwrap();
    fs::remove_file(directory.path().join("part.12.parquet")).unwrap();
    assert_error_contains(read_directory(), &["Delta Lake"]);
}

#[test]
fn does_not_decode_other_columns() {
    let mut file = load_fixture("pandas.parquet");
    // These bytes belong to the first column, `id`.
    file[5..40].fill(0xff);
    assert_error_contains(read_file(&file), &["corrupt"]);
    let frame = crate::read_with_options(&file, |o| o.columns = Some(["age".into()].into()));
    assert_eq!(
        format_column(&frame.unwrap(), "age"),
        format_column(&read_fixture("trial.csv"), "age")
    );
}

#[test]
fn rejects_truncated_file() {
    let file = load_fixture("polars.parquet");
    for length in (5..file.len()).rev().step_by(97) {
        assert_error_contains(read_file(&file[..length]), &["truncated"]);
    }
}

#[test]
fn corrupt_file_does_not_panic() {
    for name in FILES.into_iter().chain(["types.parquet"]) {
        assert!(crate::count_corruption_errors(name) > 0, "{name}");
    }
}

#[test]
fn rejects_columns_over_the_size_limit() {
    use ::parquet::file::metadata::{ParquetMetaDataReader, ParquetMetaDataWriter};
    let file = fs::File::open(locate_fixture("duckdb.parquet")).unwrap();
    let metadata = ParquetMetaDataReader::new().parse_and_finish(&file).unwrap();
    let group = metadata.row_group(0).clone().into_builder().set_num_rows(1 << 31).build().unwrap();
    let metadata = metadata.into_builder().set_row_groups(vec![group]).build();
    let mut bytes = b"PAR1".to_vec();
    ParquetMetaDataWriter::new(&mut bytes, &metadata).finish().unwrap();
    assert_eq!(read_file(bytes).unwrap_err().kind(), clinfit_core::ErrorKind::Limit);
}

#[test]
fn ordered_categories_compare_by_rank() {
    let frame = read_fixture("pandas.parquet");
    let evaluate = |text| clinfit_formula::Expr::parse(text).unwrap().evaluate(&frame);
    let expected = evaluate(r#"stage %in% c("severe", "critical")"#).unwrap();
    assert_eq!(evaluate(r#"stage >= "severe""#).unwrap(), expected);
    assert!(evaluate(r#"arm >= "Drug""#).is_err());
}

#[test]
fn reads_named_range_index_of_matching_length() {
    assert_eq!(format_column(&read_fixture("range-index.parquet"), "id"), "numbers: 101|103|105");
    assert_eq!(read_fixture("range-index-slice.parquet").names(), ["region"]);
}

#[test]
fn category_na_is_a_level_unless_declared_missing() {
    assert_eq!(format_column(&read_fixture("range-index.parquet"), "region"), "text: NA|EU|");
    let options = ReadOptions { missing: vec!["NA".into()], ..ReadOptions::default() };
    let frame = read(locate_fixture("range-index.parquet"), &options).unwrap();
    assert_eq!(format_column(&frame, "region"), "text: |EU|");
}
