//! Each model and option gives the figures of the fit in memory.

use serde_json::{Value, json};

use super::{comparison::assert_same_output, data::Data};

fn assert_all_same(procedure: &str, cases: &[(&str, Value)]) {
    let data = Data::simulate();
    for (formula, options) in cases {
        assert_same_output(&data, procedure, formula, options.clone());
    }
}

#[test]
fn matches_binary_models() {
    assert_all_same(
        "logistic",
        &[
            ("y ~ age + stage * sex + site", json!({})),
            ("y ~ 1", json!({})),
            ("y ~ 1", json!({"data": {"weights": "weight"}})),
            ("y ~ 0 + stage + offset(shift)", json!({"link": "probit"})),
            (
                "y ~ age + stage",
                json!({"data": {"weights": "weight", "freq": "count"}, "link": "cloglog"}),
            ),
            (
                "y ~ age + stage",
                json!({"data": {"like": "sas"}, "regression": {"per": [["age", 10]]}}),
            ),
            ("cbind(visits, count) ~ age + sex", json!({"regression": {"variance": "robust"}})),
            ("rare ~ sex + offset(shift)", json!({"link": "log"})),
            ("y ~ sex", json!({"link": "identity"})),
        ],
    );
}

#[test]
fn matches_coding_of_terms() {
    assert_all_same(
        "logistic",
        &[
            (
                "y ~ log(crp) + ward + site",
                json!({"data": {"filter": "stage != \"I\" | age > 50"}}),
            ),
            ("y ~ age + age_months + factor(visits)", json!({})),
            ("y ~ I(site == \"west\") + ifelse(age > 60, \"old\", \"young\")", json!({})),
            ("y ~ I(site %in% c(\"east\", \"centre\")) + enrolled", json!({})),
            (
                "y ~ stage + visits",
                json!({"data": {"reference": [["visits", "3"]], "levels": [["stage", ["III", "IV", "I", "II"]]]}}),
            ),
            ("vital ~ age", json!({"data": {"event": "dead", "censor": ["alive", "lost"]}})),
            ("I(vital == \"dead\") ~ age", json!({})),
        ],
    );
}

#[test]
fn matches_default_knots() {
    assert_all_same(
        "logistic",
        &[
            ("y ~ rcs(age, 4) + sex", json!({"data": {"freq": "count"}})),
            // A tied minimum, few distinct values, an interior tie, and a small sample.
            ("y ~ rcs(dose)", json!({})),
            ("y ~ rcs(visits, 4)", json!({})),
            ("y ~ rcs(day, 3)", json!({})),
            ("y ~ rcs(age, 3)", json!({"data": {"filter": "stage == \"II\" & sex == \"m\""}})),
        ],
    );
}

#[test]
fn matches_refitting_options() {
    let options = [
        json!({"limits": "profile"}),
        json!({"firth": true}),
        json!({"crude": true}),
        json!({"selection": {"direction": "stepwise"}}),
        json!({"selection": {"direction": "backward"}, "variance": "robust"}),
    ];
    for regression in options {
        assert_all_same(
            "logistic",
            &[("y ~ age + stage + dose", json!({"regression": regression}))],
        );
        assert_all_same(
            "cox",
            &[("Surv(day, status) ~ age + dose", json!({"regression": regression}))],
        );
    }
}

#[test]
fn matches_categorical_models() {
    assert_all_same(
        "multinomial",
        &[
            ("grade ~ age + sex", json!({})),
            ("stage ~ age + site", json!({"data": {"like": "sas", "freq": "count"}})),
            (
                "vital ~ age",
                json!({"data": {"weights": "weight", "reference": [["vital", "dead"]]}}),
            ),
        ],
    );
    assert_all_same(
        "ordinal",
        &[
            ("grade ~ age + stage + offset(shift)", json!({})),
            ("grade ~ age + sex", json!({"data": {"weights": "weight"}, "link": "probit"})),
            ("grade ~ age + sex", json!({"model": "continuation", "partial": ["sex"]})),
            ("grade ~ age + sex", json!({"partial": ["age"], "data": {"like": "r"}})),
            ("grade ~ age + sex", json!({"model": "adjacent", "partial_failing": true})),
        ],
    );
}

#[test]
fn matches_parametric_models() {
    for distribution in
        ["exponential", "weibull", "lognormal", "loglogistic", "gompertz", "gamma", "gengamma"]
    {
        assert_all_same(
            "parametric",
            &[("Surv(time, status) ~ age + stage", json!({"distribution": distribution}))],
        );
    }
    assert_all_same(
        "parametric",
        &[
            (
                "Surv(entry, time, status) ~ age + offset(shift)",
                json!({"data": {"weights": "weight"}}),
            ),
            (
                "Surv(left, right, type = \"interval2\") ~ age + sex",
                json!({"data": {"freq": "count"}}),
            ),
        ],
    );
}

