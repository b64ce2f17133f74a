//! Detects conventional missing-value codes, such as 999, that lie far outside their column.

use std::ops::Range;

use clinfit_core::{Error, OptionName, Result, message};

use crate::{
    column::Column,
    date::{format_date, parse_iso_date},
    frame::Frame,
    value_format::{format_number, parse_value},
    value_runs::{ValueRuns, sum_counts},
};

/// With fewer ordinary values than this, their range is unreliable, so a code needs a larger gap.
const MIN_RELIABLE_COUNT: usize = 20;
/// Dates that databases and spreadsheets store for "unknown" or for a serial number of 0.
const PLACEHOLDER_DATES: [&str; 7] = [
    "1899-12-30",
    "1899-12-31",
    "1900-01-01",
    "1901-01-01",
    "1904-01-01",
    "1960-01-01",
    "1970-01-01",
];
/// 1801-01-01 and 2099-01-01, in days since 1970. Any date outside them is a placeholder.
const PLAUSIBLE_DAYS: Range<f64> = -61_726.0..47_117.0;
/// 1905-01-01. A placeholder before it is implausible even as a date of birth.
const EARLIEST_BIRTH_DAY: f64 = -23_741.0;

/// Whether `value` is a conventional code: -1, 7 to 9, or a pattern such as 99, -88, 997 or 999.9.
pub(crate) fn is_numeric_code(value: f64) -> bool {
    if matches!(value, -1.0 | 7.0 | 8.0 | 9.0 | -9.0 | -8.0 | -7.0 | 99_991_231.0) {
        return true;
    }
    let magnitude = value.abs();
    if !(77.0..1e15).contains(&magnitude) || (magnitude * 1e3).round() != magnitude * 1e3 {
        return false;
    }
    let digits = format_number(magnitude).replace('.', "");
    let is_repeated = |digits: &str, digit: char| digits.chars().all(|c| c == digit);
    let (leading, last) = digits.split_at(digits.len() - 1);
    is_repeated(&digits, '9')
        || (magnitude.fract() == 0.0
            && (is_repeated(&digits, '8')
                || is_repeated(&digits, '7')
                || is_repeated(&digits, '6')
                || (is_repeated(leading, '9') && matches!(last, "7" | "8"))))
}

fn is_placeholder_date(days: f64, placeholder_days: &[f64]) -> bool {
    !PLAUSIBLE_DAYS.contains(&days) || placeholder_days.contains(&days)
}

/// The values of a column that are not codes.
struct OrdinaryValues {
    min: f64,
    max: f64,
    count: usize,
    /// Whether the distinct values are consecutive integers, as category numbers are.
    are_consecutive: bool,
}

impl OrdinaryValues {
    /// Whether the gap between `code` and `min..=max` is too large for a valid value.
    fn is_outlier(&self, code: f64, is_frequent: bool, is_date: bool) -> bool {
        let range = self.max - self.min;
        let gap = (code - self.max).max(self.min - code);
        let is_reliable = self.count >= MIN_RELIABLE_COUNT;
        if gap <= 0.0 {
            return false;
        }
        if is_date && code < EARLIEST_BIRTH_DAY {
            return gap > 5.0 * 365.25;
        }
        if !is_date {
            match code {
                // 9 is a code only in a column of small category numbers, such as 0 and 1.
                9.0 => {
                    return self.are_consecutive
                        && self.min >= 0.0
                        && self.max <= 3.0
                        && range > 0.0;
                }
                7.0 | 8.0 => {
                    return is_reliable && self.are_consecutive && self.max <= 2.0 && range == 1.0;
                }
                // -1 is a common level in a column that also has 0 or 1.
                -1.0 => return is_reliable && self.min >= 2.0,
                ..0.0 if is_reliable && self.min >= 0.0 => return true,
                _ => {}
            }
        }
        // A real extreme value is rarely repeated.
        let min_gap_ratio = match (is_reliable, is_frequent) {
            (false, _) if self.count < 3 => return false,
            (false, _) => 3.0,
            (true, false) => 1.0,
            (true, true) => 0.5,
        };
        gap > min_gap_ratio * range
    }
}

