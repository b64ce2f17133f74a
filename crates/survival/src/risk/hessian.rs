//! The negative Hessian of the log partial likelihood with respect to `eta`, as a linear operator.

use std::ops::Range;

use clinfit_core::{
    Matrix,
    kernel::{Covariates, axpy, with_capacity, zeros},
    vectorised,
};

use super::{cumulative_sums::EventTimeSums, sweep::Sweep};
use crate::ties::{DenominatorSums, Ties};

/// The negative Hessian of a [`Sweep`] with respect to its linear predictor. One product with a
/// vector costs one pass over the risk sets.
///
/// Score residuals and baseline hazard increments are computed from the same sums.
#[derive(Debug)]
pub struct Hessian<'a> {
    sweep: &'a Sweep,
    denominators: Vec<DenominatorSums>,
}

/// The increment of the cumulative hazard at one event time, for a linear predictor of 0.
pub(crate) struct HazardIncrement {
    pub(crate) hazard: f64,
    pub(crate) variance: f64,
    /// `exp(-shift)`, which cancels the shift of the risk-set sums.
    scale: f64,
    denominators: DenominatorSums,
}

impl HazardIncrement {
    /// The increment times a column's risk-set mean, from its sums over survivors and events.
    pub(crate) fn multiply_by_mean(&self, column_sums: (f64, f64)) -> f64 {
        let (survivor_hazard_mean, _) = self.denominators.compute_hazard_means(column_sums);
        self.scale * survivor_hazard_mean
    }
}

impl Sweep {
    /// The Hessian at the linear predictor of the last [`update`](Self::update).
    pub fn compute_hessian(&self) -> Hessian<'_> {
        let risk_sets = self.active_index();
        let mut denominators = with_capacity(self.survivor_sums.len());
        let mut tied_groups = risk_sets.tied_groups.iter().peekable();
        vectorised!(for event_time_index in 0..risk_sets.time_groups.len() {
            let tied_group = tied_groups.next_if(|&&(index, _)| index == event_time_index);
            let count = tied_group.map_or(1.0, |&(_, count)| count);
            denominators.push(DenominatorSums::new::<true>(
                self.ties,
                self.survivor_sums[event_time_index],
                self.event_sums[event_time_index],
                count,
                risk_sets.event_weights[event_time_index],
            ));
        });
        Hessian { sweep: self, denominators }
    }
}

