//! A Cox model for the hazard of each cause.

use std::collections::HashSet;

use clinfit_core::{
    Design, Error, Estimator, Fit, OptionName, Regression, Report, Result, Table, Warning,
    WarningKind, debug_by_estimate, display_by_report,
    kernel::{argsort, axpy},
    message,
    report::{Audience, Field, Format, Note, Value},
    row,
};

use super::{
    outcome::CompetingRisks, predictor::IncidencePredictor, product_limit::LEFT_LIMIT_OFFSET,
};
use crate::{
    cox::{Cox, CoxFit, CoxPredictor, PH_SIGNIFICANCE_LEVEL, TimeScale, TimeTerm},
    curves::Timeline,
};
use serde::{Deserialize, Serialize};

/// The pooling error is measured on about this many rows, and at most this many times.
const MEASURED_ROW_COUNT: usize = 50;
const MEASURED_TIME_COUNT: usize = 1000;

impl Cox {
    /// Fits a model for each cause, with the others censored. Any selection is made for the event,
    /// and every cause has the terms that it keeps.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), for the event. A competing cause that cannot be fitted gets a warning,
    /// and prevents predictions.
    pub fn fit_causes(
        &self,
        outcome: &CompetingRisks,
        design: &Design,
    ) -> Result<CauseSpecificFit> {
        self.fit_causes_with_time_terms(outcome, design, &[])
    }

    /// As [`fit_causes`](Self::fit_causes), with additional time-dependent terms.
    ///
    /// # Errors
    /// As [`fit_with_time_terms`](Self::fit_with_time_terms), for the event.
    pub fn fit_causes_with_time_terms(
        &self,
        outcome: &CompetingRisks,
        design: &Design,
        time_terms: &[TimeTerm],
    ) -> Result<CauseSpecificFit> {
        let event = self.fit_with_time_terms(&outcome.isolate_cause(0), design, time_terms)?;
        let (plain_indices, time_indices): (Vec<usize>, Vec<usize>) =
            event.regression().terms().iter().partition(|&&term| term < design.terms().len());
        let selected_design = design.select_terms_unchecked(&plain_indices);
        let selected_time_terms = Vec::from_iter(
            time_indices.iter().map(|term| time_terms[term - design.terms().len()].clone()),
        );
        let mut options = self.clone();
        options.common.selection = None;
        options.common.per.retain(|(column, _)| {
            let is_used = |design: &Design| {
                design.names().iter().any(|name| clinfit_core::has_ratio_units(name, column))
            };
            is_used(&selected_design) || !is_used(design)
        });
        let fit_cause = |cause: usize| {
            options.fit_with_time_terms(
                &outcome.isolate_cause(cause),
                &selected_design,
                &selected_time_terms,
            )
        };
        Ok(CauseSpecificFit {
            competing: (1..outcome.causes().len()).map(fit_cause).collect(),
            terminal_check: outcome.check_terminal_failures(design.subjects()),
            outcome: outcome.select_rows(event.kept_rows()),
            time_scale: self.time_scale,
            event,
        })
    }
}

/// The fitted hazard of each cause. The methods of [`Fit`] are those of the event's model.
#[derive(Clone)]
pub struct CauseSpecificFit {
    pub(super) event: CoxFit,
    pub(super) competing: Vec<Result<CoxFit>>,
    outcome: CompetingRisks,
    /// An error if a subject has follow-up after a failure.
    terminal_check: Result<()>,
    time_scale: TimeScale,
}

display_by_report!(CauseSpecificFit);
debug_by_estimate!(CauseSpecificFit);

impl CauseSpecificFit {
    /// The model of the event of interest.
    pub fn event_fit(&self) -> &CoxFit {
        &self.event
    }

    /// The outcome, without the rows of weight or frequency 0.
    pub fn outcome(&self) -> &CompetingRisks {
        &self.outcome
    }

    /// The model of the cause `label`.
    ///
    /// # Errors
    /// If there is no such cause, or its model could not be fitted.
    pub fn find_fit(&self, label: &str) -> Result<&CoxFit> {
        self.get_fit(self.outcome.find_cause(label)?)
    }

