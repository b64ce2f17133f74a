//! The report and tables of cumulative incidence.

use clinfit_core::{
    Contrast, Groups, Interval, Report, Table, Test, create_report_header, display_by_report,
    kernel::map_tasks,
    kernel::mask_value,
    report::{Format, IntervalMethod, Value, format_number, format_percent},
    row,
};

use super::{
    curve::{Functional, IncidenceCurve, IncidencePoint},
    fit::IncidenceFit,
    steps::has_cause,
};
use crate::curves::{list_risk_table_times, subtract_estimates};

display_by_report!(IncidenceFit);

/// A functional of one curve, and its difference from that of the first group.
struct Comparison<'a> {
    curve: &'a IncidenceCurve,
    estimate: Contrast,
    /// The label and the value of the difference, unless this is the first group.
    difference: Option<(String, Contrast)>,
}

impl IncidenceFit {
    /// The counts, the incidence at chosen times with its differences, the time lost, and the tests.
    pub fn report(&self) -> Report {
        let group_suffix = self
            .groups
            .as_ref()
            .map_or_else(String::new, |groups| format!(", by {}", groups.name()));
        let event_name = self.outcome.format_cause(0);
        let failure_counts = self.outcome.count_failures(self.design.frequencies());
        let title = format!("Cumulative incidence of {event_name}{group_suffix}");
        let mut report = create_report_header(title, &self.design, Some(failure_counts[0]));
        self.outcome.describe_competing_events(&self.design, &mut report);
        let options = &self.options;
        let last_times = self.curves.iter().map(IncidenceCurve::last_time);
        let horizon =
            options.horizon.unwrap_or_else(|| last_times.clone().fold(f64::INFINITY, f64::min));
        report.summary.set("horizon", horizon);
        report
            .settings
            .set("event", event_name)
            .set("confidence", options.confidence)
            .set("band", options.band.name())
            .set(
                "variance",
                if self.sampling.is_robust() { self.sampling.kind().name() } else { "aalen" },
            );

        let times = match &options.times[..] {
            [] => list_risk_table_times(&Default::default(), last_times.fold(0.0, f64::max))
                .split_off(1),
            times => times.to_vec(),
        };
        report.tables.extend([self.tabulate_groups(), self.tabulate_incidence(&times)]);
        if self.group_count() > 1 && !options.times.is_empty() {
            report.tables.push(self.tabulate_differences());
        }
        report.tables.extend([self.tabulate_time_lost(horizon), self.tabulate_tests()]);
        self.add_notes(&mut report);
        report.warnings = self.warnings.clone();
        report
    }

    fn add_notes(&self, report: &mut Report) {
        let mut errors =
            self.sampling.format_convention().unwrap_or_else(|| "Aalen's errors".to_owned());
        if self.design.weights().is_some() {
            errors += ", case weights";
        }
        let conventions = format!(
            "Conventions: Aalen-Johansen estimates, {} {} intervals, {errors}.",
            format_percent(self.options.confidence),
            self.options.band.name()
        );
        report.methods =
            vec![format!("{}; {}.", report.title, report.lead.join("; ")), conventions.clone()];
        if let Some(test) = self.tests.first() {
            let strata = self.outcome.any_cause().strata();
            let suffix = strata
                .map_or_else(String::new, |strata| format!(", stratified by {}", strata.name()));
            let test = report.cite_p_value(test, test.p_value);
            report.add_note(format!(
                "Gray's test for {}{suffix}: {test}.",
                self.outcome.format_cause(0)
            ));
            report.methods.push(format!("Groups were compared by Gray's test{suffix}."));
        }
        report.add_note(conventions);
        let has_nan =
            |table: &Table| table.rows.iter().flatten().filter_map(Value::as_f64).any(f64::is_nan);
        if report.tables.iter().any(|table| table.key != "tests" && has_nan(table)) {
            report.add_note("NE: past a censored last time, a limit of an incidence of 0, or a group of one cluster.");
        }
        if self.tests.iter().any(|test| test.p_value.is_nan()) {
            report.add_note("NE for a test: the groups share no risk set, have too few clusters, or are too many.");
        }
    }

