//! The value and derivatives of a log-likelihood, and the Newton step that they give.

use crate::{linear_algebra::Cholesky, matrix::Matrix};

/// A log-likelihood and its derivatives at one point.
#[derive(Debug, Clone)]
pub struct Evaluation<C = Matrix> {
    /// The log-likelihood. It is not finite outside the parameter space.
    pub value: f64,
    /// Its gradient.
    pub gradient: Vec<f64>,
    /// Minus its Hessian, or an approximation such as the expected information.
    pub information: C,
    /// For each parameter, the magnitude of the summands of its diagonal information entry.
    pub magnitude: Vec<f64>,
}

impl Evaluation {
    /// An evaluation whose information involved no cancellation.
    pub fn new(value: f64, gradient: Vec<f64>, information: Matrix) -> Self {
        Self { value, gradient, magnitude: information.diagonal(), information }
    }

    /// The evaluation as a function of the parameters at `free_indices` only.
    #[doc(hidden)]
    pub fn select_parameters(&self, free_indices: &[usize]) -> Self {
        let select = |values: &[f64]| free_indices.iter().map(|&j| values[j]).collect();
        let gradient = select(&self.gradient);
        let magnitude = select(&self.magnitude);
        Self {
            value: self.value,
            gradient,
            information: self.information.select_submatrix_unchecked(free_indices),
            magnitude,
        }
    }
}

impl<C> Evaluation<C> {
    /// The evaluation with its information in another form.
    pub fn map_information<D>(self, convert: impl FnOnce(C) -> D) -> Evaluation<D> {
        let Self { value, gradient, information, magnitude } = self;
        Evaluation { value, gradient, information: convert(information), magnitude }
    }

    pub(crate) fn is_finite(&self) -> bool {
        self.value.is_finite() && self.gradient.iter().all(|derivative| derivative.is_finite())
    }
}

/// Information in any form that can give a Newton step.
pub trait Curvature {
    /// Solves `(information + ridge · I) step = gradient`; `None` if that is not positive definite.
    fn compute_step(&self, gradient: &[f64], ridge: f64) -> Option<Vec<f64>>;
}

impl Curvature for Matrix {
    fn compute_step(&self, gradient: &[f64], ridge: f64) -> Option<Vec<f64>> {
        Some(factorise_with_ridge(self, ridge)?.solve(gradient))
    }
}

/// The Cholesky factor of `information + ridge · I`, if that is positive definite.
pub(crate) fn factorise_with_ridge(information: &Matrix, ridge: f64) -> Option<Cholesky> {
    if ridge == 0.0 {
        return information.cholesky();
    }
    let mut regularised = information.clone();
    for j in 0..regularised.row_count() {
        regularised[(j, j)] += ridge;
    }
    regularised.cholesky()
}
