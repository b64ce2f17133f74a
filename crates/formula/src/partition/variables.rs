//! The second survey: the rows that are used, and the labels and extremes of the variables in them.

use std::collections::{BTreeMap, BTreeSet};

use clinfit_core::{
    Error, ErrorKind, Result, Values,
    partition::{Totals, count_in_bins},
};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::{Location, PartitionedFormula, columns::ColumnSurvey, select_first};
use crate::{
    bind::ModelSources,
    column::Column,
    formula::Response,
    frame::Frame,
    level_index::MAX_LEVELS,
    missing_codes::CodeDetector,
    recipe_builder::{collect_text_values, is_factor},
    rows::{EvaluatedExpr, RowSelection, RowStatus},
    spline::{Knots, count_required_end_values},
    terms::{Terms, VariableRole},
    value_runs::ValueRuns,
};

/// The maximum number of strata of partitioned data. Every task carries their labels.
pub const MAX_PARTITIONED_STRATA: usize = 100_000;

/// The variables of some partitions.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct VariableSurvey {
    /// The number of rows with each of `RowStatus::ALL`.
    pub(super) status_counts: [usize; 5],
    pub(super) missing_counts: BTreeMap<String, usize>,
    /// For each categorical variable, its labels in the rows that pass the filter.
    pub(super) labels: BTreeMap<String, BTreeMap<String, LabelOccurrence>>,
    /// The combinations of the labels of `strata()` in the used rows.
    pub(super) strata: BTreeSet<Vec<String>>,
    /// For each spline with default knots, by the index of its variable: its number of knots, and
    /// the ends of its sample.
    pub(super) spline_samples: BTreeMap<usize, (usize, ValueRuns)>,
    /// For each column that may have missing-value codes: whether it holds dates, and the codes and
    /// ends of its sample.
    pub(super) code_samples: BTreeMap<String, (bool, ValueRuns)>,
    pub(super) text_counts: BTreeMap<String, BTreeMap<String, usize>>,
    /// The earliest start date.
    pub(super) origin: Option<f64>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct LabelOccurrence {
    /// The number that the label stands for, unless the variable is text.
    pub(super) value: Option<f64>,
    /// The first used row that has it.
    pub(super) location: Option<Location>,
}

impl VariableSurvey {
    /// Adds the variables of later partitions.
    ///
    /// # Errors
    /// If there are then too many labels.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        for (count, other_count) in self.status_counts.iter_mut().zip(other.status_counts) {
            *count += other_count;
        }
        add_counts(&mut self.missing_counts, other.missing_counts);
        for (name, labels) in other.labels {
            let merged_labels = self.labels.entry(name).or_default();
            for (label, occurrence) in labels {
                let merged = merged_labels.entry(label).or_insert(occurrence);
                merged.location = select_first(merged.location, occurrence.location);
            }
        }
        self.strata.extend(other.strata);
        for (index, (knot_count, sample)) in other.spline_samples {
            let (_, merged) =
                self.spline_samples.entry(index).or_insert((knot_count, ValueRuns::default()));
            merged.merge(sample);
            merged.truncate(count_required_end_values(knot_count), |_| false);
        }
        for (name, (is_date, sample)) in other.code_samples {
            let (_, merged) =
                self.code_samples.entry(name).or_insert((is_date, ValueRuns::default()));
            merged.merge(sample);
            CodeDetector::new(is_date).truncate_sample(merged);
        }
        for (name, counts) in other.text_counts {
            add_counts(self.text_counts.entry(name).or_default(), counts);
        }
        self.origin = self.origin.into_iter().chain(other.origin).reduce(f64::min);
        self.check_label_counts()
    }

    fn check_label_counts(&self) -> Result<()> {
        let counts = self.labels.iter().map(|(name, labels)| (name.as_str(), labels.len()));
        counts
            .chain([("strata()", self.strata.len())])
            .try_for_each(|(name, count)| check_label_count(name, count, MAX_PARTITIONED_STRATA))
    }
}

fn add_counts(totals: &mut BTreeMap<String, usize>, counts: BTreeMap<String, usize>) {
    for (key, count) in counts {
        *totals.entry(key).or_default() += count;
    }
}

