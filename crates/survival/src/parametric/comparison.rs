//! Every distribution fitted to the same rows, and compared by AIC and BIC.

use clinfit_core::{
    Design, Error, Fit, Groups, OptionName, Report, Result, Table, Warning, WarningKind,
    create_report_header, display_by_report, message,
    report::{Figure, Format, format_count, format_number},
    row,
};

use super::{
    distribution::{SplineScale, TimeDistribution},
    extrapolation::{Curve, Mixture, check_horizon, check_horizon_after_entry, format_condition},
    fit::{Parametric, ParametricFit},
    outcome::ParametricOutcome,
    spline::DEFAULT_TIME_KNOTS,
};

/// One model of a [`ParametricComparison`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Candidate {
    /// Its identifier, such as `weibull` or `spline-odds`.
    pub name: String,
    /// Its name for a figure.
    pub label: String,
    /// Its fit, or the reason why it has none.
    pub fit: Result<ParametricFit>,
}

/// The fits of every distribution to the same rows and terms.
#[derive(Debug, Clone)]
pub struct ParametricComparison {
    /// The exponential fit, which supplies the rows.
    reference: ParametricFit,
    candidates: Vec<Candidate>,
    interior_knot_count: usize,
    horizon: f64,
}

impl Parametric {
    /// Fits every distribution, whatever [`distribution`](Self::distribution) is. There is a spline
    /// model on each scale, unless [`scale`](Self::scale) is set. Curves and restricted means run
    /// to `horizon`, by default the end of follow-up, and are conditional on survival to the first
    /// entry.
    ///
    /// # Errors
    /// With selection, a `horizon` that is not after the first entry, or if the exponential model
    /// fails. The failure of any other model is recorded in its [`Candidate`].
    pub fn compare_distributions(
        &self,
        outcome: &ParametricOutcome,
        design: &Design,
        horizon: Option<f64>,
    ) -> Result<ParametricComparison> {
        horizon.map_or(Ok(()), check_horizon)?;
        let spline_options = self.clone().distribution(TimeDistribution::Spline);
        spline_options.check_options()?;
        if self.common.selection.is_some() {
            return Err(Error::option(
                "distributions are compared on the same terms, without selection",
            )
            .remedy(message!("Select the terms under one {} first", OptionName::Distribution)));
        }
        let fit_distribution = |distribution| {
            let options = Self { distribution, knots: None, scale: None, ..self.clone() };
            options.fit_outcome(outcome, design)
        };
        let reference = fit_distribution(TimeDistribution::Exponential)?;
        let horizon = horizon.unwrap_or_else(|| reference.outcome.compute_last_time());
        check_horizon_after_entry(horizon, reference.outcome.compute_first_entry())?;
        let mut candidates = Vec::new();
        for &distribution in TimeDistribution::ALL {
            let fit = match distribution {
                TimeDistribution::Spline => continue,
                TimeDistribution::Exponential => Ok(reference.clone()),
                _ => fit_distribution(distribution),
            };
            let name = distribution.name().to_owned();
            candidates.push(Candidate { name, label: distribution.display_name().to_owned(), fit });
        }
        for &scale in self.scale.as_ref().map_or(SplineScale::ALL, std::slice::from_ref) {
            candidates.push(Candidate {
                name: format!("spline-{}", scale.name()),
                label: format!("Spline, {}", scale.name()),
                fit: spline_options.clone().scale(scale).fit_outcome(outcome, design),
            });
        }
        Ok(ParametricComparison {
            horizon,
            interior_knot_count: self.knots.unwrap_or(DEFAULT_TIME_KNOTS),
            reference,
            candidates,
        })
    }
}

impl ParametricComparison {
    /// The models, in a fixed order.
    pub fn candidates(&self) -> &[Candidate] {
        &self.candidates
    }

    /// The models that have a fit.
    pub fn iter_fits(&self) -> impl Iterator<Item = (&Candidate, &ParametricFit)> {
        self.candidates
            .iter()
            .filter_map(|candidate| Some((candidate, candidate.fit.as_ref().ok()?)))
    }

    /// Each model's survival, averaged over the rows, over the Kaplan-Meier or Turnbull curve. Each
    /// of `groups` has its own panel.
    ///
    /// # Errors
    /// If `groups` does not have one code for each input row.
    pub fn plot_extrapolation(&self, groups: Option<&Groups>) -> Result<Figure> {
        self.plot_curves(Curve::Survival, groups)
    }

    /// The hazard of each curve of [`plot_extrapolation`](Self::plot_extrapolation).
    ///
    /// # Errors
    /// As [`plot_extrapolation`](Self::plot_extrapolation).
    pub fn plot_hazard(&self, groups: Option<&Groups>) -> Result<Figure> {
        self.plot_curves(Curve::Hazard, groups)
    }

