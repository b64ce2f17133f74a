//! Outcomes, codes and labels that would give a wrong result if they were taken literally.

use std::path::Path;

use serde_json::Value;

use crate::run_program;

/// 40 rows of `time`, `age` and the column `name`, which cycles through `values`.
fn create_data(name: &str, values: &str) -> String {
    let format_row = |(row, value): (usize, &str)| {
        format!("{},{},{value}\n", 5 + row * 37 % 101, 40 + row * 7 % 41)
    };
    let rows: String = values.split('|').cycle().take(40).enumerate().map(format_row).collect();
    format!("time,age,{name}\n{rows}")
}

/// The JSON result of a command line whose arguments are separated by `;`, or else its message.
fn run_command(arguments: &str, data: &str) -> Result<Value, String> {
    let mut arguments = Vec::from_iter(arguments.split(';'));
    arguments.insert(1, "-");
    arguments.extend(["--format", "json"]);
    let result = run_program(Path::new("."), &arguments, data);
    if result.status == 0 { Ok(result.stdout.parse().unwrap()) } else { Err(result.stderr) }
}

#[test]
fn rejects_ambiguous_outcomes_and_values() {
    for (name, values, arguments, remedy) in [
        ("isCensored", "0|1", "parametric;Surv(time, isCensored) ~ age", "--event 0"),
        ("alive", "TRUE|FALSE", "km;Surv(time, alive) ~ 1", "--event FALSE"),
        ("d", "0|1|2", "cox;Surv(time, d) ~ age;--event;1", "--censor"),
        ("d", "0|1|2", "parametric;Surv(time, d) ~ age;--event;1;--censor;0", "`2`"),
        ("d", "0|1|9", "cox;Surv(time, d) ~ age;--event;1;--censor;0", "--keep-value d=9"),
        (
            "d",
            "alive|relapse|Death|death",
            "cuminc;Surv(time, d) ~ 1;--event;relapse;--censor;alive",
            "`death`",
        ),
        (
            "d",
            "alive|relapse|death",
            "cuminc;Surv(time, d) ~ 1;--event;relapse;--censor;Alive",
            "--censor 0",
        ),
        ("d", "1|2", "cuminc;Surv(time, d) ~ 1;--event;1", "--censor"),
        ("d", "0|1|2", "finegray;Surv(time, d) ~ age;--event;3;--censor;0", "never occurs"),
        ("d", "1|9", "logistic;d ~ age;--event;1", "--missing"),
        ("d", "0|1|9", "logistic;d == 1 ~ age", "--keep-value"),
        ("d", "Yes|No|Unknown", "logistic;d == \"Yes\" ~ age", "--missing"),
        ("d", "Yes|No|Y", "logistic;d ~ age;--event;Yes;--censor;No", "%in%"),
        ("d", "Y|", "logistic;d ~ age;--event;Y", "!is.na(d)"),
        ("d", "Y|", "km;Surv(time, d == \"Y\") ~ 1", "!is.na(d)"),
        ("d", "0|1", "km;Surv(ifelse(d == 1, time, NA), d) ~ 1", "last contact"),
        ("g", "1|2|3|99", "ordinal;g ~ age", "--keep-value"),
        ("g", "Low-dose|Low dose|None", "km;Surv(time, age > 50) ~ g", "--levels"),
        ("g", "2.5|2.50|5", "logistic;age > 50 ~ factor(g)", "as.numeric"),
        ("g", "7|007|8", "cox;Surv(time, age > 50) ~ strata(g)", "`007`"),
        ("x", "20|30|45|-99", "collapse;--by;age;--of;x", "--missing"),
    ] {
        let message = run_command(arguments, &create_data(name, values)).unwrap_err();
        assert!(message.contains(remedy), "{arguments}: {message}");
    }
}

