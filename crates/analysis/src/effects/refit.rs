//! Fits a model again, to the same response with another design.

use clinfit_core::{Result, effects::Effects};
use clinfit_formula::ModelData;

use crate::fit_formula::FitFormula;

/// A model whose subgroup effects can be estimated.
pub trait Refit: FitFormula<Fit: Effects> {
    /// Fits `data`, which has been fitted before with other terms, without selection.
    ///
    /// # Errors
    /// As [`fit_data`](FitFormula::fit_data).
    fn refit_data(&self, data: &mut ModelData) -> Result<Self::Fit>;
}

macro_rules! impl_refit {
    ($($feature:literal $model:ty,)*) => {$(
        #[cfg(feature = $feature)]
        impl Refit for $model {
            fn refit_data(&self, data: &mut ModelData) -> Result<Self::Fit> {
                crate::crude::restrict_model(self, &data.design).fit_data(data)
            }
        }
    )*};
}

impl_refit! {
    "logit" clinfit_logit::Logistic,
    "logit" clinfit_logit::Multinomial,
    "logit" clinfit_logit::Ordinal,
    "survival" clinfit_survival::ConditionalLogistic,
    "survival" clinfit_survival::FineGray,
    "survival" clinfit_survival::Parametric,
}

/// Any competing causes are censored, so this also refits the event's cause-specific model.
#[cfg(feature = "survival")]
impl Refit for clinfit_survival::Cox {
    fn refit_data(&self, data: &mut ModelData) -> Result<Self::Fit> {
        use crate::models::survival::{assemble_outcome, convert_time_terms};
        let outcome = assemble_outcome(data.survival_with_causes()?, data)?;
        crate::crude::restrict_model(self, &data.design)
            .fit_with_time_terms(&outcome, &data.design, &convert_time_terms(data))
            .map_err(|error| data.locate_error(error))
    }
}

#[cfg(feature = "frailty")]
impl Refit for clinfit_frailty::Frailty {
    fn refit_data(&self, data: &mut ModelData) -> Result<Self::Fit> {
        self.fit_data(data)
    }
}
