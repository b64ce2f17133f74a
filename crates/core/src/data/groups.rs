//! Rows divided into labelled groups: strata, clusters, subjects and categories.

use std::{
    collections::BTreeMap,
    fmt::{self, Display},
    sync::Arc,
};

use crate::{
    error::{Error, Result, check_argument_length, check_indices, check_length},
    kernel::{FactorCodes, Values, map_items, to_indicator, with_capacity},
    vectorised,
};

/// With fewer levels, the kernels are faster on dense indicators than on codes.
const MIN_CODED_LEVEL_COUNT: usize = 10;

/// A group for each row. Groups are numbered from 0 in the order of their labels.
///
/// `Debug` prints neither the labels, which may identify patients, nor the rows.
#[derive(Clone, PartialEq)]
pub struct Groups {
    name: String,
    labels: Arc<Vec<String>>,
    codes: Arc<Vec<u32>>,
}

impl fmt::Debug for Groups {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Groups")
            .field("name", &self.name)
            .field("count", &self.group_count())
            .finish_non_exhaustive()
    }
}

impl Groups {
    /// Groups rows by value, in ascending order of the values.
    ///
    /// ```
    /// let arm = clinfit_core::Groups::new("arm", ["placebo", "drug", "placebo"]);
    /// assert_eq!(arm.labels(), ["drug", "placebo"]);
    /// assert_eq!(arm.codes(), [1, 0, 1]);
    /// ```
    pub fn new<T: Ord + Display>(name: &str, values: impl IntoIterator<Item = T>) -> Self {
        let mut code_by_value = BTreeMap::new();
        let mut codes: Vec<u32> = values
            .into_iter()
            .map(|value| {
                let next_code = code_by_value.len() as u32;
                *code_by_value.entry(value).or_insert(next_code)
            })
            .collect();
        let mut rank = vec![0; code_by_value.len()];
        for (position, &initial_code) in code_by_value.values().enumerate() {
            rank[initial_code as usize] = position as u32;
        }
        for code in &mut codes {
            *code = rank[*code as usize];
        }
        let labels = code_by_value.keys().map(T::to_string).collect();
        Self { name: name.to_owned(), labels: Arc::new(labels), codes: Arc::new(codes) }
    }

    /// The indicator column of each of `levels`. Those of a factor with many levels share its codes,
    /// and take no other memory.
    #[doc(hidden)]
    pub fn build_indicators(&self, levels: impl IntoIterator<Item = usize>) -> Vec<Values> {
        let factor = FactorCodes::new(self.codes.clone(), self.group_count());
        let levels = levels.into_iter().map(|level| level as u32);
        if self.group_count() >= MIN_CODED_LEVEL_COUNT {
            return levels.map(|level| Values::from_level(factor.clone(), level)).collect();
        }
        map_items(levels, 4 * self.group_count() * self.codes.len(), |level| {
            let mut values = with_capacity(self.codes.len());
            values.extend(self.codes.iter().map(|&code| to_indicator(code == level)));
            values.into()
        })
    }

    /// Groups from each row's index into `labels`, whose order is kept.
    ///
    /// # Errors
    /// If a code has no label.
    pub fn from_codes<S: Into<String>>(
        name: &str,
        labels: impl IntoIterator<Item = S>,
        codes: impl Into<Arc<Vec<u32>>>,
    ) -> Result<Self> {
        let labels: Vec<String> = labels.into_iter().map(Into::into).collect();
        let codes = codes.into();
        let max_code = vectorised!(codes.iter().fold(0, |max, &code| code.max(max)));
        if max_code as usize >= labels.len()
            && let Some(row) = codes.iter().position(|&code| code as usize >= labels.len())
        {
            return Err(Error::data(format!("code {} has no label", codes[row]))
                .in_column(name)
                .at_row(row)
                .remedy(format!("Use codes below {}", labels.len())));
        }
        Ok(Self { name: name.to_owned(), labels: Arc::new(labels), codes })
    }

    /// The name of the column that the groups came from.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The label of each group.
    pub fn labels(&self) -> &[String] {
        &self.labels
    }

    /// The group of each row.
    pub fn codes(&self) -> &[u32] {
        &self.codes
    }

    /// The number of groups.
    pub fn group_count(&self) -> usize {
        self.labels.len()
    }

    /// The index of the group with this `label`.
    ///
    /// # Errors
    /// If no group has it.
    pub fn find_label(&self, label: &str) -> Result<usize> {
        let index = self.labels.iter().position(|known| known == label);
        index.ok_or_else(|| Error::unknown_name("level", label, &self.labels).in_column(&self.name))
    }

