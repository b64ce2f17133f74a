//! The coefficients that the solver may move, and their Hessian at a recent point.

use super::columns::StandardisedColumns;
use crate::{
    kernel::map_items,
    matrix::Matrix,
    traits::{InformationOperator, LinearPredictorLikelihood},
    vectorised,
};

/// The maximum number of vectors that the columns are multiplied with in one pass.
const MAX_VECTOR_COUNT: usize = 8;
/// To bound the memory, a pass has at most one vector for this many columns.
const COLUMNS_PER_VECTOR: usize = 8;
/// The number of members that a new Hessian can gain before its rows are reallocated.
const SPARE_CAPACITY: usize = 64;

/// The penalty `l1·|β| + l2·β²/2` of one standardised coefficient.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct PenaltyWeights {
    pub(super) l1: f64,
    pub(super) l2: f64,
}

impl PenaltyWeights {
    /// The penalty under which every penalised coefficient is 0.
    pub(super) const INFINITE: Self = Self { l1: f64::MAX, l2: 0.0 };

    pub(super) fn new(lambda: f64, alpha: f64) -> Self {
        Self { l1: lambda * alpha, l2: lambda * (1.0 - alpha) }
    }

    pub(super) fn compute_value(self, coefficient: f64) -> f64 {
        self.l1 * coefficient.abs() + 0.5 * self.l2 * coefficient * coefficient
    }

    /// The subgradient of least magnitude of the objective, where the loss has `gradient`. It is 0
    /// exactly if `coefficient` meets the optimality condition.
    pub(super) fn compute_subgradient(self, coefficient: f64, gradient: f64) -> f64 {
        if coefficient == 0.0 {
            gradient - gradient.clamp(-self.l1, self.l1)
        } else {
            gradient + self.l2 * coefficient + self.l1.copysign(coefficient)
        }
    }
}

/// One coefficient: that of a column in a linear predictor.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Member {
    pub(super) column: usize,
    pub(super) predictor: usize,
    pub(super) is_penalised: bool,
}

impl Member {
    /// The weights that apply to this coefficient, if the penalised ones have `penalty`.
    pub(super) fn select_penalty(self, penalty: PenaltyWeights) -> PenaltyWeights {
        if self.is_penalised { penalty } else { PenaltyWeights::default() }
    }
}

/// The Hessian of the mean loss for the leading members of a working set.
pub(super) struct WorkingHessian<L> {
    /// The likelihood at the point where the Hessian is evaluated.
    likelihood: L,
    pub(super) rows: Vec<Vec<f64>>,
}

impl<L: LinearPredictorLikelihood> WorkingHessian<L> {
    /// A Hessian of no members, at the last evaluation of `likelihood`.
    pub(super) fn new(likelihood: L) -> Self {
        Self { likelihood, rows: Vec::new() }
    }

    /// Adds the rows and columns of those `members` that it lacks.
    pub(super) fn extend(&mut self, members: &[Member], x: &StandardisedColumns) {
        if self.rows.len() == members.len() {
            return;
        }
        let predictor_count = self.likelihood.count_predictors();
        let length = predictor_count * x.row_count;
        let multiply_information = self.likelihood.build_information_operator();
        let vector_count = (x.column_count() / COLUMNS_PER_VECTOR).clamp(2, MAX_VECTOR_COUNT);
        let buffer_count = vector_count.div_ceil(predictor_count);
        let create_buffers = |_| (vec![0.0; length], vec![0.0; length]);
        let mut buffers =
            Vec::from_iter((self.rows.len()..members.len()).take(buffer_count).map(create_buffers));
        while self.rows.len() < members.len() {
            let start = self.rows.len();
            let end = members.len().min(start + buffer_count);
            let tasks = buffers.iter_mut().zip(&members[start..end]);
            map_items(tasks, 64 * buffer_count * length, |((direction, product), member)| {
                if predictor_count > 1 {
                    direction.fill(0.0);
                }
                let (values, standardise) = x.get_column(member.column);
                let outputs = direction[member.predictor * x.row_count..].iter_mut();
                vectorised!(for (output, &value) in outputs.zip(values) {
                    *output = standardise(value);
                });
                multiply_information(direction, product);
            });
            let vectors = buffers[..end - start].iter().flat_map(|(_, h)| h.chunks(x.row_count));
            let (columns, indices) = list_distinct_columns(members[..end].iter(), predictor_count);
            let products = x.compute_mean_products(&columns, &Vec::from_iter(vectors));
            for i in start..end {
                let mut row = Vec::with_capacity(members.len() + SPARE_CAPACITY);
                row.extend((0..=i).map(|j| {
                    products[((i - start) * predictor_count + members[j].predictor, indices[j])]
                }));
                for (earlier_row, &entry) in self.rows.iter_mut().zip(&row) {
                    earlier_row.push(entry);
                }
                self.rows.push(row);
            }
        }
    }
}

/// The Hessian of the mean loss for some members, as its products with vectors.
pub(super) struct ImplicitHessian<'a> {
    members: &'a [Member],
    x: &'a StandardisedColumns<'a>,
    predictor_count: usize,
    multiply_information: InformationOperator<'a>,
    columns: Vec<usize>,
    /// For each member, the index of its column in `columns`.
    column_indices: Vec<usize>,
}

impl<'a> ImplicitHessian<'a> {
    /// The Hessian at the last evaluation of `likelihood`.
    pub(super) fn new(
        likelihood: &'a impl LinearPredictorLikelihood,
        members: &'a [Member],
        x: &'a StandardisedColumns<'a>,
    ) -> Self {
        let predictor_count = likelihood.count_predictors();
        let (columns, column_indices) = list_distinct_columns(members.iter(), predictor_count);
        let multiply_information = likelihood.build_information_operator();
        Self { members, x, predictor_count, multiply_information, columns, column_indices }
    }

    /// The product with `vector`, which has a value for each member.
    pub(super) fn multiply_vector(&self, vector: &[f64]) -> Vec<f64> {
        let Self { x, columns, .. } = self;
        let predictors = self.members.iter().map(|member| member.predictor);
        let cells = predictors.zip(self.column_indices.iter().copied());
        let mut coefficients = Matrix::zeros(self.predictor_count, columns.len());
        for (cell, &value) in cells.clone().zip(vector) {
            coefficients[cell] = value;
        }
        let mut direction = vec![0.0; self.predictor_count * x.row_count];
        x.write_products(columns, coefficients, None, direction.chunks_mut(x.row_count).collect());
        let mut product = vec![0.0; direction.len()];
        (self.multiply_information)(&direction, &mut product);
        let products =
            x.compute_mean_products(columns, &Vec::from_iter(product.chunks(x.row_count)));
        cells.map(|cell| products[cell]).collect()
    }
}

/// The columns of `members` without repeats, and the index of each member's column in that list.
pub(super) fn list_distinct_columns<'a>(
    members: impl Iterator<Item = &'a Member>,
    predictor_count: usize,
) -> (Vec<usize>, Vec<usize>) {
    let member_columns = Vec::from_iter(members.map(|member| member.column));
    if predictor_count == 1 {
        let indices = (0..member_columns.len()).collect();
        return (member_columns, indices);
    }
    let mut columns = member_columns.clone();
    columns.sort_unstable();
    columns.dedup();
    let find_index = |column: &usize| columns.partition_point(|other| other < column);
    let indices = member_columns.iter().map(find_index).collect();
    (columns, indices)
}
