//! The response, in the form that each kind of model needs.

use clinfit_core::{Error, ErrorKind, Groups, OptionName, Result, Values, Warning, message};

use crate::{
    coding::Coding,
    column::Column,
    event::{
        Causes, check_non_events_remain, check_status_name, check_unknown_labels, encode_event,
    },
    formula::Response,
    level_index::format_label_list,
    levels::{Factor, LevelUsage},
    model_data::ModelData,
    rows::{EvaluatedExpr, RowSelection, RowStatus},
    text::{LabelOrder, Text},
    value_format::parse_number,
};

/// A binary outcome.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Binary {
    /// 1 for the event and 0 otherwise.
    pub values: Values,
    /// The event, such as `status = 1`.
    pub description: String,
    /// The value that is the event, such as `1`.
    pub event: String,
    /// The warnings about the coding of the response.
    pub warnings: Vec<Warning>,
}

/// Counts of events and failures.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Counts {
    /// The events in each row.
    pub events: Values,
    /// The failures in each row.
    pub failures: Values,
    /// The column or expression that counts the events.
    pub description: String,
}

/// An outcome with two or more categories.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Categorical {
    /// The category of each row, in the order of the levels.
    pub groups: Groups,
    /// The index of the baseline category.
    pub baseline: usize,
    /// The warnings about the coding of the response.
    pub warnings: Vec<Warning>,
}

/// Times to an event.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Survival {
    /// The entry time of each row, for `Surv(start, stop, status)`.
    pub start: Option<Values>,
    /// The time of the event or of censoring.
    pub stop: Values,
    /// 1 for an event and 0 for censoring.
    pub status: Values,
    /// The event, such as `status = 1`.
    pub description: String,
    /// The column or expression that gives the time, for an axis.
    pub time_name: String,
    /// The column or expression that gives the status.
    pub status_name: String,
    /// The status with its competing causes, if it has any. They are 0 in `status`.
    pub causes: Option<Causes>,
    /// The value that is the event, such as `1`.
    pub event: String,
    /// The warnings about the coding of the response.
    pub warnings: Vec<Warning>,
}

/// Intervals in which an event occurred. NaN is an empty end, which is censoring on that side.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Intervals {
    /// The last time without the event.
    pub left: Values,
    /// The first time with the event.
    pub right: Values,
}

fn create_shape_error(response: &Response<EvaluatedExpr>, expected: &str, example: &str) -> Error {
    let (actual, alternative) = match response {
        Response::Single(outcome) => (format!("`{}` alone", outcome.name), ""),
        Response::Counts { .. } => ("cbind()".to_owned(), ", or fit a logistic model"),
        Response::Survival { .. } => ("Surv()".to_owned(), ", or fit a survival model such as cox"),
        Response::Interval { .. } => {
            let problem =
                format!("this model needs {expected}, but the outcome is interval-censored");
            return Error::new(ErrorKind::Formula, problem)
                .remedy("Fit a parametric model (parametric), or Turnbull's estimate (km)");
        }
    };
    Error::new(
        ErrorKind::Formula,
        format!("this model needs {expected}, but the outcome is {actual}"),
    )
    .remedy(format!("Write it as {example}{alternative}"))
}

/// Rejects `coding.event` and `coding.censor`, which do not apply to `outcome`.
fn reject_event_options(coding: &Coding, outcome: &str) -> Result<()> {
    let option = match coding {
        Coding { event: Some(_), .. } => OptionName::Event,
        Coding { censor, .. } if !censor.is_empty() => OptionName::Censor,
        _ => return Ok(()),
    };
    Err(Error::option(message!("{} does not apply to {outcome}", option))
        .remedy("Remove the option"))
}

