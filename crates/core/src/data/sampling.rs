//! The sampling design: which observations are independent, and the variance that follows.
//!
//! A statistic supplies its influence for each row. This module sums it by independent unit and
//! forms the variance, so that every error and test of an analysis makes the same assumption.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{design::Design, groups::Groups};
use crate::{
    kernel::{
        Block, Values, add_cross_product, add_weighted_cross_product, map_items, split_into_blocks,
        split_into_chunks,
    },
    matrix::Matrix,
};

/// With fewer clusters than this, the default variance is [`VarianceKind::Corrected`].
pub const MIN_PLAIN_CLUSTER_COUNT: usize = 50;

/// With fewer clusters than this, the corrected variance gives no limits for a prediction or for a
/// measure of performance. Those depend on a subset of the clusters, or on the fit to them.
pub const MIN_PREDICTION_CLUSTER_COUNT: usize = 10;

/// How the covariance of the estimates is found. With clusters it is always robust.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Variance {
    /// As [`RobustIfWeighted`](Self::RobustIfWeighted), and [`Corrected`](Self::Corrected) with
    /// fewer than 50 clusters.
    #[default]
    Automatic,
    /// Robust if there are case weights, whose scale would otherwise set the errors.
    RobustIfWeighted,
    /// Robust if a case weight is not a whole number, as in R's `coxph`.
    RobustIfFractional,
    /// The inverse of the information.
    Model,
    /// The sandwich estimate, with no small-sample factor.
    Robust,
    /// The sandwich estimate corrected for few clusters, with a t reference distribution.
    Corrected,
}

impl Variance {
    /// Whether a fit to `design` has robust errors.
    pub fn is_robust(self, design: &Design) -> bool {
        let has_weight = |predicate: fn(f64) -> bool| {
            design.weights().is_some_and(|w| w.iter().any(|&w| predicate(w)))
        };
        let summary = design.partition_summary();
        design.clusters().is_some()
            || match self {
                // Weights of 1 count too, so that their scale never changes the method.
                Self::Automatic => design.weights().is_some(),
                Self::RobustIfWeighted => summary.map_or_else(
                    || has_weight(|weight| weight != 1.0),
                    |summary| summary.has_non_unit_weight,
                ),
                Self::RobustIfFractional => summary.map_or_else(
                    || has_weight(|weight| weight.fract() != 0.0),
                    |summary| summary.has_fractional_weight,
                ),
                Self::Model => false,
                Self::Robust | Self::Corrected => true,
            }
    }
}

/// How the variances of an analysis are estimated.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum VarianceKind {
    /// From the model, which assumes independent, unweighted observations.
    Model,
    /// From the influence of each independent unit.
    Robust,
    /// As `Robust`, with a correction for few units and a t reference distribution.
    Corrected,
}

impl VarianceKind {
    /// The name in options and results.
    pub fn name(self) -> &'static str {
        match self {
            Self::Model => "model",
            Self::Robust => "robust",
            Self::Corrected => "corrected",
        }
    }
}

/// The independent units of a design: its clusters, or else its subjects, or else its rows.
#[derive(Debug, Clone)]
pub struct SamplingDesign {
    kind: VarianceKind,
    row_count: usize,
    /// The unit of each row, unless each row is one.
    units: Option<Groups>,
    /// The number of independent copies of each unit, unless that is 1 for all.
    multiplicities: Option<Values>,
    /// The number of observations, if the rows are in partitions.
    partitioned_count: Option<f64>,
}

impl SamplingDesign {
    /// Resolves the subjects, clusters, case weights and frequencies of `design`.
    pub fn new(design: &Design, variance: Variance) -> Self {
        let grouping = design.clusters().or(design.subjects());
        let units = grouping.map(|groups| groups.remove_empty_groups().0);
        // The repeats of a row are in its cluster. The repeats of a subject are other subjects.
        let multiplicities = match (&units, design.frequencies()) {
            (None, frequencies) => frequencies.cloned(),
            (Some(units), Some(frequencies)) if grouping == design.subjects() => {
                let mut multiplicities = vec![1.0; units.group_count()];
                for (&unit, &frequency) in units.codes().iter().zip(frequencies.iter()) {
                    multiplicities[unit as usize] = frequency;
                }
                Some(multiplicities.into())
            }
            _ => None,
        };
        let mut sampling = Self {
            kind: VarianceKind::Model,
            row_count: design.row_count(),
            units,
            multiplicities,
            partitioned_count: design.partition_summary().map(|summary| summary.observation_count),
        };
        let has_few_clusters = || {
            design.clusters().is_some()
                && sampling.independent_count() < MIN_PLAIN_CLUSTER_COUNT as f64
        };
        sampling.kind = match variance {
            Variance::Corrected => VarianceKind::Corrected,
            Variance::Automatic if has_few_clusters() => VarianceKind::Corrected,
            _ if variance.is_robust(design) => VarianceKind::Robust,
            _ => VarianceKind::Model,
        };
        sampling
    }

