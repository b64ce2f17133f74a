//! The options of multiple imputation, which every regression has.

use super::table::{OptionCase, expect_change, expect_change_with};

/// `site` is missing in some families. A run with `--imputation-column` reads the stacked file.
pub(super) const IMPUTATION: &[OptionCase] = &[
    expect_change("--impute 2"),
    expect_change_with("--auxiliary ward", "--impute 2"),
    expect_change_with("--impute-iterations 2", "--impute 2 --missing noise=4"),
    expect_change("--imputation-column imputation"),
];