impl ModelData {
    /// The response as 0 and 1. Values other than 0/1 or true/false need [`Coding::event`] or
    /// [`Coding::censor`].
    ///
    /// # Errors
    /// If the response has another shape; if it is neither 0/1 nor true/false and no event is
    /// named; if the event named never occurs; if a value is neither the event nor declared as no
    /// event; or if dropping the blank outcomes leaves only events.
    pub fn binary(&self) -> Result<Binary> {
        self.run_with_resolver(|resolver, response| {
            let Response::Single(outcome) = response else {
                return Err(create_shape_error(response, "a binary outcome", "died ~ age"));
            };
            let event = encode_event(resolver, outcome, &self.frame, false)?;
            check_non_events_remain(resolver.rows, &event.indicators, outcome, None)?;
            Ok(Binary {
                values: event.indicators,
                description: event.description,
                event: event.label,
                warnings: resolver.warnings.clone(),
            })
        })
    }

    /// The response `cbind(events, failures)`.
    ///
    /// # Errors
    /// If the response has another shape or does not hold numbers.
    pub fn counts(&self) -> Result<Counts> {
        self.run_with_resolver(|resolver, response| {
            let Response::Counts { events, failures } = response else {
                return Err(create_shape_error(
                    response,
                    "counts",
                    "cbind(events, failures) ~ dose",
                ));
            };
            reject_event_options(resolver.coding, "counts of events and failures")?;
            Ok(Counts {
                events: resolver.rows.select_values(events.require_values()?),
                failures: resolver.rows.select_values(failures.require_values()?),
                description: events.name.clone(),
            })
        })
    }

    /// The response as categories, in the declared order or else sorted.
    ///
    /// # Errors
    /// If the response has another shape, one level only, or a value that is not declared; or if
    /// it is `ordered` text with no declared order.
    pub fn categorical(&self, ordered: bool) -> Result<Categorical> {
        self.run_with_resolver(|resolver, response| {
            let Response::Single(outcome) = response else {
                return Err(create_shape_error(
                    response,
                    "one column of categories",
                    "grade ~ age",
                ));
            };
            reject_event_options(resolver.coding, "an outcome with several categories")?;
            let usage = if ordered { LevelUsage::Compared } else { LevelUsage::Contrasted };
            let Factor { groups, reference } = resolver.resolve_levels(outcome, usage)?;
            let name = &outcome.name;
            let labels = groups.labels();
            if let [only_label] = labels {
                return Err(Error::data(format!(
                    "every row in use has the outcome `{only_label}`"
                ))
                .in_column(name)
                .remedy(message!(
                    "A model needs two outcomes or more; check the column and {}",
                    OptionName::Filter
                )));
            }
            let is_unranked = |text: &Text| text.order() != LabelOrder::Ranked;
            let has_stored_order = outcome.column.as_text().is_some_and(|text| !is_unranked(text));
            let has_text_labels = outcome.column.as_text().is_some_and(is_unranked)
                && labels.iter().any(|label| parse_number(label).is_none());
            if ordered && has_text_labels && !resolver.coding.levels.contains_key(name) {
                let problem = format!("the order of {} is not known", format_label_list(labels));
                let hint = OptionName::Levels.with_value(format!("{name}=..."));
                return Err(Error::data(problem)
                    .in_column(name)
                    .remedy(message!("List them from lowest to highest with {}", hint)));
            }
            if ordered && has_stored_order && !resolver.coding.levels.contains_key(name) {
                // A level such as `Unknown` or 99 would be ranked among the others.
                let is_used = |row| resolver.rows.get_status(row) == RowStatus::Used;
                self.frame.check_stored_codes(name, is_used, |_, _| false)?;
                check_unknown_labels(resolver.rows, outcome, &self.frame)?;
            }
            if ordered && resolver.coding.reference.contains_key(name) {
                return Err(Error::option("an ordered outcome has no reference level")
                    .in_column(name)
                    .remedy(message!(
                        "Give its order with {} instead of {}",
                        OptionName::Levels,
                        OptionName::Reference
                    )));
            }
            Ok(Categorical { groups, baseline: reference, warnings: resolver.warnings.clone() })
        })
    }

    /// The response `Surv(time, status)` or `Surv(start, stop, status)`.
    ///
    /// # Errors
    /// If the response has another shape, a time is not a number or is a lone date, or the status
    /// fails as in [`binary`](Self::binary).
    pub fn survival(&self) -> Result<Survival> {
        self.encode_survival(false)
    }

