//! The two kinds of outcome that a parametric model takes.

use clinfit_core::{Design, Error, OptionName, Result, Values, message, report::format_count};

use super::distribution::TimeDistribution;
use crate::{
    interval::IntervalSurv,
    outcome::{Surv, are_equal_times},
};

/// The outcome of a parametric model.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum ParametricOutcome {
    /// Exact or right-censored times, with any delayed entry.
    RightCensored(Surv),
    /// Times that are known to lie in an interval.
    IntervalCensored(IntervalSurv),
}

impl From<Surv> for ParametricOutcome {
    fn from(outcome: Surv) -> Self {
        Self::RightCensored(outcome)
    }
}

impl From<IntervalSurv> for ParametricOutcome {
    fn from(outcome: IntervalSurv) -> Self {
        Self::IntervalCensored(outcome)
    }
}

impl ParametricOutcome {
    /// The number of rows.
    pub fn row_count(&self) -> usize {
        match self {
            Self::RightCensored(outcome) => outcome.row_count(),
            Self::IntervalCensored(outcome) => outcome.row_count(),
        }
    }

    /// The name of the event.
    pub fn event_name(&self) -> &str {
        match self {
            Self::RightCensored(outcome) => outcome.event_name(),
            Self::IntervalCensored(outcome) => outcome.event_name(),
        }
    }

    /// The label of the time axis.
    pub fn time_name(&self) -> &str {
        match self {
            Self::RightCensored(outcome) => outcome.time_name(),
            Self::IntervalCensored(outcome) => outcome.time_name(),
        }
    }

    /// The largest finite time: the end of follow-up.
    pub fn compute_last_time(&self) -> f64 {
        match self {
            Self::RightCensored(outcome) => outcome.stop().iter().copied().fold(0.0, f64::max),
            Self::IntervalCensored(outcome) => outcome.compute_last_time(),
        }
    }

    /// The earliest time at which a row is at risk, which is 0 without delayed entry.
    pub(super) fn compute_first_entry(&self) -> f64 {
        match self {
            Self::RightCensored(outcome) => outcome
                .start()
                .and_then(|start| start.iter().copied().reduce(f64::min))
                .unwrap_or(0.0),
            Self::IntervalCensored(_) => 0.0,
        }
    }

    /// The distinct finite positive ends of the intervals, and the distinct exact times. The search
    /// stops when the two lists have `max_count` entries together.
    pub(super) fn list_distinct_ends(&self, max_count: usize) -> [Vec<f64>; 2] {
        let mut ends: Vec<f64> = Vec::new();
        let mut exact_times: Vec<f64> = Vec::new();
        let Self::IntervalCensored(outcome) = self else { return [ends, exact_times] };
        let insert_time = |times: &mut Vec<f64>, time: f64| {
            let is_informative = time > 0.0 && time.is_finite();
            if is_informative && !times.iter().any(|&other| are_equal_times(other, time)) {
                times.push(time);
            }
        };
        for (left, right) in outcome.iter_ends() {
            insert_time(&mut ends, left);
            insert_time(&mut ends, right);
            if left == right {
                insert_time(&mut exact_times, left);
            }
            if ends.len() + exact_times.len() >= max_count {
                break;
            }
        }
        [ends, exact_times]
    }

    /// Rejects intervals whose distinct finite positive ends cannot identify the `parameter_count`
    /// parameters of `distribution`. Each end determines one value of the survival function, and an
    /// exact time also determines the density.
    pub(super) fn check_distinct_ends(
        &self,
        distribution: TimeDistribution,
        parameter_count: usize,
    ) -> Result<()> {
        let [ends, exact_times] = self.list_distinct_ends(parameter_count);
        if matches!(self, Self::RightCensored(_))
            || ends.len() + exact_times.len() >= parameter_count
        {
            return Ok(());
        }
        let problem = format!(
            "the intervals end at only {}, too few to identify the {parameter_count} parameters \
             of the distribution `{}`",
            format_count(ends.len() as f64, "distinct time", "distinct times"),
            distribution.name()
        );
        let end_count = ends.len();
        Err(Error::data(problem).remedy(match (distribution, end_count) {
            (_, ..2) => message!(
                "Use {}, or a logistic model of the event by that time",
                OptionName::Distribution.with_value("exponential")
            ),
            (TimeDistribution::Spline, _) => {
                message!(
                    "Give {} a value of at most {}",
                    OptionName::Knots,
                    format!("{}", end_count - 2)
                )
            }
            _ => message!("Use {}", OptionName::Distribution.with_value("weibull")),
        }))
    }

    /// 1 for each row whose event is known to have occurred, and 0 for the others.
    pub(super) fn compute_status(&self) -> Values {
        match self {
            Self::RightCensored(outcome) => outcome.status().clone(),
            Self::IntervalCensored(outcome) => outcome.compute_status(),
        }
    }

    pub(super) fn select_rows(&self, rows: Option<&[u32]>) -> Self {
        match self {
            Self::RightCensored(outcome) => outcome.select_rows(rows).into(),
            Self::IntervalCensored(outcome) => outcome.select_rows(rows).into(),
        }
    }

    /// The number of events, which must be positive, with the frequencies of `design`.
    pub(super) fn count_events(&self, design: &Design) -> Result<f64> {
        match self {
            Self::RightCensored(outcome) => outcome.count_events(design.frequencies()),
            Self::IntervalCensored(outcome) => outcome.count_events(design.frequencies()),
        }
    }

    /// Rejects strata, and a time or right end of 0. `get_input_row` maps a row for the error.
    pub(super) fn check_support(&self, get_input_row: impl Fn(usize) -> usize) -> Result<()> {
        let (column, times) = match self {
            Self::RightCensored(outcome) => {
                if let Some(strata) = outcome.strata() {
                    return Err(Error::option("a parametric model has no strata")
                        .in_column(strata.name())
                        .remedy("Use it as a term, or fit a Cox model"));
                }
                ("time", outcome.stop())
            }
            Self::IntervalCensored(outcome) => ("right", outcome.right()),
        };
        let Some(row) = times.iter().position(|&time| time < f64::MIN_POSITIVE) else {
            return Ok(());
        };
        let alternative = match self {
            Self::RightCensored(_) => ", or fit a Cox model",
            Self::IntervalCensored(_) => "",
        };
        Err(Error::data("a time of 0 has no logarithm, which a parametric model needs")
            .in_column(column)
            .at_row(get_input_row(row))
            .remedy(format!("Give it a small positive time, such as half a day{alternative}")))
    }
}
