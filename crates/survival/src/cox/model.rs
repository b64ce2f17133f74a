//! The Cox partial likelihood, as an implementation of [`Model`].

use std::sync::{Arc, Mutex, PoisonError};

use clinfit_core::{
    Design, Error, ErrorKind, Evaluation, Matrix, Model, OptionName, Parameter, Result, Role,
    approximate_ln_determinant_gradient,
    kernel::{Covariates, axpy, map_tasks, zeros},
    message,
    report::format_number,
};

use super::{
    per_event_time::PerEventTimeEvaluator, separable::SeparableRisks, time_term::TimeTerm,
};
use crate::{
    outcome::Surv,
    risk::{RiskSets, Sweep},
    ties::Ties,
};

/// The exact tie methods expand frequencies into rows, and the marginal one stores a few hundred
/// quadrature terms for each tied event. These limits bound the memory at about 1 GB.
const MAX_ADDED_ROWS: f64 = 2e6;
const MAX_ADDED_VALUES: f64 = 1e8;

/// The data that every submodel shares.
#[derive(Debug)]
pub(super) struct SharedData {
    pub(super) risk_sets: Arc<RiskSets>,
    /// The design, with its rows in position order.
    pub(super) sorted_design: Design,
    pub(super) ties: Ties,
    row_count: usize,
    /// For each column, 0 if it is constant in time, or 1 plus its index into `time_functions`.
    component_indices: Vec<usize>,
    /// Each function's value at each event time, scaled to an absolute value of at most 1.
    time_functions: Vec<Vec<f64>>,
    /// For each component, the factor that scaled its function.
    function_scales: Vec<f64>,
    /// The data of a subsample for the warm start, and the number of rows that each of its rows represents.
    sample: Mutex<Option<(Arc<SharedData>, f64)>>,
    /// Sweeps and linear predictors for reuse, which avoids page faults in each evaluation.
    buffer_pool: Mutex<Vec<(Sweep, Vec<f64>)>>,
}

/// The partial likelihood on a subset of a design's columns.
#[derive(Debug, Clone)]
pub(super) struct CoxModel {
    pub(super) data: Arc<SharedData>,
    pub(super) x: Covariates,
    component_indices: Vec<usize>,
    parameters: Vec<Parameter>,
}

/// The risk sets, with frequencies expanded into rows if `ties` is an exact method.
fn build_risk_sets(outcome: &Surv, design: &Design, ties: Ties) -> Result<RiskSets> {
    let Some(frequencies) = design.frequencies().filter(|_| ties.is_exact()) else {
        return Ok(RiskSets::new(outcome, design));
    };
    let max_added_rows =
        MAX_ADDED_ROWS.min((MAX_ADDED_VALUES / design.names().len() as f64).floor());
    if design.count_observations() - design.row_count() as f64 > max_added_rows {
        let problem = format!(
            "the frequencies sum to {}, but exact ties can expand them by at most {} rows",
            format_number(design.count_observations()),
            format_number(max_added_rows)
        );
        return Err(Error::new(ErrorKind::Limit, problem).in_column("frequency").remedy(message!(
            "Use {} or, for a conditional logistic model with such large sets, replace strata() \
             by factor()",
            OptionName::Ties.with_value("efron")
        )));
    }
    Ok(RiskSets::with_repeats(outcome, frequencies))
}

/// The parameter of each of `columns`, where `get_scale(j)` converts the solver's `j`th to its units.
pub(crate) fn list_slope_parameters(
    design: &Design,
    columns: &[usize],
    get_scale: impl Fn(usize) -> f64,
) -> Vec<Parameter> {
    let create_parameter = |(j, &column): (usize, &usize)| Parameter {
        name: design.names()[column].clone(),
        role: Role::Slope { column, predictor: None },
        combination: vec![(j, get_scale(j))],
    };
    columns.iter().enumerate().map(create_parameter).collect()
}

