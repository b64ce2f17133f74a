//! The steps that several procedures share.

#[cfg(feature = "survival")]
pub(crate) mod annotation;
pub(crate) mod effects;
pub(crate) mod fitting;
pub(crate) mod ignored_options;
pub(crate) mod penalised;
pub(crate) mod prediction;
