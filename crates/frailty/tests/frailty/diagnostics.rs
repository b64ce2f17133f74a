//! The errors and warnings for data that a model cannot identify, or fits with bias.

use clinfit_frailty::*;
use clinfit_testing::{assert_error_kind, assert_has_hint};

use crate::simulation::simulate_study;

fn contains_warning(warnings: &[Warning], text: &str) -> bool {
    warnings.iter().any(|warning| warning.message.to_string().contains(text))
}

#[test]
fn rejects_a_stable_frailty_of_single_members() {
    let (outcome, design, _) = simulate_study(15, 1, 0.8);
    let groups = Groups::new("id", 0..45);
    let stable = FrailtyDistribution::PositiveStable;
    for baseline in [FrailtyBaseline::Partial, FrailtyBaseline::Weibull] {
        let model = Frailty::new().distribution(stable).baseline(baseline);
        assert_error_kind(model.fit(&outcome, &design, &groups), ErrorKind::Data);
    }
    let bayes = Bayes::new().distribution(stable).baseline(BaselineModel::Weibull);
    assert_error_kind(bayes.fit(&outcome, &design, Some(&groups)), ErrorKind::Data);
    let fit = Frailty::new().baseline(FrailtyBaseline::Weibull).fit(&outcome, &design, &groups);
    let comparison = fit.unwrap().compare_distributions();
    assert!(comparison[1].is_ok() && comparison[4].is_err());

    // Splitting each member's follow-up adds no information.
    let stop = outcome.stop();
    let half = Vec::from_iter(stop.iter().map(|time| 0.5 * time));
    let split = Surv::start_stop(
        [&[0.0; 45], &half[..]].concat(),
        [&half[..], &stop[..]].concat(),
        [&[0.0; 45], &outcome.status()[..]].concat(),
    );
    let design = Design::from_columns([("x", design.columns()[0].repeat(2))]).unwrap();
    let groups = Groups::new("id", (0..90).map(|row| row % 45));
    let result = Frailty::new().distribution(stable).fit(&split.unwrap(), &design, &groups);
    assert_error_kind(result, ErrorKind::Data);
}

#[test]
fn warns_of_heavy_ties_in_a_marginal_likelihood() {
    let (outcome, design, groups) = simulate_study(40, 1, 0.5);
    let stop = Vec::from_iter(outcome.stop().iter().map(|time| (time / 10.0).ceil()));
    let tied = Surv::right(stop, outcome.status().clone()).unwrap();
    let stable = Frailty::new().distribution(FrailtyDistribution::PositiveStable);
    for (outcome, expected) in [(&outcome, false), (&tied, true)] {
        let fit = stable.fit(outcome, &design, &groups).unwrap();
        assert_eq!(contains_warning(fit.warnings(), "is tied with"), expected);
    }
    let fit = Frailty::new().fit(&tied, &design, &groups).unwrap();
    let mut report = fit.report();
    assert!(!contains_warning(&report.warnings, "is tied with"));
    fit.add_comparison(&mut report);
    assert!(contains_warning(&report.warnings, "is tied with"));
}

#[test]
fn late_member_needs_a_stated_truncation() {
    let (outcome, design, groups) = simulate_study(15, 1, 0.8);
    let start = Vec::from_iter((0..45).map(|row| 0.25 * f64::from(row % 3)));
    let late = Surv::start_stop(start, outcome.stop().clone(), outcome.status().clone()).unwrap();
    let weibull = Frailty::new().baseline(FrailtyBaseline::Weibull);
    let error = assert_error_kind(weibull.fit(&late, &design, &groups), ErrorKind::Option);
    assert_has_hint(&error, OptionName::Truncation);
    assert_eq!(error.places()[0].row, 1);
    let fit = Frailty::new().fit(&late, &design, &groups).unwrap();
    assert!(contains_warning(fit.warnings(), "enters late"));
    let fit = weibull.truncation(Truncation::None).fit(&late, &design, &groups).unwrap();
    assert_eq!(fit.truncation(), Some(Truncation::None));
    assert!(!contains_warning(fit.warnings(), "enters late"));
}
