//! The report of a frailty model.

use clinfit_core::{
    Coefficient, Contrast, Counts, Criteria, Estimate, Fit, Interval, Presentation, Ratio, Report,
    Style, Table, Test, VarianceKind, create_report_header, display_by_report,
    report::{Audience, Field, Format, Value, format_p_clause, format_percent},
    row, tabulate_splines,
};
use clinfit_survival::Ties;

use super::{
    determinant::Algorithm,
    fit::{FrailtyFit, Likelihood},
    options::{FrailtyBaseline, FrailtyBlock, VarianceMethod},
};
use crate::{distribution::FrailtyDistribution, truncation::Truncation};

display_by_report!(FrailtyFit);

impl FrailtyFit {
    /// The estimates with and without frailty, the variance, and each group's frailty.
    pub fn report(&self) -> Report {
        let title = format!(
            "{} regression with {}: {}",
            match self.options.baseline {
                FrailtyBaseline::Partial => "Cox",
                FrailtyBaseline::Weibull => "Weibull",
                FrailtyBaseline::Spline { .. } => "Spline hazard",
            },
            self.options.distribution.describe_frailty(),
            self.data.outcome.format_title("hazard of")
        );
        let mut report =
            create_report_header(title, &self.data.design, Some(self.data.event_count));
        report.lead.extend(self.data.describe_groups());
        self.add_criteria(&mut report);
        report
            .summary
            .set("iterations", self.iteration_count)
            .set("groups", self.group_labels().len());
        self.add_tables(&mut report);
        self.add_variance_summary(&mut report);
        if let Some(marginal) = self.marginal_fit() {
            self.add_baseline(marginal, &mut report);
        }
        self.add_conventions(&mut report);
        report.warnings = self.warnings.clone();
        report
    }

    fn add_criteria(&self, report: &mut Report) {
        let criteria = Criteria {
            log_likelihood: self.log_likelihood,
            parameters: self.estimate.values.len() + 1,
            ..self.cox.regression().criteria()
        };
        let Some(marginal) = self.marginal_fit().filter(|_| self.ties().is_none()) else {
            return criteria.add_to_summary(report);
        };
        // A spline's number of parameters is fractional, and Cox's null model is not comparable.
        let deviance = -2.0 * self.log_likelihood;
        report
            .summary
            .set("log_likelihood", self.log_likelihood)
            .set("aic", deviance + 2.0 * marginal.parameter_count)
            .set("bic", deviance + criteria.sample_size.ln() * marginal.parameter_count);
    }

    fn add_tables(&self, report: &mut Report) {
        let counts = Some(Counts { events: self.data.outcome.status().clone(), trials: None });
        let style = Style { ratio: Some(Ratio::Hazard), counts, ..Style::default() };
        let cox_presentation = self.cox.regression().to_presentation(&style);
        let presentation = self.create_presentation(&cox_presentation, &self.estimate);

        let mut journal = presentation.tabulate_journal();
        let null_presentation = self
            .marginal_fit()
            .map(|fit| self.create_presentation(&cox_presentation, &fit.null_estimate));
        (null_presentation.as_ref().unwrap_or(&cox_presentation))
            .append_effects(&mut journal, "Without frailty");
        let splines = tabulate_splines(&presentation, &self.estimate, |weights| {
            self.compute_wald_limits(self.estimate.compute_contrast_unchecked(weights))
        });
        let mut coefficients = presentation.tabulate_coefficients();
        let (key, mut std_errors) = match self.marginal_fit() {
            Some(fit) => ("std_error_adjusted", fit.adjusted_std_errors.iter()),
            None => ("std_error_sandwich", self.sandwich_std_errors.iter()),
        };
        coefficients.append_field(Field::hidden(key), |_| std_errors.next().copied().into());
        let cox_coefficients = Table {
            key: "cox".into(),
            title: "Coefficients of the plain Cox model".into(),
            ..cox_presentation.tabulate_coefficients()
        };
        report.tables = vec![journal];
        report.tables.extend(splines);
        if let Some(estimate) = self.population_estimate().filter(|item| !item.values.is_empty()) {
            let population = self.create_presentation(&cox_presentation, estimate);
            let title = "Hazard ratios in the population, averaged over the frailty";
            let rename = |key: &str, table| Table { key: key.into(), title: title.into(), ..table };
            report.tables.push(rename("population_journal", population.tabulate_journal()));
            report.tables.push(rename(
                "population",
                population.tabulate_coefficients().with_audience(Audience::Program),
            ));
        }
        report.tables.extend([coefficients, cox_coefficients]);
        report.tables.extend(self.tabulate_tests());
        report.tables.push(self.tabulate_frailties());
        report.figures.extend(presentation.create_forest_plot());
    }

