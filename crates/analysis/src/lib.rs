// The README's example needs this feature.
#![cfg_attr(feature = "survival", doc = include_str!("../README.md"))]
#![cfg_attr(not(feature = "survival"), doc = "The analysis layer of clinfit.")]
// The procedures of different features share helpers. The default features use every one.
#![cfg_attr(
    not(all(feature = "frailty", feature = "io", feature = "logit")),
    allow(dead_code, unused_imports, unused_variables)
)]

mod context;
mod crude;
#[cfg(any(feature = "logit", feature = "survival"))]
mod deferred;
#[cfg(any(feature = "logit", feature = "survival"))]
mod effects;
mod entry_point;
mod fit_formula;
#[cfg(any(feature = "logit", feature = "survival"))]
mod imputation;
#[cfg(any(feature = "logit", feature = "survival"))]
mod models;
mod output;
#[cfg(any(feature = "logit", feature = "survival"))]
pub mod partition;
#[cfg(any(feature = "logit", feature = "survival"))]
mod pooled_procedures;
mod presentation;
mod procedures;
mod progress;
#[cfg(feature = "io")]
mod reading;
mod request;
mod row_layout;
#[cfg(any(feature = "logit", feature = "survival"))]
mod saved;
#[cfg(any(feature = "logit", feature = "survival"))]
mod scoring;
#[cfg(any(feature = "logit", feature = "survival"))]
mod steps;

pub use crude::Regressor;
#[cfg(any(feature = "logit", feature = "survival"))]
pub use deferred::{PendingAnalysis, PreparedFit};
#[cfg(any(feature = "logit", feature = "survival"))]
pub use effects::{
    ArmSize, ContrastRequest, Contrasts, MarginalOptions, Refit, Subgroup, SubgroupColumn,
    Subgroups, add_marginal_tables,
};
pub use entry_point::{AnalysisRequest, Procedure, run_analysis};
pub use fit_formula::{Analysis, FitFormula};
#[cfg(feature = "frailty")]
pub use models::BayesWithProgress;
#[cfg(any(feature = "logit", feature = "survival"))]
pub use models::PenalisedFormula;
pub use output::AnalysisOutput;
#[cfg(feature = "bayes")]
pub use procedures::trial::{ArmCounts, TrialEvidence, TrialRequest};
#[cfg(feature = "frailty")]
pub use procedures::{
    bayes::{BaselineKind, BayesRequest},
    frailty::{FrailtyBaselineKind, FrailtyRequest},
};
pub use procedures::{collapse::CollapseRequest, describe::DescribeRequest};
#[cfg(feature = "survival")]
pub use procedures::{
    cox::CoxRequest,
    fine_gray::FineGrayRequest,
    incidence::IncidenceRequest,
    kaplan_meier::KaplanMeierRequest,
    parametric::{DistributionChoice, ParametricRequest},
};
#[cfg(feature = "logit")]
pub use procedures::{
    logistic::LogisticRequest, multinomial::MultinomialRequest, ordinal::OrdinalRequest,
};
#[cfg(any(feature = "logit", feature = "survival"))]
pub use procedures::{predict::PredictRequest, validate::ValidateRequest};
pub use progress::{ProgressCallback, ProgressEvent, Stage, ignore_progress};
#[cfg(feature = "io")]
pub use reading::add_date_option_warnings;
pub use request::{
    choice::Choice,
    data::DataRequest,
    figure::FigureRequest,
    output::{OutputFormat, OutputRequest},
};
#[cfg(any(feature = "logit", feature = "survival"))]
pub use request::{
    effects::EffectsRequest,
    imputation::ImputationRequest,
    penalty::{PenaltyKind, PenaltyRequest},
    prediction::PredictionRequest,
    regression::{RegressionRequest, SelectionRequest},
    validation::ValidationRequest,
};
#[cfg(any(feature = "logit", feature = "survival"))]
pub use saved::{
    CovariateDomain, FORMAT_VERSION, MAX_PREDICTION_LINES, PredictOptions, Predictor,
    RetainedModel, Saveable, SavedModel, SavedResponse,
};
