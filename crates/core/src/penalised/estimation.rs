//! Fits a penalised model: validates its options, solves the path and chooses the penalty.

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use super::{
    cross_validation::{DevianceCurve, FoldProgress},
    fit::PenalisedFit,
    folds::{check_given_folds, draw_folds},
    iterate::Target,
    options::{ElasticNet, Tuning},
    path::{CrossValidation, PenalisedPath},
    problem::{PenalisedModel, PenalisedProblem},
    training::TrainingData,
};
use crate::{
    data::{Design, Groups, MAX_PENALISED_COLUMNS, Variance},
    error::{Error, ErrorKind, Result, RowLocation, check_length, format_name_list},
    kernel::{run_in_pool, weighted_sum},
    message,
    option_hint::OptionName,
    options::{FitOptions, Limits, Penalty, check_ratio_units},
    traits::{Estimator, FittedModel, Outcome},
    warning::{Warning, WarningKind},
};

/// The number of values of `lambda` on a path.
const GRID_SIZE: usize = 100;
/// The ratio of the last `lambda` to the first, and the same with fewer rows than columns.
const GRID_RATIO: f64 = 1e-4;
const WIDE_GRID_RATIO: f64 = 1e-2;
/// No finite ridge penalty gives coefficients of 0, so its grid is that of this `alpha`.
const MIN_GRID_ALPHA: f64 = 1e-3;
/// A smaller score of the null model is rounding error.
const MIN_NULL_GRADIENT: f64 = 1e-9;
/// The ratio of consecutive penalties on the way to a single `lambda`.
const WARM_START_RATIO: f64 = 0.8;
/// The tolerance at those penalties, as a fraction of the lasso threshold.
const WARM_START_TOLERANCE: f64 = 0.01;
/// The maximum number of coefficients in all categories of a model.
const MAX_COEFFICIENT_COUNT: usize = 10 * MAX_PENALISED_COLUMNS;

/// A model with a ridge, lasso or elastic-net penalty. The model's method `penalised` makes one.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Penalised<M> {
    /// The options of the model.
    pub model: M,
    /// The penalty.
    pub penalty: ElasticNet,
    /// The fold of each row, which replaces the random folds. It is data, so it is not serialised.
    #[serde(skip)]
    pub folds: Option<Groups>,
}

/// The rows that a fit uses: those whose weight is positive.
struct PreparedRows<O> {
    outcome: O,
    design: Design,
    given_folds: Option<Groups>,
    /// In a resample, the row that each one is a copy of.
    source_rows: Option<Groups>,
    /// The input index of each row, unless all are used.
    input_rows: Option<Vec<u32>>,
}

