//! The models that are fitted by marginal likelihood: closed forms, invariances and limits.

use clinfit_bayes::rand::RngExt;
use clinfit_frailty::*;
use clinfit_testing::{
    assert_close, assert_close_relative, assert_error_kind, assert_has_hint, compute_gradient,
    compute_information, create_rng,
};
use rand_distr::{Exp1, Gamma};

use crate::simulation::{Study, simulate_matched_pairs, simulate_study};

const BASELINES: [FrailtyBaseline; 3] = [
    FrailtyBaseline::Partial,
    FrailtyBaseline::Weibull,
    FrailtyBaseline::Spline { knot_count: 2, smoothing: None },
];

fn fit_study(model: &Frailty, (outcome, design, groups): &Study) -> FrailtyFit {
    model.fit(outcome, design, groups).unwrap()
}

fn assert_same_fit(actual: &FrailtyFit, expected: &FrailtyFit) {
    assert!(expected.dependence() > 0.0);
    assert_close(actual.dependence(), expected.dependence(), 1e-6);
    assert_close(actual.estimate().at(0).estimate, expected.estimate().at(0).estimate, 1e-6);
    assert_close(actual.estimate().at(0).std_error, expected.estimate().at(0).std_error, 1e-6);
}

fn select_values(values: &[f64], rows: &[usize]) -> Vec<f64> {
    rows.iter().map(|&row| values[row]).collect()
}

/// The rows of an unstratified `study` at `rows`, with times multiplied by `factor` and `x`
/// increased by `shift`.
fn transform_study(
    (outcome, design, groups): &Study,
    rows: &[usize],
    factor: f64,
    shift: f64,
) -> Study {
    let stop = Vec::from_iter(rows.iter().map(|&row| factor * outcome.stop()[row]));
    let x = Vec::from_iter(rows.iter().map(|&row| shift + design.columns()[0][row]));
    (
        Surv::right(stop, select_values(outcome.status(), rows)).unwrap(),
        Design::from_columns([("x", x)]).unwrap(),
        Groups::new("id", rows.iter().map(|&row| groups.codes()[row] as usize)),
    )
}

/// `ln(−1)^d L⁽ᵈ⁾(s)` of a positive-stable frailty, written out for `d ≤ 3`.
fn compute_stable_term(index: f64, event_count: usize, hazard: f64) -> f64 {
    let first = index * hazard.powf(index - 1.0);
    let second = first * (1.0 - index) / hazard;
    let third = second * (2.0 - index) / hazard;
    let moments =
        [1.0, first, first * first + second, first.powi(3) + 3.0 * first * second + third];
    moments[event_count].ln() - hazard.powf(index)
}

