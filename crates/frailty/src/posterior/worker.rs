//! The implementation of the sampler traits, which dispatches to the worker of each sampler.

use clinfit_bayes::{ChainRng, Posterior, Sampler, Worker};

use super::{
    metropolis::ComponentwiseMetropolis, model::PosteriorModel,
    reparameterisation::ReparameterisedWorker,
};

/// The worker of either sampler.
enum SamplerWorker<'a> {
    Nuts(Box<ReparameterisedWorker<'a>>),
    Metropolis(Box<ComponentwiseMetropolis<'a>>),
}

macro_rules! delegate_methods {
    ($($method:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        fn $method(&mut self, $($argument: $type),*) -> $result {
            match self {
                Self::Nuts(worker) => worker.$method($($argument),*),
                Self::Metropolis(worker) => worker.$method($($argument),*),
            }
        }
    )*};
}

impl Worker for SamplerWorker<'_> {
    fn dimension(&self) -> usize {
        match self {
            Self::Nuts(worker) => worker.dimension(),
            Self::Metropolis(worker) => worker.dimension(),
        }
    }

    fn uses_random_walk(&self, coordinate: usize) -> bool {
        matches!(self, Self::Metropolis(worker) if worker.uses_random_walk(coordinate))
    }

    delegate_methods! {
        initial(rng: &mut ChainRng, position: &mut [f64]) -> ();
        disperse_start(chain_index: usize, rng: &mut ChainRng, position: &mut [f64]) -> ();
        log_density(position: &[f64], gradient: &mut [f64]) -> f64;
        parameters(position: &[f64], values: &mut [f64]) -> ();
        draw_latent_values(position: &[f64], rng: &mut ChainRng, values: &mut [f64]) -> ();
        evaluate_position(position: &[f64]) -> f64;
        evaluate_proposal(position: &[f64], coordinate: usize, previous_value: f64) -> f64;
        resolve_proposal(coordinate: usize, is_accepted: bool) -> ();
        finish_sweep(position: &mut [f64], rng: &mut ChainRng) -> ();
    }
}

impl Posterior for PosteriorModel {
    fn names(&self) -> Vec<String> {
        self.names.clone()
    }

    fn worker(&self, sampler: Sampler) -> impl Worker {
        match sampler {
            Sampler::Nuts => SamplerWorker::Nuts(Box::new(ReparameterisedWorker::new(self))),
            Sampler::Metropolis => {
                SamplerWorker::Metropolis(Box::new(ComponentwiseMetropolis::new(self)))
            }
        }
    }
}
