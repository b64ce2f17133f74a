//! The client's half of the partial likelihood: it applies the tie method to the merged risk sums.

use std::sync::{Arc, Mutex, PoisonError};

use clinfit_core::{
    Design, Error, Evaluation, Matrix, Model, OptionName, Parameter, Result,
    kernel::{Covariates, OuterProductSum},
    message,
    partition::Totals,
};

use super::{
    grid::{ArgumentReader, TimeGrid, check_time_count},
    worker::{CoxQuery, RiskStatistic, Statistic},
};
use crate::{
    cox::model::list_slope_parameters,
    outcome::Surv,
    ties::{DenominatorSums, Ties},
};

/// Counts over all partitions, with frequencies.
pub(super) struct TimeCounts {
    /// By time: the events, and their total weight.
    pub(super) events: Vec<f64>,
    pub(super) event_weights: Vec<f64>,
    /// By time: the observations that stop then, those at risk, and those that stop then or later.
    pub(super) exits: Vec<f64>,
    pub(super) at_risk: Vec<f64>,
    pub(super) remaining: Vec<f64>,
    /// By stratum: the observations, those in any risk set, and those that stop at its last time.
    pub(super) observations: Vec<f64>,
    pub(super) units: Vec<f64>,
    pub(super) last_exits: Vec<f64>,
    /// By stratum: the sum of the squared case weights of the events.
    pub(super) squared_event_weights: Vec<f64>,
}

impl TimeCounts {
    pub(super) fn reduce(
        design: &Design,
        grid: &TimeGrid,
        last_times: &[f64],
        ignores_strata: bool,
    ) -> Result<Self> {
        let query =
            CoxQuery { statistic: Statistic::Counts { ignores_strata }, columns: Vec::new() };
        let sums = design.reduce(&query, &[&grid.to_arguments(), last_times].concat())?.sums;
        let mut reader = ArgumentReader(&sums);
        let [events, event_weights, exits, at_risk, remaining] =
            [(); 5].map(|()| reader.read_slice(grid.times.len()).to_vec());
        let [observations, units, last_exits, squared_event_weights] =
            [(); 4].map(|()| reader.read_slice(grid.stratum_count()).to_vec());
        Ok(Self {
            events,
            event_weights,
            exits,
            at_risk,
            remaining,
            observations,
            units,
            last_exits,
            squared_event_weights,
        })
    }
}

/// The data that every submodel shares.
pub(super) struct SharedData {
    pub(super) design: Design,
    /// The outcome, with no rows.
    pub(super) outcome: Surv,
    pub(super) grid: TimeGrid,
    /// The time to report for each time of `grid`.
    pub(super) event_times: Vec<f64>,
    pub(super) counts: TimeCounts,
    /// The earliest entry and the latest exit of each stratum.
    pub(super) first_times: Vec<f64>,
    pub(super) last_times: Vec<f64>,
    /// The last sums, which the baseline and the diagnostics of a fit all need.
    cached_sums: Mutex<Option<Arc<RiskSums>>>,
}

/// The sums over one risk set, divided by `exp(shift)`.
pub(super) struct TimeSums<'a> {
    pub(super) shift: f64,
    pub(super) denominators: &'a DenominatorSums,
    survivors: &'a [f64],
    events: &'a [f64],
}

impl TimeSums<'_> {
    /// The sums of the risk times `column`, over the survivors and over the events.
    pub(super) fn get_column_sums(&self, column: usize) -> (f64, f64) {
        (self.survivors[1 + column], self.events[1 + column])
    }
}

/// The sums over every risk set at one estimate. Events count as survivors unless the time is tied.
pub(super) struct RiskSums {
    columns: Vec<usize>,
    theta: Vec<f64>,
    shifts: Vec<f64>,
    denominators: Vec<DenominatorSums>,
    /// For each time, the sums of the survivors and then those of the events.
    values: Vec<f64>,
}

impl RiskSums {
    pub(super) fn get_time(&self, time_index: usize) -> TimeSums<'_> {
        let width = 1 + self.columns.len();
        let (survivors, events) =
            self.values[2 * width * time_index..][..2 * width].split_at(width);
        TimeSums {
            shift: self.shifts[time_index],
            denominators: &self.denominators[time_index],
            survivors,
            events,
        }
    }

    fn iter_times(&self) -> impl Iterator<Item = TimeSums<'_>> {
        (0..self.shifts.len()).map(|time_index| self.get_time(time_index))
    }

    /// Appends the table of the hazard of a survivor and of a tied event, and the hazard times the
    /// mean of each of the first `column_count` columns.
    fn append_hazards(&self, grid: &TimeGrid, column_count: usize, arguments: &mut Vec<f64>) {
        let tied_times =
            grid.tied_indices.iter().map(|&time_index| (self.get_time(time_index), true));
        for (sums, is_event) in self.iter_times().map(|sums| (sums, false)).chain(tied_times) {
            let select = |(survivor, event): (f64, f64)| if is_event { event } else { survivor };
            let denominators = sums.denominators;
            arguments
                .extend([-sums.shift, select((denominators.hazard, denominators.event_hazard))]);
            arguments.extend(
                (0..column_count)
                    .map(|j| select(denominators.compute_hazard_means(sums.get_column_sums(j)))),
            );
        }
    }
}

