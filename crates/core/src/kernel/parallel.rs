//! Partitions rows into fixed ranges, and runs tasks sequentially or in parallel.
//!
//! Tasks reach rayon as trait objects. Instantiating it for each closure would add a third to the
//! code that the compiler optimises.

use std::{
    ops::Range,
    sync::{Mutex, PoisonError},
};

use rayon::prelude::*;

use super::memory::with_capacity;

/// The number of rows in a block, chosen so that a block of a typical design fits in L1 or L2
/// cache.
pub const BLOCK_SIZE: usize = 256;

/// Below about this many arithmetic operations, scheduling on other threads costs more than it
/// saves.
const MIN_PARALLEL_COST: usize = 1 << 20;

/// The maximum number of tasks of [`map_rows`].
const MAX_ROW_TASK_COUNT: usize = 64;

/// The number of consecutive rows to read from a column when only one other vector must stay in
/// cache. Longer sequential reads have higher memory throughput.
pub(super) const MAX_RUN_LENGTH: usize = 4 * BLOCK_SIZE;

pub(super) fn split_range(rows: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    let end = rows.end;
    rows.step_by(length).map(move |start| start..end.min(start + length))
}

/// `rows` in blocks of [`BLOCK_SIZE`].
pub fn split_into_blocks(rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    split_range(rows, BLOCK_SIZE)
}

/// Splits `rows` into runs of up to `MAX_RUN_LENGTH` rows. Runs are shorter if `column_count`
/// columns would be evicted from cache before they are read again.
pub(crate) fn split_into_runs(
    rows: Range<usize>,
    column_count: usize,
) -> impl Iterator<Item = Range<usize>> {
    split_range(rows, (128 / column_count.max(1) * BLOCK_SIZE).clamp(BLOCK_SIZE, MAX_RUN_LENGTH))
}

/// Splits `0..row_count` into block-aligned chunks, one for each task. Each task stores a result of
/// `result_size` values, so a large `result_size` gives fewer chunks.
pub fn split_into_chunks(row_count: usize, result_size: usize) -> Vec<Range<usize>> {
    // Zeroing and reducing 32 large results takes up to 10% of the time of a fit with many columns.
    let chunk_count_limit = if result_size > 1 << 14 { 12 } else { 32 };
    let max_chunk_count = ((1 << 21) / result_size.max(1)).clamp(2, chunk_count_limit);
    let length = row_count.div_ceil(max_chunk_count * BLOCK_SIZE).max(8) * BLOCK_SIZE;
    split_range(0..row_count, length).collect()
}

/// Runs tasks `0..task_count` in parallel.
fn run_tasks(task_count: usize, task: &(dyn Fn(usize) + Sync)) {
    (0..task_count).into_par_iter().with_max_len(1).for_each(task);
}

fn collect_results<T: Send>(
    task_count: usize,
    cost: usize,
    task: &(dyn Fn(usize) -> T + Sync),
) -> Vec<T> {
    let mut results = Vec::with_capacity(task_count);
    if task_count < 2 || cost < MIN_PARALLEL_COST {
        for index in 0..task_count {
            results.push(task(index));
        }
        return results;
    }
    let mut slots = Vec::new();
    slots.resize_with(task_count, || Mutex::new(None));
    run_tasks(task_count, &|index| drop(replace_slot(&slots[index], Some(task(index)))));
    for slot in &slots {
        results.extend(replace_slot(slot, None));
    }
    results
}

fn replace_slot<T>(slot: &Mutex<Option<T>>, value: Option<T>) -> Option<T> {
    std::mem::replace(&mut slot.lock().unwrap_or_else(PoisonError::into_inner), value)
}

/// The results of tasks `0..task_count`, in order. `cost` estimates their total operation count.
pub fn map_tasks<T: Send>(
    task_count: usize,
    cost: usize,
    task: impl Fn(usize) -> T + Sync,
) -> Vec<T> {
    collect_results(task_count, cost, &task)
}

/// The result of `task` for each row, in order. `row_cost` estimates the operations for one row.
pub fn map_rows<T: Send>(
    row_count: usize,
    row_cost: usize,
    task: impl Fn(usize) -> T + Sync,
) -> Vec<T> {
    let cost = row_count.saturating_mul(row_cost);
    let task_count = (cost / MIN_PARALLEL_COST * 2).clamp(1, MAX_ROW_TASK_COUNT);
    let chunk_length = row_count.div_ceil(task_count).max(1);
    let mut chunks = map_tasks(row_count.div_ceil(chunk_length), cost, |index| {
        let start = index * chunk_length;
        // The first chunk becomes the result.
        let mut chunk = with_capacity(if index == 0 { row_count } else { chunk_length });
        chunk.extend((start..row_count.min(start + chunk_length)).map(&task));
        chunk
    })
    .into_iter();
    let mut results = chunks.next().unwrap_or_default();
    for mut chunk in chunks {
        results.append(&mut chunk);
    }
    results
}

/// As [`map_tasks`], for tasks that each take ownership of an item, such as a slice of an output.
pub fn map_items<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    cost: usize,
    task: impl Fn(I) -> T + Sync,
) -> Vec<T> {
    let mut slots = Vec::new();
    for item in items {
        slots.push(Mutex::new(Some(item)));
    }
    map_tasks(slots.len(), cost, |index| {
        task(replace_slot(&slots[index], None).expect("each task runs once"))
    })
}

/// The results of `a` and `b`, which run in parallel if their operation count `cost` is large
/// enough.
pub fn join<A: Send, B: Send>(
    cost: usize,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    let mut tasks = (Some(a), Some(b));
    let mut results = (None, None);
    run_pair(cost, &mut || results.0 = tasks.0.take().map(|a| a()), &mut || {
        results.1 = tasks.1.take().map(|b| b())
    });
    results.0.zip(results.1).expect("both tasks have run")
}

fn run_pair(cost: usize, a: &mut (dyn FnMut() + Send), b: &mut (dyn FnMut() + Send)) {
    if cost < MIN_PARALLEL_COST {
        a();
        b();
    } else {
        rayon::join(a, b);
    }
}

/// Runs `task` on a worker thread. Short parallel loops are then started without waking one.
#[doc(hidden)]
pub fn run_in_pool<T: Send>(task: impl FnOnce() -> T + Send) -> T {
    join(usize::MAX, task, || ()).0
}
