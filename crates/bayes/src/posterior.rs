//! The traits that a model implements for the samplers.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The MCMC algorithm.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sampler {
    /// The no-U-turn sampler, with a diagonal mass matrix.
    #[default]
    Nuts,
    /// Componentwise random-walk Metropolis, as in Sargent (1998).
    Metropolis,
}

impl fmt::Display for Sampler {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Nuts => "nuts",
            Self::Metropolis => "metropolis",
        })
    }
}

/// The random number generator of one chain.
pub type ChainRng = rand::rngs::ChaCha8Rng;

/// A posterior distribution, shared by the chains.
pub trait Posterior: Sync {
    /// The names of the reported parameters, in the order that [`Worker::parameters`] fills.
    fn names(&self) -> Vec<String>;

    /// The scratch memory of one chain. Each sampler may be given its own parameterisation.
    fn worker(&self, sampler: Sampler) -> impl Worker;
}

/// One chain's evaluator of a [`Posterior`], as a function of an unconstrained position.
///
/// A log density that is not finite rejects the position. The required methods are enough for
/// both samplers; the last five allow incremental updates under [`Sampler::Metropolis`]. One sweep
/// calls [`evaluate_position`](Self::evaluate_position), then
/// [`evaluate_proposal`](Self::evaluate_proposal) and [`resolve_proposal`](Self::resolve_proposal)
/// for each random-walk coordinate, then [`finish_sweep`](Self::finish_sweep).
pub trait Worker {
    /// The length of a position.
    fn dimension(&self) -> usize;

    /// Writes a random initial `position`. It is called again if the log density there is not
    /// finite or, for NUTS, if an element of the gradient is exactly zero.
    fn initial(&mut self, rng: &mut ChainRng, position: &mut [f64]);

    /// Moves the position from [`initial`](Self::initial) so that different chains start near
    /// different modes, if the posterior can have several. `chain_index` counts from 0.
    fn disperse_start(&mut self, chain_index: usize, rng: &mut ChainRng, position: &mut [f64]) {
        let _ = (chain_index, rng, position);
    }

    /// The log density, up to a constant. It overwrites all of `gradient`.
    fn log_density(&mut self, position: &[f64], gradient: &mut [f64]) -> f64;

    /// Writes the reported parameters to `values`. `position` need not be the last one evaluated.
    fn parameters(&mut self, position: &[f64], values: &mut [f64]);

    /// Overwrites those of `values` that are integrated out of the density, with a draw conditional
    /// on `position`. It is called after [`parameters`](Self::parameters) for each retained draw.
    fn draw_latent_values(&mut self, position: &[f64], rng: &mut ChainRng, values: &mut [f64]) {
        let _ = (position, rng, values);
    }

    /// The log density without its gradient. A worker that caches partial sums recomputes them here.
    fn evaluate_position(&mut self, position: &[f64]) -> f64 {
        self.log_density(position, &mut vec![0.0; position.len()])
    }

    /// The log density at `position`, which is the chain's state except that `coordinate` has
    /// changed from `previous_value`. It must omit the same constant as
    /// [`evaluate_position`](Self::evaluate_position).
    fn evaluate_proposal(
        &mut self,
        position: &[f64],
        coordinate: usize,
        previous_value: f64,
    ) -> f64 {
        let _ = (coordinate, previous_value);
        self.evaluate_position(position)
    }

    /// Commits the last proposal if `is_accepted`, and otherwise rolls it back.
    fn resolve_proposal(&mut self, coordinate: usize, is_accepted: bool) {
        let _ = (coordinate, is_accepted);
    }

    /// Whether `coordinate` has random-walk updates. The others are updated by
    /// [`finish_sweep`](Self::finish_sweep).
    fn uses_random_walk(&self, coordinate: usize) -> bool {
        let _ = coordinate;
        true
    }

    /// Runs model-specific Gibbs or Metropolis-Hastings steps, which may change any coordinate.
    fn finish_sweep(&mut self, position: &mut [f64], rng: &mut ChainRng) {
        let _ = (position, rng);
    }
}
