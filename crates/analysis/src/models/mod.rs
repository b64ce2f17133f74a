//! The implementations of [`FitFormula`](crate::FitFormula), which bind a formula to each model.

#[cfg(feature = "survival")]
mod competing;
mod figures;
#[cfg(feature = "frailty")]
mod frailty;
#[cfg(feature = "survival")]
pub(crate) mod interval;
#[cfg(feature = "logit")]
mod logit;
mod penalised;
pub(crate) mod scored_outcome;
mod special_terms;
mod subjects;
#[cfg(feature = "survival")]
pub(crate) mod survival;

#[cfg(feature = "frailty")]
pub use self::frailty::BayesWithProgress;
pub use self::penalised::PenalisedFormula;
pub(crate) use self::penalised::fit_penalised_data;
