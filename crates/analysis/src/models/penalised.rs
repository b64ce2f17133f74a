//! Formulas for penalised logistic, multinomial and Cox models.

use std::ops::ControlFlow;

use clinfit_core::{
    Result, Warning, WarningKind,
    penalised::{FoldProgress, Penalised, PenalisedFit, PenalisedModel, Tuning},
};
use clinfit_formula::{Coding, Formula, Frame, Intercept, ModelData};

use super::special_terms::check_special_terms;
use crate::fit_formula::FitFormula;
#[cfg(feature = "survival")]
use clinfit_core::{OptionName, message};

/// A model whose penalised form can be fitted through a formula.
pub trait PenalisedFormula: PenalisedModel<Outcome: Clone + Sync> + FitFormula + Sync {
    /// The outcome of `data`, whose design gets the subjects that must each be in one fold.
    /// `is_cross_validated` is whether there will be random folds.
    ///
    /// # Errors
    /// If the formula has a term that the penalised model lacks, or the response does not suit it.
    fn extract_outcome(data: &mut ModelData, is_cross_validated: bool) -> Result<Self::Outcome>;
}

impl<M: PenalisedFormula> FitFormula for Penalised<M> {
    type Fit = PenalisedFit<M>;
    const INTERCEPT: Intercept = M::INTERCEPT;

    fn bind(&self, formula: &Formula, frame: &Frame, coding: &Coding) -> Result<ModelData> {
        self.model.bind(formula, frame, &Coding { is_penalised: true, ..coding.clone() })
    }

    /// The folds are those of `Coding::fold_column`, if it is set.
    fn fit_data(&self, data: &mut ModelData) -> Result<PenalisedFit<M>> {
        fit_penalised_data(self, data, &|_| ControlFlow::Continue(()))
    }
}

/// As [`FitFormula::fit_data`], and reports each completed fold to `progress`.
pub(crate) fn fit_penalised_data<M: PenalisedFormula>(
    penalised: &Penalised<M>,
    data: &mut ModelData,
    progress: &FoldProgress,
) -> Result<PenalisedFit<M>> {
    let fold_column = data.coding().fold_column.as_deref();
    let folds = fold_column.map(|column| data.resolve_groups(column)).transpose()?;
    let estimator = Penalised {
        model: penalised.model.clone(),
        penalty: penalised.penalty.clone(),
        folds: folds.or_else(|| penalised.folds.clone()),
    };
    let has_random_folds =
        matches!(penalised.penalty.tuning, Tuning::Folds(_)) && estimator.folds.is_none();
    let outcome = M::extract_outcome(data, has_random_folds)?;
    estimator.fit_with(&outcome, &data.design, progress).map_err(|error| data.locate_error(error))
}

/// Attaches the subjects of `Coding::id` to the design of a model that has no follow-up.
#[cfg(feature = "logit")]
fn attach_subjects(data: &mut ModelData) -> Result<()> {
    let Some(id) = data.id.clone() else { return Ok(()) };
    let design = data.design.clone();
    let design = match design.clusters() {
        Some(_) => design.with_subjects(id),
        None => design.with_clusters(id),
    };
    data.design = design.map_err(|error| data.locate_error(error))?;
    Ok(())
}

#[cfg(feature = "logit")]
impl PenalisedFormula for clinfit_logit::Logistic {
    fn extract_outcome(data: &mut ModelData, _: bool) -> Result<Self::Outcome> {
        check_special_terms(data, "a penalised logistic model", &[])?;
        attach_subjects(data)?;
        Ok(super::logit::build_binary_outcome(data)?.0)
    }
}

#[cfg(feature = "logit")]
impl PenalisedFormula for clinfit_logit::Multinomial {
    fn extract_outcome(data: &mut ModelData, _: bool) -> Result<Self::Outcome> {
        check_special_terms(data, "a penalised multinomial model", &[])?;
        attach_subjects(data)?;
        let outcome = data.categorical(false)?;
        data.add_warnings(outcome.warnings);
        if data.coding().reference.contains_key(outcome.groups.name()) {
            let message = clinfit_core::message!(
                "{} has no effect on `{}`: a penalised model has no baseline category.",
                clinfit_core::OptionName::Reference,
                outcome.groups.name()
            );
            data.add_warnings(vec![Warning::new(WarningKind::Skipped, message)]);
        }
        Ok(outcome.groups)
    }
}

#[cfg(feature = "survival")]
impl PenalisedFormula for clinfit_survival::Cox {
    fn extract_outcome(data: &mut ModelData, is_cross_validated: bool) -> Result<Self::Outcome> {
        if !data.time_terms.is_empty() {
            return Err(clinfit_core::Error::option("a penalised Cox model takes no tt() term")
                .remedy("Use strata(), or split follow-up into start-stop rows, instead of tt()"));
        }
        let allowed_terms = [super::special_terms::SpecialTerm::Strata];
        check_special_terms(data, "a penalised Cox model", &allowed_terms)?;
        let outcome = super::survival::build_outcome(data)?;
        let has_subjects = data.id.is_some() || data.design.clusters().is_some();
        if is_cross_validated && outcome.start().is_some() && !has_subjects {
            let message = message!(
                "The folds take each start-stop row to be another subject. Name the subjects \
                 with {}.",
                OptionName::Id
            );
            data.add_warnings(vec![Warning::new(WarningKind::Assumption, message)]);
        }
        Ok(outcome)
    }
}
