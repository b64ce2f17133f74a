//! The simulated scenarios. A new test or interval adds a [`Statistic`] to a [`Scenario`].

use clinfit::{
    Analysis, Fit, FitFormula, Frame, PredictOptions, Report, Result, Saveable,
    frailty::Frailty,
    logit::{Link, Logistic, Multinomial, Ordinal},
    survival::{ConditionalLogistic, Cox, KaplanMeier, Parametric},
};

use super::{
    competing::list_competing_scenarios,
    frailty::list_marginal_scenarios,
    population::{self, ConfusionMatrix},
    simulate::{
        ARM_SLOPE, BASELINE_RATE, CUTS, FRAILTY_VARIANCE, INTERCEPT, Outcome, Study, StudyDesign,
        X_SLOPE, expit,
    },
    statistic::{Statistic, read_cell},
};

/// The covariate values for predictions.
pub(super) const PATIENT: &str = "arm=1,x=0.5";
pub(super) const PATIENT_ETA: f64 = ARM_SLOPE + 0.5 * X_SLOPE;
/// The time of estimated and predicted survival.
pub(super) const QUERY_TIME: f64 = 1.0;
/// The end of the restricted mean.
pub(super) const HORIZON: f64 = 2.0;
pub(super) const PREDICTION: (&str, &str) = ("predictions", "1");

/// One analysis of one kind of data, and the statistics that are read from its report.
pub(super) struct Scenario {
    pub(super) model: &'static str,
    pub(super) outcome: Outcome,
    /// Whether `arm` and `x` have effects.
    pub(super) has_effects: bool,
    pub(super) analyse: fn(&Study) -> Result<Report>,
    pub(super) statistics: Vec<Statistic>,
}

impl Scenario {
    /// Whether the model accepts `design`. A conditional model takes no weights or clusters, and a
    /// frailty model needs groups.
    pub(super) fn accepts(&self, design: StudyDesign) -> bool {
        use StudyDesign::{Clustered, Independent, Repeated};
        match self.outcome {
            outcome if self.model == super::imputation::MODEL_NAME => {
                super::imputation::accepts_design(outcome, design)
            }
            Outcome::Matched => matches!(design, Independent | Repeated),
            Outcome::Frailty { .. } => matches!(design, Clustered(_) | Repeated),
            Outcome::FrailtyProcess(process) => process.accepts(design),
            Outcome::Competing(_) => design != Repeated,
            Outcome::Visits => design != Repeated,
            _ => true,
        }
    }
}

pub(super) fn fit_study<M: FitFormula>(
    model: M,
    study: &Study,
    terms: &str,
) -> Result<Analysis<M::Fit>> {
    let (formula, coding) = study.declare_design(terms)?;
    model.analyse(&formula, &study.frame, &coding)
}

pub(super) fn report_fit<M: FitFormula<Fit: Fit>>(
    model: M,
    study: &Study,
    terms: &str,
) -> Result<Report> {
    Ok(fit_study(model, study, terms)?.fit.report())
}

/// The report of `arm + x`, with the prediction for [`PATIENT`] at `times`.
pub(super) fn report_prediction<M>(model: M, study: &Study, times: &[f64]) -> Result<Report>
where
    M: FitFormula<Fit: Fit + Saveable>,
{
    let analysis = fit_study(model, study, "arm + x")?;
    let options = PredictOptions { times: times.to_vec(), ..PredictOptions::default() };
    let prediction = analysis.saved_exact()?.predict(&Frame::from_pairs(&[PATIENT])?, &options)?;
    let mut report = analysis.fit.report();
    report.tables.extend(prediction.tables);
    Ok(report)
}

fn report_curves(study: &Study, terms: &str) -> Result<Report> {
    let model =
        KaplanMeier { times: vec![QUERY_TIME], horizon: Some(HORIZON), ..KaplanMeier::new() };
    Ok(fit_study(model, study, terms)?.fit.report())
}

fn list_overall_tests() -> Vec<Statistic> {
    vec![
        Statistic::from_test("likelihood ratio", ("tests", "likelihood_ratio")),
        Statistic::from_test("score", ("tests", "score")),
        Statistic::from_test("Wald", ("tests", "wald")),
    ]
}

fn list_categorical_tests() -> Vec<Statistic> {
    let mut statistics = list_overall_tests();
    statistics.push(Statistic::from_test("deviance", ("tests", "deviance")));
    statistics.push(Statistic::from_test("Pearson", ("tests", "pearson")));
    statistics
}

