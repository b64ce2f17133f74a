//! Finds the covariates that can be imputed, and binds a formula without dropping their rows.

use std::collections::BTreeSet;

use clinfit_core::{Error, Message, OptionName, Result, message, report::format_count};

use crate::{
    bind::ModelSources,
    coding::Coding,
    expr::Expr,
    formula::Formula,
    frame::Frame,
    model_data::ModelData,
    rows::{EvaluatedExpr, RowSelection},
    terms::{Terms, VariableRole},
};

/// A column of the frame whose missing values can be imputed.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct IncompleteColumn {
    /// The name of the column.
    pub name: String,
    /// The index in the design of the only term that is computed from it.
    pub term_index: usize,
    /// For each used row, whether the term is missing.
    pub is_missing: Vec<bool>,
}

impl Formula {
    /// As [`bind`](Self::bind), but a row is kept if only covariates are missing. Their values in
    /// the result are placeholders, copied from other rows.
    ///
    /// # Errors
    /// As [`bind`](Self::bind). Also if an incomplete column has no observed value, or is in the
    /// filter, an interaction, a spline, a `tt()` term, several terms or a term of several columns.
    pub fn bind_incomplete(
        &self,
        frame: &Frame,
        coding: &Coding,
    ) -> Result<(ModelData, Vec<IncompleteColumn>)> {
        let mut filled = self.parse_interval_ends(frame);
        let terms = self.expand_terms(frame, coding)?;
        let (rows, covariates) = self
            .find_incomplete_covariates(&terms, &filled, coding)
            .map_err(|error| frame.locate_error(error))?;
        let iter_rows = || (0..rows.used_count()).map(|index| rows.to_frame_row(index));
        for IncompleteCovariate { column, is_missing, .. } in &covariates {
            let select_rows = |is_selected: bool| {
                iter_rows().zip(is_missing).filter(move |(_, flag)| **flag == is_selected)
            };
            let pairs = select_rows(true).zip(select_rows(false).cycle());
            filled =
                filled.with_copied_values(column, pairs.map(|(row, donor)| (row.0, donor.0)))?;
        }
        let data = self.bind(&filled, coding)?;
        let create_column = |IncompleteCovariate { term, column, is_missing }| {
            let term_index = data.design.find_term(&term)?;
            Ok(IncompleteColumn { name: column, term_index, is_missing })
        };
        let columns = covariates.into_iter().map(create_column).collect::<Result<_>>()?;
        Ok((data, columns))
    }

    /// The rows in which everything but the covariates is observed, and the covariates that are
    /// missing in any of them.
    fn find_incomplete_covariates(
        &self,
        terms: &Terms,
        frame: &Frame,
        coding: &Coding,
    ) -> Result<(RowSelection, Vec<IncompleteCovariate>)> {
        let mut sources = ModelSources::new(&self.response, terms, frame, coding)?;
        let mut covariate_sources = Vec::new();
        for (index, source) in std::mem::take(&mut sources.variables).into_iter().enumerate() {
            let variable = &terms.variables[index];
            if variable.is_covariate() || matches!(variable.role, VariableRole::Time(..)) {
                covariate_sources.push((index, source));
            } else {
                sources.variables.push(source);
            }
        }
        let rows = sources.select_rows(frame)?;
        if let Some(filter) = &sources.filter {
            check_complete_filter(filter, &rows)?;
        }
        let mut covariates = Vec::new();
        for (index, source) in covariate_sources {
            let mut is_row_missing = vec![false; frame.row_count()];
            source.column.for_each_missing(|row| is_row_missing[row] = true);
            let is_missing = Vec::from_iter(
                (0..rows.used_count()).map(|index| is_row_missing[rows.to_frame_row(index)]),
            );
            let Some(first_missing) = is_missing.iter().position(|&is_missing| is_missing) else {
                continue;
            };
            if !is_missing.contains(&false) {
                return Err(Error::data(
                    "no value is observed in the rows in use, so none can be imputed",
                )
                .in_column(&source.name)
                .remedy("Leave out the column"));
            }
            let column = self
                .find_imputed_column(terms, index, coding)
                .map_err(|error| error.at_row(rows.to_frame_row(first_missing)))?;
            let term = terms.variables[index].name.clone();
            covariates.push(IncompleteCovariate { term, column, is_missing });
        }
        Ok((rows, covariates))
    }

