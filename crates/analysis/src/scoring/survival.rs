//! Scores models of a time to an event.

use clinfit_core::{
    Error, OptionName, Outcome, Predict, PredictionInput, Result, Warning, WarningKind,
    format_name_list, message, report::format_number,
};
use clinfit_formula::ModelData;
use clinfit_survival::{CompetingRisks, SurvivalScorer};

use super::{
    results::{Results, Scores, Target},
    sample::{Sample, ScoredModel},
};
use crate::{
    models::scored_outcome::{build_survival_outcome, warn_of_unnamed_subjects},
    saved::{Predictor, SavedModel},
};

/// Scores survival `models` over all follow-up and at `times`. Returns the description of the event.
pub(crate) fn score_survival(
    mut data: ModelData,
    models: &[&SavedModel],
    times: &[f64],
    results: &mut Results,
) -> Result<String> {
    let outcome = build_survival_outcome(&mut data)?;
    let event = outcome.to_cause_specific(&outcome.causes()[0])?;
    let sample = Sample::new(&data, models, times, &mut results.report)?;
    score_sample(&sample, &outcome.extract_rows(&sample.rows)?, times, results)
        .map_err(|error| sample.locate_error(error))?;
    warn_of_unnamed_subjects(&data, "The limits take", &mut results.report);
    let event_count = sample.sum_counts(event.status());
    sample.add_to_report(sample.count_subjects(), Some(event_count), &mut results.report)?;
    if let [_, competing_causes @ ..] = outcome.causes()
        && !competing_causes.is_empty()
    {
        let causes = format_name_list(competing_causes);
        results.report.lead.push(format!("Competing causes: {causes}"));
    }
    Ok(event.event_name().to_owned())
}

fn score_sample(
    sample: &Sample,
    outcome: &CompetingRisks,
    times: &[f64],
    results: &mut Results,
) -> Result<()> {
    let create_scorer = |scored: &ScoredModel| {
        let mut strata = scored.strata.iter().cloned();
        let outcome = strata.try_fold(outcome.clone(), CompetingRisks::with_strata)?;
        SurvivalScorer::from_competing_risks(&outcome, &sample.design)
    };
    let scorers: Vec<_> = sample.models.iter().map(create_scorer).collect::<Result<_>>()?;
    for &time in times {
        scorers[0].check_time(time)?;
    }
    if scorers[0].has_competing_causes() && times.is_empty() {
        return Err(create_missing_times_error());
    }
    add_model_notes(sample, &scorers[0], times, results);
    let pairs = || sample.models.iter().zip(&scorers);
    let scores = pairs().map(|(scored, scorer)| score_linear_predictor(scored, scorer));
    results.add_scores(Target::Overall, scores.collect::<Result<_>>()?)?;
    for &time in times {
        let stops = outcome.any_cause().stop();
        let scores =
            pairs().map(|(scored, scorer)| score_risks(scored, scorer, stops, time, results));
        results.add_scores(Target::Time(time), scores.collect::<Result<_>>()?)?;
    }
    Ok(())
}

/// The error for competing risks without times.
pub(crate) fn create_missing_times_error() -> Error {
    Error::option("with competing risks, a model is scored by its predicted incidence at a time")
        .remedy(message!("Give {}", OptionName::Times))
}

fn add_model_notes(sample: &Sample, scorer: &SurvivalScorer, times: &[f64], results: &mut Results) {
    let report = &mut results.report;
    if times.is_empty() {
        report.add_note(message!(
            "For the accuracy of the predicted risks, their calibration plot and their net benefit, \
             give {}.",
            OptionName::Times
        ));
    } else {
        report.add_note("The measures at a time assume that censoring does not depend on risk.");
    }
    let predicts_incidence =
        |scored: &ScoredModel| matches!(scored.model.predictor, Predictor::Incidence(_));
    if !scorer.has_competing_causes() && sample.models.iter().any(predicts_incidence) {
        let message = "The model allows for competing causes, but these rows have none. If they \
                       were coded as censored, the observed risks are too high."
            .to_owned();
        report.warnings.push(Warning::new(WarningKind::Assumption, message));
    }
    if scorer.has_competing_causes() {
        report.add_note(
            "Observed risks are cumulative incidences; a competing cause is a non-event.",
        );
    } else if let [own, other] = &sample.models[..]
        && own.strata != other.strata
    {
        results.incomparable_measures.push("harrell_c");
        report.add_note("harrell_c is within each model's own strata, so it is not compared.");
    } else if sample.models[0].strata.is_some() {
        report.add_note("harrell_c and calibration_slope compare rows within strata.");
    }
    #[cfg(feature = "frailty")]
    if sample.models.iter().any(|scored| scored.model.formula.contains("frailty(")) {
        report.add_note("Risks are averaged over the frailty, as for a new group.");
    }
    let errors = sample.models.iter().filter_map(|scored| scored.model.predictor.survival_error());
    if let Some(error) = errors.reduce(f64::max).filter(|_| !times.is_empty()) {
        report.summary.set("survival_error", error);
        report.add_note(format!("A saved risk differs from the fit's by at most {error}."));
    }
}

