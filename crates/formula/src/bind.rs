//! Binds a formula to a frame: evaluates and validates its variables, then builds the model data.

use std::collections::BTreeSet;

use clinfit_core::{Design, Error, OptionName, Result, Values, message, report::format_count};

use crate::{
    coding::Coding,
    encode::sum_offsets,
    evaluate::EvaluationMode,
    expr::Expr,
    formula::{Formula, Response},
    frame::Frame,
    levels::LevelResolver,
    model_data::ModelData,
    recipe::{Recipe, RecipeData},
    recipe_builder::{RecipeBuilder, collect_text_values},
    rows::{EvaluatedExpr, RowCriteria, RowSelection, RowStatus, is_plausible_count},
    terms::{Terms, VariableRole},
    value_format::parse_value,
    value_labels::collect_value_labels,
};

/// Whether covariates are encoded as design columns or as groups of curves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BindingTarget {
    Columns,
    Groups,
}

impl Formula {
    /// Codes the formula's variables for a regression model.
    ///
    /// A row with a missing value in any used column is dropped and counted. If no row is dropped,
    /// plain numeric columns are shared with `frame`, not copied.
    ///
    /// # Errors
    /// If a column is unknown or unreadable, an option is inconsistent with the data, a value such
    /// as `log(0)` is undefined, no row remains, or the design exceeds a limit.
    pub fn bind(&self, frame: &Frame, coding: &Coding) -> Result<ModelData> {
        self.bind_to_target(BindingTarget::Columns, frame, coding)
            .map_err(|error| frame.locate_error(error))
    }

    /// As [`bind`](Self::bind), for curves: each variable, of any type, becomes one of
    /// [`ModelData::groups`], and the design has weights and history but no columns.
    ///
    /// # Errors
    /// As [`bind`](Self::bind), or if the formula has a spline, an offset or a `tt()` term.
    pub fn bind_groups(&self, frame: &Frame, coding: &Coding) -> Result<ModelData> {
        self.bind_to_target(BindingTarget::Groups, frame, coding)
            .map_err(|error| frame.locate_error(error))
    }

    /// `frame`, with infinite numbers allowed in the ends of an interval-censored outcome.
    pub(crate) fn parse_interval_ends(&self, frame: &Frame) -> Frame {
        let mut frame = frame.clone();
        if let Response::Interval { left, right } = &*self.response {
            for name in &left.variables() | &right.variables() {
                frame = frame.with_infinite_numbers(&name);
            }
        }
        frame
    }

    fn bind_to_target(
        &self,
        target: BindingTarget,
        frame: &Frame,
        coding: &Coding,
    ) -> Result<ModelData> {
        let frame = &self.parse_interval_ends(frame);
        let terms = self.expand_terms(frame, coding)?;
        let sources = ModelSources::new(&self.response, &terms, frame, coding)?;
        check_level_options(&terms, &sources.response, frame, coding)?;
        let rows = sources.select_rows(frame)?;
        sources.check_covariate_codes(&terms, frame, &rows, coding)?;
        sources.check_response_codes(frame, &rows, coding)?;
        sources.into_model_data(target, &terms, frame, rows, coding)
    }
}

/// Every expression of a formula and its options, evaluated on all rows of the frame.
pub(crate) struct ModelSources {
    pub(crate) response: Response<EvaluatedExpr>,
    /// One entry for each of `Terms::variables`.
    pub(crate) variables: Vec<EvaluatedExpr>,
    pub(crate) frequencies: Option<EvaluatedExpr>,
    pub(crate) weights: Option<EvaluatedExpr>,
    id: Option<EvaluatedExpr>,
    pub(crate) filter: Option<EvaluatedExpr>,
}

impl ModelSources {
    pub(crate) fn new(
        response: &Response<Expr>,
        terms: &Terms,
        frame: &Frame,
        coding: &Coding,
    ) -> Result<Self> {
        let evaluate_expression =
            |expression: &Expr| EvaluatedExpr::new(expression, frame, EvaluationMode::Fit);
        let evaluate_column = |name: &Option<String>| {
            name.as_ref().map(|name| evaluate_expression(&Expr::column(name))).transpose()
        };
        let expressions = terms.variables.iter().map(|variable| &variable.expression);
        Ok(Self {
            response: response.try_map(evaluate_expression)?,
            variables: expressions.map(evaluate_expression).collect::<Result<_>>()?,
            frequencies: evaluate_column(&coding.freq)?,
            weights: evaluate_column(&coding.weights)?,
            id: evaluate_column(&coding.id)?,
            filter: coding.filter.as_ref().map(evaluate_expression).transpose()?,
        })
    }

