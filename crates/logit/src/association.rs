//! Rank association between an ordered outcome and a model's score, as SAS's LOGISTIC prints it.

use std::ops::Range;

use clinfit_core::{Report, kernel::SortedRow};
use serde::{Deserialize, Serialize};

/// The number of sorted rows in one parallel task, unless a tie extends it.
const CHUNK_LENGTH: usize = 2048;

/// Counts of the pairs of observations with different categories, by the order of their scores.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Association {
    /// The number of pairs whose scores and categories have the same order.
    pub concordant: f64,
    /// The number of pairs whose scores and categories have opposite orders.
    pub discordant: f64,
    /// The number of pairs with equal scores.
    pub tied: f64,
    /// The number of observations.
    pub observation_count: f64,
}

/// Splits `sorted_rows` into ranges that divide no tie.
pub(crate) fn split_between_ties(sorted_rows: &[SortedRow]) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut start = 0;
    while start < sorted_rows.len() {
        let (head, tail) = sorted_rows.split_at(sorted_rows.len().min(start + CHUNK_LENGTH));
        let last_value = head[head.len() - 1].value;
        let end = head.len() + tail.iter().take_while(|item| item.value == last_value).count();
        ranges.push(start..end);
        start = end;
    }
    ranges
}

/// Counts the pairs among observations that are added in ascending order of score. `C` holds one
/// count for each category.
#[derive(Debug, Clone)]
pub(crate) struct PairCounter<C> {
    pub(crate) association: Association,
    pub(crate) category_totals: C,
}

impl<C: AsRef<[f64]> + AsMut<[f64]>> PairCounter<C> {
    /// A counter with no observations. `zeros` has a 0 for each category.
    pub(crate) fn new(zeros: C) -> Self {
        Self { association: Association::default(), category_totals: zeros }
    }

    /// Adds the pairs of an earlier observation and one of `counts`.
    #[inline(always)]
    fn add_higher_scores(&mut self, counts: &[f64]) {
        let association = &mut self.association;
        let mut lower_category_total = 0.0;
        let mut added_count = 0.0;
        for (&count, total) in counts.iter().zip(self.category_totals.as_mut()) {
            association.concordant += count * lower_category_total;
            association.discordant += added_count * *total;
            lower_category_total += *total;
            added_count += count;
            *total += count;
        }
        association.observation_count += added_count;
    }

    /// Adds observations with one score. `counts` has their number in each category.
    #[inline(always)]
    pub(crate) fn add_tie_group(&mut self, counts: &[f64]) {
        self.add_higher_scores(counts);
        let mut lower_category_count = 0.0;
        for &count in counts {
            self.association.tied += count * lower_category_count;
            lower_category_count += count;
        }
    }

    /// Adds the observations of `other`, whose scores are all higher.
    pub(crate) fn append(&mut self, other: &Self) {
        self.add_higher_scores(other.category_totals.as_ref());
        self.association.concordant += other.association.concordant;
        self.association.discordant += other.association.discordant;
        self.association.tied += other.association.tied;
    }
}

impl Association {
    /// The number of pairs.
    pub fn pair_count(&self) -> f64 {
        self.concordant + self.discordant + self.tied
    }

    /// The fraction of pairs that are concordant, with ties counted as half. For two categories it
    /// is the AUC.
    pub fn concordance(&self) -> f64 {
        (self.concordant + 0.5 * self.tied) / self.pair_count()
    }

    pub(crate) fn add_to_report(&self, report: &mut Report) {
        let net_concordant = self.concordant - self.discordant;
        report
            .summary
            .set("pairs", self.pair_count())
            .set("percent_concordant", 100.0 * self.concordant / self.pair_count())
            .set("percent_discordant", 100.0 * self.discordant / self.pair_count())
            .set("percent_tied", 100.0 * self.tied / self.pair_count())
            .set("somers_d", net_concordant / self.pair_count())
            .set("gamma", net_concordant / (self.concordant + self.discordant))
            .set(
                "tau_a",
                2.0 * net_concordant / (self.observation_count * (self.observation_count - 1.0)),
            );
    }
}
