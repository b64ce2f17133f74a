//! Times the Python package on pandas and polars frames, beside the library and the peers.

use serde_json::{Value, json};

use super::{
    agreement::check_agreement,
    runner::{Runner, Timing},
    table::{Table, format_number, format_ratio},
    workload::{Case, Phase, Workload},
};
use crate::Result;

/// The target for a large workload: the package's time over that of `run_analysis`.
const MAX_TIME_RATIO: f64 = 1.3;
/// The target for a small one: the time of the fastest peer's formula call over the package's.
const MIN_SPEEDUP: f64 = 5.0;
/// The small workloads, each with the tasks of `peers.py` that fit it from a formula.
const FORMULA_PEERS: [(&str, &[&str]); 2] = [
    ("logistic-small", &["rustystats-formula", "statsmodels-formula"]),
    ("cox-small", &["cox-formula"]),
];

/// Whether `workload` starts from data in memory, and differs from the others in more than its peer.
pub(super) fn is_timed(workload: &Workload) -> bool {
    matches!(workload.phase, Phase::Fit | Phase::Analysis | Phase::Draws)
        && !workload.name.ends_with("-matrix")
}

/// A row for each of `cases` and each number of threads. A case that fails is added to `failures`.
pub(super) fn build_table(
    runner: &Runner,
    cases: &[Case],
    failures: &mut Vec<String>,
) -> Result<Table> {
    runner.stage_package()?;
    let mut table = Table::new();
    for case in cases {
        let name = format!("{} ({})", case.workload.name, case.format_size());
        eprintln!("{name}");
        for &threads in &runner.options.threads {
            match build_row(runner, case, threads) {
                Ok(row) => table.push(row),
                Err(error) => failures.push(format!("\nFAILED {name}: {error}\n")),
            }
        }
    }
    Ok(table)
}

/// The fastest formula call for `case`, if it is a small workload.
fn time_formula_peer(runner: &Runner, case: &Case, results: &Value) -> Result<Option<Timing>> {
    let peers = FORMULA_PEERS.iter().filter(|(name, _)| *name == case.workload.name);
    let mut timings = Vec::new();
    for task in peers.flat_map(|(_, tasks)| *tasks).filter(|_| !runner.options.no_peers) {
        let timing = runner.time_peer(case, "py", task)?;
        check_agreement(results, timing.results(), case.workload.tolerance)
            .map_err(|error| format!("the package disagrees with {task}: {error}"))?;
        timings.push(timing);
    }
    Ok(timings.into_iter().min_by(|a, b| a.seconds.total_cmp(&b.seconds)))
}

fn build_row(runner: &Runner, case: &Case, threads: u16) -> Result<Vec<(&'static str, String)>> {
    let fit = runner.time_library(case, threads)?;
    let analysis = runner.time_analysis(case, threads)?;
    let time_library = |library| -> Result<f64> {
        let timing = runner.time_package(case, library, threads)?;
        // The package's warnings and notes have keywords in place of flags, and no line numbers.
        let select_estimates = |results: &Value| {
            json!(["summary", "coefficients", "groups", "path"].map(|key| results[key].clone()))
        };
        match select_estimates(timing.results()) == select_estimates(analysis.results()) {
            true => Ok(timing.seconds),
            false => {
                Err(format!("the package disagrees with the library on a {library} frame").into())
            }
        }
    };
    let pandas_seconds = time_library("pandas")?;
    let polars_seconds = time_library("polars")?;
    let max_seconds = pandas_seconds.max(polars_seconds);
    let peer = time_formula_peer(runner, case, analysis.results())?;
    let speedup = peer.as_ref().map(|peer| peer.seconds / max_seconds);
    let is_small = FORMULA_PEERS.iter().any(|(name, _)| *name == case.workload.name);
    let is_target_met = match is_small {
        true => speedup.map(|speedup| speedup >= MIN_SPEEDUP),
        false => Some(max_seconds <= MAX_TIME_RATIO * analysis.seconds),
    };
    let format_seconds = |timing: Option<&Timing>| {
        timing.map(|timing| format_number(timing.seconds)).unwrap_or_default()
    };
    let peer_name = peer.as_ref().and_then(|peer| peer.details["package"].as_str());
    Ok(vec![
        ("Workload", case.workload.name.clone()),
        ("Size", case.format_size()),
        ("Threads", threads.to_string()),
        ("Fit alone s", format_seconds(fit.as_ref())),
        ("Analysis s", format_number(analysis.seconds)),
        ("pandas s", format_number(pandas_seconds)),
        ("Ratio", format_ratio(pandas_seconds / analysis.seconds)),
        ("polars s", format_number(polars_seconds)),
        ("Ratio", format_ratio(polars_seconds / analysis.seconds)),
        ("Peer", peer_name.unwrap_or_default().to_owned()),
        ("Peer s", format_seconds(peer.as_ref())),
        ("Speedup", speedup.map(format_ratio).unwrap_or_default()),
        (
            "Result",
            is_target_met.map_or("", |is_met| if is_met { "met" } else { "missed" }).to_owned(),
        ),
    ])
}
