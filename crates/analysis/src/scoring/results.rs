//! Collects the measures of one or two models into the tables of a validation.

use clinfit_core::{
    Report, Result, Table, Warning, WarningKind, message,
    report::{Audience, Format, IntervalMethod, Value, format_number},
    row,
    validation::{CalibrationCurve, Measure, NetBenefit},
};

use super::figures::{build_calibration_figure, build_decision_figure};
use crate::context::Context;

/// The name of each model in tables and figures.
pub(super) const MODEL_NAMES: [&str; 2] = ["model", "compared"];
/// The measures whose difference between two models says which is better.
const COMPARED_MEASURES: [&str; 4] = ["auc", "brier_score", "harrell_c", "uno_c"];

/// What a set of measures refers to.
#[derive(Clone)]
pub(crate) enum Target {
    /// The outcome as a whole.
    Overall,
    /// The risk by a time.
    #[cfg(feature = "survival")]
    Time(f64),
    /// The probability of a condition on a categorical outcome, such as `grade > 1`.
    #[cfg(feature = "logit")]
    Condition(String),
}

impl Target {
    /// The suffix of a measure's name, with its leading space.
    pub(super) fn format_suffix(&self) -> String {
        match self {
            Self::Overall => String::new(),
            #[cfg(feature = "survival")]
            Self::Time(time) => format!(" at {}", format_number(*time)),
            #[cfg(feature = "logit")]
            Self::Condition(condition) => format!(" for {condition}"),
        }
    }

    /// The key, the heading and the value of the field that identifies it in a table of curves.
    fn describe_field(&self) -> Option<(&'static str, &'static str, Value)> {
        match self {
            Self::Overall => None,
            #[cfg(feature = "survival")]
            Self::Time(time) => Some(("time", "Time", (*time).into())),
            #[cfg(feature = "logit")]
            Self::Condition(condition) => Some(("outcome", "Outcome", condition.into())),
        }
    }
}

/// One model's results for one target.
#[derive(Default)]
pub(crate) struct Scores {
    /// Each measure by name, or the reason that it is not estimable.
    pub(crate) measures: Vec<(&'static str, Result<Measure>)>,
    /// It is empty if the target is not a risk.
    pub(crate) net_benefit: Vec<NetBenefit>,
    pub(crate) calibration: Option<CalibrationCurve>,
}

/// The curves of each model for one target.
pub(super) struct Curves {
    pub(super) target: Target,
    pub(super) net_benefits: Vec<Vec<NetBenefit>>,
    pub(super) calibrations: Vec<Option<CalibrationCurve>>,
}

/// The tables of a validation while its targets are scored. It keeps nothing for each row.
pub(crate) struct Results {
    pub(crate) report: Report,
    pub(crate) confidence: f64,
    /// Whether the output has a calibration plot or its table.
    pub(crate) needs_calibration_curve: bool,
    /// The measures that the two models do not compute from the same pairs of rows.
    pub(crate) incomparable_measures: Vec<&'static str>,
    performance_tables: [Table; 2],
    comparison_table: Table,
    curves: Vec<Curves>,
}

impl Results {
    pub(crate) fn new(confidence: f64, context: &Context) -> Self {
        let create_table = |key: &str, title: &str| {
            Table::new(key, title)
                .field("measure", "", Format::Label)
                .field("estimate", "Estimate", Format::Fixed(4))
                .with_error_fields(Format::Fixed(4), IntervalMethod::Wald)
        };
        let output = context.output_request;
        Self {
            report: Report::default(),
            confidence,
            needs_calibration_curve: output.requests_figures()
                || output.requests_table("calibration_curve"),
            incomparable_measures: Vec::new(),
            performance_tables: [
                create_table("performance", "Performance"),
                create_table("compared_performance", "Performance of the compared model"),
            ],
            comparison_table: create_table("comparison", "The model minus the compared model")
                .field("p_value", "p", Format::P),
            curves: Vec::new(),
        }
    }

    /// Adds the `scores` of each model for `target`.
    pub(crate) fn add_scores(&mut self, target: Target, scores: Vec<Scores>) -> Result<()> {
        let suffix = target.format_suffix();
        for (index, Scores { measures, .. }) in scores.iter().enumerate() {
            for (name, measure) in measures {
                let label = format!("{name}{suffix}");
                let values = match measure {
                    Ok(measure) => {
                        let limits = measure.compute_interval(self.confidence)?;
                        [measure.estimate, measure.std_error, limits.low, limits.high]
                    }
                    Err(error) => {
                        let owner = ["", " of the compared model"][index];
                        let message =
                            message!("`{label}`{owner} is not estimable: {}.", error.problem());
                        self.report.warnings.push(Warning::new(WarningKind::Skipped, message));
                        [f64::NAN; 4]
                    }
                };
                let [estimate, std_error, low, high] = values;
                self.performance_tables[index].push(row![label, estimate, std_error, low, high]);
            }
        }
        if let [own, other] = &scores[..] {
            self.add_differences(own, other, &suffix)?;
        }
        if scores.iter().any(|scores| !scores.net_benefit.is_empty()) {
            let curves = scores.into_iter().map(|scores| (scores.net_benefit, scores.calibration));
            let (net_benefits, calibrations) = curves.unzip();
            self.curves.push(Curves { target, net_benefits, calibrations });
        }
        Ok(())
    }

