//! Resolves the recipe and the response of partitioned data from its surveys.

use std::collections::BTreeMap;

use clinfit_core::{
    Error, OptionName, Result, Values, format_name_list, message,
    partition::{Totals, find_order_statistics},
};
use serde::{Deserialize, Serialize};

use super::{PartitionedFormula, columns::ColumnSurvey, relocate_error, variables::VariableSurvey};
use crate::{
    bind::{BindingTarget, ModelSources, check_level_options},
    column::Column,
    formula::ResponseKind,
    missing_codes::CodeDetector,
    model_data::ModelData,
    recipe::Recipe,
    rows::{EvaluatedExpr, RowSelection, RowStatus},
    spline::{Knots, locate_knots},
    terms::{Terms, VariableRole},
    text::Text,
};

/// The response that a model needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ResponseUsage {
    /// A binary outcome, or counts.
    Binary,
    /// Categories.
    Categories {
        /// Whether they are ordered.
        is_ordered: bool,
    },
    /// Times with a status.
    Survival,
    /// Times with a status, or intervals.
    SurvivalOrIntervals,
}

/// Everything that a partition needs to encode its rows as every other partition does.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Agreement {
    pub(super) recipe: Recipe,
    pub(super) response: AgreedResponse,
    pub(super) missing_codes: BTreeMap<String, Vec<f64>>,
    /// The date that is time 0.
    pub(super) origin: Option<f64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum AgreedResponse {
    Event {
        label: String,
        has_only_events: bool,
    },
    Categories(Vec<String>),
    /// Counts or intervals.
    Numbers,
}

/// A table with a column for each categorical variable. Its used rows have the labels of the used
/// rows of the data, and its dropped rows have the labels that only dropped rows have.
struct LabelTable<'a> {
    survey: &'a VariableSurvey,
    used_count: usize,
    row_count: usize,
    columns: BTreeMap<&'a str, Vec<&'a String>>,
}

impl<'a> LabelTable<'a> {
    fn new(survey: &'a VariableSurvey, terms: &'a Terms) -> Self {
        let mut lists: BTreeMap<&str, (Vec<&String>, Vec<&String>)> = BTreeMap::new();
        for (name, labels) in &survey.labels {
            lists.insert(name, labels.keys().partition(|&label| labels[label].location.is_some()));
        }
        // The strata are the combinations that occur, so their labels must share rows.
        let stratifiers =
            terms.variables.iter().filter(|variable| matches!(variable.role, VariableRole::Strata));
        for (index, variable) in stratifiers.enumerate() {
            lists.entry(&variable.name).or_default().0 =
                survey.strata.iter().map(|labels| &labels[index]).collect();
        }
        let used_count = lists.values().map(|(used, _)| used.len()).fold(1, usize::max);
        let row_count =
            used_count + lists.values().map(|(_, dropped)| dropped.len()).fold(0, usize::max);
        let fill_column = |(name, (used, dropped)): (_, (Vec<&'a String>, Vec<&'a String>))| {
            let padding = used.iter().cycle();
            let rows = padding.clone().take(used_count).chain(&dropped).chain(padding);
            (name, rows.take(row_count).copied().collect())
        };
        Self {
            survey,
            used_count,
            row_count,
            columns: lists.into_iter().map(fill_column).collect(),
        }
    }

    /// `source` with its labels in this table, or else with the number `constant` in every row.
    fn fill_source(&self, source: &EvaluatedExpr, constant: f64) -> EvaluatedExpr {
        let labels = self.columns.get(source.name.as_str());
        let build_values = || -> Values {
            let Some(labels) = labels else { return vec![constant; self.row_count].into() };
            let occurrences = &self.survey.labels[&source.name];
            labels.iter().map(|&label| occurrences[label].value.unwrap_or(f64::NAN)).collect()
        };
        let build_text = |dictionary: &Text| {
            let rows = (0..self.row_count).map(|row| labels.map(|labels| labels[row].as_str()));
            Text::from_iter(rows)
                .with_leading_labels(dictionary.labels())
                .with_order(dictionary.order())
        };
        source.with_column(match &source.column {
            Column::Numbers(_) => Column::Numbers(build_values()),
            Column::Flags(_) => Column::Flags(build_values()),
            Column::Dates(_) => Column::Dates(build_values()),
            Column::Text(text) => Column::Text(build_text(text)),
            Column::Ambiguous(text, error) => Column::Ambiguous(build_text(text), error.clone()),
            Column::Unreadable(_) | Column::Skipped => source.column.clone(),
        })
    }

    fn fill_sources(&self, mut sources: ModelSources) -> Result<ModelSources> {
        // Successive components increase, so that the start precedes the stop.
        let mut constant = self.survey.origin.unwrap_or(1.0) - 1.0;
        sources.response = sources.response.try_map(|source| {
            constant += 1.0;
            Ok(self.fill_source(source, constant))
        })?;
        for source in &mut sources.variables {
            *source = self.fill_source(source, 1.0);
        }
        for source in sources.frequencies.iter_mut().chain(&mut sources.weights) {
            *source = source.with_column(Column::numbers(vec![1.0; self.row_count]));
        }
        Ok(sources)
    }

    fn relocate_error(&self, error: Error) -> Error {
        relocate_error(error, |name, row| {
            self.survey.labels.get(name)?.get(*self.columns.get(name)?.get(row)?)?.location
        })
    }
}

