//! The path solver: proximal Newton steps for a batch of consecutive penalties at once.
//!
//! The penalties of a batch share each pass over the columns, and one Hessian on a working set,
//! which is recomputed only when the extra iterations have cost as much as that would. A column is
//! skipped only where a bound proves that its coefficient stays at 0, so every solution is checked
//! against the optimality conditions of all columns.

use super::{
    columns::StandardisedColumns,
    iterate::{Iterate, Status, Target},
    working_set::{Member, PenaltyWeights, WorkingHessian, list_distinct_columns},
};
use crate::{
    error::{Error, ErrorKind, Result},
    kernel::map_items,
    matrix::Matrix,
    traits::LinearPredictorLikelihood,
    vectorised,
};

/// The limit on the evaluations for one batch.
const MAX_ROUND_COUNT: usize = 1000;
/// The number of evaluations that a batch needs even with an exact Hessian.
const MIN_ROUND_COUNT: usize = 2;
/// A larger working set has no Hessian, and uses conjugate gradients.
const MAX_HESSIAN_SIZE: usize = 2000;
/// The same limit for a working set with over twice as many members as there are rows. Its
/// Hessian has a low rank, so conjugate gradients converge quickly.
const MAX_WIDE_HESSIAN_SIZE: usize = 200;
/// The maximum number of penalties in a batch.
const MAX_BATCH_SIZE: usize = 8;
/// Data are tall if they have at least this many rows for each coefficient.
const MIN_TALL_RATIO: usize = 8;
/// An iterate stores several values for each row, so there is at most one for this many columns.
const COLUMNS_PER_ITERATE: usize = 16;
/// The working set at most doubles in one round, but can always grow by this many members.
const MIN_ADMISSION_LIMIT: usize = 64;
/// A member at 0 is dropped if its gradient is below this fraction of the lasso threshold.
const RETENTION_RATIO: f64 = 0.95;
/// The cost of one row of the likelihood, and of its information operator, in multiplications.
const ROW_COST: usize = 64;
/// The measured cost of a multiplication in an iteration, which is limited by memory, against one in
/// a Hessian.
const ITERATION_COST_FACTOR: usize = 4;
/// The tolerance of the null model, which determines the grid of penalties.
const NULL_TOLERANCE: f64 = 1e-11;

/// The solution for one target.
pub(super) struct Solution<'a> {
    pub(super) members: &'a [Member],
    /// The standardised coefficient of each member.
    pub(super) coefficients: &'a [f64],
    /// The linear predictors of all rows, including held-out ones.
    pub(super) eta: &'a [f64],
    pub(super) log_likelihood: f64,
}

impl Solution<'_> {
    /// The deviance of the fitted rows, whose saturated log-likelihood is `saturated_value`.
    pub(super) fn compute_deviance(&self, saturated_value: f64) -> f64 {
        2.0 * (saturated_value - self.log_likelihood)
    }
}

/// A coefficient outside the working set, with the amount by which it violates its condition.
type Violator = (Member, f64);

pub(super) struct PathSolver<'a, L> {
    x: &'a StandardisedColumns<'a>,
    offset: Option<&'a [f64]>,
    predictor_count: usize,
    members: Vec<Member>,
    /// Whether each coefficient is a member, by predictor and then by column.
    is_member: Vec<bool>,
    hessian: Option<WorkingHessian<L>>,
    /// The cost of the evaluations beyond [`MIN_ROUND_COUNT`] since the Hessian was computed.
    excess_cost: usize,
    /// Between batches, the first holds the latest solution.
    iterates: Vec<Iterate<L>>,
}

