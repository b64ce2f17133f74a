//! The profile likelihood of the frailty variance.

use std::iter;

use clinfit_core::{Error, ErrorKind, kernel::dot};

use super::{
    determinant::{Algorithm, Layout},
    options::{FrailtyBlock, VarianceMethod},
    penalised::{Mode, PenalisedInformation, PenalisedLikelihood},
};
use crate::distribution::FrailtyDistribution;

/// The substitute for a variance of 0: it changes no estimate, but has a finite penalty.
pub(super) const NEGLIGIBLE_VARIANCE: f64 = 1e-9;
/// The upper bound of the search for the variance.
pub(super) const MAX_VARIANCE: f64 = 1e3;
/// Below this argument, a Taylor series avoids cancellation in the gamma score.
const TAYLOR_SERIES_THRESHOLD: f64 = 1e-4;

/// The likelihood as a function of the variance alone.
#[derive(Debug)]
pub(super) struct ProfileLikelihood {
    pub(super) model: PenalisedLikelihood,
    pub(super) layout: Layout,
    /// The algorithm for the determinant, once selected, if the likelihood includes one.
    pub(super) algorithm: Option<Algorithm>,
    pub(super) method: VarianceMethod,
    /// The number of events in each group.
    pub(super) event_counts: Vec<f64>,
    /// One entry for each distinct value of `event_counts`, in ascending order.
    tail_counts: Vec<TailCount>,
}

/// The number of groups with at least `event_count` events.
#[derive(Debug)]
struct TailCount {
    event_count: u64,
    group_count: f64,
}

pub(super) fn create_convergence_error() -> Error {
    Error::new(ErrorKind::Convergence, "the frailty variance has no finite estimate").remedy(
        "The groups may explain the order of the events completely: use them in strata() or \
         cluster() instead",
    )
}

fn compute_tail_counts(event_counts: &[f64]) -> Vec<TailCount> {
    let mut sorted_counts = Vec::from_iter(event_counts.iter().map(|&count| count as u64));
    sorted_counts.sort_unstable();
    let mut tail_counts = Vec::new();
    let mut remaining_count = sorted_counts.len();
    for ties in sorted_counts.chunk_by(|a, b| a == b) {
        tail_counts.push(TailCount { event_count: ties[0], group_count: remaining_count as f64 });
        remaining_count -= ties.len();
    }
    tail_counts
}

impl ProfileLikelihood {
    pub(super) fn new(model: PenalisedLikelihood, layout: Layout, method: VarianceMethod) -> Self {
        let event_counts = model.rows.sum_by_group(model.risk_sets.observed_events());
        let tail_counts = compute_tail_counts(&event_counts);
        Self { model, layout, algorithm: None, method, event_counts, tail_counts }
    }

    /// The sum of `compute_term(j)` over all groups and over `j` in `0..event_count` of the group.
    fn sum_over_events(&self, compute_term: impl Fn(f64) -> f64) -> f64 {
        let starts = iter::once(0).chain(self.tail_counts.iter().map(|tail| tail.event_count));
        let sum_range = |(start, tail): (u64, &TailCount)| {
            let terms = (start..tail.event_count).map(|j| compute_term(j as f64));
            tail.group_count * terms.sum::<f64>()
        };
        starts.zip(&self.tail_counts).map(sum_range).sum()
    }

