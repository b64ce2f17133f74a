//! Standardised means, their comparisons between levels, and their curves.

use serde::{Deserialize, Serialize};

use super::{
    level_pairs::list_level_pairs,
    table::{Effect, EffectScale},
};
use crate::{
    estimate::{Contrast, Estimate},
    number_format::format_number,
    report::{Axis, Figure, Layer, Mark, Panel},
    warning::Warning,
};

/// The estimator of the variance of standardised means.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MarginalVariance {
    /// That of Ye and others (2023), for a randomised treatment. It tolerates a wrong model.
    Ye,
    /// From each independent unit's influence, through its covariates and through the fit.
    Sandwich,
    /// The delta method, which takes the covariates as fixed.
    Delta,
}

impl MarginalVariance {
    /// The name in options and results.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ye => "ye",
            Self::Sandwich => "sandwich",
            Self::Delta => "delta",
        }
    }

    /// The condition under which it exists.
    pub(super) fn describe_requirement(self) -> &'static str {
        match self {
            Self::Ye => {
                "a binary outcome, the logit link, an intercept and a main effect of the treatment, \
                 with no case weights, robust errors or penalty"
            }
            Self::Sandwich => "a fit by maximum likelihood",
            Self::Delta => "a model with no unspecified baseline hazard",
        }
    }

    /// A sentence that states its assumptions.
    pub fn describe_assumptions(self) -> &'static str {
        match self {
            Self::Ye => {
                "Their errors (Ye and others, 2023) hold even if the model is wrong, but assume \
                 that the levels were randomised."
            }
            Self::Sandwich => "Their sandwich errors include the sampling of the covariates.",
            Self::Delta => "Their delta-method errors take the covariates as fixed.",
        }
    }
}

/// The quantity that is averaged over the rows.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Measure {
    /// The probability of a binary event.
    Risk,
    /// The probability of the category with this label.
    Category(String),
    /// Survival to this time.
    Survival(f64),
    /// The mean time without the event, up to this time.
    RestrictedMean(f64),
    /// The cumulative incidence at this time.
    Incidence(f64),
    /// The mean time lost to the event, up to this time.
    TimeLost(f64),
}

impl Measure {
    fn name(&self) -> &'static str {
        match self {
            Self::Risk => "risk",
            Self::Category(_) => "probability",
            Self::Survival(_) => "survival",
            Self::RestrictedMean(_) => "restricted_mean",
            Self::Incidence(_) => "incidence",
            Self::TimeLost(_) => "time_lost",
        }
    }

    /// The time, in a survival model.
    pub fn time(&self) -> Option<f64> {
        match *self {
            Self::Risk | Self::Category(_) => None,
            Self::Survival(time)
            | Self::RestrictedMean(time)
            | Self::Incidence(time)
            | Self::TimeLost(time) => Some(time),
        }
    }

    /// `label`, followed by any category or time.
    fn qualify_label(&self, label: &str) -> String {
        match (self, self.time()) {
            (Self::Category(category), _) => format!("{label} for {category}"),
            (_, Some(time)) => format!("{label} at {}", format_number(time)),
            (_, None) => label.to_owned(),
        }
    }

    fn create_mean(&self, estimate: &Estimate, level: usize) -> Effect {
        let label = self.qualify_label(&estimate.names[level]);
        match self {
            Self::RestrictedMean(_) | Self::TimeLost(_) => {
                let label = format!("{}: {label}", self.name());
                Effect::new(label, estimate.at(level), EffectScale::Mean)
            }
            Self::Risk | Self::Category(_) | Self::Survival(_) | Self::Incidence(_) => {
                Effect::new(label, estimate.at(level), EffectScale::Probability)
            }
        }
    }
}

/// The function of two means whose difference is an effect.
#[derive(Clone, Copy)]
enum Comparison {
    Difference,
    Ratio,
    OddsRatio,
}

impl Comparison {
    /// The transformed `mean`, and its derivative.
    fn transform(self, mean: f64) -> (f64, f64) {
        match self {
            Self::Difference => (mean, 1.0),
            Self::Ratio => (mean.ln(), 1.0 / mean),
            Self::OddsRatio => ((mean / (1.0 - mean)).ln(), 1.0 / (mean * (1.0 - mean))),
        }
    }

