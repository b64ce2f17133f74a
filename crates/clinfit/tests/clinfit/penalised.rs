//! Ridge, lasso and elastic-net fits on simulated data: optimality, invariances and folds.

use std::sync::Arc;

use clinfit::{
    core::{MAX_COLUMNS, MAX_PENALISED_COLUMNS, penalised},
    logit::{Binary, Link, Logistic, Multinomial},
    survival::{
        Cox, Surv, Ties,
        risk::{RiskSets, Sweep},
    },
    *,
};
use clinfit_testing::{
    assert_close, assert_close_absolute, assert_data_error, assert_error_contains,
    assert_error_kind, create_rng, draw_uniforms,
};

/// The solver's bound on a violation of the optimality conditions, plus rounding error.
const OPTIMALITY_TOLERANCE: f64 = 1.01e-7;

struct Dataset {
    design: Design,
    events: Vec<f64>,
    categories: Groups,
    survival: Surv,
}

/// Correlated columns on different scales, of which the first three have an effect.
fn simulate_dataset(seed: u64, row_count: usize, column_count: usize) -> Dataset {
    let rng = &mut create_rng(seed);
    let mut latent = vec![0.0; row_count];
    let mut eta = vec![0.0; row_count];
    let mut columns = Vec::new();
    for j in 0..column_count {
        for (row, uniform) in draw_uniforms(rng, row_count).into_iter().enumerate() {
            latent[row] = 0.6 * latent[row] + 3.0 * (uniform - 0.5);
            eta[row] += [1.0, -0.8, 0.5].get(j).map_or(0.0, |slope| slope * latent[row]);
        }
        let transform = |&z: &f64| [z, f64::from(z > 0.3), 1e4 + 30.0 * z][j % 3];
        columns.push((format!("x{j}"), Values::from_iter(latent.iter().map(transform))));
    }
    let uniforms = draw_uniforms(rng, row_count);
    let scores = Vec::from_iter(eta.iter().zip(&uniforms).map(|(e, u)| e + (u / (1.0 - u)).ln()));
    let times = eta.iter().zip(&uniforms).map(|(eta, u)| (-8.0 * u.ln() / eta.exp()).ceil());
    let status = Values::from_iter((0..row_count).map(|row| row % 4 != 0));
    Dataset {
        design: Design::from_columns(columns).unwrap(),
        events: scores.iter().map(|&score| f64::from(score > 0.0)).collect(),
        categories: Groups::new("y", scores.iter().map(|s| s.clamp(-1.0, 1.0).round() as i32)),
        survival: Surv::right(Values::from_iter(times), status).unwrap(),
    }
}

/// Checks the subgradient conditions at every point of `path`, where `compute_scores` gives the
/// weighted derivatives of the log-likelihood by each of the linear predictors.
fn assert_optimal_path(
    path: &PenalisedPath,
    penalty: &ElasticNet,
    mut compute_scores: impl FnMut(&[Vec<f64>]) -> Vec<Vec<f64>>,
) {
    let design = path.design();
    let row_count = design.row_count();
    let weights = design.compute_total_weights().unwrap_or_else(|| vec![1.0; row_count].into());
    let total_weight: f64 = weights.iter().sum();
    let compute_mean = |values: &mut dyn Iterator<Item = f64>| {
        values.zip(weights.iter()).map(|(value, w)| value * w).sum::<f64>() / total_weight
    };
    let compute_moments = |x: &Values| {
        let mean = compute_mean(&mut x.iter().copied());
        (mean, compute_mean(&mut x.iter().map(|x| (x - mean).powi(2))).sqrt())
    };
    let moments = Vec::from_iter(design.columns().iter().map(compute_moments));
    let names = path.list_names();
    let intercept_count = usize::from(names[0].ends_with("(Intercept)"));
    let width = intercept_count + moments.len();
    for point in path.points() {
        let offset = design.offset().map_or(vec![0.0; row_count], |offset| offset.to_vec());
        let mut etas = vec![offset; names.len() / width];
        for &(index, value) in &point.coefficients {
            let column = (index % width).checked_sub(intercept_count);
            for (row, eta) in etas[index / width].iter_mut().enumerate() {
                *eta += value * column.map_or(1.0, |j| design.columns()[j][row]);
            }
        }
        for (predictor, scores) in compute_scores(&etas).iter().enumerate() {
            assert!((scores.iter().sum::<f64>() / total_weight).abs() < OPTIMALITY_TOLERANCE);
            for (j, &(mean, sd)) in moments.iter().enumerate() {
                let terms = design.columns()[j].iter().zip(scores).map(|(x, u)| (x - mean) * u);
                let score = terms.sum::<f64>() / (sd * total_weight);
                let beta = sd * point.get_coefficient(predictor * width + intercept_count + j);
                let is_kept = penalty.keep.contains(&design.names()[j]);
                let lambda = if is_kept { 0.0 } else { point.lambda };
                let smooth_score = score - lambda * (1.0 - penalty.alpha) * beta;
                let violation = if beta == 0.0 {
                    smooth_score.abs() - lambda * penalty.alpha
                } else {
                    (smooth_score - lambda * penalty.alpha * beta.signum()).abs()
                };
                assert!(violation < OPTIMALITY_TOLERANCE, "{violation} for x{j} at {lambda}");
            }
        }
    }
}

