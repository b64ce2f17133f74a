//! The test of proportional hazards, from sums by event time.

use clinfit_core::{Regression, Report, Result};

use super::{
    grid::TimeGrid,
    model::{PartitionedModel, SharedData, TimeCounts},
};
use crate::cox::{
    ph_report::add_ph_test,
    ph_test::{PhTest, run_ph_tests},
    time_scale::TimeScale,
};

impl PartitionedModel {
    /// Adds the test of proportional hazards to `report`, and withholds the concordance.
    pub(in crate::cox) fn add_diagnostics(
        &self,
        regression: &Regression,
        scale: TimeScale,
        report: &mut Report,
    ) {
        report.summary.set("concordance", f64::NAN).set("concordance_std_error", f64::NAN);
        report.add_note("The concordance is withheld: it needs all the rows in one place.");
        add_ph_test(
            self.test_proportional_hazards(regression, scale),
            scale,
            regression.design(),
            false,
            report,
        );
    }

    fn test_proportional_hazards(
        &self,
        regression: &Regression,
        scale: TimeScale,
    ) -> Result<PhTest> {
        let theta = regression.theta();
        let time_weights = TimeScale::centre_weights(
            self.transform_times(scale)?,
            &self.data.counts.event_weights,
        )?;
        let squares = Vec::from_iter(time_weights.iter().map(|weight| weight * weight));
        let linear = self.evaluate_time_weighted(theta, Some(&time_weights))?;
        let quadratic = self.evaluate_time_weighted(theta, Some(&squares))?;
        let products =
            regression.is_robust().then(|| self.reduce_score_products(theta, Some(&time_weights)));
        let products = products.transpose()?;
        Ok(run_ph_tests(regression, [linear, quadratic], || products.unwrap_or_default()))
    }

    /// The value of `scale` at each event time. Ranks and the Kaplan-Meier curve ignore the strata.
    fn transform_times(&self, scale: TimeScale) -> Result<Vec<f64>> {
        let SharedData { design, grid, event_times, counts, .. } = &*self.data;
        let compute_values = match scale {
            TimeScale::Identity => return Ok(event_times.clone()),
            TimeScale::Log => return Ok(event_times.iter().map(|time| time.ln()).collect()),
            TimeScale::KaplanMeier => compute_failure_probabilities,
            TimeScale::Rank => compute_mid_ranks,
        };
        if grid.stratum_count() == 1 {
            return Ok(compute_values(counts));
        }
        let mut pairs = Vec::from_iter(grid.times.iter().map(|&time| [0.0, time]));
        pairs.sort_unstable_by(|a, b| a[1].total_cmp(&b[1]));
        let (pooled_grid, _) = TimeGrid::new(&pairs, 1);
        let values = compute_values(&TimeCounts::reduce(design, &pooled_grid, &[0.0], true)?);
        Ok(grid.times.iter().map(|&time| values[pooled_grid.find_end(0, time) - 1]).collect())
    }
}

/// One minus the left-continuous Kaplan-Meier curve, at each time of one stratum.
fn compute_failure_probabilities(counts: &TimeCounts) -> Vec<f64> {
    let mut survival = 1.0;
    let compute_probability = |(event_count, at_risk_count): (&f64, &f64)| {
        let probability = 1.0 - survival;
        survival *= 1.0 - event_count / at_risk_count;
        probability
    };
    counts.events.iter().zip(&counts.at_risk).map(compute_probability).collect()
}

/// The mid-rank among the stop times, of each time of one stratum.
fn compute_mid_ranks(counts: &TimeCounts) -> Vec<f64> {
    let compute_rank =
        |(remaining, exits): (&f64, &f64)| counts.observations[0] - remaining + 0.5 * (exits + 1.0);
    counts.remaining.iter().zip(&counts.exits).map(compute_rank).collect()
}
