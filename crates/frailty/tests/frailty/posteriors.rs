//! The gamma-process, bootstrap and integrated posteriors: closed forms, invariance and rejection.

use clinfit_core::report::Plot;
use clinfit_frailty::*;
use clinfit_testing::{assert_close_absolute, assert_error_kind, assert_has_hint};

use crate::simulation::simulate_study;

fn create_gamma_process(prior: &str) -> Bayes {
    Bayes::new().baseline(BaselineModel::GammaProcess).prior("baseline", prior.parse().unwrap())
}

/// `model` with a single short chain, for tests that need no convergence.
fn shorten_chains(model: Bayes) -> Bayes {
    let sampler = Sampler::Metropolis;
    let sampling = Sampling { sampler, chains: 1, warmup: 0, draws: Some(30), ..model.sampling };
    model.sampling(sampling).keep_unconverged()
}

/// The mean survival at `time` and `x = 0` of `model`, with the coefficient of `x` held at 0.
fn predict_null_survival(model: Bayes, outcome: &Surv, time: f64) -> f64 {
    let x = Vec::from_iter((0..outcome.row_count()).map(|row| (row % 2) as f64));
    let model = model.prior("x", "normal(0, 0.001)".parse().unwrap());
    let fit = model.fit(outcome, &Design::from_columns([("x", x)]).unwrap(), None).unwrap();
    let new_row = Design::from_columns([("x", [0.0])]).unwrap();
    let curves = fit.predictor().unwrap().predict(&new_row, None, &[None], &[time], 0.95);
    curves.unwrap()[0][0].marginal.mean
}

#[test]
fn gamma_process_predicts_the_laplace_transform_of_its_jumps() {
    // The jumps are gamma(4 · 0.3 · 2 + 2, 4 + 5) at time 1, and gamma(4 · 0.3 · 4 + 1, 4 + 3) at 3.
    let outcome = Surv::right([1.0, 1.0, 3.0, 4.0, 7.0], [1.0, 1.0, 1.0, 0.0, 0.0]).unwrap();
    let actual =
        predict_null_survival(create_gamma_process("gamma-process(4, 0.3)"), &outcome, 3.0);
    assert_close_absolute(actual, 0.9_f64.powf(4.4) * 0.875_f64.powf(5.8), 0.008);
}

#[test]
fn bootstrap_predicts_the_kaplan_meier_estimate() {
    // With equal risks, `exp(−h)` is beta(survivors, events), whose mean is the fraction surviving.
    let time = [1.0, 1.0, 1.0, 1.0, 2.0, 2.0, 2.0, 3.0, 3.0, 3.0];
    let status = [1.0, 1.0, 1.0, 0.0, 1.0, 1.0, 1.0, 0.0, 0.0, 1.0];
    let model = Bayes::new().baseline(BaselineModel::Bootstrap);
    let actual = predict_null_survival(model, &Surv::right(time, status).unwrap(), 2.0);
    assert_close_absolute(actual, 0.7 * 0.5, 0.01);
}

#[test]
fn fixed_cut_points_give_conjugate_rates() {
    let (outcome, ..) = simulate_study(20, 1, 0.0);
    let model =
        Bayes::new().cut_points([6.0]).prior("log_rate", "normal(0, 1000)".parse().unwrap());
    let fit = model.fit(&outcome, &Design::new(60), None).unwrap();
    for (rate, [start, end]) in fit.summary().parameters.iter().zip([[0.0, 6.0], [6.0, 1e9]]) {
        let rows = outcome.stop().iter().zip(outcome.status().iter());
        let events = rows.filter(|(time, _)| **time > start && **time <= end);
        let event_count: f64 = events.map(|(_, status)| status).sum();
        let exposure: f64 = outcome.stop().iter().map(|time| time.clamp(start, end) - start).sum();
        let expected = clinfit_core::distribution::digamma(event_count) - exposure.ln();
        assert_close_absolute(rate.mean, expected, 4.0 * rate.mcse_mean);
    }
}

#[test]
fn rejects_undefined_combinations_before_sampling() {
    let (outcome, design, groups) = simulate_study(10, 1, 0.8);
    let late = Surv::start_stop(vec![0.5; 30], outcome.stop().clone(), outcome.status().clone());
    let late = late.unwrap();
    let assert_rejected = |model: Bayes, outcome: &Surv, expected_hint: OptionName| {
        let result = model.fit_with(outcome, &design, Some(&groups), &|_| panic!("it sampled"));
        assert_has_hint(&assert_error_kind(result, ErrorKind::Option), expected_hint);
    };
    for baseline in [BaselineModel::Partial, BaselineModel::GammaProcess, BaselineModel::Bootstrap]
    {
        let model = Bayes::new().baseline(baseline);
        for law in [FrailtyDistribution::PositiveStable, FrailtyDistribution::InverseGaussian] {
            assert_rejected(model.clone().distribution(law), &outcome, OptionName::Distribution);
        }
        assert_rejected(model.truncation(Truncation::Group), &late, OptionName::Truncation);
    }
    let misplaced = create_gamma_process("gamma-process(1, 1)").baseline(BaselineModel::Partial);
    assert_rejected(misplaced, &outcome, OptionName::Baseline);
    for times in [&[0.0][..], &[2.0, 2.0], &[3.0, 1.0], &[f64::NAN], &[1e9]] {
        assert_rejected(Bayes::new().cut_points(times.to_vec()), &outcome, OptionName::CutPoints);
    }
    let weibull = Bayes::new().cut_points([2.0]).baseline(BaselineModel::Weibull);
    assert_rejected(weibull, &outcome, OptionName::CutPoints);
}