impl Hessian<'_> {
    /// For each event time, the sums of `risk * get_value(position)` over survivors and over events.
    pub(crate) fn compute_column_sums(&self, get_value: impl Fn(usize) -> f64) -> Vec<(f64, f64)> {
        let mut sums = with_capacity(self.denominators.len());
        self.visit_column_sums(get_value, &mut |_, chunk_sums| {
            sums.extend(chunk_sums.iter().map(|&[[survivor_risk_sum], [event_risk_sum]]| {
                (survivor_risk_sum, event_risk_sum)
            }))
        });
        sums
    }

    /// As [`compute_column_sums`](Self::compute_column_sums), one chunk of event times at a time.
    fn visit_column_sums(
        &self,
        get_value: impl Fn(usize) -> f64,
        visit_chunk: &mut dyn FnMut(Range<usize>, &[EventTimeSums<1>]),
    ) {
        let risk = &self.sweep.risk[..];
        let source_positions = self.sweep.rescaled_index.as_ref().map(|index| index.order());
        let compute_term = |position: usize| {
            risk[position]
                * get_value(source_positions.map_or(position, |sources| sources[position] as usize))
        };
        self.sweep.active_index().visit_cumulative_sums(compute_term, visit_chunk);
    }

    /// Writes each position's risk times the sum of the increments at the event times at which it
    /// is at risk. `get_increments` returns one time's increment for a survivor and for an event.
    fn scatter_cumulative_sums(
        &self,
        get_increments: impl Fn(usize) -> (f64, f64),
        output: &mut [f64],
    ) {
        let risk_sets = self.sweep.active_index();
        let risk = &self.sweep.risk;
        let mut values = zeros(risk_sets.time_groups.len() + 1);
        for event_time_index in 0..risk_sets.time_groups.len() {
            values[event_time_index] = get_increments(event_time_index).0;
        }
        let event_increments: Vec<f64> = risk_sets
            .tied_groups
            .iter()
            .map(|&(event_time_index, _)| get_increments(event_time_index).1)
            .collect();
        self.sweep.scatter_cumulative_sums(
            &mut values,
            |index, position| risk[position] * event_increments[index],
            output,
        );
    }

    /// Writes, for each position, the sum of its expected events times the risk-set column means.
    fn compute_expected_means(&self, sums: &[(f64, f64)], output: &mut [f64]) {
        self.scatter_cumulative_sums(
            |event_time_index| {
                self.denominators[event_time_index].compute_hazard_means(sums[event_time_index])
            },
            output,
        );
    }

    /// Writes the product with `vector` to `output`. Both have one value for each position; if
    /// either has another length, `output` is filled with NaN.
    pub fn multiply_vector(&self, vector: &[f64], output: &mut [f64]) {
        let expected_events = self.sweep.expected_events();
        if vector.len() != expected_events.len() || output.len() != expected_events.len() {
            return output.fill(f64::NAN);
        }
        // The sums are not stored, because a frailty model takes hundreds of these products.
        let mut tied_groups = self.sweep.active_index().tied_groups.iter().peekable();
        let mut increments = with_capacity(self.denominators.len() + 1);
        let mut event_increments = Vec::new();
        self.visit_column_sums(|position| vector[position], &mut |time_indices, sums| {
            let denominators = &self.denominators[time_indices.clone()];
            let compute_means =
                |denominators: &DenominatorSums, &[[survivors], [events]]: &EventTimeSums<1>| {
                    denominators.compute_hazard_means((survivors, events))
                };
            increments.extend(denominators.iter().zip(sums).map(|(a, b)| compute_means(a, b).0));
            while let Some((index, _)) = tied_groups.next_if(|(index, _)| *index < time_indices.end)
            {
                let offset = index - time_indices.start;
                event_increments.push(compute_means(&denominators[offset], &sums[offset]).1);
            }
        });
        increments.push(0.0);
        let get_event_term =
            |index: usize, position: usize| self.sweep.risk[position] * event_increments[index];
        self.sweep.scatter_cumulative_sums(&mut increments, get_event_term, output);
        for ((product, value), expected) in output.iter_mut().zip(vector).zip(expected_events) {
            *product = expected * value - *product;
        }
    }

    /// The diagonal of `Z'HZ`, where `Z` has the indicators of `group_codes`. It is NaN unless each
    /// position has one code, below `group_count`.
    pub fn compute_group_diagonal(&self, group_codes: &[u32], group_count: usize) -> Vec<f64> {
        let max_code = group_codes.iter().copied().max();
        if group_codes.len() != self.sweep.expected_events().len()
            || max_code.is_some_and(|code| code as usize >= group_count)
        {
            return vec![f64::NAN; group_count];
        }
        let risk_sets = self.sweep.active_index();
        let risk = &self.sweep.risk;
        let get_group = |position: usize| {
            group_codes[self
                .sweep
                .rescaled_index
                .as_ref()
                .map_or(position, |index| index.order()[position] as usize)] as usize
        };
        let mut diagonal = vec![0.0; group_count];
        for (&group, expected) in group_codes.iter().zip(self.sweep.expected_events()) {
            diagonal[group as usize] += expected;
        }
        // A group's risk sum is piecewise constant, so `diagonal` is updated only when it changes.
        let mut group_risks = vec![0.0; group_count];
        let mut tail_at_last_update = vec![0.0; group_count];
        let mut event_risks = vec![0.0; group_count];
        for run in &risk_sets.runs {
            // `tail_sums` accumulates from the smallest terms, which limits cancellation in
            // differences.
            let mut tail_sums = vec![0.0; run.len() + 1];
            for k in (0..run.len()).rev() {
                tail_sums[k] = tail_sums[k + 1] + self.denominators[run.start + k].squares[0];
            }
            // A `risk_change` of NaN resets the group's risk to 0.
            let mut update_group =
                |group: usize, risk_change: f64, tail_sum: f64, diagonal: &mut [f64]| {
                    let previous_risk = group_risks[group];
                    diagonal[group] -=
                        previous_risk * previous_risk * (tail_at_last_update[group] - tail_sum);
                    (group_risks[group], tail_at_last_update[group]) = (
                        if risk_change.is_nan() { 0.0 } else { previous_risk + risk_change },
                        tail_sum,
                    );
                    previous_risk
                };
            for event_time_index in run.clone() {
                let time_group = risk_sets.time_groups[event_time_index];
                let tail_sum = tail_sums[event_time_index - run.start];
                for &position in risk_sets.find_removed_positions(event_time_index) {
                    update_group(
                        get_group(position as usize),
                        -risk[position as usize],
                        tail_sum,
                        &mut diagonal,
                    );
                }
                for position in time_group.censored() {
                    update_group(get_group(position), risk[position], tail_sum, &mut diagonal);
                }
                for position in time_group.events() {
                    event_risks[get_group(position)] += risk[position];
                }
                for group in time_group.events().map(get_group) {
                    let event_risk = std::mem::take(&mut event_risks[group]);
                    let survivor_risk = update_group(
                        group,
                        event_risk,
                        tail_sums[event_time_index + 1 - run.start],
                        &mut diagonal,
                    );
                    diagonal[group] -= event_risk
                        * (2.0 * survivor_risk * self.denominators[event_time_index].squares[1]
                            + event_risk * self.denominators[event_time_index].squares[2]);
                }
            }
            for position in risk_sets.get_positions(run.clone()) {
                update_group(get_group(position), f64::NAN, 0.0, &mut diagonal);
            }
        }
        diagonal
    }

    /// A column's risk-set mean at each event time, averaged over the denominators of tied events.
    pub(crate) fn compute_means(&self, sums: &[(f64, f64)]) -> Vec<f64> {
        let inputs = self.denominators.iter().zip(sums).zip(&self.sweep.risk_sets().event_weights);
        inputs
            .map(|((denominators, &sums), weight)| {
                denominators.compute_weighted_mean(sums) / weight
            })
            .collect()
    }

    /// Each position's weighted score residual for the column `x`.
    pub(crate) fn compute_scores(&self, x: impl Fn(usize) -> f64 + Copy) -> Vec<f64> {
        let risk_sets = self.sweep.risk_sets();
        let sums = self.compute_column_sums(x);
        let means = self.compute_means(&sums);
        let mut scores = zeros(risk_sets.order().len());
        self.compute_expected_means(&sums, &mut scores);
        for (position, score) in scores.iter_mut().enumerate() {
            let schoenfeld_residual = risk_sets.observed_events[position]
                * (x(position) - means[risk_sets.entry_indices[position] as usize]);
            *score += schoenfeld_residual - self.sweep.expected_events()[position] * x(position);
        }
        scores
    }

    /// As [`compute_scores`](Self::compute_scores), for `x` times a function of time whose value at
    /// each event time is in `time_weights`.
    pub(crate) fn compute_time_scores(
        &self,
        x: impl Fn(usize) -> f64 + Copy,
        time_weights: &[f64],
    ) -> Vec<f64> {
        let risk_sets = self.sweep.risk_sets();
        let sums = self.compute_column_sums(x);
        let means = self.compute_means(&sums);
        let apply_time_weight = |event_time_index: usize, (survivor, event): (f64, f64)| {
            (time_weights[event_time_index] * survivor, time_weights[event_time_index] * event)
        };
        let mut scores = zeros(risk_sets.order().len());
        self.scatter_cumulative_sums(
            |event_time_index| {
                apply_time_weight(
                    event_time_index,
                    self.denominators[event_time_index]
                        .compute_hazard_means(sums[event_time_index]),
                )
            },
            &mut scores,
        );
        let mut expected = zeros(scores.len());
        self.scatter_cumulative_sums(
            |event_time_index| {
                apply_time_weight(
                    event_time_index,
                    (
                        self.denominators[event_time_index].hazard,
                        self.denominators[event_time_index].event_hazard,
                    ),
                )
            },
            &mut expected,
        );
        for (position, score) in scores.iter_mut().enumerate() {
            let event_time_index = risk_sets.entry_indices[position] as usize;
            let residual =
                risk_sets.observed_events[position] * (x(position) - means[event_time_index]);
            *score += time_weights[event_time_index] * residual - expected[position] * x(position);
        }
        scores
    }

    /// The derivatives of the hazard increment with respect to a row's log weight, at `eta = 0`:
    /// the increase per unit of event weight, then the decrease per unit of risk for a survivor
    /// and for an event.
    pub(crate) fn differentiate_increment(&self, event_time_index: usize) -> [f64; 3] {
        let DenominatorSums { hazard, squares, .. } = self.denominators[event_time_index];
        let scale = (-self.sweep.get_shift(event_time_index)).exp();
        let event_weight = self.sweep.risk_sets().event_weights[event_time_index];
        [scale * hazard / event_weight, scale * scale * squares[0], scale * scale * squares[1]]
    }

    /// The baseline hazard increment at one event time.
    pub(crate) fn compute_increment(&self, event_time_index: usize) -> HazardIncrement {
        let denominators = self.denominators[event_time_index];
        let scale = (-self.sweep.get_shift(event_time_index)).exp();
        HazardIncrement {
            hazard: scale * denominators.hazard,
            variance: scale * scale * denominators.squares[0],
            scale,
            denominators,
        }
    }

    /// The gradient of `ln det I`, where `inverse` is the inverse of the information of `x`.
    ///
    /// Each risk set adds `E[(x - m)' V (x - m) (x - m)]`, which expands into cumulative sums.
    pub(crate) fn compute_ln_determinant_gradient(
        &self,
        x: &Covariates,
        inverse: &Matrix,
    ) -> Vec<f64> {
        let sweep = self.sweep;
        let risk_sets = self.sweep.active_index();
        let mut total = zeros(x.row_count());
        let mut y = zeros(x.row_count());
        let mut contribution = zeros(x.row_count());
        self.multiply_vector(&x.compute_quadratic_forms(inverse), &mut total);
        // For each event time, `a'Va`, `2 a'Vb` and `b'Vb`, where `a` sums survivors and `b` events.
        let mut quadratic_forms = vec![[0.0; 3]; risk_sets.time_groups.len()];
        for j in 0..x.column_count() {
            x.compute_linear_predictor(inverse.row(j), None, &mut y);
            let column = x.create_column_accessor(j);
            let y_sums = self.compute_column_sums(|position| y[position]);
            self.compute_expected_means(&y_sums, &mut contribution);
            for (position, total) in total.iter_mut().enumerate() {
                *total -= 2.0 * column(position) * contribution[position];
            }
            for ((quadratic_form, (a, b)), (va, vb)) in
                quadratic_forms.iter_mut().zip(self.compute_column_sums(column)).zip(y_sums)
            {
                axpy(1.0, &[a * va, a * vb + b * va, b * vb], quadratic_form);
            }
        }
        let mut event_counts = vec![1.0; risk_sets.time_groups.len()];
        for &(event_time_index, count) in
            risk_sets.tied_groups.iter().filter(|_| sweep.ties == Ties::Efron)
        {
            event_counts[event_time_index] = count;
        }
        let compute_cubic_terms = |event_time_index: usize| {
            let add_term = |(survivor, event): (f64, f64), rank: u64| {
                let fraction = rank as f64 / event_counts[event_time_index];
                let quadratic_form = quadratic_forms[event_time_index][0]
                    + fraction
                        * (quadratic_forms[event_time_index][1]
                            + fraction * quadratic_forms[event_time_index][2]);
                let term = risk_sets.event_weights[event_time_index]
                    / event_counts[event_time_index]
                    * quadratic_form
                    / (sweep.survivor_sums[event_time_index]
                        + fraction * sweep.event_sums[event_time_index])
                        .powi(3);
                (survivor + term, event + fraction * term)
            };
            (1..=event_counts[event_time_index] as u64).fold((0.0, 0.0), add_term)
        };
        self.scatter_cumulative_sums(compute_cubic_terms, &mut contribution);
        axpy(2.0, &contribution, &mut total);
        x.multiply_transposed(&total)
    }
}
