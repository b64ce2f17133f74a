//! The options of a Bayesian survival model.

use clinfit_bayes::{Prior, Sampling};
use clinfit_core::Like;
use clinfit_survival::Ties;
use serde::{Deserialize, Serialize};

use crate::{distribution::FrailtyDistribution, truncation::Truncation};

/// The model of the baseline hazard in a Bayesian fit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BaselineModel {
    /// Unspecified, and eliminated by the partial likelihood (Sargent, 1998).
    #[default]
    Partial,
    /// A power of time (Sahu and others, 1997).
    Weibull,
    /// Constant on up to this many pieces, with about equal numbers of events, or on the pieces
    /// between the [`cut_points`](field@Bayes::cut_points).
    Piecewise(usize),
    /// An independent gamma jump at each event time (Clayton, 1991). Its prior is called `baseline`,
    /// and applies with every covariate at 0.
    GammaProcess,
    /// The binomial form of the Bayesian bootstrap, for heavily tied times.
    Bootstrap,
}

impl BaselineModel {
    /// The name in options and results.
    pub fn name(self) -> &'static str {
        match self {
            Self::Partial => "partial",
            Self::Weibull => "weibull",
            Self::Piecewise(_) => "piecewise",
            Self::GammaProcess => "gamma-process",
            Self::Bootstrap => "bootstrap",
        }
    }
}

/// The options of a Bayesian proportional-hazards model, with or without frailty.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Bayes {
    /// The baseline hazard.
    pub baseline: BaselineModel,
    /// The times at which a piecewise baseline changes, one fewer than its pieces. If there are
    /// none, quantiles of the event times are used.
    pub cut_points: Vec<f64>,
    /// Efron's or Breslow's ties, for the partial likelihood.
    pub ties: Ties,
    /// The distribution of the frailty, if there are groups.
    pub distribution: FrailtyDistribution,
    /// How groups that enter after time 0 were sampled. It is required if there are any.
    pub truncation: Option<Truncation>,
    /// Priors in place of the defaults: see [`prior`](Self::prior).
    pub priors: Vec<(String, Prior)>,
    /// The sampler, chains and seed.
    pub sampling: Sampling,
    /// Whether chains whose diagnostics [failed](crate::Convergence::Failed) are returned for
    /// diagnosis, instead of an error. Such a fit cannot predict or be saved.
    pub keep_unconverged: bool,
    /// The level of credible intervals.
    pub confidence: f64,
    /// The report gives the probability that each hazard ratio is below each of these.
    pub thresholds: Vec<f64>,
    /// Columns whose ratio is reported for this many units instead of one.
    pub per: Vec<(String, f64)>,
}

impl Default for Bayes {
    fn default() -> Self {
        Self {
            baseline: BaselineModel::default(),
            cut_points: Vec::new(),
            ties: Ties::default(),
            distribution: FrailtyDistribution::LogNormal,
            truncation: None,
            priors: Vec::new(),
            sampling: Sampling::default(),
            keep_unconverged: false,
            confidence: 0.95,
            thresholds: vec![1.0],
            per: Vec::new(),
        }
    }
}

impl Bayes {
    /// The default options: the partial likelihood, a log-normal frailty if any, and NUTS.
    pub fn new() -> Self {
        Self::default()
    }

    /// The default options, with the tie method of SAS or of R.
    pub fn like(program: Like) -> Self {
        Self::default().ties(match program {
            Like::Sas => Ties::Breslow,
            Like::R => Ties::Efron,
        })
    }

    /// Sets the prior of a coefficient, a term, `frailty_sd`, `frailty_variance`, `log_rate` or
    /// `shape`. The defaults are normal(0, 2.5 / sd(x)) for a coefficient, half-normal(1) for
    /// `frailty_sd`, normal(the crude log rate, 5) for a log rate and exponential(0.2) for a shape.
    /// The prior of `stable_index` is beta(1, 1), and that of a gamma-process `baseline` is
    /// gamma-process(0.001, the crude rate).
    ///
    /// If a covariate has one of those names too, write `coefficient.shape` or `model.shape`.
    #[must_use]
    pub fn prior(mut self, parameter: &str, prior: Prior) -> Self {
        self.priors.push((parameter.to_owned(), prior));
        self
    }

    /// Sets the model of the baseline hazard.
    #[must_use]
    pub fn baseline(mut self, baseline: BaselineModel) -> Self {
        self.baseline = baseline;
        self
    }

    /// Selects a piecewise constant baseline that changes at `times`.
    #[must_use]
    pub fn cut_points(mut self, times: impl IntoIterator<Item = f64>) -> Self {
        self.cut_points = times.into_iter().collect();
        self.baseline = BaselineModel::Piecewise(self.cut_points.len() + 1);
        self
    }

    /// Sets the approximation for tied event times, under the partial likelihood.
    #[must_use]
    pub fn ties(mut self, ties: Ties) -> Self {
        self.ties = ties;
        self
    }

    /// Sets the distribution of the frailty.
    #[must_use]
    pub fn distribution(mut self, distribution: FrailtyDistribution) -> Self {
        self.distribution = distribution;
        self
    }

    /// States how groups that enter after time 0 were sampled.
    #[must_use]
    pub fn truncation(mut self, truncation: Truncation) -> Self {
        self.truncation = Some(truncation);
        self
    }

    /// Sets the sampler, the chains and the seed.
    #[must_use]
    pub fn sampling(mut self, sampling: Sampling) -> Self {
        self.sampling = sampling;
        self
    }

    /// Returns chains whose diagnostics failed, instead of an error.
    #[must_use]
    pub fn keep_unconverged(mut self) -> Self {
        self.keep_unconverged = true;
        self
    }

    /// Replaces the hazard ratio thresholds of the reported posterior probabilities.
    #[must_use]
    pub fn thresholds(mut self, thresholds: impl IntoIterator<Item = f64>) -> Self {
        self.thresholds = thresholds.into_iter().collect();
        self
    }

    /// Sets the level of intervals.
    #[must_use]
    pub fn confidence(mut self, level: f64) -> Self {
        self.confidence = level;
        self
    }

    /// Reports the hazard ratio of `column` for this many `units`.
    #[must_use]
    pub fn per(mut self, column: &str, units: f64) -> Self {
        self.per.push((column.to_owned(), units));
        self
    }
}
