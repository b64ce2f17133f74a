//! The role and name of each parameter, and the assignment of priors to them.

use std::collections::HashSet;

use clinfit_bayes::{ChainRng, Prior, PriorFamily, Support};
use clinfit_core::{Design, Error, Result};

use crate::distribution::FrailtyDistribution;

/// The standard deviation of the default normal prior of a standardised coefficient.
pub(super) const DEFAULT_COEFFICIENT_SCALE: f64 = 2.5;
/// The standard deviation of the default normal prior of a log rate.
pub(super) const DEFAULT_LOG_RATE_SD: f64 = 5.0;
/// The rate of the default exponential prior of a Weibull shape.
pub(super) const DEFAULT_SHAPE_RATE: f64 = 0.2;
/// The scale of the default half-normal prior of `frailty_sd`.
const DEFAULT_FRAILTY_SCALE: f64 = 1.0;
/// The weight of the default gamma process, whose rate is the crude event rate.
pub(super) const DEFAULT_PROCESS_WEIGHT: f64 = 0.001;
/// The name under which a gamma process is given and reported.
pub(super) const PROCESS_NAME: &str = "baseline";

/// Qualifies the name of a baseline or frailty parameter that a covariate also has.
const MODEL_PREFIX: &str = "model.";
/// Qualifies the name of that covariate in a prior.
const COEFFICIENT_PREFIX: &str = "coefficient.";
/// The columns of the table of draws that are not parameters.
const DRAW_INDEX_COLUMNS: [&str; 3] = [".chain", ".iteration", ".draw"];

/// The prior of the frailty's dispersion.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum FrailtyPrior {
    Sd(Prior),
    Variance(Prior),
    /// The index of a stable frailty, which is `1 / (1 + exp(2 · log_sd))`.
    StableIndex(Prior),
}

impl FrailtyPrior {
    /// The name of the parameter that has the prior.
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Sd(_) => "frailty_sd",
            Self::Variance(_) => "frailty_variance",
            Self::StableIndex(_) => "stable_index",
        }
    }

    /// The forms that `prior` can take under `distribution`.
    fn list_forms(distribution: FrailtyDistribution, prior: Prior) -> Vec<Self> {
        match distribution {
            FrailtyDistribution::Gamma
            | FrailtyDistribution::LogNormal
            | FrailtyDistribution::InverseGaussian => vec![Self::Sd(prior), Self::Variance(prior)],
            FrailtyDistribution::PositiveStable => vec![Self::StableIndex(prior)],
        }
    }

    fn create_default(distribution: FrailtyDistribution) -> Result<Self> {
        match distribution {
            FrailtyDistribution::Gamma
            | FrailtyDistribution::LogNormal
            | FrailtyDistribution::InverseGaussian => {
                Prior::new(PriorFamily::HalfNormal(DEFAULT_FRAILTY_SCALE)).map(Self::Sd)
            }
            FrailtyDistribution::PositiveStable => {
                Prior::new(PriorFamily::Beta(1.0, 1.0)).map(Self::StableIndex)
            }
        }
    }

    fn support(&self) -> Support {
        match self {
            Self::Sd(_) | Self::Variance(_) => Support::Positive,
            Self::StableIndex(_) => Support::UnitInterval,
        }
    }

    /// The name of the dispersion in the draws.
    pub(super) fn reported_name(&self) -> &'static str {
        match self {
            Self::Sd(_) | Self::Variance(_) => "frailty_sd",
            Self::StableIndex(_) => self.name(),
        }
    }

    /// The value of the dispersion in the draws.
    pub(super) fn to_reported_value(self, log_sd: f64) -> f64 {
        match self {
            Self::Sd(_) | Self::Variance(_) => log_sd.exp(),
            Self::StableIndex(_) => (1.0 + (2.0 * log_sd).exp()).recip(),
        }
    }

    /// A random log standard deviation, or `None` if the prior is improper.
    pub(super) fn draw_log_sd(&self, rng: &mut ChainRng) -> Option<f64> {
        match self {
            Self::Sd(prior) => prior.draw_sample(rng).map(f64::ln),
            Self::Variance(prior) => prior.draw_sample(rng).map(|variance| 0.5 * variance.ln()),
            Self::StableIndex(prior) => {
                prior.draw_sample(rng).map(|index| 0.5 * ((1.0 - index) / index).ln())
            }
        }
    }

    /// The log density of `log_sd`, up to a constant, and its derivative.
    pub(super) fn log_density(&self, log_sd: f64) -> (f64, f64) {
        match self {
            Self::Sd(prior) => prior.log_density_of_log(log_sd),
            Self::Variance(prior) => {
                let (value, derivative) = prior.log_density_of_log(2.0 * log_sd);
                (value, 2.0 * derivative)
            }
            Self::StableIndex(prior) => {
                let index = self.to_reported_value(log_sd);
                let (value, derivative) = prior.log_density(index);
                let jacobian = 2.0 * index * (1.0 - index);
                (value + jacobian.ln(), 4.0 * index - 2.0 - jacobian * derivative)
            }
        }
    }
}

