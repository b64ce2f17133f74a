//! The performance of given predictions of a binary outcome, as in an external validation.

use clinfit_core::{
    Design, Error, OptionName, Result, check_length, message,
    report::format_number,
    validation::{
        CalibrationCurve, Differentiated, Measure, MeasureScale, NetBenefit, ScoredRows,
        THRESHOLD_COUNT, WeightedOutcomes, count_reached_thresholds,
    },
};

use super::{model::Logistic, outcome::Binary, validation::expand_trials};
use crate::link::Link;

/// Predictions of a binary outcome beside the observed outcomes. Nothing is refitted, so
/// predictions that rank patients backwards have an AUC below 0.5.
///
/// Standard errors allow for the frequencies, case weights and clusters of the design.
///
/// ```
/// use clinfit_logit::{Binary, BinaryScorer, Design};
///
/// let outcome = Binary::new([0.0, 0.0, 1.0, 1.0])?;
/// let scorer = BinaryScorer::from_risks(&outcome, &Design::new(4), &[0.1, 0.4, 0.3, 0.8])?;
/// assert_eq!(scorer.compute_auc().estimate, 0.75);
/// # Ok::<(), clinfit_logit::Error>(())
/// ```
#[derive(Clone)]
pub struct BinaryScorer {
    outcome: Binary,
    rows: ScoredRows,
    weighted: WeightedOutcomes,
    link: Link,
    eta: Vec<f64>,
}

// The rows are patient data, so `Debug` omits them.
impl std::fmt::Debug for BinaryScorer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("BinaryScorer").field("link", &self.link).finish_non_exhaustive()
    }
}

impl BinaryScorer {
    /// Scores each row's predicted probability, with calibration on the logit scale. `design` gives
    /// any frequencies, weights and clusters; its terms are ignored.
    ///
    /// # Errors
    /// If the lengths differ, a risk is not in `[0, 1]`, or the outcome has only one value.
    pub fn from_risks(outcome: &Binary, design: &Design, risks: &[f64]) -> Result<Self> {
        let eta = Vec::from_iter(risks.iter().map(|&risk| (risk / (1.0 - risk)).ln()));
        Self::new(outcome, design, Link::Logit, &eta, risks)
    }

    /// As [`from_risks`](Self::from_risks), for the linear predictor `eta` of a model with `link`.
    ///
    /// # Errors
    /// As [`from_risks`](Self::from_risks).
    pub fn from_linear_predictor(
        outcome: &Binary,
        design: &Design,
        link: Link,
        eta: &[f64],
    ) -> Result<Self> {
        let risks = Vec::from_iter(eta.iter().map(|&eta| link.cdf(eta)));
        if let Some(row) =
            risks.iter().position(|risk| link.is_bounded() && !(0.0..=1.0).contains(risk))
        {
            let risk = format_number(risks[row]);
            let problem = format!("the {} link predicts the impossible risk {risk}", link.name());
            return Err(Error::data(problem).at_row(row).remedy("Predict with the logit link"));
        }
        Self::new(outcome, design, link, eta, &risks)
    }

    fn new(
        outcome: &Binary,
        design: &Design,
        link: Link,
        eta: &[f64],
        risks: &[f64],
    ) -> Result<Self> {
        check_length("risks", risks.len(), outcome.row_count())?;
        ScoredRows::check_values("risks", risks, [0.0, 1.0])?;
        let (outcome, design, input_rows) =
            expand_trials(outcome, &design.select_terms_unchecked(&[]))?;
        let select_values = |values: &[f64]| match &input_rows {
            Some(rows) => rows.iter().map(|&row| values[row as usize]).collect(),
            None => values.to_vec(),
        };
        let is_event = Vec::from_iter(outcome.events.iter().map(|&event| event != 0.0));
        if !is_event.contains(&true) || !is_event.contains(&false) {
            let problem = format!("performance needs rows with and without {}", outcome.event_name);
            return Err(Error::data(problem).in_column("outcome").remedy(message!(
                "Check which value marks the event ({}), and the row filter",
                OptionName::Event
            )));
        }
        let rows = ScoredRows::new(&design, outcome.row_count())?;
        let weighted = WeightedOutcomes {
            risks: select_values(risks),
            weights: rows.list_weights(),
            is_event,
        };
        Ok(Self { outcome, rows, weighted, link, eta: select_values(eta) })
    }

