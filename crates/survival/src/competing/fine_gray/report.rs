//! The report of a Fine-Gray model.

use clinfit_core::{
    Counts, Fit, Ratio, Regression, Report, Style, debug_by_estimate, display_by_report,
};

use super::fit::FineGrayFit;
use crate::cox::add_ph_test;

display_by_report!(FineGrayFit);
debug_by_estimate!(FineGrayFit);

impl Fit for FineGrayFit {
    fn regression(&self) -> &Regression {
        &self.regression
    }

    fn report(&self) -> Report {
        let censoring = match self.event.strata() {
            None => "censoring weights",
            Some(_) if self.model.index.pools_censoring => "censoring weights pooled over strata",
            Some(_) => "censoring weights within strata",
        };
        let style = Style {
            title: format!("Fine-Gray regression: {}", self.event.format_title("incidence of")),
            ratio: Some(Ratio::SubdistributionHazard),
            direction: format!(
                "A subdistribution hazard ratio (sHR) above 1 means a higher cumulative incidence of {}.",
                self.event_name()
            ),
            conventions: vec!["Breslow ties".to_owned(), censoring.to_owned()],
            equations: Vec::new(),
            counts: Some(Counts { events: self.event.status().clone(), trials: None }),
        };
        let design = self.regression.design();
        let mut report = self.regression.report(&style, Some(self.event_count));
        self.outcome.describe_competing_events(design, &mut report);
        report.settings.set("ties", "breslow").set("event", self.event_name());
        if !self.regression.columns().is_empty() && !self.regression.is_pooled() {
            let scale = self.options.time_scale;
            add_ph_test(self.ph_test(scale), scale, design, false, &mut report);
        }
        report
    }
}
