//! The Weibull baseline, `H(t) = exp(level + shape · (ln t − centre))`.

use std::ops::Range;

use super::{Baseline, BaselineValues, CurveFamily, list_equal_ranges};
use crate::likelihood::marginal::segments::Segments;

/// Each stratum's parameters are its level and its shape.
#[derive(Debug)]
pub(in crate::likelihood::marginal) struct WeibullBaseline {
    /// Each stratum's mean log event time, which makes its parameters nearly orthogonal.
    centres: Vec<f64>,
    event_counts: Vec<f64>,
    /// For each segment, its stratum and its centred log start and stop, which are −∞ at time 0.
    log_times: Vec<(usize, [f64; 2])>,
}

impl WeibullBaseline {
    pub(in crate::likelihood::marginal) fn new(segments: &Segments) -> Self {
        let event_counts = Vec::from_iter(segments.strata.iter().map(|item| item.event_count));
        let mut centres = vec![0.0; event_counts.len()];
        for segment in segments.items.iter().filter(|segment| segment.event_count > 0.0) {
            centres[segment.stratum] +=
                segment.event_count / event_counts[segment.stratum] * segment.stop.ln();
        }
        let log_times = Vec::from_iter(segments.items.iter().map(|segment| {
            let times = [segment.start.unwrap_or(0.0), segment.stop];
            (segment.stratum, times.map(|time| time.ln() - centres[segment.stratum]))
        }));
        Self { centres, event_counts, log_times }
    }

    /// For each segment, its stratum, and its hazard with the first two derivatives by the shape.
    fn iter_derivatives<'a>(
        &'a self,
        values: &'a BaselineValues,
    ) -> impl Iterator<Item = (usize, [f64; 3])> + 'a {
        let terms = self.log_times.iter().zip(&values.hazards).zip(values.cache.chunks_exact(2));
        terms.map(|((&(stratum, _), &hazard), slopes)| (stratum, [hazard, slopes[0], slopes[1]]))
    }
}

/// The cache holds each segment's two derivatives by the shape, then each stratum's shape.
impl Baseline for WeibullBaseline {
    fn list_ranges(&self) -> Vec<Range<usize>> {
        list_equal_ranges(self.centres.len(), 2)
    }

    fn initialise_parameters(&self, segments: &Segments, risks: &[f64]) -> Vec<f64> {
        let rates = segments.estimate_rates(risks);
        rates
            .iter()
            .zip(&self.centres)
            .flat_map(|(rate, centre)| [rate.ln() + centre, 1.0])
            .collect()
    }

    fn evaluate_hazards(&self, parameters: &[f64]) -> BaselineValues {
        let mut hazards = Vec::with_capacity(self.log_times.len());
        let mut cache = Vec::with_capacity(2 * self.log_times.len() + self.centres.len());
        for &(stratum, log_times) in &self.log_times {
            let [start, stop] = log_times.map(|log_time| {
                if log_time == f64::NEG_INFINITY {
                    return [0.0; 3];
                }
                let hazard =
                    (parameters[2 * stratum] + parameters[2 * stratum + 1] * log_time).exp();
                [hazard, hazard * log_time, hazard * log_time * log_time]
            });
            hazards.push(stop[0] - start[0]);
            cache.extend([stop[1] - start[1], stop[2] - start[2]]);
        }
        let mut event_sum = 0.0;
        let mut event_gradient = Vec::with_capacity(parameters.len());
        for (stratum, &count) in self.event_counts.iter().enumerate() {
            let shape = parameters[2 * stratum + 1];
            // The centred log event times sum to 0.
            event_sum += count * (parameters[2 * stratum] + shape.ln() - self.centres[stratum]);
            event_gradient.extend([count, count / shape]);
            cache.push(shape);
        }
        BaselineValues { hazards, event_sum, event_gradient, cache }
    }

    fn multiply_jacobian(&self, values: &BaselineValues, direction: &[f64]) -> Vec<f64> {
        let compute_change = |(stratum, [hazard, slope, _]): (usize, [f64; 3])| {
            hazard * direction[2 * stratum] + slope * direction[2 * stratum + 1]
        };
        self.iter_derivatives(values).map(compute_change).collect()
    }

    fn multiply_transposed(&self, values: &BaselineValues, weights: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; 2 * self.centres.len()];
        for ((stratum, [hazard, slope, _]), weight) in self.iter_derivatives(values).zip(weights) {
            sums[2 * stratum] += weight * hazard;
            sums[2 * stratum + 1] += weight * slope;
        }
        sums
    }

    fn multiply_hessian(
        &self,
        values: &BaselineValues,
        weights: &[f64],
        weighted_gradient: &[f64],
        direction: &[f64],
    ) -> Vec<f64> {
        let shapes = &values.cache[2 * self.log_times.len()..];
        let mut curvatures = Vec::from_iter(
            self.event_counts.iter().zip(shapes).map(|(count, shape)| count / (shape * shape)),
        );
        for ((stratum, [.., curvature]), weight) in self.iter_derivatives(values).zip(weights) {
            curvatures[stratum] += weight * curvature;
        }
        let blocks = weighted_gradient.chunks_exact(2).zip(direction.chunks_exact(2));
        let multiply_block = |((gradient, change), curvature): ((&[f64], &[f64]), f64)| {
            [
                gradient[0] * change[0] + gradient[1] * change[1],
                gradient[1] * change[0] + curvature * change[1],
            ]
        };
        blocks.zip(curvatures).flat_map(multiply_block).collect()
    }

    fn get_family(&self, stratum: usize) -> Option<CurveFamily> {
        Some(CurveFamily::Weibull { log_time_centre: self.centres[stratum] })
    }
}
