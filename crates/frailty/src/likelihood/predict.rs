//! Survival predicted by a frailty model.

use std::borrow::Cow;

use clinfit_core::{Design, Error, Groups, Result, Table, kernel::map_rows, report::Format, row};
use clinfit_survival::{CoxPredictor, SurvivalPrediction, check_query_times};
use serde::{Deserialize, Serialize};

use super::marginal::BaselineCurve;
use crate::{
    data::check_group_indices,
    distribution::{EventCounts, FrailtyDistribution, GroupLikelihood},
};

/// The serialisable parameters from which a frailty model predicts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FrailtyPredictor {
    /// The distribution of the frailty.
    pub distribution: FrailtyDistribution,
    /// The variance parameter of `distribution`, or `(1 − α) / α` for a positive-stable frailty.
    pub variance: f64,
    /// The label of each group. It is empty in a pooled predictor.
    pub groups: Vec<String>,
    /// The log frailty of each of `groups`.
    pub log_frailties: Vec<f64>,
    /// Under a marginal likelihood, the totals of each of `groups`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) group_totals: Vec<GroupTotals>,
    /// The Cox model of a group whose frailty is 1.
    pub within: CoxPredictor,
    /// For a Weibull or spline baseline, the exact hazard of each stratum, which the baselines of
    /// `within` only approximate.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub curves: Vec<BaselineCurve>,
}

/// The statistics that determine the conditional distribution of a group's frailty.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct GroupTotals {
    pub(super) event_count: f64,
    /// The summed cumulative hazard at a frailty of 1.
    pub(super) exposure: f64,
}

/// Predicted survival at one time. It has no interval. Past the end of follow-up it is NaN, unless
/// the baseline is Weibull.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct FrailtyPrediction {
    /// The time.
    pub time: f64,
    /// For a row of a new group: averaged over the frailty.
    pub marginal: f64,
    /// For a row of its own group, if that is known: averaged over the group's conditional frailty
    /// under a marginal likelihood, and at its estimated frailty under a penalised partial one.
    pub in_group: Option<f64>,
}

impl FrailtyPredictor {
    /// [`within`](Self::within), with baselines that are exact at `times`.
    pub(super) fn resolve_within(&self, times: &[f64]) -> Result<Cow<'_, CoxPredictor>> {
        let coefficient_count = self.within.estimate.values.len();
        let are_valid = |totals: &GroupTotals| {
            (0.0..=self.distribution.max_event_count()).contains(&totals.event_count)
                && totals.exposure >= 0.0
        };
        if self.groups.len() != self.log_frailties.len()
            || ![0, self.groups.len()].contains(&self.group_totals.len())
            || !self.group_totals.iter().all(are_valid)
            || self.variance < 0.0
            || ![0, self.within.baselines.len()].contains(&self.curves.len())
            || !self.curves.iter().all(|curve| curve.is_consistent(coefficient_count))
        {
            return Err(Error::damaged_model());
        }
        if self.curves.is_empty() {
            return Ok(Cow::Borrowed(&self.within));
        }
        check_query_times(times)?;
        let mut within = self.within.clone();
        for (curve, baseline) in self.curves.iter().zip(&mut within.baselines) {
            let mut grid = if times.is_empty() { &baseline.times } else { times }.to_vec();
            grid.sort_by(f64::total_cmp);
            if curve.can_extrapolate() {
                baseline.last_time = grid.iter().copied().fold(baseline.last_time, f64::max);
            }
            curve.write_grid(grid, baseline);
        }
        Ok(Cow::Owned(within))
    }

    /// The function from a group's index and a cumulative hazard at a frailty of 1, to the survival
    /// in that group and its derivative by the hazard.
    pub(super) fn create_group_survival(&self) -> impl Fn(usize, f64) -> (f64, f64) + Sync {
        let counts = Vec::from_iter(self.group_totals.iter().map(|totals| totals.event_count));
        let likelihood =
            GroupLikelihood::new(self.distribution, self.variance, &EventCounts::new(&counts));
        move |group, hazard| match self.group_totals.get(group) {
            // `E[Z^d exp(−(s + H) Z)] / E[Z^d exp(−s Z)]`.
            Some(&GroupTotals { event_count, exposure }) if hazard.is_finite() => {
                let [before, after] = [exposure, exposure + hazard]
                    .map(|total| likelihood.integrate_frailty(event_count, total));
                let survival = (after.log_value - before.log_value).exp().clamp(0.0, 1.0);
                (survival, -after.frailty_mean * survival)
            }
            Some(_) | None => {
                let frailty = self.log_frailties[group].exp();
                let survival = (-frailty * hazard).exp();
                (survival, -frailty * survival)
            }
        }
    }

    /// For each row of `design`, its survival at `times`, or with none, at its stratum's event
    /// times. `groups` gives each row's index in [`groups`](Self::groups), if it has one.
    ///
    /// # Errors
    /// If a column or stratum is missing or unknown, a group index is out of range, or a time is
    /// negative.
    pub fn predict(
        &self,
        design: &Design,
        strata: Option<&Groups>,
        groups: &[Option<usize>],
        times: &[f64],
    ) -> Result<Vec<Vec<FrailtyPrediction>>> {
        let within = self.resolve_within(times)?;
        check_group_indices(groups, design.row_count(), self.groups.len())?;
        let curves = within.predict(design, strata, times, 0.95)?;
        let compute_group_survival = self.create_group_survival();
        Ok(map_rows(curves.len(), 1000, |row| {
            let apply_frailty = |prediction: &SurvivalPrediction| {
                let hazard = prediction.cumulative_hazard;
                FrailtyPrediction {
                    time: prediction.time,
                    marginal: self.distribution.compute_marginal_survival(self.variance, hazard),
                    in_group: groups[row].map(|group| compute_group_survival(group, hazard).0),
                }
            };
            curves[row].iter().map(apply_frailty).collect()
        }))
    }
}

impl FrailtyPrediction {
    /// The table `predictions`, whose `survival` is in the row's group if known, and else marginal.
    pub fn tabulate_curves(curves: &[Vec<Self>]) -> Table {
        let mut table = Table::new("predictions", "Predicted survival")
            .field("row", "Row", Format::Plain)
            .field("time", "Time", Format::Plain)
            .with_hidden_fields(&["survival"])
            .field("marginal", "In a new group", Format::Fixed(4))
            .field("in_group", "In its own group", Format::Fixed(4));
        for (row, curve) in (1usize..).zip(curves) {
            for &Self { time, marginal, in_group } in curve {
                table.push(row![row, time, in_group.unwrap_or(marginal), marginal, in_group]);
            }
        }
        table
    }
}
