//! Stable radix sort of rows by value, and counting sort by group.

use std::ops::Range;

use rayon::iter::{IndexedParallelIterator, repeat_n};

use super::{
    memory::with_capacity,
    parallel::{BLOCK_SIZE, map_items, map_rows, map_tasks, split_into_blocks},
};

/// The logarithm of the number of buckets, chosen so that the partition fits in cache.
const BUCKET_BITS: u32 = 11;
/// The number of evenly spaced values whose range the buckets divide.
const SAMPLE_SIZE: usize = 1024;
/// The number of input partitions that are scattered in parallel, each to its own part of every
/// bucket.
const PARTITION_COUNT: usize = 4;
/// A bucket of at most this many rows is sorted by insertion.
const INSERTION_SORT_THRESHOLD: usize = 24;
/// A shorter input fits in cache, and is sorted as one bucket.
const MIN_RADIX_PARTITION_LENGTH: usize = 1 << 15;

/// A row index with its sort key and a payload. Gathering the payload after the sort, in random
/// order, would take longer than the sort.
#[derive(Debug, Clone, Copy, Default)]
pub struct SortedRow {
    /// The value.
    pub value: f64,
    /// The row.
    pub row: u32,
    /// The caller's payload.
    pub tag: u32,
}

/// An integer with the same order as `x`. Positive and negative zero have the same key.
#[inline(always)]
fn to_sort_key(x: f64) -> u64 {
    let bits = (x + 0.0).to_bits();
    bits ^ (((bits as i64 >> 63) as u64) | (1 << 63))
}

fn compute_key_range(values: impl Iterator<Item = f64>) -> (u64, u64) {
    values.map(to_sort_key).fold((u64::MAX, 0), |(low, high), key| (low.min(key), high.max(key)))
}

/// A function from a value within a range to one of `2^bits` ascending buckets.
fn create_bucket_mapper((low, high): (u64, u64), bits: u32) -> impl Fn(f64) -> usize + Copy + Sync {
    let shift = (u64::BITS - (high - low).leading_zeros()).saturating_sub(bits);
    move |x| ((to_sort_key(x) - low) >> shift) as usize
}

/// Maps any value to one of `2^BUCKET_BITS` ascending buckets, which divide the range of a sample, so
/// that an outlier does not widen them.
struct PartitionMapper {
    min: f64,
    max: f64,
}

impl PartitionMapper {
    fn new(values: &[f64]) -> Self {
        let sample = values.iter().step_by(values.len() / SAMPLE_SIZE).filter(|x| x.is_finite());
        let (min, max) =
            sample.fold((f64::MAX, f64::MIN), |(min, max), &x| (x.min(min), x.max(max)));
        Self { min, max }
    }

    /// The bucket of each of `values`. Positive values, such as times, are divided on the logarithmic
    /// scale of their keys. Around 0 that would leave most buckets empty, so others are divided linearly.
    fn find_buckets(&self, values: &[f64]) -> Vec<u16> {
        const LAST_BUCKET: u16 = (1 << BUCKET_BITS) - 1;
        let Self { min, max } = *self;
        if min > 0.0 {
            let low_key = to_sort_key(min);
            let key_bit_count =
                u64::BITS - to_sort_key(max).saturating_sub(low_key).leading_zeros();
            let shift = key_bit_count.saturating_sub(BUCKET_BITS);
            let find_bucket = |&x: &f64| {
                (to_sort_key(x).saturating_sub(low_key) >> shift).min(LAST_BUCKET.into()) as u16
            };
            return values.iter().map(find_bucket).collect();
        }
        let scale = (f64::from(LAST_BUCKET) / (max - min)).clamp(f64::MIN_POSITIVE, f64::MAX);
        // Adding 2^52 rounds to an integer in the low bits, which vectorises where a cast does not.
        let find_bucket = |&x: &f64| {
            let position = ((x - min) * scale).clamp(0.0, LAST_BUCKET.into());
            (position + (1_u64 << 52) as f64).to_bits() as u16 & LAST_BUCKET
        };
        values.iter().map(find_bucket).collect()
    }
}

/// The rows in ascending order of `values`. Equal values keep their order.
pub fn argsort(values: &[f64]) -> Vec<u32> {
    sort_rows(values, |_| 0).iter().map(|item| item.row).collect()
}

/// As [`argsort`], with each row's value and `tag`.
///
/// MSD radix partition into `2^BUCKET_BITS` buckets, each then sorted in parallel.
pub fn sort_rows(values: &[f64], tag: impl Fn(usize) -> u32 + Sync) -> Vec<SortedRow> {
    sort_items(values, &|rows, items| {
        items.extend(rows.map(|row| SortedRow {
            value: values[row],
            row: row as u32,
            tag: tag(row),
        }))
    })
}

