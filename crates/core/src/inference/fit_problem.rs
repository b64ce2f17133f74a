//! Fits a model on a subset of columns: drops aliased columns, maximises, and diagnoses failure.

use super::{
    objective::Objective,
    warm_start::{WarmStart, compute_warm_start},
};
use crate::{
    data::{Design, DesignQuery, Term},
    error::{Error, ErrorKind, Result, format_name_list},
    kernel::ColumnStatistics,
    matrix::Matrix,
    message,
    message::Message,
    model::{Model, Parameter, Role, map_parameter_values},
    number_format::format_number,
    optimise::{ConvergenceCriterion, Evaluation, Newton, Solution, TerminationReason},
    option_hint::OptionName,
    options::{FitOptions, Penalty},
    vector::max_norm,
};

/// A parameter diverges if its component of the direction is above this fraction of the largest.
pub(super) const MIN_DIVERGING_FRACTION: f64 = 0.01;
const MAX_LISTED_COEFFICIENTS: usize = 8;
/// A factor with fewer levels is more likely an exposure than a centre.
const MIN_STRATUM_COUNT: usize = 3;
/// An outlier is this many times further from the centre than 90% of the other values.
const OUTLIER_DISTANCE_RATIO: f64 = 1e4;

/// A model and the rows that it is fitted to.
#[derive(Clone, Copy)]
pub(super) struct FitProblem<'a> {
    pub(super) model: &'a dyn Model,
    pub(super) design: &'a Design,
    pub(super) options: &'a FitOptions,
    /// The model's remedy for separation.
    pub(super) remedy: &'a Message,
}

/// The parameters of a model and their values, from which another model can start.
#[derive(Clone, Copy)]
pub(super) struct ParameterPoint<'a> {
    pub(super) parameters: &'a [Parameter],
    pub(super) theta: &'a [f64],
}

/// A model without its aliased columns, evaluated at its starting point.
pub(super) struct InitialPoint {
    pub(super) model: Box<dyn Model>,
    pub(super) columns: Vec<usize>,
    pub(super) theta: Vec<f64>,
    pub(super) evaluation: Evaluation,
}

/// A model at its maximum.
pub(super) struct FittedSubmodel {
    pub(super) model: Box<dyn Model>,
    pub(super) columns: Vec<usize>,
    pub(super) solution: Solution,
}

impl FittedSubmodel {
    pub(super) fn as_point(&self) -> ParameterPoint<'_> {
        ParameterPoint { parameters: self.model.parameters(), theta: &self.solution.theta }
    }

    /// The inverse of the information, in the solver's units.
    pub(super) fn compute_covariance(&self) -> Result<Matrix> {
        let factor = self.solution.evaluation.information.cholesky().ok_or_else(|| {
            Error::new(ErrorKind::Convergence, "the information matrix is singular at the estimate")
                .remedy("Drop nearly collinear terms, or merge sparse levels")
        })?;
        Ok(factor.inverse())
    }
}

