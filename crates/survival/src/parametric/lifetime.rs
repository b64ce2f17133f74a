//! The fitted distribution of one row's time, with gradients by its predictors.

use std::sync::Arc;

use clinfit_core::{Error, OptionName, Result, distribution::normal_quantile, message};

use super::{
    distribution::TimeDistribution,
    form::{Form, MAX_PREDICTOR_COUNT},
    jet::compute_log_exprel,
    log_gamma::{LogGamma, ShapeTerms},
    standard::{LogTerms, Standard},
};

const MAX_ROOT_ITERATIONS: usize = 200;
const ROOT_TOLERANCE: f64 = 1e-14;

/// Derivatives by the linear predictor and by each ancillary parameter, padded with zeros.
pub(super) type Gradient = [f64; MAX_PREDICTOR_COUNT];

/// A quantity with its gradient.
#[derive(Clone, Copy, Default)]
pub(super) struct Differentiated {
    pub(super) value: f64,
    pub(super) gradient: Gradient,
}

/// The distribution of `W`.
#[derive(Debug)]
enum StandardVariable {
    Fixed(Standard),
    /// `shape_derivative` is that of `Q` by the predictor at `predictor_index`.
    Shaped {
        distribution: LogGamma,
        predictor_index: usize,
        shape_derivative: f64,
    },
}

/// The part of a distribution that is the same for every row.
#[derive(Debug)]
pub(super) struct Baseline {
    form: Form,
    ancillary: Vec<f64>,
    /// The scale of log time, in the forms that have one.
    scale: f64,
    variable: StandardVariable,
}

impl Baseline {
    /// `ancillary` must have one value for each predictor of `form` after the first.
    pub(super) fn new(form: Form, ancillary: Vec<f64>) -> Arc<Self> {
        let log_scale = match form {
            Form::LocationScale { .. } | Form::GeneralisedGamma => ancillary.first().copied(),
            Form::Gamma => Some(-0.5 * ancillary[0]),
            Form::Gompertz | Form::Spline(_) => None,
        };
        let scale = log_scale.map_or(1.0, f64::exp);
        let create_shaped = |shape, predictor_index, shape_derivative| StandardVariable::Shaped {
            distribution: LogGamma::new(shape),
            predictor_index,
            shape_derivative,
        };
        let variable = match &form {
            Form::LocationScale { standard, .. } => StandardVariable::Fixed(*standard),
            Form::GeneralisedGamma => create_shaped(ancillary[1], 2, 1.0),
            Form::Gamma => create_shaped(scale, 1, -0.5 * scale),
            Form::Gompertz => StandardVariable::Fixed(Standard::ExtremeValue),
            Form::Spline(spline) => StandardVariable::Fixed(spline.get_standard()),
        };
        Arc::new(Self { form, ancillary, scale, variable })
    }
}

/// The standardised time `z` at one log time.
#[derive(Default)]
pub(super) struct StandardisedTime {
    pub(super) z: Differentiated,
    /// The derivative of `z` by log time.
    slope: f64,
    /// The gradient of `log(slope)`.
    log_slope_gradient: Gradient,
}

/// The fitted distribution of one row's survival time.
///
/// Its functions return NaN for a negative time, or a probability outside `[0, 1]`.
#[derive(Debug, Clone)]
pub struct Lifetime {
    pub(super) baseline: Arc<Baseline>,
    pub(super) linear_predictor: f64,
}

impl Lifetime {
    /// The distribution with this linear predictor and these ancillary parameters, in the order
    /// and on the scales of a fit's coefficients: for example `[log(scale), Q]`.
    ///
    /// # Errors
    /// If `ancillary` has the wrong length, or `distribution` is a spline, which needs its knots.
    pub fn new(
        distribution: TimeDistribution,
        linear_predictor: f64,
        ancillary: &[f64],
    ) -> Result<Self> {
        let form = Form::new(distribution, None).map_err(|_| {
            let hint = OptionName::Distribution.with_value("spline");
            Error::option(message!("a lifetime for {} comes only from a fit's predictor", hint))
        })?;
        let expected_count = form.count_predictors() - 1;
        if ancillary.len() != expected_count {
            return Err(Error::option(format!(
                "`ancillary` must have {expected_count} values, got {}",
                ancillary.len()
            )));
        }
        Ok(Self { baseline: Baseline::new(form, ancillary.to_vec()), linear_predictor })
    }

    /// The linear predictor, with its intercept and any offset.
    pub fn linear_predictor(&self) -> f64 {
        self.linear_predictor
    }

    /// The log times at which the survival function is not analytic.
    pub(super) fn list_knots(&self) -> &[f64] {
        if let Form::Spline(spline) = &self.baseline.form { &spline.knots } else { &[] }
    }

