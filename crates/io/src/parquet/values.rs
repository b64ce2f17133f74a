//! Decodes the pages of a column chunk, and converts the values according to their type.

use std::sync::Arc;

use clinfit_core::{Error, kernel::with_capacity};
use clinfit_formula::LabelOrder;
use parquet::{
    basic::Type as PhysicalType,
    column::reader::ColumnReaderImpl,
    data_type::{
        BoolType, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, FloatType, Int32Type,
        Int64Type, Int96, Int96Type,
    },
    schema::types::{ColumnDescPtr, ColumnDescriptor},
};

use super::{
    column_type::{ColumnType, ValueType},
    pages::{Pages, ParseResult},
};
use crate::stored::{
    Categories, StoredColumn, Strings, TimeUnit, convert_decimal, format_decimal, format_uuid,
    has_long_number, widen_float,
};

/// The Julian day number of 1970-01-01.
const JULIAN_DAY_OF_1970: i64 = 2_440_588;

pub(super) fn decode_chunk(
    pages: Pages,
    descriptor: ColumnDescPtr,
    column_type: &ColumnType,
    row_count: usize,
) -> ParseResult<StoredColumn> {
    let ColumnType { value_type, order, levels } = column_type;
    let dictionary = pages.extract_dictionary();
    let column = decode_values(pages, descriptor.clone(), *value_type, row_count)?;
    let Some(order) = *order else { return Ok(column) };
    let levels = match (levels, dictionary) {
        (Some(levels), _) => Ok(levels.clone()),
        (None, Some((pages, level_count))) => {
            let path = descriptor.path().clone();
            let descriptor =
                Arc::new(ColumnDescriptor::new(descriptor.self_type_ptr(), 0, 0, path));
            decode_values(pages, descriptor, *value_type, level_count)?.into_levels()
        }
        (None, None) => Ok(Vec::new()),
    };
    let categories =
        levels.and_then(|levels| Ok(list_levels(column.into_strings()?, levels, order)));
    Ok(categories.map_or_else(StoredColumn::Unreadable, StoredColumn::Categories))
}

/// Recodes `strings` to `levels`. The order is unknown if they lack a value.
fn list_levels(strings: Strings, levels: Vec<String>, order: LabelOrder) -> Categories {
    let code_by_level: foldhash::HashMap<&String, u32> = levels.iter().zip(0..).collect();
    let new_codes = strings.cells.iter().map(|cell| code_by_level.get(cell).copied());
    let Some(new_codes) = new_codes.collect::<Option<Vec<u32>>>() else {
        return Categories { strings, order: LabelOrder::Sorted };
    };
    let recode = |code: u32| new_codes.get(code as usize).copied().unwrap_or(code);
    let codes = strings.codes.into_iter().map(recode).collect();
    Categories { strings: Strings { cells: levels, codes }, order }
}

/// The values of a chunk, without its nulls.
struct Chunk<T> {
    values: Vec<T>,
    /// The definition level of each row, which is 0 for a null. It is empty if no row is null.
    levels: Vec<i16>,
}

impl<T> Chunk<T> {
    fn decode<D: DataType<T = T>>(
        pages: Pages,
        descriptor: ColumnDescPtr,
        row_count: usize,
    ) -> ParseResult<Self> {
        let mut values = with_capacity(row_count);
        let mut levels = Vec::new();
        let mut reader = ColumnReaderImpl::<D>::new(descriptor, Box::new(pages));
        let (count, ..) = reader.read_records(row_count, Some(&mut levels), None, &mut values)?;
        let null_count = levels.iter().filter(|&&level| level == 0).count();
        if count != row_count || values.len() + null_count != row_count {
            return Err(format!("a column does not have {row_count} values").into());
        }
        Ok(Self { values, levels: if null_count == 0 { Vec::new() } else { levels } })
    }

    fn iter_rows(&self) -> impl Iterator<Item = Option<&T>> {
        let mut values = self.values.iter();
        (0..self.values.len().max(self.levels.len()))
            .map(move |row| if self.levels.get(row) == Some(&0) { None } else { values.next() })
    }

