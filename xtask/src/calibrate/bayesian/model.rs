//! The calibrated models, and parameters drawn from their priors.

use std::f64::consts::PI;

use clinfit::{
    bayes::{ChainRng, Prior, PriorFamily, rand::RngExt},
    frailty::{BaselineModel, Bayes, FrailtyDistribution, Sampler, Truncation},
};

use crate::Result;

pub(super) const GROUP_COUNT: usize = 6;
pub(super) const ROW_COUNT: usize = 30;
/// The start time of each piece of the piecewise baseline.
pub(super) const PIECE_STARTS: [f64; 3] = [0.0, 0.15, 0.5];
/// The parameters of the gamma process.
pub(super) const PROCESS_WEIGHT: f64 = 8.0;
pub(super) const PROCESS_RATE: f64 = 0.2;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Baseline {
    Partial,
    Weibull,
    Piecewise,
    GammaProcess,
}

impl Baseline {
    pub(super) const ALL: [Self; 4] =
        [Self::Partial, Self::Weibull, Self::Piecewise, Self::GammaProcess];

    pub(super) fn is_parametric(self) -> bool {
        matches!(self, Self::Weibull | Self::Piecewise)
    }

    fn to_options(self) -> Bayes {
        match self {
            Self::Partial => Bayes::new(),
            Self::Weibull => Bayes::new().baseline(BaselineModel::Weibull),
            Self::Piecewise => Bayes::new().cut_points(PIECE_STARTS[1..].iter().copied()),
            Self::GammaProcess => Bayes::new().baseline(BaselineModel::GammaProcess),
        }
    }
}

/// A posterior, and the sampler that draws from it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Model {
    pub(super) baseline: Baseline,
    pub(super) frailty: Option<FrailtyDistribution>,
    /// Whether a group is observed only if all its rows survive to their entry times.
    pub(super) is_truncated: bool,
    pub(super) sampler: Sampler,
    /// Whether the frailty variance has the inverse-gamma prior that allows a Gibbs step.
    pub(super) is_conjugate: bool,
}

/// The parameter values of a model. The frailty and baseline parameters have no effect in a model
/// without them.
#[derive(Debug, Clone, Copy)]
pub(super) struct Parameters {
    pub(super) arm: f64,
    pub(super) dose: f64,
    /// The log rate of each piece. They are equal unless the baseline is piecewise.
    pub(super) log_rates: [f64; PIECE_STARTS.len()],
    pub(super) shape: f64,
    /// The frailty's standard deviation or stable index.
    pub(super) dispersion: f64,
    pub(super) log_frailties: [f64; GROUP_COUNT],
}

/// A row's `arm` and `dose`. Both have mean 0, which is where `log_rate` applies.
pub(super) fn compute_covariates(row: usize) -> [f64; 2] {
    [(row / GROUP_COUNT + row % GROUP_COUNT / 3) as f64 % 2.0 - 0.5, (row % 5) as f64 / 2.0 - 1.0]
}

pub(super) fn draw_from(family: PriorFamily, rng: &mut ChainRng) -> Result<f64> {
    Ok(Prior::new(family)?.draw_sample(rng).ok_or("this prior has no scalar draws")?)
}

pub(super) fn draw_exponential(rng: &mut ChainRng) -> Result<f64> {
    draw_from(PriorFamily::Exponential(1.0), rng)
}

