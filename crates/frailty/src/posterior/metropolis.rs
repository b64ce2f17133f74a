//! Componentwise Metropolis updates in the natural parameters, after Sargent (1998).

use clinfit_bayes::{ChainRng, Worker};

use super::{
    frailty_updates::FrailtyUpdater,
    model::{PosteriorModel, Scratch},
    reparameterisation::ReparameterisedWorker,
};

/// The worker of the Metropolis sampler. Each fixed parameter has a random walk, and so has the
/// dispersion of frailties that are integrated out.
pub(super) struct ComponentwiseMetropolis<'a> {
    model: &'a PosteriorModel,
    scratch: Scratch,
    frailty_updater: Option<FrailtyUpdater<'a>>,
    /// The log prior density at the chain's state, and at the last proposal.
    current_log_prior: f64,
    proposed_log_prior: f64,
    /// The linear predictor before the last proposal.
    previous_eta: Vec<f64>,
}

impl<'a> ComponentwiseMetropolis<'a> {
    pub(super) fn new(model: &'a PosteriorModel) -> Self {
        Self {
            model,
            scratch: model.create_scratch(),
            frailty_updater: FrailtyUpdater::new(model),
            current_log_prior: 0.0,
            proposed_log_prior: 0.0,
            previous_eta: Vec::new(),
        }
    }
}

impl Worker for ComponentwiseMetropolis<'_> {
    fn dimension(&self) -> usize {
        self.model.dimension()
    }

    fn initial(&mut self, rng: &mut ChainRng, position: &mut [f64]) {
        let mut worker = ReparameterisedWorker::new(self.model);
        worker.initial(rng, position);
        let state = worker.compute_state(position);
        position.copy_from_slice(state);
    }

    fn disperse_start(&mut self, chain_index: usize, rng: &mut ChainRng, position: &mut [f64]) {
        // The reparameterisation has no inverse here, so the transformed position is redrawn.
        let mut worker = ReparameterisedWorker::new(self.model);
        worker.initial(rng, position);
        worker.disperse_start(chain_index, rng, position);
        let state = worker.compute_state(position);
        position.copy_from_slice(state);
    }

    fn log_density(&mut self, position: &[f64], gradient: &mut [f64]) -> f64 {
        self.model.log_density(position, &mut self.scratch, gradient)
    }

    fn parameters(&mut self, position: &[f64], values: &mut [f64]) {
        self.model.write_parameters(position, values);
    }

    fn draw_latent_values(&mut self, position: &[f64], rng: &mut ChainRng, values: &mut [f64]) {
        self.model.draw_integrated_frailties(position, &mut self.scratch, rng, values);
    }

    fn evaluate_position(&mut self, position: &[f64]) -> f64 {
        self.model.compute_linear_predictor(position, &mut self.scratch);
        self.current_log_prior = self.model.compute_log_prior(position);
        self.model.compute_log_likelihood(position, &mut self.scratch) + self.current_log_prior
    }

    fn evaluate_proposal(
        &mut self,
        position: &[f64],
        coordinate: usize,
        previous_value: f64,
    ) -> f64 {
        let model = self.model;
        if coordinate < model.coefficient_count() {
            self.previous_eta.clone_from(&self.scratch.eta);
            let step = position[coordinate] - previous_value;
            let get_covariate = model.rows.x.create_column_accessor(coordinate);
            let rows = self.scratch.eta.iter_mut().enumerate();
            rows.for_each(|(row, eta)| *eta += step * get_covariate(row));
        }
        let compute_prior_term = |value: f64| match coordinate < model.fixed_count() {
            true => model.evaluate_fixed_prior(coordinate, value).0,
            false => model.evaluate_frailty_prior(value, 0.0).0,
        };
        self.proposed_log_prior = self.current_log_prior + compute_prior_term(position[coordinate])
            - compute_prior_term(previous_value);
        model.compute_log_likelihood(position, &mut self.scratch) + self.proposed_log_prior
    }

    fn resolve_proposal(&mut self, coordinate: usize, is_accepted: bool) {
        if is_accepted {
            self.current_log_prior = self.proposed_log_prior;
        } else if coordinate < self.model.coefficient_count() {
            std::mem::swap(&mut self.scratch.eta, &mut self.previous_eta);
        }
    }

    fn uses_random_walk(&self, coordinate: usize) -> bool {
        coordinate < self.model.fixed_count() || self.frailty_updater.is_none()
    }

    fn finish_sweep(&mut self, position: &mut [f64], rng: &mut ChainRng) {
        if let Some(updater) = &mut self.frailty_updater {
            updater.update_all(position, &self.scratch.eta, rng);
        }
    }
}
