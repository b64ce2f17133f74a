//! Predictions from a saved model.

use clinfit_core::{Error, OptionName, Result, Table, message};
use clinfit_formula::Frame;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::{
    context::Context,
    procedures::runner::{Input, ProcedureRunner},
    progress::{Stage, run_stage},
    request::data::DEFAULT_CONFIDENCE,
    saved::{PredictOptions, SavedModel},
    steps::validation::add_equation,
};

/// Scores the rows of the frame with a saved model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PredictRequest {
    /// The model. It is serialised as the text of its file, so its version and checksum are checked.
    #[serde(serialize_with = "serialize_model", deserialize_with = "deserialize_model")]
    pub model: SavedModel,
    /// For a survival model, the times at which to give survival.
    #[serde(default)]
    pub times: Vec<f64>,
    /// For a parametric survival model, the probabilities of the event at which to give the time.
    #[serde(default)]
    pub quantiles: Vec<f64>,
    /// The level of the intervals.
    #[serde(default = "get_default_confidence")]
    pub confidence: f64,
    /// A column to copy beside each prediction.
    pub id: Option<String>,
}

pub(super) fn get_default_confidence() -> f64 {
    DEFAULT_CONFIDENCE
}

pub(super) fn serialize_model<S: Serializer>(
    model: &SavedModel,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&model.to_json().map_err(ser::Error::custom)?)
}

pub(super) fn deserialize_model<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<SavedModel, D::Error> {
    SavedModel::from_json(String::deserialize(deserializer)?.as_bytes()).map_err(de::Error::custom)
}

impl PredictRequest {
    /// The default options for `model`.
    pub fn new(model: SavedModel) -> Self {
        Self {
            model,
            times: Vec::new(),
            quantiles: Vec::new(),
            confidence: DEFAULT_CONFIDENCE,
            id: None,
        }
    }

    /// The table `quantiles` for the rows of `frame`, if it is requested.
    #[cfg_attr(not(feature = "survival"), expect(unused_variables))]
    fn tabulate_quantiles(&self, frame: &Frame) -> Result<Option<Table>> {
        if self.quantiles.is_empty() {
            return Ok(None);
        }
        #[cfg(feature = "survival")]
        if matches!(self.model.predictor, crate::saved::Predictor::Parametric(_)) {
            let table =
                self.model.tabulate_parametric(frame, self.id.as_deref(), |predictor, design| {
                    predictor.build_quantile_table(design, &self.quantiles, self.confidence)
                });
            return table.map(Some);
        }
        Err(Error::option(message!("{} needs a parametric survival model", OptionName::Quantiles))
            .remedy("Remove the option, or save a parametric model"))
    }
}

impl ProcedureRunner for PredictRequest {
    fn describe_input(&self) -> Input<'_> {
        Input::SavedModel { model: &self.model, id: self.id.as_ref() }
    }

    fn run(&self, context: &mut Context) -> Result<()> {
        let options = PredictOptions {
            times: self.times.clone(),
            confidence: self.confidence,
            id: self.id.clone(),
            defer_rows: true,
        };
        context.output.report = run_stage(context.progress, Stage::Predicting, || {
            let quantiles = self.tabulate_quantiles(context.frame)?;
            let mut report = self.model.predict(context.frame, &options)?;
            if quantiles.is_some() && self.times.is_empty() {
                // The quantiles replace the default medians as the main table.
                report.tables.clear();
            }
            report.tables.extend(quantiles);
            Ok(report)
        })?;
        add_equation(|| Ok(self.model.clone()), &self.times, context).map(drop)
    }
}
