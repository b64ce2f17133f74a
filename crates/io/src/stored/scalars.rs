//! Converts stored scalars to the `f64` that parsing their text would give.

use std::fmt::Display;

/// 2^53. Above it, distinct integers can convert to the same `f64`.
const MAX_EXACT_INTEGER: u64 = 1 << 53;
const SECONDS_PER_DAY: f64 = 86_400.0;

/// The powers of ten that `f64` represents exactly.
const POWERS_OF_TEN: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
];

/// The unit of a timestamp, a duration or a time of day, as its count in one second.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct TimeUnit(i64);

impl TimeUnit {
    pub(crate) const SECOND: Self = Self(1);
    pub(crate) const MILLISECOND: Self = Self(1_000);
    pub(crate) const MICROSECOND: Self = Self(1_000_000);
    pub(crate) const NANOSECOND: Self = Self(1_000_000_000);

    /// Whole seconds are converted separately, so the result does not depend on the unit.
    pub(crate) fn to_seconds(self, count: i64) -> f64 {
        (count / self.0) as f64 + (count % self.0) as f64 / self.0 as f64
    }

    pub(crate) fn to_days(self, count: i64) -> f64 {
        self.to_seconds(count) / SECONDS_PER_DAY
    }
}

/// The shortest decimal that rounds to `value`, or `value` itself if it is a whole number. A plain
/// cast would turn 0.7 into 0.699999988, which fails `dose >= 0.7` and misses a code such as 999.9.
pub(crate) fn widen_float(value: f32) -> f64 {
    /// Adding and subtracting it rounds a number below 2^51 to an integer, without a call to libm.
    const ROUNDING_OFFSET: f64 = (3_u64 << 51) as f64;
    let exact = f64::from(value);
    if value.is_nan() || value.abs() >= (1 << 23) as f32 || (value as i32) as f32 == value {
        return exact;
    }
    // 1233 / 4096 approximates log10(2), so this is the decimal exponent or one less.
    let exponent = (((value.abs().to_bits() >> 23) as i32 - 127) * 1233) >> 12;
    // Two decimals of at most 6 significant digits never round to the same `f32`.
    let scales = POWERS_OF_TEN.iter().skip((4 - exponent).max(0) as usize);
    let mut candidates =
        scales.map(|scale| (exact * scale + ROUNDING_OFFSET - ROUNDING_OFFSET) / scale);
    candidates
        .find(|&candidate| candidate as f32 == value)
        .unwrap_or_else(|| value.to_string().parse().unwrap_or(exact))
}

/// Whether any of `values` may have been rounded from a different integer.
pub(crate) fn has_long_number(values: &[f64]) -> bool {
    values.iter().fold(false, |result, value| result | (value.abs() >= MAX_EXACT_INTEGER as f64))
}

/// `unscaled / 10^scale`, correctly rounded.
pub(crate) fn convert_decimal(unscaled: i128, scale: i32) -> f64 {
    match usize::try_from(scale).ok().and_then(|scale| POWERS_OF_TEN.get(scale)) {
        Some(divisor) if unscaled.unsigned_abs() <= MAX_EXACT_INTEGER.into() => {
            unscaled as i64 as f64 / divisor
        }
        _ => format!("{unscaled}e{}", -i64::from(scale)).parse().unwrap_or(f64::NAN),
    }
}

/// `unscaled / 10^scale` in positional notation, without trailing zeros in the fraction.
pub(crate) fn format_decimal(unscaled: impl Display, scale: i32) -> String {
    let text = unscaled.to_string();
    let (sign, digits) = text.strip_prefix('-').map_or(("", &*text), |digits| ("-", digits));
    let zero_count = scale.unsigned_abs() as usize;
    if scale <= 0 {
        return text + &"0".repeat(zero_count);
    }
    let padded = format!("{digits:0>width$}", width = zero_count + 1);
    let (whole, fraction) = padded.split_at(padded.len() - zero_count);
    format!("{sign}{whole}.{fraction}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// The hyphenated hexadecimal form of a UUID.
pub(crate) fn format_uuid(bytes: &[u8]) -> String {
    let format_byte = |(index, byte): (usize, &u8)| {
        format!("{}{byte:02x}", if matches!(index, 4 | 6 | 8 | 10) { "-" } else { "" })
    };
    bytes.iter().enumerate().map(format_byte).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn widens_floats_to_their_printed_value() {
        let values = (0..0x4b00_0000).step_by(9973).map(f32::from_bits);
        for value in values.chain([0.7, 999.9, -0.1, 1e-30]) {
            let actual = widen_float(value);
            assert_eq!(actual as f32, value);
            // Two shortest decimals can be equally near, so only the lengths are compared.
            assert_eq!(actual.to_string().len(), value.to_string().len(), "{value}");
        }
        assert_eq!(widen_float(0.7), 0.7);
        assert_eq!(widen_float(123_456_792.0), 123_456_792.0);
    }

    #[test]
    fn formats_decimals() {
        assert_eq!(format_decimal(-5, 3), "-0.005");
        assert_eq!(format_decimal(120_000, 3), "120");
        assert_eq!(format_decimal(0, 2), "0");
        assert_eq!(format_decimal(12, -2), "1200");
    }
}