    fn get_fit(&self, cause: usize) -> Result<&CoxFit> {
        let Some(index) = cause.checked_sub(1) else { return Ok(&self.event) };
        self.competing[index].as_ref().map_err(|error| {
            let problem = message!(
                "the model of {} has no estimate: {}",
                self.outcome.format_cause(cause),
                error.problem()
            );
            Error::new(error.kind(), problem).remedy(message!(
                "Merge rare causes or levels, drop the term, or use {}",
                OptionName::Firth
            ))
        })
    }

    /// The predictor of the event's cumulative incidence, with the exact baseline hazards.
    ///
    /// # Errors
    /// If a cause has no model, there are time-dependent terms, or a subject has follow-up after a
    /// failure.
    pub fn predictor(&self) -> Result<IncidencePredictor> {
        self.combine_predictors(CoxFit::predictor)
    }

    /// As [`predictor`](Self::predictor), with pooled baselines that disclose no patient.
    ///
    /// # Errors
    /// As [`predictor`](Self::predictor).
    pub fn build_pooled_predictor(&self) -> Result<IncidencePredictor> {
        let mut pooled = self.combine_predictors(CoxFit::build_pooled_predictor)?;
        let error = self.measure_pooling_error(&self.predictor()?, &pooled)?;
        if let IncidencePredictor::CauseSpecific { pooling_error, .. } = &mut pooled {
            *pooling_error = Some((100.0 * error).ceil() / 100.0);
        }
        Ok(pooled)
    }

    /// The largest difference between the incidences of `exact` and `pooled`, around the event's times.
    /// The rows are evenly spaced in the order of each cause's risk.
    fn measure_pooling_error(
        &self,
        exact: &IncidencePredictor,
        pooled: &IncidencePredictor,
    ) -> Result<f64> {
        let design = self.regression().design();
        let strata = self.event.outcome().strata();
        let kept_strata = HashSet::<&str>::from_iter(pooled.get_event_model()?.list_strata());
        let is_kept =
            |&row: &u32| {
                kept_strata.contains(strata.map_or("all", |strata| {
                    &strata.labels()[strata.codes()[row as usize] as usize]
                }))
            };
        let mut rows = Vec::new();
        for model in exact.list_models() {
            let mut eta = design
                .offset()
                .map_or_else(|| vec![0.0; design.row_count()], |offset| offset.to_vec());
            for (column, &slope) in
                design.find_columns(&model.estimate.names)?.iter().zip(&model.estimate.values)
            {
                axpy(slope, column, &mut eta);
            }
            let order = Vec::from_iter(argsort(&eta).into_iter().filter(is_kept));
            rows.extend(select_evenly(
                &order,
                MEASURED_ROW_COUNT.div_ceil(exact.list_models().len()),
            ));
        }
        let baselines = &exact.get_event_model()?.baselines;
        let event_times =
            Vec::from_iter(baselines.iter().flat_map(|baseline| baseline.times.iter().copied()));
        let event_times = select_evenly(&event_times, MEASURED_TIME_COUNT / 2);
        let times =
            Vec::from_iter(event_times.flat_map(|time| [time * (1.0 - LEFT_LIMIT_OFFSET), time]));
        if rows.is_empty() {
            return Ok(0.0);
        }
        let design = design.select_rows_unchecked(&rows);
        let strata = strata.map(|strata| strata.select_rows_unchecked(&rows));
        let [exact, pooled] =
            [exact, pooled].map(|model| model.predict(&design, strata.as_ref(), &times, 0.95));
        let pairs = exact?.into_iter().flatten().zip(pooled?.into_iter().flatten());
        Ok(pairs.map(|(a, b)| (a.incidence - b.incidence).abs()).fold(0.0, f64::max))
    }

    fn combine_predictors(
        &self,
        build_predictor: fn(&CoxFit) -> Result<CoxPredictor>,
    ) -> Result<IncidencePredictor> {
        self.terminal_check.clone()?;
        let causes =
            (0..self.outcome.causes().len()).map(|cause| build_predictor(self.get_fit(cause)?));
        Ok(IncidencePredictor::CauseSpecific {
            causes: causes.collect::<Result<_>>()?,
            has_limits: !self.regression().is_robust() && !self.regression().is_pooled(),
            pooling_error: None,
        })
    }

