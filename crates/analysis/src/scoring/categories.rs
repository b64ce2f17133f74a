//! Scores binary, multinomial and ordinal models.

use clinfit_core::{
    Error, Groups, OptionName, Outcome, Result, Warning, WarningKind, format_name_list,
    kernel::axpy, message,
};
use clinfit_formula::{LevelIndex, ModelData};
use clinfit_logit::{Binary, BinaryScorer, CategoryPredictor};

use super::{
    results::{Results, Scores, Target},
    sample::{Sample, ScoredModel},
};
use crate::{
    models::scored_outcome::{build_binary_outcome, build_categorical_outcome},
    saved::{Predictor, SavedModel},
};

fn collect_scores(scorer: &BinaryScorer, results: &Results) -> Result<Scores> {
    let compute_curve = || scorer.compute_calibration_curve(results.confidence);
    Ok(Scores {
        measures: vec![
            ("calibration_intercept", scorer.estimate_calibration_intercept()),
            ("calibration_slope", scorer.estimate_calibration_slope()),
            ("observed_expected", Ok(scorer.compute_observed_expected())),
            ("auc", Ok(scorer.compute_auc())),
            ("brier_score", Ok(scorer.compute_brier_score())),
        ],
        net_benefit: scorer.compute_net_benefit(),
        calibration: results.needs_calibration_curve.then(compute_curve).transpose()?,
    })
}

/// Scores binary `models`, and returns the description of the event.
pub(crate) fn score_binary(
    mut data: ModelData,
    models: &[&SavedModel],
    results: &mut Results,
) -> Result<String> {
    let (all_outcomes, trials) = build_binary_outcome(&mut data)?;
    let sample = Sample::new(&data, models, &[], &mut results.report)?;
    let outcome = all_outcomes.extract_rows(&sample.rows)?;
    let score_model = |scored: &ScoredModel| {
        let Predictor::Binary(model) = &scored.model.predictor else {
            return Err(Error::damaged_model());
        };
        let eta = model.compute_linear_predictor(&scored.design)?;
        let scorer =
            BinaryScorer::from_linear_predictor(&outcome, &sample.design, model.link(), &eta);
        collect_scores(&scorer.map_err(|error| sample.locate_error(error))?, results)
    };
    let scores = sample.models.iter().map(score_model).collect::<Result<_>>()?;
    results.add_scores(Target::Overall, scores)?;
    let event_count = sample.sum_counts(all_outcomes.events());
    sample.add_to_report(sample.sum_counts(&trials), Some(event_count), &mut results.report)?;
    Ok(outcome.event_name().to_owned())
}

fn get_category_predictor(model: &SavedModel) -> Result<&CategoryPredictor> {
    match &model.predictor {
        Predictor::Categories(predictor) => Ok(predictor),
        _ => Err(Error::damaged_model()),
    }
}

/// Each row's index among `categories`.
fn match_categories(outcome: &Groups, categories: &[String]) -> Result<Vec<usize>> {
    let index = LevelIndex::new(categories);
    let indices = Vec::from_iter(outcome.labels().iter().map(|label| index.find(label)));
    let match_row = |(row, &code): (usize, &u32)| {
        indices[code as usize].ok_or_else(|| {
            Error::data(format!("the model has no category `{}`", outcome.labels()[code as usize]))
                .in_column(outcome.name())
                .at_row(row)
                .remedy(format!("Use one of {}", format_name_list(categories)))
        })
    };
    outcome.codes().iter().enumerate().map(match_row).collect()
}

/// Scores each category of a multinomial model against the rest, or each cut of an ordinal model,
/// as a binary outcome. Returns the name of the outcome.
pub(crate) fn score_categories(
    mut data: ModelData,
    models: &[&SavedModel],
    results: &mut Results,
) -> Result<String> {
    let first_model = get_category_predictor(models[0])?;
    let categories = first_model.categories();
    if get_category_predictor(models[models.len() - 1])?.categories() != categories {
        return Err(Error::option("the two models differ in their categories, or in their order")
            .remedy(message!("Fit both with the same {}", OptionName::Levels)));
    }
    let outcome = build_categorical_outcome(&mut data)?;
    let sample = Sample::new(&data, models, &[], &mut results.report)?;
    let observed = match_categories(&outcome.extract_rows(&sample.rows)?, categories)
        .map_err(|error| sample.locate_error(error))?;
    let predict_model = |scored: &ScoredModel| {
        get_category_predictor(scored.model)?.predict_probabilities(&scored.design)
    };
    let probabilities: Vec<_> = sample.models.iter().map(predict_model).collect::<Result<_>>()?;
    let name = outcome.name();
    let is_ordered = first_model.is_ordered();
    for index in usize::from(is_ordered)..categories.len() {
        let (operator, event_categories) = match is_ordered {
            true => (">=", index..categories.len()),
            false => ("=", index..index + 1),
        };
        let condition = format!("{name} {operator} {}", categories[index]);
        let events = observed.iter().map(|category| event_categories.contains(category));
        let events = Binary::from_bools(events).with_event_name(&condition);
        let create_scorer = |probabilities: &Vec<Vec<f64>>| {
            let mut risks = vec![0.0; observed.len()];
            for category_probabilities in &probabilities[event_categories.clone()] {
                axpy(1.0, category_probabilities, &mut risks);
            }
            // Rounding can take a sum of probabilities just above 1.
            let risks = Vec::from_iter(risks.into_iter().map(|risk| risk.clamp(0.0, 1.0)));
            BinaryScorer::from_risks(&events, &sample.design, &risks)
        };
        match probabilities.iter().map(create_scorer).collect::<Result<Vec<_>>>() {
            Ok(scorers) => {
                let scores = scorers.iter().map(|scorer| collect_scores(scorer, results));
                results.add_scores(Target::Condition(condition), scores.collect::<Result<_>>()?)?;
            }
            Err(error) => {
                let message = message!("`{condition}` is not scored: {}.", error.problem());
                results.report.warnings.push(Warning::new(WarningKind::Skipped, message));
            }
        }
    }
    let report = &mut results.report;
    report.add_note(match is_ordered {
        true => "Each cut between categories is scored as a binary outcome, on the logit scale.",
        false => "Each category is scored against the rest, on the logit scale.",
    });
    sample.add_to_report(sample.count_subjects(), None, report)?;
    Ok(name.to_owned())
}