fn assert_optimal_paths(data: &Dataset, penalty: &ElasticNet) {
    let Dataset { design, events, categories, survival } = data;
    let weights = design.compute_total_weights();
    let get_weight = |row: usize| weights.as_ref().map_or(1.0, |weights| weights[row]);
    let rows = 0..design.row_count();

    let binary = Binary::new(events).unwrap();
    let path = Logistic::new().penalised(penalty.clone()).fit_path(&binary, design).unwrap();
    assert_eq!(path.points().len(), 100);
    if penalty.alpha > 0.0 {
        assert_eq!(path.points()[0].nonzero_count, penalty.keep.len());
        assert!(path.points()[1].nonzero_count > penalty.keep.len());
    }
    assert_optimal_path(&path, penalty, |etas| {
        let compute_score = |i: usize| events[i] - 1.0 / (1.0 + (-etas[0][i]).exp());
        vec![rows.clone().map(|row| get_weight(row) * compute_score(row)).collect()]
    });

    let path = Cox::new().penalised(penalty.clone()).fit_path(survival, design).unwrap();
    let mut sweep = Sweep::new(Arc::new(RiskSets::try_new(survival, design).unwrap()), Ties::Efron);
    assert_optimal_path(&path, penalty, |etas| {
        vec![sweep.differentiate_rows(&etas[0]).unwrap().scores]
    });

    if design.offset().is_some() {
        return;
    }
    let path = Multinomial::new().penalised(penalty.clone()).fit_path(categories, design).unwrap();
    assert_optimal_path(&path, penalty, |etas| {
        let compute_score = |k: usize, row: usize| {
            let total: f64 = etas.iter().map(|eta| (eta[row] - etas[k][row]).exp()).sum();
            get_weight(row) * (f64::from(categories.codes()[row] as usize == k) - 1.0 / total)
        };
        (0..etas.len()).map(|k| rows.clone().map(|row| compute_score(k, row)).collect()).collect()
    });
}

#[test]
fn every_point_of_a_path_is_optimal() {
    // The shapes cover single penalties, tall and wide batches, and near separation.
    for (seed, row_count, column_count) in [(1, 60, 5), (2, 300, 34), (3, 30, 70), (4, 25, 20)] {
        let data = simulate_dataset(seed, row_count, column_count);
        for alpha in [1.0, 0.4, 0.0] {
            assert_optimal_paths(&data, &ElasticNet::new(alpha));
        }
    }
}

#[test]
fn wide_ridge_path_without_a_hessian_is_optimal() {
    assert_optimal_paths(&simulate_dataset(5, 20, 230), &ElasticNet::ridge());
}

#[test]
fn wide_paths_with_a_shared_component_reach_small_penalties() {
    // With one dominant eigenvalue and a nearly saturated fit, first-order steps do not converge.
    let mut data = simulate_dataset(7, 40, 400);
    let shared = draw_uniforms(&mut create_rng(8), 40);
    let columns = data.design.columns().iter().zip(0..).map(|(column, j)| {
        let scale = [3.0, 1.5, 90.0][j % 3];
        let values = column.iter().zip(&shared).map(|(x, shared)| x + scale * shared);
        (format!("x{j}"), Values::from_iter(values))
    });
    data.design = Design::from_columns(Vec::from_iter(columns)).unwrap();
    for alpha in [0.5, 0.05] {
        assert_optimal_paths(&data, &ElasticNet::new(alpha).keep("x4"));
    }
}

