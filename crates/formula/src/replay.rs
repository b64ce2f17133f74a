//! Encodes new rows with a fitted recipe.

use std::ops::Range;

use clinfit_core::{
    Design, Error, ErrorKind, Groups, MAX_PENALISED_COLUMNS, OptionName, Result, Warning,
    WarningKind, format_name_list, message,
};

use crate::{
    column::Column,
    encode::{CovariateInput, TimeTerm, cross_groupings, sum_offsets},
    evaluate::EvaluationMode,
    expr::Expr,
    frame::Frame,
    level_index::{LevelIndex, format_label_list},
    recipe::{Covariate, Encoding, Recipe, Strata},
    rows::{EvaluatedExpr, RowCriteria, RowSelection},
    spelling::normalise_label,
};

/// New rows, coded as those of the fit were.
#[derive(Debug, Clone)]
pub struct Replay {
    /// The design of the complete rows, with the offset. It may have no rows.
    pub design: Design,
    /// The index in the frame of each row of the design.
    pub rows: Vec<usize>,
    /// The strata, with the labels and numbering of the fit.
    pub strata: Option<Groups>,
    /// The frailty groups of the new rows, if the frame has their column. Use a [`LevelIndex`] to
    /// find them among the fit's. A row that lacks its group has the empty label.
    pub frailty: Option<Groups>,
    /// The `tt()` terms.
    pub time_terms: Vec<TimeTerm>,
}

impl Replay {
    /// The complete rows at `indices` of [`rows`](Self::rows), without any `tt()` terms.
    ///
    /// # Panics
    /// If an index is out of range.
    pub fn select_rows(&self, indices: Range<usize>) -> Self {
        let selected = Vec::from_iter(indices.start as u32..indices.end as u32);
        Self {
            design: self.design.select_rows_unchecked(&selected),
            rows: self.rows[indices].to_vec(),
            strata: self.strata.as_ref().map(|strata| strata.select_rows_unchecked(&selected)),
            frailty: self.frailty.as_ref().map(|frailty| frailty.select_rows_unchecked(&selected)),
            time_terms: Vec::new(),
        }
    }
}

impl Recipe {
    /// Encodes the complete rows of `frame`, which needs no outcome column.
    ///
    /// # Errors
    /// If a column is absent or of another type, or has a level or stratum that is not in the
    /// recipe.
    pub fn replay(&self, frame: &Frame) -> Result<Replay> {
        self.replay_where(frame, None)
    }

    /// The covariates of every row of `frame`. Its values come from the fitted data or from an
    /// option, so they are not checked for missing-value codes.
    pub(crate) fn encode_complete_rows(&self, frame: &Frame) -> Result<Design> {
        self.check_columns(frame)?;
        let frame = &self.0.align_value_labels(frame)?;
        let covariates = &self.0.covariates;
        let sources = evaluate_expressions(covariates.iter().map(|c| &c.expression), frame)?;
        let encode_sources = || {
            let rows = RowSelection::new(frame, RowCriteria::default(), sources.iter())?;
            if rows.used_count() != frame.row_count() {
                return Err(Error::data("a term is missing at the requested values"));
            }
            let inputs = covariates.iter().zip(&sources);
            let inputs = inputs.map(|(covariate, source)| create_input(covariate, source, &rows));
            Ok(self.0.build_design(inputs.collect::<Result<_>>()?, &rows, MAX_PENALISED_COLUMNS)?.0)
        };
        // The rows of `frame` are not those of the user's file, so the error has no location.
        encode_sources().map_err(|error| {
            let unlocated = Error::new(error.kind(), error.problem().clone());
            error.column().into_iter().fold(unlocated, Error::in_column)
        })
    }

    /// As [`replay`](Self::replay), for the rows that meet any `filter`.
    ///
    /// # Errors
    /// As [`replay`](Self::replay), or if `filter` is not a condition.
    pub fn replay_where(&self, frame: &Frame, filter: Option<&Expr>) -> Result<Replay> {
        self.encode_rows(frame, filter).map_err(|error| frame.locate_error(error))
    }

