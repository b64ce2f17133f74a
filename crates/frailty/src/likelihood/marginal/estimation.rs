//! Estimation of a frailty model by its marginal likelihood.

use std::sync::Arc;

use clinfit_core::{
    ConvergenceCriterion, Error, ErrorKind, Estimate, Fit, Groups, Matrix, OptionName, Result,
    Warning, WarningKind,
    kernel::{Covariates, dot, sum},
    message,
};
use clinfit_survival::{CoxFit, risk::RiskSets};

use super::{
    baseline::{Baseline, JumpBaseline, SplineBaseline, WeibullBaseline, compute_roughness_root},
    covariance::ThetaSensitivity,
    diagnostics,
    model::MarginalLikelihood,
    profile::MarginalPath,
    roughness::Roughness,
    segments::Segments,
    solver::MarginalMode,
};
use crate::{
    data::FitData,
    distribution::FrailtyDistribution,
    likelihood::{
        estimation::{list_cox_warnings, unscale_covariance},
        few_groups::{compute_covariance_deviation, warn_of_few_groups},
        fit::{FrailtyFit, Likelihood},
        interval::ProfileMaximum,
        options::{Frailty, FrailtyBaseline},
        path::ProfilePath,
        profile::create_convergence_error,
        score_root::find_score_root,
        tied_events::warn_of_heavy_ties,
        warm_start::SearchHistory,
    },
};

/// The maximum of a marginal likelihood over all its parameters.
pub(in crate::likelihood) struct MarginalMaximum {
    model: MarginalLikelihood,
    /// `variance` is the dependence parameter, and `theta` holds the other parameters.
    pub(in crate::likelihood) maximum: ProfileMaximum,
    null_parameters: Vec<f64>,
    /// The log-likelihood without any penalty.
    pub(in crate::likelihood) log_likelihood: f64,
    /// The parameters that the AIC counts: not the jumps, and a spline's effective number.
    pub(in crate::likelihood) parameter_count: f64,
    iteration_count: usize,
}

/// What a fit by marginal likelihood has besides the fields of [`FrailtyFit`].
pub(in crate::likelihood) struct MarginalFit {
    pub(super) model: MarginalLikelihood,
    /// The covariance of the scaled coefficients and of any Weibull or spline parameters, for the
    /// baseline's limits. Spline coefficients at their bound vary too.
    pub(super) covariance: Matrix,
    pub(in crate::likelihood) parameter_count: f64,
    /// The coefficients of the same baseline without frailty.
    pub(in crate::likelihood) null_estimate: Estimate,
    /// For a positive-stable frailty, the coefficients of the population's hazard.
    pub(in crate::likelihood) population_estimate: Option<Estimate>,
    /// The coefficients' standard errors, allowing for the estimation of the dependence.
    pub(in crate::likelihood) adjusted_std_errors: Vec<f64>,
}

impl Frailty {
    pub(super) fn create_marginal_likelihood(
        &self,
        data: &FitData,
        cox: &CoxFit,
    ) -> Result<MarginalLikelihood> {
        let x = Covariates::new(&data.design, cox.regression().columns(), true);
        let compute_mean = |column: usize| match data.design.frequencies() {
            Some(frequencies) => dot(x.raw_column(column), frequencies) / sum(frequencies),
            None => sum(x.raw_column(column)) / x.row_count() as f64,
        };
        let means = Vec::from_iter((0..x.column_count()).map(compute_mean));
        let x = x.with_centres(means);
        let segments = Segments::new(data, &x);
        diagnostics::check_baseline(data, &segments, self.baseline)?;
        let baseline: Box<dyn Baseline> = match self.baseline {
            FrailtyBaseline::Partial => {
                Box::new(JumpBaseline::new(&segments, &RiskSets::new(&data.outcome, &data.design)))
            }
            FrailtyBaseline::Weibull => Box::new(WeibullBaseline::new(&segments)),
            FrailtyBaseline::Spline { knot_count, .. } => {
                Box::new(SplineBaseline::new(&segments, knot_count))
            }
        };
        let mut model = MarginalLikelihood::new(self.distribution, segments, baseline);
        diagnostics::check_event_counts(data, self.distribution, model.event_counts())?;
        match self.baseline {
            FrailtyBaseline::Partial => {
                let factor = cox.regression().inverse_information().cholesky();
                let preconditioner = factor.and_then(|factor| factor.inverse().cholesky());
                model.preconditioner = Some(preconditioner.ok_or_else(create_convergence_error)?);
            }
            FrailtyBaseline::Weibull => {}
            FrailtyBaseline::Spline { knot_count, smoothing } => {
                let last_times = model.segments.strata.iter().map(|stratum| stratum.last_time);
                // A given smoothing applies at covariates of 0, as in frailtypack. A selected one
                // applies at their means, so that the fit does not depend on their origins.
                let scale_origin = |(centre, scale): (&f64, &f64)| match smoothing {
                    Some(value) if value > 0.0 => -centre * scale,
                    Some(_) | None => 0.0,
                };
                model.roughness = Some(Roughness {
                    smoothing: smoothing.unwrap_or(0.0),
                    roots: last_times
                        .map(|time| compute_roughness_root(knot_count, time))
                        .collect(),
                    covariates: x.centres().iter().zip(x.scales()).map(scale_origin).collect(),
                });
            }
        }
        Ok(model)
    }

