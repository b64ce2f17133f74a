//! Link functions, as the distributions of a latent variable.

use std::f64::consts::{EULER_GAMMA, PI};

use clinfit_core::{
    distribution::{normal_cdf, normal_ln_sf_and_hazard, normal_pdf, normal_quantile, normal_sf},
    kernel::{BLOCK_SIZE, correct_ln_1p, exp, exp_in_place, exp_m1, ln, ln_in_place},
};
use serde::{Deserialize, Serialize};

/// The function that maps a probability to a linear predictor.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Link {
    /// Log odds: the latent variable is logistic.
    #[default]
    Logit,
    /// The latent variable is normal.
    Probit,
    /// `log(-log(1 - p))`: the latent variable has the extreme-value distribution.
    Cloglog,
    /// Log risk, for binary outcomes: the coefficients are log risk ratios.
    Log,
    /// The risk itself, for binary outcomes: the coefficients are risk differences.
    Identity,
}

/// The information matrix from which standard errors are computed. For a binary or multinomial
/// model with the logit link, the two are equal.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Information {
    /// The negative Hessian of the log-likelihood.
    #[default]
    Observed,
    /// The expectation of the negative Hessian, as in Fisher scoring.
    Expected,
}

impl Information {
    /// The name in options and results.
    pub fn name(self) -> &'static str {
        if self == Self::Observed { "observed" } else { "expected" }
    }
}

/// The first four moments of a latent distribution.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Moments {
    /// The mean.
    pub mean: f64,
    /// The standard deviation.
    pub sd: f64,
    /// The skewness.
    pub skewness: f64,
    /// The kurtosis minus 3.
    pub excess_kurtosis: f64,
}

/// The latent distribution evaluated at one linear predictor.
pub(crate) struct DistributionValues {
    pub(crate) cdf: f64,
    /// The survival function `1 - cdf`, computed without cancellation.
    pub(crate) sf: f64,
    pub(crate) density: f64,
    /// The derivative of the log density.
    pub(crate) log_density_slope: f64,
}

/// The exponential and the logarithm of the logit link. The other links ignore them.
#[derive(Clone, Copy)]
pub(crate) struct TailOdds {
    /// The odds of the less likely outcome, which are at most 1 and so cannot overflow.
    odds: f64,
    /// `ln(1 + odds)`, with the rounding error of that sum.
    ln_total: f64,
}

impl TailOdds {
    #[inline(always)]
    fn new(eta: f64) -> Self {
        let odds = exp(-eta.abs());
        Self { odds, ln_total: ln(1.0 + odds) }
    }
}

/// The [`TailOdds`] of a block of rows.
pub(crate) struct TailOddsBlock {
    pub(crate) odds: [f64; BLOCK_SIZE],
    ln_totals: [f64; BLOCK_SIZE],
}

impl TailOddsBlock {
    #[inline(always)]
    pub(crate) fn iter_rows(&self) -> impl Iterator<Item = TailOdds> {
        self.odds.iter().zip(&self.ln_totals).map(|(&odds, &ln_total)| TailOdds { odds, ln_total })
    }
}

/// The log probability of one outcome of a trial, and its derivatives with respect to `eta`.
pub(crate) struct LogProbability {
    pub(crate) value: f64,
    /// The absolute value of the first derivative.
    pub(crate) rate: f64,
    /// The negative second derivative.
    pub(crate) curvature: f64,
}

impl LogProbability {
    /// The terms of a `probability` whose slope by `eta` is 1 or -1. They are NaN unless it is positive.
    #[inline(always)]
    fn from_linear(probability: f64) -> Self {
        let is_positive = probability > 0.0;
        let rate = if is_positive { probability.recip() } else { f64::NAN };
        Self {
            value: if is_positive { ln(probability) } else { f64::NAN },
            rate,
            curvature: rate * rate,
        }
    }

    /// These terms, or 0 if `count` is 0, so that an outcome that did not occur may be impossible.
    #[inline(always)]
    fn mask_unobserved(&self, count: f64) -> Self {
        let mask = |term: f64| if count > 0.0 { term } else { 0.0 };
        Self { value: mask(self.value), rate: mask(self.rate), curvature: mask(self.curvature) }
    }
}

/// The log probabilities of an event and of a failure. Unless the link is bounded, they are finite in
/// both tails of `eta`.
pub(crate) struct TailTerms {
    pub(crate) event: LogProbability,
    pub(crate) failure: LogProbability,
}

/// One row's contribution to the log-likelihood and its derivatives with respect to `eta`.
pub(crate) struct BinomialTerms {
    pub(crate) log_likelihood: f64,
    pub(crate) score: f64,
    pub(crate) information: f64,
}

impl TailTerms {
    /// The terms of a row with `event_count` events and `failure_count` failures.
    #[inline(always)]
    pub(crate) fn compute_binomial_terms(
        &self,
        event_count: f64,
        failure_count: f64,
        information_kind: Information,
    ) -> BinomialTerms {
        let Self { event, failure } = self;
        let observed = event_count * event.curvature + failure_count * failure.curvature;
        let expected = (event_count + failure_count) * event.rate * failure.rate;
        BinomialTerms {
            log_likelihood: event_count * event.value + failure_count * failure.value,
            score: event_count * event.rate - failure_count * failure.rate,
            information: if information_kind == Information::Observed {
                observed
            } else {
                expected
            },
        }
    }
}

