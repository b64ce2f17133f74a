//! The root of the variance's score, by bracketing and a safeguarded secant method.

use clinfit_core::Result;

use super::{
    path::{ProfilePath, compute_min_variance},
    profile::{MAX_VARIANCE, create_convergence_error},
};

const INITIAL_UPPER_VARIANCE: f64 = 0.25;
const BRACKET_EXPANSION_FACTOR: f64 = 2.5;
/// The variances at which an objective that decreases at 0 is tested for a higher maximum.
const PROBE_VARIANCES: [f64; 3] = [0.25, 1.0, 4.0];
/// A probe variance is divided by this factor until its score is positive.
const BACKTRACK_FACTOR: f64 = 1.5;
const MAX_BACKTRACK_COUNT: i32 = 12;
const MAX_SECANT_ITERATIONS: usize = 60;
/// The relative secant step, and the relative bracket width, at which the search ends.
const STEP_TOLERANCE: f64 = 1e-6;
const BRACKET_TOLERANCE: f64 = 1e-9;

#[derive(Clone, Copy)]
struct ScorePoint {
    variance: f64,
    score: f64,
}

/// The estimate of the variance, which may be exactly 0.
pub(super) fn find_score_root(path: &mut impl ProfilePath) -> Result<f64> {
    let min_variance = compute_min_variance(path.event_counts());
    let mut lower = evaluate_point(path, min_variance)?;
    let mut upper_variance = INITIAL_UPPER_VARIANCE;
    if lower.score <= 0.0 {
        let Some(point) = find_interior_ascent(path, min_variance)? else { return Ok(0.0) };
        lower = point;
        upper_variance = 2.0 * point.variance;
    }
    while upper_variance < MAX_VARIANCE {
        let upper = evaluate_point(path, upper_variance)?;
        if upper.score <= 0.0 {
            return refine_root(path, lower, upper);
        }
        lower = upper;
        upper_variance *= BRACKET_EXPANSION_FACTOR;
    }
    Err(create_convergence_error())
}

fn evaluate_point(path: &mut impl ProfilePath, variance: f64) -> Result<ScorePoint> {
    let score = path.evaluate_score(variance).ok_or_else(create_convergence_error)?;
    Ok(ScorePoint { variance, score })
}

/// A point with a positive score, if the objective has a local maximum at `min_variance` but is
/// higher at one of [`PROBE_VARIANCES`].
fn find_interior_ascent(
    path: &mut impl ProfilePath,
    min_variance: f64,
) -> Result<Option<ScorePoint>> {
    let boundary_value =
        path.evaluate_objective(min_variance).ok_or_else(create_convergence_error)?;
    let probe_variance = PROBE_VARIANCES.into_iter().find(|&variance| {
        path.evaluate_objective(variance).is_some_and(|value| value > boundary_value)
    });
    let Some(probe_variance) = probe_variance else { return Ok(None) };
    Ok((0..MAX_BACKTRACK_COUNT).find_map(|exponent| {
        let variance = probe_variance / BACKTRACK_FACTOR.powi(exponent);
        let score = path.evaluate_score(variance).filter(|&score| score > 0.0)?;
        Some(ScorePoint { variance, score })
    }))
}

/// The root between `lower` and `upper`. A secant step that leaves the bracket becomes a bisection.
fn refine_root(
    path: &mut impl ProfilePath,
    mut lower: ScorePoint,
    mut upper: ScorePoint,
) -> Result<f64> {
    // `score * (variance + 1 / mean event count)²` is nearly linear in `variance`.
    let event_counts = path.event_counts();
    let inverse_mean_count = event_counts.len() as f64 / event_counts.iter().sum::<f64>();
    let linearise_score =
        |point: ScorePoint| point.score * (point.variance + inverse_mean_count).powi(2);
    let mut previous = lower;
    let mut latest = upper;
    for _ in 0..MAX_SECANT_ITERATIONS {
        let secant_root = latest.variance
            - linearise_score(latest) * (latest.variance - previous.variance)
                / (linearise_score(latest) - linearise_score(previous));
        if (secant_root - latest.variance).abs() < STEP_TOLERANCE * latest.variance
            || upper.variance - lower.variance < BRACKET_TOLERANCE * upper.variance
        {
            return Ok(secant_root.max(lower.variance).min(upper.variance));
        }
        let is_bracketed = secant_root > lower.variance && secant_root < upper.variance;
        let next_variance =
            if is_bracketed { secant_root } else { 0.5 * (lower.variance + upper.variance) };
        previous = latest;
        latest = evaluate_point(path, next_variance)?;
        if latest.score > 0.0 {
            lower = latest;
        } else {
            upper = latest;
        }
    }
    Err(create_convergence_error())
}
