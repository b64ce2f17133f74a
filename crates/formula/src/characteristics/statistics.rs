//! The summary statistics of one column in one group.

use clinfit_core::kernel::argsort;

/// One row, with how much it counts.
#[derive(Debug, Clone, Copy)]
pub(super) struct Observation {
    /// The row of the frame.
    pub(super) row: usize,
    pub(super) frequency: f64,
    /// The frequency times the case weight.
    pub(super) weight: f64,
}

/// The definition of a sample quantile.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum QuantileRule {
    /// Linear interpolation of the order statistics: R's default, type 7. It takes no case weights.
    Interpolated,
    /// The inverse of the distribution function, averaged at a step: SAS's definition 5, R's type 2.
    Averaged,
}

/// The location and spread of a numeric column. They are NaN without enough values.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct NumericSummary {
    /// The mean.
    pub mean: f64,
    /// The standard deviation. Its square is the weighted mean square deviation times `n / (n - 1)`.
    pub sd: f64,
    /// The lower quartile, the median and the upper quartile.
    pub quartiles: [f64; 3],
    /// The minimum and the maximum.
    pub range: [f64; 2],
}

/// One column in one group.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// The number of observations with a value, without case weights.
    pub count: f64,
    /// The number of observations without a value, without case weights.
    pub missing_count: f64,
    /// The weighted count of each level, if the column has counts.
    pub level_counts: Vec<f64>,
    /// The statistics of any other column.
    pub numeric: Option<NumericSummary>,
}

impl Summary {
    /// The summary of `observations`, whose level indices `get_code` gives.
    pub(super) fn from_levels(
        observations: &[Observation],
        level_count: usize,
        get_code: impl Fn(usize) -> Option<usize>,
    ) -> Self {
        let mut summary = Self {
            count: 0.0,
            missing_count: 0.0,
            level_counts: vec![0.0; level_count],
            numeric: None,
        };
        for &Observation { row, frequency, weight } in observations {
            match get_code(row) {
                Some(code) => {
                    summary.count += frequency;
                    summary.level_counts[code] += weight;
                }
                None => summary.missing_count += frequency,
            }
        }
        summary
    }

    /// The summary of `observations` of `column`, which has a value for each row of the frame.
    pub(super) fn from_numbers(
        observations: &[Observation],
        column: &[f64],
        rule: QuantileRule,
    ) -> Self {
        let counts = Self::from_levels(observations, 1, |row| (!column[row].is_nan()).then_some(0));
        let total_weight = counts.level_counts[0];
        let present = observations.iter().filter(|item| !column[item.row].is_nan());
        let (values, weights): (Vec<f64>, Vec<f64>) =
            present.map(|item| (column[item.row], item.weight)).unzip();
        let order = argsort(&values);
        let get_sorted =
            |index: Option<&u32>| index.map_or(f64::NAN, |&index| values[index as usize]);
        let range = [get_sorted(order.first()), get_sorted(order.last())];
        let compute_average = |transform: &dyn Fn(f64) -> f64| {
            values
                .iter()
                .zip(&weights)
                .map(|(&value, weight)| weight * transform(value))
                .sum::<f64>()
                / total_weight
        };
        // Summing from the minimum makes the mean of a constant exact, and its deviation 0.
        let mean = range[0] + compute_average(&|value| value - range[0]);
        let variance =
            compute_average(&|value| (value - mean).powi(2)) * counts.count / (counts.count - 1.0);
        let mut cumulative_weight = 0.0;
        let cumulative_weights = Vec::from_iter(order.iter().map(|&index| {
            cumulative_weight += weights[index as usize];
            cumulative_weight
        }));
        // The first value whose cumulative weight exceeds `weight`.
        let find_value = |weight: f64| {
            let index = cumulative_weights.partition_point(|&cumulative| cumulative <= weight);
            get_sorted(order.get(index).or(order.last()))
        };
        let quartiles = [0.25, 0.5, 0.75]
            .map(|probability| rule.compute_quantile(probability, total_weight, find_value));
        let numeric = NumericSummary { mean, sd: variance.sqrt(), quartiles, range };
        Self { level_counts: Vec::new(), numeric: Some(numeric), ..counts }
    }

    /// The fraction of each level among the observations with a value.
    pub fn compute_fractions(&self) -> Vec<f64> {
        let total: f64 = self.level_counts.iter().sum();
        self.level_counts.iter().map(|count| count / total).collect()
    }
}

impl QuantileRule {
    fn compute_quantile(
        self,
        probability: f64,
        total_weight: f64,
        find_value: impl Fn(f64) -> f64,
    ) -> f64 {
        /// A cumulative weight within this fraction of the target is at a step.
        const STEP_TOLERANCE: f64 = 1e-12;
        match self {
            Self::Interpolated => {
                let position = probability * (total_weight - 1.0);
                let lower = find_value(position.floor());
                lower + position.fract() * (find_value(position.floor() + 1.0) - lower)
            }
            Self::Averaged => {
                let [lower, upper] = [1.0 - STEP_TOLERANCE, 1.0 + STEP_TOLERANCE]
                    .map(|factor| find_value(factor * probability * total_weight));
                lower.midpoint(upper)
            }
        }
    }
}