impl PartitionedFormula {
    /// The terms, and their expressions evaluated on the labels alone.
    fn evaluate_labels(&self, columns: &ColumnSurvey) -> Result<(Terms, ModelSources)> {
        let frame = columns.build_dictionary_frame()?;
        let terms = self.formula.expand_terms(&frame, &self.coding)?.into_owned();
        let sources = ModelSources::new(&self.formula.response, &terms, &frame, &self.coding)
            .map_err(|error| columns.relocate_error(error))?;
        check_level_options(&terms, &sources.response, &frame, &self.coding)?;
        Ok((terms, sources))
    }

    /// Checks the expressions against the types and the labels of the whole data.
    ///
    /// # Errors
    /// As [`Formula::bind`](crate::Formula::bind).
    pub fn check_expressions(&self, columns: &ColumnSurvey) -> Result<()> {
        self.evaluate_labels(columns).map(drop)
    }

    /// Resolves the levels, the knots and the response. `count_in_bins` merges
    /// [`count_in_bins`](Self::count_in_bins) over the partitions, for a variable and bounds.
    ///
    /// The rows of the model data only list labels, and its design must be replaced by
    /// [`into_partitioned`](clinfit_core::Design::into_partitioned) before a fit.
    ///
    /// # Errors
    /// As [`Formula::bind`](crate::Formula::bind), or if the response does not suit `usage`.
    pub fn agree(
        &self,
        columns: &ColumnSurvey,
        survey: &VariableSurvey,
        usage: ResponseUsage,
        count_in_bins: impl Fn(usize, &[f64]) -> Result<Totals>,
    ) -> Result<(ModelData, Agreement)> {
        let (terms, sources) = self.evaluate_labels(columns)?;
        let table = LabelTable::new(survey, &terms);
        let rows = RowSelection::from_partitioned_counts(
            [table.used_count, table.row_count - table.used_count],
            survey.status_counts,
            list_missing_counts(&sources, survey),
        );
        if rows.count_rows(RowStatus::Used) == 0 {
            return Err(rows.create_empty_error());
        }
        let mut resolved_terms = terms.clone();
        for (&index, (knot_count, sample)) in &survey.spline_samples {
            let variable = &mut resolved_terms.variables[index];
            let knots = locate_knots(&variable.name, sample, *knot_count, |ranks| {
                find_order_statistics(ranks, |bounds| count_in_bins(index, bounds))
            })?;
            variable.role = VariableRole::Spline(Knots::Positions(knots));
        }
        let sources = table.fill_sources(sources)?;
        let frame = columns.build_frame(table.row_count, |name| {
            let mut sources = sources.response.iter_components().chain(&sources.variables);
            let source =
                sources.find(|source| source.expression.node().as_column() == Some(name))?;
            table.columns.contains_key(source.name.as_str()).then(|| source.column.clone())
        })?;
        let frame = frame.with_warnings(columns.list_order_warnings(&self.coding));
        let mut data = sources
            .into_model_data(BindingTarget::Columns, &resolved_terms, &frame, rows, &self.coding)
            .map_err(|error| table.relocate_error(error))?;
        data.recipe.0.text_values.retain(|name, _| !columns.is_truncated(name));
        data.partitioned_text_counts = Some(survey.text_counts.clone());
        let find_codes = |(name, (is_date, sample)): (&String, &(bool, _))| {
            (name.clone(), CodeDetector::new(*is_date).find_outlying_codes(sample))
        };
        let agreement = Agreement {
            recipe: data.recipe.clone(),
            response: agree_response(&data, usage).map_err(|error| table.relocate_error(error))?,
            missing_codes: survey.code_samples.iter().map(find_codes).collect(),
            origin: survey.origin,
        };
        Ok((data, agreement))
    }
}

/// The variables that have missing values, in the order of [`RowSelection::new`].
fn list_missing_counts(sources: &ModelSources, survey: &VariableSurvey) -> Vec<(String, usize)> {
    let mut counts = survey.missing_counts.clone();
    let criteria = [&sources.frequencies, &sources.weights, &sources.filter].into_iter().flatten();
    let sources = sources.response.iter_components().chain(&sources.variables).chain(criteria);
    sources.filter_map(|source| counts.remove_entry(&source.name)).collect()
}

fn agree_response(data: &ModelData, usage: ResponseUsage) -> Result<AgreedResponse> {
    let describe_event = |label: String, indicators: &[f64]| AgreedResponse::Event {
        label,
        has_only_events: !indicators.contains(&0.0),
    };
    match (usage, data.response_kind()) {
        (ResponseUsage::Binary, ResponseKind::Counts) => {
            data.counts().map(|_| AgreedResponse::Numbers)
        }
        (ResponseUsage::Binary, _) => {
            data.binary().map(|binary| describe_event(binary.event, &binary.values))
        }
        (ResponseUsage::Categories { is_ordered }, _) => {
            Ok(AgreedResponse::Categories(data.categorical(is_ordered)?.groups.labels().to_vec()))
        }
        (ResponseUsage::SurvivalOrIntervals, ResponseKind::Interval) => {
            data.intervals().map(|_| AgreedResponse::Numbers)
        }
        (ResponseUsage::SurvivalOrIntervals, _) => {
            data.survival().map(|survival| describe_event(survival.event, &survival.status))
        }
        (ResponseUsage::Survival, _) => {
            let survival = data.survival_with_causes()?;
            let Some(causes) = survival.causes else {
                return Ok(describe_event(survival.event, &survival.status));
            };
            let problem = format!(
                "competing causes ({}) cannot be modelled together on partitioned data",
                format_name_list(&causes.competing)
            );
            Err(Error::option(problem).in_column(survival.status_name).remedy(message!(
                "For the cause-specific hazard of the event, list them in {}",
                OptionName::Censor
            )))
        }
    }
}