    fn encode_rows(&self, frame: &Frame, filter: Option<&Expr>) -> Result<Replay> {
        self.check_columns(frame)?;
        let frame = &self.0.align_value_labels(frame)?;
        let data = &self.0;
        let is_present =
            |expression: &&Expr| expression.variables().iter().all(|name| frame.has_column(name));
        let covariates = evaluate_expressions(
            data.covariates.iter().map(|covariate| &covariate.expression),
            frame,
        )?;
        let offsets = evaluate_expressions(&data.offsets, frame)?;
        let stratifiers = evaluate_expressions(
            data.stratifiers().iter().map(|stratifier| &stratifier.expression),
            frame,
        )?;
        let frailty = evaluate_expressions(data.frailty.iter().filter(is_present), frame)?;
        let required_sources = covariates.iter().chain(&offsets).chain(&stratifiers);
        let filter = evaluate_expressions(filter, frame)?;
        let criteria = RowCriteria { filter: filter.first(), ..RowCriteria::default() };
        let rows = RowSelection::new(frame, criteria, required_sources)?;
        let mut warnings = frame.warnings().to_vec();
        warnings.extend(self.check_text_values(frame, &rows)?);
        for (covariate, source) in data.covariates.iter().zip(&covariates) {
            let is_factor = matches!(covariate.encoding, Encoding::Factor { .. });
            source.check_missing_codes(frame, &rows, |_| is_factor)?;
        }

        let inputs = data
            .covariates
            .iter()
            .zip(&covariates)
            .map(|(covariate, source)| create_input(covariate, source, &rows));
        let (mut design, time_terms) =
            data.build_design(inputs.collect::<Result<_>>()?, &rows, MAX_PENALISED_COLUMNS)?;
        if let Some(offset) = sum_offsets(&offsets, &rows)? {
            design = design.with_offset(offset)?;
        }
        let strata = match &data.strata {
            Some(strata) => encode_strata(strata, &stratifiers, &rows)
                .map_err(|error| add_omission_remedy(error, strata.omitted_count))?,
            None => None,
        };
        Ok(Replay {
            design: design.with_history(0, warnings),
            rows: (0..rows.used_count()).map(|index| rows.to_frame_row(index)).collect(),
            strata,
            frailty: frailty.first().map(|source| encode_frailty_groups(source, &rows)),
            time_terms,
        })
    }

    fn check_columns(&self, frame: &Frame) -> Result<()> {
        let required_columns = self.required_variables();
        let Some(absent_name) = required_columns.iter().find(|name| !frame.has_column(name)) else {
            return Ok(());
        };
        let is_similar = |name: &&String| {
            !required_columns.contains(*name)
                && normalise_label(name).starts_with(&normalise_label(absent_name))
        };
        let remedy = match frame.names().iter().find(is_similar) {
            Some(similar_name) => format!("Did you mean `{similar_name}`? Rename it"),
            None => format!("Give a value for each of {}", format_name_list(&required_columns)),
        };
        let problem = format!("there is no column `{absent_name}`, which the model needs");
        Err(Error::new(ErrorKind::Formula, problem).remedy(remedy))
    }

    /// Rejects a used label that is not in `text_values`. For a column in `partial_text_values`,
    /// returns a warning instead.
    fn check_text_values(&self, frame: &Frame, rows: &RowSelection) -> Result<Vec<Warning>> {
        let mut warnings = Vec::new();
        for (name, values) in &self.0.text_values {
            let text = frame.column(name)?.to_text();
            let level_index = LevelIndex::new(values);
            let find_unlisted = |row: usize| {
                text.get(row)
                    .filter(|label| level_index.find(label).is_none())
                    .map(|label| (row, label))
            };
            let mut used_rows = (0..rows.used_count()).map(|index| rows.to_frame_row(index));
            let Some((row, label)) = used_rows.find_map(find_unlisted) else { continue };
            if !self.0.partial_text_values.contains(name) {
                return Err(create_unknown_level_error(name, label, values).at_row(row));
            }
            let message = format!(
                "`{label}` was rare or absent in `{name}` when the model was fitted. Check its \
                 spelling."
            );
            warnings.push(Warning::new(WarningKind::Data, message));
        }
        Ok(warnings)
    }
}

