//! Rows, levels and responses.

use clinfit_core::{Error, ErrorKind, OptionName};
use clinfit_formula::{Coding, Column, Formula, Frame, ModelData, Reference};
use clinfit_testing::{assert_error_contains, assert_hints};

use crate::{bind_formula, bind_with_coding, create_hint, create_patient_frame, declare_levels};

fn format_warnings(data: &ModelData) -> String {
    data.design.warnings().iter().map(ToString::to_string).collect()
}

#[test]
fn shares_complete_columns_without_copying() {
    let frame = create_patient_frame();
    let data = Formula::parse("status ~ age").unwrap().bind(&frame, &Coding::default()).unwrap();
    let age = frame.column("age").unwrap().values().unwrap();
    assert_eq!(data.design.columns()[0].as_ptr(), age.as_ptr());
}

#[test]
fn counts_filtered_and_dropped_rows() {
    let data = bind_with_coding("status ~ bmi + log(bmi)", |coding| {
        coding.filter = Some("age != 66".parse().unwrap());
        coding.weights = Some("w".into());
    })
    .unwrap();
    assert!(data.source_rows().eq([1, 3, 5]));
    assert_eq!((data.filtered_row_count(), data.design.dropped()), (1, 2));
    assert_eq!(data.missing_counts()[0], ("bmi".to_owned(), 1));
    assert_eq!(**data.design.weights().unwrap(), [2.0, 1.0, 1.0]);
    assert!(format_warnings(&data).contains("weight of 0: 1 row"));
    let data = bind_with_coding("status ~ age", |coding| coding.freq = Some("w".into())).unwrap();
    assert_eq!(
        (data.design.row_count(), data.design.dropped(), data.design.count_observations()),
        (5, 0, 8.0)
    );
    let empty_result = bind_with_coding("status ~ age", |coding| {
        coding.filter = Some("age > 99".parse().unwrap())
    });
    let error = assert_hints(empty_result, &[create_hint(OptionName::Filter)]);
    assert!(error.problem().contains("no rows"));
}

#[test]
fn maps_model_error_to_source_column_and_line() {
    let data = bind_with_coding("Surv(exit - entry, status) ~ bmi", |coding| {
        coding.weights = Some("w".into())
    });
    let locate_role_error =
        |role| data.as_ref().unwrap().locate_error(Error::data("bad").in_column(role).at_row(1));
    assert_eq!(locate_role_error("time").to_string(), "column `exit - entry`, row 4 (line 8): bad");
    assert_eq!(locate_role_error("weight").column(), Some("w"));
    let frame = Frame::from_pairs(&["y=NA,w=1", "y=0,w=1", "y=1,w=-2"]).unwrap();
    let coding = Coding { weights: Some("w".into()), ..Coding::default() };
    let negative = Formula::parse("y ~ 1").unwrap().bind(&frame, &coding);
    assert_error_contains(negative, &["column `w`, row 3", "negative"]);
}

#[test]
fn resolves_reference_and_level_order() {
    let format_names = |configure: fn(&mut Coding)| {
        bind_with_coding("status ~ dose", configure).unwrap().design.names().join(" ")
    };
    assert_eq!(format_names(|_| {}), "dose");
    assert_eq!(
        format_names(|coding| _ = coding.reference.insert("dose".into(), "2.0".into())),
        "dose[0] dose[10]"
    );
    assert_eq!(format_names(|coding| declare_levels(coding, "dose", "10,0,2")), "dose[0] dose[2]");
    let last = bind_with_coding("status ~ factor(dose)", |coding| {
        coding.default_reference = Reference::Last
    });
    assert_eq!(last.unwrap().design.names(), ["dose[0]", "dose[2]"]);
    for (column, labels, expected_fragment) in [
        ("stage", "I,II", "row 3 (line 5): `III` is not among the"),
        ("stage", "I,II,III,I", "twice"),
        ("sex", "f,m", "does not use"),
        ("stag", "I", "Did you mean `stage`"),
    ] {
        assert_error_contains(
            bind_with_coding("status ~ stage", |coding| declare_levels(coding, column, labels)),
            &[expected_fragment],
        );
    }
}

