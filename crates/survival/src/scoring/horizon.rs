//! The performance of predicted risks at one time, by inverse probability of censoring weights.

use clinfit_core::{
    Result,
    validation::{
        CalibrationCurve, Differentiated, Measure, MeasureScale, NetBenefit, ScoredRows,
        THRESHOLD_COUNT, WeightedOutcomes, count_reached_thresholds,
    },
};

use super::{
    follow_up::{Exit, FollowUp},
    uno::differentiate_uno_c,
};
use crate::outcome::are_tied;

/// Predicted risks of the event by one time, beside the observed follow-up.
///
/// A *case* has the event at or before that time. A *control* is followed beyond it, or has had a
/// competing cause. Each is weighted by the inverse of the reverse Kaplan-Meier curve, which assumes
/// that censoring does not depend on risk. Standard errors include the estimation of that curve.
#[derive(Clone)]
pub struct HorizonScorer<'a> {
    rows: &'a ScoredRows,
    follow_up: &'a FollowUp,
    time: f64,
    /// The number of segments of `follow_up` up to and including `time`.
    segment_count: usize,
    /// By position, with the censoring weights.
    weighted: WeightedOutcomes,
    case_count: f64,
}

// The rows are patient data, so `Debug` omits them.
impl std::fmt::Debug for HorizonScorer<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("HorizonScorer").field("time", &self.time).finish_non_exhaustive()
    }
}

impl<'a> HorizonScorer<'a> {
    pub(super) fn new(
        rows: &'a ScoredRows,
        follow_up: &'a FollowUp,
        time: f64,
        risks: &[f64],
        case_count: f64,
    ) -> Self {
        let segment_count = follow_up.count_segments_through(time);
        let mut weights = follow_up.weights.clone();
        let mut is_event = vec![false; weights.len()];
        for (index, segment) in follow_up.segments.iter().enumerate() {
            let is_past = index < segment_count;
            let censoring_weight = match is_past && segment.exit == Exit::Censored {
                true => 0.0,
                false => follow_up.segments[index.min(segment_count)].censoring_weight,
            };
            for position in segment.positions.clone() {
                weights[position] *= censoring_weight;
                is_event[position] = is_past && segment.exit == Exit::Event;
            }
        }
        let risks = follow_up.order.iter().map(|&row| risks[row as usize]).collect();
        let weighted = WeightedOutcomes { risks, weights, is_event };
        Self { rows, follow_up, time, segment_count, weighted, case_count }
    }

    /// Whether any row is followed beyond the time. If none is, the AUC and the Brier score are NaN.
    pub fn has_controls(&self) -> bool {
        self.segment_count < self.follow_up.segments.len()
    }

    /// The measure of a `statistic` that depends on the rows only through their total weights.
    fn create_proportion(&self, statistic: Differentiated) -> Measure {
        let estimate = if self.has_controls() { statistic.value } else { f64::NAN };
        let influence = statistic.derivatives.clone();
        self.create_measure(estimate, MeasureScale::Proportion, &statistic.derivatives, influence)
    }

    /// `influence` is that with the censoring weights fixed, and `censoring_derivatives` are the
    /// derivatives by their logarithms. Both are by position.
    fn create_measure(
        &self,
        estimate: f64,
        scale: MeasureScale,
        censoring_derivatives: &[f64],
        mut influence: Vec<f64>,
    ) -> Measure {
        let follow_up = self.follow_up;
        follow_up.add_censoring_influence(
            self.segment_count,
            censoring_derivatives,
            &mut influence,
        );
        self.rows.create_measure(estimate, scale, follow_up.scatter_to_rows(&influence))
    }

    /// The time-dependent AUC: the probability that a case has a higher risk than a control.
    pub fn compute_auc(&self) -> Measure {
        self.create_proportion(self.weighted.differentiate_auc())
    }

    /// The mean squared difference between the status at the time and the risk.
    pub fn compute_brier_score(&self) -> Measure {
        // The censoring weights sum to the total weight, so this divides by the number of rows.
        self.create_proportion(self.weighted.differentiate_brier_score())
    }

