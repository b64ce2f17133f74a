//! Evaluates `tt()` terms in linear time, if their covariates or their functions have few values.
//!
//! A row's risk at an event time is then a short sum of products, each of a function of the row and a
//! function of time. Every product has its own cumulative sums over the risk sets.

use clinfit_core::{
    Evaluation,
    kernel::{OuterProductSum, axpy, compute_min_max, exp, map_items, map_rows, mask_value, zeros},
};

use super::per_event_time::PerEventTimeEvaluator;
use crate::ties::DenominatorSums;

/// The maximum number of products.
const MAX_PRODUCT_COUNT: usize = 256;
/// The cost of one position in a cumulative sum, against one in a sum over a single risk set.
const CUMULATIVE_SUM_COST: usize = 16;
/// Within this range of `eta`, all risks can share one shift, and their inverse squares are finite.
const MAX_ETA_RANGE: f64 = 150.0;
/// The maximum mean ratio of a cumulative sum's running maximum to its current value.
const MAX_MEAN_CANCELLATION: f64 = 1e4;

/// For each event time, a sum over its survivors and one over its events.
type TimeSums = Vec<(f64, f64)>;

/// The items that the products divide among them.
#[derive(Clone, Copy)]
enum Classified {
    /// Each product has the positions with equal time-dependent covariates.
    Positions,
    /// Each product has the event times with equal functions of time.
    EventTimes,
}

/// One class of equal items for each product.
struct Classes {
    items: Classified,
    /// The class of each item.
    codes: Vec<u8>,
    /// The first item of each class.
    representatives: Vec<usize>,
}

impl Classes {
    /// The classes of the items that are equal in all `columns`, unless there are over `max_count`.
    fn new(items: Classified, columns: &[&[f64]], max_count: usize) -> Option<Self> {
        let mut representatives = Vec::new();
        let classify = |item: usize| {
            let is_equal =
                |&other: &usize| columns.iter().all(|values| values[item] == values[other]);
            let class = representatives.iter().position(is_equal).unwrap_or_else(|| {
                representatives.push(item);
                representatives.len() - 1
            });
            (class < max_count.min(MAX_PRODUCT_COUNT)).then_some(class as u8)
        };
        let codes = (0..columns.first()?.len()).map(classify).collect::<Option<_>>()?;
        Some(Self { items, codes, representatives })
    }
}

/// The risks of one class: `risks[position] * multipliers[event_time_index]`.
struct Product {
    risks: Vec<f64>,
    multipliers: Vec<f64>,
}

/// The risk-set sums of a time-dependent linear predictor, under Breslow's or Efron's ties.
pub(super) struct SeparableRisks<'a> {
    evaluator: &'a PerEventTimeEvaluator<'a>,
    classes: Classes,
    /// The value subtracted from `eta`.
    shift: f64,
    /// For each event time.
    denominators: Vec<DenominatorSums>,
}

impl<'a> SeparableRisks<'a> {
    /// The sums of `evaluator`, whose `event_counts` list every event time. It is `None` if a sum over
    /// each risk set would be faster, or is needed for its accuracy.
    pub(super) fn new(
        evaluator: &'a PerEventTimeEvaluator<'a>,
        event_counts: &[(usize, f64)],
    ) -> Option<Self> {
        let PerEventTimeEvaluator { risk_sets, ties, x, component_indices, time_functions, .. } =
            *evaluator;
        if ties.is_exact() && !risk_sets.tied_groups.is_empty() {
            return None;
        }
        let sizes =
            (0..event_counts.len()).map(|index| evaluator.get_candidate_positions(index).len());
        let max_count = sizes.sum::<usize>() / (CUMULATIVE_SUM_COST * x.row_count()).max(1);
        let functions = Vec::from_iter(time_functions.iter().map(Vec::as_slice));
        let steps = Classes::new(Classified::EventTimes, &functions, max_count);
        let max_count = steps.as_ref().map_or(max_count, |steps| steps.representatives.len());
        let time_columns = (0..x.column_count()).filter(|&j| component_indices[j] > 0);
        let columns = Vec::from_iter(time_columns.map(|j| x.raw_column(j)));
        let classes = Classes::new(Classified::Positions, &columns, max_count).or(steps)?;

        // No function of time exceeds 1 in magnitude.
        let (min_eta, shift) = compute_min_max(evaluator.components[0])?;
        let mut eta_range = shift - min_eta;
        for component in &evaluator.components[1..] {
            let (min, max) = compute_min_max(component)?;
            eta_range += 2.0 * max.max(-min);
        }
        let mut sums = Self { evaluator, classes, shift, denominators: Vec::new() };
        (eta_range < MAX_ETA_RANGE).then_some(())?;
        sums.denominators = sums.compute_denominators(event_counts)?;
        Some(sums)
    }

