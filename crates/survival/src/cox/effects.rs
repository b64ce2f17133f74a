//! The contrasts of Cox and conditional logistic regression, and the former's standardised survival.

use clinfit_core::{
    Error, OptionName, Ratio, Regression, Result, Style,
    effects::{Effects, MarginalMeans, OutcomeBound, Standardisation},
    kernel::exp,
    message,
};

use super::{conditional::ConditionalFit, fit::CoxFit};
use crate::{
    risk::RiskSets,
    standardisation::{HazardInfluence, HazardModel, HazardSteps},
};

impl Effects for CoxFit {
    fn base_regression(&self) -> &Regression {
        &self.regression
    }

    fn build_effect_style(&self) -> Style {
        self.build_style()
    }

    /// The measures are survival and the restricted mean at each time, with the sandwich variance.
    fn standardise(&self, standardisation: &Standardisation) -> Result<MarginalMeans> {
        self.require_no_time_terms("marginal survival")?;
        if self.options.ties.is_exact() {
            return Err(Error::option(
                "an exact method for ties has no error of marginal survival",
            )
            .remedy(message!("Use {}", OptionName::Ties.with_value("efron"))));
        }
        let theta = self.regression.theta();
        let sweep = self.model.build_approximate_sweep(theta);
        let risk_sets = sweep.risk_sets();
        let hessian = sweep.compute_hessian();
        let mut steps = HazardSteps { strata: risk_sets.strata().to_vec(), ..Default::default() };
        for indices in risk_sets.strata() {
            let mut hazard = 0.0;
            for index in indices.clone().rev() {
                hazard += hessian.compute_increment(index).hazard;
                steps.times.push(risk_sets.times()[index]);
                steps.hazards.push(hazard);
            }
        }
        let indices = 0..risk_sets.times().len();
        let derivatives =
            Vec::from_iter(indices.map(|index| hessian.differentiate_increment(index)));
        let mut risks = self.model.compute_linear_predictor(theta);
        for (position, risk) in risks.iter_mut().enumerate() {
            *risk =
                exp(*risk) * risk_sets.weights.as_ref().map_or(1.0, |weights| weights[position]);
        }
        let row_count = self.outcome.row_count();
        HazardModel {
            regression: &self.regression,
            outcome: &self.outcome,
            centres: self.model.x.centres(),
            steps,
            compute_influence: &|step_weights| {
                compute_hazard_influence(risk_sets, &derivatives, &risks, step_weights, row_count)
            },
            is_subdistribution: false,
        }
        .standardise(standardisation)
    }
}

/// The influence on the sum of the hazard's increments, each times one of `step_weights`.
/// `derivatives` are those of each increment, and `risks` are weighted and in position order.
fn compute_hazard_influence(
    risk_sets: &RiskSets,
    derivatives: &[[f64; 3]],
    risks: &[f64],
    step_weights: &[f64],
    row_count: usize,
) -> HazardInfluence {
    // Event times are indexed in descending order, and steps in ascending order.
    let mut weights = step_weights.to_vec();
    for indices in risk_sets.strata() {
        weights[indices.clone()].reverse();
    }
    // For each event time, the sum over it and the earlier ones of its run. The last entry is 0.
    let mut exposures = vec![0.0; weights.len() + 1];
    for run in &risk_sets.runs {
        let mut total = 0.0;
        for index in run.clone().rev() {
            total += weights[index] * derivatives[index][1];
            exposures[index] = total;
        }
    }
    let mut observed = vec![0.0; row_count];
    let mut expected = vec![0.0; row_count];
    for (position, &row) in risk_sets.order().iter().enumerate() {
        let index = risk_sets.entry_indices[position] as usize;
        let mut exposure = exposures[index];
        if let Some(removals) = &risk_sets.removals {
            exposure -= exposures[removals.time_indices[position] as usize];
        }
        let event_weight = risk_sets.observed_events[position];
        if event_weight > 0.0 {
            let [by_event, by_survivor_risk, by_event_risk] = derivatives[index];
            observed[row as usize] += weights[index] * event_weight * by_event;
            exposure += weights[index] * (by_event_risk - by_survivor_risk);
        }
        expected[row as usize] += risks[position] * exposure;
    }
    HazardInfluence { observed, expected }
}

/// There are no marginal means, because the intercepts of the matched sets are not estimated.
impl Effects for ConditionalFit {
    fn base_regression(&self) -> &Regression {
        &self.cox.regression
    }

    fn build_effect_style(&self) -> Style {
        Style { ratio: Some(Ratio::Odds), ..self.cox.build_style() }
    }

    fn list_outcome_bounds(&self) -> Vec<OutcomeBound> {
        self.cox.build_style().counts.as_ref().map_or_else(Vec::new, OutcomeBound::from_counts)
    }
}
