//! Readers of SAS data sets and SAS transport files.

mod frame_builder;
#[cfg(feature = "sas7bdat")]
pub(crate) mod sas7bdat;
mod variable;
#[cfg(feature = "xpt")]
pub(crate) mod xpt;