    fn map_values<U>(self, convert: impl Fn(T) -> U) -> Chunk<U> {
        Chunk { values: self.values.into_iter().map(convert).collect(), levels: self.levels }
    }

    /// The result of `convert` for each row. A null is NaN.
    fn to_numbers(&self, convert: impl Fn(&T) -> f64) -> Vec<f64> {
        if self.levels.is_empty() {
            return self.values.iter().map(convert).collect();
        }
        self.iter_rows().map(|value| value.map_or(f64::NAN, &convert)).collect()
    }
}

fn decode_values(
    pages: Pages,
    descriptor: ColumnDescPtr,
    value_type: ValueType,
    row_count: usize,
) -> ParseResult<StoredColumn> {
    Ok(match descriptor.physical_type() {
        PhysicalType::BOOLEAN => {
            let chunk = Chunk::decode::<BoolType>(pages, descriptor, row_count)?;
            StoredColumn::Flags(chunk.to_numbers(|&flag| flag.into()))
        }
        PhysicalType::INT32 => {
            let chunk = Chunk::decode::<Int32Type>(pages, descriptor, row_count)?;
            let is_unsigned = value_type == ValueType::Unsigned;
            let widen = |value: i32| if is_unsigned { (value as u32).into() } else { value.into() };
            convert_integers(&chunk.map_values(widen), value_type)
        }
        PhysicalType::INT64 => {
            convert_integers(&Chunk::decode::<Int64Type>(pages, descriptor, row_count)?, value_type)
        }
        PhysicalType::INT96 => {
            let chunk = Chunk::decode::<Int96Type>(pages, descriptor, row_count)?;
            StoredColumn::Dates(chunk.to_numbers(convert_int96))
        }
        PhysicalType::FLOAT => {
            let chunk = Chunk::decode::<FloatType>(pages, descriptor, row_count)?;
            StoredColumn::Numbers(chunk.to_numbers(|&value| widen_float(value)))
        }
        PhysicalType::DOUBLE => {
            let chunk = Chunk::decode::<DoubleType>(pages, descriptor, row_count)?;
            let has_nulls = !chunk.levels.is_empty();
            StoredColumn::Numbers(if has_nulls { chunk.to_numbers(|&x| x) } else { chunk.values })
        }
        PhysicalType::BYTE_ARRAY => {
            let chunk = Chunk::decode::<ByteArrayType>(pages, descriptor, row_count)?;
            let values = chunk.values.iter().map(|value| value.data()).collect();
            convert_bytes(Chunk { values, levels: chunk.levels }, value_type)?
        }
        PhysicalType::FIXED_LEN_BYTE_ARRAY => {
            let chunk = Chunk::decode::<FixedLenByteArrayType>(pages, descriptor, row_count)?;
            let values = chunk.values.iter().map(|value| value.data()).collect();
            match value_type {
                ValueType::Plain => StoredColumn::unsupported("fixed-length binary"),
                _ => convert_bytes(Chunk { values, levels: chunk.levels }, value_type)?,
            }
        }
    })
}

/// Converts Spark's timestamp: the nanoseconds of the day, then the Julian day.
fn convert_int96(value: &Int96) -> f64 {
    let words = value.data();
    let nanoseconds = i64::from(words[1]) << 32 | i64::from(words[0]);
    let days = i64::from(words[2] as i32) - JULIAN_DAY_OF_1970;
    // Microseconds, Spark's precision, also cover the year 9999.
    let microseconds = days.saturating_mul(86_400_000_000).saturating_add(nanoseconds / 1_000);
    TimeUnit::MICROSECOND.to_days(microseconds)
}

