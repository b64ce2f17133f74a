//! Effects in arms with no events or few subjects, and the warnings that qualify an effect.

use clinfit::{
    analysis::{ContrastRequest, MarginalOptions, SubgroupColumn},
    logit::{Link, Logistic},
    survival::{Cox, FineGray, KaplanMeier, Surv},
    *,
};
use clinfit_testing::{assert_close, assert_close_relative, assert_error_contains};

use crate::effects::{
    SUBJECT_COUNT, analyse, analyse_default, build_frame, compute_subgroups, create_frame,
    standardise,
};

/// The simulated subjects, with each value passed through `edit(name, row, value)`.
fn edit_frame(edit: impl Fn(&str, usize, f64) -> f64) -> Frame {
    build_frame(&Vec::from_iter(0..SUBJECT_COUNT), edit)
}

/// The treated subjects, in the odd rows, have no events.
fn create_frame_with_event_free_arm() -> Frame {
    edit_frame(|name, row, value| match name {
        "y" | "status" if row % 2 == 1 => 0.0,
        _ => value,
    })
}

/// The first 20 rows are the subgroup `sex=-1`, whose treated subjects all have `outcome`.
fn create_frame_with_constant_cell(outcome: f64) -> Frame {
    edit_frame(|name, row, value| match name {
        "sex" if row < 20 => -1.0,
        "y" | "status" if row < 20 && row % 2 == 1 => outcome,
        _ => value,
    })
}

#[track_caller]
fn assert_has_warning(warnings: &[Warning], expected: &str) {
    assert!(warnings.iter().any(|warning| warning.to_string().contains(expected)), "{warnings:?}");
}

/// Each subgroup's difference between arms in `transform` of the observed risk, from `first_index`.
#[track_caller]
fn assert_saturated_effects(
    column: &SubgroupColumn,
    first_index: usize,
    transform: fn(f64) -> f64,
) {
    for subgroup in &column.subgroups[first_index..] {
        let [treated, reference] =
            subgroup.arms.map(|arm| transform(arm.event_count.unwrap() / arm.subject_count));
        assert_close(subgroup.effect.value.estimate, treated - reference, 1e-7);
    }
}

#[test]
fn firth_risk_of_an_arm_without_events_has_a_binomial_error() {
    let frame = create_frame_with_event_free_arm();
    let analysis = analyse(&Logistic::new().firth(), "y ~ arm", &frame, &Coding::default());
    let mean = standardise(&analysis, &[], None).unwrap()[1].value;
    let arm_size = SUBJECT_COUNT as f64 / 2.0;
    let risk = 0.5 / (arm_size + 1.0);
    assert_close_relative(mean.estimate, risk, 1e-6);
    assert_close_relative(mean.std_error, (risk * (1.0 - risk) / arm_size).sqrt(), 1e-6);
}

#[test]
fn firth_hazard_of_an_arm_without_events_has_the_error_of_its_coefficient() {
    let frame = create_frame_with_event_free_arm();
    let formula = "Surv(time, status) ~ arm";
    let analysis = analyse(&Cox::new().firth(), formula, &frame, &Coding::default());
    let Contrast { estimate, std_error, .. } =
        standardise(&analysis, &[5.0], None).unwrap()[1].value;
    // The log hazard is the coefficient plus the log baseline, whose variance is about 2% as large.
    let expected = analysis.fit.coefficient("arm").unwrap().std_error;
    assert_close_relative(std_error / (-estimate * estimate.ln()), expected, 0.03);
}

#[test]
fn arm_without_events_has_no_robust_error_under_firths_penalty() {
    let model = Logistic::new().firth();
    let formula = "y ~ arm + cluster(id)";
    let analysis =
        analyse(&model, formula, &create_frame_with_event_free_arm(), &Coding::default());
    let effects = standardise(&analysis, &[], None).unwrap();
    let has_errors =
        Vec::from_iter(effects.iter().map(|effect| effect.value.std_error.is_finite()));
    assert_eq!(has_errors, [true, false, false, false, false]);

    let frame = create_frame_with_constant_cell(0.0);
    let subgroups = compute_subgroups(&model, formula, &frame, "sex").unwrap();
    assert!(subgroups.columns[0].subgroups[0].effect.value.estimate.is_nan());
    assert_has_warning(&subgroups.warnings, "The interaction test leaves it out");
}

