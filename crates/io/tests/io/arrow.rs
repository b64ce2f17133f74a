//! Arrow record batches, compared with the CSV of the same data.

use std::sync::Arc;

use clinfit_core::{OptionName, Result};
use clinfit_formula::{Column, LabelOrder};
use clinfit_io::{
    Frame, ReadOptions,
    arrow_array::{types::*, *},
    arrow_schema::{Field, Schema},
    read_arrow, read_record_batches,
};

use crate::{assert_error_contains, assert_error_hint, format_frame, read_file, read_with_options};

/// Reads the column `x`, with one batch for each of `arrays`.
fn read_field(field: Field, arrays: Vec<ArrayRef>, options: &ReadOptions) -> Result<Frame> {
    let schema = Arc::new(Schema::new(vec![field]));
    let batches = arrays.into_iter().map(|array| RecordBatch::try_new(schema.clone(), vec![array]));
    read_arrow(RecordBatchIterator::new(batches, schema.clone()), options)
}

fn create_field(array: &dyn Array) -> Field {
    Field::new("x", array.data_type().clone(), true)
}

fn read_array(array: impl Array + 'static, options: &ReadOptions) -> Result<Frame> {
    read_field(create_field(&array), vec![Arc::new(array)], options)
}

/// Asserts that `array`, whole and in two slices, has the type and the bits of the CSV `cells`.
#[track_caller]
fn assert_matches_csv(array: impl Array + 'static, cells: &[&str]) {
    let rows = String::from_iter(cells.iter().map(|cell| format!("1,{cell}\n")));
    let csv = read_with_options(format!("id,x\n{rows}"), |options| options.header_line = Some(1));
    let summarise = |frame: &Frame| {
        let column = frame.column("x").unwrap();
        let cells = Vec::from_iter((0..frame.row_count()).map(|row| column.show(row)));
        (column.type_name(), cells, format!("{:?}", column.values().map(|values| &**values)))
    };
    let expected = summarise(&csv.unwrap());
    let field = create_field(&array);
    let slices = vec![array.slice(0, 1), array.slice(1, array.len() - 1)];
    for arrays in [slices, vec![Arc::new(array)]] {
        let frame = read_field(field.clone(), arrays, &ReadOptions::default()).unwrap();
        assert_eq!(summarise(&frame), expected);
    }
}

#[test]
fn reads_numbers_of_every_width() {
    let cells = ["7", "NA", "100"];
    assert_matches_csv(Int8Array::from(vec![Some(7), None, Some(100)]), &cells);
    assert_matches_csv(Int16Array::from(vec![Some(7), None, Some(100)]), &cells);
    assert_matches_csv(Int32Array::from(vec![Some(7), None, Some(100)]), &cells);
    assert_matches_csv(Int64Array::from(vec![Some(7), None, Some(100)]), &cells);
    assert_matches_csv(UInt8Array::from(vec![Some(7), None, Some(100)]), &cells);
    assert_matches_csv(UInt16Array::from(vec![Some(7), None, Some(100)]), &cells);
    assert_matches_csv(UInt32Array::from(vec![Some(7), None, Some(100)]), &cells);
    assert_matches_csv(UInt64Array::from(vec![Some(7), None, Some(100)]), &cells);
    let cells = ["0.7", "NA", "NA"];
    assert_matches_csv(Float32Array::from(vec![Some(0.7), None, Some(f32::NAN)]), &cells);
    assert_matches_csv(Float64Array::from(vec![Some(0.7), None, Some(f64::NAN)]), &cells);
    let decimals = Decimal128Array::from(vec![Some(7 * 10_i128.pow(19)), None, None]);
    assert_matches_csv(decimals.with_precision_and_scale(38, 20).unwrap(), &cells);
    let decimals = Decimal32Array::from(vec![Some(70), None, None]);
    assert_matches_csv(decimals.with_precision_and_scale(5, 2).unwrap(), &cells);
    assert_matches_csv(NullArray::new(2), &["NA", "NA"]);
    assert_matches_csv(BooleanArray::from(vec![Some(true), None]), &["TRUE", "NA"]);
}

#[test]
fn keeps_long_identifiers_apart() {
    let cells = ["9007199254740992", "9007199254740993"];
    assert_matches_csv(UInt64Array::from(vec![1 << 53, (1 << 53) + 1]), &cells);
    let frame = read_array(Int64Array::from(vec![i64::MIN, i64::MIN + 1]), &Default::default());
    let column = frame.unwrap().get_label_column("x").unwrap();
    assert!(matches!(column, Column::Ambiguous(..)));
    assert_eq!(column.show(1).unwrap(), "-9223372036854775807");
}

#[test]
fn reads_dates_and_durations() {
    assert_matches_csv(Date32Array::from(vec![Some(18_292), None]), &["2020-01-31", "NA"]);
    let cells = ["2020-01-31T11:30:00.25+01:00", "NA"];
    let timestamps = TimestampMillisecondArray::from(vec![Some(1_580_466_600_250), None]);
    assert_matches_csv(timestamps.with_timezone("Europe/Paris"), &cells);
    let timestamps = TimestampNanosecondArray::from(vec![Some(1_580_466_600_250_000_000), None]);
    assert_matches_csv(timestamps, &cells);
    assert_matches_csv(DurationSecondArray::from(vec![129_600, -86_400]), &["1.5", "-1"]);
    assert_matches_csv(Time32MillisecondArray::from(vec![1_500, 0]), &["1.5", "0"]);
}

