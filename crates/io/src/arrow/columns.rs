//! Converts the arrays of one column, according to their Arrow type.

use arrow_array::{Array, cast::AsArray, types::*};
use arrow_schema::{DataType, Field, IntervalUnit};
use clinfit_formula::{LabelOrder, Text};

use super::numbers::{convert_doubles, convert_values, convert_wide_numbers};
use crate::stored::{
    StoredColumn, Strings, TimeUnit, convert_decimal, format_decimal, format_uuid,
    merge_dictionaries, select_dictionary_order, widen_float,
};

/// Concatenates `arrays`, which have the type of `field`.
pub(super) fn convert_column(field: &Field, arrays: &[&dyn Array]) -> StoredColumn {
    match (field.extension_type_name(), field.data_type()) {
        (Some("arrow.uuid"), DataType::FixedSizeBinary(_)) => {
            let rows = arrays.iter().flat_map(|array| array.as_fixed_size_binary());
            StoredColumn::Strings(Strings::format_rows(rows, |bytes| format_uuid(bytes)))
        }
        (Some("arrow.bool8"), DataType::Int8) => {
            StoredColumn::Flags(convert_values::<Int8Type>(arrays, |value| (value != 0).into()))
        }
        // The storage of an extension type, such as the ordinal of a period, is not its value.
        (Some(name), _) => StoredColumn::unsupported(name),
        (None, DataType::Dictionary(_, value_type)) => {
            let order = select_dictionary_order(
                field.dict_is_ordered() == Some(true),
                field.metadata().keys(),
            );
            convert_dictionaries(value_type, arrays, order)
        }
        (None, data_type) => convert_arrays(data_type, arrays),
    }
}

fn convert_arrays(data_type: &DataType, arrays: &[&dyn Array]) -> StoredColumn {
    use StoredColumn::{Dates, Flags, Numbers};
    match *data_type {
        DataType::Null => Numbers(vec![f64::NAN; arrays.iter().map(|array| array.len()).sum()]),
        DataType::Boolean => {
            let rows = arrays.iter().flat_map(|array| array.as_boolean());
            Flags(rows.map(|flag| flag.map_or(f64::NAN, f64::from)).collect())
        }
        DataType::Int8 => Numbers(convert_values::<Int8Type>(arrays, f64::from)),
        DataType::Int16 => Numbers(convert_values::<Int16Type>(arrays, f64::from)),
        DataType::Int32 => Numbers(convert_values::<Int32Type>(arrays, f64::from)),
        DataType::Int64 => convert_wide_numbers::<Int64Type>(arrays, 0, |value| value as f64),
        DataType::UInt8 => Numbers(convert_values::<UInt8Type>(arrays, f64::from)),
        DataType::UInt16 => Numbers(convert_values::<UInt16Type>(arrays, f64::from)),
        DataType::UInt32 => Numbers(convert_values::<UInt32Type>(arrays, f64::from)),
        DataType::UInt64 => convert_wide_numbers::<UInt64Type>(arrays, 0, |value| value as f64),
        DataType::Float16 => Numbers(convert_values::<Float16Type>(arrays, f64::from)),
        DataType::Float32 => Numbers(convert_values::<Float32Type>(arrays, widen_float)),
        DataType::Float64 => convert_doubles(arrays),
        DataType::Decimal32(_, scale) => convert_decimals::<Decimal32Type>(arrays, scale),
        DataType::Decimal64(_, scale) => convert_decimals::<Decimal64Type>(arrays, scale),
        DataType::Decimal128(_, scale) => convert_decimals::<Decimal128Type>(arrays, scale),
        DataType::Decimal256(_, scale) => {
            convert_wide_numbers::<Decimal256Type>(arrays, scale, |value| {
                format_decimal(value, scale.into()).parse().unwrap_or(f64::NAN)
            })
        }
        DataType::Date32 => Dates(convert_values::<Date32Type>(arrays, f64::from)),
        DataType::Date64 => {
            Dates(convert_times(arrays, |count| TimeUnit::MILLISECOND.to_days(count)))
        }
        // A timestamp with a zone is stored in UTC.
        DataType::Timestamp(unit, _) => {
            Dates(convert_times(arrays, |count| convert_unit(unit).to_days(count)))
        }
        DataType::Duration(unit) => {
            Numbers(convert_times(arrays, |count| convert_unit(unit).to_days(count)))
        }
        DataType::Time32(unit) | DataType::Time64(unit) => {
            Numbers(convert_times(arrays, |count| convert_unit(unit).to_seconds(count)))
        }
        DataType::Interval(IntervalUnit::MonthDayNano) => convert_intervals(data_type, arrays),
        DataType::Utf8 => encode_strings(arrays.iter().flat_map(|array| array.as_string::<i32>())),
        DataType::LargeUtf8 => {
            encode_strings(arrays.iter().flat_map(|array| array.as_string::<i64>()))
        }
        DataType::Utf8View => {
            encode_strings(arrays.iter().flat_map(|array| array.as_string_view()))
        }
        _ => StoredColumn::unsupported(data_type),
    }
}

