//! Fits the model with an interaction for each subgroup column.
//!
//! If an arm of a subgroup has no events, the likelihood is largest as that cell's predictor tends
//! to minus infinity, where its rows contribute nothing. Leaving them out therefore gives the
//! limiting estimates of the other subgroups, and the limiting likelihood.

use clinfit_core::{
    Contrast, Counts, ErrorKind, FittedModel, Groups, Penalty, Result, Term, Test, Values, Warning,
    WarningKind,
    effects::{ContrastEvaluator, Effect, EffectScale, Effects, OutcomeBound},
    message,
    report::format_count,
};
use clinfit_formula::{ColumnLevels, ModelData};

use super::{
    refit::Refit,
    subgroups::{ArmSize, Subgroup, SubgroupColumn, evaluate_single_effect},
    support::{MIN_UNIT_COUNT, count_units, find_common_bound},
};
use crate::fit_formula::Analysis;

/// What the data of one subgroup say about the effect in it.
#[derive(Clone, Copy, PartialEq)]
enum Support {
    /// The effect has a finite estimate, unless it is aliased.
    Finite,
    /// The estimate is infinite, because the outcomes of an arm are all at one bound.
    Infinite,
    /// The outcomes of an arm are all at one bound, which the link reaches at a finite predictor.
    /// Their likelihood then has no known limit, so no test includes them.
    Boundary,
    /// The outcomes are all at the same bound, so the rows say nothing about any slope.
    Constant,
    /// An arm has no rows.
    OneArm,
    /// An arm is one subject or cluster, whose residuals sum to 0, so there is no robust error.
    OneUnit,
}

impl Support {
    /// Whether the subgroup's rows are in any model.
    fn is_fitted(self) -> bool {
        !matches!(self, Self::Constant | Self::OneUnit)
    }

    /// Why the effect is not estimable, if it is not.
    fn describe_failure(self) -> Option<&'static str> {
        match self {
            Self::Finite => None,
            Self::Infinite | Self::Boundary => Some("the outcome does not vary in one arm"),
            Self::Constant => Some("its outcome does not vary"),
            Self::OneArm => Some("it has only one arm"),
            Self::OneUnit => Some("an arm has a single subject or cluster"),
        }
    }
}

/// The state that the models of every subgroup column share.
pub(super) struct SubgroupFitter<'a, M: Refit> {
    pub(super) analysis: &'a Analysis<M::Fit>,
    pub(super) model: &'a M,
    /// The data with the fitted terms alone.
    pub(super) data: ModelData,
    /// For each row, 0 if it is treated and else 1.
    pub(super) arms: Vec<usize>,
    /// The change in each column of `data` from the reference arm to the treated one.
    pub(super) treatment_changes: Vec<f64>,
    pub(super) counts: Option<Counts>,
    pub(super) bounds: Vec<OutcomeBound>,
    pub(super) has_likelihood_tests: bool,
}

