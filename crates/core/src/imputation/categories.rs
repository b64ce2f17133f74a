//! Imputes a category from a logistic or multinomial model, with pseudo-observations against
//! separation (White, Daniel and Royston, 2010).

use rand::{RngExt, rngs::ChaCha8Rng};

use super::{draw::draw_coefficients, matching::MissingPattern};
use crate::{
    error::{Error, Result},
    kernel::{Covariates, Values, axpy, dot, exp, ln, zeros},
    linear_algebra::Cholesky,
    matrix::Matrix,
    optimise::{Evaluation, Newton},
    vectorised,
};

/// The error of the fitted coefficients that is negligible beside their draw, in standard errors.
const MAX_STANDARDISED_ERROR: f64 = 0.05;
const MAX_STEP_COUNT: usize = 100;

/// Rows with a weight for each category.
struct WeightedRows<'a> {
    x: &'a Covariates,
    /// The total weight of each row.
    weights: &'a [f64],
    /// For each category after the first, each row's weight.
    category_weights: &'a [Vec<f64>],
}

/// For each category after the first, each row's linear predictor.
fn compute_predictors(x: &Covariates, theta: &[f64]) -> Vec<Vec<f64>> {
    let compute_predictor = |coefficients: &[f64]| {
        let mut eta = zeros(x.row_count());
        x.compute_linear_predictor(coefficients, None, &mut eta);
        eta
    };
    theta.chunks(x.column_count()).map(compute_predictor).collect()
}

/// Overwrites the `predictors` with probabilities, and returns each row's log normaliser.
#[inline(always)]
fn apply_softmax(predictors: &mut [Vec<f64>], row_count: usize) -> Vec<f64> {
    let mut shifts = zeros(row_count);
    for eta in predictors.iter() {
        for (shift, &eta) in shifts.iter_mut().zip(eta) {
            *shift = if eta > *shift { eta } else { *shift };
        }
    }
    let mut totals = zeros(row_count);
    for (total, shift) in totals.iter_mut().zip(&shifts) {
        *total = exp(-shift);
    }
    for eta in predictors.iter_mut() {
        for ((value, total), shift) in eta.iter_mut().zip(&mut totals).zip(&shifts) {
            *value = exp(*value - shift);
            *total += *value;
        }
    }
    for values in predictors.iter_mut() {
        for (value, total) in values.iter_mut().zip(&totals) {
            *value /= total;
        }
    }
    for (shift, &total) in shifts.iter_mut().zip(&totals) {
        *shift += ln(total);
    }
    shifts
}

impl WeightedRows<'_> {
    /// Adds the log-likelihood at `theta`, with its derivatives, to `evaluation`.
    fn add_likelihood(&self, theta: &[f64], evaluation: &mut Evaluation) {
        let Self { x, weights, category_weights } = *self;
        let width = x.column_count();
        let mut probabilities = compute_predictors(x, theta);
        for (eta, counts) in probabilities.iter().zip(category_weights) {
            evaluation.value += vectorised!(dot(eta, counts));
        }
        evaluation.value -=
            vectorised!(dot(&apply_softmax(&mut probabilities, x.row_count()), weights));
        let mut curvatures = zeros(x.row_count());
        for (k, counts) in category_weights.iter().enumerate() {
            for l in 0..=k {
                let kronecker = f64::from(k == l);
                let rows = weights.iter().zip(&probabilities[k]).zip(&probabilities[l]);
                for (curvature, ((weight, first), second)) in curvatures.iter_mut().zip(rows) {
                    *curvature = weight * first * (kronecker - second);
                }
                let (gram, gradient) = x.compute_gram_and_product(&curvatures, |rows, scores| {
                    let expected =
                        weights[rows.clone()].iter().zip(&probabilities[k][rows.clone()]);
                    for ((score, count), (weight, probability)) in
                        scores.iter_mut().zip(&counts[rows]).zip(expected)
                    {
                        *score = count - weight * probability;
                    }
                });
                for i in 0..width {
                    evaluation.gradient[k * width + i] += kronecker * gradient[i];
                    for j in 0..width {
                        evaluation.information[(k * width + i, l * width + j)] += gram[(i, j)];
                    }
                }
            }
        }
    }
}

/// Two rows for each standardised predictor, at 1 and -1, with the others at 0. The first of the
/// `width` columns is the intercept.
fn create_pseudo_rows(width: usize) -> Covariates {
    let row_count = 2 * (width - 1).max(1);
    let get_value = |row: usize, column: usize| match column {
        0 => 1.0,
        _ if row / 2 + 1 == column => [1.0, -1.0][row % 2],
        _ => 0.0,
    };
    let create_column = |column| (0..row_count).map(|row| get_value(row, column)).collect();
    Covariates::unscaled(row_count, (0..width).map(create_column).collect())
}

