//! The predictions that only a parametric survival model has.

use clinfit_core::{Design, Error, Result, Table};
use clinfit_formula::Frame;
use clinfit_survival::ParametricPredictor;

use super::{
    batches::apply_notes, model::SavedModel, options::PredictOptions, predictor::Predictor,
};
use crate::row_layout::RowLayout;

impl SavedModel {
    /// The table that `build_table` makes for the complete rows of `frame`, expanded to all of them
    /// and blank where a prediction is not estimable. The column `id` is copied to each line.
    pub(crate) fn tabulate_parametric(
        &self,
        frame: &Frame,
        id: Option<&str>,
        build_table: impl FnOnce(&ParametricPredictor, &Design) -> Result<Table>,
    ) -> Result<Table> {
        let Predictor::Parametric(predictor) = &self.predictor else {
            return Err(Error::option("only a parametric survival model has this prediction"));
        };
        let replay = self.recipe.replay(frame)?;
        let notes = self.annotate_rows(&replay, &PredictOptions::default())?;
        let mut table = build_table(predictor, &replay.design)?;
        apply_notes(&mut table, &replay.rows, &notes);
        Ok(RowLayout::new(&table, frame, id).expand_table(table, &replay.rows))
    }

    /// The table `quantiles`: for each row of `frame`, the time by which the event has each of
    /// `probabilities`.
    ///
    /// # Errors
    /// If the model is not parametric, a probability is not in `(0, 1)`, or as
    /// [`predict`](Self::predict).
    pub fn predict_quantiles(
        &self,
        frame: &Frame,
        probabilities: &[f64],
        confidence: f64,
    ) -> Result<Table> {
        self.tabulate_parametric(frame, None, |predictor, design| {
            predictor.build_quantile_table(design, probabilities, confidence)
        })
    }

    /// The table `restricted_means`: for each row of `frame`, its mean time without the event up to
    /// `horizon`.
    ///
    /// # Errors
    /// If the model is not parametric, `horizon` is negative, or as [`predict`](Self::predict).
    pub fn predict_restricted_means(
        &self,
        frame: &Frame,
        horizon: f64,
        confidence: f64,
    ) -> Result<Table> {
        self.tabulate_parametric(frame, None, |predictor, design| {
            predictor.build_restricted_mean_table(design, horizon, confidence)
        })
    }
}
