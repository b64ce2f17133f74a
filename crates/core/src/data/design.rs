//! The design: named columns grouped into terms, with each row's weight, offset and cluster.

use std::{
    any::Any,
    collections::{HashMap, HashSet},
    fmt,
    ops::Range,
    sync::Arc,
};

use super::{groups::Groups, term::Term};
use crate::{
    error::{Error, ErrorKind, Result, check_length},
    kernel::{ColumnStatistics, Values, map_tasks},
    message,
    number_format::format_number,
    option_hint::OptionName,
    partition::Totals,
    warning::Warning,
};

/// The maximum number of columns in a model without a penalty.
pub const MAX_COLUMNS: usize = 5_000;
/// The maximum number of columns in a penalised model, and so in any design.
pub const MAX_PENALISED_COLUMNS: usize = 50_000;
/// The maximum number of rows in a design, and the maximum sum of its frequencies.
pub const MAX_ROWS: usize = 4_000_000_000;

/// Up to this many names, comparing each with the earlier ones is faster than hashing.
const MAX_COMPARED_NAME_COUNT: usize = 16;

/// The right-hand side of a model. Cloning shares the columns.
///
/// The intercept has no column: a model that has one adds it.
///
/// ```
/// use clinfit_core::{Design, Groups};
///
/// let stage = Groups::new("stage", ["II", "I", "III"]);
/// let design = Design::from_columns([("age", &[61.0, 48.0, 70.0])])?.with_factor(&stage, 0)?;
/// assert_eq!(design.names(), ["age", "stage[II]", "stage[III]"]);
/// # Ok::<(), clinfit_core::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Design {
    pub(super) row_count: usize,
    pub(super) names: Arc<Vec<String>>,
    pub(super) columns: Vec<Values>,
    pub(super) column_statistics: Vec<ColumnStatistics>,
    pub(super) terms: Arc<Vec<(Term, Range<usize>)>>,
    pub(super) has_intercept: bool,
    pub(super) frequencies: Option<Values>,
    pub(super) weights: Option<Values>,
    pub(super) offset: Option<Values>,
    pub(super) clusters: Option<Groups>,
    pub(super) subjects: Option<Groups>,
    pub(super) dropped_count: usize,
    pub(super) warnings: Vec<Warning>,
    /// If the rows are in partitions, their summary. `row_count` is then 0.
    pub(super) summary: Option<Arc<DesignSummary>>,
}

/// Runs a query on every partition, and merges the results.
pub trait Reducer: Send + Sync {
    /// The totals of `query` with the arguments `values`, on the terms of `design`. `query` is one
    /// of the query types of core or of a model crate.
    ///
    /// A likelihood cannot return an error, and evaluates to NaN instead. The implementation must
    /// therefore retain its first error, which supersedes the result of the fit.
    ///
    /// # Errors
    /// If a partition is invalid or unavailable.
    fn reduce(&self, design: &Design, query: &dyn Any, values: &[f64]) -> Result<Totals>;
}

/// The statistics of all the rows that a fit and its report need.
pub struct DesignSummary {
    pub(super) reducer: Arc<dyn Reducer>,
    /// The number of rows.
    pub row_count: usize,
    /// The number of rows, each repeated by its frequency.
    pub observation_count: f64,
    /// The numbers of events and of trials, with frequencies.
    pub outcome_counts: [f64; 2],
    pub(super) has_non_unit_weight: bool,
    pub(super) has_fractional_weight: bool,
    pub(super) offset_statistics: [f64; 3],
    /// The events and trials in the rows that each column of zeros and ones marks.
    pub(super) indicator_counts: HashMap<String, [f64; 2]>,
}

impl fmt::Debug for DesignSummary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("DesignSummary")
            .field("row_count", &self.row_count)
            .finish_non_exhaustive()
    }
}

impl DesignSummary {
    /// The events and trials in the rows that `column` marks, if it has only zeros and ones.
    pub fn get_indicator_counts(&self, column: &str) -> Option<[f64; 2]> {
        self.indicator_counts.get(column).copied()
    }
}