impl FitProblem<'_> {
    /// The columns of these terms.
    pub(super) fn list_term_columns(&self, terms: &[usize]) -> Vec<usize> {
        terms.iter().flat_map(|&term| self.design.terms()[term].1.clone()).collect()
    }

    /// The parameters of the fit without slopes, and their values.
    pub(super) fn fit_null_model(&self) -> Result<(Vec<Parameter>, Vec<f64>)> {
        let model = self.model.with_columns(&[]);
        let (mut theta, is_exact) = model.compute_initial_values();
        if !is_exact && !theta.is_empty() {
            let start_evaluation = model.evaluate(&theta);
            let unpenalised = Objective { model: &*model, penalty: Penalty::None };
            let solution = unpenalised.maximise(Newton::default(), None, theta, start_evaluation);
            self.check_termination(&*model, &solution)?;
            theta = solution.theta;
        }
        Ok((model.parameters().to_vec(), theta))
    }

    /// Evaluates the model on `columns` at the values in `source`, and drops the aliased columns.
    pub(super) fn create_initial_point(
        &self,
        columns: &[usize],
        source: ParameterPoint,
    ) -> InitialPoint {
        let mut model = self.model.with_columns(columns);
        let mut theta = map_parameter_values(source.parameters, source.theta, model.parameters());
        let mut evaluation = model.evaluate(&theta);
        let aliased = find_aliased_columns(model.parameters(), &evaluation);
        let columns: Vec<usize> =
            columns.iter().copied().filter(|column| !aliased.contains(column)).collect();
        if !aliased.is_empty() {
            let parameters = model.parameters();
            let is_retained =
                |j: &usize| parameters[*j].column().is_none_or(|column| !aliased.contains(&column));
            let retained_indices: Vec<usize> = (0..theta.len()).filter(is_retained).collect();
            let is_evaluation_reusable =
                (0..theta.len()).all(|j| is_retained(&j) || theta[j] == 0.0);
            theta = retained_indices.iter().map(|&j| theta[j]).collect();
            model = self.model.with_columns(&columns);
            evaluation = if is_evaluation_reusable {
                evaluation.select_parameters(&retained_indices)
            } else {
                model.evaluate(&theta)
            };
        }
        InitialPoint { model, columns, theta, evaluation }
    }

    /// Maximises from `start`. The error for separation names the terms that diverge.
    pub(super) fn fit_submodel(
        &self,
        start: InitialPoint,
        stopping: ConvergenceCriterion,
    ) -> Result<FittedSubmodel> {
        let InitialPoint { model, columns, mut theta, evaluation } = start;
        let objective = Objective { model: &*model, penalty: self.options.penalty };
        let newton = Newton { convergence_criterion: stopping, ..self.options.newton };
        let mut start_evaluation = objective.add_penalty(&theta, evaluation);
        let mut warm_start_iterations = 0;
        // Other convergence criteria must reproduce the plain Newton iterates, so they get no warm
        // start.
        if newton == Newton::default()
            && self.options.penalty == Penalty::None
            && let Some(warm_start) = compute_warm_start(&*model, &theta, &start_evaluation)
        {
            WarmStart { theta, evaluation: start_evaluation, iterations: warm_start_iterations } =
                warm_start;
        }
        let mut solution = objective.maximise(newton, None, theta, start_evaluation);
        solution.iterations += warm_start_iterations;
        self.check_termination(&*model, &solution)?;
        Ok(FittedSubmodel { model, columns, solution })
    }

    fn check_termination(&self, model: &dyn Model, solution: &Solution) -> Result<()> {
        match &solution.termination_reason {
            TerminationReason::Converged => Ok(()),
            TerminationReason::IterationLimit if self.options.newton.max_iterations == 0 => Ok(()),
            TerminationReason::Diverged(direction) => {
                Err(self.create_separation_error(model.parameters(), direction))
            }
            TerminationReason::IterationLimit | TerminationReason::Stalled => {
                Err(create_convergence_error(solution.iterations))
            }
        }
    }

    fn create_separation_error(&self, parameters: &[Parameter], direction: &[f64]) -> Error {
        let direction_norm = max_norm(direction);
        let iter_diverging = || {
            parameters
                .iter()
                .zip(direction)
                .filter(|(_, step)| step.abs() > MIN_DIVERGING_FRACTION * direction_norm)
        };
        let mut terms: Vec<usize> = iter_diverging()
            .filter_map(|(p, _)| Some(self.design.find_term_of_column(p.column()?)))
            .collect();
        terms.sort_unstable();
        terms.dedup();
        // If one term separates the outcome completely, the other coefficients diverge too. Name
        // only the terms that diverge alone, if there are any.
        if terms.len() > 1 {
            let separating_terms: Vec<usize> =
                terms.iter().copied().filter(|&term| self.is_divergent_alone(term)).collect();
            terms = if separating_terms.is_empty() { terms } else { separating_terms };
        }
        let is_in_named_terms = |p: &Parameter| {
            p.column()
                .map_or(terms.is_empty(), |c| terms.contains(&self.design.find_term_of_column(c)))
        };
        let coefficients: Vec<&str> = iter_diverging()
            .filter(|(p, _)| is_in_named_terms(p))
            .map(|(p, _)| p.name.as_str())
            .take(MAX_LISTED_COEFFICIENTS)
            .collect();
        let names: Vec<&str> =
            terms.iter().map(|&term| self.design.terms()[term].0.name.as_str()).collect();
        let term_clause = if names.is_empty() {
            String::new()
        } else {
            format!(" in {}", format_name_list(&names))
        };
        let problem = format!(
            "separation (monotone likelihood){term_clause}: the likelihood keeps rising as the estimate of {} becomes infinite",
            format_name_list(&coefficients)
        );
        let error = Error::new(ErrorKind::Separation, problem);
        // Scaling by an outlier reduces a column's other values to rounding error, which resembles
        // separation.
        let mut columns =
            iter_diverging().filter(|(p, _)| is_in_named_terms(p)).filter_map(|(p, _)| p.column());
        match columns.find_map(|column| Some((column, find_outlier(self.design, column)?))) {
            Some((column, value)) => error.remedy(message!(
                "The cause may be an outlier: `{}` holds {}, far from its other values. If that is a missing-value code, declare it with {}",
                &self.design.names()[column],
                format_number(value),
                OptionName::Missing
            )),
            None if self.options.penalty == Penalty::Firth => {
                error.remedy("The penalised maximum is outside the numerical range of the solver: drop the term, or group its values")
            }
            None => error.remedy(self.build_separation_remedy(&terms)),
        }
    }

    /// The model's remedy, and strata in place of any of `terms` that is a factor like a centre.
    fn build_separation_remedy(&self, terms: &[usize]) -> Message {
        let mut terms = terms.iter().map(|&term| &self.design.terms()[term].0);
        let factor = terms.find(|term| {
            term.levels.as_ref().is_some_and(|levels| levels.labels.len() >= MIN_STRATUM_COUNT)
        });
        match factor.filter(|_| self.model.accepts_strata()) {
            Some(Term { name, .. }) => message!(
                "{}. If `{name}` is only adjusted for, as a centre is, write strata({name}) instead",
                self.remedy
            ),
            None => self.remedy.clone(),
        }
    }

    fn is_divergent_alone(&self, term: usize) -> bool {
        let Ok((parameters, theta)) = self.fit_null_model() else { return false };
        let InitialPoint { model, theta, evaluation, .. } = self.create_initial_point(
            &self.list_term_columns(&[term]),
            ParameterPoint { parameters: &parameters, theta: &theta },
        );
        let unpenalised = Objective { model: &*model, penalty: Penalty::None };
        matches!(
            unpenalised.maximise(Newton::default(), None, theta, evaluation).termination_reason,
            TerminationReason::Diverged(_)
        )
    }
}

