//! The options for contrasts, marginal effects and subgroups.

use super::table::{Effect, OptionCase, expect_change, expect_change_with, expect_effect};

pub(super) const CONTRASTS: &[OptionCase] = &[
    expect_change("--pairwise site"),
    expect_change("--effect x"),
    expect_change_with("--within shift", "--pairwise site"),
    expect_change_with("--at x=-1,1", "--effect x"),
    expect_change_with("--adjust holm", "--pairwise site"),
];

pub(super) const SUBGROUPS: &[OptionCase] = &[
    expect_change_with("--treatment shift", "--subgroups block"),
    expect_change_with("--subgroups block", "--treatment shift"),
];

pub(super) const NO_SUBGROUPS: &[OptionCase] = &[
    expect_effect("--treatment shift", Effect::IsRejected),
    expect_effect("--subgroups block", Effect::IsRejected),
];

pub(super) const MARGINAL_PROBABILITIES: &[OptionCase] = &[
    expect_change("--marginal shift"),
    expect_change_with("--marginal-variance delta", "--marginal shift"),
];

/// The sandwich is the only variance of a Cox or Fine-Gray model.
pub(super) const MARGINAL_INCIDENCE: &[OptionCase] = &[
    expect_change_with("--marginal shift", "--times 3,6"),
    expect_effect("--marginal-variance ye", Effect::IsRejected),
];

/// A subject's start-stop rows differ in `x`, and so have no marginal survival.
pub(super) const MARGINAL_SURVIVAL: &[OptionCase] = &[
    expect_change_with("--marginal shift", "RESPONSE Surv(stop,status) --times 3,6"),
    expect_effect("--marginal-variance ye", Effect::IsRejected),
];

pub(super) const NO_MARGINAL: &[OptionCase] = &[
    expect_effect("--marginal shift", Effect::IsRejected),
    expect_effect("--marginal-variance delta", Effect::IsRejected),
];
