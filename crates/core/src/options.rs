//! The options that every regression model shares.

use serde::{Deserialize, Serialize};

use crate::{
    data::{Design, Variance},
    error::{Error, Result},
    kernel::{sum, weighted_sum},
    message,
    number_format::format_number,
    optimise::{ConvergenceCriterion, Newton},
    option_hint::OptionName,
};

/// Another program whose conventions to follow.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Like {
    /// SAS/STAT.
    Sas,
    /// R, with the packages survival and ordinal.
    R,
}

/// How confidence limits for coefficients are found.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Limits {
    /// The estimate plus and minus a multiple of its standard error.
    #[default]
    Wald,
    /// The values at which the likelihood-ratio statistic equals its critical value.
    Profile,
}

/// Whether the likelihood has Firth's penalty, half the log determinant of the information.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Penalty {
    /// Maximum likelihood.
    #[default]
    None,
    /// Firth's penalised likelihood.
    Firth,
}

/// What a penalised fit is compared with in the overall likelihood-ratio test.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FirthNull {
    /// The same penalised likelihood with the slopes at 0.
    #[default]
    Penalised,
    /// The unpenalised null, as in SAS's PHREG. The statistic then depends on the columns' units.
    Unpenalised,
}

/// The direction of term selection.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Direction {
    /// Starts from the forced terms, and adds the most significant term while it meets `enter`.
    Forward,
    /// Starts from all terms, and removes the least significant term while it exceeds `stay`.
    Backward,
    /// As `Forward`, with backward elimination after each addition.
    Stepwise,
}

/// The tests that selection uses.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Criterion {
    /// Likelihood-ratio tests.
    #[default]
    LikelihoodRatio,
    /// SAS's rule: a score test to enter and a Wald test to leave.
    ScoreAndWald,
    /// Wald tests. A fit with robust errors always uses these, as the others assume independence.
    Wald,
}

/// How to select terms. An interaction enters only after its parts, and leaves before them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    /// The direction.
    pub direction: Direction,
    /// The tests.
    pub criterion: Criterion,
    /// A term enters if its p-value is at most this.
    pub enter: f64,
    /// A term leaves if its p-value is above this.
    pub stay: f64,
    /// Terms that are in every model, along with the terms that they contain.
    pub keep: Vec<String>,
}

impl Selection {
    /// Selection by likelihood ratio, with both thresholds at 0.05.
    pub fn new(direction: Direction) -> Self {
        Self {
            direction,
            criterion: Criterion::default(),
            enter: 0.05,
            stay: 0.05,
            keep: Vec::new(),
        }
    }

    /// The rule as a sentence for a report, without its full stop.
    pub(crate) fn format_rule(&self) -> String {
        let (enter, removal) = match self.criterion {
            Criterion::LikelihoodRatio => ("likelihood-ratio", "likelihood-ratio"),
            Criterion::ScoreAndWald => ("score", "Wald"),
            Criterion::Wald => ("Wald", "Wald"),
        };
        let enter =
            format!("terms enter at p <= {} by the {enter} test", format_number(self.enter));
        let removal =
            format!("terms leave at p > {} by the {removal} test", format_number(self.stay));
        match self.direction {
            Direction::Forward => format!("Forward selection: {enter}"),
            Direction::Backward => format!("Backward selection: {removal}"),
            Direction::Stepwise => format!("Stepwise selection: {enter}; {removal}"),
        }
    }
}

/// The options that every regression model has.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FitOptions {
    /// The level of intervals.
    pub confidence: f64,
    /// The kind of interval for coefficients.
    pub limits: Limits,
    /// The kind of covariance.
    pub variance: Variance,
    /// The penalty.
    pub penalty: Penalty,
    /// The null model of a penalised fit.
    pub firth_null: FirthNull,
    /// Term selection, if any.
    pub selection: Option<Selection>,
    /// The convergence criterion and the iteration limit.
    pub newton: Newton,
    /// For each listed column, the number of units per which its ratio is reported, and those of
    /// its interactions. The default is 1.
    pub per: Vec<(String, f64)>,
    /// The program whose conventions are followed. Under robust errors, the report then keeps the
    /// statistics that the program prints and that assume independent rows.
    pub preset: Option<Like>,
}

impl Default for FitOptions {
    fn default() -> Self {
        Self {
            confidence: 0.95,
            limits: Limits::default(),
            variance: Variance::default(),
            penalty: Penalty::default(),
            firth_null: FirthNull::default(),
            selection: None,
            newton: Newton::default(),
            per: Vec::new(),
            preset: None,
        }
    }
}

