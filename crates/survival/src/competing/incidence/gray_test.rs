//! Gray's (1988) test that groups have equal cumulative incidence of one cause.

use clinfit_core::{
    Matrix, SamplingDesign, Test,
    kernel::{axpy, dot, sum},
    vectorised,
};

use super::steps::{
    Column, IncidenceSteps, STEP_COUNT, compute_tie_factor, divide_or_zero, get_group, has_cause,
};
use crate::curves::{MAX_SCORE_VALUES, Timeline, TimelineEntry};

/// The maximum of the rows times the cubed number of groups, to which the work is proportional.
const MAX_OPERATION_COUNT: f64 = 2e10;

/// The estimates of all groups of one stratum, one block of exit times at a time.
struct PooledSteps<'a> {
    steps: IncidenceSteps<'a>,
    /// Each group's number at risk divided by its survival: its size if nobody had failed. It is 0
    /// where the group is skipped.
    sizes: Vec<Column>,
    total_sizes: Column,
    inverse_total_sizes: Column,
    cause_events: Column,
    /// The incidence under the null hypothesis, and its subdistribution hazard.
    incidence: Column,
    hazards: Column,
    final_incidence: f64,
    /// Each group's observed minus expected failures so far, without the last group's.
    excess: Vec<f64>,
}

impl<'a> PooledSteps<'a> {
    fn new(timeline: &'a Timeline, group_count: usize, cause: usize) -> Self {
        Self {
            steps: IncidenceSteps::new(timeline, group_count, cause),
            sizes: vec![[0.0; STEP_COUNT]; group_count],
            total_sizes: [0.0; STEP_COUNT],
            inverse_total_sizes: [0.0; STEP_COUNT],
            cause_events: [0.0; STEP_COUNT],
            incidence: [0.0; STEP_COUNT],
            hazards: [0.0; STEP_COUNT],
            final_incidence: 0.0,
            excess: vec![0.0; group_count - 1],
        }
    }

    /// The derivative of the excess of group `g` by the incidence that accrues in group `k` at each
    /// time. Its integral over the null hazard is the derivative by the incidence that accrued before.
    #[inline(always)]
    fn create_leverage(&self, g: usize, k: usize) -> impl Fn(usize) -> f64 {
        let [own_sizes, other_sizes] = [&self.sizes[g], &self.sizes[k]];
        move |i| own_sizes[i] * (f64::from(g == k) - other_sizes[i] * self.inverse_total_sizes[i])
    }

    /// Moves to the next block, and returns whether there is one.
    fn advance_block(&mut self) -> bool {
        self.steps.advance_block() && {
            vectorised!(self.pool_groups());
            true
        }
    }

    #[inline(always)]
    fn pool_groups(&mut self) {
        let time_count = self.steps.time_count();
        let mut total_sizes = [0.0; STEP_COUNT];
        let mut cause_events = [0.0; STEP_COUNT];
        let mut total_risk_sets = [0.0; STEP_COUNT];
        for (group, sizes) in self.steps.groups.iter().zip(&mut self.sizes) {
            for i in 0..time_count {
                let step = group.get_step(i);
                let size = divide_or_zero(step.at_risk, step.previous_survival);
                sizes[i] = size;
                total_sizes[i] += size;
                cause_events[i] += step.cause_events * f64::from(size > 0.0);
                total_risk_sets[i] += size * (1.0 - step.previous_incidence);
            }
        }
        let mut increments = [0.0; STEP_COUNT];
        let mut rates = [0.0; STEP_COUNT];
        for i in 0..time_count {
            self.inverse_total_sizes[i] = divide_or_zero(1.0, total_sizes[i]);
            increments[i] = cause_events[i] * self.inverse_total_sizes[i];
            rates[i] = divide_or_zero(cause_events[i], total_risk_sets[i]);
        }
        let mut incidence = self.final_incidence;
        for i in 0..time_count {
            self.hazards[i] = incidence;
            incidence += increments[i];
            self.incidence[i] = incidence;
        }
        for i in 0..time_count {
            self.hazards[i] = divide_or_zero(increments[i], 1.0 - self.hazards[i]);
        }
        for ((group, sizes), excess) in
            self.steps.groups.iter().zip(&self.sizes).zip(&mut self.excess)
        {
            let mut terms = [0.0; STEP_COUNT];
            for i in 0..time_count {
                let step = group.get_step(i);
                terms[i] = step.cause_events * f64::from(sizes[i] > 0.0)
                    - rates[i] * sizes[i] * (1.0 - step.previous_incidence);
            }
            *excess += sum(&terms);
        }
        self.final_incidence = incidence;
        self.total_sizes = total_sizes;
        self.cause_events = cause_events;
    }