    /// The time-dependent part of `eta`.
    fn compute_time_eta(&self, position: usize, time_index: usize) -> f64 {
        let PerEventTimeEvaluator { components, time_functions, .. } = self.evaluator;
        let terms = components[1..].iter().zip(*time_functions);
        terms.map(|(component, function)| component[position] * function[time_index]).sum()
    }

    /// The products, each of which is built on demand so that memory does not grow with their number.
    fn iter_products(&self) -> impl Iterator<Item = Product> {
        let risk_sets = self.evaluator.risk_sets;
        let fixed_eta = self.evaluator.components[0];
        let weights = risk_sets.weights.as_deref();
        let Classes { items, codes, representatives } = &self.classes;
        representatives.iter().enumerate().map(move |(class, &first)| {
            let is_member = |item: usize| usize::from(codes[item]) == class;
            let compute_risk = |position: usize| {
                let weight = weights.map_or(1.0, |weights| weights[position]);
                let eta = fixed_eta[position] - self.shift;
                match items {
                    Classified::Positions => mask_value(is_member(position), weight * exp(eta)),
                    Classified::EventTimes => {
                        weight * exp(eta + self.compute_time_eta(position, first))
                    }
                }
            };
            let compute_multiplier = |time_index: usize| match items {
                Classified::Positions => exp(self.compute_time_eta(first, time_index)),
                Classified::EventTimes => f64::from(is_member(time_index)),
            };
            Product {
                risks: map_rows(fixed_eta.len(), 32, compute_risk),
                multipliers: map_rows(risk_sets.time_groups.len(), 32, compute_multiplier),
            }
        })
    }

    /// Passes each event time's index, and its sums of `get_value(position)` over survivors and over
    /// events, to `visit`.
    fn visit_sums(
        &self,
        get_value: impl Fn(usize) -> f64,
        mut visit: impl FnMut(usize, (f64, f64)),
    ) {
        self.evaluator.risk_sets.visit_cumulative_sums(get_value, |time_indices, sums| {
            for (time_index, &[[survivor_sum], [event_sum]]) in time_indices.zip(sums) {
                visit(time_index, (survivor_sum, event_sum));
            }
        });
    }