impl<'a, L: LinearPredictorLikelihood + Clone + Send + Sync> PathSolver<'a, L> {
    /// A solver at the null model, which has only the `unpenalised_columns`.
    pub(super) fn new(
        likelihood: L,
        x: &'a StandardisedColumns<'a>,
        offset: Option<&'a [f64]>,
        unpenalised_columns: &[usize],
    ) -> Result<Self> {
        let predictor_count = likelihood.count_predictors();
        let mut solver = Self {
            x,
            offset,
            predictor_count,
            members: Vec::new(),
            is_member: vec![false; predictor_count * x.column_count()],
            hessian: None,
            excess_cost: 0,
            iterates: vec![Iterate::new(likelihood, x, 0)],
        };
        for &column in unpenalised_columns {
            for predictor in 0..predictor_count {
                solver.add_member(Member { column, predictor, is_penalised: false });
            }
        }
        let null_target = Target { penalty: PenaltyWeights::INFINITE, tolerance: NULL_TOLERANCE };
        solver.iterates[0].extend_members(solver.members.len());
        solver.iterates[0].set_target(null_target);
        solver.iterate_to_convergence()?;
        solver.update_gradients(&[0], &Vec::from_iter(0..x.column_count()));
        solver.reset_hessian(0);
        Ok(solver)
    }

    /// At the null model, the smallest lasso penalty for which that model is the solution.
    pub(super) fn compute_max_gradient(&self) -> f64 {
        let bounds = self.iterates[0].gradient_bounds.iter().zip(&self.is_member);
        bounds.filter(|(_, is_member)| !**is_member).fold(0.0, |max, (&bound, _)| bound.max(max))
    }

