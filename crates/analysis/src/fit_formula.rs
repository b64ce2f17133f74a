//! A model fitted through a formula, with the mapping from its rows to the file's.

use clinfit_core::{Report, Result, Table, report::format_count};
use clinfit_formula::{Coding, Formula, Frame, Intercept, ModelData};

use crate::row_layout::RowLayout;

/// A model's options, which can fit a formula to a frame.
pub trait FitFormula {
    /// The fit: the same type that the model gives for plain columns.
    type Fit;

    /// Whether the formula decides the intercept, or the model has a baseline of its own.
    const INTERCEPT: Intercept;

    /// Fits coded data, and completes `data` as this model reads it: with the response's warnings,
    /// and the subjects and clusters that its options imply. Use a clone for each model.
    ///
    /// # Errors
    /// If the formula has a term that this model lacks, or as the model's own `fit`.
    fn fit_data(&self, data: &mut ModelData) -> Result<Self::Fit>;

    /// Codes the formula's variables as this model needs them.
    ///
    /// # Errors
    /// As [`Formula::bind`].
    fn bind(&self, formula: &Formula, frame: &Frame, coding: &Coding) -> Result<ModelData> {
        formula.bind(frame, &Coding { intercept: Self::INTERCEPT, ..coding.clone() })
    }

    /// Fits a formula with the default coding.
    ///
    /// # Errors
    /// As [`analyse`](Self::analyse), or if the formula is malformed.
    fn fit_formula(&self, formula: &str, frame: &Frame) -> Result<Self::Fit> {
        Ok(self.analyse(&Formula::parse(formula)?, frame, &Coding::default())?.fit)
    }

    /// Fits a formula, keeping what is needed to save the model and to report on the file's rows.
    ///
    /// # Errors
    /// As [`bind`](Self::bind) and [`fit_data`](Self::fit_data), naming the file's columns and lines.
    fn analyse(
        &self,
        formula: &Formula,
        frame: &Frame,
        coding: &Coding,
    ) -> Result<Analysis<Self::Fit>> {
        let mut data = self.bind(formula, frame, coding)?;
        let fit = self.fit_data(&mut data)?;
        Ok(Analysis { fit, data, formula: formula.clone() })
    }
}

/// A fit with the formula and the coded data that it came from.
#[derive(Clone)]
pub struct Analysis<F> {
    /// The fit.
    pub fit: F,
    /// The coded data.
    pub data: ModelData,
    /// The formula.
    pub formula: Formula,
}

// The coded data holds every row, so it is not printed.
impl<F: std::fmt::Debug> std::fmt::Debug for Analysis<F> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_struct("Analysis")
            .field("formula", &self.formula.to_string())
            .field("fit", &self.fit)
            .finish_non_exhaustive()
    }
}

impl<F> Analysis<F> {
    /// Adds to the fit's report the formula, the weights, the filter and the counts of excluded rows.
    pub fn annotate(&self, mut report: Report) -> Report {
        report.settings.set("formula", self.formula.to_string());
        self.data.coding().add_weight_settings(&mut report);
        report.summary.set("n_filtered", self.data.filtered_row_count());
        let missing_counts: Vec<String> = self
            .data
            .missing_counts()
            .iter()
            .map(|(name, row_count)| format!("{name} ({row_count})"))
            .collect();
        if !missing_counts.is_empty() {
            report.lead.push(format!("Missing values: {}", missing_counts.join(", ")));
        }
        if let Some(filter) = &self.data.coding().filter {
            report.settings.set("where", filter.to_string());
            report.lead.push(format!(
                "Where {filter}, which leaves out {}",
                format_count(self.data.filtered_row_count() as f64, "row", "rows")
            ));
        }
        report
    }

    /// Expands a table with a line for each row used, such as residuals, to every row of the file.
    pub fn expand_to_file_rows(&self, table: Table) -> Table {
        let id = self.data.coding().id.as_deref();
        let used_rows = Vec::from_iter(self.data.source_rows());
        RowLayout::new(&table, self.data.frame(), id).expand_table(table, &used_rows)
    }
}
