//! The report and tables of a parametric model.

use clinfit_core::{
    Contrast, Counts, Fit, Interval, Limits, Ratio, Regression, Report, Style, Table,
    debug_by_estimate, display_by_report,
    report::{Audience, Format, format_count, format_number, format_percent},
    row,
};

use super::{
    distribution::{SplineScale, TimeDistribution},
    fit::{ParametricFit, find_ancillary},
    outcome::ParametricOutcome,
};

impl ParametricFit {
    /// A table of ratios. `estimate_effect` gives the log ratio of the slope at an index, with its
    /// limits, or `None` if this model has no such ratio.
    fn build_ratio_table(
        &self,
        table: Table,
        heading: &str,
        estimate_effect: impl Fn(usize) -> Option<(Contrast, Interval)>,
    ) -> Table {
        let options = self.regression.options();
        let title = format!("{}, with {} limits", table.title, format_percent(options.confidence));
        let mut table = Table { title, ..table }
            .field("term", "", Format::Label)
            .with_hidden_fields(&["estimate", "std_error"])
            .with_ratio_fields(heading, options.limits.into())
            .field("per", if options.per.is_empty() { "" } else { "Per" }, Format::Plain);
        let design = self.regression.design();
        // A single column of a spline basis has no interpretable ratio.
        let is_non_spline = |&index: &usize| {
            let column = self.regression.parameters()[index].column();
            column.is_some_and(|column| {
                design.terms()[design.find_term_of_column(column)].0.knots.is_none()
            })
        };
        for index in self.regression.list_slopes().into_iter().filter(is_non_spline) {
            let name = &self.estimate().names[index];
            let Some((effect, limits)) = estimate_effect(index) else { break };
            let units = options.get_ratio_units(name);
            let limits = limits.map(|b| (units * b).exp());
            table.push(row![
                name,
                effect.estimate,
                effect.std_error,
                (units * effect.estimate).exp(),
                limits.low,
                limits.high,
                (units != 1.0).then_some(units)
            ]);
        }
        table
    }

    fn build_hazard_ratio_table(&self) -> Table {
        let options = self.regression.options();
        // Where the slopes are log hazard ratios, the main table shows them already.
        let audience =
            if self.has_hazard_slopes() { Audience::Program } else { Audience::Everyone };
        let table = Table::new("hazard_ratios", "Hazard ratios").with_audience(audience);
        self.build_ratio_table(table, "HR", |index| {
            let effect = self.estimate_log_hazard_ratio(&self.estimate().names[index]).ok()?;
            let slope_limits = self.regression.limits()[index];
            let limits = match (options.limits, find_ancillary(&self.regression, 1)) {
                _ if self.has_hazard_slopes() => slope_limits,
                (Limits::Wald, _) => {
                    effect.interval(options.confidence).unwrap_or(Interval::UNKNOWN)
                }
                (Limits::Profile, None) => slope_limits.map(|b| -b),
                (Limits::Profile, Some(scale)) => {
                    self.regression.profile_scaled_slope(index, scale).map(|b| -b)
                }
            };
            Some((effect, limits))
        })
    }

    /// The time ratios of a gamma model, whose slopes are on the log rate.
    fn build_time_ratio_table(&self) -> Table {
        self.build_ratio_table(Table::new("time_ratios", "Time ratios"), "TR", |index| {
            let slope = self.estimate().at(index);
            let effect = Contrast { estimate: -slope.estimate, ..slope };
            Some((effect, self.regression.limits()[index].map(|b| -b)))
        })
    }

    /// The ancillary parameters on their natural scales.
    fn build_distribution_table(&self) -> Table {
        use TimeDistribution::*;
        // A name, the index of a predictor `x`, and `Some(power)` if the value is `exp(power · x)`.
        let parameters: &[(&str, usize, Option<f64>)] = match self.predictor.distribution {
            Exponential | Spline => &[],
            Weibull | LogLogistic => &[("scale", 1, Some(1.0)), ("shape", 1, Some(-1.0))],
            LogNormal => &[("scale", 1, Some(1.0))],
            Gompertz => &[("shape", 1, None)],
            Gamma => &[("shape", 1, Some(1.0))],
            GeneralisedGamma => &[("scale", 1, Some(1.0)), ("Q", 2, None)],
        };
        let mut table = Table::new("distribution", "Distribution")
            .field("parameter", "", Format::Label)
            .field("estimate", "Estimate", Format::Decimals(4))
            .with_error_fields(Format::Decimals(4), self.regression.options().limits.into());
        for &(name, predictor_index, power) in parameters {
            let Some(index) = find_ancillary(&self.regression, predictor_index) else { continue };
            let coefficient = self.estimate().at(index);
            let transform = |x: f64| power.map_or(x, |power| (power * x).exp());
            let value = transform(coefficient.estimate);
            let std_error = power.map_or(1.0, |_| value) * coefficient.std_error;
            let limits = self.regression.limits()[index].map(transform);
            table.push(row![name, value, std_error, limits.low, limits.high]);
        }
        table
    }

