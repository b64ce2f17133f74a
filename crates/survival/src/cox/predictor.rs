//! Predicted survival from the coefficients and baseline hazards of a Cox model.

use std::collections::HashMap;

use clinfit_core::{
    Design, DesignSchema, Error, Estimate, Fit, Groups, OptionName, Result, Table, Values,
    check_confidence, check_length,
    kernel::{dot, map_rows},
    message,
    report::{Format, format_number},
    row,
};
use serde::{Deserialize, Serialize};

use super::{baseline::BaselineHazard, fit::CoxFit};
use crate::{
    band::Band,
    outcome::{are_tied, check_query_times},
    patient::Patient,
    prediction::SurvivalPrediction,
};

/// The serialisable state from which a Cox model predicts.
///
/// Patient data can be reconstructed from its exact baselines. Share only the result of
/// [`pool_baselines`](Self::pool_baselines).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CoxPredictor {
    /// The coefficients, with the names of their columns.
    pub estimate: Estimate,
    /// The value of each column at which the baselines are evaluated.
    pub centres: Vec<f64>,
    /// The baseline of each stratum.
    pub baselines: Vec<BaselineHazard>,
    /// The scale on which intervals are symmetric.
    pub band: Band,
    /// The levels and the offset that new rows are checked against.
    #[serde(default)]
    pub schema: DesignSchema,
}

impl CoxPredictor {
    pub(crate) fn check_consistency(&self) -> Result<()> {
        if self.baselines.is_empty() {
            return Err(Error::option("the model was saved without a baseline hazard").remedy(
                message!(
                    "Omit {}, or save the model with {}",
                    OptionName::Times,
                    OptionName::SaveExact
                ),
            ));
        }
        let coefficient_count = self.estimate.values.len();
        let slope_count = if self.estimate.has_covariance() { coefficient_count } else { 0 };
        let is_consistent = self.estimate.is_consistent()
            && self.centres.len() == coefficient_count
            && self.baselines.iter().all(|baseline| baseline.is_consistent(slope_count));
        if is_consistent { Ok(()) } else { Err(Error::damaged_model()) }
    }

    /// The labels of the strata that have a baseline.
    pub fn list_strata(&self) -> Vec<&str> {
        self.baselines.iter().map(|baseline| baseline.stratum.as_str()).collect()
    }

    /// The maximum [`BaselineHazard::survival_error`], if the baselines are pooled.
    pub fn max_survival_error(&self) -> Option<f64> {
        self.baselines.iter().filter_map(|baseline| baseline.survival_error).reduce(f64::max)
    }

    /// The baseline of each of `row_count` rows, by the label of its stratum.
    pub(crate) fn find_baselines(
        &self,
        strata: Option<&Groups>,
        row_count: usize,
    ) -> Result<Vec<&BaselineHazard>> {
        let Some(strata) = strata else {
            return match &self.baselines[..] {
                [baseline] => Ok(vec![baseline; row_count]),
                _ => {
                    Err(Error::option("the model is stratified, but the new rows have no stratum")
                        .remedy("Give each row a value of the column in strata()"))
                }
            };
        };
        check_length(strata.name(), strata.codes().len(), row_count)?;
        let baselines_by_label: HashMap<&str, &BaselineHazard> =
            self.baselines.iter().map(|baseline| (baseline.stratum.as_str(), baseline)).collect();
        let find_baseline = |(row, &code): (usize, &u32)| {
            let label = &strata.labels()[code as usize];
            baselines_by_label.get(label.as_str()).copied().ok_or_else(|| {
                Error::data(format!("the model has no stratum `{label}`"))
                    .in_column(strata.name())
                    .at_row(row)
                    .remedy("Correct the label, or remove the row")
            })
        };
        strata.codes().iter().enumerate().map(find_baseline).collect()
    }

    /// The baseline's cumulative hazard at `time`, and its delta-method variance for the centred
    /// covariates `x`, before multiplication by the relative risk. `gradient` is scratch space.
    #[inline]
    fn compute_hazard_and_variance(
        &self,
        baseline: &BaselineHazard,
        x: &[f64],
        time: f64,
        gradient: &mut [f64],
    ) -> (f64, f64) {
        if !are_tied(baseline.last_time, time) {
            return (f64::NAN, f64::NAN);
        }
        let interpolate = baseline.interpolate_at(time);
        let hazard = interpolate(&baseline.hazard);
        if !self.estimate.has_covariance() {
            return (hazard, f64::NAN);
        }
        if hazard == 0.0 {
            return (0.0, 0.0);
        }
        for j in 0..x.len() {
            gradient[j] = hazard * x[j] - interpolate(&baseline.slopes[j]);
        }
        let coefficient_variance = self.estimate.covariance.quadratic_form(gradient);
        let covariances = baseline.covariances.iter().zip(&*gradient);
        let covariance: f64 = covariances.map(|(values, slope)| interpolate(values) * slope).sum();
        let variance = interpolate(&baseline.variance) + coefficient_variance;
        (hazard, (variance + 2.0 * covariance).max(0.0))
    }