    /// For each group, the sum of `values` over its rows, or its row count if `values` is `None`.
    ///
    /// # Errors
    /// If `values` does not have one value for each row.
    pub fn compute_totals(&self, values: Option<&[f64]>) -> Result<Vec<f64>> {
        if let Some(values) = values {
            check_argument_length("values", values.len(), self.codes.len())?;
        }
        Ok(self.compute_totals_unchecked(values))
    }

    /// For each group, the sum of `values` over its rows, or its row count if `values` is `None`.
    #[doc(hidden)]
    pub fn compute_totals_unchecked(&self, values: Option<&[f64]>) -> Vec<f64> {
        let mut totals = vec![0.0; self.group_count()];
        for (row, &code) in self.codes.iter().enumerate() {
            totals[code as usize] += values.map_or(1.0, |values| values[row]);
        }
        totals
    }

    /// For each row, its frequency if it is the first of its group with that key, or else 0. With
    /// subjects as the groups, a statistic under these counts does not depend on how follow-up is
    /// split.
    #[doc(hidden)]
    pub fn count_distinct_rows<K: std::hash::Hash + Eq>(
        &self,
        get_key: impl Fn(usize) -> K,
        frequencies: Option<&Values>,
    ) -> Values {
        let mut seen_keys = std::collections::HashSet::new();
        let count_row = |(row, &code): (usize, &u32)| match seen_keys.insert((code, get_key(row))) {
            true => frequencies.map_or(1.0, |frequencies| frequencies[row]),
            false => 0.0,
        };
        Vec::from_iter(self.codes().iter().enumerate().map(count_row)).into()
    }

    /// The groups of `rows`, in that order, with all the labels.
    ///
    /// # Errors
    /// If a row index is out of range.
    pub fn select_rows(&self, rows: &[u32]) -> Result<Self> {
        check_indices("row", rows.iter().map(|&row| row as usize), self.codes.len())?;
        Ok(self.select_rows_unchecked(rows))
    }

    /// The groups of `rows`, in that order. Every label stays.
    ///
    /// # Panics
    /// If a row is out of range.
    #[doc(hidden)]
    pub fn select_rows_unchecked(&self, rows: &[u32]) -> Self {
        let codes = rows.iter().map(|&row| self.codes[row as usize]).collect();
        Self { codes: Arc::new(codes), ..self.clone() }
    }

    /// The same grouping without the groups that have no rows, and the labels of those.
    pub fn remove_empty_groups(&self) -> (Self, Vec<String>) {
        let mut is_used = vec![false; self.group_count()];
        for &code in self.codes.iter() {
            is_used[code as usize] = true;
        }
        if is_used.iter().all(|&is_used| is_used) {
            return (self.clone(), Vec::new());
        }
        let mut labels = Vec::new();
        let mut empty_labels = Vec::new();
        let mut new_codes = Vec::new();
        for (label, is_used) in self.labels.iter().zip(is_used) {
            new_codes.push(labels.len() as u32);
            if is_used { &mut labels } else { &mut empty_labels }.push(label.clone());
        }
        let codes = self.codes.iter().map(|&code| new_codes[code as usize]).collect();
        (
            Self { name: self.name.clone(), labels: Arc::new(labels), codes: Arc::new(codes) },
            empty_labels,
        )
    }

    /// One group for each pair of groups that occurs, labelled `first, second`.
    ///
    /// # Errors
    /// If the two differ in length.
    pub fn cross_with(&self, other: &Self) -> Result<Self> {
        check_length(&other.name, other.codes.len(), self.codes.len())?;
        let iter_pairs = || self.codes.iter().zip(other.codes.iter());
        let mut code_by_pair: BTreeMap<_, u32> = BTreeMap::new();
        for pair in iter_pairs() {
            code_by_pair.entry(pair).or_default();
        }
        for (code, index) in code_by_pair.values_mut().zip(0..) {
            *code = index;
        }
        let format_label = |&(&a, &b): &(&u32, &u32)| {
            format!("{}, {}", self.labels[a as usize], other.labels[b as usize])
        };
        Ok(Self {
            name: format!("{}, {}", self.name, other.name),
            labels: Arc::new(code_by_pair.keys().map(format_label).collect()),
            codes: Arc::new(iter_pairs().map(|pair| code_by_pair[&pair]).collect()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checks_lengths_and_row_indices() {
        let arm = Groups::new("arm", ["b", "a", "b"]);
        assert_eq!(arm.compute_totals(None), Ok(vec![1.0, 2.0]));
        assert_eq!(arm.compute_totals(Some(&[1.0, 2.0, 4.0])), Ok(vec![2.0, 5.0]));
        assert!(arm.compute_totals(Some(&[1.0; 2])).is_err());
        assert!(arm.compute_totals(Some(&[1.0; 4])).is_err());
        assert_eq!(arm.select_rows(&[1]).unwrap().codes(), [0]);
        assert!(arm.select_rows(&[3]).is_err());
    }
}
