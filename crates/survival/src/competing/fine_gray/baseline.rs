//! The baseline subdistribution hazard, with its robust variance.

use clinfit_core::{DesignSchema, Result, RunningMoments, Values, kernel::dot};

use super::{
    derivatives::RiskSetMeans, fit::FineGrayFit, index::Stratum, sweep::SubdistributionSweep,
    tile::TILE_WIDTH,
};
use crate::{
    competing::predictor::IncidencePredictor,
    cox::{BaselineHazard, CoxPredictor},
};

impl FineGrayFit {
    /// The predictor of cumulative incidence, with the exact baseline hazards.
    ///
    /// # Errors
    /// If the corrected variance has too many units and coefficients.
    pub fn predictor(&self) -> Result<IncidencePredictor> {
        Ok(IncidencePredictor::Subdistribution(self.build_hazard_predictor()?.into()))
    }

    /// As [`predictor`](Self::predictor), with pooled baselines that disclose no patient.
    ///
    /// # Errors
    /// As [`predictor`](Self::predictor).
    pub fn build_pooled_predictor(&self) -> Result<IncidencePredictor> {
        let pooled =
            self.build_hazard_predictor()?.pool_baselines(&self.event, self.regression.design())?;
        Ok(IncidencePredictor::Subdistribution(pooled.into()))
    }

    pub(crate) fn build_hazard_predictor(&self) -> Result<CoxPredictor> {
        if let Some(predictor) = &self.imputed_predictor {
            return (**predictor).clone();
        }
        let x = &self.model.x;
        let sweep = self.model.build_sweep(self.regression.theta());
        let means = RiskSetMeans::new(&sweep, x).into_table();
        let influences = self.regression.compute_unit_influences()?;
        let mut moments = RunningMoments::new(self.regression.sampling());
        let build_baseline = |(stratum, shift): (&Stratum, &f64)| {
            let scale = (-shift).exp();
            let slots = stratum.slots.start + 1..stratum.slots.end;
            let accumulate = |get_factor: &dyn Fn(usize) -> f64| {
                let add_increment = |total: &mut f64, slot: usize| {
                    *total += scale
                        * sweep.index.event_weights[slot]
                        * sweep.inverse_sums[slot]
                        * get_factor(slot);
                    Some(*total)
                };
                Vec::from_iter(slots.clone().scan(0.0, add_increment))
            };
            let slopes = x.scales().iter().enumerate().map(|(column, unit)| {
                accumulate(&|slot| {
                    means.get_tile(column / TILE_WIDTH)[slot][column % TILE_WIDTH] / unit
                })
            });
            let (variance, covariances) =
                self.compute_variances(&sweep, stratum, scale, &influences, &mut moments);
            BaselineHazard {
                stratum: self
                    .event
                    .strata()
                    .map_or("all", |strata| &strata.labels()[stratum.code])
                    .to_owned(),
                times: sweep.index.times[slots.clone()].to_vec(),
                hazard: accumulate(&|_| 1.0),
                variance,
                slopes: slopes.collect(),
                last_time: stratum.last_time,
                ramps: Vec::new(),
                covariances,
                survival_error: None,
            }
        };
        Ok(CoxPredictor {
            estimate: self.regression.estimate().clone(),
            centres: x.centres().to_vec(),
            baselines: sweep.index.strata.iter().zip(&sweep.shifts).map(build_baseline).collect(),
            band: self.options.band,
            schema: DesignSchema::new(&self.regression),
        })
    }

    /// At each event time of `stratum`, the variance of the cumulative hazard at fixed coefficients
    /// and censoring weights, and its covariance with each coefficient. `scale` cancels the sweep's shift.
    ///
    /// A unit's state is its influence at its last exit, its risk before exit, and its extended risk.
    fn compute_variances(
        &self,
        sweep: &SubdistributionSweep,
        stratum: &Stratum,
        scale: f64,
        coefficient_influences: &[Values],
        moments: &mut RunningMoments<3>,
    ) -> (Vec<f64>, Vec<Vec<f64>>) {
        let index = sweep.index;
        let sampling = self.regression.sampling();
        let get_row = |position: usize| index.order[position] as usize;
        let mut units = Vec::from_iter(
            stratum.positions.clone().map(|position| sampling.unit_index(get_row(position))),
        );
        units.sort_unstable();
        units.dedup();
        let unit_count: f64 = units.iter().map(|&unit| sampling.multiplicity(unit)).sum();
        let factor = sampling.compute_correction_factor(unit_count);

        // For each coefficient, the sum over units of its influence times their state.
        let mut cross_moments = vec![[0.0; 3]; coefficient_influences.len()];
        let update_row = |moments: &mut RunningMoments<3>,
                          cross_moments: &mut [[f64; 3]],
                          row: usize,
                          change: [f64; 3]| {
            moments.update_row(row, change);
            let unit = sampling.unit_index(row);
            for (sums, influences) in cross_moments.iter_mut().zip(coefficient_influences) {
                for (sum, change) in sums.iter_mut().zip(change) {
                    *sum += change * influences[unit] / sampling.multiplicity(unit);
                }
            }
        };
        for position in stratum.positions.clone() {
            update_row(
                moments,
                &mut cross_moments,
                get_row(position),
                [0.0, sweep.risks[position], 0.0],
            );
        }
        let mut variances = Vec::new();
        let mut covariances = vec![Vec::new(); coefficient_influences.len()];
        let mut coefficients = [1.0, 0.0, 0.0];
        let mut poisson_variance = 0.0;
        let mut positions = stratum.positions.clone().peekable();
        for slot in stratum.slots.clone() {
            let jump = scale * sweep.inverse_sums[slot];
            let expected = jump * index.event_weights[slot] * sweep.inverse_sums[slot];
            coefficients[1] -= expected;
            coefficients[2] -= expected * index.uncensored_fractions[slot];
            while let Some(position) =
                positions.next_if(|&position| index.slots[position] as usize == slot)
            {
                let row = get_row(position);
                let risk = sweep.risks[position];
                let extended_risk = risk * index.extensions[position];
                let observed = index.observed_events[position] * jump;
                let influence = observed + risk * coefficients[1] - extended_risk * coefficients[2];
                update_row(moments, &mut cross_moments, row, [influence, -risk, extended_risk]);
                let frequencies = self.regression.design().frequencies();
                poisson_variance +=
                    observed * observed / frequencies.map_or(1.0, |counts| counts[row]);
            }
            if slot == stratum.slots.start {
                continue;
            }
            // The residuals of a stratum's only unit sum to 0, so its events are taken as Poisson.
            let is_single_unit = unit_count < 2.0;
            variances.push(if is_single_unit {
                poisson_variance
            } else {
                factor * moments.compute_variance(coefficients)
            });
            for (column, sums) in covariances.iter_mut().zip(&cross_moments) {
                column.push(if is_single_unit {
                    0.0
                } else {
                    factor.sqrt() * dot(sums, &coefficients)
                });
            }
        }
        moments.reset(stratum.positions.clone().map(get_row));
        (variances, covariances)
    }
}
