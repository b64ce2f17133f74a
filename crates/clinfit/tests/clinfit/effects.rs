//! Contrasts, marginal effects and subgroups: closed forms, invariances and rejected input.

use clinfit::{
    analysis::{ContrastRequest, MarginalOptions, Refit, Subgroups},
    logit::{Link, Logistic, Multinomial, Ordinal},
    survival::{Cox, FineGray, Parametric, Ties},
    *,
};
use clinfit_testing::{
    assert_close, assert_close_relative, assert_error_contains, assert_error_kind, create_rng,
    draw_uniforms,
};

pub(crate) const SUBJECT_COUNT: usize = 120;

/// Simulated subjects. `arm` and `x` have effects; `cell` is 2 only in untreated subjects.
fn simulate_columns() -> Vec<(&'static str, Vec<f64>)> {
    let mut rng = create_rng(16);
    let [x, latent, censoring] = [(); 3].map(|()| draw_uniforms(&mut rng, SUBJECT_COUNT));
    let build =
        |get_value: &dyn Fn(usize) -> f64| Vec::from_iter((0..SUBJECT_COUNT).map(get_value));
    let arm = build(&|row| (row % 2) as f64);
    let event_time =
        build(&|row| (-10.0 * latent[row].ln() / (x[row] + 0.5 * arm[row]).exp()).ceil());
    let time = build(&|row| event_time[row].min((20.0 * censoring[row]).ceil()));
    vec![
        ("id", build(&|row| row as f64)),
        ("y", build(&|row| f64::from(event_time[row] <= 4.0))),
        ("grade", build(&|row| (event_time[row] / 3.0).ceil().min(3.0))),
        ("start", build(&|_| 0.0)),
        ("status", build(&|row| f64::from(event_time[row] == time[row]))),
        ("count", build(&|row| (1 + row % 3) as f64)),
        ("sex", build(&|row| (row / 2 % 2) as f64)),
        ("cell", build(&|row| if row % 6 == 0 { 2.0 } else { (row / 4 % 2) as f64 })),
        ("time", time),
        ("arm", arm),
        ("x", x),
    ]
}

fn get_column(name: &str) -> Vec<f64> {
    simulate_columns().into_iter().find(|(other, _)| *other == name).unwrap().1
}

/// The simulated subjects at `rows`, with each value passed through `edit(name, position, value)`.
pub(crate) fn build_frame(rows: &[usize], edit: impl Fn(&str, usize, f64) -> f64) -> Frame {
    Frame::new(simulate_columns().into_iter().map(|(name, values)| {
        let edited =
            rows.iter().enumerate().map(|(position, &row)| edit(name, position, values[row]));
        (name, Column::numbers(Vec::from_iter(edited)))
    }))
    .unwrap()
}

pub(crate) fn create_frame() -> Frame {
    build_frame(&Vec::from_iter(0..SUBJECT_COUNT), |_, _, value| value)
}

pub(crate) fn analyse<M: FitFormula>(
    model: &M,
    formula: &str,
    frame: &Frame,
    coding: &Coding,
) -> Analysis<M::Fit> {
    model.analyse(&formula.parse().unwrap(), frame, coding).unwrap()
}

pub(crate) fn analyse_default<M: FitFormula>(model: &M, formula: &str) -> Analysis<M::Fit> {
    analyse(model, formula, &create_frame(), &Coding::default())
}

pub(crate) fn standardise<F: Effects>(
    analysis: &Analysis<F>,
    times: &[f64],
    variance: Option<MarginalVariance>,
) -> Result<Vec<Effect>> {
    let options = MarginalOptions { times: times.to_vec(), variance, has_curves: false };
    let means = analysis.compute_marginal_means("arm", &options)?;
    Ok([means.list_means(), means.list_effects()].concat())
}

pub(crate) fn compute_subgroups<M: Refit>(
    model: &M,
    formula: &str,
    frame: &Frame,
    column: &str,
) -> Result<Subgroups> {
    analyse(model, formula, frame, &Coding::default()).compute_subgroups(
        model,
        "arm",
        &[column.to_owned()],
    )
}

#[track_caller]
fn assert_same_effects(actual: &[Effect], expected: &[Effect]) {
    assert_eq!(actual.len(), expected.len());
    for (actual, expected) in actual.iter().zip(expected) {
        assert_close(actual.value.estimate, expected.value.estimate, 1e-7);
        assert_close_relative(actual.value.std_error, expected.value.std_error, 1e-6);
    }
}

