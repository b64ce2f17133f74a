//! The piecewise exponential baseline hazard. Each stratum has one log rate for each piece.

use std::{iter, mem};

use clinfit_core::{
    kernel::{argsort, exp},
    vectorised,
};
use clinfit_survival::{MIN_POOLED_COUNT, risk::are_tied};

use super::rows::BaselineRows;

/// A time, relative to the piece that contains it.
#[derive(Debug, Clone, Copy)]
struct PieceTime {
    /// The index of the log rate of the piece in the row's stratum.
    parameter_index: u32,
    /// The time since the start of the piece.
    elapsed_time: f64,
}

/// Sums over the rows that stop in one piece, minus those over the rows that start in it.
#[derive(Clone, Copy, Default)]
struct PieceSums {
    risk: f64,
    /// The sum of the risk score times `elapsed_time`.
    exposure: f64,
}

/// The pieces of each row's times.
#[derive(Debug)]
pub(super) struct PiecewiseTimes {
    /// The start time of each piece.
    pub(super) cuts: Vec<f64>,
    stops: Vec<PieceTime>,
    starts: Option<Vec<PieceTime>>,
}

impl PiecewiseTimes {
    pub(super) fn new(
        start: Option<&[f64]>,
        stop: &[f64],
        cuts: Vec<f64>,
        parameter_offsets: &[u32],
    ) -> Self {
        let locate_time = |(&time, &offset): (&f64, &u32)| {
            let piece = cuts.partition_point(|&cut| !are_tied(cut, time)).saturating_sub(1);
            PieceTime { parameter_index: offset + piece as u32, elapsed_time: time - cuts[piece] }
        };
        let locate_times =
            |times: &[f64]| times.iter().zip(parameter_offsets).map(locate_time).collect();
        Self { stops: locate_times(stop), starts: start.map(locate_times), cuts }
    }

    /// The number of events in the piece of each of `parameter_count` log rates.
    pub(super) fn count_events(&self, rows: &BaselineRows, parameter_count: usize) -> Vec<f64> {
        let mut event_counts = vec![0.0; parameter_count];
        for (stop, count) in self.stops.iter().zip(&rows.observed_events) {
            event_counts[stop.parameter_index as usize] += count;
        }
        event_counts
    }

    /// The duration of the piece of `parameter_index`, which must not be the last of its stratum.
    fn compute_duration(&self, parameter_index: usize) -> f64 {
        let piece = parameter_index % self.cuts.len();
        self.cuts[piece + 1] - self.cuts[piece]
    }

    /// The cumulative baseline hazard at the start of each piece of each stratum.
    fn integrate_rates(&self, rates: &[f64]) -> Vec<f64> {
        let mut hazards = vec![0.0; rates.len()];
        for index in (0..rates.len()).filter(|index| index % self.cuts.len() > 0) {
            hazards[index] =
                hazards[index - 1] + rates[index - 1] * self.compute_duration(index - 1);
        }
        hazards
    }

    /// Returns `log_likelihood` plus the baseline's terms. Writes each row's `expected_events`, and
    /// adds the derivatives in `theta` to `gradient`.
    pub(super) fn accumulate_log_likelihood(
        &self,
        rows: &BaselineRows,
        mut log_likelihood: f64,
        theta: &[f64],
        eta: &[f64],
        expected_events: &mut [f64],
        gradient: &mut [f64],
    ) -> f64 {
        let rates = Vec::from_iter(theta.iter().map(|log_rate| log_rate.exp()));
        let cut_hazards = self.integrate_rates(&rates);
        let mut piece_sums = vec![PieceSums::default(); rates.len()];
        // `expected_events` holds the risk scores until the next loop overwrites them.
        vectorised!(
            expected_events
                .iter_mut()
                .zip(eta)
                .zip(&rows.frequencies)
                .for_each(|((risk, &eta), frequency)| *risk = frequency * exp(eta))
        );
        for (row, expected) in expected_events.iter_mut().enumerate() {
            let risk = mem::take(expected);
            let stop = self.stops[row];
            let start_term = self.starts.as_ref().map(|starts| (starts[row], -risk));
            for (time, signed_risk) in iter::once((stop, risk)).chain(start_term) {
                let index = time.parameter_index as usize;
                *expected += signed_risk * (cut_hazards[index] + rates[index] * time.elapsed_time);
                piece_sums[index].risk += signed_risk;
                piece_sums[index].exposure += signed_risk * time.elapsed_time;
            }
            let stop_index = stop.parameter_index as usize;
            log_likelihood += rows.observed_events[row] * theta[stop_index] - *expected;
            gradient[stop_index] += rows.observed_events[row];
        }
        self.subtract_expected_events(&rates, &piece_sums, gradient);
        log_likelihood
    }

    /// Subtracts the expected number of events in each piece from `gradient`.
    fn subtract_expected_events(&self, rates: &[f64], sums: &[PieceSums], gradient: &mut [f64]) {
        // The sum of `risk` over the later pieces of the stratum.
        let mut later_risk = 0.0;
        for index in (0..rates.len()).rev() {
            let is_last = index % self.cuts.len() + 1 == self.cuts.len();
            let later_exposure =
                if is_last { 0.0 } else { later_risk * self.compute_duration(index) };
            gradient[index] -= rates[index] * (sums[index].exposure + later_exposure);
            later_risk = sums[index].risk + if is_last { 0.0 } else { later_risk };
        }
    }
}

/// The start times of up to `piece_count` pieces: 0, then quantiles of the event times.
///
/// A saved model discloses its cuts, so each is midway to the next event time, unless at least
/// [`MIN_POOLED_COUNT`] events share the quantile.
pub(super) fn select_cuts(times: &[f64], event_counts: &[f64], piece_count: usize) -> Vec<f64> {
    let total_count: f64 = event_counts.iter().sum();
    let mut rows = Vec::from_iter(argsort(times).into_iter().map(|row| row as usize));
    rows.retain(|&row| event_counts[row] > 0.0);
    let tied_rows = Vec::from_iter(rows.chunk_by(|&a, &b| are_tied(times[a], times[b])));
    let mut cuts = vec![0.0];
    let mut cumulative_count = 0.0;
    let mut next_quantile = 1.0;
    for pair in tied_rows.windows(2) {
        let event_count: f64 = pair[0].iter().map(|&row| event_counts[row]).sum();
        cumulative_count += event_count;
        let scaled_count = cumulative_count * piece_count as f64;
        if scaled_count >= next_quantile * total_count {
            let time = times[pair[0][0]];
            let is_shared = event_count >= MIN_POOLED_COUNT;
            cuts.push(if is_shared { time } else { time.midpoint(times[pair[1][0]]) });
            next_quantile = (scaled_count / total_count).floor() + 1.0;
        }
    }
    cuts.dedup_by(|later, earlier| are_tied(*earlier, *later));
    cuts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn default_cuts_are_event_times_only_if_shared() {
        let times = [4.0, 1.0, 2.0, 2.5, 7.0];
        assert_eq!(select_cuts(&times, &[1.0, 1.0, 1.0, 0.0, 1.0], 2), [0.0, 3.0]);
        assert_eq!(select_cuts(&times, &[10.0, 10.0, 10.0, 0.0, 10.0], 2), [0.0, 2.0]);
    }
}