    /// The denominators of each event time, or `None` if removals cancel too many digits.
    fn compute_denominators(&self, event_counts: &[(usize, f64)]) -> Option<Vec<DenominatorSums>> {
        let PerEventTimeEvaluator { risk_sets, ties, .. } = *self.evaluator;
        let mut totals = vec![(0.0, 0.0); event_counts.len()];
        let mut magnitudes = zeros(event_counts.len());
        for Product { risks, multipliers } in self.iter_products() {
            let mut running_max = 0.0;
            self.visit_sums(
                |position| risks[position],
                |time_index, (survivor_sum, event_sum)| {
                    let earlier_max =
                        mask_value(!risk_sets.time_groups[time_index].starts_run, running_max);
                    running_max = earlier_max.max(survivor_sum + event_sum);
                    magnitudes[time_index] += multipliers[time_index] * running_max;
                    totals[time_index].0 += multipliers[time_index] * survivor_sum.max(0.0);
                    totals[time_index].1 += multipliers[time_index] * event_sum;
                },
            );
        }
        let ratios =
            magnitudes.iter().zip(&totals).map(|(magnitude, sums)| magnitude / (sums.0 + sums.1));
        (ratios.sum::<f64>() <= MAX_MEAN_CANCELLATION * totals.len() as f64).then_some(())?;
        let ties = ties.to_approximation();
        Some(map_rows(totals.len(), 64, |index| {
            let (survivor_sum, event_sum) = totals[index];
            let (_, count) = event_counts[index];
            let weight = risk_sets.event_weights[index];
            let first_order =
                DenominatorSums::new::<false>(ties, survivor_sum, event_sum, count, weight);
            DenominatorSums {
                log_denominator: first_order.log_denominator,
                ..DenominatorSums::new::<true>(ties, survivor_sum, event_sum, count, weight)
            }
        }))
    }

    fn get_column_factor(&self, column: usize, time_index: usize) -> f64 {
        self.evaluator.get_time_factor(self.evaluator.component_indices[column], time_index)
    }

    /// For each column, the sums of risk times its value at each event time.
    fn sum_columns(&self) -> Vec<TimeSums> {
        let x = self.evaluator.x;
        let mut all_sums = vec![vec![(0.0, 0.0); self.denominators.len()]; x.column_count()];
        let cost = CUMULATIVE_SUM_COST * x.row_count() * x.column_count();
        for Product { risks, multipliers } in self.iter_products() {
            map_items(all_sums.iter_mut().enumerate(), cost, |(column, sums)| {
                let get_x = x.create_column_accessor(column);
                self.visit_sums(
                    |position| risks[position] * get_x(position),
                    |time_index, (survivor_sum, event_sum)| {
                        let factor =
                            multipliers[time_index] * self.get_column_factor(column, time_index);
                        sums[time_index].0 += factor * survivor_sum;
                        sums[time_index].1 += factor * event_sum;
                    },
                );
            });
        }
        all_sums
    }

    /// For each of `output_count` outputs and each position, the sum over the times at risk of its risk
    /// times an increment. `get_increments(output, time_index)` gives a survivor's and an event's.
    fn scatter_increments(
        &self,
        output_count: usize,
        get_increments: impl Fn(usize, usize) -> (f64, f64) + Sync,
    ) -> Vec<Vec<f64>> {
        let risk_sets = self.evaluator.risk_sets;
        let position_count = self.evaluator.x.row_count();
        let mut totals = Vec::from_iter((0..output_count).map(|_| zeros(position_count)));
        let cost = CUMULATIVE_SUM_COST * position_count * output_count;
        for Product { risks, multipliers } in self.iter_products() {
            map_items(totals.iter_mut().enumerate(), cost, |(output, total)| {
                let mut increments = zeros(multipliers.len() + 1);
                for (time_index, multiplier) in multipliers.iter().enumerate() {
                    increments[time_index] = multiplier * get_increments(output, time_index).0;
                }
                let get_event_term = |tied_index: usize, position: usize| {
                    let (time_index, _) = risk_sets.tied_groups[tied_index];
                    risks[position] * multipliers[time_index] * get_increments(output, time_index).1
                };
                let mut terms = zeros(position_count);
                risk_sets.scatter_cumulative_sums(
                    &risks,
                    &mut increments,
                    get_event_term,
                    &mut terms,
                );
                axpy(1.0, &terms, total);
            });
        }
        totals
    }

