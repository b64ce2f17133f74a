//! The interface through which core fits a likelihood, tests it and selects its terms.

use std::ops::{Range, RangeInclusive};

use serde::Serialize;

use crate::{
    error::Result,
    kernel::{axpy, dot, split_into_blocks},
    matrix::Matrix,
    optimise::Evaluation,
    vector::add_scaled,
};

/// The role of a parameter in the linear predictors.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// The intercept of one linear predictor.
    Intercept(usize),
    /// The coefficient of a column of the design.
    Slope {
        /// The column.
        column: usize,
        /// The one linear predictor that it enters, or `None` for all.
        predictor: Option<usize>,
    },
    /// A predictor with no covariates, such as a log scale.
    Ancillary(usize),
}

/// One parameter of a [`Model`].
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Parameter {
    /// Its name in results.
    pub name: String,
    /// Its role.
    pub role: Role,
    /// Its value in the user's units, as multiples of the solver's parameters.
    pub combination: Vec<(usize, f64)>,
}

impl Parameter {
    /// The column of the design that it multiplies, if it is a slope.
    pub fn column(&self) -> Option<usize> {
        match self.role {
            Role::Slope { column, .. } => Some(column),
            _ => None,
        }
    }

    /// Its value when the solver's parameters are `theta`.
    pub fn compute_value(&self, theta: &[f64]) -> f64 {
        self.combination.iter().map(|&(j, factor)| factor * theta[j]).sum()
    }
}

/// A likelihood over some of a design's columns, in the solver's centred and scaled units.
pub trait Model: Send + Sync {
    /// The parameters. One with the same [`Role`] in a submodel has the same units there.
    fn parameters(&self) -> &[Parameter];

    /// The log-likelihood with its gradient and information.
    fn evaluate(&self, theta: &[f64]) -> Evaluation;

    /// The gradient alone, if it is much cheaper than [`evaluate`](Self::evaluate).
    fn compute_gradient(&self, _theta: &[f64]) -> Option<Vec<f64>> {
        None
    }

    /// For a large data set, the evaluation of a fixed subsample, and the ratio of the total row
    /// count to the subsample's.
    fn evaluate_sample(&self, _theta: &[f64]) -> Option<(Evaluation, f64)> {
        None
    }

    /// The same model with other columns of the design, given in ascending order.
    fn with_columns(&self, columns: &[usize]) -> Box<dyn Model>;

    /// Starting values with every slope 0, and whether they are exactly the fit without slopes.
    fn compute_initial_values(&self) -> (Vec<f64>, bool);

    /// Passes each parameter's weighted score, for every row of the design, to `visit`.
    ///
    /// # Errors
    /// If the likelihood is not a sum of row contributions.
    fn visit_row_scores(&self, theta: &[f64], visit: &mut dyn FnMut(&[f64])) -> Result<()>;

    /// The cross products of the independent units' scores, if the model has a faster way to them
    /// than [`visit_row_scores`](Self::visit_row_scores).
    fn compute_score_products(&self, _theta: &[f64]) -> Option<Matrix> {
        None
    }

    /// Each row's weighted observed and expected events, if the model has a baseline hazard that
    /// is not among its parameters.
    fn count_row_events(&self, _theta: &[f64]) -> Option<[Vec<f64>; 2]> {
        None
    }

    /// Whether the objective is a likelihood. If it is only the integral of an estimating equation,
    /// the fit has Wald tests alone, under any preset, and its errors must be robust.
    fn is_likelihood(&self) -> bool {
        true
    }

    /// Whether a factor can be replaced by strata, which the error for separation then suggests.
    fn accepts_strata(&self) -> bool {
        false
    }

    /// Whether the information is minus the second derivative, and not just its expectation.
    fn is_information_observed(&self) -> bool {
        true
    }

    /// The gradient of `ln det I`, where `inverse` is `I⁻¹`: twice that of Firth's penalty.
    fn compute_ln_determinant_gradient(&self, theta: &[f64], inverse: &Matrix) -> Vec<f64> {
        approximate_ln_determinant_gradient(self, theta, inverse)
    }
}

