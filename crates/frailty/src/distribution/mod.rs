//! The frailty distributions.
//!
//! Each has one dependence parameter `theta ≥ 0`, which is 0 for no frailty. It is the variance
//! parameter, or `(1 − α) / α` for a positive-stable frailty of index `α`.

mod cumulants;
mod gamma;
mod group;
mod log_normal;
mod moments;
mod penalty;
mod quadrature;
mod sampling;

use std::f64::consts::PI;

use serde::{Deserialize, Serialize};

pub(crate) use self::group::{EventCounts, GroupIntegral, GroupLikelihood};
pub(crate) use self::sampling::{FrailtySampler, draw_log_gamma};
use self::{cumulants::Cumulants, penalty::Penalty};

/// The trapezoid rule for Kendall's tau: its step, and its number of steps on each side of 0.
const TAU_STEP: f64 = 0.2;
const TAU_STEP_COUNT: i32 = 500;

/// The distribution of the frailty that multiplies a group's hazard.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FrailtyDistribution {
    /// Gamma with mean 1. The variance parameter is that of the frailty.
    #[default]
    Gamma,
    /// Log-normal with log mean 0. The variance parameter is that of the log frailty.
    LogNormal,
    /// Inverse Gaussian with mean 1. The variance parameter is that of the frailty.
    #[serde(rename = "inverse-gaussian")]
    InverseGaussian,
    /// Positive stable, with Laplace transform `exp(−s^α)`. It has no mean or variance: its
    /// dependence parameter is `(1 − α) / α`.
    #[serde(rename = "positive-stable")]
    PositiveStable,
}

impl FrailtyDistribution {
    /// Every distribution.
    pub const ALL: [Self; 4] =
        [Self::Gamma, Self::LogNormal, Self::InverseGaussian, Self::PositiveStable];

