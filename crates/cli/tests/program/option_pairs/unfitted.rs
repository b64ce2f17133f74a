//! The options of the commands that fit no model.

use super::table::{Effect, OptionCase, expect_change, expect_effect};

/// The options of the commands that read a file and fit nothing.
pub(super) const UNFITTED: &[OptionCase] = &[
    expect_change("--missing noise=4"),
    expect_effect("--plots figures", Effect::Warns),
    expect_effect("--label unknown=Dose", Effect::Warns),
];

pub(super) const PREDICT: &[OptionCase] = &[
    expect_effect("--encoding windows-1252", Effect::IsRejected),
    expect_effect("--keep-value site=NA", Effect::IsRejected),
    expect_change("--times 3,6"),
    expect_effect("--quantiles 0.25", Effect::IsRejected),
    expect_change("--confidence 0.8"),
    expect_change("--id id"),
    expect_effect("--table predictions", Effect::Preserves),
    expect_effect("--show predictions", Effect::Preserves),
];

pub(super) const DESCRIBE: &[OptionCase] = &[
    expect_change("--encoding windows-1252"),
    expect_change("--keep-value site=NA"),
    expect_change("--decimal comma"),
    expect_effect("--table columns", Effect::Preserves),
    expect_effect("--show columns", Effect::Preserves),
];

pub(super) const CHARACTERISTICS: &[OptionCase] = &[
    expect_change("--by block"),
    expect_change("--columns x,noise,stop,site,grade,status"),
    expect_change("--counts x"),
    expect_change("--mean grade"),
    expect_change("--median stop"),
    expect_change("--like sas"),
    expect_change("--levels site=b,cé,a"),
    expect_change("--freq count"),
    expect_change("--weights weight"),
    expect_change("--where id!=20"),
    expect_effect("--id id", Effect::IsRejected),
];

pub(super) const COLLAPSE: &[OptionCase] = &[
    expect_change("--encoding windows-1252"),
    expect_change("--keep-value site=NA"),
    expect_change("--by family"),
    expect_change("--of x,noise,stop"),
    expect_change("--where id!=20"),
    expect_effect("--table data", Effect::Preserves),
    expect_effect("--show data", Effect::Preserves),
];
