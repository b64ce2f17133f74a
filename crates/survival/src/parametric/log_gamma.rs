//! The standard variable of the generalised gamma distribution, with derivatives by its shape.
//!
//! `exp(Q·W) / Q²` is gamma with shape `1 / Q²` (Prentice, 1974). Every formula is written in `Q`
//! and not in the gamma shape, so it stays accurate through the normal limit at `Q = 0`.

use clinfit_core::{
    distribution::{LN_ROOT_TWO_PI, normal_ln_sf_and_hazard},
    kernel::{exp, ln_1p},
};

use super::{
    jet::{Jet, compute_exp_remainder},
    standard::LogTerms,
};

/// From this gamma shape, the series of Stirling and of Temme are exact to rounding error.
const MIN_ASYMPTOTIC_GAMMA_SHAPE: f64 = 16.0;
/// Stirling's series for `ln Γ(a)`: the coefficients of `1/a`, `1/a³`, and so on.
const STIRLING_COEFFICIENTS: [f64; 6] =
    [1.0 / 12.0, -1.0 / 360.0, 1.0 / 1260.0, -1.0 / 1680.0, 1.0 / 1188.0, -691.0 / 360_360.0];
const TEMME_TERM_COUNT: usize = 32;
/// The power series needs at most about 80 terms in its region.
const MAX_SERIES_TERM_COUNT: u32 = 200;
const SERIES_TOLERANCE: f64 = 1e-17;
/// The continued fraction is exact to rounding error at this depth in its region.
const CONTINUED_FRACTION_DEPTH: u32 = 32;
/// Below this log density, a tail probability underflows.
const MIN_LOG_DENSITY: f64 = -750.0;

/// The Taylor coefficients of `η / μ(η)`, where `η² / 2 = μ - ln(1 + μ)`.
const TEMME_COEFFICIENTS: [f64; TEMME_TERM_COUNT + 1] = {
    // `mu[n]` multiplies `η^(n + 1)`. The recurrence follows from `μ μ' = η (1 + μ)`.
    let mut mu = [1.0; TEMME_TERM_COUNT + 1];
    let mut coefficients = [1.0; TEMME_TERM_COUNT + 1];
    let mut n = 1;
    while n <= TEMME_TERM_COUNT {
        mu[n] = mu[n - 1] / (n + 2) as f64;
        coefficients[n] = 0.0;
        let mut k = 1;
        while k < n {
            mu[n] -= 0.5 * mu[k] * mu[n - k];
            coefficients[n] -= mu[k] * coefficients[n - k];
            k += 1;
        }
        coefficients[n] -= mu[n];
        n += 1;
    }
    coefficients
};

/// The derivatives of a log density or log survival that involve the shape `Q`.
#[derive(Clone, Copy, Default)]
pub(super) struct ShapeTerms {
    pub(super) derivative: f64,
    /// Minus the mixed derivative by `z` and `Q`.
    pub(super) negative_mixed_derivative: f64,
    pub(super) negative_second_derivative: f64,
}

/// One tail probability divided by the density, as a function of `Q`.
struct MillsRatio {
    ratio: Jet,
    is_upper_tail: bool,
}

/// The distribution of `W` for one shape `Q`. Each [`Jet`] holds derivatives by `Q`.
#[derive(Debug, Clone)]
pub(super) struct LogGamma {
    shape: f64,
    /// The log density at 0.
    log_constant: Jet,
    /// For a small `Q`, the coefficients of the polynomial in Temme's expansion.
    temme_polynomial: Option<Vec<Jet>>,
}

impl LogGamma {
    pub(super) fn new(shape: f64) -> Self {
        let squared_shape = Jet::from_variable(shape) * Jet::from_variable(shape);
        let is_asymptotic = squared_shape.value * MIN_ASYMPTOTIC_GAMMA_SHAPE <= 1.0;
        let temme_polynomial = is_asymptotic.then(|| {
            let mut polynomial = vec![Jet::default(); TEMME_TERM_COUNT + 2];
            for n in (0..TEMME_TERM_COUNT).rev() {
                polynomial[n] =
                    squared_shape * polynomial[n + 2] * (n + 2) as f64 + TEMME_COEFFICIENTS[n + 1];
            }
            polynomial.truncate(TEMME_TERM_COUNT);
            polynomial
        });
        let log_constant = compute_stirling_error(squared_shape) * -1.0 + -LN_ROOT_TWO_PI;
        Self { shape, log_constant, temme_polynomial }
    }

    pub(super) fn shape(&self) -> f64 {
        self.shape
    }

