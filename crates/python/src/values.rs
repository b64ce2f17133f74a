//! Converts Python's values to those of keyword arguments and of cells.

use clinfit_cli::keywords::OptionValue;
use pyo3::{
    intern,
    prelude::*,
    sync::PyOnceLock,
    types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple},
};

use crate::model::Model;

/// No option's value is nested deeper. The limit stops a list that contains itself.
const MAX_NESTING_DEPTH: usize = 4;

/// `value` if it is a `bool`, `int`, `float` or `str`, or of a subclass of one.
pub(crate) fn extract_scalar(value: &Bound<'_, PyAny>) -> PyResult<Option<OptionValue>> {
    Ok(Some(if let Ok(text) = value.cast::<PyString>() {
        OptionValue::Text(text.to_str()?.to_owned())
    } else if let Ok(number) = value.cast::<PyFloat>() {
        OptionValue::Number(number.value())
    } else if let Ok(flag) = value.cast::<PyBool>() {
        OptionValue::Flag(flag.is_true())
    } else if value.is_instance_of::<PyInt>() {
        value
            .extract()
            .map(OptionValue::Integer)
            .or_else(|_| value.extract().map(OptionValue::Number))?
    } else {
        return Ok(None);
    }))
}

/// The built-in equivalent of `value`, such as a NumPy scalar or a date, or else `value` itself.
pub(crate) fn convert_to_builtin<'py>(value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    static CONVERTER: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    CONVERTER.import(value.py(), "clinfit._values", "convert_to_builtin")?.call1((value,))
}

/// The value of a keyword argument.
pub(crate) fn extract_option_value(value: &Bound<'_, PyAny>) -> PyResult<OptionValue> {
    extract_nested_value(value, 0)
}

fn extract_nested_value(value: &Bound<'_, PyAny>, depth: usize) -> PyResult<OptionValue> {
    if let Some(scalar) = extract_scalar(value)? {
        return Ok(scalar);
    }
    let extract_item = |item: &Bound<'_, PyAny>| extract_nested_value(item, depth + 1);
    if depth > MAX_NESTING_DEPTH {
        Ok(OptionValue::Unsupported("a deeply nested value".to_owned()))
    } else if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
        value
            .try_iter()?
            .map(|item| extract_item(&item?))
            .collect::<PyResult<_>>()
            .map(OptionValue::List)
    } else if let Ok(entries) = value.cast::<PyDict>() {
        let entries = Vec::from_iter(entries.iter());
        let entries =
            entries.iter().map(|(key, item)| Ok((extract_item(key)?, extract_item(item)?)));
        entries.collect::<PyResult<_>>().map(OptionValue::Mapping)
    } else if let Ok(model) = value.cast::<Model>() {
        Ok(OptionValue::Model(model.get().0.clone()))
    } else if value.get_type().hasattr(intern!(value.py(), "__fspath__"))? {
        value.extract().map(OptionValue::Path)
    } else {
        let builtin = convert_to_builtin(value)?;
        match builtin.is(value) {
            true => Ok(OptionValue::Unsupported(value.get_type().name()?.to_string())),
            false => extract_nested_value(&builtin, depth),
        }
    }
}
