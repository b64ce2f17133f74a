//! A validated interval-censored outcome.

use clinfit_core::{
    Design, Error, Groups, Outcome, Report, Result, Values, check_length,
    kernel::{find_first_match, weighted_sum, zeros},
    report::{Value, format_number},
};

use crate::outcome::{are_equal_times, is_valid_time};

/// For each row, the interval `(left, right]` in which its event occurred.
///
/// Equal ends are an exact time. A left end of 0 is left censoring, and an infinite right end is
/// right censoring.
///
/// ```
/// use clinfit_survival::IntervalSurv;
///
/// // Before day 30, between days 30 and 60, on day 45, and not by day 90.
/// let outcome = IntervalSurv::new([f64::NAN, 30.0, 45.0, 90.0], [30.0, 60.0, 45.0, f64::NAN])?;
/// assert_eq!((outcome.left()[0], outcome.right()[3]), (0.0, f64::INFINITY));
/// # Ok::<(), clinfit_survival::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct IntervalSurv {
    left: Values,
    right: Values,
    event_name: String,
    time_name: String,
}

impl IntervalSurv {
    /// The intervals with these ends. NaN marks an empty end, which is censoring on that side, as
    /// is a left end of -∞. Ends that differ only by rounding error are made equal.
    ///
    /// # Errors
    /// If the lengths differ, both ends of a row are NaN, an end is negative, or a left end is
    /// after its right end.
    pub fn new(left: impl Into<Values>, right: impl Into<Values>) -> Result<Self> {
        Self::from_values(&left.into(), &right.into())
    }

    fn from_values(given_left: &[f64], given_right: &[f64]) -> Result<Self> {
        check_length("right", given_right.len(), given_left.len())?;
        let is_empty = |left: f64, right: f64| left.is_nan() & right.is_nan();
        if let Some(row) = find_first_match(given_left, given_right, is_empty) {
            return Err(Error::data("both ends of the interval are missing")
                .in_column("left")
                .at_row(row)
                .remedy("Leave out the row"));
        }
        let mut left = zeros(given_left.len());
        let mut right = zeros(given_left.len());
        let given_ends = given_left.iter().zip(given_right.iter());
        for ((left, right), (&low, &high)) in left.iter_mut().zip(&mut right).zip(given_ends) {
            let low = if low > f64::NEG_INFINITY { low } else { 0.0 };
            *right = if high.is_nan() { f64::INFINITY } else { high };
            *left = if are_equal_times(low, *right) { *right } else { low };
        }
        let is_invalid = |left: f64, right: f64| !is_valid_time(left) | (left > right);
        if let Some(row) = find_first_match(&left, &right, is_invalid) {
            return Err(create_interval_error(left[row], right[row]).at_row(row));
        }
        Ok(Self {
            left: left.into(),
            right: right.into(),
            event_name: "the event".to_owned(),
            time_name: "Time".to_owned(),
        })
    }

    /// Sets the event's name in reports.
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

    /// The name of the event.
    pub fn event_name(&self) -> &str {
        &self.event_name
    }

    /// The label of the time axis.
    pub fn time_name(&self) -> &str {
        &self.time_name
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.left.len()
    }

    /// The left ends, with 0 for left censoring.
    pub fn left(&self) -> &Values {
        &self.left
    }

    /// The right ends, with ∞ for right censoring.
    pub fn right(&self) -> &Values {
        &self.right
    }

    pub(crate) fn iter_ends(&self) -> impl Iterator<Item = (f64, f64)> {
        self.left.iter().copied().zip(self.right.iter().copied())
    }

    /// The largest finite end.
    pub fn compute_last_time(&self) -> f64 {
        let last_visits =
            self.iter_ends().map(|(left, right)| if right.is_finite() { right } else { left });
        last_visits.fold(0.0, f64::max)
    }

    /// 1 for each row whose event is known to have occurred, and 0 for right censoring.
    pub fn compute_status(&self) -> Values {
        self.right.iter().map(|right| f64::from(right.is_finite())).collect()
    }

    /// Checks that each subject has one row, since every row is at risk from time 0.
    ///
    /// # Errors
    /// If two rows have the same subject; the error names both.
    pub fn check_subjects(&self, subjects: &Groups) -> Result<()> {
        check_length(subjects.name(), subjects.codes().len(), self.row_count())?;
        let mut subject_rows = vec![None; subjects.group_count()];
        for (row, &code) in subjects.codes().iter().enumerate() {
            if let Some(earlier) = subject_rows[code as usize].replace(row) {
                let label = &subjects.labels()[code as usize];
                return Err(Error::data(format!("subject `{label}` has several intervals"))
                    .in_column(subjects.name())
                    .at_row(earlier)
                    .at_row(row)
                    .remedy(
                        "Give each subject one row, from the last visit without the event to the \
                         first with it. For several events in a subject, use cluster()",
                    ));
            }
        }
        Ok(())
    }

