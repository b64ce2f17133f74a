//! The options and the fit of Turnbull's estimate.

use clinfit_core::{
    Design, Error, Groups, Result, Values, check_length,
    kernel::{map_tasks, sort_by_group},
};
use serde::{Deserialize, Serialize};

use super::{curve::TurnbullCurve, outcome::IntervalSurv};
use crate::{curves::check_curve_count, outcome::check_query_times};

/// The approximate operation count for each row, which determines whether to use threads.
const ROW_COST: usize = 1000;

/// The options of Turnbull's estimate: the Kaplan-Meier curve's analogue for interval censoring.
///
/// ```
/// use clinfit_survival::{IntervalSurv, Turnbull};
///
/// // Two events by day 30, one between days 30 and 60, and one patient free of it on day 60.
/// let outcome = IntervalSurv::new([0.0, 0.0, 30.0, 60.0], [30.0, 30.0, 60.0, f64::INFINITY])?;
/// let fit = Turnbull::new().fit(&outcome, None)?;
/// assert!((fit.curves()[0].survival(60.0) - 0.25).abs() < 1e-9);
/// assert!(fit.curves()[0].survival(45.0).is_nan());
/// # Ok::<(), clinfit_survival::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Turnbull {
    /// Times at which the report gives survival.
    pub times: Vec<f64>,
}

impl Turnbull {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the times at which the report gives survival.
    #[must_use]
    pub fn times(mut self, times: impl IntoIterator<Item = f64>) -> Self {
        self.times = times.into_iter().collect();
        self
    }

    /// Estimates a curve for each group that has rows, or one for all rows.
    ///
    /// # Errors
    /// If the row counts differ, a time is negative, or there are too many groups.
    pub fn fit(&self, outcome: &IntervalSurv, groups: Option<&Groups>) -> Result<TurnbullFit> {
        self.fit_weighted(outcome, groups, &Design::new(outcome.row_count()))
    }

    /// As [`fit`](Self::fit), with the frequencies and case weights of `design`.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), or if `design` has terms, an offset or clusters.
    pub fn fit_weighted(
        &self,
        outcome: &IntervalSurv,
        groups: Option<&Groups>,
        design: &Design,
    ) -> Result<TurnbullFit> {
        check_query_times(&self.times)?;
        if !design.terms().is_empty() || design.offset().is_some() || design.clusters().is_some() {
            return Err(Error::option(
                "Turnbull's estimate has no standard errors, and takes no covariates, offset or \
                 clusters",
            )
            .remedy("Remove them, or fit a parametric model"));
        }
        if let Some(groups) = groups {
            check_length(groups.name(), groups.codes().len(), outcome.row_count())?;
        }
        let (design, kept_rows) = design.for_outcome(outcome.row_count())?;
        let outcome = outcome.select_rows(kept_rows.as_deref());
        let groups = groups.map(|groups| match &kept_rows {
            Some(rows) => groups.select_rows_unchecked(rows).remove_empty_groups().0,
            None => groups.remove_empty_groups().0,
        });
        let groups = groups.as_ref();
        groups.map_or(Ok(()), check_curve_count)?;

        let group_count = groups.map_or(1, Groups::group_count);
        let all_rows = Vec::from_iter(0..outcome.row_count() as u32);
        let (order, starts) = sort_by_group(&all_rows, group_count, |row| {
            groups.map_or(0, |groups| groups.codes()[row as usize] as usize)
        });
        let weights = design.compute_total_weights();
        let curves = map_tasks(group_count, ROW_COST * outcome.row_count(), |group| {
            let rows = &order[starts[group] as usize..starts[group + 1] as usize];
            let select_rows = |values: &Values| values.select_rows_unchecked(rows);
            TurnbullCurve::new(
                groups.map_or("all", |groups| &groups.labels()[group]).to_owned(),
                &outcome.select_rows(Some(rows)),
                weights.as_ref().map(select_rows).as_deref(),
                design.frequencies().map(select_rows).as_deref(),
            )
        });
        Ok(TurnbullFit {
            options: self.clone(),
            group_name: groups.map(|groups| groups.name().to_owned()),
            curves: curves.into_iter().collect::<Result<_>>()?,
            outcome,
            design,
        })
    }
}

/// Turnbull's estimate for each group.
#[derive(Clone)]
pub struct TurnbullFit {
    pub(super) options: Turnbull,
    pub(super) outcome: IntervalSurv,
    pub(super) design: Design,
    pub(super) group_name: Option<String>,
    pub(super) curves: Vec<TurnbullCurve>,
}

impl std::fmt::Debug for TurnbullFit {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("TurnbullFit").field("curves", &self.curves).finish_non_exhaustive()
    }
}

impl TurnbullFit {
    /// One curve for each group that has rows, in the order of [`Groups::labels`].
    pub fn curves(&self) -> &[TurnbullCurve] {
        &self.curves
    }

    /// The curve of the group `label`. Without groups, the only label is `all`.
    ///
    /// # Errors
    /// If there is no such group.
    pub fn find_curve(&self, label: &str) -> Result<&TurnbullCurve> {
        self.curves.iter().find(|curve| curve.label() == label).ok_or_else(|| {
            let labels = Vec::from_iter(self.curves.iter().map(TurnbullCurve::label));
            Error::unknown_name("group", label, &labels)
        })
    }
}
