//! Exact order statistics by radix selection: each pass counts the values in the bins of a range,
//! and the bin that holds the rank is the next range.

use serde::{Deserialize, Serialize};

use super::totals::Totals;
use crate::error::{Error, Result};

const BIN_COUNT: usize = 2048;
/// Six passes resolve the 64 bits of a key, and one more confirms a single value.
const MAX_PASS_COUNT: usize = 8;

/// A value, with the number of observations that have it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct CountedValue {
    /// The value.
    pub value: f64,
    /// The number of observations.
    pub count: f64,
}

/// The integer that has the same order as the finite `value`. Adding 0.0 maps -0.0 to 0.0.
fn encode_key(value: f64) -> u64 {
    encode_signed_key(value + 0.0)
}

fn encode_signed_key(value: f64) -> u64 {
    if value.is_sign_negative() { !value.to_bits() } else { value.to_bits() | 1 << 63 }
}

fn decode_key(key: u64) -> f64 {
    f64::from_bits(if key >> 63 == 1 { key & !(1 << 63) } else { !key })
}

/// The base-2 logarithm of the width of a bin, in the inclusive range of keys `[low, high]`.
fn compute_bin_shift([low, high]: [u64; 2]) -> u32 {
    (u64::BITS - (high - low).leading_zeros()).saturating_sub(BIN_COUNT.ilog2())
}

/// For each range of `bounds`, the histogram of `values` and their extremes. `bounds` holds the
/// inclusive ends of disjoint ranges, ascending. Each value is repeated by its frequency.
pub fn count_in_bins(values: &[f64], frequencies: Option<&[f64]>, bounds: &[f64]) -> Totals {
    let ranges =
        Vec::from_iter(bounds.as_chunks::<2>().0.iter().map(|ends| ends.map(encode_signed_key)));
    let mut sums = vec![0.0; BIN_COUNT * ranges.len()];
    let mut maxima = vec![f64::NEG_INFINITY; 2 * ranges.len()];
    for (row, &value) in values.iter().enumerate() {
        let key = encode_key(value);
        let index = ranges.partition_point(|&[_, high]| high < key);
        let Some(&range) = ranges.get(index).filter(|&&[low, _]| low <= key) else { continue };
        let bin = ((key - range[0]) >> compute_bin_shift(range)) as usize;
        sums[BIN_COUNT * index + bin] += frequencies.map_or(1.0, |counts| counts[row]);
        maxima[2 * index] = maxima[2 * index].max(-value);
        maxima[2 * index + 1] = maxima[2 * index + 1].max(value);
    }
    Totals { sums, maxima, ..Totals::default() }
}

/// The search for one order statistic.
struct Search {
    range: [u64; 2],
    /// The rank among the values in `range`.
    rank: f64,
    result: Option<CountedValue>,
}

impl Search {
    fn narrow_range(&mut self, counts: &[f64], [min, max]: [f64; 2]) {
        let count: f64 = counts.iter().sum();
        if min == max {
            self.result = Some(CountedValue { value: max + 0.0, count });
            return;
        }
        self.rank = self.rank.min(count - 1.0).max(0.0);
        let mut bin = 0;
        while bin + 1 < BIN_COUNT && counts[bin] <= self.rank {
            self.rank -= counts[bin];
            bin += 1;
        }
        let shift = compute_bin_shift(self.range);
        let low = self.range[0].saturating_add((bin as u64) << shift);
        let high = low.saturating_add((1 << shift) - 1).min(encode_key(max));
        self.range = [low.max(encode_key(min)).min(high), high];
    }
}

/// The value at each zero-based rank of `ranks`, which are clamped to the sample. `count_values`
/// returns [`count_in_bins`] for its bounds, merged over the partitions.
///
/// # Errors
/// As `count_values`, or if the values are not the same in every pass.
pub fn find_order_statistics(
    ranks: &[f64],
    count_values: impl Fn(&[f64]) -> Result<Totals>,
) -> Result<Vec<CountedValue>> {
    let range = [f64::MIN, f64::MAX].map(encode_key);
    let mut searches =
        Vec::from_iter(ranks.iter().map(|&rank| Search { range, rank, result: None }));
    for _ in 0..MAX_PASS_COUNT {
        let mut open_searches =
            Vec::from_iter(searches.iter_mut().filter(|search| search.result.is_none()));
        if open_searches.is_empty() {
            break;
        }
        let mut ranges = Vec::from_iter(open_searches.iter().map(|search| search.range));
        ranges.sort_unstable();
        ranges.dedup();
        let totals = count_values(&Vec::from_iter(ranges.concat().into_iter().map(decode_key)))?;
        for search in &mut open_searches {
            let index = ranges.partition_point(|range| *range < search.range);
            let extremes = [-totals.maxima[2 * index], totals.maxima[2 * index + 1]];
            search.narrow_range(&totals.sums[BIN_COUNT * index..][..BIN_COUNT], extremes);
        }
    }
    let results = searches.iter().map(|search| search.result).collect::<Option<_>>();
    results.ok_or_else(|| Error::data("the values changed between passes over the partitions"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_every_rank_with_its_count() {
        let values = [1.0, -0.0, 1.0_f64.next_up(), -1e300, 0.0, 5e-324, 1.0, f64::MAX, -5e-324];
        let mut expected = values.to_vec();
        expected.sort_by(f64::total_cmp);
        let ranks = Vec::from_iter((0..values.len()).map(|rank| rank as f64));
        let actual = find_order_statistics(&ranks, |bounds| {
            let mut totals = count_in_bins(&values[..4], None, bounds);
            totals.merge(count_in_bins(&values[4..], None, bounds));
            Ok(totals)
        });
        for (actual, value) in actual.unwrap().into_iter().zip(expected) {
            let count = values.iter().filter(|&&other| other == value).count() as f64;
            assert_eq!(actual, CountedValue { value, count });
        }
    }
}
