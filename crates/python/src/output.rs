//! The output of an analysis, which `clinfit.Fit` wraps.

use std::sync::Arc;

use clinfit::{
    AnalysisOutput, Error, Frame, Report, Result, SavedModel,
    analysis::RetainedModel,
    core::{
        Warning, WarningKind,
        report::{Audience, Rows},
    },
    report::{choose_table, html_fragment, markdown, svg},
    run_analysis,
};
use clinfit_cli::keywords::{Invocation, format_keyword};
use pyo3::prelude::*;

use crate::{
    errors::{describe_warning, to_exception},
    frame::compute_checksum,
    jobs::{Job, run_detached},
    model::Model,
    redaction::redact_report,
    tables::{PythonColumn, collect_rows, convert_table},
};

/// The most rows of a table that an interactive display shows.
const MAX_DISPLAYED_ROW_COUNT: usize = 100;

/// The inputs of an analysis, from which its figures and its models are computed on demand.
#[derive(Clone)]
pub(crate) struct Source {
    pub(crate) invocation: Arc<Invocation>,
    pub(crate) frame: Frame,
    /// The checksum of `frame` at the time of the fit, if it shares the caller's memory.
    pub(crate) checksum: Option<u64>,
}

impl Source {
    fn check_unchanged(&self) -> Result<()> {
        if self.checksum.as_ref().is_none_or(|checksum| *checksum == compute_checksum(&self.frame))
        {
            return Ok(());
        }
        Err(Error::data("an array of the data was modified in place after the fit")
            .remedy("Fit again, or fit a copy of the data"))
    }
}

/// The report of an analysis, with its models.
#[pyclass(frozen, module = "clinfit._native")]
pub(crate) struct Output {
    report: Report,
    /// The report with the labels and digits for readers, if it differs.
    reader_report: Option<Report>,
    retained_model: Option<RetainedModel>,
    saved_model: Option<SavedModel>,
    exact_model: Option<SavedModel>,
    source: Option<Source>,
}

impl Output {
    /// Without a `source`, the figures are those that `output` has.
    pub(crate) fn new(mut output: AnalysisOutput, source: Option<Source>) -> Self {
        output.format_options(format_keyword);
        let has_reader_report = !std::ptr::eq(output.reader_report(), &output.report);
        Self {
            retained_model: output.retained_model.take(),
            saved_model: output.saved_model.take(),
            exact_model: output.exact_model.take(),
            report: std::mem::take(&mut output.report),
            reader_report: has_reader_report.then(|| output.into_reader_report()),
            source,
        }
    }

    fn get_reader_report(&self) -> &Report {
        self.reader_report.as_ref().unwrap_or(&self.report)
    }

    /// Runs `work` without the GIL, if the rows are unchanged or it does not read them.
    fn run_checked<T: Send>(
        &self,
        py: Python<'_>,
        reads_rows: bool,
        work: impl FnOnce() -> Result<T> + Send,
    ) -> PyResult<T> {
        let source = self.source.as_ref().filter(|_| reads_rows);
        run_detached(py, || source.map_or(Ok(()), Source::check_unchanged).and_then(|()| work()))?
            .map_err(to_exception)
    }

    /// As [`run_checked`](Self::run_checked), for `work` that reads whole tables.
    fn render_tables<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce() -> Result<T> + Send,
    ) -> PyResult<T> {
        self.run_checked(py, self.report.tables.iter().any(|table| table.deferred.is_some()), work)
    }

    /// The tables of the text output, without figures, and with long ones truncated.
    fn build_display_report(&self) -> Report {
        let mut report = self.get_reader_report().to_reader_report();
        report.figures.clear();
        report.tables.retain(|table| table.audience != Audience::Page);
        for table in
            report.tables.iter_mut().filter(|table| table.row_count() > MAX_DISPLAYED_ROW_COUNT)
        {
            let row_count = table.row_count();
            let cells =
                table.rows.iter().take(MAX_DISPLAYED_ROW_COUNT).flatten().cloned().collect();
            table.rows = Rows::from_cells(table.fields.len(), cells);
            table.deferred = None;
            let shown_count = table.rows.len();
            report
                .lead
                .push(format!("`{}` shows {shown_count} of its {row_count} rows", table.key));
        }
        report
    }
}