    fn create_measure(&self, statistic: Differentiated, scale: MeasureScale) -> Measure {
        self.rows.create_measure(statistic.value, scale, statistic.derivatives)
    }

    /// The area under the ROC curve, with DeLong's standard error.
    pub fn compute_auc(&self) -> Measure {
        let mut auc = self.weighted.differentiate_auc();
        if !self.rows.sampling().is_robust() {
            // DeLong's variance divides by one less than the count of each outcome.
            let mut counts = [0.0; 2];
            for (&is_event, weight) in self.weighted.is_event.iter().zip(&self.weighted.weights) {
                counts[usize::from(is_event)] += weight;
            }
            let factors = counts.map(|count: f64| (count / (count - 1.0)).sqrt());
            for (derivative, &is_event) in auc.derivatives.iter_mut().zip(&self.weighted.is_event) {
                *derivative *= factors[usize::from(is_event)];
            }
        }
        self.create_measure(auc, MeasureScale::Proportion)
    }

    /// The mean squared difference between outcome and risk.
    pub fn compute_brier_score(&self) -> Measure {
        self.create_measure(self.weighted.differentiate_brier_score(), MeasureScale::Proportion)
    }

    /// The number of events over the sum of the risks.
    pub fn compute_observed_expected(&self) -> Measure {
        let WeightedOutcomes { risks, weights, is_event } = &self.weighted;
        let observed = Differentiated::from_mean(weights, |row| is_event[row].into());
        let expected = Differentiated::from_mean(weights, |row| risks[row]);
        self.create_measure(observed.divide_on_log_scale(&expected), MeasureScale::Log)
    }

    /// The intercept of a fit with the linear predictor as its offset. Above 0, risks are too low.
    ///
    /// # Errors
    /// If a risk is exactly 0 or 1, or the fit fails.
    pub fn estimate_calibration_intercept(&self) -> Result<Measure> {
        let design = self.rows.design().clone().with_offset(self.get_finite_eta()?)?;
        let fit = Logistic::new().link(self.link).fit(&self.outcome, &design)?;
        self.rows.extract_coefficient(&fit, 0)
    }

    /// The slope of a fit on the linear predictor alone. Below 1, risks are too extreme.
    ///
    /// # Errors
    /// If a risk is exactly 0 or 1, the risks are all equal, or they separate the outcome.
    pub fn estimate_calibration_slope(&self) -> Result<Measure> {
        let design = self.rows.design().with_predictor_only(self.get_finite_eta()?)?;
        self.rows.extract_slope(&Logistic::new().link(self.link).fit(&self.outcome, &design)?)
    }

    fn get_finite_eta(&self) -> Result<&[f64]> {
        match self.eta.iter().all(|eta| eta.is_finite()) {
            true => Ok(&self.eta),
            false => Err(Error::data("a predicted risk is exactly 0 or 1")),
        }
    }

    /// The data of a calibration plot, with limits at the level `confidence`.
    ///
    /// # Errors
    /// If `confidence` is not between 0 and 1.
    pub fn compute_calibration_curve(&self, confidence: f64) -> Result<CalibrationCurve> {
        self.weighted.compute_calibration_curve(confidence, |proportion| {
            self.create_measure(proportion, MeasureScale::Proportion)
        })
    }

    /// The net benefit at each threshold from 0.01 to 0.99.
    pub fn compute_net_benefit(&self) -> Vec<NetBenefit> {
        let WeightedOutcomes { risks, weights, is_event } = &self.weighted;
        // The weights of the non-events and events that reach at least each number of thresholds.
        let mut totals = [[0.0; 2]; THRESHOLD_COUNT + 1];
        for (row, &risk) in risks.iter().enumerate() {
            let count = usize::from(count_reached_thresholds(risk));
            totals[count][usize::from(is_event[row])] += weights[row];
        }
        for count in (0..THRESHOLD_COUNT).rev() {
            totals[count] = [0, 1].map(|k| totals[count][k] + totals[count + 1][k]);
        }
        NetBenefit::compute_curve(|count| {
            let [non_events, events] = totals[usize::from(count)];
            let treated = non_events + events;
            [treated / (totals[0][0] + totals[0][1]), events / treated]
        })
    }
}
