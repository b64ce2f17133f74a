//! Flexible models and interval censoring through the program.

use std::path::Path;

use crate::{RunOutput, parse_json, run_command, run_program};

const INTERVALS: &str = "example:screening Surv(left,right,type='interval2')";

fn run_line(line: &str) -> RunOutput {
    run_command(Path::new("."), line)
}

#[test]
fn other_models_reject_an_interval_outcome() {
    for (command, terms) in [
        ("cox", "arm"),
        ("frailty", "age+frailty(arm)"),
        ("bayes", "age"),
        ("logistic", "arm"),
        ("multinomial", "arm"),
        ("ordinal", "arm"),
    ] {
        let result = run_line(&format!("{command} {INTERVALS}~{terms}"));
        assert!(
            result.status != 0 && result.stderr.contains("interval-censored"),
            "{}",
            result.stderr
        );
    }
}

#[test]
fn dates_minus_their_origin_equal_durations() {
    let dates =
        "example:screening Surv(last_negative-enrolled,first_positive-enrolled,type='interval2')";
    for (command, table) in [("parametric", "coefficients"), ("km", "intervals")] {
        let [actual, expected] = [dates, INTERVALS]
            .map(|input| parse_json(&run_line(&format!("{command} {input}~arm --format json"))));
        assert_eq!(actual["summary"]["n"], 300);
        assert!(actual[table].is_array());
        assert_eq!(actual[table], expected[table]);
    }
}

#[test]
fn infinite_ends_in_a_file_equal_empty_ends() {
    let args = ["parametric", "-", "Surv(left, right, type = 'interval2') ~ 1", "--format", "json"];
    let [actual, expected] = ["-Inf,3\n2,Inf", ",3\n2,"].map(|rows| {
        parse_json(&run_program(Path::new("."), &args, &format!("left,right\n{rows}\n1,4\n5,5\n")))
    });
    assert_eq!(actual["summary"]["n"], 4);
    assert_eq!(actual["coefficients"], expected["coefficients"]);
}

#[test]
fn saved_models_predict_as_their_fits_do() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("new.csv"), "arm,age\ntreated,60\n").unwrap();
    let run_json = |line: &str| {
        parse_json(&run_command(
            directory.path(),
            &format!("{line} --times 365,3000 --format json"),
        ))
    };
    for distribution in ["gompertz", "gamma", "gengamma", "spline"] {
        let fit = run_json(&format!(
            "parametric {INTERVALS}~arm+age --dist {distribution} --predict arm=treated,age=60 \
             --save shared.json --save-exact exact.json"
        ));
        let exact = run_json("predict exact.json new.csv");
        for key in ["survival", "conf_low", "hazard_high", "restricted_mean_low"] {
            assert!(fit["predictions"][1][key].is_number());
            assert_eq!(exact["predictions"][1][key], fit["predictions"][1][key]);
        }
        let shared = run_json("predict shared.json new.csv");
        let [actual, expected] =
            [&shared, &fit].map(|json| json["predictions"][0]["survival"].as_f64().unwrap());
        assert!(
            (actual - expected).abs()
                <= shared["summary"]["survival_error"].as_f64().unwrap_or(0.0)
        );
    }
}

#[test]
fn comparison_has_each_single_fit_and_rejects_options_of_one_model() {
    let line =
        format!("parametric {INTERVALS}~1 --horizon 3000 --quantiles 0.9 --format json --dist");
    let comparison = parse_json(&run_line(&format!("{line} all")));
    let single = parse_json(&run_line(&format!("{line} gamma")));
    let find_gamma = |key: &str| {
        comparison[key]
            .as_array()
            .unwrap()
            .iter()
            .find(|row| row["distribution"] == "gamma")
            .unwrap()
            .clone()
    };
    assert_eq!(find_gamma("comparison")["aic"], single["summary"]["aic"]);
    for key in ["quantiles", "restricted_means"] {
        assert!(single[key][0]["conf_low"].is_number());
        assert_eq!(find_gamma(key)["conf_low"], single[key][0]["conf_low"]);
    }
    let result = run_line(&format!("{line} all --ci profile"));
    assert!(result.status != 0 && result.stderr.contains("--ci"), "{}", result.stderr);
}

#[test]
fn turnbull_warns_of_or_rejects_options_that_need_errors() {
    for option in ["--band plain", "--variance robust", "--horizon 300", "--like sas"] {
        let result = run_line(&format!("km {INTERVALS}~arm {option}"));
        let output = result.stdout + &result.stderr;
        assert!(result.status == 0 && output.contains("has no effect"), "{output}");
    }
    for suffix in ["arm --fleming 0,1", "arm+cluster(age)", "arm+strata(age)", "arm --id age"] {
        assert_ne!(run_line(&format!("km {INTERVALS}~{suffix}")).status, 0, "{suffix}");
    }
}

