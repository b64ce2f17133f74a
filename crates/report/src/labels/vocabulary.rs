//! The columns and levels that a report can mention.

use std::collections::{BTreeMap, BTreeSet};

use clinfit_core::{
    Report, Table,
    report::{UNITS_QUALIFIER, Value},
};

use super::baseline_table::{BASELINE_TABLE_KEY, add_baseline_levels};
use crate::indentation::split_indentation;

/// The separator of the names, and of the levels, of crossed factors.
pub(super) const CROSSING_SEPARATOR: &str = ", ";

/// A column of the data.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Variable {
    /// Its name.
    pub name: String,
    /// The label to show if the caller gives no other.
    pub label: Option<String>,
    /// Its distinct values as text, if it can be a factor.
    pub levels: Vec<String>,
}

/// The variables of the data and of the report's own tables.
pub(super) struct Vocabulary {
    levels_by_name: BTreeMap<String, BTreeSet<String>>,
    /// The variable whose groups the whole report compares.
    pub(super) grouping: Option<String>,
    /// The variables with which the titles of the tables end.
    pub(super) subjects: BTreeSet<String>,
    /// The left side of the formula.
    response: String,
}

impl Vocabulary {
    pub(super) fn new(report: &Report, variables: &[Variable]) -> Self {
        let formula = report.settings.get("formula").and_then(as_text).unwrap_or_default();
        let mut vocabulary = Self {
            levels_by_name: BTreeMap::new(),
            grouping: None,
            subjects: BTreeSet::new(),
            response: formula.split_once('~').map_or("", |(response, _)| response).to_owned(),
        };
        for Variable { name, levels, .. } in variables {
            vocabulary.levels_by_name.insert(name.clone(), levels.iter().cloned().collect());
        }
        if let Some(journal) = report.table("journal") {
            vocabulary.add_terms(journal);
        }
        if let Some(groups) = report.table("groups") {
            vocabulary.add_groups(groups);
        }
        if let Some(table) = report.table(BASELINE_TABLE_KEY) {
            add_baseline_levels(table, &mut vocabulary);
        }
        let title_grouping = vocabulary.find_grouping(&report.title).map(str::to_owned);
        vocabulary.grouping = vocabulary.grouping.take().or(title_grouping);
        let subjects =
            report.tables.iter().filter_map(|table| vocabulary.find_subject(&table.title));
        vocabulary.subjects = subjects.map(str::to_owned).collect();
        vocabulary
    }

    pub(super) fn add_level(&mut self, name: &str, level: &str) {
        self.levels_by_name.entry(name.to_owned()).or_default().insert(level.to_owned());
    }

    /// Adds each term of one variable, with the rows nested under it as its levels.
    fn add_terms(&mut self, journal: &Table) {
        let Some(term_index) = journal.find_field("term") else { return };
        let mut parent = None;
        for row in &journal.rows {
            let (text, depth) = split_indentation(as_text(&row[0]).unwrap_or_default());
            match (as_text(&row[term_index]), parent) {
                (Some(name), _) => {
                    let is_single = self.has_variable(name) || !name.contains([':', '(']);
                    if is_single {
                        self.levels_by_name.entry(name.to_owned()).or_default();
                    }
                    // The rows of an interaction or of a polynomial are coefficients.
                    parent = (is_single || !name.contains(':')).then_some((name, depth));
                }
                (None, Some((name, parent_depth))) if depth > parent_depth => {
                    if !text.strip_prefix(name).is_some_and(|suffix| suffix.starts_with('[')) {
                        self.add_level(name, text.split(UNITS_QUALIFIER).next().unwrap_or(text));
                    }
                }
                (None, _) => parent = None,
            }
        }
    }

    /// Adds the factor that heads the first column of `groups`, and each factor that it crosses.
    fn add_groups(&mut self, groups: &Table) {
        let heading = groups.fields.first().and_then(|field| field.heading.as_deref());
        let Some(name) = heading.filter(|name| !name.is_empty()) else { return };
        let is_column = self.has_variable(name);
        for level in groups.rows.iter().filter_map(|row| as_text(&row[0])) {
            self.add_level(name, level);
            for (part_name, part) in
                split_crossing(name, level).filter(|_| !is_column).unwrap_or_default()
            {
                self.add_level(part_name, part);
            }
        }
        self.grouping = Some(name.to_owned());
    }

    /// The variable in a `title` that ends with `by NAME`.
    pub(super) fn find_grouping<'a>(&self, title: &'a str) -> Option<&'a str> {
        self.find_variable_after(title, " by ")
    }

    /// The variable in a `title` that ends with `by NAME` or `of NAME`.
    pub(super) fn find_subject<'a>(&self, title: &'a str) -> Option<&'a str> {
        self.find_grouping(title).or_else(|| self.find_variable_after(title, " of "))
    }

    fn find_variable_after<'a>(&self, title: &'a str, word: &str) -> Option<&'a str> {
        let mut suffixes =
            title.match_indices(word).map(|(offset, _)| &title[offset + word.len()..]);
        suffixes.find(|name| self.has_variable(name))
    }

    pub(super) fn has_variable(&self, name: &str) -> bool {
        self.levels_by_name.contains_key(name)
    }

    pub(super) fn has_level(&self, name: &str, level: &str) -> bool {
        self.levels_by_name.get(name).is_some_and(|levels| levels.contains(level))
    }

    /// The names of the variables that have levels.
    pub(super) fn iter_factors(&self) -> impl Iterator<Item = &str> {
        self.levels_by_name.iter().filter(|(_, levels)| !levels.is_empty()).map(|(name, _)| &**name)
    }

    pub(super) fn is_response(&self, name: &str) -> bool {
        find_word(&self.response, name).is_some()
    }
}

/// The name and level of each factor in a `level` of the crossed factors `name`. `None` if `name` is
/// one factor, or if a separator inside a level makes the split ambiguous.
pub(super) fn split_crossing<'a>(name: &'a str, level: &'a str) -> Option<Vec<(&'a str, &'a str)>> {
    let names = Vec::from_iter(name.split(CROSSING_SEPARATOR));
    let levels = Vec::from_iter(level.split(CROSSING_SEPARATOR));
    (names.len() > 1 && names.len() == levels.len() && !name.contains('('))
        .then(|| names.into_iter().zip(levels).collect())
}

/// The offset of the last occurrence of `word` in `text` that is not part of a longer identifier.
pub(super) fn find_word(text: &str, word: &str) -> Option<usize> {
    let is_identifier_character = |c: char| c.is_alphanumeric() || c == '_';
    text.rmatch_indices(word).map(|(offset, _)| offset).find(|&offset| {
        !text[..offset].ends_with(is_identifier_character)
            && !text[offset + word.len()..].starts_with(is_identifier_character)
    })
}

pub(super) fn as_text(value: &Value) -> Option<&str> {
    if let Value::Text(text) = value { Some(text) } else { None }
}
