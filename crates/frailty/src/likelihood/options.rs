//! The options of a shared frailty model, and the defaults of each convention.

use clinfit_core::{Like, Variance};
use clinfit_survival::Ties;
use serde::{Deserialize, Serialize};

use super::few_groups::MIN_UNCORRECTED_GROUP_COUNT;
use crate::{distribution::FrailtyDistribution, truncation::Truncation};

/// The maximum number of groups for which R's `frailty()` defaults to `sparse = FALSE`.
const R_MAX_DENSE_GROUP_COUNT: usize = 5;

/// The estimator of the frailty variance.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum VarianceMethod {
    /// By the marginal likelihood, or for a log-normal frailty, Laplace's approximation to it.
    #[default]
    MaximumLikelihood,
    /// By restricted maximum likelihood, for a log-normal frailty.
    Reml,
}

/// The part of the log frailties' information that enters the coefficients' standard errors.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FrailtyBlock {
    /// The full matrix.
    #[default]
    Full,
    /// The diagonal only, as in R's `coxph` with more than five groups.
    Diagonal,
}

/// The baseline hazard `h0(t)`. Each stratum has its own.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FrailtyBaseline {
    /// Unspecified, as in a Cox model.
    #[default]
    Partial,
    /// Weibull: the cumulative hazard is `rate · t^shape`.
    Weibull,
    /// A non-negative combination of cubic M-splines, with a penalty on its roughness.
    Spline {
        /// The number of interior knots, equally spaced from 0 to the last time.
        knot_count: usize,
        /// The weight `κ` of the penalty `κ ∫ h0''²`, which depends on the unit of time. With
        /// `None`, it is selected by approximate cross-validation.
        smoothing: Option<f64>,
    },
}

impl FrailtyBaseline {
    /// The default number of interior knots of a spline.
    pub const DEFAULT_KNOT_COUNT: usize = 8;
    /// The maximum number of interior knots of a spline.
    pub const MAX_KNOT_COUNT: usize = 50;
    /// A spline with the default knots, whose smoothing is selected by cross-validation.
    pub const SPLINE: Self = Self::Spline { knot_count: Self::DEFAULT_KNOT_COUNT, smoothing: None };

    /// The name in options and results.
    pub fn name(self) -> &'static str {
        match self {
            Self::Partial => "partial",
            Self::Weibull => "weibull",
            Self::Spline { .. } => "spline",
        }
    }

    pub(super) fn describe_baseline(self) -> &'static str {
        match self {
            Self::Partial => "unspecified baseline",
            Self::Weibull => "Weibull baseline",
            Self::Spline { .. } => "spline baseline",
        }
    }
}

/// The options of a shared frailty model, whose hazard is `h0(t) · frailty · exp(x'b)`.
///
/// A gamma or log-normal frailty with an unspecified baseline is fitted by penalised partial
/// likelihood, unless there is group truncation. Every other model is fitted by marginal likelihood.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Frailty {
    /// The distribution of the frailty.
    pub distribution: FrailtyDistribution,
    /// The baseline hazard.
    pub baseline: FrailtyBaseline,
    /// The estimator of the variance. The default is maximum likelihood, but REML for a log-normal
    /// frailty under SAS's convention.
    pub method: Option<VarianceMethod>,
    /// Efron's or Breslow's ties, in a penalised partial likelihood. A marginal likelihood has no
    /// choice: see [`FrailtyFit::ties`](crate::FrailtyFit::ties).
    pub ties: Ties,
    /// The frailty block used for the coefficients' standard errors. The default is the full
    /// matrix, but its diagonal for more than five groups under R's convention.
    pub block: Option<FrailtyBlock>,
    /// `Corrected` takes errors, intervals and tests from the restricted likelihood, with a t
    /// reference; `Model` treats the frailty variance as known. `Automatic` is `Corrected` with
    /// fewer than 30 groups and no `convention`.
    pub variance: Variance,
    /// The program whose defaults apply to `method` and `block`. Under R's convention, a gamma
    /// variance is never adjusted for small risk sets.
    pub convention: Option<Like>,
    /// How groups that enter after time 0 were sampled. It is required if there are any.
    pub truncation: Option<Truncation>,
    /// The level of intervals.
    pub confidence: f64,
    /// Columns whose ratio is reported for this many units instead of one.
    pub per: Vec<(String, f64)>,
}

