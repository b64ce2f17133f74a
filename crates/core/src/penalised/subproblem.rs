//! Minimises a quadratic model of the loss plus the penalty: one proximal Newton step.

use super::{
    columns::StandardisedColumns,
    factor::{ActiveFactor, ShiftedMatrix},
    working_set::{ImplicitHessian, Member, PenaltyWeights},
};
use crate::{
    optimise::solve_by_conjugate_gradients,
    traits::LinearPredictorLikelihood,
    vector::{add_scaled, dot, max_norm},
    vectorised,
};

/// The limit on the rounds of additions to the active set. Each round lowers the model's value, so
/// stopping early still gives a descent direction.
const MAX_ADDITION_ROUNDS: usize = 20;
/// The relative residual of a step by conjugate gradients, whose error the next step corrects.
const RESIDUAL_TOLERANCE: f64 = 0.05;
/// The multiple of the largest subgradient that is added to the diagonal of an implicit Hessian. It
/// bounds the step if that is singular, and vanishes at the solution.
const DAMPING_RATIO: f64 = 0.1;
/// The limit on the repeats of that step, each with more coefficients fixed at 0.
const MAX_FACE_COUNT: usize = 10;
/// The limit on the halvings of a projected step.
const MAX_HALVING_COUNT: i32 = 40;
/// The fraction of the linear decrease that a projected step must achieve.
const SUFFICIENT_DECREASE: f64 = 0.1;

/// The point at which the loss is expanded. Each slice has one value for each member.
pub(super) struct Subproblem<'a> {
    pub(super) members: &'a [Member],
    pub(super) penalty: PenaltyWeights,
    pub(super) origin: &'a [f64],
    /// The gradient of the loss at `origin`.
    pub(super) gradient: &'a [f64],
    /// A coefficient leaves 0 only if it violates its optimality condition by more than this.
    pub(super) tolerance: f64,
}

/// The region of the first Newton step, in which the penalty is smooth. Each vector is by member.
struct Orthant {
    /// The sign that a coefficient must keep, or 0 if it has no lasso penalty.
    signs: Vec<f64>,
    subgradients: Vec<f64>,
    /// Whether a coefficient can move.
    is_active: Vec<bool>,
}