    /// The log density at `z` if `event` is 1, or the log survival if it is 0.
    pub(super) fn compute_log_terms(&self, z: f64, event: f64) -> (LogTerms, ShapeTerms) {
        let exponent = self.shape * z;
        let by_exponent = compute_exp_remainder(exponent);
        let remainder =
            Jet { first: z * by_exponent.first, second: z * z * by_exponent.second, ..by_exponent };
        let log_density = self.log_constant - remainder * (z * z);
        let density_slope = -z * (1.0 + exponent * remainder.value);
        if event == 1.0 {
            let terms = LogTerms {
                value: log_density.value,
                derivative: density_slope,
                negative_second_derivative: 1.0 - self.shape * density_slope,
            };
            let shape_terms = ShapeTerms {
                derivative: log_density.first,
                negative_mixed_derivative: z * z * (remainder.value + exponent * by_exponent.first),
                negative_second_derivative: -log_density.second,
            };
            return (terms, shape_terms);
        }
        if z < 0.0 && (log_density.value < MIN_LOG_DENSITY || z.is_infinite()) {
            return Default::default();
        }
        if log_density.value == f64::NEG_INFINITY || z.is_infinite() {
            let terms = LogTerms {
                value: f64::NEG_INFINITY,
                derivative: f64::NEG_INFINITY,
                negative_second_derivative: f64::INFINITY,
            };
            return (terms, ShapeTerms::default());
        }
        let MillsRatio { ratio, is_upper_tail } = self.compute_mills_ratio(z, remainder);
        let log_tail = log_density + ratio.ln();
        let (log_survival, hazard) = if is_upper_tail {
            (log_tail, ratio.value.recip())
        } else {
            let tail = exp(log_tail.value);
            let odds = tail / (1.0 - tail);
            (log_tail.apply_function(ln_1p(-tail), -odds, -odds * (1.0 + odds)), odds / ratio.value)
        };
        let terms = LogTerms {
            value: log_survival.value,
            derivative: -hazard,
            negative_second_derivative: hazard * (density_slope + hazard),
        };
        let shape_terms = ShapeTerms {
            derivative: log_survival.first,
            negative_mixed_derivative: hazard * (log_density.first - log_survival.first),
            negative_second_derivative: -log_survival.second,
        };
        (terms, shape_terms)
    }

    /// The ratio at `z`, for a tail whose complement keeps at least 11 digits.
    fn compute_mills_ratio(&self, z: f64, remainder: Jet) -> MillsRatio {
        let shape = self.shape;
        let exponent = shape * z;
        if let Some(polynomial) = self.temme_polynomial.as_ref().filter(|_| exponent.abs() <= 1.0) {
            return self.evaluate_temme_expansion(polynomial, z, remainder);
        }
        let magnitude = Jet::from_variable(shape) * shape.signum();
        // The gamma variable divided by its mean.
        let relative_value = exp(exponent);
        if relative_value < 1.0 + shape.abs() * (3.0 + 4.0 * shape.abs()) {
            let ratio = magnitude * self.sum_power_series(z, relative_value);
            MillsRatio { ratio, is_upper_tail: shape < 0.0 }
        } else {
            let ratio = magnitude * self.evaluate_continued_fraction(z, relative_value);
            MillsRatio { ratio, is_upper_tail: shape > 0.0 }
        }
    }

    /// Temme's uniform expansion of the smaller tail: a normal tail plus a polynomial correction.
    fn evaluate_temme_expansion(&self, polynomial: &[Jet], z: f64, remainder: Jet) -> MillsRatio {
        let shape = Jet::from_variable(self.shape);
        let sign = z.signum();
        let normal_deviate = (remainder * 2.0).sqrt() * z;
        let eta = shape * normal_deviate;
        let correction =
            polynomial.iter().rev().fold(Jet::default(), |sum, &term| sum * eta + term);
        let distance = normal_deviate * sign;
        let value = normal_ln_sf_and_hazard(distance.value).1.recip();
        let slope = distance.value * value - 1.0;
        let normal_ratio = distance.apply_function(value, slope, value + distance.value * slope);
        let ratio =
            normal_ratio * (shape * shape * polynomial[1] + 1.0) + shape * correction * sign;
        MillsRatio { ratio, is_upper_tail: sign > 0.0 }
    }

    /// The series of the lower incomplete gamma function: `Σ_n Π_{j ≤ n} e^(Qz) / (1 + j Q²)`.
    fn sum_power_series(&self, z: f64, relative_value: f64) -> Jet {
        let squared_shape = self.shape * self.shape;
        let mut sum = Jet::from_constant(1.0);
        let mut term = 1.0;
        // The derivatives of `ln term` by `Q`.
        let mut log_slope = 0.0;
        let mut log_curvature = 0.0;
        for j in (1..=MAX_SERIES_TERM_COUNT).map(f64::from) {
            let inverse = (1.0 + j * squared_shape).recip();
            let factor = 2.0 * j * inverse;
            term *= relative_value * inverse;
            log_slope += z - factor * self.shape;
            log_curvature += factor * (factor * squared_shape - 1.0);
            sum.value += term;
            sum.first += term * log_slope;
            sum.second += term * (log_slope * log_slope + log_curvature);
            if term < SERIES_TOLERANCE * sum.value {
                break;
            }
        }
        sum
    }

