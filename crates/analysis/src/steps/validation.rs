//! Adds the bootstrap validation of a fit, its shrinkage, and the equation of its model.

use clinfit_core::{
    Error, OptionName, Result, Table, message,
    report::{Audience, Format},
    row,
    validation::{Bootstrap, BootstrapProgress, Optimism, check_shrinkage},
};

use clinfit_formula::ModelData;

use crate::{
    context::Context,
    fit_formula::Analysis,
    models::scored_outcome::warn_of_unnamed_subjects,
    progress::{ProgressEvent, Stage, run_counted_stage},
    request::regression::RegressionRequest,
    saved::{Saveable, SavedModel, Shrunk, Validatable},
};

/// If `regression` requests validation, calls `estimate_optimism` and reports its result.
pub(crate) fn add_optimism(
    data: &ModelData,
    regression: &RegressionRequest,
    context: &mut Context,
    estimate_optimism: impl FnOnce(Bootstrap, &BootstrapProgress) -> Result<Optimism>,
) -> Result<Option<Optimism>> {
    let Some(request) = &regression.validation else { return Ok(None) };
    let bootstrap = Bootstrap::new(request.resample_count, regression.resolve_seed());
    let progress = context.progress;
    let optimism =
        run_counted_stage(progress, Stage::Resampling, Some(request.resample_count), || {
            estimate_optimism(bootstrap, &|completed_count| {
                progress(ProgressEvent::Advanced { completed_count })
            })
        })?;
    optimism.add_to_report(&mut context.output.report);
    warn_of_unnamed_subjects(data, "The bootstrap takes", &mut context.output.report);
    Ok(Some(optimism))
}

/// Adds any requested validation, and returns the analysis from which to predict and to save.
pub(crate) fn add_validation<F: Validatable>(
    analysis: &Analysis<F>,
    regression: &RegressionRequest,
    context: &mut Context,
) -> Result<Analysis<Shrunk<F>>> {
    let Analysis { fit, data, formula } = analysis;
    if regression.requests_shrinkage() {
        check_shrinkage(1.0, &data.design)?;
    }
    let optimism = add_optimism(data, regression, context, |bootstrap, progress| {
        fit.run_bootstrap(bootstrap, progress)
    })?;
    let mut fit = Shrunk { fit: fit.clone(), factor: None };
    if let Some(optimism) = optimism.filter(|_| regression.requests_shrinkage()) {
        let slope = optimism
            .find_measure("calibration_slope")
            .ok_or_else(|| Error::option("this model has no calibration slope to shrink by"))?;
        fit.factor = Some(slope.corrected());
        report_shrinkage(&fit, slope.corrected(), context)?;
    }
    Ok(Analysis { fit, data: data.clone(), formula: formula.clone() })
}

/// Adds any requested validation of the `event`'s hazard, in a model of several causes.
#[cfg(feature = "survival")]
pub(crate) fn add_cause_specific_validation<F: Validatable>(
    event: &Analysis<F>,
    regression: &RegressionRequest,
    context: &mut Context,
) -> Result<()> {
    if regression.requests_shrinkage() {
        return Err(Error::option(message!(
            "{} needs one model, but each competing cause has its own",
            OptionName::Shrink
        ))
        .remedy("Leave out the option"));
    }
    add_validation(event, regression, context)?;
    if regression.validation.is_some() {
        let note = "The validation is of the event's cause-specific hazard, not of its incidence.";
        context.output.report.add_note(note);
    }
    Ok(())
}

/// Adds the table `shrinkage`, with the fitted and the shrunk coefficients.
fn report_shrinkage<F: Validatable>(
    shrunk: &Shrunk<F>,
    factor: f64,
    context: &mut Context,
) -> Result<()> {
    let predictor = shrunk.to_predictor()?;
    let estimates =
        shrunk.likelihood_fit().map(|fit| fit.estimate()).zip(predictor.find_estimate());
    let formatted_factor = Format::Fixed(4).format_number(factor);
    let title = format!("Shrunk by {formatted_factor}, as in predictions and saved models");
    let mut table = Table::new("shrinkage", title)
        .field("term", "", Format::Label)
        .field("fitted", "Fitted", Format::Decimals(4))
        .field("shrunk", "Shrunk", Format::Decimals(4));
    if let Some((fitted, shrunk)) = estimates {
        for (index, name) in fitted.names.iter().enumerate() {
            table.push(row![name, fitted.values[index], shrunk.values[index]]);
        }
    }
    let report = &mut context.output.report;
    report.tables.push(table);
    report.summary.set("shrinkage", factor);
    if factor > 1.0 {
        report.add_note("The shrinkage factor is above 1, so it makes predictions more extreme.");
    }
    report.methods.push(format!(
        "For prediction, the slopes were multiplied by the corrected calibration slope, \
         {formatted_factor}, and the rest of the model was estimated again."
    ));
    Ok(())
}

/// Adds the table `equation` on request, or to a page report if the model has one. Returns whether
/// it gives a baseline at `times`.
pub(crate) fn add_equation(
    build_model: impl Fn() -> Result<SavedModel>,
    times: &[f64],
    context: &mut Context,
) -> Result<bool> {
    let mut has_baseline = false;
    let mut build_table = || {
        let model = build_model()?;
        let table = model.build_equation_table(times)?;
        has_baseline = model.predictor.has_baseline();
        Ok(table)
    };
    context.add_optional_table("equation", &mut build_table)?;
    let report = &mut context.output.report;
    if context.output_request.page && report.table("equation").is_none() {
        report.tables.extend(build_table().map(|table| table.with_audience(Audience::Page)));
    }
    Ok(has_baseline)
}
