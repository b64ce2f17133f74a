//! The distributions of time that a user can choose.

use serde::{Deserialize, Serialize};

/// The distribution of time in a parametric model. `η` is the linear predictor with its intercept.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TimeDistribution {
    /// A constant hazard.
    Exponential,
    /// A hazard that is a power of time.
    #[default]
    Weibull,
    /// Log time is normal.
    LogNormal,
    /// Log time is logistic.
    LogLogistic,
    /// The hazard `exp(η + shape · t)`. With a negative shape, survival never reaches 0.
    Gompertz,
    /// The gamma distribution with rate `exp(η)`.
    Gamma,
    /// Prentice's generalised gamma: Weibull if its shape `Q` is 1, and log-normal if it is 0.
    #[serde(rename = "gengamma")]
    GeneralisedGamma,
    /// Royston and Parmar's model: a [`SplineScale`] of survival is `η` plus a natural cubic spline
    /// of log time.
    Spline,
}

impl TimeDistribution {
    /// Every distribution.
    pub const ALL: &[Self] = &[
        Self::Exponential,
        Self::Weibull,
        Self::LogNormal,
        Self::LogLogistic,
        Self::Gompertz,
        Self::Gamma,
        Self::GeneralisedGamma,
        Self::Spline,
    ];

    /// The identifier in options and in a report's settings.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Exponential => "exponential",
            Self::Weibull => "weibull",
            Self::LogNormal => "lognormal",
            Self::LogLogistic => "loglogistic",
            Self::Gompertz => "gompertz",
            Self::Gamma => "gamma",
            Self::GeneralisedGamma => "gengamma",
            Self::Spline => "spline",
        }
    }

    /// The name for a report.
    pub fn display_name(self) -> &'static str {
        match self {
            Self::Exponential => "Exponential",
            Self::Weibull => "Weibull",
            Self::LogNormal => "Log-normal",
            Self::LogLogistic => "Log-logistic",
            Self::Gompertz => "Gompertz",
            Self::Gamma => "Gamma",
            Self::GeneralisedGamma => "Generalised gamma",
            Self::Spline => "Royston-Parmar spline",
        }
    }
}

/// The transformation of survival `S` that a spline model makes linear in its covariates.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SplineScale {
    /// `log(-log S)`: proportional hazards, which extends the Weibull model.
    #[default]
    Hazard,
    /// `log(1/S - 1)`: proportional odds, which extends the log-logistic model.
    Odds,
    /// `-Φ⁻¹(S)`, which extends the log-normal model.
    Normal,
}

impl SplineScale {
    /// Every scale.
    pub const ALL: &[Self] = &[Self::Hazard, Self::Odds, Self::Normal];

    /// The identifier in options and in a report's settings.
    pub fn name(self) -> &'static str {
        match self {
            Self::Hazard => "hazard",
            Self::Odds => "odds",
            Self::Normal => "normal",
        }
    }
}
