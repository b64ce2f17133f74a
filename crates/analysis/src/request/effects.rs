//! The contrasts, marginal effects and subgroups that a request asks for.

use clinfit_core::{Error, Message, OptionName, Result, effects::MarginalVariance, message};
use serde::{Deserialize, Serialize};

use crate::effects::ContrastRequest;

/// The maximum number of subgroup columns, each of which needs a fit.
const MAX_SUBGROUP_COLUMN_COUNT: usize = 100;
/// The maximum number of times of marginal means, each of which needs several passes over the rows.
const MAX_TIME_COUNT: usize = 1_000;

/// The effects to add to the report of a regression.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EffectsRequest {
    /// The comparisons in the table `contrasts`.
    pub contrasts: ContrastRequest,
    /// The column of the tables `marginal_means` and `marginal_effects`.
    pub marginal: Option<String>,
    /// Their variance estimator. The default is Ye's where it is valid, and else the sandwich.
    #[serde(with = "crate::request::choice")]
    pub marginal_variance: Option<MarginalVariance>,
    /// The column of the two arms that `subgroups` compare.
    pub treatment: Option<String>,
    /// The columns whose levels are the rows of the table `subgroups`.
    pub subgroups: Vec<String>,
}

/// The effects that one model has, as far as they are known without data.
#[derive(Clone, Copy)]
pub(crate) struct EffectSupport<'a> {
    /// The model, as in `a frailty model`.
    pub(crate) model_name: &'static str,
    /// The variances of its marginal means. It is empty if the model has none.
    pub(crate) variances: &'static [MarginalVariance],
    /// The requested times, if it is a survival model.
    pub(crate) times: Option<&'a [f64]>,
    pub(crate) has_contrasts: bool,
    pub(crate) has_subgroups: bool,
}

impl<'a> EffectSupport<'a> {
    /// A model with contrasts, subgroups, and marginal means by the sandwich or the delta method.
    pub(crate) fn new(model_name: &'static str, times: Option<&'a [f64]>) -> Self {
        let variances = &[MarginalVariance::Sandwich, MarginalVariance::Delta];
        Self { model_name, variances, times, has_contrasts: true, has_subgroups: true }
    }

    pub(crate) fn with_variances(self, variances: &'static [MarginalVariance]) -> Self {
        Self { variances, ..self }
    }
}

impl EffectsRequest {
    /// Whether it asks for nothing.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn validate(&self, support: EffectSupport) -> Result<()> {
        use OptionName::{Effect, Marginal, Pairwise, Subgroups, Times, Treatment};
        self.contrasts.validate()?;
        let has_marginal = self.marginal.is_some();
        let has_subgroups = !self.subgroups.is_empty();
        let mut unsupported_options: Vec<(Message, bool)> = vec![
            (Pairwise.into(), self.contrasts.pairwise.is_some() && !support.has_contrasts),
            (Effect.into(), self.contrasts.effect.is_some() && !support.has_contrasts),
            (Marginal.into(), has_marginal && support.variances.is_empty()),
            (Subgroups.into(), has_subgroups && !support.has_subgroups),
        ];
        unsupported_options.extend(self.marginal_variance.map(|variance| {
            let hint = OptionName::MarginalVariance.with_value(variance.name());
            (hint.into(), !support.variances.contains(&variance))
        }));
        if let Some((option, _)) = unsupported_options.into_iter().find(|(_, is_given)| *is_given) {
            return Err(Error::option(message!("{} has no {}", support.model_name, option))
                .remedy("Leave out the option"));
        }
        let time_count = support.times.filter(|_| has_marginal).map(<[f64]>::len);
        let requirements = [
            (
                OptionName::MarginalVariance,
                Marginal,
                self.marginal_variance.is_some() && !has_marginal,
            ),
            (Marginal, Times, time_count == Some(0)),
            (Subgroups, Treatment, has_subgroups && self.treatment.is_none()),
            (Treatment, Subgroups, self.treatment.is_some() && !has_subgroups),
        ];
        if let Some((option, required, _)) = requirements.into_iter().find(|entry| entry.2) {
            return Err(Error::option(message!("{} needs {}", option, required)));
        }
        let limits = [
            (Times, time_count.unwrap_or(0), MAX_TIME_COUNT),
            (Subgroups, self.subgroups.len(), MAX_SUBGROUP_COLUMN_COUNT),
        ];
        if let Some((option, count, limit)) = limits.into_iter().find(|entry| entry.1 > entry.2) {
            let problem = message!("{} has {count} values, over the limit of {limit}", option);
            return Err(Error::new(clinfit_core::ErrorKind::Limit, problem));
        }
        let names = Vec::from_iter(self.subgroups.iter().map(|name| (name.clone(), ())));
        crate::request::data::check_unique_names(Subgroups, &names)
    }
}
