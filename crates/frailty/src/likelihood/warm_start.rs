//! Evaluation of the profile likelihood at a sequence of variances, with warm starts.

use std::mem;

use clinfit_core::ConvergenceCriterion;

use super::{
    options::VarianceMethod, path::ProfilePath, penalised::Mode, profile::ProfileLikelihood,
};
use crate::distribution::FrailtyDistribution;

/// The largest extrapolation of `theta`, in multiples of the previous change in the variance.
const MAX_EXTRAPOLATION_FACTOR: f64 = 1.5;

/// The initial value for, or the solution of, the penalised fit at one variance.
#[derive(Clone)]
struct PathPoint {
    variance: f64,
    theta: Vec<f64>,
}

/// The state from which a [`WarmStartPath`] can resume.
#[derive(Clone)]
pub(super) struct SearchHistory {
    latest: PathPoint,
    previous: Option<PathPoint>,
    /// The total number of Newton iterations.
    pub(super) iteration_count: usize,
}

impl SearchHistory {
    pub(super) fn new(variance: f64, theta: Vec<f64>) -> Self {
        Self { latest: PathPoint { variance, theta }, previous: None, iteration_count: 0 }
    }

    /// The initial `theta` at `variance`, by linear extrapolation from the last two points.
    pub(super) fn extrapolate_theta(&self, variance: f64) -> Vec<f64> {
        let mut theta = self.latest.theta.clone();
        let Some(previous) = &self.previous else { return theta };
        let factor = (variance - self.latest.variance) / (self.latest.variance - previous.variance);
        if factor.abs() < MAX_EXTRAPOLATION_FACTOR {
            for (value, previous_value) in theta.iter_mut().zip(&previous.theta) {
                *value += factor * (*value - previous_value);
            }
        }
        theta
    }

    pub(super) fn latest_theta(&self) -> &[f64] {
        &self.latest.theta
    }

    pub(super) fn record_solution(&mut self, variance: f64, theta: &[f64], iteration_count: usize) {
        let point = PathPoint { variance, theta: theta.to_vec() };
        self.previous = Some(mem::replace(&mut self.latest, point));
        self.iteration_count += iteration_count;
    }
}

/// A sequence of penalised fits, each initialised from the preceding solutions.
pub(super) struct WarmStartPath<'a> {
    pub(super) profile: &'a ProfileLikelihood,
    pub(super) history: SearchHistory,
}

impl<'a> WarmStartPath<'a> {
    pub(super) fn new(profile: &'a ProfileLikelihood, history: SearchHistory) -> Self {
        Self { profile, history }
    }

    pub(super) fn find_mode(
        &mut self,
        variance: f64,
        stopping: ConvergenceCriterion,
    ) -> Option<Mode<'a>> {
        let initial_theta = self.history.extrapolate_theta(variance);
        let mode = self.profile.model.find_mode(variance, initial_theta, stopping)?;
        self.history.record_solution(variance, &mode.theta, mode.iteration_count);
        Some(mode)
    }
}

impl ProfilePath for WarmStartPath<'_> {
    fn event_counts(&self) -> &[f64] {
        &self.profile.event_counts
    }

    fn evaluate_objective(&mut self, variance: f64) -> Option<f64> {
        let stopping = if self.profile.model.uses_determinant {
            ConvergenceCriterion::Full
        } else {
            ConvergenceCriterion::Value
        };
        self.profile.compute_objective(&self.find_mode(variance, stopping)?)
    }

    fn evaluate_score(&mut self, variance: f64) -> Option<f64> {
        let profile = self.profile;
        match (profile.model.distribution, profile.method) {
            (FrailtyDistribution::Gamma, _) if !profile.model.uses_determinant => Some(
                profile.compute_gamma_score(&self.find_mode(variance, ConvergenceCriterion::Full)?),
            ),
            (FrailtyDistribution::LogNormal, VarianceMethod::Reml) => {
                profile.compute_reml_score(&self.find_mode(variance, ConvergenceCriterion::Full)?)
            }
            (
                FrailtyDistribution::Gamma
                | FrailtyDistribution::InverseGaussian
                | FrailtyDistribution::PositiveStable,
                _,
            )
            | (FrailtyDistribution::LogNormal, VarianceMethod::MaximumLikelihood) => {
                self.differentiate_objective(variance)
            }
        }
    }
}