#[test]
fn unadjusted_risks_have_binomial_errors_under_every_link() {
    let arm_size = SUBJECT_COUNT as f64 / 2.0;
    let risk = get_column("y").iter().step_by(2).sum::<f64>() / arm_size;
    let variances = [
        (Link::Logit, MarginalVariance::Ye, arm_size - 1.0),
        (Link::Probit, MarginalVariance::Sandwich, arm_size - 0.5),
        (Link::Cloglog, MarginalVariance::Delta, arm_size),
    ];
    for (link, variance, divisor) in variances {
        let analysis = analyse_default(&Logistic::new().link(link), "y ~ arm");
        let mean = standardise(&analysis, &[], Some(variance)).unwrap()[0].value;
        assert_close(mean.estimate, risk, 1e-9);
        assert_close(mean.std_error, (risk * (1.0 - risk) / divisor).sqrt(), 1e-9);
    }
}

#[test]
fn frequencies_equal_repeated_rows_in_reverse_order() {
    fn check_model<M: Refit>(model: &M, formula: &str, times: &[f64]) {
        let rows = (0..SUBJECT_COUNT).rev().flat_map(|row| std::iter::repeat_n(row, 1 + row % 3));
        let repeated = build_frame(&Vec::from_iter(rows), |_, _, value| value);
        let coding = Coding { freq: Some("count".into()), ..Coding::default() };
        let [actual, expected] =
            [(create_frame(), coding), (repeated, Coding::default())].map(|(frame, coding)| {
                let analysis = analyse(model, formula, &frame, &coding);
                let contrasts = analysis.compute_contrasts(&ContrastRequest::from_pairwise("arm"));
                [standardise(&analysis, times, None).unwrap(), contrasts.unwrap().effects].concat()
            });
        assert_same_effects(&actual, &expected);
    }
    check_model(&Logistic::new(), "y ~ arm * x", &[]);
    check_model(&Multinomial::new(), "grade ~ arm * x", &[]);
    check_model(&Ordinal::new(), "grade ~ arm * x", &[]);
    check_model(&Cox::new(), "Surv(time, status) ~ arm * x + strata(sex)", &[5.0]);
    check_model(&Parametric::new(), "Surv(time, status) ~ arm * x", &[5.0]);
}

#[test]
fn counts_of_trials_equal_their_subjects() {
    let mut columns = [
        ("arm", vec![0.0, 1.0, 0.0, 1.0]),
        ("sex", vec![0.0, 0.0, 1.0, 1.0]),
        ("events", vec![0.0; 4]),
    ];
    for (row, event) in get_column("y").into_iter().enumerate() {
        columns[2].1[row % 4] += event;
    }
    let frame = Frame::new(columns.map(|(name, values)| (name, Column::numbers(values)))).unwrap();
    let model = Logistic::new();
    let grouped =
        analyse(&model, "cbind(events, 30 - events) ~ arm + sex", &frame, &Coding::default());
    let single = analyse_default(&model, "y ~ arm + sex");
    for variance in [MarginalVariance::Ye, MarginalVariance::Sandwich, MarginalVariance::Delta] {
        let [actual, expected] =
            [&grouped, &single].map(|analysis| standardise(analysis, &[], Some(variance)).unwrap());
        assert_same_effects(&actual, &expected);
    }
    let subgroups = grouped.compute_subgroups(&model, "arm", &["sex".to_owned()]).unwrap();
    assert_eq!(subgroups.columns[0].subgroups[0].arms[0].subject_count, 30.0);
}

#[test]
fn split_follow_up_changes_nothing_unless_a_covariate_changes() {
    let times = get_column("time");
    let rows = Vec::from_iter((0..2 * SUBJECT_COUNT).map(|position| position / 2));
    let split = |x_shift: f64| {
        build_frame(&rows, |name, position, value| match (name, position % 2) {
            ("time", 0) | ("start", 1) => 0.4 * times[position / 2],
            ("status", 0) => 0.0,
            ("x", 0) => value + x_shift,
            _ => value,
        })
    };
    let coding = Coding { id: Some("id".into()), ..Coding::default() };
    let formula = "Surv(start, time, status) ~ arm + x";
    let actual = standardise(&analyse(&Cox::new(), formula, &split(0.0), &coding), &[5.0], None);
    let expected = standardise(&analyse_default(&Cox::new(), formula), &[5.0], None);
    assert_same_effects(&actual.unwrap(), &expected.unwrap());
    let changing = standardise(&analyse(&Cox::new(), formula, &split(0.1), &coding), &[5.0], None);
    assert_eq!(assert_error_kind(changing, ErrorKind::Data).column(), Some("x"));
}

