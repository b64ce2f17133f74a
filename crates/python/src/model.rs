//! A saved model, in memory and as a file.

use std::{path::PathBuf, sync::Arc};

use clinfit::{
    SavedModel,
    report::{Access, OutputFile},
};
use clinfit_cli::read_model;
use pyo3::prelude::*;

use crate::errors::to_exception;

/// The estimates of a model, with the recipe that codes new rows.
#[pyclass(frozen, module = "clinfit._native")]
pub(crate) struct Model(pub(crate) Arc<SavedModel>);

#[pymethods]
impl Model {
    #[staticmethod]
    fn from_json(text: &str) -> PyResult<Self> {
        Ok(Self(Arc::new(SavedModel::from_json(text.as_bytes()).map_err(to_exception)?)))
    }

    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        Ok(Self(Arc::new(read_model(&path).map_err(to_exception)?)))
    }

    fn to_json(&self) -> PyResult<String> {
        self.0.to_json().map_err(to_exception)
    }

    /// Writes the file atomically. An exact model is readable only by its owner.
    fn save(&self, path: PathBuf) -> PyResult<()> {
        let text = self.to_json()?;
        let access = if self.0.shareable { Access::Default } else { Access::OwnerOnly };
        (OutputFile::resolve(path))
            .and_then(|file| file.stage(access, |writer| writer.write_all(text.as_bytes())))
            .and_then(|file| file.commit())
            .map_err(to_exception)
    }

    #[getter]
    fn formula(&self) -> &str {
        &self.0.formula
    }

    #[getter]
    fn is_shareable(&self) -> bool {
        self.0.shareable
    }
}
