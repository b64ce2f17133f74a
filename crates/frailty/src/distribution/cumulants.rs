//! The cumulants through which a frailty distribution enters the Laplace-transform likelihood.

/// Below this argument, a Taylor series avoids cancellation in the gamma derivative.
const TAYLOR_SERIES_THRESHOLD: f64 = 1e-3;

/// A value with its derivative by the dependence parameter `theta`.
#[derive(Debug, Clone, Copy)]
pub(super) struct Differentiated {
    pub(super) value: f64,
    pub(super) derivative: f64,
}

/// The Laplace transform `L(s)`, and the cumulants `κ_j` of the frailty given survival to `s`.
///
/// In Hougaard's power variance family, `κ_(j+1) = κ_j · (j − index) · scale`. The index is 0 for
/// gamma, ½ for inverse Gaussian and `α` for positive stable.
#[derive(Debug, Clone, Copy)]
pub(super) struct Cumulants {
    /// `ln L(s)`.
    pub(super) log_transform: Differentiated,
    /// `κ_1`.
    pub(super) mean: f64,
    pub(super) scale: f64,
    /// The derivatives of `ln(mean)` and of `ln(scale)` by `theta`.
    pub(super) log_mean_derivative: f64,
    pub(super) log_scale_derivative: f64,
}

impl Cumulants {
    /// `L(s) = (1 + θs)^(−1/θ)`.
    pub(super) fn from_gamma(theta: f64, hazard: f64) -> Self {
        let x = theta * hazard;
        let mean = (1.0 + x).recip();
        let logarithm = x.ln_1p();
        let derivative = if x < TAYLOR_SERIES_THRESHOLD {
            hazard * hazard * (0.5 - x * (2.0 / 3.0 - x * (0.75 - 0.8 * x)))
        } else {
            (logarithm - x * mean) / (theta * theta)
        };
        Self {
            log_transform: Differentiated { value: -logarithm / theta, derivative },
            mean,
            scale: theta * mean,
            log_mean_derivative: -hazard * mean,
            log_scale_derivative: mean / theta,
        }
    }

    /// `L(s) = exp((1 − √(1 + 2θs)) / θ)`.
    pub(super) fn from_inverse_gaussian(theta: f64, hazard: f64) -> Self {
        let square = 1.0 + 2.0 * theta * hazard;
        let root = square.sqrt();
        let exponent = 2.0 * hazard / (1.0 + root);
        Self {
            log_transform: Differentiated {
                value: -exponent,
                derivative: 0.5 * exponent * exponent / root,
            },
            mean: root.recip(),
            scale: 2.0 * theta / square,
            log_mean_derivative: -hazard / square,
            log_scale_derivative: (theta * square).recip(),
        }
    }

    /// `L(s) = exp(−s^α)` with `α = 1 / (1 + θ)`, for `hazard > 0`.
    pub(super) fn from_positive_stable(theta: f64, hazard: f64) -> Self {
        let index = (1.0 + theta).recip();
        let log_hazard = hazard.ln();
        let power = (index * log_hazard).exp();
        Self {
            log_transform: Differentiated {
                value: -power,
                derivative: index * index * power * log_hazard,
            },
            mean: index * power / hazard,
            scale: hazard.recip(),
            log_mean_derivative: -index * (1.0 + index * log_hazard),
            log_scale_derivative: 0.0,
        }
    }
}
