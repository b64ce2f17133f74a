//! Each option has its documented effect, or gets a warning that it has none.

use std::{fs, path::Path};

use clinfit_testing::assert_close_absolute;

use crate::{RunOutput, run_program};

/// Runs a command whose arguments hold no spaces.
fn run_with_input(directory: &Path, line: &str, input: &str) -> RunOutput {
    run_program(directory, &Vec::from_iter(line.split(' ')), input)
}

#[test]
fn warns_of_ignored_options() {
    for (command, options, expected_text) in [
        ("cox", " --times 30", "--times has no effect"),
        ("parametric", " --times 30", "--times has no effect"),
        ("cox", " --select forward --stay 0.2", "--stay has no effect"),
        ("cox", " --select backward --enter 0.2", "--enter has no effect"),
        ("cox", "+cluster(id) --select forward --criterion lr", "--criterion has no effect"),
        ("cox", "+cluster(id) --variance model", "--variance model has no effect"),
        ("cox", " --predict sex=1,age=60", "`age`, which the model does not use"),
        ("cox", " --label Sex=Men", "no `Sex`"),
        ("bayes", " --dist gamma", "--dist has no effect"),
        ("bayes", " --baseline weibull --ties efron", "--ties has no effect"),
        ("bayes", " --sampler metropolis --target-acceptance 0.9", "--target-acceptance has no"),
    ] {
        let line = format!("{command} example:kidney Surv(time,status)~sex{options}");
        let result = run_with_input(Path::new("."), &line, "");
        assert!(
            result.status == 0 && result.stderr.contains(expected_text),
            "{line}: {}",
            result.stderr
        );
    }
}

#[test]
fn usage_error_names_its_cause() {
    for (line, expected_text) in [
        ("cox Surv(time,status)~sex example:kidney", "file first"),
        ("logistic example:kidney status~sex+age --predict sex=1", "`age`, which the model needs"),
        ("logistic example:kidney status~age --predict Age=1", "Did you mean `Age`"),
        (
            "logistic example:kidney status~sex+strata(disease) --weights age",
            "conditional logistic",
        ),
        (
            "bayes example:kidney Surv(time,status)~sex --prior sex=normal(0,1) --prior sex=normal(5,1)",
            "twice",
        ),
        ("trial --treated 4/20 --control 5/20 --se-from width", "--se-from"),
    ] {
        let result = run_with_input(Path::new("."), line, "");
        assert!(
            result.status != 0 && result.stderr.contains(expected_text),
            "{line}: {}",
            result.stderr
        );
    }
}

#[test]
fn censoring_column_name_requires_explicit_event() {
    let run_km = |options| {
        run_with_input(
            Path::new("."),
            &format!("km - Surv(t,CNSR)~1{options}"),
            "t,CNSR\n1,0\n2,1\n",
        )
    };
    assert!(run_km("").stderr.contains("--event 0"));
    assert_eq!(run_km(" --event 0").stderr, "");
}

#[test]
fn curves_are_compared_with_the_reference() {
    let line = "km example:kidney Surv(time,status)~disease --ref disease=Other --horizon 100 \
                --show restricted_means --format csv";
    let stdout = run_with_input(Path::new("."), line, "").stdout;
    // R's restricted means are 78.5 and 69.3039957754.
    assert!(
        stdout.contains("\nPKD minus Other,9.19600422") && stdout.contains("\nAN,57.2530303"),
        "{stdout}"
    );
}

#[test]
fn saved_model_stores_missing_value_codes() {
    let directory = tempfile::tempdir().unwrap();
    let data = "y,x\n0,0\n1,0\n0,1\n1,1\n1,1\n1,1\n9,1\n0,-99\n";
    run_with_input(
        directory.path(),
        "logistic - y~x --missing x=-99 --missing y=9 --save model.json",
        data,
    );
    let result =
        run_with_input(directory.path(), "predict model.json - --format json", "x\n1\n-99\n");
    let rows = &result.stdout.parse::<serde_json::Value>().unwrap()["predictions"];
    assert_close_absolute(rows[0]["probability"].as_f64().unwrap(), 0.75, 1e-9);
    assert!(rows[1]["probability"].is_null());
}

#[test]
fn labels_apply_to_figures_and_tables() {
    let directory = tempfile::tempdir().unwrap();
    let line = "cox example:kidney Surv(time,status)~age+disease --per age=10 --label age=Years \
                --label PKD=Polycystic --label time=Days --plots out --report out/page.html";
    let result = run_with_input(directory.path(), line, "");
    for expected_text in ["\nYears, per 10 ", "\n  Polycystic ", "\ndisease[Polycystic] "] {
        assert!(
            result.stdout.contains(expected_text) && result.stderr.is_empty(),
            "{}{}",
            result.stdout,
            result.stderr
        );
    }
    let read_output_file =
        |name| fs::read_to_string(directory.path().join("out").join(name)).unwrap();
    assert!(
        read_output_file("forest.svg").contains(">Polycystic<")
            && read_output_file("schoenfeld.svg").contains(">Days<")
    );
    assert!(read_output_file("page.html").contains(">Years, per 10<"));
}

#[test]
fn parses_interval_with_any_separator() {
    for interval in ["0.78,1.04", "0.78-1.04", "0.78–1.04", "0.78 to 1.04"] {
        let result = run_program(
            Path::new("."),
            &["trial", "--estimate", "0.9", "--interval", interval],
            "",
        );
        assert!(
            result.stdout.contains("0.9 (95% CI 0.78 to 1.04)"),
            "{interval}: {}",
            result.stderr
        );
    }
}

#[test]
fn preserves_spelling_of_identifiers_and_grades() {
    let data = "id,er,x\n1.1,-,1\n1.10,++,2\n1.10,++,4\n";
    let result = run_with_input(Path::new("."), "collapse - --by id --of x", data);
    assert!(result.stdout.contains("\n1.1,-,1,1,\n1.10,++,2,3,"), "{}", result.stdout);

    let data = "id,y,er\n007,0,-\n008,1,-\n009,0,+\n010,1,+\n";
    let result = run_with_input(
        Path::new("."),
        "logistic - y~er --id id --show predictions --format csv",
        data,
    );
    assert!(
        result.stdout.contains("\n1,2,007,0.5,") && result.stderr.is_empty(),
        "{}{}",
        result.stdout,
        result.stderr
    );
}

#[test]
fn saved_model_warns_of_aliased_columns() {
    let directory = tempfile::tempdir().unwrap();
    for model in ["logistic example:kidney status", "bayes example:kidney Surv(time,status)"] {
        run_with_input(
            directory.path(),
            &format!("{model}~age+sex --where sex==0 --save model.json"),
            "",
        );
        let result = run_with_input(directory.path(), "predict model.json -", "age,sex\n50,1\n");
        assert!(
            result.status == 0 && result.stderr.contains("could not estimate `sex`."),
            "{}",
            result.stderr
        );
    }
}
