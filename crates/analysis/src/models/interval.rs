//! Formulas for Turnbull's estimate and for parametric models, which take interval-censored times.

use clinfit_core::{Error, ErrorKind, Result};
use clinfit_formula::{Coding, Formula, Frame, Intercept, ModelData, ResponseKind};
use clinfit_survival::{
    IntervalSurv, Parametric, ParametricFit, ParametricOutcome, Turnbull, TurnbullFit,
};

use super::{
    special_terms::{SpecialTerm, check_special_terms},
    subjects::VarianceOptions,
    survival::{build_clustered_outcome, cross_groups},
};
use crate::fit_formula::FitFormula;

/// The interval-censored response, once each subject is known to have one row.
fn build_interval_outcome(data: &mut ModelData) -> Result<IntervalSurv> {
    let response = data.intervals()?;
    let build_outcome = || {
        let outcome = IntervalSurv::new(response.left, response.right)?;
        let mut design = data.design.clone();
        if let Some(subjects) = &data.id {
            outcome.check_subjects(subjects)?;
            design = design.with_subjects(subjects.clone())?;
        }
        Ok((outcome, design))
    };
    let (outcome, design) = build_outcome().map_err(|error| data.locate_error(error))?;
    data.design = design;
    Ok(outcome)
}

/// The response of either kind, with the subjects and clusters that `model` implies.
pub(crate) fn build_parametric_outcome(
    model: &Parametric,
    data: &mut ModelData,
) -> Result<ParametricOutcome> {
    check_special_terms(data, "a parametric model", &[])?;
    Ok(match data.response_kind() {
        ResponseKind::Interval => build_interval_outcome(data)?.into(),
        _ => build_clustered_outcome(data, VarianceOptions::new(&model.common, true))?.into(),
    })
}

impl FitFormula for Parametric {
    type Fit = ParametricFit;
    const INTERCEPT: Intercept = Intercept::FromFormula;

    fn fit_data(&self, data: &mut ModelData) -> Result<ParametricFit> {
        let outcome = build_parametric_outcome(self, data)?;
        self.fit_outcome(&outcome, &data.design).map_err(|error| data.locate_error(error))
    }
}

impl FitFormula for Turnbull {
    type Fit = TurnbullFit;
    const INTERCEPT: Intercept = Intercept::Implicit;

    fn bind(&self, formula: &Formula, frame: &Frame, coding: &Coding) -> Result<ModelData> {
        formula.bind_groups(frame, coding)
    }

    /// With `strata()` alone on the right, as SAS users write it, those are the groups.
    fn fit_data(&self, data: &mut ModelData) -> Result<TurnbullFit> {
        check_special_terms(data, "Turnbull's estimate", &[SpecialTerm::Strata])?;
        let groups = cross_groups(&data.groups)?.or_else(|| data.strata.take());
        if data.strata.is_some() {
            let problem = "Turnbull's estimate has no test for strata() to stratify";
            return Err(Error::new(ErrorKind::Formula, problem)
                .remedy("Use the column as a term, for a curve in each of its groups"));
        }
        let outcome = build_interval_outcome(data)?;
        self.fit_weighted(&outcome, groups.as_ref(), &data.design)
            .map_err(|error| data.locate_error(error))
    }
}
