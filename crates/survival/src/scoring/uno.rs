//! Uno's concordance up to a time, with its infinitesimal jackknife, in O(n log n).

use clinfit_core::{
    kernel::{dot, sort_rows},
    validation::Differentiated,
    vectorised,
};

use super::follow_up::{Exit, FollowUp, Segment};
use crate::cox::RankSumTree;

/// The dense rank of each position's risk.
struct Ranks {
    ranks: Vec<u32>,
    rank_count: usize,
}

/// For each position, sums of its partners' weights.
struct PartnerSums {
    /// The weight of those with a lower risk, minus that of those with a higher one.
    net: Vec<f64>,
    total: Vec<f64>,
}

impl Ranks {
    fn new(risks: &[f64]) -> Self {
        let mut ranks = vec![0; risks.len()];
        let mut rank_count = 0;
        for tied_rows in sort_rows(risks, |_| 0).chunk_by(|a, b| a.value == b.value) {
            for item in tied_rows {
                ranks[item.row as usize] = rank_count as u32;
            }
            rank_count += 1;
        }
        Self { ranks, rank_count }
    }

    /// Pairs each position of nonzero `own_weights` with those of every preceding one of
    /// `segments`, which have `partner_weights`.
    fn sum_partners<'a>(
        &self,
        segments: impl Iterator<Item = &'a Segment>,
        own_weights: &[f64],
        partner_weights: &[f64],
    ) -> PartnerSums {
        let zeros = vec![0.0; self.ranks.len()];
        let mut sums = PartnerSums { net: zeros.clone(), total: zeros };
        let mut tree = RankSumTree::default();
        tree.reset(self.rank_count);
        vectorised!(for segment in segments {
            for position in segment.positions.clone().filter(|&index| own_weights[index] != 0.0) {
                sums.net[position] = tree.compute_net_weight(self.ranks[position] as usize);
                sums.total[position] = tree.total;
            }
            for position in segment.positions.clone() {
                if partner_weights[position] != 0.0 {
                    tree.add(self.ranks[position] as usize, partner_weights[position]);
                }
            }
        });
        sums
    }
}

/// One side of a set of pairs.
struct PairSide {
    /// Each position's factor in the weight of its pairs, or 0 if it is not on this side.
    weights: Vec<f64>,
    /// The power of the censoring weight in `weights`.
    censoring_power: f64,
    /// 1 for the cases, and -1 for the rows that should have the lower risk.
    sign: f64,
    partners: PartnerSums,
}

/// The concordance of the pairs whose case is in the first `segment_count` segments, and its
/// derivatives by the logarithm of each censoring weight. Everything is by position.
pub(super) fn differentiate_uno_c(
    follow_up: &FollowUp,
    segment_count: usize,
    risks: &[f64],
) -> (Differentiated, Vec<f64>) {
    let ranks = Ranks::new(risks);
    let segments = &follow_up.segments;
    let weigh_exits = |exit: Exit, censoring_power: i32| {
        let mut weights = vec![0.0; risks.len()];
        for segment in segments[..segment_count].iter().filter(|segment| segment.exit == exit) {
            let factor = segment.censoring_weight.powi(censoring_power);
            for position in segment.positions.clone() {
                weights[position] = factor * follow_up.weights[position];
            }
        }
        (weights, f64::from(censoring_power))
    };
    let mut sides = Vec::new();
    let mut add_pairs = |earlier: (Vec<f64>, f64), later: (Vec<f64>, f64), earlier_sign: f64| {
        let later_partners = ranks.sum_partners(segments.iter().rev(), &earlier.0, &later.0);
        let earlier_partners = ranks.sum_partners(segments.iter(), &later.0, &earlier.0);
        for ((weights, censoring_power), sign, partners) in
            [(earlier, earlier_sign, later_partners), (later, -earlier_sign, earlier_partners)]
        {
            sides.push(PairSide { weights, censoring_power, sign, partners });
        }
    };
    add_pairs(weigh_exits(Exit::Event, 2), (follow_up.weights.clone(), 0.0), 1.0);
    if segments[..segment_count].iter().any(|segment| segment.exit == Exit::Competing) {
        // A row with a competing cause never has the event, so it is a control of later cases too.
        add_pairs(weigh_exits(Exit::Competing, 1), weigh_exits(Exit::Event, 1), -1.0);
    }

    // Each pair is counted twice, once on each side.
    let mut net_weight = 0.0;
    let mut total_weight = 0.0;
    for PairSide { weights, sign, partners, .. } in &sides {
        net_weight += sign * dot(weights, &partners.net);
        total_weight += dot(weights, &partners.total);
    }
    let somers_d = net_weight / total_weight;
    let mut derivatives = vec![0.0; risks.len()];
    let mut censoring_derivatives = derivatives.clone();
    for PairSide { weights, censoring_power, sign, partners } in &sides {
        for (position, weight) in weights.iter().enumerate() {
            let residual = sign * partners.net[position] - somers_d * partners.total[position];
            let derivative = weight * residual / total_weight;
            derivatives[position] += derivative;
            censoring_derivatives[position] += censoring_power * derivative;
        }
    }
    (Differentiated { value: 0.5 + 0.5 * somers_d, derivatives }, censoring_derivatives)
}
