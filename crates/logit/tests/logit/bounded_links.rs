//! The log and identity links, whose risks must stay inside `(0, 1)`.

use clinfit_logit::{
    Binary, Design, ErrorKind, Fit, Information, Link, Logistic, LogisticFit, OptionName, Result,
};
use clinfit_testing::{
    assert_close, assert_error_kind, assert_has_hint, create_rng, draw_uniforms,
};

const LINKS: [Link; 2] = [Link::Log, Link::Identity];

/// Fits groups of 10 rows at `x` = 0, 1, ..., with these numbers of events.
fn fit_groups(model: Logistic, event_counts: &[usize]) -> Result<LogisticFit> {
    let rows = 0..10 * event_counts.len();
    let x = Vec::from_iter(rows.clone().map(|row| (row / 10) as f64));
    let events = Vec::from_iter(rows.map(|row| f64::from(row % 10 < event_counts[row / 10])));
    model.fit(&Binary::new(events)?, &Design::from_columns([("x", x)])?)
}

#[test]
fn two_groups_give_the_crude_risk_ratio_and_difference() {
    for information in [Information::Observed, Information::Expected] {
        let fit_link = |link| {
            fit_groups(Logistic::new().link(link).information(information), &[2, 9]).unwrap()
        };
        let ratio = fit_link(Link::Log).coefficient("x").unwrap();
        assert_close(ratio.ratio(), 4.5, 1e-8);
        assert_close(ratio.std_error, (0.8_f64 / 2.0 + 0.1 / 9.0).sqrt(), 1e-7);
        let difference = fit_link(Link::Identity).coefficient("x").unwrap();
        assert_close(difference.estimate, 0.7, 1e-8);
        assert_close(difference.std_error, (0.016_f64 + 0.009).sqrt(), 1e-7);
    }
}

#[test]
fn rejects_a_maximum_on_the_boundary() {
    for link in LINKS {
        for event_counts in [&[3, 10][..], &[1, 6, 10], &[0, 4], &[2, 5, 10, 10]] {
            let error = fit_groups(Logistic::new().link(link), event_counts).unwrap_err();
            assert!(matches!(error.kind(), ErrorKind::Convergence | ErrorKind::Separation));
            assert_has_hint(&error, OptionName::Marginal);
        }
    }
}

#[test]
fn score_is_zero_at_an_interior_maximum_near_the_boundary() {
    for link in LINKS {
        let mut fit_count = 0;
        for seed in 0..40 {
            let mut rng = create_rng(seed);
            let x = draw_uniforms(&mut rng, 60);
            let pairs = draw_uniforms(&mut rng, 60).into_iter().zip(&x);
            let events = Vec::from_iter(pairs.map(|(u, x)| f64::from(u < 0.1 + 0.85 * x)));
            let design = Design::from_columns([("x", &x)]).unwrap();
            let Ok(fit) = Logistic::new().link(link).fit(&Binary::new(&events).unwrap(), &design)
            else {
                continue;
            };
            let mut scores = [0.0; 2];
            for ((eta, event), x) in fit.linear_predictor().into_iter().zip(&events).zip(&x) {
                let risk = link.cdf(eta);
                assert!(risk > 0.0 && risk < 1.0);
                let score = (event - risk) * link.density(eta) / (risk * (1.0 - risk));
                scores = [scores[0] + score, scores[1] + score * x];
            }
            assert!(scores.iter().all(|score| score.abs() < 1e-6), "{link:?} {seed}: {scores:?}");
            fit_count += 1;
        }
        assert!(fit_count >= 10, "{link:?}: {fit_count} fits");
    }
}

#[test]
fn a_risk_outside_the_unit_interval_is_not_estimable() {
    for link in LINKS {
        let fit = fit_groups(Logistic::new().link(link), &[3, 8]).unwrap();
        let design = Design::from_columns([("x", [1.0, 3.0])]).unwrap();
        let predictions = fit.predictor().predict(&design, 0.95).unwrap();
        assert_close(predictions[0].estimate, 0.8, 1e-8);
        assert_eq!(predictions[0].limits.high, 1.0);
        assert!(predictions[1].estimate.is_nan() && predictions[1].limits.high.is_nan());
    }
}

#[test]
fn rejects_firth_penalty() {
    for link in LINKS {
        assert_error_kind(
            fit_groups(Logistic::new().link(link).firth(), &[3, 8]),
            ErrorKind::Option,
        );
    }
}
