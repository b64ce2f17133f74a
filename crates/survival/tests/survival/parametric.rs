//! Parametric models against their own distribution functions and closed forms.

use clinfit_survival::{Design, Fit, Lifetime, Parametric, Surv, TimeDistribution};
use clinfit_testing::{assert_close, assert_score_and_information, compute_central_difference};

const ALL_DISTRIBUTIONS: [TimeDistribution; 4] = [
    TimeDistribution::Exponential,
    TimeDistribution::Weibull,
    TimeDistribution::LogNormal,
    TimeDistribution::LogLogistic,
];

#[test]
fn lifetime_functions_are_consistent() {
    use TimeDistribution::*;
    for (distribution, ancillary) in [
        (Exponential, &[][..]),
        (Weibull, &[-0.4]),
        (LogNormal, &[-0.4]),
        (LogLogistic, &[-0.4]),
        (Gompertz, &[0.8]),
        (Gamma, &[1.5]),
        (GeneralisedGamma, &[-0.4, -0.6]),
    ] {
        let lifetime = Lifetime::new(distribution, 1.2, ancillary).unwrap();
        let time = lifetime.quantile(0.3);
        assert_close(lifetime.survival(time), 0.7, 1e-13);
        assert_close(
            lifetime.density(time),
            -compute_central_difference(|step| lifetime.survival(time + step), 1e-6),
            1e-8,
        );
        assert_close(lifetime.hazard(time), lifetime.density(time) / 0.7, 1e-13);
    }
}

#[test]
fn maximises_likelihood_with_delayed_entry() {
    let column = |get_value: fn(u32) -> f64| (0..80).map(get_value).collect::<Vec<f64>>();
    let x = column(|i| f64::from(i % 5));
    let status = column(|i| f64::from(i % 4 > 0));
    let stop = column(|i| f64::from(2 + i * 13 % 29 + i % 5));
    let start: Vec<f64> =
        stop.iter().zip(0..).map(|(stop, row)| stop * f64::from(row % 3) / 5.0).collect();
    let outcome = Surv::start_stop(&start, &stop, &status).unwrap();
    let design = Design::from_columns([("x", &x)]).unwrap();
    for distribution in ALL_DISTRIBUTIONS {
        let fit = Parametric::new().distribution(distribution).fit(&outcome, &design).unwrap();
        let parameters = &fit.estimate().values;
        let compute_log_likelihood = |b: &[f64]| {
            let row = |i: usize| {
                let lifetime = Lifetime::new(distribution, b[0] + b[1] * x[i], &b[2..]).unwrap();
                status[i] * lifetime.hazard(stop[i]).ln() - lifetime.cumulative_hazard(stop[i])
                    + lifetime.cumulative_hazard(start[i])
            };
            (0..80).map(row).sum::<f64>()
        };
        assert_close(fit.log_likelihood(), compute_log_likelihood(parameters), 1e-12);
        let information = fit.estimate().covariance.cholesky().unwrap().inverse();
        assert_score_and_information(compute_log_likelihood, parameters, &information);
    }
}

#[test]
fn fit_is_equivariant_to_power_and_unit_of_time() {
    let x: Vec<f64> = (0..60).map(|row| f64::from(row % 3)).collect();
    let design = Design::from_columns([("x", &x)]).unwrap();
    for distribution in &ALL_DISTRIBUTIONS[1..] {
        let fit = |power: f64, unit: f64| {
            let time = (0..60).map(|row| {
                unit * (f64::from(1 + row * 7 % 23) * (3.0 * x[row as usize]).exp()).powf(power)
            });
            let outcome = Surv::right(
                Vec::from_iter(time),
                Vec::from_iter((0..60).map(|row| f64::from(row % 5 > 0))),
            )
            .unwrap();
            Parametric::new().distribution(*distribution).fit(&outcome, &design).unwrap()
        };
        let reference_fit = fit(1.0, 1.0);
        for (power, unit) in [(1e-4, 1.0), (25.0, 1e-9), (1.0, 1e12)] {
            assert_close(fit(power, unit).scale() / power, reference_fit.scale(), 1e-7);
            assert_close(
                fit(power, unit).estimate().values[1] / power,
                reference_fit.estimate().values[1],
                1e-7,
            );
        }
    }
}
