//! The report and figures of a Bayesian model.

use clinfit_bayes::{Convergence, Marginal, Prior, Sampler, Sampling};
use clinfit_core::{
    Coefficient, Contrast, Counts, Groups, Interval, Presentation, Ratio, Report, Table,
    create_report_header, display_by_report, get_ratio_units,
    kernel::axpy,
    report::{
        Audience, Field, Figure, Format, IntervalMethod, Note, Value, format_number, format_percent,
    },
    row, tabulate_splines,
};

use super::{
    credible_interval::compute_credible_limits,
    fit::BayesFit,
    options::BaselineModel,
    priors::{PROCESS_NAME, qualify_name},
};
use crate::{distribution::FrailtyDistribution, truncation::Truncation};

/// The maximum number of parameters in a trace or density figure.
const MAX_PANEL_COUNT: usize = 12;

display_by_report!(BayesFit);

impl BayesFit {
    /// The posterior summaries, priors and diagnostics.
    pub fn report(&self) -> Report {
        let mut report = create_report_header(
            self.format_title(),
            &self.data.design,
            Some(self.data.event_count),
        );
        report.lead.extend(self.data.describe_groups());
        report.methods.push(format!("{}; {}.", report.title, report.lead.join("; ")));
        self.add_diagnostics(&mut report);
        self.add_tables(&mut report);
        if let Some(groups) = &self.data.groups {
            self.add_frailty_summary(groups, &mut report);
        }
        self.add_methods(&mut report);
        self.add_settings(&mut report);
        report.warnings = self.warnings();
        report
    }

    /// The trace and density figures of up to twelve parameters, including any of the frailty.
    pub fn plot_chains(&self) -> [Figure; 2] {
        let last_index = self.priors.len() - 1;
        let indices = Vec::from_iter((0..last_index.min(MAX_PANEL_COUNT - 1)).chain([last_index]));
        [self.draws.plot_traces(&indices), self.draws.plot_densities(&indices)]
            .map(|figure| figure.expect("every parameter with a prior has draws"))
    }

    /// The summaries of the parameters other than the log frailties.
    fn main_parameters(&self) -> &[Marginal] {
        &self.summary.parameters[..self.priors.len()]
    }

    fn frailty_distribution(&self) -> Option<FrailtyDistribution> {
        self.data.groups.as_ref().map(|_| self.options.distribution)
    }

    fn format_title(&self) -> String {
        let model_name = match self.options.baseline {
            BaselineModel::Partial => "Cox",
            BaselineModel::Weibull => "Weibull",
            BaselineModel::Piecewise(_) => "piecewise exponential",
            BaselineModel::GammaProcess => "gamma-process Cox",
            BaselineModel::Bootstrap => "bootstrap Cox",
        };
        let frailty_clause = self.frailty_distribution().map_or_else(String::new, |distribution| {
            format!(" with {}", distribution.describe_frailty())
        });
        let outcome = self.data.outcome.format_title("hazard of");
        format!("Bayesian {model_name} regression{frailty_clause}: {outcome}")
    }

    fn add_diagnostics(&self, report: &mut Report) {
        let summary = &self.summary;
        let is_converged = summary.convergence == Convergence::Passed;
        report
            .summary
            .set("converged", is_converged)
            .set("max_r_hat", summary.max_r_hat)
            .set("min_ess_bulk", summary.min_ess_bulk)
            .set("min_ess_tail", summary.min_ess_tail)
            .set("divergences", summary.divergences)
            .set("max_depth_draws", summary.max_depth_count);
        if !is_converged {
            report.lead.push(
                "!!! THE CHAINS FAILED THEIR CONVERGENCE CHECKS: DO NOT RELY ON THESE RESULTS !!!"
                    .to_owned(),
            );
            report.add_notes(summary.warnings.iter().map(|warning| Note::alert(&warning.message)));
        }
    }

    fn describe_direction(&self) -> String {
        let group_clause = if self.data.groups.is_some() { ", within a group" } else { "" };
        let event_name = self.data.outcome.event_name();
        format!("A hazard ratio above 1 means that {event_name} comes sooner{group_clause}.")
    }

