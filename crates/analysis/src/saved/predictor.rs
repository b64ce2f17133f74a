//! Each model's estimates in the form that predicts.

use clinfit_core::{
    Design, Error, Estimate, OptionName, Report, Result, Table, message, report::format_percent,
};
use clinfit_formula::Replay;
use serde::{Deserialize, Serialize};

use super::options::PredictOptions;
#[cfg(feature = "frailty")]
use clinfit_core::{Warning, WarningKind, format_name_list};
#[cfg(feature = "frailty")]
use clinfit_formula::LevelIndex;
#[cfg(feature = "logit")]
use clinfit_logit as logit;
#[cfg(feature = "survival")]
use clinfit_survival as survival;

/// The estimates of any model that can predict.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Predictor {
    /// A binary model.
    #[cfg(feature = "logit")]
    Binary(logit::BinaryPredictor),
    /// A multinomial or ordinal model.
    #[cfg(feature = "logit")]
    Categories(logit::CategoryPredictor),
    /// A conditional logistic model, which gives odds ratios only.
    #[cfg(feature = "survival")]
    Conditional(Estimate),
    /// A Cox model.
    #[cfg(feature = "survival")]
    Cox(survival::CoxPredictor),
    /// A Fine-Gray model, or a Cox model of each cause.
    #[cfg(feature = "survival")]
    Incidence(survival::IncidencePredictor),
    /// A parametric survival model.
    #[cfg(feature = "survival")]
    Parametric(survival::ParametricPredictor),
    /// A shared frailty model.
    #[cfg(feature = "frailty")]
    Frailty(clinfit_frailty::FrailtyPredictor),
    /// The posterior means and covariance of a Bayesian model, as format version 1 saved them.
    #[cfg(feature = "frailty")]
    Bayes(Estimate),
    /// The draws of a Bayesian model.
    #[cfg(feature = "frailty")]
    Posterior(clinfit_frailty::BayesPredictor),
}

impl Predictor {
    /// The estimate of a model that can have robust errors.
    fn find_estimate(&self) -> Option<&Estimate> {
        match self {
            #[cfg(feature = "logit")]
            Self::Binary(model) => Some(model.estimate()),
            #[cfg(feature = "logit")]
            Self::Categories(model) => Some(model.estimate()),
            #[cfg(feature = "survival")]
            Self::Cox(model) => Some(&model.estimate),
            #[cfg(feature = "survival")]
            Self::Incidence(model) => model.get_event_model().ok().map(|event| &event.estimate),
            #[cfg(feature = "survival")]
            Self::Parametric(model) => Some(model.estimate()),
            #[allow(unreachable_patterns, reason = "the variants depend on the features")]
            _ => None,
        }
    }

    pub(super) fn uses_strata(&self) -> bool {
        match self {
            #[cfg(feature = "survival")]
            Self::Conditional(_) => false,
            #[cfg(feature = "frailty")]
            Self::Bayes(_) => false,
            _ => true,
        }
    }

    /// Whether it is a kind of model that has a baseline hazard for each stratum.
    pub fn has_baseline(&self) -> bool {
        self.list_strata().is_some()
    }

    /// The labels of the strata that have a baseline hazard, for a model that has baselines.
    pub(super) fn list_strata(&self) -> Option<Vec<&str>> {
        match self {
            #[cfg(feature = "survival")]
            Self::Cox(model) => Some(model.list_strata()),
            #[cfg(feature = "survival")]
            Self::Incidence(model) => model.get_event_model().ok().map(|event| event.list_strata()),
            #[cfg(feature = "frailty")]
            Self::Frailty(model) => Some(model.within.list_strata()),
            #[cfg(feature = "frailty")]
            Self::Posterior(model) => Some(model.list_strata()),
            _ => None,
        }
    }

    /// The maximum difference in predicted survival that pooling its baselines, or rounding the
    /// knots of its spline of time, causes.
    pub fn survival_error(&self) -> Option<f64> {
        match self {
            #[cfg(feature = "survival")]
            Self::Cox(model) => model.max_survival_error(),
            #[cfg(feature = "survival")]
            Self::Incidence(model) => model.max_pooling_error(),
            #[cfg(feature = "survival")]
            Self::Parametric(model) => model.max_survival_error(),
            #[cfg(feature = "frailty")]
            Self::Frailty(model) => model.within.max_survival_error(),
            #[cfg(feature = "frailty")]
            Self::Posterior(model) => model.survival_error(),
            _ => None,
        }
    }

