//! The likelihood of one group, with its frailty integrated out.

use super::{
    FrailtyDistribution,
    cumulants::Cumulants,
    moments::{CoefficientRow, PolynomialSum, sum_gamma_terms, sum_inverse_gaussian_terms},
    quadrature::integrate_log_normal,
};

/// The substitute for a `theta` of 0. It changes no value, and keeps the derivative finite.
const MIN_THETA: f64 = 1e-20;
/// The lower bound on the hazard of a group with events under a stable frailty, whose moments
/// are infinite at 0.
const MIN_STABLE_HAZARD: f64 = 1e-100;

/// `E[Z^d · exp(−sZ)] = L(s) · M_d` for a frailty `Z`, `d` events and a cumulative hazard `s`.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct GroupIntegral {
    /// `ln(L(s) · M_d)`.
    pub(crate) log_value: f64,
    /// The posterior mean of `Z`, which is minus the derivative of `log_value` by `s`. It is
    /// infinite for a stable frailty with `d = 0` and `s = 0`.
    pub(crate) frailty_mean: f64,
    /// The posterior variance of `Z`, which is the second derivative of `log_value` by `s`.
    pub(crate) frailty_variance: f64,
    /// The derivative of `log_value` by `theta`.
    pub(crate) theta_derivative: f64,
}

impl GroupIntegral {
    /// The terms times `factor`. An infinite moment becomes 0, because it multiplies a hazard of 0.
    pub(crate) fn scale_terms(self, factor: f64) -> Self {
        if self.frailty_mean == f64::INFINITY && self.log_value == 0.0 {
            return Self::default();
        }
        Self {
            log_value: factor * self.log_value,
            frailty_mean: factor * self.frailty_mean,
            frailty_variance: factor * self.frailty_variance,
            theta_derivative: factor * self.theta_derivative,
        }
    }
}

/// The distinct numbers of events in the groups.
#[derive(Debug, Clone)]
pub(crate) struct EventCounts {
    /// In ascending order, from 0.
    distinct: Vec<usize>,
}

impl EventCounts {
    /// `event_counts` has the whole number of events in each group.
    pub(crate) fn new(event_counts: &[f64]) -> Self {
        let mut distinct = Vec::from_iter(event_counts.iter().map(|&count| count as usize));
        distinct.push(0);
        distinct.sort_unstable();
        distinct.dedup();
        Self { distinct }
    }
}

/// A frailty distribution at one value of its dependence parameter `theta`.
#[derive(Debug, Clone)]
pub(crate) struct GroupLikelihood {
    distribution: FrailtyDistribution,
    theta: f64,
    /// For a stable frailty, the coefficients of each distinct event count, in ascending order.
    stable_rows: Vec<(usize, CoefficientRow)>,
}

impl GroupLikelihood {
    /// Prepares for groups whose number of events is 0 or one of `event_counts`.
    pub(crate) fn new(
        distribution: FrailtyDistribution,
        theta: f64,
        event_counts: &EventCounts,
    ) -> Self {
        let theta = theta.max(MIN_THETA);
        let mut stable_rows = Vec::new();
        if distribution == FrailtyDistribution::PositiveStable {
            let rows = CoefficientRow::compute_rows(theta / (1.0 + theta), &event_counts.distinct);
            stable_rows.extend(event_counts.distinct.iter().copied().zip(rows));
        }
        Self { distribution, theta, stable_rows }
    }

    /// The integral of a group with `event_count` events and a summed cumulative `hazard` at a
    /// frailty of 1. The time is at most linear in `event_count`.
    pub(crate) fn integrate_frailty(&self, event_count: f64, hazard: f64) -> GroupIntegral {
        let theta = self.theta;
        let count = event_count as usize;
        match self.distribution {
            FrailtyDistribution::LogNormal => integrate_log_normal(theta, event_count, hazard),
            FrailtyDistribution::Gamma => {
                let cumulants = Cumulants::from_gamma(theta, hazard);
                let sum = sum_gamma_terms(count, cumulants.scale / cumulants.mean);
                combine_cumulants(&cumulants, 1.0, event_count, &sum)
            }
            FrailtyDistribution::InverseGaussian => {
                let cumulants = Cumulants::from_inverse_gaussian(theta, hazard);
                let sum = sum_inverse_gaussian_terms(count, cumulants.scale / cumulants.mean);
                combine_cumulants(&cumulants, 0.5, event_count, &sum)
            }
            FrailtyDistribution::PositiveStable => self.integrate_stable(event_count, hazard),
        }
    }

    fn integrate_stable(&self, event_count: f64, hazard: f64) -> GroupIntegral {
        if event_count == 0.0 && hazard <= 0.0 {
            return GroupIntegral {
                frailty_mean: f64::INFINITY,
                frailty_variance: f64::INFINITY,
                ..GroupIntegral::default()
            };
        }
        let hazard = if hazard < MIN_STABLE_HAZARD { MIN_STABLE_HAZARD } else { hazard };
        let cumulants = Cumulants::from_positive_stable(self.theta, hazard);
        let count = event_count as usize;
        let (row_count, row) =
            &self.stable_rows[self.stable_rows.partition_point(|(other, _)| *other < count)];
        debug_assert_eq!(*row_count, count, "`event_count` is not in `event_counts`");
        let sum = row.sum_terms(cumulants.scale / cumulants.mean);
        let index = (1.0 + self.theta).recip();
        let mut integral = combine_cumulants(&cumulants, self.theta * index, event_count, &sum);
        integral.theta_derivative += index * index * sum.complement_derivative;
        integral
    }
}

