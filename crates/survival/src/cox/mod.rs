//! Cox's proportional-hazards regression.

mod baseline;
mod concordance;
mod conditional;
mod effects;
mod fit;
mod imputation;
mod model;
mod options;
pub(crate) mod partition;
mod penalised;
mod per_event_time;
mod ph_report;
mod ph_test;
mod pooling;
mod predictor;
mod report;
mod residuals;
mod robust_baseline;
mod separable;
mod time_effects;
mod time_scale;
mod time_term;
mod traits;
mod validation;

pub use baseline::BaselineHazard;
pub use concordance::Concordance;
pub use conditional::{ConditionalFit, ConditionalLogistic};
pub use fit::CoxFit;
pub use options::Cox;
pub use ph_test::PhTest;
pub use pooling::{MIN_POOLED_COUNT, MIN_STRATUM_SIZE};
pub use predictor::CoxPredictor;
pub use residuals::{Residuals, Schoenfeld};
pub use time_scale::TimeScale;
pub use time_term::TimeTerm;

pub(crate) use self::{
    concordance::{RankSumTree, differentiate_concordance},
    imputation::HazardAccumulator,
    model::list_slope_parameters,
    ph_report::{PH_SIGNIFICANCE_LEVEL, add_ph_test},
    ph_test::run_ph_tests,
};
