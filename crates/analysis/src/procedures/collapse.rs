//! Reduces repeated measurements to one row for each subject.

use clinfit_core::{Report, Result, report::format_count};
use clinfit_formula::{Expr, collapse};
use serde::{Deserialize, Serialize};

use crate::{
    context::Context,
    procedures::runner::{Input, ProcedureRunner},
    progress::{Stage, run_stage},
    request::output::OutputRequest,
};

/// Reduces repeated measurements to one row for each subject, in the table `data`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CollapseRequest {
    /// The column that identifies the subject.
    pub by: String,
    /// The measurements, each of which gives `NAME_mean` and `NAME_sd`.
    pub columns: Vec<String>,
    /// A condition that the rows must meet, such as `hour <= 8`.
    pub filter: Option<String>,
}

impl CollapseRequest {
    fn parse_filter(&self) -> Result<Option<Expr>> {
        self.filter.as_deref().map(Expr::parse).transpose()
    }
}

impl ProcedureRunner for CollapseRequest {
    fn describe_input(&self) -> Input<'_> {
        Input::AllColumns { keep_all_spellings: true }
    }

    fn validate(&self, _output: &OutputRequest) -> Result<()> {
        self.parse_filter().map(drop)
    }

    fn run(&self, context: &mut Context) -> Result<()> {
        let filter = self.parse_filter()?;
        let (collapsed, filtered_count) = run_stage(context.progress, Stage::Summarising, || {
            let filtered_frame =
                filter.as_ref().map(|condition| context.frame.filter(condition)).transpose()?;
            let frame = filtered_frame.as_ref().unwrap_or(context.frame);
            Ok((
                collapse(frame, &self.by, &self.columns)?,
                context.frame.row_count() - frame.row_count(),
            ))
        })?;
        let mut report = Report::new(format!("One row for each {}", self.by));
        report.summary.set("n", collapsed.frame.row_count()).set("n_filtered", filtered_count);
        if let Some(condition) = &filter {
            report.settings.set("where", condition.to_string());
            let count = format_count(filtered_count as f64, "row", "rows");
            report.lead.push(format!("Where {condition}, which leaves out {count}"));
        }
        report.tables = vec![collapsed.frame.to_table()];
        report.warnings = collapsed.warnings;
        context.output.report = report;
        Ok(())
    }
}
