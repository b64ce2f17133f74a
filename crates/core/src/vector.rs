//! Element-wise arithmetic that the compiler can vectorise, and the choice of instruction set.
//!
//! The functions here have no branches or calls, and are always inlined, so a plain loop over them
//! inside [`vectorised!`](crate::vectorised) becomes AVX2 or AVX-512 code where the processor has
//! it.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

/// Runs `operation` compiled for the widest instruction set that the processor supports. Use
/// [`vectorised!`](crate::vectorised).
#[inline(always)]
#[doc(hidden)]
pub fn dispatch<T>(operation: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(operation)
}

/// Compiles an expression once for each instruction set, and selects one at run time. Only code
/// that is inlined into the expression is vectorised.
#[macro_export]
macro_rules! vectorised {
    ($operation:expr) => {
        $crate::kernel::dispatch(
            #[inline(always)]
            || $operation,
        )
    };
}

const LANES: usize = 16;
/// `ln 2` in two parts, the first short enough that its multiples are exact.
const LN2_HIGH: f64 = 0.693_147_180_369_123_8;
const LN2_LOW: f64 = 1.908_214_929_270_587_7e-10;
/// Adding `1.5 · 2^52` rounds to an integer, which is left in the low mantissa bits.
const ROUNDING_SHIFT: f64 = 6_755_399_441_055_744.0;

/// `a * b + c`, with one rounding if `FUSED`. That is a slow library call unless the instruction set
/// is known to have it.
#[inline(always)]
fn multiply_add<const FUSED: bool>(a: f64, b: f64, c: f64) -> f64 {
    if FUSED { a.mul_add(b, c) } else { a * b + c }
}

/// The cubic in `x` with `coefficients`, from the constant, by Estrin's scheme.
#[inline(always)]
fn evaluate_cubic<const FUSED: bool>(x: f64, [c0, c1, c2, c3]: [f64; 4]) -> f64 {
    multiply_add::<FUSED>(x * x, multiply_add::<FUSED>(x, c3, c2), multiply_add::<FUSED>(x, c1, c0))
}

/// Splits `e^x` into `2^k e^r` with `|r| <= ln 2 / 2`, returning `2^k` and `r`.
#[inline(always)]
fn reduce_exponent<const FUSED: bool>(x: f64) -> (f64, f64) {
    // The clamp makes 2^k exactly 0 or infinite at the ends of the exponent's range.
    let x = x.clamp(-709.0, 709.9);
    let shifted = multiply_add::<FUSED>(x, LOG2_E, ROUNDING_SHIFT);
    let k = shifted - ROUNDING_SHIFT;
    let power = f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52);
    (power, multiply_add::<FUSED>(k, -LN2_LOW, multiply_add::<FUSED>(k, -LN2_HIGH, x)))
}

/// `e^r - 1` by Taylor's series to `r^13`, whose remainder is below 1e-17 for `|r| <= ln 2 / 2`.
#[inline(always)]
fn sum_exp_series<const FUSED: bool>(r: f64) -> f64 {
    let r4 = (r * r) * (r * r);
    let low = evaluate_cubic::<FUSED>(r, [1.0 / 2.0, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0]);
    let middle =
        evaluate_cubic::<FUSED>(r, [1.0 / 720.0, 1.0 / 5040.0, 1.0 / 40320.0, 1.0 / 362_880.0]);
    let high = evaluate_cubic::<FUSED>(
        r,
        [1.0 / 3_628_800.0, 1.0 / 39_916_800.0, 1.0 / 479_001_600.0, 1.0 / 6_227_020_800.0],
    );
    let series = multiply_add::<FUSED>(r4, multiply_add::<FUSED>(r4, high, middle), low);
    multiply_add::<FUSED>(r * r, series, r)
}

/// `e^x` to about one unit in the last place; 0 below -708.7 and infinite above 709.4.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let (power, r) = reduce_exponent::<false>(x);
    power * (1.0 + sum_exp_series::<false>(r))
}

/// `e^x - 1`, accurate near 0, for `x` below 709.
#[inline(always)]
pub fn exp_m1(x: f64) -> f64 {
    let (power, r) = reduce_exponent::<false>(x);
    power * sum_exp_series::<false>(r) + (power - 1.0)
}

