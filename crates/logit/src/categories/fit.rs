//! The state and methods that multinomial and ordinal fits share.

use clinfit_core::{
    FitOptions, Groups, OptionName, Regression, Report, Result, Style, Table, message,
    report::{Audience, Format, Value, format_number},
    row,
    rows::{Equations, RowModel},
};

use super::{data::PreparedData, predict::CategoryPredictor, scheme::Scheme};
use crate::{
    goodness_of_fit::GoodnessOfFit, partition::count_categories, patterns::Patterns,
    source_rows::SourceRows,
};

/// The maximum number of categories whose counts are listed under the report's title.
const MAX_LISTED_CATEGORY_COUNT: usize = 12;

/// The state of a multinomial or ordinal fit.
#[derive(Debug, Clone)]
pub(super) struct CategoryFit {
    pub(super) regression: Regression,
    pub(super) predictor: CategoryPredictor,
    pub(super) outcome: Groups,
    pub(super) source_rows: SourceRows,
}

impl CategoryFit {
    /// Fits `model`, which was built from `data` and `scheme`.
    pub(super) fn new(
        data: PreparedData,
        model: &RowModel,
        scheme: Scheme,
        options: &FitOptions,
    ) -> Result<Self> {
        let PreparedData { outcome, design, source_rows, .. } = data;
        let remedy = message!(
            "Merge sparse levels of the term or of `{}`, drop the term, or use {}",
            outcome.name(),
            OptionName::Firth
        );
        let sample_size = design.count_observations();
        let regression = Regression::fit(model, design, options, sample_size, &remedy)?;
        let equations = Equations::new(&regression, model.structure());
        let predictor =
            CategoryPredictor { categories: outcome.labels().to_vec(), scheme, equations };
        Ok(Self { regression, predictor, outcome, source_rows })
    }

    pub(super) fn test_goodness_of_fit(&self) -> Option<GoodnessOfFit> {
        let patterns = Patterns::from_replicated_fit(&self.regression)?;
        let design = self.regression.design();
        let observed = patterns.sum_counts(design, self.outcome.group_count(), |row, category| {
            f64::from(self.outcome.codes()[row] as usize == category)
        });
        let probabilities = self
            .predictor
            .predict_probabilities(&design.select_rows_unchecked(&patterns.first_rows))
            .ok()?;
        Some(GoodnessOfFit::new(
            &self.regression,
            &patterns,
            self.outcome.labels(),
            &observed,
            &probabilities,
        ))
    }

    pub(super) fn build_report(&self, style: &Style) -> Report {
        let mut report = self.regression.report(style, None);
        let design = self.regression.design();
        let counts = match design.is_partitioned() {
            true => count_categories(design).unwrap_or_default(),
            false => self
                .outcome
                .compute_totals_unchecked(design.frequencies().map(|counts| &counts[..])),
        };
        let mut table = Table::new("categories", "Categories").with_audience(Audience::Program);
        table = table.field("category", "", Format::Label).field("n", "N", Format::Plain);
        let iter_counts = || self.outcome.labels().iter().zip(&counts);
        for (label, &count) in iter_counts() {
            table.push(row![label, Value::from_count(count)]);
        }
        if counts.len() <= MAX_LISTED_CATEGORY_COUNT {
            let count_labels: Vec<String> = iter_counts()
                .map(|(label, &count)| format!("{label} ({})", format_number(count)))
                .collect();
            report.lead.push(format!("{}: {}", self.outcome.name(), count_labels.join(", ")));
        }
        report.tables.push(table);
        if self.regression.is_pooled() {
            return report;
        }
        if design.is_partitioned() {
            report.add_note("Goodness of fit is withheld: it needs all the rows in one place.");
        } else if let Some(goodness_of_fit) = self.test_goodness_of_fit() {
            goodness_of_fit.add_to_report(&mut report, true);
        }
        report
    }

    /// The table `residuals`: each row's fitted probability of its observed category and of every
    /// category. Its field `row` is the one-based input row number.
    pub(super) fn build_residual_table(&self) -> Result<Table> {
        let probabilities = self.predictor.predict_probabilities(self.regression.design())?;
        let observed_probabilities: Vec<f64> = self
            .outcome
            .codes()
            .iter()
            .enumerate()
            .map(|(row, &code)| probabilities[code as usize][row])
            .collect();
        let deviance =
            observed_probabilities.iter().map(|p| (-2.0 * p.ln()).max(0.0).sqrt()).collect();
        let probability_columns = self
            .outcome
            .labels()
            .iter()
            .map(|label| format!("probability_{label}"))
            .zip(probabilities);
        let columns: Vec<_> =
            [("probability".to_owned(), observed_probabilities), ("deviance".to_owned(), deviance)]
                .into_iter()
                .chain(probability_columns)
                .collect();
        Ok(self.source_rows.build_residual_table(&columns))
    }
}

/// Implements the shared public methods for a type whose field `inner` is a [`CategoryFit`].
macro_rules! impl_category_fit_methods {
    ($fit:ty) => {
        impl $fit {
            /// The outcome in the rows of the fit.
            pub fn outcome(&self) -> &clinfit_core::Groups {
                &self.inner.outcome
            }

            /// The zero-based input row index of each row of the fit, which excludes rows of weight
            /// or frequency 0.
            pub fn source_rows(&self) -> impl ExactSizeIterator<Item = usize> {
                self.inner.source_rows.iter()
            }

            /// The serialisable predictor of category probabilities for new rows.
            pub fn predictor(&self) -> &$crate::CategoryPredictor {
                &self.inner.predictor
            }

            /// The deviance and Pearson tests over covariate patterns. Returns `None` with case
            /// weights, or with a mean of fewer than five observations in a pattern.
            pub fn test_goodness_of_fit(&self) -> Option<$crate::GoodnessOfFit> {
                self.inner.test_goodness_of_fit()
            }

            /// The table `residuals`: each row's fitted probability of its observed category and of
            /// every category. Its field `row` is the one-based input row number.
            ///
            /// # Errors
            /// If the predictor rejects the design, which cannot occur for the design of the fit.
            pub fn build_residual_table(&self) -> clinfit_core::Result<clinfit_core::Table> {
                self.inner.build_residual_table()
            }
        }
    };
}
pub(super) use impl_category_fit_methods;
