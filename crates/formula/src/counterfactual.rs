//! Recodes the terms that depend on one column, at other values of it.

use std::collections::BTreeSet;

use clinfit_core::{Design, Error, Result, Values};

use crate::{
    column::Column,
    column_levels::ColumnValue,
    expr::Expr,
    model_data::ModelData,
    recipe::{Covariate, Encoding, Recipe},
};

/// The terms of a model that depend on one column of the data.
#[derive(Debug, Clone)]
pub struct ColumnTerms<'a> {
    data: &'a ModelData,
    column: String,
    /// Their indices in the design.
    terms: Vec<usize>,
    /// The recipe of those terms alone.
    recipe: Recipe,
}

fn is_plain(covariate: &Covariate, column: &str) -> bool {
    covariate.expression.node().as_column() == Some(column)
}

fn uses_column(expression: &Expr, column: &str) -> bool {
    expression.variables().contains(column)
}

impl Recipe {
    /// Whether `column` itself is a factor, as opposed to an expression of it.
    pub(crate) fn is_plain_factor(&self, column: &str) -> bool {
        self.0.covariates.iter().any(|covariate| {
            is_plain(covariate, column) && matches!(covariate.encoding, Encoding::Factor { .. })
        })
    }

    /// The special term, if any, that depends on `column`.
    fn find_special_use(&self, column: &str) -> Option<&'static str> {
        let data = &self.0;
        let is_used = |expression| uses_column(expression, column);
        if data.offsets.iter().any(is_used) {
            Some("offset()")
        } else if data.stratifiers().iter().any(|stratifier| is_used(&stratifier.expression)) {
            Some("strata()")
        } else if data
            .time_terms
            .iter()
            .any(|term| is_used(&data.covariates[term.covariate].expression))
        {
            Some("tt()")
        } else {
            None
        }
    }
}

impl ModelData {
    /// Those of `fitted_terms` that depend on `column`. There may be none.
    ///
    /// # Errors
    /// If `column` is not a covariate of the formula, or a special term depends on it.
    pub fn select_column_terms(
        &self,
        fitted_terms: &[usize],
        column: &str,
    ) -> Result<ColumnTerms<'_>> {
        if !self.frame.has_column(column) {
            return Err(Error::unknown_name("column", column, self.frame.names()));
        }
        if let Some(term) = self.recipe.select_terms(fitted_terms)?.find_special_use(column) {
            return Err(Error::option(format!(
                "it is in {term}, so its slopes are not its effect"
            ))
            .in_column(column)
            .remedy("Use it only in ordinary terms"));
        }
        if !self
            .recipe
            .0
            .covariates
            .iter()
            .any(|covariate| uses_column(&covariate.expression, column))
        {
            return Err(Error::option("it is not in the model")
                .in_column(column)
                .remedy("Add it to the formula"));
        }
        let is_dependent = |&index: &usize| {
            let term = self.design.terms().get(index);
            term.is_some_and(|(term, _)| term.source_columns.iter().any(|name| name == column))
        };
        self.build_column_terms(fitted_terms.iter().copied().filter(is_dependent).collect(), column)
    }

    fn build_column_terms(&self, terms: Vec<usize>, column: &str) -> Result<ColumnTerms<'_>> {
        let mut recipe = self.recipe.select_terms(&terms)?.without_strata();
        recipe.0.offsets.clear();
        recipe.0.frailty = None;
        Ok(ColumnTerms { data: self, column: column.to_owned(), terms, recipe })
    }
}

