//! A report: the complete result of an analysis.

use std::collections::HashSet;

use serde::{Serialize, Serializer, ser::SerializeMap};

use super::{
    figure::{Figure, Plot},
    interval_method::IntervalMethod,
    note::Note,
    precision::Precision,
    provenance::Provenance,
    table::{Audience, Table},
    value::Value,
};
use crate::{
    error::{Error, Result, format_name_list},
    message::OptionFormatter,
    warning::Warning,
};

/// Named single values, in the order in which they were set.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Record(Vec<(String, Value)>);

impl Record {
    /// Sets a value, replacing any of that name.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) -> &mut Self {
        match self.0.iter_mut().find(|(name, _)| name == key) {
            Some((_, existing)) => *existing = value.into(),
            None => self.0.push((key.to_owned(), value.into())),
        }
        self
    }

    /// The value of that name.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.iter().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// The names and values.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value))
    }
}

impl Serialize for Record {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

/// The complete result of an analysis.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Report {
    /// One line that names the model and what it describes.
    pub title: String,
    /// Lines under the title: the rows used, the events.
    pub lead: Vec<String>,
    /// Single results, such as `n` and `aic`.
    pub summary: Record,
    /// The effective settings, such as `ties`.
    pub settings: Record,
    /// The tables. The first for readers is the main one.
    pub tables: Vec<Table>,
    /// Sentences on the model as a whole, such as its overall test. They form the first note.
    pub overall: Vec<String>,
    /// The other notes for under the main table. [`list_notes`](Self::list_notes) orders them.
    pub notes: Vec<Note>,
    /// Sentences for a paper's methods section.
    pub methods: Vec<String>,
    /// The figures.
    pub figures: Vec<Figure>,
    /// The warnings.
    pub warnings: Vec<Warning>,
    /// How the report was produced, if that was recorded.
    pub provenance: Option<Provenance>,
    /// Each text of [`cite_p_value`](Self::cite_p_value), with its p-value.
    #[doc(hidden)]
    pub cited_p_values: Vec<(String, f64)>,
}

impl Report {
    /// An empty report.
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    /// Adds a note.
    pub fn add_note(&mut self, note: impl Into<Note>) {
        self.notes.push(note.into());
    }

    /// Adds several notes.
    pub fn add_notes(&mut self, notes: impl IntoIterator<Item = impl Into<Note>>) {
        self.notes.extend(notes.into_iter().map(Into::into));
    }

    /// Returns `text` for use in a note, and records that it has the default clause of `p_value`,
    /// so that [`set_precision`](Self::set_precision) can round it again. `text` must identify the
    /// test, as `4.20 on 1 df, p = 0.040` does.
    pub fn cite_p_value(&mut self, text: impl ToString, p_value: f64) -> String {
        self.cited_p_values.push((text.to_string(), p_value));
        text.to_string()
    }

    /// A copy without the tables that are only for programs, to label or round for readers.
    #[must_use]
    pub fn to_reader_report(&self) -> Self {
        Self {
            title: self.title.clone(),
            lead: self.lead.clone(),
            summary: self.summary.clone(),
            settings: self.settings.clone(),
            tables: self
                .tables
                .iter()
                .filter(|table| table.audience != Audience::Program)
                .cloned()
                .collect(),
            overall: self.overall.clone(),
            notes: self.notes.clone(),
            methods: self.methods.clone(),
            figures: self.figures.clone(),
            warnings: self.warnings.clone(),
            provenance: self.provenance.clone(),
            cited_p_values: self.cited_p_values.clone(),
        }
    }

    /// Sets the decimals of every table and forest plot, and of the p-values that the notes cite.
    pub fn set_precision(&mut self, precision: Precision) {
        for table in &mut self.tables {
            table.precision = precision;
        }
        for figure in &mut self.figures {
            match &mut figure.plot {
                Plot::Forest(forest) => forest.style.precision = precision,
                Plot::Panels(_) => {}
            }
        }
        for (text, p_value) in std::mem::take(&mut self.cited_p_values) {
            let rounded_text = precision.replace_p_clause(&text, p_value);
            for sentence in &mut self.overall {
                *sentence = sentence.replace(&text, &rounded_text);
            }
            for note in self.notes.iter_mut().filter(|note| note.text.contains(&text)) {
                note.text = note.text.replace(&text, &rounded_text).into();
            }
        }
    }

