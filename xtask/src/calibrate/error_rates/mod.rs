//! The error rates of the default tests and intervals, in each sampling design.
//!
//! An error is the rejection of a true null hypothesis at the 5% level, or a 95% interval that
//! excludes the true value. Each statistic is read from the report of a formula's default analysis.

mod competing;
mod effects;
mod frailty;
mod imputation;
mod parametric;
mod population;
mod scenarios;
mod simulate;
mod statistic;

use std::{
    fmt,
    ops::{Range, RangeInclusive},
};

use clinfit::bayes::{ChainRng, rand::SeedableRng};
use rayon::prelude::*;

use self::{
    scenarios::{Scenario, list_scenarios},
    simulate::{Generator, StudyDesign},
};
use crate::Result;

/// The error rates that pass, in percent.
const ACCEPTED_PERCENT: RangeInclusive<f64> = 2.5..=8.0;
/// A statistic that is missing from more than this fraction of studies, but not from all, fails,
/// because its rate is then that of a selected sample.
const MAX_MISSING_FRACTION: f64 = 0.02;

/// With hundreds of rates, Monte Carlo error alone puts some out of range. Such a rate is estimated
/// again from this many times as many new studies.
const CONFIRMATION_FACTOR: u32 = 4;

/// The results of one statistic in one design.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Cell {
    study_count: usize,
    /// The studies whose analysis returned a report.
    fitted_count: usize,
    /// The studies whose report has the statistic.
    reported_count: usize,
    error_count: usize,
}

impl Cell {
    fn compute_percent(self) -> f64 {
        100.0 * self.error_count as f64 / self.reported_count as f64
    }

    fn is_incomplete(self) -> bool {
        let missing_count = self.study_count - self.reported_count;
        missing_count as f64 > MAX_MISSING_FRACTION * self.study_count as f64
    }

    fn is_failure(self) -> bool {
        self.reported_count > 0
            && (self.is_incomplete() || !ACCEPTED_PERCENT.contains(&self.compute_percent()))
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let emphasis = if self.is_failure() { "**" } else { "" };
        match *self {
            Self { study_count: 0, .. } => return f.write_str("-"),
            Self { fitted_count: 0, .. } => return f.write_str("no fit"),
            Self { reported_count: 0, .. } => return f.write_str("withheld"),
            _ => write!(f, "{emphasis}{:.1}{emphasis}", self.compute_percent())?,
        }
        if self.is_incomplete() {
            write!(f, " of {}", self.reported_count)?;
        }
        Ok(())
    }
}

/// The cell of each statistic of `scenario`. Study `k` uses stream `k` of `seed`, so a cell does not
/// depend on the threads or on the other scenarios.
fn simulate_cells(
    scenario: &Scenario,
    design: StudyDesign,
    study_indices: Range<u32>,
    seed: u64,
) -> Result<Vec<Cell>> {
    let mut cells = vec![Cell::default(); scenario.statistics.len()];
    if !scenario.accepts(design) {
        return Ok(cells);
    }
    let generator =
        Generator { design, outcome: scenario.outcome, has_effects: scenario.has_effects };
    let run_study = |study_index: u32| -> Result<_> {
        let mut rng = ChainRng::seed_from_u64(seed);
        rng.set_stream(study_index.into());
        let report = (scenario.analyse)(&generator.simulate_study(&mut rng)?);
        let statistics = scenario.statistics.iter();
        Ok(report
            .map(|report| Vec::from_iter(statistics.map(|entry| (entry.check)(&report, design)))))
    };
    let studies: Vec<_> = study_indices.into_par_iter().map(run_study).collect::<Result<_>>()?;
    let mut errors = studies.iter().filter_map(|study| study.as_ref().err());
    if let Some(first_error) = errors.next() {
        eprintln!(
            "note: {}, {}: {} fits failed, the first with: {first_error}",
            scenario.model,
            design.format_heading(),
            1 + errors.count()
        );
    }
    for (index, cell) in cells.iter_mut().enumerate() {
        cell.study_count = studies.len();
        for checks in studies.iter().flatten() {
            cell.fitted_count += 1;
            cell.reported_count += usize::from(checks[index].is_some());
            cell.error_count += usize::from(checks[index] == Some(true));
        }
    }
    Ok(cells)
}

/// For each statistic of `scenario`, its cell in each design.
fn simulate_rows(scenario: &Scenario, study_count: u32, seed: u32) -> Result<Vec<Vec<Cell>>> {
    let mut rows = vec![Vec::new(); scenario.statistics.len()];
    for (design_index, design) in (0..).zip(StudyDesign::ALL) {
        let seed = u64::from(seed) << 32 | design_index;
        let mut cells = simulate_cells(scenario, design, 0..study_count, seed)?;
        if cells.iter().any(|cell| cell.is_failure()) {
            let new_indices = study_count..study_count.saturating_mul(1 + CONFIRMATION_FACTOR);
            for (cell, confirmation) in
                cells.iter_mut().zip(simulate_cells(scenario, design, new_indices, seed)?)
            {
                *cell = if cell.is_failure() { confirmation } else { *cell };
            }
        }
        for (row, cell) in rows.iter_mut().zip(cells) {
            row.push(cell);
        }
    }
    for (row, statistic) in rows.iter().zip(&scenario.statistics) {
        // A misspelt key would otherwise pass as a withheld statistic.
        if row.iter().all(|cell| cell.reported_count == 0) {
            return Err(format!("no {} report has `{}`", scenario.model, statistic.name).into());
        }
    }
    Ok(rows)
}

/// Prints the rates of `models`, or of all if it is empty, as Markdown. Returns whether all pass.
pub(super) fn check_rates(study_count: u32, seed: u32, models: &[String]) -> Result<bool> {
    let mut scenarios = list_scenarios();
    if let Some(unknown) =
        models.iter().find(|name| scenarios.iter().all(|entry| entry.model != *name))
    {
        let mut names = Vec::from_iter(scenarios.iter().map(|scenario| scenario.model));
        names.dedup();
        return Err(format!("--model must be among {}, got `{unknown}`", names.join(", ")).into());
    }
    scenarios.retain(|entry| models.is_empty() || models.iter().any(|name| name == entry.model));
    println!("Error rates in percent, from {study_count} simulated studies for each figure\n");
    let headings = StudyDesign::ALL.map(StudyDesign::format_heading);
    println!("| Model | Statistic | {} |", headings.join(" | "));
    println!("|---|---|{}", "---:|".repeat(headings.len()));
    let mut all_cells = Vec::new();
    for scenario in &scenarios {
        let rows = simulate_rows(scenario, study_count, seed)?;
        for (row, statistic) in rows.into_iter().zip(&scenario.statistics) {
            let cells = Vec::from_iter(row.iter().map(Cell::to_string));
            println!("| {} | {} | {} |", scenario.model, statistic.name, cells.join(" | "));
            all_cells.extend(row);
        }
    }
    let rate_count = all_cells.iter().filter(|cell| cell.reported_count > 0).count();
    let failure_count = all_cells.iter().filter(|cell| cell.is_failure()).count();
    println!(
        "\n{failure_count} of {rate_count} rates are outside {}% to {}%.\n",
        ACCEPTED_PERCENT.start(),
        ACCEPTED_PERCENT.end()
    );
    Ok(failure_count == 0)
}
