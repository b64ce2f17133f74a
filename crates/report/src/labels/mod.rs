//! Replaces the names of columns and levels with display labels.
//!
//! A report is traversed twice. The first pass finds the names and levels that it shows, which
//! determines the column of a label that gives only a level. The second pass substitutes.

mod baseline_table;
mod rewriter;
mod traversal;
mod vocabulary;

use clinfit_core::{Report, report::Audience};

pub use self::vocabulary::Variable;
use self::{rewriter::Rewriter, traversal::rewrite_report, vocabulary::Vocabulary};

/// The reason that a label was not applied, or not everywhere.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum LabelProblem {
    /// No table for readers and no figure shows the name.
    NotFound,
    /// The name is a level of each of these columns, so it was applied to none.
    Ambiguous(Vec<String>),
    /// The table or figure with this key shows the level without a column, and several columns have it.
    UnknownColumn(String),
}

/// Substitutes labels in the title, the figures and every table for readers. Returns each name of
/// `labels` that has a problem.
///
/// | Name in `labels` | Replaces |
/// |---|---|
/// | `COLUMN` | the column's name, also in interactions and conditions |
/// | `COLUMN=LEVEL` | that level of that column |
/// | `LEVEL` | that level, if the report shows it for only one column |
/// | other text | a whole title, heading, row label or axis label |
///
/// `variables` gives the levels of the data's columns, and their default labels. Tables that are
/// also for programs change too, so pass the result of [`Report::to_reader_report`].
pub fn apply_labels<'a>(
    report: &mut Report,
    labels: &'a [(String, String)],
    variables: &[Variable],
) -> Vec<(&'a str, LabelProblem)> {
    let vocabulary = Vocabulary::new(report, variables);
    let mut survey = Rewriter::new(&vocabulary);
    rewrite_report(report, &mut survey);

    let mut rewriter = Rewriter::new(&vocabulary);
    for variable in variables {
        rewriter
            .name_labels
            .extend(variable.label.as_deref().map(|label| (&*variable.name, label)));
    }
    let targets = Vec::from_iter(labels.iter().map(|(name, _)| find_target(name, &survey)));
    for ((name, label), target) in labels.iter().zip(&targets) {
        match target {
            Target::Text => drop(rewriter.name_labels.insert(name, label)),
            Target::Level { column, level, is_scoped } => {
                let key = (column.clone(), level.clone());
                if *is_scoped || !rewriter.level_labels.contains_key(&key) {
                    rewriter.level_labels.insert(key, label);
                }
            }
            Target::Ambiguous(_) => {}
        }
    }
    rewrite_report(report, &mut rewriter);

    let find_problem = |name: &str, target| match target {
        Target::Text => (!rewriter.shown_names.contains(name)).then_some(LabelProblem::NotFound),
        Target::Level { column, level, .. } => {
            let key = (column, level);
            match rewriter.unattributed_levels.get(&key) {
                Some(table_key) => Some(LabelProblem::UnknownColumn(table_key.clone())),
                None => (!rewriter.shown_levels.contains(&key)).then_some(LabelProblem::NotFound),
            }
        }
        Target::Ambiguous(columns) => Some(LabelProblem::Ambiguous(columns)),
    };
    let names = labels.iter().map(|(name, _)| name.as_str());
    names
        .zip(targets)
        .filter_map(|(name, target)| Some((name, find_problem(name, target)?)))
        .collect()
}

/// As [`apply_labels`], for a report that is also written as JSON or CSV: its title and its tables
/// for programs keep their names. Returns the names that have a problem.
pub fn relabel<'a>(report: &mut Report, labels: &'a [(String, String)]) -> Vec<&'a str> {
    let mut labelled = report.to_reader_report();
    let problems = apply_labels(&mut labelled, labels, &[]);
    report.figures = labelled.figures;
    report.tables.retain(|table| table.audience != Audience::Reader);
    for table in &mut report.tables {
        table.audience = Audience::Program;
    }
    report
        .tables
        .extend(labelled.tables.into_iter().map(|table| table.with_audience(Audience::Reader)));
    problems.into_iter().map(|(name, _)| name).collect()
}

/// What the name of a label refers to.
enum Target {
    /// A column, a term or any other text.
    Text,
    Level {
        column: String,
        level: String,
        is_scoped: bool,
    },
    /// A level of each of these columns.
    Ambiguous(Vec<String>),
}

fn find_target(name: &str, survey: &Rewriter) -> Target {
    let vocabulary = survey.vocabulary;
    if vocabulary.has_variable(name) {
        return Target::Text;
    }
    for (offset, _) in name.match_indices('=') {
        let column = name[..offset].trim().trim_matches('`');
        let level = name[offset + 1..].trim();
        if vocabulary.has_level(column, level) {
            return Target::Level {
                column: column.to_owned(),
                level: level.to_owned(),
                is_scoped: true,
            };
        }
    }
    let shown_levels = survey.shown_levels.iter().chain(survey.unattributed_levels.keys());
    let mut columns = Vec::from_iter(
        shown_levels.filter(|(_, level)| level == name).map(|(column, _)| column.clone()),
    );
    columns.sort();
    columns.dedup();
    match &columns[..] {
        [] => Target::Text,
        [column] => {
            Target::Level { column: column.clone(), level: name.to_owned(), is_scoped: false }
        }
        _ => Target::Ambiguous(columns),
    }
}
