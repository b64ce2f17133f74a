//! A validated time-to-event outcome.

use clinfit_core::{
    Error, Groups, OptionName, Result, Subsample, Values, check_length,
    kernel::{SortedRow, argsort, find_first_match, sort_by_group, sort_rows, weighted_sum},
    message,
    report::{format_count, format_number},
};

use crate::numeric_value::{NumericValue, collect_f64};

/// The relative difference within which two times are tied. It covers the rounding error of one
/// day of follow-up computed from decimal years.
const RELATIVE_TIE_TOLERANCE: f64 = 2e-10;
/// The absolute difference from which two times are distinct, so that integers compare exactly.
const MAX_TIE_DIFFERENCE: f64 = 0.5;

/// Whether `later` exceeds `earlier` by at most rounding error. It is true if `later < earlier`.
#[doc(hidden)]
#[inline(always)]
pub fn are_tied(earlier: f64, later: f64) -> bool {
    let difference = later - earlier;
    difference <= RELATIVE_TIE_TOLERANCE * later && difference < MAX_TIE_DIFFERENCE
}

/// Whether `time` is finite and non-negative.
#[inline(always)]
pub(crate) fn is_valid_time(time: f64) -> bool {
    (0.0..f64::INFINITY).contains(&time)
}

/// As [`tied`], for times in either order.
pub(crate) fn are_equal_times(a: f64, b: f64) -> bool {
    are_tied(a.min(b), a.max(b))
}

/// The at-risk interval and the event status of each row.
///
/// A row is at risk in `(start, stop]`, or in `[0, stop]` if there are no start times.
#[derive(Debug, Clone)]
pub struct Surv {
    start: Option<Values>,
    stop: Values,
    status: Values,
    strata: Option<Groups>,
    event_name: String,
    time_name: String,
}

impl Surv {
    /// Right-censored times, with a status of 1 for the event and 0 for censoring.
    ///
    /// # Errors
    /// If a time is negative or not finite, or a status is not 0 or 1.
    pub fn right(time: impl Into<Values>, status: impl Into<Values>) -> Result<Self> {
        let stop = time.into();
        let status = status.into();
        check_times("time", &stop)?;
        check_length("status", status.len(), stop.len())?;
        if let Some(row) = find_first_match(&status, &status, |s, _| (s != 0.0) & (s != 1.0)) {
            return Err(Error::data(format!(
                "the status is {}, not 0 or 1",
                format_number(status[row])
            ))
            .in_column("status")
            .at_row(row)
            .remedy("Code the event as 1 and censoring as 0"));
        }
        Ok(Self {
            start: None,
            stop,
            status,
            strata: None,
            event_name: "the event".to_owned(),
            time_name: "Time".to_owned(),
        })
    }

    /// As [`right`](Self::right), from iterators of booleans, integers or floats.
    ///
    /// ```
    /// use clinfit_survival::Surv;
    ///
    /// let days = [30, 45, 365];
    /// let outcome = Surv::right_from_iter(&days, days.iter().map(|&day| day < 365))?;
    /// assert_eq!(outcome.status()[..], [1.0, 1.0, 0.0]);
    /// # Ok::<(), clinfit_survival::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`right`](Self::right).
    pub fn right_from_iter(
        time: impl IntoIterator<Item: NumericValue>,
        status: impl IntoIterator<Item: NumericValue>,
    ) -> Result<Self> {
        Self::right(collect_f64(time), collect_f64(status))
    }

    /// As [`start_stop`](Self::start_stop), from iterators of booleans, integers or floats.
    ///
    /// # Errors
    /// As [`start_stop`](Self::start_stop).
    pub fn start_stop_from_iter(
        start: impl IntoIterator<Item: NumericValue>,
        stop: impl IntoIterator<Item: NumericValue>,
        status: impl IntoIterator<Item: NumericValue>,
    ) -> Result<Self> {
        Self::start_stop(collect_f64(start), collect_f64(stop), collect_f64(status))
    }

    /// Intervals `(start, stop]`, for delayed entry, recurrent events or time-varying covariates.
    ///
    /// # Errors
    /// As [`right`](Self::right), or if a start is not before its stop.
    pub fn start_stop(
        start: impl Into<Values>,
        stop: impl Into<Values>,
        status: impl Into<Values>,
    ) -> Result<Self> {
        let start = start.into();
        let outcome = Self::right(stop, status)?;
        check_length("start", start.len(), outcome.row_count())?;
        check_times("start", &start)?;
        if let Some(row) = find_first_match(&start, &outcome.stop, are_tied) {
            let start = format_number(start[row]);
            let stop = format_number(outcome.stop[row]);
            return Err(Error::data(format!("the start time {start} is not before the stop time {stop}"))
                .in_column("start")
                .at_row(row)
                .remedy("Correct the times; for an event on the day of entry, add part of a day to the stop"));
        }
        Ok(Self { start: Some(start), ..outcome })
    }

