//! The roughness penalty `κ ∫ h''²` of a spline baseline.

use clinfit_core::{
    Matrix,
    kernel::{axpy, dot},
};

/// The penalty as a function of the scaled coefficients, followed by the spline coefficients.
#[derive(Debug)]
pub(super) struct Roughness {
    pub(super) smoothing: f64,
    /// For each stratum, the matrix `R` for which the integral is `|R c|²`.
    pub(super) roots: Vec<Matrix>,
    /// The scaled and centred covariates at which the hazard is penalised.
    pub(super) covariates: Vec<f64>,
}

/// The penalty at one point.
#[derive(Debug)]
pub(super) struct RoughnessPoint<'a> {
    roughness: &'a Roughness,
    /// The smoothing times the squared relative risk.
    weight: f64,
    pub(super) value: f64,
    pub(super) gradient: Vec<f64>,
}

impl Roughness {
    /// `|R c|²` and its gradient, which is also the Hessian times `c`.
    pub(super) fn evaluate_form(&self, spline_coefficients: &[f64]) -> (f64, Vec<f64>) {
        let width = spline_coefficients.len() / self.roots.len();
        let mut value = 0.0;
        let mut gradient = vec![0.0; spline_coefficients.len()];
        let blocks = spline_coefficients.chunks(width).zip(gradient.chunks_mut(width));
        for (root, (coefficients, gradient)) in self.roots.iter().zip(blocks) {
            for (i, product) in root.multiply_vector(coefficients).into_iter().enumerate() {
                value += product * product;
                axpy(2.0 * product, root.row(i), gradient);
            }
        }
        (value, gradient)
    }

    pub(super) fn evaluate_penalty(&self, parameters: &[f64]) -> RoughnessPoint<'_> {
        let (beta, spline_coefficients) = parameters.split_at(self.covariates.len());
        let weight = self.smoothing * (2.0 * dot(&self.covariates, beta)).exp();
        let (form, form_gradient) = self.evaluate_form(spline_coefficients);
        let value = weight * form;
        let beta_gradient = self.covariates.iter().map(|x| 2.0 * value * x);
        let gradient = beta_gradient.chain(form_gradient.iter().map(|entry| weight * entry));
        RoughnessPoint { roughness: self, weight, value, gradient: gradient.collect() }
    }
}

impl RoughnessPoint<'_> {
    /// The smoothing that gives this penalty at the covariates' means, divided by the stated one.
    pub(super) fn compute_weight_ratio(&self) -> f64 {
        if self.roughness.smoothing > 0.0 { self.weight / self.roughness.smoothing } else { 1.0 }
    }

    /// The Hessian of the penalty times `direction`.
    pub(super) fn multiply_hessian(&self, direction: &[f64]) -> Vec<f64> {
        let covariates = &self.roughness.covariates;
        let (beta_direction, spline_direction) = direction.split_at(covariates.len());
        let log_weight_change = 2.0 * dot(covariates, beta_direction);
        let value_change = dot(&self.gradient, direction);
        let mut product = Vec::from_iter(covariates.iter().map(|x| 2.0 * value_change * x));
        let form_product = self.roughness.evaluate_form(spline_direction).1;
        for (entry, slope) in form_product.iter().zip(&self.gradient[covariates.len()..]) {
            product.push(self.weight * entry + log_weight_change * slope);
        }
        product
    }
}
