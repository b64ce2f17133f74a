//! Evaluates each risk set separately, where cumulative sums do not apply.
//!
//! A time-dependent term changes a row's risk at every event time, and the discrete likelihood
//! depends on every row of its risk set. The cost is rows times event times, but memory is linear
//! in the rows: each row accumulates only its diagonal weight in `X'WX`.

use std::ops::Range;

use clinfit_core::{
    Evaluation, Matrix,
    kernel::{
        Block, Covariates, OuterProductSum, axpy, compute_min_max, dot, exp_in_place, map_tasks,
        sum, sum_pairwise_terms, zeros,
    },
    rows::list_all_pairs,
    vectorised,
};

use crate::{
    risk::RiskSets,
    ties::{DenominatorSums, DiscreteLikelihood, MarginalLikelihood, Ties},
};

/// A time-dependent linear predictor: the sum of each component times its function of time.
pub(super) struct PerEventTimeEvaluator<'a> {
    pub(super) risk_sets: &'a RiskSets,
    pub(super) ties: Ties,
    pub(super) x: &'a Covariates,
    /// For each column, the index of its component. Component 0 is constant in time.
    pub(super) component_indices: &'a [usize],
    /// The linear predictor of each component, by position.
    pub(super) components: &'a [&'a [f64]],
    /// For each component after the first, its function's value at each event time.
    pub(super) time_functions: &'a [Vec<f64>],
}

/// The partial sums and the scratch buffers of one task.
struct DerivativeAccumulator {
    value: f64,
    gradient: Vec<f64>,
    products: OuterProductSum,
    eta: Vec<f64>,
    diagonal: Vec<f64>,
    marginal: MarginalLikelihood,
    discrete: DiscreteLikelihood,
}

/// The inputs of one event time's likelihood term.
struct EventTime {
    index: usize,
    ties: Ties,
    event_count: f64,
    time_weight: f64,
    at_risk_count: usize,
    /// The positions of the events.
    events: Range<usize>,
    /// For each column, the value of its function of time.
    time_factors: Vec<f64>,
}

/// The sums over one partition of the event times.
struct PartitionSums {
    value: f64,
    gradient: Vec<f64>,
    products: Matrix,
    positions: Range<usize>,
    /// For each pair of components, the weights of `positions` in `X'WX`.
    diagonals: Vec<Vec<f64>>,
}