#[test]
fn truncated_stable_weibull_fit_maximises_the_closed_form() {
    let (outcome, design, groups) = simulate_study(60, 1, 1.5);
    let stop = outcome.stop();
    let status = outcome.status();
    let x = &design.columns()[0];
    let start = Vec::from_iter((0..180).map(|row| 0.11 * (row % 4) as f64));
    let outcome = Surv::start_stop(start.clone(), stop.clone(), status.clone()).unwrap();
    let model = Frailty::new().distribution(FrailtyDistribution::PositiveStable);
    let model = model.baseline(FrailtyBaseline::Weibull).truncation(Truncation::Group);
    let fit = model.fit(&outcome, &design, &groups).unwrap();
    // The parameters are the population's slope, the log rate, the shape and the index.
    let compute_log_likelihood = |parameters: &[f64]| {
        let &[population_slope, log_rate, shape, index] = parameters else { unreachable!() };
        let mut total = 0.0;
        for group in 0..60 {
            let mut event_count = 0;
            let mut hazards = [0.0; 2];
            for row in 3 * group..3 * group + 3 {
                let rate = (log_rate + population_slope / index * x[row]).exp();
                hazards[0] += rate * start[row].powf(shape);
                hazards[1] += rate * stop[row].powf(shape);
                total += status[row] * (rate * shape * stop[row].powf(shape - 1.0)).ln();
                event_count += status[row] as usize;
            }
            total += compute_stable_term(index, event_count, hazards[1]) + hazards[0].powf(index);
        }
        total
    };
    let report = fit.report();
    let read_number = |row, key| report.table("distribution").unwrap().number(row, key).unwrap();
    let population = fit.population_estimate().unwrap().at(0);
    let index = fit.stable_index().unwrap();
    let rate = read_number("rate", "estimate");
    let parameters = [population.estimate, rate.ln(), read_number("shape", "estimate"), index];
    assert!(index < 0.9 && fit.variance().is_nan());
    assert_close(population.estimate, index * fit.estimate().at(0).estimate, 1e-12);
    assert_close(fit.log_likelihood(), compute_log_likelihood(&parameters), 1e-11);
    for score in compute_gradient(&compute_log_likelihood, &parameters) {
        assert_close(score, 0.0, 1e-3);
    }
    let variances = compute_information(&compute_log_likelihood, &parameters).invert().diagonal();
    assert_close_relative(population.std_error, variances[0].sqrt(), 1e-4);
    assert_close_relative(read_number("rate", "std_error") / rate, variances[1].sqrt(), 1e-4);
    assert_close_relative(read_number("shape", "std_error"), variances[2].sqrt(), 1e-4);

    let new_row = Design::from_columns([("x", [0.2])]).unwrap();
    let hazard = rate * (0.2 * population.estimate / index).exp() * 7.3_f64.powf(parameters[2]);
    for predictor in [fit.predictor().unwrap(), fit.pooled_predictor().unwrap()] {
        let curve = &predictor.predict(&new_row, None, &[None], &[7.3, 0.0, 1e9]).unwrap()[0];
        assert_close(curve[0].marginal, (-hazard.powf(index)).exp(), 1e-12);
        assert!(curve[1].marginal == 1.0 && curve[2].marginal < 1e-100);
    }
}

#[test]
fn fits_do_not_depend_on_row_order_units_or_frequencies() {
    let study = simulate_study(32, 1, 1.2);
    let all_rows = Vec::from_iter(0..96);
    let repeated_rows = Vec::from_iter((0..96).chain(0..30).rev());
    let repeated = transform_study(&study, &repeated_rows, 365.0, 2000.0);
    let (outcome, design, groups) = transform_study(&study, &all_rows, 1.0, 0.0);
    let frequencies = Vec::from_iter((0..96).map(|row| 1.0 + f64::from(row < 30)));
    let counted = (outcome, design.with_frequencies(frequencies).unwrap(), groups);
    for baseline in BASELINES {
        for distribution in
            [FrailtyDistribution::InverseGaussian, FrailtyDistribution::PositiveStable]
        {
            let model = Frailty::new().baseline(baseline).distribution(distribution);
            assert_same_fit(&fit_study(&model, &repeated), &fit_study(&model, &counted));
        }
    }
}

#[test]
fn split_rows_of_a_subject_enter_once() {
    let (outcome, design, groups) = simulate_study(32, 1, 1.2);
    let entry = Vec::from_iter((0..96).map(|row| 0.1 * (row % 4) as f64));
    let whole = Surv::start_stop(entry.clone(), outcome.stop().clone(), outcome.status().clone());
    let cuts = vec![0.7; 96];
    let split = Surv::start_stop(
        [&entry[..], &cuts].concat(),
        [&cuts[..], outcome.stop()].concat(),
        [&[0.0; 96][..], outcome.status()].concat(),
    );
    let [whole, split] = [whole, split].map(Result::unwrap);
    let split_design = Design::from_columns([("x", design.columns()[0].repeat(2))]).unwrap();
    let split_groups = Groups::new("id", (0..192).map(|row| row % 96 / 3));
    let subjects = Groups::new("subject", (0..192).map(|row| row % 96));
    let identified = split_design.clone().with_subjects(subjects).unwrap();
    for baseline in BASELINES {
        let model = Frailty::new().baseline(baseline).truncation(Truncation::Group);
        let expected = model.fit(&whole, &design, &groups).unwrap();
        assert_same_fit(&model.fit(&split, &identified, &split_groups).unwrap(), &expected);
        let error = model.fit(&split, &split_design, &split_groups).unwrap_err();
        assert_has_hint(&error, OptionName::Id);
    }
}

