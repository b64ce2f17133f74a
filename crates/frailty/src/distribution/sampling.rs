//! Exact draws of a group's log frailty, given its events and its cumulative hazard.
//!
//! In the power variance family, the frailty of a group with `d` events is that of a group with
//! none, plus a gamma variable of shape `d (1 − index) + j · index`. The probability of `j` is
//! proportional to the term of that degree in the moment `M_d`.

use std::f64::consts::PI;

use clinfit_bayes::{ChainRng, rand::RngExt};
use rand_distr::{Exp1, Gamma, InverseGaussian, Open01};

use super::{FrailtyDistribution, cumulants::Cumulants, moments::CoefficientRow};
use crate::unimodal::{DensityGrid, NodeBlock, UnimodalDensity};

/// A stable frailty that would need more terms has a relative SD of about 0.001, and is replaced by
/// its mean. No posterior reaches this, but a chain without warm-up can.
const MAX_STABLE_TERM_COUNT: f64 = 1e6;

/// The logarithm of a gamma variable of scale 1, which does not underflow at a small `shape`.
pub(crate) fn draw_log_gamma(shape: f64, rng: &mut ChainRng) -> f64 {
    let Ok(gamma) = Gamma::new(shape + 1.0, 1.0) else { return f64::NAN };
    rng.sample(gamma).ln() - rng.sample::<f64, _>(Exp1) / shape
}

fn add_logarithms(a: f64, b: f64) -> f64 {
    a.max(b) + (-(a - b).abs()).exp().ln_1p()
}

/// The sampler at one value of the dependence parameter `theta`.
pub(crate) struct FrailtySampler {
    distribution: FrailtyDistribution,
    theta: f64,
    /// 1 minus the index in the power variance family.
    complement: f64,
    /// The distinct event counts in ascending order, with their coefficients if they are needed.
    event_counts: Vec<usize>,
    rows: Vec<CoefficientRow>,
    grid: DensityGrid,
}

impl FrailtySampler {
    /// Prepares for groups whose number of events is one of `event_counts`.
    pub(crate) fn new(distribution: FrailtyDistribution, theta: f64, event_counts: &[f64]) -> Self {
        let mut event_counts = Vec::from_iter(event_counts.iter().map(|&count| count as usize));
        event_counts.sort_unstable();
        event_counts.dedup();
        let complement = match distribution {
            FrailtyDistribution::Gamma | FrailtyDistribution::LogNormal => None,
            FrailtyDistribution::InverseGaussian => Some(0.5),
            FrailtyDistribution::PositiveStable => Some(theta / (1.0 + theta)),
        };
        let rows = complement
            .map_or_else(Vec::new, |value| CoefficientRow::compute_rows(value, &event_counts));
        let complement = complement.unwrap_or(1.0);
        Self { distribution, theta, complement, event_counts, rows, grid: DensityGrid::default() }
    }

    /// A draw for a group with `event_count` events and a summed cumulative `hazard`.
    pub(crate) fn draw_log_frailty(
        &mut self,
        event_count: f64,
        hazard: f64,
        rng: &mut ChainRng,
    ) -> f64 {
        let theta = self.theta;
        let (log_survivor_frailty, cumulants) = match self.distribution {
            FrailtyDistribution::Gamma => {
                let precision = theta.recip();
                return draw_log_gamma(precision + event_count, rng) - (precision + hazard).ln();
            }
            FrailtyDistribution::LogNormal => {
                let density = LogNormalPosterior { variance: theta, event_count, hazard };
                return self.grid.draw_sample(&density, rng);
            }
            FrailtyDistribution::InverseGaussian => {
                let cumulants = Cumulants::from_inverse_gaussian(theta, hazard);
                let law = InverseGaussian::new(cumulants.mean, theta.recip());
                (law.map_or(f64::NAN, |law| rng.sample(law).ln()), cumulants)
            }
            FrailtyDistribution::PositiveStable => (
                draw_tilted_stable(self.complement, hazard, rng),
                Cumulants::from_positive_stable(theta, hazard),
            ),
        };
        if event_count == 0.0 {
            return log_survivor_frailty;
        }
        let row =
            &self.rows[self.event_counts.partition_point(|&count| count < event_count as usize)];
        let degree = draw_degree(row, cumulants.scale / cumulants.mean, rng);
        let shape = event_count * self.complement + (1.0 - self.complement) * degree;
        add_logarithms(log_survivor_frailty, draw_log_gamma(shape, rng) + cumulants.scale.ln())
    }
}

