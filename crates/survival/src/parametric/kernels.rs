//! The log density or log survival of a block of rows at one time each, with its derivatives by
//! the predictors.

use clinfit_core::{
    Matrix,
    kernel::{BLOCK_SIZE, Block, axpy, exp, ln},
    rows::RowTerms,
    vectorised,
};

use super::{
    form::Form,
    jet::compute_log_exprel,
    log_gamma::LogGamma,
    spline::TimeSpline,
    standard::{LogTerms, Standard},
};

/// The likelihood is -∞ for a larger `|Q|`. The distribution is then indistinguishable from its
/// limit, so the bound only ends a diverging iteration early.
const MAX_GENERALISED_GAMMA_SHAPE: f64 = 20.0;

/// One time for each row of a block.
#[derive(Clone, Copy)]
pub(super) struct TimeBlock<'a> {
    /// The terms of a row whose log time is infinite are unspecified.
    pub(super) log_times: &'a [f64],
    /// 1 for the log density, and 0 for the log survival.
    pub(super) events: &'a [f64],
    pub(super) eta: &'a Block,
    /// If false, the information is unspecified.
    pub(super) needs_information: bool,
}

/// Fills `output` for `block`. `transform` maps the predictors in `block.eta` to those of `form`.
pub(super) fn fill_terms(form: &Form, transform: &Matrix, block: TimeBlock, output: &mut RowTerms) {
    match form {
        Form::LocationScale { standard, .. } => {
            vectorised!(fill_location_scale_terms(*standard, block, output))
        }
        Form::GeneralisedGamma => fill_generalised_gamma_terms(block, output),
        Form::Gamma => fill_gamma_terms(block, output),
        Form::Gompertz => fill_gompertz_terms(transform[(1, 1)], block, output),
        Form::Spline(spline) => vectorised!(fill_spline_terms(spline, transform, block, output)),
    }
}

/// Copies `columns`, which hold a value, `score_count` scores and their information, to `output`.
#[inline(always)]
fn store_columns(
    columns: &[[f64; BLOCK_SIZE]],
    score_count: usize,
    needs_information: bool,
    output: &mut RowTerms,
) {
    let row_count = output.value.row_count();
    output.value[0].copy_from_slice(&columns[0][..row_count]);
    for k in 0..output.score.column_count() {
        output.score[k].copy_from_slice(&columns[1 + k][..row_count]);
    }
    if !needs_information {
        return;
    }
    for k in 0..output.information.column_count() {
        output.information[k].copy_from_slice(&columns[1 + score_count + k][..row_count]);
    }
}

/// Fills `output` from `compute_row(log_time, linear_predictor, event)`, for each finite log time.
#[inline(always)]
fn fill_by_row<const N: usize>(
    block: TimeBlock,
    output: &mut RowTerms,
    compute_row: impl Fn(f64, f64, f64) -> [f64; N],
) {
    let mut columns = [[0.0; BLOCK_SIZE]; N];
    for (i, &log_time) in block.log_times.iter().enumerate() {
        if log_time.is_finite() {
            let values = compute_row(log_time, block.eta[0][i], block.events[i]);
            for k in 0..N {
                columns[k][i] = values[k];
            }
        }
    }
    store_columns(&columns, block.eta.column_count(), block.needs_information, output);
}

/// A row's log-likelihood, its scores for location and log scale, and the three distinct elements
/// of their information matrix. `log_jacobian` is the log scale plus the log time.
#[inline(always)]
fn apply_location_scale(
    terms: LogTerms,
    z: f64,
    precision: f64,
    log_jacobian: f64,
    event: f64,
) -> [f64; 6] {
    let LogTerms { value, derivative, negative_second_derivative } = terms;
    let mixed = negative_second_derivative * z - derivative;
    [
        value - event * log_jacobian,
        -derivative * precision,
        -derivative * z - event,
        negative_second_derivative * precision * precision,
        mixed * precision,
        mixed * z,
    ]
}

