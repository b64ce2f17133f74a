//! The functional form of each distribution, which fitting and prediction share.

use clinfit_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::{
    distribution::TimeDistribution,
    spline::{MAX_TIME_KNOTS, TimeSpline},
    standard::Standard,
};

/// The largest number of predictors of any form: the linear predictor and the ancillary ones.
pub(super) const MAX_PREDICTOR_COUNT: usize = MAX_TIME_KNOTS + 2;

/// The standardised time `z`, as a function of `y = log t` and the linear predictor `η`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum Form {
    /// `z = (y - η) / scale`. The scale is 1 unless `has_scale`.
    LocationScale { standard: Standard, has_scale: bool },
    /// `z = (y - η) / scale`, and `W` is log-gamma with shape `Q`.
    GeneralisedGamma,
    /// The generalised gamma with location `log(shape) - η`, and `scale = Q = 1 / √shape`.
    Gamma,
    /// `z = η + log((exp(shape · t) - 1) / shape)`, and `W` is extreme-value.
    Gompertz,
    /// `z = η + spline(y)`.
    Spline(TimeSpline),
}

impl Form {
    /// The form of `distribution`, which needs a valid `spline` if it is the spline model.
    pub(super) fn new(distribution: TimeDistribution, spline: Option<&TimeSpline>) -> Result<Self> {
        let create_scaled = |standard| Self::LocationScale { standard, has_scale: true };
        Ok(match distribution {
            TimeDistribution::Exponential => {
                Self::LocationScale { standard: Standard::ExtremeValue, has_scale: false }
            }
            TimeDistribution::Weibull => create_scaled(Standard::ExtremeValue),
            TimeDistribution::LogNormal => create_scaled(Standard::Normal),
            TimeDistribution::LogLogistic => create_scaled(Standard::Logistic),
            TimeDistribution::Gompertz => Self::Gompertz,
            TimeDistribution::Gamma => Self::Gamma,
            TimeDistribution::GeneralisedGamma => Self::GeneralisedGamma,
            TimeDistribution::Spline => Self::Spline(
                spline.filter(|spline| spline.is_valid()).ok_or_else(Error::damaged_model)?.clone(),
            ),
        })
    }

    /// The name of the intercept, then that of each ancillary parameter.
    pub(super) fn list_predictor_names(&self) -> Vec<String> {
        let ancillary_names: &[&str] = match self {
            Self::LocationScale { has_scale: false, .. } => &[],
            Self::LocationScale { has_scale: true, .. } => &["log(scale)"],
            Self::GeneralisedGamma => &["log(scale)", "Q"],
            Self::Gamma => &["log(shape)"],
            Self::Gompertz => &["shape"],
            Self::Spline(spline) => {
                return (0..spline.knots.len()).map(|index| format!("gamma{index}")).collect();
            }
        };
        ["(Intercept)"].iter().chain(ancillary_names).map(|&name| name.to_owned()).collect()
    }

    pub(super) fn count_predictors(&self) -> usize {
        self.list_predictor_names().len()
    }
}
