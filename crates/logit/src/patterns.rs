//! Covariate patterns: the distinct rows of a design.

use std::hash::{Hash, Hasher};

use clinfit_core::{
    Design, Regression,
    kernel::{BLOCK_SIZE, CodedColumns, Covariates, split_into_blocks},
    report::format_number,
};
use foldhash::{HashMap, HashMapExt};

/// The number of patterns above which the search stops.
const MAX_PATTERN_COUNT: usize = 100_000;
/// The minimum mean number of observations in a pattern. Below it, the chi-square approximation
/// fails for the deviance and Pearson statistics.
const MIN_MEAN_PATTERN_SIZE: f64 = 5.0;
/// An odd multiplier with evenly mixed bits: 2^64 divided by the golden ratio.
const HASH_MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

/// A dense column, or all the indicators of a factor that is stored as codes.
enum PatternColumn<'a> {
    Numbers(&'a [f64]),
    Levels(&'a CodedColumns),
}

impl PatternColumn<'_> {
    /// An integer that is equal for two rows exactly if their values are.
    #[inline(always)]
    fn get_bits(&self, row: usize) -> u64 {
        match self {
            Self::Numbers(values) => (values[row] + 0.0).to_bits(),
            Self::Levels(coded) => coded.find_column(row).map_or(u64::MAX, |column| column as u64),
        }
    }
}

/// A row of the design, which equals any other row with the same values.
struct RowKey<'a> {
    are_rows_equal: &'a dyn Fn(usize, usize) -> bool,
    row: usize,
    digest: u64,
}

impl Hash for RowKey<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.digest);
    }
}

impl PartialEq for RowKey<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest && (self.are_rows_equal)(self.row, other.row)
    }
}

impl Eq for RowKey<'_> {}

/// The distinct rows of some columns, in order of first appearance.
pub(crate) struct Patterns {
    /// The pattern index of each row.
    pub(crate) pattern_indices: Vec<u32>,
    /// The index of the first row of each pattern.
    pub(crate) first_rows: Vec<u32>,
}

impl Patterns {
    /// The patterns of `columns` and the offset, or `None` if their number exceeds
    /// `max_pattern_count`.
    pub(crate) fn from_columns(
        design: &Design,
        columns: &[usize],
        max_pattern_count: usize,
    ) -> Option<Self> {
        let columns =
            columns.iter().map(|&column| &design.columns()[column]).chain(design.offset());
        let x = Covariates::unscaled(design.row_count(), columns.cloned().collect());
        let numbers = x.dense_columns().iter().map(|&j| PatternColumn::Numbers(x.raw_column(j)));
        let columns = Vec::from_iter(numbers.chain(x.factors().iter().map(PatternColumn::Levels)));
        let are_rows_equal = &|a, b| columns.iter().all(|x| x.get_bits(a) == x.get_bits(b));
        let max_pattern_count = max_pattern_count.min(MAX_PATTERN_COUNT);
        let capacity = design.row_count().min(max_pattern_count + BLOCK_SIZE);
        let mut index_by_key = HashMap::with_capacity(capacity);
        let mut patterns = Self { pattern_indices: Vec::new(), first_rows: Vec::new() };
        let mut digests = Vec::new();
        for rows in split_into_blocks(0..design.row_count()) {
            digests.clear();
            digests.resize(rows.len(), 0_u64);
            for column in &columns {
                for (digest, row) in digests.iter_mut().zip(rows.clone()) {
                    // The rotation moves the exponent and sign to where the product mixes them.
                    *digest = (*digest ^ column.get_bits(row))
                        .rotate_left(29)
                        .wrapping_mul(HASH_MULTIPLIER);
                }
            }
            for (row, &digest) in rows.zip(&digests) {
                let entry = index_by_key.entry(RowKey { are_rows_equal, row, digest });
                patterns.pattern_indices.push(*entry.or_insert_with(|| {
                    patterns.first_rows.push(row as u32);
                    patterns.first_rows.len() as u32 - 1
                }));
            }
            if index_by_key.len() > max_pattern_count {
                return None;
            }
        }
        Some(patterns)
    }

    /// The largest number of patterns that [`from_replicated_fit`](Self::from_replicated_fit) accepts.
    pub(crate) fn compute_max_replicated_count(fit: &Regression) -> usize {
        MAX_PATTERN_COUNT.min((fit.criteria().sample_size / MIN_MEAN_PATTERN_SIZE) as usize)
    }

    /// The patterns of `fit`, or `None` if it has case weights or their mean size is below
    /// [`MIN_MEAN_PATTERN_SIZE`].
    pub(crate) fn from_replicated_fit(fit: &Regression) -> Option<Self> {
        let max_pattern_count = Self::compute_max_replicated_count(fit);
        fit.design()
            .weights()
            .is_none()
            .then(|| Self::from_columns(fit.design(), fit.columns(), max_pattern_count))?
    }

    /// For each pattern and category, the weighted sum of `get_count(row, category)` over its rows.
    pub(crate) fn sum_counts(
        &self,
        design: &Design,
        category_count: usize,
        get_count: impl Fn(usize, usize) -> f64,
    ) -> Vec<Vec<f64>> {
        let mut totals = vec![vec![0.0; category_count]; self.first_rows.len()];
        let weights = design.compute_total_weights();
        for (row, &pattern) in self.pattern_indices.iter().enumerate() {
            let weight = weights.as_ref().map_or(1.0, |weights| weights[row]);
            for (category, total) in totals[pattern as usize].iter_mut().enumerate() {
                *total += weight * get_count(row, category);
            }
        }
        totals
    }

    /// Formats the values of `terms` in `pattern`, as in `drug = 1, stage = II`.
    pub(crate) fn format_label(&self, pattern: usize, design: &Design, terms: &[usize]) -> String {
        let row = self.first_rows[pattern] as usize;
        let format_term = |&term: &usize| {
            let (term, columns) = &design.terms()[term];
            let get_value = |column: usize| design.columns()[column].get_value(row);
            let Some(levels) = &term.levels else {
                return columns
                    .clone()
                    .map(|column| {
                        format!("{} = {}", design.names()[column], format_number(get_value(column)))
                    })
                    .collect();
            };
            let coded_levels =
                (0..levels.labels.len()).filter(|&level| Some(level) != levels.reference);
            let level = coded_levels
                .zip(columns.clone())
                .find(|&(_, column)| get_value(column) != 0.0)
                .map(|(level, _)| level);
            Vec::from_iter(
                level
                    .or(levels.reference)
                    .map(|level| format!("{} = {}", term.name, levels.labels[level])),
            )
        };
        // An interaction is omitted if `terms` includes a term that it contains.
        let is_interaction = |term: usize| {
            terms.iter().any(|&part| design.terms()[term].0.contains(&design.terms()[part].0))
        };
        let conditions: Vec<String> =
            terms.iter().filter(|&&term| !is_interaction(term)).flat_map(format_term).collect();
        if conditions.is_empty() { "all".to_owned() } else { conditions.join(", ") }
    }
}
