//! A row model as a [`Model`], on rows in memory or in partitions.

use super::likelihood::{RowModel, SharedData};
use crate::{
    error::Result,
    kernel::{axpy, zeros},
    matrix::Matrix,
    model::{Model, Parameter, Role, Subsample, approximate_ln_determinant_gradient},
    optimise::Evaluation,
};

impl RowModel {
    fn has_single_predictor(&self) -> bool {
        self.predictor_count() == 1 && self.layout.separate.column_count() == 0
    }
}

impl Model for RowModel {
    fn parameters(&self) -> &[Parameter] {
        &self.layout.parameters
    }

    fn evaluate(&self, theta: &[f64]) -> Evaluation {
        if self.is_partitioned() {
            return self.reduce_evaluation(theta);
        }
        self.accumulate_derivatives(theta, true, 1).into_evaluation(&self.layout, &self.data.pairs)
    }

    fn compute_gradient(&self, theta: &[f64]) -> Option<Vec<f64>> {
        // Over partitions the number of passes sets the cost, and Newton steps need the fewest.
        (!self.is_partitioned())
            .then(|| self.accumulate_derivatives(theta, false, 1).to_gradient(&self.layout))
    }

    fn evaluate_sample(&self, theta: &[f64]) -> Option<(Evaluation, f64)> {
        let column_count = self.layout.shared.column_count() + self.layout.separate.column_count();
        let sample = Subsample::new(self.data.design.row_count(), column_count)?;
        let sums = self.accumulate_derivatives(theta, true, sample.block_stride);
        Some((sums.into_evaluation(&self.layout, &self.data.pairs), sample.compute_weight()))
    }

    fn with_columns(&self, columns: &[usize]) -> Box<dyn Model> {
        Box::new(self.select_columns(columns))
    }

    fn compute_initial_values(&self) -> (Vec<f64>, bool) {
        let SharedData { structure, design, .. } = &*self.data;
        let offset = structure.sign * design.summarise_offset()[1];
        let mut theta = vec![0.0; self.layout.parameters.len()];
        for (k, index) in self.layout.intercept_indices.iter().enumerate() {
            let shift = if k < structure.equations.len() { offset } else { 0.0 };
            if let Some(j) = *index {
                theta[j] = structure.start[k] - shift;
            }
        }
        (theta, structure.start_is_exact && design.offset().is_none())
    }

    fn visit_row_scores(&self, theta: &[f64], visit: &mut dyn FnMut(&[f64])) -> Result<()> {
        if theta.is_empty() {
            return Ok(());
        }
        self.data.design.require_rows("row scores")?;
        let scores = self.collect_predictor_columns(theta, true);
        let mut total = zeros(self.data.design.row_count());
        for score in scores[..self.equation_count()].iter() {
            axpy(1.0, score, &mut total);
        }
        let mut column = zeros(total.len());
        for (index, parameter) in self.layout.parameters.iter().enumerate() {
            let (x, indices, score) = match parameter.role {
                Role::Intercept(k) | Role::Ancillary(k) => {
                    visit(&scores[k]);
                    continue;
                }
                Role::Slope { predictor: None, .. } => {
                    (&self.layout.shared, &self.layout.shared_indices, &total)
                }
                Role::Slope { predictor: Some(k), .. } => {
                    (&self.layout.separate, &self.layout.separate_indices[k], &scores[k])
                }
            };
            let x = x.create_column_accessor(indices.partition_point(|&other| other < index));
            for (row, out) in column.iter_mut().enumerate() {
                *out = x(row) * score[row];
            }
            visit(&column);
        }
        Ok(())
    }

    fn compute_score_products(&self, theta: &[f64]) -> Option<Matrix> {
        if self.is_partitioned() {
            return self.reduce_score_products(theta);
        }
        let design = &self.data.design;
        if !self.has_single_predictor() || design.clusters().or(design.subjects()).is_some() {
            return None;
        }
        // Each row is a unit, or as many as its frequency, so the products are a Gram matrix.
        let mut weights = self.collect_predictor_columns(theta, true).swap_remove(0);
        for (row, weight) in weights.iter_mut().enumerate() {
            *weight *= *weight / design.frequencies().map_or(1.0, |counts| counts[row]);
        }
        Some(self.to_covariates().compute_gram(&weights))
    }

    fn accepts_strata(&self) -> bool {
        self.data.family.accepts_strata()
    }

    fn is_information_observed(&self) -> bool {
        self.data.family.is_information_observed()
    }

    fn compute_ln_determinant_gradient(&self, theta: &[f64], inverse: &Matrix) -> Vec<f64> {
        if self.is_partitioned() {
            return self.reduce_ln_determinant_gradient(theta, inverse);
        }
        let slopes = self
            .has_single_predictor()
            .then(|| {
                self.data.family.compute_information_slopes(&self.compute_predictors(theta)[0])
            })
            .flatten();
        let Some(mut slopes) = slopes else {
            return approximate_ln_determinant_gradient(self, theta, inverse);
        };
        let x = self.to_covariates();
        for factors in [Some(&x.compute_quadratic_forms(inverse)[..]), self.data.weights.as_deref()]
            .into_iter()
            .flatten()
        {
            for (slope, factor) in slopes.iter_mut().zip(factors) {
                *slope *= factor;
            }
        }
        x.multiply_transposed(&slopes)
    }
}
