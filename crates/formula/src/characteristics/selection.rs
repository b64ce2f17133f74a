//! Selects the rows and columns of a table of characteristics, and summarises each column.

use std::collections::BTreeSet;

use clinfit_core::{
    Design, Error, ErrorKind, Groups, Like, OptionName, Result, Values, Warning, WarningKind,
    kernel::map_tasks, message, report::format_count,
};

use super::{
    Characteristic, CharacteristicTable, Characteristics, MAX_CHARACTERISTIC_LEVELS, SummaryKind,
    balance::summarise_differences,
    statistics::{Observation, QuantileRule, Summary},
};
use crate::{
    bind::is_declared_level,
    column::Column,
    evaluate::EvaluationMode,
    expr::Expr,
    frame::Frame,
    level_index::LevelIndex,
    levels::{LevelResolver, LevelUsage},
    rows::{EvaluatedExpr, RowCriteria, RowSelection, RowStatus},
};

/// A column of whole numbers with at most this many distinct values has counts by default.
const MAX_CODE_COUNT: usize = 5;

/// The rows of a table, and the expressions that selected them.
struct Sample<'a> {
    options: &'a Characteristics,
    frame: &'a Frame,
    criteria: RowCriteria<'a>,
    /// The columns of the groups and of the subjects, which no used row lacks.
    required_sources: Vec<&'a EvaluatedExpr>,
    rows: RowSelection,
    /// With subjects, the first used row of the subject of each used row.
    first_rows: Option<Vec<usize>>,
    /// The observations of each group, then all of them.
    partitions: Vec<Vec<Observation>>,
}

fn evaluate_column(name: &str, frame: &Frame) -> Result<EvaluatedExpr> {
    EvaluatedExpr::new(&Expr::column(name), frame, EvaluationMode::Fit)
}

impl Characteristics {
    /// Summarises the columns of `frame`. A row is dropped only if it lacks its group, subject,
    /// frequency or weight; each column counts its other missing values.
    ///
    /// # Errors
    /// If a column is unknown or unreadable, has an undeclared missing-value code or too many levels,
    /// or varies within a subject; if an option names a column that is not summarised; or if no row
    /// remains.
    pub fn summarise(&self, frame: &Frame) -> Result<CharacteristicTable> {
        self.summarise_rows(frame).map_err(|error| frame.locate_error(error))
    }

    /// The columns that the table reads, or `None` if that is every column.
    pub fn variables(&self) -> Option<BTreeSet<String>> {
        let names = self.columns.iter().chain(&self.by).cloned().chain(self.coding.variables());
        (!self.columns.is_empty()).then(|| names.collect())
    }

    /// The columns whose values are labels, so that a reader must keep their spelling.
    pub fn label_variables(&self) -> BTreeSet<String> {
        let counted = self.kinds.iter().filter(|(_, kind)| *kind == SummaryKind::Counts);
        let declared = self.coding.levels.keys().chain(&self.by).chain(&self.coding.id);
        declared.chain(counted.map(|(name, _)| name)).cloned().collect()
    }

    fn list_columns(&self, frame: &Frame) -> Result<Vec<String>> {
        let roles = [&self.by, &self.coding.id, &self.coding.freq, &self.coding.weights];
        let mut names = self.columns.clone();
        if names.is_empty() {
            let is_unused = |name: &&String| roles.iter().all(|role| role.as_ref() != Some(name));
            names.extend(frame.names().iter().filter(is_unused).cloned());
        }
        let kind_names = Vec::from_iter(self.kinds.iter().map(|(name, _)| name));
        for list in [&Vec::from_iter(&names), &kind_names] {
            let mut seen_names = BTreeSet::new();
            if let Some(name) = list.iter().find(|name| !seen_names.insert(**name)) {
                return Err(Error::option("it is named twice")
                    .in_column(*name)
                    .remedy("Give it once"));
            }
        }
        let level_names = self.coding.levels.keys().filter(|name| self.by.as_ref() != Some(name));
        match level_names.chain(kind_names).find(|name| !names.contains(name)) {
            Some(name) => Err(Error::unknown_name("column in the table", name, &names)),
            None => Ok(names),
        }
    }

