//! The cumulative incidence that a set of cause-specific hazards implies, with its delta-method variance.

use clinfit_core::{
    Matrix,
    kernel::{argsort, axpy},
};

use crate::{cox::BaselineHazard, outcome::are_tied};

/// The relative distance before a jump at which a pooled baseline's left limit is taken.
pub(super) const LEFT_LIMIT_OFFSET: f64 = 1e-8;
/// Below this total hazard, a Taylor series avoids cancellation in an interval's failure fraction.
const TAYLOR_SERIES_THRESHOLD: f64 = 1e-6;

/// The increments of one cause's baseline over one interval of a [`HazardGrid`].
struct Increment {
    cause: usize,
    hazard: f64,
    variance: f64,
    /// The range of [`HazardGrid::slopes`] that holds the increments of the baseline's slopes.
    slopes: std::ops::Range<usize>,
}

/// One interval, which ends at `time`.
struct GridInterval {
    time: f64,
    /// Whether the hazard jumps at `time`. Otherwise it is constant in the interval.
    is_jump: bool,
    increments: std::ops::Range<usize>,
}

/// One stratum's baselines of all causes, on the union of their grids and of the query times.
pub(super) struct HazardGrid {
    intervals: Vec<GridInterval>,
    increments: Vec<Increment>,
    slopes: Vec<f64>,
    last_time: f64,
}

/// One row's covariates in one cause's model.
pub(super) struct CauseRisk<'a> {
    /// The centred covariates.
    pub(super) x: Vec<f64>,
    pub(super) risk: f64,
    /// The covariance of the model's coefficients.
    pub(super) covariance: &'a Matrix,
}

/// Sums from which one cause's part of the variance follows. The derivative of the incidence `F(t)`
/// by an earlier increment is `offset - slope * F(t)`.
struct CauseSums {
    /// The sums of `offset²`, `offset * slope` and `slope²`, times the increments' variances.
    moments: [f64; 3],
    /// The sums of `offset` and of `slope`, times the increments' derivatives by the coefficients.
    gradients: [Vec<f64>; 2],
}

impl HazardGrid {
    /// The grid of `baselines`, the event's first, up to the last of `query_times`.
    pub(super) fn new(baselines: &[&BaselineHazard], query_times: &[f64]) -> Self {
        let mut points = Vec::from_iter(query_times.iter().map(|&time| (time, false)));
        for baseline in baselines {
            if baseline.ramps.is_empty() {
                points.extend(baseline.times.iter().map(|&time| (time, true)));
            }
            for &[start, end] in &baseline.ramps {
                let is_jump = are_tied(start, end);
                points.extend([
                    (if is_jump { end * (1.0 - LEFT_LIMIT_OFFSET) } else { start }, false),
                    (end, is_jump),
                ]);
            }
        }
        let max_time = query_times.iter().copied().fold(0.0, f64::max);
        points.retain(|&(time, _)| are_tied(max_time, time));
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        let last_time =
            baselines.iter().map(|baseline| baseline.last_time).fold(f64::INFINITY, f64::min);
        let mut grid =
            Self { intervals: Vec::new(), increments: Vec::new(), slopes: Vec::new(), last_time };
        // Each baseline's hazard, variance and slopes at the end of the previous interval.
        let mut previous =
            Vec::from_iter(baselines.iter().map(|baseline| vec![0.0; 2 + baseline.slopes.len()]));
        for tied_points in points.chunk_by(|a, b| are_tied(a.0, b.0)) {
            let time = tied_points[0].0;
            let first_increment = grid.increments.len();
            for (cause, (baseline, previous)) in baselines.iter().zip(&mut previous).enumerate() {
                let interpolate = baseline.interpolate_at(time);
                if interpolate(&baseline.hazard) <= previous[0] {
                    continue;
                }
                let series =
                    [&baseline.hazard, &baseline.variance].into_iter().chain(&baseline.slopes);
                let mut changes = series.zip(previous).map(|(values, previous)| {
                    let value = interpolate(values);
                    value - std::mem::replace(previous, value)
                });
                let [hazard, variance] = [(); 2].map(|()| changes.next().unwrap_or_default());
                let first_slope = grid.slopes.len();
                grid.slopes.extend(changes);
                grid.increments.push(Increment {
                    cause,
                    hazard,
                    variance,
                    slopes: first_slope..grid.slopes.len(),
                });
            }
            let is_jump = tied_points.iter().any(|&(_, is_jump)| is_jump);
            grid.intervals.push(GridInterval {
                time,
                is_jump,
                increments: first_increment..grid.increments.len(),
            });
        }
        grid
    }