    /// The column of the incomplete variable at `index`, if a model of main effects can impute it.
    fn find_imputed_column(&self, terms: &Terms, index: usize, coding: &Coding) -> Result<String> {
        let variable = &terms.variables[index];
        let mut columns = variable.expression.variables().into_iter();
        let (Some(column), None) = (columns.next(), columns.next()) else {
            return Err(Error::data(
                "the value is missing, and only a term of one column is imputed",
            )
            .in_column(&variable.name)
            .remedy(suggest_external_imputation("Give the term a column of its own")));
        };
        let uses_column = |expression: &Expr| expression.variables().contains(&column);
        let mut other_columns = BTreeSet::from_iter(coding.filter.iter().flat_map(Expr::variables));
        other_columns.extend(self.response.iter_components().flat_map(Expr::variables));
        if other_columns.contains(&column) {
            return Err(Error::data(message!(
                "the value is missing, and imputing it could change the outcome or the rows that {} \
                 selects",
                OptionName::Filter
            ))
            .in_column(column)
            .remedy("Define those by complete columns"));
        }
        let interaction = terms.terms.iter().find(|term| term.len() > 1 && term.contains(&index));
        let other = (terms.variables.iter().enumerate())
            .find(|(other_index, other)| *other_index != index && uses_column(&other.expression));
        let usage = match (&variable.role, interaction, other) {
            (VariableRole::Spline(_) | VariableRole::Time(..), ..) => {
                format!("`{}`", variable.name)
            }
            (_, Some(term), _) => {
                let names = term.iter().map(|&index| terms.variables[index].name.as_str());
                format!("`{}`", Vec::from_iter(names).join(":"))
            }
            (_, None, Some((_, other))) => format!("both `{}` and `{}`", variable.name, other.name),
            (_, None, None) => return Ok(column),
        };
        Err(Error::data(format!(
            "the value is missing, and the model has {usage}, which imputation by main effects \
             would bias towards a linear, additive effect"
        ))
        .in_column(column)
        .remedy(suggest_external_imputation("Use the column in one plain or transformed term")))
    }
}

/// A covariate that is missing in some used rows.
struct IncompleteCovariate {
    term: String,
    column: String,
    is_missing: Vec<bool>,
}

fn suggest_external_imputation(alternative: &str) -> Message {
    message!(
        "{alternative}, or impute compatibly with the model in another program and use {}",
        OptionName::ImputationColumn
    )
}

/// Rejects a `filter` that is missing in any row, which could belong to the analysis or not.
fn check_complete_filter(filter: &EvaluatedExpr, rows: &RowSelection) -> Result<()> {
    let Some((_, count)) = rows.missing_counts.iter().find(|(name, _)| *name == filter.name) else {
        return Ok(());
    };
    let mut first_row = usize::MAX;
    filter.column.for_each_missing(|row| first_row = first_row.min(row));
    Err(Error::data(message!(
        "the condition of {} is missing in {}, and imputation cannot select rows",
        OptionName::Filter,
        format_count(*count as f64, "row", "rows")
    ))
    .in_column(&filter.name)
    .at_row(first_row)
    .remedy("To leave out those rows, add & !is.na(COLUMN) to the condition"))
}

impl Frame {
    /// The frame in which, for each `(row, donor)` of `pairs`, the column `name` has in `row` its
    /// value in `donor`. The other columns are shared.
    ///
    /// # Errors
    /// If `name` is unknown, or a row is out of range.
    pub fn with_copied_values(
        self,
        name: &str,
        pairs: impl IntoIterator<Item = (usize, usize)>,
    ) -> Result<Self> {
        self.column(name)?;
        let mut source_rows = Vec::from_iter(0..self.row_count() as u32);
        for (row, donor) in pairs {
            self.check_row(row.max(donor))?;
            source_rows[row] = donor as u32;
        }
        Ok(self.gather_column(name, &source_rows))
    }

    /// The frame of the ascending indices `rows`, with their source lines.
    ///
    /// # Errors
    /// If `rows` is not ascending, or a row is out of range.
    pub fn extract_rows(&self, rows: &[u32]) -> Result<Self> {
        if !rows.is_sorted() {
            return Err(Error::option("`rows` must be in ascending order"));
        }
        rows.last().map_or(Ok(()), |&row| self.check_row(row as usize))?;
        self.select_rows(rows)
    }

    /// Each distinct label of the column `name`, in the order of a factor's levels, with its rows.
    ///
    /// # Errors
    /// If `name` is unknown, or is missing in any row.
    pub fn partition_rows(&self, name: &str) -> Result<Vec<(String, Vec<u32>)>> {
        let text = self.column(name)?.to_text();
        let mut rows_by_code = vec![Vec::new(); text.labels().len()];
        for (row, &code) in text.codes().iter().enumerate() {
            let create_missing_error =
                || Error::data("the value is missing").in_column(name).at_location(self.place(row));
            rows_by_code.get_mut(code as usize).ok_or_else(create_missing_error)?.push(row as u32);
        }
        let codes = (0..rows_by_code.len()).filter(|&code| !rows_by_code[code].is_empty());
        let order = text.sort_codes(codes.collect());
        let take_group =
            |code: usize| (text.labels()[code].clone(), std::mem::take(&mut rows_by_code[code]));
        Ok(order.into_iter().map(take_group).collect())
    }

    fn check_row(&self, row: usize) -> Result<()> {
        if row < self.row_count() {
            return Ok(());
        }
        Err(Error::option(format!("row index {row} is out of range for {} rows", self.row_count())))
    }
}

impl ModelData {
    /// Whether `other` has the same outcome in each used row.
    pub fn has_same_response(&self, other: &Self) -> bool {
        let row_pairs = || self.source_rows().zip(other.source_rows());
        let is_same = |(left, right): (&EvaluatedExpr, &EvaluatedExpr)| match (
            left.column.values(),
            right.column.values(),
        ) {
            (Some(a), Some(b)) => row_pairs().all(|(i, j)| a[i].to_bits() == b[j].to_bits()),
            _ => {
                let [a, b] = [left, right].map(|source| source.column.to_text());
                row_pairs().all(|(i, j)| a.get(i) == b.get(j))
            }
        };
        self.rows.used_count() == other.rows.used_count()
            && self.response.iter_components().zip(other.response.iter_components()).all(is_same)
    }
}
