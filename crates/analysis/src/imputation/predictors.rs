//! The complete predictors of the chained equations, which include functions of the outcome.

#[cfg(feature = "survival")]
use clinfit_core::Design;
use clinfit_core::{Error, Groups, MAX_IMPUTED_LEVELS, OptionName, Result, Values, message};
use clinfit_formula::{IncompleteColumn, ModelData, ResponseKind};
#[cfg(feature = "survival")]
use clinfit_survival::{Cox, Surv, Ties};

use super::units::ImputationUnits;
use crate::request::effects::EffectsRequest;

/// Each unit's outcome, complete covariates, strata, subgroups, offset and weight.
pub(super) fn list_predictors(
    data: &ModelData,
    columns: &[IncompleteColumn],
    effects: &EffectsRequest,
    units: &ImputationUnits,
) -> Result<Vec<Values>> {
    let design = &data.design;
    let is_complete = |&index: &usize| {
        columns.iter().all(|column| column.term_index != design.find_term_of_column(index))
    };
    let complete_columns =
        (0..design.columns().len()).filter(is_complete).map(|index| &design.columns()[index]);
    let time_columns = data.time_terms.iter().flat_map(|term| &term.columns).map(|(_, x)| x);
    let strata = data.strata.as_ref().map(create_indicators).unwrap_or_default();
    let subgroups = build_subgroup_predictors(data, columns, effects)?;
    let covariates = (complete_columns.chain(time_columns).chain(&strata).chain(&subgroups))
        .chain(design.offset())
        .chain(design.weights());
    let mut predictors = Vec::new();
    for values in build_outcome_predictors(data)? {
        predictors.push(units.compute_sums(&values));
    }
    for values in covariates.map(|values| units.compute_means(values)) {
        if !predictors.contains(&values) {
            predictors.push(values);
        }
    }
    Ok(predictors)
}

/// The columns that the subgroup models add: each subgroup's indicator, and its product with the
/// treatment. Those interactions rule out imputing either column.
fn build_subgroup_predictors(
    data: &ModelData,
    columns: &[IncompleteColumn],
    effects: &EffectsRequest,
) -> Result<Vec<Values>> {
    let Some(treatment) = &effects.treatment else { return Ok(Vec::new()) };
    let mut names = effects.subgroups.iter().chain([treatment]);
    if let Some(name) = names.find(|name| columns.iter().any(|column| column.name == **name)) {
        return Err(Error::data(message!(
            "it has missing values, and imputation by main effects would bias the interaction of {} \
             towards 0",
            OptionName::Subgroups
        ))
        .in_column(name)
        .remedy(message!(
            "Use complete columns, or impute compatibly in another program and use {}",
            OptionName::ImputationColumn
        )));
    }
    let arms = data.resolve_column_levels(treatment, MAX_IMPUTED_LEVELS)?.groups;
    let mut predictors = Vec::new();
    for name in &effects.subgroups {
        let groups = data.resolve_column_levels(name, MAX_IMPUTED_LEVELS)?.groups;
        for indicator in create_indicators(&groups) {
            let pairs = indicator.iter().zip(arms.codes());
            let products = pairs.map(|(value, &arm)| value * f64::from(arm == 1)).collect();
            predictors.extend([indicator, products]);
        }
    }
    Ok(predictors)
}

/// The indicator of each group but the first.
fn create_indicators(groups: &Groups) -> Vec<Values> {
    let create_indicator =
        |level: u32| groups.codes().iter().map(|&code| f64::from(code == level)).collect();
    (1..groups.group_count() as u32).map(create_indicator).collect()
}

