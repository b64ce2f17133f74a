//! The weighted partial likelihood, from running sums in both directions of time.
//!
//! The risk set at `t` holds the rows that exit at or after `t`, and with weight `G(t-) / G(T-)` each
//! row with a competing failure at `T < t`. That weight factors, so no row is expanded.

use std::ops::Range;

use clinfit_core::{
    kernel::{compute_min_max, dot, exp, ln, map_items, sum, sum_pairwise_terms, zeros},
    vectorised,
};

use super::{
    index::SubdistributionIndex,
    segments::{Carry, MAX_SEGMENT_SLOTS, Segment},
    tile::{add_scaled, scale_lanes},
};

/// The largest log risk. The shift leaves this headroom only if `eta` has a wider range.
const MAX_LOG_RISK: f64 = 600.0;
/// A smaller risk sum has lost digits to underflow.
const MIN_RISK_SUM: f64 = 1e-290;

/// The risk-set sums at one linear predictor.
pub(super) struct SubdistributionSweep<'a> {
    pub(super) index: &'a SubdistributionIndex,
    /// The value subtracted from `eta` in each stratum.
    pub(super) shifts: Vec<f64>,
    /// For each position, `weight * exp(eta - shift)`.
    pub(super) risks: Vec<f64>,
    /// For each slot, the inverse of its risk sum, or 0 for an initial slot.
    pub(super) inverse_sums: Vec<f64>,
    /// It is NaN if the range of `eta` is too wide for floating point.
    pub(super) log_likelihood: f64,
}

/// The baseline hazard with each event time weighted by a function of time.
pub(super) struct WeightedHazard<'a> {
    /// For each slot, unless all are 1.
    pub(super) time_weights: Option<&'a [f64]>,
    /// For each slot, the weighted increment.
    pub(super) increments: Vec<f64>,
    /// For each slot, the sum of the increments up to it, and that of the later increments times their
    /// uncensored fractions.
    pub(super) cumulative_sums: Vec<Carry<1>>,
}

/// For each of `fractions`, writes to `sums` the sums of the increments up to it, and those of the later
/// increments times their fractions, both starting from `carry`.
#[inline(always)]
pub(super) fn accumulate_increments<const N: usize>(
    fractions: &[f64],
    mut carry: Carry<N>,
    get_increments: impl Fn(usize) -> [f64; N],
    sums: &mut [Carry<N>],
) {
    let sums = &mut sums[..fractions.len()];
    for early in 0..fractions.len() {
        let late = fractions.len() - 1 - early;
        carry.earlier = add_scaled(carry.earlier, 1.0, get_increments(early));
        sums[early].earlier = carry.earlier;
        sums[late].later = carry.later;
        carry.later = add_scaled(carry.later, fractions[late], get_increments(late));
    }
}

/// Computes the risk-set sums of `N` columns, one segment at a time, so that they stay in cache.
pub(super) struct RiskSumBuffer<const N: usize> {
    sums: [[f64; N]; MAX_SEGMENT_SLOTS],
    /// Each slot's own competing failures. They are 0 between segments.
    competing_sums: [[f64; N]; MAX_SEGMENT_SLOTS],
}

impl<const N: usize> RiskSumBuffer<N> {
    pub(super) fn new() -> Self {
        Self { sums: [[0.0; N]; MAX_SEGMENT_SLOTS], competing_sums: [[0.0; N]; MAX_SEGMENT_SLOTS] }
    }