    /// The error for a model that has no maximum even without frailty.
    fn create_baseline_error(&self) -> Error {
        let problem =
            format!("the fit of the {} did not converge", self.baseline.describe_baseline());
        let error = Error::new(ErrorKind::Convergence, problem);
        let partial = OptionName::Baseline.with_value("partial");
        match self.baseline {
            FrailtyBaseline::Partial => create_convergence_error(),
            FrailtyBaseline::Weibull => error
                .remedy(message!("Each stratum needs several event times; else use {}", partial)),
            FrailtyBaseline::Spline { smoothing: Some(_), .. } => error.remedy(message!(
                "Centre any covariate that is far from 0, or use fewer {}, another {} or none, or {}",
                OptionName::Knots,
                OptionName::Smoothing,
                partial
            )),
            FrailtyBaseline::Spline { smoothing: None, .. } => error.remedy(message!(
                "Use fewer {}, a given {}, or {}",
                OptionName::Knots,
                OptionName::Smoothing,
                partial
            )),
        }
    }

    /// The maximum, or unless `has_frailty` the maximum at a dependence of 0.
    pub(in crate::likelihood) fn maximise_marginal(
        &self,
        data: &FitData,
        cox: &CoxFit,
        has_frailty: bool,
    ) -> Result<MarginalMaximum> {
        let mut model = self.create_marginal_likelihood(data, cox)?;
        let create_error = || self.create_baseline_error();
        let beta = cox.regression().theta();
        let risks = model.compute_risks(beta).0;
        let initial =
            [beta, &model.baseline.initialise_parameters(&model.segments, &risks)].concat();
        let selects_smoothing =
            matches!(self.baseline, FrailtyBaseline::Spline { smoothing: None, .. });
        let mut start = initial.clone();
        if selects_smoothing {
            // The frailty changes the scale and shape of the hazard, so the smoothing is selected
            // without it, and then again at the dependence that this gives.
            start = model.select_smoothing(0.0, &initial).ok_or_else(create_error)?;
            if has_frailty {
                let (pilot, _) = search_profile(&model, false, start)?;
                let selected = model.select_smoothing(pilot.variance, &initial);
                start = selected.ok_or_else(create_error)?;
            }
        }
        let full = ConvergenceCriterion::Full;
        let null_mode = model.find_mode(0.0, start, full).ok_or_else(create_error)?;
        let null_parameters = null_mode.parameters;
        let (maximum, iteration_count) = if has_frailty {
            search_profile(&model, false, null_parameters.clone())?
        } else {
            (ProfileMaximum::at_boundary(null_parameters.clone(), null_mode.value), 0)
        };
        let mode = model.recompute_mode(&maximum)?;
        diagnostics::check_entry_survival(&mode, data.groups.as_ref().map_or("", Groups::name))?;
        let parameter_count = match self.baseline {
            FrailtyBaseline::Partial => beta.len() as f64,
            FrailtyBaseline::Weibull | FrailtyBaseline::Spline { .. } => {
                mode.count_effective_parameters().ok_or_else(create_error)?
            }
        };
        Ok(MarginalMaximum {
            log_likelihood: mode.log_likelihood(),
            parameter_count: parameter_count + f64::from(has_frailty),
            model,
            maximum,
            null_parameters,
            iteration_count,
        })
    }