#[test]
fn fine_gray_without_competing_events_is_the_complement_of_cox() {
    let formula = "Surv(time, status) ~ arm + x + strata(sex)";
    let cox = standardise(&analyse_default(&Cox::new().ties(Ties::Breslow), formula), &[5.0], None);
    let mut expected = cox.unwrap();
    for (effect, maximum) in expected.iter_mut().zip([1.0, 1.0, 5.0, 5.0, 0.0, 0.0]) {
        effect.value.estimate = maximum - effect.value.estimate;
    }
    let actual = standardise(&analyse_default(&FineGray::new(), formula), &[5.0], None).unwrap();
    assert_same_effects(&actual, &expected);
}

#[test]
fn category_differences_sum_to_zero_and_two_categories_are_binary() {
    let effects =
        standardise(&analyse_default(&Ordinal::new(), "grade ~ arm + x"), &[], None).unwrap();
    assert_close(effects[6..].iter().map(|effect| effect.value.estimate).sum(), 0.0, 1e-12);
    let variance = Some(MarginalVariance::Sandwich);
    let nominal = standardise(&analyse_default(&Multinomial::new(), "y ~ arm * x"), &[], variance);
    let binary = standardise(&analyse_default(&Logistic::new(), "y ~ arm * x"), &[], variance);
    assert_same_effects(&nominal.unwrap()[2..4], &binary.unwrap()[..2]);
}

#[test]
fn effect_per_unit_is_the_scaled_coefficient_with_its_profile_limits() {
    let mut model = Logistic::new();
    model.common.per = vec![("x".to_owned(), 0.5)];
    model.common.limits = Limits::Profile;
    let analysis = analyse_default(&model, "y ~ arm + x");
    let request = ContrastRequest { effect: Some("x".into()), ..ContrastRequest::default() };
    let effect = analysis.compute_contrasts(&request).unwrap().effects.remove(0);
    assert_eq!(effect.label, "x per 0.5");
    assert_close(
        effect.value.estimate,
        0.5 * analysis.fit.coefficient("x").unwrap().estimate,
        1e-12,
    );
    let limits = analysis.fit.profile_interval("x", 0.95).unwrap();
    assert_close(effect.compute_limits(0.95).low, 0.5 * limits.low, 1e-6);
}

#[test]
fn rejects_effects_that_depend_on_an_empty_cell_or_a_stratum() {
    let analysis = analyse_default(&Logistic::new(), "y ~ arm * factor(cell)");
    let at_cell = |values: &[&str]| ContrastRequest {
        at: vec![("cell".to_owned(), values.iter().map(|&value| value.to_owned()).collect())],
        ..ContrastRequest::from_pairwise("arm")
    };
    assert_eq!(analysis.compute_contrasts(&at_cell(&["0", "1"])).unwrap().effects.len(), 2);
    assert_error_contains(analysis.compute_contrasts(&at_cell(&["2"])), &["1 vs 0 at cell=2"]);
    assert_error_contains(standardise(&analysis, &[], None), &["arm=1"]);
    assert_error_contains(analysis.compute_contrasts(&at_cell(&["7"])), &["cell", "`7`"]);
    let unconditional = analysis.compute_contrasts(&ContrastRequest::from_pairwise("arm"));
    assert_eq!(assert_error_kind(unconditional, ErrorKind::Option).column(), Some("cell"));

    // The strata are the arms, under another name.
    let frame = build_frame(&Vec::from_iter(0..SUBJECT_COUNT), |name, row, value| {
        if name == "id" { (row % 2) as f64 } else { value }
    });
    let analysis = analyse(
        &Cox::new(),
        "Surv(time, status) ~ arm + x + strata(id)",
        &frame,
        &Coding::default(),
    );
    assert_error_contains(
        analysis.compute_contrasts(&ContrastRequest::from_pairwise("arm")),
        &["1 vs 0"],
    );
}

#[test]
fn rejects_columns_that_are_unknown_absent_or_not_two_arms() {
    let model = Logistic::new();
    let analysis = analyse_default(&model, "y ~ arm + factor(cell)");
    assert_error_contains(
        analysis.compute_contrasts(&ContrastRequest::from_pairwise("armm")),
        &["armm"],
    );
    for (treatment, column, expected) in
        [("sex", "cell", "sex"), ("cell", "sex", "cell"), ("arm", "x", "x")]
    {
        let error =
            analysis.compute_subgroups(&model, treatment, &[column.to_owned()]).unwrap_err();
        assert_eq!(error.column(), Some(expected));
    }
    let probit = analyse_default(&model.link(Link::Probit), "y ~ arm");
    assert_error_kind(standardise(&probit, &[], Some(MarginalVariance::Ye)), ErrorKind::Option);
}