impl PerEventTimeEvaluator<'_> {
    /// The function of time of `component` at one event time.
    pub(super) fn get_time_factor(&self, component: usize, event_time_index: usize) -> f64 {
        if component == 0 { 1.0 } else { self.time_functions[component - 1][event_time_index] }
    }

    fn collect_time_factors(&self, event_time_index: usize) -> Vec<f64> {
        self.component_indices
            .iter()
            .map(|&component| self.get_time_factor(component, event_time_index))
            .collect()
    }

    /// The positions from the start of the run to the last event at `event_time_index`: the risk set
    /// and the rows already removed from it.
    pub(super) fn get_candidate_positions(&self, event_time_index: usize) -> Range<usize> {
        let run = &self.risk_sets.runs
            [self.risk_sets.runs.partition_point(|run| run.end <= event_time_index)];
        self.risk_sets.get_positions(run.start..event_time_index + 1)
    }

    /// Writes `eta` for the candidate positions, shifted to prevent overflow, with -∞ for removed
    /// rows. Returns the size of the risk set.
    #[inline(always)]
    fn compute_shifted_eta(
        &self,
        event_time_index: usize,
        ties: Ties,
        eta: &mut Vec<f64>,
    ) -> usize {
        let candidates = self.get_candidate_positions(event_time_index);
        eta.clear();
        eta.extend_from_slice(&self.components[0][candidates.clone()]);
        for component in 1..self.components.len() {
            axpy(
                self.get_time_factor(component, event_time_index),
                &self.components[component][candidates.clone()],
                eta,
            );
        }
        let mut at_risk_count = candidates.len();
        let removal_indices = self
            .risk_sets
            .removals
            .as_ref()
            .map(|removals| &removals.time_indices[candidates.clone()]);
        let mask_removed = |eta: &mut [f64], fill_value: f64| {
            for (eta, &removal_index) in eta.iter_mut().zip(removal_indices.unwrap_or_default()) {
                *eta = if removal_index as usize > event_time_index { *eta } else { fill_value };
            }
        };
        at_risk_count -= removal_indices.map_or(0, |indices| {
            indices.iter().filter(|&&index| index as usize <= event_time_index).count()
        });
        mask_removed(eta, f64::MIN);
        let event_count = self.risk_sets.time_groups[event_time_index].events().len();
        let compared_count = if ties == Ties::Marginal && at_risk_count > event_count {
            eta.len() - event_count
        } else {
            eta.len()
        };
        let shift =
            compute_min_max(&eta[..compared_count]).map_or(f64::NAN, |(_, max_eta)| max_eta);
        eta.iter_mut().for_each(|eta| *eta -= shift);
        mask_removed(eta, f64::NEG_INFINITY);
        at_risk_count
    }

    /// Writes `risk`, and returns each column's risk-weighted sums over survivors and over events.
    #[inline(always)]
    fn compute_risk_sums(
        &self,
        event_time_index: usize,
        eta: &[f64],
        risk: &mut [f64],
    ) -> Vec<(f64, f64)> {
        let candidates = self.get_candidate_positions(event_time_index);
        let event_offset = eta.len() - self.risk_sets.time_groups[event_time_index].events().len();
        risk[..eta.len()].copy_from_slice(eta);
        exp_in_place(&mut risk[..eta.len()]);
        if let Some(weights) = &self.risk_sets.weights {
            risk.iter_mut()
                .zip(&weights[candidates.clone()])
                .for_each(|(risk, weight)| *risk *= weight);
        }
        let mut sums = Vec::with_capacity(self.x.column_count());
        for j in 0..self.x.column_count() {
            let x = &self.x.raw_column(j)[candidates.clone()];
            let centre = self.x.centres()[j];
            let scale = self.x.scales()[j]
                * self.get_time_factor(self.component_indices[j], event_time_index);
            let compute_term = |x: f64, risk: f64| (x - centre) * risk;
            sums.push((
                scale * sum_pairwise_terms(&x[..event_offset], risk, compute_term),
                scale * sum_pairwise_terms(&x[event_offset..], &risk[event_offset..], compute_term),
            ));
        }
        sums
    }

    /// Adds `time_weight` times the sum of `get_weight(event) * x` over the events to `gradient`.
    #[inline(always)]
    fn add_event_covariates(
        &self,
        event_time: &EventTime,
        get_weight: impl Fn(usize) -> f64,
        gradient: &mut [f64],
    ) {
        let EventTime { events, time_factors, time_weight, .. } = event_time;
        for (j, derivative) in gradient.iter_mut().enumerate() {
            let get_x = |event: usize| {
                time_factors[j] * self.x.create_column_accessor(j)(events.start + event)
            };
            *derivative += time_weight
                * (0..events.len()).map(|event| get_weight(event) * get_x(event)).sum::<f64>();
        }
    }

    /// Adds the terms of the discrete likelihood, and returns the expected covariate sum.
    #[inline(always)]
    fn add_discrete_terms(
        &self,
        event_time: &EventTime,
        accumulator: &mut DerivativeAccumulator,
    ) -> Vec<f64> {
        let DerivativeAccumulator { value, gradient, products, eta, diagonal, discrete, .. } =
            accumulator;
        let (log_denominator, mean) = discrete.compute_log_denominator(
            (eta, event_time.at_risk_count, event_time.events.len()),
            self.x,
            self.get_candidate_positions(event_time.index),
            &event_time.time_factors,
            event_time.time_weight,
            diagonal,
            products,
        );
        *value += sum(&eta[eta.len() - event_time.events.len()..]) - log_denominator;
        self.add_event_covariates(event_time, |_| 1.0, gradient);
        mean
    }

    /// Adds the terms of the marginal likelihood, and returns the survivors' expected covariate sum.
    #[inline(always)]
    fn add_marginal_terms(
        &self,
        event_time: &EventTime,
        accumulator: &mut DerivativeAccumulator,
    ) -> Vec<f64> {
        let DerivativeAccumulator { value, gradient, products, eta, diagonal, marginal, .. } =
            accumulator;
        let events = &event_time.events;
        let event_offset = eta.len() - events.len();
        let sums = self.compute_risk_sums(event_time.index, eta, diagonal);
        *value += marginal.integrate(&eta[event_offset..], sum(&diagonal[..event_offset]));
        let load_events = |range: Range<usize>, block: &mut Block| {
            self.x.load_block(events.start + range.start..events.start + range.end, block);
            for (j, factor) in event_time.time_factors.iter().enumerate() {
                block[j].iter_mut().for_each(|x| *x *= factor);
            }
        };
        marginal.add_outer_products(event_time.time_weight, |j| sums[j].0, load_events, products);
        let hazard = marginal.compute_hazard();
        diagonal[..event_offset].iter_mut().for_each(|risk| *risk *= hazard);
        for (weight, expected) in
            diagonal[event_offset..].iter_mut().zip(marginal.iter_expected_events())
        {
            *weight = expected;
        }
        self.add_event_covariates(
            event_time,
            |event| 1.0 - diagonal[event_offset + event],
            gradient,
        );
        sums.iter().map(|(survivor_sum, _)| hazard * survivor_sum).collect()
    }

    /// Adds the terms of Breslow's or Efron's likelihood, and returns the expected covariate sum.
    #[inline(always)]
    fn add_approximate_terms(
        &self,
        event_time: &EventTime,
        accumulator: &mut DerivativeAccumulator,
    ) -> Vec<f64> {
        let DerivativeAccumulator { value, gradient, products, eta, diagonal, .. } = accumulator;
        let &EventTime { index, ties, event_count, time_weight, .. } = event_time;
        let event_offset = eta.len() - event_time.events.len();
        let observed = &self.risk_sets.observed_events[event_time.events.clone()];
        let sums = self.compute_risk_sums(index, eta, diagonal);
        let survivor_sum = sum(&diagonal[..event_offset]);
        let event_sum = sum(&diagonal[event_offset..]);
        let weight = self.risk_sets.event_weights[index];
        *value += dot(&eta[event_offset..], observed)
            - DenominatorSums::new::<false>(ties, survivor_sum, event_sum, event_count, weight)
                .log_denominator;
        let denominators =
            DenominatorSums::new::<true>(ties, survivor_sum, event_sum, event_count, weight);
        denominators.add_outer_products(time_weight, |j| sums[j].0, |j| sums[j].1, products);
        diagonal[..event_offset].iter_mut().for_each(|risk| *risk *= denominators.hazard);
        diagonal[event_offset..].iter_mut().for_each(|risk| *risk *= denominators.event_hazard);
        self.add_event_covariates(event_time, |event| observed[event], gradient);
        sums.iter().map(|&sums| denominators.compute_weighted_mean(sums)).collect()
    }

    /// Adds one event time's value, gradient and outer products to `accumulator`, and overwrites its
    /// `diagonal` with the weights of the candidate positions in `X'WX`.
    #[inline(always)]
    fn add_event_time(
        &self,
        (index, event_count): (usize, f64),
        time_weight: f64,
        accumulator: &mut DerivativeAccumulator,
    ) {
        let ties = if event_count > 1.0 { self.ties } else { Ties::Breslow };
        let event_time = EventTime {
            index,
            ties,
            event_count,
            time_weight,
            at_risk_count: self.compute_shifted_eta(index, ties, &mut accumulator.eta),
            events: self.risk_sets.time_groups[index].events(),
            time_factors: self.collect_time_factors(index),
        };
        accumulator.diagonal.resize(accumulator.eta.len(), 0.0);
        if ties.is_exact() && event_time.at_risk_count == event_time.events.len() {
            return accumulator.diagonal.fill(0.0);
        }
        let expected = match ties {
            Ties::Discrete => self.add_discrete_terms(&event_time, accumulator),
            Ties::Marginal => self.add_marginal_terms(&event_time, accumulator),
            Ties::Efron | Ties::Breslow => self.add_approximate_terms(&event_time, accumulator),
        };
        axpy(-time_weight, &expected, &mut accumulator.gradient);
    }

    /// Sums the terms of `event_counts`, a non-empty partition of the event times.
    fn evaluate_partition(
        &self,
        event_counts: &[(usize, f64)],
        time_weights: Option<&[f64]>,
        component_pairs: &[(usize, usize)],
    ) -> PartitionSums {
        let column_count = self.x.column_count();
        let (first_index, _) = event_counts[0];
        let (last_index, _) = event_counts[event_counts.len() - 1];
        let positions = self.get_candidate_positions(first_index).start
            ..self.get_candidate_positions(last_index).end;
        let mut diagonals = Vec::from_iter(component_pairs.iter().map(|_| zeros(positions.len())));
        let mut accumulator = DerivativeAccumulator {
            value: 0.0,
            gradient: vec![0.0; column_count],
            products: OuterProductSum::new(column_count),
            eta: Vec::new(),
            diagonal: Vec::new(),
            marginal: MarginalLikelihood::default(),
            discrete: DiscreteLikelihood::new(column_count),
        };
        vectorised!(for &(index, event_count) in event_counts {
            let time_weight = time_weights.map_or(1.0, |weights| weights[index]);
            self.add_event_time((index, event_count), time_weight, &mut accumulator);
            let offset = self.get_candidate_positions(index).start - positions.start;
            for (diagonal, &(a, b)) in diagonals.iter_mut().zip(component_pairs) {
                let factor =
                    time_weight * self.get_time_factor(a, index) * self.get_time_factor(b, index);
                axpy(factor, &accumulator.diagonal, &mut diagonal[offset..]);
            }
        });
        let DerivativeAccumulator { value, gradient, products, .. } = accumulator;
        PartitionSums { value, gradient, products: products.into_matrix(), positions, diagonals }
    }

    /// The log-likelihood and derivatives of the event times in `event_counts`, each given as its
    /// index and its number of events.
    pub(super) fn evaluate(
        &self,
        event_counts: &[(usize, f64)],
        time_weights: Option<&[f64]>,
    ) -> Evaluation {
        let column_count = self.x.column_count();
        let component_pairs = self.list_component_pairs();
        let (partitions, total_cost) = self.partition_event_times(event_counts);
        let partition_sums =
            map_tasks(partitions.len(), total_cost * (column_count + 8), |index| {
                self.evaluate_partition(partitions[index], time_weights, &component_pairs)
            });

        let mut total = self.sum_row_products((0..component_pairs.len()).map(|pair_index| {
            let mut weights = zeros(self.x.row_count());
            for sums in &partition_sums {
                axpy(1.0, &sums.diagonals[pair_index], &mut weights[sums.positions.clone()]);
            }
            weights
        }));
        for sums in partition_sums {
            total.value += sums.value;
            axpy(1.0, &sums.gradient, &mut total.gradient);
            total.information.add_scaled(-1.0, &sums.products);
        }
        total
    }

    pub(super) fn list_component_pairs(&self) -> Vec<(usize, usize)> {
        list_all_pairs(self.components.len())
    }

    /// An evaluation with only the `X'WX` part of its information. `diagonals` has the weights of the
    /// positions for each pair of components.
    pub(super) fn sum_row_products(
        &self,
        diagonals: impl IntoIterator<Item = Vec<f64>>,
    ) -> Evaluation {
        let column_count = self.x.column_count();
        let mut information = Matrix::zeros(column_count, column_count);
        for (pair, weights) in self.list_component_pairs().into_iter().zip(diagonals) {
            let cross_product = self.x.compute_gram(&weights);
            let pair_block = Matrix::from_fn(column_count, column_count, |i, j| {
                let [a, b] = [i, j].map(|column| self.component_indices[column]);
                if (a.max(b), a.min(b)) == pair { cross_product[(i, j)] } else { 0.0 }
            });
            information.add_scaled(1.0, &pair_block);
        }
        let magnitude = information.diagonal();
        Evaluation { value: 0.0, gradient: vec![0.0; column_count], information, magnitude }
    }

    /// Splits `event_counts` into partitions of about equal cost, and also returns the total cost.
    fn partition_event_times<'s>(
        &self,
        event_counts: &'s [(usize, f64)],
    ) -> (Vec<&'s [(usize, f64)]>, usize) {
        let estimate_cost =
            |&(index, _): &(usize, f64)| self.get_candidate_positions(index).len() + 100;
        let total_cost: usize = event_counts.iter().map(estimate_cost).sum();
        // Each partition allocates a weight for every row, so large inputs use fewer partitions.
        let target_cost =
            total_cost.div_ceil(if self.x.row_count() > 1 << 18 { 4 } else { 16 }).max(1 << 13);
        let mut partitions = Vec::new();
        let mut start = 0;
        let mut partition_cost = 0;
        for (index, event_time) in event_counts.iter().enumerate() {
            partition_cost += estimate_cost(event_time);
            if partition_cost >= target_cost || index + 1 == event_counts.len() {
                partitions.push(&event_counts[start..=index]);
                start = index + 1;
                partition_cost = 0;
            }
        }
        (partitions, total_cost)
    }

    /// Each column's weighted score residuals by position, under Breslow's or Efron's ties.
    pub(super) fn compute_scores(&self, event_counts: &[(usize, f64)]) -> Vec<Vec<f64>> {
        let mut scores: Vec<Vec<f64>> =
            (0..self.x.column_count()).map(|_| zeros(self.x.row_count())).collect();
        let mut eta = Vec::new();
        let mut risk = Vec::new();
        vectorised!(for &(event_time_index, count) in event_counts {
            self.compute_shifted_eta(event_time_index, self.ties, &mut eta);
            risk.resize(eta.len(), 0.0);
            let sums = self.compute_risk_sums(event_time_index, &eta, &mut risk);
            let time_factors = self.collect_time_factors(event_time_index);
            let candidates = self.get_candidate_positions(event_time_index);
            let events = self.risk_sets.time_groups[event_time_index].events();
            let weight = self.risk_sets.event_weights[event_time_index];
            let event_offset = eta.len() - events.len();
            let denominators = DenominatorSums::new::<true>(
                self.ties,
                sum(&risk[..event_offset]),
                sum(&risk[event_offset..]),
                count,
                weight,
            );
            for (j, scores) in scores.iter_mut().enumerate() {
                let centre = self.x.centres()[j];
                let scale = self.x.scales()[j] * time_factors[j];
                let (survivor_hazard_mean, event_hazard_mean) =
                    denominators.compute_hazard_means(sums[j]);
                let survivors = scores[candidates.clone()]
                    .iter_mut()
                    .zip(&self.x.raw_column(j)[candidates.clone()])
                    .zip(&risk[..event_offset]);
                survivors.for_each(|((score, x), risk)| {
                    *score -=
                        risk * (denominators.hazard * (x - centre) * scale - survivor_hazard_mean)
                });
                for (position, risk) in events.clone().zip(&risk[event_offset..]) {
                    let x = (self.x.raw_column(j)[position] - centre) * scale;
                    let schoenfeld_residual = self.risk_sets.observed_events[position]
                        * (x - denominators.compute_weighted_mean(sums[j]) / weight);
                    scores[position] += schoenfeld_residual
                        - risk * (denominators.event_hazard * x - event_hazard_mean);
                }
            }
        });
        scores
    }

    /// The weighted number of events that the model expects at each position.
    pub(super) fn compute_expected_events(&self, event_counts: &[(usize, f64)]) -> Vec<f64> {
        let mut expected = zeros(self.x.row_count());
        let mut eta = Vec::new();
        let mut risk = Vec::new();
        for &(event_time_index, count) in event_counts {
            self.compute_shifted_eta(event_time_index, self.ties, &mut eta);
            risk.resize(eta.len(), 0.0);
            self.compute_risk_sums(event_time_index, &eta, &mut risk);
            let events = self.risk_sets.time_groups[event_time_index].events();
            let (survivor_risks, event_risks) = risk.split_at(eta.len() - events.len());
            let [survivor_sum, event_sum] = [survivor_risks, event_risks].map(sum);
            let weight = self.risk_sets.event_weights[event_time_index];
            let denominators =
                DenominatorSums::new::<true>(self.ties, survivor_sum, event_sum, count, weight);
            for (position, risk) in
                self.get_candidate_positions(event_time_index).zip(survivor_risks)
            {
                expected[position] += risk * denominators.hazard;
            }
            for (position, risk) in events.zip(event_risks) {
                expected[position] += risk * denominators.event_hazard;
            }
        }
        expected
    }
}
