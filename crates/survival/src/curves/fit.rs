//! Estimates the Kaplan-Meier curves of groups, and the rank tests that compare them.

use std::{fmt, sync::Arc};

use clinfit_core::{
    Contrast, Design, Error, Groups, Like, Result, SamplingDesign, Test, Warning, WarningKind,
    check_length,
    kernel::{join, map_items},
    report::format_number,
};

use super::{
    contrasts::check_pair_count,
    curve::Curve,
    follow_up::{summarise_subjects, warn_of_late_entry},
    options::{KaplanMeier, check_curve_count},
    rank_test::{RankTest, compute_rank_tests},
    robust_rank_test::compute_robust_test,
    timeline::{Timeline, TimelineEntry},
};
use crate::outcome::Surv;

impl KaplanMeier {
    /// Estimates a curve for each group, or one for all rows. Any strata of `outcome` stratify the
    /// tests.
    ///
    /// # Errors
    /// If the row counts differ or an option is invalid.
    pub fn fit(&self, outcome: &Surv, groups: Option<&Groups>) -> Result<KaplanMeierFit> {
        self.fit_weighted(outcome, groups, &Design::new(outcome.row_count()))
    }

    /// As [`fit`](Self::fit), with the frequencies, case weights, subjects and clusters of `design`.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), or if `design` has terms or an offset.
    pub fn fit_weighted(
        &self,
        outcome: &Surv,
        groups: Option<&Groups>,
        design: &Design,
    ) -> Result<KaplanMeierFit> {
        self.check_options(design)?;
        if let Some(groups) = groups {
            check_length(groups.name(), groups.codes().len(), outcome.row_count())?;
        }
        let (design, kept_rows) = design.for_outcome(outcome.row_count())?;
        let outcome = outcome.select_rows(kept_rows.as_deref());
        let all_groups = groups.map(|groups| {
            kept_rows
                .as_ref()
                .map_or_else(|| groups.clone(), |rows| groups.select_rows_unchecked(rows))
        });
        let nonempty_groups = all_groups.as_ref().map(|groups| groups.remove_empty_groups().0);
        let groups = nonempty_groups.as_ref();
        groups.map_or(Ok(()), check_curve_count)?;
        if self.pairwise.is_some() {
            check_pair_count(
                groups.map_or("groups", Groups::name),
                groups.map_or(1, Groups::group_count),
            )?;
        }
        let labels =
            groups.map_or_else(|| vec!["all".to_owned()], |groups| groups.labels().to_vec());

        let timeline = Timeline::new(&outcome, &design, groups);
        let sampling = Arc::new(SamplingDesign::new(&design, self.variance));
        let estimate_curves = || {
            let inputs = labels.iter().zip(timeline.split(labels.len(), TimelineEntry::group));
            map_items(inputs, 16 * design.row_count(), |(label, timeline)| {
                Curve::new(
                    label.clone(),
                    timeline,
                    self,
                    sampling.is_robust().then(|| sampling.clone()),
                )
            })
        };
        let compute_tests = || match outcome.strata() {
            _ if labels.len() < 2 => Vec::new(),
            None => self.compare_groups(&[&timeline], labels.len(), &design, &sampling),
            Some(strata) => {
                let strata = timeline.split_by_stratum(strata);
                self.compare_groups(&Vec::from_iter(&strata), labels.len(), &design, &sampling)
            }
        };
        let (mut curves, mut tests) = join(20 * design.row_count(), estimate_curves, compute_tests);
        summarise_subjects(&mut curves, &outcome, &design, groups, self)?;
        // The between-cluster variance is not estimable in a group with one cluster.
        if design.clusters().is_some() && curves.iter().any(|curve| curve.unit_count < 2.0) {
            for rank_test in &mut tests {
                rank_test.test = Test::new(f64::NAN, rank_test.test.df);
            }
        }

        let mut warnings = design.warnings().to_vec();
        warnings.extend(curves.iter().filter_map(|curve| {
            warn_of_empty_risk_set(curve.label(), curve.first_gap_time)
                .or_else(|| curve.timeline.as_ref()?.warn_of_sparse_start(curve.label()))
        }));
        warnings.extend(warn_of_late_entry(&labels, &outcome, groups, &self.times));
        let group_name = groups.map(|groups| groups.name().to_owned());
        let options = self.clone();
        let mut fit = KaplanMeierFit {
            options,
            outcome,
            design,
            group_name,
            groups: groups.cloned(),
            curves,
            tests,
            sampling,
            warnings,
        };
        if let Some(groups) = all_groups.filter(|groups| groups.group_count() > labels.len()) {
            fit.insert_empty_groups(&groups);
        }
        Ok(fit)
    }

