//! The release-mode timer that `cargo xtask bench` runs. Each task prints one JSON object.

#![allow(clippy::print_stdout, clippy::print_stderr)]

use std::{
    error::Error,
    ffi::OsString,
    fs::File,
    hint::black_box,
    io::{BufWriter, Write},
    path::PathBuf,
    process::{Command, ExitCode, Stdio},
    time::Instant,
};

use clap::{Args, Parser};
use clinfit_benches::{Model, Recipe};
use clinfit_core::{Values, kernel};
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Writes and times the benchmarks' workloads. `RAYON_NUM_THREADS` sets the number of threads.
#[derive(Parser)]
enum Task {
    /// Writes a cohort: as CSV if the file's name ends in .csv, else as binary columns.
    Write {
        #[command(flatten)]
        recipe: Recipe,
        file: PathBuf,
    },
    /// Times a fit through the library.
    Fit {
        #[command(flatten)]
        policy: RepeatPolicy,
        model: Model,
        #[command(flatten)]
        recipe: Recipe,
    },
    /// Times `run_analysis` on the frame of a file, for the program's `arguments`.
    Analyse {
        #[command(flatten)]
        policy: RepeatPolicy,
        file: PathBuf,
        #[arg(last = true)]
        arguments: Vec<OsString>,
    },
    /// Times the reading of a survival cohort through the library.
    Read {
        #[command(flatten)]
        policy: RepeatPolicy,
        file: PathBuf,
    },
    /// Times a program, with its peak memory and the minimum of each phase in its `--timings`.
    Run {
        #[command(flatten)]
        policy: RepeatPolicy,
        program: PathBuf,
        #[arg(last = true)]
        arguments: Vec<String>,
    },
    /// Measures memory bandwidth and the rate of a matrix product.
    Machine {
        #[command(flatten)]
        policy: RepeatPolicy,
    },
}

/// The stopping rule for repeated runs. The peers' scripts take the same three arguments.
#[derive(Clone, Copy, Args)]
struct RepeatPolicy {
    /// The number of runs.
    repeats: usize,
    /// The minimum total time, which can require more than `repeats` runs.
    min_total_seconds: f64,
    /// Seconds after which no run starts.
    max_total_seconds: f64,
}

impl RepeatPolicy {
    /// Runs `task` repeatedly, and returns its minimum time in seconds and its last result.
    fn measure_min_time<T>(self, mut task: impl FnMut() -> Result<T>) -> Result<(f64, T)> {
        let mut min_seconds = f64::INFINITY;
        let mut total_seconds = 0.0;
        let mut run_count = 0;
        loop {
            let start = Instant::now();
            let result = black_box(task()?);
            let seconds = start.elapsed().as_secs_f64();
            min_seconds = min_seconds.min(seconds);
            total_seconds += seconds;
            run_count += 1;
            if total_seconds >= self.max_total_seconds
                || (run_count >= self.repeats && total_seconds >= self.min_total_seconds)
            {
                return Ok((min_seconds, result));
            }
        }
    }
}

/// The maximum resident size in bytes of any terminated child process.
#[cfg(unix)]
fn get_child_peak_memory() -> Option<f64> {
    use nix::sys::resource::{UsageWho, getrusage};
    let bytes_per_unit = if cfg!(target_vendor = "apple") { 1.0 } else { 1024.0 };
    Some(bytes_per_unit * getrusage(UsageWho::RUSAGE_CHILDREN).ok()?.max_rss() as f64)
}

#[cfg(not(unix))]
fn get_child_peak_memory() -> Option<f64> {
    None
}

fn time_program(policy: RepeatPolicy, command: &mut Command) -> Result<Value> {
    let mut min_timings = json!({});
    let (wall_seconds, ()) = policy.measure_min_time(|| {
        let output = command.stdout(Stdio::null()).stderr(Stdio::piped()).output()?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        if !output.status.success() {
            return Err(format!("{}\n{stderr}", output.status).into());
        }
        let last_line_json = stderr.lines().last().and_then(|line| serde_json::from_str(line).ok());
        if let Some(Value::Object(mut timings)) = last_line_json {
            let analysis_seconds: f64 =
                ["fit", "report"].iter().filter_map(|&key| timings.get(key)?.as_f64()).sum();
            timings.insert("analysis".into(), analysis_seconds.into());
            for (phase, seconds) in timings {
                if min_timings[&phase].is_null() || seconds.as_f64() < min_timings[&phase].as_f64()
                {
                    min_timings[&phase] = seconds;
                }
            }
        }
        Ok(())
    })?;
    min_timings["wall"] = wall_seconds.into();
    min_timings["peak_bytes"] = get_child_peak_memory().into();
    Ok(min_timings)
}

