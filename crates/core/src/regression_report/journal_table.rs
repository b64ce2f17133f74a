//! The publication table: one row for each term or level, with events, ratio and interval.

use std::ops::Range;

use super::coefficient_tables::{Coefficient, Presentation};
use crate::{
    data::Levels,
    kernel::{Values, dot, map_items, split_into_blocks, sum, sum_pairwise_terms},
    number_format::{Format, format_number},
    report::{Audience, Field, Table, UNITS_QUALIFIER, Value},
    row, vectorised,
};

/// One row of the table `journal`.
pub(super) struct JournalRow<'a> {
    pub(super) label: String,
    pub(super) depth: usize,
    /// The index of the term and its joint p-value, on the term's first row.
    pub(super) term: Option<(usize, f64)>,
    /// The indicator columns whose observations it counts. A reference level counts the complement.
    columns: Range<usize>,
    pub(super) content: RowContent<'a>,
}

pub(super) enum RowContent<'a> {
    Heading,
    Reference,
    Aliased,
    Slope(&'a Coefficient),
}

/// The sums of `events` and `trials` in the rows that `x` marks, if it has only zeros and ones.
fn count_marked_rows(x: &[f64], events: &[f64], trials: Option<&Values>) -> Option<[f64; 2]> {
    let mut counts = [0.0; 2];
    // Each block is read from memory once, for all three sums.
    for rows in split_into_blocks(0..x.len()) {
        let x = &x[rows.clone()];
        vectorised!({
            (sum_pairwise_terms(x, x, |x, _| x * (1.0 - x)) == 0.0).then_some(())?;
            counts[0] += dot(x, &events[rows.clone()]);
            counts[1] += match trials {
                Some(trials) => dot(x, &trials[rows]),
                None => sum(x),
            };
            Some(())
        })?;
    }
    Some(counts)
}