/// The codes that a column of numbers or of dates can have.
pub(crate) struct CodeDetector {
    /// The placeholder dates, in a column of dates.
    placeholder_days: Option<Vec<f64>>,
}

impl CodeDetector {
    pub(crate) fn new(is_date: bool) -> Self {
        let parse_dates =
            || PLACEHOLDER_DATES.iter().filter_map(|date| parse_iso_date(date)).collect();
        Self { placeholder_days: is_date.then(parse_dates) }
    }

    pub(crate) fn is_code(&self, value: f64) -> bool {
        match &self.placeholder_days {
            Some(placeholder_days) => is_placeholder_date(value, placeholder_days),
            None => is_numeric_code(value),
        }
    }

    /// Removes from `sample` the values that [`find_outlying_codes`](Self::find_outlying_codes)
    /// only counts. Consecutive values matter only if there are at most four.
    pub(crate) fn truncate_sample(&self, sample: &mut ValueRuns) {
        sample.truncate(2, |value| self.is_code(value));
    }

    /// The codes in `sample` that lie far outside its other values.
    pub(crate) fn find_outlying_codes(&self, sample: &ValueRuns) -> Vec<f64> {
        let runs = &sample.runs[..];
        let Some(start) = runs.iter().position(|run| !self.is_code(run.value)) else {
            return Vec::new();
        };
        let end = runs.iter().rposition(|run| !self.is_code(run.value)).unwrap_or(start) + 1;
        let lowest = runs[start];
        let highest = runs[end - 1];
        let count = (sum_counts(&runs[start..end]) + sample.omitted_count) as usize;
        let second_highest = match runs[start..end] {
            [.., previous, _] if highest.count == 1.0 => previous.value,
            _ => highest.value,
        };
        // Exclude an isolated maximum, such as an age of 560, which would inflate the range.
        let has_isolated_max = count > MIN_RELIABLE_COUNT
            && second_highest > lowest.value
            && highest.value - second_highest > 3.0 * (second_highest - lowest.value);
        let mut ordinary = OrdinaryValues {
            min: lowest.value,
            max: if has_isolated_max { second_highest } else { highest.value },
            count,
            are_consecutive: sample.omitted_count == 0.0
                && lowest.value.fract() == 0.0
                && runs[start..end].windows(2).all(|pair| pair[1].value == pair[0].value + 1.0),
        };
        let extreme_count = lowest.count.min(highest.count);
        let total_count = sample.count_observations();
        let mut codes = Vec::new();
        for run in runs[end..].iter().chain(runs[..start].iter().rev()) {
            // In stacked copies of a data set, every value is repeated.
            let is_frequent = run.count >= 3.0
                && (run.count > 2.0 * extreme_count || 100.0 * run.count >= total_count);
            if ordinary.is_outlier(run.value, is_frequent, self.placeholder_days.is_some()) {
                codes.push(run.value);
            } else {
                ordinary.min = ordinary.min.min(run.value);
                ordinary.max = ordinary.max.max(run.value);
            }
        }
        codes
    }
}

impl Frame {
    /// The missing-value codes in a column that lie far outside its other values, except those
    /// declared with [`with_kept_values`](Self::with_kept_values).
    pub(crate) fn find_missing_codes(&self, name: &str) -> Vec<f64> {
        let (values, detector) = match self.column(name) {
            Ok(Column::Numbers(values)) => (values, CodeDetector::new(false)),
            Ok(Column::Dates(values)) => (values, CodeDetector::new(true)),
            _ => return Vec::new(),
        };
        // Only an extreme can be an outlier, so most columns need no scan.
        let has_extreme_code = |(min, max)| detector.is_code(min) || detector.is_code(max);
        let mut codes = match self.get_agreed_codes() {
            Some(codes_by_column) => codes_by_column.get(name).cloned().unwrap_or_default(),
            None if self.get_summary(name).range.is_some_and(has_extreme_code) => {
                detector.find_outlying_codes(&ValueRuns::new(values, None))
            }
            None => Vec::new(),
        };
        codes.retain(|&code| !self.is_kept_value(name, code));
        codes
    }

    pub(crate) fn is_kept_value(&self, name: &str, value: f64) -> bool {
        let is_match =
            |(column, kept): &(String, String)| column == name && parse_value(kept) == Some(value);
        self.kept_values().iter().any(is_match)
    }

