//! Accumulates a row model's derivatives in the kernels' layout, and reorders them by parameter.

use super::layout::ParameterLayout;
use crate::{kernel::axpy, matrix::Matrix, optimise::Evaluation};

pub(super) struct DerivativeAccumulator {
    pub(super) value: f64,
    /// The sums of each predictor's score, and of each pair's information.
    pub(super) scores: Vec<f64>,
    pub(super) pairs: Vec<f64>,
    /// The gradient of the shared columns, in a pass that computes no information.
    pub(super) shared_scores: Vec<f64>,
    pub(super) shared_gram: Matrix,
    /// The products of the shared columns with each predictor's total information, and last with the
    /// total score, which costs less there than in `shared_scores`.
    pub(super) shared_totals: Matrix,
    pub(super) separate_scores: Matrix,
    pub(super) separate_pairs: Matrix,
    /// For each pair, the weighted Gram matrix of the separate columns.
    pub(super) separate_grams: Vec<Matrix>,
    /// For each equation, the weighted cross product of the shared and the separate columns.
    pub(super) mixed_products: Vec<Matrix>,
}

impl DerivativeAccumulator {
    /// Zeroed sums. The information blocks among the slopes are allocated only if
    /// `has_information`.
    pub(super) fn new(
        layout: &ParameterLayout,
        pairs: &[(usize, usize)],
        has_information: bool,
    ) -> Self {
        let shared_count = layout.shared.column_count();
        let separate_count = layout.separate.column_count();
        let predictor_count = layout.intercept_indices.len();
        let allocate_block = |rows, columns| {
            if has_information { Matrix::zeros(rows, columns) } else { Matrix::zeros(0, 0) }
        };
        Self {
            value: 0.0,
            scores: vec![0.0; predictor_count],
            pairs: vec![0.0; pairs.len()],
            shared_scores: vec![0.0; shared_count],
            shared_gram: allocate_block(shared_count, shared_count),
            shared_totals: Matrix::zeros(shared_count, predictor_count + 1),
            separate_scores: Matrix::zeros(separate_count, predictor_count),
            separate_pairs: Matrix::zeros(separate_count, pairs.len()),
            separate_grams: vec![allocate_block(separate_count, separate_count); pairs.len()],
            mixed_products: vec![
                allocate_block(shared_count, separate_count);
                layout.separate_indices.len()
            ],
        }
    }

    pub(super) fn add_partial_sums(&mut self, other: &Self) {
        self.value += other.value;
        axpy(1.0, &other.scores, &mut self.scores);
        axpy(1.0, &other.pairs, &mut self.pairs);
        axpy(1.0, &other.shared_scores, &mut self.shared_scores);
        self.shared_gram.add_scaled(1.0, &other.shared_gram);
        self.shared_totals.add_scaled(1.0, &other.shared_totals);
        self.separate_scores.add_scaled(1.0, &other.separate_scores);
        self.separate_pairs.add_scaled(1.0, &other.separate_pairs);
        let totals = self.separate_grams.iter_mut().chain(&mut self.mixed_products);
        for (total, partial) in totals.zip(other.separate_grams.iter().chain(&other.mixed_products))
        {
            total.add_scaled(1.0, partial);
        }
    }

    pub(super) fn to_gradient(&self, layout: &ParameterLayout) -> Vec<f64> {
        let ParameterLayout {
            parameters, intercept_indices, shared_indices, separate_indices, ..
        } = layout;
        let mut gradient = vec![0.0; parameters.len()];
        for (k, index) in intercept_indices.iter().enumerate() {
            if let Some(a) = *index {
                gradient[a] = self.scores[k];
            }
        }
        for (i, &a) in shared_indices.iter().enumerate() {
            gradient[a] = self.shared_scores[i] + self.shared_totals[(i, intercept_indices.len())];
        }
        for (k, slope_indices) in separate_indices.iter().enumerate() {
            for (j, &a) in slope_indices.iter().enumerate() {
                gradient[a] = self.separate_scores[(j, k)];
            }
        }
        gradient
    }

    pub(super) fn into_evaluation(
        mut self,
        layout: &ParameterLayout,
        pairs: &[(usize, usize)],
    ) -> Evaluation {
        let ParameterLayout {
            parameters, intercept_indices, shared_indices, separate_indices, ..
        } = layout;
        let mut information = Matrix::zeros(parameters.len(), parameters.len());
        let mut set_symmetric = |a: usize, b: usize, value: f64| {
            (information[(a, b)], information[(b, a)]) = (value, value)
        };
        for (i, &a) in shared_indices.iter().enumerate() {
            for j in 0..=i {
                set_symmetric(a, shared_indices[j], self.shared_gram[(i, j)]);
            }
            for (k, index) in intercept_indices.iter().enumerate() {
                if let Some(b) = *index {
                    set_symmetric(a, b, self.shared_totals[(i, k)]);
                }
            }
            for (slope_indices, mixed_products) in separate_indices.iter().zip(&self.mixed_products)
            {
                for (j, &b) in slope_indices.iter().enumerate() {
                    set_symmetric(a, b, mixed_products[(i, j)]);
                }
            }
        }
        let iter_slopes = |k: usize| separate_indices.get(k).into_iter().flatten().enumerate();
        for (pair, &(k, l)) in pairs.iter().enumerate() {
            if let (Some(a), Some(b)) = (intercept_indices[k], intercept_indices[l]) {
                set_symmetric(a, b, self.pairs[pair]);
            }
            let gram = &mut self.separate_grams[pair];
            gram.copy_lower_to_upper();
            for (first, second) in [(k, l), (l, k)] {
                for (i, &a) in iter_slopes(first) {
                    if let Some(b) = intercept_indices[second] {
                        set_symmetric(a, b, self.separate_pairs[(i, pair)]);
                    }
                    for (j, &b) in iter_slopes(second) {
                        set_symmetric(a, b, gram[(i, j)]);
                    }
                }
            }
        }
        Evaluation::new(self.value, self.to_gradient(layout), information)
    }
}
