//! Bayesian predictions against closed forms, and the contents of a pooled predictor.

use clinfit_frailty::*;
use clinfit_survival::Cox;
use clinfit_testing::assert_close_absolute;

use crate::simulation::simulate_study;

fn predict_row(
    predictor: &BayesPredictor,
    x: f64,
    group: Option<usize>,
    time: f64,
) -> BayesPrediction {
    let design = Design::from_columns([("x", [x])]).unwrap();
    let stratum = Groups::new("stratum", [predictor.list_strata().pop().unwrap()]);
    predictor.predict(&design, Some(&stratum), &[group], &[time], 0.95).unwrap()[0][0]
}

#[test]
fn constant_hazard_predicts_conjugate_survival() {
    // With one event in a follow-up of 10, the rate is exponential with mean 1/10.
    let outcome = Surv::right([1.0, 2.0, 3.0, 4.0], [0.0, 1.0, 0.0, 0.0]).unwrap();
    let model = Bayes { baseline: BaselineModel::Piecewise(1), ..Bayes::new() }
        .prior("log_rate", "normal(0, 1000)".parse().unwrap());
    let predictor = model.fit(&outcome, &Design::new(4), None).unwrap().predictor().unwrap();
    let survival = predict_row(&predictor, 0.0, None, 3.0).marginal;
    assert_close_absolute(survival.mean, 10.0 / 13.0, 0.02);
    assert_close_absolute(survival.limits.low, 0.025_f64.powf(0.3), 0.06);
    assert_close_absolute(survival.limits.high, 0.975_f64.powf(0.3), 0.005);
    assert!(predict_row(&predictor, 0.0, None, 4.5).marginal.mean.is_nan());
}

#[test]
fn partial_likelihood_predicts_exponential_jumps() {
    // With the coefficient held at 0, jump `k` is exponential with the risk set's size as its rate.
    // Survival after `k` of `n` events is then beta(n - k + 1, k).
    for (row_count, event_count) in [(10, 1), (10, 6), (400, 150)] {
        let rows = 1..=row_count;
        let time = Vec::from_iter(rows.clone().map(f64::from));
        let outcome = Surv::right(time, vec![1.0; row_count as usize]).unwrap();
        let x = Vec::from_iter(rows.map(|row| f64::from(row % 2)));
        let model = Bayes::new().prior("x", "normal(0, 0.001)".parse().unwrap());
        let fit = model.fit(&outcome, &Design::from_columns([("x", x)]).unwrap(), None).unwrap();
        let [n, k] = [row_count, event_count].map(f64::from);
        let survival = predict_row(&fit.predictor().unwrap(), 0.0, None, k).marginal;
        let mean = (n - k + 1.0) / (n + 1.0);
        let sd = (mean * (1.0 - mean) / (n + 2.0)).sqrt();
        assert_close_absolute(survival.mean, mean, 4.0 * sd / 4000_f64.sqrt());
        if event_count == 1 {
            assert_close_absolute(survival.limits.low, 0.025_f64.powf(n.recip()), 0.04);
        } else if row_count == 400 {
            assert_close_absolute(survival.limits.high - survival.limits.low, 3.92 * sd, 0.3 * sd);
        }
        assert_eq!(predict_row(&fit.predictor().unwrap(), 0.0, None, 0.5).marginal.mean, 1.0);
    }
}

#[test]
fn pooled_limits_keep_their_width_within_the_first_step() {
    let time = Vec::from_iter((1..=50).map(f64::from));
    let outcome = Surv::right(time, [1.0; 50]).unwrap();
    let x = Vec::from_iter((0..50).map(|row| f64::from(row % 2)));
    let model = Bayes::new().prior("x", "normal(0, 0.001)".parse().unwrap());
    let fit = model.fit(&outcome, &Design::from_columns([("x", x)]).unwrap(), None).unwrap();
    let limits = predict_row(&fit.pooled_predictor().unwrap(), 0.0, None, 2.0).marginal.limits;
    // After 2 of 50 events, survival is beta(49, 2), whose distribution function is this.
    let compute_probability = |s: f64| 50.0 * s.powi(49) - 49.0 * s.powi(50);
    assert_close_absolute(
        compute_probability(limits.high) - compute_probability(limits.low),
        0.95,
        0.05,
    );
}

