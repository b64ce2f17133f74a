//! A call of a command: its keyword arguments as a request, which runs on a file or a data frame.

use std::sync::{Arc, Mutex};

use clinfit::{
    AnalysisOutput, Frame, Result,
    analysis::{FigureRequest, PreparedFit, Procedure, ProgressCallback, add_date_option_warnings},
    core::report::InputFile,
    io::ReadOptions,
    run_analysis,
};
use clinfit_cli::keywords::{Invocation, OptionValue};
use pyo3::{IntoPyObjectExt, prelude::*, types::PyDict};

use crate::{
    errors::{to_exception, to_keyword_exception},
    frame::{ImportedColumns, compute_checksum},
    jobs::{Job, lock_mutex, run_detached},
    output::{Output, Source},
    pending::PendingOutput,
    values::extract_option_value,
};

/// The options that repeat the fit many times.
const REFITTING_OPTIONS: [&str; 5] =
    ["impute", "imputation_column", "penalty", "select", "validate"];
/// Up to this many values, one fit takes milliseconds, and runs on the calling thread.
const MAX_SHORT_JOB_CELL_COUNT: usize = 20_000;

type Arguments = Vec<(String, OptionValue)>;

/// The latest call that can be reused. A simulation repeats one call on small frames, for which
/// parsing takes as long as the fit. It is locked only with the GIL, so no fork finds it locked.
static LATEST_CALL: Mutex<Option<(String, Arguments, Request)>> = Mutex::new(None);

/// A command with its arguments, which have been validated.
#[pyclass(frozen, skip_from_py_object, module = "clinfit._native")]
#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) invocation: Arc<Invocation>,
    /// The columns to read, and their missing-value codes.
    read_options: Arc<ReadOptions>,
    /// Whether the analysis can take long, however few the rows.
    is_iterated: bool,
    /// The model, if its summary can be computed later.
    prepared_fit: Option<Arc<PreparedFit>>,
}

#[pymethods]
impl Request {
    /// `has_frame` is whether the data is in memory. Otherwise `arguments` has any path, as `data`.
    #[new]
    fn new(command: &str, arguments: &Bound<'_, PyDict>, has_frame: bool) -> PyResult<Self> {
        let mut values = Vec::from_iter(has_frame.then(|| ("data".to_owned(), OptionValue::Frame)));
        for (keyword, value) in arguments.copy()?.iter().filter(|(_, value)| !value.is_none()) {
            values.push((keyword.extract()?, extract_option_value(&value)?));
        }
        if let Some((latest_command, latest_values, request)) = &*lock_mutex(&LATEST_CALL)
            && latest_command == command
            && *latest_values == values
        {
            return Ok(request.clone());
        }
        let request = Self::parse_arguments(command, values.clone())?;
        if request.invocation.is_reusable() {
            *lock_mutex(&LATEST_CALL) = Some((command.to_owned(), values, request.clone()));
        }
        Ok(request)
    }

    /// Runs the analysis on the file, or else on the data frame whose columns `export` returns.
    /// The result is an [`Output`] or, for a plain regression on a small frame, a [`PendingOutput`].
    fn run<'py>(
        &self,
        py: Python<'py>,
        export: Option<&Bound<'_, PyAny>>,
        progress: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let invocation = self.invocation.clone();
        let mut job = Job { py, progress, thread_count: invocation.thread_count, is_short: false };
        let result = match export {
            None => job.run(move |progress| {
                let (frame, inputs) = invocation.read_file()?;
                run_invocation(&invocation, frame, false, inputs, progress)
            }),
            Some(export) => {
                let options = self.read_options.clone();
                let columns = ImportedColumns::new(export, &options)?;
                job.is_short =
                    !self.is_iterated && columns.count_cells() <= MAX_SHORT_JOB_CELL_COUNT;
                if let Some(prepared_fit) = self.prepared_fit.clone().filter(|_| job.is_short) {
                    let analysis = job.run(move |_| {
                        // The caller may edit its arrays before the summary reads them.
                        let frame = columns.into_owned().into_frame(&options)?;
                        prepared_fit.fit_frame(add_date_option_warnings(frame, &options))
                    })?;
                    let analysis = Arc::new(analysis.map_err(to_exception)?);
                    return PendingOutput { analysis, invocation }.into_bound_py_any(py);
                }
                job.run(move |progress| {
                    let is_shared = columns.is_shared;
                    let frame = add_date_option_warnings(columns.into_frame(&options)?, &options);
                    run_invocation(&invocation, frame, is_shared, Vec::new(), progress)
                })
            }
        };
        self.create_output(py, result?.map_err(to_exception)?)?.into_bound_py_any(py)
    }
}

impl Request {
    fn parse_arguments(command: &str, arguments: Arguments) -> PyResult<Self> {
        let mut invocation = Invocation::new(command, arguments).map_err(to_keyword_exception)?;
        let is_iterated =
            matches!(invocation.request.procedure, Procedure::Bayes(_) | Procedure::Frailty(_))
                || REFITTING_OPTIONS.iter().any(|keyword| invocation.has_option(keyword));
        let output = &mut invocation.request.output;
        output.retain_model = true;
        // Any other analysis is quick to repeat, so its figures are computed only if they are shown.
        output.retain_figures = is_iterated || output.figure != FigureRequest::default();
        let read_options = Arc::new(invocation.resolve_read_options().map_err(to_exception)?);
        // A call that writes a file needs its summary at once.
        let prepared_fit = match invocation.is_reusable() {
            true => PreparedFit::new(&invocation.request).map_err(to_exception)?.map(Arc::new),
            false => None,
        };
        Ok(Self { invocation: Arc::new(invocation), read_options, is_iterated, prepared_fit })
    }

    /// Writes the files that the call requests, and wraps `result`.
    pub(crate) fn create_output(&self, py: Python<'_>, result: RunResult) -> PyResult<Output> {
        let RunResult { mut output, source, inputs } = result;
        // This is not part of the job, so that a cancelled call never writes a file.
        run_detached(py, || self.invocation.write_files(&mut output, &inputs))?
            .map_err(to_exception)?;
        Ok(Output::new(output, source))
    }
}

/// The result of an analysis, before its files are written.
pub(crate) struct RunResult {
    pub(crate) output: AnalysisOutput,
    /// The rows, if they are in this process.
    pub(crate) source: Option<Source>,
    /// The data file, for the provenance of a report.
    pub(crate) inputs: Vec<InputFile>,
}

fn run_invocation(
    invocation: &Arc<Invocation>,
    frame: Frame,
    is_shared: bool,
    inputs: Vec<InputFile>,
    progress: &ProgressCallback,
) -> Result<RunResult> {
    let checksum = is_shared.then(|| compute_checksum(&frame));
    let output = run_analysis(&invocation.request, &frame, progress)?;
    let source = Source { invocation: invocation.clone(), frame, checksum };
    Ok(RunResult { output, source: Some(source), inputs })
}
