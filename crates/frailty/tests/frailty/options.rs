//! Presets, truncation and the names of priors.

use std::ops::Range;

use clinfit_frailty::*;
use clinfit_testing::assert_error_kind;

use crate::simulation::simulate_study;

#[test]
fn builder_methods_set_their_fields() {
    let per = vec![("age".to_owned(), 10.0)];
    assert_eq!(
        Frailty::new().block(FrailtyBlock::Diagonal).confidence(0.9).per("age", 10.0),
        Frailty {
            block: Some(FrailtyBlock::Diagonal),
            confidence: 0.9,
            per: per.clone(),
            ..Frailty::new()
        }
    );
    let sampling = Sampling { seed: 7, ..Sampling::default() };
    let actual = Bayes::new()
        .baseline(BaselineModel::Weibull)
        .ties(Ties::Breslow)
        .distribution(FrailtyDistribution::Gamma)
        .truncation(Truncation::None)
        .sampling(sampling)
        .keep_unconverged()
        .confidence(0.9)
        .thresholds([0.8])
        .per("age", 10.0);
    let expected = Bayes {
        baseline: BaselineModel::Weibull,
        ties: Ties::Breslow,
        distribution: FrailtyDistribution::Gamma,
        truncation: Some(Truncation::None),
        priors: Vec::new(),
        cut_points: Vec::new(),
        sampling,
        keep_unconverged: true,
        confidence: 0.9,
        thresholds: vec![0.8],
        per,
    };
    assert_eq!(actual, expected);
}

#[test]
fn r_convention_uses_diagonal_block_above_five_groups() {
    let (outcome, design, _) = simulate_study(60, 1, 0.8);
    for (group_count, expected_block, other_block) in [
        (5, FrailtyBlock::Full, FrailtyBlock::Diagonal),
        (6, FrailtyBlock::Diagonal, FrailtyBlock::Full),
    ] {
        // Grouping by time gives a variance above 0, without which the blocks agree.
        let assign_group =
            |(row, time): (usize, &f64)| (row % 3 + (*time as usize / 8).min(3)) % group_count;
        let groups = Groups::new("centre", outcome.stop().iter().enumerate().map(assign_group));
        let compute_std_error = |block| {
            let model = Frailty { block, ..Frailty::like(Like::R) };
            model.fit(&outcome, &design, &groups).unwrap().estimate().at(0).std_error
        };
        assert_eq!(compute_std_error(None), compute_std_error(Some(expected_block)));
        assert_ne!(compute_std_error(None), compute_std_error(Some(other_block)));
    }
}

#[test]
fn sas_convention_defaults_to_lognormal_reml() {
    let (outcome, design, groups) = simulate_study(30, 1, 0.8);
    let compute_variance =
        |model: Frailty| model.fit(&outcome, &design, &groups).unwrap().variance();
    let gamma = Frailty::new().ties(Ties::Breslow);
    let lognormal = gamma.clone().distribution(FrailtyDistribution::LogNormal);
    let sas = Frailty::like(Like::Sas);
    for (preset, explicit) in [
        (sas.clone(), lognormal.clone().method(VarianceMethod::Reml)),
        (sas.clone().method(VarianceMethod::MaximumLikelihood), lognormal),
        (sas.distribution(FrailtyDistribution::Gamma), gamma),
    ] {
        assert_eq!(compute_variance(preset), compute_variance(explicit));
    }
}

#[test]
fn truncation_is_required_only_if_a_group_enters_late() {
    let (outcome, design, groups) = simulate_study(10, 1, 0.8);
    let delay_rows = |rows: Range<usize>| {
        let start = Vec::from_iter((0..30).map(|row| if rows.contains(&row) { 0.5 } else { 0.0 }));
        Surv::start_stop(start, outcome.stop().clone(), outcome.status().clone()).unwrap()
    };
    let fit_both = |outcome: &Surv, truncation| {
        let frailty = Frailty { truncation, ..Frailty::new() }.fit(outcome, &design, &groups);
        let bayes = Bayes { truncation, ..Bayes::new() }.fit(outcome, &design, Some(&groups));
        [frailty.map(|fit| fit.truncation()), bayes.map(|fit| fit.truncation())]
    };
    for result in fit_both(&delay_rows(4..6), None) {
        assert_eq!(result.unwrap(), None);
    }
    let late = delay_rows(3..6);
    for error in fit_both(&late, None).map(Result::unwrap_err) {
        assert_eq!(error.kind(), ErrorKind::Option);
        assert_eq!(error.column(), Some("id"));
        assert_eq!(error.places()[0].row, 3);
        assert!(error.iter_hints().any(|hint| *hint == OptionName::Truncation.with_value("none")));
    }
    for result in fit_both(&late, Some(Truncation::None)) {
        assert_eq!(result.unwrap(), Some(Truncation::None));
    }
    let truncated = Frailty::new().truncation(Truncation::Group);
    for (outcome, expected) in
        [(delay_rows(4..6), Some(Truncation::Group)), (delay_rows(0..0), None)]
    {
        assert_eq!(truncated.fit(&outcome, &design, &groups).unwrap().truncation(), expected);
    }
}

#[test]
fn qualified_names_resolve_covariate_and_parameter_collisions() {
    let (outcome, design, groups) = simulate_study(10, 1, 0.8);
    // Strata would add their labels to the names of the baseline parameters.
    let outcome = Surv::right(outcome.stop().clone(), outcome.status().clone()).unwrap();
    let sampling = Sampling { warmup: 20, draws: Some(20), ..Sampling::default() };
    let coefficient_prior: Prior = "normal(0.25, 2)".parse().unwrap();
    for (name, baseline, model_prior) in [
        ("shape", BaselineModel::Weibull, "gamma(2, 2)"),
        ("log_rate", BaselineModel::Weibull, "normal(-2, 1)"),
        ("log_rate_2", BaselineModel::Piecewise(2), "normal(-2, 1)"),
        ("frailty_sd", BaselineModel::Partial, "gamma(2, 2)"),
        ("frailty_variance", BaselineModel::Partial, "gamma(2, 2)"),
    ] {
        let design = Design::from_columns([(name, design.columns()[0].clone())]).unwrap();
        let model = Bayes { baseline, sampling, keep_unconverged: true, ..Bayes::new() };
        let ambiguous = model.clone().prior(name, coefficient_prior);
        let error = ambiguous.fit(&outcome, &design, Some(&groups)).unwrap_err();
        assert_eq!((error.kind(), error.column()), (ErrorKind::Option, Some(name)));

        let model_prior: Prior = model_prior.parse().unwrap();
        let model_name = format!("model.{name}");
        let fit = model
            .prior(&format!("coefficient.{name}"), coefficient_prior)
            .prior(&model_name, model_prior)
            .fit(&outcome, &design, Some(&groups))
            .unwrap();
        assert_eq!(fit.priors()[0], (name.to_owned(), coefficient_prior));
        assert!(fit.priors().contains(&(model_name, model_prior)), "{:?}", fit.priors());
        assert_eq!(fit.draws().names().iter().filter(|candidate| *candidate == name).count(), 1);
    }
}

#[test]
fn rejects_priors_on_both_the_frailty_sd_and_its_variance() {
    let (outcome, design, groups) = simulate_study(10, 1, 0.8);
    let prior: Prior = "gamma(2, 2)".parse().unwrap();
    let model = Bayes::new().prior("frailty_sd", prior).prior("frailty_variance", prior);
    assert_error_kind(model.fit(&outcome, &design, Some(&groups)), ErrorKind::Option);
}
