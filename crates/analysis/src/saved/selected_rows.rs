//! Predictions for the file's rows from a fit to its imputations. Imputed values depend on the
//! outcome, so an incomplete row has no prediction.

use clinfit_core::{Report, Result, Table};
use clinfit_formula::Frame;

use super::{options::PredictOptions, saveable::Saveable};
use crate::fit_formula::Analysis;

impl<F: Saveable> Analysis<F> {
    /// The table `predictions` for `frame`, blank except in those of the ascending `rows` that are
    /// complete.
    pub(crate) fn predict_selected_rows(
        &self,
        frame: &Frame,
        rows: &[u32],
        options: &PredictOptions,
    ) -> Result<Table> {
        let model = self.saved_exact()?;
        let options = PredictOptions { id: self.data.coding().id.clone(), ..options.clone() };
        let mut replay = model.recipe.replay(&frame.extract_rows(rows)?)?;
        for row in &mut replay.rows {
            *row = rows[*row] as usize;
        }
        model.tabulate_frame(replay, frame, &options, &mut Report::default())
    }
}