    /// The notes in the order of display: the overall sentences, the alerts, then the others.
    pub fn list_notes(&self) -> Vec<Note> {
        let mut notes = self.notes.clone();
        notes.sort_by_key(|note| note.severity);
        if !self.overall.is_empty() {
            notes.insert(0, self.overall.join(" ").into());
        }
        notes
    }

    /// Puts each option that a note or a warning mentions in a front end's syntax.
    pub fn format_options(&mut self, format_option: OptionFormatter) {
        let notes = self.notes.iter_mut().map(|note| &mut note.text);
        for message in notes.chain(self.warnings.iter_mut().map(|warning| &mut warning.message)) {
            *message = message.format_options(format_option);
        }
    }

    /// Checks that no two tables, and no two fields of a table, have one key in JSON.
    ///
    /// # Errors
    /// If a key is repeated.
    pub fn check_unique_keys(&self) -> Result<()> {
        fn find_repeated<'a>(mut keys: impl Iterator<Item = &'a str>) -> Option<&'a str> {
            let mut seen_keys = HashSet::new();
            keys.find(|key| !seen_keys.insert(*key))
        }
        let reserved_keys = ["title", "summary", "settings", "warnings", "notes"];
        let table_keys = self.iter_program_tables().map(|table| table.key.as_str());
        let repeated_key =
            find_repeated(reserved_keys.into_iter().chain(table_keys)).or_else(|| {
                let mut tables = self.iter_program_tables();
                tables.find_map(|table| find_repeated(table.fields.iter().map(|field| &*field.key)))
            });
        repeated_key.map_or(Ok(()), |key| {
            Err(Error::data(format!("the result would have the key `{key}` twice"))
                .remedy("If a column has that name, rename it"))
        })
    }

    /// If the main limits are from the profile likelihood, adds a note that names each table for
    /// readers whose limits are Wald's.
    pub fn note_wald_limits(&mut self) {
        let uses = |table: &Table, method| table.interval_method == Some(method);
        let wald_tables =
            self.iter_reader_tables().filter(|table| uses(table, IntervalMethod::Wald));
        let keys = Vec::from_iter(wald_tables.map(|table| table.key.as_str()));
        let main_table = self.iter_reader_tables().next();
        if main_table.is_some_and(|table| uses(table, IntervalMethod::Profile)) && !keys.is_empty()
        {
            self.add_note(format!("The limits in {} are Wald's.", format_name_list(keys)));
        }
    }

    /// The table with this key.
    pub fn table(&self, key: &str) -> Option<&Table> {
        self.tables.iter().find(|table| table.key == key)
    }

    /// The table with this key, mutably.
    pub fn table_mut(&mut self, key: &str) -> Option<&mut Table> {
        self.tables.iter_mut().find(|table| table.key == key)
    }

    /// The non-empty tables for text and Markdown output.
    pub fn iter_reader_tables(&self) -> impl Iterator<Item = &Table> {
        self.iter_page_tables().filter(|table| table.audience != Audience::Page)
    }

    /// The non-empty tables for a page report.
    pub fn iter_page_tables(&self) -> impl Iterator<Item = &Table> {
        self.tables.iter().filter(|t| t.audience != Audience::Program && !t.rows.is_empty())
    }

    /// The tables for JSON and CSV output.
    pub fn iter_program_tables(&self) -> impl Iterator<Item = &Table> {
        self.tables
            .iter()
            .filter(|table| !matches!(table.audience, Audience::Reader | Audience::Page))
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.check_unique_keys().map_err(serde::ser::Error::custom)?;
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("title", &self.title)?;
        map.serialize_entry("summary", &self.summary)?;
        map.serialize_entry("settings", &self.settings)?;
        map.serialize_entry("warnings", &self.warnings)?;
        map.serialize_entry("notes", &self.list_notes())?;
        for table in self.iter_program_tables() {
            map.serialize_entry(&table.key, table)?;
        }
        map.end()
    }
}