#[test]
fn path_is_optimal_with_aliased_columns_weights_strata_and_kept_terms() {
    let mut data = simulate_dataset(6, 80, 6);
    let columns = data.design.columns().to_vec();
    let sums = columns[0].iter().zip(columns[1].iter()).map(|(a, b)| a + b);
    data.design = (data.design.with_column("copy", columns[0].iter()).unwrap())
        .with_column("sum", sums)
        .unwrap()
        .with_weights(Values::from_iter((0..80).map(|row| 0.25 + f64::from(row % 5))))
        .unwrap();
    let stop = data.survival.stop();
    let start = Values::from_iter((0..80).map(|row| stop[row] * (row % 3) as f64 / 4.0));
    data.survival = Surv::start_stop(start, stop.clone(), data.survival.status().clone())
        .and_then(|outcome| outcome.with_strata(Groups::new("site", (0..80).map(|row| row / 30))))
        .unwrap();
    assert_optimal_paths(&data, &ElasticNet::lasso().keep("x3"));
    data.design = data.design.with_offset(columns[3].clone()).unwrap();
    assert_optimal_paths(&data, &ElasticNet::new(0.5));
}

#[test]
fn path_is_optimal_under_each_link() {
    let Dataset { design, events, .. } = simulate_dataset(7, 70, 6);
    let outcome = Binary::new(events).unwrap();
    for link in [Link::Probit, Link::Cloglog] {
        let model = Logistic::new().link(link);
        let mut likelihood = model.build_likelihood(&outcome, &design).unwrap();
        let path = model.penalised(ElasticNet::lasso()).fit_path(&outcome, &design).unwrap();
        assert_optimal_path(&path, &ElasticNet::lasso(), |etas| {
            vec![likelihood.differentiate_rows(&etas[0]).unwrap().scores]
        });
    }
}

#[test]
fn information_operators_match_finite_differences() {
    fn check_operator<M: penalised::PenalisedModel>(model: M, y: &M::Outcome, design: &Design) {
        use penalised::PenalisedProblem;
        let is_included = Vec::from_iter((0..design.row_count()).map(|row| row % 7 != 0));
        let problem = model.prepare_problem(y, design).unwrap();
        let (mut likelihood, _) = problem.build_likelihood(&is_included).unwrap();
        let length = likelihood.count_predictors() * design.row_count();
        let direction = Vec::from_iter((0..length).map(|i| (3.0 * i as f64).cos()));
        let [lower, upper, _] = [-1e-5, 1e-5, 0.0].map(|step| {
            let eta = Vec::from_iter((0..length).map(|i| (i as f64).sin() + step * direction[i]));
            let mut scores = vec![0.0; length];
            likelihood.compute_scores(&eta, &mut scores);
            scores
        });
        let mut product = vec![0.0; length];
        likelihood.build_information_operator()(&direction, &mut product);
        assert_eq!([lower[0], product[0]], [0.0; 2]);
        for i in 0..length {
            assert_close_absolute(product[i], (lower[i] - upper[i]) / 2e-5, 1e-7);
        }
    }
    let Dataset { design, events, categories, survival } = simulate_dataset(8, 40, 3);
    check_operator(Logistic::new(), &Binary::new(events).unwrap(), &design);
    check_operator(Multinomial::new(), &categories, &design);
    check_operator(Cox::new(), &survival, &design);
}

fn assert_equal_fits<M: penalised::PenalisedModel>(a: &PenalisedFit<M>, b: &PenalisedFit<M>) {
    for (a, b) in a.path().points().iter().zip(b.path().points()) {
        assert_close(a.lambda, b.lambda, 1e-9);
        assert_close(a.deviance_ratio, b.deviance_ratio, 1e-6);
        assert_close(a.cv_deviance, b.cv_deviance, 1e-5);
        assert_close(a.cv_std_error, b.cv_std_error, 1e-5);
    }
    for (&a, &b) in a.estimate().values.iter().zip(&b.estimate().values) {
        assert_close(a, b, 1e-7);
    }
}

