//! Tests of the marginal likelihood against finite differences and the penalised likelihood.

use clinfit_core::{Design, Groups, Variance};
use clinfit_survival::{Surv, Ties};
use clinfit_testing::{
    assert_close, compute_central_difference, create_rng, draw_uniforms, perturb_parameters,
};

use crate::{
    data::FitData,
    distribution::FrailtyDistribution,
    likelihood::options::{Frailty, FrailtyBaseline},
    truncation::Truncation,
};

/// 40 simulated groups of three rows, with tied times, late entry, two strata and frequencies.
fn simulate_data(truncation: Truncation) -> FitData {
    let mut rng = create_rng(3);
    let [x, offset, entry, draws, frailties] = [0; 5].map(|_| draw_uniforms(&mut rng, 120));
    let rows = 0..120_usize;
    let start = Vec::from_iter(entry.iter().map(|entry| (6.0 * entry - 3.0).max(0.0) + 0.01));
    let stop = Vec::from_iter(rows.clone().map(|row| {
        let rate = 0.2 * x[row].exp() * (0.1 - frailties[row / 3].ln());
        (start[row] - draws[row].ln() / rate).min(15.0).ceil()
    }));
    let status = Vec::from_iter(stop.iter().map(|&stop| f64::from(stop < 15.0)));
    let strata = Groups::new("stratum", rows.clone().map(|row| row % 2));
    let outcome = Surv::start_stop(start, stop, status).unwrap().with_strata(strata).unwrap();
    let frequencies = Vec::from_iter(rows.clone().map(|row| 1.0 + f64::from(row % 5 == 0)));
    let design = Design::from_columns([("x", x)]).unwrap();
    let design = design.with_offset(offset).unwrap().with_frequencies(frequencies).unwrap();
    let groups = Groups::new("id", rows.map(|row| row / 3));
    FitData::new(&outcome, &design, Some(&groups), Some(truncation)).unwrap()
}

/// Yu's (2006) modified EM maximises this likelihood, so it gives the same estimate too.
#[test]
fn em_gives_the_gamma_estimate_of_the_penalised_likelihood() {
    let data = simulate_data(Truncation::None);
    let options = Frailty::new().ties(Ties::Breslow).variance(Variance::Model);
    let options = options.truncation(Truncation::None);
    let expected = options.fit(&data.outcome, &data.design, data.groups.as_ref().unwrap()).unwrap();
    let cox = options.fit_without_frailty(&data).unwrap();
    let actual = options.fit_marginal(data, cox, "id").unwrap();
    assert!(expected.marginal_fit().is_none() && expected.variance() > 0.1);
    assert_close(actual.variance(), expected.variance(), 1e-7);
    assert_close(actual.log_likelihood(), expected.log_likelihood(), 1e-9);
    let fits = [&actual, &expected];
    let [actual_slope, expected_slope] = fits.map(|fit| fit.estimate().at(0));
    assert_close(actual_slope.estimate, expected_slope.estimate, 1e-7);
    assert_close(actual_slope.std_error, expected_slope.std_error, 1e-7);
    let [actual_limits, expected_limits] =
        fits.map(|fit| fit.compute_variance_interval(0.9).unwrap());
    assert_close(actual_limits.low, expected_limits.low, 1e-5);
    assert_close(actual_limits.high, expected_limits.high, 1e-5);
    let [actual, expected] = fits.map(|fit| fit.predictor().unwrap());
    for (actual, expected) in actual.log_frailties.iter().zip(&expected.log_frailties) {
        assert_close(*actual, *expected, 1e-6);
    }
    let [actual, expected] = [actual, expected].map(|predictor| {
        let design = Design::from_columns([("x", [0.3])]).unwrap().with_offset(vec![0.5]).unwrap();
        let strata = Groups::new("stratum", [1]);
        predictor.predict(&design, Some(&strata), &[None], &[4.0]).unwrap()[0][0].marginal
    });
    assert_close(actual, expected, 1e-7);
}

#[test]
fn derivatives_match_finite_differences() {
    let data = simulate_data(Truncation::Group);
    let spline = FrailtyBaseline::Spline { knot_count: 2, smoothing: Some(50.0) };
    for baseline in [FrailtyBaseline::Partial, FrailtyBaseline::Weibull, spline] {
        for distribution in FrailtyDistribution::ALL {
            let options = Frailty::new().baseline(baseline).distribution(distribution);
            let cox = options.fit_without_frailty(&data).unwrap();
            let model = options.create_marginal_likelihood(&data, &cox).unwrap();
            let mut parameters = vec![0.3];
            let risks = model.compute_risks(&parameters).0;
            let initial = model.baseline.initialise_parameters(&model.segments, &risks);
            let factors = draw_uniforms(&mut create_rng(4), initial.len());
            parameters.extend(initial.iter().zip(factors).map(|(a, b)| a * (0.8 + 0.4 * b)));
            let frailty = model.create_group_likelihood(0.6);
            let centre = model.compute_derivatives(&frailty, &parameters);
            let information = centre.information.to_matrix();
            for j in 0..parameters.len() {
                let [upper, lower] = [1e-5, -1e-5].map(|step| {
                    model.compute_derivatives(
                        &frailty,
                        &perturb_parameters(&parameters, &[(j, step)]),
                    )
                });
                assert_close(centre.gradient[j], (upper.value - lower.value) / 2e-5, 1e-6);
                for i in 0..parameters.len() {
                    let expected = (lower.gradient[i] - upper.gradient[i]) / 2e-5;
                    assert_close(information[(i, j)], expected, 1e-6);
                }
            }
            let evaluate_offset = |offset: f64| {
                let frailty = model.create_group_likelihood(0.6 + offset);
                model.compute_derivatives(&frailty, &parameters).value
            };
            let expected = compute_central_difference(evaluate_offset, 1e-5);
            assert_close(centre.information.theta_score, expected, 1e-6);
        }
    }
}
