//! The log partial likelihood of a linear predictor, and its derivative for each row.

use std::{ops::Range, sync::Arc};

use clinfit_core::{
    Result, check_length,
    kernel::{
        BLOCK_SIZE, compute_min_max, exp_in_place, ln, ln_in_place, map_items, map_tasks, sum,
        sum_pairwise_terms, weighted_sum, zeros,
    },
    vectorised,
};

use super::index::{POSITIONS_PER_TASK, RiskSets};
use crate::ties::{DenominatorSums, MarginalLikelihood, Ties};

/// A smaller risk sum requires rescaling, because its inverse cube must be finite.
const MIN_RISK_SUM: f64 = 1e-80;
/// The lower bound on a risk whose logarithm is taken.
const MIN_RISK: f64 = 1e-300;
/// All runs share one shift if the range of `eta` is below this.
const MAX_SHARED_SHIFT_RANGE: f64 = 100.0;
/// Marginal ties require rescaling if the ratio of survivor risk to event risk is below this.
const MIN_SURVIVOR_RISK_RATIO: f64 = 1e-9;
/// The maximum mean ratio of a cumulative sum's running maximum to its current value.
const MAX_MEAN_CANCELLATION: f64 = 1e4;

/// The partial likelihood at one linear predictor. Its buffers are reused between evaluations.
///
/// Every slice is indexed by position: see [`RiskSets::order`].
#[derive(Debug, Clone)]
pub struct Sweep {
    risk_sets: Arc<RiskSets>,
    /// The index that replaces `risk_sets` when the range of `eta` is too large for it.
    pub(super) rescaled_index: Option<RiskSets>,
    pub(super) ties: Ties,
    /// Whether the tied groups are omitted, for the caller to evaluate individually.
    pub(super) is_deferring_ties: bool,
    /// The value subtracted from `eta` in each run.
    shifts: Vec<f64>,
    /// `weight * exp(eta - shift)`, for each position of the active index.
    pub(super) risk: Vec<f64>,
    /// For each event time, the sum of `risk` over its survivors.
    pub(super) survivor_sums: Vec<f64>,
    /// For each event time, the sum of `risk` over its events.
    pub(super) event_sums: Vec<f64>,
    tied_hazards: Vec<TiedHazards>,
    /// Under marginal ties, each tied event's expected count at its own event time.
    marginal_expected: Vec<f64>,
    scratch: Vec<f64>,
    expected_events: Vec<f64>,
}

/// The hazard increments of one tied group.
#[derive(Debug, Clone, Copy, Default)]
struct TiedHazards {
    survivor: f64,
    /// Unused under marginal ties.
    event: f64,
}

impl Sweep {
    /// A sweep with Breslow's or Efron's method. Marginal ties use Efron's, and discrete Breslow's.
    pub fn new(risk_sets: Arc<RiskSets>, ties: Ties) -> Self {
        Self::with_exact_ties(risk_sets, ties.to_approximation())
    }

    /// A sweep with any tie method, which may omit tied groups: see [`Self::defers_ties`].
    pub(crate) fn with_exact_ties(risk_sets: Arc<RiskSets>, ties: Ties) -> Self {
        let position_count = risk_sets.order().len();
        let time_count = risk_sets.time_groups.len();
        Self {
            rescaled_index: None,
            ties,
            is_deferring_ties: false,
            shifts: Vec::new(),
            risk: zeros(position_count),
            survivor_sums: zeros(time_count),
            event_sums: zeros(time_count),
            tied_hazards: Vec::new(),
            marginal_expected: Vec::new(),
            scratch: zeros(time_count + 1),
            expected_events: zeros(position_count),
            risk_sets,
        }
    }

    /// The risk sets.
    pub fn risk_sets(&self) -> &RiskSets {
        &self.risk_sets
    }

    /// The index that `risk`, `survivor_sums` and `event_sums` refer to.
    pub(super) fn active_index(&self) -> &RiskSets {
        self.rescaled_index.as_ref().unwrap_or(&self.risk_sets)
    }

    pub(crate) fn defers_ties(&self) -> bool {
        self.is_deferring_ties && !self.risk_sets.tied_groups.is_empty()
    }

    /// As [`update`](Self::update), with an error for a length mismatch.
    ///
    /// # Errors
    /// If `eta` does not have one value for each position.
    pub fn try_update(&mut self, eta: &[f64]) -> Result<f64> {
        check_length("eta", eta.len(), self.risk_sets.order().len())?;
        Ok(self.update(eta))
    }

