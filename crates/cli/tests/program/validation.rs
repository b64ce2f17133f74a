//! Bootstrap validation, shrinkage and the command `validate`.

use std::{fs, path::Path};

use clinfit_testing::{assert_close, assert_close_absolute, create_rng, draw_uniforms};
use serde_json::Value;
use tempfile::tempdir;

use crate::{parse_json, run_command};

const KIDNEY_MODEL: &str = "example:kidney Surv(time,status)~age+sex+disease";

fn run_json(directory: &Path, line: &str) -> Value {
    parse_json(&run_command(directory, &format!("{line} --format json")))
}

fn get_cell(output: &Value, table: &str, measure: &str, field: &str) -> f64 {
    let row = output[table].as_array().unwrap().iter().find(|row| row["measure"] == measure);
    row.unwrap_or_else(|| panic!("`{table}` has no `{measure}`"))[field].as_f64().unwrap()
}

fn get_estimate(output: &Value, measure: &str) -> f64 {
    get_cell(output, "performance", measure, "estimate")
}

#[track_caller]
fn assert_rejected(directory: &Path, line: &str, fragment: &str) {
    let result = run_command(directory, line);
    assert_ne!(result.status, 0, "{line}");
    assert!(result.stderr.contains(fragment), "{line}: {}", result.stderr);
}

/// Writes simulated subjects, whose outcomes depend on no covariate, with one row each in
/// `whole.csv` and with two intervals each in `split.csv`.
fn write_noise(directory: &Path) {
    let mut rng = create_rng(3);
    let mut whole = "id,start,stop,status,grade,a,b,c,d,e,f\n".to_owned();
    let mut split = whole.clone();
    for id in 0..80 {
        let uniforms = draw_uniforms(&mut rng, 9);
        let stop = 1.0 + 9.0 * uniforms[0];
        let status = u8::from(uniforms[1] < 0.6);
        let covariates = Vec::from_iter(uniforms[3..].iter().map(f64::to_string)).join(",");
        let suffix = format!("{},{covariates}\n", (3.0 * uniforms[2]) as u8);
        let middle = stop * uniforms[3];
        whole += &format!("{id},0,{stop},{status},{suffix}");
        split += &format!("{id},0,{middle},0,{suffix}{id},{middle},{stop},{status},{suffix}");
    }
    fs::write(directory.join("whole.csv"), whole).unwrap();
    fs::write(directory.join("split.csv"), split).unwrap();
}

#[test]
fn bootstrap_resamples_subjects_on_any_thread_count() {
    let directory = tempdir().unwrap();
    write_noise(directory.path());
    for model in
        ["cox --select backward --stay 0.5", "parametric", "cox --penalty ridge --lambda 0.1"]
    {
        let [whole, split] = ["whole.csv --threads 1", "split.csv --threads 3"].map(|input| {
            let formula = "Surv(start,stop,status)~a+b+c";
            run_json(directory.path(), &format!("{model} {input} {formula} --id id --validate 8"))
        });
        // A penalty is divided by the number of rows, so splitting them changes the slopes.
        let tolerance = if model.contains("penalty") { 0.02 } else { 1e-7 };
        let [actual, expected] = [&split, &whole]
            .map(|output| get_cell(output, "validation", "concordance", "optimism"));
        assert_close_absolute(actual, expected, tolerance);
    }
    let line = "cox split.csv Surv(start,stop,status)~a --validate 2";
    assert!(run_command(directory.path(), line).stderr.contains("--id"));
}

#[test]
fn bootstrap_finds_the_optimism_of_noise() {
    let directory = tempdir().unwrap();
    write_noise(directory.path());
    for (command, response) in
        [("cox", "Surv(stop,status)"), ("parametric", "Surv(stop,status)"), ("ordinal", "grade")]
    {
        let line = format!("{command} whole.csv {response}~a+b+c+d+e+f --validate 30");
        let output = run_json(directory.path(), &line);
        assert!(get_cell(&output, "validation", "concordance", "apparent") > 0.5, "{command}");
        assert!(get_cell(&output, "validation", "concordance", "optimism") > 0.02, "{command}");
        assert_close(get_cell(&output, "validation", "calibration_slope", "apparent"), 1.0, 1e-7);
        assert!(get_cell(&output, "validation", "calibration_slope", "corrected") < 0.75);
    }
}

#[test]
fn bootstrap_repeats_the_choice_of_penalty() {
    let directory = tempdir().unwrap();
    let line =
        "logistic example:birthwt low~age+weight+smoke --penalty lasso --folds 3 --validate 4";
    let chosen = run_json(directory.path(), line);
    let lambda = &chosen["summary"]["lambda"];
    let fixed =
        run_json(directory.path(), &line.replace("--folds 3", &format!("--lambda {lambda}")));
    let get_slope = |output, field| get_cell(output, "validation", "calibration_slope", field);
    assert_close(get_slope(&chosen, "apparent"), get_slope(&fixed, "apparent"), 1e-4);
    assert!((get_slope(&chosen, "optimism") - get_slope(&fixed, "optimism")).abs() > 1e-3);
    assert_eq!(chosen["chosen"].as_array().unwrap().len(), 3);
}