    /// Writes the running integrals of the leverages of group `k` on each tested group, which continue
    /// from `totals`, and updates those.
    #[inline(always)]
    fn integrate_leverages(&self, k: usize, totals: &mut [f64], integrals: &mut [Column]) {
        for (g, (total, integrals)) in totals.iter_mut().zip(integrals).enumerate() {
            let get_leverage = self.create_leverage(g, k);
            for i in 0..self.steps.time_count() {
                integrals[i] = get_leverage(i) * self.hazards[i];
            }
            let mut integral = *total;
            for value in &mut integrals[..self.steps.time_count()] {
                integral += *value;
                *value = integral;
            }
            *total = integral;
        }
    }

    /// For each time, the null probability of not having the cause, relative to that of no failure in
    /// group `k`.
    #[inline(always)]
    fn compute_survival_ratios(&self, k: usize) -> Column {
        let group = &self.steps.groups[k];
        let mut ratios = [0.0; STEP_COUNT];
        for i in 0..self.steps.time_count() {
            ratios[i] = divide_or_zero(1.0 - self.incidence[i], group.get_step(i).survival);
        }
        ratios
    }

    /// The null variances of the masses of group `k` that fail of the cause, and of the others.
    #[inline(always)]
    fn compute_mass_variances(&self, k: usize) -> [Column; 2] {
        let group = &self.steps.groups[k];
        let sizes = &self.sizes[k];
        let mut variances = [[0.0; STEP_COUNT]; 2];
        for i in 0..self.steps.time_count() {
            let step = group.get_step(i);
            let events = self.cause_events[i];
            let inverse_size = divide_or_zero(1.0, sizes[i]);
            let cause_variance = events
                * self.inverse_total_sizes[i]
                * inverse_size
                * compute_tie_factor(events, self.total_sizes[i] * step.previous_survival);
            variances[0][i] = if inverse_size > 0.0 { cause_variance } else { 0.0 };
            variances[1][i] = step.other_events
                * inverse_size
                * inverse_size
                * compute_tie_factor(step.other_events, step.at_risk);
        }
        variances
    }
}

/// The test for `cause`, summed over `strata`. It is NaN if there are too many groups for the rows.
pub(super) fn compute_gray_test(
    strata: &[&Timeline],
    group_count: usize,
    cause: usize,
    sampling: &SamplingDesign,
) -> Test {
    let tested_count = group_count - 1;
    let row_count: usize = strata.iter().map(|timeline| timeline.exits.len()).sum();
    if row_count as f64 * (group_count as f64).powi(3) > MAX_OPERATION_COUNT
        || (sampling.is_robust() && sampling.unit_count() * tested_count > MAX_SCORE_VALUES)
    {
        return Test::new(f64::NAN, tested_count);
    }
    let mut excess = vec![0.0; tested_count];
    let mut covariance = Matrix::zeros(tested_count, tested_count);
    let unit_count = if sampling.is_robust() { sampling.unit_count() } else { 0 };
    let mut unit_scores = vec![vec![0.0; unit_count]; tested_count];
    for timeline in strata {
        let stratum_excess = match sampling.is_robust() {
            true => add_unit_scores(timeline, cause, sampling, &mut unit_scores),
            false => add_covariance(timeline, cause, &mut covariance),
        };
        axpy(1.0, &stratum_excess, &mut excess);
    }
    if !sampling.is_robust() {
        return Test::from_quadratic_form(&excess, &covariance);
    }
    let unit_scores = unit_scores.into_iter().map(Into::into).collect();
    sampling.test_scores(&excess, &sampling.compute_cross_products(unit_scores))
}