#[test]
fn rejects_priors_with_the_wrong_support_or_name() {
    let (outcome, design, groups) = simulate_study(10, 1, 0.8);
    let stable = Bayes::new()
        .baseline(BaselineModel::Weibull)
        .distribution(FrailtyDistribution::PositiveStable);
    let process = Bayes::new().baseline(BaselineModel::GammaProcess);
    for (model, name, prior) in [
        (&stable, "stable_index", "half-normal(1)"),
        (&stable, "frailty_sd", "half-normal(1)"),
        (&process, "stable_index", "beta(2, 2)"),
        (&process, "baseline", "normal(0, 1)"),
        (&process, "x", "gamma-process(1, 1)"),
    ] {
        let model = model.clone().prior(name, prior.parse().unwrap());
        let error = model.fit(&outcome, &design, Some(&groups)).unwrap_err();
        assert!(error.to_string().contains(name), "{error}");
    }
}

#[test]
fn rejects_bootstrap_whose_likelihood_is_unbounded() {
    // One arm fails first, but for one row, and the other then fails alone at each of 19 times.
    let time = Vec::from_iter((1..=40).map(f64::from));
    let x = Vec::from_iter((0..40).map(|row| f64::from(row < 19 || row == 20)));
    let design = Design::from_columns([("x", x)]).unwrap();
    let model = Bayes::new().baseline(BaselineModel::Bootstrap);
    let result = model.fit(&Surv::right(time, [1.0; 40]).unwrap(), &design, None);
    assert_eq!(assert_error_kind(result, ErrorKind::Data).column(), Some("x"));
}

#[test]
fn warns_of_a_remote_origin_and_of_empty_pieces() {
    let (outcome, design, _) = simulate_study(40, 1, 0.0);
    let has_warning = |model: Bayes, shift: f64| {
        let x = Vec::from_iter(design.columns()[0].iter().map(|x| x + shift));
        let fit =
            shorten_chains(model).fit(&outcome, &Design::from_columns([("x", x)]).unwrap(), None);
        fit.unwrap().warnings().iter().any(|warning| warning.kind == WarningKind::Assumption)
    };
    let process = Bayes::new().baseline(BaselineModel::GammaProcess);
    assert!(!has_warning(process.clone(), 0.0));
    assert!(has_warning(process, -50.0));
    assert!(!has_warning(Bayes::new().cut_points([3.0]), 0.0));
    assert!(has_warning(Bayes::new().cut_points([3.2, 3.7]), 0.0));
}

#[test]
fn stable_frailty_is_finite_for_groups_of_500_events() {
    let (outcome, design, _) = simulate_study(500, 1, 0.0);
    let groups = Groups::new("id", (0..1500).map(|row| row % 2));
    let model = Bayes::new()
        .baseline(BaselineModel::Weibull)
        .distribution(FrailtyDistribution::PositiveStable);
    let fit = shorten_chains(model).fit(&outcome, &design, Some(&groups)).unwrap();
    assert!(
        fit.summary()
            .parameters
            .iter()
            .all(|marginal| marginal.mean.is_finite() && marginal.sd > 0.0)
    );
}

#[test]
fn figures_show_the_predictions_and_the_ranked_frailties() {
    let (outcome, design, groups) = simulate_study(45, 1, 0.8);
    let model = Bayes::new()
        .baseline(BaselineModel::Weibull)
        .distribution(FrailtyDistribution::PositiveStable);
    let sampling = Sampling { warmup: 200, draws: Some(250), ..Sampling::default() };
    let fit = model.sampling(sampling).fit(&outcome, &design, Some(&groups)).unwrap();
    let get_layer = |plot: Plot| match plot {
        Plot::Panels(panels) => panels[0].layers[0].clone(),
        Plot::Forest(_) => panic!("expected panels"),
    };
    let curve = get_layer(fit.plot_survival().unwrap().plot);
    // Marginal survival under a stable frailty is `exp(−H^α)`.
    let [log_rate, shape, index] = ["log_rate[0]", "shape[0]", "stable_index"]
        .map(|name| fit.draws().pool_chains(fit.draws().find_parameter(name).unwrap()).unwrap());
    let mean_time = outcome.stop().iter().sum::<f64>() / 135.0;
    let compute_survival = |draw: usize| {
        let hazard = log_rate[draw].exp() * mean_time * (curve.x[10] / mean_time).powf(shape[draw]);
        (-hazard.powf(index[draw])).exp()
    };
    assert_close_absolute(curve.y[10], (0..1000).map(compute_survival).sum::<f64>() / 1e3, 1e-10);
    let (low, high) = curve.band.unwrap();
    assert!(low[10] < curve.y[10] && curve.y[10] < high[10]);

    let mut expected = Vec::from_iter(fit.summary().parameters[4..].iter().map(|group| group.mean));
    expected.sort_by(f64::total_cmp);
    assert_eq!(get_layer(fit.plot_frailties().unwrap().plot).y, expected);
}
