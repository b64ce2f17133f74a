//! Pools binary models over imputations.

use clinfit_core::{Poolable, Result, RubinAccumulator};

use super::model::LogisticFit;

impl Poolable for LogisticFit {
    type Accumulator = RubinAccumulator;

    fn accumulate(&self, accumulator: &mut RubinAccumulator) -> Result<()> {
        accumulator.add_regression(&self.regression)
    }

    fn apply_pooled(&mut self, accumulator: RubinAccumulator) -> Result<()> {
        self.regression.apply_pooled_estimate(&accumulator)?;
        self.predictor.equations.set_pooled_estimate(self.regression.estimate());
        Ok(())
    }
}
