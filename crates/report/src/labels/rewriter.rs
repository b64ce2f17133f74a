//! Parses one row label, heading or legend entry, and substitutes labels for its names and levels.
//!
//! Such a text is a sequence of segments with separators between them. A segment is a name, a name
//! with a level (`sex = f`, `sex=f` or `sex[f]`), a level alone, or anything else. The longest known
//! name or level is matched first, so either may contain a separator.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use clinfit_core::report::{CONDITION_QUALIFIER, UNITS_QUALIFIER};

use super::vocabulary::{CROSSING_SEPARATOR, Vocabulary, split_crossing};

/// The segments that can be matched at a position.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Expected {
    /// A level of the text's own column, or else as `Name`.
    Level,
    /// A category of the response, or else as `Assignment`.
    Category,
    /// A name, with or without a level.
    Name,
    /// Only a name that is followed by a value, since a name alone could be an ordinary word.
    Assignment,
}

/// Each separator with what can follow it. One that starts with another precedes it.
const SEPARATORS: [(&str, Expected); 22] = [
    (" vs ", Expected::Level),
    (" minus ", Expected::Level),
    (" over ", Expected::Level),
    (" / ", Expected::Level),
    (" - ", Expected::Level),
    (CONDITION_QUALIFIER, Expected::Name),
    (UNITS_QUALIFIER, Expected::Assignment),
    (", with ", Expected::Name),
    (CROSSING_SEPARATOR, Expected::Assignment),
    (" and ", Expected::Assignment),
    (" at ", Expected::Assignment),
    (" per ", Expected::Assignment),
    (" for ", Expected::Category),
    (" in ", Expected::Assignment),
    (" within ", Expected::Assignment),
    (" | ", Expected::Assignment),
    ("; ", Expected::Assignment),
    (": ", Expected::Name),
    (":", Expected::Name),
    (" (", Expected::Assignment),
    ("(", Expected::Name),
    (")", Expected::Assignment),
];
/// The end of a qualifier that precedes the levels, as in `risk_ratio: B vs A`.
const QUALIFIER_END: &str = ": ";
/// The texts that join a name to its level.
const ASSIGNMENTS: [&str; 3] = [" = ", "=", "["];

fn find_separator(text: &str) -> Option<(&'static str, Expected)> {
    SEPARATORS.into_iter().find(|(separator, _)| text.starts_with(separator))
}

fn find_assignment(text: &str) -> Option<&'static str> {
    ASSIGNMENTS.into_iter().find(|assignment| text.starts_with(assignment))
}

/// The non-empty prefixes of `text` that can be a segment, from the shortest.
fn iter_prefixes(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    let ends = text.char_indices().map(|(offset, c)| offset + c.len_utf8());
    let is_boundary = move |&end: &usize| {
        let suffix = &text[end..];
        suffix.is_empty()
            || suffix.starts_with(']')
            || find_separator(suffix).is_some()
            || find_assignment(suffix).is_some()
    };
    ends.filter(is_boundary).map(move |end| &text[..end])
}

/// The labels to substitute, and a record of what the rewritten texts showed.
pub(super) struct Rewriter<'a> {
    pub(super) vocabulary: &'a Vocabulary,
    pub(super) name_labels: HashMap<&'a str, &'a str>,
    /// The label of each column and level.
    pub(super) level_labels: HashMap<(String, String), &'a str>,
    pub(super) shown_names: BTreeSet<String>,
    pub(super) shown_levels: BTreeSet<(String, String)>,
    /// Each column and level that a table or figure may show without its name, with that one's key.
    pub(super) unattributed_levels: BTreeMap<(String, String), String>,
}

impl<'a> Rewriter<'a> {
    pub(super) fn new(vocabulary: &'a Vocabulary) -> Self {
        Self {
            vocabulary,
            name_labels: HashMap::new(),
            level_labels: HashMap::new(),
            shown_names: BTreeSet::new(),
            shown_levels: BTreeSet::new(),
            unattributed_levels: BTreeMap::new(),
        }
    }

