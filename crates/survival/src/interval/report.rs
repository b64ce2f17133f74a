//! The report and the figure of Turnbull's estimate.

use clinfit_core::{
    Report, Table, create_report_header, display_by_report,
    report::{Audience, Axis, Figure, Format, Panel, Value},
    row,
};

use super::turnbull::TurnbullFit;
use crate::curves::format_legend_label;

/// With more intervals, their table is left out of the text unless it is requested.
const MAX_DISPLAYED_INTERVAL_COUNT: usize = 60;

/// A right end as a table's value, which is empty if it is infinite.
fn convert_right_end(right: f64) -> Value {
    right.is_finite().then_some(right).into()
}

display_by_report!(TurnbullFit);

impl TurnbullFit {
    fn format_group_suffix(&self) -> String {
        self.group_name.as_ref().map_or_else(String::new, |name| format!(", by {name}"))
    }

    /// The interval of each median, the intervals with probability, and survival at chosen times.
    pub fn report(&self) -> Report {
        let event = self.outcome.event_name();
        let title = format!("Turnbull estimates: time to {event}{}", self.format_group_suffix());
        let event_count = self.curves.iter().map(|curve| curve.event_count).sum();
        let mut report = create_report_header(title, &self.design, Some(event_count));
        report.settings.set("event", event).set("estimator", "turnbull");
        report.tables.extend([self.build_group_table(), self.build_interval_table()]);
        let weight_clause = if self.design.weights().is_some() { ", case weights" } else { "" };
        let conventions = format!(
            "Conventions: nonparametric maximum likelihood{weight_clause}. It has no standard \
             errors or tests; for those, fit a parametric model."
        );
        report
            .methods
            .extend([format!("{}; {}.", report.title, report.lead[0]), conventions.clone()]);
        self.outcome.add_censoring_counts(&self.design, &mut report);
        report.add_note(conventions);
        if !self.options.times.is_empty() {
            report.tables.push(self.build_survival_table());
            report.add_note(
                "NE: a time inside an interval, where the data do not determine survival.",
            );
        }
        report.warnings = self.design.warnings().to_vec();
        report
    }

    fn build_group_table(&self) -> Table {
        let mut table = Table::new("groups", "Groups")
            .field("group", self.group_name.as_deref().unwrap_or(""), Format::Label)
            .field("n", "N", Format::Plain)
            .field("events", "Events", Format::Plain)
            .field("median_left", "Median after", Format::Plain)
            .field("median_right", "and by", Format::Plain)
            .field("log_likelihood", "Log-likelihood", Format::Fixed(2));
        for curve in &self.curves {
            let median = curve.find_quantile_interval(0.5);
            table.push(row![
                curve.label(),
                Value::from_count(curve.observation_count),
                Value::from_count(curve.event_count),
                median.map(|interval| interval.left),
                median.map_or(Value::Empty, |interval| convert_right_end(interval.right)),
                curve.log_likelihood()
            ]);
        }
        table
    }

    fn build_interval_table(&self) -> Table {
        let mut table =
            Table::new("intervals", "Intervals with probability, and survival after each")
                .field("group", "", Format::Label)
                .field("left", "After", Format::Plain)
                .field("right", "By", Format::Plain)
                .field("probability", "Probability", Format::Fixed(4))
                .field("survival", "Survival", Format::Fixed(4));
        for curve in &self.curves {
            for interval in curve.intervals() {
                table.push(row![
                    curve.label(),
                    interval.left,
                    convert_right_end(interval.right),
                    interval.probability,
                    interval.right.is_finite().then_some(interval.survival)
                ]);
            }
        }
        let is_long = table.rows.len() > MAX_DISPLAYED_INTERVAL_COUNT;
        table.with_audience(if is_long { Audience::Program } else { Audience::Everyone })
    }

    fn build_survival_table(&self) -> Table {
        let mut table = Table::new("survival", "Survival at chosen times")
            .field("group", "", Format::Label)
            .field("time", "Time", Format::Plain)
            .field("survival", "Survival", Format::Fixed(4));
        for curve in &self.curves {
            for &time in &self.options.times {
                table.push(row![curve.label(), time, curve.survival(time)]);
            }
        }
        table
    }

    /// The curves, with a shaded rectangle wherever the data do not determine one.
    pub fn figure(&self) -> Figure {
        let mut layers = Vec::new();
        for (group, curve) in self.curves.iter().enumerate() {
            let mut layer = curve.build_layer().group(group);
            layer.label = self
                .group_name
                .as_deref()
                .map(|name| format_legend_label(Some(name), curve.label()));
            layers.push(layer);
        }
        let y_axis = Axis::survival("Proportion free of the event");
        // A figure's title is not drawn, so the panel's explains the rectangles.
        let panel = Panel {
            title: "Shaded: the data do not determine the curve within the rectangle".to_owned(),
            ..Panel::new(Axis::new(self.outcome.time_name()), y_axis, layers)
        };
        let title =
            format!("Turnbull curves{}, shaded where not determined", self.format_group_suffix());
        Figure::from_panels("survival", title, vec![panel])
    }
}
