//! The report and tables of survival curves.

use clinfit_core::{
    Contrast, Interval, Message, OptionName, Report, Table, Test, create_report_header,
    display_by_report,
    kernel::map_tasks,
    message,
    report::{Format, IntervalMethod, Value, format_number, format_percent},
    row,
};

use super::{
    curve::{Curve, CurvePoint},
    fit::KaplanMeierFit,
    options::QuantileTieRule,
    rank_test::{RankTest, RankWeight},
};
use crate::prediction::Quantile;

/// The summary statistics of one non-empty curve.
struct CurveSummary<'a> {
    curve: &'a Curve,
    /// The index of the group, counting empty ones.
    group_index: usize,
    quartiles: [Quantile; 3],
    restricted_mean: Contrast,
    median_follow_up: f64,
}

/// Appends the fields of a confidence interval to `table`.
fn add_limit_fields(table: Table) -> Table {
    table.field("conf_low", "Lower", Format::Estimate).field("conf_high", "Upper", Format::Estimate)
}

display_by_report!(KaplanMeierFit);

impl KaplanMeierFit {
    /// The medians, quartiles, restricted means and tests, and the curves at any chosen times.
    pub fn report(&self) -> Report {
        let group_suffix =
            self.group_name.as_ref().map_or_else(String::new, |name| format!(", by {name}"));
        let events = self.curves.iter().map(Curve::event_count).sum();
        let title =
            format!("Kaplan-Meier estimates: time to {}{group_suffix}", self.outcome.event_name());
        let mut report = create_report_header(title, &self.design, Some(events));
        let options = &self.options;
        let horizon = options.horizon.unwrap_or_else(|| {
            self.iter_nonempty_curves().map(Curve::last_time).fold(f64::INFINITY, f64::min)
        });
        report.summary.set("horizon", horizon);
        report
            .settings
            .set("event", self.outcome.event_name())
            .set("confidence", options.confidence)
            .set("band", options.band.name())
            .set(
                "variance",
                if self.sampling.is_robust() { self.sampling.kind().name() } else { "greenwood" },
            )
            .set(
                "plateau",
                if options.quantile_tie_rule == QuantileTieRule::Midpoint {
                    "midpoint"
                } else {
                    "not estimable"
                },
            );

        let summaries = self.summarise_curves(horizon);
        report.tables.extend([
            self.build_group_table(&summaries),
            self.build_quartile_table(&summaries),
            self.build_restricted_mean_table(&summaries, horizon),
        ]);
        if !options.times.is_empty() {
            let evaluate_at_times =
                |curve: &Curve| options.times.iter().map(|&time| curve.evaluate_at(time)).collect();
            report.tables.push(self.build_step_table(
                "survival",
                "Survival at chosen times, with the events up to each",
                evaluate_at_times,
            ));
        }
        let mut tests = Test::create_table("tests", "Tests that the curves are equal", "test");
        for test in &self.tests {
            tests.push(test.test.to_table_row(&test.weight.name()));
        }
        report.tables.push(tests);
        self.add_contrasts(horizon, &mut report);

        let strata_suffix = self
            .outcome
            .strata()
            .map_or_else(String::new, |strata| format!(", stratified by {}", strata.name()));
        if let Some(log_rank) = self.find_log_rank_test() {
            let test = report.cite_p_value(log_rank.test, log_rank.test.p_value);
            report.add_note(format!("Log-rank test{strata_suffix}: {test}."));
            report
                .methods
                .push(format!("Groups were compared by the log-rank test{strata_suffix}."));
        }
        let mut errors =
            self.sampling.format_convention().unwrap_or_else(|| "Greenwood errors".to_owned());
        if self.design.weights().is_some() {
            errors += ", case weights";
        }
        let conventions = format!(
            "Conventions: {} {} intervals, {errors}. NE: not estimable.",
            format_percent(options.confidence),
            options.band.name()
        );
        report
            .methods
            .splice(0..0, [format!("{}; {}.", report.title, report.lead[0]), conventions.clone()]);
        report.add_note(conventions);
        report.add_notes(self.explain_missing_values(&report));
        report.warnings.extend(self.warnings.iter().cloned());
        report
    }

