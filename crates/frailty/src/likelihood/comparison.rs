//! The comparison of frailty distributions on the same data.

use clinfit_core::{
    Report, Result, Table, Warning, WarningKind, kernel::map_tasks, message, report::Format, row,
};
use serde::Serialize;

use super::{fit::FrailtyFit, marginal::MarginalMaximum, tied_events::warn_of_heavy_ties};
use crate::distribution::FrailtyDistribution;

/// The maximum of the marginal likelihood under one frailty distribution.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct DistributionFit {
    /// The distribution, or `None` for no frailty.
    pub distribution: Option<FrailtyDistribution>,
    /// The log-likelihood, without any penalty.
    pub log_likelihood: f64,
    /// The number of parameters, which for a spline baseline is the effective number.
    pub parameter_count: f64,
    /// The dependence parameter: see [`FrailtyFit::dependence`].
    pub dependence: f64,
    /// Kendall's tau, which is comparable between distributions.
    pub kendall_tau: f64,
}

impl DistributionFit {
    /// Akaike's information criterion.
    pub fn aic(&self) -> f64 {
        2.0 * (self.parameter_count - self.log_likelihood)
    }
}

/// No frailty, then each distribution.
fn list_candidates() -> Vec<Option<FrailtyDistribution>> {
    [None].into_iter().chain(FrailtyDistribution::ALL.map(Some)).collect()
}

impl FrailtyFit {
    /// The fits with no frailty and with each of [`FrailtyDistribution::ALL`], on this fit's rows
    /// and baseline. All maximise the exact marginal likelihood, with Breslow's ties.
    pub fn compare_distributions(&self) -> Vec<Result<DistributionFit>> {
        let candidates = list_candidates();
        map_tasks(candidates.len(), 10_000 * self.data.outcome.row_count(), |index| {
            let distribution = candidates[index];
            distribution.map_or(Ok(()), |item| self.data.check_distribution(item))?;
            let options = self.options.clone().distribution(distribution.unwrap_or_default());
            let MarginalMaximum { maximum, log_likelihood, parameter_count, .. } =
                options.maximise_marginal(&self.data, &self.cox, distribution.is_some())?;
            Ok(DistributionFit {
                distribution,
                log_likelihood,
                parameter_count,
                dependence: maximum.variance,
                kendall_tau: options.distribution.compute_kendall_tau(maximum.variance),
            })
        })
    }

    /// Adds the table `distributions` to `report`, with a warning for each fit that fails.
    pub fn add_comparison(&self, report: &mut Report) {
        let title = "Frailty distributions by exact marginal likelihood; a lower AIC is better";
        let mut table = Table::new("distributions", title)
            .field("dist", "", Format::Label)
            .field("log_likelihood", "Log-likelihood", Format::Fixed(2))
            .field("aic", "AIC", Format::Fixed(2))
            .field("kendall_tau", "Kendall's tau", Format::Fixed(3))
            .with_hidden_fields(&["parameters", "frailty_variance", "stable_index"]);
        for (distribution, result) in
            list_candidates().into_iter().zip(self.compare_distributions())
        {
            let name = distribution.map_or("none", FrailtyDistribution::name);
            match result {
                Ok(fit) => {
                    let index = distribution.and_then(|item| item.to_stable_index(fit.dependence));
                    let variance = index.is_none().then_some(fit.dependence);
                    table.push(row![
                        name,
                        fit.log_likelihood,
                        fit.aic(),
                        fit.kendall_tau,
                        fit.parameter_count,
                        variance,
                        index
                    ]);
                }
                Err(error) => {
                    table.push(row![name, f64::NAN, f64::NAN, f64::NAN]);
                    let message =
                        message!("The comparison has no fit for `{name}`: {}", error.to_string());
                    report.warnings.push(Warning::new(WarningKind::Approximation, message));
                }
            }
        }
        let tie_warning = warn_of_heavy_ties(&self.data, self.options.baseline);
        report.warnings.extend(tie_warning.filter(|warning| !self.warnings.contains(warning)));
        report.tables.push(table);
    }
}
