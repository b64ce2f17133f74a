#![doc = include_str!("../README.md")]

mod args;
mod command_line;
mod commands;
mod diagnostics;
pub mod keywords;
mod output;
mod output_files;
mod progress;
mod report_file;

use std::{ffi::OsString, process::ExitCode};

use clap::{CommandFactory, FromArgMatches, Parser};
use clinfit::{AnalysisRequest, Error, ErrorKind, Result};

use crate::diagnostics::print_diagnostic;
pub use crate::{args::read_model, diagnostics::format_flag, progress::get_stage_label};

/// Runs the program. The first argument is its name.
///
/// The status is 0 on success, 1 on an error in the data or the fit, and 2 on a usage error.
pub fn main(args: impl IntoIterator<Item = OsString>) -> ExitCode {
    run_program(args).into()
}

/// As [`main`], with the exit status as a number.
pub fn run_program(args: impl IntoIterator<Item = OsString>) -> u8 {
    let args = Vec::from_iter(args);
    let parsed = args::Cli::command().try_get_matches_from(&args).and_then(|matches| {
        let cli = args::Cli::from_arg_matches(&matches)?;
        Ok((cli, command_line::format_command_line(&args, &matches)))
    });
    let (cli, command_line) = match parsed {
        Ok(parsed) => parsed,
        Err(usage) => {
            // A broken pipe while printing help does not change the exit status.
            let _ = usage.print();
            return if usage.use_stderr() { 2 } else { 0 };
        }
    };
    if let Some(thread_count) = cli.threads {
        start_thread_pool(thread_count.into());
    }
    let Err(error) = commands::run_command(cli.command, &command_line) else {
        return 0;
    };
    let error = error.format_options(format_flag);
    print_diagnostic("error", &error);
    if error.kind() == ErrorKind::Option { 2 } else { 1 }
}

/// The request that the command line `args` makes, without reading its data or writing any file.
///
/// # Errors
/// If `args` is invalid or runs no analysis, or if its saved model cannot be read.
pub fn parse_request(args: impl IntoIterator<Item = OsString>) -> Result<AnalysisRequest> {
    let cli = args::Cli::try_parse_from(args).map_err(|usage| Error::option(usage.to_string()))?;
    cli.command.into_analysis_args()?.to_request()
}

fn count_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The number of threads to start. Idle workers spin, so far more threads than cores stall the run.
fn limit_thread_count(requested_count: usize) -> usize {
    requested_count.min((2 * count_cores()).max(8))
}

/// Starts rayon's global pool.
fn start_thread_pool(requested_count: usize) {
    let thread_count = limit_thread_count(requested_count);
    if thread_count < requested_count {
        let core_count = count_cores();
        let message = format_args!(
            "--threads {requested_count} was reduced to {thread_count}, because {core_count} cores \
             are available. The results are the same."
        );
        print_diagnostic("warning", &message);
    }
    // It fails only if a caller of `main` has already started the pool.
    let _ = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build_global();
}
