//! `cargo xtask bench`: clinfit beside its peers, on the same simulated inputs in one run.

mod agreement;
mod chart;
mod compare;
mod package;
mod runner;
mod scaling;
mod table;
mod workload;

use std::{collections::BTreeSet, fs, path::PathBuf, process::ExitCode};

use clap::{Args, value_parser};

use self::{
    compare::Comparison,
    runner::Runner,
    workload::{Case, Workload},
};
use crate::Result;

/// Times clinfit beside its peers, and fails if their answers differ
#[derive(Args)]
pub(crate) struct Options {
    /// Run only these workloads; `cox` also stands for every name that starts with `cox-`
    #[arg(value_name = "WORKLOAD")]
    workloads: Vec<String>,
    /// Time the features and shapes that have no target, beside R
    #[arg(long, group = "set")]
    others: bool,
    /// Show how time and memory grow from 1,000,000 rows to 10,000,000
    #[arg(long, group = "set")]
    growth: bool,
    /// Measure memory bandwidth and peak arithmetic rate, and the floor that they set
    #[arg(long, group = "set")]
    machine: bool,
    /// Time the Python package on pandas and polars frames, beside the library and the peers' formula calls
    #[arg(long, group = "set")]
    package: bool,
    /// Multiply the number of rows by this
    #[arg(long, value_name = "F", default_value_t = 1.0, value_parser = parse_scale)]
    scale: f64,
    /// Take the best of this many runs: more of a quick task, fewer of a slow one
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = value_parser!(u16).range(1..))]
    repeats: u16,
    /// Time clinfit alone
    #[arg(long)]
    no_peers: bool,
    /// The numbers of threads that clinfit gets in turn; the peers always have every core
    #[arg(long, value_name = "N,...", value_delimiter = ',', default_values_t = [count_cores()], value_parser = value_parser!(u16).range(1..=1024))]
    threads: Vec<u16>,
    /// Also write the results to this file
    #[arg(long, value_name = "FILE.md")]
    markdown: Option<PathBuf>,
    /// Draw the ratios beside their targets
    #[arg(long, value_name = "FILE.svg", conflicts_with_all = ["set", "no_peers"])]
    chart: Option<PathBuf>,
    /// The Python that has the peers
    #[arg(long, env = "PYTHON", value_name = "PATH")]
    python: Option<PathBuf>,
    /// The Rscript that has the peers
    #[arg(long, env = "RSCRIPT", value_name = "PATH")]
    rscript: Option<PathBuf>,
    /// The Rscript that has coxme
    #[arg(long, env = "RSCRIPT_COXME", value_name = "PATH")]
    rscript_coxme: Option<PathBuf>,
}

fn parse_scale(text: &str) -> std::result::Result<f64, &'static str> {
    let scale = text.parse().ok().filter(|&scale| scale > 0.0 && scale <= 100.0);
    scale.ok_or("expected a number in the interval (0, 100]")
}

fn count_cores() -> u16 {
    std::thread::available_parallelism().map_or(1, |cores| cores.get().min(1024) as u16)
}

/// Selects the cases that `options` requests, and checks that each required interpreter is
/// configured.
fn select_cases<'a>(options: &Options, workloads: &'a [Workload]) -> Result<Vec<Case<'a>>> {
    let matches_pattern =
        |pattern: &str, name: &str| format!("{name}-").starts_with(&format!("{pattern}-"));
    let candidates = workloads
        .iter()
        .filter(|workload| !options.machine || scaling::DENSE_WORKLOADS.contains(&&*workload.name));
    let names = Vec::from_iter(candidates.clone().map(|workload| workload.name.as_str()));
    for pattern in &options.workloads {
        if !names.iter().any(|name| matches_pattern(pattern, name)) {
            return Err(
                format!("no workload is named `{pattern}`: try {}", names.join(", ")).into()
            );
        }
    }
    let mut cases = Vec::new();
    for workload in candidates {
        let patterns = &options.workloads;
        if patterns.is_empty()
            || patterns.iter().any(|pattern| matches_pattern(pattern, &workload.name))
        {
            cases.extend(workload.list_cases(options.scale)?);
        }
    }
    if options.package {
        runner::get_interpreter(options, "py")?;
        cases.retain(|case| package::is_timed(case.workload));
    } else if options.no_peers {
        // Input files in other programs' formats are written by a peer's library.
        let has_interpreter = |kind| runner::get_interpreter(options, kind).is_ok();
        cases.retain(|case| {
            let can_run = Runner::find_input_format(case).writer_kind.is_none_or(has_interpreter);
            if !can_run {
                eprintln!("skipping {}, whose input a peer writes", case.workload.name);
            }
            can_run
        });
    } else if !options.machine {
        let kinds = cases.iter().flat_map(|case| {
            [case.peer.map(|(kind, _)| kind), Runner::find_input_format(case).writer_kind]
        });
        for kind in kinds.flatten().filter(|&kind| kind != "clinfit") {
            runner::get_interpreter(options, kind)?;
        }
    }
    Ok(cases)
}

/// Describes the hardware, the peers' language versions and the scale, for reproduction.
fn describe_environment(options: &Options, runs: &[Comparison]) -> String {
    let peers = runs.iter().filter_map(|run| run.peer.as_ref()?.details["language"].as_str());
    let languages = BTreeSet::from_iter(peers).into_iter().map(|name| format!(", {name}"));
    let mut text =
        format!("Simulated data. {}{}.", runner::describe_hardware(), String::from_iter(languages));
    if options.scale != 1.0 {
        text += &format!("\nRows are scaled by {}; targets are for the full size.", options.scale);
    }
    text
}

pub(crate) fn run_benchmarks(options: &Options) -> Result<ExitCode> {
    let workloads = workload::read_workloads(match options {
        Options { others: true, .. } => "others",
        Options { growth: true, .. } => "growth",
        _ => "targets",
    })?;
    let cases = select_cases(options, &workloads)?;
    let runner = Runner::build(options)?;
    let max_thread_count = options.threads.iter().copied().max().unwrap_or(1);
    let mut runs = Vec::new();
    let mut failures = Vec::new();
    let table = if options.machine {
        scaling::build_lower_bound_table(&runner, &cases)?
    } else if options.package {
        package::build_table(&runner, &cases, &mut failures)?
    } else {
        for case in cases {
            let name = format!("{} ({})", case.workload.name, case.format_size());
            eprintln!("{name}");
            match compare::run_comparisons(&runner, case, &workloads) {
                Ok(comparisons) => runs.extend(comparisons),
                Err(error) => failures.push(format!("\nFAILED {name}: {error}\n")),
            }
        }
        if options.growth {
            scaling::build_growth_table(&runs)
        } else {
            compare::build_table(&runs, max_thread_count)
        }
    };
    let table = table::render_markdown(&table);
    let environment = describe_environment(options, &runs);
    let text = format!("{table}\n\n{environment}\n{}", failures.concat());
    print!("\n{text}");
    let write_file = |path: &PathBuf, text| {
        fs::write(path, text).map_err(|cause| format!("cannot write {}: {cause}", path.display()))
    };
    if let Some(path) = &options.markdown {
        write_file(path, text)?;
    }
    if let Some(path) = &options.chart {
        write_file(
            path,
            chart::render_svg(runs.iter().filter(|run| run.threads == max_thread_count)),
        )?;
    }
    Ok(if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
