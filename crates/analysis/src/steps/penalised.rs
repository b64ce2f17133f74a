//! Runs the penalised form of a regression.

use clinfit_core::{
    OptionName, Result, message,
    penalised::{Penalised, PenalisedFit, PenalisedPath},
};
use clinfit_formula::Coding;

use crate::{
    context::Context,
    fit_formula::{Analysis, FitFormula},
    models::fit_penalised_data,
    progress::{ProgressEvent, Stage, run_counted_stage, run_stage},
    request::{
        data::DataRequest,
        penalty::{PenaltyRequest, create_path_only_error},
        prediction::PredictionRequest,
        regression::RegressionRequest,
    },
    saved::Retainable,
    steps::{
        ignored_options::{warn_unshown_ratio_units, warn_unused_seed},
        penalised_validation::PenalisedValidation,
        prediction::add_predictions,
        validation::add_optimism,
    },
};

/// The number of steps in the progress of a cross-validation.
const PROGRESS_STEP_COUNT: usize = 100;

/// The parts of a procedure's request that a penalised fit uses.
pub(crate) struct PenalisedRun<'a> {
    pub(crate) penalty: &'a PenaltyRequest,
    pub(crate) data: &'a DataRequest,
    pub(crate) regression: &'a RegressionRequest,
    pub(crate) prediction: &'a PredictionRequest,
    /// The times of predicted survival.
    pub(crate) times: &'a [f64],
}

impl PenalisedRun<'_> {
    /// Fits `model` with the penalty, and adds its report, predictions and saved models. Returns
    /// the analysis, unless only the path was requested.
    pub(crate) fn run<M: PenalisedValidation>(
        &self,
        model: &M,
        context: &mut Context,
    ) -> Result<Option<Analysis<PenalisedFit<M>>>>
    where
        PenalisedFit<M>: Retainable,
    {
        let mut common = model.common_options().clone();
        self.regression.override_options(self.data, &mut common);
        let penalty = self.penalty.to_penalty(self.regression.resolve_seed());
        let estimator = Penalised::new(model.with_common_options(common), penalty);
        let formula = self.data.parse_formula()?;
        let fold_column = self.penalty.fold_column.clone();
        let coding =
            Coding { fold_column, ..self.data.build_coding(self.regression.list_fold_columns())? };
        warn_unused_seed(self.regression, context);
        if self.penalty.is_path_only() {
            if !self.times.is_empty() {
                return Err(create_path_only_error(OptionName::Times.into()));
            }
            let analysis = run_stage(context.progress, Stage::Fitting, || {
                let mut data = estimator.bind(&formula, context.frame, &coding)?;
                let outcome = M::extract_outcome(&mut data, false)?;
                let path = estimator.fit_path(&outcome, &data.design);
                Ok(Analysis { fit: path.map_err(|error| data.locate_error(error))?, data, formula })
            })?;
            context.output.report = analysis.annotate(analysis.fit.report());
            return self.add_path_outputs(&analysis.fit, context).map(|()| None);
        }
        let progress = context.progress;
        let step_count = self.penalty.lambda.is_none().then_some(PROGRESS_STEP_COUNT);
        let analysis = run_counted_stage(progress, Stage::Fitting, step_count, || {
            let mut data = estimator.bind(&formula, context.frame, &coding)?;
            let fit = fit_penalised_data(&estimator, &mut data, &|fraction| {
                let completed_count = (fraction * PROGRESS_STEP_COUNT as f64) as usize;
                progress(ProgressEvent::Advanced { completed_count })
            })?;
            Ok(Analysis { fit, data, formula })
        })?;
        context.output.report = analysis.annotate(analysis.fit.report());
        warn_unshown_ratio_units(self.regression, context);
        self.add_path_outputs(analysis.fit.path(), context)?;
        add_optimism(&analysis.data, self.regression, context, |bootstrap, progress| {
            M::estimate_optimism(&estimator, &analysis, bootstrap, progress)
        })?;
        let observation_count = analysis.data.design.count_observations();
        let is_saturated = analysis.fit.point().nonzero_count as f64 >= observation_count;
        let sharing_warning = is_saturated.then(|| {
            message!(
                "The model has as many coefficients as rows. From the file of {}, someone who \
                 knows a patient's covariates may infer that the patient was in the data.",
                OptionName::Save
            )
        });
        if let Some(message) = sharing_warning.clone().filter(|_| self.prediction.save) {
            context.add_warning(message);
        }
        add_predictions(&analysis, self.prediction, self.times, self.data.confidence, context)?;
        if let Some(model) = &mut context.output.retained_model {
            model.sharing_warnings.extend(sharing_warning);
        }
        Ok(Some(analysis))
    }

    /// Adds the optional table of `path`, and warns of the options that had no effect on it.
    fn add_path_outputs(&self, path: &PenalisedPath, context: &mut Context) -> Result<()> {
        let design = path.design();
        let has_given_folds = self.penalty.fold_column.is_some();
        if (path.cross_validation().is_none() || has_given_folds)
            && self.regression.validation.is_none()
        {
            let condition = match has_given_folds {
                true => {
                    "on the estimates with given folds; it only checks that each unit is in one fold"
                }
                false => "in a penalised fit without cross-validation",
            };
            let shows_id = self.prediction.requests_predictions(context.output_request);
            let id = self.data.id.as_deref();
            if id.is_some() && design.subjects().is_none() && !shows_id {
                context.warn_ignored_option(OptionName::Id, condition);
            }
            if design.clusters().is_some_and(|clusters| Some(clusters.name()) != id) {
                context.warn_ignored_option("cluster()", condition);
            }
        }
        context.add_optional_table("path_coefficients", || Ok(path.build_coefficient_table()))
    }
}
