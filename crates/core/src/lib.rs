#![doc = include_str!("../README.md")]

// A module imports only from those declared above it, by module path. `xtask` tests this order.

mod number_format;

mod option_hint;

mod message;

mod error;

mod warning;

mod disclosure;

pub mod distribution;

mod vector;

mod matrix;

pub mod kernel;

mod linear_algebra;

pub mod spline;

#[doc(hidden)]
pub mod partition;

mod data;

mod optimise;

mod options;

mod imputation_variance;

mod estimate;

mod pooled_estimate;

mod model;

pub mod rows;

mod inference;

pub mod report;

mod regression_report;

mod fit;

mod traits;

mod imputation;

pub mod effects;

pub mod penalised;

pub mod validation;

pub mod prelude;

pub use data::{
    Design, DesignSchema, Groups, Levels, MAX_COLUMNS, MAX_ROWS, MIN_PLAIN_CLUSTER_COUNT,
    MIN_PREDICTION_CLUSTER_COUNT, RunningMoments, RunningVariance, SamplingDesign, Term, Variance,
    VarianceKind, check_column_count,
};
#[doc(hidden)]
pub use data::{DesignQuery, DesignSummary, Reducer};
pub use data::{MAX_PENALISED_COLUMNS, check_column_limit};
pub use disclosure::{MIN_SHAREABLE_COUNT, check_shareable_count};
pub use error::{Error, ErrorKind, Result, RowLocation, check_length, format_name_list};
pub use estimate::{Contrast, Estimate, Interval, Test, check_confidence};
pub use fit::Fit;
pub use imputation::{
    ChainedEquations, DEFAULT_IMPUTATION_ITERATIONS, FitAccumulator, ImputationMethod,
    IncompleteVariable, MAX_IMPUTATION_ITERATIONS, MAX_IMPUTATIONS, MAX_IMPUTED_LEVELS, Poolable,
    PooledFit, reduce_imputations,
};
pub use imputation_variance::ImputationVariance;
pub use inference::{
    Adjustment, Criteria, Regression, RubinAccumulator, SelectionAction, SelectionStep,
    adjust_holm, combine_columns, find_profile_limit, sum_score_products, test_robust_score,
};
pub use kernel::Values;
pub use linear_algebra::Cholesky;
pub use matrix::Matrix;
#[doc(hidden)]
pub use message::PortableMessage;
pub use message::{Message, MessageBuilder, OptionFormatter};
pub use model::{Model, Parameter, Role, Subsample, approximate_ln_determinant_gradient};
pub use optimise::{
    ConvergenceCriterion, Curvature, Evaluation, Newton, Solution, TerminationReason,
    solve_by_conjugate_gradients,
};
pub use option_hint::{OptionHint, OptionName};
pub use options::{
    Criterion, Direction, FirthNull, FitOptions, Like, Limits, Penalty, Selection,
    check_ratio_units, get_ratio_units, has_ratio_units,
};
pub use pooled_estimate::PooledTest;
pub use regression_report::{
    Coefficient, Counts, Presentation, Ratio, Style, create_report_header, tabulate_splines,
};
pub use report::{Report, Table};
pub use traits::InformationOperator;
pub use traits::{
    Estimator, FamilyLikelihood, FittedModel, LinearPredictorLikelihood, MeanAccumulator,
    MeanPrediction, Outcome, Predict, PredictionInput, Predictions, RowDerivatives,
};
pub use warning::{Warning, WarningKind};