    /// The marginal log-likelihood: exact for gamma (Therneau, Grambsch and Pankratz, 2003), and
    /// Laplace's approximation for log-normal (Ripatti and Palmgren, 2000).
    ///
    /// The determinant of the coupling between groups completes Laplace's approximation for a
    /// log-normal frailty. For a gamma frailty it integrates out the baseline hazards.
    pub(super) fn compute_log_likelihood(&self, mode: &Mode) -> Option<f64> {
        let variance = mode.variance;
        let uncoupled_value = match self.model.distribution {
            FrailtyDistribution::Gamma => {
                let compute_group_term =
                    |count: &f64| count - (1.0 / variance + count) * (count * variance).ln_1p();
                mode.log_likelihood
                    + self.event_counts.iter().map(compute_group_term).sum::<f64>()
                    + self.sum_over_events(|j| (j * variance).ln_1p())
            }
            FrailtyDistribution::InverseGaussian | FrailtyDistribution::PositiveStable => {
                return None;
            }
            FrailtyDistribution::LogNormal => {
                let expected_events = mode.information.expected_events.iter();
                let terms = expected_events.map(|expected| (expected * variance).ln_1p());
                mode.log_likelihood - 0.5 * terms.sum::<f64>()
            }
        };
        let Some(algorithm) = self.algorithm else { return Some(uncoupled_value) };
        let ln_determinant = self.layout.compute_ln_determinant(&mode.information, algorithm)?;
        Some(uncoupled_value - 0.5 * ln_determinant)
    }

    /// The objective of the variance search: the marginal log-likelihood, with the coefficients
    /// also integrated out under REML.
    pub(super) fn compute_objective(&self, mode: &Mode) -> Option<f64> {
        let ln_determinant = match self.method {
            VarianceMethod::MaximumLikelihood => 0.0,
            VarianceMethod::Reml => {
                let complement = mode.information.compute_schur_complement(FrailtyBlock::Full)?;
                complement.factor.ln_determinant()
            }
        };
        Some(self.compute_log_likelihood(mode)? - 0.5 * ln_determinant)
    }

    /// The derivative of the gamma log-likelihood in the variance. By the envelope theorem, the
    /// dependence of `mode` on the variance contributes nothing.
    pub(super) fn compute_gamma_score(&self, mode: &Mode) -> f64 {
        let variance = mode.variance;
        let compute_exp_remainder = |&w: &f64| {
            if w.abs() < TAYLOR_SERIES_THRESHOLD { w * w * (0.5 + w / 6.0) } else { w.exp_m1() - w }
        };
        let compute_log_remainder = |x: f64| {
            if x < TAYLOR_SERIES_THRESHOLD { x * x * (x / 3.0 - 0.5) } else { x.ln_1p() - x }
        };
        let penalty_sum: f64 = mode.log_frailties().iter().map(compute_exp_remainder).sum();
        let group_sum: f64 =
            self.event_counts.iter().map(|count| compute_log_remainder(count * variance)).sum();
        (penalty_sum + group_sum) / (variance * variance)
            + self.sum_over_events(|j| j / (1.0 + j * variance))
    }

    /// McGilchrist's (1993) estimating function, which is 0 when the variance equals the mean
    /// posterior second moment of the log frailties.
    pub(super) fn compute_reml_score(&self, mode: &Mode) -> Option<f64> {
        let variance = mode.variance;
        let frailty_variances = self.compute_frailty_variances(mode)?;
        let excess_variance: f64 = frailty_variances.iter().map(|value| value - variance).sum();
        let squared_norm = dot(mode.log_frailties(), mode.log_frailties());
        Some(0.5 * (squared_norm + excess_variance) / (variance * variance))
    }

    /// The variance of each log frailty, conditional on the coefficients.
    pub(super) fn compute_conditional_variances(
        &self,
        information: &PenalisedInformation,
    ) -> Option<Vec<f64>> {
        let decomposition = match self.algorithm {
            Some(algorithm) => self.layout.decompose_information(information, algorithm)?,
            None => self.layout.select_algorithm(information)?.1,
        };
        Some(self.layout.compute_variances(information, &decomposition))
    }

    /// The variance of each log frailty, including the uncertainty of the coefficients.
    pub(super) fn compute_frailty_variances(&self, mode: &Mode) -> Option<Vec<f64>> {
        let mut variances = self.compute_conditional_variances(&mode.information)?;
        let complement = mode.information.compute_schur_complement(FrailtyBlock::Full)?;
        let covariance = complement.factor.inverse();
        for (group, variance) in variances.iter_mut().enumerate() {
            *variance += covariance
                .quadratic_form(&complement.frailty_sensitivities.get_column_unchecked(group));
        }
        Some(variances)
    }
}
