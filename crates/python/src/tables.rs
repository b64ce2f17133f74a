//! Converts a table to typed lists, from which `clinfit._tables` builds a data frame.

use std::borrow::Cow;

use clinfit::{
    EXAMPLES, Table,
    core::report::{Rows, Value},
};
use pyo3::{prelude::*, types::PyList};

use crate::{errors::to_exception, jobs::run_detached};

/// The name, the type (`int`, `float`, `bool` or `str`) and the values of a column. `None` is missing.
pub(crate) type PythonColumn<'py> = (String, &'static str, Bound<'py, PyList>);

/// The rows of `table`, including those that it computes on demand.
pub(crate) fn collect_rows(table: &Table) -> Vec<Cow<'_, Rows>> {
    table.iter_batches().filter(|batch| !batch.is_empty()).collect()
}

/// The columns of `table`, whose rows are `batches`.
pub(crate) fn convert_table<'py>(
    py: Python<'py>,
    table: &Table,
    batches: &[Cow<'_, Rows>],
) -> PyResult<Vec<PythonColumn<'py>>> {
    let mut columns = Vec::new();
    for (index, field) in table.fields.iter().enumerate() {
        py.check_signals()?;
        let rows = batches.iter().flat_map(|batch| batch.iter());
        let cells =
            Vec::from_iter(rows.map(|row| Some(&row[index]).filter(|cell| !is_missing(cell))));
        let has_only =
            |is_accepted: fn(&Value) -> bool| cells.iter().flatten().all(|cell| is_accepted(cell));
        let iter_cells = || cells.iter().copied();
        let is_blank = iter_cells().all(|cell| cell.is_none());
        let (type_name, values) = if !is_blank && has_only(|cell| matches!(cell, Value::Integer(_)))
        {
            let to_integer = |cell: &Value| {
                if let Value::Integer(integer) = *cell { Some(integer) } else { None }
            };
            ("int", PyList::new(py, iter_cells().map(|cell| cell.and_then(to_integer)))?)
        } else if has_only(|cell| cell.as_f64().is_some()) {
            ("float", PyList::new(py, iter_cells().map(|cell| cell.and_then(Value::as_f64)))?)
        } else if has_only(|cell| matches!(cell, Value::Flag(_))) {
            (
                "bool",
                PyList::new(
                    py,
                    iter_cells().map(|cell| cell.map(|cell| *cell == Value::Flag(true))),
                )?,
            )
        } else {
            ("str", PyList::new(py, iter_cells().map(|cell| cell.map(format_cell)))?)
        };
        columns.push((field.key.clone(), type_name, values));
    }
    Ok(columns)
}

fn is_missing(cell: &Value) -> bool {
    *cell == Value::Empty || cell.as_f64().is_some_and(f64::is_nan)
}

/// A cell of a column that has text. A number keeps all its digits.
fn format_cell(cell: &Value) -> String {
    match cell {
        Value::Empty => String::new(),
        Value::Integer(integer) => integer.to_string(),
        Value::Number(number) => number.to_string(),
        Value::Text(text) => text.clone(),
        Value::Flag(flag) => flag.to_string(),
        Value::Interval(interval) => interval.format_as(interval.format),
    }
}

/// The name and the description of each built-in data set.
#[pyfunction]
pub(crate) fn list_examples() -> Vec<(&'static str, &'static str)> {
    EXAMPLES.iter().map(|example| (example.name, example.description)).collect()
}

/// The columns of the built-in data set `name`.
#[pyfunction]
pub(crate) fn read_example<'py>(py: Python<'py>, name: &str) -> PyResult<Vec<PythonColumn<'py>>> {
    let table = run_detached(py, || clinfit::example(name).map(|frame| frame.to_table()))?
        .map_err(to_exception)?;
    convert_table(py, &table, &collect_rows(&table))
}
