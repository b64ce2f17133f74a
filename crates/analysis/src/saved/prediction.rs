//! Predictions for the fitted rows, and for new ones.

use clinfit_core::{
    Report, Result, Table, Warning, WarningKind, format_name_list, report::format_count,
};
use clinfit_formula::{Frame, Replay};

use super::{model::SavedModel, options::PredictOptions};
use crate::fit_formula::Analysis;

impl<F> Analysis<F> {
    /// The table `predictions` for the file's own rows, blank for those that the fit did not use.
    ///
    /// # Errors
    /// If the options do not suit the model.
    pub fn predict_rows(&self, model: &SavedModel, options: &PredictOptions) -> Result<Table> {
        let data = self.data.clone();
        let rows = data.source_rows().collect();
        let replay = Replay {
            design: data.design,
            rows,
            strata: data.strata,
            frailty: data.frailty,
            time_terms: data.time_terms,
        };
        let options = PredictOptions { id: self.data.coding().id.clone(), ..options.clone() };
        model.tabulate_frame(replay, self.data.frame(), &options, &mut Report::default())
    }
}

impl SavedModel {
    /// A report whose table `predictions` has lines for every row of `frame`, blank where the row
    /// is incomplete. The frame needs no outcome.
    ///
    /// # Errors
    /// If a column is absent, a level was never seen, or the options do not suit the model.
    pub fn predict(&self, frame: &Frame, options: &PredictOptions) -> Result<Report> {
        options.id.as_ref().map(|id| frame.column(id)).transpose()?;
        let replay = self.recipe.replay(frame)?;
        let mut report = Report::new(format!("Predictions of {}", self.outcome));
        let complete_count = replay.rows.len();
        let incomplete_count = frame.row_count() - complete_count;
        report.warnings.extend_from_slice(replay.design.warnings());
        let table = self.tabulate_frame(replay, frame, options, &mut report)?;
        report.lead.push(format!("From {}", self.formula));
        report.summary.set("n", complete_count).set("n_dropped", incomplete_count);
        report
            .settings
            .set("formula", &self.formula)
            .set("outcome", &self.outcome)
            .set("confidence", options.confidence);
        if incomplete_count > 0 {
            let message = format!(
                "{} no prediction, because a value is missing.",
                format_count(incomplete_count as f64, "row has", "rows have")
            );
            report.warnings.push(Warning::new(WarningKind::Data, message));
        }
        if !self.aliased.is_empty() && !self.domain.has_aliases() {
            let message = format!(
                "The fit could not estimate {}. Predictions hold only for rows in which that is \
                 constant or redundant in the same way.",
                format_name_list(&self.aliased)
            );
            report.warnings.push(Warning::new(WarningKind::Aliased, message));
        }
        if let Some(error) = self.predictor.survival_error().filter(|_| !options.times.is_empty()) {
            report.summary.set("survival_error", error);
            let approximation = if self.predictor.has_baseline() {
                "The saved baseline hazard is pooled"
            } else {
                "The saved spline has rounded knots"
            };
            report.add_note(format!(
                "{approximation}. Within the fitted range of risk, a probability \
                 differs from the fit's by at most {error}."
            ));
        }
        report.tables.push(table);
        Ok(report)
    }
}
