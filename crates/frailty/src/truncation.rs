//! Left truncation of frailty groups.

use std::collections::HashSet;

use clinfit_core::{
    Design, Error, Groups, OptionName, Result, Warning, WarningKind, message, report::format_number,
};
use clinfit_survival::Surv;
use serde::{Deserialize, Serialize};

/// Without subject identifiers, rows are taken to be split follow-up if more than this fraction of
/// the late ones start at a stop time of their group.
const MAX_ADJACENT_FRACTION: f64 = 0.1;

/// Whether groups that enter after time 0 were sampled on survival to entry. That is not
/// identifiable from the data, and it determines the frailty distribution of the observed groups.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Truncation {
    /// No selection on survival: start times only define the time at risk.
    None,
    /// A group is observed only if all its members survived to entry.
    Group,
}

impl Truncation {
    /// The name in options and results.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Group => "group",
        }
    }
}

/// Each group's earliest start time.
pub(crate) fn find_entry_times(start: &[f64], groups: &Groups) -> Vec<f64> {
    let mut entry_times = vec![f64::INFINITY; groups.group_count()];
    for (&group, &time) in groups.codes().iter().zip(start) {
        entry_times[group as usize] = entry_times[group as usize].min(time);
    }
    entry_times
}

/// The first row at which a group enters after time 0, among the rows whose frequency is not 0.
fn find_late_entry(start: &[f64], groups: &Groups, frequencies: Option<&[f64]>) -> Option<usize> {
    let mask_start_time = |(row, &time): (usize, &f64)| match frequencies {
        Some(frequencies) if frequencies[row] == 0.0 => f64::INFINITY,
        _ => time,
    };
    let start = Vec::from_iter(start.iter().enumerate().map(mask_start_time));
    let entry_times = find_entry_times(&start, groups);
    start.iter().zip(groups.codes()).position(|(&time, &group)| {
        time > 0.0 && time.is_finite() && time == entry_times[group as usize]
    })
}

/// Each row's group and the bits of its stop time.
fn collect_stop_times(outcome: &Surv, groups: &Groups) -> HashSet<(u32, u64)> {
    let rows = groups.codes().iter().zip(outcome.stop().iter());
    rows.map(|(&code, stop)| (code, stop.to_bits())).collect()
}

/// The first row at which a member enters after time 0. If `design` has no subjects, that is a row
/// that starts late and continues no other row of its group.
fn find_late_member(outcome: &Surv, design: &Design, groups: &Groups) -> Option<usize> {
    let start = outcome.start()?;
    let frequencies = design.frequencies().map(|frequencies| &frequencies[..]);
    if let Some(subjects) = design.subjects() {
        return find_late_entry(start, subjects, frequencies);
    }
    let stops = collect_stop_times(outcome, groups);
    (0..start.len()).find(|&row| {
        start[row] > 0.0
            && frequencies.is_none_or(|frequencies| frequencies[row] > 0.0)
            && !stops.contains(&(groups.codes()[row], start[row].to_bits()))
    })
}

/// An entry after time 0, of a group or of one of its members.
#[derive(Debug, Clone)]
pub(crate) struct LateEntry {
    /// A phrase such as `group 3 enters late, at time 2`.
    description: String,
    column: String,
    row: usize,
    /// Whether no member of the group is at risk from time 0.
    pub(crate) is_whole_group: bool,
}

impl LateEntry {
    /// The first late entry of a whole group, or else of a member.
    pub(crate) fn find_first(outcome: &Surv, design: &Design, groups: &Groups) -> Option<Self> {
        let start = outcome.start()?;
        let frequencies = design.frequencies().map(|frequencies| &frequencies[..]);
        let group_row = find_late_entry(start, groups, frequencies);
        let row = group_row.or_else(|| find_late_member(outcome, design, groups))?;
        let description = format!(
            "{}group {} enters late, at time {}",
            if group_row.is_some() { "" } else { "a member of " },
            &groups.labels()[groups.codes()[row] as usize],
            format_number(start[row])
        );
        let column = groups.name().to_owned();
        Some(Self { description, column, row, is_whole_group: group_row.is_some() })
    }

    /// The error for a model whose truncation is not given.
    pub(crate) fn to_error(&self) -> Error {
        let problem =
            message!("{}, so {} is required", self.description.clone(), OptionName::Truncation);
        Error::option(problem).in_column(&self.column).at_row(self.row).remedy(message!(
            "Add {} if an earlier event could not have excluded a group, as when centres open at \
             different dates. If groups had to survive to entry, add {}",
            OptionName::Truncation.with_value(Truncation::None.name()),
            OptionName::Truncation.with_value(Truncation::Group.name())
        ))
    }

    /// The warning for a model that assumes [`Truncation::None`].
    pub(crate) fn to_warning(&self) -> Warning {
        let message = message!(
            "In `{}`, {}. The fit assumes that an earlier event could not have excluded a group: \
             confirm that with {}. If groups had to survive to entry, it is biased: use {}.",
            self.column.clone(),
            self.description.clone(),
            OptionName::Truncation.with_value(Truncation::None.name()),
            OptionName::Truncation.with_value(Truncation::Group.name())
        );
        Warning::new(WarningKind::Assumption, message)
    }
}

/// The rows, in ascending order, at whose start a member enters after time 0. A member is a subject
/// of `design` if it has subjects, and else a row.
pub(crate) fn find_entry_rows(
    outcome: &Surv,
    design: &Design,
    groups: &Groups,
) -> Result<Vec<u32>> {
    let Some(start) = outcome.start() else { return Ok(Vec::new()) };
    let mut rows = Vec::from_iter((0..start.len() as u32).filter(|&row| start[row as usize] > 0.0));
    if let Some(subjects) = design.subjects() {
        let entry_times = find_entry_times(start, subjects);
        rows.retain(|&row| {
            start[row as usize] == entry_times[subjects.codes()[row as usize] as usize]
        });
        return Ok(rows);
    }
    let codes = groups.codes();
    let stops = collect_stop_times(outcome, groups);
    let is_adjacent =
        |&&row: &&u32| stops.contains(&(codes[row as usize], start[row as usize].to_bits()));
    let adjacent_count = rows.iter().filter(is_adjacent).count();
    if adjacent_count as f64 <= MAX_ADJACENT_FRACTION * rows.len() as f64 {
        return Ok(rows);
    }
    let problem = format!(
        "{adjacent_count} rows start where another row of their group stops, so they may continue \
         a member's follow-up and not be entries"
    );
    Err(Error::data(problem)
        .in_column(groups.name())
        .remedy(message!("Name the members of the groups with {}", OptionName::Id)))
}