    /// The longest variable with which `text` starts.
    pub(super) fn match_variable<'t>(&self, text: &'t str) -> Option<&'t str> {
        iter_prefixes(text).rfind(|prefix| self.vocabulary.has_variable(prefix))
    }

    fn match_level<'t>(&self, text: &'t str, column: &str) -> Option<&'t str> {
        iter_prefixes(text).rfind(|prefix| self.vocabulary.has_level(column, prefix))
    }

    /// The levels of `column` with which `text` starts: one, or both of a comparison such as
    /// `B vs A`. There are none if only one side of a comparison is a level.
    fn match_leading_levels<'t>(&self, text: &'t str, column: &str) -> Vec<&'t str> {
        let Some(first) = self.match_level(text, column) else { return Vec::new() };
        match find_separator(&text[first.len()..]) {
            Some((separator, Expected::Level)) => {
                let second = self.match_level(&text[first.len() + separator.len()..], column);
                second.map_or_else(Vec::new, |second| vec![first, second])
            }
            _ => vec![first],
        }
    }

    /// The length of any qualifier in `text` that levels of `column` follow.
    fn measure_qualifier(&self, text: &str, column: &str) -> usize {
        let leading_length = self.match_level(text, column).map_or(0, str::len);
        let separators = text[leading_length..].match_indices(QUALIFIER_END);
        let mut ends = separators.map(|(offset, _)| leading_length + offset + QUALIFIER_END.len());
        ends.find(|&end| !self.match_leading_levels(&text[end..], column).is_empty()).unwrap_or(0)
    }

    /// The one or two levels of `column` that `text` shows alone, after any qualifier.
    pub(super) fn find_levels<'t>(&self, text: &'t str, column: &str) -> Vec<&'t str> {
        self.match_leading_levels(&text[self.measure_qualifier(text, column)..], column)
    }

    /// The label of `name`, or else `name`.
    pub(super) fn substitute_name(&mut self, name: &str) -> String {
        self.shown_names.insert(name.to_owned());
        if let Some(label) = self.name_labels.get(name) {
            return (*label).to_owned();
        }
        match split_crossing(name, name) {
            Some(parts) => Vec::from_iter(parts.iter().map(|(part, _)| self.substitute_name(part)))
                .join(CROSSING_SEPARATOR),
            None => name.to_owned(),
        }
    }

    /// The label of `level` of `column`, or else `level`.
    pub(super) fn substitute_level(&mut self, column: &str, level: &str) -> String {
        let key = (column.to_owned(), level.to_owned());
        let label = self.level_labels.get(&key).copied();
        self.shown_levels.insert(key);
        match (label, split_crossing(column, level)) {
            (Some(label), _) => label.to_owned(),
            (None, Some(parts)) => {
                Vec::from_iter(parts.iter().map(|(name, part)| self.substitute_level(name, part)))
                    .join(CROSSING_SEPARATOR)
            }
            (None, None) => level.to_owned(),
        }
    }

    /// Replaces the whole of `text` if it has a label and is not a column. Returns whether it did.
    pub(super) fn replace_literal(&mut self, text: &mut String) -> bool {
        let is_literal =
            self.name_labels.contains_key(&**text) && !self.vocabulary.has_variable(text);
        if is_literal {
            *text = self.substitute_name(text);
        }
        is_literal
    }

    /// Rewrites a legend entry. `COLUMN = CODE` becomes the code's label alone, if it has one.
    pub(super) fn rewrite_legend_entry(&mut self, text: &mut String, column: Option<&str>) {
        let key = text.split_once(" = ").map(|(name, level)| (name.to_owned(), level.to_owned()));
        match key.filter(|key| self.level_labels.contains_key(key)) {
            Some((name, level)) => *text = self.substitute_level(&name, &level),
            None => self.rewrite_text(text, column, Expected::Level),
        }
    }

    /// Rewrites `text`, in which a level alone is one of `column`. `expected` is its first segment.
    pub(super) fn rewrite_text(
        &mut self,
        text: &mut String,
        column: Option<&str>,
        expected: Expected,
    ) {
        let trimmed_text = text.trim_start_matches(' ');
        let mut output = text[..text.len() - trimmed_text.len()].to_owned();
        let qualifier_length =
            column.map_or(0, |column| self.measure_qualifier(trimmed_text, column));
        let (qualifier, remainder) = trimmed_text.split_at(qualifier_length);
        // A qualifier can name an equation by categories that have the same codes as `column`.
        let response = self.find_response_of(qualifier);
        let qualifier_start =
            if response.is_some() { Expected::Level } else { Expected::Assignment };
        self.rewrite_segments(qualifier, response, qualifier_start, &mut output);
        self.rewrite_segments(remainder, column, expected, &mut output);
        *text = output;
    }

    /// The variable of the response whose levels start `text`.
    fn find_response_of(&self, text: &str) -> Option<&'a str> {
        let vocabulary = self.vocabulary;
        let mut responses = vocabulary.iter_factors().filter(|name| vocabulary.is_response(name));
        responses.find(|name| !self.match_leading_levels(text, name).is_empty())
    }

    fn rewrite_segments(
        &mut self,
        mut remainder: &str,
        column: Option<&str>,
        mut expected: Expected,
        output: &mut String,
    ) {
        while !remainder.is_empty() {
            let length = self.rewrite_segment(remainder, column, expected, output);
            remainder = &remainder[length..];
            // The unmatched end of the segment, and the separator after it, are copied.
            let offsets = remainder.char_indices().map(|(offset, _)| offset);
            let next = offsets
                .into_iter()
                .find_map(|offset| Some((offset, find_separator(&remainder[offset..])?)));
            let length =
                next.map_or(remainder.len(), |(offset, (separator, _))| offset + separator.len());
            expected = next.map_or(expected, |(_, (_, expected))| expected);
            *output += &remainder[..length];
            remainder = &remainder[length..];
        }
    }

    /// Appends to `output` the rewritten segment with which `text` starts, and returns its length
    /// in `text`. The length is 0 if nothing matches.
    fn rewrite_segment(
        &mut self,
        text: &str,
        column: Option<&str>,
        expected: Expected,
        output: &mut String,
    ) -> usize {
        let name = iter_prefixes(text).rfind(|prefix| {
            (self.vocabulary.has_variable(prefix) || self.name_labels.contains_key(prefix))
                && (matches!(expected, Expected::Level | Expected::Name)
                    || find_assignment(&text[prefix.len()..]).is_some())
        });
        let column = match expected {
            Expected::Level => column,
            Expected::Category => self.find_response_of(text),
            Expected::Name | Expected::Assignment => None,
        };
        if let Some(column) = column
            && let Some(level) = self.match_level(text, column)
            && name.is_none_or(|name| name.len() <= level.len())
        {
            *output += &self.substitute_level(column, level);
            return level.len();
        }
        let Some(name) = name else { return 0 };
        *output += &self.substitute_name(name);
        let Some(assignment) = find_assignment(&text[name.len()..]) else { return name.len() };
        *output += assignment;
        let length = name.len() + assignment.len();
        let Some(level) = self.match_level(&text[length..], name) else { return length };
        *output += &self.substitute_level(name, level);
        length + level.len()
    }
}
