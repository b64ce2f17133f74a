//! The data of a penalised fit, and the solver for any subset of its rows.

use super::{
    columns::{SharedColumns, StandardisedColumns},
    iterate::Target,
    problem::PenalisedProblem,
    solver::PathSolver,
    working_set::PenaltyWeights,
};
use crate::{data::Design, error::Result};

/// The largest violation of the optimality conditions at a point of a path.
const PATH_TOLERANCE: f64 = 1e-7;
/// The same bound as a fraction of `lambda`. Near separation, the curvature shrinks with `lambda`.
const RELATIVE_PATH_TOLERANCE: f64 = 1e-3;
/// The factor of both bounds at the point whose coefficients are reported.
const REPORTED_TOLERANCE_RATIO: f64 = 1e-3;
/// The lower bound on a tolerance, above the rounding error of a gradient.
const MIN_TOLERANCE: f64 = 1e-12;

impl Target {
    /// The target for a point of a path, which is more precise if it `is_reported`.
    pub(super) fn new(lambda: f64, alpha: f64, is_reported: bool) -> Self {
        let ratio = if is_reported { REPORTED_TOLERANCE_RATIO } else { 1.0 };
        let tolerance = ratio * PATH_TOLERANCE.min(RELATIVE_PATH_TOLERANCE * lambda);
        let penalty = PenaltyWeights::new(lambda, alpha);
        Self { penalty, tolerance: tolerance.max(MIN_TOLERANCE) }
    }
}

/// The data that the full fit and every fold share.
pub(super) struct TrainingData<'a, P> {
    pub(super) problem: &'a P,
    pub(super) design: &'a Design,
    columns: SharedColumns,
    /// The kept columns, and any intercept's.
    unpenalised_columns: Vec<usize>,
    /// Each row's frequency times its case weight and its trials.
    pub(super) weights: Vec<f64>,
}

impl<'a, P: PenalisedProblem> TrainingData<'a, P> {
    pub(super) fn new(problem: &'a P, design: &'a Design, kept_columns: &[usize]) -> Self {
        let description = problem.description();
        let mut weights = vec![1.0; design.row_count()];
        for factors in design.compute_total_weights().iter().chain(description.get_trials()) {
            for (weight, factor) in weights.iter_mut().zip(factors.iter()) {
                *weight *= factor;
            }
        }
        let intercept_column = description.has_intercept.then_some(design.names().len());
        Self {
            problem,
            design,
            columns: SharedColumns::new(design, description.has_intercept),
            unpenalised_columns: kept_columns.iter().copied().chain(intercept_column).collect(),
            weights,
        }
    }

    /// The columns, standardised on the rows that are `is_included`.
    pub(super) fn standardise_columns(&self, is_included: &[bool]) -> StandardisedColumns<'_> {
        let pairs = self.weights.iter().zip(is_included);
        let weights = pairs.map(|(&weight, &is_included)| if is_included { weight } else { 0.0 });
        StandardisedColumns::new(&self.columns, &Vec::from_iter(weights))
    }

    /// A solver at the null model of the rows that are `is_included`, and their saturated
    /// log-likelihood.
    pub(super) fn create_solver<'b>(
        &'b self,
        x: &'b StandardisedColumns<'b>,
        is_included: &[bool],
    ) -> Result<(PathSolver<'b, P::Likelihood>, f64)> {
        let (likelihood, saturated_value) = self.problem.build_likelihood(is_included)?;
        let offset = self.design.offset().map(|offset| &offset[..]);
        let solver = PathSolver::new(likelihood, x, offset, &self.unpenalised_columns)?;
        Ok((solver, saturated_value))
    }
}