    /// The rank tests of `self.tests`, summed over `strata`.
    fn compare_groups(
        &self,
        strata: &[&Timeline],
        group_count: usize,
        design: &Design,
        sampling: &SamplingDesign,
    ) -> Vec<RankTest> {
        let tests = compute_rank_tests(strata, group_count, &self.tests);
        let uses_sas_variance = self.preset == Some(Like::Sas)
            && design.weights().is_some()
            && design.clusters().is_none();
        if !sampling.is_robust() || uses_sas_variance {
            return tests;
        }
        tests.into_iter().map(|test| compute_robust_test(test, strata, sampling)).collect()
    }
}

/// A warning if the risk set of the group `label` becomes empty at `gap_time`, before a later entry.
pub(crate) fn warn_of_empty_risk_set(label: &str, gap_time: Option<f64>) -> Option<Warning> {
    let message = format!(
        "In group `{}`, nobody is at risk just after time {}, and others enter later. The curve \
         depends on very few early rows: start the analysis at a later time.",
        label,
        format_number(gap_time?)
    );
    Some(Warning::new(WarningKind::Data, message))
}

/// Survival curves, with the tests that compare them.
#[derive(Clone)]
pub struct KaplanMeierFit {
    pub(super) options: KaplanMeier,
    pub(super) outcome: Surv,
    pub(super) design: Design,
    pub(super) group_name: Option<String>,
    /// The group of each row, without empty groups.
    pub(super) groups: Option<Groups>,
    pub(super) curves: Vec<Curve>,
    pub(super) tests: Vec<RankTest>,
    pub(super) sampling: Arc<SamplingDesign>,
    pub(super) warnings: Vec<Warning>,
}

// The steps of a curve are patients' times, so `Debug` omits them.
impl fmt::Debug for KaplanMeierFit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let curve_count = self.curves.len();
        formatter
            .debug_struct("KaplanMeierFit")
            .field("curve_count", &curve_count)
            .finish_non_exhaustive()
    }
}

impl KaplanMeierFit {
    /// Aligns `curves` and each test's `excess` with the labels of `groups`.
    fn insert_empty_groups(&mut self, groups: &Groups) {
        let mut nonempty_curves = std::mem::take(&mut self.curves).into_iter();
        for (label, row_count) in groups.labels().iter().zip(groups.compute_totals_unchecked(None))
        {
            let curve = if row_count > 0.0 { nonempty_curves.next() } else { None };
            self.curves
                .push(curve.unwrap_or_else(|| Curve::new_empty(label.clone(), &self.options)));
        }
        for test in &mut self.tests {
            let mut excesses = std::mem::take(&mut test.excess).into_iter();
            for curve in &self.curves {
                test.excess.push(if curve.is_empty() {
                    0.0
                } else {
                    excesses.next().unwrap_or(0.0)
                });
            }
        }
    }

    /// One curve for each group, in the order of [`Groups::labels`]. A group with no rows has an
    /// [empty](Curve::is_empty) curve, which reports, tables and figures omit.
    pub fn curves(&self) -> &[Curve] {
        &self.curves
    }

    /// The name of the groups, unless there is one curve for all rows.
    pub fn group_name(&self) -> Option<&str> {
        self.group_name.as_deref()
    }

    pub(super) fn iter_nonempty_curves(&self) -> impl Iterator<Item = &Curve> {
        self.curves.iter().filter(|curve| !curve.is_empty())
    }

    /// The curve of the group `label`. Without groups, the only label is `all`.
    ///
    /// # Errors
    /// If there is no such group.
    pub fn find_curve(&self, label: &str) -> Result<&Curve> {
        self.curves.iter().find(|curve| curve.label() == label).ok_or_else(|| {
            Error::unknown_name(
                "group",
                label,
                &Vec::from_iter(self.curves.iter().map(Curve::label)),
            )
        })
    }

    /// The restricted mean of `curve` minus that of `reference`. Both must belong to this fit. The
    /// standard error includes the covariance from clusters that have rows in both.
    pub fn compare_restricted_means(
        &self,
        curve: &Curve,
        reference: &Curve,
        horizon: f64,
    ) -> Contrast {
        self.compare_means(curve, reference, horizon).difference
    }

    /// The rank tests, in the order of the options. There are none for a single group.
    pub fn tests(&self) -> &[RankTest] {
        &self.tests
    }

    /// The warnings about the data.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}