/// Adds one stratum's null covariance of the excess, and returns that excess.
///
/// A failure in group `k` changes the excess by `offsets + slope * integrals[k]`, with the final
/// integrals. Expanding the square needs only one pass.
fn add_covariance(timeline: &Timeline, cause: usize, covariance: &mut Matrix) -> Vec<f64> {
    let tested_count = covariance.row_count();
    let group_count = tested_count + 1;
    let mut cross_sums = Matrix::zeros(group_count, tested_count);
    let mut slope_squares = vec![0.0; group_count];
    let mut totals = Matrix::zeros(group_count, tested_count);
    let mut integrals = vec![[0.0; STEP_COUNT]; tested_count];
    let mut offsets = integrals.clone();
    let mut pooled = PooledSteps::new(timeline, group_count, cause);
    while pooled.advance_block() {
        vectorised!(for k in 0..group_count {
            let time_count = pooled.steps.time_count();
            pooled.integrate_leverages(k, totals.row_mut(k), &mut integrals);
            let ratios = pooled.compute_survival_ratios(k);
            let mut slopes = [0.0; STEP_COUNT];
            let mut weighted = [0.0; STEP_COUNT];
            for (variances, cause_indicator) in
                pooled.compute_mass_variances(k).iter().zip([1.0, 0.0])
            {
                for i in 0..time_count {
                    slopes[i] = cause_indicator - ratios[i];
                    weighted[i] = variances[i] * slopes[i];
                }
                slope_squares[k] += dot(&weighted, &slopes);
                for g in 0..tested_count {
                    let get_leverage = pooled.create_leverage(g, k);
                    let (own_offsets, integrals) = (&mut offsets[g], &integrals[g]);
                    for i in 0..time_count {
                        own_offsets[i] =
                            cause_indicator * get_leverage(i) - slopes[i] * integrals[i];
                        weighted[i] = variances[i] * own_offsets[i];
                    }
                    cross_sums[(k, g)] += dot(&weighted, &slopes);
                    for h in 0..=g {
                        covariance[(g, h)] += dot(&weighted, &offsets[h]);
                    }
                }
            }
        });
    }
    for k in 0..group_count {
        let integrals = totals.row(k);
        for g in 0..tested_count {
            for h in 0..=g {
                covariance[(g, h)] += cross_sums[(k, g)] * integrals[h]
                    + cross_sums[(k, h)] * integrals[g]
                    + slope_squares[k] * integrals[g] * integrals[h];
            }
        }
    }
    covariance.copy_lower_to_upper();
    pooled.excess
}

/// Adds each unit's influence on one stratum's excess to `unit_scores`, and returns that excess.
/// The direct residuals of the cause are from its null incidence, so the influences sum to the excess.
fn add_unit_scores(
    timeline: &Timeline,
    cause: usize,
    sampling: &SamplingDesign,
    unit_scores: &mut [Vec<f64>],
) -> Vec<f64> {
    let tested_count = unit_scores.len();
    let group_count = tested_count + 1;
    let mut final_integrals = Matrix::zeros(group_count, tested_count);
    let mut totals = final_integrals.clone();
    let mut compensators = final_integrals.clone();
    let mut integrals = vec![vec![[0.0; STEP_COUNT]; tested_count]; group_count];
    let mut pooled = PooledSteps::new(timeline, group_count, cause);
    while pooled.advance_block() {
        for (k, integrals) in integrals.iter_mut().enumerate() {
            pooled.integrate_leverages(k, final_integrals.row_mut(k), integrals);
        }
    }
    pooled = PooledSteps::new(timeline, group_count, cause);
    // The influence on the excess of one group of a failure in each group: directly if it is of the
    // cause, and through the group's survival whatever its cause.
    let mut jumps = vec![[0.0; 2]; group_count];
    while pooled.advance_block() {
        for (k, integrals) in integrals.iter_mut().enumerate() {
            pooled.integrate_leverages(k, totals.row_mut(k), integrals);
        }
        let ratios = Vec::from_iter((0..group_count).map(|k| pooled.compute_survival_ratios(k)));
        for (g, scores) in unit_scores.iter_mut().enumerate() {
            let mut add_score = |entry: TimelineEntry, score: f64| {
                scores[sampling.unit_index(entry.row as usize)] +=
                    timeline.get_total_weight(entry) * score;
            };
            for i in 0..pooled.steps.time_count() {
                let [entries, exits] = pooled.steps.get_rows(i);
                for &entry in entries {
                    add_score(entry, compensators[(get_group(entry), g)]);
                }
                for (k, group) in pooled.steps.groups.iter().enumerate() {
                    let step = group.get_step(i);
                    let size = pooled.sizes[k][i];
                    let remainder = final_integrals[(k, g)] - integrals[k][g][i];
                    jumps[k] =
                        [pooled.create_leverage(g, k)(i) + remainder, -ratios[k][i] * remainder]
                            .map(|jump| divide_or_zero(jump, size));
                    let null_events = pooled.cause_events[i] * size * pooled.inverse_total_sizes[i];
                    let expected = jumps[k][0] * null_events
                        + jumps[k][1] * (step.cause_events + step.other_events);
                    compensators[(k, g)] += divide_or_zero(expected, step.at_risk);
                }
                for &exit in exits {
                    let k = get_group(exit);
                    let jump = jumps[k][0] * f64::from(has_cause(exit, cause))
                        + jumps[k][1] * f64::from(exit.is_event());
                    add_score(exit, jump - compensators[(k, g)]);
                }
            }
        }
    }
    pooled.excess
}