/// The intervals of the slopes `names`, which are `sign` times those of `arm` and `x`, and `others`.
pub(super) fn list_slope_intervals(
    names: [&'static str; 2],
    sign: f64,
    others: impl IntoIterator<Item = Statistic>,
) -> Vec<Statistic> {
    let slopes = [
        Statistic::from_interval("slope of `arm`", ("coefficients", names[0]), sign * ARM_SLOPE),
        Statistic::from_interval("slope of `x`", ("coefficients", names[1]), sign * X_SLOPE),
    ];
    slopes.into_iter().chain(others).collect()
}

/// The intervals of the fitted rule's performance in the population.
fn list_classification_intervals() -> [Statistic; 5] {
    let build_interval = |name: &str, field: &str, compute_measure: fn(ConfusionMatrix) -> f64| {
        Statistic::from_limits(name, ("classification", "apparent at 0.5"), field, move |report| {
            let [intercept, arm, x] = ["(Intercept)", "arm", "x"]
                .map(|term| read_cell(report, ("coefficients", term), "estimate"));
            Some(compute_measure(population::compute_confusion_matrix([intercept?, arm?, x?])))
        })
    };
    [
        build_interval("sensitivity", "sensitivity", |matrix| {
            matrix.true_positive / (matrix.true_positive + matrix.false_negative)
        }),
        build_interval("specificity", "specificity", |matrix| {
            matrix.true_negative / (matrix.true_negative + matrix.false_positive)
        }),
        build_interval("accuracy", "accuracy", |matrix| {
            matrix.true_positive + matrix.true_negative
        }),
        build_interval("precision", "precision", |matrix| {
            matrix.true_positive / (matrix.true_positive + matrix.false_positive)
        }),
        build_interval("NPV", "npv", |matrix| {
            matrix.true_negative / (matrix.true_negative + matrix.false_negative)
        }),
    ]
}

fn list_categorical_scenarios() -> Vec<Scenario> {
    let logistic_statistics = [
        Statistic::from_interval(
            "predicted probability",
            PREDICTION,
            expit(INTERCEPT + PATIENT_ETA),
        ),
        Statistic::from_test("Hosmer-Lemeshow", ("tests", "hosmer_lemeshow")),
        Statistic::from_summary_limits("AUC", "auc", population::compute_auc()),
    ];
    vec![
        Scenario {
            model: "logistic",
            outcome: Outcome::Binary,
            has_effects: false,
            analyse: |study| report_fit(Logistic::new(), study, "arm + dose"),
            statistics: list_categorical_tests(),
        },
        Scenario {
            model: "logistic",
            outcome: Outcome::Binary,
            has_effects: true,
            analyse: |study| report_prediction(Logistic::new(), study, &[]),
            statistics: list_slope_intervals(
                ["arm", "x"],
                1.0,
                logistic_statistics.into_iter().chain(list_classification_intervals()),
            ),
        },
        Scenario {
            model: "logistic",
            outcome: Outcome::Binary,
            has_effects: true,
            analyse: |study| report_fit(Logistic::new(), study, "arm + rcs(x, 3)"),
            statistics: vec![Statistic::from_test("nonlinearity", ("splines", "rcs(x, 3)"))],
        },
        Scenario {
            model: "log-link",
            outcome: Outcome::Binary,
            has_effects: false,
            analyse: |study| report_fit(Logistic::new().link(Link::Log), study, "arm + dose"),
            statistics: list_slope_intervals(["arm", "dose"], 0.0, []),
        },
        Scenario {
            model: "identity-link",
            outcome: Outcome::Binary,
            has_effects: false,
            analyse: |study| report_fit(Logistic::new().link(Link::Identity), study, "arm + dose"),
            statistics: list_slope_intervals(["arm", "dose"], 0.0, []),
        },
        Scenario {
            model: "ordinal",
            outcome: Outcome::Ordinal,
            has_effects: false,
            analyse: |study| report_fit(Ordinal::new(), study, "arm + dose"),
            statistics: list_categorical_tests(),
        },
        Scenario {
            model: "ordinal",
            outcome: Outcome::Ordinal,
            has_effects: true,
            analyse: |study| report_prediction(Ordinal::new(), study, &[]),
            statistics: list_slope_intervals(
                ["arm", "x"],
                1.0,
                [
                    Statistic::from_interval(
                        "predicted probability",
                        PREDICTION,
                        expit(CUTS[0] + PATIENT_ETA),
                    ),
                    Statistic::from_test("equal slopes, `arm`", ("po_test", "arm")),
                    Statistic::from_test("equal slopes, `x`", ("po_test", "x")),
                    Statistic::from_test("equal slopes, global", ("po_test", "global")),
                ],
            ),
        },
        Scenario {
            model: "multinomial",
            outcome: Outcome::Nominal,
            has_effects: false,
            analyse: |study| report_fit(Multinomial::new(), study, "arm + dose"),
            statistics: list_categorical_tests()
                .into_iter()
                .chain([Statistic::from_test("Wald, `arm`", ("terms", "arm"))])
                .collect(),
        },
        Scenario {
            model: "multinomial",
            outcome: Outcome::Nominal,
            has_effects: true,
            analyse: |study| report_prediction(Multinomial::new(), study, &[]),
            statistics: list_slope_intervals(
                ["1:arm", "1:x"],
                1.0,
                [Statistic::from_interval(
                    "predicted probability",
                    PREDICTION,
                    1.0 / (1.0 + 2.0 * PATIENT_ETA.cosh()),
                )],
            ),
        },
        Scenario {
            model: "conditional",
            outcome: Outcome::Matched,
            has_effects: false,
            analyse: |study| report_fit(ConditionalLogistic::new(), study, "arm + x"),
            statistics: list_overall_tests(),
        },
        Scenario {
            model: "conditional",
            outcome: Outcome::Matched,
            has_effects: true,
            analyse: |study| report_fit(ConditionalLogistic::new(), study, "arm + x"),
            statistics: list_slope_intervals(["arm", "x"], 1.0, []),
        },
    ]
}

fn list_curve_scenarios() -> Vec<Scenario> {
    let survival = (-BASELINE_RATE * QUERY_TIME).exp();
    let restricted_mean = -(-BASELINE_RATE * HORIZON).exp_m1() / BASELINE_RATE;
    let list_comparisons = |group: &str| {
        vec![
            Statistic::from_test(&format!("log-rank, `{group}`"), ("tests", "log_rank")),
            Statistic::from_test(&format!("Wilcoxon, `{group}`"), ("tests", "wilcoxon")),
            Statistic::from_test(
                &format!("difference of means, `{group}`"),
                ("restricted_means", "1 minus 0"),
            ),
            Statistic::from_test(
                &format!("ratio of means, `{group}`"),
                ("restricted_mean_contrasts", "restricted_mean_ratio: 1 vs 0"),
            ),
            Statistic::from_test(
                &format!("difference of survival, `{group}`"),
                ("survival_contrasts", "survival_difference: 1 vs 0 at 1"),
            ),
            Statistic::from_test(
                &format!("ratio of survival, `{group}`"),
                ("survival_contrasts", "survival_ratio: 1 vs 0 at 1"),
            ),
        ]
    };
    let curve_intervals = [
        Statistic::from_interval("survival", ("survival", "0 at 1"), survival),
        Statistic::from_interval(
            "lower quartile",
            ("quartiles", "0 at 25%"),
            -0.75f64.ln() / BASELINE_RATE,
        ),
        Statistic::from_interval("median", ("quartiles", "0 at 50%"), 2f64.ln() / BASELINE_RATE),
        Statistic::from_interval("restricted mean", ("restricted_means", "0"), restricted_mean),
    ];
    vec![
        Scenario {
            model: "km",
            outcome: Outcome::Survival,
            has_effects: false,
            analyse: |study| report_curves(study, "arm"),
            statistics: curve_intervals.into_iter().chain(list_comparisons("arm")).collect(),
        },
        Scenario {
            model: "km",
            outcome: Outcome::Survival,
            has_effects: false,
            analyse: |study| report_curves(study, "sex"),
            statistics: list_comparisons("sex"),
        },
    ]
}

fn list_survival_scenarios() -> Vec<Scenario> {
    let patient_rate = BASELINE_RATE * PATIENT_ETA.exp();
    let survival = (-patient_rate * QUERY_TIME).exp();
    let concordance = population::compute_concordance();
    let recurrent_concordance = population::compute_recurrent_concordance();
    let get_concordance = move |design| match design {
        StudyDesign::Repeated => recurrent_concordance,
        _ => concordance,
    };
    let time_term = ("time_terms", "tt(x, t)");
    vec![
        Scenario {
            model: "cox",
            outcome: Outcome::Survival,
            has_effects: false,
            analyse: |study| report_fit(Cox::new(), study, "arm + x"),
            statistics: list_overall_tests(),
        },
        Scenario {
            model: "cox",
            outcome: Outcome::Survival,
            has_effects: true,
            analyse: |study| report_prediction(Cox::new(), study, &[QUERY_TIME]),
            statistics: list_slope_intervals(
                ["arm", "x"],
                1.0,
                [
                    Statistic::from_interval("predicted survival", PREDICTION, survival),
                    Statistic::from_summary_error("concordance", "concordance", get_concordance),
                    Statistic::from_test("Schoenfeld, `arm`", ("ph_test", "arm")),
                    Statistic::from_test("Schoenfeld, `x`", ("ph_test", "x")),
                    Statistic::from_test("Schoenfeld, global", ("ph_test", "global")),
                ],
            ),
        },
        Scenario {
            model: "cox",
            outcome: Outcome::Survival,
            has_effects: true,
            analyse: |study| report_fit(Cox::new(), study, "arm + x + tt(x, t)"),
            statistics: vec![
                Statistic::from_p_value("`tt()`, Wald", time_term, "wald_p_value"),
                Statistic::from_p_value(
                    "`tt()`, likelihood ratio",
                    time_term,
                    "likelihood_ratio_p_value",
                ),
            ],
        },
        Scenario {
            model: "parametric",
            outcome: Outcome::Survival,
            has_effects: false,
            analyse: |study| report_fit(Parametric::new(), study, "arm + x"),
            statistics: list_overall_tests(),
        },
        Scenario {
            model: "parametric",
            outcome: Outcome::Survival,
            has_effects: true,
            analyse: |study| report_prediction(Parametric::new(), study, &[QUERY_TIME]),
            statistics: list_slope_intervals(
                ["arm", "x"],
                -1.0,
                [
                    Statistic::from_limits(
                        "hazard ratio of `arm`",
                        ("hazard_ratios", "arm"),
                        "ratio",
                        |_| Some(ARM_SLOPE.exp()),
                    ),
                    Statistic::from_interval("shape", ("distribution", "shape"), 1.0),
                    Statistic::from_interval("predicted survival", PREDICTION, survival),
                ],
            ),
        },
        Scenario {
            model: "parametric",
            outcome: Outcome::Survival,
            has_effects: true,
            analyse: |study| report_prediction(Parametric::new(), study, &[]),
            statistics: vec![Statistic::from_interval(
                "predicted median",
                PREDICTION,
                2f64.ln() / patient_rate,
            )],
        },
    ]
}

fn list_frailty_scenarios() -> Vec<Scenario> {
    let analyse = |study: &Study| Ok(fit_study(Frailty::new(), study, "arm + x")?.fit.report());
    vec![
        Scenario {
            model: "frailty",
            outcome: Outcome::Frailty { has_variance: true },
            has_effects: false,
            analyse,
            statistics: vec![Statistic::from_test("Wald", ("tests", "wald"))],
        },
        Scenario {
            model: "frailty",
            outcome: Outcome::Frailty { has_variance: true },
            has_effects: true,
            analyse,
            statistics: list_slope_intervals(
                ["arm", "x"],
                1.0,
                [Statistic::from_summary_limits("variance", "frailty_variance", FRAILTY_VARIANCE)],
            ),
        },
        Scenario {
            model: "frailty",
            outcome: Outcome::Frailty { has_variance: false },
            has_effects: true,
            analyse,
            statistics: vec![Statistic::from_test("no frailty", ("tests", "no_frailty"))],
        },
    ]
}

/// Every scenario, in the order of the printed table.
pub(super) fn list_scenarios() -> Vec<Scenario> {
    let families = [
        list_categorical_scenarios(),
        list_curve_scenarios(),
        list_survival_scenarios(),
        super::parametric::list_parametric_scenarios(),
        list_competing_scenarios(),
        super::imputation::list_imputation_scenarios(),
        list_frailty_scenarios(),
        list_marginal_scenarios(),
        super::effects::list_effect_scenarios(),
    ];
    families.into_iter().flatten().collect()
}
