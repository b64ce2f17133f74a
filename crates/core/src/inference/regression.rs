//! A fitted regression: what every model's fit has in common.

use std::{fmt, sync::Arc};

use serde::Serialize;

use super::{
    fit_problem::{FitProblem, FittedSubmodel, ParameterPoint},
    objective::Objective,
    profile::{ProfileLikelihood, compute_score_test},
    sandwich::{
        add_separated_variance, check_cluster_support, combine_columns, compute_adjusted_scores,
        compute_robust_covariance, sum_score_products, test_robust_score,
    },
    selection::{SelectionResult, SelectionStep, select_terms},
};
use crate::{
    data::{Design, SamplingDesign, check_column_count},
    error::{Error, Result, check_indices},
    estimate::{Estimate, Interval, Test, check_confidence},
    kernel::{Values, map_tasks},
    matrix::Matrix,
    message,
    message::Message,
    model::{Model, Parameter, convert_covariance_to_user_units, map_parameter_values},
    optimise::ConvergenceCriterion,
    option_hint::OptionName,
    options::{Criterion, FirthNull, FitOptions, Limits, Penalty, check_ratio_units},
    warning::Warning,
};

/// The log-likelihood of a fit, and the criteria that follow from it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Criteria {
    /// The maximum log-likelihood, with any penalty.
    pub log_likelihood: f64,
    /// That of the model without slopes, on the same rows.
    pub null_log_likelihood: f64,
    /// The number of parameters estimated.
    pub parameters: usize,
    /// The sample size in the BIC: events for a Cox model, else observations or trials.
    pub sample_size: f64,
}

impl Criteria {
    /// Akaike's information criterion.
    pub fn aic(&self) -> f64 {
        2.0 * (self.parameters as f64 - self.log_likelihood)
    }

    /// Schwarz's Bayesian information criterion.
    pub fn bic(&self) -> f64 {
        self.parameters as f64 * self.sample_size.ln() - 2.0 * self.log_likelihood
    }
}

/// A fitted model. It retains its design, for profile limits and likelihood-ratio tests.
#[derive(Clone)]
pub struct Regression {
    pub(super) design: Design,
    pub(super) options: FitOptions,
    sampling: SamplingDesign,
    pub(super) model: Arc<dyn Model>,
    pub(super) terms: Vec<usize>,
    columns: Vec<usize>,
    pub(super) theta: Vec<f64>,
    pub(super) inverse_information: Matrix,
    pub(super) estimate: Estimate,
    pub(crate) model_covariance: Option<Matrix>,
    pub(super) limits: Vec<Interval>,
    pub(super) criteria: Criteria,
    pub(super) score: Test,
    iterations: usize,
    pub(crate) aliased: Vec<String>,
    steps: Vec<SelectionStep>,
    pub(super) warnings: Vec<Warning>,
}

impl fmt::Debug for Regression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug_struct = f.debug_struct("Regression");
        debug_struct
            .field("estimate", &self.estimate)
            .field("criteria", &self.criteria)
            .finish_non_exhaustive()
    }
}

