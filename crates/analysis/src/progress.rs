//! Progress events and cancellation.

use std::ops::ControlFlow;

use clinfit_core::{Error, ErrorKind, Result};

/// A stage of an analysis that can take long.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Coding the data and maximising the likelihood.
    Fitting,
    /// Coding the data and running the Markov chains.
    Sampling,
    /// Predicting from a saved model.
    Predicting,
    /// Describing or collapsing a frame, or reanalysing a trial.
    Summarising,
    /// Computing the tests and diagnostics of a regression.
    CheckingFit,
    /// Fitting each term alone.
    FittingCrudeModels,
    /// Computing contrasts, marginal effects and subgroups.
    EstimatingEffects,
    /// Bootstrap validation.
    Resampling,
    /// Computing the profile limits of a frailty variance.
    ProfilingVariance,
    /// Computing the diagnostics of the Markov chains.
    CheckingChains,
}

impl Stage {
    /// Whether this is the main computation. Every analysis starts with exactly one such stage.
    pub fn is_primary(self) -> bool {
        matches!(self, Self::Fitting | Self::Sampling | Self::Predicting | Self::Summarising)
    }
}

/// A notification of progress. Stages do not overlap.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProgressEvent {
    /// A stage is about to start.
    Started {
        /// The stage.
        stage: Stage,
        /// Its number of steps, if it sends [`Advanced`](Self::Advanced) events.
        step_count: Option<usize>,
    },
    /// The current stage has advanced. Any worker thread may send this.
    Advanced {
        /// The number of steps that are complete.
        completed_count: usize,
    },
    /// A stage has ended, with or without an error.
    Finished(Stage),
}

/// Receives each [`ProgressEvent`]. `Break` cancels the analysis with [`ErrorKind::Cancelled`].
pub type ProgressCallback<'a> = dyn Fn(ProgressEvent) -> ControlFlow<()> + Sync + 'a;

/// A [`ProgressCallback`] that never cancels.
pub fn ignore_progress(_: ProgressEvent) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

/// The error for a callback's `response` that cancels the analysis.
pub(crate) fn check_continuation(response: ControlFlow<()>) -> Result<()> {
    match response {
        ControlFlow::Continue(()) => Ok(()),
        ControlFlow::Break(()) => {
            Err(Error::new(ErrorKind::Cancelled, "the analysis was cancelled"))
        }
    }
}

/// Runs `work` between the events of `stage`.
pub(crate) fn run_stage<T>(
    progress: &ProgressCallback,
    stage: Stage,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    run_counted_stage(progress, stage, None, work)
}

/// As [`run_stage`], for `work` that may report up to `step_count` steps to `progress`.
pub(crate) fn run_counted_stage<T>(
    progress: &ProgressCallback,
    stage: Stage,
    step_count: Option<usize>,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let send_event = |event| check_continuation(progress(event));
    send_event(ProgressEvent::Started { stage, step_count })?;
    let result = work();
    let continuation = send_event(ProgressEvent::Finished(stage));
    result.and_then(|value| continuation.map(|()| value))
}