/// Runs `$body` vectorised, with `$link` bound to a constant, so that its loops do not branch on
/// the link.
macro_rules! specialise_link {
    ($link:ident = $value:expr, $body:expr) => {
        match $value {
            Link::Logit => specialise_link!(@ $link, Link::Logit, $body),
            Link::Probit => specialise_link!(@ $link, Link::Probit, $body),
            Link::Cloglog => specialise_link!(@ $link, Link::Cloglog, $body),
            Link::Log => specialise_link!(@ $link, Link::Log, $body),
            Link::Identity => specialise_link!(@ $link, Link::Identity, $body),
        }
    };
    (@ $link:ident, $constant:expr, $body:expr) => {
        clinfit_core::vectorised!({
            let $link = $constant;
            $body
        })
    };
}
pub(crate) use specialise_link;

/// The bound on `|eta|` under the cloglog link, which keeps products of `exp(eta)` finite.
const MAX_CLOGLOG_ETA: f64 = 300.0;

impl Link {
    /// The name in options and results.
    pub fn name(self) -> &'static str {
        match self {
            Self::Logit => "logit",
            Self::Probit => "probit",
            Self::Cloglog => "cloglog",
            Self::Log => "log",
            Self::Identity => "identity",
        }
    }

    /// Whether only a part of the real line maps to probabilities: the log and identity links.
    pub fn is_bounded(self) -> bool {
        matches!(self, Self::Log | Self::Identity)
    }

    /// The latent distribution function: the probability at the linear predictor `eta`. For a
    /// [bounded](Self::is_bounded) link it is the inverse link, which can be outside `[0, 1]`.
    pub fn cdf(self, eta: f64) -> f64 {
        self.evaluate_distribution(eta).cdf
    }

    /// The latent density at `eta`.
    pub fn density(self, eta: f64) -> f64 {
        self.evaluate_distribution(eta).density
    }

    /// The link function: the linear predictor at the probability `p`. It is NaN outside `[0, 1]`.
    pub fn quantile(self, p: f64) -> f64 {
        match self {
            Self::Logit => (p / (1.0 - p)).ln(),
            Self::Probit => normal_quantile(p),
            Self::Cloglog => (-(-p).ln_1p()).ln(),
            Self::Log | Self::Identity if !(0.0..=1.0).contains(&p) => f64::NAN,
            Self::Log => p.ln(),
            Self::Identity => p,
        }
    }

    /// The moments of the latent distribution.
    pub fn moments(self) -> Moments {
        const APERY: f64 = 1.202_056_903_159_594_2;
        let (mean, sd, skewness, excess_kurtosis) = match self {
            Self::Logit => (0.0, PI / 3f64.sqrt(), 0.0, 1.2),
            Self::Probit => (0.0, 1.0, 0.0, 0.0),
            Self::Cloglog => {
                (-EULER_GAMMA, PI / 6f64.sqrt(), -12.0 * 6f64.sqrt() * APERY / PI.powi(3), 2.4)
            }
            Self::Log => (-1.0, 1.0, -2.0, 6.0),
            Self::Identity => (0.5, 12f64.sqrt().recip(), 0.0, -1.2),
        };
        Moments { mean, sd, skewness, excess_kurtosis }
    }

    #[inline(always)]
    pub(crate) fn evaluate_distribution(self, eta: f64) -> DistributionValues {
        self.complete_distribution(eta, TailOdds::new(eta).odds)
    }

    /// The odds of each of `eta`, with their logarithms if `needs_logarithms`. Loops that each have one
    /// exponential or logarithm take half as long as a loop with both.
    #[inline(always)]
    pub(crate) fn prepare_block(self, eta: &[f64], needs_logarithms: bool) -> TailOddsBlock {
        let mut block = TailOddsBlock { odds: [0.0; BLOCK_SIZE], ln_totals: [0.0; BLOCK_SIZE] };
        if self == Self::Logit {
            for (odds, eta) in block.odds.iter_mut().zip(eta) {
                *odds = -eta.abs();
            }
            exp_in_place(&mut block.odds[..eta.len()]);
            if needs_logarithms {
                for (total, odds) in block.ln_totals.iter_mut().zip(&block.odds) {
                    *total = 1.0 + odds;
                }
                ln_in_place(&mut block.ln_totals[..eta.len()]);
            }
        }
        block
    }

    /// As [`evaluate_distribution`](Self::evaluate_distribution), given [`TailOdds::odds`].
    #[inline(always)]
    pub(crate) fn complete_distribution(self, eta: f64, odds: f64) -> DistributionValues {
        match self {
            Self::Logit => {
                let larger_tail = 1.0 / (1.0 + odds);
                let smaller_tail = odds * larger_tail;
                let (cdf, sf) = if eta > 0.0 {
                    (larger_tail, smaller_tail)
                } else {
                    (smaller_tail, larger_tail)
                };
                DistributionValues { cdf, sf, density: cdf * sf, log_density_slope: sf - cdf }
            }
            Self::Probit => DistributionValues {
                cdf: normal_cdf(eta),
                sf: normal_sf(eta),
                density: normal_pdf(eta),
                log_density_slope: -eta,
            },
            Self::Cloglog => {
                let hazard = exp(eta.min(MAX_CLOGLOG_ETA));
                DistributionValues {
                    cdf: -exp_m1(-hazard),
                    sf: exp(-hazard),
                    density: hazard * exp(-hazard),
                    log_density_slope: 1.0 - hazard,
                }
            }
            Self::Log => DistributionValues {
                cdf: exp(eta),
                sf: -exp_m1(eta),
                density: exp(eta),
                log_density_slope: 1.0,
            },
            Self::Identity => {
                DistributionValues { cdf: eta, sf: 1.0 - eta, density: 1.0, log_density_slope: 0.0 }
            }
        }
    }

    /// The terms of a row at `eta`. With the observed information, they are finite wherever its observed
    /// outcomes are possible, even if the risk is outside `(0, 1)`.
    #[inline(always)]
    pub(crate) fn compute_row_terms(
        self,
        eta: f64,
        odds: TailOdds,
        event_count: f64,
        failure_count: f64,
        information_kind: Information,
    ) -> BinomialTerms {
        let mut terms = self.complete_tail_terms(eta, odds);
        if self.is_bounded() && information_kind == Information::Observed {
            terms = TailTerms {
                event: terms.event.mask_unobserved(event_count),
                failure: terms.failure.mask_unobserved(failure_count),
            };
        }
        terms.compute_binomial_terms(event_count, failure_count, information_kind)
    }

    #[inline(always)]
    pub(crate) fn compute_tail_terms(self, eta: f64) -> TailTerms {
        self.complete_tail_terms(eta, TailOdds::new(eta))
    }

    #[inline(always)]
    fn complete_tail_terms(self, eta: f64, TailOdds { odds, ln_total }: TailOdds) -> TailTerms {
        match self {
            Self::Logit => {
                let DistributionValues { cdf, sf, density, .. } =
                    self.complete_distribution(eta, odds);
                let log_normaliser = correct_ln_1p(odds, ln_total);
                TailTerms {
                    event: LogProbability {
                        value: eta.min(0.0) - log_normaliser,
                        rate: sf,
                        curvature: density,
                    },
                    failure: LogProbability {
                        value: -eta.max(0.0) - log_normaliser,
                        rate: cdf,
                        curvature: density,
                    },
                }
            }
            Self::Probit => {
                let (log_cdf, event_rate) = normal_ln_sf_and_hazard(-eta);
                let (log_sf, failure_rate) = normal_ln_sf_and_hazard(eta);
                TailTerms {
                    event: LogProbability {
                        value: log_cdf,
                        rate: event_rate,
                        curvature: event_rate * (event_rate + eta),
                    },
                    failure: LogProbability {
                        value: log_sf,
                        rate: failure_rate,
                        curvature: failure_rate * (failure_rate - eta),
                    },
                }
            }
            Self::Cloglog => {
                let clamped_eta = eta.clamp(-MAX_CLOGLOG_ETA, MAX_CLOGLOG_ETA);
                let distribution = self.evaluate_distribution(clamped_eta);
                let hazard = exp(clamped_eta);
                let rate = distribution.density / distribution.cdf;
                TailTerms {
                    event: LogProbability {
                        value: ln(distribution.cdf) + (eta - clamped_eta).min(0.0),
                        rate,
                        curvature: rate * (rate - distribution.log_density_slope),
                    },
                    failure: LogProbability { value: -hazard, rate: hazard, curvature: hazard },
                }
            }
            Self::Log => {
                let failure = LogProbability::from_linear(-exp_m1(eta));
                let odds = exp(eta) * failure.rate;
                TailTerms {
                    event: LogProbability { value: eta, rate: 1.0, curvature: 0.0 },
                    failure: LogProbability {
                        rate: odds,
                        curvature: odds * failure.rate,
                        ..failure
                    },
                }
            }
            Self::Identity => TailTerms {
                event: LogProbability::from_linear(eta),
                failure: LogProbability::from_linear(1.0 - eta),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn moments_match_numerical_integration() {
        for link in [Link::Logit, Link::Probit, Link::Cloglog] {
            let Moments { mean, sd, skewness, excess_kurtosis } = link.moments();
            let grid = (-1200..1200).map(|k| f64::from(k) * 0.05);
            let integrate_moment = |power: i32| {
                grid.clone()
                    .map(|x| ((x - mean) / sd).powi(power) * link.density(x) * 0.05)
                    .sum::<f64>()
            };
            for (power, expected) in
                [(0, 1.0), (1, 0.0), (2, 1.0), (3, skewness), (4, excess_kurtosis + 3.0)]
            {
                assert!(
                    (integrate_moment(power) - expected).abs() < 1e-12,
                    "{link:?}, moment {power}"
                );
            }
            assert!((link.cdf(link.quantile(0.3)) - 0.3).abs() < 1e-15);
        }
    }
}
