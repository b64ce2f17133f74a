//! The partial likelihood of rows that are in partitions, in any order.
//!
//! An evaluation takes two passes. In the first, each partition returns its sums of the risk, and of
//! the risk times each covariate, over the risk set of each event time. The client adds them and
//! applies the tie method. In the second, it sends the hazard increments back, and each partition
//! returns `X'(observed - expected)` and `X' diag(expected) X`. Nothing has a size of event times
//! by covariates squared.

mod baseline;
mod diagnostics;
mod grid;
mod model;
mod row_index;
mod worker;

pub use self::{
    grid::{MAX_EVENT_TIMES, MAX_RISK_SUMS},
    worker::{CoxPartition, CoxQuery},
};
pub(super) use model::PartitionedModel;
