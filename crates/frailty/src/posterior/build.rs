//! Construction of a posterior from data and options.

use std::sync::Arc;

use clinfit_bayes::{Prior, PriorFamily};
use clinfit_core::{
    Design, Error, OptionName, Result, Values, Warning, format_name_list,
    kernel::{Covariates, zeros},
    message,
};
use clinfit_survival::{
    Cox,
    risk::{RiskSets, Sweep},
};

use super::{
    baseline::{FullLikelihood, compute_crude_rate},
    integrated::IntegratedLikelihood,
    jumps::{JumpLikelihood, JumpPrior},
    model::{FrailtyComponent, Likelihood, PosteriorModel},
    normal_approximation::NormalApproximation,
    options::{BaselineModel, Bayes},
    priors::{
        DEFAULT_COEFFICIENT_SCALE, DEFAULT_LOG_RATE_SD, DEFAULT_PROCESS_WEIGHT, DEFAULT_SHAPE_RATE,
        PROCESS_NAME, Parameter, Role, assign_priors, check_unique_names, find_process_prior,
        qualify_name,
    },
};
use crate::{data::FitData, ordered_rows::OrderedRows};

/// A posterior, with its relation to the design.
pub(super) struct ModelSetup {
    pub(super) model: PosteriorModel,
    /// The indices of the design's columns that have a coefficient.
    pub(super) columns: Vec<usize>,
    /// The mean of each of `columns`.
    pub(super) means: Vec<f64>,
    /// The prior of a gamma-process baseline.
    pub(super) process_prior: Option<Prior>,
    pub(super) warnings: Vec<Warning>,
}

impl Bayes {
    pub(super) fn build_model(&self, data: &FitData) -> Result<ModelSetup> {
        let is_integrated = self.requires_integration(data)?;
        if is_integrated {
            data.require_truncation()?;
        }
        data.check_distribution(self.distribution)?;
        let process_prior = self.resolve_process_prior(data)?;
        let design = &data.design;
        let risk_sets = Arc::new(RiskSets::new(&data.outcome, design));
        let mut sweep = Sweep::new(risk_sets.clone(), self.ties);
        let columns = find_independent_columns(design, &risk_sets, &mut sweep);
        let (means, sds): (Vec<f64>, Vec<f64>) =
            columns.iter().map(|&j| compute_mean_and_sd(design, &design.columns()[j])).unzip();
        let x = Covariates::new(design, &columns, true).with_centres(means.clone());
        let sorted_rows = OrderedRows::new(data, &x, risk_sets.order());
        let mut approximation = NormalApproximation::new(
            &sorted_rows,
            &mut sweep,
            risk_sets.observed_events(),
            &sds,
            self.distribution,
        )?;

        let mut parameters = create_coefficients(design, &columns, &sds)?;
        let mut warnings = collect_design_warnings(design, &columns);
        let (likelihood, rows) = match self.create_full_likelihood(data)? {
            None => {
                let prior = self.select_jump_prior(data, process_prior);
                let jumps = JumpLikelihood::new(prior, data, &risk_sets);
                match prior {
                    JumpPrior::Partial(ties) => {
                        (Likelihood::Partial { risk_sets, ties, jumps }, sorted_rows)
                    }
                    JumpPrior::Bootstrap { .. } => {
                        check_bootstrap_events(&jumps)?;
                        (Likelihood::Jumps(jumps), sorted_rows)
                    }
                    JumpPrior::GammaProcess { .. } => {
                        let x = x.with_centres(vec![0.0; columns.len()]);
                        (Likelihood::Jumps(jumps), OrderedRows::new(data, &x, risk_sets.order()))
                    }
                }
            }
            Some(full) => {
                add_baseline_parameters(&full, design, &mut parameters, &mut approximation.mean)?;
                warnings
                    .extend(full.warn_of_empty_pieces().filter(|_| !self.cut_points.is_empty()));
                let input_order = Vec::from_iter(0..design.row_count() as u32);
                let mut rows = OrderedRows::new(data, &x, &input_order);
                match data.groups.as_ref().filter(|_| is_integrated) {
                    None => (Likelihood::Full(full), rows),
                    Some(groups) => {
                        rows.group_indices.clear();
                        rows.group_count = 0;
                        let integrated =
                            IntegratedLikelihood::new(full, self.distribution, data, groups)?;
                        (Likelihood::Integrated(Box::new(integrated)), rows)
                    }
                }
            }
        };
        let distribution = data.groups.as_ref().map(|_| self.distribution);
        let frailty = assign_priors(&self.priors, &mut parameters, design, distribution)?
            .map(|prior| FrailtyComponent { distribution: self.distribution, prior });
        self.check_flat_priors(data, &parameters)?;
        let priors = parameters.iter().map(|parameter| parameter.prior).collect();
        let names = list_parameter_names(data, parameters, frailty, columns.len())?;
        let model = PosteriorModel { likelihood, rows, priors, frailty, names, approximation };
        model.check_bootstrap_mode(&sds)?;
        warnings.extend(model.warn_of_remote_origin(&means));
        Ok(ModelSetup { model, columns, means, process_prior, warnings })
    }

