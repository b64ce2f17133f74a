//! The solutions for a descending sequence of penalties.

use std::fmt;

use super::{
    columns::StandardisedColumns,
    options::ElasticNet,
    problem::{OutcomeDescription, list_coefficient_names},
    solver::Solution,
};
use crate::{
    data::{Design, Groups},
    kernel::sum,
    warning::Warning,
};

/// The solution for one value of the penalty.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct PathPoint {
    /// The strength of the penalty.
    pub lambda: f64,
    /// The number of non-zero coefficients, without the intercepts.
    pub nonzero_count: usize,
    /// 1 minus the ratio of the deviance to that of the model without covariates.
    pub deviance_ratio: f64,
    /// The cross-validated deviance per row, or NaN without cross-validation.
    pub cv_deviance: f64,
    /// The standard error of `cv_deviance`.
    pub cv_std_error: f64,
    /// The non-zero coefficients in the units of the columns, each after its index into
    /// [`PenalisedPath::list_names`], ascending.
    pub coefficients: Vec<(usize, f64)>,
}

impl PathPoint {
    /// The coefficient at `index` into [`PenalisedPath::list_names`].
    pub fn get_coefficient(&self, index: usize) -> f64 {
        let position = self.coefficients.binary_search_by_key(&index, |&(index, _)| index);
        position.map_or(0.0, |position| self.coefficients[position].1)
    }
}

/// The outcome of cross-validation.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct CrossValidation {
    /// The fold of each row that has a positive weight.
    pub folds: Groups,
    /// The seed of the folds, unless they were given.
    pub seed: Option<u64>,
    /// The largest `lambda` with the least cross-validated deviance.
    pub lambda_min: f64,
    /// The largest `lambda` whose deviance is within one standard error of the least.
    pub lambda_1se: f64,
}

/// The solutions of a penalised model, for descending values of `lambda`.
#[derive(Clone)]
pub struct PenalisedPath {
    pub(super) points: Vec<PathPoint>,
    pub(super) cross_validation: Option<CrossValidation>,
    pub(super) penalty: ElasticNet,
    pub(super) design: Design,
    pub(super) description: OutcomeDescription,
    /// The reciprocal of each column's standard deviation, or 0 if it is constant.
    pub(super) scales: Vec<f64>,
    pub(super) ratio_units: Vec<(String, f64)>,
    pub(super) warnings: Vec<Warning>,
}

impl fmt::Debug for PenalisedPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("PenalisedPath")
            .field("points", &self.points)
            .finish_non_exhaustive()
    }
}

impl PenalisedPath {
    /// The solutions, from the largest `lambda`.
    pub fn points(&self) -> &[PathPoint] {
        &self.points
    }

    /// The folds and the penalties that they select, if the path was cross-validated.
    pub fn cross_validation(&self) -> Option<&CrossValidation> {
        self.cross_validation.as_ref()
    }

    /// The design, without the rows of weight 0.
    pub fn design(&self) -> &Design {
        &self.design
    }

    /// The warnings raised by the design and the fit.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// The name of every coefficient: for each linear predictor, any intercept and then the columns.
    pub fn list_names(&self) -> Vec<String> {
        let OutcomeDescription { style, has_intercept, .. } = &self.description;
        list_coefficient_names(&self.design, &style.equations, *has_intercept)
    }

    /// The column that the coefficient at `index` multiplies, unless it is an intercept.
    pub(super) fn find_column(&self, index: usize) -> Option<usize> {
        let intercept_count = usize::from(self.description.has_intercept);
        (index % (self.design.names().len() + intercept_count)).checked_sub(intercept_count)
    }

    /// Appends `solution` in the units of the columns, with no cross-validated deviance.
    pub(super) fn push_solution(
        &mut self,
        solution: &Solution,
        x: &StandardisedColumns,
        lambda: f64,
        deviance_ratio: f64,
    ) {
        let predictor_count = self.description.count_predictors();
        let column_count = self.design.names().len();
        let intercept_count = usize::from(self.description.has_intercept);
        let mut entries = Vec::from_iter(solution.members.iter().zip(solution.coefficients));
        entries.sort_by_key(|(member, _)| member.column);
        let mut coefficients = Vec::new();
        let mut intercepts = vec![0.0; predictor_count];
        let mut values = vec![0.0; predictor_count];
        for entries in entries.chunk_by(|a, b| a.0.column == b.0.column) {
            let column = entries[0].0.column;
            values.fill(0.0);
            for (member, coefficient) in entries {
                values[member.predictor] = *coefficient * x.get_scale(column);
            }
            // A shift of all categories leaves the likelihood unchanged. These cases also leave the
            // penalty unchanged, so the shift is chosen to make the solution unique.
            if !entries[0].0.is_penalised {
                subtract_mean(&mut values);
            } else if self.penalty.alpha == 1.0 && predictor_count.is_multiple_of(2) {
                subtract_median(&mut values);
            }
            for (predictor, &value) in values.iter().enumerate() {
                if column == column_count {
                    intercepts[predictor] += value;
                } else if value != 0.0 {
                    intercepts[predictor] -= value * x.get_mean(column);
                    let index = predictor * x.column_count() + intercept_count + column;
                    coefficients.push((index, value));
                }
            }
        }
        let nonzero_count = coefficients.len();
        if self.description.has_intercept {
            subtract_mean(&mut intercepts);
            coefficients.extend((0..).step_by(x.column_count()).zip(intercepts));
        }
        coefficients.sort_by_key(|&(index, _)| index);
        self.points.push(PathPoint {
            lambda,
            nonzero_count,
            deviance_ratio,
            cv_deviance: f64::NAN,
            cv_std_error: f64::NAN,
            coefficients,
        });
    }
}

/// Centres the coefficients of one column in several categories. A single coefficient is unchanged.
fn subtract_mean(values: &mut [f64]) {
    let mean = if values.len() > 1 { sum(values) / values.len() as f64 } else { 0.0 };
    for value in values {
        *value -= mean;
    }
}

/// Subtracts the midpoint of the two middle values from an even number of `values`.
fn subtract_median(values: &mut [f64]) {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let median = 0.5 * (sorted[sorted.len() / 2 - 1] + sorted[sorted.len() / 2]);
    for value in values {
        *value -= median;
    }
}
