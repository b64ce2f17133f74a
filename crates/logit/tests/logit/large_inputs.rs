//! Simulated data that spans several chunks of the summary's kernels, against direct sums.

use clinfit_logit::{Binary, Design, Estimation, Fit, Groups, Logistic, LogisticFit, Ordinal};
use clinfit_testing::{assert_close, assert_close_relative};

use crate::{LINKS, dichotomise, simulate_latent_data};

const ROW_COUNT: usize = 5000;

/// The latent scores, and a design whose rows have ties of many sizes.
fn simulate_tied_data() -> (Vec<f64>, Design) {
    let (latent, design) = simulate_latent_data(5, ROW_COUNT);
    let a = Vec::from_iter(design.columns()[0].iter().map(|a| (a.max(0.3) * 900.0).round()));
    (latent, Design::from_columns([("a", a), ("b", design.columns()[1].to_vec())]).unwrap())
}

fn fit_tied_data(options: Logistic) -> (Vec<f64>, LogisticFit) {
    let (latent, design) = simulate_tied_data();
    let events = dichotomise(&latent);
    let fit = options.fit(&Binary::new(&events).unwrap(), &design).unwrap();
    (events, fit)
}

#[test]
fn auc_and_its_error_match_sums_over_pairs() {
    let (events, fit) = fit_tied_data(Logistic::new());
    let eta = fit.linear_predictor();
    let [failures, cases] = [0.0, 1.0].map(|outcome| {
        Vec::from_iter((0..ROW_COUNT).filter(|&row| events[row] == outcome).map(|row| eta[row]))
    });
    let compute_mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let compute_placements = |own: &[f64], others: &[f64]| {
        let score_pair = |a: f64, b: f64| f64::from(a > b) + 0.5 * f64::from(a == b);
        let sum_scores = |&a: &f64| others.iter().map(|&b| score_pair(a, b)).sum::<f64>();
        Vec::from_iter(own.iter().map(|value| sum_scores(value) / others.len() as f64))
    };
    let placements = [compute_placements(&cases, &failures), compute_placements(&failures, &cases)];
    let compute_mean_variance = |values: &Vec<f64>| {
        let mean = compute_mean(values);
        let squares = Vec::from_iter(values.iter().map(|value| (value - mean).powi(2)));
        compute_mean(&squares) / (values.len() - 1) as f64
    };
    let auc = fit.compute_ranking().compute_auc();
    assert_close(auc.estimate, compute_mean(&placements[0]), 1e-12);
    let variance: f64 = placements.iter().map(compute_mean_variance).sum();
    assert_close_relative(auc.std_error, variance.sqrt(), 1e-10);
}

#[test]
fn calibration_groups_are_consecutive_in_probability() {
    let (latent, design) = simulate_latent_data(6, 6 * ROW_COUNT);
    let events = dichotomise(&latent);
    let fit = Logistic::new().fit(&Binary::new(&events).unwrap(), &design).unwrap();
    let probabilities = fit.linear_predictor().into_iter().map(|eta| 1.0 / (1.0 + (-eta).exp()));
    let mut rows = Vec::from_iter(probabilities.zip(events));
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    let groups = fit.compute_ranking().compute_calibration().groups;
    assert_eq!(groups.len(), 10);
    for (group, decile) in groups.iter().zip(rows.chunks(rows.len() / 10)) {
        assert_eq!(group.observed, decile.iter().map(|row| row.1).sum::<f64>());
        assert_close_relative(group.expected, decile.iter().map(|row| row.0).sum(), 1e-12);
    }
}

#[test]
fn leave_one_out_classification_matches_one_step_for_every_row() {
    let cutoffs = Vec::from_iter((1..10).map(|step| 0.1 * f64::from(step)));
    for link in LINKS {
        let (events, fit) = fit_tied_data(Logistic::new().link(link));
        let (_, design) = simulate_tied_data();
        let dfbeta = fit.compute_influence().dfbeta;
        let predict_left_out = |(row, eta): (usize, f64)| {
            let slopes = design.columns().iter().zip(&dfbeta[1..]);
            link.cdf(eta - dfbeta[0][row] - slopes.map(|(x, d)| x[row] * d[row]).sum::<f64>())
        };
        let probabilities =
            Vec::from_iter(fit.linear_predictor().into_iter().enumerate().map(predict_left_out));
        for actual in fit.classify(&cutoffs, Estimation::LeaveOneOut) {
            let count_positives = |outcome: f64| {
                let rows = probabilities.iter().zip(&events);
                rows.filter(|&(&p, &y)| p > actual.cutoff && y == outcome).count() as f64
            };
            assert_eq!(
                [actual.true_positives, actual.false_positives],
                [1.0, 0.0].map(count_positives)
            );
        }
    }
}

#[test]
fn ordinal_association_matches_counts_of_pairs() {
    let (latent, design) = simulate_tied_data();
    let categories =
        Vec::from_iter(latent.iter().map(|score| score.clamp(-1.0, 2.0).round() as i8));
    let fit = Ordinal::new().fit(&Groups::new("grade", &categories), &design).unwrap();
    let slopes = ["a", "b"].map(|name| fit.coefficient(name).unwrap().estimate);
    // The latent score rises with `a`, whichever sign the model gives its slopes.
    let compute_score = |row: usize| {
        let [a, b] = [0, 1].map(|j| slopes[j] * design.columns()[j][row]);
        slopes[0].signum() * (a + b)
    };
    let scores = Vec::from_iter((0..ROW_COUNT).map(compute_score));
    let mut expected = [0.0; 3];
    for i in 0..ROW_COUNT {
        for j in (0..ROW_COUNT).filter(|&j| categories[j] < categories[i]) {
            expected[(scores[i].total_cmp(&scores[j]) as i8 + 1) as usize] += 1.0;
        }
    }
    let actual = fit.compute_association().unwrap();
    assert_eq!([actual.discordant, actual.tied, actual.concordant], expected);
}