    /// The tables of the tests of each term and of the whole model.
    fn tabulate_tests(&self) -> [Table; 2] {
        let regression = self.cox.regression();
        let term_tests = regression.terms().iter().map(|&term_index| {
            let (term, _) = &regression.design().terms()[term_index];
            (
                term.name.as_str(),
                self.estimate.compute_wald_test_unchecked(
                    &regression.find_term_slopes_unchecked(term_index),
                ),
            )
        });
        let mut model_tests = Test::create_table("tests", "Tests", "test");
        model_tests.push(self.test_zero_variance().to_table_row("no_frailty"));
        model_tests.push(
            self.estimate
                .compute_wald_test_unchecked(&regression.list_slopes())
                .to_table_row("wald"),
        );
        [Test::create_term_table(term_tests), model_tests]
    }

    fn describe_estimator(&self) -> &'static str {
        let Likelihood::Penalised(profile) = &self.likelihood else {
            return match self.options.baseline {
                FrailtyBaseline::Partial | FrailtyBaseline::Weibull => "marginal likelihood",
                FrailtyBaseline::Spline { .. } => "penalised marginal likelihood",
            };
        };
        match (self.options.distribution == FrailtyDistribution::LogNormal, profile.method) {
            (false, _) if profile.model.uses_determinant => {
                "variance by marginal likelihood adjusted for small risk sets"
            }
            (false, _) => "variance by marginal likelihood",
            (true, VarianceMethod::MaximumLikelihood) => "variance by Laplace's approximation",
            (true, VarianceMethod::Reml) => "variance by REML",
        }
    }

    /// Adds the settings, and the notes and methods that state them.
    fn add_conventions(&self, report: &mut Report) {
        let options = &self.options;
        let event_name = self.data.outcome.event_name();
        let (block, method, algorithm) = match &self.likelihood {
            Likelihood::Penalised(profile) => (
                options.resolve_block(self.group_labels().len()),
                profile.method,
                profile.algorithm,
            ),
            Likelihood::Marginal(_) => {
                (FrailtyBlock::Full, VarianceMethod::MaximumLikelihood, None)
            }
        };
        let block = match block {
            FrailtyBlock::Full => "full information",
            FrailtyBlock::Diagonal => "diagonal frailty block",
        };
        let method = match method {
            VarianceMethod::MaximumLikelihood => "ml",
            VarianceMethod::Reml => "reml",
        };
        let truncation = match self.truncation() {
            Some(Truncation::Group) => " conditional on each group's survival to entry",
            Some(Truncation::None) | None => "",
        };
        let direction =
            format!("A hazard ratio above 1 means that {event_name} comes sooner, within a group.");
        let (variance_kind, correction) = match self.restricted {
            Some(_) => (VarianceKind::Corrected, ", errors corrected for few groups"),
            None => (VarianceKind::Model, ""),
        };
        let conventions = format!(
            "Conventions: {}, {}{truncation}, {block}{correction}, {} Wald intervals.",
            self.ties().map_or(options.baseline.describe_baseline(), Ties::display_name),
            self.describe_estimator(),
            format_percent(options.confidence)
        );
        report
            .settings
            .set("event", event_name)
            .set("ties", self.ties().map(Ties::name))
            .set("dist", options.distribution.name())
            .set("baseline", options.baseline.name())
            .set("method", method)
            .set("information", block)
            .set("variance", variance_kind.name())
            .set("determinant", algorithm.map(Algorithm::name))
            .set("truncation", self.truncation().map(Truncation::name))
            .set("confidence", options.confidence)
            .set("direction", &direction);
        report.methods =
            vec![format!("{}; {}.", report.title, report.lead.join("; ")), conventions.clone()];
        report.methods.extend(self.describe_spline());
        report.methods.push(self.describe_frailty_inference().to_owned());
        report.add_notes([direction, conventions]);
    }

    fn describe_frailty_inference(&self) -> &'static str {
        match self.restricted {
            Some(_) => {
                "The frailty parameter's interval is from the profile of the restricted \
                 likelihood. The test of no frailty refers that likelihood's ratio to its \
                 finite-sample distribution on the boundary."
            }
            None => {
                "The frailty parameter's interval is by profile likelihood. The test of no frailty \
                 is by likelihood ratio, with the chi-square p-value halved for the boundary."
            }
        }
    }

    pub(super) fn compute_wald_limits(&self, contrast: Contrast) -> Interval {
        contrast.interval(self.options.confidence).unwrap_or(Interval::UNKNOWN)
    }

    /// `cox_presentation` with the values and tests of `estimate`.
    fn create_presentation<'a>(
        &self,
        cox_presentation: &Presentation<'a>,
        estimate: &Estimate,
    ) -> Presentation<'a> {
        let replace_estimate = |(index, coefficient): (usize, &Coefficient)| {
            let value = estimate.at(index);
            Coefficient { value, limits: self.compute_wald_limits(value), ..coefficient.clone() }
        };
        let test_term = |&(term, _): &(usize, f64)| {
            (
                term,
                estimate
                    .compute_wald_test_unchecked(
                        &self.cox.regression().find_term_slopes_unchecked(term),
                    )
                    .p_value,
            )
        };
        let coefficients = cox_presentation.coefficients.iter().enumerate();
        Presentation {
            coefficients: coefficients.map(replace_estimate).collect(),
            terms: cox_presentation.terms.iter().map(test_term).collect(),
            ..cox_presentation.clone()
        }
    }

    fn add_variance_summary(&self, report: &mut Report) {
        let confidence = self.options.confidence;
        let distribution = self.options.distribution;
        let (key, parameter_name) = match distribution {
            FrailtyDistribution::Gamma | FrailtyDistribution::InverseGaussian => {
                ("frailty_variance", "Frailty variance")
            }
            FrailtyDistribution::LogNormal => ("frailty_variance", "Variance of the log frailty"),
            FrailtyDistribution::PositiveStable => ("stable_index", "Stable index"),
        };
        let to_parameter = |theta: f64| distribution.to_stable_index(theta).unwrap_or(theta);
        let parameter = to_parameter(self.dependence());
        let mut limits = self.compute_dependence_interval(confidence).unwrap_or(Interval::UNKNOWN);
        if self.stable_index().is_some() {
            limits = Interval { low: to_parameter(limits.high), high: to_parameter(limits.low) };
        }
        report
            .summary
            .set(key, parameter)
            .set(&format!("{key}_low"), limits.low)
            .set(&format!("{key}_high"), limits.high);
        let number_format = Format::Decimals(3);
        let mut note = format!(
            "{parameter_name} {} ({} profile interval {}).",
            number_format.format_number(parameter),
            format_percent(confidence),
            limits.format_limits(number_format)
        );
        if let Some(tau) = self.kendall_tau() {
            report.summary.set("kendall_tau", tau);
            note += &format!(" Kendall's tau {}.", number_format.format_number(tau));
        }
        report.add_note(note);
        let test = self.test_zero_variance();
        let sentence = format!(
            "Likelihood ratio against no frailty {}, {} ({} for the boundary).",
            Format::Fixed(2).format_number(test.statistic),
            format_p_clause(test.p_value),
            if self.restricted.is_some() { "adjusted" } else { "halved" }
        );
        let sentence = report.cite_p_value(sentence, test.p_value);
        report.add_note(sentence);
        if let Some(variance) = self.restricted_variance().map(to_parameter) {
            report.summary.set(&format!("{key}_restricted"), variance);
            let name = if self.stable_index().is_some() { "index" } else { "variance" };
            report.add_note(format!(
                "That interval and test, and the errors, are from the restricted likelihood \
                 ({name} {}). Each ratio has a t reference on Satterthwaite's df.",
                number_format.format_number(variance)
            ));
        }
    }

    fn tabulate_frailties(&self) -> Table {
        let mut table = Table::new("frailties", "Frailty of each group")
            .with_audience(Audience::Program)
            .field("group", "Group", Format::Label)
            .field("events", "Events", Format::Plain)
            .field("frailty", "Frailty", Format::Ratio)
            .field("log_frailty", "Log frailty", Format::Fixed(4))
            .field("std_error", "Std. error", Format::Fixed(4));
        for group in self.estimate_frailties() {
            let log_frailty = group.log_frailty;
            table.push(row![
                group.label,
                Value::from_count(group.event_count),
                log_frailty.ratio(),
                log_frailty.estimate,
                log_frailty.std_error
            ]);
        }
        table
    }
}
