//! Baseline hazards with one jump at each event time, which are integrated out.

mod augmentation;
mod bootstrap;
mod checks;
mod index;

use clinfit_core::{
    kernel::{compute_min_max, dot, exp, sum_pairwise_terms},
    vectorised,
};
use clinfit_survival::{Ties, risk::RiskSets};

pub(super) use self::augmentation::Exposures;
use self::{
    bootstrap::{JumpDensity, compute_event_score},
    index::SurvivorIndex,
};
use crate::data::FitData;
use crate::unimodal::DensityGrid;

/// A smaller risk sum has lost digits to underflow.
const MIN_RISK_SUM: f64 = 1e-290;

/// The prior of the jumps.
#[derive(Debug, Clone, Copy)]
pub(super) enum JumpPrior {
    /// The limit that gives the partial likelihood.
    Partial(Ties),
    /// Gamma with shape `weight · rate · Δ` and inverse scale `weight`, where `Δ` runs to the next
    /// event time or to the end of follow-up.
    GammaProcess { weight: f64, rate: f64 },
    /// `1 / (1 − exp(−h))` for the jump `h` at the linear predictor `centre`, or `1 / h` if there
    /// is none. A time with no survivors is omitted.
    Bootstrap { centre: Option<f64> },
}

/// The likelihood of a linear predictor. Slices are indexed by the positions of [`RiskSets`].
#[derive(Debug)]
pub(super) struct JumpLikelihood {
    pub(super) prior: JumpPrior,
    index: SurvivorIndex,
    frequencies: Vec<f64>,
    /// Each position's frequency if it is an event at a time that is not omitted, else 0.
    pub(super) observed_events: Vec<f64>,
    /// For each event time, its number of events plus the prior's shape.
    shapes: Vec<f64>,
}

/// The risks at one linear predictor, divided by `exp(shift)`.
struct RiskSums {
    shift: f64,
    /// For each position, without its frequency.
    risks: Vec<f64>,
    /// For each event time.
    survivor_sums: Vec<f64>,
    event_sums: Vec<f64>,
}

/// The mean and the variance of one jump, given the linear predictor.
#[derive(Clone, Copy)]
pub(super) struct JumpMoments {
    pub(super) mean: f64,
    pub(super) variance: f64,
}

/// The end of follow-up in each stratum.
fn find_last_times(data: &FitData, stratum_count: usize) -> Vec<f64> {
    let mut last_times = vec![0.0; stratum_count];
    for (row, stop) in data.outcome.stop().iter().enumerate() {
        let stratum = data.outcome.strata().map_or(0, |strata| strata.codes()[row] as usize);
        last_times[stratum] = stop.max(last_times[stratum]);
    }
    last_times
}

impl JumpLikelihood {
    pub(super) fn new(prior: JumpPrior, data: &FitData, risk_sets: &RiskSets) -> Self {
        let index = SurvivorIndex::new(risk_sets, &data.outcome);
        let get_frequency =
            |&row: &u32| data.design.frequencies().map_or(1.0, |values| values[row as usize]);
        let frequencies = Vec::from_iter(risk_sets.order().iter().map(get_frequency));
        let mut observed_events = risk_sets.observed_events().to_vec();
        let mut shapes: Vec<f64> = (index.event_positions.iter())
            .map(|positions| frequencies[positions.clone()].iter().sum())
            .collect();
        match prior {
            JumpPrior::Partial(_) => {}
            JumpPrior::GammaProcess { weight, rate } => {
                let last_times = find_last_times(data, risk_sets.strata().len());
                for (stratum, mut next_time) in risk_sets.strata().iter().zip(last_times) {
                    for time_index in stratum.clone() {
                        let time = risk_sets.times()[time_index];
                        shapes[time_index] += weight * rate * (next_time - time);
                        next_time = time;
                    }
                }
            }
            JumpPrior::Bootstrap { .. } => {
                let survivor_counts = index.sum_by_time(&frequencies);
                for (positions, count) in index.event_positions.iter().zip(survivor_counts) {
                    if count == 0.0 {
                        observed_events[positions.clone()].fill(0.0);
                    }
                }
            }
        }
        Self { prior, index, frequencies, observed_events, shapes }
    }

    fn is_omitted(&self, time_index: usize) -> bool {
        self.observed_events[self.index.event_positions[time_index].start] == 0.0
    }

    /// Returns `None` if `eta` is not finite.
    fn compute_risk_sums(&self, eta: &[f64]) -> Option<RiskSums> {
        let (_, shift) = compute_min_max(eta)?;
        let mut risks = eta.to_vec();
        let mut weighted_risks = self.frequencies.clone();
        vectorised!(for (risk, weighted_risk) in risks.iter_mut().zip(&mut weighted_risks) {
            *risk = exp(*risk - shift);
            *weighted_risk *= *risk;
        });
        let event_sums = (self.index.event_positions.iter())
            .map(|positions| weighted_risks[positions.clone()].iter().sum())
            .collect();
        let survivor_sums = self.index.sum_by_time(&weighted_risks);
        Some(RiskSums { shift, risks, survivor_sums, event_sums })
    }

    /// The inverse scale of the prior, on the scale of `sums`.
    fn scale_prior_weight(&self, sums: &RiskSums) -> f64 {
        match self.prior {
            JumpPrior::GammaProcess { weight, .. } => (weight.ln() - sums.shift).exp(),
            JumpPrior::Partial(_) | JumpPrior::Bootstrap { .. } => 0.0,
        }
    }