impl Design {
    /// A design of `row_count` rows and no terms.
    pub fn new(row_count: usize) -> Self {
        Self {
            row_count,
            names: Arc::default(),
            columns: Vec::new(),
            column_statistics: Vec::new(),
            terms: Arc::default(),
            has_intercept: true,
            frequencies: None,
            weights: None,
            offset: None,
            clusters: None,
            subjects: None,
            dropped_count: 0,
            warnings: Vec::new(),
            summary: None,
        }
    }

    /// Adds terms, each with its named columns.
    ///
    /// # Errors
    /// If a column has the wrong length, a value that is not finite or a name already used.
    pub fn with_terms(
        mut self,
        terms: impl IntoIterator<Item = (Term, Vec<(String, Values)>)>,
    ) -> Result<Self> {
        let first_new_column = self.columns.len();
        for (term, columns) in terms {
            check_column_limit(self.columns.len() + columns.len(), MAX_PENALISED_COLUMNS)?;
            let start = self.columns.len();
            for (name, values) in columns {
                check_length(&name, values.len(), self.row_count)?;
                Arc::make_mut(&mut self.names).push(name);
                self.columns.push(values);
            }
            Arc::make_mut(&mut self.terms).push((term, start..self.columns.len()));
        }
        if let Some(name) = find_repeated_name(&self.names, first_new_column) {
            return Err(Error::data("the name is used twice")
                .in_column(name)
                .remedy("Give each column its own name"));
        }
        let new_columns = &self.columns[first_new_column..];
        let new_statistics =
            map_tasks(new_columns.len(), new_columns.len() * self.row_count, |j| {
                new_columns[j].compute_statistics()
            });
        for (j, statistics) in (first_new_column..).zip(new_statistics) {
            self.column_statistics.push(
                statistics
                    .ok_or_else(|| create_non_finite_error(&self.names[j], &self.columns[j]))?,
            );
        }
        Ok(self)
    }

    /// Removes the intercept, in the models that have one.
    #[must_use]
    pub fn without_intercept(mut self) -> Self {
        self.has_intercept = false;
        self
    }

    /// Counts each row as `frequencies[row]` identical rows.
    ///
    /// # Errors
    /// If a frequency is negative or not a whole number.
    pub fn with_frequencies(mut self, frequencies: impl Into<Values>) -> Result<Self> {
        let frequencies = self.validate_weights("frequency", frequencies.into())?;
        if let Some(row) = frequencies.iter().position(|count| count.fract() != 0.0) {
            return Err(Error::data(format!(
                "{} is not a whole number",
                format_number(frequencies[row])
            ))
            .in_column("frequency")
            .at_row(row)
            .remedy(message!(
                "Frequencies count repeated rows; for case weights use {}",
                OptionName::Weights
            )));
        }
        if frequencies.iter().sum::<f64>() > MAX_ROWS as f64 {
            let problem = format!("the frequencies sum to more than the limit of {MAX_ROWS}");
            return Err(Error::new(ErrorKind::Limit, problem).in_column("frequency"));
        }
        self.frequencies = Some(frequencies);
        Ok(self)
    }

    /// Gives each row a case weight. A row of weight 0 is left out.
    ///
    /// # Errors
    /// If a weight is negative or not finite.
    pub fn with_weights(mut self, weights: impl Into<Values>) -> Result<Self> {
        self.weights = Some(self.validate_weights("weight", weights.into())?);
        Ok(self)
    }

    /// Adds `offset[row]`, with a fixed coefficient of 1, to each row's linear predictor.
    ///
    /// # Errors
    /// If an offset is not finite.
    pub fn with_offset(mut self, offset: impl Into<Values>) -> Result<Self> {
        self.offset = Some(self.validate_column("offset", offset.into())?);
        Ok(self)
    }

    /// Marks rows that are not independent, so that a fit has cluster-robust errors.
    ///
    /// # Errors
    /// If there is not one cluster for each row.
    pub fn with_clusters(mut self, clusters: Groups) -> Result<Self> {
        check_length(clusters.name(), clusters.codes().len(), self.row_count)?;
        self.clusters = Some(clusters);
        Ok(self)
    }