    /// Fits the model by its marginal likelihood. `column` names the groups.
    pub(in crate::likelihood) fn fit_marginal(
        &self,
        data: FitData,
        cox: CoxFit,
        column: &str,
    ) -> Result<FrailtyFit> {
        let optimum = self.maximise_marginal(&data, &cox, true)?;
        let MarginalMaximum { model, maximum, null_parameters, .. } = optimum;
        let mode = model.recompute_mode(&maximum)?;
        let group_count = model.segments.group_count;
        let restricted = (self.is_corrected(group_count))
            .then(|| search_profile(&model, true, null_parameters.clone()))
            .transpose()?
            .map(|(maximum, _)| maximum);
        let is_unspecified = self.baseline == FrailtyBaseline::Partial;
        let count = if is_unspecified { model.coefficient_count() } else { maximum.theta.len() };
        let inference_maximum = restricted.as_ref().unwrap_or(&maximum);
        let known = model.compute_covariance_at(inference_maximum, count)?;
        let sensitivity = mode.compute_theta_sensitivity();
        let adjust_covariance = |mut covariance: Matrix| {
            if let Some(item) = &sensitivity {
                covariance.add_outer_product(item.variance, &item.derivatives[..count]);
            }
            covariance
        };
        let adjusted = adjust_covariance(known.clone());
        let baseline_covariance = adjust_covariance(match self.baseline {
            FrailtyBaseline::Partial | FrailtyBaseline::Weibull => known.clone(),
            FrailtyBaseline::Spline { .. } => {
                model.recompute_mode(inference_maximum)?.compute_relaxed_covariance()
            }
        });
        let create_estimate = |parameters: &[f64], covariance: &Matrix| {
            let scales = model.segments.rows.x.scales();
            let values = parameters.iter().zip(scales).map(|(beta, scale)| beta * scale).collect();
            let names = cox.estimate().names.clone();
            Estimate::new(names, values, unscale_covariance(covariance, scales))
        };
        let adjusted_estimate = create_estimate(&maximum.theta, &adjusted);
        let mut warnings = list_cox_warnings(&cox);
        let is_known = is_unspecified && restricted.is_none();
        if is_known {
            warnings.extend(diagnostics::warn_of_understated_errors(&known, &adjusted));
        }
        let covariance = if is_known { known.clone() } else { adjusted };
        let mut estimate = create_estimate(&maximum.theta, &covariance);
        let known_estimate = create_estimate(&maximum.theta, &known);
        match &restricted {
            Some(restricted) => {
                let deviation = model.compute_deviation(column, restricted, &known_estimate)?;
                estimate.covariance_deviation = Some(deviation);
            }
            None => warnings.extend(warn_of_few_groups(column, group_count)),
        }
        let coefficient_indices = Vec::from_iter(0..model.coefficient_count());
        let beta_covariance = covariance.select_submatrix_unchecked(&coefficient_indices);
        warnings.extend(diagnostics::warn_of_remote_origin(&mode, &beta_covariance));
        warnings.extend(warn_of_heavy_ties(&data, self.baseline));
        warnings.extend(diagnostics::warn_of_small_risk_sets(
            &data,
            &model.segments,
            self.baseline,
        ));
        warnings.extend(diagnostics::warn_of_unobserved_hazard(
            &data,
            &model.segments,
            self.baseline,
        ));
        if maximum.variance == 0.0 {
            let message = "The frailty is estimated as absent, on its boundary: the groups differ no \
                           more than by chance, and the estimates are those without frailty.";
            warnings.push(Warning::new(WarningKind::Boundary, message));
        }
        let null_maximum = ProfileMaximum::at_boundary(null_parameters, f64::NAN);
        let null_covariance =
            model.compute_covariance_at(&null_maximum, model.coefficient_count())?;
        let population_estimate =
            (self.distribution == FrailtyDistribution::PositiveStable).then(|| {
                let known = Estimate { covariance: known_estimate.covariance, ..estimate.clone() };
                model.estimate_population_effects(maximum.variance, known, sensitivity.as_ref())
            });
        let likelihood = Likelihood::Marginal(Arc::new(MarginalFit {
            covariance: baseline_covariance,
            parameter_count: optimum.parameter_count,
            null_estimate: create_estimate(&null_maximum.theta, &null_covariance),
            population_estimate,
            adjusted_std_errors: (coefficient_indices.iter())
                .map(|&j| adjusted_estimate.covariance[(j, j)].sqrt())
                .collect(),
            model,
        }));
        Ok(FrailtyFit {
            options: self.clone(),
            data,
            cox,
            restricted: restricted.map(|maximum| (likelihood.clone(), maximum)),
            likelihood,
            maximum,
            estimate,
            sandwich_std_errors: Vec::new(),
            log_likelihood: optimum.log_likelihood,
            iteration_count: optimum.iteration_count,
            warnings,
        })
    }
}