    /// One note for each reason that a value in `report` is not estimable.
    fn explain_missing_values(&self, report: &Report) -> Vec<Message> {
        let has_nan = |key: &str| {
            let cells = report.table(key).into_iter().flat_map(|table| table.rows.iter().flatten());
            cells.filter_map(Value::as_f64).any(f64::is_nan)
        };
        let has_curve = |predicate: fn(&Curve) -> bool| self.iter_nonempty_curves().any(predicate);
        let lacks_subjects =
            self.design.subjects().is_none() && has_curve(|curve| curve.follow_up.is_some());
        let reasons = [
            (
                has_nan("quartiles"),
                message!(
                    "NE for a quantile or its limit: the curve or its band does not fall that far."
                ),
            ),
            (
                lacks_subjects,
                message!(
                    "NE for follow-up: start-stop rows have no subjects, so N counts rows. Give {}.",
                    OptionName::Id
                ),
            ),
            (
                !lacks_subjects && has_curve(|curve| curve.median_follow_up().is_nan()),
                message!("NE for follow-up: too few subjects are censored to give its median."),
            ),
            (
                has_nan("survival") || has_nan("restricted_means"),
                message!(
                    "NE for survival or a mean: the time is past the end of follow-up, or the curve is at 0."
                ),
            ),
            (
                self.design.clusters().is_some() && has_curve(|curve| curve.unit_count < 2.0),
                message!("NE for errors and tests: a group has only one cluster."),
            ),
            (
                has_nan("tests"),
                message!("NE for a test: there are too few events or clusters for so many groups."),
            ),
        ];
        reasons.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect()
    }

    fn find_log_rank_test(&self) -> Option<&RankTest> {
        self.tests.iter().find(|test| test.weight == RankWeight::LogRank)
    }