    /// As [`scatter_increments`](Self::scatter_increments), for the hazard's increments times
    /// `get_factor(output, time_index)`.
    fn scatter_hazard(
        &self,
        output_count: usize,
        get_factor: impl Fn(usize, usize) -> f64 + Sync,
    ) -> Vec<Vec<f64>> {
        self.scatter_increments(output_count, |output, time_index| {
            let DenominatorSums { hazard, event_hazard, .. } = self.denominators[time_index];
            let factor = get_factor(output, time_index);
            (factor * hazard, factor * event_hazard)
        })
    }

    /// As [`PerEventTimeEvaluator::evaluate`], for all event times.
    pub(super) fn evaluate(&self, time_weights: Option<&[f64]>) -> Evaluation {
        let evaluator = self.evaluator;
        let PerEventTimeEvaluator { risk_sets, x, components, .. } = *evaluator;
        let get_time_weight =
            |time_index: usize| time_weights.map_or(1.0, |weights| weights[time_index]);
        let pairs = evaluator.list_component_pairs();
        let diagonals = self.scatter_hazard(pairs.len(), |pair_index, time_index| {
            let (a, b) = pairs[pair_index];
            get_time_weight(time_index)
                * evaluator.get_time_factor(a, time_index)
                * evaluator.get_time_factor(b, time_index)
        });
        let mut total = evaluator.sum_row_products(diagonals);
        let sums = self.sum_columns();
        let mut products = OuterProductSum::new(x.column_count());
        for (time_index, denominators) in self.denominators.iter().enumerate() {
            let time_weight = get_time_weight(time_index);
            let iter_events = || {
                risk_sets.time_groups[time_index]
                    .events()
                    .map(|p| (p, risk_sets.observed_events[p]))
            };
            let log_risks = iter_events().map(|(position, observed)| {
                observed
                    * (components[0][position] - self.shift
                        + self.compute_time_eta(position, time_index))
            });
            total.value += log_risks.sum::<f64>() - denominators.log_denominator;
            for (column, derivative) in total.gradient.iter_mut().enumerate() {
                let get_x = x.create_column_accessor(column);
                let event_total: f64 =
                    iter_events().map(|(position, observed)| observed * get_x(position)).sum();
                *derivative += time_weight
                    * (self.get_column_factor(column, time_index) * event_total
                        - denominators.compute_weighted_mean(sums[column][time_index]));
            }
            let get_sums = |column: usize| sums[column][time_index];
            denominators.add_outer_products(
                time_weight,
                |j| get_sums(j).0,
                |j| get_sums(j).1,
                &mut products,
            );
        }
        total.information.add_scaled(-1.0, &products.into_matrix());
        total
    }

    /// Each column's weighted score residuals, by position.
    pub(super) fn compute_scores(&self) -> Vec<Vec<f64>> {
        let evaluator = self.evaluator;
        let PerEventTimeEvaluator { risk_sets, x, components, component_indices, .. } = *evaluator;
        let sums = self.sum_columns();
        let expected = self.scatter_hazard(components.len(), |component, time_index| {
            evaluator.get_time_factor(component, time_index)
        });
        let mut all_scores = self.scatter_increments(sums.len(), |column, time_index| {
            self.denominators[time_index].compute_hazard_means(sums[column][time_index])
        });
        for (column, scores) in all_scores.iter_mut().enumerate() {
            let get_x = x.create_column_accessor(column);
            for (position, score) in scores.iter_mut().enumerate() {
                let time_index = risk_sets.entry_indices[position] as usize;
                let mean = self.denominators[time_index]
                    .compute_weighted_mean(sums[column][time_index])
                    / risk_sets.event_weights[time_index];
                let residual = self.get_column_factor(column, time_index) * get_x(position) - mean;
                *score += risk_sets.observed_events[position] * residual
                    - expected[component_indices[column]][position] * get_x(position);
            }
        }
        all_scores
    }

    /// The weighted number of events that the model expects at each position.
    pub(super) fn compute_expected_events(&self) -> Vec<f64> {
        self.scatter_hazard(1, |_, _| 1.0).swap_remove(0)
    }
}

