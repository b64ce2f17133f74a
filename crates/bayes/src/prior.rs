//! Prior distributions for one parameter.

use std::{
    f64::consts::{LN_2, PI},
    fmt,
    str::FromStr,
};

use clinfit_core::{
    Error, ErrorKind, Result,
    distribution::{LN_ROOT_TWO_PI, ln_gamma},
    report::format_number,
};
use rand::{Rng, RngExt};
use rand_distr::{Gamma, StandardNormal};
use serde::{Deserialize, Serialize};

/// The family of a [`Prior`], with its parameters in the order in which they are written.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PriorFamily {
    /// `flat`: improper, with constant density.
    Flat,
    /// `normal(mean, sd)`.
    Normal(f64, f64),
    /// `student-t(df, location, scale)`. `cauchy(location, scale)` is parsed as this, with 1 df.
    StudentT(f64, f64, f64),
    /// `half-normal(scale)`.
    HalfNormal(f64),
    /// `half-cauchy(scale)`.
    HalfCauchy(f64),
    /// `exponential(rate)`.
    Exponential(f64),
    /// `gamma(shape, rate)`.
    Gamma(f64, f64),
    /// `inverse-gamma(shape, scale)`: the reciprocal is gamma with `scale` as its rate.
    InverseGamma(f64, f64),
    /// `beta(a, b)`, on the unit interval. `beta(1, 1)` is uniform.
    Beta(f64, f64),
    /// `gamma-process(weight, rate)`, for a cumulative hazard. Its increment over a time `t` is
    /// gamma, with shape `weight · rate · t` and inverse scale `weight`.
    GammaProcess(f64, f64),
}

const SYNTAX_REMEDY: &str = "Write one of normal(mean, sd), student-t(df, location, scale), \
    cauchy(location, scale), half-normal(scale), half-cauchy(scale), exponential(rate), \
    gamma(shape, rate), inverse-gamma(shape, scale), beta(a, b), \
    gamma-process(weight, rate) or flat";

impl PriorFamily {
    /// The family's name, and each parameter's name and value.
    fn list_parameters(self) -> (&'static str, Vec<(&'static str, f64)>) {
        match self {
            Self::Flat => ("flat", vec![]),
            Self::Normal(mean, sd) => ("normal", vec![("mean", mean), ("sd", sd)]),
            Self::StudentT(df, location, scale) => {
                ("student-t", vec![("df", df), ("location", location), ("scale", scale)])
            }
            Self::HalfNormal(scale) => ("half-normal", vec![("scale", scale)]),
            Self::HalfCauchy(scale) => ("half-cauchy", vec![("scale", scale)]),
            Self::Exponential(rate) => ("exponential", vec![("rate", rate)]),
            Self::Gamma(shape, rate) => ("gamma", vec![("shape", shape), ("rate", rate)]),
            Self::InverseGamma(shape, scale) => {
                ("inverse-gamma", vec![("shape", shape), ("scale", scale)])
            }
            Self::Beta(a, b) => ("beta", vec![("first shape", a), ("second shape", b)]),
            Self::GammaProcess(weight, rate) => {
                ("gamma-process", vec![("weight", weight), ("rate", rate)])
            }
        }
    }

    /// The logarithm of the normalising constant.
    fn compute_log_constant(self) -> f64 {
        match self {
            Self::Flat | Self::GammaProcess(..) => 0.0,
            Self::Beta(a, b) => ln_gamma(a + b) - ln_gamma(a) - ln_gamma(b),
            Self::Normal(_, sd) => -LN_ROOT_TWO_PI - sd.ln(),
            Self::StudentT(df, _, scale) => {
                ln_gamma(0.5 * (df + 1.0)) - ln_gamma(0.5 * df) - 0.5 * (df * PI).ln() - scale.ln()
            }
            Self::HalfNormal(scale) => LN_2 - LN_ROOT_TWO_PI - scale.ln(),
            Self::HalfCauchy(scale) => LN_2 - (PI * scale).ln(),
            Self::Exponential(rate) => rate.ln(),
            Self::Gamma(shape, rate) | Self::InverseGamma(shape, rate) => {
                shape * rate.ln() - ln_gamma(shape)
            }
        }
    }
}

