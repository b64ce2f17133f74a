//! Simulated data that spans several chunks and tiles of the kernels, against direct sums.

use clinfit_core::Matrix;
use clinfit_survival::{CompetingRisks, Cox, Design, FineGray, Fit, Groups, Surv, Ties, TimeScale};
use clinfit_testing::{assert_close, create_rng, draw_uniforms};

/// Start-stop rows with no ties, and columns of which the first has an effect.
fn simulate_cohort(rows: usize, column_count: usize) -> (Surv, Design) {
    let mut rng = create_rng(1);
    let mut uniform = || draw_uniforms(&mut rng, rows);
    let columns = Vec::from_iter((0..column_count).map(|j| (format!("x{j}"), uniform())));
    let start = uniform();
    let uniforms = uniform();
    let censoring = uniform();
    let stop = (0..rows).map(|i| start[i] - 0.3 * uniforms[i].ln() / columns[0].1[i].exp());
    let status = censoring.iter().map(|&u| f64::from(u < 0.9));
    (
        Surv::start_stop(&start, Vec::from_iter(stop), Vec::from_iter(status)).unwrap(),
        Design::from_columns(columns).unwrap(),
    )
}

#[test]
fn solves_score_equations_for_long_and_wide_inputs() {
    for (rows, column_count) in [(5_000, 2), (400, 45)] {
        let (outcome, design) = simulate_cohort(rows, column_count);
        let fit = Cox::new().fit(&outcome, &design).unwrap();
        let x = Matrix::from_fn(rows, column_count, |i, j| design.columns()[j][i]);
        let risk =
            Vec::from_iter(x.multiply_vector(&fit.estimate().values).into_iter().map(f64::exp));
        let start = &outcome.start().unwrap()[..];
        let stop = &outcome.stop()[..];
        let mut score = vec![0.0; column_count];
        let mut information = Matrix::zeros(column_count, column_count);
        let mut expected = vec![0.0; rows];
        for event in (0..rows).filter(|&i| outcome.status()[i] == 1.0) {
            let at_risk = (0..rows).filter(|&i| start[i] < stop[event] && stop[event] <= stop[i]);
            let at_risk = Vec::from_iter(at_risk);
            let total: f64 = at_risk.iter().map(|&i| risk[i]).sum();
            let mean = |j| at_risk.iter().map(|&i| risk[i] * x[(i, j)]).sum::<f64>() / total;
            let mean = Vec::from_iter((0..column_count).map(mean));
            for j in 0..column_count {
                score[j] += x[(event, j)] - mean[j];
            }
            for &i in at_risk.iter() {
                expected[i] += risk[i] / total;
            }
            information.add_outer_product(-1.0, &mean);
        }
        for i in 0..rows {
            information.add_outer_product(expected[i], x.row(i));
        }
        for score in score {
            assert_close(score, 0.0, 1e-8);
        }
        let variances = information.cholesky().unwrap().inverse().diagonal();
        for (actual, expected) in fit.estimate().covariance.diagonal().into_iter().zip(variances) {
            assert_close(actual / expected, 1.0, 1e-8);
        }
    }
}

#[test]
fn matches_efron_integral_for_large_frequencies() {
    // With so many events at one time, the sum in the score equation is an integral.
    let outcome = Surv::right([1.0; 4], [1.0, 0.0, 1.0, 0.0]).unwrap();
    let design = Design::from_columns([("x", [0.0, 0.0, 1.0, 1.0])]).unwrap();
    let design = design.with_frequencies([1e8, 9e8, 3e8, 7e8]).unwrap();
    let ratio = Cox::new().ties(Ties::Efron).fit(&outcome, &design).unwrap();
    let ratio = ratio.coefficient("x").unwrap().ratio();
    let survivors = 9.0 + 7.0 * ratio;
    let events = 1.0 + 3.0 * ratio;
    let inverse = ((survivors + events) / survivors).ln() / events;
    let mean = 7.0 * ratio * inverse + 3.0 * ratio * (1.0 - survivors * inverse) / events;
    assert_close(4.0 * mean, 3.0, 1e-8);
}

#[test]
fn ph_test_is_invariant_to_weight_scale() {
    let (outcome, design) = simulate_cohort(200, 2);
    let p_value = |design: &Design| {
        let test = Cox::new().fit(&outcome, design).unwrap().ph_test(TimeScale::Rank).unwrap();
        test.global.p_value
    };
    assert_close(
        p_value(&design.clone().with_weights([1500.0; 200]).unwrap()),
        p_value(&design.clone().with_weights([1.0; 200]).unwrap()),
        1e-8,
    );
}

#[test]
fn warm_start_from_a_subsample_matches_frequencies() {
    // The repeated rows are enough for a subsample, and the distinct rows are not.
    const DISTINCT_COUNT: usize = 700;
    const REPEAT_COUNT: usize = 60;
    let (outcome, design) = simulate_cohort(DISTINCT_COUNT, 2);
    let fit_rows = |row_count: usize, frequency: usize| {
        let rows = Vec::from_iter((0..row_count).map(|row| (row % DISTINCT_COUNT) as u32));
        let design = design.select_rows(&rows).unwrap();
        let design = design.with_frequencies(vec![frequency; row_count]).unwrap();
        let time = outcome.stop().select_rows(&rows).unwrap();
        let status = Groups::new("status", rows.iter().map(|row| row % 3));
        let outcome = CompetingRisks::right(time, &status, "1", &["0"]).unwrap();
        let cox = Cox::new().fit(outcome.any_cause(), &design).unwrap();
        let fine_gray = FineGray::new().fit(&outcome, &design).unwrap();
        let tests =
            [cox.ph_test(TimeScale::KaplanMeier), fine_gray.ph_test(TimeScale::KaplanMeier)];
        let statistics = tests.map(|test| test.unwrap().global.statistic);
        let figures = [cox.estimate(), fine_gray.estimate()]
            .map(|estimate| [estimate.values.clone(), estimate.covariance.diagonal()].concat());
        [&figures.concat()[..], &statistics].concat()
    };
    let expected = fit_rows(DISTINCT_COUNT, REPEAT_COUNT);
    for (actual, expected) in fit_rows(DISTINCT_COUNT * REPEAT_COUNT, 1).into_iter().zip(expected) {
        assert_close(actual / expected, 1.0, 1e-7);
    }
}
