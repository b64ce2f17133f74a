//! The samplers against each other and against a conjugate posterior.

use clinfit_core::distribution::digamma;
use clinfit_frailty::*;
use clinfit_testing::{assert_close_absolute, assert_error_kind};

use crate::simulation::{Study, simulate_study};

/// Compares every posterior mean under NUTS, with `draw_count` draws in each of `chains`, with that
/// under Metropolis, with three times as many.
fn assert_samplers_agree(model: &Bayes, study: &Study, chains: usize, draw_count: usize) {
    let (outcome, design, groups) = study;
    let [nuts, metropolis] = [(Sampler::Nuts, draw_count), (Sampler::Metropolis, 3 * draw_count)]
        .map(|(sampler, draws)| {
            let warmup = draw_count / 2;
            let sampling =
                Sampling { sampler, chains, draws: Some(draws), warmup, ..Sampling::default() };
            model.clone().sampling(sampling).fit(outcome, design, Some(groups)).unwrap()
        });
    for (a, b) in nuts.summary().parameters.iter().zip(&metropolis.summary().parameters) {
        assert!(
            (a.mean - b.mean).abs() < 4.0 * a.mcse_mean.hypot(b.mcse_mean),
            "{:?}: {a:?} {b:?}",
            model.baseline
        );
    }
}

#[test]
fn samplers_agree_within_monte_carlo_error() {
    let study = simulate_study(15, 1, 0.8);
    let conjugate = Bayes::new().prior("frailty_variance", "inverse-gamma(2, 1)".parse().unwrap());
    let gamma = Bayes { distribution: FrailtyDistribution::Gamma, ..Bayes::new() };
    for model in [
        conjugate,
        Bayes { baseline: BaselineModel::Piecewise(3), ..gamma.clone() },
        gamma,
        Bayes { baseline: BaselineModel::Weibull, ..Bayes::new() },
    ] {
        assert_samplers_agree(&model, &study, 4, 1000);
    }
}

#[test]
fn samplers_agree_on_jump_baselines_and_integrated_frailties() {
    let study = simulate_study(8, 1, 0.8);
    let process = Bayes::new().prior("baseline", "gamma-process(20, 0.02)".parse().unwrap());
    for model in [
        process.baseline(BaselineModel::GammaProcess),
        Bayes::new().baseline(BaselineModel::Bootstrap).distribution(FrailtyDistribution::Gamma),
        Bayes::new().cut_points([5.0]).distribution(FrailtyDistribution::PositiveStable),
    ] {
        assert_samplers_agree(&model, &study, 2, 500);
    }
}

#[test]
fn samplers_agree_when_risk_sums_underflow() {
    // The offset cancels within each stratum, but no common scale holds the risks of both.
    let (outcome, design, groups) = simulate_study(6, 2, 0.8);
    let offset = Vec::from_iter((0..18).map(|row| 900.0 * f64::from(row / 3 % 2)));
    let study = (outcome, design.with_offset(offset).unwrap(), groups);
    assert_samplers_agree(&Bayes::new(), &study, 2, 400);
}

#[test]
fn constant_hazard_matches_conjugate_posterior_and_short_chains_fail() {
    // Under a nearly flat prior on the log rate, the rate is gamma with the events as its shape.
    let (outcome, ..) = simulate_study(10, 1, 0.0);
    let model = Bayes { baseline: BaselineModel::Piecewise(1), ..Bayes::new() }
        .prior("log_rate", "normal(0, 1000)".parse().unwrap());
    let fit = model.fit(&outcome, &Design::new(30), None).unwrap();
    let expected = digamma(outcome.status().iter().sum()) - outcome.stop().iter().sum::<f64>().ln();
    let rate = &fit.summary().parameters[0];
    assert_close_absolute(rate.mean, expected, 4.0 * rate.mcse_mean);
    assert!(fit.warnings().is_empty());

    let sampling = Sampling { draws: Some(20), warmup: 20, ..Sampling::default() };
    let short_run = Bayes { sampling, ..model };
    assert_error_kind(short_run.fit(&outcome, &Design::new(30), None), ErrorKind::Convergence);
    let unconverged_fit =
        Bayes { keep_unconverged: true, ..short_run }.fit(&outcome, &Design::new(30), None);
    assert!(unconverged_fit.unwrap().to_string().contains("DO NOT RELY"));
}
