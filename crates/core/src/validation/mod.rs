//! Validation of prediction models: the bootstrap of a development procedure, and the measures of
//! performance that every kind of outcome shares.

mod bootstrap;
mod calibration_curve;
mod calibration_design;
mod measure;
mod net_benefit;
mod optimism;
mod penalised;
mod resample;
mod weighted_outcomes;

pub use bootstrap::{
    Bootstrap, BootstrapProgress, MAX_RESAMPLES, Refit, check_shrinkage, extract_calibration_slope,
};
pub use calibration_curve::{CalibrationCurve, CalibrationPoint};
pub use measure::{Measure, MeasureScale, ScoredRows};
pub use net_benefit::{NetBenefit, THRESHOLD_COUNT, count_reached_thresholds};
pub use optimism::{CorrectedMeasure, Optimism};
pub use weighted_outcomes::{Differentiated, WeightedOutcomes, differentiate_auc};
