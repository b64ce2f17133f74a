//! Repeats the choice of a penalty on a bootstrap resample.

use crate::{
    data::{Design, Groups},
    error::Result,
    penalised::{Penalised, PenalisedFit, PenalisedModel},
};

impl<M> Penalised<M>
where
    M: PenalisedModel<Outcome: Clone + Sync> + Sync,
{
    /// Fits a `resample` whose frequencies count the copies of each unit, as
    /// [`Bootstrap::estimate_optimism`](super::Bootstrap::estimate_optimism) draws it.
    ///
    /// The copies of a unit are in one fold. Otherwise a model would be tested on its own training
    /// rows, and cross-validation would choose too small a penalty. There are at most as many
    /// random folds as units with an event.
    ///
    /// # Errors
    /// As [`fit`](Self::fit).
    pub fn fit_resample(&self, outcome: &M::Outcome, resample: &Design) -> Result<PenalisedFit<M>> {
        let units = resample.clusters().or(resample.subjects()).cloned();
        let units = units.unwrap_or_else(|| Groups::new("row", 0..resample.row_count()));
        self.fit_copies(outcome, &resample.clone().with_clusters(units.clone())?, &units)
    }
}
