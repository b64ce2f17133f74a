//! The result of a bootstrap validation, and its tables.

use serde::{Deserialize, Serialize};

use crate::{
    message,
    message::Message,
    report::{Format, Report, Table, format_count},
    row,
    warning::{Warning, WarningKind},
};

/// A performance measure with its bootstrap estimate of optimism.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CorrectedMeasure {
    /// The value on the training rows.
    pub apparent: f64,
    /// The mean over resamples of the value on the resample minus the value on the original rows.
    /// It is NaN if those differences vary too much to have a meaningful mean.
    pub optimism: f64,
}

impl CorrectedMeasure {
    /// `apparent - optimism`.
    pub fn corrected(&self) -> f64 {
        self.apparent - self.optimism
    }
}

/// The optimism of each measure of a model's performance.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Optimism {
    /// Each measure with its name, such as `concordance` or `calibration_slope`.
    pub measures: Vec<(String, CorrectedMeasure)>,
    /// Each term's name, and the fraction of resamples in which it was selected.
    pub selection_fractions: Vec<(String, f64)>,
    /// The number of resamples whose fit succeeded.
    pub resample_count: usize,
    /// The number of resamples whose fit failed, as under separation.
    pub failure_count: usize,
    /// If any failed, a sentence with the cause or the remedy.
    pub failure_advice: Message,
    /// The seed.
    pub seed: u64,
}

impl Optimism {
    /// The measure called `name`, if the model has it.
    pub fn find_measure(&self, name: &str) -> Option<CorrectedMeasure> {
        self.measures.iter().find(|(known, _)| known == name).map(|(_, measure)| *measure)
    }

    /// Adds the table `validation`, a methods sentence and any warning to `report`. If `report`
    /// has a selection of terms or a penalty, it also adds the table `chosen`.
    pub fn add_to_report(&self, report: &mut Report) {
        let title =
            format!("Bootstrap validation: {} resamples, seed {}", self.resample_count, self.seed);
        let mut table = Table::new("validation", title)
            .field("measure", "", Format::Label)
            .field("apparent", "Apparent", Format::Fixed(4))
            .field("optimism", "Optimism", Format::Fixed(4))
            .field("corrected", "Corrected", Format::Fixed(4));
        for (name, measure) in &self.measures {
            table.push(row![name, measure.apparent, measure.optimism, measure.corrected()]);
            if name != "brier_score" {
                report.summary.set(&format!("{name}_corrected"), measure.corrected());
            }
        }
        report.tables.push(table);
        let has_selection = report.table("selection").is_some();
        if has_selection || report.summary.get("lambda").is_some() {
            report.tables.push(self.build_selection_table());
        }
        let repetition_clause = match report.summary.get("lambda_min") {
            Some(_) => ", repeating the choice of penalty in each",
            None if has_selection => ", repeating the selection in each",
            None => "",
        };
        report.settings.set("resamples", self.resample_count).set("seed", self.seed.to_string());
        report.methods.push(format!(
            "Optimism was estimated from {} bootstrap resamples{repetition_clause}.",
            self.resample_count
        ));
        for (name, _) in self.measures.iter().filter(|(_, measure)| measure.optimism.is_nan()) {
            let message = format!(
                "The optimism of `{name}` is NE: it varies too much between resamples, as when a penalty shrinks every coefficient almost to 0."
            );
            report.warnings.push(Warning::new(WarningKind::Skipped, message));
        }
        if self.failure_count > 0 {
            let subject = format_count(
                self.failure_count as f64,
                "resample could not be fitted and was",
                "resamples could not be fitted and were",
            );
            let message = message!(
                "{subject} excluded, so the optimism may be underestimated. {}",
                &self.failure_advice
            );
            report.warnings.push(Warning::new(WarningKind::Skipped, message));
        }
    }

    fn build_selection_table(&self) -> Table {
        let mut table = Table::new("chosen", "How often each term was chosen")
            .field("term", "", Format::Label)
            .field("share", "Share", Format::Percent);
        for (term, fraction) in &self.selection_fractions {
            table.push(row![term, *fraction]);
        }
        table
    }
}
