//! The methods that every fitted regression model has.

use crate::{
    error::Result,
    estimate::{Contrast, Estimate, Interval, Test},
    inference::Regression,
    report::Report,
    warning::Warning,
};

/// A fitted regression model. An implementation defines `regression` and `report`.
///
/// Methods that take a name return an error, with the nearest name, if it is unknown.
pub trait Fit {
    /// The part of the fit that all models share.
    fn regression(&self) -> &Regression;

    /// The tables, figures and notes that `Display` and the program show.
    fn report(&self) -> Report;

    /// The estimates with their names and covariance.
    fn estimate(&self) -> &Estimate {
        self.regression().estimate()
    }

    /// One coefficient with its standard error.
    fn coefficient(&self, name: &str) -> Result<Contrast> {
        Ok(self.estimate().at(self.estimate().find_coefficient(name)?))
    }

    /// The sum of the named coefficients, each times its weight.
    fn contrast(&self, weights: &[(&str, f64)]) -> Result<Contrast> {
        self.estimate().contrast(weights)
    }

    /// The profile-likelihood interval of a coefficient. A fit with robust errors has none.
    fn profile_interval(&self, name: &str, confidence: f64) -> Result<Interval> {
        self.regression().compute_profile_interval(name, confidence)
    }

    /// The Wald test that these terms have no effect.
    fn wald_test(&self, terms: &[&str]) -> Result<Test> {
        Ok(self
            .estimate()
            .compute_wald_test_unchecked(&self.regression().find_named_slopes(terms)?))
    }

    /// The likelihood-ratio test that these terms have no effect, on the same rows.
    fn likelihood_ratio_test(&self, terms: &[&str]) -> Result<Test> {
        self.regression().test_likelihood_ratio(&self.regression().find_named_slopes(terms)?)
    }

    /// The score test that these terms have no effect.
    fn score_test(&self, terms: &[&str]) -> Result<Test> {
        self.regression().test_score(&self.regression().find_named_slopes(terms)?)
    }

    /// The maximum log-likelihood, with any penalty.
    fn log_likelihood(&self) -> f64 {
        self.regression().criteria().log_likelihood
    }

    /// Akaike's information criterion, or NaN for a model with no likelihood.
    fn aic(&self) -> f64 {
        if self.regression().is_likelihood() {
            self.regression().criteria().aic()
        } else {
            f64::NAN
        }
    }

    /// Schwarz's Bayesian information criterion, or NaN for a model with no likelihood.
    fn bic(&self) -> f64 {
        if self.regression().is_likelihood() {
            self.regression().criteria().bic()
        } else {
            f64::NAN
        }
    }

    /// The warnings raised by the design and the fit.
    fn warnings(&self) -> &[Warning] {
        self.regression().warnings()
    }
}

/// Implements `Display` for types with a `report` method.
#[macro_export]
macro_rules! display_by_report {
    ($($result:ty),*) => {$(
        impl ::std::fmt::Display for $result {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                ::std::fmt::Display::fmt(&self.report(), f)
            }
        }
    )*};
}

/// Implements `Debug` for fits with an `estimate` method. A derived one would print the rows.
#[macro_export]
macro_rules! debug_by_estimate {
    ($($fit:ty),*) => {$(
        impl ::std::fmt::Debug for $fit {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                f.debug_struct(stringify!($fit))
                    .field("estimate", &self.estimate())
                    .finish_non_exhaustive()
            }
        }
    )*};
}
