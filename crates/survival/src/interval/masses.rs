//! The probability masses that maximise the likelihood of ranges of ordered support points.
//!
//! EM steps alternate with iterative convex minorant steps (Wellner and Zhan, 1997). Few points
//! keep any mass, so the steps run on a reduced problem: the points with mass, and the best
//! candidate between each two. Rows that cover the same of those points are merged.

use clinfit_core::{
    Error, ErrorKind, Result,
    kernel::{add_compensated, sort_by_group},
};

/// At the maximum, no mass has a gradient above the total weight. This is the excess allowed.
const GRADIENT_TOLERANCE: f64 = 1e-10;
/// A reduced problem is solved until its excess is this fraction of the whole problem's.
const REDUCED_TOLERANCE_FACTOR: f64 = 0.02;
/// A mass below this fraction of the smallest row weight is set to 0.
const NEGLIGIBLE_MASS_FACTOR: f64 = 1e-6;
/// The first reduced problem has every point, so it gets only the steps that empty most of them.
const INITIAL_STEP_LIMIT: usize = 4;
const MAX_STEP_LIMIT: usize = 200;
const MAX_REDUCTION_COUNT: usize = 2000;
const MAX_STEP_HALVINGS: usize = 30;
/// The fraction of the first-order gain that a convex minorant step must achieve.
const SUFFICIENT_INCREASE: f64 = 0.1;

/// The support points `start..end` that are compatible with a row, and the row's weight.
#[derive(Clone, Copy, Default)]
pub(super) struct WeightedRange {
    pub(super) start: u32,
    pub(super) end: u32,
    pub(super) weight: f64,
}

/// The likelihood of `ranges`, whose weights sum to 1, at `masses`.
struct MassProblem {
    ranges: Vec<WeightedRange>,
    masses: Vec<f64>,
    /// The compensated sum of the masses before each point, and of all. A small difference of two
    /// sums then keeps its digits.
    cumulative: Vec<[f64; 2]>,
    /// The reciprocal of each range's probability.
    inverse_probabilities: Vec<f64>,
    /// The derivative of the log-likelihood by each entry of `cumulative`.
    cumulative_gradient: Vec<f64>,
    /// The derivative of the log-likelihood by each mass.
    gradient: Vec<f64>,
}

impl MassProblem {
    /// The problem with the equal `ranges` merged.
    fn new(ranges: &[WeightedRange], masses: Vec<f64>) -> Self {
        let point_count = masses.len();
        let (sorted, _) = sort_by_group(ranges, point_count, |range| range.start as usize);
        let mut ranges: Vec<WeightedRange> = Vec::new();
        let mut last_index_by_end = vec![usize::MAX; point_count + 1];
        for range in sorted {
            let last_index = &mut last_index_by_end[range.end as usize];
            match ranges.get_mut(*last_index).filter(|last| last.start == range.start) {
                Some(last) => last.weight += range.weight,
                None => {
                    *last_index = ranges.len();
                    ranges.push(range);
                }
            }
        }
        Self {
            inverse_probabilities: vec![0.0; ranges.len()],
            cumulative: vec![[0.0; 2]; point_count + 1],
            cumulative_gradient: vec![0.0; point_count + 1],
            gradient: vec![0.0; point_count],
            ranges,
            masses,
        }
    }

