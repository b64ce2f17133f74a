//! Observed times to an event, against which predictions are scored.

use std::sync::OnceLock;

use clinfit_core::{
    Design, Error, OptionName, Result,
    kernel::{dot, weighted_sum},
    message,
    report::format_number,
    validation::{Differentiated, Measure, MeasureScale, ScoredRows},
};

use super::{follow_up::FollowUp, horizon::HorizonScorer};
use crate::{
    competing::CompetingRisks,
    cox::{Cox, differentiate_concordance},
    outcome::{Surv, are_tied, check_query_times},
    parametric::{Parametric, ParametricPredictor},
    risk::RiskSets,
};

const FINITE: [f64; 2] = [f64::MIN, f64::MAX];

/// Observed times to an event, against which predictions are scored. Nothing is refitted, so
/// predictions that rank patients backwards have a concordance below 0.5.
///
/// Standard errors allow for the frequencies, case weights, subjects and clusters of the design.
///
/// ```
/// use clinfit_survival::{Design, Surv, SurvivalScorer};
///
/// let outcome = Surv::right([2.0, 3.0, 6.0, 8.0], [1.0, 1.0, 1.0, 0.0])?;
/// let scorer = SurvivalScorer::new(&outcome, &Design::new(4))?;
/// let risks_by_5 = [0.7, 0.3, 0.4, 0.1];
/// assert_eq!(scorer.score_risks(5.0, &risks_by_5)?.compute_auc().estimate, 0.75);
/// # Ok::<(), clinfit_survival::Error>(())
/// ```
#[derive(Clone)]
pub struct SurvivalScorer {
    /// The outcome of the event of interest, with any competing causes censored.
    outcome: Surv,
    /// If a competing cause occurs, the outcome of a failure of any cause.
    any_cause: Option<Surv>,
    pub(super) rows: ScoredRows,
    follow_up: OnceLock<FollowUp>,
}

// The rows are patient data, so `Debug` omits them.
impl std::fmt::Debug for SurvivalScorer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("SurvivalScorer").finish_non_exhaustive()
    }
}

/// Harrell's concordance of `scores`, with derivatives by row.
pub(crate) fn differentiate_harrell_c(
    outcome: &Surv,
    design: &Design,
    scores: &[f64],
) -> Differentiated {
    let risk_sets = RiskSets::new(outcome, design);
    let sorted_scores = risk_sets.order().iter().map(|&row| scores[row as usize]).collect();
    let (value, influence) = differentiate_concordance(&risk_sets, sorted_scores);
    Differentiated { value, derivatives: risk_sets.sum_by_row(scores.len(), &influence) }
}

impl SurvivalScorer {
    /// The scorer of `outcome`. `design` gives the sampling design; its terms are ignored.
    ///
    /// # Errors
    /// If the lengths differ, or there are no events.
    pub fn new(outcome: &Surv, design: &Design) -> Result<Self> {
        let rows = ScoredRows::new(design, outcome.row_count())?;
        let outcome = outcome.select_rows(rows.kept_rows());
        outcome.count_events(rows.design().frequencies())?;
        Ok(Self { outcome, any_cause: None, rows, follow_up: OnceLock::new() })
    }

    /// As [`new`](Self::new), for predictions of the cumulative incidence of the first cause. Only
    /// [`score_risks`](Self::score_risks) applies if a competing cause occurs.
    ///
    /// # Errors
    /// As [`new`](Self::new).
    pub fn from_competing_risks(outcome: &CompetingRisks, design: &Design) -> Result<Self> {
        let scorer = Self::new(&outcome.to_cause_specific(&outcome.causes()[0])?, design)?;
        let any_cause = outcome.any_cause().select_rows(scorer.rows.kept_rows());
        let has_competitor = any_cause.status()[..] != scorer.outcome.status()[..];
        Ok(Self { any_cause: has_competitor.then_some(any_cause), ..scorer })
    }

    /// Whether a competing cause occurs.
    pub fn has_competing_causes(&self) -> bool {
        self.any_cause.is_some()
    }

    fn reject_competing_causes(&self, measure: &str) -> Result<()> {
        match self.any_cause {
            Some(_) => Err(Error::option(format!("{measure} would censor the competing causes"))
                .remedy("Score the predicted incidence at a time")),
            None => Ok(()),
        }
    }

    /// Harrell's concordance over all follow-up, within any strata. A higher score must mean an
    /// earlier event.
    ///
    /// # Errors
    /// If there is not one finite score for each row, or a competing cause occurs.
    pub fn compute_harrell_c(&self, scores: &[f64]) -> Result<Measure> {
        self.reject_competing_causes("Harrell's concordance")?;
        let scores = self.rows.select_values("scores", scores, FINITE)?;
        let concordance = differentiate_harrell_c(&self.outcome, self.rows.design(), &scores);
        let Differentiated { value, derivatives } = concordance;
        Ok(self.rows.create_measure(value, MeasureScale::Proportion, derivatives))
    }

