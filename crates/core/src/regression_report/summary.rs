//! The part of a report that every regression shares.

use super::{
    coefficient_tables::{Coefficient, Counts, Presentation, Ratio},
    selection_tables::tabulate_steps,
    spline_tables::tabulate_splines,
};
use crate::{
    data::Design,
    estimate::{Contrast, Interval, Test},
    inference::Regression,
    model::Role,
    number_format::{Format, format_count, format_number, format_percent},
    optimise::ConvergenceCriterion,
    options::{Limits, Penalty},
    report::{Audience, Field, Note, Report, Table, Value},
};

/// The model-specific text and data of the shared report.
#[derive(Debug, Clone, Default)]
pub struct Style {
    /// The title.
    pub title: String,
    /// The name of the ratio, if the exponential of a slope is one.
    pub ratio: Option<Ratio>,
    /// A sentence that interprets a ratio above 1, or a slope above 0.
    pub direction: String,
    /// The model's own conventions, such as `Efron ties`.
    pub conventions: Vec<String>,
    /// The heading of each equation, in a model with several.
    pub equations: Vec<String>,
    /// The events of each row.
    pub counts: Option<Counts>,
}

/// Starts a report with the rows used and dropped, and the events if the model has them.
#[doc(hidden)]
pub fn create_report_header(title: String, design: &Design, events: Option<f64>) -> Report {
    let mut report = Report::new(title);
    let row_count =
        design.partition_summary().map_or(design.row_count(), |summary| summary.row_count);
    let mut lead = format!("{} used", format_count(row_count as f64, "row", "rows"));
    report.summary.set("n", row_count).set("n_dropped", design.dropped());
    if design.subjects().is_some() {
        let subject_count = design.count_subjects(0..design.row_count());
        if subject_count != design.row_count() as f64 {
            lead += &format!(" ({})", format_count(subject_count, "subject", "subjects"));
        }
        report.summary.set("subjects", Value::from_count(subject_count));
    } else if design.frequencies().is_some() {
        lead += &format!(" ({} observations)", format_number(design.count_observations()));
    }
    report.summary.set("observations", Value::from_count(design.count_observations()));
    lead += &match design.dropped() {
        0 => ", none dropped".to_owned(),
        dropped => format!(", {dropped} dropped"),
    };
    if let Some(events) = events {
        lead += &format!(", {}", format_count(events, "event", "events"));
        report.summary.set("events", Value::from_count(events));
    }
    report.lead.push(lead);
    report
}