/// Sorts the items that `append_items` creates for ranges of rows.
fn sort_items(
    values: &[f64],
    append_items: &(dyn Fn(Range<usize>, &mut Vec<SortedRow>) + Sync),
) -> Vec<SortedRow> {
    let row_count = values.len();
    let cost = 16 * values.len();
    if row_count < MIN_RADIX_PARTITION_LENGTH {
        let mut items = with_capacity(row_count);
        append_items(0..row_count, &mut items);
        sort_bucket(&mut items, &mut Vec::new());
        return items;
    }
    let get_partition = |k: usize| -> Range<usize> {
        row_count * k / PARTITION_COUNT..row_count * (k + 1) / PARTITION_COUNT
    };
    let mapper = PartitionMapper::new(values);
    let partitions = map_tasks(PARTITION_COUNT, cost, |k| {
        let buckets = mapper.find_buckets(&values[get_partition(k)]);
        let mut counts = vec![0; 1 << BUCKET_BITS];
        for &bucket in &buckets {
            counts[usize::from(bucket)] += 1;
        }
        (buckets, counts)
    });
    let (row_buckets, counts): (Vec<Vec<u16>>, Vec<Vec<usize>>) = partitions.into_iter().unzip();

    // The threads share the page faults.
    let mut items = with_capacity(row_count);
    repeat_n(SortedRow::default(), row_count).collect_into_vec(&mut items);
    let mut unassigned = &mut items[..];
    let mut bucket_slots = [const { Vec::new() }; PARTITION_COUNT];
    for bucket in 0..1 << BUCKET_BITS {
        for (bucket_slots, counts) in bucket_slots.iter_mut().zip(&counts) {
            bucket_slots
                .push(unassigned.split_off_mut(..counts[bucket]).unwrap_or_default().iter_mut());
        }
    }
    let tasks = bucket_slots.into_iter().zip(row_buckets).enumerate();
    map_items(tasks, cost, |(k, (mut bucket_slots, buckets))| {
        let mut block = Vec::with_capacity(BLOCK_SIZE);
        for (rows, buckets) in split_into_blocks(get_partition(k)).zip(buckets.chunks(BLOCK_SIZE)) {
            block.clear();
            append_items(rows, &mut block);
            for (item, &bucket) in block.iter().zip(buckets) {
                if let Some(slot) = bucket_slots[usize::from(bucket)].next() {
                    *slot = *item;
                }
            }
        }
    });

    let sizes =
        (0..1 << BUCKET_BITS).map(|bucket| counts.iter().map(|counts| counts[bucket]).sum());
    let mut remainder = &mut items[..];
    let mut buckets: Vec<_> =
        sizes.filter_map(|size: usize| remainder.split_off_mut(..size)).collect();
    map_items(buckets.chunks_mut(16), cost, |buckets| {
        let mut scratch = Vec::new();
        for items in buckets {
            sort_bucket(items, &mut scratch);
        }
    });
    items
}

/// Stable sort: radix partition until every bucket is short or constant, then insertion sort.
fn sort_bucket(items: &mut [SortedRow], scratch: &mut Vec<SortedRow>) {
    partition_into_buckets(items, scratch);
    for next in 1..items.len() {
        let item = items[next];
        let mut index = next;
        while index > 0 && items[index - 1].value > item.value {
            items[index] = items[index - 1];
            index -= 1;
        }
        items[index] = item;
    }
}

fn partition_into_buckets(items: &mut [SortedRow], scratch: &mut Vec<SortedRow>) {
    let (low, high) = compute_key_range(items.iter().map(|item| item.value));
    if items.len() <= INSERTION_SORT_THRESHOLD || low == high {
        return;
    }
    let bits = (items.len().ilog2() + 2).min(14);
    let find_bucket = create_bucket_mapper((low, high), bits);
    let mut ends = vec![0u32; 1 << bits];
    items.iter().for_each(|item| ends[find_bucket(item.value)] += 1);
    let max_bucket_size = ends.iter().copied().max().unwrap_or(0) as usize;
    compute_exclusive_prefix_sums(&mut ends);
    scratch.clear();
    scratch.extend_from_slice(items);
    for item in scratch.iter() {
        let next = &mut ends[find_bucket(item.value)];
        items[*next as usize] = *item;
        *next += 1;
    }
    let mut start = 0;
    for end in ends
        .into_iter()
        .map(|end| end as usize)
        .take_while(|_| max_bucket_size > INSERTION_SORT_THRESHOLD)
    {
        if end - start > INSERTION_SORT_THRESHOLD {
            partition_into_buckets(&mut items[start..end], scratch);
        }
        start = end;
    }
}

/// Replaces each count by the sum of those before it.
fn compute_exclusive_prefix_sums(counts: &mut [u32]) {
    let mut total = 0;
    for count in counts {
        total += std::mem::replace(count, total);
    }
}

/// Stable counting sort of `items` by group. Also returns `group_count + 1` offsets: the start of
/// each group, and the end of the last.
pub fn sort_by_group<T: Copy + Default + Sync>(
    items: &[T],
    group_count: usize,
    get_group: impl Fn(T) -> usize + Sync,
) -> (Vec<T>, Vec<u32>) {
    let item_groups = map_rows(items.len(), 4, |index| get_group(items[index]) as u32);
    let mut starts = vec![0u32; group_count + 1];
    item_groups.iter().for_each(|&group| starts[group as usize] += 1);
    compute_exclusive_prefix_sums(&mut starts);
    let mut next_indices = starts.clone();
    let mut sorted = with_capacity(items.len());
    sorted.resize(items.len(), T::default());
    for (&item, group) in items.iter().zip(item_groups) {
        sorted[next_indices[group as usize] as usize] = item;
        next_indices[group as usize] += 1;
    }
    (sorted, starts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_standard_stable_sort() {
        let transforms: [fn(f64) -> f64; 7] = [
            |u| u,
            |u| u * f64::MAX,
            |u| if u.abs() > 0.999_999 { u * f64::INFINITY } else { 0.0 },
            |u| (u * 50.0).round(),
            |u| (200.0 * u).exp(),
            |u| 1.0 + (u * 9.0).round() * f64::EPSILON * u.signum().max(0.0) - u.signum().min(0.0),
            |_| 0.0,
        ];
        for n in [0, 1, 2, 17, 1000, 70_000] {
            for transform in transforms {
                let values: Vec<f64> =
                    (0..n).map(|i| transform((f64::from(i) * 12.9898).sin())).collect();
                let mut expected: Vec<u32> = (0..n as u32).collect();
                expected
                    .sort_by(|&a, &b| values[a as usize].partial_cmp(&values[b as usize]).unwrap());
                assert_eq!(argsort(&values), expected);
            }
        }
    }
}
