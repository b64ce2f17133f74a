//! The command `frailty` with the models that are fitted by marginal likelihood.

use std::{fs, path::Path};

use crate::{parse_json, run_command};

const KIDNEY: &str = "frailty example:kidney Surv(time,status)~age+frailty(id)";

#[test]
fn each_model_saves_loads_and_predicts() {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("new.csv"), "age,id\n46,21\n").unwrap();
    let predict = |line: &str| {
        let line = format!("{line} --times 100 --format json");
        parse_json(&run_command(directory.path(), &line))["predictions"][0].clone()
    };
    for (baseline, tolerance) in [("partial", 0.05), ("weibull", 1e-12), ("spline --knots 2", 0.05)]
    {
        for distribution in ["gamma", "lognormal", "inverse-gaussian", "positive-stable"] {
            let model = format!("--baseline {baseline} --dist {distribution}");
            let fitted = predict(&format!(
                "{KIDNEY} {model} --predict age=46,id=21 --save pooled.json --save-exact exact.json"
            ));
            let exact = predict("predict exact.json new.csv");
            for key in ["marginal", "in_group"] {
                assert!(exact[key].is_f64() && exact[key] == fitted[key], "{model}: {key}");
            }
            let pooled = predict("predict pooled.json new.csv");
            let error = pooled["marginal"].as_f64().unwrap() - exact["marginal"].as_f64().unwrap();
            assert!(pooled["in_group"].is_null() && error.abs() < tolerance, "{model}: {error}");
        }
    }
}

#[test]
fn rejects_efron_ties_in_a_marginal_likelihood() {
    for option in ["--dist positive-stable", "--dist inverse-gaussian", "--truncation group"] {
        let result = run_command(Path::new("."), &format!("{KIDNEY} {option} --ties efron"));
        assert!(result.status != 0 && result.stderr.contains(option), "{}", result.stderr);
    }
}

#[test]
fn reports_options_of_another_baseline() {
    for (option, rest) in
        [("--knots", "3"), ("--smoothing", "1"), ("--ties", "breslow --baseline weibull")]
    {
        let result = run_command(Path::new("."), &format!("{KIDNEY} {option} {rest}"));
        assert!(result.stderr.contains(&format!("{option} has no effect")), "{}", result.stderr);
    }
}

#[test]
fn prints_a_tiny_weibull_rate_without_rounding_it_to_zero() {
    for (shift, expected) in [(30, "e-"), (2000, "log_rate")] {
        let formula = format!("Surv(time,status)~I(sex+{shift})+frailty(id)");
        let line =
            format!("frailty example:kidney {formula} --baseline weibull --table distribution");
        let result = run_command(Path::new("."), &line);
        assert!(result.stdout.contains(expected), "{}{}", result.stdout, result.stderr);
    }
}

#[test]
fn methods_state_the_smoothing_and_the_frailty_inference() {
    let directory = tempfile::tempdir().unwrap();
    run_command(directory.path(), &format!("{KIDNEY} --baseline spline --knots 1 --report r.html"));
    let html = fs::read_to_string(directory.path().join("r.html")).unwrap();
    let methods = &html[html.find("Methods").unwrap()..];
    assert!(methods.contains("by cross-validation") && methods.contains("by profile likelihood"));
}

#[test]
fn bayesian_messages_name_the_cause() {
    for (options, expected) in [
        (
            "--baseline weibull --dist positive-stable --prior frailty_sd=half-normal(1)",
            "`stable_index`",
        ),
        ("--baseline piecewise --cuts 0,1", "above 0, got 0"),
        ("--draws 150 --warmup 200 --keep-unconverged", "fail their checks this narrowly"),
    ] {
        let terms = if options.contains("--dist") { "sex+frailty(id)" } else { "sex" };
        let line = format!("bayes example:kidney Surv(time,status)~{terms} {options}");
        let result = run_command(Path::new("."), &line);
        assert!(result.stderr.contains(expected), "{options}: {}", result.stderr);
    }
}
