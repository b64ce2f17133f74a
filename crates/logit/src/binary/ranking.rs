//! Discrimination and calibration statistics, computed from the rows sorted by fitted probability.

use std::ops::Range;

use clinfit_core::{
    Contrast, Design, SamplingDesign, Table, Test,
    kernel::map_items,
    report::{Audience, Axis, Figure, Format, Layer, Mark, Panel},
    row,
    validation::differentiate_auc,
};

use super::{
    calibration::{Calibration, CalibrationGroup, build_diagonal_layer},
    outcome::Binary,
    tie_groups::{SortedOutcomes, TieGroup, add_pairs},
};
use crate::{
    association::{Association, PairCounter, split_between_ties},
    link::Link,
};

/// The maximum number of groups in the Hosmer-Lemeshow test.
const MAX_CALIBRATION_GROUP_COUNT: usize = 10;
/// The approximate operation count of one row in a pass over the tie groups.
const ROW_COST: usize = 32;

/// The sums over consecutive tie groups, which one parallel task computes.
#[derive(Debug, Clone)]
struct Chunk {
    positions: Range<usize>,
    group_count: usize,
    pairs: PairCounter<[f64; 2]>,
    totals: TieGroup,
    /// The weighted sum of the probabilities.
    expected: f64,
    /// The weighted sum of the squared differences between outcome and probability.
    squared_error: f64,
}

impl Chunk {
    fn new(sorted: &SortedOutcomes, positions: Range<usize>) -> Self {
        let mut pairs = PairCounter::new([0.0; 2]);
        let mut squared_weights = [0.0; 2];
        let mut group_count = 0;
        let mut expected = 0.0;
        let mut squared_error = 0.0;
        for (probability, group) in sorted.iter_probabilities(positions.clone()) {
            group_count += 1;
            pairs.add_tie_group(&group.weights);
            squared_weights = add_pairs(squared_weights, group.squared_weights);
            expected += group.sum_weights() * probability;
            squared_error += group.weights[0] * probability.powi(2)
                + group.weights[1] * (1.0 - probability).powi(2);
        }
        let totals = TieGroup { weights: pairs.category_totals, squared_weights };
        Self { positions, group_count, pairs, totals, expected, squared_error }
    }
}

/// The variance of the AUC when the rows are in clusters.
#[derive(Debug, Clone, Copy)]
struct ClusteredVariance {
    variance: f64,
    /// The degrees of freedom of the t reference distribution, or `None` for the normal.
    reference_df: Option<f64>,
}

/// The outcomes at each distinct fitted probability, in ascending order.
#[derive(Debug, Clone)]
pub struct Ranking {
    sorted: SortedOutcomes,
    chunks: Vec<Chunk>,
    totals: TieGroup,
    /// `None` unless the rows are in clusters.
    clustered_auc_variance: Option<ClusteredVariance>,
    /// Whether a preset requires the Hosmer-Lemeshow test even with clusters.
    pub(super) keeps_naive_tests: bool,
}

/// The area under the ROC curve, with DeLong's standard error.
pub type Auc = Contrast;

impl Ranking {
    /// Sorts the rows by `eta`. `sampling` is `Some` if the rows are in clusters.
    pub(super) fn new(
        eta: &[f64],
        link: Link,
        outcome: &Binary,
        design: &Design,
        sampling: Option<&SamplingDesign>,
    ) -> Self {
        let sorted = SortedOutcomes::new(eta, link, outcome, design);
        let chunks =
            map_items(split_between_ties(&sorted.rows), ROW_COST * eta.len(), |positions| {
                Chunk::new(&sorted, positions)
            });
        let totals =
            chunks.iter().map(|chunk| chunk.totals).fold(TieGroup::default(), TieGroup::merge);
        let clustered_auc_variance = sampling.map(|sampling| {
            // Obuchowski (1997): DeLong's placements, summed by cluster.
            let auc = differentiate_auc(&sorted.rows, |item| sorted.get_row_group(item).weights);
            ClusteredVariance {
                variance: sampling.compute_variance(&auc.derivatives),
                reference_df: sampling.reference_df(sampling.independent_count()),
            }
        });
        Self { sorted, chunks, totals, clustered_auc_variance, keeps_naive_tests: false }
    }

    /// The sums over the failures and over the events of the squared weight times the squared
    /// difference between DeLong's placement value and `auc`. A placement value is the fraction of the
    /// opposite outcome with which an observation is concordant.
    fn sum_squared_deviations(&self, auc: f64) -> [f64; 2] {
        let chunks = self.chunks.iter().scan([0.0; 2], |total, chunk| {
            Some((std::mem::replace(total, add_pairs(*total, chunk.totals.weights)), chunk))
        });
        let [failure_total, event_total] = self.totals.weights;
        // The weight of the opposite outcome that lies below a placement value of `auc`.
        let centres = [(1.0 - auc) * event_total, auc * failure_total];
        let sum_chunk = |(mut weights_below, chunk): ([f64; 2], &Chunk)| {
            let mut sums = [0.0; 2];
            for (_, group) in self.sorted.iter_groups(chunk.positions.clone()) {
                for (own, opposite) in [(0, 1), (1, 0)] {
                    let deviation =
                        weights_below[opposite] + 0.5 * group.weights[opposite] - centres[own];
                    sums[own] += group.squared_weights[own] * deviation * deviation;
                }
                weights_below = add_pairs(weights_below, group.weights);
            }
            sums
        };
        let cost = ROW_COST * self.sorted.rows.len();
        let sums = map_items(chunks, cost, sum_chunk).into_iter().fold([0.0; 2], add_pairs);
        [sums[0] / event_total.powi(2), sums[1] / failure_total.powi(2)]
    }