#[test]
fn warns_when_dropping_empty_level() {
    let data = bind_formula("status ~ stage + bmi").unwrap();
    assert_eq!(data.design.names(), ["stage[III]", "bmi"]);
    assert!(format_warnings(&data).contains("The reference level is now `II`"));
    let with_reference = bind_with_coding("status ~ stage + bmi", |coding| {
        _ = coding.reference.insert("stage".into(), "I".into())
    });
    assert_error_contains(with_reference, &["`I` has no rows in use"]);
    let filtered = bind_with_coding("status ~ stage", |coding| {
        coding.filter = Some("stage != 'I'".parse().unwrap())
    });
    assert_eq!(format_warnings(&filtered.unwrap()), "");
}

#[test]
fn rejects_undeclared_variant_spellings() {
    assert_error_contains(bind_formula("status ~ arm"), &["row 4 (line 8)", "letter case"]);
    let with_levels = bind_with_coding("status ~ arm", |coding| {
        declare_levels(coding, "arm", "placebo,drug,Drug")
    });
    assert_eq!(with_levels.unwrap().design.names(), ["arm[drug]", "arm[Drug]"]);
    for variant in ["drug.", "ｄｒｕｇ", "dr ug"] {
        let frame =
            Frame::from_pairs(&["y=0,arm=drug".into(), format!("y=1,arm={variant}")]).unwrap();
        let result = Formula::parse("y ~ arm").unwrap().bind(&frame, &Coding::default());
        assert_error_contains(result, &[variant, "differ only in"]);
    }
}

#[test]
fn accepts_ambiguous_column_only_as_factor() {
    assert_error_contains(
        bind_formula("status ~ nodes"),
        &["column `nodes`, row 3 (line 5): `3+`"],
    );
    assert_eq!(
        bind_formula("status ~ factor(nodes)").unwrap().design.names(),
        ["nodes[1]", "nodes[3+]"]
    );
    let expected_hints =
        [OptionName::Missing.with_value("n/a"), OptionName::Levels.with_value("site=...")];
    let error = assert_hints(bind_formula("status ~ age + cluster(site)"), &expected_hints);
    assert_eq!(error.places()[0].line, Some(8));
    let with_levels = bind_with_coding("status ~ strata(site, sex)", |coding| {
        declare_levels(coding, "site", "1,2,n/a")
    });
    assert_eq!(
        with_levels.unwrap().strata.unwrap().labels(),
        ["1, f", "1, m", "2, f", "2, m", "n/a, m"]
    );
    let outcome = bind_with_coding("site ~ age", |coding| coding.event = Some("1".into()));
    assert_error_contains(outcome.unwrap().binary(), &["`n/a` is not a number"]);
}

#[test]
fn rejects_duplicate_column_name_only_when_referenced() {
    let create_column = || Column::numbers([0.0, 1.0]);
    let frame = Frame::new(["y", "x", "z", "z"].map(|name| (name, create_column()))).unwrap();
    let bind_formula = |text| Formula::parse(text)?.bind(&frame, &Coding::default());
    assert_eq!(bind_formula("y ~ . - z").unwrap().design.names(), ["x"]);
    assert_error_contains(bind_formula("y ~ z"), &["used twice, for columns 3 and 4"]);
}

