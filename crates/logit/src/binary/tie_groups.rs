//! The rows of a binary outcome in ascending order of linear predictor, with ties merged on demand.

use std::ops::Range;

use clinfit_core::{
    Design, Values,
    kernel::{SortedRow, map_rows, sort_rows},
};

use super::outcome::Binary;
use crate::link::{Link, specialise_link};

/// The rows that have the same linear predictor.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct TieGroup {
    /// The weight of the failures and of the events.
    pub(super) weights: [f64; 2],
    /// The sums of the squared case weights of the failures and of the events, for the variance.
    pub(super) squared_weights: [f64; 2],
}

#[inline(always)]
pub(super) fn add_pairs(a: [f64; 2], b: [f64; 2]) -> [f64; 2] {
    [a[0] + b[0], a[1] + b[1]]
}

impl TieGroup {
    #[inline(always)]
    pub(super) fn merge(self, other: Self) -> Self {
        Self {
            weights: add_pairs(self.weights, other.weights),
            squared_weights: add_pairs(self.squared_weights, other.squared_weights),
        }
    }

    #[inline(always)]
    pub(super) fn sum_weights(&self) -> f64 {
        self.weights[0] + self.weights[1]
    }
}

/// The sorted rows. A *position* is an index into their order.
#[derive(Debug, Clone)]
pub(super) struct SortedOutcomes {
    /// Each row's linear predictor, tagged with whether it has an event.
    pub(super) rows: Vec<SortedRow>,
    /// The weights of each input row, unless all are single unweighted trials, which their tags
    /// describe without a random access.
    row_groups: Option<Vec<TieGroup>>,
    link: Link,
}

impl SortedOutcomes {
    pub(super) fn new(eta: &[f64], link: Link, outcome: &Binary, design: &Design) -> Self {
        let build_row_group = |row: usize| {
            let [event_count, failure_count] = outcome.get_counts(row);
            let get_or_one = |values: Option<&Values>| values.map_or(1.0, |values| values[row]);
            let frequency = get_or_one(design.frequencies());
            let weight = get_or_one(design.weights());
            let weights = [failure_count * frequency * weight, event_count * frequency * weight];
            TieGroup { weights, squared_weights: weights.map(|total| total * weight) }
        };
        let is_weighted = outcome.trials.is_some()
            || design.frequencies().is_some()
            || design.weights().is_some();
        let events = &outcome.events[..];
        Self {
            rows: sort_rows(eta, |row| u32::from(events[row] > 0.0)),
            row_groups: is_weighted.then(|| map_rows(eta.len(), 8, build_row_group)),
            link,
        }
    }

    #[inline(always)]
    pub(super) fn get_row_group(&self, item: &SortedRow) -> TieGroup {
        match &self.row_groups {
            Some(row_groups) => row_groups[item.row as usize],
            None => {
                let event = f64::from(item.tag);
                let weights = [1.0 - event, event];
                TieGroup { weights, squared_weights: weights }
            }
        }
    }

    /// The tie groups of `positions`, which must divide no tie, each with its linear predictor.
    #[inline(always)]
    pub(super) fn iter_groups(
        &self,
        positions: Range<usize>,
    ) -> impl Iterator<Item = (f64, TieGroup)> {
        let mut rows = &self.rows[positions];
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let first = rows.split_off_first()?;
                let mut group = self.get_row_group(first);
                while let [next, remainder @ ..] = rows
                    && next.value == first.value
                {
                    group = group.merge(self.get_row_group(next));
                    rows = remainder;
                }
                Some((first.value, group))
            },
        )
    }

    /// As [`iter_groups`](Self::iter_groups), each with its probability.
    #[inline(always)]
    pub(super) fn iter_probabilities(
        &self,
        positions: Range<usize>,
    ) -> impl Iterator<Item = (f64, TieGroup)> {
        let rows = &self.rows[positions.clone()];
        let mut probabilities = Vec::from_iter(rows.iter().map(|item| item.value));
        probabilities.dedup();
        specialise_link!(
            link = self.link,
            for value in &mut probabilities {
                *value = link.evaluate_distribution(*value).cdf;
            }
        );
        probabilities.into_iter().zip(self.iter_groups(positions).map(|(_, group)| group))
    }
}