/// A degree whose probability is proportional to its term at `x`, by the Gumbel-max method.
fn draw_degree(row: &CoefficientRow, x: f64, rng: &mut ChainRng) -> f64 {
    let mut log_term = 0.0;
    let mut max_score = -rng.sample::<f64, _>(Exp1).ln();
    let mut selected_degree = 0;
    for (degree, ratio) in (1_u32..).zip(&row.ratios) {
        log_term += (ratio * x).ln();
        let score = log_term - rng.sample::<f64, _>(Exp1).ln();
        if score > max_score {
            max_score = score;
            selected_degree = degree;
        }
    }
    f64::from(selected_degree)
}

/// The logarithm of a stable variable of index `1 − complement`, by Kanter's representation.
fn draw_log_stable(complement: f64, rng: &mut ChainRng) -> f64 {
    let index = 1.0 - complement;
    let angle = PI * rng.sample::<f64, _>(Open01);
    let ratio = (complement * angle).sin() / rng.sample::<f64, _>(Exp1);
    (index * angle).sin().ln() + (complement * ratio.ln() - angle.sin().ln()) / index
}

/// The logarithm of a stable frailty given survival of `hazard`. It is a sum of `hazard^index`
/// independent terms, each of which rejection sampling accepts with probability at least `1 / e`.
fn draw_tilted_stable(complement: f64, hazard: f64, rng: &mut ChainRng) -> f64 {
    let index = 1.0 - complement;
    let term_count = hazard.powf(index).ceil();
    if term_count > MAX_STABLE_TERM_COUNT || !(index > 0.0 && complement > 0.0 && hazard >= 0.0) {
        return index.ln() - complement * hazard.ln();
    }
    let term_count = term_count.max(1.0);
    let draw_term = |_| loop {
        let log_term = draw_log_stable(complement, rng) - term_count.ln() / index;
        if (log_term + hazard.ln()).exp() < rng.sample(Exp1) {
            break log_term;
        }
    };
    (0..term_count as u32).map(draw_term).fold(f64::NEG_INFINITY, add_logarithms)
}

/// The density of a normal log frailty, given the group's data.
struct LogNormalPosterior {
    variance: f64,
    event_count: f64,
    hazard: f64,
}

impl UnimodalDensity for LogNormalPosterior {
    /// Rejection sampling is exact at any step.
    const MAX_STEP: f64 = f64::INFINITY;

    fn bracket_mode(&self) -> (f64, f64) {
        let Self { variance, event_count, hazard } = *self;
        let high = (variance * event_count).min((event_count / hazard).ln().max(0.0));
        (-(variance * hazard).ln_1p(), high)
    }

    fn compute_derivatives(&self, w: f64) -> (f64, f64) {
        let expected = self.hazard * w.exp();
        (self.event_count - expected - w / self.variance, expected + self.variance.recip())
    }

    fn compute_log_densities(&self, nodes: &NodeBlock) -> NodeBlock {
        let log_hazard = self.hazard.ln();
        nodes.map(|w| self.event_count * w - (w + log_hazard).exp() - 0.5 * w * w / self.variance)
    }
}

#[cfg(test)]
mod tests {
    use clinfit_testing::{assert_close_absolute, create_rng};

    use super::*;
    use crate::distribution::{EventCounts, GroupLikelihood};

    #[test]
    fn draws_have_the_laplace_transform_of_the_posterior() {
        const DRAW_COUNT: u32 = 4000;
        let mut rng = create_rng(1);
        for distribution in FrailtyDistribution::ALL {
            for (theta, event_count, hazard) in
                [(0.7, 0.0, 2.0), (2.0, 1.0, 0.1), (0.3, 6.0, 3.0), (0.5, 60.0, 40.0)]
            {
                let counts = EventCounts::new(&[event_count]);
                let likelihood = GroupLikelihood::new(distribution, theta, &counts);
                let integral = likelihood.integrate_frailty(event_count, hazard);
                let mut sampler = FrailtySampler::new(distribution, theta, &[event_count]);
                let draws = Vec::from_iter(
                    (0..DRAW_COUNT)
                        .map(|_| sampler.draw_log_frailty(event_count, hazard, &mut rng)),
                );
                let compute_transform = |argument: f64| {
                    let shifted = likelihood.integrate_frailty(event_count, hazard + argument);
                    (shifted.log_value - integral.log_value).exp()
                };
                for argument in [0.5, 3.0].map(|factor| factor / integral.frailty_mean) {
                    let expected = compute_transform(argument);
                    let variance = compute_transform(2.0 * argument) - expected * expected;
                    let total: f64 = draws.iter().map(|w| (-argument * w.exp()).exp()).sum();
                    let count = f64::from(DRAW_COUNT);
                    assert_close_absolute(total / count, expected, 4.0 * (variance / count).sqrt());
                }
            }
        }
    }
}
