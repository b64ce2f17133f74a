//! Removes from a report whatever describes a single patient.

use clinfit::{
    Report, Table,
    core::{Warning, WarningKind},
};

/// The tables that hold only estimates and group totals, as a paper prints them. Any other is removed,
/// so a new table is private until it is listed here.
const AGGREGATE_TABLE_KEYS: &[&str] = &[
    "baseline_table",
    "calibration",
    "candidates",
    "categories",
    "causes",
    "characteristics",
    "chosen",
    "classification",
    "classification_intervals",
    "coefficients",
    "compared_performance",
    "comparison",
    "contrasts",
    "cox",
    "crude",
    "differences",
    "distribution",
    "distributions",
    "groups",
    "hazard_ratios",
    "imputed",
    "incidence",
    "journal",
    "marginal_effects",
    "marginal_means",
    "net_benefit",
    "pairs",
    "path",
    "path_coefficients",
    "performance",
    "ph_test",
    "po_test",
    "population",
    "population_journal",
    "priors",
    "probabilities",
    "quartiles",
    "restricted_mean_contrasts",
    "restricted_means",
    "selection",
    "sensitivity",
    "shrinkage",
    "spline_ratios",
    "splines",
    "standardised_differences",
    "subgroup_summary",
    "subgroups",
    "survival",
    "survival_contrasts",
    "terms",
    "tests",
    "thresholds",
    "time_lost",
    "time_ratios",
    "time_terms",
    "validation",
];
/// The figures that show only those tables. A curve has a step or a point for each patient.
const AGGREGATE_FIGURE_KEYS: &[&str] = &["forest", "subgroups"];

fn is_aggregate(table: &Table) -> bool {
    AGGREGATE_TABLE_KEYS.contains(&table.key.as_str()) && table.find_field("row").is_none()
}

/// `report` with only its aggregate tables and figures, and without warnings that can quote a row.
pub(crate) fn redact_report(report: &Report) -> Report {
    let mut warnings = report.warnings.clone();
    warnings.retain(|warning| warning.kind != WarningKind::Data);
    let removed_count = report.warnings.len() - warnings.len();
    if removed_count > 0 {
        let message = format!(
            "The original fit had warnings about its data ({removed_count}). This copy omits them, \
             because they can quote a patient's values."
        );
        warnings.push(Warning::new(WarningKind::Data, message));
    }
    let figures =
        report.figures.iter().filter(|figure| AGGREGATE_FIGURE_KEYS.contains(&&*figure.key));
    Report {
        lead: report.lead.clone(),
        summary: report.summary.clone(),
        settings: report.settings.clone(),
        tables: report.tables.iter().filter(|table| is_aggregate(table)).cloned().collect(),
        overall: report.overall.clone(),
        notes: report.notes.clone(),
        figures: figures.cloned().collect(),
        warnings,
        ..Report::new(&report.title)
    }
}