    fn add_differences(&mut self, own: &Scores, other: &Scores, suffix: &str) -> Result<()> {
        for (name, measure) in &own.measures {
            let counterpart = other.measures.iter().find(|(other_name, _)| other_name == name);
            if let (Ok(measure), Some((_, Ok(counterpart)))) = (measure, counterpart)
                && COMPARED_MEASURES.contains(name)
                && !self.incomparable_measures.contains(name)
            {
                let difference = measure.compute_difference(counterpart)?;
                let limits = difference.interval(self.confidence)?;
                self.comparison_table.push(row![
                    format!("{name}{suffix}"),
                    difference.estimate,
                    difference.std_error,
                    limits.low,
                    limits.high,
                    difference.p_value()
                ]);
            }
        }
        Ok(())
    }

    /// Makes the report, with its tables and any requested figures, the output of `context`.
    pub(crate) fn write_output(self, context: &mut Context) -> Result<()> {
        let Self { mut report, curves, .. } = self;
        let tables = self.performance_tables.into_iter().chain([self.comparison_table]);
        report.tables.extend(tables.filter(|table| !table.rows.is_empty()));
        let mut warnings = Vec::new();
        for warning in std::mem::take(&mut report.warnings) {
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
        context.output.report = Report { warnings, ..report };
        if curves.is_empty() {
            return Ok(());
        }
        let report = &mut context.output.report;
        report.add_note("The standard error of observed_expected is that of its logarithm.");
        report.tables.push(build_net_benefit_table(&curves));
        context.add_optional_table("calibration_curve", || Ok(build_calibration_table(&curves)))?;
        context.add_optional_figures(|| {
            let calibration = build_calibration_figure(&curves, self.confidence);
            calibration.into_iter().chain([build_decision_figure(&curves)])
        });
        Ok(())
    }
}

/// Adds to `table` the field that identifies the target of each of `curves`, if they have one.
fn add_target_field(table: Table, curves: &[Curves]) -> Table {
    match curves[0].target.describe_field() {
        Some((key, heading, _)) => table.field(key, heading, Format::Plain),
        None => table,
    }
}

fn build_net_benefit_table(curves: &[Curves]) -> Table {
    let mut table = Table::new("net_benefit", "Net benefit")
        .with_audience(Audience::Program)
        .field("threshold", "Threshold", Format::Fixed(2))
        .field("treat_all", "Treat all", Format::Fixed(4));
    for (key, heading) in
        MODEL_NAMES.iter().zip(["Model", "Compared"]).take(curves[0].net_benefits.len())
    {
        table = table.field(key, heading, Format::Fixed(4));
    }
    table = add_target_field(table, curves);
    for Curves { target, net_benefits, .. } in curves {
        for (index, point) in net_benefits[0].iter().enumerate() {
            let mut line = row![point.threshold, point.treat_all];
            line.extend(net_benefits.iter().map(|curve| Value::from(curve[index].model)));
            line.extend(target.describe_field().map(|(_, _, value)| value));
            table.push(line);
        }
    }
    table
}

fn build_calibration_table(curves: &[Curves]) -> Table {
    let table = Table::new("calibration_curve", "Observed against predicted risk")
        .with_interval_method(IntervalMethod::Wald)
        .field("model", "", Format::Label)
        .field("kind", "Kind", Format::Label)
        .field("predicted", "Predicted", Format::Fixed(4))
        .field("observed", "Observed", Format::Fixed(4))
        .field("conf_low", "Lower", Format::Fixed(4))
        .field("conf_high", "Upper", Format::Fixed(4));
    let mut table = add_target_field(table, curves);
    for Curves { target, calibrations, .. } in curves {
        for (name, curve) in MODEL_NAMES.into_iter().zip(calibrations) {
            let Some(curve) = curve else { continue };
            for (kind, points) in [("group", &curve.groups), ("smooth", &curve.smooth)] {
                for point in points {
                    let limits = point.limits;
                    let mut line =
                        row![name, kind, point.predicted, point.observed, limits.low, limits.high];
                    line.extend(target.describe_field().map(|(_, _, value)| value));
                    table.push(line);
                }
            }
        }
    }
    table
}
