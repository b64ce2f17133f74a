//! Pools multinomial and ordinal models over imputations.

use clinfit_core::{Poolable, Result, RubinAccumulator};

use super::{multinomial::MultinomialFit, ordinal::OrdinalFit};

macro_rules! impl_poolable {
    ($($fit:ty),*) => {$(
        impl Poolable for $fit {
            type Accumulator = RubinAccumulator;

            fn accumulate(&self, accumulator: &mut RubinAccumulator) -> Result<()> {
                accumulator.add_regression(&self.inner.regression)
            }

            fn apply_pooled(&mut self, accumulator: RubinAccumulator) -> Result<()> {
                let regression = &mut self.inner.regression;
                regression.apply_pooled_estimate(&accumulator)?;
                self.inner.predictor.equations.set_pooled_estimate(regression.estimate());
                Ok(())
            }
        }
    )*};
}

impl_poolable!(MultinomialFit, OrdinalFit);