#[test]
fn subgroup_without_events_is_not_estimable_and_spoils_no_other() {
    fn check_model<M: Refit>(model: &M, formula: &str) {
        let all_rows = Vec::from_iter(0..SUBJECT_COUNT);
        let frame = build_frame(&all_rows, |name, row, value| match name {
            "sex" if row < 20 => -1.0,
            "y" | "status" if row < 20 => 0.0,
            _ => value,
        });
        let actual = compute_subgroups(model, formula, &frame, "sex").unwrap();
        let others = build_frame(&all_rows[20..], |_, _, value| value);
        let expected = compute_subgroups(model, formula, &others, "sex").unwrap();
        assert_eq!(actual.warnings.len(), 1);
        let [actual, expected] = [&actual.columns[0], &expected.columns[0]];
        assert!(actual.subgroups[0].effect.value.estimate.is_nan());
        assert_eq!(actual.subgroups[0].total.subject_count, 20.0);
        for (actual, expected) in actual.subgroups[1..].iter().zip(&expected.subgroups) {
            assert_same_effects(
                std::slice::from_ref(&actual.effect),
                std::slice::from_ref(&expected.effect),
            );
        }
        assert_close(actual.interaction.p_value, expected.interaction.p_value, 1e-6);
    }
    check_model(&Logistic::new(), "y ~ arm + x");
    check_model(&Cox::new(), "Surv(time, status) ~ arm + x");
    check_model(&Parametric::new(), "Surv(time, status) ~ arm + x");
    check_model(&FineGray::new(), "Surv(time, status) ~ arm + x");
    check_model(&frailty::Frailty::new(), "Surv(time, status) ~ arm + x + frailty(count)");
}

#[test]
fn subgroup_with_one_arm_has_no_effect_and_no_degree_of_freedom() {
    let subgroups =
        compute_subgroups(&Logistic::new(), "y ~ arm", &create_frame(), "cell").unwrap();
    let column = &subgroups.columns[0];
    assert_eq!(column.interaction.df, 1);
    assert!(column.subgroups[2].effect.value.estimate.is_nan());
    // The model is saturated, so each odds ratio is that of the subgroup's own table.
    let log_odds = column.subgroups[1].arms.map(|arm| {
        let event_count = arm.event_count.unwrap();
        (event_count / (arm.subject_count - event_count)).ln()
    });
    assert_close(column.subgroups[1].effect.value.estimate, log_odds[0] - log_odds[1], 1e-8);
}

#[test]
fn infinite_effect_within_a_stratum_spoils_no_other_subgroup() {
    // In the subgroup -1, every treated subject fails before any other.
    let frame = build_frame(&Vec::from_iter(0..SUBJECT_COUNT), |name, row, value| match name {
        "sex" if row < 6 => -1.0,
        "status" if row < 6 => 1.0,
        "time" if row < 6 => (row + 10 * (1 - row % 2)) as f64,
        _ => value,
    });
    let formula = "Surv(time, status) ~ arm + strata(sex)";
    let subgroups = compute_subgroups(&Cox::new(), formula, &frame, "sex").unwrap();
    let estimates =
        subgroups.columns[0].subgroups.iter().map(|subgroup| subgroup.effect.value.estimate);
    assert_eq!(Vec::from_iter(estimates.map(f64::is_finite)), [false, true, true]);
}

#[test]
fn subgroup_with_a_single_cluster_in_an_arm_spoils_no_other() {
    let frame = build_frame(&Vec::from_iter(0..SUBJECT_COUNT), |name, row, value| match name {
        "sex" if row < 12 => -1.0,
        "id" if row < 12 => (row % 2) as f64,
        _ => value,
    });
    let formula = "Surv(time, status) ~ arm + cluster(id)";
    let subgroups = compute_subgroups(&Cox::new(), formula, &frame, "sex").unwrap();
    let errors =
        subgroups.columns[0].subgroups.iter().map(|subgroup| subgroup.effect.value.std_error);
    assert_eq!(Vec::from_iter(errors.map(f64::is_finite)), [false, true, true]);
}
