//! The sums that one partition contributes to a Cox model.

use std::sync::{Arc, Mutex, PoisonError};

use clinfit_core::{
    Design, Evaluation, Result, SamplingDesign, Values, Variance,
    kernel::{Covariates, axpy, zeros},
    partition::{ScaledSums, Totals},
};
use serde::{Deserialize, Serialize};

use super::{
    grid::{ArgumentReader, TimeGrid, check_time_count},
    row_index::{RowIndex, find_risk_range, get_stratum},
};
use crate::outcome::{Surv, are_tied};

/// A risk's shift is the multiple of this that is nearest to its linear predictor. Almost all
/// shifts are then 0, so sums seldom need rescaling.
const SHIFT_SPACING: f64 = 128.0;

/// A query on the outcome and some columns of the design of a partition.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CoxQuery {
    pub(super) statistic: Statistic,
    pub(super) columns: Vec<usize>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) enum Statistic {
    /// The distinct `[stratum, time]` of the events, and each stratum's first and last time.
    EventTimes,
    /// The fields of `TimeCounts`. The arguments are a grid and each stratum's last time.
    Counts { ignores_strata: bool },
    /// A statistic whose arguments start with a grid and `theta`.
    AtEstimate(RiskStatistic),
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) enum RiskStatistic {
    /// By time, the sums of the risk and of the risk times each column.
    RiskSums,
    /// The likelihood's terms that are sums over rows. The further arguments are any time weights,
    /// each time's log total risk, and the table of hazards.
    Derivatives { has_time_weights: bool },
    /// The cross products of the time-weighted scores, if any, and the plain ones. The further
    /// arguments are any time weights, and those of `ScoreArguments`.
    ScoreProducts { has_time_weights: bool },
    /// By time, the sum of the squared influences on the cumulative hazard, and of their products
    /// with the scores. The further arguments are those of `ScoreArguments`, then the derivatives of
    /// each time's increment.
    BaselineInfluence,
    /// The first two moments of each column, and each stratum's range of the linear predictor.
    Moments,
}

/// The outcome of one partition.
pub struct CoxPartition {
    outcome: Surv,
    /// The index for the last grid, which every iteration shares.
    cached_index: Mutex<Option<Arc<RowIndex>>>,
}

impl CoxPartition {
    /// The partition with `outcome`, whose strata have the labels of every partition.
    pub fn new(outcome: Surv) -> Self {
        Self { outcome, cached_index: Mutex::default() }
    }

    /// [`Design::summarise_partition`] with the events of this outcome.
    pub fn summarise_design(&self, design: &Design) -> Totals {
        design.summarise_partition(self.outcome.status(), None)
    }

    /// The totals of `query`.
    ///
    /// # Errors
    /// If this partition alone has more event times than the limit.
    pub fn evaluate(&self, query: &CoxQuery, design: &Design, values: &[f64]) -> Result<Totals> {
        let arguments = &mut ArgumentReader(values);
        let statistic = match query.statistic {
            Statistic::EventTimes => return self.list_event_times(query.columns.len()),
            Statistic::Counts { ignores_strata } => {
                return Ok(self.count_by_time(design, ignores_strata, arguments));
            }
            Statistic::AtEstimate(statistic) => statistic,
        };
        let index = self.get_index(TimeGrid::from_arguments(arguments));
        let x = Covariates::new(design, &query.columns, true);
        let mut eta = zeros(design.row_count());
        let theta = arguments.read_slice(x.column_count());
        x.compute_linear_predictor(theta, design.offset().map(|offset| &offset[..]), &mut eta);
        let weights = design.compute_total_weights();
        let rows = ScoredRows { outcome: &self.outcome, design, index: &index, x, eta, weights };
        let time_count = index.grid.times.len();
        Ok(match statistic {
            RiskStatistic::RiskSums => Totals { scaled: rows.sum_risks(), ..Totals::default() },
            RiskStatistic::Derivatives { has_time_weights } => {
                let time_weights = has_time_weights.then(|| arguments.read_slice(time_count));
                rows.compute_derivatives(time_weights, arguments).to_totals()
            }
            RiskStatistic::ScoreProducts { has_time_weights } => {
                let time_weights = has_time_weights.then(|| arguments.read_slice(time_count));
                let score_arguments = rows.read_score_arguments(arguments);
                let weightings = time_weights.map(Some).into_iter().chain([None]);
                let scores =
                    weightings.flat_map(|weights| rows.compute_scores(&score_arguments, weights));
                let sampling = SamplingDesign::new(design, Variance::Robust);
                Totals::default()
                    .with_symmetric_matrix(&sampling.compute_cross_products(scores.collect()))
            }
            RiskStatistic::BaselineInfluence => {
                Totals::from_sums(rows.sum_baseline_influence(arguments))
            }
            RiskStatistic::Moments => rows.compute_moments(),
        })
    }