/// A log frailty, drawn without the library's own sampler.
fn draw_log_frailty(law: FrailtyDistribution, dispersion: f64, rng: &mut ChainRng) -> Result<f64> {
    Ok(match law {
        FrailtyDistribution::LogNormal => draw_from(PriorFamily::Normal(0.0, dispersion), rng)?,
        FrailtyDistribution::Gamma => {
            let precision = dispersion.powi(-2);
            draw_from(PriorFamily::Gamma(precision, precision), rng)?.ln()
        }
        // `(Z − 1)² / (Z · sd²)` is chi-square with 1 df, and its two roots are reciprocals.
        FrailtyDistribution::InverseGaussian => {
            let log_root =
                2.0 * (0.5 * draw_from(PriorFamily::HalfNormal(dispersion), rng)?).asinh();
            if rng.random_bool((1.0 + log_root.exp()).recip()) { log_root } else { -log_root }
        }
        // Kanter's representation.
        FrailtyDistribution::PositiveStable => {
            let index = dispersion;
            let angle = PI * rng.random::<f64>();
            let ratio = ((1.0 - index) * angle).sin() / draw_exponential(rng)?;
            (index * angle).sin().ln() + ((1.0 - index) * ratio.ln() - angle.sin().ln()) / index
        }
    })
}

impl Parameters {
    /// Reads each parameter by its name in a fit's draws.
    pub(super) fn from_names(get_value: impl Fn(&str) -> Option<f64>) -> Self {
        let get_or_zero = |name: &str| get_value(name).unwrap_or(0.0);
        Self {
            arm: get_or_zero("arm"),
            dose: get_or_zero("dose"),
            log_rates: std::array::from_fn(|piece| {
                get_value("log_rate").unwrap_or(get_or_zero(&format!("log_rate_{}", piece + 1)))
            }),
            shape: get_value("shape").unwrap_or(1.0),
            dispersion: (get_value("frailty_variance").map(f64::sqrt))
                .or(get_value("stable_index"))
                .unwrap_or(get_or_zero("frailty_sd")),
            log_frailties: std::array::from_fn(|group| {
                get_or_zero(&format!("log_frailty[{group}]"))
            }),
        }
    }

    /// A row's linear predictor, with its log frailty.
    pub(super) fn compute_log_risk(&self, row: usize) -> f64 {
        let [arm, dose] = compute_covariates(row);
        self.arm * arm + self.dose * dose + self.log_frailties[row % GROUP_COUNT]
    }

    /// The cumulative baseline hazard. Equal rates give a Weibull one, and a shape of 1 a piecewise.
    pub(super) fn integrate_hazard(&self, time: f64) -> f64 {
        let ends = PIECE_STARTS[1..].iter().chain([&f64::INFINITY]);
        let integrate_piece = |((start, end), log_rate): ((&f64, &f64), f64)| {
            log_rate.exp() * (time.clamp(*start, *end).powf(self.shape) - start.powf(self.shape))
        };
        PIECE_STARTS.iter().zip(ends).zip(self.log_rates).map(integrate_piece).sum()
    }

    /// The time at which the cumulative baseline hazard reaches `hazard`, which must be above 0.
    pub(super) fn invert_hazard(&self, hazard: f64) -> f64 {
        let piece =
            PIECE_STARTS.partition_point(|&start| self.integrate_hazard(start) < hazard) - 1;
        let start = PIECE_STARTS[piece];
        let excess = (hazard - self.integrate_hazard(start)) / self.log_rates[piece].exp();
        (start.powf(self.shape) + excess).powf(self.shape.recip())
    }

    pub(super) fn compute_log_hazard(&self, time: f64) -> f64 {
        let piece = PIECE_STARTS.partition_point(|&start| start < time) - 1;
        self.log_rates[piece] + self.shape.ln() + (self.shape - 1.0) * time.ln()
    }
}

impl Model {
    pub(super) fn is_defined(self) -> bool {
        match self.frailty {
            None => !self.is_truncated,
            Some(FrailtyDistribution::Gamma | FrailtyDistribution::LogNormal) => {
                self.baseline.is_parametric() || !self.is_truncated
            }
            Some(FrailtyDistribution::InverseGaussian | FrailtyDistribution::PositiveStable) => {
                self.baseline.is_parametric()
            }
        }
    }

