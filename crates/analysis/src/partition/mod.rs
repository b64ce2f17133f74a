//! Fits a regression to rows that are in partitions, such as those of a Dask frame.
//!
//! [`run_partitioned_analysis`] sends [`Task`]s to a [`Cluster`]. The cluster passes each task to
//! every [`Partition`], and combines their summaries with [`merge_summaries`]. Tasks and summaries
//! are opaque bytes, so a cluster only schedules and transports. The estimates are those of
//! [`run_analysis`](crate::run_analysis) on all the rows, up to rounding error.
//!
//! ```
//! # #[cfg(feature = "logit")] {
//! use std::sync::Arc;
//!
//! use clinfit_analysis::{
//!     AnalysisRequest, DataRequest, LogisticRequest, ignore_progress,
//!     partition::{LocalPartitions, run_partitioned_analysis},
//! };
//! use clinfit_formula::{Column, Frame};
//!
//! let create_frame = |arm: &str, died: [f64; 3]| {
//!     Frame::new([("arm", Column::text([arm; 3])), ("died", Column::numbers(died))])
//! };
//! let frames = [create_frame("a", [0.0, 0.0, 1.0])?, create_frame("b", [0.0, 1.0, 1.0])?];
//! let data = DataRequest::new("died ~ arm");
//! let request = AnalysisRequest::new(LogisticRequest { data, ..Default::default() });
//! let cluster = Arc::new(LocalPartitions::new(frames));
//! let output = run_partitioned_analysis(&request, cluster, &ignore_progress)?;
//! assert!(output.report.table("coefficients").is_some());
//! # }
//! # Ok::<(), clinfit_core::Error>(())
//! ```

mod client;
mod cluster;
mod protocol;
mod support;
mod worker;

pub use self::{
    client::run_partitioned_analysis,
    cluster::{Cluster, LocalPartitions, Task},
    protocol::merge_summaries,
    worker::Partition,
};
