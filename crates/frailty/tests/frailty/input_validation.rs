//! The errors for invalid options, indices and lengths.

use clinfit_frailty::*;
use clinfit_testing::{assert_error_kind, assert_hint_names};

use crate::simulation::simulate_study;

#[test]
fn invalid_options_have_typed_hints() {
    let (outcome, design, groups) = simulate_study(10, 1, 0.8);
    let weighted_design = design.clone().with_weights(vec![2.0; 30]).unwrap();
    for (model, design, expected_hint) in [
        (Frailty::new().ties(Ties::Discrete), &design, OptionName::Ties),
        (Frailty::new().method(VarianceMethod::Reml), &design, OptionName::Distribution),
        (Frailty::new(), &weighted_design, OptionName::Frequencies),
    ] {
        let error = assert_error_kind(model.fit(&outcome, design, &groups), ErrorKind::Option);
        assert_hint_names(&error, &[expected_hint]);
    }
}

#[test]
fn convergence_errors_have_typed_hints() {
    let (outcome, design, _) = simulate_study(10, 1, 0.8);
    let model =
        Bayes::new().sampling(Sampling { warmup: 5, draws: Some(5), ..Sampling::default() });
    assert_hint_names(
        &model.fit(&outcome, &design, None).unwrap_err(),
        &[OptionName::Draws, OptionName::Warmup, OptionName::KeepUnconverged],
    );
    let fit = model.keep_unconverged().fit(&outcome, &design, None).unwrap();
    assert_hint_names(&fit.predictor().unwrap_err(), &[OptionName::SaveDraws]);
}

#[test]
fn rejects_invalid_group_lengths_and_indices() {
    let (outcome, design, groups) = simulate_study(10, 1, 0.8);
    assert_error_kind(
        Frailty::new().fit(&outcome, &design, &Groups::new("id", [1, 2])),
        ErrorKind::Data,
    );

    let predictor = Frailty::new().fit(&outcome, &design, &groups).unwrap().predictor().unwrap();
    let new_row = Design::from_columns([("x", [0.5])]).unwrap();
    let predict_groups =
        |groups: &[Option<usize>]| predictor.predict(&new_row, None, groups, &[1.0]);
    assert!(predict_groups(&[Some(9)]).is_ok());
    for groups in [&[Some(10)][..], &[], &[None, None]] {
        assert_error_kind(predict_groups(groups), ErrorKind::Data);
    }
}