    /// Legendre's continued fraction of the upper incomplete gamma function. Its depth is fixed,
    /// because at an integer gamma shape the value converges before the derivatives do.
    fn evaluate_continued_fraction(&self, z: f64, relative_value: f64) -> Jet {
        let squared_shape = Jet::from_variable(self.shape) * Jet::from_variable(self.shape);
        let excess = Jet { value: 1.0, first: z, second: z * z } * relative_value + -1.0;
        let mut fraction = Jet::default();
        for n in (1..=CONTINUED_FRACTION_DEPTH).rev().map(f64::from) {
            let numerator = squared_shape * (squared_shape * -n + 1.0) * n;
            fraction = numerator * (excess + squared_shape * (2.0 * n + 1.0) + fraction).recip();
        }
        (excess + squared_shape + fraction).recip()
    }
}

/// `ln Γ(a) - (a - ½) ln a + a - ln √(2π)`, from `1 / a`.
fn compute_stirling_error(mut inverse: Jet) -> Jet {
    let mut error = Jet::default();
    while inverse.value * MIN_ASYMPTOTIC_GAMMA_SHAPE > 1.0 {
        // The difference between the errors at `a` and at `a + 1`.
        error = error + (inverse.recip() + 0.5) * (inverse + 1.0).ln() + -1.0;
        inverse = (inverse.recip() + 1.0).recip();
    }
    let square = inverse * inverse;
    let terms = STIRLING_COEFFICIENTS.iter().rev();
    error + inverse * terms.fold(Jet::default(), |sum, &coefficient| sum * square + coefficient)
}

#[cfg(test)]
mod tests {
    use clinfit_core::distribution::{chi_square_sf, normal_sf};
    use clinfit_testing::{assert_close, assert_close_relative, compute_central_difference};

    use super::*;

    /// Shapes on both sides of each boundary between algorithms, and integer gamma shapes.
    const SHAPES: [f64; 11] = [-3.0, -1.0, -0.26, -0.24, -0.05, 0.1, 0.25, 0.3, 0.5, 1.0, 2.0];
    const POINTS: [f64; 9] = [-6.0, -4.1, -2.0, -0.3, 0.0, 0.9, 2.2, 3.9, 4.5];

    #[test]
    fn survival_matches_chi_square_and_normal_tails() {
        for z in POINTS {
            let compute_log_survival =
                |shape| LogGamma::new(shape).compute_log_terms(z, 0.0).0.value;
            for shape in SHAPES {
                let df = 2.0 / (shape * shape);
                let expected = chi_square_sf(df * (shape * z).exp(), df);
                let log_survival = compute_log_survival(shape);
                let actual = if shape > 0.0 { log_survival.exp() } else { -log_survival.exp_m1() };
                if expected > 1e-290 {
                    assert_close_relative(actual, expected, 1e-10);
                }
            }
            for shape in [0.0, 1e-14, -1e-14] {
                assert_close_relative(compute_log_survival(shape).exp(), normal_sf(z), 1e-12);
            }
        }
    }

    #[test]
    fn derivatives_match_finite_differences() {
        for shape in SHAPES.into_iter().chain([0.0, 1e-7]) {
            for (z, event) in POINTS.into_iter().flat_map(|z| [(z, 0.0), (z, 1.0)]) {
                let by_z = |step: f64| LogGamma::new(shape).compute_log_terms(z + step, event);
                let by_shape = |step: f64| LogGamma::new(shape + step).compute_log_terms(z, event);
                let check_derivative = |actual: f64, evaluate: &dyn Fn(f64) -> f64| {
                    assert_close(actual, compute_central_difference(evaluate, 2e-5), 1e-6);
                };
                let (terms, shape_terms) = by_z(0.0);
                check_derivative(terms.derivative, &|step| by_z(step).0.value);
                check_derivative(terms.negative_second_derivative, &|step| {
                    -by_z(step).0.derivative
                });
                check_derivative(shape_terms.derivative, &|step| by_shape(step).0.value);
                check_derivative(shape_terms.negative_mixed_derivative, &|step| {
                    -by_shape(step).0.derivative
                });
                check_derivative(shape_terms.negative_second_derivative, &|step| {
                    -by_shape(step).1.derivative
                });
            }
        }
    }
}