/// The support of a [`Prior`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Support {
    /// The real line.
    Real,
    /// The positive real numbers.
    Positive,
    /// The open interval from 0 to 1.
    UnitInterval,
    /// Non-decreasing functions of time. No single number is in this support.
    CumulativeHazard,
}

impl Support {
    fn excludes(self, x: f64) -> bool {
        match self {
            Self::Real => false,
            Self::Positive => x <= 0.0,
            Self::UnitInterval => x <= 0.0 || x >= 1.0,
            Self::CumulativeHazard => true,
        }
    }
}

/// A prior with validated parameters. It is parsed from and displayed as `normal(0, 2.5)`.
///
/// It is serialised as its [`PriorFamily`], and deserialisation validates the parameters.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "PriorFamily", into = "PriorFamily")]
pub struct Prior {
    family: PriorFamily,
    log_constant: f64,
}

impl Prior {
    /// Checks that every parameter is finite, and that all but the location are positive.
    pub fn new(family: PriorFamily) -> Result<Self> {
        let (name, parameters) = family.list_parameters();
        for (parameter, value) in parameters {
            let is_location = matches!(parameter, "mean" | "location");
            if !(value.is_finite() && (is_location || value > 0.0)) {
                let constraint = if is_location { "finite" } else { "finite and above 0" };
                let problem = format!(
                    "the {parameter} of the {name} prior must be {constraint}, got {value}"
                );
                return Err(Error::option(problem));
            }
        }
        Ok(Self { family, log_constant: family.compute_log_constant() })
    }

    /// The family and its parameters.
    pub fn family(&self) -> PriorFamily {
        self.family
    }

    /// The set on which the density is positive.
    pub fn support(&self) -> Support {
        match self.family {
            PriorFamily::Flat | PriorFamily::Normal(..) | PriorFamily::StudentT(..) => {
                Support::Real
            }
            PriorFamily::HalfNormal(_)
            | PriorFamily::HalfCauchy(_)
            | PriorFamily::Exponential(_)
            | PriorFamily::Gamma(..)
            | PriorFamily::InverseGamma(..) => Support::Positive,
            PriorFamily::Beta(..) => Support::UnitInterval,
            PriorFamily::GammaProcess(..) => Support::CumulativeHazard,
        }
    }

    /// The normalised log density at `x` and its derivative: `(-inf, 0)` outside the support.
    pub fn log_density(&self, x: f64) -> (f64, f64) {
        if self.support().excludes(x) {
            return (f64::NEG_INFINITY, 0.0);
        }
        let evaluate_normal = |z: f64, scale: f64| (-0.5 * z * z, -z / scale);
        let evaluate_student_t = |df: f64, z: f64, scale: f64| {
            (-0.5 * (df + 1.0) * (z * z / df).ln_1p(), -(df + 1.0) * z / ((df + z * z) * scale))
        };
        let (log_kernel, derivative) = match self.family {
            PriorFamily::Flat | PriorFamily::GammaProcess(..) => (0.0, 0.0),
            PriorFamily::Beta(a, b) => (
                (a - 1.0) * x.ln() + (b - 1.0) * (-x).ln_1p(),
                (a - 1.0) / x - (b - 1.0) / (1.0 - x),
            ),
            PriorFamily::Normal(mean, sd) => evaluate_normal((x - mean) / sd, sd),
            PriorFamily::StudentT(df, location, scale) => {
                evaluate_student_t(df, (x - location) / scale, scale)
            }
            PriorFamily::HalfNormal(scale) => evaluate_normal(x / scale, scale),
            PriorFamily::HalfCauchy(scale) => evaluate_student_t(1.0, x / scale, scale),
            PriorFamily::Exponential(rate) => (-rate * x, -rate),
            PriorFamily::Gamma(shape, rate) => {
                ((shape - 1.0) * x.ln() - rate * x, (shape - 1.0) / x - rate)
            }
            PriorFamily::InverseGamma(shape, scale) => {
                (-(shape + 1.0) * x.ln() - scale / x, (scale / x - shape - 1.0) / x)
            }
        };
        (self.log_constant + log_kernel, derivative)
    }