    fn build_knot_table(&self) -> Table {
        let mut table = Table::new("knots", "Knots, with both boundaries")
            .field("knot", "Knot", Format::Plain)
            .field("time", "Time", Format::Plain)
            .field("log_time", "Log time", Format::Fixed(4));
        for (knot_number, &log_time) in (1usize..).zip(self.predictor.knots()) {
            table.push(row![knot_number, log_time.exp(), log_time]);
        }
        table
    }

    /// The title, and the interpretation of the slopes.
    pub(super) fn build_style(&self) -> Style {
        let event = self.outcome.event_name();
        let distribution = self.predictor.distribution;
        let (ratio, subject, convention) = match (distribution, self.predictor.spline_scale()) {
            (TimeDistribution::Gompertz, _) | (_, Some(SplineScale::Hazard)) => {
                (Some(Ratio::Hazard), "A hazard ratio above 1", "proportional hazards")
            }
            (_, Some(SplineScale::Odds)) => {
                (Some(Ratio::Odds), "An odds ratio above 1", "proportional odds of the event")
            }
            (_, Some(SplineScale::Normal)) => (None, "A coefficient above 0", "probit of the risk"),
            (TimeDistribution::Gamma, None) => {
                (None, "A coefficient above 0", "coefficients on the log rate")
            }
            (_, None) => (Some(Ratio::Time), "A time ratio above 1", "accelerated failure time"),
        };
        let timing = if ratio == Some(Ratio::Time) { "later" } else { "sooner" };
        let mut conventions = vec![convention.to_owned()];
        if let Some(spline) = &self.predictor.spline {
            let interior_count = spline.interior_knots().len() as f64;
            conventions.push(format_count(interior_count, "interior knot", "interior knots"));
        }
        Style {
            title: format!("{} regression: time to {event}", distribution.display_name()),
            ratio,
            direction: format!("{subject} means that {event} comes {timing}."),
            conventions,
            equations: Vec::new(),
            counts: Some(Counts { events: self.outcome.compute_status(), trials: None }),
        }
    }
}

impl Fit for ParametricFit {
    fn regression(&self) -> &Regression {
        &self.regression
    }

    fn report(&self) -> Report {
        let distribution = self.predictor.distribution;
        let mut report = self.regression.report(&self.build_style(), Some(self.event_count));
        if !self.scale().is_nan() {
            report.summary.set("scale", self.scale());
        }
        report.summary.set("log_likelihood_log_time", self.log_likelihood() + self.log_jacobian);
        report.settings.set("dist", distribution.name()).set("event", self.outcome.event_name());
        if let Some(counts) = self.partitioned_censoring_counts {
            crate::interval::IntervalSurv::report_censoring_counts(counts, &mut report);
        } else if let ParametricOutcome::IntervalCensored(outcome) = &self.outcome {
            outcome.add_censoring_counts(self.regression.design(), &mut report);
        }
        if !self.regression().withholds_naive_statistics() && !self.regression.is_pooled() {
            let [log_likelihood, aic] = [self.log_likelihood(), self.aic()].map(format_number);
            report.add_note(format!("Log-likelihood {log_likelihood}, AIC {aic}."));
        }
        if self.regression.criteria().null_log_likelihood.is_nan() && !self.regression.is_pooled() {
            report.add_note(
                "NE: the likelihood-ratio and score tests need the model without covariates, \
                 which was not fitted, because the iteration from it diverges. Use the Wald test.",
            );
        }
        let mut tables = vec![self.build_hazard_ratio_table()];
        tables.extend(
            (distribution == TimeDistribution::Gamma).then(|| self.build_time_ratio_table()),
        );
        tables.push(self.build_distribution_table());
        if let Some(spline) = &self.predictor.spline {
            report
                .settings
                .set("scale", spline.scale.name())
                .set("knots", spline.interior_knots().len());
            tables.push(self.build_knot_table());
        }
        let journal_index = report.tables.iter().position(|table| table.key == "journal");
        let index = journal_index.map_or(0, |index| index + 1);
        report.tables.splice(index..index, tables);
        report
    }
}

display_by_report!(ParametricFit);
debug_by_estimate!(ParametricFit);