impl Presentation<'_> {
    pub(super) fn list_journal_rows(&self) -> Vec<JournalRow<'_>> {
        let mut journal_rows = Vec::new();
        for equation in [None].into_iter().chain((0..self.equations.len()).map(Some)) {
            let mut slopes = vec![None; self.design.names().len()];
            for slope in self.coefficients.iter().filter(|slope| slope.equation == equation) {
                if let Some(column) = slope.column {
                    slopes[column] = Some(slope);
                }
            }
            if let Some(equation) = equation.filter(|_| slopes.iter().any(Option::is_some)) {
                let label = self.equations[equation].clone();
                journal_rows.push(JournalRow {
                    label,
                    depth: 0,
                    term: None,
                    columns: 0..0,
                    content: RowContent::Heading,
                });
            }
            for &(term, p_value) in &self.terms {
                let has_slope =
                    slopes[self.design.terms()[term].1.clone()].iter().any(Option::is_some);
                if has_slope || self.equations.is_empty() {
                    let p_value = if equation.is_some() { f64::NAN } else { p_value };
                    self.append_term_rows(
                        (term, p_value),
                        &slopes,
                        usize::from(equation.is_some()),
                        &mut journal_rows,
                    );
                }
            }
        }
        journal_rows
    }

    fn append_term_rows<'s>(
        &self,
        term_test: (usize, f64),
        slopes: &[Option<&'s Coefficient>],
        depth: usize,
        journal_rows: &mut Vec<JournalRow<'s>>,
    ) {
        let (term_index, _) = term_test;
        let (term, columns) = &self.design.terms()[term_index];
        let create_row = |column: usize, label: &str, depth: usize| {
            let units = self.get_ratio_units(column);
            let label = if units == 1.0 {
                label.to_owned()
            } else {
                format!("{label}{UNITS_QUALIFIER}{}", format_number(units))
            };
            let content = slopes[column].map_or(RowContent::Aliased, RowContent::Slope);
            JournalRow { label, depth, term: None, columns: column..column + 1, content }
        };
        if columns.len() == 1 && term.levels.is_none() {
            return journal_rows.push(JournalRow {
                term: Some(term_test),
                ..create_row(columns.start, &self.design.names()[columns.start], depth)
            });
        }
        journal_rows.push(JournalRow {
            label: term.name.clone(),
            depth,
            term: Some(term_test),
            columns: 0..0,
            content: RowContent::Heading,
        });
        if term.knots.is_some() {
            return;
        }
        let first_level_index = journal_rows.len();
        let has_indicator_coding = |levels: &&Levels| {
            levels.labels.len() == columns.len() + usize::from(levels.reference.is_some())
        };
        let Some(levels) = term.levels.as_ref().filter(has_indicator_coding) else {
            return journal_rows.extend(
                columns
                    .clone()
                    .map(|column| create_row(column, &self.design.names()[column], depth + 1)),
            );
        };
        let labels =
            levels.labels.iter().enumerate().filter(|(level, _)| Some(*level) != levels.reference);
        journal_rows.extend(
            labels
                .zip(columns.clone())
                .map(|((_, label), column)| create_row(column, label, depth + 1)),
        );
        if let Some(reference) = levels.reference {
            let label = levels.labels[reference].clone();
            let content = RowContent::Reference;
            journal_rows.insert(
                first_level_index + reference,
                JournalRow {
                    label,
                    depth: depth + 1,
                    term: None,
                    columns: columns.clone(),
                    content,
                },
            );
        }
    }

    /// A function that formats `events/trials` for a table row that represents a factor level.
    fn create_event_counter(&self) -> impl Fn(&JournalRow) -> Option<String> + Sync {
        let apply_frequencies = |values: &Values| match self.design.frequencies() {
            Some(counts) => {
                values.iter().zip(counts.iter()).map(|(value, count)| value * count).collect()
            }
            None => values.clone(),
        };
        let events = self.counts.as_ref().map(|counts| apply_frequencies(&counts.events));
        let trials =
            self.counts.as_ref().and_then(|counts| counts.trials.as_ref().map(apply_frequencies));
        let trials = trials.or_else(|| self.design.frequencies().cloned());
        let mut level_counts = Vec::new();
        for columns in self.design.columns().chunk_by(Values::shares_codes) {
            let sums = columns[0].as_level().zip(events.as_ref()).map(|((factor, _), events)| {
                let trials = trials.as_ref().map(|trials| factor.sum_by_level(trials));
                (factor.sum_by_level(events), trials)
            });
            level_counts.extend(columns.iter().map(|column| {
                let ((factor, level), (events, trials)) = column.as_level().zip(sums.as_ref())?;
                let count_rows = || factor.count_rows(level) as f64;
                let level = level as usize;
                Some([
                    events[level],
                    trials.as_ref().map_or_else(count_rows, |trials| trials[level]),
                ])
            }));
        }
        move |journal_row| {
            let events = events.as_ref()?;
            let summary = self.design.partition_summary();
            let mut event_count = 0.0;
            let mut trial_count = 0.0;
            for column in journal_row.columns.clone() {
                let statistics = self.design.column_statistics()[column];
                if (statistics.min, statistics.max) != (0.0, 1.0) {
                    return None;
                }
                let [column_events, column_trials] = match summary {
                    Some(summary) => summary.get_indicator_counts(&self.design.names()[column])?,
                    None => level_counts[column].or_else(|| {
                        count_marked_rows(&self.design.columns()[column], events, trials.as_ref())
                    })?,
                };
                event_count += column_events;
                trial_count += column_trials;
            }
            if matches!(journal_row.content, RowContent::Reference) {
                let sum_trials =
                    || trials.as_ref().map_or(events.len() as f64, |trials| sum(trials));
                let [total_events, total_trials] = summary
                    .map_or_else(|| [sum(events), sum_trials()], |summary| summary.outcome_counts);
                event_count = total_events - event_count;
                trial_count = total_trials - trial_count;
            }
            if self.design.subjects().is_some() {
                let is_reference = matches!(journal_row.content, RowContent::Reference);
                let indicators = &self.design.columns()[journal_row.columns.clone()];
                let has_level = |&row: &usize| {
                    indicators.iter().any(|x| x.get_value(row) == 1.0) != is_reference
                };
                trial_count =
                    self.design.count_subjects((0..self.design.row_count()).filter(has_level));
            }
            (!journal_row.columns.is_empty())
                .then(|| format!("{}/{}", format_number(event_count), format_number(trial_count)))
        }
    }

    /// The publication table, `journal`. Its hidden field `term` names each term on its first row,
    /// and `coefficient` names each row's coefficient, for a caller that appends a column.
    pub fn tabulate_journal(&self) -> Table {
        let format = self.select_effect_format();
        let count_events = self.create_event_counter();
        let mut table = Table::new("journal", "Estimates")
            .with_interval_method(self.interval_method)
            .with_audience(Audience::Reader)
            .field("label", "", Format::Label)
            .with_hidden_fields(&["term", "coefficient"])
            .field("events", "Events/N", Format::Plain)
            .field("effect", self.ratio.map_or("Estimate", |ratio| ratio.abbreviation()), format)
            .field("interval", &self.interval, Format::Label)
            .field("p_value", "p", Format::P);
        let journal_rows = self.list_journal_rows();
        let cost = 4 * journal_rows.len() * self.design.row_count();
        let event_counts = map_items(&journal_rows, cost, count_events);
        for (journal_row, event_count) in journal_rows.iter().zip(event_counts) {
            let term = journal_row.term.map(|(term, _)| &self.design.terms()[term]);
            let joint_test = journal_row
                .term
                .filter(|(_, p)| !p.is_nan() && term.is_some_and(|(_, columns)| columns.len() > 1));
            let (name, estimate_cells) = match journal_row.content {
                RowContent::Heading => {
                    (None, row![Value::Empty, Value::Empty, joint_test.map(|(_, p)| p)])
                }
                RowContent::Reference => (None, row!["ref"]),
                RowContent::Aliased => (None, row![f64::NAN]),
                RowContent::Slope(slope) => {
                    let (effect, limits) = self.compute_effect(slope);
                    (
                        Some(&slope.name),
                        row![effect, Value::from_limits(limits, format), slope.value.p_value()],
                    )
                }
            };
            let label = format!("{}{}", "  ".repeat(journal_row.depth), journal_row.label);
            table.push(
                [row![label, term.map(|(term, _)| &term.name), name, event_count], estimate_cells]
                    .concat(),
            );
        }
        if let Some(index) = table.find_field("events")
            && table.rows.iter().all(|row| row[index] == Value::Empty)
        {
            table.fields[index].heading = None;
        }
        table
    }

    /// Adds to another fit's journal table a column of these effects, with their intervals.
    pub fn append_effects(&self, journal: &mut Table, heading: &str) {
        self.append_named_effects(journal, "comparison", heading);
    }

    /// As [`append_effects`](Self::append_effects), for a column whose key is `key`.
    pub fn append_named_effects(&self, journal: &mut Table, key: &str, heading: &str) {
        let format = self.select_effect_format();
        let format_effect = |name: &Value| {
            let (effect, limits) = self
                .compute_effect(self.coefficients.iter().find(|c| *name == Value::from(&c.name))?);
            Some(Value::from_estimate(effect, limits, format))
        };
        let field = Field::visible(key, heading, Format::Label);
        journal.append_derived(field, "coefficient", |name| format_effect(name).into());
    }
}