    fn plot_curves(&self, curve: Curve, groups: Option<&Groups>) -> Result<Figure> {
        let fits = self.iter_fits().map(|(candidate, fit)| (candidate.label.clone(), fit));
        self.reference.plot_fits(curve, &Vec::from_iter(fits), groups, self.horizon)
    }

    /// The table `comparison`, in ascending order of AIC unless that is withheld.
    fn build_table(&self) -> Table {
        let horizon = format_number(self.horizon);
        let origin = self.reference.outcome.compute_first_entry();
        let title = format!("Distributions{}", format_condition(origin));
        let mut table = Table::new("comparison", &title)
            .field("distribution", "", Format::Label)
            .field("parameters", "Parameters", Format::Plain)
            .field("log_likelihood", "Log-likelihood", Format::Fixed(2))
            .field("aic", "AIC", Format::Fixed(2))
            .field("bic", "BIC", Format::Fixed(2))
            .field("survival", &format!("Survival at {horizon}"), Format::Fixed(4))
            .field("restricted_mean", "Restricted mean", Format::Estimate);
        let mut fits = Vec::from_iter(self.iter_fits());
        let is_withheld = self.reference.regression.withholds_naive_statistics();
        if !is_withheld {
            fits.sort_by(|(_, a), (_, b)| a.aic().total_cmp(&b.aic()));
        }
        let rows = self.reference.list_entry_rows();
        for (candidate, fit) in fits {
            let [aic, bic] = if is_withheld { [f64::NAN; 2] } else { [fit.aic(), fit.bic()] };
            let [survival, restricted_mean] =
                Mixture::new(fit, &rows).map_or([f64::NAN; 2], |mixture| {
                    [
                        mixture.compute_survival(origin, self.horizon),
                        mixture.compute_mean(|lifetime| {
                            lifetime.compute_conditional_mean(origin, self.horizon)
                        }),
                    ]
                });
            let parameter_count = fit.regression.criteria().parameters;
            let log_likelihood = fit.log_likelihood();
            table.push(row![
                &candidate.name,
                parameter_count,
                log_likelihood,
                aic,
                bic,
                survival,
                restricted_mean
            ]);
        }
        table
    }

    /// The criteria of each model, with its average survival and restricted mean at the horizon.
    pub fn report(&self) -> Report {
        let ParametricFit { regression, outcome, event_count, .. } = &self.reference;
        let design = regression.design();
        let origin = outcome.compute_first_entry();
        let title = format!(
            "Parametric models compared: time to {}{}",
            outcome.event_name(),
            format_condition(origin)
        );
        let mut report = create_report_header(title, design, Some(*event_count));
        report.summary.set("horizon", self.horizon);
        report
            .settings
            .set("dist", "all")
            .set("event", outcome.event_name())
            .set("knots", self.interior_knot_count);
        report.tables.push(self.build_table());
        report.methods.push(format!("{}; {}.", report.title, report.lead[0]));
        report.add_note(if regression.withholds_naive_statistics() {
            "NE: AIC and BIC assume independent, unweighted rows."
        } else {
            "A lower AIC or BIC is a better fit within follow-up, and says nothing of later times."
        });
        report.add_note(format!(
            "Survival and the restricted mean up to {} are averages over the {}. Each spline \
             has {}.",
            format_number(self.horizon),
            if design.subjects().is_some() { "subjects' first rows" } else { "rows" },
            format_count(self.interior_knot_count as f64, "interior knot", "interior knots")
        ));
        if origin > 0.0 {
            report.summary.set("origin", origin);
            report.add_note(format!(
                "Both are conditional on survival to the first entry, at {}, and the restricted \
                 mean is the time after it.",
                format_number(origin)
            ));
        }
        match outcome {
            ParametricOutcome::IntervalCensored(outcome) => {
                outcome.add_censoring_counts(design, &mut report);
            }
            ParametricOutcome::RightCensored(outcome) => {
                if outcome.start().is_some() && design.subjects().is_none() {
                    report.add_note(message!(
                        "If a subject has several rows, name the subjects with {}.",
                        OptionName::Id
                    ));
                }
            }
        }
        report.warnings = regression.warnings().to_vec();
        for Candidate { name, fit, .. } in &self.candidates {
            match fit {
                Ok(fit) => {
                    let is_own = |warning: &&Warning| !regression.warnings().contains(warning);
                    report.warnings.extend(fit.warnings().iter().filter(is_own).map(|warning| {
                        Warning::new(warning.kind, message!("`{name}`: {}", &warning.message))
                    }));
                }
                Err(error) => {
                    let message = message!("`{name}` is left out: {}.", error.problem());
                    report.warnings.push(Warning::new(WarningKind::Skipped, message));
                }
            }
        }
        report
    }
}

display_by_report!(ParametricComparison);
