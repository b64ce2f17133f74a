//! Fits each completed data set, and reports the pooled fit.

use clinfit_core::{
    Error, ErrorKind, Fit, FitAccumulator, OptionName, Result, format_name_list, message,
    reduce_imputations,
};
use clinfit_formula::{Coding, Formula, ModelData};

use super::{
    chained::ChainedImputations,
    crude::CrudeAccumulator,
    effects::{EffectAccumulator, ImputationEffects, PoolableModel},
    source::ImputationSource,
    stacked::{StackedImputations, exclude_imputation_column},
};
use crate::{
    context::Context,
    crude::CrudeEstimates,
    effects::{MarginalOptions, check_effects},
    fit_formula::Analysis,
    progress::{ProgressEvent, Stage, check_continuation, run_counted_stage},
    request::{data::DataRequest, regression::RegressionRequest},
};

/// The figures that depend only on pooled estimates, or that describe the imputations.
const POOLED_FIGURES: [&str; 7] =
    ["forest", "marginal", "subgroups", "splines", "probabilities", "predicted", "imputed"];

/// If `regression` requests imputation, pools the fits of `model` and starts the report.
///
/// The result has the first imputation's data, and the pooled estimates and predictors. It is `None`
/// if there is nothing to pool.
pub(crate) fn fit_pooled_regression<M: PoolableModel>(
    model: &M,
    data: &DataRequest,
    regression: &RegressionRequest,
    context: &mut Context,
) -> Result<Option<Analysis<M::Fit>>> {
    let request = &regression.imputation;
    if request.find_active_option().is_none() {
        return Ok(None);
    }
    let formula = data.parse_formula()?;
    let coding =
        data.build_coding(&[&request.auxiliary[..], &regression.effects.subgroups].concat())?;
    let frame = context.frame;
    if let Some(column) = &request.column {
        let source = StackedImputations::new(frame, column, &coding)?;
        let formula = exclude_imputation_column(formula, column)?;
        return PoolingTask { model, regression, formula, coding, source }.run(context).map(Some);
    }
    let Some(source) = ChainedImputations::new(regression, &formula, frame, &coding)? else {
        warn_of_complete_data(regression, context);
        return Ok(None);
    };
    if request.iteration_count.is_some() && !source.is_iterative() {
        let condition = "with one incomplete column, which needs one pass";
        context.warn_ignored_option(OptionName::ImputationIterations, condition);
    }
    PoolingTask { model, regression, formula, coding, source }.run(context).map(Some)
}

/// Warns of each option of the chained equations, which have nothing to impute.
fn warn_of_complete_data(regression: &RegressionRequest, context: &mut Context) {
    let request = &regression.imputation;
    let options = [
        (OptionName::ImputationCount, true),
        (OptionName::Auxiliary, !request.auxiliary.is_empty()),
        (OptionName::ImputationIterations, request.iteration_count.is_some()),
        (OptionName::Seed, regression.seed.is_some()),
    ];
    for (option, _) in options.into_iter().filter(|(_, is_given)| *is_given) {
        context.warn_ignored_option(option, "where no covariate of the model is missing");
    }
}

/// Removes from a pooled report the figures of a single imputation.
pub(crate) fn withhold_unpooled_figures(context: &mut Context) {
    if context.pooled_rows.is_none() {
        return;
    }
    let report = &mut context.output.report;
    let withheld = report.figures.extract_if(.., |figure| !POOLED_FIGURES.contains(&&*figure.key));
    let keys = Vec::from_iter(withheld.map(|figure| figure.key));
    if !keys.is_empty() && context.output_request.writes_figures() {
        report.add_note(format!(
            "Figures withheld, because they apply to one data set: {}.",
            format_name_list(keys)
        ));
    }
}

/// A regression with the source of its completed data sets.
struct PoolingTask<'a, M, S> {
    model: &'a M,
    regression: &'a RegressionRequest,
    formula: Formula,
    coding: Coding,
    source: S,
}