#[inline(always)]
fn fill_location_scale_terms(standard: Standard, block: TimeBlock, output: &mut RowTerms) {
    let TimeBlock { log_times, events, eta, .. } = block;
    let log_scale = if eta.column_count() > 1 { eta[1][0] } else { 0.0 };
    let precision = (-log_scale).exp();
    let row_count = log_times.len().min(BLOCK_SIZE);
    let [log_times, events] = [&log_times[..row_count], &events[..row_count]];
    let mut z = [0.0; BLOCK_SIZE];
    for (z, (log_time, location)) in z.iter_mut().zip(log_times.iter().zip(&eta[0])) {
        *z = (log_time - location) * precision;
    }
    let terms = standard.compute_block_terms(&z[..row_count], events);
    // A macro, so that each loop computes only its own column.
    macro_rules! fill_column {
        ($column:expr, $index:literal) => {
            for (i, output) in $column[..row_count].iter_mut().enumerate() {
                let log_jacobian = log_scale + log_times[i];
                *output = apply_location_scale(
                    terms.get_terms(i),
                    z[i],
                    precision,
                    log_jacobian,
                    events[i],
                )[$index];
            }
        };
    }
    let has_scale = eta.column_count() > 1;
    fill_column!(output.value[0], 0);
    fill_column!(output.score[0], 1);
    if has_scale {
        fill_column!(output.score[1], 2);
    }
    if block.needs_information {
        fill_column!(output.information[0], 3);
    }
    if block.needs_information && has_scale {
        fill_column!(output.information[1], 4);
        fill_column!(output.information[2], 5);
    }
}

/// A function from a row's log time, location and event to its log-likelihood, its three scores
/// and the lower triangle of their information.
fn create_generalised_gamma_kernel(
    log_scale: f64,
    shape: f64,
) -> impl Fn(f64, f64, f64) -> [f64; 10] {
    let standard = LogGamma::new(shape);
    let precision = (-log_scale).exp();
    move |log_time, location, event| {
        let z = (log_time - location) * precision;
        let (terms, shape_terms) = standard.compute_log_terms(z, event);
        let values = apply_location_scale(terms, z, precision, log_scale + log_time, event);
        [
            values[0],
            values[1],
            values[2],
            shape_terms.derivative,
            values[3],
            values[4],
            values[5],
            -shape_terms.negative_mixed_derivative * precision,
            -shape_terms.negative_mixed_derivative * z,
            shape_terms.negative_second_derivative,
        ]
    }
}

fn fill_generalised_gamma_terms(block: TimeBlock, output: &mut RowTerms) {
    let shape = block.eta[2][0];
    if shape.abs() > MAX_GENERALISED_GAMMA_SHAPE {
        return output.value[0].fill(f64::NEG_INFINITY);
    }
    fill_by_row(block, output, create_generalised_gamma_kernel(block.eta[1][0], shape));
}

fn fill_gamma_terms(block: TimeBlock, output: &mut RowTerms) {
    let log_shape = block.eta[1][0];
    let shape_q = (-0.5 * log_shape).exp();
    let kernel = create_generalised_gamma_kernel(-0.5 * log_shape, shape_q);
    // The derivative of `(location, log scale, Q)` by the log shape.
    let project = |vector: [f64; 3]| vector[0] - 0.5 * (vector[1] + shape_q * vector[2]);
    fill_by_row(block, output, |log_time, log_rate, event| {
        let values = kernel(log_time, log_shape - log_rate, event);
        let information_rows = [[4, 5, 7], [5, 6, 8], [7, 8, 9]];
        let projected = information_rows.map(|indices| project(indices.map(|k| values[k])));
        [
            values[0],
            -values[1],
            project([values[1], values[2], values[3]]),
            values[4],
            -projected[0],
            project(projected) - 0.25 * shape_q * values[3],
        ]
    });
}