    /// Sets the linear predictor to `eta`, and returns the log partial likelihood. The result is
    /// NaN unless `eta` has one finite value for each position.
    pub fn update(&mut self, eta: &[f64]) -> f64 {
        let log_likelihood = self.compute_log_likelihood(eta);
        if log_likelihood.is_finite() {
            let mut scratch = std::mem::take(&mut self.scratch);
            let mut expected_events = std::mem::take(&mut self.expected_events);
            self.compute_expected_events(None, &mut scratch, &mut expected_events);
            self.scratch = scratch;
            self.expected_events = expected_events;
        }
        log_likelihood
    }

    /// Each position's weighted expected events, at the last finite [`update`](Self::update).
    /// [`RiskSets::observed_events`] minus this is the martingale residual, which is the derivative of
    /// the log-likelihood with respect to that position's `eta`.
    pub fn expected_events(&self) -> &[f64] {
        &self.expected_events
    }

    /// As [`update`](Self::update), without computing the expected events.
    pub fn compute_log_likelihood(&mut self, eta: &[f64]) -> f64 {
        if eta.len() != self.risk_sets.order().len() {
            return f64::NAN;
        }
        self.rescaled_index = None;
        self.is_deferring_ties = self.ties == Ties::Discrete;
        let Some(numerator) = self.compute_risk_sums(eta) else { return f64::NAN };
        if self.is_numerically_stable() {
            return numerator + self.compute_log_denominators(eta);
        }
        // Marginal ties need the survivors' sum on its own scale, which no shared shift provides.
        self.is_deferring_ties |= self.ties == Ties::Marginal;
        let index = self.risk_sets.build_rescaled_index(eta);
        let eta: Vec<f64> = index.order().iter().map(|&position| eta[position as usize]).collect();
        self.rescaled_index = Some(index);
        self.compute_risk_sums(&eta)
            .map_or(f64::NAN, |numerator| numerator + self.compute_log_denominators(&eta))
    }

    /// The log partial likelihood of the saturated model, in which the events at each time have equal
    /// risks and the survivors have none.
    pub(crate) fn compute_saturated_log_likelihood(&self) -> f64 {
        let mut tied_groups = self.risk_sets.tied_groups.iter().peekable();
        let compute_term = |(index, &weight): (usize, &f64)| {
            let tied_group = tied_groups.next_if(|&&(tied_index, _)| tied_index == index);
            let count = tied_group.map_or(1.0, |&(_, count)| count);
            -DenominatorSums::new::<false>(self.ties, 0.0, weight, count, weight).log_denominator
        };
        self.risk_sets.event_weights.iter().enumerate().map(compute_term).sum()
    }

    /// Fills `risk` and its sums, and returns the weighted sum of `eta - shift` over the events.
    /// Returns `None` if `eta` is not finite.
    fn compute_risk_sums(&mut self, eta: &[f64]) -> Option<f64> {
        let risk_sets = self.rescaled_index.as_ref().unwrap_or(&self.risk_sets);
        self.risk.resize(eta.len(), 0.0);
        self.shifts.clear();
        let (min_eta, max_eta) = if eta.is_empty() { (0.0, 0.0) } else { compute_min_max(eta)? };
        let can_share_shift = max_eta - min_eta < MAX_SHARED_SHIFT_RANGE;
        let mut numerator = 0.0;
        let mut exponentiate = |positions: Range<usize>, shift: f64| {
            let work_estimate = 8 * positions.len();
            let chunks = self.risk[positions.clone()]
                .chunks_mut(POSITIONS_PER_TASK)
                .zip(positions.step_by(POSITIONS_PER_TASK));
            let partial_sums = map_items(chunks, work_estimate, |(risk, first)| {
                let eta = &eta[first..][..risk.len()];
                vectorised!({
                    for (risk, eta) in risk.chunks_mut(BLOCK_SIZE).zip(eta.chunks(BLOCK_SIZE)) {
                        for (risk, eta) in risk.iter_mut().zip(eta) {
                            *risk = eta - shift;
                        }
                        exp_in_place(risk);
                    }
                    sum_pairwise_terms(eta, &risk_sets.observed_events[first..], |eta, observed| {
                        (eta - shift) * observed
                    })
                })
            });
            numerator += partial_sums.iter().sum::<f64>();
        };
        if can_share_shift {
            self.shifts.resize(risk_sets.runs.len(), max_eta);
            exponentiate(0..eta.len(), max_eta);
        } else {
            for positions in risk_sets.runs.iter().map(|run| risk_sets.get_positions(run.clone())) {
                let shift =
                    eta[positions.clone()].iter().copied().fold(f64::NEG_INFINITY, f64::max);
                self.shifts.push(shift);
                exponentiate(positions, shift);
            }
        }
        if let Some(weights) = &risk_sets.weights {
            self.risk.iter_mut().zip(weights.iter()).for_each(|(risk, weight)| *risk *= weight);
        }
        let risk = &self.risk[..];
        let survivor_sums = &mut self.survivor_sums[..];
        let event_sums = &mut self.event_sums[..];
        risk_sets.visit_cumulative_sums(
            |position| risk[position],
            |time_indices, sums| {
                let outputs = survivor_sums[time_indices.clone()]
                    .iter_mut()
                    .zip(&mut event_sums[time_indices]);
                for ((survivor_sums, event_sums), &[[survivor_risk_sum], [event_risk_sum]]) in
                    outputs.zip(sums)
                {
                    (*survivor_sums, *event_sums) = (
                        if survivor_risk_sum > 0.0 { survivor_risk_sum } else { 0.0 },
                        event_risk_sum,
                    );
                }
            },
        );
        Some(numerator)
    }