impl<M: PoolableModel, S: ImputationSource> PoolingTask<'_, M, S> {
    /// `error` with the file's rows, and with the imputation at `index` if the data caused it.
    fn locate_error(&self, index: usize, error: Error) -> Error {
        let error = self.source.locate_error(index, error);
        match error.kind() {
            ErrorKind::Option | ErrorKind::Formula => error,
            _ => error.with_context(message!("in imputation {}", self.source.format_label(index))),
        }
    }

    /// The coding under which every imputation has the levels and knots of the first. It also
    /// validates the requested effects.
    fn fix_coding(&self) -> Result<Coding> {
        let data = (self.model.bind(&self.formula, &self.source.get_coding_frame()?, &self.coding))
            .map_err(|error| self.source.locate_error(0, error))?;
        check_effects(&self.regression.effects, &data, self.model.clone().common_mut())
            .map_err(|error| self.source.locate_error(0, error))?;
        Ok(Coding { fixed_recipe: Some(data.recipe), ..self.coding.clone() })
    }

    /// Completes and analyses the imputation at `index`.
    fn analyse_imputation(
        &self,
        index: usize,
        coding: &Coding,
        marginal_options: &MarginalOptions,
    ) -> Result<ImputationResult<M::Fit, S::Draw>> {
        let Self { model, regression, .. } = *self;
        let (frame, draw) = self.source.complete_frame(index)?;
        let analysis = model.analyse(&self.formula, &frame, coding)?;
        Ok(ImputationResult {
            crude: regression.crude.then(|| analysis.fit_crude_models(model)),
            effects: model.compute_effects(&analysis, &regression.effects, marginal_options)?,
            analysis,
            draw,
        })
    }

    fn run(self, context: &mut Context) -> Result<Analysis<M::Fit>> {
        let source = &self.source;
        let progress = context.progress;
        let requests_figures = context.output_request.requests_figures();
        let marginal_options = MarginalOptions {
            times: context.marginal_times.to_vec(),
            variance: self.regression.effects.marginal_variance,
            has_curves: requests_figures,
        };
        let mut fits = FitAccumulator::default();
        let mut crude = CrudeAccumulator::default();
        let mut effects = EffectAccumulator::default();
        let mut summary = source.create_summary();
        let mut first_data: Option<ModelData> = None;
        let add_result = |index: usize, result: ImputationResult<M::Fit, S::Draw>| {
            let Analysis { fit, data, .. } = result.analysis;
            let first_data = first_data.get_or_insert_with(|| data.clone());
            source.record_imputation(index, result.draw, &data, first_data, &mut summary)?;
            fits.add_fit(&source.format_label(index), fit)?;
            result.crude.map_or(Ok(()), |estimates| crude.add_estimates(estimates))?;
            effects.add_effects(result.effects).map_err(|error| self.locate_error(index, error))?;
            check_continuation(progress(ProgressEvent::Advanced { completed_count: index + 1 }))
        };
        let imputation_count = source.count_imputations();
        run_counted_stage(progress, Stage::Fitting, Some(imputation_count), || {
            let coding = self.fix_coding()?;
            let compute_result = |index: usize| {
                self.analyse_imputation(index, &coding, &marginal_options)
                    .map_err(|error| self.locate_error(index, error))
            };
            reduce_imputations(imputation_count, compute_result, add_result)
        })?;

        let pooled = fits.into_pooled_fit()?;
        let report = pooled.report();
        let analysis = Analysis {
            fit: pooled.into_representative_fit(),
            data: first_data.expect("a pooled fit has a first imputation"),
            formula: self.formula.clone(),
        };
        let confidence = analysis.fit.regression().options().confidence;
        let mut report = analysis.annotate(report);
        source.describe(&summary, requests_figures, &mut report);
        if let Some(estimates) = crude.into_estimates(confidence)? {
            analysis.add_crude_estimates(estimates, &mut report);
        }
        effects.add_to_report(&self.regression.effects, confidence, &mut report)?;
        context.output.report = report;
        context.pooled_rows = Some(source.list_used_rows(&summary));
        Ok(analysis)
    }
}

/// Everything that is computed from one imputation.
struct ImputationResult<F, D> {
    analysis: Analysis<F>,
    draw: D,
    crude: Option<CrudeEstimates>,
    effects: ImputationEffects,
}