/// Moves `theta` to the maximum of `evaluate`, within a small fraction of a standard error, and
/// returns the factor of the information. From a warm start, this often takes one evaluation.
fn approach_maximum(
    evaluate: impl Fn(&[f64]) -> Evaluation,
    theta: &mut Vec<f64>,
) -> Result<Cholesky> {
    let newton = Newton { max_iterations: 1, ..Newton::default() };
    let mut evaluation = evaluate(theta);
    for _ in 0..MAX_STEP_COUNT {
        if let Some(factor) = evaluation.information.cholesky() {
            let step = factor.solve(&evaluation.gradient);
            // In standard errors, a full step misses the maximum by about its own length, the root of
            // the decrement, times half its change in the linear predictor.
            let error = 0.5 * (dot(&step, &evaluation.gradient) * dot(&step, &step)).sqrt();
            if error < MAX_STANDARDISED_ERROR {
                axpy(1.0, &step, theta);
                return Ok(factor);
            }
        }
        let solution = newton.maximise(&evaluate, std::mem::take(theta), evaluation);
        *theta = solution.theta;
        evaluation = solution.evaluation;
    }
    Err(Error::data("its imputation model did not converge")
        .remedy("Merge rare levels, or look for outliers among the other columns"))
}

/// The category of each missing row. `predictors` are standardised, after the intercept.
/// `indicators` has, for each category after the first, 1 where it is observed and otherwise 0.
/// `theta` is the starting point, or empty, and is overwritten with the estimate.
pub(super) fn draw_categories(
    predictors: Vec<Values>,
    indicators: &[Vec<f64>],
    pattern: &MissingPattern,
    theta: &mut Vec<f64>,
    rng: &mut ChaCha8Rng,
) -> Result<Vec<usize>> {
    let width = predictors.len();
    let x = Covariates::unscaled(pattern.observed_indicator.len(), predictors);
    let pseudo_x = create_pseudo_rows(width);
    // The pseudo-observations have a total weight of `width`, divided equally among the categories.
    let pseudo_weight = width as f64 / pseudo_x.row_count() as f64;
    let pseudo_weights = vec![pseudo_weight; pseudo_x.row_count()];
    let pseudo_counts = vec![pseudo_weight / (indicators.len() + 1) as f64; pseudo_x.row_count()];
    let pseudo_counts = vec![pseudo_counts; indicators.len()];
    let samples = [
        WeightedRows { x: &x, weights: &pattern.observed_indicator, category_weights: indicators },
        WeightedRows { x: &pseudo_x, weights: &pseudo_weights, category_weights: &pseudo_counts },
    ];
    let size = width * indicators.len();
    let evaluate = |theta: &[f64]| {
        let mut sums = Evaluation::new(0.0, vec![0.0; size], Matrix::zeros(size, size));
        for sample in &samples {
            sample.add_likelihood(theta, &mut sums);
        }
        sums.information.copy_lower_to_upper();
        Evaluation::new(sums.value, sums.gradient, sums.information)
    };
    theta.resize(size, 0.0);
    let factor = approach_maximum(evaluate, theta)?;

    let recipients = x.select_rows_unchecked(&pattern.missing_rows);
    let mut probabilities =
        compute_predictors(&recipients, &draw_coefficients(theta, &factor, 1.0, rng));
    apply_softmax(&mut probabilities, recipients.row_count());
    let draw_category = |row: usize| {
        let mut remainder: f64 = rng.random();
        let is_drawn = |category: &Vec<f64>| {
            remainder -= category[row];
            remainder < 0.0
        };
        probabilities.iter().position(is_drawn).map_or(0, |index| index + 1)
    };
    Ok((0..recipients.row_count()).map(draw_category).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn derivatives_match_finite_differences() {
        let x =
            Covariates::unscaled(4, vec![vec![1.0; 4].into(), vec![-1.0, 0.3, 0.5, 2.0].into()]);
        let counts = [vec![1.0, 0.0, 0.0, 0.5], vec![0.0, 1.0, 0.0, 0.5]];
        let rows =
            WeightedRows { x: &x, weights: &[1.0, 1.0, 0.0, 2.0], category_weights: &counts };
        let evaluate = |index: usize, step: f64| {
            let mut theta = [0.2, -0.7, 0.4, 1.1];
            theta[index] += step;
            let mut sums = Evaluation::new(0.0, vec![0.0; 4], Matrix::zeros(4, 4));
            rows.add_likelihood(&theta, &mut sums);
            sums
        };
        for j in 0..4 {
            let [low, centre, high] = [-1e-5, 0.0, 1e-5].map(|step| evaluate(j, step));
            assert!(((high.value - low.value) / 2e-5 - centre.gradient[j]).abs() < 1e-8);
            for i in j..4 {
                let expected = (low.gradient[i] - high.gradient[i]) / 2e-5;
                assert!((centre.information[(i, j)] - expected).abs() < 1e-8);
            }
        }
    }
}
