//! Restricted cubic splines, with the knots and scaling of Harrell's `rms::rcs`.

use clinfit_core::{Error, Result, Values, partition::CountedValue};

use crate::{
    syntax::{Function, Node, NodeKind, SyntaxError},
    value_runs::{ValueRuns, sum_counts},
};

/// The maximum number of knots of a spline.
pub const MAX_KNOTS: usize = 50;
const DEFAULT_KNOT_COUNT: usize = 5;
/// A minimum or maximum with at least this fraction of the observations is excluded from the
/// quantiles.
const MIN_TIED_FRACTION: f64 = 0.05;
const SMALL_SAMPLE_SIZE: f64 = 100.0;

/// The second argument of `rcs()`.
#[derive(Debug, Clone)]
pub(crate) enum Knots {
    Count(usize),
    Positions(Vec<f64>),
}

impl Knots {
    pub(crate) fn from_argument(argument: Option<&Node>) -> Result<Self, SyntaxError> {
        fn evaluate_constant(node: &Node) -> Option<f64> {
            match &node.strip_parentheses().kind {
                NodeKind::Number(number) => Some(*number),
                NodeKind::Negate(inner) => evaluate_constant(inner).map(|number| -number),
                _ => None,
            }
        }
        let Some(node) = argument else { return Ok(Self::Count(DEFAULT_KNOT_COUNT)) };
        let mut numbers: Vec<f64> = node
            .list_items()
            .iter()
            .map(evaluate_constant)
            .collect::<Option<_>>()
            .unwrap_or_default();
        numbers.sort_by(f64::total_cmp);
        match numbers[..] {
            [count] if count.fract() == 0.0 && (3.0..=MAX_KNOTS as f64).contains(&count) => {
                Ok(Self::Count(count as usize))
            }
            _ if are_knots_valid(&numbers) => Ok(Self::Positions(numbers)),
            _ => Err(SyntaxError::new(
                node.offset,
                format!("a spline needs 3 to {MAX_KNOTS} distinct knots"),
                Function::Spline.format_usage(),
            )),
        }
    }

    /// The knot positions for the column `name`, with each of `values` repeated by its count.
    pub(crate) fn compute_positions(
        &self,
        name: &str,
        values: &[f64],
        counts: Option<&Values>,
    ) -> Result<Vec<f64>> {
        let knot_count = match self {
            Self::Positions(knots) => return Ok(knots.clone()),
            Self::Count(count) => *count,
        };
        let sample = ValueRuns::new(values, counts.map(|counts| &counts[..]));
        locate_knots(name, &sample, knot_count, |ranks| {
            Ok(ranks.iter().map(|&rank| sample.find_order_statistic(rank)).collect())
        })
    }
}

/// The number of distinct values at each end of a sample that [`locate_knots`] needs.
pub(crate) fn count_required_end_values(knot_count: usize) -> usize {
    knot_count / 2 + 2
}

/// The default knots of the column `name`. `sample` may be truncated, and `find_ranks` gives the
/// order statistics of the whole of it.
pub(crate) fn locate_knots(
    name: &str,
    sample: &ValueRuns,
    knot_count: usize,
    find_ranks: impl Fn(&[f64]) -> Result<Vec<CountedValue>>,
) -> Result<Vec<f64>> {
    let mut knots = compute_default_knots(sample, knot_count, find_ranks)?;
    knots.sort_by(f64::total_cmp);
    knots.dedup();
    if are_knots_valid(&knots) {
        return Ok(knots);
    }
    Err(Error::data("there are too few distinct values for three knots")
        .in_column(name)
        .remedy("Give the knots, as in rcs(x, c(1, 2, 4)), or use factor(x)"))
}

pub(crate) fn are_knots_valid(knots: &[f64]) -> bool {
    (3..=MAX_KNOTS).contains(&knots.len())
        && knots.iter().all(|knot| knot.is_finite())
        && knots.is_sorted_by(|a, b| a < b)
}

/// Knots at evenly spaced quantiles of `sample`.
fn compute_default_knots(
    sample: &ValueRuns,
    knot_count: usize,
    find_ranks: impl Fn(&[f64]) -> Result<Vec<CountedValue>>,
) -> Result<Vec<f64>> {
    let runs = &sample.runs[..];
    let [first, interior @ .., last] = runs else { return Ok(Vec::new()) };
    if interior.len() <= knot_count {
        return Ok(interior.iter().map(|run| run.value).collect());
    }
    let total_count = sample.count_observations();
    let is_tied = |run: &CountedValue| run.count / total_count >= MIN_TIED_FRACTION;
    let has_interior_tie = (is_tied(first) || is_tied(last)) && {
        // These ranks are less than `MIN_TIED_FRACTION` apart, so every tied value has one.
        let ranks =
            Vec::from_iter((1..25).map(|step| (f64::from(step) * total_count / 25.0).floor()));
        let is_interior = |run: &CountedValue| first.value < run.value && run.value < last.value;
        find_ranks(&ranks)?.iter().any(|run| is_interior(run) && is_tied(run))
    };
    let is_min_tied = !has_interior_tie && is_tied(first);
    let is_max_tied = !has_interior_tie && is_tied(last);
    // The value adjacent to a tied extreme is a knot. Both are excluded from the quantiles.
    let mut knots = Vec::from_iter(is_min_tied.then(|| interior[0].value));
    knots.extend(is_max_tied.then(|| interior[interior.len() - 1].value));
    let lower_count = sum_counts(&runs[..2 * usize::from(is_min_tied)]);
    let upper_count = sum_counts(&runs[runs.len() - 2 * usize::from(is_max_tied)..]);
    let quantile_count = knot_count - knots.len();
    let sample_size = total_count - lower_count - upper_count;
    let tail_probability = match knot_count {
        3 => 0.1,
        4..=6 => 0.05,
        _ => 0.025,
    };
    let positions = Vec::from_iter((0..quantile_count).map(|index| {
        // Below `SMALL_SAMPLE_SIZE`, the outer knots are the fifth value from each end.
        if sample_size < SMALL_SAMPLE_SIZE && index == 0 && !is_min_tied {
            return 4.0;
        }
        if sample_size < SMALL_SAMPLE_SIZE && index == quantile_count - 1 && !is_max_tied {
            return sample_size - 5.0;
        }
        let probability = match (quantile_count, index) {
            (1 | 2, 0) => 0.5,
            _ => {
                tail_probability
                    + (1.0 - 2.0 * tail_probability) * index as f64 / (quantile_count - 1) as f64
            }
        };
        (sample_size - 1.0) * probability
    }));
    let ranks = positions.iter().flat_map(|position: &f64| [position.floor(), position.ceil()]);
    let ranks = ranks.map(|rank| lower_count + rank.min(sample_size - 1.0).max(0.0));
    let neighbours = find_ranks(&Vec::from_iter(ranks))?;
    for (position, [lower, upper]) in positions.iter().zip(neighbours.as_chunks().0) {
        knots.push(lower.value + position.fract() * (upper.value - lower.value));
    }
    Ok(knots)
}