impl Subproblem<'_> {
    fn get_penalty(&self, index: usize) -> PenaltyWeights {
        self.members[index].select_penalty(self.penalty)
    }

    fn choose_orthant(&self) -> Orthant {
        let size = self.members.len();
        let mut signs = vec![0.0; size];
        let mut subgradients = vec![0.0; size];
        let mut is_active = vec![false; size];
        for (j, &value) in self.origin.iter().enumerate() {
            let penalty = self.get_penalty(j);
            subgradients[j] = penalty.compute_subgradient(value, self.gradient[j]);
            is_active[j] =
                value != 0.0 || penalty.l1 == 0.0 || subgradients[j].abs() > self.tolerance;
            if penalty.l1 > 0.0 {
                signs[j] = if value == 0.0 { -subgradients[j] } else { value }.signum();
            }
        }
        Orthant { signs, subgradients, is_active }
    }

    /// The exact minimiser for the Hessian `rows`, by a primal active-set method. `factor` is
    /// updated to the minimiser's active set.
    pub(super) fn solve_active_set(
        &self,
        rows: &[Vec<f64>],
        factor: &mut ActiveFactor,
    ) -> Vec<f64> {
        let size = self.members.len();
        let shifts = Vec::from_iter((0..size).map(|j| self.get_penalty(j).l2));
        let mut solution = self.origin.to_vec();
        let Orthant { mut signs, mut subgradients, mut is_active } = self.choose_orthant();
        let initial_subgradients = subgradients.clone();
        for _ in 0..MAX_ADDITION_ROUNDS {
            factor.select_indices(ShiftedMatrix { rows, shifts: &shifts }, &is_active);
            minimise_in_orthant(factor, &signs, &mut subgradients, &mut solution, &mut is_active);
            let step = Vec::from_iter(solution.iter().zip(self.origin).map(|(new, old)| new - old));
            // The step lowers the model's value, so `step' H step` is at most this.
            let square_norm = -2.0 * dot(&initial_subgradients, &step);
            let mut is_optimal = true;
            for j in 0..size {
                // By the Cauchy-Schwarz inequality, most gradients cannot reach the threshold.
                let max_change = (rows[j][j] * square_norm).abs().sqrt();
                if is_active[j] || self.gradient[j].abs() + max_change < self.penalty.l1 {
                    continue;
                }
                let gradient = self.gradient[j] + vectorised!(dot(&rows[j], &step));
                subgradients[j] = self.get_penalty(j).compute_subgradient(0.0, gradient);
                if subgradients[j].abs() > self.tolerance {
                    is_active[j] = true;
                    signs[j] = -subgradients[j].signum();
                    is_optimal = false;
                }
            }
            if is_optimal {
                break;
            }
        }
        solution
    }

    /// A point that lowers the model for the Hessian of `likelihood`: a Newton step by conjugate
    /// gradients, projected onto the orthant. It stores nothing for each pair of members.
    pub(super) fn solve_implicitly(
        &self,
        x: &StandardisedColumns,
        likelihood: &impl LinearPredictorLikelihood,
    ) -> Vec<f64> {
        let Orthant { signs, subgradients, is_active } = self.choose_orthant();
        let indices = Vec::from_iter((0..self.members.len()).filter(|&j| is_active[j]));
        let members = Vec::from_iter(indices.iter().map(|&j| self.members[j]));
        let hessian = ImplicitHessian::new(likelihood, &members, x);
        let descent = Vec::from_iter(indices.iter().map(|&j| -subgradients[j]));
        let damping = DAMPING_RATIO * max_norm(&descent);
        let multiply = |direction: &[f64]| {
            let mut product = hessian.multiply_vector(direction);
            for ((entry, value), member) in product.iter_mut().zip(direction).zip(&members) {
                *entry += (member.select_penalty(self.penalty).l2 + damping) * value;
            }
            product
        };
        let project_step = |direction: &[f64], length: f64| {
            Vec::from_iter(indices.iter().zip(direction).map(|(&j, value)| {
                let is_crossing = signs[j] * (self.origin[j] + length * value) < 0.0;
                if is_crossing { -self.origin[j] } else { length * value }
            }))
        };
        let mut is_free = vec![true; indices.len()];
        let direction = solve_on_face(&descent, &is_free, multiply);
        // The projection spoils the step of correlated coefficients, so those are solved for again.
        let mut unprojected = direction.clone();
        let mut refined = project_step(&direction, 1.0);
        for _ in 0..MAX_FACE_COUNT {
            if refined == unprojected {
                break;
            }
            for (k, is_free) in is_free.iter_mut().enumerate() {
                *is_free &= refined[k] == unprojected[k];
            }
            let residual = add_scaled(&descent, &multiply(&refined), -1.0);
            unprojected = add_scaled(&refined, &solve_on_face(&residual, &is_free, multiply), 1.0);
            refined = project_step(&unprojected, 1.0);
        }
        let is_sufficient = |step: &Vec<f64>| {
            0.5 * dot(step, &multiply(step)) < (1.0 - SUFFICIENT_DECREASE) * dot(step, &descent)
        };
        let lengths = (0..MAX_HALVING_COUNT).map(|count| 0.5_f64.powi(count));
        let mut steps = lengths.flat_map(|length| {
            [&refined, &direction].map(|candidate| project_step(candidate, length))
        });
        let mut solution = self.origin.to_vec();
        for (&j, change) in indices.iter().zip(steps.find(is_sufficient).unwrap_or_default()) {
            solution[j] += change;
        }
        solution
    }
}

/// The approximate solution of `multiply(x) = right_side` in the entries that are `is_free`, with 0
/// in the others. If there is none, it is the direction of steepest descent.
fn solve_on_face(
    right_side: &[f64],
    is_free: &[bool],
    multiply: impl Fn(&[f64]) -> Vec<f64>,
) -> Vec<f64> {
    let restrict = |values: &[f64]| {
        Vec::from_iter(
            values.iter().zip(is_free).map(|(value, &is_free)| value * f64::from(is_free)),
        )
    };
    // As the preconditioner, the restriction keeps every direction within the face.
    solve_by_conjugate_gradients(right_side, RESIDUAL_TOLERANCE, multiply, restrict)
        .unwrap_or_else(|| restrict(right_side))
}

/// Takes Newton steps on the active set until one is complete. A step ends where a coefficient
/// would take the opposite of its sign in `signs`, and that coefficient leaves the active set.
fn minimise_in_orthant(
    factor: &mut ActiveFactor,
    signs: &[f64],
    subgradients: &mut [f64],
    solution: &mut [f64],
    is_active: &mut [bool],
) {
    loop {
        let mut step = Vec::from_iter(factor.indices().iter().map(|&j| -subgradients[j]));
        factor.solve(&mut step);
        let find_crossing = |(&j, step): (&usize, &f64)| {
            if signs[j] * step < 0.0 { (solution[j] / step).abs() } else { f64::INFINITY }
        };
        let crossings = Vec::from_iter(factor.indices().iter().zip(&step).map(find_crossing));
        let length = crossings.iter().copied().fold(1.0, f64::min);
        for position in (0..step.len()).rev() {
            let j = factor.indices()[position];
            solution[j] += length * step[position];
            subgradients[j] *= 1.0 - length;
            if crossings[position] <= length {
                solution[j] = 0.0;
                is_active[j] = false;
                factor.remove_position(position);
            }
        }
        if length == 1.0 {
            return;
        }
    }
}
