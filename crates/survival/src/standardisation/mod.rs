//! Standardised survival: each row's prediction at one level of a column, averaged over the rows.

mod hazard_model;
mod population;
mod restricted_mean;
mod steps;

pub(crate) use hazard_model::{HazardInfluence, HazardModel};
pub(crate) use population::Population;
pub(crate) use steps::HazardSteps;