    /// Sets the strata. Rows are compared only within a stratum, which has its own baseline hazard.
    ///
    /// # Errors
    /// If there is not one stratum for each row.
    pub fn with_strata(mut self, strata: Groups) -> Result<Self> {
        check_length(strata.name(), strata.codes().len(), self.row_count())?;
        self.strata = Some(strata);
        Ok(self)
    }

    /// Sets the event's name in reports, such as `status = 1`.
    #[must_use]
    pub fn with_event_name(mut self, event: impl Into<String>) -> Self {
        self.event_name = event.into();
        self
    }

    /// Sets the label of the time axis in figures.
    #[must_use]
    pub fn with_time_name(mut self, name: impl Into<String>) -> Self {
        self.time_name = name.into();
        self
    }

    /// The same rows with another `status`, which the caller has validated.
    pub(crate) fn replace_status(&self, status: Values) -> Self {
        Self { status, ..self.clone() }
    }

    /// The label of the time axis.
    pub fn time_name(&self) -> &str {
        &self.time_name
    }

    /// Checks that the intervals of each subject are disjoint within each stratum.
    ///
    /// # Errors
    /// If two rows of one subject overlap; the error names both.
    pub fn check_subjects(&self, subjects: &Groups) -> Result<()> {
        check_length(subjects.name(), subjects.codes().len(), self.row_count())?;
        let units = self
            .strata
            .as_ref()
            .map_or_else(|| Ok(subjects.clone()), |strata| subjects.cross_with(strata))?;
        let get_unit = |row: u32| units.codes()[row as usize] as usize;
        let (order, _) = sort_by_group(&argsort(&self.stop), units.group_count(), get_unit);
        for pair in order.windows(2).filter(|pair| get_unit(pair[0]) == get_unit(pair[1])) {
            let earlier = pair[0] as usize;
            let later = pair[1] as usize;
            if self.start.as_ref().is_none_or(|start| !are_tied(start[later], self.stop[earlier])) {
                let subject = &subjects.labels()[subjects.codes()[later] as usize];
                return Err(Error::data(format!("the intervals of subject `{subject}` overlap"))
                    .in_column(subjects.name())
                    .at_row(earlier.min(later))
                    .at_row(earlier.max(later))
                    .remedy("Use Surv(start, stop, status), with each start at or after the subject's previous stop"));
            }
        }
        Ok(())
    }

    /// For each row, whether it is censored and the same subject's next row starts at its stop
    /// time, in the same group of `groups`. Such a row marks a split of follow-up, not censoring.
    pub(crate) fn find_continued_rows(
        &self,
        subjects: &Groups,
        groups: Option<&Groups>,
    ) -> Vec<bool> {
        let mut is_continued = vec![false; self.row_count()];
        let Some(start) = &self.start else { return is_continued };
        let get_subject = |row: u32| subjects.codes()[row as usize] as usize;
        let (order, _) = sort_by_group(&argsort(&self.stop), subjects.group_count(), get_subject);
        for pair in order.windows(2).filter(|pair| get_subject(pair[0]) == get_subject(pair[1])) {
            let row = pair[0] as usize;
            let next = pair[1] as usize;
            is_continued[row] = self.status[row] == 0.0
                && are_equal_times(self.stop[row], start[next])
                && groups.is_none_or(|groups| groups.codes()[row] == groups.codes()[next]);
        }
        is_continued
    }

    /// The rows in order of their stop times, each tagged 1 for an event and 0 for censoring.
    pub(crate) fn sort_by_time(&self) -> Vec<SortedRow> {
        let status = &self.status[..];
        sort_rows(&self.stop, |row| u32::from(status[row] != 0.0))
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.stop.len()
    }

    /// The start times, if there are any.
    pub fn start(&self) -> Option<&Values> {
        self.start.as_ref()
    }

    /// The times of the event or of censoring.
    pub fn stop(&self) -> &Values {
        &self.stop
    }

    /// 1 for the event and 0 for censoring.
    pub fn status(&self) -> &Values {
        &self.status
    }

    /// The strata.
    pub fn strata(&self) -> Option<&Groups> {
        self.strata.as_ref()
    }

    /// The name of the event.
    pub fn event_name(&self) -> &str {
        &self.event_name
    }

