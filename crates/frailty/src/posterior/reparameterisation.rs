//! The reparameterised posterior that NUTS samples.
//!
//! The coefficients are whitened by the normal approximation. Each log frailty is standardised by
//! its approximate mean and standard deviation conditional on `log_sd`. That is the non-centred
//! form for a small frailty variance and the centred form for a group with many events, so neither
//! case has a funnel geometry. The Jacobian keeps the posterior exact under any approximation.

use clinfit_bayes::{ChainRng, PriorFamily, Worker, rand::RngExt};
use clinfit_core::{
    kernel::{axpy, dot, ln, sum, sum_pairwise_terms},
    vectorised,
};

use super::model::{PosteriorModel, Scratch};
use crate::distribution::FrailtyDistribution;

/// The range of the log standard deviation at the start of a chain.
const MIN_START_LOG_SD: f64 = -12.0;
const MAX_START_LOG_SD: f64 = 0.5;

/// The worker of NUTS, whose `position` is in the transformed coordinates.
pub(super) struct ReparameterisedWorker<'a> {
    model: &'a PosteriorModel,
    scratch: Scratch,
    /// The natural parameters at the last position.
    state: Vec<f64>,
    state_gradient: Vec<f64>,
    /// The approximate conditional standard deviation of each log frailty.
    frailty_scales: Vec<f64>,
    /// The derivative of the log of each of `frailty_scales` in `log_sd`.
    log_scale_derivatives: Vec<f64>,
    /// The derivative of each log frailty in `log_sd`.
    log_frailty_derivatives: Vec<f64>,
}

impl<'a> ReparameterisedWorker<'a> {
    pub(super) fn new(model: &'a PosteriorModel) -> Self {
        let group_count = model.rows.group_count;
        Self {
            model,
            scratch: model.create_scratch(),
            state: vec![0.0; model.dimension()],
            state_gradient: vec![0.0; model.dimension()],
            frailty_scales: vec![0.0; group_count],
            log_scale_derivatives: vec![0.0; group_count],
            log_frailty_derivatives: vec![0.0; group_count],
        }
    }

    /// Maps `position` to the natural parameters, and caches the derivatives of the map.
    pub(super) fn compute_state(&mut self, position: &[f64]) -> &[f64] {
        let approximation = &self.model.approximation;
        let coefficient_count = self.model.coefficient_count();
        let fixed_count = self.model.fixed_count();
        let state = &mut self.state;
        state[..fixed_count].copy_from_slice(&approximation.mean);
        for k in 0..coefficient_count {
            axpy(position[k], approximation.covariance_factor.row(k), state);
        }
        axpy(1.0, &position[coefficient_count..fixed_count], &mut state[coefficient_count..]);
        if let Some(frailty) = self.model.frailty {
            self.transform_frailties(frailty.distribution, position);
        }
        &self.state
    }

    /// Writes `log_sd` and the log frailties to `state`.
    fn transform_frailties(&mut self, distribution: FrailtyDistribution, position: &[f64]) {
        let approximation = &self.model.approximation;
        let fixed_count = self.model.fixed_count();
        let log_sd = position[position.len() - 1];
        self.state[position.len() - 1] = log_sd;
        let prior_precision = (-2.0 * log_sd).exp();
        // The log of a gamma variable of small shape has a long left tail, so its scale is inflated.
        let inflation = match distribution {
            FrailtyDistribution::Gamma => 0.7,
            FrailtyDistribution::LogNormal
            | FrailtyDistribution::InverseGaussian
            | FrailtyDistribution::PositiveStable => 0.0,
        };
        let outputs = (self.state[fixed_count..].iter_mut())
            .zip(&mut self.frailty_scales)
            .zip(&mut self.log_scale_derivatives)
            .zip(&mut self.log_frailty_derivatives);
        let inputs = (position[fixed_count..].iter())
            .zip(&approximation.frailty_precisions)
            .zip(&approximation.weighted_log_frailties);
        let groups = outputs.zip(inputs);
        vectorised!(for (output, ((z, precision), weighted_w)) in groups {
            let (((w, scale), log_scale_derivative), w_derivative) = output;
            let variance = 1.0 / (prior_precision + precision);
            *scale = (variance * (1.0 + inflation * variance)).sqrt();
            *log_scale_derivative = prior_precision * variance * (1.0 + 2.0 * inflation * variance)
                / (1.0 + inflation * variance);
            *w = variance * weighted_w + *scale * z;
            *w_derivative = 2.0 * prior_precision * variance * variance * weighted_w
                + *scale * *log_scale_derivative * z;
        });
    }