#[test]
fn frequencies_equal_repeated_rows_in_any_order() {
    fn check_model<M>(model: Penalised<M>, outcome: &M::Outcome, design: &Design)
    where
        M: penalised::PenalisedModel<Outcome: Clone + Sync> + Sync,
    {
        let model = model.with_folds(Groups::new("fold", (0..60).map(|row| row / 20)));
        let weighted = design.clone().with_frequencies(Values::from_iter((0..60).map(|i| i % 3)));
        let rows = (0..60).rev().flat_map(|row| std::iter::repeat_n(row, row as usize % 3));
        assert_equal_fits(
            &model.fit(outcome, &weighted.unwrap()).unwrap(),
            &model.fit_rows(outcome, design, &Vec::from_iter(rows)).unwrap(),
        );
    }
    let Dataset { design, events, categories, survival } = simulate_dataset(9, 60, 3);
    let penalty = ElasticNet::new(0.5);
    check_model(Logistic::new().penalised(penalty.clone()), &Binary::new(events).unwrap(), &design);
    check_model(Multinomial::new().penalised(penalty.clone()), &categories, &design);
    check_model(Cox::new().penalised(penalty), &survival, &design);
}

#[test]
fn coefficients_follow_the_units_of_a_column() {
    let Dataset { design, survival, .. } = simulate_dataset(10, 50, 4);
    let model = Cox::new().penalised(ElasticNet::lasso().lambda(0.01));
    let expected = model.fit(&survival, &design).unwrap();
    for (scale, shift) in [(1e-150, 0.0), (-1e150, 0.0), (1.0, 1e6)] {
        let transform = |x: &Values| Values::from_iter(x.iter().map(|x| scale * x + shift));
        let columns = design.names().iter().zip(design.columns().iter().map(transform));
        let actual = model.fit(&survival, &Design::from_columns(columns).unwrap()).unwrap();
        for (actual, &expected) in actual.estimate().values.iter().zip(&expected.estimate().values)
        {
            assert_close(actual * scale, expected, 1e-7);
        }
    }
}

#[test]
fn two_categories_give_the_logistic_lasso() {
    let Dataset { design, events, .. } = simulate_dataset(11, 60, 4);
    let penalty = ElasticNet::lasso().lambda(0.03);
    let categories = Groups::new("y", events.iter().map(|&event| event as u8));
    let actual = Multinomial::new().penalised(penalty.clone()).fit(&categories, &design).unwrap();
    let expected = Logistic::new().penalised(penalty).fit(&Binary::new(events).unwrap(), &design);
    let expected = expected.unwrap();
    for (name, value) in expected.estimate().names.iter().zip(&expected.estimate().values) {
        assert_close(actual.coefficient(&format!("1:{name}")).unwrap(), value / 2.0, 1e-6);
        assert_close(actual.coefficient(&format!("0:{name}")).unwrap(), -value / 2.0, 1e-6);
    }
}

#[test]
fn random_folds_keep_units_whole_and_depend_only_on_the_seed() {
    let Dataset { design, survival, .. } = simulate_dataset(12, 96, 3);
    // Each subject has rows in two clusters, which links the rows in blocks of eight.
    let design = (design.with_clusters(Groups::new("ward", (0..96).map(|row| row / 4))).unwrap())
        .with_subjects(Groups::new(
            "id",
            (0..96).map(|row| (row / 8, row % 4)).map(|(a, b)| 4 * a + b),
        ))
        .unwrap();
    let fit_with = |seed: u64, thread_count: usize| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
        let model = Cox::new().penalised(ElasticNet::lasso().folds(4).seed(seed));
        pool.install(|| model.fit(&survival, &design)).unwrap()
    };
    let get_folds = |fit: &PenalisedFit<Cox>| fit.path().cross_validation().unwrap().folds.clone();
    let fit = fit_with(1, 1);
    let folds = get_folds(&fit);
    assert!(folds.codes().chunks(8).all(|block| block.iter().all(|&fold| fold == block[0])));
    assert_eq!(folds.compute_totals(None).unwrap(), [24.0; 4]);
    assert_eq!(fit.path().points(), fit_with(1, 3).path().points());
    assert_ne!(folds, get_folds(&fit_with(2, 1)));
}