/// On its own data, a model shrunk by `s` has the calibration slope `1 / s`, and its intercept or
/// baseline solves the likelihood equation: observed equals expected.
#[test]
fn shrunk_model_is_calibrated_in_the_large() {
    let directory = tempdir().unwrap();
    let cases = [
        ("logistic example:birthwt low~age+weight+race", "", "calibration_intercept"),
        (
            &format!("cox {KIDNEY_MODEL} --ties breslow"),
            " --times 562",
            "calibration_intercept at 562",
        ),
        (&format!("parametric {KIDNEY_MODEL}"), " --times 562", "calibration_intercept at 562"),
        (
            "ordinal example:birthwt low~age+weight+race --like r",
            "",
            "calibration_intercept for low >= 1",
        ),
    ];
    for (fit, times, intercept) in cases {
        let options = "--validate 10 --shrink --save-exact exact.json --save shared.json";
        let output = run_json(directory.path(), &format!("{fit} {options}"));
        let factor = output["summary"]["shrinkage"].as_f64().unwrap();
        assert_eq!(factor, get_cell(&output, "validation", "calibration_slope", "corrected"));
        let data = fit.split(' ').nth(1).unwrap();
        let exact = run_json(directory.path(), &format!("validate exact.json {data}{times}"));
        assert_close_absolute(get_estimate(&exact, intercept), 0.0, 1e-7);
        let shared = run_json(directory.path(), &format!("validate shared.json {data}"));
        let slope = shared["performance"].as_array().unwrap().iter().find_map(|row| {
            row["measure"]
                .as_str()?
                .starts_with("calibration_slope")
                .then(|| row["estimate"].as_f64())?
        });
        // The slope of `validate` has Efron's ties.
        let tolerance = if fit.contains("breslow") { 0.02 } else { 1e-7 };
        assert_close(slope.unwrap() * factor, 1.0, tolerance);
        let predictions = run_json(directory.path(), &format!("predict exact.json {data}{times}"));
        assert!(predictions["predictions"][0]["conf_low"].is_null());
    }
}

#[test]
fn rejects_bootstrap_options_that_have_no_meaning() {
    let directory = tempdir().unwrap();
    let competing = "example:mgus Surv(months,outcome)~age --event death --censor alive";
    for (line, fragment) in [
        ("multinomial example:birthwt race~age".to_owned(), "has no --validate"),
        (format!("finegray {competing}"), "has no --validate"),
        (format!("cox {competing} --shrink"), "each competing cause"),
        (format!("cox {KIDNEY_MODEL}+tt(age,t)"), "tt()"),
        (format!("cox {KIDNEY_MODEL}+offset(age/50) --shrink"), "offset"),
        (format!("cox {KIDNEY_MODEL} --penalty lasso --shrink"), "does not take --shrink"),
        (format!("cox {KIDNEY_MODEL} --penalty lasso --folds 0"), "chooses no model"),
        (format!("parametric {KIDNEY_MODEL} --dist all"), "needs one model"),
        ("ordinal example:colon differ~age --partial age --shrink".to_owned(), "unequal slopes"),
    ] {
        assert_rejected(directory.path(), &format!("{line} --validate 2"), fragment);
    }
}

#[test]
fn scores_or_rejects_each_file_of_format_version_1() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("../clinfit/tests/version-1");
    let survival = "example:kidney --outcome Surv(time,status)";
    for (arguments, measure) in [
        ("logistic.json example:birthwt --outcome low".to_owned(), "auc"),
        ("multinomial.json example:birthwt --outcome race".to_owned(), "auc for race = white"),
        ("ordinal.json example:colon --outcome extent".to_owned(), "auc for extent >= 3"),
        (format!("cox.json {survival} --times 100"), "auc at 100"),
        (format!("parametric.json {survival} --times 100"), "auc at 100"),
        (format!("frailty.json {survival} --times 100"), "auc at 100"),
        (format!("bayes.json {survival}"), "harrell_c"),
    ] {
        let output = run_json(&directory, &format!("validate {arguments}"));
        assert!(get_estimate(&output, measure) > 0.55, "{arguments}");
    }
    assert_rejected(&directory, "validate cox.json example:kidney", "--outcome");
    assert_rejected(&directory, &format!("validate bayes.json {survival} --times 9"), "baseline");
    let line = "validate conditional.json example:birthwt --outcome low";
    assert_rejected(&directory, line, "no probability");
}

