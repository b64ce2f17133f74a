//! Consistency of each posterior's gradient and incremental updates with its log density.

use clinfit_bayes::{
    ChainRng, Posterior, Sampler, Worker,
    rand::{RngExt, SeedableRng},
};
use clinfit_core::{Design, Groups};
use clinfit_survival::Surv;
use clinfit_testing::assert_close_absolute;

use super::{
    model::{Likelihood, PosteriorModel},
    options::{BaselineModel, Bayes},
};
use crate::{data::FitData, distribution::FrailtyDistribution, truncation::Truncation};

/// Every combination of baseline and frailty, on tied, stratified start-stop rows with frequencies.
fn create_models() -> Vec<PosteriorModel> {
    let mut rng = ChainRng::seed_from_u64(3);
    let mut draw_column = |level_count: u32| {
        Vec::from_iter((0..60).map(|_| f64::from(rng.random_range(0..level_count))))
    };
    // No start time equals a stop time, so every row is a member of its own.
    let start = Vec::from_iter(draw_column(4).iter().map(|time| 0.9 * time));
    let durations = draw_column(9);
    let stop = Vec::from_iter(
        start.iter().zip(durations).map(|(start, duration)| start.ceil() + duration + 1.0),
    );
    let outcome = Surv::start_stop(start, stop, draw_column(2))
        .unwrap()
        .with_strata(Groups::new("s", (0..60).map(|row| row % 2)))
        .unwrap();
    let design = Design::from_columns([("a", draw_column(50)), ("b", draw_column(2))]).unwrap();
    let design =
        design.with_frequencies(draw_column(3)).unwrap().with_offset(draw_column(2)).unwrap();
    let groups = Groups::new("g", (0..60).map(|row| row / 7));
    let mut models = Vec::new();
    let parametric = [BaselineModel::Weibull, BaselineModel::Piecewise(3)];
    let jumps = [BaselineModel::Partial, BaselineModel::GammaProcess, BaselineModel::Bootstrap];
    for baseline in jumps.into_iter().chain(parametric) {
        let mut options =
            Bayes::new().baseline(baseline).prior("b", "student-t(3, 0.2, 1)".parse().unwrap());
        if baseline == BaselineModel::GammaProcess {
            options = options.prior("baseline", "gamma-process(5, 0.1)".parse().unwrap());
        }
        let data = FitData::new(&outcome, &design, None, None).unwrap();
        models.push(options.build_model(&data).unwrap().model);
        for distribution in FrailtyDistribution::ALL {
            for truncation in [Truncation::None, Truncation::Group] {
                let data =
                    FitData::new(&outcome, &design, Some(&groups), Some(truncation)).unwrap();
                let setup = options.clone().distribution(distribution).build_model(&data);
                let is_defined = parametric.contains(&baseline)
                    || (truncation == Truncation::None && distribution.has_penalty());
                assert_eq!(
                    setup.is_ok(),
                    is_defined,
                    "{baseline:?} {distribution:?} {truncation:?}"
                );
                models.extend(setup.ok().map(|setup| setup.model));
            }
        }
    }
    models
}

#[test]
fn gradients_match_finite_differences() {
    let mut rng = ChainRng::seed_from_u64(4);
    for model in create_models() {
        for sampler in [Sampler::Nuts, Sampler::Metropolis] {
            let mut worker = model.worker(sampler);
            let dimension = model.dimension();
            for log_sd_shift in [0.0, -2.5] {
                let mut position = vec![0.0; dimension];
                let mut gradient = vec![0.0; dimension];
                let mut scratch = vec![0.0; dimension];
                worker.initial(&mut rng, &mut position);
                position[dimension - 1] += log_sd_shift;
                worker.log_density(&position, &mut gradient);
                for (coordinate, actual) in gradient.into_iter().enumerate() {
                    let mut evaluate_step = |step: f64| {
                        let mut perturbed = position.clone();
                        perturbed[coordinate] += step;
                        worker.log_density(&perturbed, &mut scratch)
                    };
                    let expected = (evaluate_step(1e-5) - evaluate_step(-1e-5)) / 2e-5;
                    assert!(
                        (expected - actual).abs() < 1e-5 * (1.0 + expected.abs()),
                        "{:?} {coordinate}: expected {expected}, got {actual}",
                        model.names
                    );
                }
            }
        }
    }
}

