//! Estimation of a shared frailty model.

use std::sync::Arc;

use clinfit_core::{
    ConvergenceCriterion, Design, Error, ErrorKind, Estimate, Fit, Groups, Like, Matrix,
    OptionHint, OptionName, Result, Variance, Warning, WarningKind, message,
};
use clinfit_survival::{Cox, CoxFit, Surv, Ties};

use super::{
    determinant::Layout,
    few_groups::{compute_covariance_deviation, warn_of_few_groups},
    fit::{FrailtyFit, Likelihood},
    interval::ProfileMaximum,
    options::{Frailty, FrailtyBaseline, FrailtyBlock, VarianceMethod},
    penalised::{Mode, PenalisedLikelihood, SchurComplement},
    profile::{NEGLIGIBLE_VARIANCE, ProfileLikelihood, create_convergence_error},
    search::warn_of_small_risk_sets,
    warm_start::WarmStartPath,
};
use crate::{
    data::{FitData, check_ties},
    distribution::FrailtyDistribution,
    ordered_rows::OrderedRows,
};

impl Frailty {
    /// Fits the model, with one frailty for each of `groups`.
    ///
    /// # Errors
    /// As a Cox model; with case weights, clusters or exact ties; if no stratum contains two
    /// groups; or if a group enters after time 0 and `truncation` is not given. A Weibull or
    /// spline baseline also needs an event in each stratum, and none at time 0. A marginal
    /// likelihood needs `truncation` if any member enters after time 0, and a positive-stable
    /// frailty needs a group with several members or events.
    pub fn fit(&self, outcome: &Surv, design: &Design, groups: &Groups) -> Result<FrailtyFit> {
        self.check_options()?;
        let data = FitData::new(outcome, design, Some(groups), self.truncation)?;
        if self.needs_marginal_likelihood(data.truncation) {
            data.require_truncation()?;
            data.check_distribution(self.distribution)?;
            let cox = self.clone().ties(Ties::Breslow).fit_without_frailty(&data)?;
            return self.fit_marginal(data, cox, groups.name());
        }
        let cox = self.fit_without_frailty(&data)?;
        let is_integrated = match self.distribution {
            FrailtyDistribution::Gamma => false,
            FrailtyDistribution::LogNormal => true,
            FrailtyDistribution::InverseGaussian | FrailtyDistribution::PositiveStable => {
                unreachable!("`needs_marginal_likelihood` is true")
            }
        };
        let mut fit = self.maximise_profile(data, cox, self.resolve_method(), is_integrated)?;
        let group_count = fit.group_labels().len();
        if self.is_corrected(group_count) {
            self.correct_for_few_groups(&mut fit, groups.name())?;
        } else {
            fit.warnings.extend(warn_of_few_groups(groups.name(), group_count));
        }
        Ok(fit)
    }

    /// The fit at the variance that `method` estimates. If `uses_determinant`, the baseline hazard
    /// is integrated out of the likelihood.
    fn maximise_profile(
        &self,
        data: FitData,
        cox: CoxFit,
        method: VarianceMethod,
        uses_determinant: bool,
    ) -> Result<FrailtyFit> {
        let model = self.create_likelihood(&data, &cox, uses_determinant)?;
        let initial_theta = [cox.regression().theta(), &vec![0.0; model.rows.group_count]].concat();
        let groups = data.groups.as_ref().ok_or_else(create_convergence_error)?;
        let layout = Layout::new(&model, &data.outcome, groups);
        let mut profile = ProfileLikelihood::new(model, layout, method);
        let can_adjust = self.convention != Some(Like::R);
        let estimate = profile.search_variance(&data.outcome, &initial_theta, can_adjust)?;

        let profile = Arc::new(profile);
        let mut path = WarmStartPath::new(&profile, estimate.history);
        let null_mode = (profile.model)
            .find_mode(NEGLIGIBLE_VARIANCE, initial_theta, ConvergenceCriterion::Full)
            .ok_or_else(create_convergence_error)?;
        let interior_mode = (estimate.variance > 0.0)
            .then(|| path.find_mode(estimate.variance, ConvergenceCriterion::Full))
            .map(|mode| mode.ok_or_else(create_convergence_error))
            .transpose()?;
        let mut fit = self
            .assemble_fit(data, cox, &profile, interior_mode.as_ref(), &null_mode)
            .ok_or_else(create_convergence_error)?;
        fit.iteration_count = path.history.iteration_count;
        fit.warnings.extend(warn_of_small_risk_sets(&fit.data, estimate.is_biased));
        Ok(fit)
    }