impl<M> Penalised<M>
where
    M: PenalisedModel<Outcome: Clone + Sync> + Sync,
{
    /// `model` with `penalty`.
    pub fn new(model: M, penalty: ElasticNet) -> Self {
        Self { model, penalty, folds: None }
    }

    /// Cross-validates with these `folds`, one for each row, instead of random ones.
    #[must_use]
    pub fn with_folds(mut self, folds: Groups) -> Self {
        self.folds = Some(folds);
        self
    }

    /// Fits the model at the given `lambda`, or at the one that cross-validation chooses.
    ///
    /// # Errors
    /// If an option has no penalised form, a fold has no events, an unpenalised term is aliased or
    /// separates the outcome, or no term is penalised.
    pub fn fit(&self, outcome: &M::Outcome, design: &Design) -> Result<PenalisedFit<M>> {
        self.fit_prepared(self.prepare_rows(outcome, design, self.folds.as_ref(), None)?)
    }

    /// As [`fit`](Self::fit), and calls `progress` before each fold.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), or if `progress` cancels the fit.
    pub fn fit_with(
        &self,
        outcome: &M::Outcome,
        design: &Design,
        progress: &FoldProgress,
    ) -> Result<PenalisedFit<M>> {
        let rows = self.prepare_rows(outcome, design, self.folds.as_ref(), None)?;
        self.fit_prepared_with(rows, progress)
    }

    /// The path of 100 values of `lambda`, without choosing one.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), or if `lambda` or folds are given.
    pub fn fit_path(&self, outcome: &M::Outcome, design: &Design) -> Result<PenalisedPath> {
        if self.folds.is_some() || matches!(self.penalty.tuning, Tuning::Lambda(_)) {
            return Err(Error::option(
                "a path without cross-validation takes no folds or `lambda`",
            ));
        }
        let rows = self.prepare_rows(outcome, design, None, None)?;
        let problem = self.model.prepare_problem(&rows.outcome, &rows.design)?;
        run_in_pool(|| self.solve_path(&problem, &rows, None, &|_| ControlFlow::Continue(())))
    }

    /// As [`fit`](Self::fit), for a resample in which each group of `source_rows` is the copies of
    /// one unit.
    pub(crate) fn fit_copies(
        &self,
        outcome: &M::Outcome,
        design: &Design,
        source_rows: &Groups,
    ) -> Result<PenalisedFit<M>> {
        self.fit_prepared(self.prepare_rows(
            outcome,
            design,
            self.folds.as_ref(),
            Some(source_rows),
        )?)
    }

    fn validate_options(&self, design: &Design) -> Result<()> {
        self.penalty.validate()?;
        let common = self.model.common_options();
        let has_lambda = matches!(self.penalty.tuning, Tuning::Lambda(_));
        let unsupported_options = [
            (common.penalty == Penalty::Firth, OptionName::Firth),
            (common.selection.is_some(), OptionName::Select),
            (common.limits != Limits::Wald, OptionName::Limits),
            (
                matches!(common.variance, Variance::Robust | Variance::Corrected),
                OptionName::Variance,
            ),
        ];
        if let Some(&(_, option)) = unsupported_options.iter().find(|(is_given, _)| *is_given) {
            return Err(Error::option(message!("a penalised fit does not take {}", option)));
        }
        if has_lambda && self.folds.is_some() {
            return Err(Error::option("a fit at a given `lambda` takes no folds"));
        }
        check_ratio_units(&common.per, design)
    }

    fn prepare_rows(
        &self,
        outcome: &M::Outcome,
        design: &Design,
        folds: Option<&Groups>,
        source_rows: Option<&Groups>,
    ) -> Result<PreparedRows<M::Outcome>> {
        self.validate_options(design)?;
        if let Some(folds) = folds {
            check_length(folds.name(), folds.codes().len(), design.row_count())?;
        }
        let (design, input_rows) = design.drop_zero_weights(outcome.count_rows())?;
        let select_groups = |groups: &Groups| match &input_rows {
            Some(rows) => groups.select_rows_unchecked(rows).remove_empty_groups().0,
            None => groups.remove_empty_groups().0,
        };
        Ok(PreparedRows {
            outcome: match &input_rows {
                Some(rows) => outcome.extract_rows(rows)?,
                None => outcome.clone(),
            },
            design,
            given_folds: folds.map(select_groups),
            source_rows: source_rows.map(select_groups),
            input_rows,
        })
    }

    fn fit_prepared(&self, rows: PreparedRows<M::Outcome>) -> Result<PenalisedFit<M>> {
        self.fit_prepared_with(rows, &|_| ControlFlow::Continue(()))
    }

    fn fit_prepared_with(
        &self,
        rows: PreparedRows<M::Outcome>,
        progress: &FoldProgress,
    ) -> Result<PenalisedFit<M>> {
        let problem = self.model.prepare_problem(&rows.outcome, &rows.design)?;
        let description = problem.description();
        let folds = match (self.penalty.tuning, &rows.given_folds) {
            (Tuning::Lambda(_), _) => None,
            (Tuning::Folds(_), Some(folds)) => {
                check_given_folds(folds, &rows.design, description).map_err(|error| {
                    error.map_locations(|row| {
                        let row = rows.input_rows.as_ref().map_or(row, |rows| rows[row] as usize);
                        RowLocation { row, line: None }
                    })
                })?;
                Some(folds.clone())
            }
            (Tuning::Folds(count), None) => {
                let source_rows = rows.source_rows.as_ref();
                Some(draw_folds(&rows.design, description, source_rows, count, self.penalty.seed)?)
            }
        };
        let path = run_in_pool(|| self.solve_path(&problem, &rows, folds, progress))?;
        PenalisedFit::new(path, &problem, rows.outcome)
    }

    /// The columns of the kept terms, which must have a finite, unique unpenalised estimate.
    fn resolve_kept_columns(&self, rows: &PreparedRows<M::Outcome>) -> Result<Vec<usize>> {
        let terms = rows.design.terms();
        let find_term = |name: &String| rows.design.find_term(name);
        let named_terms: Vec<usize> =
            self.penalty.keep.iter().map(find_term).collect::<Result<_>>()?;
        let is_kept = |&index: &usize| {
            (named_terms.iter())
                .any(|&named| named == index || terms[named].0.contains(&terms[index].0))
        };
        let kept_terms = Vec::from_iter((0..terms.len()).filter(is_kept));
        let kept_columns =
            Vec::from_iter(kept_terms.iter().flat_map(|&term| terms[term].1.clone()));
        if kept_columns.len() == rows.design.names().len() {
            return Err(Error::option("the model has no term to penalise")
                .remedy(message!("Add terms, or leave out {}", OptionName::Penalty)));
        }
        if kept_columns.is_empty() {
            return Ok(kept_columns);
        }
        let remedy = message!("Penalise that term, by leaving it out of {}", OptionName::Keep);
        let kept_design = rows.design.select_terms_unchecked(&kept_terms);
        let options = FitOptions { variance: Variance::Model, ..FitOptions::default() };
        let fit = self.model.with_common_options(options).fit_all_rows(&rows.outcome, &kept_design);
        let fit = fit.map_err(|error| match error.kind() {
            ErrorKind::Separation => error.remedy(&remedy),
            _ => error,
        })?;
        let warnings = fit.list_warnings();
        if warnings.iter().any(|warning| warning.kind == WarningKind::Aliased) {
            let problem = format!(
                "the unpenalised terms ({}) have a constant or redundant column",
                format_name_list(&self.penalty.keep)
            );
            return Err(Error::data(problem).remedy(remedy));
        }
        Ok(kept_columns)
    }

    /// Solves the path, whose `lambda` is chosen by cross-validation if there are `folds`.
    fn solve_path(
        &self,
        problem: &M::Problem,
        rows: &PreparedRows<M::Outcome>,
        folds: Option<Groups>,
        progress: &FoldProgress,
    ) -> Result<PenalisedPath> {
        let design = &rows.design;
        check_design(problem, design)?;
        let kept_columns = self.resolve_kept_columns(rows)?;
        let data = TrainingData::new(problem, design, &kept_columns);
        let all_rows = vec![true; design.row_count()];
        let x = data.standardise_columns(&all_rows);
        let (mut solver, saturated_value) = data.create_solver(&x, &all_rows)?;
        let null_deviance = if kept_columns.is_empty() {
            solver.get_solution().compute_deviance(saturated_value)
        } else {
            let null_design = design.select_terms_unchecked(&[]);
            let null_data = TrainingData::new(problem, &null_design, &[]);
            let null_x = null_data.standardise_columns(&all_rows);
            null_data
                .create_solver(&null_x, &all_rows)?
                .0
                .get_solution()
                .compute_deviance(saturated_value)
        };

        let alpha = self.penalty.alpha;
        let max_gradient = solver.compute_max_gradient();
        let (lambdas, has_one_lambda) = match self.penalty.tuning {
            Tuning::Lambda(lambda) => {
                solver.solve_targets(&list_warm_starts(max_gradient, lambda, alpha), |_| {})?;
                (vec![lambda], true)
            }
            Tuning::Folds(_) => (build_grid(&data, max_gradient, alpha)?, false),
        };
        let mut targets = Vec::from_iter(
            lambdas.iter().map(|&lambda| Target::new(lambda, alpha, has_one_lambda)),
        );
        let mut path = PenalisedPath {
            points: Vec::new(),
            cross_validation: None,
            penalty: self.penalty.clone(),
            design: design.clone(),
            description: problem.description().clone(),
            scales: (0..design.names().len()).map(|column| x.get_scale(column)).collect(),
            ratio_units: self.model.common_options().per.clone(),
            warnings: [design.warnings(), problem.warnings()].concat(),
        };
        let curve =
            folds.as_ref().map(|f| DevianceCurve::new(&data, f, &targets, progress)).transpose()?;
        if let Some((curve, folds)) = curve.as_ref().zip(folds) {
            let [min_index, one_error_index] = curve.find_best_indices();
            targets[min_index] = Target::new(lambdas[min_index], alpha, true);
            path.cross_validation = Some(CrossValidation {
                folds,
                seed: rows.given_folds.is_none().then_some(self.penalty.seed),
                lambda_min: lambdas[min_index],
                lambda_1se: lambdas[one_error_index],
            });
        }
        solver.solve_targets(&targets, |solution| {
            let deviance_ratio =
                (1.0 - solution.compute_deviance(saturated_value) / null_deviance).max(0.0);
            path.push_solution(&solution, &x, lambdas[path.points.len()], deviance_ratio);
        })?;
        if let Some(curve) = curve {
            for (index, point) in path.points.iter_mut().enumerate() {
                point.cv_deviance = curve.means[index];
                point.cv_std_error = curve.std_errors[index];
            }
        }
        add_warnings(&mut path);
        Ok(path)
    }
}

