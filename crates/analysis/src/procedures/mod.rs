//! One module for each procedure, with its request and the steps that run it.

#[cfg(feature = "frailty")]
pub(crate) mod bayes;
pub(crate) mod collapse;
#[cfg(feature = "survival")]
pub(crate) mod cox;
pub(crate) mod describe;
#[cfg(feature = "survival")]
pub(crate) mod fine_gray;
#[cfg(feature = "frailty")]
pub(crate) mod frailty;
#[cfg(feature = "survival")]
pub(crate) mod incidence;
#[cfg(feature = "survival")]
pub(crate) mod kaplan_meier;
#[cfg(feature = "logit")]
pub(crate) mod logistic;
#[cfg(feature = "logit")]
pub(crate) mod multinomial;
#[cfg(feature = "logit")]
pub(crate) mod ordinal;
#[cfg(feature = "survival")]
pub(crate) mod parametric;
#[cfg(any(feature = "logit", feature = "survival"))]
pub(crate) mod predict;
pub(crate) mod runner;
#[cfg(feature = "bayes")]
pub(crate) mod trial;
#[cfg(any(feature = "logit", feature = "survival"))]
pub(crate) mod validate;