    fn summarise_curves(&self, horizon: f64) -> Vec<CurveSummary<'_>> {
        let curves =
            Vec::from_iter(self.curves.iter().enumerate().filter(|(_, curve)| !curve.is_empty()));
        map_tasks(curves.len(), 16 * self.design.row_count(), |index| {
            let (group_index, curve) = curves[index];
            CurveSummary {
                curve,
                group_index,
                quartiles: [0.25, 0.5, 0.75].map(|probability| curve.quantile(probability)),
                restricted_mean: curve.restricted_mean(horizon),
                median_follow_up: curve.median_follow_up(),
            }
        })
    }

    /// The table `groups`: each group's counts, median and median follow-up.
    fn build_group_table(&self, summaries: &[CurveSummary]) -> Table {
        let level = format_percent(self.options.confidence);
        let mut table = Table::new("groups", "Groups")
            .with_interval_method(IntervalMethod::InvertedBand)
            .field("group", self.group_name.as_deref().unwrap_or(""), Format::Label)
            .field("n", "N", Format::Plain)
            .field("events", "Events", Format::Plain)
            .field("median", "Median", Format::Estimate)
            .with_hidden_fields(&["median_low", "median_high"])
            .field("median_interval", &format!("{level} CI"), Format::Label)
            .field("median_follow_up", "Median follow-up", Format::Estimate)
            .with_hidden_fields(&["expected"]);
        for &CurveSummary { curve, group_index, quartiles, median_follow_up, .. } in summaries {
            let [_, median, _] = quartiles;
            let expected_events = self.find_log_rank_test().map(|test| {
                curve.steps().iter().map(|step| step.events).sum::<f64>() - test.excess[group_index]
            });
            let counts = row![
                curve.label(),
                Value::from_count(curve.subject_count()),
                Value::from_count(curve.event_count())
            ];
            let times = row![
                median.time,
                median.limits.low,
                median.limits.high,
                Value::from_limits(median.limits, Format::Estimate),
                median_follow_up,
                expected_events
            ];
            table.push([counts, times].concat());
        }
        table
    }

    /// The table `quartiles`.
    fn build_quartile_table(&self, summaries: &[CurveSummary]) -> Table {
        let title =
            format!("Quartiles of time, with {} limits", format_percent(self.options.confidence));
        let table = Table::new("quartiles", title)
            .with_interval_method(IntervalMethod::InvertedBand)
            .with_hidden_fields(&["key"])
            .field("group", "", Format::Label)
            .field("percent", "Percent", Format::Plain)
            .field("time", "Time", Format::Estimate);
        let mut table = add_limit_fields(table);
        for summary in summaries {
            let label = summary.curve.label();
            for (percent, Quantile { time, limits }) in
                [25usize, 50, 75].into_iter().zip(summary.quartiles)
            {
                let key = format!("{label} at {percent}%");
                table.push(row![key, label, percent, time, limits.low, limits.high]);
            }
        }
        table
    }

    /// The table `restricted_means`: each group's, then its difference from the first group's.
    fn build_restricted_mean_table(&self, summaries: &[CurveSummary], horizon: f64) -> Table {
        let title = format!("Restricted mean time up to {}", format_number(horizon));
        let table = Table::new("restricted_means", title)
            .with_interval_method(IntervalMethod::Wald)
            .field("group", "", Format::Label)
            .field("estimate", "Mean", Format::Estimate)
            .field("std_error", "Std. error", Format::Estimate);
        let mut table = add_limit_fields(table).field("p_value", "p", Format::P);
        let create_row = |label: String, mean: Contrast, p_value: Option<f64>| {
            let limits = mean.interval(self.options.confidence).unwrap_or(Interval::UNKNOWN);
            row![label, mean.estimate, mean.std_error, limits.low, limits.high, p_value]
        };
        for summary in summaries {
            table.push(create_row(summary.curve.label().to_owned(), summary.restricted_mean, None));
        }
        let Some((reference, others)) = summaries.split_first() else { return table };
        for &CurveSummary { curve, restricted_mean, .. } in others {
            // Greenwood's errors assume independent groups.
            let difference = match self.sampling.is_robust() {
                true => self.compare_restricted_means(curve, reference.curve, horizon),
                false => Contrast::new(
                    restricted_mean.estimate - reference.restricted_mean.estimate,
                    restricted_mean.std_error.hypot(reference.restricted_mean.std_error),
                ),
            };
            let label = format!("{} minus {}", curve.label(), reference.curve.label());
            table.push(create_row(label, difference, Some(difference.p_value())));
        }
        table
    }

    fn build_step_table(
        &self,
        key: &str,
        title: &str,
        list_points: impl Fn(&Curve) -> Vec<CurvePoint>,
    ) -> Table {
        let is_weighted = self.design.weights().is_some();
        let [at_risk, events] = ["At risk", "Events"].map(|heading| {
            if is_weighted { format!("{heading} (weighted)") } else { heading.to_owned() }
        });
        let mut table = Table::new(key, title)
            .with_hidden_fields(&["key"])
            .field("group", "", Format::Label)
            .field("time", "Time", Format::Plain)
            .field("at_risk", &at_risk, Format::Estimate)
            .field("events", &events, Format::Estimate)
            .with_hidden_fields(&["censored"])
            .field("survival", "Survival", Format::Fixed(4))
            .with_error_fields(Format::Fixed(4), IntervalMethod::Wald)
            .field("cumulative_hazard", "Cum. hazard", Format::Fixed(4))
            .with_hidden_fields(&["cumulative_hazard_std_error"]);
        if is_weighted {
            table = table.field("at_risk_unweighted", "At risk (unweighted)", Format::Plain);
        }
        for curve in self.iter_nonempty_curves() {
            for step in list_points(curve) {
                let names = row![
                    format!("{} at {}", curve.label(), format_number(step.time)),
                    curve.label(),
                    step.time
                ];
                let counts =
                    [step.at_risk, step.events, step.censored].map(Value::from_count).to_vec();
                let Interval { low, high } = curve.compute_limits(&step);
                let estimates = row![
                    step.survival,
                    step.std_error(),
                    low,
                    high,
                    step.cumulative_hazard,
                    step.hazard_variance.sqrt()
                ];
                let unweighted =
                    is_weighted.then(|| Value::from_count(curve.count_at_risk(step.time)));
                table.push([names, counts, estimates, Vec::from_iter(unweighted)].concat());
            }
        }
        table
    }

    /// The table `curves`: every step of every curve.
    pub fn build_curve_table(&self) -> Table {
        self.build_step_table("curves", "The curves", |curve| curve.steps().to_vec())
    }
}