impl CoxModel {
    /// The model on every column of `design`, whose last terms are those of `time_terms`.
    pub(super) fn new(
        outcome: &Surv,
        design: &Design,
        ties: Ties,
        time_terms: &[TimeTerm],
    ) -> Result<Self> {
        Self::build(outcome, design, ties, time_terms, true)
    }

    fn build(
        outcome: &Surv,
        design: &Design,
        ties: Ties,
        time_terms: &[TimeTerm],
        is_sampled: bool,
    ) -> Result<Self> {
        let risk_sets = build_risk_sets(outcome, design, ties)?;
        let mut component_indices = vec![0; design.names().len()];
        let mut time_functions = Vec::new();
        let mut function_scales = vec![1.0];
        let design_time_terms = &design.terms()[design.terms().len() - time_terms.len()..];
        for (term, (_, columns)) in time_terms.iter().zip(design_time_terms) {
            let values = term.evaluate_at(risk_sets.times())?;
            let scale = 1.0
                / values
                    .iter()
                    .fold(1e-300, |max_magnitude: f64, value| max_magnitude.max(value.abs()));
            let values: Vec<f64> = values.iter().map(|value| value * scale).collect();
            // Terms with the same function share a component, which saves a pass over each risk set.
            let existing_index = time_functions
                .iter()
                .zip(&function_scales[1..])
                .position(|existing| existing == (&values, &scale));
            component_indices[columns.clone()]
                .fill(1 + existing_index.unwrap_or(time_functions.len()));
            if existing_index.is_none() {
                time_functions.push(values);
                function_scales.push(scale);
            }
        }
        let sorted_design = design.select_rows_unchecked(risk_sets.order());
        let is_sampled = is_sampled && time_terms.is_empty() && ties != Ties::Discrete;
        let mut sample = None;
        if is_sampled && let Some((rows, weight)) = outcome.select_subsample(design.names().len()) {
            let outcome = outcome.select_rows(Some(&rows));
            let design = design.select_rows_unchecked(&rows);
            sample = Some((Self::build(&outcome, &design, ties, &[], false)?.data, weight));
        }
        let risk_sets = Arc::new(risk_sets);
        let row_count = design.row_count();
        let data = SharedData {
            risk_sets,
            sorted_design,
            ties,
            row_count,
            component_indices,
            time_functions,
            function_scales,
            sample: sample.into(),
            buffer_pool: Mutex::default(),
        };
        Ok(Self::from_columns(Arc::new(data), &Vec::from_iter(0..design.names().len())))
    }

    pub(super) fn from_columns(data: Arc<SharedData>, columns: &[usize]) -> Self {
        let x = Covariates::new(&data.sorted_design, columns, true);
        let parameters = list_slope_parameters(&data.sorted_design, columns, |j| {
            x.scales()[j] * data.function_scales[data.component_indices[columns[j]]]
        });
        Self {
            component_indices: columns
                .iter()
                .map(|&column| data.component_indices[column])
                .collect(),
            parameters,
            x,
            data,
        }
    }

    /// Whether any column is multiplied by a function of time.
    pub(super) fn has_time_terms(&self) -> bool {
        self.component_indices.iter().any(|&index| index > 0)
    }

    /// Frees the subsample, and the buffers that are kept for reuse between evaluations.
    pub(super) fn release_buffers(&self) {
        self.data.sample.lock().unwrap_or_else(PoisonError::into_inner).take();
        self.data.buffer_pool.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }

    fn offset(&self) -> Option<&[f64]> {
        self.data.sorted_design.offset().map(|offset| &offset[..])
    }

    /// The centred linear predictor of each position.
    pub(super) fn compute_linear_predictor(&self, theta: &[f64]) -> Vec<f64> {
        let mut eta = zeros(self.x.row_count());
        self.x.compute_linear_predictor(theta, self.offset(), &mut eta);
        eta
    }

    /// A sweep at `theta` with Breslow's or Efron's method, for residuals and the baseline hazard.
    pub(super) fn build_approximate_sweep(&self, theta: &[f64]) -> Sweep {
        let mut sweep = Sweep::new(self.data.risk_sets.clone(), self.data.ties);
        sweep.update(&self.compute_linear_predictor(theta));
        sweep
    }