#[cfg(test)]
mod tests {
    use clinfit_core::{Design, Groups, Model};
    use clinfit_testing::{assert_close, create_rng, draw_uniforms};

    use super::*;
    use crate::{Surv, Ties, TimeTerm, cox::model::CoxModel};

    /// Weighted start-stop rows in two strata, with ties, and the terms `tt(x, function(t))` and
    /// `tt(arm, function(t)²)`.
    fn simulate_model(round_x: fn(f64) -> f64, function: fn(f64) -> f64, ties: Ties) -> CoxModel {
        const ROW_COUNT: usize = 1600;
        let mut rng = create_rng(3);
        let [age, x, arm, start, length, status, weights] =
            [(); 7].map(|()| draw_uniforms(&mut rng, ROW_COUNT));
        let start = Vec::from_iter(start.iter().map(|u| (300.0 * u).round()));
        let stop =
            Vec::from_iter(start.iter().zip(&length).map(|(start, u)| start + (900.0 * u).ceil()));
        let outcome =
            Surv::start_stop(start, stop, Vec::from_iter(status.iter().map(|&u| u < 0.8))).unwrap();
        let outcome =
            outcome.with_strata(Groups::new("centre", (0..ROW_COUNT).map(|row| row % 2))).unwrap();
        let terms = [
            TimeTerm::new("x", Vec::from_iter(x.into_iter().map(round_x)), "f", function),
            TimeTerm::new("arm", Vec::from_iter(arm.iter().map(|u| u.round())), "g", move |t| {
                function(t).powi(2)
            }),
        ];
        let design = Design::from_columns([("age", age)]).unwrap().with_weights(weights).unwrap();
        let design = design.with_terms(terms.iter().map(TimeTerm::to_design_term)).unwrap();
        CoxModel::new(&outcome, &design, ties, &terms).unwrap()
    }

    fn list_figures(evaluation: Evaluation, scores: Vec<Vec<f64>>, expected: Vec<f64>) -> Vec<f64> {
        let Evaluation { value, gradient, information, .. } = evaluation;
        let entries = (0..gradient.len()).flat_map(|j| information.row(j).to_vec());
        [vec![value], entries.collect(), gradient, scores.concat(), expected].concat()
    }

    #[test]
    fn matches_sums_over_each_risk_set() {
        for ties in [Ties::Breslow, Ties::Efron] {
            let few_values = simulate_model(f64::round, f64::ln, ties);
            let few_steps = simulate_model(|x| x, |time| (time / 400.0).floor(), ties);
            for model in [few_values, few_steps] {
                model.with_time_evaluator(&[0.4, -0.7, 0.9], |evaluator, counts| {
                    let separable = SeparableRisks::new(&evaluator, counts).unwrap();
                    let weights =
                        Vec::from_iter((0..counts.len()).map(|index| (index as f64).sin()));
                    let actual = list_figures(
                        separable.evaluate(Some(&weights)),
                        separable.compute_scores(),
                        separable.compute_expected_events(),
                    );
                    let expected = list_figures(
                        evaluator.evaluate(counts, Some(&weights)),
                        evaluator.compute_scores(counts),
                        evaluator.compute_expected_events(counts),
                    );
                    for (actual, expected) in actual.into_iter().zip(expected) {
                        assert_close(actual, expected, 1e-10);
                    }
                });
            }
        }
    }

    #[test]
    fn declines_many_values_and_extreme_risks() {
        let cases = [
            (simulate_model(|x| x, f64::ln, Ties::Efron), [0.4, -0.7, 0.9]),
            (simulate_model(f64::round, f64::ln, Ties::Efron), [200.0, -0.7, 0.9]),
        ];
        for (model, theta) in cases {
            model.with_time_evaluator(&theta, |evaluator, counts| {
                assert!(SeparableRisks::new(&evaluator, counts).is_none());
            });
            assert!(model.evaluate(&theta).value.is_finite());
        }
    }
}
