//! Blocked, vectorised and parallel loops over rows.
//!
//! Chunk bounds depend only on the data, and partial results are reduced in order, so every result
//! is bitwise independent of the number of threads.

mod batch_product;
mod block;
mod covariate_block;
mod covariate_products;
mod covariates;
mod cross_product;
mod factor;
mod memory;
mod parallel;
mod sort;
mod values;

pub(crate) use batch_product::{add_batch_products, compute_inner_products};
pub use block::Block;
pub use covariate_block::CovariateBlock;
pub use covariates::Covariates;
pub use cross_product::{OuterProductSum, add_cross_product, add_weighted_cross_product};
pub use factor::{CodedColumns, FactorCodes};
pub use memory::{prefetch, with_capacity, zeros};
pub(crate) use parallel::split_into_runs;
pub use parallel::{
    BLOCK_SIZE, join, map_items, map_rows, map_tasks, run_in_pool, split_into_blocks,
    split_into_chunks,
};
pub use sort::{SortedRow, argsort, sort_by_group, sort_rows};
pub use values::Values;

pub use crate::vector::{
    ColumnStatistics, add_compensated, axpy, compute_min_max, correct_ln_1p, dispatch, dot, exp,
    exp_in_place, exp_m1, find_first_match, ln, ln_1p, ln_in_place, mask_value, sum,
    sum_pairwise_terms, to_indicator, weighted_sum,
};