/// Replaces each of `values` by its [`exp`], up to rounding. It is twice as fast as a loop over that.
pub fn exp_in_place(values: &mut [f64]) {
    pulp::Arch::new().dispatch(ElementaryKernel::Exp(values));
}

/// Replaces each of `values` by its [`ln`], up to rounding.
pub fn ln_in_place(values: &mut [f64]) {
    pulp::Arch::new().dispatch(ElementaryKernel::Ln(values));
}

enum ElementaryKernel<'a> {
    Exp(&'a mut [f64]),
    Ln(&'a mut [f64]),
}

impl ElementaryKernel<'_> {
    #[inline(always)]
    fn transform_values<const FUSED: bool>(self) {
        match self {
            Self::Exp(values) => {
                // Each loop has a short dependency chain, so that its iterations overlap.
                let mut powers = [0.0; 128];
                for values in values.chunks_mut(powers.len()) {
                    for (value, power) in values.iter_mut().zip(&mut powers) {
                        (*power, *value) = reduce_exponent::<FUSED>(*value);
                    }
                    for (value, power) in values.iter_mut().zip(&powers) {
                        *value = power * (1.0 + sum_exp_series::<FUSED>(*value));
                    }
                }
            }
            Self::Ln(values) => {
                for value in values {
                    *value = compute_ln::<FUSED>(*value);
                }
            }
        }
    }
}

impl pulp::WithSimd for ElementaryKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _: S) {
        // AVX2, AVX-512 and Neon, which are dispatched to, all have a fused multiply-add.
        if const { S::F64_LANES > 1 && !cfg!(target_family = "wasm") } {
            self.transform_values::<true>();
        } else {
            self.transform_values::<false>();
        }
    }
}

/// `ln x` to about two units in the last place. Numbers too small to be normal give -∞.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    compute_ln::<false>(x)
}

#[inline(always)]
fn compute_ln<const FUSED: bool>(x: f64) -> f64 {
    // x = 2^k m with m between 1/√2 and √2.
    let biased = x.to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let k = f64::from_bits((biased >> 52) | ROUNDING_SHIFT.to_bits()) - (ROUNDING_SHIFT + 1023.0);
    let m = f64::from_bits((biased & ((1 << 52) - 1)) + FRAC_1_SQRT_2.to_bits());
    // ln m = 2 atanh s, whose series is exact to rounding by s^21.
    let s = (m - 1.0) / (m + 1.0);
    let z = s * s;
    let z4 = (z * z) * (z * z);
    let low = evaluate_cubic::<FUSED>(z, [2.0 / 3.0, 2.0 / 5.0, 2.0 / 7.0, 2.0 / 9.0]);
    let middle = evaluate_cubic::<FUSED>(z, [2.0 / 11.0, 2.0 / 13.0, 2.0 / 15.0, 2.0 / 17.0]);
    let high = multiply_add::<FUSED>(z, 2.0 / 21.0, 2.0 / 19.0);
    let series = multiply_add::<FUSED>(z4, multiply_add::<FUSED>(z4, high, middle), low);
    let remainder = multiply_add::<FUSED>(s * z, series, k * LN2_LOW);
    let log = multiply_add::<FUSED>(k, LN2_HIGH, multiply_add::<FUSED>(2.0, s, remainder));
    let special_value = if x < 0.0 {
        f64::NAN
    } else if x < 1.0 {
        f64::NEG_INFINITY
    } else {
        x
    };
    if (f64::MIN_POSITIVE..f64::INFINITY).contains(&x) { log } else { special_value }
}

/// `ln(1 + x)`, accurate near 0, for finite `x` above -1.
#[inline(always)]
pub fn ln_1p(x: f64) -> f64 {
    correct_ln_1p(x, ln(1.0 + x))
}

/// [`ln_1p`] of `x`, from the logarithm of the rounded sum `1 + x`.
#[inline(always)]
pub fn correct_ln_1p(x: f64, ln_sum: f64) -> f64 {
    let sum = 1.0 + x;
    ln_sum + (x - (sum - 1.0)) * (1.0 / sum)
}

/// `value` if `condition` holds, else 0. In a scalar loop, any selection between floats compiles to a
/// branch, which random data mispredict.
#[inline(always)]
pub fn mask_value(condition: bool, value: f64) -> f64 {
    f64::from_bits(std::hint::select_unpredictable(condition, value.to_bits(), 0))
}

