//! Runs work without the GIL, in a thread pool that is valid in this process.

use std::{
    collections::BTreeMap,
    ops::ControlFlow,
    panic::resume_unwind,
    process,
    sync::{
        Arc, Mutex, MutexGuard, OnceLock, PoisonError,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use clinfit::analysis::{ProgressCallback, ProgressEvent, ignore_progress};
use clinfit_cli::get_stage_label;
use pyo3::{exceptions::PyRuntimeError, prelude::*};
use rayon::{ThreadPool, ThreadPoolBuilder};

/// The interval at which the calling thread handles signals and reports progress.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// The longest wait for a cancelled job. After it, the job ends by itself at its next progress event.
const CANCELLATION_TIMEOUT: Duration = Duration::from_millis(500);

/// The stack of a job, which is that of the program's main thread.
const WORKER_STACK_SIZE: usize = 8 << 20;

/// The process that imported the module. Rayon's global pool has no threads in a fork of it.
static IMPORTING_PROCESS_ID: OnceLock<u32> = OnceLock::new();
/// The pools by process and thread count. It is locked only with the GIL, so no fork finds it locked.
static POOLS: Mutex<BTreeMap<(u32, usize), Arc<ThreadPool>>> = Mutex::new(BTreeMap::new());

pub(crate) fn record_process_id() {
    IMPORTING_PROCESS_ID.get_or_init(process::id);
}

pub(crate) fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The pool of `thread_count` threads, or `None` for rayon's global pool.
fn select_pool(_: Python<'_>, thread_count: Option<usize>) -> PyResult<Option<Arc<ThreadPool>>> {
    let process_id = process::id();
    if thread_count.is_none() && IMPORTING_PROCESS_ID.get() == Some(&process_id) {
        return Ok(None);
    }
    // For rayon, 0 threads means its default.
    let key = (process_id, thread_count.unwrap_or(0));
    let mut pools = lock_mutex(&POOLS);
    if let Some(pool) = pools.get(&key) {
        return Ok(Some(pool.clone()));
    }
    let pool = (ThreadPoolBuilder::new().num_threads(key.1).build())
        .map_err(|cause| PyRuntimeError::new_err(format!("cannot start threads: {cause}")))?;
    Ok(Some(pools.entry(key).or_insert(Arc::new(pool)).clone()))
}

fn run_in_pool<T: Send>(pool: Option<Arc<ThreadPool>>, work: impl FnOnce() -> T + Send) -> T {
    match pool {
        Some(pool) => pool.install(work),
        None => work(),
    }
}

/// Runs `work` without the GIL. Ctrl-C takes effect when it returns.
pub(crate) fn run_detached<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> T + Send,
) -> PyResult<T> {
    let pool = select_pool(py, None)?;
    Ok(py.detach(|| run_in_pool(pool, work)))
}

/// The latest progress of a job, and whether it was cancelled.
#[derive(Default)]
struct JobState {
    /// The label of the stage, its completed steps, and its number of steps if that is known.
    progress: Mutex<Option<(&'static str, usize, Option<usize>)>>,
    is_cancelled: AtomicBool,
}

impl JobState {
    fn handle_event(&self, event: ProgressEvent) -> ControlFlow<()> {
        let mut progress = lock_mutex(&self.progress);
        match (event, &mut *progress) {
            (ProgressEvent::Started { stage, step_count }, _) => {
                *progress = get_stage_label(stage).map(|label| (label, 0, step_count));
            }
            (ProgressEvent::Advanced { completed_count }, Some((_, count, _))) => {
                *count = completed_count;
            }
            _ => {}
        }
        match self.is_cancelled.load(Ordering::Relaxed) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    }
}

/// The options of a piece of work that Ctrl-C can cancel.
pub(crate) struct Job<'a, 'py> {
    pub(crate) py: Python<'py>,
    /// Called with the stage, its completed steps and its number of steps. An exception cancels the job.
    pub(crate) progress: Option<&'a Bound<'py, PyAny>>,
    pub(crate) thread_count: Option<usize>,
    /// Whether the work is so short that starting a thread would add much to its time.
    pub(crate) is_short: bool,
}

impl Job<'_, '_> {
    /// Runs `work` on another thread, because Python handles signals only on the calling one.
    pub(crate) fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&ProgressCallback) -> T + Send + 'static,
    ) -> PyResult<T> {
        let pool = select_pool(self.py, self.thread_count)?;
        if self.is_short {
            return Ok(self.py.detach(|| run_in_pool(pool, || work(&ignore_progress))));
        }
        let state = Arc::new(JobState::default());
        let worker_state = state.clone();
        let (sender, mut receiver) = mpsc::channel();
        let worker = thread::Builder::new().stack_size(WORKER_STACK_SIZE).spawn(move || {
            let result = run_in_pool(pool, || work(&|event| worker_state.handle_event(event)));
            // The receiver is gone if the job was cancelled.
            let _ = sender.send(result);
        })?;
        let mut wait_for_result = |timeout| {
            let receiver = &mut receiver;
            self.py.detach(move || receiver.recv_timeout(timeout))
        };
        loop {
            match wait_for_result(POLL_INTERVAL) {
                Ok(result) => return Ok(result),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => match self.py.detach(|| worker.join()) {
                    Err(panic) => resume_unwind(panic),
                    Ok(()) => return Err(PyRuntimeError::new_err("the job returned no result")),
                },
            }
            if let Err(exception) =
                self.py.check_signals().and_then(|()| self.report_progress(&state))
            {
                state.is_cancelled.store(true, Ordering::Relaxed);
                let _ = wait_for_result(CANCELLATION_TIMEOUT);
                return Err(exception);
            }
        }
    }

    fn report_progress(&self, state: &JobState) -> PyResult<()> {
        let progress = *lock_mutex(&state.progress);
        match self.progress.zip(progress) {
            Some((callback, progress)) => callback.call1(progress).map(drop),
            None => Ok(()),
        }
    }
}
