//! Estimates the cumulative incidence of every cause in every group.

use std::{fmt, sync::Arc};

use clinfit_core::{
    Contrast, Design, Error, Groups, Result, SamplingDesign, Test, Warning, check_confidence,
    check_length,
    kernel::{join, map_tasks},
};

use super::{
    curve::{Functional, GroupRows, IncidenceCurve},
    gray_test::compute_gray_test,
    options::CumulativeIncidence,
    steps::{get_group, pack_code},
};
use crate::{
    competing::outcome::CompetingRisks,
    curves::{
        Timeline, check_curve_count, subtract_estimates, warn_of_empty_risk_set, warn_of_late_entry,
    },
    outcome::check_query_times,
};

impl CumulativeIncidence {
    /// Estimates each cause's curve in each group, or in all rows. Any strata of `outcome` stratify
    /// the tests.
    ///
    /// # Errors
    /// If the row counts differ or an option is invalid.
    pub fn fit(&self, outcome: &CompetingRisks, groups: Option<&Groups>) -> Result<IncidenceFit> {
        self.fit_weighted(outcome, groups, &Design::new(outcome.row_count()))
    }

    /// As [`fit`](Self::fit), with the frequencies, case weights, subjects and clusters of `design`.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), if `design` has terms or an offset, or if a subject has follow-up after
    /// a failure.
    pub fn fit_weighted(
        &self,
        outcome: &CompetingRisks,
        groups: Option<&Groups>,
        design: &Design,
    ) -> Result<IncidenceFit> {
        self.check_options(design)?;
        if let Some(groups) = groups {
            check_length(groups.name(), groups.codes().len(), outcome.row_count())?;
        }
        outcome.check_terminal_failures(design.subjects())?;
        let (design, kept_rows) = design.for_outcome(outcome.row_count())?;
        let outcome = outcome.select_rows(kept_rows.as_deref());
        let groups = groups.map(|groups| match &kept_rows {
            Some(rows) => groups.select_rows_unchecked(rows).remove_empty_groups().0,
            None => groups.remove_empty_groups().0,
        });
        groups.as_ref().map_or(Ok(()), check_curve_count)?;
        let labels = groups
            .as_ref()
            .map_or_else(|| vec!["all".to_owned()], |groups| groups.labels().to_vec());

        let group_codes = groups.as_ref().map(Groups::codes);
        let timeline = Timeline::from_codes(outcome.any_cause(), &design, |row| {
            pack_code(group_codes.map_or(0, |codes| codes[row]), outcome.codes()[row])
        });
        let sampling = Arc::new(SamplingDesign::new(&design, self.variance));
        // A test is one long task. Started before the curves, it leaves no thread idle at the end.
        let (mut tests, timelines) = join(
            40 * design.row_count(),
            || compare_groups(&timeline, labels.len(), &outcome, &sampling),
            || timeline.split(labels.len(), get_group),
        );
        let curves = self.estimate_curves(timelines, &labels, outcome.causes(), &sampling);
        // The between-cluster variance is not estimable in a group with one cluster.
        if design.clusters().is_some() && curves.iter().any(|curve| curve.rows.unit_count < 2.0) {
            for test in &mut tests {
                *test = Test::new(f64::NAN, test.df);
            }
        }
        let mut warnings = design.warnings().to_vec();
        let event_curves = curves[..labels.len()].iter();
        warnings.extend(event_curves.filter_map(|curve| {
            warn_of_empty_risk_set(curve.group(), curve.gap_time)
                .or_else(|| curve.rows.timeline.warn_of_sparse_start(curve.group()))
        }));
        warnings.extend(warn_of_late_entry(
            &labels,
            outcome.any_cause(),
            groups.as_ref(),
            &self.times,
        ));
        Ok(IncidenceFit {
            options: self.clone(),
            outcome,
            design,
            groups,
            curves,
            tests,
            sampling,
            warnings,
        })
    }

    fn check_options(&self, design: &Design) -> Result<()> {
        check_confidence(self.confidence)?;
        check_query_times(&self.times)?;
        check_query_times(self.horizon.as_slice())?;
        if !design.terms().is_empty() || design.offset().is_some() {
            return Err(Error::option(
                "curves of cumulative incidence take no covariates or offset",
            )
            .remedy("Use a Fine-Gray or cause-specific Cox model"));
        }
        Ok(())
    }