    /// How variances are estimated.
    pub fn kind(&self) -> VarianceKind {
        self.kind
    }

    /// Whether variances come from the units' influence, and not from the model.
    pub fn is_robust(&self) -> bool {
        self.kind != VarianceKind::Model
    }

    /// The clusters or subjects, unless each row is a unit.
    pub fn units(&self) -> Option<&Groups> {
        self.units.as_ref()
    }

    /// The number of distinct units, which is the length of a sum by unit.
    pub fn unit_count(&self) -> usize {
        self.units.as_ref().map_or(self.row_count, Groups::group_count)
    }

    /// The index of a row's unit.
    #[inline]
    #[doc(hidden)]
    pub fn unit_index(&self, row: usize) -> usize {
        self.units.as_ref().map_or(row, |units| units.codes()[row] as usize)
    }

    /// The number of independent copies of a unit.
    #[inline]
    #[doc(hidden)]
    pub fn multiplicity(&self, unit: usize) -> f64 {
        self.multiplicities.as_ref().map_or(1.0, |multiplicities| multiplicities[unit])
    }

    /// Whether a unit can have several independent copies.
    pub(crate) fn has_multiplicities(&self) -> bool {
        self.multiplicities.is_some()
    }

    /// The number of independent units, with their copies.
    pub fn independent_count(&self) -> f64 {
        if let Some(count) = self.partitioned_count {
            return count;
        }
        self.multiplicities.as_ref().map_or(self.unit_count() as f64, |copies| copies.iter().sum())
    }

    /// The degrees of freedom of the t reference for an estimate from `independent_count` units,
    /// or `None` if the reference is normal.
    pub fn reference_df(&self, independent_count: f64) -> Option<f64> {
        (self.kind == VarianceKind::Corrected).then_some(independent_count - 1.0)
    }

    /// The factor of a variance from `independent_count` units whose influences sum to 0. One unit
    /// gives no variance, so the factor is then NaN.
    #[doc(hidden)]
    pub fn compute_correction_factor(&self, independent_count: f64) -> f64 {
        match self.kind {
            _ if independent_count < 2.0 && self.units.is_some() => f64::NAN,
            VarianceKind::Corrected => independent_count / (independent_count - 1.0),
            _ => 1.0,
        }
    }

    /// Each unit's total of a value for each row.
    #[doc(hidden)]
    pub fn sum_by_unit(&self, values: &[f64]) -> Values {
        self.units.as_ref().map_or_else(
            || values.into(),
            |units| units.compute_totals_unchecked(Some(values)).into(),
        )
    }

    /// As [`sum_by_unit`](Self::sum_by_unit), without a copy if each row is a unit.
    #[doc(hidden)]
    pub fn collect_unit_totals(&self, values: Vec<f64>) -> Values {
        if self.units.is_some() { self.sum_by_unit(&values) } else { values.into() }
    }

    /// The sum over independent units of the outer products of `unit_totals`, which holds one
    /// [`sum_by_unit`](Self::sum_by_unit) for each statistic. It has no correction.
    #[doc(hidden)]
    pub fn compute_cross_products(&self, unit_totals: Vec<Values>) -> Matrix {
        self.sum_unit_products(unit_totals.len(), |units, block| {
            for (statistic, totals) in unit_totals.iter().enumerate() {
                block[statistic].copy_from_slice(&totals[units.clone()]);
            }
        })
    }

