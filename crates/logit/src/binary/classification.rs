//! The classification results at a cut-off, and their tables.

use clinfit_core::{
    FitOptions, Like, Table,
    report::{Audience, Format, IntervalMethod, Value, format_number, format_percent},
    row,
};
use serde::{Deserialize, Serialize};

use crate::probability::Proportion;

/// The probability estimates that a [`Classification`] uses.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Estimation {
    /// The fitted probabilities, which overestimate performance on new data.
    Apparent,
    /// Probabilities after one Newton step towards the fit without the observation, as in SAS's
    /// `CTABLE`.
    LeaveOneOut,
}

impl Estimation {
    fn name(self) -> &'static str {
        if self == Self::Apparent { "apparent" } else { "leave-one-out" }
    }
}

/// A confusion matrix and its proportions. A row is positive if its probability exceeds `cutoff`,
/// or under SAS's preset, equals it.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Classification {
    /// The cut-off.
    pub cutoff: f64,
    /// The probability estimates that were used.
    pub estimation: Estimation,
    /// The number of events classified as positive.
    pub true_positives: f64,
    /// The number of non-events classified as positive.
    pub false_positives: f64,
    /// The number of non-events classified as negative.
    pub true_negatives: f64,
    /// The number of events classified as negative.
    pub false_negatives: f64,
    /// The fraction of events classified as positive.
    pub sensitivity: Proportion,
    /// The fraction of non-events classified as negative.
    pub specificity: Proportion,
    /// The fraction of observations classified correctly.
    pub accuracy: Proportion,
    /// The fraction of positives that are events: the positive predictive value.
    pub precision: Proportion,
    /// The fraction of negatives that are non-events.
    pub negative_predictive_value: Proportion,
}

impl Classification {
    /// The key, heading and value of each proportion.
    fn list_measures(&self) -> [(&'static str, &'static str, Proportion); 5] {
        [
            ("sensitivity", "Sensitivity", self.sensitivity),
            ("specificity", "Specificity", self.specificity),
            ("accuracy", "Accuracy", self.accuracy),
            ("precision", "Precision", self.precision),
            ("npv", "NPV", self.negative_predictive_value),
        ]
    }

    /// The tables `classification` and `classification_intervals`, or none if `classifications` is
    /// empty.
    pub(super) fn build_tables(classifications: &[Self], options: &FitOptions) -> Vec<Table> {
        let Some(first) = classifications.first() else { return Vec::new() };
        vec![
            Self::build_count_table(first, classifications, options),
            Self::build_interval_table(first, classifications, options),
        ]
    }

    fn build_count_table(first: &Self, classifications: &[Self], options: &FitOptions) -> Table {
        let relation = if options.preset == Some(Like::Sas) { "at or above" } else { "above" };
        let mut table = Table::new(
            "classification",
            format!("Classification: positive means a probability {relation} the cut-off"),
        )
        .with_interval_method(IntervalMethod::Wilson)
        .with_hidden_fields(&["key"])
        .field("estimation", "", Format::Label)
        .field("cutoff", "Cut-off", Format::Plain);
        for key in ["tp", "fp", "tn", "fn"] {
            table = table.field(key, &key.to_uppercase(), Format::Plain);
        }
        for (key, heading, _) in first.list_measures() {
            table = table
                .field(key, heading, Format::Percent)
                .with_hidden_fields(&[&format!("{key}_low"), &format!("{key}_high")]);
        }
        for classification in classifications {
            let names = row![
                format!(
                    "{} at {}",
                    classification.estimation.name(),
                    format_number(classification.cutoff)
                ),
                classification.estimation.name(),
                classification.cutoff
            ];
            let counts = [
                classification.true_positives,
                classification.false_positives,
                classification.true_negatives,
                classification.false_negatives,
            ]
            .map(Value::from_count);
            let measures =
                classification.list_measures().into_iter().flat_map(|(.., proportion)| {
                    row![proportion.estimate, proportion.limits.low, proportion.limits.high]
                });
            table.push(names.into_iter().chain(counts).chain(measures).collect());
        }
        table
    }

    /// The intervals as text. The table has no rows if there are several cut-offs.
    fn build_interval_table(first: &Self, classifications: &[Self], options: &FitOptions) -> Table {
        let title = format!(
            "{} Wilson intervals at the cut-off {}",
            format_percent(options.confidence),
            format_number(first.cutoff)
        );
        let mut table = Table::new("classification_intervals", title)
            .with_interval_method(IntervalMethod::Wilson)
            .with_audience(Audience::Reader)
            .field("measure", "", Format::Label);
        if classifications.iter().all(|classification| classification.cutoff == first.cutoff) {
            for classification in classifications {
                table = table.field(
                    classification.estimation.name(),
                    classification.estimation.name(),
                    Format::Label,
                );
            }
            for (index, (_, heading, _)) in first.list_measures().into_iter().enumerate() {
                let cells = classifications.iter().map(|classification| {
                    let (.., proportion) = classification.list_measures()[index];
                    proportion.limits.format_limits(Format::Percent).into()
                });
                table.push([heading.into()].into_iter().chain(cells).collect());
            }
        }
        table
    }
}