    /// Rejects the first row of column `name` for which `is_used` holds and whose value is a
    /// missing-value code, unless `is_declared` accepts that code.
    pub(crate) fn check_missing_codes(
        &self,
        name: &str,
        is_used: impl Fn(usize) -> bool,
        is_declared: impl Fn(f64) -> bool,
    ) -> Result<()> {
        let mut codes = self.find_missing_codes(name);
        codes.retain(|&code| !is_declared(code));
        if codes.is_empty() {
            return Ok(());
        }
        let column = self.column(name)?;
        let values = column.require_values(name)?;
        let is_used_code = |&row: &usize| codes.contains(&values[row]) && is_used(row);
        let Some(row) = (0..values.len()).find(is_used_code) else { return Ok(()) };
        let code = match column {
            Column::Dates(_) => format_date(values[row]),
            _ => format_number(values[row]),
        };
        Err(Error::data(format!(
            "`{code}` is a conventional missing-value code, and lies far outside the other values"
        ))
        .in_column(name)
        .at_row(row)
        .remedy(message!(
            "If it means missing, use {}. If it is real, use {}",
            OptionName::Missing.with_value(format!("{name}={code}")),
            OptionName::KeepValue.with_value(format!("{name}={code}"))
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The codes found among 100 evenly spaced values from `min` to `max`, plus `extra_values`.
    fn find_codes(min: f64, max: f64, extra_values: &[f64]) -> Vec<f64> {
        let ordinary = (0..100).map(|step| (min + (max - min) * f64::from(step) / 99.0).round());
        let values = Vec::from_iter(ordinary.chain(extra_values.iter().copied()));
        Frame::new([("x", Column::numbers(values))]).unwrap().find_missing_codes("x")
    }

    #[test]
    fn finds_codes_far_outside_the_column() {
        assert_eq!(find_codes(18.0, 90.0, &[999.0]), [999.0]);
        assert_eq!(find_codes(18.0, 90.0, &[999.0, 888.0, -1.0]), [888.0, 999.0, -1.0]);
        assert_eq!(find_codes(0.0, 3000.0, &[-99.0]), [-99.0]);
        assert_eq!(find_codes(17.0, 45.0, &[99.9]), [99.9]);
        assert_eq!(find_codes(0.0, 1.0, &[9.0, f64::NAN]), [9.0]);
        assert_eq!(find_codes(18.0, 70.0, &[99.0; 5]), [99.0]);
        assert_eq!(find_codes(18.0, 90.0, &[560.0, 999.0]), [999.0]);
        assert_eq!(find_codes(0.0, 1.0, &[7.0, 8.0]), [7.0, 8.0]);
    }

    #[test]
    fn accepts_plausible_values() {
        assert!(find_codes(1.0, 900.0, &[999.0]).is_empty());
        assert!(find_codes(1.0, 3000.0, &[999.0; 10]).is_empty());
        assert!(find_codes(40.0, 76.0, &[77.0, 88.0, 99.0]).is_empty());
        assert!(find_codes(-80.0, 60.0, &[-99.0]).is_empty());
        assert!(find_codes(0.0, 1.0, &[-1.0; 30]).is_empty());
        assert!(find_codes(0.0, 6.0, &[9.0]).is_empty());
        assert!(find_codes(18.0, 90.0, &[1000.0]).is_empty());
    }

    #[test]
    fn ignores_repetition_from_stacked_copies() {
        let copy = (0..300).map(|row| if row == 0 { 99.0 } else { f64::from(7 + row % 54) });
        let frame = Frame::new([("x", Column::numbers(Vec::from_iter(copy).repeat(10)))]).unwrap();
        assert!(frame.find_missing_codes("x").is_empty());
    }

    #[test]
    fn date_bounds_match_their_comments() {
        assert_eq!(format_date(PLAUSIBLE_DAYS.start), "1801-01-01");
        assert_eq!(format_date(PLAUSIBLE_DAYS.end), "2099-01-01");
        assert_eq!(format_date(EARLIEST_BIRTH_DAY), "1905-01-01");
    }
}
