//! Progress bars. They are drawn only on a terminal, and only after `PROGRESS_DISPLAY_DELAY`.

use std::{
    io::{self, IsTerminal},
    sync::{Mutex, MutexGuard, PoisonError, mpsc},
    thread::{self, JoinHandle},
    time::Duration,
};

use clinfit::analysis::{ProgressEvent, Stage};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

/// A task that is shorter than this displays nothing.
const PROGRESS_DISPLAY_DELAY: Duration = Duration::from_millis(400);
const REDRAW_INTERVAL: Duration = Duration::from_millis(120);

/// The bar of a running task, with the timer thread that makes it visible.
struct TaskBar {
    bar: ProgressBar,
    /// Dropping it ends the timer.
    timer_sender: mpsc::Sender<()>,
    timer_thread: JoinHandle<()>,
}

/// Displays the progress of one task at a time on standard error.
#[derive(Default)]
pub(crate) struct ProgressDisplay {
    current_task: Mutex<Option<TaskBar>>,
}

impl ProgressDisplay {
    fn lock_task(&self) -> MutexGuard<'_, Option<TaskBar>> {
        self.current_task.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn handle_event(&self, event: ProgressEvent) {
        match event {
            ProgressEvent::Started { stage, step_count } => {
                if let Some(label) = get_stage_label(stage) {
                    self.start_task(label, step_count);
                }
            }
            ProgressEvent::Advanced { completed_count } => {
                if let Some(task) = &*self.lock_task() {
                    task.bar.set_position(completed_count as u64);
                }
            }
            ProgressEvent::Finished(_) => self.finish_task(),
            _ => {}
        }
    }

    /// Starts a bar of `step_count` steps, or else a spinner.
    pub(crate) fn start_task(&self, label: &'static str, step_count: Option<usize>) {
        if !io::stderr().is_terminal() {
            return;
        }
        let template = match step_count {
            Some(_) => "{msg} {bar:30} {percent}% ({eta} left)",
            None => "{spinner} {msg} ({elapsed})",
        };
        let length = step_count.map(|count| count as u64);
        let bar =
            ProgressBar::with_draw_target(length, ProgressDrawTarget::hidden()).with_message(label);
        bar.set_style(
            ProgressStyle::with_template(template)
                .unwrap_or_else(|_| ProgressStyle::default_spinner()),
        );
        let (timer_sender, timer_receiver) = mpsc::channel();
        let timer_bar = bar.clone();
        let timer_thread = thread::spawn(move || {
            if timer_receiver.recv_timeout(PROGRESS_DISPLAY_DELAY)
                == Err(mpsc::RecvTimeoutError::Timeout)
            {
                timer_bar.set_draw_target(ProgressDrawTarget::stderr());
                timer_bar.enable_steady_tick(REDRAW_INTERVAL);
            }
        });
        *self.lock_task() = Some(TaskBar { bar, timer_sender, timer_thread });
    }

    /// Erases the current bar, if there is one.
    pub(crate) fn finish_task(&self) {
        if let Some(task) = self.lock_task().take() {
            drop(task.timer_sender);
            // The timer must end first, or it could display the bar after it is erased.
            let _ = task.timer_thread.join();
            task.bar.finish_and_clear();
        }
    }
}

/// The text beside the bar of `stage`, or `None` if it has no bar.
pub fn get_stage_label(stage: Stage) -> Option<&'static str> {
    match stage {
        Stage::Fitting => Some("Fitting"),
        Stage::Sampling => Some("Sampling"),
        Stage::Predicting => Some("Predicting"),
        Stage::CheckingFit => Some("Checking the fit"),
        Stage::FittingCrudeModels => Some("Fitting each term alone"),
        Stage::EstimatingEffects => Some("Estimating effects"),
        Stage::Resampling => Some("Resampling"),
        Stage::ProfilingVariance => Some("Profiling the variance"),
        Stage::CheckingChains => Some("Checking the chains"),
        _ => None,
    }
}
