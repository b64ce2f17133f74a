//! The step functions of a baseline hazard, and the derivatives of a mean that depends on them.

use std::ops::Range;

use crate::outcome::are_tied;

/// The cumulative baseline hazard of every stratum, at its ascending event times.
#[derive(Default)]
pub(crate) struct HazardSteps {
    /// For each stratum's code, its indices in `times` and `hazards`.
    pub(crate) strata: Vec<Range<usize>>,
    pub(crate) times: Vec<f64>,
    pub(crate) hazards: Vec<f64>,
}

impl HazardSteps {
    /// The indices of the steps of `stratum` up to and including `time`.
    pub(super) fn find_steps(&self, stratum: usize, time: f64) -> Range<usize> {
        let steps = self.strata[stratum].clone();
        let count = self.times[steps.clone()].partition_point(|&step| are_tied(time, step));
        steps.start..steps.start + count
    }
}

/// The fitted rows at one level of the standardised column.
#[derive(Clone, Copy)]
pub(super) struct LevelRows<'a> {
    /// Each row's log relative risk.
    pub(super) eta: &'a [f64],
    /// Each row's fraction of the population.
    pub(super) fractions: &'a [f64],
    /// The rows of each stratum's code.
    pub(super) rows_by_stratum: &'a [Vec<u32>],
}

/// A function of each row's survival curve, with the derivatives of its mean.
pub(super) struct CurveFunction {
    pub(super) values: Vec<f64>,
    /// The derivative of the mean by each row's `eta`.
    pub(super) eta_gradient: Vec<f64>,
    /// The derivative of the mean by each increment of the baseline hazard.
    pub(super) hazard_gradient: Vec<f64>,
}

impl CurveFunction {
    pub(super) fn new(row_count: usize, steps: &HazardSteps) -> Self {
        Self {
            values: vec![0.0; row_count],
            eta_gradient: vec![0.0; row_count],
            hazard_gradient: vec![0.0; steps.times.len()],
        }
    }
}