    fn summarise_rows(&self, frame: &Frame) -> Result<CharacteristicTable> {
        let names = self.list_columns(frame)?;
        let evaluate_option = |name: &Option<String>| {
            name.as_ref().map(|name| evaluate_column(name, frame)).transpose()
        };
        let by = evaluate_option(&self.by)?;
        let id = evaluate_option(&self.coding.id)?;
        let frequencies = evaluate_option(&self.coding.freq)?;
        let weights = evaluate_option(&self.coding.weights)?;
        let filter = self
            .coding
            .filter
            .as_ref()
            .map(|filter| EvaluatedExpr::new(filter, frame, EvaluationMode::Fit))
            .transpose()?;
        let criteria = RowCriteria {
            filter: filter.as_ref(),
            frequencies: frequencies.as_ref(),
            weights: weights.as_ref(),
        };
        let required_sources = Vec::from_iter(by.iter().chain(&id));
        let rows = RowSelection::new(frame, criteria, required_sources.iter().copied())?;
        if rows.used_count() == 0 {
            return Err(rows.create_empty_error());
        }
        let mut sample = Sample {
            options: self,
            frame,
            criteria,
            required_sources,
            rows,
            first_rows: None,
            partitions: Vec::new(),
        };
        let mut warnings = frame.warnings().to_vec();
        warnings.extend(filter.iter().flat_map(|filter| filter.warnings.clone()));
        let groups = sample.partition_rows(by.as_ref(), id.as_ref(), &mut warnings)?;
        let cost = 64 * names.len() * sample.rows.used_count();
        let results = map_tasks(names.len(), cost, |index| {
            let mut warnings = Vec::new();
            (sample.summarise_column(&names[index], &mut warnings), warnings)
        });
        let mut columns = Vec::new();
        for (column, column_warnings) in results {
            warnings.extend(column_warnings);
            match column {
                // An identifier or free text is not among the default columns.
                Err(error) if error.kind() == ErrorKind::Limit && self.columns.is_empty() => {
                    let name = error.column().unwrap_or_default();
                    warnings.push(Warning::new(
                        WarningKind::Skipped,
                        format!("`{name}` is left out: {}.", error.problem()),
                    ));
                }
                column => columns.push(column?),
            }
        }
        let sum_sizes = |observations: &Vec<Observation>| {
            [
                observations.iter().map(|item| item.frequency).sum(),
                observations.iter().map(|item| item.weight).sum(),
            ]
        };
        let count_rows = |status| sample.rows.count_rows(status);
        Ok(CharacteristicTable {
            groups,
            sizes: sample.partitions.iter().map(sum_sizes).collect(),
            columns,
            warnings,
            options: self.clone(),
            row_count: sample.rows.used_count(),
            dropped_count: count_rows(RowStatus::Incomplete) + count_rows(RowStatus::ZeroWeight),
            filtered_count: count_rows(RowStatus::Filtered),
        })
    }
}