    /// Recomputes the fields that depend on `masses`. Returns the largest gradient minus 1.
    fn update_gradient(&mut self) -> f64 {
        let mut sum = [0.0; 2];
        for (&mass, cumulative) in self.masses.iter().zip(&mut self.cumulative[1..]) {
            add_compensated(&mut sum, mass);
            *cumulative = sum;
        }
        self.cumulative_gradient.fill(0.0);
        for (range, inverse) in self.ranges.iter().zip(&mut self.inverse_probabilities) {
            let low = self.cumulative[range.start as usize];
            let high = self.cumulative[range.end as usize];
            *inverse = ((high[0] - low[0]) + (high[1] - low[1])).recip();
            self.cumulative_gradient[range.start as usize] -= range.weight * *inverse;
            self.cumulative_gradient[range.end as usize] += range.weight * *inverse;
        }
        let mut running_gradient = 0.0;
        let mut max_gradient = 0.0;
        for (gradient, decrement) in self.gradient.iter_mut().zip(&self.cumulative_gradient) {
            running_gradient -= decrement;
            *gradient = running_gradient;
            if running_gradient > max_gradient {
                max_gradient = running_gradient;
            }
        }
        if running_gradient.is_finite() { max_gradient - 1.0 } else { f64::INFINITY }
    }

    /// A Newton step for the distribution function with a diagonal Hessian, projected on the
    /// non-decreasing functions, then shortened until the likelihood increases enough.
    fn take_convex_minorant_step(&mut self) {
        let point_count = self.masses.len();
        let mut curvatures = vec![0.0; point_count + 1];
        for (range, inverse) in self.ranges.iter().zip(&self.inverse_probabilities) {
            curvatures[range.start as usize] += range.weight * inverse * inverse;
            curvatures[range.end as usize] += range.weight * inverse * inverse;
        }
        let get_level = |index: usize| self.cumulative[index][0] + self.cumulative[index][1];
        let mut levels = Vec::from_iter(
            (0..=point_count).map(|j| get_level(j) + self.cumulative_gradient[j] / curvatures[j]),
        );
        let total = get_level(point_count);
        pool_adjacent_violators(&mut levels[1..point_count], &curvatures[1..point_count]);
        levels[0] = 0.0;
        levels[point_count] = total;
        let mut changes = curvatures;
        for (index, level) in levels.iter_mut().enumerate() {
            *level = level.max(0.0).min(total);
            changes[index] = *level - get_level(index);
        }
        let mut fraction = 1.0;
        for _ in 0..MAX_STEP_HALVINGS {
            let mut linear_gain = 0.0;
            let mut loss_bound = 0.0;
            for (range, inverse) in self.ranges.iter().zip(&self.inverse_probabilities) {
                let change = changes[range.end as usize] - changes[range.start as usize];
                let ratio = fraction * change * inverse;
                linear_gain += range.weight * ratio;
                // `ln(1 + x) ≥ x - x² / (2 min(1, 1 + x))`, which has no rounding error near 0.
                loss_bound += range.weight * ratio * ratio / (2.0 * (1.0 + ratio).clamp(0.0, 1.0));
            }
            if linear_gain <= 0.0 {
                return;
            }
            if loss_bound <= (1.0 - SUFFICIENT_INCREASE) * linear_gain {
                for (mass, pair) in self.masses.iter_mut().zip(levels.windows(2)) {
                    *mass = (1.0 - fraction) * *mass + fraction * (pair[1] - pair[0]);
                }
                return;
            }
            fraction *= 0.5;
        }
    }

    /// Takes at most `step_limit` pairs of steps, until the excess gradient is within `tolerance`.
    fn improve_masses(&mut self, tolerance: f64, step_limit: usize) {
        for _ in 0..step_limit {
            if self.update_gradient() <= tolerance {
                return;
            }
            self.take_convex_minorant_step();
            self.update_gradient();
            for (mass, gradient) in self.masses.iter_mut().zip(&self.gradient) {
                *mass *= gradient.max(0.0);
            }
        }
    }

    /// The points with mass, and between each two the one with the largest gradient above 1.
    fn select_candidates(&self, negligible_mass: f64) -> Vec<usize> {
        let mut candidates = Vec::new();
        let mut best: Option<usize> = None;
        for (point, (&mass, &gradient)) in self.masses.iter().zip(&self.gradient).enumerate() {
            if mass > negligible_mass || (mass > 0.0 && gradient > 1.0) {
                candidates.extend(best.take());
                candidates.push(point);
            } else if gradient > best.map_or(1.0, |best| self.gradient[best]) {
                best = Some(point);
            }
        }
        candidates.extend(best);
        candidates
    }

