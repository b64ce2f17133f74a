//! The preconditioned conjugate gradient method.

use std::mem;

use crate::vector::{axpy, dot};

const MAX_ITERATIONS: usize = 2000;

/// Solves `A x = right_side` to a relative `tolerance` in the preconditioned residual norm, where
/// `multiply` applies `A`. Returns `None` if `A` is not positive definite or the iteration limit is
/// reached.
pub fn solve_by_conjugate_gradients(
    right_side: &[f64],
    tolerance: f64,
    mut multiply: impl FnMut(&[f64]) -> Vec<f64>,
    precondition: impl Fn(&[f64]) -> Vec<f64>,
) -> Option<Vec<f64>> {
    let mut solution = vec![0.0; right_side.len()];
    let mut residual = right_side.to_vec();
    let mut direction = precondition(&residual);
    let mut squared_norm = dot(&residual, &direction);
    let target_squared_norm = squared_norm * tolerance * tolerance;
    for _ in 0..MAX_ITERATIONS {
        if squared_norm <= target_squared_norm {
            return Some(solution);
        }
        let product = multiply(&direction);
        let step_length = squared_norm / dot(&direction, &product);
        if !(step_length > 0.0 && step_length.is_finite()) {
            return None;
        }
        axpy(step_length, &direction, &mut solution);
        axpy(-step_length, &product, &mut residual);
        let mut next_direction = precondition(&residual);
        let previous_squared_norm =
            mem::replace(&mut squared_norm, dot(&residual, &next_direction));
        axpy(squared_norm / previous_squared_norm, &direction, &mut next_direction);
        direction = next_direction;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn solves_positive_definite_system() {
        let multiply = |x: &[f64]| vec![4.0 * x[0] + x[1], x[0] + 3.0 * x[1]];
        let solution =
            solve_by_conjugate_gradients(&[1.0, 2.0], 1e-12, multiply, <[f64]>::to_vec).unwrap();
        assert!((solution[0] - 1.0 / 11.0).abs() < 1e-12);
        assert!((solution[1] - 7.0 / 11.0).abs() < 1e-12);
    }

    #[test]
    fn rejects_negative_curvature() {
        assert_eq!(
            solve_by_conjugate_gradients(&[1.0], 1e-12, |x| vec![-x[0]], <[f64]>::to_vec),
            None
        );
    }
}