    /// The latest solution.
    pub(super) fn get_solution(&self) -> Solution<'_> {
        self.to_solution(&self.iterates[0])
    }

    fn to_solution<'b>(&'b self, iterate: &'b Iterate<L>) -> Solution<'b> {
        Solution {
            members: &self.members,
            coefficients: &iterate.coefficients,
            eta: &iterate.eta,
            log_likelihood: iterate.log_likelihood,
        }
    }

    fn is_tall(&self) -> bool {
        self.x.row_count >= MIN_TALL_RATIO * self.is_member.len()
    }

    /// Passes the solution for each of `targets`, whose penalties descend, to `visit`.
    pub(super) fn solve_targets(
        &mut self,
        targets: &[Target],
        mut visit: impl FnMut(Solution),
    ) -> Result<()> {
        // In wide data, the updates of several iterates' factors cost more than the shared passes save.
        let max_batch_size = if self.is_tall() { MAX_BATCH_SIZE } else { 1 };
        let batch_size = (self.x.column_count() / COLUMNS_PER_ITERATE).clamp(1, max_batch_size);
        for batch in targets.chunks(batch_size) {
            self.start_batch(batch);
            self.iterate_to_convergence()?;
            for iterate in &self.iterates {
                visit(self.to_solution(iterate));
            }
            self.iterates.swap(0, batch.len() - 1);
        }
        Ok(())
    }

    /// Moves one iterate for each of `targets` from the latest solution to a prediction of its own.
    fn start_batch(&mut self, targets: &[Target]) {
        self.iterates.truncate(targets.len());
        while self.iterates.len() < targets.len() {
            self.iterates.push(self.iterates[0].clone());
        }
        if let Some((latest, others)) = self.iterates.split_first_mut() {
            for iterate in others {
                iterate.copy_solution(latest);
            }
        }
        for (iterate, &target) in self.iterates.iter_mut().zip(targets) {
            iterate.set_target(target);
        }
        // In wide data, most coefficients that violate a later penalty's condition never enter.
        if self.is_tall() {
            self.admit_violators(self.find_violators(&self.iterates[targets.len() - 1]));
        }
        self.take_steps();
    }

    fn iterate_to_convergence(&mut self) -> Result<()> {
        let mut batch_excess_cost = 0;
        for round in 0..MAX_ROUND_COUNT {
            let pending_indices = self.list_iterates(|status| status != Status::Converged);
            self.evaluate_iterates(&pending_indices);
            let mut violators = Vec::new();
            for &index in &pending_indices {
                let mut own_violators = self.find_violators(&self.iterates[index]);
                let iterate = &mut self.iterates[index];
                iterate.update_status(
                    &self.members,
                    !own_violators.is_empty(),
                    self.x.total_weight,
                );
                if iterate.status == Status::Accepted {
                    violators.append(&mut own_violators);
                }
            }
            if self.iterates.iter().all(|iterate| iterate.status == Status::Converged) {
                self.excess_cost += batch_excess_cost;
                return Ok(());
            }
            if round >= MIN_ROUND_COUNT {
                batch_excess_cost += pending_indices.len() * self.estimate_iteration_cost();
            }
            // A new Hessian is most useful at the start of a batch.
            let excess_cost = if round == 0 { self.excess_cost } else { batch_excess_cost };
            let accepted_indices = self.list_iterates(|status| status == Status::Accepted);
            let Some(&middle_index) = accepted_indices.get(accepted_indices.len() / 2) else {
                continue;
            };
            self.admit_violators(violators);
            if self.hessian.is_none() || excess_cost >= self.estimate_hessian_cost() {
                self.reset_hessian(middle_index);
                batch_excess_cost = 0;
            }
            self.take_steps();
        }
        let problem = format!("the penalised fit did not converge in {MAX_ROUND_COUNT} iterations");
        Err(Error::new(ErrorKind::Convergence, problem)
            .remedy("Use a larger penalty, and check the covariates for extreme values"))
    }

    fn list_iterates(&self, has_status: impl Fn(Status) -> bool) -> Vec<usize> {
        (0..self.iterates.len()).filter(|&index| has_status(self.iterates[index].status)).collect()
    }

    fn estimate_iteration_cost(&self) -> usize {
        let size = self.members.len();
        ITERATION_COST_FACTOR
            * (self.predictor_count * self.x.row_count * (2 * size + ROW_COST) + 4 * size * size)
    }

    fn estimate_hessian_cost(&self) -> usize {
        let size = self.members.len();
        self.predictor_count * self.x.row_count * size * (size / 2 + ROW_COST) + size.pow(3) / 4
    }

    /// Updates the linear predictors, scores and gradients of the iterates at `indices`.
    fn evaluate_iterates(&mut self, indices: &[usize]) {
        let x = self.x;
        let is_used = |&j: &usize| indices.iter().any(|&i| self.iterates[i].coefficients[j] != 0.0);
        let used_members = Vec::from_iter((0..self.members.len()).filter(is_used));
        let (columns, column_indices) = list_distinct_columns(
            used_members.iter().map(|&j| &self.members[j]),
            self.predictor_count,
        );
        let mut coefficients = Matrix::zeros(indices.len() * self.predictor_count, columns.len());
        for (j, column_index) in used_members.into_iter().zip(column_indices) {
            for (position, &index) in indices.iter().enumerate() {
                let vector_index = position * self.predictor_count + self.members[j].predictor;
                coefficients[(vector_index, column_index)] = self.iterates[index].coefficients[j];
            }
        }
        let outputs = select_iterates(&mut self.iterates, indices)
            .flat_map(|iterate| iterate.eta.chunks_mut(x.row_count));
        x.write_products(&columns, coefficients, self.offset, outputs.collect());
        let cost = indices.len() * self.predictor_count * x.row_count * ROW_COST;
        map_items(select_iterates(&mut self.iterates, indices), cost, |iterate| {
            iterate.evaluate_likelihood(x);
        });

        let mut is_needed = vec![false; x.column_count()];
        for member in &self.members {
            is_needed[member.column] = true;
        }
        for iterate in indices.iter().map(|&index| &self.iterates[index]) {
            let threshold = iterate.target.penalty.l1;
            vectorised!(for (is_needed, &bound) in
                is_needed.iter_mut().zip(&iterate.gradient_bounds)
            {
                *is_needed |= bound > threshold;
            });
        }
        // The next column overwrites one that is not needed, which avoids a mispredicted branch.
        let mut columns = vec![0; x.column_count()];
        let mut needed_count = 0;
        for (column, is_needed) in is_needed.into_iter().enumerate() {
            columns[needed_count] = column;
            needed_count += usize::from(is_needed);
        }
        columns.truncate(needed_count);
        self.update_gradients(indices, &columns);
    }

    /// Computes the gradients of `columns` from the scores of the iterates at `indices`.
    fn update_gradients(&mut self, indices: &[usize], columns: &[usize]) {
        let scores = indices.iter().flat_map(|&i| self.iterates[i].scores.chunks(self.x.row_count));
        let products = self.x.compute_mean_products(columns, &Vec::from_iter(scores));
        for (position, iterate) in select_iterates(&mut self.iterates, indices).enumerate() {
            for predictor in 0..self.predictor_count {
                let products = products.row(position * self.predictor_count + predictor);
                let gradients = iterate.gradients.row_mut(predictor);
                for (&column, product) in columns.iter().zip(products) {
                    gradients[column] = -product;
                    let bound = &mut iterate.gradient_bounds[column];
                    *bound = product.abs().max(if predictor == 0 { 0.0 } else { *bound });
                }
            }
        }
    }

    fn find_violators(&self, iterate: &Iterate<L>) -> Vec<Violator> {
        let threshold = iterate.target.penalty.l1 + iterate.target.tolerance;
        let mut violators = Vec::new();
        let bounds = iterate.gradient_bounds.iter().enumerate();
        for (column, _) in bounds.filter(|(_, bound)| **bound > threshold) {
            for predictor in 0..self.predictor_count {
                let violation = iterate.gradients[(predictor, column)].abs() - threshold;
                if violation > 0.0 && !self.is_member[predictor * self.x.column_count() + column] {
                    violators.push((Member { column, predictor, is_penalised: true }, violation));
                }
            }
        }
        violators
    }

    fn add_member(&mut self, member: Member) {
        let is_member =
            &mut self.is_member[member.predictor * self.x.column_count() + member.column];
        if !std::mem::replace(is_member, true) {
            self.members.push(member);
        }
    }

    /// Adds the largest of `violators` to the working set, or under a ridge penalty all of them.
    fn admit_violators(&mut self, mut violators: Vec<Violator>) {
        let mut max_size = usize::MAX;
        if self.iterates[0].target.penalty.l1 > 0.0 {
            violators.sort_by(|a, b| b.1.total_cmp(&a.1));
            max_size = self.members.len() + self.members.len().max(MIN_ADMISSION_LIMIT);
        }
        for (member, _) in violators {
            if self.members.len() < max_size {
                self.add_member(member);
            }
        }
        for iterate in &mut self.iterates {
            iterate.extend_members(self.members.len());
        }
    }

    fn fits_hessian(&self) -> bool {
        let is_ridge_dominated = self.iterates[0].target.penalty.l2 > 0.0
            && self.members.len() > 2 * self.predictor_count * self.x.row_count;
        self.members.len()
            <= if is_ridge_dominated { MAX_WIDE_HESSIAN_SIZE } else { MAX_HESSIAN_SIZE }
    }

    /// Drops the members that are far from entering, and restarts the Hessian at the iterate
    /// `index`. It does nothing if the working set is too large for a Hessian.
    fn reset_hessian(&mut self, index: usize) {
        if !self.fits_hessian() {
            return;
        }
        let is_retained = |&j: &usize| {
            let member = self.members[j];
            self.iterates.iter().any(|iterate| {
                let threshold = RETENTION_RATIO * member.select_penalty(iterate.target.penalty).l1;
                iterate.uses_member(j)
                    || iterate.gradients[(member.predictor, member.column)].abs() >= threshold
            })
        };
        let retained_indices = Vec::from_iter((0..self.members.len()).filter(is_retained));
        let members = std::mem::take(&mut self.members);
        self.is_member.fill(false);
        for &j in &retained_indices {
            self.add_member(members[j]);
        }
        for iterate in &mut self.iterates {
            iterate.retain_members(&retained_indices);
        }
        self.hessian = Some(WorkingHessian::new(self.iterates[index].likelihood.clone()));
        self.excess_cost = 0;
    }

    /// Takes a step in each iterate whose last evaluation was accepted.
    fn take_steps(&mut self) {
        if !self.fits_hessian() {
            self.hessian = None;
        }
        let x = self.x;
        let members = &self.members[..];
        let rows = self.hessian.as_mut().map(|hessian| {
            hessian.extend(members, x);
            &hessian.rows[..]
        });
        let cost = 16 * members.len() * rows.map_or(x.row_count, <[_]>::len) * self.iterates.len();
        let iterates =
            self.iterates.iter_mut().filter(|iterate| iterate.status == Status::Accepted);
        map_items(iterates, cost, |iterate| iterate.take_step(members, rows, x));
    }
}

fn select_iterates<'a, L>(
    iterates: &'a mut [Iterate<L>],
    indices: &[usize],
) -> impl Iterator<Item = &'a mut Iterate<L>> {
    let selected = iterates.iter_mut().enumerate().filter(|(index, _)| indices.contains(index));
    selected.map(|(_, iterate)| iterate)
}