    fn tabulate_groups(&self) -> Table {
        let mut table = Table::new("groups", "Groups")
            .field("group", self.groups.as_ref().map_or("", Groups::name), Format::Label)
            .field("n", "N", Format::Plain)
            .field("events", "Events", Format::Plain)
            .field("competing_events", "Competing", Format::Plain)
            .field("censored", "Censored", Format::Plain);
        for curve in &self.curves[..self.group_count()] {
            let timeline = &curve.rows.timeline;
            let mut event_count = 0.0;
            let mut failure_count = 0.0;
            for &exit in &timeline.exits {
                let frequency = timeline.get_frequency_and_weight(exit).0;
                event_count += mask_value(has_cause(exit, 0), frequency);
                failure_count += mask_value(exit.is_event(), frequency);
            }
            let subject_count =
                self.design.count_subjects(timeline.exits.iter().map(|exit| exit.row as usize));
            let counts = [
                subject_count,
                event_count,
                failure_count - event_count,
                subject_count - failure_count,
            ];
            table.push([row![curve.group()], counts.map(Value::from_count).to_vec()].concat());
        }
        table
    }

    /// A table with the columns that name a row: its key, group, cause and, if `has_time`, time.
    fn create_table(key: &str, title: impl Into<String>, has_time: bool) -> Table {
        let table = Table::new(key, title)
            .with_hidden_fields(&["key"])
            .field("group", "", Format::Label)
            .field("cause", "Cause", Format::Label);
        if has_time { table.field("time", "Time", Format::Plain) } else { table }
    }

    fn create_point_table(key: &str, title: &str) -> Table {
        Self::create_table(key, title, true)
            .field("estimate", "Incidence", Format::Fixed(4))
            .with_error_fields(Format::Fixed(4), IntervalMethod::Wald)
    }

    fn tabulate_incidence(&self, times: &[f64]) -> Table {
        let mut table = Self::create_point_table("incidence", "Cumulative incidence");
        table = match self.design.weights() {
            Some(_) => table.field("at_risk", "At risk (weighted)", Format::Estimate).field(
                "at_risk_unweighted",
                "At risk (unweighted)",
                Format::Plain,
            ),
            None => table.field("at_risk", "At risk", Format::Plain),
        };
        let risk_sets = map_tasks(self.group_count(), 8 * self.design.row_count(), |group| {
            self.curves[group].rows.timeline.measure_risk_sets(times)
        });
        for (curve, sizes) in self.curves.iter().zip(risk_sets.iter().cycle()) {
            for (&time, &[count, weight]) in times.iter().zip(sizes) {
                let mut cells = build_point_row(curve, &curve.evaluate_at(time));
                cells.extend([weight, count].map(Value::from_count));
                table.push(cells);
            }
        }
        table
    }

    /// The table `curves`: every step of every curve.
    pub fn build_curve_table(&self) -> Table {
        let mut table = Self::create_point_table("curves", "The curves");
        for curve in &self.curves {
            for point in curve.points() {
                table.push(build_point_row(curve, point));
            }
        }
        table
    }