#[test]
fn few_truncated_groups_have_a_finite_restricted_estimate() {
    for seed in 0..8 {
        let mut rng = create_rng(seed);
        let mut start = vec![0.0; 120];
        let mut stop = Vec::new();
        for (group, entries) in start.chunks_mut(20).enumerate() {
            entries[..3].fill_with(|| rng.random::<f64>());
            let rate = 0.35 * (0.5 * (group % 2) as f64).exp();
            // The gamma frailty of variance 0.5, given survival to entry.
            let scale = (2.0 + rate * entries.iter().sum::<f64>()).recip();
            let rate = rate * rng.sample(Gamma::new(2.0, scale).unwrap());
            stop.extend(entries.iter().map(|entry| entry + rng.sample::<f64, _>(Exp1) / rate));
        }
        let status = Vec::from_iter(stop.iter().map(|&time| f64::from(time < 4.0)));
        let stop = Vec::from_iter(stop.iter().map(|time| time.min(4.0)));
        let study = (
            Surv::start_stop(start, stop, status).unwrap(),
            Design::from_columns([(
                "arm",
                Vec::from_iter((0..120).map(|row| f64::from(row / 20 % 2))),
            )])
            .unwrap(),
            Groups::new("centre", (0..120).map(|row| row / 20)),
        );
        for baseline in [FrailtyBaseline::Weibull, FrailtyBaseline::Partial] {
            let model = Frailty::new().baseline(baseline).truncation(Truncation::Group);
            let fit = fit_study(&model, &study);
            assert!((fit.variance()..10.0).contains(&fit.restricted_variance().unwrap()));
        }
    }
}

#[test]
fn groups_with_500_events_do_not_overflow() {
    let (outcome, design, _) = simulate_study(500, 1, 0.0);
    let stop = Vec::from_iter((0..1500).map(|row| outcome.stop()[row] * [1.0, 2.0, 5.0][row % 3]));
    let outcome = Surv::right(stop, vec![1.0; 1500]).unwrap();
    let study = (outcome, design, Groups::new("centre", (0..1500).map(|row| row % 3)));
    let model = Frailty::new().variance(Variance::Model).ties(Ties::Breslow);
    let expected = fit_study(&model, &study).estimate().at(0);
    for distribution in [FrailtyDistribution::InverseGaussian, FrailtyDistribution::PositiveStable]
    {
        let fit = fit_study(&model.clone().distribution(distribution), &study);
        // The data determine each frailty, so the slope hardly depends on their distribution.
        assert_close(fit.estimate().at(0).estimate, expected.estimate, 0.2 * expected.std_error);
        assert!(fit.test_zero_variance().p_value < 1e-10);
    }
}

#[test]
fn large_smoothing_makes_the_spline_linear() {
    let study = simulate_study(40, 1, 0.5);
    let model =
        Frailty::new().baseline(FrailtyBaseline::Spline { knot_count: 3, smoothing: Some(1e15) });
    let curve = fit_study(&model, &study).estimate_baseline_hazards(0.95).unwrap().remove(0);
    assert_close_relative(curve.hazards[50], curve.hazards[0].midpoint(curve.hazards[100]), 1e-4);
    assert!(curve.limits[50].low < curve.hazards[50] && curve.hazards[50] < curve.limits[50].high);
}