    fn describe_sampling(&self) -> String {
        let sampling = &self.options.sampling;
        let sampler_name = match sampling.sampler {
            Sampler::Nuts => "NUTS",
            Sampler::Metropolis => "Metropolis",
        };
        let target_clause = self
            .target_acceptance
            .filter(|&target| target != Sampling::DEFAULT_TARGET_ACCEPTANCE)
            .map_or_else(String::new, |target| {
                format!(" with target acceptance {}", format_number(target))
            });
        format!(
            "{sampler_name}{target_clause}: {} chains of {} draws after {} of warm-up, seed {}. \
             Largest R-hat {}, least bulk ESS {}, {} divergences.",
            sampling.chains,
            self.draws.draws_per_chain(),
            sampling.warmup,
            sampling.seed,
            Format::Fixed(3).format_number(self.summary.max_r_hat),
            Format::Fixed(0).format_number(self.summary.min_ess_bulk),
            self.summary.divergences
        )
    }

    fn describe_conventions(&self) -> String {
        let mut likelihood = match (&self.time_scale, self.options.baseline) {
            (Some(scale), _) => format!("{}, at the covariates' means", scale.describe_log_rate()),
            (None, BaselineModel::GammaProcess) => {
                "a gamma jump at each event time, with every covariate at 0".to_owned()
            }
            (None, BaselineModel::Bootstrap) if self.data.groups.is_some() => {
                "binomial likelihood, with prior 1/h for the jump h at each event time".to_owned()
            }
            (None, BaselineModel::Bootstrap) => "binomial likelihood, with prior 1/(1 - exp(-h)) \
                for the jump h at each event time, at the covariates' means"
                .to_owned(),
            (
                None,
                BaselineModel::Partial | BaselineModel::Weibull | BaselineModel::Piecewise(_),
            ) => {
                format!("partial likelihood with {}", self.options.ties.display_name())
            }
        };
        if self.truncation() == Some(Truncation::Group) {
            likelihood += "; conditional on each group's survival to entry";
        }
        format!(
            "Conventions: {likelihood}; HR at the posterior mean of its logarithm; equal-tailed {} \
             credible intervals.",
            format_percent(self.options.confidence)
        )
    }

    fn add_methods(&self, report: &mut Report) {
        let sentences = [self.describe_sampling(), self.describe_conventions()];
        report.add_note(self.describe_direction());
        report.add_notes(&sentences);
        report.methods.extend(sentences);
        let priors = self.iter_priors().map(|(name, prior)| format!("{name} ~ {prior}"));
        report.methods.push(format!("Priors: {}.", Vec::from_iter(priors).join("; ")));
    }

    fn add_settings(&self, report: &mut Report) {
        let options = &self.options;
        report
            .settings
            .set("event", self.data.outcome.event_name())
            .set("baseline", options.baseline.name())
            .set("ties", (options.baseline == BaselineModel::Partial).then(|| options.ties.name()))
            .set("dist", self.frailty_distribution().map(FrailtyDistribution::name))
            .set("truncation", self.truncation().map(Truncation::name))
            .set("sampler", options.sampling.sampler.to_string())
            .set("chains", options.sampling.chains)
            .set("warmup", options.sampling.warmup)
            .set("draws", self.draws.draws_per_chain())
            .set("target_acceptance", self.target_acceptance)
            .set("seed", options.sampling.seed.to_string())
            .set("confidence", options.confidence)
            .set("direction", self.describe_direction());
    }

    fn add_tables(&self, report: &mut Report) {
        let presentation = self.create_presentation();
        let mut thresholds = Vec::new();
        for &threshold in &self.options.thresholds {
            if !thresholds.contains(&threshold) {
                thresholds.push(threshold);
            }
        }
        report.tables = vec![self.create_journal_table(&presentation, &thresholds)];
        self.add_spline_tables(&presentation, report);
        report.tables.extend([
            self.tabulate_coefficients(&presentation),
            self.tabulate_priors(),
            self.tabulate_probabilities(&thresholds),
        ]);
        report.figures.extend(presentation.create_forest_plot());
    }

