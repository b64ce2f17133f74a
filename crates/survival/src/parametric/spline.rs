//! The natural cubic spline of log time in a Royston-Parmar model: its knots and its basis.

use clinfit_core::{
    Design, Error, ErrorKind, Matrix, OptionName, Result,
    kernel::{axpy, dot, sort_rows},
    message,
    report::format_number,
};
use serde::{Deserialize, Serialize};

use super::{distribution::SplineScale, standard::Standard};
use crate::interval::IntervalSurv;

/// The default number of interior knots of a spline model.
pub const DEFAULT_TIME_KNOTS: usize = 2;
/// The maximum number of interior knots of a spline model.
pub const MAX_TIME_KNOTS: usize = 10;
/// Knots whose log times differ by less than this coincide.
const MIN_KNOT_GAP: f64 = 1e-9;
const GRID_POINTS_PER_INTERVAL: usize = 32;

/// The scale and the knots of a spline model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct TimeSpline {
    pub(super) scale: SplineScale,
    /// The log times of the knots, ascending, with both boundaries.
    pub(super) knots: Vec<f64>,
}

/// Checks a number of interior knots against [`MAX_TIME_KNOTS`].
pub(super) fn check_knot_count(interior_count: usize) -> Result<()> {
    if interior_count <= MAX_TIME_KNOTS {
        return Ok(());
    }
    let problem =
        message!("{} is {interior_count}, over the limit of {MAX_TIME_KNOTS}", OptionName::Knots);
    Err(Error::new(ErrorKind::Limit, problem).remedy("One to three knots usually suffice"))
}

/// The smallest positive end and the largest end of the intervals that hold an event.
pub(super) fn find_event_span(outcome: &IntervalSurv) -> [f64; 2] {
    let events = outcome.iter_ends().filter(|(_, right)| right.is_finite());
    events.fold([f64::INFINITY, 0.0], |[first, last], (left, right)| {
        [first.min(if left > 0.0 { left } else { right }), last.max(right)]
    })
}

/// The log midpoint and the frequency of each interval that holds an event. A left-censored row is
/// omitted, or counts at its right end.
pub(super) fn collect_midpoints(
    outcome: &IntervalSurv,
    design: &Design,
    includes_left_censored: bool,
) -> (Vec<f64>, Option<Vec<f64>>) {
    let mut log_times = Vec::new();
    let mut frequencies = Vec::new();
    for (row, (left, right)) in outcome.iter_ends().enumerate() {
        if right.is_finite() && (left > 0.0 || includes_left_censored) {
            log_times.push(if left > 0.0 { left.midpoint(right) } else { right }.ln());
            frequencies.extend(design.frequencies().map(|counts| counts[row]));
        }
    }
    (log_times, design.frequencies().map(|_| frequencies))
}

impl TimeSpline {
    /// The spline of an interval-censored `outcome`, which must have an event.
    ///
    /// The boundary knots are the extreme positive ends of the events' intervals, since the
    /// likelihood evaluates survival only at ends. The interior knots are quantiles of the
    /// midpoints. A left-censored row has no informative midpoint: it is omitted, or counts at its
    /// right end if the other rows cannot separate the knots, as in current-status data.
    pub(super) fn from_intervals(
        scale: SplineScale,
        interior_count: usize,
        outcome: &IntervalSurv,
        design: &Design,
    ) -> Result<Self> {
        let has_bounded_event =
            outcome.iter_ends().any(|(left, right)| left > 0.0 && right.is_finite());
        Self::from_midpoint_quantiles(
            scale,
            find_event_span(outcome),
            has_bounded_event,
            |includes_left_censored| {
                let (log_times, frequencies) =
                    collect_midpoints(outcome, design, includes_left_censored);
                Ok(Self::compute_quantiles(interior_count, &log_times, frequencies.as_deref()))
            },
        )
    }

    /// As [`from_intervals`](Self::from_intervals), where `compute_quantiles` gives those of
    /// [`collect_midpoints`], with or without the left-censored rows.
    pub(super) fn from_midpoint_quantiles(
        scale: SplineScale,
        [first, last]: [f64; 2],
        has_bounded_event: bool,
        compute_quantiles: impl Fn(bool) -> Result<Vec<f64>>,
    ) -> Result<Self> {
        let locate_knots = |includes_left_censored: bool| {
            let mut knots = compute_quantiles(includes_left_censored)?;
            let last_index = knots.len() - 1;
            knots[0] = first.ln();
            knots[last_index] = last.ln();
            Self::from_knots(scale, knots)
        };
        if has_bounded_event && let Ok(spline) = locate_knots(false) {
            return Ok(spline);
        }
        locate_knots(true)
    }

