//! A fitted Bayesian survival model.

use clinfit_bayes::{Draws, Marginal, Prior, Summary};
use clinfit_core::{Estimate, Matrix, Result, Warning, debug_by_estimate, get_ratio_units};
use clinfit_survival::Surv;

use super::{baseline::TimeScale, options::Bayes};
use crate::{data::FitData, truncation::Truncation};

/// Draws from the posterior of a Bayesian survival model. Check [`warnings`](Self::warnings) first.
#[derive(Clone)]
pub struct BayesFit {
    pub(super) options: Bayes,
    pub(super) data: FitData,
    /// The indices of the design's columns that have a coefficient.
    pub(super) columns: Vec<usize>,
    /// One entry for each parameter other than the log frailties.
    pub(super) priors: Vec<(String, Prior)>,
    /// The value of each of `columns` at which the baselines are defined.
    pub(super) centres: Vec<f64>,
    /// The mean of each of `columns`.
    pub(super) means: Vec<f64>,
    pub(super) process_prior: Option<Prior>,
    /// `None` unless the baseline is parametric.
    pub(super) time_scale: Option<TimeScale>,
    pub(super) draws: Draws,
    pub(super) summary: Summary,
    pub(super) target_acceptance: Option<f64>,
    pub(super) warnings: Vec<Warning>,
}

debug_by_estimate!(BayesFit);

impl BayesFit {
    /// The draws: coefficients, any baseline parameters, `frailty_sd` or `stable_index`, then
    /// `log_frailty[GROUP]`.
    pub fn draws(&self) -> &Draws {
        &self.draws
    }

    /// The name and the prior of each parameter other than the log frailties.
    pub fn priors(&self) -> &[(String, Prior)] {
        &self.priors
    }

    /// The prior of a gamma-process baseline, whose jumps are not among the draws.
    pub fn process_prior(&self) -> Option<Prior> {
        self.process_prior
    }

    /// The summary and diagnostics of every parameter.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// The summary of the parameter called `name`.
    ///
    /// # Errors
    /// If `name` is unknown.
    pub fn get_parameter(&self, name: &str) -> Result<&Marginal> {
        Ok(&self.summary.parameters[self.draws.find_parameter(name)?])
    }

    /// The posterior probability that the hazard ratio of `coefficient`, for its reported number of
    /// units, is below `threshold`.
    ///
    /// # Errors
    /// If `coefficient` is unknown.
    pub fn compute_probability_below(&self, coefficient: &str, threshold: f64) -> Result<f64> {
        let unit_count = get_ratio_units(&self.options.per, coefficient);
        let draws = self.draws.pool_chains(self.draws.find_parameter(coefficient)?)?;
        let below_count = draws.iter().filter(|&&beta| unit_count * beta < threshold.ln()).count();
        Ok(below_count as f64 / draws.len() as f64)
    }

    /// The posterior means and covariance of the coefficients.
    pub fn estimate(&self) -> Estimate {
        let coefficient_count = self.columns.len();
        let marginals = &self.summary.parameters[..coefficient_count];
        let means = Vec::from_iter(marginals.iter().map(|marginal| marginal.mean));
        let draw_count = self.draws.draw_count();
        let scaled_deviations = Matrix::from_fn(coefficient_count, draw_count, |j, draw_index| {
            (self.get_draw(j, draw_index) - means[j]) / (draw_count as f64 - 1.0).sqrt()
        });
        Estimate {
            names: self.coefficient_names().to_vec(),
            values: means,
            covariance: scaled_deviations.multiply_transposed(&scaled_deviations),
            reference_df: None,
            covariance_deviation: None,
            imputation: None,
        }
    }

    /// The truncation in effect, which is `None` unless a group enters after time 0.
    pub fn truncation(&self) -> Option<Truncation> {
        self.data.truncation
    }

    /// The outcome, on the rows used.
    pub fn outcome(&self) -> &Surv {
        &self.data.outcome
    }

    /// The warnings about the data, followed by those of the convergence checks.
    pub fn warnings(&self) -> Vec<Warning> {
        [&self.warnings[..], &self.summary.warnings].concat()
    }

    pub(super) fn coefficient_names(&self) -> &[String] {
        &self.draws.names()[..self.columns.len()]
    }

    /// One draw of a parameter. `draw_index` counts through the concatenated chains.
    pub(super) fn get_draw(&self, parameter_index: usize, draw_index: usize) -> f64 {
        let chain_length = self.draws.draws_per_chain();
        self.draws.get_chain_or_empty(parameter_index, draw_index / chain_length)
            [draw_index % chain_length]
    }

    /// The draws of a parameter whose index in the concatenated chains is a multiple of `thinning`.
    pub(super) fn thin_draws(&self, parameter_index: usize, thinning: usize) -> Vec<f64> {
        let draw_indices = (0..self.draws.draw_count()).step_by(thinning);
        draw_indices.map(|draw_index| self.get_draw(parameter_index, draw_index)).collect()
    }

    /// All draws of a parameter of this fit, with the chains concatenated.
    pub(super) fn collect_draws(&self, parameter_index: usize) -> Vec<f64> {
        self.draws.pool_chains(parameter_index).unwrap_or_default()
    }
}