    /// Takes the covariance, and the variance's interval and test, from the restricted likelihood.
    /// Maximum likelihood ignores the degrees of freedom that the other parameters use.
    fn correct_for_few_groups(&self, fit: &mut FrailtyFit, column: &str) -> Result<()> {
        let restricted = match self.resolve_method() {
            VarianceMethod::Reml => fit.clone(),
            VarianceMethod::MaximumLikelihood => self.maximise_profile(
                fit.data.clone(),
                fit.cox.clone(),
                VarianceMethod::Reml,
                true,
            )?,
        };
        let FrailtyFit { likelihood, maximum, estimate, .. } = restricted;
        let Likelihood::Penalised(profile) = &likelihood else {
            unreachable!("`maximise_profile` uses the penalised likelihood")
        };
        let compute_covariance = |variance: f64| {
            let mode = profile.model.find_mode(
                variance,
                maximum.theta.clone(),
                ConvergenceCriterion::Full,
            );
            let block = self.resolve_block(profile.event_counts.len());
            let complement = mode.and_then(|mode| mode.information.compute_schur_complement(block));
            let covariance = complement.ok_or_else(create_convergence_error)?.factor.inverse();
            Ok(unscale_covariance(&covariance, profile.model.rows.x.scales()))
        };
        fit.estimate.covariance_deviation = Some(compute_covariance_deviation(
            column,
            &profile.event_counts,
            maximum.variance,
            &estimate.covariance,
            compute_covariance,
        )?);
        fit.estimate.covariance = estimate.covariance;
        fit.restricted = Some((likelihood, maximum));
        Ok(())
    }

    fn check_options(&self) -> Result<()> {
        check_ties(self.ties)?;
        if !matches!(self.variance, Variance::Automatic | Variance::Model | Variance::Corrected) {
            return Err(Error::option("a frailty model has no robust errors").remedy(message!(
                "Remove {}, or fit a Cox model with cluster() in place of frailty()",
                OptionName::Variance
            )));
        }
        if self.needs_marginal_likelihood(self.truncation) {
            return self.check_marginal_options();
        }
        if self.distribution == FrailtyDistribution::Gamma
            && self.resolve_method() == VarianceMethod::Reml
        {
            let hint = OptionName::Distribution.with_value(FrailtyDistribution::LogNormal.name());
            return Err(Error::option("REML requires a log-normal frailty")
                .remedy(message!("Add {}", hint)));
        }
        Ok(())
    }

    fn check_marginal_options(&self) -> Result<()> {
        let create_error = |option: OptionHint, distributions: &str| {
            Error::option(message!(
                "{} requires a {distributions} frailty, an unspecified baseline and no group \
                 truncation",
                option
            ))
            .remedy("Leave it out")
        };
        if self.method == Some(VarianceMethod::Reml) {
            return Err(create_error(OptionName::Method.with_value("reml"), "log-normal"));
        }
        if self.block == Some(FrailtyBlock::Diagonal) {
            let option = OptionName::Information.with_value("diagonal");
            return Err(create_error(option, "gamma or log-normal"));
        }
        let FrailtyBaseline::Spline { knot_count, smoothing } = self.baseline else {
            return Ok(());
        };
        let limit = FrailtyBaseline::MAX_KNOT_COUNT;
        if knot_count > limit {
            let problem =
                message!("{} must be at most {limit}, got {knot_count}", OptionName::Knots);
            return Err(Error::option(problem));
        }
        match smoothing {
            Some(value) if !(value.is_finite() && value >= 0.0) => Err(Error::option(message!(
                "{} must be finite and at least 0, got {value}",
                OptionName::Smoothing
            ))),
            _ => Ok(()),
        }
    }

    pub(super) fn fit_without_frailty(&self, data: &FitData) -> Result<CoxFit> {
        let mut options = Cox::new().ties(self.ties).confidence(self.confidence);
        options.common.per = self.per.clone();
        options.fit(&data.outcome, &data.design).map_err(|error| match error.kind() {
            ErrorKind::Separation => error
                .remedy("Merge levels that have no events, drop the term, or use a Bayesian model"),
            _ => error,
        })
    }