fn evaluate_expressions<'a>(
    expressions: impl IntoIterator<Item = &'a Expr>,
    frame: &Frame,
) -> Result<Vec<EvaluatedExpr>> {
    expressions
        .into_iter()
        .map(|expression| EvaluatedExpr::new(expression, frame, EvaluationMode::Predict))
        .collect()
}

/// Checks `source` against the fitted type or levels of `covariate`.
pub(crate) fn create_input(
    covariate: &Covariate,
    source: &EvaluatedExpr,
    rows: &RowSelection,
) -> Result<CovariateInput> {
    let is_date = matches!(source.column, Column::Dates(_));
    match &covariate.encoding {
        Encoding::Factor { levels, .. } => {
            encode_factor(source, levels, rows).map(CovariateInput::Levels)
        }
        encoding @ (Encoding::Number | Encoding::Date)
            if is_date != (*encoding == Encoding::Date)
                && source.column.values().is_some()
                && rows.used_count() > 0 =>
        {
            let fitted_type = if is_date { "numbers" } else { "dates" };
            let actual_type = source.column.type_name();
            let problem = format!("the column holds {actual_type}, but the fit had {fitted_type}");
            Err(Error::data(problem)
                .in_column(&source.name)
                .remedy(format!("Give the values as {fitted_type}")))
        }
        _ => source.require_values().cloned().map(CovariateInput::Numbers),
    }
}

/// Crosses `sources`, one for each stratifier, and numbers the result as in `strata.labels`.
pub(crate) fn encode_strata(
    strata: &Strata,
    sources: &[EvaluatedExpr],
    rows: &RowSelection,
) -> Result<Option<Groups>> {
    let groupings = strata
        .stratifiers
        .iter()
        .zip(sources)
        .map(|(stratifier, source)| encode_factor(source, &stratifier.levels, rows));
    let groups = cross_groupings(groupings.collect::<Result<_>>()?)?;
    groups.map(|groups| map_to_fitted_levels(&groups, &strata.labels, rows)).transpose()
}

/// Adds to the `error` for an unknown stratum that `omitted_count` strata were not saved.
fn add_omission_remedy(error: Error, omitted_count: usize) -> Error {
    if omitted_count == 0 {
        return error;
    }
    error.remedy(message!(
        "Check its spelling. It may be one of {omitted_count} small strata that {} omitted and {} \
         keeps",
        OptionName::Save,
        OptionName::SaveExact
    ))
}

/// A row whose frailty group is missing is not dropped: it gets the empty label.
fn encode_frailty_groups(source: &EvaluatedExpr, rows: &RowSelection) -> Groups {
    let text = source.to_text();
    let get_label = |index: usize| text.get(rows.to_frame_row(index)).unwrap_or_default();
    Groups::new(&source.name, (0..rows.used_count()).map(get_label))
}

/// The used rows of `source`, as groups with the fitted `levels`.
pub(crate) fn encode_factor(
    source: &EvaluatedExpr,
    levels: &[String],
    rows: &RowSelection,
) -> Result<Groups> {
    let text = source.to_text();
    let identity = Vec::from_iter(0..text.labels.len() as u32);
    let codes = rows.recode_used_rows(&text.codes, &identity);
    map_to_fitted_levels(&Groups::from_codes(&source.name, text.labels(), codes)?, levels, rows)
}

fn map_to_fitted_levels(groups: &Groups, levels: &[String], rows: &RowSelection) -> Result<Groups> {
    let level_index = LevelIndex::new(levels);
    let fitted_levels: Vec<_> =
        groups.labels().iter().map(|label| level_index.find(label)).collect();
    let map_code = |(index, &code): (usize, &u32)| {
        fitted_levels[code as usize].map(|level| level as u32).ok_or_else(|| {
            create_unknown_level_error(groups.name(), &groups.labels()[code as usize], levels)
                .at_row(rows.to_frame_row(index))
        })
    };
    let codes: Vec<u32> = groups.codes().iter().enumerate().map(map_code).collect::<Result<_>>()?;
    Groups::from_codes(groups.name(), levels, codes)
}

fn create_unknown_level_error(name: &str, label: &str, levels: &[String]) -> Error {
    Error::data(format!("the fitted data have no level `{label}`"))
        .in_column(name)
        .remedy(format!("Use one of {}", format_label_list(levels)))
}