fn convert_decimals<T>(arrays: &[&dyn Array], scale: i8) -> StoredColumn
where
    T: ArrowPrimitiveType<Native: Into<i128> + std::fmt::Display + Eq + std::hash::Hash>,
{
    convert_wide_numbers::<T>(arrays, scale, |value| convert_decimal(value.into(), scale.into()))
}

fn convert_unit(unit: arrow_schema::TimeUnit) -> TimeUnit {
    match unit {
        arrow_schema::TimeUnit::Second => TimeUnit::SECOND,
        arrow_schema::TimeUnit::Millisecond => TimeUnit::MILLISECOND,
        arrow_schema::TimeUnit::Microsecond => TimeUnit::MICROSECOND,
        arrow_schema::TimeUnit::Nanosecond => TimeUnit::NANOSECOND,
    }
}

/// Applies `convert` to temporal `arrays` of any unit, through their integer storage.
fn convert_times(arrays: &[&dyn Array], convert: impl Fn(i64) -> f64) -> Vec<f64> {
    let mut values = Vec::with_capacity(arrays.iter().map(|array| array.len()).sum());
    for array in arrays {
        let data = array.to_data();
        let get_count = |row: usize| match array.data_type() {
            DataType::Time32(_) => data.buffer::<i32>(0)[row].into(),
            _ => data.buffer::<i64>(0)[row],
        };
        let convert_row = |row| if data.is_null(row) { f64::NAN } else { convert(get_count(row)) };
        values.extend((0..data.len()).map(convert_row));
    }
    values
}

/// Converts intervals to days, unless one has months, whose length varies.
fn convert_intervals(data_type: &DataType, arrays: &[&dyn Array]) -> StoredColumn {
    let rows = arrays.iter().flat_map(|array| array.as_primitive::<IntervalMonthDayNanoType>());
    if rows.flatten().any(|interval| interval.months != 0) {
        return StoredColumn::unsupported(format!("{data_type} with months"));
    }
    StoredColumn::Numbers(convert_values::<IntervalMonthDayNanoType>(arrays, |interval| {
        f64::from(interval.days) + TimeUnit::NANOSECOND.to_days(interval.nanoseconds)
    }))
}

fn encode_strings<'a>(rows: impl Iterator<Item = Option<&'a str>>) -> StoredColumn {
    StoredColumn::Strings(Strings::format_rows(rows, |&cell| cell.to_owned()))
}

fn convert_dictionaries(
    value_type: &DataType,
    arrays: &[&dyn Array],
    order: LabelOrder,
) -> StoredColumn {
    let mut parts: Vec<Strings> = Vec::new();
    let mut previous_values = None;
    for array in arrays {
        let dictionary = array.as_any_dictionary();
        let values = dictionary.values().to_data();
        // The batches of one table usually share a dictionary, which is then converted once.
        if !previous_values.replace(values.clone()).is_some_and(|other| values.ptr_eq(&other)) {
            match convert_arrays(value_type, &[dictionary.values().as_ref()]).into_levels() {
                Ok(cells) => parts.push(Strings { cells, codes: Vec::new() }),
                Err(error) => return StoredColumn::Unreadable(error),
            }
        }
        let Some(Strings { codes, .. }) = parts.last_mut() else { continue };
        // `normalized_keys` panics on an empty dictionary, whose keys are all null.
        if values.is_empty() {
            codes.resize(codes.len() + array.len(), Text::MISSING);
            continue;
        }
        let nulls = dictionary.keys().nulls();
        codes.extend(dictionary.normalized_keys().into_iter().enumerate().map(|(row, key)| {
            if nulls.is_some_and(|nulls| nulls.is_null(row)) { Text::MISSING } else { key as u32 }
        }));
    }
    merge_dictionaries(parts, order)
}
