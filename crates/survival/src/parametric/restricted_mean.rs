//! The integral of a survival function, by Gauss-Legendre quadrature in log time.

use clinfit_core::kernel::{axpy, exp};

use super::lifetime::{Differentiated, Lifetime};
use crate::outcome::is_valid_time;

/// The positive nodes of the ten-point rule on `[-1, 1]`, with their weights.
const GAUSS_LEGENDRE_RULE: [(f64, f64); 5] = [
    (0.148_874_338_981_631_2, 0.295_524_224_714_752_9),
    (0.433_395_394_129_247_2, 0.269_266_719_309_996_3),
    (0.679_409_568_299_024_4, 0.219_086_362_515_982),
    (0.865_063_366_688_984_5, 0.149_451_349_150_580_6),
    (0.973_906_528_517_171_7, 0.066_671_344_308_688_1),
];
/// The rule has a relative error below 1e-9 on a panel over which neither log time nor `z`
/// changes by more than this.
const MAX_PANEL_WIDTH: f64 = 2.0;
/// The integral starts this far in log time below the median or the horizon.
const LOG_TIME_RANGE: f64 = 30.0;
/// The error allowed for a panel of nearly constant survival, relative to the integral.
const RELATIVE_TOLERANCE: f64 = 1e-11;
/// The largest ratio of conditional survival across a panel. Late in a tail, survival falls faster
/// than the change in `z` implies.
const MAX_SURVIVAL_RATIO: f64 = 20.0;
const MAX_DEPTH: u32 = 60;

/// One end of a panel.
#[derive(Clone, Copy)]
struct PanelEnd {
    log_time: f64,
    z: f64,
    survival: f64,
}

struct Integrator<'a> {
    lifetime: &'a Lifetime,
    /// The cumulative hazard at the time on which survival is conditioned.
    origin_hazard: f64,
    tolerance: f64,
    max_z_change: f64,
    integral: Differentiated,
}

impl Integrator<'_> {
    fn evaluate_end(&self, log_time: f64) -> PanelEnd {
        let z = self.lifetime.standardise(log_time).z.value;
        let survival = exp(self.lifetime.compute_standard_log_survival(z) + self.origin_hazard);
        PanelEnd { log_time, z, survival }
    }

    /// Adds the integral from `low` to `log_horizon`, in panels that end at the knots.
    fn add_range(&mut self, mut low: PanelEnd, log_horizon: f64) {
        let log_start = low.log_time;
        let knots = self.lifetime.list_knots().iter();
        let inner_knots = knots.filter(|&&knot| knot > log_start && knot < log_horizon);
        for &log_time in inner_knots.chain([&log_horizon]) {
            let high = self.evaluate_end(log_time);
            self.add_panel(low, high, 0);
            low = high;
        }
    }

    /// Bisects until the rule is accurate. Survival is monotone, so its values at the ends bound a
    /// panel's integral, and no steep drop can be missed between nodes.
    fn add_panel(&mut self, low: PanelEnd, high: PanelEnd, depth: u32) {
        let duration = high.log_time.exp() - low.log_time.exp();
        let max_error = (low.survival - high.survival).abs() * duration;
        if max_error <= self.tolerance || max_error.is_nan() || depth == MAX_DEPTH {
            self.integral.value += low.survival.midpoint(high.survival) * duration;
            return;
        }
        let centre = low.log_time.midpoint(high.log_time);
        let width = high.log_time - low.log_time;
        let is_steep =
            self.origin_hazard > 0.0 && low.survival > MAX_SURVIVAL_RATIO * high.survival;
        if is_steep || width > MAX_PANEL_WIDTH || (high.z - low.z).abs() > self.max_z_change {
            let middle = self.evaluate_end(centre);
            self.add_panel(low, middle, depth + 1);
            return self.add_panel(middle, high, depth + 1);
        }
        for (node, weight) in GAUSS_LEGENDRE_RULE {
            for log_time in [centre - 0.5 * width * node, centre + 0.5 * width * node] {
                let (terms, z) = self.lifetime.differentiate_survival(log_time);
                let area = 0.5 * width * weight * exp(terms.value + self.origin_hazard + log_time);
                if area > 0.0 {
                    self.integral.value += area;
                    axpy(area * terms.derivative, &z.gradient, &mut self.integral.gradient);
                }
            }
        }
    }
}

impl Lifetime {
    /// The integral of survival from 0 to `horizon`, with its gradient.
    pub(super) fn differentiate_restricted_mean(&self, horizon: f64) -> Differentiated {
        if horizon == 0.0 || !is_valid_time(horizon) {
            let value = if horizon == 0.0 { 0.0 } else { f64::NAN };
            return Differentiated { value, ..Differentiated::default() };
        }
        let log_horizon = horizon.ln();
        // The integral is at least half of this time.
        let log_reference = log_horizon.min(self.compute_log_quantile(0.5));
        let mut integrator = Integrator {
            lifetime: self,
            origin_hazard: 0.0,
            tolerance: RELATIVE_TOLERANCE * log_reference.exp(),
            max_z_change: MAX_PANEL_WIDTH * self.compute_smoothness_length(),
            integral: Differentiated::default(),
        };
        let log_start = log_reference - LOG_TIME_RANGE;
        let low = integrator.evaluate_end(log_start);
        integrator.integral.value = low.survival * log_start.exp();
        integrator.add_range(low, log_horizon);
        integrator.integral
    }

    /// The mean time without the event from `origin` to `horizon`, given survival to `origin`.
    pub(super) fn compute_conditional_mean(&self, origin: f64, horizon: f64) -> f64 {
        if origin == 0.0 {
            return self.restricted_mean(horizon);
        }
        let mut integrator = Integrator {
            lifetime: self,
            origin_hazard: self.cumulative_hazard(origin),
            tolerance: RELATIVE_TOLERANCE * origin.min(horizon - origin),
            max_z_change: MAX_PANEL_WIDTH * self.compute_smoothness_length(),
            integral: Differentiated::default(),
        };
        integrator.add_range(integrator.evaluate_end(origin.ln()), horizon.ln());
        integrator.integral.value
    }
}