    /// The problem on the ascending `points` alone.
    fn restrict_to(&self, points: &[usize]) -> Self {
        let mut ranks = vec![0; self.masses.len() + 1];
        for &point in points {
            ranks[point + 1] = 1;
        }
        for index in 1..ranks.len() {
            ranks[index] += ranks[index - 1];
        }
        let ranges = Vec::from_iter(self.ranges.iter().map(|range| WeightedRange {
            start: ranks[range.start as usize],
            end: ranks[range.end as usize],
            weight: range.weight,
        }));
        let total: f64 = points.iter().map(|&point| self.masses[point]).sum();
        Self::new(&ranges, points.iter().map(|&point| self.masses[point] / total).collect())
    }
}

/// Replaces `values` by their weighted least-squares non-decreasing fit.
fn pool_adjacent_violators(values: &mut [f64], weights: &[f64]) {
    struct Pool {
        start: usize,
        mean: f64,
        weight: f64,
    }
    let mut pools: Vec<Pool> = Vec::new();
    for (start, (&mean, &weight)) in values.iter().zip(weights).enumerate() {
        let mut pool = Pool { start, mean, weight };
        while let Some(last) = pools.pop_if(|last| last.mean >= pool.mean) {
            let weight = last.weight + pool.weight;
            let mean = last.mean + (pool.mean - last.mean) * pool.weight / weight;
            pool = Pool { start: last.start, mean, weight };
        }
        pools.push(pool);
    }
    let mut end = values.len();
    for pool in pools.iter().rev() {
        values[pool.start..end].fill(pool.mean);
        end = pool.start;
    }
}

/// The maximum-likelihood masses of `point_count` points, and the log-likelihood. Every range must
/// be non-empty, and every point must be the last of some range.
pub(super) fn maximise_masses(
    mut ranges: Vec<WeightedRange>,
    point_count: usize,
) -> Result<(Vec<f64>, f64)> {
    let total_weight: f64 = ranges.iter().map(|range| range.weight).sum();
    for range in &mut ranges {
        range.weight /= total_weight;
    }
    let min_weight = ranges.iter().map(|range| range.weight).fold(1.0, f64::min);
    let negligible_mass = NEGLIGIBLE_MASS_FACTOR * min_weight;
    let mut problem = MassProblem::new(&ranges, vec![(point_count as f64).recip(); point_count]);
    let mut step_limit = INITIAL_STEP_LIMIT;
    for _ in 0..MAX_REDUCTION_COUNT {
        let excess = problem.update_gradient();
        if excess <= GRADIENT_TOLERANCE {
            let terms = problem.ranges.iter().zip(&problem.inverse_probabilities);
            let mean_loss: f64 = terms.map(|(range, inverse)| range.weight * inverse.ln()).sum();
            for mass in problem.masses.iter_mut().filter(|mass| **mass <= negligible_mass) {
                *mass = 0.0;
            }
            return Ok((problem.masses, 0.0 - total_weight * mean_loss));
        }
        if excess.is_infinite() {
            break;
        }
        let points = problem.select_candidates(negligible_mass);
        let mut reduced = problem.restrict_to(&points);
        let tolerance = (REDUCED_TOLERANCE_FACTOR * excess).max(0.5 * GRADIENT_TOLERANCE);
        reduced.improve_masses(tolerance, step_limit);
        step_limit = (2 * step_limit).min(MAX_STEP_LIMIT);
        problem.masses.fill(0.0);
        for (point, mass) in points.into_iter().zip(reduced.masses) {
            problem.masses[point] = mass;
        }
    }
    Err(Error::new(ErrorKind::Convergence, "Turnbull's estimate did not converge")
        .remedy("Round the times to fewer distinct values, and check for extreme weights"))
}
