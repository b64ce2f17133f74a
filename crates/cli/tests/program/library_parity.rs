//! For each command, a request that is run through the library gives exactly the program's JSON.

use std::{fs, ops::ControlFlow, path::Path, sync::Mutex};

use clinfit::{
    AnalysisOutput, AnalysisRequest, ErrorKind, Example, Frame,
    analysis::{OutputFormat, ProgressEvent, Stage, ignore_progress},
    core::OptionName,
    io::{ReadOptions, read_bytes},
    report::write_json,
    run_analysis,
};
use clinfit_cli::format_flag;
use clinfit_testing::{assert_error_kind, assert_has_hint};
use serde_json::{Value, json};

use crate::run_command;

/// Deserialises a request, and checks that it is unchanged by a round trip.
fn parse_request(value: Value) -> AnalysisRequest {
    let request: AnalysisRequest = serde_json::from_value(value).unwrap();
    let serialised = serde_json::to_string(&request).unwrap();
    assert_eq!(serde_json::from_str::<AnalysisRequest>(&serialised).unwrap(), request);
    request
}

fn read_example(request: &AnalysisRequest, name: &str) -> Frame {
    let csv = Example::from_name(name).unwrap().csv;
    request
        .read_frame(ReadOptions::default(), |options| read_bytes(csv.as_bytes(), options))
        .unwrap()
}

/// Checks that `request` gives the JSON of the command `line`, on the example that `line` names.
#[track_caller]
fn assert_same_json(directory: &Path, line: &str, request: Value) -> AnalysisOutput {
    let expected = run_command(directory, &format!("{line} --format json"));
    assert_eq!(expected.status, 0, "{line}: {}", expected.stderr);
    let mut request = parse_request(request);
    request.output.format = OutputFormat::Json;
    let frame = match line.split(' ').find_map(|argument| argument.strip_prefix("example:")) {
        Some(name) => read_example(&request, name),
        None => Frame::new::<String>([]).unwrap(),
    };
    let mut output = run_analysis(&request, &frame, &ignore_progress).unwrap();
    for table in &output.report.tables {
        let has_limits = table.fields.iter().any(|field| field.key.ends_with("_low"));
        assert!(!has_limits || table.interval_method.is_some(), "{line}: {}", table.key);
    }
    output.format_options(format_flag);
    let mut actual = Vec::new();
    write_json(&output.report, &mut actual).unwrap();
    assert_eq!(String::from_utf8(actual).unwrap(), expected.stdout, "{line}");
    output
}

#[test]
fn each_command_matches_its_request() {
    let cases = [
        (
            "logistic example:birthwt low~age+race --like sas --select forward --stay 0.2 --validate 5 --show roc",
            json!({"procedure": {"logistic": {
                "data": {"formula": "low~age+race", "like": "sas"},
                "regression": {"selection": {"direction": "forward", "stay": 0.2}, "validation": {"resample_count": 5}},
            }}, "output": {"show": ["roc"]}}),
        ),
        (
            "logistic example:birthwt low~smoke+strata(race) --label smoke=Smoker",
            json!({
                "procedure": {"logistic": {"data": {"formula": "low~smoke+strata(race)"}}},
                "output": {"labels": [["smoke", "Smoker"]]},
            }),
        ),
        (
            "multinomial example:birthwt race~smoke --ref race=white --show pairs",
            json!({"procedure": {"multinomial": {
                "data": {"formula": "race~smoke", "reference": [["race", "white"]]},
            }}, "output": {"show": ["pairs"]}}),
        ),
        (
            "ordinal example:colon extent~sex --model adjacent --information expected",
            json!({"procedure": {"ordinal": {
                "data": {"formula": "extent~sex"}, "model": "adjacent", "information": "expected",
            }}}),
        ),
        (
            "km example:kidney Surv(time,status)~sex --times 30 --fleming 1,1",
            json!({"procedure": {"kaplan_meier": {
                "data": {"formula": "Surv(time,status)~sex"},
                "times": [30], "fleming_harrington": [[1, 1]],
            }}}),
        ),
        (
            "cox example:kidney Surv(time,status)~sex+age --crude --loglog disease --band log --predict sex=1,age=40",
            json!({"procedure": {"cox": {
                "data": {"formula": "Surv(time,status)~sex+age"},
                "regression": {"crude": true},
                "prediction": {"patients": ["sex=1,age=40"]},
                "log_minus_log": ["disease"], "band": "log",
            }}}),
        ),
        (
            "cuminc example:mgus Surv(months,outcome)~sex --event death --censor alive --times 60",
            json!({"procedure": {"incidence": {
                "data": {"formula": "Surv(months,outcome)~sex", "event": "death", "censor": ["alive"]},
                "times": [60],
            }}}),
        ),
        (
            "finegray example:mgus Surv(months,outcome)~age --event death --censor alive --ph-scale log",
            json!({"procedure": {"fine_gray": {
                "data": {"formula": "Surv(months,outcome)~age", "event": "death", "censor": ["alive"]},
                "time_scale": "log",
            }}}),
        ),
        (
            "cox example:mgus Surv(months,outcome)~age --event death --censor alive",
            json!({"procedure": {"cox": {
                "data": {"formula": "Surv(months,outcome)~age", "event": "death", "censor": ["alive"]},
            }}}),
        ),
        (
            "parametric example:kidney Surv(time,status)~sex --dist lognormal --times 30 --show residuals",
            json!({"procedure": {"parametric": {
                "data": {"formula": "Surv(time,status)~sex"},
                "distribution": "lognormal", "times": [30],
            }}, "output": {"show": ["residuals"]}}),
        ),
        (
            "frailty example:kidney Surv(time,status)~sex+frailty(id) --like sas --truncation none",
            json!({"procedure": {"frailty": {
                "data": {"formula": "Surv(time,status)~sex+frailty(id)", "like": "sas"},
                "truncation": "none",
            }}}),
        ),
        (
            "bayes example:kidney Surv(time,status)~sex --warmup 20 --draws 20 --keep-unconverged --prior sex=normal(0,1)",
            json!({"procedure": {"bayes": {
                "data": {"formula": "Surv(time,status)~sex"},
                "warmup": 20, "draws": 20, "keep_unconverged": true,
                "priors": [["sex", "normal(0,1)"]],
            }}}),
        ),
        (
            "trial --treated 44/124 --control 57/125 --measure risk",
            json!({"procedure": {"trial": {"measure": "risk", "evidence": {"counts": {
                "treated": {"events": 44, "total": 124}, "control": {"events": 57, "total": 125},
            }}}}}),
        ),
        ("describe example:kidney", json!({"procedure": {"describe": {}}})),
        (
            "collapse example:ecmo --by id --of heart_rate --where hour<=4",
            json!({"procedure": {"collapse": {
                "by": "id", "columns": ["heart_rate"], "filter": "hour<=4",
            }}}),
        ),
    ];
    for (line, request) in cases {
        assert_same_json(Path::new("."), line, request);
    }
}

