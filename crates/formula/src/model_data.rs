//! A formula bound to a frame, and the mapping from its used rows to the file's rows.

use std::{collections::BTreeMap, mem};

use clinfit_core::{Design, Error, Groups, OptionName, Result, Warning, message};

use crate::{
    coding::Coding,
    encode::TimeTerm,
    evaluate::EvaluationMode,
    expr::Expr,
    formula::{Response, ResponseKind},
    frame::Frame,
    levels::{LevelResolver, LevelUsage},
    recipe::Recipe,
    rows::{EvaluatedExpr, RowSelection, RowStatus},
};

/// A formula bound to a frame. Each column and grouping has one value for each used row.
///
/// A query changes nothing, so their order is free. Each response has its own warnings, which
/// [`add_warnings`](Self::add_warnings) passes on to a fit.
#[derive(Debug, Clone)]
pub struct ModelData {
    /// The covariates, with the offset, frequencies, weights, clusters, and the count of rows
    /// dropped.
    pub design: Design,
    /// The `strata()` terms, crossed.
    pub strata: Option<Groups>,
    /// The groups of the `frailty()` term.
    pub frailty: Option<Groups>,
    /// The subjects that [`Coding::id`] names.
    pub id: Option<Groups>,
    /// After [`bind_groups`](crate::Formula::bind_groups), the groups of each variable.
    pub groups: Vec<Groups>,
    /// The `tt()` terms.
    pub time_terms: Vec<TimeTerm>,
    /// The recipe that encodes new rows identically.
    pub recipe: Recipe,
    pub(crate) frame: Frame,
    pub(crate) coding: Coding,
    pub(crate) response: Response<EvaluatedExpr>,
    pub(crate) rows: RowSelection,
    /// For partitioned data, the number of used rows with each of the recipe's text values.
    pub(crate) partitioned_text_counts: Option<BTreeMap<String, BTreeMap<String, usize>>>,
}

impl ModelData {
    /// The frame that the rows came from.
    pub fn frame(&self) -> &Frame {
        &self.frame
    }

    /// The options that the rows were encoded with.
    pub fn coding(&self) -> &Coding {
        &self.coding
    }

    /// Appends to the design's warnings, which a fit reports, those of `warnings` that it lacks.
    pub fn add_warnings(&mut self, mut warnings: Vec<Warning>) {
        warnings.retain(|warning| !self.design.warnings().contains(warning));
        self.design = mem::replace(&mut self.design, Design::new(0)).with_history(0, warnings);
    }

    /// The shape of the response.
    pub fn response_kind(&self) -> ResponseKind {
        self.response.kind()
    }

    /// The number of rows that failed the filter. They do not count as dropped.
    pub fn filtered_row_count(&self) -> usize {
        self.rows.count_rows(RowStatus::Filtered)
    }

    /// Each variable that has missing values, with their count.
    pub fn missing_counts(&self) -> &[(String, usize)] {
        &self.rows.missing_counts
    }

    /// The index in the frame of each row used.
    pub fn source_rows(&self) -> impl ExactSizeIterator<Item = usize> {
        (0..self.rows.used_count()).map(|index| self.rows.to_frame_row(index))
    }

    /// Maps the locations in a model's `error` to the file's rows and lines, and a role such as
    /// `time`, `status` or `weight` to the user's column.
    ///
    /// Errors returned by this crate are already mapped.
    pub fn locate_error(&self, error: Error) -> Error {
        // A covariate can be named `weight` too, but its errors have no row: `bind` has already
        // validated its values.
        let is_covariate = |name: &str| {
            error.places().is_empty()
                && self.design.terms().iter().any(|(term, _)| term.name == name)
        };
        let column = error
            .column()
            .filter(|name| !is_covariate(name))
            .and_then(|role| self.find_role_column(role));
        let error = error.map_locations(|index| self.frame.place(self.rows.to_frame_row(index)));
        column.into_iter().fold(error, Error::in_column)
    }

    /// The user's column or expression for `role`, such as `time` or `weight`.
    fn find_role_column(&self, role: &str) -> Option<String> {
        let source = match (role, &self.response) {
            ("frequency", _) => return self.coding.freq.clone(),
            ("weight", _) => return self.coding.weights.clone(),
            ("offset", _) => {
                let offsets = self.recipe.0.offsets.iter().map(Expr::display_name);
                return offsets.reduce(|sum, next| format!("{sum} + {next}"));
            }
            ("outcome" | "events", Response::Single(outcome)) => outcome,
            ("outcome" | "events", Response::Counts { events, .. }) => events,
            ("failures", Response::Counts { failures, .. }) => failures,
            ("start", Response::Survival { start, .. }) => start.as_ref()?,
            ("time" | "stop", Response::Survival { stop, .. }) => stop,
            ("status" | "outcome", Response::Survival { status, .. }) => status,
            ("left", Response::Interval { left, .. }) => left,
            ("right", Response::Interval { right, .. }) => right,
            _ => return None,
        };
        Some(source.name.clone())
    }

    /// The groups of the used rows by `column`, which need not be in the formula.
    ///
    /// # Errors
    /// If `column` is unknown, is missing in a used row, or has too many levels.
    pub fn resolve_groups(&self, column: &str) -> Result<Groups> {
        let expression = Expr::column(column);
        let source = EvaluatedExpr::new(&expression, &self.frame, EvaluationMode::Fit)?;
        let text = source.column.to_text();
        if let Some(row) = self.source_rows().find(|&row| text.get(row).is_none()) {
            return Err(Error::data("the value is missing in a row that the model uses")
                .in_column(column)
                .at_location(self.frame.place(row))
                .remedy(message!(
                    "Exclude such rows with {}",
                    OptionName::Filter.with_value(format!("!is.na({expression})"))
                )));
        }
        self.run_with_resolver(|resolver, _| {
            Ok(resolver.resolve_levels(&source, LevelUsage::Compared)?.groups)
        })
    }

    /// Runs `operation` with a resolver that has no warnings, and adds source lines to its error.
    pub(crate) fn run_with_resolver<T>(
        &self,
        operation: impl FnOnce(&mut LevelResolver, &Response<EvaluatedExpr>) -> Result<T>,
    ) -> Result<T> {
        let mut resolver =
            LevelResolver { rows: &self.rows, coding: &self.coding, warnings: &mut Vec::new() };
        operation(&mut resolver, &self.response).map_err(|error| self.frame.locate_error(error))
    }
}
