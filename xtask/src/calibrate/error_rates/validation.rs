//! The intervals of `validate`, for saved models whose coefficients are exactly known.

use std::sync::LazyLock;

use clinfit::{
    AnalysisRequest, Coding, Column, FitFormula, Formula, Frame, Predictor, Report, Result,
    SavedModel,
    analysis::{ValidateRequest, ignore_progress},
    logit::Logistic,
    run_analysis,
    survival::{Cox, Parametric, TimeDistribution},
};

use super::{
    competing::{COMPETING_RATE, CompetingProcess},
    population::{self, NODES, compute_concordant_fraction},
    scenarios::{QUERY_TIME, Scenario},
    simulate::{ARM_SLOPE, BASELINE_RATE, INTERCEPT, Outcome, Study, StudyDesign, X_SLOPE, expit},
    statistic::{Statistic, read_cell},
};

/// The slopes of `dose` in the true model and in two wrong ones. `dose` is symmetric and has no
/// effect, so the wrong models perform equally well.
const DOSE_SLOPES: [f64; 3] = [0.0, 0.5, -0.5];

static BINARY_MODELS: LazyLock<[SavedModel; 3]> = LazyLock::new(|| {
    DOSE_SLOPES.map(|slope| fit_exactly(Logistic::new(), "y", slope).expect("the data are valid"))
});
static SURVIVAL_MODELS: LazyLock<[SavedModel; 3]> = LazyLock::new(|| {
    let model = Parametric::new().distribution(TimeDistribution::Exponential);
    let fit = |slope| fit_exactly(model.clone(), "Surv(time, y)", slope);
    DOSE_SLOPES.map(|slope| fit(slope).expect("the data are valid"))
});
/// A Cox model with the true coefficients. Its baseline is arbitrary.
static COX_MODEL: LazyLock<SavedModel> = LazyLock::new(|| {
    let mut model = fit_exactly(Cox::new(), "Surv(time, y)", 0.0).expect("the data are valid");
    if let Predictor::Cox(predictor) = &mut model.predictor {
        predictor.estimate.values = vec![ARM_SLOPE, X_SLOPE, 0.0];
    }
    model
});

/// Fits `model` to two rows for each of four covariate patterns. Their weights or times make the
/// estimates of a logistic or exponential model exactly the intended ones.
fn fit_exactly<M>(model: M, response: &str, dose_slope: f64) -> Result<SavedModel>
where
    M: FitFormula<Fit: clinfit::Saveable>,
{
    let is_binary = response == "y";
    let build_column = |get_value: &dyn Fn(usize, f64, bool) -> f64| {
        let values = (0..8).map(|row| {
            let pattern = row / 2;
            get_value(pattern, [0.0, ARM_SLOPE, X_SLOPE, dose_slope][pattern], row % 2 == 0)
        });
        Column::numbers(Vec::from_iter(values))
    };
    let compute_weight = |_, eta: f64, is_first| match (is_binary, is_first) {
        (true, true) => expit(INTERCEPT + eta),
        (true, false) => 1.0 - expit(INTERCEPT + eta),
        (false, _) => 1.0,
    };
    let compute_time =
        |_, eta: f64, is_first| if is_first { 0.2 } else { 1.8 } / (BASELINE_RATE * eta.exp());
    let frame = Frame::new([
        ("arm", build_column(&|pattern, _, _| f64::from(pattern == 1))),
        ("x", build_column(&|pattern, _, _| f64::from(pattern == 2))),
        ("dose", build_column(&|pattern, _, _| f64::from(pattern == 3))),
        ("y", build_column(&|_, _, is_first| f64::from(is_first || !is_binary))),
        ("time", build_column(&compute_time)),
        ("weight", build_column(&compute_weight)),
    ])?;
    let formula = Formula::parse(&format!("{response} ~ arm + x + dose"))?;
    let coding = Coding { weights: is_binary.then(|| "weight".to_owned()), ..Coding::default() };
    model.analyse(&formula, &frame, &coding)?.saved_exact()
}

/// The validation of `models` on `study`, at `times` unless its events are recurrent.
fn validate_models(study: &Study, models: &[SavedModel], times: &[f64]) -> Result<Report> {
    let (formula, coding) = study.declare_design("1")?;
    let design = study.generator.design;
    let request = ValidateRequest {
        compare: models.get(1).cloned(),
        times: if design == StudyDesign::Repeated { Vec::new() } else { times.to_vec() },
        outcome: Some(formula.response_text()),
        censor: coding.censor,
        weights: coding.weights,
        cluster: matches!(design, StudyDesign::Clustered(_)).then(|| "unit".to_owned()),
        id: coding.id,
        ..ValidateRequest::new(models[0].clone())
    };
    Ok(run_analysis(&AnalysisRequest::new(request), &study.frame, &ignore_progress)?.report)
}