impl Default for Frailty {
    fn default() -> Self {
        Self {
            distribution: FrailtyDistribution::default(),
            baseline: FrailtyBaseline::default(),
            method: None,
            ties: Ties::default(),
            block: None,
            variance: Variance::Automatic,
            convention: None,
            truncation: None,
            confidence: 0.95,
            per: Vec::new(),
        }
    }
}

impl Frailty {
    /// The default options: gamma frailty, Efron's ties and full information.
    pub fn new() -> Self {
        Self::default()
    }

    /// The conventions of the `RANDOM` statement of SAS's PHREG, or of R's `coxph`.
    pub fn like(program: Like) -> Self {
        let options = Self { convention: Some(program), ..Self::default() };
        match program {
            Like::Sas => options.distribution(FrailtyDistribution::LogNormal).ties(Ties::Breslow),
            Like::R => options,
        }
    }

    /// Sets the distribution of the frailty.
    #[must_use]
    pub fn distribution(mut self, distribution: FrailtyDistribution) -> Self {
        self.distribution = distribution;
        self
    }

    /// Sets the baseline hazard.
    #[must_use]
    pub fn baseline(mut self, baseline: FrailtyBaseline) -> Self {
        self.baseline = baseline;
        self
    }

    /// Sets the estimator of the variance.
    #[must_use]
    pub fn method(mut self, method: VarianceMethod) -> Self {
        self.method = Some(method);
        self
    }

    /// Sets the approximation for tied event times.
    #[must_use]
    pub fn ties(mut self, ties: Ties) -> Self {
        self.ties = ties;
        self
    }

    /// States how groups that enter after time 0 were sampled.
    #[must_use]
    pub fn truncation(mut self, truncation: Truncation) -> Self {
        self.truncation = Some(truncation);
        self
    }

    /// Sets the frailty block used for the coefficients' standard errors.
    #[must_use]
    pub fn block(mut self, block: FrailtyBlock) -> Self {
        self.block = Some(block);
        self
    }

    /// Sets whether errors are corrected for few groups.
    #[must_use]
    pub fn variance(mut self, variance: Variance) -> Self {
        self.variance = variance;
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

    pub(super) fn resolve_method(&self) -> VarianceMethod {
        let is_sas_model = self.convention == Some(Like::Sas)
            && self.distribution == FrailtyDistribution::LogNormal;
        self.method.unwrap_or(if is_sas_model {
            VarianceMethod::Reml
        } else {
            VarianceMethod::MaximumLikelihood
        })
    }

    /// Whether the model has no penalised partial likelihood under this `truncation`.
    pub(super) fn needs_marginal_likelihood(&self, truncation: Option<Truncation>) -> bool {
        self.baseline != FrailtyBaseline::Partial
            || !self.distribution.has_penalty()
            || truncation == Some(Truncation::Group)
    }

    pub(super) fn is_corrected(&self, group_count: usize) -> bool {
        self.variance == Variance::Corrected
            || (self.variance == Variance::Automatic
                && self.convention.is_none()
                && group_count < MIN_UNCORRECTED_GROUP_COUNT)
    }

    pub(super) fn resolve_block(&self, group_count: usize) -> FrailtyBlock {
        self.block.unwrap_or(match self.convention {
            Some(Like::R) if group_count > R_MAX_DENSE_GROUP_COUNT => FrailtyBlock::Diagonal,
            _ => FrailtyBlock::Full,
        })
    }
}
