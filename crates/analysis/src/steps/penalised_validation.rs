//! The bootstrap validation of a penalised fit, which repeats the choice of its penalty.

use clinfit_core::{
    Design, Error, OptionName, Result, message,
    penalised::{Penalised, PenalisedFit},
    validation::{Bootstrap, BootstrapProgress, Optimism},
};

use crate::{fit_formula::Analysis, models::PenalisedFormula};

/// A model whose penalised fits the bootstrap can repeat.
pub(crate) trait PenalisedValidation: PenalisedFormula + Sized {
    /// The optimism of the fit that `estimator` made in `analysis`.
    fn estimate_optimism(
        estimator: &Penalised<Self>,
        analysis: &Analysis<PenalisedFit<Self>>,
        bootstrap: Bootstrap,
        progress: &BootstrapProgress,
    ) -> Result<Optimism>;
}

/// `estimator` with the folds of `fit`, if a column gave them.
fn copy_given_folds<M: PenalisedFormula + Clone>(
    estimator: &Penalised<M>,
    fit: &PenalisedFit<M>,
) -> Penalised<M> {
    let cross_validation = fit.path().cross_validation().filter(|folds| folds.seed.is_none());
    Penalised { folds: cross_validation.map(|given| given.folds.clone()), ..estimator.clone() }
}

#[cfg(feature = "logit")]
impl PenalisedValidation for clinfit_logit::Logistic {
    fn estimate_optimism(
        estimator: &Penalised<Self>,
        Analysis { fit, data, .. }: &Analysis<PenalisedFit<Self>>,
        bootstrap: Bootstrap,
        progress: &BootstrapProgress,
    ) -> Result<Optimism> {
        let estimator = copy_given_folds(estimator, fit);
        if estimator.folds.is_some()
            && data.response_kind() == clinfit_formula::ResponseKind::Counts
        {
            let problem = message!(
                "{} resamples single trials, which {} does not assign to folds",
                OptionName::Resamples,
                OptionName::FoldColumn
            );
            return Err(Error::option(problem).remedy(message!(
                "Give the events and the failures rows of their own, with {}",
                OptionName::Frequencies
            )));
        }
        let develop = |outcome: &clinfit_logit::Binary, resample: &Design| {
            let fit = estimator.fit_resample(outcome, resample)?;
            Ok((fit.predictor().clone(), fit.selected_terms().to_vec()))
        };
        let design = fit.path().design();
        fit.predictor().estimate_optimism(fit.outcome(), design, develop, bootstrap, progress)
    }
}

#[cfg(feature = "logit")]
impl PenalisedValidation for clinfit_logit::Multinomial {
    fn estimate_optimism(
        _: &Penalised<Self>,
        _: &Analysis<PenalisedFit<Self>>,
        _: Bootstrap,
        _: &BootstrapProgress,
    ) -> Result<Optimism> {
        Err(Error::option(message!("a multinomial model has no {}", OptionName::Resamples)))
    }
}

#[cfg(feature = "survival")]
impl PenalisedValidation for clinfit_survival::Cox {
    fn estimate_optimism(
        estimator: &Penalised<Self>,
        Analysis { fit, .. }: &Analysis<PenalisedFit<Self>>,
        bootstrap: Bootstrap,
        progress: &BootstrapProgress,
    ) -> Result<Optimism> {
        let estimator = copy_given_folds(estimator, fit);
        let develop = |outcome: &clinfit_survival::Surv, resample: &Design| {
            let fit = estimator.fit_resample(outcome, resample)?;
            Ok((fit.predictor().estimate.clone(), fit.selected_terms().to_vec()))
        };
        let estimate = &fit.predictor().estimate;
        let design = fit.path().design();
        (estimator.model).estimate_optimism(
            estimate,
            fit.outcome(),
            design,
            develop,
            bootstrap,
            progress,
        )
    }
}
