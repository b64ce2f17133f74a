use clinfit_bayes::Prior;
use clinfit_testing::{assert_close_relative, compute_central_difference, create_rng};

/// Each prior with R's log density and distribution function at 1.3.
const PRIORS: [(&str, f64, f64); 7] = [
    ("normal(0.5, 2)", -1.69208571376462, 0.655421741610324),
    ("student-t(3, 0.5, 2)", -1.79795550804488, 0.642032423012815),
    ("half-normal(2)", -1.13018853320467, 0.484307778388271),
    ("half-cauchy(2)", -1.49714577286775, 0.366931861731074),
    ("exponential(2)", -1.90685281944005, 0.925726421785666),
    ("gamma(3, 2)", -0.688977109945127, 0.481570424063949),
    ("inverse-gamma(3, 2)", -1.20162423521161, 0.799132114810222),
];

#[test]
fn densities_derivatives_and_draws_match_r() {
    let mut rng = create_rng(1);
    for (text, density, probability) in PRIORS {
        let prior: Prior = text.parse().unwrap();
        assert_eq!(prior.to_string(), text);
        assert_close_relative(prior.log_density(1.3).0, density, 1e-13);
        assert_close_relative(
            prior.log_density_of_log(1.3_f64.ln()).0,
            density + 1.3_f64.ln(),
            1e-13,
        );
        for evaluate_density in [Prior::log_density, Prior::log_density_of_log] {
            let finite_difference =
                compute_central_difference(|step| evaluate_density(&prior, 1.3 + step).0, 1e-5);
            assert_close_relative(evaluate_density(&prior, 1.3).1, finite_difference, 1e-8);
        }
        let below_count =
            (0..40_000).filter(|_| prior.draw_sample(&mut rng).unwrap() < 1.3).count();
        assert!((below_count as f64 / 40_000.0 - probability).abs() < 0.01, "{text}");
    }
}

#[test]
fn beta_prior_matches_its_closed_form() {
    // The density of beta(2, 3) is `12 x (1 − x)²`, and its mean is 0.4.
    let prior: Prior = "beta(2, 3)".parse().unwrap();
    let (log_density, derivative) = prior.log_density(0.25);
    assert_close_relative(log_density, (12.0 * 0.25 * 0.75 * 0.75_f64).ln(), 1e-13);
    assert_close_relative(derivative, 1.0 / 0.25 - 2.0 / 0.75, 1e-13);
    assert_eq!(prior.log_density(1.0).0, f64::NEG_INFINITY);
    let mut rng = create_rng(2);
    let total: f64 = (0..10_000).map(|_| prior.draw_sample(&mut rng).unwrap()).sum();
    assert_close_relative(total / 10_000.0, 0.4, 0.02);
}

#[test]
fn parses_alternative_spellings_and_rejects_invalid_text() {
    let normalise_text = |text: &str| text.parse::<Prior>().map(|prior| prior.to_string());
    assert_eq!(normalise_text(" Half_Normal ( 0, 1e0 ) ").unwrap(), "half-normal(1)");
    assert_eq!(normalise_text("cauchy(0,2.5)").unwrap(), "student-t(1, 0, 2.5)");
    assert_eq!(normalise_text("flat").unwrap(), "flat");
    for invalid_text in
        ["", "normal", "normal(1)", "normal(0,1", "normal(0,0)", "normal(nan,1)", "weibull(1,1)"]
    {
        assert!(normalise_text(invalid_text).is_err(), "{invalid_text}");
    }
    assert_eq!("gamma(1,1)".parse::<Prior>().unwrap().log_density(-1.0).0, f64::NEG_INFINITY);
}
