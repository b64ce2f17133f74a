//! Draws the coefficients of an imputation model from their approximate posterior.

use rand::{RngExt, rngs::ChaCha8Rng};
use rand_distr::StandardNormal;

use crate::{linear_algebra::Cholesky, vector::add_scaled};

/// A normal draw with this `mean`, whose covariance is `scale²` times the inverse of the matrix that
/// `precision` factorises.
pub(super) fn draw_coefficients(
    mean: &[f64],
    precision: &Cholesky,
    scale: f64,
    rng: &mut ChaCha8Rng,
) -> Vec<f64> {
    let normals = Vec::from_iter(mean.iter().map(|_| rng.sample::<f64, _>(StandardNormal)));
    // For the matrix `L L'`, `(L L')⁻¹ L z` has covariance `(L L')⁻¹`.
    let multiply_row = |i: usize| (0..=i).map(|j| precision.get_entry(i, j) * normals[j]).sum();
    let deviation = precision.solve(&Vec::from_iter((0..mean.len()).map(multiply_row)));
    add_scaled(mean, &deviation, scale)
}
