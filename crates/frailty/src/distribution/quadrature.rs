//! The likelihood of a group with a log-normal frailty, by adaptive Gauss-Hermite quadrature.

use std::sync::LazyLock;

use clinfit_core::kernel::exp_m1;

use super::group::GroupIntegral;

const NODE_COUNT: usize = 64;
/// The step of the scan for sign changes, which is below the spacing of the nodes.
const SCAN_STEP: f64 = 0.125;
const BISECTION_COUNT: usize = 56;
/// A Newton step for the mode is about 1 until it is near, and `ln(f64::MAX)` is 710.
const MAX_MODE_ITERATIONS: usize = 750;
const MODE_TOLERANCE: f64 = 1e-9;

/// Each node `z` for a standard normal density, with its weight times `exp(z² / 2)`.
static RULE: LazyLock<Vec<(f64, f64)>> = LazyLock::new(compute_rule);

/// The orthonormal Hermite polynomials of degrees `NODE_COUNT` and `NODE_COUNT − 1` at `z`.
fn evaluate_hermite(z: f64) -> (f64, f64) {
    (0..NODE_COUNT).map(|degree| degree as f64).fold((1.0, 0.0), |(current, previous), degree| {
        ((z * current - degree.sqrt() * previous) / (degree + 1.0).sqrt(), current)
    })
}

fn compute_rule() -> Vec<(f64, f64)> {
    let is_positive = |z: f64| evaluate_hermite(z).0 > 0.0;
    let starts = (0..).map(|step| f64::from(step) * SCAN_STEP);
    let brackets = starts.filter(|&z| is_positive(z) != is_positive(z + SCAN_STEP));
    let mut rule = Vec::with_capacity(NODE_COUNT);
    for mut node in brackets.take(NODE_COUNT / 2) {
        let left_sign = is_positive(node);
        let mut width = SCAN_STEP;
        for _ in 0..BISECTION_COUNT {
            width *= 0.5;
            if is_positive(node + width) == left_sign {
                node += width;
            }
        }
        let weight =
            (0.5 * node * node).exp() / (NODE_COUNT as f64 * evaluate_hermite(node).1.powi(2));
        rule.extend([(-node, weight), (node, weight)]);
    }
    rule
}

/// The root of `w + variance · (hazard · exp(w) − event_count)`. The function is convex, so
/// Newton's method converges from the upper bound at which it starts.
fn find_mode(variance: f64, event_count: f64, hazard: f64) -> f64 {
    let mut mode = (variance * event_count).min((event_count / hazard).ln().max(0.0));
    for _ in 0..MAX_MODE_ITERATIONS {
        let expected = hazard * mode.exp();
        let step = (mode + variance * (expected - event_count)) / (1.0 + variance * expected);
        mode -= step;
        if step.abs() < MODE_TOLERANCE || step.is_nan() {
            break;
        }
    }
    mode
}

pub(super) fn integrate_log_normal(variance: f64, event_count: f64, hazard: f64) -> GroupIntegral {
    let mode = find_mode(variance, event_count, hazard);
    let modal_frailty = mode.exp();
    let expected = hazard * modal_frailty;
    let shrinkage = (1.0 + variance * expected).recip();
    let sd = (variance * shrinkage).sqrt();
    // The sums of the weights times 1, `excess` and its square.
    let mut sums = [0.0; 3];
    for &(node, weight) in RULE.iter() {
        let shift = sd * node;
        let excess = exp_m1(shift);
        let term = weight * (-expected * (excess - shift) - 0.5 * shrinkage * node * node).exp();
        sums[0] += term;
        sums[1] += term * excess;
        sums[2] += term * excess * excess;
    }
    let mean_excess = sums[1] / sums[0];
    let mean = modal_frailty * (1.0 + mean_excess);
    let frailty_variance = modal_frailty.powi(2) * (sums[2] / sums[0] - mean_excess.powi(2));
    let log_peak = event_count * mode - expected - 0.5 * mode * mode / variance;
    // The normal density solves the heat equation, which gives a derivative that is finite at 0.
    let residual = event_count - hazard * mean;
    GroupIntegral {
        log_value: log_peak + (shrinkage.sqrt() * sums[0]).ln(),
        frailty_mean: mean,
        frailty_variance,
        theta_derivative: 0.5 * (residual.powi(2) + hazard * (hazard * frailty_variance - mean)),
    }
}
