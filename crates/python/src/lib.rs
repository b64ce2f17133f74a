//! `clinfit._native`, the extension module of the Python package. It converts Python's values to a
//! request and a frame, runs the analysis without the GIL, and converts the output.

#![cfg(feature = "extension")]

mod arrays;
mod errors;
mod frame;
mod jobs;
mod model;
mod output;
mod partition;
mod pending;
mod redaction;
mod request;
mod schema;
mod tables;
mod values;

use std::ffi::OsString;

use clinfit::{
    Design,
    survival::{Surv, SurvivalScorer},
};
use pyo3::prelude::*;

use crate::errors::to_exception;

/// Runs the program `clinfit` with `arguments`, and returns its exit status.
#[pyfunction]
fn run_program(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| clinfit_cli::run_program(arguments))
}

/// Harrell's concordance of `scores`, of which a higher one predicts an earlier event.
#[pyfunction]
fn compute_concordance(
    py: Python<'_>,
    times: Vec<f64>,
    statuses: Vec<f64>,
    scores: Vec<f64>,
    weights: Option<Vec<f64>>,
) -> PyResult<f64> {
    let concordance = jobs::run_detached(py, || {
        let design = Design::new(times.len());
        let design = match weights {
            Some(weights) => design.with_weights(weights)?,
            None => design,
        };
        SurvivalScorer::new(&Surv::right(times, statuses)?, &design)?.compute_harrell_c(&scores)
    })?;
    Ok(concordance.map_err(to_exception)?.estimate)
}

#[pymodule(name = "_native")]
fn create_module(module: &Bound<'_, PyModule>) -> PyResult<()> {
    jobs::record_process_id();
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<model::Model>()?;
    module.add_class::<output::Output>()?;
    partition::add_to_module(module)?;
    module.add_class::<pending::PendingOutput>()?;
    module.add_class::<request::Request>()?;
    module.add_function(wrap_pyfunction!(compute_concordance, module)?)?;
    module.add_function(wrap_pyfunction!(run_program, module)?)?;
    module.add_function(wrap_pyfunction!(schema::describe_commands, module)?)?;
    module.add_function(wrap_pyfunction!(tables::list_examples, module)?)?;
    module.add_function(wrap_pyfunction!(tables::read_example, module)?)?;
    Ok(())
}