    /// Whether no risk sum underflowed, and removals caused little cancellation on average.
    fn is_numerically_stable(&self) -> bool {
        let risk_sets = &*self.risk_sets;
        let underflow_count = vectorised!(sum_pairwise_terms(
            &self.survivor_sums,
            &self.event_sums,
            |survivor_risk_sum, event_risk_sum| f64::from(
                survivor_risk_sum + event_risk_sum < MIN_RISK_SUM
            )
        ));
        let has_survivors = |event_time_index: usize| {
            !risk_sets.time_groups[event_time_index].starts_run
                || !risk_sets.time_groups[event_time_index].censored().is_empty()
        };
        let is_survivor_sum_negligible = |&(event_time_index, _): &(usize, f64)| {
            has_survivors(event_time_index)
                && self.survivor_sums[event_time_index]
                    < (MIN_SURVIVOR_RISK_RATIO * self.event_sums[event_time_index])
                        .max(MIN_RISK_SUM)
        };
        if underflow_count > 0.0
            || (self.ties == Ties::Marginal
                && risk_sets.tied_groups.iter().any(is_survivor_sum_negligible))
        {
            return false;
        }
        let mut running_max = 0.0;
        let mut total_cancellation = 0.0;
        for event_time_index in
            (0..risk_sets.time_groups.len()).take_while(|_| risk_sets.removals.is_some())
        {
            let total = self.survivor_sums[event_time_index] + self.event_sums[event_time_index];
            running_max = if risk_sets.time_groups[event_time_index].starts_run {
                total
            } else {
                total.max(running_max)
            };
            total_cancellation += running_max / total;
        }
        total_cancellation <= MAX_MEAN_CANCELLATION * risk_sets.time_groups.len() as f64
    }

    /// Applies the tie method, and returns the denominators' contribution to the log-likelihood.
    fn compute_log_denominators(&mut self, eta: &[f64]) -> f64 {
        let risk_sets = self.rescaled_index.as_ref().unwrap_or(&self.risk_sets);
        let survivor_sums = &self.survivor_sums;
        let event_sums = &self.event_sums;
        let logs = &mut self.scratch;
        let chunks = (0..)
            .step_by(POSITIONS_PER_TASK)
            .zip(logs[..event_sums.len()].chunks_mut(POSITIONS_PER_TASK));
        let partial_sums = map_items(chunks, 8 * event_sums.len(), |(first, logs)| {
            let sums = survivor_sums[first..].iter().zip(&event_sums[first..]);
            for (log, (survivor_risk_sum, event_risk_sum)) in logs.iter_mut().zip(sums) {
                *log = survivor_risk_sum + event_risk_sum;
            }
            ln_in_place(logs);
            weighted_sum(logs, Some(&risk_sets.event_weights[first..]))
        });
        let mut value = -sum(&partial_sums);
        // `value` uses Breslow's denominator at every time, so cancel it for the tied groups.
        value += risk_sets
            .tied_groups
            .iter()
            .map(|&(event_time_index, _)| {
                logs[event_time_index] * risk_sets.event_weights[event_time_index]
            })
            .sum::<f64>();
        self.tied_hazards.clear();
        if self.is_deferring_ties {
            let sum_shifted_eta = |event_time_index: usize| {
                eta[risk_sets.time_groups[event_time_index].events()]
                    .iter()
                    .map(|eta| eta - self.get_shift(event_time_index))
                    .sum::<f64>()
            };
            value -= risk_sets
                .tied_groups
                .iter()
                .map(|&(event_time_index, _)| sum_shifted_eta(event_time_index))
                .sum::<f64>();
            self.tied_hazards.resize(risk_sets.tied_groups.len(), TiedHazards::default());
        } else if self.ties == Ties::Marginal {
            value += self.integrate_ties();
        } else {
            vectorised!(for &(event_time_index, count) in &risk_sets.tied_groups {
                let denominators = DenominatorSums::new::<false>(
                    self.ties,
                    survivor_sums[event_time_index],
                    event_sums[event_time_index],
                    count,
                    risk_sets.event_weights[event_time_index],
                );
                value -= denominators.log_denominator;
                self.tied_hazards.push(TiedHazards {
                    survivor: denominators.hazard,
                    event: denominators.event_hazard,
                });
            });
        }
        value
    }

