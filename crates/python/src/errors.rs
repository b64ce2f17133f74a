//! Converts errors and warnings to the classes of `clinfit._errors`.

use clinfit::{Error, core::Warning};
use clinfit_cli::keywords::{KeywordError, format_keyword};
use pyo3::prelude::*;
use serde_json::{Value, json};

/// The exception for `error`, in which options are keyword arguments.
pub(crate) fn to_exception(error: Error) -> PyErr {
    create_exception(json!(error.kind()).as_str().unwrap_or_default(), error)
}

pub(crate) fn to_keyword_exception(error: KeywordError) -> PyErr {
    match error {
        KeywordError::Signature(error) => create_exception("signature", error),
        KeywordError::Value(error) => to_exception(error),
    }
}

fn create_exception(kind: &str, error: Error) -> PyErr {
    let error = error.format_options(format_keyword);
    let rows = Vec::from_iter(error.places().iter().map(|location| location.row));
    Python::attach(|py| {
        let arguments = (kind, error.to_string(), error.column(), rows);
        let exception = py
            .import("clinfit._errors")
            .and_then(|module| module.call_method1("create_error", arguments));
        exception.map_or_else(|failure| failure, PyErr::from_value)
    })
}

/// The kind and the text of `warning`.
pub(crate) fn describe_warning(warning: &Warning) -> (String, String) {
    let kind = match json!(warning.kind) {
        Value::String(name) => name,
        other => other.to_string(),
    };
    (kind, warning.message.format_options(format_keyword).to_string())
}