    /// The relative risk of `row`, with its offset. `columns` are those of the coefficients, and `x`
    /// is overwritten with the row's centred covariates.
    pub(crate) fn compute_row_risk(
        &self,
        design: &Design,
        columns: &[&Values],
        row: usize,
        x: &mut Vec<f64>,
    ) -> f64 {
        x.clear();
        x.extend(columns.iter().zip(&self.centres).map(|(column, centre)| column[row] - centre));
        let offset = design.offset().map_or(0.0, |offset| offset[row]);
        (dot(x, &self.estimate.values) + offset).exp()
    }

    /// For each row of `design`, its survival at `times`. If `times` is empty, the times are those
    /// of the row's baseline.
    ///
    /// # Errors
    /// If a column or stratum is missing or unknown, or a time is negative.
    pub fn predict(
        &self,
        design: &Design,
        strata: Option<&Groups>,
        times: &[f64],
        confidence: f64,
    ) -> Result<Vec<Vec<SurvivalPrediction>>> {
        self.check_consistency()?;
        check_confidence(confidence)?;
        check_query_times(times)?;
        let columns = design.find_columns(&self.estimate.names)?;
        let baselines = self.find_baselines(strata, design.row_count())?;
        self.schema.check_design(design)?;
        let z = self.estimate.prediction_critical_value(confidence);
        Ok(map_rows(design.row_count(), 100 + times.len() * columns.len().pow(2), |row| {
            let mut x = Vec::new();
            let risk = self.compute_row_risk(design, &columns, row, &mut x);
            let baseline = baselines[row];
            let mut gradient = x.clone();
            let predict_at = |&time: &f64| {
                let (hazard, variance) =
                    self.compute_hazard_and_variance(baseline, &x, time, &mut gradient);
                // An infinite `risk` times a `hazard` of 0 would be NaN.
                let risk = if hazard == 0.0 { 1.0 } else { risk };
                SurvivalPrediction::new(time, risk * hazard, risk * variance.sqrt(), self.band, z)
            };
            if times.is_empty() { &baseline.times[..] } else { times }
                .iter()
                .map(predict_at)
                .collect()
        }))
    }

    /// The survival of `patient` at `time`, with an interval at the level `confidence`.
    ///
    /// # Errors
    /// As [`predict_patient_curve`](Self::predict_patient_curve).
    pub fn predict_patient(
        &self,
        patient: &Patient,
        time: f64,
        confidence: f64,
    ) -> Result<SurvivalPrediction> {
        Ok(self.predict_patient_curve(patient, &[time], confidence)?[0])
    }

    /// The survival of `patient` at each of `times`. If `times` is empty, the times are those of the
    /// patient's baseline.
    ///
    /// # Errors
    /// If `patient` lacks a covariate, the stratum or the offset of the model; if a label is
    /// unknown; or if a time is negative.
    pub fn predict_patient_curve(
        &self,
        patient: &Patient,
        times: &[f64],
        confidence: f64,
    ) -> Result<Vec<SurvivalPrediction>> {
        let design = patient
            .expand_splines(&self.schema)?
            .encode_design(&self.estimate.names, |design| self.schema.check_design(design))?;
        Ok(self.predict(&design, patient.to_strata().as_ref(), times, confidence)?.remove(0))
    }

    /// The table `baseline`: each stratum's cumulative hazard and survival where every column is 0.
    pub fn build_baseline_table(&self) -> Table {
        let mut table = Table::new(
            "baseline",
            "Baseline hazard, with every covariate at 0 or its reference level",
        )
        .with_hidden_fields(&["key"])
        .field("stratum", "Stratum", Format::Label)
        .field("time", "Time", Format::Plain)
        .field("cumulative_hazard", "Cumulative hazard", Format::Decimals(4))
        .field("survival", "Survival", Format::Fixed(4));
        let risk = (-dot(&self.centres, &self.estimate.values)).exp();
        for BaselineHazard { stratum, times, hazard, .. } in &self.baselines {
            for (&time, hazard) in times.iter().zip(hazard) {
                table.push(row![
                    format!("{stratum} at {}", format_number(time)),
                    stratum,
                    time,
                    risk * hazard,
                    (-risk * hazard).exp()
                ]);
            }
        }
        table
    }
}

impl CoxFit {
    fn compute_baselines(&self) -> Result<Vec<BaselineHazard>> {
        self.require_no_time_terms("baseline hazard to predict from")?;
        let sweep = self.model.build_approximate_sweep(self.regression.theta());
        let mut baselines = BaselineHazard::from_sweep(&sweep, &self.model.x, &self.outcome);
        if self.regression.withholds_naive_statistics() {
            self.set_robust_variances(&mut baselines, &sweep)?;
        }
        Ok(baselines)
    }

    /// The predictor, with the exact baseline hazards.
    ///
    /// # Errors
    /// If the model has time-dependent terms.
    pub fn predictor(&self) -> Result<CoxPredictor> {
        if let Some(predictor) =
            self.imputed_predictor.as_ref().filter(|_| !self.model.has_time_terms())
        {
            return (**predictor).clone();
        }
        let baselines = match &self.partitioned {
            Some(model) => model.compute_baselines(&self.regression)?,
            None => self.compute_baselines()?,
        };
        Ok(CoxPredictor {
            estimate: self.estimate().clone(),
            centres: self.model.x.centres().to_vec(),
            baselines,
            band: self.options.band,
            schema: DesignSchema::new(&self.regression),
        })
    }
}
