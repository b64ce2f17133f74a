//! The likelihood of a parametric baseline with each group's frailty integrated out.
//!
//! By Fisher's identity, its gradient is that of the conditional likelihood with each frailty at its
//! posterior mean, so a baseline needs no derivatives of its own.

use clinfit_bayes::ChainRng;
use clinfit_core::{
    Error, ErrorKind, Groups, OptionName, Result,
    kernel::{axpy, zeros},
    message,
};

use super::baseline::FullLikelihood;
use crate::{
    data::FitData,
    distribution::{EventCounts, FrailtyDistribution, FrailtySampler, GroupLikelihood},
};

/// The limit on a group's events under a positive-stable or inverse-Gaussian frailty, for which
/// the time of a draw is quadratic in the largest count.
const MAX_GROUP_EVENT_COUNT: f64 = 2_000.0;

/// The marginal likelihood. Its rows are in input order.
#[derive(Debug)]
pub(super) struct IntegratedLikelihood {
    /// The likelihood of the time at risk, conditional on the frailties.
    pub(super) conditional: FullLikelihood,
    /// Under group truncation, the conditional likelihood of survival from time 0 to entry.
    entry: Option<FullLikelihood>,
    distribution: FrailtyDistribution,
    group_indices: Vec<u32>,
    event_counts: Vec<f64>,
    distinct_counts: EventCounts,
}

/// The arguments and the outputs of one evaluation of a conditional likelihood.
pub(super) struct RowBuffers<'a> {
    pub(super) baseline: &'a [f64],
    pub(super) eta: &'a [f64],
    pub(super) expected_events: &'a mut [f64],
    pub(super) baseline_gradient: &'a mut [f64],
}

/// Each group's summed cumulative hazard at a frailty of 1.
struct GroupHazards {
    at_risk: Vec<f64>,
    /// It is 0 without group truncation.
    before_entry: Vec<f64>,
}

impl IntegratedLikelihood {
    pub(super) fn new(
        conditional: FullLikelihood,
        distribution: FrailtyDistribution,
        data: &FitData,
        groups: &Groups,
    ) -> Result<Self> {
        let mut event_counts = vec![0.0; groups.group_count()];
        for (&group, count) in groups.codes().iter().zip(conditional.observed_events()) {
            event_counts[group as usize] += count;
        }
        check_groups(distribution, data, groups, &event_counts)?;
        Ok(Self {
            entry: list_entry_times(data).map(|times| conditional.to_entry_likelihood(&times)),
            conditional,
            distribution,
            group_indices: groups.codes().to_vec(),
            distinct_counts: EventCounts::new(&event_counts),
            event_counts,
        })
    }

    fn sum_hazards(&self, buffers: &mut RowBuffers) -> GroupHazards {
        let mut sum_by_group = |likelihood: Option<&FullLikelihood>| {
            let mut sums = vec![0.0; self.event_counts.len()];
            if let Some(likelihood) = likelihood {
                let RowBuffers { baseline, eta, expected_events, baseline_gradient } = buffers;
                likelihood.compute_log_likelihood(
                    baseline,
                    eta,
                    expected_events,
                    baseline_gradient,
                );
                for (&group, hazard) in self.group_indices.iter().zip(expected_events.iter()) {
                    sums[group as usize] += hazard;
                }
            }
            sums
        };
        GroupHazards {
            at_risk: sum_by_group(Some(&self.conditional)),
            before_entry: sum_by_group(self.entry.as_ref()),
        }
    }

    /// Evaluates `likelihood` with each group at its value in `log_frailties`.
    fn evaluate_conditional(
        &self,
        likelihood: &FullLikelihood,
        log_frailties: &[f64],
        buffers: &mut RowBuffers,
    ) -> f64 {
        let rows = buffers.eta.iter().zip(&self.group_indices);
        let eta = Vec::from_iter(rows.map(|(eta, &group)| eta + log_frailties[group as usize]));
        let RowBuffers { baseline, expected_events, baseline_gradient, .. } = buffers;
        likelihood.compute_log_likelihood(baseline, &eta, expected_events, baseline_gradient)
    }

