//! Posterior draws of one stratum's cumulative baseline hazard.

use clinfit_survival::{BaselineHazard, risk::are_tied};
use serde::{Deserialize, Serialize};

/// Up to this many steps, each step has a knot.
const MAX_UNTHINNED_STEP_COUNT: usize = 100;

/// Draws of a cumulative hazard at the centre of the covariates and a frailty of 1.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum HazardDraws {
    /// `exp(log_rate) · unit · (time / unit)^shape`.
    Weibull { log_unit: f64, log_rates: Vec<f64>, shapes: Vec<f64> },
    /// Linear in time between knots, the last of which is the end of follow-up.
    Linear(KnotDraws),
    /// Linear between knots in the cumulative hazard of `reference`, which supplies the jumps.
    Steps { reference: BaselineHazard, draws: KnotDraws },
}

/// Draws of a piecewise linear function that is 0 at 0.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct KnotDraws {
    /// The positive arguments at which it is stored, ascending.
    pub(super) knots: Vec<f64>,
    /// For each knot, its value in each draw.
    pub(super) values: Vec<Vec<f64>>,
}

impl KnotDraws {
    /// Each draw's value at `argument`, which is constant past the last knot.
    pub(super) fn interpolate_draws(&self, argument: f64, draw_count: usize) -> Vec<f64> {
        let index = self.knots.partition_point(|&knot| knot < argument);
        let previous = index.checked_sub(1);
        let mut values = previous.map_or_else(|| vec![0.0; draw_count], |k| self.values[k].clone());
        let start = previous.map_or(0.0, |k| self.knots[k]);
        if index < self.knots.len() && argument > start {
            let fraction = (argument - start) / (self.knots[index] - start);
            for (value, end) in values.iter_mut().zip(&self.values[index]) {
                *value += fraction * (end - *value);
            }
        }
        values
    }

    fn is_consistent(&self, draw_count: usize) -> bool {
        self.knots.is_sorted()
            && self.knots.len() == self.values.len()
            && self.values.iter().all(|values| values.len() == draw_count)
    }
}

impl HazardDraws {
    /// Each draw's cumulative hazard at `time`, or `None` past the end of follow-up. A Weibull
    /// hazard is extrapolated.
    pub(super) fn compute_hazards(&self, time: f64, draw_count: usize) -> Option<Vec<f64>> {
        match self {
            Self::Weibull { log_unit, log_rates, shapes } => {
                let log_time = time.ln() - log_unit;
                let draws = log_rates.iter().zip(shapes);
                Some(
                    draws.map(|(rate, shape)| (rate + log_unit + shape * log_time).exp()).collect(),
                )
            }
            Self::Linear(draws) => are_tied(*draws.knots.last()?, time)
                .then(|| draws.interpolate_draws(time, draw_count)),
            Self::Steps { reference, draws } => are_tied(reference.last_time, time).then(|| {
                draws.interpolate_draws(
                    reference.interpolate_at(time)(&reference.hazard),
                    draw_count,
                )
            }),
        }
    }

    /// Whether every series has `draw_count` draws, which a deserialised model does not guarantee.
    pub(super) fn is_consistent(&self, draw_count: usize) -> bool {
        match self {
            Self::Weibull { log_rates, shapes, .. } => {
                log_rates.len() == draw_count && shapes.len() == draw_count
            }
            Self::Linear(draws) => draws.is_consistent(draw_count),
            Self::Steps { reference, draws } => {
                reference.hazard.len() == reference.times.len()
                    && [0, reference.times.len()].contains(&reference.ramps.len())
                    && draws.is_consistent(draw_count)
            }
        }
    }

    /// Scales the draws of steps so that their mean at the last knot is the reference's hazard.
    pub(super) fn rescale_to_reference(&mut self) {
        let Self::Steps { draws, .. } = self else { return };
        let Some((hazard, values)) = draws.knots.last().zip(draws.values.last()) else { return };
        let factor = hazard * values.len() as f64 / values.iter().sum::<f64>();
        if factor.is_finite() {
            draws.values.iter_mut().flatten().for_each(|value| *value *= factor);
        }
    }

    /// Every series of draws.
    pub(super) fn list_series_mut(&mut self) -> Vec<&mut Vec<f64>> {
        match self {
            Self::Weibull { log_rates, shapes, .. } => vec![log_rates, shapes],
            Self::Linear(draws) | Self::Steps { draws, .. } => draws.values.iter_mut().collect(),
        }
    }
}

/// The number of steps through each knot, for a baseline of `step_count` steps.
///
/// Knots are at most a tenth of the distance to the nearer end apart. Interpolation then loses at
/// most about 2.5% of the variance of the hazard, and the knots grow as the logarithm of the steps.
pub(super) fn select_knots(step_count: usize) -> Vec<usize> {
    if step_count <= MAX_UNTHINNED_STEP_COUNT {
        return (1..=step_count).collect();
    }
    let find_next_knot =
        |&end: &usize| (end < step_count).then(|| end + (end.min(step_count - end) / 10).max(1));
    std::iter::successors(Some(1), find_next_knot).collect()
}
