//! The names of enumerated options, and their serialisation by name.

use clinfit_core::{Criterion, Direction, Like, Limits, Result, Variance, format_name_list};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

/// An enumerated option. A serialised request and every front end use the same names for it.
pub trait Choice: Copy + PartialEq + Send + Sync + 'static {
    /// The name of each value.
    const CHOICES: &'static [(&'static str, Self)];
}

/// Implements [`Choice`] from a list of names and variants.
macro_rules! impl_choice {
    ($type:ty { $($name:literal => $variant:ident),* $(,)? }) => {
        impl $crate::request::choice::Choice for $type {
            const CHOICES: &'static [(&'static str, Self)] = &[$(($name, Self::$variant)),*];
        }
    };
}
pub(crate) use impl_choice;

impl_choice!(Like { "sas" => Sas, "r" => R });
impl_choice!(Limits { "wald" => Wald, "profile" => Profile });
impl_choice!(Direction { "forward" => Forward, "backward" => Backward, "stepwise" => Stepwise });
impl_choice!(Criterion { "lr" => LikelihoodRatio, "score" => ScoreAndWald, "wald" => Wald });
// The other variants are the rules of the presets, which a request selects with `like`.
impl_choice!(Variance { "model" => Model, "robust" => Robust, "corrected" => Corrected });
#[cfg(feature = "logit")]
impl_choice!(clinfit_logit::Link { "logit" => Logit, "probit" => Probit, "cloglog" => Cloglog, "log" => Log, "identity" => Identity });
#[cfg(feature = "logit")]
impl_choice!(clinfit_logit::Information { "observed" => Observed, "expected" => Expected });
#[cfg(feature = "survival")]
impl_choice!(clinfit_survival::Band { "log-log" => LogLog, "log" => Log, "plain" => Plain });
#[cfg(feature = "survival")]
impl_choice!(clinfit_survival::Ties {
    "efron" => Efron,
    "breslow" => Breslow,
    "marginal" => Marginal,
    "discrete" => Discrete,
});
#[cfg(feature = "frailty")]
impl_choice!(clinfit_frailty::FrailtyDistribution {
    "gamma" => Gamma,
    "lognormal" => LogNormal,
    "inverse-gaussian" => InverseGaussian,
    "positive-stable" => PositiveStable,
});
#[cfg(feature = "frailty")]
impl_choice!(clinfit_frailty::Truncation { "group" => Group, "none" => None });

/// A field of type `T` or `Option<T>`, where `T` is a [`Choice`].
pub(crate) trait ChoiceField: Sized {
    type Value: Choice;

    fn to_option(&self) -> Option<Self::Value>;

    /// Returns `None` if `value` is `None` and the field is required.
    fn from_option(value: Option<Self::Value>) -> Option<Self>;
}

impl<T: Choice> ChoiceField for T {
    type Value = T;

    fn to_option(&self) -> Option<T> {
        Some(*self)
    }

    fn from_option(value: Option<T>) -> Option<Self> {
        value
    }
}

impl<T: Choice> ChoiceField for Option<T> {
    type Value = T;

    fn to_option(&self) -> Option<T> {
        *self
    }

    fn from_option(value: Option<T>) -> Option<Self> {
        Some(value)
    }
}

fn format_expected_names<T: Choice>() -> String {
    format!("expected one of {}", format_name_list(T::CHOICES.iter().map(|(name, _)| name)))
}

pub(crate) fn serialize<F: ChoiceField, S: Serializer>(
    field: &F,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let find_name = |value| {
        let choice = F::Value::CHOICES.iter().find(|(_, candidate)| *candidate == value);
        choice
            .map(|(name, _)| *name)
            .ok_or_else(|| ser::Error::custom(format_expected_names::<F::Value>()))
    };
    field.to_option().map(find_name).transpose()?.serialize(serializer)
}

pub(crate) fn deserialize<'de, F: ChoiceField, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<F, D::Error> {
    let create_error = |actual: &str| {
        de::Error::custom(format!("{}, got `{actual}`", format_expected_names::<F::Value>()))
    };
    let find_value = |name: String| {
        let choice = F::Value::CHOICES.iter().find(|(candidate, _)| *candidate == name);
        choice.map(|(_, value)| *value).ok_or_else(|| create_error(&name))
    };
    let value = Option::<String>::deserialize(deserializer)?.map(find_value).transpose()?;
    F::from_option(value).ok_or_else(|| create_error("null"))
}
