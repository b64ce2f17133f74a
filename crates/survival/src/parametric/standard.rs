//! The standard distributions of `W` that have no shape parameter.

use clinfit_core::{
    distribution::{LN_ROOT_TWO_PI, normal_ln_sf_and_hazard, normal_quantile},
    kernel::{BLOCK_SIZE, exp, exp_in_place, ln_1p},
    vectorised,
};

/// A distribution of `W`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(super) enum Standard {
    ExtremeValue,
    Logistic,
    Normal,
}

/// A log density or log survival of `W`, with its derivatives.
#[derive(Clone, Copy, Default)]
pub(super) struct LogTerms {
    pub(super) value: f64,
    pub(super) derivative: f64,
    pub(super) negative_second_derivative: f64,
}

/// The [`LogTerms`] of a block of rows, with a column for each field.
pub(super) struct LogTermBlock(pub(super) [[f64; BLOCK_SIZE]; 3]);

impl LogTermBlock {
    #[inline(always)]
    fn fill_terms(&mut self, standard: Standard, z: &[f64], events: &[f64]) {
        let [values, derivatives, curvatures] = &mut self.0;
        for (power, &z) in values.iter_mut().zip(z) {
            *power = standard.get_exponent(z).unwrap_or_default();
        }
        if standard.get_exponent(0.0).is_some() {
            exp_in_place(&mut values[..z.len()]);
        }
        let outputs = values.iter_mut().zip(derivatives).zip(curvatures);
        for (((value, derivative), curvature), (&z, &event)) in outputs.zip(z.iter().zip(events)) {
            let terms = standard.complete_log_terms(z, event, *value);
            *value = terms.value;
            *derivative = terms.derivative;
            *curvature = terms.negative_second_derivative;
        }
    }

    /// The terms of the row at `index`.
    #[inline(always)]
    pub(super) fn get_terms(&self, index: usize) -> LogTerms {
        let [values, derivatives, curvatures] = &self.0;
        LogTerms {
            value: values[index],
            derivative: derivatives[index],
            negative_second_derivative: curvatures[index],
        }
    }
}

/// For the extreme-value distribution: the log density if `event` is 1, the log survival if 0.
/// The last argument is the exponential of [`Standard::get_exponent`].
#[inline(always)]
fn evaluate_extreme_value(z: f64, event: f64, hazard: f64) -> LogTerms {
    LogTerms {
        value: event * z - hazard,
        derivative: event - hazard,
        negative_second_derivative: hazard,
    }
}

/// As [`evaluate_extreme_value`], for the logistic distribution.
#[inline(always)]
fn evaluate_logistic(z: f64, event: f64, tail_odds: f64) -> LogTerms {
    let max_probability = 1.0 / (1.0 + tail_odds);
    let cdf = if z > 0.0 { max_probability } else { tail_odds * max_probability };
    LogTerms {
        value: event * z - (1.0 + event) * (z.max(0.0) + ln_1p(tail_odds)),
        derivative: event - (1.0 + event) * cdf,
        negative_second_derivative: (1.0 + event) * tail_odds * max_probability * max_probability,
    }
}

/// As [`evaluate_extreme_value`], for the normal distribution.
#[inline(always)]
fn evaluate_normal(z: f64, event: f64) -> LogTerms {
    if event == 1.0 {
        return LogTerms {
            value: -0.5 * z * z - LN_ROOT_TWO_PI,
            derivative: -z,
            negative_second_derivative: 1.0,
        };
    }
    let (log_survival, hazard) = normal_ln_sf_and_hazard(z);
    LogTerms {
        value: log_survival,
        derivative: -hazard,
        negative_second_derivative: hazard * (hazard - z),
    }
}

impl Standard {
    pub(super) fn compute_log_terms(self, z: f64, event: f64) -> LogTerms {
        self.complete_log_terms(z, event, self.get_exponent(z).map_or(0.0, exp))
    }

    /// The argument of the exponential in the terms at `z`, if they have one.
    #[inline(always)]
    fn get_exponent(self, z: f64) -> Option<f64> {
        match self {
            Self::ExtremeValue => Some(z),
            Self::Logistic => Some(-z.abs()),
            Self::Normal => None,
        }
    }

    #[inline(always)]
    fn complete_log_terms(self, z: f64, event: f64, power: f64) -> LogTerms {
        match self {
            Self::ExtremeValue => evaluate_extreme_value(z, event, power),
            Self::Logistic => evaluate_logistic(z, event, power),
            Self::Normal => evaluate_normal(z, event),
        }
    }

    /// The terms at each of `z`, of which there are at most [`BLOCK_SIZE`].
    pub(super) fn compute_block_terms(self, z: &[f64], events: &[f64]) -> LogTermBlock {
        let mut block = LogTermBlock([[0.0; BLOCK_SIZE]; 3]);
        match self {
            Self::ExtremeValue => vectorised!(block.fill_terms(Self::ExtremeValue, z, events)),
            Self::Logistic => vectorised!(block.fill_terms(Self::Logistic, z, events)),
            Self::Normal => block.fill_terms(Self::Normal, z, events),
        }
        block
    }

    pub(super) fn compute_quantile(self, probability: f64) -> f64 {
        match self {
            Self::ExtremeValue => (-(-probability).ln_1p()).ln(),
            Self::Logistic => (probability / (1.0 - probability)).ln(),
            Self::Normal => normal_quantile(probability),
        }
    }
}