impl Regression {
    /// Fits `model`, which has every column of `design`. `sample_size` is for the BIC, and `remedy`
    /// is the advice in the error for separation.
    ///
    /// # Errors
    /// If the options are invalid, the likelihood has no maximum or the iteration does not
    /// converge.
    pub fn fit(
        model: &dyn Model,
        design: Design,
        options: &FitOptions,
        sample_size: f64,
        remedy: impl Into<Message>,
    ) -> Result<Self> {
        let sampling = SamplingDesign::new(&design, options.variance);
        let is_robust = sampling.is_robust();
        let options = validate_options(options, &design, is_robust)?;
        check_column_count(model.parameters().len())?;
        let remedy = remedy.into();
        let problem = FitProblem { model, design: &design, options: &options, remedy: &remedy };
        let (null_parameters, null_theta) = problem.fit_null_model()?;
        let null = ParameterPoint { parameters: &null_parameters, theta: &null_theta };
        let SelectionResult { terms, steps, mut warnings } = match &options.selection {
            Some(rule) => select_terms(problem, rule, null)?,
            None => SelectionResult {
                terms: (0..design.terms().len()).collect(),
                steps: Vec::new(),
                warnings: Vec::new(),
            },
        };
        let requested_columns = problem.list_term_columns(&terms);
        let start = problem.create_initial_point(&requested_columns, null);
        let null_evaluation = start.evaluation.clone();
        let maximum = problem.fit_submodel(start, options.newton.convergence_criterion)?;
        let inverse_information = maximum.compute_covariance()?;
        let FittedSubmodel { model: fitted_model, columns, solution } = maximum;

        let parameters = fitted_model.parameters();
        let values =
            parameters.iter().map(|parameter| parameter.compute_value(&solution.theta)).collect();
        let mut covariance = convert_covariance_to_user_units(parameters, &inverse_information);
        let mut model_covariance = None;
        if is_robust {
            check_cluster_support(&design, &sampling, &columns, &options)?;
            let mut sandwich = compute_robust_covariance(
                &*fitted_model,
                &sampling,
                &solution.theta,
                &inverse_information,
            )?;
            if options.penalty == Penalty::Firth {
                warnings.extend(add_separated_variance(&*fitted_model, &solution, &mut sandwich));
            }
            model_covariance = Some(std::mem::replace(
                &mut covariance,
                convert_covariance_to_user_units(parameters, &sandwich),
            ));
        }
        let names = parameters.iter().map(|parameter| parameter.name.clone()).collect();
        let is_aliased = |column: usize| {
            requested_columns.binary_search(&column).is_ok()
                && columns.binary_search(&column).is_err()
        };
        let aliased = model.parameters().iter().filter(|p| p.column().is_some_and(is_aliased));
        let reference_df = sampling.reference_df(sampling.independent_count());
        let mut fit = Self {
            estimate: Estimate { reference_df, ..Estimate::new(names, values, covariance) },
            sampling,
            criteria: Criteria {
                log_likelihood: solution.evaluation.value,
                null_log_likelihood: null_evaluation.value,
                parameters: parameters.len(),
                sample_size,
            },
            score: compute_score_test(&null_evaluation, parameters.len() - null.parameters.len()),
            aliased: aliased.map(|parameter| parameter.name.clone()).collect(),
            warnings: [design.warnings(), &warnings].concat(),
            model: fitted_model.into(),
            theta: solution.theta,
            iterations: solution.iterations,
            limits: Vec::new(),
            design,
            options,
            terms,
            columns,
            inverse_information,
            model_covariance,
            steps,
        };
        fit.refit_penalised_null(null)?;
        if !fit.is_likelihood() {
            fit.score = Test::new(f64::NAN, fit.score.df);
        } else if fit.withholds_naive_statistics() {
            fit.score = fit.compute_robust_score_test(
                &map_parameter_values(null.parameters, null.theta, fit.parameters()),
                &fit.list_slopes(),
            )?;
        }
        fit.limits = fit.compute_all_limits();
        fit.add_diagnostic_warnings();
        Ok(fit)
    }

    /// For a penalised fit, recomputes the score test and null log-likelihood under the penalty.
    fn refit_penalised_null(&mut self, null: ParameterPoint) -> Result<()> {
        if self.options.penalty == Penalty::None {
            return Ok(());
        }
        let profile = self.profile_likelihood();
        let slopes = self.list_slopes();
        let null_evaluation = match null.parameters {
            [] => profile.objective.evaluate(&map_parameter_values(
                null.parameters,
                null.theta,
                self.parameters(),
            )),
            _ => profile.maximise_without_slopes(&slopes, ConvergenceCriterion::Full)?.evaluation,
        };
        self.score = compute_score_test(&null_evaluation, slopes.len());
        if self.options.firth_null == FirthNull::Penalised {
            self.criteria.null_log_likelihood = null_evaluation.value;
        }
        Ok(())
    }

    fn compute_all_limits(&self) -> Vec<Interval> {
        let z = self.estimate.critical_value(self.options.confidence);
        let parameter_count = self.theta.len();
        match self.options.limits {
            Limits::Wald => (0..parameter_count)
                .map(|j| self.estimate.at(j))
                .map(|c| Interval::from_margin(c.estimate, z * c.std_error))
                .collect(),
            Limits::Profile => map_tasks(
                parameter_count,
                20 * self.design.row_count() * parameter_count * parameter_count,
                |j| self.profile_likelihood().compute_parameter_interval(j, z),
            ),
        }
    }

