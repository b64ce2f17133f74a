//! Fits a formula, and adds the outputs that every regression has.

use clinfit_core::{Fit, Result, Table};
use clinfit_formula::ModelData;

use crate::{
    context::Context,
    effects::check_effects,
    fit_formula::{Analysis, FitFormula},
    imputation::{PoolableModel, fit_pooled_regression},
    progress::{Stage, run_stage},
    request::{data::DataRequest, regression::RegressionRequest},
    steps::ignored_options::warn_ignored_regression_options,
};

/// Binds the formula of `data` to the frame, keeping `extra_columns`, and fits `model`.
pub(crate) fn fit_formula<M: FitFormula>(
    model: &M,
    data: &DataRequest,
    extra_columns: &[String],
    context: &Context,
) -> Result<Analysis<M::Fit>> {
    fit_checked_formula(model, data, extra_columns, |_| Ok(()), context)
}

/// As [`fit_formula`], where `check_data` can reject the coded data before the fit.
pub(crate) fn fit_checked_formula<M: FitFormula>(
    model: &M,
    data: &DataRequest,
    extra_columns: &[String],
    check_data: impl FnOnce(&ModelData) -> Result<()>,
    context: &Context,
) -> Result<Analysis<M::Fit>> {
    let formula = data.parse_formula()?;
    let coding = data.build_coding(extra_columns)?;
    run_stage(context.progress, Stage::Fitting, || {
        let mut data = match context.partitioned_data {
            Some(data) => data.clone(),
            None => model.bind(&formula, context.frame, &coding)?,
        };
        check_data(&data)?;
        Ok(Analysis { fit: model.fit_data(&mut data)?, data, formula })
    })
}

/// Applies `regression` to `model`, fits it, and starts the report with any crude estimates.
pub(crate) fn fit_regression<M: PoolableModel<Fit: Clone + 'static>>(
    model: &mut M,
    data: &DataRequest,
    regression: &RegressionRequest,
    extra_columns: &[String],
    context: &mut Context,
) -> Result<Analysis<M::Fit>> {
    regression.override_options(data, model.common_mut());
    if let Some(analysis) = fit_pooled_regression(model, data, regression, context)? {
        warn_ignored_regression_options(regression, analysis.fit.regression(), context);
        return Ok(analysis);
    }
    let extra_columns = &[extra_columns, &regression.effects.subgroups].concat();
    let options = model.common_mut().clone();
    let check_data = |data: &ModelData| check_effects(&regression.effects, data, &options);
    let analysis = match context.fitted.and_then(|fitted| fitted.downcast_ref()) {
        Some(analysis) => Analysis::clone(analysis),
        None => fit_checked_formula(model, data, extra_columns, check_data, context)?,
    };
    context.output.report = run_stage(context.progress, Stage::CheckingFit, || {
        Ok(analysis.annotate(analysis.fit.report()))
    })?;
    warn_ignored_regression_options(regression, analysis.fit.regression(), context);
    if regression.crude {
        run_stage(context.progress, Stage::FittingCrudeModels, || {
            analysis.add_crude(model, &mut context.output.report);
            Ok(())
        })?;
    }
    Ok(analysis)
}

/// Adds the residuals to the report and to the output, as requested.
pub(crate) fn add_residuals<F>(
    analysis: &Analysis<F>,
    regression: &RegressionRequest,
    tabulate_residuals: impl Fn(&F) -> Result<Table>,
    context: &mut Context,
) -> Result<()> {
    let build_table = || Ok(analysis.expand_to_file_rows(tabulate_residuals(&analysis.fit)?));
    context.add_optional_table("residuals", build_table)?;
    context.output.residuals = regression.residuals.then(build_table).transpose()?;
    Ok(())
}
