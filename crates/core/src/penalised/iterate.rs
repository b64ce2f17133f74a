//! The state of the minimisation for one value of the penalty.

use super::{
    columns::StandardisedColumns,
    factor::ActiveFactor,
    subproblem::Subproblem,
    working_set::{Member, PenaltyWeights},
};
use crate::{
    kernel::{axpy, dot, sum_pairwise_terms},
    matrix::Matrix,
    traits::LinearPredictorLikelihood,
    vector::{add_scaled, max_norm},
    vectorised,
};

/// The number of recent steps whose exact curvature corrects the shared Hessian.
const MAX_SECANT_COUNT: usize = 4;
/// An increase of the objective below this fraction of its magnitude is rounding error.
const OBJECTIVE_TOLERANCE: f64 = 1e-12;
/// The factor by which a rejected step is shortened.
const BACKTRACKING_FACTOR: f64 = 0.3;
/// The limit on the change of a standardised coefficient in one step.
const MAX_STEP_NORM: f64 = 10.0;
/// The fraction of the tolerance above which a violation moves a coefficient from 0.
const ENTRY_TOLERANCE_RATIO: f64 = 0.5;

/// A value of the penalty, and the largest violation of the optimality conditions that is accepted.
#[derive(Debug, Clone, Copy)]
pub(super) struct Target {
    pub(super) penalty: PenaltyWeights,
    pub(super) tolerance: f64,
}

/// The outcome of the last evaluation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    /// The objective did not increase, and a new step is needed.
    Accepted,
    /// The objective increased, and the coefficients were moved back.
    Rejected,
    Converged,
}

/// Coefficients and the gradient of the loss, or a difference of two such pairs, by member.
#[derive(Debug, Clone, Default)]
struct Point {
    coefficients: Vec<f64>,
    gradient: Vec<f64>,
}

#[derive(Clone)]
pub(super) struct Iterate<L> {
    pub(super) target: Target,
    pub(super) status: Status,
    /// The standardised coefficient of each member.
    pub(super) coefficients: Vec<f64>,
    pub(super) likelihood: L,
    pub(super) log_likelihood: f64,
    /// The linear predictors, concatenated.
    pub(super) eta: Vec<f64>,
    pub(super) scores: Vec<f64>,
    /// The gradient of the mean loss, by predictor and then by column. The entry of a column that
    /// was screened out is that of an earlier evaluation.
    pub(super) gradients: Matrix,
    /// For each column, an upper bound on the magnitude of its gradient in any predictor.
    pub(super) gradient_bounds: Vec<f64>,
    pub(super) factor: ActiveFactor,
    previous_scores: Vec<f64>,
    /// The last accepted point, and its objective.
    accepted: Option<(Point, f64)>,
    /// The differences between recent accepted points, oldest first.
    secants: Vec<Point>,
    /// Whether the last step is known to be a descent direction, so that backtracking succeeds.
    is_descent_step: bool,
}

impl<L: LinearPredictorLikelihood> Iterate<L> {
    /// The state before any evaluation, with every coefficient at 0.
    pub(super) fn new(likelihood: L, x: &StandardisedColumns, member_count: usize) -> Self {
        let predictor_count = likelihood.count_predictors();
        let create_buffer = || vec![0.0; predictor_count * x.row_count];
        Self {
            target: Target { penalty: PenaltyWeights::INFINITE, tolerance: 0.0 },
            status: Status::Accepted,
            coefficients: vec![0.0; member_count],
            likelihood,
            log_likelihood: f64::NAN,
            eta: create_buffer(),
            scores: create_buffer(),
            gradients: Matrix::zeros(predictor_count, x.column_count()),
            gradient_bounds: vec![f64::INFINITY; x.column_count()],
            factor: ActiveFactor::default(),
            previous_scores: create_buffer(),
            accepted: None,
            secants: Vec::new(),
            is_descent_step: false,
        }
    }

    /// Takes the solution of `other` as the starting point.
    pub(super) fn copy_solution(&mut self, other: &Self) {
        self.coefficients.clone_from(&other.coefficients);
        self.eta.clone_from(&other.eta);
        self.scores.clone_from(&other.scores);
        self.gradients.clone_from(&other.gradients);
        self.gradient_bounds.clone_from(&other.gradient_bounds);
        self.factor.copy_from(&other.factor);
        self.log_likelihood = other.log_likelihood;
        self.target = other.target;
    }

