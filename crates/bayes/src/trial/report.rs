//! The report of a reanalysis.

use clinfit_core::{
    Interval, Report, Table,
    distribution::normal_pdf,
    report::{
        Audience, Axis, Figure, Format, IntervalMethod, Layer, Mark, Panel, Value, format_number,
        format_p_clause, format_percent,
    },
    row,
};

use super::{
    evidence::{Evidence, StandardErrorSource},
    normal::Normal,
    options::OptimisticCentre,
    reanalysis::{OPPOSITE_TAIL_PROBABILITY, Probability, Reanalysis, Scenario},
};
use crate::statistics::sort_values;

/// Formats `probability` as a percentage that is never rounded to 0% or 100%.
fn format_probability(probability: f64) -> String {
    match probability {
        _ if probability < 0.001 => "<0.1%".to_owned(),
        _ if probability > 0.999 => ">99.9%".to_owned(),
        _ => Format::Percent.format_number(probability),
    }
}

/// A threshold with its label: `0.8 (target)`.
fn format_threshold(probability: &Probability) -> String {
    let ratio = format_number(probability.threshold);
    probability.label.as_ref().map_or(ratio.clone(), |label| format!("{ratio} ({label})"))
}

fn capitalise_text(text: &str) -> String {
    text[..1].to_uppercase() + &text[1..]
}

impl Reanalysis {
    /// The result as tables, sentences and a figure.
    pub fn report(&self) -> Report {
        let options = &self.options;
        let name = options.measure.name();
        let mut report = Report::new(format!("Bayesian reanalysis of a trial: {name}"));
        report.lead.push(self.evidence.describe_input(options.measure));
        let (low, high) = self.posterior.compute_interval(options.level);
        for (key, value) in [
            ("estimate", self.likelihood.ratio()),
            ("log_estimate", self.likelihood.mean),
            ("std_error", self.likelihood.sd),
            ("z", self.z),
            ("p_value", self.p_value),
            ("prior_precision", self.prior.precision()),
            ("likelihood_precision", self.likelihood.precision()),
            ("posterior_precision", self.posterior.precision()),
            ("posterior_mean", self.posterior.mean),
            ("posterior_sd", self.posterior.sd),
            ("ratio", self.posterior.ratio()),
            ("ratio_low", low),
            ("ratio_high", high),
        ] {
            report.summary.set(key, value);
        }
        report
            .settings
            .set("measure", name)
            .set("prior_ratio", options.prior_ratio)
            .set("prior_sd", options.prior_sd)
            .set("confidence", options.level)
            .set("std_error_from", self.describe_std_error_source());
        let p_clause = report.cite_p_value(format_p_clause(self.p_value), self.p_value);
        report.add_notes(self.create_notes(&p_clause));
        report.methods = self.describe_methods();
        report.tables.push(self.tabulate_distributions());
        report.tables.extend(self.tabulate_probabilities());
        report.tables.extend(self.tabulate_scenarios());
        report.figures.push(self.plot_distributions());
        report.warnings.clone_from(&self.warnings);
        report
    }