    fn get_index(&self, grid: TimeGrid) -> Arc<RowIndex> {
        let mut cached_index = self.cached_index.lock().unwrap_or_else(PoisonError::into_inner);
        cached_index.take_if(|index| index.grid != grid);
        cached_index.get_or_insert_with(|| Arc::new(RowIndex::new(grid, &self.outcome))).clone()
    }

    fn list_event_times(&self, column_count: usize) -> Result<Totals> {
        let outcome = &self.outcome;
        let stratum_count = outcome.strata().map_or(1, |strata| strata.group_count());
        let mut totals = Totals::from_maxima(vec![f64::NEG_INFINITY; 2 * stratum_count]);
        for (row, &stop) in outcome.stop().iter().enumerate() {
            let extremes = &mut totals.maxima[2 * get_stratum(outcome, row)..];
            extremes[0] = extremes[0].max(-outcome.start().map_or(0.0, |start| start[row]));
            extremes[1] = extremes[1].max(stop);
        }
        let events = (0..outcome.row_count()).filter(|&row| outcome.status()[row] != 0.0);
        totals.insert_distinct(
            events.map(|row| [get_stratum(outcome, row) as f64, outcome.stop()[row] + 0.0]),
        );
        check_time_count(totals.distinct.len(), column_count)?;
        Ok(totals)
    }

    /// The fields of `TimeCounts`, in order.
    fn count_by_time(
        &self,
        design: &Design,
        ignores_strata: bool,
        arguments: &mut ArgumentReader,
    ) -> Totals {
        let outcome = &self.outcome;
        let grid = TimeGrid::from_arguments(arguments);
        let last_times = arguments.read_slice(grid.stratum_count());
        let mut by_time = [(); 5].map(|()| vec![0.0; grid.times.len() + 1]);
        let mut by_stratum = [(); 4].map(|()| vec![0.0; grid.stratum_count()]);
        let [events, event_weights, exits, at_risk, remaining] = &mut by_time;
        let [observations, units, last_exits, squared_event_weights] = &mut by_stratum;
        for (row, &stop) in outcome.stop().iter().enumerate() {
            let stratum = if ignores_strata { 0 } else { get_stratum(outcome, row) };
            let frequency = design.frequencies().map_or(1.0, |counts| counts[row]);
            let range = find_risk_range(&grid, outcome, stratum, row);
            let first_index = grid.get_stratum_range(stratum).start;
            observations[stratum] += frequency;
            units[stratum] += frequency * f64::from(!range.is_empty());
            last_exits[stratum] += frequency * f64::from(are_tied(stop, last_times[stratum]));
            // Difference arrays of whole numbers are exact.
            for (changes, start) in [(&mut *at_risk, range.start), (&mut *remaining, first_index)] {
                changes[start] += frequency;
                changes[range.end] -= frequency;
            }
            if range.end > first_index && are_tied(grid.times[range.end - 1], stop) {
                let case_weight = design.weights().map_or(1.0, |weights| weights[row]);
                let event_count = frequency * outcome.status()[row];
                exits[range.end - 1] += frequency;
                events[range.end - 1] += event_count;
                event_weights[range.end - 1] += event_count * case_weight;
                squared_event_weights[stratum] += event_count * case_weight * case_weight;
            }
        }
        for counts in [at_risk, remaining] {
            for index in 1..counts.len() {
                counts[index] += counts[index - 1];
            }
        }
        for counts in &mut by_time {
            counts.pop();
        }
        Totals::from_sums([by_time.concat(), by_stratum.concat()].concat())
    }
}

/// What the score of a row needs from the other partitions.
struct ScoreArguments<'a> {
    /// For each time, the mean of each column in its risk set.
    means: &'a [f64],
    /// For each row of a table of sums, the hazard, and the hazard times each mean.
    hazards: ScaledSums,
}

/// The rows of a partition, with their linear predictor.
struct ScoredRows<'a> {
    outcome: &'a Surv,
    design: &'a Design,
    index: &'a RowIndex,
    x: Covariates,
    eta: Vec<f64>,
    weights: Option<Values>,
}

