//! The coefficients of a fit in the form that its tables and forest plot need.

use serde::Serialize;

use crate::{
    data::Design,
    estimate::{Contrast, Interval},
    kernel::Values,
    number_format::Format,
    options::get_ratio_units,
    report::{IntervalMethod, Table},
    row,
};

/// The name of the exponential of a slope.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ratio {
    /// An odds ratio.
    Odds,
    /// A hazard ratio.
    Hazard,
    /// A ratio of subdistribution hazards.
    SubdistributionHazard,
    /// A time ratio.
    Time,
    /// A risk ratio.
    Risk,
}

impl Ratio {
    /// The abbreviation, for a column heading.
    pub fn abbreviation(self) -> &'static str {
        match self {
            Self::Odds => "OR",
            Self::Hazard => "HR",
            Self::SubdistributionHazard => "sHR",
            Self::Time => "TR",
            Self::Risk => "RR",
        }
    }

    /// The full name, for an axis label.
    pub fn full_name(self) -> &'static str {
        match self {
            Self::Odds => "Odds ratio",
            Self::Hazard => "Hazard ratio",
            Self::SubdistributionHazard => "Subdistribution hazard ratio",
            Self::Time => "Time ratio",
            Self::Risk => "Risk ratio",
        }
    }
}

/// One coefficient with its interval.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[doc(hidden)]
pub struct Coefficient {
    /// Its name.
    pub name: String,
    /// The column of the design that it multiplies, if it is a slope.
    pub column: Option<usize>,
    /// The one equation that it belongs to, in a model with several.
    pub equation: Option<usize>,
    /// The estimate and its error.
    pub value: Contrast,
    /// Its interval.
    pub limits: Interval,
}

/// The events and trials of each row of a design, before frequencies are applied.
#[derive(Debug, Clone)]
pub struct Counts {
    /// The events.
    pub events: Values,
    /// The trials, if not 1 for every row.
    pub trials: Option<Values>,
}

/// A fit's coefficients, with the design and settings that their tables need.
#[derive(Debug, Clone)]
#[doc(hidden)]
pub struct Presentation<'a> {
    /// The design.
    pub design: &'a Design,
    /// The terms to show, each with the p-value of its joint test.
    pub terms: Vec<(usize, f64)>,
    /// The coefficients.
    pub coefficients: Vec<Coefficient>,
    /// The name of the ratio, or `None` if the exponential of a slope is not a ratio.
    pub ratio: Option<Ratio>,
    /// The label of the intervals, such as `95% CI`.
    pub interval: String,
    /// The method of the intervals.
    pub interval_method: IntervalMethod,
    /// For each listed column, the number of units per which its ratio is reported.
    pub per: &'a [(String, f64)],
    /// The heading of each equation, in a model with several.
    pub equations: Vec<String>,
    /// The events, to count for each level.
    pub counts: Option<Counts>,
}

impl Presentation<'_> {
    pub(super) fn get_ratio_units(&self, column: usize) -> f64 {
        get_ratio_units(self.per, &self.design.names()[column])
    }

    /// A slope and its limits for the chosen number of units, as a ratio if the model has one.
    pub fn compute_effect(&self, slope: &Coefficient) -> (f64, Interval) {
        let units = slope.column.map_or(1.0, |column| self.get_ratio_units(column));
        let transform =
            |value: f64| if self.ratio.is_some() { (units * value).exp() } else { units * value };
        (transform(slope.value.estimate), slope.limits.map(transform))
    }

    /// Whether `column` is part of a spline basis, whose individual ratios have no interpretation.
    pub fn is_spline(&self, column: usize) -> bool {
        self.design.terms()[self.design.find_term_of_column(column)].0.knots.is_some()
    }

    pub(super) fn select_effect_format(&self) -> Format {
        if self.ratio.is_some() { Format::Ratio } else { Format::Decimals(3) }
    }

    /// The table `coefficients`.
    pub fn tabulate_coefficients(&self) -> Table {
        let has_t_reference =
            self.coefficients.iter().any(|coefficient| coefficient.value.reference_df.is_some());
        let mut table = Table::new("coefficients", "Coefficients")
            .with_interval_method(self.interval_method)
            .field("term", "", Format::Label)
            .field("estimate", "Estimate", Format::Decimals(5))
            .field("std_error", "Std. error", Format::Decimals(5))
            .field("statistic", if has_t_reference { "t" } else { "z" }, Format::Fixed(3))
            .field("p_value", "p", Format::P)
            .with_hidden_fields(&[
                "conf_low",
                "conf_high",
                "ratio",
                "ratio_low",
                "ratio_high",
                "chi_square",
            ]);
        for coefficient in &self.coefficients {
            let z = coefficient.value.statistic();
            let p_value = coefficient.value.p_value();
            let has_ratio =
                self.ratio.is_some() && coefficient.column.is_some_and(|j| !self.is_spline(j));
            let (ratio, limits) = if has_ratio {
                self.compute_effect(coefficient)
            } else {
                (f64::NAN, Interval::UNKNOWN)
            };
            let Contrast { estimate, std_error, .. } = coefficient.value;
            let Interval { low, high } = coefficient.limits;
            table.push(row![
                &coefficient.name,
                estimate,
                std_error,
                z,
                p_value,
                low,
                high,
                ratio,
                limits.low,
                limits.high,
                z * z
            ]);
        }
        table
    }
}