    /// The baseline, the frailty, the entry and the sampler, as printed.
    pub(super) fn list_labels(self) -> [&'static str; 4] {
        let sampler = match (self.sampler, self.is_conjugate) {
            (Sampler::Nuts, _) => "nuts",
            (Sampler::Metropolis, false) => "metropolis",
            (Sampler::Metropolis, true) => "gibbs",
        };
        [
            self.baseline.to_options().baseline.name(),
            self.frailty.map_or("none", FrailtyDistribution::name),
            if self.is_truncated { "truncated" } else { "origin" },
            sampler,
        ]
    }

    pub(super) fn compute_entry_time(self, row: usize) -> f64 {
        if self.is_truncated { 0.06 * (row % 4) as f64 } else { 0.0 }
    }

    /// The priors of the scalar parameters.
    fn list_priors(self) -> Vec<(&'static str, PriorFamily)> {
        let mut priors =
            vec![("arm", PriorFamily::Normal(0.0, 1.0)), ("dose", PriorFamily::Normal(0.3, 0.5))];
        let log_rate = PriorFamily::Normal(0.5, 0.5);
        match self.baseline {
            Baseline::Partial | Baseline::GammaProcess => {}
            Baseline::Weibull => {
                priors.extend([("log_rate", log_rate), ("shape", PriorFamily::Gamma(8.0, 6.0))]);
            }
            Baseline::Piecewise => {
                priors.extend(
                    ["log_rate_1", "log_rate_2", "log_rate_3"].map(|name| (name, log_rate)),
                );
            }
        }
        priors.extend(self.frailty.map(|distribution| {
            if distribution == FrailtyDistribution::PositiveStable {
                ("stable_index", PriorFamily::Beta(6.0, 3.0))
            } else if self.is_conjugate {
                ("frailty_variance", PriorFamily::InverseGamma(3.0, 1.0))
            } else {
                ("frailty_sd", PriorFamily::HalfNormal(1.0))
            }
        }));
        priors
    }

    /// The library's options for this model, with its priors.
    pub(super) fn build_options(self) -> Result<Bayes> {
        let mut bayes = self.baseline.to_options();
        bayes.distribution = self.frailty.unwrap_or(bayes.distribution);
        bayes.truncation = self.is_truncated.then_some(Truncation::Group);
        bayes.sampling.sampler = self.sampler;
        // Excluding the studies with unconverged chains would bias the ranks.
        bayes.keep_unconverged = true;
        let process = (self.baseline == Baseline::GammaProcess)
            .then_some(("baseline", PriorFamily::GammaProcess(PROCESS_WEIGHT, PROCESS_RATE)));
        for (name, family) in self.list_priors().into_iter().chain(process) {
            bayes = bayes.prior(name, Prior::new(family)?);
        }
        Ok(bayes)
    }

    pub(super) fn draw_parameters(self, rng: &mut ChainRng) -> Result<Parameters> {
        let prior_draws = self
            .list_priors()
            .into_iter()
            .map(|(name, family)| Ok((name, draw_from(family, rng)?)));
        let prior_draws: Vec<(&str, f64)> = prior_draws.collect::<Result<_>>()?;
        let get_value =
            |name: &str| prior_draws.iter().find(|(key, _)| *key == name).map(|&(_, draw)| draw);
        let mut truth = Parameters::from_names(get_value);
        let Some(distribution) = self.frailty else { return Ok(truth) };
        for group in 0..GROUP_COUNT {
            // The group is redrawn until all its rows survive to entry.
            loop {
                truth.log_frailties[group] = draw_log_frailty(distribution, truth.dispersion, rng)?;
                let compute_entry_hazard = |row| {
                    truth.compute_log_risk(row).exp()
                        * truth.integrate_hazard(self.compute_entry_time(row))
                };
                let rows = (group..ROW_COUNT).step_by(GROUP_COUNT);
                if rows.map(compute_entry_hazard).sum::<f64>() <= draw_exponential(rng)? {
                    break;
                }
            }
        }
        Ok(truth)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn covariates_have_zero_mean() {
        for j in 0..2 {
            assert_eq!((0..ROW_COUNT).map(|row| compute_covariates(row)[j]).sum::<f64>(), 0.0);
        }
    }
}
