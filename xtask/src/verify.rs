//! `cargo xtask verify`: runs reference cases and summarises their agreement.

use std::{collections::BTreeMap, path::Path, process::ExitCode};

use rayon::prelude::*;

use crate::{
    Result,
    cases::{Case, CaseResult},
    get_workspace_root,
};

/// The subcommands whose computations each crate implements.
const COMMANDS_BY_CRATE: [(&str, &[&str]); 4] = [
    ("logit", &["logistic", "multinomial", "ordinal", "validate"]),
    ("survival", &["km", "cox", "parametric", "validate"]),
    ("frailty", &["frailty", "bayes"]),
    ("bayes", &["bayes", "trial"]),
];

/// The maximum number of failures printed for one case.
const MAX_PRINTED_FAILURE_COUNT: usize = 8;

#[derive(clap::Args)]
pub(crate) struct Verify {
    /// Crates (logit, survival, frailty, bayes), directories or case files [default: fixtures/]
    #[arg(value_name = "CRATE or FOLDER")]
    targets: Vec<String>,
}

impl Verify {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let fixtures = get_workspace_root().join("fixtures");
        let mut cases = Vec::new();
        let default_target = self.targets.is_empty().then(|| fixtures.display().to_string());
        for target in self.targets.iter().chain(&default_target) {
            let name = target.trim_start_matches("clinfit-");
            let target_cases =
                match COMMANDS_BY_CRATE.iter().find(|(crate_name, _)| *crate_name == name) {
                    Some((_, commands)) => Case::read_all(&fixtures)?
                        .into_iter()
                        .filter(|case| commands.contains(&case.args[0].as_str()))
                        .collect(),
                    None => Case::read_all(Path::new(target))?,
                };
            if target_cases.is_empty() {
                return Err(format!("{target} has no cases").into());
            }
            cases.extend(target_cases);
        }
        Ok(run_cases(&cases, "Source", |case| case.source().name().to_owned()))
    }
}

#[derive(Default)]
struct Totals {
    case_count: usize,
    passed_count: usize,
    expected_error_count: usize,
    comparison_count: usize,
    match_count: usize,
    relative_error: f64,
    last_digit_error: f64,
}

impl Totals {
    fn add_outcome(&mut self, outcome: &CaseResult) {
        self.case_count += 1;
        self.passed_count += usize::from(outcome.failures.is_empty());
        self.expected_error_count +=
            usize::from(outcome.failures.is_empty() && outcome.comparisons.is_empty());
        for comparison in &outcome.comparisons {
            self.comparison_count += 1;
            self.match_count += usize::from(comparison.is_match);
            self.relative_error = self.relative_error.max(comparison.relative_error);
            self.last_digit_error = self.last_digit_error.max(comparison.last_digit_error);
        }
    }
}

/// Runs `cases` in parallel, prints each failure, then prints a row of totals for each value of
/// `get_group`.
pub(crate) fn run_cases(cases: &[Case], heading: &str, get_group: fn(&Case) -> String) -> ExitCode {
    let outcomes: Vec<CaseResult> = cases.par_iter().map(Case::run).collect();
    let mut totals_by_group = BTreeMap::<String, Totals>::new();
    for (case, outcome) in cases.iter().zip(&outcomes) {
        totals_by_group.entry(get_group(case)).or_default().add_outcome(outcome);
        if outcome.failures.is_empty() {
            continue;
        }
        println!("FAILED {}: {}\n  {:?}", case.path.display(), case.about(), case.args);
        for failure in outcome.failures.iter().take(MAX_PRINTED_FAILURE_COUNT) {
            println!("    {failure}");
        }
        if outcome.failures.len() > MAX_PRINTED_FAILURE_COUNT {
            println!("    and {} more", outcome.failures.len() - MAX_PRINTED_FAILURE_COUNT);
        }
    }
    let print_row = |cells: [&str; 6]| {
        let [group, cases, expected_error_count, comparisons, relative_error, last_digit_error] =
            cells;
        println!(
            "{group:<12}{cases:>13}{expected_error_count:>10}{comparisons:>19}{relative_error:>16}{last_digit_error:>18}"
        );
    };
    print_row([
        heading,
        "Cases pass",
        "Refusals",
        "Figures agree",
        "Worst relative",
        "Worst last digit",
    ]);
    for (group, totals) in &totals_by_group {
        let format_max_error = |max_error: f64, formatted: String| {
            if max_error > 0.0 { formatted } else { "-".to_owned() }
        };
        print_row([
            group,
            &format!("{} of {}", totals.passed_count, totals.case_count),
            &totals.expected_error_count.to_string(),
            &format!("{} of {}", totals.match_count, totals.comparison_count),
            &format_max_error(totals.relative_error, format!("{:.1e}", totals.relative_error)),
            &format_max_error(totals.last_digit_error, format!("{:.2}", totals.last_digit_error)),
        ]);
    }
    let has_passed = outcomes.iter().all(|outcome| outcome.failures.is_empty());
    if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
