//! The outcomes against which a saved model is scored. Each function also resolves the independent
//! units of the design, as a fit with the default options would.

#[cfg(feature = "logit")]
use clinfit_core::Groups;
use clinfit_core::{FitOptions, OptionName, Report, Result, Warning, WarningKind, message};
use clinfit_formula::ModelData;
#[cfg(feature = "logit")]
use clinfit_logit::Binary;

use super::subjects::VarianceOptions;

fn create_default_variance_options() -> VarianceOptions {
    VarianceOptions::new(&FitOptions::default(), true)
}

/// The outcome, and the number of trials in each row.
#[cfg(feature = "logit")]
pub(crate) fn build_binary_outcome(data: &mut ModelData) -> Result<(Binary, Vec<f64>)> {
    let (outcome, trials) = super::logit::build_binary_outcome(data)?;
    create_default_variance_options().resolve_subject_clusters(data, trials.as_deref())?;
    let trials = trials.unwrap_or_else(|| vec![1.0; outcome.row_count()]);
    Ok((outcome, trials))
}

#[cfg(feature = "logit")]
pub(crate) fn build_categorical_outcome(data: &mut ModelData) -> Result<Groups> {
    create_default_variance_options().resolve_subject_clusters(data, None)?;
    let outcome = data.categorical(false)?;
    data.add_warnings(outcome.warnings);
    Ok(outcome.groups)
}

#[cfg(feature = "survival")]
pub(crate) fn build_survival_outcome(
    data: &mut ModelData,
) -> Result<clinfit_survival::CompetingRisks> {
    super::competing::build_competing_outcome(data, create_default_variance_options())
}

/// Warns if `data` has start-stop rows but no subjects or clusters. `clause` starts the sentence.
pub(crate) fn warn_of_unnamed_subjects(data: &ModelData, clause: &str, report: &mut Report) {
    let has_units = data.id.is_some() || data.design.clusters().is_some();
    let has_late_start = |starts: &[f64]| starts.iter().any(|&start| start > 0.0);
    if !has_units
        && let Ok(response) = data.survival_with_causes()
        && response.start.as_deref().is_some_and(has_late_start)
    {
        let message = message!(
            "{clause} each start-stop row to be another subject. Name the subjects with {}.",
            OptionName::Id
        );
        report.warnings.push(Warning::new(WarningKind::Assumption, message));
    }
}
