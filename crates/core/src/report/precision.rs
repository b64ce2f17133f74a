//! Chooses one number of decimals for a column of values.

use serde::{Deserialize, Serialize};

use crate::{
    error::{Error, Result},
    message,
    number_format::{Format, count_ratio_decimals, count_significant_decimals, format_p_clause},
    option_hint::OptionName,
};

/// The maximum of [`Precision::digits`] and [`Precision::p_digits`].
pub const MAX_DIGITS: usize = 12;
/// The number of decimals by which a small value can extend its whole column.
const MAX_EXTRA_DECIMALS: usize = 2;

/// The number of decimals in tables for readers and in figures. JSON and CSV are never rounded.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Precision {
    /// The decimals of estimates, errors, limits and statistics. With `None`, each column has as
    /// many as its values need.
    pub digits: Option<usize>,
    /// The decimals of p-values. The default is 3.
    pub p_digits: Option<usize>,
}

impl Precision {
    /// Checks the ranges of both numbers.
    ///
    /// # Errors
    /// If either exceeds [`MAX_DIGITS`], or `p_digits` is 0.
    pub fn validate(self) -> Result<()> {
        let options =
            [(OptionName::Digits, self.digits, 0), (OptionName::PDigits, self.p_digits, 1)];
        for (option, value, minimum) in options {
            if let Some(value) = value.filter(|value| !(minimum..=MAX_DIGITS).contains(value)) {
                return Err(Error::option(message!(
                    "{} must be from {minimum} to {MAX_DIGITS}, got {value}",
                    option
                )));
            }
        }
        Ok(())
    }

    /// The format that gives a column of `format` one number of decimals. `estimates` are the
    /// column's values, without their limits.
    ///
    /// ```
    /// use clinfit_core::report::{Format, Precision};
    ///
    /// let format = Precision::default().resolve_format(Format::Ratio, [2.5, 1.004]);
    /// assert_eq!(format.format_number(2.5), "2.500");
    /// ```
    pub fn resolve_format(
        self,
        format: Format,
        estimates: impl IntoIterator<Item = f64>,
    ) -> Format {
        let estimates = estimates.into_iter().filter(|x| x.is_finite() && *x != 0.0);
        match (format, self.digits.map(|digits| digits.min(MAX_DIGITS))) {
            (Format::P, _) => {
                self.p_digits.map_or(format, |digits| Format::Floored(digits.min(MAX_DIGITS)))
            }
            (Format::Ratio, Some(digits)) => Format::Floored(digits),
            (Format::Decimals(_) | Format::Fixed(_) | Format::Estimate, Some(digits)) => {
                Format::Fixed(digits)
            }
            (Format::Ratio, None) => extend_decimals(
                2,
                estimates.map(|x| count_ratio_decimals(x).max(count_significant_decimals(x, 2))),
            ),
            (Format::Decimals(decimal_count), None) => {
                extend_decimals(decimal_count, estimates.map(|x| count_significant_decimals(x, 2)))
            }
            (Format::Estimate, None) => {
                Format::Uniform(count_estimate_decimals(estimates.collect()))
            }
            (Format::Fixed(_), None)
            | (
                Format::Label
                | Format::Plain
                | Format::Percent
                | Format::Uniform(_)
                | Format::Floored(_),
                _,
            ) => format,
        }
    }

    /// `p = 0.012` or `p < 0.001`, with [`p_digits`](Self::p_digits) decimals.
    pub fn format_p_clause(self, p: f64) -> String {
        let text = self.resolve_format(Format::P, []).format_number(p);
        text.strip_prefix('<').map_or_else(|| format!("p = {text}"), |bound| format!("p < {bound}"))
    }

    /// `text`, which has the default clause of `p`, with that clause at this precision.
    pub(super) fn replace_p_clause(self, text: &str, p: f64) -> String {
        text.replace(&format_p_clause(p), &self.format_p_clause(p))
    }
}

/// The largest of `required_counts` that is within [`MAX_EXTRA_DECIMALS`] of `minimum`.
fn extend_decimals(minimum: usize, required_counts: impl Iterator<Item = usize>) -> Format {
    let counts = required_counts.filter(|&count| count <= minimum + MAX_EXTRA_DECIMALS);
    Format::Uniform(counts.fold(minimum, usize::max))
}

/// The decimals that give the median magnitude of `values` three significant digits, and at least
/// one decimal; or fewer, if those show every value exactly.
fn count_estimate_decimals(mut values: Vec<f64>) -> usize {
    values.sort_by(|left, right| left.abs().total_cmp(&right.abs()));
    let Some(&median) = values.get(values.len() / 2) else { return 0 };
    let max_count = count_significant_decimals(median, 3).clamp(1, MAX_DIGITS);
    let is_exact = |&count: &usize| {
        let mut scaled = values.iter().map(|x| x * 10_f64.powi(count as i32));
        scaled.all(|x| (x - x.round()).abs() <= 1e-12 * x.abs())
    };
    (0..max_count).find(is_exact).unwrap_or(max_count)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format_column(precision: Precision, format: Format, values: &[f64]) -> Vec<String> {
        let format = precision.resolve_format(format, values.iter().copied());
        values.iter().map(|&x| format.format_number(x)).collect()
    }

    #[test]
    fn column_has_one_number_of_decimals_by_default() {
        let format = |format, values| format_column(Precision::default(), format, values);
        assert_eq!(format(Format::Ratio, &[2.3141, 1.004, f64::NAN]), ["2.314", "1.004", "NE"]);
        assert_eq!(format(Format::Estimate, &[68.4353, 102.0]), ["68.4", "102.0"]);
        assert_eq!(format(Format::Estimate, &[8.0, 13.0]), ["8", "13"]);
        assert_eq!(format(Format::Estimate, &[0.12345, 0.5]), ["0.123", "0.500"]);
        assert_eq!(format(Format::Decimals(3), &[1.0, 0.0042]), ["1.0000", "0.0042"]);
    }

    #[test]
    fn negligible_value_does_not_extend_its_column() {
        let actual = format_column(Precision::default(), Format::Ratio, &[2.0, 1e-8]);
        assert_eq!(actual, ["2.00", "1.00e-8"]);
    }

    #[test]
    fn requested_digits_are_exact_and_never_show_a_ratio_or_p_value_as_zero() {
        let precision = Precision { digits: Some(1), p_digits: Some(4) };
        assert_eq!(format_column(precision, Format::Ratio, &[1.004, 0.02]), ["1.0", "<0.1"]);
        assert_eq!(format_column(precision, Format::P, &[1e-4, 9e-5]), ["0.0001", "<0.0001"]);
        assert_eq!(format_column(precision, Format::Plain, &[365.25]), ["365.25"]);
        assert_eq!(precision.format_p_clause(9e-5), "p < 0.0001");
    }

    #[test]
    fn rejects_digits_out_of_range() {
        assert!(Precision { digits: Some(0), p_digits: Some(MAX_DIGITS) }.validate().is_ok());
        assert!(Precision { digits: Some(MAX_DIGITS + 1), p_digits: None }.validate().is_err());
        assert!(Precision { digits: None, p_digits: Some(0) }.validate().is_err());
    }
}
