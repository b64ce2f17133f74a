//! Criterion benchmarks of the kernels, the risk-set sweep and each model, on simulated cohorts.

use std::{hint::black_box, sync::Arc, time::Duration};

use clinfit_benches::{Cohort, Model, Outcome, Recipe, Shape};
use clinfit_core::{
    Design, Matrix,
    kernel::{self, BLOCK_SIZE, Block, Covariates},
};
use clinfit_survival::{
    SurvivalScorer, Ties,
    risk::{RiskSets, Sweep},
};
use criterion::{Criterion, Throughput};

const MEDIUM_ROW_COUNT: usize = 50_000;

fn simulate_cohort(outcome: Outcome, rows: usize, covariates: usize) -> Cohort {
    Recipe { outcome, shape: Shape::Plain, rows, covariates }.simulate()
}

fn simulate_covariates(rows: usize, column_count: usize) -> Covariates {
    let design = simulate_cohort(Outcome::Binary, rows, column_count).build_design().unwrap();
    Covariates::new(&design, &Vec::from_iter(0..column_count), true)
}

/// `X'WX` of one block, by core's kernel. Throughput is in flops.
fn bench_block_cross(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("block_cross");
    let weights = Vec::from_iter((0..BLOCK_SIZE).map(|row| 1.0 / (4 + row) as f64));
    for column_count in [8, 20, 200] {
        group.throughput(Throughput::Elements(
            (BLOCK_SIZE * column_count * (column_count + 1)) as u64,
        ));
        let mut block = Block::new(column_count);
        simulate_covariates(BLOCK_SIZE, column_count).load_block(0..BLOCK_SIZE, &mut block);
        let mut sum = Matrix::zeros(column_count, column_count);
        group.bench_function(format!("core/{column_count}"), |bencher| {
            bencher.iter(|| {
                kernel::add_weighted_cross_product(&block, black_box(&weights), &block, &mut sum)
            });
        });
    }
}

fn bench_kernels(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("kernel");
    group.throughput(Throughput::Elements(MEDIUM_ROW_COUNT as u64));
    let x = simulate_covariates(MEDIUM_ROW_COUNT, 20);
    let times = simulate_cohort(Outcome::Untied, MEDIUM_ROW_COUNT, 1).column("time");
    let mut out = vec![0.0; MEDIUM_ROW_COUNT];
    group.bench_function("linear_predictor", |bencher| {
        bencher.iter(|| x.compute_linear_predictor(black_box(&[0.1; 20]), None, &mut out));
    });
    group.bench_function("cross", |bencher| bencher.iter(|| x.compute_gram(&times)));
    group.bench_function("ascending", |bencher| bencher.iter(|| kernel::argsort(&times)));
    group.bench_function("exp", |bencher| {
        let mut compute_exp = || {
            let pairs = out.iter_mut().zip(black_box(&*times));
            kernel::dispatch(|| pairs.for_each(|(out, time)| *out = kernel::exp(-1e-3 * time)));
        };
        bencher.iter(&mut compute_exp);
    });
}

fn bench_sweep(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("sweep");
    group.throughput(Throughput::Elements(MEDIUM_ROW_COUNT as u64));
    let eta = Vec::from_iter((0..MEDIUM_ROW_COUNT).map(|row| (row as f64).sin()));
    for outcome in [Outcome::Days, Outcome::Untied, Outcome::StartStop] {
        let cohort = simulate_cohort(outcome, MEDIUM_ROW_COUNT, 1);
        let surv = cohort.build_surv().unwrap();
        let design = cohort.build_design().unwrap();
        let build_index = || RiskSets::new(&surv, &design);
        group.bench_function(format!("index/{outcome:?}"), |bencher| bencher.iter(build_index));
        let mut sweep = Sweep::new(Arc::new(build_index()), Ties::Efron);
        let eta = &eta[..sweep.risk_sets().order().len()];
        group.bench_function(format!("update/{outcome:?}"), |bencher| {
            bencher.iter(|| sweep.update(eta))
        });
    }
}

/// The time-dependent AUC and Brier score with their standard errors, from unsorted columns.
fn bench_scoring(criterion: &mut Criterion) {
    const ROW_COUNT: usize = 200_000;
    let cohort = simulate_cohort(Outcome::Untied, ROW_COUNT, 1);
    let risks = Vec::from_iter(cohort.column("x1").iter().map(|x| (1.0 + (-x).exp()).recip()));
    let score_risks = || {
        let scorer = SurvivalScorer::new(&cohort.build_surv()?, &Design::new(ROW_COUNT))?;
        let horizon = scorer.score_risks(1825.0, &risks)?;
        Ok::<_, clinfit_core::Error>([horizon.compute_auc(), horizon.compute_brier_score()])
    };
    let mut group = criterion.benchmark_group("scoring");
    group.bench_function("auc_and_brier", |bencher| bencher.iter(|| score_risks().unwrap()));
}

fn bench_models(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("model");
    group.sample_size(10);
    for (model, outcome, shape, medium_row_count) in [
        (Model::Logistic, Outcome::Binary, Shape::Plain, MEDIUM_ROW_COUNT),
        (Model::Multinomial, Outcome::Nominal, Shape::Plain, MEDIUM_ROW_COUNT),
        (Model::Ordinal, Outcome::Ordered, Shape::Plain, MEDIUM_ROW_COUNT),
        (Model::Cox, Outcome::Days, Shape::Plain, MEDIUM_ROW_COUNT),
        (Model::Marginal, Outcome::Days, Shape::Plain, MEDIUM_ROW_COUNT),
        (Model::Discrete, Outcome::Months, Shape::Plain, 4_000),
        (Model::TimeTerm, Outcome::Untied, Shape::Plain, 3_000),
        (Model::Km, Outcome::Untied, Shape::Arms, MEDIUM_ROW_COUNT),
        (Model::Weibull, Outcome::Untied, Shape::Plain, MEDIUM_ROW_COUNT),
        (Model::Frailty, Outcome::Untied, Shape::Gamma, 10_000),
        (Model::Bayes, Outcome::Untied, Shape::Lognormal, 1_000),
    ] {
        for (size, rows, covariates) in [("small", 500, 8), ("medium", medium_row_count, 20)] {
            let cohort = Recipe { outcome, shape, rows, covariates }.simulate();
            let fit_model = || model.fit(&cohort).unwrap();
            group.bench_function(format!("{model:?}/{size}"), |bencher| bencher.iter(fit_model));
        }
    }
}

fn main() {
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    for group in [bench_block_cross, bench_kernels, bench_sweep, bench_scoring, bench_models] {
        group(&mut criterion);
    }
    criterion.final_summary();
}