    /// The event's incidence and its variance at each of `times`, which are the query times. They are
    /// NaN past the end of follow-up.
    pub(super) fn predict(&self, causes: &[CauseRisk], times: &[f64]) -> Vec<[f64; 2]> {
        let create_sums = |cause: &CauseRisk| CauseSums {
            moments: [0.0; 3],
            gradients: [(); 2].map(|()| vec![0.0; cause.x.len()]),
        };
        let mut sums = Vec::from_iter(causes.iter().map(create_sums));
        let mut survival = 1.0;
        let mut incidence = 0.0;
        let mut intervals = self.intervals.iter().peekable();
        let mut results = vec![[f64::NAN; 2]; times.len()];
        for query in argsort(times).into_iter().map(|index| index as usize) {
            while let Some(interval) =
                intervals.next_if(|interval| are_tied(times[query], interval.time))
            {
                let increments = &self.increments[interval.increments.clone()];
                let scale_hazard =
                    |increment: &Increment| causes[increment.cause].risk * increment.hazard;
                let total_hazard: f64 = increments.iter().map(scale_hazard).sum();
                let event_hazard =
                    increments.first().filter(|first| first.cause == 0).map_or(0.0, scale_hazard);
                let transition = Transition::new(total_hazard, interval.is_jump);
                incidence += survival * transition.exposure * event_hazard;
                let shared_offset = survival * transition.exposure_slope * event_hazard
                    + transition.depletion * incidence;
                for increment in increments {
                    let CauseRisk { x, risk, .. } = &causes[increment.cause];
                    let direct_effect =
                        survival * transition.exposure * f64::from(increment.cause == 0);
                    let [offset, slope] =
                        [risk * (direct_effect + shared_offset), risk * transition.depletion];
                    let CauseSums { moments, gradients } = &mut sums[increment.cause];
                    axpy(
                        increment.variance,
                        &[offset * offset, offset * slope, slope * slope],
                        moments,
                    );
                    for (gradient, factor) in gradients.iter_mut().zip([offset, slope]) {
                        axpy(factor * increment.hazard, x, gradient);
                        axpy(-factor, &self.slopes[increment.slopes.clone()], gradient);
                    }
                }
                survival *= transition.survival;
            }
            if are_tied(self.last_time, times[query]) {
                let parts = sums
                    .iter()
                    .zip(causes)
                    .map(|(sums, cause)| sums.compute_variance(incidence, cause.covariance));
                results[query] = [incidence.min(1.0), parts.sum::<f64>().clamp(0.0, f64::INFINITY)];
            }
        }
        results
    }
}

impl CauseSums {
    fn compute_variance(&self, incidence: f64, covariance: &Matrix) -> f64 {
        let mut gradient = self.gradients[0].clone();
        axpy(-incidence, &self.gradients[1], &mut gradient);
        let [offsets, products, slopes] = self.moments;
        offsets - incidence * (2.0 * products - incidence * slopes)
            + covariance.quadratic_form(&gradient)
    }
}

/// The effect of one interval's total hazard on those with no failure yet.
struct Transition {
    /// The fraction that has no failure.
    survival: f64,
    /// The fraction that fails of a cause, divided by that cause's hazard.
    exposure: f64,
    /// The derivative of `exposure` by the total hazard.
    exposure_slope: f64,
    /// The negative derivative of `ln survival` by the total hazard, or 0 if nobody survives.
    depletion: f64,
}

impl Transition {
    #[inline(always)]
    fn new(hazard: f64, is_jump: bool) -> Self {
        if is_jump && hazard < 1.0 {
            return Self {
                survival: 1.0 - hazard,
                exposure: 1.0,
                exposure_slope: 0.0,
                depletion: 1.0 / (1.0 - hazard),
            };
        }
        if is_jump {
            // The jumps are rescaled so that their sum is 1.
            return Self {
                survival: 0.0,
                exposure: 1.0 / hazard,
                exposure_slope: -hazard.powi(-2),
                depletion: 0.0,
            };
        }
        let survival = (-hazard).exp();
        if hazard < TAYLOR_SERIES_THRESHOLD {
            return Self {
                survival,
                exposure: 1.0 - 0.5 * hazard,
                exposure_slope: -0.5,
                depletion: 1.0,
            };
        }
        let exposure = -(-hazard).exp_m1() / hazard;
        Self { survival, exposure, exposure_slope: (survival - exposure) / hazard, depletion: 1.0 }
    }
}