    /// `functional` of each of `curves`, which are one cause's.
    fn compare_curves<'a>(
        &self,
        curves: &'a [IncidenceCurve],
        functional: Functional,
    ) -> Vec<Comparison<'a>> {
        let reference = curves[0].estimate_functional(functional);
        let compare = |curve: &'a IncidenceCurve| {
            let estimate = curve.estimate_functional(functional);
            let label = format!("{} minus {}", curve.group(), curves[0].group());
            let difference =
                Some((label, subtract_estimates(&self.sampling, &estimate, &reference)));
            Comparison { curve, estimate: estimate.0, difference }
        };
        let first = Comparison { curve: &curves[0], estimate: reference.0, difference: None };
        [first].into_iter().chain(curves[1..].iter().map(compare)).collect()
    }

    /// The estimate, error and limits of `contrast`, and its p-value if it `is_difference`.
    fn list_contrast_cells(&self, contrast: Contrast, is_difference: bool) -> Vec<Value> {
        let Interval { low, high } =
            contrast.interval(self.options.confidence).unwrap_or(Interval::UNKNOWN);
        row![
            contrast.estimate,
            contrast.std_error,
            low,
            high,
            is_difference.then(|| contrast.p_value())
        ]
    }

    fn tabulate_differences(&self) -> Table {
        let mut table = Self::create_table("differences", "Differences in incidence", true)
            .field("estimate", "Difference", Format::Fixed(4))
            .with_error_fields(Format::Fixed(4), IntervalMethod::Wald)
            .field("p_value", "p", Format::P);
        let times = &self.options.times;
        for curves in self.iter_causes() {
            let comparisons =
                map_tasks(times.len(), 20 * times.len() * self.design.row_count(), |index| {
                    self.compare_curves(curves, Functional::Incidence(times[index]))
                });
            for group in 1..curves.len() {
                for (&time, comparisons) in times.iter().zip(&comparisons) {
                    let Comparison { curve, difference: Some((label, difference)), .. } =
                        &comparisons[group]
                    else {
                        continue;
                    };
                    let names =
                        row![format_key(label, curve.cause(), time), label, curve.cause(), time];
                    table.push([names, self.list_contrast_cells(*difference, true)].concat());
                }
            }
        }
        table
    }

    fn tabulate_time_lost(&self, horizon: f64) -> Table {
        let title = format!("Mean time lost to each cause before {}", format_number(horizon));
        let mut table = Self::create_table("time_lost", title, false)
            .field("estimate", "Time lost", Format::Decimals(3))
            .with_error_fields(Format::Decimals(3), IntervalMethod::Wald)
            .field("p_value", "p", Format::P);
        let causes = Vec::from_iter(self.iter_causes());
        let comparisons = map_tasks(causes.len(), 20 * self.design.row_count(), |cause| {
            self.compare_curves(causes[cause], Functional::TimeLost(horizon))
        });
        for comparisons in &comparisons {
            let cause = comparisons[0].curve.cause();
            let estimates =
                comparisons.iter().map(|entry| (entry.curve.group(), entry.estimate, false));
            let differences = comparisons.iter().flat_map(|entry| &entry.difference);
            let differences =
                differences.map(|(label, difference)| (label.as_str(), *difference, true));
            for (label, contrast, is_difference) in estimates.chain(differences) {
                let names = row![format!("{label}, cause {cause}"), label, cause];
                table.push([names, self.list_contrast_cells(contrast, is_difference)].concat());
            }
        }
        table
    }

    fn tabulate_tests(&self) -> Table {
        let mut table = Test::create_table("tests", "Gray's tests of equal incidence", "test");
        for (index, (test, cause)) in self.tests.iter().zip(self.outcome.causes()).enumerate() {
            let name = if index == 0 { "gray".to_owned() } else { format!("gray_cause_{cause}") };
            table.push(test.to_table_row(&name));
        }
        table
    }
}

fn format_key(group: &str, cause: &str, time: f64) -> String {
    format!("{group}, cause {cause} at {}", format_number(time))
}

fn build_point_row(curve: &IncidenceCurve, point: &IncidencePoint) -> Vec<Value> {
    let Interval { low, high } = curve.compute_limits(point);
    let key = format_key(curve.group(), curve.cause(), point.time);
    row![
        key,
        curve.group(),
        curve.cause(),
        point.time,
        point.estimate,
        point.variance.sqrt(),
        low,
        high
    ]
}
