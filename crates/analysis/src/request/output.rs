//! The tables and figures that a request asks for.

use clinfit_core::{Result, report::Precision};
use serde::{Deserialize, Serialize};

use crate::request::{choice::impl_choice, figure::FigureRequest};

/// The format in which the caller will write the report.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OutputFormat {
    /// Aligned text, with the tables for readers.
    #[default]
    Text,
    /// JSON, with the tables for programs.
    Json,
    /// One table as CSV.
    Csv,
    /// Markdown, with the tables for readers.
    Markdown,
}

impl_choice!(OutputFormat { "text" => Text, "json" => Json, "csv" => Csv, "markdown" => Markdown });

impl OutputFormat {
    /// Whether it has the tables for readers, which are labelled and rounded.
    pub fn is_rounded(self) -> bool {
        match self {
            Self::Text | Self::Markdown => true,
            Self::Json | Self::Csv => false,
        }
    }
}

/// What the caller will present. It determines which optional tables and figures are computed, and
/// which options have no visible effect. The caller does the rendering.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OutputRequest {
    /// The format of the report.
    #[serde(with = "crate::request::choice")]
    pub format: OutputFormat,
    /// The key of the only table that the caller will write. The report keeps its other tables.
    pub table: Option<String>,
    /// The keys of optional tables to add, such as `residuals` or `roc`.
    pub show: Vec<String>,
    /// Whether the caller will write an HTML page or a Word document, which includes the figures.
    pub page: bool,
    /// Whether the caller will write each figure. A result without figures then has a warning.
    pub plots: bool,
    /// Whether to compute the figures for a caller that writes none, but may display them later.
    pub retain_figures: bool,
    /// Each `COLUMN`, `COLUMN=LEVEL` or other text, with the label that replaces it in figures and
    /// in tables for readers. This needs the feature `report`.
    pub labels: Vec<(String, String)>,
    /// The decimals in figures and in tables for readers.
    pub precision: Precision,
    /// The axes and contents of figures.
    pub figure: FigureRequest,
    /// Whether to return `AnalysisOutput::retained_model`, with which the caller can predict later.
    pub retain_model: bool,
}

impl OutputRequest {
    pub(crate) fn validate(&self) -> Result<()> {
        self.precision.validate()?;
        self.figure.validate()
    }

    /// Whether the output has figures or a table for readers.
    pub(crate) fn shows_labels(&self) -> bool {
        self.format.is_rounded() || self.shows_journal_or_figures()
    }

    /// The keys in `show` and `table`.
    pub(crate) fn iter_table_keys(&self) -> impl Iterator<Item = &String> {
        self.show.iter().chain(&self.table)
    }

    /// Whether `show` or `table` has `key`.
    pub(crate) fn requests_table(&self, key: &str) -> bool {
        self.iter_table_keys().any(|requested_key| requested_key == key)
    }

    /// Whether `show` adds the table `key`. In CSV it selects the one table instead.
    pub(crate) fn adds_table(&self, key: &str) -> bool {
        self.format != OutputFormat::Csv && self.show.iter().any(|shown_key| shown_key == key)
    }

    /// Whether the report will have its figures.
    pub fn requests_figures(&self) -> bool {
        self.writes_figures() || self.retain_figures
    }

    pub(crate) fn writes_figures(&self) -> bool {
        self.page || self.plots
    }

    /// Whether the output has figures or the table `journal`, which JSON and CSV omit.
    pub(crate) fn shows_journal_or_figures(&self) -> bool {
        let shows_journal = match self.table.as_deref() {
            Some(key) => key == "journal",
            None if self.format == OutputFormat::Csv => self.requests_table("journal"),
            None => self.format != OutputFormat::Json,
        };
        shows_journal || self.requests_figures()
    }
}
