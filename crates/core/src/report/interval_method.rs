//! The method behind a table's limits.

use serde::Serialize;

use crate::options::Limits;

/// How the limits in a table were computed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum IntervalMethod {
    /// From a standard error, perhaps on a transformed scale.
    Wald,
    /// From the profile likelihood.
    Profile,
    /// Wilson's score interval for a proportion.
    Wilson,
    /// The times at which a curve's limits cross a probability.
    InvertedBand,
    /// Quantiles of a posterior distribution.
    Credible,
}

impl From<Limits> for IntervalMethod {
    fn from(limits: Limits) -> Self {
        match limits {
            Limits::Wald => Self::Wald,
            Limits::Profile => Self::Profile,
        }
    }
}
