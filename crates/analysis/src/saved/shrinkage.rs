//! The fits that the bootstrap validates, and their uniformly shrunk predictors.

use clinfit_core::{
    Regression, Result,
    validation::{Bootstrap, BootstrapProgress, Optimism},
};
#[cfg(feature = "logit")]
use clinfit_logit::{LogisticFit, OrdinalFit};
#[cfg(feature = "survival")]
use clinfit_survival::{CoxFit, ParametricFit};

use super::{predictor::Predictor, saveable::Saveable};

/// A fit whose development the bootstrap can repeat.
pub(crate) trait Validatable: Saveable + Clone {
    fn run_bootstrap(&self, bootstrap: Bootstrap, progress: &BootstrapProgress)
    -> Result<Optimism>;

    /// The predictor with its slopes multiplied by `factor`, in the form that `is_shareable` selects.
    fn shrink_predictor(&self, factor: f64, is_shareable: bool) -> Result<Predictor>;
}

macro_rules! impl_validatable {
    ($($feature:literal $fit:ty: $variant:ident, |$this:ident, $factor:ident| $shareable:expr;)*) => {$(
        #[cfg(feature = $feature)]
        impl Validatable for $fit {
            fn run_bootstrap(&self, bootstrap: Bootstrap, progress: &BootstrapProgress) -> Result<Optimism> {
                self.estimate_optimism(bootstrap, progress)
            }

            fn shrink_predictor(&self, $factor: f64, is_shareable: bool) -> Result<Predictor> {
                let $this = self;
                let predictor = if is_shareable { $shareable } else { self.build_shrunk_predictor($factor) };
                predictor.map(Predictor::$variant)
            }
        }
    )*};
}

impl_validatable! {
    "logit" LogisticFit: Binary, |fit, factor| fit.build_shrunk_predictor(factor);
    "logit" OrdinalFit: Categories, |fit, factor| fit.build_shrunk_predictor(factor);
    "survival" CoxFit: Cox, |fit, factor| fit.build_shrunk_predictor(factor)?.pool_baselines(fit.outcome(), clinfit_core::Fit::regression(fit).design());
    "survival" ParametricFit: Parametric, |fit, factor| fit.build_shareable_shrunk_predictor(factor);
}

/// A fit that predicts with its slopes multiplied by any `factor`.
#[derive(Clone)]
pub(crate) struct Shrunk<F> {
    pub(crate) fit: F,
    pub(crate) factor: Option<f64>,
}

impl<F: Validatable> Saveable for Shrunk<F> {
    fn to_predictor(&self) -> Result<Predictor> {
        match self.factor {
            Some(factor) => self.fit.shrink_predictor(factor, false),
            None => self.fit.to_predictor(),
        }
    }

    fn to_pooled_predictor(&self) -> Result<Predictor> {
        match self.factor {
            Some(factor) => self.fit.shrink_predictor(factor, true),
            None => self.fit.to_pooled_predictor(),
        }
    }

    fn outcome_name(&self) -> String {
        self.fit.outcome_name()
    }

    fn likelihood_fit(&self) -> Option<&Regression> {
        self.fit.likelihood_fit()
    }
}