#[test]
fn copies_of_a_resampled_row_share_a_fold() {
    let Dataset { design, survival, .. } = simulate_dataset(13, 40, 3);
    let rows = Vec::from_iter((0..80).map(|index| index % 40));
    let model = Cox::new().penalised(ElasticNet::ridge().folds(3));
    let fit = model.fit_rows(&survival, &design, &rows).unwrap();
    let codes = fit.path().cross_validation().unwrap().folds.codes();
    assert_eq!(codes[..40], codes[40..]);
}

#[test]
fn resample_has_at_most_one_fold_for_each_unit_with_an_event() {
    // Every fourth row is censored, which leaves 9 events for the default 10 folds.
    let Dataset { design, survival, .. } = simulate_dataset(13, 12, 1);
    let model = Cox::new().penalised(ElasticNet::ridge());
    assert_error_contains(model.fit(&survival, &design), &["fold 10 has no events"]);
    let resample = design.clone().with_frequencies(vec![2.0; 12]).unwrap();
    let rows = Vec::from_iter((0..12).chain(0..12));
    for fit in [model.fit_resample(&survival, &resample), model.fit_rows(&survival, &design, &rows)]
    {
        assert_eq!(fit.unwrap().path().cross_validation().unwrap().folds.group_count(), 9);
    }
}

#[test]
fn rejects_folds_that_cannot_be_fitted() {
    let Dataset { design, categories, survival, .. } = simulate_dataset(14, 40, 3);
    let model = Cox::new().penalised(ElasticNet::lasso());
    // Every fourth row is censored.
    let folds = Groups::new("site", (0..40).map(|row| ["north", "east", "west", "east"][row % 4]));
    let given = model.clone().with_folds(folds);
    assert_data_error(given.fit(&survival, &design), "site", &[], "fold north has no events");
    let pairs = Groups::new("pair", (0..40).map(|row| row / 2));
    let clustered = design.clone().with_clusters(pairs).unwrap();
    assert_data_error(given.fit(&survival, &clustered), "site", &[1], "`pair` = 0");
    let many_folds = Cox::new().penalised(ElasticNet::lasso().folds(31));
    assert_error_contains(many_folds.fit(&survival, &design), &["fold 31 has no events"]);
    assert_error_kind(many_folds.fit(&survival, &clustered), ErrorKind::Option);
    let repeated = design.clone().with_frequencies(vec![2.0; 40]).unwrap();
    assert_error_kind(model.fit(&survival, &repeated), ErrorKind::Option);
    let by_category =
        Multinomial::new().penalised(ElasticNet::ridge()).with_folds(categories.clone());
    assert_data_error(by_category.fit(&categories, &design), "y", &[], "fold -1 has every row");
}

#[test]
fn rejects_kept_terms_without_a_finite_unique_estimate() {
    let Dataset { design, events, .. } = simulate_dataset(15, 40, 3);
    let outcome = Binary::new(&events).unwrap();
    let design = design.with_column("marker", events).unwrap().with_column("one", [1; 40]).unwrap();
    let fit_with = |penalty: ElasticNet| Logistic::new().penalised(penalty).fit(&outcome, &design);
    let penalty = ElasticNet::lasso().lambda(0.05);
    assert_eq!(fit_with(penalty.clone()).unwrap().coefficient("one"), Ok(0.0));
    assert_error_kind(fit_with(penalty.clone().keep("marker")), ErrorKind::Separation);
    assert_error_kind(fit_with(penalty.keep("one")), ErrorKind::Data);
    assert_error_kind(fit_with(ElasticNet::lasso().lambda(0.0)), ErrorKind::Option);
    assert_error_kind(fit_with(ElasticNet::new(1.5)), ErrorKind::Option);
}

#[test]
fn only_a_penalised_model_exceeds_the_usual_column_limit() {
    let Dataset { design, survival, .. } = simulate_dataset(16, 12, MAX_COLUMNS + 1);
    assert_error_kind(Cox::new().fit(&survival, &design), ErrorKind::Limit);
    let fit =
        Cox::new().penalised(ElasticNet::lasso().lambda(0.3)).fit(&survival, &design).unwrap();
    assert!((1..12).contains(&fit.point().nonzero_count));
    assert_eq!(fit.predictor().estimate.names.len(), fit.point().nonzero_count);
    let column = Values::from([0.0, 1.0]);
    let columns = (0..=MAX_PENALISED_COLUMNS).map(|j| (j.to_string(), column.clone()));
    assert_error_kind(Design::from_columns(columns), ErrorKind::Limit);
}
