//! Resolves the levels and knots of a formula's terms, and records them in a recipe.

use std::{collections::BTreeMap, mem};

use clinfit_core::{Error, ErrorKind, Groups, Result, Values, format_name_list};

use crate::{
    coding::{Coding, Intercept},
    column::Column,
    encode::{CovariateInput, cross_groupings},
    expr::Expr,
    frame::Frame,
    level_index::sort_label_indices,
    levels::{Factor, LevelResolver, LevelUsage},
    recipe::{Covariate, Encoding, RecipeData, Strata, Stratifier, TermComponent, TimeComponent},
    rows::EvaluatedExpr,
    spline::Knots,
    terms::{Terms, Variable, VariableRole},
    value_labels::is_conversion,
};

/// The values of the terms that are not covariates.
#[derive(Default)]
pub(crate) struct SpecialTerms {
    pub(crate) strata: Option<Groups>,
    pub(crate) clusters: Option<Groups>,
    pub(crate) frailty: Option<Groups>,
    pub(crate) offsets: Vec<EvaluatedExpr>,
}

/// Accumulates a recipe, with one entry of `inputs` for each of its covariates.
pub(crate) struct RecipeBuilder<'a> {
    pub(crate) resolver: LevelResolver<'a>,
    pub(crate) frequencies: Option<&'a Values>,
    /// The subjects, if rows are intervals of their follow-up.
    pub(crate) subjects: Option<Groups>,
    pub(crate) recipe: RecipeData,
    pub(crate) inputs: Vec<CovariateInput>,
}