#[pymethods]
impl Output {
    /// The program's JSON. Without `has_tables`, it omits them.
    fn format_json(&self, py: Python<'_>, has_tables: bool) -> PyResult<String> {
        let serialise_report = |report: &Report| {
            serde_json::to_string(report).map_err(|cause| Error::data(cause.to_string()))
        };
        if has_tables {
            return self.render_tables(py, || serialise_report(&self.report));
        }
        let Report { title, summary, settings, overall, notes, warnings, .. } = &self.report;
        serialise_report(&Report {
            summary: summary.clone(),
            settings: settings.clone(),
            overall: overall.clone(),
            notes: notes.clone(),
            warnings: warnings.clone(),
            ..Report::new(title)
        })
        .map_err(to_exception)
    }

    /// The program's text output. `is_truncated` limits the length of each table.
    fn format_text(&self, py: Python<'_>, is_truncated: bool) -> PyResult<String> {
        match is_truncated {
            true => run_detached(py, || format!("{:#}", self.build_display_report())),
            false => self.render_tables(py, || Ok(format!("{:#}", self.get_reader_report()))),
        }
    }

    fn format_markdown(&self, py: Python<'_>) -> PyResult<String> {
        self.render_tables(py, || Ok(markdown(self.get_reader_report())))
    }

    /// The warnings, tables and notes, as a fragment of HTML.
    fn format_html(&self, py: Python<'_>) -> PyResult<String> {
        run_detached(py, || html_fragment(&self.build_display_report()))
    }

    /// The kind and the text of each warning.
    fn list_warnings(&self) -> Vec<(String, String)> {
        self.report.warnings.iter().map(describe_warning).collect()
    }

    fn list_tables(&self) -> Vec<&str> {
        self.report.tables.iter().map(|table| table.key.as_str()).collect()
    }

    /// The columns of the table `key`. One that is only for readers has their labels.
    fn read_table<'py>(&self, py: Python<'py>, key: &str) -> PyResult<Vec<PythonColumn<'py>>> {
        let table = choose_table(&self.report, Some(key)).map_err(to_exception)?;
        let labelled_table =
            self.get_reader_report().table(key).filter(|_| table.audience == Audience::Reader);
        let table = labelled_table.unwrap_or(table);
        let batches = self.run_checked(py, table.deferred.is_some(), || Ok(collect_rows(table)))?;
        convert_table(py, table, &batches)
    }

    /// The key, the caption and the SVG of each figure that has been computed.
    fn draw_figures(&self, py: Python<'_>) -> PyResult<Vec<(String, String, String)>> {
        let figures = self.get_reader_report().figures.iter();
        run_detached(py, || {
            figures.map(|figure| (figure.key.clone(), figure.title.clone(), svg(figure))).collect()
        })
    }

    /// The same output with all its figures, or `None` if this one has them. It repeats the analysis.
    fn compute_figures(&self, py: Python<'_>) -> PyResult<Option<Self>> {
        let Some(source) = self.source.clone() else { return Ok(None) };
        let mut request = source.invocation.request.clone();
        if request.output.requests_figures() {
            return Ok(None);
        }
        request.output.retain_figures = true;
        request.output.retain_model = false;
        let job = Job {
            py,
            progress: None,
            thread_count: source.invocation.thread_count,
            is_short: false,
        };
        let output = job.run(move |progress| {
            source.check_unchanged()?;
            run_analysis(&request, &source.frame, progress)
        })?;
        Ok(Some(Self::new(output.map_err(to_exception)?, None)))
    }

    /// Whether the analysis fitted a model of a kind that can predict.
    fn has_model(&self) -> bool {
        self.retained_model.is_some() || self.saved_model.is_some() || self.exact_model.is_some()
    }

    /// The exact or the shareable model, with the kind and the text of each warning about it.
    fn build_model(
        &self,
        py: Python<'_>,
        is_exact: bool,
    ) -> PyResult<(Model, Vec<(String, String)>)> {
        let (model, messages) = self.run_checked(py, true, || match &self.retained_model {
            Some(retained) if is_exact => Ok((retained.build_exact()?, Vec::new())),
            Some(retained) => retained.build_shareable(),
            None => {
                let exact_model = self.exact_model.as_ref().filter(|_| is_exact);
                let model = exact_model.or(self.saved_model.as_ref()).ok_or_else(|| {
                    Error::option("this result has no model that can predict or be saved")
                })?;
                Ok((model.clone(), Vec::new()))
            }
        })?;
        let warnings =
            messages.into_iter().map(|message| Warning::new(WarningKind::Skipped, message));
        Ok((Model(Arc::new(model)), warnings.map(|warning| describe_warning(&warning)).collect()))
    }

    /// A copy without models, rows, or anything else that describes a single patient.
    fn redact(&self) -> Self {
        Self {
            report: redact_report(&self.report),
            reader_report: self.reader_report.as_ref().map(redact_report),
            retained_model: None,
            saved_model: None,
            exact_model: None,
            source: None,
        }
    }
}
