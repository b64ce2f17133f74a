//! The serialisable specification of a design: its expressions, levels and knots.

use std::{
    collections::{BTreeMap, BTreeSet},
    slice,
};

use clinfit_core::{Error, ErrorKind, Result, check_column_limit};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use crate::{
    expr::{Expr, TimeFunction},
    level_index::MAX_LEVELS,
    spline::are_knots_valid,
};

/// The maximum number of values, rows times columns, in the design of a formula.
pub const MAX_CELLS: usize = 2_000_000_000;

/// The expressions, levels and knots of a model's terms, with none of its rows.
///
/// Deserialisation validates it, and fails if an index, level or knot is invalid.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "RecipeData", into = "RecipeData")]
pub struct Recipe(pub(crate) RecipeData);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RecipeData {
    pub(crate) intercept: bool,
    pub(crate) covariates: Vec<Covariate>,
    pub(crate) terms: Vec<Vec<TermComponent>>,
    pub(crate) time_terms: Vec<TimeComponent>,
    pub(crate) offsets: Vec<Expr>,
    pub(crate) strata: Option<Strata>,
    pub(crate) frailty: Option<Expr>,
    /// The values of each text column that an expression references. Without them, `I(sex == "m")`
    /// would be false, with no error, for a new row whose `sex` is `male`.
    pub(crate) text_values: BTreeMap<String, Vec<String>>,
    /// The columns whose rare values were removed from `text_values`, so that an unlisted value may
    /// have occurred in the fit.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) partial_text_values: BTreeSet<String>,
    /// The codes and labels of each column with value labels, so that new rows can have either.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) value_labels: BTreeMap<String, Vec<(String, String)>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Covariate {
    pub(crate) name: String,
    pub(crate) expression: Expr,
    #[serde(rename = "coding")]
    pub(crate) encoding: Encoding,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Encoding {
    Number,
    Date,
    Factor { levels: Vec<String>, reference: usize },
    Spline { knots: Vec<f64> },
}

/// One covariate of a term.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TermComponent {
    pub(crate) covariate: usize,
    /// Whether a factor's reference level has a column too.
    pub(crate) all_levels: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TimeComponent {
    pub(crate) covariate: usize,
    pub(crate) function: TimeFunction,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Strata {
    #[serde(rename = "by")]
    pub(crate) stratifiers: Vec<Stratifier>,
    /// The combinations of levels in the fitted data, in the fit's order.
    pub(crate) labels: Vec<String>,
    /// The number of strata that were removed because their labels could identify a subject.
    #[serde(default)]
    pub(crate) omitted_count: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Stratifier {
    pub(crate) expression: Expr,
    pub(crate) levels: Vec<String>,
}

impl Encoding {
    fn is_valid(&self) -> bool {
        match self {
            Self::Number | Self::Date => true,
            Self::Factor { levels, reference } => {
                (2..=MAX_LEVELS).contains(&levels.len())
                    && *reference < levels.len()
                    && are_distinct(levels)
            }
            Self::Spline { knots } => are_knots_valid(knots),
        }
    }
}

impl Strata {
    fn is_valid(&self) -> bool {
        !self.stratifiers.is_empty()
            && self.stratifiers.iter().all(|stratifier| are_distinct(&stratifier.levels))
    }
}

fn are_distinct(labels: &[String]) -> bool {
    HashSet::from_iter(labels).len() == labels.len()
}

impl TryFrom<RecipeData> for Recipe {
    type Error = Error;

    fn try_from(data: RecipeData) -> Result<Self> {
        let reason = if !data.covariates.iter().all(|covariate| covariate.encoding.is_valid()) {
            "a covariate's levels or knots are invalid"
        } else if data.terms.iter().any(Vec::is_empty)
            || data.iter_used_covariates().any(|index| index >= data.covariates.len())
        {
            "a term refers to no covariate"
        } else if !data.strata.iter().all(Strata::is_valid) {
            "the strata are invalid"
        } else {
            data.check_size(0, clinfit_core::MAX_PENALISED_COLUMNS)?;
            return Ok(Self(data));
        };
        Err(Error::new(ErrorKind::File, format!("the recipe is damaged: {reason}")))
    }
}

/// The Cartesian product of `lists`, with the first list varying fastest, as in R.
pub(crate) fn compute_cartesian_product<T: Clone>(
    lists: impl Iterator<Item = Vec<T>>,
) -> Vec<Vec<T>> {
    lists.fold(vec![Vec::new()], |prefixes, list| {
        let append_item =
            |item: T| prefixes.iter().map(move |prefix| [prefix, slice::from_ref(&item)].concat());
        list.into_iter().flat_map(append_item).collect()
    })
}

impl RecipeData {
    fn iter_used_covariates(&self) -> impl Iterator<Item = usize> {
        let components = self.terms.iter().flatten().copied().chain(self.iter_time_components());
        components.map(|component| component.covariate)
    }

    pub(crate) fn stratifiers(&self) -> &[Stratifier] {
        self.strata.as_ref().map_or(&[], |strata| &strata.stratifiers)
    }

    /// The indices of the levels or spline columns that `component` contributes.
    pub(crate) fn iter_basis_indices(
        &self,
        component: TermComponent,
    ) -> impl Iterator<Item = usize> + use<> {
        let (count, omitted_index) = match &self.covariates[component.covariate].encoding {
            Encoding::Number | Encoding::Date => (1, None),
            Encoding::Spline { knots } => (knots.len() - 1, None),
            Encoding::Factor { levels, reference } => {
                (levels.len(), (!component.all_levels).then_some(*reference))
            }
        };
        (0..count).filter(move |&index| Some(index) != omitted_index)
    }

    pub(crate) fn iter_time_components(&self) -> impl Iterator<Item = TermComponent> {
        self.time_terms
            .iter()
            .map(|time_term| TermComponent { covariate: time_term.covariate, all_levels: false })
    }

    /// Checks the size limits for a design of `row_count` rows, before allocation.
    pub(crate) fn check_size(&self, row_count: usize, column_limit: usize) -> Result<()> {
        let count_columns = |components: &[TermComponent]| {
            components
                .iter()
                .map(|&component| self.iter_basis_indices(component).count())
                .fold(1, usize::saturating_mul)
        };
        let widths = self.terms.iter().map(|components| count_columns(components));
        let column_count = widths
            .chain(self.iter_time_components().map(|component| count_columns(&[component])))
            .fold(0, usize::saturating_add);
        check_column_limit(column_count, column_limit)?;
        if column_count.saturating_mul(row_count) <= MAX_CELLS {
            return Ok(());
        }
        let problem = format!(
            "{row_count} rows by {column_count} columns is over the limit of {MAX_CELLS} values"
        );
        Err(Error::new(ErrorKind::Limit, problem).remedy("Merge levels or drop interactions"))
    }

    fn format_column_name(&self, component: TermComponent, basis_index: usize) -> String {
        let covariate = &self.covariates[component.covariate];
        match &covariate.encoding {
            Encoding::Number | Encoding::Date => covariate.name.clone(),
            Encoding::Spline { .. } => format!("{}[{}]", covariate.name, basis_index + 1),
            Encoding::Factor { levels, .. } => {
                format!("{}[{}]", covariate.name, levels[basis_index])
            }
        }
    }

    pub(crate) fn format_column_names(&self, components: &[TermComponent]) -> Vec<String> {
        let format_names = |&component: &TermComponent| {
            self.iter_basis_indices(component)
                .map(|index| self.format_column_name(component, index))
                .collect()
        };
        if let [component] = components {
            return format_names(component);
        }
        let products = compute_cartesian_product::<String>(components.iter().map(format_names));
        products.iter().map(|names| names.join(":")).collect()
    }
}

impl Recipe {
    /// The columns that [`replay`](Self::replay) uses. Only the frailty's may be absent.
    pub fn variables(&self) -> BTreeSet<String> {
        let mut names = self.required_variables();
        names.extend(self.0.frailty.iter().flat_map(Expr::variables));
        names
    }

    /// The columns that label rows: factors, strata and frailty groups.
    pub fn label_variables(&self) -> BTreeSet<String> {
        let is_factor =
            |covariate: &&Covariate| matches!(covariate.encoding, Encoding::Factor { .. });
        let factors =
            self.0.covariates.iter().filter(is_factor).map(|covariate| &covariate.expression);
        let strata = self.0.stratifiers().iter().map(|stratifier| &stratifier.expression);
        factors.chain(strata).chain(&self.0.frailty).flat_map(Expr::variables).collect()
    }

    /// The number of strata, which is 0 without `strata()`.
    pub fn stratum_count(&self) -> usize {
        self.0.strata.as_ref().map_or(0, |strata| strata.labels.len())
    }

    /// The columns that enter the model through a spline.
    pub fn spline_variables(&self) -> BTreeSet<String> {
        let is_spline =
            |covariate: &&Covariate| matches!(covariate.encoding, Encoding::Spline { .. });
        self.0
            .covariates
            .iter()
            .filter(is_spline)
            .flat_map(|covariate| covariate.expression.variables())
            .collect()
    }

    /// The columns that new rows must have.
    pub fn required_variables(&self) -> BTreeSet<String> {
        let data = &self.0;
        let covariates = data.covariates.iter().map(|covariate| &covariate.expression);
        let strata = data.stratifiers().iter().map(|stratifier| &stratifier.expression);
        covariates.chain(&data.offsets).chain(strata).flat_map(Expr::variables).collect()
    }

    /// The recipe for a model that needs no strata to predict.
    #[must_use]
    pub fn without_strata(mut self) -> Self {
        self.0.strata = None;
        self
    }

    /// The names of the design's columns.
    pub fn column_names(&self) -> Vec<String> {
        self.0.terms.iter().flat_map(|components| self.0.format_column_names(components)).collect()
    }

    /// The recipe with only `terms`. Indices past the design's terms select its `tt()` terms, in
    /// order.
    ///
    /// # Errors
    /// If an index is out of range.
    pub fn select_terms(&self, terms: &[usize]) -> Result<Self> {
        let mut data = RecipeData { terms: Vec::new(), time_terms: Vec::new(), ..self.0.clone() };
        for &index in terms {
            match self.0.terms.get(index) {
                Some(components) => data.terms.push(components.clone()),
                None => {
                    let component = self.0.time_terms.get(index - self.0.terms.len());
                    let create_range_error =
                        || Error::option(format!("term index {index} is out of range"));
                    data.time_terms.push(component.ok_or_else(create_range_error)?.clone());
                }
            }
        }
        let retained_covariates = Vec::from_iter(BTreeSet::from_iter(data.iter_used_covariates()));
        data.covariates =
            retained_covariates.iter().map(|&index| self.0.covariates[index].clone()).collect();
        let term_covariates =
            data.terms.iter_mut().flatten().map(|component| &mut component.covariate);
        for index in term_covariates
            .chain(data.time_terms.iter_mut().map(|component| &mut component.covariate))
        {
            *index = retained_covariates.partition_point(|other| other < index);
        }
        let mut recipe = Self(data);
        let required_columns = recipe.variables();
        recipe.0.text_values.retain(|name, _| required_columns.contains(name));
        recipe.0.partial_text_values.retain(|name| required_columns.contains(name));
        Ok(recipe)
    }
}
