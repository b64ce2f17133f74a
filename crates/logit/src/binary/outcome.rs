//! A binary or binomial outcome.

use std::borrow::Borrow;

use clinfit_core::{
    Design, Error, Result, Values, check_length, distribution::ln_gamma, kernel::find_first_match,
    report::format_number,
};

use crate::partition::reduce_outcome_totals;

const DEFAULT_EVENT_NAME: &str = "the event";

/// An event indicator for each row, or an event count and a trial count.
#[derive(Debug, Clone)]
pub struct Binary {
    pub(super) events: Values,
    /// The trial count of each row, or `None` if every row is one trial.
    pub(super) trials: Option<Values>,
    pub(super) event_name: String,
}

/// Converts `integers` to `f64`. A value outside the range of `i128` becomes infinite, which the
/// constructors reject.
fn convert_integers(integers: impl IntoIterator<Item: TryInto<i128>>) -> Values {
    integers
        .into_iter()
        .map(|integer| integer.try_into().map_or(f64::INFINITY, |value| value as f64))
        .collect()
}

impl Binary {
    /// One trial for each value of `events`: 1 for the event and 0 for a failure.
    ///
    /// # Errors
    /// If a value is not 0 or 1.
    pub fn new(events: impl Into<Values>) -> Result<Self> {
        let events = events.into();
        if let Some(row) = find_first_match(&events, &events, |y, _| (y != 0.0) & (y != 1.0)) {
            return Err(Error::data(format!(
                "the outcome must be 0 or 1, got {}",
                format_number(events[row])
            ))
            .in_column("outcome")
            .at_row(row)
            .remedy("Code the event as 1 and its absence as 0"));
        }
        Ok(Self { events, trials: None, event_name: DEFAULT_EVENT_NAME.to_owned() })
    }

    /// One trial for each item of `events`, which is `true` for the event.
    ///
    /// ```
    /// use clinfit_logit::Binary;
    ///
    /// let pressures = [118, 152, 141];
    /// let outcome = Binary::from_bools(pressures.iter().map(|&pressure| pressure >= 140));
    /// assert_eq!(outcome.row_count(), 3);
    /// ```
    pub fn from_bools(events: impl IntoIterator<Item: Borrow<bool>>) -> Self {
        let events = events.into_iter().map(|is_event| f64::from(*is_event.borrow())).collect();
        Self { events, trials: None, event_name: DEFAULT_EVENT_NAME.to_owned() }
    }

    /// As [`new`](Self::new), from integers of any primitive type.
    ///
    /// # Errors
    /// If a value is not 0 or 1.
    pub fn from_integers(events: impl IntoIterator<Item: TryInto<i128>>) -> Result<Self> {
        Self::new(convert_integers(events))
    }

    /// As [`counts`](Self::counts), from integers of any primitive type.
    ///
    /// # Errors
    /// If a count is negative, or the lengths differ.
    pub fn from_integer_counts(
        events: impl IntoIterator<Item: TryInto<i128>>,
        failures: impl IntoIterator<Item: TryInto<i128>>,
    ) -> Result<Self> {
        Self::counts(convert_integers(events), convert_integers(failures))
    }

    /// Several trials in each row: the counts of `events` and of `failures`.
    ///
    /// # Errors
    /// If a count is negative or not an integer, or the lengths differ.
    pub fn counts(events: impl Into<Values>, failures: impl Into<Values>) -> Result<Self> {
        let events = events.into();
        let failures = failures.into();
        check_length("failures", failures.len(), events.len())?;
        for (column, counts) in [("events", &events), ("failures", &failures)] {
            if let Some(row) = counts.iter().position(|&count| count < 0.0 || count.fract() != 0.0)
            {
                return Err(Error::data(format!(
                    "a count must be a non-negative integer, got {}",
                    format_number(counts[row])
                ))
                .in_column(column)
                .at_row(row)
                .remedy(
                    "Give the counts of events and failures, as in cbind(events, trials - events)",
                ));
            }
        }
        let trials = events
            .iter()
            .zip(failures.iter())
            .map(|(events, failures)| events + failures)
            .collect();
        Ok(Self { events, trials: Some(trials), event_name: DEFAULT_EVENT_NAME.to_owned() })
    }

    /// Names the event for reports, as in `died = 1`.
    #[must_use]
    pub fn with_event_name(mut self, event: impl Into<String>) -> Self {
        self.event_name = event.into();
        self
    }

    /// The name of the event.
    pub fn event_name(&self) -> &str {
        &self.event_name
    }

    /// The number of events in each row.
    pub fn events(&self) -> &Values {
        &self.events
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.events.len()
    }

    /// The trial count of each row, unless every row is one trial.
    pub(crate) fn trials(&self) -> Option<&[f64]> {
        self.trials.as_deref()
    }

    /// The constant that the log-likelihood omits, with the frequencies of `design`.
    pub(crate) fn sum_log_binomial_coefficients(&self, design: &Design) -> f64 {
        let compute_term = |row: usize| {
            let [event_count, failure_count] = self.get_counts(row);
            let log_coefficient = ln_gamma(event_count + failure_count + 1.0)
                - ln_gamma(event_count + 1.0)
                - ln_gamma(failure_count + 1.0);
            log_coefficient * design.frequencies().map_or(1.0, |counts| counts[row])
        };
        match self.trials {
            None => 0.0,
            Some(_) if design.is_partitioned() => {
                reduce_outcome_totals(design).map_or(f64::NAN, |sums| sums[2])
            }
            Some(_) => (0..design.row_count()).map(compute_term).sum(),
        }
    }

    /// The event count and the failure count of `row`.
    pub(crate) fn get_counts(&self, row: usize) -> [f64; 2] {
        let trial_count = self.trials.as_ref().map_or(1.0, |trials| trials[row]);
        [self.events[row], trial_count - self.events[row]]
    }

    /// The outcome of `rows`, or of every row if it is `None`.
    pub(super) fn select_rows(&self, rows: Option<&[u32]>) -> Self {
        let Some(rows) = rows else { return self.clone() };
        Self {
            events: self.events.select_rows_unchecked(rows),
            trials: self.trials.as_ref().map(|trials| trials.select_rows_unchecked(rows)),
            event_name: self.event_name.clone(),
        }
    }
}