    fn create_evaluator<'a>(&'a self, components: &'a [&'a [f64]]) -> PerEventTimeEvaluator<'a> {
        let SharedData { risk_sets, ties, time_functions, .. } = &*self.data;
        PerEventTimeEvaluator {
            risk_sets,
            ties: *ties,
            x: &self.x,
            component_indices: &self.component_indices,
            components,
            time_functions,
        }
    }

    /// Calls `callback` with an evaluator at `theta`, and the index and event count of every event
    /// time.
    pub(super) fn with_time_evaluator<T>(
        &self,
        theta: &[f64],
        callback: impl FnOnce(PerEventTimeEvaluator, &[(usize, f64)]) -> T,
    ) -> T {
        let compute_component = |component: usize| {
            let coefficients: Vec<f64> = (theta.iter().zip(&self.component_indices))
                .map(|(&coefficient, &index)| if index == component { coefficient } else { 0.0 })
                .collect();
            let offset = self.offset().filter(|_| component == 0);
            let mut eta = zeros(self.x.row_count());
            self.x.compute_linear_predictor(&coefficients, offset, &mut eta);
            eta
        };
        let components =
            Vec::from_iter((0..=self.data.time_functions.len()).map(compute_component));
        let risk_sets = &self.data.risk_sets;
        let mut event_counts =
            Vec::from_iter((0..risk_sets.time_groups.len()).map(|index| (index, 1.0)));
        for &(index, count) in &risk_sets.tied_groups {
            event_counts[index] = (index, count);
        }
        let slices = Vec::from_iter(components.iter().map(Vec::as_slice));
        callback(self.create_evaluator(&slices), &event_counts)
    }

    /// For each of `weightings`, the derivatives with each event time's contribution multiplied by
    /// its weight.
    pub(super) fn evaluate_time_weighted<const N: usize>(
        &self,
        theta: &[f64],
        weightings: [Option<&[f64]>; N],
    ) -> [Evaluation; N] {
        if self.has_time_terms() {
            return self.with_time_evaluator(theta, |evaluator, event_counts| {
                let separable = SeparableRisks::new(&evaluator, event_counts);
                weightings.map(|time_weights| match &separable {
                    Some(separable) => separable.evaluate(time_weights),
                    None => evaluator.evaluate(event_counts, time_weights),
                })
            });
        }
        self.with_sweep(theta, |value, sweep, eta| {
            weightings.map(|time_weights| {
                if !value.is_finite() {
                    let column_count = theta.len();
                    return Evaluation::new(
                        value,
                        vec![0.0; column_count],
                        Matrix::zeros(column_count, column_count),
                    );
                }
                let mut total = sweep.compute_derivatives(value, &self.x, time_weights);
                if sweep.defers_ties() {
                    let tied_evaluation = self
                        .create_evaluator(&[eta])
                        .evaluate(&self.data.risk_sets.tied_groups, time_weights);
                    total.value += tied_evaluation.value;
                    axpy(1.0, &tied_evaluation.gradient, &mut total.gradient);
                    axpy(1.0, &tied_evaluation.magnitude, &mut total.magnitude);
                    total.information.add_scaled(1.0, &tied_evaluation.information);
                }
                total
            })
        })
    }

    /// Calls `callback` with the log-likelihood at `theta`, the sweep and the linear predictor.
    fn with_sweep<T>(&self, theta: &[f64], callback: impl FnOnce(f64, &Sweep, &[f64]) -> T) -> T {
        let lock_pool = || self.data.buffer_pool.lock().unwrap_or_else(PoisonError::into_inner);
        let buffers = lock_pool().pop();
        let (mut sweep, mut eta) = buffers.unwrap_or_else(|| {
            (
                Sweep::with_exact_ties(self.data.risk_sets.clone(), self.data.ties),
                zeros(self.x.row_count()),
            )
        });
        self.x.compute_linear_predictor(theta, self.offset(), &mut eta);
        let result = callback(sweep.update(&eta), &sweep, &eta);
        lock_pool().push((sweep, eta));
        result
    }

    /// Passes each column's weighted score residuals, by row, to `visit`.
    pub(super) fn visit_scores(&self, theta: &[f64], visit: &mut dyn FnMut(&[f64])) {
        let mut visit_by_row =
            |scores: &[f64]| visit(&self.data.risk_sets.sum_by_row(self.data.row_count, scores));
        if self.has_time_terms() {
            let scores_by_column =
                self.with_time_evaluator(
                    theta,
                    |evaluator, event_counts| match SeparableRisks::new(&evaluator, event_counts) {
                        Some(separable) => separable.compute_scores(),
                        None => evaluator.compute_scores(event_counts),
                    },
                );
            for scores in scores_by_column {
                visit_by_row(&scores);
            }
            return;
        }
        let sweep = self.build_approximate_sweep(theta);
        let hessian = sweep.compute_hessian();
        for first in (0..theta.len()).step_by(2) {
            let compute_scores = |offset: usize| {
                hessian.compute_scores(self.x.create_column_accessor(first + offset))
            };
            for scores in
                map_tasks(2.min(theta.len() - first), 32 * self.x.row_count(), compute_scores)
            {
                visit_by_row(&scores);
            }
        }
    }
}

