//! The request for any analysis, and the function that runs it.

use std::any::Any;

use clinfit_core::{Error, OptionName, Result, message};
use clinfit_formula::Frame;
use serde::{Deserialize, Serialize};

use crate::{
    context::Context,
    output::AnalysisOutput,
    procedures::{
        self,
        runner::{Input, ProcedureRunner},
    },
    progress::ProgressCallback,
    request::output::OutputRequest,
};

macro_rules! define_procedures {
    ($($(#[cfg($condition:meta)])? $variant:ident($module:ident::$request:ident) $doc:literal,)*) => {
        /// The analysis to run, with its options. Each request converts into it with `From`.
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        #[non_exhaustive]
        #[allow(clippy::large_enum_variant, reason = "an analysis has one value of this type")]
        pub enum Procedure {
            $($(#[cfg($condition)])? #[doc = $doc] $variant(procedures::$module::$request),)*
        }

        impl Procedure {
            pub(crate) fn as_runner(&self) -> &dyn ProcedureRunner {
                match self {
                    $($(#[cfg($condition)])? Self::$variant(request) => request,)*
                }
            }
        }

        $(
            $(#[cfg($condition)])?
            impl From<procedures::$module::$request> for Procedure {
                fn from(request: procedures::$module::$request) -> Self {
                    Self::$variant(request)
                }
            }
        )*
    };
}

define_procedures! {
    #[cfg(feature = "logit")]
    Logistic(logistic::LogisticRequest) "Logistic regression, conditional or not.",
    #[cfg(feature = "logit")]
    Multinomial(multinomial::MultinomialRequest) "Multinomial regression.",
    #[cfg(feature = "logit")]
    Ordinal(ordinal::OrdinalRequest) "Ordinal regression.",
    #[cfg(feature = "survival")]
    KaplanMeier(kaplan_meier::KaplanMeierRequest) "Survival curves and rank tests.",
    #[cfg(feature = "survival")]
    Cox(cox::CoxRequest) "Cox regression.",
    #[cfg(feature = "survival")]
    Parametric(parametric::ParametricRequest) "Parametric survival regression.",
    #[cfg(feature = "survival")]
    Incidence(incidence::IncidenceRequest) "Cumulative incidence under competing risks.",
    #[cfg(feature = "survival")]
    FineGray(fine_gray::FineGrayRequest) "Fine-Gray regression.",
    #[cfg(feature = "frailty")]
    Frailty(frailty::FrailtyRequest) "A shared frailty model.",
    #[cfg(feature = "frailty")]
    Bayes(bayes::BayesRequest) "Bayesian survival regression.",
    #[cfg(feature = "bayes")]
    Trial(trial::TrialRequest) "Bayesian reanalysis of a trial.",
    #[cfg(any(feature = "logit", feature = "survival"))]
    Predict(predict::PredictRequest) "Predictions from a saved model.",
    #[cfg(any(feature = "logit", feature = "survival"))]
    Validate(validate::ValidateRequest) "The performance of a saved model on new outcomes.",
    Describe(describe::DescribeRequest) "The description of each column.",
    Collapse(collapse::CollapseRequest) "One row for each subject.",
}

/// Everything that determines an analysis, apart from its data.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct AnalysisRequest {
    /// The analysis, with its options.
    pub procedure: Procedure,
    /// The values that mean missing in the data file, as `VALUE` or `COL=VALUE`. `read_frame` reads
    /// with them, and a saved model records them. They are not applied to an existing frame.
    #[serde(default)]
    pub missing: Vec<String>,
    /// The optional tables and figures.
    #[serde(default)]
    pub output: OutputRequest,
}

impl AnalysisRequest {
    /// A request for `procedure` with the default output.
    pub fn new(procedure: impl Into<Procedure>) -> Self {
        Self { procedure: procedure.into(), missing: Vec::new(), output: OutputRequest::default() }
    }

    /// Checks the request without any data. [`run_analysis`] does this first.
    ///
    /// # Errors
    /// If the formula or the filter is malformed, or options are repeated or incompatible.
    pub fn validate(&self) -> Result<()> {
        if !cfg!(feature = "report") && !self.output.labels.is_empty() {
            return Err(Error::option(message!(
                "{} needs the feature `report`",
                OptionName::Labels
            )));
        }
        self.output.validate()?;
        let runner = self.procedure.as_runner();
        runner.validate(&self.output)?;
        #[cfg(any(feature = "logit", feature = "survival"))]
        self.procedure.validate_imputation(&self.output)?;
        #[cfg(any(feature = "logit", feature = "survival"))]
        runner.describe_effects().map_or(Ok(()), |(effects, support)| effects.validate(support))?;
        if let Input::Formula { data, extra_columns } = runner.describe_input() {
            data.parse_formula()?;
            data.build_coding(extra_columns)?;
        }
        Ok(())
    }
}

/// Runs `request` on `frame`. It reads and writes no file. An option that has no effect gets a
/// warning in the report.
///
/// # Errors
/// As [`AnalysisRequest::validate`]; if the data cannot be analysed; if a requested table does not
/// exist; or if `progress` cancels the analysis.
pub fn run_analysis(
    request: &AnalysisRequest,
    frame: &Frame,
    progress: &ProgressCallback,
) -> Result<AnalysisOutput> {
    request.validate()?;
    run_procedure(request, frame, None, progress)
}

/// Runs a validated `request`. `fitted` is its [`Analysis`](crate::Analysis), if that is known.
pub(crate) fn run_procedure(
    request: &AnalysisRequest,
    frame: &Frame,
    fitted: Option<&dyn Any>,
    progress: &ProgressCallback,
) -> Result<AnalysisOutput> {
    let mut context = Context::new(frame, &request.missing, &request.output, progress);
    context.fitted = fitted;
    #[cfg(any(feature = "logit", feature = "survival"))]
    if let Some((_, support)) = request.procedure.as_runner().describe_effects() {
        context.marginal_times = support.times.unwrap_or_default();
    }
    request.procedure.as_runner().run(&mut context)?;
    #[cfg(any(feature = "logit", feature = "survival"))]
    crate::imputation::withhold_unpooled_figures(&mut context);
    context.into_output()
}
