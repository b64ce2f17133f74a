//! A fitted shared frailty model.

use std::sync::Arc;

use clinfit_core::{
    Contrast, ConvergenceCriterion, DesignSchema, Error, Estimate, Fit, Groups, Interval, Result,
    Test, Warning, check_confidence, debug_by_estimate, distribution::critical_value,
};
use clinfit_survival::{Band, BaselineHazard, CoxFit, CoxPredictor, Surv, Ties};
use serde::Serialize;

use super::{
    few_groups::compute_boundary_p_value,
    interval::ProfileMaximum,
    marginal::{HazardCurve, MarginalFit, MarginalPath},
    options::{Frailty, FrailtyBaseline},
    penalised::Mode,
    predict::{FrailtyPredictor, GroupTotals},
    profile::{NEGLIGIBLE_VARIANCE, ProfileLikelihood, create_convergence_error},
    warm_start::WarmStartPath,
};
use crate::{data::FitData, distribution::FrailtyDistribution, truncation::Truncation};

/// The likelihood that a fit maximises.
#[derive(Clone)]
pub(super) enum Likelihood {
    Penalised(Arc<ProfileLikelihood>),
    Marginal(Arc<MarginalFit>),
}

/// A fitted shared frailty model. With an unspecified baseline, the coefficients' standard errors
/// treat the variance as known, unless they are corrected for few groups.
#[derive(Clone)]
pub struct FrailtyFit {
    pub(super) options: Frailty,
    pub(super) data: FitData,
    pub(super) cox: CoxFit,
    pub(super) likelihood: Likelihood,
    pub(super) maximum: ProfileMaximum,
    /// Under the correction for few groups, the restricted likelihood and its maximum.
    pub(super) restricted: Option<(Likelihood, ProfileMaximum)>,
    pub(super) estimate: Estimate,
    /// It is empty under a marginal likelihood.
    pub(super) sandwich_std_errors: Vec<f64>,
    pub(super) log_likelihood: f64,
    pub(super) iteration_count: usize,
    pub(super) warnings: Vec<Warning>,
}

debug_by_estimate!(FrailtyFit);

/// One group's estimated frailty.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct GroupFrailty {
    /// The label of the group.
    pub label: String,
    /// The number of events in the group.
    pub event_count: f64,
    /// The log frailty with its standard error. [`Contrast::ratio`] is the frailty.
    pub log_frailty: Contrast,
}

impl FrailtyFit {
    /// The coefficients, which are log hazard ratios within a group, with their covariance.
    pub fn estimate(&self) -> &Estimate {
        &self.estimate
    }

    /// The coefficient called `name`, with its standard error.
    ///
    /// # Errors
    /// If `name` is unknown.
    pub fn coefficient(&self, name: &str) -> Result<Contrast> {
        Ok(self.estimate.at(self.estimate.find_coefficient(name)?))
    }

    /// The variance of a gamma or inverse-Gaussian frailty, or of the logarithm of a log-normal
    /// frailty. It is NaN for a positive-stable frailty, which has none.
    pub fn variance(&self) -> f64 {
        if self.stable_index().is_some() { f64::NAN } else { self.dependence() }
    }

    /// The dependence parameter, which is 0 for no frailty: the [`variance`](Self::variance), or
    /// `(1 − α) / α` for a positive-stable frailty of index `α`.
    pub fn dependence(&self) -> f64 {
        self.maximum.variance
    }

    /// The index `α` of a positive-stable frailty, which is 1 for no frailty.
    pub fn stable_index(&self) -> Option<f64> {
        self.options.distribution.to_stable_index(self.dependence())
    }

    /// For a positive-stable frailty, the log hazard ratios in the population, which are `α` times
    /// those within a group. Their covariance allows for the estimation of `α`.
    pub fn population_estimate(&self) -> Option<&Estimate> {
        self.marginal_fit()?.population_estimate.as_ref()
    }

    /// The restricted (REML) estimate of the [`dependence`](Self::dependence), if errors are
    /// corrected for few groups.
    pub fn restricted_variance(&self) -> Option<f64> {
        self.restricted.as_ref().map(|(_, maximum)| maximum.variance)
    }

    /// The likelihood behind the variance's interval and test, with its maximum.
    fn select_inference_profile(&self) -> (&Likelihood, &ProfileMaximum) {
        match &self.restricted {
            Some((likelihood, maximum)) => (likelihood, maximum),
            None => (&self.likelihood, &self.maximum),
        }
    }

    /// The profile-likelihood interval of the variance.
    ///
    /// # Errors
    /// If `confidence` is not in `(0, 1)`, or the frailty is positive stable.
    pub fn compute_variance_interval(&self, confidence: f64) -> Result<Interval> {
        if self.stable_index().is_some() {
            return Err(Error::option("a positive-stable frailty has no variance")
                .remedy("Use `compute_dependence_interval`"));
        }
        self.compute_dependence_interval(confidence)
    }