    /// Uno's concordance of the pairs whose earlier member is a case. With competing causes, it is
    /// that of Wolbers and others (2014).
    pub fn compute_uno_c(&self) -> Measure {
        let (concordance, censoring_derivatives) =
            differentiate_uno_c(self.follow_up, self.segment_count, &self.weighted.risks);
        let Differentiated { value, derivatives } = concordance;
        self.create_measure(value, MeasureScale::Proportion, &censoring_derivatives, derivatives)
    }

    /// The Kaplan-Meier or Aalen-Johansen risk over the mean predicted risk. For independent,
    /// unweighted rows the standard error of its logarithm is `1 / √O`, with `O` cases.
    pub fn compute_observed_expected(&self) -> Measure {
        let WeightedOutcomes { risks, weights, is_event } = &self.weighted;
        let row_weights = &self.follow_up.weights;
        let weigh_case = |position: usize| f64::from(is_event[position]) * weights[position];
        let observed = Differentiated::from_mean(row_weights, |position| {
            weigh_case(position) / row_weights[position]
        });
        let case_weight: f64 = (0..weights.len()).map(weigh_case).sum();
        let censoring_derivatives =
            Vec::from_iter((0..weights.len()).map(|position| weigh_case(position) / case_weight));
        let expected = Differentiated::from_mean(row_weights, |position| risks[position]);
        let Differentiated { value, derivatives } = observed.divide_on_log_scale(&expected);
        self.create_measure(value, MeasureScale::Log, &censoring_derivatives, derivatives)
            .with_model_error(self.case_count.sqrt().recip())
    }

    /// The data of a calibration plot, with limits at the level `confidence`. It is `None` unless
    /// [`has_controls`](Self::has_controls).
    ///
    /// # Errors
    /// If `confidence` is not between 0 and 1.
    pub fn compute_calibration_curve(&self, confidence: f64) -> Result<Option<CalibrationCurve>> {
        let create_measure = |proportion| self.create_proportion(proportion);
        let compute_curve = || self.weighted.compute_calibration_curve(confidence, create_measure);
        self.has_controls().then(compute_curve).transpose()
    }

    /// The net benefit at each threshold from 0.01 to 0.99, from the Kaplan-Meier or Aalen-Johansen
    /// risk of the rows at or above it.
    pub fn compute_net_benefit(&self) -> Vec<NetBenefit> {
        const GROUP_COUNT: usize = THRESHOLD_COUNT + 1;
        // Group `k` has the rows that reach at least `k` thresholds. Time runs backwards, so that
        // `at_risk` only grows, and `incidences` is the risk conditional on reaching the position.
        let mut at_risk = [0.0; GROUP_COUNT];
        let mut incidences = [0.0; GROUP_COUNT];
        for (index, segment) in self.follow_up.segments.iter().enumerate().rev() {
            let is_past = index < self.segment_count;
            let is_early_censoring =
                is_past && segment.exit == Exit::Censored && !are_tied(segment.time, self.time);
            for position in segment.positions.clone() {
                let weight = self.follow_up.weights[position];
                let count = usize::from(count_reached_thresholds(self.weighted.risks[position]));
                let groups = at_risk[..=count].iter_mut().zip(&mut incidences);
                if is_past && segment.exit != Exit::Censored {
                    let outcome = f64::from(segment.exit == Exit::Event);
                    for (at_risk, incidence) in groups {
                        *at_risk += weight;
                        *incidence += (outcome - *incidence) * weight / *at_risk;
                    }
                    continue;
                }
                for (at_risk, incidence) in groups {
                    // A group whose follow-up ends early has no estimate at the time.
                    if is_early_censoring && *at_risk == 0.0 {
                        *incidence = f64::NAN;
                    }
                    *at_risk += weight;
                }
            }
        }
        NetBenefit::compute_curve(|count| {
            let group = usize::from(count);
            [at_risk[group] / at_risk[0], incidences[group]]
        })
    }
}