/// A study whose rows are `parts` of 24 subjects' follow-up: each has the subject, and the fractions
/// of its time at which the row starts and stops.
fn create_split_data(parts: &[(u32, f64, f64)], frequency: f64, has_frailty: bool) -> FitData {
    let collect_values = |get_value: fn(u32, f64, f64) -> f64| {
        Vec::from_iter(parts.iter().map(|&(subject, start, stop)| get_value(subject, start, stop)))
    };
    let collect_groups =
        |count: u32| Groups::new("g", parts.iter().map(|(subject, ..)| subject % count));
    let outcome = Surv::start_stop(
        collect_values(|subject, start, _| start * f64::from(1 + subject % 7)),
        collect_values(|subject, _, stop| stop * f64::from(1 + subject % 7)),
        collect_values(|subject, _, stop| stop.floor() * f64::from(subject % 5 > 0)),
    );
    let mut outcome = outcome.unwrap();
    if parts.iter().all(|&(_, start, _)| start == 0.0) {
        outcome = Surv::right(outcome.stop().clone(), outcome.status().clone()).unwrap();
    }
    let outcome = outcome.with_strata(collect_groups(2)).unwrap();
    let design =
        Design::from_columns([("x", collect_values(|subject, _, _| f64::from(subject % 9)))]);
    let design = design.unwrap().with_frequencies(vec![frequency; parts.len()]).unwrap();
    FitData::new(&outcome, &design, has_frailty.then_some(&collect_groups(3)), None).unwrap()
}

#[test]
fn densities_are_invariant_to_frequencies_split_rows_and_row_order() {
    let repeated = Vec::from_iter((0..48).map(|row| (row % 24, 0.0, 1.0)));
    let halves = (0..24).rev().flat_map(|subject| [(subject, 0.0, 0.5), (subject, 0.5, 1.0)]);
    let split = Vec::from_iter(halves);
    let process = Bayes::new()
        .baseline(BaselineModel::GammaProcess)
        .prior("baseline", "gamma-process(3, 0.1)".parse().unwrap());
    let bootstrap = Bayes::new().baseline(BaselineModel::Bootstrap);
    let stable = Bayes::new().cut_points([2.5]).distribution(FrailtyDistribution::PositiveStable);
    for options in [process, bootstrap, stable] {
        let options = options.prior("x", "normal(0, 0.2)".parse().unwrap());
        for has_frailty in [false, true] {
            let compute_density = |parts: &[(u32, f64, f64)], frequency: f64| {
                let data = create_split_data(parts, frequency, has_frailty);
                let model = options.build_model(&data).unwrap().model;
                let compute_value = |index: usize| (index as f64).cos() / model.get_scale(index);
                let state = Vec::from_iter((0..model.dimension()).map(compute_value));
                model.log_density(&state, &mut model.create_scratch(), &mut state.clone())
            };
            let expected = compute_density(&repeated, 1.0);
            assert_close_absolute(compute_density(&repeated[..24], 2.0), expected, 1e-9);
            assert_close_absolute(compute_density(&split, 2.0), expected, 1e-9);
        }
    }
}

/// Fisher's identity: the score of the marginal likelihood is the mean of the augmented score.
#[test]
fn drawn_exposures_average_to_the_expected_events() {
    const DRAW_COUNT: u32 = 2000;
    let mut rng = ChainRng::seed_from_u64(6);
    for model in create_models() {
        let (Likelihood::Partial { jumps, .. } | Likelihood::Jumps(jumps)) = &model.likelihood
        else {
            continue;
        };
        let mut state = vec![0.0; model.dimension()];
        model.worker(Sampler::Metropolis).initial(&mut rng, &mut state);
        let mut scratch = model.create_scratch();
        model.log_density(&state, &mut scratch, &mut state.clone());
        let residuals = scratch.eta.to_vec();
        model.compute_linear_predictor(&state, &mut scratch);
        let mut sums = vec![(0.0, 0.0); residuals.len()];
        for _ in 0..DRAW_COUNT {
            let exposures = jumps.draw_exposures(&scratch.eta, &mut rng).unwrap();
            for (position, (sum, square_sum)) in sums.iter_mut().enumerate() {
                let risk = (scratch.eta[position] - exposures.shift).exp();
                let score = model.observed_events()[position] - risk * exposures.hazards[position];
                *sum += score;
                *square_sum += (score - residuals[position]).powi(2);
            }
        }
        let count = f64::from(DRAW_COUNT);
        for ((sum, square_sum), expected) in sums.into_iter().zip(residuals) {
            assert_close_absolute(
                sum / count,
                expected,
                4.5 * f64::sqrt(square_sum) / count + 1e-12,
            );
        }
    }
}

#[test]
fn incremental_updates_match_full_evaluation() {
    let mut rng = ChainRng::seed_from_u64(5);
    for model in create_models() {
        let mut worker = model.worker(Sampler::Metropolis);
        let mut position = vec![0.0; model.dimension()];
        worker.initial(&mut rng, &mut position);
        worker.evaluate_position(&position);
        for coordinate in 0..model.dimension() {
            if !worker.uses_random_walk(coordinate) {
                continue;
            }
            let previous_value = position[coordinate];
            position[coordinate] += rng.random_range(-0.3..0.3);
            let expected =
                model.log_density(&position, &mut model.create_scratch(), &mut position.clone());
            let actual = worker.evaluate_proposal(&position, coordinate, previous_value);
            assert!((actual - expected).abs() < 1e-9, "{:?} {coordinate}", model.names);
            let is_accepted = rng.random();
            worker.resolve_proposal(coordinate, is_accepted);
            if !is_accepted {
                position[coordinate] = previous_value;
            }
        }
    }
}