/// The role of a parameter. Names are for display only, because a covariate can have any of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// The coefficient of this column of the design.
    Coefficient(usize),
    LogRate,
    Shape,
}

/// A coefficient or a parameter of the baseline hazard.
#[derive(Debug, Clone)]
pub(super) struct Parameter {
    pub(super) name: String,
    pub(super) role: Role,
    pub(super) prior: Prior,
}

impl Parameter {
    fn is_coefficient(&self) -> bool {
        matches!(self.role, Role::Coefficient(_))
    }

    fn support(&self) -> Support {
        match self.role {
            Role::Coefficient(_) | Role::LogRate => Support::Real,
            Role::Shape => Support::Positive,
        }
    }

    /// A term's name selects all its columns, and `log_rate` or `shape` all pieces and strata.
    fn is_selected_by(&self, name: &str, design: &Design) -> bool {
        let family_name = match self.role {
            Role::Coefficient(column) => {
                design.terms()[design.find_term_of_column(column)].0.name.as_str()
            }
            Role::LogRate => "log_rate",
            Role::Shape => "shape",
        };
        name == self.name || name == family_name
    }
}

/// Assigns each of `priors` to the `parameters` that it names. Returns the prior of the frailty's
/// dispersion if it has a `distribution`. A gamma process is left to [`find_process_prior`].
pub(super) fn assign_priors(
    priors: &[(String, Prior)],
    parameters: &mut [Parameter],
    design: &Design,
    distribution: Option<FrailtyDistribution>,
) -> Result<Option<FrailtyPrior>> {
    let mut frailty_prior: Option<FrailtyPrior> = None;
    for (name, prior) in priors.iter().filter(|(name, prior)| !is_process_prior(name, prior)) {
        match resolve_target(name, *prior, parameters, design, distribution)? {
            PriorTarget::Frailty(selected) => {
                check_support(name, prior, selected.support(), false)?;
                if frailty_prior.is_some_and(|previous| previous.name() != selected.name()) {
                    let problem = "`frailty_sd` and `frailty_variance` both have a prior";
                    return Err(Error::option(problem).remedy("Give a prior for only one of them"));
                }
                frailty_prior = Some(selected);
            }
            PriorTarget::Parameters(indices) => {
                for index in indices {
                    let parameter = &mut parameters[index];
                    check_support(name, prior, parameter.support(), parameter.is_coefficient())?;
                    parameter.prior = *prior;
                }
            }
        }
    }
    let default_prior = distribution.map(FrailtyPrior::create_default).transpose()?;
    Ok(frailty_prior.or(default_prior))
}

/// A covariate may be called `baseline` too, so the family of `prior` distinguishes the two.
fn is_process_prior(name: &str, prior: &Prior) -> bool {
    name.strip_prefix(MODEL_PREFIX).unwrap_or(name) == PROCESS_NAME
        && prior.support() == Support::CumulativeHazard
}

/// The last of `priors` that is a gamma process for the baseline.
pub(super) fn find_process_prior(priors: &[(String, Prior)]) -> Option<Prior> {
    priors.iter().rfind(|(name, prior)| is_process_prior(name, prior)).map(|&(_, prior)| prior)
}

/// The parameters that the name of a prior selects.
enum PriorTarget {
    Frailty(FrailtyPrior),
    /// The indices of coefficients, or of baseline parameters.
    Parameters(Vec<usize>),
}

