//! The options of penalised fits.

use super::table::{OptionCase, expect_change_with};

pub(super) const PENALTY: &[OptionCase] = &[
    expect_change_with("--penalty ridge", "--lambda 0.05"),
    expect_change_with("--alpha 0.2", "--penalty elastic-net --lambda 0.05"),
    expect_change_with("--lambda 0.02", "--penalty ridge"),
    expect_change_with("--folds 3", "--penalty ridge"),
    expect_change_with("--fold-column block", "--penalty ridge"),
];