/// The integral from the `cumulants` of index `1 − complement`, holding that index fixed.
fn combine_cumulants(
    cumulants: &Cumulants,
    complement: f64,
    event_count: f64,
    sum: &PolynomialSum,
) -> GroupIntegral {
    let &Cumulants { log_transform, mean, scale, log_mean_derivative, log_scale_derivative } =
        cumulants;
    let index = 1.0 - complement;
    let shape = event_count * complement + index * sum.mean_degree;
    GroupIntegral {
        log_value: log_transform.value + event_count * mean.ln() + sum.log_value,
        frailty_mean: mean + scale * shape,
        frailty_variance: scale
            * (mean * complement + scale * (shape + index * index * sum.degree_variance)),
        theta_derivative: log_transform.derivative
            + event_count * log_mean_derivative
            + sum.mean_degree * (log_scale_derivative - log_mean_derivative),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn integrate(
        distribution: FrailtyDistribution,
        theta: f64,
        event_count: f64,
        hazard: f64,
    ) -> GroupIntegral {
        GroupLikelihood::new(distribution, theta, &EventCounts::new(&[event_count]))
            .integrate_frailty(event_count, hazard)
    }

    fn assert_close(actual: f64, expected: f64, tolerance: f64, context: &str) {
        let error = (actual - expected).abs() / (1.0 + expected.abs());
        assert!(error < tolerance, "{context}: expected {expected}, got {actual}");
    }

    /// `ln M_d` by the quadratic recursion that defines it.
    fn compute_log_moment(count: usize, compute_cumulant: impl Fn(usize) -> f64) -> f64 {
        let mut moments = vec![1.0];
        for d in 1..=count {
            let mut binomial = 1.0;
            let mut moment = 0.0;
            for j in 1..=d {
                moment += binomial * compute_cumulant(j) * moments[d - j];
                binomial *= (d - j) as f64 / j as f64;
            }
            moments.push(moment);
        }
        f64::ln(moments[count])
    }

    #[test]
    fn values_match_the_cumulant_recursion() {
        let theta = 0.7_f64;
        let hazard = 2.3_f64;
        let index = 1.0 / (1.0 + theta);
        let square = 1.0 + 2.0 * theta * hazard;
        let multiply = |j: usize, factor: &dyn Fn(f64) -> f64| -> f64 {
            (1..j).map(|i| factor(i as f64)).product()
        };
        for count in [0, 1, 2, 3, 10, 60] {
            let stable = compute_log_moment(count, |j| {
                index * hazard.powf(index - j as f64) * multiply(j, &|i| i - index)
            }) - hazard.powf(index);
            let inverse_gaussian = compute_log_moment(count, |j| {
                square.powf(0.5 - j as f64) * multiply(j, &|i| (2.0 * i - 1.0) * theta)
            }) - (square.sqrt() - 1.0) / theta;
            let gamma = compute_log_moment(count, |j| {
                (1.0 + theta * hazard).powi(-(j as i32)) * multiply(j, &|i| i * theta)
            }) - (theta * hazard).ln_1p() / theta;
            let log_normal = (-3000..3000).map(|node| {
                let w = f64::from(node) * 0.004;
                0.004 * (count as f64 * w - hazard * w.exp() - 0.5 * w * w / theta).exp()
            });
            let log_normal =
                (log_normal.sum::<f64>() / (std::f64::consts::TAU * theta).sqrt()).ln();
            let expected = [gamma, log_normal, inverse_gaussian, stable];
            for (distribution, expected) in FrailtyDistribution::ALL.into_iter().zip(expected) {
                let actual = integrate(distribution, theta, count as f64, hazard).log_value;
                assert_close(actual, expected, 1e-10, &format!("{distribution:?} {count}"));
            }
        }
    }

    #[test]
    fn derivatives_match_finite_differences() {
        let groups = [(0.0, 0.4), (1.0, 0.01), (4.0, 9.0), (500.0, 3.0), (500.0, 2000.0)];
        for distribution in FrailtyDistribution::ALL {
            for (count, hazard) in groups {
                for theta in [0.01, 0.4, 2.0] {
                    let context = format!("{distribution:?} {theta} {count} {hazard}");
                    let centre = integrate(distribution, theta, count, hazard);
                    let factors = [1.0 + 1e-5, 1.0 - 1e-5];
                    let [upper, lower] = factors
                        .map(|factor| integrate(distribution, theta, count, hazard * factor));
                    let slope = (lower.log_value - upper.log_value) / 2e-5;
                    assert_close(centre.frailty_mean * hazard, slope, 1e-6, &context);
                    let curvature = (lower.frailty_mean - upper.frailty_mean) / 2e-5;
                    assert_close(centre.frailty_variance * hazard, curvature, 1e-6, &context);
                    let [upper, lower] = factors
                        .map(|factor| integrate(distribution, theta * factor, count, hazard));
                    let slope = (upper.log_value - lower.log_value) / 2e-5;
                    assert_close(centre.theta_derivative * theta, slope, 1e-6, &context);
                }
            }
        }
    }

    #[test]
    fn theta_of_zero_is_no_frailty() {
        for distribution in FrailtyDistribution::ALL {
            let integral = integrate(distribution, 0.0, 3.0, 1.7);
            let context = distribution.name();
            assert_close(integral.log_value, -1.7, 1e-12, context);
            assert_close(integral.frailty_mean, 1.0, 1e-12, context);
            let slope = (integrate(distribution, 1e-7, 3.0, 1.7).log_value + 1.7) / 1e-7;
            assert_close(integral.theta_derivative, slope, 1e-5, context);
        }
    }
}
