//! Subject counts and follow-up by group, invariant to how follow-up is split into rows.

use clinfit_core::{Design, Groups, Result, Warning, WarningKind, report::format_number};

use super::{curve::Curve, options::KaplanMeier, timeline::Timeline};
use crate::outcome::Surv;

/// Sets each curve's number of subjects and its median follow-up, measured from entry.
pub(super) fn summarise_subjects(
    curves: &mut [Curve],
    outcome: &Surv,
    design: &Design,
    groups: Option<&Groups>,
    options: &KaplanMeier,
) -> Result<()> {
    let Some(subjects) = design.subjects() else {
        // Rows that start at different times may be parts of one subject's follow-up.
        if outcome.start().is_some_and(|start| start.iter().any(|&time| time > 0.0)) {
            for curve in curves {
                curve.follow_up = Some(f64::NAN);
            }
        }
        return Ok(());
    };
    let get_start = |row: usize| outcome.start().map_or(0.0, |start| start[row]);
    let get_subject = |row: usize| subjects.codes()[row] as usize;
    let get_group = |row: usize| groups.map_or(0, |groups| groups.codes()[row] as usize);
    let mut entry_times = vec![f64::INFINITY; subjects.group_count()];
    let mut last_rows: Vec<Option<usize>> = vec![None; subjects.group_count()];
    for row in 0..outcome.row_count() {
        let subject = get_subject(row);
        entry_times[subject] = entry_times[subject].min(get_start(row));
        if last_rows[subject].is_none_or(|last| outcome.stop()[last] < outcome.stop()[row]) {
            last_rows[subject] = Some(row);
        }
    }
    // A subject counts in each group that it has a row in, with the weight of the first such row.
    let mut first_rows = Vec::from_iter(0..outcome.row_count() as u32);
    let get_key = |row: &u32| (get_group(*row as usize), get_subject(*row as usize));
    first_rows.sort_unstable_by(|a, b| {
        get_key(a).cmp(&get_key(b)).then(get_start(*a as usize).total_cmp(&get_start(*b as usize)))
    });
    first_rows.dedup_by_key(|row| get_key(row));
    let (durations, statuses): (Vec<f64>, Vec<f64>) = (first_rows.iter())
        .map(|&row| {
            let subject = get_subject(row as usize);
            let last_row = last_rows[subject].unwrap_or(row as usize);
            (outcome.stop()[last_row] - entry_times[subject], outcome.status()[last_row])
        })
        .unzip();
    let groups = groups.map(|groups| groups.select_rows_unchecked(&first_rows));
    let timeline = Timeline::new(
        &Surv::right(durations, statuses)?,
        &design.select_rows_unchecked(&first_rows),
        groups.as_ref(),
    );
    for (group_timeline, curve) in
        timeline.split(curves.len(), |entry| entry.group()).into_iter().zip(curves)
    {
        let by_subject = Curve::new(String::new(), group_timeline, options, None);
        curve.subject_count = by_subject.subject_count();
        curve.follow_up = Some(by_subject.median_follow_up());
    }
    Ok(())
}

/// A warning for each group whose first entry is after the first event of any group, or after the
/// first of the reported `times`. Its survival is 1 before that entry, whatever the hazard.
pub(crate) fn warn_of_late_entry(
    labels: &[String],
    outcome: &Surv,
    groups: Option<&Groups>,
    times: &[f64],
) -> Vec<Warning> {
    let Some(start) = outcome.start() else { return Vec::new() };
    let mut first_entries = vec![f64::INFINITY; labels.len()];
    for (row, &time) in start.iter().enumerate() {
        let first = &mut first_entries[groups.map_or(0, |groups| groups.codes()[row] as usize)];
        *first = first.min(time);
    }
    let event_rows = (0..outcome.row_count()).filter(|&row| outcome.status()[row] == 1.0);
    let relevant_times = event_rows.map(|row| outcome.stop()[row]).chain(times.iter().copied());
    let first_time = relevant_times.fold(f64::INFINITY, f64::min);
    let late_groups = labels.iter().zip(first_entries).filter(|(_, entry)| *entry > first_time);
    let create_warning = |(label, entry): (&String, f64)| {
        let message = format!(
            "In group `{}`, the first entry is at time {}. Its estimates are \
             conditional on having no event before then.",
            label,
            format_number(entry)
        );
        Warning::new(WarningKind::Data, message)
    };
    late_groups.map(create_warning).collect()
}