impl Regression {
    /// The coefficients, with the design and settings that their tables need.
    #[doc(hidden)]
    pub fn to_presentation(&self, style: &Style) -> Presentation<'_> {
        let coefficients = self.parameters().iter().enumerate().map(|(j, parameter)| Coefficient {
            name: parameter.name.clone(),
            column: parameter.column(),
            equation: if let Role::Slope { predictor, .. } = parameter.role {
                predictor
            } else {
                None
            },
            value: self.estimate().at(j),
            limits: self.limits()[j],
        });
        Presentation {
            design: self.design(),
            terms: self.terms().iter().map(|&term| (term, self.test_term(term).p_value)).collect(),
            coefficients: coefficients.collect(),
            ratio: style.ratio,
            interval: format!("{} CI", format_percent(self.options().confidence)),
            interval_method: self.options().limits.into(),
            per: &self.options().per,
            equations: style.equations.clone(),
            counts: style.counts.clone(),
        }
    }

    fn test_term(&self, term: usize) -> Test {
        self.estimate().compute_wald_test_unchecked(&self.find_term_slopes_unchecked(term))
    }

    /// The shared report, to which a model adds its own tables.
    pub fn report(&self, style: &Style, events: Option<f64>) -> Report {
        let mut report = create_report_header(style.title.clone(), self.design(), events);
        self.criteria().add_to_summary(&mut report);
        if self.withholds_naive_statistics() {
            report.summary.set("aic", f64::NAN).set("bic", f64::NAN);
        }
        report.summary.set("iterations", self.iterations());

        let mut presentation = self.to_presentation(style);
        let journal = presentation.tabulate_journal();
        report.figures.extend(presentation.create_forest_plot());
        for cell in self.terms().iter().filter_map(|&term| presentation.find_aliased_cell(term)) {
            report.add_note(Note::alert(format!(
                "`{cell}` is fixed at 0, so the ratios of that interaction and of its parts need \
                 not be against the reference levels. Include the main effects, and merge levels \
                 that leave a combination empty."
            )));
        }
        let not_estimable = Contrast::new(f64::NAN, f64::NAN);
        let splines = tabulate_splines(&presentation, self.estimate(), |weights| {
            self.compute_interval_unchecked(weights)
        });
        presentation.coefficients.extend(self.aliased.iter().map(|name| Coefficient {
            name: name.clone(),
            column: None,
            equation: None,
            value: not_estimable,
            limits: Interval::UNKNOWN,
        }));
        let mut coefficients = presentation.tabulate_coefficients();
        if let Some(covariance) = self.model_covariance.as_ref().filter(|_| self.is_likelihood()) {
            let mut std_errors = covariance.diagonal().into_iter().map(f64::sqrt);
            let field = Field::visible("std_error_model", "Model SE", Format::Decimals(5));
            coefficients.append_field(field, |_| std_errors.next().into());
        }
        let mut tests = Test::create_table("tests", "Tests", "test");
        let overall @ [likelihood_ratio, _, wald] = self.compute_overall_tests();
        if !self.list_slopes().is_empty() {
            let named_tests = ["likelihood_ratio", "score", "wald"].into_iter().zip(&overall);
            for (name, test) in
                named_tests.filter(|(name, _)| self.is_likelihood() || *name == "wald")
            {
                tests.push(test.to_table_row(name));
            }
            let (name, test) = if self.is_robust() {
                ("Robust Wald", wald)
            } else {
                ("Likelihood ratio", likelihood_ratio)
            };
            let sentence = report.cite_p_value(format!("{name} {test}."), test.p_value);
            report.overall.push(sentence);
            report.add_note(style.direction.clone());
        }
        report.tables =
            [vec![journal], splines, vec![coefficients, self.tabulate_term_tests(), tests]]
                .concat();
        if self.options().selection.is_some() {
            report.tables.extend(tabulate_steps(self.steps()));
        }
        self.add_conventions(style, &mut report);
        self.add_interpretation_notes(&mut report);
        report.warnings = self.warnings().to_vec();
        self.adapt_pooled_report(&mut report);
        report
    }

    fn tabulate_term_tests(&self) -> Table {
        let intercepts = (0..self.parameters().len())
            .filter(|&j| matches!(self.parameters()[j].role, Role::Intercept(_)));
        let intercepts: Vec<usize> = intercepts.collect();
        let intercept_test = (intercepts.len() > 1)
            .then(|| ("(Intercept)", self.estimate().compute_wald_test_unchecked(&intercepts)));
        let terms = self
            .terms()
            .iter()
            .map(|&term| (self.design().terms()[term].0.name.as_str(), self.test_term(term)));
        let table = Test::create_term_table(intercept_test.into_iter().chain(terms));
        // If no term has several coefficients, the table duplicates the table `coefficients`.
        let is_redundant =
            self.terms().iter().all(|&term| self.find_term_slopes_unchecked(term).len() <= 1);
        table.with_audience(if is_redundant { Audience::Program } else { Audience::Everyone })
    }

    fn add_conventions(&self, style: &Style, report: &mut Report) {
        let options = self.options();
        let is_profile = options.limits == Limits::Profile;
        let is_firth = options.penalty == Penalty::Firth;
        let is_sas = options.newton.convergence_criterion == ConvergenceCriterion::Sas;
        report
            .settings
            .set("confidence", options.confidence)
            .set("ci", if is_profile { "profile" } else { "wald" })
            .set("variance", self.sampling().kind().name())
            .set("firth", is_firth)
            .set("stopping", if is_sas { "sas" } else { "full" })
            .set("direction", &style.direction);
        let mut conventions = style.conventions.clone();
        conventions.extend(is_firth.then(|| "Firth's penalised likelihood".to_owned()));
        conventions.push(format!(
            "{} {} intervals",
            format_percent(options.confidence),
            if is_profile { "profile-likelihood" } else { "Wald" }
        ));
        if let Some(df) = self.estimate().reference_df {
            report.settings.set("reference_df", Value::from_count(df));
        }
        conventions.extend(self.sampling().format_convention());
        conventions.extend(self.design().weights().map(|_| "case weights".to_owned()));
        conventions.extend(is_sas.then(|| "SAS's stopping rule".to_owned()));
        let mut sentences = vec![format!("Conventions: {}.", conventions.join(", "))];
        if let Some(selection) = &options.selection {
            report.settings.set("selection", selection.format_rule());
            sentences.push(format!(
                "{}. Intervals and p-values take no account of the selection.",
                selection.format_rule()
            ));
        }
        report.methods.push(format!("{}; {}.", style.title, report.lead[0]));
        report.methods.extend(sentences.iter().cloned());
        report.add_notes(sentences);
    }

    /// Adds the notes on interactions, aliased coefficients and robust tests.
    fn add_interpretation_notes(&self, report: &mut Report) {
        let iter_terms = || self.terms().iter().map(|&term| &self.design().terms()[term].0);
        // A term that changes with time has its own note.
        let mut interactions =
            iter_terms().filter(|term| term.variables.len() > 1 && !term.is_time_dependent());
        if interactions.any(|outer| iter_terms().any(|inner| outer.contains(inner))) {
            let note = "A term that is also in an interaction shows its effect where the other part is 0 or at its reference level.";
            report.add_note(note);
        }
        if !self.aliased.is_empty() {
            report.add_note("NE: a coefficient that the earlier columns determine.");
        }
        if !self.is_likelihood() {
            return;
        }
        if self.withholds_naive_statistics() {
            let note = "NE: the likelihood-ratio test assumes independent, unweighted rows, as do \
                        AIC and BIC. The score and Wald tests are robust.";
            report.add_note(note);
        } else if self.is_robust() {
            report.add_note("The likelihood-ratio and score tests assume independent, unweighted rows; the Wald tests do not.");
        }
    }
}