    /// The number of distinct linear predictors.
    pub(super) fn count_tie_groups(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.group_count).sum()
    }

    /// The concordant, discordant and tied pairs of an event and a failure.
    pub fn compute_association(&self) -> Association {
        let mut total = PairCounter::new([0.0; 2]);
        for chunk in &self.chunks {
            total.append(&chunk.pairs);
        }
        total.association
    }

    /// The area under the ROC curve, with the standard error of DeLong and others (1988). With
    /// clusters, the placement values are summed by cluster.
    pub fn compute_auc(&self) -> Auc {
        let estimate = self.compute_association().concordance();
        if let Some(ClusteredVariance { variance, reference_df }) = self.clustered_auc_variance {
            return Contrast { estimate, std_error: variance.sqrt(), reference_df };
        }
        let squared_deviation_sums = self.sum_squared_deviations(estimate);
        let compute_variance = |k: usize| {
            let squared_total = self.totals.weights[k].powi(2);
            // This is the count, unless there are case weights.
            let effective_size = squared_total / self.totals.squared_weights[k];
            squared_deviation_sums[k] / squared_total * effective_size / (effective_size - 1.0)
        };
        Contrast::new(estimate, (compute_variance(0) + compute_variance(1)).sqrt())
    }

    /// The mean squared difference between outcome and probability.
    pub fn compute_brier_score(&self) -> f64 {
        self.chunks.iter().map(|chunk| chunk.squared_error).sum::<f64>() / self.totals.sum_weights()
    }

    /// The points of the ROC curve as `[cutoff, 1 - specificity, sensitivity]`, in descending order
    /// of cut-off.
    pub fn compute_roc_points(&self) -> Vec<[f64; 3]> {
        let groups = self.sorted.iter_probabilities(0..self.sorted.rows.len());
        let mut points = Vec::from_iter(
            groups.map(|(probability, group)| [probability, group.weights[0], group.weights[1]]),
        );
        points.reverse();
        let mut weights_above = [0.0; 2];
        for [_, failure_weight, event_weight] in &mut points {
            let weights = [*failure_weight, *event_weight];
            *failure_weight = weights_above[0] / self.totals.weights[0];
            *event_weight = weights_above[1] / self.totals.weights[1];
            weights_above = add_pairs(weights_above, weights);
        }
        points.push([0.0, 1.0, 1.0]);
        points
    }

    /// The table `roc`.
    pub fn build_roc_table(&self) -> Table {
        let mut table = Table::new("roc", "ROC curve")
            .with_audience(Audience::Program)
            .with_hidden_fields(&["cutoff", "specificity", "sensitivity"]);
        for [cutoff, false_positive_rate, sensitivity] in self.compute_roc_points() {
            table.push(row![cutoff, 1.0 - false_positive_rate, sensitivity]);
        }
        table
    }

    /// Plots the ROC curve.
    pub fn build_roc_figure(&self) -> Figure {
        let (x, y) = self.compute_roc_points().into_iter().map(|[_, x, y]| (x, y)).unzip();
        let curve = Layer::new(Mark::Line, x, y)
            .label(format!("AUC {}", Format::Fixed(3).format_number(self.compute_auc().estimate)));
        let panel = Panel::new(
            Axis::probability("1 - specificity"),
            Axis::probability("Sensitivity"),
            vec![build_diagonal_layer(), curve],
        );
        Figure::from_panels("roc", "ROC curve", vec![panel])
    }

    /// The Hosmer-Lemeshow test with SAS's groups: approximate deciles that do not split tied
    /// probabilities. Case weights are scaled to sum to the effective sample size.
    pub fn compute_calibration(&self) -> Calibration {
        let groups = self.build_calibration_groups();
        let is_valid = self.clustered_auc_variance.is_none() || self.keeps_naive_tests;
        let statistic = if is_valid {
            groups.iter().map(CalibrationGroup::compute_chi_square).sum()
        } else {
            f64::NAN
        };
        Calibration {
            test: Test::new(statistic, groups.len().saturating_sub(2)),
            groups,
            is_clustered: self.clustered_auc_variance.is_some(),
        }
    }

    fn build_calibration_groups(&self) -> Vec<CalibrationGroup> {
        let total_weight = self.totals.sum_weights();
        let scale = total_weight / self.totals.squared_weights.iter().sum::<f64>();
        let effective_size = scale * total_weight;
        let target_size = (0.1 * effective_size + 0.5).floor();
        let create_group = |group: &TieGroup, expected: f64| CalibrationGroup {
            total: scale * group.sum_weights(),
            observed: scale * group.weights[1],
            expected: scale * expected,
        };
        let mut groups: Vec<CalibrationGroup> = Vec::new();
        for chunk in &self.chunks {
            let whole_chunk = create_group(&chunk.totals, chunk.expected);
            if let Some(last) = groups.last_mut()
                && last.total + whole_chunk.total < target_size
            {
                last.merge(whole_chunk);
                continue;
            }
            let tie_groups = self.sorted.iter_probabilities(chunk.positions.clone());
            for (probability, tie_group) in
                tie_groups.filter(|(_, group)| group.weights != [0.0; 2])
            {
                let group = create_group(&tie_group, tie_group.sum_weights() * probability);
                let is_at_limit = groups.len() == MAX_CALIBRATION_GROUP_COUNT;
                let has_capacity = |last: &CalibrationGroup| {
                    last.total < target_size
                        && last.total + (0.5 * group.total).floor() <= target_size
                };
                match groups.last_mut() {
                    Some(last) if is_at_limit || has_capacity(last) => last.merge(group),
                    _ => groups.push(group),
                }
            }
        }
        if let [.., previous, last] = &mut groups[..]
            && last.total <= (0.05 * effective_size).floor()
        {
            previous.merge(*last);
            groups.pop();
        }
        groups
    }
}
