//! The conversion of each penalised fit to its predictor.

use clinfit_core::{Regression, Result, penalised::PenalisedFit};

use super::{predictor::Predictor, saveable::Saveable};

macro_rules! impl_saveable {
    ($($feature:literal $model:ty: $variant:ident, |$fit:ident| $pooled:expr;)*) => {$(
        #[cfg(feature = $feature)]
        impl Saveable for PenalisedFit<$model> {
            fn to_predictor(&self) -> Result<Predictor> {
                Ok(Predictor::$variant(self.predictor().clone()))
            }

            fn to_pooled_predictor(&self) -> Result<Predictor> {
                let $fit = self;
                Ok(Predictor::$variant($pooled))
            }

            fn outcome_name(&self) -> String {
                PenalisedFit::outcome_name(self).to_owned()
            }

            fn likelihood_fit(&self) -> Option<&Regression> {
                None
            }

            fn list_saved_terms(&self) -> Option<&[usize]> {
                Some(self.selected_terms())
            }
        }
    )*};
}

impl_saveable! {
    "logit" clinfit_logit::Logistic: Binary, |fit| fit.predictor().clone();
    "logit" clinfit_logit::Multinomial: Categories, |fit| fit.predictor().clone();
    "survival" clinfit_survival::Cox: Cox,
        |fit| fit.predictor().pool_baselines(fit.outcome(), fit.path().design())?;
}