    /// The complete rows that pass the filter. An empty selection is an error.
    pub(crate) fn select_rows(&self, frame: &Frame) -> Result<RowSelection> {
        let rows = self.classify_rows(frame)?;
        if rows.used_count() == 0 { Err(rows.create_empty_error()) } else { Ok(rows) }
    }

    /// The status of each row.
    pub(crate) fn classify_rows(&self, frame: &Frame) -> Result<RowSelection> {
        let criteria = RowCriteria {
            filter: self.filter.as_ref(),
            frequencies: self.frequencies.as_ref(),
            weights: self.weights.as_ref(),
        };
        let response_sources = match &self.response {
            Response::Interval { left, right } => {
                vec![left.mask_censored_rows(right, frame)?, right.mask_censored_rows(left, frame)?]
            }
            response => response.iter_components().cloned().collect(),
        };
        let required_sources = response_sources.iter().chain(&self.variables).chain(&self.id);
        RowSelection::new(frame, criteria, required_sources)
    }

    /// Rejects a missing-value code in a covariate, an offset or the filter.
    pub(crate) fn check_covariate_codes(
        &self,
        terms: &Terms,
        frame: &Frame,
        rows: &RowSelection,
        coding: &Coding,
    ) -> Result<()> {
        let measurements = terms.variables.iter().zip(&self.variables).filter(|(variable, _)| {
            !matches!(
                variable.role,
                VariableRole::Strata | VariableRole::Cluster | VariableRole::Frailty
            )
        });
        for source in measurements.map(|(_, source)| source).chain(&self.filter) {
            source.check_missing_codes(frame, rows, |code| {
                is_declared_level(coding, &source.name, code)
            })?;
        }
        Ok(())
    }

    /// Rejects a missing-value code in the response, the frequencies or the weights.
    pub(crate) fn check_response_codes(
        &self,
        frame: &Frame,
        rows: &RowSelection,
        coding: &Coding,
    ) -> Result<()> {
        for source in self.frequencies.iter().chain(&self.weights) {
            source.check_count_codes(frame, rows)?;
        }
        let has_declared_event = coding.event.is_some() || !coding.censor.is_empty();
        let is_count = matches!(self.response, Response::Counts { .. });
        let component_count = self.response.iter_components().count();
        for (index, source) in self.response.iter_components().enumerate() {
            // `encode_event` validates every value of a status whose event is declared.
            let is_status =
                index + 1 == component_count && has_declared_event && !source.is_computed();
            source.check_missing_codes(frame, rows, |code| {
                is_status
                    || is_declared_level(coding, &source.name, code)
                    || (is_count && is_plausible_count(code))
            })?;
        }
        Ok(())
    }

