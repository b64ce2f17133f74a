//! Tests of the logit models against closed forms, numerical derivatives and equivalent models.

mod binary;
mod bounded_links;
mod categorical;
mod inputs;
mod large_inputs;
mod sampling_design;
mod scoring;
mod selection;

use clinfit_logit::{Design, Link};
use clinfit_testing::{create_rng, draw_uniforms};

const LINKS: [Link; 3] = [Link::Logit, Link::Probit, Link::Cloglog];

/// Simulates a latent score that depends on `a` and `b` but not on `noise`, and returns it with the
/// design.
fn simulate_latent_data(seed: u64, row_count: usize) -> (Vec<f64>, Design) {
    let mut rng = create_rng(seed);
    let [a, b, noise, error] = [(); 4].map(|()| draw_uniforms(&mut rng, row_count));
    let b: Vec<f64> = b.iter().map(|b| b.round()).collect();
    let latent =
        (0..row_count).map(|i| 3.0 * a[i] - b[i] - 1.0 + Link::Logit.quantile(error[i])).collect();
    (latent, Design::from_columns([("a", a), ("b", b), ("noise", noise)]).unwrap())
}

fn dichotomise(latent: &[f64]) -> Vec<f64> {
    latent.iter().map(|&score| f64::from(score > 0.0)).collect()
}
