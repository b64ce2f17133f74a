//! The full likelihood under a parametric baseline hazard.

mod piecewise;
mod rows;
mod weibull;

use clinfit_core::{
    Error, ErrorKind, Groups, OptionName, Result, Warning, WarningKind, format_name_list,
    kernel::dot, message, report::format_number, vectorised,
};
use clinfit_survival::{Surv, risk::are_tied};

use self::{
    piecewise::{PiecewiseTimes, select_cuts},
    rows::BaselineRows,
    weibull::WeibullTimes,
};
use crate::data::FitData;

/// The maximum number of baseline parameters, summed over the strata.
const MAX_PARAMETER_COUNT: usize = 2_000;

/// The rows' times, in the form that each baseline requires.
#[derive(Debug)]
enum BaselineTimes {
    Weibull(WeibullTimes),
    Piecewise(PiecewiseTimes),
}

/// The time constants on which the interpretation of a baseline's parameters depends.
#[derive(Debug, Clone)]
pub(super) enum TimeScale {
    /// The log of the mean stop time.
    Weibull { log_unit: f64 },
    /// The start time of each piece.
    Piecewise { cuts: Vec<f64> },
}

impl TimeScale {
    /// The definition of `log_rate`, for a report.
    pub(super) fn describe_log_rate(&self) -> String {
        match self {
            Self::Weibull { log_unit } => format!(
                "log_rate is the log of the mean hazard up to time {}",
                format_number(log_unit.exp())
            ),
            Self::Piecewise { cuts } => format!(
                "the pieces of log_rate start at times {}",
                Vec::from_iter(cuts.iter().map(|&cut| format_number(cut))).join(", ")
            ),
        }
    }
}

/// The likelihood with a parametric baseline hazard in each stratum.
#[derive(Debug)]
pub(super) struct FullLikelihood {
    times: BaselineTimes,
    rows: BaselineRows,
    pub(super) parameter_names: Vec<String>,
    /// The log of the number of events divided by the total time at risk.
    pub(super) crude_log_rate: f64,
}

impl FullLikelihood {
    /// The likelihood with a Weibull baseline.
    pub(super) fn new_weibull(data: &FitData) -> Result<Self> {
        check_positive_times(&data.outcome)?;
        let mut rows = collect_rows(data);
        let names = weibull::PARAMETER_NAMES.map(String::from);
        let parameter_names = assign_parameters(&data.outcome, &names, &mut rows)?;
        Ok(Self {
            times: BaselineTimes::Weibull(WeibullTimes::new(data, &rows.frequencies)),
            crude_log_rate: compute_crude_rate(data)?.ln(),
            rows,
            parameter_names,
        })
    }

    /// The likelihood with up to `piece_count` pieces that have about equal numbers of events,
    /// or with the pieces between `cut_points` if there are any.
    pub(super) fn new_piecewise(
        data: &FitData,
        piece_count: usize,
        cut_points: &[f64],
    ) -> Result<Self> {
        let outcome = &data.outcome;
        let mut rows = collect_rows(data);
        let crude_log_rate = compute_crude_rate(data)?.ln();
        let cuts = match cut_points.last() {
            None => select_cuts(outcome.stop(), &rows.observed_events, piece_count),
            Some(&last_cut) => {
                check_last_cut(last_cut, outcome)?;
                [&[0.0], cut_points].concat()
            }
        };
        let names = Vec::from_iter((1..=cuts.len()).map(|piece| format!("log_rate_{piece}")));
        let parameter_names = assign_parameters(outcome, &names, &mut rows)?;
        let times = PiecewiseTimes::new(
            outcome.start().map(|start| &start[..]),
            outcome.stop(),
            cuts,
            &rows.parameter_offsets,
        );
        Ok(Self { times: BaselineTimes::Piecewise(times), rows, parameter_names, crude_log_rate })
    }

    /// The likelihood of survival from time 0 to `entry_times`, with the same parameters.
    pub(super) fn to_entry_likelihood(&self, entry_times: &[f64]) -> Self {
        let rows = entry_times.iter().zip(&self.rows.frequencies);
        let rows = BaselineRows {
            parameter_offsets: self.rows.parameter_offsets.clone(),
            frequencies: rows.map(|(&time, &count)| if time > 0.0 { count } else { 0.0 }).collect(),
            observed_events: vec![0.0; entry_times.len()],
        };
        let times = match &self.times {
            BaselineTimes::Weibull(times) => {
                BaselineTimes::Weibull(times.to_entry_times(entry_times))
            }
            BaselineTimes::Piecewise(times) => {
                let cuts = times.cuts.clone();
                let offsets = &rows.parameter_offsets;
                BaselineTimes::Piecewise(PiecewiseTimes::new(None, entry_times, cuts, offsets))
            }
        };
        Self { times, rows, parameter_names: Vec::new(), crude_log_rate: self.crude_log_rate }
    }

    /// A warning that names the log rates whose piece has no event, if there are any.
    pub(super) fn warn_of_empty_pieces(&self) -> Option<Warning> {
        let BaselineTimes::Piecewise(times) = &self.times else { return None };
        let event_counts = times.count_events(&self.rows, self.parameter_names.len());
        let pieces = self.parameter_names.iter().zip(event_counts);
        let names = Vec::from_iter(pieces.filter(|(_, count)| *count == 0.0).map(|(name, _)| name));
        (!names.is_empty()).then(|| {
            let message = format!(
                "No event falls in the piece of {}, so the data give that rate no lower limit.",
                format_name_list(names)
            );
            Warning::new(WarningKind::Assumption, message)
        })
    }