/// The partial likelihood on a subset of the columns of a partitioned design.
#[derive(Clone)]
pub(in crate::cox) struct PartitionedModel {
    pub(super) data: Arc<SharedData>,
    columns: Vec<usize>,
    /// The centres and the scales of `columns`.
    pub(super) x: Covariates,
    parameters: Vec<Parameter>,
}

impl PartitionedModel {
    /// The model on every column of `design`, if that is partitioned.
    pub(in crate::cox) fn new(outcome: &Surv, design: &Design, ties: Ties) -> Result<Option<Self>> {
        if !design.is_partitioned() {
            return Ok(None);
        }
        if ties.is_exact() {
            return Err(Error::option("exact ties need all the rows of a risk set in one place")
                .remedy(message!("Use {}", OptionName::Ties.with_value("efron"))));
        }
        let columns = Vec::from_iter(0..design.names().len());
        let query = CoxQuery { statistic: Statistic::EventTimes, columns: columns.clone() };
        let Totals { distinct, maxima, .. } = design.reduce(&query, &[])?;
        check_time_count(distinct.len(), columns.len())?;
        let (first_times, last_times): (Vec<f64>, Vec<f64>) = maxima
            .as_chunks()
            .0
            .iter()
            .map(|&[negated_first, last]| (-negated_first, last))
            .unzip();
        let (mut grid, event_times) = TimeGrid::new(&distinct, last_times.len());
        let counts = TimeCounts::reduce(design, &grid, &last_times, false)?;
        if ties == Ties::Efron {
            grid.tied_indices =
                (0..grid.times.len()).filter(|&index| counts.events[index] > 1.0).collect();
        }
        let data = SharedData {
            design: design.clone(),
            outcome: outcome.clone(),
            grid,
            event_times,
            counts,
            first_times,
            last_times,
            cached_sums: Mutex::default(),
        };
        Ok(Some(Self::from_columns(Arc::new(data), &columns)))
    }

    fn from_columns(data: Arc<SharedData>, columns: &[usize]) -> Self {
        let x = Covariates::new(&data.design, columns, true);
        let parameters = list_slope_parameters(&data.design, columns, |j| x.scales()[j]);
        Self { data, columns: columns.to_vec(), x, parameters }
    }

    /// The model on these columns, given in ascending order.
    pub(in crate::cox) fn select_columns(&self, columns: &[usize]) -> Self {
        Self::from_columns(self.data.clone(), columns)
    }

    /// The totals of `statistic` at `theta`, with the further `arguments`.
    pub(super) fn reduce(
        &self,
        statistic: RiskStatistic,
        theta: &[f64],
        arguments: &[f64],
    ) -> Result<Totals> {
        let query =
            CoxQuery { statistic: Statistic::AtEstimate(statistic), columns: self.columns.clone() };
        self.data
            .design
            .reduce(&query, &[&self.data.grid.to_arguments(), theta, arguments].concat())
    }

    /// The Efron denominators of a tied time, or else Breslow's.
    fn sum_denominators<const SECOND_ORDER: bool>(
        &self,
        time_index: usize,
        [survivors, events]: [f64; 2],
    ) -> DenominatorSums {
        let SharedData { grid, counts, .. } = &*self.data;
        let ties =
            if grid.find_event_row(time_index).is_some() { Ties::Efron } else { Ties::Breslow };
        DenominatorSums::new::<SECOND_ORDER>(
            ties,
            survivors,
            events,
            counts.events[time_index],
            counts.event_weights[time_index],
        )
    }

    pub(super) fn reduce_risk_sums(&self, theta: &[f64]) -> Result<Arc<RiskSums>> {
        let lock_cache = || self.data.cached_sums.lock().unwrap_or_else(PoisonError::into_inner);
        let cached_sums = lock_cache().clone();
        if let Some(sums) =
            cached_sums.filter(|sums| sums.columns == self.columns && sums.theta == theta)
        {
            return Ok(sums);
        }
        let grid = &self.data.grid;
        let table = self.reduce(RiskStatistic::RiskSums, theta, &[])?.scaled;
        let no_events = vec![0.0; table.width()];
        let mut shifts = Vec::new();
        let mut denominators = Vec::new();
        let mut values = Vec::with_capacity(2 * table.width() * grid.times.len());
        for time_index in 0..grid.times.len() {
            let events = grid
                .find_event_row(time_index)
                .map_or((f64::NEG_INFINITY, &no_events[..]), |row| table.get_row(row));
            let parts = [table.get_row(time_index), events];
            let shift = parts[0].0.max(parts[1].0);
            let risks = parts.map(|(part_shift, sums)| {
                let factor = (part_shift - shift).exp();
                values.extend(sums.iter().map(|sum| factor * sum));
                factor * sums[0]
            });
            shifts.push(shift);
            denominators.push(self.sum_denominators::<true>(time_index, risks));
        }
        let sums = RiskSums {
            columns: self.columns.clone(),
            theta: theta.to_vec(),
            shifts,
            denominators,
            values,
        };
        Ok(lock_cache().insert(Arc::new(sums)).clone())
    }

