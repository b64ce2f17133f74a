//! The restricted mean of every row's step curve, without a pass over each row and event time.
//!
//! Within a stratum, a row's restricted mean is an analytic function of its `eta` alone. It is
//! evaluated at the Chebyshev nodes of each unit interval of `eta`, and interpolated. The transpose
//! of that interpolation moves the rows' weights to the nodes, for the derivatives by the hazard.

use std::f64::consts::PI;

use clinfit_core::{
    kernel::{axpy, dot, exp, sum_pairwise_terms},
    vectorised,
};

use super::steps::{CurveFunction, HazardSteps, LevelRows};

/// `exp(-H exp(eta))` is bounded by 1 within `π / 2` of the real axis, so interpolation on a unit
/// interval has an error of about `6.4^-NODE_COUNT`, or 2e-10.
const NODE_COUNT: usize = 12;

type NodeValues = [f64; NODE_COUNT];

/// The Chebyshev polynomials at `fraction` of the way along an interval.
#[inline(always)]
fn evaluate_polynomials(fraction: f64) -> NodeValues {
    let x = 2.0 * fraction - 1.0;
    let mut values = [1.0; NODE_COUNT];
    values[1] = x;
    for degree in 2..NODE_COUNT {
        // The product formula has a shorter chain of dependencies than the three-term recurrence.
        let half = degree / 2;
        values[degree] = 2.0 * values[half] * values[degree - half] - values[degree % 2];
    }
    values
}

/// The position of a node in `[0, 1]`, and the coefficients of its Lagrange polynomial.
struct Node {
    fraction: f64,
    coefficients: NodeValues,
}

impl Node {
    fn new(index: usize) -> Self {
        let fraction = 0.5 + 0.5 * (PI * (index as f64 + 0.5) / NODE_COUNT as f64).cos();
        let mut coefficients = evaluate_polynomials(fraction).map(|t| 2.0 * t / NODE_COUNT as f64);
        coefficients[0] *= 0.5;
        Self { fraction, coefficients }
    }
}

/// One unit interval of `eta`.
#[derive(Clone, Default)]
struct Panel {
    is_occupied: bool,
    /// The weighted sum of each polynomial over the rows in the interval.
    moments: NodeValues,
    /// The Chebyshev coefficients of the time lost, and of the restricted mean's derivative by `eta`.
    lost_coefficients: NodeValues,
    slope_coefficients: NodeValues,
}

#[inline(always)]
fn multiply_nodes(a: &NodeValues, b: &NodeValues) -> f64 {
    let [a, b] = [a, b].map(|values| values.as_chunks::<4>().0);
    let sum_lane = |lane: usize| a.iter().zip(b).map(|(a, b)| a[lane] * b[lane]).sum::<f64>();
    (sum_lane(0) + sum_lane(1)) + (sum_lane(2) + sum_lane(3))
}

/// Each row's mean time without the event up to `horizon`.
pub(super) fn compute_restricted_means(
    steps: &HazardSteps,
    level: LevelRows,
    horizon: f64,
) -> CurveFunction {
    let nodes: [Node; NODE_COUNT] = std::array::from_fn(Node::new);
    let mut function = CurveFunction::new(level.eta.len(), steps);
    for (stratum, rows) in level.rows_by_stratum.iter().enumerate() {
        let iter_rows = || rows.iter().map(|&row| row as usize);
        let Some(min_eta) = iter_rows().map(|row| level.eta[row]).reduce(f64::min) else {
            continue;
        };
        let locate_row = |row: usize| {
            let position = level.eta[row] - min_eta;
            let index = position as u32;
            (index as usize, evaluate_polynomials(position - f64::from(index)))
        };
        let mut panels = Vec::new();
        for row in iter_rows() {
            let (index, polynomials) = locate_row(row);
            if index >= panels.len() {
                panels.resize(index + 1, Panel::default());
            }
            panels[index].is_occupied = true;
            axpy(level.fractions[row], &polynomials, &mut panels[index].moments);
        }

        let indices = steps.find_steps(stratum, horizon);
        let times = &steps.times[indices.clone()];
        let hazards = &steps.hazards[indices.clone()];
        let ends = times.iter().skip(1).chain([&horizon]);
        let widths =
            Vec::from_iter(times.iter().zip(ends).map(|(start, end)| (end - start).max(0.0)));
        let gradient = &mut function.hazard_gradient[indices];
        let mut areas = vec![0.0; widths.len()];
        for (index, panel) in panels.iter_mut().enumerate().filter(|(_, panel)| panel.is_occupied) {
            for node in &nodes {
                let risk = exp(min_eta + index as f64 + node.fraction);
                let weight = multiply_nodes(&node.coefficients, &panel.moments);
                let (time_lost, slope) = vectorised!({
                    for ((area, width), hazard) in areas.iter_mut().zip(&widths).zip(hazards) {
                        *area = width * exp(-risk * hazard);
                    }
                    axpy(-weight * risk, &areas, gradient);
                    let time_lost = sum_pairwise_terms(&widths, &areas, |width, area| width - area);
                    (time_lost, -risk * dot(&areas, hazards))
                });
                axpy(time_lost, &node.coefficients, &mut panel.lost_coefficients);
                axpy(slope, &node.coefficients, &mut panel.slope_coefficients);
            }
        }
        // An increment raises the cumulative hazard of its own step and of every later one.
        for index in (1..gradient.len()).rev() {
            gradient[index - 1] += gradient[index];
        }

        for row in iter_rows() {
            let (index, polynomials) = locate_row(row);
            let panel = &panels[index];
            function.values[row] = horizon - multiply_nodes(&panel.lost_coefficients, &polynomials);
            function.eta_gradient[row] =
                level.fractions[row] * multiply_nodes(&panel.slope_coefficients, &polynomials);
        }
    }
    function
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interpolation_matches_direct_sums_over_a_wide_range_of_risk() {
        let steps = HazardSteps {
            strata: Vec::from_iter(std::iter::once(0..3)),
            times: vec![1.0, 2.5, 9.0],
            hazards: vec![0.01, 0.7, 3.0],
        };
        let eta = Vec::from_iter((0..100).map(|row| 0.173 * f64::from(row) - 8.0));
        let rows_by_stratum = [Vec::from_iter(0..100)];
        let level =
            LevelRows { eta: &eta, fractions: &[0.01; 100], rows_by_stratum: &rows_by_stratum };
        let actual = compute_restricted_means(&steps, level, 4.0);
        let mut expected_gradient = [0.0; 3];
        for (row, risk) in eta.iter().map(|eta| eta.exp()).enumerate() {
            let areas = [0.01, 0.7].map(|hazard| 1.5 * (-risk * hazard).exp());
            assert!((actual.values[row] - (1.0 + areas[0] + areas[1])).abs() < 1e-9);
            let slope = -0.01 * risk * (0.01 * areas[0] + 0.7 * areas[1]);
            assert!((actual.eta_gradient[row] - slope).abs() < 1e-10);
            expected_gradient[0] -= 0.01 * risk * (areas[0] + areas[1]);
            expected_gradient[1] -= 0.01 * risk * areas[1];
        }
        for (actual, expected) in actual.hazard_gradient.iter().zip(expected_gradient) {
            assert!((actual - expected).abs() < 1e-8);
        }
    }
}