#[test]
fn matches_spline_of_time() {
    assert_all_same(
        "parametric",
        &[
            (
                "Surv(time, status) ~ sex",
                json!({"distribution": "spline", "data": {"freq": "count"}}),
            ),
            (
                "Surv(left, right, type = \"interval2\") ~ sex",
                json!({"distribution": "spline", "knots": 1}),
            ),
        ],
    );
}

#[test]
fn matches_cox_models() {
    assert_all_same(
        "cox",
        &[
            ("Surv(time, status) ~ age + stage + sex", json!({})),
            ("Surv(day, status) ~ 1", json!({})),
            ("Surv(day, status) ~ 1", json!({"data": {"weights": "weight"}})),
            ("Surv(day, status) ~ age + stage + offset(shift)", json!({"time_scale": "rank"})),
            (
                "Surv(day, status) ~ age + crp",
                json!({"ties": "breslow", "data": {"freq": "count"}, "time_scale": "log"}),
            ),
            (
                "Surv(day, vital) ~ rcs(age, 3)",
                json!({"data": {"event": "dead", "censor": ["alive", "lost"]}}),
            ),
            ("Surv(day, status) ~ age + sex + strata(sex) + strata(site)", json!({})),
            (
                "Surv(day, status) ~ age + sex + strata(stage)",
                json!({"data": {"weights": "weight", "freq": "count"}}),
            ),
            ("Surv(day, status) ~ age + sex", json!({"data": {"weights": "weight", "like": "r"}})),
        ],
    );
}

#[test]
fn matches_cox_models_with_start_times() {
    assert_all_same(
        "cox",
        &[
            ("Surv(entry, time, status) ~ age + stage", json!({})),
            (
                "Surv(entry_day, day, status) ~ age + sex + strata(stage)",
                json!({"time_scale": "rank"}),
            ),
            (
                "Surv(entry_day, day, status) ~ age + sex + strata(stage)",
                json!({"data": {"weights": "weight"}}),
            ),
            (
                "Surv(enrolled, seen, status) ~ age",
                json!({"ties": "breslow", "regression": {"variance": "robust"}}),
            ),
        ],
    );
}

#[test]
fn merges_times_that_differ_by_rounding_error() {
    let mut data = Data::simulate();
    for (row, day) in data.numbers.get_mut("day").unwrap().iter_mut().enumerate() {
        *day *= 1.0 + 1e-13 * (row % 3) as f64;
    }
    assert_same_output(&data, "cox", "Surv(day, status) ~ age + sex", json!({}));
}

#[test]
fn keeps_precision_when_an_extreme_risk_leaves() {
    let mut data = Data::simulate();
    // This row's risk is about exp(900) times the others', and its interval holds only its own event.
    for (name, value) in
        [("age", 30_000.0), ("entry", 5.000_01), ("time", 5.000_02), ("status", 1.0)]
    {
        data.numbers.get_mut(name).unwrap()[200] = value;
    }
    assert_same_output(&data, "cox", "Surv(entry, time, status) ~ age + sex", json!({}));
}

#[test]
fn matches_models_without_covariates() {
    let weighted = json!({"data": {"weights": "weight"}});
    for options in [json!({}), weighted] {
        assert_all_same("multinomial", &[("grade ~ 1", options.clone())]);
        assert_all_same("ordinal", &[("grade ~ 1", options.clone())]);
        assert_all_same("parametric", &[("Surv(time, status) ~ 1", options.clone())]);
        assert_all_same("cox", &[("Surv(day, status) ~ strata(sex)", options)]);
    }
}

#[test]
fn matches_contrasts_and_predicted_patients() {
    let request_contrasts =
        |contrasts: Value| json!({"regression": {"effects": {"contrasts": contrasts}}});
    assert_all_same(
        "cox",
        &[
            (
                "Surv(day, status) ~ stage * sex + age",
                request_contrasts(json!({"pairwise": "stage", "within": ["sex"]})),
            ),
            (
                "Surv(day, status) ~ age * factor(visits)",
                request_contrasts(json!({"effect": "age", "within": ["visits"]})),
            ),
            (
                "Surv(day, status) ~ age + sex",
                json!({"prediction": {"patients": ["age=60,sex=m"]}, "times": [5]}),
            ),
        ],
    );
    let options = json!({"prediction": {"patients": ["sex=m"]}, "quantiles": [0.5], "horizon": 10});
    assert_all_same("parametric", &[("Surv(time, status) ~ sex", options)]);
}

#[test]
fn matches_small_strata_and_strata_without_events() {
    let mut data = Data::simulate();
    let rows = 0..data.numbers["age"].len();
    data.numbers.insert(
        "pair",
        rows.map(|row| if row % 45 == 1 { 0.0 } else { (row / 2) as f64 }).collect(),
    );
    for options in [json!({}), json!({"data": {"weights": "weight"}})] {
        assert_same_output(&data, "cox", "Surv(day, status) ~ age + strata(pair)", options);
    }
}
