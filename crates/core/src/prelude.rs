//! The types and traits in the public signatures of every model crate, each of which re-exports them.

pub use crate::{
    data::{Design, DesignSchema, Groups, Levels, SamplingDesign, Term, Variance, VarianceKind},
    effects::{Effect, Effects, MarginalMeans, MarginalVariance, Measure, Standardisation},
    error::{Error, ErrorKind, Result, RowLocation},
    estimate::{Contrast, Estimate, Interval, Test},
    fit::Fit,
    imputation::PooledFit,
    inference::{Adjustment, Criteria, Regression, SelectionAction, SelectionStep},
    kernel::Values,
    matrix::Matrix,
    message::Message,
    model::{Parameter, Role},
    optimise::{ConvergenceCriterion, Newton},
    option_hint::{OptionHint, OptionName},
    options::{Criterion, Direction, FirthNull, FitOptions, Like, Limits, Penalty, Selection},
    penalised::{
        CrossValidation, ElasticNet, PathPoint, Penalised, PenalisedFit, PenalisedPath, Tuning,
    },
    report::{
        Audience, Axis, Field, Figure, Forest, ForestRow, Format, IntervalMethod, Layer, Mark,
        Note, Panel, Plot, Record, ReferenceLine, Report, RiskTable, Rows, Scale, Severity, Table,
        Value,
    },
    traits::{
        Estimator, FittedModel, LinearPredictorLikelihood, MeanPrediction, Outcome, Predict,
        PredictionInput, Predictions, RowDerivatives,
    },
    warning::{Warning, WarningKind},
};