/// The value of `column` that is furthest from its centre, if it is an outlier by
/// `OUTLIER_DISTANCE_RATIO`. Values equal to the centre are not counted.
fn find_outlier(design: &Design, column: usize) -> Option<f64> {
    let ColumnStatistics { min, centre, max } = design.column_statistics()[column];
    let farthest = if max - centre > centre - min { max } else { min };
    let max_inlier_distance = (farthest - centre).abs() / OUTLIER_DISTANCE_RATIO;
    let totals = design.evaluate_query(&DesignQuery::Distances(column), &[max_inlier_distance]);
    let [count, inlier_count] = totals.ok()?.sums[..] else { return None };
    (inlier_count > 0.0 && 10.0 * inlier_count >= 9.0 * count).then_some(farthest)
}

pub(super) fn create_convergence_error(iterations: usize) -> Error {
    Error::new(
        ErrorKind::Convergence,
        format!("the fit did not converge in {iterations} iterations"),
    )
    .remedy("Check for outliers and nearly collinear terms, or simplify the model")
}

/// The columns with a parameter that the intercepts and earlier columns determine.
fn find_aliased_columns(parameters: &[Parameter], evaluation: &Evaluation) -> Vec<usize> {
    if !evaluation.information.is_finite() {
        return Vec::new();
    }
    let mut order: Vec<usize> = (0..parameters.len()).collect();
    order.retain(|&j| !matches!(parameters[j].role, Role::Ancillary(_)));
    order.sort_by_key(|&j| parameters[j].column());
    let independent_indices =
        evaluation.information.find_independent_columns(&order, &evaluation.magnitude);
    let mut independent_indices = independent_indices.iter().peekable();
    order
        .iter()
        .filter(|j| independent_indices.next_if_eq(j).is_none())
        .filter_map(|&j| parameters[j].column())
        .collect()
}
