//! Assigns rows to the folds of cross-validation, and validates the folds.

use rand::{SeedableRng, rngs::ChaCha8Rng, seq::SliceRandom};

use super::{options::MAX_FOLD_COUNT, problem::OutcomeDescription};
use crate::{
    data::{Design, Groups},
    error::{Error, Result},
    message,
    message::Message,
    option_hint::OptionName,
};

/// Assigns the independent units of `design` to `fold_count` folds at random, with each kind of
/// outcome spread evenly. `source_rows` gives the same group to the copies of a resampled row.
/// A resample has fewer folds if it has too few units for `fold_count`.
pub(super) fn draw_folds(
    design: &Design,
    description: &OutcomeDescription,
    source_rows: Option<&Groups>,
    fold_count: usize,
    seed: u64,
) -> Result<Groups> {
    let has_repeats = [design.frequencies(), description.get_trials()]
        .iter()
        .flatten()
        .any(|counts| counts.iter().any(|&count| count > 1.0));
    // Holding out every patient with one covariate pattern would not estimate the error for a new
    // patient. The repeats of a clustered row belong together.
    if has_repeats && design.clusters().is_none() {
        return Err(Error::option("random folds cannot split a row that counts several patients")
            .remedy(message!(
                "Give each patient a row, or use {} or {}",
                OptionName::FoldColumn,
                OptionName::Lambda
            )));
    }
    let groupings = [design.clusters(), design.subjects(), source_rows];
    let representatives = find_representatives(design.row_count(), groupings.into_iter().flatten());
    let mut outcome_classes = vec![0; design.row_count()];
    for (row, &representative) in representatives.iter().enumerate() {
        let class = match (&description.categories, &description.style.counts) {
            (Some(categories), _) => categories.codes()[row],
            (None, counts) => u32::from(counts.as_ref().is_some_and(|c| c.events[row] > 0.0)),
        };
        outcome_classes[representative] = outcome_classes[representative].max(class);
    }
    let mut units = Vec::from_iter((0..design.row_count()).filter(|&i| representatives[i] == i));
    // A resample omits about a third of the units. Rejecting it for that would leave only the
    // resamples with the most events, and bias the optimism.
    let can_fill_fold =
        |&&unit: &&usize| description.categories.is_some() || outcome_classes[unit] > 0;
    let fold_count = match source_rows {
        Some(_) => fold_count.min(units.iter().filter(can_fill_fold).count()).max(2),
        None => fold_count,
    };
    if units.len() < fold_count {
        let problem = format!(
            "there are {fold_count} folds, but only {} independent rows, subjects or clusters",
            units.len()
        );
        return Err(Error::option(problem).remedy(format_fewer_folds_remedy()));
    }
    units.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
    units.sort_by_key(|&unit| std::cmp::Reverse(outcome_classes[unit]));
    let mut unit_folds = vec![0; design.row_count()];
    for (position, unit) in units.into_iter().enumerate() {
        unit_folds[unit] = (position % fold_count) as u32;
    }
    let codes = Vec::from_iter(representatives.iter().map(|&unit| unit_folds[unit]));
    let labels = (1..=fold_count).map(|number| number.to_string());
    let folds = Groups::from_codes("fold", labels, codes)?;
    check_fold_outcomes(&folds, description)
        .map_err(|error| error.remedy(format_fewer_folds_remedy()))?;
    Ok(folds)
}

fn format_fewer_folds_remedy() -> Message {
    message!("Use fewer folds with {}, or give {}", OptionName::Folds, OptionName::Lambda)
}

/// For each row, the first row that a chain of shared groups links it to, by union-find.
fn find_representatives<'a>(
    row_count: usize,
    groupings: impl Iterator<Item = &'a Groups>,
) -> Vec<usize> {
    fn find_root(parents: &mut [usize], mut row: usize) -> usize {
        while parents[row] != row {
            parents[row] = parents[parents[row]];
            row = parents[row];
        }
        row
    }
    let mut parents = Vec::from_iter(0..row_count);
    for groups in groupings {
        let mut first_rows = vec![None; groups.group_count()];
        for (row, &code) in groups.codes().iter().enumerate() {
            let first_root = find_root(&mut parents, *first_rows[code as usize].get_or_insert(row));
            let root = find_root(&mut parents, row);
            parents[root.max(first_root)] = root.min(first_root);
        }
    }
    (0..row_count).map(|row| find_root(&mut parents, row)).collect()
}

/// Checks `folds` that a user has given, which have no empty group.
pub(super) fn check_given_folds(
    folds: &Groups,
    design: &Design,
    description: &OutcomeDescription,
) -> Result<()> {
    if !(2..=MAX_FOLD_COUNT).contains(&folds.group_count()) {
        let problem = format!(
            "cross-validation needs from 2 to {MAX_FOLD_COUNT} folds, got {}",
            folds.group_count()
        );
        return Err(Error::data(problem).in_column(folds.name()));
    }
    for units in design.clusters().into_iter().chain(design.subjects()) {
        let mut unit_folds = vec![None; units.group_count()];
        for (row, (&unit, &fold)) in units.codes().iter().zip(folds.codes()).enumerate() {
            if *unit_folds[unit as usize].get_or_insert(fold) != fold {
                let problem = format!(
                    "the rows with `{}` = {} are in several folds",
                    units.name(),
                    units.labels()[unit as usize]
                );
                return Err(Error::data(problem)
                    .in_column(folds.name())
                    .at_row(row)
                    .remedy("Put all the rows of a subject or cluster in one fold"));
            }
        }
    }
    check_fold_outcomes(folds, description).map_err(|error| {
        error.in_column(folds.name()).remedy("Merge folds, or spread each outcome over the folds")
    })
}

/// Rejects a fold that has no events, or whose removal leaves no row with one of the outcomes.
fn check_fold_outcomes(folds: &Groups, description: &OutcomeDescription) -> Result<()> {
    let check_spread = |outcome: &str, has_outcome: &dyn Fn(usize) -> bool| {
        let rows = (0..folds.codes().len()).filter(|&row| has_outcome(row));
        let mut codes = rows.map(|row| folds.codes()[row]);
        match codes.next() {
            Some(first) if codes.all(|code| code == first) => Err(Error::data(format!(
                "fold {} has every row {outcome}, so no model can be fitted without it",
                folds.labels()[first as usize]
            ))),
            _ => Ok(()),
        }
    };
    if let Some(categories) = &description.categories {
        for (category, label) in categories.labels().iter().enumerate() {
            let outcome = format!("with `{}` = {label}", categories.name());
            check_spread(&outcome, &|row| categories.codes()[row] as usize == category)?;
        }
    }
    let Some(counts) = &description.style.counts else { return Ok(()) };
    let event_counts = folds.compute_totals_unchecked(Some(&counts.events));
    if let Some(fold) = event_counts.iter().position(|&count| count == 0.0) {
        return Err(Error::data(format!("fold {} has no events", folds.labels()[fold])));
    }
    if !description.has_intercept {
        return Ok(());
    }
    let count_trials = |row: usize| counts.trials.as_ref().map_or(1.0, |trials| trials[row]);
    check_spread("without the event", &|row| counts.events[row] < count_trials(row))
}
