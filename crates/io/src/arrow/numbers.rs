//! Converts Arrow's fixed-width arrays to numbers.

use std::{fmt::Display, hash::Hash};

use arrow_array::{Array, ArrowPrimitiveType, cast::AsArray, types::Float64Type};
use clinfit_core::{Values, kernel::with_capacity};

use crate::stored::{StoredColumn, Strings, format_decimal, has_long_number};

/// Concatenates `arrays` of type `T`, applying `convert` to each value. A null becomes NaN.
pub(super) fn convert_values<T: ArrowPrimitiveType>(
    arrays: &[&dyn Array],
    convert: impl Fn(T::Native) -> f64,
) -> Vec<f64> {
    let mut values = with_capacity(arrays.iter().map(|array| array.len()).sum());
    for &array in arrays {
        let start = values.len();
        values.extend(array.as_primitive::<T>().values().iter().map(|&value| convert(value)));
        if let Some(nulls) = array.nulls() {
            for row in (!nulls.inner()).set_indices() {
                values[start + row] = f64::NAN;
            }
        }
    }
    values
}

/// Shares the buffer of a single array if it has NaN under each null, as one from pandas does.
pub(super) fn convert_doubles(arrays: &[&dyn Array]) -> StoredColumn {
    if let [array] = arrays {
        let buffer = array.as_primitive::<Float64Type>().values();
        let is_shareable = array
            .nulls()
            .is_none_or(|nulls| (!nulls.inner()).set_indices().all(|row| buffer[row].is_nan()));
        if is_shareable {
            return StoredColumn::SharedNumbers(Values::from_owner(buffer.clone()));
        }
    }
    StoredColumn::Numbers(convert_values::<Float64Type>(arrays, |value| value))
}

/// Converts 64-bit integers or decimals with `scale` fractional digits. If any is too large for
/// `f64`, all keep their digits, so that identifiers do not merge.
pub(super) fn convert_wide_numbers<T: ArrowPrimitiveType<Native: Display + Eq + Hash>>(
    arrays: &[&dyn Array],
    scale: i8,
    convert: impl Fn(T::Native) -> f64,
) -> StoredColumn {
    let values = convert_values::<T>(arrays, convert);
    if !has_long_number(&values) {
        return StoredColumn::Numbers(values);
    }
    let rows = arrays.iter().flat_map(|array| array.as_primitive::<T>());
    StoredColumn::Cells(Strings::format_rows(rows, |value| format_decimal(value, scale.into())))
}