    fn create_presentation(&self) -> Presentation<'_> {
        let design = &self.data.design;
        let to_coefficient = |(index, marginal): (usize, &Marginal)| Coefficient {
            name: marginal.name.clone(),
            column: self.columns.get(index).copied(),
            equation: None,
            value: Contrast::new(marginal.mean, marginal.sd),
            limits: Interval { low: marginal.low, high: marginal.high },
        };
        Presentation {
            design,
            terms: (0..design.terms().len()).map(|term| (term, f64::NAN)).collect(),
            coefficients: self.main_parameters().iter().enumerate().map(to_coefficient).collect(),
            ratio: Some(Ratio::Hazard),
            interval: format!("{} CrI", format_percent(self.options.confidence)),
            interval_method: IntervalMethod::Credible,
            per: &self.options.per,
            equations: Vec::new(),
            counts: Some(Counts { events: self.data.outcome.status().clone(), trials: None }),
        }
    }

    /// The journal table, with a posterior probability for each of `thresholds` and no p-values.
    fn create_journal_table(&self, presentation: &Presentation, thresholds: &[f64]) -> Table {
        let mut journal = presentation.tabulate_journal();
        if let Some(index) = journal.find_field("p_value") {
            journal.fields[index].heading = None;
        }
        for (index, &threshold) in thresholds.iter().enumerate() {
            let key = if index == 0 { "below".to_owned() } else { format!("below_{threshold}") };
            let field = Field::visible(&key, &format!("P(HR < {threshold})"), Format::Fixed(3));
            journal.append_derived(field, "coefficient", |cell| match cell {
                Value::Text(name) => self.compute_probability_below(name, threshold).ok().into(),
                _ => Value::Empty,
            });
        }
        journal
    }

    fn tabulate_probabilities(&self, thresholds: &[f64]) -> Table {
        let mut table =
            Table::new("probabilities", "Probability of a hazard ratio below each threshold")
                .with_audience(Audience::Program)
                .with_hidden_fields(&["key", "term", "threshold", "below", "above"]);
        for &threshold in thresholds {
            for name in self.coefficient_names() {
                let below = self.compute_probability_below(name, threshold).ok();
                let above = below.map(|probability| 1.0 - probability);
                table.push(row![
                    format!("{name} below {threshold}"),
                    name,
                    threshold,
                    below,
                    above
                ]);
            }
        }
        table
    }

    fn tabulate_coefficients(&self, presentation: &Presentation) -> Table {
        let rows = self.main_parameters().iter().map(|marginal| (&marginal.name, marginal));
        let mut table = tabulate_marginals("coefficients", "Posterior", "term", rows);
        let compute_ratio = |coefficient: &Coefficient| {
            coefficient.column.filter(|&column| !presentation.is_spline(column))?;
            let (ratio, limits) = presentation.compute_effect(coefficient);
            Some([ratio, limits.low, limits.high])
        };
        for (index, key) in ["ratio", "ratio_low", "ratio_high"].into_iter().enumerate() {
            let mut ratios = presentation.coefficients.iter().map(compute_ratio);
            table.append_field(Field::hidden(key), |_| {
                ratios.next().flatten().map(|values| values[index]).into()
            });
        }
        for key in ["statistic", "p_value"] {
            table.append_field(Field::hidden(key), |_| Value::Empty);
        }
        table
    }

    /// The name and the prior of each main parameter, then of any gamma process.
    fn iter_priors(&self) -> impl Iterator<Item = (String, Prior)> {
        let name = qualify_name(PROCESS_NAME, self.coefficient_names());
        self.priors.iter().cloned().chain(self.process_prior.map(|prior| (name, prior)))
    }

    fn tabulate_priors(&self) -> Table {
        let mut table = Table::new("priors", "Priors").field("parameter", "", Format::Label).field(
            "prior",
            "Prior",
            Format::Label,
        );
        for (name, prior) in self.iter_priors() {
            table.push(row![name, prior.to_string()]);
        }
        table
    }

    fn add_frailty_summary(&self, groups: &Groups, report: &mut Report) {
        let first_group_index = self.priors.len();
        let rows = groups.labels().iter().zip(&self.summary.parameters[first_group_index..]);
        let table = tabulate_marginals("frailties", "Log frailty of each group", "group", rows);
        report.tables.push(table.with_audience(Audience::Program));
        report.summary.set("groups", groups.group_count());
        let draws = self.collect_draws(first_group_index - 1);
        match self.options.distribution {
            FrailtyDistribution::Gamma
            | FrailtyDistribution::LogNormal
            | FrailtyDistribution::InverseGaussian => {
                let mean_variance =
                    draws.iter().map(|sd| sd * sd).sum::<f64>() / draws.len() as f64;
                report.summary.set("frailty_variance", mean_variance);
            }
            FrailtyDistribution::PositiveStable => {
                let index = &self.summary.parameters[first_group_index - 1];
                report
                    .summary
                    .set("stable_index", index.mean)
                    .set("stable_index_low", index.low)
                    .set("stable_index_high", index.high)
                    .set("kendall_tau", 1.0 - index.mean);
                report.tables.extend(self.tabulate_population_ratios(&draws));
            }
        }
    }

    /// The hazard ratios between groups under a stable frailty, whose logarithms are the
    /// coefficients times the index. It is `None` if every coefficient is a spline's.
    fn tabulate_population_ratios(&self, index_draws: &[f64]) -> Option<Table> {
        let presentation = self.create_presentation();
        let mut table =
            Table::new("population", "Hazard ratios in the population, averaged over the frailty")
                .field("term", "", Format::Label)
                .with_hidden_fields(&["estimate"])
                .with_ratio_fields("HR", IntervalMethod::Credible);
        let mut has_rows = false;
        for (index, name) in self.coefficient_names().iter().enumerate() {
            if presentation.is_spline(self.columns[index]) {
                continue;
            }
            let unit_count = get_ratio_units(&self.options.per, name);
            let mut draws = self.collect_draws(index);
            for (draw, stable_index) in draws.iter_mut().zip(index_draws) {
                *draw *= unit_count * stable_index;
            }
            let mean = draws.iter().sum::<f64>() / draws.len() as f64;
            let limits = compute_credible_limits(&mut draws, self.options.confidence);
            table.push(row![
                name,
                mean / unit_count,
                mean.exp(),
                limits.low.exp(),
                limits.high.exp()
            ]);
            has_rows = true;
        }
        has_rows.then_some(table)
    }

    /// Adds the spline tables, with credible limits from the draws and without the Wald test.
    fn add_spline_tables(&self, presentation: &Presentation, report: &mut Report) {
        if self.data.design.terms().iter().all(|(term, _)| term.knots.is_none()) {
            return;
        }
        let compute_limits = |weights: &[f64]| {
            let mut draws = vec![0.0; self.draws.draw_count()];
            for (index, &weight) in weights.iter().enumerate() {
                axpy(weight, &self.collect_draws(index), &mut draws);
            }
            compute_credible_limits(&mut draws, self.options.confidence)
        };
        report.tables.extend(tabulate_splines(presentation, &self.estimate(), compute_limits));
        if let Some(table) = report.table_mut("splines") {
            table.title = "Splines".into();
            table.retain_fields(|field| !["statistic", "df", "p_value"].contains(&&*field.key));
        }
    }
}