/// 1 if `condition` holds, else 0, without a branch.
#[inline(always)]
pub fn to_indicator(condition: bool) -> f64 {
    mask_value(condition, 1.0)
}

/// The sum of `term` over pairs of values, added in the same order on every processor.
#[inline(always)]
pub fn sum_pairwise_terms(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let length = a.len().min(b.len());
    let (a, a_remainder) = a[..length].as_chunks::<LANES>();
    let (b, b_remainder) = b[..length].as_chunks::<LANES>();
    let mut total = 0.0;
    if !a.is_empty() {
        let mut lanes = [0.0; LANES];
        for (a, b) in a.iter().zip(b) {
            for lane in 0..LANES {
                lanes[lane] += term(a[lane], b[lane]);
            }
        }
        total = sum_lanes(lanes);
    }
    for (&a, &b) in a_remainder.iter().zip(b_remainder) {
        total += term(a, b);
    }
    total
}

/// The sum of a loop's partial sums.
#[inline(always)]
pub(crate) fn sum_lanes(lanes: [f64; LANES]) -> f64 {
    // Without `black_box`, the compiler narrows the loop's vectors to match this reduction.
    let lanes = std::hint::black_box(lanes);
    let sum_quarter = |i: usize| (lanes[i] + lanes[i + 8]) + (lanes[i + 4] + lanes[i + 12]);
    (sum_quarter(0) + sum_quarter(2)) + (sum_quarter(1) + sum_quarter(3))
}

/// The inner product.
#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    sum_pairwise_terms(a, b, |a, b| a * b)
}

/// The sum.
#[inline(always)]
pub fn sum(values: &[f64]) -> f64 {
    sum_pairwise_terms(values, values, |value, _| value)
}

/// The sum of `values`, each times its weight if there are weights.
pub fn weighted_sum(values: &[f64], weights: Option<&[f64]>) -> f64 {
    match weights {
        Some(weights) => vectorised!(dot(values, weights)),
        None => vectorised!(sum(values)),
    }
}

/// The first index at which `predicate(a[i], b[i])` holds. A vectorised count runs first, so the
/// case of no match is fast.
#[inline(always)]
pub fn find_first_match(
    a: &[f64],
    b: &[f64],
    predicate: impl Fn(f64, f64) -> bool,
) -> Option<usize> {
    let match_count = vectorised!(sum_pairwise_terms(a, b, |a, b| f64::from(predicate(a, b))));
    (match_count > 0.0).then(|| a.iter().zip(b).position(|(&a, &b)| predicate(a, b))).flatten()
}

/// Adds `factor` times `x` to `y`.
#[inline(always)]
pub fn axpy(factor: f64, x: &[f64], y: &mut [f64]) {
    for (y, x) in y.iter_mut().zip(x) {
        *y += factor * x;
    }
}

/// `x + factor * direction`.
pub(crate) fn add_scaled(x: &[f64], direction: &[f64], factor: f64) -> Vec<f64> {
    x.iter().zip(direction).map(|(x, direction)| x + factor * direction).collect()
}

/// The largest absolute value in `values`, or 0 if it is empty.
pub(crate) fn max_norm(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |norm: f64, value| norm.max(value.abs()))
}

/// The range of a column, and a robust centre.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct ColumnStatistics {
    /// The smallest value.
    pub min: f64,
    /// The median of 15 evenly spaced rows, which is insensitive to outliers.
    pub centre: f64,
    /// The largest value.
    pub max: f64,
}

impl ColumnStatistics {
    /// The statistics of `values`, or `None` if one is not finite.
    pub fn from_values(values: &[f64]) -> Option<Self> {
        if values.is_empty() {
            return Some(Self::default());
        }
        Some(Self::from_range(values.len(), &|row| values[row], compute_min_max(values)?))
    }

    /// The statistics of `length` values, at least one, that have this range.
    pub(crate) fn from_range(
        length: usize,
        get_value: &dyn Fn(usize) -> f64,
        (min, max): (f64, f64),
    ) -> Self {
        let mut sample: [f64; 15] = std::array::from_fn(|k| get_value((2 * k + 1) * length / 30));
        Self { min, centre: *sample.select_nth_unstable_by(7, f64::total_cmp).1, max }
    }
}

/// The minimum and maximum of `values`, or `None` if it is empty or one is not finite.
pub fn compute_min_max(values: &[f64]) -> Option<(f64, f64)> {
    pulp::Arch::new().dispatch(MinMaxKernel(values))
}

