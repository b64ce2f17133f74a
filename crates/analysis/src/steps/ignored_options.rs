//! Detects the shared options that had no effect on a fit.

use clinfit_core::{
    Criterion, Direction, OptionName, Regression, Table, Variance, has_ratio_units, message,
};
use clinfit_formula::ModelData;
#[cfg(feature = "frailty")]
use clinfit_frailty::Truncation;
#[cfg(feature = "logit")]
use clinfit_logit::Information;

use crate::{
    context::Context,
    request::{prediction::PredictionRequest, regression::RegressionRequest},
};

/// Warns of each option in `request` that had no effect on `fit` or on its report.
pub(crate) fn warn_ignored_regression_options(
    request: &RegressionRequest,
    fit: &Regression,
    context: &mut Context,
) {
    warn_unused_seed(request, context);
    if let Some(selection) = &request.selection {
        if selection.stay.is_some() && selection.direction == Direction::Forward {
            context.warn_ignored_option(OptionName::StayLevel, "in forward selection");
        }
        if selection.enter.is_some() && selection.direction == Direction::Backward {
            context.warn_ignored_option(OptionName::EntryLevel, "in backward selection");
        }
        if fit.is_robust()
            && selection.criterion.is_some_and(|criterion| criterion != Criterion::Wald)
        {
            context.warn_ignored_option(
                OptionName::Criterion,
                "with robust errors, which only Wald tests allow for",
            );
        }
    }
    if fit.is_robust() && request.variance == Some(Variance::Model) {
        context.warn_ignored_option(OptionName::Variance.with_value("model"), "with cluster()");
    }
    let is_fitted = |name: &String| {
        fit.columns().iter().any(|&column| has_ratio_units(&fit.design().names()[column], name))
    };
    for (name, _) in request.per.iter().filter(|(name, _)| !is_fitted(name)) {
        context.warn_ignored_option(
            OptionName::Per,
            format!("on `{name}`, which is not in the fitted model"),
        );
    }
    warn_unshown_ratio_units(request, context);
}

/// Warns if `request.per` scales nothing in the requested output.
pub(crate) fn warn_unshown_ratio_units(request: &RegressionRequest, context: &mut Context) {
    let has_ratios = context.output.report.table("coefficients").is_some_and(has_ratio_values);
    if !request.per.is_empty() && !has_ratios && !context.output_request.shows_journal_or_figures()
    {
        context.warn_ignored_option(
            OptionName::Per,
            "on this output; without ratios it scales only the main table as text or Markdown",
        );
    }
}

/// Warns of a seed from which no option of `request` draws.
pub(crate) fn warn_unused_seed(request: &RegressionRequest, context: &mut Context) {
    let consumers = request.list_seed_consumers();
    if request.seed.is_none() || consumers.iter().any(|(_, is_active)| *is_active) {
        return;
    }
    let mut condition = message!("without ");
    for (index, (option, _)) in consumers.into_iter().enumerate() {
        let separator = if index == 0 { "" } else { " or " };
        condition = message!("{}{separator}{}", condition, option);
    }
    context.warn_ignored_option(OptionName::Seed, condition);
}

/// Whether any row of `coefficients` has a finite number in the field `ratio`.
fn has_ratio_values(coefficients: &Table) -> bool {
    coefficients.find_field("ratio").is_some_and(|index| {
        coefficients.rows.iter().any(|row| row[index].as_f64().is_some_and(f64::is_finite))
    })
}

/// Whether any requested table has a line for each row, and so shows the subject's identifier.
#[cfg(feature = "logit")]
pub(crate) fn requests_row_table(
    regression: &RegressionRequest,
    prediction: &PredictionRequest,
    context: &Context,
) -> bool {
    regression.residuals
        || prediction.rows
        || ["residuals", "predictions"].iter().any(|key| context.output_request.requests_table(key))
}

/// Warns of a subject identifier that `cluster()` overrides, in a model that does not count subjects.
#[cfg(feature = "logit")]
pub(crate) fn warn_overridden_id(data: &ModelData, context: &mut Context) {
    if let Some(id) = &data.coding().id
        && data.design.clusters().is_some_and(|clusters| clusters.name() != id)
    {
        context.warn_ignored_option(
            OptionName::Id,
            "with cluster(), which names the independent units",
        );
    }
}

/// Warns of an `information` that Firth's penalty overrides, or that cannot matter. If the observed
/// and the expected information are equal in this model, `equality_condition` says why.
#[cfg(feature = "logit")]
pub(crate) fn warn_ignored_information(
    information: Option<Information>,
    regression: &RegressionRequest,
    equality_condition: Option<&str>,
    context: &mut Context,
) {
    let condition = match (information, equality_condition) {
        (Some(_), Some(condition)) => message!("{condition}, where both kinds are equal"),
        (Some(Information::Observed), None) if regression.firth => {
            message!("with {}, which uses the expected information", OptionName::Firth)
        }
        _ => return,
    };
    context.warn_ignored_option(OptionName::Information, condition);
}

/// Warns of a `requested` truncation that the fit has not `applied`.
#[cfg(feature = "frailty")]
pub(crate) fn warn_ignored_truncation(
    requested: Option<Truncation>,
    applied: Option<Truncation>,
    context: &mut Context,
) {
    if requested != applied {
        context.warn_ignored_option(
            OptionName::Truncation,
            "unless a frailty group enters after time 0",
        );
    }
}

/// Warns of a `band` if no curve is predicted at `times`, drawn or saved.
#[cfg(feature = "survival")]
pub(crate) fn warn_ignored_band(
    band: Option<clinfit_survival::Band>,
    prediction: &PredictionRequest,
    times: &[f64],
    context: &mut Context,
) {
    let output = context.output_request;
    let uses_band = (prediction.requests_predictions(output) && !times.is_empty())
        || (!prediction.patients.is_empty() && output.requests_figures())
        || output.retain_model
        || prediction.requests_saved_model();
    if band.is_some() && !uses_band {
        let condition = message!(
            "unless there are predictions at {}, or the model is saved",
            OptionName::Times
        );
        context.warn_ignored_option(OptionName::Band, condition);
    }
}
