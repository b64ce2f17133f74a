//! The report and figures of a Cox model.

use clinfit_core::{
    Counts, Fit, Ratio, Regression, Report, Result, Style, debug_by_estimate, display_by_report,
    report::{Axis, Figure, Format, Layer, Mark, Panel, fit_local_linear},
};

use super::{fit::CoxFit, options::Cox, ph_report::add_ph_test};
use crate::outcome::Surv;

/// The maximum number of coefficients in the figure of Schoenfeld residuals.
const MAX_PANEL_COUNT: usize = 12;

impl Fit for CoxFit {
    fn regression(&self) -> &Regression {
        &self.regression
    }

    fn report(&self) -> Report {
        self.build_report(&self.build_style())
    }
}

display_by_report!(CoxFit);
debug_by_estimate!(CoxFit);

impl Cox {
    pub(super) fn build_style(&self, outcome: &Surv) -> Style {
        Style {
            title: format!("Cox regression: {}", outcome.format_title("hazard of")),
            ratio: Some(Ratio::Hazard),
            direction: format!(
                "A hazard ratio above 1 means that {} comes sooner.",
                outcome.event_name()
            ),
            conventions: vec![self.ties.display_name().to_owned()],
            equations: Vec::new(),
            counts: Some(Counts { events: outcome.status().clone(), trials: None }),
        }
    }
}

impl CoxFit {
    pub(crate) fn build_style(&self) -> Style {
        self.options.build_style(&self.outcome)
    }

    pub(crate) fn build_report(&self, style: &Style) -> Report {
        let mut report = self.regression.report(style, Some(self.event_count));
        report
            .settings
            .set("ties", self.options.ties.name())
            .set("event", self.outcome.event_name());
        if self.regression.columns().is_empty() {
            return report;
        }
        if self.model.has_time_terms() {
            report.tables.push(self.build_time_test_table());
            report.add_notes(self.explain_time_tables());
            let mut times = self.model.data.risk_sets.times().to_vec();
            times.sort_by(f64::total_cmp);
            let mut quartiles = [1, 2, 3].map(|quarter| times[quarter * times.len() / 4]).to_vec();
            quartiles.dedup();
            report.tables.extend(self.build_time_ratio_table(&quartiles));
            report.add_note("With a tt() term, the ratio of the plain term holds where the function of time is 0.");
            return report;
        }
        if let Some(model) = &self.partitioned {
            model.add_diagnostics(&self.regression, self.options.time_scale, &mut report);
            return report;
        }
        if self.regression.is_pooled() {
            return report;
        }
        let concordance = self.compute_concordance();
        let test = self.ph_test(self.options.time_scale);
        if let Ok(concordance) = concordance {
            report
                .summary
                .set("concordance", concordance.estimate)
                .set("concordance_std_error", concordance.std_error);
            let [estimate, std_error] = [concordance.estimate, concordance.std_error]
                .map(|value| Format::Fixed(3).format_number(value));
            report.overall.push(format!("Concordance {estimate} (SE {std_error})."));
        }
        add_ph_test(test, self.options.time_scale, self.regression.design(), true, &mut report);
        report
    }

    /// The scaled Schoenfeld residuals against time, with a smooth, for the first twelve
    /// coefficients.
    ///
    /// # Errors
    /// If the model has time-dependent terms.
    pub fn build_schoenfeld_figure(&self) -> Result<Figure> {
        let residuals = self.compute_fitted_schoenfeld()?;
        let weights = self.regression.design().compute_total_weights();
        let weights: Vec<f64> = residuals
            .rows
            .iter()
            .map(|&row| weights.as_ref().map_or(1.0, |weights| weights[row]))
            .collect();
        let create_panel = |(j, scaled): (usize, Vec<f64>)| {
            let trend = fit_local_linear(&residuals.times, &scaled, &weights).group(1);
            let y =
                Axis::new("Log hazard ratio").with_reference_line(self.estimate().values[j], "");
            let layers = vec![Layer::new(Mark::Points, residuals.times.clone(), scaled), trend];
            Panel {
                title: self.estimate().names[j].clone(),
                ..Panel::new(Axis::new(self.outcome.time_name()), y, layers)
            }
        };
        let panels = residuals
            .scaled
            .into_iter()
            .take(MAX_PANEL_COUNT)
            .enumerate()
            .map(create_panel)
            .collect();
        Ok(Figure::from_panels(
            "schoenfeld",
            "Scaled Schoenfeld residuals: a level smooth means a constant hazard ratio",
            panels,
        ))
    }
}