    /// The change of `z` over which the survival function of `W` is smooth, up to a constant.
    pub(super) fn compute_smoothness_length(&self) -> f64 {
        match &self.baseline.variable {
            StandardVariable::Fixed(_) => 1.0,
            StandardVariable::Shaped { distribution, .. } => {
                distribution.shape().abs().max(1.0).recip()
            }
        }
    }

    pub(super) fn standardise(&self, log_time: f64) -> StandardisedTime {
        let Baseline { form, ancillary, scale, .. } = &*self.baseline;
        let eta = self.linear_predictor;
        let mut result = StandardisedTime::default();
        let StandardisedTime { z, slope, log_slope_gradient } = &mut result;
        match form {
            Form::LocationScale { .. } | Form::GeneralisedGamma => {
                z.value = (log_time - eta) / scale;
                *slope = scale.recip();
                z.gradient[..2].copy_from_slice(&[-*slope, -z.value]);
                log_slope_gradient[1] = -1.0;
            }
            Form::Gamma => {
                z.value = (log_time + eta - ancillary[0]) / scale;
                *slope = scale.recip();
                z.gradient[..2].copy_from_slice(&[*slope, 0.5 * z.value - *slope]);
                log_slope_gradient[1] = 0.5;
            }
            Form::Gompertz => {
                let time = log_time.exp();
                let growth = compute_log_exprel(ancillary[0] * time);
                z.value = eta + log_time + growth.value;
                *slope = (ancillary[0] * time - growth.value).exp();
                z.gradient[..2].copy_from_slice(&[1.0, time * growth.first]);
                log_slope_gradient[1] = time * (1.0 - growth.first);
            }
            Form::Spline(spline) => {
                z.value = eta;
                z.gradient[0] = 1.0;
                for (k, (value, basis_slope)) in spline.iter_basis(log_time).enumerate() {
                    z.value += ancillary[k] * value;
                    *slope += ancillary[k] * basis_slope;
                    z.gradient[k + 1] = value;
                    log_slope_gradient[k + 1] = basis_slope;
                }
                let inverse_slope = slope.recip();
                *log_slope_gradient = log_slope_gradient.map(|entry| entry * inverse_slope);
            }
        }
        result
    }

    /// The log density of `W` at `z` if `event` is 1, or its log survival if 0.
    fn compute_log_terms(&self, z: f64, event: f64) -> (LogTerms, ShapeTerms) {
        let terms = match &self.baseline.variable {
            _ if z.is_nan() => LogTerms { value: z, derivative: z, negative_second_derivative: z },
            StandardVariable::Fixed(standard) => standard.compute_log_terms(z, event),
            StandardVariable::Shaped { distribution, .. } => {
                return distribution.compute_log_terms(z, event);
            }
        };
        (terms, ShapeTerms::default())
    }

    /// `log P(W > z)`.
    pub(super) fn compute_standard_log_survival(&self, z: f64) -> f64 {
        match z {
            f64::INFINITY => f64::NEG_INFINITY,
            f64::NEG_INFINITY => 0.0,
            _ => self.compute_log_terms(z, 0.0).0.value,
        }
    }

    /// Adds to `gradient` the contribution of a derivative `by_shape` with respect to `Q`.
    fn add_shape_gradient(&self, by_shape: f64, gradient: &mut Gradient) {
        if let StandardVariable::Shaped { predictor_index, shape_derivative, .. } =
            self.baseline.variable
        {
            gradient[predictor_index] += by_shape * shape_derivative;
        }
    }

    /// The terms of the log survival at `log_time`, and `z`. The gradient of `z` includes the
    /// shift that changes survival as much as a change of `Q` does, so the gradient of the log
    /// survival is `terms.derivative` times it.
    pub(super) fn differentiate_survival(&self, log_time: f64) -> (LogTerms, Differentiated) {
        let mut z = self.standardise(log_time).z;
        let (terms, shape_terms) = self.compute_log_terms(z.value, 0.0);
        if terms.derivative < 0.0 {
            self.add_shape_gradient(shape_terms.derivative / terms.derivative, &mut z.gradient);
        }
        (terms, z)
    }

    /// The hazard at `time`, with the gradient of its logarithm.
    pub(super) fn differentiate_hazard(&self, time: f64) -> Differentiated {
        let StandardisedTime { z, slope, log_slope_gradient } = self.standardise(time.ln());
        let (terms, shape_terms) = self.compute_log_terms(z.value, 0.0);
        let standard_hazard = -terms.derivative;
        let by_z = terms.negative_second_derivative / standard_hazard;
        let mut gradient = std::array::from_fn(|k| by_z * z.gradient[k] + log_slope_gradient[k]);
        let by_shape = shape_terms.negative_mixed_derivative / standard_hazard;
        self.add_shape_gradient(by_shape, &mut gradient);
        Differentiated { value: standard_hazard * slope / time, gradient }
    }