    /// Whether it predicts a ratio to a row of zeros, and not a probability or a time.
    pub(super) fn predicts_ratio(&self, options: &PredictOptions) -> bool {
        options.times.is_empty() && (self.has_baseline() || !self.uses_strata())
    }

    /// Each row's index among the frailty groups, for a model that can have them.
    #[cfg(feature = "survival")]
    #[cfg_attr(not(feature = "frailty"), expect(unused_variables))]
    pub(super) fn find_group_indices(&self, replay: &Replay) -> Option<Vec<Option<usize>>> {
        match self {
            #[cfg(feature = "frailty")]
            Self::Frailty(model) => {
                Some(match_groups(&model.groups, replay, &mut Report::default()))
            }
            #[cfg(feature = "frailty")]
            Self::Posterior(model) => {
                Some(match_groups(model.groups(), replay, &mut Report::default()))
            }
            _ => None,
        }
    }

    /// The rows of `design` for which unequal slopes imply a negative probability, ascending.
    pub(super) fn find_improper_rows(&self, design: &Design) -> Result<Vec<usize>> {
        match self {
            #[cfg(feature = "logit")]
            Self::Categories(model) if model.is_ordered() => {
                let probabilities = model.predict_probabilities(design)?;
                let is_improper =
                    |&row: &usize| probabilities.iter().any(|category| category[row].is_nan());
                Ok((0..design.row_count()).filter(is_improper).collect())
            }
            _ => Ok(Vec::new()),
        }
    }

    /// The predictions for the complete rows, with any notes on them added to `report`.
    pub(super) fn tabulate_predictions(
        &self,
        replay: &Replay,
        options: &PredictOptions,
        report: &mut Report,
    ) -> Result<Table> {
        let design = &replay.design;
        let confidence = options.confidence;
        let check_no_times = || match options.times[..] {
            [] => Ok(()),
            _ => Err(Error::option("this model does not predict survival")
                .remedy(message!("Leave out {}", OptionName::Times))),
        };
        if self.find_estimate().is_some_and(|estimate| !estimate.has_covariance()) {
            report.add_note("NE for the errors and limits: a penalised fit has none.");
        } else {
            report.add_note(format!("Lower and upper: {} limits.", format_percent(confidence)));
            if self.find_estimate().is_some_and(|estimate| !estimate.has_prediction_limits()) {
                report.add_note("NE for the limits: the fit has too few clusters.");
            }
        }
        #[cfg(feature = "survival")]
        let tabulate_hazard_ratios = |estimate: &Estimate, report: &mut Report| {
            report.add_note(message!("The hazard ratio is against every covariate at 0 or its reference. For survival, give {}.", OptionName::Times));
            estimate.tabulate_ratios(design, confidence)
        };
        match self {
            #[cfg(feature = "logit")]
            Self::Binary(model) => {
                check_no_times().and_then(|()| model.build_table(design, confidence))
            }
            #[cfg(feature = "logit")]
            Self::Categories(model) => {
                check_no_times().and_then(|()| model.build_table(design, confidence))
            }
            #[cfg(feature = "survival")]
            Self::Conditional(estimate) => {
                report.add_note("Matched sets give no probabilities. The odds ratio is against every covariate at 0 or its reference.");
                check_no_times().and_then(|()| estimate.tabulate_ratios(design, confidence))
            }
            #[cfg(feature = "survival")]
            Self::Cox(model) if options.times.is_empty() => {
                tabulate_hazard_ratios(&model.estimate, report)
            }
            #[cfg(feature = "survival")]
            Self::Cox(model) => {
                report.add_note("NE: past the end of follow-up, or a limit of a survival of 0.");
                Ok(survival::SurvivalPrediction::build_table(&model.predict(
                    design,
                    replay.strata.as_ref(),
                    &options.times,
                    confidence,
                )?))
            }
            #[cfg(feature = "survival")]
            Self::Incidence(model) => tabulate_incidence(model, replay, options, report),
            #[cfg(feature = "survival")]
            Self::Parametric(model) => model.build_table(design, &options.times, confidence),
            #[cfg(feature = "frailty")]
            Self::Frailty(model) if options.times.is_empty() => {
                tabulate_hazard_ratios(&model.within.estimate, report)
            }
            #[cfg(feature = "frailty")]
            Self::Frailty(model) => {
                report.notes = vec!["NE: past the end of follow-up.".into()];
                let groups = match_groups(&model.groups, replay, report);
                let curves =
                    model.predict(design, replay.strata.as_ref(), &groups, &options.times)?;
                Ok(clinfit_frailty::FrailtyPrediction::tabulate_curves(&curves))
            }
            #[cfg(feature = "frailty")]
            Self::Posterior(model) if options.times.is_empty() => {
                report.add_note(message!("From the posterior draws, against every covariate at 0 or its reference. For survival, give {}.", OptionName::Times));
                model.tabulate_ratios(design, confidence)
            }
            #[cfg(feature = "frailty")]
            Self::Posterior(model) => {
                report.add_note("Posterior means. NE: past the end of follow-up.");
                let groups = match_groups(model.groups(), replay, report);
                let strata = replay.strata.as_ref();
                let curves = model.predict(design, strata, &groups, &options.times, confidence)?;
                Ok(model.tabulate_survival(&curves))
            }
            #[cfg(feature = "frailty")]
            Self::Bayes(estimate) => {
                report.add_note("From a normal approximation to the posterior, against every covariate at 0 or its reference.");
                check_no_times().and_then(|()| estimate.tabulate_ratios(design, confidence))
            }
        }
    }
}