#[test]
fn gives_the_apparent_concordance_on_the_development_data() {
    let directory = tempdir().unwrap();
    for (fit, options) in [
        ("cox example:colon Surv(time,status)~nodes+rx+strata(sex)", ""),
        ("cox example:colon Surv(time,status)~nodes+rx", " --weights extent --where age>50"),
        ("cox example:colon Surv(time,status)~nodes+rx", " --freq extent"),
        ("cox example:bladder Surv(start,stop,event)~arm+number", " --id id"),
    ] {
        let expected = run_json(directory.path(), &format!("{fit}{options} --save model.json"));
        let data = fit.split(' ').nth(1).unwrap();
        let actual = run_json(directory.path(), &format!("validate model.json {data}{options}"));
        assert_close(get_estimate(&actual, "calibration_slope"), 1.0, 1e-7);
        for (field, key) in [("estimate", "concordance"), ("std_error", "concordance_std_error")] {
            let expected = expected["summary"][key].as_f64().unwrap();
            assert_close(get_cell(&actual, "performance", "harrell_c", field), expected, 1e-9);
        }
        for key in ["events", "n_dropped", "n_filtered"] {
            assert_eq!(actual["summary"][key], expected["summary"][key], "{fit}{options}: {key}");
        }
    }
}

#[test]
fn scores_the_event_that_the_model_predicts() {
    let directory = tempdir().unwrap();
    run_json(directory.path(), "logistic example:birthwt low~weight --event 0 --save model.json");
    let compute_auc = |options: &str| {
        let line = format!("validate model.json example:birthwt{options}");
        get_estimate(&run_json(directory.path(), &line), "auc")
    };
    let auc = compute_auc("");
    assert!(auc > 0.6);
    assert_eq!(compute_auc(" --outcome low"), auc);
    assert_close(compute_auc(" --event 1"), 1.0 - auc, 1e-12);
}

#[test]
fn compares_models_on_the_rows_that_both_predict() {
    let directory = tempdir().unwrap();
    let path = directory.path();
    run_json(path, "cox example:colon Surv(time,status)~age+extent --save complete.json");
    run_json(path, "parametric example:colon Surv(time,status)~nodes --save incomplete.json");
    let line = "validate complete.json example:colon --times 365";
    let compared = run_json(path, &format!("{line} --compare incomplete.json"));
    let alone = run_json(path, &format!("{line} --where !is.na(nodes)"));
    assert_eq!(compared["performance"], alone["performance"]);
    assert_eq!(compared["summary"]["n_dropped"], 18);
    let other = get_cell(&compared, "compared_performance", "auc at 365", "estimate");
    let difference = get_cell(&compared, "comparison", "auc at 365", "estimate");
    assert_close(difference, get_estimate(&alone, "auc at 365") - other, 1e-12);
    run_json(path, "cox example:colon Surv(time,obstruct)~age --save other.json");
    assert_rejected(path, &format!("{line} --compare other.json"), "different outcomes");
}

#[test]
fn names_the_cause_of_each_invalid_validation() {
    let directory = tempdir().unwrap();
    let path = directory.path();
    run_json(path, &format!("cox {KIDNEY_MODEL} --save-exact model.json"));
    let rows =
        "age,sex,disease,time,status,entry\n30,1,GN,40,1,0\n50,0,AN,900,0,5\n60,0,new,7,1,0\n";
    fs::write(path.join("new.csv"), rows).unwrap();
    fs::write(path.join("covariates.csv"), "age,sex,disease\n30,1,GN\n").unwrap();
    for (arguments, fragment) in [
        ("covariates.csv", "no column `status`, which the outcome"),
        ("example:kidney --times 563", "past the end of follow-up in the validation data, 562"),
        ("example:kidney --times 1", "no event by the time 1"),
        ("example:kidney --times 9,9", "twice"),
        ("example:kidney --outcome status", "a time and a status"),
        ("new.csv", "no level `new`"),
        ("new.csv --where age<60 --times 800", "past the end of follow-up in the model's own data"),
        ("new.csv --where age<60 --times 50 --outcome Surv(entry,time,status)", "`entry`, row 2"),
    ] {
        assert_rejected(path, &format!("validate model.json {arguments}"), fragment);
    }
}

#[test]
fn puts_the_equation_in_the_page_but_not_in_the_text() {
    let directory = tempdir().unwrap();
    let line = format!("cox {KIDNEY_MODEL} --times 100 --report page.html");
    let result = run_command(directory.path(), &line);
    assert_eq!(result.stderr.matches("--times").count(), 0, "{}", result.stderr);
    assert!(!result.stdout.contains("baseline_100"));
    assert!(
        fs::read_to_string(directory.path().join("page.html")).unwrap().contains("baseline_100")
    );
}

