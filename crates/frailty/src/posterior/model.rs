//! The posterior density in its natural parameters, common to both samplers.

use std::sync::Arc;

use clinfit_bayes::{ChainRng, Prior};
use clinfit_core::{kernel::zeros, vectorised};
use clinfit_survival::{
    Ties,
    risk::{RiskSets, Sweep},
};

use super::{
    baseline::FullLikelihood,
    integrated::{IntegratedLikelihood, RowBuffers},
    jumps::JumpLikelihood,
    normal_approximation::NormalApproximation,
    priors::FrailtyPrior,
};
use crate::{distribution::FrailtyDistribution, ordered_rows::OrderedRows};

#[derive(Debug)]
pub(super) enum Likelihood {
    /// The partial likelihood, whose `jumps` serve only the Metropolis updates of the frailties.
    Partial { risk_sets: Arc<RiskSets>, ties: Ties, jumps: JumpLikelihood },
    /// A gamma process or the Bayesian bootstrap.
    Jumps(JumpLikelihood),
    /// A parametric baseline, conditional on any frailties.
    Full(FullLikelihood),
    /// A parametric baseline, with the frailties integrated out.
    Integrated(Box<IntegratedLikelihood>),
}

impl Likelihood {
    pub(super) fn get_parametric_baseline(&self) -> Option<&FullLikelihood> {
        match self {
            Self::Partial { .. } | Self::Jumps(_) => None,
            Self::Full(full) => Some(full),
            Self::Integrated(integrated) => Some(&integrated.conditional),
        }
    }
}

/// The distribution of the frailties, and the prior of its dispersion.
#[derive(Debug, Clone, Copy)]
pub(super) struct FrailtyComponent {
    pub(super) distribution: FrailtyDistribution,
    pub(super) prior: FrailtyPrior,
}

/// A posterior density. Its `state` vector holds the fixed parameters (the scaled coefficients,
/// then the baseline parameters), followed by any log frailties and their log standard deviation.
///
/// That last element, `log_sd`, is half the log of the dependence parameter, which also defines it
/// for a stable frailty. If the frailties are integrated out, `rows` and `state` have no groups.
#[derive(Debug)]
pub(super) struct PosteriorModel {
    pub(super) likelihood: Likelihood,
    pub(super) rows: OrderedRows,
    /// The prior of each fixed parameter. A coefficient's is on its unscaled value.
    pub(super) priors: Vec<Prior>,
    pub(super) frailty: Option<FrailtyComponent>,
    pub(super) names: Vec<String>,
    pub(super) approximation: NormalApproximation,
}

/// One chain's buffers for the likelihood.
pub(super) struct Scratch {
    sweep: Option<Sweep>,
    pub(super) eta: Vec<f64>,
    /// Each row's expected events, after an evaluation of a full likelihood.
    pub(super) expected_events: Vec<f64>,
    baseline_gradient: Vec<f64>,
    /// The derivative of the log-likelihood in `log_sd`. It is 0 if the state has log frailties.
    log_sd_derivative: f64,
}

impl PosteriorModel {
    pub(super) fn coefficient_count(&self) -> usize {
        self.rows.x.column_count()
    }

    /// The number of coefficients and baseline parameters.
    pub(super) fn fixed_count(&self) -> usize {
        self.priors.len()
    }

    pub(super) fn dimension(&self) -> usize {
        self.fixed_count() + self.rows.group_count + usize::from(self.frailty.is_some())
    }

