//! Rejects, before any task, whatever needs all the rows in one place.

use clinfit_core::{Error, Message, OptionName, Result, Variance, message};

use super::protocol::{ModelKind, Setup};
use crate::{
    entry_point::{AnalysisRequest, Procedure},
    request::{data::DataRequest, prediction::PredictionRequest, regression::RegressionRequest},
};

const ROW_RESULTS: &str = "has a line for each row, and no row leaves its partition";
const NEEDS_ROWS: &str = "needs all the rows in one place";
/// The optional tables that have no form in sums.
const ROW_TABLES: [&str; 7] = [
    "residuals",
    "roc",
    "calibration",
    "classification",
    "classification_intervals",
    "fitted",
    "log_minus_log",
];

/// Rejects `option` if it `is_given`. `reason` is a predicate of it.
fn reject_option(is_given: bool, option: impl Into<Message>, reason: &str) -> Result<()> {
    if !is_given {
        return Ok(());
    }
    Err(Error::option(message!(
        "{} cannot be used with partitioned data: it {reason}",
        option.into()
    ))
    .remedy("Leave it out, or fit the rows in memory"))
}

/// The parts of `procedure`, once the options of its own model are checked.
fn describe_procedure(
    procedure: &Procedure,
) -> Result<(ModelKind, &DataRequest, &RegressionRequest, &PredictionRequest)> {
    Ok(match procedure {
        #[cfg(feature = "logit")]
        Procedure::Logistic(request) => {
            let is_conditional = request.data.parse_formula()?.has_strata();
            reject_option(
                is_conditional,
                "conditional logistic regression",
                "needs each matched set in one place",
            )?;
            reject_option(
                !request.cutoffs.is_empty(),
                OptionName::Cutoffs,
                "sets tables that are withheld",
            )?;
            (ModelKind::Binary, &request.data, &request.regression, &request.prediction)
        }
        #[cfg(feature = "logit")]
        Procedure::Multinomial(request) => {
            (ModelKind::Multinomial, &request.data, &request.regression, &request.prediction)
        }
        #[cfg(feature = "logit")]
        Procedure::Ordinal(request) => {
            reject_option(
                request.method == clinfit_logit::Method::LeastSquares,
                OptionName::Method.with_value("wls"),
                "needs each covariate pattern in one place",
            )?;
            (ModelKind::Ordinal, &request.data, &request.regression, &request.prediction)
        }
        #[cfg(feature = "survival")]
        Procedure::Cox(request) => {
            if let Some(ties) = request.ties {
                reject_option(
                    ties.is_exact(),
                    OptionName::Ties.with_value(ties.name()),
                    "needs each risk set in one place",
                )?;
            }
            reject_option(!request.log_minus_log.is_empty(), OptionName::LogMinusLog, NEEDS_ROWS)?;
            (ModelKind::Cox, &request.data, &request.regression, &request.prediction)
        }
        #[cfg(feature = "survival")]
        Procedure::Parametric(request) => {
            reject_option(
                request.distribution == crate::procedures::parametric::DistributionChoice::All,
                OptionName::Distribution.with_value("all"),
                "compares each model with a curve of all the rows",
            )?;
            (ModelKind::Parametric, &request.data, &request.regression, &request.prediction)
        }
        _ => {
            return Err(Error::option(format!("this analysis {NEEDS_ROWS}, so it cannot use partitioned data"))
                .remedy("Fit a logistic, multinomial, ordinal, parametric or Cox model, or load the rows into memory"));
        }
    })
}

/// The setup of the first task for `request`.
pub(super) fn create_setup(request: &AnalysisRequest) -> Result<Setup> {
    let (model_kind, data, regression, prediction) = describe_procedure(&request.procedure)?;
    let effects = &regression.effects;
    let options = [
        (data.id.is_some(), OptionName::Id, "needs each subject's rows in one place"),
        (regression.residuals, OptionName::Residuals, ROW_RESULTS),
        (prediction.rows, OptionName::PredictRows, ROW_RESULTS),
        (regression.penalty.is_some(), OptionName::Penalty, NEEDS_ROWS),
        (regression.validation.is_some(), OptionName::Resamples, NEEDS_ROWS),
        (regression.imputation.count.is_some(), OptionName::ImputationCount, NEEDS_ROWS),
        (regression.imputation.column.is_some(), OptionName::ImputationColumn, NEEDS_ROWS),
        (effects.marginal.is_some(), OptionName::Marginal, NEEDS_ROWS),
        (!effects.subgroups.is_empty(), OptionName::Subgroups, NEEDS_ROWS),
    ];
    for (is_given, option, reason) in options {
        reject_option(is_given, option, reason)?;
    }
    reject_option(
        regression.variance == Some(Variance::Corrected),
        OptionName::Variance.with_value("corrected"),
        "needs an information matrix for each row",
    )?;
    let has_row_predictions =
        request.output.requests_table("predictions") && prediction.patients.is_empty();
    reject_option(has_row_predictions, "the table `predictions`", ROW_RESULTS)?;
    for key in ROW_TABLES {
        reject_option(
            request.output.requests_table(key),
            format!("the table `{key}`"),
            NEEDS_ROWS,
        )?;
    }
    Ok(Setup { model_kind, data: data.clone(), columns: None, agreement: None })
}
