//! The execution of one chain, in resumable stages.

use std::cell::RefCell;

use clinfit_core::{Error, ErrorKind, Result};
use rand::SeedableRng;

use crate::{
    draws::ChainDraws,
    metropolis, nuts,
    posterior::{ChainRng, Posterior, Sampler, Worker},
    transition::TransitionKernel,
};

const MAX_START_ATTEMPTS: usize = 100;

/// The settings of one stage of a run, common to all chains.
#[derive(Clone, Copy)]
pub(crate) struct Stage {
    pub(crate) sampler: Sampler,
    pub(crate) warmup: usize,
    pub(crate) draw_count: usize,
    pub(crate) parameter_count: usize,
    pub(crate) target_acceptance: f64,
}

/// The state of a chain that persists between stages.
///
/// The sampler of `nuts-rs` is not `Send`, so only the `position` of NUTS persists, and its
/// adaptation is repeated in each stage.
pub(crate) struct ChainState {
    index: usize,
    rng: ChainRng,
    position: Option<Vec<f64>>,
    step_sizes: Option<Vec<f64>>,
}

impl ChainState {
    pub(crate) fn new(seed: u64, index: usize) -> Self {
        let mut rng = ChainRng::seed_from_u64(seed);
        rng.set_stream(index as u64);
        Self { index, rng, position: None, step_sizes: None }
    }

    /// The warm-up iterations that `stage` needs from this state.
    pub(crate) fn count_warmup(&self, stage: Stage) -> usize {
        if self.step_sizes.is_some() { 0 } else { stage.warmup }
    }

    /// Runs one stage, calling `on_iteration` after each iteration.
    pub(crate) fn run_stage(
        &mut self,
        posterior: &impl Posterior,
        stage: Stage,
        on_iteration: &impl Fn() -> Result<()>,
    ) -> Result<ChainDraws> {
        // `kernel` and this loop each borrow `worker` mutably, at different times.
        let worker = RefCell::new(posterior.worker(stage.sampler));
        let (mut kernel, mut position) = self.start_kernel(&worker, stage)?;
        for _ in 0..self.count_warmup(stage) {
            kernel.run_iteration(&mut position, &mut self.rng)?;
            on_iteration()?;
        }
        let mut chain = ChainDraws::new(vec![0.0; stage.parameter_count * stage.draw_count]);
        let mut values = vec![0.0; stage.parameter_count];
        for draw_index in 0..stage.draw_count {
            let transition = kernel.run_iteration(&mut position, &mut self.rng)?;
            chain.divergence_count += usize::from(transition.is_divergent);
            chain.max_depth_count += usize::from(transition.is_at_max_depth);
            worker.borrow_mut().parameters(&position, &mut values);
            worker.borrow_mut().draw_latent_values(&position, &mut self.rng, &mut values);
            for (series, value) in chain.values.chunks_exact_mut(stage.draw_count).zip(&values) {
                series[draw_index] = *value;
            }
            on_iteration()?;
        }
        self.step_sizes = kernel.export_step_sizes();
        self.position = Some(position);
        Ok(chain)
    }

    /// A kernel at the chain's last position, or else at the first valid initial position.
    fn start_kernel<'a>(
        &mut self,
        worker: &'a RefCell<impl Worker>,
        stage: Stage,
    ) -> Result<(Box<dyn TransitionKernel + 'a>, Vec<f64>)> {
        let dimension = worker.borrow().dimension();
        if dimension == 0 {
            return Err(Error::data("the model has no parameters to sample"));
        }
        for attempt in 0..MAX_START_ATTEMPTS {
            let position = self.position.take().unwrap_or_else(|| {
                let mut position = vec![0.0; dimension];
                let mut worker = worker.borrow_mut();
                worker.initial(&mut self.rng, &mut position);
                if attempt < MAX_START_ATTEMPTS / 2 {
                    worker.disperse_start(self.index, &mut self.rng, &mut position);
                }
                position
            });
            let warmup = self.count_warmup(stage);
            let kernel = match stage.sampler {
                Sampler::Nuts => nuts::create_kernel(
                    worker,
                    &position,
                    warmup,
                    stage.target_acceptance,
                    &mut self.rng,
                ),
                Sampler::Metropolis => {
                    metropolis::create_kernel(worker, &position, warmup, self.step_sizes.as_deref())
                }
            };
            if let Some(kernel) = kernel {
                return Ok((kernel, position));
            }
        }
        let problem = format!(
            "the log posterior density or its gradient is invalid at all {MAX_START_ATTEMPTS} initial \
             positions"
        );
        Err(Error::new(ErrorKind::Convergence, problem)
            .remedy("Check the priors, and the data for extreme values"))
    }
}