    pub(super) fn profile_likelihood(&self) -> ProfileLikelihood<'_> {
        let objective = Objective { model: &*self.model, penalty: self.options.penalty };
        let value = self.criteria.log_likelihood;
        ProfileLikelihood {
            objective,
            theta: &self.theta,
            value,
            covariance: &self.inverse_information,
        }
    }

    /// The design, on the rows used.
    pub fn design(&self) -> &Design {
        &self.design
    }

    /// The effective options.
    pub fn options(&self) -> &FitOptions {
        &self.options
    }

    /// The indices of the design's terms that are in the model.
    pub fn terms(&self) -> &[usize] {
        &self.terms
    }

    /// The indices of the design's columns that are in the model and not aliased.
    pub fn columns(&self) -> &[usize] {
        &self.columns
    }

    /// The parameters.
    pub fn parameters(&self) -> &[Parameter] {
        self.model.parameters()
    }

    /// The estimates in the solver's units.
    pub fn theta(&self) -> &[f64] {
        &self.theta
    }

    /// The inverse of the information, in the solver's units.
    pub fn inverse_information(&self) -> &Matrix {
        &self.inverse_information
    }

    /// The estimates with their covariance.
    pub fn estimate(&self) -> &Estimate {
        &self.estimate
    }

    /// The inverse of the information in the user's units, even if the errors are robust.
    pub fn model_covariance(&self) -> &Matrix {
        self.model_covariance.as_ref().unwrap_or(&self.estimate.covariance)
    }

    /// The interval of each estimate, of the kind and level in the options.
    pub fn limits(&self) -> &[Interval] {
        &self.limits
    }

    /// Whether the covariance is the sandwich estimate.
    pub fn is_robust(&self) -> bool {
        self.model_covariance.is_some()
    }

    /// The independent units behind the errors.
    pub fn sampling(&self) -> &SamplingDesign {
        &self.sampling
    }

    /// Whether statistics that assume independent, unweighted rows are replaced or withheld. A
    /// preset keeps them, as its program does.
    #[doc(hidden)]
    pub fn withholds_naive_statistics(&self) -> bool {
        self.is_robust() && (self.options.preset.is_none() || !self.is_likelihood())
    }

    /// See [`Model::is_likelihood`]. A pooled estimate maximises no likelihood.
    pub(crate) fn is_likelihood(&self) -> bool {
        self.model.is_likelihood() && !self.is_pooled()
    }

    /// For each estimate, each unit's influence on it. Their cross products are the robust
    /// covariance.
    ///
    /// # Errors
    /// If the likelihood is not a sum of row contributions.
    pub fn compute_unit_influences(&self) -> Result<Vec<Values>> {
        let scores = compute_adjusted_scores(&*self.model, &self.sampling, &self.theta)?;
        let parameter_count = self.theta.len();
        let to_user_units = |i: usize, j: usize| {
            self.parameters()[i].compute_value(self.inverse_information.row(j))
        };
        Ok(combine_columns(
            &Matrix::from_fn(parameter_count, parameter_count, to_user_units),
            &scores,
        ))
    }

    /// The robust score test of the parameters at `tested`, at the smaller model's maximum `theta`.
    pub(super) fn compute_robust_score_test(
        &self,
        theta: &[f64],
        tested: &[usize],
    ) -> Result<Test> {
        let evaluation = self.model.evaluate(theta);
        let cross_products = sum_score_products(&*self.model, &self.sampling, theta)?;
        Ok(test_robust_score(
            &self.sampling,
            &evaluation.gradient,
            &evaluation.information,
            &cross_products,
            tested,
        ))
    }

    /// Declares that the maximised objective is not a likelihood, as in least squares. The
    /// log-likelihoods and information criteria become NaN, and likelihood methods fail.
    #[doc(hidden)]
    pub fn discard_likelihood(&mut self) {
        self.criteria.log_likelihood = f64::NAN;
        self.criteria.null_log_likelihood = f64::NAN;
    }

    /// The log-likelihoods and information criteria.
    pub fn criteria(&self) -> Criteria {
        self.criteria
    }

    /// The number of Newton steps.
    pub fn iterations(&self) -> usize {
        self.iterations
    }

    /// The steps of the selection, if there was one.
    pub fn steps(&self) -> &[SelectionStep] {
        &self.steps
    }

    /// The warnings.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Adds a warning.
    pub fn add_warning(&mut self, warning: Warning) {
        self.warnings.push(warning);
    }

    /// The indices of all slopes among the parameters.
    pub fn list_slopes(&self) -> Vec<usize> {
        (0..self.theta.len()).filter(|&j| self.parameters()[j].column().is_some()).collect()
    }

    /// The indices of the parameters of the design's term at `term_index`.
    ///
    /// # Errors
    /// If `term_index` is out of range.
    pub fn find_term_slopes(&self, term_index: usize) -> Result<Vec<usize>> {
        check_indices("term", [term_index], self.design.terms().len())?;
        Ok(self.find_term_slopes_unchecked(term_index))
    }

    /// The indices of the parameters of the design's term at index `term`.
    #[doc(hidden)]
    pub fn find_term_slopes_unchecked(&self, term: usize) -> Vec<usize> {
        let columns = &self.design.terms()[term].1;
        (0..self.theta.len())
            .filter(|&j| self.parameters()[j].column().is_some_and(|c| columns.contains(&c)))
            .collect()
    }
}

pub(super) fn create_robust_profile_error() -> Error {
    Error::option("profile limits assume independent rows, so they do not go with robust errors")
        .remedy(message!(
            "Use Wald limits, or with case weights and no clusters, {}",
            OptionName::Variance.with_value("model")
        ))
}

/// Validates `options` against `design`. Under robust errors, selection uses Wald tests.
fn validate_options(options: &FitOptions, design: &Design, is_robust: bool) -> Result<FitOptions> {
    check_confidence(options.confidence)?;
    check_ratio_units(&options.per, design)?;
    if is_robust && options.limits == Limits::Profile {
        return Err(create_robust_profile_error());
    }
    let mut options = options.clone();
    if let Some(selection) = options.selection.as_mut().filter(|_| is_robust) {
        selection.criterion = Criterion::Wald;
    }
    Ok(options)
}