#[test]
fn small_arm_has_no_robust_error_or_has_a_warning() {
    let compute_with_treated_count = |treated_count: usize| {
        let frame = edit_frame(|name, row, value| match name {
            "sex" if row < 20 && (row % 2 == 0 || row < 2 * treated_count) => -1.0,
            "status" if row < 20 => 1.0,
            _ => value,
        });
        compute_subgroups(&FineGray::new(), "Surv(time, status) ~ arm", &frame, "sex").unwrap()
    };
    let single = compute_with_treated_count(1);
    assert!(single.columns[0].subgroups[0].effect.value.std_error.is_nan());
    assert_eq!(single.columns[0].interaction.df, 1);
    assert_has_warning(&compute_with_treated_count(4).warnings, "sex=-1 has only 4");
    assert_eq!(compute_with_treated_count(5).warnings, []);
}

#[test]
fn warns_of_a_marginal_level_with_few_subjects() {
    let frame = edit_frame(|name, row, value| if name == "arm" && row < 4 { 2.0 } else { value });
    let formula = "Surv(time, status) ~ factor(arm)";
    let options = MarginalOptions { times: vec![5.0], ..MarginalOptions::default() };
    let analysis = analyse(&Cox::new(), formula, &frame, &Coding::default());
    let warnings = analysis.compute_marginal_means("arm", &options).unwrap().warnings;
    assert_eq!(warnings.len(), 1);
    assert_has_warning(&warnings, "arm=2");
}

#[test]
fn interaction_test_includes_a_constant_arm_only_if_its_predictor_is_infinite() {
    type Transform = fn(f64) -> f64;
    let cases: [(_, _, _, Transform); 3] = [
        (Link::Log, 0.0, 2, f64::ln),
        (Link::Log, 1.0, 1, f64::ln),
        (Link::Identity, 0.0, 1, |risk| risk),
    ];
    for (link, outcome, expected_df, transform) in cases {
        let frame = create_frame_with_constant_cell(outcome);
        let subgroups =
            compute_subgroups(&Logistic::new().link(link), "y ~ arm", &frame, "sex").unwrap();
        assert_eq!(subgroups.columns[0].interaction.df, expected_df);
        assert_saturated_effects(&subgroups.columns[0], 1, transform);
    }
}

#[test]
fn every_subgroup_has_a_baseline_in_a_model_without_an_intercept() {
    for formula in ["y ~ 0 + arm", "y ~ 0 + factor(arm)"] {
        let subgroups =
            compute_subgroups(&Logistic::new(), formula, &create_frame(), "sex").unwrap();
        assert_saturated_effects(&subgroups.columns[0], 0, |risk| (risk / (1.0 - risk)).ln());
    }
}

#[test]
fn warns_that_subgroups_count_start_stop_rows_without_subjects() {
    let frame = edit_frame(|name, _, value| if name == "start" { 0.5 } else { value });
    let formula = "Surv(start, time, status) ~ arm";
    let subgroups = compute_subgroups(&Cox::new(), formula, &frame, "sex").unwrap();
    assert_has_warning(&subgroups.warnings, "start-stop row");
    let coding = Coding { id: Some("id".into()), ..Coding::default() };
    let analysis = analyse(&Cox::new(), formula, &frame, &coding);
    let subgroups = analysis.compute_subgroups(&Cox::new(), "arm", &["sex".to_owned()]).unwrap();
    assert_eq!(subgroups.warnings, []);
}

#[test]
fn warns_of_an_indicator_that_is_held_at_its_mean() {
    let list_warnings = |formula| {
        let analysis = analyse_default(&Logistic::new(), formula);
        analysis.compute_contrasts(&ContrastRequest::from_pairwise("arm")).unwrap().warnings
    };
    assert_has_warning(&list_warnings("y ~ arm * sex"), "`sex` has only the values 0 and 1");
    assert_eq!(list_warnings("y ~ arm * x"), []);
}

#[test]
fn separation_under_the_log_link_suggests_merging_levels() {
    let frame = create_frame_with_event_free_arm();
    let model = Logistic::new().link(Link::Log);
    let result = model.analyse(&"y ~ arm".parse().unwrap(), &frame, &Coding::default());
    assert_error_contains(result.map(drop), &["Merge any level that has no events"]);
}

#[test]
fn pairwise_curves_warn_of_a_group_without_events_and_are_not_stratified() {
    let outcome = Surv::right([1.0, 6.0, 7.0, 8.0], [1.0, 0.0, 1.0, 0.0]).unwrap();
    let outcome = outcome.with_strata(Groups::new("site", [1, 2, 1, 2])).unwrap();
    let options = KaplanMeier::new().times([0.5, 5.0]).pairwise(Adjustment::None);
    let groups = Groups::new("arm", ["a", "a", "b", "b"]);
    let report = options.fit(&outcome, Some(&groups)).unwrap().report();
    assert_has_warning(&report.warnings, "`b` has no events up to time 5");
    let table = report.tables.iter().find(|table| table.key == "survival_contrasts").unwrap();
    assert!(table.title.ends_with("not stratified"));
}