    /// Marks the rows that are intervals of one subject's follow-up, so that counts and errors do
    /// not depend on how it is split. A frequency then counts identical subjects, and must be set
    /// first. If a subject can have several events, also pass `subjects` to
    /// [`with_clusters`](Self::with_clusters).
    ///
    /// # Errors
    /// If there is not one subject for each row, or a subject's rows differ in frequency.
    pub fn with_subjects(mut self, subjects: Groups) -> Result<Self> {
        check_length(subjects.name(), subjects.codes().len(), self.row_count)?;
        let mut frequency_by_subject = vec![None; subjects.group_count()];
        let frequencies = self.frequencies.as_deref().unwrap_or_default();
        for (row, (&subject, &frequency)) in subjects.codes().iter().zip(frequencies).enumerate() {
            if *frequency_by_subject[subject as usize].get_or_insert(frequency) != frequency {
                return Err(Error::data("the frequency differs between the rows of one subject")
                    .in_column("frequency")
                    .at_row(row)
                    .remedy("Give each subject one frequency, or use case weights"));
            }
        }
        self.subjects = Some(subjects);
        Ok(self)
    }

    /// Records the rows dropped and the warnings raised while the design was built, for a fit to
    /// report.
    #[must_use]
    #[doc(hidden)]
    pub fn with_history(mut self, dropped_count: usize, warnings: Vec<Warning>) -> Self {
        self.dropped_count += dropped_count;
        self.warnings.extend(warnings);
        self
    }

    fn validate_column(&self, name: &str, values: Values) -> Result<Values> {
        check_length(name, values.len(), self.row_count)?;
        if ColumnStatistics::from_values(&values).is_none() {
            Err(create_non_finite_error(name, &values))
        } else {
            Ok(values)
        }
    }

    fn validate_weights(&self, name: &str, values: Values) -> Result<Values> {
        let values = self.validate_column(name, values)?;
        match values.iter().position(|&value| value < 0.0) {
            Some(row) => {
                Err(Error::data(format!("the {name} {} is negative", format_number(values[row])))
                    .in_column(name)
                    .at_row(row)
                    .remedy("Correct it, or use 0 to leave the row out"))
            }
            None => Ok(values),
        }
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.row_count
    }

    /// The name of each column.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The columns.
    pub fn columns(&self) -> &[Values] {
        &self.columns
    }

    /// The columns called `names`, in that order.
    ///
    /// # Errors
    /// If one is absent.
    pub fn find_columns(&self, names: &[String]) -> Result<Vec<&Values>> {
        let columns_by_name: HashMap<&String, &Values> =
            self.names.iter().zip(&self.columns).collect();
        let find_column = |name: &String| {
            let column = columns_by_name.get(name).copied();
            column.ok_or_else(|| Error::unknown_name("column", name, self.names()))
        };
        names.iter().map(find_column).collect()
    }

    /// The range and a central value of each column.
    #[doc(hidden)]
    pub fn column_statistics(&self) -> &[ColumnStatistics] {
        &self.column_statistics
    }

    /// The terms, each with the indices of its columns.
    pub fn terms(&self) -> &[(Term, Range<usize>)] {
        &self.terms
    }

    /// The index of the term called `name`.
    ///
    /// # Errors
    /// If there is none.
    pub fn find_term(&self, name: &str) -> Result<usize> {
        let names: Vec<&str> = self.terms.iter().map(|(term, _)| term.name.as_str()).collect();
        names
            .iter()
            .position(|n| *n == name)
            .ok_or_else(|| Error::unknown_name("term", name, &names))
    }

    /// The index of the term that a column belongs to.
    #[doc(hidden)]
    pub fn find_term_of_column(&self, column: usize) -> usize {
        self.terms.partition_point(|(_, columns)| columns.end <= column)
    }

    /// Whether a model that can have an intercept has one.
    pub fn has_intercept(&self) -> bool {
        self.has_intercept
    }

    /// The frequencies: the number of identical observations that each row represents.
    pub fn frequencies(&self) -> Option<&Values> {
        self.frequencies.as_ref()
    }

    /// The case weights.
    pub fn weights(&self) -> Option<&Values> {
        self.weights.as_ref()
    }

    /// Frequency times case weight, if there is either.
    pub fn compute_total_weights(&self) -> Option<Values> {
        match (&self.frequencies, &self.weights) {
            (Some(f), Some(w)) => Some(f.iter().zip(w.iter()).map(|(f, w)| f * w).collect()),
            (frequencies, weights) => frequencies.clone().or_else(|| weights.clone()),
        }
    }