    /// As [`compute_cross_products`](Self::compute_cross_products), for statistics whose values in a
    /// block of rows `fill` writes, one in each column. The values by row are not stored.
    #[doc(hidden)]
    pub fn compute_row_products(
        &self,
        statistic_count: usize,
        fill: impl Fn(Range<usize>, &mut Block) + Sync,
    ) -> Matrix {
        let Some(units) = &self.units else { return self.sum_unit_products(statistic_count, fill) };
        // A unit's totals are adjacent, so a row touches few cache lines.
        let mut totals = Matrix::zeros(units.group_count(), statistic_count);
        let mut block = Block::new(statistic_count);
        for rows in split_into_blocks(0..self.row_count) {
            block.resize(rows.len());
            fill(rows.clone(), &mut block);
            for (offset, &unit) in units.codes()[rows].iter().enumerate() {
                for (statistic, total) in totals.row_mut(unit as usize).iter_mut().enumerate() {
                    *total += block[statistic][offset];
                }
            }
        }
        self.sum_unit_products(statistic_count, |units, block| {
            for (offset, unit) in units.enumerate() {
                for (statistic, &total) in totals.row(unit).iter().enumerate() {
                    block[statistic][offset] = total;
                }
            }
        })
    }

    /// `fill` writes the totals of a block of units, one statistic in each column.
    fn sum_unit_products(
        &self,
        statistic_count: usize,
        fill: impl Fn(Range<usize>, &mut Block) + Sync,
    ) -> Matrix {
        let chunks = split_into_chunks(self.unit_count(), statistic_count.pow(2));
        let cost = self.unit_count() * statistic_count * (statistic_count / 4 + 4);
        let create_sum = || Matrix::zeros(statistic_count, statistic_count);
        let chunk_sums = map_items(chunks, cost, |chunk| {
            let mut sum = create_sum();
            let mut block = Block::new(statistic_count);
            for units in split_into_blocks(chunk) {
                block.resize(units.len());
                fill(units.clone(), &mut block);
                let Some(multiplicities) = &self.multiplicities else {
                    add_cross_product(&block, &block, &mut sum);
                    continue;
                };
                // A total covers all the copies of its unit, each of which has an equal part of it.
                let factors = Vec::from_iter(multiplicities[units].iter().map(|count| 1.0 / count));
                add_weighted_cross_product(&block, &factors, &block, &mut sum);
            }
            sum
        });
        let mut total = create_sum();
        for sum in &chunk_sums {
            total.add_scaled(1.0, sum);
        }
        total.copy_lower_to_upper();
        total
    }

    /// The variance of a statistic, from each row's weighted influence on it.
    #[doc(hidden)]
    pub fn compute_variance(&self, influence: &[f64]) -> f64 {
        let totals =
            self.units.as_ref().map(|units| units.compute_totals_unchecked(Some(influence)));
        self.compute_unit_variance(totals.as_deref().unwrap_or(influence).iter().copied())
    }

    /// The variance of a statistic, from each unit's total influence on it.
    pub(crate) fn compute_unit_variance(&self, unit_totals: impl Iterator<Item = f64>) -> f64 {
        let totals = unit_totals.enumerate();
        let sum: f64 = totals.map(|(unit, total)| total * total / self.multiplicity(unit)).sum();
        sum * self.compute_correction_factor(self.independent_count())
    }

    /// The phrase for a report's conventions, such as `robust errors clustered by ward`.
    pub fn format_convention(&self) -> Option<String> {
        let cluster_clause =
            self.units.as_ref().map(|units| format!(" clustered by {}", units.name()));
        let cluster_clause = cluster_clause.unwrap_or_default();
        match self.kind {
            VarianceKind::Model => None,
            VarianceKind::Robust => Some(format!("robust errors{cluster_clause}")),
            VarianceKind::Corrected => Some(format!(
                "bias-corrected robust errors{cluster_clause}, with a t reference for {} units",
                self.independent_count()
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_influence_by_cluster_and_divides_it_among_copies() {
        let influence = [1.0, 2.0, -4.0, 1.0];
        let rows = Design::new(4).with_frequencies([2.0, 2.0, 4.0, 1.0]).unwrap();
        let groups = Groups::new("id", ["a", "a", "b", "c"]);
        let compute_variance = |design: Design, variance| {
            SamplingDesign::new(&design, variance).compute_variance(&influence)
        };
        let clustered = rows.clone().with_clusters(groups.clone()).unwrap();
        assert_eq!(compute_variance(rows.clone(), Variance::Robust), 0.5 + 2.0 + 4.0 + 1.0);
        assert_eq!(compute_variance(clustered.clone(), Variance::Robust), 9.0 + 16.0 + 1.0);
        assert_eq!(compute_variance(clustered, Variance::Automatic), 26.0 * 1.5);
        let subjects = rows.with_subjects(groups).unwrap();
        assert_eq!(compute_variance(subjects, Variance::Robust), 4.5 + 4.0 + 1.0);
    }
}
