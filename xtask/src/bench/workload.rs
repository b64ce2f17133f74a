//! The tables in `benches/workloads/`, whose columns `benches/README.md` describes.

use serde::Deserialize;

use crate::{Result, get_workspace_root};

/// The part of a run of the program that is compared with the peer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Phase {
    Read,
    Fit,
    Report,
    /// The fit and the report.
    Analysis,
    /// The fit, per 1,000 effective draws of the slowest parameter.
    Draws,
    /// The whole process.
    Wall,
}

impl Phase {
    /// The key of this phase in the timer's output.
    pub(super) fn key(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Fit | Self::Draws => "fit",
            Self::Report => "report",
            Self::Analysis => "analysis",
            Self::Wall => "wall",
        }
    }
}

/// One line of a table.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Workload {
    pub(super) name: String,
    cohort: Option<String>,
    rows: String,
    pub(super) covariates: usize,
    pub(super) library: Option<String>,
    peer: Option<String>,
    peer_rows: Option<usize>,
    pub(super) target: Option<f64>,
    pub(super) tolerance: Option<f64>,
    pub(super) phase: Phase,
    pub(super) command: String,
}

/// A workload at one size.
#[derive(Debug, Clone, Copy)]
pub(super) struct Case<'a> {
    pub(super) workload: &'a Workload,
    pub(super) rows: usize,
    /// The peer's kind (`py`, `r`, `coxme` or `clinfit`) and task name.
    pub(super) peer: Option<(&'a str, &'a str)>,
}

/// The workloads of the table with this name.
pub(super) fn read_workloads(table: &str) -> Result<Vec<Workload>> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(b'|')
        .trim(csv::Trim::All)
        .from_path(get_workspace_root().join(format!("benches/workloads/{table}.txt")))?;
    reader.deserialize().map(|line| Ok(line?)).collect()
}

impl Workload {
    /// One case for each row count, multiplied by `scale` and bounded below so that the model can
    /// be fitted.
    pub(super) fn list_cases(&self, scale: f64) -> Result<Vec<Case<'_>>> {
        let build_case = |rows: &str| {
            let full_row_count: usize = rows.parse()?;
            let min_row_count = match &self.cohort {
                Some(cohort) if !cohort.ends_with("rare") && !cohort.ends_with("centres") => 500,
                _ => 10_000,
            };
            let rows = ((full_row_count as f64 * scale) as usize)
                .max(full_row_count.min(min_row_count.max(20 * self.covariates)));
            let peer = self
                .peer
                .as_deref()
                .filter(|_| full_row_count <= self.peer_rows.unwrap_or(full_row_count));
            Ok(Case { workload: self, rows, peer: peer.and_then(|peer| peer.split_once(':')) })
        };
        self.rows.split_whitespace().map(build_case).collect()
    }
}

impl Case<'_> {
    /// The timer's arguments for its cohort, if it has one.
    pub(super) fn format_recipe_arguments(&self) -> Option<Vec<String>> {
        let arguments = self.workload.cohort.as_ref()?.split_whitespace().map(str::to_owned);
        Some(
            arguments.chain([self.rows, self.workload.covariates].map(|n| n.to_string())).collect(),
        )
    }

    /// The size in bytes of the `f64` covariate matrix.
    pub(super) fn matrix_bytes(&self) -> f64 {
        (8 * self.rows * self.workload.covariates) as f64
    }

    pub(super) fn format_size(&self) -> String {
        let mut rows = self.rows.to_string();
        for index in (1..rows.len()).rev().skip(2).step_by(3) {
            rows.insert(index, ',');
        }
        match self.workload.covariates {
            0 => rows,
            covariates => format!("{rows} × {covariates}"),
        }
    }
}

#[test]
fn every_peer_task_is_defined_in_its_script() {
    let read_script =
        |name| std::fs::read_to_string(get_workspace_root().join("benches/peers").join(name));
    let python = read_script("peers.py").unwrap();
    let r = read_script("peers.R").unwrap().replace('"', "");
    for table in ["targets", "others", "growth"] {
        let workloads = read_workloads(table).unwrap();
        for case in workloads.iter().flat_map(|workload| workload.list_cases(1.0).unwrap()) {
            let is_defined = match case.peer {
                Some(("py", task)) => python.contains(&format!("\"{task}\": (")),
                Some(("r" | "coxme", task)) => r.contains(&format!(" {task} = define_task(")),
                Some(("clinfit", name)) => workloads.iter().any(|other| other.name == name),
                other => other.is_none(),
            };
            assert!(is_defined, "{case:?}");
        }
    }
}
