//! Survival averaged over the frailty, for every draw of its dispersion.

use clinfit_core::{
    kernel::{exp, sum, sum_pairwise_terms},
    vectorised,
};
use serde::{Deserialize, Serialize};

use crate::distribution::FrailtyDistribution;

/// The normal deviates of the quadrature lie within this bound, which omits a probability of 4e-8.
const MAX_DEVIATE: f64 = 5.5;

/// The thinned draws of the frailty's parameters.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct FrailtyDraws {
    pub(super) distribution: FrailtyDistribution,
    /// The standard deviation, or the index of a stable frailty.
    #[serde(rename = "sd")]
    pub(super) dispersions: Vec<f64>,
    /// The label of each group. It is empty in a pooled predictor.
    pub(super) groups: Vec<String>,
    /// The draws of each group's log frailty.
    pub(super) log_frailties: Vec<Vec<f64>>,
}

/// The trapezoid rule for a log-normal frailty, to about 1e-6, far below the Monte Carlo error.
pub(super) struct Quadrature {
    frailties: Vec<f64>,
    weights: Vec<f64>,
}

impl Quadrature {
    fn new(sd: f64) -> Self {
        let step = (0.6 / sd).clamp(0.01, 0.7);
        let last_node = (MAX_DEVIATE / step).ceil() as i32;
        let deviates = (-last_node..=last_node).map(|node| f64::from(node) * step);
        let densities = Vec::from_iter(deviates.clone().map(|z| (-0.5 * z * z).exp()));
        let total = sum(&densities);
        Self {
            frailties: deviates.map(|z| (sd * z).min(700.0).exp()).collect(),
            weights: densities.iter().map(|density| density / total).collect(),
        }
    }

    #[inline(always)]
    fn compute_survival(&self, hazard: f64) -> f64 {
        let survival = sum_pairwise_terms(
            &self.frailties,
            &self.weights,
            #[inline(always)]
            |frailty, weight| weight * exp((-hazard * frailty).max(-700.0)),
        );
        if hazard == 0.0 { 1.0 } else { survival.min(1.0) }
    }
}

/// The map from each draw's cumulative hazard at a frailty of 1 to its survival in a new group.
pub(super) enum MarginalSurvival {
    NoFrailty,
    /// A distribution, with the draws of its dependence parameter.
    ClosedForm(FrailtyDistribution, Vec<f64>),
    LogNormal(Vec<Quadrature>),
}

impl MarginalSurvival {
    pub(super) fn new(frailty: Option<&FrailtyDraws>) -> Self {
        let Some(frailty) = frailty else { return Self::NoFrailty };
        let draws = frailty.dispersions.iter().copied();
        let thetas = match frailty.distribution {
            FrailtyDistribution::Gamma | FrailtyDistribution::InverseGaussian => {
                draws.map(|sd| sd * sd).collect()
            }
            FrailtyDistribution::PositiveStable => {
                draws.map(|index| (1.0 - index) / index).collect()
            }
            FrailtyDistribution::LogNormal => {
                return Self::LogNormal(draws.map(Quadrature::new).collect());
            }
        };
        Self::ClosedForm(frailty.distribution, thetas)
    }

    pub(super) fn compute_draws(&self, hazards: &[f64]) -> Vec<f64> {
        match self {
            Self::NoFrailty => hazards.iter().map(|hazard| (-hazard).exp()).collect(),
            Self::ClosedForm(distribution, thetas) => (thetas.iter().zip(hazards))
                .map(|(&theta, &hazard)| distribution.compute_marginal_survival(theta, hazard))
                .collect(),
            Self::LogNormal(rules) => {
                let mut draws = hazards.to_vec();
                vectorised!(for (draw, rule) in draws.iter_mut().zip(rules) {
                    *draw = rule.compute_survival(*draw);
                });
                draws
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn coarse_quadrature_matches_fine_quadrature() {
        for sd in [0.01, 0.5, 0.86, 2.0, 6.0_f64] {
            for hazard in [0.0, 0.01, 1.0, 30.0] {
                let expected =
                    FrailtyDistribution::LogNormal.compute_marginal_survival(sd * sd, hazard);
                let actual = Quadrature::new(sd).compute_survival(hazard);
                assert!((actual - expected).abs() < 1e-5, "{sd} {hazard}: {actual} {expected}");
            }
        }
    }
}
