//! The effect of a treatment overall and in each subgroup.

use clinfit_core::{
    Error, OptionName, Ratio, Result, Test, Warning, WarningKind,
    effects::{ContrastEvaluator, Effect, Effects},
    format_name_list, message,
};
use clinfit_formula::{ColumnLevels, ColumnTerms, ModelData};

use super::{contrasts::subtract_rows, refit::Refit, subgroup_models::SubgroupFitter};
use crate::fit_formula::Analysis;

/// The maximum number of subgroups in one column.
const MAX_LEVEL_COUNT: usize = 50;

/// The size of one arm of a subgroup, without case weights.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ArmSize {
    /// The number of subjects or trials.
    pub subject_count: f64,
    /// The number of events, if the outcome has them.
    pub event_count: Option<f64>,
}

/// The effect of the treatment in one subgroup.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Subgroup {
    /// The level that defines the subgroup.
    pub level: String,
    /// The effect, labelled `COLUMN=LEVEL`. It is NaN if it is not estimable.
    pub effect: Effect,
    /// The treated arm, then the reference arm.
    pub arms: [ArmSize; 2],
    /// Both arms together.
    pub total: ArmSize,
}

/// The subgroups of one column.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct SubgroupColumn {
    /// The name of the column.
    pub name: String,
    /// The subgroups, in the order of the levels.
    pub subgroups: Vec<Subgroup>,
    /// The test that the effect is the same in each.
    pub interaction: Test,
    /// The coefficients of the interaction, for pooling over imputations.
    pub(crate) interaction_estimate: Option<clinfit_core::Estimate>,
}

/// The effect of a treatment overall and in subgroups.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Subgroups {
    /// The column of the treatment.
    pub treatment: String,
    /// The label of the treated arm, then that of the reference arm.
    pub arm_labels: [String; 2],
    /// The effect in the model without interactions.
    pub overall: Subgroup,
    /// The subgroups of each column.
    pub columns: Vec<SubgroupColumn>,
    /// Whether the interaction tests are likelihood ratios, and not Wald's.
    pub has_likelihood_tests: bool,
    /// The caveats, such as the reason that an effect is not estimable.
    pub warnings: Vec<Warning>,
    pub(super) ratio: Option<Ratio>,
    pub(super) confidence: f64,
}

impl<F: Effects> Analysis<F> {
    /// The effect of `treatment` in the subgroups of each of `columns`. `model` must be the options
    /// of this fit. A row whose subgroup is missing is left out of that column's model alone.
    ///
    /// # Errors
    /// If a column is unknown, or `treatment` is not in the model, does not have two arms, has an
    /// interaction or has no single effect. A subgroup model that fails gives a warning instead.
    pub fn compute_subgroups<M: Refit<Fit = F>>(
        &self,
        model: &M,
        treatment: &str,
        columns: &[String],
    ) -> Result<Subgroups> {
        let terms = self.find_column_terms(treatment)?;
        let levels = resolve_arms(&self.data, &terms, treatment)?;
        let pair = [1 - levels.reference, levels.reference];
        let rows = terms.encode_values(&pair.map(|level| levels.values[level]), &[])?;
        let changes = subtract_rows(&rows[0], &rows[1]);
        let overall =
            evaluate_single_effect(&ContrastEvaluator::new(&self.fit), treatment, &changes)?;

        let regression = self.fit.base_regression();
        let design = &self.data.design;
        let term_count = design.terms().len();
        let (fitted_terms, time_terms): (Vec<usize>, Vec<usize>) =
            regression.terms().iter().partition(|&&index| index < term_count);
        let mut data = self.data.clone();
        data.design = design.select_terms_unchecked(&fitted_terms);
        data.time_terms =
            time_terms.iter().map(|index| data.time_terms[index - term_count].clone()).collect();
        let fitted_columns = fitted_terms.iter().flat_map(|&index| design.terms()[index].1.clone());
        let style = self.fit.build_effect_style();
        let fitter = SubgroupFitter {
            analysis: self,
            model,
            data,
            arms: levels
                .groups
                .codes()
                .iter()
                .map(|&code| usize::from(code as usize == pair[1]))
                .collect(),
            treatment_changes: fitted_columns.map(|column| changes[column]).collect(),
            counts: style.counts,
            bounds: self.fit.list_outcome_bounds(),
            has_likelihood_tests: self.fit.has_base_estimate()
                && !regression.is_robust()
                && !regression.criteria().log_likelihood.is_nan(),
        };
        let mut overall =
            fitter.count_subgroup("Overall", overall, &Vec::from_iter(0..design.row_count()));
        overall.effect.label = "overall".to_owned();
        let mut warnings = Vec::from_iter(warn_of_counted_intervals(&self.data));
        let analyse_column = |name: &String| {
            let levels = resolve_subgroups(&self.data, name, treatment)?;
            fitter.analyse_column(&levels, &mut warnings)
        };
        Ok(Subgroups {
            treatment: treatment.to_owned(),
            arm_labels: pair.map(|level| levels.groups.labels()[level].clone()),
            overall,
            columns: columns.iter().map(analyse_column).collect::<Result<_>>()?,
            has_likelihood_tests: fitter.has_likelihood_tests,
            warnings,
            ratio: style.ratio,
            confidence: regression.options().confidence,
        })
    }
}

/// A warning if the sizes of the arms count start-stop rows, of which a subject can have several.
fn warn_of_counted_intervals(data: &ModelData) -> Option<Warning> {
    if data.design.subjects().is_some() {
        return None;
    }
    // Any other kind of response is an error here, and has no start times.
    let start_times = data.survival_with_causes().ok()?.start?;
    let message = message!(
        "The subgroups count each start-stop row as a subject. If a subject has several rows, name \
         the subjects with {}.",
        OptionName::Id
    );
    start_times.iter().any(|&time| time > 0.0).then(|| Warning::new(WarningKind::Data, message))
}

/// The levels of the subgroup column `name`.
pub(super) fn resolve_subgroups(
    data: &ModelData,
    name: &str,
    treatment: &str,
) -> Result<ColumnLevels> {
    if name == treatment {
        return Err(Error::option("the treatment cannot define a subgroup").in_column(name));
    }
    data.resolve_column_levels(name, MAX_LEVEL_COUNT)
}

/// The two arms of `treatment`, on which only `terms` depend.
pub(super) fn resolve_arms(
    data: &ModelData,
    terms: &ColumnTerms,
    treatment: &str,
) -> Result<ColumnLevels> {
    if let Some(other) = terms.list_interacting_columns().first() {
        return Err(Error::option(format!(
            "it interacts with `{other}`, so it has no overall effect"
        ))
        .in_column(treatment)
        .remedy("Remove that interaction: each subgroup model adds its own"));
    }
    let levels = data.resolve_column_levels(treatment, MAX_LEVEL_COUNT)?;
    let labels = levels.groups.labels();
    if labels.len() == 2 && levels.missing_rows.is_empty() {
        return Ok(levels);
    }
    Err(Error::data(format!("subgroups compare two arms, but it has {}", format_name_list(labels)))
        .in_column(treatment)
        .remedy(message!("Select two with {}", OptionName::Filter)))
}

pub(super) fn evaluate_single_effect(
    evaluator: &ContrastEvaluator,
    label: &str,
    changes: &[f64],
) -> Result<Effect> {
    let [effect] = evaluator.evaluate(label, changes)?.try_into().map_err(|_| {
        Error::option(format!("`{label}` has a different effect in each equation"))
            .remedy("Give the treatment equal slopes")
    })?;
    Ok(effect)
}