    pub(super) fn get_log_frailties<'a>(&self, state: &'a [f64]) -> &'a [f64] {
        &state[self.fixed_count()..][..self.rows.group_count]
    }

    /// The factor from the fixed parameter at `index` to its reported value: 1 for a baseline's.
    pub(super) fn get_scale(&self, index: usize) -> f64 {
        self.rows.x.scales().get(index).copied().unwrap_or(1.0)
    }

    pub(super) fn observed_events(&self) -> &[f64] {
        match &self.likelihood {
            Likelihood::Partial { risk_sets, .. } => risk_sets.observed_events(),
            Likelihood::Jumps(jumps) => &jumps.observed_events,
            Likelihood::Full(full) => full.observed_events(),
            Likelihood::Integrated(integrated) => integrated.conditional.observed_events(),
        }
    }

    pub(super) fn is_shape(&self, index: usize) -> bool {
        (self.likelihood.get_parametric_baseline())
            .zip(index.checked_sub(self.coefficient_count()))
            .is_some_and(|(full, index)| full.is_shape(index))
    }

    pub(super) fn create_scratch(&self) -> Scratch {
        let sweep = match &self.likelihood {
            Likelihood::Partial { risk_sets, ties, .. } => {
                Some(Sweep::new(risk_sets.clone(), *ties))
            }
            Likelihood::Jumps(_) | Likelihood::Full(_) | Likelihood::Integrated(_) => None,
        };
        let row_count = self.rows.x.row_count();
        Scratch {
            sweep,
            eta: zeros(row_count),
            expected_events: zeros(row_count),
            baseline_gradient: vec![0.0; self.fixed_count() - self.coefficient_count()],
            log_sd_derivative: 0.0,
        }
    }

    /// Writes the linear predictor at `state` to `scratch.eta`.
    pub(super) fn compute_linear_predictor(&self, state: &[f64], scratch: &mut Scratch) {
        let beta = &state[..self.coefficient_count()];
        let log_frailties = self.get_log_frailties(state);
        self.rows.compute_linear_predictor(beta, log_frailties, true, &mut scratch.eta);
    }

    /// The log-likelihood at `scratch.eta` and the baseline parameters of `state`.
    pub(super) fn compute_log_likelihood(&self, state: &[f64], scratch: &mut Scratch) -> f64 {
        match &self.likelihood {
            Likelihood::Partial { .. } => scratch
                .sweep
                .as_mut()
                .map_or(f64::NAN, |sweep| sweep.compute_log_likelihood(&scratch.eta)),
            Likelihood::Full(full) => full.compute_log_likelihood(
                &state[self.coefficient_count()..self.fixed_count()],
                &scratch.eta,
                &mut scratch.expected_events,
                &mut scratch.baseline_gradient,
            ),
            Likelihood::Jumps(jumps) => jumps.compute_log_likelihood(&scratch.eta, None),
            Likelihood::Integrated(integrated) => {
                let theta = (2.0 * state[state.len() - 1]).exp();
                let (value, derivative) = integrated
                    .compute_log_likelihood(theta, &mut self.borrow_buffers(state, scratch));
                scratch.log_sd_derivative = 2.0 * theta * derivative;
                value
            }
        }
    }

    fn borrow_buffers<'a>(&self, state: &'a [f64], scratch: &'a mut Scratch) -> RowBuffers<'a> {
        RowBuffers {
            baseline: &state[self.coefficient_count()..self.fixed_count()],
            eta: &scratch.eta,
            expected_events: &mut scratch.expected_events,
            baseline_gradient: &mut scratch.baseline_gradient,
        }
    }

    /// Draws the log frailties among the reported `values`, if they are integrated out.
    pub(super) fn draw_integrated_frailties(
        &self,
        state: &[f64],
        scratch: &mut Scratch,
        rng: &mut ChainRng,
        values: &mut [f64],
    ) {
        let Likelihood::Integrated(integrated) = &self.likelihood else { return };
        self.compute_linear_predictor(state, scratch);
        let theta = (2.0 * state[state.len() - 1]).exp();
        let log_frailties = &mut values[self.fixed_count() + 1..];
        integrated.draw_log_frailties(
            theta,
            &mut self.borrow_buffers(state, scratch),
            rng,
            log_frailties,
        );
    }

    /// The log prior density of the fixed parameter at `index`, and its derivative in `value`.
    pub(super) fn evaluate_fixed_prior(&self, index: usize, value: f64) -> (f64, f64) {
        if self.is_shape(index) {
            return self.priors[index].log_density_of_log(value);
        }
        let scale = self.get_scale(index);
        let (log_density, derivative) = self.priors[index].log_density(value * scale);
        (log_density, derivative * scale)
    }

    /// The joint log prior density of `log_sd` and of log frailties whose penalties sum to
    /// `penalty_sum`, and its derivative in `log_sd`.
    pub(super) fn evaluate_frailty_prior(&self, log_sd: f64, penalty_sum: f64) -> (f64, f64) {
        let Some(frailty) = &self.frailty else { return (0.0, 0.0) };
        let (log_prior, prior_derivative) = frailty.prior.log_density(log_sd);
        if self.rows.group_count == 0 {
            return (log_prior, prior_derivative);
        }
        let (log_constant, constant_derivative) = frailty.distribution.compute_log_constant(log_sd);
        let scaled_penalty = penalty_sum * (-2.0 * log_sd).exp();
        let group_count = self.rows.group_count as f64;
        let log_density = log_prior + group_count * log_constant - scaled_penalty;
        let derivative =
            prior_derivative + group_count * constant_derivative + 2.0 * scaled_penalty;
        (log_density, derivative)
    }

    /// The sum of the penalties of `log_frailties` at variance 1.
    pub(super) fn sum_penalties(&self, log_frailties: &[f64]) -> f64 {
        self.frailty.as_ref().map_or(0.0, |frailty| {
            log_frailties.iter().map(|&w| frailty.distribution.compute_penalty(w).value).sum()
        })
    }

    /// The joint log prior density of `state`.
    pub(super) fn compute_log_prior(&self, state: &[f64]) -> f64 {
        let fixed_log_prior: f64 = (0..self.fixed_count())
            .map(|index| self.evaluate_fixed_prior(index, state[index]))
            .map(|(log_density, _)| log_density)
            .sum();
        let penalty_sum = self.sum_penalties(self.get_log_frailties(state));
        let (frailty_log_prior, _) =
            self.evaluate_frailty_prior(state[state.len() - 1], penalty_sum);
        fixed_log_prior + frailty_log_prior
    }

    /// The log posterior density at `state`, up to a constant. Writes its `gradient`.
    pub(super) fn log_density(
        &self,
        state: &[f64],
        scratch: &mut Scratch,
        gradient: &mut [f64],
    ) -> f64 {
        let mut value = self.compute_residuals(state, scratch);
        let residuals = &scratch.eta;
        let coefficient_count = self.coefficient_count();
        gradient[..coefficient_count].copy_from_slice(&self.rows.x.multiply_transposed(residuals));
        gradient[coefficient_count..self.fixed_count()].copy_from_slice(&scratch.baseline_gradient);
        for index in 0..self.fixed_count() {
            let (log_prior, derivative) = self.evaluate_fixed_prior(index, state[index]);
            value += log_prior;
            gradient[index] += derivative;
        }
        let Some(frailty) = self.frailty else { return value };
        let log_sd = state[state.len() - 1];
        let precision = (-2.0 * log_sd).exp();
        let mut penalty_sum = 0.0;
        let groups =
            self.rows.sum_by_group(residuals).into_iter().zip(self.get_log_frailties(state));
        for (derivative, (residual_sum, &w)) in
            gradient[self.fixed_count()..].iter_mut().zip(groups)
        {
            let penalty = frailty.distribution.compute_penalty(w);
            *derivative = residual_sum - penalty.derivative * precision;
            penalty_sum += penalty.value;
        }
        let (log_prior, derivative) = self.evaluate_frailty_prior(log_sd, penalty_sum);
        gradient[state.len() - 1] = derivative + scratch.log_sd_derivative;
        value + log_prior
    }

    /// Overwrites `scratch.eta` with the martingale residuals, and returns the log-likelihood.
    fn compute_residuals(&self, state: &[f64], scratch: &mut Scratch) -> f64 {
        self.compute_linear_predictor(state, scratch);
        let log_likelihood = match (&mut scratch.sweep, &self.likelihood) {
            (Some(sweep), _) => sweep.update(&scratch.eta),
            (None, Likelihood::Jumps(jumps)) => {
                jumps.compute_log_likelihood(&scratch.eta, Some(&mut scratch.expected_events))
            }
            (None, _) => self.compute_log_likelihood(state, scratch),
        };
        let expected_events =
            scratch.sweep.as_ref().map_or(&scratch.expected_events[..], Sweep::expected_events);
        let residuals = &mut scratch.eta;
        vectorised!(
            residuals
                .iter_mut()
                .zip(self.observed_events())
                .zip(expected_events)
                .for_each(|((residual, observed), expected)| *residual = observed - expected)
        );
        log_likelihood
    }

    /// Writes the reported `values`: the fixed parameters, the frailty's standard deviation or
    /// stable index, then any log frailties of `state`.
    pub(super) fn write_parameters(&self, state: &[f64], values: &mut [f64]) {
        let fixed_count = self.fixed_count();
        for index in 0..fixed_count {
            values[index] = if self.is_shape(index) {
                state[index].exp()
            } else {
                state[index] * self.get_scale(index)
            };
        }
        if let Some(frailty) = self.frailty {
            values[fixed_count] = frailty.prior.to_reported_value(state[state.len() - 1]);
            values[fixed_count + 1..][..self.rows.group_count]
                .copy_from_slice(self.get_log_frailties(state));
        }
    }
}
