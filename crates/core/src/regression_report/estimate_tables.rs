//! Lays out tests, criteria and predicted ratios as tables.

use crate::{
    data::Design,
    error::{Error, Result},
    estimate::{Contrast, Estimate, Test, check_confidence},
    inference::Criteria,
    kernel::map_rows,
    number_format::Format,
    report::{Audience, IntervalMethod, Report, Rows, Table, Value},
    row,
};

impl Test {
    /// An empty table of tests, whose first column is called `label_key`.
    #[doc(hidden)]
    pub fn create_table(key: &str, title: &str, label_key: &str) -> Table {
        Table::new(key, title)
            .field(label_key, "", Format::Label)
            .field("statistic", "Chi-square", Format::Fixed(4))
            .field("df", "df", Format::Plain)
            .field("p_value", "p", Format::P)
    }

    /// The table `terms`, from each term's name and Wald test. Only programs see it at first.
    #[doc(hidden)]
    pub fn create_term_table<'a>(tests: impl Iterator<Item = (&'a str, Self)>) -> Table {
        let mut table = Table::new("terms", "Wald test of each term")
            .with_audience(Audience::Program)
            .field("term", "", Format::Label)
            .field("df", "df", Format::Plain)
            .field("wald", "Chi-square", Format::Fixed(4))
            .field("p_value", "p", Format::P);
        for (name, test) in tests {
            table.push(row![name, test.df, test.statistic, test.p_value]);
        }
        table
    }

    /// This test as a row of [`Test::table`].
    #[doc(hidden)]
    pub fn to_table_row(&self, name: &str) -> Vec<Value> {
        row![name, self.statistic, self.df, self.p_value]
    }
}

impl Estimate {
    /// The table `predictions` of a model with no intercept: each row's `x'b` with any offset, and
    /// its ratio to a row whose columns are all 0.
    ///
    /// # Errors
    /// If a coefficient has no column of its name in `design`.
    pub fn tabulate_ratios(&self, design: &Design, confidence: f64) -> Result<Table> {
        if !self.is_consistent() {
            return Err(Error::damaged_model());
        }
        check_confidence(confidence)?;
        let columns = design.find_columns(&self.names)?;
        let z = self.critical_value(confidence);
        let mut table = Table::new("predictions", "Predicted ratios")
            .field("row", "Row", Format::Plain)
            .field("linear_predictor", "Linear predictor", Format::Fixed(4))
            .field("std_error", "Std. error", Format::Fixed(4))
            .with_ratio_fields("Ratio", IntervalMethod::Wald);
        let values = map_rows(design.row_count(), 100 + columns.len().pow(2), |row| {
            let Contrast { estimate, std_error, .. } = self.compute_contrast_unchecked(
                &Vec::from_iter(columns.iter().map(|column| column[row])),
            );
            let eta = estimate + design.offset().map_or(0.0, |offset| offset[row]);
            [eta, std_error, eta.exp(), (eta - z * std_error).exp(), (eta + z * std_error).exp()]
        });
        table.rows = Rows::from_numbered_values(values.len(), 5, |row, j| values[row][j]);
        Ok(table)
    }
}

impl Criteria {
    /// Puts the log-likelihoods and both criteria in a report's summary.
    #[doc(hidden)]
    pub fn add_to_summary(&self, report: &mut Report) {
        report
            .summary
            .set("log_likelihood", self.log_likelihood)
            .set("null_log_likelihood", self.null_log_likelihood);
        report.summary.set("aic", self.aic()).set("bic", self.bic());
    }
}