    /// Starts the minimisation for `target` from the present coefficients.
    pub(super) fn set_target(&mut self, target: Target) {
        if target.penalty.l2 != self.target.penalty.l2 {
            self.factor = ActiveFactor::default();
        }
        self.target = target;
        self.status = Status::Accepted;
        self.accepted = None;
        self.secants.clear();
        self.is_descent_step = false;
    }

    /// Gives a coefficient of 0 to each member that was added to reach `member_count`.
    pub(super) fn extend_members(&mut self, member_count: usize) {
        self.coefficients.resize(member_count, 0.0);
    }

    /// Whether the member at `index` has a non-zero coefficient, now or at the accepted point.
    pub(super) fn uses_member(&self, index: usize) -> bool {
        let accepted = self.accepted.as_ref().and_then(|(point, _)| point.coefficients.get(index));
        self.coefficients[index] != 0.0 || accepted.is_some_and(|&value| value != 0.0)
    }

    /// Keeps the members at `indices`, and discards what depends on the previous Hessian.
    pub(super) fn retain_members(&mut self, indices: &[usize]) {
        let select = |values: &mut Vec<f64>| {
            *values = indices.iter().map(|&j| values.get(j).copied().unwrap_or(0.0)).collect();
        };
        select(&mut self.coefficients);
        if let Some((point, _)) = &mut self.accepted {
            select(&mut point.coefficients);
            select(&mut point.gradient);
        }
        self.secants.clear();
        self.factor = ActiveFactor::default();
    }

    /// Evaluates the likelihood at `eta`, and widens `gradient_bounds` by the Cauchy-Schwarz bound
    /// on the change in the gradient of a standardised column.
    pub(super) fn evaluate_likelihood(&mut self, x: &StandardisedColumns) {
        std::mem::swap(&mut self.scores, &mut self.previous_scores);
        self.log_likelihood = self.likelihood.compute_scores(&self.eta, &mut self.scores);
        // Along a path the scores mostly shrink, so the bound applies to what that leaves over.
        let pair = (&self.scores[..], &self.previous_scores[..]);
        let (ratio, square_sum) = vectorised!({
            let ratio = dot(pair.0, pair.1) / dot(pair.1, pair.1);
            (ratio, sum_pairwise_terms(pair.0, pair.1, |new, old| (new - ratio * old).powi(2)))
        });
        let change = (square_sum / (x.min_weight * x.total_weight)).sqrt();
        vectorised!(for bound in &mut self.gradient_bounds {
            // `min` replaces the NaN from a failed evaluation.
            *bound = (ratio.abs() * *bound + change).min(f64::INFINITY);
        });
    }

    fn gather_point(&self, members: &[Member]) -> Point {
        let get_gradient = |member: &Member| {
            // The bound is tighter only for a new member that this iterate had screened out.
            let gradient = self.gradients[(member.predictor, member.column)];
            let bound = self.gradient_bounds[member.column];
            if gradient.abs() > bound { bound.copysign(gradient) } else { gradient }
        };
        let gradient = members.iter().map(get_gradient).collect();
        Point { coefficients: self.coefficients.clone(), gradient }
    }

    fn compute_objective(&self, members: &[Member], total_weight: f64) -> f64 {
        let penalties = members.iter().zip(&self.coefficients).map(|(member, &coefficient)| {
            member.select_penalty(self.target.penalty).compute_value(coefficient)
        });
        penalties.sum::<f64>() - self.log_likelihood / total_weight
    }

    fn compute_subgradients(&self, members: &[Member], point: &Point) -> Vec<f64> {
        let compute_subgradient = |(j, member): (usize, &Member)| {
            (member.select_penalty(self.target.penalty))
                .compute_subgradient(point.coefficients[j], point.gradient[j])
        };
        members.iter().enumerate().map(compute_subgradient).collect()
    }

