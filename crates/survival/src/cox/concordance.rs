//! Harrell's concordance, with its infinitesimal-jackknife standard error, in O(n log n).

use std::ops::Range;

use clinfit_core::{
    Result,
    kernel::{axpy, map_items, prefetch, sort_by_group, sort_rows, zeros},
    vectorised,
};
use serde::Serialize;

use super::fit::CoxFit;
use crate::risk::RiskSets;

/// The probability that, in a comparable pair, the row with the earlier event has the higher risk.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Concordance {
    /// The fraction of concordant pairs, with equal risk scores counted as half.
    pub estimate: f64,
    /// The standard error, adjusted for any subjects and clusters.
    pub std_error: f64,
}

const BRANCHING_FACTOR: usize = 16;
/// The number of positions by which prefetching precedes the current position.
const PREFETCH_DISTANCE: usize = 12;

/// Prefix sums of weight by rank: a wide tree whose nodes hold the sum of their left siblings.
#[derive(Default)]
pub(crate) struct RankSumTree {
    levels: Vec<Vec<f64>>,
    pub(crate) total: f64,
}

impl RankSumTree {
    pub(crate) fn reset(&mut self, rank_count: usize) {
        self.levels.resize((rank_count + 1).ilog(BRANCHING_FACTOR) as usize + 1, Vec::new());
        for (depth, level) in self.levels.iter_mut().enumerate() {
            let length =
                (rank_count / BRANCHING_FACTOR.pow(depth as u32 + 1) + 1) * BRANCHING_FACTOR;
            if length > level.capacity() {
                *level = zeros(length);
            } else {
                level.clear();
                level.resize(length, 0.0);
            }
        }
        self.total = 0.0;
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, mut rank: usize, weight: f64) {
        self.total += weight;
        for level in &mut self.levels {
            for (sibling, sum) in level.as_chunks_mut::<BRANCHING_FACTOR>().0
                [rank / BRANCHING_FACTOR]
                .iter_mut()
                .enumerate()
            {
                *sum += if sibling > rank % BRANCHING_FACTOR { weight } else { 0.0 };
            }
            rank /= BRANCHING_FACTOR;
        }
    }

    /// Prefetches the nodes of `rank` on the two lowest levels, which exceed the cache size.
    #[inline(always)]
    fn prefetch_nodes(&self, mut rank: usize) {
        for level in self.levels.iter().take(2) {
            rank /= BRANCHING_FACTOR;
            // An unaligned node spans three cache lines.
            for sibling in [0, BRANCHING_FACTOR / 2, BRANCHING_FACTOR - 1] {
                prefetch(level, rank * BRANCHING_FACTOR + sibling);
            }
        }
    }

    /// The weight below `rank` minus the weight above it.
    #[inline(always)]
    pub(crate) fn compute_net_weight(&self, rank: usize) -> f64 {
        let mut below = 0.0;
        let mut through = 0.0;
        let mut index = rank;
        let mut next_index = rank + 1;
        for level in &self.levels {
            below += level[index];
            through += level[next_index];
            (index, next_index) = (index / BRANCHING_FACTOR, next_index / BRANCHING_FACTOR);
        }
        below + through - self.total
    }
}

/// Each position's dense rank of `eta` within its run, and each run's number of distinct ranks.
fn compute_ranks(risk_sets: &RiskSets, eta: Vec<f64>) -> (Vec<u32>, Vec<usize>) {
    let mut order = sort_rows(&eta, |_| 0);
    drop(eta);
    if risk_sets.runs.len() > 1 {
        let mut run_indices = Vec::with_capacity(order.len());
        for (run, index) in risk_sets.runs.iter().zip(0u32..) {
            run_indices.resize(risk_sets.get_positions(run.clone()).end, index);
        }
        order = sort_by_group(&order, risk_sets.runs.len(), |item| {
            run_indices[item.row as usize] as usize
        })
        .0;
    }
    let mut ranks = vec![0; order.len()];
    let assign_ranks = |run: &Range<usize>| {
        let mut rank_count = 0;
        for tie_group in
            order[risk_sets.get_positions(run.clone())].chunk_by(|a, b| a.value == b.value)
        {
            for item in tie_group {
                ranks[item.row as usize] = rank_count;
            }
            rank_count += 1;
        }
        rank_count as usize
    };
    let rank_counts = risk_sets.runs.iter().map(assign_ranks).collect();
    (ranks, rank_counts)
}

/// For each position, the total weight of the rows that it is paired with.
struct PairWeights {
    /// In concordant pairs, minus in discordant pairs.
    net_concordant: Vec<f64>,
    /// In all comparable pairs.
    comparable: Vec<f64>,
}

/// The rank of each position's risk score, and the number of ranks in each run.
struct RankedPositions<'a> {
    risk_sets: &'a RiskSets,
    ranks: Vec<u32>,
    rank_counts: Vec<usize>,
}

