//! The condition under which a model's estimates disclose no single patient.

use crate::{
    error::{Error, Result},
    message,
    number_format::format_count,
    option_hint::OptionName,
};

/// The fewest patients with an outcome for which a model with covariates can be shared.
pub const MIN_SHAREABLE_COUNT: f64 = 2.0;

/// Rejects sharing a model with covariates if only `count` patients have the outcome `outcome_name`.
/// The score equations make the mean of their covariates a function of the estimates.
///
/// # Errors
/// If `count` is below [`MIN_SHAREABLE_COUNT`].
#[doc(hidden)]
pub fn check_shareable_count(outcome_name: &str, count: f64) -> Result<()> {
    if count >= MIN_SHAREABLE_COUNT {
        return Ok(());
    }
    let patients = format_count(count, "patient", "patients");
    Err(Error::data(format!(
        "the estimates would disclose the covariates of the {patients} with {outcome_name}"
    ))
    .remedy(message!(
        "Merge that outcome with another, or use {} and treat the file as patient data",
        OptionName::SaveExact
    )))
}
