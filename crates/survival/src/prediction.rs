//! The results that curves, Cox models and parametric models have in common.

use clinfit_core::{
    Interval, Table,
    report::{Format, IntervalMethod},
    row,
};
use serde::Serialize;

use crate::band::Band;

/// A quantile of survival time. A value that is not estimable is NaN.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Quantile {
    /// The time by which the event has the requested probability.
    pub time: f64,
    /// The confidence interval of `time`.
    pub limits: Interval,
}

/// Predicted survival at one time.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SurvivalPrediction {
    /// The time.
    pub time: f64,
    /// The probability of no event by `time`. For a Cox model it is NaN after the end of follow-up.
    pub survival: f64,
    /// The confidence interval of `survival`.
    pub limits: Interval,
    /// The cumulative hazard.
    pub cumulative_hazard: f64,
    /// The standard error of `cumulative_hazard`.
    pub std_error: f64,
}

impl SurvivalPrediction {
    /// The prediction from a cumulative hazard, its standard error and the critical value `z`.
    pub fn new(time: f64, cumulative_hazard: f64, std_error: f64, band: Band, z: f64) -> Self {
        let survival = (-cumulative_hazard).exp();
        let limits = band.compute_limits(survival, std_error, z);
        Self { time, survival, limits, cumulative_hazard, std_error }
    }

    /// The table `predictions`, with one row for each curve and time.
    pub fn build_table(curves: &[Vec<Self>]) -> Table {
        let mut table = Table::new("predictions", "Predicted survival")
            .with_interval_method(IntervalMethod::Wald)
            .field("row", "Row", Format::Plain)
            .field("time", "Time", Format::Plain)
            .field("survival", "Survival", Format::Fixed(4))
            .field("conf_low", "Lower", Format::Fixed(4))
            .field("conf_high", "Upper", Format::Fixed(4))
            .field("cumulative_hazard", "Cumulative hazard", Format::Decimals(4))
            .with_hidden_fields(&[
                "cumulative_hazard_std_error",
                "cumulative_hazard_low",
                "cumulative_hazard_high",
            ]);
        for (row_number, curve) in (1usize..).zip(curves) {
            for point in curve {
                let hazard_limits = point.limits.map(|survival| 0.0 - survival.ln());
                table.push(row![
                    row_number,
                    point.time,
                    point.survival,
                    point.limits.low,
                    point.limits.high,
                    point.cumulative_hazard,
                    point.std_error,
                    hazard_limits.low,
                    hazard_limits.high
                ]);
            }
        }
        table
    }
}
