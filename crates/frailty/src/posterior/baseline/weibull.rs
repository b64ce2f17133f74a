//! The Weibull baseline hazard.
//!
//! Each stratum has two parameters: the log of the mean hazard up to the mean stop time, and the
//! log shape.

use clinfit_core::kernel::{exp, ln};

use super::rows::BaselineRows;
use crate::data::FitData;

pub(super) const PARAMETER_NAMES: [&str; 2] = ["log_rate", "shape"];

/// Each row's log times, minus `log_unit`.
#[derive(Debug)]
pub(super) struct WeibullTimes {
    log_stops: Vec<f64>,
    /// A start time of 0 gives -∞.
    log_starts: Option<Vec<f64>>,
    /// The log of the mean stop time.
    pub(super) log_unit: f64,
}

/// One row's cumulative hazard at one time.
#[derive(Default)]
struct CumulativeHazard {
    value: f64,
    log_shape_derivative: f64,
}

impl WeibullTimes {
    pub(super) fn new(data: &FitData, frequencies: &[f64]) -> Self {
        let outcome = &data.outcome;
        let total_time: f64 =
            outcome.stop().iter().zip(frequencies).map(|(time, frequency)| time * frequency).sum();
        let log_unit = (total_time / data.design.count_observations()).ln();
        let to_log_times = |times: &[f64]| times.iter().map(|&time| ln(time) - log_unit).collect();
        Self {
            log_stops: to_log_times(outcome.stop()),
            log_starts: outcome.start().map(|start| to_log_times(start)),
            log_unit,
        }
    }

    /// Rows from 0 to `entry_times`. A time of 0 has a finite substitute, and needs a frequency of 0.
    pub(super) fn to_entry_times(&self, entry_times: &[f64]) -> Self {
        let to_log_time = |&time: &f64| if time > 0.0 { ln(time) - self.log_unit } else { 0.0 };
        let log_stops = entry_times.iter().map(to_log_time).collect();
        Self { log_stops, log_starts: None, log_unit: self.log_unit }
    }

    /// Returns `log_likelihood` plus the baseline's terms. Writes each row's `expected_events`, and
    /// adds the derivatives in `theta` to `gradient`.
    pub(super) fn accumulate_log_likelihood(
        &self,
        rows: &BaselineRows,
        mut log_likelihood: f64,
        theta: &[f64],
        eta: &[f64],
        expected_events: &mut [f64],
        gradient: &mut [f64],
    ) -> f64 {
        let exp_theta = Vec::from_iter(theta.iter().map(|value| value.exp()));
        for (row, &offset) in rows.parameter_offsets.iter().enumerate() {
            let rate_index = offset as usize;
            let shape_index = rate_index + 1;
            let shape = exp_theta[shape_index];
            let compute_hazard = |log_time: f64| {
                let exponent = shape * log_time;
                let value = rows.frequencies[row]
                    * exp(eta[row] + theta[rate_index] + self.log_unit + exponent);
                CumulativeHazard { value, log_shape_derivative: value * exponent }
            };
            let log_stop = self.log_stops[row];
            let stop_hazard = compute_hazard(log_stop);
            let start_hazard = (self.log_starts.as_ref().map(|log_starts| log_starts[row]))
                .filter(|log_start| log_start.is_finite())
                .map_or_else(CumulativeHazard::default, compute_hazard);
            let observed = rows.observed_events[row];
            let expected = stop_hazard.value - start_hazard.value;
            expected_events[row] = expected;
            log_likelihood += observed
                * (theta[rate_index] + theta[shape_index] + (shape - 1.0) * log_stop)
                - expected;
            gradient[rate_index] += observed - expected;
            gradient[shape_index] += observed * (1.0 + shape * log_stop)
                - (stop_hazard.log_shape_derivative - start_hazard.log_shape_derivative);
        }
        log_likelihood
    }
}