    /// For each slot of `segment`, its factor times the weighted sums over its risk set of risk times
    /// the values, which `get_values` gives by offset from the segment's first position.
    #[inline(always)]
    pub(super) fn compute_sums(
        &mut self,
        sweep: &SubdistributionSweep,
        segment: &Segment,
        Carry { mut earlier, mut later }: Carry<N>,
        get_values: impl Fn(usize) -> [f64; N],
        factors: impl Iterator<Item = f64>,
    ) -> &[[f64; N]] {
        let SubdistributionIndex { slots, competing_failures, uncensored_fractions, .. } =
            sweep.index;
        let first_position = segment.positions.start;
        let risks = &sweep.risks[first_position..][..segment.positions.len()];
        let slots = &slots[first_position..][..risks.len()];
        let first_slot = segment.slots.start;
        let get_offset = |slot: u32| (slot as usize - first_slot) % MAX_SEGMENT_SLOTS;
        // Each position overwrites its slot's sums, which avoids a branch. An initial slot can have
        // no position.
        self.sums[0] = later;
        for k in (0..risks.len()).rev() {
            later = add_scaled(later, risks[k], get_values(k));
            self.sums[get_offset(slots[k])] = later;
        }
        for failure in &competing_failures[segment.competing.clone()] {
            let k = failure.position as usize - first_position;
            let sums = &mut self.competing_sums[get_offset(failure.slot)];
            *sums = add_scaled(*sums, risks[k] * failure.extension, get_values(k));
        }
        let buffers = self.sums.iter_mut().zip(&mut self.competing_sums);
        let coefficients = uncensored_fractions[segment.slots.clone()].iter().zip(factors);
        for ((sums, competing_sums), (&fraction, factor)) in buffers.zip(coefficients) {
            *sums = scale_lanes(factor, add_scaled(*sums, fraction, earlier));
            earlier = add_scaled(earlier, 1.0, std::mem::replace(competing_sums, [0.0; N]));
        }
        &self.sums[..segment.slots.len()]
    }
}

impl<'a> SubdistributionSweep<'a> {
    /// The sweep at `eta`, which has a value for each position.
    pub(super) fn new(index: &'a SubdistributionIndex, eta: Vec<f64>) -> Self {
        let shifts = Vec::from_iter(index.strata.iter().map(|stratum| {
            let range = compute_min_max(&eta[stratum.positions.clone()]);
            let (min_eta, max_eta) = range.unwrap_or((f64::NAN, f64::NAN));
            if max_eta - min_eta < MAX_LOG_RISK { max_eta } else { max_eta - MAX_LOG_RISK }
        }));
        let mut sweep =
            Self { index, shifts, risks: eta, inverse_sums: Vec::new(), log_likelihood: 0.0 };
        let log_numerator = sweep.convert_to_risks();
        sweep.log_likelihood = log_numerator - sweep.invert_risk_sums();
        sweep
    }

    /// Replaces the linear predictor in `risks` with the risks. Returns the events' total log risk.
    fn convert_to_risks(&mut self) -> f64 {
        let SubdistributionIndex { partition, observed_events, weights, .. } = self.index;
        let cost = 32 * self.risks.len();
        let chunks = partition.split_by_chunk(&mut self.risks, |chunk| chunk.positions.len());
        let totals = map_items(chunks, cost, |(chunk, values)| {
            let first_position = chunk.positions.start;
            vectorised!({
                for (_, segment) in partition.iter_segments(chunk) {
                    let shift = self.shifts[segment.stratum_index];
                    let start = segment.positions.start - first_position;
                    for eta in &mut values[start..][..segment.positions.len()] {
                        *eta -= shift;
                    }
                }
                let total = dot(values, &observed_events[chunk.positions.clone()]);
                for (value, weight) in values.iter_mut().zip(&weights[first_position..]) {
                    *value = weight * exp(*value);
                }
                total
            })
        });
        totals.iter().sum()
    }

    /// Sets `inverse_sums`. Returns the sum over events of the log risk sum, or NaN after underflow.
    fn invert_risk_sums(&mut self) -> f64 {
        let SubdistributionIndex { partition, event_weights, .. } = self.index;
        let carries = self.compute_carries(|_| [1.0], |_, risks| [sum(risks)]);
        let mut inverse_sums = zeros(event_weights.len());
        let chunks = partition.split_by_chunk(&mut inverse_sums, |chunk| chunk.slots.len());
        let totals = map_items(chunks, 32 * self.risks.len(), |(chunk, values)| {
            let event_weights = &event_weights[chunk.slots.clone()];
            vectorised!({
                let mut buffer = RiskSumBuffer::new();
                for (k, segment) in partition.iter_segments(chunk) {
                    let factors = segment.slots.clone().map(|_| 1.0);
                    let sums = buffer.compute_sums(self, segment, carries[k], |_| [1.0], factors);
                    values[segment.slots.start - chunk.slots.start..][..sums.len()]
                        .copy_from_slice(sums.as_flattened());
                }
                let mut has_underflow = false;
                for (sum, &weight) in values.iter_mut().zip(event_weights) {
                    *sum = if weight > 0.0 { *sum } else { 1.0 };
                    has_underflow |= sum.is_nan() | (*sum <= MIN_RISK_SUM);
                }
                let total =
                    sum_pairwise_terms(values, event_weights, |sum, weight| weight * ln(sum));
                for (sum, &weight) in values.iter_mut().zip(event_weights) {
                    *sum = f64::from(weight > 0.0) / *sum;
                }
                if has_underflow { f64::NAN } else { total }
            })
        });
        self.inverse_sums = inverse_sums;
        totals.iter().sum()
    }