fn measure_machine(policy: RepeatPolicy) -> Result<Value> {
    // The 512 MiB exceed any cache. Reading four columns at a time matches the access pattern of a
    // fit.
    const COLUMN_COUNT: usize = 64;
    const ROW_COUNT: usize = 1 << 20;
    let columns: Vec<Values> =
        (0..COLUMN_COUNT).map(|_| Values::from(&vec![1.0; ROW_COUNT])).collect();
    let read_columns = |chunk: &[Values]| {
        let rows = chunk[0].iter().zip(&*chunk[1]).zip(chunk[2].iter().zip(&*chunk[3]));
        let to_bits = |x: &f64| x.to_bits();
        kernel::dispatch(|| {
            rows.fold(0, |checksum, ((a, b), (c, d))| {
                checksum ^ to_bits(a) ^ to_bits(b) ^ to_bits(c) ^ to_bits(d)
            })
        })
    };
    let (read_seconds, _) =
        policy.measure_min_time(|| Ok(columns.par_chunks(4).map(read_columns).max()))?;

    let (multiply_seconds, flop_counts) = policy
        .measure_min_time(|| Ok(rayon::broadcast(|_| Arch::new().dispatch(MultiplyAddLoop))))?;
    Ok(json!({
        "bytes_per_second": (8 * COLUMN_COUNT * ROW_COUNT) as f64 / read_seconds,
        "flops": flop_counts.iter().sum::<usize>() as f64 / multiply_seconds,
    }))
}

/// Independent multiply-adds in registers, which run at the processor's peak rate.
struct MultiplyAddLoop;

impl WithSimd for MultiplyAddLoop {
    /// The number of floating-point operations.
    type Output = usize;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> usize {
        const STEP_COUNT: usize = 10_000_000;
        let half = black_box(simd.splat_f64s(0.5));
        let mut sums = black_box([half; 12]);
        for _ in 0..STEP_COUNT {
            for sum in &mut sums {
                *sum = simd.mul_add_e_f64s(*sum, half, half);
            }
        }
        2 * STEP_COUNT * S::F64_LANES * black_box(sums).len()
    }
}

fn run_task(task: Task) -> Result<Value> {
    match task {
        Task::Write { recipe, file } => {
            let mut output = BufWriter::new(File::create(&file)?);
            if file.extension().is_some_and(|extension| extension == "csv") {
                recipe.simulate().write_csv(&mut output)?;
            } else {
                recipe.simulate().write_binary(&mut output)?;
            }
            output.flush()?;
            Ok(json!({}))
        }
        Task::Fit { policy, model, recipe } => {
            let cohort = recipe.simulate();
            let (seconds, fit) = policy.measure_min_time(|| Ok(model.fit(&cohort)?))?;
            Ok(json!({"seconds": seconds, "figures": fit.to_json()}))
        }
        Task::Analyse { policy, file, arguments } => {
            let request =
                clinfit_cli::parse_request(["clinfit".into()].into_iter().chain(arguments))?;
            let frame = request
                .read_frame(Default::default(), |options| clinfit_io::read(&file, options))?;
            let (seconds, output) = policy.measure_min_time(|| {
                Ok(clinfit::run_analysis(&request, &frame, &clinfit::analysis::ignore_progress)?)
            })?;
            Ok(json!({"seconds": seconds, "figures": output.report}))
        }
        Task::Read { policy, file } => {
            let options = clinfit_io::ReadOptions::default();
            let (seconds, frame) =
                policy.measure_min_time(|| Ok(clinfit_io::read(&file, &options)?))?;
            let events = kernel::sum(frame.column("status")?.values().ok_or("`status` is text")?);
            let summary = json!({"n": frame.row_count(), "events": events});
            Ok(json!({"seconds": seconds, "figures": {"summary": summary}}))
        }
        Task::Run { policy, program, arguments } => {
            time_program(policy, Command::new(program).args(arguments))
        }
        Task::Machine { policy } => measure_machine(policy),
    }
}

fn main() -> ExitCode {
    match run_task(Task::parse()) {
        Ok(result) => {
            println!("{result}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