    /// The logarithm of the quantile at `probability`, or NaN if it is never reached.
    pub(super) fn compute_log_quantile(&self, probability: f64) -> f64 {
        let Baseline { form, ancillary, scale, variable } = &*self.baseline;
        let z = match variable {
            _ if !(probability > 0.0 && probability < 1.0) => normal_quantile(probability),
            StandardVariable::Fixed(standard) => standard.compute_quantile(probability),
            StandardVariable::Shaped { .. } => {
                let log_cumulative_hazard = Standard::ExtremeValue.compute_quantile(probability);
                find_increasing_root(0.0, |z| {
                    let terms = self.compute_log_terms(z, 0.0).0;
                    ((-terms.value).ln() - log_cumulative_hazard, terms.derivative / terms.value)
                })
            }
        };
        let eta = self.linear_predictor;
        match form {
            Form::LocationScale { .. } | Form::GeneralisedGamma => eta + scale * z,
            Form::Gamma => ancillary[0] - eta + scale * z,
            Form::Gompertz if ancillary[0] == 0.0 => z - eta,
            Form::Gompertz => ((ancillary[0] * (z - eta).exp()).ln_1p() / ancillary[0]).ln(),
            Form::Spline(_) if !z.is_finite() => z,
            Form::Spline(spline) => {
                find_increasing_root(spline.knots[spline.knots.len() / 2], |log_time| {
                    let standardised = self.standardise(log_time);
                    (standardised.z.value - z, standardised.slope)
                })
            }
        }
    }

    /// As [`compute_log_quantile`](Self::compute_log_quantile), with its gradient.
    pub(super) fn differentiate_log_quantile(&self, probability: f64) -> Differentiated {
        let value = self.compute_log_quantile(probability);
        let slope = self.standardise(value).slope;
        let z = self.differentiate_survival(value).1;
        Differentiated { value, gradient: z.gradient.map(|entry| -entry / slope) }
    }

    /// The probability of no event by `time`.
    pub fn survival(&self, time: f64) -> f64 {
        (-self.cumulative_hazard(time)).exp()
    }

    /// The negative logarithm of the survival at `time`.
    pub fn cumulative_hazard(&self, time: f64) -> f64 {
        if time == 0.0 {
            return 0.0;
        }
        -self.compute_standard_log_survival(self.standardise(time.ln()).z.value)
    }

    /// The hazard at `time`, which must be above 0.
    pub fn hazard(&self, time: f64) -> f64 {
        self.differentiate_hazard(time).value
    }

    /// The density at `time`, which must be above 0.
    pub fn density(&self, time: f64) -> f64 {
        let StandardisedTime { z, slope, .. } = self.standardise(time.ln());
        self.compute_log_terms(z.value, 1.0).0.value.exp() * slope / time
    }

    /// The time by which the event has this `probability`: 0.5 for the median. It is NaN if the
    /// probability is never reached, as with a negative Gompertz shape.
    pub fn quantile(&self, probability: f64) -> f64 {
        self.compute_log_quantile(probability).exp()
    }

    /// The mean time without the event up to the finite `horizon`.
    pub fn restricted_mean(&self, horizon: f64) -> f64 {
        self.differentiate_restricted_mean(horizon).value
    }
}

/// The root of an increasing function that returns its value and slope, or NaN if there is none.
/// Newton's method from `start`, with steps that at most double, safeguarded by bisection.
fn find_increasing_root(start: f64, evaluate: impl Fn(f64) -> (f64, f64)) -> f64 {
    let mut low = f64::NEG_INFINITY;
    let mut high = f64::INFINITY;
    let mut point = start;
    for _ in 0..MAX_ROOT_ITERATIONS {
        let (value, slope) = evaluate(point);
        if value.is_nan() {
            break;
        }
        *(if value < 0.0 { &mut low } else { &mut high }) = point;
        let tolerance = ROOT_TOLERANCE * (1.0 + point.abs());
        let step = -value / slope;
        if slope > 0.0 && step.abs() <= tolerance {
            return point + step;
        }
        if high - low <= tolerance {
            return point;
        }
        let max_step = 1.0 + (point - start).abs();
        point = if step.abs() <= max_step && point + step > low && point + step < high {
            point + step
        } else if (high - low).is_finite() {
            low.midpoint(high)
        } else {
            point - max_step.copysign(value)
        };
    }
    f64::NAN
}