    /// The name in options and results.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gamma => "gamma",
            Self::LogNormal => "lognormal",
            Self::InverseGaussian => "inverse-gaussian",
            Self::PositiveStable => "positive-stable",
        }
    }

    /// The phrase in the title of a report.
    pub(crate) fn describe_frailty(self) -> &'static str {
        match self {
            Self::Gamma => "gamma frailty",
            Self::LogNormal => "log-normal frailty",
            Self::InverseGaussian => "inverse-Gaussian frailty",
            Self::PositiveStable => "positive-stable frailty",
        }
    }

    /// The most events in a group of a marginal likelihood. The time of each evaluation is linear
    /// in them, but quadratic for a positive-stable frailty.
    pub(crate) fn max_event_count(self) -> f64 {
        match self {
            Self::Gamma | Self::LogNormal | Self::InverseGaussian => 1e6,
            Self::PositiveStable => 25_000.0,
        }
    }

    /// Whether the log frailty `w` has a penalty. Models that keep each group's `w` as a
    /// parameter must reject the other distributions.
    pub(crate) fn has_penalty(self) -> bool {
        match self {
            Self::Gamma | Self::LogNormal => true,
            Self::InverseGaussian | Self::PositiveStable => false,
        }
    }

    /// Requires [`has_penalty`](Self::has_penalty).
    #[inline(always)]
    pub(crate) fn compute_penalty(self, w: f64) -> Penalty {
        match self {
            Self::Gamma => gamma::compute_penalty(w),
            Self::LogNormal => log_normal::compute_penalty(w),
            Self::InverseGaussian | Self::PositiveStable => unreachable!("`has_penalty` is false"),
        }
    }

    /// The log normalising constant plus `ln √(2π)`, and its derivative in `log_sd`. Requires
    /// [`has_penalty`](Self::has_penalty).
    pub(crate) fn compute_log_constant(self, log_sd: f64) -> (f64, f64) {
        match self {
            Self::Gamma => gamma::compute_log_constant(log_sd),
            Self::LogNormal => log_normal::compute_log_constant(log_sd),
            Self::InverseGaussian | Self::PositiveStable => unreachable!("`has_penalty` is false"),
        }
    }

    /// The index `α` at the dependence parameter `theta`, if the frailty is positive stable.
    pub(crate) fn to_stable_index(self, theta: f64) -> Option<f64> {
        (self == Self::PositiveStable).then(|| (1.0 + theta).recip())
    }

    /// The approximate variance of the log frailty at the dependence parameter `theta`.
    pub(crate) fn to_log_frailty_variance(self, theta: f64) -> f64 {
        match self {
            Self::Gamma | Self::LogNormal => theta,
            Self::InverseGaussian => theta.ln_1p(),
            Self::PositiveStable => PI * PI / 6.0 * theta * (2.0 + theta),
        }
    }

    /// The inverse of [`to_log_frailty_variance`](Self::to_log_frailty_variance).
    pub(crate) fn to_dependence(self, log_frailty_variance: f64) -> f64 {
        match self {
            Self::Gamma | Self::LogNormal => log_frailty_variance,
            Self::InverseGaussian => log_frailty_variance.exp_m1(),
            Self::PositiveStable => (1.0 + 6.0 * log_frailty_variance / (PI * PI)).sqrt() - 1.0,
        }
    }

    /// Kendall's tau between two event times of one group, at the dependence parameter `theta`.
    pub(crate) fn compute_kendall_tau(self, theta: f64) -> f64 {
        match self {
            Self::Gamma => theta / (theta + 2.0),
            Self::PositiveStable => theta / (theta + 1.0),
            Self::LogNormal | Self::InverseGaussian if theta == 0.0 => 0.0,
            // `1 − 4 ∫ (s L'(s))² d ln s`.
            Self::LogNormal | Self::InverseGaussian => {
                let frailty = GroupLikelihood::new(self, theta, &EventCounts::new(&[1.0]));
                let terms = (-TAU_STEP_COUNT..=TAU_STEP_COUNT).map(|node| {
                    let log_hazard = f64::from(node) * TAU_STEP;
                    let integral = frailty.integrate_frailty(1.0, log_hazard.exp());
                    (2.0 * (log_hazard + integral.log_value)).exp()
                });
                1.0 - 4.0 * TAU_STEP * terms.sum::<f64>()
            }
        }
    }

    /// The survival averaged over the frailty, given the cumulative `hazard` at a frailty of 1.
    /// For a positive-stable frailty, `variance` is the dependence parameter `(1 − α) / α`.
    pub fn compute_marginal_survival(self, variance: f64, hazard: f64) -> f64 {
        if variance == 0.0 || hazard == f64::INFINITY {
            return (-hazard).exp();
        }
        match self {
            Self::Gamma => gamma::compute_marginal_survival(variance, hazard),
            Self::LogNormal => log_normal::compute_marginal_survival(variance, hazard),
            Self::InverseGaussian => {
                Cumulants::from_inverse_gaussian(variance, hazard).log_transform.value.exp()
            }
            Self::PositiveStable => (-hazard.powf((1.0 + variance).recip())).exp(),
        }
    }

    /// The derivative of the marginal survival by `hazard`. For a positive-stable frailty it is
    /// infinite at a `hazard` of 0, where 0 is returned because such a hazard has no gradient.
    pub(crate) fn differentiate_marginal_survival(self, variance: f64, hazard: f64) -> f64 {
        if hazard == f64::INFINITY {
            return 0.0;
        }
        match self {
            Self::Gamma => {
                -self.compute_marginal_survival(variance, hazard) / (1.0 + variance * hazard)
            }
            // Weighting the density by the frailty shifts the mean of `w` by `variance`.
            Self::LogNormal => {
                -(0.5 * variance).exp()
                    * self.compute_marginal_survival(variance, hazard * variance.exp())
            }
            Self::InverseGaussian => {
                -self.compute_marginal_survival(variance, hazard)
                    * Cumulants::from_inverse_gaussian(variance, hazard).mean
            }
            Self::PositiveStable if hazard == 0.0 => 0.0,
            Self::PositiveStable => {
                -self.compute_marginal_survival(variance, hazard)
                    * Cumulants::from_positive_stable(variance, hazard).mean
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use clinfit_core::distribution::LN_ROOT_TWO_PI;

    use super::*;

    /// The expectation of `integrand(w)`, by the rectangle rule.
    fn compute_expectation(
        distribution: FrailtyDistribution,
        sd: f64,
        integrand: fn(f64) -> f64,
    ) -> f64 {
        let (log_constant, _) = distribution.compute_log_constant(sd.ln());
        let compute_term = |node: i32| {
            let w = f64::from(node) * 0.01 * sd;
            let penalty = distribution.compute_penalty(w).value / (sd * sd);
            0.01 * sd * (log_constant - LN_ROOT_TWO_PI - penalty).exp() * integrand(w)
        };
        (-6000..2000).map(compute_term).sum()
    }

    #[test]
    fn inverse_gaussian_tau_matches_its_closed_form() {
        // `½ − 1/θ + 2/θ² · exp(2/θ) · E1(2/θ)` at θ = 2, where `e · E1(1)` is Gompertz's constant.
        let actual = FrailtyDistribution::InverseGaussian.compute_kendall_tau(2.0);
        assert!((actual - 0.5 * 0.596_347_362_323_194).abs() < 1e-10, "{actual}");
    }

    #[test]
    fn densities_integrate_to_one_and_give_the_marginal_survival() {
        for distribution in [FrailtyDistribution::Gamma, FrailtyDistribution::LogNormal] {
            for sd in [0.02, 0.099, 0.101, 0.5, 1.3_f64] {
                let total_mass = compute_expectation(distribution, sd, |_| 1.0);
                assert!((total_mass - 1.0).abs() < 1e-10, "{distribution:?} {sd}");
                let expected = compute_expectation(distribution, sd, |w| (-1.7 * w.exp()).exp());
                let actual = distribution.compute_marginal_survival(sd * sd, 1.7);
                assert!((actual - expected).abs() < 1e-10, "{distribution:?} {sd}");
            }
        }
    }
}
