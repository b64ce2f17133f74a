//! Converts the columns that have no Arrow interface: NumPy's arrays and Python's lists.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, DictionaryArray, Float32Array, Float64Array, Int64Array,
    LargeStringArray,
};
use clinfit::{Error, Result, core::kernel::zeros};
use clinfit_cli::keywords::OptionValue;
use pyo3::{buffer::PyUntypedBuffer, prelude::*, types::PyList};

use crate::values::{convert_to_builtin, extract_scalar};

/// A copy of `buffer`, whose elements are `float64`, `float32`, `int64`, or `uint8` for booleans.
pub(crate) fn copy_buffer(buffer: &Bound<'_, PyAny>) -> PyResult<ArrayRef> {
    let py = buffer.py();
    let buffer = PyUntypedBuffer::get(buffer)?;
    Ok(if let Ok(numbers) = buffer.as_typed::<f64>() {
        let mut values = zeros(numbers.item_count());
        numbers.copy_to_slice(py, &mut values)?;
        Arc::new(Float64Array::from(values))
    } else if let Ok(integers) = buffer.as_typed::<i64>() {
        Arc::new(Int64Array::from(integers.to_vec(py)?))
    } else if let Ok(numbers) = buffer.as_typed::<f32>() {
        Arc::new(Float32Array::from(numbers.to_vec(py)?))
    } else {
        let bytes = buffer.as_typed::<u8>()?.to_vec(py)?;
        Arc::new(BooleanArray::from_iter(bytes.into_iter().map(|byte| Some(byte != 0))))
    })
}

/// The dictionary whose keys are the `int64` buffer `codes`, in which a negative one is missing.
pub(crate) fn build_dictionary(
    codes: &Bound<'_, PyAny>,
    categories: ArrayRef,
) -> PyResult<Result<ArrayRef>> {
    let codes = PyUntypedBuffer::get(codes)?.as_typed::<i64>()?.to_vec(codes.py())?;
    let keys = Int64Array::from_iter(codes.into_iter().map(|code| (code >= 0).then_some(code)));
    Ok(match DictionaryArray::try_new(keys, categories) {
        Ok(dictionary) => Ok(Arc::new(dictionary)),
        Err(cause) => Err(Error::data(format!("the categorical is invalid: {cause}"))),
    })
}

/// The array of `items`, in which `None` and NaN are missing. Items of several types become text, and
/// are then read as the cells of a file are. The inner error is for an item of an unsupported type.
pub(crate) fn convert_list(items: &Bound<'_, PyList>) -> PyResult<Result<ArrayRef>> {
    let mut cells = Vec::with_capacity(items.len());
    for (row, mut item) in items.iter().enumerate() {
        let mut cell = extract_scalar(&item)?;
        if cell.is_none() && !item.is_none() {
            item = convert_to_builtin(&item)?;
            cell = extract_scalar(&item)?;
        }
        if cell.is_none() && !item.is_none() {
            let problem = format!("a value of type {} is not supported", item.get_type().name()?);
            let remedy = "Use numbers, text, booleans or dates";
            return Ok(Err(Error::data(problem).at_row(row).remedy(remedy)));
        }
        cells.push(cell.filter(|cell| !matches!(cell, OptionValue::Number(x) if x.is_nan())));
    }
    Ok(Ok(build_array(&cells)))
}

fn build_array(cells: &[Option<OptionValue>]) -> ArrayRef {
    /// The array of `cells`, if `convert_cell` accepts every one that is present.
    fn convert_cells<T, A: FromIterator<Option<T>>>(
        cells: &[Option<OptionValue>],
        convert_cell: impl Fn(&OptionValue) -> Option<T>,
    ) -> Option<A> {
        cells
            .iter()
            .map(|cell| cell.as_ref().map_or(Some(None), |cell| convert_cell(cell).map(Some)))
            .collect()
    }
    let to_integer = |cell: &OptionValue| match *cell {
        OptionValue::Integer(integer) => i64::try_from(integer).ok(),
        _ => None,
    };
    let to_number = |cell: &OptionValue| match *cell {
        // An identifier beyond 2^53 would merge with its neighbours.
        OptionValue::Integer(integer) => Some(integer as f64).filter(|&x| x as i128 == integer),
        OptionValue::Number(number) => Some(number),
        _ => None,
    };
    let to_flag = |cell: &OptionValue| match *cell {
        OptionValue::Flag(flag) => Some(flag),
        _ => None,
    };
    if let Some(integers) = convert_cells::<_, Int64Array>(cells, to_integer) {
        Arc::new(integers)
    } else if let Some(numbers) = convert_cells::<_, Float64Array>(cells, to_number) {
        Arc::new(numbers)
    } else if let Some(flags) = convert_cells::<_, BooleanArray>(cells, to_flag) {
        Arc::new(flags)
    } else {
        let format_cell = |cell: &OptionValue| match cell {
            OptionValue::Text(text) => text.clone(),
            OptionValue::Number(number) => number.to_string(),
            other => other.to_string(),
        };
        Arc::new(LargeStringArray::from_iter(
            cells.iter().map(|cell| cell.as_ref().map(format_cell)),
        ))
    }
}