    /// The number of observations: rows, or the sum of the frequencies.
    pub fn count_observations(&self) -> f64 {
        if let Some(summary) = &self.summary {
            return summary.observation_count;
        }
        self.frequencies.as_ref().map_or(self.row_count as f64, |counts| counts.iter().sum())
    }

    /// The offset.
    pub fn offset(&self) -> Option<&Values> {
        self.offset.as_ref()
    }

    /// The clusters.
    pub fn clusters(&self) -> Option<&Groups> {
        self.clusters.as_ref()
    }

    /// The subjects, if rows are intervals of their follow-up.
    pub fn subjects(&self) -> Option<&Groups> {
        self.subjects.as_ref()
    }

    /// The number of subjects that have one of `rows`, with their frequencies. Without
    /// [`subjects`](Self::subjects), each row is one.
    #[doc(hidden)]
    pub fn count_subjects(&self, rows: impl Iterator<Item = usize>) -> f64 {
        if self.subjects.is_none() && self.frequencies.is_none() {
            return rows.count() as f64;
        }
        let mut is_counted = vec![false; self.subjects.as_ref().map_or(0, Groups::group_count)];
        let is_new_subject = |&row: &usize| {
            let subject = self.subjects.as_ref().map(|subjects| subjects.codes()[row] as usize);
            subject.is_none_or(|subject| !std::mem::replace(&mut is_counted[subject], true))
        };
        let get_frequency =
            |row: usize| self.frequencies.as_ref().map_or(1.0, |counts| counts[row]);
        rows.filter(is_new_subject).map(get_frequency).fold(0.0, |sum, frequency| sum + frequency)
    }

    /// The frequencies, in which rows of one subject that have the same key count once.
    #[doc(hidden)]
    pub fn count_distinct_rows<K: std::hash::Hash + Eq>(
        &self,
        get_key: impl Fn(usize) -> K,
    ) -> Option<Values> {
        let count_by_subject =
            |subjects: &Groups| subjects.count_distinct_rows(get_key, self.frequencies());
        self.subjects.as_ref().map(count_by_subject).or_else(|| self.frequencies.clone())
    }

    /// The number of rows that were dropped while the design was built.
    pub fn dropped(&self) -> usize {
        self.dropped_count
    }

    /// The warnings that were raised while the design was built.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}

/// Checks a number of columns against [`MAX_COLUMNS`], before they are built.
///
/// # Errors
/// If `column_count` exceeds the limit.
#[doc(hidden)]
pub fn check_column_count(column_count: usize) -> Result<()> {
    check_column_limit(column_count, MAX_COLUMNS)
}

/// As [`check_column_count`], against `limit`.
///
/// # Errors
/// If `column_count` exceeds `limit`.
#[doc(hidden)]
pub fn check_column_limit(column_count: usize, limit: usize) -> Result<()> {
    if column_count <= limit {
        return Ok(());
    }
    let problem = format!("the model needs {column_count} columns, over the limit of {limit}");
    Err(Error::new(ErrorKind::Limit, problem)
        .remedy("Merge levels, drop interactions, or use strata() for a factor with many levels"))
}

/// A name that occurs twice, given that those before `first_new_index` are distinct.
fn find_repeated_name(names: &[String], first_new_index: usize) -> Option<&String> {
    let (old_names, new_names) = names.split_at(first_new_index);
    if new_names.len() <= MAX_COMPARED_NAME_COUNT {
        let is_repeated = |&index: &usize| names[..index].contains(&names[index]);
        return (first_new_index..names.len()).find(is_repeated).map(|index| &names[index]);
    }
    let mut known_names: HashSet<&String> = old_names.iter().collect();
    new_names.iter().find(|name| !known_names.insert(name))
}

fn create_non_finite_error(name: &str, values: &[f64]) -> Error {
    let row = values.iter().position(|value| !value.is_finite()).unwrap_or_default();
    Error::data(format!("{} is not a finite number", values[row]))
        .in_column(name)
        .at_row(row)
        .remedy("Correct the value or leave the row out")
}
