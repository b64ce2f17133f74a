//! A validated outcome with several causes of failure.

use std::sync::Arc;

use clinfit_core::{
    Design, Error, ErrorKind, Groups, OptionName, Outcome, Report, Result, Values, check_length,
    kernel::to_indicator,
    message,
    report::{Value, format_count},
};

use crate::outcome::Surv;

/// The maximum number of causes.
pub const MAX_CAUSES: usize = 50;

/// The time of each row's first failure or of its censoring, and the cause of the failure.
///
/// The causes are indexed from 0, which is the event of interest. The others compete with it.
///
/// ```
/// use clinfit_survival::{CompetingRisks, Groups};
///
/// let status = Groups::new("status", ["relapse", "alive", "death", "relapse"]);
/// let outcome = CompetingRisks::right([4.0, 9.0, 2.0, 7.0], &status, "relapse", &["alive"])?;
/// assert_eq!(outcome.causes(), ["relapse", "death"]);
/// # Ok::<(), clinfit_survival::Error>(())
/// ```
#[derive(Clone)]
pub struct CompetingRisks {
    /// Its event is a failure of any cause.
    any_cause: Surv,
    /// For each row, 0 if it is censored, or else 1 plus the index of its cause.
    codes: Arc<[u8]>,
    causes: Vec<String>,
    status_name: String,
    event_name: Option<String>,
}

// The rows are patient data, so `Debug` omits them.
impl std::fmt::Debug for CompetingRisks {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_struct("CompetingRisks")
            .field("causes", &self.causes)
            .finish_non_exhaustive()
    }
}

impl CompetingRisks {
    /// Right-censored times. Each label of `status` that is neither `event` nor in `censored` is a
    /// competing cause, in the order of the labels.
    ///
    /// # Errors
    /// If a time is negative or not finite, the lengths differ, no row has `event`, `censored` lists
    /// it or an unknown label, or there are more than [`MAX_CAUSES`] causes.
    pub fn right(
        time: impl Into<Values>,
        status: &Groups,
        event: &str,
        censored: &[&str],
    ) -> Result<Self> {
        Self::from_status(status, event, censored, |failures| Surv::right(time, failures))
    }

    /// Intervals `(start, stop]`, for delayed entry or time-varying covariates.
    ///
    /// # Errors
    /// As [`right`](Self::right), or if a start is not before its stop.
    pub fn start_stop(
        start: impl Into<Values>,
        stop: impl Into<Values>,
        status: &Groups,
        event: &str,
        censored: &[&str],
    ) -> Result<Self> {
        Self::from_status(status, event, censored, |failures| {
            Surv::start_stop(start, stop, failures)
        })
    }

    fn from_status(
        status: &Groups,
        event: &str,
        censored: &[&str],
        build_times: impl FnOnce(Vec<f64>) -> Result<Surv>,
    ) -> Result<Self> {
        for label in censored {
            status.find_label(label)?;
        }
        let row_counts = status.compute_totals_unchecked(None);
        let labels = status.labels().iter().zip(&row_counts);
        let is_cause = |&(label, &row_count): &(&String, &f64)| {
            row_count > 0.0 && !censored.contains(&label.as_str())
        };
        let mut causes = Vec::from_iter(labels.filter(is_cause).map(|(label, _)| label.clone()));
        let Some(event_index) = causes.iter().position(|label| label == event) else {
            return Err(Error::data(format!(
                "the event `{event}` never occurs, or is listed as censored"
            ))
            .in_column(status.name())
            .remedy(message!("Give {} a value that occurs", OptionName::Event)));
        };
        causes[..=event_index].rotate_right(1);
        if causes.len() > MAX_CAUSES {
            let problem = format!("it has {} causes, over the limit of {MAX_CAUSES}", causes.len());
            return Err(Error::new(ErrorKind::Limit, problem)
                .in_column(status.name())
                .remedy("Merge the competing causes"));
        }
        let find_code = |label: &String| {
            causes.iter().position(|cause| cause == label).map_or(0, |index| index as u8 + 1)
        };
        let code_by_label = Vec::from_iter(status.labels().iter().map(find_code));
        let codes: Arc<[u8]> =
            status.codes().iter().map(|&code| code_by_label[code as usize]).collect();
        let any_cause = build_times(codes.iter().map(|&code| to_indicator(code > 0)).collect())?;
        Ok(Self {
            any_cause,
            codes,
            causes,
            status_name: status.name().to_owned(),
            event_name: None,
        })
    }

    /// Sets the strata, within which rows are compared.
    ///
    /// # Errors
    /// If there is not one stratum for each row.
    pub fn with_strata(self, strata: Groups) -> Result<Self> {
        Ok(Self { any_cause: self.any_cause.with_strata(strata)?, ..self })
    }

    /// Sets the label of the time axis in figures.
    #[must_use]
    pub fn with_time_name(self, name: impl Into<String>) -> Self {
        Self { any_cause: self.any_cause.with_time_name(name), ..self }
    }

