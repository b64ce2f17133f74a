//! The interface of anything that supplies completed data sets.

use clinfit_core::{Error, Report, Result};
use clinfit_formula::{Frame, ModelData};

/// A supplier of completed data sets. Worker threads create them, and one thread records them in
/// order.
pub(super) trait ImputationSource: Sync {
    /// What is recorded of one imputation, beside its fit.
    type Draw: Send;
    /// The running summary of the recorded imputations.
    type Summary;

    fn count_imputations(&self) -> usize;

    /// The name of the imputation at `index` in messages.
    fn format_label(&self, index: usize) -> String;

    /// A data set with the levels and knots that every imputation is to have. Its rows are those of
    /// the first.
    fn get_coding_frame(&self) -> Result<Frame>;

    /// The completed data set at `index`.
    fn complete_frame(&self, index: usize) -> Result<(Frame, Self::Draw)>;

    /// The row of the original frame that is `row` of the data set at `index`.
    fn find_original_row(&self, index: usize, row: usize) -> usize;

    fn create_summary(&self) -> Self::Summary;

    /// Adds the imputation at `index` to `summary`. `data` is that imputation, and `first_data` the
    /// first.
    fn record_imputation(
        &self,
        index: usize,
        draw: Self::Draw,
        data: &ModelData,
        first_data: &ModelData,
        summary: &mut Self::Summary,
    ) -> Result<()>;

    /// The ascending rows of the original frame that any imputation uses.
    fn list_used_rows(&self, summary: &Self::Summary) -> Vec<u32>;

    /// Adds to `report` how the data sets were completed.
    fn describe(&self, summary: &Self::Summary, requests_figures: bool, report: &mut Report);

    /// `error` with its rows counted in the original frame.
    fn locate_error(&self, index: usize, error: Error) -> Error {
        error.renumber_rows(|row| self.find_original_row(index, row))
    }
}