    /// The profile-likelihood interval of the [`dependence`](Self::dependence).
    ///
    /// # Errors
    /// If `confidence` is not in `(0, 1)`.
    pub fn compute_dependence_interval(&self, confidence: f64) -> Result<Interval> {
        check_confidence(confidence)?;
        let (likelihood, maximum) = self.select_inference_profile();
        let row_count = self.data.outcome.row_count();
        let z = critical_value(confidence);
        Ok(match likelihood {
            Likelihood::Penalised(profile) => maximum.compute_interval(
                |history| WarmStartPath::new(profile, history),
                row_count,
                z,
            ),
            Likelihood::Marginal(fit) => {
                let is_adjusted = self.restricted.is_some();
                let create_path = |history| MarginalPath::from_fit(fit, is_adjusted, history);
                maximum.compute_interval(create_path, row_count, z)
            }
        })
    }

    /// The likelihood-ratio test of no frailty. A variance of 0 is on the boundary, so the p-value
    /// is half the chi-square one (Self and Liang, 1987), or 1 if the statistic is 0.
    /// Under the correction for few groups, it is from the statistic's finite-sample distribution.
    pub fn test_zero_variance(&self) -> Test {
        let test = Test::new(2.0 * self.select_inference_profile().1.log_likelihood_ratio, 1);
        let p_value = match self.restricted {
            _ if test.statistic <= 0.0 => 1.0,
            Some(_) => compute_boundary_p_value(test.statistic, self.group_labels().len()),
            None => 0.5 * test.p_value,
        };
        Test { p_value, ..test }
    }

    /// Kendall's tau between two event times of one group. It is `None` for a log-normal frailty
    /// that is fitted by penalised partial likelihood.
    pub fn kendall_tau(&self) -> Option<f64> {
        let distribution = self.options.distribution;
        (distribution != FrailtyDistribution::LogNormal || self.marginal_fit().is_some())
            .then(|| distribution.compute_kendall_tau(self.dependence()))
    }

    /// The marginal log-likelihood, without any roughness penalty. With an unspecified baseline, it
    /// is on the scale of the partial likelihood.
    pub fn log_likelihood(&self) -> f64 {
        self.log_likelihood
    }

    /// The method for tied events: Breslow's in a marginal likelihood with an unspecified baseline,
    /// and `None` with a Weibull or spline baseline, which needs none.
    pub fn ties(&self) -> Option<Ties> {
        let ties = if self.marginal_fit().is_some() { Ties::Breslow } else { self.options.ties };
        (self.options.baseline == FrailtyBaseline::Partial).then_some(ties)
    }

    /// The smoothing of a spline baseline, for the hazard where every covariate is 0 if it was
    /// given, and at their means if it was selected. The two agree for centred covariates.
    pub fn smoothing(&self) -> Option<f64> {
        self.marginal_fit()?.smoothing()
    }

    /// Each stratum's Weibull or spline hazard, with pointwise limits. It is empty for an
    /// unspecified baseline.
    ///
    /// # Errors
    /// If `confidence` is not in `(0, 1)`.
    pub fn estimate_baseline_hazards(&self, confidence: f64) -> Result<Vec<HazardCurve>> {
        check_confidence(confidence)?;
        let z = critical_value(confidence);
        Ok(self.marginal_fit().map_or_else(Vec::new, |fit| fit.estimate_hazards(&self.maximum, z)))
    }

    pub(super) fn marginal_fit(&self) -> Option<&MarginalFit> {
        match &self.likelihood {
            Likelihood::Penalised(_) => None,
            Likelihood::Marginal(fit) => Some(fit),
        }
    }

    /// The truncation in effect, which is `None` unless a group or a member enters after time 0.
    pub fn truncation(&self) -> Option<Truncation> {
        self.data.truncation
    }

    /// The Cox fit to the same rows, without frailty.
    pub fn cox_fit(&self) -> &CoxFit {
        &self.cox
    }

    /// The warnings about the data, the estimates and their approximations.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// The outcome, on the rows used.
    pub fn outcome(&self) -> &Surv {
        &self.data.outcome
    }

    pub(super) fn group_labels(&self) -> &[String] {
        self.data.groups.as_ref().map_or(&[], Groups::labels)
    }

    /// The log frailties of a penalised likelihood.
    fn log_frailties(&self) -> &[f64] {
        &self.maximum.theta[self.estimate.values.len()..]
    }