/// A table with one row for each label and marginal. The labels are in the column `label_key`.
fn tabulate_marginals<'a>(
    key: &str,
    title: &str,
    label_key: &str,
    rows: impl Iterator<Item = (&'a String, &'a Marginal)>,
) -> Table {
    let mut table = Table::new(key, title)
        .with_interval_method(IntervalMethod::Credible)
        .field(label_key, "", Format::Label)
        .field("estimate", "Mean", Format::Decimals(3))
        .field("std_error", "SD", Format::Decimals(3))
        .field("median", "Median", Format::Decimals(3))
        .field("conf_low", "Lower", Format::Decimals(3))
        .field("conf_high", "Upper", Format::Decimals(3))
        .field("mcse", "MC error", Format::Decimals(3))
        .field("ess_bulk", "Bulk ESS", Format::Fixed(0))
        .field("ess_tail", "Tail ESS", Format::Fixed(0))
        .field("r_hat", "R-hat", Format::Fixed(3));
    for (label, marginal) in rows {
        let &Marginal { mean, sd, median, low, high, mcse_mean, r_hat, ess_bulk, ess_tail, .. } =
            marginal;
        table.push(row![label, mean, sd, median, low, high, mcse_mean, ess_bulk, ess_tail, r_hat]);
    }
    table
}