    /// Sets the fixed parameter at `index` to `value` by changing only `position[index]`. The
    /// transformation is triangular, so that also changes later coefficients, but no earlier one.
    fn set_fixed_parameter(&mut self, index: usize, value: f64, position: &mut [f64]) {
        let derivative = self.get_coefficient_scale(index).unwrap_or(1.0);
        position[index] += (value - self.compute_state(position)[index]) / derivative;
    }

    /// The derivative of a coefficient in its coordinate, or `None` if `index` is not a coefficient.
    fn get_coefficient_scale(&self, index: usize) -> Option<f64> {
        let factor = &self.model.approximation.covariance_factor;
        (index < self.model.coefficient_count()).then(|| factor[(index, index)])
    }
}

impl Worker for ReparameterisedWorker<'_> {
    fn dimension(&self) -> usize {
        self.state.len()
    }

    fn initial(&mut self, rng: &mut ChainRng, position: &mut [f64]) {
        position.fill_with(|| rng.random_range(-2.0..2.0));
        for coordinate in &mut position[self.model.coefficient_count()..self.model.fixed_count()] {
            *coordinate *= 0.25;
        }
        if self.model.frailty.is_some() {
            position[position.len() - 1] = rng.random_range(-2.0..0.0);
        }
    }

    /// The likelihood is unimodal, so a second mode can come only from a prior: the location of a
    /// Student's t, or a frailty variance near 0. Odd chains start there, and even chains near the
    /// likelihood's mode. From chain 3 on, each t prior is selected at random, to combine the two.
    fn disperse_start(&mut self, chain_index: usize, rng: &mut ChainRng, position: &mut [f64]) {
        let model = self.model;
        let starts_at_prior = chain_index % 2 == 1;
        for coordinate in &mut position[..model.coefficient_count()] {
            *coordinate *= 2.0;
        }
        for (index, prior) in model.priors.iter().enumerate().filter(|_| starts_at_prior) {
            if let PriorFamily::StudentT(_, location, scale) = prior.family()
                && (chain_index == 1 || model.priors.len() == 1 || rng.random())
            {
                let unit = model.get_scale(index);
                let max_jitter = self.get_coefficient_scale(index).unwrap_or(0.5);
                let jitter = (scale / unit).min(max_jitter) * rng.random_range(-1.0..1.0);
                self.set_fixed_parameter(index, location / unit + jitter, position);
            }
        }
        if let Some(frailty) = &model.frailty {
            let prior_draw = starts_at_prior.then(|| frailty.prior.draw_log_sd(rng)).flatten();
            position[position.len() - 1] = prior_draw
                .unwrap_or_else(|| rng.random_range(-2.5..MAX_START_LOG_SD))
                .clamp(MIN_START_LOG_SD, MAX_START_LOG_SD);
        }
    }

    fn log_density(&mut self, position: &[f64], gradient: &mut [f64]) -> f64 {
        self.compute_state(position);
        let model = self.model;
        let value = model.log_density(&self.state, &mut self.scratch, &mut self.state_gradient);
        let state_gradient = &self.state_gradient;
        gradient.copy_from_slice(state_gradient);
        for k in 0..model.coefficient_count() {
            gradient[k] = dot(model.approximation.covariance_factor.row(k), state_gradient);
        }
        if model.frailty.is_none() {
            return value;
        }
        let fixed_count = model.fixed_count();
        let scales = &self.frailty_scales;
        vectorised!({
            for (derivative, scale) in gradient[fixed_count..].iter_mut().zip(scales) {
                *derivative *= scale;
            }
            gradient[position.len() - 1] +=
                dot(&self.log_frailty_derivatives, &state_gradient[fixed_count..])
                    + sum(&self.log_scale_derivatives);
            let log_jacobian = sum_pairwise_terms(
                scales,
                scales,
                #[inline(always)]
                |scale, _| ln(scale),
            );
            value + log_jacobian
        })
    }

    fn parameters(&mut self, position: &[f64], values: &mut [f64]) {
        self.compute_state(position);
        self.model.write_parameters(&self.state, values);
    }

    fn draw_latent_values(&mut self, position: &[f64], rng: &mut ChainRng, values: &mut [f64]) {
        self.compute_state(position);
        self.model.draw_integrated_frailties(&self.state, &mut self.scratch, rng, values);
    }
}
