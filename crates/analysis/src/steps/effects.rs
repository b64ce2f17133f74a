//! Adds the contrasts, marginal effects and subgroups of a fit.

use clinfit_core::Result;

use crate::{
    context::Context,
    effects::{MarginalOptions, Refit, add_marginal_tables},
    fit_formula::Analysis,
    progress::{Stage, run_stage},
    request::effects::EffectsRequest,
};

/// Adds the effects that `request` asks for. `model` is the options that `analysis` was fitted with.
pub(crate) fn add_effects<M: Refit>(
    analysis: &Analysis<M::Fit>,
    model: &M,
    request: &EffectsRequest,
    times: &[f64],
    context: &mut Context,
) -> Result<()> {
    use clinfit_core::effects::Effects;
    if request.is_empty() {
        return Ok(());
    }
    let has_curves = context.output_request.requests_figures();
    let report = &mut context.output.report;
    run_stage(context.progress, Stage::EstimatingEffects, || {
        if request.contrasts.get_column().is_some() {
            analysis.compute_contrasts(&request.contrasts)?.add_to_report(report)?;
        }
        if analysis.fit.base_regression().is_pooled() {
            // The other effects were computed in each imputation, and are in the report.
            return Ok(());
        }
        if let Some(column) = &request.marginal {
            let variance = request.marginal_variance;
            let options = MarginalOptions { times: times.to_vec(), variance, has_curves };
            let means = analysis.compute_marginal_means(column, &options)?;
            let confidence = analysis.fit.base_regression().options().confidence;
            add_marginal_tables(&means, column, confidence, report)?;
        }
        if let Some(treatment) = &request.treatment {
            analysis
                .compute_subgroups(model, treatment, &request.subgroups)?
                .add_to_report(report)?;
        }
        Ok(())
    })
}
