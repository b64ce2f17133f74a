//! The scenarios of contrasts, marginal effects and subgroups.

use clinfit::{
    Adjustment, MarginalVariance, Report, Result,
    analysis::{ContrastRequest, MarginalOptions, Refit, add_marginal_tables},
    core::distribution::normal_quantile,
    logit::{Logistic, Multinomial, Ordinal},
    survival::{Cox, FineGray, Parametric},
};

use super::{
    competing::CompetingProcess,
    scenarios::{HORIZON, QUERY_TIME, Scenario, fit_study},
    simulate::{ARM_SLOPE, BASELINE_RATE, CUTS, INTERCEPT, Outcome, Study, X_SLOPE, expit},
    statistic::Statistic,
};

/// The number of equally probable values of `x`, and of equal intervals of time.
const NODE_COUNT: usize = 2000;
const MEANS: &str = "marginal_means";
const EFFECTS: &str = "marginal_effects";

/// The population mean of `predict(eta)` in the reference arm, then in the treated one.
fn compute_true_means(predict: impl Fn(f64) -> f64) -> [f64; 2] {
    [0.0, ARM_SLOPE].map(|shift| {
        let values = (0..NODE_COUNT).map(|k| normal_quantile((k as f64 + 0.5) / NODE_COUNT as f64));
        values.map(|x| predict(shift + X_SLOPE * x)).sum::<f64>() / NODE_COUNT as f64
    })
}

fn report_marginal<M: Refit>(
    model: M,
    study: &Study,
    times: &[f64],
    variance: Option<MarginalVariance>,
) -> Result<Report> {
    let options = MarginalOptions { times: times.to_vec(), variance, has_curves: false };
    let means = fit_study(model, study, "arm + x")?.compute_marginal_means("arm", &options)?;
    let mut report = Report::default();
    add_marginal_tables(&means, "arm", 0.95, &mut report)?;
    Ok(report)
}

/// The subgroups of `sex`, and the pairs of `dose`. Neither has an effect.
fn report_comparisons<M: Refit + Clone>(model: M, study: &Study) -> Result<Report> {
    let mut report = Report::default();
    let analysis = fit_study(model.clone(), study, "arm + x")?;
    analysis.compute_subgroups(&model, "arm", &["sex".to_owned()])?.add_to_report(&mut report)?;
    let mut request = ContrastRequest::from_pairwise("dose");
    request.adjustment = Some(Adjustment::Holm);
    let analysis = fit_study(model, study, "x + factor(dose)")?;
    analysis.compute_contrasts(&request)?.add_to_report(&mut report)?;
    let table = report.table("contrasts").expect("the table was just added");
    let labels = ["0 vs -1", "1 vs -1", "1 vs 0"];
    let p_values = labels.iter().filter_map(|label| table.number(label, "adjusted_p_value"));
    let mut family = clinfit::Table::new("family", "").with_hidden_fields(&["test", "p_value"]);
    family.push(vec!["holm".into(), p_values.reduce(f64::min).into()]);
    report.tables.push(family);
    Ok(report)
}

fn list_comparison_statistics() -> Vec<Statistic> {
    const SUBGROUP: (&str, &str) = ("subgroups", "sex=1");
    vec![
        Statistic::from_interval("effect in a subgroup", SUBGROUP, ARM_SLOPE),
        Statistic::from_p_value("subgroup interaction", SUBGROUP, "interaction_p_value"),
        Statistic::from_test("pairwise contrast", ("contrasts", "1 vs 0")),
        Statistic::from_test("Holm, any of 3 pairs", ("family", "holm")),
    ]
}

