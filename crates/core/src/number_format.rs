//! Rounds numbers to text for messages and tables.

/// How a column is rounded and aligned.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// Text, aligned left.
    Label,
    /// Up to six significant digits, without trailing zeros. Text is aligned right.
    Plain,
    /// This many decimals, or more where that would leave under two significant digits.
    Decimals(usize),
    /// Exactly this many decimals, for values on a known scale such as probabilities.
    Fixed(usize),
    /// A ratio: two decimals, or more when it is near 0 or 1.
    Ratio,
    /// A p-value: three decimals, or `<0.001`.
    P,
    /// A proportion as a percentage with one decimal.
    Percent,
    /// An estimate in the units of the data, such as a median time. In a table, all such columns
    /// have the decimals that show about three significant digits. Alone, it is as `Plain`.
    Estimate,
    /// This many decimals, except for a value so small that it would show no digit.
    Uniform(usize),
    /// Exactly this many decimals of a positive value. A smaller one is shown as, say, `<0.01`.
    Floored(usize),
}

impl Format {
    /// `x` as rounded text, or `NE` (not estimable) if it is NaN.
    pub fn format_number(self, x: f64) -> String {
        if x.is_nan() {
            return "NE".to_owned();
        }
        match self {
            _ if x.is_infinite() => if x > 0.0 { "Inf" } else { "-Inf" }.to_owned(),
            Self::Label | Self::Plain | Self::Estimate => format_number(x),
            Self::Uniform(decimal_count) | Self::Floored(decimal_count) if x.abs() >= 1e9 => {
                format_decimals(x, decimal_count)
            }
            Self::Uniform(decimal_count) if x.abs() < 0.5 * compute_resolution(decimal_count) => {
                format_decimals(x, decimal_count)
            }
            Self::Floored(decimal_count) if x < compute_resolution(decimal_count) => {
                format!("<{:.decimal_count$}", compute_resolution(decimal_count))
            }
            Self::Decimals(decimal_count) => format_decimals(x, decimal_count),
            Self::Fixed(decimal_count)
            | Self::Uniform(decimal_count)
            | Self::Floored(decimal_count) => format_fixed(x, decimal_count),
            Self::Ratio => format_decimals(x, count_ratio_decimals(x)),
            Self::P if x < 0.001 => "<0.001".to_owned(),
            Self::P => format!("{x:.3}"),
            Self::Percent => format!("{}%", format_fixed(100.0 * x, 1)),
        }
    }

    /// The format for the limits of `estimate`: a ratio's have at least its own decimals.
    #[must_use]
    pub fn for_limits_of(self, estimate: f64) -> Self {
        match self {
            Self::Ratio if count_ratio_decimals(estimate) > 2 => {
                Self::Decimals(count_ratio_decimals(estimate))
            }
            other => other,
        }
    }
}

/// The smallest positive value with `decimal_count` decimals.
fn compute_resolution(decimal_count: usize) -> f64 {
    1.0 / 10_f64.powi(decimal_count as i32)
}

/// The number of decimals that shows `digit_count` significant digits of a non-zero `x`.
pub(crate) fn count_significant_decimals(x: f64, digit_count: usize) -> usize {
    (digit_count as f64 - 1.0 - x.abs().log10().floor()).max(0.0) as usize
}

/// The number of decimals that distinguishes `ratio` from 1.
pub(crate) fn count_ratio_decimals(ratio: f64) -> usize {
    match (ratio - 1.0).abs() {
        0.0 => 2,
        distance if distance < 0.001 => 4,
        distance if distance < 0.01 => 3,
        _ => 2,
    }
}

/// `x` with exactly `decimal_count` decimals, and no sign if they round it to 0.
fn format_fixed(x: f64, decimal_count: usize) -> String {
    let mut text = format!("{x:.decimal_count$}");
    if text.bytes().all(|byte| b"-0.".contains(&byte)) {
        text.retain(|character| character != '-');
    }
    text
}