    /// The spline with knots at the [quantiles](Self::compute_quantiles) of `log_times`.
    pub(super) fn from_quantiles(
        scale: SplineScale,
        interior_count: usize,
        log_times: &[f64],
        frequencies: Option<&[f64]>,
    ) -> Result<Self> {
        Self::from_knots(scale, Self::compute_quantiles(interior_count, log_times, frequencies))
    }

    /// Equally spaced type 7 quantiles of `log_times`, with both extremes. Each time is repeated by
    /// its frequency. `log_times` must not be empty.
    fn compute_quantiles(
        interior_count: usize,
        log_times: &[f64],
        frequencies: Option<&[f64]>,
    ) -> Vec<f64> {
        let sorted = sort_rows(log_times, |_| 0);
        let mut total = 0.0;
        let cumulative_counts = Vec::from_iter(sorted.iter().map(|item| {
            total += frequencies.map_or(1.0, |frequencies| frequencies[item.row as usize]);
            total
        }));
        let get_order_statistic = |rank: f64| {
            let index = cumulative_counts.partition_point(|&count| count <= rank);
            sorted[index.min(sorted.len() - 1)].value
        };
        Vec::from_iter(Self::list_quantile_ranks(interior_count, total).into_iter().map(|rank| {
            let below = get_order_statistic(rank.floor());
            below + rank.fract() * (get_order_statistic(rank.floor() + 1.0) - below)
        }))
    }

    /// The fractional, zero-based rank of each knot among `total_count` times.
    pub(super) fn list_quantile_ranks(interior_count: usize, total_count: f64) -> Vec<f64> {
        let compute_rank = |index: usize| {
            (total_count - 1.0).max(0.0) * index as f64 / (interior_count + 1) as f64
        };
        (0..interior_count + 2).map(compute_rank).collect()
    }

    /// The spline with these ascending `knots`, or an error if two coincide.
    pub(super) fn from_knots(scale: SplineScale, knots: Vec<f64>) -> Result<Self> {
        let interior_count = knots.len() - 2;
        match knots.windows(2).find(|pair| pair[1] - pair[0] < MIN_KNOT_GAP) {
            Some(pair) => {
                let problem = format!(
                    "two knots of the spline coincide at time {}, because too many events share it",
                    format_number(pair[0].exp())
                );
                Err(Error::option(problem).remedy(match interior_count {
                    0 => message!("Use another {}", OptionName::Distribution),
                    _ => message!("Give {} a value below {interior_count}", OptionName::Knots),
                }))
            }
            None => Ok(Self { scale, knots }),
        }
    }

    /// Whether the knots are ascending and within the limit. Check this after deserialising.
    pub(super) fn is_valid(&self) -> bool {
        (2..=MAX_TIME_KNOTS + 2).contains(&self.knots.len())
            && self.knots.windows(2).all(|pair| pair[0] < pair[1])
    }

    pub(super) fn interior_knots(&self) -> &[f64] {
        &self.knots[1..self.knots.len() - 1]
    }

    pub(super) fn get_standard(&self) -> Standard {
        match self.scale {
            SplineScale::Hazard => Standard::ExtremeValue,
            SplineScale::Odds => Standard::Logistic,
            SplineScale::Normal => Standard::Normal,
        }
    }

    /// The basis function of an interior `knot`.
    pub(super) fn create_basis_function(&self, knot: f64) -> BasisFunction {
        let first = self.knots[0];
        let last = self.knots[self.knots.len() - 1];
        BasisFunction { first, knot, last, first_weight: (last - knot) / (last - first) }
    }

    /// The value and slope at `log_time` of each basis function after the constant.
    pub(super) fn iter_basis(&self, log_time: f64) -> impl Iterator<Item = (f64, f64)> {
        let evaluate = move |&knot: &f64| self.create_basis_function(knot).evaluate_at(log_time);
        [(log_time, 1.0)].into_iter().chain(self.interior_knots().iter().map(evaluate))
    }

