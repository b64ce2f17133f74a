//! The parts of a report that describe a Weibull or spline baseline.

use clinfit_core::{
    Contrast, Interval, Report, Table,
    report::{
        Audience, Axis, Figure, Format, IntervalMethod, Layer, Mark, Panel, format_number,
        format_percent,
    },
    row,
};

use super::{
    fit::FrailtyFit,
    marginal::{HazardCurve, MarginalFit},
    options::FrailtyBaseline,
};

/// The maximum number of curves with confidence bands. More bands would overlap illegibly.
const MAX_BAND_COUNT: usize = 4;
/// A Weibull rate or limit whose logarithm exceeds this in magnitude needs scientific notation.
const MAX_DECIMAL_LOGARITHM: f64 = 13.0;
/// Above this magnitude it would overflow or underflow, so the table has the logarithm.
const MAX_FINITE_LOGARITHM: f64 = 700.0;

impl FrailtyFit {
    pub(super) fn add_baseline(&self, marginal: &MarginalFit, report: &mut Report) {
        match self.options.baseline {
            FrailtyBaseline::Partial => return,
            FrailtyBaseline::Weibull => report.tables.push(self.tabulate_weibull(marginal)),
            FrailtyBaseline::Spline { knot_count, smoothing } => {
                let method = if smoothing.is_some() { "given" } else { "cross-validation" };
                report
                    .settings
                    .set("smoothing_at", if smoothing.is_some() { "zero" } else { "means" });
                let smoothing = self.smoothing().unwrap_or(f64::NAN);
                report.settings.set("knots", knot_count).set("smoothing_method", method);
                report
                    .summary
                    .set("penalised_log_likelihood", self.maximum.objective)
                    .set("smoothing", smoothing)
                    .set("baseline_df", self.count_baseline_parameters(marginal));
                report.add_notes(self.describe_spline());
            }
        }
        let curves = self.estimate_baseline_hazards(self.options.confidence).unwrap_or_default();
        report.tables.push(tabulate_hazards(&curves));
        report.figures.push(self.plot_hazards(curves));
    }

    fn count_baseline_parameters(&self, marginal: &MarginalFit) -> f64 {
        marginal.parameter_count - (self.estimate.values.len() + 1) as f64
    }

    /// The knots and smoothing of a spline baseline.
    pub(super) fn describe_spline(&self) -> Option<String> {
        let FrailtyBaseline::Spline { knot_count, smoothing } = self.options.baseline else {
            return None;
        };
        let source = match (smoothing, self.estimate.values.is_empty()) {
            (Some(_), true) => "given",
            (Some(_), false) => "given, at covariates of 0",
            (None, true) => "by cross-validation",
            (None, false) => {
                "by cross-validation, at the covariates' means; a given value applies at 0"
            }
        };
        Some(format!(
            "The baseline has {knot_count} interior knots, {} effective parameters and smoothing \
             {} ({source}).",
            Format::Fixed(1).format_number(self.count_baseline_parameters(self.marginal_fit()?)),
            format_number(self.smoothing()?)
        ))
    }

    fn tabulate_weibull(&self, marginal: &MarginalFit) -> Table {
        let estimates = marginal.estimate_weibull(&self.maximum);
        let rate_limits = estimates.iter().map(|item| self.compute_wald_limits(item.log_rate));
        let magnitude =
            rate_limits.fold(0.0, |max, limits| f64::max(max, limits.high.max(-limits.low)));
        let has_log_rates = magnitude > MAX_FINITE_LOGARITHM;
        let is_scientific = magnitude > MAX_DECIMAL_LOGARITHM && !has_log_rates;
        let format = if is_scientific { Format::Plain } else { Format::Decimals(4) };
        let title = "Weibull baseline: cumulative hazard rate * t^shape, with every covariate at 0";
        let mut table = Table::new("distribution", title)
            .field("parameter", "", Format::Label)
            .field("estimate", "Estimate", format)
            .with_error_fields(format, IntervalMethod::Wald);
        for estimate in estimates {
            let create_row = |name: &str, logarithm: Contrast, is_log_scale: bool| {
                let name = match self.data.outcome.strata() {
                    Some(_) => format!("{name}[{}]", estimate.stratum),
                    None => name.to_owned(),
                };
                let Interval { low, high } = self.compute_wald_limits(logarithm);
                if is_log_scale {
                    return row![name, logarithm.estimate, logarithm.std_error, low, high];
                }
                let value = logarithm.ratio();
                row![name, value, value * logarithm.std_error, low.exp(), high.exp()]
            };
            table.push(create_row("shape", estimate.log_shape, false));
            let rate_name = if has_log_rates { "log_rate" } else { "rate" };
            table.push(create_row(rate_name, estimate.log_rate, has_log_rates));
        }
        table
    }

    fn plot_hazards(&self, curves: Vec<HazardCurve>) -> Figure {
        let curve_count = curves.len();
        let create_layer = |(index, curve): (usize, HazardCurve)| {
            let mut layer = Layer::new(Mark::Line, curve.times, curve.hazards).group(index);
            if curve_count <= MAX_BAND_COUNT {
                let (low, high) = curve.limits.iter().map(|item| (item.low, item.high)).unzip();
                layer = layer.band(low, high);
            }
            if curve_count > 1 { layer.label(curve.stratum) } else { layer }
        };
        let panel = Panel::new(
            Axis::new(self.data.outcome.time_name()),
            Axis::new("Hazard at frailty 1 and mean covariates").with_reference_line(0.0, ""),
            curves.into_iter().enumerate().map(create_layer).collect(),
        );
        let mut title = "Baseline hazard".to_owned();
        if curve_count <= MAX_BAND_COUNT {
            title +=
                &format!(", with pointwise {} limits", format_percent(self.options.confidence));
        }
        Figure::from_panels("hazard", title, vec![panel])
    }
}

fn tabulate_hazards(curves: &[HazardCurve]) -> Table {
    let mut table = Table::new("hazard", "Hazard at a frailty of 1 and the mean of each covariate")
        .with_audience(Audience::Program)
        .field("stratum", "Stratum", Format::Label)
        .field("time", "Time", Format::Decimals(4))
        .field("hazard", "Hazard", Format::Decimals(4))
        .with_interval_method(IntervalMethod::Wald)
        .field("conf_low", "Lower", Format::Decimals(4))
        .field("conf_high", "Upper", Format::Decimals(4));
    for curve in curves {
        for ((&time, &hazard), limits) in curve.times.iter().zip(&curve.hazards).zip(&curve.limits)
        {
            table.push(row![&curve.stratum, time, hazard, limits.low, limits.high]);
        }
    }
    table
}
