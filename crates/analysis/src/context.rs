//! The state of one analysis: its inputs, and the output that is being built.

use std::{any::Any, collections::BTreeSet};

use clinfit_core::{
    Error, Message, OptionName, Report, Result, Table, Warning, WarningKind, format_name_list,
    message, report::Figure,
};
use clinfit_formula::{Frame, ModelData};

use crate::{
    output::AnalysisOutput, presentation::present_report, progress::ProgressCallback,
    request::output::OutputRequest,
};

/// The inputs and the partial output of a running procedure.
pub(crate) struct Context<'a> {
    pub(crate) frame: &'a Frame,
    /// The missing-value codes with which `frame` was read.
    pub(crate) missing_codes: &'a [String],
    pub(crate) output_request: &'a OutputRequest,
    pub(crate) progress: &'a ProgressCallback<'a>,
    pub(crate) output: AnalysisOutput,
    /// The times of any marginal means, which a pooled fit computes in each imputation.
    pub(crate) marginal_times: &'a [f64],
    /// If the fit is pooled over imputations, the rows of `frame` that they use, ascending.
    pub(crate) pooled_rows: Option<Vec<u32>>,
    /// If the rows are in partitions, the formula bound to them. `frame` then only lists labels.
    pub(crate) partitioned_data: Option<&'a ModelData>,
    /// The `Analysis` of the request's model, if it has already been fitted.
    pub(crate) fitted: Option<&'a dyn Any>,
    /// The keys of the tables that could have been requested.
    optional_table_keys: Vec<&'static str>,
    /// Warnings about the request, which follow those about the data and the fit.
    warnings: Vec<Warning>,
}

/// The warning that `option` has no effect. `condition` includes its leading space or colon.
pub(crate) fn create_ignored_option_warning(
    option: impl Into<Message>,
    condition: impl Into<Message>,
) -> Warning {
    Warning::new(WarningKind::Skipped, message!("{} has no effect{}.", option, condition))
}

impl<'a> Context<'a> {
    pub(crate) fn new(
        frame: &'a Frame,
        missing_codes: &'a [String],
        output_request: &'a OutputRequest,
        progress: &'a ProgressCallback<'a>,
    ) -> Self {
        Self {
            frame,
            missing_codes,
            output_request,
            progress,
            output: AnalysisOutput::default(),
            marginal_times: &[],
            pooled_rows: None,
            partitioned_data: None,
            fitted: None,
            optional_table_keys: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub(crate) fn add_warning(&mut self, message: Message) {
        self.warnings.push(Warning::new(WarningKind::Skipped, message));
    }

    /// Warns that `option` was given and has no effect under `condition`.
    pub(crate) fn warn_ignored_option(
        &mut self,
        option: impl Into<Message>,
        condition: impl Into<Message>,
    ) {
        self.warnings.push(create_ignored_option_warning(option, message!(" {}", condition)));
    }

    /// Adds the table `key` to the report, if it was requested and is absent.
    pub(crate) fn add_optional_table(
        &mut self,
        key: &'static str,
        build_table: impl FnOnce() -> Result<Table>,
    ) -> Result<()> {
        self.optional_table_keys.push(key);
        if self.output_request.requests_table(key) && self.output.report.table(key).is_none() {
            self.output.report.tables.push(build_table()?);
        }
        Ok(())
    }

    /// Whether figures were requested, and the rows are here to draw them from.
    pub(crate) fn draws_row_figures(&self) -> bool {
        self.output_request.requests_figures() && self.partitioned_data.is_none()
    }

    /// Adds figures to the report, if figures were requested.
    pub(crate) fn add_optional_figures<I: IntoIterator<Item = Figure>>(
        &mut self,
        build_figures: impl FnOnce() -> I,
    ) {
        if self.draws_row_figures() {
            self.output.report.figures.extend(build_figures());
        }
    }

    /// Applies the output request to the report, and appends the warnings about the request.
    pub(crate) fn into_output(mut self) -> Result<AnalysisOutput> {
        self.reveal_requested_tables()?;
        self.output.report.note_wald_limits();
        let presentation =
            present_report(&mut self.output.report, self.output_request, self.frame)?;
        for message in presentation.warnings {
            self.add_warning(message);
        }
        if self.output_request.plots && self.output.report.figures.is_empty() {
            self.add_warning(message!(
                "This result has no figures, so {} wrote none.",
                OptionName::Plots
            ));
        }
        self.output.report.warnings.append(&mut self.warnings);
        self.output.reader_report = presentation
            .reader_report
            .map(|report| Report { warnings: self.output.report.warnings.clone(), ..report });
        Ok(self.output)
    }

    fn reveal_requested_tables(&mut self) -> Result<()> {
        let report = &mut self.output.report;
        for key in self.output_request.iter_table_keys() {
            let Some(table) = report.table_mut(key) else {
                let mut available_keys =
                    BTreeSet::from_iter(report.tables.iter().map(|table| table.key.as_str()));
                available_keys.extend(&self.optional_table_keys);
                return Err(Error::option(format!("this result has no table `{key}`"))
                    .remedy(format!("It has {}", format_name_list(available_keys))));
            };
            table.make_visible();
        }
        Ok(())
    }
}