/// The target of the `prior` called `name`, or an error if `name` is unknown or ambiguous.
fn resolve_target(
    name: &str,
    prior: Prior,
    parameters: &[Parameter],
    design: &Design,
    distribution: Option<FrailtyDistribution>,
) -> Result<PriorTarget> {
    // An exact match takes precedence, so that a covariate's name is never parsed as qualified.
    let is_exact_match = parameters.iter().any(|parameter| parameter.is_selected_by(name, design));
    let strip_prefix = |prefix| name.strip_prefix(prefix).filter(|_| !is_exact_match);
    let coefficient_name = strip_prefix(COEFFICIENT_PREFIX).unwrap_or(name);
    let model_name = strip_prefix(MODEL_PREFIX).unwrap_or(name);
    let is_selected = |&index: &usize| {
        let parameter = &parameters[index];
        let name = if parameter.is_coefficient() { coefficient_name } else { model_name };
        parameter.is_selected_by(name, design)
    };
    let indices = Vec::from_iter((0..parameters.len()).filter(is_selected));
    let frailty_priors =
        distribution.into_iter().flat_map(|law| FrailtyPrior::list_forms(law, prior));
    let frailty_prior = frailty_priors.clone().find(|candidate| candidate.name() == model_name);
    let coefficient_count = indices.iter().filter(|&&i| parameters[i].is_coefficient()).count();
    if coefficient_count > 0 && (coefficient_count < indices.len() || frailty_prior.is_some()) {
        return Err(create_ambiguity_error(name));
    }
    match frailty_prior {
        Some(prior) => Ok(PriorTarget::Frailty(prior)),
        None if indices.is_empty() && model_name == PROCESS_NAME => {
            Err(create_support_error(name, &prior, Support::CumulativeHazard))
        }
        None if indices.is_empty() => {
            if let Some(distribution) = distribution {
                check_dispersion_name(model_name, prior, distribution)?;
            }
            let mut known_names = Vec::from_iter(parameters.iter().map(|p| p.name.as_str()));
            known_names.extend(frailty_priors.map(|prior| prior.name()));
            Err(Error::unknown_name("parameter", name, &known_names))
        }
        None => Ok(PriorTarget::Parameters(indices)),
    }
}

/// Rejects a `name` that is the dispersion of a distribution, given that `distribution` lacks it.
fn check_dispersion_name(
    name: &str,
    prior: Prior,
    distribution: FrailtyDistribution,
) -> Result<()> {
    let distributions = FrailtyDistribution::ALL.into_iter();
    let mut forms = distributions.flat_map(|other| FrailtyPrior::list_forms(other, prior));
    if !forms.any(|form| form.name() == name) {
        return Ok(());
    }
    let expected = FrailtyPrior::create_default(distribution)?;
    let problem = format!("the {} has no parameter `{name}`", distribution.describe_frailty());
    Err(Error::option(problem).remedy(format!(
        "Give `{}` a prior on {}",
        expected.name(),
        describe_support(expected.support())
    )))
}

fn create_ambiguity_error(name: &str) -> Error {
    let problem = format!(
        "the prior of `{name}` is ambiguous: both a covariate and a parameter of the model have \
         that name"
    );
    Error::option(problem).in_column(name).remedy(format!(
        "Write `{COEFFICIENT_PREFIX}{name}` for the covariate, or `{MODEL_PREFIX}{name}` for the \
         parameter"
    ))
}

fn check_support(name: &str, prior: &Prior, support: Support, can_be_flat: bool) -> Result<()> {
    if prior.support() == support && (can_be_flat || prior.family() != PriorFamily::Flat) {
        return Ok(());
    }
    Err(create_support_error(name, prior, support))
}

fn describe_support(support: Support) -> &'static str {
    match support {
        Support::Positive => "positive values, such as half-normal(1)",
        Support::Real => "the real line, such as normal(0, 1)",
        Support::UnitInterval => "the unit interval, such as beta(2, 2)",
        Support::CumulativeHazard => "cumulative hazards, such as gamma-process(1, 0.1)",
    }
}

fn create_support_error(name: &str, prior: &Prior, support: Support) -> Error {
    Error::option(format!("the prior {prior} is invalid for `{name}`"))
        .remedy(format!("Give a proper prior on {}", describe_support(support)))
}

/// The name in results of a baseline or frailty parameter: qualified if a coefficient has it too.
pub(super) fn qualify_name(name: &str, coefficient_names: &[String]) -> String {
    let has_collision = coefficient_names.iter().any(|coefficient_name| coefficient_name == name);
    format!("{}{name}", if has_collision { MODEL_PREFIX } else { "" })
}

/// Rejects names that would give the table of draws two columns with one key.
pub(super) fn check_unique_names(names: &[String]) -> Result<()> {
    let mut used_names = HashSet::from(DRAW_INDEX_COLUMNS);
    match names.iter().find(|name| !used_names.insert(name.as_str())) {
        Some(name) => Err(Error::data("this name is reserved in the results of a Bayesian model")
            .in_column(name)
            .remedy("Rename the column")),
        None => Ok(()),
    }
}