    fn create_likelihood(
        &self,
        data: &FitData,
        cox: &CoxFit,
        uses_determinant: bool,
    ) -> Result<PenalisedLikelihood> {
        let (risk_sets, x) = cox.share_sorted_rows();
        let preconditioner = (cox.regression().inverse_information().cholesky())
            .and_then(|factor| factor.inverse().cholesky())
            .ok_or_else(create_convergence_error)?;
        Ok(PenalisedLikelihood {
            rows: OrderedRows::from_ordered_columns(data, x, risk_sets.order()),
            risk_sets,
            ties: self.ties,
            distribution: self.distribution,
            uses_determinant,
            preconditioner,
        })
    }

    /// The fit at `interior_mode`, or at `null_mode` if the variance estimate is 0.
    fn assemble_fit(
        &self,
        data: FitData,
        cox: CoxFit,
        profile: &Arc<ProfileLikelihood>,
        interior_mode: Option<&Mode>,
        null_mode: &Mode,
    ) -> Option<FrailtyFit> {
        let mode = interior_mode.unwrap_or(null_mode);
        let scales = profile.model.rows.x.scales();
        let block = self.resolve_block(profile.event_counts.len());
        let complement = mode.information.compute_schur_complement(block)?;
        let covariance = complement.factor.inverse();
        let values = mode.coefficients().iter().zip(scales).map(|(beta, scale)| beta * scale);
        let estimate = Estimate::new(
            cox.estimate().names.clone(),
            values.collect(),
            unscale_covariance(&covariance, scales),
        );
        let maximum = summarise_maximum(profile, interior_mode, null_mode)?;
        let log_likelihood = match profile.method {
            VarianceMethod::MaximumLikelihood => maximum.objective,
            VarianceMethod::Reml => profile.compute_log_likelihood(mode)?,
        };
        let mut warnings = list_cox_warnings(&cox);
        if interior_mode.is_none() {
            let message = "The frailty variance is estimated as zero, on its boundary: the groups \
                           differ no more than by chance, and the estimates are those of the plain \
                           Cox model.";
            warnings.push(Warning::new(WarningKind::Boundary, message));
        }
        Some(FrailtyFit {
            options: self.clone(),
            data,
            cox,
            likelihood: Likelihood::Penalised(profile.clone()),
            maximum,
            restricted: None,
            estimate,
            sandwich_std_errors: compute_sandwich_std_errors(mode, &complement, &covariance),
            log_likelihood,
            iteration_count: 0,
            warnings,
        })
    }
}

/// The warnings of `cox` about the data. Its approximation warnings concern its own tests only.
pub(super) fn list_cox_warnings(cox: &CoxFit) -> Vec<Warning> {
    let mut warnings = cox.warnings().to_vec();
    warnings.retain(|warning| warning.kind != WarningKind::Approximation);
    warnings
}

fn summarise_maximum(
    profile: &ProfileLikelihood,
    interior_mode: Option<&Mode>,
    null_mode: &Mode,
) -> Option<ProfileMaximum> {
    let null_objective = profile.compute_objective(null_mode)?;
    let Some(mode) = interior_mode else {
        let mut theta = null_mode.theta.clone();
        theta[null_mode.coefficients().len()..].fill(0.0);
        return Some(ProfileMaximum::at_boundary(theta, null_objective));
    };
    let objective = profile.compute_objective(mode)?;
    Some(ProfileMaximum {
        variance: mode.variance,
        theta: mode.theta.clone(),
        objective,
        log_likelihood_ratio: objective - null_objective,
    })
}

/// Gray's (1992) sandwich standard errors, R's `se2`: from the scaled coefficients' `covariance`
/// minus the contribution of the penalty.
fn compute_sandwich_std_errors(
    mode: &Mode,
    complement: &SchurComplement,
    covariance: &Matrix,
) -> Vec<f64> {
    let rows = &mode.information.model.rows;
    let penalty_root = Matrix::from_fn(rows.x.column_count(), rows.group_count, |j, group| {
        complement.frailty_sensitivities[(j, group)]
            * mode.information.penalty_curvatures[group].sqrt()
    });
    let penalty_covariance =
        covariance.compute_sandwich(&penalty_root.multiply_transposed(&penalty_root));
    (0..rows.x.column_count())
        .map(|j| (covariance[(j, j)] - penalty_covariance[(j, j)]).sqrt() * rows.x.scales()[j])
        .collect()
}

/// The `covariance` of scaled coefficients, in the units of the user's columns.
pub(super) fn unscale_covariance(covariance: &Matrix, scales: &[f64]) -> Matrix {
    Matrix::from_fn(scales.len(), scales.len(), |i, j| covariance[(i, j)] * scales[i] * scales[j])
}