/// The second predictor is the shape for the time `time_factor · t`.
fn fill_gompertz_terms(time_factor: f64, block: TimeBlock, output: &mut RowTerms) {
    let shape = block.eta[1][0];
    fill_by_row(block, output, |log_time, log_rate, event| {
        let time = time_factor * exp(log_time);
        let growth = compute_log_exprel(shape * time);
        let cumulative_hazard = exp(log_rate + log_time + growth.value);
        let by_shape = cumulative_hazard * time * growth.first;
        [
            event * (log_rate + shape * time) - cumulative_hazard,
            event - cumulative_hazard,
            event * time - by_shape,
            cumulative_hazard,
            by_shape,
            cumulative_hazard * time * time * (growth.first * growth.first + growth.second),
        ]
    });
}

/// The values and the slopes of each orthonormal basis function, the constant included.
#[inline(always)]
fn compute_basis_columns(
    spline: &TimeSpline,
    transform: &Matrix,
    log_times: &[f64],
) -> Vec<[[f64; BLOCK_SIZE]; 2]> {
    let mut basis = vec![[[0.0; BLOCK_SIZE]; 2]; spline.knots.len()];
    basis[0][0].fill(1.0);
    basis[1][0][..log_times.len()].copy_from_slice(log_times);
    basis[1][1].fill(1.0);
    for (&knot, [values, slopes]) in spline.interior_knots().iter().zip(&mut basis[2..]) {
        let function = spline.create_basis_function(knot);
        for i in 0..log_times.len().min(BLOCK_SIZE) {
            (values[i], slopes[i]) = function.evaluate_at(log_times[i]);
        }
    }
    for k in (1..basis.len()).rev() {
        let (earlier, later) = basis.split_at_mut(k);
        let column = later[0].as_flattened_mut();
        let diagonal = transform[(k, k)];
        for value in column.iter_mut() {
            *value *= diagonal;
        }
        for (j, other) in earlier.iter().enumerate() {
            axpy(transform[(j, k)], other.as_flattened(), column);
        }
    }
    basis
}

/// The value is not finite if the spline's slope is not positive at an event.
#[inline(always)]
fn fill_spline_terms(
    spline: &TimeSpline,
    transform: &Matrix,
    block: TimeBlock,
    output: &mut RowTerms,
) {
    let TimeBlock { log_times, events, eta, needs_information } = block;
    let row_count = log_times.len();
    let events = &events[..row_count];
    let basis = compute_basis_columns(spline, transform, log_times);
    let mut sums = [[0.0; BLOCK_SIZE]; 2];
    sums[0][..row_count].copy_from_slice(&eta[0]);
    for k in 1..basis.len() {
        axpy(eta[k][0], basis[k].as_flattened(), sums.as_flattened_mut());
    }
    let [z, slope] = &sums;
    let mut terms = spline.get_standard().compute_block_terms(&z[..row_count], events);
    let [value, derivative, curvature] = &mut terms.0;
    let mut inverse_slope = [0.0; BLOCK_SIZE];
    for i in 0..row_count.min(BLOCK_SIZE) {
        let event_slope = if events[i] == 1.0 { slope[i] } else { 1.0 };
        value[i] += events[i] * (ln(event_slope) - log_times[i]);
        inverse_slope[i] = events[i] / event_slope;
    }
    output.value[0].copy_from_slice(&value[..row_count]);
    let mut pair = 0;
    let mut weighted = [[0.0; BLOCK_SIZE]; 2];
    for (k, [values, slopes]) in basis.iter().enumerate() {
        let score = &mut output.score[k];
        for i in 0..score.len().min(BLOCK_SIZE) {
            score[i] = derivative[i] * values[i] + inverse_slope[i] * slopes[i];
        }
        if !needs_information {
            continue;
        }
        for i in 0..BLOCK_SIZE {
            weighted[0][i] = curvature[i] * values[i];
            weighted[1][i] = inverse_slope[i] * inverse_slope[i] * slopes[i];
        }
        for [other_values, other_slopes] in &basis[..=k] {
            let information = &mut output.information[pair];
            for i in 0..information.len().min(BLOCK_SIZE) {
                information[i] =
                    weighted[0][i] * other_values[i] + weighted[1][i] * other_slopes[i];
            }
            pair += 1;
        }
    }
}
