//! Rejects, before the fit, the effects that the coded data cannot give.

use clinfit_core::{Error, FitOptions, OptionName, Result, message};
use clinfit_formula::ModelData;

use super::{
    contrasts::ContrastPlanner,
    subgroups::{resolve_arms, resolve_subgroups},
};
use crate::request::effects::EffectsRequest;

/// Checks the columns and values of `request` against `data`, for a fit with these `options`.
pub(crate) fn check_effects(
    request: &EffectsRequest,
    data: &ModelData,
    options: &FitOptions,
) -> Result<()> {
    let all_terms = Vec::from_iter(0..data.design.terms().len() + data.time_terms.len());
    let select_terms = |column: &str| {
        let terms = data.select_column_terms(&all_terms, column)?;
        check_kept(column, data, options).map(|()| terms)
    };
    if let Some(column) = request.contrasts.get_column() {
        let planner = ContrastPlanner { data, options };
        planner.plan_contrasts(&request.contrasts, column, &select_terms(column)?)?;
    }
    if let Some(column) = &request.marginal {
        select_terms(column)?;
    }
    if let Some(treatment) = &request.treatment {
        resolve_arms(data, &select_terms(treatment)?, treatment)?;
        for name in &request.subgroups {
            resolve_subgroups(data, name, treatment)?;
        }
    }
    Ok(())
}

/// Rejects a `column` that selection could remove. Its effect would then be reported only if it is
/// large, which biases it.
fn check_kept(column: &str, data: &ModelData, options: &FitOptions) -> Result<()> {
    let terms = data.design.terms().iter().map(|(term, _)| term);
    let mut terms = terms.filter(|term| term.source_columns.iter().any(|name| name == column));
    let (Some(selection), Some(first_term)) = (&options.selection, terms.clone().next()) else {
        return Ok(());
    };
    if terms.any(|term| selection.keep.contains(&term.name)) {
        return Ok(());
    }
    Err(Error::option("selection could remove it, which would bias its effect")
        .in_column(column)
        .remedy(message!("Add {}", OptionName::Keep.with_value(&first_term.name))))
}
