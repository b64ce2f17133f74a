//! Conditional logistic regression for matched sets: Cox's discrete likelihood at a single time.

use clinfit_core::{
    Design, Error, Fit, FitOptions, Groups, Like, OptionName, Ratio, Regression, Report, Result,
    Style, Values, Variance, common_setters, debug_by_estimate, display_by_report, message,
    report::{format_count, format_number},
};
use serde::{Deserialize, Serialize};

use super::{
    fit::{BicSampleSize, CoxFit},
    options::Cox,
};
use crate::{outcome::Surv, ties::Ties};

/// The options of a conditional logistic regression.
///
/// ```
/// use clinfit_survival::{ConditionalLogistic, Design, Fit, Groups};
///
/// // The case alone was exposed in two pairs, and the control alone in one.
/// let pairs = Groups::new("pair", [1, 1, 2, 2, 3, 3]);
/// let design = Design::from_columns([("exposed", [1.0, 0.0, 1.0, 0.0, 0.0, 1.0])])?;
/// let fit = ConditionalLogistic::new().fit([1.0, 0.0, 1.0, 0.0, 1.0, 0.0], &pairs, &design)?;
/// assert!((fit.coefficient("exposed")?.ratio() - 2.0).abs() < 1e-9);
/// # Ok::<(), clinfit_survival::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ConditionalLogistic {
    /// The options that all regressions share.
    pub common: FitOptions,
}

common_setters!(ConditionalLogistic);

impl ConditionalLogistic {
    /// The conventions of SAS's LOGISTIC with STRATA, or of R's `clogit`.
    pub fn like(program: Like) -> Self {
        Self { common: FitOptions::like(program) }
    }

    /// Fits the model to `cases`, which are 1 or 0, within matched `sets`.
    ///
    /// # Errors
    /// If no set has both a case and a control, under separation, or with case weights or clusters.
    pub fn fit(
        &self,
        cases: impl Into<Values>,
        sets: &Groups,
        design: &Design,
    ) -> Result<ConditionalFit> {
        if design.weights().is_some()
            || design.clusters().is_some()
            || self.common.variance == Variance::Robust
        {
            return Err(Error::option(
                "a conditional logistic model takes no case weights, clusters or robust errors",
            )
            .remedy(message!(
                "For repeated rows use {}; otherwise remove them",
                OptionName::Frequencies
            )));
        }
        let cases = cases.into();
        let outcome = Surv::right(vec![1.0; cases.len()], cases)?.with_strata(sets.clone())?;
        let mut has_status = vec![[false; 2]; sets.group_count()];
        for (&set, &case) in sets.codes().iter().zip(outcome.status().iter()) {
            has_status[set as usize][case as usize] = true;
        }
        let informative_count =
            has_status.iter().filter(|&&[control, case]| control && case).count();
        if informative_count == 0 {
            return Err(Error::data("no matched set has both a case and a control")
                .in_column(sets.name())
                .remedy("Check that the column in strata() names the sets, and which value marks a case"));
        }
        let cox = Cox { common: self.common.clone(), ties: Ties::Discrete, ..Cox::default() };
        let cox = cox.fit_with_sample_size(&outcome, design, &[], BicSampleSize::Observations)?;
        Ok(ConditionalFit {
            cox,
            informative_count,
            set_count: has_status.iter().filter(|&&[control, case]| control || case).count(),
        })
    }
}

/// A fitted conditional logistic model.
#[derive(Clone)]
pub struct ConditionalFit {
    pub(super) cox: CoxFit,
    set_count: usize,
    /// The number of sets with both a case and a control.
    informative_count: usize,
}

impl ConditionalFit {
    /// The name of the event.
    pub fn event_name(&self) -> &str {
        self.cox.outcome.event_name()
    }

    /// Sets the event's name in reports, such as `case = 1`.
    #[must_use]
    pub fn with_event_name(mut self, event: impl Into<String>) -> Self {
        self.cox.outcome = self.cox.outcome.with_event_name(event);
        self
    }
}

impl Fit for ConditionalFit {
    fn regression(&self) -> &Regression {
        &self.cox.regression
    }

    fn report(&self) -> Report {
        let event = self.cox.outcome.event_name();
        let set_name = self.cox.outcome.strata().map_or("", Groups::name);
        let style = Style {
            title: format!(
                "Conditional logistic regression: odds of {event}, within sets of {set_name}"
            ),
            ratio: Some(Ratio::Odds),
            direction: format!("An odds ratio above 1 means that {event} is more likely."),
            conventions: vec!["exact conditional likelihood".to_owned()],
            ..self.cox.build_style()
        };
        let mut report = self.cox.regression.report(&style, Some(self.cox.event_count));
        let set_count_text = format_count(self.set_count as f64, "matched set", "matched sets");
        report.lead.push(format!(
            "{set_count_text}, of which {} have both a case and a control",
            format_number(self.informative_count as f64)
        ));
        report.summary.set("sets", self.set_count).set("informative_sets", self.informative_count);
        report.settings.set("event", event);
        report
    }
}

display_by_report!(ConditionalFit);
debug_by_estimate!(ConditionalFit);
