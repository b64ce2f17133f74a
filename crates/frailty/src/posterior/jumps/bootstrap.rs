//! One event time of the binomial form of the Bayesian bootstrap.
//!
//! Given the jump `h`, an event of risk `r` contributes `1 − exp(−r h)` and a survivor `exp(−r h)`.
//! The variable of integration is `u = ln(h S)`, where `S` sums the survivors' risks.

use clinfit_core::kernel::{exp, exp_m1, ln};

use crate::unimodal::{BLOCK_LENGTH, NodeBlock, UnimodalDensity};

/// The range of a hazard within which its exponential and its logarithm are finite.
const MIN_HAZARD: f64 = 1e-300;
const MAX_HAZARD: f64 = 700.0;

/// The density of `u` at one event time.
pub(super) struct JumpDensity<'a> {
    /// Each event's risk, without its frequency.
    pub(super) risks: &'a [f64],
    pub(super) frequencies: &'a [f64],
    /// `S`, on the scale of `risks`.
    pub(super) survivor_sum: f64,
    /// `u − ln h` under the prior `1 / (1 − exp(−h))`, or `None` under the prior `1 / h`.
    pub(super) log_scale: Option<f64>,
}

/// The derivative of `ln(1 − exp(−hazard))` in `ln(hazard)`.
#[inline(always)]
pub(super) fn compute_event_score(hazard: f64) -> f64 {
    let hazard = hazard.clamp(MIN_HAZARD, MAX_HAZARD);
    hazard / exp_m1(hazard)
}

/// [`compute_event_score`], and the negative of its derivative in `ln(hazard)`.
#[inline(always)]
fn compute_event_derivatives(hazard: f64) -> (f64, f64) {
    let score = compute_event_score(hazard);
    (score, score * (hazard.min(MAX_HAZARD) + score - 1.0))
}

impl JumpDensity<'_> {
    /// Each event's risk divided by `S`, and its frequency.
    #[inline(always)]
    pub(super) fn iter_events(&self) -> impl Iterator<Item = (f64, f64)> {
        let factor = self.survivor_sum.recip();
        (self.risks.iter().zip(self.frequencies)).map(move |(risk, &count)| (risk * factor, count))
    }
}

impl UnimodalDensity for JumpDensity<'_> {
    /// One event gives a skewed density, which this step integrates to about 1e-7.
    const MAX_STEP: f64 = 0.5;

    /// An event's score lies between `1 − hazard / 2` and 1, and the prior's between 0 and 1.
    fn bracket_mode(&self) -> (f64, f64) {
        let event_count: f64 = self.frequencies.iter().sum();
        let ratio_sum: f64 = self.iter_events().map(|(ratio, count)| ratio * count).sum();
        ((event_count / (1.0 + 0.5 * ratio_sum)).ln(), event_count.ln_1p())
    }

    #[inline(always)]
    fn compute_derivatives(&self, u: f64) -> (f64, f64) {
        let scaled_jump = exp(u);
        let mut score = -scaled_jump;
        let mut curvature = scaled_jump;
        for (ratio, count) in self.iter_events() {
            let (event_score, event_curvature) = compute_event_derivatives(ratio * scaled_jump);
            score += count * event_score;
            curvature += count * event_curvature;
        }
        if let Some(log_scale) = self.log_scale {
            let (unit_score, unit_curvature) = compute_event_derivatives(exp(u - log_scale));
            score += 1.0 - unit_score;
            curvature -= unit_curvature;
        }
        (score, curvature)
    }

    #[inline(always)]
    fn compute_log_densities(&self, nodes: &NodeBlock) -> NodeBlock {
        let mut scaled_jumps = [0.0; BLOCK_LENGTH];
        let mut values = [0.0; BLOCK_LENGTH];
        for lane in 0..BLOCK_LENGTH {
            scaled_jumps[lane] = exp(nodes[lane]);
            values[lane] = -scaled_jumps[lane];
        }
        for (ratio, count) in self.iter_events() {
            for lane in 0..BLOCK_LENGTH {
                values[lane] += count * ln(-exp_m1(-ratio * scaled_jumps[lane]));
            }
        }
        if let Some(log_scale) = self.log_scale {
            for lane in 0..BLOCK_LENGTH {
                let log_jump = (nodes[lane] - log_scale).max(-MAX_HAZARD);
                values[lane] += log_jump - ln(-exp_m1(-exp(log_jump)));
            }
        }
        values
    }
}
