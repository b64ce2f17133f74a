//! The scenarios of the flexible and the interval-censored parametric models.
//!
//! Times are exponential, which every one of these distributions contains.

use clinfit::{
    Fit, FitFormula, Formula, Frame, PredictOptions, Report, Result,
    survival::{Parametric, TimeDistribution},
};

use super::{
    scenarios::{PATIENT, PATIENT_ETA, PREDICTION, QUERY_TIME, Scenario, list_slope_intervals},
    simulate::{BASELINE_RATE, Outcome, Study},
    statistic::Statistic,
};

/// The response as if events were found only at visits half a unit of time apart. Follow-up
/// ends at a visit, so censoring is independent of the event.
const INTERVAL_RESPONSE: &str = "Surv(floor(2 * stop) / 2, \
                                 ifelse(y == 1, ceiling(2 * stop) / 2, NA), type = \"interval2\")";

/// The report of `arm + x` under `distribution`, with the patient's predictions and median. Any
/// `response` replaces the study's own.
fn report_model(
    distribution: TimeDistribution,
    study: &Study,
    response: Option<&str>,
) -> Result<Report> {
    let (mut formula, coding) = study.declare_design("arm + x")?;
    if let Some(response) = response {
        formula =
            Formula::parse(&formula.to_string().replacen(&formula.response_text(), response, 1))?;
    }
    let analysis =
        Parametric::new().distribution(distribution).analyse(&formula, &study.frame, &coding)?;
    let model = analysis.saved_exact()?;
    let patient = Frame::from_pairs(&[PATIENT])?;
    let options = PredictOptions { times: vec![QUERY_TIME], ..PredictOptions::default() };
    let mut report = analysis.fit.report();
    report.tables.extend(model.predict(&patient, &options)?.tables);
    report.tables.push(model.predict_quantiles(&patient, &[0.5], options.confidence)?);
    Ok(report)
}

/// The intervals of the slopes, which are `sign` times the log hazard ratios, of the predictions at
/// [`QUERY_TIME`], and `others`.
fn list_intervals(sign: f64, others: impl IntoIterator<Item = Statistic>) -> Vec<Statistic> {
    let rate = BASELINE_RATE * PATIENT_ETA.exp();
    let survival = (-rate * QUERY_TIME).exp();
    let predictions = [
        Statistic::from_interval("predicted survival", PREDICTION, survival),
        Statistic::from_limits("predicted hazard", PREDICTION, "hazard", move |_| Some(rate)),
        Statistic::from_limits("restricted mean", PREDICTION, "restricted_mean", move |_| {
            Some((1.0 - survival) / rate)
        }),
    ];
    list_slope_intervals(["arm", "x"], sign, predictions.into_iter().chain(others))
}

pub(super) fn list_parametric_scenarios() -> Vec<Scenario> {
    let build_scenario = |model, analyse, sign, shape: Option<(&'static str, f64)>| {
        let median = 2f64.ln() / (BASELINE_RATE * PATIENT_ETA.exp());
        let median = Statistic::from_interval("predicted median", ("quantiles", "1"), median);
        let shape = shape
            .map(|(name, value)| Statistic::from_interval(name, ("distribution", name), value));
        let statistics = list_intervals(sign, [median].into_iter().chain(shape));
        Scenario { model, outcome: Outcome::Survival, has_effects: true, analyse, statistics }
    };
    vec![
        build_scenario(
            "gompertz",
            |study| report_model(TimeDistribution::Gompertz, study, None),
            1.0,
            Some(("shape", 0.0)),
        ),
        build_scenario(
            "gamma",
            |study| report_model(TimeDistribution::Gamma, study, None),
            1.0,
            Some(("shape", 1.0)),
        ),
        build_scenario(
            "gengamma",
            |study| report_model(TimeDistribution::GeneralisedGamma, study, None),
            -1.0,
            Some(("Q", 1.0)),
        ),
        build_scenario(
            "spline",
            |study| report_model(TimeDistribution::Spline, study, None),
            1.0,
            None,
        ),
        Scenario {
            model: "interval",
            outcome: Outcome::Visits,
            has_effects: true,
            analyse: |study| {
                report_model(TimeDistribution::Weibull, study, Some(INTERVAL_RESPONSE))
            },
            statistics: list_intervals(
                -1.0,
                [Statistic::from_interval("shape", ("distribution", "shape"), 1.0)],
            ),
        },
    ]
}
