//! Shared frailty by likelihood: penalised partial likelihood here, and marginal likelihood in
//! `marginal`.

mod baseline_report;
mod comparison;
mod determinant;
mod estimation;
mod few_groups;
mod fit;
mod interval;
mod marginal;
mod options;
mod path;
mod penalised;
mod predict;
mod profile;
mod report;
mod score_root;
mod search;
mod tied_events;
mod traits;
mod warm_start;

pub use comparison::DistributionFit;
pub use fit::{FrailtyFit, GroupFrailty};
pub use marginal::{BaselineCurve, HazardCurve};
pub use options::{Frailty, FrailtyBaseline, FrailtyBlock, VarianceMethod};
pub use predict::{FrailtyPrediction, FrailtyPredictor};
