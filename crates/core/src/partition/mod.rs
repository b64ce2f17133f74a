//! The values that partitions of the rows return, and exact order statistics from their counts.

mod order_statistics;
mod scaled_sums;
mod totals;

pub use order_statistics::{CountedValue, count_in_bins, find_order_statistics};
pub use scaled_sums::ScaledSums;
pub use totals::{MAX_DISTINCT_COUNT, Totals};