/// `x` with `decimal_count` decimals, or as many more as two significant digits need.
fn format_decimals(x: f64, decimal_count: usize) -> String {
    if x == 0.0 {
        return format!("{:.decimal_count$}", 0.0);
    }
    if !(1e-6..1e9).contains(&x.abs()) {
        return format!("{x:.2e}");
    }
    let decimal_count = decimal_count.max(count_significant_decimals(x, 2));
    format!("{x:.decimal_count$}")
}

/// `x` to six significant digits without trailing zeros. An integer keeps all of its digits.
pub fn format_number(x: f64) -> String {
    if x == 0.0 {
        return "0".to_owned();
    }
    if !x.is_finite() || (x.fract() == 0.0 && x.abs() < 1e15) {
        return x.to_string();
    }
    let rounded: f64 = format!("{x:.5e}").parse().unwrap_or(x);
    if (1e-5..1e15).contains(&x.abs()) { rounded.to_string() } else { format!("{rounded:e}") }
}

/// `low to high`, with the same format for both limits.
pub fn format_interval(low: f64, high: f64, format: Format) -> String {
    let format = match format {
        Format::Ratio => {
            Format::Decimals(count_ratio_decimals(low).min(count_ratio_decimals(high)))
        }
        other => other,
    };
    format!("{} to {}", format.format_number(low), format.format_number(high))
}

/// `p = 0.012` or `p < 0.001`.
pub fn format_p_clause(p: f64) -> String {
    if p < 0.001 { "p < 0.001".to_owned() } else { format!("p = {}", Format::P.format_number(p)) }
}

/// A confidence level as a percentage: `95%`.
pub fn format_percent(level: f64) -> String {
    format!("{}%", format_number(100.0 * level))
}

/// A count with its noun: `1 row`, `2 rows`.
pub fn format_count(count: f64, singular: &str, plural: &str) -> String {
    format!("{} {}", format_number(count), if count == 1.0 { singular } else { plural })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_to_six_significant_digits_and_keeps_integers() {
        let actual = [-0.0, 2.5, 1.0 / 3.0, 123_456_789.0, 1.5e-7].map(format_number);
        assert_eq!(actual, ["0", "2.5", "0.333333", "123456789", "1.5e-7"]);
    }

    #[test]
    fn ratio_near_zero_or_one_gets_more_decimals() {
        let actual =
            [1.0, 2.314, 1.004, 1.0004, 0.0123].map(|ratio| Format::Ratio.format_number(ratio));
        assert_eq!(actual, ["1.00", "2.31", "1.004", "1.0004", "0.012"]);
        assert_eq!(Format::Ratio.for_limits_of(1.004), Format::Decimals(3));
        assert_eq!(format_interval(1.004, 2.5, Format::Ratio), "1.00 to 2.50");
    }

    #[test]
    fn rounded_zero_has_no_sign() {
        let actual = [-0.004, -0.0, -0.006].map(|x| Format::Fixed(2).format_number(x));
        assert_eq!(actual, ["0.00", "0.00", "-0.01"]);
        assert_eq!(Format::Percent.format_number(-1e-4), "0.0%");
    }

    #[test]
    fn formats_non_finite_values_in_every_format() {
        for format in [Format::Plain, Format::Fixed(2), Format::Ratio, Format::P, Format::Percent] {
            let actual =
                [f64::NAN, f64::INFINITY, f64::NEG_INFINITY].map(|x| format.format_number(x));
            assert_eq!(actual, ["NE", "Inf", "-Inf"]);
        }
    }

    #[test]
    fn formats_p_values_percentages_and_counts() {
        assert_eq!([0.000_9, 0.001].map(format_p_clause), ["p < 0.001", "p = 0.001"]);
        assert_eq!(format_percent(0.975), "97.5%");
        assert_eq!([1.0, 2.0].map(|count| format_count(count, "row", "rows")), ["1 row", "2 rows"]);
    }
}