#[test]
fn counts_events_once_every_value_is_accounted_for() {
    for (name, values, arguments, expected) in [
        ("CNSR", "0|1|1|2", "km;Surv(time, CNSR) ~ 1;--event;0;--censor;1,2", [40, 10]),
        ("CNSR", "0|1|1|1", "km;Surv(time, CNSR) ~ 1;--censor;1", [40, 10]),
        ("CNSR", "0|1|1|1", "km;Surv(time, CNSR == 0) ~ 1", [40, 10]),
        ("d", "0|1|0|9", "logistic;d ~ age;--missing;d=9", [30, 10]),
        ("d", "0|1|0|9", "logistic;d == 1 ~ age;--keep-value;d=9", [40, 10]),
        ("d", "Y|No|Yes|No", "logistic;d %in% c(\"Y\", \"Yes\") ~ age", [40, 20]),
        ("d", "Y|||", "logistic;!is.na(d) ~ age", [40, 10]),
        ("x", "20|30|45|999", "km;Surv(time, x > 25) ~ 1;--where;x < 900", [30, 20]),
    ] {
        let result = run_command(arguments, &create_data(name, values)).unwrap();
        assert_eq!(
            [&result["summary"]["n"], &result["summary"]["events"]],
            expected,
            "{arguments}"
        );
    }
}

#[test]
fn describe_lists_missing_value_codes() {
    let result = run_command("describe", &create_data("x", "20|30|45|999|-99")).unwrap();
    assert_eq!(result["columns"][2]["missing_codes"], "999, -99");
    assert_eq!(result["columns"][1]["missing_codes"], Value::Null);
}

#[test]
fn groups_and_carried_columns_keep_their_spelling() {
    let result = run_command("km;Surv(time, age > 50) ~ g", &create_data("g", "1.1|1.10")).unwrap();
    assert_eq!([&result["groups"][0]["group"], &result["groups"][1]["group"]], ["1.1", "1.10"]);
    let data = "id,mrn,icd9,hr\n1,004512,250.10,70\n1,004512,250.10,72\n2,873,250.1,80\n";
    let result = run_program(Path::new("."), &["collapse", "-", "--by", "id", "--of", "hr"], data);
    assert!(
        result.stdout.contains("\n1,004512,250.10,") && result.stdout.contains("\n2,873,250.1,")
    );
}

#[test]
fn rejects_difference_of_date_and_serial_number() {
    let run_km = |time: &str| {
        let formula = format!("Surv({time}, EVENT) ~ 1");
        let arguments = ["km", "tests/data/unformatted-date.xpt", &formula, "--format", "json"];
        run_program(Path::new(env!("CARGO_MANIFEST_DIR")), &arguments, "")
    };
    for time in ["as.numeric(ENDDT - STARTDT)", "ENDDT - as.numeric(STARTDT)"] {
        assert!(run_km(time).stderr.contains("not a duration"), "{time}");
    }
    // R's survfit on the simulated durations gives a median of 300.
    let result: Value =
        run_km("(as.Date(\"1960-01-01\") + ENDDT) - STARTDT").stdout.parse().unwrap();
    assert_eq!(result["groups"][0]["median"], 300.0);
}

#[test]
fn reports_dropped_rows_in_every_format() {
    let data = create_data("x", "1|2|5|");
    for options in [&["--format", "csv"][..], &["--format", "markdown"], &["--table", "tests"], &[]]
    {
        let arguments = [&["cox", "-", "Surv(time, age > 50) ~ x"], options].concat();
        let result = run_program(Path::new("."), &arguments, &data);
        assert!((result.stdout + &result.stderr).contains("10 dropped"), "{options:?}");
    }
}

#[test]
fn rejects_exact_ties_on_huge_frequencies() {
    let data = "time,d,x,n\n1,1,0,2e7\n1,1,1,1e7\n2,1,0,2e7\n2,1,1,1e7\n3,0,0,2e7\n3,0,1,5e6\n";
    for ties in ["marginal", "discrete"] {
        let arguments = format!("cox;Surv(time, d) ~ x;--freq;n;--ties;{ties}");
        assert!(run_command(&arguments, data).unwrap_err().contains("--ties efron"));
    }
}