    /// The density of the bootstrap's jump at `time_index`, or `None` if that jump is gamma.
    fn create_density<'a>(
        &'a self,
        sums: &'a RiskSums,
        time_index: usize,
    ) -> Option<JumpDensity<'a>> {
        let JumpPrior::Bootstrap { centre } = self.prior else { return None };
        let positions = self.index.event_positions[time_index].clone();
        let survivor_sum = sums.survivor_sums[time_index];
        (!self.is_omitted(time_index)).then(|| JumpDensity {
            risks: &sums.risks[positions.clone()],
            frequencies: &self.frequencies[positions],
            survivor_sum: if survivor_sum < MIN_RISK_SUM { f64::NAN } else { survivor_sum },
            log_scale: centre.map(|centre| survivor_sum.ln() + sums.shift - centre),
        })
    }

    /// The log-likelihood of a gamma process or of the bootstrap, up to a constant. Its derivative
    /// in `eta` is `observed_events` minus the `expected_events` that it writes, if given.
    pub(super) fn compute_log_likelihood(
        &self,
        eta: &[f64],
        expected_events: Option<&mut [f64]>,
    ) -> f64 {
        let Some(sums) = self.compute_risk_sums(eta) else { return f64::NAN };
        // The mean of each jump, and each event's expected count at its own time.
        let mut jumps = vec![0.0; self.shapes.len()];
        let mut event_terms = expected_events.as_ref().map(|_| vec![0.0; eta.len()]);
        let log_likelihood = match self.prior {
            JumpPrior::Bootstrap { .. } => {
                vectorised!(self.integrate_bootstrap(&sums, &mut jumps, event_terms.as_deref_mut()))
            }
            JumpPrior::GammaProcess { .. } | JumpPrior::Partial(_) => {
                dot(eta, &self.observed_events)
                    + self.integrate_gamma(&sums, &mut jumps, event_terms.as_deref_mut())
            }
        };
        if let Some((expected_events, event_terms)) = expected_events.zip(event_terms) {
            let hazards = self.index.sum_by_position(jumps);
            for (position, expected) in expected_events.iter_mut().enumerate() {
                *expected = self.frequencies[position]
                    * (sums.risks[position] * hazards[position] + event_terms[position]);
            }
        }
        log_likelihood
    }

    /// The sum over event times of `−shape · ln(1 + R / c)`, for the risk sum `R` and the prior's
    /// weight `c`. The ratio keeps its digits under a large weight.
    fn integrate_gamma(
        &self,
        sums: &RiskSums,
        jumps: &mut [f64],
        mut event_terms: Option<&mut [f64]>,
    ) -> f64 {
        let weight = self.scale_prior_weight(sums);
        let mut log_likelihood = 0.0;
        for (time_index, positions) in self.index.event_positions.iter().enumerate() {
            let risk_sum = sums.survivor_sums[time_index] + sums.event_sums[time_index];
            log_likelihood -= self.shapes[time_index] * (risk_sum / weight).ln_1p();
            jumps[time_index] = self.shapes[time_index] / (weight + risk_sum);
            if let Some(terms) = &mut event_terms {
                for position in positions.clone() {
                    terms[position] = sums.risks[position] * jumps[time_index];
                }
            }
        }
        log_likelihood
    }

    #[inline(always)]
    fn integrate_bootstrap(
        &self,
        sums: &RiskSums,
        jumps: &mut [f64],
        mut event_terms: Option<&mut [f64]>,
    ) -> f64 {
        let mut grid = DensityGrid::default();
        let mut scaled_jumps = Vec::new();
        let mut log_likelihood = 0.0;
        for (time_index, positions) in self.index.event_positions.iter().enumerate() {
            let Some(density) = self.create_density(sums, time_index) else { continue };
            log_likelihood += grid.integrate(&density);
            let Some(terms) = &mut event_terms else { continue };
            scaled_jumps.clone_from(&grid.nodes);
            for value in &mut scaled_jumps {
                *value = exp(*value);
            }
            jumps[time_index] =
                dot(&scaled_jumps, &grid.weights) / (grid.total_weight * density.survivor_sum);
            for (position, (ratio, _)) in positions.clone().zip(density.iter_events()) {
                let score = sum_pairwise_terms(
                    &scaled_jumps,
                    &grid.weights,
                    #[inline(always)]
                    |scaled_jump, weight| weight * compute_event_score(ratio * scaled_jump),
                );
                terms[position] = 1.0 - score / grid.total_weight;
            }
        }
        log_likelihood
    }

    /// The moments of each event time's jump at a linear predictor of 0, given `eta`. A time that
    /// the bootstrap omits has those of Breslow's estimate.
    pub(super) fn compute_moments(&self, eta: &[f64]) -> Vec<JumpMoments> {
        let Some(sums) = self.compute_risk_sums(eta) else {
            return vec![JumpMoments { mean: f64::NAN, variance: f64::NAN }; self.shapes.len()];
        };
        let weight = self.scale_prior_weight(&sums);
        let unit = (-sums.shift).exp();
        let mut grid = DensityGrid::default();
        let compute_time = |(time_index, &shape): (usize, &f64)| {
            let Some(density) = self.create_density(&sums, time_index) else {
                let risk_sum = sums.survivor_sums[time_index] + sums.event_sums[time_index];
                let scale = unit / (weight + risk_sum);
                return JumpMoments { mean: shape * scale, variance: shape * scale * scale };
            };
            grid.integrate(&density);
            let scale = unit / density.survivor_sum;
            let mean = grid.compute_mean(exp);
            let variance = grid.compute_mean(|u| (exp(u) - mean).powi(2));
            JumpMoments { mean: mean * scale, variance: variance * scale * scale }
        };
        self.shapes.iter().enumerate().map(compute_time).collect()
    }
}