#[test]
fn every_baseline_agrees_with_the_cox_model_in_a_large_exponential_sample() {
    let (outcome, design, _) = simulate_study(200, 2, 0.0);
    let outcome = Surv::right(
        Vec::from_iter(
            outcome.stop().iter().enumerate().map(|(row, t)| t - (row % 7) as f64 / 7.0),
        ),
        outcome.status().clone(),
    )
    .and_then(|untied| untied.with_strata(outcome.strata().unwrap().clone()))
    .unwrap();
    let cox = Cox::new().fit(&outcome, &design).unwrap().predictor().unwrap();
    let new_row = Design::from_columns([("x", [0.9])]).unwrap();
    let stratum = Groups::new("stratum", ["1"]);
    let expected = cox.predict(&new_row, Some(&stratum), &[10.0], 0.95).unwrap()[0][0];
    let width = expected.limits.high - expected.limits.low;
    for (baseline, tolerance) in [
        (BaselineModel::Partial, 0.1),
        (BaselineModel::Weibull, 0.4),
        (BaselineModel::Piecewise(4), 0.4),
    ] {
        let fit = Bayes { baseline, ..Bayes::new() }.fit(&outcome, &design, None).unwrap();
        for predictor in [fit.predictor().unwrap(), fit.pooled_predictor().unwrap()] {
            let actual = predict_row(&predictor, 0.9, None, 10.0).marginal;
            assert_close_absolute(actual.mean, expected.survival, tolerance * width);
            assert_close_absolute(actual.limits.low, expected.limits.low, tolerance * width);
            assert_close_absolute(actual.limits.high, expected.limits.high, tolerance * width);
        }
    }
}

#[test]
fn weibull_frailty_predictions_follow_from_the_draws() {
    let (outcome, design, groups) = simulate_study(15, 1, 0.8);
    let model = Bayes {
        baseline: BaselineModel::Weibull,
        distribution: FrailtyDistribution::Gamma,
        ..Bayes::new()
    };
    let sampling = Sampling { draws: Some(1000), ..Sampling::default() };
    let fit = Bayes { sampling, ..model }.fit(&outcome, &design, Some(&groups)).unwrap();
    let [slope, log_rate, shape, sd, log_frailty] =
        ["x", "log_rate[0]", "shape[0]", "frailty_sd", "log_frailty[3]"].map(|name| {
            fit.draws().pool_chains(fit.draws().find_parameter(name).unwrap()).unwrap()
        });
    let mean_time = outcome.stop().iter().sum::<f64>() / 45.0;
    let mean_x = design.columns()[0].iter().sum::<f64>() / 45.0;
    let mut marginal = 0.0;
    let mut in_group = 0.0;
    for draw in 0..4000 {
        let rate = (log_rate[draw] + slope[draw] * (0.2 - mean_x)).exp();
        let hazard = rate * mean_time * (8.0 / mean_time).powf(shape[draw]);
        marginal += (-(sd[draw].powi(2) * hazard).ln_1p() / sd[draw].powi(2)).exp() / 4000.0;
        in_group += (-hazard * log_frailty[draw].exp()).exp() / 4000.0;
    }
    let predictor = fit.predictor().unwrap();
    let group = predictor.groups().iter().position(|label| label == "3");
    let actual = predict_row(&predictor, 0.2, group, 8.0);
    assert_close_absolute(actual.marginal.mean, marginal, 1e-10);
    assert_close_absolute(actual.in_group.unwrap().mean, in_group, 1e-10);
}