    /// Sets `status` after an evaluation. `has_violators` is whether a coefficient that is not among
    /// `members` violates its optimality condition.
    pub(super) fn update_status(&mut self, members: &[Member], has_violators: bool, weight: f64) {
        let objective = self.compute_objective(members, weight);
        if let Some((previous, previous_objective)) = &mut self.accepted {
            previous.coefficients.resize(members.len(), 0.0);
            let limit =
                *previous_objective + OBJECTIVE_TOLERANCE * (1.0 + previous_objective.abs());
            if !objective.is_finite() || objective > limit {
                let factor = if self.is_descent_step { BACKTRACKING_FACTOR } else { 0.0 };
                let step = add_scaled(&self.coefficients, &previous.coefficients, -1.0);
                self.coefficients = add_scaled(&previous.coefficients, &step, factor);
                self.accepted.take_if(|_| !self.is_descent_step);
                self.secants.clear();
                self.status = Status::Rejected;
                return;
            }
        }
        let point = self.gather_point(members);
        let subgradients = self.compute_subgradients(members, &point);
        let is_optimal = objective.is_finite()
            && !has_violators
            && subgradients.iter().all(|value| value.abs() <= self.target.tolerance);
        self.status = if is_optimal { Status::Converged } else { Status::Accepted };
        if let Some((previous, _)) = &self.accepted {
            if self.secants.len() == MAX_SECANT_COUNT {
                self.secants.remove(0);
            }
            self.secants.push(Point {
                coefficients: add_scaled(&point.coefficients, &previous.coefficients, -1.0),
                gradient: add_scaled(&point.gradient, &previous.gradient, -1.0),
            });
        }
        self.accepted = Some((point, objective));
    }

    /// The minimiser of the objective over `point` plus the span of the secants, on which the
    /// curvature is known. With it, a sequence of steps is a preconditioned conjugate-gradient
    /// method, so a Hessian from another point serves for many values of the penalty.
    fn minimise_over_secants(&mut self, members: &[Member], point: &Point) -> Option<Point> {
        let penalties = members.iter().map(|member| member.select_penalty(self.target.penalty));
        let (l1, l2): (Vec<f64>, Vec<f64>) = penalties.map(|p| (p.l1, p.l2)).unzip();
        self.secants.retain(|secant| {
            let mut steps = secant.coefficients.iter().zip(&point.coefficients).zip(&l1);
            steps.all(|((&step, &value), &l1)| step == 0.0 || value != 0.0 || l1 == 0.0)
        });
        let count = self.secants.len();
        if count == 0 {
            return None;
        }
        let mut curvature = Matrix::zeros(count, count);
        for (i, later) in self.secants.iter().enumerate() {
            let terms = later.gradient.iter().zip(&later.coefficients).zip(&l2);
            let product = Vec::from_iter(terms.map(|((change, step), l2)| change + l2 * step));
            for (j, earlier) in self.secants[..=i].iter().enumerate() {
                curvature[(i, j)] = dot(&product, &earlier.coefficients);
            }
        }
        curvature.copy_lower_to_upper();
        let Some(cholesky) = curvature.cholesky() else {
            self.secants.remove(0);
            return self.minimise_over_secants(members, point);
        };
        let subgradients = self.compute_subgradients(members, point);
        let slopes = self.secants.iter().map(|secant| -dot(&secant.coefficients, &subgradients));
        let mut minimiser = point.clone();
        for (secant, weight) in self.secants.iter().zip(cholesky.solve(&Vec::from_iter(slopes))) {
            axpy(weight, &secant.coefficients, &mut minimiser.coefficients);
            axpy(weight, &secant.gradient, &mut minimiser.gradient);
        }
        let mut values = minimiser.coefficients.iter().zip(&point.coefficients).zip(&l1);
        values.all(|((new, old), &l1)| new * old >= 0.0 || l1 == 0.0).then_some(minimiser)
    }

    /// Moves the coefficients by one proximal Newton step. Without a `hessian`, the step is from
    /// conjugate gradients.
    pub(super) fn take_step(
        &mut self,
        members: &[Member],
        hessian: Option<&[Vec<f64>]>,
        x: &StandardisedColumns,
    ) {
        let point = self.gather_point(members);
        let corrected = self.minimise_over_secants(members, &point);
        // The first step for a target uses screened gradients that may be out of date.
        self.is_descent_step = corrected.is_none() && self.accepted.is_some();
        let origin = corrected.as_ref().unwrap_or(&point);
        let subproblem = Subproblem {
            members,
            penalty: self.target.penalty,
            origin: &origin.coefficients,
            gradient: &origin.gradient,
            tolerance: ENTRY_TOLERANCE_RATIO * self.target.tolerance,
        };
        let solution = match hessian {
            Some(rows) => subproblem.solve_active_set(rows, &mut self.factor),
            None => subproblem.solve_implicitly(x, &self.likelihood),
        };
        let step = add_scaled(&solution, &point.coefficients, -1.0);
        let length = MAX_STEP_NORM / max_norm(&step);
        let objective = self.compute_objective(members, x.total_weight);
        self.coefficients =
            if length < 1.0 { add_scaled(&point.coefficients, &step, length) } else { solution };
        self.accepted = Some((point, objective));
    }
}