impl RecipeBuilder<'_> {
    /// The groups of a stratum, cluster, frailty or subject variable.
    pub(crate) fn resolve_grouping(&mut self, source: &EvaluatedExpr) -> Result<Groups> {
        self.resolver.resolve_levels(source, LevelUsage::Grouping).map(|factor| factor.groups)
    }

    /// The groups of curves. Each is compared with the first, so a declared reference gets code 0.
    fn resolve_compared_groups(&mut self, source: &EvaluatedExpr) -> Result<Groups> {
        let Factor { groups, reference } =
            self.resolver.resolve_levels(source, LevelUsage::Compared)?;
        if !self.resolver.coding.reference.contains_key(&source.name) {
            return Ok(groups);
        }
        let mut labels = groups.labels().to_vec();
        labels[..=reference].rotate_right(1);
        let reference_code = reference as u32;
        let map_code = |&code: &u32| {
            if code == reference_code { 0 } else { code + u32::from(code < reference_code) }
        };
        Groups::from_codes(
            groups.name(),
            labels,
            Vec::from_iter(groups.codes().iter().map(map_code)),
        )
    }

    /// Records the offsets, strata, frailty and intercept in the recipe, and resolves their groups.
    pub(crate) fn add_special_terms(
        &mut self,
        terms: &Terms,
        sources: &[EvaluatedExpr],
    ) -> Result<SpecialTerms> {
        let mut special = SpecialTerms::default();
        let mut strata = Vec::new();
        let mut stratifiers = Vec::new();
        for (variable, source) in terms.variables.iter().zip(sources) {
            let expression = &variable.expression;
            match variable.role {
                VariableRole::Offset => {
                    self.recipe.offsets.push(expression.clone());
                    special.offsets.push(source.clone());
                }
                VariableRole::Strata => {
                    let groups = self.resolve_grouping(source)?;
                    stratifiers.push(Stratifier {
                        expression: expression.clone(),
                        levels: groups.labels().to_vec(),
                    });
                    strata.push(groups);
                }
                VariableRole::Cluster => special.clusters = Some(self.resolve_grouping(source)?),
                VariableRole::Frailty => {
                    self.recipe.frailty = Some(expression.clone());
                    special.frailty = Some(self.resolve_grouping(source)?);
                }
                _ => {}
            }
        }
        special.strata = cross_groupings(strata)?;
        self.recipe.strata = special.strata.as_ref().map(|groups| Strata {
            stratifiers,
            labels: groups.labels().to_vec(),
            omitted_count: 0,
        });
        self.recipe.intercept =
            terms.intercept || self.resolver.coding.intercept == Intercept::Implicit;
        Ok(special)
    }

    /// The groups of each covariate of `terms`, for curves.
    pub(crate) fn resolve_curve_groups(
        &mut self,
        terms: &Terms,
        sources: &[EvaluatedExpr],
    ) -> Result<Vec<Groups>> {
        let mut groups = Vec::new();
        for (variable, source) in terms.variables.iter().zip(sources) {
            match variable.role {
                VariableRole::Plain | VariableRole::Factor => {
                    groups.push(self.resolve_compared_groups(source)?)
                }
                VariableRole::Strata | VariableRole::Cluster | VariableRole::Frailty => {}
                VariableRole::Spline(_) | VariableRole::Offset | VariableRole::Time(..) => {
                    let problem = format!("`{}` does not divide rows into groups", variable.name);
                    return Err(Error::new(ErrorKind::Formula, problem)
                        .remedy("Remove it, or fit a regression model"));
                }
            }
        }
        Ok(groups)
    }

    /// Resolves the encoding of `variable`, and returns its index among the recipe's covariates.
    fn add_covariate(&mut self, variable: &Variable, source: &EvaluatedExpr) -> Result<usize> {
        let is_factor = is_factor(variable, source, self.resolver.coding);
        let fixed_encoding = (self.resolver.coding.fixed_recipe.iter())
            .flat_map(|recipe| &recipe.0.covariates)
            .find(|covariate| covariate.name == variable.name)
            .map(|covariate| &covariate.encoding);
        let (encoding, input) = if is_factor {
            let Factor { groups, reference } =
                self.resolver.resolve_levels(source, LevelUsage::Contrasted)?;
            if let Some(Encoding::Factor { levels, .. }) = fixed_encoding {
                check_fixed_levels(&groups, levels)?;
            }
            if let [only_label] = groups.labels() {
                return Err(Error::data(format!("every row in use has the level `{only_label}`"))
                    .in_column(&source.name)
                    .remedy("Remove it from the formula: a factor needs at least two levels"));
            }
            (
                Encoding::Factor { levels: groups.labels().to_vec(), reference },
                CovariateInput::Levels(groups),
            )
        } else {
            let values = source.require_values()?;
            let encoding = match (&variable.role, &source.column, fixed_encoding) {
                (VariableRole::Spline(_), _, Some(spline @ Encoding::Spline { .. })) => {
                    spline.clone()
                }
                (VariableRole::Spline(knots), ..) => {
                    Encoding::Spline { knots: self.compute_knots(knots, &source.name, values)? }
                }
                (_, Column::Dates(_), _) => Encoding::Date,
                _ => Encoding::Number,
            };
            (encoding, CovariateInput::Numbers(values.clone()))
        };
        self.recipe.covariates.push(Covariate {
            name: variable.name.clone(),
            expression: variable.expression.clone(),
            encoding,
        });
        self.inputs.push(input);
        Ok(self.inputs.len() - 1)
    }

    /// The knot positions for `values`. A value repeated within one of `subjects` counts once.
    fn compute_knots(&self, knots: &Knots, name: &str, values: &Values) -> Result<Vec<f64>> {
        let used_values = self.resolver.rows.select_values(values);
        let counts = self.subjects.as_ref().map(|subjects| {
            subjects.count_distinct_rows(|row| used_values[row].to_bits(), self.frequencies)
        });
        knots.compute_positions(name, &used_values, counts.as_ref().or(self.frequencies))
    }

    /// Adds the covariates, terms and `tt()` terms of `terms` to the recipe.
    pub(crate) fn add_terms(&mut self, terms: &Terms, sources: &[EvaluatedExpr]) -> Result<()> {
        let mut covariate_indices = Vec::with_capacity(sources.len());
        for (variable, source) in terms.variables.iter().zip(sources) {
            let index = variable.is_covariate().then(|| self.add_covariate(variable, source));
            covariate_indices.push(index.transpose()?);
        }
        // Without an intercept, the first factor has a column for every level.
        let mut has_baseline = self.recipe.intercept;
        for (term_index, term) in terms.terms.iter().enumerate() {
            let create_component = |&variable_index: &usize| {
                let covariate = covariate_indices[variable_index]?;
                let all_levels = matches!(self.inputs[covariate], CovariateInput::Levels(_))
                    && (!mem::replace(&mut has_baseline, true)
                        || !terms.has_margin(term_index, variable_index));
                Some(TermComponent { covariate, all_levels })
            };
            self.recipe.terms.extend(term.iter().map(create_component).collect::<Option<Vec<_>>>());
        }
        self.add_time_terms(terms, sources)
    }

    fn add_time_terms(&mut self, terms: &Terms, sources: &[EvaluatedExpr]) -> Result<()> {
        for (variable, source) in terms.variables.iter().zip(sources) {
            let VariableRole::Time(inner, function) = &variable.role else { continue };
            // `tt(x, ...)` reuses the encoding of `factor(x)`, since both covariates are named `x`.
            let is_same = |(covariate, input): (&Covariate, &CovariateInput)| {
                covariate.name == inner.name
                    && (matches!(input, CovariateInput::Levels(_))
                        || !matches!(inner.role, VariableRole::Factor))
            };
            let covariate = match self.recipe.covariates.iter().zip(&self.inputs).position(is_same)
            {
                Some(covariate) => covariate,
                None => self.add_covariate(inner, source)?,
            };
            self.recipe.time_terms.push(TimeComponent { covariate, function: function.clone() });
        }
        Ok(())
    }
}

