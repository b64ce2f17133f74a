//! Builds a saved model from a fit.

use std::collections::HashSet;

use clinfit_core::{
    Error, OptionName, Result, check_shareable_count, kernel::weighted_sum, message,
};
use clinfit_formula::ResponseKind;

use super::{
    domain::CovariateDomain,
    model::{SavedModel, SavedResponse},
    predictor::Predictor,
    saveable::Saveable,
};
use crate::fit_formula::Analysis;

impl<F: Saveable> Analysis<F> {
    /// The model in a form that can be shared: no single patient can be recovered from it. Its
    /// baseline hazards are pooled, so predicted survival approximates the fit's, and it has no
    /// frailty groups. It needs only the selected terms' columns.
    ///
    /// # Errors
    /// If the model cannot predict, as with `tt()` terms, or if a single patient has an outcome.
    pub fn saved(&self) -> Result<SavedModel> {
        let mut model = self.assemble_model(self.fit.to_pooled_predictor()?)?;
        self.check_outcome_counts(&model)?;
        model.recipe = self.data.remove_rare_text_values(model.recipe);
        model.domain.retain_strata(&model.predictor.list_strata().unwrap_or_default());
        if let Some(labels) = model.predictor.list_strata() {
            model.recipe = model.recipe.retain_strata(&labels);
        }
        Ok(SavedModel { shareable: true, ..model })
    }

    /// The model in a form that predicts the same bits as the fit. Treat it as patient data.
    ///
    /// # Errors
    /// As [`saved`](Self::saved).
    pub fn saved_exact(&self) -> Result<SavedModel> {
        self.assemble_model(self.fit.to_predictor()?)
    }

    /// Rejects sharing `model` if too few patients have one of its outcomes, and it has covariates
    /// or is parametric.
    fn check_outcome_counts(&self, model: &SavedModel) -> Result<()> {
        let has_covariates = !model.recipe.column_names().is_empty();
        #[cfg(feature = "survival")]
        let is_parametric = matches!(model.predictor, Predictor::Parametric(_));
        #[cfg(not(feature = "survival"))]
        let is_parametric = false;
        if !has_covariates && !is_parametric {
            return Ok(());
        }
        let frequencies = self.data.design.frequencies().map(|counts| &counts[..]);
        let count_patients = |counts: &[f64]| weighted_sum(counts, frequencies);
        let summary = self.data.design.partition_summary();
        let [event_count, other_count] = match (self.data.response_kind(), &model.predictor) {
            // The categories of an ordinal model share their slopes.
            #[cfg(feature = "logit")]
            (_, Predictor::Categories(predictor)) if predictor.is_ordered() => return Ok(()),
            #[cfg(feature = "logit")]
            (_, Predictor::Categories(_)) => {
                let groups = self.data.categorical(false)?.groups;
                let counts = match summary {
                    Some(_) => clinfit_logit::partition::count_categories(&self.data.design)?,
                    None => groups.compute_totals(frequencies)?,
                };
                let mut counts = groups.labels().iter().zip(counts);
                return counts.try_for_each(|(label, count)| {
                    check_shareable_count(&format!("{} = {label}", groups.name()), count)
                });
            }
            (kind, _) if let Some(summary) = summary => {
                let [event_count, trial_count] = summary.outcome_counts;
                let is_binary = matches!(kind, ResponseKind::Single | ResponseKind::Counts);
                [event_count, if is_binary { trial_count - event_count } else { f64::INFINITY }]
            }
            (ResponseKind::Counts, _) => {
                let counts = self.data.counts()?;
                [count_patients(&counts.events), count_patients(&counts.failures)]
            }
            (ResponseKind::Single, _) => {
                let event_count = count_patients(&self.data.binary()?.values);
                [event_count, self.data.design.count_observations() - event_count]
            }
            (ResponseKind::Interval, _) => {
                let right_ends = self.data.intervals()?.right;
                let events =
                    Vec::from_iter(right_ends.iter().map(|end| f64::from(end.is_finite())));
                [count_patients(&events), f64::INFINITY]
            }
            _ => [count_patients(&self.data.survival_with_causes()?.status), f64::INFINITY],
        };
        check_shareable_count(&model.outcome, event_count).map_err(|error| {
            if has_covariates {
                return error;
            }
            Error::data(format!(
                "the estimates could disclose the time of the only patient with {}",
                model.outcome
            ))
            .remedy(message!("Use {} and treat the file as patient data", OptionName::SaveExact))
        })?;
        check_shareable_count(&format!("an outcome other than {}", model.outcome), other_count)
    }

    /// The value of the response that is the event, if `predictor` is for one.
    fn resolve_event(&self, predictor: &Predictor) -> Result<Option<String>> {
        Ok(match (self.data.response_kind(), predictor) {
            #[cfg(feature = "logit")]
            (_, Predictor::Categories(_)) => None,
            (ResponseKind::Counts | ResponseKind::Interval, _) => None,
            (ResponseKind::Single, _) => Some(self.data.binary()?.event),
            _ => Some(self.data.survival_with_causes()?.event),
        })
    }

    fn assemble_model(&self, predictor: Predictor) -> Result<SavedModel> {
        let recipe = self.fit.list_saved_terms().map_or_else(
            || Ok(self.data.recipe.clone()),
            |terms| self.data.recipe.select_terms(terms),
        )?;
        let recipe = if predictor.uses_strata() { recipe } else { recipe.without_strata() };
        let estimated_columns: HashSet<&String> = match (self.fit.likelihood_fit(), &predictor) {
            (Some(fit), _) => {
                fit.columns().iter().map(|&column| &fit.design().names()[column]).collect()
            }
            #[cfg(feature = "frailty")]
            (None, Predictor::Posterior(model)) => model.names.iter().collect(),
            _ => self.data.design.names().iter().collect(),
        };
        let mut aliased = recipe.column_names();
        aliased.retain(|name| !estimated_columns.contains(name));
        let design = &self.data.design;
        let strata = self.data.strata.as_ref();
        let domain = CovariateDomain::new(design, strata, &recipe.column_names(), &aliased)?;
        let variables = recipe.required_variables();
        let mut kept_values = self.data.frame().kept_values().to_vec();
        kept_values.retain(|(column, _)| variables.contains(column));
        Ok(SavedModel {
            formula: self.formula.to_string(),
            outcome: self.fit.outcome_name(),
            response: Some(SavedResponse {
                expression: self.formula.response_text(),
                event: self.resolve_event(&predictor)?,
                censor: self.data.coding().censor.clone(),
            }),
            shareable: false,
            recipe,
            missing: Vec::new(),
            kept_values,
            aliased,
            domain,
            predictor,
        })
    }
}
