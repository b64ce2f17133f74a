//! Formulas for cumulative incidence, and for Fine-Gray and cause-specific Cox models.

use clinfit_core::{Error, FitOptions, Groups, OptionName, Result, message};
use clinfit_formula::{Coding, Formula, Frame, Intercept, ModelData};
use clinfit_survival::{
    CauseSpecificCox, CauseSpecificFit, CompetingRisks, CoxFit, CumulativeIncidence, FineGray,
    FineGrayFit, IncidenceFit,
};

use super::{
    special_terms::{SpecialTerm, check_special_terms},
    subjects::VarianceOptions,
    survival::{assemble_outcome, convert_time_terms, cross_groups, resolve_clusters},
};
use crate::{
    crude::{Regressor, impl_regressor},
    fit_formula::{Analysis, FitFormula},
};

/// The response with its causes and strata, and with standard errors that account for a subject's
/// several rows.
pub(super) fn build_competing_outcome(
    data: &mut ModelData,
    variance_options: VarianceOptions,
) -> Result<CompetingRisks> {
    let mut response = data.survival_with_causes()?;
    let event = response.event.clone();
    let (status, censored) = match response.causes.take() {
        Some(causes) => (causes.status, causes.censored),
        None => {
            // No status is an empty text, because a blank is missing.
            let codes = Vec::from_iter(response.status.iter().map(|&status| status as u32));
            (Groups::from_codes(&response.status_name, ["", &event], codes)?, vec![String::new()])
        }
    };
    let times = assemble_outcome(response, data)?;
    let censored = Vec::from_iter(censored.iter().map(String::as_str));
    let stop = times.stop().clone();
    let outcome = match times.start() {
        Some(start) => CompetingRisks::start_stop(start.clone(), stop, &status, &event, &censored),
        None => CompetingRisks::right(stop, &status, &event, &censored),
    };
    let mut outcome = outcome
        .map_err(|error| data.locate_error(error))?
        .with_time_name(times.time_name())
        .with_event_name(times.event_name());
    if let Some(strata) = times.strata() {
        outcome = outcome.with_strata(strata.clone())?;
    }
    resolve_clusters(outcome.any_cause(), data, variance_options)?;
    Ok(outcome)
}

/// Rejects an event without the censored values. The one other value could be a competing cause.
fn require_censored_values(coding: &Coding) -> Result<()> {
    if coding.event.is_none() || !coding.censor.is_empty() {
        return Ok(());
    }
    Err(Error::option(message!(
        "with competing risks, {} needs {}",
        OptionName::Event,
        OptionName::Censor
    ))
    .remedy("List the values that mean censored, such as 0. Every other value is a cause"))
}

impl FitFormula for CumulativeIncidence {
    type Fit = IncidenceFit;
    const INTERCEPT: Intercept = Intercept::Implicit;

    fn bind(&self, formula: &Formula, frame: &Frame, coding: &Coding) -> Result<ModelData> {
        formula.bind_groups(frame, coding)
    }

    /// With `strata()` alone on the right, as SAS users write it, those are the groups.
    fn fit_data(&self, data: &mut ModelData) -> Result<IncidenceFit> {
        check_special_terms(data, "an analysis of cumulative incidence", &[SpecialTerm::Strata])?;
        require_censored_values(data.coding())?;
        let groups = cross_groups(&data.groups)?.or_else(|| data.strata.take());
        let outcome = build_competing_outcome(
            data,
            VarianceOptions { variance: self.variance, can_cluster: true },
        )?;
        self.fit_weighted(&outcome, groups.as_ref(), &data.design)
            .map_err(|error| data.locate_error(error))
    }
}

impl FitFormula for FineGray {
    type Fit = FineGrayFit;
    const INTERCEPT: Intercept = Intercept::Implicit;

    fn fit_data(&self, data: &mut ModelData) -> Result<FineGrayFit> {
        check_special_terms(data, "a Fine-Gray model", &[SpecialTerm::Strata])?;
        self.check_options()?;
        require_censored_values(data.coding())?;
        let outcome = build_competing_outcome(data, VarianceOptions::new(&self.common, true))?;
        self.fit(&outcome, &data.design).map_err(|error| data.locate_error(error))
    }
}

impl FitFormula for CauseSpecificCox {
    type Fit = CauseSpecificFit;
    const INTERCEPT: Intercept = Intercept::Implicit;

    fn fit_data(&self, data: &mut ModelData) -> Result<CauseSpecificFit> {
        let Self(cox) = self;
        check_special_terms(data, "a plain Cox model", &[SpecialTerm::Strata, SpecialTerm::Time])?;
        require_censored_values(data.coding())?;
        let outcome =
            build_competing_outcome(data, VarianceOptions::new(&cox.common, !cox.ties.is_exact()))?;
        cox.fit_causes_with_time_terms(&outcome, &data.design, &convert_time_terms(data))
            .map_err(|error| data.locate_error(error))
    }
}

impl_regressor!(FineGray);

impl Regressor for CauseSpecificCox {
    fn common_mut(&mut self) -> &mut FitOptions {
        &mut self.0.common
    }
}

impl Analysis<CauseSpecificFit> {
    /// The analysis of the event's model alone.
    pub(crate) fn to_event_analysis(&self) -> Analysis<CoxFit> {
        let Self { fit, data, formula } = self;
        Analysis { fit: fit.event_fit().clone(), data: data.clone(), formula: formula.clone() }
    }
}