    fn compare_levels(self, measure: &Measure, estimate: &Estimate, pair: [usize; 2]) -> Effect {
        let [(value, slope), (baseline_value, baseline_slope)] =
            pair.map(|level| self.transform(estimate.values[level]));
        let covariance = estimate.covariance.select_submatrix_unchecked(&pair);
        let contrast = Contrast {
            estimate: value - baseline_value,
            std_error: covariance.quadratic_form(&[slope, -baseline_slope]).sqrt(),
            reference_df: estimate.reference_df,
        };
        let (name, scale) = match self {
            Self::Difference => (format!("{}_difference", measure.name()), EffectScale::Difference),
            Self::Ratio => (format!("{}_ratio", measure.name()), EffectScale::LogRatio),
            Self::OddsRatio => ("odds_ratio".to_owned(), EffectScale::LogRatio),
        };
        let [compared, baseline] = pair.map(|level| &estimate.names[level]);
        let label = measure.qualify_label(&format!("{name}: {compared} vs {baseline}"));
        Effect::new(label, contrast, scale)
    }
}

/// Standardised survival or incidence on a grid of times.
#[derive(Debug, Clone, PartialEq)]
pub struct MarginalCurves {
    /// The levels' means at each time, ascending.
    pub points: Vec<(Measure, Estimate)>,
    /// [`Mark::Step`] or [`Mark::Line`].
    pub mark: Mark,
    /// The name of the time variable.
    pub time_name: String,
}

impl MarginalCurves {
    /// The figure `marginal`, with pointwise bands at the level `confidence`.
    pub fn build_figure(&self, confidence: f64) -> Figure {
        let first = self.points.first();
        let axis = match first {
            Some((Measure::Incidence(_), _)) => {
                Axis::probability("Standardised cumulative incidence")
            }
            _ => Axis::survival("Standardised survival"),
        };
        let build_layer = |(level, label): (usize, &String)| {
            let mut times = Vec::new();
            let mut columns = [const { Vec::new() }; 3];
            for (measure, estimate) in &self.points {
                times.extend(measure.time());
                let values =
                    measure.create_mean(estimate, level).compute_displayed_values(confidence);
                for (column, value) in columns.iter_mut().zip(values) {
                    column.push(value);
                }
            }
            let [values, low, high] = columns;
            Layer::new(self.mark, times, values).band(low, high).group(level).label(label)
        };
        let labels = first.map_or(&[][..], |(_, estimate)| &estimate.names);
        let layers = labels.iter().enumerate().map(build_layer).collect();
        let title = axis.label.clone();
        Figure::from_panels(
            "marginal",
            &title,
            vec![Panel::new(Axis::new(&self.time_name), axis, layers)],
        )
    }
}

/// Predictions averaged over the fitted rows, with every row set to each level in turn.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct MarginalMeans {
    /// For each measure, the levels' means with their covariance.
    pub means: Vec<(Measure, Estimate)>,
    /// The estimator of those covariances.
    pub variance: MarginalVariance,
    /// The index of the level with which the others are compared first.
    pub reference: usize,
    /// The curves of a survival model, if they were requested.
    pub curves: Option<MarginalCurves>,
    /// The caveats on the means.
    pub warnings: Vec<Warning>,
}

impl MarginalMeans {
    /// These `means`, with the first level as the reference.
    pub fn new(means: Vec<(Measure, Estimate)>, variance: MarginalVariance) -> Self {
        Self { means, variance, reference: 0, curves: None, warnings: Vec::new() }
    }

    /// The rows of the table `marginal_means`, with the reference level first.
    pub fn list_means(&self) -> Vec<Effect> {
        let mut rows = Vec::new();
        for (measure, estimate) in &self.means {
            let mut levels = Vec::from_iter(0..estimate.values.len());
            levels.sort_by_key(|&level| level != self.reference);
            rows.extend(levels.into_iter().map(|level| measure.create_mean(estimate, level)));
        }
        rows
    }

    /// The rows of the table `marginal_effects`: each pair's difference, and for a risk also its
    /// ratio and odds ratio.
    pub fn list_effects(&self) -> Vec<Effect> {
        let mut rows = Vec::new();
        for (measure, estimate) in &self.means {
            let comparisons: &[Comparison] = match measure {
                Measure::Risk => {
                    &[Comparison::Difference, Comparison::Ratio, Comparison::OddsRatio]
                }
                _ => &[Comparison::Difference],
            };
            let pairs = list_level_pairs(estimate.values.len(), Some(self.reference));
            for comparison in comparisons {
                rows.extend(
                    pairs.iter().map(|&pair| comparison.compare_levels(measure, estimate, pair)),
                );
            }
        }
        rows
    }
}