/// The performance of the true one of `models`, with the comparison of the other two.
fn report_validation(study: &Study, models: &[SavedModel; 3], times: &[f64]) -> Result<Report> {
    let mut report = validate_models(study, &models[..1], times)?;
    report.tables.extend(validate_models(study, &models[1..], times)?.table("comparison").cloned());
    Ok(report)
}

fn compute_population_mean(get_value: impl Fn(f64) -> f64) -> f64 {
    NODES.iter().map(|&[.., eta]| get_value(eta)).sum::<f64>() / NODES.len() as f64
}

fn build_interval(measure: &'static str, true_value: f64) -> Statistic {
    Statistic::from_interval(&format!("`{measure}`"), ("performance", measure), true_value)
}

fn build_paired_test(measure: &'static str) -> Statistic {
    Statistic::from_test(&format!("difference in `{measure}`"), ("comparison", measure))
}

fn list_binary_statistics() -> Vec<Statistic> {
    let compute_variance = |eta: f64| expit(INTERCEPT + eta) * (1.0 - expit(INTERCEPT + eta));
    vec![
        build_interval("calibration_intercept", 0.0),
        build_interval("calibration_slope", 1.0),
        build_interval("observed_expected", 1.0),
        build_interval("auc", population::compute_auc()),
        build_interval("brier_score", compute_population_mean(compute_variance)),
        build_paired_test("auc"),
        build_paired_test("brier_score"),
    ]
}

/// The measures at [`QUERY_TIME`] of the exponential model, under a competing cause of this rate.
fn list_timed_statistics(competing_rate: f64) -> Vec<Statistic> {
    let compute_rate = |eta: f64| BASELINE_RATE * eta.exp();
    let integrate_survival = |rate: f64| -(-rate * QUERY_TIME).exp_m1() / rate;
    let predict_risk = |eta: f64| compute_rate(eta) * integrate_survival(compute_rate(eta));
    let compute_risk =
        |eta: f64| compute_rate(eta) * integrate_survival(compute_rate(eta) + competing_rate);
    let compute_loss =
        |eta: f64| compute_risk(eta) * (1.0 - 2.0 * predict_risk(eta)) + predict_risk(eta).powi(2);
    // The probability that the first has the event in time, while the second has not had it.
    let weigh_pair = |first: f64, second: f64| {
        let exit_rates = [first, second].map(|eta| compute_rate(eta) + competing_rate);
        let event_fraction = compute_rate(second) / exit_rates[1];
        (1.0 - event_fraction) * compute_risk(first)
            + event_fraction
                * compute_rate(first)
                * integrate_survival(exit_rates[0] + exit_rates[1])
    };
    let auc = compute_concordant_fraction(|case, control| {
        compute_risk(case) * (1.0 - compute_risk(control))
    });
    let ratio = compute_population_mean(compute_risk) / compute_population_mean(predict_risk);
    vec![
        build_interval("observed_expected at 1", ratio),
        build_interval("auc at 1", auc),
        build_interval("uno_c at 1", compute_concordant_fraction(weigh_pair)),
        build_interval("brier_score at 1", compute_population_mean(compute_loss)),
        build_paired_test("auc at 1"),
        build_paired_test("uno_c at 1"),
        build_paired_test("brier_score at 1"),
    ]
}

fn list_survival_statistics() -> Vec<Statistic> {
    let concordances =
        [population::compute_concordance(), population::compute_recurrent_concordance()];
    let get_concordance = move |report: &Report| {
        let is_recurrent = read_cell(report, ("performance", "auc at 1"), "estimate").is_none();
        Some(concordances[usize::from(is_recurrent)])
    };
    let mut statistics = vec![
        build_interval("calibration_slope", 1.0),
        Statistic::from_limits(
            "`harrell_c`",
            ("performance", "harrell_c"),
            "conf",
            get_concordance,
        ),
        build_paired_test("harrell_c"),
        build_interval("calibration_intercept at 1", 0.0),
    ];
    statistics.extend(list_timed_statistics(0.0));
    statistics
}

pub(super) fn list_validation_scenarios() -> Vec<Scenario> {
    let build_scenario = |model, outcome, analyse, statistics| Scenario {
        model,
        outcome,
        has_effects: true,
        analyse,
        statistics,
    };
    let report_survival: fn(&Study) -> Result<Report> =
        |study| report_validation(study, &SURVIVAL_MODELS, &[QUERY_TIME]);
    vec![
        build_scenario(
            "validate-survival",
            Outcome::Survival,
            report_survival,
            list_survival_statistics(),
        ),
        build_scenario(
            "validate-competing",
            Outcome::Competing(CompetingProcess::CauseSpecific),
            report_survival,
            list_timed_statistics(COMPETING_RATE),
        ),
        build_scenario(
            "validate-cox",
            Outcome::Survival,
            |study| validate_models(study, std::slice::from_ref(&COX_MODEL), &[]),
            vec![build_interval("calibration_slope", 1.0)],
        ),
        build_scenario(
            "validate-binary",
            Outcome::Binary,
            |study| report_validation(study, &BINARY_MODELS, &[]),
            list_binary_statistics(),
        ),
    ]
}
