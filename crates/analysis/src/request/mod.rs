//! The parts of a request that several procedures share.

pub(crate) mod choice;
pub(crate) mod data;
#[cfg(any(feature = "logit", feature = "survival"))]
pub(crate) mod effects;
pub(crate) mod figure;
#[cfg(any(feature = "logit", feature = "survival"))]
pub(crate) mod imputation;
pub(crate) mod output;
#[cfg(any(feature = "logit", feature = "survival"))]
pub(crate) mod penalty;
#[cfg(any(feature = "logit", feature = "survival"))]
pub(crate) mod prediction;
#[cfg(any(feature = "logit", feature = "survival"))]
pub(crate) mod regression;
#[cfg(any(feature = "logit", feature = "survival"))]
pub(crate) mod validation;