impl Model for CoxModel {
    fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    fn evaluate(&self, theta: &[f64]) -> Evaluation {
        let [evaluation] = self.evaluate_time_weighted(theta, [None]);
        evaluation
    }

    fn compute_gradient(&self, theta: &[f64]) -> Option<Vec<f64>> {
        if self.has_time_terms() {
            return None;
        }
        self.with_sweep(theta, |value, sweep, _| {
            (value.is_finite() && !sweep.defers_ties()).then(|| sweep.compute_gradient(&self.x))
        })
    }

    fn evaluate_sample(&self, theta: &[f64]) -> Option<(Evaluation, f64)> {
        let (data, weight) =
            self.data.sample.lock().unwrap_or_else(PoisonError::into_inner).clone()?;
        let columns = Vec::from_iter(self.parameters.iter().filter_map(Parameter::column));
        Some((Self::from_columns(data, &columns).evaluate(theta), weight))
    }

    fn with_columns(&self, columns: &[usize]) -> Box<dyn Model> {
        Box::new(Self::from_columns(self.data.clone(), columns))
    }

    fn compute_initial_values(&self) -> (Vec<f64>, bool) {
        (vec![0.0; self.parameters.len()], true)
    }

    fn visit_row_scores(&self, theta: &[f64], visit: &mut dyn FnMut(&[f64])) -> Result<()> {
        self.visit_scores(theta, visit);
        Ok(())
    }

    fn accepts_strata(&self) -> bool {
        true
    }

    fn count_row_events(&self, theta: &[f64]) -> Option<[Vec<f64>; 2]> {
        let risk_sets = &self.data.risk_sets;
        let expected =
            match self.has_time_terms() {
                true => self.with_time_evaluator(theta, |evaluator, event_counts| {
                    match SeparableRisks::new(&evaluator, event_counts) {
                        Some(separable) => separable.compute_expected_events(),
                        None => evaluator.compute_expected_events(event_counts),
                    }
                }),
                false => self.build_approximate_sweep(theta).expected_events().to_vec(),
            };
        Some(
            [&risk_sets.observed_events[..], &expected]
                .map(|events| risk_sets.sum_by_row(self.data.row_count, events)),
        )
    }

    fn compute_ln_determinant_gradient(&self, theta: &[f64], inverse: &Matrix) -> Vec<f64> {
        if self.has_time_terms()
            || (self.data.ties.is_exact() && !self.data.risk_sets.tied_groups.is_empty())
        {
            return approximate_ln_determinant_gradient(self, theta, inverse);
        }
        self.build_approximate_sweep(theta)
            .compute_hessian()
            .compute_ln_determinant_gradient(&self.x, inverse)
    }
}