    /// Each segment's carry: the sums of extended risk times `get_values(position)` over the earlier
    /// competing failures, and of risk times those values over the later positions. `multiply_risks`
    /// gives one segment's part of the latter from its first position and its risks.
    #[inline(always)]
    pub(super) fn compute_carries<const N: usize>(
        &self,
        get_values: impl Fn(usize) -> [f64; N] + Sync + Copy,
        multiply_risks: impl Fn(usize, &[f64]) -> [f64; N] + Sync,
    ) -> Vec<Carry<N>> {
        let partition = &self.index.partition;
        let totals = partition.map_chunks(8 * N, |chunk| {
            let mut totals = Vec::with_capacity(chunk.segments.len());
            vectorised!(for (_, segment) in partition.iter_segments(chunk) {
                let mut earlier = [0.0; N];
                for failure in &self.index.competing_failures[segment.competing.clone()] {
                    let position = failure.position as usize;
                    let extended_risk = self.risks[position] * failure.extension;
                    earlier = add_scaled(earlier, extended_risk, get_values(position));
                }
                let risks = &self.risks[segment.positions.clone()];
                let later = multiply_risks(segment.positions.start, risks);
                totals.push(Carry { earlier, later });
            });
            totals
        });
        let mut carries = totals.concat();
        partition.accumulate_totals(&mut carries);
        carries
    }

    /// The baseline hazard, with each slot's increment times any `time_weights`.
    pub(super) fn weigh_hazard<'w>(&self, time_weights: Option<&'w [f64]>) -> WeightedHazard<'w> {
        let factors = self.index.event_weights.iter().zip(&self.inverse_sums);
        let mut increments =
            Vec::from_iter(factors.map(|(weight, inverse_sum)| weight * inverse_sum));
        for (increment, weight) in increments.iter_mut().zip(time_weights.unwrap_or_default()) {
            *increment *= weight;
        }
        let mut cumulative_sums = vec![Carry::ZERO; increments.len()];
        for slots in self.index.strata.iter().map(|stratum| stratum.slots.clone()) {
            let increments = &increments[slots.clone()];
            let fractions = &self.index.uncensored_fractions[slots.clone()];
            accumulate_increments(
                fractions,
                Carry::ZERO,
                |k| [increments[k]],
                &mut cumulative_sums[slots],
            );
        }
        WeightedHazard { time_weights, increments, cumulative_sums }
    }

    /// The weighted expected events under `hazard` of each of `positions`.
    #[inline(always)]
    pub(super) fn iter_expected_events(
        &self,
        hazard: &WeightedHazard,
        positions: Range<usize>,
    ) -> impl Iterator<Item = f64> {
        let sums = &hazard.cumulative_sums[..];
        let rows =
            self.risks[positions.clone()].iter().zip(&self.index.extensions[positions.clone()]);
        rows.zip(&self.index.slots[positions]).map(
            #[inline(always)]
            |((risk, extension), &slot)| {
                let Carry { earlier: [earlier], later: [later] } = sums[slot as usize];
                risk * (earlier + extension * later)
            },
        )
    }

    /// Writes the observed events of each of `positions`, times the time weight of `hazard`.
    #[inline(always)]
    pub(super) fn write_observed_events(
        &self,
        hazard: &WeightedHazard,
        positions: Range<usize>,
        output: &mut [f64],
    ) {
        output.copy_from_slice(&self.index.observed_events[positions.clone()]);
        if let Some(time_weights) = hazard.time_weights {
            for (observed, &slot) in output.iter_mut().zip(&self.index.slots[positions]) {
                *observed *= time_weights[slot as usize];
            }
        }
    }
}