    /// Builds the recipe and the design on the used `rows`.
    pub(crate) fn into_model_data(
        self,
        target: BindingTarget,
        terms: &Terms,
        frame: &Frame,
        rows: RowSelection,
        coding: &Coding,
    ) -> Result<ModelData> {
        let select_values = |source: &EvaluatedExpr| {
            source.require_values().map(|values| rows.select_values(values))
        };
        let frequencies = self.frequencies.as_ref().map(select_values).transpose()?;
        let mut warnings = frame.warnings().to_vec();
        let sources = self.response.iter_components().chain(&self.variables).chain(&self.filter);
        warnings.extend(sources.flat_map(|source| source.warnings.clone()));
        let mut builder = RecipeBuilder {
            resolver: LevelResolver { rows: &rows, coding, warnings: &mut warnings },
            frequencies: frequencies.as_ref(),
            subjects: None,
            recipe: RecipeData {
                text_values: collect_text_values(terms, frame),
                value_labels: collect_value_labels(terms, frame),
                ..RecipeData::default()
            },
            inputs: Vec::new(),
        };
        let zero_weight_count = rows.count_rows(RowStatus::ZeroWeight);
        if zero_weight_count > 0 {
            let count = format_count(zero_weight_count as f64, "row", "rows");
            builder.resolver.add_warning(message!("Left out for a weight of 0: {count}."));
        }
        let special = builder.add_special_terms(terms, &self.variables)?;
        let id = self.id.map(|id| builder.resolve_grouping(&id)).transpose()?;
        builder.subjects = id.clone().filter(|_| {
            matches!(self.response, Response::Survival { .. } | Response::Interval { .. })
        });
        let mut groups = Vec::new();
        match target {
            BindingTarget::Columns => builder.add_terms(terms, &self.variables)?,
            BindingTarget::Groups => {
                groups = builder.resolve_curve_groups(terms, &self.variables)?
            }
        }
        let RecipeBuilder { recipe, inputs, .. } = builder;
        let (design, time_terms) = recipe.build_design(inputs, &rows, coding.get_column_limit())?;
        let offset = sum_offsets(&special.offsets, &rows)?;
        let weights = self.weights.as_ref().map(select_values).transpose()?;
        let dropped_count = rows.count_rows(RowStatus::Incomplete) + zero_weight_count;
        let mut data = ModelData {
            design: Design::new(0),
            strata: special.strata,
            frailty: special.frailty,
            id,
            groups,
            time_terms,
            recipe: Recipe(recipe),
            frame: frame.clone(),
            coding: coding.clone(),
            response: self.response,
            rows,
            partitioned_text_counts: None,
        };
        let design = design.with_history(dropped_count, warnings);
        data.design = attach_row_attributes(design, [frequencies, weights, offset])
            .and_then(|design| special.clusters.into_iter().try_fold(design, Design::with_clusters))
            .map_err(|error| data.locate_error(error))?;
        Ok(data)
    }
}

/// `design` with any of the three that are given.
pub(crate) fn attach_row_attributes(
    mut design: Design,
    [frequencies, weights, offset]: [Option<Values>; 3],
) -> Result<Design> {
    design = frequencies.into_iter().try_fold(design, Design::with_frequencies)?;
    design = weights.into_iter().try_fold(design, Design::with_weights)?;
    offset.into_iter().try_fold(design, Design::with_offset)
}

/// Whether `coding.levels` lists a label with the numeric `value` for the column `name`.
pub(crate) fn is_declared_level(coding: &Coding, name: &str, value: f64) -> bool {
    coding.levels.get(name).into_iter().flatten().any(|label| parse_value(label) == Some(value))
}

/// Rejects an entry of `coding.levels` or `coding.reference` that would have no effect.
pub(crate) fn check_level_options(
    terms: &Terms,
    response: &Response<EvaluatedExpr>,
    frame: &Frame,
    coding: &Coding,
) -> Result<()> {
    if coding.levels.is_empty() && coding.reference.is_empty() {
        return Ok(());
    }
    let mut categorical_names: BTreeSet<&String> =
        coding.extra_columns.iter().chain(&coding.id).collect();
    if let Response::Single(outcome) | Response::Survival { status: outcome, .. } = response {
        categorical_names.insert(&outcome.name);
    }
    for variable in &terms.variables {
        let variable =
            if let VariableRole::Time(inner, _) = &variable.role { inner } else { variable };
        if !matches!(variable.role, VariableRole::Offset | VariableRole::Spline(_)) {
            categorical_names.insert(&variable.name);
        }
    }
    let levels = coding.levels.keys().map(|name| (OptionName::Levels, name));
    let mut declared =
        levels.chain(coding.reference.keys().map(|name| (OptionName::Reference, name)));
    match declared.find(|(_, name)| !categorical_names.contains(name)) {
        None => Ok(()),
        Some((_, name)) if !frame.has_column(name) => {
            Err(Error::unknown_name("column", name, frame.names()))
        }
        Some((option, name)) => Err(Error::option(message!(
            "{} names this column, but the model does not use its levels",
            option
        ))
        .in_column(name)
        .remedy("Add the column to the formula as a term, or remove the option")),
    }
}
