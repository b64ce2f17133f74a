//! The exact and the pooled baseline hazards, from sums by event time.

use clinfit_core::{
    Matrix, Regression, Result,
    kernel::{dot, sum},
};

use super::{
    model::{PartitionedModel, RiskSums, SharedData},
    worker::RiskStatistic,
};
use crate::cox::{baseline::BaselineHazard, pooling::StratumCounts, predictor::CoxPredictor};

fn accumulate_values(increments: impl Iterator<Item = f64>) -> Vec<f64> {
    let add_increment = |total: &mut f64, increment: f64| {
        *total += increment;
        Some(*total)
    };
    increments.scan(0.0, add_increment).collect()
}

impl PartitionedModel {
    /// The baseline of each stratum, at the estimate of `regression`.
    pub(in crate::cox) fn compute_baselines(
        &self,
        regression: &Regression,
    ) -> Result<Vec<BaselineHazard>> {
        let SharedData { grid, outcome, event_times, last_times, .. } = &*self.data;
        let risk_sums = self.reduce_risk_sums(regression.theta())?;
        let create_baseline = |stratum: usize| {
            let iter_times = || {
                let times = grid.get_stratum_range(stratum).map(|index| risk_sums.get_time(index));
                times.map(|sums| ((-sums.shift).exp(), sums))
            };
            let accumulate_slopes = |j: usize| {
                accumulate_values(iter_times().map(|(scale, sums)| {
                    scale * sums.denominators.compute_hazard_means(sums.get_column_sums(j)).0
                        / self.x.scales()[j]
                }))
            };
            BaselineHazard {
                stratum: outcome
                    .strata()
                    .map_or("all", |strata| &strata.labels()[stratum])
                    .to_owned(),
                times: event_times[grid.get_stratum_range(stratum)].to_vec(),
                hazard: accumulate_values(
                    iter_times().map(|(scale, sums)| scale * sums.denominators.hazard),
                ),
                variance: accumulate_values(
                    iter_times().map(|(scale, sums)| scale * scale * sums.denominators.squares[0]),
                ),
                slopes: (0..self.x.column_count()).map(accumulate_slopes).collect(),
                last_time: last_times[stratum],
                ramps: Vec::new(),
                covariances: Vec::new(),
                survival_error: None,
            }
        };
        let mut baselines = Vec::from_iter((0..grid.stratum_count()).map(create_baseline));
        if regression.withholds_naive_statistics() {
            self.set_robust_variances(&mut baselines, regression, &risk_sums)?;
        }
        Ok(baselines)
    }

    /// Replaces the model-based variance of each of `baselines`.
    fn set_robust_variances(
        &self,
        baselines: &mut [BaselineHazard],
        regression: &Regression,
        risk_sums: &RiskSums,
    ) -> Result<()> {
        let SharedData { grid, counts, .. } = &*self.data;
        let column_count = self.x.column_count();
        // The derivatives of an increment by an event's weight, a survivor's risk and an event's risk.
        let differentiate_increment = |time_index: usize| {
            let sums = risk_sums.get_time(time_index);
            let scale = (-sums.shift).exp();
            let [survivor, event, _] =
                sums.denominators.squares.map(|square| scale * scale * square);
            [scale * sums.denominators.hazard / counts.event_weights[time_index], survivor, event]
        };
        let derivatives = Vec::from_iter((0..grid.times.len()).map(differentiate_increment));
        let mut arguments = Vec::new();
        self.append_score_arguments(risk_sums, &mut arguments);
        arguments.extend(derivatives.iter().map(|[by_weight, ..]| by_weight));
        for stratum in 0..grid.stratum_count() {
            let derivatives = derivatives[grid.get_stratum_range(stratum)].iter();
            arguments.extend(accumulate_values(derivatives.map(|&[_, survivor, _]| survivor)));
        }
        arguments.extend(derivatives.iter().map(|[_, survivor, event]| survivor - event));
        let sums =
            self.reduce(RiskStatistic::BaselineInfluence, regression.theta(), &arguments)?.sums;

        let to_influence = Matrix::from_fn(column_count, column_count, |i, j| {
            regression.parameters()[i].compute_value(regression.inverse_information().row(j))
        });
        for (stratum, baseline) in
            baselines.iter_mut().enumerate().filter(|(_, baseline)| !baseline.times.is_empty())
        {
            let range = grid.get_stratum_range(stratum);
            let iter_sums = || {
                range.clone().map(|index| &sums[index * (1 + column_count)..][..1 + column_count])
            };
            if counts.units[stratum] < 2.0 {
                // The residuals of a stratum's only unit sum to 0, so use its Poisson variance.
                let mean_event_weight = counts.squared_event_weights[stratum]
                    / sum(&counts.event_weights[range.clone()]);
                for variance in &mut baseline.variance {
                    *variance *= mean_event_weight;
                }
                baseline.covariances = vec![vec![0.0; range.len()]; column_count];
                continue;
            }
            baseline.variance = iter_sums().map(|sums| sums[0].max(0.0)).collect();
            let compute_covariances =
                |j: usize| iter_sums().map(|sums| dot(to_influence.row(j), &sums[1..])).collect();
            baseline.covariances = (0..column_count).map(compute_covariances).collect();
        }
        Ok(())
    }

    /// As [`CoxPredictor::pool_baselines`], for the `exact` predictor at `theta`.
    pub(in crate::cox) fn pool_baselines(
        &self,
        exact: &CoxPredictor,
        theta: &[f64],
    ) -> Result<CoxPredictor> {
        let SharedData { design, outcome, grid, counts, first_times, .. } = &*self.data;
        let row_count = design.partition_summary().map_or(0, |summary| summary.row_count) as f64;
        let totals = self.reduce(RiskStatistic::Moments, theta, &[])?;
        let mut means = Vec::new();
        let mut deviations = Vec::new();
        let mut mean_eta = 0.0;
        for (j, [sum, square_sum]) in totals.sums.as_chunks().0.iter().enumerate() {
            let mean = sum / row_count;
            means.push(self.x.centres()[j] + mean / self.x.scales()[j]);
            deviations
                .push((square_sum / row_count - mean * mean).max(0.0).sqrt() / self.x.scales()[j]);
            mean_eta += theta[j] * mean;
        }
        Ok(exact.pool_described_baselines(&means, deviations, 256 * grid.times.len(), |stratum| {
            let range = grid.get_stratum_range(stratum);
            let at_risk_counts = counts.at_risk[range.clone()].to_vec();
            // With start times, the largest risk set is a lower bound on the number of subjects.
            let subject_count = match outcome.start() {
                Some(_) => at_risk_counts.iter().copied().fold(0.0, f64::max),
                None => counts.observations[stratum],
            };
            let stratum_counts = StratumCounts {
                event_counts: counts.events[range].to_vec(),
                at_risk_counts,
                subject_count,
                last_time_count: counts.last_exits[stratum],
                first_time: first_times[stratum],
            };
            let eta_range = [-totals.maxima[2 * stratum], totals.maxima[2 * stratum + 1]];
            (stratum_counts, eta_range.map(|eta| (eta - mean_eta).exp()))
        }))
    }
}
