//! Factors with value labels, compared with the same data as plain codes.

use clinfit::{
    formula::{LabelOrder, Text},
    logit::{Logistic, Ordinal},
    survival::Cox,
    *,
};
use clinfit_testing::{assert_error_contains, assert_has_hint};

const RACES: [&str; 3] = ["white", "black", "other"];

/// The example `birthwt` with `race` as the codes 1 to 3, and the same with value labels.
fn create_frames() -> [Frame; 2] {
    let source = example("birthwt").unwrap();
    let row_count = source.row_count();
    let races = Vec::from_iter((0..row_count).map(|row| (row % 7 % 3) as u32));
    let lows = source.column("low").unwrap().values().unwrap().iter().map(|&low| low as u32);
    let label_codes = |levels: &[(&str, &str)], codes| {
        let text = Text::from_value_labels(levels.iter().copied(), codes);
        Column::Text(text.with_order(LabelOrder::Ranked))
    };
    let coded = [
        Column::numbers(Vec::from_iter(races.iter().map(|race| race + 1))),
        source.column("low").unwrap().clone(),
    ];
    let labelled = [
        label_codes(&Vec::from_iter(["1", "2", "3"].into_iter().zip(RACES)), races),
        label_codes(&[("0", "normal"), ("1", "low")], lows.collect()),
    ];
    [coded, labelled].map(|[race, low]| {
        let weight = source.column("weight").unwrap().clone();
        Frame::new([("race", race), ("low", low), ("weight", weight)]).unwrap()
    })
}

fn create_coding(event: &str) -> Coding {
    Coding { event: Some(event.to_owned()), ..Coding::default() }
}

fn fit_model(formula: &str, frame: &Frame, coding: &Coding) -> Result<SavedModel> {
    Logistic::new().analyse(&formula.parse()?, frame, coding)?.saved_exact()
}

/// The predictions of `model`, after a round trip through JSON.
fn format_predictions(model: &SavedModel, frame: &Frame) -> String {
    let model: SavedModel = serde_json::from_str(&serde_json::to_string(model).unwrap()).unwrap();
    format!("{:?}", model.predict(frame, &PredictOptions::default()).unwrap().tables[0].rows)
}

#[test]
fn labelled_outcome_needs_its_event() {
    let [_, labelled] = create_frames();
    assert_error_contains(fit_model("low ~ weight", &labelled, &Coding::default()), &["event"]);
}

#[test]
fn codes_and_labels_give_one_model_for_either_frame() {
    let frames = create_frames();
    let [coded, labelled] = &frames;
    for (coded_term, labelled_terms) in [
        ("factor(race)", &["race"][..]),
        ("race", &["as.numeric(race)"]),
        ("I(race == 2)", &["I(race == 2)", "I(race == \"black\")", "I(race %in% c(2))"]),
        ("I(race >= 2)", &["I(2 <= race)", "I(race >= \"black\")"]),
    ] {
        let model = fit_model(&format!("low ~ weight + {coded_term}"), coded, &Coding::default());
        let model = model.unwrap();
        let expected = format_predictions(&model, coded);
        assert_eq!(format_predictions(&model, labelled), expected, "{coded_term}");
        for (term, event) in labelled_terms.iter().zip(["low", "1", "low"]) {
            let model =
                fit_model(&format!("low ~ weight + {term}"), labelled, &create_coding(event));
            for frame in &frames {
                assert_eq!(format_predictions(model.as_ref().unwrap(), frame), expected, "{term}");
            }
        }
    }
}

#[test]
fn reference_and_levels_accept_codes() {
    let [_, labelled] = create_frames();
    let list_columns =
        |coding| fit_model("low ~ race", &labelled, coding).unwrap().recipe.column_names();
    let default = create_coding("low");
    assert_eq!(list_columns(&default), ["race[black]", "race[other]"]);
    let mut with_reference = default.clone();
    with_reference.reference.insert("race".into(), "3".into());
    assert_eq!(list_columns(&with_reference), ["race[white]", "race[black]"]);
    let mut with_levels = default.clone();
    with_levels.levels.insert("race".into(), ["2", "other", "1"].map(String::from).into());
    assert_eq!(list_columns(&with_levels), ["race[other]", "race[white]"]);
}

