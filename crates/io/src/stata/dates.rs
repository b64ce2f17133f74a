//! Converts the numbers that Stata displays as dates to days since 1970-01-01.

use clinfit_formula::to_epoch_days;
use jiff::civil::date;

/// The milliseconds from Stata's epoch, 1960-01-01, to the Unix epoch.
const MILLISECONDS_TO_1970: f64 = DAYS_TO_1970 * MILLISECONDS_PER_DAY;
const DAYS_TO_1970: f64 = 3_653.0;
const MILLISECONDS_PER_DAY: f64 = 86_400_000.0;

/// The years whose January, and those whose July, began after a leap second.
const JANUARY_LEAP_YEARS: [i16; 16] = [
    1973, 1974, 1975, 1976, 1977, 1978, 1979, 1980, 1988, 1990, 1991, 1996, 1999, 2006, 2009, 2017,
];
const JULY_LEAP_YEARS: [i16; 11] =
    [1972, 1981, 1982, 1983, 1985, 1992, 1993, 1994, 1997, 2012, 2015];

/// The conversion for the display `format`, if it is that of a date or a date-time. Weeks, months,
/// quarters, half-years and years stay numbers, so that their differences keep Stata's units.
pub(super) fn select_conversion(format: &str) -> Option<fn(f64) -> f64> {
    let name = format.strip_prefix('%')?.trim_start_matches('-');
    match name.as_bytes() {
        [b'd', ..] | [b't', b'd', ..] => Some(|days| days - DAYS_TO_1970),
        [b't', b'c', ..] => Some(convert_milliseconds),
        [b't', b'C', ..] => {
            Some(|milliseconds| convert_milliseconds(remove_leap_seconds(milliseconds)))
        }
        _ => None,
    }
}

fn convert_milliseconds(milliseconds: f64) -> f64 {
    (milliseconds - MILLISECONDS_TO_1970) / 1e3 / 86_400.0
}

/// Converts `%tC` milliseconds, which count leap seconds, to those of `%tc`.
fn remove_leap_seconds(milliseconds: f64) -> f64 {
    static LEAP_TIMES: std::sync::LazyLock<Vec<f64>> = std::sync::LazyLock::new(|| {
        let januaries = JANUARY_LEAP_YEARS.into_iter().map(|year| date(year, 1, 1));
        let days = januaries.chain(JULY_LEAP_YEARS.map(|year| date(year, 7, 1)));
        let mut times =
            Vec::from_iter(days.map(|day| {
                to_epoch_days(day.into()) * MILLISECONDS_PER_DAY + MILLISECONDS_TO_1970
            }));
        times.sort_by(f64::total_cmp);
        times
    });
    let subtract_second =
        |time: f64, &leap_time: &f64| if time >= leap_time { time - 1e3 } else { time };
    LEAP_TIMES.iter().fold(milliseconds, subtract_second)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removes_leap_seconds() {
        // 2020-01-01 is 21,915 days after 1960-01-01, and followed 27 leap seconds.
        let milliseconds = 21_915.0 * MILLISECONDS_PER_DAY;
        assert_eq!(remove_leap_seconds(milliseconds + 27e3), milliseconds);
        assert_eq!(remove_leap_seconds(1e3), 1e3);
    }
}