    /// Adds the model of a competing `cause` to `report`: its ratios beside the event's, its own
    /// warnings, and an alert if its hazards seem not to be proportional.
    fn add_competing_fit(&self, cause: usize, fit: &CoxFit, report: &mut Report) {
        let name = self.outcome.format_cause(cause);
        if let Some(journal) = report.table_mut("journal") {
            let presentation = fit.regression().to_presentation(&fit.build_style());
            presentation.append_named_effects(
                journal,
                &format!("cause_{cause}"),
                &format!("HR of {name}"),
            );
        }
        for warning in
            fit.warnings().iter().filter(|warning| !self.event.warnings().contains(warning))
        {
            report
                .warnings
                .push(Warning::new(warning.kind, message!("For {}: {}", &name, &warning.message)));
        }
        let has_slopes = !fit.regression().columns().is_empty();
        if has_slopes
            && !fit.regression().is_pooled()
            && fit
                .ph_test(self.time_scale)
                .is_ok_and(|test| test.global.p_value < PH_SIGNIFICANCE_LEVEL)
        {
            report.add_note(Note::alert(format!(
                "The effects on {name} seem to change over time. Fit it as the event to see which."
            )));
        }
    }

    /// The warning of the first stratum whose baselines depend on a very small early risk set.
    fn warn_of_sparse_starts(&self) -> Option<Warning> {
        let outcome = self.outcome.any_cause();
        outcome.start()?;
        let timeline = Timeline::from_codes(outcome, self.regression().design(), |_| 0);
        let Some(strata) = outcome.strata() else { return timeline.warn_of_sparse_start("all") };
        let mut timelines = timeline.split_by_stratum(strata).into_iter().zip(strata.labels());
        timelines.find_map(|(timeline, label)| timeline.warn_of_sparse_start(label))
    }

    /// The table `causes`: the coefficients of every model that has estimates.
    fn tabulate_causes(&self) -> Table {
        let tabulate = |fit: &CoxFit| {
            fit.regression().to_presentation(&fit.build_style()).tabulate_coefficients()
        };
        let mut table = Table::new("causes", "Coefficients of each cause")
            .with_audience(Audience::Program)
            .with_interval_method(self.regression().options().limits);
        table.fields = vec![Field::hidden("key"), Field::visible("cause", "Cause", Format::Label)];
        table.fields.extend(tabulate(&self.event).fields);
        for (cause, label) in self.outcome.causes().iter().enumerate() {
            let Ok(fit) = self.get_fit(cause) else { continue };
            for (cells, name) in tabulate(fit).rows.iter().zip(&fit.estimate().names) {
                let names: Vec<Value> = row![format!("{label}:{name}"), label];
                table.push([&names[..], cells].concat());
            }
        }
        table
    }
}

/// At most `count` of `items`, evenly spaced. They include the first and the last.
fn select_evenly<T: Copy>(items: &[T], count: usize) -> impl Iterator<Item = T> {
    let count = count.max(2).min(items.len());
    (0..count).map(move |index| items[index * (items.len() - 1) / (count - 1).max(1)])
}

impl Fit for CauseSpecificFit {
    fn regression(&self) -> &Regression {
        self.event.regression()
    }

    /// With one cause, this is the report of a plain Cox model.
    fn report(&self) -> Report {
        if self.competing.is_empty() {
            return self.event.report();
        }
        let mut style = self.event.build_style();
        style.title = format!(
            "Cause-specific Cox regression: {}",
            self.event.outcome().format_title("hazard of")
        );
        style.direction =
            "A hazard ratio above 1 means a higher rate of that cause among those with no failure \
                           yet. It need not mean a higher cumulative incidence."
                .to_owned();
        let mut report = self.event.build_report(&style);
        self.outcome.describe_competing_events(self.regression().design(), &mut report);
        for cause in 1..self.outcome.causes().len() {
            match self.get_fit(cause) {
                Ok(fit) => self.add_competing_fit(cause, fit, &mut report),
                Err(error) => {
                    let message =
                        message!("There is no predicted incidence, because {}", error.to_message());
                    report.warnings.push(Warning::new(WarningKind::Skipped, message));
                }
            }
        }
        report.warnings.extend(self.warn_of_sparse_starts());
        report.tables.push(self.tabulate_causes());
        report
    }
}

/// Cox regression of every cause, as an [`Estimator`].
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CauseSpecificCox(pub Cox);

impl Estimator for CauseSpecificCox {
    type Outcome = CompetingRisks;
    type Fitted = CauseSpecificFit;

    fn fit_all_rows(&self, outcome: &CompetingRisks, design: &Design) -> Result<CauseSpecificFit> {
        self.0.fit_causes(outcome, design)
    }
}
