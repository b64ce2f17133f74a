//! The Metropolis sampler's updates of the log frailties and their standard deviation.
//!
//! One pass over the rows gives each group's events and cumulative hazard, conditional on the
//! baseline. Every update then costs a constant for each group.

use clinfit_bayes::{ChainRng, PriorFamily, rand::RngExt};
use clinfit_core::{kernel::exp, vectorised};
use rand_distr::{Exp1, Gamma, StandardNormal};

use super::{
    jumps::{Exposures, JumpPrior},
    model::{Likelihood, PosteriorModel, Scratch},
    priors::FrailtyPrior,
};
use crate::distribution::{FrailtyDistribution, draw_log_gamma};

/// The number of Metropolis updates of each log frailty in a sweep, if its prior is not conjugate.
const FRAILTY_UPDATE_COUNT: usize = 4;
/// The number of Metropolis updates of `log_sd` in a sweep, if its prior is not conjugate.
const LOG_SD_UPDATE_COUNT: usize = 5;
/// The optimal step of a one-dimensional random walk, in standard deviations of its target.
const OPTIMAL_STEP_FACTOR: f64 = 2.4;
/// The step size in `log_sd` of each joint rescaling in a sweep.
const RESCALING_STEP_SIZES: [f64; 4] = [1.0, 0.3, 0.1, 0.05];

/// The updates of one chain of a model whose state includes the log frailties.
pub(super) struct FrailtyUpdater<'a> {
    model: &'a PosteriorModel,
    distribution: FrailtyDistribution,
    event_counts: Vec<f64>,
    /// Each group's cumulative hazard at a frailty of 1, or `None` if the last draw underflowed.
    hazards: Option<Vec<f64>>,
    scratch: Scratch,
}

/// Returns `true` with probability `min(1, exp(log_ratio))`, and never if that is not finite.
fn draw_acceptance(log_ratio: f64, rng: &mut ChainRng) -> bool {
    log_ratio.is_finite() && log_ratio > -rng.sample::<f64, _>(Exp1)
}

fn draw_normal(sd: f64, rng: &mut ChainRng) -> f64 {
    sd * rng.sample::<f64, _>(StandardNormal)
}

impl<'a> FrailtyUpdater<'a> {
    /// Returns `None` unless the state of `model` includes log frailties.
    pub(super) fn new(model: &'a PosteriorModel) -> Option<Self> {
        model.frailty.filter(|_| model.rows.group_count > 0).map(|frailty| Self {
            model,
            distribution: frailty.distribution,
            event_counts: model.rows.sum_by_group(model.observed_events()),
            hazards: None,
            scratch: model.create_scratch(),
        })
    }

    /// Updates `position`, whose linear predictor is `eta`.
    pub(super) fn update_all(&mut self, position: &mut [f64], eta: &[f64], rng: &mut ChainRng) {
        self.hazards = self.draw_hazards(position, eta, rng);
        for group in 0..self.event_counts.len() {
            self.update_group(group, position, rng);
        }
        self.update_log_sd(position, rng);
        self.rescale_frailties(position, rng);
        self.shift_frailties(position, rng);
    }

    fn draw_hazards(
        &mut self,
        position: &[f64],
        eta: &[f64],
        rng: &mut ChainRng,
    ) -> Option<Vec<f64>> {
        let model = self.model;
        let scratch = &mut self.scratch;
        let beta = &position[..model.coefficient_count()];
        let zeros = vec![0.0; self.event_counts.len()];
        model.rows.compute_linear_predictor(beta, &zeros, true, &mut scratch.eta);
        match &model.likelihood {
            Likelihood::Partial { jumps, .. } | Likelihood::Jumps(jumps) => {
                let Exposures { shift, mut hazards } = jumps.draw_exposures(eta, rng)?;
                vectorised!(for (hazard, eta) in hazards.iter_mut().zip(&scratch.eta) {
                    *hazard *= exp(eta - shift);
                });
                Some(model.rows.sum_by_group(&hazards))
            }
            Likelihood::Full(_) | Likelihood::Integrated(_) => {
                model.compute_log_likelihood(position, scratch);
                Some(model.rows.sum_by_group(&scratch.expected_events))
            }
        }
    }

    /// The log-likelihood with any jumps integrated out, which takes a pass over the rows.
    fn compute_log_likelihood(&mut self, position: &[f64]) -> f64 {
        self.model.compute_linear_predictor(position, &mut self.scratch);
        self.model.compute_log_likelihood(position, &mut self.scratch)
    }

    /// The log density conditional on `hazards`, if there are any.
    fn compute_conditional_density(&mut self, position: &[f64]) -> f64 {
        let log_likelihood = match &self.hazards {
            Some(hazards) => (self.model.get_log_frailties(position).iter())
                .zip(self.event_counts.iter().zip(hazards))
                .map(|(w, (event_count, hazard))| event_count * w - hazard * w.exp())
                .sum(),
            None => self.compute_log_likelihood(position),
        };
        log_likelihood + self.model.compute_log_prior(position)
    }