    /// Rejects `coefficients`, which exclude the constant, unless the spline increases everywhere.
    /// The likelihood enforces that only at exact events and across intervals.
    pub(super) fn check_monotonicity(&self, coefficients: &[f64]) -> Result<()> {
        let compute_slope = |log_time: f64| -> f64 {
            let terms = self.iter_basis(log_time).zip(coefficients);
            terms.map(|((_, slope), coefficient)| slope * coefficient).sum()
        };
        // The slope is constant in the tails and quadratic between knots, so its minimum is at a
        // knot or a vertex.
        let vertices = self.knots.windows(2).filter_map(|pair| {
            let centre = pair[0].midpoint(pair[1]);
            let [low, middle, high] = [pair[0], centre, pair[1]].map(compute_slope);
            let position = 0.5 * (low - high) / (low - 2.0 * middle + high);
            (position.abs() < 1.0).then(|| centre + position * (pair[1] - centre))
        });
        let mut candidates = self.knots.iter().copied().chain(vertices);
        let Some(log_time) = candidates.find(|&log_time| compute_slope(log_time) <= 0.0) else {
            return Ok(());
        };
        let problem = format!(
            "the fitted spline is not a distribution: its hazard is negative near time {}, so \
             survival rises there",
            format_number(log_time.exp())
        );
        Err(Error::new(ErrorKind::Convergence, problem).remedy(match self.interior_knots().len() {
            0 => message!("Use another {}", OptionName::Distribution),
            count => message!(
                "Give {} a value below {count}, or use another {}",
                OptionName::Knots,
                OptionName::Scale
            ),
        }))
    }

    /// Log times between the boundary knots, with equally many between each pair of knots.
    pub(super) fn build_grid(&self) -> Vec<f64> {
        let mut grid = vec![self.knots[0]];
        for pair in self.knots.windows(2) {
            let spacing = (pair[1] - pair[0]) / GRID_POINTS_PER_INTERVAL as f64;
            grid.extend((1..=GRID_POINTS_PER_INTERVAL).map(|step| pair[0] + spacing * step as f64));
        }
        grid
    }

    /// The upper triangular matrix whose columns combine the basis, with its constant, into
    /// functions that are orthonormal on the grid. The truncated cubes are nearly collinear.
    ///
    /// Unless `has_intercept`, the constant is left out of every combination.
    pub(super) fn compute_orthonormal_transform(&self, has_intercept: bool) -> Matrix {
        let grid = self.build_grid();
        let size = self.knots.len();
        let point_count = grid.len() as f64;
        let mut columns = vec![vec![1.0; grid.len()]; size];
        for (point, &log_time) in grid.iter().enumerate() {
            for (column, (value, _)) in columns[1..].iter_mut().zip(self.iter_basis(log_time)) {
                column[point] = value;
            }
        }
        // Modified Gram-Schmidt, with the same operations applied to `transform`.
        let mut transform = Matrix::identity(size);
        for k in 1..size {
            let (earlier, later) = columns.split_at_mut(k);
            let column = &mut later[0];
            for j in usize::from(!has_intercept)..k {
                let projection = dot(&earlier[j], column) / point_count;
                axpy(-projection, &earlier[j], column);
                for i in 0..=j {
                    transform[(i, k)] -= projection * transform[(i, j)];
                }
            }
            let norm = (dot(column, column) / point_count).sqrt();
            for value in column {
                *value /= norm;
            }
            for i in 0..=k {
                transform[(i, k)] /= norm;
            }
        }
        transform
    }
}

/// One nonlinear basis function, which is linear outside the boundary knots `first` and `last`.
#[derive(Clone, Copy)]
pub(super) struct BasisFunction {
    first: f64,
    knot: f64,
    last: f64,
    first_weight: f64,
}

impl BasisFunction {
    /// The value and the slope at `log_time`.
    #[inline(always)]
    pub(super) fn evaluate_at(self, log_time: f64) -> (f64, f64) {
        // Past the last knot the cubes would cancel, so the tangent there is used.
        let clamped = if log_time < self.last { log_time } else { self.last };
        let past_knot = if clamped > self.knot { clamped - self.knot } else { 0.0 };
        let past_first = if clamped > self.first { clamped - self.first } else { 0.0 };
        let knot_square = past_knot * past_knot;
        let first_square = self.first_weight * past_first * past_first;
        let slope = 3.0 * (knot_square - first_square);
        (knot_square * past_knot - first_square * past_first + slope * (log_time - clamped), slope)
    }
}