#[test]
fn reads_strings_as_cells() {
    let values = vec![Some(" drug"), None, Some("NA"), Some("drug")];
    let cells = ["drug", "NA", "NA", "drug"];
    assert_matches_csv(StringArray::from(values.clone()), &cells);
    assert_matches_csv(LargeStringArray::from(values.clone()), &cells);
    assert_matches_csv(StringViewArray::from(values), &cells);
    for cells in [["2020-01-31", "2020-02-01"], ["61", "NA"]] {
        assert_matches_csv(StringArray::from(cells.to_vec()), &cells);
    }
}

#[test]
fn numbers_stored_as_strings_are_not_guessed() {
    let create_array = |count| StringArray::from_iter_values((0..count).map(|n| format!("{n}")));
    let options = ReadOptions::default();
    assert_eq!(format_frame(read_array(create_array(3), &options)), "x text: 0|1|2");
    assert_error_hint(read_array(create_array(11), &options), OptionName::Decimal, Some("point"));
    let with_code = ReadOptions { missing: vec!["2".into()], ..options.clone() };
    assert_eq!(format_frame(read_array(create_array(3), &with_code)), "x text: 0|1|");
    let options = ReadOptions { decimal: Some(clinfit_io::Decimal::Point), ..options };
    assert_eq!(format_frame(read_array(create_array(3), &options)), "x numbers: 0|1|2");
}

fn read_dictionaries(parts: &[(&[&str], &[Option<i8>])], is_ordered: bool) -> Result<Frame> {
    let arrays = Vec::from_iter(parts.iter().map(|&(levels, keys)| {
        let levels = Arc::new(StringArray::from(levels.to_vec()));
        Arc::new(DictionaryArray::new(Int8Array::from(keys.to_vec()), levels)) as ArrayRef
    }));
    let field = create_field(&arrays[0]).with_dict_is_ordered(is_ordered);
    read_field(field, arrays, &ReadOptions::default())
}

#[test]
fn merges_dictionaries_in_their_order() {
    let parts: [(&[&str], &[Option<i8>]); 3] = [
        (&["mild", "severe"], &[Some(1), None]),
        (&[], &[None]),
        (&["none", "mild", "moderate", "severe"], &[Some(0), Some(1)]),
    ];
    let frame = read_dictionaries(&parts, true).unwrap();
    let Ok(Column::Text(text)) = frame.column("x") else { panic!("expected text") };
    assert_eq!(text.labels(), ["none", "mild", "moderate", "severe"]);
    assert_eq!(text.order(), LabelOrder::Ranked);
    assert_eq!(format_frame(Ok(frame)), "x text: severe|||none|mild");
}

#[test]
fn conflicting_dictionaries_are_sorted_unless_ordered() {
    let parts: [(&[&str], &[Option<i8>]); 2] =
        [(&["b", "a"], &[Some(0)]), (&["a", "b"], &[Some(0)])];
    assert_error_contains(read_dictionaries(&parts, true), &["order its categories"]);
    let frame = read_dictionaries(&parts, false).unwrap();
    assert!(
        matches!(frame.column("x"), Ok(Column::Text(text)) if text.order() == LabelOrder::Sorted)
    );
    assert_eq!(format_frame(Ok(frame)), "x text: b|a");
}

#[test]
fn shares_a_double_buffer_unless_it_must_change() {
    let array = Float64Array::from(vec![1.0, -99.0]);
    let frame = read_array(array.clone(), &ReadOptions::default()).unwrap();
    assert_eq!(frame.column("x").unwrap().values().unwrap().as_ptr(), array.values().as_ptr());
    let options = ReadOptions { missing: vec!["x=-99".into()], ..Default::default() };
    assert_eq!(format_frame(read_array(array, &options)), format_frame(read_file("x\n1\nNA\n")));
}

#[test]
fn unsupported_type_fails_only_its_column() {
    let lists = ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1)])]);
    let numbers: ArrayRef = Arc::new(Int32Array::from(vec![1]));
    let columns =
        [("list", Arc::new(lists) as _), ("x", numbers.clone()), ("__index_level_0__", numbers)];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let frame = read_record_batches(&batch.schema(), &[batch], &Default::default()).unwrap();
    assert_eq!(frame.names(), ["list", "x"]);
    assert!(frame.column("x").is_ok());
    assert_error_contains(Ok(frame), &["list", "not supported"]);
}

#[test]
fn reports_options_without_meaning() {
    let array = Int32Array::from(vec![1]);
    let options = ReadOptions { sheet: Some("1".into()), ..Default::default() };
    assert_error_hint(read_array(array.clone(), &options), OptionName::Sheet, None);
    let options = ReadOptions { missing: vec!["y=1".into()], ..Default::default() };
    assert_error_contains(read_array(array.clone(), &options), &["`y`"]);
    let options = ReadOptions { delimiter: Some(';'), header_line: Some(2), ..Default::default() };
    assert_eq!(read_array(array, &options).unwrap().warnings().len(), 2);
}
