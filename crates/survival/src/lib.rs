#![doc = include_str!("../README.md")]

mod band;
mod competing;
mod cox;
mod curves;
mod group_ratios;
mod interval;
mod numeric_value;
mod outcome;
mod parametric;
#[doc(hidden)]
pub mod partition;
mod patient;
mod prediction;
pub mod risk;
mod row_map;
mod scoring;
mod standardisation;
mod ties;
mod traits;

pub use band::Band;
pub use clinfit_core::validation::{Bootstrap, CalibrationCurve, Measure, NetBenefit, Optimism};
pub use clinfit_core::{Evaluation, kernel::Covariates, prelude::*};
pub use competing::{
    CauseSpecificCox, CauseSpecificFit, CompetingRisks, CumulativeIncidence, FineGray, FineGrayFit,
    IncidenceCurve, IncidenceFit, IncidencePoint, IncidencePrediction, IncidencePredictor,
    MAX_CAUSES,
};
pub use cox::{
    BaselineHazard, Concordance, ConditionalFit, ConditionalLogistic, Cox, CoxFit, CoxPredictor,
    MIN_POOLED_COUNT, MIN_STRATUM_SIZE, PhTest, Residuals, Schoenfeld, TimeScale, TimeTerm,
};
pub use curves::{
    Curve, CurveComparison, CurvePoint, KaplanMeier, KaplanMeierFit, LogMinusLog, LogMinusLogCurve,
    LogRankGroup, LogRankTest, MAX_CURVES, MAX_PAIRWISE_GROUPS, QuantileTieRule, RankTest,
    RankWeight, compute_log_rank_test,
};
pub use group_ratios::GroupRatio;
pub use interval::{IntervalSurv, Turnbull, TurnbullCurve, TurnbullFit, TurnbullInterval};
pub use numeric_value::NumericValue;
pub use outcome::{Surv, check_query_times};
pub use parametric::{
    Candidate, DEFAULT_TIME_KNOTS, Lifetime, MAX_TIME_KNOTS, Parametric, ParametricComparison,
    ParametricFit, ParametricOutcome, ParametricPredictor, PointEstimate, SplineScale,
    TimeDistribution, check_horizon, check_quantile_probabilities,
};
pub use patient::Patient;
pub use prediction::{Quantile, SurvivalPrediction};
pub use scoring::{HorizonScorer, SurvivalScorer};
pub use ties::Ties;
