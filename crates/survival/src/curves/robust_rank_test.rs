//! Rank tests with a robust variance, from each group's score residuals summed by unit.

use clinfit_core::{SamplingDesign, Test, Values, kernel::map_tasks};

use super::{
    rank_test::{RankTest, RankWeight},
    timeline::{RiskSetSize, Timeline},
};

/// The maximum number of values, rows times groups, that a robust test computes.
pub(crate) const MAX_SCORE_VALUES: usize = 200_000_000;

/// `test` with the robust variance. It is NaN if it needs more than [`MAX_SCORE_VALUES`] scores.
pub(super) fn compute_robust_test(
    test: RankTest,
    strata: &[&Timeline],
    sampling: &SamplingDesign,
) -> RankTest {
    let row_count: usize = strata.iter().map(|timeline| timeline.exits.len()).sum();
    // `excess` sums to 0, so the last group is redundant.
    let tested_count = test.excess.len() - 1;
    if row_count * tested_count > MAX_SCORE_VALUES {
        return RankTest { test: Test::new(f64::NAN, tested_count), ..test };
    }
    let totals: Vec<Values> = map_tasks(tested_count, 50 * row_count * tested_count, |group| {
        let mut scores = vec![0.0; row_count];
        for timeline in strata {
            add_scores(timeline, test.weight, group, &mut scores);
        }
        sampling.sum_by_unit(&scores)
    });
    let cross_products = sampling.compute_cross_products(totals);
    RankTest { test: sampling.test_scores(&test.excess[..tested_count], &cross_products), ..test }
}

/// Adds to `scores` each row's `∫ K (z - p) (dN - dΛ)`, times its weight. `K` is the weighting, `z`
/// indicates `group`, `p` is that group's fraction of the risk set, and `Λ` is the pooled hazard.
fn add_scores(timeline: &Timeline, weighting: RankWeight, group: usize, scores: &mut [f64]) {
    let mut in_group = RiskSetSize::default();
    let mut in_all = RiskSetSize::default();
    let mut pooled_survival = 1.0;
    // The cumulative integrals of `K (z - p) dΛ`, for `z` of 0 and of 1.
    let mut compensators = [0.0; 2];
    for (entering, exits) in timeline.iter_exit_times() {
        for &entry in entering {
            let (frequency, weight) = timeline.get_frequency_and_weight(entry);
            let is_member = entry.group() == group;
            in_all.add::<true>(frequency, weight);
            in_group.add::<true>(f64::from(is_member) * frequency, weight);
            scores[entry.row as usize] += frequency * weight * compensators[usize::from(is_member)];
        }
        let at_risk = in_all.total_weight::<true>();
        let fraction = in_group.total_weight::<true>() / at_risk;
        let time_weight = weighting.evaluate(at_risk, pooled_survival);
        let deviations = [-time_weight * fraction, time_weight * (1.0 - fraction)];
        let events = exits.iter().filter(|exit| exit.is_event());
        let hazard = events.map(|&exit| timeline.get_total_weight(exit)).sum::<f64>() / at_risk;
        compensators = [0, 1].map(|z| compensators[z] + hazard * deviations[z]);
        pooled_survival *= (1.0 - hazard).max(0.0);
        for &exit in exits {
            let (frequency, weight) = timeline.get_frequency_and_weight(exit);
            let z = usize::from(exit.group() == group);
            in_all.add::<true>(-frequency, weight);
            in_group.add::<true>(-(z as f64) * frequency, weight);
            let residual = f64::from(exit.is_event()) * deviations[z] - compensators[z];
            scores[exit.row as usize] += frequency * weight * residual;
        }
    }
}
