//! Options for encoding a frame's columns as model data.

use std::collections::{BTreeMap, BTreeSet};

use clinfit_core::{MAX_COLUMNS, MAX_PENALISED_COLUMNS};

use crate::{expr::Expr, recipe::Recipe};

/// The default reference level of a factor.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Reference {
    /// The first, as in R.
    #[default]
    First,
    /// The last, as in SAS.
    Last,
}

/// The source of a model's intercept.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Intercept {
    /// An intercept, which the formula may remove with `0 +`.
    #[default]
    FromFormula,
    /// The model's own baseline hazard or thresholds: `0 +` changes nothing.
    Implicit,
}

/// How to code a formula's variables, and which rows to use.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Coding {
    /// The ordered levels, by column name. An entry makes a numeric covariate a factor.
    pub levels: BTreeMap<String, Vec<String>>,
    /// The reference level, by column name. An entry makes a numeric covariate a factor.
    pub reference: BTreeMap<String, String>,
    /// The reference of every other factor, and the baseline of a categorical response.
    pub default_reference: Reference,
    /// The value of the response or status that is the event.
    pub event: Option<String>,
    /// The values of the response or status that mean censored, or no event. Required if more than
    /// one value differs from `event`.
    pub censor: Vec<String>,
    /// The column of row frequencies.
    pub freq: Option<String>,
    /// The column of case weights.
    pub weights: Option<String>,
    /// The condition that a row must satisfy.
    pub filter: Option<Expr>,
    /// The column of subject identifiers.
    pub id: Option<String>,
    /// Columns outside the formula that will be passed to
    /// [`ModelData::resolve_groups`](crate::ModelData::resolve_groups), so that `levels` may name them.
    pub extra_columns: Vec<String>,
    /// The column of folds for cross-validation, which `.` leaves out.
    pub fold_column: Option<String>,
    /// Whether the model is penalised, and so may have up to
    /// [`MAX_PENALISED_COLUMNS`] columns.
    pub is_penalised: bool,
    /// The source of the model's intercept.
    pub intercept: Intercept,
    /// The recipe of another imputation. Its splines keep their knots, and its factors must have the
    /// same levels.
    pub fixed_recipe: Option<Recipe>,
}

impl Coding {
    /// The columns that these options use, besides those of the formula.
    pub fn variables(&self) -> BTreeSet<String> {
        let mut names = self.filter.as_ref().map(Expr::variables).unwrap_or_default();
        names.extend([&self.freq, &self.weights, &self.id].into_iter().flatten().cloned());
        names.extend(self.extra_columns.iter().chain(&self.fold_column).cloned());
        names
    }

    pub(crate) fn get_column_limit(&self) -> usize {
        if self.is_penalised { MAX_PENALISED_COLUMNS } else { MAX_COLUMNS }
    }

    pub(crate) fn declares_levels(&self, name: &str) -> bool {
        self.levels.contains_key(name) || self.reference.contains_key(name)
    }
}

impl Coding {
    /// Sets the settings `weights` and `freq` of `report`, which its provenance repeats.
    #[doc(hidden)]
    pub fn add_weight_settings(&self, report: &mut clinfit_core::Report) {
        for (key, column) in [("weights", &self.weights), ("freq", &self.freq)] {
            if let Some(column) = column {
                report.settings.set(key, column);
            }
        }
    }
}