/// Uses explicit SIMD, because the compiler does not reorder floating-point comparisons.
struct MinMaxKernel<'a>(&'a [f64]);

impl pulp::WithSimd for MinMaxKernel<'_> {
    type Output = Option<(f64, f64)>;

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, simd: S) -> Self::Output {
        let first = simd.splat_f64s(*self.0.first()?);
        let zero = simd.splat_f64s(0.0);
        let (vectors, remainder) = S::as_simd_f64s(self.0);
        let mut min = first;
        let mut max = first;
        let mut non_finite_bits = zero;
        for &x in vectors {
            (min, max) = (simd.min_f64s(min, x), simd.max_f64s(max, x));
            // `x - x` is 0 only for finite `x`.
            non_finite_bits = simd.or_f64s(non_finite_bits, simd.sub_f64s(x, x));
        }
        let is_finite =
            simd.reduce_sum_f64s(non_finite_bits) == 0.0 && remainder.iter().all(|x| x.is_finite());
        let vector_range = (simd.reduce_min_f64s(min), simd.reduce_max_f64s(max));
        is_finite
            .then(|| remainder.iter().fold(vector_range, |(min, max), &x| (min.min(x), max.max(x))))
    }
}

/// Adds `term` to a sum that is stored as its value and its rounding error (Knuth's two-sum).
/// Subtracting a large term later then causes no cancellation error.
#[inline(always)]
pub fn add_compensated([sum, error]: &mut [f64; 2], term: f64) {
    let total = *sum + term;
    let rounded_term = total - *sum;
    *error += (*sum - (total - rounded_term)) + (term - rounded_term);
    *sum = total;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn min_max_covers_every_index() {
        for (length, index) in
            (1..20).flat_map(|length| (0..length).map(move |index| (length, index)))
        {
            let compute_with = |value: f64| {
                compute_min_max(&Vec::from_iter(
                    (0..length).map(|k| if k == index { value } else { 1.0 }),
                ))
            };
            assert_eq!((compute_with(-2.0).unwrap().0, compute_with(3.0).unwrap().1), (-2.0, 3.0));
            assert_eq!([f64::NAN, f64::INFINITY, f64::NEG_INFINITY].map(compute_with), [None; 3]);
        }
    }

    #[test]
    fn slice_functions_match_the_standard_library() {
        let inputs = Vec::from_iter((-7001..7000).map(|step| f64::from(step) * 0.100_1));
        let mut values = inputs.clone();
        exp_in_place(&mut values);
        let mut logs = values.clone();
        ln_in_place(&mut logs);
        for ((x, value), log) in inputs.into_iter().zip(values).zip(logs) {
            assert!((value / x.exp() - 1.0).abs() <= 3.0 * f64::EPSILON, "exp {x}");
            assert!((log - value.ln()).abs() <= 3.0 * f64::EPSILON * x.abs(), "ln {value}");
        }
        let mut extremes = [f64::NEG_INFINITY, 1e9];
        exp_in_place(&mut extremes);
        assert_eq!(extremes, [0.0, f64::INFINITY]);
    }

    #[test]
    fn elementary_functions_match_the_standard_library() {
        let is_close = |actual: f64, expected: f64| {
            (actual - expected).abs() <= 3.0 * f64::EPSILON * expected.abs()
        };
        for step in -70_000..70_000 {
            let x = f64::from(step) * 0.010_01;
            assert!(is_close(exp(x), x.exp()), "exp {x}");
            assert!(is_close(ln(x.exp()), x.exp().ln()), "ln of exp {x}");
            for small in [x * 1e-3, x * 1e-12] {
                assert!(is_close(exp_m1(small), small.exp_m1()), "exp_m1 {small}");
                assert!(is_close(ln_1p(small), small.ln_1p()), "ln_1p {small}");
            }
        }
        assert_eq!([exp(-1e9), exp(f64::NEG_INFINITY), exp(1e9)], [0.0, 0.0, f64::INFINITY]);
        assert_eq!(
            [ln(0.0), ln(f64::INFINITY), exp_m1(-1e9)],
            [f64::NEG_INFINITY, f64::INFINITY, -1.0]
        );
        assert!(exp(f64::NAN).is_nan() && ln(f64::NAN).is_nan() && ln(-1.0).is_nan());
    }
}
