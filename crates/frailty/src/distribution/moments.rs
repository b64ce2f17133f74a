//! The moment `M_d` of a frailty from its cumulants, in time linear in `d`.
//!
//! With cumulants `κ_(j+1) = κ_j · (j − index) · scale`, the recursion
//! `M_d = Σ C(d−1, j−1) κ_j M_(d−j)` has the solution `M_d = κ_1^d Σ_j c(d, j) x^j`, where
//! `x = scale / κ_1`, `c(d, 0) = 1` and `c(d+1, j) = c(d, j) + (d − (d−j+1)·index) c(d, j−1)`.
//! The coefficients do not depend on the hazard, so all groups share them.

use std::mem;

use clinfit_core::vectorised;

/// The terms of a sum are divided by this when they exceed it.
const RESCALING_THRESHOLD: f64 = 1e120;

/// The polynomial `Σ_j c(d, j) x^j`, with the moments of `j` under weights equal to its terms.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct PolynomialSum {
    pub(super) log_value: f64,
    pub(super) mean_degree: f64,
    pub(super) degree_variance: f64,
    /// The derivative of `log_value` by `1 − index`, at fixed `x`.
    pub(super) complement_derivative: f64,
}

/// The coefficients `c(d, j)` of one `d`, in a form that cannot overflow.
#[derive(Debug, Clone)]
pub(super) struct CoefficientRow {
    /// `c(d, j) / c(d, j−1)`, for `j` in `1..d`.
    pub(super) ratios: Vec<f64>,
    /// The derivative of `ln c(d, j)` by `1 − index`, for `j` in `0..d`.
    log_derivatives: Vec<f64>,
}

impl CoefficientRow {
    /// The rows of `event_counts`, which must ascend, at `complement = 1 − index`. The time is
    /// quadratic in the largest count.
    pub(super) fn compute_rows(complement: f64, event_counts: &[usize]) -> Vec<Self> {
        let mut row = Self { ratios: Vec::new(), log_derivatives: vec![0.0] };
        let mut next = row.clone();
        let mut current_count = 1;
        let mut rows = Vec::with_capacity(event_counts.len());
        for &event_count in event_counts {
            while current_count < event_count {
                vectorised!(row.write_next_row(complement, &mut next));
                mem::swap(&mut row, &mut next);
                current_count += 1;
            }
            rows.push(row.clone());
        }
        rows
    }

    /// Writes the row of `d + 1` to `next`, and leaves this row invalid. Each pass has no
    /// dependence between its iterations, so it vectorises.
    #[inline(always)]
    fn write_next_row(&mut self, complement: f64, next: &mut Self) {
        self.ratios.push(0.0);
        self.log_derivatives.push(0.0);
        let count = self.ratios.len();
        next.ratios.resize(count, 0.0);
        next.log_derivatives.resize(count + 1, 0.0);
        let ratios = &mut self.ratios[..count];
        let previous_derivatives = &self.log_derivatives[..count];
        let derivatives = &self.log_derivatives[1..count + 1];
        let next_ratios = &mut next.ratios[..count];
        let next_derivatives = &mut next.log_derivatives[1..count + 1];
        for i in 0..count {
            let degree = f64::from(i as i32);
            let multiplier = count as f64 - degree;
            let weight = degree + multiplier * complement;
            // This is `c(d+1, i+1) / c(d, i)`.
            next_ratios[i] = ratios[i] + weight;
            let inverse = 1.0 / next_ratios[i];
            next_derivatives[i] = inverse
                * (ratios[i] * derivatives[i] + weight * previous_derivatives[i] + multiplier);
            ratios[i] *= inverse;
        }
        for (ratio, factor) in next_ratios[1..].iter_mut().zip(&*ratios) {
            *ratio *= factor;
        }
    }

    pub(super) fn sum_terms(&self, x: f64) -> PolynomialSum {
        sum_terms(self.ratios.iter().copied().zip(self.log_derivatives[1..].iter().copied()), x)
    }
}

/// The sum at index 0, which is the product of `1 + i·x` over `i` in `1..event_count`.
pub(super) fn sum_gamma_terms(event_count: usize, x: f64) -> PolynomialSum {
    let mut sum = PolynomialSum::default();
    let mut product = 1.0;
    for i in 1..event_count {
        let odds = i as f64 * x;
        let inverse = (1.0 + odds).recip();
        sum.mean_degree += odds * inverse;
        sum.degree_variance += odds * inverse * inverse;
        product *= 1.0 + odds;
        if product > RESCALING_THRESHOLD {
            sum.log_value += mem::replace(&mut product, 1.0).ln();
        }
    }
    sum.log_value += product.ln();
    sum
}

/// The sum at index ½, whose coefficients are those of a Bessel polynomial.
pub(super) fn sum_inverse_gaussian_terms(event_count: usize, x: f64) -> PolynomialSum {
    let count = event_count as f64;
    let degrees = (1..event_count).map(|j| j as f64);
    sum_terms(degrees.map(|j| ((count + j - 1.0) * (count - j) / (4.0 * j), 0.0)), x)
}

/// `coefficients` yields the ratio and the log derivative of each degree from 1.
fn sum_terms(coefficients: impl Iterator<Item = (f64, f64)>, x: f64) -> PolynomialSum {
    let mut log_scale = 0.0;
    let mut term = 1.0;
    let mut degree = 0.0;
    // The sums of the terms times 1, the degree, its square, and the log derivative.
    let mut sums = [1.0, 0.0, 0.0, 0.0];
    for (ratio, log_derivative) in coefficients {
        degree += 1.0;
        term *= ratio * x;
        if term > RESCALING_THRESHOLD {
            log_scale += term.ln();
            sums = sums.map(|sum| sum / term);
            term = 1.0;
        } else if term < sums[0] * f64::MIN_POSITIVE.sqrt() {
            // The remaining terms are negligible, and subnormal arithmetic is slow.
            break;
        }
        sums[0] += term;
        sums[1] += term * degree;
        sums[2] += term * degree * degree;
        sums[3] += term * log_derivative;
    }
    let mean_degree = sums[1] / sums[0];
    PolynomialSum {
        log_value: log_scale + sums[0].ln(),
        mean_degree,
        degree_variance: (sums[2] / sums[0] - mean_degree * mean_degree).max(0.0),
        complement_derivative: sums[3] / sums[0],
    }
}