/// The concordance of `KIDNEY_MODEL` on its own rows, from R's `survival::coxph`.
const KIDNEY_CONCORDANCE: f64 = 0.697208121827;

/// Writes the kidney data to `recoded.csv`, with `status` as 1 and 2, `CNSR` as 1 for censoring,
/// and `infected` as 1 for the event.
fn write_recoded_kidney(directory: &Path) {
    let mut csv = "time,status,CNSR,infected,sex,age,disease\n".to_owned();
    for line in run_command(directory, "example kidney").stdout.lines().skip(1) {
        let fields = Vec::from_iter(line.splitn(4, ','));
        let status: u8 = fields[2].parse().unwrap();
        csv += &format!("{},{},{},{status},{}\n", fields[1], status + 1, 1 - status, fields[3]);
    }
    fs::write(directory.join("recoded.csv"), csv).unwrap();
}

#[test]
fn rejects_an_ambiguous_event_code() {
    let directory = tempdir().unwrap();
    let path = directory.path();
    write_recoded_kidney(path);
    run_json(path, &format!("cox {KIDNEY_MODEL} --save status.json"));
    run_json(path, "cox recoded.csv Surv(time,CNSR)~age+sex+disease --event 0 --save cnsr.json");
    for (model, options, fragment, event) in [
        ("status.json", "", "the values 1 and 2", 2),
        ("status.json", " --outcome Surv(time,CNSR)", "indicates censoring", 0),
        ("cnsr.json", " --outcome Surv(time,infected)", "another column", 1),
    ] {
        let line = format!("validate {model} recoded.csv{options}");
        assert_rejected(path, &line, fragment);
        let output = run_json(path, &format!("{line} --event {event}"));
        assert_close(get_estimate(&output, "harrell_c"), KIDNEY_CONCORDANCE, 1e-9);
    }
    for arguments in [
        "cnsr.json recoded.csv",
        "status.json recoded.csv --outcome Surv(time,infected)",
        "status.json recoded.csv --outcome Surv(time,CNSR) --censor 1",
    ] {
        let output = run_json(path, &format!("validate {arguments}"));
        assert_close(get_estimate(&output, "harrell_c"), KIDNEY_CONCORDANCE, 1e-9);
    }
}

#[test]
fn states_an_outcome_that_differs_from_the_predicted_one() {
    let directory = tempdir().unwrap();
    let path = directory.path();
    let run_validation = |options: &str| {
        run_command(path, &format!("validate model.json example:birthwt{options}")).stdout
    };
    run_json(path, "logistic example:birthwt low~weight --save model.json");
    let expected = "The model predicts `low = 1`, and is scored against `low = 0`.";
    assert!(run_validation(" --event 0").contains(expected));
    assert!(!run_validation("").contains("scored against"));
    run_json(path, "logistic example:birthwt age>25~weight --save model.json");
    assert!(run_validation("").starts_with("Validation of the predictions of age > 25\n"));
}

#[test]
fn reports_the_competing_causes_of_the_scored_rows() {
    let directory = tempdir().unwrap();
    let path = directory.path();
    let fit = "finegray example:mgus Surv(months,outcome)~age --event death --censor alive";
    run_json(path, &format!("{fit} --save model.json"));
    let line = "validate model.json example:mgus --times 60";
    let inherited = run_command(path, line);
    assert!(inherited.stdout.contains("Competing causes: `"), "{}", inherited.stdout);
    assert_eq!(run_command(path, &format!("{line} --event death")).stdout, inherited.stdout);
    let censored = run_command(path, &format!("{line} --outcome Surv(months,outcome==\"death\")"));
    assert!(censored.stderr.contains("these rows have none"), "{}", censored.stderr);
}

#[test]
fn names_the_option_that_a_survival_curve_table_needs() {
    let directory = tempdir().unwrap();
    run_json(directory.path(), &format!("cox {KIDNEY_MODEL} --save model.json"));
    for key in ["net_benefit", "calibration_curve"] {
        let line = format!("validate model.json example:kidney --show {key}");
        assert_rejected(directory.path(), &line, "Give --times");
    }
}

#[test]
fn notes_a_shrinkage_factor_above_1() {
    let directory = tempdir().unwrap();
    let note_flags = [1, 2, 3, 4].map(|seed| {
        let line =
            format!("logistic example:birthwt low~weight --validate 2 --shrink --seed {seed}");
        let factor = run_json(directory.path(), &line)["summary"]["shrinkage"].as_f64().unwrap();
        let has_note = run_command(directory.path(), &line).stdout.contains("factor is above 1");
        assert_eq!(has_note, factor > 1.0, "seed {seed}");
        has_note
    });
    assert!(note_flags.contains(&true) && note_flags.contains(&false));
}