    fn integrate_ties(&mut self) -> f64 {
        let risk_sets = &*self.risk_sets;
        let chunks: Vec<_> =
            risk_sets.tied_groups.chunks(risk_sets.tied_groups.len().div_ceil(32).max(1)).collect();
        let results = map_tasks(chunks.len(), 100 * self.risk.len(), |task_index| {
            let mut marginal = MarginalLikelihood::default();
            let mut value = 0.0;
            let mut hazards = Vec::new();
            let mut expected = Vec::new();
            for &(event_time_index, _) in chunks[task_index] {
                let log_risks = self.compute_log_risks(event_time_index);
                value += marginal.integrate(&log_risks, self.survivor_sums[event_time_index])
                    - sum(&log_risks);
                hazards.push(TiedHazards { survivor: marginal.compute_hazard(), event: 0.0 });
                expected.extend(marginal.iter_expected_events());
            }
            (value, hazards, expected)
        });
        self.marginal_expected.resize(self.risk.len(), 0.0);
        let mut events = risk_sets
            .tied_groups
            .iter()
            .flat_map(|&(event_time_index, _)| risk_sets.time_groups[event_time_index].events());
        let mut value = 0.0;
        for (partial_value, hazards, expected) in results {
            value += partial_value;
            self.tied_hazards.extend(hazards);
            for (count, position) in expected.into_iter().zip(&mut events) {
                self.marginal_expected[position] = count;
            }
        }
        value
    }

    /// The log risks of the events at one event time, with each risk at least [`MIN_RISK`].
    pub(super) fn compute_log_risks(&self, event_time_index: usize) -> Vec<f64> {
        let mut logs =
            self.risk[self.active_index().time_groups[event_time_index].events()].to_vec();
        vectorised!(logs.iter_mut().for_each(|risk| *risk = ln(risk.max(MIN_RISK))));
        logs
    }

    /// The value subtracted from `eta` in the sums of one event time.
    pub(crate) fn get_shift(&self, event_time_index: usize) -> f64 {
        self.shifts[self.active_index().runs.partition_point(|run| run.end <= event_time_index)]
    }

    /// Writes each position's expected events, with each hazard increment times its time weight.
    pub(super) fn compute_expected_events(
        &self,
        time_weights: Option<&[f64]>,
        hazards: &mut [f64],
        output: &mut [f64],
    ) {
        let risk_sets = self.active_index();
        let sums = self.survivor_sums.iter().zip(&self.event_sums).zip(&risk_sets.event_weights);
        vectorised!(
            hazards
                .iter_mut()
                .zip(sums)
                .for_each(|(hazard, ((survivor_risk_sum, event_risk_sum), weight))| *hazard =
                    weight / (survivor_risk_sum + event_risk_sum))
        );
        for (&(event_time_index, _), tied) in risk_sets.tied_groups.iter().zip(&self.tied_hazards) {
            hazards[event_time_index] = tied.survivor;
        }
        for (hazard, weight) in hazards.iter_mut().zip(time_weights.unwrap_or_default()) {
            *hazard *= weight;
        }
        let is_marginal = self.ties == Ties::Marginal && !self.is_deferring_ties;
        let get_event_term = |tied_index: usize, position: usize| {
            let expected = if is_marginal {
                self.marginal_expected[position]
            } else {
                self.risk[position] * self.tied_hazards[tied_index].event
            };
            expected
                * time_weights.map_or(1.0, |weights| weights[risk_sets.tied_groups[tied_index].0])
        };
        self.scatter_cumulative_sums(hazards, get_event_term, output);
    }

    /// [`RiskSets::scatter_cumulative_sums`] on the active index, with `output` indexed by the
    /// positions of the original index.
    pub(super) fn scatter_cumulative_sums(
        &self,
        increments: &mut [f64],
        get_event_term: impl Fn(usize, usize) -> f64 + Sync,
        output: &mut [f64],
    ) {
        let Some(rescaled_index) = &self.rescaled_index else {
            return self.risk_sets.scatter_cumulative_sums(
                &self.risk,
                increments,
                get_event_term,
                output,
            );
        };
        let mut copies = vec![0.0; self.risk.len()];
        rescaled_index.scatter_cumulative_sums(&self.risk, increments, get_event_term, &mut copies);
        output.copy_from_slice(&rescaled_index.sum_by_row(output.len(), &copies));
    }
}
