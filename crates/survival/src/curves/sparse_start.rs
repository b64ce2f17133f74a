//! Detects a failure in a very small risk set before most subjects have entered.

use clinfit_core::{Warning, WarningKind, report::format_number};

use super::timeline::Timeline;

/// A risk set is small below this count, if a later one is [`GROWTH_FACTOR`] times as large.
const MIN_RISK_SET_COUNT: f64 = 5.0;
const GROWTH_FACTOR: f64 = 10.0;

impl Timeline {
    /// A warning if entry is delayed, and a failure occurs in a risk set that is small beside a later
    /// one. Such a step dominates every later estimate of the group `label`.
    pub(crate) fn warn_of_sparse_start(&self, label: &str) -> Option<Warning> {
        self.entries.as_ref()?;
        let mut count = 0.0;
        let mut smallest: Option<(f64, f64)> = None;
        for (entries, exits) in self.iter_exit_times() {
            count +=
                entries.iter().map(|&entry| self.get_frequency_and_weight(entry).0).sum::<f64>();
            if let Some((time, small_count)) =
                smallest.filter(|&(_, small_count)| count >= GROWTH_FACTOR * small_count)
            {
                let message = format!(
                    "In group `{label}`, a failure at time {} has only {small_count} at risk, before most \
                     have entered. It dominates the estimates: start the analysis at a later time.",
                    format_number(time)
                );
                return Some(Warning::new(WarningKind::Data, message));
            }
            let count_limit = smallest.map_or(MIN_RISK_SET_COUNT, |(_, small_count)| small_count);
            if count < count_limit && exits.iter().any(|exit| exit.is_event()) {
                smallest = Some((exits[0].time, count));
            }
            count -= exits.iter().map(|&exit| self.get_frequency_and_weight(exit).0).sum::<f64>();
        }
        None
    }
}
