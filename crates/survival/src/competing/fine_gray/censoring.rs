//! The Kaplan-Meier estimate of the censoring distribution.

use std::ops::Range;

use clinfit_core::{
    Values,
    kernel::{SortedRow, mask_value},
};

/// One time with censoring. Counts are weighted, and tied failures are at risk of censoring.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct CensoringStep {
    pub(super) inverse_at_risk: f64,
    /// The fraction of the risk set that is censored.
    pub(super) hazard: f64,
}

/// Each row's location on its censoring curve.
#[derive(Debug)]
pub(super) struct CurveLocations {
    /// The index of the last step up to the row's time.
    pub(super) steps: Vec<u32>,
    /// The probability of being uncensored just before the row's time.
    pub(super) previous_survivals: Vec<f64>,
}

/// One censoring curve for each of several sets of rows.
#[derive(Debug)]
pub(super) struct CensoringCurves {
    pub(super) steps: Vec<CensoringStep>,
    /// Each curve's range of `steps`. The first has no censoring, and precedes every row.
    pub(super) curves: Vec<Range<usize>>,
}

impl CensoringCurves {
    /// The curve of each of `row_sets`, and the location of each of their rows, in that order. A set is
    /// in ascending order of time, with tied times equal and a tag of 0 for censoring.
    pub(super) fn new(
        row_sets: &[&[SortedRow]],
        weights: Option<&Values>,
    ) -> (Self, CurveLocations) {
        let get_weight =
            |item: &SortedRow| weights.map_or(1.0, |weights| weights[item.row as usize]);
        let iter_rows = || row_sets.iter().flat_map(|rows| rows.iter());
        let row_count = row_sets.iter().map(|rows| rows.len()).sum();
        let max_step_count = iter_rows().filter(|item| item.tag == 0).count() + row_sets.len();
        let mut steps = vec![CensoringStep::default(); max_step_count + 1];
        let mut step_count = 0;
        let mut locations =
            CurveLocations { steps: vec![0; row_count], previous_survivals: vec![0.0; row_count] };
        let mut curves = Vec::with_capacity(row_sets.len());
        let mut position = 0;
        for rows in row_sets {
            // Until a row is located, its survival holds the weight at risk. Summing that from the last
            // row keeps a small late risk set exact.
            let mut weight_at_risk = 0.0;
            let outputs = &mut locations.previous_survivals[position..][..rows.len()];
            for (output, item) in outputs.iter_mut().zip(*rows).rev() {
                weight_at_risk += get_weight(item);
                *output = weight_at_risk;
            }
            let first_step = step_count;
            steps[first_step] = CensoringStep::default();
            step_count += 1;
            let mut survival = 1.0;
            for tied_rows in rows.chunk_by(|a, b| a.value == b.value) {
                let censored: f64 =
                    tied_rows.iter().map(|item| mask_value(item.tag == 0, get_weight(item))).sum();
                let inverse_at_risk = 1.0 / locations.previous_survivals[position];
                let hazard = censored * inverse_at_risk;
                // The next time overwrites one without censoring, which avoids a branch.
                steps[step_count] = CensoringStep { inverse_at_risk, hazard };
                step_count += usize::from(censored > 0.0);
                for _ in tied_rows {
                    locations.steps[position] = step_count as u32 - 1;
                    locations.previous_survivals[position] = survival;
                    position += 1;
                }
                survival *= 1.0 - hazard;
            }
            curves.push(first_step..step_count);
        }
        steps.truncate(step_count);
        (Self { steps, curves }, locations)
    }
}