    fn describe_std_error_source(&self) -> &'static str {
        match (self.evidence, self.options.std_error_source) {
            (Evidence::Counts { .. }, _) => "counts",
            (_, StandardErrorSource::UpperLimit) => "upper confidence limit",
            (_, StandardErrorSource::Width) => "width of the confidence interval",
        }
    }

    fn create_interval_cell(&self, normal: Normal) -> Value {
        let (low, high) = normal.compute_interval(self.options.level);
        Value::from_limits(Interval { low, high }, Format::Ratio)
    }

    fn create_notes(&self, p_clause: &str) -> Vec<String> {
        let name = self.options.measure.name();
        let posterior = self.posterior;
        vec![
            format!(
                "The probability that the {name} is below 1 is {}, and above 1 is {}.",
                format_probability(posterior.below(1.0)),
                format_probability(posterior.above(1.0))
            ),
            "A ratio below 1 means that the event is less likely with treatment.".to_owned(),
            format!(
                "The trial carries {} of the weight. Alone it gives z = {:.2}, {}, with the \
                 standard error from the {}.",
                format_probability(self.likelihood.precision() / posterior.precision()),
                self.z,
                p_clause,
                self.describe_std_error_source()
            ),
        ]
    }

    fn describe_methods(&self) -> Vec<String> {
        let options = &self.options;
        let optimistic_centre = options.resolve_optimistic_centre();
        vec![
            format!(
                "The log {} was given a normal likelihood, with its standard error taken from \
                 the {}, and a normal prior centred on a ratio of {} with a log-scale standard \
                 deviation of {}.",
                options.measure.name(),
                self.describe_std_error_source(),
                format_number(options.prior_ratio),
                format_number(options.prior_sd)
            ),
            format!(
                "The posterior was found by weighting the two by their precisions, and is given \
                 as its median with an equal-tailed {} credible interval.",
                format_percent(options.level)
            ),
            "The analysis was repeated under a flat prior and under sceptical, optimistic and \
             pessimistic priors, after Zampieri and others (Am J Respir Crit Care Med 2021; 203: \
             543-552)."
                .to_owned(),
            format!(
                "The sceptical prior is centred on 1, with 95% of its probability between 0.5 and \
                 2; the optimistic prior on {} ({}) and the pessimistic prior on its reciprocal, \
                 each with {} of its probability on the other side of 1.",
                format_number(optimistic_centre.ratio),
                optimistic_centre.source,
                format_percent(OPPOSITE_TAIL_PROBABILITY)
            ),
        ]
    }

    fn list_distributions(&self) -> [(&'static str, Normal); 3] {
        [("Prior", self.prior), ("Likelihood", self.likelihood), ("Posterior", self.posterior)]
    }

    fn tabulate_distributions(&self) -> Table {
        let mut table = Table::new("distributions", "Prior, likelihood and posterior")
            .with_interval_method(IntervalMethod::Credible)
            .with_audience(Audience::Reader)
            .field("distribution", "", Format::Label)
            .field("ratio", &capitalise_text(self.options.measure.name()), Format::Decimals(3))
            .field(
                "interval",
                &format!("{} interval", format_percent(self.options.level)),
                Format::Plain,
            )
            .field("mean", "Log ratio", Format::Decimals(4))
            .field("sd", "SD", Format::Decimals(4))
            .field("precision", "Precision", Format::Decimals(2));
        for (name, normal) in self.list_distributions() {
            let limits = self.create_interval_cell(normal);
            table.push(row![
                name,
                normal.ratio(),
                limits,
                normal.mean,
                normal.sd,
                normal.precision()
            ]);
        }
        table
    }

    fn tabulate_probabilities(&self) -> [Table; 2] {
        let title = "Posterior probability on each side of a threshold";
        let mut program_table = Table::new("probabilities", title)
            .with_audience(Audience::Program)
            .with_hidden_fields(&["threshold", "below", "above", "label"]);
        let mut reader_table = Table::new("thresholds", title)
            .with_audience(Audience::Reader)
            .field("threshold", &capitalise_text(self.options.measure.name()), Format::Label)
            .field("below", "Below", Format::Plain)
            .field("above", "Above", Format::Plain);
        for probability in &self.probabilities {
            program_table.push(row![
                probability.threshold,
                probability.below,
                probability.above,
                probability.label.as_ref()
            ]);
            reader_table.push(row![
                format_threshold(probability),
                format_probability(probability.below),
                format_probability(probability.above)
            ]);
        }
        [program_table, reader_table]
    }

    fn tabulate_scenarios(&self) -> [Table; 2] {
        let OptimisticCentre { ratio, source } = self.options.resolve_optimistic_centre();
        let title =
            format!("Other priors, with optimism centred on {} ({source})", format_number(ratio));
        let mut program_table = Table::new("priors", &title)
            .with_interval_method(IntervalMethod::Credible)
            .with_audience(Audience::Program)
            .with_hidden_fields(&[
                "prior",
                "prior_ratio",
                "prior_sd",
                "posterior_mean",
                "posterior_sd",
            ])
            .with_hidden_fields(&["ratio", "ratio_low", "ratio_high", "below_1"])
            .with_hidden_fields(&["below_target", "below_mcid"]);
        let mut reader_table = Table::new("sensitivity", title)
            .with_interval_method(IntervalMethod::Credible)
            .with_audience(Audience::Reader)
            .field("prior", "Prior", Format::Label)
            .field("prior_ratio", "Centre", Format::Decimals(2))
            .field("prior_sd", "SD", Format::Decimals(3))
            .field("ratio", &capitalise_text(self.options.measure.name()), Format::Ratio)
            .field(
                "interval",
                &format!("{} CrI", format_percent(self.options.level)),
                Format::Plain,
            );
        let labelled_thresholds = self
            .probabilities
            .iter()
            .filter(|probability| probability.label.is_some())
            .map(|probability| probability.threshold);
        for ratio in labelled_thresholds.clone() {
            let heading = format!("Below {}", format_number(ratio));
            reader_table = reader_table.field(&format!("below_{ratio}"), &heading, Format::Plain);
        }
        for &Scenario { name, prior, posterior } in &self.scenarios {
            let proper_prior = Some(prior).filter(|prior| prior.sd.is_finite());
            let prior_cells =
                row![name, proper_prior.map(Normal::ratio), proper_prior.map(|prior| prior.sd)];
            let (low, high) = posterior.compute_interval(self.options.level);
            let thresholds = [Some(1.0), self.options.target, self.options.mcid];
            let mut cells = prior_cells.clone();
            cells.extend(row![posterior.mean, posterior.sd, posterior.ratio(), low, high]);
            cells.extend(thresholds.map(|ratio| ratio.map(|ratio| posterior.below(ratio)).into()));
            program_table.push(cells);
            let mut cells = prior_cells;
            cells.extend(row![posterior.ratio(), self.create_interval_cell(posterior)]);
            cells.extend(
                labelled_thresholds
                    .clone()
                    .map(|ratio| format_probability(posterior.below(ratio)).into()),
            );
            reader_table.push(cells);
        }
        [program_table, reader_table]
    }

    fn plot_distributions(&self) -> Figure {
        const GRID_INTERVAL_COUNT: usize = 300;
        let compute_range = |normal: Normal, sd_count: f64| {
            [normal.mean - sd_count * normal.sd, normal.mean + sd_count * normal.sd]
        };
        // The prior's range is clamped, so that a diffuse prior does not determine the axis scale.
        let [min_bound, max_bound] = compute_range(self.likelihood, 10.0);
        let mut bounds =
            [compute_range(self.likelihood, 4.0), compute_range(self.posterior, 4.0)].concat();
        bounds.extend(compute_range(self.prior, 3.0).map(|x| x.clamp(min_bound, max_bound)));
        for probability in &self.probabilities {
            let mean = probability.threshold.ln();
            bounds.extend(compute_range(Normal { mean, ..self.likelihood }, 0.5));
        }
        let axis_min = bounds.iter().copied().fold(f64::INFINITY, f64::min);
        let axis_max = bounds.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let create_grid = |[start, end]: [f64; 2]| {
            (0..=GRID_INTERVAL_COUNT)
                .map(move |i| start + (end - start) * i as f64 / GRID_INTERVAL_COUNT as f64)
        };
        let create_layer = |(index, (name, normal)): (usize, (&str, Normal))| {
            // A second grid around the mean resolves a distribution of any width.
            let local_grid = create_grid(compute_range(normal, 5.0))
                .filter(|x| (axis_min..axis_max).contains(x));
            let log_ratios =
                sort_values(create_grid([axis_min, axis_max]).chain(local_grid).collect());
            let compute_point =
                |x: &f64| (x.exp(), normal_pdf((x - normal.mean) / normal.sd) / normal.sd);
            let (x, y) = log_ratios.iter().map(compute_point).unzip();
            // The posterior has colour index 0.
            Layer::new(Mark::Line, x, y).group(2 - index).label(name)
        };
        let layers = self.list_distributions().into_iter().enumerate().map(create_layer).collect();
        let mut x_axis = Axis::log(capitalise_text(self.options.measure.name()));
        x_axis.range = Some((axis_min.exp(), axis_max.exp()));
        for probability in &self.probabilities {
            x_axis =
                x_axis.with_reference_line(probability.threshold, format_threshold(probability));
        }
        let panel = Panel::new(x_axis, Axis::new("Density of the log ratio"), layers);
        Figure::from_panels("posterior", "Prior, likelihood and posterior", vec![panel])
    }
}