/// The maximum of the profile likelihood, searched from the parameters at a dependence of 0, with
/// the number of iterations.
fn search_profile(
    model: &MarginalLikelihood,
    is_adjusted: bool,
    null_parameters: Vec<f64>,
) -> Result<(ProfileMaximum, usize)> {
    let history = SearchHistory::new(0.0, null_parameters.clone());
    let mut path = MarginalPath::new(model, is_adjusted, history);
    let null_objective = path.evaluate_objective(0.0).ok_or_else(create_convergence_error)?;
    let theta = find_score_root(&mut path)?;
    let mut maximum = ProfileMaximum::at_boundary(null_parameters, null_objective);
    if theta > 0.0 {
        let mode = path.find_mode(theta, ConvergenceCriterion::Full);
        let parameters = mode.ok_or_else(create_convergence_error)?.parameters;
        let objective = path.evaluate_objective(theta).ok_or_else(create_convergence_error)?;
        let log_likelihood_ratio = objective - null_objective;
        if log_likelihood_ratio > 0.0 {
            maximum = ProfileMaximum {
                variance: theta,
                theta: parameters,
                objective,
                log_likelihood_ratio,
            };
        }
    }
    Ok((maximum, path.history.iteration_count))
}

impl MarginalLikelihood {
    /// The mode at `maximum`, which is not stored because it borrows from the likelihood.
    pub(super) fn recompute_mode(&self, maximum: &ProfileMaximum) -> Result<MarginalMode<'_>> {
        self.find_mode(maximum.variance, maximum.theta.clone(), ConvergenceCriterion::Full)
            .ok_or_else(create_convergence_error)
    }

    /// The covariance of the first `count` parameters, with the dependence of `maximum` known.
    fn compute_covariance_at(&self, maximum: &ProfileMaximum, count: usize) -> Result<Matrix> {
        self.recompute_mode(maximum)?.compute_covariance(count).ok_or_else(create_convergence_error)
    }

    /// The `covariance_deviation` of coefficients whose covariance at `restricted` is `known`.
    fn compute_deviation(
        &self,
        column: &str,
        restricted: &ProfileMaximum,
        known: &Estimate,
    ) -> Result<Matrix> {
        let restricted_variance = self.distribution.to_log_frailty_variance(restricted.variance);
        let compute_covariance = |variance: f64| {
            if self.segments.is_truncated() {
                return (self
                    .extrapolate_covariance(&known.covariance, [restricted_variance, variance]))
                .ok_or_else(create_convergence_error);
            }
            let variance = self.distribution.to_dependence(variance);
            let point = ProfileMaximum { variance, ..restricted.clone() };
            let covariance = self.compute_covariance_at(&point, self.coefficient_count())?;
            Ok(unscale_covariance(&covariance, self.segments.rows.x.scales()))
        };
        compute_covariance_deviation(
            column,
            self.event_counts(),
            restricted_variance,
            &known.covariance,
            compute_covariance,
        )
    }

    /// The `covariance` at the first of `variances`, changed as a normal model's does by the second.
    fn extrapolate_covariance(&self, covariance: &Matrix, variances: [f64; 2]) -> Option<Matrix> {
        let before = self.approximate_information(variances[0])?.inverse();
        let after = self.approximate_information(variances[1])?.inverse();
        let get_factor = |j: usize| (covariance[(j, j)] / before[(j + 1, j + 1)]).sqrt();
        Some(Matrix::from_fn(covariance.row_count(), covariance.row_count(), |i, j| {
            let change = after[(i + 1, j + 1)] - before[(i + 1, j + 1)];
            covariance[(i, j)] + change * get_factor(i) * get_factor(j)
        }))
    }

    /// The coefficients `α b` of the population's hazard under a positive-stable frailty, by the
    /// delta method. `known` has the covariance of `b` with `α` known.
    fn estimate_population_effects(
        &self,
        theta: f64,
        known: Estimate,
        sensitivity: Option<&ThetaSensitivity>,
    ) -> Estimate {
        let index = (1.0 + theta).recip();
        let indices = vec![index; known.values.len()];
        let mut covariance = unscale_covariance(&known.covariance, &indices);
        if let Some(sensitivity) = sensitivity {
            let scales = self.segments.rows.x.scales();
            let gradient = Vec::from_iter((0..scales.len()).map(|j| {
                index * (sensitivity.derivatives[j] * scales[j] - index * known.values[j])
            }));
            covariance.add_outer_product(sensitivity.variance, &gradient);
        }
        Estimate {
            values: known.values.iter().map(|value| index * value).collect(),
            covariance,
            covariance_deviation: (known.covariance_deviation.as_ref())
                .map(|deviation| unscale_covariance(deviation, &indices)),
            ..known
        }
    }
}
