//! The options of each procedure that cannot be pooled over imputations.

use clinfit_core::{Limits, OptionName, Result, message};

#[cfg(feature = "survival")]
use crate::procedures::parametric::DistributionChoice;
use crate::{
    entry_point::Procedure,
    request::{output::OutputRequest, regression::RegressionRequest},
};

/// The optional tables that describe the rows or the fit of one data set.
const UNPOOLED_TABLES: [&str; 6] =
    ["residuals", "roc", "calibration", "classification", "ph_test", "log_minus_log"];
const SINGLE_DATA_SET_REASON: &str = "which applies to one data set";
const SINGLE_DATA_SET_REMEDY: &str = "Use it on the complete rows, or on one imputation";

impl Procedure {
    /// The options that every regression by likelihood has, if this is one.
    pub(crate) fn get_regression(&self) -> Option<&RegressionRequest> {
        match self {
            #[cfg(feature = "logit")]
            Self::Logistic(request) => Some(&request.regression),
            #[cfg(feature = "logit")]
            Self::Multinomial(request) => Some(&request.regression),
            #[cfg(feature = "logit")]
            Self::Ordinal(request) => Some(&request.regression),
            #[cfg(feature = "survival")]
            Self::Cox(request) => Some(&request.regression),
            #[cfg(feature = "survival")]
            Self::Parametric(request) => Some(&request.regression),
            #[cfg(feature = "survival")]
            Self::FineGray(request) => Some(&request.regression),
            _ => None,
        }
    }

    /// Validates any request for imputation, and rejects the options that cannot be pooled.
    pub(crate) fn validate_imputation(&self, output: &OutputRequest) -> Result<()> {
        let Some(regression) = self.get_regression() else { return Ok(()) };
        let imputation = &regression.imputation;
        imputation.validate()?;
        let reject_diagnostic = |is_given: bool, option: OptionName| {
            imputation.reject_option(
                is_given,
                option,
                SINGLE_DATA_SET_REASON,
                SINGLE_DATA_SET_REMEDY,
            )
        };
        imputation.reject_option(
            regression.selection.is_some(),
            "selection",
            "which could choose other terms in each imputation",
            "Name the terms in the formula",
        )?;
        imputation.reject_option(
            regression.limits != Limits::Wald,
            OptionName::Limits.with_value("profile"),
            "because Rubin's rules pool standard errors",
            "Use Wald limits",
        )?;
        imputation.reject_option(
            regression.validation.is_some(),
            OptionName::Resamples,
            "whose resamples would each need imputations of their own",
            SINGLE_DATA_SET_REMEDY,
        )?;
        reject_diagnostic(regression.residuals, OptionName::Residuals)?;
        for key in UNPOOLED_TABLES {
            imputation.reject_option(
                output.requests_table(key),
                format!("the table `{key}`"),
                SINGLE_DATA_SET_REASON,
                SINGLE_DATA_SET_REMEDY,
            )?;
        }
        match self {
            #[cfg(feature = "logit")]
            Self::Logistic(request) => {
                reject_diagnostic(!request.cutoffs.is_empty(), OptionName::Cutoffs)
            }
            #[cfg(feature = "logit")]
            Self::Ordinal(request) => imputation.reject_option(
                request.partial_failing,
                OptionName::PartialFailing,
                "which could choose other terms in each imputation",
                message!("Name the terms with {}", OptionName::Partial),
            ),
            #[cfg(feature = "survival")]
            Self::Cox(request) => {
                reject_diagnostic(request.time_scale.is_some(), OptionName::PhScale)?;
                imputation.reject_option(
                    !request.log_minus_log.is_empty(),
                    "a check by log-minus-log curves",
                    SINGLE_DATA_SET_REASON,
                    SINGLE_DATA_SET_REMEDY,
                )
            }
            #[cfg(feature = "survival")]
            Self::FineGray(request) => {
                reject_diagnostic(request.time_scale.is_some(), OptionName::PhScale)
            }
            #[cfg(feature = "survival")]
            Self::Parametric(request) => imputation.reject_option(
                request.distribution == DistributionChoice::All,
                OptionName::Distribution.with_value("all"),
                "which compares likelihoods",
                SINGLE_DATA_SET_REMEDY,
            ),
            _ => Ok(()),
        }
    }
}
