//! Kaplan-Meier and Nelson-Aalen curves, and tests that compare them.

mod contrasts;
mod curve;
mod difference;
mod figure;
mod fit;
mod follow_up;
mod log_minus_log;
mod log_rank;
mod options;
mod rank_test;
mod report;
mod robust_rank_test;
mod sparse_start;
mod timeline;

pub use contrasts::{CurveComparison, MAX_PAIRWISE_GROUPS};
pub use curve::{Curve, CurvePoint};
pub use fit::KaplanMeierFit;
pub use log_minus_log::{LogMinusLog, LogMinusLogCurve};
pub use log_rank::{LogRankGroup, LogRankTest, compute_log_rank_test};
pub use options::{KaplanMeier, MAX_CURVES, QuantileTieRule};
pub use rank_test::{RankTest, RankWeight};

pub(crate) use self::{
    curve::count_units,
    difference::subtract_estimates,
    figure::{MAX_BANDED_CURVE_COUNT, format_legend_label, list_risk_table_times},
    fit::warn_of_empty_risk_set,
    follow_up::warn_of_late_entry,
    options::check_curve_count,
    robust_rank_test::MAX_SCORE_VALUES,
    timeline::{Timeline, TimelineEntry},
};