impl<M> Estimator for Penalised<M>
where
    M: PenalisedModel<Outcome: Clone + Sync> + Sync,
{
    type Outcome = M::Outcome;
    type Fitted = PenalisedFit<M>;

    fn fit_all_rows(&self, outcome: &M::Outcome, design: &Design) -> Result<PenalisedFit<M>> {
        self.fit(outcome, design)
    }

    /// The copies of a repeated row are in one fold. Otherwise a model would be tested on its own
    /// training rows, and cross-validation would choose too small a penalty.
    fn fit_rows(
        &self,
        outcome: &M::Outcome,
        design: &Design,
        rows: &[u32],
    ) -> Result<PenalisedFit<M>> {
        check_length("outcome", outcome.count_rows(), design.row_count())?;
        let folds = self.folds.as_ref().map(|folds| folds.select_rows(rows)).transpose()?;
        self.fit_prepared(self.prepare_rows(
            &outcome.extract_rows(rows)?,
            &design.select_rows_for_fit(rows)?,
            folds.as_ref(),
            Some(&Groups::new("row", rows)),
        )?)
    }
}

fn check_design(problem: &impl PenalisedProblem, design: &Design) -> Result<()> {
    let description = problem.description();
    if description.has_intercept && !design.has_intercept() {
        return Err(Error::option("a penalised fit needs an intercept, as it centres the columns")
            .remedy("Remove `0 +` or `- 1` from the formula"));
    }
    let coefficient_count = description.count_predictors() * design.names().len();
    if coefficient_count > MAX_COEFFICIENT_COUNT {
        let problem = format!(
            "the model needs {coefficient_count} coefficients, over the limit of \
             {MAX_COEFFICIENT_COUNT}"
        );
        return Err(Error::new(ErrorKind::Limit, problem).remedy("Merge categories or drop terms"));
    }
    Ok(())
}

