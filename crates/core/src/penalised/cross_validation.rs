//! The cross-validated deviance along a path.

use std::{
    ops::ControlFlow,
    sync::atomic::{AtomicUsize, Ordering},
};

use super::{iterate::Target, problem::PenalisedProblem, training::TrainingData};
use crate::{
    data::Groups,
    error::{Error, ErrorKind, Result},
    kernel::{map_tasks, sum},
};

/// Receives the fraction of the folds that are complete, from any thread. `Break` cancels the fit.
pub type FoldProgress<'a> = dyn Fn(f64) -> ControlFlow<()> + Sync + 'a;

/// The mean held-out deviance per row at each target, and its standard error.
pub(super) struct DevianceCurve {
    pub(super) means: Vec<f64>,
    pub(super) std_errors: Vec<f64>,
}

impl DevianceCurve {
    /// Fits `targets` without each of `folds` in turn.
    pub(super) fn new<P: PenalisedProblem>(
        data: &TrainingData<P>,
        folds: &Groups,
        targets: &[Target],
        progress: &FoldProgress,
    ) -> Result<Self> {
        // One task for each thread bounds the memory. With a task for each fold, a thread that
        // waits inside one fold could start another.
        let fold_count = folds.group_count();
        let next_fold = AtomicUsize::new(0);
        let completed_count = AtomicUsize::new(0);
        let evaluate_fold = |fold| {
            let fraction = completed_count.load(Ordering::Relaxed) as f64 / fold_count as f64;
            if progress(fraction).is_break() {
                return Err(Error::new(ErrorKind::Cancelled, "the cross-validation was cancelled"));
            }
            let deviances = compute_fold_deviances(data, folds, fold, targets);
            completed_count.fetch_add(1, Ordering::Relaxed);
            deviances
        };
        let task_count = fold_count.min(rayon::current_num_threads());
        let results_by_task = map_tasks(task_count, usize::MAX, |_| {
            let indices = std::iter::repeat_with(|| next_fold.fetch_add(1, Ordering::Relaxed));
            let evaluate = |fold| (fold, evaluate_fold(fold));
            Vec::from_iter(indices.take_while(|&fold| fold < fold_count).map(evaluate))
        });
        let mut results = Vec::from_iter(results_by_task.into_iter().flatten());
        results.sort_by_key(|&(fold, _)| fold);
        let deviances: Vec<Vec<f64>> =
            results.into_iter().map(|(_, deviances)| deviances).collect::<Result<_>>()?;

        let fold_weights = folds.compute_totals_unchecked(Some(&data.weights));
        let total_weight = sum(&fold_weights);
        let mut curve = Self { means: Vec::new(), std_errors: Vec::new() };
        for index in 0..targets.len() {
            let mean = deviances.iter().map(|fold| fold[index]).sum::<f64>() / total_weight;
            let squares = (deviances.iter().zip(&fold_weights))
                .map(|(fold, weight)| weight * (fold[index] / weight - mean).powi(2));
            let variance = squares.sum::<f64>() / total_weight / (fold_count - 1) as f64;
            curve.means.push(mean);
            curve.std_errors.push(variance.sqrt());
        }
        Ok(curve)
    }

    /// The first index of the minimum, and the first index within one standard error of it.
    pub(super) fn find_best_indices(&self) -> [usize; 2] {
        let min = self.means.iter().copied().fold(f64::INFINITY, f64::min);
        let find_first = |limit| self.means.iter().position(|&mean| mean <= limit).unwrap_or(0);
        let min_index = find_first(min);
        [min_index, find_first(min + self.std_errors[min_index])]
    }
}

/// The total deviance of the rows of `fold` at each target, for the fit to the other rows.
fn compute_fold_deviances<P: PenalisedProblem>(
    data: &TrainingData<P>,
    folds: &Groups,
    fold: usize,
    targets: &[Target],
) -> Result<Vec<f64>> {
    let is_included = Vec::from_iter(folds.codes().iter().map(|&code| code as usize != fold));
    let held_out_rows =
        Vec::from_iter((0..is_included.len() as u32).filter(|&row| !is_included[row as usize]));
    let x = data.standardise_columns(&is_included);
    let (mut solver, saturated_value) = data.create_solver(&x, &is_included)?;
    let mut compute_held_out_deviance = data.problem.create_held_out_deviance(&held_out_rows);
    let mut deviances = Vec::with_capacity(targets.len());
    solver.solve_targets(targets, |solution| {
        deviances.push(compute_held_out_deviance(
            solution.eta,
            solution.compute_deviance(saturated_value),
        ));
    })?;
    Ok(deviances)
}
