//! Completed data sets that another program has stacked in one frame.

use clinfit_core::{
    Error, MAX_IMPUTATIONS, OptionName, Report, Result, message,
    report::{Note, format_count},
};
use clinfit_formula::{Coding, Expr, Formula, Frame, ModelData};

use super::source::ImputationSource;

/// The label of the incomplete data, which mice and Stata store before the imputations.
const ORIGINAL_DATA_LABEL: &str = "0";

/// The rows of each imputation in a stacked frame.
pub(super) struct StackedImputations<'a> {
    frame: &'a Frame,
    column: &'a str,
    /// The label and the ascending rows of each imputation.
    imputations: Vec<(String, Vec<u32>)>,
    /// The number of rows of the incomplete data.
    ignored_row_count: usize,
}

pub(super) struct StackedSummary {
    /// For each row of the stacked frame, whether its imputation's fit uses it.
    is_row_used: Vec<bool>,
    has_varying_outcome: bool,
}

/// `formula` with `column` removed from any `.`. A formula that names `column` is an error.
pub(super) fn exclude_imputation_column(formula: Formula, column: &str) -> Result<Formula> {
    match formula.variables() {
        None => Formula::parse(&format!("{formula} - {}", Expr::column(column))),
        Some(names) if names.contains(column) => Err(Error::option(message!(
            "{} names a column of the formula",
            OptionName::ImputationColumn
        ))
        .in_column(column)
        .remedy("Name the column that numbers the imputations, and leave it out of the formula")),
        Some(_) => Ok(formula),
    }
}

impl<'a> StackedImputations<'a> {
    /// Splits `frame` by `column`. An imputation that the filter excludes whole by its number is
    /// left out.
    pub(super) fn new(frame: &'a Frame, column: &'a str, coding: &Coding) -> Result<Self> {
        frame.column(column)?;
        let mut imputations = frame.partition_rows(column).map_err(|error| {
            error.remedy("Number every row's imputation, with 0 for the incomplete data")
        })?;
        let ignored = imputations.extract_if(.., |(label, _)| label == ORIGINAL_DATA_LABEL);
        let ignored_row_count = ignored.map(|(_, rows)| rows.len()).sum();
        let filter = coding.filter.as_ref().filter(|filter| filter.variables().contains(column));
        if let Some(filter) = filter
            && let Some(values) = filter.evaluate(frame)?.values()
        {
            imputations.retain(|(_, rows)| rows.iter().any(|&row| values[row as usize] != 0.0));
        }
        if !(2..=MAX_IMPUTATIONS).contains(&imputations.len()) {
            return Err(Error::data(format!(
                "pooling needs from 2 to {MAX_IMPUTATIONS} imputations, got {}",
                imputations.len()
            ))
            .in_column(column)
            .remedy("Stack the completed data sets, and name the column that numbers them"));
        }
        let source = Self { frame, column, imputations, ignored_row_count };
        let first_count = source.imputations[0].1.len();
        match source.imputations.iter().position(|(_, rows)| rows.len() != first_count) {
            Some(index) => {
                let row_count = source.imputations[index].1.len();
                let difference = format!("{row_count} rows against {first_count}");
                Err(source
                    .create_row_error(index, &difference)
                    .remedy("Stack whole data sets, in which only the imputed values differ"))
            }
            None => Ok(source),
        }
    }

    /// The error that the imputation at `index` has `difference` in the first.
    fn create_row_error(&self, index: usize, difference: &str) -> Error {
        Error::data(format!(
            "the imputations have different rows: imputation {} has {difference} in imputation {}",
            self.format_label(index),
            self.format_label(0)
        ))
        .in_column(self.column)
    }

    /// Rejects `data` if it uses other rows or subjects than `first_data`.
    fn check_rows(&self, index: usize, data: &ModelData, first_data: &ModelData) -> Result<()> {
        let [actual, expected] = [data, first_data].map(|data| data.design.row_count());
        if actual != expected {
            let remedy = match data.filtered_row_count() == first_data.filtered_row_count() {
                true => "Impute every missing value of the model's columns".into(),
                false => message!("Give {} a condition on complete columns", OptionName::Filter),
            };
            let difference = format!("{actual} rows in use against {expected}");
            return Err(self.create_row_error(index, &difference).remedy(remedy));
        }
        let Some((subjects, first_subjects)) = data.id.as_ref().zip(first_data.id.as_ref()) else {
            return Ok(());
        };
        let [counts, first_counts] =
            [subjects, first_subjects].map(|groups| groups.compute_totals_unchecked(None));
        if subjects.labels() == first_subjects.labels() && counts == first_counts {
            return Ok(());
        }
        let difference = format!("other values of `{}` than", subjects.name());
        Err(self.create_row_error(index, &difference).remedy("Give each the same subjects"))
    }
}

impl ImputationSource for StackedImputations<'_> {
    type Draw = ();
    type Summary = StackedSummary;

    fn count_imputations(&self) -> usize {
        self.imputations.len()
    }

    fn format_label(&self, index: usize) -> String {
        self.imputations[index].0.clone()
    }

    fn get_coding_frame(&self) -> Result<Frame> {
        Ok(self.complete_frame(0)?.0)
    }

    fn complete_frame(&self, index: usize) -> Result<(Frame, ())> {
        Ok((self.frame.extract_rows(&self.imputations[index].1)?, ()))
    }

    fn find_original_row(&self, index: usize, row: usize) -> usize {
        self.imputations[index].1.get(row).map_or(row, |&row| row as usize)
    }

    fn create_summary(&self) -> StackedSummary {
        let is_row_used = vec![false; self.frame.row_count()];
        StackedSummary { is_row_used, has_varying_outcome: false }
    }

    fn record_imputation(
        &self,
        index: usize,
        (): (),
        data: &ModelData,
        first_data: &ModelData,
        summary: &mut StackedSummary,
    ) -> Result<()> {
        self.check_rows(index, data, first_data)?;
        summary.has_varying_outcome |= !data.has_same_response(first_data);
        for row in data.source_rows() {
            summary.is_row_used[self.find_original_row(index, row)] = true;
        }
        Ok(())
    }

    fn list_used_rows(&self, summary: &StackedSummary) -> Vec<u32> {
        (0..self.frame.row_count() as u32)
            .filter(|&row| summary.is_row_used[row as usize])
            .collect()
    }

    fn describe(&self, summary: &StackedSummary, _: bool, report: &mut Report) {
        let mut lead =
            format!("{} imputations, numbered by {}", self.imputations.len(), self.column);
        if self.ignored_row_count > 0 {
            let count = format_count(self.ignored_row_count as f64, "row", "rows");
            lead += &format!("; number {ORIGINAL_DATA_LABEL} ({count}) is ignored");
        }
        report.lead.push(lead);
        report.settings.set("imputation_column", self.column);
        if summary.has_varying_outcome {
            report.add_note(Note::alert(format!(
                "The outcome, or the order of the rows, differs among imputations. The counts of \
                 outcomes are those of imputation {}.",
                self.format_label(0)
            )));
        }
    }
}
