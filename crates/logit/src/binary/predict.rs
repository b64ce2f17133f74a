//! Predicted probabilities of a binary model.

use clinfit_core::{
    Design, Estimate, Interval, Result, Table, check_confidence, check_length,
    kernel::{Block, map_rows},
    report::{Axis, Format, IntervalMethod, Layer, Mark, Panel, Rows},
    rows::{AveragedRows, BoundEquations, Equations, RowAverage},
};
use serde::{Deserialize, Serialize};

use crate::{
    link::{Link, specialise_link},
    probability::Probability,
};

/// A panel with at most this many values shows points instead of a line.
const MAX_POINT_COUNT: usize = 5;

/// The serialisable parameters that a binary model needs for prediction. It contains no input rows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BinaryPredictor {
    pub(super) link: Link,
    pub(super) equations: Equations,
}

impl BinaryPredictor {
    /// The coefficients and their covariance.
    pub fn estimate(&self) -> &Estimate {
        self.equations.estimate()
    }

    /// The link.
    pub fn link(&self) -> Link {
        self.link
    }

    /// The linear predictor's coefficients and columns.
    pub fn equations(&self) -> &Equations {
        &self.equations
    }

    /// The linear predictor of each row of `design`.
    ///
    /// # Errors
    /// If a column is missing.
    pub fn compute_linear_predictor(&self, design: &Design) -> Result<Vec<f64>> {
        Ok(self.equations.bind(design, 1)?.compute_first_predictor(design.row_count()))
    }

    /// The probability of the event for each row of `design`. It is NaN where a bounded link gives a
    /// value outside `[0, 1]`.
    ///
    /// # Errors
    /// If a column is missing.
    pub fn predict(&self, design: &Design, confidence: f64) -> Result<Vec<Probability>> {
        check_confidence(confidence)?;
        let equations = self.equations.bind(design, 1)?;
        let z = self.equations.critical_value(confidence);
        let etas = equations.compute_first_predictor(design.row_count());
        let variances = equations.compute_first_variances(design.row_count());
        Ok(map_rows(design.row_count(), 200, |row| {
            let is_valid =
                !self.link.is_bounded() || (0.0..=1.0).contains(&self.link.cdf(etas[row]));
            let eta = if is_valid { etas[row] } else { f64::NAN };
            let eta_std_error = variances[row].clamp(0.0, f64::INFINITY).sqrt();
            let limits = Interval::from_margin(eta, z * eta_std_error)
                .map(|eta| self.link.cdf(eta).clamp(0.0, 1.0));
            Probability {
                estimate: self.link.cdf(eta),
                std_error: if is_valid { eta_std_error * self.link.density(eta) } else { f64::NAN },
                limits,
            }
        }))
    }

    /// The probability of the event, averaged over `rows` of `design`.
    pub(super) fn average_risk(
        &self,
        equations: &BoundEquations,
        rows: AveragedRows,
    ) -> Result<RowAverage> {
        let evaluate = |eta: &Block, risks: &mut [f64], derivatives: &mut Block| {
            let outputs = risks.iter_mut().zip(&mut derivatives[0]);
            specialise_link!(
                link = self.link,
                for ((risk, derivative), &eta) in outputs.zip(&eta[0]) {
                    let values = link.evaluate_distribution(eta);
                    *risk = values.cdf;
                    *derivative = values.density;
                }
            );
        };
        equations.average_prediction(rows, || evaluate)
    }

    /// Plots the probability and its confidence band against `values`, which holds the value of
    /// `variable` in each row of `design`.
    ///
    /// # Errors
    /// If a column is missing, or `values` and `design` differ in length.
    pub fn build_panel(
        &self,
        design: &Design,
        variable: &str,
        values: &[f64],
        confidence: f64,
    ) -> Result<Panel> {
        check_length(variable, values.len(), design.row_count())?;
        let predictions = self.predict(design, confidence)?;
        let (low, high) = predictions
            .iter()
            .map(|prediction| (prediction.limits.low, prediction.limits.high))
            .unzip();
        let mark = if values.len() > MAX_POINT_COUNT { Mark::Line } else { Mark::Points };
        let curve = Layer::new(
            mark,
            values.to_vec(),
            predictions.iter().map(|prediction| prediction.estimate).collect(),
        )
        .band(low, high);
        Ok(Panel::new(Axis::new(variable), Axis::probability("Probability"), vec![curve]))
    }

    /// The table `predictions`, with one row for each row of `design`.
    ///
    /// # Errors
    /// If a column is missing.
    pub fn build_table(&self, design: &Design, confidence: f64) -> Result<Table> {
        let mut table =
            Table::new("predictions", "Predicted probability").field("row", "Row", Format::Plain);
        table = table
            .field("probability", "Probability", Format::Fixed(4))
            .with_error_fields(Format::Fixed(4), IntervalMethod::Wald);
        let predictions = self.predict(design, confidence)?;
        table.rows = Rows::from_numbered_values(predictions.len(), 4, |row, field_index| {
            let Probability { estimate, std_error, limits } = predictions[row];
            [estimate, std_error, limits.low, limits.high][field_index]
        });
        Ok(table)
    }
}
