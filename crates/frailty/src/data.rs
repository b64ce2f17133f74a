//! Validation of the input that frailty and Bayesian models have in common.

use clinfit_core::{
    Design, Error, Groups, OptionName, Result, Warning, WarningKind, check_length, message,
    report::format_count,
};
use clinfit_survival::{MIN_POOLED_COUNT, Surv, Ties};

use crate::{
    distribution::FrailtyDistribution,
    truncation::{LateEntry, Truncation, find_entry_rows},
};

/// With fewer groups than this, the variance estimate gets a warning.
const MIN_GROUP_COUNT: usize = 5;

/// A validated outcome, design and groups, without rows of frequency 0 or empty groups.
#[derive(Debug, Clone)]
pub(crate) struct FitData {
    pub(crate) outcome: Surv,
    pub(crate) design: Design,
    pub(crate) groups: Option<Groups>,
    pub(crate) event_count: f64,
    /// The stated truncation, if a group or a member enters after time 0.
    pub(crate) truncation: Option<Truncation>,
    /// A member's late entry, if there is one and no truncation is stated.
    undeclared_entry: Option<LateEntry>,
    /// Under [`Truncation::Group`], the rows at whose start a member enters after time 0, in
    /// ascending order. Each adds its hazard from 0 to that start to both its group's total and its
    /// group's hazard at entry. It is empty under any other truncation.
    pub(crate) entry_rows: Vec<u32>,
    /// The first input row with an event at time 0, which a smooth baseline cannot fit.
    pub(crate) zero_time_event_row: Option<usize>,
}

impl FitData {
    pub(crate) fn new(
        outcome: &Surv,
        design: &Design,
        groups: Option<&Groups>,
        truncation: Option<Truncation>,
    ) -> Result<Self> {
        if design.weights().is_some() || design.clusters().is_some() {
            return Err(Error::option(
                "frailty and Bayesian models take no case weights or cluster() term",
            )
            .remedy(message!(
                "For repeated rows use {}; for robust standard errors fit a Cox model",
                OptionName::Frequencies
            )));
        }
        if let Some(groups) = groups {
            check_length(groups.name(), groups.codes().len(), outcome.row_count())?;
        }
        let frequencies = design.frequencies().map(|frequencies| &frequencies[..]);
        let (retained_design, retained_rows) = design.for_outcome(outcome.row_count())?;
        let late_entry = groups.and_then(|groups| LateEntry::find_first(outcome, design, groups));
        let mut design = retained_design;
        let is_group_truncated = truncation == Some(Truncation::Group);
        let mut truncation = truncation.filter(|_| late_entry.is_some());
        let undeclared_entry = late_entry.filter(|_| truncation.is_none());
        if let Some(entry) = undeclared_entry.as_ref().filter(|entry| entry.is_whole_group) {
            return Err(entry.to_error());
        }
        let zero_time_event_row = (0..outcome.row_count()).find(|&row| {
            outcome.stop()[row] == 0.0
                && outcome.status()[row] * frequencies.map_or(1.0, |counts| counts[row]) > 0.0
        });
        let outcome = outcome.select_rows(retained_rows.as_deref());
        let groups = groups.map(|groups| match &retained_rows {
            Some(rows) => groups.select_rows_unchecked(rows).remove_empty_groups().0,
            None => groups.remove_empty_groups().0,
        });
        let mut entry_rows = Vec::new();
        if let Some(groups) = &groups {
            if is_group_truncated {
                // A member can enter late in a group that does not.
                entry_rows = find_entry_rows(&outcome, &design, groups)?;
                truncation = (!entry_rows.is_empty()).then_some(Truncation::Group);
            }
            check_identifiability(groups, &outcome)?;
            let mut warnings = Vec::from_iter(warn_of_weak_identification(groups, &design));
            warnings.extend(undeclared_entry.as_ref().map(LateEntry::to_warning));
            design = design.with_history(0, warnings);
        }
        let event_count = outcome.count_events(design.frequencies())?;
        Ok(Self {
            outcome,
            design,
            groups,
            event_count,
            truncation,
            undeclared_entry,
            entry_rows,
            zero_time_event_row,
        })
    }

    /// Requires a stated truncation if any member enters late, even in a group that does not.
    pub(crate) fn require_truncation(&self) -> Result<()> {
        self.undeclared_entry.as_ref().map_or(Ok(()), |entry| Err(entry.to_error()))
    }

    /// Rejects a positive-stable frailty if each group is one member with at most one event. The
    /// population's hazards are then proportional at every index, so the likelihood is flat in it.
    pub(crate) fn check_distribution(&self, distribution: FrailtyDistribution) -> Result<()> {
        let Some(groups) = &self.groups else { return Ok(()) };
        if distribution != FrailtyDistribution::PositiveStable || self.has_shared_frailty(groups) {
            return Ok(());
        }
        let problem = "every group has a single member with at most one event, so a \
                       positive-stable frailty is not identifiable";
        Err(Error::data(problem).in_column(groups.name()).remedy(message!(
            "Use a column whose groups have several members, another {}, or no frailty()",
            OptionName::Distribution
        )))
    }

