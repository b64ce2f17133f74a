//! Quadrature and exact sampling of a one-dimensional unimodal density.

use clinfit_bayes::{ChainRng, rand::RngExt};
use clinfit_core::kernel::exp;

/// The number of nodes that are evaluated together, so that the density can be vectorised.
pub(crate) const BLOCK_LENGTH: usize = 8;
/// The step between nodes in standard deviations. For a normal density the error is below 1e-13.
const STEP_FACTOR: f64 = 0.8;
/// The grid ends where the density is below this fraction of its maximum.
const MIN_RELATIVE_DENSITY: f64 = 1e-9;
/// The maximum number of blocks on each side of the mode.
const MAX_BLOCK_COUNT: usize = 400;
const MAX_MODE_ITERATIONS: usize = 200;
/// The tolerance of the mode, in standard deviations.
const MODE_TOLERANCE: f64 = 1e-6;
/// Most proposals are accepted, so only a density that is not finite reaches this limit.
const MAX_PROPOSAL_COUNT: usize = 10_000;

pub(crate) type NodeBlock = [f64; BLOCK_LENGTH];

/// A density on the real line with one mode.
pub(crate) trait UnimodalDensity {
    /// The upper bound on the step between nodes.
    const MAX_STEP: f64;

    /// A lower and an upper bound on the mode.
    fn bracket_mode(&self) -> (f64, f64);

    /// The first derivative of the log density at `x`, and the negative of the second.
    fn compute_derivatives(&self, x: f64) -> (f64, f64);

    /// The log density at each of `nodes`, up to a constant.
    fn compute_log_densities(&self, nodes: &NodeBlock) -> NodeBlock;
}

/// The mode and the curvature there, by Newton's method with bisection as a safeguard.
fn find_mode(density: &impl UnimodalDensity) -> (f64, f64) {
    let (mut low, mut high) = density.bracket_mode();
    let mut mode = low;
    for _ in 0..MAX_MODE_ITERATIONS {
        let (score, curvature) = density.compute_derivatives(mode);
        if score.is_nan() || score.abs() <= MODE_TOLERANCE * curvature.sqrt() {
            return (mode, curvature);
        }
        *(if score > 0.0 { &mut low } else { &mut high }) = mode;
        let proposal = mode + score / curvature;
        mode = if proposal > low && proposal < high { proposal } else { low.midpoint(high) };
    }
    (mode, density.compute_derivatives(mode).1)
}

/// Equally spaced nodes for the trapezoid rule. The first node is the mode.
#[derive(Default)]
pub(crate) struct DensityGrid {
    pub(crate) nodes: Vec<f64>,
    /// The density at each node, divided by that at the mode.
    pub(crate) weights: Vec<f64>,
    pub(crate) total_weight: f64,
    step: f64,
    max_log_density: f64,
}

impl DensityGrid {
    /// Replaces the nodes by those of `density`, and returns the log of its integral.
    #[inline(always)]
    pub(crate) fn integrate<D: UnimodalDensity>(&mut self, density: &D) -> f64 {
        let (mode, curvature) = find_mode(density);
        self.step = (STEP_FACTOR / curvature.sqrt()).min(D::MAX_STEP);
        self.nodes.clear();
        self.weights.clear();
        for (first_node, step) in [(mode, self.step), (mode - self.step, -self.step)] {
            for block_index in 0..MAX_BLOCK_COUNT {
                let nodes: NodeBlock = std::array::from_fn(|lane| {
                    first_node + step * (block_index * BLOCK_LENGTH + lane) as f64
                });
                let mut weights = density.compute_log_densities(&nodes);
                if self.nodes.is_empty() {
                    self.max_log_density = weights[0];
                }
                for weight in &mut weights {
                    *weight = exp(*weight - self.max_log_density);
                }
                self.nodes.extend(nodes);
                self.weights.extend(weights);
                let last_weight = weights[BLOCK_LENGTH - 1];
                if last_weight < MIN_RELATIVE_DENSITY || last_weight.is_nan() {
                    break;
                }
            }
        }
        self.total_weight = self.weights.iter().sum();
        self.max_log_density + (self.step * self.total_weight).ln()
    }

    /// The expectation of `function` under the last integrated density.
    #[inline(always)]
    pub(crate) fn compute_mean(&self, function: impl Fn(f64) -> f64) -> f64 {
        let terms = self.nodes.iter().zip(&self.weights);
        terms.map(|(&node, weight)| weight * function(node)).sum::<f64>() / self.total_weight
    }

    /// A draw from `density` by rejection, or NaN if it is not finite. The density at a node bounds
    /// that in the adjacent cell away from the mode.
    pub(crate) fn draw_sample(
        &mut self,
        density: &impl UnimodalDensity,
        rng: &mut ChainRng,
    ) -> f64 {
        if !self.integrate(density).is_finite() {
            return f64::NAN;
        }
        let mode = self.nodes[0];
        for _ in 0..MAX_PROPOSAL_COUNT {
            // The mode has a cell on each side, so the lower one has the extra weight of 1.
            let target = rng.random::<f64>() * (self.total_weight + 1.0);
            let (node, bound, direction) = match find_weighted_index(&self.weights, target) {
                Some(index) => {
                    (self.nodes[index], self.weights[index], (self.nodes[index] - mode).signum())
                }
                None => (mode, 1.0, -1.0),
            };
            let proposal = node + direction * self.step * rng.random::<f64>();
            let log_density = density.compute_log_densities(&[proposal; BLOCK_LENGTH])[0];
            if rng.random::<f64>() * bound < (log_density - self.max_log_density).exp() {
                return proposal;
            }
        }
        f64::NAN
    }
}

/// The first index at which the cumulative sum of `weights` exceeds `target`.
fn find_weighted_index(weights: &[f64], mut target: f64) -> Option<usize> {
    weights.iter().position(|weight| {
        target -= weight;
        target < 0.0
    })
}
