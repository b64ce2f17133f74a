//! Checks of the two priors whose effect depends on the level of the linear predictor.

use clinfit_core::{
    Error, OptionName, Result, Warning, WarningKind,
    kernel::{dot, sum},
    message,
    report::Format,
};

use super::JumpPrior;
use crate::posterior::model::{Likelihood, PosteriorModel};

/// The distances at which the bootstrap's posterior is probed, in log hazard ratios for one
/// standard deviation of a covariate.
const PROBE_DISTANCES: [f64; 5] = [4.0, 8.0, 16.0, 32.0, 64.0];
/// Covariates of 0 are remote if their log hazard ratio against the means exceeds this.
const MAX_ORIGIN_DISTANCE: f64 = 2.0;
/// The shift of that log ratio by a gamma process, in standard errors, that gets a warning.
const MAX_UNREPORTED_SHIFT: f64 = 0.25;

impl PosteriorModel {
    /// The state at the normal approximation's mean, with every frailty at 1.
    fn create_central_state(&self) -> Vec<f64> {
        let mut state = self.approximation.mean.clone();
        state.resize(self.dimension(), 0.0);
        state
    }

    /// Rejects a bootstrap whose likelihood and posterior are both higher at a remote coefficient.
    ///
    /// The prior of a large jump is flat, so each time whose survivors all have a low risk rewards
    /// a still lower one. Chains that start near the Cox estimate would not find that mode.
    pub(in crate::posterior) fn check_bootstrap_mode(&self, covariate_sds: &[f64]) -> Result<()> {
        let Likelihood::Jumps(jumps) = &self.likelihood else { return Ok(()) };
        let JumpPrior::Bootstrap { centre: Some(_) } = jumps.prior else { return Ok(()) };
        let mut scratch = self.create_scratch();
        let mut evaluate_state = |state: &[f64]| {
            self.compute_linear_predictor(state, &mut scratch);
            let log_likelihood = self.compute_log_likelihood(state, &mut scratch);
            (log_likelihood, log_likelihood + self.compute_log_prior(state))
        };
        let centre = self.create_central_state();
        let (central_likelihood, central_density) = evaluate_state(&centre);
        for (index, sd) in covariate_sds.iter().enumerate() {
            for distance in PROBE_DISTANCES.into_iter().flat_map(|distance| [distance, -distance]) {
                let mut state = centre.clone();
                state[index] += distance / (sd * self.get_scale(index));
                let (log_likelihood, log_density) = evaluate_state(&state);
                if log_likelihood > central_likelihood && log_density > central_density {
                    let problem = "the likelihood of the Bayesian bootstrap grows at extreme values \
                                   of this coefficient, so the prior would determine the result";
                    return Err(Error::data(problem)
                        .in_column(&self.names[index])
                        .remedy(message!("Use {}", OptionName::Baseline.with_value("partial"))));
                }
            }
        }
        Ok(())
    }

    /// A warning if a gamma process moves the coefficients because covariates of 0, at which it
    /// applies, are remote from their `means`.
    pub(in crate::posterior) fn warn_of_remote_origin(&self, means: &[f64]) -> Option<Warning> {
        let Likelihood::Jumps(jumps) = &self.likelihood else { return None };
        let JumpPrior::GammaProcess { .. } = jumps.prior else { return None };
        let scaled_means =
            Vec::from_iter(means.iter().enumerate().map(|(j, mean)| mean * self.get_scale(j)));
        let distance = dot(&scaled_means, &self.approximation.mean);
        let factor = &self.approximation.covariance_factor;
        let variance: f64 =
            (0..means.len()).map(|k| dot(factor.row(k), &scaled_means).powi(2)).sum();
        let mut scratch = self.create_scratch();
        self.compute_linear_predictor(&self.create_central_state(), &mut scratch);
        jumps.compute_log_likelihood(&scratch.eta, Some(&mut scratch.expected_events));
        // The score of a constant in the linear predictor, which is 0 for the partial likelihood.
        let score = sum(&jumps.observed_events) - sum(&scratch.expected_events);
        let is_material = score.abs() * variance.sqrt() > MAX_UNREPORTED_SHIFT;
        (distance.abs() > MAX_ORIGIN_DISTANCE && is_material).then(|| {
            let message = format!(
                "The gamma process is the hazard with every covariate at 0, whose logarithm is about \
                 {} from that at their means, so it moves the coefficients. Centre the covariates, \
                 unless the prior is meant for 0.",
                Format::Fixed(1).format_number(distance.abs())
            );
            Warning::new(WarningKind::Assumption, message)
        })
    }
}
