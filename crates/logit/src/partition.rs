//! The part of a fit that runs on one partition of the rows.

use clinfit_core::{
    Design, Groups, Report, Result, Table, Values,
    partition::Totals,
    report::{Audience, Format},
    rows::RowQuery,
};
use serde::{Deserialize, Serialize};

use crate::{
    association::Association,
    binary::{Binary, BinaryPredictor, Binomial, sum_events_and_trials},
    categories::{Categorical, Scheme},
    link::{Information, Link},
};

/// A query on the outcome and the design of a partition.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Query(pub(crate) QueryKind);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum QueryKind {
    /// For a binary outcome, the weights of the events and of the trials, and the sum of the log
    /// binomial coefficients. For categories, the weight of each, and then the count of each.
    OutcomeTotals,
    /// The weighted sum of the squared errors of a predictor, and the total weight.
    SquaredErrors(Box<BinaryPredictor>),
    Binomial(Link, Information, RowQuery),
    Categorical(Scheme, Information, RowQuery),
}

/// The outcome of a partition.
pub enum Outcome {
    /// Events and trials.
    Binary(Binary),
    /// The category of each row, and its index as a number.
    Categories(Groups, Values),
}

impl Outcome {
    /// The outcome of `groups`, which have the labels of every partition.
    pub fn from_categories(groups: Groups) -> Self {
        let indices = Values::from_iter(groups.codes());
        Self::Categories(groups, indices)
    }

    /// [`Design::summarise_partition`] with the events of this outcome.
    pub fn summarise_design(&self, design: &Design) -> Totals {
        match self {
            Self::Binary(outcome) => design.summarise_partition(outcome.events(), outcome.trials()),
            Self::Categories(..) => {
                design.summarise_partition(&vec![0.0; design.row_count()], None)
            }
        }
    }

    /// The totals of `query`, or `None` if it is for another kind of outcome.
    pub fn evaluate(
        &self,
        query: &Query,
        design: &Design,
        values: &[f64],
    ) -> Option<Result<Totals>> {
        Some(match (self, &query.0) {
            (Self::Binary(outcome), QueryKind::OutcomeTotals) => {
                let (event_weight, trial_weight) =
                    sum_events_and_trials(outcome, design.compute_total_weights().as_deref());
                let constant = outcome.sum_log_binomial_coefficients(design);
                Ok(Totals::from_sums(vec![event_weight, trial_weight, constant]))
            }
            (Self::Binary(outcome), QueryKind::SquaredErrors(predictor)) => {
                sum_squared_errors(outcome, predictor, design)
            }
            (Self::Categories(groups, _), QueryKind::OutcomeTotals) => {
                let weights = [design.compute_total_weights(), design.frequencies().cloned()];
                let totals =
                    weights.map(|weights| groups.compute_totals_unchecked(weights.as_deref()));
                Ok(Totals::from_sums(totals.concat()))
            }
            (Self::Binary(outcome), &QueryKind::Binomial(link, information, ref query)) => query
                .evaluate(Binomial { outcome: outcome.clone(), link, information }, design, values),
            (
                Self::Categories(groups, indices),
                &QueryKind::Categorical(scheme, information, ref query),
            ) => {
                let predictor_count = groups.group_count() - 1;
                let categories = indices.clone();
                query.evaluate(
                    Categorical { scheme, information, predictor_count, categories },
                    design,
                    values,
                )
            }
            (Self::Binary(_), QueryKind::Categorical(..))
            | (Self::Categories(..), QueryKind::Binomial(..) | QueryKind::SquaredErrors(_)) => {
                return None;
            }
        })
    }
}

fn sum_squared_errors(
    outcome: &Binary,
    predictor: &BinaryPredictor,
    design: &Design,
) -> Result<Totals> {
    let weights = design.compute_total_weights();
    let mut sums = vec![0.0; 2];
    for (row, eta) in predictor.compute_linear_predictor(design)?.into_iter().enumerate() {
        let probability = predictor.link().cdf(eta);
        let [event_count, failure_count] = outcome.get_counts(row);
        let weight = weights.as_ref().map_or(1.0, |weights| weights[row]);
        sums[0] += weight
            * (event_count * (1.0 - probability).powi(2) + failure_count * probability.powi(2));
        sums[1] += weight * (event_count + failure_count);
    }
    Ok(Totals::from_sums(sums))
}

/// Adds to the report of a binary fit to the partitions of `design` its Brier score, and withholds
/// the statistics that rank or group the rows.
pub(crate) fn add_binary_statistics(
    report: &mut Report,
    predictor: &BinaryPredictor,
    design: &Design,
    has_slopes: bool,
) {
    for key in ["auc", "auc_std_error", "auc_low", "auc_high"] {
        report.summary.set(key, f64::NAN);
    }
    let totals = design.reduce(&Query(QueryKind::SquaredErrors(Box::new(predictor.clone()))), &[]);
    report
        .summary
        .set("brier_score", totals.map_or(f64::NAN, |totals| totals.sums[0] / totals.sums[1]));
    withhold_association(report, "the AUC, calibration, classification and goodness of fit");
    for key in ["calibration", "classification"].into_iter().filter(|_| has_slopes) {
        let table = Table::new(key, "Withheld").field("key", "", Format::Label);
        report.tables.push(table.with_audience(Audience::Program));
    }
}

/// The sums of [`QueryKind::OutcomeTotals`] over the partitions of `design`.
pub(crate) fn reduce_outcome_totals(design: &Design) -> Result<Vec<f64>> {
    Ok(design.reduce(&Query(QueryKind::OutcomeTotals), &[])?.sums)
}

/// Sets the rank association to NaN, and notes that `statistics` are withheld.
pub(crate) fn withhold_association(report: &mut Report, statistics: &str) {
    let unknown = f64::NAN;
    Association {
        concordant: unknown,
        discordant: unknown,
        tied: unknown,
        observation_count: unknown,
    }
    .add_to_report(report);
    report.add_note(format!(
        "Withheld, because they are computed with all the rows in one place: {statistics}."
    ));
}

/// The number of observations in each category of the outcome of the partitioned `design`.
///
/// # Errors
/// As [`Design::reduce`].
pub fn count_categories(design: &Design) -> Result<Vec<f64>> {
    let mut sums = reduce_outcome_totals(design)?;
    Ok(sums.split_off(sums.len() / 2))
}