    /// The log-likelihood at the dependence parameter `theta`, and its derivative in `theta`.
    /// Writes the expected events and the baseline's gradient to `buffers`.
    pub(super) fn compute_log_likelihood(
        &self,
        theta: f64,
        buffers: &mut RowBuffers,
    ) -> (f64, f64) {
        let hazards = self.sum_hazards(buffers);
        let likelihood = GroupLikelihood::new(self.distribution, theta, &self.distinct_counts);
        let mut value = 0.0;
        let mut derivative = 0.0;
        // The log of each frailty's mean, given all its data and given only survival to entry.
        let mut log_means = vec![0.0; self.event_counts.len()];
        let mut entry_log_means = log_means.clone();
        for (group, &event_count) in self.event_counts.iter().enumerate() {
            let at_risk = hazards.at_risk[group];
            let before_entry = hazards.before_entry[group];
            if event_count == 0.0 && at_risk + before_entry == 0.0 {
                continue;
            }
            let integral = likelihood.integrate_frailty(event_count, at_risk + before_entry);
            log_means[group] = integral.frailty_mean.ln();
            // The last two terms cancel those of the conditional likelihood that is added below.
            value += integral.log_value + integral.frailty_mean * at_risk
                - event_count * log_means[group];
            derivative += integral.theta_derivative;
            if before_entry > 0.0 {
                let entry_integral = likelihood.integrate_frailty(0.0, before_entry);
                entry_log_means[group] = entry_integral.frailty_mean.ln();
                value -= entry_integral.log_value;
                derivative -= entry_integral.theta_derivative;
            }
        }
        value += self.evaluate_conditional(&self.conditional, &log_means, buffers);
        if let Some(entry) = &self.entry {
            let mut terms = RowBuffers {
                expected_events: &mut zeros(buffers.eta.len()),
                baseline_gradient: &mut zeros(buffers.baseline.len()),
                ..*buffers
            };
            for (sign, log_frailties) in [(1.0, &log_means), (-1.0, &entry_log_means)] {
                self.evaluate_conditional(entry, log_frailties, &mut terms);
                axpy(sign, terms.expected_events, buffers.expected_events);
                axpy(sign, terms.baseline_gradient, buffers.baseline_gradient);
            }
        }
        (value, derivative)
    }

    /// Writes a draw of each group's log frailty given the other parameters to `log_frailties`.
    pub(super) fn draw_log_frailties(
        &self,
        theta: f64,
        buffers: &mut RowBuffers,
        rng: &mut ChainRng,
        log_frailties: &mut [f64],
    ) {
        let hazards = self.sum_hazards(buffers);
        let mut sampler = FrailtySampler::new(self.distribution, theta, &self.event_counts);
        for (group, log_frailty) in log_frailties.iter_mut().enumerate() {
            let hazard = hazards.at_risk[group] + hazards.before_entry[group];
            *log_frailty = sampler.draw_log_frailty(self.event_counts[group], hazard, rng);
        }
    }
}

/// Under group truncation, each row's start time if a member enters then, and else 0.
fn list_entry_times(data: &FitData) -> Option<Vec<f64>> {
    let start = data.outcome.start().filter(|_| !data.entry_rows.is_empty())?;
    let mut entry_times = vec![0.0; start.len()];
    for &row in &data.entry_rows {
        entry_times[row as usize] = start[row as usize];
    }
    Some(entry_times)
}

/// Rejects a group with too many events, or whose likelihood is infinite.
fn check_groups(
    distribution: FrailtyDistribution,
    data: &FitData,
    groups: &Groups,
    event_counts: &[f64],
) -> Result<()> {
    if distribution.has_penalty() {
        return Ok(());
    }
    let mut has_exposure = vec![false; event_counts.len()];
    for (&group, &stop) in groups.codes().iter().zip(data.outcome.stop().iter()) {
        has_exposure[group as usize] |= stop > 0.0;
    }
    for (row, &group) in groups.codes().iter().enumerate() {
        let label = &groups.labels()[group as usize];
        let event_count = event_counts[group as usize];
        if event_count > MAX_GROUP_EVENT_COUNT {
            let problem = format!(
                "group {label} has {event_count} events, over the limit of {MAX_GROUP_EVENT_COUNT} \
                 for a Bayesian model with {}",
                distribution.describe_frailty()
            );
            let remedy = message!("Use {}", OptionName::Distribution.with_value("gamma"));
            return Err(Error::new(ErrorKind::Limit, problem)
                .in_column(groups.name())
                .remedy(remedy));
        }
        if distribution == FrailtyDistribution::PositiveStable
            && event_count > 0.0
            && !has_exposure[group as usize]
        {
            let problem = format!(
                "group {label} has an event but no time at risk, so its likelihood is infinite \
                 under a positive-stable frailty"
            );
            return Err(Error::data(problem)
                .in_column(groups.name())
                .at_row(row)
                .remedy("Give it a small positive time, such as half a day"));
        }
    }
    Ok(())
}
