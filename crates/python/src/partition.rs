//! Fits over the partitions of a Dask frame. `clinfit._dask` schedules the tasks.

use std::{
    collections::BTreeSet,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{
        Arc,
        mpsc::{self, Sender},
    },
    thread,
};

use clinfit::{
    Error, ErrorKind, Result,
    analysis::{
        AnalysisOutput, AnalysisRequest, add_date_option_warnings, ignore_progress,
        partition::{self, Cluster, Task, run_partitioned_analysis},
    },
    io::ReadOptions,
};
use pyo3::{
    exceptions::{PyRuntimeError, PyValueError},
    prelude::*,
    pybacked::PyBackedBytes,
    types::PyBytes,
};
use rayon::ThreadPoolBuilder;

use crate::{
    errors::to_exception,
    frame::ImportedColumns,
    jobs::run_detached,
    output::Output,
    request::{Request, RunResult},
};

/// The stack of the analysis, which is that of the program's main thread.
const ANALYSIS_STACK_SIZE: usize = 8 << 20;

/// The rows of one partition, on a worker.
#[pyclass(frozen, module = "clinfit._native")]
struct Partition(partition::Partition);

#[pymethods]
impl Partition {
    /// `read_options` is from `describe_partition_input`.
    #[new]
    fn new(
        py: Python<'_>,
        index: usize,
        export: &Bound<'_, PyAny>,
        read_options: &str,
    ) -> PyResult<Self> {
        let options: ReadOptions = serde_json::from_str(read_options)
            .map_err(|cause| PyValueError::new_err(cause.to_string()))?;
        let columns = ImportedColumns::new(export, &options)?;
        run_detached(py, || {
            // An empty partition cannot show that a date option has no effect.
            let frame = columns.into_frame(&options).map(|frame| match frame.row_count() {
                0 => frame,
                _ => add_date_option_warnings(frame, &options),
            });
            Self(partition::Partition::new(index, frame))
        })
    }

    fn run_task<'py>(&self, py: Python<'py>, task: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &run_detached(py, || self.0.run_task(task))?))
    }
}

/// Combines the summaries of consecutive partitions.
#[pyfunction]
fn merge_summaries(py: Python<'_>, summaries: Vec<PyBackedBytes>) -> PyResult<Bound<'_, PyBytes>> {
    Ok(PyBytes::new(py, &run_detached(py, || partition::merge_summaries(&summaries))?))
}

/// The options with which a worker reads its partition, and the columns, if not all are needed.
#[pyfunction]
fn describe_partition_input(request: &Request) -> PyResult<(String, Option<BTreeSet<String>>)> {
    if request.invocation.thread_count.is_some() {
        let error = Error::option("`threads` cannot be used with partitioned data")
            .remedy("Set the threads of the workers when you start the cluster");
        return Err(to_exception(error));
    }
    let mut options = request.invocation.resolve_read_options().map_err(to_exception)?;
    options.is_partition = true;
    let text = serde_json::to_string(&options)
        .map_err(|cause| PyValueError::new_err(cause.to_string()))?;
    Ok((text, options.columns))
}

/// A message from the thread of the analysis to the calling thread.
enum AnalysisEvent {
    /// The fields of a [`Task`]. Dropping `summary_sender` cancels the analysis.
    Task {
        bytes: Vec<u8>,
        retains_partitions: bool,
        fan_in: usize,
        summary_sender: Sender<Vec<u8>>,
    },
    Finished(Box<thread::Result<Result<AnalysisOutput>>>),
}

/// Sends each task to the calling thread, and waits for its summary.
struct ChannelCluster {
    event_sender: Sender<AnalysisEvent>,
    memory_limit: Option<usize>,
}

impl Cluster for ChannelCluster {
    fn run_task(&self, task: Task) -> Result<Vec<u8>> {
        let (summary_sender, summary_receiver) = mpsc::channel();
        // A failed send drops `summary_sender`, so `recv` reports it.
        let _ = self.event_sender.send(AnalysisEvent::Task {
            bytes: task.bytes.to_vec(),
            retains_partitions: task.retains_partitions,
            fan_in: task.fan_in,
            summary_sender,
        });
        (summary_receiver.recv())
            .map_err(|_| Error::new(ErrorKind::Cancelled, "a task raised an exception"))
    }

    fn memory_limit(&self) -> Option<usize> {
        self.memory_limit
    }
}

/// Runs `analysis`, and calls `run_task` for each pass. Its first exception ends the analysis.
///
/// The analysis has its own pool: if it blocked the threads of the shared pool while it waits for a
/// pass, partitions in this process would deadlock. `run_task` is called only on the calling thread,
/// which has Dask's current client and handles Ctrl-C.
fn serve_tasks(
    analysis: &AnalysisRequest,
    run_task: &Bound<'_, PyAny>,
    memory_limit: Option<usize>,
) -> PyResult<Result<AnalysisOutput>> {
    let py = run_task.py();
    let pool = (ThreadPoolBuilder::new().num_threads(1).stack_size(ANALYSIS_STACK_SIZE).build())
        .map_err(|cause| PyRuntimeError::new_err(format!("cannot start threads: {cause}")))?;
    let (event_sender, mut event_receiver) = mpsc::channel();
    pool.in_place_scope(|scope| {
        scope.spawn(move |_| {
            let cluster =
                Arc::new(ChannelCluster { event_sender: event_sender.clone(), memory_limit });
            let result = catch_unwind(AssertUnwindSafe(|| {
                run_partitioned_analysis(analysis, cluster, &ignore_progress)
            }));
            let _ = event_sender.send(AnalysisEvent::Finished(Box::new(result)));
        });
        let mut exception: Option<PyErr> = None;
        loop {
            let receiver = &mut event_receiver;
            let event = (py.detach(move || receiver.recv()))
                .map_err(|_| PyRuntimeError::new_err("the analysis returned no result"))?;
            match event {
                AnalysisEvent::Task { .. } if exception.is_some() => {}
                AnalysisEvent::Task { bytes, retains_partitions, fan_in, summary_sender } => {
                    let arguments = (PyBytes::new(py, &bytes), retains_partitions, fan_in);
                    let summary = (run_task.call1(arguments))
                        .and_then(|summary| Ok(summary.cast::<PyBytes>()?.as_bytes().to_vec()));
                    match summary {
                        Ok(summary) => drop(summary_sender.send(summary)),
                        Err(cause) => exception = Some(cause),
                    }
                }
                AnalysisEvent::Finished(result) => {
                    let result = (*result).unwrap_or_else(|panic| resume_unwind(panic));
                    return exception.map_or(Ok(result), Err);
                }
            }
        }
    })
}

/// Runs `request`, with `run_task` to run a task on every partition.
#[pyfunction]
fn run_on_partitions(
    py: Python<'_>,
    request: &Request,
    run_task: &Bound<'_, PyAny>,
    memory_limit: Option<usize>,
) -> PyResult<Output> {
    let result = serve_tasks(&request.invocation.request, run_task, memory_limit)?;
    match result {
        Ok(output) => {
            request.create_output(py, RunResult { output, source: None, inputs: Vec::new() })
        }
        Err(error) => {
            let partition = error.partition();
            let exception = to_exception(error);
            exception.value(py).setattr("partition", partition)?;
            Err(exception)
        }
    }
}

pub(crate) fn add_to_module(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Partition>()?;
    module.add_function(wrap_pyfunction!(describe_partition_input, module)?)?;
    module.add_function(wrap_pyfunction!(merge_summaries, module)?)?;
    module.add_function(wrap_pyfunction!(run_on_partitions, module)?)
}