    /// As [`survival`](Self::survival), where a status that is neither the event nor in a non-empty
    /// [`Coding::censor`] is a competing cause.
    ///
    /// # Errors
    /// As [`survival`](Self::survival), or if a cause seems to mean unknown or to be a misspelling.
    pub fn survival_with_causes(&self) -> Result<Survival> {
        self.encode_survival(true)
    }

    fn encode_survival(&self, accepts_causes: bool) -> Result<Survival> {
        self.run_with_resolver(|resolver, response| {
            let Response::Survival { start, stop, status } = response else {
                return Err(create_shape_error(
                    response,
                    "a time and a status",
                    "Surv(time, status) ~ age",
                ));
            };
            let times = encode_times(start.as_ref(), stop, resolver.rows)?;
            check_status_name(resolver.coding, status)?;
            let event = encode_event(resolver, status, &self.frame, accepts_causes)?;
            check_non_events_remain(resolver.rows, &event.indicators, status, Some(stop))?;
            Ok(Survival {
                start: times.start,
                stop: times.stop,
                status: event.indicators,
                description: event.description,
                time_name: times.name,
                status_name: status.name.clone(),
                causes: event.causes,
                event: event.label,
                warnings: resolver.warnings.clone(),
            })
        })
    }

    /// The response `Surv(left, right, type = "interval2")`. Only a row with both ends empty has
    /// been dropped as missing.
    ///
    /// # Errors
    /// If the response has another shape, an end is not a number or is a date with no origin
    /// subtracted, or an event value is declared.
    pub fn intervals(&self) -> Result<Intervals> {
        self.run_with_resolver(|resolver, response| {
            let Response::Interval { left, right } = response else {
                let example = "Surv(left, right, type = \"interval2\") ~ arm";
                return Err(create_shape_error(response, "the two ends of an interval", example));
            };
            reject_event_options(resolver.coding, "an interval-censored outcome")?;
            let select_end = |end: &EvaluatedExpr| {
                if matches!(end.column, Column::Dates(_)) {
                    return Err(Error::data("expected a duration, got a date")
                        .in_column(&end.name)
                        .remedy(
                            "Subtract the date of entry from both ends, as in Surv(last_negative - \
                             enrolled, first_positive - enrolled, type = \"interval2\")",
                        ));
                }
                Ok(resolver.rows.select_values(end.require_values()?))
            };
            Ok(Intervals { left: select_end(left)?, right: select_end(right)? })
        })
    }
}

/// The observation interval of each used row, and the name of the time axis.
struct FollowUpTimes {
    start: Option<Values>,
    stop: Values,
    name: String,
}

/// Selects the used `rows` of `start` and `stop`. Dates become days since the earliest `start`.
fn encode_times(
    start: Option<&EvaluatedExpr>,
    stop: &EvaluatedExpr,
    rows: &RowSelection,
) -> Result<FollowUpTimes> {
    let select_values =
        |source: &EvaluatedExpr| source.require_values().map(|values| rows.select_values(values));
    let mut times = FollowUpTimes {
        start: start.map(select_values).transpose()?,
        stop: select_values(stop)?,
        name: stop.name.clone(),
    };
    let is_date = |source: &EvaluatedExpr| matches!(source.column, Column::Dates(_));
    if is_date(stop) != start.is_some_and(is_date) {
        let date = start.filter(|start| is_date(start)).unwrap_or(stop);
        return Err(Error::data("expected a duration, got a date")
            .in_column(&date.name)
            .remedy("Subtract the date of entry, as in Surv(last_seen - enrolled, died)"));
    }
    if let Some(start_dates) = times.start.as_mut().filter(|_| is_date(stop)) {
        let origin = start_dates.iter().copied().fold(f64::INFINITY, f64::min);
        for dates in [start_dates, &mut times.stop] {
            *dates = dates.iter().map(|date| date - origin).collect();
        }
        times.name = format!("days since {}", stop.column.format_value(origin));
    }
    Ok(times)
}
