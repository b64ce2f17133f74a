//! A fit whose summary is computed when it is first read.

use std::sync::Arc;

use clinfit::{Report, analysis::PendingAnalysis};
use clinfit_cli::keywords::{Invocation, format_keyword};
use pyo3::prelude::*;

use crate::{
    errors::{describe_warning, to_exception},
    jobs::Job,
    output::{Output, Source},
};

/// The estimates of a regression, with a copy of its rows.
#[pyclass(frozen, module = "clinfit._native")]
pub(crate) struct PendingOutput {
    pub(crate) analysis: Arc<PendingAnalysis>,
    pub(crate) invocation: Arc<Invocation>,
}

#[pymethods]
impl PendingOutput {
    /// The kind and the text of each warning about the data and the fit.
    fn list_warnings(&self) -> Vec<(String, String)> {
        if self.analysis.warnings().is_empty() {
            return Vec::new();
        }
        let mut report =
            Report { warnings: self.analysis.warnings().to_vec(), ..Report::default() };
        report.format_options(format_keyword);
        report.warnings.iter().map(describe_warning).collect()
    }

    /// The name, the estimate and the standard error of each coefficient that is not aliased.
    fn list_coefficients(&self) -> Vec<(&str, f64, f64)> {
        let estimate = self.analysis.estimate();
        let describe_coefficient = |j: usize| {
            (estimate.names[j].as_str(), estimate.values[j], estimate.covariance[(j, j)].sqrt())
        };
        (0..estimate.values.len()).map(describe_coefficient).collect()
    }

    /// The whole output.
    fn complete_output(&self, py: Python<'_>) -> PyResult<Output> {
        let job =
            Job { py, progress: None, thread_count: self.invocation.thread_count, is_short: true };
        let analysis = self.analysis.clone();
        let output = job.run(move |progress| analysis.complete_analysis(progress))?;
        let frame = self.analysis.frame().clone();
        let source = Source { invocation: self.invocation.clone(), frame, checksum: None };
        Ok(Output::new(output.map_err(to_exception)?, Some(source)))
    }
}