    /// Recomputes the mode, which is not stored because it borrows from `profile`.
    fn recompute_mode<'a>(&self, profile: &'a ProfileLikelihood) -> Option<Mode<'a>> {
        let variance = self.dependence().max(NEGLIGIBLE_VARIANCE);
        profile.model.find_mode(variance, self.maximum.theta.clone(), ConvergenceCriterion::Full)
    }

    fn estimate_penalised_frailties(&self, profile: &ProfileLikelihood) -> Vec<Contrast> {
        let variances =
            self.recompute_mode(profile).and_then(|mode| profile.compute_frailty_variances(&mode));
        let create_contrast = |(group, &log_frailty): (usize, &f64)| {
            let std_error = if self.dependence() == 0.0 {
                0.0
            } else {
                variances.as_ref().map_or(f64::NAN, |variances| variances[group].sqrt())
            };
            Contrast::new(log_frailty, std_error)
        };
        self.log_frailties().iter().enumerate().map(create_contrast).collect()
    }

    /// The estimated frailty of each group. Under a marginal likelihood it is the posterior mean at
    /// the estimates, which is NaN for a positive-stable group that has no hazard.
    pub fn estimate_frailties(&self) -> Vec<GroupFrailty> {
        let (log_frailties, event_counts) = match &self.likelihood {
            Likelihood::Penalised(profile) => {
                (self.estimate_penalised_frailties(profile), &profile.event_counts[..])
            }
            Likelihood::Marginal(fit) => {
                (fit.estimate_log_frailties(&self.maximum), fit.event_counts())
            }
        };
        let create_frailty = |(group, label): (usize, &String)| GroupFrailty {
            label: label.clone(),
            event_count: event_counts[group],
            log_frailty: log_frailties[group],
        };
        self.group_labels().iter().enumerate().map(create_frailty).collect()
    }

    /// The serialisable predictor of survival for new rows.
    ///
    /// # Errors
    /// If the mode cannot be recomputed, which would be a bug in this library.
    pub fn predictor(&self) -> Result<FrailtyPredictor> {
        let create_predictor = |centres: &[f64], baselines| FrailtyPredictor {
            distribution: self.options.distribution,
            variance: self.dependence(),
            groups: Vec::new(),
            log_frailties: Vec::new(),
            group_totals: Vec::new(),
            within: CoxPredictor {
                estimate: self.estimate.clone(),
                centres: centres.to_vec(),
                baselines,
                band: Band::default(),
                schema: DesignSchema::new(self.cox.regression()),
            },
            curves: Vec::new(),
        };
        match &self.likelihood {
            Likelihood::Penalised(profile) => {
                let mode = self.recompute_mode(profile).ok_or_else(create_convergence_error)?;
                let x = &profile.model.rows.x;
                let baselines =
                    BaselineHazard::from_sweep(&mode.information.sweep, x, &self.data.outcome);
                Ok(FrailtyPredictor {
                    groups: self.group_labels().to_vec(),
                    log_frailties: self.log_frailties().to_vec(),
                    ..create_predictor(x.centres(), baselines)
                })
            }
            Likelihood::Marginal(fit) => {
                let mut baselines = self.cox.predictor()?.baselines;
                let curves = fit.write_baselines(&self.maximum, &mut baselines)?;
                let mut predictor =
                    FrailtyPredictor { curves, ..create_predictor(fit.centres(), baselines) };
                let exposures = fit.compute_exposures(&self.maximum);
                for (group, exposure) in self.estimate_frailties().into_iter().zip(exposures) {
                    let GroupFrailty { label, event_count, log_frailty } = group;
                    if log_frailty.estimate.is_finite() {
                        predictor.groups.push(label);
                        predictor.log_frailties.push(log_frailty.estimate);
                        predictor.group_totals.push(GroupTotals { event_count, exposure });
                    }
                }
                Ok(predictor)
            }
        }
    }

    /// As [`predictor`](Self::predictor), with pooled baselines and without the groups, so that no
    /// patient can be recovered. It predicts only the marginal survival. A Weibull baseline stays
    /// exact if every stratum has at least [`MIN_POOLED_COUNT`](clinfit_survival::MIN_POOLED_COUNT)
    /// subjects with events.
    ///
    /// # Errors
    /// As [`predictor`](Self::predictor).
    pub fn pooled_predictor(&self) -> Result<FrailtyPredictor> {
        let exact = self.predictor()?;
        let mut within = exact.within.pool_baselines(&self.data.outcome, &self.data.design)?;
        let centres = within.centres.iter().zip(&exact.within.centres);
        let shifts = Vec::from_iter(centres.map(|(pooled, exact)| pooled - exact));
        let mut curves = Vec::from_iter(
            exact
                .curves
                .iter()
                .filter_map(|curve| curve.to_shareable(&shifts, &self.estimate.values)),
        );
        let is_shareable = |rows: &Vec<usize>| self.data.has_shareable_event_count(rows);
        if !curves.is_empty()
            && curves.len() == within.baselines.len()
            && self.data.list_stratum_rows().iter().all(is_shareable)
        {
            for baseline in &mut within.baselines {
                baseline.survival_error = None;
            }
        } else {
            curves.clear();
        }
        Ok(FrailtyPredictor {
            groups: Vec::new(),
            log_frailties: Vec::new(),
            group_totals: Vec::new(),
            within,
            curves,
            ..exact
        })
    }
}