impl Sample<'_> {
    /// Sets `first_rows` and `partitions`, and returns the labels of the groups.
    fn partition_rows(
        &mut self,
        by: Option<&EvaluatedExpr>,
        id: Option<&EvaluatedExpr>,
        warnings: &mut Vec<Warning>,
    ) -> Result<Vec<String>> {
        let RowCriteria { filter, frequencies, weights } = self.criteria;
        if let Some(id) = id {
            let mut resolver =
                LevelResolver { rows: &self.rows, coding: &self.options.coding, warnings };
            let subjects = resolver.resolve_levels(id, LevelUsage::Grouping)?.groups;
            let mut first_rows = vec![None; subjects.group_count()];
            let codes = subjects.codes().iter().enumerate();
            self.first_rows = Some(
                codes
                    .map(|(index, &code)| {
                        *first_rows[code as usize].get_or_insert(self.rows.to_frame_row(index))
                    })
                    .collect(),
            );
        }
        for source in by.into_iter().chain(frequencies).chain(weights) {
            self.check_constant_within_subjects(source)?;
        }
        for source in by.into_iter().chain(filter) {
            self.check_missing_codes(source)?;
        }
        let design = self.build_design()?;
        let groups =
            by.map(|source| self.resolve_levels(source, &self.rows, warnings)).transpose()?;
        let group_count = groups.as_ref().map_or(0, Groups::group_count);
        self.partitions = vec![Vec::new(); group_count + 1];
        let get_value =
            |values: Option<&Values>, index: usize| values.map_or(1.0, |values| values[index]);
        for index in 0..self.rows.used_count() {
            let row = self.rows.to_frame_row(index);
            if self.first_rows.as_ref().is_some_and(|first_rows| first_rows[index] != row) {
                continue;
            }
            let frequency = get_value(design.frequencies(), index);
            let observation = Observation {
                row,
                frequency,
                weight: frequency * get_value(design.weights(), index),
            };
            self.partitions[group_count].push(observation);
            if let Some(groups) = &groups {
                self.partitions[groups.codes()[index] as usize].push(observation);
            }
        }
        Ok(groups.map_or_else(Vec::new, |groups| groups.labels().to_vec()))
    }

    /// A design without columns, which validates the frequencies and weights of the used rows.
    fn build_design(&self) -> Result<Design> {
        let attach = |design: Design,
                      source: Option<&EvaluatedExpr>,
                      set: fn(Design, Values) -> Result<Design>| {
            let Some(source) = source else { return Ok(design) };
            source.check_count_codes(self.frame, &self.rows)?;
            set(design, self.rows.select_values(source.require_values()?)).map_err(|error| {
                error.map_locations(|index| self.rows.locate_row(index)).in_column(&source.name)
            })
        };
        let design = attach(
            Design::new(self.rows.used_count()),
            self.criteria.frequencies,
            Design::with_frequencies,
        )?;
        attach(design, self.criteria.weights, Design::with_weights)
    }

    fn check_missing_codes(&self, source: &EvaluatedExpr) -> Result<()> {
        let is_declared = |code| is_declared_level(&self.options.coding, &source.name, code);
        source.check_missing_codes(self.frame, &self.rows, is_declared)
    }

    fn check_constant_within_subjects(&self, source: &EvaluatedExpr) -> Result<()> {
        let Some(first_rows) = &self.first_rows else { return Ok(()) };
        let are_equal = |a: usize, b: usize| match source.column.values() {
            Some(values) => values[a] == values[b] || (values[a].is_nan() && values[b].is_nan()),
            None => source.column.as_text().is_none_or(|text| text.get(a) == text.get(b)),
        };
        let mut pairs = first_rows
            .iter()
            .enumerate()
            .map(|(index, &first_row)| (first_row, self.rows.to_frame_row(index)));
        match pairs.find(|&(first_row, row)| !are_equal(first_row, row)) {
            Some((first_row, row)) => {
                Err(Error::data("it differs between two rows of one subject")
                    .in_column(&source.name)
                    .at_row(first_row)
                    .at_row(row)
                    .remedy(message!(
                        "Select each subject's baseline row with {}",
                        OptionName::Filter
                    )))
            }
            None => Ok(()),
        }
    }

    /// The levels of `source` in `rows`, none of which lacks it.
    fn resolve_levels(
        &self,
        source: &EvaluatedExpr,
        rows: &RowSelection,
        warnings: &mut Vec<Warning>,
    ) -> Result<Groups> {
        let mut resolver = LevelResolver { rows, coding: &self.options.coding, warnings };
        let groups = resolver.resolve_levels(source, LevelUsage::Grouping)?.groups;
        if groups.group_count() > MAX_CHARACTERISTIC_LEVELS {
            let count = format_count(groups.group_count() as f64, "level", "levels");
            return Err(Error::new(
                ErrorKind::Limit,
                format!("{count} is over the limit of {MAX_CHARACTERISTIC_LEVELS}"),
            )
            .in_column(&source.name)
            .remedy("Merge levels, or leave the column out"));
        }
        Ok(groups)
    }

    fn select_kind(&self, source: &EvaluatedExpr) -> SummaryKind {
        let has_few_codes = |values: &[f64]| {
            let mut codes = Vec::new();
            let mut present = (0..self.rows.used_count())
                .map(|index| values[self.rows.to_frame_row(index)])
                .filter(|value| !value.is_nan());
            present.all(|value| {
                codes.extend(Some(value).filter(|value| !codes.contains(value)));
                value.fract() == 0.0 && codes.len() <= MAX_CODE_COUNT
            })
        };
        match (self.options.kinds.iter().find(|(name, _)| *name == source.name), &source.column) {
            (Some(&(_, kind)), _) => kind,
            _ if self.options.coding.declares_levels(&source.name) => SummaryKind::Counts,
            (_, Column::Text(_) | Column::Flags(_)) => SummaryKind::Counts,
            (_, Column::Dates(_)) => SummaryKind::Median,
            (_, Column::Numbers(values)) if has_few_codes(values) => SummaryKind::Counts,
            _ => SummaryKind::Mean,
        }
    }

    fn summarise_column(&self, name: &str, warnings: &mut Vec<Warning>) -> Result<Characteristic> {
        let source = evaluate_column(name, self.frame)?;
        self.check_missing_codes(&source)?;
        self.check_constant_within_subjects(&source)?;
        let sources = self.required_sources.iter().copied().chain([&source]);
        let complete_rows = RowSelection::new(self.frame, self.criteria, sources)?;
        let kind = self.select_kind(&source);
        let (levels, summaries) = match kind {
            SummaryKind::Counts => self.count_levels(&source, &complete_rows, warnings)?,
            _ if self.options.coding.declares_levels(name) => {
                return Err(Error::option(message!(
                    "{} has no effect on a mean or a median",
                    OptionName::Levels
                ))
                .in_column(name)
                .remedy("Remove one of the two options"));
            }
            SummaryKind::Mean | SummaryKind::Median => {
                let values = source.require_values()?;
                let is_averaged =
                    self.criteria.weights.is_some() || self.options.preset == Some(Like::Sas);
                let rule =
                    if is_averaged { QuantileRule::Averaged } else { QuantileRule::Interpolated };
                (
                    Vec::new(),
                    self.partitions
                        .iter()
                        .map(|group| Summary::from_numbers(group, values, rule))
                        .collect(),
                )
            }
        };
        let [standardised_difference, max_standardised_difference] =
            summarise_differences(&summaries[..summaries.len() - 1]);
        Ok(Characteristic {
            name: name.to_owned(),
            kind,
            levels,
            summaries,
            standardised_difference,
            max_standardised_difference,
            is_date: matches!(source.column, Column::Dates(_)),
        })
    }

    /// The levels of `source` with their summaries. A declared level with no rows has counts of 0.
    fn count_levels(
        &self,
        source: &EvaluatedExpr,
        complete_rows: &RowSelection,
        warnings: &mut Vec<Warning>,
    ) -> Result<(Vec<String>, Vec<Summary>)> {
        let observed = self.resolve_levels(source, complete_rows, warnings)?;
        let declared = self.options.coding.levels.get(&source.name);
        let levels = declared.map_or(observed.labels(), |levels| levels).iter();
        let levels =
            Vec::from_iter(levels.map(|level| source.column.resolve_label(level).to_owned()));
        let level_index = LevelIndex::new(&levels);
        let indices = Vec::from_iter(observed.labels().iter().map(|label| level_index.find(label)));
        let mut codes = vec![None; self.frame.row_count()];
        for (index, &code) in observed.codes().iter().enumerate() {
            codes[complete_rows.to_frame_row(index)] = indices[code as usize];
        }
        let summaries = self
            .partitions
            .iter()
            .map(|group| Summary::from_levels(group, levels.len(), |row| codes[row]))
            .collect();
        Ok((levels, summaries))
    }
}
