//! Resolves the levels of a categorical variable on the used rows.

use std::mem;

use clinfit_core::{
    Error, ErrorKind, Groups, Message, OptionName, Result, Warning, WarningKind, message,
};
use foldhash::HashMap;

use crate::{
    coding::{Coding, Reference},
    column::Column,
    level_index::{LevelIndex, MAX_LEVELS, format_label_list},
    rows::{EvaluatedExpr, RowSelection, RowStatus},
    spelling::{create_variant_error, find_variant_pair, is_missing_marker, is_spreadsheet_error},
    text::Text,
    value_format::parse_number,
};

/// How a model uses the levels of a variable.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum LevelUsage {
    /// Each level is reported, so `MAX_LEVELS` applies and an empty level causes a warning.
    Compared,
    /// As `Compared`, each against a reference level.
    Contrasted,
    /// Strata, clusters and subjects.
    Grouping,
    /// The values of a binary outcome or a status, which the caller validates.
    Status,
}

impl LevelUsage {
    fn reports_levels(self) -> bool {
        matches!(self, Self::Compared | Self::Contrasted)
    }
}

/// A categorical variable on the used rows.
pub(crate) struct Factor {
    pub(crate) groups: Groups,
    pub(crate) reference: usize,
}

/// Resolves levels on `rows` under `coding`, and appends to `warnings`.
pub(crate) struct LevelResolver<'a> {
    pub(crate) rows: &'a RowSelection,
    pub(crate) coding: &'a Coding,
    pub(crate) warnings: &'a mut Vec<Warning>,
}

/// Where a label occurs among the rows that pass the filter.
#[derive(Clone, Copy, PartialEq, Eq)]
enum LabelPresence {
    Absent,
    /// Only in dropped rows.
    Dropped,
    /// In at least one used row.
    Used,
}

/// A level before the empty ones are removed.
struct CandidateLevel {
    label: String,
    /// The label's code in the column, or `None` if no used row has it.
    code: Option<usize>,
}