    /// Each row's event indicator times its frequency.
    pub(super) fn observed_events(&self) -> &[f64] {
        &self.rows.observed_events
    }

    /// Whether the parameter at `parameter_index` is a log shape. Otherwise it is a log rate.
    pub(super) fn is_shape(&self, parameter_index: usize) -> bool {
        match self.times {
            BaselineTimes::Weibull(_) => parameter_index % 2 == 1,
            BaselineTimes::Piecewise(_) => false,
        }
    }

    pub(super) fn to_time_scale(&self) -> TimeScale {
        match &self.times {
            BaselineTimes::Weibull(times) => TimeScale::Weibull { log_unit: times.log_unit },
            BaselineTimes::Piecewise(times) => TimeScale::Piecewise { cuts: times.cuts.clone() },
        }
    }

    /// The log-likelihood. Writes each row's `expected` events and the `gradient` in `theta`.
    pub(super) fn compute_log_likelihood(
        &self,
        theta: &[f64],
        eta: &[f64],
        expected: &mut [f64],
        gradient: &mut [f64],
    ) -> f64 {
        gradient.fill(0.0);
        let rows = &self.rows;
        let eta_term = vectorised!(dot(eta, &rows.observed_events));
        match &self.times {
            BaselineTimes::Weibull(times) => {
                times.accumulate_log_likelihood(rows, eta_term, theta, eta, expected, gradient)
            }
            BaselineTimes::Piecewise(times) => {
                times.accumulate_log_likelihood(rows, eta_term, theta, eta, expected, gradient)
            }
        }
    }
}

/// The rows of `data`, with every parameter offset at 0.
fn collect_rows(data: &FitData) -> BaselineRows {
    let row_count = data.outcome.row_count();
    let frequencies =
        data.design.frequencies().map_or_else(|| vec![1.0; row_count], |values| values.to_vec());
    let observed_events = (frequencies.iter().zip(data.outcome.status().iter()))
        .map(|(frequency, status)| frequency * status)
        .collect();
    BaselineRows { parameter_offsets: vec![0; row_count], frequencies, observed_events }
}

/// The total time at risk.
fn sum_exposure(outcome: &Surv, rows: &BaselineRows) -> f64 {
    let compute_exposure = |row: usize| {
        let start = outcome.start().map_or(0.0, |start| start[row]);
        rows.frequencies[row] * (outcome.stop()[row] - start)
    };
    (0..outcome.row_count()).map(compute_exposure).sum()
}

/// The number of events divided by the total time at risk.
pub(super) fn compute_crude_rate(data: &FitData) -> Result<f64> {
    let exposure = sum_exposure(&data.outcome, &collect_rows(data));
    if exposure == 0.0 {
        check_positive_times(&data.outcome)?;
    }
    Ok(data.event_count / exposure)
}

fn check_last_cut(last_cut: f64, outcome: &Surv) -> Result<()> {
    let last_time = outcome.stop().iter().copied().fold(0.0, f64::max);
    if !are_tied(last_cut, last_time) {
        return Ok(());
    }
    Err(Error::option(message!(
        "{} must be before the end of follow-up at {}, got {}",
        OptionName::CutPoints,
        format_number(last_time),
        format_number(last_cut)
    ))
    .remedy("Give the cut points in the unit of the time column"))
}

fn check_positive_times(outcome: &Surv) -> Result<()> {
    let Some(row) = outcome.stop().iter().position(|&time| time == 0.0) else { return Ok(()) };
    Err(Error::data("a time of 0 has no logarithm, which a parametric baseline needs")
        .in_column("time")
        .at_row(row)
        .remedy(message!(
            "Give it a small positive time, such as half a day, or use {}",
            OptionName::Baseline.with_value("partial")
        )))
}

/// Gives each stratum one parameter for each of `base_names`. Sets the parameter offsets of `rows`,
/// and returns the names of all parameters.
fn assign_parameters(
    outcome: &Surv,
    base_names: &[String],
    rows: &mut BaselineRows,
) -> Result<Vec<String>> {
    let strata = outcome.strata().map(|strata| strata.remove_empty_groups().0);
    let parameter_count = base_names.len() * strata.as_ref().map_or(1, Groups::group_count);
    if parameter_count > MAX_PARAMETER_COUNT {
        let problem = format!(
            "the baseline hazards would have {parameter_count} parameters, over the limit of \
             {MAX_PARAMETER_COUNT}"
        );
        return Err(Error::new(ErrorKind::Limit, problem).remedy(message!(
            "Use {}, or fewer pieces or strata",
            OptionName::Baseline.with_value("partial")
        )));
    }
    let Some(strata) = strata else { return Ok(base_names.to_vec()) };
    for (offset, stratum) in rows.parameter_offsets.iter_mut().zip(strata.codes()) {
        *offset = stratum * base_names.len() as u32;
    }
    let labels = strata.labels().iter();
    Ok(labels
        .flat_map(|label| base_names.iter().map(move |name| format!("{name}[{label}]")))
        .collect())
}