/// Whether `variable`, whose values are `source`, is a covariate with levels.
pub(crate) fn is_factor(variable: &Variable, source: &EvaluatedExpr, coding: &Coding) -> bool {
    match variable.role {
        VariableRole::Plain => {
            matches!(source.column, Column::Text(_)) || coding.declares_levels(&source.name)
        }
        ref role => matches!(role, VariableRole::Factor),
    }
}

/// Rejects `groups` if they do not have exactly the `levels` of another imputation.
fn check_fixed_levels(groups: &Groups, levels: &[String]) -> Result<()> {
    if groups.labels() == levels {
        return Ok(());
    }
    let is_unshared =
        |label: &&String| !(levels.contains(label) && groups.labels().contains(label));
    let labels = format_name_list(levels.iter().chain(groups.labels()).filter(is_unshared).take(5));
    Err(Error::data(format!(
        "the levels differ from the first imputation's: only one has {labels}"
    ))
    .in_column(groups.name())
    .remedy("Merge rare levels, or impute only the observed ones"))
}

/// The labels of each text column that an expression in `terms` references.
pub(crate) fn collect_text_values(terms: &Terms, frame: &Frame) -> BTreeMap<String, Vec<String>> {
    // A column with more labels than this holds identifiers or free text, which must not be saved.
    const MAX_LABEL_COUNT: usize = 50;
    let is_replayed = |variable: &&Variable| {
        !matches!(variable.role, VariableRole::Cluster | VariableRole::Frailty)
    };
    let expressions =
        terms.variables.iter().filter(is_replayed).map(|variable| &variable.expression);
    let computed_expressions = expressions.filter(|expression| {
        expression.node().as_column().is_none() && !expression.node().any_node(&is_conversion)
    });
    let list_labels = |name: String| {
        let labels = frame.column(&name).ok()?.as_text()?.labels();
        let order = (labels.len() <= MAX_LABEL_COUNT)
            .then(|| sort_label_indices(labels, (0..labels.len()).collect()))?;
        Some((name, order.into_iter().map(|index| labels[index].clone()).collect()))
    };
    computed_expressions.flat_map(Expr::variables).filter_map(list_labels).collect()
}