/// The measures over all follow-up. The slope needs a model whose linear predictor acts on each
/// patient's own hazard or time, which a frailty attenuates.
fn score_linear_predictor(scored: &ScoredModel, scorer: &SurvivalScorer) -> Result<Scores> {
    let design = &scored.design;
    let (slope, risk_scores) = match &scored.model.predictor {
        _ if scorer.has_competing_causes() => return Ok(Scores::default()),
        Predictor::Cox(model) => {
            let eta = model.compute_linear_predictor(design)?;
            (Some(scorer.estimate_calibration_slope(&eta)), eta)
        }
        Predictor::Parametric(model) => {
            let eta = model.compute_linear_predictor(design)?;
            (
                Some(scorer.estimate_parametric_slope(model, &eta)),
                model.convert_to_risk_scores(&eta),
            )
        }
        #[cfg(feature = "frailty")]
        Predictor::Frailty(model) => (None, model.within.compute_linear_predictor(design)?),
        #[cfg(feature = "frailty")]
        Predictor::Bayes(estimate) => (None, estimate.score_rows(design)?),
        #[cfg(feature = "frailty")]
        Predictor::Posterior(model) => {
            let means = model.compute_mean_coefficients();
            let estimate = clinfit_core::Estimate::without_covariance(model.names.clone(), means);
            (None, estimate.score_rows(design)?)
        }
        Predictor::Incidence(_) | Predictor::Conditional(_) => return Ok(Scores::default()),
        #[cfg(feature = "logit")]
        Predictor::Binary(_) | Predictor::Categories(_) => return Ok(Scores::default()),
    };
    let mut measures = Vec::from_iter(slope.map(|slope| ("calibration_slope", slope)));
    measures.push(("harrell_c", Ok(scorer.compute_harrell_c(&risk_scores)?)));
    Ok(Scores { measures, ..Scores::default() })
}

/// Each row's cumulative hazard at its own one of `times`, if the model gives that directly.
fn predict_cumulative_hazards(scored: &ScoredModel, times: &[f64]) -> Result<Option<Vec<f64>>> {
    match &scored.model.predictor {
        Predictor::Cox(model) => model
            .predict_cumulative_hazards(&scored.design, scored.strata.as_ref(), times)
            .map(Some),
        Predictor::Parametric(model) => {
            let lifetimes = model.predict_lifetimes(&scored.design)?;
            let pairs = lifetimes.iter().zip(times);
            Ok(Some(pairs.map(|(lifetime, &time)| lifetime.cumulative_hazard(time)).collect()))
        }
        _ => Ok(None),
    }
}

/// Each row's probability of the event by `time`.
fn predict_risks(scored: &ScoredModel, time: f64, confidence: f64) -> Result<Vec<f64>> {
    let row_count = scored.design.row_count();
    let risks: Vec<f64> = match predict_cumulative_hazards(scored, &vec![time; row_count])? {
        Some(hazards) => hazards.iter().map(|hazard| 0.0 - (-hazard).exp_m1()).collect(),
        None => {
            let times = [time];
            let input = PredictionInput::new(&scored.design).with_times(&times);
            let input = scored.strata.iter().fold(input, PredictionInput::with_strata);
            let values = scored.model.predict_values(&input, confidence)?.values;
            let is_incidence = matches!(scored.model.predictor, Predictor::Incidence(_));
            let values = (0..row_count).map(|row| values[(row, 0)].clamp(0.0, 1.0));
            values.map(|value| if is_incidence { value } else { 1.0 - value }).collect()
        }
    };
    let Some(row) = risks.iter().position(|risk| risk.is_nan()) else { return Ok(risks) };
    let stratum = scored.strata.as_ref().map(|strata| {
        format!(", in the stratum `{}`", strata.labels()[strata.codes()[row] as usize])
    });
    Err(Error::option(format!(
        "the time {} is past the end of follow-up in the model's own data{}",
        format_number(time),
        stratum.unwrap_or_default()
    ))
    .remedy(message!("Give earlier {}, in the unit of the data", OptionName::Times)))
}

fn score_risks(
    scored: &ScoredModel,
    scorer: &SurvivalScorer,
    stops: &[f64],
    time: f64,
    results: &Results,
) -> Result<Scores> {
    let horizon = scorer.score_risks(time, &predict_risks(scored, time, results.confidence)?)?;
    let mut measures = Vec::new();
    let exposure_times = Vec::from_iter(stops.iter().map(|stop| stop.min(time)));
    if !scorer.has_competing_causes()
        && let Some(hazards) = predict_cumulative_hazards(scored, &exposure_times)?
    {
        let intercept = scorer.compute_calibration_intercept(time, &hazards);
        measures.push(("calibration_intercept", intercept));
    }
    let require_controls = |measure| match horizon.has_controls() {
        true => Ok(measure),
        false => Err(Error::data("no row is followed beyond that time")),
    };
    measures.extend([
        ("observed_expected", Ok(horizon.compute_observed_expected())),
        ("auc", require_controls(horizon.compute_auc())),
        ("uno_c", Ok(horizon.compute_uno_c())),
        ("brier_score", require_controls(horizon.compute_brier_score())),
    ]);
    let calibration = match results.needs_calibration_curve {
        true => horizon.compute_calibration_curve(results.confidence)?,
        false => None,
    };
    Ok(Scores { measures, net_benefit: horizon.compute_net_benefit(), calibration })
}