    /// The curves, ordered by cause and then by group.
    fn estimate_curves(
        &self,
        timelines: Vec<Timeline>,
        labels: &[String],
        causes: &[String],
        sampling: &Arc<SamplingDesign>,
    ) -> Vec<IncidenceCurve> {
        let row_count: usize = timelines.iter().map(|timeline| timeline.exits.len()).sum();
        let timelines = labels.iter().zip(timelines);
        let groups = Vec::from_iter(timelines.map(|(label, timeline)| {
            Arc::new(GroupRows::new(label.clone(), timeline, sampling.clone()))
        }));
        map_tasks(causes.len() * groups.len(), 20 * row_count, |index| {
            let cause = index / groups.len();
            IncidenceCurve::new(
                groups[index % groups.len()].clone(),
                cause,
                causes[cause].clone(),
                self,
            )
        })
    }
}

/// Gray's test of each cause, or none for a single group.
fn compare_groups(
    timeline: &Timeline,
    group_count: usize,
    outcome: &CompetingRisks,
    sampling: &SamplingDesign,
) -> Vec<Test> {
    if group_count < 2 {
        return Vec::new();
    }
    let stratum_timelines =
        outcome.any_cause().strata().map(|strata| timeline.split_by_stratum(strata));
    let strata = stratum_timelines.as_ref().map_or_else(|| vec![timeline], Vec::from_iter);
    map_tasks(outcome.causes().len(), 40 * timeline.exits.len(), |cause| {
        compute_gray_test(&strata, group_count, cause, sampling)
    })
}

/// Curves of cumulative incidence, with the tests that compare them.
#[derive(Clone)]
pub struct IncidenceFit {
    pub(super) options: CumulativeIncidence,
    pub(super) outcome: CompetingRisks,
    pub(super) design: Design,
    pub(super) groups: Option<Groups>,
    pub(super) curves: Vec<IncidenceCurve>,
    pub(super) tests: Vec<Test>,
    pub(super) sampling: Arc<SamplingDesign>,
    pub(super) warnings: Vec<Warning>,
}

impl fmt::Debug for IncidenceFit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("IncidenceFit").field("curves", &self.curves).finish_non_exhaustive()
    }
}

impl IncidenceFit {
    /// The curves, ordered by cause and then by group. A group with no rows has none.
    pub fn curves(&self) -> &[IncidenceCurve] {
        &self.curves
    }

    pub(super) fn group_count(&self) -> usize {
        self.groups.as_ref().map_or(1, Groups::group_count)
    }

    /// For each cause, the curve of each group.
    pub(super) fn iter_causes(&self) -> impl Iterator<Item = &[IncidenceCurve]> {
        self.curves.chunks(self.group_count())
    }

    /// The curve of `cause` in `group`. Without groups, the only label is `all`.
    ///
    /// # Errors
    /// If there is no such group or cause.
    pub fn find_curve(&self, group: &str, cause: &str) -> Result<&IncidenceCurve> {
        let curves = &self.curves[self.outcome.find_cause(cause)? * self.group_count()..]
            [..self.group_count()];
        curves.iter().find(|curve| curve.group() == group).ok_or_else(|| {
            Error::unknown_name(
                "group",
                group,
                &Vec::from_iter(curves.iter().map(IncidenceCurve::group)),
            )
        })
    }

    /// Gray's test that the groups have equal incidence of `cause`.
    ///
    /// # Errors
    /// If there is no such cause, or only one group.
    pub fn find_gray_test(&self, cause: &str) -> Result<Test> {
        let test = self.tests.get(self.outcome.find_cause(cause)?).copied();
        test.ok_or_else(|| Error::option("Gray's test needs two groups or more"))
    }

    /// The incidence of `cause` at `time` in `group`, minus that in `reference`.
    ///
    /// # Errors
    /// If there is no such group or cause.
    pub fn compare_incidence(
        &self,
        group: &str,
        reference: &str,
        cause: &str,
        time: f64,
    ) -> Result<Contrast> {
        self.compare_functional([group, reference], cause, Functional::Incidence(time))
    }

    /// The time lost to `cause` before `horizon` in `group`, minus that in `reference`.
    ///
    /// # Errors
    /// If there is no such group or cause.
    pub fn compare_time_lost(
        &self,
        group: &str,
        reference: &str,
        cause: &str,
        horizon: f64,
    ) -> Result<Contrast> {
        self.compare_functional([group, reference], cause, Functional::TimeLost(horizon))
    }

    fn compare_functional(
        &self,
        groups: [&str; 2],
        cause: &str,
        functional: Functional,
    ) -> Result<Contrast> {
        let [estimate, reference] = groups.map(|group| {
            self.find_curve(group, cause).map(|curve| curve.estimate_functional(functional))
        });
        Ok(subtract_estimates(&self.sampling, &estimate?, &reference?))
    }

    /// The warnings about the data.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}
