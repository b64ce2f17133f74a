//! The conversion of each fit to its predictor.

use clinfit_core::{Fit, Regression, Result};
#[cfg(feature = "logit")]
use clinfit_logit as logit;
#[cfg(feature = "survival")]
use clinfit_survival as survival;

use super::predictor::Predictor;

/// A fit that can be saved.
pub trait Saveable {
    /// Its estimates in the form that predicts.
    ///
    /// # Errors
    /// If this fit cannot predict.
    fn to_predictor(&self) -> Result<Predictor>;

    /// As [`to_predictor`](Self::to_predictor), without anything from which a single patient can
    /// be recovered.
    ///
    /// # Errors
    /// If this fit cannot predict.
    fn to_pooled_predictor(&self) -> Result<Predictor>;

    /// What it predicts, such as `status = 1`.
    fn outcome_name(&self) -> String;

    /// The maximum-likelihood fit that determines which terms and columns are in the model, if there is one.
    fn likelihood_fit(&self) -> Option<&Regression>;

    /// The indices of the design's terms that the predictor needs, or `None` for all of them.
    fn list_saved_terms(&self) -> Option<&[usize]> {
        self.likelihood_fit().map(Regression::terms)
    }
}

macro_rules! impl_saveable {
    ($($feature:literal $fit:ty: |$this:ident| $predictor:expr, $pooled:expr, $outcome:expr, $likelihood_fit:expr;)*) => {$(
        #[cfg(feature = $feature)]
        impl Saveable for $fit {
            fn to_predictor(&self) -> Result<Predictor> {
                let $this = self;
                Ok($predictor)
            }

            fn to_pooled_predictor(&self) -> Result<Predictor> {
                let $this = self;
                Ok($pooled)
            }

            fn outcome_name(&self) -> String {
                let $this = self;
                $outcome.to_owned()
            }

            fn likelihood_fit(&self) -> Option<&Regression> {
                #[allow(unused_variables, reason = "a Bayesian fit has no likelihood fit")]
                let $this = self;
                $likelihood_fit
            }
        }
    )*};
}

impl_saveable! {
    "logit" logit::LogisticFit: |fit| Predictor::Binary(fit.predictor().clone()), fit.to_predictor()?, fit.event_name(), Some(fit.regression());
    "logit" logit::MultinomialFit: |fit| Predictor::Categories(fit.predictor().clone()), fit.to_predictor()?, fit.outcome().name(), Some(fit.regression());
    "logit" logit::OrdinalFit: |fit| Predictor::Categories(fit.predictor().clone()), fit.to_predictor()?, fit.outcome().name(), Some(fit.regression());
    "survival" survival::ConditionalFit: |fit| Predictor::Conditional(fit.estimate().clone()), fit.to_predictor()?, fit.event_name(), Some(fit.regression());
    "survival" survival::CoxFit: |fit| Predictor::Cox(fit.predictor()?), Predictor::Cox(fit.build_pooled_predictor()?), fit.outcome().event_name(), Some(fit.regression());
    "survival" survival::FineGrayFit: |fit| Predictor::Incidence(fit.predictor()?), Predictor::Incidence(fit.build_pooled_predictor()?), fit.event_name(), Some(fit.regression());
    "survival" survival::CauseSpecificFit: |fit| Predictor::Incidence(fit.predictor()?), Predictor::Incidence(fit.build_pooled_predictor()?), fit.event_fit().outcome().event_name(), Some(fit.regression());
    "survival" survival::ParametricFit: |fit| Predictor::Parametric(fit.predictor().clone()), Predictor::Parametric(fit.build_shareable_predictor()?), fit.outcome().event_name(), Some(fit.regression());
    "frailty" clinfit_frailty::FrailtyFit: |fit| Predictor::Frailty(fit.predictor()?), Predictor::Frailty(fit.pooled_predictor()?), fit.outcome().event_name(), Some(fit.cox_fit().regression());
    "frailty" clinfit_frailty::BayesFit: |fit| Predictor::Posterior(fit.predictor()?), Predictor::Posterior(fit.pooled_predictor()?), fit.outcome().event_name(), None;
}