impl<M: Refit> SubgroupFitter<'_, M> {
    fn count_rows(&self, rows: impl Iterator<Item = usize> + Clone) -> ArmSize {
        let design = &self.data.design;
        let sum_values = |values: &Values| {
            let get_frequency =
                |row| design.frequencies().map_or(1.0, |counts: &Values| counts[row]);
            rows.clone().fold(0.0, |total, row| total + values[row] * get_frequency(row))
        };
        let trials = self.counts.as_ref().and_then(|counts| counts.trials.as_ref());
        ArmSize {
            subject_count: trials.map_or_else(|| design.count_subjects(rows.clone()), sum_values),
            event_count: self.counts.as_ref().map(|counts| sum_values(&counts.events)),
        }
    }

    pub(super) fn count_subgroup(&self, level: &str, effect: Effect, rows: &[usize]) -> Subgroup {
        let arms = [0, 1].map(|arm| self.count_rows(self.filter_arm(rows, arm)));
        let total = self.count_rows(rows.iter().copied());
        Subgroup { level: level.to_owned(), effect, arms, total }
    }

    /// The `rows` that are in `arm`.
    fn filter_arm(&self, rows: &[usize], arm: usize) -> impl Iterator<Item = usize> + Clone {
        rows.iter().copied().filter(move |&row| self.arms[row] == arm)
    }

    /// The smaller number of independent units in the two arms of `rows`, if the errors are robust.
    /// An arm without rows is ignored.
    fn count_robust_units(&self, rows: &[usize]) -> Option<f64> {
        let regression = self.analysis.fit.base_regression();
        let counts =
            [0, 1].map(|arm| count_units(regression.sampling(), self.filter_arm(rows, arm)));
        let min_count = counts.into_iter().filter(|&count| count > 0.0).reduce(f64::min);
        min_count.filter(|_| regression.is_robust())
    }

    fn classify_subgroup(&self, rows: &[usize], arm_bounds: [Option<OutcomeBound>; 2]) -> Support {
        use OutcomeBound::Interior;
        let fit = &self.analysis.fit;
        let regression = fit.base_regression();
        let has_one_unit = self.count_robust_units(rows) == Some(1.0);
        // A penalty makes the estimate finite, but residuals near 0 give it no robust error.
        let is_penalised = regression.options().penalty != Penalty::None && !regression.is_robust();
        let is_on_boundary = |bound| bound != Interior && !fit.has_infinite_predictor(bound);
        match arm_bounds {
            _ if has_one_unit && regression.design().clusters().is_some() => Support::OneUnit,
            [Some(Interior), Some(Interior)] if has_one_unit => Support::OneUnit,
            [Some(Interior), Some(Interior)] => Support::Finite,
            [Some(Interior), None] | [None, Some(Interior)] => Support::OneArm,
            [Some(treated), Some(reference)] if treated != reference => {
                if is_penalised {
                    Support::Finite
                } else if is_on_boundary(treated) || is_on_boundary(reference) {
                    Support::Boundary
                } else {
                    Support::Infinite
                }
            }
            _ => Support::Constant,
        }
    }

    /// The caveat on the subgroup `label`, which has these `rows` and this `support`.
    fn warn_of_subgroup(&self, label: &str, rows: &[usize], support: Support) -> Option<Warning> {
        if let Some(reason) = support.describe_failure() {
            let is_tested = support == Support::Infinite && self.has_likelihood_tests;
            let consequence = if is_tested { "" } else { " The interaction test leaves it out." };
            let message = format!("The effect in {label} is not estimable: {reason}.{consequence}");
            return Some(Warning::new(WarningKind::Boundary, message));
        }
        self.count_robust_units(rows).filter(|&count| count < MIN_UNIT_COUNT).map(|count| {
            let message = format!(
                "An arm of {label} has only {count} subjects or clusters, so its robust error and \
                 the interaction's p-value can be far too small."
            );
            Warning::new(WarningKind::Approximation, message)
        })
    }

    pub(super) fn analyse_column(
        &self,
        levels: &ColumnLevels,
        warnings: &mut Vec<Warning>,
    ) -> Result<SubgroupColumn> {
        use OutcomeBound::Interior;
        let groups = &levels.groups;
        let name = groups.name();
        let mut rows_by_level = vec![Vec::new(); groups.group_count()];
        for (row, &code) in groups.codes().iter().enumerate() {
            if levels.missing_rows.binary_search(&row).is_err() {
                rows_by_level[code as usize].push(row);
            }
        }
        if !levels.missing_rows.is_empty() {
            let count = format_count(levels.missing_rows.len() as f64, "row", "rows");
            let message =
                format!("The subgroups of `{name}` leave out {count} in which it is missing.");
            warnings.push(Warning::new(WarningKind::Data, message));
        }
        let fit = &self.analysis.fit;
        let scale = EffectScale::from_ratio(fit.build_effect_style().ratio);
        let mut selection = RowSelection::new(groups.codes().len());
        let mut column = SubgroupColumn {
            name: name.to_owned(),
            subgroups: Vec::new(),
            interaction: Test::new(f64::NAN, 0),
            interaction_estimate: None,
        };
        for (level, rows) in groups.labels().iter().zip(&rows_by_level) {
            let arm_bounds =
                [0, 1].map(|arm| find_common_bound(&self.bounds, self.filter_arm(rows, arm)));
            let support = self.classify_subgroup(rows, arm_bounds);
            selection.supports.push(support);
            for &row in rows.iter().filter(|_| support.is_fitted()) {
                let is_used =
                    support == Support::Finite || arm_bounds[self.arms[row]] == Some(Interior);
                selection.is_in_null_model[row] = is_used || support == Support::Infinite;
                selection.is_in_full_model[row] = is_used;
            }
            let effect =
                Effect::new(format!("{name}={level}"), Contrast::new(f64::NAN, f64::NAN), scale);
            warnings.extend(self.warn_of_subgroup(&effect.label, rows, support));
            column.subgroups.push(self.count_subgroup(level, effect, rows));
        }
        if !selection.supports.contains(&Support::Finite) {
            return Ok(column);
        }
        let Err(error) = self.estimate_effects(groups, &selection, &mut column, warnings) else {
            return Ok(column);
        };
        // Strata and matched sets can make an effect infinite although both arms have events.
        let mut candidates = Vec::from_iter((0..rows_by_level.len()).filter(|&level| {
            error.kind() == ErrorKind::Separation && selection.supports[level].is_fitted()
        }));
        candidates.sort_by_key(|&level| rows_by_level[level].len());
        for level in candidates {
            let reduced = selection.exclude_subgroup(level, &rows_by_level[level]);
            let mut reduced_column = column.clone();
            if self.estimate_effects(groups, &reduced, &mut reduced_column, warnings).is_ok() {
                let message = format!(
                    "The effect in {} is not estimable: the likelihood has no maximum with it. The \
                     interaction test leaves it out.",
                    column.subgroups[level].effect.label
                );
                warnings.push(Warning::new(WarningKind::Boundary, message));
                return Ok(reduced_column);
            }
        }
        if error.kind() == ErrorKind::Limit {
            return Err(error);
        }
        let message = message!("The subgroup model of `{name}` failed: {}", error.to_message());
        warnings.push(Warning::new(WarningKind::Skipped, message));
        Ok(column)
    }

    /// Fits the model plus the subgroups to the rows for which `is_used` holds. With
    /// `has_interaction`, its last columns mark the treated rows of each subgroup but the first.
    fn fit_subgroup_model(
        &self,
        groups: &Groups,
        is_used: &[bool],
        has_interaction: bool,
    ) -> Result<M::Fit> {
        let build_term = |name: String, first_level: usize, is_marked: &dyn Fn(usize) -> bool| {
            let build_column = |(level, label): (usize, &String)| {
                let codes = groups.codes().iter().enumerate();
                let marks =
                    codes.map(|(row, &code)| f64::from(code as usize == level && is_marked(row)));
                (format!("{name}[{label}]"), marks.collect())
            };
            let columns =
                groups.labels().iter().enumerate().skip(first_level).map(build_column).collect();
            (Term::new(name), columns)
        };
        let mut data = self.data.clone();
        if groups.group_count() > 1 {
            // Without an intercept, the first subgroup also needs a column.
            let first_level = usize::from(data.design.has_intercept());
            let mut terms =
                vec![build_term(format!("subgroup({})", groups.name()), first_level, &|_| true)];
            if has_interaction {
                terms.push(build_term(format!("treated({})", groups.name()), 1, &|row| {
                    self.arms[row] == 0
                }));
            }
            data.design = data.design.with_terms(terms)?;
        }
        if is_used.contains(&false) {
            let get_frequency = |row: usize| {
                f64::from(is_used[row])
                    * data.design.frequencies().map_or(1.0, |counts| counts[row])
            };
            let frequencies = Vec::from_iter((0..is_used.len()).map(get_frequency));
            data.design = data.design.with_frequencies(frequencies)?;
        }
        self.model.refit_data(&mut data)
    }

    /// Fills in the effects and the interaction test of `column`.
    fn estimate_effects(
        &self,
        groups: &Groups,
        selection: &RowSelection,
        column: &mut SubgroupColumn,
        warnings: &mut Vec<Warning>,
    ) -> Result<()> {
        let fit = self.fit_subgroup_model(groups, &selection.is_in_full_model, true)?;
        let first_column = self.treatment_changes.len() + groups.group_count()
            - usize::from(self.data.design.has_intercept());
        let interaction_columns = first_column..first_column + groups.group_count() - 1;
        let evaluator = ContrastEvaluator::new(&fit);
        for (level, subgroup) in column.subgroups.iter_mut().enumerate() {
            if selection.supports[level] != Support::Finite {
                continue;
            }
            let mut changes = self.treatment_changes.clone();
            changes.resize(interaction_columns.end, 0.0);
            if level > 0 {
                changes[first_column + level - 1] = 1.0;
            }
            match evaluate_single_effect(&evaluator, &subgroup.effect.label, &changes) {
                Ok(effect) => subgroup.effect = effect,
                Err(error) => warnings
                    .push(Warning::new(WarningKind::Skipped, message!("{}.", error.problem()))),
            }
        }
        let regression = fit.base_regression();
        let is_interaction = |&index: &usize| {
            regression.parameters()[index]
                .column()
                .is_some_and(|j| interaction_columns.contains(&j))
        };
        let slopes = Vec::from_iter((0..regression.parameters().len()).filter(is_interaction));
        column.interaction_estimate = Some(fit.to_estimate().select_coefficients(&slopes)?);
        let infinite_count = selection.supports.iter().filter(|&&s| s == Support::Infinite).count();
        column.interaction = if self.has_likelihood_tests && infinite_count > 0 {
            let null_fit = self.fit_subgroup_model(groups, &selection.is_in_null_model, false)?;
            let increase = regression.criteria().log_likelihood
                - null_fit.base_regression().criteria().log_likelihood;
            Test::new(2.0 * increase, slopes.len() + infinite_count)
        } else if slopes.is_empty() {
            Test::new(f64::NAN, 0)
        } else if self.has_likelihood_tests {
            regression.test_likelihood_ratio(&slopes)?
        } else {
            fit.to_estimate().compute_wald_test(&slopes)?
        };
        Ok(())
    }
}

/// The support of each subgroup of a column, and the rows of its two models.
#[derive(Clone)]
struct RowSelection {
    supports: Vec<Support>,
    /// Whether each row is in the model without the interaction.
    is_in_null_model: Vec<bool>,
    is_in_full_model: Vec<bool>,
}

impl RowSelection {
    fn new(row_count: usize) -> Self {
        let is_used = vec![false; row_count];
        Self { supports: Vec::new(), is_in_null_model: is_used.clone(), is_in_full_model: is_used }
    }

    /// The selection without the subgroup `level`, which has these `rows`.
    fn exclude_subgroup(&self, level: usize, rows: &[usize]) -> Self {
        let mut reduced = self.clone();
        reduced.supports[level] = Support::Constant;
        for &row in rows {
            reduced.is_in_null_model[row] = false;
            reduced.is_in_full_model[row] = false;
        }
        reduced
    }
}