    /// The likelihood of a parametric baseline, or `None` for a baseline of jumps.
    fn create_full_likelihood(&self, data: &FitData) -> Result<Option<FullLikelihood>> {
        match self.baseline {
            BaselineModel::Partial | BaselineModel::GammaProcess | BaselineModel::Bootstrap => {
                Ok(None)
            }
            BaselineModel::Weibull => FullLikelihood::new_weibull(data).map(Some),
            BaselineModel::Piecewise(count) => {
                FullLikelihood::new_piecewise(data, count, &self.cut_points).map(Some)
            }
        }
    }

    /// The given or the default gamma process, if the baseline is one.
    fn resolve_process_prior(&self, data: &FitData) -> Result<Option<Prior>> {
        match (find_process_prior(&self.priors), self.baseline == BaselineModel::GammaProcess) {
            (Some(prior), true) => Ok(Some(prior)),
            (None, true) => {
                let rate = compute_crude_rate(data)? / compute_mean_offset(&data.design).exp();
                Prior::new(PriorFamily::GammaProcess(DEFAULT_PROCESS_WEIGHT, rate)).map(Some)
            }
            (Some(prior), false) => Err(Error::option(format!(
                "the prior {prior} of `{PROCESS_NAME}` is for a gamma-process baseline"
            ))
            .remedy(message!("Add {}", OptionName::Baseline.with_value("gamma-process")))),
            (None, false) => Ok(None),
        }
    }

    /// The prior of the jumps of a baseline that is not parametric.
    pub(super) fn select_jump_prior(
        &self,
        data: &FitData,
        process_prior: Option<Prior>,
    ) -> JumpPrior {
        if let Some(PriorFamily::GammaProcess(weight, rate)) =
            process_prior.map(|prior| prior.family())
        {
            JumpPrior::GammaProcess { weight, rate }
        } else if self.baseline == BaselineModel::Bootstrap {
            // Under `1 / (1 − exp(−h))`, multiplying every frailty by a small `c` would multiply the
            // likelihood by `1 / c` at each event time, which makes the posterior improper.
            let centre = data.groups.is_none().then(|| compute_mean_offset(&data.design));
            JumpPrior::Bootstrap { centre }
        } else {
            JumpPrior::Partial(self.ties)
        }
    }

    /// A flat prior gives a proper posterior only if the likelihood has a finite maximum.
    fn check_flat_priors(&self, data: &FitData, parameters: &[Parameter]) -> Result<()> {
        let flat_names: Vec<&String> = parameters
            .iter()
            .filter(|parameter| parameter.prior.family() == PriorFamily::Flat)
            .map(|parameter| &parameter.name)
            .collect();
        if !flat_names.is_empty() {
            let remedy = format!(
                "Give {} a proper prior, such as normal(0, 2.5)",
                format_name_list(flat_names)
            );
            Cox::new()
                .ties(self.ties)
                .fit(&data.outcome, &data.design)
                .map_err(|error| error.remedy(remedy))?;
        }
        Ok(())
    }
}

fn check_bootstrap_events(jumps: &JumpLikelihood) -> Result<()> {
    if jumps.observed_events.iter().any(|&count| count > 0.0) {
        return Ok(());
    }
    Err(Error::data("no event time has a survivor, so the Bayesian bootstrap has no data")
        .remedy(message!("Use a parametric {}", OptionName::Baseline)))
}

/// The mean of any offset, with rows repeated by their frequencies.
pub(super) fn compute_mean_offset(design: &Design) -> f64 {
    design.offset().map_or(0.0, |offset| compute_mean_and_sd(design, offset).0)
}