/// The factors of the design column `column`: `age` and `sex[f]` for `age:sex[f]`, and `age` for its
/// interaction with time, `tt(age, log(t))`. A colon inside brackets is part of a level or of a call.
fn split_interaction(column: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    let factors = column.split(move |character| {
        match character {
            '[' | '(' => depth += 1,
            // The level of an interval, such as `[(50,60]]` or `[[50,60)]`, mixes both kinds.
            ']' | ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        character == ':' && depth == 0
    });
    factors.map(|factor| {
        let arguments = factor.strip_prefix("tt(").and_then(|arguments| arguments.split_once(", "));
        arguments.map_or(factor, |(variable, _)| variable)
    })
}

/// Whether the units of `name` apply to the design column `column`, which is `name` or one of its
/// interactions.
#[doc(hidden)]
pub fn has_ratio_units(column: &str, name: &str) -> bool {
    column == name || split_interaction(column).any(|factor| factor == name)
}

/// The number of units that `per` gives for `column`. For an interaction that it does not name,
/// this is the product over the factors. The default is 1.
#[doc(hidden)]
pub fn get_ratio_units(per: &[(String, f64)], column: &str) -> f64 {
    let find_units = |name: &str| per.iter().rfind(|(key, _)| key == name).map(|(_, units)| *units);
    find_units(column).unwrap_or_else(|| split_interaction(column).filter_map(find_units).product())
}

/// Checks that each column in `per` exists and has a finite, non-zero number of units.
///
/// # Errors
/// If one does not.
#[doc(hidden)]
pub fn check_ratio_units(per: &[(String, f64)], design: &Design) -> Result<()> {
    for (column, units) in per {
        if !design.names().iter().any(|name| has_ratio_units(name, column)) {
            return Err(Error::unknown_name("numeric covariate", column, design.names()));
        }
        if !units.is_finite() || *units == 0.0 {
            return Err(Error::option(message!(
                "{} must be finite and non-zero, got {}",
                OptionName::Per,
                format_number(*units)
            ))
            .in_column(column));
        }
    }
    Ok(())
}

impl FitOptions {
    /// The number of units that a column's ratio is reported for.
    pub fn get_ratio_units(&self, column: &str) -> f64 {
        get_ratio_units(&self.per, column)
    }

    /// The design that a model fits: see [`Design::for_outcome`]. Firth's penalty does not grow
    /// with the case weights, so under robust errors they are rescaled to a mean of 1.
    ///
    /// # Errors
    /// As [`Design::for_outcome`].
    #[doc(hidden)]
    pub fn prepare_design(
        &self,
        design: &Design,
        outcome_count: usize,
    ) -> Result<(Design, Option<Vec<u32>>)> {
        let (design, kept_rows) = design.for_outcome(outcome_count)?;
        let is_rescaled = self.penalty == Penalty::Firth
            && self.preset.is_none()
            && self.variance.is_robust(&design);
        let Some(weights) = design.weights().filter(|_| is_rescaled) else {
            return Ok((design, kept_rows));
        };
        if design.is_partitioned() {
            return Err(Error::option(message!(
                "{} with robust errors rescales the case weights, which partitioned data do not support",
                OptionName::Firth
            ))
            .remedy("Fit the rows in memory"));
        }
        let counts = design.count_distinct_rows(|row| weights[row].to_bits());
        let total_count = counts.as_deref().map_or(weights.len() as f64, sum);
        let mean = weighted_sum(weights, counts.as_deref()) / total_count;
        let rescaled_weights = Vec::from_iter(weights.iter().map(|weight| weight / mean));
        Ok((design.with_weights(rescaled_weights)?, kept_rows))
    }

    /// The conventions that all of that program's models share.
    pub fn like(program: Like) -> Self {
        let stopping = if program == Like::Sas {
            ConvergenceCriterion::Sas
        } else {
            ConvergenceCriterion::Full
        };
        Self {
            variance: Variance::Model,
            preset: Some(program),
            newton: Newton { convergence_criterion: stopping, ..Newton::default() },
            ..Self::default()
        }
    }
}

/// Gives a model's options struct, whose field `common` is a [`FitOptions`], the shared setters.
#[macro_export]
macro_rules! common_setters {
    ($options:ty) => {
        impl $options {
            /// The default options.
            pub fn new() -> Self {
                Self::default()
            }

            /// Sets the level of intervals.
            #[must_use]
            pub fn confidence(mut self, level: f64) -> Self {
                self.common.confidence = level;
                self
            }

            /// Sets the kind of interval for coefficients.
            #[must_use]
            pub fn limits(mut self, limits: $crate::Limits) -> Self {
                self.common.limits = limits;
                self
            }

            /// Sets the kind of covariance.
            #[must_use]
            pub fn variance(mut self, variance: $crate::Variance) -> Self {
                self.common.variance = variance;
                self
            }

            /// Reduces bias by Firth's penalty, which also keeps estimates finite under separation.
            #[must_use]
            pub fn firth(mut self) -> Self {
                self.common.penalty = $crate::Penalty::Firth;
                self
            }

            /// Selects among the terms.
            #[must_use]
            pub fn select(mut self, selection: $crate::Selection) -> Self {
                self.common.selection = Some(selection);
                self
            }

            /// Reports the ratio of `column` per `units` units.
            #[must_use]
            pub fn per(mut self, column: &str, units: f64) -> Self {
                self.common.per.push((column.to_owned(), units));
                self
            }
        }
    };
}