/// The values of `lambda`, from the smallest at which every penalised lasso coefficient is 0.
fn build_grid(
    data: &TrainingData<impl PenalisedProblem>,
    max_gradient: f64,
    alpha: f64,
) -> Result<Vec<f64>> {
    if max_gradient < MIN_NULL_GRADIENT {
        return Err(Error::data("every penalised coefficient is 0 at any penalty").remedy(
            "Check that the penalised terms vary, and are not copies of unpenalised ones",
        ));
    }
    let design = data.design;
    let observation_count = match data.problem.description().get_trials() {
        Some(trials) => weighted_sum(trials, design.frequencies().map(|counts| &counts[..])),
        None => design.count_observations(),
    };
    let is_wide = observation_count < design.names().len() as f64;
    let ratio = if is_wide { WIDE_GRID_RATIO } else { GRID_RATIO };
    let max_lambda = max_gradient / alpha.max(MIN_GRID_ALPHA);
    let compute_lambda = |i: usize| max_lambda * ratio.powf(i as f64 / (GRID_SIZE - 1) as f64);
    Ok((0..GRID_SIZE).map(compute_lambda).collect())
}

/// Approximate targets that descend to `lambda`. They keep the working set small.
fn list_warm_starts(max_gradient: f64, lambda: f64, alpha: f64) -> Vec<Target> {
    if alpha < MIN_GRID_ALPHA {
        return Vec::new();
    }
    let lambdas = std::iter::successors(Some(max_gradient / alpha), |l| Some(WARM_START_RATIO * l));
    let create_target = |lambda: f64| {
        let target = Target::new(lambda, alpha, false);
        Target { tolerance: target.tolerance.max(WARM_START_TOLERANCE * lambda * alpha), ..target }
    };
    lambdas.skip(1).take_while(|&larger| larger > lambda).map(create_target).collect()
}

fn add_warnings(path: &mut PenalisedPath) {
    let names = path.design.names().iter().zip(&path.scales);
    let constant_names = Vec::from_iter(names.filter(|(_, scale)| **scale == 0.0).map(|(n, _)| n));
    if !constant_names.is_empty() {
        let message = format!(
            "Constant columns ({}, such as {}) have a coefficient of 0.",
            constant_names.len(),
            format_name_list(constant_names.iter().take(5))
        );
        path.warnings.push(Warning::new(WarningKind::Data, message));
    }
    if let Some((validation, last)) = path.cross_validation.as_ref().zip(path.points.last())
        && validation.lambda_min == last.lambda
    {
        let message = message!(
            "The cross-validated deviance is least at the smallest lambda of the path, so a \
             smaller {} may predict better.",
            OptionName::Lambda
        );
        path.warnings.push(Warning::new(WarningKind::Boundary, message));
    }
}