    /// The derivatives with each time's contribution multiplied by any `time_weights`.
    pub(super) fn evaluate_time_weighted(
        &self,
        theta: &[f64],
        time_weights: Option<&[f64]>,
    ) -> Result<Evaluation> {
        let grid = &self.data.grid;
        let risk_sums = self.reduce_risk_sums(theta)?;
        let mut arguments = time_weights.unwrap_or_default().to_vec();
        arguments.extend(
            risk_sums
                .iter_times()
                .map(|sums| sums.shift + (sums.survivors[0] + sums.events[0]).ln()),
        );
        risk_sums.append_hazards(grid, 0, &mut arguments);
        let statistic = RiskStatistic::Derivatives { has_time_weights: time_weights.is_some() };
        let mut evaluation =
            Evaluation::from_totals(Some(self.reduce(statistic, theta, &arguments)?), theta.len());
        // The partitions' value has Breslow's denominators, so add the ratios of Efron's to those.
        for &time_index in &grid.tied_indices {
            let TimeSums { survivors, events, .. } = risk_sums.get_time(time_index);
            let fractions = [survivors[0], events[0]].map(|risk| risk / (survivors[0] + events[0]));
            evaluation.value -=
                self.sum_denominators::<false>(time_index, fractions).log_denominator;
        }
        let mut mean_products = OuterProductSum::new(theta.len());
        for (time_index, sums) in risk_sums.iter_times().enumerate() {
            sums.denominators.add_outer_products(
                time_weights.map_or(1.0, |weights| weights[time_index]),
                |j| sums.get_column_sums(j).0,
                |j| sums.get_column_sums(j).1,
                &mut mean_products,
            );
        }
        evaluation.information.add_scaled(-1.0, &mean_products.into_matrix());
        Ok(evaluation)
    }

    /// Appends the means and the hazards from which a partition computes its rows' scores.
    pub(super) fn append_score_arguments(&self, risk_sums: &RiskSums, arguments: &mut Vec<f64>) {
        for (sums, event_weight) in risk_sums.iter_times().zip(&self.data.counts.event_weights) {
            let compute_mean =
                |j| sums.denominators.compute_weighted_mean(sums.get_column_sums(j)) / event_weight;
            arguments.extend((0..self.columns.len()).map(compute_mean));
        }
        risk_sums.append_hazards(&self.data.grid, self.columns.len(), arguments);
    }

    /// The cross products of the rows' scores: any time-weighted ones, then the plain ones.
    pub(super) fn reduce_score_products(
        &self,
        theta: &[f64],
        time_weights: Option<&[f64]>,
    ) -> Result<Matrix> {
        let mut arguments = time_weights.unwrap_or_default().to_vec();
        self.append_score_arguments(&*self.reduce_risk_sums(theta)?, &mut arguments);
        let has_time_weights = time_weights.is_some();
        let totals =
            self.reduce(RiskStatistic::ScoreProducts { has_time_weights }, theta, &arguments)?;
        Ok(totals.get_symmetric_matrix(theta.len() * (1 + usize::from(has_time_weights))))
    }
}

impl Model for PartitionedModel {
    fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    fn evaluate(&self, theta: &[f64]) -> Evaluation {
        self.evaluate_time_weighted(theta, None)
            .unwrap_or_else(|_| Evaluation::from_totals(None, theta.len()))
    }

    fn with_columns(&self, columns: &[usize]) -> Box<dyn Model> {
        Box::new(self.select_columns(columns))
    }

    fn compute_initial_values(&self) -> (Vec<f64>, bool) {
        (vec![0.0; self.parameters.len()], true)
    }

    fn visit_row_scores(&self, theta: &[f64], _visit: &mut dyn FnMut(&[f64])) -> Result<()> {
        if theta.is_empty() { Ok(()) } else { self.data.design.require_rows("row scores") }
    }

    fn compute_score_products(&self, theta: &[f64]) -> Option<Matrix> {
        self.reduce_score_products(theta, None).ok()
    }

    fn accepts_strata(&self) -> bool {
        true
    }
}
