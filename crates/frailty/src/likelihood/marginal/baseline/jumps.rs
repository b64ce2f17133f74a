//! The unspecified baseline: the logarithm of a jump at each event time.

use std::ops::Range;

use clinfit_core::kernel::{dot, sum};
use clinfit_survival::risk::{RiskSets, are_tied};

use super::{Baseline, BaselineValues, CurveFamily};
use crate::likelihood::marginal::segments::Segments;

/// A sum with its rounding error, so that the difference of two large sums keeps its digits.
#[derive(Debug, Clone, Copy, Default)]
struct CompensatedSum {
    value: f64,
    error: f64,
}

impl CompensatedSum {
    /// Knuth's two-sum.
    #[inline(always)]
    fn add_term(&mut self, term: f64) {
        let total = self.value + term;
        let rounded_term = total - self.value;
        self.error += (self.value - (total - rounded_term)) + (term - rounded_term);
        self.value = total;
    }
}

/// Cumulative sums have one *slot* for each event time, and one more before each stratum's first.
#[derive(Debug)]
pub(in crate::likelihood::marginal) struct JumpBaseline {
    /// The range of each stratum's event times, which ascend.
    ranges: Vec<Range<usize>>,
    event_counts: Vec<f64>,
    /// For each segment, the slots of its start and of its stop.
    slots: Vec<[u32; 2]>,
    /// `Σ (d − d ln d)` over event times, which puts the likelihood on the scale of Cox's.
    constant: f64,
}

impl JumpBaseline {
    pub(in crate::likelihood::marginal) fn new(segments: &Segments, risk_sets: &RiskSets) -> Self {
        let mut times = Vec::with_capacity(risk_sets.times().len());
        let mut ranges = Vec::with_capacity(segments.strata.len());
        for stratum in &segments.strata {
            let first_index = times.len();
            times.extend(risk_sets.times()[risk_sets.strata()[stratum.code].clone()].iter().rev());
            ranges.push(first_index..times.len());
        }
        let mut event_counts = vec![0.0; times.len()];
        let mut slots = Vec::with_capacity(segments.items.len());
        for segment in &segments.items {
            let range = ranges[segment.stratum].clone();
            let count_times = |time: f64| {
                times[range.clone()].partition_point(|&event_time| are_tied(time, event_time))
            };
            let counts = [segment.start.map_or(0, count_times), count_times(segment.stop)];
            if segment.event_count > 0.0 {
                event_counts[range.start + counts[1].max(1) - 1] += segment.event_count;
            }
            slots.push(counts.map(|count| (range.start + segment.stratum + count) as u32));
        }
        let terms = event_counts.iter().map(|&count: &f64| count * (1.0 - count.ln()));
        let constant = sum(&Vec::from_iter(terms));
        Self { ranges, event_counts, slots, constant }
    }

    /// For each segment, the sum of `get_term` over the event times that it covers.
    fn sum_by_segment(&self, get_term: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut totals = Vec::with_capacity(self.event_counts.len() + self.ranges.len());
        for range in &self.ranges {
            let mut total = CompensatedSum::default();
            totals.push(total);
            for index in range.clone() {
                total.add_term(get_term(index));
                totals.push(total);
            }
        }
        let subtract_totals = |&[start, stop]: &[u32; 2]| {
            let start = totals[start as usize];
            let stop = totals[stop as usize];
            (stop.value - start.value) + (stop.error - start.error)
        };
        self.slots.iter().map(subtract_totals).collect()
    }

    /// For each event time, the sum of `weights` over the segments that cover it.
    fn sum_by_event_time(&self, weights: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.event_counts.len()];
        let mut changes = vec![CompensatedSum::default(); sums.len() + self.ranges.len()];
        for (&[start, stop], &weight) in self.slots.iter().zip(weights) {
            // The first slot precedes every event time, and most segments start there.
            if start > 0 {
                changes[start as usize].add_term(-weight);
            }
            changes[stop as usize].add_term(weight);
        }
        for (stratum, range) in self.ranges.iter().enumerate() {
            let mut total = CompensatedSum::default();
            for index in range.clone().rev() {
                let change = changes[index + stratum + 1];
                total.add_term(change.value);
                total.error += change.error;
                sums[index] = total.value + total.error;
            }
        }
        sums
    }
}

/// The cache holds the jumps.
impl Baseline for JumpBaseline {
    fn list_ranges(&self) -> Vec<Range<usize>> {
        self.ranges.clone()
    }

    /// Breslow's estimate.
    fn initialise_parameters(&self, segments: &Segments, risks: &[f64]) -> Vec<f64> {
        let units = segments.rows.group_indices.iter();
        let signed_risks = Vec::from_iter(risks.iter().zip(units).map(|(&risk, &unit)| {
            if (unit as usize) < segments.group_count { risk } else { -risk }
        }));
        let totals = self.sum_by_event_time(&signed_risks);
        self.event_counts.iter().zip(totals).map(|(count, total)| (count / total).ln()).collect()
    }

    fn evaluate_hazards(&self, parameters: &[f64]) -> BaselineValues {
        let jumps = Vec::from_iter(parameters.iter().map(|log_jump| log_jump.exp()));
        BaselineValues {
            hazards: self.sum_by_segment(|index| jumps[index]),
            event_sum: dot(&self.event_counts, parameters) + self.constant,
            event_gradient: self.event_counts.clone(),
            cache: jumps,
        }
    }

    fn multiply_jacobian(&self, values: &BaselineValues, direction: &[f64]) -> Vec<f64> {
        self.sum_by_segment(|index| values.cache[index] * direction[index])
    }

    fn multiply_transposed(&self, values: &BaselineValues, weights: &[f64]) -> Vec<f64> {
        let mut sums = self.sum_by_event_time(weights);
        for (sum, jump) in sums.iter_mut().zip(&values.cache) {
            *sum *= jump;
        }
        sums
    }

    fn multiply_hessian(
        &self,
        _values: &BaselineValues,
        _weights: &[f64],
        weighted_gradient: &[f64],
        direction: &[f64],
    ) -> Vec<f64> {
        weighted_gradient.iter().zip(direction).map(|(entry, change)| entry * change).collect()
    }

    fn get_family(&self, _stratum: usize) -> Option<CurveFamily> {
        None
    }
}