/// The interval of the treated arm's mean and that of the difference, in the rows `labels`.
fn list_mean_statistics(name: &str, labels: [&'static str; 2], means: [f64; 2]) -> Vec<Statistic> {
    vec![
        Statistic::from_interval(&format!("marginal {name}"), (MEANS, labels[0]), means[1]),
        Statistic::from_interval(
            &format!("marginal difference in {name}"),
            (EFFECTS, labels[1]),
            means[1] - means[0],
        ),
    ]
}

fn list_risk_statistics() -> Vec<Statistic> {
    let risks = compute_true_means(|eta| expit(INTERCEPT + eta));
    let odds = risks.map(|risk| risk / (1.0 - risk));
    let mut statistics = list_mean_statistics("risk", ["1", "risk_difference: 1 vs 0"], risks);
    for (name, label, values) in [
        ("marginal risk ratio", "risk_ratio: 1 vs 0", risks),
        ("marginal odds ratio", "odds_ratio: 1 vs 0", odds),
    ] {
        statistics.push(Statistic::from_interval(
            name,
            (EFFECTS, label),
            (values[1] / values[0]).ln(),
        ));
    }
    statistics
}

fn list_survival_statistics() -> Vec<Statistic> {
    let get_rate = |eta: f64| BASELINE_RATE * eta.exp();
    let mut statistics = list_mean_statistics(
        "survival",
        ["1 at 1", "survival_difference: 1 vs 0 at 1"],
        compute_true_means(|eta| (-get_rate(eta) * QUERY_TIME).exp()),
    );
    statistics.extend(list_mean_statistics(
        "restricted mean",
        ["restricted_mean: 1 at 2", "restricted_mean_difference: 1 vs 0 at 2"],
        compute_true_means(|eta| -(-get_rate(eta) * HORIZON).exp_m1() / get_rate(eta)),
    ));
    statistics
}

fn list_incidence_statistics() -> Vec<Statistic> {
    let compute_incidence =
        |time, eta| CompetingProcess::Subdistribution.compute_incidence(time, eta);
    let width = HORIZON / NODE_COUNT as f64;
    let compute_time_lost = |eta| {
        (0..NODE_COUNT).map(|k| width * compute_incidence(width * (k as f64 + 0.5), eta)).sum()
    };
    let mut statistics = list_mean_statistics(
        "incidence",
        ["1 at 1", "incidence_difference: 1 vs 0 at 1"],
        compute_true_means(|eta| compute_incidence(QUERY_TIME, eta)),
    );
    statistics.extend(list_mean_statistics(
        "time lost",
        ["time_lost: 1 at 2", "time_lost_difference: 1 vs 0 at 2"],
        compute_true_means(compute_time_lost),
    ));
    statistics
}

pub(super) fn list_effect_scenarios() -> Vec<Scenario> {
    const TIMES: &[f64] = &[QUERY_TIME, HORIZON];
    let build_scenario = |model, outcome, analyse, statistics| Scenario {
        model,
        outcome,
        has_effects: true,
        analyse,
        statistics,
    };
    let list_category_statistics = |means| {
        list_mean_statistics(
            "probability",
            ["1 for 0", "probability_difference: 1 vs 0 for 0"],
            means,
        )
    };
    let mut sandwich_statistics = list_risk_statistics();
    sandwich_statistics.truncate(2);
    for statistic in &mut sandwich_statistics {
        statistic.name += ", sandwich";
    }
    vec![
        build_scenario(
            "logistic-effects",
            Outcome::Binary,
            |study| report_marginal(Logistic::new(), study, &[], None),
            list_risk_statistics(),
        ),
        build_scenario(
            "logistic-effects",
            Outcome::Binary,
            |study| report_marginal(Logistic::new(), study, &[], Some(MarginalVariance::Sandwich)),
            sandwich_statistics,
        ),
        build_scenario(
            "logistic-effects",
            Outcome::Binary,
            |study| report_comparisons(Logistic::new(), study),
            // `x + factor(dose)` omits `arm`, which leaves the hypotheses about `dose` true.
            list_comparison_statistics(),
        ),
        build_scenario(
            "multinomial-effects",
            Outcome::Nominal,
            |study| report_marginal(Multinomial::new(), study, &[], None),
            list_category_statistics(compute_true_means(|eta| 1.0 / (1.0 + 2.0 * eta.cosh()))),
        ),
        build_scenario(
            "ordinal-effects",
            Outcome::Ordinal,
            |study| report_marginal(Ordinal::new(), study, &[], None),
            list_category_statistics(compute_true_means(|eta| expit(CUTS[0] + eta))),
        ),
        build_scenario(
            "cox-effects",
            Outcome::Survival,
            |study| report_marginal(Cox::new(), study, TIMES, None),
            list_survival_statistics(),
        ),
        build_scenario(
            "cox-effects",
            Outcome::Survival,
            |study| report_comparisons(Cox::new(), study),
            list_comparison_statistics(),
        ),
        build_scenario(
            "parametric-effects",
            Outcome::Survival,
            |study| report_marginal(Parametric::new(), study, TIMES, None),
            list_survival_statistics(),
        ),
        build_scenario(
            "finegray-effects",
            Outcome::Competing(CompetingProcess::Subdistribution),
            |study| report_marginal(FineGray::new(), study, TIMES, None),
            list_incidence_statistics(),
        ),
    ]
}
