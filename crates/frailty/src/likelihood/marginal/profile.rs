//! The profile of the marginal likelihood in the dependence parameter, with warm starts.

use clinfit_core::ConvergenceCriterion;

use super::{estimation::MarginalFit, model::MarginalLikelihood, solver::MarginalMode};
use crate::likelihood::{path::ProfilePath, warm_start::SearchHistory};

/// A sequence of fits, each initialised from the preceding solutions.
pub(in crate::likelihood) struct MarginalPath<'a> {
    model: &'a MarginalLikelihood,
    /// Whether the coefficients and the baseline's level are integrated out, as under REML.
    is_adjusted: bool,
    pub(super) history: SearchHistory,
}

impl<'a> MarginalPath<'a> {
    pub(super) fn new(
        model: &'a MarginalLikelihood,
        is_adjusted: bool,
        history: SearchHistory,
    ) -> Self {
        Self { model, is_adjusted, history }
    }

    pub(in crate::likelihood) fn from_fit(
        fit: &'a MarginalFit,
        is_adjusted: bool,
        history: SearchHistory,
    ) -> Self {
        Self::new(&fit.model, is_adjusted, history)
    }

    pub(super) fn find_mode(
        &mut self,
        theta: f64,
        stopping: ConvergenceCriterion,
    ) -> Option<MarginalMode<'a>> {
        let model = self.model;
        // Under truncation a solution can be where the level is unbounded and the likelihood flat,
        // from which Newton's method does not return. So every fit has the same start.
        if model.segments.is_truncated() {
            let mode = model.find_mode(theta, self.history.latest_theta().to_vec(), stopping)?;
            self.history.iteration_count += mode.iteration_count;
            return Some(mode);
        }
        // Extrapolation could make a spline coefficient negative.
        let extrapolated = model.roughness.is_none().then(|| self.history.extrapolate_theta(theta));
        let latest = self.history.latest_theta();
        let mode = (extrapolated.filter(|start| start != latest))
            .and_then(|start| model.find_mode(theta, start, stopping))
            .or_else(|| model.find_mode(theta, latest.to_vec(), stopping))?;
        self.history.record_solution(theta, &mode.parameters, mode.iteration_count);
        Some(mode)
    }
}

impl ProfilePath for MarginalPath<'_> {
    fn event_counts(&self) -> &[f64] {
        self.model.event_counts()
    }

    fn evaluate_objective(&mut self, theta: f64) -> Option<f64> {
        if !self.is_adjusted {
            return Some(self.find_mode(theta, ConvergenceCriterion::Value)?.value);
        }
        let mode = self.find_mode(theta, ConvergenceCriterion::Full)?;
        Some(mode.value + mode.compute_adjustment()?)
    }

    fn evaluate_score(&mut self, theta: f64) -> Option<f64> {
        if self.is_adjusted {
            return self.differentiate_objective(theta);
        }
        // By the envelope theorem, the dependence of the mode on `theta` contributes nothing.
        Some(self.find_mode(theta, ConvergenceCriterion::Full)?.information.theta_score)
    }
}