fn convert_integers(chunk: &Chunk<i64>, value_type: ValueType) -> StoredColumn {
    use StoredColumn::{Dates, Flags, Numbers};
    match value_type {
        ValueType::Plain => convert_decimals(chunk, 0, |&value| value.into()),
        ValueType::Unsigned => convert_decimals(chunk, 0, |&value| (value as u64).into()),
        ValueType::Decimal(scale) => convert_decimals(chunk, scale, |&value| value.into()),
        ValueType::Flag => Flags(chunk.to_numbers(|&value| (value != 0).into())),
        ValueType::Date => Dates(chunk.to_numbers(|&days| days as f64)),
        ValueType::Timestamp(unit) => Dates(chunk.to_numbers(|&count| unit.to_days(count))),
        ValueType::TimeOfDay(unit) => Numbers(chunk.to_numbers(|&count| unit.to_seconds(count))),
        ValueType::Duration(unit) => Numbers(chunk.to_numbers(|&count| unit.to_days(count))),
        ValueType::Float16 | ValueType::Interval | ValueType::Uuid => {
            StoredColumn::unsupported(format!("{value_type:?} in integers"))
        }
    }
}

fn convert_decimals<T>(chunk: &Chunk<T>, scale: i32, widen: impl Fn(&T) -> i128) -> StoredColumn {
    let values = chunk.to_numbers(|value| convert_decimal(widen(value), scale));
    if !has_long_number(&values) {
        return StoredColumn::Numbers(values);
    }
    let rows = chunk.iter_rows().map(|value| value.map(&widen));
    StoredColumn::Cells(Strings::format_rows(rows, |value| format_decimal(value, scale)))
}

fn convert_bytes(chunk: Chunk<&[u8]>, value_type: ValueType) -> ParseResult<StoredColumn> {
    let are_all = |predicate: fn(&[u8]) -> bool| chunk.values.iter().all(|bytes| predicate(bytes));
    let rows = || chunk.iter_rows().map(|bytes| bytes.copied());
    Ok(match value_type {
        ValueType::Plain => {
            let decode_cell = |bytes: &&[u8], _| String::from_utf8(bytes.to_vec());
            Strings::encode_rows(rows(), decode_cell).map_or_else(
                |_| {
                    let error = Error::data("the values are not UTF-8 text");
                    StoredColumn::Unreadable(error.remedy("Convert the column to strings"))
                },
                StoredColumn::Strings,
            )
        }
        ValueType::Uuid => {
            StoredColumn::Strings(Strings::format_rows(rows(), |id| format_uuid(id)))
        }
        ValueType::Float16 if are_all(|bytes| bytes.len() == 2) => StoredColumn::Numbers(
            chunk.to_numbers(|bytes| half::f16::from_le_bytes([bytes[0], bytes[1]]).into()),
        ),
        ValueType::Decimal(scale) if are_all(|bytes| parse_big_endian(bytes).is_some()) => {
            convert_decimals(&chunk, scale, |bytes| parse_big_endian(bytes).unwrap_or_default())
        }
        // A month has no fixed length.
        ValueType::Interval if are_all(|bytes| matches!(parse_interval(bytes), Some([0, ..]))) => {
            StoredColumn::Numbers(chunk.to_numbers(|bytes| {
                let [_, days, milliseconds] = parse_interval(bytes).unwrap_or_default();
                f64::from(days) + TimeUnit::MILLISECOND.to_days(milliseconds.into())
            }))
        }
        ValueType::Interval => StoredColumn::unsupported("interval with months"),
        ValueType::Decimal(_) => StoredColumn::unsupported("decimal with over 38 digits"),
        _ => return Err(format!("a column of bytes has the type {value_type:?}").into()),
    })
}

/// A two's-complement integer, or `None` if it does not fit.
fn parse_big_endian(bytes: &[u8]) -> Option<i128> {
    let sign = -i128::from(bytes.first()? >> 7);
    bytes.iter().try_fold(sign, |value, &byte| Some(value.checked_mul(256)? | i128::from(byte)))
}

/// The months, days and milliseconds of an interval.
fn parse_interval(bytes: &[u8]) -> Option<[i32; 3]> {
    let words: [[u8; 4]; 3] = bytes.as_chunks().0.try_into().ok()?;
    Some(words.map(i32::from_le_bytes))
}