#[test]
fn shareable_spline_has_no_knots_and_approximates_the_fit() {
    let model = Frailty::new().baseline(BASELINES[2]);
    let fit = fit_study(&model, &simulate_study(150, 2, 0.8));
    let pooled = fit.pooled_predictor().unwrap();
    assert!(pooled.curves.is_empty() && pooled.groups.is_empty());
    let new_row = Design::from_columns([("x", [0.5])]).unwrap();
    let [actual, expected] = [pooled, fit.predictor().unwrap()].map(|predictor| {
        let strata = Groups::new("stratum", [1]);
        predictor.predict(&new_row, Some(&strata), &[None], &[10.0]).unwrap()[0][0].marginal
    });
    assert_close(actual, expected, 0.02);
}

#[test]
fn comparison_agrees_with_each_fit() {
    let study = simulate_study(40, 1, 1.0);
    let model = Frailty::new().baseline(FrailtyBaseline::Weibull);
    let rows = fit_study(&model, &study).compare_distributions();
    let rows = Vec::from_iter(rows.into_iter().map(Result::unwrap));
    for (row, distribution) in rows[1..].iter().zip(FrailtyDistribution::ALL) {
        let fit = fit_study(&model.clone().distribution(distribution), &study);
        let statistic = 2.0 * (row.log_likelihood - rows[0].log_likelihood);
        assert_close(statistic, fit.test_zero_variance().statistic, 1e-8);
        assert_close(row.aic(), 8.0 - 2.0 * fit.log_likelihood(), 1e-10);
    }
}

#[test]
fn warns_of_matched_pairs() {
    let model = Frailty::new().distribution(FrailtyDistribution::InverseGaussian);
    let has_warning = |study: &Study| {
        let fit = fit_study(&model, study);
        fit.warnings().iter().any(|warning| warning.kind == WarningKind::Approximation)
    };
    assert!(has_warning(&simulate_matched_pairs(40, 200, 0.5, 1)));
    assert!(!has_warning(&simulate_study(40, 2, 0.3)));
}

#[test]
fn rejects_undefined_models() {
    let (outcome, design, groups) = simulate_study(10, 1, 0.8);
    let weibull = Frailty::new().baseline(FrailtyBaseline::Weibull);
    let create_spline = |knot_count, smoothing| {
        Frailty::new().baseline(FrailtyBaseline::Spline { knot_count, smoothing })
    };
    for (model, expected_hint) in [
        (weibull.clone().method(VarianceMethod::Reml), OptionName::Method),
        (weibull.clone().block(FrailtyBlock::Diagonal), OptionName::Information),
        (create_spline(51, None), OptionName::Knots),
        (create_spline(3, Some(-1.0)), OptionName::Smoothing),
        (create_spline(3, Some(f64::NAN)), OptionName::Smoothing),
    ] {
        let error = assert_error_kind(model.fit(&outcome, &design, &groups), ErrorKind::Option);
        assert_has_hint(&error, expected_hint);
    }

    let mut stop = outcome.stop().to_vec();
    stop[4] = 0.0;
    let result = weibull.fit(&Surv::right(stop, vec![1.0; 30]).unwrap(), &design, &groups);
    assert_eq!(assert_error_kind(result, ErrorKind::Data).places()[0].row, 4);

    let status = Vec::from_iter((0..30).map(|row| f64::from(row % 2)));
    let strata = Groups::new("ward", (0..30).map(|row| row % 2));
    let stratified = Surv::right(outcome.stop().clone(), status).unwrap().with_strata(strata);
    let result = weibull.fit(&stratified.unwrap(), &design, &groups);
    assert_eq!(assert_error_kind(result, ErrorKind::Data).column(), Some("ward"));

    let counted = design.with_frequencies(vec![30_000.0; 30]).unwrap();
    let stable = Frailty::new().distribution(FrailtyDistribution::PositiveStable);
    let result = stable.fit(&outcome, &counted, &groups);
    assert_eq!(assert_error_kind(result, ErrorKind::Data).column(), Some("id"));
}