/// [`Model::compute_ln_determinant_gradient`] by fourth-order central differences, accurate to about ten
/// digits.
#[doc(hidden)]
pub fn approximate_ln_determinant_gradient<M: Model + ?Sized>(
    model: &M,
    theta: &[f64],
    inverse: &Matrix,
) -> Vec<f64> {
    const DIFFERENCE_STEP: f64 = 2e-3;
    let mut gradient = vec![0.0; theta.len()];
    for j in 0..theta.len() {
        let mut direction = vec![0.0; theta.len()];
        direction[j] = DIFFERENCE_STEP;
        let mut trace_derivatives = vec![0.0; theta.len()];
        for (step_multiple, weight) in [(-2.0, 1.0), (-1.0, -8.0), (1.0, 8.0), (2.0, -1.0)] {
            let information =
                model.evaluate(&add_scaled(theta, &direction, step_multiple)).information;
            let traces: Vec<f64> =
                (0..theta.len()).map(|i| dot(information.row(i), inverse.row(i))).collect();
            axpy(weight / (12.0 * DIFFERENCE_STEP), &traces, &mut trace_derivatives);
        }
        gradient[j] = trace_derivatives.iter().sum();
    }
    gradient
}

/// Maps `theta` from the `source` parameters to the `target` parameters by role. A role that is not
/// in `source` gets 0.
pub(crate) fn map_parameter_values(
    source: &[Parameter],
    theta: &[f64],
    target: &[Parameter],
) -> Vec<f64> {
    let mut values = Vec::from_iter(source.iter().map(|p| p.role).zip(theta));
    values.sort_unstable_by_key(|&(role, _)| role);
    let find_value = |parameter: &Parameter| {
        let position = values.binary_search_by_key(&parameter.role, |&(role, _)| role);
        position.map_or(0.0, |position| *values[position].1)
    };
    target.iter().map(find_value).collect()
}

/// Transforms the `covariance` of the solver's parameters to the user's units.
pub(crate) fn convert_covariance_to_user_units(
    parameters: &[Parameter],
    covariance: &Matrix,
) -> Matrix {
    let parameter_count = parameters.len();
    let left_product = Matrix::from_fn(parameter_count, parameter_count, |i, j| {
        parameters[i].compute_value(covariance.row(j))
    });
    let mut converted = Matrix::from_fn(parameter_count, parameter_count, |i, j| {
        parameters[j].compute_value(left_product.row(i))
    });
    converted.copy_lower_to_upper();
    converted
}

/// Evenly spaced blocks of rows, for [`Model::evaluate_sample`].
#[derive(Debug, Clone, Copy)]
#[doc(hidden)]
pub struct Subsample {
    row_count: usize,
    pub(crate) block_stride: usize,
}

impl Subsample {
    /// With fewer rows for each column, sampling error outweighs the saving.
    const MIN_ROWS_PER_COLUMN: usize = 500;
    const MIN_ROW_COUNT: usize = 4000;
    /// A denser sample costs more than it saves, and a sparser one saves no more.
    const BLOCK_STRIDES: RangeInclusive<usize> = 8..=16;

    /// The sample for a design of this size, or `None` if it has too few rows.
    pub fn new(row_count: usize, column_count: usize) -> Option<Self> {
        let min_size = Self::MIN_ROWS_PER_COLUMN * column_count + Self::MIN_ROW_COUNT;
        let block_stride = (row_count / min_size).min(*Self::BLOCK_STRIDES.end());
        Self::BLOCK_STRIDES.contains(&block_stride).then_some(Self { row_count, block_stride })
    }

    fn iter_blocks(self) -> impl Iterator<Item = Range<usize>> {
        split_into_blocks(0..self.row_count).step_by(self.block_stride)
    }

    /// The sampled rows.
    pub fn list_rows(self) -> Vec<u32> {
        self.iter_blocks().flatten().map(|row| row as u32).collect()
    }

    /// The number of rows that each sampled row represents.
    pub fn compute_weight(self) -> f64 {
        self.row_count as f64 / self.iter_blocks().map(|rows| rows.len()).sum::<usize>() as f64
    }
}
