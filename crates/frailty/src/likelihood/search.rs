//! The search for the variance, with selection of the determinant's algorithm and of the bias
//! adjustment.

use std::mem;

use clinfit_core::{
    ConvergenceCriterion, Message, OptionName, Result, Warning, WarningKind, message,
};
use clinfit_survival::Surv;

use super::{
    determinant::Algorithm,
    path::compute_min_variance,
    profile::{ProfileLikelihood, create_convergence_error},
    score_root::find_score_root,
    warm_start::{SearchHistory, WarmStartPath},
};
use crate::data::FitData;

/// The variance at which the determinant's algorithm is first selected. Its error increases with the
/// variance, so the selection holds below this too.
const PILOT_VARIANCE: f64 = 2.0;
/// The variance at which it is selected again if the search fails.
const LARGE_VARIANCE: f64 = 25.0;
const MAX_SEARCH_COUNT: usize = 4;
/// The largest bias of a gamma variance that is left unadjusted, in its standard errors.
const MAX_STANDARDISED_BIAS: f64 = 0.5;
/// With a mean stratum size and mean events in a group below these, Laplace's approximation
/// understates the variance noticeably.
const SMALL_STRATUM_SIZE: f64 = 4.0;
const SMALL_GROUP_EVENT_COUNT: f64 = 10.0;

/// The warning about a bias that remains in the variance, if any does.
pub(super) fn warn_of_small_risk_sets(data: &FitData, is_biased: bool) -> Option<Warning> {
    let stratum_count =
        data.outcome.strata().map_or(1, |strata| strata.remove_empty_groups().0.group_count());
    let group_count = data.groups.as_ref()?.group_count();
    let message: Message = if is_biased {
        message!(
            "The risk sets hold so few groups that R's gamma likelihood biases the frailty \
             variance towards 0, and its interval and test are not valid. Leave out {} to adjust \
             for that.",
            OptionName::Preset.with_value("r")
        )
    } else if data.design.count_observations() < SMALL_STRATUM_SIZE * stratum_count as f64
        && data.event_count < SMALL_GROUP_EVENT_COUNT * group_count as f64
    {
        "With strata this small and so few events in each group, Laplace's approximation \
         understates the frailty variance. A Bayesian model needs no such approximation."
            .into()
    } else {
        return None;
    };
    Some(Warning::new(WarningKind::Approximation, message))
}

/// The result of [`ProfileLikelihood::search_variance`].
pub(super) struct VarianceEstimate {
    pub(super) variance: f64,
    pub(super) history: SearchHistory,
    /// Whether the baseline hazards bias the variance, and it was not adjusted.
    pub(super) is_biased: bool,
}

impl ProfileLikelihood {
    /// Estimates the variance from the coefficients and log frailties in `initial_theta`.
    ///
    /// The gamma likelihood maximises over the baseline hazard, which biases the variance to 0
    /// when risk sets hold few groups. If `can_adjust`, it is then integrated out instead.
    pub(super) fn search_variance(
        &mut self,
        outcome: &Surv,
        initial_theta: &[f64],
        can_adjust: bool,
    ) -> Result<VarianceEstimate> {
        if self.model.uses_determinant {
            return self.search_with_determinant(initial_theta);
        }
        let mut estimate = self.search_with_current_algorithm(initial_theta)?;
        // Without strata or late entry, every group starts in one risk set.
        if outcome.strata().is_some() || outcome.start().is_some() {
            let bias =
                self.estimate_standardised_bias(&estimate).ok_or_else(create_convergence_error)?;
            estimate.is_biased = bias > MAX_STANDARDISED_BIAS;
        }
        if !(estimate.is_biased && can_adjust) {
            return Ok(estimate);
        }
        self.model.uses_determinant = true;
        self.search_with_determinant(initial_theta)
    }

    fn search_with_current_algorithm(&self, initial_theta: &[f64]) -> Result<VarianceEstimate> {
        let mut path = WarmStartPath::new(self, SearchHistory::new(0.0, initial_theta.to_vec()));
        let variance = find_score_root(&mut path)?;
        Ok(VarianceEstimate { variance, history: path.history, is_biased: false })
    }

    /// Searches until the algorithm in use is the one selected at twice the estimate, which covers
    /// its interval whenever there are enough groups to need an approximation.
    fn search_with_determinant(&mut self, initial_theta: &[f64]) -> Result<VarianceEstimate> {
        let mut checked_variance = PILOT_VARIANCE;
        self.update_algorithm(checked_variance, initial_theta)
            .ok_or_else(create_convergence_error)?;
        for _ in 1..MAX_SEARCH_COUNT {
            if self.algorithm == Some(Algorithm::Exact) {
                break;
            }
            let result = self.search_with_current_algorithm(initial_theta);
            let required_variance =
                result.as_ref().map_or(LARGE_VARIANCE, |estimate| 2.0 * estimate.variance);
            if required_variance <= checked_variance
                || self.update_algorithm(required_variance, initial_theta) != Some(true)
            {
                return result;
            }
            checked_variance = required_variance;
        }
        self.search_with_current_algorithm(initial_theta)
    }

    /// Selects the determinant's algorithm at `variance`, and returns whether it changed.
    fn update_algorithm(&mut self, variance: f64, initial_theta: &[f64]) -> Option<bool> {
        let mode =
            self.model.find_mode(variance, initial_theta.to_vec(), ConvergenceCriterion::Value)?;
        let algorithm = Some(self.layout.select_algorithm(&mode.information)?.0);
        Some(mem::replace(&mut self.algorithm, algorithm) != algorithm)
    }

    /// The score that integrating out the baseline hazards would add to the gamma likelihood,
    /// divided by the square root of the information, minus the `1 / √(2 group_count)` that is due
    /// to estimating a single mean.
    fn estimate_standardised_bias(&self, estimate: &VarianceEstimate) -> Option<f64> {
        let variance = estimate.variance.max(compute_min_variance(&self.event_counts));
        let mut path = WarmStartPath::new(self, estimate.history.clone());
        let mode = path.find_mode(variance, ConvergenceCriterion::Value)?;
        let conditional_variances = self.compute_conditional_variances(&mode.information)?;
        let mut score = 0.0;
        let mut variance_information = 0.0;
        for (group, conditional_variance) in conditional_variances.iter().enumerate() {
            let curvature = mode.information.penalty_curvatures[group];
            let uncoupled_variance = (mode.information.expected_events[group] + curvature).recip();
            score += 0.5 * curvature * (conditional_variance - uncoupled_variance);
            variance_information += 0.5 * (1.0 - curvature * conditional_variance).powi(2);
        }
        let group_count = self.event_counts.len() as f64;
        Some(score / variance_information.sqrt() - (2.0 * group_count).sqrt().recip())
    }
}