    /// The outcome of the rows at `indices`, in that order. An index may repeat, as in a bootstrap
    /// sample.
    ///
    /// # Errors
    /// If an index is not below the row count.
    pub fn try_select_rows(&self, indices: &[usize]) -> Result<Self> {
        let row_count = self.row_count();
        let convert_index = |&index: &usize| {
            u32::try_from(index).ok().filter(|_| index < row_count).ok_or_else(|| {
                Error::option(format!("row index {index} is out of range for {row_count} rows"))
            })
        };
        let rows: Vec<u32> = indices.iter().map(convert_index).collect::<Result<_>>()?;
        Ok(self.select_rows(Some(&rows)))
    }

    /// The outcome of `rows`, in that order, or of all rows for `None`.
    ///
    /// # Panics
    /// If a row is out of range. [`try_select_rows`](Self::try_select_rows) returns an error.
    #[doc(hidden)]
    pub fn select_rows(&self, rows: Option<&[u32]>) -> Self {
        let Some(rows) = rows else { return self.clone() };
        Self {
            start: self.start.as_ref().map(|start| start.select_rows_unchecked(rows)),
            stop: self.stop.select_rows_unchecked(rows),
            status: self.status.select_rows_unchecked(rows),
            strata: self.strata.as_ref().map(|strata| strata.select_rows_unchecked(rows)),
            ..self.clone()
        }
    }

    /// The rows of a subsample for a warm start with `column_count` columns, and the number of rows that
    /// each represents. There is none if its risk sets would be too small to resemble those of all rows.
    pub(crate) fn select_subsample(&self, column_count: usize) -> Option<(Vec<u32>, f64)> {
        const MIN_MEAN_STRATUM_SIZE: usize = 100;
        let sample = Subsample::new(self.row_count(), column_count)?;
        let rows = sample.list_rows();
        let stratum_count = self.strata.as_ref().map_or(1, Groups::group_count);
        let has_events = rows.iter().any(|&row| self.status[row as usize] > 0.0);
        (has_events && rows.len() >= MIN_MEAN_STRATUM_SIZE * stratum_count)
            .then(|| (rows, sample.compute_weight()))
    }

    /// The number of events, with each row repeated by its frequency.
    ///
    /// # Errors
    /// If there are none, since no regression can then be fitted, or if the lengths differ.
    pub fn count_events(&self, frequencies: Option<&Values>) -> Result<f64> {
        frequencies
            .map_or(Ok(()), |counts| check_length("frequency", counts.len(), self.row_count()))?;
        check_event_count(weighted_sum(&self.status, frequencies.map(|counts| &counts[..])))
    }

    /// Formats `quantity` for a title: `hazard of the event, stratified by sex (2 strata)`.
    #[doc(hidden)]
    pub fn format_title(&self, quantity: &str) -> String {
        let strata_suffix = self.strata.as_ref().map_or_else(String::new, |strata| {
            // The outcome of a fit to partitions has the labels of its strata, and no rows.
            let stratum_count = match self.row_count() {
                0 => strata.group_count(),
                _ => strata.remove_empty_groups().0.group_count(),
            } as f64;
            format!(
                ", stratified by {} ({})",
                strata.name(),
                format_count(stratum_count, "stratum", "strata")
            )
        });
        format!("{quantity} {}{strata_suffix}", self.event_name)
    }
}

/// `event_count`, unless it is 0.
pub(crate) fn check_event_count(event_count: f64) -> Result<f64> {
    if event_count != 0.0 {
        return Ok(event_count);
    }
    Err(Error::data("there are no events: every row is censored").in_column("status").remedy(
        message!("Check which value marks the event ({}), and the row filter", OptionName::Event),
    ))
}

fn check_times(column_name: &str, times: &[f64]) -> Result<()> {
    let Some(row) = find_first_match(times, times, |time, _| !is_valid_time(time)) else {
        return Ok(());
    };
    let violation = if times[row].is_finite() { "negative" } else { "not finite" };
    Err(Error::data(format!("the time {} is {violation}", format_number(times[row])))
        .in_column(column_name)
        .at_row(row)
        .remedy("Times must be finite and at least 0. Censor a row without an event at its last follow-up"))
}

/// Checks the times at which a curve is to be evaluated.
///
/// # Errors
/// If a time is negative or not finite.
pub fn check_query_times(times: &[f64]) -> Result<()> {
    match times.iter().find(|&&time| !is_valid_time(time)) {
        Some(&time) => Err(Error::option(format!(
            "a time must be finite and at least 0, got {}",
            format_number(time)
        ))),
        None => Ok(()),
    }
}
