//! The options of a Kaplan-Meier analysis, and their validation.

use clinfit_core::{
    Adjustment, Design, Error, ErrorKind, Groups, Like, Result, Variance, check_confidence,
};
use serde::{Deserialize, Serialize};

use super::rank_test::RankWeight;
use crate::{band::Band, outcome::check_query_times};

/// The maximum number of groups in one analysis.
pub const MAX_CURVES: usize = 1_000;

/// The quantile of a curve whose final value equals the quantile's survival level.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum QuantileTieRule {
    /// It is not estimable, as in SAS.
    #[default]
    NotEstimable,
    /// The midpoint of the last event time and the end of follow-up, as in R.
    Midpoint,
}

/// The options of a Kaplan-Meier analysis.
///
/// ```
/// use clinfit_survival::{Groups, KaplanMeier, Surv};
///
/// let outcome = Surv::right([3.0, 5.0, 7.0, 2.0, 4.0, 9.0], [1.0, 1.0, 0.0, 1.0, 1.0, 1.0])?;
/// let arm = Groups::new("arm", ["a", "a", "a", "b", "b", "b"]);
/// let curves = KaplanMeier::new().fit(&outcome, Some(&arm))?;
/// assert_eq!(curves.find_curve("b")?.quantile(0.5).time, 4.0);
/// println!("{curves}");
/// # Ok::<(), clinfit_survival::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KaplanMeier {
    /// The confidence level of intervals.
    pub confidence: f64,
    /// The scale on which intervals are symmetric.
    pub band: Band,
    /// Greenwood's errors, or robust ones.
    pub variance: Variance,
    /// The quantile of a curve whose final value equals the quantile's survival level.
    pub quantile_tie_rule: QuantileTieRule,
    /// The tests that compare the groups.
    pub tests: Vec<RankWeight>,
    /// Times at which the report gives survival and numbers at risk.
    pub times: Vec<f64>,
    /// The end of the report's restricted means; by default the shortest follow-up of any group.
    pub horizon: Option<f64>,
    /// Whether the report compares every pair of groups, and with which adjustment of the p-values.
    pub pairwise: Option<Adjustment>,
    /// The program whose conventions are followed. Without clusters, SAS's weighted rank tests have
    /// the variance of Xie and Liu (2005), which assumes that weights do not depend on the outcome.
    pub preset: Option<Like>,
}

impl Default for KaplanMeier {
    fn default() -> Self {
        Self {
            confidence: 0.95,
            band: Band::default(),
            variance: Variance::default(),
            quantile_tie_rule: QuantileTieRule::default(),
            tests: vec![RankWeight::LogRank, RankWeight::Wilcoxon],
            times: Vec::new(),
            horizon: None,
            pairwise: None,
            preset: None,
        }
    }
}

impl KaplanMeier {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// The conventions of SAS's LIFETEST or of R's `survfit`.
    pub fn like(program: Like) -> Self {
        match program {
            Like::Sas => Self {
                variance: Variance::RobustIfWeighted,
                preset: Some(program),
                ..Self::default()
            },
            Like::R => Self {
                preset: Some(program),
                band: Band::Log,
                quantile_tie_rule: QuantileTieRule::Midpoint,
                variance: Variance::RobustIfFractional,
                ..Self::default()
            },
        }
    }

    /// Sets the confidence level of intervals.
    #[must_use]
    pub fn confidence(mut self, confidence: f64) -> Self {
        self.confidence = confidence;
        self
    }

    /// Sets Greenwood's or robust errors.
    #[must_use]
    pub fn variance(mut self, variance: Variance) -> Self {
        self.variance = variance;
        self
    }

    /// Sets the scale on which intervals are symmetric.
    #[must_use]
    pub fn band(mut self, band: Band) -> Self {
        self.band = band;
        self
    }

    /// Sets the quantile of a curve whose final value equals the quantile's survival level.
    #[must_use]
    pub fn quantile_tie_rule(mut self, quantile_tie_rule: QuantileTieRule) -> Self {
        self.quantile_tie_rule = quantile_tie_rule;
        self
    }

    /// Sets the rank tests that compare the groups.
    #[must_use]
    pub fn tests(mut self, tests: impl IntoIterator<Item = RankWeight>) -> Self {
        self.tests = tests.into_iter().collect();
        self
    }

    /// Sets the times at which the report gives survival and numbers at risk.
    #[must_use]
    pub fn times(mut self, times: impl IntoIterator<Item = f64>) -> Self {
        self.times = times.into_iter().collect();
        self
    }

    /// Sets the end of the report's restricted means.
    #[must_use]
    pub fn horizon(mut self, horizon: f64) -> Self {
        self.horizon = Some(horizon);
        self
    }

    /// Makes the report compare every pair of groups, with this `adjustment` of the p-values.
    #[must_use]
    pub fn pairwise(mut self, adjustment: Adjustment) -> Self {
        self.pairwise = Some(adjustment);
        self
    }

    /// Checks the options, and that `design` has no terms or offset.
    pub(super) fn check_options(&self, design: &Design) -> Result<()> {
        check_confidence(self.confidence)?;
        check_query_times(&self.times)?;
        check_query_times(self.horizon.as_slice())?;
        for test in &self.tests {
            test.check_exponents()?;
        }
        if !design.terms().is_empty() || design.offset().is_some() {
            return Err(Error::option("Kaplan-Meier curves take no covariates or offset")
                .remedy("Use a Cox model"));
        }
        Ok(())
    }
}

pub(crate) fn check_curve_count(groups: &Groups) -> Result<()> {
    if groups.group_count() <= MAX_CURVES {
        return Ok(());
    }
    let problem =
        format!("it makes {} groups, over the limit of {MAX_CURVES}", groups.group_count());
    Err(Error::new(ErrorKind::Limit, problem)
        .in_column(groups.name())
        .remedy("Group its values, as in I(age > 65), or use it as a covariate"))
}