    /// Sets the event's name in reports, in place of `STATUS = LABEL`.
    #[must_use]
    pub fn with_event_name(self, name: impl Into<String>) -> Self {
        Self { event_name: Some(name.into()), ..self }
    }

    /// The label of each cause, with the event of interest first.
    pub fn causes(&self) -> &[String] {
        &self.causes
    }

    /// The outcome whose event is a failure of any cause.
    pub fn any_cause(&self) -> &Surv {
        &self.any_cause
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.codes.len()
    }

    /// The index of the cause `label`.
    ///
    /// # Errors
    /// If there is no such cause.
    pub fn find_cause(&self, label: &str) -> Result<usize> {
        let index = self.causes.iter().position(|cause| cause == label);
        index.ok_or_else(|| Error::unknown_name("cause", label, &self.causes))
    }

    /// The outcome whose event is the cause `label`, with the other causes censored.
    ///
    /// # Errors
    /// If there is no such cause.
    pub fn to_cause_specific(&self, label: &str) -> Result<Surv> {
        Ok(self.isolate_cause(self.find_cause(label)?))
    }

    pub(super) fn isolate_cause(&self, cause: usize) -> Surv {
        let event_code = cause as u8 + 1;
        let status = self.codes.iter().map(|&code| code == event_code);
        self.any_cause.replace_status(status.collect()).with_event_name(self.format_cause(cause))
    }

    /// The name of a cause in reports, such as `status = 1`.
    pub(super) fn format_cause(&self, cause: usize) -> String {
        let event_name = self.event_name.clone().filter(|_| cause == 0);
        event_name.unwrap_or_else(|| format!("{} = {}", self.status_name, self.causes[cause]))
    }

    /// Adds the number of competing events in the rows of `design` to the lead and summary of `report`.
    pub(super) fn describe_competing_events(&self, design: &Design, report: &mut Report) {
        let count: f64 = self.count_failures(design.frequencies())[1..]
            .iter()
            .fold(0.0, |sum, count| sum + count);
        report.summary.set("competing_events", Value::from_count(count));
        let sentence = match &self.causes[1..] {
            [] => "No competing events".to_owned(),
            causes => {
                let count = format_count(count, "competing event", "competing events");
                format!("{count} ({} = {})", self.status_name, causes.join(" or "))
            }
        };
        report.methods.insert(report.methods.len().min(1), format!("{sentence}."));
        report.lead.push(sentence);
    }

    pub(super) fn codes(&self) -> &[u8] {
        &self.codes
    }

    /// The number of failures of each cause, with each row repeated by its frequency.
    pub(super) fn count_failures(&self, frequencies: Option<&Values>) -> Vec<f64> {
        let mut counts = vec![0.0; 1 + self.causes.len()];
        let Some(frequencies) = frequencies else {
            let count_rows =
                |code| self.codes.iter().filter(|&&other| other == code).count() as f64;
            return (1..=self.causes.len() as u8).map(count_rows).collect();
        };
        for (&code, frequency) in self.codes.iter().zip(frequencies.iter()) {
            counts[usize::from(code)] += frequency;
        }
        counts.split_off(1)
    }

    pub(super) fn select_rows(&self, rows: Option<&[u32]>) -> Self {
        let Some(indices) = rows else { return self.clone() };
        let codes = indices.iter().map(|&row| self.codes[row as usize]).collect();
        Self { any_cause: self.any_cause.select_rows(rows), codes, ..self.clone() }
    }

    /// Checks that a failure ends the follow-up of each of `subjects`, as an incidence requires.
    pub(super) fn check_terminal_failures(&self, subjects: Option<&Groups>) -> Result<()> {
        let Some(subjects) = subjects else { return Ok(()) };
        check_length(subjects.name(), subjects.codes().len(), self.row_count())?;
        let stop = self.any_cause.stop();
        let mut last_rows: Vec<Option<usize>> = vec![None; subjects.group_count()];
        for (row, &subject) in subjects.codes().iter().enumerate() {
            let last_row = &mut last_rows[subject as usize];
            if last_row.is_none_or(|last_row| stop[row] > stop[last_row]) {
                *last_row = Some(row);
            }
        }
        let is_followed = |&row: &usize| {
            self.codes[row] > 0 && last_rows[subjects.codes()[row] as usize] != Some(row)
        };
        (0..self.row_count()).find(is_followed).map_or(Ok(()), |row| {
            let subject = &subjects.labels()[subjects.codes()[row] as usize];
            Err(Error::data(format!("subject `{subject}` has follow-up after a failure, so its cumulative incidence is not defined"))
                .in_column(subjects.name())
                .at_row(row)
                .remedy("Keep each subject's rows up to the first failure of any cause"))
        })
    }
}

impl Outcome for CompetingRisks {
    fn count_rows(&self) -> usize {
        self.row_count()
    }

    fn extract_rows(&self, rows: &[u32]) -> Result<Self> {
        self.any_cause.extract_rows(rows)?;
        Ok(self.select_rows(Some(rows)))
    }
}
