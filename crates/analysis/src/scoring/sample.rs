//! The rows that have an outcome and a prediction from every model.

use clinfit_core::{
    Design, Error, Groups, Report, Result, Warning, WarningKind,
    kernel::weighted_sum,
    report::{Value, format_count},
    validation::ScoredRows,
};
use clinfit_formula::ModelData;

use crate::saved::{PredictOptions, SavedModel};

/// A model with its coding of the sample's rows.
pub(crate) struct ScoredModel<'a> {
    pub(crate) model: &'a SavedModel,
    pub(crate) design: Design,
    pub(crate) strata: Option<Groups>,
}

/// The rows on which the models are scored.
pub(crate) struct Sample<'a> {
    /// The outcome's rows, which include those that lack a prediction.
    pub(crate) data: &'a ModelData,
    /// The index in `data` of each scored row.
    pub(crate) rows: Vec<u32>,
    /// The sampling design of the scored rows.
    pub(crate) design: Design,
    pub(crate) models: Vec<ScoredModel<'a>>,
}

impl<'a> Sample<'a> {
    /// The rows of `data` that every one of `models` predicts at `times`. Warnings about the rows
    /// are added to `report`.
    pub(crate) fn new(
        data: &'a ModelData,
        models: &[&'a SavedModel],
        times: &[f64],
        report: &mut Report,
    ) -> Result<Self> {
        let frame = data.frame();
        let options = PredictOptions { times: times.to_vec(), ..PredictOptions::default() };
        let mut prediction_counts = vec![0; frame.row_count()];
        let mut replays = Vec::new();
        report.warnings.extend_from_slice(data.design.warnings());
        for model in models {
            let replay = model.recipe.replay_where(frame, data.coding().filter.as_ref())?;
            report.warnings.extend_from_slice(replay.design.warnings());
            for &row in &replay.rows {
                prediction_counts[row] += 1;
            }
            for row in model.find_blank_rows(&replay, &options, report)? {
                prediction_counts[row] = 0;
            }
            replays.push(replay);
        }
        let is_predicted = |&(_, row): &(u32, usize)| prediction_counts[row] == models.len();
        let (rows, frame_rows): (Vec<u32>, Vec<usize>) =
            (0u32..).zip(data.source_rows()).filter(is_predicted).unzip();
        if rows.is_empty() {
            return Err(Error::data("no row has both an outcome and a prediction")
                .remedy("Check for missing values in the model's variables"));
        }
        let code_rows = |(&model, replay): (&&'a SavedModel, clinfit_formula::Replay)| {
            let mut candidates = (0u32..).zip(&replay.rows);
            let find_index =
                |row| candidates.find(|&(_, other)| other == row).map(|(index, _)| index);
            let indices = Vec::from_iter(frame_rows.iter().filter_map(find_index));
            ScoredModel {
                model,
                design: replay.design.select_rows_unchecked(&indices),
                strata: replay.strata.map(|strata| strata.select_rows_unchecked(&indices)),
            }
        };
        let models = models.iter().zip(replays).map(code_rows).collect();
        Ok(Self { data, design: data.design.select_rows_unchecked(&rows), rows, models })
    }

    /// Maps the rows and roles in an `error` about the scored rows to the file's lines and columns.
    pub(crate) fn locate_error(&self, error: Error) -> Error {
        let frame = self.data.frame();
        self.data.locate_error(error.map_locations(|index| frame.place(self.rows[index] as usize)))
    }

    /// The total of `counts`, which are by row of `data`, over the scored rows of positive weight.
    pub(crate) fn sum_counts(&self, counts: &[f64]) -> f64 {
        let counts = Vec::from_iter((0..self.rows.len()).map(|index| {
            if self.has_weight(index) { counts[self.rows[index] as usize] } else { 0.0 }
        }));
        weighted_sum(&counts, self.design.frequencies().map(|frequencies| &frequencies[..]))
    }

    /// The number of scored subjects of positive weight.
    pub(crate) fn count_subjects(&self) -> f64 {
        self.design.count_subjects((0..self.rows.len()).filter(|&index| self.has_weight(index)))
    }

    fn has_weight(&self, index: usize) -> bool {
        self.design.weights().is_none_or(|weights| weights[index] > 0.0)
    }

    /// Adds to `report` the counts of rows, and how the standard errors are computed.
    pub(crate) fn add_to_report(
        &self,
        observation_count: f64,
        event_count: Option<f64>,
        report: &mut Report,
    ) -> Result<()> {
        let dropped_count =
            self.data.design.dropped() + self.data.design.row_count() - self.rows.len();
        let mut counts = format_count(observation_count, "observation", "observations");
        report.summary.set("n", Value::from_count(observation_count));
        if let Some(event_count) = event_count {
            report.summary.set("events", Value::from_count(event_count));
            counts += &format!(", {}", format_count(event_count, "event", "events"));
        }
        let filtered_count = self.data.filtered_row_count();
        report.summary.set("n_dropped", dropped_count).set("n_filtered", filtered_count);
        report.lead.push(counts);
        self.data.coding().add_weight_settings(report);
        if let Some(filter) = &self.data.coding().filter {
            report.settings.set("where", filter.to_string());
            let filtered_rows = format_count(filtered_count as f64, "row", "rows");
            report.lead.push(format!("Where {filter}, which leaves out {filtered_rows}"));
        }
        if dropped_count > 0 {
            let subject = format_count(dropped_count as f64, "row lacks", "rows lack");
            let message = format!("{subject} an outcome or a prediction, and cannot be scored.");
            report.warnings.push(Warning::new(WarningKind::Data, message));
        }
        let rows = ScoredRows::new(&self.design, self.rows.len())?;
        report.settings.set("variance", rows.sampling().kind().name());
        if rows.has_too_few_clusters() {
            report.add_note("NE for the errors and limits: there are too few clusters.");
        } else if let Some(convention) = rows.sampling().format_convention() {
            report.add_note(format!("The limits use {convention}."));
        }
        Ok(())
    }
}
