//! The spline baseline, `h(t) = spline(t / last_time) / last_time`.

use std::ops::Range;

use clinfit_core::kernel::sum;

use super::{
    Baseline, BaselineValues, CurveFamily, list_equal_ranges,
    spline_basis::{BasisRow, SPLINE_ORDER, integrate_coefficients, transpose_integration},
};
use crate::likelihood::marginal::segments::Segments;

/// A segment's stratum, and the quartic basis at its ends.
#[derive(Debug)]
struct SegmentBasis {
    stratum: usize,
    start: Option<BasisRow>,
    stop: BasisRow,
}

/// The stratum and count of a row's events, and the cubic basis at their time.
#[derive(Debug)]
struct EventBasis {
    stratum: usize,
    count: f64,
    basis: BasisRow,
}

/// Each stratum's parameters are its `width` non-negative spline coefficients.
#[derive(Debug)]
pub(in crate::likelihood::marginal) struct SplineBaseline {
    width: usize,
    last_times: Vec<f64>,
    segments: Vec<SegmentBasis>,
    events: Vec<EventBasis>,
}

impl SplineBaseline {
    pub(in crate::likelihood::marginal) fn new(segments: &Segments, knot_count: usize) -> Self {
        let last_times = Vec::from_iter(segments.strata.iter().map(|stratum| stratum.last_time));
        let mut bases = Vec::with_capacity(segments.items.len());
        let mut events = Vec::new();
        for segment in &segments.items {
            let stratum = segment.stratum;
            let create_basis = |order: usize, time: f64| {
                BasisRow::new(knot_count, order, time / last_times[stratum])
            };
            bases.push(SegmentBasis {
                stratum,
                start: segment.start.map(|start| create_basis(SPLINE_ORDER + 1, start)),
                stop: create_basis(SPLINE_ORDER + 1, segment.stop),
            });
            if segment.event_count > 0.0 {
                let basis = create_basis(SPLINE_ORDER, segment.stop);
                events.push(EventBasis { stratum, count: segment.event_count, basis });
            }
        }
        Self { width: knot_count + SPLINE_ORDER, last_times, segments: bases, events }
    }

    fn get_range(&self, stratum: usize) -> Range<usize> {
        stratum * self.width..(stratum + 1) * self.width
    }

    /// The integral over each segment of the splines with these `coefficients`.
    fn integrate_segments(&self, coefficients: &[f64]) -> Vec<f64> {
        let integrals = Vec::from_iter(coefficients.chunks(self.width).map(integrate_coefficients));
        let integrate_segment = |segment: &SegmentBasis| {
            let integral = &integrals[segment.stratum];
            segment.stop.evaluate_spline(integral)
                - segment.start.map_or(0.0, |start| start.evaluate_spline(integral))
        };
        self.segments.iter().map(integrate_segment).collect()
    }
}

/// The cache holds the spline's value at each of `events`.
impl Baseline for SplineBaseline {
    fn list_ranges(&self) -> Vec<Range<usize>> {
        list_equal_ranges(self.last_times.len(), self.width)
    }

    fn initialise_parameters(&self, segments: &Segments, risks: &[f64]) -> Vec<f64> {
        let rates = segments.estimate_rates(risks).into_iter().zip(&self.last_times);
        rates.flat_map(|(rate, last_time)| vec![rate * last_time; self.width]).collect()
    }

    fn evaluate_hazards(&self, parameters: &[f64]) -> BaselineValues {
        let mut log_hazards = Vec::with_capacity(self.events.len());
        let mut cache = Vec::with_capacity(self.events.len());
        let mut event_gradient = vec![0.0; parameters.len()];
        for event in &self.events {
            let range = self.get_range(event.stratum);
            let value = event.basis.evaluate_spline(&parameters[range.clone()]);
            log_hazards.push(event.count * (value / self.last_times[event.stratum]).ln());
            event.basis.add_scaled(event.count / value, &mut event_gradient[range]);
            cache.push(value);
        }
        let hazards = self.integrate_segments(parameters);
        BaselineValues { hazards, event_sum: sum(&log_hazards), event_gradient, cache }
    }

    fn multiply_jacobian(&self, _values: &BaselineValues, direction: &[f64]) -> Vec<f64> {
        self.integrate_segments(direction)
    }

    fn multiply_transposed(&self, _values: &BaselineValues, weights: &[f64]) -> Vec<f64> {
        let mut sums = vec![vec![0.0; self.width + 1]; self.last_times.len()];
        for (segment, &weight) in self.segments.iter().zip(weights) {
            segment.stop.add_scaled(weight, &mut sums[segment.stratum]);
            if let Some(start) = &segment.start {
                start.add_scaled(-weight, &mut sums[segment.stratum]);
            }
        }
        sums.iter().flat_map(|gradient| transpose_integration(gradient)).collect()
    }

    fn multiply_hessian(
        &self,
        values: &BaselineValues,
        _weights: &[f64],
        _weighted_gradient: &[f64],
        direction: &[f64],
    ) -> Vec<f64> {
        let mut product = vec![0.0; direction.len()];
        for (event, value) in self.events.iter().zip(&values.cache) {
            let range = self.get_range(event.stratum);
            let change = event.basis.evaluate_spline(&direction[range.clone()]);
            event.basis.add_scaled(event.count * change / (value * value), &mut product[range]);
        }
        product
    }

    fn get_family(&self, stratum: usize) -> Option<CurveFamily> {
        Some(CurveFamily::Spline { last_time: self.last_times[stratum] })
    }
}