impl ColumnTerms<'_> {
    /// Whether no term depends on the column.
    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    /// The other columns of the data on which the terms depend.
    pub fn list_interacting_columns(&self) -> BTreeSet<String> {
        let mut columns = self.recipe.required_variables();
        columns.remove(&self.column);
        columns
    }

    fn iter_covariates(&self, column: &str) -> impl Iterator<Item = &Covariate> {
        let covariates = self.recipe.0.covariates.iter();
        covariates.filter(move |covariate| uses_column(&covariate.expression, column))
    }

    /// Whether the terms take `column` as categories, so that its mean is not a typical value.
    pub fn is_categorical(&self, column: &str) -> bool {
        let frame = &self.data.frame;
        let is_discrete = |covariate: &Covariate| {
            matches!(covariate.encoding, Encoding::Factor { .. })
                || matches!(covariate.expression.evaluate(frame), Ok(Column::Flags(_)))
        };
        !matches!(frame.column(column), Ok(Column::Numbers(_) | Column::Dates(_)))
            || self.iter_covariates(column).any(is_discrete)
    }

    /// Whether every term is linear in the column.
    pub fn is_linear(&self) -> bool {
        self.iter_covariates(&self.column).all(|covariate| {
            is_plain(covariate, &self.column)
                && matches!(covariate.encoding, Encoding::Number | Encoding::Date)
        })
    }

    /// The indices in the design of the terms' columns.
    fn iter_design_columns(&self) -> impl Iterator<Item = usize> {
        self.terms.iter().flat_map(|&index| self.data.design.terms()[index].1.clone())
    }

    /// The design's row at each of `values` of the column, with each interacting column fixed as in
    /// `conditions`. The columns of other terms are 0.
    ///
    /// # Errors
    /// If an interacting column has no value, or a term is undefined at these values.
    pub fn encode_values(
        &self,
        values: &[ColumnValue],
        conditions: &[(&str, ColumnValue)],
    ) -> Result<Vec<Vec<f64>>> {
        let data = self.data;
        let mut columns = vec![(self.column.as_str(), data.build_column(&self.column, values)?)];
        for &(name, value) in conditions {
            columns.push((name, data.build_column(name, &vec![value; values.len()])?));
        }
        let design = self.recipe.encode_complete_rows(&data.build_frame(columns)?)?;
        let mut rows = vec![vec![0.0; data.design.columns().len()]; values.len()];
        for (index, column) in self.iter_design_columns().zip(design.columns()) {
            for (row, &value) in rows.iter_mut().zip(column.iter()) {
                row[index] = value;
            }
        }
        Ok(rows)
    }

    /// For each of `values`, the design with the column set to it in every row. Only the terms'
    /// columns are new, and the designs share those that are constant.
    ///
    /// # Errors
    /// If a term is undefined at one of `values`.
    pub fn build_counterfactual_designs(&self, values: &[ColumnValue]) -> Result<Vec<Design>> {
        let data = self.data;
        let row_count = data.design.row_count();
        let (main_effects, interactions) = self.terms.iter().partition(|&&index| {
            data.design.terms()[index].0.source_columns.iter().all(|name| *name == self.column)
        });
        let main_effects = data.build_column_terms(main_effects, &self.column)?;
        let interactions = data.build_column_terms(interactions, &self.column)?;
        let interacting_names = interactions.list_interacting_columns();
        let mut interacting_columns = Vec::new();
        for name in &interacting_names {
            let rows = Vec::from_iter(data.source_rows().map(|row| row as u32));
            interacting_columns.push((name.as_str(), data.select_column(name, &rows)?));
        }
        let mut constant_columns = std::collections::HashMap::new();
        let mut designs = Vec::new();
        for (&value, row) in values.iter().zip(main_effects.encode_values(values, &[])?) {
            let mut design = data.design.clone();
            for index in main_effects.iter_design_columns() {
                let column = (constant_columns.entry(row[index].to_bits()))
                    .or_insert_with(|| Values::from(vec![row[index]; row_count]));
                design = design.with_replaced_column(index, column.clone())?;
            }
            if !interactions.is_empty() {
                let mut columns = interacting_columns.clone();
                columns.push((
                    &self.column,
                    data.build_column(&self.column, &vec![value; row_count])?,
                ));
                let recoded =
                    interactions.recipe.encode_complete_rows(&data.build_frame(columns)?)?;
                for (index, column) in interactions.iter_design_columns().zip(recoded.columns()) {
                    design = design.with_replaced_column(index, column.clone())?;
                }
            }
            designs.push(design);
        }
        Ok(designs)
    }
}