    /// Whether some group has two observations at risk at once, or any at risk after an event.
    fn has_shared_frailty(&self, groups: &Groups) -> bool {
        let outcome = &self.outcome;
        let codes = groups.codes();
        let mut rows = Vec::from_iter(0..outcome.row_count());
        rows.sort_unstable_by(|&a, &b| {
            codes[a].cmp(&codes[b]).then(outcome.stop()[a].total_cmp(&outcome.stop()[b]))
        });
        let is_continuation = |earlier: usize, later: usize| {
            outcome.status()[earlier] == 0.0
                && outcome.start().is_some_and(|start| start[later] >= outcome.stop()[earlier])
        };
        self.design.frequencies().is_some_and(|counts| counts.iter().any(|&count| count > 1.0))
            || (rows.windows(2))
                .any(|pair| codes[pair[0]] == codes[pair[1]] && !is_continuation(pair[0], pair[1]))
    }

    /// The rows of each stratum that has any, in the order of the baselines.
    pub(crate) fn list_stratum_rows(&self) -> Vec<Vec<usize>> {
        let strata = self.outcome.strata();
        let mut rows = vec![Vec::new(); strata.map_or(1, Groups::group_count)];
        for row in 0..self.outcome.row_count() {
            rows[strata.map_or(0, |strata| strata.codes()[row] as usize)].push(row);
        }
        rows.retain(|rows| !rows.is_empty());
        rows
    }

    /// Whether at least [`MIN_POOLED_COUNT`] subjects have an event in `rows`. With fewer, the
    /// parameters of their baseline disclose their covariates and times.
    pub(crate) fn has_shareable_event_count(&self, rows: &[usize]) -> bool {
        let event_rows = rows.iter().copied().filter(|&row| self.outcome.status()[row] > 0.0);
        self.design.count_subjects(event_rows) >= MIN_POOLED_COUNT
    }

    /// A phrase such as `38 groups of id`.
    pub(crate) fn describe_groups(&self) -> Option<String> {
        self.groups.as_ref().map(|groups| {
            format!(
                "{} of {}",
                format_count(groups.group_count() as f64, "group", "groups"),
                groups.name()
            )
        })
    }
}

/// Rejects the exact tie methods.
pub(crate) fn check_ties(ties: Ties) -> Result<()> {
    if ties.is_exact() {
        return Err(Error::option("frailty and Bayesian models do not support exact ties")
            .remedy(message!("Use {} or breslow", OptionName::Ties.with_value("efron"))));
    }
    Ok(())
}

/// Checks that `group_indices` has `row_count` entries, and that each is less than `group_count`.
pub(crate) fn check_group_indices(
    group_indices: &[Option<usize>],
    row_count: usize,
    group_count: usize,
) -> Result<()> {
    check_length("group", group_indices.len(), row_count)?;
    for (row, index) in group_indices.iter().enumerate() {
        if let Some(index) = index.filter(|&index| index >= group_count) {
            let problem = format!("a group index must be less than {group_count}, got {index}");
            return Err(Error::data(problem).at_row(row));
        }
    }
    Ok(())
}

/// Rejects `groups` if no stratum contains two of them.
fn check_identifiability(groups: &Groups, outcome: &Surv) -> Result<()> {
    let mut first_groups = vec![None; outcome.strata().map_or(1, Groups::group_count)];
    for (row, &group) in groups.codes().iter().enumerate() {
        let stratum = outcome.strata().map_or(0, |strata| strata.codes()[row] as usize);
        if *first_groups[stratum].get_or_insert(group) != group {
            return Ok(());
        }
    }
    Err(Error::data("no two groups share a baseline hazard, so the frailty is not identifiable")
        .in_column(groups.name())
        .remedy("Use a column with several groups in each stratum"))
}

fn warn_of_weak_identification(groups: &Groups, design: &Design) -> Option<Warning> {
    let column = groups.name();
    let group_count = groups.group_count();
    if design.count_observations() == group_count as f64 {
        let message = format!(
            "Every group of `{column}` has a single row, so the variance is identified only by \
             hazards that are not proportional."
        );
        return Some(Warning::new(WarningKind::Assumption, message));
    }
    (group_count < MIN_GROUP_COUNT).then(|| {
        let message = format!(
            "`{column}` has only {group_count} groups, too few to estimate a variance well. \
             Consider it as a term."
        );
        Warning::new(WarningKind::Approximation, message)
    })
}
