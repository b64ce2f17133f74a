//! Second-order forward differentiation in one variable, and two functions that need a series
//! near 0.

use std::ops::{Add, Mul, Sub};

use clinfit_core::kernel::{exp, ln};

/// Below this magnitude, the closed form of [`compute_exp_remainder`] loses digits.
const MAX_SERIES_ARGUMENT: f64 = 0.5;
/// `1 / (n + 2)!`, for enough terms that the second derivative is exact to rounding error.
const REMAINDER_COEFFICIENTS: [f64; 15] = {
    let mut coefficients = [0.5; 15];
    let mut n = 1;
    while n < coefficients.len() {
        coefficients[n] = coefficients[n - 1] / (n + 2) as f64;
        n += 1;
    }
    coefficients
};

/// A value with its first and second derivatives.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Jet {
    pub(super) value: f64,
    pub(super) first: f64,
    pub(super) second: f64,
}

impl Jet {
    pub(super) fn from_constant(value: f64) -> Self {
        Self { value, first: 0.0, second: 0.0 }
    }

    /// The variable of differentiation, at `value`.
    pub(super) fn from_variable(value: f64) -> Self {
        Self { value, first: 1.0, second: 0.0 }
    }

    /// `f(self)` by the chain rule, from the value and derivatives of `f` at `self.value`.
    #[inline(always)]
    pub(super) fn apply_function(self, value: f64, first: f64, second: f64) -> Self {
        Self {
            value,
            first: first * self.first,
            second: second * self.first * self.first + first * self.second,
        }
    }

    #[inline(always)]
    pub(super) fn recip(self) -> Self {
        let inverse = self.value.recip();
        self.apply_function(inverse, -inverse * inverse, 2.0 * inverse * inverse * inverse)
    }

    #[inline(always)]
    pub(super) fn ln(self) -> Self {
        let inverse = self.value.recip();
        let first = self.first * inverse;
        Self { value: ln(self.value), first, second: self.second * inverse - first * first }
    }

    pub(super) fn sqrt(self) -> Self {
        let root = self.value.sqrt();
        self.apply_function(root, 0.5 / root, -0.25 / (root * self.value))
    }
}

impl Add for Jet {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self {
            value: self.value + other.value,
            first: self.first + other.first,
            second: self.second + other.second,
        }
    }
}

impl Add<f64> for Jet {
    type Output = Self;

    #[inline(always)]
    fn add(self, constant: f64) -> Self {
        Self { value: self.value + constant, ..self }
    }
}

impl Sub for Jet {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self + other * -1.0
    }
}

impl Mul for Jet {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self {
            value: self.value * other.value,
            first: self.first * other.value + self.value * other.first,
            second: self.second * other.value
                + (2.0 * self.first * other.first + self.value * other.second),
        }
    }
}

impl Mul<f64> for Jet {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: f64) -> Self {
        Self {
            value: self.value * factor,
            first: self.first * factor,
            second: self.second * factor,
        }
    }
}

/// `(e^u - 1 - u) / u²`, with its derivatives by `u`.
#[inline(always)]
pub(super) fn compute_exp_remainder(u: f64) -> Jet {
    if u.abs() < MAX_SERIES_ARGUMENT {
        let mut sum = Jet::default();
        for coefficient in REMAINDER_COEFFICIENTS.iter().rev() {
            sum.second = sum.second * u + 2.0 * sum.first;
            sum.first = sum.first * u + sum.value;
            sum.value = sum.value * u + coefficient;
        }
        return sum;
    }
    let power = exp(u);
    let inverse = u.recip();
    let value = (power - 1.0 - u) * inverse * inverse;
    let first = ((power - 1.0) * inverse - 2.0 * value) * inverse;
    Jet { value, first, second: ((power - 2.0 * value) * inverse - 4.0 * first) * inverse }
}

/// `ln((e^u - 1) / u)`, with its derivatives by `u`. It does not overflow.
pub(super) fn compute_log_exprel(u: f64) -> Jet {
    if u.abs() < MAX_SERIES_ARGUMENT {
        return (Jet::from_variable(u) * compute_exp_remainder(u) + 1.0).ln();
    }
    let decay = exp(-u.abs());
    let complement = 1.0 - decay;
    Jet {
        value: u.max(0.0) + ln(complement / u.abs()),
        first: (if u > 0.0 { 1.0 } else { -decay }) / complement - u.recip(),
        second: (u * u).recip() - decay / (complement * complement),
    }
}
