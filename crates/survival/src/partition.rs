//! The part of a fit that runs on one partition of the rows.

pub use crate::{
    cox::partition::{CoxPartition, CoxQuery, MAX_EVENT_TIMES, MAX_RISK_SUMS},
    parametric::partition::{ParametricPartition, ParametricQuery},
};