/// Runs `parametric` on the CSV text `input`.
fn run_on_input(input: &str, arguments: &str) -> RunOutput {
    let line = format!("parametric - {arguments}");
    run_program(Path::new("."), &Vec::from_iter(line.split(' ')), input)
}

#[track_caller]
fn assert_failure(result: &RunOutput, expected: &str) {
    assert!(result.status != 0 && result.stderr.contains(expected), "{}", result.stderr);
}

#[test]
fn spline_restarts_where_its_null_model_diverges() {
    // The log-likelihoods are those of flexsurv 2.3.2. On the normal scale it stops with a gradient
    // of 0.007, so the maximum is slightly higher.
    for (scale, expected) in [("odds", -57.84052), ("normal", -57.78461)] {
        let fit = parse_json(&run_on_input(
            include_str!("data/simulated_null_divergence.csv"),
            &format!("Surv(e,t,s)~x --dist spline --scale {scale} --format json"),
        ));
        let excess = fit["summary"]["log_likelihood"].as_f64().unwrap() - expected;
        assert!((-5e-6..2e-5).contains(&excess), "{excess}");
    }
}

#[test]
fn weibull_restarts_where_its_null_model_diverges() {
    let input = include_str!("data/simulated_early_events.csv");
    let fit = parse_json(&run_on_input(input, "Surv(e,t,s)~x --format json"));
    // The maximum by R's `optim`.
    assert!((fit["summary"]["log_likelihood"].as_f64().unwrap() + 36.92362).abs() < 1e-5);
}

#[test]
fn separation_remedy_suits_its_cause() {
    let input = "L,R,x\n0,3,1\n0,3,1\n0,3,0\n3,6,0\n6,9,0\n9,,0\n";
    let result = run_on_input(input, "Surv(L,R,type='interval2')~x");
    assert_failure(&result, "all left-censored");
    assert!(!result.stderr.contains("--firth"));
    let result = run_on_input(include_str!("data/simulated_scale_divergence.csv"), "Surv(e,t,s)~x");
    assert_failure(&result, "--dist exponential");
}

#[test]
fn invalid_end_is_named_instead_of_an_infinite_one() {
    let result = run_on_input("L,R\n1,3\n2,Inf\n3,>6\n2,4\n1,5\n", "Surv(L,R,type='interval2')~1");
    assert_failure(&result, "row 3 (line 4): `>6`");
}

#[test]
fn model_without_covariates_predicts_at_times_and_protects_a_single_patient() {
    let arguments = "Surv(t,s)~1 --dist exponential";
    let result = run_on_input("t,s\n4,1\n6,1\n", &format!("{arguments} --times 5 --format json"));
    let survival = parse_json(&result)["predictions"][0]["survival"].as_f64().unwrap();
    assert!((survival - (-1.0f64).exp()).abs() < 1e-9 && !result.stdout.contains("no effect"));

    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("one.csv"), "t,s\n4,1\n").unwrap();
    let line = format!("parametric one.csv {arguments} --save model.json");
    assert_failure(&run_command(directory.path(), &line), "disclose the time");
    assert!(!directory.path().join("model.json").exists());
}

#[test]
fn saved_model_predicts_quantiles() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("data.csv"), "id,t,s\na,4,1\nb,6,1\n").unwrap();
    let run_here = |line: &str| run_command(directory.path(), line);
    run_here("parametric data.csv Surv(t,s)~1 --dist exponential --save model.json");
    let json =
        parse_json(&run_here("predict model.json data.csv --quantiles 0.75 --id id --format json"));
    assert_eq!(json["quantiles"][1]["id"], "b");
    assert!((json["quantiles"][1]["estimate"].as_f64().unwrap() - 5.0 * 4.0f64.ln()).abs() < 1e-8);
}

#[test]
fn figures_omit_removed_terms_and_reports_describe_intervals() {
    let directory = tempfile::tempdir().unwrap();
    let line = format!(
        "parametric {INTERVALS}~arm+age --select backward --stay 1e-30 --horizon 900 --plots . \
         --report report.html"
    );
    for line in [line, format!("km {INTERVALS}~arm --plots .")] {
        let result = run_command(directory.path(), &line);
        assert_eq!(result.status, 0, "{}", result.stderr);
    }
    let read_file = |name: &str| std::fs::read_to_string(directory.path().join(name)).unwrap();
    assert!(!read_file("extrapolation.svg").contains("arm = "));
    assert!(read_file("fitted_hazard.svg").contains("Weibull"));
    assert!(read_file("report.html").contains("Event times were interval-censored"));
    assert!(read_file("survival.svg").contains("Shaded: "));
}
