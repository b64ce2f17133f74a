//! Pools parametric models over imputations.

use clinfit_core::{Error, Poolable, Result, RubinAccumulator};

use super::{fit::ParametricFit, spline::TimeSpline};

/// The running moments of the coefficients of parametric models.
#[derive(Default)]
pub struct ParametricAccumulator {
    coefficients: RubinAccumulator,
    /// For a spline model, its knots, and the moments of the refits whose knots are rounded for
    /// sharing. Each imputation's rows are gone by the time that the model is saved.
    spline: Option<(TimeSpline, Result<RubinAccumulator>)>,
}

impl Poolable for ParametricFit {
    type Accumulator = ParametricAccumulator;

    fn accumulate(&self, accumulator: &mut ParametricAccumulator) -> Result<()> {
        accumulator.coefficients.add_regression(&self.regression)?;
        let Some(spline) = &self.predictor.spline else { return Ok(()) };
        let (first_spline, rounded) =
            accumulator.spline.get_or_insert_with(|| (spline.clone(), Ok(Default::default())));
        if first_spline != spline {
            return Err(Error::data(
                "the event times differ among imputations, and so do the knots of the spline",
            )
            .remedy("Use another distribution"));
        }
        if let Ok(moments) = rounded
            && let Err(error) = (self.refit_with_rounded_knots(spline))
                .and_then(|refit| moments.add_regression(&refit.regression))
        {
            *rounded = Err(error);
        }
        Ok(())
    }

    fn apply_pooled(&mut self, accumulator: ParametricAccumulator) -> Result<()> {
        self.regression.apply_pooled_estimate(&accumulator.coefficients)?;
        self.predictor.equations.set_pooled_estimate(self.regression.estimate());
        self.imputed_rounded_estimate =
            accumulator.spline.map(|(_, rounded)| rounded?.to_estimate());
        Ok(())
    }
}