fn check_label_count(name: &str, count: usize, limit: usize) -> Result<()> {
    if count <= limit {
        return Ok(());
    }
    let problem =
        format!("the number of distinct values is over the limit of {limit} for partitioned data");
    Err(Error::new(ErrorKind::Limit, problem)
        .in_column(name)
        .remedy("Check the column, or merge levels"))
}

/// The formula's expressions, evaluated on one partition.
pub(super) struct EvaluatedPartition {
    pub(super) frame: Frame,
    pub(super) terms: Terms,
    pub(super) sources: ModelSources,
    pub(super) rows: RowSelection,
}

impl EvaluatedPartition {
    /// The values of `source` in the used rows.
    pub(super) fn select_values(&self, source: &EvaluatedExpr) -> Result<Values> {
        Ok(self.rows.select_values(source.require_values()?))
    }

    pub(super) fn select_frequencies(&self) -> Result<Option<Values>> {
        self.sources.frequencies.as_ref().map(|source| self.select_values(source)).transpose()
    }

    /// The variables whose role is `is_selected`.
    pub(super) fn select_sources(
        &self,
        is_selected: fn(&VariableRole) -> bool,
    ) -> Vec<EvaluatedExpr> {
        let pairs = self.terms.variables.iter().zip(&self.sources.variables);
        pairs
            .filter(|(variable, _)| is_selected(&variable.role))
            .map(|(_, source)| source.clone())
            .collect()
    }

    fn iter_used_rows(&self) -> impl Iterator<Item = usize> {
        (0..self.rows.used_count()).map(|index| self.rows.to_frame_row(index))
    }

    fn survey_labels(
        &self,
        source: &EvaluatedExpr,
        partition: usize,
        limit: usize,
    ) -> Result<BTreeMap<String, LabelOccurrence>> {
        // Whether a spelling is kept depends on the other values, which differ between partitions.
        if source.has_spelling() {
            return Err(Error::data(
                "its labels are numbers with their own spelling, such as `007`",
            )
            .in_column(&source.name)
            .remedy("Convert it to numbers or to categories before the fit"));
        }
        let text = source.to_text();
        let mut occurrences = vec![None; text.labels().len()];
        for (row, &code) in text.codes().iter().enumerate() {
            let status = self.rows.get_status(row);
            if let Some(occurrence) = occurrences.get_mut(code as usize)
                && status != RowStatus::Filtered
            {
                let value = source.column.values().map(|values| values[row]);
                let occurrence =
                    occurrence.get_or_insert(LabelOccurrence { value, location: None });
                if status == RowStatus::Used {
                    occurrence.location.get_or_insert(Location { partition, row });
                }
            }
        }
        check_label_count(&source.name, occurrences.iter().flatten().count(), limit)?;
        let labels = text.labels().iter().zip(occurrences);
        Ok(labels.filter_map(|(label, occurrence)| Some((label.clone(), occurrence?))).collect())
    }

    fn survey_strata(&self) -> BTreeSet<Vec<String>> {
        let sources = self.select_sources(|role| matches!(role, VariableRole::Strata));
        let texts = Vec::from_iter(sources.iter().map(EvaluatedExpr::to_text));
        let mut combinations: HashSet<Vec<u32>> = HashSet::default();
        let mut codes = Vec::new();
        for row in self.iter_used_rows().take_while(|_| !texts.is_empty()) {
            codes.clear();
            codes.extend(texts.iter().map(|text| text.codes()[row]));
            if !combinations.contains(&codes) && combinations.len() <= MAX_PARTITIONED_STRATA {
                combinations.insert(codes.clone());
            }
        }
        let list_labels = |codes: Vec<u32>| {
            texts
                .iter()
                .zip(codes)
                .map(|(text, code)| text.labels()[code as usize].clone())
                .collect()
        };
        combinations.into_iter().map(list_labels).collect()
    }

    fn count_text_values(&self, name: &str) -> Result<BTreeMap<String, usize>> {
        let text = self.frame.column(name)?.to_text();
        let mut counts = vec![0; text.labels().len()];
        for row in self.iter_used_rows() {
            if let Some(count) = counts.get_mut(text.codes()[row] as usize) {
                *count += 1;
            }
        }
        Ok(text.labels().iter().cloned().zip(counts).collect())
    }
}

