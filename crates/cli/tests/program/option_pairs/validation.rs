//! The options of bootstrap validation, and of the command `validate`.

use super::table::{Effect, OptionCase, expect_change, expect_change_with, expect_effect};

/// For the models that the bootstrap validates.
pub(super) const BOOTSTRAP: &[OptionCase] = &[
    expect_change("--validate 4"),
    expect_change_with("--seed 2", "--validate 4"),
    expect_change_with("--shrink", "--validate 4"),
];

/// For the other regressions.
pub(super) const NO_BOOTSTRAP: &[OptionCase] = &[
    expect_effect("--validate 4", Effect::IsRejected),
    expect_effect("--seed 2", Effect::Warns),
    expect_effect("--shrink", Effect::IsRejected),
];

pub(super) const VALIDATE: &[OptionCase] = &[
    expect_effect("--encoding windows-1252", Effect::IsRejected),
    expect_effect("--keep-value site=NA", Effect::IsRejected),
    expect_change("--missing noise=4"),
    expect_change_with("--times 3,6", "--outcome Surv(stop,status)"),
    expect_change("--compare ../saved.json"),
    expect_change("--confidence 0.8"),
    expect_change("--outcome Surv(stop,y)"),
    expect_change("--event 0").or_value("1"),
    expect_change_with("--censor 1,2", "--outcome Surv(stop,cause) --event 0").or_value("0"),
    expect_change("--freq count"),
    expect_change("--weights weight"),
    expect_change("--cluster family"),
    expect_change("--id id"),
    expect_change("--where id!=20"),
    expect_change_with("--plots figures", "--times 3,6 --outcome Surv(stop,status)"),
    expect_effect("--label unknown=Dose", Effect::Warns),
    expect_effect("--table equation", Effect::SelectsView),
    expect_change("--show equation"),
];