    /// The outcome of `rows`, which must be in range, or of all rows for `None`.
    pub(crate) fn select_rows(&self, rows: Option<&[u32]>) -> Self {
        let Some(rows) = rows else { return self.clone() };
        Self {
            left: self.left.select_rows_unchecked(rows),
            right: self.right.select_rows_unchecked(rows),
            ..self.clone()
        }
    }

    /// The number of events, with each row repeated by its frequency. A regression needs one, and
    /// needs one row that is known to be free of the event at some time.
    pub(crate) fn count_events(&self, frequencies: Option<&Values>) -> Result<f64> {
        let event_count =
            weighted_sum(&self.compute_status(), frequencies.map(|counts| &counts[..]));
        Self::check_event_count(event_count, self.left.iter().any(|&left| left > 0.0))
    }

    /// `event_count`, unless it is 0 or no left end is positive.
    pub(crate) fn check_event_count(event_count: f64, has_positive_left: bool) -> Result<f64> {
        let (column, problem) = if event_count == 0.0 {
            ("right", "there are no events: every right end is empty")
        } else if !has_positive_left {
            ("left", "every left end is empty or 0, so nothing bounds the times from below")
        } else {
            return Ok(event_count);
        };
        Err(Error::data(problem).in_column(column).remedy("Check the column, and the row filter"))
    }

    /// The numbers of exact, left-censored, interval-censored and right-censored observations.
    pub(crate) fn count_censoring_kinds(&self, design: &Design) -> [f64; 4] {
        let frequencies = design.frequencies();
        let mut counts = [0.0; 4];
        for (row, (left, right)) in self.iter_ends().enumerate() {
            let kind = match (left, right) {
                _ if left == right => 0,
                (_, f64::INFINITY) => 3,
                (0.0, _) => 1,
                _ => 2,
            };
            counts[kind] += frequencies.map_or(1.0, |frequencies| frequencies[row]);
        }
        counts
    }

    /// Adds to `report` the number of observations with each kind of censoring, and a sentence on
    /// them to its methods.
    pub(crate) fn add_censoring_counts(&self, design: &Design, report: &mut Report) {
        Self::report_censoring_counts(self.count_censoring_kinds(design), report);
    }

    /// As [`add_censoring_counts`](Self::add_censoring_counts), for known `counts`.
    pub(crate) fn report_censoring_counts(counts: [f64; 4], report: &mut Report) {
        const KINDS: [&str; 4] = ["exact", "left_censored", "interval_censored", "right_censored"];
        let mut clauses = Vec::new();
        for (kind, count) in KINDS.into_iter().zip(counts) {
            report.summary.set(kind, Value::from_count(count));
            clauses.push(format!("{} {}", format_number(count), kind.replace('_', "-")));
        }
        let count_text = clauses.join(", ");
        report.lead.push(format!("Times: {count_text}"));
        report.methods.push(format!(
            "Event times were interval-censored ({count_text}), and each censored time contributed \
             the probability of its interval to the likelihood."
        ));
    }
}

/// The error for the invalid interval from `left` to `right`.
fn create_interval_error(left: f64, right: f64) -> Error {
    let [left_text, right_text] = [left, right].map(format_number);
    let (column, problem) = if right < 0.0 {
        ("right", format!("the right end {right_text} is negative"))
    } else if left < 0.0 {
        ("left", format!("the left end {left_text} is negative"))
    } else if left.is_infinite() {
        ("left", "the left end is infinite".to_owned())
    } else {
        ("left", format!("the left end {left_text} is after the right end {right_text}"))
    };
    Error::data(problem).in_column(column).remedy(
        "The left end is the last time without the event, and the right end the first time with \
         it. Leave an end empty if there is no such time",
    )
}

impl Outcome for IntervalSurv {
    fn count_rows(&self) -> usize {
        self.row_count()
    }

    fn extract_rows(&self, rows: &[u32]) -> Result<Self> {
        let row_count = self.row_count();
        match rows.iter().find(|&&row| row as usize >= row_count) {
            Some(row) => {
                Err(Error::option(format!("row index {row} is out of range for {row_count} rows")))
            }
            None => Ok(self.select_rows(Some(rows))),
        }
    }
}