impl LevelResolver<'_> {
    /// Appends a data warning, unless `warnings` already has `message`.
    pub(crate) fn add_warning(&mut self, message: Message) {
        if self.warnings.iter().all(|warning| *warning.message != *message) {
            self.warnings.push(Warning::new(WarningKind::Data, message));
        }
    }

    /// Orders the levels of `source`, removes the empty ones and selects the reference.
    pub(crate) fn resolve_levels(
        &mut self,
        source: &EvaluatedExpr,
        usage: LevelUsage,
    ) -> Result<Factor> {
        let name = source.name.as_str();
        let text = source.to_text();
        let candidates = self.list_candidates(source, &text, usage)?;
        let default_reference = match self.coding.default_reference {
            Reference::First => candidates.first(),
            Reference::Last => candidates.last(),
        };
        let has_reference_changed = default_reference.is_some_and(|level| level.code.is_none())
            && usage == LevelUsage::Contrasted
            && !self.coding.reference.contains_key(name);
        let mut labels = Vec::new();
        let mut empty_labels = Vec::new();
        let mut new_codes = vec![0; text.labels.len()];
        for CandidateLevel { label, code } in candidates {
            if let Some(code) = code {
                new_codes[code] = labels.len() as u32;
                labels.push(label);
            } else {
                empty_labels.push(label);
            }
        }
        if usage.reports_levels() && labels.len() > MAX_LEVELS {
            let problem = format!("{} levels is over the limit of {MAX_LEVELS}", labels.len());
            return Err(Error::new(ErrorKind::Limit, problem).in_column(name).remedy(
                "Merge levels, or use strata(), cluster() or frailty() for an identifier",
            ));
        }
        let reference = self.find_reference(name, &text, &labels, &empty_labels)?;
        if usage.reports_levels() && !empty_labels.is_empty() {
            let mut message = message!(
                "`{name}` has no rows in use with {}, so {} left out.",
                format_label_list(&empty_labels),
                if empty_labels.len() == 1 { "that level is" } else { "those levels are" }
            );
            if has_reference_changed {
                message.push(format!(" The reference level is now `{}`.", labels[reference]));
            }
            self.add_warning(message);
        }
        let is_unchanged = self.rows.used_count() == text.codes.len()
            && new_codes.iter().zip(0..).all(|(&new_code, code)| new_code == code);
        let codes = match is_unchanged {
            true => text.codes.clone(),
            false => self.rows.recode_used_rows(&text.codes, &new_codes).into(),
        };
        let groups = Groups::from_codes(name, labels, codes)?;
        Ok(Factor { groups, reference })
    }

    /// The levels declared in `coding.levels`, or else the sorted labels that pass the filter.
    fn list_candidates(
        &mut self,
        source: &EvaluatedExpr,
        text: &Text,
        usage: LevelUsage,
    ) -> Result<Vec<CandidateLevel>> {
        let presence = self.compute_presence(text);
        if let Some(declared_labels) = self.coding.levels.get(&source.name) {
            return self.match_declared_levels(&source.name, text, &presence, declared_labels);
        }
        self.check_spelling(source, text, &presence, usage)?;
        let present_codes =
            (0..presence.len()).filter(|&code| presence[code] != LabelPresence::Absent).collect();
        let create_candidate = |code: usize| CandidateLevel {
            label: text.labels[code].clone(),
            code: (presence[code] == LabelPresence::Used).then_some(code),
        };
        Ok(text.sort_codes(present_codes).into_iter().map(create_candidate).collect())
    }

    fn compute_presence(&self, text: &Text) -> Vec<LabelPresence> {
        let mut presence = vec![LabelPresence::Absent; text.labels.len()];
        let mut unused_count = presence.len();
        for (row, &code) in text.codes.iter().enumerate() {
            match (presence.get_mut(code as usize), self.rows.get_status(row)) {
                (None | Some(LabelPresence::Used), _) | (_, RowStatus::Filtered) => {}
                (Some(entry), RowStatus::Used) => {
                    *entry = LabelPresence::Used;
                    unused_count -= 1;
                    if unused_count == 0 {
                        break;
                    }
                }
                (Some(entry), _) => *entry = LabelPresence::Dropped,
            }
        }
        presence
    }

    /// The index in `labels` of the reference level of the column `name`.
    fn find_reference(
        &self,
        name: &str,
        text: &Text,
        labels: &[String],
        empty_labels: &[String],
    ) -> Result<usize> {
        let Some(requested_label) = self.coding.reference.get(name) else {
            let is_last = self.coding.default_reference == Reference::Last;
            return Ok(if is_last { labels.len().saturating_sub(1) } else { 0 });
        };
        let requested_label = text.resolve_label(requested_label);
        LevelIndex::new(labels).find(requested_label).ok_or_else(|| {
            let is_empty = LevelIndex::new(empty_labels).find(requested_label).is_some();
            let reason = if is_empty { "has no rows in use" } else { "never occurs" };
            Error::data(format!("the reference level `{requested_label}` {reason}"))
                .in_column(name)
                .remedy(message!(
                    "Give {} one of {}",
                    OptionName::Reference,
                    format_label_list(labels)
                ))
        })
    }

    /// Matches `declared_labels` to the codes of `text`. Each used label must be declared once.
    fn match_declared_levels(
        &self,
        name: &str,
        text: &Text,
        presence: &[LabelPresence],
        declared_labels: &[String],
    ) -> Result<Vec<CandidateLevel>> {
        let level_index = LevelIndex::new(&text.labels);
        let is_used = |code: usize| presence[code] == LabelPresence::Used;
        let mut is_declared = vec![false; presence.len()];
        let mut candidates = Vec::new();
        for label in declared_labels {
            let code = level_index.find(text.resolve_label(label));
            if code.is_some_and(|code| mem::replace(&mut is_declared[code], true)) {
                return Err(Error::option(message!(
                    "{} lists `{label}` twice",
                    OptionName::Levels
                ))
                .in_column(name)
                .remedy("List each level once"));
            }
            let label = code.map_or(label, |code| &text.labels[code]).clone();
            candidates.push(CandidateLevel { label, code: code.filter(|&code| is_used(code)) });
        }
        let Some(code) = (0..presence.len()).find(|&code| is_used(code) && !is_declared[code])
        else {
            return Ok(candidates);
        };
        Err(Error::data(message!(
            "`{}` is not among the {}",
            &text.labels[code],
            OptionName::Levels
        ))
        .in_column(name)
        .at_row(self.rows.find_first_used_row(&text.codes, code))
        .remedy(message!(
            "Add it to the list, correct it, or exclude its rows with {}",
            OptionName::Filter
        )))
    }

    /// Checks distinct labels that are equal as numbers. `1.1` and `1.10` can be two identifiers,
    /// but as the levels of a covariate they may be one dose.
    fn check_equal_numbers(
        &mut self,
        name: &str,
        text: &Text,
        used_codes: impl Iterator<Item = usize>,
        usage: LevelUsage,
    ) -> Result<()> {
        let mut code_by_value = HashMap::default();
        let mut first_collision = None;
        for code in used_codes {
            let label = &text.labels[code];
            let Some(value) = parse_number(label) else { continue };
            let Some(other_code) = code_by_value.insert(value.to_bits(), code) else { continue };
            let other = &text.labels[other_code];
            let is_integer =
                value.fract() == 0.0 && !format!("{label}{other}").contains(['e', 'E']);
            if is_integer || usage == LevelUsage::Contrasted {
                let remedy = message!(
                    "Spell them alike, or write as.numeric({name}) to merge them. If they \
                     differ, {}",
                    create_levels_remedy(name)
                );
                return Err(Error::data(format!(
                    "`{other}` and `{label}` may be one label or two"
                ))
                .in_column(name)
                .at_row(self.rows.find_first_used_row(&text.codes, code))
                .remedy(remedy));
            }
            first_collision.get_or_insert((other, label));
        }
        if let Some((other, label)) = first_collision {
            self.add_warning(message!(
                "`{other}` and `{label}` are kept as different labels of `{name}`, though they are \
                 equal as numbers. To merge them, write as.numeric({name})."
            ));
        }
        Ok(())
    }

    /// Rejects used labels that are spreadsheet errors, variant spellings or missing-value markers.
    fn check_spelling(
        &mut self,
        source: &EvaluatedExpr,
        text: &Text,
        presence: &[LabelPresence],
        usage: LevelUsage,
    ) -> Result<()> {
        let name = &source.name;
        let labels = text.labels();
        let used_codes = (0..presence.len()).filter(|&code| presence[code] == LabelPresence::Used);
        if source.has_spelling() {
            return self.check_equal_numbers(name, text, used_codes, usage);
        }
        if source.column.as_text().is_none() {
            return Ok(());
        }
        // A spreadsheet shows `###` for a value that is wider than its column.
        let is_error = |label: &str| is_spreadsheet_error(label) || label.starts_with("###");
        if let Some(code) = used_codes.clone().find(|&code| is_error(&labels[code])) {
            let label = &labels[code];
            return Err(Error::data(format!("`{label}` is a spreadsheet error, not a level"))
                .in_column(name)
                .at_row(self.rows.find_first_used_row(&text.codes, code))
                .remedy(message!(
                    "Correct the cell, or use {}",
                    OptionName::Missing.with_value(label)
                )));
        }
        if usage == LevelUsage::Status {
            return Ok(());
        }
        if let Some((code, variant_code)) = find_variant_pair(labels, used_codes.clone()) {
            return Err(create_variant_error(name, &labels[code], &labels[variant_code])
                .at_row(self.rows.find_first_used_row(&text.codes, code))
                .remedy(message!(
                    "Spell them alike or, if they really differ, {}",
                    create_levels_remedy(name)
                )));
        }
        self.check_missing_markers(source, text, used_codes)
    }

    /// Reports the first of `used_codes` whose label is a missing-value marker: as an error in an
    /// otherwise numeric column, and as a warning in a text column.
    fn check_missing_markers(
        &mut self,
        source: &EvaluatedExpr,
        text: &Text,
        mut used_codes: impl Iterator<Item = usize>,
    ) -> Result<()> {
        let name = &source.name;
        let labels = text.labels();
        // If another label ends in `+`, then `-` is a negative test result.
        let is_sign = |label: &str| label == "-" && labels.iter().any(|other| other.ends_with('+'));
        let is_undeclared_marker = |&code: &usize| {
            let label = &labels[code];
            is_missing_marker(label) && !is_sign(label) && !source.kept_values.contains(label)
        };
        let Some(code) = used_codes.find(is_undeclared_marker) else { return Ok(()) };
        let label = &labels[code];
        let missing_hint = OptionName::Missing.with_value(label);
        if let Column::Ambiguous(..) = source.column {
            return Err(Error::data(format!("`{label}` may be a level or a missing value"))
                .in_column(name)
                .at_row(self.rows.find_first_used_row(&text.codes, code))
                .remedy(message!(
                    "Use {} or, if it is a level, {}",
                    missing_hint,
                    create_levels_remedy(name)
                )));
        }
        self.add_warning(message!(
            "`{label}` is taken as a level of `{name}`. If it means missing, use {}.",
            missing_hint
        ));
        Ok(())
    }
}

fn create_levels_remedy(column_name: &str) -> Message {
    message!(
        "list every level with {}",
        OptionName::Levels.with_value(format!("{column_name}=..."))
    )
}
