//! Pools Fine-Gray and cause-specific Cox models over imputations.

use clinfit_core::{Error, Fit, Poolable, Result, format_name_list};

use super::{cause_specific::CauseSpecificFit, fine_gray::FineGrayFit};
use crate::cox::HazardAccumulator;

impl Poolable for FineGrayFit {
    type Accumulator = HazardAccumulator;

    fn accumulate(&self, accumulator: &mut HazardAccumulator) -> Result<()> {
        accumulator.coefficients.add_regression(&self.regression)?;
        accumulator.add_baselines(|| self.build_hazard_predictor());
        Ok(())
    }

    fn apply_pooled(&mut self, accumulator: HazardAccumulator) -> Result<()> {
        self.regression.apply_pooled_estimate(&accumulator.coefficients)?;
        self.imputed_predictor = accumulator.into_predictor(self.estimate());
        Ok(())
    }
}

/// The running moments of the model of each cause.
#[derive(Default)]
pub struct CauseAccumulator {
    causes: Vec<String>,
    event: HazardAccumulator,
    /// For each competing cause, its moments, or its first error in any imputation.
    competing: Vec<Result<HazardAccumulator>>,
}

impl Poolable for CauseSpecificFit {
    type Accumulator = CauseAccumulator;

    fn accumulate(&self, accumulator: &mut CauseAccumulator) -> Result<()> {
        let causes = self.outcome().causes();
        if accumulator.causes.is_empty() {
            accumulator.causes = causes.to_vec();
            accumulator.competing.resize_with(causes.len() - 1, || Ok(Default::default()));
        }
        if accumulator.causes != causes {
            return Err(Error::data(format!(
                "the causes are {}, but the first imputation has {}",
                format_name_list(causes),
                format_name_list(&accumulator.causes)
            ))
            .remedy("Merge rare causes"));
        }
        for (fit, state) in self.competing.iter().zip(&mut accumulator.competing) {
            if let Ok(moments) = state
                && let Err(error) =
                    fit.as_ref().map_err(Error::clone).and_then(|fit| fit.accumulate(moments))
            {
                *state = Err(error);
            }
        }
        self.event.accumulate(&mut accumulator.event)
    }

    fn apply_pooled(&mut self, accumulator: CauseAccumulator) -> Result<()> {
        for (result, state) in self.competing.iter_mut().zip(accumulator.competing) {
            if let Ok(fit) = result
                && let Err(error) = state.and_then(|moments| fit.apply_pooled(moments))
            {
                *result = Err(error);
            }
        }
        self.event.apply_pooled(accumulator.event)
    }
}