    /// The log density of `u = ln x`, Jacobian included, and its derivative in `u`: for a positive
    /// parameter that is sampled on the log scale.
    pub fn log_density_of_log(&self, u: f64) -> (f64, f64) {
        let x = u.exp();
        let (value, derivative) = self.log_density(x);
        (value + u, derivative * x + 1.0)
    }

    /// A random draw, or `None` from the flat prior or a gamma process.
    pub fn draw_sample(&self, rng: &mut impl Rng) -> Option<f64> {
        let z: f64 = rng.sample(StandardNormal);
        let mut draw_gamma = |shape: f64| Some(rng.sample(Gamma::new(shape, 1.0).ok()?));
        Some(match self.family {
            PriorFamily::Flat | PriorFamily::GammaProcess(..) => return None,
            PriorFamily::Beta(a, b) => {
                let numerator = draw_gamma(a)?;
                numerator / (numerator + draw_gamma(b)?)
            }
            PriorFamily::Normal(mean, sd) => mean + sd * z,
            PriorFamily::StudentT(df, location, scale) => {
                location + scale * z / (2.0 * draw_gamma(0.5 * df)? / df).sqrt()
            }
            PriorFamily::HalfNormal(scale) => scale * z.abs(),
            PriorFamily::HalfCauchy(scale) => scale * z.abs() / (2.0 * draw_gamma(0.5)?).sqrt(),
            PriorFamily::Exponential(rate) => draw_gamma(1.0)? / rate,
            PriorFamily::Gamma(shape, rate) => draw_gamma(shape)? / rate,
            PriorFamily::InverseGamma(shape, scale) => scale / draw_gamma(shape)?,
        })
    }
}

impl TryFrom<PriorFamily> for Prior {
    type Error = Error;

    fn try_from(family: PriorFamily) -> Result<Self> {
        Self::new(family)
    }
}

impl From<Prior> for PriorFamily {
    fn from(prior: Prior) -> Self {
        prior.family
    }
}

/// Parameters are displayed to six significant digits.
impl fmt::Display for Prior {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, parameters) = self.family.list_parameters();
        if parameters.is_empty() {
            return formatter.write_str(name);
        }
        let values: Vec<_> = parameters.iter().map(|(_, value)| format_number(*value)).collect();
        write!(formatter, "{name}({})", values.join(", "))
    }
}

/// Letter case, spaces, hyphens and underscores in the name are ignored.
impl FromStr for Prior {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let create_parse_error = || {
            Error::new(ErrorKind::Option, format!("`{text}` is not a prior")).remedy(SYNTAX_REMEDY)
        };
        let (name, values) = match text.trim().split_once('(') {
            Some((name, arguments)) => {
                let values = arguments.strip_suffix(')').ok_or_else(create_parse_error)?.split(',');
                let values =
                    values.map(|value| value.trim().parse().map_err(|_| create_parse_error()));
                (name, values.collect::<Result<Vec<f64>>>()?)
            }
            None => (text, Vec::new()),
        };
        let name = name.to_lowercase().replace([' ', '-', '_'], "");
        Self::new(match (name.as_str(), &values[..]) {
            ("flat", []) => PriorFamily::Flat,
            ("normal", &[mean, sd]) => PriorFamily::Normal(mean, sd),
            ("studentt" | "t", &[df, location, scale]) => {
                PriorFamily::StudentT(df, location, scale)
            }
            ("cauchy", &[location, scale]) => PriorFamily::StudentT(1.0, location, scale),
            ("halfnormal", &[scale] | &[0.0, scale]) => PriorFamily::HalfNormal(scale),
            ("halfcauchy", &[scale] | &[0.0, scale]) => PriorFamily::HalfCauchy(scale),
            ("exponential", &[rate]) => PriorFamily::Exponential(rate),
            ("gamma", &[shape, rate]) => PriorFamily::Gamma(shape, rate),
            ("inversegamma" | "invgamma", &[shape, scale]) => {
                PriorFamily::InverseGamma(shape, scale)
            }
            ("beta", &[a, b]) => PriorFamily::Beta(a, b),
            ("gammaprocess", &[weight, rate]) => PriorFamily::GammaProcess(weight, rate),
            _ => return Err(create_parse_error()),
        })
    }
}
