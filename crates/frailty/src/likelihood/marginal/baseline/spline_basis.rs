//! Cubic splines on `[0, 1]` with equally spaced knots.
//!
//! The hazard is a combination of cubic B-splines, which are positive multiples of the M-splines.
//! Its integral is a combination of quartic B-splines on the same knots, whose coefficients are the
//! cumulative sums of the cubic coefficients times their areas.

use clinfit_core::Matrix;

/// The order of a cubic spline. With `K` interior knots, it has `K + SPLINE_ORDER` coefficients.
pub(in crate::likelihood::marginal) const SPLINE_ORDER: usize = 4;

/// The B-splines that are not 0 at one point.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct BasisRow {
    first_index: usize,
    /// The last is 0 in a cubic basis.
    values: [f64; SPLINE_ORDER + 1],
}

impl BasisRow {
    /// De Boor's recursion for the B-splines of `order` at `x`.
    pub(super) fn new(knot_count: usize, order: usize, x: f64) -> Self {
        let first_index = ((x * (knot_count + 1) as f64) as usize).min(knot_count);
        let interval = first_index + order - 1;
        let mut values = [1.0, 0.0, 0.0, 0.0, 0.0];
        for degree in 1..order {
            let mut carried = 0.0;
            for (offset, value) in values.iter_mut().enumerate().take(degree) {
                let right = get_knot(knot_count, order, interval + offset + 1);
                let left = get_knot(knot_count, order, interval + offset + 1 - degree);
                let scaled = *value / (right - left);
                *value = carried + (right - x) * scaled;
                carried = (x - left) * scaled;
            }
            values[degree] = carried;
        }
        Self { first_index, values }
    }

    #[inline(always)]
    pub(super) fn evaluate_spline(&self, coefficients: &[f64]) -> f64 {
        self.values.iter().zip(&coefficients[self.first_index..]).map(|(a, b)| a * b).sum()
    }

    /// Adds `weight` times the basis to `sums`.
    #[inline(always)]
    pub(super) fn add_scaled(&self, weight: f64, sums: &mut [f64]) {
        for (sum, value) in sums[self.first_index..].iter_mut().zip(&self.values) {
            *sum += weight * value;
        }
    }
}

/// The knot at `index`, where each boundary is repeated `order` times.
fn get_knot(knot_count: usize, order: usize, index: usize) -> f64 {
    ((index + 1).saturating_sub(order) as f64 / (knot_count + 1) as f64).min(1.0)
}

/// The distance between the knots of the cubic basis at `first` and `last`.
fn compute_span(knot_count: usize, first: usize, last: usize) -> f64 {
    get_knot(knot_count, SPLINE_ORDER, last) - get_knot(knot_count, SPLINE_ORDER, first)
}

fn compute_area(knot_count: usize, index: usize) -> f64 {
    compute_span(knot_count, index, index + SPLINE_ORDER) / SPLINE_ORDER as f64
}

/// The quartic coefficients of the integral of the spline with these cubic `coefficients`.
pub(super) fn integrate_coefficients(coefficients: &[f64]) -> Vec<f64> {
    let knot_count = coefficients.len() - SPLINE_ORDER;
    let mut totals = vec![0.0];
    for (index, coefficient) in coefficients.iter().enumerate() {
        totals.push(totals[index] + coefficient * compute_area(knot_count, index));
    }
    totals
}

/// The transpose of [`integrate_coefficients`]: a gradient by the cubic coefficients, from one by
/// the quartic coefficients.
pub(super) fn transpose_integration(quartic_gradient: &[f64]) -> Vec<f64> {
    let mut gradient = vec![0.0; quartic_gradient.len() - 1];
    let knot_count = gradient.len() - SPLINE_ORDER;
    let mut total = 0.0;
    for (index, entry) in gradient.iter_mut().enumerate().rev() {
        total += quartic_gradient[index + 1];
        *entry = total * compute_area(knot_count, index);
    }
    gradient
}

/// The matrix `R` for which `|R c|²` is `∫ h''(t)² dt`, where `h(t) = spline(t / last_time) /
/// last_time`. Unlike the quadratic form `c' R'R c`, that does not cancel for a nearly linear `h`.
pub(in crate::likelihood::marginal) fn compute_roughness_root(
    knot_count: usize,
    last_time: f64,
) -> Matrix {
    let differentiate = |coefficients: &[f64], order: usize| {
        let shift = SPLINE_ORDER + 1 - order;
        Vec::from_iter(coefficients.windows(2).enumerate().map(|(index, pair)| {
            (order - 1) as f64 * (pair[1] - pair[0])
                / compute_span(knot_count, index + shift, index + SPLINE_ORDER)
        }))
    };
    let width = knot_count + SPLINE_ORDER;
    let identity = Matrix::identity(width);
    // Each B-spline's second derivative at each knot, between which it is linear.
    let curvatures =
        Vec::from_iter((0..width).map(|j| differentiate(&differentiate(identity.row(j), 4), 3)));
    let factor = last_time.powf(-2.5) / ((knot_count + 1) as f64).sqrt();
    Matrix::from_fn(2 * (knot_count + 1), width, |i, j| {
        let left = curvatures[j][i / 2];
        let right = curvatures[j][i / 2 + 1];
        factor * if i % 2 == 0 { 0.5 * (left + right) } else { (left - right) / 12_f64.sqrt() }
    })
}

#[cfg(test)]
mod tests {
    use clinfit_core::kernel::dot;
    use clinfit_testing::assert_close;

    use super::*;

    #[test]
    fn reproduces_a_cubic_with_its_integral_and_roughness() {
        for knot_count in [0, 1, 5] {
            // By Marsden's identity, these are the coefficients of x³.
            let coefficients = Vec::from_iter((0..knot_count + SPLINE_ORDER).map(|j| {
                (1..=3).map(|i| get_knot(knot_count, SPLINE_ORDER, j + i)).product::<f64>()
            }));
            let integral = integrate_coefficients(&coefficients);
            for x in [0.0, 0.3, 0.5, 1.0_f64] {
                let value = BasisRow::new(knot_count, 4, x).evaluate_spline(&coefficients);
                assert_close(value, x.powi(3), 1e-13);
                let area = BasisRow::new(knot_count, 5, x).evaluate_spline(&integral);
                assert_close(area, x.powi(4) / 4.0, 1e-13);
            }
            let root = compute_roughness_root(knot_count, 2.0).multiply_vector(&coefficients);
            assert_close(dot(&root, &root), 12.0 / 32.0, 1e-12);
        }
    }
}