#[test]
fn labelled_outcome_is_ordered_by_code() {
    let [coded, labelled] = create_frames().map(|frame| {
        let analysis =
            Ordinal::new().analyse(&"race ~ weight".parse().unwrap(), &frame, &Coding::default());
        analysis.unwrap().fit.estimate().values.clone()
    });
    assert_eq!(labelled, coded);
}

#[test]
fn shared_model_omits_label_of_omitted_stratum() {
    let source = example("kidney").unwrap();
    let sites = (0..source.row_count()).map(|row| u32::from(row == 0)).collect();
    let site = Column::Text(Text::from_value_labels([("1", "Oslo"), ("2", "Longyearbyen")], sites));
    let columns = source.columns().map(|(name, column)| (name, column.clone()));
    let frame = Frame::new(columns.chain([("site", site)])).unwrap();
    let formula = "Surv(time, status) ~ age + strata(site)".parse().unwrap();
    let analysis = Cox::new().analyse(&formula, &frame, &Coding::default()).unwrap();
    let json = serde_json::to_string(&analysis.saved().unwrap()).unwrap();
    assert!(json.contains(r#"["1","Oslo"]"#) && !json.contains("Longyearbyen"), "{json}");
}

const GRADES: [(&str, &str); 3] = [("1", "mild"), ("2", "moderate"), ("3", "severe")];

/// The example `birthwt` with each of `columns`, whose rows cycle through its levels.
fn add_labelled_columns(columns: &[(&str, &[(&str, &str)])]) -> Frame {
    let source = example("birthwt").unwrap();
    let labelled = columns.iter().enumerate().map(|(index, &(name, levels))| {
        let codes = (0..source.row_count()).map(|row| (row / (index + 1) % levels.len()) as u32);
        let text = Text::from_value_labels(levels.iter().copied(), codes.collect());
        (name, Column::Text(text.with_order(LabelOrder::Ranked)))
    });
    let plain = ["low", "weight"].map(|name| (name, source.column(name).unwrap().clone()));
    Frame::new(plain.into_iter().chain(labelled)).unwrap()
}

fn create_graded_frame(last_level: (&str, &str)) -> Frame {
    add_labelled_columns(&[("grade", &[&GRADES[..], &[last_level]].concat())])
}

fn fit_terms(terms: &str, frame: &Frame) -> Result<SavedModel> {
    fit_model(&format!("low ~ {terms}"), frame, &Coding::default())
}

#[test]
fn labelled_missing_code_is_rejected_wherever_its_value_is_used() {
    let frame = create_graded_frame(("99", "no answer"));
    for term in ["I(grade >= \"moderate\")", "I(grade > 1 & grade != \"mild\")", "I(grade == 2)"] {
        assert_error_contains(fit_terms(term, &frame), &["`99`"]);
        for value in ["99", "no answer"] {
            let kept = frame.clone().with_kept_values(vec![("grade".into(), value.into())]);
            fit_terms(term, &kept).unwrap();
        }
    }
    for term in ["grade", "I(grade == \"mild\")", "I(grade > 1 & grade != \"no answer\")"] {
        fit_terms(term, &frame).unwrap();
    }
}

#[test]
fn unlabelled_missing_code_is_not_a_level() {
    let frame = create_graded_frame(("99", "99"));
    for term in ["grade", "I(grade == \"mild\")"] {
        assert_error_contains(fit_terms(term, &frame), &["`99`"]);
    }
    assert!(formula::describe_frame(&frame).warnings[0].message.contains("`99`"));
}

#[test]
fn ordinal_outcome_does_not_rank_a_missing_code() {
    let formula = "grade ~ weight".parse().unwrap();
    for level in [("99", "no answer"), ("4", "Unknown")] {
        let frame = create_graded_frame(level);
        let error = Ordinal::new().analyse(&formula, &frame, &Coding::default()).err().unwrap();
        assert_has_hint(&error, core::OptionName::Missing);
        let kept = frame.with_kept_values(vec![("grade".into(), level.0.into())]);
        assert!(Ordinal::new().analyse(&formula, &kept, &Coding::default()).is_ok());
    }
}

#[test]
fn two_labelled_columns_compare_by_code_if_their_labels_agree() {
    let predict = |term: &str, levels: &[(&str, &str)]| {
        let frame = add_labelled_columns(&[("before", &GRADES), ("after", levels)]);
        fit_terms(term, &frame).map(|model| format_predictions(&model, &frame))
    };
    let partial_labels = [("1", "mild"), ("2", "2"), ("3", "severe")];
    let expected = predict("I(as.numeric(before) == as.numeric(after))", &GRADES).unwrap();
    assert_eq!(predict("I(before == after)", &partial_labels).unwrap(), expected);
    for levels in [[("1", "yes"), ("2", "no")], [("0", "mild"), ("4", "severe")]] {
        for term in ["I(before == after)", "I(before < after)"] {
            assert_error_contains(predict(term, &levels), &["different value labels"]);
        }
    }
}

#[test]
fn saved_model_applies_fitted_codes_to_recoded_column() {
    let frame = add_labelled_columns(&[("grade", &GRADES)]);
    let formula = "low ~ as.numeric(grade)".parse().unwrap();
    let analysis = Logistic::new().analyse(&formula, &frame, &Coding::default()).unwrap();
    let model = analysis.saved().unwrap();
    let recoded =
        add_labelled_columns(&[("grade", &[("0", "mild"), ("1", "moderate"), ("2", "severe")])]);
    assert_eq!(format_predictions(&model, &recoded), format_predictions(&model, &frame));
    let extended = add_labelled_columns(&[("grade", &[("0", "mild"), ("3", "critical")])]);
    assert_error_contains(model.predict(&extended, &PredictOptions::default()), &["`critical`"]);
}

#[test]
fn shared_model_omits_rare_label_of_converted_column() {
    let source = example("birthwt").unwrap();
    let codes = (0..source.row_count()).map(|row| if row == 0 { 2 } else { row as u32 % 2 });
    let grade = Column::Text(Text::from_value_labels(GRADES, codes.collect()));
    let frame = Frame::new([("low", source.column("low").unwrap().clone()), ("grade", grade)]);
    let formula = "low ~ as.numeric(grade)".parse().unwrap();
    let analysis = Logistic::new().analyse(&formula, &frame.unwrap(), &Coding::default()).unwrap();
    let json = serde_json::to_string(&analysis.saved().unwrap()).unwrap();
    assert!(json.contains("moderate") && !json.contains("severe"), "{json}");
}

#[test]
fn errors_explain_numbers_that_are_categories() {
    let frame = add_labelled_columns(&[("flag", &[("0", "0"), ("1", "1")])]);
    let result = fit_model("flag ~ weight", &frame, &Coding::default());
    assert_error_contains(result, &["as a category"]);
    let doses = Column::text([Some("10"), Some("20"), Some("30")]);
    let frame = Frame::new([("low", Column::numbers([0.0, 1.0, 0.0])), ("dose", doses)]).unwrap();
    assert_error_contains(fit_terms("I(dose > 10)", &frame), &["as.numeric(dose)"]);
}

#[test]
fn collapse_averages_codes() {
    let grade = Column::Text(Text::from_value_labels(GRADES, vec![0, 2]));
    let frame = Frame::new([("id", Column::numbers([1.0, 1.0])), ("grade", grade)]).unwrap();
    let collapsed = formula::collapse(&frame, "id", &["grade"]).unwrap().frame;
    assert_eq!(collapsed.column("grade_mean").unwrap().show(0).as_deref(), Some("2"));
}
