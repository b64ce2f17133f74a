//! What a model supplies for a penalised fit.

use crate::{
    data::{Design, DesignSchema, Groups},
    error::Result,
    estimate::Estimate,
    kernel::Values,
    model::{Parameter, Role},
    options::FitOptions,
    regression_report::Style,
    rows::{Equations, Structure},
    traits::{Estimator, LinearPredictorLikelihood},
    warning::Warning,
};

/// The bound on a held-out probability, which limits the influence of one row on a fold's deviance.
const MIN_PROBABILITY: f64 = 1e-5;

/// The options of a model that has a penalised form. See [`Penalised`](super::Penalised).
pub trait PenalisedModel: Estimator + Clone {
    /// The model bound to an outcome.
    type Problem: PenalisedProblem;

    /// The options that all regressions share.
    fn common_options(&self) -> &FitOptions;

    /// The same model with other shared options.
    #[must_use]
    fn with_common_options(&self, common: FitOptions) -> Self;

    /// Binds the model to `outcome` and `design`, which have the same rows, none of weight 0.
    ///
    /// # Errors
    /// If the outcome does not vary, or an option has no penalised form.
    fn prepare_problem(&self, outcome: &Self::Outcome, design: &Design) -> Result<Self::Problem>;
}

/// A model bound to an outcome. Its linear predictors are concatenated, each with every row.
pub trait PenalisedProblem: Sync {
    /// The likelihood of a subset of the rows.
    type Likelihood: LinearPredictorLikelihood + Clone + Send + Sync;
    /// The plain data that predicts new rows.
    type Predictor: Clone;

    /// The properties of the outcome that the folds and the report need.
    fn description(&self) -> &OutcomeDescription;

    /// The warnings about the outcome.
    fn warnings(&self) -> &[Warning] {
        &[]
    }

    /// The likelihood of the rows that are `is_included`, and its value in the saturated model.
    /// The scores of the other rows are 0.
    ///
    /// # Errors
    /// If `is_included` does not have one value for each row.
    fn build_likelihood(&self, is_included: &[bool]) -> Result<(Self::Likelihood, f64)>;

    /// A function from the linear predictors, and the deviance of the other rows there, to the
    /// deviance of `held_out_rows`.
    fn create_held_out_deviance(&self, held_out_rows: &[u32]) -> impl FnMut(&[f64], f64) -> f64;

    /// The predictor for `estimate`, which has the coefficients of `design` in the order of
    /// [`list_coefficient_names`].
    ///
    /// # Errors
    /// If `design` does not have the rows of the problem.
    fn build_predictor(&self, estimate: Estimate, design: &Design) -> Result<Self::Predictor>;
}

/// The properties of an outcome that the folds and the report of a penalised fit need.
#[derive(Debug, Clone)]
pub struct OutcomeDescription {
    /// The text of the report. Its `equations` label the linear predictors, if there are several,
    /// and its `counts` are the events and trials of each row.
    pub style: Style,
    /// The model's own settings, such as the method for ties.
    pub settings: Vec<(&'static str, String)>,
    /// Whether each linear predictor has an intercept.
    pub has_intercept: bool,
    /// The category of each row, if the outcome is not described by `style.counts`.
    pub categories: Option<Groups>,
    /// The name of what is predicted, such as `status = 1`.
    pub outcome_name: String,
}

impl OutcomeDescription {
    pub(super) fn count_predictors(&self) -> usize {
        self.style.equations.len().max(1)
    }

    pub(super) fn get_trials(&self) -> Option<&Values> {
        self.style.counts.as_ref()?.trials.as_ref()
    }
}

/// `probability` within the bounds that apply to a held-out row.
pub fn clamp_probability(probability: f64) -> f64 {
    probability.clamp(MIN_PROBABILITY, 1.0 - MIN_PROBABILITY)
}

/// For each of `equation_labels`, or once if there are none, the name of any intercept and then
/// those of the columns of `design`.
pub fn list_coefficient_names(
    design: &Design,
    equation_labels: &[String],
    has_intercept: bool,
) -> Vec<String> {
    let intercept = has_intercept.then_some("(Intercept)");
    let names = intercept.into_iter().chain(design.names().iter().map(String::as_str));
    if equation_labels.is_empty() {
        return names.map(str::to_owned).collect();
    }
    let qualify = |label| names.clone().map(move |name| format!("{label}:{name}"));
    equation_labels.iter().flat_map(qualify).collect()
}

impl Equations {
    /// The equations in which `estimate` has, for each predictor in turn, an intercept and then a
    /// slope for every column of `design`.
    #[doc(hidden)]
    pub fn from_coefficients(estimate: Estimate, design: &Design) -> Self {
        let width = 1 + design.names().len();
        let create_parameter = |index: usize| {
            let predictor = index / width;
            let role =
                (index % width).checked_sub(1).map_or(Role::Intercept(predictor), |column| {
                    Role::Slope { column, predictor: Some(predictor) }
                });
            Parameter { name: String::new(), role, combination: Vec::new() }
        };
        let parameters = Vec::from_iter((0..estimate.values.len()).map(create_parameter));
        let labels = vec![String::new(); parameters.len() / width];
        let structure =
            Structure { intercepts: labels.clone(), equations: labels, ..Structure::single(0.0) };
        let schema = DesignSchema::from_terms(design, 0..design.terms().len());
        let columns = Vec::from_iter(0..width - 1);
        Self::from_parts(estimate, &parameters, design, &columns, schema, &structure)
    }
}
