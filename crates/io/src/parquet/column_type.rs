//! The meaning of a Parquet column's values, from its annotations and its Arrow field.

use clinfit_core::Result;
use clinfit_formula::LabelOrder;
use parquet::{
    basic::{self, ConvertedType, LogicalType},
    schema::types::ColumnDescriptor,
};

use super::arrow_schema::ArrowField;
use crate::stored::{StoredColumn, TimeUnit, select_dictionary_order};

/// The metadata key of the levels of a polars `Enum`, each written as `LENGTH;LABEL`.
const POLARS_ENUM_KEY: &str = "_PL_ENUM_VALUES";

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum ValueType {
    /// The plain meaning of the physical type. Bytes are UTF-8 text.
    Plain,
    Unsigned,
    /// An integer with this many fractional digits.
    Decimal(i32),
    Float16,
    Flag,
    Date,
    Timestamp(TimeUnit),
    TimeOfDay(TimeUnit),
    Duration(TimeUnit),
    /// Months, days and milliseconds.
    Interval,
    Uuid,
}

pub(super) struct ColumnType {
    pub(super) value_type: ValueType,
    /// The order of the levels, if the column is a factor.
    pub(super) order: Option<LabelOrder>,
    /// The levels, if the metadata list them. Otherwise each chunk's dictionary does.
    pub(super) levels: Option<Vec<String>>,
}

impl ColumnType {
    /// The type of a column in a file that the library `writer` created.
    ///
    /// # Errors
    /// If the type is not supported.
    pub(super) fn new(
        descriptor: &ColumnDescriptor,
        field: Option<&ArrowField>,
        writer: &str,
    ) -> Result<Self> {
        let default_field = ArrowField::default();
        let ArrowField { is_ordered, duration_unit, metadata } = field.unwrap_or(&default_field);
        let find_metadata = |prefix: &str| {
            metadata.iter().find(|(key, _)| key.starts_with(prefix)).map(|(_, value)| &**value)
        };
        let value_type = match (find_metadata("ARROW:extension:name"), duration_unit) {
            _ if descriptor.max_rep_level() > 0 => {
                return Err(StoredColumn::create_type_error("list"));
            }
            (Some("arrow.bool8"), _) => ValueType::Flag,
            (None, Some(unit)) => ValueType::Duration(*unit),
            (None | Some("arrow.uuid"), _) => find_value_type(descriptor)?,
            (Some(name), _) => return Err(StoredColumn::create_type_error(name)),
        };
        let levels = find_metadata(POLARS_ENUM_KEY).and_then(parse_enum_levels);
        let keys = metadata.iter().map(|(key, _)| key);
        // pyarrow writes categories that are strings as each chunk's dictionary. Any other
        // dictionary is in order of first appearance, which means nothing.
        let has_order = levels.is_some()
            || (writer.starts_with("parquet-cpp")
                && descriptor.physical_type() == basic::Type::BYTE_ARRAY);
        let order = is_ordered.map(|is_ordered| match has_order {
            true => select_dictionary_order(is_ordered, keys),
            false => LabelOrder::Sorted,
        });
        Ok(Self { value_type, order, levels })
    }
}

fn find_value_type(descriptor: &ColumnDescriptor) -> Result<ValueType> {
    let convert_unit = |unit: &basic::TimeUnit| match unit {
        basic::TimeUnit::MILLIS => TimeUnit::MILLISECOND,
        basic::TimeUnit::MICROS => TimeUnit::MICROSECOND,
        basic::TimeUnit::NANOS => TimeUnit::NANOSECOND,
    };
    // Older writers give only the converted type.
    Ok(match (descriptor.logical_type_ref(), descriptor.converted_type()) {
        (Some(LogicalType::Timestamp(time)), _) => ValueType::Timestamp(convert_unit(&time.unit)),
        (Some(LogicalType::Time(time)), _) => ValueType::TimeOfDay(convert_unit(&time.unit)),
        (Some(LogicalType::Float16), _) => ValueType::Float16,
        (Some(LogicalType::Uuid), _) => ValueType::Uuid,
        (_, ConvertedType::DECIMAL) => ValueType::Decimal(descriptor.type_scale()),
        (_, ConvertedType::DATE) => ValueType::Date,
        (_, ConvertedType::TIMESTAMP_MILLIS) => ValueType::Timestamp(TimeUnit::MILLISECOND),
        (_, ConvertedType::TIMESTAMP_MICROS) => ValueType::Timestamp(TimeUnit::MICROSECOND),
        (_, ConvertedType::TIME_MILLIS) => ValueType::TimeOfDay(TimeUnit::MILLISECOND),
        (_, ConvertedType::TIME_MICROS) => ValueType::TimeOfDay(TimeUnit::MICROSECOND),
        (_, ConvertedType::INTERVAL) => ValueType::Interval,
        (_, ConvertedType::UINT_32 | ConvertedType::UINT_64) => ValueType::Unsigned,
        (
            None
            | Some(
                LogicalType::String
                | LogicalType::Enum
                | LogicalType::Integer(_)
                | LogicalType::Unknown,
            ),
            _,
        ) => ValueType::Plain,
        (Some(other), _) => return Err(StoredColumn::create_type_error(format!("{other:?}"))),
    })
}

fn parse_enum_levels(mut text: &str) -> Option<Vec<String>> {
    let mut levels = Vec::new();
    while !text.is_empty() {
        let (length, remainder) = text.split_once(';')?;
        let level;
        (level, text) = remainder.split_at_checked(length.parse().ok()?)?;
        levels.push(level.to_owned());
    }
    Some(levels)
}