/// The predictors that carry the outcome of each used row. Those of a subject are their sums over its
/// rows.
fn build_outcome_predictors(data: &ModelData) -> Result<Vec<Values>> {
    let trials = Values::from(vec![1.0; data.design.row_count()]);
    match data.response_kind() {
        ResponseKind::Single => {
            let mut predictors = match data.binary() {
                Ok(binary) => vec![binary.values],
                Err(_) => {
                    // The fit rejects any other outcome, with the error that suits its model.
                    let Ok(categorical) = data.categorical(false) else { return Ok(vec![trials]) };
                    let groups = categorical.groups;
                    // Only an ordinal outcome can have so many categories.
                    match groups.group_count() > MAX_IMPUTED_LEVELS {
                        true => vec![groups.codes().iter().map(|&code| f64::from(code)).collect()],
                        false => create_indicators(&groups),
                    }
                }
            };
            predictors.push(trials);
            Ok(predictors)
        }
        ResponseKind::Counts => data.counts().map(|counts| vec![counts.events, counts.failures]),
        #[cfg(feature = "survival")]
        ResponseKind::Survival => build_survival_predictors(data),
        #[cfg(feature = "survival")]
        ResponseKind::Interval => build_interval_predictors(data),
        // No model accepts these outcomes without the feature, so the fit rejects them.
        #[cfg(not(feature = "survival"))]
        ResponseKind::Survival | ResponseKind::Interval => Ok(Vec::new()),
    }
}

/// For each cause, its indicator and its cumulative hazard over the row (White and Royston, 2009).
#[cfg(feature = "survival")]
fn build_survival_predictors(data: &ModelData) -> Result<Vec<Values>> {
    let response = data.survival_with_causes()?;
    let mut statuses = vec![response.status.clone()];
    if let Some(causes) = &response.causes {
        for label in &causes.competing {
            let cause = causes.status.find_label(label)? as u32;
            statuses
                .push(causes.status.codes().iter().map(|&code| f64::from(code == cause)).collect());
        }
    }
    let mut predictors = Vec::new();
    for status in statuses {
        let outcome = match &response.start {
            Some(start) => Surv::start_stop(start.clone(), response.stop.clone(), status.clone()),
            None => Surv::right(response.stop.clone(), status.clone()),
        };
        let hazard = outcome.and_then(|outcome| compute_row_hazards(outcome, data.strata.as_ref()));
        predictors.extend([status, hazard.map_err(|error| data.locate_error(error))?]);
    }
    Ok(predictors)
}

/// As for right-censored times, with each event at the midpoint of its interval.
#[cfg(feature = "survival")]
fn build_interval_predictors(data: &ModelData) -> Result<Vec<Values>> {
    let intervals = data.intervals()?;
    let status: Values = intervals.right.iter().map(|end| f64::from(end.is_finite())).collect();
    let compute_time = |(left, right): (&f64, &f64)| {
        // A missing left end is NaN or negative infinity.
        let left = left.max(0.0);
        if right.is_finite() { left.midpoint(*right) } else { left }
    };
    let times: Values =
        intervals.left.iter().zip(intervals.right.iter()).map(compute_time).collect();
    let hazard = Surv::right(times, status.clone())
        .and_then(|outcome| compute_row_hazards(outcome, None))
        .map_err(|error| data.locate_error(error))?;
    Ok(vec![status, hazard])
}

/// The increase of its stratum's Nelson-Aalen estimate over each row's follow-up.
#[cfg(feature = "survival")]
fn compute_row_hazards(outcome: Surv, strata: Option<&Groups>) -> Result<Values> {
    let outcome = strata.cloned().into_iter().try_fold(outcome, Surv::with_strata)?;
    // Without covariates, Breslow's baseline is the Nelson-Aalen estimate.
    let fit = Cox::new().ties(Ties::Breslow).fit(&outcome, &Design::new(outcome.row_count()))?;
    let baselines = fit.predictor()?.baselines;
    let compute_hazard = |row: usize| {
        // The strata of bound data are not empty, so each has a baseline.
        let baseline = &baselines[strata.map_or(0, |strata| strata.codes()[row] as usize)];
        let evaluate = |time: f64| baseline.interpolate_at(time)(&baseline.hazard);
        evaluate(outcome.stop()[row]) - outcome.start().map_or(0.0, |start| evaluate(start[row]))
    };
    Ok((0..outcome.row_count()).map(compute_hazard).collect())
}