/// The predicted incidence at the times of `options`, or with none, the event's hazard ratios.
#[cfg(feature = "survival")]
fn tabulate_incidence(
    model: &survival::IncidencePredictor,
    replay: &Replay,
    options: &PredictOptions,
    report: &mut Report,
) -> Result<Table> {
    let PredictOptions { ref times, confidence, .. } = *options;
    if times.is_empty() {
        report.add_note(message!(
            "The ratio is against every covariate at 0 or its reference. For the incidence, give {}.",
            OptionName::Times
        ));
        return model.get_event_model()?.estimate.tabulate_ratios(&replay.design, confidence);
    }
    report.add_note("NE: past the end of follow-up, or a limit of an incidence of 0 or 1.");
    if let survival::IncidencePredictor::CauseSpecific { has_limits: false, .. } = model {
        report.add_note(
            "NE for the limits: cause-specific models have none under robust errors or imputation.",
        );
    }
    let curves = model.predict(&replay.design, replay.strata.as_ref(), times, confidence)?;
    Ok(survival::IncidencePrediction::build_table(&curves))
}

/// Each row's index among a model's group `labels`, with a warning for unknown labels.
#[cfg(feature = "frailty")]
fn match_groups(labels: &[String], replay: &Replay, report: &mut Report) -> Vec<Option<usize>> {
    let mut groups = vec![None; replay.design.row_count()];
    if let Some(row_groups) = &replay.frailty {
        let index = LevelIndex::new(labels);
        let model_indices: Vec<Option<usize>> =
            row_groups.labels().iter().map(|label| index.find(label)).collect();
        groups = row_groups.codes().iter().map(|&code| model_indices[code as usize]).collect();
        let unknown_labels: Vec<&String> = row_groups
            .labels()
            .iter()
            .zip(&model_indices)
            .filter(|(label, index)| index.is_none() && !label.is_empty())
            .map(|(label, _)| label)
            .collect();
        if !unknown_labels.is_empty() && labels.is_empty() {
            let message = message!(
                "The model was saved without the groups of `{}`, so every row gets the marginal \
                 survival. For each group's own survival, save it with {}.",
                row_groups.name(),
                OptionName::SaveExact
            );
            report.warnings.push(Warning::new(WarningKind::Data, message));
        } else if !unknown_labels.is_empty() {
            let example_labels = format_name_list(unknown_labels.iter().take(5));
            let message = format!(
                "Groups of `{}` that the model never saw ({}, such as {example_labels}) get the marginal survival.",
                row_groups.name(),
                unknown_labels.len()
            );
            report.warnings.push(Warning::new(WarningKind::Data, message));
        }
    }
    groups
}