#[test]
fn requires_event_for_non_binary_status() {
    assert_eq!(
        bind_formula("smoker ~ age").unwrap().binary().unwrap().description,
        "smoker = TRUE"
    );
    let event_hints = [create_hint(OptionName::Event)];
    let error = assert_hints(bind_formula("sex ~ age").unwrap().binary(), &event_hints);
    assert!(error.to_string().contains("`f`, `m`"));
    let formula = "Surv(time, cause) ~ age";
    let error = assert_hints(bind_formula(formula).unwrap().survival(), &event_hints);
    assert_eq!((error.kind(), error.column()), (ErrorKind::Data, Some("cause")));
    assert_eq!((error.places()[0].row, error.places()[0].line), (0, Some(3)));
    let bind_with_event = |event: &str| {
        bind_with_coding(formula, |coding| coding.event = Some(event.into())).unwrap()
    };
    assert_error_contains(bind_with_event("3").survival(), &["never occurs", "`0`, `1`, `2`"]);
    let expected_hints =
        [create_hint(OptionName::Censor), OptionName::Missing.with_value("cause=VALUE")];
    let error = assert_hints(bind_with_event("2").survival(), &expected_hints);
    assert!(error.problem().contains("`0`, `1`"));
    let data = bind_with_coding(formula, |coding| {
        coding.event = Some("2".into());
        coding.censor = vec!["0".into(), "1".into()];
    })
    .unwrap();
    let outcome = data.survival().unwrap();
    assert_eq!(*outcome.status, [1.0, 0.0, 0.0, 1.0, 0.0, 0.0]);
    assert_eq!(outcome.description, "cause = 2");
}

#[test]
fn validates_and_encodes_each_response_kind() {
    let counts = bind_formula("cbind(cause, 3 - cause) ~ bmi").unwrap().counts().unwrap();
    assert_eq!(*counts.failures, [3.0, 2.0, 1.0, 2.0]);
    assert_error_contains(
        bind_formula("status ~ age").unwrap().survival(),
        &["Surv(time, status)"],
    );
    assert_error_contains(bind_formula("Surv(time, status) ~ age").unwrap().binary(), &["cox"]);
    assert_error_contains(
        bind_formula("Surv(exit, status) ~ age").unwrap().survival(),
        &["`exit`", "a date"],
    );
    let calendar = bind_formula("Surv(entry, exit, status) ~ age").unwrap().survival().unwrap();
    assert_eq!((calendar.start.unwrap()[2], calendar.stop[2]), (30.0, 60.0));
    assert_eq!(calendar.time_name, "days since 2020-01-01");

    assert_hints(
        bind_formula("stage ~ age").unwrap().categorical(true),
        &[OptionName::Levels.with_value("stage=...")],
    );
    assert_eq!(
        bind_formula("dose ~ age").unwrap().categorical(true).unwrap().groups.labels(),
        ["0", "2", "10"]
    );
    let data = bind_with_coding("stage ~ age", |coding| {
        declare_levels(coding, "stage", "IV,III,II,I");
        coding.reference.insert("stage".into(), "II".into());
    })
    .unwrap();
    let outcome = data.categorical(false).unwrap();
    assert_eq!((outcome.groups.codes(), outcome.baseline), (&[2, 1, 0, 1, 2, 0][..], 1));
    assert!(outcome.warnings[0].to_string().contains("`IV`"));
    assert_eq!(format_warnings(&data), "", "a query leaves the design unchanged");
}

#[test]
fn binds_groups_without_design_columns() {
    let formula = Formula::parse("Surv(time, status) ~ dose + smoker + strata(sex)").unwrap();
    let data = formula.bind_groups(&create_patient_frame(), &Coding::default()).unwrap();
    assert!(data.design.columns().is_empty());
    assert_eq!(data.groups[0].codes(), [2, 1, 0, 2, 1, 0]);
    assert_eq!(data.groups[1].labels(), ["FALSE", "TRUE"]);
    assert_eq!(data.strata.as_ref().unwrap().labels(), ["f", "m"]);
    assert_eq!(data.resolve_groups("stage").unwrap().codes(), [0, 1, 2, 1, 0, 2]);
    assert_error_contains(data.resolve_groups("bmi"), &["line 3", "!is.na(bmi)"]);
}
