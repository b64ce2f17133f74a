//! Predicted cumulative incidence, from a subdistribution hazard or from cause-specific hazards.

use std::collections::HashMap;

use clinfit_core::{
    Design, Error, Groups, Interval, MeanAccumulator, MeanPrediction, Predict, PredictionInput,
    Predictions, Result, Table, check_confidence,
    kernel::map_rows,
    report::{Format, IntervalMethod},
    row,
};
use serde::{Deserialize, Serialize};

use super::product_limit::{CauseRisk, HazardGrid};
use crate::{
    cox::CoxPredictor, outcome::check_query_times, patient::Patient, prediction::SurvivalPrediction,
};

/// The predicted cumulative incidence of the event at one time.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct IncidencePrediction {
    /// The time.
    pub time: f64,
    /// The probability of the event by `time`. It is NaN after the end of follow-up.
    pub incidence: f64,
    /// The standard error of `incidence`.
    pub std_error: f64,
    /// The confidence interval of `incidence`.
    pub limits: Interval,
}

impl IncidencePrediction {
    /// Withholds the limits if the error is 0, as it is before a stratum's first event, or if one
    /// event time alone exhausts the probability.
    fn withhold_degenerate_limits(self) -> Self {
        if self.std_error != 0.0 {
            return self;
        }
        let std_error = if self.incidence == 0.0 { 0.0 } else { f64::NAN };
        Self { std_error, limits: Interval::UNKNOWN, ..self }
    }

    fn from_complement(complement: &SurvivalPrediction) -> Self {
        Self {
            time: complement.time,
            incidence: 0.0 - (-complement.cumulative_hazard).exp_m1(),
            std_error: complement.survival * complement.std_error,
            limits: complement.limits.map(|limit| 1.0 - limit),
        }
        .withhold_degenerate_limits()
    }

    /// The table `predictions`, with one row for each curve and time.
    pub fn build_table(curves: &[Vec<Self>]) -> Table {
        let mut table = Table::new("predictions", "Predicted cumulative incidence")
            .field("row", "Row", Format::Plain)
            .field("time", "Time", Format::Plain)
            .field("incidence", "Incidence", Format::Fixed(4))
            .with_error_fields(Format::Fixed(4), IntervalMethod::Wald);
        for (row_number, curve) in (1usize..).zip(curves) {
            for &Self { time, incidence, std_error, limits } in curve {
                table.push(row![row_number, time, incidence, std_error, limits.low, limits.high]);
            }
        }
        table
    }
}

/// The serialisable state from which a model of competing risks predicts.
///
/// Patient data can be reconstructed from exact baselines. Share only a fit's pooled predictor.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum IncidencePredictor {
    /// A Fine-Gray model, whose predicted "survival" is one minus the incidence.
    Subdistribution(Box<CoxPredictor>),
    /// A Cox model of each cause.
    CauseSpecific {
        /// The models, with the event's first.
        causes: Vec<CoxPredictor>,
        /// Whether the errors are model-based. Robust limits would need the covariance between
        /// causes and times, which is not stored.
        has_limits: bool,
        /// With pooled baselines, the largest difference from the exact incidence that was measured
        /// over the fitted range of risk. It is rounded up to two decimals.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pooling_error: Option<f64>,
    },
}

impl IncidencePredictor {
    /// The hazard models, with the event's first.
    pub fn list_models(&self) -> &[CoxPredictor] {
        match self {
            Self::Subdistribution(model) => std::slice::from_ref(&**model),
            Self::CauseSpecific { causes, .. } => causes,
        }
    }

    /// The model of the event's hazard.
    ///
    /// # Errors
    /// If there is none, as in a damaged file.
    pub fn get_event_model(&self) -> Result<&CoxPredictor> {
        self.list_models().first().ok_or_else(Error::damaged_model)
    }

    /// The approximate maximum difference in incidence that pooling the baselines causes, if they
    /// are pooled.
    pub fn max_pooling_error(&self) -> Option<f64> {
        match self {
            Self::Subdistribution(model) => model.max_survival_error(),
            Self::CauseSpecific { pooling_error, .. } => *pooling_error,
        }
    }