impl RankedPositions<'_> {
    /// The rank of `position`. Access is mostly sequential, so this also prefetches later nodes.
    #[inline(always)]
    fn get_rank(&self, tree: &RankSumTree, position: usize) -> usize {
        if let Some(&upcoming_rank) = self.ranks.get(position + PREFETCH_DISTANCE) {
            tree.prefetch_nodes(upcoming_rank as usize);
        }
        self.ranks[position] as usize
    }

    #[inline(always)]
    fn add_position(&self, tree: &mut RankSumTree, position: usize, sign: f64) {
        let weight = self.risk_sets.weights.as_ref().map_or(1.0, |weights| weights[position]);
        tree.add(self.get_rank(tree, position), sign * weight);
    }

    /// Counts the pairs in which each position has the earlier event.
    #[inline(always)]
    fn count_event_pairs(&self, PairWeights { net_concordant, comparable }: &mut PairWeights) {
        let risk_sets = self.risk_sets;
        let mut at_risk = RankSumTree::default();
        for (run, &count) in risk_sets.runs.iter().zip(&self.rank_counts) {
            at_risk.reset(count);
            for event_time_index in run.clone() {
                for &position in risk_sets.find_removed_positions(event_time_index) {
                    self.add_position(&mut at_risk, position as usize, -1.0);
                }
                for position in risk_sets.time_groups[event_time_index].censored() {
                    self.add_position(&mut at_risk, position, 1.0);
                }
                for position in risk_sets.time_groups[event_time_index].events() {
                    net_concordant[position] =
                        at_risk.compute_net_weight(self.get_rank(&at_risk, position));
                    comparable[position] = at_risk.total;
                }
                for position in risk_sets.time_groups[event_time_index].events() {
                    self.add_position(&mut at_risk, position, 1.0);
                }
            }
        }
    }

    /// Counts the pairs in which each position survives the other's event: the difference between
    /// the snapshots of `past_events` at its removal and at its entry.
    #[inline(always)]
    fn count_survivor_pairs(&self, PairWeights { net_concordant, comparable }: &mut PairWeights) {
        let risk_sets = self.risk_sets;
        let mut past_events = RankSumTree::default();
        let mut add_snapshot = |past_events: &RankSumTree, position: usize, sign: f64| {
            net_concordant[position] -=
                sign * past_events.compute_net_weight(self.get_rank(past_events, position));
            comparable[position] += sign * past_events.total;
        };
        for (run, &rank_count) in risk_sets.runs.iter().zip(&self.rank_counts) {
            past_events.reset(rank_count);
            for event_time_index in run.clone() {
                risk_sets
                    .find_removed_positions(event_time_index)
                    .iter()
                    .for_each(|&position| add_snapshot(&past_events, position as usize, 1.0));
                risk_sets.time_groups[event_time_index]
                    .censored()
                    .for_each(|position| add_snapshot(&past_events, position, -1.0));
                for position in risk_sets.time_groups[event_time_index].events() {
                    self.add_position(&mut past_events, position, 1.0);
                }
                risk_sets.time_groups[event_time_index]
                    .events()
                    .for_each(|position| add_snapshot(&past_events, position, -1.0));
            }
            let is_never_removed = |&position: &usize| {
                risk_sets.removals.as_ref().is_none_or(|removals| {
                    removals.time_indices[position] as usize == risk_sets.time_groups.len()
                })
            };
            risk_sets
                .get_positions(run.clone())
                .filter(is_never_removed)
                .for_each(|position| add_snapshot(&past_events, position, 1.0));
        }
    }
}

fn compute_pair_weights(risk_sets: &RiskSets, eta: Vec<f64>) -> PairWeights {
    let (ranks, rank_counts) = compute_ranks(risk_sets, eta);
    let position_count = ranks.len();
    let ranked = RankedPositions { risk_sets, ranks, rank_counts };
    let mut sides: [PairWeights; 2] = std::array::from_fn(|_| PairWeights {
        net_concordant: zeros(position_count),
        comparable: zeros(position_count),
    });
    map_items(sides.iter_mut().enumerate(), 100 * position_count, |(side, output)| {
        vectorised!(if side == 0 {
            ranked.count_event_pairs(output)
        } else {
            ranked.count_survivor_pairs(output)
        })
    });
    let [mut total, as_survivor] = sides;
    axpy(1.0, &as_survivor.net_concordant, &mut total.net_concordant);
    axpy(1.0, &as_survivor.comparable, &mut total.comparable);
    total
}

/// The concordance of `eta`, which is by position, and each position's weighted influence on it.
pub(crate) fn differentiate_concordance(risk_sets: &RiskSets, eta: Vec<f64>) -> (f64, Vec<f64>) {
    let PairWeights { mut net_concordant, comparable } = compute_pair_weights(risk_sets, eta);
    let get_weight =
        |position: usize| risk_sets.weights.as_ref().map_or(1.0, |weights| weights[position]);
    let sum_weighted = |values: &[f64]| {
        values.iter().enumerate().map(|(position, value)| value * get_weight(position)).sum::<f64>()
    };
    // Each pair is counted twice, once for each member.
    let total_weight = sum_weighted(&comparable);
    let somers_d = sum_weighted(&net_concordant) / total_weight;
    for (position, value) in net_concordant.iter_mut().enumerate() {
        *value = get_weight(position) * (*value - somers_d * comparable[position]) / total_weight;
    }
    (0.5 + 0.5 * somers_d, net_concordant)
}

impl CoxFit {
    /// The concordance of the linear predictor, comparing rows within strata.
    ///
    /// # Errors
    /// If the model has time-dependent terms.
    pub fn compute_concordance(&self) -> Result<Concordance> {
        self.require_no_time_terms("concordance")?;
        let risk_sets = &self.model.data.risk_sets;
        let eta = self.model.compute_linear_predictor(self.regression.theta());
        let (estimate, influence) = differentiate_concordance(risk_sets, eta);
        let design = self.regression.design();
        let sampling = self.regression.sampling();
        // If each position is an independent unit, the sum needs no mapping to rows.
        let variance: f64 = if sampling.units().is_none() && design.frequencies().is_none() {
            let sum: f64 = influence.iter().map(|influence| influence * influence).sum();
            sum * sampling.compute_correction_factor(design.row_count() as f64)
        } else {
            sampling.compute_variance(&risk_sets.sum_by_row(design.row_count(), &influence))
        };
        Ok(Concordance { estimate, std_error: variance.sqrt() })
    }
}