    /// The coefficient of `eta`, a log hazard ratio, in a Cox model of it alone, with Efron's ties
    /// and any strata. Below 1, predictions are too extreme.
    ///
    /// # Errors
    /// As [`compute_harrell_c`](Self::compute_harrell_c), or if `eta` is constant or the fit fails.
    pub fn estimate_calibration_slope(&self, eta: &[f64]) -> Result<Measure> {
        self.rows.extract_slope(&Cox::new().fit(&self.outcome, &self.build_slope_design(eta)?)?)
    }

    /// The coefficient of `eta`, the linear predictor of `predictor`, in a model of it alone with
    /// the same distribution.
    ///
    /// # Errors
    /// As [`estimate_calibration_slope`](Self::estimate_calibration_slope).
    pub fn estimate_parametric_slope(
        &self,
        predictor: &ParametricPredictor,
        eta: &[f64],
    ) -> Result<Measure> {
        let options = Parametric::from_predictor(predictor);
        self.rows.extract_slope(&options.fit(&self.outcome, &self.build_slope_design(eta)?)?)
    }

    fn build_slope_design(&self, eta: &[f64]) -> Result<Design> {
        self.reject_competing_causes("the calibration slope")?;
        self.rows.design().with_predictor_only(&self.rows.select_values("eta", eta, FINITE)?)
    }

    /// `log(O / E)`, for `O` events by `time`. `E` sums `cumulative_hazards`: each row's prediction
    /// at the earlier of `time` and its own end of follow-up. Above 0, risks are too low.
    ///
    /// # Errors
    /// As [`score_risks`](Self::score_risks), or if a competing cause occurs.
    pub fn compute_calibration_intercept(
        &self,
        time: f64,
        cumulative_hazards: &[f64],
    ) -> Result<Measure> {
        self.reject_competing_causes("the calibration intercept")?;
        let is_case = self.mark_cases(time)?;
        let hazards =
            self.rows.select_values("cumulative_hazards", cumulative_hazards, [0.0, f64::MAX])?;
        let weights = self.rows.list_weights();
        let observed = Differentiated::from_mean(&weights, |row| is_case[row]);
        let ratio =
            observed.divide_on_log_scale(&Differentiated::from_mean(&weights, |row| hazards[row]));
        let measure =
            self.rows.create_measure(ratio.value.ln(), MeasureScale::Linear, ratio.derivatives);
        Ok(measure.with_model_error(dot(&weights, &is_case).sqrt().recip()))
    }

    /// The measures of `risks`, each row's predicted probability of the event by `time`.
    ///
    /// # Errors
    /// If a row enters after time 0; if `time` is past the end of follow-up or before the first
    /// event; or if there is not one risk in `[0, 1]` for each row.
    pub fn score_risks(&self, time: f64, risks: &[f64]) -> Result<HorizonScorer<'_>> {
        let is_case = self.mark_cases(time)?;
        let case_count = weighted_sum(&is_case, self.rows.design().frequencies().map(|f| &f[..]));
        let risks = self.rows.select_values("risks", risks, [0.0, 1.0])?;
        let follow_up = self.follow_up.get_or_init(|| {
            let any_cause = self.any_cause.as_ref().unwrap_or(&self.outcome);
            FollowUp::new(any_cause, self.outcome.status(), &self.rows.list_weights())
        });
        Ok(HorizonScorer::new(&self.rows, follow_up, time, &risks, case_count))
    }

    /// Checks that predictions at `time` can be scored.
    ///
    /// # Errors
    /// If a row enters after time 0, or `time` is past follow-up or before the first event.
    pub fn check_time(&self, time: f64) -> Result<()> {
        self.mark_cases(time).map(drop)
    }

    /// For each row, 1 if it has the event by `time` and otherwise 0.
    fn mark_cases(&self, time: f64) -> Result<Vec<f64>> {
        check_query_times(&[time])?;
        let starts = self.outcome.start().map_or(&[][..], |starts| &starts[..]);
        if let Some(row) = starts.iter().position(|&start| start > 0.0) {
            let input_row = self.rows.kept_rows().map_or(row, |rows| rows[row] as usize);
            return Err(Error::data(
                "a risk by a fixed time needs follow-up from time 0 in one row",
            )
            .in_column("start")
            .at_row(input_row)
            .remedy(message!(
                "With delayed entry or split rows, leave out {}",
                OptionName::Times
            )));
        }
        let stops = self.outcome.stop();
        let last_time = stops.iter().copied().fold(0.0, f64::max);
        let formatted_time = format_number(time);
        if !are_tied(last_time, time) {
            let problem = format!(
                "the time {formatted_time} is past the end of follow-up in the validation data, {}",
                format_number(last_time)
            );
            return Err(Error::option(problem)
                .remedy(message!("Give earlier {}, in the unit of the data", OptionName::Times)));
        }
        let mark_case = |(&stop, &status): (&f64, &f64)| status * f64::from(are_tied(time, stop));
        let is_case = Vec::from_iter(stops.iter().zip(self.outcome.status().iter()).map(mark_case));
        if !is_case.contains(&1.0) {
            return Err(Error::option(format!(
                "the validation data have no event by the time {formatted_time}"
            ))
            .remedy(message!("Give later {}, in the unit of the data", OptionName::Times)));
        }
        Ok(is_case)
    }
}
