//! The scenarios of multiple imputation, with covariates that are missing at random.

use clinfit::{
    AnalysisRequest, Column, Frame, Report, Result,
    analysis::{
        CoxRequest, DataRequest, FineGrayRequest, ImputationRequest, LogisticRequest,
        OrdinalRequest, ParametricRequest, PredictionRequest, Procedure, RegressionRequest,
        ignore_progress,
    },
    bayes::{ChainRng, rand::SeedableRng},
    run_analysis,
};

use super::{
    competing::CompetingProcess,
    scenarios::{PATIENT, PATIENT_ETA, PREDICTION, QUERY_TIME, Scenario},
    simulate::{
        ARM_SLOPE, BASELINE_RATE, INTERCEPT, Outcome, Study, StudyDesign, X_SLOPE, draw_uniform,
        expit,
    },
    statistic::Statistic,
};

/// The name of these scenarios, for `--model`.
pub(super) const MODEL_NAME: &str = "impute";
/// Few imputations make the degrees of freedom matter.
const IMPUTATION_COUNT: usize = 5;
/// The number, the binary column and the factor that have missing values.
const INCOMPLETE_COLUMNS: [&str; 3] = ["x", "sex", "dose"];

/// Whether chained equations accept `design`. They reject a column that varies within a cluster or
/// a subject.
pub(super) fn accepts_design(outcome: Outcome, design: StudyDesign) -> bool {
    match design {
        StudyDesign::Clustered(_) => false,
        StudyDesign::Repeated => outcome == Outcome::Survival,
        StudyDesign::Independent
        | StudyDesign::InverseProbability
        | StudyDesign::SampledNonCases => true,
    }
}

/// The frame of `study` with about 27% of each incomplete column deleted. The probability depends
/// on the subject's arm and first outcome, so the complete rows give biased estimates.
fn delete_values(study: &Study) -> Result<Frame> {
    let get_values =
        |name: &str| Ok(study.frame.column(name)?.values().cloned().unwrap_or_default());
    let [unit, arm, y, x]: [Result<_>; 4] = ["unit", "arm", "y", "x"].map(get_values);
    let (unit, arm, y) = (unit?, arm?, y?);
    // A scenario receives no generator, so the deletions are seeded by a continuous draw's bits.
    let mut rng = ChainRng::seed_from_u64(x?[0].to_bits());
    let mut delete_column = |(name, column): (&str, &Column)| {
        let Some(values) = column.values().filter(|_| INCOMPLETE_COLUMNS.contains(&name)) else {
            return (name.to_owned(), column.clone());
        };
        let mut is_missing = false;
        let mut delete_value = |row: usize| {
            if row == 0 || unit[row] != unit[row - 1] {
                let log_odds = -1.6 + 2.0 * arm[row] * f64::from(y[row] > 0.0);
                is_missing = draw_uniform(&mut rng) < expit(log_odds);
            }
            if is_missing { f64::NAN } else { values[row] }
        };
        (name.to_owned(), Column::numbers(Vec::from_iter((0..values.len()).map(&mut delete_value))))
    };
    Frame::new(study.frame.columns().map(&mut delete_column))
}

/// The pooled report of the procedure that `create_procedure` builds from the shared options.
fn report_pooled<P: Into<Procedure>>(
    study: &Study,
    create_procedure: impl FnOnce(DataRequest, RegressionRequest, PredictionRequest) -> P,
) -> Result<Report> {
    let (formula, coding) = study.declare_design("arm + x + sex + factor(dose)")?;
    let data = DataRequest {
        event: coding.event,
        censor: coding.censor,
        weights: coding.weights,
        id: coding.id,
        ..DataRequest::new(formula.to_string())
    };
    let frame = delete_values(study)?;
    let imputation = ImputationRequest { count: Some(IMPUTATION_COUNT), ..Default::default() };
    // With one seed for all studies, they would share their draws of the coefficients.
    let seed = study.frame.column("x")?.values().map(|x| x[x.len() - 1].to_bits());
    let regression = RegressionRequest { imputation, seed, ..Default::default() };
    let patients = vec![format!("{PATIENT},sex=0,dose=0")];
    let prediction = PredictionRequest { patients, ..Default::default() };
    let request = AnalysisRequest::new(create_procedure(data, regression, prediction));
    Ok(run_analysis(&request, &frame, &ignore_progress)?.report)
}

/// A scenario with the intervals of the slopes, which are `sign` times the true ones, the D1 test of
/// a factor with no effect, and the interval of any `prediction`.
fn create_scenario(
    name: &str,
    outcome: Outcome,
    sign: f64,
    prediction: Option<f64>,
    analyse: fn(&Study) -> Result<Report>,
) -> Scenario {
    let create_interval = |(term, slope): (&'static str, f64)| {
        let label = format!("{name}: slope of `{term}`");
        Statistic::from_interval(&label, ("coefficients", term), sign * slope)
    };
    let mut statistics =
        Vec::from([("arm", ARM_SLOPE), ("x", X_SLOPE), ("sex", 0.0)].map(create_interval));
    statistics.push(Statistic::from_test(&format!("{name}: D1 of `dose`"), ("terms", "dose")));
    statistics.extend(
        prediction.map(|value| {
            Statistic::from_interval(&format!("{name}: prediction"), PREDICTION, value)
        }),
    );
    Scenario { model: MODEL_NAME, outcome, has_effects: true, analyse, statistics }
}

pub(super) fn list_imputation_scenarios() -> Vec<Scenario> {
    let probability = expit(INTERCEPT + PATIENT_ETA);
    let survival = (-BASELINE_RATE * PATIENT_ETA.exp() * QUERY_TIME).exp();
    let competing = Outcome::Competing(CompetingProcess::Subdistribution);
    vec![
        create_scenario("logistic", Outcome::Binary, 1.0, Some(probability), |study| {
            report_pooled(study, |data, regression, prediction| LogisticRequest {
                data,
                regression,
                prediction,
                ..Default::default()
            })
        }),
        create_scenario("ordinal", Outcome::Ordinal, 1.0, None, |study| {
            report_pooled(study, |data, regression, _| OrdinalRequest {
                data,
                regression,
                ..Default::default()
            })
        }),
        create_scenario("cox", Outcome::Survival, 1.0, Some(survival), |study| {
            report_pooled(study, |data, regression, prediction| CoxRequest {
                data,
                regression,
                prediction,
                times: vec![QUERY_TIME],
                ..Default::default()
            })
        }),
        create_scenario("Weibull", Outcome::Survival, -1.0, Some(survival), |study| {
            report_pooled(study, |data, regression, prediction| ParametricRequest {
                data,
                regression,
                prediction,
                times: vec![QUERY_TIME],
                ..Default::default()
            })
        }),
        create_scenario("finegray", competing, 1.0, None, |study| {
            report_pooled(study, |data, regression, _| FineGrayRequest {
                data,
                regression,
                ..Default::default()
            })
        }),
    ]
}
