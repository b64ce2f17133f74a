//! Commands that were written before the data were seen.

use std::path::Path;

use crate::{RunOutput, parse_json, run_program};

const RESPONSES: &str = "\
best,arm,centre,age
CR,a,north,50
SD,a,north,61
PD,a,south,58
CR,b,north,47
CR,b,south,70
SD,b,south,66
PD,b,north,52
SD,a,west,59
PD,b,west,63
CR,a,south,55
";

fn run_logistic(formula: &str, options: &[&str]) -> RunOutput {
    let args = [&["logistic", "-", formula, "--format", "json"], options].concat();
    run_program(Path::new("."), &args, RESPONSES)
}

#[test]
fn a_listed_value_may_be_absent() {
    let output = run_logistic("best %in% c('CR', 'PR') ~ arm", &[]);
    assert_eq!(parse_json(&output)["summary"]["events"], 4);
    assert!(output.stdout.contains("`PR` never occurs in `best`"), "{}", output.stdout);
}

#[test]
fn a_listed_value_in_another_spelling_is_rejected() {
    let output = run_logistic("best %in% c('cr', 'SD') ~ arm", &[]);
    assert_ne!(output.status, 0);
    assert!(output.stderr.contains("`CR`") && output.stderr.contains("`cr`"), "{}", output.stderr);
}

#[test]
fn repeated_filters_must_all_hold() {
    let filters = ["--where", "age < 60 | age > 65", "--where", "centre != 'west'"];
    assert_eq!(parse_json(&run_logistic("best == 'CR' ~ arm", &filters))["summary"]["n"], 7);
}

#[test]
fn separation_by_a_centre_suggests_strata() {
    let output = run_logistic("best == 'CR' ~ arm + centre", &[]);
    assert!(output.stderr.contains("strata(centre)"), "{}", output.stderr);
    assert_eq!(run_logistic("best == 'CR' ~ arm + strata(centre)", &[]).status, 0);
}