    fn update_group(&mut self, group: usize, position: &mut [f64], rng: &mut ChainRng) {
        let coordinate = self.model.fixed_count() + group;
        let precision = (-2.0 * position[position.len() - 1]).exp();
        let event_count = self.event_counts[group];
        let hazard = self.hazards.as_ref().map(|hazards| hazards[group]);
        let distribution = self.distribution;
        if let Some(hazard) = hazard.filter(|_| distribution == FrailtyDistribution::Gamma) {
            position[coordinate] =
                draw_log_gamma(precision + event_count, rng) - (precision + hazard).ln();
            return;
        }
        let mut compute_density = |position: &[f64]| {
            let w = position[coordinate];
            let log_likelihood = match hazard {
                Some(hazard) => event_count * w - hazard * w.exp(),
                None => self.compute_log_likelihood(position),
            };
            log_likelihood - precision * distribution.compute_penalty(w).value
        };
        let step_size = OPTIMAL_STEP_FACTOR / (precision + event_count).sqrt();
        let mut current_density = compute_density(position);
        for _ in 0..FRAILTY_UPDATE_COUNT {
            let previous_value = position[coordinate];
            position[coordinate] += draw_normal(step_size, rng);
            let proposed_density = compute_density(position);
            if draw_acceptance(proposed_density - current_density, rng) {
                current_density = proposed_density;
            } else {
                position[coordinate] = previous_value;
            }
        }
    }

    /// The full conditional distribution of the frailty's precision, if its prior is conjugate.
    fn find_conjugate_posterior(&self, penalty_sum: f64) -> Option<Gamma<f64>> {
        let frailty = self.model.frailty?;
        let (FrailtyDistribution::LogNormal, FrailtyPrior::Variance(prior)) =
            (frailty.distribution, frailty.prior)
        else {
            return None;
        };
        let PriorFamily::InverseGamma(shape, scale) = prior.family() else { return None };
        let group_count = self.event_counts.len() as f64;
        Gamma::new(shape + 0.5 * group_count, 1.0 / (scale + penalty_sum)).ok()
    }

    /// Updates `log_sd` conditional on the log frailties. The likelihood does not depend on it.
    fn update_log_sd(&self, position: &mut [f64], rng: &mut ChainRng) {
        let model = self.model;
        let penalty_sum = model.sum_penalties(model.get_log_frailties(position));
        let log_sd = &mut position[position.len() - 1];
        if let Some(precision) = self.find_conjugate_posterior(penalty_sum) {
            *log_sd = -0.5 * rng.sample(precision).ln();
            return;
        }
        let step_size = OPTIMAL_STEP_FACTOR / (2.0 * model.rows.group_count as f64).sqrt();
        for _ in 0..LOG_SD_UPDATE_COUNT {
            let proposal = *log_sd + draw_normal(step_size, rng);
            let (proposed_density, _) = model.evaluate_frailty_prior(proposal, penalty_sum);
            let (current_density, _) = model.evaluate_frailty_prior(*log_sd, penalty_sum);
            if draw_acceptance(proposed_density - current_density, rng) {
                *log_sd = proposal;
            }
        }
    }

    /// Proposes to multiply the standard deviation and every log frailty by a common factor.
    /// Componentwise updates alone need thousands of sweeps to leave a variance near 0.
    fn rescale_frailties(&mut self, position: &mut [f64], rng: &mut ChainRng) {
        let group_count = self.event_counts.len();
        let mut current_density = self.compute_conditional_density(position);
        for step_size in RESCALING_STEP_SIZES {
            let step = draw_normal(step_size, rng);
            let factor = step.exp();
            let mut proposal = position.to_vec();
            for log_frailty in &mut proposal[self.model.fixed_count()..][..group_count] {
                *log_frailty *= factor;
            }
            proposal[position.len() - 1] += step;
            let proposed_density = self.compute_conditional_density(&proposal);
            let log_jacobian = step * group_count as f64;
            if draw_acceptance(proposed_density - current_density + log_jacobian, rng) {
                position.copy_from_slice(&proposal);
                current_density = proposed_density;
            }
        }
    }

    /// Proposes to add a constant to every log frailty, and to subtract it from every log rate.
    /// Conditional on the baseline, the common level of the frailties can hardly change.
    fn shift_frailties(&mut self, position: &mut [f64], rng: &mut ChainRng) {
        let model = self.model;
        let group_count = self.event_counts.len();
        let sd = position[position.len() - 1].exp();
        let step = draw_normal(OPTIMAL_STEP_FACTOR * sd / (group_count as f64).sqrt(), rng);
        let mut proposal = position.to_vec();
        for log_frailty in &mut proposal[model.fixed_count()..][..group_count] {
            *log_frailty += step;
        }
        for index in model.coefficient_count()..model.fixed_count() {
            if !model.is_shape(index) {
                proposal[index] -= step;
            }
        }
        let mut log_ratio = model.compute_log_prior(&proposal) - model.compute_log_prior(position);
        // Every other likelihood with log frailties is invariant under this move.
        if let Likelihood::Jumps(jumps) = &model.likelihood
            && matches!(jumps.prior, JumpPrior::GammaProcess { .. })
        {
            log_ratio +=
                self.compute_log_likelihood(&proposal) - self.compute_log_likelihood(position);
        }
        if draw_acceptance(log_ratio, rng) {
            position.copy_from_slice(&proposal);
        }
    }
}
