//! The population over which survival is averaged: each subject once.

use clinfit_core::{
    Error, Groups, OptionName, Regression, Result, Values, Warning, WarningKind, message,
};

use crate::outcome::Surv;

/// The weight of each fitted row in a standardised mean.
pub(crate) struct Population {
    /// The weights, unless all are 1. Only the first of a subject's intervals has any.
    pub(crate) weights: Option<Values>,
    pub(crate) warnings: Vec<Warning>,
}

impl Population {
    /// The population of `fit`. `outcome` is `None` for interval-censored times.
    ///
    /// # Errors
    /// If a subject has several events, or its covariates change over time.
    pub(crate) fn new(fit: &Regression, outcome: Option<&Surv>) -> Result<Self> {
        let design = fit.design();
        let mut population = Self { weights: design.compute_total_weights(), warnings: Vec::new() };
        let Some((outcome, start)) = outcome.and_then(|outcome| Some((outcome, outcome.start()?)))
        else {
            return Ok(population);
        };
        let mut is_first = vec![true; design.row_count()];
        if let Some(subjects) = design.subjects() {
            let first_rows = find_first_rows(subjects, start);
            check_constant_subjects(fit, outcome, subjects, &first_rows)?;
            is_first =
                Vec::from_iter(first_rows.iter().enumerate().map(|(row, &first)| row == first));
            let get_weight = |row: usize| population.weights.as_ref().map_or(1.0, |w| w[row]);
            let weights = (0..is_first.len()).map(|row| f64::from(is_first[row]) * get_weight(row));
            population.weights = Some(weights.collect());
        }
        if start.iter().zip(is_first).any(|(&time, is_first)| is_first && time > 0.0) {
            let premise = match design.subjects() {
                Some(_) => "Some subjects enter after time 0.".into(),
                None => message!(
                    "Each start-stop row is taken to be a subject who enters late; if it is not, \
                     name the subjects with {}.",
                    OptionName::Id
                ),
            };
            let message = message!(
                "{} The marginal means average over the subjects who survived to entry, who may be \
                 healthier than the population at time 0.",
                premise
            );
            population.warnings.push(Warning::new(WarningKind::Assumption, message));
        }
        Ok(population)
    }
}

/// For each row, the row of its subject that has the earliest `start`.
fn find_first_rows(subjects: &Groups, start: &[f64]) -> Vec<usize> {
    let mut first_by_subject = vec![usize::MAX; subjects.group_count()];
    for (row, &subject) in subjects.codes().iter().enumerate() {
        let first = &mut first_by_subject[subject as usize];
        if *first == usize::MAX || start[row] < start[*first] {
            *first = row;
        }
    }
    subjects.codes().iter().map(|&subject| first_by_subject[subject as usize]).collect()
}

/// Rejects the data for which `exp(-H)` at a subject's first row is not that subject's survival.
fn check_constant_subjects(
    fit: &Regression,
    outcome: &Surv,
    subjects: &Groups,
    first_rows: &[usize],
) -> Result<()> {
    let design = fit.design();
    if subjects.compute_totals_unchecked(Some(outcome.status())).iter().any(|&count| count > 1.0) {
        return Err(Error::data("a subject has several events, so there is no marginal survival")
            .in_column(subjects.name())
            .remedy("Analyse the time to the first event"));
    }
    let check_column = |name: &str, get_value: &dyn Fn(usize) -> f64| {
        let is_changed = |&row: &usize| get_value(row) != get_value(first_rows[row]);
        (0..first_rows.len()).find(is_changed).map_or(Ok(()), |row| {
            Err(Error::data("the value changes within a subject, so there is no marginal survival")
                .in_column(name)
                .at_row(row)
                .remedy("Use its value at entry"))
        })
    };
    for &column in fit.columns() {
        let (term, _) = &design.terms()[design.find_term_of_column(column)];
        check_column(&term.name, &|row| design.columns()[column][row])?;
    }
    if let Some(offset) = design.offset() {
        check_column("offset", &|row| offset[row])?;
    }
    outcome
        .strata()
        .map_or(Ok(()), |strata| check_column(strata.name(), &|row| f64::from(strata.codes()[row])))
}
