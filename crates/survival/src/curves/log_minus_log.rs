//! Log-minus-log curves, which are parallel where hazards are proportional.

use clinfit_core::{
    Design, Groups, Result, Table,
    report::{Audience, Axis, Figure, Layer, Mark, Panel, Scale, format_number},
    row,
};
use serde::Serialize;

use super::{
    curve::Curve, figure::format_legend_label, fit::KaplanMeierFit, options::check_curve_count,
};
use crate::{
    cox::{BaselineHazard, Cox},
    outcome::Surv,
};

/// `log(-log S(t))` of one group at its event times.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct LogMinusLogCurve {
    /// The label of the group.
    pub label: String,
    /// The times at which the value is finite.
    pub times: Vec<f64>,
    /// `log(-log S)` at each of `times`.
    pub values: Vec<f64>,
}

/// Log-minus-log curves by group. Cross two factors with [`Groups::cross_with`] to look for an
/// interaction.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct LogMinusLog {
    /// The title, which names the grouping and any adjustment.
    pub title: String,
    /// The curves.
    pub curves: Vec<LogMinusLogCurve>,
    group_name: Option<String>,
    time_name: String,
}

fn transform_hazards(label: &str, hazards: impl Iterator<Item = (f64, f64)>) -> LogMinusLogCurve {
    let (times, values) = hazards
        .map(|(time, hazard)| (time, hazard.ln()))
        .filter(|(_, value)| value.is_finite())
        .unzip();
    LogMinusLogCurve { label: label.to_owned(), times, values }
}

impl KaplanMeierFit {
    /// The log-minus-log form of the Kaplan-Meier curves.
    pub fn to_log_minus_log(&self) -> LogMinusLog {
        let transform_curve = |curve: &Curve| {
            transform_hazards(
                curve.label(),
                curve
                    .steps()
                    .iter()
                    .filter(|step| step.events > 0.0)
                    .map(|step| (step.time, -step.survival.ln())),
            )
        };
        let suffix =
            self.group_name.as_ref().map_or_else(String::new, |name| format!(" by {name}"));
        LogMinusLog {
            title: format!("Log-minus-log curves{suffix}"),
            curves: self.iter_nonempty_curves().map(transform_curve).collect(),
            group_name: self.group_name.clone(),
            time_name: self.outcome.time_name().to_owned(),
        }
    }
}

impl Cox {
    /// Log-minus-log curves adjusted for the terms of `design`: from a fit stratified by `groups`
    /// (and by the outcome's own strata), with the covariates at each group's means.
    ///
    /// # Errors
    /// As [`fit`](Self::fit).
    pub fn fit_log_minus_log(
        &self,
        outcome: &Surv,
        design: &Design,
        groups: &Groups,
    ) -> Result<LogMinusLog> {
        let outcome_strata = outcome.strata().filter(|strata| strata.name() != groups.name());
        let groups = outcome_strata
            .map_or_else(|| Ok(groups.clone()), |strata| groups.cross_with(strata))?
            .remove_empty_groups()
            .0;
        check_curve_count(&groups)?;
        let mut options = self.clone();
        (options.common.selection, options.common.limits, options.common.per) = Default::default();
        let predictor =
            options.fit(&outcome.clone().with_strata(groups.clone())?, design)?.predictor()?;

        let columns = design.find_columns(&predictor.estimate.names)?;
        let estimate = &predictor.estimate;
        let compute_eta = |row: usize| {
            let terms = columns
                .iter()
                .zip(&predictor.centres)
                .zip(&estimate.values)
                .map(|((x, centre), b)| (x[row] - centre) * b);
            terms.sum::<f64>() + design.offset().map_or(0.0, |offset| offset[row])
        };
        let counts =
            design.count_distinct_rows(|row| (groups.codes()[row], compute_eta(row).to_bits()));
        let sum_by_group = |value: &dyn Fn(usize) -> f64| {
            let compute_term = |row: usize| {
                let count = counts.as_ref().map_or(1.0, |counts| counts[row]);
                value(row) * count * design.weights().map_or(1.0, |weights| weights[row])
            };
            groups.compute_totals_unchecked(Some(&Vec::from_iter(
                (0..design.row_count()).map(compute_term),
            )))
        };
        let sums = sum_by_group(&compute_eta);
        let sizes = sum_by_group(&|_| 1.0);
        let adjust_baseline = |baseline: &BaselineHazard| {
            let risk = groups
                .labels()
                .iter()
                .position(|label| *label == baseline.stratum)
                .map_or(f64::NAN, |g| (sums[g] / sizes[g]).exp());
            transform_hazards(
                &baseline.stratum,
                baseline
                    .times
                    .iter()
                    .zip(&baseline.hazard)
                    .map(|(&time, hazard)| (time, risk * hazard)),
            )
        };
        let adjustment_suffix = if columns.is_empty() {
            ""
        } else {
            ", with the other covariates at each group's means"
        };
        let title = format!("Log-minus-log curves by {}{adjustment_suffix}", groups.name());
        Ok(LogMinusLog {
            title,
            curves: predictor.baselines.iter().map(adjust_baseline).collect(),
            group_name: Some(groups.name().to_owned()),
            time_name: outcome.time_name().to_owned(),
        })
    }
}

impl LogMinusLog {
    /// The table `log_minus_log`.
    pub fn table(&self) -> Table {
        let fields = ["key", "group", "time", "log_time", "log_minus_log"];
        let mut table = Table::new("log_minus_log", &self.title)
            .with_audience(Audience::Program)
            .with_hidden_fields(&fields);
        for LogMinusLogCurve { label, times, values } in &self.curves {
            for (&time, &value) in times.iter().zip(values) {
                table.push(row![
                    format!("{label} at {}", format_number(time)),
                    label,
                    time,
                    time.ln(),
                    value
                ]);
            }
        }
        table
    }

    /// The curves against time and against log time, side by side.
    pub fn figure(&self) -> Figure {
        let create_panel = |scale: Scale| {
            let create_layer = |(group, curve): (usize, &LogMinusLogCurve)| {
                Layer::new(Mark::Step, curve.times.clone(), curve.values.clone())
                    .group(group)
                    .label(format_legend_label(self.group_name.as_deref(), &curve.label))
            };
            let x = Axis {
                scale,
                ..Axis::new(format!(
                    "{}{}",
                    self.time_name,
                    if scale == Scale::Log { " (log scale)" } else { "" }
                ))
            };
            Panel::new(
                x,
                Axis::new("log(-log S)"),
                self.curves.iter().enumerate().map(create_layer).collect(),
            )
        };
        Figure::from_panels(
            "log_minus_log",
            &self.title,
            vec![create_panel(Scale::Linear), create_panel(Scale::Log)],
        )
    }
}
