//! Data augmentation: given a draw of the jumps, the groups' frailties are independent.
//!
//! Each row then contributes `r^d · exp(−r · hazard)` for its risk `r`, so one pass over the rows
//! serves the updates of all groups.

use clinfit_bayes::{ChainRng, rand::RngExt};
use clinfit_survival::Ties;
use rand_distr::{Exp1, Gamma};

use super::{JumpLikelihood, JumpPrior, MIN_RISK_SUM};
use crate::unimodal::DensityGrid;

/// A draw of the cumulative baseline hazard over each position's time at risk.
pub(in crate::posterior) struct Exposures {
    /// The linear predictor at which `hazards` apply.
    pub(in crate::posterior) shift: f64,
    /// Each position's hazard, times its frequency.
    pub(in crate::posterior) hazards: Vec<f64>,
}

impl JumpLikelihood {
    /// Draws the exposures given `eta`. Returns `None` if a risk sum underflows.
    pub(in crate::posterior) fn draw_exposures(
        &self,
        eta: &[f64],
        rng: &mut ChainRng,
    ) -> Option<Exposures> {
        let sums = self.compute_risk_sums(eta)?;
        let weight = self.scale_prior_weight(&sums);
        let mut grid = DensityGrid::default();
        let mut jumps = vec![0.0; self.shapes.len()];
        // The mean hazard of each event's repeats at its own time.
        let mut event_hazards = vec![0.0; eta.len()];
        for (time_index, positions) in self.index.event_positions.iter().enumerate() {
            if self.is_omitted(time_index) {
                continue;
            }
            let survivor_sum = sums.survivor_sums[time_index];
            let event_sum = sums.event_sums[time_index];
            let shape = self.shapes[time_index];
            let inverse_scale = weight + survivor_sum + event_sum;
            if inverse_scale < MIN_RISK_SUM {
                return None;
            }
            let jump = &mut jumps[time_index];
            if let Some(density) = self.create_density(&sums, time_index) {
                *jump = grid.draw_sample(&density, rng).exp() / survivor_sum;
                for position in positions.clone() {
                    let count = self.frequencies[position];
                    event_hazards[position] =
                        draw_event_hazard(sums.risks[position], *jump, count, rng);
                }
            } else if shape == 1.0 || matches!(self.prior, JumpPrior::Partial(Ties::Efron)) {
                // Each of Efron's denominators `D` is the rate of one exponential variable.
                let mut event_hazard = 0.0;
                for remaining_count in 1..=shape as u64 {
                    let fraction = remaining_count as f64 / shape;
                    let part =
                        rng.sample::<f64, _>(Exp1) / (weight + survivor_sum + fraction * event_sum);
                    *jump += part;
                    event_hazard += fraction * part;
                }
                event_hazards[positions.clone()].fill(event_hazard);
            } else {
                *jump = rng.sample(Gamma::new(shape, 1.0).ok()?) / inverse_scale;
                event_hazards[positions.clone()].fill(*jump);
            }
        }
        let mut hazards = self.index.sum_by_position(jumps);
        for (position, hazard) in hazards.iter_mut().enumerate() {
            *hazard = self.frequencies[position] * (*hazard + event_hazards[position]);
        }
        let is_finite = hazards.iter().all(|hazard| hazard.is_finite());
        is_finite.then_some(Exposures { shift: sums.shift, hazards })
    }
}

/// The mean of `count` exponential variables of rate `risk`, each truncated at `jump`. Their
/// density integrates to the bootstrap's `1 − exp(−risk · jump)`.
fn draw_event_hazard(risk: f64, jump: f64, count: f64, rng: &mut ChainRng) -> f64 {
    let negative_probability = (-risk * jump).exp_m1();
    let draws = (0..count as u64).map(|_| -(rng.random::<f64>() * negative_probability).ln_1p());
    draws.sum::<f64>() / (risk * count)
}