/// The columns that are linearly independent in the Cox information at zero coefficients.
fn find_independent_columns(
    design: &Design,
    risk_sets: &RiskSets,
    sweep: &mut Sweep,
) -> Vec<usize> {
    let all_columns = Vec::from_iter(0..design.names().len());
    let log_likelihood = sweep.update(&zeros(risk_sets.order().len()));
    let x = Covariates::new(design, &all_columns, true).select_rows_unchecked(risk_sets.order());
    let evaluation = sweep.compute_derivatives(log_likelihood, &x, None);
    evaluation.information.find_independent_columns(&all_columns, &evaluation.magnitude)
}

/// The warnings of `design`, and one for any columns that are not among `fitted_columns`.
fn collect_design_warnings(design: &Design, fitted_columns: &[usize]) -> Vec<Warning> {
    let aliased_names: Vec<String> = (design.names().iter().enumerate())
        .filter(|(column, _)| !fitted_columns.contains(column))
        .map(|(_, name)| name.clone())
        .collect();
    design.warnings().iter().cloned().chain(Warning::aliased(&aliased_names)).collect()
}

/// The mean and the standard deviation of `column`, with rows repeated by their frequencies.
fn compute_mean_and_sd(design: &Design, column: &Values) -> (f64, f64) {
    let weights = design.count_distinct_rows(|row| column[row].to_bits());
    let sum_weighted = |compute_term: &dyn Fn(usize) -> f64| {
        (0..design.row_count())
            .map(|row| compute_term(row) * weights.as_ref().map_or(1.0, |weights| weights[row]))
            .sum::<f64>()
    };
    let total_weight = sum_weighted(&|_| 1.0);
    let mean = sum_weighted(&|row| column[row]) / total_weight;
    let variance = sum_weighted(&|row| (column[row] - mean).powi(2)) / (total_weight - 1.0);
    (mean, variance.sqrt())
}

/// The coefficient of each of `columns`, with its default prior.
fn create_coefficients(design: &Design, columns: &[usize], sds: &[f64]) -> Result<Vec<Parameter>> {
    let create_coefficient = |(&column, sd): (&usize, &f64)| {
        Ok(Parameter {
            name: design.names()[column].clone(),
            role: Role::Coefficient(column),
            prior: Prior::new(PriorFamily::Normal(0.0, DEFAULT_COEFFICIENT_SCALE / sd))?,
        })
    };
    columns.iter().zip(sds).map(create_coefficient).collect()
}

/// Appends each baseline parameter with its default prior to `parameters`, and its approximate
/// posterior mean on the log scale to `means`.
fn add_baseline_parameters(
    likelihood: &FullLikelihood,
    design: &Design,
    parameters: &mut Vec<Parameter>,
    means: &mut Vec<f64>,
) -> Result<()> {
    let log_rate = likelihood.crude_log_rate - compute_mean_offset(design);
    for (index, name) in likelihood.parameter_names.iter().enumerate() {
        let (role, family, mean) = if likelihood.is_shape(index) {
            (Role::Shape, PriorFamily::Exponential(DEFAULT_SHAPE_RATE), 0.0)
        } else {
            (Role::LogRate, PriorFamily::Normal(log_rate, DEFAULT_LOG_RATE_SD), log_rate)
        };
        parameters.push(Parameter { name: name.clone(), role, prior: Prior::new(family)? });
        means.push(mean);
    }
    Ok(())
}

/// The unique names of `parameters`, then of any frailty dispersion and log frailties.
fn list_parameter_names(
    data: &FitData,
    parameters: Vec<Parameter>,
    frailty: Option<FrailtyComponent>,
    coefficient_count: usize,
) -> Result<Vec<String>> {
    let mut names = Vec::from_iter(parameters.into_iter().map(|parameter| parameter.name));
    if let Some((groups, frailty)) = data.groups.as_ref().zip(frailty) {
        names.push(frailty.prior.reported_name().to_owned());
        names.extend(groups.labels().iter().map(|label| format!("log_frailty[{label}]")));
    }
    let (coefficient_names, model_names) = names.split_at_mut(coefficient_count);
    for name in model_names {
        *name = qualify_name(name, coefficient_names);
    }
    check_unique_names(&names)?;
    if names.is_empty() {
        return Err(Error::data("the model has no parameter to sample").remedy(message!(
            "Add a term or frailty(), or use a parametric {}",
            OptionName::Baseline
        )));
    }
    Ok(names)
}