impl ScoredRows<'_> {
    fn get_weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// The weighted risk of `row`, multiplied by `exp(shift)`.
    fn compute_risk(&self, row: usize, shift: f64) -> f64 {
        self.get_weight(row) * (self.eta[row] + shift).exp()
    }

    /// The index of the time at which `row` has an event, if it has one.
    fn find_event_time(&self, row: usize) -> Option<usize> {
        self.index.get_range(row).end.checked_sub(1).filter(|_| self.outcome.status()[row] != 0.0)
    }

    fn sum_risks(&self) -> ScaledSums {
        let columns =
            Vec::from_iter((0..self.x.column_count()).map(|j| self.x.create_column_accessor(j)));
        self.index.sum_by_time(1 + columns.len(), |row, terms| {
            let shift = (self.eta[row] / SHIFT_SPACING).round() * SHIFT_SPACING;
            let risk = self.compute_risk(row, -shift);
            terms[0] = risk;
            for (term, get_value) in terms[1..].iter_mut().zip(&columns) {
                *term = risk * get_value(row);
            }
            shift
        })
    }

    fn read_table(&self, width: usize, arguments: &mut ArgumentReader) -> ScaledSums {
        let values = arguments.read_slice(self.index.grid.count_table_rows() * (width + 1));
        ScaledSums::from_values(width, values.to_vec())
    }

    /// For each bucket, the sum of `increments` times any `time_weights`.
    fn accumulate_increments(
        &self,
        increments: &ScaledSums,
        time_weights: Option<&[f64]>,
    ) -> ScaledSums {
        let Some(time_weights) = time_weights else { return self.index.sum_by_bucket(increments) };
        let tied_weights = self.index.grid.tied_indices.iter().map(|&index| &time_weights[index]);
        let mut values = increments.as_slice().to_vec();
        for (row, weight) in
            values.chunks_mut(increments.width() + 1).zip(time_weights.iter().chain(tied_weights))
        {
            for value in &mut row[1..] {
                *value *= weight;
            }
        }
        self.index.sum_by_bucket(&ScaledSums::from_values(increments.width(), values))
    }

    fn compute_derivatives(
        &self,
        time_weights: Option<&[f64]>,
        arguments: &mut ArgumentReader,
    ) -> Evaluation {
        let log_totals = arguments.read_slice(self.index.grid.times.len());
        let hazards = self.accumulate_increments(&self.read_table(1, arguments), time_weights);
        let mut log_fractions = Vec::new();
        let mut expected = zeros(self.eta.len());
        let mut residuals = zeros(self.eta.len());
        for row in 0..self.eta.len() {
            for (shift, hazard) in
                self.index.iter_buckets(row).map(|bucket| hazards.get_row(bucket))
            {
                expected[row] += self.compute_risk(row, shift) * hazard[0];
            }
            residuals[row] = -expected[row];
            if let Some(time_index) = self.find_event_time(row) {
                log_fractions.push(self.get_weight(row) * (self.eta[row] - log_totals[time_index]));
                residuals[row] +=
                    self.get_weight(row) * time_weights.map_or(1.0, |weights| weights[time_index]);
            }
        }
        let (information, gradient) = self
            .x
            .compute_gram_and_product(&expected, |rows, out| out.copy_from_slice(&residuals[rows]));
        Evaluation::new(clinfit_core::kernel::sum(&log_fractions), gradient, information)
    }

    fn read_score_arguments<'a>(&self, arguments: &mut ArgumentReader<'a>) -> ScoreArguments<'a> {
        let means = arguments.read_slice(self.index.grid.times.len() * self.x.column_count());
        ScoreArguments { means, hazards: self.read_table(1 + self.x.column_count(), arguments) }
    }

    /// For each column, each row's weighted score residual.
    fn compute_scores(
        &self,
        arguments: &ScoreArguments,
        time_weights: Option<&[f64]>,
    ) -> Vec<Values> {
        let column_count = self.x.column_count();
        let columns = Vec::from_iter((0..column_count).map(|j| self.x.create_column_accessor(j)));
        let hazards = self.accumulate_increments(&arguments.hazards, time_weights);
        let mut scores = Vec::from_iter((0..column_count).map(|_| zeros(self.eta.len())));
        // The martingale residual, and then the same residual of the mean of each column.
        let mut residuals = vec![0.0; 1 + column_count];
        for row in 0..self.eta.len() {
            residuals.fill(0.0);
            for (shift, sums) in self.index.iter_buckets(row).map(|bucket| hazards.get_row(bucket))
            {
                axpy(-self.compute_risk(row, shift), sums, &mut residuals);
            }
            if let Some(time_index) = self.find_event_time(row) {
                let observed =
                    self.get_weight(row) * time_weights.map_or(1.0, |weights| weights[time_index]);
                residuals[0] += observed;
                axpy(
                    observed,
                    &arguments.means[time_index * column_count..][..column_count],
                    &mut residuals[1..],
                );
            }
            for j in 0..column_count {
                scores[j][row] = residuals[0] * columns[j](row) - residuals[1 + j];
            }
        }
        scores.into_iter().map(Values::from).collect()
    }

    /// For each time, the sums over rows of `φ²` and of `φ` times each score, where `φ` is the row's
    /// influence on the cumulative hazard. While it is at risk, `φ = -risk · (A(t) - A(start))`, and
    /// `A` accumulates the derivatives of the increments by a survivor's risk.
    fn sum_baseline_influence(&self, arguments: &mut ArgumentReader) -> Vec<f64> {
        let grid = &self.index.grid;
        let scores = self.compute_scores(&self.read_score_arguments(arguments), None);
        let [event_derivatives, cumulative_derivatives, tie_corrections] =
            [(); 3].map(|()| arguments.read_slice(grid.times.len()));
        let width = 1 + scores.len();
        // A row's total covers all of its repeats, each of which has an equal part of it.
        let get_inverse_frequency =
            |row: usize| self.design.frequencies().map_or(1.0, |counts| counts[row].recip());
        let get_initial_derivative = |row: usize| {
            let start = self.index.get_range(row).start;
            let is_delayed = start > grid.get_stratum_range(get_stratum(self.outcome, row)).start;
            if is_delayed { cumulative_derivatives[start - 1] } else { 0.0 }
        };
        // The coefficients of `1`, `-A` and `A²` in each sum over the rows at risk.
        let coefficients = self.index.sum_by_time(2 * width + 1, |row, terms| {
            let risk = self.compute_risk(row, 0.0);
            let intercept = risk * get_initial_derivative(row);
            let factor = get_inverse_frequency(row);
            terms[0] = factor * intercept * intercept;
            terms[width] = factor * 2.0 * intercept * risk;
            terms[2 * width] = factor * risk * risk;
            for (j, column) in (1..).zip(&scores) {
                terms[j] = factor * intercept * column[row];
                terms[width + j] = factor * risk * column[row];
            }
            0.0
        });
        // The rows that have left: the constant that each adds, and its value at its last time.
        let mut sums = vec![0.0; grid.times.len() * width];
        let mut exit_terms = sums.clone();
        for row in (0..self.eta.len()).filter(|&row| !self.index.get_range(row).is_empty()) {
            let last = self.index.get_range(row).end - 1;
            let risk = self.compute_risk(row, 0.0);
            let at_risk = -risk * (cumulative_derivatives[last] - get_initial_derivative(row));
            let event_term =
                self.get_weight(row) * event_derivatives[last] + risk * tie_corrections[last];
            let influence = at_risk + self.outcome.status()[row] * event_term;
            for (totals, influence) in [(&mut sums, influence), (&mut exit_terms, at_risk)] {
                let factor = get_inverse_frequency(row) * influence;
                totals[last * width] += factor * influence;
                for (j, column) in (1..).zip(&scores) {
                    totals[last * width + j] += factor * column[row];
                }
            }
        }
        for stratum in 0..grid.stratum_count() {
            for time_index in grid.get_stratum_range(stratum).skip(1) {
                let (earlier, later) = sums.split_at_mut(time_index * width);
                axpy(1.0, &earlier[(time_index - 1) * width..], &mut later[..width]);
            }
        }
        axpy(-1.0, &exit_terms, &mut sums);
        for (time_index, totals) in sums.chunks_mut(width).enumerate() {
            let derivative = cumulative_derivatives[time_index];
            for table_row in [time_index].into_iter().chain(grid.find_event_row(time_index)) {
                let (_, terms) = coefficients.get_row(table_row);
                axpy(1.0, &terms[..width], totals);
                axpy(-derivative, &terms[width..2 * width], totals);
                totals[0] += derivative * derivative * terms[2 * width];
            }
        }
        sums
    }

    fn compute_moments(&self) -> Totals {
        let mut totals =
            Totals::from_maxima(vec![f64::NEG_INFINITY; 2 * self.index.grid.stratum_count()]);
        for (row, &eta) in self.eta.iter().enumerate() {
            let extremes = &mut totals.maxima[2 * get_stratum(self.outcome, row)..];
            extremes[0] = extremes[0].max(-eta);
            extremes[1] = extremes[1].max(eta);
        }
        for column in 0..self.x.column_count() {
            let values = (0..self.eta.len()).map(self.x.create_column_accessor(column));
            totals
                .sums
                .extend(values.fold([0.0; 2], |[sum, squares], x| [sum + x, squares + x * x]));
        }
        totals
    }
}