#[test]
fn partial_frailty_predictions_agree_with_the_likelihood_fit() {
    let (outcome, design, groups) = simulate_study(80, 1, 0.8);
    let new_row = Design::from_columns([("x", [0.5])]).unwrap();
    for distribution in [FrailtyDistribution::Gamma, FrailtyDistribution::LogNormal] {
        let likelihood = Frailty::new().distribution(distribution).fit(&outcome, &design, &groups);
        let expected =
            likelihood.unwrap().predictor().unwrap().predict(&new_row, None, &[None], &[5.0]);
        let fit = Bayes { distribution, ..Bayes::new() }.fit(&outcome, &design, Some(&groups));
        let actual = predict_row(&fit.unwrap().predictor().unwrap(), 0.5, None, 5.0).marginal;
        let width = actual.limits.high - actual.limits.low;
        assert_close_absolute(actual.mean, expected.unwrap()[0][0].marginal, 0.25 * width);
    }
}

#[test]
fn pooled_predictor_omits_event_times_groups_and_small_strata() {
    let (outcome, design, _) = simulate_study(20, 1, 0.8);
    let times =
        Vec::from_iter((0..60).map(|row| outcome.stop()[row] + 0.001_003_007 * (row + 1) as f64));
    let strata = Groups::new("stratum", (0..60).map(|row| if row < 2 { "tiny" } else { "large" }));
    let outcome = Surv::right(times.clone(), [1.0; 60]).unwrap().with_strata(strata).unwrap();
    let groups = Groups::new("id", (0..60).map(|row| format!("patient-{}", row / 3)));
    for baseline in [BaselineModel::Partial, BaselineModel::Weibull, BaselineModel::Piecewise(8)] {
        let fit = Bayes { baseline, ..Bayes::new() }.fit(&outcome, &design, Some(&groups)).unwrap();
        let count_times = |text: &str| {
            let numbers = text.split([' ', ',', '[', ']']).filter_map(|word| word.parse().ok());
            numbers.filter(|number: &f64| times.contains(number)).count()
        };
        let exact = format!("{:?}", fit.predictor().unwrap());
        assert!(exact.contains("patient-") && exact.contains("tiny"));
        assert_eq!(count_times(&exact) > 0, baseline != BaselineModel::Weibull);
        let pooled = format!("{:?}", fit.pooled_predictor().unwrap());
        assert!(!pooled.contains("patient-") && !pooled.contains("tiny"));
        assert_eq!(count_times(&pooled), 0, "{baseline:?}");
    }
}

#[test]
fn pooled_parametric_baseline_omits_the_covariates_of_small_risk_sets() {
    let (outcome, design, _) = simulate_study(20, 1, 0.8);
    let mut times = outcome.stop().to_vec();
    times[0] = 1000.0;
    let labels = (0..60).map(|row| if (1..4).contains(&row) { "small" } else { "large" });
    let outcome = Surv::right(times, [1.0; 60]).unwrap();
    let outcome = outcome.with_strata(Groups::new("stratum", labels)).unwrap();
    // The piece after 500 has one subject at risk, so even the large stratum is pooled.
    for (model, expected_count) in
        [(Bayes::new().baseline(BaselineModel::Weibull), 1), (Bayes::new().cut_points([500.0]), 2)]
    {
        let fit = model.fit(&outcome, &design, None).unwrap();
        let pooled = fit.pooled_predictor().unwrap();
        assert_eq!(format!("{pooled:?}").matches("Steps").count(), expected_count);
        assert!(pooled.survival_error().is_some());
    }
}

#[test]
fn survival_in_a_group_is_the_conditional_expectation() {
    let (outcome, design, groups) = simulate_study(40, 1, 1.0);
    let model = Frailty::new().baseline(FrailtyBaseline::Weibull);
    let fit = model.fit(&outcome, &design, &groups).unwrap();
    let predictor = fit.predictor().unwrap();
    let new_row = Design::from_columns([("x", [0.5])]).unwrap();
    let actual = predictor.predict(&new_row, None, &[Some(3)], &[20.0]).unwrap()[0][0];
    // Given its events, a gamma frailty is gamma with shape `1 / variance + events`.
    let variance = fit.variance();
    let hazard = (actual.marginal.powf(-variance) - 1.0) / variance;
    let group = &fit.estimate_frailties()[3];
    let shape = variance.recip() + group.event_count;
    let expected = (1.0 + hazard * group.log_frailty.ratio() / shape).powf(-shape);
    assert_close_absolute(actual.in_group.unwrap(), expected, 1e-10);
}
