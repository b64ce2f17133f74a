//! States the hazard ratios and the rank test on a figure of curves.

use clinfit_core::{
    Interval, Result, Table, Test, message,
    report::{Figure, Format, IntervalMethod, Plot, format_interval, format_percent},
    row,
};
use clinfit_survival::GroupRatio;

use crate::context::Context;

/// A comparison of the groups of a figure.
pub(crate) struct CurveComparison {
    /// The abbreviation of the ratio, such as `HR`.
    pub(crate) ratio_name: &'static str,
    /// The model of the ratios, such as `a Cox model with Efron ties`.
    pub(crate) model: String,
    pub(crate) ratios: Result<Vec<GroupRatio>>,
    /// The name of the test, capitalised.
    pub(crate) test_name: &'static str,
    pub(crate) test: Test,
    /// The name of the strata of both the model and the test.
    pub(crate) strata: Option<String>,
    pub(crate) confidence: f64,
}

/// Writes `comparison` on `figure`, and adds the table `hazard_ratios` to the report. If the model
/// could not be fitted, the figure states only the test, and the report has a warning.
pub(crate) fn annotate_curves(
    figure: &mut Figure,
    comparison: CurveComparison,
    context: &mut Context,
) {
    let CurveComparison { ratio_name, model, ratios, test_name, test, strata, confidence } =
        comparison;
    let ratios = ratios.unwrap_or_else(|error| {
        context.add_warning(message!("The figure states no hazard ratio: {}.", error.problem()));
        Vec::new()
    });
    let precision = context.output_request.precision;
    let format =
        precision.resolve_format(Format::Ratio, ratios.iter().map(|ratio| ratio.log_ratio.ratio()));
    let level = format_percent(confidence);
    let mut table = Table::new("hazard_ratios", format!("Hazard ratios, with {level} limits"))
        .field("group", "", Format::Label)
        .with_hidden_fields(&["estimate", "std_error"])
        .with_ratio_fields(ratio_name, IntervalMethod::Wald)
        .field("p_value", "p", Format::P);
    let mut lines = Vec::new();
    for GroupRatio { group, reference, log_ratio, .. } in &ratios {
        let label = format!("{group} vs {reference}");
        let ratio = log_ratio.ratio();
        let Interval { low, high } =
            log_ratio.interval(confidence).unwrap_or(Interval::UNKNOWN).map(f64::exp);
        let limits = format_interval(low, high, format);
        lines.push(format!(
            "{label}: {ratio_name} {} ({level} CI {limits})",
            format.format_number(ratio)
        ));
        table.push(row![
            label,
            log_ratio.estimate,
            log_ratio.std_error,
            ratio,
            low,
            high,
            log_ratio.p_value()
        ]);
    }
    let suffix = if strata.is_some() { ", stratified" } else { "" };
    lines.push(format!("{test_name}{suffix}: {}", precision.format_p_clause(test.p_value)));
    if let Plot::Panels(panels) = &mut figure.plot {
        panels[0].annotation = lines;
    }
    if !ratios.is_empty() {
        let suffix = strata.map_or_else(String::new, |name| format!(", stratified by {name}"));
        let sentence = format!("Hazard ratios are from {model}{suffix}.");
        let report = &mut context.output.report;
        report.tables.push(table);
        report.add_note(&sentence);
        report.methods.push(sentence);
    }
}