    /// For each row of `design`, the incidence of the event at each of `times`. From cause-specific
    /// models, a row costs one pass over the event times.
    ///
    /// # Errors
    /// If `times` is empty, a time is negative, or a column or stratum is missing or unknown.
    pub fn predict(
        &self,
        design: &Design,
        strata: Option<&Groups>,
        times: &[f64],
        confidence: f64,
    ) -> Result<Vec<Vec<IncidencePrediction>>> {
        PredictionInput::new(design).with_times(times).require_times()?;
        match self {
            Self::Subdistribution(model) => {
                let curves = model.predict(design, strata, times, confidence)?;
                Ok(curves
                    .iter()
                    .map(|curve| curve.iter().map(IncidencePrediction::from_complement).collect())
                    .collect())
            }
            Self::CauseSpecific { causes, has_limits, .. } => {
                check_confidence(confidence)?;
                let event = self.get_event_model()?;
                let z = event.estimate.prediction_critical_value(confidence);
                let build_prediction = |(&time, [incidence, variance]): (&f64, [f64; 2])| {
                    let std_error = if *has_limits { variance.sqrt() } else { f64::NAN };
                    let limits = event.band.compute_limits(
                        1.0 - incidence,
                        std_error / (1.0 - incidence),
                        z,
                    );
                    IncidencePrediction {
                        time,
                        incidence,
                        std_error,
                        limits: limits.map(|limit| 1.0 - limit),
                    }
                    .withhold_degenerate_limits()
                };
                let curves = combine_hazards(causes, design, strata, times)?.into_iter();
                Ok(curves
                    .map(|curve| times.iter().zip(curve).map(build_prediction).collect())
                    .collect())
            }
        }
    }

    /// The incidence of the event for `patient` at each of `times`.
    ///
    /// # Errors
    /// As [`predict`](Self::predict), or if `patient` lacks a covariate or has an unknown label.
    pub fn predict_patient_curve(
        &self,
        patient: &Patient,
        times: &[f64],
        confidence: f64,
    ) -> Result<Vec<IncidencePrediction>> {
        let event = self.get_event_model()?;
        let mut names = event.estimate.names.clone();
        for name in self.list_models().iter().flat_map(|model| &model.estimate.names) {
            if !names.contains(name) {
                names.push(name.clone());
            }
        }
        let design = patient
            .expand_splines(&event.schema)?
            .encode_design(&names, |design| event.schema.check_design(design))?;
        Ok(self.predict(&design, patient.to_strata().as_ref(), times, confidence)?.remove(0))
    }
}

/// For each row of `design`, the first cause's incidence and its variance at each of `times`.
fn combine_hazards(
    causes: &[CoxPredictor],
    design: &Design,
    strata: Option<&Groups>,
    times: &[f64],
) -> Result<Vec<Vec<[f64; 2]>>> {
    check_query_times(times)?;
    let mut columns = Vec::new();
    let mut baselines = Vec::new();
    for model in causes {
        model.check_consistency()?;
        model.schema.check_design(design)?;
        columns.push(design.find_columns(&model.estimate.names)?);
        baselines.push(model.find_baselines(strata, design.row_count())?);
    }
    let get_stratum = |row: usize| strata.map_or(0, |strata| strata.codes()[row]);
    let mut grids = HashMap::new();
    for row in 0..design.row_count() {
        grids.entry(get_stratum(row)).or_insert_with(|| {
            HazardGrid::new(&Vec::from_iter(baselines.iter().map(|by_row| by_row[row])), times)
        });
    }
    let time_count: usize =
        causes.iter().flat_map(|model| &model.baselines).map(|baseline| baseline.times.len()).sum();
    Ok(map_rows(design.row_count(), 100 + 20 * time_count, |row| {
        let risks = Vec::from_iter(causes.iter().zip(&columns).map(|(model, columns)| {
            let mut x = Vec::new();
            let risk = model.compute_row_risk(design, columns, row, &mut x);
            CauseRisk { x, risk, covariance: &model.estimate.covariance }
        }));
        grids[&get_stratum(row)].predict(&risks, times)
    }))
}

/// The outputs are the event's incidence at each time. Cause-specific models have no gradient, because
/// their prediction depends on several sets of coefficients.
impl Predict for IncidencePredictor {
    fn predict_values(&self, input: &PredictionInput, confidence: f64) -> Result<Predictions> {
        let curves = self.predict(input.design, input.strata, input.times, confidence)?;
        Ok(Predictions::from_fn(curves.len(), input.times.len(), |row, time_index| {
            let point = &curves[row][time_index];
            (point.incidence, point.limits)
        }))
    }

    fn predict_means(&self, input: &PredictionInput) -> Result<Vec<MeanPrediction>> {
        match self {
            Self::Subdistribution(model) => model.average_hazard_transform(input, |_, hazard| {
                (0.0 - (-hazard).exp_m1(), (-hazard).exp())
            }),
            Self::CauseSpecific { causes, .. } => {
                input.require_times()?;
                self.get_event_model()?;
                let mut accumulator = MeanAccumulator::new(input.design, input.times.len(), 0)?;
                for (row, curve) in
                    combine_hazards(causes, input.design, input.strata, input.times)?
                        .iter()
                        .enumerate()
                {
                    for (time_index, &[incidence, _]) in curve.iter().enumerate() {
                        accumulator.add_prediction(row, time_index, incidence, |_, _| {});
                    }
                }
                let means = accumulator.into_means().into_iter();
                Ok(means.map(|mean| MeanPrediction { gradient: None, ..mean }).collect())
            }
        }
    }
}