impl PartitionedFormula {
    pub(super) fn evaluate_partition(
        &self,
        frame: &Frame,
        columns: &ColumnSurvey,
    ) -> Result<EvaluatedPartition> {
        let frame = columns.conform_frame(self.formula.parse_interval_ends(frame))?;
        let terms = self.formula.expand_terms(&frame, &self.coding)?.into_owned();
        let sources = ModelSources::new(&self.formula.response, &terms, &frame, &self.coding)?;
        let rows = sources.classify_rows(&frame)?;
        Ok(EvaluatedPartition { frame, terms, sources, rows })
    }

    /// Surveys the variables of `frame`, which is the partition at index `partition`.
    ///
    /// # Errors
    /// If an expression is invalid in a row, or a variable has too many labels.
    pub fn survey_variables(
        &self,
        frame: &Frame,
        partition: usize,
        columns: &ColumnSurvey,
    ) -> Result<VariableSurvey> {
        let evaluated = self.evaluate_partition(frame, columns)?;
        let EvaluatedPartition { frame, terms, sources, rows } = &evaluated;
        let mut survey = VariableSurvey {
            status_counts: RowStatus::ALL.map(|status| rows.count_rows(status)),
            missing_counts: rows.missing_counts.iter().cloned().collect(),
            strata: evaluated.survey_strata(),
            ..VariableSurvey::default()
        };
        if let Response::Single(source) | Response::Survival { status: source, .. } =
            &sources.response
        {
            survey.labels.insert(
                source.name.clone(),
                evaluated.survey_labels(source, partition, MAX_LEVELS)?,
            );
        }
        if let Response::Survival { start: Some(start), .. } = &sources.response
            && matches!(start.column, Column::Dates(_))
        {
            survey.origin = evaluated.select_values(start)?.iter().copied().reduce(f64::min);
        }
        let frequencies = evaluated.select_frequencies()?;
        for (index, (variable, source)) in
            terms.variables.iter().zip(&sources.variables).enumerate()
        {
            let is_stratum = matches!(variable.role, VariableRole::Strata);
            if is_stratum || is_factor(variable, source, &self.coding) {
                let limit = if is_stratum { MAX_PARTITIONED_STRATA } else { MAX_LEVELS };
                survey.labels.insert(
                    source.name.clone(),
                    evaluated.survey_labels(source, partition, limit)?,
                );
            } else if let VariableRole::Spline(Knots::Count(knot_count)) = variable.role {
                let mut sample =
                    ValueRuns::new(&evaluated.select_values(source)?, frequencies.as_deref());
                sample.truncate(count_required_end_values(knot_count), |_| false);
                survey.spline_samples.insert(index, (knot_count, sample));
            } else {
                source.require_values()?;
            }
        }
        for (name, is_date) in columns.iter_coded_columns() {
            let mut sample = ValueRuns::new(frame.column(name)?.require_values(name)?, None);
            CodeDetector::new(is_date).truncate_sample(&mut sample);
            survey.code_samples.insert(name.clone(), (is_date, sample));
        }
        for name in
            collect_text_values(terms, frame).into_keys().filter(|name| !columns.is_truncated(name))
        {
            let counts = evaluated.count_text_values(&name)?;
            survey.text_counts.insert(name, counts);
        }
        survey.check_label_counts()?;
        Ok(survey)
    }

    /// [`count_in_bins`] of the variable at index `variable`, in the used rows of `frame`.
    ///
    /// # Errors
    /// As [`survey_variables`](Self::survey_variables).
    pub fn count_in_bins(
        &self,
        frame: &Frame,
        columns: &ColumnSurvey,
        variable: usize,
        bounds: &[f64],
    ) -> Result<Totals> {
        let evaluated = self.evaluate_partition(frame, columns)?;
        let values = evaluated.select_values(&evaluated.sources.variables[variable])?;
        Ok(count_in_bins(&values, evaluated.select_frequencies()?.as_deref(), bounds))
    }
}
