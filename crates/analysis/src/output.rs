//! The result of an analysis.

use clinfit_core::{Message, OptionFormatter, Report, Table, report::InputFile};

#[cfg(any(feature = "logit", feature = "survival"))]
use crate::saved::{RetainedModel, SavedModel};

/// A report, with the separate tables and models that the request asked for.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct AnalysisOutput {
    /// The tables, figures, notes and warnings, with the data's own names. For text, documents and
    /// figures, use [`reader_report`](Self::reader_report).
    pub report: Report,
    /// The residuals of each row of the frame. This is patient data.
    pub residuals: Option<Table>,
    /// The predictions for each row of the frame. This is patient data.
    pub predictions: Option<Table>,
    /// The posterior draws.
    pub draws: Option<Table>,
    /// The model in a form that can be shared.
    #[cfg(any(feature = "logit", feature = "survival"))]
    pub saved_model: Option<SavedModel>,
    /// The model in a form that predicts the same bits as the fit. This is patient data.
    #[cfg(any(feature = "logit", feature = "survival"))]
    pub exact_model: Option<SavedModel>,
    /// The fit, from which either saved model can be built later. This is patient data.
    #[cfg(any(feature = "logit", feature = "survival"))]
    pub retained_model: Option<RetainedModel>,
    /// The title of the report's table `predictions`, if it may mention options. A table's own
    /// title is plain text.
    pub(crate) prediction_title: Option<Message>,
    /// The labelled and rounded report, if it differs from `report`.
    pub(crate) reader_report: Option<Report>,
}

impl AnalysisOutput {
    /// The report to show to readers, with the request's labels and decimals and the frame's
    /// variable labels. It may lack the tables that are only for programs.
    pub fn reader_report(&self) -> &Report {
        self.reader_report.as_ref().unwrap_or(&self.report)
    }

    /// As [`reader_report`](Self::reader_report), by value.
    pub fn into_reader_report(self) -> Report {
        self.reader_report.unwrap_or(self.report)
    }

    /// Records the files that were read and the command, which HTML and Word reports state.
    pub fn set_sources(&mut self, inputs: &[InputFile], command: Option<&str>) {
        for report in self.iter_reports_mut() {
            let provenance = report.provenance.get_or_insert_default();
            provenance.inputs = inputs.to_vec();
            provenance.command = command.map(str::to_owned);
        }
    }

    /// Rewrites every option that the report mentions in a front end's syntax.
    pub fn format_options(&mut self, format_option: OptionFormatter) {
        let title = self.prediction_title.take();
        for report in self.iter_reports_mut() {
            report.format_options(format_option);
            if let Some(title) = &title
                && let Some(table) = report.table_mut("predictions")
            {
                table.title = title.format_options(format_option).to_string();
            }
        }
    }

    fn iter_reports_mut(&mut self) -> impl Iterator<Item = &mut Report> {
        [&mut self.report].into_iter().chain(&mut self.reader_report)
    }
}
