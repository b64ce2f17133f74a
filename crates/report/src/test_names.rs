//! The names of tests in HTML pages and Word documents.

use clinfit_core::{
    Table,
    report::{Field, Rows},
};

/// The key of the field whose cells are the keys of tests.
const TEST_FIELD_KEY: &str = "test";
/// Each key of a test, or the start of one that has parameters, with its name.
const TEST_NAMES: [(&str, &str); 9] = [
    ("likelihood_ratio", "Likelihood ratio"),
    ("score", "Score"),
    ("wald", "Wald"),
    ("log_rank", "Log-rank"),
    ("wilcoxon", "Wilcoxon"),
    ("fleming_harrington", "Fleming-Harrington"),
    ("gray_cause_", "Gray, for the competing cause "),
    ("gray", "Gray"),
    ("no_frailty", "No frailty"),
];

/// As [`Table::format_columns`], with the name of each test in place of its key.
pub(crate) fn format_page_columns<'a>(
    table: &'a Table,
    batch: &Rows,
) -> Vec<(&'a Field, Vec<String>)> {
    let mut columns = table.format_columns(batch);
    let test_columns = columns.iter_mut().filter(|(field, _)| field.key == TEST_FIELD_KEY);
    for cell in test_columns.flat_map(|(_, cells)| cells) {
        if let Some((key, name)) = TEST_NAMES.into_iter().find(|(key, _)| cell.starts_with(key)) {
            cell.replace_range(..key.len(), name);
        }
    }
    columns
}
