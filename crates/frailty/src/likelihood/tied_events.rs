//! The warning about Breslow's approximation under heavy ties.

use clinfit_core::{OptionName, Warning, WarningKind, message, report::format_number};

use super::options::FrailtyBaseline;
use crate::data::FitData;

/// The largest mean fraction of a risk set that is tied with an event and has no warning.
const MAX_TIED_FRACTION: f64 = 0.1;

/// The mean over the events of the fraction of the risk set that has another event at that time.
fn compute_tied_fraction(data: &FitData) -> f64 {
    let outcome = &data.outcome;
    let mut total = 0.0;
    for rows in data.list_stratum_rows() {
        // A time, with the change in the size of the risk set as time decreases, and its events.
        let mut changes = Vec::with_capacity(2 * rows.len());
        for row in rows {
            let frequency = data.design.frequencies().map_or(1.0, |counts| counts[row]);
            changes.push((outcome.stop()[row], frequency, frequency * outcome.status()[row]));
            changes.extend(outcome.start().map(|start| (start[row], -frequency, 0.0)));
        }
        changes.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        let mut at_risk_count = 0.0;
        for tied in changes.chunk_by(|a, b| a.0 == b.0) {
            at_risk_count += tied.iter().map(|change| change.1).sum::<f64>();
            let event_count: f64 = tied.iter().map(|change| change.2).sum();
            if event_count > 1.0 {
                total += event_count * (event_count - 1.0) / at_risk_count;
            }
        }
    }
    total / data.event_count
}

/// A warning if ties bias a marginal likelihood with this `baseline`.
pub(super) fn warn_of_heavy_ties(data: &FitData, baseline: FrailtyBaseline) -> Option<Warning> {
    let fraction = match baseline {
        FrailtyBaseline::Partial => compute_tied_fraction(data),
        FrailtyBaseline::Weibull | FrailtyBaseline::Spline { .. } => return None,
    };
    (fraction > MAX_TIED_FRACTION).then(|| {
        let message = message!(
            "On average an event is tied with {}% of its risk set. The marginal likelihood uses \
             Breslow's method, which then understates the frailty and the ratios, and can rank \
             the distributions wrongly. Use more precise times, or a Bayesian model with {}.",
            format_number((100.0 * fraction).round()),
            OptionName::Baseline.with_value("bootstrap")
        );
        Warning::new(WarningKind::Approximation, message)
    })
}
