//! Fits a [`Model`](crate::Model), and derives its tests, intervals and term selection.

mod contrasts;
mod diagnostics;
mod estimability;
mod fit_problem;
mod hypothesis_tests;
mod influence;
mod multiplicity;
mod null_model;
mod objective;
mod prediction;
mod profile;
mod regression;
mod rubin;
mod sandwich;
mod selection;
mod warm_start;

pub use multiplicity::{Adjustment, adjust_holm};
pub use profile::find_profile_limit;
pub use regression::{Criteria, Regression};
pub use rubin::RubinAccumulator;
pub use sandwich::{combine_columns, sum_score_products, test_robust_score};
pub use selection::{SelectionAction, SelectionStep};

pub(crate) use self::{estimability::Estimability, influence::UnitScores};