#[test]
fn saved_model_and_its_predictions_match_the_program() {
    let directory = tempfile::tempdir().unwrap();
    let output = assert_same_json(
        directory.path(),
        "cox example:kidney Surv(time,status)~age --missing age=10 --missing id=99 --save m.json",
        json!({
            "procedure": {"cox": {
                "data": {"formula": "Surv(time,status)~age"}, "prediction": {"save": true},
            }},
            "missing": ["age=10", "id=99"],
        }),
    );
    let model = output.saved_model.unwrap();
    assert_eq!(model.missing, ["age=10"]);
    let model_json = model.to_json().unwrap();
    assert_eq!(model_json, fs::read_to_string(directory.path().join("m.json")).unwrap());
    assert_same_json(
        directory.path(),
        "predict m.json example:kidney --times 30 --id id",
        json!({"procedure": {"predict": {"model": model_json, "times": [30], "id": "id"}}}),
    );
}

#[test]
fn deserialisation_rejects_unknown_fields_and_choices() {
    for options in
        [json!({"tie": "efron"}), json!({"ties": "exact"}), json!({"regression": {"limits": null}})]
    {
        let value = json!({"procedure": {"cox": options}});
        assert!(serde_json::from_value::<AnalysisRequest>(value.clone()).is_err(), "{value}");
    }
}

#[test]
fn validation_rejects_incompatible_options_without_data() {
    let request = parse_request(
        json!({"procedure": {"logistic": {"data": {"formula": "y~x+strata(s)"}, "link": "probit"}}}),
    );
    let error = assert_error_kind(request.validate(), ErrorKind::Option);
    assert_has_hint(&error, OptionName::Link);
}

#[test]
fn progress_callback_receives_stages_and_cancels_resampling() {
    let request = parse_request(
        json!({"procedure": {"logistic": {"data": {"formula": "low~age"}, "regression": {"validation": {"resample_count": 200}}}}}),
    );
    let stages = Mutex::new(Vec::new());
    let result = run_analysis(&request, &read_example(&request, "birthwt"), &|event| {
        match event {
            ProgressEvent::Started { stage, .. } => stages.lock().unwrap().push(stage),
            ProgressEvent::Advanced { .. } => return ControlFlow::Break(()),
            _ => {}
        }
        ControlFlow::Continue(())
    });
    assert_error_kind(result, ErrorKind::Cancelled);
    assert_eq!(*stages.lock().unwrap(), [Stage::Fitting, Stage::CheckingFit, Stage::Resampling]);
}
