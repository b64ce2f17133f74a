//! Observed against predicted risk: a local linear smooth, and groups of ascending risk.

use serde::Serialize;

use super::{
    measure::{Measure, MeasureScale},
    weighted_outcomes::{Differentiated, WeightedOutcomes},
};
use crate::{error::Result, estimate::Interval, kernel::sort_rows, report::fit_local_linear};

/// The maximum number of groups. With no more distinct risks than this, there is no smooth.
const MAX_GROUP_COUNT: usize = 10;

/// One point of a calibration plot.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CalibrationPoint {
    /// The mean predicted risk.
    pub predicted: f64,
    /// The observed risk.
    pub observed: f64,
    /// The interval of `observed`, from the logit scale. A point of the smooth has none.
    pub limits: Interval,
}

/// The data of a calibration plot.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CalibrationCurve {
    /// A local linear regression of the outcome on the predicted risk, over the nearest half of the
    /// distinct risks. It is empty if there are at most ten of those.
    pub smooth: Vec<CalibrationPoint>,
    /// At most ten groups of about equal weight, which do not split tied risks.
    pub groups: Vec<CalibrationPoint>,
}

impl WeightedOutcomes {
    /// The calibration curve. `create_measure` gives a weighted proportion its standard error.
    ///
    /// # Errors
    /// If `confidence` is not between 0 and 1.
    pub fn compute_calibration_curve(
        &self,
        confidence: f64,
        create_measure: impl Fn(Differentiated) -> Measure,
    ) -> Result<CalibrationCurve> {
        let mut sorted_rows = sort_rows(&self.risks, |row| u32::from(self.is_event[row]));
        sorted_rows.retain(|item| self.weights[item.row as usize] > 0.0);
        // Tied risks are merged, so that neither row order nor frequencies change the result.
        let mut risks = Vec::new();
        let mut proportions = Vec::new();
        let mut weights = Vec::new();
        for tied_rows in sorted_rows.chunk_by(|a, b| a.value == b.value) {
            let mut sums = [0.0; 2];
            for item in tied_rows {
                sums[item.tag as usize] += self.weights[item.row as usize];
            }
            risks.push(tied_rows[0].value);
            proportions.push(sums[1] / (sums[0] + sums[1]));
            weights.push(sums[0] + sums[1]);
        }
        let mut smooth = Vec::new();
        if risks.len() > MAX_GROUP_COUNT {
            let line = fit_local_linear(&risks, &proportions, &weights);
            smooth.extend(line.x.into_iter().zip(line.y).map(|(predicted, observed)| {
                let observed = observed.clamp(0.0, 1.0);
                CalibrationPoint { predicted, observed, limits: Interval::UNKNOWN }
            }));
            smooth.dedup_by_key(|point| point.predicted);
        }
        let summarise_group = |[low, high]: [f64; 2]| {
            let mask_weight = |(risk, weight): (&f64, &f64)| {
                if (low..=high).contains(risk) { *weight } else { 0.0 }
            };
            let weights = Vec::from_iter(self.risks.iter().zip(&self.weights).map(mask_weight));
            let predicted = Differentiated::from_mean(&weights, |row| self.risks[row]).value;
            let observed = Differentiated::from_mean(&weights, |row| self.is_event[row].into());
            let limits = compute_logit_interval(create_measure(observed.clone()), confidence)?;
            Ok(CalibrationPoint { predicted, observed: observed.value, limits })
        };
        let groups = find_group_ranges(&risks, &weights).into_iter().map(summarise_group);
        Ok(CalibrationCurve { smooth, groups: groups.collect::<Result<_>>()? })
    }
}

/// The lowest and highest of the distinct, ascending `risks` in each group.
fn find_group_ranges(risks: &[f64], weights: &[f64]) -> Vec<[f64; 2]> {
    let total_weight: f64 = weights.iter().sum();
    let mut ranges: Vec<[f64; 2]> = Vec::new();
    let mut weight_below = 0.0;
    let mut previous_index = None;
    for (&risk, weight) in risks.iter().zip(weights) {
        let fraction = (weight_below + 0.5 * weight) / total_weight;
        let group_index = ((MAX_GROUP_COUNT as f64 * fraction) as usize).min(MAX_GROUP_COUNT - 1);
        match ranges.last_mut() {
            Some(range) if previous_index == Some(group_index) => range[1] = risk,
            _ => ranges.push([risk, risk]),
        }
        previous_index = Some(group_index);
        weight_below += weight;
    }
    ranges
}

/// The interval of a proportion that is symmetric in its logit. It is NaN at 0 and 1.
fn compute_logit_interval(mut measure: Measure, confidence: f64) -> Result<Interval> {
    let proportion = measure.estimate;
    measure.scale = MeasureScale::Linear;
    measure.estimate = (proportion / (1.0 - proportion)).ln();
    measure.std_error /= proportion * (1.0 - proportion);
    Ok(measure.compute_interval(confidence)?.map(|logit| (1.0 + (-logit).exp()).recip()))
}
