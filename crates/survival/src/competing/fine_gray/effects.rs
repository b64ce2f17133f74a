//! The contrasts and standardised cumulative incidence of Fine-Gray regression.

use clinfit_core::{
    Counts, Ratio, Regression, Result, Style,
    effects::{Effects, MarginalMeans, Standardisation},
};

use super::{fit::FineGrayFit, sweep::SubdistributionSweep};
use crate::standardisation::{HazardInfluence, HazardModel, HazardSteps};

impl Effects for FineGrayFit {
    fn base_regression(&self) -> &Regression {
        &self.regression
    }

    fn build_effect_style(&self) -> Style {
        let counts = Some(Counts { events: self.event.status().clone(), trials: None });
        Style { ratio: Some(Ratio::SubdistributionHazard), counts, ..Style::default() }
    }

    /// The measures are the cumulative incidence and the time lost at each time. As in a
    /// prediction, the baseline's part of the variance takes the censoring weights as known.
    fn standardise(&self, standardisation: &Standardisation) -> Result<MarginalMeans> {
        let sweep = self.model.build_sweep(self.regression.theta());
        let index = sweep.index;
        let stratum_count = self.event.strata().map_or(1, |strata| strata.group_count());
        let mut steps = HazardSteps { strata: vec![0..0; stratum_count], ..Default::default() };
        for (stratum, shift) in index.strata.iter().zip(&sweep.shifts) {
            let first_step = steps.times.len();
            let scale = (-shift).exp();
            let mut hazard = 0.0;
            for slot in stratum.slots.clone().skip(1) {
                hazard += scale * index.event_weights[slot] * sweep.inverse_sums[slot];
                steps.times.push(index.times[slot]);
                steps.hazards.push(hazard);
            }
            steps.strata[stratum.code] = first_step..steps.times.len();
        }
        HazardModel {
            regression: &self.regression,
            outcome: &self.event,
            centres: self.model.x.centres(),
            steps,
            compute_influence: &|step_weights| compute_hazard_influence(&sweep, step_weights),
            is_subdistribution: true,
        }
        .standardise(standardisation)
    }
}

/// The influence on the sum of the hazard's increments, each times one of `step_weights`.
fn compute_hazard_influence(sweep: &SubdistributionSweep, step_weights: &[f64]) -> HazardInfluence {
    let index = sweep.index;
    let mut observed = vec![0.0; index.order.len()];
    let mut expected = vec![0.0; index.order.len()];
    let mut step_weights = step_weights.iter();
    for (stratum, shift) in index.strata.iter().zip(&sweep.shifts) {
        let scale = (-shift).exp();
        // For each slot: the weighted jump per event, then two cumulative exposures per unit of
        // risk, of which the second is weighted by the censoring curve.
        let mut sums = vec![[0.0; 3]];
        let mut exposure = 0.0;
        let mut extended_exposure = 0.0;
        for (slot, weight) in stratum.slots.clone().skip(1).zip(&mut step_weights) {
            let jump = weight * scale * sweep.inverse_sums[slot];
            let increment = jump * index.event_weights[slot] * sweep.inverse_sums[slot];
            exposure += increment;
            extended_exposure += increment * index.uncensored_fractions[slot];
            sums.push([jump, exposure, extended_exposure]);
        }
        for position in stratum.positions.clone() {
            let [jump, before_exit, extended_before_exit] =
                sums[index.slots[position] as usize - stratum.slots.start];
            let after_exit =
                index.extensions[position] * (extended_exposure - extended_before_exit);
            let row = index.order[position] as usize;
            observed[row] = index.observed_events[position] * jump;
            expected[row] = sweep.risks[position] * (before_exit + after_exit);
        }
    }
    HazardInfluence { observed, expected }
}
